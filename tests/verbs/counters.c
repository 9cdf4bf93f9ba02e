// SPDX-License-Identifier: GPL-2.0
/* Each scene moves the counters that it should, on the right port, by the right amount. */
#include "fixture.h"

#define LENGTH		100
#define MAX_CHANGES	6

enum side { REQUESTER, RESPONDER };

struct change {
	enum side side;
	const char *counter;	/* on mlx5, or on every card if @of_link */
	const char *on_mlx4;
	bool of_link;
	uint64_t amount;
};

struct scene {
	const char *name;
	enum ibv_qp_type type;
	void (*play)(struct end *a, struct end *b);
	struct change changes[MAX_CHANGES];
};

static const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 9 } };
static uint16_t group_lid;

/* NULL if the card has no such counter. */
static const char *name_on(const struct end *end, const struct change *change)
{
	if (change->of_link || is_mlx5(end))
		return change->counter;
	return is_mlx4(end) ? change->on_mlx4 : NULL;
}

static void run_scene(const struct scene *scene)
{
	struct end *a = pair_in_reset(SHAPE(.type = scene->type)), *ends[] = { a, a->peer };
	const struct change *changes = scene->changes;
	const char *names[MAX_CHANGES];
	uint64_t before[MAX_CHANGES];

	/* A join is traffic too, so it comes before the first reading. */
	if (scene->type == UD && !is_ethernet(a))
		group_lid = join_group(a->peer, &group);
	for (int i = 0; i < MAX_CHANGES; i++) {
		names[i] = name_on(ends[changes[i].side], &changes[i]);
		if (names[i])
			before[i] = port_counter(ends[changes[i].side], names[i]);
	}
	scene->play(a, a->peer);
	/* The distribution's core may serve a reading up to 10 ms old. */
	usleep(15 * MSEC);
	for (int i = 0; i < MAX_CHANGES; i++) {
		const struct end *end = ends[changes[i].side];
		uint64_t amount;

		if (!names[i])
			continue;
		amount = port_counter(end, names[i]) - before[i];
		if (amount != changes[i].amount)
			fail("%s's %s rose by %" PRIu64 ", not %" PRIu64, end->name, names[i],
			     amount, changes[i].amount);
	}
}

static void ten_packets(struct end *a, struct end *b)
{
	a->attr.path_mtu = IBV_MTU_1024;
	b->attr.path_mtu = IBV_MTU_1024;
	connect_pair(a);
	transfer(a, SEND, 0, 10000);
}

static void rdma_requests(struct end *a, struct end *b)
{
	connect_pair(a);
	for (int i = 0; i < 3; i++)
		transfer(a, WRITE, PAGE, 3 * PAGE);
	for (int i = 0; i < 2; i++)
		transfer(a, READ, PAGE, 3 * PAGE);
	post(a, ADD, 0, 8);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(a, 0, b, 0, 8);
	++*(uint64_t *)b->model;
}

static void no_receive(struct end *a, struct end *b)
{
	a->attr.rnr_retry = 2;
	connect_pair(a);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_RNR_RETRY_EXC_ERR);
}

static void time_out(struct end *a, struct end *b)
{
	a->attr.timeout = 8;
	a->attr.retry_cnt = 2;
	bring_up(a, IBV_QPS_RTS);
	post(a, WRITE, 0, LENGTH);
	expect_send(a, 0, IBV_WC_RETRY_EXC_ERR);
}

static void wrong_psn(struct end *a, struct end *b)
{
	a->attr.sq_psn = (a->attr.sq_psn + 5) & PSN_MASK;
	a->attr.retry_cnt = 0;
	/* Long enough for the NAK to come first, on a wire too. */
	a->attr.timeout = 18;
	connect_pair(a);
	post(a, WRITE, 0, LENGTH);
	expect_send(a, 0, IBV_WC_RETRY_EXC_ERR);
}

static void wrong_rkey(struct end *a, struct end *b)
{
	connect_pair(a);
	expect_denied(a, WRITE, address_of(b, 0), LENGTH, ~b->mr->rkey);
}

static void short_receive(struct end *a, struct end *b)
{
	connect_pair(a);
	receive(b, 0, 0);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_REM_INV_REQ_ERR);
	expect_receive(b, 0, IBV_WC_LOC_LEN_ERR);
}

static void flush(struct end *a, struct end *b)
{
	connect_pair(a);
	move(a, IBV_QPS_ERR);
	for (int i = 0; i < 3; i++) {
		receive(a, 0, LENGTH);
		expect_receive(a, 0, IBV_WC_WR_FLUSH_ERR);
	}
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_WR_FLUSH_ERR);
}

static void lose_datagram(struct end *a, struct end *b)
{
	connect_pair(a);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
}

static struct ibv_port_attr port_now(const struct end *end)
{
	struct ibv_port_attr port;

