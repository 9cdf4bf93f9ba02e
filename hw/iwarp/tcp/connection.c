// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's life. Its worker frees it, once no stream owns it and the socket is done with.
 *
 * An orphan is a connection that no stream owns: its request has not come yet, or it lingers
 * so that the last bytes arrive. A peer can make any number of those, so each has a deadline
 * and the oldest gives way when there are too many.
 */
#include <linux/vmalloc.h>
#include <linux/wait_bit.h>

#include "connection.h"

static DEFINE_SPINLOCK(orphans_lock);
static LIST_HEAD(orphans);
static unsigned int orphan_count;
static atomic_t conn_count;

static void orphan_remove(struct conn *conn)
{
	lockdep_assert_held(&orphans_lock);
	orphan_count -= !list_empty(&conn->orphan_node);
	list_del_init(&conn->orphan_node);
}

static void orphans_trim(unsigned int limit)
{
	lockdep_assert_held(&orphans_lock);
	while (orphan_count > limit) {
		struct conn *oldest = list_first_entry(&orphans, struct conn, orphan_node);

		orphan_remove(oldest);
		set_bit(CONN_BROKEN, &oldest->flags);
		conn_kick(oldest);
	}
}

static void conn_orphan(struct conn *conn)
{
	timer_delete_sync(&conn->timer);
	clear_bit(CONN_EXPIRED, &conn->flags);
	mod_timer(&conn->timer, jiffies + iwarp_stream_timeout() * HZ);

	guard(spinlock)(&orphans_lock);
	orphan_remove(conn);
	list_add_tail(&conn->orphan_node, &orphans);
	orphan_count++;
	orphans_trim(READ_ONCE(iwarp_max_orphans));
}

/* Something that has a deadline of its own takes the connection over. */
void conn_adopt(struct conn *conn)
{
	timer_delete_sync(&conn->timer);
	clear_bit(CONN_EXPIRED, &conn->flags);
	guard(spinlock)(&orphans_lock);
	orphan_remove(conn);
}

/* With every stream closed and every listener gone. */
void conn_drop_all(void)
{
	WRITE_ONCE(iwarp_max_orphans, 0);
	scoped_guard(spinlock, &orphans_lock)
		orphans_trim(0);
	wait_var_event(&conn_count, !atomic_read(&conn_count));
}

/* These three run under the socket's lock. */
static void state_changed(struct sock *sk)
{
	conn_kick(sk->sk_user_data);
}

static void data_ready(struct sock *sk)
{
	struct conn *conn = sk->sk_user_data;

	if (test_bit_acquire(CONN_RECEIVING, &conn->flags))
		conn_receive(conn);
	else
		conn_kick(conn);
}

static void write_space(struct sock *sk)
{
	if (sk_stream_is_writeable(sk) && test_and_clear_bit(SOCK_NOSPACE, &sk->sk_socket->flags))
		conn_kick(sk->sk_user_data);
}

/* Also undoes itself. */
static void swap_callbacks(struct conn *conn)
{
	struct sock *sk = conn->socket->sk;

	lock_sock(sk);
	sk->sk_user_data = sk->sk_user_data == conn ? NULL : conn;
	swap(sk->sk_state_change, conn->saved.state_change);
	swap(sk->sk_data_ready, conn->saved.data_ready);
	swap(sk->sk_write_space, conn->saved.write_space);
	release_sock(sk);
}

static void conn_free(struct conn *conn)
{
	if (conn->socket->sk->sk_user_data == conn)
		swap_callbacks(conn);
	conn_adopt(conn);
	disable_work(&conn->work);
	if (test_bit(CONN_BROKEN, &conn->flags))
		sock_no_linger(conn->socket->sk);
	sock_release(conn->socket);
	if (conn->tx.buffer != conn->frame)
		vfree(conn->tx.buffer);
	vfree(conn->deframer.buffer);
	iwarp_stream_put(conn->stream);
	/* conn_start() or conn_close() may not have returned yet. */
	kfree_rcu(conn, rcu);
	if (atomic_dec_and_test(&conn_count))
		wake_up_var(&conn_count);
}

