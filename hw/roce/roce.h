/* SPDX-License-Identifier: GPL-2.0 */
/* What RoCE's files in softhca.ko share. */
#ifndef ROCE_H
#define ROCE_H

#include "remote.h"

#define ROCE_PORTS	(SOFTHCA_SLOTS * SOFTHCA_MAX_PORTS)

/* Ports in one network namespace reach each other by the one-copy link. */
static inline bool roce_ports_adjacent(const struct softhca_port *a, const struct softhca_port *b)
{
	return net_eq(dev_net(a->netdev), dev_net(b->netdev));
}

/* network.c. By softhca_port_index(), and read under RCU. */
extern struct softhca_port __rcu *roce_ports[ROCE_PORTS];

/* gid.c */
extern const struct ib_device_ops roce_gid_ops;
void roce_port_clear_gids(struct softhca_port *port);
struct softhca_port *roce_port_by_gid(struct softhca_port *from, const union ib_gid *gid);

/* route.c */
int roce_connect(struct softhca_qp *qp, const struct rdma_ah_attr *path);
int roce_reconnect(struct softhca_qp *qp);
enum softhca_verdict roce_send(struct softhca_qp *qp, struct softhca_fragment *fragment);
enum softhca_verdict roce_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				u32 offset);
int roce_tap_multicast(struct sk_buff *skb, struct net_device *netdev, struct packet_type *type,
		       struct net_device *original);

/* multicast.c */
int roce_set_membership(struct softhca_dev *dev, const union ib_gid *gid, bool join);

#endif /* ROCE_H */
