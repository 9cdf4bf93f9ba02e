// SPDX-License-Identifier: GPL-2.0
/* Converts between packets and their bytes. No I/O and no state, so that tests can call it. */
#include <linux/bitfield.h>

#include "packet.h"

/* The three words of the base transport header */
#define BTH_OPCODE	GENMASK(31, 24)
#define BTH_PAD		GENMASK(21, 20)
#define BTH_VERSION	GENMASK(19, 16)
#define BTH_PKEY	GENMASK(15, 0)
#define LOW_24		GENMASK(23, 0)
#define AETH_SYNDROME	GENMASK(31, 24)

#define OPCODE_TRANSPORT	0xe0
#define OPCODE_OPERATION	0x1f
/* Its row also stands for every other operation that the table lacks. */
#define OPCODE_RESERVED		0x1f
#define OPCODE_XRC		0xa0
/* The specification leaves this transport to manufacturers, and reserves the two operations. */
#define OPCODE_DC		0xc0
#define OPCODE_MASKED_SWAP	0x18
#define OPCODE_MASKED_ADD	0x19
#define OPCODE_CNP		(IB_OPCODE_CNP + 1)

/* What a packet holds. The extended headers come in this order. */
enum {
	DETH		= BIT(0),
	XRCETH		= BIT(1),
	DC		= BIT(2),	/* access key, session, source QP, first PSN */
	RETH		= BIT(3),
	ATOMIC_ETH	= BIT(4),
	MASKS		= BIT(5),	/* the word's size, and the masks of the two operands */
	AETH		= BIT(6),
	ORIGINAL	= BIT(7),	/* AtomicAckETH */
	IMMDT		= BIT(8),
	IETH		= BIT(9),
	HEADERS		= GENMASK(9, 0),

	PAYLOAD		= BIT(10),
	FIRST		= BIT(11),
	LAST		= BIT(12),
	ONLY		= FIRST | LAST,
};

static const u8 header_sizes[] = {
	IB_DETH_BYTES, IB_EXT_XRC_BYTES, ROCE_DC_BYTES, sizeof(struct ib_reth),
	sizeof(struct ib_atomic_eth), ROCE_MASKS_BYTES, sizeof(__be32), sizeof(__be64),
	sizeof(__be32), sizeof(__be32),
};

struct operation {
	u8 kind;
	u8 opcode;
	u16 parts;
};

