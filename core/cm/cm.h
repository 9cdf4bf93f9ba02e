/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Connection management, from the bottom up:
 *
 *   ib_*.c    the InfiniBand CM, which RoCE uses too    <rdma/ib_cm.h>
 *   iw_cm.c   the iWARP CM                              <rdma/iw_cm.h>
 *   cma_*.c   IP addressing on top of either            <rdma/rdma_cm.h>
 *   ucma_*.c  /dev/infiniband/rdma_cm                   <rdma/rdma_user_cm.h>
 */
#ifndef CORE_CM_H
#define CORE_CM_H

#include <rdma/iw_cm.h>

/* Runs every timer and every owner's handler. */
extern struct workqueue_struct *cm_wq;

int cm_init(void);
void cm_exit(void);
int cma_init(void);
void cma_exit(void);
int ucma_init(void);
void ucma_exit(void);

/* From now on @cm_id takes only a QP that the calling process has made. */
void iw_cm_serve_user(struct iw_cm_id *cm_id);

#endif /* CORE_CM_H */
