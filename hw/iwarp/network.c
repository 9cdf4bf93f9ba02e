// SPDX-License-Identifier: GPL-2.0
/* iWARP: only RC QPs, which the connection manager joins by a stream (stream.h). */
#include "iwarp.h"

static enum ib_mtu netdev_mtu(int mtu)
{
	return ib_mtu_int_to_enum(mtu);
}

const struct softhca_network softhca_iwarp = {
	.name = "iWARP",
	.node_type = RDMA_NODE_RNIC,
	.link_layer = IB_LINK_LAYER_ETHERNET,
	.core_cap_flags = RDMA_CORE_PORT_IWARP,
	.pci_class = PCI_CLASS_NETWORK_ETHERNET,
	.qp_types = BIT(IB_QPT_RC),
	.kernel_opcodes = BIT(IB_WR_RDMA_READ_WITH_INV),
	.verbs = &iwarp_verbs,
	.link = &iwarp_stream_link,

	.init_port = softhca_port_attach_netdev,
	.netdev_mtu = netdev_mtu,
	.disconnect = iwarp_qp_disconnect,
	.send = iwarp_local_send,
	.serve = iwarp_local_serve,
};
EXPORT_SYMBOL_GPL(softhca_iwarp);
