// SPDX-License-Identifier: GPL-2.0
/* RoCE: InfiniBand's transports on Ethernet. A port follows its netdev, and has its addresses. */
#include <rdma/ib_addr.h>
#include <rdma/ib_hdrs.h>
#include <rdma/ib_mad.h>

#include "roce.h"

struct softhca_port __rcu *roce_ports[ROCE_PORTS];

static int init_port(struct softhca_port *port)
{
	int err = softhca_port_attach_netdev(port);

	if (!err)
		rcu_assign_pointer(roce_ports[softhca_port_index(port)], port);
	return err;
}

static void exit_port(struct softhca_port *port)
{
	RCU_INIT_POINTER(roce_ports[softhca_port_index(port)], NULL);
	roce_port_clear_gids(port);
}

static void query_port(const struct softhca_port *port, struct ib_port_attr *attr)
{
	attr->ip_gids = true;
}

static u32 write_header(const struct softhca_fragment *fragment, union rdma_network_hdr *to)
{
	const union ib_gid *sgid = &fragment->sgid.gid;
	const struct softhca_av *av = fragment->av;
	u32 length = softhca_datagram_size(fragment);

	if (fragment->sgid.type == RDMA_NETWORK_ROCE_V1) {
		to->ibgrh = softhca_grh(av, sgid, IB_GRH_NEXT_HDR, length);
		return 0;
	}
	length += sizeof(struct udphdr);
	if (fragment->sgid.type == RDMA_NETWORK_IPV6) {
		to->ibgrh = softhca_grh(av, sgid, IPPROTO_UDP, length);
		return 0;
	}

	to->roce4grh = softhca_ipv4_header(av, sgid, length);
	return offsetof(union rdma_network_hdr, roce4grh);
}

const struct softhca_network softhca_roce = {
	.name = "RoCE",
	.node_type = RDMA_NODE_IB_CA,
	.link_layer = IB_LINK_LAYER_ETHERNET,
	.core_cap_flags = RDMA_CORE_PORT_IBA_ROCE | RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP,
	.max_mad_size = IB_MGMT_MAD_SIZE,
	.pci_class = PCI_CLASS_NETWORK_ETHERNET,
	.qp_types = SOFTHCA_ALL_QP_TYPES,
	.kernel_wc_flags = IB_WC_WITH_NETWORK_HDR_TYPE,
	.verbs = &roce_gid_ops,
	.link = &softhca_direct_link,

	.init_port = init_port,
	.exit_port = exit_port,
	.query_port = query_port,
	.netdev_mtu = iboe_get_mtu,
	.connect = roce_connect,
	.reconnect = roce_reconnect,
	.send = roce_send,
	.serve = roce_serve,
	.write_header = write_header,
	.set_membership = roce_set_membership,
};
EXPORT_SYMBOL_GPL(softhca_roce);
