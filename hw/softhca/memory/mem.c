// SPDX-License-Identifier: GPL-2.0
/*
 * Memory that the card can reach, and what it costs: one translation entry (MTT) for
 * each page, in a block of a power of two segments.
 */
#include <rdma/ib_umem.h>

#include "buddy.h"
#include "../internal.h"

/* One page of this size holds whatever is contiguous. */
#define CONTIGUOUS_SHIFT	48

struct softhca_mtt_table {
	struct mutex lock;	/* guards @buddy and @free_segments */
	struct softhca_buddy buddy;
	u32 free_segments;
	struct softhca_mtt firmware;
	struct ib_pool *pool;
};

static u64 entries_in(const struct softhca_dev *dev, u64 segments)
{
	return segments << dev->profile.log_mtts_per_segment;
}

int softhca_mtt_init(struct softhca_dev *dev)
{
	const struct softhca_profile *profile = &dev->profile;
	struct softhca_mtt_table *table;
	struct softhca_mtt *firmware;
	int err;

	if (!profile->mtt_segments)
		return 0;
	table = kzalloc(sizeof(*table), GFP_KERNEL);
	if (!table)
		return -ENOMEM;
	dev->mtt = table;
	mutex_init(&table->lock);
	softhca_buddy_init(&table->buddy, ilog2(profile->mtt_segments));
	table->free_segments = profile->mtt_segments;

	if (profile->mtt.reserved) {
		firmware = &table->firmware;
		firmware->order = order_base_2(profile->mtt.reserved);
		err = softhca_buddy_alloc(&table->buddy, firmware->order, &firmware->segment);
		if (err)
			return err;
		firmware->taken = true;
		table->free_segments -= BIT(firmware->order);
	}
	table->pool = ib_pool_add(&dev->ib, "mtt", entries_in(dev, table->free_segments),
				  profile->mtt.parameter);
	return PTR_ERR_OR_ZERO(table->pool);
}

void softhca_mtt_exit(struct softhca_dev *dev)
{
	struct softhca_mtt_table *table = dev->mtt;

	if (table && table->firmware.taken)
		softhca_buddy_free(&table->buddy, table->firmware.order, table->firmware.segment);
	kfree(table);
}

static int mtt_refuse(struct softhca_dev *dev, const char *call, u64 pages, u8 order)
{
	const struct softhca_mtt_table *table = dev->mtt;
	u32 free_orders = table->buddy.root.free_orders;
	u64 needed = entries_in(dev, BIT_ULL(order));
	u64 free = entries_in(dev, table->free_segments);

	lockdep_assert_held(&table->lock);
	ib_pool_count_refusal(table->pool);
	return ib_refuse(&dev->ib, -ENOMEM, call,
			 "MTT table %s: %llu pages take a block of %llu entries; %llu of %llu are free, the largest block has %llu; raise %s",
			 free < needed ? "exhausted" : "fragmented", pages, needed, free,
			 entries_in(dev, dev->profile.mtt_segments),
			 free_orders ? entries_in(dev, BIT_ULL(__fls(free_orders))) : 0,
			 dev->profile.mtt.parameter);
}

int softhca_mtt_take(struct softhca_dev *dev, const char *call, u64 pages, struct softhca_mtt *mtt)
{
	struct softhca_mtt_table *table = dev->mtt;
	int err;

	if (!table || !pages)
		return 0;
	mtt->order = order_base_2(DIV_ROUND_UP_ULL(pages, entries_in(dev, 1)));

	guard(mutex)(&table->lock);
	err = softhca_buddy_alloc(&table->buddy, mtt->order, &mtt->segment);
	if (err)
		return err == -ENOSPC ? mtt_refuse(dev, call, pages, mtt->order) : err;
	/* The pool only shows what the allocator has decided, unless it has been shrunk. */
	err = ib_pool_charge(table->pool, entries_in(dev, BIT(mtt->order)), call);
	if (err) {
		softhca_buddy_free(&table->buddy, mtt->order, mtt->segment);
		return err;
	}
	mtt->taken = true;
	table->free_segments -= BIT(mtt->order);
	return 0;
}

