add_subdirectory(kit)

ibal_program(ibal_command OUTPUT ibal INSTALL
	SOURCES main.c measuring.c
		devices.c fabric_view.c
		fault.c
		mad.c mad_print.c mad_rmpp.c mad_tap.c mad_trace.c
		cqe.c cqe_dump.c
		perf.c
		pingpong.c
		sa.c sa_tables.c
	DEFINES IBAL_VERSION="${PROJECT_VERSION}"
	LIBRARIES ibal_kit)

if(NOT WIN32)
	target_sources(ibal_command PRIVATE run.c
		ipoib.c ipoib/interface.c ipoib/pump.c ipoib/report.c ipoib/tap.c)
	target_link_libraries(ibal_command PRIVATE ibal_ipoib dl)
	find_library(PCAP_LIBRARY pcap)
endif()
if(PCAP_LIBRARY)
	target_sources(ibal_command PRIVATE replay.c capture.c frame.c)
	target_compile_definitions(ibal_command PRIVATE HAVE_LIBPCAP)
	target_link_libraries(ibal_command PRIVATE ${PCAP_LIBRARY})
elseif(NOT CMAKE_CROSSCOMPILING AND NOT WIN32)
	message(WARNING "libpcap was not found, so there will be no \"ibal replay\"")
endif()

if(TARGET dropin_common)
	add_dependencies(ibal_command dropin_ibverbs dropin_rdmacm dropin_ibumad)
endif()
