// SPDX-License-Identifier: GPL-2.0
/* iWARP retries nothing: any error ends the connection, and both ends hear of it. */
#include "iwarp.h"

#define NO_EVENT	IBV_EVENT_CQ_ERR
#define LENGTH		64

enum flaw {
	AS_IT_IS,
	SHORT_RECEIVE,
	WRONG_RKEY,
	PAST_THE_END,
	READ_ONLY_TARGET,
	WRONG_LKEY,
	LOCAL_ONLY_SINK,
	TWO_SGES,
	NO_READ_DEPTH,
};

static const struct error {
	const char *name;
	enum ibv_wr_opcode opcode;
	enum flaw flaw;
	enum ibv_wc_status status;	/* of the request */
	enum ibv_event_type sender_event, receiver_event;
} errors[] = {
	{ "no_receive", IBV_WR_SEND, AS_IT_IS, IBV_WC_SUCCESS,
	  IBV_EVENT_QP_REQ_ERR, IBV_EVENT_QP_FATAL },
	{ "short_receive", IBV_WR_SEND, SHORT_RECEIVE, IBV_WC_SUCCESS,
	  IBV_EVENT_QP_REQ_ERR, NO_EVENT },
	{ "write_with_a_wrong_key", IBV_WR_RDMA_WRITE, WRONG_RKEY, IBV_WC_SUCCESS,
	  IBV_EVENT_QP_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR },
	{ "write_past_the_end", IBV_WR_RDMA_WRITE, PAST_THE_END, IBV_WC_SUCCESS,
	  IBV_EVENT_QP_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR },
	{ "write_to_a_read_only_region", IBV_WR_RDMA_WRITE, READ_ONLY_TARGET, IBV_WC_SUCCESS,
	  IBV_EVENT_QP_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR },
	{ "read_with_a_wrong_key", IBV_WR_RDMA_READ, WRONG_RKEY, IBV_WC_WR_FLUSH_ERR,
	  IBV_EVENT_QP_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR },
	{ "read_past_the_end", IBV_WR_RDMA_READ, PAST_THE_END, IBV_WC_WR_FLUSH_ERR,
	  IBV_EVENT_QP_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR },
	{ "read_beyond_the_depth", IBV_WR_RDMA_READ, NO_READ_DEPTH, IBV_WC_WR_FLUSH_ERR,
	  IBV_EVENT_QP_REQ_ERR, IBV_EVENT_QP_ACCESS_ERR },
	{ "wrong_local_key", IBV_WR_RDMA_WRITE, WRONG_LKEY, IBV_WC_LOC_PROT_ERR,
	  NO_EVENT, IBV_EVENT_QP_REQ_ERR },
	{ "read_into_a_local_region", IBV_WR_RDMA_READ, LOCAL_ONLY_SINK, IBV_WC_LOC_PROT_ERR,
	  NO_EVENT, IBV_EVENT_QP_REQ_ERR },
	{ "read_into_two_sges", IBV_WR_RDMA_READ, TWO_SGES, IBV_WC_LOC_QP_OP_ERR,
	  NO_EVENT, IBV_EVENT_QP_REQ_ERR },
	{ "immediate_data", IBV_WR_RDMA_WRITE_WITH_IMM, AS_IT_IS, IBV_WC_LOC_QP_OP_ERR,
	  NO_EVENT, IBV_EVENT_QP_REQ_ERR },
	{ "atomic", IBV_WR_ATOMIC_FETCH_AND_ADD, AS_IT_IS, IBV_WC_LOC_QP_OP_ERR,
	  NO_EVENT, IBV_EVENT_QP_REQ_ERR },
};

static struct ibv_mr *register_again(struct end *end, int access)
{
	return MADE(ibv_reg_mr(end->pd, end->bytes, BUFFER_BYTES, access));
}

static void spoil(struct pair *pair, struct ibv_send_wr *wr, enum flaw flaw)
{
	if (flaw == SHORT_RECEIVE)
		post_receive(&pair->server, 0, piece(&pair->server, 0, LENGTH - 1));
	else if (flaw == WRONG_RKEY)
		wr->wr.rdma.rkey ^= 1;
	else if (flaw == PAST_THE_END)
		wr->wr.rdma.remote_addr += BUFFER_BYTES - LENGTH + 1;
	else if (flaw == READ_ONLY_TARGET)
		wr->wr.rdma.rkey = register_again(&pair->server, IBV_ACCESS_REMOTE_READ)->rkey;
	else if (flaw == WRONG_LKEY)
		wr->sg_list->lkey ^= 1;
	else if (flaw == LOCAL_ONLY_SINK)
		wr->sg_list->lkey = register_again(&pair->client, IBV_ACCESS_LOCAL_WRITE)->lkey;
	else if (flaw == TWO_SGES)
		wr->num_sge = 2;
}

