ibal_test(suite LIBRARIES test_fixture LABELS nocopy TIMEOUT 900 SOURCES
	checking.c connection.c data.c events.c inbox.c main.c managed.c memory.c migration.c plan.c
	posting.c report.c route.c walker.c
	tour/cm.c tour/faults.c tour/lookups.c tour/loopback.c tour/mad.c tour/sa.c tour/tour.c)
