// SPDX-License-Identifier: GPL-2.0
/* Verbs return only an errno, so the reason goes to the log and to the thread's call context. */
#include "core.h"
#include "trace.h"

static void log_call(struct ib_device *device, const char *call, const char *outcome,
		     const char *reason)
{
	pid_t pid = task_tgid_nr(current);
	char comm[TASK_COMM_LEN];

	if (ib_caller_is_probing(device))
		return;
	/* A process picks its own name, and could put a line break in it. */
	strscpy(comm, current->comm);
	ib_report(device, pid, "%*pE[%d]: %s %s: %s", (int)strlen(comm), comm, pid, call, outcome,
		  reason);
}

int ib_refuse(struct ib_device *device, int err, const char *call, const char *fmt, ...)
{
	struct ib_call_context *context = ib_call_context_of(device);
	struct softhca_refusal refusal = { .error = -err };
	va_list args;

	strscpy(refusal.call, call);
	va_start(args, fmt);
	vsnprintf(refusal.reason, sizeof(refusal.reason), fmt, args);
	va_end(args);
	trace_softhca_refusal(device, call, -err, refusal.reason);
	if (context)
		context->refusal = refusal;
	log_call(device, call, "refused", refusal.reason);
	return err;
}
EXPORT_SYMBOL_GPL(ib_refuse);

/* Cards keep the low @bits of a value that is too wide for its field, and say nothing. */
u32 ib_cut_to_field(struct ib_device *device, const char *call, const char *name, u32 value,
		    unsigned int bits)
{
	u32 kept = value & GENMASK(bits - 1, 0);
	char reason[96];

	if (kept != value) {
		snprintf(reason, sizeof(reason), "%s %u has more than %u bits, and is cut to %u",
			 name, value, bits, kept);
		log_call(device, call, "goes on", reason);
	}
	return kept;
}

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
