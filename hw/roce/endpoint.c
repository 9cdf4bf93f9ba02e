// SPDX-License-Identifier: GPL-2.0
/*
 * Holds UDP port 4791 in every network namespace that has the netdev of a RoCE port, and in
 * no other. A kernel socket does not keep its namespace alive, but the netdev leaves first.
 */
#include <linux/rtnetlink.h>
#include <net/udp_tunnel.h>

#include "roce.h"

#define RETRY_JIFFIES	HZ

static LIST_HEAD(roce_ports);

static void retry_ports(struct work_struct *work);
static DECLARE_DELAYED_WORK(retry_work, retry_ports);

/* Under RCU or RTNL. */
struct roce_port *roce_port_find(const struct softhca_port *port)
{
	struct roce_port *each;

	list_for_each_entry_rcu(each, &roce_ports, node, lockdep_rtnl_is_held())
		if (each->port == port)
			return each;
	return NULL;
}

/* Under RCU. The port that is on @netdev, or else on what a VLAN or the like is stacked on. */
struct softhca_port *roce_port_behind(struct net_device *netdev)
{
	const struct roce_port *each;

	list_for_each_entry_rcu(each, &roce_ports, node)
		if (each->port->netdev == netdev)
			return each->port;
	list_for_each_entry_rcu(each, &roce_ports, node)
		if (netdev_has_upper_dev_all_rcu(each->port->netdev, netdev))
			return each->port;
	return NULL;
}

/* Why @port cannot reach other machines, or NULL. */
const char *roce_port_trouble(const struct roce_port *port)
{
	if (port && rcu_access_pointer(port->endpoint))
		return NULL;
	if (port && READ_ONCE(port->error) == -EADDRINUSE)
		return "UDP port 4791 is taken in the card's namespace; is rdma_rxe loaded?";
	return "UDP port 4791 could not be opened in the card's network namespace";
}

static int open_socket(struct net *net, u8 family, struct socket **socket)
{
	struct udp_tunnel_sock_cfg tunnel = { .encap_type = 1, .encap_rcv = roce_receive };
	/* The ICRC does the work of UDP's checksum, which RoCE leaves 0. */
	struct udp_port_cfg config = {
		.family = family,
		.local_udp_port = htons(ROCE_V2_UDP_DPORT),
		.ipv6_v6only = true,
	};
	int err = udp_sock_create(net, &config, socket);

	if (!err)
		setup_udp_tunnel_sock(net, *socket, &tunnel);
	return err;
}

static struct roce_endpoint *endpoint_open(struct net *net)
{
	struct roce_endpoint *endpoint __free(kfree) = kzalloc(sizeof(*endpoint), GFP_KERNEL);
	int err = endpoint ? open_socket(net, AF_INET, &endpoint->ipv4) : -ENOMEM;

	if (err)
		return ERR_PTR(err);
	err = ipv6_mod_enabled() ? open_socket(net, AF_INET6, &endpoint->ipv6) : 0;
	if (err) {
		udp_tunnel_sock_release(endpoint->ipv4);
		return ERR_PTR(err);
	}
	endpoint->net = net;
	return_ptr(endpoint);
}

static struct roce_endpoint *endpoint_of(struct net *net)
{
	const struct roce_port *each;

	list_for_each_entry(each, &roce_ports, node) {
		struct roce_endpoint *endpoint = rtnl_dereference(each->endpoint);

		if (endpoint && net_eq(endpoint->net, net))
			return endpoint;
	}
	return endpoint_open(net);
}

static void port_listen(struct roce_port *port)
{
	struct net_device *netdev = port->port->netdev;
	struct roce_endpoint *endpoint;
	int before = port->error;

	if (rtnl_dereference(port->endpoint) || netdev->reg_state != NETREG_REGISTERED)
		return;
	endpoint = endpoint_of(dev_net(netdev));
	WRITE_ONCE(port->error, PTR_ERR_OR_ZERO(endpoint));
	if (!port->error) {
		endpoint->users++;
		rcu_assign_pointer(port->endpoint, endpoint);
		return;
	}
	if (port->error != before)
		ibdev_notice(&port->port->dev->ib, "cannot reach other machines: %s\n",
			     roce_port_trouble(port));
	/* Nothing tells us when the port's holder lets go. */
	schedule_delayed_work(&retry_work, RETRY_JIFFIES);
}

/* Nobody who found the port or its endpoint before is still using it when this returns. */
static void port_stop_listening(struct roce_port *port)
{
	struct roce_endpoint *endpoint = rcu_replace_pointer_rtnl(port->endpoint, NULL);

	synchronize_net();
	if (!endpoint || --endpoint->users)
		return;
	if (endpoint->ipv6)
		udp_tunnel_sock_release(endpoint->ipv6);
	udp_tunnel_sock_release(endpoint->ipv4);
	kfree(endpoint);
}

static void retry_ports(struct work_struct *work)
{
	struct roce_port *each;

	rtnl_lock();
	list_for_each_entry(each, &roce_ports, node)
		port_listen(each);
	rtnl_unlock();
}

/* A netdev that moves is unregistered in one namespace, and registered in the other. */
static int netdev_changed(struct notifier_block *block, unsigned long event, void *info)
{
	struct roce_port *each;

	list_for_each_entry(each, &roce_ports, node) {
		if (each->port->netdev != netdev_notifier_info_to_dev(info))
			continue;
		if (event == NETDEV_UNREGISTER)
			port_stop_listening(each);
		else if (event == NETDEV_REGISTER)
			port_listen(each);
	}
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = netdev_changed };

/* A card that "rdma link add" plugs in has one port. */
static int add_card(struct ib_device *device)
{
	struct softhca_port *card_port = softhca_roce_port(device);
	struct roce_port *port __free(kfree) = NULL;

	if (!card_port)
		return -EOPNOTSUPP;
	port = kzalloc(sizeof(*port), GFP_KERNEL);
	if (!port)
		return -ENOMEM;
	port->port = card_port;
	port->datagrams = roce_backlog_create();
	if (!port->datagrams)
		return -ENOMEM;

	rtnl_lock();
	list_add_tail_rcu(&port->node, &roce_ports);
	port_listen(no_free_ptr(port));
	rtnl_unlock();
	return 0;
}

static void remove_card(struct ib_device *device, void *client_data)
{
	struct roce_port *port;

	rtnl_lock();
	port = roce_port_find(softhca_roce_port(device));
	list_del_rcu(&port->node);
	port_stop_listening(port);
	rtnl_unlock();
	roce_backlog_put(port->datagrams);
	kfree(port);
}

static struct ib_client roce_client = {
	.name = "softhca_roce",
	.add = add_card,
	.remove = remove_card,
	.no_kverbs_req = true,
};

int roce_endpoints_init(void)
{
	int err = register_netdevice_notifier(&netdev_notifier);

	if (err)
		return err;
	err = ib_register_client(&roce_client);
	if (err)
		unregister_netdevice_notifier(&netdev_notifier);
	return err;
}

void roce_endpoints_exit(void)
{
	ib_unregister_client(&roce_client);
	unregister_netdevice_notifier(&netdev_notifier);
	cancel_delayed_work_sync(&retry_work);
}
