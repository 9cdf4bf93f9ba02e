// SPDX-License-Identifier: GPL-2.0
/* A user's completion queues. */
#include "uverbs.h"

#define KNOWN_FLAGS (IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION | IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN)

static void cq_completion(struct ib_cq *cq, void *context)
{
	ib_source_post(&cq->uobject->completions, cq->uobject->handle.uobject.user_handle, 0);
}

static void cq_event(struct ib_event *event, void *context)
{
	struct ib_ucq_object *ucq = event->element.cq->uobject;

	ib_source_post(&ucq->events, ucq->handle.uobject.user_handle, event->event);
}

int ib_uverbs_create_cq(struct ib_call *call)
{
	const struct ib_uverbs_ex_create_cq *request = call->in;
	const struct ib_cq_init_attr attr = { request->cqe, request->comp_vector, request->flags };
	struct ib_cq consumer = { .comp_handler = cq_completion, .event_handler = cq_event };
	struct ib_uverbs_ex_create_cq_resp *reply = call->out;
	struct ib_ucq_object *ucq;
	struct ib_cq *cq;
	int err;

	err = ib_check_range(call->device, "create_cq", "comp_vector", attr.comp_vector, 0,
			     call->device->num_comp_vectors - 1);
	if (err)
		return err;
	ucq = ib_call_new_handle(call, &ib_cq_kind, request->user_handle);
	if (IS_ERR(ucq))
		return PTR_ERR(ucq);
	err = ib_source_connect(&ucq->completions, call, IB_CHANNEL_COMPLETION,
				request->comp_channel);
	if (err)
		return err;
	err = ib_source_connect(&ucq->events, call, IB_CHANNEL_ASYNC, call->async_fd);
	if (err)
		return err;

	consumer.uobject = ucq;
	cq = ib_cq_create(call->device, &consumer, &attr, &call->bundle, NULL);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	reply->base.cqe = cq->cqe;
	reply->response_length = call->out_room;
	return ib_handle_bind(&ucq->handle, cq, &reply->base.cq_handle);
}

int ib_uverbs_ex_create_cq(struct ib_call *call)
{
	const struct ib_uverbs_ex_create_cq *request = call->in;

	if (request->comp_mask || request->reserved)
		return ib_call_refuse(call, -EINVAL, "comp_mask and the reserved field must be 0");
	return ib_uverbs_create_cq(call);
}

int ib_uverbs_create_cq_method(struct ib_call *call)
{
	const struct ib_uverbs_ex_create_cq *request = call->in;

	if (request->flags & ~KNOWN_FLAGS)
		return ib_call_refuse(call, -EINVAL, "flags %#x has unknown bits", request->flags);
	return ib_uverbs_create_cq(call);
}

struct ib_cq *ib_call_create_cq(struct ib_call *call, const struct ib_cq *consumer,
				const struct ib_cq_init_attr *attr, const void *given, u32 *id)
{
	struct ib_cq with_handle = *consumer, *cq;

	with_handle.uobject = ib_call_new_driver_handle(call, &ib_cq_kind, given);
	if (IS_ERR(with_handle.uobject))
		return ERR_CAST(with_handle.uobject);
	cq = ib_cq_create(call->device, &with_handle, attr, &call->bundle, NULL);
	ib_handle_bind(call->created, cq, id);
	return cq;
}
EXPORT_SYMBOL_GPL(ib_call_create_cq);

u32 ib_cq_handle(const struct ib_cq *cq)
{
	return cq->uobject->handle.uobject.id;
}
EXPORT_SYMBOL_GPL(ib_cq_handle);

int ib_uverbs_modify_cq(struct ib_call *call)
{
	const struct ib_uverbs_ex_modify_cq *request = call->in;
	struct ib_cq *cq;

	if (!request->attr_mask || request->reserved)
		return ib_call_refuse(call, -EINVAL, "attr_mask is 0, or reserved is not");
	if (request->attr_mask != IB_CQ_MODERATE)
		return ib_call_refuse(call, -EOPNOTSUPP, "attr_mask %#x has unknown bits",
				      request->attr_mask);
	cq = ib_call_get(call, &ib_cq_kind, request->cq_handle);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	return call->device->ops.modify_cq(cq, request->attr.cq_count, request->attr.cq_period);
}

int ib_uverbs_resize_cq(struct ib_call *call)
{
	const struct ib_uverbs_resize_cq *request = call->in;
	struct ib_uverbs_resize_cq_resp *reply = call->out;
	struct ib_cq *cq;
	int err;

	cq = ib_call_get(call, &ib_cq_kind, request->cq_handle);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	guard(mutex)(&cq->uobject->handle.lock);
	err = call->device->ops.resize_user_cq(cq, request->cqe, ib_call_udata(call));
	reply->cqe = cq->cqe;
	return err;
}

int ib_uverbs_req_notify_cq(struct ib_call *call)
{
	const struct ib_uverbs_req_notify_cq *request = call->in;
	struct ib_cq *cq;

	cq = ib_call_get(call, &ib_cq_kind, request->cq_handle);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	ib_req_notify_cq(cq, request->solicited_only ? IB_CQ_SOLICITED : IB_CQ_NEXT_COMP);
	return 0;
}

static int destroy_cq(struct ib_call *call, struct ib_handle *handle)
{
	return ib_destroy_cq_user(handle->uobject.object, ib_call_udata(call));
}

static void disconnect_cq(struct ib_call *call, struct ib_handle *handle)
{
	struct ib_ucq_object *ucq = container_of(handle, struct ib_ucq_object, handle);
	struct ib_uverbs_destroy_cq_resp *reply = call->out;

	reply->comp_events_reported = ib_source_disconnect(&ucq->completions);
	reply->async_events_reported = ib_source_disconnect(&ucq->events);
}

const struct ib_handle_kind ib_cq_kind = {
	"CQ", sizeof(struct ib_ucq_object), destroy_cq, disconnect_cq
};
EXPORT_SYMBOL_GPL(ib_cq_kind);
