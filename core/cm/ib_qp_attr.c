// SPDX-License-Identifier: GPL-2.0
/* The QP attributes that follow from a connection's terms. */
#include <kunit/visibility.h>

#include "core.h"
#include "mad/sa.h"
#include "ib_conn.h"

#define RESPONDER_ATTRS	(IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER)
#define REQUESTER_ATTRS	(IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | \
			 IB_QP_MAX_QP_RD_ATOMIC)

/* What the CM hands out to take a QP of @type to @state, or 0 if it has no part in that. */
int cm_qp_attr_mask(enum ib_qp_type type, enum ib_qp_state state)
{
	bool datagram = type == IB_QPT_UD;

	switch (state) {
	case IB_QPS_INIT:
		return IB_QP_STATE | IB_QP_PKEY_INDEX | IB_QP_PORT |
		       (datagram ? IB_QP_QKEY : IB_QP_ACCESS_FLAGS);
	case IB_QPS_RTR:
		if (datagram)
			return IB_QP_STATE;
		return IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
		       (type == IB_QPT_RC || type == IB_QPT_XRC_TGT ? RESPONDER_ATTRS : 0);
	case IB_QPS_RTS:
		if (type == IB_QPT_XRC_TGT)
			return IB_QP_STATE | (ib_xrc_tgt_strict ? IB_QP_SQ_PSN | IB_QP_TIMEOUT : 0);
		return IB_QP_STATE |
		       (type == IB_QPT_RC || type == IB_QPT_XRC_INI ? REQUESTER_ATTRS :
								      IB_QP_SQ_PSN);
	default:
		return 0;
	}
}
EXPORT_SYMBOL_IF_KUNIT(cm_qp_attr_mask);

int ib_cm_init_qp_attr(struct ib_cm_id *cm_id, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cm_conn *conn = to_cm_conn(cm_id);
	const struct cm_terms *terms = &conn->terms;
	enum ib_qp_state state = qp_attr->qp_state;

	guard(mutex)(&conn->lock);
	if (!cm_is_in(conn, CM_PAIRED | (state == IB_QPS_INIT ? CM_REQ_OUT : 0)))
		return -EINVAL;
	*qp_attr_mask = cm_qp_attr_mask(terms->qp_type, state);

	switch (state) {
	case IB_QPS_INIT:
		qp_attr->port_num = conn->peer.agent->port_num;
		qp_attr->pkey_index = conn->peer.pkey_index;
		qp_attr->qp_access_flags = IB_ACCESS_REMOTE_WRITE;
		if (terms->responder_resources)
			qp_attr->qp_access_flags |= IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC;
		return 0;
	case IB_QPS_RTR:
		sa_path_to_ah(&conn->peer.path, conn->peer.sgid, &qp_attr->ah_attr);
		qp_attr->path_mtu = conn->peer.path.mtu;
		qp_attr->dest_qp_num = terms->remote_qpn;
		qp_attr->rq_psn = terms->rq_psn;
		qp_attr->max_dest_rd_atomic = terms->responder_resources;
		qp_attr->min_rnr_timer = IB_RNR_TIMER_655_36;
		return 0;
	case IB_QPS_RTS:
		qp_attr->sq_psn = terms->sq_psn;
		qp_attr->timeout = terms->ack_timeout;
		qp_attr->retry_cnt = terms->retry_count;
		qp_attr->rnr_retry = terms->rnr_retry_count;
		qp_attr->max_rd_atomic = terms->initiator_depth;
		return 0;
	default:
		return -EINVAL;
	}
}
EXPORT_SYMBOL(ib_cm_init_qp_attr);
