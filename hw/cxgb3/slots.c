// SPDX-License-Identifier: GPL-2.0
/*
 * When a send queue's slots are free again. On a T3 that is once the program has polled a
 * completion of their WR or of a later one.
 *
 * The rxe provider asks the ring's consumer index instead, and polls without a system call. So a
 * slot is handed back when its CQE is written, unless the queue is full of WRs whose CQEs have not
 * been polled. Then the CQ's first page is unmapped, and the queue stays full until the program
 * touches that page.
 */
#include "cxgb3.h"

/*
 * That costs a page fault, and a benchmark fills its queue all the time. A program that has done
 * so this often knows its depth, and is checked again only at each power of two.
 */
#define TIMES_CHECKED	64

static struct softhca_cq *send_cq_of(const struct t3_qp *qp)
{
	return to_softhca_cq(qp->base.ib.send_cq);
}

/* The provider reads the index only to see if the ring is full: it is, at the queue's depth. */
static void free_slots_before(struct t3_qp *qp, u32 cursor)
{
	t3_ring_set_consumer(&qp->sq, qp->sq_origin + cursor + t3_sq_depth(qp) + 1);
}

/* The provider keeps its index, so the queue is emptied by catching up with it. */
void t3_sq_reset(struct t3_qp *qp)
{
	guard(spinlock_irqsave)(&send_cq_of(qp)->lock);
	list_del_init(&qp->full_node);
	qp->sq_origin = t3_ring_producer(&qp->sq);
	qp->sq_retired = 0;
	qp->sq_completed = 0;
	qp->times_full = 0;
	free_slots_before(qp, 0);
}

/* @cq's next entry completes every WR before @cursor. */
void t3_sq_complete(struct t3_qp *qp, struct softhca_cq *cq, u32 cursor)
{
	u32 depth = t3_sq_depth(qp);

	lockdep_assert_held(&cq->lock);
	for (u32 back = min(cursor - qp->sq_completed, depth); back; back--)
		WRITE_ONCE(qp->cqe_numbers[(cursor - back) & (depth - 1)], cq->produced);
	/* Pairs with is_full(). */
	smp_store_release(&qp->sq_completed, cursor);
	if (list_empty(&qp->full_node))
		free_slots_before(qp, cursor);
}

/*
 * Whether the provider of a T3 would refuse the next WR, which needs the slot of *@oldest.
 * Without the CQ's lock, a completion meanwhile can make it say so wrongly, but never deny it.
 */
static __always_inline bool is_full(struct t3_qp *qp, struct softhca_cq *cq, u32 *oldest)
{
	/* Pairs with t3_sq_complete(). */
	u32 completed = smp_load_acquire(&qp->sq_completed), depth = t3_sq_depth(qp), age;
	u32 pending = (t3_ring_producer(&qp->sq) - qp->sq_origin - completed) & qp->sq.mask;
	u32 posted = completed + pending;

	if (posted < depth || pending > depth)
		return false;
	*oldest = posted - depth;
	if (pending == depth)
		return true;
	age = READ_ONCE(cq->produced) - READ_ONCE(qp->cqe_numbers[*oldest & (depth - 1)]);
	return age <= t3_cq_fill(cq);
}

static bool must_watch(struct t3_qp *qp, struct softhca_cq *cq)
{
	u32 oldest;

	if (!is_full(qp, cq, &oldest))
		return false;
	guard(spinlock_irqsave)(&cq->lock);
	if (!list_empty(&qp->full_node) || !is_full(qp, cq, &oldest))
		return false;
	qp->times_full++;
	return qp->times_full <= TIMES_CHECKED || is_power_of_2(qp->times_full);
}

void t3_sq_posted(struct softhca_qp *base)
{
	struct t3_qp *qp = to_t3_qp(base);
	struct t3_cq *cq = to_t3_cq(send_cq_of(qp));
	u32 oldest;

	if (!must_watch(qp, &cq->base))
		return;
	softhca_shared_watch(cq->ring.memory, t3_cq_polled, cq);

	/* Another thread may have polled meanwhile. Any later poll finds the QP on the list. */
	guard(spinlock_irqsave)(&cq->base.lock);
	if (!softhca_shared_is_watched(cq->ring.memory) || !is_full(qp, &cq->base, &oldest))
		return;
	list_move(&qp->full_node, &cq->full_qps);
	free_slots_before(qp, oldest);
}

void t3_cq_polled(void *data)
{
	struct t3_qp *qp, *next;
	struct t3_cq *cq = data;

	guard(spinlock_irqsave)(&cq->base.lock);
	list_for_each_entry_safe(qp, next, &cq->full_qps, full_node) {
		list_del_init(&qp->full_node);
		free_slots_before(qp, qp->sq_completed);
	}
}
