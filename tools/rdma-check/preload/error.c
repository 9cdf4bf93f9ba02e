// SPDX-License-Identifier: GPL-2.0
/*
 * Errors that the card reports. One fault can show as a completion, an event, flushes and the
 * kernel's reports at both ends. Whichever the program meets first makes the finding, with all
 * that is known of the rest.
 */
#include <arpa/inet.h>

#include "model.h"

static const char *rule_of_status(enum ibv_wc_status status)
{
	switch (status) {
	case IBV_WC_LOC_PROT_ERR:
		return "local-access";
	case IBV_WC_REM_ACCESS_ERR:
	case IBV_WC_LOC_ACCESS_ERR:
		return "remote-access";
	case IBV_WC_LOC_LEN_ERR:
		return "message-length";
	case IBV_WC_REM_INV_REQ_ERR:
		return "invalid-request";
	case IBV_WC_RETRY_EXC_ERR:
		return "retry-exceeded";
	case IBV_WC_RNR_RETRY_EXC_ERR:
		return "no-receive";
	default:
		return "completion-error";
	}
}

static bool is_error(const struct softhca_report *report)
{
	return report && (!strcmp(report->rule, "send-error") || !strcmp(report->rule, "qp-error"));
}

/* Without the "QP 0x48: " that it starts with, which the finding has anyway. */
static const char *text_of(const struct softhca_report *report)
{
	const char *rest = strstr(report->text, ": ");

	return rest && !strncmp(report->text, "QP ", 3) ? rest + 2 : report->text;
}

static void add_region(const char *label, const struct region *region)
{
	static const char *const rights[] = {
		" LOCAL_WRITE", " REMOTE_WRITE", " REMOTE_READ", " REMOTE_ATOMIC", " MW_BIND",
	};
	char text[80] = "";

	for (unsigned int bit = 0; bit < ARRAY_SIZE(rights); bit++)
		if (region->access & 1U << bit)
			strcat(text, rights[bit]);
	finding_detail(label, "key %#x %s " RANGE_FORMAT " with%s", region->lkey,
		       region->deregistered ? "is deregistered; it had" : "has", region->length,
		       region->iova, *text ? text : " no access flags");
	finding_trace("region deregistered", region->deregistered);
	finding_trace("region registered", region->object.created);
}

static bool grants(const struct region *region, const struct buffer *buffer,
		   const struct ibv_pd *pd)
{
	uint64_t offset = buffer->sge.addr - region->iova;

	return !region->deregistered && region->pd == pd && offset <= region->length &&
	       buffer->sge.length <= region->length - offset &&
	       (region->access & IBV_ACCESS_LOCAL_WRITE || !fills_buffers(buffer->request->opcode));
}

static void add_local_fault(const struct work *request)
{
	const struct object *owner = request->queue->owner;
	const struct ibv_pd *pd = owner->kind == KIND_QP ? ((struct ibv_qp *)owner->handle)->pd :
							   ((struct ibv_srq *)owner->handle)->pd;

	for (unsigned int i = 0; i < request->buffer_count; i++) {
		const struct buffer *buffer = &request->buffers[i];
		const struct region *region = region_ever_keyed(owner->device,
								buffer->sge.lkey);

		if (!buffer->sge.length || (region && grants(region, buffer, pd)))
			continue;
		finding_detail("SGE", "number %u has lkey %#x, for " RANGE_FORMAT, i,
			       buffer->sge.lkey, (uint64_t)buffer->sge.length, buffer->sge.addr);
		if (!region) {
			finding_detail("region", "this process has none with that key");
			return;
		}
		add_region("region", region);
		if (region->pd != pd)
			finding_detail("note", "the region belongs to another PD than the queue");
		return;
	}
}

static void add_responders_region(const struct qp *responder, uint32_t key)
{
	const struct region *region = region_ever_keyed(responder->object.device, key);

	if (region)
		add_region("region", region);
}

static const struct trace *where_connected(const struct qp *qp)
{
	return qp->cm_connected ?: qp->connected;
}

static void add_connection(const char *label, const struct qp *qp)
{
	const struct ibv_qp_attr *attr = &qp->attr;
	char gid[INET6_ADDRSTRLEN] = "none";

	if (!qp->connected) {
		finding_detail(label, "%#x is not connected", qp_number(qp));
		return;
	}
	if (attr->ah_attr.is_global)
		inet_ntop(AF_INET6, &attr->ah_attr.grh.dgid, gid, sizeof(gid));
	finding_detail(label,
		       "%#x was given dest_qp_num %#x, dlid %u, dgid %s, sgid_index %u, pkey_index %u, sq_psn %#x, rq_psn %#x, MTU %u, qp_access_flags %#x, max_rd_atomic %u, max_dest_rd_atomic %u",
		       qp_number(qp), attr->dest_qp_num, attr->ah_attr.dlid, gid,
		       attr->ah_attr.grh.sgid_index, attr->pkey_index, attr->sq_psn, attr->rq_psn,
		       128U << (attr->path_mtu & 7), attr->qp_access_flags, attr->max_rd_atomic,
		       attr->max_dest_rd_atomic);
}

