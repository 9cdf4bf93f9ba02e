// SPDX-License-Identifier: GPL-2.0
/*
 * The doorbell page (UAR) is left unpopulated. Each store to it faults; the handler
 * decodes the instruction, hands its value to the card and steps over it. So an idle
 * card costs nothing, one CPU is enough, and no doorbell is lost.
 */
#include <linux/mm.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include "store.h"
#include "uar.h"

static void uar_free(struct kref *ref)
{
	struct softhca_uar *uar = container_of(ref, struct softhca_uar, ref);

	if (uar->poller.dummy)
		__free_page(uar->poller.dummy);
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

static void uar_store(struct softhca_uar *uar, unsigned long address)
{
	struct pt_regs *regs = task_pt_regs(current);
	unsigned long ip = instruction_pointer(regs);
	u8 code[SOFTHCA_INSTRUCTION_MAX];
	struct softhca_store store;
	size_t available;

	/* The instruction may end its mapping, so a short read is no error. */
	available = sizeof(code) - copy_from_user(code, (const void __user *)ip, sizeof(code));
	if (!user_64bit_mode(regs) || !softhca_decode_store(code, available, regs, &store) ||
	    !IS_ALIGNED(address, store.size)) {
		pr_notice_ratelimited("softhca: %s[%d]: doorbell offset %#lx takes only an aligned 4- or 8-byte mov, not %*ph\n",
				      current->comm, task_tgid_nr(current), offset_in_page(address),
				      (int)available, code);
		force_sig(SIGBUS);
		return;
	}
	instruction_pointer_set(regs, ip + store.instruction_length);

	guard(rwsem_read)(&uar->lock);
	if (!uar->context)
		return;
	trace_softhca_doorbell(uar->context, offset_in_page(address), store.bytes, store.size);
	softhca_dev_of(uar->context)->card->ops->doorbell(uar->context, offset_in_page(address),
							  store.bytes, store.size);
}

static vm_fault_t uar_fault(struct vm_fault *vmf)
{
	const enum fault_flag user_store = FAULT_FLAG_USER | FAULT_FLAG_WRITE;
	struct softhca_uar *uar = vmf->vma->vm_private_data;
	unsigned long address = vmf->real_address;
	vm_fault_t mapped;

	if ((vmf->flags & user_store) != user_store)
		return VM_FAULT_SIGBUS;
	mapped = vmf->pgoff == uar->poller.pgoff ? softhca_poller_map_dummy(&uar->poller, vmf) : 0;
	if (mapped)
		return mapped;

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
