// SPDX-License-Identifier: GPL-2.0
/* A kernel consumer of cxgb3_0, which registers and invalidates memory as storage clients do. */
#include <kunit/test.h>
#include <linux/inet.h>
#include <rdma/iw_cm.h>
#include <rdma/rdma_cm.h>

#include "hw/cxgb3/cxgb3.h"

#define PATIENCE_MS	60000
#define BYTES		(2 * PAGE_SIZE)

struct end {
	struct rdma_cm_id *id;
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_mr *mr;
	u8 *bytes;
	struct ib_cqe cqe;
	struct ib_wc wc;
	struct completion progress;	/* an event or a completion */
};

struct pair {
	struct rdma_cm_id *listener;
	struct end client, server;
};

static int on_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct end *end = id->context;

	if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		end->id = id;
	if (event->event != RDMA_CM_EVENT_DISCONNECTED)
		complete(&end->progress);
	return 0;
}

static void on_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	struct end *end = container_of(wc->wr_cqe, struct end, cqe);

	end->wc = *wc;
	complete(&end->progress);
}

static void await(struct kunit *test, struct end *end)
{
	KUNIT_ASSERT_TRUE(test, wait_for_completion_timeout(&end->progress,
							    msecs_to_jiffies(PATIENCE_MS)));
}

static void release(void *object)
{
	struct end *end = object;

	ib_drain_qp(end->id->qp);
	rdma_destroy_qp(end->id);
	ib_dereg_mr(end->mr);
	ib_free_cq(end->cq);
	ib_dealloc_pd(end->pd);
	rdma_destroy_id(end->id);
}

static void equip(struct kunit *test, struct end *end)
{
	struct ib_qp_init_attr init = {
		.cap = { 8, 8, 1, 1 }, .sq_sig_type = IB_SIGNAL_ALL_WR, .qp_type = IB_QPT_RC,
	};

	KUNIT_ASSERT_TRUE(test, rdma_cap_read_inv(end->id->device, end->id->port_num));
	end->bytes = kunit_kzalloc(test, BYTES, GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, end->bytes);
	end->pd = ib_alloc_pd(end->id->device, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->pd);
	end->cq = ib_alloc_cq(end->id->device, NULL, 32, 0, IB_POLL_WORKQUEUE);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->cq);
	end->mr = ib_alloc_mr(end->pd, IB_MR_TYPE_MEM_REG, 3);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, end->mr);
	end->cqe.done = on_completion;
	init.send_cq = end->cq;
	init.recv_cq = end->cq;
	KUNIT_ASSERT_EQ(test, rdma_create_qp(end->id, end->pd, &init), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release, end), 0);
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_id, rdma_destroy_id, struct rdma_cm_id *);

static struct rdma_cm_id *new_id(struct kunit *test, struct end *end)
{
	struct rdma_cm_id *id = rdma_create_id(&init_net, on_event, end, RDMA_PS_TCP, IB_QPT_RC);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, id);
	init_completion(&end->progress);
	return id;
}

static int connect_pair(struct kunit *test)
{
	struct sockaddr_in address = { AF_INET, htons(4420), { in_aton("198.18.1.1") } };
	struct rdma_conn_param param = { .responder_resources = 1, .initiator_depth = 1 };
	struct pair *pair = kunit_kzalloc(test, sizeof(*pair), GFP_KERNEL);
	struct end *client, *server;

	/* Naming the card's symbol has its module loaded first. */
	KUNIT_ASSERT_NOT_NULL(test, t3_ops.size_kernel_qp);
	KUNIT_ASSERT_NOT_NULL(test, pair);
	test->priv = pair;
	client = &pair->client;
	server = &pair->server;
	pair->listener = new_id(test, server);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_id, pair->listener), 0);
	KUNIT_ASSERT_EQ(test, rdma_bind_addr(pair->listener, (struct sockaddr *)&address), 0);
	KUNIT_ASSERT_EQ(test, rdma_listen(pair->listener, 1), 0);

	client->id = new_id(test, client);
	KUNIT_ASSERT_EQ(test, rdma_resolve_addr(client->id, NULL, (struct sockaddr *)&address,
						PATIENCE_MS), 0);
	await(test, client);
	KUNIT_ASSERT_EQ(test, rdma_resolve_route(client->id, PATIENCE_MS), 0);
	await(test, client);
	equip(test, client);
	KUNIT_ASSERT_EQ(test, rdma_connect(client->id, &param), 0);
	await(test, server);
	equip(test, server);
	rdma_lock_handler(server->id);
	KUNIT_EXPECT_EQ(test, rdma_accept(server->id, &param), 0);
	rdma_unlock_handler(server->id);
	await(test, server);
	await(test, client);
	return 0;
}

