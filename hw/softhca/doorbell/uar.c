// SPDX-License-Identifier: GPL-2.0
/*
 * The doorbell page (UAR) is left unpopulated. Each store to it faults; the handler
 * decodes the instruction, hands its value to the card and steps over it. So an idle
 * card costs nothing, one CPU is enough, and no doorbell is lost.
 *
 * A card sees aligned words of 8 bytes. A wider store is cut into words. Narrower ones are
 * collected until a word's last byte is written, and each half is shown too as it is completed.
 */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>
#include <linux/unaligned.h>

#include "store.h"
#include "uar.h"

#define WORD	8
#define HALF	4

static void uar_free(struct kref *ref)
{
	struct softhca_uar *uar = container_of(ref, struct softhca_uar, ref);

	if (uar->poller.dummy)
		__free_page(uar->poller.dummy);
	kvfree(uar->poller.roster.places);
	xa_destroy(&uar->partial_words);
	kfree(uar);
	module_put(THIS_MODULE);
}

static void uar_open(struct vm_area_struct *vma)
{
	struct softhca_uar *uar = vma->vm_private_data;

	kref_get(&uar->ref);
}

static void uar_close(struct vm_area_struct *vma)
{
	struct softhca_uar *uar = vma->vm_private_data;

	kref_put(&uar->ref, uar_free);
}

