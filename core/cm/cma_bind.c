// SPDX-License-Identifier: GPL-2.0
/*
 * Local addresses: port spaces, binding and listening.
 *
 * An address and a port space make a service ID, whose low 16 bits are the port.
 * Each network namespace has its own port spaces.
 */
#include <linux/hashtable.h>
#include <linux/nospec.h>
#include <linux/random.h>

#include "cma.h"

#define PORT_BITS GENMASK_ULL(15, 0)

static DEFINE_HASHTABLE(ports, 13);
static DEFINE_MUTEX(ports_lock);	/* nothing is taken under it */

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

bool cma_is_any(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return !addr->in.sin_addr.s_addr;
	if (addr->sa.sa_family == AF_INET6)
		return ipv6_addr_any(&addr->in6.sin6_addr);
	return ib_addr_any(&addr->ib.sib_addr);
}

bool cma_is_loopback(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return ipv4_is_loopback(addr->in.sin_addr.s_addr);
	if (addr->sa.sa_family == AF_INET6)
		return ipv6_addr_loopback(&addr->in6.sin6_addr);
	return ib_addr_loopback(&addr->ib.sib_addr);
}

static bool is_link_local(const union cma_addr *addr)
{
	return addr->sa.sa_family == AF_INET6 &&
	       (ipv6_addr_type(&addr->in6.sin6_addr) & IPV6_ADDR_LINKLOCAL);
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
	       (!is_link_local(a) || !b->in6.sin6_scope_id ||
		a->in6.sin6_scope_id == b->in6.sin6_scope_id);
}

u16 cma_port_of(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_IB)
		return be64_to_cpu(addr->ib.sib_sid & addr->ib.sib_sid_mask) & PORT_BITS;
	/* Both IP families have it in the same place. */
	return ntohs(addr->in.sin_port);
}

void cma_set_port(union cma_addr *addr, u16 port)
{
	if (addr->sa.sa_family == AF_IB) {
		addr->ib.sib_sid = (addr->ib.sib_sid & cpu_to_be64(~PORT_BITS)) | cpu_to_be64(port);
		addr->ib.sib_sid_mask = cpu_to_be64(U64_MAX);
	} else {
		addr->in.sin_port = htons(port);
	}
}

static u64 space_of(enum rdma_ucm_port_space ps)
{
	return (u64)ps << 16;
}

__be64 rdma_get_service_id(struct rdma_cm_id *id, struct sockaddr *sa)
{
	const union cma_addr *addr = (union cma_addr *)sa;

	if (sa->sa_family == AF_IB)
		return addr->ib.sib_sid;
	return cpu_to_be64(space_of(id->ps) | cma_port_of(addr));
}
EXPORT_SYMBOL(rdma_get_service_id);

/* An AF_IB address may name a port space, and an RDMA_PS_IB ID may use any. Returns 0 for none. */
static u64 choose_space(const struct cma_id *id, const union cma_addr *addr)
{
	static const enum rdma_ucm_port_space spaces[] = { RDMA_PS_IB, RDMA_PS_TCP, RDMA_PS_UDP };
	u64 mask = be64_to_cpu(addr->ib.sib_sid_mask) & ~PORT_BITS;

	if (addr->sa.sa_family != AF_IB)
		return space_of(id->pub.ps);
	for (int i = 0; i < ARRAY_SIZE(spaces); i++)
		if ((id->pub.ps == RDMA_PS_IB || id->pub.ps == spaces[i]) &&
		    !((space_of(spaces[i]) ^ be64_to_cpu(addr->ib.sib_sid)) & mask))
			return space_of(spaces[i]);
	return 0;
}

static u64 net_cookie_of(struct cma_id *id)
{
	return cma_link(id)->net->net_cookie;
}

static u64 port_hash(u64 net_cookie, u64 service_id)
{
	return net_cookie << 32 ^ service_id;
}

static bool holds(struct cma_id *id, u64 net_cookie, u64 service_id)
{
	return id->service_id == service_id && net_cookie_of(id) == net_cookie;
}

