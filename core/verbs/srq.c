// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues. */
#include "core.h"

static void count_as_user(struct ib_srq *srq, int change)
{
	atomic_add(change, &srq->pd->usecnt);
	if (srq->ext.cq)
		atomic_add(change, &srq->ext.cq->usecnt);
}

struct ib_srq *ib_create_srq_user(struct ib_pd *pd, struct ib_srq_init_attr *init,
				  struct ib_usrq_object *uobject, struct ib_udata *udata)
{
	struct ib_device *device = pd->device;
	struct ib_srq *srq;
	int err;

	if (!device->ops.create_srq)
		return ERR_PTR(ib_refuse(device, -EOPNOTSUPP, "create_srq",
					 "the device has no SRQs"));
	srq = ib_object_alloc(device, IB_POOL_SRQ, device->ops.size_ib_srq, GFP_KERNEL,
			      "create_srq");
	if (IS_ERR(srq))
		return srq;
	srq->device = device;
	srq->pd = pd;
	srq->uobject = uobject;
	srq->event_handler = init->event_handler;
	srq->srq_context = init->srq_context;
	srq->srq_type = init->srq_type;
	if (ib_srq_has_cq(init->srq_type))
		srq->ext.cq = init->ext.cq;
	if (init->srq_type == IB_SRQT_XRC)
		srq->ext.xrc.xrcd = init->ext.xrc.xrcd;
	err = device->ops.create_srq(srq, init, udata);
	if (err) {
		ib_object_free(device, IB_POOL_SRQ, srq);
		return ERR_PTR(err);
	}
	count_as_user(srq, 1);
	ib_resource_add(device, &srq->res, RDMA_RESTRACK_SRQ, pd->res.kern_name, NULL);
	return srq;
}
EXPORT_SYMBOL_GPL(ib_create_srq_user);

int ib_modify_srq(struct ib_srq *srq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask)
{
	if (!srq->device->ops.modify_srq)
		return -EOPNOTSUPP;
	return srq->device->ops.modify_srq(srq, attr, mask, NULL);
}
EXPORT_SYMBOL_GPL(ib_modify_srq);

int ib_query_srq(struct ib_srq *srq, struct ib_srq_attr *attr)
{
	return srq->device->ops.query_srq ? srq->device->ops.query_srq(srq, attr) : -EOPNOTSUPP;
}
EXPORT_SYMBOL_GPL(ib_query_srq);

int ib_destroy_srq_user(struct ib_srq *srq, struct ib_udata *udata)
{
	struct ib_device *device = srq->device;
	int err = ib_check_unused(device, "destroy_srq", &srq->usecnt, "QPs");

	if (err)
		return err;
	ib_resource_del(device, &srq->res);
	err = device->ops.destroy_srq(srq, udata);
	if (err)
		return err;
	count_as_user(srq, -1);
	ib_object_free(device, IB_POOL_SRQ, srq);
	return 0;
}
EXPORT_SYMBOL_GPL(ib_destroy_srq_user);
