// SPDX-License-Identifier: GPL-2.0
/*
 * The iWARP CM. The driver does the talking; this keeps each connection's state
 * and its QP, and carries the driver's events into a context that may sleep.
 *
 * A driver may raise events from any context, also inside one of its own ops:
 *
 *   listener    CONNECT_REQUEST, with provider_data for iw_accept or iw_reject
 *   iw_connect  CONNECT_REPLY; if its status is 0, later [DISCONNECT] CLOSE
 *   iw_accept   ESTABLISHED [DISCONNECT] CLOSE, or CLOSE alone
 *
 * Each comes at most once and in that order, so each has a place kept for it and
 * none can be lost. iw_accept and iw_reject use up a request even if they fail.
 *
 * iw_get_qp returns a counted QP, whose destruction waits for iw_rem_ref. So only
 * its number is kept, which stays the QP's until the driver has raised CLOSE.
 */
#include <linux/fdtable.h>
#include <linux/file.h>
#include <linux/wait_bit.h>

#include "cm.h"
#include "core.h"

#define DEFAULT_BACKLOG 256

enum iw_state { IW_IDLE, IW_LISTEN, IW_REQUESTED, IW_OPENING, IW_ESTABLISHED, IW_CLOSING, IW_OVER };

struct iw_event_copy {
	struct iw_cm_event event;
	u8 private_data[U8_MAX];
};

struct iw_conn {
	struct iw_cm_id id;
	struct kref ref;
	struct work_struct deliver;
	struct task_struct *handling;	/* who is in the owner's handler */
	bool user;			/* these two are set before it is started */
	struct mem_cgroup *memcg;

	struct mutex lock;		/* held over the driver's ops; guards the next two */
	enum iw_state state;
	u32 qpn;

	spinlock_t events_lock;		/* guards the rest */
	bool destroyed;
	bool closed;			/* the driver has raised its last event */
	unsigned long pending;		/* a bit for each enum iw_cm_event_type */
	struct iw_event_copy request, answer;
	int close_status;
	struct list_head requests;	/* a listener's new connections, or its link in that list */
	int room;			/* for more of them */
};

#define to_iw_conn(cm_id) container_of(cm_id, struct iw_conn, id)

static void iw_release(struct kref *ref)
{
	struct iw_conn *conn = container_of(ref, struct iw_conn, ref);

	mem_cgroup_put(conn->memcg);
	kfree(conn);
}

static void iw_hold(struct iw_cm_id *cm_id)
{
	kref_get(&to_iw_conn(cm_id)->ref);
}

static void iw_put(struct iw_cm_id *cm_id)
{
	kref_put(&to_iw_conn(cm_id)->ref, iw_release);
}

static int wrong_state(const struct iw_conn *conn, const char *call)
{
	static const char *const states[] = {
		[IW_IDLE] = "is not started",
		[IW_LISTEN] = "is a listener",
		[IW_REQUESTED] = "is a request that has no answer yet",
		[IW_OPENING] = "is being opened",
		[IW_ESTABLISHED] = "is established",
		[IW_CLOSING] = "is closing",
		[IW_OVER] = "is closed",
	};

	lockdep_assert_held(&conn->lock);
	return ib_refuse(conn->id.device, -EINVAL, call, "the iWARP connection %s",
			 states[conn->state]);
}

static bool has_qp(const struct iw_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	return conn->state >= IW_OPENING && conn->state <= IW_CLOSING;
}

static void move_qp(struct iw_conn *conn, enum ib_qp_state state)
{
	struct ib_device *device = conn->id.device;
	struct ib_qp *qp = device->ops.iw_get_qp(device, conn->qpn);
	struct ib_qp_attr attr = { .qp_state = state };

	if (!qp)
		return;
	if (!READ_ONCE(conn->closed))
		ib_modify_qp(qp, &attr, IB_QP_STATE);
	device->ops.iw_rem_ref(qp);
}

static bool is_last(const struct iw_cm_event *event)
{
	return event->event == IW_CM_EVENT_CLOSE ||
	       (event->event == IW_CM_EVENT_CONNECT_REPLY && event->status);
}

