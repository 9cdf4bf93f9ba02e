// SPDX-License-Identifier: GPL-2.0
/*
 * What starts an ID's two work items: the end of a resolution, a neighbour's
 * answer or new MAC address, and a bond's failover.
 *
 * An ID is woken only by its own next hop, so one that is silent costs the others nothing.
 */
#include <linux/hashtable.h>
#include <net/neighbour.h>
#include <net/netevent.h>

#include "cma.h"

struct ib_sa_client cma_sa_client;

static DEFINE_HASHTABLE(next_hops, 8);
static DEFINE_SPINLOCK(next_hops_lock);

/* The caller has a reference, or holds the lock of a table that the ID is in. */
void cma_run_resolver(struct cma_id *id, unsigned long delay)
{
	bool was_pending;

	kref_get(&id->ref);
	/* A delay never puts off a run that is due. */
	if (delay)
		was_pending = !queue_delayed_work(cm_wq, &id->resolver, delay);
	else
		was_pending = mod_delayed_work(cm_wq, &id->resolver, 0);
	if (was_pending)
		cma_put(id);
}

/* Ends a resolution. Takes no lock. */
void cma_resolved(struct cma_id *id, int status)
{
	/* Publishes id->path; pairs with the load in conclude_route(). */
	smp_store_release(&id->status, status);
	cma_run_resolver(id, 0);
}

static void notify_of(struct cma_id *id, enum rdma_cm_event_type event)
{
	set_bit(event, &id->changes);
	kref_get(&id->ref);
	if (!queue_work(cm_wq, &id->notifier))
		cma_put(id);
}

static struct in6_addr address_of(const struct neighbour *neighbour)
{
	struct in6_addr addr = {};

	if (neighbour->tbl->family == AF_INET)
		ipv6_addr_set_v4mapped(*(__be32 *)neighbour->primary_key, &addr);
	else if (neighbour->tbl->family == AF_INET6)
		addr = *(struct in6_addr *)neighbour->primary_key;
	return addr;
}

/* Until the ID @has_dmac it waits for @neighbour to answer, and from then on for it to change. */
void cma_watch_neighbour(struct cma_id *id, const struct neighbour *neighbour, bool has_dmac)
{
	lockdep_assert_held(&id->lock);
	guard(spinlock_bh)(&next_hops_lock);
	hash_del(&id->neighbour_link);
	id->next_hop = address_of(neighbour);
	id->next_hop_ifindex = neighbour->dev->ifindex;
	id->has_dmac = has_dmac;
	hash_add(next_hops, &id->neighbour_link, ipv6_addr_hash(&id->next_hop));
}

void cma_forget_neighbour(struct cma_id *id)
{
	lockdep_assert_held(&id->lock);
	guard(spinlock_bh)(&next_hops_lock);
	hash_del(&id->neighbour_link);
}

/* The owner's reference is still there, so this does not drop the last. */
void cma_stop_resolving(struct cma_id *id)
{
	cma_forget_neighbour(id);
	ib_sa_cancel_query(id->path_query_id, id->path_query);
	if (cancel_delayed_work(&id->resolver))
		cma_put(id);
}

static void neighbour_changed(struct cma_id *id, const struct neighbour *neighbour)
{
	lockdep_assert_held(&next_hops_lock);
	if (!id->has_dmac) {
		if (READ_ONCE(neighbour->nud_state) & NUD_VALID)
			cma_run_resolver(id, 0);
	} else if (READ_ONCE(id->state) >= CMA_ROUTE_QUERY &&
		   memcmp(cma_link(id)->dst_dev_addr, neighbour->ha, neighbour->dev->addr_len)) {
		notify_of(id, RDMA_CM_EVENT_UNREACHABLE);
	}
}

static int on_netevent(struct notifier_block *block, unsigned long event, void *data)
{
	const struct neighbour *neighbour = data;
	struct in6_addr addr;
	struct cma_id *id;

	if (event != NETEVENT_NEIGH_UPDATE)
		return NOTIFY_DONE;
	addr = address_of(neighbour);

	guard(spinlock_bh)(&next_hops_lock);
	hash_for_each_possible(next_hops, id, neighbour_link, ipv6_addr_hash(&addr))
		if (ipv6_addr_equal(&id->next_hop, &addr) &&
		    id->next_hop_ifindex == neighbour->dev->ifindex &&
		    net_eq(cma_link(id)->net, dev_net(neighbour->dev)))
			neighbour_changed(id, neighbour);
	return NOTIFY_DONE;
}

static void bond_failed_over(struct cma_id *id, void *arg)
{
	const struct rdma_dev_addr *link = cma_link(id);
	const struct net_device *bond = arg;

	if (link->bound_dev_if == bond->ifindex && net_eq(link->net, dev_net(bond)) &&
	    memcmp(link->src_dev_addr, bond->dev_addr, bond->addr_len))
		notify_of(id, RDMA_CM_EVENT_ADDR_CHANGE);
}

static int on_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	if (event == NETDEV_BONDING_FAILOVER)
		cma_visit_ids(bond_failed_over, netdev_notifier_info_to_dev(info));
	return NOTIFY_DONE;
}

static struct notifier_block netevent_notifier = { .notifier_call = on_netevent };
static struct notifier_block netdev_notifier = { .notifier_call = on_netdev_event };

int cma_work_init(void)
{
	int err;

	ib_sa_register_client(&cma_sa_client);
	err = register_netevent_notifier(&netevent_notifier);
	if (err)
		return err;
	err = register_netdevice_notifier(&netdev_notifier);
	if (err)
		unregister_netevent_notifier(&netevent_notifier);
	return err;
}

void cma_work_exit(void)
{
	unregister_netdevice_notifier(&netdev_notifier);
	unregister_netevent_notifier(&netevent_notifier);
	ib_sa_unregister_client(&cma_sa_client);
}
