// SPDX-License-Identifier: GPL-2.0
/* Polled mode: whenever a spell begins or ends, every doorbell and every arm takes effect. */
#include "fixture.h"

#include <signal.h>

#define LENGTH		64
#define BURST		300	/* more doorbells than it takes to begin a spell */
#define CONNECTIONS	34	/* more than the poller looks at in one round */
#define IDLE_QPS	2048	/* as many as its roster has places */
#define SPELLS		4

static uint64_t spells(const struct end *end)
{
	return read_number(DEVICE_DIR "polled_spells", end->site->device);
}

static void need_polling(const struct end *end)
{
	need(is_softhca(end->site), "softhca");
	need(sysconf(_SC_NPROCESSORS_ONLN) > 1, "two-CPUs");
}

/* Each request has a doorbell of its own, and nothing but that can make it complete. */
static void write_one_by_one(struct end *a, unsigned int count)
{
	while (count--) {
		uint32_t offset = random_below(PAGE - LENGTH);

		refill(a, offset, LENGTH);
		post(a, WRITE, offset, LENGTH);
		expect_send(a, offset, IBV_WC_SUCCESS);
		expect_copy(a->peer, offset, a, offset, LENGTH);
	}
}

/* A context that found no CPU spare tries less often, so each attempt gets a new one. */
static void until_spells(void (*attempt)(void *unused))
{
	struct end *probe = end_open("probe", &options.near, SHAPE());
	struct wait wait = { .what = "spells of polling" };
	uint64_t goal;

	need_polling(probe);
	for (goal = spells(probe) + SPELLS; spells(probe) < goal; keep_waiting(&wait))
		join(spawn(attempt, NULL));
}

static void pause_around_the_end(void *unused)
{
	struct end *first = pair_open(SHAPE()), *ends[CONNECTIONS] = { first };

	for (unsigned int i = 1; i < CONNECTIONS; i++)
		ends[i] = pair_beside(first);
	for (unsigned int round = 0; round < 3; round++) {
		write_one_by_one(first, BURST);
		for (unsigned int i = 0; i < CONNECTIONS; i++) {
			for (uint64_t end = now_us() + random_below(300); now_us() < end;)
				;
			write_one_by_one(ends[i], 1);
		}
	}
}

CASE(polled, no_doorbell_is_lost)
{
	until_spells(pause_around_the_end);
}

static void ring_behind_a_crowd(void *unused)
{
	struct end *first = pair_open(SHAPE(.depth = 1)), *late;
	struct ibv_qp_init_attr_ex recipe = qp_recipe(first);

	for (unsigned int i = 0; i < IDLE_QPS; i++)
		MADE(ibv_create_qp_ex(first->context, &recipe));
	late = pair_beside(first);
	for (struct wait wait = { .what = "a spell" };; keep_waiting(&wait)) {
		uint64_t before = spells(late);

		write_one_by_one(late, BURST);
		if (spells(late) != before)
			break;
	}
	/* It has lost its place to that one. */
	write_one_by_one(first, BURST);
	_exit(EXIT_SUCCESS);
}

CASE(crowded, a_late_qp_is_polled)
{
	need_polling(end_open("probe", &options.near, SHAPE()));
	join(spawn(ring_behind_a_crowd, NULL));
}

static void arm_amid_writes(void *unused)
{
	struct end *a = pair_open(SHAPE(.channel = true));
	struct ibv_cq *cq;
	void *context;

	for (unsigned int round = 0; round < 3; round++) {
		struct wait wait = { .what = "a completion event" };

		write_one_by_one(a, BURST);
		OK(ibv_req_notify_cq(a->send_cq, 0));
		write_one_by_one(a, 1);
		while (!is_readable(a->channel->fd))
			keep_waiting(&wait);
		OK(ibv_get_cq_event(a->channel, &cq, &context));
		ibv_ack_cq_events(cq, 1);
	}
}

CASE(polled, no_arm_is_lost)
{
	until_spells(arm_amid_writes);
}

static void reconnect_and_die(void *unused)
{
	struct end *a = pair_open(SHAPE());

	write_one_by_one(a, BURST);
	reconnect(a);
	write_one_by_one(a, 2 * BURST);
	raise(SIGKILL);
}

static void outlive_poster(void *unused)
{
	EQUAL(WTERMSIG(wait_status(spawn(reconnect_and_die, NULL))), SIGKILL);
}

CASE(polled, reset_and_death_amid_a_spell)
{
	until_spells(outlive_poster);
}

CASE_APART(polled, can_be_turned_off)
{
	struct end *a = pair_open(SHAPE());
	uint64_t before, after;

	need_polling(a);
	write_number(0, DEVICE_DIR "polled_mode", a->site->device);
	before = spells(a);
	write_one_by_one(a, 4 * BURST);
	after = spells(a);
	write_number(1, DEVICE_DIR "polled_mode", a->site->device);
	EQUAL(after, before);
}
