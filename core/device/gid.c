// SPDX-License-Identifier: GPL-2.0
/*
 * GID tables. A removed entry keeps its index while a QP or an address handle holds it, so
 * that they do not start sending from another address, and comes back there if it returns.
 *
 * One writer changes a table: RTNL on Ethernet, the port's refresh_lock on InfiniBand.
 */
#include "core.h"

struct ib_gid_entry {
	struct ib_gid_attr attr;
	refcount_t users;	/* the table is one while @live */
	bool live;
	void *driver_context;
	struct rcu_head rcu;
};

static struct ib_gid_entry *entry_of(const struct ib_gid_attr *attr)
{
	return container_of(attr, struct ib_gid_entry, attr);
}

static bool driver_keeps_table(const struct ib_port *port)
{
	return !rdma_protocol_ib(port->device, port->number) && port->device->ops.add_gid;
}

bool rdma_is_zero_gid(const union ib_gid *gid)
{
	return !memchr_inv(gid, 0, sizeof(*gid));
}
EXPORT_SYMBOL_GPL(rdma_is_zero_gid);

void rdma_hold_gid_attr(const struct ib_gid_attr *attr)
{
	refcount_inc(&entry_of(attr)->users);
}
EXPORT_SYMBOL_GPL(rdma_hold_gid_attr);

/* Any context. */
void rdma_put_gid_attr(const struct ib_gid_attr *attr)
{
	struct ib_port *port = ib_port_of(attr->device, attr->port_num);
	struct ib_gid_entry *entry = entry_of(attr);
	unsigned long flags;

	if (!refcount_dec_and_lock_irqsave(&entry->users, &port->gids_lock, &flags))
		return;
	if (port->gids[attr->index] == entry)
		port->gids[attr->index] = NULL;
	spin_unlock_irqrestore(&port->gids_lock, flags);
	kfree_rcu(entry, rcu);
}
EXPORT_SYMBOL_GPL(rdma_put_gid_attr);

/* Index 0 is kept for the port's own GID. */
static int choose_index(struct ib_port *port, const union ib_gid *gid)
{
	int free = -ENOSPC;

	guard(spinlock_irqsave)(&port->gids_lock);
	for (int i = ib_port_fixed(port)->gid_tbl_len - 1; i > 0; i--) {
		if (!port->gids[i])
			free = i;
		else if (!memcmp(&port->gids[i]->attr.gid, gid, sizeof(*gid)))
			return i;
	}
	return free;
}

/* Adds @gid at @index, which must not be live, or where there is room if that is negative. */
int ib_gid_add(struct ib_port *port, int index, const union ib_gid *gid)
{
	struct ib_gid_entry *entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	struct ib_device *device = port->device;
	int err = 0;

	if (!entry)
		return -ENOMEM;
	if (index < 0)
		index = choose_index(port, gid);
	entry->attr = (struct ib_gid_attr){
		.device = device,
		.gid = *gid,
		.gid_type = rdma_protocol_roce(device, port->number) ? IB_GID_TYPE_ROCE_UDP_ENCAP :
								       IB_GID_TYPE_IB,
		.index = index,
		.port_num = port->number,
	};
	/* The port holds the netdev for as long as the entry is live. */
	RCU_INIT_POINTER(entry->attr.ndev, rcu_access_pointer(port->netdev));
	refcount_set(&entry->users, 1);
	entry->live = true;

	if (index < 0)
		err = index;
	else if (driver_keeps_table(port))
		err = device->ops.add_gid(&entry->attr, &entry->driver_context);
	if (err) {
		kfree(entry);
		return err;
	}
	guard(spinlock_irqsave)(&port->gids_lock);
	port->gids[index] = entry;
	return 0;
}

void ib_gid_remove(struct ib_port *port, u32 index)
{
	struct ib_gid_entry *entry;

	scoped_guard(spinlock_irqsave, &port->gids_lock) {
		entry = port->gids[index];
		if (!entry || !entry->live)
			return;
		entry->live = false;
	}
	if (driver_keeps_table(port))
		port->device->ops.del_gid(&entry->attr, &entry->driver_context);
	RCU_INIT_POINTER(entry->attr.ndev, NULL);
	rdma_put_gid_attr(&entry->attr);
}

