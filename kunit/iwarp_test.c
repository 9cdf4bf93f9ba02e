// SPDX-License-Identifier: GPL-2.0
/* iWARP's formats: against bytes that are spelled out, and under seeded mutation. */
#include <kunit/test.h>

#include "hw/iwarp/tcp/format.h"
#include "seeded.h"

#define STREAM_BYTES	512

static unsigned int inputs = 10000;
module_param(inputs, uint, 0444);
MODULE_PARM_DESC(inputs, "Mutated inputs for each parser");

static const u8 enhanced_request[] = "MPA ID Req Frame\x50\x02\x00\x06\x80\x03\x80\x05hi";

static void encodes_and_decodes_a_request(struct kunit *test)
{
	struct mpa_frame frame = {
		.params = { "hi", 2, .ird = 3, .ord = 5 },
		.revision = 2,
		.crc = true,
		.enhanced = true,
		.peer_to_peer = true,
		.rtr_write = true,
	};
	u8 bytes[sizeof(enhanced_request) - 1];

	KUNIT_ASSERT_EQ(test, mpa_frame_encode(bytes, &frame), sizeof(bytes));
	KUNIT_EXPECT_MEMEQ(test, bytes, enhanced_request, sizeof(bytes));

	KUNIT_EXPECT_EQ(test, mpa_frame_decode(&frame, bytes, 19, false), 1);
	KUNIT_EXPECT_EQ(test, mpa_frame_decode(&frame, bytes, 20, false), 6);
	KUNIT_EXPECT_EQ(test, mpa_frame_decode(&frame, bytes, 26, true), -EPROTO);
	KUNIT_ASSERT_EQ(test, mpa_frame_decode(&frame, bytes, 26, false), 0);
	KUNIT_EXPECT_TRUE(test, frame.crc && frame.peer_to_peer && frame.rtr_write);
	KUNIT_EXPECT_FALSE(test, frame.markers || frame.rejected || frame.rtr_read);
	KUNIT_EXPECT_EQ(test, frame.params.ird, 3);
	KUNIT_EXPECT_EQ(test, frame.params.ord, 5);
	KUNIT_EXPECT_EQ(test, frame.params.length, 2);
	KUNIT_EXPECT_PTR_EQ(test, frame.params.data, (const void *)&bytes[24]);
}

static u32 put_fpdu(u8 *to, const struct ddp_segment *segment)
{
	u32 header = ddp_header_size(segment->opcode);

	ddp_encode(to + MPA_LENGTH_BYTES, segment);
	memset(to + MPA_LENGTH_BYTES + header, 0xee, segment->length);
	return mpa_seal(to, header + segment->length, true);
}

static void frames_a_write(struct kunit *test)
{
	static const u8 wanted[] = {
		0, 15, 0xc1, 0x40, 0, 0xab, 0xcd, 0, 1, 2, 3, 4, 5, 6, 7, 8, 0xee, 0, 0, 0,
		0xe6, 0x1a, 0xcc, 0x54
	};
	u8 fpdu[sizeof(wanted)];

	memset(fpdu, 0xff, sizeof(fpdu));
	KUNIT_ASSERT_EQ(test, sizeof(fpdu), put_fpdu(fpdu, &(struct ddp_segment){
		RDMAP_WRITE, true, .stag = 0xabcd00, .offset = 0x0102030405060708, .length = 1,
	}));
	KUNIT_EXPECT_MEMEQ(test, fpdu, wanted, sizeof(fpdu));
	KUNIT_EXPECT_TRUE(test, mpa_crc_is_right(fpdu, 15));
	fpdu[19] ^= 1;
	KUNIT_EXPECT_FALSE(test, mpa_crc_is_right(fpdu, 15));
}

/* This end has asked for one read, of 100 bytes. */
static const struct ddp_sequence reading = { .sinks = { { 0x1000, 100, 0x700 } }, .asked = 1 };

#define ANSWER(ends, key, at, size) \
	{ RDMAP_READ_RESPONSE, ends, .stag = key, .offset = at, .length = size }
#define SEND(ends, number, at, size) \
	{ RDMAP_SEND, ends, .msn = number, .offset = at, .length = size }
