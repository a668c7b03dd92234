/* The life of a query. */
#include "query.h"

#include "../table.h"
#include "question.h"

#include <complib/cl_math.h>

/* ibsim marks a table Active with no RMPP version, and loses the end of its one packet. */
#define SIMULATOR_DATA_SIZE 168

struct query {
	struct sa_request request;
	struct _ib_al *al;
	ib_pfn_query_cb_t callback; /* NULL once it has been called */
	ib_query_rec_t result;
	uint8_t method;
	uint32_t record_size; /* as far as the question tells */
	/* The handle is a number, so that a late cancel cannot meet a newer query. */
	struct table_entry by_number;
};

/* Under the lock. */
static struct table queries;
static uintptr_t last_number;

void queries_init(void)
{
	cl_memclr(&queries, sizeof(queries));
}

static bool is_blank(const uint8_t *bytes, uint32_t size)
{
	while (size && !bytes[size - 1])
		size--;
	return !size;
}

static uint32_t count_records(const struct query *query, ib_mad_element_t *element)
{
	ib_sa_mad_t *mad = (ib_sa_mad_t *)element->p_mad_buf;
	uint32_t stride = ib_get_attr_size(mad->attr_offset);
	uint32_t count;

	if (!sa_method_gives_table(query->method)) {
		if (!stride)
			mad->attr_offset = ib_get_attr_offset(query->record_size);
		return 1;
	}
	count = stride ? (element->size - IB_SA_MAD_HDR_SIZE) / stride : 0;
	if (count > 1 && (mad->rmpp_flags & IB_RMPP_FLAG_ACTIVE) && !mad->rmpp_version)
		return MIN(count, SIMULATOR_DATA_SIZE / stride);
	/* Without RMPP nothing gives a table's length, and the rest of the packet is zeros. */
	while (count && !(mad->rmpp_flags & IB_RMPP_FLAG_ACTIVE) &&
	       is_blank(ib_get_query_result(element, count - 1), stride))
		count--;
	return count;
}

static void take_answer(struct query *query)
{
	struct sa_request *request = &query->request;
	ib_mad_recv_wc_t *response = request->exchange.response;
	ib_query_rec_t *result = &query->result;

	result->status = request->status;
	if (!response)
		return;
	request->exchange.response = NULL;
	result->p_result_mad = mad_element_from(query->al, response);
	if (!result->p_result_mad)
		result->status = IB_INSUFFICIENT_MEMORY;
	else if (result->status == IB_SUCCESS)
		result->result_cnt = count_records(query, result->p_result_mad);
	/* That we chose a Get, which takes no match for an error, is not the program's concern. */
	else if (result->query_type != IB_QUERY_USER_DEFINED &&
		 result->p_result_mad->p_mad_buf->status == IB_SA_MAD_STATUS_NO_RECORDS)
		result->status = IB_SUCCESS;
}

static void deliver(struct query *query)
{
	ib_pfn_query_cb_t callback = query->callback;

	query->callback = NULL;
	callback(&query->result);
}

/* On a thread that is not the pool's. */
static void deliver_here(struct query *query)
{
	struct frame frame;

	al_lock();
	frame_enter(&frame, &query->request.object);
	deliver(query);
	frame_leave(&frame);
	al_unlock();
}

static void on_answer(struct callback *callback)
{
	struct query *query = PARENT_STRUCT(callback, struct query, request.answered);

	take_answer(query);
	deliver(query);
	sa_request_discard(&query->request);
}

static void stop_query(struct object *object)
{
	struct query *query = (struct query *)object;

	table_remove(&queries, &query->by_number);
	sa_request_stop(object);
}

static void destroy_query(struct object *object)
{
	struct query *query = (struct query *)object;

	if (query->callback) {
		sa_request_withdraw(&query->request);
		query->result.status = IB_CANCELED;
		query->result.result_cnt = 0;
		deliver_here(query);
	}
	sa_request_free(&query->request);
}

static const struct object_type query_type = {
	.kind = KIND_SA_QUERY,
	.name = "query",
	.size = sizeof(struct query),
	.bad_handle = IB_INVALID_HANDLE,
	.stop = stop_query,
	.destroy = destroy_query,
};

