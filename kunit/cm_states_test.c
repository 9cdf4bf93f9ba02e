// SPDX-License-Identifier: GPL-2.0
/* The CM's state table: every cell of it, and every history that two ends can have. */
#include <kunit/test.h>
#include <linux/module.h>

#include "core/cm/ib_conn.h"

#define SEND(message)	BIT(CM_SEND(CM_##message))
#define RECV(message)	BIT(CM_RECV(CM_##message))
#define TIMER		(BIT(CM_RETRY) | BIT(CM_TIMEOUT))
#define DESTROY		BIT(CM_DESTROY)
#define ABORT		(SEND(REJ) | RECV(REJ) | DESTROY)

/* The inputs that each state heeds. It must ignore or refuse all the others. */
static const unsigned long heeded[CM_STATES] = {
	[IB_CM_IDLE] = SEND(REQ) | RECV(REQ) | SEND(SIDR_REQ) | RECV(SIDR_REQ) | BIT(CM_LISTEN),
	[IB_CM_LISTEN] = DESTROY,
	[IB_CM_REQ_SENT] = ABORT | TIMER | RECV(REP) | RECV(MRA),
	[IB_CM_MRA_REQ_RCVD] = ABORT | TIMER | RECV(REP),
	[IB_CM_REQ_RCVD] = ABORT | RECV(REQ) | SEND(REP),
	[IB_CM_MRA_REQ_SENT] = ABORT | RECV(REQ) | SEND(REP),
	[IB_CM_REP_SENT] = ABORT | TIMER | RECV(REQ) | RECV(RTU) | RECV(DREQ) | RECV(MRA) |
			   BIT(CM_COMM_EST),
	[IB_CM_MRA_REP_RCVD] = ABORT | TIMER | RECV(REQ) | RECV(RTU) | RECV(DREQ) |
			       BIT(CM_COMM_EST),
	[IB_CM_REP_RCVD] = ABORT | RECV(REP) | SEND(RTU),
	[IB_CM_MRA_REP_SENT] = ABORT | RECV(REP) | SEND(RTU),
	[IB_CM_ESTABLISHED] = DESTROY | RECV(REJ) | RECV(REP) | SEND(DREQ) | RECV(DREQ) |
			      RECV(LAP) |
			      BIT(CM_PEER_QP_REUSED),
	[IB_CM_DREQ_SENT] = TIMER | RECV(REJ) | RECV(DREQ) | RECV(DREP),
	[IB_CM_DREQ_RCVD] = DESTROY | SEND(DREP) | RECV(DREP),
	[IB_CM_TIMEWAIT] = BIT(CM_TIMEOUT) | RECV(REQ) | RECV(REP) | RECV(DREQ) | RECV(SIDR_REQ),
	[IB_CM_SIDR_REQ_SENT] = DESTROY | TIMER | RECV(SIDR_REP),
	[IB_CM_SIDR_REQ_RCVD] = DESTROY | SEND(SIDR_REP),
};

static void every_state_and_input(struct kunit *test)
{
	for (int state = 0; state < CM_STATES; state++) {
		for (int input = 0; input < CM_INPUTS; input++) {
			const struct cm_rule *rule = cm_find_rule(state, input);
			bool sound;

			KUNIT_EXPECT_EQ_MSG(test, !!rule, test_bit(input, &heeded[state]),
					    "state %d, input %d", state, input);
			if (!rule)
				continue;

			/* A call sends what it names, and its caller needs no event. */
			sound = input >= CM_MESSAGES || (rule->send == input && rule->event < 0);
			/* Only a change of state is told, which is what bounds the events. */
			sound &= rule->event < 0 || (rule->next != CM_STAY && rule->next != state);
			sound &= input != CM_RETRY ||
				 (rule->next == CM_STAY && rule->send != CM_NO_MESSAGE);
			sound &= input != CM_TIMEOUT || rule->event >= 0;
			sound &= rule->send != CM_REJ || input == CM_SEND(CM_REJ) || rule->reason;
			KUNIT_EXPECT_TRUE_MSG(test, sound, "state %d, input %d", state, input);
		}
	}
}

/* What an owner believes, from its own calls and the events it has had. */
enum belief { OPENING, CONNECTED, CLOSED, GONE };

/*
 * The network never forgets a message, and may deliver any at any time, or never.
 * That covers every pattern of loss, duplication and reordering.
 */
struct end {
	u16 state : 4;
	u16 belief : 2;
	u16 begun : 1;
	u16 sent : 9;		/* a bit for each message up to CM_SIDR_REP */
};

union world {
	struct end ends[2];
	u32 key;
};

static enum belief belief_after(const struct end *end, const struct cm_rule *rule)
{
	if (end->belief == GONE || rule->input == CM_DESTROY)
		return GONE;
	if (rule->input == CM_SEND(CM_RTU))
		return CONNECTED;
	if (rule->input == CM_SEND(CM_REJ) || rule->input == CM_SEND(CM_SIDR_REP))
		return CLOSED;

	switch (rule->event) {
	case IB_CM_RTU_RECEIVED:
	case IB_CM_USER_ESTABLISHED:
		return CONNECTED;
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_REJ_RECEIVED:
	case IB_CM_DREQ_ERROR:
	case IB_CM_DREQ_RECEIVED:
	case IB_CM_DREP_RECEIVED:
	case IB_CM_SIDR_REQ_ERROR:
	case IB_CM_SIDR_REP_RECEIVED:
		return CLOSED;
	default:
		return end->belief;
	}
}

