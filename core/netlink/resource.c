// SPDX-License-Identifier: GPL-2.0
/* "rdma resource". Read-holding resources_lock keeps an object and its parents alive. */
#include "netlink.h"
#include "uverbs/uverbs.h"

#define MAX_QP_RANGES 14

static int put_context_of(struct sk_buff *msg, const struct ib_uobject *uobject)
{
	return uobject ? nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_CTXN, uobject->context->res.id) : 0;
}

static int put_pd(struct sk_buff *msg, const struct ib_pd *pd)
{
	return nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_PDN, pd->res.id);
}

/* Keys grant access to memory, so only an administrator sees them. */
static int put_keys(struct sk_buff *msg, const struct rdma_restrack_entry *res)
{
	const struct ib_mr *mr;

	if (res->type == RDMA_RESTRACK_PD)
		return nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_LOCAL_DMA_LKEY,
				   container_of(res, struct ib_pd, res)->local_dma_lkey);
	if (res->type != RDMA_RESTRACK_MR)
		return 0;
	mr = container_of(res, struct ib_mr, res);
	if (nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_RKEY, mr->rkey))
		return -EMSGSIZE;
	return nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_LKEY, mr->lkey);
}

static int fill_pd(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	const struct ib_pd *pd = container_of(res, struct ib_pd, res);

	if (ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_RES_USECNT, atomic_read(&pd->usecnt)))
		return -EMSGSIZE;
	return put_context_of(msg, pd->uobject);
}

static int fill_cq(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	const struct ib_cq *cq = container_of(res, struct ib_cq, res);

	if (nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_CQE, cq->cqe) ||
	    ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_RES_USECNT, atomic_read(&cq->usecnt)) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_DEV_DIM, false))
		return -EMSGSIZE;
	if (cq->uobject)
		return put_context_of(msg, &cq->uobject->handle.uobject);
	return nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_POLL_CTX, cq->poll_ctx);
}

static int fill_qp(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	struct ib_qp *qp = container_of(res, struct ib_qp, res);
	bool has_peer = qp->qp_type == IB_QPT_RC || qp->qp_type == IB_QPT_UC;
	bool xrc = qp->qp_type == IB_QPT_XRC_INI || qp->qp_type == IB_QPT_XRC_TGT;
	u32 own_port = READ_ONCE(qp->port);
	struct ib_qp_init_attr init;
	struct ib_qp_attr attr;
	int err;

	if (port && port != own_port)
		return -EAGAIN;
	err = ib_query_qp(qp, &attr, 0, &init);
	if (err)
		return err;
	if ((own_port && nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, own_port)) ||
	    (res->user && put_pd(msg, qp->pd)) ||
	    (has_peer && nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_RQPN, attr.dest_qp_num)) ||
	    (has_peer && nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_RQ_PSN, attr.rq_psn)) ||
	    ((has_peer || xrc) &&
	     nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_PATH_MIG_STATE, attr.path_mig_state)) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_SQ_PSN, attr.sq_psn) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, qp->qp_type) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_STATE, attr.qp_state))
		return -EMSGSIZE;
	return 0;
}

static int fill_mr(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port)
{
	const struct ib_mr *mr = container_of(res, struct ib_mr, res);

	if (ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_RES_MRLEN, mr->length))
		return -EMSGSIZE;
	return res->user ? put_pd(msg, READ_ONCE(mr->pd)) : 0;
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
		err = nla_put_u32(msg, RDMA_NLDEV_ATTR_MIN_RANGE, first) ||
		      nla_put_u32(msg, RDMA_NLDEV_ATTR_MAX_RANGE, last);
	nla_nest_end(msg, entry);
	return err ? -EMSGSIZE : 0;
}

/* The rdma tool skips an SRQ without this table, and has room for only so many ranges. */
static int put_qps_of(struct sk_buff *msg, const struct ib_srq *srq)
{
	struct xarray *qps = &ib_core_of(srq->device)->resources[RDMA_RESTRACK_QP].entries;
	struct nlattr *table = nla_nest_start(msg, RDMA_NLDEV_ATTR_RES_QP);
	u32 left = atomic_read(&srq->usecnt), ranges = 0, first = 0, last = 0;
	struct rdma_restrack_entry *res;
	unsigned long id;

	lockdep_assert_held(&ib_core_of(srq->device)->resources_lock);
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

	if ((srq->ext.cq && nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_CQN, srq->ext.cq->res.id)) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, srq->srq_type) || put_pd(msg, srq->pd))
		return -EMSGSIZE;
	return put_qps_of(msg, srq);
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

