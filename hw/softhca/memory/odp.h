/* SPDX-License-Identifier: GPL-2.0 */
/* A range of a process's memory that is paged on demand. odp.c has the model. */
#ifndef SOFTHCA_ODP_H
#define SOFTHCA_ODP_H

#include <linux/mmu_notifier.h>
#include <softhca/engine.h>

struct softhca_odp {
	struct kref ref;	/* its key, and each fault or prefetch in progress */
	struct softhca_dev *dev;
	u64 id;			/* never 0, and never used again */
	u64 start;
	u64 length;
	struct mmu_interval_notifier notifier;

	rwlock_t lock;		/* read-held across a copy, and write-held to change @pages */
	struct xarray pages;	/* by the process's page number; tagged if writable */
	/* In pages. */
	atomic64_t faults, invalidations, prefetches;
};

struct softhca_odp *softhca_odp_create(struct softhca_dev *dev, const char *call, u64 start,
				       u64 length, u64 iova);
/* May sleep. */
void softhca_odp_put(struct softhca_odp *odp);
u8 *softhca_odp_span(struct softhca_odp *odp, u64 offset, bool write, u32 *length);
int softhca_odp_fetch(struct softhca_odp *odp, u64 offset, u64 length, unsigned int gup_flags,
		      atomic64_t *counter);

/* With bottom halves off, where readers may nest. A copy's locks are beyond what sparse follows. */
static inline void softhca_odp_lock(struct softhca_odp *odp)
{
	read_lock(&odp->lock);
	__release(&odp->lock);
}

static inline void softhca_odp_unlock(struct softhca_odp *odp)
{
	__acquire(&odp->lock);
	read_unlock(&odp->lock);
}

#endif /* SOFTHCA_ODP_H */
