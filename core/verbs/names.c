// SPDX-License-Identifier: GPL-2.0
/* Events and completion statuses in words, for the kernel's log. */
#include "core.h"

const char *ib_event_msg(enum ib_event_type event)
{
	static const char *const names[] = {
		[IB_EVENT_CQ_ERR]		= "CQ overrun or access error",
		[IB_EVENT_QP_FATAL]		= "QP failed",
		[IB_EVENT_QP_REQ_ERR]		= "QP received an invalid request",
		[IB_EVENT_QP_ACCESS_ERR]	= "QP received a request without access",
		[IB_EVENT_COMM_EST]		= "QP received its first message",
		[IB_EVENT_SQ_DRAINED]		= "send queue is drained",
		[IB_EVENT_PATH_MIG]		= "QP moved to its alternate path",
		[IB_EVENT_PATH_MIG_ERR]		= "QP could not move to its alternate path",
		[IB_EVENT_DEVICE_FATAL]		= "device failed",
		[IB_EVENT_PORT_ACTIVE]		= "port came up",
		[IB_EVENT_PORT_ERR]		= "port went down",
		[IB_EVENT_LID_CHANGE]		= "LID changed",
		[IB_EVENT_PKEY_CHANGE]		= "P_Key table changed",
		[IB_EVENT_SM_CHANGE]		= "subnet manager changed",
		[IB_EVENT_SRQ_ERR]		= "SRQ failed",
		[IB_EVENT_SRQ_LIMIT_REACHED]	= "SRQ fell below its limit",
		[IB_EVENT_QP_LAST_WQE_REACHED]	= "QP took its last receive from the SRQ",
		[IB_EVENT_CLIENT_REREGISTER]	= "subnet manager asks clients to register again",
		[IB_EVENT_GID_CHANGE]		= "GID table changed",
		[IB_EVENT_WQ_FATAL]		= "work queue failed",
	};

	return event < ARRAY_SIZE(names) ? names[event] : "unknown event";
}
EXPORT_SYMBOL_GPL(ib_event_msg);

/* The specification's terms, since those are what people search for. */
const char *ib_wc_status_msg(enum ib_wc_status status)
{
	static const char *const names[] = {
		"success", "local length error", "local QP operation error",
		"local EE context operation error", "local protection error",
		"work request flushed", "memory window bind error", "bad response",
		"local access error", "remote invalid request", "remote access error",
		"remote operation error", "transport retry counter exceeded",
		"RNR retry counter exceeded", "local RDD violation", "remote invalid RD request",
		"aborted by the remote end", "invalid EE context number",
		"invalid EE context state", "fatal error", "response timeout", "general error",
	};

	static_assert(ARRAY_SIZE(names) == IB_WC_GENERAL_ERR + 1);
	return status < ARRAY_SIZE(names) ? names[status] : "unknown status";
}
EXPORT_SYMBOL_GPL(ib_wc_status_msg);
