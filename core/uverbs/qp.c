// SPDX-License-Identifier: GPL-2.0
/*
 * A user's queue pairs. A QP has one handle, except that an XRC target has one for each process
 * that opened it, and lives until the last is destroyed.
 */
#include <softhca/qp_rules.h>

#include "uverbs.h"

#define COMMAND_FLAGS	(IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK | IB_QP_CREATE_CROSS_CHANNEL | \
			 IB_QP_CREATE_MANAGED_SEND | IB_QP_CREATE_MANAGED_RECV | \
			 IB_QP_CREATE_SOURCE_QPN | RAW_FLAGS)
#define DATAGRAM_FLAGS	(IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK | IB_QP_CREATE_PCI_WRITE_END_PADDING)
#define RAW_FLAGS	(IB_QP_CREATE_SCATTER_FCS | IB_QP_CREATE_CVLAN_STRIPPING | DATAGRAM_FLAGS)
#define CONTROLLED_QKEY	BIT(31)

struct ib_uqp_object {
	struct ib_handle handle;
	struct ib_event_source events;
	struct list_head target_node;
	struct rb_root groups;		/* under handle.lock */
};

/* An XRC target's qp_context. */
struct xrc_target {
	spinlock_t lock;		/* with the node's xrc_lock, guards changes to @handles */
	struct list_head handles;
};

struct group {
	struct rb_node node;
	union ib_gid gid;
	u16 lid;
};

static void post_event(struct ib_uqp_object *uqp, const struct ib_event *event)
{
	ib_source_post(&uqp->events, uqp->handle.uobject.user_handle, event->event);
}

static void qp_event(struct ib_event *event, void *context)
{
	post_event(event->element.qp->uobject, event);
}

static void target_event(struct ib_event *event, void *context)
{
	struct xrc_target *target = context;
	struct ib_uqp_object *uqp;

	guard(spinlock_irqsave)(&target->lock);
	list_for_each_entry(uqp, &target->handles, target_node)
		post_event(uqp, event);
}

static struct ib_uqp_object *new_handle(struct ib_call *call, u64 user_handle)
{
	struct ib_uqp_object *uqp;
	int err;

	uqp = ib_call_new_handle(call, &ib_qp_kind, user_handle);
	if (IS_ERR(uqp))
		return uqp;
	err = ib_source_connect(&uqp->events, call, IB_CHANNEL_ASYNC, call->async_fd);
	return err ? ERR_PTR(err) : uqp;
}

static int bind_handle(struct ib_call *call, struct ib_uqp_object *uqp, struct ib_qp *qp)
{
	struct ib_uverbs_create_qp_resp *reply = call->out;

	reply->qpn = qp->qp_num;
	return ib_handle_bind(&uqp->handle, qp, &reply->qp_handle);
}

static int open_target(struct ib_call *call, struct ib_uqp_object *uqp, struct ib_qp *qp)
{
	struct xrc_target *target = qp->qp_context;

	lockdep_assert_held(&call->file->node->xrc_lock);
	scoped_guard(spinlock_irq, &target->lock)
		list_add_tail(&uqp->target_node, &target->handles);
	return bind_handle(call, uqp, qp);
}

static void close_target(struct ib_call *call, struct ib_uqp_object *uqp, struct ib_qp *qp)
{
	struct xrc_target *target = qp->qp_context;

	scoped_guard(mutex, &call->file->node->xrc_lock) {
		scoped_guard(spinlock_irq, &target->lock)
			list_del(&uqp->target_node);
		if (!list_empty(&target->handles))
			return;
		xa_erase(&qp->xrcd->tgt_qps, qp->qp_num);
	}
	/* Nobody has it open, and nobody can find it. */
	WARN_ON(ib_destroy_qp(qp));
	kfree(target);
}

/* The request names the XRCD where other types have their PD. A target is no process's own. */
static int create_target(struct ib_call *call, struct ib_uqp_object *uqp,
			 struct ib_qp_init_attr *init)
{
	const struct ib_uverbs_ex_create_qp *request = call->in;
	struct xrc_target *target;
	struct ib_qp *qp;

