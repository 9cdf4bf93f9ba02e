// SPDX-License-Identifier: GPL-2.0
/*
 * Sending. FPDUs are built in the connection's buffer, as many as one fragment takes, and go
 * to TCP in one call. Nothing new is built until TCP has taken all of them.
 */
#include <net/tcp.h>

#include "connection.h"

#define MIN_FPDU	128
#define MAX_FPDU	SZ_32K
/* Data leaves this much of the buffer to a Terminate message. */
#define RESERVE		MPA_FPDU_SIZE(DDP_HEADER_MAX + sizeof(struct rdmap_terminate))
/* Buffers of read responses that are sent before others get their turn. */
#define RESPONSE_BUDGET	16

/* Returns whether the buffer is empty. */
static bool flush(struct conn *conn)
{
	struct kvec rest = { conn->tx.buffer + conn->tx.sent, conn->tx.filled - conn->tx.sent };
	struct msghdr message = { .msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL };
	int sent;

	lockdep_assert_held(&conn->lock);
	if (test_bit(CONN_BROKEN, &conn->flags))
		return false;
	if (!rest.iov_len)
		return true;
	sent = kernel_sendmsg(conn->socket, &message, &rest, 1, rest.iov_len);
	if (sent == rest.iov_len) {
		conn->tx.sent = 0;
		conn->tx.filled = 0;
		return true;
	}
	if (sent >= 0) {
		conn->tx.sent += sent;
	} else if (sent != -EAGAIN) {
		conn_break(conn, sent);
		conn_kick(conn);
	}
	return false;
}

static u8 *payload_of(struct conn *conn, const struct ddp_segment *segment)
{
	return conn->tx.buffer + conn->tx.filled + MPA_LENGTH_BYTES +
	       ddp_header_size(segment->opcode);
}

/* Adds the segment whose payload is in place, and moves its offset on. */
static void put_segment(struct conn *conn, struct ddp_segment *segment)
{
	u8 *fpdu = conn->tx.buffer + conn->tx.filled;

	lockdep_assert_held(&conn->lock);
	ddp_encode(fpdu + MPA_LENGTH_BYTES, segment);
	conn->tx.filled += mpa_seal(fpdu, ddp_header_size(segment->opcode) + segment->length,
				    conn->crc);
	segment->offset += segment->length;
}

/* A message of one short segment. */
void conn_put_message(struct conn *conn, struct ddp_segment *segment)
{
	segment->last = true;
	memcpy(payload_of(conn, segment), segment->payload, segment->length);
	put_segment(conn, segment);
}

/*
 * Sizes the next segment of a message with @left bytes to go, so that its FPDU fills one TCP
 * segment. Returns false if the buffer has no room for it.
 */
static bool cut_segment(struct conn *conn, struct ddp_segment *segment, u32 left)
{
	u32 mss = READ_ONCE(tcp_sk(conn->socket->sk)->mss_cache);
	u32 fpdu = ALIGN_DOWN(clamp_t(u32, mss, MIN_FPDU, MAX_FPDU), 4);
	u32 header = ddp_header_size(segment->opcode);

	segment->length = min(left, fpdu - MPA_FPDU_SIZE(header));
	segment->last = segment->length == left;
	return conn->tx.filled + MPA_FPDU_SIZE(header + segment->length) <=
	       TRANSMIT_BYTES - RESERVE;
}

static bool has_responses(const struct conn *conn)
{
	/* Pairs with the receiver's release, after it has filled in the read. */
	return conn->tx.answered != smp_load_acquire(&conn->granted);
}

/* Goes on with the oldest read's response. Returns whether that is now whole. */
static bool put_response(struct conn *conn)
{
	const struct granted_read *read = &conn->reads[conn->tx.answered % SOFTHCA_IWARP_MAX_IRD];
	struct ddp_segment segment = {
		.opcode = RDMAP_READ_RESPONSE,
		.stag = read->sink_stag,
		.offset = read->sink_offset + conn->tx.response_offset,
	};

	lockdep_assert_held(&conn->lock);
	do {
		struct softhca_fragment fragment = { .request = &read->request };
		struct softhca_cursor sink;

		if (!cut_segment(conn, &segment, read->request.length - conn->tx.response_offset))
			return false;
		sink = softhca_cursor_flat(payload_of(conn, &segment), segment.length);
		fragment.payload = &sink;
		fragment.length = segment.length;
		if (iwarp_stream_serve(conn->stream, &fragment, conn->tx.response_offset) !=
		    SOFTHCA_ACK)
			return false;
		put_segment(conn, &segment);
		conn->tx.response_offset += segment.length;
	} while (!segment.last);

	conn->tx.response_offset = 0;
	/* Frees the entry for the receiver, before the peer can know and ask again. */
	smp_store_release(&conn->tx.answered, conn->tx.answered + 1);
	return true;
}

/* Sends the responses that are due. Returns whether the way is clear for this end's requests. */
static bool catch_up(struct conn *conn)
{
	for (unsigned int budget = RESPONSE_BUDGET; budget; budget--) {
		if (!flush(conn) || conn->state != CONN_STREAMING || conn->tx.closing ||
		    test_bit(CONN_HELD, &conn->flags))
			return false;
		if (conn->tx.in_request || !has_responses(conn))
			return true;
		while (put_response(conn) && has_responses(conn))
			;
		/* The QP has failed or gone, and the close is on its way. */
		if (!conn->tx.filled)
			return false;
	}
	conn_kick(conn);
	return false;
}

