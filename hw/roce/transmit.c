// SPDX-License-Identifier: GPL-2.0
/*
 * Packets leave in bursts, which are built under a connection's locks and sent without them.
 * The IP header is ours to write, because the ICRC covers it. A packet that finds no memory
 * or no route is lost, as on any link.
 */
#include <linux/wait_bit.h>
#include <net/ip.h>
#include <net/ip6_route.h>
#include <net/ipv6_stubs.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_cache.h>

#include "roce.h"

/* Room for Ethernet, a VLAN tag and a virtual NIC's own header; the stack makes more if need be. */
#define LINK_HEADROOM	64
#define HEADROOM	(LINK_HEADROOM + sizeof(struct ipv6hdr) + sizeof(struct udphdr))

struct roce_backlog {
	refcount_t users;	/* the sender, and each of its packets */
};

struct route {
	struct dst_entry *dst;
	struct sock *sk;	/* which keeps multicast from looping back */
	struct in6_addr source;
	struct in6_addr destination;
	u8 hop_limit;
	bool ipv4;
};

static atomic_t backlogs;

struct roce_backlog *roce_backlog_create(void)
{
	struct roce_backlog *backlog = kmalloc(sizeof(*backlog), GFP_KERNEL_ACCOUNT);

	if (backlog) {
		refcount_set(&backlog->users, 1);
		atomic_inc(&backlogs);
	}
	return backlog;
}

void roce_backlog_put(struct roce_backlog *backlog)
{
	if (!refcount_dec_and_test(&backlog->users))
		return;
	guard(rcu)();
	kfree(backlog);
	if (atomic_dec_and_test(&backlogs))
		wake_up_var(&backlogs);
}

u32 roce_backlog_size(const struct roce_backlog *backlog)
{
	return refcount_read(&backlog->users) - 1;
}

/* A packet's destructor is in this module, which therefore has to outlast it. */
void roce_backlogs_drain(void)
{
	wait_var_event(&backlogs, !atomic_read(&backlogs));
	synchronize_rcu();
}

static void packet_gone(struct sk_buff *skb)
{
	roce_backlog_put(skb_shinfo(skb)->destructor_arg);
}

void roce_burst_begin(struct roce_burst *burst, struct softhca_port *port,
		      struct roce_backlog *backlog, const struct softhca_av *av, u32 src_qpn,
		      u32 dest_qpn)
{
	burst->port = port;
	burst->backlog = backlog;
	burst->av = *av;
	burst->av.flow_label &= IB_GRH_FLOWLABEL_MASK;
	burst->source_port = rdma_get_udp_sport(burst->av.flow_label, src_qpn, dest_qpn);
	burst->count = 0;
	__skb_queue_head_init(&burst->packets);
}

/* Returns where the caller must put the payload, or NULL if the packet is lost already. */
u8 *roce_burst_add(struct roce_burst *burst, const struct roce_packet *packet)
{
	u32 padded = ALIGN(packet->length, 4);
	struct sk_buff *skb = NULL;
	u8 *payload;

	burst->count++;
	if (packet->length <= 128U << READ_ONCE(burst->port->active_mtu))
		skb = alloc_skb(HEADROOM + ROCE_HEADERS_MAX + padded + IB_ICRC_BYTES,
				GFP_ATOMIC | __GFP_NOWARN);
	if (!skb) {
		softhca_count(burst->port, SOFTHCA_TX_DISCARDS);
		return NULL;
	}
	skb_reserve(skb, HEADROOM);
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
		.flowi4_tos = burst->av.traffic_class & INET_DSCP_MASK,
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

	return ipv6_stub->ipv6_dst_lookup_flow(sock_net(route->sk), route->sk, &flow, NULL);
}