	init->xrcd = ib_call_keep_xrcd(call, request->pd_handle);
	if (IS_ERR(init->xrcd))
		return PTR_ERR(init->xrcd);
	target = kmalloc(sizeof(*target), GFP_KERNEL_ACCOUNT);
	if (!target)
		return -ENOMEM;
	spin_lock_init(&target->lock);
	INIT_LIST_HEAD(&target->handles);
	init->event_handler = target_event;
	init->qp_context = target;
	qp = ib_qp_create(call->device, NULL, init, NULL, NULL, "ib_uverbs");
	if (IS_ERR(qp)) {
		kfree(target);
		return PTR_ERR(qp);
	}

	guard(mutex)(&call->file->node->xrc_lock);
	open_target(call, uqp, qp);
	return xa_insert(&init->xrcd->tgt_qps, qp->qp_num, qp, GFP_KERNEL_ACCOUNT);
}

static int find_receive_queue(struct ib_call *call, struct ib_qp_init_attr *init, bool has_srq)
{
	const struct ib_uverbs_ex_create_qp *request = call->in;

	if (has_srq) {
		init->srq = ib_call_get(call, &ib_srq_kind, request->srq_handle);
		if (IS_ERR(init->srq))
			return PTR_ERR(init->srq);
		if (init->srq->srq_type == IB_SRQT_XRC)
			return ib_call_refuse(call, -EINVAL, "an XRC SRQ attaches to no QP");
	}
	init->recv_cq = ib_call_get(call, &ib_cq_kind, request->recv_cq_handle);
	return PTR_ERR_OR_ZERO(init->recv_cq);
}

static int create_with_queues(struct ib_call *call, struct ib_uqp_object *uqp,
			      struct ib_qp_init_attr *init, bool has_srq)
{
	const struct ib_uverbs_ex_create_qp *request = call->in;
	struct ib_pd *pd;
	struct ib_qp *qp;
	int err;

	if (init->qp_type != IB_QPT_XRC_INI) {
		err = find_receive_queue(call, init, has_srq);
		if (err)
			return err;
	}
	init->send_cq = ib_call_get(call, &ib_cq_kind, request->send_cq_handle);
	if (IS_ERR(init->send_cq))
		return PTR_ERR(init->send_cq);
	pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	init->event_handler = qp_event;
	qp = ib_qp_create(call->device, pd, init, uqp, ib_call_udata(call), NULL);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	return bind_handle(call, uqp, qp);
}

static int create(struct ib_call *call, struct ib_qp_init_attr *init, bool has_srq)
{
	const struct ib_uverbs_ex_create_qp *request = call->in;
	struct ib_uverbs_ex_create_qp_resp *reply = call->out;
	struct ib_uqp_object *uqp;
	int err;

	uqp = new_handle(call, request->user_handle);
	if (IS_ERR(uqp))
		return PTR_ERR(uqp);
	if (init->qp_type == IB_QPT_XRC_TGT)
		err = create_target(call, uqp, init);
	else
		err = create_with_queues(call, uqp, init, has_srq);
	if (err)
		return err;
	if (init->create_flags & IB_QP_CREATE_NUMBER_LATER)
		reply->base.qpn = 0;
	reply->base.max_send_wr = init->cap.max_send_wr;
	reply->base.max_recv_wr = init->cap.max_recv_wr;
	reply->base.max_send_sge = init->cap.max_send_sge;
	reply->base.max_recv_sge = init->cap.max_recv_sge;
	reply->base.max_inline_data = init->cap.max_inline_data;
	reply->response_length = call->out_room;
	return 0;
}

