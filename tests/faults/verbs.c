// SPDX-License-Identifier: GPL-2.0
/* Verbs that fail on demand, and pools that shrink. */
#include "controls.h"

#include <fcntl.h>

/* Each of these makes one call and returns its errno, or 0. */
static int outcome(enum kind kind, void *object)
{
	if (!object)
		return errno;
	own(kind, object);
	return 0;
}

static int open_device(struct end *a)
{
	struct ibv_context *context = ibv_open_device(a->context->device);

	return context ? ibv_close_device(context) : errno;
}

static int alloc_pd(struct end *a)
{
	return outcome(PD, ibv_alloc_pd(a->context));
}

static int open_xrcd(struct end *a)
{
	return new_xrcd(a, -1, O_CREAT) ? 0 : errno;
}

static int create_ah(struct end *a)
{
	return outcome(AH, ibv_create_ah(a->pd, &a->attr.ah_attr));
}

static int create_cq(struct end *a)
{
	return outcome(CQ, ibv_create_cq(a->context, 1, NULL, NULL, 0));
}

static int create_srq(struct end *a)
{
	struct ibv_srq_init_attr attr = { .attr = { .max_wr = 4, .max_sge = 1 } };

	return outcome(SRQ, ibv_create_srq(a->pd, &attr));
}

static int create_qp(struct end *a)
{
	struct ibv_qp_init_attr_ex recipe = qp_recipe(a);

	return outcome(QP, ibv_create_qp_ex(a->context, &recipe));
}

static int reg_mr(struct end *a)
{
	return outcome(MR, ibv_reg_mr(a->pd, a->buffer, LENGTH, 0));
}

static int rereg_mr(struct end *a)
{
	struct ibv_mr *mr = new_mr(a, a->pd, 0, LENGTH, IBV_ACCESS_LOCAL_WRITE);

	return ibv_rereg_mr(mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS) ? errno : 0;
}

static int alloc_mw(struct end *a)
{
	return outcome(MW, ibv_alloc_mw(a->pd, IBV_MW_TYPE_1));
}

static int modify_qp(struct end *a)
{
	return try_move(a, IBV_QPS_RTS, 0);
}

static int modify_srq(struct end *a)
{
	return ibv_modify_srq(new_srq(a), &(struct ibv_srq_attr){ .srq_limit = 1 }, IBV_SRQ_LIMIT);
}

static int resize_cq(struct end *a)
{
	return ibv_resize_cq(a->send_cq, 2 * a->send_cq->cqe);
}

static int attach_mcast(struct end *a)
{
	const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = 1 } };

	return ibv_attach_mcast(a->qp, &group, 0xc001) ?: ibv_detach_mcast(a->qp, &group, 0xc001);
}

struct verb {
	const char *name;
	int (*call)(struct end *a);
	bool optional;
};

static void fail_the_second(const struct verb *verb)
{
	struct end *a = fresh_pair(.type = UD);

	if (verb->optional) {
		control(a, "fail_verb", "verb=%s errno=EIO percent=0", verb->name);
		need(verb->call(a) != EOPNOTSUPP && shows(a, "fail_verb", "* seen=1 *"),
		     "a provider that leaves this verb to the kernel");
	}
	control(a, "fail_verb", "verb=%s nth=2 errno=ENOSPC", verb->name);
	OK(verb->call(a));
	EQUAL(verb->call(a), ENOSPC);
	OK(verb->call(a));
	CHECK(shows(a, "fail_verb", "verb=%s errno=ENOSPC nth=2 times=1 * seen=3 fired=1",
		    verb->name));
	transfer(a, SEND, 0, LENGTH);
}

