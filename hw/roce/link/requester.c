// SPDX-License-Identifier: GPL-2.0
/*
 * The reliable requester: go-back-N within a window. It keeps a copy of each WR until that is
 * acknowledged, so it can send again, and place a read's data as it arrives, without looking at
 * the ring. Responses only move the state; the send queue's owner acts on it. The QP's lock
 * covers all of it, so no byte is moved once the QP is in ERR.
 *
 * Nothing acknowledges a read's data, and Ethernet here is not lossless. So a read that exceeds
 * the window is asked for in parts, one at a time, which takes no more of the responder's
 * resources than the whole would. A responder ignores a duplicate that reaches past the request
 * it repeats. So parts end at multiples of a power of two, which grows only between two parts.
 */
#include <softhca/charge.h>

#include "link.h"

/* In packets. The window halves at a loss, and grows a step for each one that is acknowledged. */
#define WINDOW_MIN	4U
#define WINDOW_MAX	128U
#define WINDOW_STEP	4U
/* A long message asks for an acknowledgment this often, to keep the window moving. */
#define ACK_INTERVAL	16
/* Windows without growth after the end of a part was lost, which only a timeout reveals. */
#define TAIL_LOSS_PAUSE	64

struct roce_wqe {
	struct list_head node;
	u32 psn;
	u32 packets;
	bool in_parts;
	const char *fault;	/* its memory could not be read; it fails in its turn */
	struct softhca_wr wr;	/* only as much as is in use */
};

static struct roce_wqe *oldest(struct roce_requester *req)
{
	return list_first_entry_or_null(&req->wqes, struct roce_wqe, node);
}

static void fail(struct roce_requester *req, enum ib_wc_status status, const char *why)
{
	req->failure = status;
	req->why = why;
}

static bool is_live(const struct softhca_qp *qp)
{
	return qp->state == IB_QPS_RTS || qp->state == IB_QPS_SQD;
}

static bool is_read(const struct roce_wqe *wqe)
{
	return wqe->wr.request.opcode == IB_WR_RDMA_READ;
}

static bool can_send(const struct roce_requester *req)
{
	const struct roce_wqe *wqe = req->sending;

	if (!wqe || wqe->fault || req->paging)
		return false;
	/* A read's next part waits for all of the one before. */
	if (is_read(wqe) && req->next != wqe->psn)
		return req->next == req->acked;
	return psn_distance(req->acked, req->next) < req->window;
}

static void go_back(struct roce_requester *req)
{
	req->next = req->acked;
	req->sending = oldest(req);
	req->recovering = true;
	req->deadline = 0;
	req->window = max(req->window / 2, WINDOW_MIN);
	req->window_credit = min(req->window_credit, 0);
}

/* Responses */

/* @count more PSNs are acknowledged, all of the oldest WQE. */
static void advance(struct roce_connection *conn, u32 count)
{
	struct roce_requester *req = &conn->requester;
	bool overtakes = psn_distance(req->acked, req->next) <= count;
	struct roce_wqe *wqe = oldest(req);

	req->acked = psn_add(req->acked, count);
	if (psn_distance(wqe->psn, req->acked) == wqe->packets) {
		list_del(&wqe->node);
		kfree(wqe);
		req->done++;
	}
	if (overtakes) {
		req->next = req->acked;
		req->sending = oldest(req);
	}

	req->progressed = true;
	req->recovering = false;
	req->verdict = SOFTHCA_ACK;
	if (req->acked == req->sent)
		req->deadline = 0;
	else if (req->deadline)
		req->deadline = ktime_add_ns(ktime_get(), softhca_sq_timeout_ns(conn->qp));
	req->window_credit += count;
	if (req->window_credit >= (s32)req->window) {
		req->window = min(req->window + WINDOW_STEP, WINDOW_MAX);
		req->window_credit = 0;
	}
}

