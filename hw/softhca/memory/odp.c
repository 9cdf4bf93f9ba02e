// SPDX-License-Identifier: GPL-2.0
/*
 * On-demand paging: the card's copy of a process's page table. It holds no page. The kernel tells
 * it before any entry of the real table changes, and it then forgets its own, which waits for the
 * copies that use them. A fetch that such a change has overtaken starts again.
 *
 * A page is entered as writable only after a write fault, which has made it dirty, and nothing
 * cleans it without telling us first. So no write of the card's is lost.
 */
#include <linux/mm.h>
#include <linux/sched/mm.h>
#include <linux/sched/signal.h>

#include "../internal.h"
#include "odp.h"

#define WRITABLE	1
/* Pages that are fetched, or forgotten, between two chances to reschedule. */
#define BATCH		64UL
/* How long a fetch goes on without progress, in a process that keeps changing its mappings. */
#define FETCH_TIMEOUT	HZ

static bool invalidate(struct mmu_interval_notifier *notifier,
		       const struct mmu_notifier_range *range, unsigned long sequence)
{
	struct softhca_odp *odp = container_of(notifier, struct softhca_odp, notifier);
	unsigned long index, count = 0;
	void *entry;

	write_lock_bh(&odp->lock);
	mmu_interval_set_seq(notifier, sequence);
	xa_for_each_range(&odp->pages, index, entry, PFN_DOWN(range->start),
			  PFN_DOWN(range->end - 1)) {
		xa_erase(&odp->pages, index);
		if (++count % BATCH)
			continue;
		write_unlock_bh(&odp->lock);
		if (mmu_notifier_range_blockable(range))
			cond_resched();
		write_lock_bh(&odp->lock);
	}
	write_unlock_bh(&odp->lock);
	atomic64_add(count, &odp->invalidations);
	return true;
}

static const struct mmu_interval_notifier_ops notifier_ops = { .invalidate = invalidate };

struct softhca_odp *softhca_odp_create(struct softhca_dev *dev, const char *call, u64 start,
				       u64 length, u64 iova)
{
	struct softhca_odp *odp __free(kfree) = NULL;
	static atomic64_t ids;
	int err;

	/* An implicit region is all that the process has, or will have. */
	if (!start && !iova && length == U64_MAX)
		length = TASK_SIZE_MAX;
	if (!length || start > TASK_SIZE_MAX || length > TASK_SIZE_MAX - start)
		return ERR_PTR(ib_refuse(&dev->ib, -EINVAL, call,
					 "%llu bytes at %#llx is no range of user memory", length,
					 start));
	odp = kzalloc(sizeof(*odp), GFP_KERNEL_ACCOUNT);
	if (!odp)
		return ERR_PTR(-ENOMEM);
	kref_init(&odp->ref);
	odp->dev = dev;
	odp->id = atomic64_inc_return(&ids);
	odp->start = start;
	odp->length = length;
	rwlock_init(&odp->lock);
	xa_init_flags(&odp->pages, XA_FLAGS_ACCOUNT);

	err = mmu_interval_notifier_insert(&odp->notifier, current->mm, start & PAGE_MASK,
					   PAGE_ALIGN(start + length) - (start & PAGE_MASK),
					   &notifier_ops);
	if (err)
		return ERR_PTR(err);
	atomic_inc(&dev->odp_regions);
	return_ptr(odp);
}

static void odp_free(struct kref *ref)
{
	struct softhca_odp *odp = container_of(ref, struct softhca_odp, ref);

	mmu_interval_notifier_remove(&odp->notifier);
	xa_destroy(&odp->pages);
	atomic_dec(&odp->dev->odp_regions);
	kfree(odp);
}

void softhca_odp_put(struct softhca_odp *odp)
{
	kref_put(&odp->ref, odp_free);
}

