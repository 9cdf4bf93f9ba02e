// SPDX-License-Identifier: GPL-2.0
/*
 * Fast registration, for the kernel's clients. A list of pages is staged, and a WR then gives it
 * to the key. A list with gaps becomes an indirect key over the PD's own DMA key.
 */
#include "mr.h"

static int give_pages(struct softhca_dev *dev, struct softhca_mr *mr)
{
	struct softhca_mem *mem = softhca_mem_alloc(dev, "alloc_mr", mr->max_pages);

	if (IS_ERR(mem))
		return PTR_ERR(mem);
	mr->key->mem = mem;
	return 0;
}

static int give_layouts(struct softhca_mr *mr, u32 capacity)
{
	mr->key->layout = softhca_layout_alloc(capacity);
	mr->staged_layout = softhca_layout_alloc(capacity);
	return mr->key->layout && mr->staged_layout ? 0 : -ENOMEM;
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct softhca_dev *dev = to_softhca_dev(pd->device);
	u32 limit = dev->profile.attrs.max_fast_reg_page_list_len;
	bool gaps = type == IB_MR_TYPE_SG_GAPS;
	struct softhca_mr *mr;
	int err;

	err = softhca_verb_fault(pd->device, SOFTHCA_VERB_ALLOC_MR);
	if (err)
		return ERR_PTR(err);
	if (gaps ? !(dev->profile.attrs.kernel_cap_flags & IBK_SG_GAPS_REG) :
		   type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (max_pages > limit)
		return ERR_PTR(ib_refuse(&dev->ib, -EINVAL, "alloc_mr",
					 "%u pages exceed max_fast_reg_page_list_len %u", max_pages,
					 limit));
	mr = softhca_mr_create(pd, "alloc_mr", SOFTHCA_KEY_FAST, gaps ? 0 : max_pages);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	err = gaps ? give_layouts(mr, max_pages) : give_pages(dev, mr);
	if (err) {
		softhca_mr_destroy(dev, mr);
		return ERR_PTR(err);
	}
	return &mr->ib;
}

static int stage_page(struct ib_mr *ibmr, u64 addr)
{
	struct softhca_mr *mr = to_mr(ibmr);

	if (mr->num_pages == mr->max_pages)
		return -ENOMEM;
	mr->staged[mr->num_pages++] = ib_virt_dma_to_ptr(addr);
	return 0;
}

/* Returns how many elements found room. *@offset is into the first, and then into the next. */
static int stage_extents(struct softhca_mr *mr, struct scatterlist *list, int nents,
			 unsigned int *offset)
{
	u32 skip = offset ? *offset : 0;
	struct scatterlist *sg;
	int count;

	softhca_layout_clear(mr->staged_layout, 1);
	mr->ib.iova = sg_dma_address(list) + skip;
	for_each_sg(list, sg, nents, count) {
		const struct softhca_extent extent = {
			sg_dma_address(sg) + skip, sg_dma_len(sg) - skip, mr->ib.pd->local_dma_lkey
		};

		if (!softhca_layout_add(mr->staged_layout, &extent))
			break;
		skip = 0;
	}
	mr->ib.length = softhca_layout_length(mr->staged_layout);
	if (offset)
		*offset = skip;
	return count;
}

static int map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	struct softhca_mr *mr = to_mr(ibmr);

	if (mr->staged_layout)
		return stage_extents(mr, sg, nents, offset);
	mr->num_pages = 0;
	return ib_sg_to_pages(ibmr, sg, nents, offset, stage_page);
}

static bool take_staged(const struct softhca_mr *mr, const struct softhca_binding *bind)
{
	u32 offset = bind->iova & (mr->ib.page_size - 1);
	struct softhca_mem *mem = mr->key->mem;

	if (mr->staged_layout) {
		softhca_layout_copy(mr->key->layout, mr->staged_layout);
		return bind->length <= softhca_layout_length(mr->staged_layout);
	}
	if (offset + bind->length > (u64)mr->num_pages * mr->ib.page_size)
		return false;
	memcpy(mem->pages, mr->staged, mr->num_pages * sizeof(*mr->staged));
	mem->page_shift = ilog2(mr->ib.page_size);
	mem->offset = offset;
	return true;
}

/* Executes IB_WR_REG_MR, which only the kernel's own ring can carry. */
const char *softhca_fast_register(struct softhca_qp *qp, const struct softhca_binding *bind)
{
	const struct softhca_mr *mr = to_mr(bind->mr);
	struct softhca_key *key = mr->key;

	guard(spinlock_bh)(&key->lock);
	if (key->kind != SOFTHCA_KEY_FAST || key->pd != qp->ib.pd ||
	    SOFTHCA_KEY_INDEX(key->key) != SOFTHCA_KEY_INDEX(bind->key))
		return "the key is not a fast-registration key of the QP's protection domain";
	if (atomic_read(&key->users))
		return "the region must be invalidated before it is registered again";
	if (!take_staged(mr, bind))
		return "the region is longer than its page list";

	key->key = bind->key;
	key->iova = bind->iova;
	key->length = bind->length;
	key->access = bind->access;
	softhca_key_validate(key);
	return NULL;
}

const struct ib_device_ops softhca_fast_reg_ops = {
	.alloc_mr = alloc_mr,
	.map_mr_sg = map_mr_sg,
};
