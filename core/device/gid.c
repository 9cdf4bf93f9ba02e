// SPDX-License-Identifier: GPL-2.0
/*
 * GID tables. An entry is a GID, a type and a netdev. A RoCE port has each address once for each
 * version of RoCE, and keeps its first indexes for the default GID, again one for each version.
 *
 * A removed entry keeps its index while a QP or an address handle holds it, so that they do not
 * start sending from another address. An address that returns meanwhile gets another index.
 *
 * One writer changes a table: RTNL on Ethernet, the port's refresh_lock on InfiniBand.
 */
#include <linux/etherdevice.h>
#include <linux/if_vlan.h>
#include <linux/rtnetlink.h>

#include "core.h"

struct ib_gid_entry {
	struct ib_gid_attr attr;
	refcount_t users;	/* the table is one while @live */
	bool live;		/* and holds attr.ndev */
	netdevice_tracker netdev_tracker;
	void *driver_context;
	struct rcu_head rcu;
};

static void assert_writer(struct ib_port *port)
{
	if (rdma_protocol_ib(port->device, port->number))
		lockdep_assert_held(&port->refresh_lock);
	else
		ASSERT_RTNL();
}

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

/* A bit for each type of entry that the port has. */
unsigned long ib_gid_types(const struct ib_port *port)
{
	unsigned long types = 0;

	if (!rdma_protocol_roce(port->device, port->number))
		return BIT(IB_GID_TYPE_IB);
	if (rdma_protocol_roce_eth_encap(port->device, port->number))
		types |= BIT(IB_GID_TYPE_ROCE);
	if (rdma_protocol_roce_udp_encap(port->device, port->number))
		types |= BIT(IB_GID_TYPE_ROCE_UDP_ENCAP);
	return types;
}

bool ib_gid_is_default(const struct ib_port *port, u32 index)
{
	return index < hweight_long(ib_gid_types(port));
}

/* Returns the lowest free index among the default ones or the others, or -ENOSPC. */
int ib_gid_free_index(struct ib_port *port, bool is_default)
{
	assert_writer(port);
	guard(spinlock_irqsave)(&port->gids_lock);
	for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len; i++)
		if (!port->gids[i] && ib_gid_is_default(port, i) == is_default)
			return i;
	return -ENOSPC;
}

static struct ib_gid_entry *live_entry(struct ib_port *port, u32 index)
{
	struct ib_gid_entry *entry = port->gids[index];

	lockdep_assert_held(&port->gids_lock);
	return entry && entry->live ? entry : NULL;
}

/* For the table's writer, who needs no reference. NULL if the entry is empty. */
const struct ib_gid_attr *ib_gid_at(struct ib_port *port, u32 index)
{
	struct ib_gid_entry *entry;

	assert_writer(port);
	guard(spinlock_irqsave)(&port->gids_lock);
	entry = live_entry(port, index);
	return entry ? &entry->attr : NULL;
}

/* The entry at @index must not be live. */
int ib_gid_add(struct ib_port *port, u32 index, const union ib_gid *gid, enum ib_gid_type type,
	       struct net_device *netdev)
{
	struct ib_gid_entry *entry;

	assert_writer(port);
	entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry)
		return -ENOMEM;
	entry->attr.device = port->device;
	entry->attr.port_num = port->number;
	entry->attr.index = index;
	entry->attr.gid = *gid;
	entry->attr.gid_type = type;
	RCU_INIT_POINTER(entry->attr.ndev, netdev);
	refcount_set(&entry->users, 1);
	entry->live = true;

	if (driver_keeps_table(port)) {
		int err = port->device->ops.add_gid(&entry->attr, &entry->driver_context);

		if (err) {
			kfree(entry);
			return err;
		}
	}
	netdev_hold(netdev, &entry->netdev_tracker, GFP_KERNEL);
	guard(spinlock_irqsave)(&port->gids_lock);
	port->gids[index] = entry;
	return 0;
}

