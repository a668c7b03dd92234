# cm_claims.c and multicast.c call the adapter itself, which they reach through the handles.
ibal_test(suite LIBRARIES test_fixture TIMEOUT 300
	INCLUDES ${PROJECT_SOURCE_DIR}/al ${PROJECT_SOURCE_DIR}/core
	SOURCES agents.c client.c cm_claims.c groups.c main.c multicast.c notices.c paths.c plain_qp.c
		records.c requests.c services.c sharing.c smp.c switches.c takeover.c)
