// SPDX-License-Identifier: GPL-2.0
/* The QP state table, against the same rules spelled out for one QP type at a time. */
#include <kunit/test.h>
#include <softhca/qp_rules.h>

#define STATES		(IB_QPS_ERR + 1)
#define GO(from, to)	(IB_QPS_##from * STATES + IB_QPS_##to)
#define SENDER		"sq_psn timeout retry rnr_retry init_rd"
#define PATH		"port pkey av access alt mig timeout"

/* "required / optional". Moves to RESET and ERR, which take nothing, are left out. */
static const struct transport {
	const char *name;
	enum ib_qp_type type;
	bool strict;
	const char *steps[STATES * STATES];
} transports[] = {
	{ "RC", IB_QPT_RC, false, {
		[GO(RESET, INIT)] = "pkey port access /",
		[GO(INIT, INIT)] = "/ pkey port access",
		[GO(INIT, RTR)] = "av mtu peer rq_psn dest_rd rnr_timer / alt access pkey",
		[GO(RTR, RTS)] = SENDER " / cur access alt mig rnr_timer",
		[GO(RTS, RTS)] = "/ cur access alt mig rnr_timer",
		[GO(RTS, SQD)] = "/ notify",
		[GO(SQD, SQD)] = "/ " PATH " retry rnr_retry init_rd dest_rd rnr_timer",
		[GO(SQD, RTS)] = "/ cur access alt mig rnr_timer",
		[GO(SQE, RTS)] = "/",
	} },
	{ "UC", IB_QPT_UC, false, {
		[GO(RESET, INIT)] = "pkey port access /",
		[GO(INIT, INIT)] = "/ pkey port access",
		[GO(INIT, RTR)] = "av mtu peer rq_psn / alt access pkey",
		[GO(RTR, RTS)] = "sq_psn / cur access alt mig",
		[GO(RTS, RTS)] = "/ cur access alt mig",
		[GO(RTS, SQD)] = "/ notify",
		[GO(SQD, SQD)] = "/ pkey av access alt mig",
		[GO(SQD, RTS)] = "/ cur access alt mig",
		[GO(SQE, RTS)] = "/ cur access",
	} },
#define DATAGRAM(to_init, in_init) { \
		[GO(RESET, INIT)] = to_init, \
		[GO(INIT, INIT)] = in_init, \
		[GO(INIT, RTR)] = "/ pkey qkey", \
		[GO(RTR, RTS)] = "sq_psn / cur qkey", \
		[GO(RTS, RTS)] = "/ cur qkey", \
		[GO(RTS, SQD)] = "/ notify", \
		[GO(SQD, SQD)] = "/ pkey qkey", \
		[GO(SQD, RTS)] = "/ cur qkey", \
		[GO(SQE, RTS)] = "/ cur qkey", \
	}
	{ "UD", IB_QPT_UD, false, DATAGRAM("pkey qkey port /", "/ pkey qkey port") },
	{ "SMI", IB_QPT_SMI, false, DATAGRAM("pkey qkey /", "/ pkey qkey") },
	{ "GSI", IB_QPT_GSI, true, DATAGRAM("pkey qkey /", "/ pkey qkey") },
	{ "XRC initiator", IB_QPT_XRC_INI, true, {
		[GO(RESET, INIT)] = "pkey port access /",
		[GO(INIT, INIT)] = "/ pkey port access",
		[GO(INIT, RTR)] = "av mtu peer rq_psn / alt access pkey",
		[GO(RTR, RTS)] = SENDER " / cur access alt mig",
		[GO(RTS, RTS)] = "/ cur access alt mig",
		[GO(RTS, SQD)] = "/ notify",
		[GO(SQD, SQD)] = "/ " PATH " retry rnr_retry init_rd",
		[GO(SQD, RTS)] = "/ cur access alt mig",
		[GO(SQE, RTS)] = "/",
	} },
#define TARGET(to_rts) { \
		[GO(RESET, INIT)] = "pkey port access /", \
		[GO(INIT, INIT)] = "/ pkey port access", \
		[GO(INIT, RTR)] = "av mtu peer rq_psn dest_rd rnr_timer / alt access pkey", \
		[GO(RTR, RTS)] = to_rts " cur access alt mig rnr_timer", \
		[GO(RTS, RTS)] = "/ cur access alt mig rnr_timer", \
		[GO(RTS, SQD)] = "/ notify", \
		[GO(SQD, SQD)] = "/ " PATH " dest_rd rnr_timer", \
		[GO(SQD, RTS)] = "/ cur access alt mig rnr_timer", \
		[GO(SQE, RTS)] = "/", \
	}
	{ "XRC target", IB_QPT_XRC_TGT, false, TARGET("/ sq_psn timeout") },
	{ "strict XRC target", IB_QPT_XRC_TGT, true, TARGET("sq_psn timeout /") },
};

KUNIT_ARRAY_PARAM_DESC(transport, transports, name);

