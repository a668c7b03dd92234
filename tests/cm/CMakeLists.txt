# A forged peer needs the codec, which the library does not export.
ibal_test(suite INCLUDES ${PROJECT_SOURCE_DIR}/core LIBRARIES test_fixture TIMEOUT 600 SOURCES
	connecting.c crowd.c datagram.c ending.c forged.c interface.c listening.c main.c paths.c
	steps.c talk.c ${PROJECT_SOURCE_DIR}/core/cm_wire.c)
add_test(NAME cm_suite_in_guest COMMAND cm_suite)
set_tests_properties(cm_suite_in_guest PROPERTIES LABELS guest TIMEOUT 900)

ibal_test(protocol INTERNAL INCLUDES ${PROJECT_SOURCE_DIR}/al/cm LIBRARIES test_fixture
	SOURCES exchanges.c losses.c protocol_main.c simulation.c wire.c)

if(NOT CMAKE_CROSSCOMPILING AND NOT IBAL_SANITIZE)
	find_program(PYTHON python3 REQUIRED)
	add_executable(cm_describe describe.c)
	target_link_libraries(cm_describe PRIVATE ibal_internals)
	add_test(NAME cm_wire COMMAND ${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_wire.py
		$<TARGET_FILE_DIR:cm_describe>)
	set_tests_properties(cm_wire PROPERTIES LABELS cm TIMEOUT 120)
endif()
