// SPDX-License-Identifier: GPL-2.0
/* The refusals that only kernel code can meet, with the line that each must log. */
#include <kunit/test.h>
#include <linux/kmsg_dump.h>
#include <rdma/ib_verbs.h>

#define LOG_LINE_BYTES 512

struct fixture {
	struct ib_client client;
	struct ib_device *mlx5;
	struct kmsg_dump_iter log;
	struct ib_device_attr attrs;	/* what the incomplete device answers */
};

static struct fixture fixture;

static int notice_device(struct ib_device *device)
{
	if (device->ops.driver_id == RDMA_DRIVER_MLX5)
		fixture.mlx5 = device;
	return 0;
}

KUNIT_DEFINE_ACTION_WRAPPER(unregister_client, ib_unregister_client, struct ib_client *);
KUNIT_DEFINE_ACTION_WRAPPER(dealloc_pd, ib_dealloc_pd, struct ib_pd *);
KUNIT_DEFINE_ACTION_WRAPPER(free_cq, ib_free_cq, struct ib_cq *);

/* Whether a line with @text was logged since the last look. */
static bool logged(struct kunit *test, const char *text)
{
	char *line = kunit_kzalloc(test, LOG_LINE_BYTES, GFP_KERNEL);
	bool found = false;
	size_t length;

	KUNIT_ASSERT_NOT_NULL(test, line);
	while (kmsg_dump_get_line(&fixture.log, false, line, LOG_LINE_BYTES, &length))
		found |= !!strnstr(line, text, length);
	return found;
}

static int limits_init(struct kunit *test)
{
	fixture = (struct fixture){ .client = { .name = KBUILD_MODNAME, .add = notice_device } };
	KUNIT_ASSERT_EQ(test, ib_register_client(&fixture.client), 0);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, unregister_client, &fixture.client),
			0);
	if (!fixture.mlx5)
		kunit_skip(test, "there is no mlx5 card");
	kmsg_dump_rewind(&fixture.log);
	logged(test, "");
	return 0;
}

static int try_sends(struct ib_pd *pd, struct ib_cq *cq, u32 sends)
{
	struct ib_qp_init_attr init = {
		.send_cq = cq, .recv_cq = cq, .qp_type = IB_QPT_RC,
		.cap = { .max_send_wr = sends, .max_recv_wr = 1, .max_send_sge = 5,
			 .max_recv_sge = 1 },
	};
	struct ib_qp *qp = ib_create_qp(pd, &init);

	return IS_ERR(qp) ? PTR_ERR(qp) : ib_destroy_qp(qp);
}

static void send_queue_counts_blocks(struct kunit *test)
{
	struct ib_pd *pd = ib_alloc_pd(fixture.mlx5, 0);
	struct ib_cq *cq;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pd);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, dealloc_pd, pd), 0);
	cq = ib_alloc_cq(fixture.mlx5, NULL, 1, 0, IB_POLL_DIRECT);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, cq);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_cq, cq), 0);

	KUNIT_EXPECT_EQ(test, try_sends(pd, cq, 9326), -ENOMEM);
	KUNIT_EXPECT_TRUE(test, logged(test, "refused: max_send_wr 9326 WQEs of 256 bytes"));
	KUNIT_EXPECT_EQ(test, try_sends(pd, cq, 8193), -ENOMEM);
	KUNIT_EXPECT_TRUE(test, logged(test, "at most 8192 fit"));
	KUNIT_EXPECT_EQ(test, try_sends(pd, cq, fixture.mlx5->attrs.max_qp_wr), 0);
}

static const struct unset_limit {
	const char *name;
	size_t offset;
} unset_limits[] = {
	{ "max_cqe", offsetof(struct ib_device_attr, max_cqe) },
	{ "max_qp_rd_atom", offsetof(struct ib_device_attr, max_qp_rd_atom) },
	{ "max_qp_init_rd_atom", offsetof(struct ib_device_attr, max_qp_init_rd_atom) },
};

KUNIT_ARRAY_PARAM_DESC(unset_limit, unset_limits, name);

static int query_incomplete(struct ib_device *device, struct ib_device_attr *attrs,
			    struct ib_udata *udata)
{
	*attrs = fixture.attrs;
	return 0;
}

/* The device borrows a real card's verbs, none of which is reached. */
static void device_with_unset_limit_is_refused(struct kunit *test)
{
	const struct unset_limit *limit = test->param_value;
	struct ib_device *device = _ib_alloc_device(sizeof(*device) AND_IB_DEVICE_NET(&init_net));
	char reason[64];

	KUNIT_ASSERT_NOT_NULL(test, device);
	device->ops = fixture.mlx5->ops;
	device->ops.query_device = query_incomplete;
	device->ops.dealloc_driver = NULL;
	device->phys_port_cnt = 1;
	device->num_comp_vectors = 1;
	fixture.attrs = fixture.mlx5->attrs;
	memset((void *)&fixture.attrs + limit->offset, 0, sizeof(int));

	KUNIT_ASSERT_EQ(test, ib_register_device(device, "incomplete%d", NULL), -EINVAL);
	ib_dealloc_device(device);
	snprintf(reason, sizeof(reason), "left %s unset", limit->name);
	KUNIT_EXPECT_TRUE(test, logged(test, reason));
}

static struct kunit_case limits_cases[] = {
	KUNIT_CASE(send_queue_counts_blocks),
	KUNIT_CASE_PARAM(device_with_unset_limit_is_refused, unset_limit_gen_params),
	{}
};

static struct kunit_suite limits_suite = {
	.name = "limits",
	.init = limits_init,
	.test_cases = limits_cases,
};

kunit_test_suite(limits_suite);

MODULE_DESCRIPTION("Tests of the limits that kernel clients and drivers meet");
MODULE_LICENSE("GPL");
