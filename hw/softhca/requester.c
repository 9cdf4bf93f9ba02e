// SPDX-License-Identifier: GPL-2.0
/*
 * The work of a send queue's owner: a fragment at a time, until it is done or the budget is spent.
 *
 * A request is fetched anew for each step, and a process may have rewritten it in between.
 * That can spoil the process's own results, so long as no step trusts an earlier one.
 */
#include "internal.h"

#define STEP_COST	SZ_1K
#define MAX_RIPENING	1024
#define MAX_POLL_MS	512

#define SENDS	(BIT(IB_WR_SEND) | BIT(IB_WR_SEND_WITH_IMM))
#define WRITES	(BIT(IB_WR_RDMA_WRITE) | BIT(IB_WR_RDMA_WRITE_WITH_IMM))
#define FETCHES	(BIT(IB_WR_RDMA_READ) | BIT(IB_WR_ATOMIC_CMP_AND_SWP) | \
		 BIT(IB_WR_ATOMIC_FETCH_AND_ADD))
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
	if (!softhca_is_datagram(qp->ib.qp_type)) {
		if (opcode == IB_WR_REG_MR)
			return qp->kernel_sq;
		if (opcode == IB_WR_RDMA_READ_WITH_INV)
			return qp->kernel_sq && softhca_dev_of(qp)->card->iwarp;
		legal |= WRITES | KEY_OPS;
	}
	if (softhca_is_reliable(qp->ib.qp_type))
		legal |= FETCHES | BIT(IB_WR_SEND_WITH_INV);
	return opcode < BITS_PER_LONG && legal & BIT(opcode);
}

/* @done bytes of the message have moved. */
static void check_request(struct softhca_qp *qp, struct softhca_wr *wr, u32 done)
{
	const struct softhca_request *request = &wr->request;

	if (!opcode_is_legal(qp, request->opcode))
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the QP's type has no such operation");
	else if (softhca_fetches(request->opcode) && wr->inline_length)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "a read or an atomic cannot be inline");
	else if (softhca_is_atomic(request->opcode) && request->length != sizeof(u64))
		softhca_wr_reject(wr, IB_WC_LOC_LEN_ERR, "an atomic's result takes 8 bytes");
	else if (request->length > softhca_dev_of(qp)->profile.port.max_msg_sz)
		softhca_wr_reject(wr, IB_WC_LOC_LEN_ERR, "the message is longer than max_msg_sz");
	else if (softhca_is_datagram(qp->ib.qp_type) && request->length > softhca_qp_mtu(qp))
		softhca_wr_reject(wr, IB_WC_LOC_LEN_ERR, "the datagram exceeds the port's MTU");
	else if (done && done >= request->length)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the WQE changed while it was in use");
}

/* A card reads a message before it sends it, so a bad key fails whatever the peer does. */
static void check_source(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_cursor source = softhca_cursor_local(qp, wr, 0, 0);
	const char *why;

	if (!wr->num_sge || softhca_fetches(wr->request.opcode))
		return;
	why = softhca_cursor_check(&source);
	if (why)
		softhca_wr_reject(wr, IB_WC_LOC_PROT_ERR, why);
}

static void execute_local(struct softhca_qp *qp, struct softhca_wr *wr)
{
	const char *why = NULL;

	if (wr->request.opcode == IB_WR_LOCAL_INV)
		why = softhca_key_invalidate(qp, qp->ib.pd, wr->request.invalidate_rkey);
	else if (wr->request.opcode == IB_WR_BIND_MW)
		why = softhca_window_bind(qp, &wr->bind);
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
	softhca_count(port, SOFTHCA_REQ_ERRORS);
	if (status == IB_WC_WR_FLUSH_ERR)
		softhca_count(port, SOFTHCA_REQ_FLUSHES);
	else if (status == IB_WC_REM_ACCESS_ERR)
		softhca_count(port, SOFTHCA_REQ_ACCESS_ERRORS);
	else if (status == IB_WC_REM_INV_REQ_ERR)
		softhca_count(port, SOFTHCA_REQ_INVALID_REQUESTS);
	else if (status == IB_WC_RNR_RETRY_EXC_ERR)
		softhca_count(port, SOFTHCA_REQ_RNR_EXCEEDED);
	else if (status == IB_WC_RETRY_EXC_ERR)
		softhca_count(port, SOFTHCA_REQ_RETRIES_EXCEEDED);
}

/* Gives up on what is in flight: the next request to be fetched is the oldest one. */
static void sq_rewind(struct softhca_sq *sq)
{
	sq->issue = sq->retire;
	sq->issue_offset = 0;
	sq->retire_offset = 0;
	sq->in_flight = 0;
	sq->reads = 0;
	sq->ripe = 0;
	sq->failure = IB_WC_SUCCESS;
	sq->started = false;
}

