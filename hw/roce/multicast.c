// SPDX-License-Identifier: GPL-2.0
/*
 * Lets multicast from other machines in. As on a real card, attaching a QP joins no IP group,
 * which would also take memory that no cgroup pays for. So the IP stack drops these packets, and
 * while any port has a group, they are taken beside it.
 */
#include <linux/rtnetlink.h>

#include "roce.h"

/* Under RTNL. */
static unsigned int port_groups[ROCE_PORTS];
static unsigned int ports_with_groups;

static struct packet_type taps[] __read_mostly = {
	{ .type = cpu_to_be16(ETH_P_IP), .func = roce_tap_multicast },
	{ .type = cpu_to_be16(ETH_P_IPV6), .func = roce_tap_multicast },
};

static int open_port(struct softhca_port *port)
{
	int err;

	ASSERT_RTNL();
	err = dev_set_allmulti(port->netdev, 1);
	if (err || ports_with_groups++)
		return err;
	for (unsigned int i = 0; i < ARRAY_SIZE(taps); i++)
		dev_add_pack(&taps[i]);
	return 0;
}

static void close_port(struct softhca_port *port)
{
	ASSERT_RTNL();
	dev_set_allmulti(port->netdev, -1);
	if (--ports_with_groups)
		return;
	for (unsigned int i = 0; i < ARRAY_SIZE(taps); i++)
		__dev_remove_pack(&taps[i]);
	synchronize_net();
}

int roce_set_membership(struct softhca_dev *dev, const union ib_gid *gid, bool join)
{
	struct softhca_port *port = &dev->ports[0];
	unsigned int *groups = &port_groups[softhca_port_index(port)];
	int err = 0;

	rtnl_lock();
	if (join && !*groups)
		err = open_port(port);
	if (!err)
		*groups += join ? 1 : -1;
	if (!join && !*groups)
		close_port(port);
	rtnl_unlock();
	return err;
}
