// SPDX-License-Identifier: GPL-2.0
/*
 * CREATE_MKEY: a key over a UMEM, or an indirect one over other keys. The entries of that each
 * have their own length (KLM), or all have one (KSM). No command can name a physical address.
 */
#include <linux/unaligned.h>

#include "devx.h"

static struct ib_mr *key_of_umem(struct cx5_command *command, struct ib_pd *pd,
				 const struct softhca_mr_attr *attr)
{
	u8 *umem = CX5_AFTER(create_mkey_in, command->in, translations_octword_actual_size, 0);
	struct softhca_mem *mem = cx5_find_umem(command, get_unaligned_be32(umem));

	if (IS_ERR(mem))
		return ERR_CAST(mem);
	return softhca_mr_of_mem(pd, command->name, mem, get_unaligned_be64(umem + 4), attr);
}

/* @entry_length is 0 for KLM. */
static struct ib_mr *key_of_keys(struct cx5_command *command, struct ib_pd *pd, u32 capacity,
				 u32 entry_length, const struct softhca_mr_attr *attr)
{
	const struct mlx5_klm *entries = MLX5_ADDR_OF(create_mkey_in, command->in, klm_pas_mtt);
	u32 count = MLX5_GET(create_mkey_in, command->in, translations_octword_actual_size);
	size_t given = (command->in_size - MLX5_ST_SZ_BYTES(create_mkey_in)) / sizeof(*entries);
	struct softhca_extent *extents __free(kvfree) = NULL;

	if (count > given)
		return ERR_PTR(cx5_fail(command, -EMSGSIZE, "the command has %zu of its %u entries",
					given, count));
	extents = kvcalloc(count, sizeof(*extents), GFP_KERNEL_ACCOUNT);
	if (!extents)
		return ERR_PTR(-ENOMEM);
	for (u32 i = 0; i < count; i++) {
		extents[i].addr = be64_to_cpu(entries[i].va);
		extents[i].length = entry_length ? entry_length : be32_to_cpu(entries[i].bcount);
		extents[i].lkey = be32_to_cpu(entries[i].key);
	}
	return softhca_mr_of_keys(pd, command->name, capacity, extents, count, attr);
}

static struct ib_mr *make_key(struct cx5_command *command, struct ib_pd *pd, void *mkc,
			      const struct softhca_mr_attr *attr)
{
	u32 mode = MLX5_GET(mkc, mkc, access_mode_4_2) << 2 | MLX5_GET(mkc, mkc, access_mode_1_0);
	u32 capacity = MLX5_GET(mkc, mkc, translations_octword_size);
	u32 log_length = MLX5_GET(mkc, mkc, log_page_size);

	switch (mode) {
	case MLX5_MKC_ACCESS_MODE_MTT:
		return key_of_umem(command, pd, attr);
	case MLX5_MKC_ACCESS_MODE_KLMS:
		return key_of_keys(command, pd, capacity, 0, attr);
	case MLX5_MKC_ACCESS_MODE_KSM:
		if (log_length >= BITS_PER_TYPE(u32))
			return ERR_PTR(cx5_fail(command, -EINVAL, "an entry has at most 2 GiB"));
		return key_of_keys(command, pd, capacity, BIT(log_length), attr);
	default:
		return ERR_PTR(cx5_fail(command, -EINVAL, "access mode %u is not MTT, KLM or KSM",
					mode));
	}
}

int cx5_create_mkey(struct cx5_command *command)
{
	void *mkc = MLX5_ADDR_OF(create_mkey_in, command->in, memory_key_mkey_entry);
	const struct softhca_mr_attr attr = {
		.iova = MLX5_GET64(mkc, mkc, start_addr),
		.length = MLX5_GET64(mkc, mkc, len),
		.access = (MLX5_GET(mkc, mkc, lw) ? IB_ACCESS_LOCAL_WRITE : 0) |
			  (MLX5_GET(mkc, mkc, rr) ? IB_ACCESS_REMOTE_READ : 0) |
			  (MLX5_GET(mkc, mkc, rw) ? IB_ACCESS_REMOTE_WRITE : 0) |
			  (MLX5_GET(mkc, mkc, a) ? IB_ACCESS_REMOTE_ATOMIC : 0),
		.tag = MLX5_GET(mkc, mkc, mkey_7_0),
		.has_tag = true,
		.invalid = MLX5_GET(mkc, mkc, free),
		.changeable = MLX5_GET(mkc, mkc, umr_en),
		.remote_invalidate = MLX5_GET(mkc, mkc, en_rinval),
	};
	struct ib_pd *pd;
	struct ib_mr *mr;

	if (MLX5_GET(mkc, mkc, bsf_en) || MLX5_GET(mkc, mkc, length64))
		return cx5_fail(command, -EOPNOTSUPP,
				"signatures, and keys of all addresses, are not modelled");
	pd = cx5_find_pd(command, MLX5_GET(mkc, mkc, pd));
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	mr = make_key(command, pd, mkc, &attr);
	if (IS_ERR(mr))
		return PTR_ERR(mr);
	MLX5_SET(create_mkey_out, command->out, mkey_index, mlx5_mkey_to_idx(mr->lkey));
	return ib_call_adopt_mr(command->call, pd, mr, IB_MR_TYPE_USER,
				ib_call_reply(command->call));
}
