/* The part of posting a send that is off its path: the table of forms, and refusals. */
#include "send.h"

static const struct {
	uint8_t opcode, with_immediate, remote_units;
} operations[] = {
	[WR_SEND] = { CQE_OP_SEND, CQE_OP_SEND_IMMEDIATE, 0 },
	[WR_RDMA_WRITE] = { CQE_OP_WRITE, CQE_OP_WRITE_IMMEDIATE, 1 },
	[WR_RDMA_READ] = { CQE_OP_READ, CQE_OP_READ, 1 },
	[WR_COMPARE_SWAP] = { CQE_OP_COMPARE_SWAP, CQE_OP_COMPARE_SWAP, 2 },
	[WR_FETCH_ADD] = { CQE_OP_FETCH_ADD, CQE_OP_FETCH_ADD, 2 },
};

static struct send_form form_of(ib_wr_type_t type, ib_send_opt_t options, struct send_flags flags)
{
	bool immediate = options & IB_SEND_OPT_IMMEDIATE, fence = options & IB_SEND_OPT_FENCE;
	uint8_t fence_by_size = fence ? flags.fence_by_size : 0;
	uint8_t header_units = 1 + operations[type].remote_units;

	return (struct send_form){
		.opcode = cl_hton32(immediate ? operations[type].with_immediate
					      : operations[type].opcode),
		.size = cl_hton32((header_units + 1U) | fence_by_size),
		.flags = cl_hton32((options & IB_SEND_OPT_SIGNALED ? flags.signaled : 0) |
				   (options & IB_SEND_OPT_SOLICITED ? flags.solicited : 0) |
				   (fence ? flags.fence : 0)),
		.immediate_mask = immediate ? -1 : 0,
		.fence_by_size = fence_by_size,
		.wc_type = wc_type_of(type),
		.data_at = header_units * WQE_UNIT,
	};
}

void send_forms_fill(struct send_forms *forms, struct send_flags flags)
{
	for (ib_send_opt_t options = 0; options <= SEND_FORM_OPTIONS; options++)
		for (ib_wr_type_t type = WR_SEND; type < ARRAY_SIZE(operations); type++)
			forms->of[options][type] = form_of(type, options, flags);
}

ib_api_status_t send_refuse(const struct direct_qp *qp, ib_send_wr_t *wr, ib_send_wr_t **failed)
{
	*failed = wr;
	return verbs_can_send(wr, qp->setup.datagram)
		       ? work_queue_refuse(&qp->sends.records.work, "send")
		       : verbs_qp_cannot_send(&qp->setup);
}
