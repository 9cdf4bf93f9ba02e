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

static void run_resolver(struct work_struct *work)
{
	struct cma_id *id __free(cma_put) = container_of(work, struct cma_id, resolver.work);
	CLASS(charge, previous)(id->memcg);
	struct rdma_cm_event event = {};
	bool over;

	rdma_lock_handler(&id->pub);
	scoped_guard(mutex, &id->lock)
		over = id->conclude(id, &event);
	cma_deliver_and_unlock(id, over ? &event : NULL);
}

static bool describe_change(struct cma_id *id, struct rdma_cm_event *event)
{
	guard(mutex)(&id->lock);
	if (id->state >= CMA_DEVICE_REMOVAL)
		return false;
	if (event->event == RDMA_CM_EVENT_UNREACHABLE)
		event->status = cma_fail(id, -ETIMEDOUT, "the route", "%pISc has a new MAC address",
					 cma_dst(id));
	return true;
}

static void run_notifier(struct work_struct *work)
{
	struct cma_id *id __free(cma_put) = container_of(work, struct cma_id, notifier);
	unsigned long changes = xchg(&id->changes, 0);
	unsigned int type;

	for_each_set_bit(type, &changes, BITS_PER_LONG) {
		struct rdma_cm_event event = { .event = type };

		rdma_lock_handler(&id->pub);
		cma_deliver_and_unlock(id, describe_change(id, &event) ? &event : NULL);
	}
}

static struct cma_id *cma_alloc(struct net *net, rdma_cm_event_handler handler, void *context,
				enum rdma_ucm_port_space ps, enum ib_qp_type qp_type, gfp_t gfp)
{
	struct cma_id *id = kzalloc(sizeof(*id), gfp);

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
	INIT_DELAYED_WORK(&id->resolver, run_resolver);
	INIT_WORK(&id->notifier, run_notifier);
	return id;
}

struct rdma_cm_id *__rdma_create_kernel_id(struct net *net, rdma_cm_event_handler event_handler,
					   void *context, enum rdma_ucm_port_space ps,
					   enum ib_qp_type qp_type, const char *caller)
{
	struct cma_id *id = cma_alloc(net, event_handler, context, ps, qp_type, GFP_KERNEL_ACCOUNT);

	if (!id)
		return ERR_PTR(-ENOMEM);
	id->module = caller;
	return &id->pub;
}
EXPORT_SYMBOL(__rdma_create_kernel_id);

struct rdma_cm_id *rdma_create_user_id(rdma_cm_event_handler event_handler, void *context,
				       enum rdma_ucm_port_space ps, enum ib_qp_type qp_type)
{
	struct cma_id *id;

	id = cma_alloc(current->nsproxy->net_ns, event_handler, context, ps, qp_type,
		       GFP_KERNEL_ACCOUNT);
	if (!id)
		return ERR_PTR(-ENOMEM);
	id->task = get_task_struct(current->group_leader);
	id->memcg = get_mem_cgroup_from_mm(current->mm);
	return &id->pub;
}

/* The child's handler lock is held on return, so it has no event before cma_announce(). */
struct cma_id *cma_create_child(struct cma_id *listener, enum ib_qp_type qp_type)
{
	struct rdma_cm_id *pub = &listener->pub;
	struct cma_id *child;

