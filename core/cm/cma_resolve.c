// SPDX-License-Identifier: GPL-2.0
/*
 * From a destination address to a local port and the peer's link-layer address, and from
 * those to a path. As on Linux, a missing route fails the call, and all else the event.
 */
#include <net/ip6_route.h>
#include <net/route.h>

#include "cma.h"

#define resolution_failed(id, status, ...) cma_fail(id, status, "resolve_addr", __VA_ARGS__)

static struct dst_entry *find_route(struct cma_id *id, union cma_addr *src)
{
	const union cma_addr *dst = cma_dst(id);
	int ifindex = cma_link(id)->bound_dev_if;

	*src = *cma_src(id);
	if (!ifindex && cma_is_link_local(dst))
		ifindex = dst->in6.sin6_scope_id;
	return cma_find_route(cma_link(id)->net, ifindex, src, dst);
}

static void address_own_port(struct cma_id *id)
{
	union ib_gid gid;

	rdma_addr_get_sgid(cma_link(id), &gid);
	rdma_addr_set_dgid(cma_link(id), &gid);
}

/* Gives an ID that was bound to a wildcard the port that has @src on @netdev. */
static int take_port_for(struct cma_id *id, struct net_device *netdev, const union cma_addr *src)
{
	int err;

	if (id->attachment)
		return 0;
	err = cma_attach_by_ip(id, netdev, src);
	if (err == -ENODEV)
		return resolution_failed(id, err,
					 "the route to %pISc is from %pISc on %s, which no card serves",
					 cma_dst(id), src, netdev->name);
	if (err == -EINVAL)
		return resolution_failed(id, err,
					 "RDMA_PS_IPOIB needs InfiniBand, and %s is Ethernet",
					 netdev->name);
	if (!err)
		cma_set_source(id, src);
	return err;
}

static int resolve_local(struct cma_id *id, const union cma_addr *src)
{
	struct rdma_dev_addr *link = cma_link(id);
	struct net_device *netdev = cma_netdev_with(link->net, cma_dst(id));
	int err;

	if (!netdev)
		return resolution_failed(id, -ENODEV,
					 "%pISc is routed to this host, which lacks it",
					 cma_dst(id));
	err = take_port_for(id, netdev, src);
	dev_put(netdev);
	if (err)
		return err;
	memcpy(link->dst_dev_addr, link->src_dev_addr, MAX_ADDR_LEN);
	return 0;
}

static int resolve_through(struct cma_id *id, struct neighbour *neighbour,
			   const union cma_addr *src)
{
	int err;

	/* Watched before its state is read, so that its answer cannot be missed. */
	cma_watch_neighbour(id, neighbour, false);
	if (!(READ_ONCE(neighbour->nud_state) & NUD_VALID)) {
		neigh_event_send(neighbour, NULL);
		return -EINPROGRESS;
	}

	cma_forget_neighbour(id);
	err = take_port_for(id, neighbour->dev, src);
	if (err)
		return err;

	neigh_ha_snapshot((char *)cma_link(id)->dst_dev_addr, neighbour, neighbour->dev);
	if (rdma_protocol_roce(id->pub.device, id->pub.port_num) &&
	    cma_link(id)->network == RDMA_NETWORK_IB)
		cma_watch_neighbour(id, neighbour, true);
	return 0;
}

static bool has_gateway(const struct dst_entry *route)
{
	if (route->ops->family == AF_INET)
		return dst_rtable(route)->rt_uses_gateway;
	return dst_rt6_info(route)->rt6i_flags & RTF_GATEWAY;
}

/* Returns the event's status, or -EINPROGRESS while the next hop has not answered. */
static int follow_route(struct cma_id *id, struct dst_entry *route, const union cma_addr *src)
{
	struct rdma_dev_addr *link = cma_link(id);
	const union cma_addr *dst = cma_dst(id);
	struct neighbour *neighbour;
	const void *key;
	int err;

	lockdep_assert_held(&id->lock);
	/* RDMA_NETWORK_IB is the kernel's mark for a peer on the same link. */
	if (dst->sa.sa_family == AF_INET) {
		key = &dst->in.sin_addr;
		link->hoplimit = ip4_dst_hoplimit(route);
		link->network = has_gateway(route) ? RDMA_NETWORK_IPV4 : RDMA_NETWORK_IB;
	} else {
		key = &dst->in6.sin6_addr;
		link->hoplimit = ip6_dst_hoplimit(route);
		link->network = has_gateway(route) ? RDMA_NETWORK_IPV6 : RDMA_NETWORK_IB;
	}

	if (route->dev->flags & IFF_LOOPBACK)
		return resolve_local(id, src);

	neighbour = dst_neigh_lookup(route, key);
	if (!neighbour)
		return -EINPROGRESS;
	err = resolve_through(id, neighbour, src);
	neigh_release(neighbour);
	return err;
}

