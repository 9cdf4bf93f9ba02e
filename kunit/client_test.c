// SPDX-License-Identifier: GPL-2.0
/* The verbs that only kernel consumers have, on a QP of mlx5_0 that is its own peer. */
#include <kunit/test.h>
#include <rdma/rw.h>
#include <softhca/card.h>

#define PATIENCE	(100 * HZ)
#define RECEIVES	3

static struct ib_device *device;
static DECLARE_WAIT_QUEUE_HEAD(progress);

struct client {
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct ib_srq *srq;
	struct ib_qp *qp;
	struct rdma_ah_attr self;
	struct ib_cqe cqe;
	atomic_t successes, notices, limit_events;
	bool handler_may_sleep;
	u64 sent, received[RECEIVES];
};

static void count(atomic_t *counter)
{
	atomic_inc(counter);
	wake_up(&progress);
}

static void on_completion(struct ib_cq *cq, struct ib_wc *wc)
{
	if (wc->status == IB_WC_SUCCESS)
		count(&container_of(wc->wr_cqe, struct client, cqe)->successes);
}

static void on_notice(struct ib_cq *cq, void *context)
{
	struct client *client = context;

	client->handler_may_sleep = !in_softirq();
	count(&client->notices);
}

static void on_srq_event(struct ib_event *event, void *client)
{
	if (event->event == IB_EVENT_SRQ_LIMIT_REACHED)
		count(&((struct client *)client)->limit_events);
}

static void await(struct kunit *test, atomic_t *counter, int value)
{
	KUNIT_ASSERT_TRUE(test, wait_event_timeout(progress, atomic_read(counter) >= value,
						   PATIENCE));
}

KUNIT_DEFINE_ACTION_WRAPPER(dealloc_pd, ib_dealloc_pd, struct ib_pd *);
KUNIT_DEFINE_ACTION_WRAPPER(free_cq, ib_free_cq, struct ib_cq *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_cq, ib_destroy_cq, struct ib_cq *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_srq, ib_destroy_srq, struct ib_srq *);
KUNIT_DEFINE_ACTION_WRAPPER(destroy_qp, ib_destroy_qp, struct ib_qp *);
KUNIT_DEFINE_ACTION_WRAPPER(dereg_mr, ib_dereg_mr, struct ib_mr *);

static void *keep(struct kunit *test, kunit_action_t *destroy, void *object)
{
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, object);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy, object), 0);
	return object;
}

static int new_client(struct kunit *test)
{
	struct client *client = kunit_kzalloc(test, sizeof(*client), GFP_KERNEL);
	struct ib_port_attr port;

	KUNIT_ASSERT_NOT_NULL(test, client);
	test->priv = client;
	client->cqe.done = on_completion;
	client->pd = keep(test, dealloc_pd, ib_alloc_pd(device, 0));
	KUNIT_ASSERT_EQ(test, ib_query_port(device, 1, &port), 0);
	client->self = (struct rdma_ah_attr){ .type = RDMA_AH_ATTR_TYPE_IB, .port_num = 1 };
	rdma_ah_set_dlid(&client->self, port.lid);
	return 0;
}

static void move(struct kunit *test, struct ib_qp_attr *attr, enum ib_qp_state state, int mask)
{
	struct client *client = test->priv;

	attr->qp_state = state;
	KUNIT_ASSERT_EQ(test, ib_modify_qp(client->qp, attr, IB_QP_STATE | mask), 0);
}