/* The socket has failed with @err. */
void conn_break(struct conn *conn, int err)
{
	enum iwarp_ending ending = IWARP_END_RESET;

	lockdep_assert_held(&conn->lock);
	set_bit(CONN_BROKEN, &conn->flags);
	if (err == -ECONNREFUSED)
		ending = IWARP_END_REFUSED;
	else if (err == -ETIMEDOUT)
		ending = IWARP_END_TIMEOUT;
	else if (err == -EHOSTUNREACH || err == -ENETUNREACH)
		ending = IWARP_END_UNREACHABLE;
	if (conn->state != CONN_AWAIT_REQUEST && conn->state != CONN_LINGERING)
		iwarp_stream_end(conn->stream, ending);
}

/* Takes what has arrived, and returns whether that was the last of it. */
static bool drain_socket(struct conn *conn)
{
	struct sock *sk = conn->socket->sk;
	bool peer_closed, cut_short;
	int err;

	lockdep_assert_held(&conn->lock);
	lock_sock(sk);
	if (test_bit(CONN_RECEIVING, &conn->flags))
		conn_receive(conn);
	err = sock_error(sk);
	peer_closed = sk->sk_shutdown & RCV_SHUTDOWN;
	cut_short = peer_closed && conn->deframer.filled;
	release_sock(sk);

	if (err)
		conn_break(conn, err);
	else if (cut_short && conn->state == CONN_STREAMING)
		iwarp_stream_terminate(conn->stream, IWARP_CAUSE_TRUNCATED);
	return peer_closed;
}

/* Returns whether the connection is done with. */
static bool conn_run(struct conn *conn)
{
	bool expired = test_bit(CONN_EXPIRED, &conn->flags), peer_closed;

	guard(mutex)(&conn->lock);
	/* The handshake reads the socket's errors and its end by itself. */
	if (conn->state == CONN_AWAIT_REQUEST)
		return false;
	if (conn->state == CONN_STREAMING && expired)
		clear_bit(CONN_HELD, &conn->flags);
	conn_transmit(conn);
	if (conn->state == CONN_AWAIT_REPLY)
		return false;

	peer_closed = drain_socket(conn);
	if (conn->state == CONN_LINGERING) {
		if (test_bit(CONN_EXPIRED, &conn->flags))
			set_bit(CONN_BROKEN, &conn->flags);
		return test_bit(CONN_BROKEN, &conn->flags) || (peer_closed && conn->tx.closed);
	}
	if (test_bit(CONN_BROKEN, &conn->flags))
		conn_break(conn, -ECONNRESET);
	else if (peer_closed)
		iwarp_stream_end(conn->stream, IWARP_END_PEER_CLOSED);
	return false;
}

static void conn_work(struct work_struct *work)
{
	struct conn *conn = container_of(work, struct conn, work);
	enum conn_state state = READ_ONCE(conn->state);

	if (state == CONN_AWAIT_REQUEST)
		conn_take_request(conn);
	else if (state == CONN_AWAIT_REPLY)
		conn_take_reply(conn);
	if (conn_run(conn))
		conn_free(conn);
}

static void timer_expired(struct timer_list *timer)
{
	struct conn *conn = container_of(timer, struct conn, timer);

	set_bit(CONN_EXPIRED, &conn->flags);
	conn_kick(conn);
}

/* Takes over @socket and a reference to @stream, unless it fails. */
static struct conn *conn_alloc(struct socket *socket, struct iwarp_stream *stream,
			       enum conn_state state)
{
	struct conn *conn = kzalloc(sizeof(*conn), GFP_KERNEL_ACCOUNT);

	if (!conn)
		return NULL;
	conn->socket = socket;
	conn->stream = iwarp_stream_get(stream);
	stream->llp_state = conn;
	conn->state = state;
	conn->saved.state_change = state_changed;
	conn->saved.data_ready = data_ready;
	conn->saved.write_space = write_space;
	mutex_init(&conn->lock);
	INIT_LIST_HEAD(&conn->orphan_node);
	timer_setup(&conn->timer, timer_expired, 0);
	/* The worker may free the connection, so it waits for conn_start(). */
	INIT_WORK(&conn->work, conn_work);
	disable_work(&conn->work);
	atomic_inc(&conn_count);
	return conn;
}

