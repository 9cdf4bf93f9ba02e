// SPDX-License-Identifier: GPL-2.0
/* Legal use that takes the mthca and mlx4 providers to the corners of their ring formats. */
#include "cards.h"

#define GROUP_LID	0xc123
#define GROUP_QPN	0xffffff

static struct request *new_writes(struct end *a, unsigned int count)
{
	struct request *requests = MADE(calloc(count, sizeof(*requests)));

	for (unsigned int i = 0; i < count; i++)
		prepare(&requests[i], a, WRITE, i, 1);
	return requests;
}

struct depth {
	const char *name;
	uint32_t depth;
};

/* On mthca, the last WQE of a full ring overwrites the link that describes the first. */
static void fill_the_ring(const struct depth *row)
{
	struct end *a = pair_open(SHAPE(.depth = row->depth));
	struct request *requests = new_writes(a, row->depth);

	for (int round = 0; round < 3; round++) {
		transfer(a, SEND, PAGE, LENGTH);
		refill(a, 0, row->depth);
		submit(a, requests, row->depth);
		for (uint32_t i = 0; i < row->depth; i++)
			expect_send(a, i, IBV_WC_SUCCESS);
		expect_copy(a->peer, 0, a, 0, row->depth);
	}
}

static const struct depth depths[] = { { "full-at-1", 1 },
				       { "full-at-2", 2 },
				       { "full-at-31", 31 } };

CASES(ring, depths, fill_the_ring)

/* On mthca, a refused request leaves the next one without a link from its predecessor. */
CASE(ring, goes_on_after_a_refused_request)
{
	struct end *a = pair_open(SHAPE(.depth = 5)), *b = a->peer;
	struct request *requests = new_writes(a, 2);
	struct ibv_recv_wr bad = { .num_sge = 100 }, *refused_receive;
	struct ibv_send_wr *refused;

	requests[0].wr.next = &requests[1].wr;
	requests[1].wr.num_sge = 100;
	for (int round = 0; round < 7; round++) {
		CHECK(ibv_post_send(a->qp, &requests[0].wr, &refused));
		CHECK(refused == &requests[1].wr);
		expect_send(a, 0, IBV_WC_SUCCESS);
		expect_copy(b, 0, a, 0, 1);
		CHECK(ibv_post_recv(b->qp, &bad, &refused_receive));
		transfer(a, SEND, PAGE, LENGTH);
	}
}

struct receiver {
	const char *name;
	bool srq;
};

/* An mthca doorbell counts 256 receives at most, and writes that as 0. */
static void post_many_receives(const struct receiver *row)
{
	enum { COUNT = 2 * 256 + 1 };
	struct end *a = pair_open(SHAPE(.depth = COUNT, .srq = row->srq)), *b = a->peer;
	static struct ibv_recv_wr receives[COUNT];
	static struct ibv_sge sges[COUNT];

	for (int i = 0; i < COUNT; i++) {
		sges[i] = sge_at(b, i, 1);
		receives[i] = (struct ibv_recv_wr){ i, i + 1 < COUNT ? &receives[i + 1] : NULL,
						    &sges[i], 1 };
	}
	submit_receive(b, receives);
	for (int i = 0; i < COUNT; i++) {
		post(a, SEND, i, 1);
		expect_send(a, i, IBV_WC_SUCCESS);
		expect_receive(b, i, IBV_WC_SUCCESS);
	}
	expect_copy(b, 0, a, 0, COUNT);
}

static const struct receiver receivers[] = {
	{ "long-receive-list", false },
	{ "long-srq-list", true },
};

CASES(ring, receivers, post_many_receives)

/* On mlx4, the size of this write overflows its field. */
CASE(ring, largest_descriptors)
{
	struct end *a = pair_open(SHAPE(.inline_size = 900));
	uint32_t count = a->cap.max_send_sge;
	struct ibv_sge *sges = MADE(calloc(count, sizeof(*sges)));
	struct request request;

	prepare(&request, a, WRITE, 0, a->cap.max_inline_data);
	request.wr.send_flags |= IBV_SEND_INLINE;
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(a->peer, 0, a, 0, a->cap.max_inline_data);

	for (uint32_t i = 0; i < count; i++)
		sges[i] = sge_at(a, PAGE + i * LENGTH, LENGTH);
	prepare(&request, a, WRITE, PAGE, 0);
	request.wr.sg_list = sges;
	request.wr.num_sge = count;
	submit(a, &request, 1);
	expect_send(a, PAGE, IBV_WC_SUCCESS);
	expect_copy(a->peer, PAGE, a, PAGE, count * LENGTH);
}

