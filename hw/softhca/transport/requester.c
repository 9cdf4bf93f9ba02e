// SPDX-License-Identifier: GPL-2.0
/*
 * The requester. The send queue's owner runs it a fragment at a time, until there is nothing to
 * do or the budget is spent. Two cursors divide the ring:
 *
 *   ... complete ... | ... in flight ... | ... posted ... |
 *                  retire              issue
 *
 * issue_step() offers the WR at @issue to the link; @started and @issue_offset say how far it has
 * got. Once it is sent it is in flight, and retire_step() asks the link for the oldest one's end,
 * of whose response @retire_offset bytes have come. WRs complete in order, so a local operation
 * or a failure (@failure) waits until nothing is in flight. After an error completion, both
 * cursors are at the next WR, and flush_step() takes over.
 *
 * A WR is fetched anew for each step, and a process may have rewritten it in between. That can
 * spoil only the process's own results, because no step trusts an earlier one.
 */
#include "../internal.h"

#define STEP_COST	SZ_1K
#define MAX_DELAYED	1024

#define SENDS	(BIT(IB_WR_SEND) | BIT(IB_WR_SEND_WITH_IMM))
#define WRITES	(BIT(IB_WR_RDMA_WRITE) | BIT(IB_WR_RDMA_WRITE_WITH_IMM))
#define RD_ATOMIC (BIT(IB_WR_RDMA_READ) | SOFTHCA_ATOMICS)
#define KEY_OPS	(BIT(IB_WR_LOCAL_INV) | BIT(IB_WR_BIND_MW))

static bool is_local(enum ib_wr_opcode opcode)
{
	return opcode == IB_WR_LOCAL_INV || opcode == IB_WR_BIND_MW || opcode == IB_WR_REG_MR ||
	       opcode == SOFTHCA_WR_NOP;
}

static bool opcode_is_legal(const struct softhca_qp *qp, enum ib_wr_opcode opcode)
{
	unsigned long legal = SENDS;

	if (opcode == SOFTHCA_WR_NOP)
		return true;
	if (!softhca_is_datagram(qp->type)) {
		legal |= WRITES | KEY_OPS;
		if (qp->kernel_sq)
			legal |= BIT_ULL(IB_WR_REG_MR) |
				 softhca_dev_of(qp)->network->kernel_opcodes;
	}
	if (softhca_is_reliable(qp->type))
		legal |= RD_ATOMIC | BIT(IB_WR_SEND_WITH_INV);
	if (unlikely(softhca_is_masked_atomic(opcode)) && legal & RD_ATOMIC && !qp->kernel_sq &&
	    softhca_dev_of(qp)->profile.has_masked_atomics)
		legal |= SOFTHCA_MASKED_ATOMICS;
	return softhca_opcode_in(opcode, legal);
}

/* @done bytes of the message have moved. */
static void check_wr(struct softhca_qp *qp, struct softhca_wr *wr, u32 done)
{
	const struct softhca_request *request = &wr->request;

	if (!opcode_is_legal(qp, request->opcode))
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the QP's type has no such operation");
	else if (softhca_is_rd_atomic(request->opcode) && wr->inline_length)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "a read or an atomic cannot be inline");
	else if (softhca_is_atomic(request->opcode) && !softhca_is_atomic_size(request))
		softhca_wr_reject(wr, IB_WC_LOC_LEN_ERR, "an atomic's result takes 8 bytes");
	else if (request->length > qp->max_msg_sz)
		softhca_wr_reject(wr, IB_WC_LOC_LEN_ERR, "the message is longer than max_msg_sz");
	else if (softhca_is_datagram(qp->type) && request->length > softhca_qp_mtu(qp))
		softhca_wr_reject(wr, IB_WC_LOC_LEN_ERR, "the datagram exceeds the card's MTU");
	else if (done && done >= request->length)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the WQE changed while it was in use");
}

/*
 * A card reads a message before it sends it, so a bad key fails whatever the peer does. Returns
 * false while its first pages are being brought in.
 */
