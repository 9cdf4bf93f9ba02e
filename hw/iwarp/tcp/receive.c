// SPDX-License-Identifier: GPL-2.0
/*
 * Receiving. A segment takes effect only when it is whole and its CRC is right. It then goes to
 * the engine's responder, which makes every check on memory.
 */
#include <linux/unaligned.h>
#include <net/tcp.h>

#include "connection.h"

/* These return false if the stream can take no more. */
static bool deliver(struct conn *conn, const struct ddp_segment *segment,
		    const struct softhca_request *request, bool first, bool last)
{
	struct softhca_cursor payload =
		softhca_cursor_flat((u8 *)segment->payload, segment->length);
	struct softhca_fragment fragment = {
		.request = request,
		.payload = &payload,
		.length = segment->length,
		.first = first,
		.last = last,
	};

	return iwarp_stream_deliver(conn->stream, &fragment) == SOFTHCA_ACK;
}

static bool take_send(struct conn *conn, const struct ddp_segment *segment)
{
	bool invalidates = segment->opcode == RDMAP_SEND_INVALIDATE ||
			   segment->opcode == RDMAP_SEND_SOLICITED_INVALIDATE;
	struct softhca_request request = {
		.opcode = invalidates ? IB_WR_SEND_WITH_INV : IB_WR_SEND,
		.invalidate_rkey = segment->stag,
		.solicited = segment->opcode == RDMAP_SEND_SOLICITED ||
			     segment->opcode == RDMAP_SEND_SOLICITED_INVALIDATE,
	};

	return deliver(conn, segment, &request, !conn->sequence.in_send, segment->last);
}

/* No header gives a write's length, so each segment is one by itself. */
static bool take_write(struct conn *conn, const struct ddp_segment *segment)
{
	struct softhca_request request = {
		.opcode = IB_WR_RDMA_WRITE,
		.length = segment->length,
		.rkey = segment->stag,
		.remote_addr = segment->offset,
	};

	return !segment->length || deliver(conn, segment, &request, true, true);
}

static bool take_read(struct conn *conn, const struct ddp_segment *segment)
{
	const struct rdmap_read_request *wire = (const void *)segment->payload;
	struct granted_read read = {
		.request = {
			.opcode = IB_WR_RDMA_READ,
			.length = be32_to_cpu(wire->length),
			.rkey = be32_to_cpu(wire->source_stag),
			.remote_addr = be64_to_cpu(wire->source_offset),
		},
		.sink_offset = be64_to_cpu(wire->sink_offset),
		.sink_stag = be32_to_cpu(wire->sink_stag),
	};
	struct softhca_fragment fragment = {
		.request = &read.request,
		.first = true,
		.last = true,
		/* Pairs with put_response(). */
		.rd_atomic_pending = conn->granted - smp_load_acquire(&conn->tx.answered),
	};

	/* The responder grants no more than the read depth, and so than there are entries. */
	if (iwarp_stream_deliver(conn->stream, &fragment) != SOFTHCA_ACK)
		return false;
	conn->reads[conn->granted % SOFTHCA_IWARP_MAX_IRD] = read;
	/* Pairs with has_responses(). */
	smp_store_release(&conn->granted, conn->granted + 1);
	conn_kick(conn);
	return true;
}

static bool take_response(struct conn *conn, const struct ddp_segment *segment)
{
	struct softhca_cursor payload =
		softhca_cursor_flat((u8 *)segment->payload, segment->length);
	struct ddp_sequence *sequence = &conn->sequence;
	struct softhca_fragment fragment = {
		.payload = &payload,
		.length = segment->length,
		.last = segment->last,
	};

	return iwarp_stream_place(conn->stream, ddp_sink(sequence, sequence->answered),
				  sequence->response_offset, &fragment);
}

static bool take_segment(struct conn *conn, const struct ddp_segment *segment)
{
	switch (segment->opcode) {
	case RDMAP_WRITE:
		return take_write(conn, segment);
	case RDMAP_READ_REQUEST:
		return take_read(conn, segment);
	case RDMAP_READ_RESPONSE:
		return take_response(conn, segment);
	case RDMAP_TERMINATE:
		iwarp_stream_terminated(conn->stream, get_unaligned_be16(segment->payload));
		return false;
	default:
		return take_send(conn, segment);
	}
}

static bool take_fpdu(struct conn *conn, const u8 *fpdu, u32 length)
{
	struct ddp_segment segment;
	u16 cause = IWARP_CAUSE_CRC;

	if (!conn->crc || mpa_crc_is_right(fpdu, length))
		cause = ddp_decode(&segment, fpdu + MPA_LENGTH_BYTES, length) ?:
			ddp_check(&conn->sequence, &segment);
	if (cause) {
		iwarp_stream_terminate(conn->stream, cause);
		return false;
	}
	if (!take_segment(conn, &segment))
		return false;
	ddp_advance(&conn->sequence, &segment);

	if (segment.opcode == RDMAP_READ_RESPONSE && segment.last)
		iwarp_stream_wake(conn->stream);
	if (unlikely(test_bit(CONN_HELD, &conn->flags))) {
		clear_bit(CONN_HELD, &conn->flags);
		conn_kick(conn);
	}
	return true;
}

static void take_bytes(struct conn *conn, const u8 *bytes, u32 length)
{
	u32 segment_length;
	const u8 *fpdu;

	while (!conn->discarding &&
	       (fpdu = mpa_deframe(&conn->deframer, &bytes, &length, &segment_length)))
		conn->discarding = !take_fpdu(conn, fpdu, segment_length);
}

static int take_skb(read_descriptor_t *descriptor, struct sk_buff *skb, unsigned int offset,
		    size_t length)
{
	struct conn *conn = descriptor->arg.data;
	struct skb_seq_state pieces;
	const u8 *bytes;
	u32 size;

	if (READ_ONCE(conn->state) != CONN_STREAMING)
		return length;
	skb_prepare_seq_read(skb, offset, offset + length, &pieces);
	for (u32 done = 0; (size = skb_seq_read(done, &bytes, &pieces)); done += size) {
		size = min_t(u32, size, length - done);
		take_bytes(conn, bytes, size);
	}
	skb_abort_seq_read(&pieces);
	return length;
}

void conn_receive(struct conn *conn)
{
	lockdep_assert(lockdep_sock_is_held(conn->socket->sk));
	read_descriptor_t descriptor = { .arg.data = conn, .count = 1 };

	tcp_read_sock(conn->socket->sk, &descriptor, take_skb);
}