/* Returns whether the owner gets @event. */
static bool follow(struct iw_conn *conn, const struct iw_cm_event *event)
{
	guard(mutex)(&conn->lock);
	if (!has_qp(conn))
		return false;

	if (is_last(event))
		conn->state = IW_OVER;
	else if (event->event == IW_CM_EVENT_DISCONNECT)
		conn->state = IW_CLOSING;
	else if (conn->state == IW_OPENING)
		conn->state = IW_ESTABLISHED;
	return event->event != IW_CM_EVENT_DISCONNECT;
}

static void tell_owner(struct iw_conn *conn, struct iw_cm_event *event)
{
	if (conn->id.cm_handler(&conn->id, event))
		iw_destroy_cm_id(&conn->id);
}

/* Returns whether there was anything left to deliver. */
static bool deliver_next(struct iw_conn *conn)
{
	struct iw_cm_event event = {};
	struct iw_conn *child = NULL;

	scoped_guard(spinlock_irqsave, &conn->events_lock) {
		if (conn->destroyed || !conn->pending)
			return false;
		WRITE_ONCE(conn->handling, current);

		event.event = __ffs(conn->pending);
		if (event.event == IW_CM_EVENT_CONNECT_REQUEST) {
			child = list_first_entry(&conn->requests, struct iw_conn, requests);
			list_del_init(&child->requests);
			conn->room++;
		}
		if (list_empty(&conn->requests))
			__clear_bit(event.event, &conn->pending);

		if (event.event >= IW_CM_EVENT_DISCONNECT)
			event.status = conn->close_status;
		else if (!child)
			event = conn->answer.event;
	}

	if (child) {
		/* The handler may destroy it while it still reads the event. */
		iw_hold(&child->id);
		tell_owner(child, &child->request.event);
		iw_put(&child->id);
	} else if (follow(conn, &event)) {
		tell_owner(conn, &event);
	}

	/* The barrier pairs with the one in wait_var_event(). */
	smp_store_mb(conn->handling, NULL);
	wake_up_var(&conn->handling);
	return true;
}

static void deliver_events(struct work_struct *work)
{
	struct iw_conn *conn = container_of(work, struct iw_conn, deliver);

	while (deliver_next(conn))
		cond_resched();
	iw_put(&conn->id);
}

static void keep(struct iw_event_copy *copy, const struct iw_cm_event *event)
{
	copy->event = *event;
	copy->event.private_data = event->private_data_len ? copy->private_data : NULL;
	if (event->private_data_len)
		memcpy(copy->private_data, event->private_data, event->private_data_len);
}

static struct iw_conn *iw_alloc(struct ib_device *device, iw_cm_handler handler, void *context,
				gfp_t gfp);

static int add_request(struct iw_conn *listener, const struct iw_cm_event *event)
{
	CLASS(charge, previous)(listener->memcg);
	struct iw_conn *child;

	lockdep_assert_held(&listener->events_lock);
	if (listener->room <= 0) {
		ib_report(IB_INCIDENT(listener->id.device, "cm-rejected"),
			  "a request for %pISpc is refused: the listener's backlog is full",
			  &event->local_addr);
		return -ENOMEM;
	}
	child = iw_alloc(listener->id.device, listener->id.cm_handler, listener->id.context,
			 CM_GFP_FORCED);
	if (!child)
		return -ENOMEM;

	child->state = IW_REQUESTED;
	child->id.provider_data = event->provider_data;
	child->id.local_addr = event->local_addr;
	child->id.remote_addr = event->remote_addr;
	child->id.m_local_addr = event->local_addr;
	child->id.m_remote_addr = event->remote_addr;
	keep(&child->request, event);
	list_add_tail(&child->requests, &listener->requests);
	listener->room--;
	return 0;
}

/* If this fails for a request, the driver must refuse that itself. */
static int driver_event(struct iw_cm_id *cm_id, struct iw_cm_event *event)
{
	struct iw_conn *conn = to_iw_conn(cm_id);

	guard(spinlock_irqsave)(&conn->events_lock);
	if (is_last(event))
		WRITE_ONCE(conn->closed, true);
	if (conn->destroyed)
		return -ECONNRESET;

	if (event->event >= IW_CM_EVENT_DISCONNECT)
		conn->close_status = event->status;
	else if (event->event != IW_CM_EVENT_CONNECT_REQUEST)
		keep(&conn->answer, event);
	else if (add_request(conn, event))
		return -ENOMEM;

	__set_bit(event->event, &conn->pending);
	iw_hold(cm_id);
	if (!queue_work(cm_wq, &conn->deliver))
		iw_put(cm_id);
	return 0;
}