static bool check_source(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_cursor source __uninitialized;
	const char *why;

	if (!wr->num_sge || softhca_is_rd_atomic(wr->request.opcode))
		return true;
	source = softhca_cursor_local(qp, wr, 0, 0);
	why = softhca_cursor_check(&source);
	if (!why && softhca_dev_pages(softhca_dev_of(qp)))
		why = softhca_cursor_probe(&source,
					   min_t(u32, wr->request.length, SOFTHCA_FRAGMENT_MAX));
	if (likely(!why))
		return true;
	if (softhca_is_page_fault(why))
		return false;
	softhca_wr_reject(wr, IB_WC_LOC_PROT_ERR, why);
	return true;
}

static void execute_local(struct softhca_qp *qp, struct softhca_wr *wr)
{
	const char *why = NULL;

	if (wr->must_be_bound && !softhca_key_is_valid(qp->ib.device, wr->request.invalidate_rkey))
		why = "the window is not bound";
	else if (wr->request.opcode == IB_WR_LOCAL_INV)
		why = softhca_key_invalidate(qp, qp->ib.pd, wr->request.invalidate_rkey);
	else if (wr->request.opcode == IB_WR_BIND_MW)
		why = softhca_key_bind(qp, wr);
	else if (wr->request.opcode == IB_WR_REG_MR)
		why = softhca_fast_register(qp, &wr->bind);
	if (why)
		softhca_wr_reject(wr, IB_WC_MW_BIND_ERR, why);
}

static enum ib_wc_opcode wc_opcode(enum ib_wr_opcode opcode)
{
	switch (opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return IB_WC_RDMA_WRITE;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		return IB_WC_RDMA_READ;
	case IB_WR_ATOMIC_CMP_AND_SWP:
		return IB_WC_COMP_SWAP;
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return IB_WC_FETCH_ADD;
	case IB_WR_MASKED_ATOMIC_CMP_AND_SWP:
		return IB_WC_MASKED_COMP_SWAP;
	case IB_WR_MASKED_ATOMIC_FETCH_AND_ADD:
		return IB_WC_MASKED_FETCH_ADD;
	case IB_WR_LOCAL_INV:
		return IB_WC_LOCAL_INV;
	case IB_WR_BIND_MW:
		return IB_WC_BIND_MW;
	case IB_WR_REG_MR:
		return IB_WC_REG_MR;
	default:
		return IB_WC_SEND;
	}
}

static void count_error(struct softhca_port *port, enum ib_wc_status status)
{
	static const enum softhca_counter counters[] = {
		[IB_WC_LOC_LEN_ERR]		= SOFTHCA_REQ_LENGTH_ERRORS,
		[IB_WC_LOC_QP_OP_ERR]		= SOFTHCA_REQ_QP_OP_ERRORS,
		[IB_WC_LOC_PROT_ERR]		= SOFTHCA_REQ_PROTECTION_ERRORS,
		[IB_WC_WR_FLUSH_ERR]		= SOFTHCA_REQ_FLUSHES,
		[IB_WC_MW_BIND_ERR]		= SOFTHCA_REQ_BIND_ERRORS,
		[IB_WC_BAD_RESP_ERR]		= SOFTHCA_REQ_BAD_RESPONSES,
		[IB_WC_REM_INV_REQ_ERR]		= SOFTHCA_REQ_INVALID_REQUESTS,
		[IB_WC_REM_ACCESS_ERR]		= SOFTHCA_REQ_ACCESS_ERRORS,
		[IB_WC_REM_OP_ERR]		= SOFTHCA_REQ_OPERATION_ERRORS,
		[IB_WC_RETRY_EXC_ERR]		= SOFTHCA_REQ_RETRIES_EXCEEDED,
		[IB_WC_RNR_RETRY_EXC_ERR]	= SOFTHCA_REQ_RNR_EXCEEDED,
	};

	softhca_count(port, SOFTHCA_REQ_ERRORS);
	if (status < ARRAY_SIZE(counters) && counters[status] != SOFTHCA_NEVER)
		softhca_count(port, counters[status]);
}

