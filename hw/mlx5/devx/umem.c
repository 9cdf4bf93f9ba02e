// SPDX-License-Identifier: GPL-2.0
/* UMEMs: pinned memory without a key, in which commands place rings, records and keys. */
#include "devx.h"

#define UMEM_ACCESS	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ)

static int dereg_umem(struct ib_call *call, struct ib_handle *handle)
{
	int err = cx5_check_mem_unused(call, handle, "devx_umem_dereg");

	if (!err)
		softhca_mem_put(handle->uobject.object);
	return err;
}

const struct ib_handle_kind cx5_umem_kind = { "UMEM", sizeof(struct ib_handle), dereg_umem };

int cx5_reg_umem(struct ib_call *call)
{
	const struct cx5_umem_request *request = ib_call_request(call);
	struct cx5_umem_reply *reply = ib_call_reply(call);
	struct softhca_dev *dev = cx5_dev_of(call);
	struct ib_handle *handle;
	int err;

	err = cx5_check_devx(call, "devx_umem_reg");
	if (err)
		return err;
	if (request->access & ~UMEM_ACCESS || ib_check_mr_access(&dev->ib, request->access))
		return cx5_refuse(call, -EINVAL, "devx_umem_reg",
				  "access %#x; it takes only %#x, and for remote writes needs LOCAL_WRITE",
				  request->access, UMEM_ACCESS);
	if (ib_call_attr_size(call, MLX5_IB_ATTR_DEVX_UMEM_REG_PGSZ_BITMAP) >= 0 &&
	    !(request->page_sizes & dev->profile.attrs.page_size_cap))
		return cx5_refuse(call, -EINVAL, "devx_umem_reg",
				  "pgsz_bitmap %#llx has no size of 4 KiB or more",
				  request->page_sizes);
	if (ib_call_attr_size(call, MLX5_IB_ATTR_DEVX_UMEM_REG_DMABUF_FD) >= 0 &&
	    request->dmabuf_fd < 0)
		return -EBADF;

	handle = ib_call_new_handle(call, &cx5_umem_kind, 0);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	reply->id = CX5_ID_OF_HANDLE(handle->uobject.id);
	return ib_handle_bind(handle, softhca_mem_register(dev, "devx_umem_reg", request->dmabuf_fd,
							   request->addr, request->length,
							   request->access), &reply->handle);
}
