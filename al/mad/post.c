/* Send buffers, and the calls that post, await and cancel them. */
#include "post.h"

#include "../address.h"
#include "../ca.h"

#include <complib/cl_math.h>

static void free_send(struct _al_mad_send *send)
{
	mad_lock();
	cl_qlist_remove_item(&send->ledger->sends, &send->in_ledger);
	mad_unlock();
	cl_free(send);
}

static void complete_buffer(struct _al_mad_svc *svc, struct _al_mad_send *send,
			    struct mad_recv *response)
{
	if (response)
		svc->attr.pfn_received_cb(svc, svc->attr.context, &response->result);
	if (!svc->attr.pfn_sent_cb) {
		free_send(send);
		return;
	}
	store_release(&send->state, SEND_IDLE);
	svc->attr.pfn_sent_cb(svc, svc->attr.context, &send->buf);
}

static ib_api_status_t check_lengths(bool rmpp, uint32_t hdr_len, uint32_t data_len)
{
	if (rmpp && (hdr_len < MAD_RMPP_HDR_SIZE || hdr_len > IB_GMP_HDR_SIZE ||
		     data_len > IB_MAD_MAX_DATA_LEN))
		return REFUSE(IB_INVALID_SETTING,
			      "RMPP takes a header of 36 to 64 bytes and up to %u of data, not %u "
			      "and %u",
			      IB_MAD_MAX_DATA_LEN, hdr_len, data_len);
	if (!rmpp && (hdr_len < MAD_HDR_SIZE || (uint64_t)hdr_len + data_len > MAD_BLOCK_SIZE))
		return REFUSE(
			IB_INVALID_SETTING,
			"without RMPP a MAD has a header of at least 24 bytes, and at most 256 "
			"in all, not %u and %u",
			hdr_len, data_len);
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_create_send_mad(ib_mad_svc_handle_t h_mad_svc, boolean_t rmpp_active,
					  uint32_t hdr_len, uint32_t data_len,
					  ib_mad_send_buf_t **pp_send)
{
	struct _al_mad_send *send;
	ib_api_status_t status;

	REQUIRE_SERVICE(h_mad_svc);
	if (!pp_send)
		return REFUSE_NULL();
	status = check_lengths(rmpp_active, hdr_len, data_len);
	if (status != IB_SUCCESS)
		return status;
	/* Programs lay whole records, of which this is the largest, over a short MAD. */
	send = cl_zalloc(sizeof(*send) + MAX((size_t)hdr_len + data_len, sizeof(ib_gmp_t)));
	if (!send)
		return REFUSE_NO_MEMORY();
	send->buf.mad = (ib_mad_t *)(send + 1);
	send->buf.data = (uint8_t *)send->buf.mad + hdr_len;
	send->buf.hdr_len = hdr_len;
	send->buf.data_len = send->data_room = data_len;
	if (!h_mad_svc->port->is_qp0) {
		send->buf.addr.remote_qp = IB_QP1;
		send->buf.addr.remote_qkey = IB_QP1_WELL_KNOWN_Q_KEY;
	}
	send->rmpp = rmpp_active;
	if (rmpp_active) {
		ib_rmpp_mad_t *header = (ib_rmpp_mad_t *)send->buf.mad;

		header->rmpp_version = IB_RMPP_VERSION;
		header->rmpp_type = IB_RMPP_TYPE_DATA;
		header->rmpp_flags = IB_RMPP_FLAG_ACTIVE;
		header->paylen_newwin = cl_hton32(data_len + hdr_len - MAD_RMPP_HDR_SIZE);
	}
	send->complete = complete_buffer;
	send->ledger = h_mad_svc->ledger;
	mad_lock();
	cl_qlist_insert_tail(&send->ledger->sends, &send->in_ledger);
	mad_unlock();
	*pp_send = &send->buf;
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_free_send_mad(ib_mad_send_buf_t *p_send)
{
	if (!p_send)
		return REFUSE_NULL();
	if (load_acquire(&mad_send_of(p_send)->state) != SEND_IDLE)
		return REFUSE(IB_RESOURCE_BUSY, "%s: the send has not completed", __func__);
	free_send(mad_send_of(p_send));
	return IB_SUCCESS;
}

ib_api_status_t mad_send_reserve(const struct _al_mad_svc *svc, struct _al_mad_send *send)
{
	enum mad_send_state idle = SEND_IDLE;

	if (send->ledger != svc->ledger)
		return REFUSE(IB_INVALID_PARAMETER, "the MAD belongs to another AL instance");
	if (!atomic_compare_exchange_strong(&send->state, &idle, SEND_RESERVED))
		return REFUSE(IB_RESOURCE_BUSY, "the MAD is already posted");
	return IB_SUCCESS;
}

static ib_api_status_t check_send(const struct _al_mad_svc *svc, const struct _al_mad_send *send)
{
	const ib_mad_send_buf_t *buf = &send->buf;
	bool local = buf->send_opt & IB_SEND_OPT_LOCAL;
	uint8_t mgmt_class = buf->mad->mgmt_class;
	ib_api_status_t status;

	if (buf->data_len > send->data_room)
		return REFUSE(IB_INVALID_SETTING, "the MAD has %u bytes of data, and room for %u",
			      buf->data_len, send->data_room);
	if (send->rmpp && (local || mad_svc_is_raw(svc) || svc->port->is_qp0))
		return REFUSE(IB_INVALID_SETTING, "RMPP is not for local, raw or QP0 sends");
	if (send->rmpp && buf->hdr_len != ib_class_rmpp_hdr_size(mgmt_class))
		return REFUSE(IB_INVALID_SETTING,
			      "class %#x has an RMPP header of %u bytes, not %u", mgmt_class,
			      ib_class_rmpp_hdr_size(mgmt_class), buf->hdr_len);
	if (local)
		return check_lengths(false, buf->hdr_len, buf->data_len);
	if (!mad_svc_is_raw(svc) && ib_class_is_smp(mgmt_class) != svc->port->is_qp0)
		return REFUSE(IB_INVALID_SETTING, "class %#x does not travel on this QP",
			      mgmt_class);
	status = check_address(&buf->addr.av, svc->port->needs_grh);
	return status == IB_SUCCESS ? check_lengths(send->rmpp, buf->hdr_len, buf->data_len)
				    : status;
}

static ib_api_status_t ask_own_agent(const struct device *device, uint8_t port_num,
				     const void *request, uint32_t length, void *answer)
{
	uint8_t copy[MAD_BLOCK_SIZE] = { 0 };

	if (!device->ci->mad)
		return REFUSE(IB_UNSUPPORTED, "%s has no agents", device->ci->info.device);
	cl_memcpy(copy, request, length);
	return adapter_said(device->ci->mad->local_mad(device->ci, port_num, copy, answer),
			    "answer a local MAD");
}

ib_api_status_t AL_API ib_local_mad(ib_ca_handle_t h_ca, uint8_t port_num, const void *p_mad_in,
				    void *p_mad_out)
{
	REQUIRE_HANDLE(h_ca, &ca_type);
	if (!p_mad_in || !p_mad_out)
		return REFUSE_NULL();
	if (ca_check_port(h_ca, port_num) != IB_SUCCESS)
		return IB_INVALID_PORT;
	return ask_own_agent(h_ca->device, port_num, p_mad_in, MAD_BLOCK_SIZE, p_mad_out);
}

static struct mad_recv *make_local_response(const struct _al_mad_svc *svc, const void *answer)
{
	struct mad_buf *buf = mad_buf_get();
	ib_wc_t *wc;

	if (!buf)
		return NULL;
	cl_memcpy(buf->packet.mad, answer, MAD_BLOCK_SIZE);
	wc = &buf->packet.wc;
	cl_memclr(wc, sizeof(*wc));
	wc->wc_type = IB_WC_RECV;
	wc->length = sizeof(ib_grh_t) + MAD_BLOCK_SIZE;
	wc->valid = IB_WC_VALID_LENGTH | IB_WC_VALID_RECV_OPT | IB_WC_VALID_REMOTE_QP;
	wc->local_qp = wc->recv.ud.remote_qp = svc->port->is_qp0 ? IB_QP0 : IB_QP1;
	return mad_recv_new(svc->ledger, buf);
}

static NEVER_INLINE ib_api_status_t start_local(struct _al_mad_svc *svc, struct _al_mad_send *send,
						bool wants_response, struct mad_waiter *waiter)
{
	uint8_t answer[MAD_BLOCK_SIZE];
	struct mad_recv *response = NULL;
	ib_api_status_t status;

	mad_unlock();
	status = ask_own_agent(svc->port->device, svc->port->port_num, send->buf.mad,
			       send->buf.hdr_len + send->buf.data_len, answer);
	mad_lock();
	if (status != IB_SUCCESS)
		return status;
	if (wants_response) {
		response = make_local_response(svc, answer);
		if (!response)
			return REFUSE_NO_MEMORY();
	}
	return mad_send_skip(svc, send, response, waiter);
}

/* Needs the lock, and may drop it for a while. */
static ib_api_status_t start(struct _al_mad_svc *svc, struct _al_mad_send *send,
			     bool wants_response, struct mad_waiter *waiter)
{
	ib_api_status_t status = check_send(svc, send);

	if (status == IB_SUCCESS && (send->buf.send_opt & IB_SEND_OPT_LOCAL))
		status = start_local(svc, send, wants_response, waiter);
	else if (status == IB_SUCCESS)
		status = mad_send_start(svc, send, wants_response && !mad_svc_is_raw(svc), waiter);
	if (status != IB_SUCCESS)
		store_release(&send->state, SEND_IDLE);
	return status;
}

ib_api_status_t mad_post(struct _al_mad_svc *svc, struct _al_mad_send *send)
{
	ib_api_status_t status;

	mad_enter();
	status = start(svc, send, send->buf.resp_expected, NULL);
	mad_leave();
	return status;
}

ib_api_status_t AL_API ib_post_send_mad(ib_mad_svc_handle_t h_mad_svc, ib_mad_send_buf_t *p_send)
{
	ib_api_status_t status;

	REQUIRE_SERVICE(h_mad_svc);
	if (!p_send)
		return REFUSE_NULL();
	if (p_send->resp_expected && !h_mad_svc->attr.pfn_received_cb)
		return REFUSE(IB_INVALID_CALLBACK, "%s: a response needs a receive callback",
			      __func__);
	status = mad_send_reserve(h_mad_svc, mad_send_of(p_send));
	return status == IB_SUCCESS ? mad_post(h_mad_svc, mad_send_of(p_send)) : status;
}

ib_api_status_t mad_outcome(ib_wc_status_t status)
{
	switch (status) {
	case IB_WCS_SUCCESS:
		return IB_SUCCESS;
	case IB_WCS_TIMEOUT_RETRY_ERR:
		return IB_TIMEOUT;
	case IB_WCS_CANCELED:
		return IB_CANCELED;
	case IB_WCS_REM_ABORT_ERR:
		return IB_REMOTE_ERROR;
	case IB_WCS_LOCAL_LEN_ERR:
		return IB_OVERFLOW;
	default:
		return IB_ERROR;
	}
}

ib_api_status_t AL_API ib_call_mad(ib_mad_svc_handle_t h_mad_svc, ib_mad_send_buf_t *p_send,
				   ib_mad_recv_wc_t **pp_response)
{
	struct mad_waiter waiter = { 0 };
	struct _al_mad_send *send;
	ib_api_status_t status;

	REQUIRE_SERVICE(h_mad_svc);
	if (!p_send)
		return REFUSE_NULL();
	if (pp_response && mad_svc_is_raw(h_mad_svc))
		return REFUSE(IB_INVALID_SETTING, "%s: a raw service matches no response",
			      __func__);
	send = mad_send_of(p_send);
	status = mad_send_reserve(h_mad_svc, send);
	if (status != IB_SUCCESS)
		return status;

	mad_enter();
	h_mad_svc->callers++;
	mad_borrow_port(h_mad_svc->port);
	status = start(h_mad_svc, send, pp_response != NULL, &waiter);
	if (status == IB_SUCCESS) {
		mad_wait(&waiter, h_mad_svc->port);
		status = mad_outcome(p_send->status);
		if (pp_response && send->response)
			*pp_response = &send->response->result;
		send->waiter = NULL;
		store_release(&send->state, SEND_IDLE);
	}
	mad_return_port(h_mad_svc->port);
	/* Once we are counted out the service may close, and the engine stop with it. */
	mad_nudge();
	h_mad_svc->callers--;
	mad_unlock();
	return status;
}

static bool is_posted(const struct _al_mad_send *send)
{
	return load_relaxed(&send->state) == SEND_POSTED;
}

/* Programs cancel their oldest or their newest, so the search starts from both ends. */
static bool has_posted(const struct _al_mad_svc *svc, const cl_list_item_t *wanted)
{
	const cl_list_item_t *old = cl_qlist_head(&svc->sends), *new = cl_qlist_tail(&svc->sends);

	for (size_t seen = 0; seen < cl_qlist_count(&svc->sends); seen += 2) {
		if (old == wanted || new == wanted)
			return true;
		old = cl_qlist_next(old);
		new = cl_qlist_prev(new);
	}
	return false;
}

ib_api_status_t mad_cancel(const struct _al_mad_svc *svc, struct _al_mad_send *send)
{
	bool found;

	mad_enter();
	found = has_posted(svc, &send->in_owner);
	if (found)
		mad_send_finish(send, IB_WCS_CANCELED);
	mad_leave();
	return found ? IB_SUCCESS : IB_NOT_FOUND;
}

ib_api_status_t AL_API ib_cancel_send_mad(ib_mad_svc_handle_t h_mad_svc, ib_mad_send_buf_t *p_send)
{
	REQUIRE_SERVICE(h_mad_svc);
	return p_send ? mad_cancel(h_mad_svc, mad_send_of(p_send)) : REFUSE_NULL();
}

bool mad_withdraw(ib_mad_send_buf_t *buf)
{
	struct _al_mad_send *send = mad_send_of(buf);
	bool withdrawn = true;

	mad_enter();
	if (is_posted(send) && !send->waiter) {
		mad_send_stop(send);
		mad_nudge();
	} else if (load_relaxed(&send->state) == SEND_FINISHED && mad_event_cancel(&send->event)) {
		mad_recv_free(send->response);
	} else {
		withdrawn = false;
	}
	if (withdrawn)
		store_release(&send->state, SEND_IDLE);
	mad_unlock();
	return withdrawn;
}