/* A response vouches for all before it. Returns false if a response is missing there. */
static bool acknowledge(struct roce_connection *conn, u32 end)
{
	struct roce_requester *req = &conn->requester;

	while (req->acked != end) {
		const struct roce_wqe *wqe = oldest(req);

		if (softhca_is_rd_atomic(wqe->wr.request.opcode))
			return false;
		advance(conn, min(psn_distance(req->acked, end),
				  wqe->packets - psn_distance(wqe->psn, req->acked)));
	}
	return true;
}

/* One loss shows in many packets, and only the first of them counts. */
static void take_loss(struct roce_connection *conn, enum softhca_counter counter)
{
	struct roce_requester *req = &conn->requester;

	if (req->recovering)
		return;
	softhca_count(conn->port, counter);
	go_back(req);
	req->verdict = SOFTHCA_NAK_SEQUENCE;
}

static void take_nak(struct roce_connection *conn, u8 syndrome)
{
	struct roce_requester *req = &conn->requester;

	switch (syndrome) {
	case IB_NAK_PSN_ERROR:
		take_loss(conn, SOFTHCA_SEQUENCE_NAKS);
		break;
	case IB_NAK_INVALID_REQUEST:
		fail(req, IB_WC_REM_INV_REQ_ERR, "the peer found the request invalid");
		break;
	case IB_NAK_REMOTE_ACCESS_ERROR:
		fail(req, IB_WC_REM_ACCESS_ERR, "the peer refused the key or the range");
		break;
	case IB_NAK_REMOTE_OPERATIONAL_ERROR:
		fail(req, IB_WC_REM_OP_ERR, "the peer could not carry out the request");
		break;
	default:
		/* A copy of the RNR NAK that is being waited out. */
		if (req->next == req->acked)
			break;
		go_back(req);
		req->verdict = SOFTHCA_NAK_RNR;
		req->rnr_timer = syndrome & ~ROCE_SYNDROME_CLASS;
	}
}

static void take_data(struct roce_connection *conn, const struct roce_packet *packet,
		      struct softhca_cursor *payload)
{
	struct roce_requester *req = &conn->requester;
	struct roce_wqe *wqe = oldest(req);
	u32 offset = psn_distance(wqe->psn, packet->psn) * roce_mtu(conn);
	struct softhca_wr *wr = &wqe->wr;
	struct softhca_cursor sink = softhca_cursor_local(conn->qp, wr, offset,
							  IB_ACCESS_LOCAL_WRITE);
	u32 left = wr->request.length - offset, length = min(left, roce_mtu(conn));
	bool may_end_part = wqe->in_parts && !((offset / roce_mtu(conn) + 1) % WINDOW_MIN);
	u64 original = packet->original;

	if (packet->kind == ROCE_ATOMIC_RESPONSE && softhca_is_atomic(wr->request.opcode))
		*payload = softhca_cursor_flat(&original, sizeof(original));
	else if (packet->kind != ROCE_READ_RESPONSE || wr->request.opcode != IB_WR_RDMA_READ)
		fail(req, IB_WC_BAD_RESP_ERR, "the response is of another kind than the request");
	else if (packet->length != length || (left == length ? !packet->last :
					      packet->last && !may_end_part))
		fail(req, IB_WC_BAD_RESP_ERR,
		     "a read response has the wrong length; the path MTUs may differ");
	if (req->failure)
		return;

	if (softhca_copy(&sink, payload, length, left == length)) {
		advance(conn, 1);
	} else if (softhca_is_page_fault(sink.fault)) {
		/* The rest of the read is asked for again, at the cost of no retry. */
		go_back(req);
		req->paging = true;
	} else {
		fail(req, IB_WC_LOC_PROT_ERR, sink.fault);
	}
}

static bool needs_owner(struct roce_requester *req)
{
	return req->done || req->failure || req->verdict != SOFTHCA_ACK || can_send(req) ||
	       (req->sending && req->sending->fault && req->sending == oldest(req));
}

