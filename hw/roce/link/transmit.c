// SPDX-License-Identifier: GPL-2.0
/*
 * Packets leave in bursts, which are built under a connection's locks and sent without them.
 * The source GID's type says how: RoCEv2 is routed, with an IP header that is ours to write because
 * the ICRC covers it, and RoCEv1 goes straight to a MAC address. A packet that finds no memory or
 * no route is lost, as on any link.
 */
#include <net/ip.h>
#include <net/ip6_route.h>
#include <net/ipv6.h>
#include <rdma/ib_addr.h>
#include <softhca/charge.h>

#include "link.h"

struct route {
	struct dst_entry *dst;
	struct sock *sk;	/* which keeps multicast from looping back */
	struct in6_addr source;
	struct in6_addr destination;
	u8 hop_limit;
	bool ipv4;
	bool paced;		/* the packets count in the burst's backlog */
};

void roce_burst_begin(struct roce_burst *burst, struct softhca_qp *qp, struct roce_backlog *backlog,
		      const struct softhca_av *av, u32 dest_qpn)
{
	burst->port = softhca_qp_port(qp);
	burst->memcg = qp->memcg;
	burst->backlog = backlog;
	burst->av = *av;
	burst->av.flow_label &= IB_GRH_FLOWLABEL_MASK;
	burst->source_port = rdma_get_udp_sport(burst->av.flow_label, qp->ib.qp_num, dest_qpn);
	burst->count = 0;
	__skb_queue_head_init(&burst->packets);
}

static struct sk_buff *alloc_packet(const struct roce_burst *burst, u32 payload)
{
	CLASS(charge, previous)(burst->memcg);

	return alloc_skb(ROCE_HEADROOM + ROCE_HEADERS_MAX + payload + IB_ICRC_BYTES,
			 softhca_gfp_for(burst->memcg, GFP_ATOMIC));
}

/* Returns where the caller must put the payload, or NULL if the packet is lost already. */
u8 *roce_burst_add(struct roce_burst *burst, const struct roce_packet *packet)
{
	u32 padded = ALIGN(packet->length, 4);
	struct sk_buff *skb = NULL;
	u8 *payload;

	burst->count++;
	if (softhca_port_carries(burst->port, packet->length))
		skb = alloc_packet(burst, padded);
	if (!skb) {
		softhca_count(burst->port, SOFTHCA_TX_DISCARDS);
		return NULL;
	}
	skb_reserve(skb, ROCE_HEADROOM);
	skb_put(skb, roce_write_headers(packet, skb->data));
	payload = skb_put(skb, packet->length);
	skb_put_zero(skb, padded - packet->length);
	__skb_queue_tail(&burst->packets, skb);
	return payload;
}

/* Takes back the packet just added, whose payload could not be had. */
void roce_burst_withdraw(struct roce_burst *burst)
{
	kfree_skb(__skb_dequeue_tail(&burst->packets));
	burst->count--;
}

/* Returns false if @source faults. */
bool roce_burst_add_from(struct roce_burst *burst, const struct roce_packet *packet,
			 struct softhca_cursor *source)
{
	struct softhca_cursor sink = softhca_cursor_flat(roce_burst_add(burst, packet),
							 packet->length);

	if (!sink.flat) {
		source->offset += packet->length;
	} else if (!softhca_copy(&sink, source, packet->length, false)) {
		roce_burst_withdraw(burst);
		return false;
	}
	return true;
}

static struct dst_entry *route_ipv4(const struct roce_burst *burst, struct route *route, int oif)
{
	struct flowi4 flow = {
		.flowi4_oif = oif,
		.flowi4_proto = IPPROTO_UDP,
		FLOWI4_DSFIELD(burst->av.traffic_class),
		.saddr = route->source.s6_addr32[3],
		.daddr = route->destination.s6_addr32[3],
		.fl4_sport = htons(burst->source_port),
		.fl4_dport = htons(ROCE_V2_UDP_DPORT),
	};
	struct rtable *table = ip_route_output_key(sock_net(route->sk), &flow);

	return IS_ERR(table) ? ERR_CAST(table) : &table->dst;
}

