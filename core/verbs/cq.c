// SPDX-License-Identifier: GPL-2.0
/* Completion queues. */
#include "core.h"

/* @consumer holds the handlers and contexts, which must be there before the first event. */
struct ib_cq *ib_cq_create(struct ib_device *device, const struct ib_cq *consumer,
			   const struct ib_cq_init_attr *attr, struct uverbs_attr_bundle *attrs,
			   const char *caller)
{
	struct ib_cq *cq;
	int err;

	cq = ib_object_alloc(device, IB_POOL_CQ, device->ops.size_ib_cq, GFP_KERNEL, "create_cq");
	if (IS_ERR(cq))
		return cq;
	*cq = *consumer;
	cq->device = device;
	cq->comp_vector = attr->comp_vector;
	err = device->ops.create_cq(cq, attr, attrs);
	if (err) {
		ib_object_free(device, IB_POOL_CQ, cq);
		return ERR_PTR(err);
	}
	ib_resource_add(device, &cq->res, RDMA_RESTRACK_CQ, caller, NULL);
	return cq;
}

struct ib_cq *__ib_create_cq(struct ib_device *device, ib_comp_handler comp_handler,
			     void (*event_handler)(struct ib_event *, void *), void *context,
			     const struct ib_cq_init_attr *attr, const char *caller)
{
	const struct ib_cq consumer = {
		.comp_handler = comp_handler,
		.event_handler = event_handler,
		.cq_context = context,
		.poll_ctx = IB_POLL_DIRECT,
	};

	return ib_cq_create(device, &consumer, attr, NULL, caller);
}
EXPORT_SYMBOL_GPL(__ib_create_cq);

int ib_destroy_cq_user(struct ib_cq *cq, struct ib_udata *udata)
{
	struct ib_device *device = cq->device;
	int err = ib_check_unused(device, "destroy_cq", &cq->usecnt, "work queues");

	if (err)
		return err;
	ib_resource_del(device, &cq->res);
	err = device->ops.destroy_cq(cq, udata);
	if (!err)
		ib_object_free(device, IB_POOL_CQ, cq);
	return err;
}
EXPORT_SYMBOL_GPL(ib_destroy_cq_user);
