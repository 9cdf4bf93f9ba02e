// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded packets, nearly right and with a valid ICRC, at live QPs that have work outstanding.
 * Every one must be counted, and no byte may change outside the one region that has a key.
 */
#include "peer.h"

#define PACKETS		512	/* for each row, times the scale */
#define ROUND		16
#define REGION		(4 * MTU)
#define WORK		4	/* sends, and receives, posted at a time */
#define SHORT		8

struct victim {
	const char *name;
	enum ibv_qp_type type;
	uint8_t transport;
	uint8_t first, last;	/* the operations to start from */
};

/* What follows an operation's base header, in this order. */
static const struct layout {
	bool target;
	uint32_t announced;
	bool response;
	uint32_t words;		/* operands, an atomic's result, immediate data or a key */
	uint32_t payload;
} layouts[] = {
	[OP_SEND_FIRST]		= { .payload = MTU },
	[OP_SEND_MIDDLE]	= { .payload = MTU },
	[OP_SEND_LAST]		= { .payload = SHORT },
	[OP_SEND_LAST_IMM]	= { .words = 1, .payload = SHORT },
	[OP_SEND_ONLY]		= { .payload = SHORT },
	[OP_SEND_ONLY_IMM]	= { .words = 1, .payload = SHORT },
	[OP_WRITE_FIRST]	= { true, MTU + SHORT, .payload = MTU },
	[OP_WRITE_MIDDLE]	= { .payload = MTU },
	[OP_WRITE_LAST]		= { .payload = SHORT },
	[OP_WRITE_LAST_IMM]	= { .words = 1, .payload = SHORT },
	[OP_WRITE_ONLY]		= { true, SHORT, .payload = SHORT },
	[OP_WRITE_ONLY_IMM]	= { true, SHORT, .words = 1, .payload = SHORT },
	[OP_READ]		= { .target = true, .announced = MTU + SHORT },
	[OP_DATA_FIRST]		= { .response = true, .payload = MTU },
	[OP_DATA_MIDDLE]	= { .response = true, .payload = MTU },
	[OP_DATA_LAST]		= { .response = true, .payload = SHORT },
	[OP_DATA_ONLY]		= { .response = true, .payload = SHORT },
	[OP_ACK]		= { .response = true },
	[OP_ATOMIC_ACK]		= { .response = true, .words = 2 },
	[OP_SWAP]		= { .target = true, .words = 4 },
	[OP_ADD]		= { .target = true, .words = 4 },
	[OP_SEND_LAST_INV]	= { .words = 1, .payload = SHORT },
	[OP_SEND_ONLY_INV]	= { .words = 1, .payload = SHORT },
};

static struct packet *plausible(const struct victim *row, struct end *a, int index)
{
	static const uint8_t syndromes[] = { ACK, ACK, ACK, ACK, NAK_RNR + 1, NAK_SEQUENCE };
	uint8_t operation = row->first + random_below(row->last - row->first + 1);
	struct packet *packet = packet_for(a, row->transport | operation, index);
	uint32_t syndrome = syndromes[operation == OP_ACK ? random_below(sizeof(syndromes)) : 0];
	const struct layout *layout = &layouts[operation];
	uint32_t srqn;

	if (row->type == UD)
		put(packet, (uint64_t)QKEY << 32 | PEER_QPN, 8);
	if (a->xrcd && !layout->response && !ibv_get_srq_num(a->srq, &srqn))
		put(packet, srqn, 4);
	if (layout->target)
		put_target(packet, a, 8 * random_below(REGION / 8));
	if (layout->announced)
		put(packet, layout->announced, 4);
	if (layout->response && operation != OP_DATA_MIDDLE)
		put(packet, syndrome << 24, 4);
	random_fill(packet->bytes + packet->size, 4 * layout->words + layout->payload);
	packet->size += 4 * layout->words + layout->payload;
	return packet;
}