/* The mthca provider makes up the flushes of a chain from its first error. */
CASE(flush, each_request_once)
{
	struct end *a = pair_open(SHAPE(.depth = 7));
	struct request *requests = new_writes(a, 7);

	requests[1].sge[0].lkey ^= 0xff;
	submit(a, requests, 4);
	submit(a, requests + 4, 1);
	submit(a, requests + 5, 2);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(a->peer, 0, a, 0, 1);
	expect_send(a, 1, IBV_WC_LOC_PROT_ERR);
	for (int i = 2; i < 7; i++)
		expect_send(a, i, IBV_WC_WR_FLUSH_ERR);

	for (int round = 0; round < 3; round++) {
		submit(a, requests, 7);
		for (int i = 0; i < 7; i++)
			expect_send(a, i, IBV_WC_WR_FLUSH_ERR);
	}
}

/* However far the card has flushed when the QP recovers, a completion tells the truth. */
CASE(flush, recovery_amid_a_long_chain)
{
	enum { COUNT = 8000 };
	struct end *a = pair_open(SHAPE(.type = UC, .depth = COUNT));
	struct request *requests = new_writes(a, COUNT);

	requests[0].sge[0].lkey ^= 0xff;
	submit(a, requests, COUNT);
	expect_send(a, 0, IBV_WC_LOC_PROT_ERR);
	expect_state(a, IBV_QPS_SQE);
	move(a, IBV_QPS_RTS);
	for (int i = 1; i < COUNT; i++) {
		struct ibv_wc wc = next_completion(a->send_cq);

		EQUAL(wc.wr_id, i);
		if (wc.status == IBV_WC_SUCCESS)
			expect_copy(a->peer, i, a, i, 1);
		else
			EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
	}
	transfer(a, SEND, COUNT, LENGTH);
}

static void reroute(struct end *end, uint8_t port, uint16_t dlid)
{
	move(end, IBV_QPS_SQD);
	end->attr.port_num = port;
	end->attr.ah_attr.port_num = port;
	end->attr.ah_attr.dlid = dlid;
	OK(try_move(end, IBV_QPS_SQD, IBV_QP_PORT | IBV_QP_AV));
	move(end, IBV_QPS_RTS);
}

CASE(port, a_drained_qp_moves_to_the_other)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	uint8_t other = 3 - a->site->port;
	struct ibv_port_attr port;

	need(a->device.phys_port_cnt == 2, "two ports");
	CHECK(a->device.device_cap_flags & IBV_DEVICE_CHANGE_PHY_PORT);
	OK(ibv_query_port(a->context, other, &port));
	transfer(a, SEND, 0, LENGTH);
	reroute(a, other, b->port.lid);
	reroute(b, b->site->port, port.lid);
	transfer(a, READ, 0, LENGTH);
	transfer(b, SEND, 0, LENGTH);
	EQUAL(query(a).port_num, other);
}

CASE(multicast, sender_can_block_its_own_copy)
{
	const union ibv_gid group = { .raw = { 0xff, 0x12, 0x40, 0x1b, [15] = 1 } };
	struct end *a = pair_without_qps(SHAPE(.type = UD, .global = true)), *b = a->peer;
	struct ibv_qp_init_attr_ex recipe = qp_recipe(a);

	need(!is_ethernet(a), "InfiniBand");
	recipe.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
	recipe.create_flags = IBV_QP_CREATE_BLOCK_SELF_MCAST_LB;
	a->qp = ibv_create_qp_ex(a->context, &recipe);
	need(a->qp || !is_mthca(a), "a provider with create flags");
	OWN(QP, a->qp);
	introduce(a, b);
	a->attr.ah_attr.grh.dgid = group;
	a->attr.ah_attr.dlid = GROUP_LID;
	a->attr.dest_qp_num = GROUP_QPN;
	connect_pair(a);

	OK(ibv_attach_mcast(a->qp, &group, GROUP_LID));
	OK(ibv_attach_mcast(b->qp, &group, GROUP_LID));
	receive(a, PAGE, GRH_SIZE + LENGTH);
	transfer(a, SEND, 0, LENGTH);
	expect_nothing(a);
	OK(ibv_detach_mcast(a->qp, &group, GROUP_LID));
	OK(ibv_detach_mcast(b->qp, &group, GROUP_LID));
}