/* What else may bear on a failure of @qp with @status, at its @request if that is known. */
static void add_context(struct qp *qp, const struct work *request, enum ibv_wc_status status)
{
	bool path_is_suspect = status == IBV_WC_RETRY_EXC_ERR || status == IBV_WC_REM_INV_REQ_ERR ||
			       status == IBV_WC_BAD_RESP_ERR;
	struct qp *peer = qp_peer(qp);

	if (request && status == IBV_WC_LOC_PROT_ERR)
		add_local_fault(request);
	else if (qp->report && !strcmp(qp->report->rule, "qp-error") && qp->report->code)
		add_responders_region(qp, qp->report->code);
	else if (request && peer && status == IBV_WC_REM_ACCESS_ERR)
		add_responders_region(peer, request->rkey);
	if (path_is_suspect && qp->connected) {
		add_connection("QP", qp);
		if (peer)
			add_connection("peer QP", peer);
	}
	finding_trace("QP connected", where_connected(qp));
	if (!peer)
		return;
	if (path_is_suspect)
		finding_trace("peer QP connected", where_connected(peer));
	/* The responder's view of the same fault. If a receive has failed, that is still told. */
	if (request && request->opcode != WR_RECEIVE && peer->report &&
	    !strcmp(peer->report->rule, "qp-error")) {
		kernel_settle(peer);
		peer->error_reported = true;
		peer->flush_expected = true;
	}
}

static void describe_request(const struct work *request)
{
	uint64_t length = 0;

	for (unsigned int i = 0; i < request->buffer_count; i++)
		length += request->buffers[i].sge.length;
	if (request->remote.end)
		finding_detail("request", "%s of " RANGE_FORMAT " with rkey %#x",
			       opcode_name(request->opcode), RANGE_ARGUMENTS(request->remote),
			       request->rkey);
	else if (request->buffer_count)
		finding_detail("request", "%s of %" PRIu64 " bytes", opcode_name(request->opcode),
			       length);
}

static void mark_failed(struct qp *qp)
{
	kernel_settle(qp);
	qp->error_reported = true;
	qp->flush_expected = true;
}

/* Flushes are how a QP ends. They are news only if nothing has said why this one did. */
static void explain_flush(struct qp *qp, const struct work *request, const struct ibv_wc *wc,
			  const struct trace *polled)
{
	if (qp->error_reported)
		return;
	kernel_drain();
	if (is_error(qp->report)) {
		explain_report(qp, qp->report, "flush polled", polled);
		return;
	}
	/* An iWARP peer that closes the connection flushes this end. */
	if (qp->flush_expected || qp->object.device->transport_type != IBV_TRANSPORT_IB)
		return;
	finding_begin("qp-error",
		      "a request is flushed from a QP that the program has not stopped");
	finding_trace("flush polled", polled);
	finding_queue(&qp->sq);
	finding_wr_id(wc->wr_id);
	if (request)
		finding_request(request);
	finding_trace("QP connected", where_connected(qp));
	finding_send();
	mark_failed(qp);
}

void explain_completion(struct ibv_context *context, struct qp *qp, const struct work *request,
			const struct ibv_wc *wc, const struct trace *polled)
{
	bool send = request && request->opcode != WR_RECEIVE;

	if (wc->status == IBV_WC_WR_FLUSH_ERR) {
		if (qp)
			explain_flush(qp, request, wc, polled);
		return;
	}
	/* The program was slow to poll, and the kernel's report has been made a finding. */
	if (send && qp->error_reported && qp->report && qp->report->wr == request->number)
		return;

	finding_begin(rule_of_status(wc->status),
		      "%s completed with status %d, %s (vendor_err %#x)",
		      request ? an_opcode(request->opcode) : "a request", wc->status,
		      ibv_wc_status_str(wc->status), wc->vendor_err);
	if (request) {
		finding_request(request);
		describe_request(request);
	}
	finding_qp(context->device, wc->qp_num);
	finding_wr_id(wc->wr_id);
	finding_trace("completion polled", polled);
	if (qp) {
		if (is_error(qp->report))
			finding_detail("kernel", "%s", text_of(qp->report));
		add_context(qp, request, wc->status);
		mark_failed(qp);
	}
	finding_send();
}

