// SPDX-License-Identifier: GPL-2.0
/*
 * The table of the provider's own ioctl methods, and the smallest of them: doorbell pages as UAR
 * objects, which are all alike, and the queries behind ibv_import_device() and ibv_import_pd().
 */
#include "methods.h"

struct uar_reply {
	u32 handle;
	u32 page_id;
	u32 mmap_length;
	u64 mmap_offset;
};

int cx5_query_context(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs)
{
	struct mlx5_ib_alloc_ucontext_resp reply;

	cx5_describe_context(to_cx5_context(to_softhca_context(context)), &reply);
	return uverbs_copy_to(attrs, MLX5_IB_ATTR_QUERY_CONTEXT_RESP_UCTX, &reply, sizeof(reply));
}

static u32 word_of(const struct ib_call *call)
{
	return *(const u32 *)ib_call_request(call);
}

static int query_pd(struct ib_call *call)
{
	struct ib_pd *pd = ib_call_get(call, &ib_pd_kind, word_of(call));

	if (IS_ERR(pd))
		return PTR_ERR(pd);
	*(u32 *)ib_call_reply(call) = to_softhca_pd(pd)->number;
	return 0;
}

/* All that the reply can hold concerns the embedded switch, which is off. */
static int query_port(struct ib_call *call)
{
	if (rdma_is_port_valid(&cx5_dev_of(call)->ib, word_of(call)))
		return 0;
	return cx5_refuse(call, -EINVAL, "query_port", "the card has no port %u", word_of(call));
}

static int destroy_uar(struct ib_call *call, struct ib_handle *handle)
{
	return 0;
}

const struct ib_handle_kind cx5_uar_kind = { "UAR", sizeof(struct ib_handle), destroy_uar };

static int alloc_uar(struct ib_call *call)
{
	struct uar_reply *reply = ib_call_reply(call);
	struct ib_handle *handle;

	if (word_of(call) > MLX5_IB_UAPI_UAR_ALLOC_TYPE_NC)
		return cx5_refuse(call, -EOPNOTSUPP, "alloc_uar", "the card has no UAR of type %u",
				  word_of(call));
	handle = ib_call_new_handle(call, &cx5_uar_kind, 0);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	reply->page_id = CX5_ID_OF_HANDLE(handle->uobject.id);
	reply->mmap_length = PAGE_SIZE;
	reply->mmap_offset = PFN_PHYS(FIELD_PREP(CX5_MMAP_COMMAND, MLX5_IB_MMAP_NC_PAGE));
	return ib_handle_bind(handle, cx5_context_of(call), &reply->handle);
}

/* For a provider that has a fixed set of pages. Commands take any number from it. */
static int query_uar(struct ib_call *call)
{
	if (cx5_context_of(call)->dynamic_uar)
		return cx5_refuse(call, -EINVAL, "query_uar", "the context's UARs are objects");
	*(u32 *)ib_call_reply(call) = word_of(call) / MLX5_BFREGS_PER_UAR + 1;
	return 0;
}

#define FIELDS(...)		((const struct ib_field []){ __VA_ARGS__, {} })
#define WORD(id, kind)		IB_WHOLE(MLX5_IB_ATTR_##id, kind, u32)
#define NEEDS(id, kind, ...)	IB_NEEDS(MLX5_IB_ATTR_##id, kind, __VA_ARGS__)
#define TAKES(id, kind, ...)	IB_TAKES(MLX5_IB_ATTR_##id, kind, __VA_ARGS__)
#define SUBJECT(id, kind)	IB_SUBJECT(MLX5_IB_ATTR_##id, kind)
/* A firmware command or its reply, whose headers are of one size. */
#define MAILBOX(id) IB_BUFFER(MLX5_IB_ATTR_DEVX_##id, MLX5_ST_SZ_BYTES(general_obj_in_cmd_hdr))

static const struct ib_field port_fields[] = {
	WORD(QUERY_PORT_PORT_NUM, INTEGER),
	{ MLX5_IB_ATTR_QUERY_PORT, IB_FIELD_STRUCT_OUT, false, 0,
	  sizeof(struct mlx5_ib_uapi_query_port),
	  offsetofend(struct mlx5_ib_uapi_query_port, reg_c0) },
	{}
};

static const struct ib_field uar_fields[] = {
	WORD(UAR_OBJ_ALLOC_TYPE, CONSTANT),
	NEEDS(UAR_OBJ_ALLOC_HANDLE, NEW, uar_reply, handle),
	NEEDS(UAR_OBJ_ALLOC_PAGE_ID, OUTPUT, uar_reply, page_id),
	NEEDS(UAR_OBJ_ALLOC_MMAP_LENGTH, OUTPUT, uar_reply, mmap_length),
	NEEDS(UAR_OBJ_ALLOC_MMAP_OFFSET, OUTPUT, uar_reply, mmap_offset),
	{}
};

