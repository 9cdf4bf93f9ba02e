// SPDX-License-Identifier: GPL-2.0
/* A gate in front of each verb that makes or changes an object. Destroying always works. */
#include "debug.h"

enum verb {
	OPEN_DEVICE	= BIT(0),
	ALLOC_PD	= BIT(1),
	OPEN_XRCD	= BIT(2),
	CREATE_AH	= BIT(3),
	CREATE_CQ	= BIT(4),
	CREATE_SRQ	= BIT(5),
	CREATE_QP	= BIT(6),
	REG_MR		= BIT(7),
	REREG_MR	= BIT(8),
	ALLOC_MR	= BIT(9),
	ALLOC_MW	= BIT(10),
	RESIZE_CQ	= BIT(11),
	MODIFY_SRQ	= BIT(12),
	MODIFY_QP	= BIT(13),
	ATTACH_MCAST	= BIT(14),
};

const struct softhca_name softhca_verb_names[] = {
	{ CREATE_QP, "create_qp" },
	{ CREATE_SRQ, "create_srq" },
	{ CREATE_CQ, "create_cq" },
	{ CREATE_AH, "create_ah" },
	{ OPEN_XRCD, "open_xrcd" },
	{ ALLOC_PD, "alloc_pd" },
	{ OPEN_DEVICE, "open_device" },
	{ CREATE_QP | CREATE_SRQ | CREATE_CQ | CREATE_AH | OPEN_XRCD | ALLOC_PD | OPEN_DEVICE,
	  "create" },
	{ REG_MR, "reg_mr" },
	{ REREG_MR, "rereg_mr" },
	{ ALLOC_MR, "alloc_mr" },
	{ ALLOC_MW, "alloc_mw" },
	{ REG_MR | REREG_MR | ALLOC_MR | ALLOC_MW, "register" },
	{ MODIFY_QP, "modify_qp" },
	{ MODIFY_SRQ, "modify_srq" },
	{ RESIZE_CQ, "resize_cq" },
	{ ATTACH_MCAST, "attach_mcast" },
	{ MODIFY_QP | MODIFY_SRQ | RESIZE_CQ | ATTACH_MCAST, "modify" },
	{ SOFTHCA_RULE_ALL, "all" },
	{}
};

static struct softhca_faults *faults_of(struct ib_device *device)
{
	return to_softhca_dev(device)->faults;
}

#define verbs_of(object) (faults_of((object)->device)->verbs)

static int gate(struct ib_device *device, enum verb verb)
{
	struct softhca_faults *faults = faults_of(device);
	int error;

	if (READ_ONCE(faults->dead))
		return ib_refuse(device, -EIO, softhca_name_of(softhca_verb_names, verb),
				 "the card has had a fatal error; unplug it and plug it in again");
	error = softhca_rule_fire(&faults->rules[SOFTHCA_FAIL_VERB], verb);
	if (!error)
		return 0;
	return ib_refuse(device, -error, softhca_name_of(softhca_verb_names, verb),
			 SOFTHCA_INJECTED);
}

static int alloc_ucontext(struct ib_ucontext *context, struct ib_udata *udata)
{
	return gate(context->device, OPEN_DEVICE) ?:
	       verbs_of(context)->alloc_ucontext(context, udata);
}

static int alloc_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return gate(pd->device, ALLOC_PD) ?: verbs_of(pd)->alloc_pd(pd, udata);
}

static int alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return gate(xrcd->device, OPEN_XRCD) ?: verbs_of(xrcd)->alloc_xrcd(xrcd, udata);
}

/* Not the kernel's, which the connection manager makes whenever a message arrives. */
static int create_user_ah(struct ib_ah *ah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	return gate(ah->device, CREATE_AH) ?: verbs_of(ah)->create_user_ah(ah, init, udata);
}

static int create_cq(struct ib_cq *cq, const struct ib_cq_init_attr *init,
		     struct uverbs_attr_bundle *attrs)
{
	return gate(cq->device, CREATE_CQ) ?: verbs_of(cq)->create_cq(cq, init, attrs);
}

