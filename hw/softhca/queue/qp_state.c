// SPDX-License-Identifier: GPL-2.0
/* A queue pair's state and attributes. The core's table says which changes are legal. */
#include <linux/module.h>

#include "../internal.h"

#define TIMER_MASK	0x1f
#define RETRY_MASK	0x7
/* In place of the states that a card's own table allows. */
#define BY_SPECIFICATION	0

void softhca_qp_set_state(struct softhca_qp *qp, enum ib_qp_state state)
{
	lockdep_assert_held(&qp->lock);
	if (state == IB_QPS_ERR && qp->state != IB_QPS_ERR && qp->ib.srq)
		set_bit(SOFTHCA_QP_LAST_WQE_DUE, &qp->flags);
	trace_softhca_qp_state(qp, state);
	WRITE_ONCE(qp->state, state);
	qp->state_queried = false;
}

/* The caller has reported why. */
void softhca_qp_stop(struct softhca_qp *qp, enum ib_qp_state state)
{
	lockdep_assert_held(&qp->lock);
	if (qp->state != IB_QPS_ERR)
		softhca_qp_set_state(qp, state);
	if (qp->link->failed)
		qp->link->failed(qp);
	softhca_qp_wake(qp);
}

void softhca_qp_fail(struct softhca_qp *qp, enum ib_qp_state state, const char *what,
		     const char *why)
{
	softhca_report_qp_error(qp, what, why);
	softhca_qp_stop(qp, state);
}

void softhca_qp_detach(struct softhca_qp *qp)
{
	lockdep_assert_held(&qp->sq.owner);
	if (qp->link->detach)
		qp->link->detach(qp);
	module_put(qp->link->owner);
	qp->link = softhca_dev_of(qp)->network->link;
}

/* Nothing more is written for the QP once this returns. */
void softhca_qp_reset(struct softhca_qp *qp)
{
	u8 port = qp->type == IB_QPT_GSI ? qp->attrs.port : 1;

	softhca_qp_detach(qp);
	hrtimer_cancel(&qp->timer);
	softhca_backoff_cancel(qp);
	scoped_guard(spinlock_bh, &qp->lock) {
		softhca_qp_set_state(qp, IB_QPS_RESET);
		/* The port is read without a lock, so it is never 0. */
		qp->attrs = (struct softhca_qp_attrs){ .port = port };
		WRITE_ONCE(qp->mig_state, IB_MIG_MIGRATED);
		kfree(qp->sq.values.text);
		kfree(qp->rq.values.text);
		memset_after(&qp->sq, 0, softirq_owned);
		memset_after(&qp->rq.message, 0, recv);
		memset_after(&qp->rq, 0, message);
		softhca_pager_reset(&qp->pager);
		softhca_cq_forget(qp->ib.send_cq, &qp->ib);
		softhca_cq_forget(qp->ib.recv_cq, &qp->ib);
		if (qp->codec->reset_qp)
			qp->codec->reset_qp(qp);
		clear_bit(SOFTHCA_QP_ASLEEP, &qp->flags);
		clear_bit(SOFTHCA_QP_CQ_OVERRUN, &qp->flags);
		clear_bit(SOFTHCA_QP_LAST_WQE_DUE, &qp->flags);
		clear_bit(SOFTHCA_QP_MIGRATION_DUE, &qp->flags);
		clear_bit(SOFTHCA_QP_UNRUNG, &qp->flags);
	}
}

static u8 read_depth(const struct softhca_qp *qp, u8 depth)
{
	if (depth && softhca_dev_of(qp)->profile.rounds_read_depths)
		return roundup_pow_of_two(depth);
	return depth;
}

/* A field is cut to its width on the wire. */
static void qp_set_attrs(struct softhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct softhca_qp_attrs *attrs = &qp->attrs;

	lockdep_assert_held(&qp->sq.owner);
	lockdep_assert_held(&qp->lock);
	if (mask & IB_QP_ACCESS_FLAGS)
		attrs->access = attr->qp_access_flags;
	if (mask & IB_QP_PKEY_INDEX)
		attrs->pkey_index = attr->pkey_index;
	if (mask & IB_QP_PORT)
		WRITE_ONCE(attrs->port, attr->port_num);
	if (mask & IB_QP_QKEY)
		attrs->qkey = attr->qkey;
	if (mask & IB_QP_AV)
		softhca_av_from_attr(&attrs->av, &attr->ah_attr);
	if (mask & IB_QP_PATH_MTU)
		attrs->path_mtu = attr->path_mtu;
	if (mask & IB_QP_DEST_QPN)
		attrs->dest_qpn = attr->dest_qp_num & SOFTHCA_NUMBER_MASK;
	if (mask & IB_QP_RQ_PSN)
		qp->rq.psn = attr->rq_psn & SOFTHCA_NUMBER_MASK;
	if (mask & IB_QP_MIN_RNR_TIMER)
		attrs->min_rnr_timer = attr->min_rnr_timer & TIMER_MASK;
	if (mask & IB_QP_MAX_DEST_RD_ATOMIC)
		attrs->max_dest_rd_atomic = read_depth(qp, attr->max_dest_rd_atomic);
	if (qp->type == IB_QPT_XRC_TGT)
		return;

	if (mask & IB_QP_SQ_PSN)
		qp->sq.psn = attr->sq_psn & SOFTHCA_NUMBER_MASK;
	if (mask & IB_QP_TIMEOUT)
		attrs->timeout = attr->timeout & TIMER_MASK;
	if (mask & IB_QP_RETRY_CNT)
		attrs->retry_cnt = attr->retry_cnt & RETRY_MASK;
	if (mask & IB_QP_RNR_RETRY)
		attrs->rnr_retry = attr->rnr_retry & RETRY_MASK;
	if (mask & IB_QP_MAX_QP_RD_ATOMIC)
		attrs->max_rd_atomic = read_depth(qp, attr->max_rd_atomic);
	if (mask & (IB_QP_RETRY_CNT | IB_QP_RNR_RETRY))
		softhca_sq_rearm_retries(qp);
}

