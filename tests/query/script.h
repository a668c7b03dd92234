/* A mock CA whose SA does as a test says. Port 1 is InfiniBand, and port 2 is RoCE. */
#pragma once

#include "asking.h"
#include "mock_wire.h"

#define SCRIPT_SM_LID CL_HTON16(1)

struct packet {
	ib_sa_mad_t mad;
	uint32_t length; /* 0 to send nothing */
	ib_net16_t lid;	 /* the SA's end */
};

/* Alters an answer, which starts as a success that echoes the request. */
typedef void (*script_edit)(struct packet *answer);

extern struct script {
	_Atomic script_edit edit;
	_Atomic ib_net16_t sm_lid, mlid;
	atomic_uint sent_count;
	struct packet sent[256]; /* the first ones */
} script;

/* It is closed after the test, unless script_close() has done that. */
struct client script_open(void);
void script_close(void);
ib_qp_handle_t script_qp(void);

void script_event(ib_async_event_t code);
void script_send(const struct packet *packet);
void answer_nothing(struct packet *answer);

/* How many packets with this method and attribute the client has sent. */
uint32_t sent_of(uint8_t method, ib_net16_t attr_id);
const struct packet *last_sent(void);
