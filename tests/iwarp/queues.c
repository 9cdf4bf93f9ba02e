// SPDX-License-Identifier: GPL-2.0
/* The T3's limits, as a program meets them, and rings that a program has scribbled on. */
#include "iwarp.h"

#include <rdma/ib_user_verbs.h>
#include <signal.h>

static const struct sizing {
	const char *name;
	struct ibv_qp_cap cap;
	int error;
} sizings[] = {
	{ "16384_sends_fit_with_1023_receives", { 16384, 1023, 1, 1, 0 }, 0 },
	{ "one_more_send_does_not", { 16385, 1023, 1, 1, 0 }, ENOMEM },
	{ "one_more_receive_does_not", { 16384, 1024, 1, 1, 0 }, ENOMEM },
	{ "16_sends_leave_room_for_16383_receives", { 16, 16383, 1, 1, 0 }, 0 },
	{ "the_listed_depth_does_not_fit", { 16777215, 1, 1, 1, 0 }, ENOMEM },
	{ "4_sges_and_64_inline_bytes_fit", { 1, 1, 4, 4, 64 }, 0 },
	{ "5_send_sges_do_not", { 1, 1, 5, 1, 0 }, EINVAL },
	{ "4294967295_receive_sges_do_not", { 1, 1, 1, UINT32_MAX, 0 }, EINVAL },
	{ "65_inline_bytes_do_not", { 1, 1, 1, 1, 65 }, EINVAL },
};

static void creates_a_qp(const struct sizing *sizing)
{
	struct ibv_context *context = listen_somewhere()->verbs;
	struct ibv_cq *cq = MADE(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .cap = sizing->cap, .qp_type = IBV_QPT_RC,
	};
	struct ibv_qp *qp = ibv_create_qp(MADE(ibv_alloc_pd(context)), &init);

	EQUAL(qp ? 0 : errno, sizing->error);
	if (!qp)
		return;
	CHECK(init.cap.max_send_wr >= sizing->cap.max_send_wr);
	CHECK(init.cap.max_recv_wr >= sizing->cap.max_recv_wr);
	EQUAL(init.cap.max_send_sge, 4);
	EQUAL(init.cap.max_inline_data, 64);
}

CASES(queue, sizings, creates_a_qp)

CASE(queue, what_the_card_lacks_is_refused)
{
	struct ibv_context *context = listen_somewhere()->verbs;
	struct ibv_cq *cq = MADE(ibv_create_cq(context, 1, NULL, NULL, 0));
	struct ibv_qp_init_attr ud = { .send_cq = cq, .recv_cq = cq, .qp_type = IBV_QPT_UD };
	struct ibv_srq_init_attr srq = { .attr = { 1, 1, 0 } };
	struct ibv_pd *pd = MADE(ibv_alloc_pd(context));

	CHECK(!ibv_create_qp(pd, &ud) && errno == EOPNOTSUPP);
	CHECK(!ibv_create_srq(pd, &srq) && errno == EOPNOTSUPP);
	CHECK(!ibv_alloc_mw(pd, IBV_MW_TYPE_1) && errno == EOPNOTSUPP);
	EQUAL(ibv_resize_cq(cq, 100), EOPNOTSUPP);
	CHECK(!ibv_create_cq(context, 131073, NULL, NULL, 0) && errno == ENOMEM);
}

struct doorbell {
	struct ib_uverbs_cmd_hdr header;
	struct ib_uverbs_post_send body;
};

/* The errno of the good doorbell with one field changed. */
#define RING_WITH(field, value) ({						\
	struct doorbell changed = good;						\
										\
	changed.field = value;							\
	write(qp->context->cmd_fd, &changed, sizeof(changed)) < 0 ? errno : 0;	\
})

CASE(queue, only_a_flawless_doorbell_is_taken)
{
	struct ib_uverbs_post_send_resp reply = { .bad_wr = 7 };
	struct doorbell good = {
		.header = { IB_USER_VERBS_CMD_POST_SEND, sizeof(good) / 4, sizeof(reply) / 4 },
		.body.response = (uintptr_t)&reply,
	};
	struct pair pair = {};
	struct ibv_qp *qp;

	connect_pair(&pair);
	qp = pair.client.qp;
	good.body.qp_handle = qp->handle;
	EQUAL(RING_WITH(body.wr_count, 0), 0);
	EQUAL(reply.bad_wr, 0);
	EQUAL(RING_WITH(body.wr_count, 1), EOPNOTSUPP);
	EQUAL(RING_WITH(body.sge_count, 1), EOPNOTSUPP);
	EQUAL(RING_WITH(body.qp_handle, UINT32_MAX), ENOENT);
	EQUAL(RING_WITH(body.qp_handle, qp->pd->handle), EINVAL);
	EQUAL(RING_WITH(body.response, 0), EFAULT);
	EQUAL(RING_WITH(header.in_words, 7), EINVAL);
	EQUAL(RING_WITH(header.out_words, 0), ENOSPC);
	/* None has left the QP held. */
	release(&pair.client);
}