static struct iw_conn *iw_alloc(struct ib_device *device, iw_cm_handler handler, void *context,
				gfp_t gfp)
{
	struct iw_conn *conn = kzalloc(sizeof(*conn), gfp);

	if (!conn)
		return NULL;
	conn->id.device = device;
	conn->id.cm_handler = handler;
	conn->id.context = context;
	conn->id.event_handler = driver_event;
	conn->id.add_ref = iw_hold;
	conn->id.rem_ref = iw_put;
	kref_init(&conn->ref);
	mutex_init(&conn->lock);
	spin_lock_init(&conn->events_lock);
	INIT_LIST_HEAD(&conn->requests);
	INIT_WORK(&conn->deliver, deliver_events);
	return conn;
}

struct iw_cm_id *iw_create_cm_id(struct ib_device *device, iw_cm_handler cm_handler, void *context)
{
	struct iw_conn *conn = iw_alloc(device, cm_handler, context, GFP_KERNEL_ACCOUNT);

	return conn ? &conn->id : ERR_PTR(-ENOMEM);
}
EXPORT_SYMBOL(iw_create_cm_id);

void iw_cm_serve_user(struct iw_cm_id *cm_id, struct mem_cgroup *memcg)
{
	to_iw_conn(cm_id)->user = true;
	to_iw_conn(cm_id)->memcg = cm_memcg_get(memcg);
}

void iw_destroy_cm_id(struct iw_cm_id *cm_id)
{
	struct iw_conn *conn = to_iw_conn(cm_id), *child, *next;

	scoped_guard(spinlock_irqsave, &conn->events_lock)
		conn->destroyed = true;
	if (READ_ONCE(conn->handling) != current)
		wait_var_event(&conn->handling, !READ_ONCE(conn->handling));

	list_for_each_entry_safe(child, next, &conn->requests, requests) {
		list_del_init(&child->requests);
		iw_destroy_cm_id(&child->id);
	}

	scoped_guard(mutex, &conn->lock) {
		if (conn->state == IW_LISTEN)
			cm_id->device->ops.iw_destroy_listen(cm_id);
		else if (conn->state == IW_REQUESTED)
			cm_id->device->ops.iw_reject(cm_id, NULL, 0);
		else if (has_qp(conn))
			move_qp(conn, IB_QPS_ERR);
		conn->state = IW_OVER;
	}
	iw_put(cm_id);
}
EXPORT_SYMBOL(iw_destroy_cm_id);

/* There is no port mapper: the driver takes its ports from the host's own TCP. */
static void map_addresses(struct iw_cm_id *cm_id)
{
	cm_id->m_local_addr = cm_id->local_addr;
	cm_id->m_remote_addr = cm_id->remote_addr;
}

int iw_cm_listen(struct iw_cm_id *cm_id, int backlog)
{
	struct iw_conn *conn = to_iw_conn(cm_id);
	/* The driver charges the connections that it takes to the cgroup that is active here. */
	CLASS(charge, previous)(conn->memcg);
	int err;

	guard(mutex)(&conn->lock);
	if (conn->state != IW_IDLE)
		return wrong_state(conn, "listen");

	map_addresses(cm_id);
	conn->room = backlog > 0 ? backlog : DEFAULT_BACKLOG;
	err = cm_id->device->ops.iw_create_listen(cm_id, conn->room);
	if (!err)
		conn->state = IW_LISTEN;
	return err;
}
EXPORT_SYMBOL(iw_cm_listen);

static int is_file_of(const void *ufile, struct file *file, unsigned int fd)
{
	return file->private_data == ufile;
}

/* Linux takes any QP's number. Here the caller must have its context open, as after a fork. */
static bool may_use(const struct iw_conn *conn, struct ib_qp *qp)
{
	if (!conn->user)
		return true;
	return qp->pd->uobject && iterate_fd(current->files, 0, is_file_of, qp->pd->uobject->ufile);
}