static ib_query_handle_t give_handle(struct query *query)
{
	uintptr_t number;

	al_lock();
	number = ++last_number ? last_number : ++last_number;
	if (!query->request.object.teardown)
		table_add(&queries, &query->by_number, (struct table_key){ .wide = number });
	al_unlock();
	return (ib_query_handle_t)number; /* NOLINT(performance-no-int-to-ptr): opaque */
}

static ib_api_status_t answer_locally(struct query *query, const struct sa_question *question)
{
	ib_mad_element_t *element = mad_element_new(query->al);
	ib_api_status_t status;
	ib_sa_mad_t *mad;

	if (!element)
		return REFUSE_NO_MEMORY();
	mad = (ib_sa_mad_t *)element->p_mad_buf;
	status = sa_answer_locally(query->request.port, question, mad, &query->result.result_cnt);
	if (status != IB_SUCCESS) {
		ib_put_mad(element);
		return status;
	}
	element->size =
		IB_SA_MAD_HDR_SIZE + query->result.result_cnt * ib_get_attr_size(mad->attr_offset);
	query->result.p_result_mad = element;
	return IB_SUCCESS;
}

static void run(struct query *query, bool waits)
{
	struct sa_request *request = &query->request;

	if (waits) {
		if (request->send)
			sa_request_call(request);
		take_answer(query);
		deliver_here(query);
	} else if (request->send) {
		sa_request_post(request);
	} else {
		sa_request_skip(request, IB_SUCCESS);
	}
	sa_request_end(request, waits);
}

/* Gives a query that is ready to run. */
static struct query *prepare(struct _ib_al *al, struct sa_port *port, const ib_query_req_t *req,
			     ib_api_status_t *status)
{
	struct sa_request_spec spec = {
		.type = &query_type,
		.parent = &al->object,
		.timeout_ms = req->timeout_ms,
		.retry_cnt = req->retry_cnt,
	};
	struct sa_question question;
	union sa_record record;
	struct sa_view view;
	struct query *query;

	*status = sa_port_view(port, &view);
	if (*status == IB_SUCCESS)
		*status = sa_question_of(req, &view, &record, &question);
	if (*status != IB_SUCCESS)
		return NULL;
	if (question.method == IB_MAD_METHOD_GETMULTI)
		spec.rmpp_size = question.size;
	query = sa_request_begin(port, &spec, status);
	if (!query)
		return NULL;
	query->al = al;
	query->method = question.method;
	query->record_size = question.size;
	if (port->svc)
		sa_request_write(&query->request, &view, &question);
	else
		*status = answer_locally(query, &question);
	if (*status == IB_SUCCESS)
		return query;
	sa_request_end(&query->request, true);
	return NULL;
}

ib_api_status_t AL_API ib_query(ib_al_handle_t h_al, const ib_query_req_t *p_query_req,
				ib_query_handle_t *ph_query)
{
	ib_api_status_t status;
	struct sa_port *port;
	struct query *query;
	bool waits;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!p_query_req)
		return REFUSE_NULL();
	REQUIRE_REQUEST(p_query_req->flags, p_query_req->pfn_query_cb);
	status = sa_port_get(p_query_req->port_guid, &port);
	if (status != IB_SUCCESS)
		return status;
	query = prepare(h_al, port, p_query_req, &status);
	object_put(&port->object);
	if (!query)
		return status;

	waits = p_query_req->flags & IB_FLAGS_SYNC;
	query->callback = p_query_req->pfn_query_cb;
	query->result.query_context = p_query_req->query_context;
	query->result.query_type = p_query_req->query_type;
	callback_init(&query->request.answered, &query->request.object, NULL, on_answer);
	if (ph_query)
		*ph_query = give_handle(query);
	run(query, waits);
	return IB_SUCCESS;
}

static struct query *find(uintptr_t number)
{
	struct table_entry *entry = table_find(&queries, (struct table_key){ .wide = number });

	return entry ? PARENT_STRUCT(entry, struct query, by_number) : NULL;
}

void AL_API ib_cancel_query(ib_al_handle_t h_al, ib_query_handle_t h_query)
{
	struct query *query;
	bool held;

	if (!object_check(h_al, &al_type))
		return;
	al_lock();
	query = find((uintptr_t)h_query);
	held = query && query->al == h_al && object_hold(&query->request.object);
	al_unlock();
	if (!held)
		return;
	sa_request_cancel(&query->request);
	object_put(&query->request.object);
}