static int read_init_attr(struct ib_call *call, struct ib_qp_init_attr *init)
{
	const struct ib_uverbs_ex_create_qp *from = call->in;

	*init = (struct ib_qp_init_attr){
		.qp_type = from->qp_type,
		.sq_sig_type = from->sq_sig_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.create_flags = from->create_flags,
		.source_qpn = from->source_qpn,
		.cap = { from->max_send_wr, from->max_recv_wr, from->max_send_sge,
			 from->max_recv_sge, from->max_inline_data },
	};
	switch (from->qp_type) {
	case IB_QPT_RAW_PACKET:
		if (capable(CAP_NET_RAW))
			return 0;
		return ib_call_refuse(call, -EPERM, "a raw packet QP needs CAP_NET_RAW");
	case IB_QPT_RC:
	case IB_QPT_UC:
	case IB_QPT_UD:
	case IB_QPT_XRC_INI:
	case IB_QPT_XRC_TGT:
	case IB_QPT_DRIVER:
		return 0;
	default:
		return ib_call_refuse(call, -EINVAL, "a user can have no QP of type %u (%s)",
				      from->qp_type, softhca_qp_type_name(from->qp_type));
	}
}

int ib_uverbs_create_qp(struct ib_call *call)
{
	const struct ib_uverbs_ex_create_qp *request = call->in;
	struct ib_qp_init_attr init;
	int err;

	err = read_init_attr(call, &init);
	if (err)
		return err;
	if (init.create_flags & ~COMMAND_FLAGS)
		return ib_call_refuse(call, -EINVAL, "flags %#x has unknown bits",
				      init.create_flags);
	if ((init.create_flags & IB_QP_CREATE_SOURCE_QPN) && !capable(CAP_NET_RAW))
		return ib_call_refuse(call, -EPERM, "a source QPN needs CAP_NET_RAW");
	if (init.qp_type == IB_QPT_XRC_INI) {
		init.cap.max_recv_wr = 0;
		init.cap.max_recv_sge = 0;
	}
	return create(call, &init, request->is_srq);
}

int ib_uverbs_ex_create_qp(struct ib_call *call)
{
	const struct ib_uverbs_ex_create_qp *request = call->in;

	/* The one known bit names an indirection table, of which there can be none. */
	if (request->comp_mask || request->reserved)
		return ib_call_refuse(call, -EINVAL, "comp_mask and the reserved field must be 0");
	return ib_uverbs_create_qp(call);
}

#define GIVEN(name) ib_method_attr(call, UVERBS_ATTR_CREATE_QP_##name)

static int check_method_handles(struct ib_call *call, enum ib_qp_type type)
{
	bool surplus, missing;

	if (type == IB_QPT_XRC_TGT) {
		surplus = GIVEN(PD_HANDLE) || GIVEN(SEND_CQ_HANDLE) || GIVEN(RECV_CQ_HANDLE);
		missing = !GIVEN(XRCD_HANDLE);
	} else {
		surplus = GIVEN(XRCD_HANDLE) || (type == IB_QPT_XRC_INI && GIVEN(SRQ_HANDLE));
		missing = !GIVEN(PD_HANDLE) || !GIVEN(SEND_CQ_HANDLE) ||
			  (type != IB_QPT_XRC_INI && !GIVEN(RECV_CQ_HANDLE));
	}
	if (surplus)
		return ib_call_refuse(call, -EINVAL, "type %s takes no such PD, XRCD, CQ or SRQ",
				      softhca_qp_type_name(type));
	if (missing)
		return ib_call_refuse(call, -ENOENT, "type %s lacks its PD, XRCD or a CQ",
				      softhca_qp_type_name(type));
	return 0;
}

static u32 method_flags(enum ib_qp_type type)
{
	if (type == IB_QPT_RAW_PACKET || type == IB_QPT_DRIVER)
		return RAW_FLAGS;
	return type == IB_QPT_UD ? DATAGRAM_FLAGS : 0;
}

int ib_uverbs_create_qp_method(struct ib_call *call)
{
	struct ib_qp_init_attr init;
	int err;

	err = read_init_attr(call, &init);
	if (err)
		return err;
	err = check_method_handles(call, init.qp_type);
	if (err)
		return err;
	if (init.create_flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL)
		init.sq_sig_type = IB_SIGNAL_ALL_WR;
	init.create_flags &= ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL;
	if (init.create_flags & ~method_flags(init.qp_type))
		return ib_call_refuse(call, -EINVAL, "flags %#x, and type %s takes only %#x",
				      init.create_flags, softhca_qp_type_name(init.qp_type),
				      method_flags(init.qp_type));
	if (GIVEN(SOURCE_QPN))
		init.create_flags |= IB_QP_CREATE_SOURCE_QPN;
	return create(call, &init, GIVEN(SRQ_HANDLE));
}

