// SPDX-License-Identifier: GPL-2.0
/* Rings, which the kernel allocates and the provider maps. */
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "cxgb3.h"

static unsigned long ring_pages(const struct t3_ring *ring)
{
	size_t bytes = (size_t)(ring->mask + 1) << ring->log_stride;

	return PFN_UP(struct_size(ring->shared, data, bytes));
}

/* The other cards pin their rings, and these cost a process the same. */
static int ring_charge(struct t3_ring *ring, struct ib_device *device, const char *call)
{
	u64 pinned = atomic64_add_return(ring_pages(ring), &current->mm->pinned_vm);
	unsigned long limit = rlimit(RLIMIT_MEMLOCK);

	ring->mm = current->mm;
	mmgrab(ring->mm);
	if (pinned <= PFN_DOWN(limit) || capable(CAP_IPC_LOCK))
		return 0;
	return ib_refuse(device, -ENOMEM, call,
			 "a ring of %lu KiB brings locked memory to %llu KiB, and RLIMIT_MEMLOCK is %lu KiB (ulimit -l)",
			 ring_pages(ring) * PAGE_SIZE / SZ_1K, pinned * PAGE_SIZE / SZ_1K,
			 limit / SZ_1K);
}

/* @slots is a power of two. On failure, t3_ring_destroy() still follows. */
int t3_ring_create(struct t3_ring *ring, struct softhca_context *base, const char *call, u32 slots,
		   size_t entry_size, struct mminfo *where)
{
	struct t3_context *context = to_t3_context(base);
	int err;

	ring->mask = slots - 1;
	ring->log_stride = order_base_2(entry_size);
	err = ring_charge(ring, base->ib.device, call);
	if (err)
		return err;
	ring->shared = __vmalloc(ring_pages(ring) * PAGE_SIZE,
				 GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (!ring->shared)
		return -ENOMEM;
	ring->shared->log2_elem_size = ring->log_stride;
	ring->shared->index_mask = ring->mask;

	guard(mutex)(&context->rings_lock);
	err = xa_alloc(&context->rings, &ring->pgoff, ring, xa_limit_31b, GFP_KERNEL_ACCOUNT);
	*where = (struct mminfo){ PFN_PHYS(ring->pgoff), ring_pages(ring) * PAGE_SIZE };
	return err;
}

/* A mapping that outlives the ring keeps the pages, which the card no longer reads. */
void t3_ring_destroy(struct t3_ring *ring, struct softhca_context *base)
{
	struct t3_context *context = to_t3_context(base);

	if (ring->pgoff) {
		guard(mutex)(&context->rings_lock);
		xa_erase(&context->rings, ring->pgoff);
	}
	vfree(ring->shared);
	if (ring->mm) {
		atomic64_sub(ring_pages(ring), &ring->mm->pinned_vm);
		mmdrop(ring->mm);
	}
}

int t3_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	struct t3_context *context = container_of(ibcontext, struct t3_context, base.ib);
	const struct t3_ring *ring;
	int err = 0;

	guard(mutex)(&context->rings_lock);
	ring = xa_load(&context->rings, vma->vm_pgoff);
	if (!ring || vma_pages(vma) > ring_pages(ring) || !(vma->vm_flags & VM_SHARED))
		return ib_refuse(ibcontext->device, -EINVAL, "mmap",
				 "page offset %lu has no ring of %lu pages to share", vma->vm_pgoff,
				 vma_pages(vma));
	vm_flags_set(vma, VM_DONTEXPAND | VM_DONTDUMP);
	for (unsigned long offset = 0; offset < vma->vm_end - vma->vm_start && !err;
	     offset += PAGE_SIZE)
		err = vm_insert_page(vma, vma->vm_start + offset,
				     vmalloc_to_page((u8 *)ring->shared + offset));
	return err;
}
