// SPDX-License-Identifier: GPL-2.0
/*
 * A context and its doorbell pages. Each store names its queue, so all of a context's pages
 * and registers are alike.
 *
 * BlueFlame copies a whole WQE to a register, but the WQE and its record are in memory first. So
 * its first word is the doorbell, and the rest is ignored. Each store is a trap, so the provider
 * is told that there is no BlueFlame, as on a host without write combining.
 */
#include <linux/unaligned.h>

#include "mlx5.h"

#define BLUEFLAME_BUFFER	256
/* For thread domains. */
#define DYNAMIC_REGISTERS	1024

void cx5_describe_context(struct cx5_context *context, struct mlx5_ib_alloc_ucontext_resp *reply)
{
	const struct softhca_dev *dev = softhca_dev_of(&context->base);

	*reply = (struct mlx5_ib_alloc_ucontext_resp){
		.qp_tab_size = dev->profile.attrs.max_qp,
		.cache_line_size = cache_line_size(),
		.max_sq_desc_sz = MLX5_SEND_WQE_MAX_SIZE,
		.max_rq_desc_sz = CX5_MAX_RECV_WQE,
		.max_send_wqebb = CX5_MAX_QUEUE,
		.max_recv_wr = CX5_MAX_QUEUE,
		.max_srq_recv_wr = CX5_MAX_QUEUE,
		.num_ports = dev->ib.phys_port_cnt,
		.comp_mask = MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_CORE_CLOCK_OFFSET |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_DUMP_FILL_MKEY |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_ECE |
			     MLX5_IB_ALLOC_UCONTEXT_RESP_MASK_MKEY_UPDATE_TAG,
		.response_length = sizeof(*reply),
		.cqe_version = context->cqe_version,
		.cmds_supp_uhw = MLX5_USER_CMDS_SUPP_UHW_QUERY_DEVICE |
				 MLX5_USER_CMDS_SUPP_UHW_CREATE_AH,
		.clock_info_versions = BIT(MLX5_IB_CLOCK_INFO_V1),
		.log_uar_size = MLX5_ADAPTER_PAGE_SHIFT,
		.num_uars_per_page = 1,
		.dump_fill_mkey = CX5_NULL_KEY,
	};
	if (context->dynamic_uar)
		return;
	reply->tot_bfregs = MLX5_NON_FP_BFREGS_PER_UAR;
	reply->num_dyn_bfregs = DYNAMIC_REGISTERS;
}

int cx5_setup_context(struct softhca_context *base, struct ib_udata *udata)
{
	/* DEVX and UAR objects are driver methods, which only our core takes from a card. */
	const u32 flags = IS_ENABLED(CONFIG_SOFTHCA_CORE) ? MLX5_IB_ALLOC_UCTX_DEVX : 0;
	struct cx5_context *context = to_cx5_context(base);
	struct mlx5_ib_alloc_ucontext_req_v2 command;
	struct mlx5_ib_alloc_ucontext_resp reply;
	int err;

	err = softhca_read_command(softhca_dev_of(base), "alloc_context", udata, &command,
				   sizeof(command), sizeof(struct mlx5_ib_alloc_ucontext_req));
	if (err)
		return err;
	/* Not logged: the provider asks for DEVX at every open, and can do without. */
	if (command.flags & ~flags || command.comp_mask)
		return -EOPNOTSUPP;

	context->cqe_version = min_t(u8, command.max_cqe_version, 1);
	context->devx = command.flags;
	xa_init_flags(&context->pd_handles, XA_FLAGS_ACCOUNT);
	xa_init_flags(&context->dms, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	mutex_init(&context->dm_lock);
	context->dynamic_uar = IS_ENABLED(CONFIG_SOFTHCA_CORE) &&
			       command.lib_caps & MLX5_LIB_CAP_DYN_UAR;
	cx5_describe_context(context, &reply);
	reply.response_length = min(sizeof(reply), udata->outlen);
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

void cx5_release_context(struct softhca_context *context)
{
	xa_destroy(&to_cx5_context(context)->pd_handles);
}

int cx5_mmap(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	switch (FIELD_GET(CX5_MMAP_COMMAND, vma->vm_pgoff)) {
	case MLX5_IB_MMAP_REGULAR_PAGE:
	case MLX5_IB_MMAP_NC_PAGE:
	case MLX5_IB_MMAP_ALLOC_WC:
		return softhca_map_pollable_doorbell(to_softhca_context(context), vma);
	case MLX5_IB_MMAP_CLOCK_INFO:
		return cx5_map_clock(context, vma);
	case MLX5_IB_MMAP_CORE_CLOCK:
		return softhca_map_clock(context->device, vma);
	case MLX5_IB_MMAP_DEVICE_MEM:
		if (IS_ENABLED(CONFIG_SOFTHCA_CORE))
			return cx5_map_dm(to_cx5_context(to_softhca_context(context)), vma);
		fallthrough;
	default:
		return ib_refuse(context->device, -EOPNOTSUPP, "mmap",
				 "page %#lx asked for, which is no doorbell and no clock",
				 vma->vm_pgoff);
	}
}

static void cq_doorbell(struct softhca_context *context, u32 cqn, u32 command)
{
	struct softhca_cq *cq = softhca_context_get_cq(context, cqn & SOFTHCA_NUMBER_MASK);

	if (!cq)
		return;
	cx5_arm_cq(cq, command);
	softhca_put(cq);
}

void cx5_doorbell(struct softhca_context *context, u32 offset, const void *bytes, u32 size)
{
	u32 first, second;

	if (size != sizeof(__be64))
		return;
	first = get_unaligned_be32(bytes);
	second = get_unaligned_be32(bytes + 4);
	/* A send doorbell holds the first two words of a WQE. */
	if (offset >= MLX5_BF_OFFSET && IS_ALIGNED(offset, BLUEFLAME_BUFFER))
		mellanox_ring(context, second >> MLX5_WQE_CTRL_QPN_SHIFT);
	else if (offset == MLX5_CQ_DOORBELL)
		cq_doorbell(context, second, first);
}
