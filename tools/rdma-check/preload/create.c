// SPDX-License-Identifier: GPL-2.0
/* The verbs that create, register or modify. A failure is explained, and a success recorded. */
#include "hooks.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

static void end_object(struct call *call, void *object, enum kind kind, enum pool_id pool)
{
	struct report *report = call_report(call, !object, errno);

	if (can_explain(report))
		explain_object(report, pool);
	call_made(call, kind, object);
	call_end(call, report);
}

EXPORT struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct call call = call_begin(__func__, NULL);
	struct ibv_context *context = next_verb(ibv_open_device)(device);
	struct report *report = call_report(&call, !context, errno);

	if (context)
		hook_context(context, call.here);
	if (report)
		report->device.name = ibv_get_device_name(device);
	call_end(&call, report);
	return context;
}

EXPORT struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct call call = call_begin(__func__, context);
	struct ibv_pd *pd = next_verb(ibv_alloc_pd)(context);

	end_object(&call, pd, KIND_PD, POOL_PD);
	return pd;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct call call = call_begin("ibv_open_xrcd", context);
	struct ibv_xrcd *xrcd = provider_verbs(context)->open_xrcd(context, attr);

	end_object(&call, xrcd, KIND_XRCD, NO_POOL);
	return xrcd;
}

EXPORT struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct call call = call_begin(__func__, pd->context);
	struct ibv_ah *ah = next_verb(ibv_create_ah)(pd, attr);
	struct report *report = call_report(&call, !ah, errno);

	if (can_explain(report)) {
		explain_object(report, POOL_AH);
		explain_address(report, attr);
	}
	call_made(&call, KIND_AH, ah);
	call_end(&call, report);
	return ah;
}

/* Memory */

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct call call = call_begin("ibv_alloc_mw", pd->context);
	struct ibv_mw *mw = provider_ops(pd->context)->alloc_mw(pd, type);

	end_object(&call, mw, KIND_MW, POOL_MPT);
	return mw;
}

static void explain_registration(struct report *report, const struct registration *asked)
{
	if (!can_explain(report))
		return;
	report->request = region_request(&report->device, asked);
	explain_region(report);
}

static struct ibv_mr *end_region(struct call *call, struct ibv_mr *mr,
				 const struct registration *asked)
{
	struct report *report = call_report(call, !mr, errno);

	explain_registration(report, asked);
	if (mr && call->here) {
		guard_state();
		region_add(mr, asked->iova, asked->access, true, call->here);
	}
	call_end(call, report);
	return mr;
}

EXPORT struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct call call = call_begin(__func__, pd->context);

	return end_region(&call, next_verb(ibv_reg_mr)(pd, addr, length, access),
			  &(struct registration){ pd, addr, length, (uintptr_t)addr, access });
}

EXPORT struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				      int access)
{
	struct call call = call_begin(__func__, pd->context);
	struct ibv_mr *mr;

	mr = next_version(ibv_reg_mr_iova, "IBVERBS_1.7")(pd, addr, length, iova, access);
	return end_region(&call, mr, &(struct registration){ pd, addr, length, iova, access });
}

/* <infiniband/verbs.h> turns most calls of ibv_reg_mr() into this one. */
EXPORT struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				       unsigned int access)
{
	struct call call = call_begin(iova == (uintptr_t)addr ? "ibv_reg_mr" : "ibv_reg_mr_iova",
				      pd->context);
	struct ibv_mr *mr;

	mr = next_version(ibv_reg_mr_iova2, "IBVERBS_1.8")(pd, addr, length, iova, access);
	return end_region(&call, mr, &(struct registration){ pd, addr, length, iova, access });
}

EXPORT struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length,
					uint64_t iova, int fd, int access)
{
	struct call call = call_begin(__func__, pd->context);
	struct report *report;
	struct ibv_mr *mr;

	mr = next_version(ibv_reg_dmabuf_mr, "IBVERBS_1.12")(pd, offset, length, iova, fd, access);
	report = call_report(&call, !mr, errno);
	if (can_explain(report))
		explain_object(report, POOL_MPT);
	if (mr && call.here) {
		guard_state();
		region_add(mr, iova, access, false, call.here);
	}
	call_end(&call, report);
	return mr;
}

/* libibverbs refuses these by itself. */
static void explain_rereg_input(struct report *report, int flags, const void *addr, size_t length,
				int access)
{
	if (flags & ~IBV_REREG_MR_FLAGS_SUPPORTED)
		report_finding(report, "flags", "flags %#x has unknown bits", flags);
	else if (flags & IBV_REREG_MR_CHANGE_TRANSLATION && (!addr || !length))
		report_finding(report, "flags",
			       "IBV_REREG_MR_CHANGE_TRANSLATION needs an address and a length");
	else if (access && !(flags & IBV_REREG_MR_CHANGE_ACCESS))
		report_finding(report, "flags",
			       "access must be 0 without IBV_REREG_MR_CHANGE_ACCESS");
}