/* Whether @id may hold @service_id beside those that do. The errnos are those of stock Linux. */
static int may_share(struct cma_id *id, u64 service_id, bool listening)
{
	u64 cookie = net_cookie_of(id);
	struct cma_id *other;

	lockdep_assert_held(&ports_lock);
	hash_for_each_possible(ports, other, port_link, port_hash(cookie, service_id)) {
		if (other == id || !holds(other, cookie, service_id) ||
		    (id->reuseaddr && other->reuseaddr && !listening && !other->listening))
			continue;
		if (id->afonly && other->afonly &&
		    cma_src(id)->sa.sa_family != cma_src(other)->sa.sa_family)
			continue;
		if (cma_is_any(cma_src(id)) || cma_is_any(cma_src(other)))
			return -EADDRNOTAVAIL;
		if (cma_same_host(cma_src(id), cma_src(other)))
			return -EADDRINUSE;
	}
	return 0;
}

static bool is_held(struct cma_id *id, u64 service_id)
{
	u64 cookie = net_cookie_of(id);
	struct cma_id *other;

	hash_for_each_possible(ports, other, port_link, port_hash(cookie, service_id))
		if (holds(other, cookie, service_id))
			return true;
	return false;
}

/* Returns 0 if all of net.ipv4.ip_local_port_range is taken. */
static u16 free_port(struct cma_id *id, u64 space)
{
	int low, high, count, start;

	inet_get_local_port_range(cma_link(id)->net, &low, &high);
	count = high - low + 1;
	start = get_random_u32_below(count);
	for (int i = 0; i < count; i++) {
		u16 port = low + (start + i) % count;

		if (!is_held(id, space | port))
			return port;
	}
	return 0;
}

static int take_port(struct cma_id *id)
{
	union cma_addr *src = cma_src(id);
	struct net *net = cma_link(id)->net;
	u64 space = choose_space(id, src);
	u16 port = cma_port_of(src);
	int err;

	if (!space)
		return -EPROTONOSUPPORT;
	if (port && inet_port_requires_bind_service(net, port) &&
	    !ns_capable(net->user_ns, CAP_NET_BIND_SERVICE))
		return -EACCES;

	guard(mutex)(&ports_lock);
	port = port ?: free_port(id, space);
	err = port ? may_share(id, space | port, false) : -EADDRNOTAVAIL;
	if (err)
		return err;

	if (src->sa.sa_family == AF_IB)
		src->ib.sib_sid = cpu_to_be64(space);
	cma_set_port(src, port);
	id->service_id = space | port;
	hash_add(ports, &id->port_link, port_hash(net_cookie_of(id), id->service_id));
	return 0;
}

void cma_unbind(struct cma_id *id)
{
	guard(mutex)(&ports_lock);
	hash_del(&id->port_link);
}

/* Narrows the address of a bound ID, which keeps its port. */
void cma_set_source(struct cma_id *id, const union cma_addr *addr)
{
	union cma_addr *src = cma_src(id);

	guard(mutex)(&ports_lock);
	if (src->sa.sa_family == AF_IB) {
		src->ib.sib_addr = addr->ib.sib_addr;
		src->ib.sib_pkey = addr->ib.sib_pkey;
	} else {
		memcpy(src, addr, rdma_addr_size(&addr->sa));
		cma_set_port(src, id->service_id & PORT_BITS);
	}
}

static int attach_to_owner_of(struct cma_id *id, const union cma_addr *addr)
{
	int err;

	if (cma_is_any(addr))
		return 0;
	if (is_link_local(addr) && !addr->in6.sin6_scope_id)
		return -EINVAL;
	if (addr->sa.sa_family == AF_IB)
		err = cma_attach_by_gid(id, &addr->ib, !cma_is_loopback(addr));
	else
		err = cma_attach_by_ip(id, addr);
	/* Any device can serve a loopback address, including one that has yet to come. */
	return err == -ENODEV && cma_is_loopback(addr) ? 0 : err;
}

static bool default_afonly(struct net *net, sa_family_t family)
{
#if IS_ENABLED(CONFIG_IPV6)
	if (family == AF_INET6)
		return net->ipv6.sysctl.bindv6only;
#endif
	return family == AF_INET;
}