static enum ib_wc_status execute(struct kunit *test, struct end *end, struct ib_send_wr *wr)
{
	wr->wr_cqe = &end->cqe;
	KUNIT_ASSERT_EQ(test, ib_post_send(end->id->qp, wr, NULL), 0);
	await(test, end);
	return end->wc.status;
}

/* This fails while the last registration is still valid. */
static enum ib_wc_status register_bytes(struct kunit *test, struct end *end)
{
	struct ib_reg_wr wr = {
		.wr.opcode = IB_WR_REG_MR,
		.mr = end->mr,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ,
	};
	struct scatterlist sg;

	sg_init_one(&sg, end->bytes, BYTES);
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(end->id->device, &sg, 1, DMA_BIDIRECTIONAL), 1);
	KUNIT_ASSERT_EQ(test, ib_map_mr_sg(end->mr, &sg, 1, NULL, PAGE_SIZE), 1);
	ib_update_fast_reg_key(end->mr, ib_inc_rkey(end->mr->rkey));
	wr.key = end->mr->rkey;
	return execute(test, end, &wr.wr);
}

static void read_from_client(struct kunit *test, enum ib_wr_opcode opcode)
{
	struct pair *pair = test->priv;
	struct end *client = &pair->client, *server = &pair->server;
	struct ib_rdma_wr read = { .wr = { .opcode = opcode, .num_sge = 1 } };
	struct ib_sge sink;

	get_random_bytes(client->bytes, BYTES);
	KUNIT_ASSERT_EQ(test, register_bytes(test, client), IB_WC_SUCCESS);
	KUNIT_ASSERT_EQ(test, register_bytes(test, server), IB_WC_SUCCESS);
	sink = (struct ib_sge){ server->mr->iova, BYTES, server->mr->lkey };
	read.wr.sg_list = &sink;
	read.remote_addr = client->mr->iova;
	read.rkey = client->mr->rkey;
	KUNIT_ASSERT_EQ(test, execute(test, server, &read.wr), IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, server->wc.opcode, IB_WC_RDMA_READ);
	KUNIT_EXPECT_MEMEQ(test, server->bytes, client->bytes, BYTES);
}

static void a_plain_read_leaves_its_key_valid(struct kunit *test)
{
	struct pair *pair = test->priv;

	read_from_client(test, IB_WR_RDMA_READ);
	KUNIT_EXPECT_EQ(test, register_bytes(test, &pair->server), IB_WC_MW_BIND_ERR);
}

static void a_read_and_a_send_invalidate_both_keys(struct kunit *test)
{
	struct pair *pair = test->priv;
	struct end *client = &pair->client, *server = &pair->server;
	struct ib_recv_wr receive = { .wr_cqe = &client->cqe };

	for (int round = 0; round < 3; round++) {
		struct ib_send_wr send = { .opcode = IB_WR_SEND_WITH_INV };

		read_from_client(test, IB_WR_RDMA_READ_WITH_INV);
		send.ex.invalidate_rkey = client->mr->rkey;
		KUNIT_ASSERT_EQ(test, ib_post_recv(client->id->qp, &receive, NULL), 0);
		KUNIT_ASSERT_EQ(test, execute(test, server, &send), IB_WC_SUCCESS);
		await(test, client);
		KUNIT_EXPECT_EQ(test, client->wc.wc_flags, IB_WC_WITH_INVALIDATE);
		KUNIT_EXPECT_EQ(test, client->wc.ex.invalidate_rkey, client->mr->rkey);
	}
}

static void immediate_data_is_refused(struct kunit *test)
{
	struct ib_send_wr send = { .opcode = IB_WR_SEND_WITH_IMM };
	struct pair *pair = test->priv;

	KUNIT_EXPECT_EQ(test, execute(test, &pair->client, &send), IB_WC_LOC_QP_OP_ERR);
}

static void the_stream_shows_and_needs_no_notice(struct kunit *test)
{
	struct rdma_cm_id *id = ((struct pair *)test->priv)->client.id;

	KUNIT_ASSERT_NOT_NULL(test, rdma_iw_cm_id(id));
	KUNIT_EXPECT_PTR_EQ(test, rdma_iw_cm_id(id)->device, id->device);
	KUNIT_EXPECT_EQ(test, rdma_notify(id, IB_EVENT_COMM_EST), 0);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(a_plain_read_leaves_its_key_valid),
	KUNIT_CASE(a_read_and_a_send_invalidate_both_keys),
	KUNIT_CASE(immediate_data_is_refused),
	KUNIT_CASE(the_stream_shows_and_needs_no_notice),
	{}
};

static struct kunit_suite suite = {
	.name = "cxgb3_client", .init = connect_pair, .test_cases = cases,
};

kunit_test_suite(suite);

MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_DESCRIPTION("Tests of a kernel consumer on the T3");
MODULE_LICENSE("GPL");
