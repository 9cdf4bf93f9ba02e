// SPDX-License-Identifier: GPL-2.0
/* What a card answers to requests that are damaged, out of order, repeated or not allowed. */
#include "peer.h"

#define LENGTH	64

static struct packet *write_of(struct end *a, int index, uint32_t offset, uint8_t value)
{
	struct packet *packet = packet_for(a, OP_WRITE_ONLY, index);

	put_target(packet, a, offset);
	put(packet, LENGTH, 4);
	for (int i = 0; i < LENGTH; i++)
		put(packet, value, 1);
	return packet;
}

static void await_verdict(struct end *a, int index, uint8_t syndrome)
{
	uint8_t actual = await_packet(a, OP_ACK, index)->bytes[BTH_SIZE];

	if (actual != syndrome)
		fail("the syndrome is %#x, not %#x", actual, syndrome);
}

#define expect_verdict(...)	AT(await_verdict(__VA_ARGS__))

/* Also shows that nothing else was said before its ACK. */
static void good_write(struct end *a, int index)
{
	say(write_of(a, index, PAGE, index));
	expect_verdict(a, index, ACK);
	memset(a->model + PAGE, index, LENGTH);
	AT(check_memory(a, PAGE, LENGTH));
}

static struct packet *read_of(struct end *a, int index, uint32_t offset, uint32_t length)
{
	struct packet *packet = packet_for(a, OP_READ, index);

	put_target(packet, a, offset);
	put(packet, length, 4);
	return packet;
}

static void expect_data(struct end *a, uint8_t opcode, int index, uint32_t offset, uint32_t length)
{
	const struct packet *packet = hear(a, opcode, index);
	uint32_t headers = BTH_SIZE + (opcode == OP_DATA_MIDDLE ? 0 : 4);

	EQUAL(packet->size, headers + length);
	CHECK(!memcmp(packet->bytes + headers, a->buffer + offset, length));
}

struct damage {
	const char *name;
	const char *counter;
	void (*say)(const struct packet *packet);
	int at;			/* the byte to change, or if negative the size to cut to */
	uint8_t flip;
};

static void run_damage(const struct damage *row)
{
	struct end *a = connected_to_peer();
	uint64_t before = port_counter(a, row->counter);
	struct packet *packet = write_of(a, 0, 0, 0xee);

	if (row->at < 0)
		packet->size = -row->at;
	else
		packet->bytes[row->at] ^= row->flip;
	row->say(packet);
	expect_count(a, row->counter, before + 1);
	good_write(a, 0);
}

static const struct damage damages[] = {
	{ "bad-crc", "hw_counters/rx_crc_errors", say_with_bad_crc, 0, 0 },
	{ "cut-in-base-header", "hw_counters/rx_malformed_packets", say, -8, 0 },
	{ "cut-in-extension", "counters/port_rcv_errors", say, -20, 0 },
	{ "other-version", "hw_counters/rx_malformed_packets", say, 1, 0x01 },
	{ "reliable-datagram", "hw_counters/rx_malformed_packets", say, 0, 0x40 },
	{ "other-transport", "hw_counters/rx_unmatched_packets", say, 0, OP_UC },
	{ "other-pkey", "counters/port_rcv_constraint_errors", say, 3, 0x10 },
	{ "other-qp", "hw_counters/rx_unmatched_packets", say, 5, 0x40 },
	{ "other-sender", "hw_counters/rx_unmatched_packets", say_as_stranger, 0, 0 },
	{ "congestion-notice", "hw_counters/rp_cnp_ignored", say, 0, OP_WRITE_ONLY ^ OP_CNP },
};

CASES(dropped, damages, run_damage)

struct refusal {
	const char *name;
	int at;
	uint8_t flip;
	uint8_t syndrome;
};

static void run_refusal(const struct refusal *row)
{
	struct end *a = connected_to_peer();
	struct packet *packet = write_of(a, 0, 0, 0xee);

	packet->bytes[row->at] ^= row->flip;
	say(packet);
	expect_verdict(a, 0, row->syndrome);
	expect_event(a, row->syndrome == NAK_ACCESS ? IBV_EVENT_QP_ACCESS_ERR :
						      IBV_EVENT_QP_REQ_ERR, a->qp);
	expect_state(a, IBV_QPS_ERR);
}

