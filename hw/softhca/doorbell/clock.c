// SPDX-License-Identifier: GPL-2.0
/* The card's clock register. Like a doorbell, its page is never there, and each load is trapped. */
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/sched/signal.h>
#include <linux/sched/task_stack.h>

#include "../internal.h"
#include "store.h"

static void clock_open(struct vm_area_struct *vma)
{
	__module_get(THIS_MODULE);
}

static void clock_close(struct vm_area_struct *vma)
{
	module_put(THIS_MODULE);
}

static void clock_load(u32 khz, size_t offset)
{
	struct pt_regs *regs = task_pt_regs(current);
	const void __user *ip = (const void __user *)instruction_pointer(regs);
	u8 code[SOFTHCA_INSTRUCTION_MAX];
	size_t available;
	__be64 cycles;

	available = sizeof(code) - copy_from_user(code, ip, sizeof(code));
	cycles = cpu_to_be64(softhca_cycles(ktime_get_ns(), khz));
	if (softhca_emulate_load(regs, code, available, (u8 *)&cycles + offset,
				 sizeof(cycles) - offset))
		softhca_report_step(regs);
	else
		force_sig(SIGBUS);
}

static vm_fault_t clock_fault(struct vm_fault *vmf)
{
	u32 khz = (uintptr_t)vmf->vma->vm_private_data;
	size_t offset = offset_in_page(vmf->real_address);

	if (!(vmf->flags & FAULT_FLAG_USER) || offset >= sizeof(__be64))
		return VM_FAULT_SIGBUS;
	/* Fetching the instruction can fault in turn, so let go of the VMA for good. */
	clock_open(vmf->vma);
	release_fault_lock(vmf);
	clock_load(khz, offset);
	module_put(THIS_MODULE);
	return VM_FAULT_NOPAGE | VM_FAULT_COMPLETED;
}

static const struct vm_operations_struct clock_vm_ops = {
	.open = clock_open,
	.close = clock_close,
	.fault = clock_fault,
};

/* The mapping holds nothing of the card, and so can outlive it. */
int softhca_map_clock(struct ib_device *device, struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1 || vma->vm_flags & (VM_WRITE | VM_EXEC))
		return ib_refuse(device, -EPERM, "mmap", "the clock is one read-only page");
	vm_flags_mod(vma, VM_IO | VM_PFNMAP | VM_DONTEXPAND | VM_DONTDUMP,
		     VM_MAYWRITE | VM_MAYEXEC);
	vma->vm_ops = &clock_vm_ops;
	vma->vm_private_data = (void *)(uintptr_t)device->attrs.hca_core_clock;
	clock_open(vma);
	return 0;
}
EXPORT_SYMBOL_GPL(softhca_map_clock);
