// SPDX-License-Identifier: GPL-2.0
/* Verbs return only an errno, so the reason is reported, and left in the thread's call context. */
#include "core.h"
#include "trace.h"

static struct task_struct *caller(void)
{
	return in_task() ? current : NULL;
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
	if (!ib_caller_is_probing(device))
		ib_report(IB_INCIDENT(device, "refused", caller(), .code = -err), "%s refused: %s",
			  call, refusal.reason);
	return err;
}
EXPORT_SYMBOL_GPL(ib_refuse);

/* Cards keep the low @bits of a value that is too wide for its field, and say nothing. */
u32 ib_cut_to_field(struct ib_device *device, const char *call, const char *name, u32 value,
		    unsigned int bits)
{
	u32 kept = value & GENMASK(bits - 1, 0);

	if (kept != value && !ib_caller_is_probing(device))
		ib_report(IB_INCIDENT(device, "cut-attribute", caller()),
			  "%s goes on: %s %u has more than %u bits, and is cut to %u", call, name,
			  value, bits, kept);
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
