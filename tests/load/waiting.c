// SPDX-License-Identifier: GPL-2.0
/* QPs that wait cost little however many they are, and still get what they wait for. */
#include "verbs/fixture.h"

#define TRACING		"/sys/kernel/debug/tracing/"
#define LENGTH		8
#define WINDOW_US	(400 * MSEC)
/* The engine's looks at a waiting QP: so many at first, and then at most one in each period. */
#define EARLY_RETRIES	41
#define RETRY_PERIOD_US	(8 * MSEC)
/* QPs that failed at different times stand in all three tiers, and each tier has its own sweeps. */
#define FIRST_SWEEPS	9
#define SECOND_TIER_US	(8 * MSEC)
#define THIRD_TIER_US	(64 * MSEC)

/* QPs that are their own peers. They go with the process, so each case ends by _exit(). */
struct crowd {
	struct end *end;
	struct ibv_qp **qps;
	unsigned int count;
};

static struct crowd gather(unsigned int count)
{
	struct end *end = end_open("crowd", &options.near, SHAPE(.depth = 1, .sges = 1));
	struct crowd crowd = { end, MADE(calloc(count, sizeof(*crowd.qps))), count };

	end->send_cq = new_cq(end, count);
	end->recv_cq = new_cq(end, count);
	for (unsigned int i = 0; i < count; i++)
		crowd.qps[i] = loop_new_qp(end);
	return crowd;
}

static struct end *member(const struct crowd *crowd, unsigned int number)
{
	crowd->end->qp = crowd->qps[number];
	return crowd->end;
}

static void post_sends(const struct crowd *crowd)
{
	for (unsigned int i = 0; i < crowd->count; i++)
		post(member(crowd, i), SEND, 0, LENGTH);
}

static void end_the_wait(const struct crowd *crowd)
{
	for (unsigned int i = 0; i < crowd->count; i++)
		receive(member(crowd, i), 0, LENGTH);
	for (unsigned int i = 0; i < crowd->count; i++) {
		EQUAL(next_completion(crowd->end->send_cq).status, IBV_WC_SUCCESS);
		EQUAL(next_completion(crowd->end->recv_cq).status, IBV_WC_SUCCESS);
	}
	_exit(EXIT_SUCCESS);
}

/* A slow machine retries less often, so the bound holds on any. */
CASE_APART(waiting, retries_thin_out)
{
	struct crowd crowd = gather(10);
	uint64_t start = now_us(), naks = -port_counter(crowd.end, "hw_counters/rnr_nak_retry_err");

	post_sends(&crowd);
	usleep(WINDOW_US);
	naks += port_counter(crowd.end, "hw_counters/rnr_nak_retry_err");
	CHECK(naks >= crowd.count);
	CHECK(naks <= crowd.count * (EARLY_RETRIES + 1 + (now_us() - start) / RETRY_PERIOD_US));
	end_the_wait(&crowd);
}

CASE_APART(waiting, a_crowd_holds_up_no_bystander)
{
	struct crowd crowd = gather(400 * options.scale);
	struct end *a = pair_open(SHAPE());

	post_sends(&crowd);
	for (int round = 0; round < 20; round++) {
		post(a, SEND, 0, LENGTH);
		receive(a->peer, 0, LENGTH);
		expect_send(a, 0, IBV_WC_SUCCESS);
		expect_receive(a->peer, 0, IBV_WC_SUCCESS);
	}
	expect_copy(a->peer, 0, a, 0, LENGTH);
	end_the_wait(&crowd);
}

static unsigned int engine_work_items(void)
{
	unsigned int count = 0;
	char line[256];
	FILE *trace;

	fclose(MADE(fopen(TRACING "trace", "w")));
	write_number(1, TRACING "events/workqueue/workqueue_execute_start/enable");
	usleep(WINDOW_US);
	write_number(0, TRACING "events/workqueue/workqueue_execute_start/enable");
	trace = MADE(fopen(TRACING "trace", "r"));
	while (fgets(line, sizeof(line), trace))
		count += !!strstr(line, "[softhca]");
	fclose(trace);
	return count;
}

CASE_APART(waiting, qps_in_error_share_their_work)
{
	struct crowd crowd = gather(1000 * options.scale);
	uint64_t start, elapsed;
	unsigned int items;

	for (unsigned int i = 0; i < crowd.count; i++)
		move(member(&crowd, i), IBV_QPS_ERR);
	start = now_us();
	items = engine_work_items();
	elapsed = now_us() - start;
	if (!items || items > FIRST_SWEEPS + 2 + elapsed / SECOND_TIER_US + elapsed / THIRD_TIER_US)
		fail("%u work items ran in %u us", items, (unsigned int)elapsed);

	receive(member(&crowd, random_below(crowd.count)), 0, LENGTH);
	expect_receive(crowd.end, 0, IBV_WC_WR_FLUSH_ERR);
	_exit(EXIT_SUCCESS);
}

static void expect_flushed(const struct crowd *crowd, unsigned int number)
{
	struct ibv_wc wc;

	receive(member(crowd, number), 0, LENGTH);
	wc = next_completion(crowd->end->recv_cq);
	EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
	EQUAL(wc.qp_num, crowd->qps[number]->qp_num);
}

/* Neighbours are watched together. None may be lost when another is flushed, reset or destroyed. */
CASE_APART(waiting, every_late_receive_is_flushed)
{
	struct crowd crowd = gather(150);

	for (unsigned int i = 0; i < crowd.count; i++)
		move(member(&crowd, i), IBV_QPS_ERR);
	for (int round = 0; round < 12; round++) {
		unsigned int number = random_below(crowd.count);

		expect_flushed(&crowd, number);
		if (round % 2) {
			move(member(&crowd, number), IBV_QPS_RESET);
			bring_up(crowd.end, IBV_QPS_INIT);
		} else {
			OK(ibv_destroy_qp(crowd.qps[number]));
			crowd.qps[number] = loop_new_qp(crowd.end);
		}
		move(member(&crowd, number), IBV_QPS_ERR);
		/* Its count of receives is back at a value that it has had. */
		expect_flushed(&crowd, number);
	}
	for (unsigned int i = 0; i < crowd.count; i++)
		receive(member(&crowd, i), 0, LENGTH);
	for (unsigned int i = 0; i < crowd.count; i++)
		EQUAL(next_completion(crowd.end->recv_cq).status, IBV_WC_WR_FLUSH_ERR);
	_exit(EXIT_SUCCESS);
}
