// SPDX-License-Identifier: GPL-2.0
/*
 * An ID's life, its options, and the calls to its owner's handler.
 *
 * Whoever has an event takes the handler lock, and looks at the state. Once that
 * is CMA_DESTROYING nobody calls the handler again, and references only keep the memory.
 */
#include <linux/random.h>

#include "cma.h"
#include "trace.h"

static void cma_free(struct kref *ref)
{
	struct cma_id *id = container_of(ref, struct cma_id, ref);

	if (id->task)
		put_task_struct(id->task);
	put_net(cma_link(id)->net);
	kfree(id);
}

void cma_put(struct cma_id *id)
{
	if (id)
		kref_put(&id->ref, cma_free);
}

static struct cma_id *cma_alloc(struct net *net, rdma_cm_event_handler handler, void *context,
				enum rdma_ucm_port_space ps, enum ib_qp_type qp_type)
{
	struct cma_id *id = kzalloc(sizeof(*id), GFP_KERNEL_ACCOUNT);

	if (!id)
		return NULL;
	id->pub.event_handler = handler;
	id->pub.context = context;
	id->pub.ps = ps;
	id->pub.qp_type = qp_type;
	cma_link(id)->net = get_net(net);
	id->psn = get_random_u32() & GENMASK(23, 0);
	id->tos = -1;
	id->ack_timeout = -1;
	id->min_rnr_timer = -1;
	id->afonly = -1;
	kref_init(&id->ref);
	mutex_init(&id->handler_lock);
	mutex_init(&id->lock);
	INIT_LIST_HEAD(&id->groups);
	INIT_LIST_HEAD(&id->wildcard_link);
	INIT_LIST_HEAD(&id->wildcard_attachments);
	INIT_DELAYED_WORK(&id->resolver, cma_resolver);
	return id;
}

struct rdma_cm_id *__rdma_create_kernel_id(struct net *net, rdma_cm_event_handler event_handler,
					   void *context, enum rdma_ucm_port_space ps,
					   enum ib_qp_type qp_type, const char *caller)
{
	struct cma_id *id = cma_alloc(net, event_handler, context, ps, qp_type);

	if (!id)
		return ERR_PTR(-ENOMEM);
	id->module = caller;
	return &id->pub;
}
EXPORT_SYMBOL(__rdma_create_kernel_id);

struct rdma_cm_id *rdma_create_user_id(rdma_cm_event_handler event_handler, void *context,
				       enum rdma_ucm_port_space ps, enum ib_qp_type qp_type)
{
	struct cma_id *id =
		cma_alloc(current->nsproxy->net_ns, event_handler, context, ps, qp_type);

	if (!id)
		return ERR_PTR(-ENOMEM);
	id->task = get_task_struct(current->group_leader);
	return &id->pub;
}

/*
 * Makes the ID for a request. The caller holds the listener's handler lock, and
 * gets the child's too, so that nothing can be told of it before cma_announce().
 */
struct cma_id *cma_create_child(struct cma_id *listener, enum ib_qp_type qp_type)
{
	struct rdma_cm_id *pub = &listener->pub;
	struct cma_id *child;

	child = cma_alloc(cma_link(listener)->net, pub->event_handler, pub->context, pub->ps,
			  qp_type);
	if (!child)
		return NULL;
	child->module = listener->module;
	child->task = listener->task ? get_task_struct(listener->task) : NULL;
	child->tos = listener->tos;
	child->state = CMA_CONNECT;
	mutex_lock_nested(&child->handler_lock, SINGLE_DEPTH_NESTING);
	WRITE_ONCE(child->handling, current);
	return child;
}

void rdma_lock_handler(struct rdma_cm_id *pub)
{
	mutex_lock(&to_cma_id(pub)->handler_lock);
	WRITE_ONCE(to_cma_id(pub)->handling, current);
}
EXPORT_SYMBOL(rdma_lock_handler);

void rdma_unlock_handler(struct rdma_cm_id *pub)
{
	WRITE_ONCE(to_cma_id(pub)->handling, NULL);
	mutex_unlock(&to_cma_id(pub)->handler_lock);
}
EXPORT_SYMBOL(rdma_unlock_handler);

