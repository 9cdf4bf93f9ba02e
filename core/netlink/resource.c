// SPDX-License-Identifier: GPL-2.0
/* "rdma resource". Read-holding resources_lock keeps an object and its parents alive. */
#include <linux/pid_namespace.h>

#include "netlink.h"
#include "uverbs/uverbs.h"

#define MAX_QP_RANGES 14

static int put_context_of(struct sk_buff *msg, const struct ib_uobject *uobject)
{
	return uobject ? nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_CTXN, uobject->context->res.id) : 0;
}

static int put_pd(struct sk_buff *msg, const struct ib_pd *pd)
{
	return pd ? nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_PDN, pd->res.id) : 0;
}

/* Keys grant access to memory, so only an administrator sees them. */
static bool may_see_keys(void)
{
	return ns_capable_noaudit(&init_user_ns, CAP_NET_ADMIN);
}

static int fill_pd(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	const struct ib_pd *pd = container_of(res, struct ib_pd, res);

	if (may_see_keys() && nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_LOCAL_DMA_LKEY,
					  pd->local_dma_lkey))
		return -EMSGSIZE;
	return ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_RES_USECNT, atomic_read(&pd->usecnt)) ?:
	       put_context_of(msg, pd->uobject);
}

static int fill_cq(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	const struct ib_cq *cq = container_of(res, struct ib_cq, res);

	return nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_CQE, cq->cqe) ?:
	       ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_RES_USECNT, atomic_read(&cq->usecnt)) ?:
	       (cq->uobject ? put_context_of(msg, &cq->uobject->handle.uobject) :
			      nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_POLL_CTX, cq->poll_ctx));
}

static int fill_qp(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	struct ib_qp *qp = container_of(res, struct ib_qp, res);
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;
	int err = ib_query_qp(qp, &attr, IB_QP_ATTR_STANDARD_BITS, &init);

	if (err)
		return err;
	if (port && port != attr.port_num)
		return -EAGAIN;
	if (attr.port_num)
		err = nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, attr.port_num);
	if (!err && qp->qp_type != IB_QPT_UD && qp->qp_type > IB_QPT_GSI)
		err = nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_RQPN, attr.dest_qp_num) ?:
		      nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_RQ_PSN, attr.rq_psn) ?:
		      nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE, attr.path_mig_state);
	return err ?: nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_SQ_PSN, attr.sq_psn) ?:
	       nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, qp->qp_type) ?:
	       nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_STATE, attr.qp_state) ?: put_pd(msg, qp->pd);
}

static int fill_mr(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	const struct ib_mr *mr = container_of(res, struct ib_mr, res);

	if (may_see_keys() && (nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_RKEY, mr->rkey) ||
			       nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_LKEY, mr->lkey)))
		return -EMSGSIZE;
	return ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_RES_MRLEN, mr->length) ?:
	       put_pd(msg, READ_ONCE(mr->pd));
}

static int put_qp_range(struct sk_buff *msg, u32 first, u32 last)
{
	struct nlattr *entry = nla_nest_start(msg, RDMA_NLDEV_ATTR_RES_QP_ENTRY);
	int err;

	if (!entry)
		return -EMSGSIZE;
	if (first == last)
		err = nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_LQPN, first);
	else
		err = nla_put_u32(msg, RDMA_NLDEV_ATTR_MIN_RANGE, first) ?:
		      nla_put_u32(msg, RDMA_NLDEV_ATTR_MAX_RANGE, last);
	nla_nest_end(msg, entry);
	return err;
}

/* The rdma tool skips an SRQ without this table, and has room for only so many ranges. */
static int put_qps_of(struct sk_buff *msg, const struct ib_srq *srq)
{
	struct xarray *qps = &ib_core_of(srq->device)->resources[RDMA_RESTRACK_QP].entries;
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_RES_QP);
	u32 left = atomic_read(&srq->usecnt), ranges = 0, first = 0, last = 0;
	struct rdma_restrack_entry *res;
	unsigned long id;

	if (!table)
		return -EMSGSIZE;
	xa_for_each(qps, id, res) {
		const struct ib_qp *qp = container_of(res, struct ib_qp, res);

		if (!left)
			break;
		if (qp->srq != srq)
			continue;
		left--;
		if (!ranges || qp->qp_num != last + 1) {
			if (ranges == MAX_QP_RANGES)
				break;
			if (ranges++ && put_qp_range(msg, first, last))
				return -EMSGSIZE;
			first = qp->qp_num;
		}
		last = qp->qp_num;
	}
	if (ranges && put_qp_range(msg, first, last))
		return -EMSGSIZE;
	nla_nest_end(msg, table);
	return 0;
}

static int fill_srq(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	const struct ib_srq *srq = container_of(res, struct ib_srq, res);

	if (srq->ext.cq && nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_CQN, srq->ext.cq->res.id))
		return -EMSGSIZE;
	return nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, srq->srq_type) ?: put_pd(msg, srq->pd) ?:
	       put_qps_of(msg, srq);
}