static void mutate(struct packet *packet)
{
	uint32_t at = random_below(MIN(packet->size, 44));

	switch (random_below(8)) {
	case 0:
		packet->bytes[at] = random_u64();
		break;
	case 1:
		packet->bytes[at] = -random_below(2);
		break;
	case 2:
		packet->size = random_size(PAGE + 64) & (random_below(4) ? ~3 : ~0);
		break;
	default:
		packet->bytes[at] ^= BIT(random_below(8));
	}
}

static void start_afresh(struct end *a)
{
	static const enum ibv_wr_opcode opcodes[] = { READ, READ, ADD, SEND, WRITE };

	move(a, IBV_QPS_RESET);
	bring_up(a, IBV_QPS_RTS);
	for (int i = 0; i < WORK && !a->srq; i++)
		receive(a, 0, REGION / 2);
	for (int i = 0; i < WORK && a->shape.type == RC; i++) {
		enum ibv_wr_opcode opcode = opcodes[random_below(ARRAY_SIZE(opcodes))];

		post(a, opcode, 0, opcode == ADD || random_below(2) ? SHORT : MTU + SHORT);
	}
}

/* Returns how many requests the card carried out. */
static unsigned int drain(struct end *a)
{
	struct ibv_async_event event;
	unsigned int successes = 0;
	struct ibv_wc wc;

	while (ibv_poll_cq(a->recv_cq, 1, &wc) > 0 || ibv_poll_cq(a->send_cq, 1, &wc) > 0)
		successes += !wc.status;
	while (is_readable(a->context->async_fd) && !ibv_get_async_event(a->context, &event))
		ibv_ack_async_event(&event);
	while (overhear())
		continue;
	return successes;
}

static uint64_t packets_counted(struct end *a)
{
	return port_counter(a, "counters/port_rcv_packets") +
	       port_counter(a, "counters/port_rcv_errors") +
	       port_counter(a, "hw_counters/rp_cnp_ignored");
}

/* An SRQ loses a receive that a reset QP had claimed, so it is filled until it takes no more. */
static void top_up(struct end *a)
{
	struct ibv_sge sge = sge_at(a, 0, REGION / 2);
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 }, *refused;

	while (a->srq && !ibv_post_srq_recv(a->srq, &wr, &refused))
		continue;
}

static void run_mutations(const struct victim *row)
{
	struct end *a = facing_peer(SHAPE(.type = row->type, .depth = 2 * ROUND));
	uint64_t expected = packets_counted(a), successes = 0;
	struct wait wait = { .what = "every packet to be counted" };

	release(a->mr);
	a->mr = new_mr(a, a->pd, 0, REGION, FULL_ACCESS);
	a->peer->mr = a->mr;
	for (uint32_t round = 0; round < PACKETS / ROUND * options.scale; round++) {
		start_afresh(a);
		top_up(a);
		for (int i = 0; i < ROUND; i++) {
			struct packet *packet = plausible(row, a, random_below(i / 3 + 1));

			mutate(packet);
			say(packet);
			/* Unharmed ones between them take the QP into the middle of a message. */
			say(plausible(row, a, random_below(i / 3 + 2)));
			expected += 2;
		}
		successes += drain(a);
	}

	while (packets_counted(a) < expected)
		keep_waiting(&wait);
	EQUAL(packets_counted(a), expected);
	CHECK(successes);
	release(a->qp);
	drain(a);
	accept_memory(a, 0, REGION);
}

static const struct victim victims[] = {
	{ "rc", RC, 0, OP_SEND_FIRST, OP_SEND_ONLY_INV },
	{ "rc-responses", RC, 0, OP_DATA_FIRST, OP_ATOMIC_ACK },
	{ "uc", UC, OP_UC, OP_SEND_FIRST, OP_WRITE_ONLY_IMM },
	{ "ud", UD, OP_UD, OP_SEND_ONLY, OP_SEND_ONLY_IMM },
	{ "xrc", IBV_QPT_XRC_RECV, OP_XRC, OP_SEND_FIRST, OP_SEND_ONLY_INV },
};

CASES(mutated, victims, run_mutations)