/* The bytes at @offset, with *@length trimmed to their page. NULL if that is absent. */
u8 *softhca_odp_span(struct softhca_odp *odp, u64 offset, bool write, u32 *length)
{
	u64 addr = odp->start + offset;
	void *entry = xa_load(&odp->pages, PFN_DOWN(addr));

	lockdep_assert_held_read(&odp->lock);
	if (!entry || (write && xa_pointer_tag(entry) != WRITABLE))
		return NULL;
	*length = min_t(u32, *length, PAGE_SIZE - offset_in_page(addr));
	return page_address(xa_untag_pointer(entry)) + offset_in_page(addr);
}

/* Returns -EAGAIN if the process's table has changed since @sequence. */
static int enter_page(struct softhca_odp *odp, unsigned long sequence, u64 addr, struct page *page,
		      bool write, atomic64_t *counter)
{
	XA_STATE(state, &odp->pages, PFN_DOWN(addr));
	bool stale, news;

	do {
		void *old;

		write_lock_bh(&odp->lock);
		xas_lock(&state);
		stale = mmu_interval_read_retry(&odp->notifier, sequence);
		old = xas_load(&state);
		news = !stale && (!old || (write && xa_pointer_tag(old) != WRITABLE));
		if (news)
			xas_store(&state, xa_tag_pointer(page, write ? WRITABLE : 0));
		xas_unlock(&state);
		write_unlock_bh(&odp->lock);
	} while (xas_nomem(&state, GFP_KERNEL));

	if (xas_error(&state))
		return xas_error(&state);
	atomic64_add(news, counter);
	return stale ? -EAGAIN : 0;
}

/* Returns how many of up to @count pages it has entered, or an errno. */
static long fetch_batch(struct softhca_odp *odp, u64 addr, unsigned long count,
			unsigned int gup_flags, atomic64_t *counter)
{
	unsigned long sequence = mmu_interval_read_begin(&odp->notifier);
	struct mm_struct *mm = odp->notifier.mm;
	struct page *pages[BATCH];
	struct vm_area_struct *vma;
	long got = -EFAULT;
	int err = 0;

	if (mmap_read_lock_killable(mm))
		return -EINTR;
	/* Left to itself, the walk would warn of an address just beneath a stack. */
	vma = vma_lookup(mm, addr);
	if (vma)
		got = get_user_pages_remote(mm, addr, min(count, PFN_DOWN(vma->vm_end - addr)),
					    gup_flags, pages, NULL);
	mmap_read_unlock(mm);

	for (long i = 0; i < got; i++) {
		if (!err)
			err = enter_page(odp, sequence, addr + i * PAGE_SIZE, pages[i],
					 gup_flags & FOLL_WRITE, counter);
		put_page(pages[i]);
	}
	if (err)
		return err;
	return got ? got : -EFAULT;
}

static int fetch_pages(struct softhca_odp *odp, u64 addr, u64 end, unsigned int gup_flags,
		       atomic64_t *counter)
{
	unsigned long deadline = jiffies + FETCH_TIMEOUT;

	while (addr < end) {
		long got = fetch_batch(odp, addr, min_t(u64, PFN_UP(end - addr), BATCH), gup_flags,
				       counter);

		if (got == -EFAULT && gup_flags & FOLL_NOFAULT)
			got = 1;
		if (got > 0) {
			addr += got * PAGE_SIZE;
			deadline = jiffies + FETCH_TIMEOUT;
		} else if (got != -EAGAIN || time_after(jiffies, deadline)) {
			return got;
		}
		if (fatal_signal_pending(current))
			return -EINTR;
		cond_resched();
	}
	return 0;
}

/*
 * Enters the pages of a range, as far as the region goes, and adds the new ones to *@counter.
 * FOLL_NOFAULT passes over those that the process has not got. -EAGAIN is no verdict on them.
 */
int softhca_odp_fetch(struct softhca_odp *odp, u64 offset, u64 length, unsigned int gup_flags,
		      atomic64_t *counter)
{
	u64 addr = odp->start + offset;
	int err;

	if (offset >= odp->length || !mmget_not_zero(odp->notifier.mm))
		return -EFAULT;
	err = fetch_pages(odp, addr & PAGE_MASK, addr + min(length, odp->length - offset),
			  gup_flags, counter);
	mmput(odp->notifier.mm);
	return err;
}
