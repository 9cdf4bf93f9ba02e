// SPDX-License-Identifier: GPL-2.0
/*
 * iWARP listeners, and the TCP sockets that extend them to other machines. A request from either
 * LLP finds its listener by address.
 */
#include <linux/hashtable.h>
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <softhca/capture.h>

#include "iwarp.h"

struct listener {
	struct hlist_node node;
	struct iw_cm_id *id;
	void *sockets[SOFTHCA_MAX_PORTS];	/* TCP's */
};

const struct iwarp_llp *iwarp_tcp;
static DEFINE_HASHTABLE(listeners, 8);

#define as_ipv4(address)	((const struct sockaddr_in *)(address))
#define as_ipv6(address)	((const struct sockaddr_in6 *)(address))

static u16 tcp_port(const struct sockaddr_storage *address)
{
	return ntohs(address->ss_family == AF_INET ? as_ipv4(address)->sin_port :
						     as_ipv6(address)->sin6_port);
}

/* Either family as an IPv6 address. */
static struct in6_addr host_of(const struct sockaddr_storage *address)
{
	struct in6_addr host;

	if (address->ss_family != AF_INET)
		return as_ipv6(address)->sin6_addr;
	ipv6_addr_set_v4mapped(as_ipv4(address)->sin_addr.s_addr, &host);
	return host;
}

static bool is_wildcard(const struct sockaddr_storage *address)
{
	return address->ss_family == AF_INET ? !as_ipv4(address)->sin_addr.s_addr :
					       ipv6_addr_any(&as_ipv6(address)->sin6_addr);
}

static bool port_has_address(const struct softhca_port *port,
			     const struct sockaddr_storage *address)
{
	struct net_device *netdev = port->netdev;
	struct in6_addr host = host_of(address);

	if (!netdev)
		return false;
	guard(rcu)();
	if (ipv6_addr_v4mapped(&host))
		return __ip_dev_find(dev_net(netdev), host.s6_addr32[3], false) == netdev;
	return ipv6_chk_addr(dev_net(netdev), &host, netdev, true);
}

struct softhca_port *iwarp_port_by_address(struct softhca_dev *dev,
					   const struct sockaddr_storage *address)
{
	for (unsigned int i = 0; i < dev->ib.phys_port_cnt; i++)
		if (port_has_address(&dev->ports[i], address))
			return &dev->ports[i];
	return NULL;
}

/* No other machine is behind "lo", so only a capture has a port on it take a TCP port. */
bool iwarp_port_has_tcp(const struct softhca_port *port)
{
	return iwarp_tcp && port->netdev &&
	       (!(port->netdev->flags & IFF_LOOPBACK) || softhca_capturing());
}

static bool listens_on(const struct iw_cm_id *id, const struct sockaddr_storage *address)
{
	struct in6_addr wanted = host_of(address), own = host_of(&id->local_addr);

	if (tcp_port(&id->local_addr) != tcp_port(address))
		return false;
	if (!is_wildcard(&id->local_addr))
		return ipv6_addr_equal(&wanted, &own);
	if (id->local_addr.ss_family == AF_INET)
		return ipv6_addr_v4mapped(&wanted);
	return !id->afonly || !ipv6_addr_v4mapped(&wanted);
}

static struct iw_cm_id *find_listener(struct net *net, const struct sockaddr_storage *address,
				      struct softhca_port **port)
{
	struct listener *listener;

	lockdep_assert_held(&iwarp_control_lock);
	hash_for_each_possible(listeners, listener, node, tcp_port(address)) {
		if (!listens_on(listener->id, address))
			continue;
		*port = iwarp_port_by_address(to_softhca_dev(listener->id->device), address);
		if (*port && net_eq(dev_net((*port)->netdev), net))
			return listener->id;
	}
	return NULL;
}

/* Starts @stream, or returns -ENOENT if nobody listens and -ECONNREFUSED if there is no room. */
int iwarp_listener_offer(struct iwarp_stream *stream, struct net *net,
			 const struct iwarp_conn_params *params)
{
	struct iw_cm_id *id = find_listener(net, &stream->local, &stream->port);

	if (!id)
		return -ENOENT;
	stream->state = IWARP_STREAM_REQUESTED;
	/* Until this end has said its own, a request's depths are the peer's. */
	stream->ird = min(params->ird, SOFTHCA_IWARP_MAX_IRD);
	stream->ord = min(params->ord, SOFTHCA_IWARP_MAX_IRD);
	stream->rtr_read = params->rtr_read;
	if (iwarp_stream_notify(stream, id, IW_CM_EVENT_CONNECT_REQUEST, 0, params))
		return -ECONNREFUSED;
	/* This reference is the new id's, until it accepts or rejects. */
	iwarp_stream_start(iwarp_stream_get(stream));
	return 0;
}

