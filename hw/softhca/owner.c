// SPDX-License-Identifier: GPL-2.0
/*
 * Who does a send queue's work. Whoever rings becomes its owner; a worker does what is left.
 *
 * An owner that leaves with requests in flight lends the queue to the link, so that the softirq
 * that brings the last answer can complete it and nobody has to be woken. That softirq cannot
 * take the mutex, and so each new owner first ends the loan.
 */
#include "internal.h"

static void end_loan(struct softhca_sq *sq)
{
	if (likely(!sq->lent))
		return;
	guard(spinlock_bh)(&sq->loan);
	sq->lent = false;
}

void softhca_sq_own(struct softhca_qp *qp)
{
	mutex_lock(&qp->sq.owner);
	end_loan(&qp->sq);
}

static bool try_to_own(struct softhca_qp *qp)
{
	if (!mutex_trylock(&qp->sq.owner))
		return false;
	end_loan(&qp->sq);
	return true;
}

void softhca_sq_release(struct softhca_qp *qp)
{
	if (qp->sq.in_flight)
		smp_store_release(&qp->sq.lent, true); /* Pairs with softhca_sq_answered(). */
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

/* For the poller, which comes back by itself. Returns whether there was work. */
bool softhca_sq_poll(struct softhca_qp *qp)
{
	u32 spent;

	if (!try_to_own(qp))
		return false;
	spent = softhca_sq_run(qp);
	softhca_sq_release(qp);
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

void softhca_sq_answered(struct softhca_qp *qp)
{
	guard(spinlock_bh)(&qp->sq.loan);
	/* Pairs with softhca_sq_release(). */
	if (!smp_load_acquire(&qp->sq.lent) || !softhca_sq_finish_last(qp))
		softhca_qp_wake(qp);
}
EXPORT_SYMBOL_GPL(softhca_sq_answered);
