// SPDX-License-Identifier: GPL-2.0
/* The requester's one timer, and what a reliable QP does when a packet is not acknowledged. */
#include "../internal.h"

#define ACK_TIMEOUT_UNIT_NS	4096ULL
#define RNR_UNIT_NS		(10 * NSEC_PER_USEC)
#define RNR_FOREVER		7

static enum hrtimer_restart timer_expired(struct hrtimer *timer)
{
	struct softhca_qp *qp = container_of(timer, struct softhca_qp, timer);

	clear_bit(SOFTHCA_QP_ASLEEP, &qp->flags);
	softhca_qp_wake(qp);
	return HRTIMER_NORESTART;
}

void softhca_sq_timer_init(struct softhca_qp *qp)
{
	hrtimer_setup(&qp->timer, timer_expired, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
}

/* The slack lets many QPs share one interrupt. */
void softhca_sq_sleep(struct softhca_qp *qp, u64 ns)
{
	softhca_assert_sq_owned(qp);
	set_bit(SOFTHCA_QP_ASLEEP, &qp->flags);
	hrtimer_start_range_ns(&qp->timer, ns, ns / 64, HRTIMER_MODE_REL);
}
EXPORT_SYMBOL_GPL(softhca_sq_sleep);

bool softhca_sq_asleep(const struct softhca_qp *qp)
{
	return test_bit(SOFTHCA_QP_ASLEEP, &qp->flags);
}
EXPORT_SYMBOL_GPL(softhca_sq_asleep);

void softhca_sq_wake(struct softhca_qp *qp)
{
	softhca_qp_wake(qp);
}
EXPORT_SYMBOL_GPL(softhca_sq_wake);

u64 softhca_sq_timeout_ns(const struct softhca_qp *qp)
{
	u64 least = (u64)softhca_dev_of(qp)->profile.min_ack_timeout_us * NSEC_PER_USEC;

	return qp->attrs.timeout ? max(ACK_TIMEOUT_UNIT_NS << qp->attrs.timeout, least) : 0;
}
EXPORT_SYMBOL_GPL(softhca_sq_timeout_ns);

bool softhca_sq_spend_retry(struct softhca_qp *qp)
{
	softhca_assert_sq_owned(qp);
	if (!qp->sq.retries)
		return false;
	qp->sq.retries--;
	return true;
}
EXPORT_SYMBOL_GPL(softhca_sq_spend_retry);

/* The codes stand for 1, 2, 3, 4, 6, 8, 12... units, and 0 for the longest of all. */
static u64 rnr_delay_ns(u8 code)
{
	if (code == 1)
		return RNR_UNIT_NS;
	code = code ?: 32;
	return (RNR_UNIT_NS * (2 + code % 2)) << (code / 2 - 1);
}

static int wait_for_receive(struct softhca_qp *qp, u8 rnr_timer)
{
	struct softhca_sq *sq = &qp->sq;

	softhca_count(softhca_qp_port(qp), SOFTHCA_RNR_NAKS);
	sq->retries = qp->attrs.retry_cnt;
	if (!sq->rnr_retries)
		return IB_WC_RNR_RETRY_EXC_ERR;
	if (sq->rnr_retries == RNR_FOREVER && qp->attrs.rnr_retry == RNR_FOREVER) {
		softhca_report_rnr(qp);
		softhca_backoff_retry(qp, rnr_delay_ns(rnr_timer));
	} else {
		sq->rnr_retries--;
		softhca_sq_sleep(qp, rnr_delay_ns(rnr_timer));
	}
	return SOFTHCA_WAIT;
}

/* The last attempt gets its whole timeout too, before the request fails. */
static int wait_for_timeout(struct softhca_qp *qp)
{
	struct softhca_sq *sq = &qp->sq;
	u64 timeout_ns;

	if (softhca_sq_asleep(qp))
		return SOFTHCA_WAIT;
	if (sq->failure == IB_WC_RETRY_EXC_ERR)
		return IB_WC_RETRY_EXC_ERR;
	if (!qp->attrs.timeout) {
		softhca_report_silence(qp);
		set_bit(SOFTHCA_QP_ASLEEP, &qp->flags);
		return SOFTHCA_WAIT;
	}

	softhca_count(softhca_qp_port(qp), SOFTHCA_ACK_TIMEOUTS);
	timeout_ns = softhca_sq_timeout_ns(qp);
	if (!softhca_sq_spend_retry(qp) && !softhca_migrate(qp, sq->why))
		sq->failure = IB_WC_RETRY_EXC_ERR;
	softhca_sq_sleep(qp, timeout_ns);
	return SOFTHCA_WAIT;
}

int softhca_sq_verdict(struct softhca_qp *qp, enum softhca_verdict verdict, u8 rnr_timer,
		       const char *why)
{
	if (likely(verdict == SOFTHCA_ACK)) {
		softhca_sq_rearm_retries(qp);
		return IB_WC_SUCCESS;
	}

	softhca_assert_sq_owned(qp);
	trace_softhca_not_acked(qp, why);
	qp->sq.why = why;
	switch (verdict) {
	case SOFTHCA_NAK_RNR:
		return wait_for_receive(qp, rnr_timer);
	case SOFTHCA_NAK_INVALID:
		return IB_WC_REM_INV_REQ_ERR;
	case SOFTHCA_NAK_ACCESS:
		return IB_WC_REM_ACCESS_ERR;
	case SOFTHCA_NAK_OPERATION:
		return IB_WC_REM_OP_ERR;
	case SOFTHCA_BAD_RESPONSE:
		return IB_WC_BAD_RESP_ERR;
	case SOFTHCA_SENDER_FAULT:
		return softhca_is_page_fault(why) ? SOFTHCA_WAIT : IB_WC_LOC_PROT_ERR;
	case SOFTHCA_BUSY:
		softhca_backoff_retry(qp, SOFTHCA_BUSY_NS);
		return SOFTHCA_WAIT;
	case SOFTHCA_STALLED:
		return SOFTHCA_WAIT;
	case SOFTHCA_NAK_SEQUENCE:
		/* It names a PSN that this QP never sent, so it is as good as silence. */
		softhca_count(softhca_qp_port(qp), SOFTHCA_SEQUENCE_NAKS);
		fallthrough;
	default:
		return wait_for_timeout(qp);
	}
}
EXPORT_SYMBOL_GPL(softhca_sq_verdict);
