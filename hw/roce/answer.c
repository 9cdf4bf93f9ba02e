// SPDX-License-Identifier: GPL-2.0
/*
 * Turns the responder's verdicts into responses. They are sent once the packets at hand have
 * all been taken, so that one ACK covers many requests.
 *
 * An atomic is carried out as it arrives, and its result kept: a duplicate gets that again. A
 * read is served packet by packet as its answer leaves, and a duplicate reads memory anew.
 */
#include "roce.h"

/* Nothing acknowledges an answer, so only this many of its packets wait for the netdev. */
#define ANSWER_BACKLOG	64
/* The longest that deferred mode holds an answer back, with the requester's timer running. */
#define DEFER_US_MAX	(10 * USEC_PER_MSEC)

static struct roce_fetch *fetch_at(struct roce_answers *answers, u32 age_rank)
{
	return &answers->fetches[(answers->oldest + age_rank) % answers->capacity];
}

static void set_due(struct roce_answers *answers, struct roce_fetch *fetch, bool due)
{
	answers->due += due - fetch->due;
	fetch->due = due;
}

static void owe(struct roce_answers *answers, u8 syndrome, u32 psn)
{
	answers->ack_due = true;
	answers->syndrome = syndrome;
	answers->ack_psn = psn;
}

static void owe_nak(struct roce_answers *answers, enum softhca_verdict verdict, u8 rnr_timer,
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

	owe(answers, syndromes[verdict] | (verdict == SOFTHCA_NAK_RNR ? rnr_timer : 0), psn);
	answers->nak_sent = true;
}

/* Has the responder put @length bytes of the answer, from fetch->offset on, at @to. */
static enum softhca_verdict serve(struct roce_connection *conn, const struct roce_fetch *fetch,
				  void *to, u32 length)
{
	struct softhca_cursor sink = softhca_cursor_flat(to, length);
	const struct roce_answers *answers = &conn->answers;
	struct softhca_qp *qp = conn->qp;
	struct softhca_fragment fragment = {
		.request = &fetch->request,
		.payload = &sink,
		.length = length,
		.type = qp->ib.qp_type == IB_QPT_XRC_TGT ? IB_QPT_XRC_INI : qp->ib.qp_type,
		.src_qpn = qp->attrs.dest_qpn,
		.pkey = answers->pkey,
		.repeated = fetch->answered,
		.av = &answers->av,
		.sgid = answers->sgid,
	};

	return softhca_serve(qp, conn->port, &fragment, fetch->offset);
}

/* Requests */

static void pause_for(struct roce_answers *answers, u64 ns)
{
	if (!hrtimer_is_queued(&answers->pause))
		hrtimer_start(&answers->pause, ns, HRTIMER_MODE_REL);
}

static enum softhca_verdict take_fetch(struct roce_connection *conn,
				       const struct softhca_fragment *fragment)
{
	u32 delay_us = min_t(u32, READ_ONCE(conn->port->dev->defer_us), DEFER_US_MAX);
	struct roce_answers *answers = &conn->answers;
	struct roce_fetch *slot = fetch_at(answers, 0);
	struct roce_fetch fetch = {
		.request = *fragment->request,
		.first_psn = fragment->psn,
		.packets = softhca_packets(fragment->request->length, roce_mtu(conn)),
		.psn = fragment->psn,
	};

	answers->av = *fragment->av;
	answers->sgid = fragment->sgid;
	answers->pkey = fragment->pkey;
	if (softhca_is_atomic(fetch.request.opcode)) {
		enum softhca_verdict verdict = serve(conn, &fetch, &fetch.original, sizeof(u64));

		if (verdict != SOFTHCA_ACK)
			return verdict;
	}
	if (delay_us && !answers->due)
		pause_for(answers, (u64)delay_us * NSEC_PER_USEC);

	/* The oldest has been answered, or this one would not have been granted. */
	set_due(answers, slot, false);
	*slot = fetch;
	set_due(answers, slot, true);
	answers->oldest = (answers->oldest + 1) % answers->capacity;
	answers->unanswered++;
	/* Its answer acknowledges all before it. */
	answers->ack_due = false;
	return SOFTHCA_ACK;
}

