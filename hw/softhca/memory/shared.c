// SPDX-License-Identifier: GPL-2.0
/* Memory that the kernel allocates and a provider maps. A mapping can outlive the card. */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>
#include <linux/vmalloc.h>

#include "../internal.h"

/* Beyond any offset that a provider or the poller has, so that a watch unmaps nothing else. */
#define FIRST_PGOFF	BIT_ULL(40)

struct softhca_shared {
	struct kref ref;	/* the card's, and one for each mapping; it holds this module */
	struct mm_struct *mm;	/* whose locked memory it counts as, if any */
	u8 *bytes;
	unsigned long pages;
	pgoff_t pgoff;

	struct mutex lock;	/* guards what follows; the first page is mapped only under it */
	struct address_space *mapping;
	void (*touched)(void *data);
	void *data;
};

static int charge(struct softhca_dev *dev, const char *call, unsigned long pages)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK);
	u64 locked = atomic64_add_return(pages, &current->mm->pinned_vm);

	if (locked <= PFN_DOWN(limit) || capable(CAP_IPC_LOCK))
		return 0;
	atomic64_sub(pages, &current->mm->pinned_vm);
	return ib_refuse(&dev->ib, -ENOMEM, call,
			 "a ring of %lu KiB brings locked memory to %llu KiB, and RLIMIT_MEMLOCK is %lu KiB (ulimit -l)",
			 pages * PAGE_SIZE / SZ_1K, locked * PAGE_SIZE / SZ_1K, limit / SZ_1K);
}

static void shared_free(struct kref *ref)
{
	struct softhca_shared *shared = container_of(ref, struct softhca_shared, ref);

	vfree(shared->bytes);
	if (shared->mm) {
		atomic64_sub(shared->pages, &shared->mm->pinned_vm);
		mmdrop(shared->mm);
	}
	kfree(shared);
	module_put(THIS_MODULE);
}

/* For what stands for the card's own memory. Only the cgroup pays. */
struct softhca_shared *softhca_shared_alloc_unlocked(size_t size)
{
	static atomic64_t offsets;
	struct softhca_shared *shared;

	shared = kzalloc(sizeof(*shared), GFP_KERNEL_ACCOUNT);
	if (!shared)
		return ERR_PTR(-ENOMEM);
	__module_get(THIS_MODULE);
	kref_init(&shared->ref);
	mutex_init(&shared->lock);
	shared->pages = PFN_UP(size);
	shared->pgoff = FIRST_PGOFF + atomic64_fetch_add(shared->pages, &offsets);
	shared->bytes = __vmalloc(PAGE_ALIGN(size), GFP_KERNEL_ACCOUNT | __GFP_ZERO | __GFP_NOWARN);
	if (shared->bytes)
		return shared;
	kref_put(&shared->ref, shared_free);
	return ERR_PTR(-ENOMEM);
}

struct softhca_shared *softhca_shared_alloc(struct softhca_dev *dev, const char *call, size_t size)
{
	struct softhca_shared *shared;
	int err;

	err = charge(dev, call, PFN_UP(size));
	if (err)
		return ERR_PTR(err);
	shared = softhca_shared_alloc_unlocked(size);
	if (IS_ERR(shared)) {
		atomic64_sub(PFN_UP(size), &current->mm->pinned_vm);
		return shared;
	}
	mmgrab(current->mm);
	shared->mm = current->mm;
	return shared;
}
EXPORT_SYMBOL_GPL(softhca_shared_alloc);

void *softhca_shared_bytes(const struct softhca_shared *shared)
{
	return shared->bytes;
}
EXPORT_SYMBOL_GPL(softhca_shared_bytes);

void softhca_shared_release(struct softhca_shared *shared)
{
	scoped_guard(mutex, &shared->lock)
		WRITE_ONCE(shared->touched, NULL);
	kref_put(&shared->ref, shared_free);
}
EXPORT_SYMBOL_GPL(softhca_shared_release);

static void shared_open(struct vm_area_struct *vma)
{
	struct softhca_shared *shared = vma->vm_private_data;

	kref_get(&shared->ref);
}

static void shared_close(struct vm_area_struct *vma)
{
	struct softhca_shared *shared = vma->vm_private_data;

	kref_put(&shared->ref, shared_free);
}

static vm_fault_t shared_fault(struct vm_fault *vmf)
{
	struct softhca_shared *shared = vmf->vma->vm_private_data;
	unsigned long index = vmf->pgoff - shared->pgoff;
	void (*touched)(void *data);

	if (index >= shared->pages)
		return VM_FAULT_SIGBUS;

	guard(mutex)(&shared->lock);
	touched = shared->touched;
	if (touched && !index) {
		WRITE_ONCE(shared->touched, NULL);
		touched(shared->data);
	}
	return vmf_insert_page(vmf->vma, vmf->address,
			       vmalloc_to_page(shared->bytes + index * PAGE_SIZE));
}

static const struct vm_operations_struct shared_vm_ops = {
	.open = shared_open,
	.close = shared_close,
	.fault = shared_fault,
};

int softhca_shared_map(struct softhca_shared *shared, struct ib_device *device,
		       struct vm_area_struct *vma)
{
	if (vma_pages(vma) > shared->pages || !(vma->vm_flags & VM_SHARED))
		return ib_refuse(device, -EINVAL, "mmap", "this memory is %lu shared pages",
				 shared->pages);
	vm_flags_set(vma, VM_MIXEDMAP | VM_DONTEXPAND | VM_DONTDUMP);
	vma->vm_pgoff = shared->pgoff;
	vma->vm_ops = &shared_vm_ops;
	vma->vm_private_data = shared;
	shared_open(vma);

	/* A context has one file, which stays open for as long as its rings can be watched. */
	guard(mutex)(&shared->lock);
	shared->mapping = vma->vm_file->f_mapping;
	return 0;
}
EXPORT_SYMBOL_GPL(softhca_shared_map);

void softhca_shared_watch(struct softhca_shared *shared, void (*touched)(void *data), void *data)
{
	guard(mutex)(&shared->lock);
	shared->data = data;
	WRITE_ONCE(shared->touched, touched);
	if (shared->mapping)
		unmap_mapping_pages(shared->mapping, shared->pgoff, 1, false);
}
EXPORT_SYMBOL_GPL(softhca_shared_watch);

bool softhca_shared_is_watched(const struct softhca_shared *shared)
{
	return READ_ONCE(shared->touched);
}
EXPORT_SYMBOL_GPL(softhca_shared_is_watched);
