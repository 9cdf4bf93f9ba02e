// SPDX-License-Identifier: GPL-2.0
/*
 * The netdevs that RoCE ports send and receive on: a port's own, and those stacked on it, such as
 * a VLAN or a container's macvlan. UDP port 4791 is held in every network namespace that has one
 * of them, and in no other. A kernel socket does not keep its namespace alive, but the netdev
 * leaves first.
 */
#include <linux/rtnetlink.h>
#include <net/udp_tunnel.h>
#include <rdma/ib_cache.h>

#include "link.h"

#define RETRY_JIFFIES	HZ

/* Written under RTNL, and read under RCU. */
struct roce_netdev {
	struct list_head node;
	struct net_device *netdev;
	struct softhca_port *port;
	struct roce_endpoint __rcu *endpoint;
	int error;		/* why there is no endpoint */
};

struct roce_card {
	struct list_head node;
	struct softhca_port *port;
};

static LIST_HEAD(netdevs);
static LIST_HEAD(cards);	/* under RTNL */

static void retry_netdevs(struct work_struct *work);
static DECLARE_DELAYED_WORK(retry_work, retry_netdevs);

static struct roce_netdev *netdev_find(const struct net_device *netdev)
{
	struct roce_netdev *each;

	list_for_each_entry_rcu(each, &netdevs, node, lockdep_rtnl_is_held())
		if (each->netdev == netdev)
			return each;
	return NULL;
}

struct softhca_port *roce_port_behind(const struct net_device *netdev)
{
	const struct roce_netdev *entry = netdev_find(netdev);

	return entry ? entry->port : NULL;
}

const struct roce_endpoint *roce_endpoint_for(const struct net_device *netdev)
{
	const struct roce_netdev *entry = netdev_find(netdev);

	return entry ? rcu_dereference(entry->endpoint) : NULL;
}

/* The netdev that has a GID's address, or NULL. */
struct net_device *roce_source_netdev(const struct softhca_port *port, u8 sgid_index)
{
	const struct ib_gid_attr *attr;
	struct net_device *netdev;

	attr = rdma_get_gid_attr(&port->dev->ib, port->number, sgid_index);
	if (IS_ERR(attr))
		return NULL;
	netdev = rcu_dereference(attr->ndev);
	rdma_put_gid_attr(attr);
	return netdev;
}

static const char *why_no_endpoint(int error)
{
	if (error == -EADDRINUSE)
		return "UDP port 4791 is taken in the card's namespace; is rdma_rxe loaded?";
	return "UDP port 4791 could not be opened in the card's network namespace";
}

/* Why other machines cannot be reached from that GID, or NULL. */
const char *roce_check_source(const struct softhca_port *port, u8 sgid_index)
{
	const struct softhca_gid *gid = softhca_port_gid(port, sgid_index);
	const struct roce_netdev *entry = netdev_find(roce_source_netdev(port, sgid_index));

	if (!gid || !entry)
		return "the source GID is gone";
	if (gid->type == RDMA_NETWORK_ROCE_V1 || rcu_access_pointer(entry->endpoint))
		return NULL;
	return why_no_endpoint(READ_ONCE(entry->error));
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
		setup_udp_tunnel_sock(net, udp_tunnel_of(*socket), &tunnel);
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
		udp_tunnel_sock_release(udp_tunnel_of(endpoint->ipv4));
		return ERR_PTR(err);
	}
	endpoint->net = net;
	return_ptr(endpoint);
}

static struct roce_endpoint *endpoint_of(struct net *net)
{
	const struct roce_netdev *each;

	list_for_each_entry(each, &netdevs, node) {
		struct roce_endpoint *endpoint = rtnl_dereference(each->endpoint);

		if (endpoint && net_eq(endpoint->net, net))
			return endpoint;
	}
	return endpoint_open(net);
}

static void endpoint_put(struct roce_endpoint *endpoint)
{
	ASSERT_RTNL();
	if (!endpoint || --endpoint->users)
		return;
	if (endpoint->ipv6)
		udp_tunnel_sock_release(udp_tunnel_of(endpoint->ipv6));
	udp_tunnel_sock_release(udp_tunnel_of(endpoint->ipv4));
	kfree(endpoint);
}

