// SPDX-License-Identifier: GPL-2.0
/* Polling: finds the request that each completion is for. A poll that finds none takes no lock. */
#include "hooks.h"

static struct work *first_with_id(const struct queue *queue, uint64_t wr_id, bool signaled)
{
	struct work *request;

	TAILQ_FOREACH(request, &queue->requests, node)
		if (request->wr_id == wr_id && (request->signaled || !signaled))
			break;
	return request;
}

/* An XRC completion names the target QP, which may be another process's. Its CQ is the SRQ's. */
static inline struct work *find_receive(const struct qp *qp, const struct ibv_cq *cq,
					uint64_t wr_id)
{
	struct work *request;
	struct srq *srq;

	if (qp && qp->verbs->qp_type != IBV_QPT_XRC_RECV) {
		if (qp->verbs->recv_cq != cq)
			return NULL;
		return first_with_id(qp->srq ? &qp->srq->queue : &qp->rq, wr_id, false);
	}
	for_each_object(srq, KIND_SRQ) {
		request = srq->xrc_cq == cq ? first_with_id(&srq->queue, wr_id, false) : NULL;
		if (request)
			return request;
	}
	return NULL;
}

/*
 * Programs often give all their requests one wr_id, and those before the failed one may have
 * succeeded unsignalled. Without the kernel's word, the likeliest is the last that it can be.
 */
static struct work *find_failed_send(const struct qp *qp, uint64_t wr_id)
{
	bool known = qp->report && !strcmp(qp->report->rule, "send-error");
	struct work *request, *found = NULL;

	TAILQ_FOREACH(request, &qp->sq.requests, node) {
		if (request->wr_id == wr_id)
			found = request;
		if (found && (request->signaled || (known && request->number == qp->report->wr)))
			break;
	}
	return found;
}

static bool is_responders_error(const struct qp *qp, enum ibv_wc_status status)
{
	if (qp->report && strcmp(qp->report->rule, "no-receive"))
		return !strcmp(qp->report->rule, "qp-error");
	return status == IBV_WC_LOC_LEN_ERR || status == IBV_WC_LOC_ACCESS_ERR;
}

/* A failed completion has no opcode, so one CQ for both queues leaves open which it is from. */
static struct work *find_failed(const struct qp *qp, const struct ibv_cq *cq,
				const struct ibv_wc *wc)
{
	struct work *receive = find_receive(qp, cq, wc->wr_id), *send;

	if (!qp || qp->verbs->send_cq != cq)
		return receive;
	if (wc->status == IBV_WC_WR_FLUSH_ERR)
		return first_with_id(&qp->sq, wc->wr_id, false) ?: receive;
	send = find_failed_send(qp, wc->wr_id);
	return send && !(receive && is_responders_error(qp, wc->status)) ? send : receive;
}

static void take_failure(struct ibv_cq *cq, struct qp *qp, const struct ibv_wc *wc,
			 const struct trace *here)
{
	struct work *request;

	if (wc->status != IBV_WC_WR_FLUSH_ERR)
		kernel_drain();
	request = find_failed(qp, cq, wc);
	explain_completion(cq->context, qp, request, wc, here);
	if (request)
		request_complete(request, false, here);
	if (qp && qp->state != IBV_QPS_ERR)
		qp_query_state(qp);
}

static inline void take_completion(struct ibv_cq *cq, const struct ibv_wc *wc,
				   const struct trace *here)
{
	struct qp *qp = qp_by_number(cq->context->device, wc->qp_num);
	struct work *request = NULL;

	if (unlikely(wc->status != IBV_WC_SUCCESS)) {
		take_failure(cq, qp, wc, here);
		return;
	}
	if (wc->opcode & IBV_WC_RECV) {
		request = find_receive(qp, cq, wc->wr_id);
		if (qp)
			qp->rq.completions++;
	} else if (qp) {
		request = first_with_id(&qp->sq, wc->wr_id, true);
	}
	if (request)
		request_complete(request, true, here);
}

static void check_owner(struct object *cq, const char *call, const struct trace *here)
{
	if (cq && cq->inherited) {
		guard_state();
		object_check_owner(cq, call, here);
	}
}

static void report_failure(const struct ibv_cq *cq, const char *call, int result,
			   const struct trace *here)
{
	guard_state();
	finding_begin("call-failed", "%s failed, and returned %d", call, result);
	finding_device(cq->context->device->name);
	finding_trace("called", here);
	finding_send();
}

static int poll_cq(struct ibv_cq *cq, int room, struct ibv_wc *wc)
{
	const struct trace *here;
	int count;

	if (unlikely(forked_at))
		check_owner(object_lookup(KIND_CQ, cq), "ibv_poll_cq", trace_here());
	count = provider_ops(cq->context)->poll_cq(cq, room, wc);
	if (!count)
		return 0;
	here = trace_here();
	if (unlikely(count < 0)) {
		report_failure(cq, "ibv_poll_cq", count, here);
		return count;
	}

	guard_state();
	for (int i = 0; i < count; i++)
		take_completion(cq, &wc[i], here);
	return count;
}

static int end_extended_poll(struct ibv_cq_ex *cq, const char *call, int result,
			     const struct trace *here)
{
	struct ibv_wc wc;

	if (unlikely(result)) {
		report_failure(ibv_cq_ex_to_cq(cq), call, result, here);
		return result;
	}
	wc.wr_id = cq->wr_id;
	wc.status = cq->status;
	wc.qp_num = ibv_wc_read_qp_num(cq);
	if (likely(wc.status == IBV_WC_SUCCESS))
		wc.opcode = ibv_wc_read_opcode(cq);
	else
		wc.vendor_err = ibv_wc_read_vendor_err(cq);

	guard_state();
	take_completion(ibv_cq_ex_to_cq(cq), &wc, here);
	return 0;
}

static int start_poll(struct ibv_cq_ex *verbs, struct ibv_poll_cq_attr *attr)
{
	struct cq *cq = object_lookup(KIND_CQ, verbs);
	int result;

	if (unlikely(forked_at))
		check_owner(&cq->object, "ibv_start_poll", trace_here());
	result = cq->start_poll(verbs, attr);
	return result == ENOENT ? result :
				  end_extended_poll(verbs, "ibv_start_poll", result, trace_here());
}

static int next_poll(struct ibv_cq_ex *verbs)
{
	struct cq *cq = object_lookup(KIND_CQ, verbs);
	int result = cq->next_poll(verbs);

	return result == ENOENT ? result :
				  end_extended_poll(verbs, "ibv_next_poll", result, trace_here());
}

static int req_notify_cq(struct ibv_cq *cq, int solicited_only)
{
	int result;

	if (unlikely(forked_at))
		check_owner(object_lookup(KIND_CQ, cq), "ibv_req_notify_cq", trace_here());
	result = provider_ops(cq->context)->req_notify_cq(cq, solicited_only);
	if (unlikely(result))
		report_failure(cq, "ibv_req_notify_cq", result, trace_here());
	return result;
}

void hook_extended_cq(struct cq *cq)
{
	struct ibv_cq_ex *verbs = cq->object.handle;

	hook_pointer(verbs->start_poll, cq->start_poll, start_poll);
	hook_pointer(verbs->next_poll, cq->next_poll, next_poll);
}

void hook_polling(struct verbs_context *verbs, struct verbs_context *kept)
{
	struct ibv_context_ops *ops = &verbs->context.ops, *kept_ops = &kept->context.ops;

	hook_pointer(ops->poll_cq, kept_ops->poll_cq, poll_cq);
	hook_pointer(ops->req_notify_cq, kept_ops->req_notify_cq, req_notify_cq);
}
