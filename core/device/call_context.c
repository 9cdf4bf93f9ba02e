// SPDX-License-Identifier: GPL-2.0
/*
 * Finds the user verb that the current thread is in. Drivers refuse from deep within a verb,
 * and nothing in the kernel's interface carries its context to them.
 *
 * Entering is on the data path, so a thread claims a slot by the hash of its task and shares no
 * lock. Only one that finds its slot taken by another thread goes on the overflow list.
 */
#include <linux/hash.h>

#include "core.h"

#define SLOT_BITS 10

static struct slot {
	struct task_struct *task;
	struct ib_call_context *context;	/* only @task reads or writes it */
} slots[1 << SLOT_BITS];

static HLIST_HEAD(overflow);
static DEFINE_SPINLOCK(overflow_lock);

static struct slot *own_slot(void)
{
	return &slots[hash_ptr(current, SLOT_BITS)];
}

void ib_call_context_enter(struct ib_call_context *context)
{
	struct slot *slot = own_slot();

	INIT_HLIST_NODE(&context->overflow_node);
	if (!cmpxchg_acquire(&slot->task, NULL, current)) {
		slot->context = context;
		return;
	}
	context->task = current;
	guard(spinlock_irqsave)(&overflow_lock);
	hlist_add_head(&context->overflow_node, &overflow);
}

void ib_call_context_leave(struct ib_call_context *context)
{
	if (hlist_unhashed_lockless(&context->overflow_node)) {
		/* Pairs with the next claim of the slot. */
		smp_store_release(&own_slot()->task, NULL);
		return;
	}
	guard(spinlock_irqsave)(&overflow_lock);
	hlist_del(&context->overflow_node);
}

/* A context is on its thread's stack, so that thread may use it without the lock. */
static struct ib_call_context *own_context(void)
{
	struct slot *slot = own_slot();
	struct ib_call_context *context;

	if (READ_ONCE(slot->task) == current)
		return slot->context;
	guard(spinlock_irqsave)(&overflow_lock);
	hlist_for_each_entry(context, &overflow, overflow_node)
		if (context->task == current)
			return context;
	return NULL;
}

/* NULL unless the caller is in a user's verb on @device. Any context. */
struct ib_call_context *ib_call_context_of(const struct ib_device *device)
{
	struct ib_call_context *context;

	if (!in_task())
		return NULL;
	context = own_context();
	return context && context->device == device ? context : NULL;
}

bool ib_caller_is_probing(const struct ib_device *device)
{
	const struct ib_call_context *context = ib_call_context_of(device);

	return context && context->probing;
}

/* For helpers that drivers call from several verbs. */
const char *ib_current_call(const struct ib_device *device)
{
	const struct ib_call_context *context = ib_call_context_of(device);

	return context ? context->verb : "kernel call";
}