static void netdev_listen(struct roce_netdev *entry)
{
	struct roce_endpoint *endpoint;
	int before = entry->error;

	if (rtnl_dereference(entry->endpoint))
		return;
	endpoint = endpoint_of(dev_net(entry->netdev));
	WRITE_ONCE(entry->error, PTR_ERR_OR_ZERO(endpoint));
	if (!entry->error) {
		endpoint->users++;
		rcu_assign_pointer(entry->endpoint, endpoint);
		return;
	}
	if (entry->error != before)
		ibdev_notice(&entry->port->dev->ib, "cannot reach other machines: %s\n",
			     why_no_endpoint(entry->error));
	/* Nothing tells us when the port's holder lets go. */
	schedule_delayed_work(&retry_work, RETRY_JIFFIES);
}

static void retry_netdevs(struct work_struct *work)
{
	struct roce_netdev *each;

	rtnl_lock();
	list_for_each_entry(each, &netdevs, node)
		netdev_listen(each);
	rtnl_unlock();
}

/* The port that is on @netdev, or else the first that @netdev is stacked on. */
static struct softhca_port *port_for(struct net_device *netdev)
{
	const struct roce_card *card;

	ASSERT_RTNL();
	list_for_each_entry(card, &cards, node)
		if (card->port->netdev == netdev)
			return card->port;
	guard(rcu)();
	list_for_each_entry(card, &cards, node)
		if (netdev_has_upper_dev_all_rcu(card->port->netdev, netdev))
			return card->port;
	return NULL;
}

/* Nobody who found the entry before is still using it, or its port, when this returns. */
static void netdev_forget(struct roce_netdev *entry)
{
	list_del_rcu(&entry->node);
	synchronize_net();
	endpoint_put(rtnl_dereference(entry->endpoint));
	kfree(entry);
}

static void netdev_update(struct net_device *netdev)
{
	struct roce_netdev *entry = netdev_find(netdev);
	struct softhca_port *port = NULL;

	if (netdev->reg_state == NETREG_REGISTERED)
		port = port_for(netdev);
	if (entry && entry->port == port)
		return;
	if (entry)
		netdev_forget(entry);
	if (!port)
		return;

	/* Without memory for this, the netdev's next event tries again. */
	entry = kzalloc(sizeof(*entry), GFP_KERNEL);
	if (!entry)
		return;
	entry->netdev = netdev;
	entry->port = port;
	list_add_tail_rcu(&entry->node, &netdevs);
	netdev_listen(entry);
}

/* A netdev that moves is unregistered in one namespace, and registered in the other. */
static int netdev_changed(struct notifier_block *block, unsigned long event, void *info)
{
	struct net_device *netdev = netdev_notifier_info_to_dev(info);
	struct netdev_notifier_changeupper_info *change = info;
	struct roce_netdev *entry;

	switch (event) {
	case NETDEV_UNREGISTER:
		entry = netdev_find(netdev);
		if (entry)
			netdev_forget(entry);
		break;
	case NETDEV_REGISTER:
	case NETDEV_UP:
	case NETDEV_CHANGE:
		netdev_update(netdev);
		break;
	case NETDEV_CHANGEUPPER:
		netdev_update(change->upper_dev);
		break;
	}
	return NOTIFY_DONE;
}

static struct notifier_block netdev_notifier = { .notifier_call = netdev_changed };
static struct ib_client roce_client;

static void update_all_netdevs(void)
{
	struct net_device *netdev;
	struct net *net;

	ASSERT_RTNL();
	guard(rwsem_read)(&net_rwsem);
	for_each_net(net)
		for_each_netdev(net, netdev)
			netdev_update(netdev);
}

/* A card that "rdma link add" plugs in has one port. */
static int add_card(struct ib_device *device)
{
	struct softhca_dev *dev = softhca_dev_from_ib(device);
	struct roce_card *card;

	if (!dev || dev->network != &softhca_roce)
		return -EOPNOTSUPP;
	card = kzalloc(sizeof(*card), GFP_KERNEL);
	if (!card)
		return -ENOMEM;
	card->port = &dev->ports[0];
	ib_set_client_data(device, &roce_client, card);

	rtnl_lock();
	list_add_tail(&card->node, &cards);
	update_all_netdevs();
	rtnl_unlock();
	return 0;
}

static void remove_card(struct ib_device *device, void *client_data)
{
	struct roce_card *card = client_data;
	struct roce_netdev *each, *next;

	rtnl_lock();
	list_del(&card->node);
	list_for_each_entry_safe(each, next, &netdevs, node)
		if (each->port == card->port)
			netdev_forget(each);
	/* A bond may still be above another card. */
	update_all_netdevs();
	rtnl_unlock();
	kfree(card);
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
