// SPDX-License-Identifier: GPL-2.0
/*
 * Who does a send queue's work. Whoever rings becomes its owner; a worker does what is left.
 *
 * An owner that leaves with WRs in flight makes the queue softirq_owned: the softirq that brings
 * the last acknowledgment may then complete its WR, and nobody has to be woken. A softirq cannot
 * take the mutex, so it holds softirq_lock, under which each new owner clears the flag.
 */
#include "../internal.h"

static void take_from_softirq(struct softhca_sq *sq)
{
	lockdep_assert_held(&sq->owner);
	if (likely(!sq->softirq_owned))
		return;
	guard(spinlock_bh)(&sq->softirq_lock);
	sq->softirq_owned = false;
}

void softhca_sq_own(struct softhca_qp *qp)
{
	mutex_lock(&qp->sq.owner);
	take_from_softirq(&qp->sq);
}

static bool try_to_own(struct softhca_qp *qp)
{
	if (!mutex_trylock(&qp->sq.owner))
		return false;
	take_from_softirq(&qp->sq);
	return true;
}

void softhca_sq_release(struct softhca_qp *qp)
{
	lockdep_assert_held(&qp->sq.owner);
	if (qp->sq.in_flight) {
		/* Pairs with softhca_sq_acknowledged(). */
		smp_store_release(&qp->sq.softirq_owned, true);
	}
	mutex_unlock(&qp->sq.owner);
	/* Pairs with softhca_qp_ring(): either it gets the queue, or we see its bit. */
	smp_mb();
	if (test_bit(SOFTHCA_QP_RUN_AGAIN, &qp->flags))
		softhca_qp_wake(qp);
}

void softhca_sq_run_and_release(struct softhca_qp *qp)
{
	bool unfinished = softhca_sq_run(qp) >= SOFTHCA_SQ_BUDGET;

	softhca_sq_release(qp);
	if (unfinished)
		softhca_qp_wake(qp);
}

/* For the poller, which comes back unless *@finished. Returns whether there was work. */
bool softhca_sq_poll(struct softhca_qp *qp, bool *finished)
{
	u32 spent;

	*finished = false;
	if (!try_to_own(qp))
		return false;
	spent = softhca_sq_run(qp);
	softhca_sq_release(qp);
	*finished = spent < SOFTHCA_SQ_BUDGET;
	return spent;
}

void softhca_qp_ring(struct softhca_qp *qp)
{
	if (!try_to_own(qp)) {
		set_bit(SOFTHCA_QP_RUN_AGAIN, &qp->flags);
		/* Pairs with softhca_sq_release(). */
		smp_mb__after_atomic();
		if (!try_to_own(qp))
			return;
	}
	softhca_sq_run_and_release(qp);
}

/* Any context. */
void softhca_qp_rung_early(struct softhca_qp *qp)
{
	if (!softhca_dev_of(qp)->profile.ignores_early_doorbells)
		return;
	set_bit(SOFTHCA_QP_UNRUNG, &qp->flags);
	/* If the QP has just reached RTS, another doorbell may have missed the bit. */
	smp_mb__after_atomic();
	if (READ_ONCE(qp->state) >= IB_QPS_RTS)
		clear_bit(SOFTHCA_QP_UNRUNG, &qp->flags);
	else
		softhca_qp_report(qp, "early-post",
				  "a send was posted before RTS, and waits for the first post after it");
}

void softhca_sq_acknowledged(struct softhca_qp *qp)
{
	lockdep_assert_not_held(&qp->lock);
	guard(spinlock_bh)(&qp->sq.softirq_lock);
	/* Pairs with softhca_sq_release(). */
	if (!smp_load_acquire(&qp->sq.softirq_owned) || !softhca_sq_finish_last(qp))
		softhca_qp_wake(qp);
}
EXPORT_SYMBOL_GPL(softhca_sq_acknowledged);