struct ib_qp *ib_call_create_qp(struct ib_call *call, struct ib_pd *pd,
				struct ib_qp_init_attr *init, const void *given, u32 *id)
{
	struct ib_uqp_object *uqp = ib_call_new_driver_handle(call, &ib_qp_kind, given);
	struct ib_qp *qp;

	if (IS_ERR(uqp))
		return ERR_CAST(uqp);
	qp = ib_qp_create(call->device, pd, init, uqp, ib_call_udata(call), NULL);
	ib_handle_bind(&uqp->handle, qp, id);
	return qp;
}
EXPORT_SYMBOL_GPL(ib_call_create_qp);

int ib_uverbs_open_qp(struct ib_call *call)
{
	const struct ib_uverbs_open_qp *request = call->in;
	struct ib_uqp_object *uqp;
	struct ib_xrcd *xrcd;
	struct ib_qp *qp;

	uqp = new_handle(call, request->user_handle);
	if (IS_ERR(uqp))
		return PTR_ERR(uqp);
	xrcd = ib_call_keep_xrcd(call, request->pd_handle);
	if (IS_ERR(xrcd))
		return PTR_ERR(xrcd);
	guard(mutex)(&call->file->node->xrc_lock);
	qp = xa_load(&xrcd->tgt_qps, request->qpn);
	if (!qp || request->qp_type != IB_QPT_XRC_TGT)
		return ib_call_refuse(call, -EINVAL, "the domain has no %s QP %#x",
				      softhca_qp_type_name(request->qp_type), request->qpn);
	return open_target(call, uqp, qp);
}

static int modify(struct ib_call *call, u32 known_attrs)
{
	const struct ib_uverbs_ex_modify_qp *request = call->in;
	const struct ib_uverbs_modify_qp *from = &request->base;
	u32 mask = from->attr_mask;
	struct ib_qp_attr attr = {
		.rate_limit = request->rate_limit,
		.qp_state = from->qp_state,
		.cur_qp_state = from->cur_qp_state,
		.en_sqd_async_notify = from->en_sqd_async_notify,
		.port_num = from->port_num,
		.pkey_index = from->pkey_index,
		.qkey = from->qkey,
		.qp_access_flags = from->qp_access_flags,
		.path_mtu = from->path_mtu,
		.dest_qp_num = from->dest_qp_num,
		.rq_psn = from->rq_psn,
		.sq_psn = from->sq_psn,
		.max_rd_atomic = from->max_rd_atomic,
		.max_dest_rd_atomic = from->max_dest_rd_atomic,
		.min_rnr_timer = from->min_rnr_timer,
		.timeout = from->timeout,
		.retry_cnt = from->retry_cnt,
		.rnr_retry = from->rnr_retry,
		.path_mig_state = from->path_mig_state,
		.alt_port_num = from->alt_port_num,
		.alt_pkey_index = from->alt_pkey_index,
		.alt_timeout = from->alt_timeout,
	};
	struct ib_qp *qp;
	int err;

	if (mask & ~known_attrs)
		return ib_call_refuse(call, -EOPNOTSUPP, "attr_mask %#x has bits beyond %#x", mask,
				      known_attrs);
	qp = ib_call_get(call, &ib_qp_kind, from->qp_handle);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	ib_ah_attr_from_dest(&attr.ah_attr, &from->dest);
	ib_ah_attr_from_dest(&attr.alt_ah_attr, &from->alt_dest);
	mask &= ~softhca_qp_ignored_attrs(qp->qp_type);

	/* After RTR, a new path takes the QP along to its port. */
	if ((mask & IB_QP_AV) && !(mask & IB_QP_PORT) &&
	    !((mask & IB_QP_STATE) && attr.qp_state == IB_QPS_RTR)) {
		mask |= IB_QP_PORT;
		attr.port_num = attr.ah_attr.port_num;
	}
	err = ib_qp_check_ports_and_states(qp, &attr, mask);
	if (err)
		return err;
	if ((mask & IB_QP_QKEY) && (attr.qkey & CONTROLLED_QKEY) &&
	    !READ_ONCE(ib_privileged_qkey) && !capable(CAP_NET_RAW))
		return ib_call_refuse(call, -EPERM,
				      "qkey %#x has its top bit set, which needs CAP_NET_RAW",
				      attr.qkey);
	return ib_modify_qp_with_udata(qp, &attr, mask, ib_call_udata(call));
}

