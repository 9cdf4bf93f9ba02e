// SPDX-License-Identifier: GPL-2.0
/* The verbs for memory regions and windows. */
#include "mr.h"
#include "odp.h"

struct softhca_mw {
	struct ib_mw ib;
	struct softhca_key *key;
};

#define to_mw(ibmw) container_of(ibmw, struct softhca_mw, ib)

/* What is behind a user's region: one of the two. */
struct backing {
	struct softhca_mem *mem;
	struct softhca_odp *odp;
};

struct softhca_mr *softhca_mr_create(struct ib_pd *pd, const char *call, enum softhca_key_kind kind,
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

static int backing_get(struct softhca_dev *dev, const char *call, u64 start, u64 length, u64 iova,
		       int access, struct backing *backing)
{
	*backing = (struct backing){};
	if (access & IB_ACCESS_ON_DEMAND) {
		backing->odp = softhca_odp_create(dev, call, start, length, iova);
		return PTR_ERR_OR_ZERO(backing->odp);
	}
	backing->mem = softhca_mem_pin(dev, call, start, length, access);
	return PTR_ERR_OR_ZERO(backing->mem);
}

static void backing_put(struct backing backing)
{
	softhca_mem_put(backing.mem);
	if (backing.odp)
		softhca_odp_put(backing.odp);
}

void softhca_mr_destroy(struct softhca_dev *dev, struct softhca_mr *mr)
{
	struct backing backing = { mr->key->mem, mr->key->odp };
	struct softhca_layout *layout = mr->key->layout;

	softhca_key_destroy(dev, mr->key);
	backing_put(backing);
	kvfree(layout);
	kvfree(mr->staged_layout);
	kfree(mr);
}

/* Makes the key grant exactly this, and returns what was behind it before. */
static struct backing mr_set(struct softhca_key *key, const struct ib_pd *pd,
			     struct backing backing, u64 iova, u64 length, int access)
{
	guard(spinlock_bh)(&key->lock);
	softhca_key_revoke(key);
	swap(key->mem, backing.mem);
	swap(key->odp, backing.odp);
	key->pd = pd;
	key->iova = iova;
	key->length = length;
	key->access = access;
	softhca_key_validate(key);
	return backing;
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
	struct backing backing;
	struct softhca_mr *mr;
	int err;

	err = softhca_verb_fault(pd->device, SOFTHCA_VERB_REG_MR);
	if (err)
		return ERR_PTR(err);
	mr = softhca_mr_create(pd, "reg_mr", SOFTHCA_KEY_USER, 0);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	err = backing_get(dev, "reg_mr", start, length, iova, access, &backing);
	if (err) {
		softhca_mr_destroy(dev, mr);
		return ERR_PTR(err);
	}
	mr->start = start;
	if (access & IB_ZERO_BASED && iova)
		ib_report(IB_INCIDENT(pd->device, "ignored-flag", current),
			  "reg_mr: IBV_ACCESS_ZERO_BASED is ignored on host memory; for offsets, use ibv_reg_mr_iova() with 0");
	mr_set(mr->key, pd, backing, iova, length, access);
	return &mr->ib;
}

static int check_rereg(struct ib_mr *ibmr, int flags, int access)
{
	const struct softhca_key *key = to_mr(ibmr)->key;

	if (key->kind != SOFTHCA_KEY_USER)
		return ib_refuse(ibmr->device, -EOPNOTSUPP, "rereg_mr",
				 "key %#x is no region of the process's own memory", ibmr->lkey);
	/* Pages that were pinned for reading may be shared copy-on-write, or with a file. */
	if (key->mem && !key->mem->writable && ib_access_writable(access) &&
	    !(access & IB_ACCESS_ON_DEMAND) &&
	    (flags & (IB_MR_REREG_ACCESS | IB_MR_REREG_TRANS)) == IB_MR_REREG_ACCESS)
		return ib_refuse(ibmr->device, -EACCES, "rereg_mr",
				 "the pages were pinned for reading; add IBV_REREG_MR_CHANGE_TRANSLATION");
	return 0;
}

static struct ib_mr *rereg_user_mr(struct ib_mr *ibmr, int flags, u64 start, u64 length, u64 iova,
				   int access, struct ib_pd *pd, struct ib_udata *udata)
{
	struct softhca_mr *mr = to_mr(ibmr);
	struct softhca_key *key = mr->key;
	struct backing backing = { key->mem, key->odp };
	bool moves;
	int err;

	err = softhca_verb_fault(ibmr->device, SOFTHCA_VERB_REREG_MR);
	if (!err)
		err = check_rereg(ibmr, flags, access);
	if (!err)
		err = mr_close(ibmr, "rereg_mr");
	if (err)
		return ERR_PTR(err);
	if (!(flags & IB_MR_REREG_PD))
		pd = ibmr->pd;
	if (!(flags & IB_MR_REREG_ACCESS))
		access = key->access;
	if (!(flags & IB_MR_REREG_TRANS)) {
		start = mr->start;
		length = key->length;
		iova = ibmr->iova;
	}

	moves = flags & IB_MR_REREG_TRANS || (access ^ key->access) & IB_ACCESS_ON_DEMAND;
	if (moves)
		err = backing_get(to_softhca_dev(ibmr->device), "rereg_mr", start, length, iova,
				  access, &backing);
	if (!err) {
		mr->start = start;
		backing = mr_set(key, pd, backing, iova, length, access);
		if (moves)
			backing_put(backing);
	}
	atomic_set_release(&key->windows, 0);
	return ERR_PTR(err);
}

static struct ib_mr *get_dma_mr(struct ib_pd *pd, int access)
{
	struct softhca_mr *mr;

	/* It reaches all of kernel memory. */
	if (access & ~IB_ACCESS_LOCAL_WRITE & ~IB_ACCESS_OPTIONAL)
		return ERR_PTR(ib_refuse(pd->device, -EOPNOTSUPP, "get_dma_mr",
					 "a DMA key gets no remote access"));
	mr = softhca_mr_create(pd, "get_dma_mr", SOFTHCA_KEY_DMA, 0);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	/* No user QP can share a kernel domain, and so none can use this key. */
	mr_set(mr->key, pd, (struct backing){}, 0, U64_MAX, access);
	return &mr->ib;
}

static int dereg_mr(struct ib_mr *ibmr, struct ib_udata *udata)
{
	int err = mr_close(ibmr, "dereg_mr");

	if (!err)
		softhca_mr_destroy(to_softhca_dev(ibmr->device), to_mr(ibmr));
	return err;
}

const struct ib_device_ops softhca_mr_ops = {
	.reg_user_mr = reg_user_mr,
	.rereg_user_mr = rereg_user_mr,
	.get_dma_mr = get_dma_mr,
	.dereg_mr = dereg_mr,
};

/* Gives a new key what @attr says. Whatever is behind it is in place. */
static struct ib_mr *mr_publish(struct softhca_mr *mr, const struct softhca_mr_attr *attr)
{
	struct softhca_key *key = mr->key;

	guard(spinlock_bh)(&key->lock);
	if (attr->has_tag)
		key->key = key->index << 8 | attr->tag;
	key->iova = attr->iova;
	key->length = attr->length;
	key->access = attr->access;
	key->changeable = attr->changeable;
	key->remote_invalidate = attr->remote_invalidate;
	if (!attr->invalid)
		softhca_key_validate(key);
	mr->ib.lkey = key->key;
	mr->ib.rkey = key->key;
	mr->ib.iova = attr->iova;
	mr->ib.length = attr->length;
	return &mr->ib;
}

static struct ib_mr *mr_of_mem(struct ib_pd *pd, const char *call, struct softhca_mem *mem,
			       u64 offset, const struct softhca_mr_attr *attr)
{
	struct softhca_mr *mr;

	if (offset > mem->length || attr->length > mem->length - offset)
		return ERR_PTR(ib_refuse(pd->device, -EINVAL, call,
					 "%llu bytes at offset %llu, and the memory has %llu",
					 attr->length, offset, mem->length));
	if (ib_access_writable(attr->access) && !mem->writable)
		return ERR_PTR(ib_refuse(pd->device, -EINVAL, call,
					 "a writable key needs memory with LOCAL_WRITE"));
	mr = softhca_mr_create(pd, call, SOFTHCA_KEY_FIXED, 0);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	kref_get(&mem->ref);
	mr->key->mem = mem;
	mr->key->mem_offset = offset;
	return mr_publish(mr, attr);
}

struct ib_mr *softhca_mr_of_mem(struct ib_pd *pd, const char *call, struct softhca_mem *mem,
				u64 offset, const struct softhca_mr_attr *attr)
{
	int err = softhca_verb_fault(pd->device, SOFTHCA_VERB_REG_MR);

	return err ? ERR_PTR(err) : mr_of_mem(pd, call, mem, offset, attr);
}
EXPORT_SYMBOL_GPL(softhca_mr_of_mem);

struct ib_mr *softhca_mr_of_keys(struct ib_pd *pd, const char *call, u32 capacity,
				 const struct softhca_extent *extents, u32 count,
				 const struct softhca_mr_attr *attr)
{
	struct softhca_layout *layout __free(kvfree) = NULL;
	struct softhca_mr *mr;
	int err;

	err = softhca_verb_fault(pd->device, SOFTHCA_VERB_ALLOC_MR);
	if (err)
		return ERR_PTR(err);
	if (capacity > SOFTHCA_MAX_EXTENTS || count > capacity)
		return ERR_PTR(ib_refuse(pd->device, -EINVAL, call,
					 "%u entries in room for %u, and a key has at most %u",
					 count, capacity, SOFTHCA_MAX_EXTENTS));
	layout = softhca_layout_alloc(capacity);
	if (!layout)
		return ERR_PTR(-ENOMEM);
	for (u32 i = 0; i < count; i++)
		softhca_layout_add(layout, &extents[i]);
	if (!attr->invalid && attr->length > softhca_layout_length(layout))
		return ERR_PTR(ib_refuse(pd->device, -EINVAL, call,
					 "the key has %llu bytes, and its entries %llu",
					 attr->length, softhca_layout_length(layout)));
	mr = softhca_mr_create(pd, call, SOFTHCA_KEY_INDIRECT, 0);
	if (IS_ERR(mr))
		return ERR_CAST(mr);
	mr->key->layout = no_free_ptr(layout);
	return mr_publish(mr, attr);
}
EXPORT_SYMBOL_GPL(softhca_mr_of_keys);

static struct ib_mr *reg_dmabuf_mr(struct ib_pd *pd, u64 offset, u64 length, u64 iova, int fd,
				   int access AND_IB_DMAH(struct ib_dmah *dmah),
				   struct uverbs_attr_bundle *attrs)
{
	const struct softhca_mr_attr attr = { .iova = iova, .length = length, .access = access };
	struct softhca_mem *mem;
	struct ib_mr *mr;
	int err;

	err = softhca_verb_fault(pd->device, SOFTHCA_VERB_REG_MR);
	if (err)
		return ERR_PTR(err);
	mem = softhca_dmabuf_map(to_softhca_dev(pd->device), "reg_dmabuf_mr", fd, offset, length);
	if (IS_ERR(mem))
		return ERR_CAST(mem);
	mr = mr_of_mem(pd, "reg_dmabuf_mr", mem, 0, &attr);
	softhca_mem_put(mem);
	return mr;
}

const struct ib_device_ops softhca_dmabuf_ops = {
	.reg_user_mr_dmabuf = reg_dmabuf_mr,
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
