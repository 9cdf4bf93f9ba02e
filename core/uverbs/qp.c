// SPDX-License-Identifier: GPL-2.0
/*
 * A user's queue pairs. A QP's open_list has its handles: one, except that an XRC target has
 * one for each process that opened it, and lives until the last is destroyed.
 */
#include <softhca/qp_rules.h>

#include "uverbs.h"

#define USER_FLAGS	(IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK | IB_QP_CREATE_SCATTER_FCS | \
			 IB_QP_CREATE_CVLAN_STRIPPING | IB_QP_CREATE_PCI_WRITE_END_PADDING)
#define CONTROLLED_QKEY	BIT(31)

struct ib_uqp_object {
	struct ib_handle handle;
	struct ib_event_source events;
	struct list_head open_node;	/* under the device's qp_open_list_lock */
	struct rb_root groups;		/* under handle.lock */
};

struct group {
	struct rb_node node;
	union ib_gid gid;
	u16 lid;
};

static void qp_event(struct ib_event *event, void *context)
{
	struct ib_qp *qp = event->element.qp;
	struct ib_uqp_object *uqp;

	guard(spinlock_irqsave)(&qp->device->qp_open_list_lock);
	list_for_each_entry(uqp, &qp->open_list, open_node)
		ib_source_post(&uqp->events, uqp->handle.uobject.user_handle, event->event);
}

static struct ib_uqp_object *new_handle(struct ib_call *call, u64 user_handle)
{
	struct ib_uqp_object *uqp = ib_call_new_handle(call, &ib_qp_kind, user_handle);
	int err = PTR_ERR_OR_ZERO(uqp) ?:
		  ib_source_connect(&uqp->events, call, true, call->async_fd);

	return err ? ERR_PTR(err) : uqp;
}

static int bind_handle(struct ib_call *call, struct ib_uqp_object *uqp, struct ib_qp *qp)
{
	struct ib_uverbs_create_qp_resp *reply = call->out;

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	scoped_guard(spinlock_irq, &qp->device->qp_open_list_lock)
		list_add_tail(&uqp->open_node, &qp->open_list);
	reply->qpn = qp->qp_num;
	return ib_handle_bind(&uqp->handle, qp, &reply->qp_handle);
}

static struct ib_xrcd *find_xrcd(struct ib_call *call, struct ib_uqp_object *uqp, u32 id)
{
	struct ib_handle *xrcd = ib_call_get_handle(call, &ib_xrcd_kind, id);

	if (IS_ERR(xrcd))
		return ERR_CAST(xrcd);
	ib_handle_keep_xrcd(&uqp->handle, xrcd);
	return xrcd->uobject.object;
}

/* The request names the XRC domain where other types have their PD. */
static int create_target(struct ib_call *call, struct ib_uqp_object *uqp,
			 struct ib_qp_init_attr *init)
{
	const struct ib_uverbs_ex_create_qp *request = call->in;
	struct ib_qp *qp;

	init->xrcd = find_xrcd(call, uqp, request->pd_handle);
	if (IS_ERR(init->xrcd))
		return PTR_ERR(init->xrcd);
	qp = ib_qp_create(call->device, NULL, init, NULL, ib_call_udata(call), NULL);

	guard(mutex)(&call->file->node->xrc_lock);
	return bind_handle(call, uqp, qp) ?:
	       xa_insert(&init->xrcd->tgt_qps, qp->qp_num, qp, GFP_KERNEL_ACCOUNT);
}

static int create_with_queues(struct ib_call *call, struct ib_uqp_object *uqp,
			      struct ib_qp_init_attr *init)
{
	const struct ib_uverbs_ex_create_qp *request = call->in;
	struct ib_pd *pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	int err;

	if (IS_ERR(pd))
		return PTR_ERR(pd);
	init->send_cq = ib_call_get(call, &ib_cq_kind, request->send_cq_handle);
	if (init->qp_type != IB_QPT_XRC_INI) {
		init->recv_cq = ib_call_get(call, &ib_cq_kind, request->recv_cq_handle);
		/* No handle is 0, and the method has no is_srq. */
		if (request->is_srq || request->srq_handle)
			init->srq = ib_call_get(call, &ib_srq_kind, request->srq_handle);
	}
	err = PTR_ERR_OR_ZERO(init->send_cq) ?: PTR_ERR_OR_ZERO(init->recv_cq) ?:
	      PTR_ERR_OR_ZERO(init->srq);
	return err ?: bind_handle(call, uqp, ib_qp_create(call->device, pd, init, uqp,
							  ib_call_udata(call), NULL));
}

int ib_uverbs_create_qp(struct ib_call *call)
{
	const struct ib_uverbs_ex_create_qp *from = call->in;
	bool signal_all = from->sq_sig_all || (from->create_flags & IB_UVERBS_QP_CREATE_SQ_SIG_ALL);
	struct ib_uverbs_ex_create_qp_resp *reply = call->out;
	struct ib_qp_init_attr init = {
		.event_handler = qp_event,
		.qp_type = from->qp_type,
		.sq_sig_type = signal_all ? IB_SIGNAL_ALL_WR : IB_SIGNAL_REQ_WR,
		.create_flags = from->create_flags & ~IB_UVERBS_QP_CREATE_SQ_SIG_ALL,
		.cap = { from->max_send_wr, from->max_recv_wr, from->max_send_sge,
			 from->max_recv_sge, from->max_inline_data },
	};
	struct ib_uqp_object *uqp;
	int err;

	if (init.qp_type <= IB_QPT_GSI)
		return ib_call_refuse(call, -EINVAL, "the management QPs are the kernel's");
	if (from->comp_mask || from->source_qpn || (init.create_flags & ~USER_FLAGS))
		return ib_call_refuse(call, -EOPNOTSUPP,
				      "there is no RSS, no source QPN, and no flag beyond %#x",
				      USER_FLAGS);
	uqp = new_handle(call, from->user_handle);
	if (IS_ERR(uqp))
		return PTR_ERR(uqp);
	err = init.qp_type == IB_QPT_XRC_TGT ? create_target(call, uqp, &init) :
					       create_with_queues(call, uqp, &init);
	reply->base.max_send_wr = init.cap.max_send_wr;
	reply->base.max_recv_wr = init.cap.max_recv_wr;
	reply->base.max_send_sge = init.cap.max_send_sge;
	reply->base.max_recv_sge = init.cap.max_recv_sge;
	reply->base.max_inline_data = init.cap.max_inline_data;
	reply->response_length = call->out_room;
	return err;
}

