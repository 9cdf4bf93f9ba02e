// SPDX-License-Identifier: GPL-2.0
/* The C library's calls that take memory from a program, and dlopen(). */
#include <malloc.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/shm.h>

#include "../../rdma-limits/memory.h"
#include "hooks.h"

/*
 * MPI libraries find these functions with dlsym() and overwrite their code, to learn of the C
 * library's own calls too. They must not find ours, so those are not the default version.
 */
#ifdef __aarch64__
#define FIRST_GLIBC "GLIBC_2.17"
#else
#define FIRST_GLIBC "GLIBC_2.2.5"
#endif
#define STANDS_IN_FOR(name)			\
	typeof(name) hook_of_##name;		\
	EXPORT __attribute__((symver(#name "@" FIRST_GLIBC)))

static bool any(struct interval *node, void *unused)
{
	return true;
}

bool is_registered(struct range range)
{
	if (likely(!regions_may_overlap(range)) || holds_state)
		return false;
	guard_state();
	return regions_visit(range, any, NULL);
}

#define if_registered(memory, action, ...) do {			\
	struct range range_ = (memory);				\
								\
	if (unlikely(is_registered(range_))) {			\
		const struct trace *here_ = trace_here();	\
								\
		guard_state();					\
		action(range_, __VA_ARGS__, here_);		\
	}							\
} while (0)

static struct range pages_of(const void *start, size_t length)
{
	/* The call is going to fail. */
	if ((uintptr_t)start % PAGE_BYTES)
		return (struct range){};
	return range_of((uintptr_t)start, saturating_mul(pages_touched(0, length), PAGE_BYTES));
}

/* The heap */

static bool may_measure_blocks;

/* Another allocator's free() may come without a malloc_usable_size() of its own. */
static void __attribute__((constructor)) find_allocator(void)
{
	Dl_info freer, measurer;

	may_measure_blocks = dladdr(next(free), &freer) &&
			     dladdr(next(malloc_usable_size), &measurer) &&
			     freer.dli_fbase == measurer.dli_fbase;
}

static bool is_watched(const void *block)
{
	return regions_may_overlap((struct range){ 0, UINT64_MAX }) && block &&
	       may_measure_blocks && !sanitizer_sees_free;
}

static struct range block_at(void *block)
{
	return range_of((uintptr_t)block, next(malloc_usable_size)(block));
}

/* The allocator may have unmapped the block, or the end of the heap with blocks freed earlier. */
#define recheck_heap(block, old_end, call) do {					\
	if_registered(block, memory_recheck, call);				\
	if_registered(((struct range){ (uintptr_t)sbrk(0), (uintptr_t)(old_end) }),	\
		      memory_recheck, call);					\
} while (0)

static void real_free(void *block)
{
	static __thread bool looking_up;
	void (*function)(void *block);

	/* dlsym() may free something itself, which is then lost. */
	if (unlikely(looking_up))
		return;
	looking_up = true;
	function = next(free);
	looking_up = false;
	function(block);
}

EXPORT void free(void *block)
{
	struct range range;
	void *heap_end;

	if (!is_watched(block)) {
		real_free(block);
		return;
	}
	range = block_at(block);
	heap_end = sbrk(0);
	if_registered(range, memory_released, "free");
	real_free(block);
	recheck_heap(range, heap_end, "free");
}

/* A block may move whenever it is resized, whether it does this time or not. */
EXPORT void *realloc(void *block, size_t size)
{
	struct range range;
	void *heap_end;

	if (!is_watched(block))
		return next(realloc)(block, size);
	range = block_at(block);
	heap_end = sbrk(0);
	if_registered(range, memory_released, "realloc");
	block = next(realloc)(block, size);
	recheck_heap(range, heap_end, "realloc");
	return block;
}

/* Mappings */

STANDS_IN_FOR(munmap) int hook_of_munmap(void *start, size_t length)
{
	if_registered(pages_of(start, length), memory_replaced, "munmap");
	return next(munmap)(start, length);
}

STANDS_IN_FOR(mmap) void *hook_of_mmap(void *start, size_t length, int protection, int flags,
				       int fd, off_t offset)
{
	if (flags & MAP_FIXED)
		if_registered(pages_of(start, length), memory_replaced, "mmap");
	return next(mmap)(start, length, protection, flags, fd, offset);
}

STANDS_IN_FOR(mmap64) void *hook_of_mmap64(void *start, size_t length, int protection, int flags,
					   int fd, off64_t offset)
{
	if (flags & MAP_FIXED)
		if_registered(pages_of(start, length), memory_replaced, "mmap");
	return next(mmap64)(start, length, protection, flags, fd, offset);
}

STANDS_IN_FOR(mremap) void *hook_of_mremap(void *start, size_t length, size_t new_length, int flags,
					   ...)
{
	void *place = NULL;
	va_list arguments;

	if (flags & MREMAP_FIXED) {
		va_start(arguments, flags);
		place = va_arg(arguments, void *);
		va_end(arguments);
		if_registered(pages_of(place, new_length), memory_replaced, "mremap");
	}
	place = next(mremap)(start, length, new_length, flags, place);
	if_registered(pages_of(start, length), memory_recheck, "mremap");
	return place;
}

STANDS_IN_FOR(madvise) int hook_of_madvise(void *start, size_t length, int advice)
{
	int status = next(madvise)(start, length, advice);

	if (advice == MADV_DONTNEED || advice == MADV_REMOVE)
		if_registered(pages_of(start, length), memory_recheck, "madvise");
	return status;
}

STANDS_IN_FOR(shmdt) int hook_of_shmdt(const void *start)
{
	int status = next(shmdt)(start);

	if_registered(((struct range){ (uintptr_t)start, UINT64_MAX }), memory_recheck, "shmdt");
	return status;
}

STANDS_IN_FOR(mprotect) int hook_of_mprotect(void *start, size_t length, int protection)
{
	if (!(protection & PROT_READ) && is_registered(pages_of(start, length))) {
		guard_state();
		memory_protected(pages_of(start, length));
	}
	return next(mprotect)(start, length, protection);
}
