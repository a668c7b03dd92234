dropin_library(ibverbs address.c async.c channel.c cq.c cq_ex.c device.c lacking.c memory.c
	multicast.c names.c post.c post_ex.c qp.c qp_state.c query.c srq.c)
