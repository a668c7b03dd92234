/* Services that send and receive elements, over the zero-copy calls. */
#include "element.h"

#include "../address.h"
#include "../av.h"
#include "../qp.h"
#include "post.h"

#include <complib/cl_math.h>

static void AL_API receive_element(ib_mad_svc_handle_t svc, void *context, ib_mad_recv_wc_t *recv)
{
	struct mad_element *element = mad_element_for(svc->ledger, recv);

	if (element)
		svc->element_received(svc, context, &element->visible);
}

static void complete_element(struct _al_mad_svc *svc, struct _al_mad_send *send,
			     struct mad_recv *response)
{
	ib_mad_element_t *request = &PARENT_STRUCT(send, struct mad_element, send)->visible;
	struct mad_element *answer =
		response ? mad_element_for(svc->ledger, &response->result) : NULL;

	request->status = response && !answer ? IB_WCS_LOCAL_OP_ERR : send->buf.status;
	if (answer) {
		answer->visible.send_context1 = (void *)request->context1;
		answer->visible.send_context2 = (void *)request->context2;
		svc->element_received(svc, svc->attr.context, &answer->visible);
	}
	store_release(&send->state, SEND_IDLE);
	svc->element_sent(svc, svc->attr.context, request);
}

ib_api_status_t AL_API ib_reg_mad_svc(ib_qp_handle_t h_qp, const ib_mad_svc_t *p_mad_svc,
				      ib_mad_svc_handle_t *ph_mad_svc)
{
	ib_mad_svc_attr_t attr = { .pfn_received_cb = receive_element };

	REQUIRE_HANDLE(h_qp, &qp_type);
	if (!p_mad_svc || !ph_mad_svc)
		return REFUSE_NULL();
	if (!p_mad_svc->pfn_mad_send_cb || !p_mad_svc->pfn_mad_recv_cb)
		return REFUSE(IB_INVALID_CALLBACK, "%s: a callback is NULL", __func__);
	attr.context = p_mad_svc->mad_svc_context;
	attr.svc_type = p_mad_svc->svc_type;
	if (p_mad_svc->support_unsol) {
		attr.mgmt_class = p_mad_svc->mgmt_class;
		attr.class_ver = p_mad_svc->mgmt_version;
		for (unsigned int method = 0; method < IB_MAX_METHODS; method++)
			if (p_mad_svc->method_array[method])
				attr.method_mask[method / 64] |= (uint64_t)1 << method % 64;
	}
	return mad_svc_open_on(h_qp, &attr, p_mad_svc, ph_mad_svc);
}

static bool wants_rmpp(const struct _al_mad_svc *svc, const ib_mad_element_t *element)
{
	const ib_mad_t *mad = element->p_mad_buf;

	if (mad_svc_is_raw(svc))
		return false;
	if (element->rmpp_version)
		return true;
	if (mad->mgmt_class == IB_MCLASS_SUBN_ADM &&
	    (mad->method == IB_MAD_METHOD_GETTABLE_RESP || mad->method == IB_MAD_METHOD_GETMULTI ||
	     mad->method == IB_MAD_METHOD_GETMULTI_RESP))
		return true;
	return (ib_class_is_vendor_specific_high(mad->mgmt_class) ||
		(svc->attr.svc_type == IB_MAD_SVC_RMPP && !svc->port->is_qp0)) &&
	       ib_rmpp_is_flag_set((const ib_rmpp_mad_t *)mad, IB_RMPP_FLAG_ACTIVE);
}

static ib_api_status_t take_content(const struct _al_mad_svc *svc, struct mad_element *element)
{
	const ib_mad_element_t *visible = &element->visible;
	struct _al_mad_send *send = &element->send;
	uint32_t size = visible->size;
	bool own_buffer;

	if (!visible->p_mad_buf)
		return REFUSE(IB_INVALID_PARAMETER, "the element's p_mad_buf is NULL");
	own_buffer = visible->p_mad_buf == element->large ||
		     visible->p_mad_buf == (void *)element->small;
	if (own_buffer && size > element->room)
		return REFUSE(IB_INVALID_SETTING, "the element's size is %u, but its buffer has %u",
			      size, element->room);
	if (visible->rmpp_version > IB_RMPP_VERSION)
		return REFUSE(IB_INVALID_SETTING, "rmpp_version is %u; there is only 1",
			      visible->rmpp_version);
	send->rmpp = wants_rmpp(svc, visible);
	send->buf.hdr_len =
		send->rmpp ? ib_class_rmpp_hdr_size(visible->p_mad_buf->mgmt_class) : MAD_HDR_SIZE;
	/* A program may ask for a short element, or get a short response, and then fill it all. */
	if (!send->rmpp && own_buffer && size <= sizeof(element->small))
		size = size == sizeof(ib_gmp_t) ? MAD_BLOCK_SIZE : MAX(size, MAD_BLOCK_SIZE);
	if (size < send->buf.hdr_len)
		return REFUSE(IB_INVALID_SETTING, "the element's size is %u, but its header has %u",
			      size, send->buf.hdr_len);
	send->buf.mad = visible->p_mad_buf;
	send->buf.data = (uint8_t *)visible->p_mad_buf + send->buf.hdr_len;
	send->buf.data_len = send->data_room = size - send->buf.hdr_len;
	return IB_SUCCESS;
}

