// SPDX-License-Identifier: GPL-2.0
/*
 * The clock that stamps completions, and the read-only page from which the provider turns
 * a stamp into the time of day. All cards share both.
 */
#include <linux/math64.h>
#include <linux/mm.h>

#include "mlx5.h"

#define CLOCK_SHIFT	23
/* Well before the provider's product overflows, which takes half an hour. */
#define REFRESH_SECONDS	600

static struct mlx5_ib_clock_info *info;

static void refresh(struct work_struct *work)
{
	ktime_t now = ktime_get();

	/* The sign is a sequence count, odd during an update. */
	WRITE_ONCE(info->sign, info->sign + 1);
	/* Pairs with the provider's barrier before it reads the sign again. */
	smp_wmb();
	info->cycles = softhca_cycles(now, CX5_CLOCK_KHZ);
	info->nsec = ktime_mono_to_real(now);
	/* Pairs with the provider's barrier after it has read the sign. */
	smp_store_release(&info->sign, info->sign + 1);
	schedule_delayed_work(to_delayed_work(work), REFRESH_SECONDS * HZ);
}

/* Deferrable, so that it never wakes an idle machine. */
static DECLARE_DEFERRABLE_WORK(refresh_work, refresh);

int cx5_map_clock(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	if (vma_pages(vma) != 1 || vma->vm_flags & (VM_WRITE | VM_EXEC))
		return ib_refuse(context->device, -EPERM, "mmap",
				 "the clock is one read-only page");
	/* The time of day may have been set since the last refresh. */
	mod_delayed_work(system_percpu_wq, &refresh_work, 0);
	flush_delayed_work(&refresh_work);
	vm_flags_mod(vma, VM_DONTEXPAND, VM_MAYWRITE | VM_MAYEXEC);
	return vm_insert_page(vma, vma->vm_start, virt_to_page(info));
}

int cx5_clock_init(void)
{
	info = (void *)get_zeroed_page(GFP_KERNEL);
	if (!info)
		return -ENOMEM;
	info->mult = div_u64((u64)NSEC_PER_MSEC << CLOCK_SHIFT, CX5_CLOCK_KHZ);
	info->shift = CLOCK_SHIFT;
	info->mask = S64_MAX;
	info->overflow_period = REFRESH_SECONDS * NSEC_PER_SEC;
	refresh(&refresh_work.work);
	return 0;
}

/* A mapping holds the page for itself. */
void cx5_clock_exit(void)
{
	disable_delayed_work_sync(&refresh_work);
	free_page((unsigned long)info);
}
