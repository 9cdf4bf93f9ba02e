// SPDX-License-Identifier: GPL-2.0
/* The allocator of translation segments, against a bitmap of the segments in use. */
#include <kunit/test.h>

#include "hw/softhca/memory/buddy.h"
#include "seeded.h"

#define ORDER	9
#define UNITS	BIT(ORDER)

struct block {
	u32 start;
	u8 order;
};

static bool is_free(const unsigned long *used, u32 start, u8 order)
{
	return find_next_bit(used, start + BIT(order), start) == start + BIT(order);
}

/* The order of the free block that @start lies in, when all free buddies have merged. */
static u8 merged_order(const unsigned long *used, u32 start, u8 order)
{
	while (order < ORDER && is_free(used, round_down(start, BIT(order + 1)), order + 1))
		order++;
	return order;
}

/* Of the smallest free block that has room, or U8_MAX. */
static u8 best_order(const unsigned long *used, u8 order)
{
	u8 best = U8_MAX;

	for (u32 start = 0; start < UNITS; start += BIT(order))
		if (is_free(used, start, order))
			best = min(best, merged_order(used, start, order));
	return best;
}

static void random_use_agrees_with_the_model(struct kunit *test)
{
	struct block *blocks = kunit_kcalloc(test, UNITS + 1, sizeof(*blocks), GFP_KERNEL);
	struct rnd_state random = seeded_state();
	DECLARE_BITMAP(used, UNITS) = {};
	unsigned int count = 0, refused = 0;
	struct softhca_buddy buddy;

	softhca_buddy_init(&buddy, ORDER);
	for (unsigned int step = 0; step < 4000 || count; step++) {
		struct block *block = &blocks[count];
		u8 best;
		int err;

		if (count && (step >= 4000 || seeded_below(&random, 5) < 2)) {
			block = &blocks[seeded_below(&random, count)];
			softhca_buddy_free(&buddy, block->order, block->start);
			bitmap_clear(used, block->start, BIT(block->order));
			*block = blocks[--count];
			continue;
		}

		block->order = seeded_below(&random, 7);
		best = best_order(used, block->order);
		err = softhca_buddy_alloc(&buddy, block->order, &block->start);
		KUNIT_ASSERT_EQ(test, err, best == U8_MAX ? -ENOSPC : 0);
		refused += !!err;
		if (err)
			continue;
		KUNIT_ASSERT_LT(test, block->start, UNITS);
		KUNIT_ASSERT_EQ(test, block->start % BIT(block->order), 0);
		KUNIT_ASSERT_TRUE(test, is_free(used, block->start, block->order));
		KUNIT_ASSERT_EQ(test, merged_order(used, block->start, block->order), best);
		bitmap_set(used, block->start, BIT(block->order));
		count++;
	}
	KUNIT_EXPECT_GT(test, refused, 0);
	KUNIT_EXPECT_EQ(test, buddy.root.free_orders, UNITS);
	KUNIT_EXPECT_NULL(test, buddy.root.halves);
}

static void the_largest_table_has_its_whole_range(struct kunit *test)
{
	struct softhca_buddy buddy;
	u32 small, half, none;

	softhca_buddy_init(&buddy, SOFTHCA_BUDDY_MAX_ORDER);
	KUNIT_EXPECT_EQ(test, softhca_buddy_alloc(&buddy, 40, &none), -ENOSPC);
	KUNIT_ASSERT_EQ(test, softhca_buddy_alloc(&buddy, 0, &small), 0);
	KUNIT_ASSERT_EQ(test, softhca_buddy_alloc(&buddy, SOFTHCA_BUDDY_MAX_ORDER - 1, &half), 0);
	KUNIT_EXPECT_EQ(test, half, BIT(SOFTHCA_BUDDY_MAX_ORDER - 1));
	KUNIT_EXPECT_EQ(test, softhca_buddy_alloc(&buddy, SOFTHCA_BUDDY_MAX_ORDER - 1, &none),
			-ENOSPC);
	softhca_buddy_free(&buddy, 0, small);
	softhca_buddy_free(&buddy, SOFTHCA_BUDDY_MAX_ORDER - 1, half);
	KUNIT_EXPECT_EQ(test, buddy.root.free_orders, BIT(SOFTHCA_BUDDY_MAX_ORDER));
}

static struct kunit_case buddy_cases[] = {
	KUNIT_CASE(random_use_agrees_with_the_model),
	KUNIT_CASE(the_largest_table_has_its_whole_range),
	{}
};

static struct kunit_suite buddy_suite = { .name = "buddy", .test_cases = buddy_cases };
kunit_test_suite(buddy_suite);

MODULE_DESCRIPTION("Tests of the buddy allocator");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
