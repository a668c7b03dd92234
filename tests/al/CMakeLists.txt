# The access layer, on a mock adapter.
ibal_support(al_fixture SOURCES mock.c mock_wire.c LIBRARIES cmocka)
target_compile_options(al_fixture PRIVATE -Og -Wno-unused-parameter)

ibal_test(suite LIBRARIES test_fixture al_fixture SOURCES
	arguments.c callbacks.c constants.c fixture.c layouts.c lifetimes.c main.c management.c memory.c
	pnp.c posting.c qp_states.c queries.c unsupported.c)

if(NOT WIN32)
	ibal_test(process SOURCES fixture.c process.c INTERNAL LIBRARIES test_fixture al_fixture)
	target_link_options(al_process PRIVATE
		LINKER:--wrap=cl_malloc,--wrap=cl_zalloc,--wrap=cl_free,--wrap=cl_thread_init)
endif()