static struct dst_entry *route_ipv6(const struct roce_burst *burst, struct route *route, int oif)
{
	struct flowi6 flow = {
		.flowi6_oif = oif,
		.flowi6_proto = IPPROTO_UDP,
		.flowlabel = ip6_make_flowinfo(burst->av.traffic_class,
					       htonl(burst->av.flow_label)),
		.saddr = route->source,
		.daddr = route->destination,
		.fl6_sport = htons(burst->source_port),
		.fl6_dport = htons(ROCE_V2_UDP_DPORT),
	};

	return ip6_dst_lookup_flow(sock_net(route->sk), route->sk, &flow, NULL);
}

/* Packets that wait for a silent neighbour must not hold up those to others. */
static bool neighbour_is_known(const struct route *route)
{
	const void *address = route->ipv4 ? (const void *)&route->destination.s6_addr32[3] :
					    &route->destination;
	struct neighbour *neighbour = dst_neigh_lookup(route->dst, address);
	bool known = neighbour && READ_ONCE(neighbour->nud_state) & NUD_VALID;

	if (neighbour)
		neigh_release(neighbour);
	return known;
}

static bool find_route(const struct roce_burst *burst, const struct softhca_gid *sgid,
		       const struct net_device *netdev, struct route *route)
{
	const struct roce_endpoint *endpoint = roce_endpoint_for(netdev);
	int oif = netdev->ifindex;

	if (!endpoint)
		return false;
	memcpy(&route->source, &sgid->gid, sizeof(route->source));
	memcpy(&route->destination, &burst->av.dgid, sizeof(route->destination));
	route->ipv4 = ipv6_addr_v4mapped(&route->destination);
	if (route->ipv4 != ipv6_addr_v4mapped(&route->source) || (!route->ipv4 && !endpoint->ipv6))
		return false;

	route->sk = (route->ipv4 ? endpoint->ipv4 : endpoint->ipv6)->sk;
	route->dst = route->ipv4 ? route_ipv4(burst, route, oif) : route_ipv6(burst, route, oif);
	if (IS_ERR(route->dst))
		return false;
	route->paced = burst->backlog;
	if (route->paced && roce_backlog_size(burst->backlog) >= ROCE_BURST)
		route->paced = neighbour_is_known(route);
	/* As the kernel's own core does, let the route have the say over a unicast's hop limit. */
	route->hop_limit = burst->av.hop_limit ?: 1;
	if (!rdma_is_multicast_addr(&route->destination))
		route->hop_limit = route->ipv4 ? ip4_dst_hoplimit(route->dst) :
						 ip6_dst_hoplimit(route->dst);
	return true;
}

static void push_ip_header(const struct roce_burst *burst, const struct route *route,
			   struct sk_buff *skb, u16 id)
{
	u32 length = skb->len;

	if (route->ipv4) {
		skb->protocol = htons(ETH_P_IP);
		*(struct iphdr *)skb_push(skb, sizeof(struct iphdr)) = (struct iphdr){
			.version = IPVERSION,
			.ihl = sizeof(struct iphdr) / 4,
			.tos = burst->av.traffic_class,
			.tot_len = htons(sizeof(struct iphdr) + length),
			.id = htons(id),
			.frag_off = htons(IP_DF),
			.ttl = route->hop_limit,
			.protocol = IPPROTO_UDP,
			.saddr = route->source.s6_addr32[3],
			.daddr = route->destination.s6_addr32[3],
		};
	} else {
		struct ipv6hdr *ip = skb_push(skb, sizeof(*ip));

		skb->protocol = htons(ETH_P_IPV6);
		ip6_flow_hdr(ip, burst->av.traffic_class, htonl(burst->av.flow_label));
		ip->payload_len = htons(length);
		ip->nexthdr = IPPROTO_UDP;
		ip->hop_limit = route->hop_limit;
		ip->saddr = route->source;
		ip->daddr = route->destination;
	}
	skb_reset_network_header(skb);
}

static void encapsulate(const struct roce_burst *burst, const struct route *route,
			struct sk_buff *skb, u16 id)
{
	void *icrc = skb_put(skb, IB_ICRC_BYTES);
	struct udphdr *udp = skb_push(skb, sizeof(*udp));

