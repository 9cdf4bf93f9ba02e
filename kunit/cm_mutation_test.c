// SPDX-License-Identifier: GPL-2.0
/*
 * Real connections to 10.0.0.1, with damaged copies of their messages slipped in before and
 * after each. The kernel's checkers judge the parsers; a clean connection must work afterwards.
 */
#include <kunit/test.h>
#include <linux/inet.h>

#include "core/cm/ib_conn.h"
#include "seeded.h"

#define PATIENCE	(100 * HZ)
#define INPUTS_PER_PLAY	1000
#define MAX_COPIES	200
#define MAX_ACCEPTED	16

static unsigned int inputs = 4000;
module_param(inputs, uint, 0444);
MODULE_PARM_DESC(inputs, "Mutated messages to try");

static DECLARE_WAIT_QUEUE_HEAD(progress);
static struct rnd_state random;

static struct play {
	struct rdma_cm_id *listener, *client, *accepted[MAX_ACCEPTED];
	unsigned int requests;
	unsigned long kinds_seen;
	int inputs_left;
	bool client_done, established;
} play;

static void mutate(union cm_mad *mad)
{
	/* Another kind of message for the same connection, or the same kind for a new one. */
	if (!seeded_below(&random, 3))
		mad->hdr.attr_id = cpu_to_be16(be16_to_cpu(CM_REQ_ATTR_ID) +
					       seeded_below(&random, CM_MESSAGES + 1));
	if (!seeded_below(&random, 8)) {
		mad->ids.sender = cpu_to_be32(prandom_u32_state(&random));
		IBA_SET(CM_REQ_LOCAL_QPN, &mad->req, seeded_below(&random, BIT(24)));
	}
	do {
		u8 *byte = (u8 *)mad + seeded_below(&random, sizeof(*mad));

		*byte ^= seeded_below(&random, 2) ? BIT(seeded_below(&random, 8)) :
						    prandom_u32_state(&random);
	} while (seeded_below(&random, 2));
}

static void slip_in_copies(struct ib_mad_agent *agent, const struct ib_mad_recv_wc *received)
{
	struct ib_mad_recv_wc damaged = *received;
	union cm_mad copy;

	damaged.recv_buf.mad = &copy.mad;
	for (u32 count = seeded_below(&random, MAX_COPIES); count && play.inputs_left; count--) {
		copy.mad = *received->recv_buf.mad;
		mutate(&copy);
		cm_receive(agent, &damaged);
		WRITE_ONCE(play.inputs_left, play.inputs_left - 1);
	}
}

/* One port's handlers run one at a time. */
static void bad_network(struct ib_mad_agent *agent, struct ib_mad_recv_wc *received)
{
	u16 kind = be16_to_cpu(received->recv_buf.mad->mad_hdr.attr_id) % BITS_PER_LONG;
	/* Copies draw replies, and copies of all those would use up a play at its first step. */
	bool first = !__test_and_set_bit(kind, &play.kinds_seen);

	/* Mostly spare the message itself, or few plays would get any further. */
	if (first && !seeded_below(&random, 4))
		slip_in_copies(agent, received);
	cm_receive(agent, received);
	if (first && seeded_below(&random, 2))
		slip_in_copies(agent, received);
	ib_free_recv_mad(received);
	wake_up(&progress);
}

static struct rdma_conn_param *with_new_qp(struct rdma_conn_param *param)
{
	static atomic_t qps;

	param->qp_num = atomic_inc_return(&qps) % BIT(23) + BIT(23);
	return param;
}

static void step_client(struct rdma_cm_id *id, enum rdma_cm_event_type event)
{
	struct rdma_conn_param param = {};
	bool goes_on = false;

	if (event == RDMA_CM_EVENT_ADDR_RESOLVED)
		goes_on = !rdma_resolve_route(id, 100 * MSEC_PER_SEC);
	else if (event == RDMA_CM_EVENT_ROUTE_RESOLVED)
		goes_on = !rdma_connect_locked(id, with_new_qp(&param));
	else if (event == RDMA_CM_EVENT_CONNECT_RESPONSE || event == RDMA_CM_EVENT_ESTABLISHED)
		play.established = true;
	if (event == RDMA_CM_EVENT_CONNECT_RESPONSE && !rdma_accept(id, NULL))
		goes_on = !rdma_disconnect(id);
	if (!goes_on)
		WRITE_ONCE(play.client_done, true);
	wake_up(&progress);
}

