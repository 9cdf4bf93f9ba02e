// SPDX-License-Identifier: GPL-2.0
/* From a destination address to a local port and the peer's GID, and from those to a path. */
#include <net/arp.h>
#include <net/ipv6_stubs.h>
#include <net/route.h>

#include "cma.h"
#include "core.h"

#define LONGEST_POLL (HZ / 10)

/* The counted netdev that has the IP address @addr, or NULL. */
struct net_device *cma_netdev_with(struct net *net, const union cma_addr *addr)
{
	struct net_device *netdev = NULL;

	if (addr->sa.sa_family == AF_INET)
		return ip_dev_find(net, addr->in.sin_addr.s_addr);

	guard(rcu)();
	if (ipv6_addr_type(&addr->in6.sin6_addr) & IPV6_ADDR_LINKLOCAL)
		netdev = dev_get_by_index_rcu(net, addr->in6.sin6_scope_id);
	netdev = ipv6_stub->ipv6_dev_find(net, &addr->in6.sin6_addr, netdev);
	if (IS_ERR(netdev))
		return NULL;
	dev_hold(netdev);
	return netdev;
}

/* Asks the host's routing table, and completes @src if that is a wildcard. */
static struct dst_entry *find_route(struct net *net, union cma_addr *src, const union cma_addr *dst)
{
	struct flowi6 flow6 = {
		.daddr = dst->in6.sin6_addr,
		.saddr = src->in6.sin6_addr,
		.flowi6_oif = dst->in6.sin6_scope_id ?: src->in6.sin6_scope_id,
	};
	struct dst_entry *route;

	if (dst->sa.sa_family == AF_INET) {
		struct flowi4 flow = {
			.daddr = dst->in.sin_addr.s_addr,
			.saddr = src->in.sin_addr.s_addr,
		};
		struct rtable *table = ip_route_output_key(net, &flow);

		if (IS_ERR(table))
			return ERR_CAST(table);
		src->in.sin_addr.s_addr = flow.saddr;
		return &table->dst;
	}

	if (!flow6.flowi6_oif && (ipv6_addr_type(&flow6.daddr) & IPV6_ADDR_LINKLOCAL))
		return ERR_PTR(-EINVAL);
	route = ipv6_stub->ipv6_dst_lookup_flow(net, NULL, &flow6, NULL);
	if (IS_ERR(route))
		return route;
	src->in6.sin6_addr = flow6.saddr;
	src->in6.sin6_scope_id = ipv6_iface_scope_id(&flow6.saddr, flow6.flowi6_oif);
	return route;
}

static bool is_multicast(const union cma_addr *addr)
{
	return addr->sa.sa_family == AF_INET ? ipv4_is_multicast(addr->in.sin_addr.s_addr) :
					       ipv6_addr_is_multicast(&addr->in6.sin6_addr);
}

/* Finds the peer's GID for an attached ID. A peer on the wire must also answer ARP or NDISC. */
static int find_peer(struct cma_id *id, struct dst_entry *route)
{
	const struct cma_transport *own = cma_transport(id), *theirs;
	struct rdma_dev_addr *link = cma_link(id);
	union cma_addr *dst = cma_dst(id);
	union ib_gid gid;
	int err;

	rdma_ip2gid(&dst->sa, &gid);
	err = is_multicast(dst) ? 0 : cma_gid_serving(link->net, dst, &gid, &theirs);
	rdma_addr_set_dgid(link, &gid);
	if (is_multicast(dst) || (!err && theirs == own))
		return 0;

	if (err != -EADDRNOTAVAIL || !own->ethernet)
		return ib_refuse(id->pub.device, -EHOSTUNREACH, "resolve_addr",
				 "%pISc is not on the same kind of link as %pISc", dst,
				 cma_src(id));
	id->neighbour = dst_neigh_lookup(route, dst->sa.sa_family == AF_INET ?
					 (void *)&dst->in.sin_addr : &dst->in6.sin6_addr);
	return id->neighbour ? 0 : -ENOMEM;
}