int ib_uverbs_modify_qp(struct ib_call *call)
{
	return modify(call, IB_QP_ATTR_STANDARD_BITS);
}

int ib_uverbs_ex_modify_qp(struct ib_call *call)
{
	struct ib_uverbs_ex_modify_qp_resp *reply = call->out;

	reply->response_length = call->out_room;
	return modify(call, IB_QP_ATTR_STANDARD_BITS | IB_QP_RATE_LIMIT);
}

/* The providers that use this have no other doorbell. Their WRs are in the shared ring. */
int ib_uverbs_post_send(struct ib_call *call)
{
	const struct ib_uverbs_post_send *request = call->in;
	struct ib_qp *qp;

	qp = ib_call_get(call, &ib_qp_kind, request->qp_handle);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	if (request->wr_count || request->sge_count)
		return ib_call_refuse(call, -EOPNOTSUPP, "work is posted to the QP's own ring");
	return ib_post_send(qp, NULL, NULL);
}

/* What the ABI's two answers about a QP have in common. */
#define QP_ATTRS \
	.qp_state = from->qp_state, \
	.cur_qp_state = from->cur_qp_state, \
	.sq_draining = from->sq_draining, \
	.port_num = from->port_num, \
	.pkey_index = from->pkey_index, \
	.qkey = from->qkey, \
	.qp_access_flags = from->qp_access_flags, \
	.path_mtu = from->path_mtu, \
	.dest_qp_num = from->dest_qp_num, \
	.rq_psn = from->rq_psn, \
	.sq_psn = from->sq_psn, \
	.max_rd_atomic = from->max_rd_atomic, \
	.max_dest_rd_atomic = from->max_dest_rd_atomic, \
	.min_rnr_timer = from->min_rnr_timer, \
	.timeout = from->timeout, \
	.retry_cnt = from->retry_cnt, \
	.rnr_retry = from->rnr_retry, \
	.path_mig_state = from->path_mig_state, \
	.alt_port_num = from->alt_port_num, \
	.alt_pkey_index = from->alt_pkey_index, \
	.alt_timeout = from->alt_timeout, \
	.max_send_wr = from->cap.max_send_wr, .max_recv_wr = from->cap.max_recv_wr, \
	.max_send_sge = from->cap.max_send_sge, .max_recv_sge = from->cap.max_recv_sge, \
	.max_inline_data = from->cap.max_inline_data

/* Leaves qp_attr_mask 0. */
void ib_qp_attr_to_user(struct ib_uverbs_qp_attr *to, const struct ib_qp_attr *from)
{
	*to = (struct ib_uverbs_qp_attr){
		QP_ATTRS,
		.en_sqd_async_notify = from->en_sqd_async_notify,
	};
	ib_ah_attr_to_user(&to->ah_attr, &from->ah_attr);
	ib_ah_attr_to_user(&to->alt_ah_attr, &from->alt_ah_attr);
}

int ib_uverbs_query_qp(struct ib_call *call)
{
	const struct ib_uverbs_query_qp *request = call->in;
	struct ib_uverbs_query_qp_resp *reply = call->out;
	struct ib_qp_attr attr, *from = &attr;
	struct ib_qp_init_attr init;
	struct ib_qp *qp;
	int err;

	qp = ib_call_get(call, &ib_qp_kind, request->qp_handle);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	err = ib_query_qp(qp, &attr, request->attr_mask, &init);
	if (err)
		return err;
	attr.cap = init.cap;
	*reply = (struct ib_uverbs_query_qp_resp){
		QP_ATTRS,
		.sq_sig_all = init.sq_sig_type == IB_SIGNAL_ALL_WR,
	};
	ib_ah_attr_to_dest(&reply->dest, &attr.ah_attr);
	ib_ah_attr_to_dest(&reply->alt_dest, &attr.alt_ah_attr);
	return 0;
}

