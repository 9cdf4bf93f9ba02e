// SPDX-License-Identifier: GPL-2.0
/* XRC domains. Processes share one by opening it on the same inode; its last handle ends it. */
#include <linux/file.h>

#include "uverbs.h"

struct xrcd_handle {
	struct ib_handle handle;
	struct path path;	/* keeps the inode, and its file system mounted */
};

static struct ib_xrcd *xrcd_create(struct ib_call *call, struct inode *inode)
{
	struct xarray *xrcds = &call->file->node->xrcds;
	struct ib_device *device = call->device;
	struct ib_xrcd *xrcd __free(kfree) = kzalloc(device->ops.size_ib_xrcd, GFP_KERNEL_ACCOUNT);
	int err;

	lockdep_assert_held(&call->file->node->xrc_lock);
	if (!xrcd)
		return ERR_PTR(-ENOMEM);
	xrcd->device = device;
	xrcd->inode = inode;
	xa_init_flags(&xrcd->tgt_qps, XA_FLAGS_ACCOUNT);
	err = device->ops.alloc_xrcd(xrcd, ib_call_udata(call));
	if (err)
		return ERR_PTR(err);
	if (inode && xa_insert(xrcds, (unsigned long)inode, xrcd, GFP_KERNEL_ACCOUNT)) {
		device->ops.dealloc_xrcd(xrcd, ib_call_udata(call));
		return ERR_PTR(-ENOMEM);
	}
	return_ptr(xrcd);
}

static struct ib_xrcd *xrcd_open(struct ib_call *call, struct inode *inode, u32 flags)
{
	struct ib_uverbs_node *node = call->file->node;
	struct ib_xrcd *xrcd;

	guard(mutex)(&node->xrc_lock);
	xrcd = xa_load(&node->xrcds, (unsigned long)inode);
	if (xrcd && (flags & O_EXCL))
		return ERR_PTR(ib_call_refuse(call, -EINVAL,
					      "the file has a domain already, and O_EXCL is set"));
	if (!xrcd && inode && !(flags & O_CREAT))
		return ERR_PTR(ib_call_refuse(call, -EAGAIN,
					      "the file has no domain, and O_CREAT is not set"));
	if (!xrcd)
		xrcd = xrcd_create(call, inode);
	if (!IS_ERR(xrcd))
		atomic_inc(&xrcd->usecnt);
	return xrcd;
}

int ib_uverbs_open_xrcd(struct ib_call *call)
{
	const struct ib_uverbs_open_xrcd *request = call->in;
	struct file *filp __free(fput) = fget(request->fd);
	struct ib_uverbs_open_xrcd_resp *reply = call->out;
	struct xrcd_handle *opened;
	struct ib_xrcd *xrcd;

	if (!filp && request->fd != U32_MAX)
		return ib_call_refuse(call, -EBADF, "descriptor %d is not open", request->fd);
	opened = ib_call_new_handle(call, &ib_xrcd_kind, 0);
	if (IS_ERR(opened))
		return PTR_ERR(opened);
	xrcd = xrcd_open(call, filp ? file_inode(filp) : NULL, request->oflags);
	if (IS_ERR(xrcd))
		return PTR_ERR(xrcd);
	if (filp) {
		opened->path = filp->f_path;
		path_get(&opened->path);
	}
	return ib_handle_bind(&opened->handle, xrcd, &reply->xrcd_handle);
}

static int destroy_xrcd(struct ib_call *call, struct ib_handle *handle)
{
	struct ib_xrcd *xrcd = handle->uobject.object;
	struct ib_uverbs_node *node = call->file->node;

	scoped_guard(mutex, &node->xrc_lock) {
		if (atomic_dec_and_test(&xrcd->usecnt)) {
			xa_erase(&node->xrcds, (unsigned long)xrcd->inode);
			WARN_ON(call->device->ops.dealloc_xrcd(xrcd, ib_call_udata(call)));
			kfree(xrcd);
		}
	}
	path_put(&container_of(handle, struct xrcd_handle, handle)->path);
	return 0;
}

const struct ib_handle_kind ib_xrcd_kind = {
	"XRC domain", sizeof(struct xrcd_handle), destroy_xrcd
};