static const struct ib_field alloc_dm_fields[] = {
	IB_NEEDS(UVERBS_ATTR_ALLOC_DM_LENGTH, INTEGER, cx5_dm_request, length),
	IB_NEEDS(UVERBS_ATTR_ALLOC_DM_ALIGNMENT, INTEGER, cx5_dm_request, log_alignment),
	TAKES(ALLOC_DM_REQ_TYPE, CONSTANT, cx5_dm_request, type),
	IB_NEEDS(UVERBS_ATTR_ALLOC_DM_HANDLE, NEW, cx5_dm_reply, handle),
	NEEDS(ALLOC_DM_RESP_START_OFFSET, OUTPUT, cx5_dm_reply, start_offset),
	TAKES(ALLOC_DM_RESP_PAGE_INDEX, OUTPUT, cx5_dm_reply, page_index),
	{}
};

static const struct ib_field query_dm_fields[] = {
	SUBJECT(QUERY_DM_REQ_HANDLE, cx5_dm_kind),
	NEEDS(QUERY_DM_RESP_START_OFFSET, OUTPUT, cx5_dm_reply, start_offset),
	NEEDS(QUERY_DM_RESP_PAGE_INDEX, OUTPUT, cx5_dm_reply, page_index),
	NEEDS(QUERY_DM_RESP_LENGTH, OUTPUT, cx5_dm_reply, length),
	{}
};

static const struct ib_field dm_mr_fields[] = {
	IB_NAMES(UVERBS_ATTR_REG_DM_MR_DM_HANDLE, cx5_dm_kind, cx5_dm_request, dm_handle),
	IB_NAMES(UVERBS_ATTR_REG_DM_MR_PD_HANDLE, ib_pd_kind, cx5_dm_request, pd_handle),
	IB_NEEDS(UVERBS_ATTR_REG_DM_MR_OFFSET, INTEGER, cx5_dm_request, offset),
	IB_NEEDS(UVERBS_ATTR_REG_DM_MR_LENGTH, INTEGER, cx5_dm_request, length),
	IB_TAKES(UVERBS_ATTR_REG_DM_MR_ACCESS_FLAGS, FLAGS, cx5_dm_request, access),
	IB_NEEDS(UVERBS_ATTR_REG_DM_MR_HANDLE, NEW, cx5_dm_reply, handle),
	IB_NEEDS(UVERBS_ATTR_REG_DM_MR_RESP_LKEY, OUTPUT, cx5_dm_reply, lkey),
	IB_NEEDS(UVERBS_ATTR_REG_DM_MR_RESP_RKEY, OUTPUT, cx5_dm_reply, rkey),
	{}
};

static const struct ib_field umem_fields[] = {
	NEEDS(DEVX_UMEM_REG_ADDR, INTEGER, cx5_umem_request, addr),
	NEEDS(DEVX_UMEM_REG_LEN, INTEGER, cx5_umem_request, length),
	TAKES(DEVX_UMEM_REG_ACCESS, FLAGS, cx5_umem_request, access),
	TAKES(DEVX_UMEM_REG_PGSZ_BITMAP, CONSTANT, cx5_umem_request, page_sizes),
	TAKES(DEVX_UMEM_REG_DMABUF_FD, DESCRIPTOR, cx5_umem_request, dmabuf_fd),
	NEEDS(DEVX_UMEM_REG_HANDLE, NEW, cx5_umem_reply, handle),
	NEEDS(DEVX_UMEM_REG_OUT_ID, OUTPUT, cx5_umem_reply, id),
	{}
};

static const struct ib_field subscribe_fields[] = {
	NEEDS(DEVX_SUBSCRIBE_EVENT_FD_HANDLE, DESCRIPTOR, cx5_subscribe_request, channel_fd),
	{ MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE, IB_FIELD_HANDLE, true,
	  IB_PLACE(cx5_subscribe_request, handle), .object = &ib_by_driver_kind },
	IB_BUFFER(MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST, sizeof(u16)),
	TAKES(DEVX_SUBSCRIBE_EVENT_COOKIE, INTEGER, cx5_subscribe_request, cookie),
	TAKES(DEVX_SUBSCRIBE_EVENT_FD_NUM, INTEGER, cx5_subscribe_request, eventfd),
	{}
};

#define METHOD(object, method) \
	.object_id = MLX5_IB_OBJECT_##object, .method_id = MLX5_IB_METHOD_##method
#define DESTROY(name, kind)	{ name, ib_uverbs_destroy, .destroys = &(kind) }

