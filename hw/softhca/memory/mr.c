// SPDX-License-Identifier: GPL-2.0
/* The verbs for memory regions and windows. */
#include "../internal.h"

struct softhca_mr {
	struct ib_mr ib;
	struct softhca_key *key;
	/* Fast registration: the pages that ib_map_mr_sg() staged for the next IB_WR_REG_MR. */
	u32 max_pages;
	u32 num_pages;
	u8 *staged[];
};

struct softhca_mw {
	struct ib_mw ib;
	struct softhca_key *key;
};

#define to_mr(ibmr) container_of(ibmr, struct softhca_mr, ib)
#define to_mw(ibmw) container_of(ibmw, struct softhca_mw, ib)

static struct softhca_mr *mr_create(struct ib_pd *pd, const char *call, enum softhca_key_kind kind,
				    u32 max_pages)
{
	struct softhca_mr *mr __free(kfree) = kzalloc(struct_size(mr, staged, max_pages),
						      GFP_KERNEL_ACCOUNT | __GFP_NOWARN);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->key = softhca_key_create(to_softhca_dev(pd->device), call, kind, pd);
	if (IS_ERR(mr->key))
		return ERR_CAST(mr->key);
	mr->max_pages = max_pages;
	mr->ib.lkey = mr->key->key;
	mr->ib.rkey = mr->key->key;
	return_ptr(mr);
}

static void mr_destroy(struct softhca_dev *dev, struct softhca_mr *mr)
{
	struct softhca_mem *mem = mr->key->mem;

	softhca_key_destroy(dev, mr->key);
	softhca_mem_put(mem);
	kfree(mr);
}

/* Makes the key grant exactly this, and returns the memory that it had before. */
static struct softhca_mem *mr_set(struct softhca_key *key, const struct ib_pd *pd,
				  struct softhca_mem *mem, u64 iova, u64 length, int access)
{
	guard(spinlock_bh)(&key->lock);
	softhca_key_revoke(key);
	swap(key->mem, mem);
	key->pd = pd;
	key->iova = iova;
	key->length = length;
	key->access = access;
	softhca_key_validate(key);
	return mem;
}

/* Keeps windows off a region that is about to change or go. */
static int mr_close(struct ib_mr *ibmr, const char *call)
{
	int windows = atomic_cmpxchg(&to_mr(ibmr)->key->windows, 0, -1);

	if (!windows)
		return 0;
	return ib_refuse(ibmr->device, -EBUSY, call, "%d windows are still bound to key %#x",
			 windows, ibmr->lkey);
}

static struct ib_mr *reg_user_mr(struct ib_pd *pd, u64 start, u64 length, u64 iova,
				 int access AND_IB_DMAH(struct ib_dmah *dmah),
				 struct ib_udata *udata)
{
	struct softhca_dev *dev = to_softhca_dev(pd->device);
	struct softhca_mem *mem;
	struct softhca_mr *mr;
	int err;

	err = softhca_verb_fault(pd->device, SOFTHCA_VERB_REG_MR);
	if (err)
		return ERR_PTR(err);
	mr = mr_create(pd, "reg_mr", SOFTHCA_KEY_USER, 0);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	mem = softhca_mem_pin(dev, "reg_mr", start, length, access);
	if (IS_ERR(mem)) {
		mr_destroy(dev, mr);
		return ERR_CAST(mem);
	}
	if (access & IB_ZERO_BASED && iova)
		ib_report(IB_INCIDENT(pd->device, "ignored-flag", current),
			  "reg_mr: IBV_ACCESS_ZERO_BASED is ignored on host memory; for offsets, use ibv_reg_mr_iova() with 0");
	mr_set(mr->key, pd, mem, iova, length, access);
	return &mr->ib;
}

static struct ib_mr *rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				   int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct softhca_key *key = to_mr(ibmr)->key;
	struct softhca_mem *mem = key->mem;
	int err;

	err = softhca_verb_fault(ibmr->device, SOFTHCA_VERB_REREG_MR);
	if (err)
		return ERR_PTR(err);
	/* Pages that were pinned for reading may be shared copy-on-write, or with a file. */
	if (!mem->writable && ib_access_writable(access) &&
	    (flags & (IB_MR_REREG_ACCESS | IB_MR_REREG_TRANS)) == IB_MR_REREG_ACCESS) {
		err = ib_refuse(ibmr->device, -EACCES, "rereg_mr",
				"the pages were pinned for reading; add IBV_REREG_MR_CHANGE_TRANSLATION");
		return ERR_PTR(err);
	}
	err = mr_close(ibmr, "rereg_mr");
	if (err)
		return ERR_PTR(err);
	if (!(flags & IB_MR_REREG_PD))
		pd = ibmr->pd;
	if (!(flags & IB_MR_REREG_ACCESS))
		access = key->access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		length = key->length;
		iova = ibmr->iova;
	}

	if (flags & IB_MR_REREG_TRANS)
		mem = softhca_mem_pin(mem->dev, "rereg_mr", start, length, access);
	else
		kref_get(&mem->ref);
	if (!IS_ERR(mem))
		softhca_mem_put(mr_set(key, pd, mem, iova, length, access));
	atomic_set_release(&key->windows, 0);
	return IS_ERR(mem) ? ERR_CAST(mem) : NULL;
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	struct softhca_mr *mr;

	/* It reaches all of kernel memory. */
	if (access & ~IB_ACCESS_LOCAL_WRITE & ~IB_ACCESS_OPTIONAL)
		return ERR_PTR(ib_refuse(pd->device, -EOPNOTSUPP, "get_dma_mr",
					 "a DMA key gets no remote access"));
	mr = mr_create(pd, "get_dma_mr", SOFTHCA_KEY_DMA, 0);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	/* No user QP can share a kernel domain, and so none can use this key. */
	mr_set(mr->key, pd, NULL, 0, U64_MAX, access);
	return &mr->ib;
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	int err = mr_close(ibmr, "dereg_mr");

	if (!err)
		mr_destroy(to_softhca_dev(ibmr->device), to_mr(ibmr));
	return err;
}

