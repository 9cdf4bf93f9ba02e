// SPDX-License-Identifier: GPL-2.0
/* Dynamic connections. tests/verbs has their seeded traffic. */
#include "mlx5.h"

#define LONG	(192 * KIB)

static struct end *another_initiator(struct end *a)
{
	struct end *second = end_sibling(a);

	add_qp(second);
	bring_up(second, IBV_QPS_RTS);
	return second;
}

CASE(dc, every_operation_and_the_senders_number)
{
	struct end *a = pair_open(SHAPE(.type = DC)), *b = a->peer;

	transfer(a, WRITE, 0, 5000);
	transfer(a, READ, 5000, 5000);
	transfer(a, WRITE_IMM, 0, 10);
	receive(b, 0, PAGE);
	post(a, SEND, 0, 20);
	expect_send(a, 0, IBV_WC_SUCCESS);
	EQUAL(expect_receive(b, 0, IBV_WC_SUCCESS).src_qp, a->qp->qp_num);
	expect_copy(b, 0, a, 0, 20);
	CHECK(port_counter(b, "hw_counters/rx_dct_connect"));
}

/* One target is the peer's, and the other on the initiator's own card. */
CASE(dc, an_initiator_goes_from_target_to_target)
{
	struct end *a = pair_open(SHAPE(.type = DC)), *targets[2] = { a->peer };
	struct end *near = end_sibling(a);
	struct ibv_ah *paths[2] = { a->ah };

	targets[1] = end_open("c", &options.near, &a->peer->shape);
	near->qp = a->qp;
	introduce(near, targets[1]);
	bring_up(targets[1], IBV_QPS_RTR);
	paths[1] = OWN(AH, ibv_create_ah(a->pd, &near->attr.ah_attr));

	for (uint32_t i = 0; i < 8; i++) {
		a->peer = targets[i % 3 % 2];
		a->ah = paths[i % 3 % 2];
		post(a, i % 2 ? READ : WRITE, i * PAGE, PAGE);
	}
	for (uint32_t i = 0; i < 8; i++) {
		struct end *b = targets[i % 3 % 2];

		expect_send(a, i * PAGE, IBV_WC_SUCCESS);
		expect_copy(i % 2 ? a : b, i * PAGE, i % 2 ? b : a, i * PAGE, PAGE);
	}
}

/* The last part of each write finds no receive, so all three are amid their message at once. */
CASE(dc, initiators_are_amid_messages_at_once)
{
	struct end *a = pair_open(SHAPE(.type = DC, .buffer_size = 3 * LONG)), *b = a->peer;
	struct end *initiators[] = { a, another_initiator(a), another_initiator(a) };
	struct wait wait = { .what = "the first bytes of each write" };

	for (uint32_t i = 0; i < 3; i++) {
		post(initiators[i], WRITE_IMM, i * LONG, LONG);
		while (memcmp(b->buffer + i * LONG, a->buffer + i * LONG, PAGE))
			keep_waiting(&wait);
	}
	for (uint32_t i = 0; i < 3; i++) {
		receive(b, 0, 0);
		EQUAL(expect_receive(b, 0, IBV_WC_SUCCESS).byte_len, LONG);
		EQUAL(next_completion(a->send_cq).status, IBV_WC_SUCCESS);
	}
	expect_copy(b, 0, a, 0, 3 * LONG);
}

CASE(dc, a_target_outlives_a_bad_request)
{
	struct end *a = pair_open(SHAPE(.type = DC)), *b = a->peer;

	remote(a, WRITE, 100, address_of(b, 0), b->mr->rkey ^ 1, IBV_WC_REM_ACCESS_ERR);
	expect_state(a, IBV_QPS_ERR);
	expect_state(b, IBV_QPS_RTR);
	transfer(another_initiator(a), WRITE, 0, 100);
	reconnect(a);
	transfer(a, SEND, 0, 5000);
}

CASE(dc, a_wrong_key_reaches_nothing)
{
	struct end *a = pair_in_reset(SHAPE(.type = DC));

	a->attr.retry_cnt = 0;
	connect_pair(a);
	a->dc_key ^= 1ULL << 40;
	post(a, WRITE, 0, 100);
	expect_send(a, 0, IBV_WC_RETRY_EXC_ERR);
}

CASE(dc, the_states_are_the_drivers)
{
	const int port = IBV_QP_PORT | IBV_QP_PKEY_INDEX;
	struct end *a = pair_in_reset(SHAPE(.type = DC)), *b = a->peer;

	EQUAL(try_move(a, IBV_QPS_INIT, port | IBV_QP_ACCESS_FLAGS), EINVAL);
	EQUAL(try_move(b, IBV_QPS_INIT, port), EINVAL);
	EQUAL(try_move(a, IBV_QPS_ERR, 0), EINVAL);
	if (has_softhca_core())
		EQUAL(b->qp->qp_num, 0);
	connect_pair(a);
	CHECK(b->qp->qp_num);
	EQUAL(try_move(b, IBV_QPS_RTS, 0), EINVAL);
	EQUAL(try_move(b, IBV_QPS_RESET, 0), EINVAL);
	EQUAL(query(b).path_mtu, b->attr.path_mtu);
}
