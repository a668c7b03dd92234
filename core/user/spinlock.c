/* Spin locks in user mode are mutexes: spinning on a preempted holder wastes a slice. */
#include <complib/cl_spinlock.h>

void CL_API cl_spinlock_construct(cl_spinlock_t *p_spinlock)
{
	cl_mutex_construct(&p_spinlock->mutex);
}

cl_status_t CL_API cl_spinlock_init(cl_spinlock_t *p_spinlock)
{
	return cl_mutex_init(&p_spinlock->mutex);
}

void CL_API cl_spinlock_destroy(cl_spinlock_t *p_spinlock)
{
	cl_mutex_destroy(&p_spinlock->mutex);
}

void CL_API cl_spinlock_acquire(cl_spinlock_t *p_spinlock)
{
	cl_mutex_acquire(&p_spinlock->mutex);
}

void CL_API cl_spinlock_release(cl_spinlock_t *p_spinlock)
{
	cl_mutex_release(&p_spinlock->mutex);
}
