# The access layer, on a mock adapter.
ibal_support(al_fixture SOURCES fixture.c mock.c mock_wire.c LIBRARIES cmocka)
target_compile_options(al_fixture PRIVATE -Og -Wno-unused-parameter)

foreach(topic arguments callbacks constants layouts lifetimes management memory pnp posting
	qp_states queries unsupported)
	ibal_test(${topic} SOURCES ${topic}.c LIBRARIES al_fixture)
endforeach()

if(NOT WIN32)
	ibal_test(process SOURCES process.c INTERNAL LIBRARIES al_fixture)
	target_link_options(al_process PRIVATE
		LINKER:--wrap=cl_malloc,--wrap=cl_zalloc,--wrap=cl_free,--wrap=cl_thread_init)
endif()