const struct ib_device_ops softhca_mr_ops = {
	.reg_user_mr = reg_user_mr,
	.rereg_user_mr = rereg_user_mr,
	.get_dma_mr = get_dma_mr,
	.dereg_mr = dereg_mr,
};

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 max_pages)
{
	struct softhca_dev *dev = to_softhca_dev(pd->device);
	u32 limit = dev->profile.attrs.max_fast_reg_page_list_len;
	struct softhca_mem *mem;
	struct softhca_mr *mr;
	int err;

	err = softhca_verb_fault(pd->device, SOFTHCA_VERB_ALLOC_MR);
	if (err)
		return ERR_PTR(err);
	if (type != IB_MR_TYPE_MEM_REG)
		return ERR_PTR(-EOPNOTSUPP);
	if (max_pages > limit)
		return ERR_PTR(ib_refuse(&dev->ib, -EINVAL, "alloc_mr",
					 "%u pages exceed max_fast_reg_page_list_len %u", max_pages,
					 limit));
	mr = mr_create(pd, "alloc_mr", SOFTHCA_KEY_FAST, max_pages);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	mem = softhca_mem_alloc(dev, "alloc_mr", max_pages);
	if (IS_ERR(mem)) {
		mr_destroy(dev, mr);
		return ERR_CAST(mem);
	}
	mr->key->mem = mem;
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

static int map_mr_sg(struct ib_mr *ibmr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	to_mr(ibmr)->num_pages = 0;
	return ib_sg_to_pages(ibmr, sg, nents, offset, stage_page);
}

/* Executes IB_WR_REG_MR, which only the kernel's own ring can carry. */
const char *softhca_fast_register(struct softhca_qp *qp, const struct softhca_binding *bind)
{
	const struct softhca_mr *mr = to_mr(bind->mr);
	struct softhca_key *key = mr->key;
	u32 offset = bind->iova & (mr->ib.page_size - 1);

	guard(spinlock_bh)(&key->lock);
	if (key->kind != SOFTHCA_KEY_FAST || key->pd != qp->ib.pd ||
	    SOFTHCA_KEY_INDEX(key->key) != SOFTHCA_KEY_INDEX(bind->key))
		return "the key is not a fast-registration key of the QP's protection domain";
	if (atomic_read(&key->users))
		return "the region must be invalidated before it is registered again";
	if (offset + bind->length > (u64)mr->num_pages * mr->ib.page_size)
		return "the region is longer than its page list";

	memcpy(key->mem->pages, mr->staged, mr->num_pages * sizeof(*mr->staged));
	key->mem->page_shift = ilog2(mr->ib.page_size);
	key->mem->offset = offset;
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

static int alloc_mw(struct ib_mw *ibmw, struct ib_udata *udata)
{
	struct softhca_key *key;
	int err;

	err = softhca_verb_fault(ibmw->device, SOFTHCA_VERB_ALLOC_MW);
	if (err)
		return err;
	key = softhca_key_create(to_softhca_dev(ibmw->device), "alloc_mw",
				 ibmw->type == IB_MW_TYPE_1 ? SOFTHCA_KEY_WINDOW_1 :
							      SOFTHCA_KEY_WINDOW_2, ibmw->pd);
	if (IS_ERR(key))
		return PTR_ERR(key);
	to_mw(ibmw)->key = key;
	ibmw->rkey = key->key;
	return 0;
}

static int dealloc_mw(struct ib_mw *ibmw)
{
	softhca_key_destroy(to_softhca_dev(ibmw->device), to_mw(ibmw)->key);
	return 0;
}

const struct ib_device_ops softhca_mw_ops = {
	.alloc_mw = alloc_mw,
	.dealloc_mw = dealloc_mw,
	INIT_RDMA_OBJ_SIZE(ib_mw, softhca_mw, ib),
};