void softhca_mtt_return(struct softhca_dev *dev, struct softhca_mtt *mtt)
{
	struct softhca_mtt_table *table = dev->mtt;

	if (!mtt->taken)
		return;
	guard(mutex)(&table->lock);
	softhca_buddy_free(&table->buddy, mtt->order, mtt->segment);
	table->free_segments += BIT(mtt->order);
	ib_pool_uncharge(table->pool, entries_in(dev, BIT(mtt->order)));
	mtt->taken = false;
}

/* Fills @pages with the kernel address of each pinned page. */
void softhca_umem_pages(struct ib_umem *umem, u8 **pages)
{
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_sg(&umem->sgt_append.sgt, sg, i) {
		u8 *page = PTR_ALIGN_DOWN((u8 *)sg_virt(sg), PAGE_SIZE);
		const u8 *end = sg_virt(sg) + sg->length;

		for (; page < end; page += PAGE_SIZE)
			*pages++ = page;
	}
}

static struct softhca_mem *mem_new(struct softhca_dev *dev, u64 pages)
{
	struct softhca_mem *mem;

	mem = kvzalloc(struct_size(mem, pages, pages), GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!mem)
		return ERR_PTR(-ENOMEM);
	kref_init(&mem->ref);
	mem->dev = dev;
	mem->page_shift = PAGE_SHIFT;
	return mem;
}

/* Takes over @mtt, also if it fails. */
static struct softhca_mem *mem_with_mtt(struct softhca_dev *dev, u64 pages, struct softhca_mtt *mtt)
{
	struct softhca_mem *mem = mem_new(dev, pages);

	if (IS_ERR(mem))
		softhca_mtt_return(dev, mtt);
	else
		mem->mtt = *mtt;
	return mem;
}

/* Room for a fast registration of up to @pages pages. */
struct softhca_mem *softhca_mem_alloc(struct softhca_dev *dev, const char *call, u32 pages)
{
	struct softhca_mtt mtt = {};
	int err = softhca_mtt_take(dev, call, pages, &mtt);

	return err ? ERR_PTR(err) : mem_with_mtt(dev, pages, &mtt);
}

/* The caller sets @release, and keeps the bytes there until that is called. */
struct softhca_mem *softhca_mem_contiguous(struct softhca_dev *dev, void *bytes, u64 length)
{
	struct softhca_mem *mem = mem_new(dev, 1);

	if (IS_ERR(mem))
		return mem;
	mem->page_shift = CONTIGUOUS_SHIFT;
	mem->pages[0] = bytes;
	mem->length = length;
	mem->writable = true;
	return mem;
}

static void unpin(struct softhca_mem *mem)
{
	ib_umem_release(mem->source);
}

struct softhca_mem *softhca_mem_pin(struct softhca_dev *dev, const char *call, u64 addr,
				    u64 length, int access)
{
	struct softhca_mtt mtt = {};
	struct softhca_mem *mem;
	struct ib_umem *umem;
	u64 pages;
	int err;

	if (addr > TASK_SIZE_MAX || length > TASK_SIZE_MAX)
		return ERR_PTR(ib_refuse(&dev->ib, -EINVAL, call,
					 "%llu bytes at %#llx is no range of user memory", length,
					 addr));
	pages = PFN_UP(addr + length) - PFN_DOWN(addr);
	err = softhca_mtt_take(dev, call, pages, &mtt);
	if (err)
		return ERR_PTR(err);
	umem = ib_umem_get_va(&dev->ib, addr, length, access);
	if (IS_ERR(umem)) {
		softhca_mtt_return(dev, &mtt);
		return ERR_CAST(umem);
	}

	mem = mem_with_mtt(dev, pages, &mtt);
	if (IS_ERR(mem)) {
		ib_umem_release(umem);
		return mem;
	}
	mem->release = unpin;
	mem->source = umem;
	mem->length = length;
	mem->offset = offset_in_page(addr);
	mem->writable = umem->writable;
	softhca_umem_pages(umem, mem->pages);
	return mem;
}

