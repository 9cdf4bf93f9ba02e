// SPDX-License-Identifier: GPL-2.0
/*
 * Tells AddressSanitizer and valgrind which buffers the card is to fill, so that they stop the
 * program at the very access. Sources are marked only on request: neither tool can forbid writes
 * alone, and reading one is sound.
 */
#include "hooks.h"

#if __has_include("valgrind/memcheck.h")
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND			0
#define VALGRIND_MAKE_MEM_NOACCESS(...)		0
#define VALGRIND_MAKE_MEM_DEFINED(...)		0
#define VALGRIND_CREATE_BLOCK(...)		0
#define VALGRIND_DISCARD(...)			0
#define VALGRIND_DISABLE_ERROR_REPORTING	((void)0)
#define VALGRIND_ENABLE_ERROR_REPORTING	((void)0)
#endif

/* gcc ships no header for the allocator's interface. All are NULL without the sanitizer. */
#pragma GCC visibility push(default)
#define WEAK __attribute__((weak))
WEAK void __asan_poison_memory_region(const void *start, size_t length);
WEAK void __asan_unpoison_memory_region(const void *start, size_t length);
WEAK void __asan_set_error_report_callback(void (*callback)(const char *report));
WEAK void *__asan_get_report_pc(void);
WEAK void *__asan_get_report_address(void);
WEAK int __asan_get_report_access_type(void);
WEAK int __sanitizer_get_ownership(const void *memory);
WEAK size_t __sanitizer_get_allocated_size(const void *memory);
WEAK int __sanitizer_install_malloc_and_free_hooks(void (*on_malloc)(const void *, size_t),
						   void (*on_free)(const void *));
#pragma GCC visibility pop

bool sanitizer_marks, sanitizer_sees_free;

void sanitizer_forbid(struct buffer *buffer)
{
	void *start = (void *)buffer->memory.start;

	if (__asan_poison_memory_region)
		__asan_poison_memory_region(start, buffer->sge.length);
	(void)VALGRIND_MAKE_MEM_NOACCESS(start, buffer->sge.length);
	/* With this, valgrind shows where it was posted. */
	buffer->valgrind_block = VALGRIND_CREATE_BLOCK(start, buffer->sge.length,
						       "buffer that an RDMA card still owns");
}

void sanitizer_allow_range(struct range range)
{
	if (__asan_unpoison_memory_region)
		__asan_unpoison_memory_region((void *)range.start, range.end - range.start);
	(void)VALGRIND_MAKE_MEM_DEFINED(range.start, range.end - range.start);
}

void sanitizer_allow(struct buffer *buffer)
{
	sanitizer_allow_range(buffer->memory);
	(void)VALGRIND_DISCARD(buffer->valgrind_block);
}

void sanitizer_look_away(bool away)
{
	if (away)
		VALGRIND_DISABLE_ERROR_REPORTING;
	else
		VALGRIND_ENABLE_ERROR_REPORTING;
}

uint64_t sanitizer_vouch(uint64_t value)
{
	(void)VALGRIND_MAKE_MEM_DEFINED(&value, sizeof(value));
	return value;
}

/* The sanitizer has printed its own report, and is about to end the program. */
static void on_error(const char *report)
{
	uint64_t address = (uintptr_t)__asan_get_report_address();
	const struct trace *here;
	struct buffer *buffer;

	if (holds_state)
		return;
	here = trace_from(__asan_get_report_pc(), NULL);
	guard_state();
	buffer = buffer_within(range_of(address, 1), !settings.mark_sends);
	if (!buffer)
		return;
	finding_begin("buffer-in-use",
		      "%s of %#" PRIx64 ", in the " RANGE_FORMAT " that %s still owns",
		      __asan_get_report_access_type() ? "a write" : "a read", address,
		      RANGE_ARGUMENTS(buffer->memory), an_opcode(buffer->request->opcode));
	finding_trace("accessed", here);
	finding_request(buffer->request);
	finding_send();
}

static void on_malloc(const void *memory, size_t size)
{
}

/* This sees operator delete too, and a runtime that is linked into the program. */
static void on_free(const void *memory)
{
	struct range range;

	if (holds_state || !objects_exist() || !__sanitizer_get_ownership(memory))
		return;
	range = range_of((uintptr_t)memory, __sanitizer_get_allocated_size(memory));
	if (is_registered(range)) {
		const struct trace *here = trace_here();

		guard_state();
		memory_released(range, "free", here);
	}
}

void sanitizers_find(void)
{
	sanitizer_marks = __asan_poison_memory_region || RUNNING_ON_VALGRIND;
	if (!sanitizer_marks)
		return;
	/* libmlx5 would copy short messages into their buffers while those are still marked. */
	setenv("MLX5_SCATTER_TO_CQE", "0", true);
	if (!__asan_poison_memory_region)
		return;
	__asan_set_error_report_callback(on_error);
	sanitizer_sees_free = __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free);
}