#define KIND(type, name, number, fill) \
	[RDMA_RESTRACK_##type] = { name, RDMA_NLDEV_ATTR_RES_##type, \
				   RDMA_NLDEV_ATTR_RES_##type##_ENTRY, \
				   RDMA_NLDEV_ATTR_RES_##number, fill }

static struct kind {
	const char *name;
	u16 table, entry, number;
	ib_resource_filler *fill;
} kinds[RDMA_RESTRACK_MAX] = {
	KIND(PD, "pd", PDN, fill_pd),
	KIND(CQ, "cq", CQN, fill_cq),
	KIND(QP, "qp", LQPN, fill_qp),
	KIND(CM_ID, "cm_id", CM_IDN, NULL),
	KIND(MR, "mr", MRN, fill_mr),
	KIND(CTX, "ctx", CTXN, NULL),
	KIND(SRQ, "srq", SRQN, fill_srq),
};

/* For a type whose structure is private to another part, before it lists the first one. */
void ib_resource_set_filler(enum rdma_restrack_type type, ib_resource_filler *fill)
{
	kinds[type].fill = fill;
}

int ib_nl_get_summary(struct ib_nl_request *request)
{
	struct ib_core *core = ib_core_of(request->device);
	struct sk_buff *msg = request->reply;
	struct nlattr *table = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_RES_SUMMARY);

	if (!table)
		return -EMSGSIZE;
	guard(rwsem_read)(&core->resources_lock);
	for (unsigned int type = 0; type < RDMA_RESTRACK_MAX; type++) {
		struct nlattr *entry;

		if (!kinds[type].name)
			continue;
		entry = nla_nest_start_noflag(msg, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY);
		if (!entry ||
		    nla_put_string(msg, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME, kinds[type].name) ||
		    ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR,
				  core->resources[type].count))
			return -EMSGSIZE;
		nla_nest_end(msg, entry);
	}
	nla_nest_end(msg, table);
	return 0;
}

static u32 number_of(const struct rdma_restrack_entry *res)
{
	return res->type == RDMA_RESTRACK_QP ? container_of(res, struct ib_qp, res)->qp_num :
					       res->id;
}

/* -EAGAIN if it is not for this request: of another port, or of another PID namespace. */
static int describe(struct ib_nl_request *request, struct rdma_restrack_entry *res)
{
	const struct kind *kind = &kinds[res->type];
	pid_t pid = res->user ? task_tgid_vnr(res->task) : 0;
	struct sk_buff *msg = request->reply;
	int err;

	if (res->user && !pid && task_active_pid_ns(current) != &init_pid_ns)
		return -EAGAIN;
	err = kind->fill ? kind->fill(msg, res, request->port) : 0;
	return err ?: nla_put_u32(msg, kind->number, number_of(res)) ?:
	       (res->user ? nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_PID, pid) :
			    nla_put_string(msg, RDMA_NLDEV_ATTR_RES_KERN_NAME, res->kern_name));
}

static int get_one(struct ib_nl_request *request, struct xarray *entries, const struct kind *kind)
{
	const struct nlattr *number = request->attrs[kind->number];
	struct rdma_restrack_entry *res;
	unsigned long id;

	if (!number)
		return ib_nl_refuse(request, -EINVAL, "The request names no %s", kind->name);
	/* A QP's number is not its id: each port has a QP 1. */
	xa_for_each(entries, id, res) {
		int err = number_of(res) == nla_get_u32(number) ? describe(request, res) : -EAGAIN;

		if (err != -EAGAIN)
			return err;
	}
	return ib_nl_refuse(request, -ENOENT, "There is no %s %u", kind->name, nla_get_u32(number));
}

static int get_many(struct ib_nl_request *request, struct xarray *entries, const struct kind *kind)
{
	struct sk_buff *msg = request->reply;
	struct nlattr *table = nla_nest_start_noflag(msg, kind->table);
	struct rdma_restrack_entry *res;
	unsigned long id, listed = 0;
	int err = 0;

	if (!table)
		return -EMSGSIZE;
	xa_for_each_start(entries, id, res, *request->cursor) {
		struct nlattr *entry = nla_nest_start_noflag(msg, kind->entry);

		err = entry ? describe(request, res) : -EMSGSIZE;
		if (err)
			nla_nest_cancel(msg, entry);
		else
			nla_nest_end(msg, entry);
		listed += !err;
		if (err == -EAGAIN)
			err = 0;
		if (err)
			break;
		*request->cursor = id + 1;
		cond_resched();
	}
	nla_nest_end(msg, table);
	return err == -EMSGSIZE && listed ? IB_NL_MORE : err;
}

int ib_nl_get_resources(struct ib_nl_request *request)
{
	struct ib_core *core = ib_core_of(request->device);
	struct xarray *entries = &core->resources[request->resource].entries;
	const struct kind *kind = &kinds[request->resource];

	guard(rwsem_read)(&core->resources_lock);
	return request->cursor ? get_many(request, entries, kind) : get_one(request, entries, kind);
}
