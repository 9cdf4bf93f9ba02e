// SPDX-License-Identifier: GPL-2.0
/* What a card sends, and sends again, when responses are late, missing or wrong. */
#include "peer.h"

#define FIRST_WINDOW	64
#define ACK_TIMEOUT	14
#define ACK_TIMEOUT_US	480000	/* the least that a ConnectX waits */
#define RETRIES		1

static void verdict(struct end *a, int index, uint8_t syndrome)
{
	struct packet *packet = packet_for(a, OP_ACK, index);

	put(packet, syndrome << 24, 4);
	say(packet);
}

/* Answers a read into the start of the buffer with what the model is to hold there. */
static void answer(struct end *a, uint8_t opcode, int index, uint32_t length)
{
	struct packet *packet = packet_for(a, opcode, index);

	if (opcode != OP_DATA_MIDDLE)
		put(packet, ACK << 24, 4);
	put_bytes(packet, a->model + index * MTU, length);
	say(packet);
}

static void expect_silence(struct end *a)
{
	expect_nothing(a);
	CHECK(!overhear());
}

CASE(requester, keeps_to_its_window)
{
	struct end *a = connected_to_peer();
	int packets = 400, heard = 0, acked = 0;

	post(a, WRITE, 0, packets * MTU);
	EQUAL(get(hear(a, OP_WRITE_FIRST, heard++), BTH_SIZE + 12, 4), packets * MTU);
	while (heard < FIRST_WINDOW)
		hear(a, OP_WRITE_MIDDLE, heard++);
	expect_silence(a);

	/* From here on it gets only the ACKs that it asks for. */
	verdict(a, heard - 1, ACK);
	for (; heard < packets; heard++) {
		const struct packet *packet = hear(a, heard + 1 < packets ? OP_WRITE_MIDDLE :
									    OP_WRITE_LAST, heard);

		CHECK(!memcmp(packet->bytes + BTH_SIZE, a->buffer + heard * MTU, MTU));
		if (packet->bytes[8]) {
			verdict(a, heard, ACK);
			acked++;
		}
	}
	expect_send(a, 0, IBV_WC_SUCCESS);
	CHECK(acked < packets / 4);
}

CASE(requester, goes_back_to_the_nak)
{
	struct end *a = connected_to_peer();
	uint64_t before = port_counter(a, "hw_counters/retransmitted_packets");

	post(a, SEND, 0, 8);
	post(a, SEND, PAGE, 3 * MTU);
	hear(a, OP_SEND_ONLY, 0);
	hear(a, OP_SEND_FIRST, 1);
	hear(a, OP_SEND_MIDDLE, 2);
	hear(a, OP_SEND_LAST, 3);
	verdict(a, 2, NAK_SEQUENCE);
	verdict(a, 2, NAK_SEQUENCE);
	expect_send(a, 0, IBV_WC_SUCCESS);
	CHECK(!memcmp(hear(a, OP_SEND_MIDDLE, 2)->bytes + BTH_SIZE, a->buffer + PAGE + MTU, MTU));
	hear(a, OP_SEND_LAST, 3);
	expect_silence(a);
	verdict(a, 3, ACK);
	expect_send(a, PAGE, IBV_WC_SUCCESS);
	expect_count(a, "hw_counters/retransmitted_packets", before + 2);
}

CASE(requester, asks_again_for_what_a_read_lacks)
{
	struct end *a = connected_to_peer();
	const struct packet *again;

	random_fill(a->model, 3 * MTU);
	post(a, READ, 0, 3 * MTU);
	hear(a, OP_READ, 0);
	answer(a, OP_DATA_FIRST, 0, MTU);
	answer(a, OP_DATA_LAST, 2, MTU);
	again = hear(a, OP_READ, 1);
	EQUAL(get(again, BTH_SIZE, 8), address_of(a->peer, MTU));
	EQUAL(get(again, BTH_SIZE + 12, 4), 2 * MTU);
	answer(a, OP_DATA_FIRST, 1, MTU);
	answer(a, OP_DATA_LAST, 2, MTU);
	expect_send(a, 0, IBV_WC_SUCCESS);
}

static void answer_part(struct end *a, int first, int packets)
{
	EQUAL(get(hear(a, OP_READ, first), BTH_SIZE + 12, 4), packets * MTU);
	settle();
	CHECK(!overhear());
	answer(a, OP_DATA_FIRST, first, MTU);
	for (int i = 1; i < packets - 1; i++)
		answer(a, OP_DATA_MIDDLE, first + i, MTU);
	answer(a, OP_DATA_LAST, first + packets - 1, MTU);
}

CASE(requester, asks_for_a_long_read_in_parts)
{
	struct end *a = connected_to_peer();
	const int packets = FIRST_WINDOW + 10;

	random_fill(a->model, packets * MTU);
	post(a, READ, 0, packets * MTU);
	answer_part(a, 0, FIRST_WINDOW);
	answer_part(a, FIRST_WINDOW, packets - FIRST_WINDOW);
	expect_send(a, 0, IBV_WC_SUCCESS);
}

