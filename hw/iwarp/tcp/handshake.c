// SPDX-License-Identifier: GPL-2.0
/* The exchange of MPA frames, and what the two ends agree on by it. */
#include "connection.h"

/*
 * MPA lets the initiator send first, and some give up if a segment comes with the reply. Yet
 * many programs have the server speak first, so unless the initiator has promised a first
 * message, the wait for it is short.
 */
#define HOLD_MS	250

/* Some cards take key 0 for a special one, even in an empty write. */
#define START_STAG	1

static void put_frame(struct conn *conn, const struct mpa_frame *frame)
{
	conn->tx.filled = mpa_frame_encode(conn->tx.buffer, frame);
}

/* Reads no further than the frame's end. Returns -EAGAIN until conn->peer is filled. */
static int read_frame(struct conn *conn, bool reply)
{
	int missing;

	while ((missing = mpa_frame_decode(&conn->peer, conn->frame, conn->frame_length,
					   reply)) > 0) {
		struct kvec rest = { conn->frame + conn->frame_length, missing };
		struct msghdr message = {};
		int got = kernel_recvmsg(conn->socket, &message, &rest, 1, missing, MSG_DONTWAIT);

		if (got <= 0)
			return got ?: -ECONNRESET;
		conn->frame_length += got;
	}
	return missing;
}

void conn_put_request(struct conn *conn, const struct iwarp_conn_params *params)
{
	u8 revision = READ_ONCE(iwarp_mpa_revision);

	conn->crc = READ_ONCE(iwarp_crc);
	put_frame(conn, &(struct mpa_frame){
		.params = *params,
		.revision = revision,
		.crc = conn->crc,
		.enhanced = revision == 2,
		.peer_to_peer = true,
		.rtr_write = true,
	});
}

/* Returns whether the stream is to hear of the reply. */
static bool adopt_reply(struct conn *conn, int err)
{
	const struct mpa_frame *reply = &conn->peer;

	guard(mutex)(&conn->lock);
	if (conn->state != CONN_AWAIT_REPLY || err == -EAGAIN)
		return false;
	if (!err && reply->rejected)
		return true;
	if (!err && (reply->markers || (reply->peer_to_peer && !reply->rtr_write) ||
		     conn->tx.filled))
		err = -EPROTO;
	if (err == -EPROTO)
		iwarp_stream_terminate(conn->stream, IWARP_CAUSE_FRAME);
	if (err) {
		conn_break(conn, err);
		return false;
	}

	conn->crc |= reply->crc;
	WRITE_ONCE(conn->state, CONN_STREAMING);
	if (reply->peer_to_peer)
		conn_put_message(conn, &(struct ddp_segment){ RDMAP_WRITE, .stag = START_STAG });
	return true;
}

void conn_take_reply(struct conn *conn)
{
	if (!adopt_reply(conn, read_frame(conn, true)))
		return;
	iwarp_stream_answered(conn->stream, &conn->peer.params, !conn->peer.rejected);
	/* Only now can the QP take what follows the reply. */
	set_bit(CONN_RECEIVING, &conn->flags);
}

static void put_reply(struct conn *conn, const struct iwarp_conn_params *params, bool accept)
{
	const struct mpa_frame *request = &conn->peer;
	bool by_read = request->params.rtr_read;

	conn->crc = request->crc || READ_ONCE(iwarp_crc);
	put_frame(conn, &(struct mpa_frame){
		.params = *params,
		.revision = request->revision,
		.reply = true,
		.crc = conn->crc,
		.rejected = !accept,
		.enhanced = request->enhanced,
		.peer_to_peer = request->peer_to_peer,
		.rtr_write = request->peer_to_peer && !by_read,
		.rtr_read = by_read,
	});
}

/* A rejection fits where the request was, so turning peers away takes no memory. */
static void put_rejection(struct conn *conn, const struct iwarp_conn_params *params)
{
	conn->tx.buffer = conn->frame;
	put_reply(conn, params, false);
}

void conn_reply(struct iwarp_stream *stream, const struct iwarp_conn_params *params, bool accept)
{
	struct conn *conn = stream->llp_state;

	guard(mutex)(&conn->lock);
	if (!accept) {
		put_rejection(conn, params);
		return;
	}
	iwarp_socket_charge_caller(conn->socket);
	if (conn_alloc_buffers(conn)) {
		conn_break(conn, -ENOMEM);
		return;
	}
	put_reply(conn, params, true);
	WRITE_ONCE(conn->state, CONN_STREAMING);
	set_bit(CONN_HELD, &conn->flags);
	if (!conn->peer.peer_to_peer)
		mod_timer(&conn->timer, jiffies + msecs_to_jiffies(HOLD_MS));
	/* Pairs with data_ready(), which then uses the buffers. */
	smp_mb__before_atomic();
	set_bit(CONN_RECEIVING, &conn->flags);
	conn_kick(conn);
}

static bool offer_request(struct conn *conn)
{
	conn_adopt(conn);
	scoped_guard(mutex, &conn->lock)
		WRITE_ONCE(conn->state, CONN_AWAIT_DECISION);
	return iwarp_stream_requested(conn->stream, sock_net(conn->socket->sk),
				      &conn->peer.params);
}

void conn_take_request(struct conn *conn)
{
	int err = read_frame(conn, false);

	if (err == -EAGAIN && !test_bit(CONN_EXPIRED, &conn->flags) &&
	    !test_bit(CONN_BROKEN, &conn->flags))
		return;
	if (err || conn->peer.markers)
		iwarp_stream_count_bad_request(sock_net(conn->socket->sk), &conn->stream->local);
	else if (offer_request(conn))
		return;

	guard(mutex)(&conn->lock);
	if (err)
		set_bit(CONN_BROKEN, &conn->flags);
	else
		put_rejection(conn, &(struct iwarp_conn_params){});
	conn_linger(conn);
}