static void take_grh(const struct mad_element *element, ib_av_attr_t *av)
{
	const ib_grh_t *grh = element->visible.p_grh;

	av->grh_valid = TRUE;
	av->grh = *grh;
	/* An element that is sent as it was received goes back to its sender. */
	if (element->has_arrival && same_gid(&grh->dest_gid, &element->arrived_at))
		mad_turn_grh(grh, &av->grh);
}

static ib_api_status_t take_address(struct mad_element *element)
{
	const ib_mad_element_t *visible = &element->visible;
	ib_mad_peer_t *addr = &element->send.buf.addr;

	cl_memclr(addr, sizeof(*addr));
	addr->remote_qp = visible->remote_qp;
	addr->remote_qkey = visible->remote_qkey;
	addr->pkey_index = visible->pkey_index;
	if (visible->h_av) {
		if (!object_is(visible->h_av, KIND_AV))
			return REFUSE(IB_INVALID_AV_HANDLE, "h_av is not an address vector");
		addr->av = visible->h_av->attr;
		return IB_SUCCESS;
	}
	addr->av.dlid = visible->remote_lid;
	addr->av.sl = visible->remote_sl;
	addr->av.path_bits = visible->path_bits;
	if (visible->grh_valid && !visible->p_grh)
		return REFUSE(IB_INVALID_PARAMETER, "grh_valid is set, but p_grh is NULL");
	if (visible->grh_valid)
		take_grh(element, &addr->av);
	return IB_SUCCESS;
}

static void take_timing(const ib_mad_element_t *element, ib_mad_send_buf_t *buf)
{
	bool doubles = element->timeout_ms > INT32_MAX;
	uint32_t magnitude = 0 - element->timeout_ms;

	buf->send_opt = element->send_opt;
	buf->resp_expected = element->resp_expected;
	buf->timeout_ms = doubles ? magnitude & 0xffff : element->timeout_ms;
	buf->max_timeout_ms = doubles ? magnitude >> 16 : 0;
	buf->retry_cnt = element->retry_cnt;
}

static ib_api_status_t send_element(struct _al_mad_svc *svc, ib_mad_element_t *visible)
{
	struct mad_element *element = mad_element_of(visible);
	ib_mad_element_t *next = visible->p_next;
	ib_api_status_t status;

	if (!element)
		return REFUSE(IB_INVALID_PARAMETER, "the element is not out of a pool");
	status = mad_send_reserve(svc, &element->send);
	if (status != IB_SUCCESS)
		return status;
	status = take_content(svc, element);
	if (status == IB_SUCCESS)
		status = take_address(element);
	if (status != IB_SUCCESS) {
		store_release(&element->send.state, SEND_IDLE);
		return status;
	}
	take_timing(visible, &element->send.buf);
	element->send.complete = complete_element;
	visible->p_next = NULL;
	status = mad_post(svc, &element->send);
	if (status != IB_SUCCESS)
		visible->p_next = next;
	return status;
}

ib_api_status_t AL_API ib_send_mad(ib_mad_svc_handle_t h_mad_svc,
				   ib_mad_element_t *p_mad_element_list,
				   ib_mad_element_t **pp_mad_failure)
{
	REQUIRE_SERVICE(h_mad_svc);
	if (!p_mad_element_list)
		return REFUSE_NULL();
	if (p_mad_element_list->p_next && !pp_mad_failure)
		return REFUSE(IB_INVALID_PARAMETER, "%s: a list needs a failure pointer", __func__);
	if (!h_mad_svc->element_sent)
		return REFUSE(IB_INVALID_HANDLE, "%s: the service is not from ib_reg_mad_svc",
			      __func__);
	for (ib_mad_element_t *element = p_mad_element_list, *next; element; element = next) {
		ib_api_status_t status;

		next = element->p_next;
		status = send_element(h_mad_svc, element);
		if (status == IB_SUCCESS)
			continue;
		if (pp_mad_failure)
			*pp_mad_failure = element;
		return status;
	}
	return IB_SUCCESS;
}

ib_api_status_t AL_API ib_cancel_mad(ib_mad_svc_handle_t h_mad_svc, ib_mad_element_t *p_mad_element)
{
	REQUIRE_SERVICE(h_mad_svc);
	if (!p_mad_element)
		return REFUSE_NULL();
	return mad_cancel(h_mad_svc,
			  &PARENT_STRUCT(p_mad_element, struct mad_element, visible)->send);
}