static int resolve_ip(struct cma_id *id)
{
	struct dst_entry *route;
	union cma_addr src;
	int err = 0;

	route = find_route(id, &src);
	if (IS_ERR(route))
		return cma_refuse(id, PTR_ERR(route), "resolve_addr",
				  "there is no route from %pISc to %pISc", &src, cma_dst(id));
	/* Only ibacm could name the GID behind an IP router. */
	if (route->dev->type == ARPHRD_INFINIBAND && has_gateway(route))
		err = cma_refuse(id, -EADDRNOTAVAIL, "resolve_addr",
				 "the route to %pISc has a gateway on IPoIB", cma_dst(id));
	else
		id->status = follow_route(id, route, &src);
	dst_release(route);
	return err;
}

static int resolve_loopback(struct cma_id *id)
{
	union cma_addr src = *cma_src(id);
	int err;

	if (!id->attachment) {
		err = cma_attach_loopback(id);
		if (err == -ENODEV)
			return cma_refuse(id, err, "resolve_addr", "there is no card");
		if (err)
			return err;

		if (src.sa.sa_family == AF_INET)
			src.in.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
		else if (src.sa.sa_family == AF_INET6)
			src.in6.sin6_addr = in6addr_loopback;
		else
			ib_addr_set(&src.ib.sib_addr, 0, 0, 0, htonl(1));
		cma_set_source(id, &src);
	}
	address_own_port(id);
	return 0;
}

static int resolve_gid(struct cma_id *id)
{
	union cma_addr *dst = cma_dst(id), src = *cma_src(id);
	struct rdma_dev_addr *link = cma_link(id);
	int err;

	if (!id->attachment) {
		err = cma_attach_by_gid(id, &dst->ib, false);
		if (err == -ENODEV)
			return cma_refuse(id, err, "resolve_addr",
					  "no active port has P_Key %#x and the subnet of %pI6c",
					  be16_to_cpu(dst->ib.sib_pkey), &dst->ib.sib_addr);
		if (err)
			return err;
		rdma_addr_get_sgid(link, (union ib_gid *)&src.ib.sib_addr);
		cma_set_source(id, &src);
	}
	rdma_addr_set_dgid(link, (union ib_gid *)&dst->ib.sib_addr);
	return 0;
}

/* The route is looked up anew, since it may have changed during the wait. */
static int retry_ip(struct cma_id *id)
{
	int status = -EINPROGRESS;
	struct dst_entry *route;
	union cma_addr src;
	long left;

	route = find_route(id, &src);
	if (!IS_ERR(route)) {
		status = follow_route(id, route, &src);
		dst_release(route);
	}
	if (status != -EINPROGRESS)
		return status;

	left = id->deadline - jiffies;
	if (left > 0) {
		cma_run_resolver(id, left);
		return -EINPROGRESS;
	}
	cma_forget_neighbour(id);
	return resolution_failed(id, -ETIMEDOUT, "the next hop to %pISc does not answer %s",
				 cma_dst(id), src.sa.sa_family == AF_INET ? "ARP" : "NDISC");
}

static bool conclude_addr(struct cma_id *id, struct rdma_cm_event *event)
{
	lockdep_assert_held(&id->lock);
	if (id->state != CMA_ADDR_QUERY)
		return false;
	if (id->status == -EINPROGRESS)
		id->status = retry_ip(id);
	if (id->status == -EINPROGRESS)
		return false;

	event->status = id->status;
	event->event = id->status ? RDMA_CM_EVENT_ADDR_ERROR : RDMA_CM_EVENT_ADDR_RESOLVED;
	WRITE_ONCE(id->state, id->status ? CMA_ADDR_BOUND : CMA_ADDR_RESOLVED);
	return true;
}

/* With no source, the ID gets a wildcard in the destination's scope or partition. */
static int bind_for(struct cma_id *id, const union cma_addr *src, const union cma_addr *dst)
{
	union cma_addr any = { .sa.sa_family = dst->sa.sa_family };

	if (dst->sa.sa_family == AF_INET6)
		any.in6.sin6_scope_id = dst->in6.sin6_scope_id;
	else if (dst->sa.sa_family == AF_IB)
		any.ib.sib_pkey = dst->ib.sib_pkey;
	return cma_bind(id, src && src->sa.sa_family ? src : &any, dst, "resolve_addr");
}

int rdma_resolve_addr(struct rdma_cm_id *pub, struct sockaddr *src_addr,
		      const struct sockaddr *dst_addr, unsigned long timeout_ms)
{
	const union cma_addr *dst = (const union cma_addr *)dst_addr;
	struct cma_id *id = to_cma_id(pub);
	int err;

	guard(mutex)(&id->lock);
	if (id->state == CMA_IDLE) {
		err = bind_for(id, (union cma_addr *)src_addr, dst);
		if (err)
			return err;
	} else if (id->state == CMA_ADDR_BOUND) {
		cma_set_destination(id, dst);
	} else {
		return cma_wrong_state(id, "resolve_addr", "IDLE or ADDR_BOUND");
	}
	if (cma_src(id)->sa.sa_family != dst->sa.sa_family)
		return cma_refuse(id, -EINVAL, "resolve_addr",
				  "the source has address family %u, and the destination %u",
				  cma_src(id)->sa.sa_family, dst->sa.sa_family);

	id->status = 0;
	id->conclude = conclude_addr;
	id->deadline = jiffies + msecs_to_jiffies(min_t(ulong, timeout_ms, INT_MAX));
	if (cma_is_any(dst))
		err = resolve_loopback(id);
	else if (dst->sa.sa_family == AF_IB)
		err = resolve_gid(id);
	else
		err = resolve_ip(id);
	if (err)
		return err;

	WRITE_ONCE(id->state, CMA_ADDR_QUERY);
	cma_run_resolver(id, 0);
	return 0;
}
EXPORT_SYMBOL(rdma_resolve_addr);

