// SPDX-License-Identifier: GPL-2.0
/*
 * A buddy allocator as a tree that exists only where blocks are split, so a table
 * of 2^31 units costs nothing until it is used. Like the real drivers' bitmaps, it
 * hands out the lowest of the smallest free blocks that fit.
 */
#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/slab.h>

#include "buddy.h"

void softhca_buddy_init(struct softhca_buddy *buddy, u8 order)
{
	*buddy = (struct softhca_buddy){ .root.free_orders = BIT(order), .order = order };
}
EXPORT_SYMBOL_IF_KUNIT(softhca_buddy_init);

/* Brings the split blocks path[@order + 1] and up in line, joining halves that are both free. */
static void settle(struct softhca_buddy *buddy, struct softhca_buddy_block **path, u8 order)
{
	for (; order < buddy->order; order++) {
		struct softhca_buddy_block *block = path[order + 1], *halves = block->halves;

		block->free_orders = halves[0].free_orders | halves[1].free_orders;
		if (halves[0].free_orders & halves[1].free_orders & BIT(order)) {
			kfree(halves);
			*block = (struct softhca_buddy_block){ .free_orders = BIT(order + 1) };
		}
	}
}

int softhca_buddy_alloc(struct softhca_buddy *buddy, u8 order, u32 *start)
{
	struct softhca_buddy_block *path[SOFTHCA_BUDDY_MAX_ORDER + 1], *block = &buddy->root;
	u8 level, best;

	if (order > buddy->order || !(block->free_orders >> order))
		return -ENOSPC;
	best = order + __ffs(block->free_orders >> order);

	*start = 0;
	for (level = buddy->order; level > order; level--) {
		bool upper;

		if (!block->halves) {
			block->halves = kcalloc(2, sizeof(*block), GFP_KERNEL_ACCOUNT);
			if (!block->halves) {
				settle(buddy, path, level);
				return -ENOMEM;
			}
			best = level - 1;
			block->halves[0].free_orders = BIT(best);
			block->halves[1].free_orders = BIT(best);
		}
		upper = !(block->halves[0].free_orders & BIT(best));
		*start |= (u32)upper << (level - 1);
		path[level] = block;
		block = &block->halves[upper];
	}
	block->free_orders = 0;
	settle(buddy, path, order);
	return 0;
}
EXPORT_SYMBOL_IF_KUNIT(softhca_buddy_alloc);

void softhca_buddy_free(struct softhca_buddy *buddy, u8 order, u32 start)
{
	struct softhca_buddy_block *path[SOFTHCA_BUDDY_MAX_ORDER + 1], *block = &buddy->root;

	for (u8 level = buddy->order; level > order; level--) {
		path[level] = block;
		block = &block->halves[(start >> (level - 1)) & 1];
	}
	block->free_orders = BIT(order);
	settle(buddy, path, order);
}
EXPORT_SYMBOL_IF_KUNIT(softhca_buddy_free);
