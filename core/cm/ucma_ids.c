// SPDX-License-Identifier: GPL-2.0
/*
 * A process's IDs and groups, and the events that wait for it to read them.
 *
 * Those are bounded, and charged to the process. A connection has only a few, a group two, and a
 * listener's stop at room_of(). A resolution can be repeated for ever, so its call allocates
 * the event, where a full cgroup stops the process, and is refused past MAX_UNREAD.
 */
#include <linux/file.h>
#include <linux/pagemap.h>

#include "ucma.h"

#define MAX_UNREAD	1024
/* A listener takes so many requests beyond its backlog, for so long after it has read one. */
#define MAX_BURST	16384
#define READ_INTERVAL	(HZ / 4)

struct ucma_group {
	struct ucma_id *id;
	struct list_head link;
	u64 uid;
	u32 handle;
	u32 unread, reported;		/* under ucma_lock */
};

struct ucma_event {
	struct list_head file_link;
	struct list_head id_link;
	struct ucma_id *id;
	struct ucma_id *child;		/* of a request */
	struct ucma_group *group;
	struct rdma_ucm_event_resp resp;
};

/* Handles are the same in every file, since an ID can move between them. */
static DEFINE_XARRAY_FLAGS(ids, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
static DEFINE_XARRAY_FLAGS(groups, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
static DEFINE_SPINLOCK(ucma_lock);	/* also keeps what is in those two from being freed */

static void free_id(struct kref *ref)
{
	struct ucma_id *id = container_of(ref, struct ucma_id, ref);

	kfree(id->reserved);
	kfree(id);
}

/* It cannot be looked up until it has a file. */
static struct ucma_id *alloc_id(gfp_t gfp)
{
	struct ucma_id *id = kzalloc(sizeof(*id), gfp);

	if (!id)
		return NULL;
	kref_init(&id->ref);
	mutex_init(&id->call_lock);
	INIT_LIST_HEAD(&id->groups);
	INIT_LIST_HEAD(&id->file_link);
	INIT_LIST_HEAD(&id->events);
	id->reading_until = jiffies;
	if (xa_alloc(&ids, &id->handle, id, xa_limit_31b, gfp)) {
		kfree(id);
		return NULL;
	}
	return id;
}

static void unlist_id(struct ucma_id *id)
{
	xa_erase(&ids, id->handle);
	scoped_guard(spinlock, &ucma_lock)
		list_del_init(&id->file_link);
	kref_put(&id->ref, free_id);
}

static void give_to(struct ucma_file *file, struct ucma_id *id)
{
	lockdep_assert_held(&ucma_lock);
	id->file = file;
	list_move_tail(&id->file_link, &file->ids);
}

static struct ucma_id *get_id(struct ucma_file *file, u32 handle)
{
	struct ucma_id *id;

	guard(spinlock)(&ucma_lock);
	id = xa_load(&ids, handle);
	if (!id)
		return ERR_PTR(-ENOENT);
	if (id->file != file)
		return ERR_PTR(-EINVAL);
	kref_get(&id->ref);
	return id;
}

/* Returns the ID, alive and in @file, with its call lock held. */
static struct ucma_id *lock_id(struct ucma_call *call, struct ucma_file *file, u32 handle)
{
	struct ucma_id *id = get_id(file, handle);
	int err = PTR_ERR_OR_ZERO(id);

	if (!err) {
		mutex_lock(&id->call_lock);
		if (id->cm && id->file == file)
			return id;
		err = id->cm ? -EINVAL : -ENOENT;
		ucma_unlock_id(id);
	}
	return ERR_PTR(ucma_refuse(call, err, "ID %u %s", handle,
				   err == -ENOENT ? "does not exist" : "is another channel's"));
}

/* The same, for every call but the one that destroys it. */
struct ucma_id *ucma_lock_id(struct ucma_call *call, struct ucma_file *file, u32 handle)
{
	struct ucma_id *id = lock_id(call, file, handle);

	if (IS_ERR(id) || READ_ONCE(to_cma_id(id->cm)->state) != CMA_DEVICE_REMOVAL)
		return id;
	ucma_unlock_id(id);
	return ERR_PTR(ucma_refuse(call, -ENXIO, "the ID's card was removed"));
}

void ucma_unlock_id(struct ucma_id *id)
{
	mutex_unlock(&id->call_lock);
	kref_put(&id->ref, free_id);
}

int ucma_reserve_event(struct ucma_call *call)
{
	struct ucma_id *id = call->id;
	struct ucma_event *event;

	lockdep_assert_held(&id->call_lock);
	scoped_guard(spinlock, &ucma_lock) {
		if (id->unread >= MAX_UNREAD)
			return ucma_refuse(call, -ENOBUFS, "the ID has %u unread events",
					   id->unread);
		if (id->reserved)
			return 0;
	}

	event = kzalloc(sizeof(*event), GFP_KERNEL_ACCOUNT);
	if (!event)
		return -ENOMEM;
	guard(spinlock)(&ucma_lock);
	id->reserved = event;
	return 0;
}

void ucma_set_uid(struct ucma_id *id, u64 uid)
{
	guard(spinlock)(&ucma_lock);
	id->uid = uid;
}

void ucma_set_backlog(struct ucma_id *id, unsigned int backlog)
{
	guard(spinlock)(&ucma_lock);
	id->backlog = backlog;
}

static void describe_conn(struct rdma_ucm_conn_param *out, const struct rdma_conn_param *in)
{
	if (in->private_data_len)
		memcpy(out->private_data, in->private_data, in->private_data_len);
	out->private_data_len = in->private_data_len;
	out->responder_resources = in->responder_resources;
	out->initiator_depth = in->initiator_depth;
	out->flow_control = in->flow_control;
	out->retry_count = in->retry_count;
	out->rnr_retry_count = in->rnr_retry_count;
	out->srq = in->srq;
	out->qp_num = in->qp_num;
}

static void describe_ud(struct rdma_ucm_ud_param *out, const struct rdma_ud_param *in)
{
	if (in->private_data_len)
		memcpy(out->private_data, in->private_data, in->private_data_len);
	out->private_data_len = in->private_data_len;
	out->qp_num = in->qp_num;
	out->qkey = in->qkey;
	ib_ah_attr_to_user(&out->ah_attr, &in->ah_attr);
}

/* The CMA has made the ID's cgroup the active one. */
static struct ucma_event *new_event(struct ucma_id *id, enum rdma_cm_event_type type)
{
	struct ucma_event *event = NULL;

	if (type == RDMA_CM_EVENT_CONNECT_REQUEST)
		return kzalloc(sizeof(*event), CM_GFP_REQUEST);

	scoped_guard(spinlock, &ucma_lock)
		swap(event, id->reserved);
	if (!event)
		event = kzalloc(sizeof(*event), CM_GFP_FORCED);
	/* The machine is short of memory, not the cgroup. A lost event would hang the process. */
	if (!event)
		event = kzalloc(sizeof(*event), GFP_KERNEL_ACCOUNT | __GFP_NOFAIL);
	return event;
}

static struct ucma_event *describe(struct rdma_cm_id *cm, const struct rdma_cm_event *in)
{
	struct ucma_event *event = new_event(cm->context, in->event);

	if (!event)
		return NULL;
	event->id = cm->context;
	event->resp.event = in->event;
	event->resp.status = in->status;
	event->resp.ece = in->ece;
	if (cm->qp_type == IB_QPT_UD)
		describe_ud(&event->resp.param.ud, &in->param.ud);
	else
		describe_conn(&event->resp.param.conn, &in->param.conn);
	if (in->event == RDMA_CM_EVENT_MULTICAST_JOIN || in->event == RDMA_CM_EVENT_MULTICAST_ERROR)
		event->group = (struct ucma_group *)in->param.ud.private_data;
	return event;
}

/*
 * A REQ that finds the backlog full is sent again, but only seconds later. So while the process is
 * reading, a burst is kept for it. That must not wait in the CM's queue, which others share.
 */
static unsigned int room_of(const struct ucma_id *listener, const struct rdma_cm_id *request)
{
	lockdep_assert_held(&ucma_lock);
	/* The other kinds of request are refused, which their senders must see as on Linux. */
	if (request->qp_type == IB_QPT_UD || !rdma_cap_ib_cm(request->device, request->port_num))
		return listener->backlog;
	return listener->backlog + (time_before(jiffies, listener->reading_until) ? MAX_BURST : 0);
}

/* Returns false if nobody can be told: the process has no name for the ID yet, or no room. */
static bool enqueue(struct ucma_event *event)
{
	struct ucma_id *id = event->id;

	guard(spinlock)(&ucma_lock);
	if (!id->file || (event->child ? id->unread >= room_of(id, event->child->cm) : !id->uid))
		return false;

	event->resp.uid = event->group ? event->group->uid : id->uid;
	event->resp.id = event->group ? event->group->handle : (event->child ?: id)->handle;
	list_add_tail(&event->id_link, &id->events);
	list_add_tail(&event->file_link, &id->file->events);
	id->unread++;
	if (event->group)
		event->group->unread++;
	wake_up_interruptible(&id->file->readable);
	return true;
}

static void dequeue(struct ucma_event *event)
{
	lockdep_assert_held(&ucma_lock);
	list_del(&event->id_link);
	list_del(&event->file_link);
	event->id->unread--;
	if (event->group)
		event->group->unread--;
}

static int request_event(struct rdma_cm_id *cm, struct ucma_event *event)
{
	struct ucma_id *child = alloc_id(CM_GFP_REQUEST);

	if (child) {
		child->cm = cm;
		cm->context = child;
		event->child = child;
		if (enqueue(event))
			return 0;
		unlist_id(child);
	}
	ib_report(IB_INCIDENT(cm->device, "cm-rejected", to_cma_id(cm)->task),
		  "a connection request for port %u is not taken: %s",
		  cma_port_of(cma_src(to_cma_id(cm))),
		  child ? "the listener's backlog is full" : "there is no memory for it");
	kfree(event);
	return -ENOMEM;
}

/* Only a request may fail, as that destroys the ID it is about. */
int ucma_event(struct rdma_cm_id *cm, struct rdma_cm_event *in)
{
	struct ucma_event *event = describe(cm, in);

	if (in->event == RDMA_CM_EVENT_CONNECT_REQUEST)
		return event ? request_event(cm, event) : -ENOMEM;
	if (!enqueue(event))
		kfree(event);
	return 0;
}

/* An event stays queued unless the process has it, whose library would else wait for its ack. */
static int report_event(struct ucma_file *file, char __user *response, size_t size)
{
	struct ucma_event *event;

	guard(spinlock)(&ucma_lock);
	event = list_first_entry_or_null(&file->events, struct ucma_event, file_link);
	if (!event)
		return -EAGAIN;
	if (copy_to_user_nofault(response, &event->resp, size))
		return -EFAULT;

	dequeue(event);
	event->id->reported++;
	if (event->group)
		event->group->reported++;
	if (event->child) {
		give_to(file, event->child);
		event->id->reading_until = jiffies + READ_INTERVAL;
	}
	kfree(event);
	return 0;
}

int ucma_get_event(struct ucma_call *call)
{
	char __user *response = u64_to_user_ptr(call->in.get_event.response);
	size_t size = min(call->out_size, sizeof(call->out.event));
	struct ucma_file *file = call->file;

	call->out_size = 0;
	for (;;) {
		int err = report_event(file, response, size);

		if (err == -EFAULT && !fault_in_writeable(response, size))
			continue;
		if (err != -EAGAIN || (call->filp->f_flags & O_NONBLOCK))
			return err;
		if (wait_event_interruptible(file->readable, !list_empty(&file->events)))
			return -ERESTARTSYS;
	}
}

int ucma_create_id(struct ucma_call *call)
{
	const struct rdma_ucm_create_id *in = &call->in.create_id;
	enum ib_qp_type qp_type = in->qp_type;
	struct rdma_cm_id *cm;
	struct ucma_id *id;

	if (in->ps == RDMA_PS_TCP)
		qp_type = IB_QPT_RC;
	else if (in->ps == RDMA_PS_UDP || in->ps == RDMA_PS_IPOIB)
		qp_type = IB_QPT_UD;
	else if (in->ps != RDMA_PS_IB)
		return ucma_refuse(call, -EINVAL, "there is no port space %#x", in->ps);

	id = alloc_id(GFP_KERNEL_ACCOUNT);
	if (!id)
		return -ENOMEM;
	cm = rdma_create_user_id(ucma_event, id, in->ps, qp_type);
	if (IS_ERR(cm)) {
		unlist_id(id);
		return PTR_ERR(cm);
	}

	id->cm = cm;
	id->uid = in->uid;
	call->out.word = id->handle;
	guard(spinlock)(&ucma_lock);
	give_to(call->file, id);
	return 0;
}

/* Takes the first of the ID's unread events, or of those about @group. */
static struct ucma_event *withdraw_event(struct ucma_id *id, struct ucma_group *group)
{
	struct ucma_event *event;

	guard(spinlock)(&ucma_lock);
	list_for_each_entry(event, &id->events, id_link)
		if (!group || event->group == group) {
			dequeue(event);
			return event;
		}
	return NULL;
}

/* For a group that the CMA has left. Returns how many of its events were read. */
static u32 forget_group(struct ucma_group *group)
{
	struct ucma_event *event;
	u32 reported;

	xa_erase(&groups, group->handle);
	while (group->unread && (event = withdraw_event(group->id, group)))
		kfree(event);
	reported = group->reported;
	list_del(&group->link);
	kfree(group);
	return reported;
}

/* No other call can reach @id meanwhile. Returns how many events were read. */
static u32 destroy(struct ucma_id *id)
{
	struct ucma_group *group, *next;
	struct ucma_event *event;
	u32 reported;

	rdma_destroy_id(id->cm);
	id->cm = NULL;
	while ((event = withdraw_event(id, NULL))) {
		if (event->child)
			destroy(event->child);
		kfree(event);
		cond_resched();
	}
	list_for_each_entry_safe(group, next, &id->groups, link)
		forget_group(group);

	reported = id->reported;
	unlist_id(id);
	return reported;
}

int ucma_destroy_id(struct ucma_call *call)
{
	struct ucma_id *id = lock_id(call, call->file, call->in.destroy_id.id);

	if (IS_ERR(id))
		return PTR_ERR(id);
	call->out.word = destroy(id);
	ucma_unlock_id(id);
	return 0;
}

/* The file is being released, so no call is under way on any of its IDs. */
void ucma_destroy_ids(struct ucma_file *file)
{
	while (!list_empty(&file->ids)) {
		destroy(list_first_entry(&file->ids, struct ucma_id, file_link));
		cond_resched();
	}
}

int ucma_migrate_id(struct ucma_call *call)
{
	CLASS(fd, old)(call->in.migrate_id.fd);
	struct ucma_event *event;
	struct ucma_id *id;

	if (fd_empty(old) || fd_file(old)->f_op != call->filp->f_op)
		return ucma_refuse(call, fd_empty(old) ? -ENOENT : -EINVAL,
				   "descriptor %d is no event channel", call->in.migrate_id.fd);
	id = ucma_lock_id(call, fd_file(old)->private_data, call->in.migrate_id.id);
	if (IS_ERR(id))
		return PTR_ERR(id);

	scoped_guard(spinlock, &ucma_lock) {
		give_to(call->file, id);
		list_for_each_entry(event, &id->events, id_link)
			list_move_tail(&event->file_link, &call->file->events);
		call->out.word = id->reported;
	}
	ucma_unlock_id(id);
	wake_up_interruptible(&call->file->readable);
	return 0;
}

int ucma_join(struct ucma_id *id, struct sockaddr *addr, u8 join_state, u64 uid, u32 *handle)
{
	struct ucma_group *group = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	int err;

	lockdep_assert_held(&id->call_lock);
	if (!group)
		return -ENOMEM;
	group->id = id;
	group->uid = uid;
	err = xa_alloc(&groups, &group->handle, group, xa_limit_31b, GFP_KERNEL);
	if (err) {
		kfree(group);
		return err;
	}

	*handle = group->handle;
	list_add(&group->link, &id->groups);
	err = rdma_join_multicast(id->cm, addr, join_state, group);
	if (err)
		forget_group(group);
	return err;
}

/* Gives the group with @handle, which stays only while its owner's call lock is held. */
static struct ucma_group *find_group(u32 handle, u32 *owner)
{
	struct ucma_group *group;

	guard(spinlock)(&ucma_lock);
	group = xa_load(&groups, handle);
	if (group)
		*owner = group->id->handle;
	return group;
}

int ucma_leave_mcast(struct ucma_call *call)
{
	u32 handle = call->in.destroy_id.id, owner;
	struct ucma_group *group;
	struct ucma_id *id;
	int err = -ENOENT;

	if (!find_group(handle, &owner))
		return ucma_refuse(call, -ENOENT, "group %u does not exist", handle);
	id = ucma_lock_id(call, call->file, owner);
	if (IS_ERR(id))
		return PTR_ERR(id);

	group = find_group(handle, &owner);
	if (group && owner == id->handle) {
		rdma_lock_handler(id->cm);
		cma_leave_group(to_cma_id(id->cm), NULL, group);
		rdma_unlock_handler(id->cm);
		call->out.word = forget_group(group);
		err = 0;
	}
	ucma_unlock_id(id);
	return err;
}