int ib_uverbs_open_qp(struct ib_call *call)
{
	const struct ib_uverbs_open_qp *request = call->in;
	struct ib_uqp_object *uqp = new_handle(call, request->user_handle);
	struct ib_xrcd *xrcd = IS_ERR(uqp) ? ERR_CAST(uqp) :
					     find_xrcd(call, uqp, request->pd_handle);
	struct ib_qp *qp;

	if (IS_ERR(xrcd))
		return PTR_ERR(xrcd);
	guard(mutex)(&call->file->node->xrc_lock);
	qp = xa_load(&xrcd->tgt_qps, request->qpn);
	if (!qp || request->qp_type != IB_QPT_XRC_TGT)
		return ib_call_refuse(call, -EINVAL, "the domain has no %s QP %#x",
				      softhca_qp_type_name(request->qp_type), request->qpn);
	return bind_handle(call, uqp, qp);
}

int ib_uverbs_modify_qp(struct ib_call *call)
{
	const struct ib_uverbs_ex_modify_qp *request = call->in;
	const struct ib_uverbs_modify_qp *from = &request->base;
	struct ib_qp *qp = ib_call_get(call, &ib_qp_kind, from->qp_handle);
	struct ib_uverbs_ex_modify_qp_resp *reply = call->out;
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

	if (IS_ERR(qp))
		return PTR_ERR(qp);
	if ((from->attr_mask & IB_QP_QKEY) && (attr.qkey & CONTROLLED_QKEY) &&
	    !capable(CAP_NET_RAW))
		return ib_call_refuse(call, -EPERM,
				      "qkey %#x has its top bit set, which needs CAP_NET_RAW",
				      attr.qkey);
	ib_ah_attr_from_dest(&attr.ah_attr, &from->dest);
	ib_ah_attr_from_dest(&attr.alt_ah_attr, &from->alt_dest);
	reply->response_length = call->out_room;
	return ib_modify_qp_with_udata(qp, &attr,
				       from->attr_mask & ~softhca_qp_ignored_attrs(qp->qp_type),
				       ib_call_udata(call));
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
	struct ib_qp *qp = ib_call_get(call, &ib_qp_kind, request->qp_handle);
	struct ib_uverbs_query_qp_resp *reply = call->out;
	struct ib_qp_attr attr, *from = &attr;
	struct ib_qp_init_attr init;
	int err = PTR_ERR_OR_ZERO(qp) ?: ib_query_qp(qp, &attr, request->attr_mask, &init);

	if (err)
		return err;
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

	return memcmp(&a->gid, &b->gid, sizeof(a->gid)) ?: a->lid - b->lid;
}

static bool group_less(struct rb_node *a, const struct rb_node *b)
{
	return group_compare(rb_entry(a, struct group, node), b) < 0;
}

static int join(struct ib_uqp_object *uqp, struct group *key)
{
	struct group *group __free(kfree) = kmemdup(key, sizeof(*key), GFP_KERNEL_ACCOUNT);
	int err = group ? ib_attach_mcast(uqp->handle.uobject.object, &key->gid, key->lid) :
			  -ENOMEM;

	if (!err)
		rb_add(&no_free_ptr(group)->node, &uqp->groups, group_less);
	return err;
}

static int leave(struct ib_uqp_object *uqp, struct rb_node *node)
{
	struct group *group = rb_entry(node, struct group, node);
	int err = ib_detach_mcast(uqp->handle.uobject.object, &group->gid, group->lid);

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

/* Returns whether that was the QP's last handle. */
static bool unbind_handle(struct ib_call *call, struct ib_uqp_object *uqp, struct ib_qp *qp)
{
	bool last;

	guard(mutex)(&call->file->node->xrc_lock);
	scoped_guard(spinlock_irq, &qp->device->qp_open_list_lock) {
		list_del(&uqp->open_node);
		last = list_empty(&qp->open_list);
	}
	if (last && qp->xrcd)
		xa_erase(&qp->xrcd->tgt_qps, qp->qp_num);
	return last;
}

static int destroy_qp(struct ib_call *call, struct ib_handle *handle)
{
	struct ib_uqp_object *uqp = container_of(handle, struct ib_uqp_object, handle);
	struct ib_qp *qp = handle->uobject.object;
	int err = 0;

	while (call->closing && uqp->groups.rb_node && !err)
		err = leave(uqp, uqp->groups.rb_node);
	err = err ?: ib_check_unused(call->device, "destroy_qp", &qp->usecnt, "multicast groups");
	/* Past this point there is no way back. */
	if (!err && unbind_handle(call, uqp, qp))
		WARN_ON(ib_destroy_qp_user(qp, ib_call_udata(call)));
	return err;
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
