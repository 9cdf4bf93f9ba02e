// SPDX-License-Identifier: GPL-2.0
/* A user's PDs, MRs and memory windows. */
#include "uverbs.h"

int ib_uverbs_alloc_pd(struct ib_call *call)
{
	struct ib_handle *handle = ib_call_new_handle(call, &ib_pd_kind, 0);
	struct ib_uverbs_alloc_pd_resp *reply = call->out;

	if (IS_ERR(handle))
		return PTR_ERR(handle);
	return ib_handle_bind(handle, ib_pd_create(call->device, &handle->uobject,
						   ib_call_udata(call), NULL), &reply->pd_handle);
}

static int destroy_pd(struct ib_call *call, struct ib_handle *handle)
{
	return ib_dealloc_pd_user(handle->uobject.object, ib_call_udata(call));
}

const struct ib_handle_kind ib_pd_kind = { "PD", sizeof(struct ib_handle), destroy_pd };
EXPORT_SYMBOL_GPL(ib_pd_kind);

static int check_access(struct ib_call *call, u32 access)
{
	int err = ib_check_mr_access(call->device, access);

	if (!err)
		return 0;
	return ib_call_refuse(call, err, "access %#x %s", access,
			      err == -EOPNOTSUPP ? "needs on-demand paging or flushes" :
			      access & ~IB_ACCESS_SUPPORTED ? "has unknown bits" :
			      "has remote write or atomic without local write");
}

static int check_iova(struct ib_call *call, u64 start, u64 iova)
{
	if (offset_in_page(start) == offset_in_page(iova))
		return 0;
	return ib_call_refuse(call, -EINVAL, "address %#llx and iova %#llx differ within the page",
			      start, iova);
}

/* Linux leaves these to the drivers, none of which can map such an MR. */
static int check_length(struct ib_call *call, u64 length, u64 iova)
{
	if (length && length - 1 > U64_MAX - iova)
		return ib_call_refuse(call, -EINVAL, "%llu bytes from iova %#llx wrap around",
				      length, iova);
	return ib_check_limit(call->device, call->verb->name, "length", length, "max_mr_size",
			      call->device->attrs.max_mr_size);
}

static int bind_mr(struct ib_handle *handle, struct ib_pd *pd, struct ib_mr *mr,
		   enum ib_mr_type type, u32 *id)
{
	mr->uobject = &handle->uobject;
	ib_mr_adopt(mr, pd, type);
	return ib_handle_bind(handle, mr, id);
}

/* @mr is what the driver has made of @length bytes at @iova, or its error. */
static int reply_with_mr(struct ib_call *call, struct ib_pd *pd, struct ib_mr *mr, u64 iova,
			 u64 length)
{
	struct ib_uverbs_reg_mr_resp *reply = call->out;

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	mr->iova = iova;
	mr->length = length;
	reply->lkey = mr->lkey;
	reply->rkey = mr->rkey;
	return bind_mr(call->created, pd, mr, IB_MR_TYPE_USER, &reply->mr_handle);
}

int ib_uverbs_reg_mr(struct ib_call *call)
{
	const struct ib_uverbs_reg_mr *request = call->in;
	struct ib_handle *handle;
	struct ib_pd *pd;
	struct ib_mr *mr;
	int err;

	err = check_iova(call, request->start, request->hca_va);
	if (err)
		return err;
	err = check_access(call, request->access_flags);
	if (err)
		return err;
	pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	err = check_length(call, request->length, request->hca_va);
	if (err)
		return err;

	handle = ib_call_new_handle(call, &ib_mr_kind, 0);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	mr = call->device->ops.reg_user_mr(pd, request->start, request->length, request->hca_va,
					   request->access_flags AND_IB_DMAH(NULL),
					   ib_call_udata(call));
	return reply_with_mr(call, pd, mr, request->hca_va, request->length);
}

#define DMABUF_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE | \
			 IB_ACCESS_REMOTE_ATOMIC | IB_ACCESS_RELAXED_ORDERING)

int ib_uverbs_reg_dmabuf_mr(struct ib_call *call)
{
	const struct ib_dmabuf_request *request = call->in;
	struct ib_handle *handle;
	struct ib_pd *pd;
	struct ib_mr *mr;
	int err;

	err = check_iova(call, request->offset, request->iova);
	if (err)
		return err;
	if (request->access & ~DMABUF_ACCESS)
		return ib_call_refuse(call, -EINVAL, "access %#x, and a dma-buf takes only %#x",
				      request->access, DMABUF_ACCESS);
	err = check_access(call, request->access);
	if (err)
		return err;
	pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	err = check_length(call, request->length, request->iova);
	if (err)
		return err;

	handle = ib_call_new_handle(call, &ib_mr_kind, 0);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	mr = call->device->ops.reg_user_mr_dmabuf(pd, request->offset, request->length,
						  request->iova, request->fd,
						  request->access AND_IB_DMAH(NULL), &call->bundle);
	return reply_with_mr(call, pd, mr, request->iova, request->length);
}

int ib_call_adopt_mr(struct ib_call *call, struct ib_pd *pd, struct ib_mr *mr,
		     enum ib_mr_type type, u32 *id)
{
	struct ib_handle *handle;

	if (IS_ERR(mr))
		return PTR_ERR(mr);
	handle = ib_call_new_driver_handle(call, &ib_mr_kind, NULL);
	if (!IS_ERR(handle))
		return bind_mr(handle, pd, mr, type, id);
	mr->device = pd->device;
	WARN_ON(pd->device->ops.dereg_mr(mr, NULL));
	return PTR_ERR(handle);
}
EXPORT_SYMBOL_GPL(ib_call_adopt_mr);

