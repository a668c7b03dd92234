# The examples: a part of IBAL's build, or a project of their own on an installed IBAL.
cmake_minimum_required(VERSION 3.21)
project(ibal_examples C)

if(PROJECT_IS_TOP_LEVEL)
	find_package(ibal REQUIRED)
endif()

foreach(name hello rdma_server rdma_client event_loop)
	add_executable(${name} ${name}.c)
	target_link_libraries(${name} PRIVATE ibal::ibal)
endforeach()
