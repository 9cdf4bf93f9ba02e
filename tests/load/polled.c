// SPDX-License-Identifier: GPL-2.0
/* Polled mode with several threads that post, in a guest with a CPU to spare. */
#include "verbs/fixture.h"

#include <pthread.h>

#define THREADS		2
#define PERIODS		4
#define MESSAGES	1000
#define LENGTH		64

static void *post_stream(void *end)
{
	struct end *a = end;

	random_seed(options.seed + a->qp->qp_num);
	for (int i = 0; i < MESSAGES; i++) {
		uint32_t offset = random_below(PAGE - LENGTH);

		refill(a, offset, LENGTH);
		post(a, WRITE, offset, LENGTH);
		expect_send(a, offset, IBV_WC_SUCCESS);
		expect_copy(a->peer, offset, a, offset, LENGTH);
	}
	return NULL;
}

/* One context, so that one poller serves both threads. */
static void race(void *unused)
{
	struct end *a = pair_without_qps(SHAPE());
	pthread_t threads[THREADS];
	struct end *ends[THREADS];

	for (int i = 0; i < THREADS; i++) {
		struct end *pair[] = { end_view(a), end_view(a->peer) };

		pair[0]->send_cq = new_cq(pair[0], 4);
		introduce(pair[0], pair[1]);
		connect_pair(pair[0]);
		ends[i] = pair[0];
	}
	for (int i = 0; i < THREADS; i++)
		OK(pthread_create(&threads[i], NULL, post_stream, ends[i]));
	for (int i = 0; i < THREADS; i++)
		OK(pthread_join(threads[i], NULL));
}

CASE(polled, several_threads_post)
{
	struct wait wait = { .what = "polling periods" };
	const char *device = options.near.device;
	uint64_t goal = read_number(DEVICE_DIR "polled_spells", device) + PERIODS;

	CHECK(sysconf(_SC_NPROCESSORS_ONLN) > THREADS);
	for (; read_number(DEVICE_DIR "polled_spells", device) < goal; keep_waiting(&wait))
		join(spawn(race, NULL));
}
