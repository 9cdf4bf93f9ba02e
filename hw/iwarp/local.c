// SPDX-License-Identifier: GPL-2.0
/*
 * The LLP within one network namespace. There is no TCP: each stream holds its peer, and the
 * one-copy link moves the messages.
 */
#include "iwarp.h"

static struct iwarp_stream *peer_of(const struct iwarp_stream *stream)
{
	return stream->llp_state;
}

/* As TCP would, work waits for a port that is down, until the stream's timer ends it. */
static bool waits_for_port(struct iwarp_stream *stream, struct softhca_fragment *fragment,
			   enum softhca_verdict verdict)
{
	if (likely(verdict != SOFTHCA_BUSY)) {
		if (unlikely(timer_pending(&stream->timer)))
			timer_delete(&stream->timer);
		return false;
	}
	timer_reduce(&stream->timer, jiffies + iwarp_stream_timeout() * HZ);
	fragment->why = "a port is down";
	return true;
}

enum softhca_verdict iwarp_local_send(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	struct iwarp_stream *stream = qp->link_state;
	enum softhca_verdict verdict = SOFTHCA_BUSY;

	if (READ_ONCE(stream->port->active))
		verdict = iwarp_stream_deliver(peer_of(stream), fragment);
	if (waits_for_port(stream, fragment, verdict))
		return SOFTHCA_BUSY;
	if (verdict == SOFTHCA_DROP) {
		fragment->why = "the peer is opening or closing the connection";
		return SOFTHCA_STALLED;
	}
	/* As over TCP, the sender learns of a refusal only later, by a Terminate message. */
	return verdict < SOFTHCA_SENDER_FAULT ? SOFTHCA_ACK : verdict;
}

enum softhca_verdict iwarp_local_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				       u32 offset)
{
	struct iwarp_stream *stream = qp->link_state;
	enum softhca_verdict verdict = SOFTHCA_BUSY;

	fragment->payload->access = IWARP_READ_SINK_ACCESS;
	if (READ_ONCE(stream->port->active))
		verdict = iwarp_stream_serve(peer_of(stream), fragment, offset);
	if (waits_for_port(stream, fragment, verdict))
		return SOFTHCA_BUSY;
	if (verdict == SOFTHCA_ACK)
		softhca_count_fragment(stream->port, false, fragment);
	if (verdict == SOFTHCA_ACK || verdict == SOFTHCA_SENDER_FAULT)
		return verdict;
	fragment->why = "the peer is closing the connection";
	return SOFTHCA_STALLED;
}

static void local_reply(struct iwarp_stream *stream, const struct iwarp_conn_params *params,
			bool accept)
{
	iwarp_stream_answer(peer_of(stream), params, accept);
}

/* The peer's close ends this stream in turn. */
static void local_shutdown(struct iwarp_stream *stream)
{
	iwarp_stream_end(peer_of(stream), IWARP_END_PEER_CLOSED);
}

static void local_close(struct iwarp_stream *stream)
{
	struct iwarp_stream *peer = peer_of(stream);

	if (stream->ending == IWARP_END_TERMINATE)
		iwarp_stream_terminated(peer, stream->cause);
	else
		iwarp_stream_end(peer, IWARP_END_PEER_CLOSED);
	iwarp_stream_put(peer);
}

static const struct iwarp_llp local_llp = {
	.link = { .issue = softhca_direct_issue, .finish = softhca_direct_finish },
	.reply = local_reply,
	.shutdown = local_shutdown,
	.close = local_close,
};

/* Returns -ENOENT if no port of this namespace listens there. */
int iwarp_local_connect(struct iwarp_stream *stream, const struct iwarp_conn_params *params)
{
	struct iwarp_stream *peer = iwarp_stream_alloc(&local_llp, stream);
	int err;

	if (!peer)
		return -ENOMEM;
	peer->local = stream->remote;
	peer->remote = stream->local;
	err = iwarp_listener_offer(peer, dev_net(stream->port->netdev), params);
	if (err) {
		iwarp_stream_put(peer);
		return err;
	}
	iwarp_stream_get(stream);
	stream->llp = &local_llp;
	stream->llp_state = peer;
	return 0;
}
