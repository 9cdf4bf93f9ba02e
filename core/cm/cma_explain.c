// SPDX-License-Identifier: GPL-2.0
/* An errno or a status says little, so the reason for each goes to the kernel's log. */
#include "cma.h"

/* For a call that fails. The ID's lock keeps its device. */
int cma_refuse(struct cma_id *id, int err, const char *call, const char *fmt, ...)
{
	va_list args;
	struct va_format reason = { fmt, &args };

	lockdep_assert_held(&id->lock);
	va_start(args, fmt);
	ib_refuse(id->pub.device, err, call, "%pV", &reason);
	va_end(args);
	return err;
}

/* For what fails later, in an event. This may run in a worker, so it names the ID's owner. */
int cma_fail(struct cma_id *id, int status, const char *what, const char *fmt, ...)
{
	va_list args;
	struct va_format reason = { fmt, &args };

	lockdep_assert_held(&id->lock);
	va_start(args, fmt);
	ib_report(IB_INCIDENT(id->pub.device, "cm-failure", id->task), "%s failed: %pV", what,
		  &reason);
	va_end(args);
	return status;
}

int cma_wrong_state(struct cma_id *id, const char *call, const char *needed)
{
	/* As `rdma resource` prints them. */
	static const char *const names[] = {
		[CMA_IDLE] = "IDLE",
		[CMA_ADDR_QUERY] = "ADDR_QUERY",
		[CMA_ADDR_RESOLVED] = "ADDR_RESOLVED",
		[CMA_ROUTE_QUERY] = "ROUTE_QUERY",
		[CMA_ROUTE_RESOLVED] = "ROUTE_RESOLVED",
		[CMA_CONNECT] = "CONNECT",
		[CMA_DISCONNECT] = "DISCONNECT",
		[CMA_ADDR_BOUND] = "ADDR_BOUND",
		[CMA_LISTEN] = "LISTEN",
		[CMA_DEVICE_REMOVAL] = "DEVICE_REMOVAL",
		[CMA_DESTROYING] = "DESTROYING",
	};

	return ib_refuse(id->pub.device, -EINVAL, call, "the ID is in state %s, and needs %s",
			 names[READ_ONCE(id->state)], needed);
}
