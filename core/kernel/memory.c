/* Memory in the Windows kernel: all non-paged, so that DISPATCH_LEVEL and devices can use it. */
#include "compiler.h"
#include "kernel.h"
#include "os.h"

#include <complib/cl_math.h>
#include <complib/cl_memory.h>

#define POOL_TAG 0x6c616249 /* "Ibal" in a pool dump */

void *CL_API cl_malloc(size_t size)
{
	/* The pool forbids an empty request. */
	return ExAllocatePoolWithTag(NonPagedPoolNx, MAX(size, 1), POOL_TAG);
}

void *CL_API cl_zalloc(size_t size)
{
	void *memory = cl_malloc(size);

	if (memory)
		cl_memclr(memory, size);
	return memory;
}

void CL_API cl_free(void *p_memory)
{
	if (p_memory)
		ExFreePoolWithTag(p_memory, POOL_TAG);
}

uint32_t CL_API cl_get_pagesize(void)
{
	return PAGE_SIZE;
}

uint64_t CL_API cl_get_physaddr(void *vaddr)
{
	return (uint64_t)MmGetPhysicalAddress(vaddr).QuadPart;
}

/* The pool starts a block of a page or more on a page. */
void *cl_os_alloc_pages(size_t size)
{
	return cl_zalloc(MAX(size, PAGE_SIZE));
}

void cl_os_free_pages(void *pages, size_t size)
{
	(void)size;
	cl_free(pages);
}

/* The block's own address stands just before the lines. */
void *cl_os_alloc_lines(size_t size)
{
	char *block = size <= PTRDIFF_MAX ? cl_zalloc(size + CACHE_LINE) : NULL;
	void **lines;

	if (!block)
		return NULL;
	lines = (void **)(block + CACHE_LINE - (uintptr_t)block % CACHE_LINE);
	lines[-1] = block;
	return lines;
}

void cl_os_free_lines(void *lines)
{
	if (lines)
		cl_free(((void **)lines)[-1]);
}