/* Gives up on what is in flight: the next WR to be fetched is the oldest one. */
static void sq_rewind(struct softhca_sq *sq)
{
	sq->issue = sq->retire;
	sq->issue_offset = 0;
	sq->retire_offset = 0;
	sq->in_flight = 0;
	sq->rd_atomic = 0;
	sq->delayed = 0;
	sq->failure = IB_WC_SUCCESS;
	sq->started = false;
	sq->cq_deadline = 0;
}

/* An unreliable QP goes on receiving. */
static void fail_qp(struct softhca_qp *qp, struct softhca_wr *wr)
{
	softhca_report_wr_error(qp, wr);
	guard(spinlock_bh)(&qp->lock);
	softhca_qp_stop(qp, softhca_is_reliable(qp->type) ? IB_QPS_ERR : IB_QPS_SQE);
}

static void report_wr(struct softhca_qp *qp, const struct softhca_wr *wr)
{
	struct softhca_wc wc = {
		.ib = {
			.wr_id = wr->id,
			.status = wr->status,
			.opcode = wc_opcode(wr->request.opcode),
			.byte_len = wr->request.length,
			.qp = &qp->ib,
			.port_num = qp->attrs.port,
		},
		.data = wr->in_cqe ? wr->payload : NULL,
		.tag = wr->tag,
		.qpn = qp->ib.qp_num,
		.user_index = qp->user_index,
		.send = true,
	};

	if (unlikely(wr->status)) {
		wc.bad_key = wr->why == softhca_no_such_key;
		wc.first_error = !qp->sq.has_failed;
		qp->sq.has_failed = true;
	}
	qp->sq.last_signaled = qp->sq.completed;
	softhca_cq_complete(qp->ib.send_cq, &wc);
}

/* Ends the oldest WR with wr->status. @next is the cursor after it. */
static void complete_wr(struct softhca_qp *qp, struct softhca_wr *wr, u32 next)
{
	softhca_assert_sq_owned(qp);
	qp->sq.retire = next;
	if (unlikely(wr->status)) {
		sq_rewind(&qp->sq);
		WRITE_ONCE(qp->sq.backoff.rounds, 0);
		count_error(softhca_qp_port(qp), wr->status);
		if (wr->status != IB_WC_WR_FLUSH_ERR)
			fail_qp(qp, wr);
	}
	qp->sq.completed++;
	if (qp->codec->retire_send)
		qp->codec->retire_send(qp, next);
	if (wr->status || wr->signaled || qp->signal_all)
		report_wr(qp, wr);
}

static void fail_fatally(struct softhca_qp *qp, const char *why)
{
	guard(spinlock_bh)(&qp->lock);
	if (qp->state == IB_QPS_RESET || qp->state == IB_QPS_ERR)
		return;
	softhca_qp_fail(qp, IB_QPS_ERR, "fatal error", why);
	softhca_qp_raise(qp, IB_EVENT_QP_FATAL);
}

/* A step returns what it cost, or 0 if it has to wait. */
static u32 step_cost(const struct softhca_wr *wr)
{
	return STEP_COST + min_t(u32, wr->request.length, SOFTHCA_FRAGMENT_MAX);
}

static u32 finish_wr(struct softhca_qp *qp, struct softhca_wr *wr, u32 next)
{
	struct softhca_sq *sq = &qp->sq;
	bool rd_atomic = softhca_is_rd_atomic(wr->request.opcode);
	int result;

	if (softhca_held_until(qp, &sq->hold_finish))
		return 0;
	result = wr->status;
	if (!result)
		result = qp->link->finish(qp, wr);
	if (result == SOFTHCA_WAIT)
		return 0;
	if (result != SOFTHCA_MORE) {
		softhca_wr_reject(wr, result, sq->why);
		sq->retire_offset = 0;
		sq->rd_atomic -= rd_atomic && sq->rd_atomic;
		if (!--sq->in_flight)
			sq->rd_atomic = 0;
		complete_wr(qp, wr, next);
	}
	return rd_atomic ? step_cost(wr) : STEP_COST;
}

/* Something must be in flight. */
static u32 retire_step(struct softhca_qp *qp, struct softhca_wr *wr)
{
	u32 next = qp->sq.retire;

	if (!softhca_sq_fetch(qp, &next, wr)) {
		fail_fatally(qp, "a WQE was withdrawn while it was in use");
		return STEP_COST;
	}
	check_wr(qp, wr, qp->sq.retire_offset);
	return finish_wr(qp, wr, next);
}

