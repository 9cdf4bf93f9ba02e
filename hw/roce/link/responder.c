// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the responder's verdicts into responses. They are sent once the packets at hand have
 * all been taken, so that one ACK covers many requests.
 *
 * An atomic is carried out as it arrives, and its result kept: a duplicate gets that again. A
 * read is served packet by packet as its response leaves, and a duplicate reads memory anew.
 */
#include "link.h"

/* Nothing acknowledges a response, so only this many of its packets wait for the netdev. */
#define RESPONSE_BACKLOG	64
#define BACKLOG_WAIT_NS		(250 * NSEC_PER_USEC)
#define PAGE_WAIT_NS		(250 * NSEC_PER_USEC)
/* The longest that deferred mode holds a response back, with the requester's timer running. */
#define DEFER_US_MAX	(10 * USEC_PER_MSEC)

static struct roce_rd_atomic *resource_at(struct roce_responder *resp, u32 age_rank)
{
	return &resp->resources[(resp->oldest + age_rank) % resp->capacity];
}

static void set_due(struct roce_responder *resp, struct roce_rd_atomic *res, bool due)
{
	lockdep_assert_held(&resp->lock);
	resp->due += due - res->due;
	res->due = due;
}

static void queue_ack(struct roce_responder *resp, u8 syndrome, u32 psn)
{
	lockdep_assert_held(&resp->lock);
	resp->ack_due = true;
	resp->syndrome = syndrome;
	resp->ack_psn = psn;
}

static void queue_nak(struct roce_responder *resp, enum softhca_verdict verdict, u8 rnr_timer,
		      u32 psn)
{
	static const u8 syndromes[] = {
		[SOFTHCA_NAK_SEQUENCE] = IB_NAK_PSN_ERROR,
		[SOFTHCA_NAK_RNR] = IB_RNR_NAK,
		[SOFTHCA_NAK_INVALID] = IB_NAK_INVALID_REQUEST,
		[SOFTHCA_NAK_ACCESS] = IB_NAK_REMOTE_ACCESS_ERROR,
		[SOFTHCA_NAK_OPERATION] = IB_NAK_REMOTE_OPERATIONAL_ERROR,
		[SOFTHCA_SENDER_FAULT] = IB_NAK_REMOTE_OPERATIONAL_ERROR,
	};

	queue_ack(resp, syndromes[verdict] | (verdict == SOFTHCA_NAK_RNR ? rnr_timer : 0), psn);
	resp->nak_sent = true;
}

/* Has the responder put @length bytes of the response, from res->offset on, at @to. */
static enum softhca_verdict serve(struct roce_connection *conn, const struct roce_rd_atomic *res,
				  void *to, u32 length)
{
	struct softhca_cursor sink = softhca_cursor_flat(to, length);
	const struct roce_responder *resp = &conn->responder;
	struct softhca_qp *qp = conn->qp;
	struct softhca_fragment fragment = {
		.request = &res->request,
		.payload = &sink,
		.length = length,
		.type = softhca_initiator_of(qp->type),
		.src_qpn = *conn->dest_qpn,
		.pkey = resp->pkey,
		.duplicate = res->completed,
		.av = &resp->av,
		.sgid = resp->sgid,
	};

	return softhca_serve(qp, conn->port, &fragment, res->offset);
}

/* Requests */

static void pause_for(struct roce_responder *resp, u64 ns)
{
	if (!hrtimer_is_queued(&resp->pause))
		hrtimer_start(&resp->pause, ns, HRTIMER_MODE_REL);
}

static enum softhca_verdict take_rd_atomic(struct roce_connection *conn,
					   const struct softhca_fragment *fragment)
{
	u32 delay_us = min_t(u32, READ_ONCE(conn->port->dev->defer_us), DEFER_US_MAX);
	struct roce_responder *resp = &conn->responder;
	struct roce_rd_atomic *slot = resource_at(resp, 0);
	struct roce_rd_atomic res = {
		.request = *fragment->request,
		.first_psn = fragment->psn,
		.packets = softhca_packets(fragment->request->length, roce_mtu(conn)),
		.psn = fragment->psn,
	};

	lockdep_assert_held(&resp->lock);
	resp->av = *fragment->av;
	resp->sgid = fragment->sgid;
	resp->pkey = fragment->pkey;
	if (softhca_is_atomic(res.request.opcode)) {
		enum softhca_verdict verdict = serve(conn, &res, &res.original, res.request.length);

		if (verdict != SOFTHCA_ACK)
			return verdict;
	}
	if (delay_us && !resp->due)
		pause_for(resp, (u64)delay_us * NSEC_PER_USEC);

	/* The oldest has been served, or this one would not have been granted. */
	set_due(resp, slot, false);
	*slot = res;
	set_due(resp, slot, true);
	resp->oldest = (resp->oldest + 1) % resp->capacity;
	resp->rd_atomic_pending++;
	/* Its response acknowledges all before it. */
	resp->ack_due = false;
	return SOFTHCA_ACK;
}

