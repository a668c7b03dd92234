/* Pools of MAD elements, and the keys to them. */
#include "../teardown.h"
#include "element.h"
#include "special_qp.h"

#include <complib/cl_math.h>

#define POOL_MARK 0x1ba1b001
#define ELEMENT_MARK 0x1ba1b002
/* What the instance's own pool keeps of a burst. */
#define OWN_POOL_SPARES 1024

/* Not in the object tree: its elements must outlast every service that may yet hand one back. */
struct _al_pool {
	uint32_t mark;
	struct mad_ledger *ledger;
	cl_list_item_t in_ledger;
	size_t max, grow_size, keys;
	cl_qlist_t free, out;
};

struct _al_pool_key {
	struct object object;
	struct _al_pool *pool;
};

static struct mad_element *element_in(cl_list_item_t *item)
{
	return PARENT_STRUCT(item, struct mad_element, in_pool);
}

static bool grow(struct _al_pool *pool, size_t count)
{
	for (; count; count--) {
		struct mad_element *element = cl_zalloc(sizeof(*element));

		if (!element)
			return false;
		element->pool = pool;
		element->send.ledger = pool->ledger;
		cl_qlist_insert_head(&pool->free, &element->in_pool);
	}
	return true;
}

static void free_elements(cl_qlist_t *list)
{
	while (!cl_is_qlist_empty(list)) {
		struct mad_element *element = element_in(cl_qlist_remove_head(list));

		cl_free(element->large);
		cl_free(element);
	}
}

static void free_pool(struct _al_pool *pool)
{
	free_elements(&pool->free);
	free_elements(&pool->out);
	cl_qlist_remove_item(&pool->ledger->pools, &pool->in_ledger);
	pool->mark = 0;
	cl_free(pool);
}

void mad_pools_free(struct mad_ledger *ledger)
{
	while (!cl_is_qlist_empty(&ledger->pools))
		free_pool(PARENT_STRUCT(cl_qlist_head(&ledger->pools), struct _al_pool, in_ledger));
}

static struct _al_pool *new_pool(struct mad_ledger *ledger, size_t max, size_t grow_size)
{
	struct _al_pool *pool = ledger ? cl_zalloc(sizeof(*pool)) : NULL;

	if (!pool)
		return NULL;
	pool->mark = POOL_MARK;
	pool->ledger = ledger;
	pool->max = max ? max : SIZE_MAX;
	pool->grow_size = grow_size;
	cl_qlist_init(&pool->free);
	cl_qlist_init(&pool->out);
	cl_qlist_insert_tail(&ledger->pools, &pool->in_ledger);
	return pool;
}

static struct _al_pool *own_pool(struct mad_ledger *ledger)
{
	if (ledger && !ledger->own_pool)
		ledger->own_pool = new_pool(ledger, 0, 1);
	return ledger ? ledger->own_pool : NULL;
}

ib_api_status_t AL_API ib_create_mad_pool(ib_al_handle_t h_al, size_t min, size_t max,
					  size_t grow_size, ib_pool_handle_t *ph_pool)
{
	struct _al_pool *pool;

	REQUIRE_HANDLE(h_al, &al_type);
	if (!ph_pool)
		return REFUSE_NULL();
	if (max && max < min)
		return REFUSE(IB_INVALID_SETTING, "%s: max is below min", __func__);
	if (MAX(min, grow_size) > IB_MAD_POOL_MAX_STEP)
		return REFUSE(IB_INSUFFICIENT_MEMORY, "%s: min and grow_size are at most %u",
			      __func__, IB_MAD_POOL_MAX_STEP);
	mad_lock();
	pool = new_pool(mad_ledger_of(h_al), max, min || grow_size ? grow_size : 1);
	mad_unlock();
	if (!pool)
		return REFUSE_NO_MEMORY();
	/* Nobody else has the pool yet, and with the lock a large one would hold up every MAD. */
	if (!grow(pool, min)) {
		ib_destroy_mad_pool(pool);
		return REFUSE_NO_MEMORY();
	}
	*ph_pool = pool;
	return IB_SUCCESS;
}

static bool is_pool(const struct _al_pool *pool)
{
	return pool && pool->mark == POOL_MARK;
}

