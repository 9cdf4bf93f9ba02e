// SPDX-License-Identifier: GPL-2.0
/* Protection domains. */
#include "core.h"

struct ib_pd *ib_pd_create(struct ib_device *device, struct ib_uobject *uobject,
			   struct ib_udata *udata, const char *caller)
{
	struct ib_pd *pd = ib_object_alloc(device, IB_POOL_PD, device->ops.size_ib_pd, GFP_KERNEL,
					   "alloc_pd");
	int err;

	if (IS_ERR(pd))
		return pd;
	pd->device = device;
	pd->uobject = uobject;
	err = device->ops.alloc_pd(pd, udata);
	if (err) {
		ib_object_free(device, IB_POOL_PD, pd);
		return ERR_PTR(err);
	}
	ib_resource_add(device, &pd->res, RDMA_RESTRACK_PD, caller, NULL);
	return pd;
}

/* A kernel consumer's PD comes with a local key for all memory. */
struct ib_pd *__ib_alloc_pd(struct ib_device *device, unsigned int flags, const char *caller)
{
	struct ib_pd *pd;
	struct ib_mr *mr;

	if (flags)
		return ERR_PTR(ib_refuse(device, -EOPNOTSUPP, "alloc_pd",
					 "no remote key may reach all kernel memory"));
	pd = ib_pd_create(device, NULL, NULL, caller);
	if (IS_ERR(pd))
		return pd;
	mr = device->ops.get_dma_mr(pd, IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(mr)) {
		ib_dealloc_pd(pd);
		return ERR_CAST(mr);
	}
	mr->device = device;
	mr->pd = pd;
	mr->type = IB_MR_TYPE_DMA;
	pd->__internal_mr = mr;
	pd->local_dma_lkey = mr->lkey;
	return pd;
}
EXPORT_SYMBOL_GPL(__ib_alloc_pd);

int ib_dealloc_pd_user(struct ib_pd *pd, struct ib_udata *udata)
{
	struct ib_device *device = pd->device;
	int err = ib_check_unused(device, "dealloc_pd", &pd->usecnt,
				  "QPs, SRQs, regions, windows or address handles");

	if (!err && pd->__internal_mr)
		err = device->ops.dereg_mr(pd->__internal_mr, NULL);
	if (err)
		return err;
	pd->__internal_mr = NULL;
	ib_resource_del(device, &pd->res);
	err = device->ops.dealloc_pd(pd, udata);
	if (!err)
		ib_object_free(device, IB_POOL_PD, pd);
	return err;
}
EXPORT_SYMBOL_GPL(ib_dealloc_pd_user);