static bool repeats(const struct roce_packet *packet, const struct roce_rd_atomic *res, u32 mtu)
{
	u32 skipped = psn_distance(res->first_psn, packet->psn);

	return packet->request.opcode == res->request.opcode && skipped < res->packets &&
	       softhca_packets(packet->request.length, mtu) <= res->packets - skipped;
}

/* One that is no longer remembered gets no response: its requester has moved on. */
static void take_duplicate_rd_atomic(struct roce_connection *conn, const struct roce_packet *packet)
{
	struct roce_responder *resp = &conn->responder;

	for (u32 rank = resp->capacity; rank--;) {
		struct roce_rd_atomic *res = resource_at(resp, rank);

		if (!repeats(packet, res, roce_mtu(conn)))
			continue;
		res->request = packet->request;
		res->psn = packet->psn;
		res->offset = 0;
		set_due(resp, res, true);
		return;
	}
}

static void take_duplicate(struct roce_connection *conn, const struct roce_packet *packet)
{
	struct roce_responder *resp = &conn->responder;

	if (softhca_is_rd_atomic(packet->request.opcode))
		take_duplicate_rd_atomic(conn, packet);
	else if (resp->ack_due && !roce_is_ack(resp->syndrome))
		return;
	/* An ACK must not pass for the response to a read or an atomic. */
	else if (resp->after_rd_atomic)
		queue_ack(resp, ROCE_ACK, packet->psn);
	else
		queue_ack(resp, ROCE_ACK, psn_add(*conn->expected_psn, -1));
}

static void take_verdict(struct roce_connection *conn, const struct roce_packet *packet,
			 const struct softhca_fragment *fragment, enum softhca_verdict verdict)
{
	struct roce_responder *resp = &conn->responder;

	lockdep_assert_held(&resp->lock);
	if (verdict == SOFTHCA_ACK) {
		resp->nak_sent = false;
		resp->after_rd_atomic = softhca_is_rd_atomic(packet->request.opcode);
		if (resp->after_rd_atomic)
			verdict = take_rd_atomic(conn, fragment);
		else if (packet->wants_ack || resp->ack_due)
			queue_ack(resp, ROCE_ACK, packet->psn);
	}

	switch (verdict) {
	case SOFTHCA_ACK:
	case SOFTHCA_DROP:
		break;
	case SOFTHCA_DUPLICATE:
		take_duplicate(conn, packet);
		break;
	case SOFTHCA_NAK_SEQUENCE:
		/* All that was in flight behind a gap draws one NAK. */
		if (!resp->nak_sent)
			queue_nak(resp, verdict, 0, *conn->expected_psn);
		break;
	default:
		queue_nak(resp, verdict, fragment->rnr_timer, packet->psn);
	}
}

/* Returns false if the packet is not for this QP, or was of no use to an unreliable one. */
bool roce_take_request(struct roce_connection *conn, const struct roce_packet *packet,
		       struct softhca_fragment *fragment)
{
	struct roce_responder *resp = &conn->responder;
	enum softhca_verdict verdict;

	guard(spinlock)(&resp->lock);
	if (resp->closed)
		return false;
	/* The kernel's own core lets max_dest_rd_atomic exceed what the card has. */
	fragment->rd_atomic_pending = resp->rd_atomic_pending;
	if (resp->rd_atomic_pending >= resp->capacity)
		fragment->rd_atomic_pending = U32_MAX;
	fragment->dc_psn = conn->expected_psn;
	verdict = softhca_respond(conn->qp, conn->port, fragment);
	if (verdict == SOFTHCA_DROP)
		return false;
	if (packet->type == IB_QPT_UC)
		return true;

	take_verdict(conn, packet, fragment, verdict);
	if (resp->due || resp->ack_due)
		queue_work(system_bh_wq, &resp->work);
	return true;
}

/* Responses */

static struct roce_packet response(struct roce_connection *conn, enum roce_kind kind, u32 psn)
{
	struct roce_packet packet = roce_connection_packet(conn, kind, psn);

	packet.syndrome = ROCE_ACK;
	packet.messages = conn->qp->rq.messages;
	return packet;
}

static void end_response(struct roce_responder *resp, struct roce_rd_atomic *res)
{
	set_due(resp, res, false);
	resp->rd_atomic_pending -= !res->completed;
	res->completed = true;
}

/* The memory went away, or the QP failed, since the read was granted. */
static void break_off(struct roce_responder *resp, struct roce_rd_atomic *res,
		      enum softhca_verdict verdict, u32 psn)
{
	end_response(resp, res);
	if (verdict == SOFTHCA_DROP)
		return;
	for (u32 rank = 0; rank < resp->capacity; rank++)
		set_due(resp, resource_at(resp, rank), false);
	queue_nak(resp, verdict, 0, psn);
}

