# The state machines, in simulated time.
ibal_test(machines INTERNAL LIBRARIES test_fixture INCLUDES ${PROJECT_SOURCE_DIR}/al/mad
	SOURCES main.c rmpp_machine.c timers.c)

ibal_test(suite LIBRARIES test_fixture al_fixture TIMEOUT 300 SOURCES
	adapter.c bad_input.c elements.c main.c processes.c recorded.c requests.c station.c
	transfers.c)

# A program's own MAD QPs need only UD, so those tests run on Soft-RoCE too.
if(NOT WIN32)
	add_test(NAME mad_own_qps COMMAND mad_suite */own_qp*)
	set_tests_properties(mad_own_qps PROPERTIES LABELS guest TIMEOUT 300)
endif()

if(NOT WIN32)
	find_library(IBUMAD ibumad REQUIRED)
	ibal_test(kernel LIBRARIES test_fixture ${IBUMAD} LABELS guest TIMEOUT 300
		SOURCES kernel.c main.c station.c)
endif()
