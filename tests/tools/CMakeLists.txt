find_program(PYTHON python3 REQUIRED)

# script_test(NAME [LABELS label...])
#
# Runs test_NAME.py, which finds the programs, and Wine if they need it, through its environment.
function(script_test name)
	cmake_parse_arguments(PARSE_ARGV 1 arg "" "" LABELS)
	add_test(NAME tools_${name} COMMAND ${CMAKE_COMMAND} -E env
		IBAL_TEST_PROGRAMS=$<TARGET_FILE_DIR:ibal_command>
		IBAL_TEST_WINE=${CMAKE_CROSSCOMPILING_EMULATOR}
		${PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
	set_tests_properties(tools_${name} PROPERTIES
		LABELS "tools;${arg_LABELS}" TIMEOUT 240)
endfunction()

script_test(usage)
script_test(devices)
script_test(cqe)
script_test(sa)
script_test(measuring LABELS nocopy)
script_test(partner)
script_test(example)
script_test(mad)
script_test(fault)

if(WIN32)
	return()
endif()

ibal_program(saboteur SOURCES saboteur.c LIBRARIES ibal_kit -Wl,--wrap=ib_post_send)
script_test(sabotage)
script_test(manual)
script_test(tcp)
script_test(replay)
script_test(replay_tshark)
script_test(guest LABELS guest)
if(NOT IBAL_SANITIZE)
	# This one waits out the commands' whole patience.
	script_test(silence)
endif()
