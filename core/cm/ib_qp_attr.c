// SPDX-License-Identifier: GPL-2.0
/* The QP attributes that follow from the REQ and the REP. */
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

static void fill_init(const struct cm_conn *conn, struct ib_qp_attr *attr)
{
	attr->port_num = conn->peer.agent->port_num;
	attr->pkey_index = conn->peer.pkey_index;
	attr->qp_access_flags = IB_ACCESS_REMOTE_WRITE;
	if (conn->qp.responder_resources)
		attr->qp_access_flags |= IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC;
}

static void fill_rtr(struct cm_conn *conn, struct ib_qp_attr *attr, int mask)
{
	sa_path_to_ah(&conn->peer.path, conn->peer.sgid, &attr->ah_attr);
	attr->path_mtu = conn->peer.path.mtu;
	attr->dest_qp_num = conn->qp.remote_qpn;
	attr->rq_psn = conn->qp.rq_psn;
	if (mask & RESPONDER_ATTRS) {
		attr->max_dest_rd_atomic = conn->qp.responder_resources;
		attr->min_rnr_timer = IB_RNR_TIMER_655_36;
	}
}

static void fill_rts(const struct cm_conn *conn, struct ib_qp_attr *attr, int mask)
{
	attr->sq_psn = conn->qp.sq_psn;
	if (conn->qp.qp_type != IB_QPT_UC)
		attr->timeout = conn->qp.ack_timeout;
	if (mask & IB_QP_RETRY_CNT) {
		attr->retry_cnt = conn->qp.retry_count;
		attr->rnr_retry = conn->qp.rnr_retry_count;
		attr->max_rd_atomic = conn->qp.initiator_depth;
	}
}

int ib_cm_init_qp_attr(struct ib_cm_id *cm_id, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct cm_conn *conn = to_cm_conn(cm_id);
	enum ib_qp_state state = qp_attr->qp_state;

	guard(mutex)(&conn->lock);
	*qp_attr_mask = cm_qp_attr_mask(conn->qp.qp_type, state);
	if (!*qp_attr_mask)
		return ib_refuse(cm_id->device, -EINVAL, "init_qp_attr",
				 "QP state %d is none of INIT, RTR and RTS", state);
	if (!cm_is_in(conn, CM_PAIRED | (state == IB_QPS_INIT ? CM_REQ_OUT : 0)))
		return cm_wrong_state(conn, "init_qp_attr", "change of the QP");

	if (state == IB_QPS_INIT)
		fill_init(conn, qp_attr);
	else if (state == IB_QPS_RTR)
		fill_rtr(conn, qp_attr, *qp_attr_mask);
	else
		fill_rts(conn, qp_attr, *qp_attr_mask);
	return 0;
}
EXPORT_SYMBOL(ib_cm_init_qp_attr);
