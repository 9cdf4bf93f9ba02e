// SPDX-License-Identifier: GPL-2.0
/*
 * An iWARP QP's states, under their InfiniBand names: RESET and INIT are Idle, SQD is Closing
 * and SQE is Terminate. Only a connection leads to RTS, and its end always leads to ERR.
 */
#include "iwarp.h"

bool iwarp_qp_is_idle(const struct softhca_qp *qp)
{
	lockdep_assert_held(&iwarp_control_lock);
	return !qp->link_state && READ_ONCE(qp->state) <= IB_QPS_INIT;
}

static void qp_disconnect(struct softhca_qp *qp, enum iwarp_ending ending)
{
	lockdep_assert_held(&iwarp_control_lock);
	if (qp->link_state)
		iwarp_stream_close(qp->link_state, ending);
}

/* Nothing is flushed for a QP that goes to RESET, or altogether. */
static void qp_reset(struct softhca_qp *qp)
{
	if (qp->link_state)
		iwarp_stream_end(qp->link_state, IWARP_END_CLOSED);
	scoped_guard(sq_owner, qp)
		softhca_qp_reset(qp);
	qp_disconnect(qp, IWARP_END_CLOSED);
}

void iwarp_qp_disconnect(struct softhca_qp *qp)
{
	guard(mutex)(&iwarp_control_lock);
	qp_reset(qp);
}

/* Returns whether the QP was in one of the states in the mask @from. */
static bool qp_move(struct softhca_qp *qp, unsigned int from, enum ib_qp_state to)
{
	guard(sq_owner)(qp);
	guard(spinlock_bh)(&qp->lock);
	if (!(from & BIT(qp->state)))
		return false;
	softhca_qp_set_state(qp, to);
	return true;
}

/* Both ends may close at once, so this succeeds in any state. */
static void qp_close(struct softhca_qp *qp)
{
	struct iwarp_stream *stream = qp->link_state;

	if (qp_move(qp, BIT(IB_QPS_RTS), IB_QPS_SQD))
		iwarp_stream_shutdown(stream);
	else if (stream && stream->state == IWARP_STREAM_CONNECTING)
		qp_disconnect(qp, IWARP_END_CLOSED);
}

static void qp_abort(struct softhca_qp *qp, enum iwarp_ending ending)
{
	qp_move(qp, ~0U, IB_QPS_ERR);
	qp_disconnect(qp, ending);
}

static int qp_enter(struct softhca_qp *qp, enum ib_qp_state to)
{
	lockdep_assert_held(&iwarp_control_lock);
	switch (to) {
	case IB_QPS_RESET:
		qp_reset(qp);
		return 0;
	case IB_QPS_INIT:
		if (READ_ONCE(qp->state) == IB_QPS_ERR)
			qp_enter(qp, IB_QPS_RESET);
		if (qp_move(qp, BIT(IB_QPS_RESET) | BIT(IB_QPS_INIT), IB_QPS_INIT))
			return 0;
		return ib_refuse(qp->ib.device, -EINVAL, "modify_qp",
				 "a connected iWARP QP must close before it is idle again");
	case IB_QPS_RTR:
		return 0;
	case IB_QPS_RTS:
		if (READ_ONCE(qp->state) == IB_QPS_RTS)
			return 0;
		return ib_refuse(qp->ib.device, -EINVAL, "modify_qp",
				 "an iWARP QP reaches RTS only by rdma_connect() or rdma_accept()");
	case IB_QPS_SQD:
		qp_close(qp);
		return 0;
	case IB_QPS_SQE:
		qp_abort(qp, IWARP_END_TERMINATE);
		return 0;
	case IB_QPS_ERR:
		qp_abort(qp, IWARP_END_CLOSED);
		return 0;
	}
	return ib_refuse(qp->ib.device, -EINVAL, "modify_qp", "there is no state %u", to);
}

/* TCP does what the other attributes are for, so like the real card this ignores them. */
int iwarp_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct softhca_qp *qp = to_softhca_qp(ibqp);
	int err;

	err = softhca_qp_admit_modify(qp, attr, mask);
	if (err)
		return err;
	/* Posts that wait for a worker must not be overtaken by a close. */
	softhca_sq_own(qp);
	softhca_sq_run_and_release(qp);
	if (mask & IB_QP_STATE) {
		guard(mutex)(&iwarp_control_lock);
		err = qp_enter(qp, attr->qp_state);
	}

	softhca_sq_own(qp);
	scoped_guard(spinlock_bh, &qp->lock) {
		if (!err && mask & IB_QP_ACCESS_FLAGS)
			qp->attrs.access = attr->qp_access_flags;
		if (!err && mask & IB_QP_PORT && qp->state == IB_QPS_INIT)
			WRITE_ONCE(qp->attrs.port, attr->port_num);
	}
	softhca_sq_run_and_release(qp);
	return err;
}
