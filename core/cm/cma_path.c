// SPDX-License-Identifier: GPL-2.0
/* Where an ID's GID and path come from: IPoIB and the subnet administrator, or a RoCE netdev. */
#include <linux/if_infiniband.h>
#include <net/route.h>
#include <rdma/ib_cache.h>

#include "cma_ib.h"

#define ROCE_PACKET_LIFE	16	/* 268 ms */

/* An IPoIB netdev's link-layer address has its port's GID, after a QPN. */
const struct ib_gid_attr *cma_ipoib_gid_for_ip(struct cma_device *device, u32 port,
					       struct net_device *netdev, const union ib_gid *ip)
{
	union ib_gid gid;

	if (netdev->type != ARPHRD_INFINIBAND)
		return NULL;
	memcpy(&gid, netdev->dev_addr + INFINIBAND_ALEN - sizeof(gid), sizeof(gid));
	return rdma_find_gid_by_port(device->ib, &gid, IB_GID_TYPE_IB, port, NULL);
}

const struct ib_gid_attr *cma_roce_gid_for_ip(struct cma_device *device, u32 port,
					      struct net_device *netdev, const union ib_gid *ip)
{
	return rdma_find_gid_by_port(device->ib, ip, READ_ONCE(device->ports[port].gid_type), port,
				     netdev);
}

/* Nobody else looks at the path while the ID is in CMA_ROUTE_QUERY. */
static void path_answered(int err, struct sa_path_rec *path, unsigned int count, void *context)
{
	struct cma_id *id __free(cma_put) = context;

	if (!err)
		id->path = *path;
	cma_resolved(id, err);
}

static u32 flowinfo_of(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return 0;
	return be32_to_cpu(addr->sa.sa_family == AF_IB ? addr->ib.sib_flowinfo :
							 addr->in6.sin6_flowinfo);
}

int cma_ask_for_path(struct cma_id *id, unsigned long timeout_ms)
{
	ib_sa_comp_mask mask = IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_SGID |
			       IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
			       IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_NUMB_PATH;

	lockdep_assert_held(&id->lock);
	id->path = (struct sa_path_rec) {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.pkey = cpu_to_be16(ib_addr_get_pkey(cma_link(id))),
		.reversible = true,
		.numb_path = 1,
	};
	rdma_read_gids(&id->pub, &id->path.sgid, &id->path.dgid);
	/* IPv4's type of service is only a hint for the subnet manager's QoS policy. */
	if (cma_src(id)->sa.sa_family == AF_INET) {
		id->path.qos_class = cpu_to_be16(max_t(int, id->tos, 0));
		mask |= IB_SA_PATH_REC_QOS_CLASS;
	} else {
		id->path.traffic_class = flowinfo_of(cma_src(id)) >> IPV6_TCLASS_SHIFT;
		mask |= IB_SA_PATH_REC_TRAFFIC_CLASS;
	}

	kref_get(&id->ref);
	id->path_query_id = ib_sa_path_rec_get(&cma_sa_client, id->pub.device, id->pub.port_num,
					       &id->path, mask, timeout_ms, GFP_KERNEL_ACCOUNT,
					       path_answered, id, &id->path_query);
	if (id->path_query_id >= 0)
		return 0;
	cma_put(id);
	return id->path_query_id;
}

/* The priority goes through the traffic classes of the netdev below, or else the VLAN's map. */
static u8 service_level(struct net_device *netdev, u8 tos)
{
	struct list_head *lowers = &netdev->adj_list.lower;
	u8 priority = rt_tos2priority(tos);
	struct net_device *real;

	guard(rcu)();
	if (!is_vlan_dev(netdev))
		netdev = netdev_next_lower_dev_rcu(netdev, &lowers) ?: netdev;
	real = rdma_vlan_dev_real_dev(netdev) ?: netdev;
	if (netdev_get_num_tc(real))
		return netdev_get_prio_tc_map(real, priority);
	if (!is_vlan_dev(netdev))
		return 0;
	return FIELD_GET(VLAN_PRIO_MASK, vlan_dev_get_egress_qos_mask(netdev, priority));
}

/* It picks the UDP source port. IPv6 may name it; else it is Linux's hash of the two ports. */
static u32 flow_label(struct cma_id *id)
{
	u32 label = flowinfo_of(cma_src(id)) & IB_GRH_FLOWLABEL_MASK;

	if (!label)
		label = 31 * cma_port_of(cma_src(id)) + cma_port_of(cma_dst(id));
	return label & IB_GRH_FLOWLABEL_MASK;
}

int cma_make_roce_path(struct cma_id *id, unsigned long timeout_ms)
{
	u8 tos = id->tos >= 0 ? id->tos : READ_ONCE(cma_defaults(id)->tos);
	struct net_device *netdev;
	unsigned int netdev_mtu;
	u8 sl;

	lockdep_assert_held(&id->lock);
	netdev = cma_roce_netdev(id, "resolve_route");
	if (!netdev)
		return -ENODEV;
	netdev_mtu = READ_ONCE(netdev->mtu);
	sl = service_level(netdev, tos);
	dev_put(netdev);
	if (!iboe_get_mtu(netdev_mtu))
		return cma_refuse(id, -EINVAL, "resolve_route",
				  "the netdev's MTU of %u has no room for a RoCE packet",
				  netdev_mtu);

	id->path = (struct sa_path_rec) {
		.flow_label = cpu_to_be32(flow_label(id)),
		.hop_limit = cma_link(id)->hoplimit,
		.traffic_class = tos,
		.reversible = true,
		.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL),
		.sl = sl,
		.mtu_selector = IB_SA_EQ,
		.mtu = iboe_get_mtu(netdev_mtu),
		.rate_selector = IB_SA_EQ,
		.rate = IB_RATE_PORT_CURRENT,
		.packet_life_time_selector = IB_SA_EQ,
		/* The passive side derives its own timeout from this. */
		.packet_life_time = id->ack_timeout > 0 ? id->ack_timeout - 1 : ROCE_PACKET_LIFE,
	};
	rdma_read_gids(&id->pub, &id->path.sgid, &id->path.dgid);
	cma_set_roce_link(id);
	cma_resolved(id, 0);
	return 0;
}
