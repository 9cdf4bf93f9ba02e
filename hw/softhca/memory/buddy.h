/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SOFTHCA_BUDDY_H
#define SOFTHCA_BUDDY_H

#include <linux/types.h>

#define SOFTHCA_BUDDY_MAX_ORDER	31

struct softhca_buddy_block {
	struct softhca_buddy_block *halves;	/* NULL if wholly free or wholly taken */
	u32 free_orders;			/* bit n: holds a free block of 2^n units */
};

/* The caller serialises. */
struct softhca_buddy {
	struct softhca_buddy_block root;
	u8 order;
};

void softhca_buddy_init(struct softhca_buddy *buddy, u8 order);
/* Takes 2^@order units. -ENOSPC if no free block is that large. */
int softhca_buddy_alloc(struct softhca_buddy *buddy, u8 order, u32 *start);
void softhca_buddy_free(struct softhca_buddy *buddy, u8 order, u32 start);

#endif /* SOFTHCA_BUDDY_H */
