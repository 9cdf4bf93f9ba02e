// SPDX-License-Identifier: GPL-2.0
/* TCP sockets as iWARP wants them. An accepted one inherits its listener's settings. */
#include <net/ip.h>
#include <net/ipv6.h>
#include <net/tcp.h>

#include "connection.h"

#define KEEPALIVE_PROBES	3

static void set_options(struct sock *sk, u8 tos)
{
	unsigned int timeout = iwarp_stream_timeout();

	/* Storage clients write memory back through it. */
	sk->sk_allocation = GFP_NOIO;
	sk->sk_use_task_frag = false;
	sock_set_reuseaddr(sk);
	tcp_sock_set_nodelay(sk);
	ip_sock_set_tos(sk, tos);
	if (sk->sk_family == AF_INET6)
		inet6_sk(sk)->tclass = tos & ~INET_ECN_MASK;

	/* A peer that has vanished is noticed whether or not anything is being sent. */
	tcp_sock_set_user_timeout(sk, timeout * MSEC_PER_SEC);
	tcp_sock_set_keepidle(sk, DIV_ROUND_UP(timeout, KEEPALIVE_PROBES));
	tcp_sock_set_keepintvl(sk, DIV_ROUND_UP(timeout, KEEPALIVE_PROBES));
	sock_set_keepalive(sk);
}

/* The socket keeps the netdev's namespace alive, since TCP's timers outlast its release. */
struct socket *iwarp_socket_create(struct net_device *netdev, sa_family_t family, u8 tos)
{
	struct socket *socket;
	struct net *net;
	int err;

	scoped_guard(rcu)
		net = maybe_get_net(dev_net(netdev));
	if (!net)
		return ERR_PTR(-ENODEV);
	err = sock_create_kern(net, family, SOCK_STREAM, IPPROTO_TCP, &socket);
	if (!err) {
		sk_net_refcnt_upgrade(socket->sk);
		set_options(socket->sk, tos);
	}
	put_net(net);
	return err ? ERR_PTR(err) : socket;
}

/*
 * A worker accepted the socket, so its buffers are nobody's. A socket can change hands only while
 * nothing is charged for it, which holds unless the peer has sent more than its MPA request.
 */
void iwarp_socket_charge_caller(struct socket *socket)
{
#ifdef CONFIG_MEMCG
	struct sock *sk = socket->sk;

	if (!mem_cgroup_sockets_enabled || !cgroup_subsys_on_dfl(memory_cgrp_subsys))
		return;
	lock_sock(sk);
	sk_mem_reclaim(sk);
	if (!sk->sk_memcg && !sk->sk_forward_alloc && !sk_rmem_alloc_get(sk) && !sk->sk_wmem_queued)
		sk->sk_memcg = softhca_memcg_get();
	release_sock(sk);
#endif
}

static int address_size(const struct sockaddr_storage *address)
{
	return address->ss_family == AF_INET ? sizeof(struct sockaddr_in) :
					       sizeof(struct sockaddr_in6);
}

int iwarp_socket_bind(struct socket *socket, const struct sockaddr_storage *address)
{
	return kernel_bind(socket, (struct sockaddr_unsized *)address, address_size(address));
}

/* Only starts to. The connection manager's port numbers are not TCP's, so TCP picks its own. */
int iwarp_socket_connect(struct socket *socket, const struct sockaddr_storage *local,
			 const struct sockaddr_storage *remote)
{
	struct sockaddr_storage source = *local;
	int err;

	if (source.ss_family == AF_INET)
		((struct sockaddr_in *)&source)->sin_port = 0;
	else
		((struct sockaddr_in6 *)&source)->sin6_port = 0;
	inet_set_bit(BIND_ADDRESS_NO_PORT, socket->sk);
	err = iwarp_socket_bind(socket, &source);
	if (err)
		return err;
	err = kernel_connect(socket, (struct sockaddr_unsized *)remote, address_size(remote),
			     O_NONBLOCK);
	return err == -EINPROGRESS ? 0 : err;
}

/* An IPv6 listener sees an IPv4 peer under a mapped address. */
static void unmap(struct sockaddr_storage *address)
{
	struct sockaddr_in6 ipv6 = *(struct sockaddr_in6 *)address;

	if (address->ss_family != AF_INET6 || !ipv6_addr_v4mapped(&ipv6.sin6_addr))
		return;
	memset(address, 0, sizeof(*address));
	*(struct sockaddr_in *)address = (struct sockaddr_in){
		.sin_family = AF_INET,
		.sin_port = ipv6.sin6_port,
		.sin_addr.s_addr = ipv6.sin6_addr.s6_addr32[3],
	};
}

int iwarp_socket_addresses(struct socket *socket, struct sockaddr_storage *local,
			   struct sockaddr_storage *remote)
{
	if (kernel_getsockname(socket, (struct sockaddr *)local) < 0 ||
	    kernel_getpeername(socket, (struct sockaddr *)remote) < 0)
		return -ENOTCONN;
	unmap(local);
	unmap(remote);
	return 0;
}