/* An idle QP keeps what is posted, so its queues can be filled. */
CASE(queue, a_post_is_refused_at_exactly_the_granted_caps)
{
	struct ibv_sge sges[5] = {};
	struct ibv_send_wr wr, *bad;
	struct ibv_recv_wr receive = {}, *bad_receive;
	struct ibv_qp_cap cap;
	struct pair pair;

	request(&pair, NULL);
	cap = query(&pair.client).cap;
	wr = work(IBV_WR_SEND, sges, &pair.server, 0);
	wr.num_sge = 5;
	EQUAL(ibv_post_send(pair.client.qp, &wr, &bad), EINVAL);
	wr.num_sge = 1;
	sges[0] = piece(&pair.client, 0, 65);
	wr.send_flags |= IBV_SEND_INLINE;
	EQUAL(ibv_post_send(pair.client.qp, &wr, &bad), EINVAL);

	sges[0].length = 0;
	for (uint32_t i = 0; i <= cap.max_send_wr; i++)
		EQUAL(ibv_post_send(pair.client.qp, &wr, &bad), i < cap.max_send_wr ? 0 : ENOMEM);
	for (uint32_t i = 0; i <= cap.max_recv_wr; i++)
		EQUAL(ibv_post_recv(pair.server.qp, &receive, &bad_receive),
		      i < cap.max_recv_wr ? 0 : ENOMEM);
	accept_request(&pair.server, NULL);
	for (uint32_t i = 0; i < cap.max_send_wr; i++)
		AT(expect_completion(&pair.server, IBV_WC_SUCCESS));
}

/* Returns how many writes were taken before one was refused. */
static uint32_t post_until_full(struct pair *pair, unsigned int flags)
{
	struct ibv_sge sge = piece(&pair->client, 0, 8);
	struct ibv_send_wr wr = work(IBV_WR_RDMA_WRITE, &sge, &pair->server, 0), *bad;
	uint32_t taken = 0;
	int error;

	wr.send_flags = flags;
	while (!(error = ibv_post_send(pair->client.qp, &wr, &bad)) && taken < 10 * DEPTH)
		taken++;
	EQUAL(error, ENOMEM);
	return taken;
}

CASE(queue, unsignaled_requests_fill_the_send_queue)
{
	struct pair pair = {};

	connect_pair(&pair);
	EQUAL(post_until_full(&pair, 0), query(&pair.client).cap.max_send_wr);
}

CASE(queue, only_a_poll_makes_room_in_the_send_queue)
{
	struct pair pair = {};
	uint32_t depth;

	connect_pair(&pair);
	depth = query(&pair.client).cap.max_send_wr;
	for (int round = 0; round < 3; round++) {
		EQUAL(post_until_full(&pair, IBV_SEND_SIGNALED), depth);
		for (uint32_t i = 0; i < depth; i++)
			AT(expect_completion(&pair.client, IBV_WC_SUCCESS));
	}
}

static uint64_t pinned_kib(void)
{
	FILE *status = MADE(fopen("/proc/self/status", "r"));
	uint64_t kib = UINT64_MAX;
	char line[256];

	while (fgets(line, sizeof(line), status))
		sscanf(line, "VmPin: %" SCNu64, &kib);
	fclose(status);
	return kib;
}

CASE(queue, a_ring_is_charged_until_its_last_mapping_goes)
{
	struct ibv_context *context = listen_somewhere()->verbs;
	uint64_t before = pinned_kib(), with_ring;
	struct ibv_cq *cq = MADE(ibv_create_cq(context, 1000, NULL, NULL, 0));
	pid_t child;

	with_ring = pinned_kib();
	CHECK(with_ring > before);
	child = fork();
	CHECK(child >= 0);
	while (!child)
		pause();
	OK(ibv_destroy_cq(cq));
	EQUAL(pinned_kib(), with_ring);
	OK(kill(child, SIGKILL));
	wait_status(child);
	EQUAL(pinned_kib(), before);
}

/* All but the two words that tell the provider a ring's shape, or it would crash by itself. */
static unsigned int scribble_on_rings(void)
{
	FILE *maps = MADE(fopen("/proc/self/maps", "r"));
	unsigned int rings = 0;
	char line[PATH_MAX];

	while (fgets(line, sizeof(line), maps)) {
		uint32_t *word, *end;

		if (!strstr(line, "/uverbs") || sscanf(line, "%p-%p", &word, &end) != 2)
			continue;
		for (uint32_t mask = word[1], *index = word + 32; ++word < end - 1;)
			word[1] = random_u64() &
				  (word + 1 == index ? mask : BIT(random_below(33)) - 1);
		rings++;
	}
	fclose(maps);
	return rings;
}

CASE(queue, scribbled_rings_harm_only_their_connection)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND }, *bad;
	struct pair pair;

	for (unsigned int round = 0; round < 5 * options.scale; round++) {
		connect_pair(&pair);
		CHECK(scribble_on_rings() >= 6);
		ibv_post_send(pair.client.qp, &wr, &bad);
		ibv_post_send(pair.server.qp, &wr, &bad);
		OK(move_to(&pair.client, IBV_QPS_ERR));
		AT(expect_event(pair.server.id, RDMA_CM_EVENT_DISCONNECTED));
		release(&pair.client);
		release(&pair.server);
	}
	connect_pair(&pair);
	post_receive(&pair.server, 0, piece(&pair.server, 0, 0));
	post(&pair.client, wr);
	AT(expect_completion(&pair.server, IBV_WC_SUCCESS));
}
