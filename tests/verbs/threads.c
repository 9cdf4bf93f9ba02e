// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded races between threads. The fixture's list of objects has no lock, so only a case's
 * first thread creates and destroys.
 */
#include "fixture.h"

#include <pthread.h>
#include <stdatomic.h>

#define THREADS		4

struct thread {
	pthread_t id;
	uint64_t seed;
	void (*body)(void *arg);
	void *arg;
};

static void *thread_main(void *arg)
{
	struct thread *thread = arg;

	random_seed(thread->seed);
	thread->body(thread->arg);
	return NULL;
}

static struct thread *start(void (*body)(void *arg), void *arg)
{
	struct thread *thread = MADE(malloc(sizeof(*thread)));

	*thread = (struct thread){ .seed = random_u64(), .body = body, .arg = arg };
	OK(pthread_create(&thread->id, NULL, thread_main, thread));
	return thread;
}

static void finish(struct thread *thread)
{
	OK(pthread_join(thread->id, NULL));
	free(thread);
}

/* Views of two ends with buffers of their own, for one thread's traffic from @from to @to. */
static struct end *lane(const struct end *from, const struct end *to)
{
	struct end *a = end_view(from);

	a->peer = end_view(to);
	a->peer->peer = a;
	return a;
}

/* A further connection between the same contexts that shares no queue or buffer. */
static struct end *separate_pair(const struct end *base)
{
	struct end *a = lane(base, base->peer), *both[] = { a, a->peer };

	for (int i = 0; i < 2; i++) {
		both[i]->qp = NULL;
		both[i]->send_cq = new_cq(both[i], 2 * both[i]->shape.depth);
		both[i]->recv_cq = new_cq(both[i], 2 * both[i]->shape.depth);
	}
	introduce(a, a->peer);
	connect_pair(a);
	return a;
}

static void stream_thread(void *end)
{
	stream(end, 200);
}

CASE(threads, two_qps_at_each_other)
{
	struct end *a = pair_open(STREAM_SHAPE), *b = a->peer;
	struct thread *back = start(stream_thread, lane(b, a));

	stream_thread(a);
	finish(back);
}

CASE(threads, qps_connected_to_themselves)
{
	struct end *base = pair_without_qps(STREAM_SHAPE), *ends[] = { base, base->peer };
	struct thread *threads[ARRAY_SIZE(ends)];

	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		introduce(ends[i], ends[i]);
		bring_up(ends[i], IBV_QPS_RTS);
		threads[i] = start(stream_thread, lane(ends[i], ends[i]));
	}
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++)
		finish(threads[i]);
}

/*
 * Threads send on any of several QPs, which share one send CQ, one SRQ and one receive CQ, and
 * each thread handles whatever completion it finds. A message is its number and then bytes that
 * follow from the number.
 */
#define SLOTS		16
#define SLOT_SIZE	2048

struct market {
	struct end *senders[3];
	uint32_t total;
	atomic_uint sent, completed, received;
	atomic_bool slot_busy[SLOTS];
	atomic_bool *seen;
};

static uint32_t compose(uint8_t *message, uint32_t number)
{
	uint64_t resume = random_u64();
	uint32_t length;

	random_seed(options.seed ^ number);
	length = sizeof(number) + random_size(SLOT_SIZE - sizeof(number));
	random_fill(message, length);
	memcpy(message, &number, sizeof(number));
	random_seed(resume);
	return length;
}

static bool market_send(struct market *market)
{
	struct end *a = market->senders[random_below(ARRAY_SIZE(market->senders))];
	uint32_t slot = random_below(SLOTS), number;

	if (market->sent >= market->total || atomic_exchange(&market->slot_busy[slot], true))
		return false;
	number = market->sent++;
	if (number < market->total)
		post(a, SEND, slot * SLOT_SIZE, compose(a->buffer + slot * SLOT_SIZE, number));
	return true;
}