/* Returns false if the responses have to wait for a page. */
static bool add_response(struct roce_connection *conn, struct roce_burst *burst,
			 struct roce_rd_atomic *res)
{
	struct roce_packet packet = response(conn, ROCE_ATOMIC_RESPONSE,
					     psn_add(res->psn, res->offset / roce_mtu(conn)));
	bool reads = res->request.opcode == IB_WR_RDMA_READ;
	u8 *payload;

	packet.original = res->original;
	if (reads) {
		packet.kind = ROCE_READ_RESPONSE;
		roce_packet_cut(&packet, res->request.length, res->offset, roce_mtu(conn));
	}
	payload = roce_burst_add(burst, &packet);
	if (reads && payload) {
		enum softhca_verdict verdict = serve(conn, res, payload, packet.length);

		if (verdict != SOFTHCA_ACK) {
			roce_burst_withdraw(burst);
			if (verdict == SOFTHCA_BUSY)
				pause_for(&conn->responder, PAGE_WAIT_NS);
			else
				break_off(&conn->responder, res, verdict, packet.psn);
			return verdict != SOFTHCA_BUSY;
		}
	}
	softhca_count_traffic(conn->port, true, 1, packet.length);
	res->offset += packet.length;
	if (packet.last)
		end_response(&conn->responder, res);
	return true;
}

static void add_responses(struct roce_connection *conn, struct roce_burst *burst)
{
	struct roce_responder *resp = &conn->responder;
	struct roce_packet packet;

	lockdep_assert_held(&resp->lock);
	for (u32 rank = 0; resp->due && burst->count < ROCE_BURST;) {
		struct roce_rd_atomic *res = resource_at(resp, rank);

		if (!res->due)
			rank++;
		else if (!add_response(conn, burst, res))
			break;
	}
	if (resp->due || !resp->ack_due)
		return;

	packet = response(conn, ROCE_ACKNOWLEDGE, resp->ack_psn);
	packet.syndrome = resp->syndrome;
	roce_burst_add(burst, &packet);
	softhca_count_traffic(conn->port, true, 1, 0);
	resp->ack_due = false;
}

/* Whether the responses that are due have to wait. */
static bool held_back(struct roce_connection *conn)
{
	struct roce_responder *resp = &conn->responder;

	lockdep_assert_held(&resp->lock);
	if (!resp->due || resp->closed)
		return false;
	if (roce_backlog_size(conn->backlog) >= RESPONSE_BACKLOG)
		pause_for(resp, BACKLOG_WAIT_NS);
	return hrtimer_is_queued(&resp->pause);
}

static void send_responses(struct work_struct *work)
{
	struct roce_connection *conn = container_of(work, struct roce_connection, responder.work);
	struct roce_responder *resp = &conn->responder;
	struct roce_burst burst;

	guard(rcu)();
	spin_lock_bh(&resp->lock);
	roce_connection_burst(conn, &burst);
	if (!held_back(conn)) {
		add_responses(conn, &burst);
		if (resp->due)
			queue_work(system_bh_wq, work);
	}
	spin_unlock(&resp->lock);
	roce_burst_send(&burst);
	local_bh_enable();
}

static enum hrtimer_restart pause_ended(struct hrtimer *timer)
{
	queue_work(system_bh_wq, &container_of(timer, struct roce_responder, pause)->work);
	return HRTIMER_NORESTART;
}

int roce_responder_init(struct roce_connection *conn, gfp_t gfp)
{
	struct roce_responder *resp = &conn->responder;
	enum ib_qp_type type = conn->qp->type;

	spin_lock_init(&resp->lock);
	INIT_WORK(&resp->work, send_responses);
	hrtimer_setup(&resp->pause, pause_ended, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	if (type == IB_QPT_RC || type == IB_QPT_XRC_TGT || type == SOFTHCA_QPT_DCT)
		resp->capacity = conn->port->dev->profile.attrs.max_qp_rd_atom;
	resp->resources = kcalloc(resp->capacity, sizeof(*resp->resources), gfp);
	return resp->resources ? 0 : -ENOMEM;
}

/* Forgets the peer, and all that it is owed. */
void roce_responder_restart(struct roce_connection *conn)
{
	struct roce_responder *resp = &conn->responder;

	lockdep_assert_held(&resp->lock);
	/* Nothing else is looked at in a resource that has no PSNs and is not due. */
	for (u32 rank = 0; rank < resp->capacity; rank++) {
		set_due(resp, &resp->resources[rank], false);
		resp->resources[rank].packets = 0;
	}
	resp->rd_atomic_pending = 0;
	resp->ack_due = false;
	resp->nak_sent = false;
	resp->after_rd_atomic = false;
}

void roce_responder_close(struct roce_connection *conn)
{
	struct roce_responder *resp = &conn->responder;

	scoped_guard(spinlock_bh, &resp->lock)
		resp->closed = true;
	disable_work_sync(&resp->work);
	hrtimer_cancel(&resp->pause);
	/* A program may destroy its QP as soon as it has a message, whose ACK is still due. */
	send_responses(&resp->work);
	kfree(resp->resources);
}