void ib_gid_remove_all(struct ib_port *port)
{
	for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len; i++)
		ib_gid_remove(port, i);
}

/* -EINVAL if there is no such entry, and -ENODATA if it is empty. */
const struct ib_gid_attr *rdma_get_gid_attr(struct ib_device *device, u32 number, int index)
{
	struct ib_gid_entry *entry;
	struct ib_port *port;

	if (!rdma_is_port_valid(device, number))
		return ERR_PTR(-EINVAL);
	port = ib_port_of(device, number);
	if (index < 0 || index >= ib_port_fixed(port)->gid_tbl_len)
		return ERR_PTR(-EINVAL);

	guard(spinlock_irqsave)(&port->gids_lock);
	entry = port->gids[index];
	if (!entry || !entry->live)
		return ERR_PTR(-ENODATA);
	refcount_inc(&entry->users);
	return &entry->attr;
}
EXPORT_SYMBOL_GPL(rdma_get_gid_attr);

int rdma_query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	const struct ib_gid_attr *attr = rdma_get_gid_attr(device, number, index);

	if (IS_ERR(attr))
		return PTR_ERR(attr);
	*gid = attr->gid;
	rdma_put_gid_attr(attr);
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_query_gid);

/* @filter runs under a spinlock, and may be NULL. */
const struct ib_gid_attr *
rdma_find_gid_by_filter(struct ib_device *device, const union ib_gid *gid, u32 number,
			bool (*filter)(const union ib_gid *, const struct ib_gid_attr *, void *),
			void *context)
{
	struct ib_port *port;

	if (!rdma_is_port_valid(device, number))
		return ERR_PTR(-EINVAL);
	port = ib_port_of(device, number);

	guard(spinlock_irqsave)(&port->gids_lock);
	for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len; i++) {
		struct ib_gid_entry *entry = port->gids[i];

		if (!entry || !entry->live || memcmp(&entry->attr.gid, gid, sizeof(*gid)) ||
		    (filter && !filter(gid, &entry->attr, context)))
			continue;
		refcount_inc(&entry->users);
		return &entry->attr;
	}
	return ERR_PTR(-ENOENT);
}
EXPORT_SYMBOL_GPL(rdma_find_gid_by_filter);

const struct ib_gid_attr *rdma_find_gid_by_port(struct ib_device *device, const union ib_gid *gid,
						enum ib_gid_type type, u32 number,
						struct net_device *netdev)
{
	const struct ib_gid_attr *attr = rdma_find_gid_by_filter(device, gid, number, NULL, NULL);

	if (IS_ERR(attr) ||
	    (attr->gid_type == type && (!netdev || rcu_access_pointer(attr->ndev) == netdev)))
		return attr;
	rdma_put_gid_attr(attr);
	return ERR_PTR(-ENOENT);
}
EXPORT_SYMBOL_GPL(rdma_find_gid_by_port);

const struct ib_gid_attr *rdma_find_gid(struct ib_device *device, const union ib_gid *gid,
					enum ib_gid_type type, struct net_device *netdev)
{
	const struct ib_gid_attr *attr = ERR_PTR(-ENOENT);

	for (u32 number = 1; number <= device->phys_port_cnt && IS_ERR(attr); number++)
		attr = rdma_find_gid_by_port(device, gid, type, number, netdev);
	return attr;
}
EXPORT_SYMBOL_GPL(rdma_find_gid);

struct net_device *rdma_read_gid_attr_ndev_rcu(const struct ib_gid_attr *attr)
{
	return rcu_dereference(attr->ndev) ?: ERR_PTR(-ENODEV);
}
EXPORT_SYMBOL_GPL(rdma_read_gid_attr_ndev_rcu);

/* 0 if the entry has no netdev. */
int ib_gid_ifindex(const struct ib_gid_attr *attr)
{
	const struct net_device *netdev;

	guard(rcu)();
	netdev = rcu_dereference(attr->ndev);
	return netdev ? netdev->ifindex : 0;
}
