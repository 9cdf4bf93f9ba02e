// SPDX-License-Identifier: GPL-2.0
/* Connecting, closing, and the states that a QP shows on the way. */
#include "iwarp.h"

static void send_one(struct end *from, struct end *to, uint64_t id)
{
	struct ibv_sge sge = piece(from, 0, 8);
	struct ibv_send_wr wr = work(IBV_WR_SEND, &sge, to, 0);

	wr.wr_id = id;
	post_receive(to, id, piece(to, 0, 8));
	post(from, wr);
	EQUAL(expect_completion(from, IBV_WC_SUCCESS).wr_id, id);
	EQUAL(expect_completion(to, IBV_WC_SUCCESS).wr_id, id);
}

CASE(state, only_a_connection_leads_to_rts)
{
	struct pair pair;

	request(&pair, NULL);
	OK(move_to(&pair.server, IBV_QPS_RTR));
	EQUAL(move_to(&pair.server, IBV_QPS_RTS), EINVAL);
	EQUAL(query(&pair.server).qp_state, IBV_QPS_INIT);
	EQUAL(query(&pair.client).qp_state, IBV_QPS_INIT);
	accept_request(&pair.server, NULL);
	AT(expect_event(pair.client.id, RDMA_CM_EVENT_ESTABLISHED));
	EQUAL(query(&pair.server).qp_state, IBV_QPS_RTS);
	EQUAL(move_to(&pair.client, IBV_QPS_INIT), EINVAL);
	EQUAL(query(&pair.client).qp_state, IBV_QPS_RTS);
}

CASE(state, private_data_and_read_depths_are_exchanged)
{
	uint8_t data[UINT8_MAX];
	struct rdma_conn_param param = {
		.private_data = data,
		.private_data_len = sizeof(data),
		.responder_resources = 2,
		.initiator_depth = 7,
	};
	struct event event;
	struct pair pair;

	random_fill(data, sizeof(data));
	event = request(&pair, &param);
	EQUAL(event.param.private_data_len, sizeof(data));
	CHECK(!memcmp(event.data, data, sizeof(data)));
	EQUAL(event.param.responder_resources, 7);
	EQUAL(event.param.initiator_depth, 2);

	random_fill(data, sizeof(data));
	param.responder_resources = 3;
	accept_request(&pair.server, &param);
	event = AT(expect_event(pair.client.id, RDMA_CM_EVENT_ESTABLISHED));
	CHECK(!memcmp(event.data, data, sizeof(data)));
	EQUAL(query(&pair.client).max_rd_atomic, 3);
	EQUAL(query(&pair.server).max_rd_atomic, 2);
}

CASE(state, a_rejected_qp_can_be_idle_again)
{
	struct event event;
	struct pair pair;

	request(&pair, NULL);
	OK(rdma_reject(pair.server.id, "busy", 5));
	event = AT(expect_event(pair.client.id, RDMA_CM_EVENT_REJECTED));
	EQUAL(event.status, -ECONNREFUSED);
	CHECK(!strcmp((char *)event.data, "busy"));
	/* librdmacm moves it there, on any transport. */
	EQUAL(query(&pair.client).qp_state, IBV_QPS_ERR);
	OK(move_to(&pair.client, IBV_QPS_INIT));
	EQUAL(query(&pair.client).qp_state, IBV_QPS_INIT);
}

CASE(state, nobody_listens)
{
	struct end client = {};

	resolve(&client, htobe16(9));
	equip(&client);
	OK(rdma_connect(client.id, NULL));
	EQUAL(expect_event(client.id, RDMA_CM_EVENT_REJECTED).status, -ECONNREFUSED);
}

CASE(state, nobody_answers)
{
	uint64_t usual = read_number(TIMEOUT_FILE);
	struct rdma_cm_id *listener = listen_somewhere();
	struct end client = {};
	int err;

	resolve(&client, rdma_get_src_port(listener));
	equip(&client);
	write_number(1, TIMEOUT_FILE);
	err = rdma_connect(client.id, NULL);
	write_number(usual, TIMEOUT_FILE);
	OK(err);
	EQUAL(expect_event(client.id, RDMA_CM_EVENT_UNREACHABLE).status, -ETIMEDOUT);
}

CASE(state, a_close_delivers_and_then_flushes)
{
	struct ibv_sge sge;
	struct pair pair;

	connect_pair(&pair);
	sge = piece(&pair.client, 0, 100);
	for (int id = 0; id < 2; id++)
		post_receive(&pair.server, id, piece(&pair.server, 0, 100));
	post_receive(&pair.client, 2, sge);
	post(&pair.client, work(IBV_WR_SEND, &sge, &pair.server, 0));
	OK(rdma_disconnect(pair.client.id));

	AT(expect_disconnect(&pair.server, 0));
	AT(expect_disconnect(&pair.client, 0));
	OK(rdma_disconnect(pair.server.id));
	EQUAL(expect_completion(&pair.server, IBV_WC_SUCCESS).byte_len, 100);
	EQUAL(expect_completion(&pair.server, IBV_WC_WR_FLUSH_ERR).wr_id, 1);
	AT(expect_completion(&pair.client, IBV_WC_SUCCESS));
	EQUAL(expect_completion(&pair.client, IBV_WC_WR_FLUSH_ERR).wr_id, 2);

	/* No call tells the card of a receive. */
	post_receive(&pair.client, 3, sge);
	EQUAL(expect_completion(&pair.client, IBV_WC_WR_FLUSH_ERR).wr_id, 3);
}

CASE(state, a_completed_send_outlives_its_qp)
{
	struct ibv_sge sge;
	struct pair pair;

	connect_pair(&pair);
	random_fill(pair.client.bytes, BUFFER_BYTES);
	sge = piece(&pair.client, 0, BUFFER_BYTES);
	post_receive(&pair.server, 0, piece(&pair.server, 0, BUFFER_BYTES));
	post(&pair.client, work(IBV_WR_SEND, &sge, &pair.server, 0));
	AT(expect_completion(&pair.client, IBV_WC_SUCCESS));
	release(&pair.client);
	AT(expect_disconnect(&pair.server, 0));
	AT(expect_completion(&pair.server, IBV_WC_SUCCESS));
	CHECK(!memcmp(pair.client.bytes, pair.server.bytes, BUFFER_BYTES));
}

CASE(state, a_qp_connects_again_after_a_reset)
{
	struct pair pair;

	connect_pair(&pair);
	send_one(&pair.client, &pair.server, 1);
	post_receive(&pair.client, 99, piece(&pair.client, 0, 8));
	OK(move_to(&pair.client, IBV_QPS_RESET));
	AT(expect_event(pair.client.id, RDMA_CM_EVENT_DISCONNECTED));
	AT(expect_disconnect(&pair.server, 0));
	release(&pair.server);

	resolve(&pair.client, rdma_get_src_port(pair.listener));
	OK(ibv_modify_qp(pair.client.qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_INIT },
			 IBV_QP_STATE));
	OK(rdma_connect(pair.client.id,
			&(struct rdma_conn_param){ .qp_num = pair.client.qp->qp_num }));
	pair.server.id = AT(expect_event(pair.listener, RDMA_CM_EVENT_CONNECT_REQUEST)).id;
	equip(&pair.server);
	accept_request(&pair.server, NULL);
	send_one(&pair.server, &pair.client, 2);
	send_one(&pair.client, &pair.server, 3);
}