/* Deferred mode: what has been posted so far waits out one delay together. */
static void delay_posted(struct softhca_qp *qp, struct softhca_wr *wr, u32 delay_us)
{
	u32 cursor = qp->sq.issue;

	while (qp->sq.delayed < MAX_DELAYED && softhca_sq_fetch(qp, &cursor, wr))
		qp->sq.delayed++;
	if (qp->sq.delayed)
		softhca_sq_sleep(qp, (u64)delay_us * NSEC_PER_USEC);
}

static bool may_start(struct softhca_qp *qp, const struct softhca_wr *wr)
{
	if (qp->type == SOFTHCA_QPT_DCI && !softhca_dci_connect(qp, wr))
		return false;
	if (wr->fenced && qp->sq.rd_atomic)
		return false;
	/* Like the real cards, a QP whose read depth is 0 still issues one. */
	return !softhca_is_rd_atomic(wr->request.opcode) ||
	       qp->sq.rd_atomic < max_t(u32, qp->attrs.max_rd_atomic, 1);
}

static void sq_advance(struct softhca_sq *sq, u32 next)
{
	sq->issue = next;
	sq->issue_offset = 0;
	sq->started = false;
	sq->cq_deadline = 0;
	sq->delayed -= !!sq->delayed;
}

static u32 issue_step(struct softhca_qp *qp, struct softhca_wr *wr, u32 delay_us)
{
	struct softhca_sq *sq = &qp->sq;
	u32 next = sq->issue, offset = sq->issue_offset, cost;
	int result;

	if (READ_ONCE(qp->flags) & (BIT(SOFTHCA_QP_ASLEEP) | BIT(SOFTHCA_QP_UNRUNG)))
		return 0;
	if (!sq->started) {
		if (READ_ONCE(qp->state) != IB_QPS_RTS)
			return 0;
		if (delay_us && !sq->delayed) {
			if (!sq->in_flight)
				delay_posted(qp, wr, delay_us);
			return 0;
		}
	}
	if (!softhca_sq_fetch(qp, &next, wr))
		return 0;
	if (unlikely(sq->failure))
		softhca_wr_reject(wr, sq->failure, sq->why);
	check_wr(qp, wr, sq->issue_offset);

	/* Local operations and failed WRs wait for those in flight. */
	if (unlikely(wr->status || is_local(wr->request.opcode))) {
		if (sq->in_flight)
			return 0;
		if (!sq->started)
			softhca_wr_begins(qp, wr);
		if (!wr->status)
			execute_local(qp, wr);
		sq_advance(sq, next);
		complete_wr(qp, wr, next);
		return STEP_COST;
	}

	if (!sq->started) {
		if (!may_start(qp, wr) || !check_source(qp, wr))
			return 0;
		softhca_wr_begins(qp, wr);
		sq->started = true;
		sq->why = wr->why;
	}
	if (!wr->status && softhca_held_until(qp, &sq->hold_issue))
		return 0;
	result = wr->status;
	if (!result)
		result = qp->link->issue(qp, wr);
	if (result == SOFTHCA_WAIT)
		return 0;
	if (result != SOFTHCA_MORE || sq->issue_offset != offset)
		WRITE_ONCE(sq->backoff.rounds, 0);
	cost = step_cost(wr);
	if (result > 0)
		sq->failure = result;
	if (result)
		return cost;

	if (!sq->in_flight++)
		sq->retire = sq->issue;
	sq->rd_atomic += softhca_is_rd_atomic(wr->request.opcode);
	sq_advance(sq, next);
	/* The usual case needs no second fetch. */
	if (sq->in_flight == 1 && !delay_us)
		finish_wr(qp, wr, next);
	return cost;
}

/* Receives ring no doorbell on most cards, so a QP in ERR has to keep looking for them. */
static void watch_receives(struct softhca_qp *qp)
{
	if (qp->codec->receives_ring || qp->ib.srq || !qp->cap.max_recv_wr)
		return;
	softhca_backoff_watch_receives(qp);
}