static void record_rereg(const struct call *call, struct ibv_mr *mr, int flags, unsigned int access)
{
	struct region *region;
	uint64_t iova;

	guard_state();
	region = object_find(KIND_MR, mr);
	if (!region)
		return;
	if (!(flags & IBV_REREG_MR_CHANGE_ACCESS))
		access = region->access;
	iova = flags & IBV_REREG_MR_CHANGE_TRANSLATION ? (uintptr_t)mr->addr : region->iova;
	region_check_unused(region, call->name, call->here);
	region->deregistered = call->here;
	object_remove(&region->object);
	region_add(mr, iova, access, true, call->here);
}

EXPORT int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
			int access)
{
	struct call call = call_begin(__func__, mr->context);
	struct registration asked = { mr->pd, mr->addr, mr->length, (uintptr_t)mr->addr, access };
	int status = next_verb(ibv_rereg_mr)(mr, flags, pd, addr, length, access);
	struct report *report = call_report(&call, status, errno);

	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		asked = (struct registration){ asked.pd, addr, length, (uintptr_t)addr, access };
	if (can_explain(report))
		explain_rereg_input(report, flags, addr, length, access);
	explain_registration(report, &asked);
	if (!status && call.here)
		record_rereg(&call, mr, flags, access);
	call_end(&call, report);
	return status;
}

/* CQs */

EXPORT struct ibv_comp_channel *ibv_create_comp_channel(struct ibv_context *context)
{
	struct call call = checked_begin(__func__, context);
	struct ibv_comp_channel *channel;

	channel = next_version(ibv_create_comp_channel, "IBVERBS_1.0")(context);
	end_object(&call, channel, KIND_CHANNEL, NO_POOL);
	return channel;
}

static void end_cq(struct call *call, struct report *report, const struct ibv_cq_init_attr_ex *attr,
		   bool extended)
{
	if (can_explain(report)) {
		report->request = cq_request(&report->device, attr, extended);
		explain_queue(report);
	}
	call_end(call, report);
}

EXPORT struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
				    struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex asked = { .cqe = cqe, .comp_vector = comp_vector };
	struct call call = call_begin(__func__, context);
	struct ibv_cq *cq = next_verb(ibv_create_cq)(context, cqe, cq_context, channel,
						     comp_vector);

	call_made(&call, KIND_CQ, cq);
	end_cq(&call, call_report(&call, !cq, errno), &asked, false);
	return cq;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct call call = call_begin("ibv_create_cq_ex", context);
	uint64_t wc_flags = attr->wc_flags;
	struct ibv_cq_init_attr_ex asked = *attr;
	struct ibv_cq_ex *cq;

	/* We need to know whose each completion is. */
	if (call.here)
		asked.wc_flags |= IBV_WC_EX_WITH_QP_NUM;
	cq = provider_verbs(context)->create_cq_ex(context, call.here ? &asked : attr);
	asked.wc_flags = wc_flags;
	if (cq && call.here) {
		guard_state();
		hook_extended_cq(object_add(KIND_CQ, cq, context, call.here));
	}
	end_cq(&call, call_report(&call, !cq, errno), &asked, true);
	return cq;
}

/* The search makes a new CQ, which needs what a resize does: a second ring. */
EXPORT int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	struct ibv_cq_init_attr_ex asked = { .cqe = cqe };
	struct call call = call_begin(__func__, cq->context);
	int status = next_verb(ibv_resize_cq)(cq, cqe);

	end_cq(&call, call_report_status(&call, status), &asked, false);
	return status;
}

/* SRQs */

static struct ibv_srq *end_srq(struct call *call, struct ibv_srq *srq,
			       const struct ibv_srq_init_attr_ex *asked,
			       const struct ibv_srq_attr *granted, bool extended)
{
	struct report *report = call_report(call, !srq, errno);
	enum ibv_srq_type type = asked->comp_mask & IBV_SRQ_INIT_ATTR_TYPE ? asked->srq_type :
									     IBV_SRQT_BASIC;

	if (can_explain(report)) {
		report->request = srq_request(&report->device, asked, extended);
		explain_queue(report);
	}
	/* Tag matching takes receives in ways that we do not follow. */
	if (srq && call->here && type != IBV_SRQT_TM) {
		guard_state();
		srq_add(srq, granted, type == IBV_SRQT_XRC ? asked->cq : NULL, call->here);
	}
	call_end(call, report);
	return srq;
}

