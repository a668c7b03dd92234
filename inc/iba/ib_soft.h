/* The software HCA's own calls: faults on demand, and a view of its fabric. */
#pragma once

#include <iba/ib_ca.h>
#include <iba/ib_qp.h>
#include <iba/ib_wc.h>

#ifdef __cplusplus
extern "C" {
#endif

#define IB_SOFT_NAME_SIZE 64
#define IB_SOFT_RATE_ALL 1000000U /* rates are in parts of this */

/* The commands of ib_ci_call(). The functions below make them. */
enum {
	IB_SOFT_CMD_INJECT = 0x50f70001,
	IB_SOFT_CMD_LIST,
	IB_SOFT_CMD_TAP_MADS
};

typedef enum _ib_soft_fault_type {
	/* Brings every port up, and ends packet and request faults. LIDs and P_Keys stay. */
	IB_SOFT_FAULT_CLEAR,
	IB_SOFT_FAULT_PORT_DOWN,
	IB_SOFT_FAULT_PORT_UP,
	IB_SOFT_FAULT_LID,
	IB_SOFT_FAULT_PKEY,
	/* The node's processes lose their CA for good. Those that open it later have it. */
	IB_SOFT_FAULT_REMOVE,
	/* The SA forgets groups, services and subscriptions, and asks clients to reregister. */
	IB_SOFT_FAULT_RESTART_SA,
	/* Each of these replaces the last of its type. */
	IB_SOFT_FAULT_PACKETS,
	IB_SOFT_FAULT_REQUEST
} ib_soft_fault_type_t;

typedef struct _ib_soft_fault {
	ib_soft_fault_type_t type;
	/* Empty is the caller's. PACKETS and REQUEST name a sender, and empty is every node. */
	char node[IB_SOFT_NAME_SIZE];
	uint8_t port_num;
	ib_net16_t lid;
	uint16_t pkey_index;
	ib_net16_t pkey;

	/* PACKETS: each message meets at most one fate, so the rates add up to at most all. */
	uint32_t drop, repeat, delay, corrupt;
	uint32_t delay_us;
	uint64_t seed;

	/* REQUEST: the nth send request from now, counting from 1, fails with this status. */
	uint32_t nth;
	ib_wc_status_t status;
} ib_soft_fault_t;

typedef enum _ib_soft_entry_type {
	IB_SOFT_ENTRY_PORT,
	IB_SOFT_ENTRY_PROCESS,
	IB_SOFT_ENTRY_QP
} ib_soft_entry_type_t;

/* A node's ports come first, then each of its processes, followed by that one's QPs. */
typedef struct _ib_soft_entry {
	ib_soft_entry_type_t type;
	char node[IB_SOFT_NAME_SIZE];
	uint8_t port_num, link_state; /* a port's; the first is also a QP's */
	ib_net16_t lid;		      /* a port's own, or a connected QP's far one */
	uint32_t bad_pkeys, bad_qkeys, receive_errors;
	uint32_t process_id; /* in the process's own PID namespace */
	ib_qp_type_t qp_type;
	ib_qp_state_t qp_state;
	ib_net32_t qp_num, dest_qp;
} ib_soft_entry_t;

/* What a tap receives, after 40 bytes for a GRH. The completion gives the sender's LID and QP. */
typedef struct _ib_soft_tapped_mad {
	uint32_t serial; /* counts the fabric's tapped MADs, so it shows their order and any loss */
	ib_net32_t dest_qp;
	ib_net16_t dest_lid, reserved[3];
	uint8_t mad[256];
} ib_soft_tapped_mad_t;

/*
 * Acts on the whole fabric, whoever's programs are on it. IB_NOT_FOUND if there is no such node,
 * IB_RESOURCE_BUSY for a LID in use, and IB_UNSUPPORTED on a RoCE port. On another adapter these
 * calls give IB_INVALID_PARAMETER.
 */
AL_INLINE ib_api_status_t AL_API ib_soft_inject(ib_ca_handle_t h_ca, const ib_soft_fault_t *p_fault)
{
	ib_ci_op_t op;

	cl_memclr(&op, sizeof(op));
	op.command = IB_SOFT_CMD_INJECT;
	op.p_buf = (void *)(uintptr_t)p_fault;
	op.buf_size = sizeof(*p_fault);
	return ib_ci_call(h_ca, NULL, 0, &op);
}

/* Sets *p_count to the number of entries. IB_INSUFFICIENT_MEMORY if it was less than that. */
AL_INLINE ib_api_status_t AL_API ib_soft_list(ib_ca_handle_t h_ca, ib_soft_entry_t *p_entries,
					      uint32_t *p_count)
{
	ib_api_status_t status;
	ib_ci_op_t op;

	cl_memclr(&op, sizeof(op));
	op.command = IB_SOFT_CMD_LIST;
	op.p_buf = p_entries;
	op.buf_size = *p_count * (uint32_t)sizeof(*p_entries);
	status = ib_ci_call(h_ca, NULL, 0, &op);
	*p_count = op.num_bytes_ret / (uint32_t)sizeof(*p_entries);
	return status;
}

/*
 * From now until it is reset, a UD QP in RTR or RTS receives a copy of every MAD that is sent to or
 * from a QP0 or QP1 on the fabric. Senders never wait for it. A fabric has room for four taps.
 */
AL_INLINE ib_api_status_t AL_API ib_soft_tap_mads(ib_ca_handle_t h_ca, ib_qp_handle_t h_qp)
{
	const void *handle = h_qp;
	ib_ci_op_t op;

	cl_memclr(&op, sizeof(op));
	op.command = IB_SOFT_CMD_TAP_MADS;
	return ib_ci_call(h_ca, &handle, 1, &op);
}

#ifdef __cplusplus
}
#endif
