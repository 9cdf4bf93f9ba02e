// SPDX-License-Identifier: GPL-2.0
/* Every frame that enters or leaves the netdev of a card's port, as a mirrored cable shows it. */
#include <linux/etherdevice.h>
#include <linux/if_arp.h>

#include "capture.h"

/* Those that have a netdev, by softhca_port_index(). */
static DEFINE_XARRAY(ports);

/* iWARP's TCP connections within a namespace go over its loopback device. */
static bool is_watched(const struct net_device *netdev)
{
	const struct softhca_port *port;
	unsigned long index;

	xa_for_each(&ports, index, port) {
		if (port->netdev == netdev)
			return true;
		if (netdev->flags & IFF_LOOPBACK && port->dev->ib.node_type == RDMA_NODE_RNIC &&
		    net_eq(dev_net(port->netdev), dev_net(netdev)))
			return true;
	}
	return false;
}

static bool was_seen_leaving(const struct sk_buff *skb)
{
	const struct softhca_port *port;
	unsigned long index;

	if (skb->dev->flags & IFF_LOOPBACK)
		return true;
	xa_for_each(&ports, index, port)
		if (ether_addr_equal(port->netdev->dev_addr, eth_hdr(skb)->h_source))
			return true;
	return false;
}

static void record(const struct sk_buff *skb)
{
	int offset = skb_mac_offset(skb);
	u32 length = skb->len - offset, kept = min_t(u32, length, CAPTURE_FRAME_MAX);

	guard(spinlock_bh)(&capture_lock);
	if (!skb_copy_bits(skb, offset, capture_frame, kept))
		capture_add(CAPTURE_ETHERNET, capture_frame, kept, length);
}

static int take_frame(struct sk_buff *skb, struct net_device *netdev, struct packet_type *type,
		      struct net_device *original)
{
	if ((netdev->type == ARPHRD_ETHER || netdev->type == ARPHRD_LOOPBACK) &&
	    is_watched(netdev) && (skb->pkt_type == PACKET_OUTGOING || !was_seen_leaving(skb)))
		record(skb);
	consume_skb(skb);
	return NET_RX_SUCCESS;
}

static struct packet_type tap = { .type = cpu_to_be16(ETH_P_ALL), .func = take_frame };

static void remove_device(struct ib_device *device, void *unused)
{
	for (u32 number = 1; number <= device->phys_port_cnt; number++)
		xa_erase(&ports, softhca_port_index(softhca_port_of(device, number)));
	synchronize_net();
}

static int add_device(struct ib_device *device)
{
	if (!softhca_dev_from_ib(device) || rdma_protocol_ib(device, 1))
		return -EOPNOTSUPP;
	for (u32 number = 1; number <= device->phys_port_cnt; number++) {
		struct softhca_port *port = softhca_port_of(device, number);
		int err = 0;

		if (port->netdev)
			err = xa_insert(&ports, softhca_port_index(port), port, GFP_KERNEL);
		if (err) {
			remove_device(device, NULL);
			return err;
		}
	}
	return 0;
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
	.no_kverbs_req = true,
};

int capture_tap_start(void)
{
	int err = ib_register_client(&client);

	if (!err)
		dev_add_pack(&tap);
	return err;
}

/* Waits for the frames that are being recorded. */
void capture_tap_stop(void)
{
	dev_remove_pack(&tap);
	ib_unregister_client(&client);
}
