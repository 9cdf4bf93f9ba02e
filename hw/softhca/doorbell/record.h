/* SPDX-License-Identifier: GPL-2.0 */
/* A page of doorbell records, shared by its owner and the backoff that watches it. */
#ifndef SOFTHCA_RECORD_H
#define SOFTHCA_RECORD_H

#include "../internal.h"

#define SOFTHCA_PAGE_WORDS	(PAGE_SIZE / sizeof(__be32))

/* Stands in the tiers for the QPs in ERR that have their records in one page. Under their lock. */
struct softhca_watch {
	struct softhca_backoff backoff;
	struct list_head qps;
	/* The words that count their receives, and a digest of what those held. */
	DECLARE_BITMAP(words, SOFTHCA_PAGE_WORDS);
	u64 digest;
};

struct softhca_record_page {
	struct softhca_context *context;
	struct ib_umem *umem;
	u8 *bytes;
	unsigned int users;
	struct softhca_watch watch;
};

/* backoff.c */
void softhca_watch_init(struct softhca_watch *watch);
void softhca_watch_end(struct softhca_watch *watch);

#endif /* SOFTHCA_RECORD_H */
