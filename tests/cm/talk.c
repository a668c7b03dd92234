/* Each process keeps one journal of callbacks. */
#include "talk.h"

#include <stdatomic.h>

#define JOURNAL_SIZE 64

static struct {
	atomic_flag lock;
	bool is_in_use;
	size_t count;
	struct heard entries[JOURNAL_SIZE];
} journal = { .lock = ATOMIC_FLAG_INIT };

static void lock_journal(void)
{
	while (atomic_flag_test_and_set(&journal.lock))
		process_yield();
}

static void forget_all(void *unused)
{
	journal.count = 0;
	journal.is_in_use = false;
}

static void use_journal(void)
{
	if (!journal.is_in_use)
		test_defer(forget_all, NULL);
	journal.is_in_use = true;
}

static void note(struct heard heard, const void *context, const uint8_t *data, size_t size)
{
	heard.context = context;
	heard.has_data = data != NULL;
	if (data)
		memcpy(heard.data, data, size);
	if (heard.handle.cid)
		ib_cm_query_peer(heard.handle, &heard.peer);
	lock_journal();
	if (journal.count < JOURNAL_SIZE)
		journal.entries[journal.count++] = heard;
	atomic_flag_clear(&journal.lock);
}

static void AL_API on_req(ib_cm_req_rec_t *rec)
{
	note((struct heard){ REQ, .handle = rec->h_cm_req, .req = *rec }, rec->context,
	     rec->p_req_pdata,
	     rec->qp_type == IB_QPT_UNRELIABLE_DGRM ? IB_SIDR_REQ_PDATA_SIZE : IB_REQ_PDATA_SIZE);
}

static void AL_API on_rep(ib_cm_rep_rec_t *rec)
{
	bool is_sidr = rec->qp_type == IB_QPT_UNRELIABLE_DGRM;

	note((struct heard){ REP, .handle = rec->h_cm_rep, .rep = *rec },
	     is_sidr ? rec->sidr_context : rec->qp_context, rec->p_rep_pdata,
	     is_sidr ? IB_SIDR_REP_PDATA_SIZE : IB_REP_PDATA_SIZE);
}

static void AL_API on_rtu(ib_cm_rtu_rec_t *rec)
{
	note((struct heard){ RTU, .rtu = *rec }, rec->qp_context, rec->p_rtu_pdata,
	     IB_RTU_PDATA_SIZE);
}

static void AL_API on_rej(ib_cm_rej_rec_t *rec)
{
	struct heard heard = { REJ, .rej = *rec };

	if (rec->p_ari)
		memcpy(heard.info, rec->p_ari, rec->ari_length);
	note(heard, rec->qp_context, rec->p_rej_pdata, IB_REJ_PDATA_SIZE);
}

static void AL_API on_mra(ib_cm_mra_rec_t *rec)
{
	note((struct heard){ .type = MRA }, rec->qp_context, rec->p_mra_pdata, IB_MRA_PDATA_SIZE);
}

static void AL_API on_lap(ib_cm_lap_rec_t *rec)
{
	note((struct heard){ LAP, .handle = rec->h_cm_lap, .lap = *rec }, rec->qp_context,
	     rec->p_lap_pdata, IB_LAP_PDATA_SIZE);
}

static void AL_API on_apr(ib_cm_apr_rec_t *rec)
{
	struct heard heard = { APR, .apr = *rec };

	if (rec->p_info)
		memcpy(heard.info, rec->p_info, rec->info_length);
	note(heard, rec->qp_context, rec->p_apr_pdata, IB_APR_PDATA_SIZE);
}

static void AL_API on_dreq(ib_cm_dreq_rec_t *rec)
{
	note((struct heard){ DREQ, .handle = rec->h_cm_dreq }, rec->qp_context, rec->p_dreq_pdata,
	     IB_DREQ_PDATA_SIZE);
}

static void AL_API on_drep(ib_cm_drep_rec_t *rec)
{
	note((struct heard){ DREP, .drep = *rec }, rec->qp_context, rec->p_drep_pdata,
	     IB_DREP_PDATA_SIZE);
}

struct taking {
	const void *context;
	uint32_t ms;
	struct heard heard;
};

static bool take(struct taking *taking)
{
	size_t at = 0;
	bool found;

	lock_journal();
	while (at < journal.count && journal.entries[at].context != taking->context)
		at++;
	found = at < journal.count;
	if (found) {
		taking->heard = journal.entries[at];
		memmove(&journal.entries[at], &journal.entries[at + 1],
			(--journal.count - at) * sizeof(struct heard));
	}
	atomic_flag_clear(&journal.lock);
	return found;
}

