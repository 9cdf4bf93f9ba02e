// SPDX-License-Identifier: GPL-2.0
/* What a memory key grants. */
#include <kunit/test.h>

#include "hw/softhca/memory/key.h"
#include "seeded.h"

#define KEY	0x1234
#define QPN	0x80

static const struct ib_pd own_pd, other_pd;

static struct softhca_key key_of(enum softhca_key_kind kind, u32 access)
{
	return (struct softhca_key){
		.kind = kind, .key = KEY, .access = access, .qpn = QPN, .pd = &own_pd,
		.iova = 0x10000, .length = 0x1000,
	};
}

static bool grants(const struct softhca_key *key, u64 addr, u32 length, u32 access)
{
	struct softhca_cursor user = { .pd = &own_pd, .qpn = QPN, .access = access };

	return !softhca_key_check(key, &user, &(struct ib_sge){ addr, length, KEY });
}

static void the_edges_of_the_range(struct kunit *test)
{
	struct softhca_key key = key_of(SOFTHCA_KEY_USER, 0);

	KUNIT_EXPECT_TRUE(test, grants(&key, 0x10000, 0x1000, 0));
	KUNIT_EXPECT_TRUE(test, grants(&key, 0x10fff, 1, 0));
	KUNIT_EXPECT_FALSE(test, grants(&key, 0xffff, 1, 0));
	KUNIT_EXPECT_FALSE(test, grants(&key, 0xffff, 2, 0));
	KUNIT_EXPECT_FALSE(test, grants(&key, 0x10000, 0x1001, 0));
	KUNIT_EXPECT_FALSE(test, grants(&key, 0x11000, 1, 0));
	KUNIT_EXPECT_FALSE(test, grants(&key, 0x10001, U32_MAX, 0));
	KUNIT_EXPECT_FALSE(test, grants(&key, U64_MAX, 0x10002, 0));
}

/* Near 0, near 2^32 or near the end of the address space, where sums wrap. */
static u64 awkward(struct rnd_state *random)
{
	static const u64 bases[] = { 0, BIT_ULL(32) - 32, -64ULL };

	return bases[seeded_below(random, ARRAY_SIZE(bases))] + seeded_below(random, 64);
}

static void ranges_agree_with_wide_arithmetic(struct kunit *test)
{
	struct softhca_key key = key_of(SOFTHCA_KEY_USER, 0);
	struct rnd_state random = seeded_state();

	for (unsigned int i = 0; i < 20000; i++) {
		u64 addr = awkward(&random);
		u32 length = awkward(&random);
		bool inside;

		key.iova = awkward(&random);
		key.length = awkward(&random);
		inside = addr >= key.iova && (u128)addr + length <= (u128)key.iova + key.length;
		KUNIT_ASSERT_EQ_MSG(test, grants(&key, addr, length, 0), inside,
				    "%#llx+%#x in %#llx+%#llx", addr, length, key.iova, key.length);
	}
}

static void each_right_is_needed(struct kunit *test)
{
	static const u32 rights[] = {
		IB_ACCESS_LOCAL_WRITE, IB_ACCESS_REMOTE_WRITE, IB_ACCESS_REMOTE_READ,
		IB_ACCESS_REMOTE_ATOMIC, IB_ACCESS_MW_BIND,
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(rights); i++) {
		struct softhca_key only = key_of(SOFTHCA_KEY_USER, rights[i]);

		for (unsigned int j = 0; j < ARRAY_SIZE(rights); j++)
			KUNIT_EXPECT_EQ(test, grants(&only, 0x10000, 8, rights[j]), i == j);
		KUNIT_EXPECT_TRUE(test, grants(&only, 0x10000, 8, 0));
	}
}

static void the_tag_and_the_domain_must_match(struct kunit *test)
{
	struct softhca_key key = key_of(SOFTHCA_KEY_USER, 0);

	key.key = KEY + 1;
	KUNIT_EXPECT_FALSE(test, grants(&key, 0x10000, 8, 0));
	key.key = KEY;
	key.pd = &other_pd;
	KUNIT_EXPECT_FALSE(test, grants(&key, 0x10000, 8, 0));
}

static void windows_are_remote_and_type_2_is_one_qps(struct kunit *test)
{
	struct softhca_key type_1 = key_of(SOFTHCA_KEY_WINDOW_1, IB_ACCESS_REMOTE_READ);
	struct softhca_key type_2 = key_of(SOFTHCA_KEY_WINDOW_2, IB_ACCESS_REMOTE_READ);

	KUNIT_EXPECT_FALSE(test, grants(&type_1, 0x10000, 8, 0));
	KUNIT_EXPECT_FALSE(test, grants(&type_2, 0x10000, 8, 0));
	KUNIT_EXPECT_TRUE(test, grants(&type_2, 0x10000, 8, IB_ACCESS_REMOTE_READ));
	type_1.qpn = QPN + 1;
	type_2.qpn = QPN + 1;
	KUNIT_EXPECT_TRUE(test, grants(&type_1, 0x10000, 8, IB_ACCESS_REMOTE_READ));
	KUNIT_EXPECT_FALSE(test, grants(&type_2, 0x10000, 8, IB_ACCESS_REMOTE_READ));
}

static struct kunit_case key_cases[] = {
	KUNIT_CASE(the_edges_of_the_range),
	KUNIT_CASE(ranges_agree_with_wide_arithmetic),
	KUNIT_CASE(each_right_is_needed),
	KUNIT_CASE(the_tag_and_the_domain_must_match),
	KUNIT_CASE(windows_are_remote_and_type_2_is_one_qps),
	{}
};

static struct kunit_suite key_suite = { .name = "key", .test_cases = key_cases };
kunit_test_suite(key_suite);

MODULE_DESCRIPTION("Tests of the memory key checks");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
