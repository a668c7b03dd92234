/* The mlx4 adapter: takes over, through mlx4dv, the rings that libmlx4 has set up. */
#include "adapters.h"
#include "log.h"
#include "post.h"

#include <infiniband/mlx4dv.h>
#include <string.h>

static __typeof__(mlx4dv_init_obj) *init_obj;

static void arm(void *context, uint32_t consumed, uint32_t events, boolean_t solicited_only)
{
	const struct direct_cq *cq = context;
	uint32_t request = ((cq->first_sequence + events) & 3) << 28 |
			   (solicited_only ? MLX4_CQ_DB_REQ_NOT_SOL : MLX4_CQ_DB_REQ_NOT);

	consumed &= 0xffffff;
	*cq->arm_record = cl_hton32(request | consumed);
	dma_write_fence();
	*cq->doorbell = word_pair(cl_hton32(request | cq->number), cl_hton32(consumed));
}

static ib_api_status_t export_cq(struct direct_cq *cq, ib_cqe_ring_attr_t *attr)
{
	struct mlx4dv_cq found = { .comp_mask = MLX4DV_CQ_MASK_UAR };
	int error = init_obj(&(struct mlx4dv_obj){ .cq = { cq->ibv, &found } }, MLX4DV_OBJ_CQ);

	if (error || !(found.comp_mask & MLX4DV_CQ_MASK_UAR))
		return verbs_refusal(cq->ibv->context, "find a CQ's ring", error ? error : ENOSYS);
	cq->arm_record = found.arm_db;
	cq->doorbell = (volatile uint64_t *)((char *)found.cq_uar + MLX4_CQ_DOORBELL);
	cq->number = found.cqn;
	cq->first_sequence = (uint32_t)found.arm_sn;
	attr->format = IB_CQE_MLX4;
	attr->p_entries = found.buf.buf;
	attr->count = found.cqe_cnt;
	attr->stride = (uint32_t)found.cqe_size;
	attr->p_consumer_record = found.set_ci_db;
	attr->pfn_arm = arm;
	return IB_SUCCESS;
}

static ib_api_status_t export_qp(struct direct_qp *qp)
{
	struct ibv_qp *ibv = qp->setup.ibv;
	struct mlx4dv_qp found = { 0 };
	int error = init_obj(&(struct mlx4dv_obj){ .qp = { ibv, &found } }, MLX4DV_OBJ_QP);

	if (error)
		return verbs_refusal(ibv->context, "find a QP's rings", error);
	qp->sends.wqes = (uint8_t *)found.buf.buf + found.sq.offset;
	qp->sends.mask = found.sq.wqe_cnt - 1;
	qp->sends.stride = 1U << found.sq.wqe_shift;
	qp->receives.wqes = (uint8_t *)found.buf.buf + found.rq.offset;
	qp->receives.mask = found.rq.wqe_cnt - 1;
	qp->receives.stride = 1U << found.rq.wqe_shift;
	qp->receives.doorbell_record = found.rdb;
	qp->sends.doorbell = found.sdb;
	mlx4_choose_post_send(qp);
	return IB_SUCCESS;
}

/*
 * mlx4dv exports neither address handles nor the PD number that they hold. So this reads the
 * library's own structure, and refuses it unless it says what was asked for.
 */
static ib_api_status_t export_av(struct direct_av *av, const ib_av_attr_t *attr)
{
	const struct {
		struct ibv_ah ah;
		struct mlx4_av av;
		uint16_t vlan;
		uint8_t mac[6];
	} *theirs = (const void *)av->verbs;
	struct mlx4_wqe_datagram_seg segment = { .av = theirs->av,
						 .vlan = cl_hton16(theirs->vlan) };
	bool as_asked = attr->grh_valid ? !memcmp(segment.av.dgid, &attr->grh.dest_gid,
						  sizeof(segment.av.dgid))
					: segment.av.dlid == attr->dlid;

	if (!as_asked || (cl_ntoh32(segment.av.port_pd) >> 24 & 0x1f) != attr->port_num) {
		log_debug(
			"this libmlx4 lays out addresses in an unknown way: use the verbs adapter");
		return IB_UNSUPPORTED;
	}
	memcpy(segment.mac, theirs->mac, sizeof(segment.mac));
	memcpy(av->segment, &segment, sizeof(av->segment));
	return IB_SUCCESS;
}

static bool accepts(const struct verbs_ca *ca)
{
	if (ca->family != VERBS_MLX4)
		return false;
	if (!init_obj)
		init_obj = verbs_find_symbol("libmlx4.so.1", "mlx4dv_init_obj");
	return init_obj;
}

ib_api_status_t mlx4_load(void)
{
	static const struct direct_family family = {
		.adapter = { .name = "mlx4", .accepts = accepts, .ops = { DIRECT_OPS } },
		.export_cq = export_cq,
		.export_qp = export_qp,
		.export_av = export_av,
	};

	return verbs_load_devices(&family.adapter);
}
