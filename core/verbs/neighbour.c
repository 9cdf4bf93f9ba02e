// SPDX-License-Identifier: GPL-2.0
/*
 * The MAC address that a RoCE path leads to. A card knows no ARP, so the host routes the
 * destination GID from the source GID's netdev, in that netdev's namespace, and asks the next hop.
 */
#include <linux/etherdevice.h>
#include <net/addrconf.h>
#include <net/ip6_route.h>
#include <net/ipv6.h>
#include <net/netevent.h>
#include <net/route.h>
#include <rdma/ib_addr.h>

#include "core.h"

#define ANSWER_MS 1000

static DECLARE_WAIT_QUEUE_HEAD(answers);

struct roce_path {
	struct rdma_ah_attr *attr;
	struct ib_device *device;
	const char *call;
	struct in6_addr source, destination;
	bool ipv4;
};

static void map_multicast(struct roce_path *path)
{
	if (path->ipv4)
		ip_eth_mc_map(path->destination.s6_addr32[3], path->attr->roce.dmac);
	else
		ipv6_eth_mc_map(&path->destination, path->attr->roce.dmac);
}

static struct dst_entry *find_route(const struct roce_path *path, struct net_device *netdev)
{
	struct flowi4 flow4 = {
		.saddr = path->source.s6_addr32[3],
		.daddr = path->destination.s6_addr32[3],
		.flowi4_oif = netdev->ifindex,
	};
	struct flowi6 flow6 = {
		.saddr = path->source,
		.daddr = path->destination,
		.flowi6_oif = netdev->ifindex,
	};
	struct rtable *route;

	lockdep_assert_in_rcu_read_lock();
	if (!path->ipv4)
		return ip6_dst_lookup_flow(dev_net(netdev), NULL, &flow6, NULL);
	route = ip_route_output_key(dev_net(netdev), &flow4);
	return IS_ERR(route) ? ERR_CAST(route) : &route->dst;
}

static bool is_local(const struct roce_path *path, struct net *net)
{
	lockdep_assert_in_rcu_read_lock();
	if (path->ipv4)
		return __ip_dev_find(net, path->destination.s6_addr32[3], false);
	return !IS_ERR_OR_NULL(ipv6_dev_find(net, &path->destination, NULL));
}

/* Returns the next hop, held; or NULL for an address of this host, whose MAC it has filled in. */
static struct neighbour *find_next_hop(struct roce_path *path)
{
	const __be32 *address = &path->destination.s6_addr32[path->ipv4 ? 3 : 0];
	struct ib_global_route *grh = &path->attr->grh;
	struct neighbour *next_hop = NULL;
	struct net_device *netdev;
	struct dst_entry *route;

	guard(rcu)();
	netdev = rdma_read_gid_attr_ndev_rcu(grh->sgid_attr);
	if (IS_ERR(netdev))
		return ERR_PTR(ib_refuse(path->device, -EINVAL, path->call,
					 "the GID at sgid_index %u has gone", grh->sgid_index));
	route = find_route(path, netdev);
	if (IS_ERR(route))
		return ERR_PTR(ib_refuse(path->device, PTR_ERR(route), path->call,
					 "there is no route from %pI6c to %pI6c through %s",
					 &path->source, &path->destination, netdev->name));
	grh->hop_limit = path->ipv4 ? ip4_dst_hoplimit(route) : ip6_dst_hoplimit(route);

	if (!(route->dev->flags & IFF_LOOPBACK)) {
		next_hop = dst_neigh_lookup(route, address);
		if (!next_hop)
			next_hop = ERR_PTR(ib_refuse(path->device, -ETIMEDOUT, path->call,
						     "the host's neighbour table is full"));
	} else if (is_local(path, dev_net(netdev))) {
		ether_addr_copy(path->attr->roce.dmac, netdev->dev_addr);
	} else {
		next_hop = ERR_PTR(ib_refuse(path->device, -ENODEV, path->call,
					     "no netdev has the local address %pI6c",
					     &path->destination));
	}
	dst_release(route);
	return next_hop;
}

static bool read_mac(struct neighbour *next_hop, u8 *mac)
{
	bool valid;

	read_lock_bh(&next_hop->lock);
	valid = next_hop->nud_state & NUD_VALID;
	if (valid)
		memcpy(mac, next_hop->ha, ETH_ALEN);
	read_unlock_bh(&next_hop->lock);
	return valid;
}

static int await_mac(struct roce_path *path, struct neighbour *next_hop)
{
	u8 *mac = path->attr->roce.dmac;
	long left;

	if (read_mac(next_hop, mac))
		return 0;
	neigh_event_send(next_hop, NULL);
	left = wait_event_killable_timeout(answers, read_mac(next_hop, mac),
					   msecs_to_jiffies(ANSWER_MS));
	if (left)
		return left < 0 ? -EINTR : 0;
	return ib_refuse(path->device, -ETIMEDOUT, path->call,
			 "the next hop to %pI6c on %s answers no %s within %d ms",
			 &path->destination, next_hop->dev->name,
			 path->ipv4 ? "ARP request" : "neighbour solicitation", ANSWER_MS);
}

/*
 * On RoCE, fills in @attr's dmac, and replaces its hop limit with the route's, as Linux does.
 * @attr has its type and holds its source GID. May sleep for a second.
 */
int ib_resolve_dmac(struct rdma_ah_attr *attr, const char *call)
{
	const struct ib_gid_attr *sgid = attr->grh.sgid_attr;
	struct roce_path path = { .attr = attr, .call = call };
	struct neighbour *next_hop;
	int err;

	might_sleep();
	if (attr->type != RDMA_AH_ATTR_TYPE_ROCE)
		return 0;
	path.device = sgid->device;
	memcpy(&path.source, &sgid->gid, sizeof(path.source));
	memcpy(&path.destination, &attr->grh.dgid, sizeof(path.destination));
	path.ipv4 = ipv6_addr_v4mapped(&path.destination);

	if (rdma_is_multicast_addr(&path.destination)) {
		map_multicast(&path);
		return 0;
	}
	/* RoCEv1 needs no IP: a link-local GID spells out its MAC address. */
	if (sgid->gid_type == IB_GID_TYPE_ROCE && rdma_link_local_addr(&path.destination)) {
		rdma_get_ll_mac(&path.destination, attr->roce.dmac);
		return 0;
	}
	if (ipv6_addr_v4mapped(&path.source) != path.ipv4)
		return ib_refuse(path.device, -EINVAL, call,
				 "sgid_index %u is %pI6c and the dgid is %pI6c: one is IPv4, the other IPv6",
				 sgid->index, &path.source, &path.destination);

	next_hop = find_next_hop(&path);
	if (IS_ERR_OR_NULL(next_hop))
		return PTR_ERR_OR_ZERO(next_hop);
	err = await_mac(&path, next_hop);
	neigh_release(next_hop);
	return err;
}

static int neighbour_changed(struct notifier_block *block, unsigned long event, void *neighbour)
{
	if (event == NETEVENT_NEIGH_UPDATE && wq_has_sleeper(&answers))
		wake_up_all(&answers);
	return NOTIFY_DONE;
}

static struct notifier_block neighbour_notifier = { .notifier_call = neighbour_changed };

int ib_neighbours_init(void)
{
	return register_netevent_notifier(&neighbour_notifier);
}

void ib_neighbours_exit(void)
{
	unregister_netevent_notifier(&neighbour_notifier);
}
