// SPDX-License-Identifier: GPL-2.0
/* Verbs return only an errno, so the reason goes to the log and to the thread's witness. */
#include <linux/jhash.h>
#include <linux/ratelimit.h>

#include "core.h"
#include "trace.h"

void ib_witness_begin(struct ib_device *device, struct ib_witness *witness, bool probing)
{
	struct ib_core *core = ib_core_of(device);

	witness->task = current;
	witness->probing = probing;
	witness->refusal.error = 0;
	guard(spinlock_irqsave)(&core->witnesses_lock);
	list_add(&witness->node, &core->witnesses);
}

void ib_witness_end(struct ib_device *device, struct ib_witness *witness)
{
	guard(spinlock_irqsave)(&ib_core_of(device)->witnesses_lock);
	list_del(&witness->node);
}

/* It is on this thread's stack, so it stays after the lock is dropped. */
static struct ib_witness *own_witness(struct ib_device *device)
{
	struct ib_core *core = ib_core_of(device);
	struct ib_witness *witness;

	guard(spinlock_irqsave)(&core->witnesses_lock);
	list_for_each_entry(witness, &core->witnesses, node)
		if (witness->task == current && in_task())
			return witness;
	return NULL;
}

bool ib_caller_is_probing(struct ib_device *device)
{
	const struct ib_witness *witness = own_witness(device);

	return witness && witness->probing;
}

/* For helpers that drivers call from several verbs. */
const char *ib_current_call(struct ib_device *device)
{
	const struct ib_witness *witness = own_witness(device);

	return witness ? witness->call : "kernel call";
}

/* A program that retries in a loop must not use up the lines that other refusals need. */
static bool may_log(struct ib_core *core, const struct softhca_refusal *refusal)
{
	u32 hash = jhash(refusal, sizeof(*refusal), 0);

	if (xchg(&core->last_refusal, hash) == hash && !__ratelimit(&core->repeat_rate))
		return false;
	return __ratelimit(&core->refusal_rate);
}

int ib_refuse(struct ib_device *device, int err, const char *call, const char *fmt, ...)
{
	struct ib_witness *witness = own_witness(device);
	struct softhca_refusal refusal = { .error = -err };
	char comm[TASK_COMM_LEN];
	va_list args;

	strscpy(refusal.call, call);
	va_start(args, fmt);
	vsnprintf(refusal.reason, sizeof(refusal.reason), fmt, args);
	va_end(args);
	trace_softhca_refusal(device, call, -err, refusal.reason);
	if (witness)
		witness->refusal = refusal;
	if ((witness && witness->probing) || !may_log(ib_core_of(device), &refusal))
		return err;

	/* A process picks its own name, and could put a line break in it. */
	strscpy(comm, current->comm);
	ibdev_notice(device, "%*pE[%d]: %s refused: %s\n", (int)strlen(comm), comm,
		     task_tgid_nr(current), call, refusal.reason);
	return err;
}
EXPORT_SYMBOL_GPL(ib_refuse);

int ib_check_limit(struct ib_device *device, const char *call, const char *name, u64 value,
		   const char *limit_name, u64 limit)
{
	if (value <= limit)
		return 0;
	return ib_refuse(device, -EINVAL, call, "%s %llu exceeds %s %llu", name, value, limit_name,
			 limit);
}

int ib_check_range(struct ib_device *device, const char *call, const char *name, u64 value,
		   u64 min, u64 max)
{
	if (value >= min && value <= max)
		return 0;
	return ib_refuse(device, -EINVAL, call, "%s %llu is out of range (%llu to %llu)", name,
			 value, min, max);
}

int ib_check_unused(struct ib_device *device, const char *call, const atomic_t *users,
		    const char *kinds)
{
	int count = atomic_read(users);

	return count ? ib_refuse(device, -EBUSY, call, "still used by %d %s", count, kinds) : 0;
}

/* Prints device->name, because a rename frees dev_name(). */
#define DEFINE_LOGGER(function, level)						\
void function(const struct ib_device *device, const char *format, ...)		\
{										\
	va_list args;								\
	struct va_format text = { format, &args };				\
										\
	va_start(args, format);							\
	level("infiniband %s: %pV", device->name, &text);			\
	va_end(args);								\
}

DEFINE_LOGGER(ibdev_err, pr_err)
EXPORT_SYMBOL_GPL(ibdev_err);
DEFINE_LOGGER(ibdev_notice, pr_notice)
EXPORT_SYMBOL_GPL(ibdev_notice);