static u32 flush_step(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_sq *sq = &qp->sq;
	u32 next = sq->retire;
	bool flushed;

	softhca_assert_sq_owned(qp);
	if (softhca_sq_fetch(qp, &next, wr)) {
		/* A QP that is its own peer fails as the responder before it gets the NAK. */
		bool nak_received = sq->failure && !sq->in_flight && !softhca_sq_asleep(qp);

		wr->status = nak_received ? sq->failure : IB_WC_WR_FLUSH_ERR;
		wr->why = sq->why;
		complete_wr(qp, wr, next);
		return STEP_COST;
	}
	if (READ_ONCE(qp->state) != IB_QPS_ERR)
		return 0;

	/* Pairs with the barrier in post_recv(). */
	smp_mb();
	scoped_guard(spinlock_bh, &qp->lock)
		flushed = softhca_recv_flush_one(qp);
	if (flushed) {
		WRITE_ONCE(sq->backoff.rounds, 0);
		return STEP_COST;
	}
	if (test_and_clear_bit(SOFTHCA_QP_LAST_WQE_DUE, &qp->flags))
		softhca_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	watch_receives(qp);
	return 0;
}

static u32 step(struct softhca_qp *qp, struct softhca_wr *wr)
{
	u32 delay_us = READ_ONCE(softhca_dev_of(qp)->defer_us);
	enum ib_qp_state state = READ_ONCE(qp->state);
	u32 cost;

	if (state == IB_QPS_SQE || state == IB_QPS_ERR)
		return flush_step(qp, wr);
	if (state != IB_QPS_RTS && state != IB_QPS_SQD)
		return 0;
	/* Deferred, a read's data comes only after all that may overtake it has gone. */
	if (delay_us) {
		cost = issue_step(qp, wr, delay_us);
		return cost || !qp->sq.in_flight ? cost : retire_step(qp, wr);
	}
	cost = qp->sq.in_flight ? retire_step(qp, wr) : 0;
	return cost ? cost : issue_step(qp, wr, 0);
}

/* Saves the step that would find nothing. What has been posted since rings its own doorbell. */
static bool was_last(const struct softhca_sq *sq, const struct softhca_wr *wr)
{
	return wr->newest && !wr->status && !sq->started && !sq->in_flight;
}

/* Returns what it spent. Work may be left if that reaches the budget. */
u32 softhca_sq_run(struct softhca_qp *qp)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_wr wr __uninitialized;
	u32 cost, spent = 0;

	lockdep_assert_held(&sq->owner);
	if (unlikely(READ_ONCE(qp->flags))) {
		clear_bit(SOFTHCA_QP_RUN_AGAIN, &qp->flags);
		/* Fully ordered, so whatever was posted before the bit was set is seen. */
		smp_mb__after_atomic();
		if (test_and_clear_bit(SOFTHCA_QP_CQ_OVERRUN, &qp->flags))
			fail_fatally(qp, "its CQ has overrun");
		if (test_and_clear_bit(SOFTHCA_QP_MIGRATION_DUE, &qp->flags))
			softhca_migrate(qp, "the peer has migrated");
	}

	while ((cost = step(qp, &wr))) {
		spent += cost;
		if (spent >= SOFTHCA_SQ_BUDGET)
			return spent;
		if (was_last(sq, &wr))
			break;
	}
	if (sq->notify_drained && READ_ONCE(qp->state) == IB_QPS_SQD && !sq->started &&
	    !sq->in_flight) {
		sq->notify_drained = false;
		softhca_qp_raise(qp, IB_EVENT_SQ_DRAINED);
	}
	return spent;
}

/* Completes the only WR in flight, if it can. Returns whether the queue is then empty. */
bool softhca_sq_finish_last(struct softhca_qp *qp)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_wr wr __uninitialized;
	u32 next = sq->issue;

	lockdep_assert_held(&sq->softirq_lock);
	return READ_ONCE(qp->state) == IB_QPS_RTS && sq->in_flight == 1 && retire_step(qp, &wr) &&
	       !sq->in_flight && !softhca_sq_fetch(qp, &next, &wr) &&
	       READ_ONCE(qp->state) == IB_QPS_RTS;
}
