// SPDX-License-Identifier: GPL-2.0
/* A packet's way from the UDP socket to its QP. Whatever is dropped on it is counted. */
#include <net/dsfield.h>
#include <net/ipv6.h>

#include "roce.h"

static bool drop(struct softhca_port *port, enum softhca_counter reason)
{
	softhca_count(port, reason);
	if (reason == SOFTHCA_RX_BAD_CRC || reason == SOFTHCA_RX_MALFORMED)
		softhca_count(port, SOFTHCA_RX_ERRORS);
	return false;
}

static bool is_ipv4(const struct sk_buff *skb)
{
	return ip_hdr(skb)->version == IPVERSION;
}

/* skb->data is at the UDP header, and the stack has cut the packet to the length in it. */
static bool decode(struct softhca_port *port, struct sk_buff *skb, struct roce_packet *packet)
{
	u32 ip_size = is_ipv4(skb) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	u32 size = skb->len - IB_ICRC_BYTES;

	/* RoCE allows neither IP options nor extension headers. */
	if (skb->len < IB_UDP_BYTES + IB_BTH_BYTES + IB_ICRC_BYTES ||
	    skb->data != skb_network_header(skb) + ip_size)
		return drop(port, SOFTHCA_RX_MALFORMED);
	if (roce_icrc(skb_network_header(skb), ip_size + size) !=
	    get_unaligned_le32(skb->data + size))
		return drop(port, SOFTHCA_RX_BAD_CRC);
	if (!roce_parse(packet, skb->data + IB_UDP_BYTES, size - IB_UDP_BYTES) ||
	    packet->length > 128U << READ_ONCE(port->active_mtu))
		return drop(port, SOFTHCA_RX_MALFORMED);
	return packet->kind != ROCE_CONGESTION_NOTICE || drop(port, SOFTHCA_RX_CNPS);
}

static void read_addresses(const struct sk_buff *skb, struct softhca_av *av, union ib_gid *sgid)
{
	struct in6_addr source, destination;

	if (is_ipv4(skb)) {
		const struct iphdr *ip = ip_hdr(skb);

		ipv6_addr_set_v4mapped(ip->saddr, &source);
		ipv6_addr_set_v4mapped(ip->daddr, &destination);
		av->traffic_class = ip->tos;
		av->hop_limit = ip->ttl;
	} else {
		const struct ipv6hdr *ip = ipv6_hdr(skb);

		source = ip->saddr;
		destination = ip->daddr;
		av->traffic_class = ipv6_get_dsfield(ip);
		av->flow_label = ntohl(ip6_flowlabel(ip));
		av->hop_limit = ip->hop_limit;
	}
	memcpy(sgid, &source, sizeof(*sgid));
	memcpy(&av->dgid, &destination, sizeof(av->dgid));
}

static bool to_connection(struct softhca_port *port, const struct roce_packet *packet,
			  struct softhca_fragment *fragment)
{
	struct softhca_qp *qp = softhca_port_get_qp(port, packet->dest_qpn);
	struct roce_connection *conn;
	bool taken = false;

	softhca_count_traffic(port, false, 1, packet->length);
	if (!qp)
		return false;
	/* Pairs with roce_attach(). No other link serves a RoCE port. */
	conn = smp_load_acquire(&qp->link_state);
	if (conn)
		taken = packet->kind == ROCE_REQUEST ? roce_take_request(conn, packet, fragment) :
						       roce_take_response(conn, packet, fragment);
	softhca_entry_put(qp->entry);
	return taken;
}

static bool deliver(struct softhca_port *port, const struct sk_buff *skb,
		    const struct roce_packet *packet)
{
	struct softhca_cursor payload = softhca_cursor_flat(packet->payload, packet->length);
	struct softhca_av av = { .global = true };
	struct softhca_fragment fragment = {
		.request = &packet->request,
		.payload = &payload,
		.length = packet->length,
		.first = packet->first,
		.last = packet->last,
		.type = packet->type,
		/* Only a packet that is not the last shows what its message was cut by. */
		.mtu = packet->last ? ROCE_PAYLOAD_MAX : packet->length,
		.psn = packet->psn,
		.src_qpn = packet->src_qpn,
		.pkey = packet->pkey,
		.av = &av,
	};

	read_addresses(skb, &av, &fragment.sgid);
	if (packet->type == IB_QPT_UD)
		return softhca_take_datagram(port, packet->dest_qpn, &fragment);
	return to_connection(port, packet, &fragment);
}

/* The socket's receive hook: under RCU, in a softirq. */
int roce_receive(struct sock *sk, struct sk_buff *skb)
{
	struct softhca_port *port = roce_port_behind(skb->dev);
	struct roce_packet packet;

	if (!port || !READ_ONCE(port->active) || skb_linearize(skb) ||
	    !decode(port, skb, &packet)) {
		kfree_skb(skb);
		return 0;
	}
	if (!deliver(port, skb, &packet))
		drop(port, SOFTHCA_RX_UNMATCHED);
	consume_skb(skb);
	return 0;
}