/* What is wrong with the call is returned. What is wrong with the world goes in id->status. */
static int resolve_ip(struct cma_id *id)
{
	union cma_addr *dst = cma_dst(id), src = *cma_src(id);
	struct rdma_dev_addr *link = cma_link(id);
	struct dst_entry *route;

	/* As with sockets, no destination means this host. */
	if (cma_is_any(dst) && dst->sa.sa_family == AF_INET)
		dst->in.sin_addr.s_addr = src.in.sin_addr.s_addr ?: htonl(INADDR_LOOPBACK);
	else if (cma_is_any(dst) && cma_is_any(&src))
		dst->in6.sin6_addr.s6_addr[15] = 1;
	else if (cma_is_any(dst))
		dst->in6.sin6_addr = src.in6.sin6_addr;

	/* A group is reached through the bound port, whatever the routing table has. */
	if (is_multicast(dst) && id->attachment) {
		id->status = find_peer(id, NULL);
		return 0;
	}

	route = find_route(link->net, &src, dst);
	if (IS_ERR(route))
		return PTR_ERR(route);
	link->hoplimit = dst->sa.sa_family == AF_INET ? ip4_dst_hoplimit(route) :
			 dst_metric_raw(route, RTAX_HOPLIMIT) ?: IPV6_DEFAULT_HOPLIMIT;

	id->status = id->attachment ? 0 : cma_attach_by_ip(id, &src);
	if (!id->status) {
		cma_set_source(id, &src);
		id->status = find_peer(id, route);
	}
	dst_release(route);
	return 0;
}

static int resolve_gid(struct cma_id *id)
{
	union cma_addr *dst = cma_dst(id), src = {};
	struct rdma_dev_addr *link = cma_link(id);
	int err;

	err = id->attachment ? 0 : cma_attach_by_gid(id, &dst->ib, false);
	if (err)
		return err;

	rdma_addr_get_sgid(link, (union ib_gid *)&src.ib.sib_addr);
	src.ib.sib_pkey = cpu_to_be16(ib_addr_get_pkey(link));
	cma_set_source(id, &src);
	if (cma_is_any(dst) || cma_is_loopback(dst))
		dst->ib.sib_addr = src.ib.sib_addr;
	rdma_addr_set_dgid(link, (union ib_gid *)&dst->ib.sib_addr);
	id->status = 0;
	return 0;
}

static void run_resolver(struct cma_id *id, unsigned long delay)
{
	kref_get(&id->ref);
	if (!queue_delayed_work(cm_wq, &id->resolver, delay))
		cma_put(id);
}

/* Ends the resolution of a route. Takes no lock. */
void cma_resolved(struct cma_id *id, int status)
{
	id->status = status;
	run_resolver(id, 0);
}

static void forget_neighbour(struct cma_id *id)
{
	if (id->neighbour)
		neigh_release(id->neighbour);
	id->neighbour = NULL;
}

/* The owner's reference is still there, so this does not drop the last. */
void cma_stop_resolving(struct cma_id *id)
{
	if (cancel_delayed_work(&id->resolver))
		cma_put(id);
	forget_neighbour(id);
}

/* Looks again after a quarter of the time waited so far. */
static bool neighbour_is_awaited(struct cma_id *id)
{
	if (!id->neighbour)
		return false;

	if (READ_ONCE(id->neighbour->dead)) {
		id->status = -ENETDOWN;
	} else if (neigh_event_send(id->neighbour, NULL)) {
		if (time_before(jiffies, id->deadline)) {
			run_resolver(id, clamp_val((jiffies - id->started) / 4, 1, LONGEST_POLL));
			return true;
		}
		id->status = -ETIMEDOUT;
	}
	forget_neighbour(id);
	return false;
}

static void set_path(struct cma_id *id)
{
	id->pub.route.path_rec = &id->path;
	id->pub.route.num_pri_alt_paths = 1;
}