static bool repeats(const struct roce_packet *packet, const struct roce_fetch *fetch, u32 mtu)
{
	u32 skipped = psn_distance(fetch->first_psn, packet->psn);

	return packet->request.opcode == fetch->request.opcode && skipped < fetch->packets &&
	       softhca_packets(packet->request.length, mtu) <= fetch->packets - skipped;
}

/* One that is no longer remembered gets no answer: its requester has moved on. */
static void take_repeated_fetch(struct roce_connection *conn, const struct roce_packet *packet)
{
	struct roce_answers *answers = &conn->answers;

	for (u32 rank = answers->capacity; rank--;) {
		struct roce_fetch *fetch = fetch_at(answers, rank);

		if (!repeats(packet, fetch, roce_mtu(conn)))
			continue;
		fetch->request = packet->request;
		fetch->psn = packet->psn;
		fetch->offset = 0;
		set_due(answers, fetch, true);
		return;
	}
}

static void take_duplicate(struct roce_connection *conn, const struct roce_packet *packet)
{
	struct roce_answers *answers = &conn->answers;

	if (softhca_fetches(packet->request.opcode))
		take_repeated_fetch(conn, packet);
	else if (answers->ack_due && !roce_is_ack(answers->syndrome))
		return;
	/* An ACK must not pass for the answer to a read or an atomic. */
	else if (answers->after_fetch)
		owe(answers, ROCE_ACK, packet->psn);
	else
		owe(answers, ROCE_ACK, psn_add(conn->qp->rq.psn, -1));
}

static void take_verdict(struct roce_connection *conn, const struct roce_packet *packet,
			 const struct softhca_fragment *fragment, enum softhca_verdict verdict)
{
	struct roce_answers *answers = &conn->answers;

	if (verdict == SOFTHCA_ACK) {
		answers->nak_sent = false;
		answers->after_fetch = softhca_fetches(packet->request.opcode);
		if (answers->after_fetch)
			verdict = take_fetch(conn, fragment);
		else if (packet->wants_ack || answers->ack_due)
			owe(answers, ROCE_ACK, packet->psn);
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
		if (!answers->nak_sent)
			owe_nak(answers, verdict, 0, conn->qp->rq.psn);
		break;
	default:
		owe_nak(answers, verdict, fragment->rnr_timer, packet->psn);
	}
}

/* Returns false if the packet is not for this QP, or was of no use to an unreliable one. */
bool roce_take_request(struct roce_connection *conn, const struct roce_packet *packet,
		       struct softhca_fragment *fragment)
{
	struct roce_answers *answers = &conn->answers;
	enum softhca_verdict verdict;

	guard(spinlock)(&answers->lock);
	if (answers->closed)
		return false;
	/* The kernel's own core lets max_dest_rd_atomic exceed what the card has. */
	fragment->unanswered = answers->unanswered < answers->capacity ? answers->unanswered :
									 U32_MAX;
	verdict = softhca_respond(conn->qp, conn->port, fragment);
	if (verdict == SOFTHCA_DROP)
		return false;
	if (packet->type == IB_QPT_UC)
		return true;

	take_verdict(conn, packet, fragment, verdict);
	if (answers->due || answers->ack_due)
		queue_work(system_bh_wq, &answers->work);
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

static void end_answer(struct roce_answers *answers, struct roce_fetch *fetch)
{
	set_due(answers, fetch, false);
	answers->unanswered -= !fetch->answered;
	fetch->answered = true;
}

/* The memory went away, or the QP failed, since the read was granted. */
static void break_off(struct roce_answers *answers, struct roce_fetch *fetch,
		      enum softhca_verdict verdict, u32 psn)
{
	end_answer(answers, fetch);
	if (verdict == SOFTHCA_DROP)
		return;
	for (u32 rank = 0; rank < answers->capacity; rank++)
		set_due(answers, fetch_at(answers, rank), false);
	owe_nak(answers, verdict, 0, psn);
}

static void add_answer(struct roce_connection *conn, struct roce_burst *burst,
		       struct roce_fetch *fetch)
{
	struct roce_packet packet = response(conn, ROCE_ATOMIC_RESPONSE,
					     psn_add(fetch->psn, fetch->offset / roce_mtu(conn)));
	bool reads = fetch->request.opcode == IB_WR_RDMA_READ;
	u8 *payload;