static u32 bit_of(struct kunit *test, const char *word)
{
	static const struct {
		const char *word;
		u32 bit;
	} words[] = {
		{ "cur", IB_QP_CUR_STATE }, { "notify", IB_QP_EN_SQD_ASYNC_NOTIFY },
		{ "access", IB_QP_ACCESS_FLAGS }, { "pkey", IB_QP_PKEY_INDEX },
		{ "port", IB_QP_PORT }, { "qkey", IB_QP_QKEY }, { "av", IB_QP_AV },
		{ "mtu", IB_QP_PATH_MTU }, { "timeout", IB_QP_TIMEOUT },
		{ "retry", IB_QP_RETRY_CNT }, { "rnr_retry", IB_QP_RNR_RETRY },
		{ "rq_psn", IB_QP_RQ_PSN }, { "sq_psn", IB_QP_SQ_PSN },
		{ "init_rd", IB_QP_MAX_QP_RD_ATOMIC }, { "dest_rd", IB_QP_MAX_DEST_RD_ATOMIC },
		{ "alt", IB_QP_ALT_PATH }, { "mig", IB_QP_PATH_MIG_STATE },
		{ "rnr_timer", IB_QP_MIN_RNR_TIMER }, { "peer", IB_QP_DEST_QPN }, { "", 0 },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(words); i++)
		if (!strcmp(words[i].word, word))
			return words[i].bit;
	KUNIT_FAIL(test, "no attribute is called %s", word);
	return 0;
}

static void check_step(struct kunit *test, const struct transport *row, u32 from, u32 to,
		       const char *step)
{
	u32 required = 0, optional = IB_QP_STATE, *side = &required;
	char text[100], *rest = text, *word;

	KUNIT_ASSERT_GT(test, strscpy(text, step), 0);
	while ((word = strsep(&rest, " "))) {
		if (word[0] == '/')
			side = &optional;
		else
			*side |= bit_of(test, word);
	}

	/* The least that passes, with each bit flipped in turn, and with none. */
	for (unsigned int i = 0; i <= 32; i++) {
		u32 bit = BIT_ULL(i);
		struct softhca_qp_verdict verdict = softhca_qp_judge(row->type, from, to,
								     required ^ bit, row->strict);

		KUNIT_ASSERT_TRUE_MSG(test, verdict.possible, "%u to %u", from, to);
		KUNIT_ASSERT_EQ_MSG(test, verdict.required, required, "%u to %u", from, to);
		KUNIT_ASSERT_EQ_MSG(test, verdict.optional, optional, "%u to %u", from, to);
		KUNIT_ASSERT_EQ(test, verdict.missing, bit & required);
		KUNIT_ASSERT_EQ(test, verdict.forbidden, bit & ~required & ~optional);
	}
}

static bool possible(u32 type, u32 from, u32 to)
{
	return softhca_qp_judge(type, from, to, 0, false).possible ||
	       softhca_qp_judge(type, from, to, 0, true).possible;
}

static void every_pair_of_states(struct kunit *test)
{
	const struct transport *row = test->param_value;

	for (u32 from = 0; from < STATES; from++) {
		for (u32 to = 0; to < STATES; to++) {
			bool escape = to == IB_QPS_RESET ||
				      (to == IB_QPS_ERR && from != IB_QPS_RESET);
			const char *step = escape ? "/" : row->steps[from * STATES + to];

			if (step)
				check_step(test, row, from, to, step);
			else
				KUNIT_EXPECT_FALSE_MSG(test, possible(row->type, from, to),
						       "%u to %u", from, to);
		}
	}
}

static void unknown_values_are_impossible(struct kunit *test)
{
	static const u32 values[] = { 7, 8, 16, 32, 34, 255, U32_MAX };

	for (unsigned int i = 0; i < ARRAY_SIZE(values); i++) {
		KUNIT_EXPECT_FALSE(test, possible(values[i], IB_QPS_INIT, IB_QPS_RESET));
		KUNIT_EXPECT_FALSE(test, possible(IB_QPT_RC, values[i], IB_QPS_RESET));
		KUNIT_EXPECT_FALSE(test, possible(IB_QPT_RC, IB_QPS_INIT, values[i]));
	}
}

#define EXPECT_NAME(name) KUNIT_EXPECT_STREQ(test, softhca_qp_attr_name(ilog2(IB_QP_##name)), #name)

static void attributes_have_their_names(struct kunit *test)
{
	EXPECT_NAME(STATE);
	EXPECT_NAME(PORT);
	EXPECT_NAME(TIMEOUT);
	EXPECT_NAME(MAX_QP_RD_ATOMIC);
	EXPECT_NAME(SQ_PSN);
	EXPECT_NAME(DEST_QPN);
	EXPECT_NAME(RATE_LIMIT);
	KUNIT_EXPECT_NULL(test, softhca_qp_attr_name(ilog2(IB_QP_RESERVED1)));
	KUNIT_EXPECT_NULL(test, softhca_qp_attr_name(31));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(every_pair_of_states, transport_gen_params),
	KUNIT_CASE(unknown_values_are_impossible),
	KUNIT_CASE(attributes_have_their_names),
	{}
};

static struct kunit_suite suite = { .name = "qp_rules", .test_cases = cases };
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of the QP state table");
MODULE_LICENSE("GPL");