#define ASK(number)	{ RDMAP_READ_REQUEST, true, .msn = number, .length = 28 }
#define A_WRITE		{ RDMAP_WRITE, true, .length = 9 }

static const struct order {
	const char *name;
	struct ddp_segment first, second;
	u16 cause;
} orders[] = {
	{ "an answer in two", ANSWER(false, 0x700, 0x1000, 60), ANSWER(true, 0x700, 0x103c, 40) },
	{ "too long an answer", ANSWER(false, 0x700, 0x1000, 60), ANSWER(false, 0x700, 0x103c, 41),
	  0x1101 },
	{ "too short an answer", A_WRITE, ANSWER(true, 0x700, 0x1000, 99), 0x1101 },
	{ "an answer elsewhere", A_WRITE, ANSWER(true, 0x700, 0x1001, 100), 0x1101 },
	{ "an answer for another key", A_WRITE, ANSWER(true, 0x701, 0x1000, 100), 0x1100 },
	{ "a second answer", ANSWER(true, 0x700, 0x1000, 100), ANSWER(true, 0, 0, 0), 0x0206 },
	{ "an answer within a send", SEND(false, 1, 0, 8), ANSWER(true, 0x700, 0x1000, 100) },
	{ "a send in two", SEND(false, 1, 0, 8), SEND(true, 1, 8, 1) },
	{ "a gap in a send", SEND(false, 1, 0, 8), SEND(true, 1, 9, 1), 0x1204 },
	{ "a write within a send", SEND(false, 1, 0, 0), A_WRITE, 0x0206 },
	{ "a replayed send", SEND(true, 1, 0, 8), SEND(true, 1, 0, 8), 0x1203 },
	{ "reads have their own numbers", SEND(true, 1, 0, 8), ASK(1) },
	{ "a read is skipped", ASK(1), ASK(3), 0x1203 },
};

KUNIT_ARRAY_PARAM_DESC(order, orders, name);

static void checks_the_order(struct kunit *test)
{
	const struct order *order = test->param_value;
	struct ddp_sequence sequence = reading;

	KUNIT_ASSERT_EQ(test, ddp_check(&sequence, &order->first), 0);
	ddp_advance(&sequence, &order->first);
	KUNIT_EXPECT_EQ(test, ddp_check(&sequence, &order->second), order->cause);
}

static const struct ddp_segment conversation[] = {
	A_WRITE, SEND(false, 1, 0, 8), ANSWER(false, 0x700, 0x1000, 60), SEND(true, 1, 8, 3),
	ASK(1),
	ANSWER(true, 0x700, 0x103c, 40), SEND(true, 2, 0, 0),
	{ RDMAP_TERMINATE, true, .msn = 1, .length = 4 },
};

/* Returns the new length. */
static u32 mutate(u8 *bytes, u32 length, struct rnd_state *random)
{
	for (u32 changes = 1 + seeded_below(random, 3); changes && length; changes--) {
		u32 at = seeded_below(random, length), other = seeded_below(random, length);

		switch (seeded_below(random, 8)) {
		case 0:
			length = at;
			break;
		case 1:
			memmove(bytes + at, bytes + other, length - max(at, other));
			break;
		case 2:
			bytes[at] = seeded_below(random, 2) ? 0xff : 0;
			break;
		default:
			bytes[at] ^= BIT(seeded_below(random, 8));
		}
	}
	return length;
}

/* At the end of an allocation, where KASAN sees any step past it. */
static const u8 *at_edge(u8 *room, const u8 *bytes, u32 length)
{
	return memcpy(room + STREAM_BYTES - length, bytes, length);
}

static u8 *new_room(struct kunit *test, size_t size)
{
	u8 *room = kunit_kmalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, room);
	return room;
}

