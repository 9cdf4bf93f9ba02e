// SPDX-License-Identifier: GPL-2.0
/* CQ moderation, the clock register, and enhanced connection establishment. */
#include "mlx5.h"

static int moderate(struct ibv_cq *cq, uint16_t count, uint16_t period)
{
	return ibv_modify_cq(cq, &(struct ibv_modify_cq_attr){ IBV_CQ_ATTR_MODERATE,
								{ count, period } });
}

static void take_event(struct end *end)
{
	struct wait wait = { .what = "a completion event" };
	struct ibv_cq *cq;
	void *context;

	while (!is_readable(end->channel->fd))
		keep_waiting(&wait);
	OK(ibv_get_cq_event(end->channel, &cq, &context));
	ibv_ack_cq_events(cq, 1);
}

/* Only the least that the wait must take is checked, so a slow machine cannot fail this. */
CASE(moderation, an_event_waits_for_its_period_or_its_count)
{
	struct end *a = pair_open(SHAPE(.channel = true));
	uint64_t start;

	EQUAL(moderate(a->send_cq, 3, 4096), EINVAL);
	OK(moderate(a->send_cq, 3, 4095));
	for (int round = 0; round < 5; round++) {
		OK(ibv_req_notify_cq(a->send_cq, 0));
		start = now_us();
		post(a, WRITE, 0, 0);
		take_event(a);
		CHECK(now_us() - start >= 4095);
		expect_send(a, 0, IBV_WC_SUCCESS);
	}

	OK(ibv_req_notify_cq(a->send_cq, 0));
	for (int i = 0; i < 4; i++)
		transfer(a, WRITE, 0, 0);
	take_event(a);
	usleep(5 * MSEC);
}

static uint64_t read_clock(struct end *end)
{
	struct ibv_values_ex values = { .comp_mask = IBV_VALUES_MASK_RAW_CLOCK };

	OK(ibv_query_rt_values_ex(end->context, &values));
	return values.raw_clock.tv_nsec;
}

CASE(clock, a_completion_lies_between_two_readings)
{
	struct end *a = pair_without_qps(SHAPE());
	struct ibv_cq_init_attr_ex attr = {
		.cqe = 4, .wc_flags = IBV_WC_EX_WITH_COMPLETION_TIMESTAMP,
	};
	struct ibv_cq_ex *cq = MADE(ibv_create_cq_ex(a->context, &attr));
	struct wait wait = { .what = "a completion" };
	uint64_t before, stamp;

	a->send_cq = own(CQ, ibv_cq_ex_to_cq(cq));
	introduce(a, a->peer);
	connect_pair(a);
	before = read_clock(a);
	post(a, WRITE, 0, 0);
	while (ibv_start_poll(cq, &(struct ibv_poll_cq_attr){}))
		keep_waiting(&wait);
	stamp = ibv_wc_read_completion_ts(cq);
	ibv_end_poll(cq);
	CHECK(before < stamp && stamp < read_clock(a));
}

CASE(ece, the_version_is_agreed_and_no_option)
{
	struct end *a = pair_in_reset(SHAPE());
	struct ibv_ece ece;

	OK(ibv_query_ece(a->qp, &ece));
	EQUAL(ece.options, 0x10000000);
	bring_up(a, IBV_QPS_INIT);
	ece.options = 0x30000003;
	OK(ibv_set_ece(a->qp, &ece));
	connect_pair(a);
	OK(ibv_query_ece(a->qp, &ece));
	EQUAL(ece.options, 0x10000000);
	transfer(a, SEND, 0, 100);
}
