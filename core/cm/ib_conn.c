// SPDX-License-Identifier: GPL-2.0
/*
 * A connection's life, and the machine that runs the state table on it.
 *
 * References are held by the owner, the table of IDs, a pending timer or
 * delivery, and each queued event. The table lets go of an idle orphan.
 */
#include <linux/wait_bit.h>
#include <net/net_namespace.h>

#include "ib_conn.h"
#include "trace.h"

static void cm_release(struct kref *ref)
{
	struct cm_conn *conn = container_of(ref, struct cm_conn, ref);
	struct cm_device *device = conn->device;

	cm_address_release(&conn->peer);
	kfree_rcu(conn, rcu);
	if (atomic_dec_and_test(&device->conns))
		wake_up_var(&device->conns);
}

void cm_put(struct cm_conn *conn)
{
	if (conn)
		kref_put(&conn->ref, cm_release);
}

void cm_start_timer(struct cm_conn *conn, unsigned int ms)
{
	unsigned long delay = msecs_to_jiffies(ms);

	lockdep_assert_held(&conn->lock);
	conn->deadline = jiffies + delay;
	kref_get(&conn->ref);
	if (mod_delayed_work(cm_wq, &conn->timer, delay))
		cm_put(conn);
}

/* Long enough for the QPs' packets to die out, and for a peer that missed our answer to retry. */
static unsigned int timewait_ms(const struct cm_conn *conn)
{
	unsigned int last = cm_message_of(&conn->last);

	return cm_time_to_ms(conn->terms.ack_timeout) +
	       (last == CM_REJ || last == CM_SIDR_REP ? 2 * conn->response_ms : 0);
}

static void enter(struct cm_conn *conn, enum ib_cm_state state)
{
	trace_softhca_cm_state(&conn->id, state);
	WRITE_ONCE(conn->id.state, state);

	if (cm_is_in(conn, CM_RETRYING)) {
		conn->retries_left = conn->max_retries;
		cm_start_timer(conn, conn->response_ms);
	} else if (state == IB_CM_TIMEWAIT) {
		conn->retries_left = 0;
		cm_start_timer(conn, timewait_ms(conn));
	} else if (cancel_delayed_work(&conn->timer)) {
		cm_put(conn);
	}

	if (!cm_is_in(conn, CM_PAIRED))
		cm_unlist_peer_qp(conn);
	if (state == IB_CM_IDLE) {
		cm_unlist_request(conn);
		conn->id.remote_id = 0;
		if (conn->orphan)
			cm_unlist(conn);
	}
}

/*
 * Applies the rule for @input, or returns -EINVAL if there is none. An owner's
 * message is in conn->last already. The caller has a reference of its own.
 */
int cm_step(struct cm_conn *conn, unsigned int input, const union cm_mad *received)
{
	const struct cm_rule *rule = cm_find_rule(conn->id.state, input);

	lockdep_assert_held(&conn->lock);
	if (!rule)
		return -EINVAL;

	if (rule->send != CM_SILENCE) {
		if (cm_message_of(&conn->last) != rule->send)
			cm_compose(conn, rule->send, rule->reason);
		conn->last.hdr.tid = conn->tid;
		cm_transmit(&conn->peer, &conn->last);
	}
	if (rule->next != CM_STAY)
		enter(conn, rule->next);
	if (rule->event != CM_NO_EVENT && !conn->orphan)
		cm_queue_event(conn, rule->event, received);
	return 0;
}

static void timer_expired(struct work_struct *work)
{
	struct cm_conn *conn __free(cm_put) = container_of(work, struct cm_conn, timer.work);

	guard(mutex)(&conn->lock);
	/* It may have been set anew while this waited for the lock. */
	if (time_before(jiffies, conn->deadline))
		return;

	if (!conn->retries_left) {
		cm_step(conn, CM_TIMEOUT, NULL);
	} else if (!cm_step(conn, CM_RETRY, NULL)) {
		conn->retries_left--;
		cm_start_timer(conn, conn->response_ms);
	}
}

struct ib_cm_id *ib_create_cm_id(struct ib_device *device, ib_cm_handler cm_handler, void *context)
{
	struct cm_device *cm_device = cm_device_of(device);
	struct cm_conn *conn;
	int err;

	if (!cm_device)
		return ERR_PTR(-ENODEV);
	conn = kzalloc(sizeof(*conn), GFP_KERNEL_ACCOUNT);
	if (!conn)
		return ERR_PTR(-ENOMEM);

	conn->id.device = device;
	conn->id.cm_handler = cm_handler;
	conn->id.context = context;
	conn->id.remote_cm_qpn = 1;
	conn->device = cm_device;
	conn->net_cookie = init_net.net_cookie;
	kref_init(&conn->ref);
	mutex_init(&conn->lock);
	spin_lock_init(&conn->events_lock);
	INIT_LIST_HEAD(&conn->events);
	INIT_WORK(&conn->deliver, cm_deliver_events);
	INIT_DELAYED_WORK(&conn->timer, timer_expired);
	atomic_inc(&cm_device->conns);

	err = cm_list(conn);
	if (err) {
		cm_put(conn);
		return ERR_PTR(err);
	}
	return &conn->id;
}
EXPORT_SYMBOL(ib_create_cm_id);

/* Drops the owner's reference. A request that is dropped @silently will be sent again. */
void cm_disown(struct cm_conn *conn, bool silently)
{
	scoped_guard(mutex, &conn->lock) {
		silently &= cm_is_in(conn, CM_REQ_IN | CM_IN(SIDR_REQ_RCVD));
		if (!silently)
			cm_step(conn, CM_DESTROY, NULL);

		scoped_guard(spinlock, &conn->events_lock)
			conn->orphan = true;
		if (silently || cm_is_in(conn, CM_IN(IDLE)) || READ_ONCE(conn->device->closing))
			enter(conn, IB_CM_IDLE);
	}
	cm_wait_for_handler(conn);
	cm_put(conn);
}

void ib_destroy_cm_id(struct ib_cm_id *cm_id)
{
	struct cm_conn *conn = to_cm_conn(cm_id);

	if (cm_id->state != IB_CM_LISTEN || cm_stop_listening(conn))
		cm_disown(conn, false);
}
EXPORT_SYMBOL(ib_destroy_cm_id);

/* Cuts short the goodbyes on a device that is going, and waits until it has no connection. */
void cm_end_orphans(struct cm_device *device)
{
	struct cm_conn *conn;

	WRITE_ONCE(device->closing, true);
	for (unsigned long index = 0; (conn = cm_next(&index)); index++) {
		scoped_guard(mutex, &conn->lock)
			if (conn->device == device && conn->orphan && conn->id.state != IB_CM_IDLE)
				enter(conn, IB_CM_IDLE);
		cm_put(conn);
	}
	wait_var_event(&device->conns, !atomic_read(&device->conns));
}