static const struct refusal refusals[] = {
	{ "wrong-key", 23, 0x01, NAK_ACCESS },
	{ "outside-the-region", 14, 0x01, NAK_ACCESS },
	{ "longer-than-announced", 27, LENGTH ^ 8, NAK_INVALID },
	{ "shorter-than-announced", 27, 0x80, NAK_INVALID },
	{ "first-below-the-mtu", 0, OP_WRITE_ONLY ^ OP_WRITE_FIRST, NAK_INVALID },
	{ "last-without-a-first", 0, OP_WRITE_ONLY ^ OP_WRITE_LAST, NAK_INVALID },
	{ "reserved-opcode", 0, OP_WRITE_ONLY ^ 0x1f, NAK_INVALID },
};

CASES(refused, refusals, run_refusal)

CASE(responder, a_gap_draws_one_nak)
{
	struct end *a = connected_to_peer();

	good_write(a, 0);
	for (int index = 2; index < 6; index++)
		say(write_of(a, index, 0, 0xee));
	expect_verdict(a, 1, NAK_SEQUENCE);
	good_write(a, 1);
	say(write_of(a, 3, 0, 0xee));
	expect_verdict(a, 2, NAK_SEQUENCE);
}

CASE(responder, one_ack_covers_many)
{
	struct end *a = connected_to_peer();

	for (int index = 0; index < 8; index++) {
		struct packet *packet = write_of(a, index, PAGE, 0xee);

		packet->bytes[8] = 0;
		say(packet);
	}
	good_write(a, 8);
}

CASE(responder, rnr_nak_names_the_delay)
{
	struct end *a = connected_to_peer();

	say(packet_for(a, OP_SEND_ONLY, 0));
	expect_verdict(a, 0, NAK_RNR | a->attr.min_rnr_timer);
	say(write_of(a, 1, 0, 0xee));
	receive(a, 0, 0);
	say(packet_for(a, OP_SEND_ONLY, 0));
	expect_verdict(a, 0, ACK);
	expect_receive(a, 0, IBV_WC_SUCCESS);
}

CASE(replayed, write_is_acknowledged_and_not_done)
{
	struct end *a = connected_to_peer();
	const char *name = is_mlx4(a) ? "hw_counters/rq_num_dup" : "hw_counters/duplicate_request";
	uint64_t before = port_counter(a, name);

	good_write(a, 0);
	good_write(a, 1);
	say(write_of(a, 0, PAGE, 0xee));
	expect_verdict(a, 1, ACK);
	expect_count(a, name, before + 1);
}

static struct packet *addition(struct end *a, int index)
{
	struct packet *packet = packet_for(a, OP_ADD, index);

	put_target(packet, a, 0);
	put(packet, 1, 8);
	put(packet, 0, 8);
	return packet;
}

static struct end *with_depth_of_two(void)
{
	struct end *a = facing_peer(SHAPE());

	a->attr.max_dest_rd_atomic = 2;
	bring_up(a, IBV_QPS_RTS);
	return a;
}

static void expect_third_refused(struct end *a)
{
	expect_verdict(a, 2, NAK_INVALID);
	expect_event(a, IBV_EVENT_QP_ACCESS_ERR, a->qp);
	expect_state(a, IBV_QPS_ERR);
}

CASE(responder, read_depth_exceeded)
{
	struct end *a = with_depth_of_two();
	struct packet reads[4];

	for (size_t i = 0; i < ARRAY_SIZE(reads); i++)
		reads[i] = *read_of(a, i, i * LENGTH, LENGTH);
	say_together(reads, ARRAY_SIZE(reads));
	expect_data(a, OP_DATA_ONLY, 0, 0, LENGTH);
	expect_data(a, OP_DATA_ONLY, 1, LENGTH, LENGTH);
	expect_third_refused(a);
}

