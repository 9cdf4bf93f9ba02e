// SPDX-License-Identifier: GPL-2.0
/* Completion queues: events, overrun, resizing and the extended interface. */
#include "fixture.h"

#include <fcntl.h>
#include <signal.h>

#define LENGTH		100
#define SMALL_CQ	7

static void await_notification(struct end *end, struct ibv_cq *wanted)
{
	struct wait wait = { .what = "a completion event" };
	struct ibv_cq *cq;
	void *context;

	while (!is_readable(end->channel->fd))
		keep_waiting(&wait);
	OK(ibv_get_cq_event(end->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
	CHECK(cq == wanted);
	CHECK(context == end);
}

#define expect_notification(...)	AT(await_notification(__VA_ARGS__))

CASE(cq, one_event_for_each_arming)
{
	struct end *a = pair_open(SHAPE(.channel = true)), *b = a->peer;

	/* More rounds than a 2-bit sequence number counts. */
	for (int round = 0; round < 6; round++) {
		OK(ibv_req_notify_cq(a->send_cq, 0));
		OK(ibv_req_notify_cq(b->recv_cq, 0));
		OK(ibv_req_notify_cq(b->recv_cq, 0));
		expect_nothing(b);
		transfer(a, SEND, 0, LENGTH);
		expect_notification(a, a->send_cq);
		expect_notification(b, b->recv_cq);
		transfer(a, SEND, 0, LENGTH);
	}
}

CASE_APART(cq, an_event_can_raise_sigio)
{
	struct end *a = pair_open(SHAPE(.channel = true));
	sigset_t io;

	sigemptyset(&io);
	sigaddset(&io, SIGIO);
	OK(sigprocmask(SIG_BLOCK, &io, NULL));
	OK(fcntl(a->channel->fd, F_SETOWN, getpid()));
	OK(fcntl(a->channel->fd, F_SETFL, O_ASYNC));
	OK(ibv_req_notify_cq(a->send_cq, 0));
	transfer(a, SEND, 0, LENGTH);
	EQUAL(sigtimedwait(&io, NULL, &(struct timespec){ .tv_sec = options.patience }), SIGIO);
	expect_notification(a, a->send_cq);
}

static void send_solicited(struct end *a, enum ibv_wr_opcode opcode)
{
	struct request request;

	receive(a->peer, 0, header_size(a));
	prepare(&request, a, opcode, 0, 0);
	request.wr.send_flags |= IBV_SEND_SOLICITED;
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_notification(a->peer, a->peer->recv_cq);
	expect_receive(a->peer, 0, IBV_WC_SUCCESS);
	accept_memory(a->peer, 0, header_size(a));
}

struct solicitation {
	const char *name;
	enum ibv_qp_type type;
	enum ibv_wr_opcode opcode;
};

static void run_solicited(const struct solicitation *row)
{
	struct end *a = pair_open(SHAPE(.type = row->type, .channel = true)), *b = a->peer;

	OK(ibv_req_notify_cq(a->send_cq, 1));
	for (int round = 0; round < 2; round++) {
		OK(ibv_req_notify_cq(b->recv_cq, 1));
		transfer(a, row->opcode, 0, LENGTH);
		expect_nothing(b);
		send_solicited(a, row->opcode);
	}
}

static const struct solicitation solicitations[] = {
	{ "solicited-send", RC, SEND },
	{ "solicited-write-imm", RC, WRITE_IMM },
	{ "solicited-datagram", UD, SEND },
};

CASES(cq, solicitations, run_solicited)

CASE(cq, errors_count_as_solicited)
{
	struct end *a = pair_open(SHAPE(.channel = true));

	OK(ibv_req_notify_cq(a->recv_cq, 1));
	receive(a, 0, LENGTH);
	move(a, IBV_QPS_ERR);
	expect_notification(a, a->recv_cq);
	expect_receive(a, 0, IBV_WC_WR_FLUSH_ERR);
}

CASE(cq, arming_for_all_outranks_solicited)
{
	struct end *a = pair_open(SHAPE(.channel = true)), *b = a->peer;

	OK(ibv_req_notify_cq(b->recv_cq, 0));
	OK(ibv_req_notify_cq(b->recv_cq, 1));
	transfer(a, SEND, 0, LENGTH);
	expect_notification(b, b->recv_cq);
}

CASE(cq, destroy_drops_unread_events)
{
	struct end *a = pair_open(SHAPE(.channel = true));
	struct wait wait = { .what = "a completion event" };

	OK(ibv_req_notify_cq(a->send_cq, 0));
	transfer(a, WRITE, 0, LENGTH);
	while (!is_readable(a->channel->fd))
		keep_waiting(&wait);
	release(a->qp);
	release(a->send_cq);
}

/* Empty writes, numbered from @first. Returns when the last has reached the responder. */
static void produce(struct end *a, uint64_t first, unsigned int count)
{
	struct request request;

	for (unsigned int i = 0; i < count; i++) {
		prepare(&request, a, WRITE, 0, 0);
		request.wr.wr_id = first + i;
		submit(a, &request, 1);
	}
	if (!count)
		return;
	/* This one is unsignalled, and only shows how far the queue has come. */
	receive(a->peer, 0, 0);
	prepare(&request, a, SEND, 0, 0);
	request.wr.send_flags = 0;
	submit(a, &request, 1);
	expect_receive(a->peer, 0, IBV_WC_SUCCESS);
}

static void consume(struct end *a, uint64_t first, unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		expect_send(a, first + i, IBV_WC_SUCCESS);
}

static struct end *pair_with_small_cq(void)
{
	struct end *a = pair_without_qps(SHAPE(.depth = 128));

	a->send_cq = new_cq(a, SMALL_CQ);
	introduce(a, a->peer);
	connect_pair(a);
	return a;
}

CASE(cq, holds_its_stated_size)
{
	struct end *a = pair_with_small_cq();

	for (int round = 0; round < 3; round++) {
		produce(a, 0, a->send_cq->cqe);
		consume(a, 0, a->send_cq->cqe);
	}
}

CASE(cq, send_overrun)
{
	struct end *a = pair_with_small_cq(), *neighbour = end_sibling(a);

	neighbour->send_cq = new_cq(a, SMALL_CQ);
	introduce(neighbour, end_sibling(a->peer));
	connect_pair(neighbour);

	for (int i = 0; i < a->send_cq->cqe + 2; i++)
		post(a, WRITE, i, 0);
	expect_events(a, IBV_EVENT_CQ_ERR, a->send_cq, IBV_EVENT_QP_FATAL, a->qp);
	expect_state(a, IBV_QPS_ERR);
	expect_state(a->peer, IBV_QPS_RTS);
	consume(a, 0, a->send_cq->cqe);
	release(a->qp);
	release(a->send_cq);
	transfer(neighbour, SEND, 0, LENGTH);
}

CASE(cq, receive_overrun)
{
	struct end *a = pair_without_qps(SHAPE(.type = UC)), *b = a->peer;

	b->recv_cq = new_cq(b, SMALL_CQ);
	introduce(a, b);
	connect_pair(a);
	for (int i = 0; i < b->recv_cq->cqe + 2; i++) {
		receive(b, i, 0);
		post(a, SEND, i, 0);
		expect_send(a, i, IBV_WC_SUCCESS);
	}
	expect_events(b, IBV_EVENT_CQ_ERR, b->recv_cq, IBV_EVENT_QP_FATAL, b->qp);
	expect_state(b, IBV_QPS_ERR);
	expect_state(a, IBV_QPS_RTS);
	release(b->qp);
	release(b->recv_cq);
}

CASE(cq, resize_keeps_pending_entries)
{
	struct end *a = pair_with_small_cq();
	uint64_t produced = 0, consumed = 0;

	for (unsigned int round = 0; round < 25 * options.scale; round++) {
		unsigned int room = MIN(a->send_cq->cqe, 40) - (produced - consumed);
		unsigned int count = random_below(room + 1), size;

		produce(a, produced, count);
		produced += count;
		count = random_below(produced - consumed + 1);
		consume(a, consumed, count);
		consumed += count;

		size = produced - consumed + 1 + random_size(100);
		OK(ibv_resize_cq(a->send_cq, size));
		CHECK(a->send_cq->cqe >= (int)size);
	}
	consume(a, consumed, produced - consumed);
}

CASE(cq, refused_resize_loses_nothing)
{
	struct end *a = pair_open(SHAPE());
	int size = a->send_cq->cqe;

	produce(a, 0, 12);
	settle();
	EQUAL(ibv_resize_cq(a->send_cq, 3), EINVAL);
	EQUAL(a->send_cq->cqe, size);
	consume(a, 0, 12);
	transfer(a, SEND, 0, LENGTH);
}

CASE(cq, resize_stays_armed)
{
	struct end *a = pair_open(SHAPE(.channel = true));

	OK(ibv_req_notify_cq(a->send_cq, 0));
	OK(ibv_resize_cq(a->send_cq, 500));
	transfer(a, WRITE, 0, LENGTH);
	expect_notification(a, a->send_cq);
}

/* The provider closes the gaps in the ring, and the card must go on from the right place. */
CASE(cq, destroying_a_qp_purges_its_entries)
{
	struct end *a = pair_open(SHAPE());

	for (int round = 0; round < 4; round++) {
		struct end *doomed = pair_beside(a);

		for (int i = 0; i < 6; i++)
			produce(i % 2 ? doomed : a, i / 2, 1);
		release(doomed->qp);
		produce(a, 3, 3);
		consume(a, 0, 6);
	}
}

static struct ibv_cq_ex *use_extended_cq(struct end *end, struct ibv_cq **slot, uint64_t fields)
{
	struct ibv_cq_init_attr_ex attr = { .cqe = 32, .wc_flags = fields };
	struct ibv_cq_ex *cq = ibv_create_cq_ex(end->context, &attr);

	need(cq || errno != EOPNOTSUPP || is_mlx5(end), "extended-CQ");
	*slot = own(CQ, ibv_cq_ex_to_cq(MADE(cq)));
	return cq;
}

static void start_poll(struct ibv_cq_ex *cq)
{
	struct wait wait = { .what = "a completion" };
	struct ibv_poll_cq_attr attr = {};
	int error;

	while ((error = ibv_start_poll(cq, &attr)) == ENOENT)
		keep_waiting(&wait);
	OK(error);
}

CASE(cq, extended_fields)
{
	struct end *a = pair_without_qps(SHAPE(.type = UD)), *b = a->peer;
	struct ibv_cq_ex *cq = use_extended_cq(b, &b->recv_cq, IBV_WC_STANDARD_FLAGS);

	introduce(a, b);
	connect_pair(a);
	receive(b, PAGE, GRH_SIZE + LENGTH);
	post(a, IBV_WR_SEND_WITH_IMM, 0, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);

	start_poll(cq);
	EQUAL(cq->wr_id, PAGE);
	EQUAL(cq->status, IBV_WC_SUCCESS);
	EQUAL(ibv_wc_read_opcode(cq), IBV_WC_RECV);
	EQUAL(ibv_wc_read_byte_len(cq), GRH_SIZE + LENGTH);
	EQUAL(be32toh(ibv_wc_read_imm_data(cq)), IMMEDIATE);
	EQUAL(ibv_wc_read_qp_num(cq), b->qp->qp_num);
	EQUAL(ibv_wc_read_src_qp(cq), a->qp->qp_num);
	if (!is_ethernet(b))
		EQUAL(ibv_wc_read_slid(cq), a->port.lid);
	EQUAL(ibv_next_poll(cq), ENOENT);
	ibv_end_poll(cq);
	accept_memory(b, PAGE, GRH_SIZE);
	expect_copy(b, PAGE + GRH_SIZE, a, 0, LENGTH);
}

static uint64_t stamp_of_a_write(struct end *a, struct ibv_cq_ex *cq)
{
	uint64_t stamp;

	post(a, WRITE, 0, 0);
	start_poll(cq);
	EQUAL(cq->status, IBV_WC_SUCCESS);
	stamp = ibv_wc_read_completion_ts(cq);
	ibv_end_poll(cq);
	return stamp;
}

/* Two stamps are at least a pause apart, and at most as far as the clock went around both. */
CASE(cq, timestamps_tick_at_the_stated_rate)
{
	const uint64_t pause_us = 20 * MSEC;
	struct end *a = pair_without_qps(SHAPE());
	uint64_t start, first, ticks, between_us;
	struct ibv_device_attr_ex device;
	struct ibv_cq_ex *cq;

	OK(ibv_query_device_ex(a->context, NULL, &device));
	need(device.completion_timestamp_mask || is_mlx5(a), "timestamps");
	CHECK(device.hca_core_clock);
	cq = use_extended_cq(a, &a->send_cq, IBV_WC_EX_WITH_COMPLETION_TIMESTAMP);
	introduce(a, a->peer);
	connect_pair(a);

	start = now_us();
	first = stamp_of_a_write(a, cq);
	usleep(pause_us);
	ticks = (stamp_of_a_write(a, cq) - first) & device.completion_timestamp_mask;
	between_us = ticks * MSEC / device.hca_core_clock;
	CHECK(between_us >= pause_us);
	CHECK(between_us <= now_us() - start);
}