static bool poll_success(struct ibv_cq *cq, struct ibv_wc *wc)
{
	int count = ibv_poll_cq(cq, 1, wc);

	CHECK(count >= 0);
	if (count)
		EQUAL(wc->status, IBV_WC_SUCCESS);
	return count;
}

static bool market_complete(struct market *market)
{
	struct ibv_wc wc;

	if (!poll_success(market->senders[0]->send_cq, &wc))
		return false;
	CHECK(atomic_exchange(&market->slot_busy[wc.wr_id / SLOT_SIZE], false));
	market->completed++;
	return true;
}

static bool market_receive(struct market *market)
{
	struct end *b = market->senders[0]->peer;
	uint8_t wanted[SLOT_SIZE];
	struct ibv_wc wc;
	uint32_t number;

	if (!poll_success(b->recv_cq, &wc))
		return false;
	memcpy(&number, b->buffer + wc.wr_id, sizeof(number));
	CHECK(number < market->total);
	CHECK(!atomic_exchange(&market->seen[number], true));
	EQUAL(wc.byte_len, compose(wanted, number));
	OK(memcmp(b->buffer + wc.wr_id, wanted, wc.byte_len));
	receive(b, wc.wr_id, SLOT_SIZE);
	market->received++;
	return true;
}

static bool market_open(struct market *market)
{
	return market->completed < market->total || market->received < market->total;
}

static void trade(void *arg)
{
	const struct wait fresh = { .what = "the last message" };
	struct wait wait = fresh;

	while (market_open(arg)) {
		int steps = market_send(arg) + market_complete(arg) + market_receive(arg);

		if (steps)
			wait = fresh;
		else
			keep_waiting(&wait);
	}
}

static void run_market(bool resize)
{
	struct end *a = pair_open(SHAPE(.srq = true, .depth = SLOTS,
					.buffer_size = SLOTS * SLOT_SIZE));
	struct market market = { .senders = { a, pair_beside(a), pair_beside(a) },
				 .total = 1000 * options.scale };
	struct thread *threads[THREADS];

	market.seen = MADE(calloc(market.total, sizeof(*market.seen)));
	for (int slot = 0; slot < SLOTS; slot++)
		receive(a->peer, slot * SLOT_SIZE, SLOT_SIZE);
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(trade, &market);
	while (resize && market_open(&market)) {
		OK(ibv_resize_cq(random_below(2) ? a->send_cq : a->peer->recv_cq,
				 2 * SLOTS + random_size(300)));
		usleep(random_below(4 * MSEC));
	}
	for (int i = 0; i < THREADS; i++)
		finish(threads[i]);
	accept_memory(a, 0, SLOTS * SLOT_SIZE);
	accept_memory(a->peer, 0, SLOTS * SLOT_SIZE);
}

CASE(threads, shared_cqs_and_srq)
{
	run_market(false);
}

CASE(threads, resize_during_traffic)
{
	run_market(true);
}

struct adder {
	struct end *a;
	const struct end *owner;	/* of the word */
	uint32_t count;
	atomic_bool *seen;
};

static void add_ones(void *arg)
{
	const struct adder *adder = arg;
	struct end *a = adder->a;
	struct request request;

	prepare(&request, a, ADD, 0, 8);
	aim(&request, address_of(adder->owner, 0), adder->owner->mr->rkey);
	for (uint32_t i = 0; i < adder->count; i++) {
		uint64_t before;

		submit(a, &request, 1);
		expect_send(a, 0, IBV_WC_SUCCESS);
		before = *(uint64_t *)a->buffer - *(uint64_t *)adder->owner->model;
		CHECK(before < THREADS * adder->count);
		CHECK(!atomic_exchange(&adder->seen[before], true));
	}
	accept_memory(a, 0, 8);
}