/* The worker's part. */
void conn_transmit(struct conn *conn)
{
	if (catch_up(conn) && conn->tx.qp_waits) {
		conn->tx.qp_waits = false;
		iwarp_stream_wake(conn->stream);
	}
	if (conn->tx.closing && !conn->tx.filled && !conn->tx.closed &&
	    !test_bit(CONN_BROKEN, &conn->flags)) {
		conn->tx.closed = true;
		kernel_sock_shutdown(conn->socket, SHUT_WR);
	}
}

static int put_read(struct conn *conn, struct softhca_wr *wr)
{
	struct ddp_sequence *sequence = &conn->sequence;
	struct ib_sge sink = wr->num_sge ? *softhca_wr_sges(wr) : (struct ib_sge){};
	struct rdmap_read_request request = {
		.sink_stag = cpu_to_be32(sink.lkey),
		.sink_offset = cpu_to_be64(sink.addr),
		.length = cpu_to_be32(sink.length),
		.source_stag = cpu_to_be32(wr->request.rkey),
		.source_offset = cpu_to_be64(wr->request.remote_addr),
	};

	lockdep_assert_held(&conn->lock);
	/* The engine keeps to the read depth, unless the process rewrites requests in flight. */
	if (sequence->asked - conn->tx.reads_finished == SOFTHCA_IWARP_MAX_IRD)
		return SOFTHCA_WAIT;
	*ddp_sink(sequence, sequence->asked) = sink;
	/* Pairs with check_response(). */
	smp_store_release(&sequence->asked, sequence->asked + 1);
	conn_put_message(conn, &(struct ddp_segment){
		.opcode = RDMAP_READ_REQUEST,
		.msn = ++conn->tx.messages[DDP_READS],
		.payload = (const u8 *)&request,
		.length = sizeof(request),
	});
	return IB_WC_SUCCESS;
}

static struct ddp_segment next_segment(const struct conn *conn,
				       const struct softhca_request *request, u32 offset)
{
	bool invalidates = request->opcode == IB_WR_SEND_WITH_INV;
	static const enum rdmap_opcode sends[2][2] = {
		{ RDMAP_SEND, RDMAP_SEND_INVALIDATE },
		{ RDMAP_SEND_SOLICITED, RDMAP_SEND_SOLICITED_INVALIDATE },
	};

	if (request->opcode == IB_WR_RDMA_WRITE)
		return (struct ddp_segment){
			.opcode = RDMAP_WRITE,
			.stag = request->rkey,
			.offset = request->remote_addr + offset,
		};
	return (struct ddp_segment){
		.opcode = sends[request->solicited][invalidates],
		.stag = invalidates ? request->invalidate_rkey : 0,
		.msn = conn->tx.messages[DDP_SENDS] + 1,
		.offset = offset,
	};
}

static int put_data(struct conn *conn, struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_cursor source = softhca_cursor_local(qp, wr, sq->issue_offset, 0);
	struct ddp_segment segment = next_segment(conn, &wr->request, sq->issue_offset);

	lockdep_assert_held(&conn->lock);
	conn->tx.in_request = true;
	do {
		struct softhca_cursor sink;
		bool copied;

		if (!cut_segment(conn, &segment, wr->request.length - sq->issue_offset))
			return SOFTHCA_MORE;
		sink = softhca_cursor_flat(payload_of(conn, &segment), segment.length);
		local_bh_disable();
		copied = softhca_copy(&sink, &source, segment.length, false);
		local_bh_enable();
		if (!copied) {
			sq->why = source.fault;
			return IB_WC_LOC_PROT_ERR;
		}
		put_segment(conn, &segment);
		sq->issue_offset += segment.length;
	} while (!segment.last);

	conn->tx.in_request = false;
	conn->tx.messages[DDP_SENDS] += segment.opcode != RDMAP_WRITE;
	return IB_WC_SUCCESS;
}

static struct conn *conn_of(const struct softhca_qp *qp)
{
	return ((const struct iwarp_stream *)qp->link_state)->llp_state;
}

int conn_issue(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct conn *conn = conn_of(qp);
	int result;

	guard(mutex)(&conn->lock);
	if (!catch_up(conn)) {
		conn->tx.qp_waits = true;
		return SOFTHCA_WAIT;
	}
	if (softhca_is_rd_atomic(wr->request.opcode))
		result = put_read(conn, wr);
	else
		result = put_data(conn, qp, wr);
	/* Reads that came during a long message have had to wait for its end. */
	catch_up(conn);
	return result;
}

/* The receiver has placed the response already. Only the queue's owner uses the count. */
int conn_finish(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct conn *conn = conn_of(qp);

	/* Pairs with ddp_advance(). */
	if (conn->tx.reads_finished == smp_load_acquire(&conn->sequence.answered))
		return SOFTHCA_WAIT;
	conn->tx.reads_finished++;
	return IB_WC_SUCCESS;
}
