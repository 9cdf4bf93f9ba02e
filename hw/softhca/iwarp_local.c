// SPDX-License-Identifier: GPL-2.0
/*
 * iWARP within one network namespace. There is no TCP: each stream holds its peer, and the
 * requester calls the peer's responder, which copies straight from the sender's pages.
 */
#include "iwarp.h"

#define PORT_WATCH_NS	(10 * NSEC_PER_MSEC)

static struct softhca_stream *peer_of(const struct softhca_stream *stream)
{
	return stream->carrier_state;
}

/* Only its QP keeps a stream's card from going away. */
static bool port_is_down(struct softhca_stream *stream)
{
	guard(spinlock_bh)(&stream->lock);
	return stream->qp && !READ_ONCE(stream->port->active);
}

/* As TCP would, work waits for a port that is down, until the stream's timer ends it. */
static bool waits_for_port(struct softhca_qp *qp)
{
	struct softhca_stream *stream = qp->link_state;

	if (READ_ONCE(stream->port->active) && !port_is_down(peer_of(stream))) {
		if (unlikely(timer_pending(&stream->timer)))
			timer_delete(&stream->timer);
		return false;
	}
	timer_reduce(&stream->timer, jiffies + softhca_stream_timeout() * HZ);
	softhca_sq_sleep(qp, PORT_WATCH_NS);
	return true;
}

static int sender_fault(struct softhca_qp *qp, const struct softhca_fragment *fragment)
{
	qp->sq.why = fragment->why;
	return IB_WC_LOC_PROT_ERR;
}

static int local_issue(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_cursor payload = softhca_cursor_local(qp, wr, sq->issue_offset, 0);
	u32 left = softhca_fetches(wr->request.opcode) ? 0 : wr->request.length - sq->issue_offset;
	struct softhca_fragment fragment = {
		.request = &wr->request,
		.payload = &payload,
		.length = min_t(u32, left, SOFTHCA_FRAGMENT_MAX),
		.first = !sq->issue_offset,
		.last = left <= SOFTHCA_FRAGMENT_MAX,
		.unanswered = sq->reads,
	};
	enum softhca_verdict verdict;

	if (waits_for_port(qp))
		return SOFTHCA_WAIT;
	verdict = softhca_stream_deliver(peer_of(qp->link_state), &fragment);
	if (verdict == SOFTHCA_SENDER_FAULT)
		return sender_fault(qp, &fragment);
	/* The peer is opening or closing, and either wakes this QP. */
	if (verdict == SOFTHCA_DROP)
		return SOFTHCA_WAIT;
	/* As on a wire, the sender hears of a refusal only later, by a Terminate message. */
	sq->issue_offset += fragment.length;
	return fragment.last ? IB_WC_SUCCESS : SOFTHCA_MORE;
}

static int local_finish(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_stream *stream = qp->link_state;
	struct softhca_sq *sq = &qp->sq;
	struct softhca_cursor sink = softhca_cursor_local(qp, wr, sq->retire_offset,
							  SOFTHCA_READ_SINK_ACCESS);
	u32 left = wr->request.length - sq->retire_offset;
	struct softhca_fragment fragment = {
		.request = &wr->request,
		.payload = &sink,
		.length = min_t(u32, left, SOFTHCA_FRAGMENT_MAX),
		.last = left <= SOFTHCA_FRAGMENT_MAX,
	};
	enum softhca_verdict verdict;

	if (waits_for_port(qp))
		return SOFTHCA_WAIT;
	verdict = softhca_stream_serve(peer_of(stream), &fragment, sq->retire_offset);
	if (verdict == SOFTHCA_SENDER_FAULT)
		return sender_fault(qp, &fragment);
	if (verdict != SOFTHCA_ACK)
		return SOFTHCA_WAIT;
	softhca_count_traffic(stream->port, false,
			      softhca_packets(fragment.length, softhca_qp_mtu(qp)),
			      fragment.length);
	sq->retire_offset += fragment.length;
	return fragment.last ? IB_WC_SUCCESS : SOFTHCA_MORE;
}

static void local_reply(struct softhca_stream *stream, const struct softhca_hello *hello,
			bool accept)
{
	softhca_stream_answer(peer_of(stream), hello, accept);
}

/* The peer's close ends this stream in turn. */
static void local_shutdown(struct softhca_stream *stream)
{
	softhca_stream_end(peer_of(stream), SOFTHCA_END_PEER_CLOSED);
}

static void local_close(struct softhca_stream *stream)
{
	struct softhca_stream *peer = peer_of(stream);

	if (stream->ending == SOFTHCA_END_TERMINATE)
		softhca_stream_terminated(peer, stream->cause);
	else
		softhca_stream_end(peer, SOFTHCA_END_PEER_CLOSED);
	softhca_stream_put(peer);
}

static const struct softhca_carrier local_carrier = {
	.link = { .issue = local_issue, .finish = local_finish },
	.reply = local_reply,
	.shutdown = local_shutdown,
	.close = local_close,
};

/* Returns -ENOENT if no port of this namespace listens there. */
int softhca_local_connect(struct softhca_stream *stream, const struct softhca_hello *hello)
{
	struct softhca_stream *peer = softhca_stream_alloc(&local_carrier, stream);
	int err;

	if (!peer)
		return -ENOMEM;
	peer->local = stream->remote;
	peer->remote = stream->local;
	err = softhca_listener_offer(peer, dev_net(stream->port->netdev), hello);
	if (err) {
		softhca_stream_put(peer);
		return err;
	}
	softhca_stream_get(stream);
	stream->carrier = &local_carrier;
	stream->carrier_state = peer;
	return 0;
}