bool iwarp_stream_requested(struct iwarp_stream *stream, struct net *net,
			    const struct iwarp_conn_params *params)
{
	guard(mutex)(&iwarp_control_lock);
	return iwarp_tcp && !iwarp_listener_offer(stream, net, params);
}
EXPORT_SYMBOL_GPL(iwarp_stream_requested);

void iwarp_stream_count_bad_request(struct net *net, const struct sockaddr_storage *local)
{
	struct softhca_port *port;

	guard(mutex)(&iwarp_control_lock);
	if (!find_listener(net, local, &port))
		return;
	softhca_count(port, SOFTHCA_RX_ERRORS);
	softhca_count(port, SOFTHCA_RX_MALFORMED);
}
EXPORT_SYMBOL_GPL(iwarp_stream_count_bad_request);

static void close_sockets(struct listener *listener)
{
	lockdep_assert_held(&iwarp_control_lock);
	for (unsigned int i = 0; i < SOFTHCA_MAX_PORTS; i++) {
		if (listener->sockets[i])
			iwarp_tcp->unlisten(listener->sockets[i]);
		listener->sockets[i] = NULL;
	}
}

static int open_sockets(struct listener *listener)
{
	const struct iw_cm_id *id = listener->id;
	struct softhca_dev *dev = to_softhca_dev(id->device);

	lockdep_assert_held(&iwarp_control_lock);
	for (unsigned int i = 0; i < dev->ib.phys_port_cnt; i++) {
		struct softhca_port *port = &dev->ports[i];
		void *socket;

		if (!iwarp_port_has_tcp(port) ||
		    !(is_wildcard(&id->local_addr) || port_has_address(port, &id->local_addr)))
			continue;
		socket = iwarp_tcp->listen(id, port->netdev);
		if (IS_ERR(socket)) {
			close_sockets(listener);
			return ib_refuse(&dev->ib, PTR_ERR(socket), "listen",
					 "iWARP needs the TCP address %pISpc on %s: %pe",
					 &id->local_addr, port->netdev->name, socket);
		}
		listener->sockets[i] = socket;
	}
	return 0;
}

/* The connection manager keeps to @backlog, by refusing the events beyond it. */
int iwarp_create_listen(struct iw_cm_id *id, int backlog)
{
	struct listener *listener __free(kfree) = NULL;
	int err;

	if (id->local_addr.ss_family != AF_INET && id->local_addr.ss_family != AF_INET6)
		return -EAFNOSUPPORT;
	listener = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	if (!listener)
		return -ENOMEM;
	listener->id = id;

	guard(mutex)(&iwarp_control_lock);
	err = open_sockets(listener);
	if (err)
		return err;
	hash_add(listeners, &listener->node, tcp_port(&id->local_addr));
	id->provider_data = no_free_ptr(listener);
	return 0;
}

int iwarp_destroy_listen(struct iw_cm_id *id)
{
	struct listener *listener = id->provider_data;

	guard(mutex)(&iwarp_control_lock);
	hash_del(&listener->node);
	close_sockets(listener);
	kfree(listener);
	return 0;
}

void iwarp_tcp_register(const struct iwarp_llp *tcp)
{
	struct listener *listener;
	unsigned int bucket;

	guard(mutex)(&iwarp_control_lock);
	iwarp_tcp = tcp;
	/* One whose TCP port is taken has said so, and goes on serving its own host. */
	hash_for_each(listeners, bucket, listener, node)
		open_sockets(listener);
}
EXPORT_SYMBOL_GPL(iwarp_tcp_register);

void iwarp_tcp_unregister(const struct iwarp_llp *tcp)
{
	struct listener *listener;
	unsigned int bucket;

	guard(mutex)(&iwarp_control_lock);
	hash_for_each(listeners, bucket, listener, node)
		close_sockets(listener);
	iwarp_streams_reset(tcp);
	iwarp_tcp = NULL;
}
EXPORT_SYMBOL_GPL(iwarp_tcp_unregister);
