// SPDX-License-Identifier: GPL-2.0
/* Queue pairs: their creation and destruction, and their multicast groups. */
#include <rdma/ib_addr.h>
#include <rdma/rw.h>

#include "core.h"

/* The management QPs are among a card's reserved ones, which max_qp leaves out. */
static enum ib_core_pool pool_of(enum ib_qp_type type)
{
	return type <= IB_QPT_GSI ? IB_CORE_POOLS : IB_POOL_QP;
}

static bool lacks_a_cq(const struct ib_qp_init_attr *init)
{
	if (init->qp_type == IB_QPT_XRC_TGT)
		return false;
	return !init->send_cq || (!init->recv_cq && init->qp_type != IB_QPT_XRC_INI);
}

static void count_as_user(struct ib_qp *qp, int change)
{
	if (qp->pd)
		atomic_add(change, &qp->pd->usecnt);
	if (qp->send_cq)
		atomic_add(change, &qp->send_cq->usecnt);
	if (qp->recv_cq)
		atomic_add(change, &qp->recv_cq->usecnt);
	if (qp->srq)
		atomic_add(change, &qp->srq->usecnt);
}

static void qp_event(struct ib_event *event, void *context)
{
	struct ib_qp *qp = event->element.qp;

	if (event->event == IB_EVENT_QP_LAST_WQE_REACHED)
		complete(&qp->srq_completion);
	if (qp->registered_event_handler)
		qp->registered_event_handler(event, context);
}

static void qp_init(struct ib_qp *qp, const struct ib_qp_init_attr *init)
{
	qp->real_qp = qp;
	qp->qp_type = init->qp_type;
	qp->port = init->port_num;
	qp->send_cq = init->send_cq;
	qp->recv_cq = init->recv_cq;
	qp->srq = init->srq;
	qp->xrcd = init->xrcd;
	qp->event_handler = qp_event;
	qp->registered_event_handler = init->event_handler;
	qp->qp_context = init->qp_context;
	init_completion(&qp->srq_completion);
	spin_lock_init(&qp->mr_lock);
	INIT_LIST_HEAD(&qp->rdma_mrs);
	INIT_LIST_HEAD(&qp->sig_mrs);
	INIT_LIST_HEAD(&qp->open_list);
}

/* An XRC target has no @pd. Which types and sizes there are is up to the driver. */
struct ib_qp *ib_qp_create(struct ib_device *device, struct ib_pd *pd, struct ib_qp_init_attr *init,
			   struct ib_uqp_object *uobject, struct ib_udata *udata,
			   const char *caller)
{
	struct ib_qp *qp;
	int err;

	if (lacks_a_cq(init))
		return ERR_PTR(ib_refuse(device, -EINVAL, "create_qp", "a work queue has no CQ"));
	qp = ib_object_alloc(device, pool_of(init->qp_type), device->ops.size_ib_qp, GFP_KERNEL,
			     "create_qp");
	if (IS_ERR(qp))
		return qp;
	qp->device = device;
	qp->pd = pd;
	qp->uobject = uobject;
	qp_init(qp, init);
	err = device->ops.create_qp(qp, init, udata);
	if (err) {
		ib_object_free(device, pool_of(qp->qp_type), qp);
		return ERR_PTR(err);
	}
	qp->max_write_sge = init->cap.max_send_sge;
	qp->max_read_sge = min_not_zero(qp->max_write_sge, (u32)device->attrs.max_sge_rd);
	count_as_user(qp, 1);
	ib_resource_add(device, &qp->res, RDMA_RESTRACK_QP, caller, NULL);
	return qp;
}

struct ib_qp *ib_create_qp_kernel(struct ib_pd *pd, struct ib_qp_init_attr *init,
				  const char *caller)
{
	struct ib_qp *qp;
	int err;

	if (init->cap.max_rdma_ctxs)
		rdma_rw_init_qp(pd->device, init);
	qp = ib_qp_create(pd->device, pd, init, NULL, NULL, caller);
	if (IS_ERR(qp) || !init->cap.max_rdma_ctxs)
		return qp;
	err = rdma_rw_init_mrs(qp, init);
	if (!err)
		return qp;
	ib_destroy_qp(qp);
	return ERR_PTR(err);
}
EXPORT_SYMBOL_GPL(ib_create_qp_kernel);

int ib_query_qp(struct ib_qp *qp, struct ib_qp_attr *attr, int mask, struct ib_qp_init_attr *init)
{
	memset(attr, 0, sizeof(*attr));
	memset(init, 0, sizeof(*init));
	return qp->device->ops.query_qp(qp, attr, mask, init);
}
EXPORT_SYMBOL_GPL(ib_query_qp);

int ib_destroy_qp_user(struct ib_qp *qp, struct ib_udata *udata)
{
	struct ib_device *device = qp->device;
	int err = ib_check_unused(device, "destroy_qp", &qp->usecnt, "multicast groups");

	if (err)
		return err;
	ib_resource_del(device, &qp->res);
	err = device->ops.destroy_qp(qp, udata);
	if (err)
		return err;
	rdma_rw_cleanup_mrs(qp);
	if (qp->av_sgid_attr)
		rdma_put_gid_attr(qp->av_sgid_attr);
	if (qp->alt_path_sgid_attr)
		rdma_put_gid_attr(qp->alt_path_sgid_attr);
	count_as_user(qp, -1);
	ib_object_free(device, pool_of(qp->qp_type), qp);
	return 0;
}
EXPORT_SYMBOL_GPL(ib_destroy_qp_user);

static int check_group(struct ib_qp *qp, const char *call, union ib_gid *gid, u16 lid)
{
	struct ib_device *device = qp->device;

	if (!device->ops.attach_mcast)
		return ib_refuse(device, -EOPNOTSUPP, call, "the device has no multicast");
	if (qp->qp_type != IB_QPT_UD)
		return ib_refuse(device, -EINVAL, call, "only a UD QP can join a group");
	if (!rdma_is_multicast_addr((struct in6_addr *)gid->raw))
		return ib_refuse(device, -EINVAL, call, "%pI6c is no multicast GID", gid);
	if (rdma_protocol_ib(device, qp->port ? qp->port : 1) &&
	    (lid < be16_to_cpu(IB_MULTICAST_LID_BASE) || lid == be16_to_cpu(IB_LID_PERMISSIVE)))
		return ib_refuse(device, -EINVAL, call,
				 "LID %#x is no multicast LID (0xc000 to 0xfffe)", lid);
	return 0;
}

int ib_attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	int err;

	err = check_group(qp, "attach_mcast", gid, lid);
	if (err)
		return err;
	err = qp->device->ops.attach_mcast(qp, gid, lid);
	if (!err)
		atomic_inc(&qp->usecnt);
	return err;
}
EXPORT_SYMBOL_GPL(ib_attach_mcast);

int ib_detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	int err;

	err = check_group(qp, "detach_mcast", gid, lid);
	if (err)
		return err;
	err = qp->device->ops.detach_mcast(qp, gid, lid);
	if (!err)
		atomic_dec(&qp->usecnt);
	return err;
}
EXPORT_SYMBOL_GPL(ib_detach_mcast);
