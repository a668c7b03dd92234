dropin_library(rdmacm address.c connect.c disconnect.c endpoint.c event.c host.c id.c lacking.c listen.c
	multicast.c queues.c)
target_link_libraries(dropin_rdmacm PRIVATE dropin_ibverbs)