static ib_api_status_t take_job(void *args)
{
	struct deadline until = deadline_in(((struct taking *)args)->ms);

	while (!take(args))
		if (!deadline_pause(&until))
			return IB_TIMEOUT;
	return IB_SUCCESS;
}

bool listen_for(struct host *host, const void *context, uint32_t ms, struct heard *heard)
{
	struct taking taking = { .context = context, .ms = ms };
	ib_api_status_t status = HOST_CALL(host, take_job, &taking);

	*heard = taking.heard;
	return status == IB_SUCCESS;
}

struct heard require_heard(struct host *host, const void *context, enum message type)
{
	static const char *const names[] = { "REQ", "REP", "RTU",  "REJ", "MRA",
					     "LAP", "APR", "DREQ", "DREP" };
	struct heard heard;

	require(listen_for(host, context, PATIENCE_MS, &heard), "no %s callback came", names[type]);
	require(heard.type == type, "a %s callback came in place of a %s (reason %u)",
		names[heard.type], names[type],
		heard.type == REJ ? cl_ntoh16(heard.rej.rej_status) : 0);
	return heard;
}

void require_data(const struct heard *heard, size_t length, size_t size, uint64_t from)
{
	require(heard->has_data, "the private data is NULL");
	require(pattern_match(heard->data, length, from) == length, "the private data is wrong");
	for (size_t i = length; i < size; i++)
		require(!heard->data[i], "byte %zu, past the private data, is not zero", i);
}

ib_path_rec_t path_rec(const struct host *from, const struct host *to)
{
	ib_path_rec_t path;

	ib_path_rec_init_roce(&path, &host_port(from)->gid, &host_port(to)->gid,
			      host_port(from)->attr.mtu);
	if (host_port(from)->attr.transport == RDMA_TRANSPORT_IB) {
		path.hop_flow_raw = 0;
		path.slid = host_port(from)->attr.lid;
		path.dlid = host_port(to)->attr.lid;
	}
	return path;
}

struct listening {
	ib_al_handle_t h_al;
	struct listener listener;
	ib_pfn_destroy_cb_t mode;
};

static ib_api_status_t listen_job(void *args)
{
	struct listening *job = args;
	struct listener *listener = &job->listener;
	ib_cm_listen_t spec = listener->spec;

	use_journal();
	listener->context = test_alloc(1);
	spec.pfn_cm_req_cb = on_req;
	spec.sidr_context = listener->context;
	spec.compare_length = (uint8_t)strlen(listener->compare);
	spec.p_compare_buffer = spec.compare_length ? (uint8_t *)listener->compare : NULL;
	return ib_cm_listen(job->h_al, &spec, listener->context, &listener->handle);
}

ib_api_status_t listener_try(struct listener *listener)
{
	struct listening job = { listener->host->ca.h_al, *listener, NULL };
	ib_api_status_t status = HOST_CALL(listener->host, listen_job, &job);

	*listener = job.listener;
	return status;
}

struct listener listener_new(struct host *host)
{
	struct listener listener = { host, .spec.svc_id = SERVICE };

	require_ok(listener_try(&listener));
	return listener;
}

static ib_api_status_t cancel_job(void *args)
{
	struct listening *job = args;

	return ib_cm_cancel(job->listener.handle, job->mode);
}

void listener_cancel(const struct listener *listener, ib_pfn_destroy_cb_t mode)
{
	struct listening job = { NULL, *listener, mode };

	require_ok(HOST_CALL(listener->host, cancel_job, &job));
}

struct say req_from(const struct endpoint *self, const struct host *to)
{
	return (struct say){
		REQ,
		.path = path_rec(self->host, to),
		.req = { .svc_id = SERVICE,
			 .max_cm_retries = 15,
			 .qp_type = self->attr.qp_type,
			 .h_qp = self->h_qp,
			 .resp_res = 4,
			 .init_depth = 4,
			 .remote_resp_timeout = 18,
			 .local_resp_timeout = 18,
			 .rnr_nak_timeout = 12,
			 .rnr_retry_cnt = RNR_RETRY_FOR_EVER,
			 .retry_cnt = 7,
			 .h_al = self->host->ca.h_al,
			 .sidr_context = self->events },
	};
}