static int create_srq(struct ib_srq *srq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	return gate(srq->device, CREATE_SRQ) ?: verbs_of(srq)->create_srq(srq, init, udata);
}

static int create_qp(struct ib_qp *qp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	return gate(qp->device, CREATE_QP) ?: verbs_of(qp)->create_qp(qp, init, udata);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access,
				 struct ib_udata *udata)
{
	return ERR_PTR(gate(pd->device, REG_MR)) ?:
	       verbs_of(pd)->reg_user_mr(pd, start, length, iova, access, udata);
}

static struct ib_mr *rereg_user_mr(struct ib_mr *mr, int flags, u64 start, u64 length, u64 iova,
				   int access, struct ib_pd *pd, struct ib_udata *udata)
{
	return ERR_PTR(gate(mr->device, REREG_MR)) ?:
	       verbs_of(mr)->rereg_user_mr(mr, flags, start, length, iova, access, pd, udata);
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	return ERR_PTR(gate(pd->device, ALLOC_MR)) ?: verbs_of(pd)->alloc_mr(pd, type, max_pages);
}

static int alloc_mw(struct ib_mw *mw, struct ib_udata *udata)
{
	return gate(mw->device, ALLOC_MW) ?: verbs_of(mw)->alloc_mw(mw, udata);
}

static int resize_cq(struct ib_cq *cq, int cqe, struct ib_udata *udata)
{
	return gate(cq->device, RESIZE_CQ) ?: verbs_of(cq)->resize_cq(cq, cqe, udata);
}

static int modify_srq(struct ib_srq *srq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		      struct ib_udata *udata)
{
	return gate(srq->device, MODIFY_SRQ) ?: verbs_of(srq)->modify_srq(srq, attr, mask, udata);
}

/* A move to ERR or RESET is part of tearing down, which kernel clients take for certain. */
static int modify_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	bool stops = mask & IB_QP_STATE &&
		     (attr->qp_state == IB_QPS_ERR || attr->qp_state == IB_QPS_RESET);

	return (stops ? 0 : gate(qp->device, MODIFY_QP)) ?:
	       verbs_of(qp)->modify_qp(qp, attr, mask, udata);
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	return gate(qp->device, ATTACH_MCAST) ?: verbs_of(qp)->attach_mcast(qp, gid, lid);
}

int softhca_intercept_verbs(struct softhca_dev *dev)
{
	const struct ib_device_ops *verbs = kmemdup(&dev->ib.ops, sizeof(*verbs), GFP_KERNEL);

	if (!verbs)
		return -ENOMEM;
	dev->faults->verbs = verbs;
	dev->ib.ops.alloc_ucontext = alloc_ucontext;
	dev->ib.ops.alloc_pd = alloc_pd;
	dev->ib.ops.alloc_xrcd = alloc_xrcd;
	dev->ib.ops.create_cq = create_cq;
	dev->ib.ops.create_qp = create_qp;
	dev->ib.ops.reg_user_mr = reg_user_mr;
	dev->ib.ops.rereg_user_mr = rereg_user_mr;
	dev->ib.ops.modify_qp = modify_qp;
	/* A card may lack these. */
	dev->ib.ops.create_user_ah = PTR_IF(verbs->create_user_ah, create_user_ah);
	dev->ib.ops.create_srq = PTR_IF(verbs->create_srq, create_srq);
	dev->ib.ops.alloc_mr = PTR_IF(verbs->alloc_mr, alloc_mr);
	dev->ib.ops.alloc_mw = PTR_IF(verbs->alloc_mw, alloc_mw);
	dev->ib.ops.resize_cq = PTR_IF(verbs->resize_cq, resize_cq);
	dev->ib.ops.modify_srq = PTR_IF(verbs->modify_srq, modify_srq);
	dev->ib.ops.attach_mcast = PTR_IF(verbs->attach_mcast, attach_mcast);
	return 0;
}