/* An unreliable QP goes on receiving. */
static void fail_request(struct softhca_qp *qp, const struct softhca_wr *wr)
{
	guard(spinlock_bh)(&qp->lock);
	softhca_qp_fail(qp, softhca_is_reliable(qp->ib.qp_type) ? IB_QPS_ERR : IB_QPS_SQE,
			ib_wc_status_msg(wr->status), wr->why);
}

static void report_request(struct softhca_qp *qp, const struct softhca_wr *wr)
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
		.tag = wr->tag,
		.qpn = qp->ib.qp_num,
		.user_index = qp->user_index,
		.send = true,
	};

	softhca_cq_complete(qp->ib.send_cq, &wc);
}

/* Ends the oldest request with wr->status. @next is the cursor after it. */
static void complete_request(struct softhca_qp *qp, const struct softhca_wr *wr, u32 next)
{
	qp->sq.retire = next;
	if (unlikely(wr->status)) {
		sq_rewind(&qp->sq);
		count_error(softhca_qp_port(qp), wr->status);
		if (wr->status != IB_WC_WR_FLUSH_ERR)
			fail_request(qp, wr);
	}
	if (qp->codec->retire_send)
		qp->codec->retire_send(qp, next);
	if (wr->status || wr->signaled || qp->signal_all)
		report_request(qp, wr);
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

static u32 finish_request(struct softhca_qp *qp, struct softhca_wr *wr, u32 next)
{
	struct softhca_sq *sq = &qp->sq;
	bool fetches = softhca_fetches(wr->request.opcode);
	int result;

	if (softhca_held_until(qp, &sq->hold_finish))
		return 0;
	result = wr->status ?: qp->link->finish(qp, wr);
	if (result == SOFTHCA_WAIT)
		return 0;
	if (result != SOFTHCA_MORE) {
		softhca_wr_reject(wr, result, sq->why);
		sq->retire_offset = 0;
		sq->reads -= fetches && sq->reads;
		if (!--sq->in_flight)
			sq->reads = 0;
		complete_request(qp, wr, next);
	}
	return fetches ? step_cost(wr) : STEP_COST;
}

static u32 retire_step(struct softhca_qp *qp, struct softhca_wr *wr)
{
	u32 next = qp->sq.retire;

	if (!qp->sq.in_flight)
		return 0;
	if (!softhca_sq_fetch(qp, &next, wr)) {
		fail_fatally(qp, "a WQE was withdrawn while it was in use");
		return STEP_COST;
	}
	check_request(qp, wr, qp->sq.retire_offset);
	return finish_request(qp, wr, next);
}

/* Deferred mode: what has been posted so far waits out one delay together. */
static void ripen(struct softhca_qp *qp, struct softhca_wr *wr, u32 delay_us)
{
	u32 cursor = qp->sq.issue;

	while (qp->sq.ripe < MAX_RIPENING && softhca_sq_fetch(qp, &cursor, wr))
		qp->sq.ripe++;
	if (qp->sq.ripe)
		softhca_sq_sleep(qp, (u64)delay_us * NSEC_PER_USEC);
}

static bool may_start(const struct softhca_qp *qp, const struct softhca_wr *wr)
{
	if (wr->fenced && qp->sq.reads)
		return false;
	/* Like the real cards, a QP whose read depth is 0 still issues one. */
	return !softhca_fetches(wr->request.opcode) ||
	       qp->sq.reads < max_t(u32, qp->attrs.max_rd_atomic, 1);
}

static void sq_advance(struct softhca_sq *sq, u32 next)
{
	sq->issue = next;
	sq->issue_offset = 0;
	sq->started = false;
	sq->ripe -= !!sq->ripe;
}

static u32 issue_step(struct softhca_qp *qp, struct softhca_wr *wr, u32 delay_us)
{
	struct softhca_sq *sq = &qp->sq;
	u32 next = sq->issue, cost;
	int result;

	if (test_bit(SOFTHCA_QP_ASLEEP, &qp->flags))
		return 0;
	if (!sq->started) {
		if (READ_ONCE(qp->state) != IB_QPS_RTS)
			return 0;
		if (delay_us && !sq->ripe) {
			if (!sq->in_flight)
				ripen(qp, wr, delay_us);
			return 0;
		}
	}
	if (!softhca_sq_fetch(qp, &next, wr))
		return 0;
	if (unlikely(sq->failure))
		softhca_wr_reject(wr, sq->failure, sq->why);
	check_request(qp, wr, sq->issue_offset);

	/* What the link never sees takes its turn after all that it has seen. */
	if (unlikely(wr->status || is_local(wr->request.opcode))) {
		if (sq->in_flight)
			return 0;
		if (!sq->started)
			softhca_request_begins(qp, wr);
		if (!wr->status)
			execute_local(qp, wr);
		sq_advance(sq, next);
		complete_request(qp, wr, next);
		return STEP_COST;
	}

	if (!sq->started) {
		if (!may_start(qp, wr))
			return 0;
		check_source(qp, wr);
		softhca_request_begins(qp, wr);
		sq->started = true;
		sq->why = wr->why;
	}
	if (!wr->status && softhca_held_until(qp, &sq->hold_issue))
		return 0;
	result = wr->status ?: qp->link->issue(qp, wr);
	if (result == SOFTHCA_WAIT)
		return 0;
	cost = step_cost(wr);
	if (result > 0)
		sq->failure = result;
	if (result)
		return cost;

	if (!sq->in_flight++)
		sq->retire = sq->issue;
	sq->reads += softhca_fetches(wr->request.opcode);
	sq_advance(sq, next);
	/* The usual case needs no second fetch. */
	if (sq->in_flight == 1 && !delay_us)
		finish_request(qp, wr, next);
	return cost;
}

/* Receives ring no doorbell on most cards, so a QP in ERR has to keep looking for them. */
static void watch_receives(struct softhca_qp *qp)
{
	if (qp->codec->receives_ring || qp->ib.srq || !qp->cap.max_recv_wr)
		return;
	qp->sq.poll_ms = clamp(2 * qp->sq.poll_ms, 1U, MAX_POLL_MS);
	softhca_sq_sleep(qp, (u64)qp->sq.poll_ms * NSEC_PER_MSEC);
}

static u32 flush_step(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_sq *sq = &qp->sq;
	u32 next = sq->retire;
	bool flushed;

	if (softhca_sq_fetch(qp, &next, wr)) {
		/* A QP that is its own peer fails as the responder before it has heard the NAK. */
		bool heard =
			sq->failure && !sq->in_flight && !test_bit(SOFTHCA_QP_ASLEEP, &qp->flags);

		wr->status = heard ? sq->failure : IB_WC_WR_FLUSH_ERR;
		wr->why = sq->why;
		complete_request(qp, wr, next);
		return STEP_COST;
	}
	if (READ_ONCE(qp->state) != IB_QPS_ERR)
		return 0;

	/* Pairs with the barrier in post_recv(). */
	smp_mb();
	scoped_guard(spinlock_bh, &qp->lock)
		flushed = softhca_recv_flush_one(qp);
	if (flushed) {
		sq->poll_ms = 0;
		return STEP_COST;
	}
	if (test_and_clear_bit(SOFTHCA_QP_LAST_WQE_DUE, &qp->flags))
		softhca_qp_raise(qp, IB_EVENT_QP_LAST_WQE_REACHED);
	if (!sq->poll_ms || !test_bit(SOFTHCA_QP_ASLEEP, &qp->flags))
		watch_receives(qp);
	return 0;
}

static u32 step(struct softhca_qp *qp, struct softhca_wr *wr)
{
	u32 delay_us = READ_ONCE(softhca_dev_of(qp)->defer_us);

	switch (READ_ONCE(qp->state)) {
	case IB_QPS_RTS:
	case IB_QPS_SQD:
		/* Deferred, a read's data comes only after all that may overtake it has gone. */
		if (delay_us)
			return issue_step(qp, wr, delay_us) ?: retire_step(qp, wr);
		return retire_step(qp, wr) ?: issue_step(qp, wr, 0);
	case IB_QPS_SQE:
	case IB_QPS_ERR:
		return flush_step(qp, wr);
	default:
		return 0;
	}
}

/* Returns what it spent. Work may be left if that reaches the budget. */
u32 softhca_sq_run(struct softhca_qp *qp)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_wr wr __uninitialized;
	u32 cost, spent = 0;

	if (unlikely(READ_ONCE(qp->flags))) {
		clear_bit(SOFTHCA_QP_RUN_AGAIN, &qp->flags);
		/* Fully ordered, so whatever was posted before the bit was set is seen. */
		smp_mb__after_atomic();
		if (test_and_clear_bit(SOFTHCA_QP_DOOMED, &qp->flags))
			fail_fatally(qp, "its CQ has overrun");
	}

	while ((cost = step(qp, &wr))) {
		spent += cost;
		if (spent >= SOFTHCA_SQ_BUDGET)
			return spent;
	}
	if (sq->notify_drained && READ_ONCE(qp->state) == IB_QPS_SQD && !sq->started &&
	    !sq->in_flight) {
		sq->notify_drained = false;
		softhca_qp_raise(qp, IB_EVENT_SQ_DRAINED);
	}
	return spent;
}

/* Completes the only request in flight, if it can. Returns whether the queue is then empty. */
bool softhca_sq_finish_last(struct softhca_qp *qp)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_wr wr __uninitialized;
	u32 next = sq->issue;

	return READ_ONCE(qp->state) == IB_QPS_RTS && sq->in_flight == 1 && retire_step(qp, &wr) &&
	       !sq->in_flight && !softhca_sq_fetch(qp, &next, &wr) &&
	       READ_ONCE(qp->state) == IB_QPS_RTS;
}
