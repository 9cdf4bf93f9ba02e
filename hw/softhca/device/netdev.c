// SPDX-License-Identifier: GPL-2.0
/* Ports that sit on a netdev, and take their link state and their MTU from it. */
#include <linux/rtnetlink.h>

#include "../internal.h"

static LIST_HEAD(attached_ports);	/* under RTNL */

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

/* And for a netdev's card behind its device link. One that has no device can be given ours. */
static void port_adopt_netdev(struct softhca_port *port)
{
	struct net_device *netdev = port->netdev;

	if (port->netdev_adopted || netdev->dev.parent || netdev->flags & IFF_LOOPBACK)
		return;
	port->netdev_adopted = !sysfs_create_link_nowarn(&netdev->dev.kobj,
							 &port->dev->ib.dev.parent->kobj, "device");
}

static void port_disown_netdev(struct softhca_port *port)
{
	ASSERT_RTNL();
	if (port->netdev_adopted)
		sysfs_remove_link(&port->netdev->dev.kobj, "device");
	port->netdev_adopted = false;
}

static void port_follow_netdev(struct softhca_port *port)
{
	const struct net_device *netdev = port->netdev;
	enum ib_mtu mtu = port->dev->network->netdev_mtu(netdev->mtu);

	ASSERT_RTNL();
	WRITE_ONCE(port->active_mtu, clamp(mtu, IB_MTU_256, port->dev->profile.port.max_mtu));
	softhca_port_set_link(port, netif_running(netdev) && netif_carrier_ok(netdev));
	if (netdev->reg_state != NETREG_REGISTERED) {
		port_disown_netdev(port);
		return;
	}
	port_link_netdev(port);
	port_adopt_netdev(port);
}

void softhca_ports_follow(struct net_device *netdev)
{
	struct softhca_port *port;

	list_for_each_entry(port, &attached_ports, netdev_node)
		if (port->netdev == netdev)
			port_follow_netdev(port);
}

int softhca_port_attach_netdev(struct softhca_port *port)
{
	struct softhca_dev *dev = port->dev;
	struct net_device *netdev = dev->slot->netdevs[port->number - 1];

	if (!dev->net_dir)
		dev->net_dir = kobject_create_and_add("net", &dev->ib.dev.parent->kobj);
	if (!dev->net_dir)
		return -ENOMEM;
	if (!netdev)
		return 0;

	rtnl_lock();
	port->netdev = netdev;
	list_add(&port->netdev_node, &attached_ports);
	port_follow_netdev(port);
	rtnl_unlock();
	return ib_device_set_netdev(&dev->ib, netdev, port->number);
}

void softhca_port_detach_netdev(struct softhca_port *port)
{
	if (!port->netdev)
		return;
	rtnl_lock();
	port_disown_netdev(port);
	list_del(&port->netdev_node);
	rtnl_unlock();
}
