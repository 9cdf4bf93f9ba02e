// SPDX-License-Identifier: GPL-2.0
/*
 * The reliable requester: go-back-N within a window. It keeps a copy of each request until
 * that is acknowledged, so it can send again, and place a read's data as it arrives, without
 * looking at the ring. Responses only move the state; the send queue's owner acts on it.
 *
 * All of it is under the QP's lock, so no byte is moved once the QP is in ERR.
 */
#include "roce.h"

/* In packets. The window halves at a loss, and grows a step for each one that is acknowledged. */
#define WINDOW_MIN	4U
#define WINDOW_MAX	128U
#define WINDOW_STEP	4U
/* A long message asks for an acknowledgment this often, to keep the window moving. */
#define ACK_INTERVAL	16

struct roce_request {
	struct list_head node;
	u32 psn;
	u32 packets;
	const char *fault;	/* its memory could not be read; it fails in its turn */
	struct softhca_wr wr;	/* only as much as is in use */
};

static struct roce_request *oldest(struct roce_requester *req)
{
	return list_first_entry_or_null(&req->requests, struct roce_request, node);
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

static bool can_send(const struct roce_requester *req)
{
	return req->sending && !req->sending->fault &&
	       psn_distance(req->acked, req->next) < req->window;
}

static void go_back(struct roce_requester *req)
{
	req->next = req->acked;
	req->sending = oldest(req);
	req->recovering = true;
	req->deadline = 0;
	req->window = max(req->window / 2, WINDOW_MIN);
	req->window_credit = 0;
}

/* Responses */

/* @count more PSNs are acknowledged, all of the oldest request. */
static void advance(struct roce_connection *conn, u32 count)
{
	struct roce_requester *req = &conn->requester;
	bool overtakes = psn_distance(req->acked, req->next) <= count;
	struct roce_request *request = oldest(req);

	req->acked = psn_add(req->acked, count);
	if (psn_distance(request->psn, req->acked) == request->packets) {
		list_del(&request->node);
		kfree(request);
		req->done++;
	}
	if (overtakes) {
		req->next = req->acked;
		req->sending = oldest(req);
	}

	req->progressed = true;
	req->recovering = false;
	req->heard = SOFTHCA_ACK;
	if (req->acked == req->sent)
		req->deadline = 0;
	else if (req->deadline)
		req->deadline = ktime_add_ns(ktime_get(), softhca_sq_timeout_ns(conn->qp));
	req->window_credit += count;
	if (req->window_credit >= req->window) {
		req->window = min(req->window + WINDOW_STEP, WINDOW_MAX);
		req->window_credit = 0;
	}
}

/* A response vouches for all before it. Returns false if an answer is missing there. */
static bool acknowledge(struct roce_connection *conn, u32 end)
{
	struct roce_requester *req = &conn->requester;

	while (req->acked != end) {
		const struct roce_request *request = oldest(req);

		if (softhca_fetches(request->wr.request.opcode))
			return false;
		advance(conn, min(psn_distance(req->acked, end),
				  request->packets - psn_distance(request->psn, req->acked)));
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
	req->heard = SOFTHCA_NAK_SEQUENCE;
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
		req->heard = SOFTHCA_NAK_RNR;
		req->rnr_timer = syndrome & ~ROCE_SYNDROME_CLASS;
	}
}

static void take_answer(struct roce_connection *conn, const struct roce_packet *packet,
			struct softhca_cursor *payload)
{
	struct roce_requester *req = &conn->requester;
	struct roce_request *request = oldest(req);
	u32 offset = psn_distance(request->psn, packet->psn) * roce_mtu(conn);
	struct softhca_wr *wr = &request->wr;
	struct softhca_cursor sink = softhca_cursor_local(conn->qp, wr, offset,
							  IB_ACCESS_LOCAL_WRITE);
	u32 left = wr->request.length - offset, length = min(left, roce_mtu(conn));
	u64 original = packet->original;

	if (packet->kind == ROCE_ATOMIC_RESPONSE && softhca_is_atomic(wr->request.opcode))
		*payload = softhca_cursor_flat(&original, sizeof(original));
	else if (packet->kind != ROCE_READ_RESPONSE || wr->request.opcode != IB_WR_RDMA_READ)
		fail(req, IB_WC_BAD_RESP_ERR, "the response is of another kind than the request");
	else if (packet->length != length || packet->last != (left == length))
		fail(req, IB_WC_BAD_RESP_ERR,
		     "a read response has the wrong length; the path MTUs may differ");
	if (req->failure)
		return;

	if (softhca_copy(&sink, payload, length, left == length))
		advance(conn, 1);
	else
		fail(req, IB_WC_LOC_PROT_ERR, sink.fault);
}

static bool needs_owner(struct roce_requester *req)
{
	return req->done || req->failure || req->heard != SOFTHCA_ACK || can_send(req) ||
	       (req->sending && req->sending->fault && req->sending == oldest(req));
}

static void take_response(struct roce_connection *conn, const struct roce_packet *packet,
			  struct softhca_cursor *payload)
{
	bool plain_ack = packet->kind == ROCE_ACKNOWLEDGE && roce_is_ack(packet->syndrome);
	struct roce_requester *req = &conn->requester;

	if (req->failure ||
	    psn_distance(req->acked, packet->psn) >= psn_distance(req->acked, req->sent))
		softhca_count(conn->port, packet->syndrome == IB_NAK_PSN_ERROR ?
					  SOFTHCA_SEQUENCE_NAKS : SOFTHCA_RX_STALE_RESPONSES);
	else if (!acknowledge(conn, psn_add(packet->psn, plain_ack)))
		take_loss(conn, SOFTHCA_IMPLIED_NAKS);
	else if (packet->kind != ROCE_ACKNOWLEDGE)
		take_answer(conn, packet, payload);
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
		if (req->closed || !is_live(qp) || packet->type != qp->ib.qp_type ||
		    !softhca_from_peer(qp, conn->port, fragment))
			return false;
		take_response(conn, packet, fragment->payload);
		if (!req->waiting || !needs_owner(req))
			return true;
		req->waiting = false;
	}
	softhca_sq_answered(qp);
	return true;
}

