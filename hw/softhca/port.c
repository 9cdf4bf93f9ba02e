// SPDX-License-Identifier: GPL-2.0
/*
 * Ports and their addresses. An InfiniBand port hangs on the in-host switch, whose
 * subnet manager gives it a LID by its slot and makes it active. An Ethernet port
 * follows its netdev, and the core fills its GID table.
 */
#include <linux/jhash.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_addr.h>
#include <rdma/ib_mad.h>

#include "internal.h"

#define FIRST_LID	(SOFTHCA_SM_LID + 1)

u16 softhca_pkeys[SOFTHCA_PKEYS] = { IB_DEFAULT_PKEY_FULL };
module_param_array_named(pkeys, softhca_pkeys, ushort, NULL, 0444);
MODULE_PARM_DESC(pkeys, "P_Key table of every port, up to 16 entries (default: 0xffff)");

struct softhca_gid {
	struct hlist_node node;
	struct softhca_port *port;
	union ib_gid gid;
	struct rcu_head rcu;
};

/* What follows is read under RCU. A port's memory outlives it by a grace period. */
struct softhca_port __rcu *softhca_all_ports[SOFTHCA_SLOTS * SOFTHCA_MAX_PORTS];
static DEFINE_XARRAY(ports_by_lid);
static DEFINE_HASHTABLE(all_gids, 8);
static DEFINE_SPINLOCK(gids_lock);

static LIST_HEAD(ethernet_ports);	/* under RTNL */

static struct softhca_port *port_of(struct ib_device *device, u32 number)
{
	return &to_softhca_dev(device)->ports[number - 1];
}

static u32 gid_hash(const union ib_gid *gid)
{
	return jhash(gid->raw, sizeof(gid->raw), 0);
}

/* Leaves the zero GID if the entry is empty. */
bool softhca_port_gid(struct softhca_port *port, u32 index, union ib_gid *gid)
{
	const struct softhca_gid *entry;

	guard(rcu)();
	entry = index < SOFTHCA_MAX_GIDS ? rcu_dereference(port->gids[index]) : NULL;
	*gid = entry ? entry->gid : (union ib_gid){};
	return entry;
}

struct softhca_port *softhca_port_by_lid(u16 lid)
{
	unsigned int index = lid - FIRST_LID;
	struct softhca_port *port;

	if (index >= ARRAY_SIZE(softhca_all_ports))
		return xa_load(&ports_by_lid, lid);
	/* No other port can be given this one's first LID. */
	port = rcu_dereference(softhca_all_ports[index]);
	return port && READ_ONCE(port->lid) == lid ? port : NULL;
}

/* The port with the next higher LID, which is left in *@lid. */
struct softhca_port *softhca_port_after_lid(u16 *lid)
{
	unsigned long index = *lid;
	struct softhca_port *port = xa_find_after(&ports_by_lid, &index, U16_MAX, XA_PRESENT);

	if (port)
		*lid = index;
	return port;
}

/* Whether the in-host switch joins the two: all of InfiniBand, or one network namespace. */
bool softhca_ports_adjacent(const struct softhca_port *a, const struct softhca_port *b)
{
	if (a->netdev && b->netdev)
		return net_eq(dev_net(a->netdev), dev_net(b->netdev));
	return a->lid && b->lid;
}

struct softhca_port *softhca_port_by_gid(struct softhca_port *from, const union ib_gid *gid)
{
	struct softhca_port *found = NULL;
	const struct softhca_gid *entry;

	hash_for_each_possible_rcu(all_gids, entry, node, gid_hash(gid)) {
		if (memcmp(&entry->gid, gid, sizeof(*gid)) ||
		    !softhca_ports_adjacent(from, entry->port))
			continue;
		/* Several links may share a link-local address; the sender's own wins. */
		if (found != from)
			found = entry->port;
	}
	return found;
}

/* A NULL @gid empties the entry. */
static int port_set_gid(struct softhca_port *port, u32 index, const union ib_gid *gid)
{
	struct softhca_gid *entry = NULL;

	if (gid) {
		entry = kmalloc(sizeof(*entry), GFP_KERNEL);
		if (!entry)
			return -ENOMEM;
		entry->port = port;
		entry->gid = *gid;
	}

	guard(spinlock)(&gids_lock);
	if (entry)
		hash_add_rcu(all_gids, &entry->node, gid_hash(gid));
	entry = rcu_replace_pointer(port->gids[index], entry, lockdep_is_held(&gids_lock));
	if (entry) {
		hash_del_rcu(&entry->node);
		kfree_rcu(entry, rcu);
	}
	return 0;
}

static int add_gid(const struct ib_gid_attr *attr, void **context)
{
	return port_set_gid(port_of(attr->device, attr->port_num), attr->index, &attr->gid);
}

