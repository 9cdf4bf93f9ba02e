// SPDX-License-Identifier: GPL-2.0
/* Device memory as the provider asks for it: a handle, an index to map it by, and MRs. */
#include "methods.h"

struct dm_handle {
	struct ib_handle handle;
	u32 index;
};

int cx5_check_mem_unused(struct ib_call *call, struct ib_handle *handle, const char *verb)
{
	if (ib_call_is_closing(call) || !softhca_mem_is_used(handle->uobject.object))
		return 0;
	return cx5_refuse(call, -EBUSY, verb, "a key or a queue still uses the %s",
			  handle->kind->name);
}

static int free_dm(struct ib_call *call, struct ib_handle *handle)
{
	struct cx5_context *context = to_cx5_context(to_softhca_context(handle->uobject.context));
	int err = cx5_check_mem_unused(call, handle, "free_dm");

	if (err)
		return err;
	scoped_guard(mutex, &context->dm_lock)
		xa_erase(&context->dms, container_of(handle, struct dm_handle, handle)->index);
	softhca_mem_put(handle->uobject.object);
	return 0;
}

const struct ib_handle_kind cx5_dm_kind = { "device memory", sizeof(struct dm_handle), free_dm };

int cx5_alloc_dm(struct ib_call *call)
{
	const struct cx5_dm_request *request = ib_call_request(call);
	struct cx5_context *context = cx5_context_of(call);
	struct cx5_dm_reply *reply = ib_call_reply(call);
	struct softhca_mem *mem;
	struct dm_handle *dm;
	int err;

	if (request->type != MLX5_IB_UAPI_DM_TYPE_MEMIC)
		return cx5_refuse(call, -EOPNOTSUPP, "alloc_dm",
				  "type %u is for flow steering, which is not modelled",
				  request->type);
	err = softhca_check_limit(cx5_dev_of(call), "alloc_dm", "log_align_req",
				  request->log_alignment, "the card's limit of",
				  MLX5_ADAPTER_PAGE_SHIFT);
	if (err)
		return err;
	dm = ib_call_new_handle(call, &cx5_dm_kind, 0);
	if (IS_ERR(dm))
		return PTR_ERR(dm);
	mem = softhca_dm_alloc(cx5_dev_of(call), request->length);
	if (IS_ERR(mem))
		return PTR_ERR(mem);

	scoped_guard(mutex, &context->dm_lock)
		err = xa_alloc(&context->dms, &dm->index, mem, xa_limit_16b, GFP_KERNEL);
	if (err) {
		softhca_mem_put(mem);
		return err;
	}
	reply->page_index = dm->index;
	return ib_handle_bind(&dm->handle, mem, &reply->handle);
}

int cx5_query_dm(struct ib_call *call)
{
	const struct cx5_dm_request *request = ib_call_request(call);
	struct cx5_dm_reply *reply = ib_call_reply(call);
	const struct softhca_mem *mem;
	struct ib_handle *handle;

	handle = ib_call_get_handle(call, &cx5_dm_kind, request->dm_handle);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	mem = handle->uobject.object;
	reply->page_index = container_of(handle, struct dm_handle, handle)->index;
	reply->length = mem->length;
	return 0;
}

int cx5_map_dm(struct cx5_context *context, struct vm_area_struct *vma)
{
	u32 index = FIELD_GET(CX5_MMAP_INDEX_HIGH, vma->vm_pgoff) << 8 |
		    FIELD_GET(CX5_MMAP_INDEX_LOW, vma->vm_pgoff);
	struct softhca_mem *mem;

	guard(mutex)(&context->dm_lock);
	mem = xa_load(&context->dms, index);
	if (mem)
		return softhca_dm_map(mem, vma);
	return ib_refuse(context->base.ib.device, -EINVAL, "mmap",
			 "the context has no device memory with index %u", index);
}

int cx5_reg_dm_mr(struct ib_call *call)
{
	const u32 allowed = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ |
			    IB_ACCESS_REMOTE_ATOMIC | IB_ZERO_BASED;
	const struct cx5_dm_request *request = ib_call_request(call);
	const struct softhca_mr_attr attr = {
		.length = request->length, .access = request->access,
	};
	struct cx5_dm_reply *reply = ib_call_reply(call);
	struct softhca_mem *mem;
	struct ib_pd *pd;
	struct ib_mr *mr;

	if (!(attr.access & IB_ZERO_BASED) || attr.access & ~allowed ||
	    ib_check_mr_access(&cx5_dev_of(call)->ib, attr.access))
		return cx5_refuse(call, -EINVAL, "reg_dm_mr",
				  "access %#x; it needs ZERO_BASED, takes only %#x, and for remote writes needs LOCAL_WRITE",
				  attr.access, allowed);
	pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	mem = ib_call_get(call, &cx5_dm_kind, request->dm_handle);
	if (IS_ERR(mem))
		return PTR_ERR(mem);
	mr = softhca_mr_of_mem(pd, "reg_dm_mr", mem, request->offset, &attr);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	reply->lkey = mr->lkey;
	reply->rkey = mr->rkey;
	return ib_call_adopt_mr(call, pd, mr, IB_MR_TYPE_DM, &reply->handle);
}
