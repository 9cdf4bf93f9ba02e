// SPDX-License-Identifier: GPL-2.0
/* Events and reasons for a rejection, in words. */
#include "cm.h"

static const char *look_up(const char *const *names, size_t count, size_t value,
			   const char *otherwise)
{
	return value < count && names[value] ? names[value] : otherwise;
}

static const char *const events[] = {
	[RDMA_CM_EVENT_ADDR_RESOLVED]	 = "address found",
	[RDMA_CM_EVENT_ADDR_ERROR]	 = "address not found",
	[RDMA_CM_EVENT_ROUTE_RESOLVED]	 = "route found",
	[RDMA_CM_EVENT_ROUTE_ERROR]	 = "route not found",
	[RDMA_CM_EVENT_CONNECT_REQUEST]	 = "connection requested",
	[RDMA_CM_EVENT_CONNECT_RESPONSE] = "connection accepted",
	[RDMA_CM_EVENT_CONNECT_ERROR]	 = "connection failed",
	[RDMA_CM_EVENT_UNREACHABLE]	 = "peer unreachable",
	[RDMA_CM_EVENT_REJECTED]	 = "connection rejected",
	[RDMA_CM_EVENT_ESTABLISHED]	 = "connection established",
	[RDMA_CM_EVENT_DISCONNECTED]	 = "connection ended",
	[RDMA_CM_EVENT_DEVICE_REMOVAL]	 = "device removed",
	[RDMA_CM_EVENT_MULTICAST_JOIN]	 = "group joined",
	[RDMA_CM_EVENT_MULTICAST_ERROR]	 = "group not joined",
	[RDMA_CM_EVENT_ADDR_CHANGE]	 = "address changed",
	[RDMA_CM_EVENT_TIMEWAIT_EXIT]	 = "QP free for reuse",
};

const char *rdma_event_msg(enum rdma_cm_event_type event)
{
	return look_up(events, ARRAY_SIZE(events), event, "unknown event");
}
EXPORT_SYMBOL(rdma_event_msg);

#define REJ(reason) \
	[IB_CM_REJ_##reason]

static const char *const reasons[] = {
	REJ(NO_QP)			 = "the peer is out of QPs",
	REJ(NO_EEC)			 = "the peer is out of EE contexts",
	REJ(NO_RESOURCES)		 = "the peer is out of resources",
	REJ(TIMEOUT)			 = "the peer gave up waiting",
	REJ(UNSUPPORTED)		 = "the peer does not support the request",
	REJ(INVALID_COMM_ID)		 = "the peer knows no such connection",
	REJ(INVALID_COMM_INSTANCE)	 = "the peer knows no such instance",
	REJ(INVALID_SERVICE_ID)		 = "nobody listens there",
	REJ(INVALID_TRANSPORT_TYPE)	 = "the listener takes another QP type",
	REJ(STALE_CONN)			 = "the QP is still in another connection",
	REJ(RDC_NOT_EXIST)		 = "no such reliable datagram channel",
	REJ(INVALID_GID)		 = "bad GID",
	REJ(INVALID_LID)		 = "bad LID",
	REJ(INVALID_SL)			 = "bad service level",
	REJ(INVALID_TRAFFIC_CLASS)	 = "bad traffic class",
	REJ(INVALID_HOP_LIMIT)		 = "bad hop limit",
	REJ(INVALID_PACKET_RATE)	 = "bad packet rate",
	REJ(INVALID_FLOW_LABEL)		 = "bad flow label",
	REJ(INVALID_ALT_GID)		 = "bad GID in the alternate path",
	REJ(INVALID_ALT_LID)		 = "bad LID in the alternate path",
	REJ(INVALID_ALT_SL)		 = "bad service level in the alternate path",
	REJ(INVALID_ALT_TRAFFIC_CLASS)	 = "bad traffic class in the alternate path",
	REJ(INVALID_ALT_HOP_LIMIT)	 = "bad hop limit in the alternate path",
	REJ(INVALID_ALT_PACKET_RATE)	 = "bad packet rate in the alternate path",
	REJ(INVALID_ALT_FLOW_LABEL)	 = "bad flow label in the alternate path",
	REJ(PORT_CM_REDIRECT)		 = "ask another port's CM",
	REJ(PORT_REDIRECT)		 = "connect to another port",
	REJ(INVALID_MTU)		 = "the peer's port cannot take that MTU",
	REJ(INSUFFICIENT_RESP_RESOURCES) = "the peer cannot serve that many reads",
	REJ(CONSUMER_DEFINED)		 = "refused by the peer's program",
	REJ(INVALID_RNR_RETRY)		 = "bad RNR retry count",
	REJ(DUPLICATE_LOCAL_COMM_ID)	 = "the connection's ID is in use",
	REJ(INVALID_CLASS_VERSION)	 = "the peer speaks another CM version",
	REJ(VENDOR_OPTION_NOT_SUPPORTED) = "the peer lacks a vendor option",
};

const char *ibcm_reject_msg(int reason)
{
	return look_up(reasons, ARRAY_SIZE(reasons), reason, "unknown reason");
}
EXPORT_SYMBOL(ibcm_reject_msg);

const char *iwcm_reject_msg(int reason)
{
	switch (reason) {
	case -ECONNREFUSED:
		return "refused by the peer";
	case -ECONNRESET:
		return "reset by the peer";
	case -ETIMEDOUT:
		return "the peer did not answer";
	default:
		return "unknown reason";
	}
}
EXPORT_SYMBOL(iwcm_reject_msg);
