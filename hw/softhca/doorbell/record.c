// SPDX-License-Identifier: GPL-2.0
/* Doorbell records: words in user memory that count what is posted or polled. */
#include <rdma/ib_umem.h>

#include "record.h"

static struct softhca_record_page *record_page_pin(struct softhca_context *context, u64 addr)
{
	struct softhca_record_page *page __free(kfree) = kzalloc(sizeof(*page), GFP_KERNEL_ACCOUNT);
	int err;

	lockdep_assert_held(&context->records_lock);
	if (!page)
		return ERR_PTR(-ENOMEM);
	page->context = context;
	softhca_watch_init(&page->watch);
	page->umem = ib_umem_get_va(context->ib.device, addr, PAGE_SIZE, IB_ACCESS_LOCAL_WRITE);
	if (IS_ERR(page->umem))
		return ERR_CAST(page->umem);
	softhca_umem_pages(page->umem, &page->bytes);

	err = xa_err(xa_store(&context->record_pages, PFN_DOWN(addr), page, GFP_KERNEL_ACCOUNT));
	if (err) {
		ib_umem_release(page->umem);
		return ERR_PTR(err);
	}
	return_ptr(page);
}

int softhca_record_map(struct softhca_record *record, struct softhca_context *context,
		       const char *call, u64 addr, u32 size)
{
	struct softhca_record_page *page;

	if (!IS_ALIGNED(addr, size))
		return ib_refuse(context->ib.device, -EINVAL, call,
				 "the doorbell record at %#llx is not aligned to %u bytes", addr,
				 size);

	guard(mutex)(&context->records_lock);
	page = xa_load(&context->record_pages, PFN_DOWN(addr));
	/* Processes that share a context may each have a page at this address. */
	if (!page || page->umem->owning_mm != current->mm)
		page = record_page_pin(context, addr & PAGE_MASK);
	if (IS_ERR(page))
		return PTR_ERR(page);
	page->users++;
	record->page = page;
	record->words = (__be32 *)(page->bytes + offset_in_page(addr));
	return 0;
}
EXPORT_SYMBOL_GPL(softhca_record_map);

int softhca_record_in_mem(struct softhca_record *record, struct softhca_mem *mem, const char *call,
			  u64 offset, u32 size)
{
	record->mem = softhca_mem_slice(mem, call, "doorbell record", offset, size, size, false);
	if (IS_ERR(record->mem))
		return PTR_ERR(record->mem);
	record->words = softhca_mem_at(record->mem, 0);
	return 0;
}
EXPORT_SYMBOL_GPL(softhca_record_in_mem);

void softhca_record_unmap(struct softhca_record *record)
{
	struct softhca_record_page *page = record->page;

	softhca_mem_put(record->mem);
	if (!page)
		return;
	guard(mutex)(&page->context->records_lock);
	if (--page->users)
		return;
	softhca_watch_end(&page->watch);
	xa_cmpxchg(&page->context->record_pages, PFN_DOWN(page->umem->address), page, NULL, 0);
	ib_umem_release(page->umem);
	kfree(page);
}