static int open_with(struct iw_conn *conn, enum iw_state from, struct iw_cm_conn_param *param,
		     int (*op)(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param))
{
	struct ib_device *device = conn->id.device;
	const char *call = from == IW_IDLE ? "connect" : "accept";
	struct ib_qp *qp;
	int err;

	guard(mutex)(&conn->lock);
	if (conn->state != from)
		return wrong_state(conn, call);
	qp = device->ops.iw_get_qp(device, param->qpn);
	if (!qp)
		return ib_refuse(device, -EINVAL, call, "the card has no QP %#x", param->qpn);

	if (!may_use(conn, qp)) {
		err = ib_refuse(device, -EPERM, call,
				"QP %#x belongs to a context that this process does not have open",
				param->qpn);
	} else {
		map_addresses(&conn->id);
		conn->qpn = param->qpn;
		err = op(&conn->id, param);
		conn->state = err ? IW_OVER : IW_OPENING;
	}
	device->ops.iw_rem_ref(qp);
	return err;
}

int iw_cm_connect(struct iw_cm_id *cm_id, struct iw_cm_conn_param *iw_param)
{
	return open_with(to_iw_conn(cm_id), IW_IDLE, iw_param, cm_id->device->ops.iw_connect);
}
EXPORT_SYMBOL(iw_cm_connect);

int iw_cm_accept(struct iw_cm_id *cm_id, struct iw_cm_conn_param *iw_param)
{
	return open_with(to_iw_conn(cm_id), IW_REQUESTED, iw_param, cm_id->device->ops.iw_accept);
}
EXPORT_SYMBOL(iw_cm_accept);

int iw_cm_reject(struct iw_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	struct iw_conn *conn = to_iw_conn(cm_id);

	guard(mutex)(&conn->lock);
	if (conn->state != IW_REQUESTED)
		return wrong_state(conn, "reject");
	conn->state = IW_OVER;
	return cm_id->device->ops.iw_reject(cm_id, private_data, private_data_len);
}
EXPORT_SYMBOL(iw_cm_reject);

void iw_cm_reject_if_requested(struct iw_cm_id *cm_id)
{
	struct iw_conn *conn = to_iw_conn(cm_id);

	guard(mutex)(&conn->lock);
	if (conn->state != IW_REQUESTED)
		return;
	conn->state = IW_OVER;
	cm_id->device->ops.iw_reject(cm_id, NULL, 0);
}

int iw_cm_disconnect(struct iw_cm_id *cm_id, int abrupt)
{
	struct iw_conn *conn = to_iw_conn(cm_id);

	guard(mutex)(&conn->lock);
	if (conn->state == IW_LISTEN)
		return wrong_state(conn, "disconnect");
	if (conn->state == IW_OPENING || conn->state == IW_ESTABLISHED) {
		/* Only an open stream can be closed in good order. */
		move_qp(conn, abrupt || conn->state == IW_OPENING ? IB_QPS_ERR : IB_QPS_SQD);
		conn->state = IW_CLOSING;
	}
	return 0;
}
EXPORT_SYMBOL(iw_cm_disconnect);

/* The driver takes the QP to RTS itself, once the stream is open. */
int iw_cm_init_qp_attr(struct iw_cm_id *cm_id, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	struct iw_conn *conn = to_iw_conn(cm_id);

	guard(mutex)(&conn->lock);
	if (conn->state == IW_LISTEN || conn->state == IW_CLOSING)
		return wrong_state(conn, "init_qp_attr");

	switch (qp_attr->qp_state) {
	case IB_QPS_INIT:
	case IB_QPS_RTR:
		qp_attr->qp_access_flags = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;
		*qp_attr_mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS;
		return 0;
	case IB_QPS_RTS:
		*qp_attr_mask = 0;
		return 0;
	default:
		return ib_refuse(cm_id->device, -EINVAL, "init_qp_attr",
				 "QP state %d is none of INIT, RTR and RTS", qp_attr->qp_state);
	}
}
EXPORT_SYMBOL(iw_cm_init_qp_attr);
