// SPDX-License-Identifier: GPL-2.0
/* Binding an ID to a local address, and listening there. */
#include "cma.h"

static int attach_to_ip(struct cma_id *id, const union cma_addr *addr, const char *call)
{
	struct net *net = cma_link(id)->net;
	struct net_device *netdev = cma_netdev_with(net, addr);
	int err;

	/* A RoCE port has the link-local GID of its MAC address even if the netdev does not. */
	if (!netdev && cma_is_link_local(addr))
		netdev = dev_get_by_index(net, addr->in6.sin6_scope_id);
	if (!netdev)
		return cma_refuse(id, cma_is_link_local(addr) ? -ENODEV : -EADDRNOTAVAIL, call,
				  "no netdev of this namespace has the address %pISsc", addr);

	err = cma_attach_by_ip(id, netdev, addr);
	if (err == -ENODEV)
		cma_refuse(id, err, call, "no card serves %pISc on %s", addr, netdev->name);
	else if (err == -EINVAL)
		cma_refuse(id, err, call, "RDMA_PS_IPOIB needs InfiniBand, and %s is Ethernet",
			   netdev->name);
	dev_put(netdev);
	return err;
}

static int attach_to_owner_of(struct cma_id *id, const union cma_addr *addr, const char *call)
{
	int err;

	if (cma_is_any(addr))
		return 0;
	if (cma_is_link_local(addr) && !addr->in6.sin6_scope_id)
		return cma_refuse(id, -EINVAL, call, "the link-local address %pISc needs a scope",
				  addr);
	if (addr->sa.sa_family != AF_IB)
		return attach_to_ip(id, addr, call);

	err = cma_attach_by_gid(id, &addr->ib, true);
	if (err == -ENODEV)
		cma_refuse(id, err, call, "no InfiniBand port has the GID %pI6c",
			   &addr->ib.sib_addr);
	return err;
}

static bool default_afonly(struct net *net, sa_family_t family)
{
	if (family == AF_INET6)
		return net->ipv6.sysctl.bindv6only;
	return family == AF_INET;
}

/* @dst, if the ID has one already, lets it share a port with IDs that go elsewhere. */
int cma_bind(struct cma_id *id, const union cma_addr *addr, const union cma_addr *dst,
	     const char *call)
{
	struct cma_attachment *attachment;
	s8 afonly = id->afonly;
	int err;

	lockdep_assert_held(&id->lock);
	if (!rdma_addr_size(&addr->sa))
		return cma_refuse(id, -EAFNOSUPPORT, call,
				  "address family %u is none of AF_INET, AF_INET6 and AF_IB",
				  addr->sa.sa_family);
	if (id->state != CMA_IDLE)
		return cma_wrong_state(id, call, "to be unbound");

	err = attach_to_owner_of(id, addr, call);
	if (err)
		return err;

	memcpy(cma_src(id), addr, rdma_addr_size(&addr->sa));
	memset(cma_dst(id), 0, sizeof(union cma_addr));
	if (dst)
		memcpy(cma_dst(id), dst, rdma_addr_size(&dst->sa));
	cma_dst(id)->sa.sa_family = addr->sa.sa_family;
	if (afonly < 0)
		id->afonly = default_afonly(cma_link(id)->net, addr->sa.sa_family);
	err = cma_take_port(id, call);
	if (err) {
		attachment = cma_detach(id);
		if (attachment)
			cma_release(attachment);
		id->afonly = afonly;
		return err;
	}
	WRITE_ONCE(id->state, CMA_ADDR_BOUND);
	return 0;
}

int rdma_bind_addr(struct rdma_cm_id *pub, struct sockaddr *addr)
{
	guard(mutex)(&to_cma_id(pub)->lock);
	return cma_bind(to_cma_id(pub), (union cma_addr *)addr, NULL, "bind_addr");
}
EXPORT_SYMBOL(rdma_bind_addr);

int rdma_set_reuseaddr(struct rdma_cm_id *pub, int reuse)
{
	struct cma_id *id = to_cma_id(pub);

	guard(mutex)(&id->lock);
	if (id->state == CMA_LISTEN || (!reuse && id->state != CMA_IDLE))
		return cma_wrong_state(id, "set_option REUSEADDR",
				       reuse ? "not to listen" : "to be unbound");
	cma_set_sharing(id, reuse, id->afonly);
	return 0;
}
EXPORT_SYMBOL(rdma_set_reuseaddr);

int rdma_set_afonly(struct rdma_cm_id *pub, int afonly)
{
	struct cma_id *id = to_cma_id(pub);

	guard(mutex)(&id->lock);
	if (id->state != CMA_IDLE && id->state != CMA_ADDR_BOUND)
		return cma_wrong_state(id, "set_option AFONLY", "IDLE or ADDR_BOUND");
	cma_set_sharing(id, id->reuseaddr, !!afonly);
	return 0;
}
EXPORT_SYMBOL(rdma_set_afonly);

static int start_listening(struct cma_id *id, int backlog)
{
	static const union cma_addr any = { .sa.sa_family = AF_INET };
	int err;

	guard(mutex)(&id->lock);
	if (id->state == CMA_IDLE) {
		err = cma_bind(id, &any, NULL, "listen");
		if (err)
			return err;
	}
	if (id->state != CMA_ADDR_BOUND)
		return cma_wrong_state(id, "listen", "IDLE or ADDR_BOUND");
	err = cma_set_listening(id, true);
	if (err)
		return err;

	id->backlog = backlog;
	WRITE_ONCE(id->state, CMA_LISTEN);
	if (id->attachment)
		err = cma_transport(id)->listen(id->attachment);
	else
		err = cma_listen_everywhere(id);
	if (err) {
		cma_set_listening(id, false);
		WRITE_ONCE(id->state, CMA_ADDR_BOUND);
	}
	return err;
}

int rdma_listen(struct rdma_cm_id *pub, int backlog)
{
	struct cma_id *id = to_cma_id(pub);
	int err = start_listening(id, backlog);

	if (err && READ_ONCE(id->state) != CMA_LISTEN)
		cma_stop_wildcard(id);
	return err;
}
EXPORT_SYMBOL(rdma_listen);
