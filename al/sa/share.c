/* The table of shares. */
#include "share.h"

#include "../hash.h"
#include "../pool.h"

#include <complib/cl_memory.h>

#define CHAIN_BITS 12

static struct share *chains[1 << CHAIN_BITS];

void shares_init(void)
{
	cl_memclr((void *)chains, sizeof(chains));
}

static struct share **chain_of(const struct share *share)
{
	return &chains[hash_bytes((uintptr_t)share->owner, share->key, share->key_size) >>
		       (64 - CHAIN_BITS)];
}

/* The link to its equal, or the NULL at the chain's end. */
static struct share **find(const struct share *wanted)
{
	struct share **link = chain_of(wanted);

	while (*link && ((*link)->owner != wanted->owner || (*link)->key_size != wanted->key_size ||
			 cl_memcmp((*link)->key, wanted->key, wanted->key_size)))
		link = &(*link)->next;
	return link;
}

static void free_share(struct share *share)
{
	cl_mutex_destroy(&share->mutex);
	cl_free(share);
}

struct share *share_enter(const void *owner, const void *key, uint32_t key_size)
{
	struct share *fresh = cl_zalloc(sizeof(*fresh) + key_size);
	struct share **link, *share;

	if (!fresh || cl_mutex_init(&fresh->mutex) != CL_SUCCESS) {
		cl_free(fresh);
		return NULL;
	}
	fresh->owner = owner;
	fresh->key_size = key_size;
	cl_memcpy(fresh->key, key, key_size);

	al_lock();
	link = find(fresh);
	if (!*link)
		*link = fresh;
	share = *link;
	share->refs++;
	al_unlock();
	if (share != fresh)
		free_share(fresh);
	cl_mutex_acquire(&share->mutex);
	share->users++;
	return share;
}

void share_unlock(struct share *share)
{
	cl_mutex_release(&share->mutex);
}

bool share_exit(struct share *share)
{
	cl_mutex_acquire(&share->mutex);
	return --share->users == 0;
}

void share_release(struct share *share)
{
	bool unused;

	share_unlock(share);
	al_lock();
	unused = --share->refs == 0;
	if (unused)
		*find(share) = share->next;
	al_unlock();
	if (unused)
		free_share(share);
}
