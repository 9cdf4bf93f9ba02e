// SPDX-License-Identifier: GPL-2.0
/* A packet's way from the UDP socket, or for RoCEv1 the netdev, to its QP. Drops are counted. */
#include <linux/if_arp.h>
#include <linux/local_lock.h>
#include <linux/udp.h>
#include <net/dsfield.h>
#include <net/ip.h>
#include <net/ipv6.h>

#include "link.h"

#define PACKET_MAX	(sizeof(struct ipv6hdr) + IB_UDP_BYTES + ROCE_HEADERS_MAX + \
			 ROCE_PAYLOAD_MAX + IB_ICRC_BYTES)

/* Where a packet that came in pieces is put together. Linearizing would allocate for each. */
struct assembly {
	local_lock_t lock;
	u8 bytes[PACKET_MAX];
};

static struct assembly __percpu *assemblies;

int roce_receive_init(void)
{
	int cpu;

	assemblies = alloc_percpu(struct assembly);
	if (!assemblies)
		return -ENOMEM;
	for_each_possible_cpu(cpu)
		local_lock_init(&per_cpu_ptr(assemblies, cpu)->lock);
	return 0;
}

void roce_receive_exit(void)
{
	free_percpu(assemblies);
}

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

/* skb->data is at the network header, and the BTH is @headers bytes on. */
static bool decode(struct softhca_port *port, struct sk_buff *skb, u32 headers,
		   struct roce_packet *packet)
{
	u32 size = skb->len - IB_ICRC_BYTES;
	u8 *start = NULL;

	if (skb->len >= headers + IB_BTH_BYTES + IB_ICRC_BYTES && skb->len <= PACKET_MAX)
		start = skb_header_pointer(skb, 0, skb->len, this_cpu_ptr(assemblies)->bytes);
	if (!start)
		return drop(port, SOFTHCA_RX_MALFORMED);
	if (roce_icrc(start, size) != get_unaligned_le32(start + size))
		return drop(port, SOFTHCA_RX_BAD_CRC);
	if (!roce_parse(packet, start + headers, size - headers) ||
	    !softhca_port_carries(port, packet->length))
		return drop(port, SOFTHCA_RX_MALFORMED);
	return packet->kind != ROCE_CONGESTION_NOTICE || drop(port, SOFTHCA_RX_CNPS);
}

static void read_addresses(const struct sk_buff *skb, struct softhca_av *av,
			   struct softhca_gid *sgid)
{
	struct in6_addr source, destination;

	if (is_ipv4(skb)) {
		const struct iphdr *ip = ip_hdr(skb);

		ipv6_addr_set_v4mapped(ip->saddr, &source);
		ipv6_addr_set_v4mapped(ip->daddr, &destination);
		av->traffic_class = ip->tos;
		av->hop_limit = ip->ttl;
		sgid->type = RDMA_NETWORK_IPV4;
	} else {
		const struct ipv6hdr *ip = ipv6_hdr(skb);

		source = ip->saddr;
		destination = ip->daddr;
		av->traffic_class = ipv6_get_dsfield(ip);
		av->flow_label = ntohl(ip6_flowlabel(ip));
		av->hop_limit = ip->hop_limit;
		sgid->type = ip->nexthdr == IPPROTO_UDP ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_ROCE_V1;
	}
	memcpy(&sgid->gid, &source, sizeof(sgid->gid));
	memcpy(&av->dgid, &destination, sizeof(av->dgid));
}

static bool to_connection(struct softhca_port *port, const struct roce_packet *packet,
			  struct softhca_fragment *fragment)
{
	struct softhca_qp *qp = softhca_port_get_qp(port, packet->dest_qpn);
	bool taken;
	void *state;

	softhca_count_traffic(port, false, 1, packet->length);
	if (!qp)
		return false;
	/* Pairs with roce_attach() and roce_dc_listen(). No other link serves a RoCE port. */
	state = smp_load_acquire(&qp->link_state);
	if (!state)
		taken = false;
	else if (qp->type == SOFTHCA_QPT_DCT)
		taken = roce_dc_take_request(state, packet, fragment);
	else if (packet->kind == ROCE_REQUEST)
		taken = roce_take_request(state, packet, fragment);
	else
		taken = roce_take_response(state, packet, fragment);
	softhca_put(qp);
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
		.dest_qpn = packet->dest_qpn,
		.pkey = packet->pkey,
		.av = &av,
	};

	read_addresses(skb, &av, &fragment.sgid);
	if (skb->dev->type == ARPHRD_ETHER && skb_mac_header_was_set(skb))
		fragment.smac = eth_hdr(skb)->h_source;
	if (packet->type != IB_QPT_UD)
		return to_connection(port, packet, &fragment);
	return roce_take_datagram(port, &fragment);
}

/* NULL if the packet is for no port that can take it. */
static struct softhca_port *port_for(const struct sk_buff *skb)
{
	struct softhca_port *port = roce_port_behind(skb->dev);

