# The man page, made from the manual, and CPack's settings. etc/package runs CPack.

find_program(LOWDOWN lowdown)
if(LOWDOWN AND IBAL_TOOLS AND NOT WIN32)
	set(page ${PROJECT_SOURCE_DIR}/docs/commands.md)
	set(script ${CMAKE_CURRENT_LIST_DIR}/ManPage.cmake)
	add_custom_command(OUTPUT ibal.1 DEPENDS ${page} ${script} VERBATIM
		COMMAND ${CMAKE_COMMAND} -DLOWDOWN=${LOWDOWN} -DPAGE=${page} -DVERSION=${PROJECT_VERSION}
			-DMANUAL=${CMAKE_INSTALL_FULL_DOCDIR}/docs -P ${script})
	add_custom_target(ibal_man ALL DEPENDS ibal.1)
	install(FILES ${PROJECT_BINARY_DIR}/ibal.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 OPTIONAL)
endif()

install(FILES README.md CHANGELOG.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

set(CPACK_PACKAGE_DIRECTORY ${PROJECT_SOURCE_DIR}/build/packages)
set(CPACK_PACKAGE_CONTACT "The IBAL authors")
set(CPACK_PACKAGE_DESCRIPTION "The Windows OFED API as a library with its headers, a software HCA
that needs no hardware or root, and the ibal command.")
set(CPACK_STRIP_FILES ON)
if(WIN32)
	set(CPACK_GENERATOR ZIP)
	set(CPACK_SYSTEM_NAME windows-${CMAKE_SYSTEM_PROCESSOR})
else()
	set(CPACK_GENERATOR DEB)
	# So that the systemd unit names the command's final place.
	set(CPACK_SET_DESTDIR ON)
	set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
	set(CPACK_DEBIAN_PACKAGE_SECTION net)
	set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
	# The library loads these only when it needs them.
	set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
		"libibverbs1, ibverbs-providers, libibumad3, librdmacm1, libisal2")
endif()
if(PROJECT_IS_TOP_LEVEL)
	include(CPack)
endif()