	OK(ibv_query_port(end->context, end->site->port, &port));
	return port;
}

static void wrong_qkey(struct end *a, struct end *b)
{
	b->attr.qkey = QKEY + 1;
	lose_datagram(a, b);
	EQUAL(port_now(b).qkey_viol_cntr - b->port.qkey_viol_cntr, 1);
}

static void wrong_partition(struct end *a, struct end *b)
{
	a->attr.pkey_index = pkey_index(a, FULL_MEMBER | OTHER_PARTITION);
	lose_datagram(a, b);
	EQUAL(port_now(b).bad_pkey_cntr - b->port.bad_pkey_cntr, 1);
}

static void multicast(struct end *a, struct end *b)
{
	need(!is_ethernet(a), "InfiniBand");
	a->attr.ah_attr.is_global = 1;
	a->attr.ah_attr.grh.dgid = group;
	a->attr.ah_attr.dlid = group_lid;
	a->attr.dest_qp_num = 0xffffff;
	connect_pair(a);
	OK(ibv_attach_mcast(b->qp, &group, group_lid));
	transfer(a, SEND, 0, LENGTH);
	OK(ibv_detach_mcast(b->qp, &group, group_lid));
}

#define LINK(side, name, amount)	{ side, "counters/" #name, NULL, true, amount }
#define CARD(side, name, amount)	{ side, "hw_counters/" #name, NULL, false, amount }
#define BOTH(side, mlx5, mlx4, amount) \
	{ side, "hw_counters/" #mlx5, "hw_counters/" #mlx4, false, amount }

static const struct scene scenes[] = {
	{ "traffic", UC, ten_packets, {
		LINK(REQUESTER, port_xmit_packets, 10),
		LINK(REQUESTER, unicast_xmit_packets, 10),
		LINK(REQUESTER, port_xmit_data, 2500),
		LINK(RESPONDER, port_rcv_packets, 10),
		LINK(RESPONDER, port_rcv_data, 2500),
		LINK(RESPONDER, port_rcv_errors, 0),
	} },
	{ "multicast", UD, multicast, {
		LINK(REQUESTER, multicast_xmit_packets, 1),
		LINK(RESPONDER, multicast_rcv_packets, 1),
		LINK(REQUESTER, unicast_xmit_packets, 0),
	} },
	{ "rdma-requests", RC, rdma_requests, {
		CARD(RESPONDER, rx_write_requests, 3),
		CARD(RESPONDER, rx_read_requests, 2),
		CARD(RESPONDER, rx_atomic_requests, 1),
		CARD(REQUESTER, req_cqe_error, 0),
	} },
	{ "no-receive", RC, no_receive, {
		BOTH(RESPONDER, out_of_buffer, rq_num_rnr, 3),
		BOTH(REQUESTER, rnr_nak_retry_err, sq_num_rnr, 3),
		BOTH(REQUESTER, req_rnr_retries_exceeded, sq_num_rree, 1),
		BOTH(REQUESTER, local_ack_timeout_err, sq_num_to, 0),
	} },
	{ "no-answer", RC, time_out, {
		BOTH(REQUESTER, local_ack_timeout_err, sq_num_to, 3),
		BOTH(REQUESTER, req_transport_retries_exceeded, sq_num_tree, 1),
		CARD(REQUESTER, req_cqe_error, 1),
	} },
	{ "wrong-psn", RC, wrong_psn, {
		BOTH(RESPONDER, out_of_sequence, rq_num_oos, 1),
		BOTH(REQUESTER, packet_seq_err, sq_num_oos, 1),
	} },
	{ "wrong-rkey", RC, wrong_rkey, {
		BOTH(REQUESTER, req_remote_access_errors, sq_num_rae, 1),
		BOTH(RESPONDER, resp_remote_access_errors, rq_num_rae, 1),
	} },
	{ "short-receive", RC, short_receive, {
		BOTH(REQUESTER, req_remote_invalid_request, sq_num_rire, 1),
		BOTH(RESPONDER, resp_local_length_error, rq_num_lle, 1),
		CARD(RESPONDER, resp_cqe_error, 1),
	} },
	{ "flush", RC, flush, {
		BOTH(REQUESTER, req_cqe_flush_error, sq_num_wrfe, 1),
		BOTH(REQUESTER, resp_cqe_flush_error, rq_num_wrfe, 3),
	} },
	{ "datagram-without-receive", UD, lose_datagram, { CARD(RESPONDER, out_of_buffer, 1) } },
	{ "wrong-qkey", UD, wrong_qkey, { CARD(RESPONDER, out_of_buffer, 0) } },
	{ "wrong-partition", UD, wrong_partition, {
		LINK(RESPONDER, port_rcv_constraint_errors, 1),
	} },
};

CASES(counters, scenes, run_scene)