static void set_state(struct cma_id *id, enum cma_state state)
{
	guard(mutex)(&id->lock);
	WRITE_ONCE(id->state, state);
}

/* Gives up all that the ID has on any device. */
static void let_go(struct cma_id *id)
{
	struct cma_attachment *attachment;

	scoped_guard(mutex, &id->lock) {
		cma_stop_resolving(id);
		cma_leave_groups(id);
		cma_unbind(id);
		attachment = cma_detach(id);
	}
	if (attachment)
		cma_release(attachment);
	cma_stop_wildcard(id);
}

static void unlock_and_destroy(struct cma_id *id)
{
	set_state(id, CMA_DESTROYING);
	rdma_unlock_handler(&id->pub);
	let_go(id);
	cma_put(id);
}

void rdma_destroy_id(struct rdma_cm_id *pub)
{
	rdma_lock_handler(pub);
	unlock_and_destroy(to_cma_id(pub));
}
EXPORT_SYMBOL(rdma_destroy_id);

static int tell(struct cma_id *id, struct rdma_cm_event *event)
{
	trace_softhca_cm_event(&id->pub, event);
	return id->pub.event_handler(&id->pub, event);
}

/* Drops the handler lock, after telling the owner of @event if there is one. */
void cma_tell_and_unlock(struct cma_id *id, struct rdma_cm_event *event)
{
	lockdep_assert_held(&id->handler_lock);
	if (event && tell(id, event))
		unlock_and_destroy(id);
	else
		rdma_unlock_handler(&id->pub);
}

/*
 * Offers @child to the listener's owner, if there is an @event, and drops both
 * handler locks. On an error the child is mute, and the caller is to destroy it.
 */
int cma_announce(struct cma_id *listener, struct cma_id *child, struct rdma_cm_event *event)
{
	int err = event ? tell(child, event) : -ENOMEM;

	if (err)
		set_state(child, CMA_DESTROYING);
	/* Its owner may destroy it before the unlock has returned. */
	kref_get(&child->ref);
	rdma_unlock_handler(&child->pub);
	cma_put(child);
	rdma_unlock_handler(&listener->pub);
	return err;
}

/*
 * A kernel owner has a QP and more on the device, and must destroy the ID to let
 * the device go. No process is waited for: its ID stays behind, empty.
 */
void cma_device_gone(struct cma_id *id, struct cma_device *device)
{
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_DEVICE_REMOVAL };
	bool tell;

	rdma_lock_handler(&id->pub);
	scoped_guard(mutex, &id->lock) {
		tell = id->attachment && id->attachment->device == device &&
		       id->state != CMA_DESTROYING;
		if (tell)
			WRITE_ONCE(id->state, CMA_DEVICE_REMOVAL);
	}
	cma_tell_and_unlock(id, tell ? &event : NULL);
	if (tell && id->task)
		let_go(id);
}

void rdma_set_service_type(struct rdma_cm_id *pub, int tos)
{
	guard(mutex)(&to_cma_id(pub)->lock);
	to_cma_id(pub)->tos = (u8)tos;
}
EXPORT_SYMBOL(rdma_set_service_type);

/* Both timers are five-bit codes. */
static int set_timer(struct cma_id *id, s16 *timer, u8 code, enum ib_qp_type xrc_half)
{
	if (code > 31 || (id->pub.qp_type != IB_QPT_RC && id->pub.qp_type != xrc_half))
		return -EINVAL;
	guard(mutex)(&id->lock);
	*timer = code;
	return 0;
}

/* Only a requester waits for acknowledgments. */
int rdma_set_ack_timeout(struct rdma_cm_id *pub, u8 timeout)
{
	return set_timer(to_cma_id(pub), &to_cma_id(pub)->ack_timeout, timeout, IB_QPT_XRC_INI);
}
EXPORT_SYMBOL(rdma_set_ack_timeout);

/* Only a responder can be found not ready. */
int rdma_set_min_rnr_timer(struct rdma_cm_id *pub, u8 min_rnr_timer)
{
	return set_timer(to_cma_id(pub), &to_cma_id(pub)->min_rnr_timer, min_rnr_timer,
			 IB_QPT_XRC_TGT);
}
EXPORT_SYMBOL(rdma_set_min_rnr_timer);