static const struct work *find_send(const struct qp *qp, uint32_t number)
{
	const struct work *request;

	TAILQ_FOREACH(request, &qp->sq.requests, node)
		if (request->number == number)
			break;
	return request;
}

static void add_overrun_cq(const struct qp *qp, const struct softhca_report *report)
{
	struct cq *cq = object_find(KIND_CQ, report->wr ? qp->verbs->send_cq : qp->verbs->recv_cq);

	if (!cq)
		return;
	cq->failed = true;
	finding_trace("CQ created", cq->object.created);
	if (!report->wr && qp->rq.outstanding)
		finding_trace("latest receive posted",
			      TAILQ_LAST(&qp->rq.requests, request_list)->posted);
}

static void add_subject(struct qp *qp, const struct softhca_report *report)
{
	const struct recent_post *recent = &qp->recent[report->wr % RECENT_POSTS];
	const struct work *request = find_send(qp, report->wr);
	bool failed_send = !strcmp(report->rule, "send-error");

	if (request) {
		finding_request(request);
	} else if (report->wr && recent->number == report->wr) {
		finding_wr_id(recent->wr_id);
		finding_trace("posted", recent->posted);
	}
	if (!strcmp(report->rule, "cq-overrun"))
		add_overrun_cq(qp, report);
	else if (!strcmp(report->rule, "no-answer"))
		add_context(qp, request, IBV_WC_RETRY_EXC_ERR);
	else
		add_context(qp, request, failed_send ? report->code : IBV_WC_SUCCESS);
	if (!where_connected(qp))
		finding_trace("QP created", qp->object.created);
}

void explain_report(struct qp *qp, const struct softhca_report *report, const char *label,
		    const struct trace *here)
{
	bool failed_send = !strcmp(report->rule, "send-error");

	finding_begin(failed_send ? rule_of_status(report->code) : report->rule, "%s",
		      text_of(report));
	finding_device(report->device);
	if (report->qp_num)
		finding_qp(NULL, report->qp_num);
	if (qp)
		add_subject(qp, report);
	finding_trace(label, here);
	finding_send();
	if (qp && (is_error(report) || !strcmp(report->rule, "cq-overrun")))
		mark_failed(qp);
}

static void explain_qp_event(const struct ibv_async_event *event, const struct trace *here)
{
	struct qp *qp = object_find(KIND_QP, event->element.qp);

	if (qp && qp->error_reported)
		return;
	if (qp && is_error(qp->report)) {
		explain_report(qp, qp->report, "event read", here);
		return;
	}
	finding_begin("qp-error", "the card raised the event \"%s\"",
		      ibv_event_type_str(event->event_type));
	finding_qp(event->element.qp->context->device, event->element.qp->qp_num);
	finding_trace("event read", here);
	if (qp) {
		add_context(qp, NULL, IBV_WC_REM_INV_REQ_ERR);
		mark_failed(qp);
	}
	finding_send();
}

static void explain_cq_event(const struct ibv_async_event *event, const struct trace *here)
{
	struct cq *cq = object_find(KIND_CQ, event->element.cq);

	if (cq && cq->failed)
		return;
	finding_begin("cq-overrun", "the card raised an error for a CQ of %d entries",
		      event->element.cq->cqe);
	finding_device(event->element.cq->context->device->name);
	finding_trace("event read", here);
	finding_trace("CQ created", cq ? cq->object.created : NULL);
	finding_send();
}

void explain_event(struct ibv_context *context, const struct ibv_async_event *event,
		   const struct trace *here)
{
	kernel_drain();
	switch (event->event_type) {
	case IBV_EVENT_QP_FATAL:
	case IBV_EVENT_QP_REQ_ERR:
	case IBV_EVENT_QP_ACCESS_ERR:
	case IBV_EVENT_PATH_MIG_ERR:
		explain_qp_event(event, here);
		break;
	case IBV_EVENT_CQ_ERR:
		explain_cq_event(event, here);
		break;
	case IBV_EVENT_SRQ_ERR:
	case IBV_EVENT_WQ_FATAL:
	case IBV_EVENT_PORT_ERR:
	case IBV_EVENT_DEVICE_FATAL:
		finding_begin("async-event", "the card raised the event \"%s\"",
			      ibv_event_type_str(event->event_type));
		finding_device(context->device->name);
		finding_trace("event read", here);
		finding_send();
		break;
	default:
		break;
	}
}
