/* What posting a send is like on both mlx5 and mlx4. */
#pragma once

#include "direct.h"
#include "lone.h"

#define SEND_FORM_OPTIONS                                                                          \
	(IB_SEND_OPT_IMMEDIATE | IB_SEND_OPT_FENCE | IB_SEND_OPT_SIGNALED | IB_SEND_OPT_SOLICITED)

/* What follows from a request's type and those options. */
struct send_form {
	/* The first three words of the control segment, for a plain request on a connection. */
	_Alignas(16) ib_net32_t opcode;
	ib_net32_t size;
	ib_net32_t flags;

	int8_t immediate_mask;
	uint8_t fence_by_size; /* mlx4 has that bit in `size`, and mlx5 in `flags` */
	uint8_t wc_type;
	uint8_t data_at; /* on a connection: after the control segment and the remote ones */
};

struct send_forms {
	struct send_form of[SEND_FORM_OPTIONS + 1]
			   [8]; /* by wr_type, with room up to a power of two */
};

/* A family's bits for the options. */
struct send_flags {
	uint8_t signaled, solicited, fence, fence_by_size;
};

void send_forms_fill(struct send_forms *forms, struct send_flags flags);

struct send {
	const ib_send_wr_t *wr;
	const struct send_form *form;
	/* Of a plain request. It is a copy, which stores to a ring cannot change. */
	ib_local_ds_t segment;
	/* Where these are constants, the code has no other cases. */
	bool datagram;
	bool plain; /* as send_is_plain() */
};

ALWAYS_INLINE struct send send_from(const struct send_forms *forms, const struct direct_qp *qp,
				    const ib_send_wr_t *wr, bool datagram, bool plain)
{
	uint32_t options = (wr->send_opt | qp->sends.every_send) & SEND_FORM_OPTIONS;
	const struct send_form *form = &forms->of[options][datagram ? WR_SEND : wr->wr_type];

	/* Or the compiler works the address out again for each member. */
	__asm__("" : "+r"(form));
	return (struct send){ wr, form, plain ? *wr->ds_array : (ib_local_ds_t){ 0 }, datagram,
			      plain };
}

/* Whether it may be posted, and points at one piece of data, as most do. */
ALWAYS_INLINE bool send_is_plain(const ib_send_wr_t *wr, bool datagram)
{
	return likely(!(wr->send_opt & (IB_SEND_OPT_INLINE | verbs_refused_options(datagram)))) &&
	       likely(wr->num_ds == 1) && likely(wr->ds_array->length);
}

ALWAYS_INLINE uint32_t send_size(struct send send)
{
	return send.plain ? send.segment.length : send_length(send.wr);
}

ALWAYS_INLINE ib_net32_t send_immediate(struct send send)
{
	return send.wr->immediate_data & (uint32_t)send.form->immediate_mask;
}

ALWAYS_INLINE const uint64_t *send_address(struct send send)
{
	return ((const struct direct_av *)ib_ci_av(send.wr->dgrm.ud.h_av))->segment;
}

/* Writes what an RDMA or an atomic needs after its control segment; returns where data goes. */
ALWAYS_INLINE size_t put_remote_segments(uint8_t *control, struct send send)
{
	const struct _send_remote_ops *remote = &send.wr->remote_ops;
	size_t data_at = send.form->data_at;

	/* To spare a branch, a plain send writes here too. Its data segment then covers that. */
	if (send.plain || data_at > WQE_UNIT)
		wqe_put_unit(control + WQE_UNIT, cl_hton64(remote->vaddr),
			     word_pair(remote->rkey, 0));
	if (likely(data_at <= 2 * WQE_UNIT))
		return data_at;
	if (send.wr->wr_type == WR_COMPARE_SWAP)
		wqe_put_unit(control + 2 * WQE_UNIT, remote->atomic2, remote->atomic1);
	else
		wqe_put_unit(control + 2 * WQE_UNIT, remote->atomic1, 0);
	return data_at;
}

/* Posts a lone request the short way, if lone_begin() allows. */
ALWAYS_INLINE bool send_lone(ib_ci_qp_t *ci, const struct send_forms *forms, const ib_send_wr_t *wr,
			     bool datagram, bool plain,
			     void (*post)(struct direct_qp *qp, struct send send))
{
	struct direct_qp *qp = (struct direct_qp *)ci;
	fast_lock_hold hold;

	if (!lone_begin(&qp->sends.lock, &qp->sends.records.work, &hold))
		return false;
	post(qp, send_from(forms, qp, wr, datagram, plain));
	fast_lock_release(hold);
	return true;
}

/*
 * Defines the post_send call `name` for one kind of QP, from the `forms`, post_lone() and
 * post_list() of the file that it stands in.
 */
#define SEND_DEFINE_POST(name, datagram)                                                           \
	static NEVER_INLINE ib_api_status_t name##_any(                                            \
		ib_ci_qp_t *ci, ib_send_wr_t *wr, const ib_send_wr_t *end, ib_send_wr_t **failed)  \
	{                                                                                          \
		if (wr->p_next == end && verbs_can_send(wr, datagram) &&                           \
		    send_lone(ci, &forms, wr, datagram, false, post_lone))                         \
			return IB_SUCCESS;                                                         \
		return post_list((struct direct_qp *)ci, wr, end, failed, datagram);               \
	}                                                                                          \
	static ib_api_status_t name(ib_ci_qp_t *ci, ib_send_wr_t *wr, const ib_send_wr_t *end,     \
				    ib_send_wr_t **failed)                                         \
	{                                                                                          \
		if (likely(wr->p_next == end) && send_is_plain(wr, datagram) &&                    \
		    send_lone(ci, &forms, wr, datagram, true, post_lone))                          \
			return IB_SUCCESS;                                                         \
		return name##_any(ci, wr, end, failed);                                            \
	}

/* Says why a list was posted only up to `wr`. */
COLD ib_api_status_t send_refuse(const struct direct_qp *qp, ib_send_wr_t *wr,
				 ib_send_wr_t **failed);