#define uar_refuse(address, fmt, ...)						\
	pr_notice_ratelimited("softhca: %s[%d]: doorbell offset %#lx " fmt "\n",	\
			      current->comm, task_tgid_nr(current),		\
			      offset_in_page(address), ##__VA_ARGS__)

static void uar_ring(struct softhca_uar *uar, unsigned long address, const u8 *bytes, u32 size)
{
	struct softhca_context *context = uar->context;
	u32 offset = offset_in_page(address);

	lockdep_assert_held_read(&uar->lock);
	trace_softhca_doorbell(context, offset, bytes, size);
	softhca_dev_of(context)->card->ops->doorbell(context, offset, bytes, size);
}

/* Without its last byte, a word fits in an XArray's value. */
static noinline void uar_write_part(struct softhca_uar *uar, unsigned long address,
				    const u8 *bytes, u32 size)
{
	u32 start = address % WORD, end = start + size;
	struct xarray *words = &uar->partial_words;
	unsigned long index = address / WORD;
	u8 word[WORD] __aligned(WORD);
	void *earlier;

	earlier = xa_empty(words) ? NULL : xa_erase(words, index);
	put_unaligned_le64(xa_to_value(earlier), word);
	memcpy(word + start, bytes, size);
	address -= start;

	if (start < HALF && end >= HALF)
		uar_ring(uar, address, word, HALF);
	if (end < WORD) {
		void *entry = xa_mk_value(get_unaligned_le64(word));

		if (xa_is_err(xa_store(words, index, entry, GFP_KERNEL)))
			uar_refuse(address, "lost a store for lack of memory");
		return;
	}
	uar_ring(uar, address + HALF, word + HALF, HALF);
	if (earlier)
		uar_ring(uar, address, word, WORD);
}

static void uar_write(struct softhca_uar *uar, unsigned long address, const u8 *bytes, u32 size)
{
	guard(rwsem_read)(&uar->lock);
	if (!uar->context)
		return;
	while (size) {
		u32 part = min_t(u32, size, WORD - address % WORD);

		if (part == WORD)
			uar_ring(uar, address, bytes, WORD);
		else
			uar_write_part(uar, address, bytes, part);
		address += part;
		bytes += part;
		size -= part;
	}
}

static void uar_store(struct softhca_uar *uar, unsigned long address)
{
	struct pt_regs *regs = task_pt_regs(current);
	const void __user *ip = (const void __user *)instruction_pointer(regs);
	size_t room = PAGE_SIZE - offset_in_page(address);
	/* Whole words are copied fastest. */
	u8 code[ALIGN(SOFTHCA_INSTRUCTION_MAX, WORD)] __uninitialized;
	struct softhca_store store __uninitialized;
	size_t available;

	/* The instruction may end its mapping, so a short read is no error. */
	available = sizeof(code) - copy_from_user(code, ip, sizeof(code));
	if (!softhca_emulate_store(regs, code, available, room, &store)) {
		uar_refuse(address, "takes only stores within its page, not the instruction %*ph",
			   (int)available, code);
		force_sig(SIGBUS);
		return;
	}
	/* An instruction that is left to fault again has made no step. */
	if (!store.size && instruction_pointer(regs) == (unsigned long)ip)
		return;
	uar_write(uar, address, store.bytes, store.size);
	softhca_report_step(regs);
}

static vm_fault_t uar_fault(struct vm_fault *vmf)
{
	struct softhca_uar *uar = vmf->vma->vm_private_data;
	unsigned long address = vmf->real_address;

	if (!(vmf->flags & FAULT_FLAG_USER)) {
		uar_refuse(address, "cannot be the buffer of a system call");
		return VM_FAULT_SIGBUS;
	}
	/* An emulated CPU reports the read of a read-modify-write, so reads are decoded too. */
	if (vmf->pgoff == uar->poller.pgoff && (vmf->flags & FAULT_FLAG_WRITE)) {
		vm_fault_t mapped = softhca_poller_map_dummy(&uar->poller, vmf);

		if (mapped)
			return mapped;
	}

	/*
	 * Fetching the instruction can fault in turn, and the work can take long, so let
	 * go of the VMA for good. Another thread may then unmap it and drop its references.
	 */
	uar_open(vmf->vma);
	release_fault_lock(vmf);
	uar_store(uar, address);
	kref_put(&uar->ref, uar_free);
	return VM_FAULT_NOPAGE | VM_FAULT_COMPLETED;
}

/* Maps nothing. Without it, every fault would retry under mmap_lock. */
static vm_fault_t uar_map_pages(struct vm_fault *vmf, pgoff_t first, pgoff_t last)
{
	return 0;
}

static const struct vm_operations_struct uar_vm_ops = {
	.open = uar_open,
	.close = uar_close,
	.fault = uar_fault,
	.map_pages = uar_map_pages,
};

int softhca_map_doorbell(struct softhca_context *context, struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1 || !(vma->vm_flags & VM_SHARED) || (vma->vm_flags & VM_EXEC))
		return ib_refuse(context->ib.device, -EINVAL, "mmap",
				 "a doorbell is one shared page that is not executable");
	vm_flags_mod(vma, VM_IO | VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP, VM_MAYEXEC);
	/* The offset tells the pollable page from the rest, so it is not the caller's to choose. */
	vma->vm_pgoff = 0;
	vma->vm_ops = &uar_vm_ops;
	vma->vm_private_data = context->uar;
	uar_open(vma);
	return 0;
}
EXPORT_SYMBOL_GPL(softhca_map_doorbell);

int softhca_uar_create(struct softhca_context *context)
{
	struct softhca_uar *uar = kzalloc(sizeof(*uar), GFP_KERNEL_ACCOUNT);

	if (!uar)
		return -ENOMEM;
	__module_get(THIS_MODULE);
	kref_init(&uar->ref);
	init_rwsem(&uar->lock);
	xa_init_flags(&uar->partial_words, XA_FLAGS_ACCOUNT);
	softhca_poller_init(&uar->poller);
	uar->context = context;
	context->uar = uar;
	return 0;
}

void softhca_uar_detach(struct softhca_context *context)
{
	struct softhca_uar *uar = context->uar;

	scoped_guard(rwsem_write, &uar->lock)
		WRITE_ONCE(uar->context, NULL);
	cancel_work_sync(&uar->poller.work);
	kref_put(&uar->ref, uar_free);
}
