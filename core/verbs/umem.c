// SPDX-License-Identifier: GPL-2.0
/*
 * Pinned user memory. fork() gives the child a copy of a pinned page, so the parent keeps the
 * one that the card sees. The charge stays with the address space that was pinned.
 */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <rdma/ib_umem.h>

#include "core.h"

#define BATCH	(PAGE_SIZE / sizeof(struct page *))

static unsigned long pages_spanned(const struct ib_umem *umem)
{
	return PFN_UP(umem->address + umem->length) - PFN_DOWN(umem->address);
}

static int charge(struct ib_umem *umem)
{
	unsigned long pages = pages_spanned(umem), limit = rlimit(RLIMIT_MEMLOCK);
	u64 pinned = atomic64_add_return(pages, &umem->owning_mm->pinned_vm);

	if (pinned <= PFN_DOWN(limit) || capable(CAP_IPC_LOCK))
		return 0;
	return ib_refuse(umem->ibdev, -ENOMEM, ib_current_call(umem->ibdev),
			 "%lu KiB on top of the %llu KiB already pinned exceed RLIMIT_MEMLOCK (ulimit -l) %lu KiB",
			 pages * PAGE_SIZE / SZ_1K, (pinned - pages) * PAGE_SIZE / SZ_1K,
			 limit / SZ_1K);
}

static int refuse_page(struct ib_umem *umem, int err, unsigned long address)
{
	if (err != -EFAULT)
		return err;
	return ib_refuse(umem->ibdev, err, ib_current_call(umem->ibdev),
			 "the page at %#lx is not %s memory that can stay pinned", address,
			 umem->writable ? "writable" : "readable");
}

/* Asked for the hole just below a stack, pin_user_pages() would dump the kernel's. */
static int check_mapped(struct ib_umem *umem)
{
	unsigned long address = umem->address & PAGE_MASK, end = umem->address + umem->length;
	const struct vm_area_struct *vma;
	struct vma_iterator areas;

	vma_iter_init(&areas, umem->owning_mm, address);
	if (mmap_read_lock_killable(umem->owning_mm))
		return -EINTR;
	while (address < end && (vma = vma_find(&areas, end)) && vma->vm_start <= address)
		address = vma->vm_end;
	mmap_read_unlock(umem->owning_mm);
	return address < end ? refuse_page(umem, -EFAULT, address) : 0;
}

/* What it has pinned is in the table, also when it fails. */
static int pin(struct ib_umem *umem)
{
	unsigned int flags = FOLL_LONGTERM | (umem->writable ? FOLL_WRITE : 0);
	unsigned long address = umem->address & PAGE_MASK, left = pages_spanned(umem);
	struct page **pages __free(kfree) = kmalloc_array(min(left, BATCH), sizeof(*pages),
							  GFP_KERNEL_ACCOUNT);

	if (!pages)
		return -ENOMEM;
	while (left) {
		int count = pin_user_pages_fast(address, min(left, BATCH), flags, pages);
		int err;

		if (count <= 0)
			return refuse_page(umem, count ? count : -EFAULT, address);
		address += count * PAGE_SIZE;
		left -= count;
		/* The table allocates ahead for the pages to come; promise it one batch at most. */
		err = sg_alloc_append_table_from_pages(&umem->sgt_append, pages, count, 0,
						       count * PAGE_SIZE, SZ_1G, min(left, BATCH),
						       GFP_KERNEL_ACCOUNT);
		if (err) {
			unpin_user_pages(pages, count);
			return err;
		}
		cond_resched();
	}
	return 0;
}

static void umem_free(struct ib_umem *umem, bool dirty)
{
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_sg(&umem->sgt_append.sgt, sg, i) {
		unpin_user_page_range_dirty_lock(sg_page(sg), PFN_UP(sg->length), dirty);
		cond_resched();
	}
	sg_free_append_table(&umem->sgt_append);
	atomic64_sub(pages_spanned(umem), &umem->owning_mm->pinned_vm);
	mmdrop(umem->owning_mm);
	kfree(umem);
}

/* An empty range that starts within a page spans that page, as on Linux. */
static int check_request(struct ib_device *device, unsigned long address, size_t length)
{
	unsigned long end = address + length;
	unsigned long pages = PFN_UP(end) - PFN_DOWN(address);
	bool wraps = end < address || PAGE_ALIGN(end) < end;

	if (!wraps && !can_do_mlock())
		return ib_refuse(device, -EPERM, ib_current_call(device),
				 "RLIMIT_MEMLOCK (ulimit -l) 0 KiB allows no pinned memory");
	if (wraps || !pages || pages > UINT_MAX)
		return ib_refuse(device, -EINVAL, ib_current_call(device),
				 "%zu bytes at %#lx is no range of user memory", length, address);
	return 0;
}

static int charge_and_pin(struct ib_umem *umem)
{
	int err;

	err = charge(umem);
	if (err)
		return err;
	err = check_mapped(umem);
	if (err)
		return err;
	err = pin(umem);
	if (err)
		return err;
	return ib_dma_map_sgtable_attrs(umem->ibdev, &umem->sgt_append.sgt, DMA_BIDIRECTIONAL, 0);
}

static struct ib_umem *umem_get(struct ib_device *device, unsigned long address, size_t length,
				int access)
{
	struct ib_umem *umem;
	int err;

	err = check_request(device, address, length);
	if (err)
		return ERR_PTR(err);
	if (access & IB_ACCESS_ON_DEMAND)
		return ERR_PTR(-EOPNOTSUPP);
	umem = kzalloc(sizeof(*umem), GFP_KERNEL_ACCOUNT);
	if (!umem)
		return ERR_PTR(-ENOMEM);
	umem->ibdev = device;
	umem->address = address;
	umem->iova = address;
	umem->length = length;
	umem->writable = ib_access_writable(access);
	umem->owning_mm = current->mm;
	mmgrab(umem->owning_mm);

	err = charge_and_pin(umem);
	if (!err)
		return umem;
	umem_free(umem, false);
	return ERR_PTR(err);
}

#ifdef HAVE_IB_UMEM_GET_VA
/* No method of ours has an attribute that describes a buffer, so the address always holds. */
struct ib_umem *ib_umem_get_attr_or_va(struct ib_device *device,
				       const struct uverbs_attr_bundle *attrs, u16 attr_id,
				       u64 address, size_t length, int access)
{
	return umem_get(device, address, length, access);
}
EXPORT_SYMBOL_GPL(ib_umem_get_attr_or_va);
#else
struct ib_umem *ib_umem_get(struct ib_device *device, unsigned long address, size_t length,
			    int access)
{
	return umem_get(device, address, length, access);
}
EXPORT_SYMBOL_GPL(ib_umem_get);
#endif

void ib_umem_release(struct ib_umem *umem)
{
	if (!umem)
		return;
	ib_dma_unmap_sgtable_attrs(umem->ibdev, &umem->sgt_append.sgt, DMA_BIDIRECTIONAL, 0);
	umem_free(umem, umem->writable);
}
EXPORT_SYMBOL_GPL(ib_umem_release);