static void take_response(struct roce_connection *conn, const struct roce_packet *packet,
			  struct softhca_cursor *payload)
{
	bool plain_ack = packet->kind == ROCE_ACKNOWLEDGE && roce_is_ack(packet->syndrome);
	struct roce_requester *req = &conn->requester;

	lockdep_assert_held(&conn->qp->lock);
	if (req->failure ||
	    psn_distance(req->acked, packet->psn) >= psn_distance(req->acked, req->sent))
		softhca_count(conn->port, packet->syndrome == IB_NAK_PSN_ERROR ?
					  SOFTHCA_SEQUENCE_NAKS : SOFTHCA_RX_STALE_RESPONSES);
	else if (!acknowledge(conn, psn_add(packet->psn, plain_ack)))
		take_loss(conn, SOFTHCA_IMPLIED_NAKS);
	else if (packet->kind != ROCE_ACKNOWLEDGE)
		take_data(conn, packet, payload);
	else if (!plain_ack)
		take_nak(conn, packet->syndrome);
}

/* Returns false if the packet is not for this QP. */
bool roce_take_response(struct roce_connection *conn, const struct roce_packet *packet,
			struct softhca_fragment *fragment)
{
	struct roce_requester *req = &conn->requester;
	struct softhca_qp *qp = conn->qp;

	scoped_guard(spinlock, &qp->lock) {
		if (req->closed || !is_live(qp) || packet->type != qp->type ||
		    !softhca_from_peer(qp, fragment))
			return false;
		take_response(conn, packet, fragment->payload);
		if (!req->waiting || !needs_owner(req))
			return true;
		req->waiting = false;
	}
	softhca_sq_acknowledged(qp);
	return true;
}

/* The owner */

/* How many PSNs the next request for a read or an atomic takes, from its packet @index on. */
static u32 next_part(struct roce_requester *req, struct roce_wqe *wqe, u32 index)
{
	u32 size = rounddown_pow_of_two(req->window), count;

	if (req->next == req->sent && req->acked == req->sent)
		req->read_part = size;
	else
		req->read_part = min(req->read_part, size);
	count = min(wqe->packets - index, req->read_part - index % req->read_part);
	wqe->in_parts |= index + count < wqe->packets;
	return count;
}

static void add_packet(struct roce_connection *conn, struct roce_burst *burst)
{
	struct roce_requester *req = &conn->requester;
	struct roce_packet packet = roce_connection_packet(conn, ROCE_REQUEST, req->next);
	struct roce_wqe *wqe = req->sending;
	u32 index = psn_distance(wqe->psn, req->next), offset = index * roce_mtu(conn);
	struct softhca_cursor source = softhca_cursor_local(conn->qp, &wqe->wr, offset, 0);
	u32 ahead = psn_distance(req->acked, req->next), count = 1;

	lockdep_assert_held(&conn->qp->lock);
	packet.request = wqe->wr.request;
	if (softhca_is_rd_atomic(packet.request.opcode)) {
		/* A read asks only for what is still missing, and uses up the PSNs of that. */
		count = next_part(req, wqe, index);
		packet.request.remote_addr += offset;
		packet.request.length = min(packet.request.length - offset, count * roce_mtu(conn));
	} else {
		roce_packet_cut(&packet, packet.request.length, offset, roce_mtu(conn));
	}
	packet.wants_ack = packet.last || ahead + 1 == req->window || !((index + 1) % ACK_INTERVAL);
	if (!roce_burst_add_from(burst, &packet, &source)) {
		req->paging = softhca_is_page_fault(source.fault);
		if (!req->paging)
			wqe->fault = source.fault;
		return;
	}

	softhca_count_traffic(conn->port, true, 1, packet.length);
	if (req->next != req->sent)
		softhca_count(conn->port, SOFTHCA_RETRANSMISSIONS);
	req->next = psn_add(req->next, count);
	if (ahead + count > psn_distance(req->acked, req->sent))
		req->sent = req->next;
	if (index + count == wqe->packets)
		req->sending = list_is_last(&wqe->node, &req->wqes) ? NULL :
			       list_next_entry(wqe, node);
}

