// SPDX-License-Identifier: GPL-2.0
/* An Ethernet port's netdev, and the notifications that keep its GID table current. */
#include <linux/inetdevice.h>
#include <linux/llist.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "core.h"

/* Those that have a netdev, under RTNL. */
static LIST_HEAD(ports_with_netdevs);

/* IPv6 notifies where nothing may sleep. Its changes wait here, and go ahead of any later one. */
struct ipv6_change {
	struct llist_node node;
	union ib_gid gid;
	bool added;
	struct net_device *netdev;
	netdevice_tracker netdev_tracker;
};

static LLIST_HEAD(ipv6_changes);

static void port_drop_netdev(struct ib_port *port)
{
	struct net_device *netdev = rcu_replace_pointer_rtnl(port->netdev, NULL);

	if (!netdev)
		return;
	list_del(&port->netdev_node);
	if (port->follows_netdev)
		ib_roce_gids_drop(port, NULL);
	netdev_put(netdev, &port->netdev_tracker);
}

/* Takes RTNL. The port lets go of the netdev by itself when that is unregistered. */
int ib_device_set_netdev(struct ib_device *device, struct net_device *netdev, unsigned int number)
{
	struct ib_port *port;
	int err;

	if (!rdma_is_port_valid(device, number))
		return -EINVAL;
	err = ib_ports_alloc(device);
	if (err)
		return err;
	port = ib_port_of(device, number);

	guard(rtnl)();
	if (netdev && netdev->reg_state != NETREG_REGISTERED)
		return -ENODEV;
	port_drop_netdev(port);
	if (!netdev)
		return 0;
	netdev_hold(netdev, &port->netdev_tracker, GFP_KERNEL);
	rcu_assign_pointer(port->netdev, netdev);
	list_add(&port->netdev_node, &ports_with_netdevs);
	if (port->follows_netdev)
		ib_roce_gids_scan(port);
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
		if (port->follows_netdev && rtnl_dereference(port->netdev))
			ib_roce_gids_scan(port);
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

static void address_changed(struct net_device *netdev, const union ib_gid *gid, bool added)
{
	struct ib_port *port;

	ASSERT_RTNL();
	list_for_each_entry(port, &ports_with_netdevs, netdev_node)
		if (port->follows_netdev)
			ib_roce_gids_change(port, netdev, gid, added);
}

static void apply_ipv6_changes(void)
{
	struct llist_node *oldest = llist_reverse_order(llist_del_all(&ipv6_changes));
	struct ipv6_change *change, *next;

	llist_for_each_entry_safe(change, next, oldest, node) {
		address_changed(change->netdev, &change->gid, change->added);
		netdev_put(change->netdev, &change->netdev_tracker);
		kfree(change);
	}
}

static int netdev_changed(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	/* A move to another namespace sends this event too. */
	bool gone = event == NETDEV_UNREGISTER && netdev->reg_state != NETREG_REGISTERED;
	struct ib_port *port, *next;

	apply_ipv6_changes();
	list_for_each_entry_safe(port, next, &ports_with_netdevs, netdev_node) {
		if (gone && rtnl_dereference(port->netdev) == netdev)
			port_drop_netdev(port);
		else if (port->follows_netdev)
			ib_roce_gids_follow(port, event, info);
	}
	return NOTIFY_DONE;
}

static int ipv4_changed(struct notifier_block *block, unsigned long event, void *info)
{
	const struct in_ifaddr *address = info;
	union ib_gid gid;

	if (event != NETDEV_UP && event != NETDEV_DOWN)
		return NOTIFY_DONE;
	apply_ipv6_changes();
	ipv6_addr_set_v4mapped(address->ifa_address, (struct in6_addr *)&gid);
	address_changed(address->ifa_dev->dev, &gid, event == NETDEV_UP);
	return NOTIFY_DONE;
}

static void ipv6_worker(struct work_struct *work)
{
	guard(rtnl)();
	apply_ipv6_changes();
}

static DECLARE_WORK(ipv6_work, ipv6_worker);

static int ipv6_changed(struct notifier_block *block, unsigned long event, void *info)
{
	const struct inet6_ifaddr *address = info;
	struct ipv6_change *change;

	if (event != NETDEV_UP && event != NETDEV_DOWN)
		return NOTIFY_DONE;
	change = kmalloc(sizeof(*change), GFP_ATOMIC | __GFP_ACCOUNT);
	if (!change)
		return NOTIFY_DONE;
	change->netdev = address->idev->dev;
	netdev_hold(change->netdev, &change->netdev_tracker, GFP_ATOMIC);
	memcpy(&change->gid, &address->addr, sizeof(change->gid));
	change->added = event == NETDEV_UP;
	llist_add(&change->node, &ipv6_changes);
	queue_work(system_highpri_wq, &ipv6_work);
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = netdev_changed };
static struct notifier_block ipv4_notifier = { .notifier_call = ipv4_changed };
static struct notifier_block ipv6_notifier = { .notifier_call = ipv6_changed };

int ib_netdevs_init(void)
{
	int err;

	err = register_netdevice_notifier(&netdev_notifier);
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
	flush_work(&ipv6_work);
}
