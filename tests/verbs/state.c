// SPDX-License-Identifier: GPL-2.0
/* What a QP does with its work in each state, and on the way between them. */
#include "fixture.h"

#define LENGTH	100
#define STEP	256
#define QUEUED	5

struct transport {
	const char *name;
	enum ibv_qp_type type;
};

/* One chain, of which every other request is unsignalled. */
static void post_queue(struct end *end)
{
	struct request chain[QUEUED];

	for (int i = 0; i < QUEUED; i++) {
		prepare(&chain[i], end, SEND, i * STEP, LENGTH);
		if (i % 2)
			chain[i].wr.send_flags = 0;
	}
	submit(end, chain, QUEUED);
}

static void expect_sends_flushed(struct end *end)
{
	for (int i = 0; i < QUEUED; i++)
		expect_send(end, i * STEP, IBV_WC_WR_FLUSH_ERR);
}

static void fill_receive_queue(struct end *end)
{
	for (int i = 0; i < QUEUED; i++)
		receive(end, i * STEP, LENGTH);
}

static void expect_receives_flushed(struct end *end)
{
	for (int i = 0; i < QUEUED; i++)
		expect_receive(end, i * STEP, IBV_WC_WR_FLUSH_ERR);
}

/* The peer has no receive, so the sends stay queued. */
CASE(state, error_flushes_in_order)
{
	struct end *a = pair_open(SHAPE());

	fill_receive_queue(a);
	post_queue(a);
	post_queue(a);
	expect_nothing(a);
	move(a, IBV_QPS_ERR);
	expect_sends_flushed(a);
	expect_sends_flushed(a);
	expect_receives_flushed(a);
	expect_state(a->peer, IBV_QPS_RTS);
}

CASE(state, error_flushes_from_init)
{
	struct end *a = pair_in_reset(SHAPE());

	bring_up(a, IBV_QPS_INIT);
	fill_receive_queue(a);
	move(a, IBV_QPS_ERR);
	expect_receives_flushed(a);
}

static void post_in_error(const struct transport *transport)
{
	struct end *a = pair_open(SHAPE(.type = transport->type));

	receive(a->peer, 0, header_size(a) + LENGTH);
	move(a, IBV_QPS_ERR);
	/* Enough rounds to wrap both rings. */
	for (int round = 0; round < 4; round++) {
		post_queue(a);
		expect_sends_flushed(a);
		if (transport->type == XRC)
			continue;
		fill_receive_queue(a);
		expect_receives_flushed(a);
	}
	expect_state(a, IBV_QPS_ERR);
	expect_state(a->peer, IBV_QPS_RTS);
}

static const struct transport failed_transports[] = {
	{ "rc-posted-in-error", RC },
	{ "uc-posted-in-error", UC },
	{ "ud-posted-in-error", UD },
	{ "xrc-posted-in-error", XRC },
};

CASES(state, failed_transports, post_in_error)

/* A receive rings no doorbell, and must be noticed however long the QP has lain idle. */
CASE(state, late_receive_is_flushed)
{
	struct end *a = pair_open(SHAPE());

	move(a, IBV_QPS_ERR);
	usleep(100 * MSEC);
	fill_receive_queue(a);
	expect_receives_flushed(a);
}

CASE(state, reset_discards_work)
{
	struct end *a = pair_open(SHAPE(.depth = 7));

	for (int round = 0; round < 3; round++) {
		fill_receive_queue(a);
		post_queue(a);
		reconnect(a);
		transfer(a, SEND, 2 * PAGE, LENGTH);
		transfer(a->peer, SEND, 3 * PAGE, LENGTH);
	}
}

CASE(state, reset_recovers_from_error)
{
	struct end *a = pair_open(SHAPE(.depth = 4));

	for (int round = 0; round < 4; round++) {
		expect_denied(a, WRITE, address_of(a->peer, 0), LENGTH, ~a->peer->mr->rkey);
		for (int i = 0; i <= round; i++)
			transfer(a, SEND, PAGE, LENGTH);
	}
}

CASE(state, responder_works_in_rtr)
{
	struct end *a = pair_in_reset(SHAPE()), *b = a->peer;

	bring_up(b, IBV_QPS_RTR);
	bring_up(a, IBV_QPS_RTS);
	transfer(a, WRITE, 0, LENGTH);
	expect_event(b, IBV_EVENT_COMM_EST, b->qp);
	transfer(a, READ, 0, LENGTH);
	transfer(a, SEND, 0, LENGTH);
	expect_state(b, IBV_QPS_RTR);
}

static void send_queue_error(const struct transport *transport)
{
	struct end *a = pair_open(SHAPE(.type = transport->type));
	struct request request;

	prepare(&request, a, SEND, 0, LENGTH);
	request.sge[0].lkey = ~a->mr->lkey;
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_LOC_PROT_ERR);
	expect_state(a, IBV_QPS_SQE);

	post_queue(a);
	expect_sends_flushed(a);
	transfer(a->peer, SEND, PAGE, LENGTH);
	move(a, IBV_QPS_RTS);
	transfer(a, SEND, 2 * PAGE, LENGTH);
}