EXPORT struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex asked = { .pd = pd, .attr = attr->attr };
	struct call call = call_begin(__func__, pd->context);

	return end_srq(&call, next_verb(ibv_create_srq)(pd, attr), &asked, &attr->attr, false);
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	struct call call = call_begin("ibv_create_srq_ex", context);
	struct ibv_srq_init_attr_ex asked = *attr;

	return end_srq(&call, provider_verbs(context)->create_srq_ex(context, attr), &asked,
		       &attr->attr, true);
}

static void record_resize(struct ibv_srq *verbs, uint32_t max_wr)
{
	struct srq *srq;

	guard_state();
	srq = object_find(KIND_SRQ, verbs);
	if (srq)
		srq->queue.depth = max_wr;
}

EXPORT int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct call call = call_begin(__func__, srq->context);
	struct ibv_srq_attr asked = *attr;
	int status = next_verb(ibv_modify_srq)(srq, attr, mask);
	struct report *report = call_report_status(&call, status);

	if (can_explain(report))
		explain_modify_srq(report, srq, &asked, mask);
	if (!status && call.here && mask & IBV_SRQ_MAX_WR)
		record_resize(srq, attr->max_wr);
	call_end(&call, report);
	return status;
}

/* QPs */

static struct ibv_qp *end_qp(struct call *call, struct ibv_qp *verbs,
			     const struct ibv_qp_init_attr_ex *asked,
			     const struct ibv_qp_cap *granted, bool extended)
{
	struct report *report = call_report(call, !verbs, errno);

	if (can_explain(report)) {
		report->request = qp_request(&report->device, asked, extended);
		explain_queue(report);
	}
	if (verbs && call->here) {
		struct qp *qp;

		guard_state();
		qp = qp_add(verbs, granted, asked->sq_sig_all, call->here);
		if (asked->comp_mask & IBV_QP_INIT_ATTR_SEND_OPS_FLAGS && !qp->sq.blind)
			hook_extended_qp(qp, asked->send_ops_flags);
	}
	call_end(call, report);
	return verbs;
}

EXPORT struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex asked = {
		.pd = pd, .send_cq = attr->send_cq, .recv_cq = attr->recv_cq, .srq = attr->srq,
		.cap = attr->cap, .qp_type = attr->qp_type, .sq_sig_all = attr->sq_sig_all,
	};
	struct call call = call_begin(__func__, pd->context);

	return end_qp(&call, next_verb(ibv_create_qp)(pd, attr), &asked, &attr->cap, false);
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct call call = call_begin("ibv_create_qp_ex", context);
	struct ibv_qp_init_attr_ex asked = *attr;

	return end_qp(&call, provider_verbs(context)->create_qp_ex(context, attr), &asked,
		      &attr->cap, true);
}

/* Another thread may poll the first flush before the verb returns. */
static struct qp *before_modify(const struct call *call, struct ibv_qp *verbs, bool stops)
{
	struct qp *qp;

	guard_state();
	qp = object_find(KIND_QP, verbs);
	if (!qp || object_check_owner(&qp->object, call->name, call->here))
		return NULL;
	qp->flush_expected |= stops;
	return qp;
}

EXPORT int ibv_modify_qp(struct ibv_qp *verbs, struct ibv_qp_attr *attr, int mask)
{
	struct call call = call_begin(__func__, verbs->context);
	bool stops = mask & IBV_QP_STATE && attr->qp_state == IBV_QPS_ERR;
	struct qp *qp = call.here ? before_modify(&call, verbs, stops) : NULL;
	int status = next_verb(ibv_modify_qp)(verbs, attr, mask);
	struct report *report = call_report_status(&call, status);

	if (can_explain(report))
		explain_modify_qp(report, verbs, attr, mask);
	if (qp && !status) {
		guard_state();
		qp_modified(qp, attr, mask, call.here);
	}
	call_end(&call, report);
	return status;
}

EXPORT int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	struct call call = call_begin(__func__, qp->context);
	int status = next_verb(ibv_attach_mcast)(qp, gid, lid);
	struct report *report = call_report_status(&call, status);

	if (can_explain(report))
		explain_object(report, POOL_MCG);
	call_end(&call, report);
	return status;
}

void hook_creation(struct verbs_context *verbs, struct verbs_context *kept)
{
	hook_verb(verbs, kept, create_qp_ex);
	hook_verb(verbs, kept, create_cq_ex);
	hook_verb(verbs, kept, create_srq_ex);
	hook_verb(verbs, kept, open_xrcd);
	hook_pointer(verbs->context.ops.alloc_mw, kept->context.ops.alloc_mw, alloc_mw);
}
