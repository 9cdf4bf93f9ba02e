// SPDX-License-Identifier: GPL-2.0
/* Socket addresses of the three families, and what the host's IP stack knows of them. */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <linux/nospec.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/ip_fib.h>
#include <net/route.h>

#include "cma.h"

/* 0 for a family that no id can have. */
int rdma_addr_size(const struct sockaddr *addr)
{
	static const u8 sizes[AF_MAX] = {
		[AF_INET] = sizeof_field(union cma_addr, in),
		[AF_INET6] = sizeof_field(union cma_addr, in6),
		[AF_IB] = sizeof_field(union cma_addr, ib),
	};
	sa_family_t family = addr->sa_family;

	return family < AF_MAX ? sizes[array_index_nospec(family, AF_MAX)] : 0;
}
EXPORT_SYMBOL(rdma_addr_size);

bool cma_is_zero(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ipv4_is_zeronet(addr->in.sin_addr.s_addr);
	if (addr->sa.sa_family == AF_INET6)
		return ipv6_addr_any(&addr->in6.sin6_addr);
	return ib_addr_any(&addr->ib.sib_addr);
}

/* A loopback address belongs to no card, so it is a wildcard too. */
bool cma_is_any(const union cma_addr *addr)
{
	if (cma_is_zero(addr))
		return true;
	if (addr->sa.sa_family == AF_INET)
		return ipv4_is_loopback(addr->in.sin_addr.s_addr);
	if (addr->sa.sa_family == AF_INET6)
		return ipv6_addr_loopback(&addr->in6.sin6_addr);
	return ib_addr_loopback(&addr->ib.sib_addr);
}

bool cma_is_link_local(const union cma_addr *addr)
{
	return addr->sa.sa_family == AF_INET6 &&
	       (ipv6_addr_type(&addr->in6.sin6_addr) & IPV6_ADDR_LINKLOCAL);
}

bool cma_is_multicast(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ipv4_is_multicast(addr->in.sin_addr.s_addr);
	return ipv6_addr_is_multicast(&addr->in6.sin6_addr);
}

bool cma_same_host(const union cma_addr *a, const union cma_addr *b)
{
	if (a->sa.sa_family != b->sa.sa_family)
		return false;
	if (a->sa.sa_family == AF_INET)
		return a->in.sin_addr.s_addr == b->in.sin_addr.s_addr;
	if (a->sa.sa_family == AF_IB)
		return !ib_addr_cmp(&a->ib.sib_addr, &b->ib.sib_addr);
	return ipv6_addr_equal(&a->in6.sin6_addr, &b->in6.sin6_addr) &&
	       (!cma_is_link_local(a) || a->in6.sin6_scope_id == b->in6.sin6_scope_id);
}

u16 cma_port_of(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_IB)
		return be64_to_cpu(addr->ib.sib_sid & addr->ib.sib_sid_mask) & U16_MAX;
	/* Both IP families have it in the same place. */
	return ntohs(addr->in.sin_port);
}

void cma_set_port(union cma_addr *addr, u16 port)
{
	if (addr->sa.sa_family == AF_IB) {
		addr->ib.sib_sid = (addr->ib.sib_sid & cpu_to_be64(RDMA_IB_IP_PS_MASK)) |
				   cpu_to_be64(port);
		addr->ib.sib_sid_mask = cpu_to_be64(U64_MAX);
	} else {
		addr->in.sin_port = htons(port);
	}
}

/* The counted netdev that has the IP address @addr, or NULL. */
struct net_device *cma_netdev_with(struct net *net, const union cma_addr *addr)
{
	struct net_device *netdev = NULL;

	if (addr->sa.sa_family == AF_INET)
		return ip_dev_find(net, addr->in.sin_addr.s_addr);

	guard(rcu)();
	if (cma_is_link_local(addr))
		netdev = dev_get_by_index_rcu(net, addr->in6.sin6_scope_id);
	netdev = ipv6_dev_find(net, &addr->in6.sin6_addr, netdev);
	dev_hold(netdev);
	return netdev;
}

/* The route that leaves by @ifindex, unless that is 0. Completes @src if it is all zeros. */
struct dst_entry *cma_find_route(struct net *net, int ifindex, union cma_addr *src,
				 const union cma_addr *dst)
{
	struct flowi6 flow6 = {
		.daddr = dst->in6.sin6_addr,
		.saddr = src->in6.sin6_addr,
		.flowi6_oif = ifindex,
	};
	struct dst_entry *route;

	if (dst->sa.sa_family == AF_INET) {
		struct flowi4 flow = {
			.daddr = dst->in.sin_addr.s_addr,
			.saddr = src->in.sin_addr.s_addr,
			.flowi4_oif = ifindex,
		};
		struct rtable *table = ip_route_output_key(net, &flow);

		if (IS_ERR(table))
			return ERR_CAST(table);
		src->in.sin_addr.s_addr = flow.saddr;
		return &table->dst;
	}

	route = ip6_dst_lookup_flow(net, NULL, &flow6, NULL);
	if (!IS_ERR(route))
		src->in6.sin6_addr = flow6.saddr;
	return route;
}

/* Joins or leaves an IPv4 group, so that switches which snoop on IGMP forward it. */
int cma_set_igmp(struct net *net, int ifindex, const union cma_addr *group, bool join)
{
	struct net_device *netdev;
	struct in_device *inet;

	rtnl_lock();
	netdev = __dev_get_by_index(net, ifindex);
	inet = netdev ? __in_dev_get_rtnl(netdev) : NULL;
	if (inet && join)
		__ip_mc_inc_group(inet, group->in.sin_addr.s_addr, GFP_KERNEL_ACCOUNT);
	else if (inet)
		ip_mc_dec_group(inet, group->in.sin_addr.s_addr);
	rtnl_unlock();
	return inet ? 0 : -ENODEV;
}

/* Unlike cma_find_route(), this does not assume that an unknown address is on the link. */
bool cma_is_reached_through(struct net_device *netdev, const union cma_addr *src,
			    const union cma_addr *dst)
{
	struct rt6_info *route;
	bool through;

	guard(rcu)();
	if (dst->sa.sa_family == AF_INET) {
		struct flowi4 flow = {
			.daddr = dst->in.sin_addr.s_addr,
			.saddr = src->in.sin_addr.s_addr,
			.flowi4_oif = netdev->ifindex,
		};
		struct fib_result result;

		return !fib_lookup(dev_net(netdev), &flow, &result, 0) &&
		       FIB_RES_DEV(result) == netdev;
	}

	route = rt6_lookup(dev_net(netdev), &dst->in6.sin6_addr, &src->in6.sin6_addr,
			   netdev->ifindex, NULL, cma_is_link_local(dst));
	if (!route)
		return false;
	through = route->rt6i_idev->dev == netdev;
	ip6_rt_put(route);
	return through;
}
