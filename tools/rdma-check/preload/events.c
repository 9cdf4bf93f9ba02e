// SPDX-License-Identifier: GPL-2.0
/* Completion events and asynchronous ones. A destroy waits until each has been acknowledged. */
#include "hooks.h"

#include <unistd.h>

/* For another thread, which may be just about to do it. */
#define ACK_WAIT_MS	500
#define ACK_LOOK_MS	5

static void count_event(struct events *events, const struct trace *here)
{
	events->count++;
	events->last = here;
}

/* It is not the program's fault if there is no event yet, or a signal comes. */
static void report_failure(const char *call, const struct trace *here)
{
	int error = errno;

	if (error == EAGAIN || error == EINTR)
		return;
	guard_state();
	finding_begin("call-failed", "%s failed with %s", call, error_name(error));
	finding_trace("called", here);
	finding_send();
}

static void take_cq_event(struct ibv_cq *verbs, const struct trace *here)
{
	struct cq *cq;

	guard_state();
	cq = object_find(KIND_CQ, verbs);
	if (cq)
		count_event(&cq->completion_events, here);
}

EXPORT int ibv_get_cq_event(struct ibv_comp_channel *channel, struct ibv_cq **cq, void **context)
{
	const struct trace *here = trace_if_checking();
	int status = next_verb(ibv_get_cq_event)(channel, cq, context);

	if (here && status)
		report_failure(__func__, here);
	else if (here)
		take_cq_event(*cq, here);
	return status;
}

static struct object *subject_of(const struct ibv_async_event *event)
{
	switch (event->event_type) {
	case IBV_EVENT_CQ_ERR:
		return object_find(KIND_CQ, event->element.cq);
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_SRQ_LIMIT_REACHED:
		return object_find(KIND_SRQ, event->element.srq);
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_COMM_EST:
	case IBV_EVENT_SQ_DRAINED:
	case IBV_EVENT_PATH_MIG:
	case IBV_EVENT_PATH_MIG_ERR:
	case IBV_EVENT_QP_LAST_WQE_REACHED:
		return object_find(KIND_QP, event->element.qp);
	default:
		return NULL;
	}
}

static void take_async_event(struct ibv_context *context, const struct ibv_async_event *event,
			     const struct trace *here)
{
	struct object *object;

	guard_state();
	object = subject_of(event);
	if (object)
		count_event(&object->async_events, here);
	explain_event(context, event, here);
}

EXPORT int ibv_get_async_event(struct ibv_context *context, struct ibv_async_event *event)
{
	const struct trace *here = trace_if_checking();
	int status = next_verb(ibv_get_async_event)(context, event);

	if (here && status)
		report_failure(__func__, here);
	else if (here)
		take_async_event(context, event, here);
	return status;
}

struct debt {
	struct events got;
	uint32_t acknowledged;
	const char *kind, *remedy;
};

static struct debt async_debt(const struct object *object, const uint32_t *acknowledged)
{
	return (struct debt){ object->async_events, __atomic_load_n(acknowledged, __ATOMIC_RELAXED),
			      "asynchronous", "ibv_ack_async_event" };
}

static struct debt debt_of(const struct object *object)
{
	const struct ibv_cq *cq = object->handle;
	struct debt debt = {};

	guard_state();
	switch (object->kind) {
	case KIND_CQ:
		debt = (struct debt){ ((const struct cq *)object)->completion_events,
				      __atomic_load_n(&cq->comp_events_completed, __ATOMIC_RELAXED),
				      "completion", "ibv_ack_cq_events" };
		if (debt.got.count != debt.acknowledged)
			return debt;
		return async_debt(object, &cq->async_events_completed);
	case KIND_SRQ:
		return async_debt(object, &((struct ibv_srq *)object->handle)->events_completed);
	case KIND_QP:
		return async_debt(object, &((struct ibv_qp *)object->handle)->events_completed);
	case KIND_CM_ID:
		return (struct debt){ object->async_events,
				      object->async_events.count -
				      cm_unacknowledged((const struct cm_id *)object),
				      "CM", "rdma_ack_cm_event" };
	default:
		return debt;
	}
}

void await_acknowledgments(struct object *object, const char *call, const struct trace *here)
{
	struct debt debt = debt_of(object);

	for (int ms = 0; debt.got.count != debt.acknowledged && ms < ACK_WAIT_MS;
	     ms += ACK_LOOK_MS) {
		usleep(ACK_LOOK_MS * 1000);
		debt = debt_of(object);
	}
	if (debt.got.count == debt.acknowledged)
		return;

	guard_state();
	finding_begin("unacked-events",
		      "%s will hang: the program has got %u %s events for this %s, and %s has acknowledged %u",
		      call, debt.got.count, debt.kind, without_article(an_object(object)),
		      debt.remedy, debt.acknowledged);
	if (object->kind == KIND_QP)
		finding_queue(&((struct qp *)object)->sq);
	finding_trace("called", here);
	finding_trace("latest event read", debt.got.last);
	finding_trace("created", object->created);
	finding_send();
}
