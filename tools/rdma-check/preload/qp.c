// SPDX-License-Identifier: GPL-2.0
/* QPs and SRQs: what the program has set, and whether the card still works on them. */
#include "hooks.h"

static struct map by_number;

/* Other types have requests that we do not understand. */
static bool is_plain(enum ibv_qp_type type)
{
	return type == IBV_QPT_RC || type == IBV_QPT_UC || type == IBV_QPT_UD ||
	       type == IBV_QPT_XRC_SEND;
}

struct qp *qp_add(struct ibv_qp *verbs, const struct ibv_qp_cap *cap, bool signal_all,
		  const struct trace *created)
{
	struct qp *qp = object_add(KIND_QP, verbs, verbs->context, created);

	qp->verbs = verbs;
	qp->cap = *cap;
	qp->signal_all = signal_all;
	qp->srq = object_find(KIND_SRQ, verbs->srq);
	map_add(&by_number, &qp->by_number, verbs->context->device, verbs->qp_num);
	queue_init(&qp->sq, &qp->object, cap->max_send_wr, cap->max_send_sge);
	queue_init(&qp->rq, &qp->object, cap->max_recv_wr, cap->max_recv_sge);

	/* A CQ that a provider's own call has made may be polled without us. */
	qp->sq.blind = !is_plain(verbs->qp_type) || !object_find(KIND_CQ, verbs->send_cq);
	qp->rq.blind = !is_plain(verbs->qp_type) || !object_find(KIND_CQ, verbs->recv_cq);
	if (qp->srq && qp->rq.blind) {
		queue_clear(&qp->srq->queue);
		qp->srq->queue.blind = true;
	}
	return qp;
}

void srq_add(struct ibv_srq *verbs, const struct ibv_srq_attr *attr, const struct ibv_cq *xrc_cq,
	     const struct trace *created)
{
	struct srq *srq = object_add(KIND_SRQ, verbs, verbs->context, created);

	srq->xrc_cq = xrc_cq;
	queue_init(&srq->queue, &srq->object, attr->max_wr, attr->max_sge);
	srq->queue.blind = xrc_cq && !object_find(KIND_CQ, xrc_cq);
}

struct qp *qp_by_number(const struct ibv_device *device, uint32_t qp_num)
{
	struct map_node *node = map_find(&by_number, device, qp_num);

	return node ? container_of(node, struct qp, by_number) : NULL;
}

/* Two machines often give their QPs the same number, so a QP is never taken for its own peer. */
struct qp *qp_peer(const struct qp *qp)
{
	struct object *context;

	if (!qp->connected)
		return NULL;
	for_each_object(context, KIND_CONTEXT) {
		struct qp *peer = qp_by_number(context->device, qp->attr.dest_qp_num);

		if (peer && peer != qp && !peer->object.inherited &&
		    (!peer->connected || peer->attr.dest_qp_num == qp_number(qp)))
			return peer;
	}
	return NULL;
}

void qp_enters(struct qp *qp, enum ibv_qp_state state)
{
	if (state == IBV_QPS_RESET && qp->state != IBV_QPS_RESET) {
		kernel_flush(qp);
		queue_clear(&qp->sq);
		queue_clear(&qp->rq);
		qp->sq.posts = 0;
		memset(qp->recent, 0, sizeof(qp->recent));
		qp->attr = (struct ibv_qp_attr){};
		qp->connected = NULL;
	}
	if (state == IBV_QPS_ERR && qp->state != IBV_QPS_ERR)
		queue_disown(&qp->rq);
	if ((state == IBV_QPS_ERR || state == IBV_QPS_SQE) && qp->state != state)
		queue_disown(&qp->sq);
	qp->state = state;
}

void qp_modified(struct qp *qp, const struct ibv_qp_attr *attr, int mask, const struct trace *here)
{
	if (mask & IBV_QP_STATE) {
		bool restarts = attr->qp_state == IBV_QPS_RESET ||
				(attr->qp_state == IBV_QPS_RTS && qp->state == IBV_QPS_SQE);

		qp_enters(qp, attr->qp_state);
		/* After SQE, by contrast, flushed sends may still wait to be polled. */
		if (attr->qp_state == IBV_QPS_RESET)
			qp->flush_expected = false;
		if (restarts) {
			kernel_flush(qp);
			qp->error_reported = false;
			release(qp->report);
			qp->report = NULL;
		}
	}

#define KEEP(bit, field) (qp->attr.field = mask & (bit) ? attr->field : qp->attr.field)
	KEEP(IBV_QP_AV, ah_attr);
	KEEP(IBV_QP_DEST_QPN, dest_qp_num);
	KEEP(IBV_QP_PATH_MTU, path_mtu);
	KEEP(IBV_QP_RQ_PSN, rq_psn);
	KEEP(IBV_QP_SQ_PSN, sq_psn);
	KEEP(IBV_QP_PKEY_INDEX, pkey_index);
	KEEP(IBV_QP_ACCESS_FLAGS, qp_access_flags);
	KEEP(IBV_QP_TIMEOUT, timeout);
	KEEP(IBV_QP_RETRY_CNT, retry_cnt);
	KEEP(IBV_QP_RNR_RETRY, rnr_retry);
	KEEP(IBV_QP_MAX_QP_RD_ATOMIC, max_rd_atomic);
	KEEP(IBV_QP_MAX_DEST_RD_ATOMIC, max_dest_rd_atomic);
#undef KEEP
	if (mask & IBV_QP_DEST_QPN)
		qp->connected = here;
}

enum ibv_qp_state qp_query_state(struct qp *qp)
{
	enum ibv_qp_state cached = qp->verbs->state;
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	if (provider_query_qp(qp->verbs, &attr, IBV_QP_STATE, &init))
		attr.qp_state = IBV_QPS_ERR;
	qp->verbs->state = cached;
	if (attr.qp_state != IBV_QPS_RESET)
		qp_enters(qp, attr.qp_state);
	return attr.qp_state;
}

static bool qp_is_live(struct qp *qp, bool sending)
{
	enum ibv_qp_state state = qp->state == IBV_QPS_ERR ? IBV_QPS_ERR : qp_query_state(qp);

	/* An iWARP QP is idle again after its connection, with its requests flushed. */
	if (qp->object.device->transport_type == IBV_TRANSPORT_IWARP)
		return state == IBV_QPS_RTS;
	return state != IBV_QPS_ERR && state != IBV_QPS_RESET && !(sending && state == IBV_QPS_SQE);
}

bool queue_is_live(struct queue *queue)
{
	struct srq *srq = (struct srq *)queue->owner;
	struct qp *qp = queue_qp(queue);

	if (qp)
		return qp_is_live(qp, queue == &qp->sq);
	for_each_object(qp, KIND_QP)
		if ((srq->xrc_cq ? qp->verbs->qp_type == IBV_QPT_XRC_RECV : qp->srq == srq) &&
		    !qp->object.inherited && qp_is_live(qp, false))
			return true;
	return false;
}

void qp_forget(struct qp *qp)
{
	kernel_settle(qp);
	queue_clear(&qp->sq);
	queue_clear(&qp->rq);
	map_remove(&by_number, &qp->by_number);
	batch_free(qp->batch);
	release(qp->report);
}
