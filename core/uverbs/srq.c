// SPDX-License-Identifier: GPL-2.0
/* A user's shared receive queues. */
#include "uverbs.h"

struct ib_usrq_object {
	struct ib_handle handle;
	struct ib_event_source events;
};

static void srq_event(struct ib_event *event, void *context)
{
	struct ib_usrq_object *usrq = event->element.srq->uobject;

	ib_source_post(&usrq->events, usrq->handle.uobject.user_handle, event->event);
}

static int create(struct ib_call *call, const struct ib_uverbs_create_xsrq *request)
{
	struct ib_uverbs_create_srq_resp *reply = call->out;
	struct ib_srq_init_attr init = {
		.event_handler = srq_event,
		.attr = { request->max_wr, request->max_sge, request->srq_limit },
		.srq_type = request->srq_type,
	};
	struct ib_usrq_object *usrq;
	struct ib_srq *srq;
	struct ib_pd *pd;
	int err;

	usrq = ib_call_new_handle(call, &ib_srq_kind, request->user_handle);
	if (IS_ERR(usrq))
		return PTR_ERR(usrq);
	err = ib_source_connect(&usrq->events, call, IB_CHANNEL_ASYNC, call->async_fd);
	if (err)
		return err;
	if (init.srq_type == IB_SRQT_XRC) {
		init.ext.xrc.xrcd = ib_call_keep_xrcd(call, request->xrcd_handle);
		if (IS_ERR(init.ext.xrc.xrcd))
			return PTR_ERR(init.ext.xrc.xrcd);
	}
	if (ib_srq_has_cq(init.srq_type)) {
		init.ext.cq = ib_call_get(call, &ib_cq_kind, request->cq_handle);
		if (IS_ERR(init.ext.cq))
			return PTR_ERR(init.ext.cq);
	}
	pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	if (IS_ERR(pd))
		return PTR_ERR(pd);

	srq = ib_create_srq_user(pd, &init, usrq, ib_call_udata(call));
	if (IS_ERR(srq))
		return PTR_ERR(srq);
	reply->max_wr = init.attr.max_wr;
	reply->max_sge = init.attr.max_sge;
	reply->srqn = srq->ext.xrc.srq_num;
	return ib_handle_bind(&usrq->handle, srq, &reply->srq_handle);
}

int ib_uverbs_create_srq(struct ib_call *call)
{
	return create(call, call->in);
}

#define GIVEN(name) ib_method_attr(call, UVERBS_ATTR_CREATE_SRQ_##name)

int ib_uverbs_create_srq_method(struct ib_call *call)
{
	const struct ib_uverbs_create_xsrq *request = call->in;
	u32 type = request->srq_type;

	if (!GIVEN(PD_HANDLE) || type > IB_SRQT_TM)
		return ib_call_refuse(call, -EINVAL, "there is no PD, or type %u is unknown", type);
	if ((ib_srq_has_cq(type) && !GIVEN(CQ_HANDLE)) ||
	    (type == IB_SRQT_XRC && !GIVEN(XRCD_HANDLE)) ||
	    (type == IB_SRQT_TM && !GIVEN(MAX_NUM_TAGS)))
		return ib_call_refuse(call, -ENOENT,
				      "an SRQ of type %u lacks its CQ, XRCD or number of tags",
				      type);
	return create(call, request);
}

int ib_uverbs_create_basic_srq(struct ib_call *call)
{
	const struct ib_uverbs_create_srq *basic = call->in;
	const struct ib_uverbs_create_xsrq request = {
		.user_handle = basic->user_handle,
		.srq_type = IB_SRQT_BASIC,
		.pd_handle = basic->pd_handle,
		.max_wr = basic->max_wr,
		.max_sge = basic->max_sge,
		.srq_limit = basic->srq_limit,
	};

	return create(call, &request);
}

struct ib_srq *ib_call_create_srq(struct ib_call *call, struct ib_pd *pd,
				  struct ib_srq_init_attr *init, const void *given, u32 *id)
{
	struct ib_usrq_object *usrq = ib_call_new_driver_handle(call, &ib_srq_kind, given);
	struct ib_srq *srq;

	if (IS_ERR(usrq))
		return ERR_CAST(usrq);
	srq = ib_create_srq_user(pd, init, usrq, ib_call_udata(call));
	ib_handle_bind(&usrq->handle, srq, id);
	return srq;
}
EXPORT_SYMBOL_GPL(ib_call_create_srq);

u32 ib_srq_handle(const struct ib_srq *srq)
{
	return srq->uobject->handle.uobject.id;
}
EXPORT_SYMBOL_GPL(ib_srq_handle);

int ib_uverbs_modify_srq(struct ib_call *call)
{
	const struct ib_uverbs_modify_srq *request = call->in;
	struct ib_srq_attr attr = { .max_wr = request->max_wr, .srq_limit = request->srq_limit };
	struct ib_srq *srq;

	srq = ib_call_get(call, &ib_srq_kind, request->srq_handle);
	if (IS_ERR(srq))
		return PTR_ERR(srq);
	return call->device->ops.modify_srq(srq, &attr, request->attr_mask, ib_call_udata(call));
}

int ib_uverbs_query_srq(struct ib_call *call)
{
	const struct ib_uverbs_query_srq *request = call->in;
	struct ib_uverbs_query_srq_resp *reply = call->out;
	struct ib_srq_attr attr = {};
	struct ib_srq *srq;
	int err;

	srq = ib_call_get(call, &ib_srq_kind, request->srq_handle);
	if (IS_ERR(srq))
		return PTR_ERR(srq);
	err = ib_query_srq(srq, &attr);
	if (err)
		return err;
	*reply = (struct ib_uverbs_query_srq_resp){ attr.max_wr, attr.max_sge, attr.srq_limit };
	return 0;
}

static int destroy_srq(struct ib_call *call, struct ib_handle *handle)
{
	return ib_destroy_srq_user(handle->uobject.object, ib_call_udata(call));
}

static void disconnect_srq(struct ib_call *call, struct ib_handle *handle)
{
	struct ib_usrq_object *usrq = container_of(handle, struct ib_usrq_object, handle);
	struct ib_uverbs_destroy_srq_resp *reply = call->out;

	reply->events_reported = ib_source_disconnect(&usrq->events);
}

const struct ib_handle_kind ib_srq_kind = {
	"SRQ", sizeof(struct ib_usrq_object), destroy_srq, disconnect_srq
};
EXPORT_SYMBOL_GPL(ib_srq_kind);
