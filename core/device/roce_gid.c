// SPDX-License-Identifier: GPL-2.0
/*
 * Which GIDs an Ethernet port has, and at which indexes. Programs are given an index, so both
 * follow Linux: first a default GID made from the MAC address, then for RoCE each IP address in
 * the order of its coming, at the lowest free indexes.
 *
 * A port serves its own netdev and all that are stacked on it, in any network namespace: VLANs,
 * macvlans, bridges, and a bond unless the port is its backup. In a bond, the default GID is the
 * bond's.
 */
#include <linux/etherdevice.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>
#include <net/bonding.h>
#include <rdma/ib_addr.h>

#include "core.h"

static void announce(struct ib_port *port)
{
	const struct ib_event event = {
		.device = port->device,
		.element.port_num = port->number,
		.event = IB_EVENT_GID_CHANGE,
	};

	ib_dispatch_event(&event);
}

static bool is_on(struct net_device *netdev, struct net_device *lower)
{
	guard(rcu)();
	return netdev == lower || netdev_has_upper_dev_all_rcu(lower, netdev);
}

static bool is_backup_in(struct net_device *bond, struct net_device *own)
{
	struct net_device *active;

	if (!netif_is_bond_master(bond))
		return false;
	guard(rcu)();
	active = bond_option_active_slave_get_rcu(netdev_priv(bond));
	return active && active != own;
}

static bool serves(struct ib_port *port, struct net_device *netdev)
{
	struct net_device *own = rtnl_dereference(port->netdev);

	if (!rdma_protocol_roce(port->device, port->number) ||
	    netdev->reg_state != NETREG_REGISTERED || !is_on(netdev, own))
		return false;
	return netdev == own ||
	       !is_backup_in(is_vlan_dev(netdev) ? vlan_dev_real_dev(netdev) : netdev, own);
}

static struct net_device *default_netdev(struct ib_port *port)
{
	struct net_device *own = rtnl_dereference(port->netdev);
	struct net_device *master = netdev_master_upper_dev_get(own);
	bool bonded = master && netif_is_bond_master(master);

	return bonded && rdma_protocol_roce(port->device, port->number) ? master : own;
}

static void make_default_gid(const struct ib_port *port, struct net_device *netdev,
			     union ib_gid *gid)
{
	*gid = (union ib_gid){};
	/* An RNIC shows the address as it is; but a zero GID would read as an empty entry. */
	if (rdma_protocol_iwarp(port->device, port->number) && netdev->addr_len == ETH_ALEN &&
	    !is_zero_ether_addr(netdev->dev_addr)) {
		memcpy(gid->raw, netdev->dev_addr, ETH_ALEN);
		return;
	}
	gid->global.subnet_prefix = cpu_to_be64(0xfe80ULL << 48);
	gid->global.interface_id = port->device->node_guid;
	addrconf_ifid_eui48(&gid->raw[8], netdev);
}

/* Returns the index of that entry, or -ENOENT. */
static int find(struct ib_port *port, const union ib_gid *gid, enum ib_gid_type type,
		struct net_device *netdev)
{
	const struct ib_gid_attr *attr;
	int index;

	attr = rdma_find_gid_by_port(port->device, gid, type, port->number, netdev);
	if (IS_ERR(attr))
		return PTR_ERR(attr);
	index = attr->index;
	rdma_put_gid_attr(attr);
	return index;
}

/* Returns the index of @netdev's default entry of that type, or -ENOENT. */
static int find_default(struct ib_port *port, enum ib_gid_type type, struct net_device *netdev)
{
	for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len && ib_gid_is_default(port, i); i++) {
		const struct ib_gid_attr *attr = ib_gid_at(port, i);

		if (attr && attr->gid_type == type && rtnl_dereference(attr->ndev) == netdev)
			return i;
	}
	return -ENOENT;
}

static int add_entry(struct ib_port *port, struct net_device *netdev, const union ib_gid *gid,
		     enum ib_gid_type type, bool is_default)
{
	int index = ib_gid_free_index(port, is_default);
	int err;

	if (index < 0) {
		ib_report(IB_INCIDENT(port->device, "gid-table-full"),
			  "port %u has no room for %pI6c of %s: %s", port->number, gid,
			  netdev->name,
			  is_default ? "the old default GID is still in use" : "its table is full");
		return index;
	}
	err = ib_gid_add(port, index, gid, type, netdev);
	if (!err)
		announce(port);
	return err;
}

/* Adds whichever of the address's types the table lacks. */
static int add(struct ib_port *port, struct net_device *netdev, const union ib_gid *gid)
{
	unsigned long types = ib_gid_types(port);
	unsigned int type;
	int err = 0;

	for_each_set_bit(type, &types, IB_GID_TYPE_SIZE)
		if (!err && find(port, gid, type, netdev) < 0)
			err = add_entry(port, netdev, gid, type, false);
	return err;
}

static void remove(struct ib_port *port, struct net_device *netdev, const union ib_gid *gid)
{
	unsigned long types = ib_gid_types(port);
	unsigned int type;

	for_each_set_bit(type, &types, IB_GID_TYPE_SIZE) {
		int index = find(port, gid, type, netdev);

		/* A netdev's link-local address may be the default GID as well. */
		if (index < 0 || ib_gid_is_default(port, index))
			continue;
		ib_gid_remove(port, index);
		announce(port);
	}
}

