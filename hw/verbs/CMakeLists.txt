ibal_layer(verbs INCLUDES .. ../cqe SOURCES
	address.c completion.c cq.c device.c events.c library.c memory.c post.c qp.c qp_setup.c
	query.c quirks.c soft_roce.c soft_roce_parts.c srq.c window.c
	cm.c cm_service.c cm_session.c
	umad_claims.c umad_device.c umad_library.c umad_port.c)