static int on_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	struct rdma_conn_param param = {};

	if (id == play.client) {
		step_client(id, event->event);
	} else if (event->event == RDMA_CM_EVENT_DISCONNECTED) {
		rdma_disconnect(id);
	} else if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST) {
		if (play.requests == MAX_ACCEPTED)
			return -EBUSY;
		play.accepted[play.requests++] = id;
		rdma_accept(id, with_new_qp(&param));
	}
	return 0;
}

static void end_play(void *unused)
{
	struct ib_device *device = play.listener->device;

	WRITE_ONCE(cm_intercept, NULL);
	/* Registering an agent waits for the port's handler, and so for the interceptor. */
	if (device)
		ib_unregister_mad_agent(ib_register_mad_agent(device, play.listener->port_num,
							      IB_QPT_GSI, NULL, 0, NULL, NULL, NULL,
							      0));
	rdma_destroy_id(play.listener);
	rdma_destroy_id(play.client);
	for (unsigned int i = 0; i < play.requests; i++)
		rdma_destroy_id(play.accepted[i]);
}

/* Returns how many of @count inputs it used. */
static unsigned int run_play(struct kunit *test, enum ib_qp_type type, unsigned int count)
{
	struct sockaddr_in host = { AF_INET, .sin_addr.s_addr = in_aton("10.0.0.1") };
	enum rdma_ucm_port_space space = type == IB_QPT_UD ? RDMA_PS_UDP : RDMA_PS_TCP;

	play = (struct play) {
		.listener = rdma_create_id(&init_net, on_event, NULL, space, type),
		.client = rdma_create_id(&init_net, on_event, NULL, space, type),
		.inputs_left = count,
	};
	KUNIT_ASSERT_FALSE(test, IS_ERR(play.listener) || IS_ERR(play.client));
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, end_play, NULL), 0);
	KUNIT_ASSERT_EQ(test, rdma_bind_addr(play.listener, (struct sockaddr *)&host), 0);
	KUNIT_ASSERT_EQ(test, rdma_listen(play.listener, 0), 0);
	WRITE_ONCE(cm_intercept, bad_network);
	KUNIT_ASSERT_EQ(test,
			rdma_resolve_addr(play.client, NULL,
					  (struct sockaddr *)&play.listener->route.addr.src_addr,
					  MSEC_PER_SEC),
			0);
	/* A damaged message can make an end wait for minutes. */
	wait_event_timeout(progress, READ_ONCE(play.client_done) ||
			   (count && !READ_ONCE(play.inputs_left)), count ? HZ / 5 : PATIENCE);
	kunit_release_action(test, end_play, NULL);
	return count - play.inputs_left;
}

static void survives_mutated_messages(struct kunit *test)
{
	unsigned int used = 0, plays = 0, established = 0, requests = 0;

	random = seeded_state();
	/* It goes on until a connection has survived. A play takes well over 20 inputs. */
	for (; used < inputs || !established; plays++) {
		KUNIT_ASSERT_LT_MSG(test, plays, inputs / 20 + 100,
				    "%u inputs used, %u established", used, established);
		used += run_play(test, plays % 4 == 3 ? IB_QPT_UD : IB_QPT_RC, INPUTS_PER_PLAY);
		established += play.established;
		requests += play.requests;
	}
	kunit_info(test, "%u plays, %u established, %u requests taken", plays, established,
		   requests);

	run_play(test, IB_QPT_RC, 0);
	KUNIT_EXPECT_TRUE(test, play.established);
}

static struct kunit_case cases[] = { KUNIT_CASE_SLOW(survives_mutated_messages), {} };
static struct kunit_suite suite = { .name = "cm_mutation", .test_cases = cases };
kunit_test_suite(suite);

MODULE_DESCRIPTION("Mutation test of the CM's message parsers");
MODULE_LICENSE("GPL");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