static const struct verb verbs[] = {
	{ "alloc_pd", alloc_pd, false },
	{ "open_xrcd", open_xrcd, true },
	{ "create_ah", create_ah, true },
	{ "create_cq", create_cq, false },
	{ "create_srq", create_srq, false },
	{ "create_qp", create_qp, false },
	{ "reg_mr", reg_mr, false },
	{ "rereg_mr", rereg_mr, true },
	{ "alloc_mw", alloc_mw, true },
	{ "modify_qp", modify_qp, false },
	{ "modify_srq", modify_srq, false },
	{ "resize_cq", resize_cq, false },
	{ "attach_mcast", attach_mcast, false },
};

CASES(verb, verbs, fail_the_second)

/* More than once, because the mlx5 provider tries again with an older command. */
CASE(verb, open_device)
{
	struct end *a = fresh_pair();

	control(a, "fail_verb", "verb=open_device errno=ENOSPC times=all");
	EQUAL(open_device(a), ENOSPC);
	control(a, "fail_verb", "off");
	OK(open_device(a));
}

CASE(verb, a_group_on_one_card)
{
	struct end *a = fresh_pair();

	control(a, "fail_verb", "verb=create errno=%d times=2", EDOM);
	OK(reg_mr(a));
	OK(modify_qp(a));
	OK(create_cq(a->peer));
	EQUAL(alloc_pd(a), EDOM);
	EQUAL(create_qp(a), EDOM);
	OK(create_qp(a));
}

CASE(verb, teardown_always_works)
{
	struct end *a = fresh_pair();

	control(a, "fail_verb", "errno=eio times=all");
	EQUAL(try_move(a, IBV_QPS_RTS, 0), EIO);
	expect_state(a, IBV_QPS_RTS);
	move(a, IBV_QPS_ERR);
	move(a, IBV_QPS_RESET);
	release(a->qp);
	control(a, "fail_verb", "off");
}

static uint64_t failures_with_seed(struct end *a, unsigned int seed)
{
	uint64_t failures = 0;

	control(a, "fail_verb", "verb=modify errno=EAGAIN percent=50 times=all seed=%u", seed);
	for (int i = 0; i < 64; i++)
		failures = failures << 1 | (modify_qp(a) == EAGAIN);
	control(a, "fail_verb", "off");
	return failures;
}

CASE(verb, a_seed_repeats_its_failures)
{
	struct end *a = fresh_pair();
	uint64_t failures = failures_with_seed(a, 7);

	CHECK(abs(__builtin_popcountll(failures) - 32) < 16);
	CHECK(failures_with_seed(a, 8) != failures);
	CHECK(failures_with_seed(a, 7) == failures);
}

static uint64_t pool(const struct end *a, const char *name, const char *file)
{
	need(file_exists(DEVICE_DIR "resources/%s", a->site->device, name), "such a pool");
	return read_number(DEVICE_DIR "resources/%s/%s", a->site->device, name, file);
}

CASE(pool, shrinks_and_grows_back)
{
	struct end *a = fresh_pair();
	uint64_t full = pool(a, "qp", "limit"), used = pool(a, "qp", "used");

	control(a, "shrink_pool", "qp=%" PRIu64, used + 1);
	EQUAL(pool(a, "qp", "limit"), used + 1);
	OK(create_qp(a));
	EQUAL(create_qp(a), ENOMEM);

	control(a, "shrink_pool", "qp=0");
	EQUAL(create_qp(a), ENOMEM);
	transfer(a, SEND, 0, LENGTH);

	control(a, "shrink_pool", "qp=max");
	EQUAL(pool(a, "qp", "limit"), full);
	OK(create_qp(a));
}

CASE(pool, translation_entries)
{
	struct end *a = fresh_pair();
	uint64_t used = pool(a, "mtt", "used");

	control(a, "shrink_pool", "mtt=%" PRIu64, used);
	EQUAL(reg_mr(a), ENOMEM);
	EQUAL(pool(a, "mtt", "used"), used);
	control(a, "shrink_pool", "mtt=64K");
	EQUAL(pool(a, "mtt", "limit"), 64 * KIB);
	OK(reg_mr(a));
	control(a, "shrink_pool", "mtt=max");
}
