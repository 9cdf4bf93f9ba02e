// SPDX-License-Identifier: GPL-2.0
/*
 * The machine that runs the state table on a connection.
 *
 * References are held by the owner, the table of IDs, a pending timer or
 * delivery, and each queued event. The table drops its own for an idle orphan.
 */
#include <linux/wait_bit.h>

#include "core.h"
#include "ib_conn.h"
#include "trace.h"

struct kmem_cache *cm_event_cache;

static void cm_release(struct kref *ref)
{
	struct cm_conn *conn = container_of(ref, struct cm_conn, ref);
	struct cm_device *device = conn->device;

	cm_address_release(&conn->peer);
	mem_cgroup_put(conn->memcg);
	kfree_rcu(conn, rcu);
	if (atomic_dec_and_test(&device->conns))
		wake_up_var(&device->conns);
}

void cm_put(struct cm_conn *conn)
{
	if (conn)
		kref_put(&conn->ref, cm_release);
}

void cm_start_delivery(struct cm_conn *conn)
{
	kref_get(&conn->ref);
	if (!queue_work(cm_wq, &conn->deliver))
		cm_put(conn);
}

/* Only a change of state makes an event, so a connection never has more than a few. */
static void queue_event(struct cm_conn *conn, enum ib_cm_event_type type, const union cm_mad *mad)
{
	bool is_request = type == IB_CM_REQ_RECEIVED || type == IB_CM_SIDR_REQ_RECEIVED;
	struct cm_conn *queue = is_request ? conn->listener : conn;
	struct cm_event *event;

	lockdep_assert_held(&conn->lock);
	/* Charged apart, since the event must not fail and the port must not wait for a cgroup. */
	event = kmem_cache_zalloc(cm_event_cache, GFP_KERNEL | __GFP_NOFAIL);
	if (conn->memcg) {
		CLASS(charge, previous)(conn->memcg);

		kmem_cache_charge(event, CM_GFP_FORCED);
	}

	kref_get(&conn->ref);
	event->conn = conn;
	event->type = type;
	if (mad)
		event->mad = *mad;

	scoped_guard(spinlock, &queue->events_lock) {
		list_add_tail(&event->link, &queue->events);
		WRITE_ONCE(queue->queued, queue->queued + 1);
	}
	cm_start_delivery(queue);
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

	return cm_time_to_ms(conn->qp.ack_timeout) +
	       (last == CM_REJ || last == CM_SIDR_REP ? 2 * conn->response_ms : 0);
}

static void enter(struct cm_conn *conn, enum ib_cm_state state)
{
	lockdep_assert_held(&conn->lock);
	/* Nobody waits for an orphan's timewait, and it would keep its GID's index taken. */
	if (state == IB_CM_TIMEWAIT && conn->orphan)
		state = IB_CM_IDLE;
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
	}
	if (state == IB_CM_IDLE && conn->orphan) {
		cm_unlist(conn);
		cm_put(conn);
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

	if (rule->send != CM_NO_MESSAGE) {
		if (cm_message_of(&conn->last) != rule->send)
			cm_compose(conn, rule->send, rule->reason);
		else if (input >= CM_MESSAGES)
			cm_count(conn->peer.agent, CM_TX_RETRIES, rule->send);
		conn->last.hdr.tid = conn->tid;
		cm_transmit(&conn->peer, &conn->last, conn->memcg);
	}
	if (rule->next != CM_STAY)
		enter(conn, rule->next);
	if (rule->event == CM_NO_EVENT)
		return 0;
	/* An orphan's answer to any event is that it has been destroyed. */
	if (conn->orphan)
		cm_step(conn, CM_DESTROY, NULL);
	else
		queue_event(conn, rule->event, received);
	return 0;
}

/* Sends a @message with no private data if the state allows it, and returns whether it did. */
bool cm_try_send(struct cm_conn *conn, enum cm_message message, enum ib_cm_rej_reason reason)
{
	guard(mutex)(&conn->lock);
	if (!cm_find_rule(conn->id.state, CM_SEND(message)))
		return false;
	cm_compose(conn, message, reason);
	return !cm_step(conn, CM_SEND(message), NULL);
}

#define STATE_NAME(prefix, name) \
	[prefix##name] = #name,

int cm_wrong_state(const struct cm_conn *conn, const char *call, const char *what)
{
	static const char *const names[CM_STATES] = { IB_TRACE_CM_STATES(STATE_NAME) };

	return ib_refuse(conn->id.device, -EINVAL, call, "the CM state %s allows no %s",
			 names[READ_ONCE(conn->id.state)], what);
}

void cm_timer_expired(struct work_struct *work)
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

/* A handler may destroy its own connection, and then there is nobody to wait for. */
static void wait_for_handler(struct cm_conn *conn)
{
	if (READ_ONCE(conn->handling) != current)
		wait_var_event(&conn->handling, !READ_ONCE(conn->handling));
}

static bool ends_silently(const struct cm_conn *conn, int err)
{
	lockdep_assert_held(&conn->lock);
	/* The peer sends its REQ again, and the listener may have room by then. */
	if (cm_is_in(conn, CM_REQ_IN))
		return err == -ENOMEM;
	/* An XRC target QP is shared, and may outlive the process that connected it. */
	return cm_is_in(conn, CM_IN(ESTABLISHED)) && conn->qp.qp_type == IB_QPT_XRC_TGT;
}

/* Drops the owner's reference. @err is what its handler returned, or 0. */
void cm_disown(struct cm_conn *conn, int err)
{
	scoped_guard(mutex, &conn->lock) {
		if (!ends_silently(conn, err))
			cm_step(conn, CM_DESTROY, NULL);
		scoped_guard(spinlock, &conn->events_lock)
			conn->orphan = true;
		if (!cm_is_in(conn, CM_IN(DREQ_SENT)) || READ_ONCE(conn->device->closing))
			enter(conn, IB_CM_IDLE);
	}
	wait_for_handler(conn);
	cm_put(conn);
}

/* Ends the orphans of a device that is going, and waits until it has no connection. */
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
