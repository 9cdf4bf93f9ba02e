// SPDX-License-Identifier: GPL-2.0
/*
 * Posting. Requests are recorded before the provider sees them, because their buffers must be
 * summed first and another thread may poll their completions at once. What it refuses is taken
 * back.
 */
#include "hooks.h"

/* Our count lags while other threads are between a poll and its hook, but not by this much. */
static bool has_lost_track(const struct queue *queue)
{
	return queue->outstanding > 4ULL * queue->depth + 256;
}

static bool is_fit(struct posting *posting, const struct ibv_send_wr *wr,
		   const struct trace *posted)
{
	struct queue *queue = posting->queue;

	if (object_check_owner(queue->owner, posting->call, posting->here))
		return false;
	if (unlikely(has_lost_track(queue))) {
		queue_clear(queue);
		queue->blind = true;
	}
	return queue->blind || check_post_state(queue, wr, posted);
}

/* The usual case, in which is_fit() has nothing to look into. */
static bool is_plainly_fit(const struct queue *queue)
{
	const struct qp *qp = queue_qp(queue);

	return !queue->owner->inherited && !has_lost_track(queue) &&
	       (!qp || qp->state >= IBV_QPS_RTS);
}

bool posting_add(struct posting *posting, const struct ibv_send_wr *wr, const struct trace *posted)
{
	if (!posting->recorded && unlikely(!is_plainly_fit(posting->queue)))
		posting->explained = !is_fit(posting, wr, posted);
	/* The provider will refuse the rest, and a list that is a circle has no end. */
	if (posting->queue->blind || posting->recorded > 2ULL * posting->queue->depth)
		return false;
	request_add(posting->queue, wr, posted);
	posting->recorded++;
	return true;
}

void posting_refused(struct posting *posting, int error, uint32_t accepted,
		     const struct ibv_send_wr *wr, uint32_t ahead, const struct trace *posted)
{
	guard_state();
	queue_withdraw(posting->queue, saturating_sub(posting->recorded, accepted));
	if (!posting->explained)
		explain_refusal(posting->queue, posting->call, error, wr, ahead, posted,
				posting->here);
}

static struct posting posting_begin(struct queue *queue, const char *call, const struct trace *here)
{
	pthread_mutex_lock(&queue->posting);
	return (struct posting){ .queue = queue, .call = call, .here = here };
}

static int posting_end(struct posting *posting, int error)
{
	pthread_mutex_unlock(&posting->queue->posting);
	return error;
}

/* For a queue that a provider's own call has made. */
static int end_unknown(const char *call, int error, const struct trace *here)
{
	if (error) {
		guard_state();
		finding_begin("post-refused", "%s failed with %s", call, error_name(error));
		finding_trace("posted", here);
		finding_send();
	}
	return error;
}

static inline void add_sends(struct posting *posting, const struct ibv_send_wr *wr)
{
	guard_state();
	while (wr && posting_add(posting, wr, posting->here))
		wr = wr->next;
}

/* A provider whose doorbell fails blames no request. */
static void refuse_send(struct posting *posting, int error, const struct ibv_send_wr *first,
			const struct ibv_send_wr *bad)
{
	uint32_t accepted = 0;

	for (const struct ibv_send_wr *wr = first; wr && wr != bad; wr = wr->next)
		accepted++;
	posting_refused(posting, error, accepted, bad ?: first, 0, posting->here);
}

static int post_send(struct ibv_qp *verbs, struct ibv_send_wr *wr, struct ibv_send_wr **bad)
{
	struct ibv_context_ops *provider = provider_ops(verbs->context);
	struct qp *qp = object_lookup(KIND_QP, verbs);
	const struct trace *here = trace_here();
	struct ibv_send_wr *refused = NULL;
	struct posting posting;
	int error;

	if (unlikely(!qp || !wr))
		return end_unknown("ibv_post_send", provider->post_send(verbs, wr, bad), here);
	posting = posting_begin(&qp->sq, "ibv_post_send", here);
	add_sends(&posting, wr);
	error = provider->post_send(verbs, wr, &refused);
	if (unlikely(error)) {
		refuse_send(&posting, error, wr, refused);
		*bad = refused;
	}
	return posting_end(&posting, error);
}