struct say rep_from(const struct endpoint *self, const struct heard *req)
{
	return (struct say){
		REP,
		req->handle,
		.rep = { .h_qp = self->h_qp,
			 .qp_type = self->attr.qp_type,
			 .access_ctrl = FULL_ACCESS,
			 .init_depth = 4,
			 .rnr_nak_timeout = 12,
			 .rnr_retry_cnt = RNR_RETRY_FOR_EVER },
	};
}

struct say answer_to(const struct heard *heard, enum message type)
{
	return (struct say){ type, heard->handle, .rtu.access_ctrl = FULL_ACCESS,
			     .rej.rej_status = IB_REJ_USER_DEFINED };
}

struct say dreq_from(const struct endpoint *self)
{
	return (struct say){ DREQ, .dreq = { .qp_type = self->attr.qp_type, .h_qp = self->h_qp } };
}

static ib_api_status_t say_req(struct say *say, const uint8_t *data)
{
	ib_cm_req_t *req = &say->req;

	req->p_primary_path = &say->path;
	req->p_alt_path = say->alt_path.pkey ? &say->alt_path : NULL;
	req->p_req_pdata = data;
	req->req_length = say->length;
	req->compare_length = (uint8_t)strlen(say->compare);
	req->p_compare_buffer = (uint8_t *)say->compare;
	req->pfn_cm_rep_cb = on_rep;
	req->pfn_cm_req_cb = say->is_peer ? on_req : NULL;
	req->pfn_cm_mra_cb = say->is_deaf ? NULL : on_mra;
	req->pfn_cm_rej_cb = say->is_deaf ? NULL : on_rej;
	return ib_cm_req(req);
}

static ib_api_status_t say_rep(struct say *say, const uint8_t *data)
{
	ib_cm_rep_t *rep = &say->rep;

	rep->p_rep_pdata = data;
	rep->rep_length = say->length;
	say->recv.ds_array = &say->segment;
	rep->p_recv_wr = say->recv.wr_id ? &say->recv : NULL;
	if (!say->is_deaf) {
		rep->pfn_cm_rej_cb = on_rej;
		rep->pfn_cm_mra_cb = on_mra;
		rep->pfn_cm_rtu_cb = on_rtu;
		rep->pfn_cm_lap_cb = on_lap;
		rep->pfn_cm_dreq_cb = on_dreq;
	}
	return ib_cm_rep(say->handle, rep);
}

static ib_api_status_t say_job(void *args)
{
	struct say *say = args;
	_Alignas(ib_cm_ip_hdr_t) uint8_t data[256];

	use_journal();
	pattern_fill(data, sizeof(data), say->from);
	memcpy(data, say->prefix, strlen(say->prefix));
	if (say->has_ip_header)
		ib_cm_ip_hdr_init((ib_cm_ip_hdr_t *)data, &say->path.sgid, 1234, &say->path.dgid);
	say->rtu.p_rtu_pdata = say->rej.p_rej_pdata = say->mra.p_mra_pdata = data;
	say->lap.p_lap_pdata = say->apr.p_apr_pdata = data;
	say->dreq.p_dreq_pdata = say->drep.p_drep_pdata = data;
	say->rtu.rtu_length = say->rej.rej_length = say->mra.mra_length = say->length;
	say->lap.lap_length = say->apr.apr_length = say->length;
	say->dreq.dreq_length = say->drep.drep_length = say->length;
	say->rtu.pfn_cm_dreq_cb = say->is_deaf ? NULL : on_dreq;
	say->rtu.pfn_cm_apr_cb = on_apr;
	say->dreq.pfn_cm_drep_cb = on_drep;
	say->rej.p_ari = &say->info;
	say->apr.p_info = (const ib_apr_info_t *)&say->info;
	say->lap.p_alt_path = &say->alt_path;
	switch (say->type) {
	case REQ:
		return say_req(say, data);
	case REP:
		return say_rep(say, data);
	case RTU:
		return ib_cm_rtu(say->handle, &say->rtu);
	case REJ:
		return ib_cm_rej(say->handle, &say->rej);
	case MRA:
		return ib_cm_mra(say->handle, &say->mra);
	case LAP:
		return ib_cm_lap(&say->lap);
	case APR:
		return ib_cm_apr(say->handle, &say->apr);
	case DREQ:
		return ib_cm_dreq(&say->dreq);
	default:
		return ib_cm_drep(say->handle, &say->drep);
	}
}

ib_api_status_t try_say(struct host *host, struct say say)
{
	return HOST_CALL(host, say_job, &say);
}