	packet.original = fetch->original;
	if (reads) {
		packet.kind = ROCE_READ_RESPONSE;
		roce_packet_cut(&packet, fetch->request.length, fetch->offset, roce_mtu(conn));
	}
	payload = roce_burst_add(burst, &packet);
	if (reads && payload) {
		enum softhca_verdict verdict = serve(conn, fetch, payload, packet.length);

		if (verdict != SOFTHCA_ACK) {
			roce_burst_withdraw(burst);
			break_off(&conn->answers, fetch, verdict, packet.psn);
			return;
		}
	}
	softhca_count_traffic(conn->port, true, 1, packet.length);
	fetch->offset += packet.length;
	if (packet.last)
		end_answer(&conn->answers, fetch);
}

static void add_responses(struct roce_connection *conn, struct roce_burst *burst)
{
	struct roce_answers *answers = &conn->answers;
	struct roce_packet packet;

	for (u32 rank = 0; answers->due && burst->count < ROCE_BURST;) {
		struct roce_fetch *fetch = fetch_at(answers, rank);

		if (fetch->due)
			add_answer(conn, burst, fetch);
		else
			rank++;
	}
	if (answers->due || !answers->ack_due)
		return;

	packet = response(conn, ROCE_ACKNOWLEDGE, answers->ack_psn);
	packet.syndrome = answers->syndrome;
	roce_burst_add(burst, &packet);
	softhca_count_traffic(conn->port, true, 1, 0);
	answers->ack_due = false;
}

/* Whether the answers that are due have to wait. */
static bool held_back(struct roce_connection *conn)
{
	struct roce_answers *answers = &conn->answers;

	if (!answers->due || answers->closed)
		return false;
	if (roce_backlog_size(conn->backlog) >= ANSWER_BACKLOG)
		pause_for(answers, SOFTHCA_BUSY_NS);
	return hrtimer_is_queued(&answers->pause);
}

static void send_responses(struct work_struct *work)
{
	struct roce_connection *conn = container_of(work, struct roce_connection, answers.work);
	struct roce_answers *answers = &conn->answers;
	struct roce_burst burst;

	guard(rcu)();
	spin_lock_bh(&answers->lock);
	roce_connection_burst(conn, &burst);
	if (!held_back(conn)) {
		add_responses(conn, &burst);
		if (answers->due)
			queue_work(system_bh_wq, work);
	}
	spin_unlock(&answers->lock);
	roce_burst_send(&burst);
	local_bh_enable();
}

static enum hrtimer_restart pause_ended(struct hrtimer *timer)
{
	queue_work(system_bh_wq, &container_of(timer, struct roce_answers, pause)->work);
	return HRTIMER_NORESTART;
}

int roce_answers_init(struct roce_connection *conn)
{
	struct roce_answers *answers = &conn->answers;
	enum ib_qp_type type = conn->qp->ib.qp_type;

	spin_lock_init(&answers->lock);
	INIT_WORK(&answers->work, send_responses);
	hrtimer_init(&answers->pause, CLOCK_MONOTONIC, HRTIMER_MODE_REL);
	answers->pause.function = pause_ended;
	if (type == IB_QPT_RC || type == IB_QPT_XRC_TGT)
		answers->capacity = conn->port->dev->profile.attrs.max_qp_rd_atom;
	answers->fetches = kcalloc(answers->capacity, sizeof(*answers->fetches),
				   GFP_KERNEL_ACCOUNT);
	return answers->fetches ? 0 : -ENOMEM;
}

void roce_answers_close(struct roce_connection *conn)
{
	struct roce_answers *answers = &conn->answers;

	scoped_guard(spinlock_bh, &answers->lock)
		answers->closed = true;
	disable_work_sync(&answers->work);
	hrtimer_cancel(&answers->pause);
	/* A program may destroy its QP as soon as it has a message, whose ACK is still owed. */
	send_responses(&answers->work);
	kfree(answers->fetches);
}
