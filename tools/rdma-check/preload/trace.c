// SPDX-License-Identifier: GPL-2.0
/*
 * Backtraces, cheap enough to take one for each work request. Unwinding costs many times what a
 * post does, so each path is unwound once, and remembered with the stack slots that held its
 * return addresses. A later call from the same place at the same depth has come the same way if
 * those slots still hold them. They are compared innermost first, so each lies in a live frame.
 */
#include <link.h>
#include <unistd.h>
#include <unwind.h>

#include "../protocol.h"
#include "base.h"

#define BUCKET_BITS	12
/* Past this many, as in a deep recursion, new traces have only their first frame. */
#define MAX_FULL_TRACES	65536

struct trace {
	struct trace *next;
	void *stack;
	unsigned int count;
	bool verifiable;
	void *addresses[MAX_FRAMES];
	void **slots[MAX_FRAMES];
};

/* Entries are only ever added, so readers need no lock. */
static struct trace *buckets[1 << BUCKET_BITS];
static unsigned int full_traces;

static struct trace **bucket_of(void *caller, void *stack)
{
	uint64_t mixed = ((uintptr_t)caller ^ (uintptr_t)stack << 16) * 0x9e3779b97f4a7c15;

	return &buckets[mixed >> (64 - BUCKET_BITS)];
}

static bool is_on_stack(const struct trace *trace)
{
	for (unsigned int i = 1; i < trace->count; i++)
		if (*trace->slots[i] != trace->addresses[i])
			return false;
	return true;
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *arg)
{
	void *address = (void *)_Unwind_GetIP(context);
	void **slot = (void **)_Unwind_GetCFA(context) - 1;
	struct trace *trace = arg;

	/* Our own frames come first. */
	if (!trace->count && address != trace->addresses[0])
		return _URC_NO_REASON;
	if (!address)
		return _URC_END_OF_STACK;
	trace->verifiable &= *slot == address;
	trace->slots[trace->count] = slot;
	trace->addresses[trace->count++] = address;
	return trace->count < MAX_FRAMES ? _URC_NO_REASON : _URC_END_OF_STACK;
}

static const struct trace *intern(const struct trace *wanted)
{
	struct trace **bucket = bucket_of(wanted->addresses[0], wanted->stack), *trace;

	guard_state();
	for (trace = *bucket; trace; trace = trace->next)
		if (trace->stack == wanted->stack &&
		    !memcmp(trace->addresses, wanted->addresses, sizeof(trace->addresses)))
			return trace;
	trace = allocate(sizeof(*trace));
	*trace = *wanted;
	trace->next = *bucket;
	__atomic_store_n(bucket, trace, __ATOMIC_RELEASE);
	__atomic_add_fetch(&full_traces, 1, __ATOMIC_RELAXED);
	return trace;
}

static const struct trace *__attribute__((noinline)) unwind(void *caller, void *stack)
{
	struct trace trace = { .verifiable = true, .addresses = { caller } };

	if (__atomic_load_n(&full_traces, __ATOMIC_RELAXED) < MAX_FULL_TRACES) {
		trace.stack = stack;
		_Unwind_Backtrace(add_frame, &trace);
	}
	trace.count = MAX(trace.count, 1);
	return intern(&trace);
}

const struct trace *trace_from(void *caller, void *stack)
{
	const struct trace *trace = __atomic_load_n(bucket_of(caller, stack), __ATOMIC_ACQUIRE);

	for (; trace; trace = trace->next)
		if (trace->addresses[0] == caller && trace->stack == stack && trace->verifiable &&
		    is_on_stack(trace))
			return trace;
	return unwind(caller, stack);
}

struct module {
	uintptr_t inside;	/* the address that it is looked up by */
	uintptr_t bias;
	const char *path;	/* empty for the program itself */
};

static int match_module(struct dl_phdr_info *info, size_t size, void *arg)
{
	struct module *module = arg;

	for (unsigned int i = 0; i < info->dlpi_phnum; i++) {
		uintptr_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;

		if (info->dlpi_phdr[i].p_type == PT_LOAD &&
		    module->inside - start < info->dlpi_phdr[i].p_memsz) {
			module->bias = info->dlpi_addr;
			module->path = info->dlpi_name;
			return 1;
		}
	}
	return 0;
}

/* Unlike dladdr(), this does not wait for a dlopen() whose constructors may be calling us. */
static struct module module_of(const void *address)
{
	struct module module = { .inside = (uintptr_t)address };

	dl_iterate_phdr(match_module, &module);
	return module;
}

/* Returns where @path is among the finding's modules, or 0 if there is no room for it. */
static uint32_t add_module(struct finding *finding, const char *path)
{
	static char whole[PATH_MAX];
	uint32_t at = 1;

	if (!realpath(*path ? path : settings.program, whole))
		return 0;
	while (finding->modules[at] && strcmp(finding->modules + at, whole))
		at += strlen(finding->modules + at) + 1;
	if (at + strlen(whole) + 2 > sizeof(finding->modules))
		return 0;
	strcpy(finding->modules + at, whole);
	return at;
}

/* Under the state lock. */
void trace_export(const struct trace *trace, struct backtrace *to, struct finding *finding)
{
	const char *own = module_of(buckets).path;

	for (unsigned int i = 0; i < trace->count; i++) {
		struct module module = module_of(trace->addresses[i]);

		if (module.path == own)
			continue;
		to->frames[to->count++] = (struct frame){
			.address = (uintptr_t)trace->addresses[i] - module.bias,
			.module = module.path ? add_module(finding, module.path) : 0,
		};
	}
}
