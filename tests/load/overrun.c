// SPDX-License-Identifier: GPL-2.0
/* A program that posts more than its CQ holds, and only then polls. */
#include "verbs/fixture.h"

#define LONG	(16 * MIB)

static struct end *pair_with_cq(int entries, const struct shape *shape)
{
	struct end *a = pair_without_qps(shape);

	/* Each post's work is then done when it returns. */
	write_number(0, DEVICE_DIR "polled_mode", a->site->device);
	a->send_cq = new_cq(a, entries);
	introduce(a, a->peer);
	connect_pair(a);
	return a;
}

static void poll_all(struct end *a, int count)
{
	while (count--)
		EQUAL(next_completion(a->send_cq).status, IBV_WC_SUCCESS);
}

static void finish(struct end *a)
{
	release(a->qp);
	release(a->send_cq);
	accept_memory(a->peer, 0, a->shape.buffer_size);
	write_number(1, DEVICE_DIR "polled_mode", a->site->device);
}

static void expect_overrun(struct end *a)
{
	expect_events(a, IBV_EVENT_CQ_ERR, a->send_cq, IBV_EVENT_QP_FATAL, a->qp);
}

static const struct pile {
	const char *name;
	int entries, chains, length;
} piles[] = {
	{ "one-chain", 15, 1, 500 },
	{ "posted-singly", 7, 32, 1 },
};

static void pile_up(const struct pile *pile)
{
	struct end *a = pair_with_cq(pile->entries, SHAPE(.depth = 512));
	struct request *chain = MADE(calloc(pile->length, sizeof(*chain)));

	for (int i = 0; i < pile->length; i++)
		prepare(&chain[i], a, WRITE, 0, 8);
	for (int i = 0; i < pile->chains; i++)
		submit(a, chain, pile->length);
	free(chain);
	poll_all(a, a->send_cq->cqe);
	expect_overrun(a);
	finish(a);
}

CASES(overrun, piles, pile_up)

static struct end *post_long_into_full_cq(int entries, uint32_t length)
{
	struct end *a = pair_with_cq(entries, SHAPE(.depth = entries + 2, .buffer_size = length));
	struct wait wait = { .what = "the report of a full CQ" };
	int log = log_open();

	for (int i = 0; i < a->send_cq->cqe; i++)
		post(a, WRITE, 0, 0);
	post(a, WRITE, 0, length);
	while (!log_find(log, "has found its CQ full", (const char *[]){ "polled within", NULL }))
		keep_waiting(&wait);
	close(log);
	return a;
}

CASE(overrun, a_long_message_waits_only_once)
{
	struct end *a = post_long_into_full_cq(7, 64 * KIB);

	expect_overrun(a);
	finish(a);
}

/* A real card would take over five seconds to fill this CQ with such messages. */
CASE(overrun, a_long_message_leaves_time_to_poll)
{
	struct end *a = post_long_into_full_cq(4095, LONG);

	poll_all(a, a->send_cq->cqe + 1);
	expect_copy(a->peer, 0, a, 0, LONG);
	finish(a);
}
