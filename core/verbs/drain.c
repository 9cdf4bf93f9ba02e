// SPDX-License-Identifier: GPL-2.0
/* A QP in error flushes its WRs in order, so a queue is empty once a last one is back. */
#include "core.h"

#define LAST_WQE_TIMEOUT	(60 * HZ)

struct marker {
	struct ib_cqe cqe;
	struct completion flushed;
};

static void marker_done(struct ib_cq *cq, struct ib_wc *wc)
{
	complete(&container_of(wc->wr_cqe, struct marker, cqe)->flushed);
}

static int post_marker(struct ib_qp *qp, bool send, struct ib_cqe *cqe)
{
	const struct ib_rdma_wr write = { .wr = { .wr_cqe = cqe, .opcode = IB_WR_RDMA_WRITE } };
	const struct ib_recv_wr recv = { .wr_cqe = cqe };

	return send ? ib_post_send(qp, &write.wr, NULL) : ib_post_recv(qp, &recv, NULL);
}

/* Sends a marker through one queue of a QP in error. The consumer has left room for it. */
static int flush(struct ib_qp *qp, bool send)
{
	struct marker marker = {
		.cqe.done = marker_done,
		.flushed = COMPLETION_INITIALIZER_ONSTACK(marker.flushed),
	};
	struct ib_cq *cq = send ? qp->send_cq : qp->recv_cq;
	int err = post_marker(qp, send, &marker.cqe);

	if (err)
		return err;
	if (cq->poll_ctx != IB_POLL_DIRECT)
		wait_for_completion(&marker.flushed);
	else
		do
			ib_process_cq_direct(cq, -1);
		while (!wait_for_completion_timeout(&marker.flushed, 1));
	return 0;
}

/* No marker can go through an SRQ for one QP, but one can follow its last receive into the CQ. */
static int flush_shared(struct ib_qp *qp)
{
	if (!wait_for_completion_timeout(&qp->srq_completion, LAST_WQE_TIMEOUT))
		return -ETIMEDOUT;
	/* The event comes once, and a consumer may drain again. */
	complete(&qp->srq_completion);
	if (qp->recv_cq->poll_ctx == IB_POLL_DIRECT)
		ib_process_cq_direct(qp->recv_cq, -1);
	return qp->send_cq == qp->recv_cq ? flush(qp, true) : 0;
}

static void drain(struct ib_qp *qp, bool send)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };
	int err = ib_modify_qp(qp, &attr, IB_QP_STATE);

	if (!err)
		err = !send && qp->srq ? flush_shared(qp) : flush(qp, send);
	if (err)
		ibdev_err(qp->device, "QP %#x: cannot empty the %s queue: %pe\n", qp->qp_num,
			  send ? "send" : "receive", ERR_PTR(err));
}

void ib_drain_sq(struct ib_qp *qp)
{
	if (qp->device->ops.drain_sq)
		qp->device->ops.drain_sq(qp);
	else
		drain(qp, true);
}
EXPORT_SYMBOL_GPL(ib_drain_sq);

void ib_drain_rq(struct ib_qp *qp)
{
	if (qp->device->ops.drain_rq && !qp->srq)
		qp->device->ops.drain_rq(qp);
	else
		drain(qp, false);
}
EXPORT_SYMBOL_GPL(ib_drain_rq);

void ib_drain_qp(struct ib_qp *qp)
{
	ib_drain_sq(qp);
	ib_drain_rq(qp);
}
EXPORT_SYMBOL_GPL(ib_drain_qp);