	lockdep_assert_held(&listener->handler_lock);
	child = cma_alloc(cma_link(listener)->net, pub->event_handler, pub->context, pub->ps,
			  qp_type, CM_GFP_REQUEST);
	if (!child)
		return NULL;
	child->module = listener->module;
	child->task = listener->task ? get_task_struct(listener->task) : NULL;
	child->memcg = cm_memcg_get(listener->memcg);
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

static void free_group(struct kref *ref)
{
	struct cma_group *group = container_of(ref, struct cma_group, ref);

	cma_put(group->id);
	kfree(group);
}

void cma_group_put(struct cma_group *group)
{
	kref_put(&group->ref, free_group);
}

void cma_leave(struct cma_group *group)
{
	lockdep_assert_held(&group->id->lock);
	if (group->membership)
		ib_sa_free_multicast(group->membership);
	if (group->igmp_ifindex)
		cma_set_igmp(cma_link(group->id)->net, group->igmp_ifindex, &group->addr, false);
	list_del_init(&group->link);
	cma_group_put(group);
}

/* Gives up all that the ID has on any device. */
static void release_all(struct cma_id *id)
{
	struct cma_attachment *attachment;

	scoped_guard(mutex, &id->lock) {
		cma_stop_resolving(id);
		while (!list_empty(&id->groups))
			cma_leave(list_first_entry(&id->groups, struct cma_group, link));
		cma_release_port(id);
		attachment = cma_detach(id);
	}
	if (attachment)
		cma_release(attachment);
	cma_stop_wildcard(id);
}

static void unlock_and_destroy(struct cma_id *id)
{
	lockdep_assert_held(&id->handler_lock);
	set_state(id, CMA_DESTROYING);
	rdma_unlock_handler(&id->pub);
	release_all(id);
	cma_put(id);
}

static bool is_at_most_bound(struct cma_id *id)
{
	guard(mutex)(&id->lock);
	return id->state == CMA_IDLE || id->state == CMA_ADDR_BOUND;
}

void rdma_destroy_id(struct rdma_cm_id *pub)
{
	struct cma_id *id = to_cma_id(pub);

	/*
	 * RDS tests an address by binding an ID, and destroys that under a lock which it also takes
	 * for a request. Such an ID gets no request, and lockdep draws no order from a trylock.
	 */
	if (!is_at_most_bound(id) || !mutex_trylock(&id->handler_lock))
		rdma_lock_handler(pub);
	unlock_and_destroy(id);
}
EXPORT_SYMBOL(rdma_destroy_id);

static int deliver(struct cma_id *id, struct rdma_cm_event *event)
{
	CLASS(charge, previous)(id->memcg);

	lockdep_assert_held(&id->handler_lock);
	trace_softhca_cm_event(&id->pub, event);
	return id->pub.event_handler(&id->pub, event);
}

/* Drops the handler lock, after giving the owner @event if there is one. */
void cma_deliver_and_unlock(struct cma_id *id, struct rdma_cm_event *event)
{
	lockdep_assert_held(&id->handler_lock);
	if (event && deliver(id, event))
		unlock_and_destroy(id);
	else
		rdma_unlock_handler(&id->pub);
}

/*
 * Offers @child to the listener's owner, if there is an @event, and drops both
 * handler locks. On an error the child gets no event, and the caller is to destroy it.
 */
int cma_announce(struct cma_id *listener, struct cma_id *child, struct rdma_cm_event *event)
{
	int err = -ENOMEM;

	lockdep_assert_held(&listener->handler_lock);
	if (event)
		err = deliver(child, event);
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
	bool attached;

	rdma_lock_handler(&id->pub);
	scoped_guard(mutex, &id->lock) {
		attached = id->attachment && id->attachment->device == device &&
		       id->state != CMA_DESTROYING;
		if (attached)
			WRITE_ONCE(id->state, CMA_DEVICE_REMOVAL);
	}
	cma_deliver_and_unlock(id, attached ? &event : NULL);
	if (attached && id->task)
		release_all(id);
}

void rdma_set_service_type(struct rdma_cm_id *pub, int tos)
{
	guard(mutex)(&to_cma_id(pub)->lock);
	to_cma_id(pub)->tos = (u8)tos;
}
EXPORT_SYMBOL(rdma_set_service_type);

static int set_timer(struct cma_id *id, s16 *timer, u8 code, enum ib_qp_type xrc_half,
		     const char *call)
{
	guard(mutex)(&id->lock);
	if (id->pub.qp_type != IB_QPT_RC && id->pub.qp_type != xrc_half)
		return cma_refuse(id, -EINVAL, call, "only RC and XRC %s IDs have this timer",
				  xrc_half == IB_QPT_XRC_INI ? "initiator" : "target");
	*timer = code;
	return 0;
}

/* Only a requester waits for acknowledgments. */
int rdma_set_ack_timeout(struct rdma_cm_id *pub, u8 timeout)
{
	struct cma_id *id = to_cma_id(pub);

	return set_timer(id, &id->ack_timeout, timeout, IB_QPT_XRC_INI, "set_option ACK_TIMEOUT");
}
EXPORT_SYMBOL(rdma_set_ack_timeout);

/* Only a responder can be found not ready. */
int rdma_set_min_rnr_timer(struct rdma_cm_id *pub, u8 min_rnr_timer)
{
	struct cma_id *id = to_cma_id(pub);

	if (min_rnr_timer > IB_RNR_TIMER_491_52)
		return ib_refuse(NULL, -EINVAL, "set_min_rnr_timer", "%u is out of range (0 to %d)",
				 min_rnr_timer, IB_RNR_TIMER_491_52);
	return set_timer(id, &id->min_rnr_timer, min_rnr_timer, IB_QPT_XRC_TGT,
			 "set_min_rnr_timer");
}
EXPORT_SYMBOL(rdma_set_min_rnr_timer);
