// SPDX-License-Identifier: GPL-2.0
/* RoCE's transport headers: known packets, packets that are none, and mutations of both. */
#include <kunit/test.h>
#include <linux/hex.h>

#include "hw/roce/link/packet.c"
#include "seeded.h"

static unsigned int inputs = 20000;
module_param(inputs, uint, 0444);
MODULE_PARM_DESC(inputs, "How many mutated packets to parse");

#define PACKET_MAX	(ROCE_HEADERS_MAX + ROCE_PAYLOAD_MAX + 64)

/* P_Key 0xffff, QP 0x123456, an ACK requested, PSN 0xabcdef. */
#define BTH(opcode, flags)	opcode flags "ffff" "00123456" "80abcdef"
#define ADDRESS_AND_KEY		"0102030405060708" "a1a2a3a4"
#define REMOTE			.remote_addr = 0x0102030405060708, .rkey = 0xa1a2a3a4

struct sample {
	const char *name;
	const char *hex;
	struct roce_packet packet;
};

static const struct sample samples[] = {
	{ "send with padding", BTH("04", "f0") "55000000",
	  { ROCE_REQUEST, IB_QPT_RC, true, true, .length = 1,
	    .request = { IB_WR_SEND, .solicited = true } } },
	{ "send middle", BTH("21", "40") "55555555",
	  { ROCE_REQUEST, IB_QPT_UC, false, false, .length = 4, .request = { IB_WR_SEND } } },
	{ "send last with invalidate", BTH("16", "40") "b1b2b3b4",
	  { ROCE_REQUEST, IB_QPT_RC, false, true,
	    .request = { IB_WR_SEND_WITH_INV, .invalidate_rkey = 0xb1b2b3b4 } } },
	{ "write with immediate", BTH("0b", "40") ADDRESS_AND_KEY "00000004" "b1b2b3b4" "55555555",
	  { ROCE_REQUEST, IB_QPT_RC, true, true, .length = 4,
	    .request = { IB_WR_RDMA_WRITE_WITH_IMM, 4, REMOTE,
			 .imm_data = cpu_to_be32(0xb1b2b3b4) } } },
	{ "XRC read", BTH("ac", "40") "00000077" ADDRESS_AND_KEY "00010000",
	  { ROCE_REQUEST, IB_QPT_XRC_INI, true, true,
	    .request = { IB_WR_RDMA_READ, 0x10000, REMOTE, .xrc_srqn = 0x77 } } },
	{ "compare and swap", BTH("13", "40") ADDRESS_AND_KEY "0000000000000009" "0000000000000003",
	  { ROCE_REQUEST, IB_QPT_RC, true, true,
	    .request = { IB_WR_ATOMIC_CMP_AND_SWP, 8, REMOTE, .swap = 9, .compare_add = 3 } } },
	{ "fetch and add", BTH("14", "40") ADDRESS_AND_KEY "0000000000000009" "0000000000000000",
	  { ROCE_REQUEST, IB_QPT_RC, true, true,
	    .request = { IB_WR_ATOMIC_FETCH_AND_ADD, 8, REMOTE, .compare_add = 9 } } },
	{ "datagram with immediate", BTH("65", "40") "80010000" "00000001" "b1b2b3b4",
	  { ROCE_REQUEST, IB_QPT_UD, true, true, .src_qpn = 1,
	    .request = { IB_WR_SEND_WITH_IMM, .qkey = 0x80010000,
			 .imm_data = cpu_to_be32(0xb1b2b3b4) } } },
	{ "RNR NAK", BTH("11", "40") "2c000005",
	  { ROCE_ACKNOWLEDGE, IB_QPT_RC, true, true, .syndrome = 0x2c, .messages = 5 } },
	{ "read response first", BTH("0d", "40") "1f000005" "55555555",
	  { ROCE_READ_RESPONSE, IB_QPT_RC, true, false, .length = 4, .syndrome = 0x1f,
	    .messages = 5 } },
	{ "XRC atomic response", BTH("b2", "40") "1f000005" "0102030405060708",
	  { ROCE_ATOMIC_RESPONSE, IB_QPT_XRC_INI, true, true, .syndrome = 0x1f, .messages = 5,
	    .original = 0x0102030405060708 } },
};

