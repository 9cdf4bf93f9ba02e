// SPDX-License-Identifier: GPL-2.0
/* Requests that the responder never takes: RC retries them by its timers, UC and UD lose them. */
#include "fixture.h"

#define LENGTH		200
#define SECOND		1024
#define RETRIES		2
#define ACK_TIMEOUT	12
#define ACK_TIMEOUT_US	16777		/* 4.096 us << ACK_TIMEOUT */
#define RNR_TIMER	22
#define RNR_TIMER_US	20480

struct obstacle {
	const char *name;
	void (*raise)(struct end *a, struct end *b);
	enum ibv_qp_state responder;
	bool draws_nak;		/* which costs a retry without a wait */
};

static void wrong_psn(struct end *a, struct end *b)
{
	a->attr.sq_psn = (b->attr.rq_psn + 1000) & PSN_MASK;
}

static void stale_psn(struct end *a, struct end *b)
{
	a->attr.sq_psn = (b->attr.rq_psn - 1000) & PSN_MASK;
}

static void wrong_qpn(struct end *a, struct end *b)
{
	struct end *gone = end_sibling(b);

	add_qp(gone);
	a->attr.dest_qp_num = gone->qp->qp_num;
	release(gone->qp);
}

static void wrong_lid(struct end *a, struct end *b)
{
	need(!is_ethernet(a), "InfiniBand");
	a->attr.ah_attr.dlid = b->port.lid + 0x4000;
}

static void wrong_gid(struct end *a, struct end *b)
{
	a->attr.ah_attr.is_global = 1;
	a->attr.ah_attr.grh.sgid_index = a->site->gid_index;
	a->attr.ah_attr.grh.hop_limit = 1;
	a->attr.ah_attr.grh.dgid = b->gid;
	a->attr.ah_attr.grh.dgid.raw[15] ^= 0x40;
}

static void wrong_partition(struct end *a, struct end *b)
{
	a->attr.pkey_index = pkey_index(a, FULL_MEMBER | OTHER_PARTITION);
}

static void limited_members(struct end *a, struct end *b)
{
	a->attr.pkey_index = pkey_index(a, OTHER_PARTITION);
	b->attr.pkey_index = pkey_index(b, OTHER_PARTITION);
}

static void wrong_transport(struct end *a, struct end *b)
{
	release(b->qp);
	b->shape.type = a->shape.type == UC ? RC : UC;
	introduce(a, b);
}

static void right_path(struct end *a, struct end *b)
{
}

static struct end *pair_behind(const struct obstacle *obstacle, enum ibv_qp_type type)
{
	struct end *a = pair_in_reset(SHAPE(.type = type)), *b = a->peer;

	obstacle->raise(a, b);
	a->attr.timeout = ACK_TIMEOUT;
	a->attr.retry_cnt = obstacle->draws_nak;
	bring_up(b, obstacle->responder == IBV_QPS_ERR ? IBV_QPS_RTS : obstacle->responder);
	if (obstacle->responder == IBV_QPS_ERR)
		move(b, IBV_QPS_ERR);
	else if (obstacle->responder != IBV_QPS_RESET)
		receive(b, 0, GRH_SIZE + LENGTH);
	bring_up(a, IBV_QPS_RTS);
	return a;
}

static void expect_no_sooner(uint64_t start, uint64_t least_us)
{
	uint64_t took = now_us() - start;

	if (took < least_us)
		fail("gave up after %" PRIu64 " us, but the timers take %" PRIu64, took, least_us);
}

static void run_retry_exceeded(const struct obstacle *obstacle)
{
	struct end *a = pair_behind(obstacle, RC);
	uint64_t start = now_us();

	post(a, SEND, 0, LENGTH);
	post(a, WRITE, SECOND, LENGTH);
	expect_send(a, 0, IBV_WC_RETRY_EXC_ERR);
	AT(expect_no_sooner(start, ACK_TIMEOUT_US));
	expect_send(a, SECOND, IBV_WC_WR_FLUSH_ERR);
	expect_state(a, IBV_QPS_ERR);
	expect_state(a->peer, obstacle->responder);
}

