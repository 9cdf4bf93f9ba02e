// SPDX-License-Identifier: GPL-2.0
/* Listening sockets. What they accept finds the program's listener again by its address. */
#include <net/ipv6.h>
#include <softhca/charge.h>

#include "connection.h"

struct listener {
	struct socket *socket;
	struct mem_cgroup *memcg;	/* pays for what peers make it accept */
	struct work_struct work;
	void (*saved_data_ready)(struct sock *sk);
};

static void accept_all(struct work_struct *work)
{
	struct listener *listener = container_of(work, struct listener, work);
	struct socket *socket;

	CLASS(charge, previous)(listener->memcg);
	while (!kernel_accept(listener->socket, &socket, O_NONBLOCK)) {
		WRITE_ONCE(socket->sk->sk_data_ready, listener->saved_data_ready);
		conn_accept(socket);
		cond_resched();
	}
}

/* Sockets that wait to be accepted have inherited this, but not the listener. */
static void connection_waits(struct sock *sk)
{
	struct listener *listener;

	read_lock_bh(&sk->sk_callback_lock);
	listener = __locked_read_sk_user_data_with_flags(sk, SK_USER_DATA_NOCOPY);
	if (listener)
		queue_work(iwarp_wq, &listener->work);
	read_unlock_bh(&sk->sk_callback_lock);
}

static void set_listener(struct sock *sk, struct listener *listener)
{
	write_lock_bh(&sk->sk_callback_lock);
	__rcu_assign_sk_user_data_with_flags(sk, listener, SK_USER_DATA_NOCOPY);
	write_unlock_bh(&sk->sk_callback_lock);
}

void iwarp_unlisten(void *state)
{
	struct listener *listener = state;

	set_listener(listener->socket->sk, NULL);
	cancel_work_sync(&listener->work);
	sock_release(listener->socket);
	mem_cgroup_put(listener->memcg);
	kfree(listener);
}

void *iwarp_listen(const struct iw_cm_id *id, struct net_device *netdev)
{
	struct listener *listener __free(kfree) = kzalloc(sizeof(*listener), GFP_KERNEL_ACCOUNT);
	struct socket *socket;
	int err;

	if (!listener)
		return ERR_PTR(-ENOMEM);
	socket = iwarp_socket_create(netdev, id->local_addr.ss_family, id->tos);
	if (IS_ERR(socket))
		return socket;
	listener->socket = socket;
	listener->memcg = softhca_memcg_get();
	listener->saved_data_ready = socket->sk->sk_data_ready;
	INIT_WORK(&listener->work, accept_all);
	set_listener(socket->sk, listener);
	socket->sk->sk_data_ready = connection_waits;
	socket->sk->sk_ipv6only = id->local_addr.ss_family == AF_INET6 && id->afonly;

	/* Each port has a socket of its own, and they may all want the wildcard address. */
	err = sock_bindtoindex(socket->sk, netdev->ifindex, true);
	if (!err)
		err = iwarp_socket_bind(socket, &id->local_addr);
	if (!err)
		err = kernel_listen(socket, SOMAXCONN);
	if (!err)
		return_ptr(listener);
	iwarp_unlisten(no_free_ptr(listener));
	return ERR_PTR(err);
}
