/* SPDX-License-Identifier: GPL-2.0 */
/* A memory region, for the files that make one. */
#ifndef SOFTHCA_MR_H
#define SOFTHCA_MR_H

#include "../internal.h"

struct softhca_mr {
	struct ib_mr ib;
	struct softhca_key *key;
	u64 start;		/* in the process, for a user's */
	/* Fast registration: what ib_map_mr_sg() has staged for the next IB_WR_REG_MR. */
	struct softhca_layout *staged_layout;	/* in place of the pages, if it may have gaps */
	u32 max_pages;
	u32 num_pages;
	u8 *staged[];
};

#define to_mr(ibmr) container_of(ibmr, struct softhca_mr, ib)

/* Its key starts out invalid. Destroying it also lets go of whatever is behind that. */
struct softhca_mr *softhca_mr_create(struct ib_pd *pd, const char *call, enum softhca_key_kind kind,
				     u32 max_pages);
void softhca_mr_destroy(struct softhca_dev *dev, struct softhca_mr *mr);

#endif /* SOFTHCA_MR_H */