static int put_owner(struct sk_buff *msg, const struct rdma_restrack_entry *res)
{
	pid_t pid;

	if (!res->user)
		return nla_put_string(msg, RDMA_NLDEV_ATTR_RES_KERN_NAME, res->kern_name);
	/* An owner outside the reader's PID namespace has no number there. */
	pid = task_pid_vnr(res->task);
	return pid ? nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_PID, pid) : 0;
}

/* Only an MR that is paged on demand has any. */
static int put_mr_counters(struct sk_buff *msg, struct rdma_restrack_entry *res)
{
	struct ib_mr *mr = container_of(res, struct ib_mr, res);

	return mr->device->ops.fill_stat_mr_entry ? mr->device->ops.fill_stat_mr_entry(msg, mr) : 0;
}

/* -EAGAIN if it is of another port. */
static int describe(struct ib_nl_request *request, struct rdma_restrack_entry *res, bool in_full)
{
	const struct kind *kind = &kinds[res->type];
	struct sk_buff *msg = request->reply;
	int err;

	lockdep_assert_held(&ib_core_of(request->device)->resources_lock);
	err = nla_put_u32(msg, kind->number, number_of(res));
	if (err)
		return err;
	if (!in_full)
		return put_mr_counters(msg, res);
	err = kind->fill ? kind->fill(msg, res, request->port) : 0;
	if (err)
		return err;
	if (request->admin && put_keys(msg, res))
		return -EMSGSIZE;
	return put_owner(msg, res);
}

static int get_one(struct ib_nl_request *request, enum rdma_restrack_type type, bool in_full)
{
	bool of_a_port = type == RDMA_RESTRACK_QP || type == RDMA_RESTRACK_CM_ID;
	const struct nlattr *number = request->attrs[kinds[type].number];
	struct ib_core *core = ib_core_of(request->device);
	struct rdma_restrack_entry *res;

	lockdep_assert_held(&core->resources_lock);
	if (!number)
		return ib_nl_refuse(request, -EINVAL, "The request names no %s", kinds[type].name);
	if (of_a_port != !!request->port)
		return ib_nl_refuse(request, -EINVAL, "A %s is named with %s port",
				    kinds[type].name, of_a_port ? "its" : "no");
	res = xa_load(&core->resources[type].entries, nla_get_u32(number));
	if (!res)
		return ib_nl_refuse(request, -ENOENT, "There is no %s %u", kinds[type].name,
				    nla_get_u32(number));
	return describe(request, res, in_full);
}

static int get_many(struct ib_nl_request *request, enum rdma_restrack_type type, bool in_full)
{
	struct ib_core *core = ib_core_of(request->device);
	struct xarray *entries = &core->resources[type].entries;
	struct sk_buff *msg = request->reply;
	struct rdma_restrack_entry *res;
	unsigned long id, listed = 0;
	struct nlattr *table;
	int err = 0;

	lockdep_assert_held(&core->resources_lock);
	if (xa_empty(entries))
		return IB_NL_NOTHING;
	table = nla_nest_start_noflag(msg, kinds[type].table);
	if (!table)
		return -EMSGSIZE;
	xa_for_each_start(entries, id, res, *request->cursor) {
		struct nlattr *entry = nla_nest_start_noflag(msg, kinds[type].entry);

		err = entry ? describe(request, res, in_full) : -EMSGSIZE;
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

static int get(struct ib_nl_request *request, enum rdma_restrack_type type, bool in_full)
{
	guard(rwsem_read)(&ib_core_of(request->device)->resources_lock);
	if (request->cursor)
		return get_many(request, type, in_full);
	return get_one(request, type, in_full);
}

int ib_nl_get_resources(struct ib_nl_request *request)
{
	return get(request, request->resource, true);
}

int ib_nl_get_mr_counters(struct ib_nl_request *request)
{
	return get(request, RDMA_RESTRACK_MR, false);
}