static int group_compare(const void *key, const struct rb_node *node)
{
	const struct group *a = key, *b = rb_entry(node, struct group, node);
	int order = memcmp(&a->gid, &b->gid, sizeof(a->gid));

	return order ? order : a->lid - b->lid;
}

static bool group_less(struct rb_node *a, const struct rb_node *b)
{
	return group_compare(rb_entry(a, struct group, node), b) < 0;
}

static int join(struct ib_uqp_object *uqp, struct group *key)
{
	struct group *group __free(kfree) = kmemdup(key, sizeof(*key), GFP_KERNEL_ACCOUNT);
	int err;

	lockdep_assert_held(&uqp->handle.lock);
	if (!group)
		return -ENOMEM;
	err = ib_attach_mcast(uqp->handle.uobject.object, &key->gid, key->lid);
	if (err)
		return err;
	rb_add(&no_free_ptr(group)->node, &uqp->groups, group_less);
	return 0;
}

static int leave(struct ib_uqp_object *uqp, struct rb_node *node)
{
	struct group *group = rb_entry(node, struct group, node);
	int err;

	lockdep_assert_held(&uqp->handle.lock);
	err = ib_detach_mcast(uqp->handle.uobject.object, &group->gid, group->lid);
	if (err)
		return err;
	rb_erase(node, &uqp->groups);
	kfree(group);
	return 0;
}

/* Both requests have the same layout. Joining twice is joining once. */
static int change_membership(struct ib_call *call, bool member)
{
	const struct ib_uverbs_attach_mcast *request = call->in;
	struct ib_handle *handle = ib_call_get_handle(call, &ib_qp_kind, request->qp_handle);
	struct ib_uqp_object *uqp = container_of(handle, struct ib_uqp_object, handle);
	struct group key = { .lid = request->mlid };
	struct rb_node *node;

	if (IS_ERR(handle))
		return PTR_ERR(handle);
	memcpy(&key.gid, request->gid, sizeof(key.gid));
	guard(mutex)(&handle->lock);
	node = rb_find(&key, &uqp->groups, group_compare);
	if (member)
		return node ? 0 : join(uqp, &key);
	if (node)
		return leave(uqp, node);
	return ib_call_refuse(call, -EINVAL, "the QP is not in group %pI6c with LID %#x", &key.gid,
			      key.lid);
}

int ib_uverbs_attach_mcast(struct ib_call *call)
{
	return change_membership(call, true);
}

int ib_uverbs_detach_mcast(struct ib_call *call)
{
	return change_membership(call, false);
}

static void leave_all(struct ib_uqp_object *uqp)
{
	guard(mutex)(&uqp->handle.lock);
	while (uqp->groups.rb_node && !leave(uqp, uqp->groups.rb_node))
		cond_resched();
}

static int destroy_qp(struct ib_call *call, struct ib_handle *handle)
{
	struct ib_uqp_object *uqp = container_of(handle, struct ib_uqp_object, handle);
	struct ib_qp *qp = handle->uobject.object;

	if (qp->qp_type == IB_QPT_XRC_TGT) {
		close_target(call, uqp, qp);
		return 0;
	}
	if (call->closing)
		leave_all(uqp);
	return ib_destroy_qp_user(qp, ib_call_udata(call));
}

static void disconnect_qp(struct ib_call *call, struct ib_handle *handle)
{
	struct ib_uqp_object *uqp = container_of(handle, struct ib_uqp_object, handle);
	struct ib_uverbs_destroy_qp_resp *reply = call->out;

	reply->events_reported = ib_source_disconnect(&uqp->events);
}

const struct ib_handle_kind ib_qp_kind = {
	"QP", sizeof(struct ib_uqp_object), destroy_qp, disconnect_qp
};
EXPORT_SYMBOL_GPL(ib_qp_kind);