void ib_gid_remove(struct ib_port *port, u32 index)
{
	struct ib_gid_entry *entry;
	struct net_device *netdev;

	assert_writer(port);
	scoped_guard(spinlock_irqsave, &port->gids_lock) {
		entry = live_entry(port, index);
		if (!entry)
			return;
		entry->live = false;
	}
	if (driver_keeps_table(port))
		port->device->ops.del_gid(&entry->attr, &entry->driver_context);
	/* A netdev is freed a grace period after its last holder has gone. */
	netdev = rcu_replace_pointer(entry->attr.ndev, NULL, true);
	netdev_put(netdev, &entry->netdev_tracker);
	rdma_put_gid_attr(&entry->attr);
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
	entry = live_entry(port, index);
	if (!entry)
		return ERR_PTR(-ENODATA);
	refcount_inc(&entry->users);
	return &entry->attr;
}
EXPORT_SYMBOL_GPL(rdma_get_gid_attr);

int rdma_query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	const struct ib_gid_attr *attr = rdma_get_gid_attr(device, number, index);

	if (IS_ERR(attr))
		return PTR_ERR(attr) == -ENODATA ? -ENOENT : PTR_ERR(attr);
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
		struct ib_gid_entry *entry = live_entry(port, i);

		if (!entry || memcmp(&entry->attr.gid, gid, sizeof(*gid)) ||
		    (filter && !filter(gid, &entry->attr, context)))
			continue;
		refcount_inc(&entry->users);
		return &entry->attr;
	}
	return ERR_PTR(-ENOENT);
}
EXPORT_SYMBOL_GPL(rdma_find_gid_by_filter);

struct wanted {
	enum ib_gid_type type;
	const struct net_device *netdev;	/* NULL for any */
};

static bool is_wanted(const union ib_gid *gid, const struct ib_gid_attr *attr, void *context)
{
	const struct wanted *wanted = context;

	return attr->gid_type == wanted->type &&
	       (!wanted->netdev || rcu_access_pointer(attr->ndev) == wanted->netdev);
}

const struct ib_gid_attr *rdma_find_gid_by_port(struct ib_device *device, const union ib_gid *gid,
						enum ib_gid_type type, u32 number,
						struct net_device *netdev)
{
	struct wanted wanted = { type, netdev };

	if (!rdma_is_port_valid(device, number))
		return ERR_PTR(-ENOENT);
	return rdma_find_gid_by_filter(device, gid, number, is_wanted, &wanted);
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

/* Looks only at InfiniBand ports. @index may be NULL. */
int ib_find_gid(struct ib_device *device, union ib_gid *gid, u32 *number, u16 *index)
{
	const struct ib_gid_attr *attr = rdma_find_gid(device, gid, IB_GID_TYPE_IB, NULL);
	int err = -ENOENT;

	if (IS_ERR(attr))
		return err;
	if (rdma_protocol_ib(device, attr->port_num)) {
		*number = attr->port_num;
		if (index)
			*index = attr->index;
		err = 0;
	}
	rdma_put_gid_attr(attr);
	return err;
}
EXPORT_SYMBOL_GPL(ib_find_gid);

struct net_device *rdma_read_gid_attr_ndev_rcu(const struct ib_gid_attr *attr)
{
	struct net_device *netdev = rcu_dereference(attr->ndev);

	return netdev ? netdev : ERR_PTR(-ENODEV);
}
EXPORT_SYMBOL_GPL(rdma_read_gid_attr_ndev_rcu);

/* A macvlan's frames carry the tag of the VLAN that it is on. */
static u16 vlan_of(struct net_device *netdev)
{
	struct list_head *cursor = &netdev->adj_list.lower;

	lockdep_assert_in_rcu_read_lock();
	if (!is_vlan_dev(netdev))
		netdev = netdev_next_lower_dev_rcu(netdev, &cursor);
	return netdev && is_vlan_dev(netdev) ? vlan_dev_vlan_id(netdev) : U16_MAX;
}

/* Either result may be NULL. *@vlan_id is 0xffff if there is no tag. */
int rdma_read_gid_l2_fields(const struct ib_gid_attr *attr, u16 *vlan_id, u8 *smac)
{
	struct net_device *netdev;

	guard(rcu)();
	netdev = rcu_dereference(attr->ndev);
	if (!netdev)
		return -ENODEV;
	if (vlan_id)
		*vlan_id = vlan_of(netdev);
	if (smac)
		ether_addr_copy(smac, netdev->dev_addr);
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_read_gid_l2_fields);

/* 0 if the entry has no netdev. */
int ib_gid_ifindex(const struct ib_gid_attr *attr)
{
	const struct net_device *netdev;

	guard(rcu)();
	netdev = rcu_dereference(attr->ndev);
	return netdev ? netdev->ifindex : 0;
}