static void publish_path(struct cma_id *id)
{
	id->pub.route.path_rec = &id->path;
	id->pub.route.num_pri_alt_paths = 1;
}

static bool conclude_route(struct cma_id *id, struct rdma_cm_event *event)
{
	lockdep_assert_held(&id->lock);
	/* Pairs with the store in cma_resolved(). */
	event->status = smp_load_acquire(&id->status);
	if (id->state != CMA_ROUTE_QUERY || event->status == -EINPROGRESS)
		return false;

	if (event->status) {
		cma_fail(id, event->status, "resolve_route", "the subnet administrator %s to %pI6c",
			 event->status == -EINVAL ? "has no path" : "did not answer about the path",
			 &id->path.dgid);
		event->event = RDMA_CM_EVENT_ROUTE_ERROR;
		WRITE_ONCE(id->state, CMA_ADDR_RESOLVED);
		return true;
	}
	if (!rdma_protocol_iwarp(id->pub.device, id->pub.port_num))
		publish_path(id);
	event->event = RDMA_CM_EVENT_ROUTE_RESOLVED;
	WRITE_ONCE(id->state, CMA_ROUTE_RESOLVED);
	return true;
}

int rdma_resolve_route(struct rdma_cm_id *pub, unsigned long timeout_ms)
{
	struct cma_id *id = to_cma_id(pub);
	int err;

	guard(mutex)(&id->lock);
	if (!timeout_ms)
		return cma_refuse(id, -EINVAL, "resolve_route", "the timeout is 0");
	if (id->state != CMA_ADDR_RESOLVED)
		return cma_wrong_state(id, "resolve_route", "ADDR_RESOLVED");

	id->status = -EINPROGRESS;
	id->conclude = conclude_route;
	err = cma_transport(id)->resolve_route(id, timeout_ms);
	if (!err)
		WRITE_ONCE(id->state, CMA_ROUTE_QUERY);
	return err;
}
EXPORT_SYMBOL(rdma_resolve_route);

/* The counted netdev of an ID on RoCE. */
struct net_device *cma_roce_netdev(struct cma_id *id, const char *call)
{
	struct rdma_dev_addr *link = cma_link(id);
	struct net_device *netdev = dev_get_by_index(link->net, link->bound_dev_if);

	if (!netdev)
		cma_refuse(id, -ENODEV, call, "%s",
			   link->bound_dev_if ? "the ID's netdev is gone" :
			   "RoCE has no loopback address; use an address of the card's netdev");
	return netdev;
}

/* The GID that the ID is bound to decides between RoCEv1 and RoCEv2. */
void cma_set_roce_link(struct cma_id *id)
{
	id->path.rec_type = sa_conv_gid_to_pathrec_type(cma_link(id)->sgid_attr->gid_type);
	id->path.roce.route_resolved = true;
	sa_path_set_dmac(&id->path, cma_link(id)->dst_dev_addr);
}

int rdma_set_ib_path(struct rdma_cm_id *pub, struct sa_path_rec *path_rec)
{
	struct cma_id *id = to_cma_id(pub);
	struct net_device *netdev;

	guard(mutex)(&id->lock);
	if (id->state != CMA_ADDR_RESOLVED)
		return cma_wrong_state(id, "set_option IB_PATH", "ADDR_RESOLVED");

	id->path = *path_rec;
	if (rdma_protocol_roce(pub->device, pub->port_num)) {
		netdev = cma_roce_netdev(id, "set_option IB_PATH");
		if (!netdev)
			return -ENODEV;
		dev_put(netdev);
		cma_set_roce_link(id);
	}
	publish_path(id);
	WRITE_ONCE(id->state, CMA_ROUTE_RESOLVED);
	return 0;
}
EXPORT_SYMBOL(rdma_set_ib_path);

void rdma_read_gids(struct rdma_cm_id *pub, union ib_gid *sgid, union ib_gid *dgid)
{
	struct cma_id *id = to_cma_id(pub);
	union ib_gid gids[2] = {};

	if (pub->device && rdma_protocol_roce(pub->device, pub->port_num)) {
		rdma_ip2gid(&cma_src(id)->sa, &gids[0]);
		rdma_ip2gid(&cma_dst(id)->sa, &gids[1]);
	} else if (pub->device) {
		rdma_addr_get_sgid(cma_link(id), &gids[0]);
		rdma_addr_get_dgid(cma_link(id), &gids[1]);
	}
	if (sgid)
		*sgid = gids[0];
	if (dgid)
		*dgid = gids[1];
}
EXPORT_SYMBOL(rdma_read_gids);