static int del_gid(const struct ib_gid_attr *attr, void **context)
{
	return port_set_gid(port_of(attr->device, attr->port_num), attr->index, NULL);
}

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	softhca_port_gid(port_of(device, number), index, gid);
	return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (index >= to_softhca_dev(device)->profile.port.pkey_tbl_len)
		return -EINVAL;
	*pkey = softhca_pkey(index);
	return 0;
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	struct softhca_port *port = port_of(device, number);
	bool active = READ_ONCE(port->active);

	*attr = port->dev->profile.port;
	attr->state = active ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	attr->phys_state = active ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED;
	attr->active_mtu = READ_ONCE(port->active_mtu);
	attr->bad_pkey_cntr = softhca_counter_read(port, SOFTHCA_PKEY_VIOLATIONS);
	attr->qkey_viol_cntr = softhca_counter_read(port, SOFTHCA_QKEY_VIOLATIONS);
	attr->port_cap_flags = atomic_read(&port->cap_flags);
	attr->ip_gids = port->dev->ethernet && !port->dev->card->iwarp;
	if (port->lid) {
		attr->lid = port->lid;
		attr->sm_lid = SOFTHCA_SM_LID;
		attr->subnet_prefix = SOFTHCA_SUBNET_PREFIX;
		attr->subnet_timeout = SOFTHCA_SUBNET_TIMEOUT;
	}
	return 0;
}

static int modify_port(struct ib_device *device, u32 number, int mask,
		       struct ib_port_modify *modify)
{
	struct softhca_port *port = port_of(device, number);

	if (mask)
		return -EOPNOTSUPP;
	atomic_or(modify->set_port_cap_mask, &port->cap_flags);
	atomic_andnot(modify->clr_port_cap_mask, &port->cap_flags);
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number,
			      struct ib_port_immutable *immutable)
{
	const struct softhca_dev *dev = to_softhca_dev(device);

	immutable->pkey_tbl_len = dev->profile.port.pkey_tbl_len;
	immutable->gid_tbl_len = min(dev->profile.port.gid_tbl_len, SOFTHCA_MAX_GIDS);
	if (dev->card->iwarp) {
		immutable->core_cap_flags = RDMA_CORE_PORT_IWARP;
		return 0;
	}
	immutable->max_mad_size = IB_MGMT_MAD_SIZE;
	/* There is no QP0: the built-in subnet manager needs no packets. */
	immutable->core_cap_flags = dev->ethernet ? RDMA_CORE_PORT_IBA_ROCE_UDP_ENCAP :
				    RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI;
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, u32 number)
{
	return to_softhca_dev(device)->ethernet ? IB_LINK_LAYER_ETHERNET : IB_LINK_LAYER_INFINIBAND;
}

const struct ib_device_ops softhca_port_ops = {
	.query_port = query_port,
	.modify_port = modify_port,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.add_gid = add_gid,
	.del_gid = del_gid,
	.get_port_immutable = get_port_immutable,
	.get_link_layer = get_link_layer,
};

static void port_set_active(struct softhca_port *port, bool active)
{
	struct ib_event event = {
		.device = &port->dev->ib,
		.element.port_num = port->number,
		.event = active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR,
	};

	if (port->active == active)
		return;
	WRITE_ONCE(port->active, active);
	if (!active)
		softhca_count(port, SOFTHCA_LINK_DOWNED);
	if (ib_device_try_get(event.device)) {
		ib_dispatch_event(&event);
		ib_device_put(event.device);
	}
}

static bool port_has_link(const struct softhca_port *port)
{
	if (port->disabled || !port->netdev)
		return !port->disabled && port->lid;
	return netif_running(port->netdev) && netif_carrier_ok(port->netdev);
}

/* As if its cable were pulled out, or put back. A netdev is left as it is. */
void softhca_port_disable(struct softhca_port *port, bool disabled)
{
	rtnl_lock();
	WRITE_ONCE(port->disabled, disabled);
	port_set_active(port, port_has_link(port));
	rtnl_unlock();
}

static int port_move_lid(struct softhca_port *port, u16 lid)
{
	int err = xa_insert(&ports_by_lid, lid, port, GFP_KERNEL);

	if (err)
		return err;
	xa_erase(&ports_by_lid, port->lid);
	WRITE_ONCE(port->lid, lid);
	return 0;
}

/* Like a subnet manager, this tells only the port itself. Peers keep the LID that they had. */
int softhca_port_set_lid(struct softhca_port *port, u16 lid)
{
	const u16 first_free = FIRST_LID + ARRAY_SIZE(softhca_all_ports);
	const u16 own = FIRST_LID + softhca_port_index(port);
	struct ib_event event = {
		.device = &port->dev->ib,
		.element.port_num = port->number,
		.event = IB_EVENT_LID_CHANGE,
	};
	int err = 0;

	if (lid != own && (lid < first_free || lid > SOFTHCA_LAST_LID))
		return ib_refuse_setting(event.device, -EINVAL, "lid",
					 "%u is neither the port's first LID, %u, nor in the free range of %u to %u",
					 lid, own, first_free, SOFTHCA_LAST_LID);
	rtnl_lock();
	if (lid != port->lid) {
		err = port_move_lid(port, lid);
		if (!err)
			ib_dispatch_event(&event);
	}
	rtnl_unlock();
	if (err == -EBUSY)
		return ib_refuse_setting(event.device, err, "lid", "another port has LID %u", lid);
	return err;
}

