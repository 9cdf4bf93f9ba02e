// SPDX-License-Identifier: GPL-2.0
/* Work requests that fail or wait on demand, and what the view of the queues says meanwhile. */
#include "controls.h"

#define DELAY_US	(30 * MSEC)

CASE(send, the_third_fails_and_the_rest_is_flushed)
{
	struct end *a = fresh_pair();
	struct request requests[4];

	control(a, "fail_send", "nth=3 status=RETRY_EXC_ERR");
	for (int i = 0; i < 4; i++)
		prepare(&requests[i], a, WRITE, i * LENGTH, LENGTH);
	submit(a, requests, 4);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_send(a, LENGTH, IBV_WC_SUCCESS);
	expect_send(a, 2 * LENGTH, IBV_WC_RETRY_EXC_ERR);
	expect_send(a, 3 * LENGTH, IBV_WC_WR_FLUSH_ERR);
	expect_copy(a->peer, 0, a, 0, 2 * LENGTH);
	expect_state(a, IBV_QPS_ERR);
	expect_state(a->peer, IBV_QPS_RTS);
}

CASE(send, on_a_chosen_qp)
{
	struct end *a = fresh_pair(), *chosen = pair_beside(a);

	control(a, "fail_send", "qpn=%#x status=IBV_WC_REM_ACCESS_ERR", chosen->qp->qp_num);
	transfer(a, READ, 0, LENGTH);
	post(chosen, READ, PAGE, LENGTH);
	expect_send(chosen, PAGE, IBV_WC_REM_ACCESS_ERR);
	transfer(a, READ, 0, LENGTH);
}

CASE(send, with_every_status)
{
	static const struct {
		enum ibv_wc_status status;
		const char *name;
	} errors[] = {
#define ERROR(name) { IBV_WC_##name, #name }
		ERROR(LOC_LEN_ERR), ERROR(LOC_QP_OP_ERR), ERROR(LOC_PROT_ERR), ERROR(MW_BIND_ERR),
		ERROR(BAD_RESP_ERR), ERROR(LOC_ACCESS_ERR), ERROR(REM_INV_REQ_ERR),
		ERROR(REM_ACCESS_ERR), ERROR(REM_OP_ERR), ERROR(RETRY_EXC_ERR),
		ERROR(RNR_RETRY_EXC_ERR), ERROR(REM_ABORT_ERR), ERROR(GENERAL_ERR),
	};
	struct end *a = fresh_pair(.type = UD);

	for (size_t i = 0; i < ARRAY_SIZE(errors); i++) {
		control(a, "fail_send", "status=%s", errors[i].name);
		post(a, SEND, 0, LENGTH);
		expect_send(a, 0, errors[i].status);
		expect_state(a, IBV_QPS_SQE);
		move(a, IBV_QPS_RTS);
	}
	transfer(a, SEND, 0, LENGTH);
}

CASE(send, a_retry_is_not_counted)
{
	struct end *a = fresh_pair(), *b = a->peer;

	control(a, "fail_send", "nth=2 status=REM_OP_ERR");
	post(a, SEND, 0, 0);
	expect_shown(a, "qps", "qpn=%#x * waiting: the responder has no receive posted",
		     a->qp->qp_num);
	receive(b, 0, 0);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_receive(b, 0, IBV_WC_SUCCESS);
	CHECK(shows(a, "fail_send", "* seen=1 fired=0"));
}

struct reception {
	const char *name;
	enum ibv_wr_opcode opcode;
	const char *rule;
	enum ibv_wc_status at_receiver, at_sender;
};

static void fail_the_second_receive(const struct reception *row)
{
	struct end *a = fresh_pair(), *b = a->peer;

	control(b, "fail_recv", "qpn=%u nth=2 status=%s", b->qp->qp_num, row->rule);
	transfer(a, row->opcode, 0, LENGTH);
	transfer(a, WRITE, 0, LENGTH);
	receive(b, PAGE, LENGTH);
	receive(b, 2 * PAGE, LENGTH);
	post(a, row->opcode, PAGE, LENGTH);
	expect_send(a, PAGE, row->at_sender);
	expect_receive(b, PAGE, row->at_receiver);
	expect_receive(b, 2 * PAGE, IBV_WC_WR_FLUSH_ERR);
}

static const struct reception receptions[] = {
	{ "too-short", SEND, "LOC_LEN_ERR", IBV_WC_LOC_LEN_ERR, IBV_WC_REM_INV_REQ_ERR },
	{ "bad-key", SEND, "LOC_PROT_ERR", IBV_WC_LOC_PROT_ERR, IBV_WC_REM_OP_ERR },
	{ "write-with-immediate", WRITE_IMM, "GENERAL_ERR", IBV_WC_GENERAL_ERR, IBV_WC_REM_OP_ERR },
};

CASES(recv, receptions, fail_the_second_receive)

