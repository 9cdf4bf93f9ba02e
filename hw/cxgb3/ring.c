// SPDX-License-Identifier: GPL-2.0
/* Rings, which the kernel allocates and the provider maps. */
#include "cxgb3.h"

/* @slots is a power of two. On failure, t3_ring_destroy() still follows. */
int t3_ring_create(struct t3_ring *ring, struct softhca_context *base, const char *call, u32 slots,
		   size_t entry_size, struct mminfo *where)
{
	struct t3_context *context = to_t3_context(base);
	struct softhca_shared *memory;
	size_t bytes;
	int err;

	ring->mask = slots - 1;
	ring->log_stride = order_base_2(entry_size);
	bytes = PAGE_ALIGN(struct_size(ring->shared, data, (size_t)slots << ring->log_stride));
	memory = softhca_shared_alloc(softhca_dev_of(base), call, bytes);
	if (IS_ERR(memory))
		return PTR_ERR(memory);
	ring->memory = memory;
	ring->shared = softhca_shared_bytes(memory);
	ring->shared->log2_elem_size = ring->log_stride;
	ring->shared->index_mask = ring->mask;

	guard(mutex)(&context->rings_lock);
	err = xa_alloc(&context->rings, &ring->pgoff, ring, xa_limit_31b, GFP_KERNEL_ACCOUNT);
	*where = (struct mminfo){ PFN_PHYS(ring->pgoff), bytes };
	return err;
}

void t3_ring_destroy(struct t3_ring *ring, struct softhca_context *base)
{
	struct t3_context *context = to_t3_context(base);

	if (ring->pgoff) {
		guard(mutex)(&context->rings_lock);
		xa_erase(&context->rings, ring->pgoff);
	}
	if (ring->memory)
		softhca_shared_release(ring->memory);
}

int t3_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma)
{
	struct t3_context *context = container_of(ibcontext, struct t3_context, base.ib);
	const struct t3_ring *ring;

	guard(mutex)(&context->rings_lock);
	ring = xa_load(&context->rings, vma->vm_pgoff);
	if (!ring)
		return ib_refuse(ibcontext->device, -EINVAL, "mmap", "page offset %lu has no ring",
				 vma->vm_pgoff);
	return softhca_shared_map(ring->memory, ibcontext->device, vma);
}
