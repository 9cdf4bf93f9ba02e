// SPDX-License-Identifier: GPL-2.0
/* Memory regions, and the fast registration that kernel consumers use. */
#include <rdma/mr_pool.h>

#include "core.h"

/* Completes an MR that the driver has made. */
void ib_mr_adopt(struct ib_mr *mr, struct ib_pd *pd, enum ib_mr_type type)
{
	mr->device = pd->device;
	mr->pd = pd;
	mr->type = type;
	atomic_inc(&pd->usecnt);
	ib_resource_add(pd->device, &mr->res, RDMA_RESTRACK_MR, pd->res.kern_name, NULL);
}

struct ib_mr *ib_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	struct ib_device *device = pd->device;
	struct ib_mr *mr;

	if (!device->ops.alloc_mr || type == IB_MR_TYPE_INTEGRITY)
		return ERR_PTR(ib_refuse(device, -EOPNOTSUPP, "alloc_mr",
					 "the device has no fast registration of type %u", type));
	if (ib_check_limit(device, "alloc_mr", "max_num_sg", pages, "max_fast_reg_page_list_len",
			   device->attrs.max_fast_reg_page_list_len))
		return ERR_PTR(-EINVAL);
	mr = device->ops.alloc_mr(pd, type, pages);
	if (!IS_ERR(mr))
		ib_mr_adopt(mr, pd, type);
	return mr;
}
EXPORT_SYMBOL_GPL(ib_alloc_mr);

/* Registers the calling process's memory for a kernel consumer, as RDS does. */
struct ib_mr *ib_reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova, int access)
{
	struct ib_device *device = pd->device;
	struct ib_mr *mr;

	if (access & IB_ACCESS_ON_DEMAND &&
	    !(device->attrs.kernel_cap_flags & IBK_ON_DEMAND_PAGING))
		return ERR_PTR(ib_refuse(device, -EINVAL, "reg_mr",
					 "the device has no on-demand paging"));
	mr = device->ops.reg_user_mr(pd, start, length, iova, access AND_IB_DMAH(NULL), NULL);
	if (IS_ERR(mr))
		return mr;
	mr->iova = iova;
	mr->length = length;
	ib_mr_adopt(mr, pd, IB_MR_TYPE_USER);
	return mr;
}
EXPORT_SYMBOL_GPL(ib_reg_user_mr);

int ib_dereg_mr_user(struct ib_mr *mr, struct ib_udata *udata)
{
	struct ib_pd *pd = mr->pd;
	int err;

	/* The driver frees it, unless windows are still bound to it. */
	ib_resource_del(pd->device, &mr->res);
	err = pd->device->ops.dereg_mr(mr, udata);
	if (err)
		ib_resource_add(pd->device, &mr->res, RDMA_RESTRACK_MR, pd->res.kern_name, NULL);
	else
		atomic_dec(&pd->usecnt);
	return err;
}
EXPORT_SYMBOL_GPL(ib_dereg_mr_user);

int ib_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset,
		 unsigned int page_size)
{
	if (!mr->device->ops.map_mr_sg)
		return -EOPNOTSUPP;
	mr->page_size = page_size;
	return mr->device->ops.map_mr_sg(mr, sg, nents, offset);
}
EXPORT_SYMBOL_GPL(ib_map_mr_sg);

/*
 * Gives @set_page the pages of as much of the list as is one run of bytes: only its two ends
 * may lie inside a page. It starts *@offset bytes into the first element. Returns how many
 * elements are finished, and leaves in *@offset how far it came in the next.
 */
int ib_sg_to_pages(struct ib_mr *mr, struct scatterlist *list, int nents, unsigned int *offset,
		   int (*set_page)(struct ib_mr *, u64))
{
	u64 in_page = mr->page_size - 1, previous_end = 0;
	unsigned int skip = offset ? *offset : 0;
	struct scatterlist *sg;
	int i;

	if (nents <= 0 || skip > sg_dma_len(list))
		return -EINVAL;
	mr->iova = sg_dma_address(list) + skip;
	mr->length = 0;

	for_each_sg(list, sg, nents, i) {
		u64 start = sg_dma_address(sg) + (i ? 0 : skip);
		u64 end = sg_dma_address(sg) + sg_dma_len(sg);
		bool continues = i && start == previous_end;
		/* The page that an element shares with the one before is listed already. */
		u64 page = (continues ? start + in_page : start) & ~in_page;

		if (i && !continues && ((start | previous_end) & in_page))
			break;
		for (; page < end; page += mr->page_size) {
			int err = set_page(mr, page);

			if (err >= 0)
				continue;
			end = max(page, start);
			mr->length += end - start;
			if (offset)
				*offset = end - sg_dma_address(sg);
			return mr->length ? i : err;
		}
		mr->length += end - start;
		previous_end = end;
	}
	if (offset)
		*offset = 0;
	return i;
}
EXPORT_SYMBOL_GPL(ib_sg_to_pages);

/* With virtual DMA, the bus address is the kernel's. */
int ib_dma_virt_map_sg(struct ib_device *device, struct scatterlist *list, int nents)
{
	struct scatterlist *sg;
	int i;

	for_each_sg(list, sg, nents, i) {
		sg_dma_address(sg) = (uintptr_t)sg_virt(sg);
		sg_dma_len(sg) = sg->length;
	}
	return nents;
}
EXPORT_SYMBOL_GPL(ib_dma_virt_map_sg);

struct ib_mr *ib_mr_pool_get(struct ib_qp *qp, struct list_head *pool)
{
	struct ib_mr *mr;

	guard(spinlock_irqsave)(&qp->mr_lock);
	mr = list_first_entry_or_null(pool, struct ib_mr, qp_entry);
	if (mr)
		list_del(&mr->qp_entry);
	return mr;
}
EXPORT_SYMBOL_GPL(ib_mr_pool_get);

void ib_mr_pool_put(struct ib_qp *qp, struct list_head *pool, struct ib_mr *mr)
{
	guard(spinlock_irqsave)(&qp->mr_lock);
	list_add(&mr->qp_entry, pool);
}
EXPORT_SYMBOL_GPL(ib_mr_pool_put);

void ib_mr_pool_destroy(struct ib_qp *qp, struct list_head *pool)
{
	struct ib_mr *mr;

	while ((mr = ib_mr_pool_get(qp, pool)))
		ib_dereg_mr(mr);
}
EXPORT_SYMBOL_GPL(ib_mr_pool_destroy);

int ib_mr_pool_init(struct ib_qp *qp, struct list_head *pool, int count, enum ib_mr_type type,
		    u32 pages, u32 meta_pages)
{
	for (int i = 0; i < count; i++) {
		struct ib_mr *mr = ib_alloc_mr(qp->pd, type, pages);

		if (IS_ERR(mr)) {
			ib_mr_pool_destroy(qp, pool);
			return PTR_ERR(mr);
		}
		ib_mr_pool_put(qp, pool, mr);
	}
	return 0;
}
EXPORT_SYMBOL_GPL(ib_mr_pool_init);
