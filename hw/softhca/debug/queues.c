// SPDX-License-Identifier: GPL-2.0
/* A line for each queue: how full it is, and what it is waiting for. */
#include "debug.h"

/* No card's send queue is deeper; a ring that claims to be is counted no further. */
#define MAX_COUNTED	BIT(20)

static const struct softhca_name states[] = { SOFTHCA_QP_STATES(SOFTHCA_NAMED) {} };
static const struct softhca_name types[] = { SOFTHCA_QP_TYPES(SOFTHCA_NAMED) {} };

/* The requests that are posted and not yet sent in full. */
static u32 count_unsent(struct softhca_qp *qp)
{
	struct softhca_wr wr __uninitialized;
	u32 cursor = qp->sq.issue, count = 0;

	softhca_assert_sq_owned(qp);
	/* The provider has not yet prepared the ring. */
	if (READ_ONCE(qp->state) == IB_QPS_RESET)
		return 0;
	for (; count < MAX_COUNTED && softhca_sq_fetch(qp, &cursor, &wr); count++)
		cond_resched();
	return count;
}

static const char *waits_for(struct softhca_qp *qp, u32 unsent)
{
	const struct softhca_sq *sq = &qp->sq;
	u32 unsignaled = sq->completed - sq->last_signaled;
	ktime_t now = ktime_get();

	if (!unsent && !sq->in_flight)
		return unsignaled && unsignaled >= qp->cap.max_send_wr ?
		       "unsignalled requests fill the queue, and nothing can free them" : NULL;
	if (softhca_qp_is_paging(qp))
		return softhca_page_awaited;
	if (sq->started && ktime_before(now, sq->hold_issue))
		return qp->shaker ? "shaking holds it" : "delay_send holds it";
	if (sq->in_flight && ktime_before(now, sq->hold_finish))
		return qp->shaker ? "shaking holds it" : "delay_completion holds it";
	if ((sq->started || sq->in_flight) && softhca_sq_asleep(qp) && sq->why)
		return sq->why;
	if (sq->in_flight)
		return sq->rd_atomic ? "a read or an atomic is not yet answered" :
				   "a message is not yet acknowledged";
	if (sq->started)
		return "a message is on its way";
	if (READ_ONCE(qp->state) != IB_QPS_RTS)
		return "the QP is not in RTS";
	return sq->delayed ? "defer_us holds it" : "no doorbell has announced it";
}

static u32 cq_number(const struct ib_cq *cq)
{
	return container_of_const(cq, struct softhca_cq, ib)->number;
}

static void show_receives(struct seq_file *out, struct softhca_qp *qp)
{
	guard(spinlock_bh)(&qp->lock);
	if (qp->ib.srq)
		seq_printf(out, " srqn=%#x", to_softhca_srq(qp->ib.srq)->number);
	else if (qp->cap.max_recv_wr)
		seq_printf(out, " rq=%u/%u", qp->codec->rq_fill(qp) + qp->rq.message.claimed,
			   qp->cap.max_recv_wr);
	if (qp->ib.recv_cq)
		seq_printf(out, " recv_cqn=%#x", cq_number(qp->ib.recv_cq));
}

static void show_qp(struct softhca_qp *qp, void *arg)
{
	struct seq_file *out = arg;
	const char *why;
	u32 unsent;

	softhca_sq_own(qp);
	seq_printf(out, "qpn=%#x type=%s state=%s port=%u", qp->ib.qp_num,
		   softhca_name_of(types, qp->type),
		   softhca_name_of(states, READ_ONCE(qp->state)), qp->attrs.port);
	if (qp->attrs.dest_qpn)
		seq_printf(out, " dest_qpn=%#x", qp->attrs.dest_qpn);
	unsent = count_unsent(qp);
	if (qp->ib.send_cq)
		seq_printf(out, " sq=%u/%u in_flight=%u send_cqn=%#x", unsent + qp->sq.in_flight,
			   qp->cap.max_send_wr, qp->sq.in_flight, cq_number(qp->ib.send_cq));
	if (qp->sq.completed != qp->sq.last_signaled)
		seq_printf(out, " unsignalled=%u", qp->sq.completed - qp->sq.last_signaled);
	show_receives(out, qp);
	why = waits_for(qp, unsent);
	if (why)
		seq_printf(out, " waiting: %s", why);
	seq_putc(out, '\n');
	/* A doorbell may have been left to us. */
	softhca_sq_run_and_release(qp);
}

int softhca_show_qps(struct seq_file *out, void *unused)
{
	softhca_each_qp(out->private, show_qp, out);
	return 0;
}

static void show_cq(struct seq_file *out, struct softhca_cq *cq)
{
	guard(spinlock_irqsave)(&cq->lock);
	seq_printf(out, "cqn=%#x fill=%u/%d produced=%u armed=%s%s\n", cq->number,
		   cq->codec->cq_fill(cq), cq->ib.cqe, cq->produced,
		   !cq->armed ? "no" : cq->armed == IB_CQ_SOLICITED ? "solicited" : "any",
		   cq->overrun ? " overrun" : "");
}

static void show_srq(struct seq_file *out, struct softhca_srq *srq)
{
	guard(spinlock_irqsave)(&srq->lock);
	seq_printf(out, "srqn=%#x type=%s fill=%u/%u limit=%u\n", srq->number,
		   srq->ib.srq_type == IB_SRQT_XRC ? "XRC" : "BASIC", srq->codec->srq_fill(srq),
		   srq->attr.max_wr, srq->attr.srq_limit);
}

int softhca_show_cqs(struct seq_file *out, void *unused)
{
	struct softhca_dev *dev = out->private;
	unsigned long number;
	void *entry;

	xa_for_each(&dev->cqs.entries, number, entry) {
		struct softhca_cq *cq = softhca_table_get(&dev->cqs, number);

		if (!cq)
			continue;
		show_cq(out, cq);
		softhca_put(cq);
		cond_resched();
	}
	return 0;
}

int softhca_show_srqs(struct seq_file *out, void *unused)
{
	struct softhca_dev *dev = out->private;
	unsigned long number;
	void *entry;

	xa_for_each(&dev->srqs.entries, number, entry) {
		struct softhca_srq *srq = softhca_table_get(&dev->srqs, number);

		if (!srq)
			continue;
		show_srq(out, srq);
		softhca_put(srq);
		cond_resched();
	}
	return 0;
}