KUNIT_ARRAY_PARAM_DESC(sample, samples, name);

static const struct sample rejects[] = {
	{ "empty", "" },
	{ "short base header", "0440ffff00123456" },
	{ "no whole words", BTH("04", "40") "55" },
	{ "another version", BTH("04", "41") },
	{ "padding without payload", BTH("04", "50") },
	{ "short RETH", BTH("0a", "40") ADDRESS_AND_KEY },
	{ "XRC without its header", BTH("a4", "40") },
	{ "datagram without its header", BTH("64", "40") "80010000" },
	{ "read with a payload", BTH("0c", "40") ADDRESS_AND_KEY "00000004" "55555555" },
	{ "ACK with a payload", BTH("11", "40") "1f000005" "55555555" },
	{ "reserved syndrome", BTH("11", "40") "40000005" },
	{ "reserved NAK", BTH("11", "40") "65000005" },
	{ "NAK in a read response", BTH("10", "40") "60000005" },
	{ "UC read", BTH("2c", "40") ADDRESS_AND_KEY "00000004" },
	{ "UD first", BTH("60", "40") "80010000" "00000001" },
	{ "reliable datagram", BTH("44", "40") "00000000" "00000000" "00000000" },
	{ "vendor's opcode", BTH("e4", "40") },
};

KUNIT_ARRAY_PARAM_DESC(reject, rejects, name);

static u32 bytes_of(const struct sample *sample, u8 *bytes)
{
	u32 size = strlen(sample->hex) / 2;

	return hex2bin(bytes, sample->hex, size) ? 0 : size;
}

static void expect_same(struct kunit *test, const struct roce_packet *a,
			const struct roce_packet *b)
{
#define SAME(field) KUNIT_ASSERT_EQ(test, (__force u64)a->field, (__force u64)b->field)
	SAME(kind);
	SAME(type);
	SAME(first);
	SAME(last);
	SAME(wants_ack);
	SAME(pkey);
	SAME(dest_qpn);
	SAME(psn);
	SAME(length);
	SAME(src_qpn);
	SAME(syndrome);
	SAME(messages);
	SAME(original);
	SAME(request.opcode);
	SAME(request.length);
	SAME(request.imm_data);
	SAME(request.rkey);
	SAME(request.remote_addr);
	SAME(request.compare_add);
	SAME(request.xrc_srqn);
	SAME(request.qkey);
	if (a->request.opcode == IB_WR_ATOMIC_CMP_AND_SWP)
		SAME(request.swap);
	if (a->last)
		SAME(request.solicited);
#undef SAME
}

static void known_packet(struct kunit *test)
{
	const struct sample *sample = test->param_value;
	struct roce_packet expected = sample->packet, parsed;
	u8 bytes[64], written[ROCE_HEADERS_MAX];
	u32 size = bytes_of(sample, bytes), headers = size - ALIGN(expected.length, 4);

	expected.pkey = 0xffff;
	expected.dest_qpn = 0x123456;
	expected.wants_ack = true;
	expected.psn = 0xabcdef;
	KUNIT_ASSERT_TRUE(test, roce_parse(&parsed, bytes, size));
	expect_same(test, &parsed, &expected);
	KUNIT_EXPECT_PTR_EQ(test, parsed.payload, bytes + headers);
	KUNIT_ASSERT_EQ(test, roce_write_headers(&expected, written), headers);
	KUNIT_EXPECT_MEMEQ(test, written, bytes, headers);
}

static void no_packet(struct kunit *test)
{
	struct roce_packet parsed;
	u8 bytes[64];

	KUNIT_EXPECT_FALSE(test, roce_parse(&parsed, bytes, bytes_of(test->param_value, bytes)));
}