static void survives_mutated_frames(struct kunit *test)
{
	u8 *room = new_room(test, STREAM_BYTES), bytes[sizeof(enhanced_request)];
	struct rnd_state random = seeded_state();
	unsigned int accepted = 0;
	struct mpa_frame frame;

	for (unsigned int i = 0; i < inputs; i++) {
		u32 length = mutate(memcpy(bytes, enhanced_request, sizeof(bytes)), sizeof(bytes),
				    &random);
		const u8 *input = at_edge(room, bytes, length);
		int missing = mpa_frame_decode(&frame, input, length, false);

		KUNIT_ASSERT_LE(test, missing, (int)(MPA_FRAME_MAX - length));
		if (!missing)
			KUNIT_ASSERT_TRUE(test, (u8 *)frame.params.data + frame.params.length <=
						input + length);
		accepted += !missing;
		cond_resched();
	}
	KUNIT_EXPECT_TRUE(test, accepted && accepted < inputs);
}

/* Feeds a stream in random pieces, and returns how many segments pass. */
static unsigned int parse(struct kunit *test, struct mpa_deframer *deframer, u8 *room,
			  const u8 *stream, u32 left, struct rnd_state *random)
{
	struct ddp_sequence sequence = reading;
	unsigned int passed = 0;

	deframer->filled = 0;
	while (left) {
		u32 length = 1 + seeded_below(random, left), size;
		const u8 *piece = at_edge(room, stream, length), *fpdu;
		struct ddp_segment segment;

		stream += length;
		left -= length;
		while ((fpdu = mpa_deframe(deframer, &piece, &length, &size))) {
			/* A peer can get the CRC right, so the parser must not rely on it. */
			bool intact = mpa_crc_is_right(fpdu, size);

			if (ddp_decode(&segment, fpdu + MPA_LENGTH_BYTES, size) ||
			    ddp_check(&sequence, &segment))
				return passed;
			KUNIT_ASSERT_LE(test, segment.length, size);
			KUNIT_ASSERT_PTR_EQ(test, segment.payload + segment.length,
					    fpdu + MPA_LENGTH_BYTES + size);
			if (segment.opcode == RDMAP_READ_REQUEST)
				KUNIT_ASSERT_GE(test, segment.length,
						sizeof(struct rdmap_read_request));
			if (segment.opcode == RDMAP_READ_RESPONSE && segment.length)
				KUNIT_ASSERT_TRUE(test, !sequence.answered &&
						  segment.stag == 0x700 &&
						  segment.offset >= 0x1000 &&
						  segment.offset + segment.length <= 0x1064);
			ddp_advance(&sequence, &segment);
			passed += intact;
		}
		KUNIT_ASSERT_EQ(test, length, 0);
	}
	return passed;
}

static void survives_mutated_streams(struct kunit *test)
{
	struct mpa_deframer deframer = { new_room(test, MPA_FPDU_MAX) };
	u8 *sound = new_room(test, STREAM_BYTES), *bytes = new_room(test, STREAM_BYTES);
	u8 *room = new_room(test, STREAM_BYTES);
	struct rnd_state random = seeded_state();
	unsigned int unharmed = 0;
	u32 length = 0;

	for (unsigned int i = 0; i < ARRAY_SIZE(conversation); i++)
		length += put_fpdu(sound + length, &conversation[i]);
	for (unsigned int i = 0; i < 200; i++)
		KUNIT_ASSERT_EQ(test, parse(test, &deframer, room, sound, length, &random),
				ARRAY_SIZE(conversation));

	for (unsigned int i = 0; i < inputs; i++) {
		u32 mutated = mutate(memcpy(bytes, sound, length), length, &random);
		bool same = mutated == length && !memcmp(bytes, sound, length);

		if (parse(test, &deframer, room, bytes, mutated, &random) ==
		    ARRAY_SIZE(conversation))
			unharmed += !same;
		cond_resched();
	}
	KUNIT_EXPECT_EQ(test, unharmed, 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(encodes_and_decodes_a_request),
	KUNIT_CASE(frames_a_write),
	KUNIT_CASE_PARAM(checks_the_order, order_gen_params),
	KUNIT_CASE_SLOW(survives_mutated_frames),
	KUNIT_CASE_SLOW(survives_mutated_streams),
	{}
};

static struct kunit_suite suite = { .name = "iwarp", .test_cases = cases };

kunit_test_suite(suite);

MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_DESCRIPTION("Tests of the MPA, DDP and RDMAP formats");
MODULE_LICENSE("GPL");
