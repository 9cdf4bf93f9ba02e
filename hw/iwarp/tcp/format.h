/* SPDX-License-Identifier: GPL-2.0 */
/*
 * iWARP's formats. After one MPA frame each way (RFC 5044, RFC 6581), TCP carries FPDUs:
 *
 *   length (2) | DDP and RDMAP header (14 if tagged, else 18) | payload | pad to 4 | CRC (4)
 *
 * What lies between the length and the pad is a DDP segment (RFC 5041, RFC 5040).
 */
#ifndef SOFTHCA_IWARP_FORMAT_H
#define SOFTHCA_IWARP_FORMAT_H

#include <kunit/visibility.h>

#include "../stream.h"

#define MPA_FRAME_HEADER	20
#define MPA_FRAME_MAX		(MPA_FRAME_HEADER + 512)
#define MPA_LENGTH_BYTES	2
#define MPA_CRC_BYTES		4
#define MPA_FPDU_SIZE(segment)	(ALIGN(MPA_LENGTH_BYTES + (segment), 4) + MPA_CRC_BYTES)
#define MPA_FPDU_MAX		MPA_FPDU_SIZE(U16_MAX)

/* A request or a reply. */
struct mpa_frame {
	struct iwarp_conn_params params;
	u8 revision;
	bool reply;
	bool markers;
	bool crc;
	bool rejected;
	bool enhanced;		/* it has read depths, and what follows */
	/* The initiator starts with an empty message, of one of these kinds. */
	bool peer_to_peer;
	bool rtr_write;
	bool rtr_read;
};

/* Collects an FPDU that arrives in pieces. */
struct mpa_deframer {
	u8 *buffer;		/* of MPA_FPDU_MAX bytes */
	u32 filled;
};

u32 mpa_frame_encode(u8 *to, const struct mpa_frame *frame);
int mpa_frame_decode(struct mpa_frame *frame, const u8 *bytes, u32 length, bool reply);
u32 mpa_seal(u8 *fpdu, u32 segment_length, bool crc);
const u8 *mpa_deframe(struct mpa_deframer *deframer, const u8 **bytes, u32 *length,
		      u32 *segment_length);
bool mpa_crc_is_right(const u8 *fpdu, u32 segment_length);

enum rdmap_opcode {
	RDMAP_WRITE,
	RDMAP_READ_REQUEST,
	RDMAP_READ_RESPONSE,
	RDMAP_SEND,
	RDMAP_SEND_INVALIDATE,
	RDMAP_SEND_SOLICITED,
	RDMAP_SEND_SOLICITED_INVALIDATE,
	RDMAP_TERMINATE,
};

enum ddp_queue { DDP_SENDS, DDP_READS, DDP_TERMINATES, DDP_QUEUES };

#define DDP_HEADER_MAX		18

struct rdmap_read_request {
	__be32 sink_stag;
	__be64 sink_offset;
	__be32 length;
	__be32 source_stag;
	__be64 source_offset;
} __packed;

struct rdmap_terminate {
	__be16 cause;
	__be16 flags;		/* which of the offending segment's headers follow */
};

struct ddp_segment {
	enum rdmap_opcode opcode;
	bool last;
	u32 stag;		/* of a tagged buffer, or for a send to invalidate */
	u32 msn;		/* untagged only */
	u64 offset;		/* in the tagged buffer, or in the untagged message */
	const u8 *payload;
	u32 length;
};

/* What may come next from the peer. */
struct ddp_sequence {
	u32 messages[DDP_QUEUES];	/* that have ended */
	u32 send_offset;
	bool in_send;

	/* The buffers of this end's reads. Only @asked and a free entry are the sender's. */
	struct ib_sge sinks[SOFTHCA_IWARP_MAX_IRD];
	u32 asked;
	u32 answered;
	u32 response_offset;
};

static inline struct ib_sge *ddp_sink(struct ddp_sequence *sequence, u32 number)
{
	return &sequence->sinks[number % SOFTHCA_IWARP_MAX_IRD];
}

u32 ddp_header_size(enum rdmap_opcode opcode);
void ddp_encode(u8 *to, const struct ddp_segment *segment);
/* These two return 0, or the cause to terminate with. */
u16 ddp_decode(struct ddp_segment *segment, const u8 *bytes, u32 length);
u16 ddp_check(struct ddp_sequence *sequence, const struct ddp_segment *segment);
void ddp_advance(struct ddp_sequence *sequence, const struct ddp_segment *segment);

#endif /* SOFTHCA_IWARP_FORMAT_H */
