/* The mlx5 adapter: takes over, through mlx5dv, the rings that libmlx5 has set up. */
#include "adapters.h"
#include "log.h"
#include "post.h"

#include <infiniband/mlx5dv.h>
#include <stdlib.h>
#include <string.h>

static __typeof__(mlx5dv_init_obj) *init_obj;

static pthread_mutex_t registers_lock = PTHREAD_MUTEX_INITIALIZER;
static struct mlx5_register *registers;

static void arm(void *context, uint32_t consumed, uint32_t events, boolean_t solicited_only)
{
	const struct direct_cq *cq = context;
	ib_net32_t request =
		cl_hton32((events & 3) << 28 | (consumed & 0xffffff) |
			  (solicited_only ? MLX5_CQ_DB_REQ_NOT_SOL : MLX5_CQ_DB_REQ_NOT));

	*cq->arm_record = request;
	doorbell_fence();
	*cq->doorbell = word_pair(request, cl_hton32(cq->number));
	doorbell_fence();
}

static ib_api_status_t export_cq(struct direct_cq *cq, ib_cqe_ring_attr_t *attr)
{
	struct mlx5dv_cq found = { 0 };
	int error = init_obj(&(struct mlx5dv_obj){ .cq = { cq->ibv, &found } }, MLX5DV_OBJ_CQ);

	if (error)
		return verbs_refusal(cq->ibv->context, "find a CQ's ring", error);
	cq->arm_record = &found.dbrec[1];
	cq->doorbell = (volatile uint64_t *)((char *)found.cq_uar + MLX5_CQ_DOORBELL);
	cq->number = found.cqn;
	attr->format = IB_CQE_MLX5;
	attr->p_entries = found.buf;
	attr->count = found.cqe_cnt;
	attr->stride = found.cqe_size;
	attr->p_consumer_record = &found.dbrec[0];
	attr->pfn_arm = arm;
	return IB_SUCCESS;
}

static struct mlx5_register *share_register(void *address, uint32_t size)
{
	struct mlx5_register *shared;

	pthread_mutex_lock(&registers_lock);
	for (shared = registers; shared && shared->halves != address;)
		shared = shared->next;
	if (!shared && (shared = cl_os_alloc_lines(sizeof(*shared)))) {
		shared->halves = address;
		shared->size = size;
		shared->next = registers;
		registers = shared;
	}
	if (shared)
		shared->users++;
	pthread_mutex_unlock(&registers_lock);
	return shared;
}

static void release_qp(struct direct_qp *qp)
{
	struct mlx5_register *shared = qp->sends.doorbell;
	struct mlx5_register **link = &registers;

	pthread_mutex_lock(&registers_lock);
	if (shared && !--shared->users) {
		while (*link != shared)
			link = &(*link)->next;
		*link = shared->next;
		cl_os_free_lines(shared);
	}
	pthread_mutex_unlock(&registers_lock);
}

static ib_api_status_t export_qp(struct direct_qp *qp)
{
	struct ibv_qp *ibv = qp->setup.ibv;
	struct mlx5dv_qp found = { 0 };
	int error = init_obj(&(struct mlx5dv_obj){ .qp = { ibv, &found } }, MLX5DV_OBJ_QP);

	if (error)
		return verbs_refusal(ibv->context, "find a QP's rings", error);
	qp->sends.wqes = found.sq.buf;
	qp->sends.mask = found.sq.wqe_cnt - 1;
	qp->sends.stride = found.sq.stride;
	qp->receives.wqes = found.rq.buf;
	qp->receives.mask = found.rq.wqe_cnt - 1;
	qp->receives.stride = found.rq.stride;
	qp->sends.doorbell_record = &found.dbrec[MLX5_SND_DBR];
	qp->receives.doorbell_record = &found.dbrec[MLX5_RCV_DBR];
	mlx5_choose_post_send(qp);
	qp->sends.doorbell = share_register(found.bf.reg, found.bf.size);
	return qp->sends.doorbell ? IB_SUCCESS : IB_INSUFFICIENT_MEMORY;
}

static ib_api_status_t export_av(struct direct_av *av, const ib_av_attr_t *attr)
{
	struct ibv_ah *ah = (struct ibv_ah *)av->verbs;
	struct mlx5dv_ah found = { 0 };
	int error = init_obj(&(struct mlx5dv_obj){ .ah = { ah, &found } }, MLX5DV_OBJ_AH);

	(void)attr;
	if (error)
		return verbs_refusal(ah->context, "read an address vector", error);
	memcpy(av->segment, found.av, sizeof(av->segment));
	return IB_SUCCESS;
}

static bool accepts(const struct verbs_ca *ca)
{
	if (ca->family != VERBS_MLX5)
		return false;
	if (getenv("MLX5_QP_SIGNATURE")) {
		log_debug("the mlx5 adapter does not sign requests: unset MLX5_QP_SIGNATURE");
		return false;
	}
	if (!init_obj)
		init_obj = verbs_find_symbol("libmlx5.so.1", "mlx5dv_init_obj");
	return init_obj;
}

ib_api_status_t mlx5_load(void)
{
	static const struct direct_family family = {
		.adapter = { .name = "mlx5", .accepts = accepts, .ops = { DIRECT_OPS } },
		.export_cq = export_cq,
		.export_qp = export_qp,
		.release_qp = release_qp,
		.export_av = export_av,
	};

	return verbs_load_devices(&family.adapter);
}