int cma_bind(struct cma_id *id, const struct sockaddr *addr)
{
	struct cma_attachment *attachment;
	union cma_addr *src = cma_src(id);
	s8 afonly = id->afonly;
	int err;

	lockdep_assert_held(&id->lock);
	if (!rdma_addr_size(addr))
		return -EAFNOSUPPORT;
	if (id->state != CMA_IDLE)
		return cma_wrong_state(id);

	memcpy(src, addr, rdma_addr_size(addr));
	if (afonly < 0)
		id->afonly = default_afonly(cma_link(id)->net, addr->sa_family);
	err = attach_to_owner_of(id, src) ?: take_port(id);
	if (!err) {
		WRITE_ONCE(id->state, CMA_ADDR_BOUND);
		return 0;
	}

	attachment = cma_detach(id);
	if (attachment)
		cma_release(attachment);
	memset(src, 0, sizeof(*src));
	id->afonly = afonly;
	return err;
}

int rdma_bind_addr(struct rdma_cm_id *pub, struct sockaddr *addr)
{
	guard(mutex)(&to_cma_id(pub)->lock);
	return cma_bind(to_cma_id(pub), addr);
}
EXPORT_SYMBOL(rdma_bind_addr);

int rdma_set_reuseaddr(struct rdma_cm_id *pub, int reuse)
{
	struct cma_id *id = to_cma_id(pub);

	guard(mutex)(&id->lock);
	if (id->state == CMA_LISTEN || (!reuse && id->state != CMA_IDLE))
		return -EINVAL;
	guard(mutex)(&ports_lock);
	id->reuseaddr = reuse;
	return 0;
}
EXPORT_SYMBOL(rdma_set_reuseaddr);

int rdma_set_afonly(struct rdma_cm_id *pub, int afonly)
{
	struct cma_id *id = to_cma_id(pub);

	guard(mutex)(&id->lock);
	if (id->state != CMA_IDLE && id->state != CMA_ADDR_BOUND)
		return cma_wrong_state(id);
	guard(mutex)(&ports_lock);
	id->afonly = !!afonly;
	return 0;
}
EXPORT_SYMBOL(rdma_set_afonly);

static int set_listening(struct cma_id *id, bool listening)
{
	int err;

	guard(mutex)(&ports_lock);
	err = listening ? may_share(id, id->service_id, true) : 0;
	id->listening = listening && !err;
	return err;
}

static int start_listening(struct cma_id *id, int backlog)
{
	const struct sockaddr_in any = { .sin_family = AF_INET };
	int err = 0;

	guard(mutex)(&id->lock);
	if (id->state == CMA_IDLE)
		err = cma_bind(id, (const struct sockaddr *)&any);
	else if (id->state != CMA_ADDR_BOUND)
		err = cma_wrong_state(id);
	err = err ?: set_listening(id, true);
	if (err)
		return err;

	id->backlog = backlog;
	WRITE_ONCE(id->state, CMA_LISTEN);
	err = id->attachment ? cma_transport(id)->listen(id->attachment) :
			       cma_listen_everywhere(id);
	if (err) {
		set_listening(id, false);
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

static bool takes(struct cma_id *listener, const struct ib_gid_attr *gid,
		  const union cma_addr *addr)
{
	const union cma_addr *own = cma_src(listener);

	if (own->sa.sa_family == AF_IB)
		return rdma_protocol_ib(gid->device, gid->port_num) &&
		       (cma_is_any(own) || cma_is_loopback(own) ||
			!memcmp(&own->ib.sib_addr, &gid->gid, sizeof(gid->gid)));
	if (!addr->sa.sa_family)
		return false;
	if (cma_is_any(own))
		return !listener->afonly || own->sa.sa_family == addr->sa.sa_family;
	return cma_same_host(own, addr);
}

/* Who takes a request that came in at @gid for the IP address @addr, if it names one. Counted. */
struct cma_id *cma_find_listener(u64 net_cookie, u64 service_id, const struct ib_gid_attr *gid,
				 const union cma_addr *addr)
{
	struct cma_id *id;

	guard(mutex)(&ports_lock);
	hash_for_each_possible(ports, id, port_link, port_hash(net_cookie, service_id))
		if (holds(id, net_cookie, service_id) && id->listening && takes(id, gid, addr)) {
			kref_get(&id->ref);
			return id;
		}
	return NULL;
}
