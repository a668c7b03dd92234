ibal_support(core_harness SOURCES harness.c packet.c LIBRARIES cmocka)

ibal_test(complib INTERNAL LIBRARIES test_fixture SOURCES
	complib.c main.c threads.c waiting.c $<$<NOT:$<BOOL:${WIN32}>>:linux.c>)
ibal_test(checksum INTERNAL LIBRARIES core_harness test_fixture SOURCES
	checksum.c main.c offload_cases.c offload_properties.c)

if(NOT CMAKE_CROSSCOMPILING AND NOT IBAL_SANITIZE)
	add_executable(core_write_capture write_capture.c)
	target_link_libraries(core_write_capture PRIVATE core_harness ibal_internals)
	add_test(NAME core_agrees_with_tshark COMMAND
		${CMAKE_CURRENT_SOURCE_DIR}/agrees-with-tshark $<TARGET_FILE:core_write_capture>)
	set_tests_properties(core_agrees_with_tshark PROPERTIES LABELS core TIMEOUT 120)
endif()