CASE(requester, an_ack_is_no_answer_to_a_read)
{
	struct end *a = connected_to_peer();

	post(a, READ, 0, 8);
	post(a, WRITE, PAGE, 8);
	hear(a, OP_READ, 0);
	hear(a, OP_WRITE_ONLY, 1);
	verdict(a, 1, ACK);
	hear(a, OP_READ, 0);
	hear(a, OP_WRITE_ONLY, 1);
	expect_silence(a);
	random_fill(a->model, 8);
	answer(a, OP_DATA_ONLY, 0, 8);
	verdict(a, 1, ACK);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_send(a, PAGE, IBV_WC_SUCCESS);
}

CASE(requester, ignores_responses_that_are_not_its_own)
{
	struct end *a = connected_to_peer();
	uint64_t stale = port_counter(a, "hw_counters/rx_stale_responses");
	uint64_t unmatched = port_counter(a, "hw_counters/rx_unmatched_packets");
	struct packet *forged;

	post(a, SEND, 0, 8);
	hear(a, OP_SEND_ONLY, 0);
	verdict(a, -1, NAK_ACCESS);
	verdict(a, 1, ACK);
	forged = packet_for(a, OP_ACK, 0);
	put(forged, ACK << 24, 4);
	say_as_stranger(forged);
	expect_count(a, "hw_counters/rx_stale_responses", stale + 2);
	expect_count(a, "hw_counters/rx_unmatched_packets", unmatched + 1);
	expect_silence(a);
	verdict(a, 0, ACK);
	expect_send(a, 0, IBV_WC_SUCCESS);
}

struct wrong_answer {
	const char *name;
	enum ibv_wr_opcode opcode;
	uint8_t request, response;
	uint32_t length;
};

static void run_wrong_answer(const struct wrong_answer *row)
{
	struct end *a = connected_to_peer();

	post(a, row->opcode, 0, 8);
	hear(a, row->request, 0);
	answer(a, row->response, 0, row->length);
	expect_send(a, 0, IBV_WC_BAD_RESP_ERR);
}

static const struct wrong_answer wrong_answers[] = {
	{ "too-long", READ, OP_READ, OP_DATA_ONLY, 12 },
	{ "too-short", READ, OP_READ, OP_DATA_ONLY, 4 },
	{ "unfinished", READ, OP_READ, OP_DATA_FIRST, 8 },
	{ "atomic-for-a-read", READ, OP_READ, OP_ATOMIC_ACK, 8 },
	{ "data-for-an-atomic", ADD, OP_ADD, OP_DATA_ONLY, 8 },
	{ "data-for-a-write", WRITE, OP_WRITE_ONLY, OP_DATA_ONLY, 8 },
};

CASES(response, wrong_answers, run_wrong_answer)

CASE(requester, takes_no_data_after_the_flush)
{
	struct end *a = connected_to_peer();
	uint64_t before = port_counter(a, "hw_counters/rx_unmatched_packets");

	post(a, READ, 0, 8);
	hear(a, OP_READ, 0);
	move(a, IBV_QPS_ERR);
	expect_send(a, 0, IBV_WC_WR_FLUSH_ERR);
	a->model[0] ^= 0xff;
	answer(a, OP_DATA_ONLY, 0, 8);
	a->model[0] ^= 0xff;
	expect_count(a, "hw_counters/rx_unmatched_packets", before + 1);
}

CASE(requester, gives_up_on_a_link_that_is_down)
{
	struct end *a = facing_peer(SHAPE());
	const char *name = is_mlx4(a) ? "hw_counters/sq_num_to" :
					"hw_counters/local_ack_timeout_err";
	uint64_t timeouts = port_counter(a, name), took;

	a->attr.timeout = ACK_TIMEOUT;
	a->attr.retry_cnt = RETRIES;
	bring_up(a, IBV_QPS_RTS);
	plug_cable(false);
	expect_event(a, IBV_EVENT_PORT_ERR, NULL);
	took = -now_us();
	post(a, WRITE, 0, PAGE);
	expect_send(a, 0, IBV_WC_RETRY_EXC_ERR);
	took += now_us();
	plug_cable(true);
	expect_event(a, IBV_EVENT_PORT_ACTIVE, NULL);

	/* A busy machine may stretch each timeout, so their number is the upper bound. */
	CHECK(took >= (RETRIES + 1) * ACK_TIMEOUT_US);
	expect_count(a, name, timeouts + RETRIES + 1);
}

CASE(alone, a_path_mtu_above_the_ports_is_named)
{
	struct end *a = facing_peer(SHAPE());
	int log = log_open();

	a->attr.path_mtu = IBV_MTU_4096;
	a->attr.timeout = ACK_TIMEOUT;
	a->attr.retry_cnt = 0;
	bring_up(a, IBV_QPS_RTS);
	post(a, WRITE, 0, PAGE);
	expect_send(a, 0, IBV_WC_RETRY_EXC_ERR);
	CHECK(log_find(log, "retry counter exceeded", (const char *[]){ "MTU exceeds", NULL }));
	close(log);
}
