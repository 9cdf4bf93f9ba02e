// SPDX-License-Identifier: GPL-2.0
/* The verbs that destroy: what is checked before, and what stood in the way if they fail. */
#include "hooks.h"

static void check_before(const struct call *call, struct object *object)
{
	struct region *region = (struct region *)object;
	struct qp *qp = (struct qp *)object, *peer;

	if (object->kind == KIND_CONTEXT) {
		kernel_flush(NULL);
	} else if (object->kind == KIND_MR) {
		region_check_unused(region, call->name, call->here);
		region->deregistered = call->here;
	} else if (object->kind == KIND_QP) {
		kernel_drain();
		/* A requester's finding takes in its responder's. */
		peer = qp_peer(qp);
		if (peer && peer->report && !strcmp(peer->report->rule, "send-error"))
			kernel_flush(peer);
		kernel_flush(qp);
		if (qp->sq.outstanding && queue_is_live(&qp->sq))
			queue_verify(&qp->sq, "QP destroyed", call->here);
		/* From here on, no other thread queries it. */
		qp_enters(qp, IBV_QPS_ERR);
	}
}

static struct object *find_doomed(const struct call *call, enum kind kind, const void *handle)
{
	struct object *object;

	guard_state();
	object = object_find(kind, handle);
	/* The kernel's object is the parent's too, which would lose it. */
	if (object && !object_check_owner(object, call->name, call->here))
		check_before(call, object);
	return object;
}

static struct object *before_destroy(const struct call *call, enum kind kind, const void *handle)
{
	struct object *object = call->here ? find_doomed(call, kind, handle) : NULL;

	if (object && !object->inherited)
		await_acknowledgments(object, call->name, call->here);
	errno = 0;
	return object;
}

static bool uses(const struct object *user, const void *handle)
{
	const struct ibv_qp *qp = user->handle;

	switch (user->kind) {
	case KIND_MR:
		return ((const struct ibv_mr *)user->handle)->pd == handle;
	case KIND_MW:
		return ((const struct ibv_mw *)user->handle)->pd == handle;
	case KIND_AH:
		return ((const struct ibv_ah *)user->handle)->pd == handle;
	case KIND_CQ:
		return ((const struct ibv_cq *)user->handle)->channel == handle;
	case KIND_SRQ:
		return ((const struct ibv_srq *)user->handle)->pd == handle ||
		       ((const struct srq *)user)->xrc_cq == handle;
	case KIND_QP:
		return qp->pd == handle || qp->send_cq == handle || qp->recv_cq == handle ||
		       qp->srq == handle;
	default:
		return false;
	}
}

static void find_user(struct call *call, struct report *report, const void *handle)
{
	const struct object *user;

	guard_state();
	for (enum kind kind = KIND_QP; kind > KIND_PD; kind--) {
		for_each_object(user, kind) {
			if (user->context != call->context || !uses(user, handle))
				continue;
			report_finding(report, "busy", "%s still uses it, and has to go first",
				       an_object(user));
			call->obstacle_created = user->created;
			return;
		}
	}
}

static int end_destroy(struct call *call, struct object *object, int status)
{
	struct report *report = call_report_status(call, status);

	if (object && can_explain(report) && report->error == EBUSY)
		find_user(call, report, object->handle);
	if (object) {
		guard_state();
		if (!status)
			object_remove(object);
		else if (object->kind == KIND_MR)
			((struct region *)object)->deregistered = NULL;
	}
	call_end(call, report);
	return status;
}

#define destroy(name, kind, handle, context, real) ({				\
	struct call call_ = checked_begin(name, context);			\
	struct object *object_ = before_destroy(&call_, kind, handle);		\
										\
	end_destroy(&call_, object_, real);					\
})

EXPORT int ibv_close_device(struct ibv_context *context)
{
	return destroy(__func__, KIND_CONTEXT, context, NULL, next_verb(ibv_close_device)(context));
}

EXPORT int ibv_dealloc_pd(struct ibv_pd *pd)
{
	return destroy(__func__, KIND_PD, pd, pd->context, next_verb(ibv_dealloc_pd)(pd));
}

EXPORT int ibv_dereg_mr(struct ibv_mr *mr)
{
	return destroy(__func__, KIND_MR, mr, mr->context, next_verb(ibv_dereg_mr)(mr));
}

EXPORT int ibv_destroy_ah(struct ibv_ah *ah)
{
	return destroy(__func__, KIND_AH, ah, ah->context, next_verb(ibv_destroy_ah)(ah));
}

EXPORT int ibv_destroy_comp_channel(struct ibv_comp_channel *channel)
{
	return destroy(__func__, KIND_CHANNEL, channel, channel->context,
		       next_version(ibv_destroy_comp_channel, "IBVERBS_1.0")(channel));
}

EXPORT int ibv_destroy_cq(struct ibv_cq *cq)
{
	return destroy(__func__, KIND_CQ, cq, cq->context, next_verb(ibv_destroy_cq)(cq));
}

EXPORT int ibv_destroy_srq(struct ibv_srq *srq)
{
	return destroy(__func__, KIND_SRQ, srq, srq->context, next_verb(ibv_destroy_srq)(srq));
}

EXPORT int ibv_destroy_qp(struct ibv_qp *qp)
{
	return destroy(__func__, KIND_QP, qp, qp->context, next_verb(ibv_destroy_qp)(qp));
}

static int dealloc_mw(struct ibv_mw *mw)
{
	return destroy("ibv_dealloc_mw", KIND_MW, mw, mw->context,
		       provider_ops(mw->context)->dealloc_mw(mw));
}

static int close_xrcd(struct ibv_xrcd *xrcd)
{
	return destroy("ibv_close_xrcd", KIND_XRCD, xrcd, xrcd->context,
		       provider_verbs(xrcd->context)->close_xrcd(xrcd));
}

void hook_destruction(struct verbs_context *verbs, struct verbs_context *kept)
{
	hook_verb(verbs, kept, close_xrcd);
	hook_pointer(verbs->context.ops.dealloc_mw, kept->context.ops.dealloc_mw, dealloc_mw);
}