#define REQUEST(name, opcode, parts) \
	[IB_OPCODE_##name] = { ROCE_REQUEST, IB_WR_##opcode, parts }
#define RESPONSE(name, kind, parts) \
	[IB_OPCODE_##name] = { ROCE_##kind, 0, parts }

static const struct operation operations[OPCODE_OPERATION + 1] = {
	REQUEST(SEND_FIRST,			SEND,			FIRST | PAYLOAD),
	REQUEST(SEND_MIDDLE,			SEND,			PAYLOAD),
	REQUEST(SEND_LAST,			SEND,			LAST | PAYLOAD),
	REQUEST(SEND_LAST_WITH_IMMEDIATE,	SEND_WITH_IMM,		LAST | IMMDT | PAYLOAD),
	REQUEST(SEND_LAST_WITH_INVALIDATE,	SEND_WITH_INV,		LAST | IETH | PAYLOAD),
	REQUEST(SEND_ONLY,			SEND,			ONLY | PAYLOAD),
	REQUEST(SEND_ONLY_WITH_IMMEDIATE,	SEND_WITH_IMM,		ONLY | IMMDT | PAYLOAD),
	REQUEST(SEND_ONLY_WITH_INVALIDATE,	SEND_WITH_INV,		ONLY | IETH | PAYLOAD),
	REQUEST(RDMA_WRITE_FIRST,		RDMA_WRITE,		FIRST | RETH | PAYLOAD),
	REQUEST(RDMA_WRITE_MIDDLE,		RDMA_WRITE,		PAYLOAD),
	REQUEST(RDMA_WRITE_LAST,		RDMA_WRITE,		LAST | PAYLOAD),
	REQUEST(RDMA_WRITE_LAST_WITH_IMMEDIATE,	RDMA_WRITE_WITH_IMM,	LAST | IMMDT | PAYLOAD),
	REQUEST(RDMA_WRITE_ONLY,		RDMA_WRITE,		ONLY | RETH | PAYLOAD),
	REQUEST(RDMA_WRITE_ONLY_WITH_IMMEDIATE,	RDMA_WRITE_WITH_IMM,
		ONLY | RETH | IMMDT | PAYLOAD),
	REQUEST(RDMA_READ_REQUEST,		RDMA_READ,		ONLY | RETH),
	REQUEST(COMPARE_SWAP,			ATOMIC_CMP_AND_SWP,	ONLY | ATOMIC_ETH),
	REQUEST(FETCH_ADD,			ATOMIC_FETCH_AND_ADD,	ONLY | ATOMIC_ETH),
	RESPONSE(RDMA_READ_RESPONSE_FIRST,	READ_RESPONSE,		FIRST | AETH | PAYLOAD),
	RESPONSE(RDMA_READ_RESPONSE_MIDDLE,	READ_RESPONSE,		PAYLOAD),
	RESPONSE(RDMA_READ_RESPONSE_LAST,	READ_RESPONSE,		LAST | AETH | PAYLOAD),
	RESPONSE(RDMA_READ_RESPONSE_ONLY,	READ_RESPONSE,		ONLY | AETH | PAYLOAD),
	RESPONSE(ACKNOWLEDGE,			ACKNOWLEDGE,		ONLY | AETH),
	RESPONSE(ATOMIC_ACKNOWLEDGE,		ATOMIC_RESPONSE,	ONLY | AETH | ORIGINAL),
	[OPCODE_MASKED_SWAP] = {
		ROCE_REQUEST, IB_WR_MASKED_ATOMIC_CMP_AND_SWP, ONLY | ATOMIC_ETH | MASKS
	},
	[OPCODE_MASKED_ADD] = {
		ROCE_REQUEST, IB_WR_MASKED_ATOMIC_FETCH_AND_ADD, ONLY | ATOMIC_ETH | MASKS
	},
	[OPCODE_RESERVED] = { ROCE_REQUEST, ROCE_WR_UNKNOWN, ONLY | PAYLOAD },
};

static u32 parts_of(const struct operation *operation, enum ib_qp_type type)
{
	if (type == IB_QPT_XRC_INI && operation->kind == ROCE_REQUEST)
		return operation->parts | XRCETH;
	if (type == SOFTHCA_QPT_DCI && operation->kind == ROCE_REQUEST)
		return operation->parts | DC;
	return operation->parts | (type == IB_QPT_UD ? DETH : 0);
}

static u32 size_of_headers(u32 parts)
{
	u32 size = IB_BTH_BYTES;

	for (parts &= HEADERS; parts; parts &= parts - 1)
		size += header_sizes[__ffs(parts)];
	return size;
}

/* NULL if the transport has no such operation, and no way to say so either. */
static const struct operation *decode_opcode(u8 opcode, enum ib_qp_type *type)
{
	u8 code = opcode & OPCODE_OPERATION;
	const struct operation *operation = &operations[code];

	switch (opcode & OPCODE_TRANSPORT) {
	case IB_OPCODE_RC:
		*type = IB_QPT_RC;
		return operation->kind ? operation : &operations[OPCODE_RESERVED];
	case OPCODE_XRC:
		*type = IB_QPT_XRC_INI;
		return operation->kind ? operation : &operations[OPCODE_RESERVED];
	case OPCODE_DC:
		*type = SOFTHCA_QPT_DCI;
		return operation->kind ? operation : &operations[OPCODE_RESERVED];
	case IB_OPCODE_UC:
		*type = IB_QPT_UC;
		return code < IB_OPCODE_RDMA_READ_REQUEST ? operation : NULL;
	case IB_OPCODE_UD:
		*type = IB_QPT_UD;
		return code == IB_OPCODE_SEND_ONLY || code == IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE ?
		       operation : NULL;
	default:
		return NULL;
	}
}

static u32 take32(u8 **at)
{
	*at += sizeof(__be32);
	return get_unaligned_be32(*at - sizeof(__be32));
}

static u64 take64(u8 **at)
{
	*at += sizeof(__be64);
	return get_unaligned_be64(*at - sizeof(__be64));
}

static bool compares(const struct softhca_request *request)
{
	return request->opcode == IB_WR_ATOMIC_CMP_AND_SWP ||
	       request->opcode == IB_WR_MASKED_ATOMIC_CMP_AND_SWP;
}

static void parse_extensions(struct roce_packet *packet, u32 parts, u8 *at)
{
	struct softhca_request *request = &packet->request;

	if (parts & DETH) {
		request->qkey = take32(&at);
		packet->src_qpn = take32(&at) & LOW_24;
	}
	if (parts & XRCETH)
		request->xrc_srqn = take32(&at) & LOW_24;
	if (parts & DC) {
		request->dc_key = take64(&at);
		packet->session.number = get_unaligned_be48(at);
		packet->src_qpn = get_unaligned_be24(at + 6);
		packet->session.first_psn = get_unaligned_be24(at + 9);
		at += ROCE_DC_BYTES - sizeof(__be64);
	}
	if (parts & (RETH | ATOMIC_ETH)) {
		request->remote_addr = take64(&at);
		request->rkey = take32(&at);
	}
	if (parts & RETH)
		request->length = take32(&at);
	if (parts & ATOMIC_ETH) {
		u64 operand = take64(&at), compared = take64(&at);

		request->length = sizeof(u64);
		request->swap = operand;
		request->compare_add = compares(request) ? compared : operand;
	}
	if (parts & MASKS) {
		request->length = take32(&at);
		request->swap_mask = take64(&at);
		request->compare_add_mask = take64(&at);
	}
	if (parts & AETH) {
		u32 word = take32(&at);

		packet->syndrome = FIELD_GET(AETH_SYNDROME, word);
		packet->messages = word & IB_MSN_MASK;
	}
	if (parts & ORIGINAL)
		packet->original = take64(&at);
	if (parts & IMMDT)
		request->imm_data = cpu_to_be32(take32(&at));
	if (parts & IETH)
		request->invalidate_rkey = take32(&at);
}

/* Only a plain acknowledgment can be a NAK, and then of a kind that exists. */
static bool syndrome_is_legal(const struct roce_packet *packet)
{
	u8 syndrome = packet->syndrome;

	if (roce_is_ack(syndrome))
		return true;
	return packet->kind == ROCE_ACKNOWLEDGE &&
	       ((syndrome & ROCE_SYNDROME_CLASS) == IB_RNR_NAK ||
		(syndrome >= IB_NAK_PSN_ERROR && syndrome <= IB_NAK_REMOTE_OPERATIONAL_ERROR));
}

bool roce_parse(struct roce_packet *packet, u8 *bytes, u32 size)
{
	const struct operation *operation;
	u32 word, parts, overhead;
	u8 *at = bytes;

	if (size < IB_BTH_BYTES || size % 4)
		return false;
	word = take32(&at);
	if (word & BTH_VERSION)
		return false;
	*packet = (struct roce_packet){ .pkey = FIELD_GET(BTH_PKEY, word) };
	if (FIELD_GET(BTH_OPCODE, word) == OPCODE_CNP) {
		packet->kind = ROCE_CONGESTION_NOTICE;
		return true;
	}

	operation = decode_opcode(FIELD_GET(BTH_OPCODE, word), &packet->type);
	if (!operation)
		return false;
	parts = parts_of(operation, packet->type);
	overhead = size_of_headers(parts) + FIELD_GET(BTH_PAD, word);
	if (size < overhead || size - overhead > (parts & PAYLOAD ? ROCE_PAYLOAD_MAX : 0))
		return false;

	packet->kind = operation->kind;
	packet->first = parts & FIRST;
	packet->last = parts & LAST;
	packet->length = size - overhead;
	packet->payload = bytes + size_of_headers(parts);
	packet->request.opcode = operation->opcode;
	packet->request.solicited = word & IB_BTH_SOLICITED;
	packet->dest_qpn = take32(&at) & LOW_24;
	word = take32(&at);
	packet->wants_ack = word & IB_BTH_REQ_ACK;
	packet->psn = word & LOW_24;
	parse_extensions(packet, parts, at);
	return syndrome_is_legal(packet);
}

/* What makes a send or a write special is in its last packet alone. */
static enum ib_wr_opcode opcode_on_wire(const struct roce_packet *packet)
{
	enum ib_wr_opcode opcode = packet->request.opcode;

	if (packet->kind != ROCE_REQUEST)
		return 0;
	if (packet->last)
		return opcode;
	return opcode == IB_WR_RDMA_WRITE || opcode == IB_WR_RDMA_WRITE_WITH_IMM ?
	       IB_WR_RDMA_WRITE : IB_WR_SEND;
}

static const struct operation *find_operation(const struct roce_packet *packet)
{
	u32 position = (packet->first ? FIRST : 0) | (packet->last ? LAST : 0);
	const struct operation *operation = operations;
	enum ib_wr_opcode opcode = opcode_on_wire(packet);

	while (operation < &operations[OPCODE_RESERVED] &&
	       (operation->kind != packet->kind || operation->opcode != opcode ||
		(operation->parts & ONLY) != position))
		operation++;
	return operation;
}

static u8 transport_code(enum ib_qp_type type)
{
	if (type == SOFTHCA_QPT_DCI)
		return OPCODE_DC;
	switch (type) {
	case IB_QPT_UC:
		return IB_OPCODE_UC;
	case IB_QPT_UD:
		return IB_OPCODE_UD;
	case IB_QPT_XRC_INI:
		return OPCODE_XRC;
	default:
		return IB_OPCODE_RC;
	}
}

static void put32(u8 **at, u32 value)
{
	put_unaligned_be32(value, *at);
	*at += sizeof(__be32);
}

static void put64(u8 **at, u64 value)
{
	put_unaligned_be64(value, *at);
	*at += sizeof(__be64);
}

static void write_extensions(const struct roce_packet *packet, u32 parts, u8 *at)
{
	const struct softhca_request *request = &packet->request;

	if (parts & DETH) {
		put32(&at, request->qkey);
		put32(&at, packet->src_qpn & LOW_24);
	}
	if (parts & XRCETH)
		put32(&at, request->xrc_srqn & LOW_24);
	if (parts & DC) {
		put64(&at, request->dc_key);
		put_unaligned_be48(packet->session.number, at);
		put_unaligned_be24(packet->src_qpn, at + 6);
		put_unaligned_be24(packet->session.first_psn, at + 9);
		at += ROCE_DC_BYTES - sizeof(__be64);
	}
	if (parts & (RETH | ATOMIC_ETH)) {
		put64(&at, request->remote_addr);
		put32(&at, request->rkey);
	}
	if (parts & RETH)
		put32(&at, request->length);
	if (parts & ATOMIC_ETH) {
		put64(&at, compares(request) ? request->swap : request->compare_add);
		put64(&at, compares(request) ? request->compare_add : 0);
	}
	if (parts & MASKS) {
		put32(&at, request->length);
		put64(&at, request->swap_mask);
		put64(&at, request->compare_add_mask);
	}
	if (parts & AETH)
		put32(&at, FIELD_PREP(AETH_SYNDROME, packet->syndrome) |
			   (packet->messages & IB_MSN_MASK));
	if (parts & ORIGINAL)
		put64(&at, packet->original);
	if (parts & IMMDT)
		put32(&at, be32_to_cpu(request->imm_data));
	if (parts & IETH)
		put32(&at, request->invalidate_rkey);
}

u32 roce_write_headers(const struct roce_packet *packet, u8 *bytes)
{
	const struct operation *operation = find_operation(packet);
	u32 parts = parts_of(operation, packet->type);
	u8 opcode = transport_code(packet->type) | (operation - operations);
	bool solicits = packet->request.solicited && packet->last;

	/* A QP that is not armed for path migration reports itself as migrated. */
	put32(&bytes, FIELD_PREP(BTH_OPCODE, opcode) | (solicits ? IB_BTH_SOLICITED : 0) |
		      IB_BTH_MIG_REQ | FIELD_PREP(BTH_PAD, -packet->length % 4) | packet->pkey);
	put32(&bytes, packet->dest_qpn & LOW_24);
	put32(&bytes, (packet->wants_ack ? IB_BTH_REQ_ACK : 0) | (packet->psn & LOW_24));
	write_extensions(packet, parts, bytes);
	return size_of_headers(parts);
}