int ib_uverbs_advise_mr(struct ib_call *call)
{
	int size = ib_call_attr_size(call, UVERBS_ATTR_ADVISE_MR_SGE_LIST);
	const struct ib_advice_request *request = call->in;
	struct ib_sge *list;
	struct ib_pd *pd;
	int err;

	if (request->flags & ~IB_UVERBS_ADVISE_MR_FLAG_FLUSH || size % sizeof(*list))
		return ib_call_refuse(call, -EINVAL,
				      "flags %#x has unknown bits, or %d bytes are no list of SGEs",
				      request->flags, size);
	pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	list = ib_call_read_buffer(call, UVERBS_ATTR_ADVISE_MR_SGE_LIST);
	if (IS_ERR(list))
		return PTR_ERR(list);
	err = call->device->ops.advise_mr(pd, request->advice, request->flags, list,
					  size / sizeof(*list), &call->bundle);
	kvfree(list);
	return err;
}

static int check_rereg(struct ib_call *call, const struct ib_uverbs_rereg_mr *request)
{
	if (!request->flags || (request->flags & ~IB_MR_REREG_SUPPORTED))
		return ib_call_refuse(call, request->flags ? -EOPNOTSUPP : -EINVAL,
				      "flags %#x name no change, or an unknown one",
				      request->flags);
	if (request->flags & IB_MR_REREG_TRANS)
		return check_iova(call, request->start, request->hca_va);
	return 0;
}

/* The driver changes the MR in place. */
int ib_uverbs_rereg_mr(struct ib_call *call)
{
	const struct ib_uverbs_rereg_mr *request = call->in;
	struct ib_uverbs_rereg_mr_resp *reply = call->out;
	struct ib_mr *mr, *replacement;
	u32 flags = request->flags;
	struct ib_handle *handle;
	struct ib_pd *pd;
	int err;

	err = check_rereg(call, request);
	if (err)
		return err;
	handle = ib_call_get_handle(call, &ib_mr_kind, request->mr_handle);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	if (flags & IB_MR_REREG_ACCESS) {
		err = check_access(call, request->access_flags);
		if (err)
			return err;
	}

	guard(mutex)(&handle->lock);
	mr = handle->uobject.object;
	pd = flags & IB_MR_REREG_PD ? ib_call_get(call, &ib_pd_kind, request->pd_handle) : mr->pd;
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	if (pd == mr->pd)
		flags &= ~IB_MR_REREG_PD;
	if (flags & IB_MR_REREG_TRANS) {
		err = check_length(call, request->length, request->hca_va);
		if (err)
			return err;
	}
	replacement = call->device->ops.rereg_user_mr(mr, flags, request->start, request->length,
						      request->hca_va, request->access_flags, pd,
						      ib_call_udata(call));
	if (replacement)
		return WARN_ON(!IS_ERR(replacement)) ? -EINVAL : PTR_ERR(replacement);

	atomic_inc(&pd->usecnt);
	atomic_dec(&xchg(&mr->pd, pd)->usecnt);
	if (flags & IB_MR_REREG_TRANS) {
		mr->iova = request->hca_va;
		mr->length = request->length;
	}
	reply->lkey = mr->lkey;
	reply->rkey = mr->rkey;
	return 0;
}

int ib_uverbs_query_mr(struct ib_call *call)
{
	struct ib_handle *handle = ib_call_get_handle(call, &ib_mr_kind, *(const u32 *)call->in);
	struct ib_mr_reply *reply = call->out;
	const struct ib_mr *mr;

	if (IS_ERR(handle))
		return PTR_ERR(handle);
	guard(mutex)(&handle->lock);
	mr = handle->uobject.object;
	*reply = (struct ib_mr_reply){ mr->lkey, mr->rkey, mr->length, mr->iova };
	return 0;
}

static int destroy_mr(struct ib_call *call, struct ib_handle *handle)
{
	return ib_dereg_mr_user(handle->uobject.object, ib_call_udata(call));
}

const struct ib_handle_kind ib_mr_kind = { "MR", sizeof(struct ib_handle), destroy_mr };

int ib_uverbs_alloc_mw(struct ib_call *call)
{
	const struct ib_uverbs_alloc_mw *request = call->in;
	struct ib_uverbs_alloc_mw_resp *reply = call->out;
	struct ib_device *device = call->device;
	struct ib_mw *mw __free(kfree) = NULL;
	struct ib_handle *handle;
	struct ib_pd *pd;
	int err;

	pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	err = ib_check_range(device, "alloc_mw", "type", request->mw_type, IB_MW_TYPE_1,
			     IB_MW_TYPE_2);
	if (err)
		return err;
	handle = ib_call_new_handle(call, &ib_mw_kind, 0);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	mw = kzalloc(device->ops.size_ib_mw, GFP_KERNEL_ACCOUNT);
	if (!mw)
		return -ENOMEM;
	mw->device = device;
	mw->pd = pd;
	mw->uobject = &handle->uobject;
	mw->type = request->mw_type;
	err = device->ops.alloc_mw(mw, ib_call_udata(call));
	if (err)
		return err;
	atomic_inc(&pd->usecnt);
	reply->rkey = mw->rkey;
	return ib_handle_bind(handle, no_free_ptr(mw), &reply->mw_handle);
}

static int destroy_mw(struct ib_call *call, struct ib_handle *handle)
{
	struct ib_mw *mw = handle->uobject.object;
	int err = call->device->ops.dealloc_mw(mw);

	if (err)
		return err;
	atomic_dec(&mw->pd->usecnt);
	kfree(mw);
	return 0;
}

const struct ib_handle_kind ib_mw_kind = { "MW", sizeof(struct ib_handle), destroy_mw };
