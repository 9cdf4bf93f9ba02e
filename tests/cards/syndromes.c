// SPDX-License-Identifier: GPL-2.0
/* The vendor's syndromes, which programs print and people search for. */
#include "cards.h"

static void bad_lkey(struct end *a, struct request *request)
{
	request->sge[0].lkey ^= 0xff;
}

static void past_the_region(struct end *a, struct request *request)
{
	request->sge[0].lkey = new_mr(a, a->pd, 0, LENGTH - 1, FULL_ACCESS)->lkey;
}

static void read_only(struct end *a, struct request *request)
{
	request->sge[0].lkey = new_mr(a, a->pd, 0, LENGTH, 0)->lkey;
}

static void as_it_is(struct end *a, struct request *request)
{
}

static void no_peer(struct end *a, struct request *request)
{
	move(a->peer, IBV_QPS_RESET);
}

static const struct failure {
	const char *name;
	enum ibv_wr_opcode opcode;
	void (*spoil)(struct end *a, struct request *request);
	enum ibv_wc_status status;
	uint32_t syndrome;
} failures[] = {
	{ "bad-lkey", WRITE, bad_lkey, IBV_WC_LOC_PROT_ERR, 0x52 },
	{ "past-the-region", WRITE, past_the_region, IBV_WC_LOC_PROT_ERR, 0x53 },
	{ "read-with-bad-lkey", READ, bad_lkey, IBV_WC_LOC_PROT_ERR, 0x32 },
	{ "read-into-read-only", READ, read_only, IBV_WC_LOC_PROT_ERR, 0x33 },
	{ "no-receive", SEND, as_it_is, IBV_WC_RNR_RETRY_EXC_ERR, 0x87 },
	{ "no-peer", WRITE, no_peer, IBV_WC_RETRY_EXC_ERR, 0x81 },
};

static void fail_a_request(const struct failure *row)
{
	struct end *a = pair_in_reset(SHAPE());
	struct request request;

	a->attr.rnr_retry = 0;
	a->attr.retry_cnt = 0;
	a->attr.timeout = 8;
	connect_pair(a);
	prepare(&request, a, row->opcode, 0, LENGTH);
	row->spoil(a, &request);
	submit(a, &request, 1);
	EQUAL(expect_send(a, 0, row->status).vendor_err, row->syndrome);
	post(a, SEND, 0, LENGTH);
	EQUAL(expect_send(a, 0, IBV_WC_WR_FLUSH_ERR).vendor_err, 0xf9);
}

CASES(syndrome, failures, fail_a_request)

CASE(syndrome, bad_rkey)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct request request;

	prepare(&request, a, WRITE, 0, LENGTH);
	aim(&request, address_of(b, 0), ~b->mr->rkey);
	submit(a, &request, 1);
	EQUAL(expect_send(a, 0, IBV_WC_REM_ACCESS_ERR).vendor_err, 0x88);
	expect_event(b, IBV_EVENT_QP_ACCESS_ERR, b->qp);
}

CASE(syndrome, bad_receive)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_sge sge = { address_of(b, 0), LENGTH, b->mr->lkey ^ 0xff };

	submit_receive(b, &(struct ibv_recv_wr){ .sg_list = &sge, .num_sge = 1 });
	post(a, SEND, 0, LENGTH);
	EQUAL(expect_send(a, 0, IBV_WC_REM_OP_ERR).vendor_err, 0x89);
	EQUAL(expect_receive(b, 0, IBV_WC_LOC_PROT_ERR).vendor_err, 0x32);
}

CASE(syndrome, first_flush)
{
	struct end *a = pair_open(SHAPE());

	move(a, IBV_QPS_ERR);
	for (int i = 0; i < 2; i++) {
		post(a, SEND, 0, LENGTH);
		EQUAL(expect_send(a, 0, IBV_WC_WR_FLUSH_ERR).vendor_err, i ? 0xf9 : 0xf5);
	}
}