static const struct obstacle rc_obstacles[] = {
	{ "wrong-psn", wrong_psn, IBV_QPS_RTS, true },
	{ "stale-psn", stale_psn, IBV_QPS_RTS, false },
	{ "wrong-qpn", wrong_qpn, IBV_QPS_RTS, false },
	{ "wrong-lid", wrong_lid, IBV_QPS_RTS, false },
	{ "wrong-gid", wrong_gid, IBV_QPS_RTS, false },
	{ "wrong-partition", wrong_partition, IBV_QPS_RTS, false },
	{ "two-limited-members", limited_members, IBV_QPS_RTS, false },
	{ "wrong-transport", wrong_transport, IBV_QPS_RTS, false },
	{ "peer-in-reset", right_path, IBV_QPS_RESET, false },
	{ "peer-in-init", right_path, IBV_QPS_INIT, false },
	{ "peer-in-error", right_path, IBV_QPS_ERR, false },
};

CASES(retry, rc_obstacles, run_retry_exceeded)

/* A ConnectX waits about half a second, whatever shorter timeout it is given. */
CASE(retry, each_try_gets_a_whole_timeout)
{
	struct end *a = pair_in_reset(SHAPE());
	bool connectx = a->device.vendor_part_id == 4099 || a->device.vendor_part_id == 4119;
	uint64_t start;

	a->attr.timeout = ACK_TIMEOUT;
	a->attr.retry_cnt = RETRIES;
	bring_up(a, IBV_QPS_RTS);
	start = now_us();
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_RETRY_EXC_ERR);
	AT(expect_no_sooner(start, (RETRIES + 1) * (connectx ? 480 * MSEC : ACK_TIMEOUT_US)));
}

static void run_loss(const struct obstacle *obstacle)
{
	struct end *a = pair_behind(obstacle, strncmp(obstacle->name, "uc", 2) ? UD :
										  UC);

	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_nothing(a->peer);
	expect_state(a, IBV_QPS_RTS);
	expect_state(a->peer, obstacle->responder);
}

static void wrong_qkey(struct end *a, struct end *b)
{
	b->attr.qkey = QKEY + 1;
}

#define LOSS(name, raise, state)	{ name, raise, IBV_QPS_##state, false }

static const struct obstacle losses[] = {
	LOSS("uc-wrong-qpn", wrong_qpn, RTS),
	LOSS("uc-wrong-lid", wrong_lid, RTS),
	LOSS("uc-wrong-partition", wrong_partition, RTS),
	LOSS("uc-wrong-transport", wrong_transport, RTS),
	LOSS("uc-peer-in-init", right_path, INIT),
	LOSS("ud-wrong-qkey", wrong_qkey, RTS),
	LOSS("ud-wrong-qpn", wrong_qpn, RTS),
	LOSS("ud-wrong-lid", wrong_lid, RTS),
	LOSS("ud-wrong-gid", wrong_gid, RTS),
	LOSS("ud-wrong-partition", wrong_partition, RTS),
	LOSS("ud-wrong-transport", wrong_transport, RTS),
	LOSS("ud-peer-in-init", right_path, INIT),
};

CASES(drop, losses, run_loss)

static void lose_for_want_of_a_receive(enum ibv_qp_type type)
{
	struct end *a = pair_open(SHAPE(.type = type));

	post(a, SEND, SECOND, LENGTH);
	expect_send(a, SECOND, IBV_WC_SUCCESS);
	expect_nothing(a->peer);
	transfer(a, SEND, 0, LENGTH / 2);
}

CASE(drop, uc_no_receive)
{
	lose_for_want_of_a_receive(UC);
}

CASE(drop, ud_no_receive)
{
	lose_for_want_of_a_receive(UD);
}

CASE(drop, uc_wrong_rkey)
{
	struct end *a = pair_open(SHAPE(.type = UC)), *b = a->peer;
	struct request request;

	prepare(&request, a, WRITE, SECOND, 2 * PAGE);
	request.wr.wr.rdma.rkey = ~b->mr->rkey;
	submit(a, &request, 1);
	expect_send(a, SECOND, IBV_WC_SUCCESS);
	transfer(a, SEND, 0, LENGTH);
	expect_state(b, IBV_QPS_RTS);
}

/* A UC responder takes the first packet of any message as the new start of the sequence. */
CASE(drop, uc_follows_any_psn)
{
	struct end *a = pair_in_reset(SHAPE(.type = UC));

	wrong_psn(a, a->peer);
	connect_pair(a);
	transfer(a, SEND, 0, 2 * PAGE);
}