static void spend_retry(struct roce_connection *conn, const char *why)
{
	if (!softhca_sq_spend_retry(conn->qp))
		fail(&conn->requester, IB_WC_RETRY_EXC_ERR, why);
}

/* The retry counts are the owner's, so it is here that responses draw on them. */
static void settle_retries(struct roce_connection *conn)
{
	struct roce_requester *req = &conn->requester;

	if (req->progressed)
		softhca_sq_verdict(conn->qp, SOFTHCA_ACK, 0, NULL);
	if (req->verdict == SOFTHCA_NAK_SEQUENCE)
		spend_retry(conn, "packets keep being lost");
	else if (req->verdict == SOFTHCA_NAK_RNR &&
		 softhca_sq_verdict(conn->qp, req->verdict, req->rnr_timer, NULL) != SOFTHCA_WAIT)
		fail(req, IB_WC_RNR_RETRY_EXC_ERR, "the responder has no receive posted");
	req->progressed = false;
	req->verdict = SOFTHCA_ACK;
}

/* Returns true if the deadline has passed. Progress moves that, and leaves the timer be. */
static bool watch_deadline(struct roce_connection *conn)
{
	struct roce_requester *req = &conn->requester;
	u64 timeout = softhca_sq_timeout_ns(conn->qp);
	ktime_t now;

	if (!timeout || req->acked == req->sent)
		return false;
	now = ktime_get();
	if (!req->deadline)
		req->deadline = ktime_add_ns(now, timeout);
	if (!ktime_before(now, req->deadline))
		return true;
	if (!hrtimer_is_queued(&req->timer) ||
	    ktime_after(hrtimer_get_softexpires(&req->timer), req->deadline))
		hrtimer_start_range_ns(&req->timer, req->deadline, timeout / 64, HRTIMER_MODE_ABS);
	return false;
}

/* The fault may be at this end. */
static const char *why_silent(struct roce_connection *conn)
{
	u32 payload = min(oldest(&conn->requester)->wr.request.length, roce_mtu(conn));
	const char *why;

	guard(rcu)();
	why = softhca_path_check(conn->port, &conn->qp->attrs.av, payload);
	return why ? why : "the peer does not answer";
}

/* Returns false if there is nothing to do until the QP is woken. */
static bool next_step(struct roce_connection *conn, struct roce_burst *burst)
{
	struct roce_requester *req = &conn->requester;

	lockdep_assert_held(&conn->qp->lock);
	if (req->failure || !is_live(conn->qp))
		return false;
	settle_retries(conn);
	if (req->sending && req->sending->fault && req->sending == oldest(req))
		fail(req, IB_WC_LOC_PROT_ERR, req->sending->fault);
	if (req->failure)
		return true;
	if (softhca_sq_asleep(conn->qp) || (req->paging && softhca_qp_is_paging(conn->qp)))
		return false;
	req->paging = false;

	if (can_send(req)) {
		while (can_send(req) && burst->count < ROCE_BURST)
			add_packet(conn, burst);
		return true;
	}
	if (!watch_deadline(conn))
		return false;
	softhca_count(conn->port, SOFTHCA_ACK_TIMEOUTS);
	spend_retry(conn, why_silent(conn));
	go_back(req);
	if (oldest(req)->in_parts)
		req->window_credit = -TAIL_LOSS_PAUSE * (s32)req->window;
	return true;
}

/*
 * Takes a step, and drops the lock before its packets leave. Between two namespaces their
 * responses arrive before this returns, and then nobody has to be woken.
 */
static int step_and_unlock(struct roce_connection *conn) __releases(&conn->qp->lock)
{
	struct roce_burst burst;
	bool busy;

	roce_connection_burst(conn, &burst);
	/* The window paces these, and they must not hold up the responses. */
	burst.backlog = NULL;
	busy = next_step(conn, &burst);
	conn->requester.waiting = !busy;
	spin_unlock(&conn->qp->lock);

	rcu_read_lock();
	roce_burst_send(&burst);
	rcu_read_unlock();
	local_bh_enable();
	return busy ? SOFTHCA_MORE : SOFTHCA_WAIT;
}

