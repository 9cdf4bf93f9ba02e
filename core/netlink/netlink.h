/* SPDX-License-Identifier: GPL-2.0 */
/* NETLINK_RDMA, as the "rdma" tool and libibverbs use it. */
#ifndef IB_NETLINK_H
#define IB_NETLINK_H

#include <net/netlink.h>
#include <rdma/rdma_netlink.h>

#include "core.h"

struct ib_nl_request {
	struct nlattr *attrs[RDMA_NLDEV_ATTR_MAX];
	struct sk_buff *skb;		/* NULL in a dump */
	struct netlink_ext_ack *extack;
	struct net *net;
	struct ib_device *device;	/* held; a handler that drops it clears this */
	u32 port;			/* valid, or 0 */
	bool admin;			/* the sender has CAP_NET_ADMIN */
	enum rdma_restrack_type resource;
	/* The reply, which already names the device and any port that the command needs. */
	struct sk_buff *reply;
	/* In a dump: where to go on within the device, after a handler returned IB_NL_MORE. */
	unsigned long *cursor;
};

/* What a handler may return in a dump, besides 0 and errors. */
#define IB_NL_MORE	1
#define IB_NL_NOTHING	2		/* its message is taken back */

#define ib_nl_refuse(request, err, ...) \
	({ NL_SET_ERR_MSG_FMT((request)->extack, __VA_ARGS__); (err); })

static inline int ib_nl_put_port(const struct ib_nl_request *request)
{
	return nla_put_u32(request->reply, RDMA_NLDEV_ATTR_PORT_INDEX, request->port);
}

static inline int ib_nl_put_u64(struct sk_buff *msg, int type, u64 value)
{
	return nla_put_u64_64bit(msg, type, value, RDMA_NLDEV_ATTR_PAD);
}

int ib_nl_get_device(struct ib_nl_request *request);
int ib_nl_set_device(struct ib_nl_request *request);
int ib_nl_get_port(struct ib_nl_request *request);
int ib_nl_add_link(struct ib_nl_request *request);
int ib_nl_delete_link(struct ib_nl_request *request);
int ib_nl_get_system(struct ib_nl_request *request);
int ib_nl_set_system(struct ib_nl_request *request);
int ib_nl_get_chardev(struct ib_nl_request *request);
int ib_nl_get_counters(struct ib_nl_request *request);
int ib_nl_get_counter_names(struct ib_nl_request *request);
int ib_nl_set_counters(struct ib_nl_request *request);
int ib_nl_get_summary(struct ib_nl_request *request);
int ib_nl_get_resources(struct ib_nl_request *request);
int ib_nl_get_mr_counters(struct ib_nl_request *request);

#endif /* IB_NETLINK_H */