CASE(retry, limited_and_full_member)
{
	struct end *a = pair_in_reset(SHAPE()), *b = a->peer;

	a->attr.pkey_index = pkey_index(a, OTHER_PARTITION);
	b->attr.pkey_index = pkey_index(b, FULL_MEMBER | OTHER_PARTITION);
	connect_pair(a);
	transfer(a, SEND, 0, LENGTH);
	transfer(b, READ, 0, LENGTH);
}

CASE(retry, peer_becomes_ready)
{
	struct end *a = pair_in_reset(SHAPE()), *b = a->peer;

	a->attr.timeout = 16;		/* at least 268 ms, eight times */
	bring_up(b, IBV_QPS_INIT);
	receive(b, 0, LENGTH);
	bring_up(a, IBV_QPS_RTS);
	post(a, SEND, 0, LENGTH);
	expect_nothing(a);
	bring_up(b, IBV_QPS_RTR);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_receive(b, 0, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, LENGTH);
	expect_event(b, IBV_EVENT_COMM_EST, b->qp);
}

CASE(retry, timeout_zero_waits_for_ever)
{
	struct end *a = pair_in_reset(SHAPE());

	a->attr.timeout = 0;
	a->attr.retry_cnt = 0;
	bring_up(a, IBV_QPS_RTS);
	post(a, SEND, 0, LENGTH);
	usleep(30 * MSEC);
	expect_nothing(a);
	move(a, IBV_QPS_ERR);
	expect_send(a, 0, IBV_WC_WR_FLUSH_ERR);
}

CASE(retry, destroy_with_timer_running)
{
	struct end *a = pair_in_reset(SHAPE());

	a->attr.timeout = ACK_TIMEOUT;
	bring_up(a, IBV_QPS_RTS);
	post(a, SEND, 0, LENGTH);
	release(a->qp);
	usleep(2 * ACK_TIMEOUT_US);
}

struct unready {
	const char *name;
	enum ibv_wr_opcode opcode;
	unsigned int retries;
	struct shape shape;
};

static void run_rnr_exceeded(const struct unready *row)
{
	struct end *a = pair_in_reset(&row->shape), *b = a->peer;
	uint64_t start;

	a->attr.rnr_retry = row->retries;
	a->attr.min_rnr_timer = 1;	/* the responder's is the one that counts */
	b->attr.min_rnr_timer = RNR_TIMER;
	connect_pair(a);
	start = now_us();
	post(a, row->opcode, 0, LENGTH);
	post(a, WRITE, SECOND, LENGTH);
	expect_send(a, 0, IBV_WC_RNR_RETRY_EXC_ERR);
	AT(expect_no_sooner(start, row->retries * RNR_TIMER_US));
	expect_send(a, SECOND, IBV_WC_WR_FLUSH_ERR);
	expect_state(a, IBV_QPS_ERR);
	expect_state(b, IBV_QPS_RTS);
}

static const struct unready unready_receivers[] = {
	{ "rnr-send", SEND, RETRIES, {} },
	{ "rnr-no-retries", SEND, 0, {} },
	{ "rnr-write-imm", WRITE_IMM, RETRIES, {} },
	{ "rnr-empty-srq", SEND, RETRIES, { .srq = true } },
	{ "rnr-empty-xrc-srq", SEND, RETRIES, { .type = XRC } },
};

CASES(retry, unready_receivers, run_rnr_exceeded)

static void receive_late(enum ibv_wr_opcode opcode)
{
	struct end *a = pair_in_reset(SHAPE()), *b = a->peer;

	a->attr.retry_cnt = 0;		/* RNR NAKs must not draw on this count */
	a->attr.timeout = 22;
	connect_pair(a);
	post(a, opcode, 0, 3 * PAGE);
	post(a, WRITE, 4 * PAGE, LENGTH);
	usleep(40 * MSEC);		/* far more than seven RNR timers */
	expect_nothing(a);
	AT(check_memory(b, 4 * PAGE, LENGTH));
	receive(b, 0, 3 * PAGE);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_send(a, 4 * PAGE, IBV_WC_SUCCESS);
	EQUAL(expect_receive(b, 0, IBV_WC_SUCCESS).byte_len, 3 * PAGE);
	expect_copy(b, 0, a, 0, 3 * PAGE);
	expect_copy(b, 4 * PAGE, a, 4 * PAGE, LENGTH);
}

CASE(retry, send_waits_for_a_receive)
{
	receive_late(SEND);
}

CASE(retry, write_imm_waits_for_a_receive)
{
	receive_late(WRITE_IMM);
}