static int check_ranges(struct softhca_dev *dev, const struct ib_qp_attr *attr, int mask)
{
	const struct softhca_profile *profile = &dev->profile;
	const struct softhca_limit limits[] = {
		{ "pkey_index", mask & IB_QP_PKEY_INDEX ? attr->pkey_index : 0,
		  "the port's last index,", profile->port.pkey_tbl_len - 1 },
		{ "alt_pkey_index", mask & IB_QP_ALT_PATH ? attr->alt_pkey_index : 0,
		  "the port's last index,", profile->port.pkey_tbl_len - 1 },
		{ "path_mtu", mask & IB_QP_PATH_MTU ? ib_mtu_enum_to_int(attr->path_mtu) : 0,
		  "max_mtu", ib_mtu_enum_to_int(profile->port.max_mtu) },
		{ "max_rd_atomic", mask & IB_QP_MAX_QP_RD_ATOMIC ? attr->max_rd_atomic : 0,
		  "max_qp_init_rd_atom", profile->attrs.max_qp_init_rd_atom },
		{ "max_dest_rd_atomic",
		  mask & IB_QP_MAX_DEST_RD_ATOMIC ? attr->max_dest_rd_atomic : 0,
		  "max_qp_rd_atom", profile->attrs.max_qp_rd_atom },
	};

	return softhca_check_limits(dev, "modify_qp", limits, ARRAY_SIZE(limits));
}

static int check_supported(struct softhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct softhca_dev *dev = softhca_dev_of(qp);
	struct ib_device *device = &dev->ib;
	int err;

	if (mask & IB_QP_PATH_MIG_STATE && (u32)attr->path_mig_state > IB_MIG_ARMED)
		return ib_refuse(device, -EINVAL, "modify_qp", "path_mig_state %u is no such state",
				 attr->path_mig_state);
	if (mask & IB_QP_PATH_MTU && ib_mtu_enum_to_int(attr->path_mtu) < 0)
		return ib_refuse(device, -EINVAL, "modify_qp", "path_mtu %u is no MTU",
				 attr->path_mtu);
	err = check_ranges(dev, attr, mask);
	if (err || !dev->card->ops->check_modify_qp)
		return err;
	return dev->card->ops->check_modify_qp(qp, attr, mask);
}

static enum ib_qp_state next_state(const struct softhca_qp *qp, const struct ib_qp_attr *attr,
				   int mask)
{
	return mask & IB_QP_STATE ? attr->qp_state : qp->state;
}

static int check_modify(struct softhca_qp *qp, unsigned long from, const struct ib_qp_attr *attr,
			int mask)
{
	int err;

	lockdep_assert_held(&qp->lock);
	if (from != BY_SPECIFICATION)
		return from & BIT(qp->state) ? check_supported(qp, attr, mask) : -EBADFD;
	if (mask & IB_QP_CUR_STATE && attr->cur_qp_state != qp->state)
		return ib_refuse(qp->ib.device, -EINVAL, "modify_qp",
				 "cur_qp_state is %u, but the QP is in state %u",
				 attr->cur_qp_state, qp->state);
	err = ib_check_qp_transition(&qp->ib, qp->state, next_state(qp, attr, mask), mask);
	if (err)
		return err;
	/* The card enters SQE by itself, and a driver goes by the last state that it has seen. */
	if (qp->state == IB_QPS_SQE && next_state(qp, attr, mask) == IB_QPS_RTS &&
	    !(mask & IB_QP_CUR_STATE) && !qp->state_queried)
		return ib_refuse(qp->ib.device, -EINVAL, "modify_qp",
				 "the QP is in SQE; say so with IBV_QP_CUR_STATE, or query it first");
	return check_supported(qp, attr, mask);
}

/* A path may need another link, and setting that up sleeps. */
static int qp_connect(struct softhca_qp *qp, unsigned long from, const struct ib_qp_attr *attr,
		      int mask)
{
	const struct softhca_network *network = softhca_dev_of(qp)->network;
	int err;

	lockdep_assert_held(&qp->sq.owner);
	if (!(mask & IB_QP_AV) || !network->connect || softhca_is_datagram(qp->type) ||
	    qp->type == SOFTHCA_QPT_DCI)
		return 0;
	spin_lock_bh(&qp->lock);
	err = check_modify(qp, from, attr, mask);
	spin_unlock_bh(&qp->lock);
	if (err)
		return err;
	return network->connect(qp, &attr->ah_attr);
}

