// SPDX-License-Identifier: GPL-2.0
/* Registration, with a mock device, and the walk of scatterlists. */
#include <kunit/test.h>
#include <softhca/core.h>

#define LIMIT(name) { #name, offsetof(struct ib_device_attr, name) }

static const struct limit {
	const char *name;
	size_t offset;
} limits[] = {
	LIMIT(max_qp), LIMIT(max_qp_wr), LIMIT(max_send_sge), LIMIT(max_recv_sge), LIMIT(max_cq),
	LIMIT(max_cqe), LIMIT(max_pd), LIMIT(max_mr), LIMIT(max_qp_rd_atom),
	LIMIT(max_qp_init_rd_atom),
};

KUNIT_ARRAY_PARAM_DESC(limit, limits, name);

struct mock {
	struct ib_device ib;
	const struct limit *unset;
	unsigned int deallocs;
};

static int query_device(struct ib_device *device, struct ib_device_attr *attrs,
			struct ib_udata *udata)
{
	attrs->max_mr_size = SZ_1G;
	for (const struct limit *limit = limits; limit < limits + ARRAY_SIZE(limits); limit++)
		if (limit != container_of(device, struct mock, ib)->unset)
			*(int *)((char *)attrs + limit->offset) = 4;
	return 0;
}

static int query_port(struct ib_device *device, u32 port, struct ib_port_attr *attr)
{
	attr->state = IB_PORT_DOWN;
	return 0;
}

/* A port of no protocol, which every client passes over. */
static int get_port_immutable(struct ib_device *device, u32 port, struct ib_port_immutable *fixed)
{
	return 0;
}

static void dealloc_driver(struct ib_device *device)
{
	container_of(device, struct mock, ib)->deallocs++;
}

KUNIT_DEFINE_ACTION_WRAPPER(put_mock, put_device, struct device *);

static struct mock *new_mock(struct kunit *test)
{
	struct mock *mock = ib_alloc_device(mock, ib);
	/* Registration wants these to be there, and nothing calls them. */
	void *unused = ZERO_SIZE_PTR;

	KUNIT_ASSERT_NOT_NULL(test, mock);
	mock->ib.phys_port_cnt = 1;
	mock->ib.num_comp_vectors = 1;
	mock->ib.ops = (const struct ib_device_ops){
		.query_device = query_device, .query_port = query_port,
		.get_port_immutable = get_port_immutable, .dealloc_driver = dealloc_driver,
		.alloc_pd = unused, .dealloc_pd = unused, .get_dma_mr = unused, .dereg_mr = unused,
		.create_cq = unused, .destroy_cq = unused, .poll_cq = unused,
		.req_notify_cq = unused, .create_qp = unused, .modify_qp = unused,
		.query_qp = unused, .destroy_qp = unused, .post_send = unused, .post_recv = unused,
	};
	get_device(&mock->ib.dev);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, put_mock, &mock->ib.dev), 0);
	return mock;
}

static void an_unset_limit_cannot_register(struct kunit *test)
{
	struct mock *mock = new_mock(test);

	mock->unset = test->param_value;
	KUNIT_ASSERT_EQ(test, ib_register_device(&mock->ib, "mock%d", NULL), -EINVAL);
	ib_dealloc_device(&mock->ib);
	KUNIT_EXPECT_EQ(test, mock->deallocs, 1);
}

static void unregistering_twice_frees_once(struct kunit *test)
{
	struct mock *first = new_mock(test), *second = new_mock(test);

	KUNIT_ASSERT_EQ(test, ib_register_device(&first->ib, "mock%d", NULL), 0);
	KUNIT_EXPECT_EQ(test, ib_register_device(&second->ib, "mock0", NULL), -EEXIST);
	KUNIT_EXPECT_EQ(test, ib_register_device(&second->ib, "mock%d", NULL), 0);
	KUNIT_EXPECT_STREQ(test, second->ib.name, "mock1");
	ib_unregister_device(&second->ib);
	ib_unregister_device(&first->ib);
	ib_unregister_device(&first->ib);
	KUNIT_EXPECT_EQ(test, first->deallocs, 1);
	KUNIT_EXPECT_FALSE(test, ib_device_try_get(&first->ib));
}

static unsigned int declined, removed;

static int decline(struct ib_device *device)
{
	declined += device->ops.query_device == query_device;
	return -ENOMEM;
}

