# What `cmake --install` gives besides the programs: libraries, headers, ibal.pc and the package.

include(CMakePackageConfigHelpers)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/ibal)

set_target_properties(ibal_headers PROPERTIES EXPORT_NAME headers)
install(TARGETS ibal ibal_static ibal_headers EXPORT ibal)
# `--strip`, which the packages use, passes over archives, and ours is mostly debugging data.
install(CODE "if(CMAKE_INSTALL_DO_STRIP)
	set(archive ${CMAKE_INSTALL_LIBDIR}/$<TARGET_FILE_NAME:ibal_static>)
	cmake_path(ABSOLUTE_PATH archive BASE_DIRECTORY \"\${CMAKE_INSTALL_PREFIX}\")
	execute_process(COMMAND \"${CMAKE_STRIP}\" --strip-debug \"\$ENV{DESTDIR}\${archive}\"
		COMMAND_ERROR_IS_FATAL ANY)
endif()")
install(DIRECTORY inc/ DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/ibal FILES_MATCHING PATTERN *.h)

install(EXPORT ibal NAMESPACE ibal:: FILE ibal-config.cmake DESTINATION ${package})
write_basic_package_version_file(ibal-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/ibal-config-version.cmake DESTINATION ${package})

# The unit names the command's place, which `cmake --install --prefix` may change.
if(IBAL_TOOLS AND NOT WIN32)
	set(unit ibal-ipoib@.service)
	install(CODE "cmake_path(APPEND CMAKE_INSTALL_PREFIX ${CMAKE_INSTALL_BINDIR} OUTPUT_VARIABLE bin)
		configure_file(\"${PROJECT_SOURCE_DIR}/etc/systemd/${unit}.in\"
			\"${PROJECT_BINARY_DIR}/${unit}\" @ONLY)")
	install(FILES ${PROJECT_BINARY_DIR}/${unit} DESTINATION lib/systemd/system)
endif()

# Paths start from the file's own place, so `cmake --install --prefix` and moving the tree work.
set(pc_folder ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig)
file(RELATIVE_PATH pc_to_include ${pc_folder} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM IBAL_SYSTEM_LIBRARIES PREPEND -l OUTPUT_VARIABLE pc_private)
list(JOIN pc_private " " pc_private)
configure_file(etc/cmake/ibal.pc.in ibal.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/ibal.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
