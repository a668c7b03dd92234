/* What the libraries must say in Linux's terms: failures and addresses. */
#pragma once

#include <iba/ib_al.h>
#include <infiniband/verbs.h>
#include <stdbool.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Exports a call that only fails. Its parameters are never read, so one function serves many. */
#define LACKING(name, function)                                                                    \
	extern __typeof__(function) lacking_##name __asm__(#name) __attribute__((alias(#function)))

/* 0 for IB_SUCCESS. */
int errno_of(ib_api_status_t status);

/* These set errno, and give what a call that returns a pointer, an errno or -1 then returns. */
static inline void *fail_null(int error)
{
	errno = error;
	return NULL;
}

static inline int fail_errno(int error)
{
	errno = error;
	return error;
}

static inline int fail_minus(int error)
{
	errno = error;
	return -1;
}

/* Sets errno unless the status is IB_SUCCESS, and returns errno_of() it. */
int outcome(ib_api_status_t status);

/* All but the source GID, which verbs name by an index. */
struct ibv_ah_attr ah_attr_of(const ib_av_attr_t *av);