static void count_removal(struct ib_device *device, void *data)
{
	removed++;
}

static void a_failing_client_skips_the_device(struct kunit *test)
{
	static struct ib_client client = {
		.name = "mock", .add = decline, .remove = count_removal,
	};
	struct mock *before = new_mock(test), *after = new_mock(test);

	declined = 0;
	KUNIT_ASSERT_EQ(test, ib_register_device(&before->ib, "mock%d", NULL), 0);
	KUNIT_ASSERT_EQ(test, ib_register_client(&client), 0);
	KUNIT_EXPECT_EQ(test, ib_register_device(&after->ib, "mock%d", NULL), 0);
	ib_unregister_device(&after->ib);
	ib_unregister_client(&client);
	ib_unregister_device(&before->ib);
	KUNIT_EXPECT_EQ(test, declined, 2);
	KUNIT_EXPECT_EQ(test, removed, 0);
}

#define REGION_PAGES 3

static const struct walk {
	const char *name;
	struct {
		u64 address;
		u32 length;
	} list[2];
	unsigned int offset;
	/* What must come of it */
	int finished;
	unsigned int next_offset;
	u64 length;
	u64 pages[REGION_PAGES];
} walks[] = {
	{ "pages apart", { { 0x1800, 0x800 }, { 0x5000, 0x100 } }, 0,
	  2, 0, 0x900, { 0x1000, 0x5000 } },
	{ "neighbours in a page", { { 0x1000, 0x100 }, { 0x1100, 0x1000 } }, 0,
	  2, 0, 0x1100, { 0x1000, 0x2000 } },
	{ "a short page", { { 0x1000, 0x100 }, { 0x5000, 0x100 } }, 0, 1, 0, 0x100, { 0x1000 } },
	{ "a late start", { { 0x1000, 0x1000 }, { 0x5010, 0x10 } }, 0, 1, 0, 0x1000, { 0x1000 } },
	{ "an offset", { { 0x1000, 0x2000 }, { 0x5000, 0x10 } }, 0x1010,
	  2, 0, 0x1000, { 0x2000, 0x5000 } },
	{ "too long", { { 0x1000, 0x1000 }, { 0x5000, 0x3000 } }, 0,
	  1, 0x2000, 0x3000, { 0x1000, 0x5000, 0x6000 } },
};

KUNIT_ARRAY_PARAM_DESC(walk, walks, name);

struct region {
	struct ib_mr ib;
	unsigned int count;
	u64 pages[REGION_PAGES];
};

static int set_page(struct ib_mr *mr, u64 address)
{
	struct region *region = container_of(mr, struct region, ib);

	if (region->count == REGION_PAGES)
		return -ENOMEM;
	region->pages[region->count++] = address;
	return 0;
}

static void a_list_becomes_pages(struct kunit *test)
{
	const struct walk *walk = test->param_value;
	struct region region = { .ib.page_size = 0x1000 };
	unsigned int offset = walk->offset;
	struct scatterlist list[2];

	sg_init_table(list, ARRAY_SIZE(list));
	for (unsigned int i = 0; i < ARRAY_SIZE(list); i++) {
		sg_dma_address(&list[i]) = walk->list[i].address;
		sg_dma_len(&list[i]) = walk->list[i].length;
	}
	KUNIT_EXPECT_EQ(test, ib_sg_to_pages(&region.ib, list, 2, &offset, set_page),
			walk->finished);
	KUNIT_EXPECT_EQ(test, offset, walk->next_offset);
	KUNIT_EXPECT_EQ(test, region.ib.iova, walk->list[0].address + walk->offset);
	KUNIT_EXPECT_EQ(test, region.ib.length, walk->length);
	KUNIT_EXPECT_MEMEQ(test, region.pages, walk->pages, sizeof(region.pages));
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(an_unset_limit_cannot_register, limit_gen_params),
	KUNIT_CASE(unregistering_twice_frees_once),
	KUNIT_CASE(a_failing_client_skips_the_device),
	KUNIT_CASE_PARAM(a_list_becomes_pages, walk_gen_params),
	{}
};

static struct kunit_suite suite = { .name = "core", .test_cases = cases };
kunit_test_suite(suite);

MODULE_DESCRIPTION("Tests of the RDMA core");
MODULE_LICENSE("GPL");