CASE(delay, a_send_waits_with_those_behind_it)
{
	struct end *a = fresh_pair(), *b = a->peer;

	control(a, "delay_send", "nth=2 us=" FOR_EVER);
	for (int i = 0; i < 3; i++)
		post(a, WRITE, i * LENGTH, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, LENGTH);
	expect_shown(a, "qps", "qpn=%#x * sq=2/* waiting: delay_send holds it", a->qp->qp_num);
	expect_nothing(a);
	expect_nothing(b);

	control(a, "delay_send", "off");
	expect_send(a, LENGTH, IBV_WC_SUCCESS);
	expect_send(a, 2 * LENGTH, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, 3 * LENGTH);
}

CASE(delay, each_ends_by_itself)
{
	struct end *a = fresh_pair();
	uint64_t start = now_us();

	control(a, "delay_send", "us=%d", DELAY_US);
	control(a, "delay_completion", "nth=2 us=%d", DELAY_US);
	transfer(a, SEND, 0, LENGTH);
	CHECK(now_us() - start >= DELAY_US);
	start = now_us();
	transfer(a, READ, 0, LENGTH);
	CHECK(now_us() - start >= DELAY_US);
}

/* A program that reuses its send buffer once the reply is in has this bug. */
CASE(delay, the_reply_overtakes_the_send_completion)
{
	struct end *a = fresh_pair(), *b = a->peer;

	control(a, "delay_completion", "qpn=%u us=" FOR_EVER, a->qp->qp_num);
	for (int i = 0; i < 2; i++) {
		receive(b, i * LENGTH, LENGTH);
		post(a, SEND, i * LENGTH, LENGTH);
		expect_receive(b, i * LENGTH, IBV_WC_SUCCESS);
	}
	expect_copy(b, 0, a, 0, 2 * LENGTH);
	transfer(b, SEND, PAGE, LENGTH);
	expect_nothing(a);
	expect_shown(a, "qps", "qpn=%#x * in_flight=2 * waiting: delay_completion holds it",
		     a->qp->qp_num);

	control(a, "delay_completion", "off");
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_send(a, LENGTH, IBV_WC_SUCCESS);
}

CASE(delay, does_not_outlast_an_error_or_the_qp)
{
	struct end *a = fresh_pair(), *other = pair_beside(a);

	control(a, "delay_send", "times=2 us=" FOR_EVER);
	post(a, WRITE, 0, LENGTH);
	post(other, WRITE, PAGE, LENGTH);
	expect_shown(a, "delay_send", "* fired=2");
	release(other->qp);
	move(a, IBV_QPS_ERR);
	expect_send(a, 0, IBV_WC_WR_FLUSH_ERR);
	reconnect(a);
	transfer(a, WRITE, 0, LENGTH);
}

CASE(view, shows_each_queues_fill)
{
	struct end *a = fresh_pair(.srq = true, .channel = true), *b = a->peer;

	for (int i = 0; i < 3; i++) {
		receive(a, i, 0);
		receive(b, i, 0);
	}
	post(a, SEND, 0, 0);
	expect_shown(b, "cqs", "cqn=* fill=1/%d produced=1 armed=no", b->recv_cq->cqe);
	expect_shown(b, "srqs", "srqn=* type=BASIC fill=2/* limit=0");
	expect_shown(b, "qps", "qpn=%#x * srqn=*", b->qp->qp_num);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_receive(b, 0, IBV_WC_SUCCESS);
	OK(ibv_req_notify_cq(b->recv_cq, 1));
	expect_shown(b, "cqs", "cqn=* fill=0/* produced=1 armed=solicited");

	/* The rest needs SQD. */
	if (is_mlx5(a))
		return;
	move(a, IBV_QPS_SQD);
	post(a, WRITE, 1, 0);
	post(a, WRITE, 2, 0);
	expect_shown(a, "qps",
		     "qpn=%#x type=RC state=SQD port=%d dest_qpn=%#x sq=2/* rq=3/%u * waiting: *not in RTS",
		     a->qp->qp_num, a->site->port, b->qp->qp_num, a->cap.max_recv_wr);
}

CASE(view, counts_what_was_never_signalled)
{
	struct end *a = (disarm(), pair_open(SHAPE(.depth = 4)));
	struct request request;

	prepare(&request, a, WRITE, 0, 0);
	request.wr.send_flags = 0;
	for (uint32_t i = 0; i < a->cap.max_send_wr; i++)
		submit(a, &request, 1);
	expect_shown(a, "qps",
		     "qpn=%#x * sq=0/* unsignalled=%u * waiting: unsignalled requests fill *",
		     a->qp->qp_num, a->cap.max_send_wr);
}

CASE(view, says_why_nobody_answers)
{
	struct end *a = (disarm(), pair_in_reset(SHAPE()));

	a->attr.timeout = 0;
	bring_up(a, IBV_QPS_RTS);
	post(a, WRITE, 0, LENGTH);
	expect_shown(a, "qps", "qpn=%#x * sq=1/* waiting: the peer QP has not reached RTR",
		     a->qp->qp_num);
	expect_shown(a->peer, "qps", "qpn=%#x type=RC state=RESET * sq=0/*", a->peer->qp->qp_num);
}
