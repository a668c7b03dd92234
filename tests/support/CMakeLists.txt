ibal_support(test_fixture LIBRARIES cmocka SOURCES
	buffer.c calls.c cq.c endpoint.c events.c host.c ip_packet.c runner.c waiting.c work.c
	srq.c window.c
	$<IF:$<BOOL:${WIN32}>,process_win32.c,process_posix.c>)