/* Adding sleeps, and the list of IPv6 addresses can change under RTNL, so this takes one. */
static bool nth_ipv6_address(struct net_device *netdev, unsigned int n, union ib_gid *gid)
{
	const struct inet6_ifaddr *address;
	struct inet6_dev *ipv6;

	guard(rcu)();
	ipv6 = __in6_dev_get(netdev);
	if (!ipv6)
		return false;
	list_for_each_entry_rcu(address, &ipv6->addr_list, if_list) {
		if (n--)
			continue;
		memcpy(gid, &address->addr, sizeof(*gid));
		return true;
	}
	return false;
}

static void add_addresses(struct ib_port *port, struct net_device *netdev)
{
	struct in_device *ipv4 = __in_dev_get_rtnl(netdev);
	const struct in_ifaddr *address;
	union ib_gid gid;

	if (!serves(port, netdev))
		return;
	if (ipv4) {
		in_dev_for_each_ifa_rtnl(address, ipv4) {
			ipv6_addr_set_v4mapped(address->ifa_address, (struct in6_addr *)&gid);
			if (add(port, netdev, &gid))
				return;
		}
	}
	for (unsigned int n = 0; nth_ipv6_address(netdev, n, &gid); n++)
		if (add(port, netdev, &gid))
			return;
}

static struct net_device *next_upper(struct net_device *netdev, struct list_head **cursor)
{
	/* RTNL keeps the list as it is. */
	ASSERT_RTNL();
	guard(rcu)();
	return netdev_upper_get_next_dev_rcu(netdev, cursor);
}

/* The kernel stacks netdevs at most MAX_NEST_DEV deep. */
static void add_addresses_from(struct ib_port *port, struct net_device *netdev)
{
	struct list_head *cursor = &netdev->adj_list.upper;
	struct net_device *upper;

	add_addresses(port, netdev);
	while ((upper = next_upper(netdev, &cursor)))
		add_addresses_from(port, upper);
}

static void add_default(struct ib_port *port)
{
	struct net_device *netdev = default_netdev(port);
	unsigned long types = ib_gid_types(port);
	unsigned int type;
	union ib_gid gid;

	make_default_gid(port, netdev, &gid);
	for_each_set_bit(type, &types, IB_GID_TYPE_SIZE)
		if (find_default(port, type, netdev) < 0)
			add_entry(port, netdev, &gid, type, true);
}

static void remove_default(struct ib_port *port, struct net_device *netdev)
{
	unsigned long types = ib_gid_types(port);
	unsigned int type;

	for_each_set_bit(type, &types, IB_GID_TYPE_SIZE) {
		int index = find_default(port, type, netdev);

		if (index < 0)
			continue;
		ib_gid_remove(port, index);
		announce(port);
	}
}

/* Adds all that the port should have. */
void ib_roce_gids_scan(struct ib_port *port)
{
	add_default(port);
	add_addresses_from(port, rtnl_dereference(port->netdev));
}

/* Removes @netdev's entries, or all with NULL. */
void ib_roce_gids_drop(struct ib_port *port, const struct net_device *netdev)
{
	bool changed = false;

	for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len; i++) {
		const struct ib_gid_attr *attr = ib_gid_at(port, i);

		if (!attr || (netdev && rtnl_dereference(attr->ndev) != netdev))
			continue;
		ib_gid_remove(port, i);
		changed = true;
	}
	if (changed)
		announce(port);
}

static void drop_from(struct ib_port *port, struct net_device *netdev)
{
	struct list_head *cursor = &netdev->adj_list.upper;
	struct net_device *upper;

	ib_roce_gids_drop(port, netdev);
	while ((upper = next_upper(netdev, &cursor)))
		drop_from(port, upper);
}

static void follow_upper(struct ib_port *port, struct net_device *netdev,
			 const struct netdev_notifier_changeupper_info *change)
{
	if (!change->linking) {
		drop_from(port, change->upper_dev);
		add_addresses(port, netdev);
		return;
	}
	if (change->upper_dev == default_netdev(port)) {
		remove_default(port, netdev);
		add_default(port);
	}
	add_addresses_from(port, change->upper_dev);
}

/* Takes a netdev notifier's arguments. */
void ib_roce_gids_follow(struct ib_port *port, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);

	if (event == NETDEV_UNREGISTER) {
		ib_roce_gids_drop(port, netdev);
		return;
	}
	if (!is_on(netdev, rtnl_dereference(port->netdev)))
		return;

	switch (event) {
	case NETDEV_CHANGEADDR:
		ib_roce_gids_drop(port, netdev);
		fallthrough;
	case NETDEV_REGISTER:
	case NETDEV_UP:
		if (netdev == default_netdev(port))
			add_default(port);
		add_addresses(port, netdev);
		break;
	case NETDEV_BONDING_FAILOVER:
		drop_from(port, netdev);
		add_default(port);
		add_addresses_from(port, netdev);
		break;
	case NETDEV_CHANGEUPPER:
		follow_upper(port, netdev, info);
		break;
	}
}

/* An IP address of @netdev has come or gone. */
void ib_roce_gids_change(struct ib_port *port, struct net_device *netdev, const union ib_gid *gid,
			 bool added)
{
	if (!added)
		remove(port, netdev, gid);
	else if (serves(port, netdev))
		add(port, netdev, gid);
}
