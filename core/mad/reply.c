// SPDX-License-Identifier: GPL-2.0
/* The way back to the sender of a datagram. */
#include <linux/bitfield.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "mad.h"

#define GRH_TRAFFIC_CLASS GENMASK(27, 20)

static bool is_arrival_gid(const union ib_gid *gid, const struct ib_gid_attr *attr, void *context)
{
	const struct ib_wc *wc = context;
	bool over_udp = wc->network_hdr_type == RDMA_NETWORK_IPV4 ||
			wc->network_hdr_type == RDMA_NETWORK_IPV6;
	bool is_v2 = attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP;
	struct net_device *netdev;

	if ((wc->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE) && over_udp != is_v2)
		return false;
	if (!(wc->wc_flags & IB_WC_WITH_VLAN))
		return true;

	guard(rcu)();
	netdev = rdma_read_gid_attr_ndev_rcu(attr);
	return !IS_ERR(netdev) && rdma_vlan_dev_vlan_id(netdev) == wc->vlan_id;
}

/*
 * A port may have a GID several times, so the datagram's RoCE version and VLAN pick one.
 * This runs in the port's handler and does not wait for ARP: without the sender's MAC address
 * in @wc, the link finds the next hop when it sends.
 *
 * On success the caller owns the reference to the source GID, if the datagram had a GRH.
 */
int ib_init_ah_attr_from_wc(struct ib_device *device, u32 port_num, const struct ib_wc *wc,
			    const struct ib_grh *grh, struct rdma_ah_attr *ah_attr)
{
	const struct iphdr *ip = &((const union rdma_network_hdr *)grh)->roce4grh;
	struct ib_global_route route = { .hop_limit = U8_MAX };
	union ib_gid own;

	*ah_attr = (struct rdma_ah_attr) {
		.type = rdma_ah_find_type(device, port_num),
		.port_num = port_num,
	};
	if (ah_attr->type == RDMA_AH_ATTR_TYPE_IB) {
		ah_attr->sl = wc->sl;
		ah_attr->ib.dlid = wc->slid;
		ah_attr->ib.src_path_bits = wc->dlid_path_bits;
	} else if (wc->wc_flags & IB_WC_WITH_SMAC) {
		memcpy(ah_attr->roce.dmac, wc->smac, ETH_ALEN);
	}
	if (!(wc->wc_flags & IB_WC_GRH))
		return rdma_is_grh_required(device, port_num) ? -EPROTO : 0;

	/* RoCEv2 over IPv4 has its IP header in the GRH's place. */
	if ((wc->wc_flags & IB_WC_WITH_NETWORK_HDR_TYPE) &&
	    wc->network_hdr_type == RDMA_NETWORK_IPV4) {
		ipv6_addr_set_v4mapped(ip->daddr, (struct in6_addr *)&own);
		ipv6_addr_set_v4mapped(ip->saddr, (struct in6_addr *)&route.dgid);
		route.traffic_class = ip->tos;
	} else {
		own = grh->dgid;
		route.dgid = grh->sgid;
		route.traffic_class = be32_get_bits(grh->version_tclass_flow, GRH_TRAFFIC_CLASS);
		route.flow_label = be32_to_cpu(grh->version_tclass_flow) & IB_GRH_FLOWLABEL_MASK;
	}

	route.sgid_attr = rdma_find_gid_by_filter(device, &own, port_num, is_arrival_gid,
						  (void *)wc);
	if (IS_ERR(route.sgid_attr))
		return PTR_ERR(route.sgid_attr);
	route.sgid_index = route.sgid_attr->index;
	ah_attr->grh = route;
	ah_attr->ah_flags = IB_AH_GRH;
	return 0;
}
EXPORT_SYMBOL(ib_init_ah_attr_from_wc);

struct ib_ah *ib_create_ah_from_wc(struct ib_pd *pd, const struct ib_wc *wc,
				   const struct ib_grh *grh, u32 port_num)
{
	struct rdma_ah_attr attr;
	struct ib_ah *ah;
	int err;

	err = ib_init_ah_attr_from_wc(pd->device, port_num, wc, grh, &attr);
	if (err)
		return ERR_PTR(err);
	ah = rdma_create_ah(pd, &attr, RDMA_CREATE_AH_SLEEPABLE);
	rdma_destroy_ah_attr(&attr);
	return ah;
}
EXPORT_SYMBOL(ib_create_ah_from_wc);

static void free_reply(struct ib_mad_send_buf *send)
{
	if (!IS_ERR_OR_NULL(send->ah))
		rdma_destroy_ah(send->ah, RDMA_DESTROY_AH_SLEEPABLE);
	ib_free_send_mad(send);
}

static void reply_sent(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc)
{
	free_reply(wc->send_buf);
}

void mad_repliers_init(struct mad_port *port)
{
	for (unsigned int qpn = 0; qpn < ARRAY_SIZE(port->repliers); qpn++)
		port->repliers[qpn] = (struct mad_agent){
			.pub = {
				.device = port->device,
				.qp = qpn ? port->qp : NULL,
				.send_handler = reply_sent,
				.port_num = port->num,
			},
			.port = port,
		};
}

/* Sends @reply once. A sender that outruns the port gets none. */
void mad_reply(struct mad_port *port, const struct mad_arrival *in, const struct ib_mad *reply)
{
	struct mad_agent *agent = &port->repliers[!!in->wc->qp];
	struct ib_mad_send_buf *send;

	if (atomic_read(&agent->sends) >= MAD_SEND_DEPTH)
		return;
	send = ib_create_send_mad(&agent->pub, in->wc->src_qp, in->wc->pkey_index, false,
				  IB_MGMT_MAD_HDR, IB_MGMT_MAD_DATA, GFP_KERNEL,
				  IB_MGMT_BASE_VERSION);
	if (IS_ERR(send))
		return;
	memcpy(send->mad, reply, sizeof(*reply));
	if (mad_agent_is_smi(agent))
		mad_set_smp_dlid(send, in->wc->slid);
	else
		send->ah = ib_create_ah_from_wc(port->pd, in->wc, in->grh, port->num);
	if (IS_ERR(send->ah) || ib_post_send_mad(send, NULL))
		free_reply(send);
}