/* The owner */

static void add_packet(struct roce_connection *conn, struct roce_burst *burst)
{
	struct roce_requester *req = &conn->requester;
	struct roce_packet packet = roce_connection_packet(conn, ROCE_REQUEST, req->next);
	struct roce_request *request = req->sending;
	u32 index = psn_distance(request->psn, req->next), offset = index * roce_mtu(conn);
	struct softhca_cursor source = softhca_cursor_local(conn->qp, &request->wr, offset, 0);
	u32 ahead = psn_distance(req->acked, req->next), count = 1;

	packet.request = request->wr.request;
	if (softhca_fetches(packet.request.opcode)) {
		/* A read asks only for what is still missing, and uses up the PSNs of that. */
		packet.request.remote_addr += offset;
		packet.request.length -= offset;
		count = request->packets - index;
	} else {
		roce_packet_cut(&packet, packet.request.length, offset, roce_mtu(conn));
	}
	packet.wants_ack = packet.last || ahead + 1 == req->window || !((index + 1) % ACK_INTERVAL);
	if (!roce_burst_add_from(burst, &packet, &source)) {
		request->fault = source.fault;
		return;
	}

	softhca_count_traffic(conn->port, true, 1, packet.length);
	if (req->next != req->sent)
		softhca_count(conn->port, SOFTHCA_RETRANSMISSIONS);
	req->next = psn_add(req->next, count);
	if (ahead + count > psn_distance(req->acked, req->sent))
		req->sent = req->next;
	if (packet.last)
		req->sending = list_is_last(&request->node, &req->requests) ? NULL :
			       list_next_entry(request, node);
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
	if (req->heard == SOFTHCA_NAK_SEQUENCE)
		spend_retry(conn, "packets keep being lost");
	else if (req->heard == SOFTHCA_NAK_RNR &&
		 softhca_sq_verdict(conn->qp, req->heard, req->rnr_timer, NULL) != SOFTHCA_WAIT)
		fail(req, IB_WC_RNR_RETRY_EXC_ERR, "the responder has no receive posted");
	req->progressed = false;
	req->heard = SOFTHCA_ACK;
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
		hrtimer_start_range_ns(&req->timer, req->deadline, timeout / 16, HRTIMER_MODE_ABS);
	return false;
}

/* Returns false if there is nothing to do until the QP is woken. */
static bool next_step(struct roce_connection *conn, struct roce_burst *burst)
{
	struct roce_requester *req = &conn->requester;

	if (req->failure || !is_live(conn->qp))
		return false;
	settle_retries(conn);
	if (req->sending && req->sending->fault && req->sending == oldest(req))
		fail(req, IB_WC_LOC_PROT_ERR, req->sending->fault);
	if (req->failure)
		return true;
	if (softhca_sq_asleep(conn->qp))
		return false;

	if (can_send(req)) {
		while (can_send(req) && burst->count < ROCE_BURST)
			add_packet(conn, burst);
		return true;
	}
	if (!watch_deadline(conn))
		return false;
	softhca_count(conn->port, SOFTHCA_ACK_TIMEOUTS);
	spend_retry(conn, READ_ONCE(conn->port->active) ? "the peer does not answer" :
							  "the port is down");
	go_back(req);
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
	/* The window paces these, and they must not hold up the answers. */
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

static struct roce_request *copy_request(struct roce_connection *conn, struct softhca_wr *wr)
{
	size_t size = softhca_wr_size(wr);
	struct roce_request *request;

	/* Storage clients write memory back through here. */
	request = kmalloc(offsetof(struct roce_request, wr) + size,
			  GFP_NOIO | __GFP_ACCOUNT | __GFP_NOWARN);
	if (!request)
		return NULL;
	request->psn = conn->qp->sq.psn;
	request->packets = softhca_packets(wr->request.length, roce_mtu(conn));
	request->fault = NULL;
	memcpy(&request->wr, wr, size);
	return request;
}

static void admit(struct roce_connection *conn, struct roce_request *request)
{
	struct roce_requester *req = &conn->requester;

	/* The first PSN is set after the connection is made. */
	if (list_empty(&req->requests)) {
		req->acked = request->psn;
		req->next = request->psn;
		req->sent = request->psn;
	}
	list_add_tail(&request->node, &req->requests);
	req->sending = req->sending ?: request;
	req->admitted = true;
	conn->qp->sq.psn = psn_add(request->psn, request->packets);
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
	struct roce_request *request = NULL;
	int result;

	if (!req->admitted) {
		request = copy_request(conn, wr);
		if (!request)
			return softhca_sq_verdict(qp, SOFTHCA_BUSY, 0, NULL);
	}

	spin_lock_bh(&qp->lock);
	if (request)
		admit(conn, request);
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

	INIT_LIST_HEAD(&req->requests);
	req->window = WINDOW_MAX / 2;
	hrtimer_init(&req->timer, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	req->timer.function = deadline_reached;
}

void roce_requester_close(struct roce_connection *conn)
{
	struct roce_requester *req = &conn->requester;
	struct roce_request *request, *next;

	scoped_guard(spinlock_bh, &conn->qp->lock)
		req->closed = true;
	hrtimer_cancel(&req->timer);
	list_for_each_entry_safe(request, next, &req->requests, node)
		kfree(request);
}