static bool step(struct end *end, unsigned int input)
{
	const struct cm_rule *rule = cm_find_rule(end->state, input);

	if (!rule)
		return false;
	end->belief = belief_after(end, rule);
	end->begun = true;
	if (rule->send != CM_NO_MESSAGE)
		end->sent |= BIT(rule->send);
	if (rule->next != CM_STAY)
		end->state = rule->next;
	if (rule->event != CM_NO_EVENT && end->belief == GONE)
		step(end, CM_DESTROY);
	return true;
}

static bool can_happen(const union world *world, int side, unsigned int input,
		       enum cm_message first)
{
	const struct end *end = &world->ends[side], *peer = &world->ends[!side];

	if (end->state == IB_CM_IDLE &&
	    (end->begun || input != (side ? CM_RECV(first) : CM_SEND(first))))
		return false;
	if (input < CM_MESSAGES || input == CM_DESTROY)
		return end->belief != GONE;
	if (input < CM_LISTEN)
		return peer->sent & BIT(input - CM_MESSAGES);
	return input != CM_COMM_EST || (peer->sent & BIT(CM_RTU));
}

/* If nothing more arrives, an end is connected, waits for its owner, or ends and says so. */
static bool settles(struct end end)
{
	for (int i = 0; i < 3; i++)
		step(&end, CM_TIMEOUT);

	if (end.state == IB_CM_IDLE)
		return !end.begun || end.belief >= CLOSED;
	if (end.state == IB_CM_ESTABLISHED)
		return end.belief == CONNECTED;
	return end.belief != GONE && !cm_find_rule(end.state, CM_TIMEOUT) &&
	       cm_find_rule(end.state, CM_DESTROY);
}

static void judge(struct kunit *test, union world before, union world after, int side, int input)
{
	const struct end *end = &after.ends[side], *peer = &after.ends[!side];
	const char *fault = NULL;

	if (end->belief < before.ends[side].belief)
		fault = "comes back to life";
	else if (end->belief == CONNECTED && !(peer->sent & (BIT(CM_REP) | BIT(CM_RTU))))
		fault = "is connected without its peer's consent";
	else if (!settles(*end))
		fault = "can be left hanging";
	if (fault)
		KUNIT_FAIL_AND_ABORT(test, "after input %d in state %d, an end %s", input,
				     before.ends[side].state, fault);
}

#define MAX_WORLDS 50000

/* Returns the states that were reached. */
static unsigned long explore(struct kunit *test, enum cm_message first)
{
	union world *worlds = kunit_kcalloc(test, MAX_WORLDS, sizeof(*worlds), GFP_KERNEL);
	struct xarray *seen = test->priv;
	unsigned long reached = 0;
	unsigned int count = 1;

	KUNIT_ASSERT_NOT_NULL(test, worlds);
	for (unsigned int i = 0; i < count; i++) {
		for (int move = 0; move < 2 * CM_INPUTS; move++) {
			int side = move % 2, input = move / 2;
			union world next = worlds[i];

			if (!can_happen(&next, side, input, first) ||
			    !step(&next.ends[side], input))
				continue;
			judge(test, worlds[i], next, side, input);
			reached |= BIT(next.ends[side].state);
			if (xa_load(seen, next.key))
				continue;
			KUNIT_ASSERT_EQ(test, xa_insert(seen, next.key, worlds, GFP_KERNEL), 0);
			KUNIT_ASSERT_LT(test, count, MAX_WORLDS);
			worlds[count++] = next;
		}
		cond_resched();
	}
	kunit_info(test, "%u pairs of states and histories\n", count);
	return reached;
}

KUNIT_DEFINE_ACTION_WRAPPER(destroy_xarray, xa_destroy, struct xarray *);

static void every_history(struct kunit *test)
{
	test->priv = kunit_kzalloc(test, sizeof(struct xarray), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, test->priv);
	xa_init(test->priv);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, destroy_xarray, test->priv), 0);

	KUNIT_EXPECT_EQ(test, explore(test, CM_REQ) | explore(test, CM_SIDR_REQ),
			GENMASK(CM_STATES - 1, 0) & ~CM_IN(LISTEN));
}

static void attributes_agree_with_the_qp_table(struct kunit *test)
{
	static const enum ib_qp_type types[] = {
		IB_QPT_RC, IB_QPT_UC, IB_QPT_UD, IB_QPT_XRC_INI, IB_QPT_XRC_TGT,
	};

	for (int i = 0; i < ARRAY_SIZE(types); i++)
		for (int to = IB_QPS_INIT; to <= IB_QPS_RTS; to++) {
			int mask = cm_qp_attr_mask(types[i], to);

			KUNIT_EXPECT_TRUE_MSG(test, ib_modify_qp_is_ok(to - 1, to, types[i], mask),
					      "QP type %d, to state %d", types[i], to);
			/* The CMA goes through INIT twice. */
			if (to == IB_QPS_INIT)
				KUNIT_EXPECT_TRUE(test, ib_modify_qp_is_ok(to, to, types[i], mask));
		}
	KUNIT_EXPECT_EQ(test, cm_qp_attr_mask(IB_QPT_XRC_TGT, IB_QPS_RTS), IB_QP_STATE);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(every_state_and_input),
	KUNIT_CASE(every_history),
	KUNIT_CASE(attributes_agree_with_the_qp_table),
	{}
};

static struct kunit_suite suite = { .name = "cm_states", .test_cases = cases };
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of the InfiniBand CM's state table");
MODULE_LICENSE("GPL");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
