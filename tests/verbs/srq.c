// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. */
#include "fixture.h"

#define LENGTH	100
#define STEP	256

static void deliver(struct end *a, uint32_t slot)
{
	refill(a, 0, LENGTH);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_receive(a->peer, slot * STEP, IBV_WC_SUCCESS);
	expect_copy(a->peer, slot * STEP, a, 0, LENGTH);
}

static void offer(struct end *b, uint32_t count)
{
	for (uint32_t slot = 0; slot < count; slot++)
		receive(b, slot * STEP, LENGTH);
}

static struct ibv_srq_attr query_srq(const struct end *end)
{
	struct ibv_srq_attr attr;

	OK(ibv_query_srq(end->srq, &attr));
	return attr;
}

static int set_limit(struct end *end, uint32_t limit)
{
	struct ibv_srq_attr attr = { .srq_limit = limit };

	return ibv_modify_srq(end->srq, &attr, IBV_SRQ_LIMIT);
}

CASE(srq, feeds_many_qps_in_order)
{
	struct end *a = pair_open(SHAPE(.srq = true));
	struct end *senders[] = { a, pair_beside(a), pair_beside(a) };

	offer(a->peer, 12);
	for (uint32_t slot = 0; slot < 12; slot++)
		deliver(senders[random_below(ARRAY_SIZE(senders))], slot);
}

/* Entries rejoin the ring's free list in the order they are polled, which shuffles it. */
CASE(srq, polled_out_of_order)
{
	struct end *a = pair_open(SHAPE(.srq = true, .depth = 6)), *b = a->peer;
	struct end *senders[] = { a, end_sibling(a) }, *other = end_sibling(b);

	other->recv_cq = new_cq(b, 8);
	introduce(senders[1], other);
	connect_pair(senders[1]);

	for (unsigned int round = 0; round < 12 * options.scale; round++) {
		uint32_t count = 1 + random_below(6), first = random_below(2), owner[6];

		refill(a, 0, count * STEP);
		offer(b, count);
		for (uint32_t slot = 0; slot < count; slot++) {
			owner[slot] = random_below(2);
			post(senders[owner[slot]], SEND, slot * STEP, LENGTH);
			expect_send(senders[owner[slot]], slot * STEP, IBV_WC_SUCCESS);
		}
		for (uint32_t i = 0; i < 2 * count; i++) {
			uint32_t slot = i % count, turn = first ^ i / count;

			if (owner[slot] != turn)
				continue;
			expect_receive(senders[turn]->peer, slot * STEP, IBV_WC_SUCCESS);
			expect_copy(b, slot * STEP, a, slot * STEP, LENGTH);
		}
	}
}

static void run_limit(const struct shape *shape)
{
	struct end *a = pair_open(shape), *b = a->peer;

	for (int round = 0; round < 2; round++) {
		offer(b, 6);
		OK(set_limit(b, 4));
		deliver(a, 0);
		deliver(a, 1);
		expect_nothing(b);
		EQUAL(query_srq(b).srq_limit, 4);

		deliver(a, 2);
		expect_event(b, IBV_EVENT_SRQ_LIMIT_REACHED, b->srq);
		EQUAL(query_srq(b).srq_limit, 0);
		for (uint32_t slot = 3; slot < 6; slot++)
			deliver(a, slot);
	}
}

CASE(srq, limit_event)
{
	run_limit(SHAPE(.srq = true));
}

CASE(srq, xrc_limit_event)
{
	run_limit(SHAPE(.type = XRC));
}

CASE(srq, attributes)
{
	struct end *b = pair_open(SHAPE(.srq = true))->peer;
	struct ibv_srq_attr attr = query_srq(b);

	CHECK(attr.max_wr >= b->shape.depth);
	CHECK(attr.max_sge >= b->shape.sges);
	EQUAL(attr.srq_limit, 0);
	EQUAL(set_limit(b, attr.max_wr + 1), EINVAL);
	attr.max_wr *= 2;
	EQUAL(!ibv_modify_srq(b->srq, &attr, IBV_SRQ_MAX_WR),
	      !!(b->device.device_cap_flags & IBV_DEVICE_SRQ_RESIZE));
}

CASE(srq, outlives_a_failed_qp)
{
	struct end *a = pair_open(SHAPE(.srq = true)), *b = a->peer, *survivor = pair_beside(a);

	offer(b, 3);
	deliver(a, 0);
	move(b, IBV_QPS_ERR);
	expect_event(b, IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
	expect_nothing(b);
	deliver(survivor, 1);
	release(b->qp);
	deliver(survivor, 2);
}

/* Receives are checked against the SRQ's domain, and RDMA against the QP's. */
CASE(srq, has_its_own_pd)
{
	struct end *a = pair_without_qps(SHAPE(.srq = true)), *b = a->peer;

	b->srq = new_srq(b);
	b->pd = OWN(PD, ibv_alloc_pd(b->context));
	introduce(a, b);
	connect_pair(a);
	transfer(a, SEND, 0, LENGTH);
	post(a, WRITE, PAGE, LENGTH);
	expect_send(a, PAGE, IBV_WC_REM_ACCESS_ERR);
	expect_event(b, IBV_EVENT_QP_ACCESS_ERR, b->qp);
	expect_event(b, IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
}
