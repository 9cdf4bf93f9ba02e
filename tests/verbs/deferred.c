// SPDX-License-Identifier: GPL-2.0
/* The mistakes that instant completion hides, and that deferred mode exists to show. */
#include "fixture.h"

#include <fcntl.h>

#define LENGTH		64
#define DELAY		(10 * MSEC)

static struct end *deferred_pair(void)
{
	struct end *a = pair_in_reset(SHAPE(.inline_size = LENGTH));

	need(is_softhca(a->site) && is_softhca(a->peer->site), "softhca");
	set_deferral(DELAY);
	return a;
}

/*
 * Runs @act while a send waits out its delay. Returns false, having lengthened the delay, if the
 * machine was so slow that the send may have left first.
 */
static bool overtake(struct end *a, void (*act)(struct end *a))
{
	static unsigned int delay = DELAY;
	uint64_t start;

	set_deferral(delay);
	receive(a->peer, 0, LENGTH);
	start = now_us();
	post(a, SEND, 0, LENGTH);
	act(a);
	if (now_us() - start < delay)
		return true;
	delay = MIN(2 * delay, SEC);
	return false;
}

static void reuse_buffer(struct end *a)
{
	refill(a, 0, LENGTH);
}

static void complete_send(struct end *a)
{
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_receive(a->peer, 0, IBV_WC_SUCCESS);
}

CASE(deferred, shows_a_buffer_reused_early)
{
	struct end *a = deferred_pair();

	connect_pair(a);
	while (!overtake(a, reuse_buffer))
		complete_send(a);
	complete_send(a);
	expect_copy(a->peer, 0, a, 0, LENGTH);
}

static void expect_original_bytes(struct end *a, unsigned int flags)
{
	struct request request;

	memcpy(a->peer->model, a->buffer, LENGTH);
	receive(a->peer, 0, LENGTH);
	prepare(&request, a, SEND, 0, LENGTH);
	request.wr.send_flags |= flags;
	submit(a, &request, 1);
	reuse_buffer(a);
	complete_send(a);
	AT(check_memory(a->peer, 0, LENGTH));
}

CASE(deferred, instant_mode_hides_it)
{
	struct end *a = deferred_pair();

	set_deferral(0);
	connect_pair(a);
	expect_original_bytes(a, 0);
}

CASE(deferred, inline_buffer_is_free_at_once)
{
	struct end *a = deferred_pair();

	connect_pair(a);
	expect_original_bytes(a, IBV_SEND_INLINE);
}

static void deregister(struct end *a)
{
	release(a->mr);
}

CASE(deferred, shows_a_region_deregistered_early)
{
	struct end *a = deferred_pair();

	connect_pair(a);
	while (!overtake(a, deregister)) {
		next_completion(a->send_cq);
		reconnect(a);
		accept_memory(a->peer, 0, LENGTH);
		a->mr = new_mr(a, a->pd, 0, LENGTH, FULL_ACCESS);
	}
	expect_send(a, 0, IBV_WC_LOC_PROT_ERR);
}

static void destroy_qp(struct end *a)
{
	release(a->qp);
}

CASE(deferred, destroy_cancels_waiting_work)
{
	struct end *a = deferred_pair();

	connect_pair(a);
	while (!overtake(a, destroy_qp)) {
		add_qp(a);
		reconnect(a);
		accept_memory(a->peer, 0, LENGTH);
	}
	usleep(2 * DELAY);
}

/* Reads into a buffer, and in the same chain writes that buffer back to another place. */
static void read_then_forward(struct end *a, unsigned int flags)
{
	struct request chain[2];

	prepare(&chain[0], a, READ, 0, LENGTH);
	prepare(&chain[1], a, WRITE, 0, LENGTH);
	aim(&chain[1], address_of(a->peer, PAGE), a->peer->mr->rkey);
	chain[1].wr.wr_id = 1;
	chain[1].wr.send_flags |= flags;
	submit(a, chain, 2);
	EQUAL(expect_send(a, 0, IBV_WC_SUCCESS).opcode, IBV_WC_RDMA_READ);
	expect_send(a, 1, IBV_WC_SUCCESS);
}

