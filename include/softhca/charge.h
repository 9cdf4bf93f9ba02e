/* SPDX-License-Identifier: GPL-2.0 */
/* Workers and softirqs allocate for a process, whose memory cgroup has to pay. */
#ifndef SOFTHCA_CHARGE_H
#define SOFTHCA_CHARGE_H

#include <linux/cleanup.h>
#include <linux/memcontrol.h>
#include <linux/sched/mm.h>
#include <linux/slab.h>

/* Charges the rest of the scope's accounted allocations to @memcg. Kernel owners have NULL. */
DEFINE_CLASS(charge, struct mem_cgroup *, set_active_memcg(_T), set_active_memcg(memcg),
	     struct mem_cgroup *memcg)

/* For an allocation that may fail. Without @memcg, the task that happens to run must not pay. */
static inline gfp_t softhca_gfp_for(const struct mem_cgroup *memcg, gfp_t gfp)
{
	return gfp | __GFP_NOWARN | (memcg ? __GFP_ACCOUNT : 0);
}

static inline void *softhca_kmalloc_for(struct mem_cgroup *memcg, size_t size, gfp_t gfp)
{
	CLASS(charge, previous)(memcg);

	return kmalloc(size, softhca_gfp_for(memcg, gfp));
}

#endif