/* Programs look for a card's netdev in the device/net/ folder. */
static void port_link_netdev(struct softhca_port *port)
{
	struct kobject *dir = port->dev->net_dir;

	if (!strcmp(port->netdev_name, port->netdev->name))
		return;
	if (port->netdev_name[0])
		sysfs_remove_link(dir, port->netdev_name);
	strscpy(port->netdev_name, port->netdev->name);
	if (sysfs_create_link_nowarn(dir, &port->netdev->dev.kobj, port->netdev_name))
		port->netdev_name[0] = '\0';
}

static void port_follow_netdev(struct softhca_port *port)
{
	const struct net_device *netdev = port->netdev;
	enum ib_mtu mtu = port->dev->card->iwarp ? ib_mtu_int_to_enum(netdev->mtu) :
						   iboe_get_mtu(netdev->mtu);

	ASSERT_RTNL();
	WRITE_ONCE(port->active_mtu, clamp(mtu, IB_MTU_256, port->dev->profile.port.max_mtu));
	port_set_active(port, port_has_link(port));
	if (netdev->reg_state == NETREG_REGISTERED)
		port_link_netdev(port);
}

void softhca_ports_follow(struct net_device *netdev)
{
	struct softhca_port *port;

	list_for_each_entry(port, &ethernet_ports, netdev_node)
		if (port->netdev == netdev)
			port_follow_netdev(port);
}

static int port_init_ethernet(struct softhca_port *port, struct net_device *netdev)
{
	if (!netdev)
		return 0;
	rtnl_lock();
	port->netdev = netdev;
	list_add(&port->netdev_node, &ethernet_ports);
	port_follow_netdev(port);
	rtnl_unlock();
	return ib_device_set_netdev(&port->dev->ib, netdev, port->number);
}

static int port_init_infiniband(struct softhca_port *port)
{
	const struct ib_device *device = &port->dev->ib;
	/* A one-port card's port has the node's GUID; others count up from it. */
	u64 guid = be64_to_cpu(device->node_guid) + (device->phys_port_cnt > 1 ? port->number : 0);
	union ib_gid gid = {
		.global = { cpu_to_be64(SOFTHCA_SUBNET_PREFIX), cpu_to_be64(guid) },
	};

	port->lid = FIRST_LID + softhca_port_index(port);
	port->active = true;
	return port_set_gid(port, 0, &gid);
}

/* On failure, softhca_ports_exit() still follows. */
int softhca_ports_init(struct softhca_dev *dev)
{
	if (dev->ethernet) {
		dev->net_dir = kobject_create_and_add("net", &dev->ib.dev.parent->kobj);
		if (!dev->net_dir)
			return -ENOMEM;
	}

	for (unsigned int i = 0; i < dev->ib.phys_port_cnt; i++) {
		struct softhca_port *port = &dev->ports[i];
		int err;

		port->counters = alloc_percpu(struct softhca_counters);
		if (!port->counters)
			return -ENOMEM;
		port->dev = dev;
		port->number = i + 1;
		atomic_set(&port->cap_flags, dev->profile.port.port_cap_flags);
		port->active_mtu = dev->profile.port.max_mtu;
		err = dev->ethernet ? port_init_ethernet(port, dev->slot->netdevs[i]) :
				      port_init_infiniband(port);
		if (err)
			return err;
		rcu_assign_pointer(softhca_all_ports[softhca_port_index(port)], port);
		err = port->lid ? xa_insert(&ports_by_lid, port->lid, port, GFP_KERNEL) : 0;
		if (err)
			return err;
	}
	return 0;
}

void softhca_ports_exit(struct softhca_dev *dev)
{
	struct softhca_port *port, *end = dev->ports + SOFTHCA_MAX_PORTS;

	for (port = dev->ports; port < end && port->dev; port++) {
		RCU_INIT_POINTER(softhca_all_ports[softhca_port_index(port)], NULL);
		xa_erase(&ports_by_lid, port->lid);
		for (unsigned int i = 0; i < SOFTHCA_MAX_GIDS; i++)
			port_set_gid(port, i, NULL);
		softhca_subnet_port_gone(port);
		if (port->netdev) {
			rtnl_lock();
			list_del(&port->netdev_node);
			rtnl_unlock();
		}
	}
	/* Packets that found a port before it was unpublished have now arrived. */
	synchronize_rcu_expedited();
	for (port = dev->ports; port < end; port++)
		free_percpu(port->counters);
	kobject_put(dev->net_dir);
}