	/* A macvlan gets only a copy of a multicast packet. */
	if (skb->pkt_type == PACKET_MULTICAST && netif_is_macvlan(skb->dev))
		return NULL;
	return port && READ_ONCE(port->active) ? port : NULL;
}

/* Frees @skb. */
static void take_packet(struct softhca_port *port, struct sk_buff *skb, u32 headers)
{
	struct roce_packet packet;

	lockdep_assert_in_softirq();
	guard(local_lock_nested_bh)(&assemblies->lock);
	if (!decode(port, skb, headers, &packet)) {
		kfree_skb(skb);
		return;
	}
	if (!deliver(port, skb, &packet))
		drop(port, SOFTHCA_RX_UNMATCHED);
	consume_skb(skb);
}

static bool is_multicast(const struct sk_buff *skb)
{
	if (is_ipv4(skb))
		return ipv4_is_multicast(ip_hdr(skb)->daddr);
	return ipv6_addr_is_multicast(&ipv6_hdr(skb)->daddr);
}

/* The socket's receive hook. skb->data is at the UDP header, whose length the packet has. */
int roce_receive(struct sock *sk, struct sk_buff *skb)
{
	u32 ip_size = is_ipv4(skb) ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	struct softhca_port *port = NULL;

	/* If the machine is in the group too, this is what roce_receive_multicast() has taken. */
	if (!is_multicast(skb))
		port = port_for(skb);
	/* RoCE allows neither IP options nor extension headers. */
	if (port && skb->data == skb_network_header(skb) + ip_size) {
		__skb_push(skb, ip_size);
		take_packet(port, skb, ip_size + IB_UDP_BYTES);
		return 0;
	}
	if (port)
		drop(port, SOFTHCA_RX_MALFORMED);
	kfree_skb(skb);
	return 0;
}

/* Returns the size of the IP and UDP headers, or 0 if this is no whole packet for RoCE's port. */
static u32 trim_to_udp(struct sk_buff *skb)
{
	bool ipv4 = skb->protocol == htons(ETH_P_IP);
	u32 ip_size = ipv4 ? sizeof(struct iphdr) : sizeof(struct ipv6hdr);
	const struct udphdr *udp;
	const struct iphdr *ip;

	if (!pskb_may_pull(skb, ip_size + sizeof(*udp)) || ipv4 != is_ipv4(skb) ||
	    !is_multicast(skb))
		return 0;
	ip = ip_hdr(skb);
	udp = (const void *)ip + ip_size;
	if (ipv4 ? ip_hdrlen(skb) != ip_size || ip->protocol != IPPROTO_UDP || ip_is_fragment(ip) :
		   ipv6_hdr(skb)->nexthdr != IPPROTO_UDP)
		return 0;
	if (udp->dest != htons(ROCE_V2_UDP_DPORT) || ntohs(udp->len) > skb->len - ip_size)
		return 0;
	return pskb_trim(skb, ip_size + ntohs(udp->len)) ? 0 : ip_size + sizeof(*udp);
}

void roce_receive_multicast(struct sk_buff *skb)
{
	struct softhca_port *port;
	u32 headers;

	skb = skb_share_check(skb, GFP_ATOMIC);
	port = skb ? port_for(skb) : NULL;
	headers = port ? trim_to_udp(skb) : 0;
	if (headers)
		take_packet(port, skb, headers);
	else
		consume_skb(skb);
}

/* Cuts off Ethernet's padding. A GRH has the layout of an IPv6 header. */
static bool trim_to_grh(struct sk_buff *skb)
{
	const struct ipv6hdr *grh;

	if (!pskb_may_pull(skb, sizeof(*grh)))
		return false;
	grh = ipv6_hdr(skb);
	if (grh->version != IB_GRH_VERSION || grh->nexthdr != IB_GRH_NEXT_HDR ||
	    skb->len - sizeof(*grh) < ntohs(grh->payload_len))
		return false;
	return !pskb_trim(skb, sizeof(*grh) + ntohs(grh->payload_len));
}

static int receive_v1(struct sk_buff *skb, struct net_device *netdev, struct packet_type *type,
		      struct net_device *original)
{
	struct softhca_port *port = NULL;

	skb = skb_share_check(skb, GFP_ATOMIC);
	if (skb && skb->pkt_type != PACKET_OTHERHOST)
		port = port_for(skb);
	if (port && trim_to_grh(skb)) {
		take_packet(port, skb, sizeof(struct ib_grh));
		return NET_RX_SUCCESS;
	}
	if (port)
		drop(port, SOFTHCA_RX_MALFORMED);
	kfree_skb(skb);
	return NET_RX_DROP;
}

struct packet_type roce_v1_packets __read_mostly = {
	.type = cpu_to_be16(ETH_P_IBOE),
	.func = receive_v1,
};
