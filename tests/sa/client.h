/* A MAD service on any host, and the requests that the tests put to the SA through it. */
#pragma once

#include "work.h"

#include <string.h>

#define SM_LID CL_HTON16(1)
#define TEST_CLASS 0x0a
#define TO_JOIN (IB_MCR_COMPMASK_MGID | IB_MCR_COMPMASK_PORT_GID | IB_MCR_COMPMASK_JOIN_STATE)
#define TO_CREATE                                                                                  \
	(TO_JOIN | IB_MCR_COMPMASK_QKEY | IB_MCR_COMPMASK_PKEY | IB_MCR_COMPMASK_SL |              \
	 IB_MCR_COMPMASK_FLOW | IB_MCR_COMPMASK_TCLASS)

union packet {
	uint8_t bytes[MAD_BLOCK_SIZE];
	ib_mad_t header;
	ib_rmpp_mad_t rmpp;
	ib_smp_t smp;
	ib_sa_mad_t sa;
};

struct client {
	struct host *host;
	ib_mad_svc_handle_t h_svc;
	struct mailbox *mailbox; /* of the requests that it receives */
	ib_gid_t gid;
	ib_net16_t lid;
	ib_net32_t remote_qp; /* if not the QP of its own kind */
	ib_net64_t sm_key;    /* for its requests to the SA */
};

struct answer {
	ib_api_status_t outcome;
	union packet first; /* with the start of the data */
	ib_wc_t wc;
	uint32_t length, count; /* of the whole MAD, and of its records */
	void *records;		/* in the client's process, until the test ends */
};

/* A process on the node that `setting`, as "IBAL_NODE=name", names; with NULL, on ours. */
struct host *host_on(const char *setting);

/* On QP1, or on QP0 for a subnet management class. It receives one method, or with 0 none. */
ib_api_status_t client_try_open(struct host *host, uint8_t mgmt_class, uint8_t method,
				struct client *client);
struct client client_open(struct host *host, uint8_t mgmt_class, uint8_t method);
struct client sa_client(struct host *host);

union packet packet_new(uint8_t mgmt_class, uint8_t method, ib_net16_t attr_id);
union packet sa_packet(uint8_t method, ib_net16_t attr_id, ib_net64_t mask, const void *record,
		       size_t size);

/* Sends, and waits for the answer, for up to `ms`. */
struct answer client_call(const struct client *client, ib_net16_t lid, union packet request,
			  uint32_t ms);
void client_send(const struct client *client, ib_net16_t lid, union packet request);

/* The two halves of a call, for a test that answers it. */
void client_begin_call(const struct client *client, ib_net16_t lid, union packet request);
struct answer client_finish_call(const struct client *client);

/* The oldest request that has come, waiting for up to `ms`. */
struct answer client_receive(const struct client *client, uint32_t ms);

/* Requires an answer of any status. */
struct answer sa_call(const struct client *client, union packet request);
#define SA(client, method, attr, mask, p_record)                                                   \
	MARKED(sa_call(client, sa_packet(IB_MAD_METHOD_##method, IB_MAD_ATTR_##attr, mask,         \
					 p_record, sizeof(*(p_record)))))

/* For jobs: it runs in the client's process, asserts nothing, and gives the SA's status. */
ib_net16_t sa_status_of(const struct client *client, union packet request);

void require_mad_status(struct answer answer, ib_net16_t expected);
#define assert_mad_status(answer, expected) MARKED(require_mad_status(answer, expected))
#define assert_sa(answer, name) assert_mad_status(answer, IB_SA_MAD_STATUS_##name)

/* Requires success. */
uint32_t count_of(struct answer answer);
void take_record(struct answer answer, void *record, size_t size);
#define TAKE(answer, p_record) take_record(answer, p_record, sizeof(*(p_record)))

ib_gid_t test_mgid(uint32_t number);
ib_member_rec_t membership_of(const struct client *client, uint32_t group, uint8_t state);

/* How many groups there are, the broadcast group among them. */
uint32_t group_count(const struct client *client);

/* An ordinary UD QP whose sends go to QP1 at that LID. */
struct endpoint endpoint_for_qp1(struct host *host, ib_net16_t lid);
void endpoint_send_mad(const struct endpoint *self, union packet mad, size_t length);
struct buffer endpoint_await_mad(const struct endpoint *self);
struct answer endpoint_take_mad(const struct endpoint *self, struct buffer awaited);

/* A UD QP that is ready to send, once it is aimed. */
struct endpoint endpoint_with_qkey(struct host *host, ib_net32_t qkey);