struct softhca_mem *softhca_ring_pin(struct softhca_dev *dev, const char *call, u64 addr,
				     u64 length, u32 align)
{
	if (!IS_ALIGNED(addr, align))
		return ERR_PTR(ib_refuse(&dev->ib, -EINVAL, call,
					 "the ring at %#llx is not aligned to %u bytes", addr,
					 align));
	return softhca_mem_pin(dev, call, addr, length, IB_ACCESS_LOCAL_WRITE);
}
EXPORT_SYMBOL_GPL(softhca_ring_pin);

struct softhca_mem *softhca_mem_register(struct softhca_dev *dev, const char *call, int dmabuf_fd,
					 u64 addr, u64 length, int access)
{
	int err = softhca_verb_fault(&dev->ib, SOFTHCA_VERB_REG_MR);

	if (err)
		return ERR_PTR(err);
	if (dmabuf_fd != SOFTHCA_NO_DMABUF)
		return softhca_dmabuf_map(dev, call, dmabuf_fd, addr, length);
	return softhca_mem_pin(dev, call, addr, length, access);
}
EXPORT_SYMBOL_GPL(softhca_mem_register);

static void put_whole(struct softhca_mem *slice)
{
	softhca_mem_put(slice->source);
}

struct softhca_mem *softhca_mem_slice(struct softhca_mem *mem, const char *call, const char *what,
				      u64 offset, u64 length, u32 align, bool writable)
{
	struct ib_device *device = &mem->dev->ib;
	struct softhca_mem *slice;
	u64 first, last;

	if (!length || offset > mem->length || length > mem->length - offset)
		return ERR_PTR(ib_refuse(device, -EINVAL, call,
					 "the %s takes %llu bytes at offset %llu, and its memory has %llu",
					 what, length, offset, mem->length));
	if (!IS_ALIGNED((unsigned long)softhca_mem_at(mem, offset), align))
		return ERR_PTR(ib_refuse(device, -EINVAL, call,
					 "the %s at offset %llu is not aligned to %u bytes", what,
					 offset, align));
	if (writable && !mem->writable)
		return ERR_PTR(ib_refuse(device, -EINVAL, call,
					 "the card writes to the %s, whose memory lacks LOCAL_WRITE",
					 what));

	offset += mem->offset;
	first = offset >> mem->page_shift;
	last = (offset + length - 1) >> mem->page_shift;
	slice = mem_new(mem->dev, last - first + 1);
	if (IS_ERR(slice))
		return slice;
	kref_get(&mem->ref);
	slice->release = put_whole;
	slice->source = mem;
	slice->length = length;
	slice->offset = offset - (first << mem->page_shift);
	slice->page_shift = mem->page_shift;
	slice->writable = mem->writable;
	memcpy(slice->pages, &mem->pages[first], (last - first + 1) * sizeof(*mem->pages));
	return slice;
}
EXPORT_SYMBOL_GPL(softhca_mem_slice);

static void mem_release(struct kref *ref)
{
	struct softhca_mem *mem = container_of(ref, struct softhca_mem, ref);

	if (mem->release)
		mem->release(mem);
	softhca_mtt_return(mem->dev, &mem->mtt);
	kvfree(mem);
}

/* Takes NULL and error pointers too. May sleep. */
void softhca_mem_put(struct softhca_mem *mem)
{
	if (!IS_ERR_OR_NULL(mem))
		kref_put(&mem->ref, mem_release);
}
EXPORT_SYMBOL_GPL(softhca_mem_put);
