/* SPDX-License-Identifier: GPL-2.0 */
/* A context's doorbell pages, shared by the trap and the poller. */
#ifndef SOFTHCA_UAR_H
#define SOFTHCA_UAR_H

#include <linux/mm_types.h>
#include <linux/xarray.h>

#include "../internal.h"

#define SOFTHCA_POLLED	16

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
	/* What a period covers, and how many QPs and CQs found no place. Written under @lock. */
	u32 qpns[SOFTHCA_POLLED];
	u32 cqns[SOFTHCA_POLLED];
	u32 unlisted;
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
