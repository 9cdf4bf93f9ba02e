// SPDX-License-Identifier: GPL-2.0
/* DDP segments with their RDMAP fields, and the order that they must come in. */
#include <linux/bitfield.h>

#include "format.h"

#define DDP_TAGGED	BIT(7)
#define DDP_LAST	BIT(6)
#define DDP_VERSION	GENMASK(1, 0)
#define RDMAP_VERSION	GENMASK(7, 6)
#define RDMAP_OPCODE	GENMASK(3, 0)
#define VERSION		1

struct header {
	u8 ddp;
	u8 rdmap;
	__be32 stag;
	union {
		__be64 tagged_offset;
		struct {
			__be32 queue;
			__be32 msn;
			__be32 offset;
		};
	} __packed;
} __packed;

static_assert(sizeof(struct header) == DDP_HEADER_MAX);

static const struct {
	bool tagged;
	enum ddp_queue queue;
	u8 min_length;		/* if not 0, the message is one segment */
} opcodes[] = {
	[RDMAP_WRITE]				= { true },
	[RDMAP_READ_REQUEST]			= { false, DDP_READS,
						    sizeof(struct rdmap_read_request) },
	[RDMAP_READ_RESPONSE]			= { true },
	[RDMAP_SEND]				= { false, DDP_SENDS },
	[RDMAP_SEND_INVALIDATE]			= { false, DDP_SENDS },
	[RDMAP_SEND_SOLICITED]			= { false, DDP_SENDS },
	[RDMAP_SEND_SOLICITED_INVALIDATE]	= { false, DDP_SENDS },
	[RDMAP_TERMINATE]			= { false, DDP_TERMINATES,
						    sizeof(struct rdmap_terminate) },
};

u32 ddp_header_size(enum rdmap_opcode opcode)
{
	return opcodes[opcode].tagged ? offsetofend(struct header, tagged_offset) :
					sizeof(struct header);
}
EXPORT_SYMBOL_IF_KUNIT(ddp_header_size);

/* Writes the header alone. */
void ddp_encode(u8 *to, const struct ddp_segment *segment)
{
	struct header *header = (struct header *)to;
	bool tagged = opcodes[segment->opcode].tagged;

	header->ddp = (tagged ? DDP_TAGGED : 0) | (segment->last ? DDP_LAST : 0) |
		      FIELD_PREP(DDP_VERSION, VERSION);
	header->rdmap =
		FIELD_PREP(RDMAP_VERSION, VERSION) | FIELD_PREP(RDMAP_OPCODE, segment->opcode);
	header->stag = cpu_to_be32(segment->stag);
	if (tagged) {
		header->tagged_offset = cpu_to_be64(segment->offset);
		return;
	}
	header->queue = cpu_to_be32(opcodes[segment->opcode].queue);
	header->msn = cpu_to_be32(segment->msn);
	header->offset = cpu_to_be32(segment->offset);
}
EXPORT_SYMBOL_IF_KUNIT(ddp_encode);

u16 ddp_decode(struct ddp_segment *segment, const u8 *bytes, u32 length)
{
	struct header header = {};
	u32 opcode, size;
	bool tagged;

	memcpy(&header, bytes, min_t(u32, length, sizeof(header)));
	/* What follows is decided by the copy alone. */
	barrier();
	tagged = header.ddp & DDP_TAGGED;
	opcode = FIELD_GET(RDMAP_OPCODE, header.rdmap);
	if (FIELD_GET(DDP_VERSION, header.ddp) != VERSION)
		return tagged ? IWARP_CAUSE_TAGGED_VERSION : IWARP_CAUSE_UNTAGGED_VERSION;
	if (FIELD_GET(RDMAP_VERSION, header.rdmap) != VERSION)
		return IWARP_CAUSE_RDMAP_VERSION;
	if (opcode >= ARRAY_SIZE(opcodes) || opcodes[opcode].tagged != tagged)
		return IWARP_CAUSE_OPCODE;
	size = ddp_header_size(opcode);
	if (length < size + opcodes[opcode].min_length ||
	    (opcodes[opcode].min_length && !(header.ddp & DDP_LAST)))
		return IWARP_CAUSE_OPERATION;
	if (!tagged && be32_to_cpu(header.queue) != opcodes[opcode].queue)
		return IWARP_CAUSE_QUEUE;

	*segment = (struct ddp_segment){
		.opcode = opcode,
		.last = header.ddp & DDP_LAST,
		.stag = be32_to_cpu(header.stag),
		.msn = tagged ? 0 : be32_to_cpu(header.msn),
		.offset = tagged ? be64_to_cpu(header.tagged_offset) : be32_to_cpu(header.offset),
		.payload = bytes + size,
		.length = length - size,
	};
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(ddp_decode);

/* An answer may fill only the buffer of the oldest read, from its start to its end. */
static u16 check_response(struct ddp_sequence *sequence, const struct ddp_segment *segment)
{
	const struct ib_sge *sink = ddp_sink(sequence, sequence->answered);
	u32 left;

	/* Pairs with the sender's release, after it has filled in the sink. */
	if (sequence->answered == smp_load_acquire(&sequence->asked))
		return IWARP_CAUSE_OPCODE;
	left = sink->length - sequence->response_offset;
	if (segment->length > left || (segment->last && segment->length != left))
		return IWARP_CAUSE_BOUNDS;
	if (!segment->length)
		return 0;
	if (segment->stag != sink->lkey)
		return IWARP_CAUSE_STAG;
	return segment->offset == sink->addr + sequence->response_offset ? 0 : IWARP_CAUSE_BOUNDS;
}

u16 ddp_check(struct ddp_sequence *sequence, const struct ddp_segment *segment)
{
	enum ddp_queue queue = opcodes[segment->opcode].queue;

	if (segment->opcode == RDMAP_READ_RESPONSE)
		return check_response(sequence, segment);
	/* A Terminate message is not answered by another, however it is numbered. */
	if (segment->opcode == RDMAP_TERMINATE)
		return 0;
	if (sequence->in_send && (segment->opcode == RDMAP_WRITE || queue != DDP_SENDS))
		return IWARP_CAUSE_OPCODE;
	if (segment->opcode == RDMAP_WRITE)
		return 0;
	if (segment->msn != sequence->messages[queue] + 1)
		return IWARP_CAUSE_MSN;
	return segment->offset == sequence->send_offset ? 0 : IWARP_CAUSE_OFFSET;
}
EXPORT_SYMBOL_IF_KUNIT(ddp_check);

/* A segment that passed ddp_check() has taken effect. */
void ddp_advance(struct ddp_sequence *sequence, const struct ddp_segment *segment)
{
	if (segment->opcode == RDMAP_READ_RESPONSE) {
		sequence->response_offset =
			segment->last ? 0 : sequence->response_offset + segment->length;
		/* Pairs with the sender's acquire, before it completes the read. */
		smp_store_release(&sequence->answered, sequence->answered + segment->last);
	} else if (segment->opcode != RDMAP_WRITE) {
		sequence->messages[opcodes[segment->opcode].queue] += segment->last;
		sequence->send_offset = segment->last ? 0 : sequence->send_offset + segment->length;
		sequence->in_send = !segment->last;
	}
}
EXPORT_SYMBOL_IF_KUNIT(ddp_advance);
