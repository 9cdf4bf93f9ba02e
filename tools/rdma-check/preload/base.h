/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What every part of the preloaded library uses. It must leave the program as it found it: the
 * same results, errno and arguments, and no new way to deadlock.
 *
 * One lock guards all that the library knows. It is never held across a verb that the program
 * asked for, and its holder calls neither the program's allocator nor anything that a provider
 * locks: hooks are entered with such locks held.
 *
 * Lock order:
 *   queue->posting	across a provider's post, so that we see requests in its order
 *   a provider's locks, the allocator's
 *   the state lock
 */
#ifndef BASE_H
#define BASE_H

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "../../rdma-limits/units.h"

#define EXPORT			__attribute__((visibility("default")))
#define PRINTF(format_at)	__attribute__((format(printf, format_at, format_at + 1)))
#define likely(condition)	__builtin_expect(!!(condition), 1)
#define unlikely(condition)	__builtin_expect(!!(condition), 0)
#define container_of(pointer, type, member) \
	((type *)((char *)(pointer) - offsetof(type, member)))

/* The function that ours stands in for. Not under the state lock: the loader has its own. */
#define next(name) find_once(name, dlsym(RTLD_NEXT, #name))
#define next_version(name, version) find_once(name, dlvsym(RTLD_NEXT, #name, version))
#define next_verb(name) next_version(name, "IBVERBS_1.1")

#define find_once(name, lookup) ({						\
	static void *kept_;							\
	void *found_ = __atomic_load_n(&kept_, __ATOMIC_RELAXED);		\
										\
	if (unlikely(!found_)) {						\
		found_ = (lookup);						\
		__atomic_store_n(&kept_, found_, __ATOMIC_RELAXED);		\
	}									\
	(typeof(name) *)found_;							\
})

struct settings {
	bool checking;		/* under rdma-check, and not only "rdma-limits run" */
	bool leaks, portability, every_byte, mark_sends;
	char program[PATH_MAX];	/* /proc/self has no such link once the main thread has ended */
	char socket[108];
	uint64_t secret;
	uint32_t shake_seed, shake_flags;
};

extern struct settings settings;
/* Reads them, unless that is done. Another library's constructor may call us before ours runs. */
void start_up(void);

/* Without memory the checks would be wrong, so this ends the program. It gives zeroes. */
void *allocate(size_t size);
void release(void *memory);

extern pthread_mutex_t state_mutex;
extern __thread bool holds_state;

static inline void state_lock(void)
{
	holds_state = true;
	pthread_mutex_lock(&state_mutex);
}

static inline void state_unlock(void)
{
	pthread_mutex_unlock(&state_mutex);
	holds_state = false;
}

static inline void state_scope_end(int *saved_errno)
{
	state_unlock();
	errno = *saved_errno;
}

/* Holds the lock to the end of the scope, and then restores errno. */
#define guard_state() \
	int scope_errno_ __attribute__((cleanup(state_scope_end))) = errno; state_lock()

/* Addresses from @start up to @end. */
struct range {
	uint64_t start, end;
};

static inline struct range range_of(uint64_t start, uint64_t length)
{
	return (struct range){ start, saturating_add(start, length) };
}

static inline struct range range_common(struct range a, struct range b)
{
	return (struct range){ MAX(a.start, b.start), MIN(a.end, b.end) };
}

static inline bool ranges_overlap(struct range a, struct range b)
{
	return MAX(a.start, b.start) < MIN(a.end, b.end);
}

#define RANGE_FORMAT		"%" PRIu64 " bytes at %#" PRIx64
#define RANGE_ARGUMENTS(range)	(range).end - (range).start, (range).start

/* trace.c: a backtrace, which lives for ever. The same one always has the same address. */
struct trace;
struct backtrace;
struct finding;

/* From the caller of the hook that this is written in. Not under the state lock. */
#define trace_here() trace_from(__builtin_return_address(0), __builtin_dwarf_cfa())
const struct trace *trace_from(void *caller, void *stack);
void trace_export(const struct trace *trace, struct backtrace *to, struct finding *finding);

#endif