CASE(deferred, shows_a_missing_fence)
{
	struct end *a = deferred_pair(), *b = a->peer;

	connect_pair(a);
	read_then_forward(a, 0);
	expect_copy(b, PAGE, a, 0, LENGTH);	/* the bytes from before the read */
	expect_copy(a, 0, b, 0, LENGTH);
}

CASE(deferred, fence_waits_for_the_read)
{
	struct end *a = deferred_pair(), *b = a->peer;

	connect_pair(a);
	read_then_forward(a, IBV_SEND_FENCE);
	expect_copy(a, 0, b, 0, LENGTH);
	expect_copy(b, PAGE, a, 0, LENGTH);
}

static struct end *post_reads(enum ibv_wr_opcode opcode, int initiator_depth, int responder_depth)
{
	struct end *a = deferred_pair();
	struct request chain[4];

	a->attr.max_rd_atomic = initiator_depth;
	a->peer->attr.max_dest_rd_atomic = responder_depth;
	connect_pair(a);
	for (size_t i = 0; i < ARRAY_SIZE(chain); i++)
		prepare(&chain[i], a, opcode, 8 * i, 8);
	submit(a, chain, ARRAY_SIZE(chain));
	return a;
}

CASE(deferred, requester_keeps_to_its_read_depth)
{
	struct end *a = post_reads(READ, 2, 2);

	for (int i = 0; i < 4; i++)
		expect_send(a, 8 * i, IBV_WC_SUCCESS);
	expect_copy(a, 0, a->peer, 0, 4 * 8);
}

/*
 * The two that the responder had room for are answered before it reports the third. This needs
 * the four to arrive together, which on a wire only the scripted peer of tests/roce can ensure.
 */
static struct end *exceed_depth(enum ibv_wr_opcode opcode)
{
	struct end *a = post_reads(opcode, 4, 2), *b = a->peer;

	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_send(a, 8, IBV_WC_SUCCESS);
	expect_send(a, 16, IBV_WC_REM_INV_REQ_ERR);
	expect_send(a, 24, IBV_WC_WR_FLUSH_ERR);
	expect_event(b, IBV_EVENT_QP_ACCESS_ERR, b->qp);
	expect_state(a, IBV_QPS_ERR);
	expect_state(b, IBV_QPS_ERR);
	expect_copy(a, 0, b, 0, 2 * 8);
	return b;
}

CASE(deferred, read_depth_exceeded)
{
	exceed_depth(READ);
}

CASE(deferred, atomic_depth_exceeded)
{
	uint64_t *words = (uint64_t *)exceed_depth(ADD)->model;

	words[0]++;
	words[1]++;
}

CASE(deferred, nothing_completes_early)
{
	struct end *a = deferred_pair();

	connect_pair(a);
	for (int round = 0; round < 3; round++) {
		uint64_t start;

		/* The second request is due its whole delay, not what remains of the first's. */
		post(a, WRITE, 0, 0);
		usleep(DELAY / 2);
		start = now_us();
		post(a, WRITE, 1, 0);
		expect_send(a, 0, IBV_WC_SUCCESS);
		expect_send(a, 1, IBV_WC_SUCCESS);
		CHECK(now_us() - start >= DELAY);
	}
}

CASE(deferred, switching_keeps_the_order)
{
	struct end *a = deferred_pair();

	connect_pair(a);
	for (int i = 0; i < 12; i++) {
		set_deferral(random_below(2) * MSEC);
		post(a, i % 3 ? WRITE : READ, i * LENGTH, LENGTH);
	}
	for (int i = 0; i < 12; i++) {
		struct end *from = i % 3 ? a : a->peer;

		expect_send(a, i * LENGTH, IBV_WC_SUCCESS);
		expect_copy(from->peer, i * LENGTH, from, i * LENGTH, LENGTH);
	}
}

CASE(deferred, bad_settings_change_nothing)
{
	static const char *const texts[] = { "-1", "soon", "1.5", "99999999999", "\n" };
	const char *device = deferred_pair()->site->device;
	char path[PATH_MAX];
	int file;

	snprintf(path, sizeof(path), DEVICE_DIR "defer_us", device);
	file = open(path, O_WRONLY);
	CHECK(file >= 0);
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		EQUAL(write(file, texts[i], strlen(texts[i])), -1);
		EQUAL(read_number("%s", path), DELAY);
	}
}
