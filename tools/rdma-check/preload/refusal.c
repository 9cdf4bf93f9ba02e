// SPDX-License-Identifier: GPL-2.0
/* Why a provider refused a post. Each has its own errno for each cause, so that tells nothing. */
#include <softhca/qp_rules.h>

#include "hooks.h"

static bool is_send_queue(const struct queue *queue)
{
	return queue_qp(queue) && queue == &queue_qp(queue)->sq;
}

static const char *queue_name(const struct queue *queue)
{
	if (!queue_qp(queue))
		return "SRQ";
	return is_send_queue(queue) ? "send queue" : "receive queue";
}

static void name_request(const struct queue *queue, const struct ibv_send_wr *wr,
			 const struct trace *posted)
{
	finding_queue(queue);
	finding_wr_id(wr->wr_id);
	finding_trace("posted", posted);
}

bool check_post_state(struct queue *queue, const struct ibv_send_wr *wr, const struct trace *here)
{
	enum ibv_qp_state least = is_send_queue(queue) ? IBV_QPS_RTS : IBV_QPS_INIT, state;
	struct qp *qp = queue_qp(queue);

	if (!qp || likely(qp->state >= least))
		return true;
	/* An iWARP QP takes receives from the start. */
	if (qp->object.device->transport_type == IBV_TRANSPORT_IWARP &&
	    !is_send_queue(queue))
		return true;
	state = qp_query_state(qp);
	if (state >= least)
		return true;

	finding_begin("post-state", "%s is posted while its QP is in %s, and needs %s",
		      an_opcode(wr->opcode), softhca_qp_state_name(state),
		      softhca_qp_state_name(least));
	name_request(queue, wr, here);
	finding_trace("QP created", qp->object.created);
	finding_send();
	return false;
}

static uint64_t inline_excess(const struct queue *queue, const struct ibv_send_wr *wr)
{
	uint64_t length = 0;

	if (!is_send_queue(queue) || !(wr->send_flags & IBV_SEND_INLINE))
		return 0;
	for (int i = 0; i < wr->num_sge; i++)
		length += wr->sg_list[i].length;
	return saturating_sub(length, queue_qp(queue)->cap.max_inline_data);
}

static bool has_too_many_sges(const struct queue *queue, const struct ibv_send_wr *wr)
{
	return (uint32_t)wr->num_sge > queue->max_sge;
}

static bool is_full(const struct queue *queue, uint32_t ahead)
{
	return (uint64_t)queue->outstanding + ahead >= queue->depth;
}

bool exceeds_queue(const struct queue *queue, const struct ibv_send_wr *wr, uint32_t ahead)
{
	return has_too_many_sges(queue, wr) || inline_excess(queue, wr) || is_full(queue, ahead);
}

/* Begins the finding. */
static void blame_full_send_queue(const struct queue *queue, const char *refusal, uint32_t ahead)
{
	const struct work *request, *first_signaled = NULL;
	uint32_t signaled = 0, replies;

	TAILQ_FOREACH(request, &queue->requests, node)
		if (request->signaled && !signaled++)
			first_signaled = request;
	if (!signaled && queue->outstanding && !ahead) {
		finding_begin("sq-unsignalled",
			      "%s: the send queue's %u slots are taken by requests of which none is signalled",
			      refusal, queue->depth);
		return;
	}
	finding_begin("sq-full", "%s: the send queue's %u slots are taken", refusal, queue->depth);
	finding_detail("queue",
		       "%u signalled requests whose completions have not been polled, %u unsignalled, and %u earlier in this batch",
		       signaled, queue->outstanding - signaled, ahead);
	replies = signaled ? queue_qp(queue)->rq.completions - first_signaled->receives_before : 0;
	if (replies)
		finding_detail("note",
			       "%u receives have completed since the oldest was posted; a reply frees no slot, and can come before the send's own completion",
			       replies);
}

/* Another thread may have polled since, so ENOMEM stands for a full queue too. */
static void blame(struct queue *queue, const char *refusal, int error, const struct ibv_send_wr *wr,
		  uint32_t ahead)
{
	const struct qp *qp = queue_qp(queue);

	if (qp && qp->srq && !is_send_queue(queue)) {
		finding_begin("post-refused", "%s: the QP has an SRQ, and no receive queue",
			      refusal);
	} else if (has_too_many_sges(queue, wr)) {
		finding_begin("too-many-sges", "%s: num_sge is %d, and the %s takes %u", refusal,
			      wr->num_sge, queue_name(queue), queue->max_sge);
	} else if (inline_excess(queue, wr)) {
		finding_begin("inline-size",
			      "%s: %" PRIu64 " bytes are inline, and max_inline_data is %u",
			      refusal, qp->cap.max_inline_data + inline_excess(queue, wr),
			      qp->cap.max_inline_data);
	} else if (!is_full(queue, ahead) && error != ENOMEM) {
		finding_begin("post-refused",
			      "%s: the provider does not take opcode %d (%s) with flags %#x on this %s %s",
			      refusal, wr->opcode, opcode_name(wr->opcode), wr->send_flags,
			      qp ? softhca_qp_type_name(qp->verbs->qp_type) : "kind of",
			      qp ? "QP" : "SRQ");
	} else if (is_send_queue(queue)) {
		blame_full_send_queue(queue, refusal, ahead);
	} else {
		finding_begin("rq-full",
			      "%s: the %s's %u slots are taken by receives whose completions have not been polled",
			      refusal, queue_name(queue), queue->depth);
	}
}

void explain_refusal(struct queue *queue, const char *call, int error, const struct ibv_send_wr *wr,
		     uint32_t ahead, const struct trace *posted, const struct trace *here)
{
	char refusal[80];

	snprintf(refusal, sizeof(refusal), "%s failed with %s", call, error_name(error));
	blame(queue, refusal, error, wr, ahead);
	name_request(queue, wr, posted);
	if (here != posted)
		finding_trace("refused", here);
	if (queue->outstanding && is_full(queue, ahead))
		finding_trace("oldest outstanding request posted",
			      TAILQ_FIRST(&queue->requests)->posted);
	finding_trace(queue_qp(queue) ? "QP created" : "SRQ created", queue->owner->created);
	finding_send();
}