ib_api_status_t AL_API ib_destroy_mad_pool(ib_pool_handle_t h_pool)
{
	bool busy;

	if (!is_pool(h_pool))
		return REFUSE(IB_INVALID_HANDLE, "%s: the handle is not a pool", __func__);
	mad_lock();
	busy = h_pool->keys || !cl_is_qlist_empty(&h_pool->out);
	if (!busy)
		free_pool(h_pool);
	mad_unlock();
	return busy ? REFUSE(IB_RESOURCE_BUSY, "%s: a key or an element is out", __func__)
		    : IB_SUCCESS;
}

static void destroy_key(struct object *object)
{
	mad_lock();
	((struct _al_pool_key *)object)->pool->keys--;
	mad_unlock();
}

static const struct object_type key_type = {
	.kind = KIND_POOL_KEY,
	.name = "pool key",
	.size = sizeof(struct _al_pool_key),
	.bad_handle = IB_INVALID_PARAMETER,
	.destroy = destroy_key,
};

static ib_api_status_t new_key(struct _al_pool *pool, struct object *parent, ib_pool_key_t *result)
{
	const struct object_spec spec = { .type = &key_type, .parents = { parent } };
	ib_api_status_t status;
	struct _al_pool_key *key = object_begin(&spec, &status);

	if (!key)
		return status;
	key->pool = pool;
	mad_lock();
	pool->keys++;
	mad_unlock();
	*result = key;
	return object_commit(&key->object, IB_SUCCESS);
}

ib_api_status_t mad_own_pool_key(struct _ib_al *al, struct object *parent, ib_pool_key_t *result)
{
	struct _al_pool *pool;

	mad_lock();
	pool = own_pool(mad_ledger_of(al));
	mad_unlock();
	return pool ? new_key(pool, parent, result) : REFUSE_NO_MEMORY();
}

ib_api_status_t AL_API ib_reg_mad_pool(ib_pool_handle_t h_pool, ib_pd_handle_t h_pd,
				       ib_pool_key_t *p_pool_key)
{
	bool same_instance;

	if (!is_pool(h_pool))
		return REFUSE(IB_INVALID_HANDLE, "%s: the handle is not a pool", __func__);
	REQUIRE_HANDLE(h_pd, &pd_type);
	if (!p_pool_key)
		return REFUSE_NULL();
	mad_lock();
	same_instance = h_pd->ca->al->mad == h_pool->ledger;
	mad_unlock();
	if (!same_instance)
		return REFUSE(IB_INVALID_PD_HANDLE, "%s: the PD is another instance's", __func__);
	return new_key(h_pool, &h_pd->object, p_pool_key);
}

ib_api_status_t AL_API ib_dereg_mad_pool(ib_pool_key_t pool_key)
{
	return object_destroy(pool_key, &key_type, ib_sync_destroy, __func__);
}

static struct mad_element *take_element(struct _al_pool *pool)
{
	struct mad_element *element;

	if (cl_is_qlist_empty(&pool->free))
		grow(pool, MIN(pool->grow_size, pool->max - cl_qlist_count(&pool->out)));
	if (cl_is_qlist_empty(&pool->free))
		return NULL;
	element = element_in(cl_qlist_remove_head(&pool->free));
	cl_qlist_insert_head(&pool->out, &element->in_pool);
	return element;
}

/* Takes a buffer that is already zero or about to be overwritten, or NULL for the small one. */
static void prepare(struct mad_element *element, void *large, uint32_t size)
{
	cl_memclr(&element->visible, sizeof(element->visible));
	cl_memclr(&element->grh, sizeof(element->grh));
	cl_memclr(element->small, sizeof(element->small));
	element->mark = ELEMENT_MARK;
	element->large = large;
	element->room = MAX(size, MAD_BLOCK_SIZE);
	element->has_arrival = false;
	element->visible.p_mad_buf = large ? large : (void *)element->small;
	element->visible.p_grh = &element->grh;
	element->visible.size = size;
}

ib_api_status_t AL_API ib_get_mad(ib_pool_key_t pool_key, size_t buf_size,
				  ib_mad_element_t **pp_mad_element)
{
	struct mad_element *element;
	void *large = NULL;

	if (!object_is(pool_key, KIND_POOL_KEY))
		return object_refuse(pool_key, &key_type, __func__);
	if (!pp_mad_element)
		return REFUSE_NULL();
	if (!buf_size || buf_size > IB_MAD_MAX_DATA_LEN + IB_GMP_HDR_SIZE)
		return REFUSE(IB_INVALID_PARAMETER, "%s: the size is 0, or over 1 GiB", __func__);
	if (buf_size > sizeof(element->small)) {
		large = cl_zalloc(buf_size);
		if (!large)
			return REFUSE_NO_MEMORY();
	}
	mad_lock();
	element = take_element(pool_key->pool);
	mad_unlock();
	if (!element) {
		cl_free(large);
		return REFUSE(IB_INSUFFICIENT_RESOURCES, "%s: the pool is empty", __func__);
	}
	prepare(element, large, (uint32_t)buf_size);
	*pp_mad_element = &element->visible;
	return IB_SUCCESS;
}