CASE(responder, atomic_depth_exceeded)
{
	struct end *a = with_depth_of_two();
	uint64_t *word = (uint64_t *)a->model;
	struct packet additions[4];

	for (size_t i = 0; i < ARRAY_SIZE(additions); i++)
		additions[i] = *addition(a, i);
	say_together(additions, ARRAY_SIZE(additions));
	for (int index = 0; index < 2; index++)
		EQUAL(get(hear(a, OP_ATOMIC_ACK, index), BTH_SIZE + 4, 8), (*word)++);
	expect_third_refused(a);
}

/* The suite makes the veth look like a NIC. A burst can have one packet more than a train. */
CASE(alone, a_train_ends_after_sixteen_packets)
{
	enum { ADDITIONS = 16, BYTES = 12 };
	struct packet requests[ADDITIONS + 1], *write = &requests[ADDITIONS];
	struct end *a = connected_to_peer();
	uint64_t *word = (uint64_t *)a->model;

	for (int index = 0; index < ADDITIONS; index++)
		requests[index] = *addition(a, index);
	*write = *packet_for(a, OP_WRITE_ONLY, ADDITIONS);
	put_target(write, a, PAGE);
	put(write, BYTES, 4);
	put_bytes(write, a->model + PAGE, BYTES);
	say_together(requests, ARRAY_SIZE(requests));

	for (int index = 0; index < ADDITIONS; index++) {
		expected_ip_id = index;
		EQUAL(get(hear(a, OP_ATOMIC_ACK, index), BTH_SIZE + 4, 8), (*word)++);
	}
	expected_ip_id = 0;
	expect_verdict(a, ADDITIONS, ACK);
}

CASE(responder, deferred_mode_holds_a_read)
{
	const unsigned int delay_us = 10 * MSEC;
	struct end *a = connected_to_peer();
	uint64_t start;

	set_deferral(delay_us);
	start = now_us();
	say(read_of(a, 0, 0, LENGTH));
	expect_data(a, OP_DATA_ONLY, 0, 0, LENGTH);
	CHECK(now_us() - start >= delay_us);
}

CASE(replayed, atomic_takes_effect_once)
{
	struct end *a = connected_to_peer();
	int depth = a->device.max_qp_rd_atom;
	uint64_t *word = (uint64_t *)a->model;

	for (int index = 0; index <= depth; index++) {
		say(addition(a, index));
		EQUAL(get(hear(a, OP_ATOMIC_ACK, index), BTH_SIZE + 4, 8), *word + index);
	}
	/* The first is forgotten by now, and gets no answer. */
	say(addition(a, 0));
	for (int index = 1; index <= depth; index++) {
		say(addition(a, index));
		EQUAL(get(hear(a, OP_ATOMIC_ACK, index), BTH_SIZE + 4, 8), *word + index);
	}
	*word += depth + 1;
}

CASE(replayed, read_resumes_where_it_is_asked_to)
{
	struct end *a = connected_to_peer();

	say(read_of(a, 0, 0, 2 * MTU + 8));
	expect_data(a, OP_DATA_FIRST, 0, 0, MTU);
	expect_data(a, OP_DATA_MIDDLE, 1, MTU, MTU);
	expect_data(a, OP_DATA_LAST, 2, 2 * MTU, 8);
	say(read_of(a, 1, MTU, MTU + 8));
	expect_data(a, OP_DATA_FIRST, 1, MTU, MTU);
	expect_data(a, OP_DATA_LAST, 2, 2 * MTU, 8);
	/* This one would take PSNs that it was never granted. */
	say(read_of(a, 2, 0, 2 * MTU));
	good_write(a, 3);
}

CASE(replayed, read_of_a_region_that_is_gone_harms_nobody)
{
	struct end *a = connected_to_peer();
	struct packet read = *read_of(a, 0, 0, LENGTH);
	struct ibv_mr *old = a->mr;

	say(&read);
	expect_data(a, OP_DATA_ONLY, 0, 0, LENGTH);
	a->mr = new_mr(a, a->pd, 0, 2 * PAGE, FULL_ACCESS);
	release(old);
	say(&read);
	good_write(a, 1);
	expect_state(a, IBV_QPS_RTS);
}
