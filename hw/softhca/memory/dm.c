// SPDX-License-Identifier: GPL-2.0
/*
 * Device memory. Only its amount is modelled: each allocation has pages of its own, so that a
 * mapping shows nobody else's bytes, and none fails for fragmentation.
 */
#include "../internal.h"

static u64 rounded(const struct softhca_dev *dev, u64 length)
{
	return ALIGN(length, dev->profile.device_memory_unit);
}

static void dm_release(struct softhca_mem *mem)
{
	softhca_shared_release(mem->source);
	ib_pool_uncharge(mem->dev->dm_pool, rounded(mem->dev, mem->length));
}

static struct softhca_mem *dm_new(struct softhca_dev *dev, u64 length)
{
	struct softhca_shared *shared = softhca_shared_alloc_unlocked(length);
	struct softhca_mem *mem;

	if (IS_ERR(shared))
		return ERR_CAST(shared);
	mem = softhca_mem_contiguous(dev, softhca_shared_bytes(shared), length);
	if (IS_ERR(mem)) {
		softhca_shared_release(shared);
		return mem;
	}
	mem->release = dm_release;
	mem->source = shared;
	return mem;
}

struct softhca_mem *softhca_dm_alloc(struct softhca_dev *dev, u64 length)
{
	u64 limit = dev->profile.attrs.max_dm_size;
	struct softhca_mem *mem;
	int err;

	err = softhca_verb_fault(&dev->ib, SOFTHCA_VERB_ALLOC_DM);
	if (err)
		return ERR_PTR(err);
	if (!length || length > limit)
		return ERR_PTR(ib_refuse(&dev->ib, length ? -ENOMEM : -EINVAL, "alloc_dm",
					 "length %llu is not 1 to max_dm_size, %llu", length,
					 limit));
	err = ib_pool_charge(dev->dm_pool, rounded(dev, length), "alloc_dm");
	if (err)
		return ERR_PTR(err);
	mem = dm_new(dev, length);
	if (IS_ERR(mem))
		ib_pool_uncharge(dev->dm_pool, rounded(dev, length));
	return mem;
}
EXPORT_SYMBOL_GPL(softhca_dm_alloc);

int softhca_dm_map(struct softhca_mem *mem, struct vm_area_struct *vma)
{
	return softhca_shared_map(mem->source, &mem->dev->ib, vma);
}
EXPORT_SYMBOL_GPL(softhca_dm_map);