/* Returns whether a resolution has ended, and then in which event. */
static bool conclude(struct cma_id *id, struct rdma_cm_event *event)
{
	guard(mutex)(&id->lock);

	if (id->state == CMA_ADDR_QUERY && !neighbour_is_awaited(id)) {
		event->event = id->status ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED;
		WRITE_ONCE(id->state, id->status ? CMA_ADDR_BOUND : CMA_ADDR_RESOLVED);
	} else if (id->state == CMA_ROUTE_QUERY) {
		event->event =
			id->status ? RDMA_CM_EVENT_ROUTE_ERROR : RDMA_CM_EVENT_ROUTE_RESOLVED;
		WRITE_ONCE(id->state, id->status ? CMA_ADDR_RESOLVED : CMA_ROUTE_RESOLVED);
		if (!id->status && cma_transport(id) != &cma_iwarp)
			set_path(id);
	} else {
		return false;
	}
	event->status = id->status;
	return true;
}

void cma_resolver(struct work_struct *work)
{
	struct cma_id *id __free(cma_put) = container_of(work, struct cma_id, resolver.work);
	struct rdma_cm_event event = {};

	rdma_lock_handler(&id->pub);
	cma_tell_and_unlock(id, conclude(id, &event) ? &event : NULL);
}

int rdma_resolve_addr(struct rdma_cm_id *pub, struct sockaddr *src_addr,
		      const struct sockaddr *dst_addr, unsigned long timeout_ms)
{
	union cma_addr any = { .sa.sa_family = dst_addr->sa_family };
	struct cma_id *id = to_cma_id(pub);
	int err;

	if (!src_addr || !src_addr->sa_family)
		src_addr = &any.sa;

	guard(mutex)(&id->lock);
	if (id->state == CMA_IDLE) {
		err = src_addr->sa_family == dst_addr->sa_family ? cma_bind(id, src_addr) : -EINVAL;
		if (err)
			return err;
	}
	if (id->state != CMA_ADDR_BOUND || cma_src(id)->sa.sa_family != dst_addr->sa_family)
		return cma_wrong_state(id);

	memcpy(cma_dst(id), dst_addr, rdma_addr_size(dst_addr));
	err = dst_addr->sa_family == AF_IB ? resolve_gid(id) : resolve_ip(id);
	if (err) {
		memset(cma_dst(id), 0, sizeof(union cma_addr));
		return err;
	}

	WRITE_ONCE(id->state, CMA_ADDR_QUERY);
	id->started = jiffies;
	id->deadline = id->started + msecs_to_jiffies(min_t(ulong, timeout_ms, INT_MAX));
	run_resolver(id, 0);
	return 0;
}
EXPORT_SYMBOL(rdma_resolve_addr);

int rdma_resolve_route(struct rdma_cm_id *pub, unsigned long timeout_ms)
{
	struct cma_id *id = to_cma_id(pub);
	int err;

	guard(mutex)(&id->lock);
	if (id->state != CMA_ADDR_RESOLVED || !timeout_ms)
		return cma_wrong_state(id);

	err = cma_transport(id)->resolve_route(id, timeout_ms);
	if (!err)
		WRITE_ONCE(id->state, CMA_ROUTE_QUERY);
	return err;
}
EXPORT_SYMBOL(rdma_resolve_route);

int rdma_set_ib_path(struct rdma_cm_id *pub, struct sa_path_rec *path_rec)
{
	struct cma_id *id = to_cma_id(pub);

	guard(mutex)(&id->lock);
	if (id->state != CMA_ADDR_RESOLVED || cma_transport(id) == &cma_iwarp)
		return cma_wrong_state(id);

	id->path = *path_rec;
	id->path.rec_type = sa_conv_gid_to_pathrec_type(cma_transport(id)->gid_type);
	set_path(id);
	WRITE_ONCE(id->state, CMA_ROUTE_RESOLVED);
	return 0;
}
EXPORT_SYMBOL(rdma_set_ib_path);

void rdma_read_gids(struct rdma_cm_id *pub, union ib_gid *sgid, union ib_gid *dgid)
{
	if (sgid)
		rdma_addr_get_sgid(&pub->route.addr.dev_addr, sgid);
	if (dgid)
		rdma_addr_get_dgid(&pub->route.addr.dev_addr, dgid);
}
EXPORT_SYMBOL(rdma_read_gids);