	*udp = (struct udphdr){
		.source = htons(burst->source_port),
		.dest = htons(ROCE_V2_UDP_DPORT),
		.len = htons(skb->len),
	};
	skb_reset_transport_header(skb);
	push_ip_header(burst, route, skb, id);
	put_unaligned_le32(roce_icrc(skb->data, skb->len - IB_ICRC_BYTES), icrc);
}

static void send_train(struct roce_burst *burst, const struct route *route)
{
	u32 count = roce_train_length(&burst->packets, route->dst->dev);
	struct net *net = sock_net(route->sk);
	struct sk_buff_head packets;
	struct sk_buff *skb;
	int err;

	__skb_queue_head_init(&packets);
	for (u32 i = 0; i < count; i++) {
		skb = __skb_dequeue(&burst->packets);
		encapsulate(burst, route, skb, i);
		__skb_queue_tail(&packets, skb);
	}
	skb = roce_train_couple(&packets);

	if (route->paced)
		roce_backlog_add(burst->backlog, skb, count);
	skb_dst_set(skb, dst_clone(route->dst));
	err = route->ipv4 ? ip_local_out(net, route->sk, skb) : ip6_local_out(net, route->sk, skb);
	if (net_xmit_eval(err))
		softhca_count_many(burst->port, SOFTHCA_TX_DISCARDS, count);
}

static void send_v2(struct roce_burst *burst, const struct softhca_gid *sgid,
		    const struct net_device *netdev)
{
	struct route route;

	if (!find_route(burst, sgid, netdev, &route))
		return;
	while (!skb_queue_empty(&burst->packets))
		send_train(burst, &route);
	dst_release(route.dst);
}

static void send_v1(struct roce_burst *burst, const struct softhca_gid *sgid,
		    struct net_device *netdev)
{
	struct in6_addr *destination = (struct in6_addr *)burst->av.dgid.raw;
	struct sk_buff *skb;

	if (ipv6_addr_v4mapped(destination) && rdma_is_multicast_addr(destination))
		ip_eth_mc_map(destination->s6_addr32[3], burst->av.dmac);
	else if (rdma_is_multicast_addr(destination))
		ipv6_eth_mc_map(destination, burst->av.dmac);

	while ((skb = __skb_dequeue(&burst->packets))) {
		void *icrc = skb_put(skb, IB_ICRC_BYTES);
		struct ib_grh grh = softhca_grh(&burst->av, &sgid->gid, IB_GRH_NEXT_HDR, skb->len);

		memcpy(skb_push(skb, sizeof(grh)), &grh, sizeof(grh));
		skb_reset_network_header(skb);
		put_unaligned_le32(roce_icrc(skb->data, skb->len - IB_ICRC_BYTES), icrc);
		skb->protocol = htons(ETH_P_IBOE);
		skb->dev = netdev;
		if (skb_cow_head(skb, LL_RESERVED_SPACE(netdev)) ||
		    dev_hard_header(skb, netdev, ETH_P_IBOE, burst->av.dmac, NULL, skb->len) < 0) {
			softhca_count(burst->port, SOFTHCA_TX_DISCARDS);
			kfree_skb(skb);
			continue;
		}
		if (burst->backlog)
			roce_backlog_add(burst->backlog, skb, 1);
		if (dev_queue_xmit(skb))
			softhca_count(burst->port, SOFTHCA_TX_DISCARDS);
	}
}

void roce_burst_send(struct roce_burst *burst)
{
	const struct softhca_gid *sgid;
	struct net_device *netdev;
	struct sk_buff *skb;

	lockdep_assert_in_softirq();
	if (skb_queue_empty(&burst->packets))
		return;
	sgid = softhca_port_gid(burst->port, burst->av.sgid_index);
	netdev = roce_source_netdev(burst->port, burst->av.sgid_index);
	if (sgid && netdev && !softhca_path_check(burst->port, &burst->av, 0)) {
		if (sgid->type == RDMA_NETWORK_ROCE_V1)
			send_v1(burst, sgid, netdev);
		else
			send_v2(burst, sgid, netdev);
	}
	while ((skb = __skb_dequeue(&burst->packets))) {
		softhca_count(burst->port, SOFTHCA_TX_DISCARDS);
		kfree_skb_reason(skb, SKB_DROP_REASON_IP_OUTNOROUTES);
	}
}