static struct roce_wqe *copy_wr(struct roce_connection *conn, struct softhca_wr *wr)
{
	size_t size = softhca_wr_size(wr);
	struct roce_wqe *wqe;

	/* Storage clients write memory back through here. */
	wqe = softhca_kmalloc_for(conn->qp->memcg, offsetof(struct roce_wqe, wr) + size, GFP_NOIO);
	if (!wqe)
		return NULL;
	wqe->psn = conn->qp->sq.psn;
	wqe->packets = softhca_packets(wr->request.length, roce_mtu(conn));
	wqe->in_parts = false;
	wqe->fault = NULL;
	memcpy(&wqe->wr, wr, size);
	return wqe;
}

static void admit(struct roce_connection *conn, struct roce_wqe *wqe)
{
	struct roce_requester *req = &conn->requester;

	lockdep_assert_held(&conn->qp->lock);
	/* The first PSN is set after the connection is made. */
	if (list_empty(&req->wqes)) {
		req->acked = wqe->psn;
		req->next = wqe->psn;
		req->sent = wqe->psn;
		if (conn->qp->type == SOFTHCA_QPT_DCI)
			req->session = roce_session_begin(wqe->psn);
	}
	list_add_tail(&wqe->node, &req->wqes);
	if (!req->sending)
		req->sending = wqe;
	req->admitted = true;
	conn->qp->sq.psn = psn_add(wqe->psn, wqe->packets);
}

static int report_failure(struct roce_connection *conn)
{
	conn->qp->sq.why = conn->requester.why;
	return conn->requester.failure;
}

int roce_issue_reliable(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct roce_connection *conn = qp->link_state;
	struct roce_requester *req = &conn->requester;
	struct roce_wqe *wqe = NULL;
	int result;

	if (!req->admitted) {
		wqe = copy_wr(conn, wr);
		if (!wqe)
			return softhca_sq_verdict(qp, SOFTHCA_BUSY, 0, NULL);
	}

	spin_lock_bh(&qp->lock);
	if (wqe)
		admit(conn, wqe);
	if (req->failure && !qp->sq.in_flight) {
		result = report_failure(conn);
		spin_unlock_bh(&qp->lock);
		return result;
	}
	result = step_and_unlock(conn);

	/* Only the owner moves these two. */
	if (req->sent != qp->sq.psn)
		return result;
	req->admitted = false;
	return IB_WC_SUCCESS;
}

int roce_finish_reliable(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct roce_connection *conn = qp->link_state;
	struct roce_requester *req = &conn->requester;
	int result = IB_WC_SUCCESS;

	spin_lock_bh(&qp->lock);
	if (req->done)
		req->done--;
	else if (req->failure)
		result = report_failure(conn);
	else
		return step_and_unlock(conn);
	spin_unlock_bh(&qp->lock);
	return result;
}

static enum hrtimer_restart deadline_reached(struct hrtimer *timer)
{
	softhca_sq_wake(container_of(timer, struct roce_connection, requester.timer)->qp);
	return HRTIMER_NORESTART;
}

void roce_requester_init(struct roce_connection *conn)
{
	struct roce_requester *req = &conn->requester;

	INIT_LIST_HEAD(&req->wqes);
	req->window = WINDOW_MAX / 2;
	req->read_part = req->window;
	hrtimer_setup(&req->timer, deadline_reached, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
}

void roce_requester_close(struct roce_connection *conn)
{
	struct roce_requester *req = &conn->requester;
	struct roce_wqe *wqe, *next;

	scoped_guard(spinlock_bh, &conn->qp->lock)
		req->closed = true;
	hrtimer_cancel(&req->timer);
	list_for_each_entry_safe(wqe, next, &req->wqes, node)
		kfree(wqe);
}
