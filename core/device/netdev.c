// SPDX-License-Identifier: GPL-2.0
/*
 * An Ethernet port's GID table mirrors its netdev: at index 0 a GID made from the MAC
 * address, then, for RoCE, the IPv4 and IPv6 addresses. Whatever changes, the table is compared
 * with the netdev afresh, so the order of notifications does not matter. All under RTNL.
 */
#include <linux/etherdevice.h>
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "core.h"

static LIST_HEAD(ports_with_netdevs);

static void default_gid(const struct ib_port *port, struct net_device *netdev, union ib_gid *gid)
{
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

typedef bool address_test(const union ib_gid *address, const void *context);

/* Leaves in @found the first of the netdev's addresses that passes @test. */
static bool find_address(struct net_device *netdev, address_test *test, const void *context,
			 union ib_gid *found)
{
	const struct inet6_ifaddr *ifa6;
	const struct in_ifaddr *ifa;
	struct inet6_dev *ipv6;
	struct in_device *ipv4;

	guard(rcu)();
	ipv4 = __in_dev_get_rcu(netdev);
	if (ipv4) {
		in_dev_for_each_ifa_rcu(ifa, ipv4) {
			ipv6_addr_set_v4mapped(ifa->ifa_local, (struct in6_addr *)found);
			if (test(found, context))
				return true;
		}
	}
	ipv6 = __in6_dev_get(netdev);
	if (ipv6) {
		list_for_each_entry_rcu(ifa6, &ipv6->addr_list, if_list) {
			memcpy(found, &ifa6->addr, sizeof(*found));
			if (test(found, context))
				return true;
		}
	}
	return false;
}

static bool is_same(const union ib_gid *address, const void *gid)
{
	return !memcmp(address, gid, sizeof(*address));
}

static bool is_unlisted(const union ib_gid *address, const void *context)
{
	const struct ib_port *port = context;
	const struct ib_gid_attr *attr = rdma_find_gid_by_filter(port->device, address,
								 port->number, NULL, NULL);

	if (IS_ERR(attr))
		return true;
	rdma_put_gid_attr(attr);
	return false;
}

static bool remove_stale_gids(struct ib_port *port, struct net_device *netdev,
			      const union ib_gid *own)
{
	union ib_gid gid, address;
	bool changed = false;

	for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len; i++) {
		if (rdma_query_gid(port->device, port->number, i, &gid))
			continue;
		if (netdev && (i ? find_address(netdev, is_same, &gid, &address) :
				   is_same(own, &gid)))
			continue;
		ib_gid_remove(port, i);
		changed = true;
	}
	return changed;
}

static bool add_missing_gids(struct ib_port *port, struct net_device *netdev,
			     const union ib_gid *own)
{
	bool changed = false;
	union ib_gid gid;

	if (rdma_query_gid(port->device, port->number, 0, &gid) == -ENODATA)
		changed = !ib_gid_add(port, 0, own);
	while (rdma_protocol_roce(port->device, port->number) &&
	       find_address(netdev, is_unlisted, port, &gid)) {
		int err = ib_gid_add(port, -1, &gid);

		if (err) {
			ib_refuse(port->device, err, "add_gid",
				  "no room for %pI6c among the %d GIDs of port %u", &gid,
				  ib_port_fixed(port)->gid_tbl_len, port->number);
			break;
		}
		changed = true;
	}
	return changed;
}

static void sync_gids(struct ib_port *port)
{
	struct net_device *netdev = rtnl_dereference(port->netdev);
	const struct ib_event event = {
		.device = port->device,
		.element.port_num = port->number,
		.event = IB_EVENT_GID_CHANGE,
	};
	union ib_gid own = {};
	bool changed;

	if (!port->follows_netdev)
		return;
	if (netdev)
		default_gid(port, netdev, &own);
	changed = remove_stale_gids(port, netdev, &own);
	if (netdev)
		changed |= add_missing_gids(port, netdev, &own);
	if (changed)
		ib_dispatch_event(&event);
}

static void port_drop_netdev(struct ib_port *port)
{
	struct net_device *netdev = rcu_replace_pointer_rtnl(port->netdev, NULL);

	if (!netdev)
		return;
	list_del(&port->netdev_node);
	sync_gids(port);
	netdev_put(netdev, &port->netdev_tracker);
}

