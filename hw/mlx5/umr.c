// SPDX-License-Identifier: GPL-2.0
/*
 * UMR WQEs. Binds, local invalidations and the layouts of indirect keys are all written as changes
 * to a key's context: a mask of the fields that count, the fields, and a list of entries.
 */
#include "mlx5.h"

#define KEY_TAG		GENMASK(7, 0)
/* Fails unless the window is bound to this QP. */
#define UMR_CHECK_QPN	BIT(3)
/* In the place of the first entry's key. No key has it: its index is among the firmware's. */
#define UMR_REPEAT	0x400

static_assert(MLX5_SEND_WQE_MAX_SIZE - 2 * MLX5_SEND_WQE_BB <=
	      SOFTHCA_WR_PAYLOAD / sizeof(struct softhca_extent) * MELLANOX_WQE_UNIT);

union entry {
	struct mlx5_klm plain;
	struct mlx5_stride_block_ctrl_seg repeat;
	struct mlx5_stride_block_entry strided;
};

static void decode_fields(struct softhca_binding *bind, u64 mask,
			  const struct mlx5_mkey_seg *context)
{
	static const struct {
		u32 mask;
		u8 permission;
		u8 access;
	} rights[] = {
		{ MLX5_MKEY_MASK_LW, MLX5_PERM_LOCAL_WRITE, IB_ACCESS_LOCAL_WRITE },
		{ MLX5_MKEY_MASK_RR, MLX5_PERM_REMOTE_READ, IB_ACCESS_REMOTE_READ },
		{ MLX5_MKEY_MASK_RW, MLX5_PERM_REMOTE_WRITE, IB_ACCESS_REMOTE_WRITE },
		{ MLX5_MKEY_MASK_A, MLX5_PERM_ATOMIC, IB_ACCESS_REMOTE_ATOMIC },
	};

	bind->iova = be64_to_cpu(context->start_addr);
	bind->length = be64_to_cpu(context->len);
	bind->sets |= (mask & MLX5_MKEY_MASK_START_ADDR ? SOFTHCA_SETS_IOVA : 0) |
		      (mask & MLX5_MKEY_MASK_LEN ? SOFTHCA_SETS_LENGTH : 0) |
		      (mask & MLX5_MKEY_MASK_FREE ? SOFTHCA_SETS_VALID : 0);
	for (unsigned int i = 0; i < ARRAY_SIZE(rights); i++) {
		if (mask & rights[i].mask)
			bind->access_mask |= rights[i].access;
		if (context->flags & rights[i].permission)
			bind->access |= rights[i].access;
	}
}

static struct softhca_extent extent_of(const union entry *entry, bool strided)
{
	struct softhca_extent extent = {
		.addr = be64_to_cpu(entry->plain.va),
		.length = be32_to_cpu(entry->plain.bcount),
		.lkey = be32_to_cpu(entry->plain.key),
	};

	if (strided) {
		extent.length = be16_to_cpu(entry->strided.bcount);
		extent.stride = be16_to_cpu(entry->strided.stride);
	}
	return extent;
}

/* The list is padded with empty entries. Returns the bytes of all its rounds. */
static u64 decode_entries(struct mellanox_wqe *wqe, struct softhca_wr *wr, u32 count)
{
	struct softhca_extent *extents = softhca_wr_extents(wr);
	struct softhca_binding *bind = &wr->bind;
	bool strided = false;
	union entry entry;
	u64 length = 0;

	bind->rounds = 1;
	for (u32 i = 0; i < count && mellanox_wqe_take(wqe, wr, &entry, sizeof(entry)); i++) {
		struct softhca_extent extent = extent_of(&entry, strided);

		if (!i && be32_to_cpu(entry.repeat.op) == UMR_REPEAT) {
			strided = true;
			bind->rounds = be32_to_cpu(entry.repeat.repeat_count);
			count = min_t(u32, count, be16_to_cpu(entry.repeat.num_entries) + 1);
		} else if (extent.length) {
			extents[bind->extents++] = extent;
			length += extent.length;
		}
	}
	if (bind->extents) {
		bind->mr_lkey = extents->lkey;
		bind->mr_addr = extents->addr;
	}
	return size_mul(length, bind->rounds);
}

void cx5_decode_umr(struct mellanox_wqe *wqe, struct softhca_wr *wr, u32 key)
{
	struct softhca_binding *bind = &wr->bind;
	struct mlx5_wqe_umr_ctrl_seg control;
	struct mlx5_mkey_seg context;
	u32 count;
	u64 mask;

	wr->request.opcode = IB_WR_BIND_MW;
	if (!mellanox_wqe_take(wqe, wr, &control, sizeof(control)) ||
	    !mellanox_wqe_take(wqe, wr, &context, sizeof(context)))
		return;
	mask = be64_to_cpu(control.mkey_mask);
	bind->key = (key & ~KEY_TAG) | (be32_to_cpu(context.qpn_mkey7_0) & KEY_TAG);
	bind->sets = mask & MLX5_MKEY_MASK_KEY ? SOFTHCA_SETS_TAG : 0;
	bind->type = mask & MLX5_MKEY_MASK_QPN ? IB_MW_TYPE_2 : IB_MW_TYPE_1;
	if (context.status & MLX5_MKEY_STATUS_FREE) {
		bind->sets |= SOFTHCA_SETS_INVALID;
		if (bind->type == IB_MW_TYPE_2) {
			wr->request.opcode = IB_WR_LOCAL_INV;
			wr->request.invalidate_rkey = key;
			wr->must_be_bound = control.flags & UMR_CHECK_QPN;
		}
		return;
	}

	bind->must_be_invalid = control.flags & MLX5_UMR_CHECK_FREE;
	decode_fields(bind, mask, &context);
	count = be16_to_cpu(control.xlt_octowords);
	if (count && (!(control.flags & MLX5_UMR_INLINE) || control.xlt_offset))
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR,
				  "only a whole list of entries inside the WQE is modelled");
	else if (count && bind->length > decode_entries(wqe, wr, count))
		softhca_wr_reject(wr, IB_WC_MW_BIND_ERR, "the key is longer than its entries");
}