static void conn_start(struct conn *conn)
{
	swap_callbacks(conn);
	/* Once enabled, it can run before it is queued here. */
	guard(rcu)();
	enable_and_queue_work(iwarp_wq, &conn->work);
}

/* Not before the program has answered, so that a mere request costs little. */
int conn_alloc_buffers(struct conn *conn)
{
	struct sock *sk = conn->socket->sk;
	bool has_page;

	/* TCP keeps 32 KiB to copy into, and itself would charge only the bytes in flight. */
	lock_sock(sk);
	has_page = skb_page_frag_refill(1, &sk->sk_frag, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	release_sock(sk);
	if (!has_page)
		return -ENOMEM;

	conn->tx.buffer = __vmalloc(TRANSMIT_BYTES, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	conn->deframer.buffer = __vmalloc(MPA_FPDU_MAX, GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	return conn->tx.buffer && conn->deframer.buffer ? 0 : -ENOMEM;
}

void conn_accept(struct socket *socket)
{
	struct iwarp_stream *stream = iwarp_stream_alloc(&tcp_llp, NULL);
	struct conn *conn = NULL;

	if (stream && !iwarp_socket_addresses(socket, &stream->local, &stream->remote))
		conn = conn_alloc(socket, stream, CONN_AWAIT_REQUEST);
	if (stream)
		iwarp_stream_put(stream);
	if (!conn) {
		sock_release(socket);
		return;
	}
	conn_orphan(conn);
	conn_start(conn);
}

int conn_connect(struct iwarp_stream *stream, struct net_device *netdev,
		 const struct iwarp_conn_params *params)
{
	struct socket *socket = iwarp_socket_create(netdev, stream->remote.ss_family, stream->tos);
	struct conn *conn;
	int err;

	if (IS_ERR(socket))
		return PTR_ERR(socket);
	conn = conn_alloc(socket, stream, CONN_AWAIT_REPLY);
	if (!conn) {
		sock_release(socket);
		return -ENOMEM;
	}
	err = conn_alloc_buffers(conn);
	if (!err)
		err = iwarp_socket_connect(socket, &stream->local, &stream->remote);
	if (err) {
		conn_free(conn);
		return err;
	}
	conn_put_request(conn, params);
	conn_start(conn);
	return 0;
}

void conn_shutdown(struct iwarp_stream *stream)
{
	struct conn *conn = stream->llp_state;

	guard(mutex)(&conn->lock);
	conn->tx.closing = true;
	conn_kick(conn);
}

/* What the peer still sends is read and dropped, or TCP would reset. */
void conn_linger(struct conn *conn)
{
	lockdep_assert_held(&conn->lock);
	WRITE_ONCE(conn->state, CONN_LINGERING);
	conn->tx.closing = true;
	set_bit(CONN_RECEIVING, &conn->flags);
	/* A broken one is about to go, and must not push another out. */
	if (!test_bit(CONN_BROKEN, &conn->flags))
		conn_orphan(conn);
	conn_kick(conn);
}

/* A send has succeeded once it is in the buffer, so even an abrupt close delivers that. */
void conn_close(struct iwarp_stream *stream)
{
	struct rdmap_terminate terminate = { cpu_to_be16(stream->cause) };
	struct conn *conn = stream->llp_state;

	mutex_lock(&conn->lock);
	if (stream->ending == IWARP_END_RESET || stream->ending == IWARP_END_TIMEOUT ||
	    conn->state == CONN_AWAIT_REPLY)
		set_bit(CONN_BROKEN, &conn->flags);
	else if (stream->ending == IWARP_END_TERMINATE && conn->state == CONN_STREAMING &&
		 !conn->tx.closed)
		conn_put_message(conn, &(struct ddp_segment){
			.opcode = RDMAP_TERMINATE,
			.msn = 1,
			.payload = (const u8 *)&terminate,
			.length = sizeof(terminate),
		});
	conn_linger(conn);
	/* The worker may free the connection as soon as it has had the lock. */
	guard(rcu)();
	mutex_unlock(&conn->lock);
}
