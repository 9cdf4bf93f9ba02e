// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded packets, nearly right and with a valid ICRC, at live QPs that have work outstanding.
 * Every one must be counted, and no byte may change outside the one region that has a key.
 */
#include "peer.h"

#define PACKETS		1024	/* for each row, times the scale */
#define ROUND		16
#define REGION		(4 * MTU)
#define WORK		4	/* sends, and receives, posted at a time */

struct victim {
	const char *name;
	enum ibv_qp_type type;
	uint8_t transport;
	uint8_t operations;	/* how many of the opcodes it has */
	bool responses;
};

static uint32_t payload_length(uint8_t operation)
{
	if (operation == OP_READ || operation >= OP_ACK)
		return 0;
	if (operation <= OP_SEND_MIDDLE || operation == OP_WRITE_FIRST ||
	    operation == OP_WRITE_MIDDLE || operation == OP_DATA_FIRST || operation == OP_DATA_MIDDLE)
		return MTU;
	return 8;
}

static struct packet *plausible(const struct victim *row, struct end *a, int index)
{
	uint8_t operation = row->type == UD ? OP_SEND_ONLY + random_below(2) :
			    row->responses ? OP_DATA_FIRST + random_below(6) :
					     random_below(row->operations);
	struct packet *packet = packet_for(a, row->transport | operation, index);
	bool atomic = operation == OP_SWAP || operation == OP_ADD;
	bool response = operation >= OP_DATA_FIRST && operation <= OP_ATOMIC_ACK;
	uint32_t length = payload_length(operation), srqn = 0;
	static const uint8_t syndromes[] = { ACK, ACK, ACK, ACK, NAK_RNR + 1, NAK_SEQUENCE };

	if (row->type == UD)
		put(packet, (uint64_t)QKEY << 32 | PEER_QPN, 8);
	if (a->xrcd && !response && !ibv_get_srq_num(a->srq, &srqn))
		put(packet, srqn, 4);
	if (atomic || operation == OP_WRITE_FIRST || (operation >= OP_WRITE_ONLY && operation <= OP_READ))
		put_target(packet, a, 8 * random_below(REGION / 8));
	if (operation == OP_WRITE_FIRST || operation == OP_READ)
		put(packet, MTU + 8, 4);
	else if (operation == OP_WRITE_ONLY || operation == OP_WRITE_ONLY + 1)
		put(packet, length, 4);
	if (response && operation != OP_DATA_MIDDLE)
		put(packet, syndromes[random_below(operation == OP_ACK ? 6 : 1)] << 24, 4);
	/* Operands, an atomic's result, or immediate data. */
	for (int words = atomic ? 4 : operation == OP_ATOMIC_ACK ? 2 :
	     operation == 3 || operation == 5 || operation == 9 || operation == 11; words; words--)
		put(packet, random_u64(), 4);
	random_fill(packet->bytes + packet->size, length);
	packet->size += length;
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

		post(a, opcode, 0, opcode == ADD || random_below(2) ? 8 : MTU + 8);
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
	{ "rc-requests", RC, 0, 24, false },
	{ "rc-responses", RC, 0, 24, true },
	{ "uc", UC, OP_UC, 12, false },
	{ "ud", UD, OP_UD, 0, false },
	{ "xrc", IBV_QPT_XRC_RECV, OP_XRC, 24, false },
};

CASES(mutated, victims, run_mutations)
