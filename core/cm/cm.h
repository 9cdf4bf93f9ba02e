/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Connection management, from the bottom up:
 *
 *   ib_*.c    the InfiniBand CM, which RoCE uses too    <rdma/ib_cm.h>
 *   iw_cm.c   the iWARP CM                              <rdma/iw_cm.h>
 *   cma_*.c   IP addressing on top of either            <rdma/rdma_cm.h>
 *   ucma_*.c  /dev/infiniband/rdma_cm                   <rdma/rdma_user_cm.h>
 *
 * Each layer's header lists its files from the bottom up too. A file calls only those below it.
 */
#ifndef CORE_CM_H
#define CORE_CM_H

#include <rdma/iw_cm.h>
#include <softhca/charge.h>

/*
 * Whatever is held for a process's ID is charged to that process's memory cgroup. Workers serve
 * many processes, so they leave the OOM killer to the process's own next allocation:
 *
 *   CM_GFP_REQUEST  for what a peer asks for. A full cgroup refuses it.
 *   CM_GFP_FORCED   for what is bounded, where nothing may wait. It is charged past the limit.
 */
#define CM_GFP_REQUEST	(GFP_KERNEL_ACCOUNT | __GFP_NORETRY | __GFP_NOWARN)
#define CM_GFP_FORCED	(GFP_ATOMIC | __GFP_ACCOUNT | __GFP_NOWARN)

/* The caller has a reference already, so this cannot fail. */
static inline struct mem_cgroup *cm_memcg_get(struct mem_cgroup *memcg)
{
	mem_cgroup_tryget(memcg);
	return memcg;
}

/* Runs every timer and every owner's handler. */
extern struct workqueue_struct *cm_wq;

int cm_init(void);
void cm_exit(void);
int cma_init(void);
void cma_exit(void);
int cma_configfs_init(void);
void cma_configfs_exit(void);
int ucma_init(void);
void ucma_exit(void);

/* From now on @cm_id takes only the calling process's QPs, and charges requests to @memcg. */
void iw_cm_serve_user(struct iw_cm_id *cm_id, struct mem_cgroup *memcg);
void iw_cm_reject_if_requested(struct iw_cm_id *cm_id);

#endif /* CORE_CM_H */
