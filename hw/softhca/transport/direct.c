// SPDX-License-Identifier: GPL-2.0
/*
 * The one-copy link, which every network uses within one machine. It cuts a WR into fragments,
 * and the network's send and serve carry each to the responder.
 */
#include "../internal.h"

#define QKEY_OF_QP	BIT(31)
/* A real card is done with a message of one packet about as soon as the next can be posted. */
#define LONG_MESSAGE	SZ_4K
#define CQ_WATCH_NS	(200 * NSEC_PER_USEC)

static __always_inline void address(struct softhca_qp *qp, struct softhca_wr *wr,
				    struct softhca_fragment *fragment)
{
	u16 pkey_index = qp->attrs.pkey_index;

	fragment->sender = qp;
	fragment->request = &wr->request;
	fragment->type = qp->type;
	fragment->src_qpn = qp->ib.qp_num;
	fragment->mtu = softhca_qp_mtu(qp);
	if (softhca_is_datagram(fragment->type)) {
		fragment->av = &wr->ud.av;
		fragment->dest_qpn = wr->ud.qpn;
		if (wr->request.qkey & QKEY_OF_QP)
			wr->request.qkey = qp->attrs.qkey;
		if (fragment->type == IB_QPT_GSI)
			pkey_index = wr->ud.pkey_index;
	} else {
		fragment->av = &qp->attrs.av;
		fragment->dest_qpn = qp->attrs.dest_qpn;
		fragment->armed = READ_ONCE(qp->mig_state) != IB_MIG_MIGRATED;
	}
	fragment->pkey = softhca_port_pkey(softhca_qp_port(qp), pkey_index);
}

static bool may_wait_for_cq(const struct softhca_sq *sq, const struct softhca_wr *wr)
{
	return wr->request.length > LONG_MESSAGE &&
	       (!sq->cq_deadline || ktime_before(ktime_get(), sq->cq_deadline));
}

/* The first deadline stands. */
static int wait_for_cq(struct softhca_qp *qp, const struct softhca_fragment *fragment)
{
	struct softhca_sq *sq = &qp->sq;

	if (!sq->cq_deadline) {
		sq->cq_deadline = ktime_add_ns(ktime_get(), fragment->wait_ns);
		softhca_wr_report(qp, "cq-full", softhca_sq_issuing(qp),
				  "a message of %u bytes has found its CQ full, and overruns it unless it is polled within %llu us",
				  fragment->request->length,
				  div_u64(fragment->wait_ns, NSEC_PER_USEC));
	}
	sq->why = "the CQ is full";
	if (fragment->wait_ns <= CQ_WATCH_NS)
		softhca_sq_sleep(qp, fragment->wait_ns);
	else
		softhca_backoff_retry(qp, CQ_WATCH_NS);
	return SOFTHCA_WAIT;
}

/* An unreliable QP never learns what became of a fragment that has left. */
static int take_refusal(struct softhca_qp *qp, enum softhca_verdict verdict,
			const struct softhca_fragment *fragment)
{
	if (verdict == SOFTHCA_CQ_FULL)
		return wait_for_cq(qp, fragment);
	if (verdict < SOFTHCA_SENDER_FAULT && !softhca_is_reliable(qp->type)) {
		softhca_report_drop(qp, fragment);
		return IB_WC_SUCCESS;
	}
	return softhca_sq_verdict(qp, verdict, fragment->rnr_timer, fragment->why);
}

static __always_inline int take_verdict(struct softhca_qp *qp, enum softhca_verdict verdict,
					const struct softhca_fragment *fragment)
{
	if (unlikely(verdict != SOFTHCA_ACK))
		return take_refusal(qp, verdict, fragment);
	if (unlikely(fragment->reply_armed) && softhca_is_reliable(qp->type))
		softhca_migration_peer_armed(qp);
	softhca_sq_rearm_retries(qp);
	return IB_WC_SUCCESS;
}

static enum softhca_verdict send_fragment(struct softhca_qp *qp, const struct softhca_wr *wr,
					  struct softhca_fragment *fragment)
{
	if (fragment->may_wait && fragment->last && (wr->signaled || qp->signal_all)) {
		fragment->wait_ns = softhca_cq_grace_ns(qp->ib.send_cq, qp, wr->request.length);
		if (fragment->wait_ns)
			return SOFTHCA_CQ_FULL;
	}
	if (softhca_shaker_loses(qp))
		return SOFTHCA_ACK;
	guard(rcu)();
	return softhca_dev_of(qp)->network->send(qp, fragment);
}

int softhca_direct_issue(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_cursor payload = softhca_cursor_local(qp, wr, sq->issue_offset, 0);
	bool rd_atomic = softhca_is_rd_atomic(wr->request.opcode);
	u32 left = rd_atomic ? 0 : wr->request.length - sq->issue_offset;
	struct softhca_fragment fragment = {
		.payload = &payload,
		.length = min_t(u32, left, SOFTHCA_FRAGMENT_MAX),
		.first = !sq->issue_offset,
		.last = left <= SOFTHCA_FRAGMENT_MAX,
		.psn = sq->psn,
		.rd_atomic_pending = sq->rd_atomic,
		.may_wait = may_wait_for_cq(sq, wr),
	};
	int result;

	softhca_assert_sq_owned(qp);
	address(qp, wr, &fragment);
	result = take_verdict(qp, send_fragment(qp, wr, &fragment), &fragment);
	if (result)
		return result;
	sq->psn += softhca_packets(rd_atomic ? wr->request.length : fragment.length, fragment.mtu);
	sq->psn &= SOFTHCA_NUMBER_MASK;
	sq->issue_offset += fragment.length;
	return fragment.last ? IB_WC_SUCCESS : SOFTHCA_MORE;
}

static int take_response(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_cursor sink = softhca_cursor_local(qp, wr, sq->retire_offset,
							  IB_ACCESS_LOCAL_WRITE);
	u32 left = wr->request.length - sq->retire_offset;
	struct softhca_fragment fragment = {
		.payload = &sink,
		.length = min_t(u32, left, SOFTHCA_FRAGMENT_MAX),
		.last = left <= SOFTHCA_FRAGMENT_MAX,
	};
	enum softhca_verdict verdict;
	int result;

	softhca_assert_sq_owned(qp);
	address(qp, wr, &fragment);
	/* The provider copies such a response to the buffer when it polls. */
	if (wr->signaled && left && wr->request.length <= qp->send_cqe_data &&
	    !softhca_cursor_check(&sink)) {
		sink = softhca_cursor_flat(wr->payload, left);
		wr->in_cqe = true;
	}
	rcu_read_lock();
	verdict = softhca_dev_of(qp)->network->serve(qp, &fragment, sq->retire_offset);
	rcu_read_unlock();
	result = take_verdict(qp, verdict, &fragment);
	if (result)
		return result;
	sq->retire_offset += fragment.length;
	return fragment.last ? IB_WC_SUCCESS : SOFTHCA_MORE;
}

/* A send or a write was acknowledged as it was issued. */
int softhca_direct_finish(struct softhca_qp *qp, struct softhca_wr *wr)
{
	return softhca_is_rd_atomic(wr->request.opcode) ? take_response(qp, wr) : IB_WC_SUCCESS;
}

const struct softhca_link softhca_direct_link = {
	.issue = softhca_direct_issue,
	.finish = softhca_direct_finish,
};
