// SPDX-License-Identifier: GPL-2.0
/* The fields of a message that the connection alone decides. */
#include "ib_conn.h"

void cm_start_message(union cm_mad *mad, enum cm_message message, __be64 tid)
{
	memset(mad, 0, sizeof(*mad));
	mad->hdr.base_version = IB_MGMT_BASE_VERSION;
	mad->hdr.mgmt_class = IB_MGMT_CLASS_CM;
	mad->hdr.class_version = CM_CLASS_VERSION;
	mad->hdr.method = IB_MGMT_METHOD_SEND;
	mad->hdr.tid = tid;
	mad->hdr.attr_id = cpu_to_be16(be16_to_cpu(CM_REQ_ATTR_ID) + message);
}

static void start_transaction(struct cm_conn *conn)
{
	static atomic_t last_tid;

	conn->tid = cpu_to_be64((u64)conn->peer.agent->hi_tid << 32 |
				(u32)atomic_inc_return(&last_tid));
}

static enum cm_subject subject_of(const struct cm_conn *conn)
{
	if (cm_is_in(conn, CM_REQ_IN))
		return CM_ABOUT_REQ;
	return cm_is_in(conn, CM_REP_IN) ? CM_ABOUT_REP : CM_ABOUT_OTHER;
}

void cm_set_ari(struct cm_rej_msg *rej, const void *ari, u8 length)
{
	IBA_SET(CM_REJ_REJECTED_INFO_LENGTH, rej, length);
	IBA_SET_MEM(CM_REJ_ARI, rej, ari, length);
}

/* Makes conn->last a @message with no private data. */
void cm_compose(struct cm_conn *conn, enum cm_message message, enum ib_cm_rej_reason reason)
{
	union cm_mad *mad = &conn->last;

	lockdep_assert_held(&conn->lock);
	if (message == CM_REQ || message == CM_DREQ || message == CM_SIDR_REQ)
		start_transaction(conn);
	cm_start_message(mad, message, conn->tid);
	mad->ids.sender = conn->id.local_id;
	mad->ids.receiver = conn->id.remote_id;

	switch (message) {
	case CM_MRA:
		IBA_SET(CM_MRA_MESSAGE_MRAED, &mad->mra, subject_of(conn));
		IBA_SET(CM_MRA_SERVICE_TIMEOUT, &mad->mra, CM_LONGEST_WAIT);
		break;
	case CM_REJ:
		IBA_SET(CM_REJ_MESSAGE_REJECTED, &mad->rej, subject_of(conn));
		IBA_SET(CM_REJ_REASON, &mad->rej, reason);
		/* We may not know the peer's ID, so it finds its connection by ours. */
		if (reason == IB_CM_REJ_TIMEOUT)
			cm_set_ari(&mad->rej, &conn->id.device->node_guid, sizeof(__be64));
		break;
	case CM_DREQ:
		IBA_SET(CM_DREQ_REMOTE_QPN_EECN, &mad->dreq, conn->qp.remote_qpn);
		break;
	case CM_SIDR_REP:
		mad->ids.sender = conn->id.remote_id;
		mad->ids.receiver = 0;
		IBA_SET(CM_SIDR_REP_STATUS, &mad->sidr_rep, IB_SIDR_REJECT);
		IBA_SET(CM_SIDR_REP_SERVICEID, &mad->sidr_rep, be64_to_cpu(conn->id.service_id));
		break;
	case CM_APR:
		IBA_SET(CM_APR_AR_STATUS, &mad->apr, IB_CM_APR_UNSUPPORTED);
		break;
	default:
		break;
	}
}