static void ends_the_connection(const struct error *error)
{
	struct ibv_sge sges[2];
	struct ibv_send_wr wr;
	struct pair pair;

	request(&pair, NULL);
	accept_request(&pair.server, &(struct rdma_conn_param){
		.responder_resources = error->flaw != NO_READ_DEPTH,
	});
	AT(expect_event(pair.client.id, RDMA_CM_EVENT_ESTABLISHED));
	memset(pair.client.bytes, 1, 2 * LENGTH);
	sges[0] = piece(&pair.client, 0, LENGTH);
	sges[1] = piece(&pair.client, LENGTH, LENGTH);
	wr = work(error->opcode, sges, &pair.server, 0);
	spoil(&pair, &wr, error->flaw);
	post_receive(&pair.client, 7, sges[1]);
	post(&pair.client, wr);

	EQUAL(expect_completion(&pair.client, error->status).wr_id, 0);
	EQUAL(expect_completion(&pair.client, IBV_WC_WR_FLUSH_ERR).wr_id, 7);
	if (error->flaw == SHORT_RECEIVE)
		AT(expect_completion(&pair.server, IBV_WC_LOC_LEN_ERR));
	if (error->sender_event != NO_EVENT)
		AT(expect_async(&pair.client, error->sender_event));
	if (error->receiver_event != NO_EVENT)
		AT(expect_async(&pair.server, error->receiver_event));
	AT(expect_disconnect(&pair.client, -ECONNRESET));
	AT(expect_disconnect(&pair.server, -ECONNRESET));
	CHECK(!memchr(pair.server.bytes, 1, BUFFER_BYTES));
	CHECK(!memchr(pair.client.bytes, 0, 2 * LENGTH));
}

CASES(error, errors, ends_the_connection)

CASE(error, nothing_lands_after_a_refused_write)
{
	struct ibv_send_wr bad, good;
	struct ibv_sge sge;
	struct pair pair;

	connect_pair(&pair);
	pair.client.bytes[0] = 1;
	sge = piece(&pair.client, 0, 1);
	good = work(IBV_WR_RDMA_WRITE, &sge, &pair.server, 0);
	bad = work(IBV_WR_RDMA_WRITE, &sge, &pair.server, BUFFER_BYTES);
	bad.next = &good;
	post(&pair.client, bad);
	AT(expect_disconnect(&pair.client, -ECONNRESET));
	AT(expect_disconnect(&pair.server, -ECONNRESET));
	EQUAL(pair.server.bytes[0], 0);
}

static void hold_next_request(const struct end *end, bool hold)
{
	char *path;
	FILE *rule;

	CHECK(asprintf(&path, "/sys/kernel/debug/softhca/%s/delay_send",
		       end->id->verbs->device->name) > 0);
	rule = MADE(fopen(path, "w"));
	fprintf(rule, hold ? "qpn=%u us=3600000000" : "off", end->qp->qp_num);
	OK(fclose(rule));
	free(path);
}

/* The request is held after its keys have been checked. */
CASE(error, a_write_loses_its_region)
{
	struct ibv_sge sge;
	struct ibv_mr *mr;
	struct pair pair;

	connect_pair(&pair);
	pair.client.bytes[0] = 1;
	mr = register_again(&pair.client, ALL_ACCESS);
	sge = piece(&pair.client, 0, 1);
	sge.lkey = mr->lkey;
	hold_next_request(&pair.client, true);
	post(&pair.client, work(IBV_WR_RDMA_WRITE, &sge, &pair.server, 0));
	OK(ibv_dereg_mr(mr));
	hold_next_request(&pair.client, false);
	AT(expect_completion(&pair.client, IBV_WC_LOC_PROT_ERR));
	AT(expect_disconnect(&pair.server, -ECONNRESET));
	EQUAL(pair.server.bytes[0], 0);
}

CASE(error, sqe_terminates)
{
	struct pair pair;

	connect_pair(&pair);
	OK(move_to(&pair.client, IBV_QPS_SQE));
	AT(expect_async(&pair.server, IBV_EVENT_QP_REQ_ERR));
	AT(expect_disconnect(&pair.client, -ECONNRESET));
	AT(expect_disconnect(&pair.server, -ECONNRESET));
}