CASE(threads, atomics_are_atomic)
{
	struct end *base = pair_without_qps(SHAPE(.buffer_size = PAGE));
	uint32_t count = 150 * options.scale;
	atomic_bool *seen = MADE(calloc(THREADS * count, sizeof(*seen)));
	struct thread *threads[THREADS];
	struct adder adders[THREADS];

	need_opcode(base, ADD);
	for (int i = 0; i < THREADS; i++)
		adders[i] = (struct adder){ separate_pair(base), base->peer, count, seen };
	for (int i = 0; i < THREADS; i++)
		threads[i] = start(add_ones, &adders[i]);
	for (int i = 0; i < THREADS; i++)
		finish(threads[i]);
	*(uint64_t *)base->peer->model += THREADS * count;
}

/* The usual loop: arm, poll once more, sleep. A lost event hangs it. */
static void sleep_for_receive(struct end *end)
{
	struct ibv_cq *cq;
	struct ibv_wc wc;
	void *context;

	while (!poll_success(end->recv_cq, &wc)) {
		OK(ibv_req_notify_cq(end->recv_cq, 0));
		if (poll_success(end->recv_cq, &wc))
			return;
		OK(ibv_get_cq_event(end->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	}
}

static void rally(void *arg)
{
	struct end *end = arg;

	for (unsigned int i = 0; i < 150 * options.scale; i++) {
		receive(end, 0, 0);
		post(end, SEND, 0, 0);
		sleep_for_receive(end);
		expect_send(end, 0, IBV_WC_SUCCESS);
	}
}

CASE(threads, no_event_is_lost)
{
	struct end *a = pair_open(SHAPE(.channel = true)), *both[] = { a, a->peer };
	struct thread *other = start(rally, a->peer);

	rally(a);
	finish(other);
	/* With their CQs go the events that came too late to be needed. */
	for (int i = 0; i < 2; i++) {
		release(both[i]->qp);
		release(both[i]->recv_cq);
	}
}

#define STRIPE		(5 * PAGE + 123)
#define STRIPES		100

static void watch_last_byte(void *arg)
{
	struct end *b = arg;
	atomic_uchar *last = (atomic_uchar *)b->buffer + STRIPE - 1;

	for (int value = 1; value <= STRIPES; value++) {
		struct wait wait = { .what = "the last byte" };

		for (unsigned int spins = 1; *last != value; spins++)
			if (spins % 4096 == 0)
				keep_waiting(&wait);
		for (int i = STRIPE - 1; i >= 0; i -= 61)
			EQUAL(b->buffer[i], value);
		post(b, SEND, 0, 0);
		expect_send(b, 0, IBV_WC_SUCCESS);
	}
}

/* The specification does not promise it, but real cards do it and programs rely on it. */
CASE(threads, last_byte_lands_last)
{
	struct end *a = pair_open(SHAPE());
	struct thread *watcher;

	a->peer->buffer[STRIPE - 1] = 0;
	watcher = start(watch_last_byte, a->peer);
	for (int value = 1; value <= STRIPES; value++) {
		memset(a->buffer, value, STRIPE);
		receive(a, 0, 0);
		post(a, WRITE, 0, STRIPE);
		expect_send(a, 0, IBV_WC_SUCCESS);
		expect_receive(a, 0, IBV_WC_SUCCESS);
	}
	finish(watcher);
	accept_memory(a, 0, STRIPE);
	expect_copy(a->peer, 0, a, 0, STRIPE);
}

/*
 * One thread floods a connection while another takes away something that it needs. From the
 * moment that call returns no byte may land, the flood must end with the right error, and a
 * third thread's traffic between the same contexts must not notice.
 */
#define FLOOD_SIZE	(64 * KIB)
#define FLOOD_DEPTH	4

struct flood {
	struct end *a;
	struct request request;
	atomic_uint successes;
	enum ibv_wc_status status;
};

struct disruption {
	const char *name;
	void (*strike)(struct end *a);
	enum ibv_wr_opcode opcode;
	enum ibv_wc_status status;
};

static void flood_until_error(void *arg)
{
	struct flood *flood = arg;
	struct end *a = flood->a;

	for (int i = 0; i < FLOOD_DEPTH; i++)
		submit(a, &flood->request, 1);
	while ((flood->status = next_completion(a->send_cq).status) == IBV_WC_SUCCESS) {
		flood->successes++;
		submit(a, &flood->request, 1);
	}
	for (int i = 1; i < FLOOD_DEPTH; i++)
		expect_send(a, 0, IBV_WC_WR_FLUSH_ERR);
}

static void disrupt_once(const struct disruption *row, struct end *a)
{
	struct end *b = a->peer, *landing = row->opcode == READ ? a : b;
	struct wait wait = { .what = "the flood to start" };
	struct flood flood = { .a = a };
	struct thread *thread;

	prepare(&flood.request, a, row->opcode, 0, FLOOD_SIZE);
	thread = start(flood_until_error, &flood);
	while (!flood.successes)
		keep_waiting(&wait);
	usleep(random_below(MSEC));
	row->strike(a);
	refill(landing, 0, FLOOD_SIZE);
	finish(thread);

	EQUAL(flood.status, row->status);
	AT(check_memory(landing, 0, FLOOD_SIZE));
	if (row->status == IBV_WC_REM_ACCESS_ERR)
		expect_event(b, IBV_EVENT_QP_ACCESS_ERR, b->qp);
}

static void repair(struct end *a)
{
	struct end *both[] = { a, a->peer };

	for (int i = 0; i < 2; i++) {
		if (both[i]->qp)
			release(both[i]->qp);
		if (!both[i]->mr)
			both[i]->mr = new_mr(both[i], both[i]->pd, 0, FLOOD_SIZE, FULL_ACCESS);
	}
	introduce(a, a->peer);
	/* On Ethernet there may be a wire, whose answers take their time. */
	a->attr.timeout = is_ethernet(a) ? 16 : 8;
	a->attr.retry_cnt = 1;
	connect_pair(a);
}

static atomic_bool disruptions_over;

static void stand_by(void *end)
{
	do {
		stream(end, 1);
		usleep(MSEC);
	} while (!disruptions_over);
}

static void run_disruption(const struct disruption *row)
{
	struct end *a = pair_without_qps(STREAM_SHAPE);
	struct thread *bystander;

	disruptions_over = false;
	bystander = start(stand_by, separate_pair(a));
	for (unsigned int round = 0; round < 4 * options.scale; round++) {
		repair(a);
		disrupt_once(row, a);
	}
	disruptions_over = true;
	finish(bystander);
}

static void deregister_local(struct end *a)
{
	release(a->mr);
}

static void deregister_remote(struct end *a)
{
	release(a->peer->mr);
}

static void destroy_responder(struct end *a)
{
	release(a->peer->qp);
}

static void reset_responder(struct end *a)
{
	move(a->peer, IBV_QPS_RESET);
}

static void fail_requester(struct end *a)
{
	move(a, IBV_QPS_ERR);
}

static const struct disruption disruptions[] = {
	{ "dereg-write-source", deregister_local, WRITE, IBV_WC_LOC_PROT_ERR },
	{ "dereg-write-target", deregister_remote, WRITE, IBV_WC_REM_ACCESS_ERR },
	{ "dereg-read-source", deregister_remote, READ, IBV_WC_REM_ACCESS_ERR },
	{ "dereg-read-target", deregister_local, READ, IBV_WC_LOC_PROT_ERR },
	{ "destroy-responder", destroy_responder, WRITE, IBV_WC_RETRY_EXC_ERR },
	{ "destroy-read-responder", destroy_responder, READ, IBV_WC_RETRY_EXC_ERR },
	{ "reset-responder", reset_responder, WRITE, IBV_WC_RETRY_EXC_ERR },
	{ "fail-requester", fail_requester, READ, IBV_WC_WR_FLUSH_ERR },
};

CASES(threads, disruptions, run_disruption)
