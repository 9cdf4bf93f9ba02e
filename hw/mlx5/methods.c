// SPDX-License-Identifier: GPL-2.0
/*
 * The provider's own ioctl methods: doorbell pages as UAR objects, which need no state here
 * because all pages are alike, and the queries behind ibv_import_device() and ibv_import_pd().
 */
#include <rdma/mlx5_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_verbs.h>

#include "mlx5.h"

#define MMAP_COMMAND_SHIFT	8

int cx5_query_context(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs)
{
	struct mlx5_ib_alloc_ucontext_resp reply;

	cx5_describe_context(to_cx5_context(to_softhca_context(context)), &reply);
	return uverbs_copy_to(attrs, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX, &reply, sizeof(reply));
}

static int query_pd(struct uverbs_attr_bundle *attrs)
{
	struct ib_pd *pd = ib_method_get_pd(attrs, MLX5_IB_ATTR_QUERY_PD_HANDLE);

	if (IS_ERR(pd))
		return PTR_ERR(pd);
	return uverbs_copy_to(attrs, MLX5_IB_ATTR_QUERY_PD_RESP_PDN, &to_softhca_pd(pd)->number,
			      sizeof(u32));
}

/* All that the reply can hold concerns the embedded switch, which is off. */
static int query_port(struct uverbs_attr_bundle *attrs)
{
	struct ib_device *device = attrs->context->device;
	struct mlx5_ib_uapi_query_port reply = {};
	u64 port;
	int err = ib_method_get_u64(attrs, MLX5_IB_ATTR_QUERY_PORT_PORT_NUM, &port);

	if (err)
		return err;
	if (!port || port > device->phys_port_cnt)
		return ib_refuse(device, -EINVAL, "query_port", "the card has no port %llu", port);
	return uverbs_copy_to(attrs, MLX5_IB_ATTR_QUERY_PORT, &reply, sizeof(reply));
}

static int alloc_uar(struct uverbs_attr_bundle *attrs)
{
	u64 offset = (u64)MLX5_IB_MMAP_NC_PAGE << MMAP_COMMAND_SHIFT << PAGE_SHIFT;
	u32 length = PAGE_SIZE, page = 0;
	int err;

	err = uverbs_copy_to(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_OFFSET, &offset,
			     sizeof(offset));
	if (err)
		return err;
	err = uverbs_copy_to(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_MMAP_LENGTH, &length,
			     sizeof(length));
	if (err)
		return err;
	err = uverbs_copy_to(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_PAGE_ID, &page, sizeof(page));
	if (err)
		return err;
	return ib_method_put_handle(attrs, MLX5_IB_ATTR_UAR_OBJ_ALLOC_HANDLE, page);
}

static int destroy_uar(struct uverbs_attr_bundle *attrs)
{
	return 0;
}

const struct ib_driver_method cx5_methods[] = {
	{ UVERBS_OBJECT_DEVICE, MLX5_IB_METHOD_QUERY_PORT, query_port },
	{ UVERBS_OBJECT_PD, MLX5_IB_METHOD_PD_QUERY, query_pd },
	{ MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_ALLOC, alloc_uar },
	{ MLX5_IB_OBJECT_UAR, MLX5_IB_METHOD_UAR_OBJ_DESTROY, destroy_uar },
	{}
};
