// SPDX-License-Identifier: GPL-2.0
/*
 * Port spaces. An address and a port space make a service ID, whose low 16 bits
 * are the port. Each network namespace has its own port spaces.
 */
#include <linux/hashtable.h>
#include <linux/random.h>

#include "cma.h"

static DEFINE_HASHTABLE(ports, 13);
static DEFINE_MUTEX(ports_lock);	/* no other mutex is taken under it */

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
	u64 mask = be64_to_cpu(addr->ib.sib_sid_mask) & RDMA_IB_IP_PS_MASK;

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

/* Whether two IDs may not both name a port. */
static bool clashes(struct cma_id *id, struct cma_id *other)
{
	const union cma_addr *own = cma_src(id), *theirs = cma_src(other);

	if (id->reuseaddr && other->reuseaddr)
		return false;
	if (id->afonly && other->afonly && own->sa.sa_family != theirs->sa.sa_family)
		return false;
	return cma_is_any(own) || cma_is_any(theirs) || cma_same_host(own, theirs);
}

static bool surely_differ(const union cma_addr *a, const union cma_addr *b)
{
	return !cma_is_any(a) && !cma_is_any(b) && !cma_same_host(a, b);
}

/* Whether a port that the kernel picks would leave two IDs with nothing to tell them apart. */
static bool is_ambiguous(struct cma_id *id, struct cma_id *other)
{
	u16 own = cma_port_of(cma_dst(id)), theirs = cma_port_of(cma_dst(other));

	if (own && theirs && own != theirs)
		return false;
	return !surely_differ(cma_src(id), cma_src(other)) &&
	       !surely_differ(cma_dst(id), cma_dst(other));
}

static struct cma_id *find_rival(struct cma_id *id, u64 service_id,
				 bool (*is_rival)(struct cma_id *id, struct cma_id *other))
{
	u64 cookie = net_cookie_of(id);
	struct cma_id *other;

	lockdep_assert_held(&ports_lock);
	hash_for_each_possible(ports, other, port_link, port_hash(cookie, service_id))
		if (other != id && holds(other, cookie, service_id) && is_rival(id, other))
			return other;
	return NULL;
}

static int check_port(struct cma_id *id, u64 service_id, const char *call)
{
	struct cma_id *other = find_rival(id, service_id, clashes);
	bool wildcard;

	if (!other)
		return 0;
	wildcard = cma_is_any(cma_src(id)) || cma_is_any(cma_src(other));
	return cma_refuse(id, wildcard ? -EADDRNOTAVAIL : -EADDRINUSE, call,
			  "port %u is taken by another ID%s", (u16)service_id,
			  wildcard ? ", and one of the two has a wildcard or loopback address" :
				     " on the same address");
}

/* Returns the port, or an errno. */
static int pick_port(struct cma_id *id, u64 space, const char *call)
{
	int low, high, count, start;

	inet_get_local_port_range(cma_link(id)->net, &low, &high);
	count = high - low + 1;
	start = get_random_u32_below(count);
	for (int i = 0; i < count; i++) {
		u16 port = low + (start + i) % count;

		if (!find_rival(id, space | port, is_ambiguous))
			return port;
	}
	return cma_refuse(id, -EADDRNOTAVAIL, call,
			  "every port of net.ipv4.ip_local_port_range (%d to %d) is taken", low,
			  high);
}

int cma_take_port(struct cma_id *id, const char *call)
{
	union cma_addr *src = cma_src(id);
	u64 space = choose_space(id, src);
	int port = cma_port_of(src);
	int err;

	lockdep_assert_held(&id->lock);
	if (!space)
		return cma_refuse(id, -EPROTONOSUPPORT, call,
				  "service ID %#llx is not in the ID's port space %#x",
				  be64_to_cpu(rdma_get_service_id(&id->pub, &src->sa)), id->pub.ps);
	/* As on Linux, neither ip_unprivileged_port_start nor a user namespace lifts this. */
	if (port && port < PROT_SOCK && !capable(CAP_NET_BIND_SERVICE))
		return cma_refuse(id, -EACCES, call,
				  "port %d is below %d, and needs CAP_NET_BIND_SERVICE on the host",
				  port, PROT_SOCK);

	guard(mutex)(&ports_lock);
	if (port) {
		err = check_port(id, space | port, call);
		if (err)
			return err;
	} else {
		port = pick_port(id, space, call);
		if (port < 0)
			return port;
	}

	if (src->sa.sa_family == AF_IB)
		src->ib.sib_sid = cpu_to_be64(space);
	cma_set_port(src, port);
	id->service_id = space | port;
	hash_add(ports, &id->port_link, port_hash(net_cookie_of(id), id->service_id));
	return 0;
}

void cma_release_port(struct cma_id *id)
{
	guard(mutex)(&ports_lock);
	hash_del(&id->port_link);
}

/* Narrows the address of a bound ID, which keeps its port. */
void cma_set_source(struct cma_id *id, const union cma_addr *addr)
{
	lockdep_assert_held(&id->lock);
	guard(mutex)(&ports_lock);
	memcpy(cma_src(id), addr, rdma_addr_size(&addr->sa));
	cma_set_port(cma_src(id), id->service_id);
}

void cma_set_destination(struct cma_id *id, const union cma_addr *addr)
{
	lockdep_assert_held(&id->lock);
	guard(mutex)(&ports_lock);
	memcpy(cma_dst(id), addr, rdma_addr_size(&addr->sa));
}

void cma_set_sharing(struct cma_id *id, bool reuseaddr, s8 afonly)
{
	lockdep_assert_held(&id->lock);
	guard(mutex)(&ports_lock);
	id->reuseaddr = reuseaddr;
	id->afonly = afonly;
}

/* A listener cannot share its address. */
int cma_set_listening(struct cma_id *id, bool listening)
{
	int err;

	lockdep_assert_held(&id->lock);
	guard(mutex)(&ports_lock);
	if (listening && id->reuseaddr) {
		id->reuseaddr = false;
		err = check_port(id, id->service_id, "listen");
		if (err) {
			id->reuseaddr = true;
			return err;
		}
	}
	id->listening = listening;
	return 0;
}

static bool takes(struct cma_id *listener, const struct cma_request_key *key)
{
	struct ib_device *device = READ_ONCE(listener->pub.device);
	const union cma_addr *own = cma_src(listener);
	union cma_addr addr = key->addr;

	lockdep_assert_held(&ports_lock);
	if (device && device != key->gid->device)
		return false;
	if (!rdma_dev_access_netns(key->gid->device, cma_link(listener)->net))
		return false;
	if (own->sa.sa_family == AF_IB)
		return rdma_protocol_ib(key->gid->device, key->gid->port_num) &&
		       (!device || READ_ONCE(listener->pub.port_num) == key->gid->port_num);
	if (!addr.sa.sa_family)
		return false;
	if (cma_is_any(own))
		return !listener->afonly || own->sa.sa_family == addr.sa.sa_family;
	if (cma_is_link_local(own))
		addr.in6.sin6_scope_id = key->ifindex;
	return cma_same_host(own, &addr);
}

/* The listener is counted. */
struct cma_id *cma_find_listener(const struct cma_request_key *key)
{
	struct cma_id *id;

	guard(mutex)(&ports_lock);
	hash_for_each_possible(ports, id, port_link, port_hash(key->net_cookie, key->service_id)) {
		if (holds(id, key->net_cookie, key->service_id) && id->listening &&
		    takes(id, key)) {
			kref_get(&id->ref);
			return id;
		}
	}
	return NULL;
}
