/* SPDX-License-Identifier: GPL-2.0 */
/* Between the parts of the CMA that serve InfiniBand and RoCE. */
#ifndef CORE_CM_CMA_IB_H
#define CORE_CM_CMA_IB_H

#include "cma.h"
#include "ib_conn.h"

/* Leads the private data of a request between IP addresses (IBTA volume 1, annex A11). */
struct ip_header {
	u8 version;
	u8 ip_version;			/* in the upper half */
	__be16 src_port;
	struct in6_addr src, dst;	/* an IPv4 address is in the last word */
};

/* cma_path.c */
const struct ib_gid_attr *cma_ipoib_gid_for_ip(struct cma_device *device, u32 port,
					       struct net_device *netdev, const union ib_gid *ip);
const struct ib_gid_attr *cma_roce_gid_for_ip(struct cma_device *device, u32 port,
					      struct net_device *netdev, const union ib_gid *ip);
int cma_ask_for_path(struct cma_id *id, unsigned long timeout_ms);
int cma_make_roce_path(struct cma_id *id, unsigned long timeout_ms);

/* cma_request.c */
int cma_take_request(struct ib_cm_id *cm_id, const struct ib_cm_event *in, ib_cm_handler handler);

#endif /* CORE_CM_CMA_IB_H */