/* On the client's CQ, with an SRQ full of receives. */
static void connect_to_self(struct kunit *test)
{
	struct client *client = test->priv;
	struct ib_srq_init_attr shared = {
		.event_handler = on_srq_event, .srq_context = client, .attr = { RECEIVES, 1 },
	};
	struct ib_qp_init_attr init = {
		.send_cq = client->cq, .recv_cq = client->cq, .cap = { 8, 0, 1, 0 },
		.sq_sig_type = IB_SIGNAL_ALL_WR, .qp_type = IB_QPT_RC,
	};
	struct ib_qp_attr attr = {
		.port_num = 1, .path_mtu = IB_MTU_1024, .ah_attr = client->self,
	};

	client->srq = keep(test, destroy_srq, ib_create_srq(client->pd, &shared));
	for (int i = 0; i < RECEIVES; i++) {
		struct ib_sge sge = {
			ib_dma_map_single(device, &client->received[i], sizeof(u64),
					  DMA_FROM_DEVICE),
			sizeof(u64), client->pd->local_dma_lkey,
		};
		struct ib_recv_wr wr = { .wr_cqe = &client->cqe, .sg_list = &sge, .num_sge = 1 };

		KUNIT_ASSERT_EQ(test, ib_post_srq_recv(client->srq, &wr, NULL), 0);
	}

	init.srq = client->srq;
	client->qp = keep(test, destroy_qp, ib_create_qp(client->pd, &init));
	attr.dest_qp_num = client->qp->qp_num;
	move(test, &attr, IB_QPS_INIT, IB_QP_PKEY_INDEX | IB_QP_PORT | IB_QP_ACCESS_FLAGS);
	move(test, &attr, IB_QPS_RTR, IB_QP_AV | IB_QP_PATH_MTU | IB_QP_DEST_QPN | IB_QP_RQ_PSN |
	     IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	move(test, &attr, IB_QPS_RTS, IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT |
	     IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC);
}

static void send_word(struct kunit *test)
{
	struct client *client = test->priv;
	struct ib_sge sge = {
		ib_dma_map_single(device, &client->sent, sizeof(u64), DMA_TO_DEVICE), sizeof(u64),
		client->pd->local_dma_lkey,
	};
	struct ib_send_wr wr = {
		.wr_cqe = &client->cqe, .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_SEND,
	};

	client->sent = get_random_u64() | 1;
	KUNIT_ASSERT_EQ(test, ib_post_send(client->qp, &wr, NULL), 0);
}

static const struct polling {
	const char *name;
	enum ib_poll_context context;
} pollings[] = {
	{ "softirq", IB_POLL_SOFTIRQ },
	{ "workqueue", IB_POLL_WORKQUEUE },
	{ "unbound", IB_POLL_UNBOUND_WORKQUEUE },
};

KUNIT_ARRAY_PARAM_DESC(polling, pollings, name);

static void an_srq_serves_warns_and_drains(struct kunit *test)
{
	const struct polling *polling = test->param_value;
	struct ib_srq_attr attr = { .srq_limit = 2 };
	struct client *client = test->priv;
	struct softhca_srq *srq;

	client->cq = keep(test, free_cq, ib_alloc_cq_any(device, NULL, 16, polling->context));
	connect_to_self(test);
	srq = to_softhca_srq(client->srq);
	KUNIT_ASSERT_EQ(test, ib_modify_srq(client->srq, &attr, IB_SRQ_LIMIT), 0);
	for (int i = 0; i < 2; i++) {
		KUNIT_EXPECT_EQ(test, srq->codec->srq_fill(srq), RECEIVES - i);
		KUNIT_EXPECT_EQ(test, atomic_read(&client->limit_events), 0);
		send_word(test);
		await(test, &client->successes, 2 * (i + 1));
		KUNIT_EXPECT_EQ(test, client->received[i], client->sent);
	}
	await(test, &client->limit_events, 1);
	ib_drain_qp(client->qp);
	KUNIT_EXPECT_EQ(test, client->received[2], 0);
}

static void a_list_with_gaps_is_one_region(struct kunit *test)
{
	struct client *client = test->priv;
	char *text = kunit_kstrdup(test, "-abc-----defgh-", GFP_KERNEL);
	struct ib_mr *mr = keep(test, dereg_mr, ib_alloc_mr(client->pd, IB_MR_TYPE_SG_GAPS, 2));
	struct ib_sge sge = { .length = sizeof(u64), .lkey = mr->lkey };
	struct ib_send_wr send = {
		.wr_cqe = &client->cqe, .sg_list = &sge, .num_sge = 1, .opcode = IB_WR_SEND,
	};
	struct ib_reg_wr reg = {
		.wr = { .next = &send, .wr_cqe = &client->cqe, .opcode = IB_WR_REG_MR },
		.mr = mr,
		.key = mr->lkey,
	};
	struct scatterlist list[3];
	unsigned int offset = 1;

	sg_init_table(list, ARRAY_SIZE(list));
	sg_set_buf(&list[0], text, 4);
	sg_set_buf(&list[1], text + 9, 5);
	sg_set_buf(&list[2], text, 1);
	KUNIT_ASSERT_EQ(test, ib_dma_map_sg(device, list, 3, DMA_TO_DEVICE), 3);
	KUNIT_EXPECT_EQ(test, ib_map_mr_sg(mr, list, 3, &offset, PAGE_SIZE), 2);
	KUNIT_EXPECT_EQ(test, mr->length, 8);
	sge.addr = mr->iova;

	client->cq = keep(test, free_cq, ib_alloc_cq_any(device, NULL, 16, IB_POLL_SOFTIRQ));
	connect_to_self(test);
	KUNIT_ASSERT_EQ(test, ib_post_send(client->qp, &reg.wr, NULL), 0);
	await(test, &client->successes, 3);
	KUNIT_EXPECT_MEMEQ(test, &client->received[0], "abcdefgh", sizeof(u64));
}

static void a_drain_polls_a_direct_cq(struct kunit *test)
{
	struct client *client = test->priv;

	client->cq = keep(test, free_cq, ib_alloc_cq(device, NULL, 16, 0, IB_POLL_DIRECT));
	connect_to_self(test);
	send_word(test);
	for (int ms = 0; READ_ONCE(client->received[0]) != client->sent; ms++) {
		KUNIT_ASSERT_LT(test, ms, PATIENCE);
		fsleep(USEC_PER_MSEC);
	}
	KUNIT_EXPECT_EQ(test, atomic_read(&client->successes), 0);
	ib_drain_qp(client->qp);
	KUNIT_EXPECT_EQ(test, atomic_read(&client->successes), 2);
}

static void a_plain_cq_calls_its_handler(struct kunit *test)
{
	struct ib_cq_init_attr attr = { .cqe = 16 };
	struct client *client = test->priv;
	struct ib_wc wc;

	client->cq = keep(test, destroy_cq, ib_create_cq(device, on_notice, NULL, client, &attr));
	connect_to_self(test);
	KUNIT_ASSERT_EQ(test, ib_req_notify_cq(client->cq, IB_CQ_NEXT_COMP), 0);
	send_word(test);
	await(test, &client->notices, 1);
	KUNIT_EXPECT_FALSE(test, client->handler_may_sleep);
	KUNIT_ASSERT_EQ(test, ib_poll_cq(client->cq, 1, &wc), 1);
	KUNIT_EXPECT_EQ(test, wc.opcode, IB_WC_RECV);
	KUNIT_EXPECT_EQ(test, wc.byte_len, sizeof(u64));
}

/* RDS goes on using its pointer after a post that succeeded. */
static void only_a_failed_post_sets_bad_wr(struct kunit *test)
{
	struct client *client = test->priv;
	struct ib_send_wr bad_send = { .num_sge = 1000 }, other_send;
	struct ib_send_wr send = { .wr_cqe = &client->cqe, .opcode = IB_WR_SEND };
	struct ib_recv_wr bad_recv = { .num_sge = 1000 }, other_recv;
	struct ib_recv_wr recv = { .wr_cqe = &client->cqe };
	const struct ib_send_wr *failed_send = &other_send;
	const struct ib_recv_wr *failed_recv = &other_recv;

	client->cq = keep(test, free_cq, ib_alloc_cq_any(device, NULL, 16, IB_POLL_WORKQUEUE));
	connect_to_self(test);
	KUNIT_EXPECT_EQ(test, ib_post_send(client->qp, &send, &failed_send), 0);
	KUNIT_EXPECT_PTR_EQ(test, failed_send, &other_send);
	await(test, &client->successes, 2);
	KUNIT_EXPECT_EQ(test, ib_post_srq_recv(client->srq, &recv, &failed_recv), 0);
	KUNIT_EXPECT_PTR_EQ(test, failed_recv, &other_recv);

	send.next = &bad_send;
	KUNIT_EXPECT_NE(test, ib_post_send(client->qp, &send, &failed_send), 0);
	KUNIT_EXPECT_PTR_EQ(test, failed_send, &bad_send);
	await(test, &client->successes, 4);
	recv.next = &bad_recv;
	KUNIT_EXPECT_NE(test, ib_post_srq_recv(client->srq, &recv, &failed_recv), 0);
	KUNIT_EXPECT_PTR_EQ(test, failed_recv, &bad_recv);
}

/* The storage clients link against these, and no card has protection information. */
static void signatures_are_refused(struct kunit *test)
{
	KUNIT_EXPECT_EQ(test, ib_map_mr_sg_pi(NULL, NULL, 0, NULL, NULL, 0, NULL, 0), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, ib_check_mr_status(NULL, 0, NULL), -EOPNOTSUPP);
	KUNIT_EXPECT_EQ(test, rdma_rw_ctx_signature_init(NULL, NULL, 1, NULL, 0, NULL, 0, NULL, 0,
							 0, DMA_TO_DEVICE), -EOPNOTSUPP);
}

static int take_device(struct ib_device *candidate)
{
	if (!strcmp(candidate->name, "mlx5_0"))
		device = candidate;
	return -EOPNOTSUPP;
}

static int find_device(struct kunit_suite *suite)
{
	static struct ib_client finder = { .name = "client_test", .add = take_device };
	int err = ib_register_client(&finder);

	if (err)
		return err;
	ib_unregister_client(&finder);
	return device ? 0 : -ENODEV;
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(an_srq_serves_warns_and_drains, polling_gen_params),
	KUNIT_CASE(a_list_with_gaps_is_one_region),
	KUNIT_CASE(a_drain_polls_a_direct_cq),
	KUNIT_CASE(a_plain_cq_calls_its_handler),
	KUNIT_CASE(only_a_failed_post_sets_bad_wr),
	KUNIT_CASE(signatures_are_refused),
	{}
};

static struct kunit_suite suite = {
	.name = "client", .suite_init = find_device, .init = new_client, .test_cases = cases,
};

kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of a kernel consumer's verbs");
MODULE_LICENSE("GPL");
