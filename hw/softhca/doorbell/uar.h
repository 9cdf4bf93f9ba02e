/* SPDX-License-Identifier: GPL-2.0 */
/* A context's doorbell pages, shared by the trap and the poller. */
#ifndef SOFTHCA_UAR_H
#define SOFTHCA_UAR_H

#include <linux/mm_types.h>
#include <linux/xarray.h>

#include "../internal.h"

#define SOFTHCA_ROSTER_PLACES	2048
/* Beside a number, which is otherwise a QP's. */
#define SOFTHCA_ROSTER_CQ	BIT(30)

struct softhca_roster {
	struct softhca_place *places;
	u32 room;
	u32 listed, unlisted;
	u32 first_free, end;	/* no place is free before the one, or taken from the other on */
	u32 evictions;
};

struct softhca_listing {
	const u32 *word;
	u32 *holder;
	u32 queue;
};

/* roster.c. All under the poller's lock. */
bool softhca_roster_add(struct softhca_roster *roster, const struct softhca_listing *listing);
void softhca_roster_remove(struct softhca_roster *roster, u32 holder);
bool softhca_roster_promote(struct softhca_roster *roster, const struct softhca_listing *listing,
			    u32 *evicted);
bool softhca_roster_has_news(struct softhca_roster *roster, u32 index, u32 *queue);
void softhca_roster_make_due(struct softhca_roster *roster, u32 index);

struct softhca_poller {
	struct work_struct work;
	/* Takes the stores during a period. Nothing reads it. */
	struct page *dummy;
	/* Where every mapping of the pollable page can be found, after fork() and mremap() too. */
	struct address_space *mapping;
	pgoff_t pgoff;
	struct mutex lock;	/* the dummy page is mapped only under it, and while @on */
	bool on;
	/* Doorbells since the last try, and how many it takes to try again. */
	u32 doorbells;
	u32 backoff;
	bool elsewhere;		/* the next try starts from another CPU than the one that rings */
	struct softhca_roster roster;	/* under @lock */
};

/* Held by its context and by every mapping, so it can outlive the card. It holds this module. */
struct softhca_uar {
	struct kref ref;
	struct rw_semaphore lock;		/* read-held across a doorbell */
	struct softhca_context *context;	/* NULL once stores are to be swallowed */
	struct xarray partial_words;		/* what is written of each, by user address */
	struct softhca_poller poller;
};

void softhca_poller_init(struct softhca_poller *poller);
vm_fault_t softhca_poller_map_dummy(struct softhca_poller *poller, struct vm_fault *vmf);

#endif /* SOFTHCA_UAR_H */