static void payload_has_a_limit(struct kunit *test)
{
	u8 *bytes = kunit_kzalloc(test, PACKET_MAX, GFP_KERNEL);
	struct roce_packet parsed;

	KUNIT_ASSERT_NOT_NULL(test, bytes);
	KUNIT_EXPECT_TRUE(test, roce_parse(&parsed, bytes, IB_BTH_BYTES + ROCE_PAYLOAD_MAX));
	KUNIT_EXPECT_FALSE(test, roce_parse(&parsed, bytes, IB_BTH_BYTES + ROCE_PAYLOAD_MAX + 4));
}

#define PICK(state, rows) (&(rows)[seeded_below(state, ARRAY_SIZE(rows))])

static u32 mutate(struct rnd_state *state, u8 *bytes)
{
	u32 size = bytes_of(seeded_below(state, 4) ? PICK(state, samples) : PICK(state, rejects),
			    bytes);

	for (u32 edits = 1 + seeded_below(state, 3); edits; edits--) {
		switch (seeded_below(state, 6)) {
		case 0:
			bytes[0] = prandom_u32_state(state);
			break;
		case 1:
			bytes[seeded_below(state, ROCE_HEADERS_MAX)] = prandom_u32_state(state);
			break;
		case 2:
			size = seeded_below(state, ROCE_HEADERS_MAX + 8);
			break;
		case 3:
			size = seeded_below(state, seeded_below(state, 8) ? 64 : PACKET_MAX) & ~3;
			break;
		default:
			bytes[seeded_below(state, 16)] ^= BIT(seeded_below(state, 8));
		}
	}
	return size;
}

/* What is accepted lies within the packet, and means the same once it has been written out. */
static void check_accepted(struct kunit *test, const struct roce_packet *packet, const u8 *bytes,
			   u32 size, u8 *scratch)
{
	struct roce_packet again;

	if (packet->kind == ROCE_CONGESTION_NOTICE)
		return;
	KUNIT_ASSERT_TRUE(test, packet->payload >= bytes + IB_BTH_BYTES);
	KUNIT_ASSERT_EQ(test, packet->payload - bytes + ALIGN(packet->length, 4), size);
	KUNIT_ASSERT_LE(test, packet->length, ROCE_PAYLOAD_MAX);
	KUNIT_ASSERT_EQ(test, roce_write_headers(packet, scratch), packet->payload - bytes);
	KUNIT_ASSERT_TRUE(test, roce_parse(&again, scratch, size));
	expect_same(test, packet, &again);
}

static void mutated_packets(struct kunit *test)
{
	u8 *pattern = kunit_kzalloc(test, PACKET_MAX, GFP_KERNEL);
	u8 *scratch = kunit_kzalloc(test, PACKET_MAX, GFP_KERNEL);
	struct rnd_state state = seeded_state();
	u32 accepted = 0;

	KUNIT_ASSERT_TRUE(test, pattern && scratch);
	for (u32 i = 0; i < inputs; i++) {
		u32 size = mutate(&state, pattern);
		/* Exactly as long as the packet, so that KASAN sees any read past it. */
		u8 *bytes = kmemdup(pattern, size, GFP_KERNEL);
		struct roce_packet packet;

		KUNIT_ASSERT_NOT_NULL(test, bytes);
		if (roce_parse(&packet, bytes, size)) {
			check_accepted(test, &packet, bytes, size, scratch);
			accepted++;
		}
		kfree(bytes);
		cond_resched();
	}
	kunit_info(test, "%u of %u inputs were packets", accepted, inputs);
	KUNIT_EXPECT_GT(test, accepted, inputs / 10);
	KUNIT_EXPECT_LT(test, accepted, inputs - inputs / 10);
}

static struct kunit_case roce_cases[] = {
	KUNIT_CASE_PARAM(known_packet, sample_gen_params),
	KUNIT_CASE_PARAM(no_packet, reject_gen_params),
	KUNIT_CASE(payload_has_a_limit),
	KUNIT_CASE_SLOW(mutated_packets),
	{}
};

static struct kunit_suite roce_suite = { .name = "roce", .test_cases = roce_cases };
kunit_test_suite(roce_suite);

MODULE_DESCRIPTION("Tests of the RoCE packet parser");
MODULE_LICENSE("GPL");