/* The netdev that has the source address, which may be a VLAN above the port's; or 0. */
static int find_source(const struct roce_burst *burst, struct in6_addr *source)
{
	const struct softhca_port *port = burst->port;
	const struct net_device *netdev;
	const struct ib_gid_attr *attr;

	attr = rdma_get_gid_attr(&port->dev->ib, port->number, burst->av.sgid_index);
	if (IS_ERR(attr))
		return 0;
	memcpy(source, &attr->gid, sizeof(*source));
	netdev = rcu_dereference(attr->ndev);
	rdma_put_gid_attr(attr);
	return netdev ? netdev->ifindex : 0;
}

static bool find_route(const struct roce_burst *burst, struct route *route)
{
	const struct roce_port *port = roce_port_find(burst->port);
	const struct roce_endpoint *endpoint = port ? rcu_dereference(port->endpoint) : NULL;
	int oif = find_source(burst, &route->source);

	if (!endpoint || !oif || !READ_ONCE(burst->port->active))
		return false;
	memcpy(&route->destination, &burst->av.dgid, sizeof(route->destination));
	route->ipv4 = ipv6_addr_v4mapped(&route->destination);
	if (route->ipv4 != ipv6_addr_v4mapped(&route->source) || (!route->ipv4 && !endpoint->ipv6))
		return false;

	route->sk = (route->ipv4 ? endpoint->ipv4 : endpoint->ipv6)->sk;
	route->dst = route->ipv4 ? route_ipv4(burst, route, oif) : route_ipv6(burst, route, oif);
	if (IS_ERR(route->dst))
		return false;
	/* As the kernel's own core does, let the route have the say over a unicast's hop limit. */
	route->hop_limit = burst->av.hop_limit ?: 1;
	if (!rdma_is_multicast_addr(&route->destination))
		route->hop_limit = route->ipv4 ? ip4_dst_hoplimit(route->dst) :
						 ip6_dst_hoplimit(route->dst);
	return true;
}

static void push_ip_header(const struct roce_burst *burst, const struct route *route,
			   struct sk_buff *skb)
{
	u32 length = skb->len;

	if (route->ipv4) {
		skb->protocol = htons(ETH_P_IP);
		*(struct iphdr *)skb_push(skb, sizeof(struct iphdr)) = (struct iphdr){
			.version = IPVERSION,
			.ihl = sizeof(struct iphdr) / 4,
			.tos = burst->av.traffic_class,
			.tot_len = htons(sizeof(struct iphdr) + length),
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

static void send_packet(const struct roce_burst *burst, const struct route *route,
			struct sk_buff *skb)
{
	struct net *net = sock_net(route->sk);
	void *icrc = skb_put(skb, IB_ICRC_BYTES);
	struct udphdr *udp = skb_push(skb, sizeof(*udp));
	int err;

	*udp = (struct udphdr){
		.source = htons(burst->source_port),
		.dest = htons(ROCE_V2_UDP_DPORT),
		.len = htons(skb->len),
	};
	skb_reset_transport_header(skb);
	push_ip_header(burst, route, skb);
	put_unaligned_le32(roce_icrc(skb->data, skb->len - IB_ICRC_BYTES), icrc);

	if (burst->backlog) {
		refcount_inc(&burst->backlog->users);
		skb_shinfo(skb)->destructor_arg = burst->backlog;
		skb->destructor = packet_gone;
	}
	skb_dst_set(skb, dst_clone(route->dst));
	err = route->ipv4 ? ip_local_out(net, route->sk, skb) : ip6_local_out(net, route->sk, skb);
	if (net_xmit_eval(err))
		softhca_count(burst->port, SOFTHCA_TX_DISCARDS);
}

void roce_burst_send(struct roce_burst *burst)
{
	struct sk_buff *skb;
	struct route route;
	bool routed;

	lockdep_assert_in_softirq();
	if (skb_queue_empty(&burst->packets))
		return;
	routed = find_route(burst, &route);
	while ((skb = __skb_dequeue(&burst->packets))) {
		if (routed) {
			send_packet(burst, &route, skb);
		} else {
			softhca_count(burst->port, SOFTHCA_TX_DISCARDS);
			kfree_skb_reason(skb, SKB_DROP_REASON_IP_OUTNOROUTES);
		}
	}
	if (routed)
		dst_release(route.dst);
}