struct mad_element *mad_element_of(const ib_mad_element_t *element)
{
	struct mad_element *whole = PARENT_STRUCT(element, struct mad_element, visible);

	return whole->mark == ELEMENT_MARK ? whole : NULL;
}

static void put_element(struct mad_element *element)
{
	struct _al_pool *pool = element->pool;

	cl_free(element->large);
	element->large = NULL;
	element->mark = 0;
	mad_lock();
	cl_qlist_remove_item(&pool->out, &element->in_pool);
	cl_qlist_insert_head(&pool->free, &element->in_pool);
	if (pool == pool->ledger->own_pool && cl_qlist_count(&pool->free) > OWN_POOL_SPARES)
		cl_free(element_in(cl_qlist_remove_tail(&pool->free)));
	mad_unlock();
}

ib_api_status_t AL_API ib_put_mad(const ib_mad_element_t *p_mad_element_list)
{
	if (!p_mad_element_list)
		return REFUSE_NULL();
	while (p_mad_element_list) {
		struct mad_element *element = mad_element_of(p_mad_element_list);

		if (!element || load_acquire(&element->send.state) != SEND_IDLE)
			return REFUSE(IB_INVALID_PARAMETER,
				      "%s: an element is already put, or posted", __func__);
		p_mad_element_list = p_mad_element_list->p_next;
		put_element(element);
	}
	return IB_SUCCESS;
}

static void describe_arrival(struct mad_element *element, const ib_mad_recv_wc_t *recv)
{
	const struct _wc_ud *ud = &recv->wc->recv.ud;
	ib_mad_element_t *visible = &element->visible;

	visible->immediate_data = ud->immediate_data;
	visible->recv_opt = ud->recv_opt;
	visible->remote_qp = ud->remote_qp;
	visible->remote_qkey = ud->remote_qp == IB_QP0 ? 0 : IB_QP1_WELL_KNOWN_Q_KEY;
	visible->remote_lid = ud->remote_lid;
	visible->remote_sl = ud->remote_sl;
	visible->pkey_index = ud->pkey_index;
	visible->path_bits = ud->path_bits;
	if (!(ud->recv_opt & IB_RECV_OPT_GRH_VALID))
		return;
	visible->grh_valid = TRUE;
	element->grh = *recv->recv_buf->grh;
	element->has_arrival = true;
	element->arrived_at = element->grh.dest_gid;
}

struct mad_element *mad_element_for(struct mad_ledger *ledger, ib_mad_recv_wc_t *recv)
{
	struct mad_element *element = NULL;
	bool is_large = recv->mad_len > sizeof(element->small);
	void *large = is_large ? cl_malloc(recv->mad_len) : NULL;

	mad_lock();
	if (is_large == (large != NULL) && own_pool(ledger))
		element = take_element(ledger->own_pool);
	mad_unlock();
	if (element) {
		prepare(element, large, recv->mad_len);
		ib_coalesce_recv_mad(recv, element->visible.p_mad_buf, element->room);
		describe_arrival(element, recv);
	} else {
		log_debug("a MAD of %u bytes is lost: out of memory", recv->mad_len);
		cl_free(large);
	}
	ib_free_recv_mad(recv);
	return element;
}

ib_mad_element_t *mad_element_from(struct _ib_al *al, ib_mad_recv_wc_t *recv)
{
	struct mad_element *element;
	struct mad_ledger *ledger;

	mad_lock();
	ledger = mad_ledger_of(al);
	mad_unlock();
	element = mad_element_for(ledger, recv);
	return element ? &element->visible : NULL;
}

ib_mad_element_t *mad_element_new(struct _ib_al *al)
{
	struct mad_element *element;
	struct _al_pool *pool;

	mad_lock();
	pool = own_pool(mad_ledger_of(al));
	element = pool ? take_element(pool) : NULL;
	mad_unlock();
	if (!element)
		return NULL;
	prepare(element, NULL, MAD_BLOCK_SIZE);
	return &element->visible;
}