const struct ib_method cx5_methods[] = {
	{ UVERBS_OBJECT_DEVICE, MLX5_IB_METHOD_QUERY_PORT, { "query_port", query_port },
	  port_fields },
	{ UVERBS_OBJECT_PD, MLX5_IB_METHOD_PD_QUERY, { "query_pd", query_pd },
	  FIELDS(SUBJECT(QUERY_PD_HANDLE, ib_pd_kind), WORD(QUERY_PD_RESP_PDN, OUTPUT)) },
	{ METHOD(UAR, UAR_OBJ_ALLOC), { "alloc_uar", alloc_uar }, uar_fields },
	{ METHOD(UAR, UAR_OBJ_DESTROY), DESTROY("free_uar", cx5_uar_kind),
	  FIELDS(SUBJECT(UAR_OBJ_DESTROY_HANDLE, cx5_uar_kind)) },

	{ UVERBS_OBJECT_DM, UVERBS_METHOD_DM_ALLOC, { "alloc_dm", cx5_alloc_dm }, alloc_dm_fields },
	{ UVERBS_OBJECT_DM, UVERBS_METHOD_DM_FREE, DESTROY("free_dm", cx5_dm_kind),
	  FIELDS(IB_SUBJECT(UVERBS_ATTR_FREE_DM_HANDLE, cx5_dm_kind)) },
	{ UVERBS_OBJECT_DM, MLX5_IB_METHOD_DM_QUERY, { "query_dm", cx5_query_dm },
	  query_dm_fields },
	{ UVERBS_OBJECT_MR, UVERBS_METHOD_DM_MR_REG, { "reg_dm_mr", cx5_reg_dm_mr }, dm_mr_fields },

	{ METHOD(DEVX, DEVX_OTHER), { "devx_general_cmd", cx5_devx_other },
	  FIELDS(MAILBOX(OTHER_CMD_IN), MAILBOX(OTHER_CMD_OUT)) },
	{ METHOD(DEVX, DEVX_QUERY_UAR), { "query_uar", query_uar },
	  FIELDS(WORD(DEVX_QUERY_UAR_USER_IDX, INTEGER), WORD(DEVX_QUERY_UAR_DEV_IDX, OUTPUT)) },
	{ METHOD(DEVX, DEVX_QUERY_EQN), { "devx_query_eqn", cx5_query_eqn },
	  FIELDS(WORD(DEVX_QUERY_EQN_USER_VEC, INTEGER), WORD(DEVX_QUERY_EQN_DEV_EQN, OUTPUT)) },
	{ METHOD(DEVX, DEVX_SUBSCRIBE_EVENT), { "devx_subscribe", cx5_subscribe },
	  subscribe_fields },
	{ METHOD(DEVX_ASYNC_EVENT_FD, DEVX_ASYNC_EVENT_FD_ALLOC),
	  { "devx_create_event_channel", cx5_create_event_channel },
	  FIELDS(WORD(DEVX_ASYNC_EVENT_FD_ALLOC_FLAGS, FLAGS),
		 WORD(DEVX_ASYNC_EVENT_FD_ALLOC_HANDLE, NEW)) },
	{ METHOD(DEVX_UMEM, DEVX_UMEM_REG), { "devx_umem_reg", cx5_reg_umem }, umem_fields },
	{ METHOD(DEVX_UMEM, DEVX_UMEM_DEREG), DESTROY("devx_umem_dereg", cx5_umem_kind),
	  FIELDS(SUBJECT(DEVX_UMEM_DEREG_HANDLE, cx5_umem_kind)) },
	{ METHOD(DEVX_OBJ, DEVX_OBJ_CREATE), { "devx_obj_create", cx5_devx_create },
	  FIELDS(WORD(DEVX_OBJ_CREATE_HANDLE, NEW),
		 MAILBOX(OBJ_CREATE_CMD_IN), MAILBOX(OBJ_CREATE_CMD_OUT)) },
	{ METHOD(DEVX_OBJ, DEVX_OBJ_MODIFY), { "devx_obj_modify", cx5_devx_modify },
	  FIELDS(SUBJECT(DEVX_OBJ_MODIFY_HANDLE, ib_any_kind),
		 MAILBOX(OBJ_MODIFY_CMD_IN), MAILBOX(OBJ_MODIFY_CMD_OUT)) },
	{ METHOD(DEVX_OBJ, DEVX_OBJ_QUERY), { "devx_obj_query", cx5_devx_query },
	  FIELDS(SUBJECT(DEVX_OBJ_QUERY_HANDLE, ib_any_kind),
		 MAILBOX(OBJ_QUERY_CMD_IN), MAILBOX(OBJ_QUERY_CMD_OUT)) },
	{ METHOD(DEVX_OBJ, DEVX_OBJ_DESTROY), DESTROY("devx_obj_destroy", ib_by_driver_kind),
	  FIELDS(SUBJECT(DEVX_OBJ_DESTROY_HANDLE, ib_by_driver_kind)) },
	{}
};