static int bind_mw(struct ibv_qp *verbs, struct ibv_mw *mw, struct ibv_mw_bind *bind)
{
	struct ibv_send_wr wr = {
		.wr_id = bind->wr_id, .opcode = IBV_WR_BIND_MW, .send_flags = bind->send_flags,
	};
	struct ibv_context_ops *provider = provider_ops(verbs->context);
	struct qp *qp = object_lookup(KIND_QP, verbs);
	const struct trace *here = trace_here();
	struct posting posting;
	int error;

	if (!qp)
		return end_unknown("ibv_bind_mw", provider->bind_mw(verbs, mw, bind), here);
	posting = posting_begin(&qp->sq, "ibv_bind_mw", here);
	add_sends(&posting, &wr);
	error = provider->bind_mw(verbs, mw, bind);
	if (error)
		refuse_send(&posting, error, &wr, &wr);
	return posting_end(&posting, error);
}

/* Sets only what is read of a receive. */
static struct ibv_send_wr *as_send(struct ibv_send_wr *send, const struct ibv_recv_wr *wr)
{
	send->wr_id = wr->wr_id;
	send->sg_list = wr->sg_list;
	send->num_sge = wr->num_sge;
	send->opcode = WR_RECEIVE;
	send->send_flags = 0;
	return send;
}

static inline void add_receives(struct posting *posting, const struct ibv_recv_wr *wr)
{
	struct ibv_send_wr send;

	guard_state();
	while (wr && posting_add(posting, as_send(&send, wr), posting->here))
		wr = wr->next;
}

static void refuse_receive(struct posting *posting, int error, const struct ibv_recv_wr *first,
			   const struct ibv_recv_wr *bad)
{
	struct ibv_send_wr send;
	uint32_t accepted = 0;

	for (const struct ibv_recv_wr *wr = first; wr && wr != bad; wr = wr->next)
		accepted++;
	posting_refused(posting, error, accepted, as_send(&send, bad ?: first), 0, posting->here);
}

static int post_recv(struct ibv_qp *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct ibv_context_ops *provider = provider_ops(verbs->context);
	struct qp *qp = object_lookup(KIND_QP, verbs);
	const struct trace *here = trace_here();
	struct ibv_recv_wr *refused = NULL;
	struct posting posting;
	int error;

	if (unlikely(!qp || !wr))
		return end_unknown("ibv_post_recv", provider->post_recv(verbs, wr, bad), here);
	posting = posting_begin(&qp->rq, "ibv_post_recv", here);
	add_receives(&posting, wr);
	error = provider->post_recv(verbs, wr, &refused);
	if (unlikely(error)) {
		refuse_receive(&posting, error, wr, refused);
		*bad = refused;
	}
	return posting_end(&posting, error);
}

static int post_srq_recv(struct ibv_srq *verbs, struct ibv_recv_wr *wr, struct ibv_recv_wr **bad)
{
	struct ibv_context_ops *provider = provider_ops(verbs->context);
	struct srq *srq = object_lookup(KIND_SRQ, verbs);
	const struct trace *here = trace_here();
	struct ibv_recv_wr *refused = NULL;
	struct posting posting;
	int error;

	if (unlikely(!srq || !wr))
		return end_unknown("ibv_post_srq_recv", provider->post_srq_recv(verbs, wr, bad),
				   here);
	posting = posting_begin(&srq->queue, "ibv_post_srq_recv", here);
	add_receives(&posting, wr);
	error = provider->post_srq_recv(verbs, wr, &refused);
	if (unlikely(error)) {
		refuse_receive(&posting, error, wr, refused);
		*bad = refused;
	}
	return posting_end(&posting, error);
}

void hook_posting(struct verbs_context *verbs, struct verbs_context *kept)
{
	struct ibv_context_ops *ops = &verbs->context.ops, *kept_ops = &kept->context.ops;

	hook_pointer(ops->post_send, kept_ops->post_send, post_send);
	hook_pointer(ops->post_recv, kept_ops->post_recv, post_recv);
	hook_pointer(ops->post_srq_recv, kept_ops->post_srq_recv, post_srq_recv);
	hook_pointer(ops->bind_mw, kept_ops->bind_mw, bind_mw);
}