/* Takes RTNL. The port lets go of the netdev by itself when that is unregistered. */
int ib_device_set_netdev(struct ib_device *device, struct net_device *netdev, unsigned int number)
{
	int err = rdma_is_port_valid(device, number) ? ib_ports_alloc(device) : -EINVAL;
	struct ib_port *port;

	if (err)
		return err;
	port = ib_port_of(device, number);

	guard(rtnl)();
	if (netdev && netdev->reg_state != NETREG_REGISTERED)
		return -ENODEV;
	port_drop_netdev(port);
	if (netdev) {
		netdev_hold(netdev, &port->netdev_tracker, GFP_KERNEL);
		rcu_assign_pointer(port->netdev, netdev);
		list_add(&port->netdev_node, &ports_with_netdevs);
		sync_gids(port);
	}
	return 0;
}
EXPORT_SYMBOL_GPL(ib_device_set_netdev);

/* Returns it held, or NULL. */
struct net_device *ib_device_get_netdev(struct ib_device *device, u32 number)
{
	struct net_device *netdev;

	if (!rdma_is_port_valid(device, number))
		return NULL;
	guard(rcu)();
	netdev = rcu_dereference(ib_port_of(device, number)->netdev);
	dev_hold(netdev);
	return netdev;
}
EXPORT_SYMBOL_GPL(ib_device_get_netdev);

void ib_netdevs_follow(struct ib_device *device)
{
	guard(rtnl)();
	for (struct ib_port *port = ib_first_port(device); port; port = ib_next_port(port)) {
		port->follows_netdev = !rdma_protocol_ib(device, port->number);
		sync_gids(port);
	}
}

void ib_netdevs_release(struct ib_device *device)
{
	guard(rtnl)();
	for (struct ib_port *port = ib_first_port(device); port; port = ib_next_port(port)) {
		port_drop_netdev(port);
		port->follows_netdev = false;
	}
}

/* With NULL, of every netdev. */
static void sync_ports_of(const struct net_device *netdev)
{
	struct ib_port *port;

	list_for_each_entry(port, &ports_with_netdevs, netdev_node)
		if (!netdev || rtnl_dereference(port->netdev) == netdev)
			sync_gids(port);
}

static int netdev_changed(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct ib_port *port, *next;

	/* A move to another namespace sends this event too. */
	if (event == NETDEV_UNREGISTER && netdev->reg_state != NETREG_REGISTERED)
		list_for_each_entry_safe(port, next, &ports_with_netdevs, netdev_node)
			if (rtnl_dereference(port->netdev) == netdev)
				port_drop_netdev(port);
	sync_ports_of(netdev);
	return NOTIFY_DONE;
}

static int ipv4_changed(struct notifier_block *block, unsigned long event, void *address)
{
	sync_ports_of(((struct in_ifaddr *)address)->ifa_dev->dev);
	return NOTIFY_DONE;
}

static void sync_all_ports(struct work_struct *work)
{
	guard(rtnl)();
	sync_ports_of(NULL);
}

static DECLARE_WORK(ipv6_work, sync_all_ports);

/* Unlike the others, this notifier may not sleep. */
static int ipv6_changed(struct notifier_block *block, unsigned long event, void *address)
{
	queue_work(system_highpri_wq, &ipv6_work);
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = netdev_changed };
static struct notifier_block ipv4_notifier = { .notifier_call = ipv4_changed };
static struct notifier_block ipv6_notifier = { .notifier_call = ipv6_changed };

int ib_netdevs_init(void)
{
	int err = register_netdevice_notifier(&netdev_notifier);

	if (err)
		return err;
	register_inetaddr_notifier(&ipv4_notifier);
	register_inet6addr_notifier(&ipv6_notifier);
	return 0;
}

void ib_netdevs_exit(void)
{
	unregister_inet6addr_notifier(&ipv6_notifier);
	unregister_inetaddr_notifier(&ipv4_notifier);
	unregister_netdevice_notifier(&netdev_notifier);
	cancel_work_sync(&ipv6_work);
}
