# Compiler settings for this folder and those below it. None reaches a project that includes us.

if(PROJECT_IS_TOP_LEVEL)
	if(NOT CMAKE_BUILD_TYPE)
		set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "The kind of build" FORCE)
	endif()
	# Windows looks for a DLL beside the program.
	set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
	set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
	set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
	set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
elseif(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
	add_compile_options(-O2)
endif()

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS ON)

add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wundef -Wvla
	-Wformat=2 -Wwrite-strings -Wpointer-arith -Wimplicit-fallthrough
	-Werror=implicit-function-declaration)
if(IBAL_WERROR)
	add_compile_options(-Werror)
endif()

if(WIN32)
	add_compile_definitions(_WIN32_WINNT=0x0602 WIN32_LEAN_AND_MEAN __USE_MINGW_ANSI_STDIO=1)
	add_link_options(-static-libgcc)
else()
	add_compile_definitions(_GNU_SOURCE)
	add_compile_options(-fno-plt)
endif()

if(IBAL_SANITIZE)
	add_compile_options(-fsanitize=${IBAL_SANITIZE} -fno-sanitize-recover=all
		-fno-omit-frame-pointer)
	add_link_options(-fsanitize=${IBAL_SANITIZE})
	if(IBAL_SANITIZE MATCHES thread AND CMAKE_C_COMPILER_ID STREQUAL GNU)
		# GCC warns at each fence that TSan does not model it.
		add_compile_options(-Wno-tsan)
	endif()
endif()

# Nearly every file includes windows.h, which takes longer to compile than the file does. GCC finds
# this copy first, and passes over it where the flags differ. target_precompile_headers() would make
# a copy for each target, and one that clang-tidy cannot read.
if(MINGW AND PROJECT_IS_TOP_LEVEL AND CMAKE_C_COMPILER_ID STREQUAL GNU)
	set(precompiled ${PROJECT_BINARY_DIR}/precompiled)
	get_directory_property(defines COMPILE_DEFINITIONS)
	list(TRANSFORM defines PREPEND -D)
	string(TOUPPER CMAKE_C_FLAGS_${CMAKE_BUILD_TYPE} flags_of_type)
	separate_arguments(flags NATIVE_COMMAND "${CMAKE_C_FLAGS} ${${flags_of_type}}")
	file(CONFIGURE OUTPUT ${precompiled}/all.h CONTENT "#include <windows.h>\n")
	file(CONFIGURE OUTPUT ${precompiled}/windows.h CONTENT "#include_next <windows.h>\n")
	execute_process(COMMAND ${CMAKE_C_COMPILER} -std=gnu11 ${flags} ${defines} all.h
		-o windows.h.gch WORKING_DIRECTORY ${precompiled} COMMAND_ERROR_IS_FATAL ANY)
	set(is_driver $<STREQUAL:$<TARGET_PROPERTY:SUFFIX>,.sys>)
	add_compile_options("$<$<NOT:${is_driver}>:-isystem${precompiled};--include=windows.h>")
endif()