static const struct transport unreliable_transports[] = {
	{ "uc-sqe-receives-and-resumes", UC },
	{ "ud-sqe-receives-and-resumes", UD },
};

CASES(state, unreliable_transports, send_queue_error)

static void drain(struct end *end)
{
	need(!is_mlx5(end), "SQD");
	end->attr.en_sqd_async_notify = 1;
	OK(try_move(end, IBV_QPS_SQD, IBV_QP_EN_SQD_ASYNC_NOTIFY));
}

static void hold_and_resume(const struct transport *transport)
{
	struct end *a = pair_open(SHAPE(.type = transport->type)), *b = a->peer;
	uint32_t header = header_size(a);

	drain(a);
	expect_event(a, IBV_EVENT_SQ_DRAINED, a->qp);
	expect_state(a, IBV_QPS_SQD);
	EQUAL(query(a).sq_draining, 0);

	receive(b, 0, header + LENGTH);
	post(a, SEND, 0, LENGTH);
	transfer(b, SEND, PAGE, LENGTH);
	expect_nothing(a);
	expect_nothing(b);

	move(a, IBV_QPS_RTS);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_receive(b, 0, IBV_WC_SUCCESS);
	accept_memory(b, 0, header);
	expect_copy(b, header, a, 0, LENGTH);
}

static const struct transport drained_transports[] = {
	{ "rc-sqd-holds-sends", RC },
	{ "uc-sqd-holds-sends", UC },
	{ "ud-sqd-holds-sends", UD },
};

CASES(state, drained_transports, hold_and_resume)

CASE(state, sqd_finishes_what_has_started)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	uint64_t packets = port_counter(b, "counters/port_rcv_packets");
	struct wait wait = { .what = "the first attempt to send" };

	need(!is_mlx5(a), "SQD");
	post(a, SEND, 0, LENGTH);
	while (port_counter(b, "counters/port_rcv_packets") == packets)
		keep_waiting(&wait);
	drain(a);
	expect_nothing(a);
	EQUAL(query(a).sq_draining, 1);

	receive(b, 0, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_receive(b, 0, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, LENGTH);
	expect_event(a, IBV_EVENT_SQ_DRAINED, a->qp);
	EQUAL(query(a).sq_draining, 0);
}

CASE(state, sqd_takes_new_attributes)
{
	struct end *a = pair_open(SHAPE());

	need(!is_mlx5(a), "SQD");
	move(a, IBV_QPS_SQD);
	a->attr.rnr_retry = 0;
	OK(try_move(a, IBV_QPS_SQD, IBV_QP_RNR_RETRY));
	move(a, IBV_QPS_RTS);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_RNR_RETRY_EXC_ERR);
}

CASE(state, rights_change_in_rts)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;

	transfer(a, READ, 0, LENGTH);
	b->attr.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
	OK(ibv_modify_qp(b->qp, &b->attr, IBV_QP_ACCESS_FLAGS));
	transfer(a, WRITE, 0, LENGTH);
	post(a, READ, PAGE, LENGTH);
	expect_send(a, PAGE, IBV_WC_REM_INV_REQ_ERR);
	expect_event(b, IBV_EVENT_QP_REQ_ERR, b->qp);
}

CASE(state, full_send_queue_refuses)
{
	struct end *a = pair_open(SHAPE());
	struct ibv_send_wr *refused = NULL;
	struct request request;

	prepare(&request, a, SEND, 0, LENGTH);
	for (uint32_t i = 0; i < a->cap.max_send_wr; i++)
		submit(a, &request, 1);
	CHECK(ibv_post_send(a->qp, &request.wr, &refused));
	CHECK(refused == &request.wr);
	for (uint32_t i = 0; i < a->cap.max_send_wr; i++) {
		receive(a->peer, 0, LENGTH);
		expect_receive(a->peer, 0, IBV_WC_SUCCESS);
		expect_send(a, 0, IBV_WC_SUCCESS);
	}
	expect_copy(a->peer, 0, a, 0, LENGTH);
}

CASE(state, objects_in_use_stay)
{
	struct end *a = pair_open(SHAPE(.srq = true, .channel = true)), *b = a->peer;

	EQUAL(ibv_destroy_cq(a->send_cq), EBUSY);
	EQUAL(ibv_destroy_cq(b->recv_cq), EBUSY);
	EQUAL(ibv_destroy_srq(b->srq), EBUSY);
	EQUAL(ibv_dealloc_pd(b->pd), EBUSY);
	EQUAL(ibv_destroy_comp_channel(b->channel), EBUSY);
	transfer(a, SEND, 0, LENGTH);
}