/* All but a move to RESET. The lock keeps the responder from failing the QP meanwhile. */
static int qp_modify(struct softhca_qp *qp, unsigned long from, const struct ib_qp_attr *attr,
		     int mask, bool *reset)
{
	enum ib_qp_state to;
	int err;

	guard(spinlock_bh)(&qp->lock);
	to = next_state(qp, attr, mask);
	err = check_modify(qp, from, attr, mask);
	*reset = !err && to == IB_QPS_RESET;
	if (err || *reset)
		return err;

	qp_set_attrs(qp, attr, mask);
	softhca_migration_modify(qp, attr, mask);
	if (to != qp->state)
		qp->sq.notify_drained = mask & IB_QP_EN_SQD_ASYNC_NOTIFY &&
					attr->en_sqd_async_notify;
	softhca_qp_set_state(qp, to);
	return 0;
}

int softhca_qp_admit_modify(struct softhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	if (mask & ~IB_QP_ATTR_STANDARD_BITS)
		return ib_refuse(qp->ib.device, -EOPNOTSUPP, "modify_qp",
				 "the card has no rate limits");
	/* These two are part of tearing down, which kernel clients take for certain. */
	if (mask & IB_QP_STATE && (attr->qp_state == IB_QPS_ERR || attr->qp_state == IB_QPS_RESET))
		return 0;
	return softhca_verb_fault(qp->ib.device, SOFTHCA_VERB_MODIFY_QP);
}

int softhca_modify_qp_from(struct softhca_qp *qp, unsigned long from, const struct ib_qp_attr *attr,
			   int mask)
{
	bool reset = false;
	int err;

	err = softhca_qp_admit_modify(qp, attr, mask);
	if (err)
		return err;

	softhca_sq_own(qp);
	err = qp_connect(qp, from, attr, mask);
	if (!err)
		err = qp_modify(qp, from, attr, mask, &reset);
	if (reset)
		softhca_qp_reset(qp);
	softhca_sq_run_and_release(qp);
	return err;
}
EXPORT_SYMBOL_GPL(softhca_modify_qp_from);

int softhca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	return softhca_modify_qp_from(to_softhca_qp(ibqp), BY_SPECIFICATION, attr, mask);
}
EXPORT_SYMBOL_GPL(softhca_modify_qp);

int softhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		     struct ib_qp_init_attr *init)
{
	struct softhca_qp *qp = to_softhca_qp(ibqp);
	const struct softhca_qp_attrs *attrs = &qp->attrs;
	const struct softhca_dev *dev = softhca_dev_of(qp);

	guard(spinlock_bh)(&qp->lock);
	qp->state_queried = true;
	*attr = (struct ib_qp_attr){
		.qp_state = qp->state,
		.cur_qp_state = qp->state,
		.path_mtu = softhca_is_datagram(qp->type) ? dev->profile.port.max_mtu :
								 attrs->path_mtu,
		.qkey = attrs->qkey,
		.rq_psn = qp->rq.psn,
		/* The requester goes on, so this is a snapshot. */
		.sq_psn = data_race(qp->sq.psn),
		.dest_qp_num = attrs->dest_qpn,
		.qp_access_flags = attrs->access,
		.cap = qp->cap,
		.pkey_index = attrs->pkey_index,
		.sq_draining = qp->state == IB_QPS_SQD &&
			       data_race(qp->sq.started || qp->sq.in_flight), /* likewise */
		.max_rd_atomic = attrs->max_rd_atomic,
		.max_dest_rd_atomic = attrs->max_dest_rd_atomic,
		.min_rnr_timer = attrs->min_rnr_timer,
		.port_num = attrs->port,
		.timeout = attrs->timeout,
		.retry_cnt = attrs->retry_cnt,
		.rnr_retry = attrs->rnr_retry,
		.path_mig_state = qp->mig_state,
		.alt_pkey_index = attrs->alt.pkey_index,
		.alt_port_num = attrs->alt.port,
		.alt_timeout = attrs->alt.timeout,
	};
	softhca_av_to_attr(&attr->ah_attr, &attrs->av, ibqp->device, attrs->port);
	if (attrs->alt.port)
		softhca_av_to_attr(&attr->alt_ah_attr, &attrs->alt.av, ibqp->device,
				   attrs->alt.port);
	if (dev->card->ops->query_qp)
		dev->card->ops->query_qp(qp, attr);
	*init = (struct ib_qp_init_attr){
		.qp_context = ibqp->qp_context,
		.send_cq = ibqp->send_cq,
		.recv_cq = ibqp->recv_cq,
		.srq = ibqp->srq,
		.cap = qp->cap,
		.sq_sig_type = qp->sig_type,
		.qp_type = ibqp->qp_type,
		.create_flags = qp->create_flags,
	};
	return 0;
}
EXPORT_SYMBOL_GPL(softhca_query_qp);
