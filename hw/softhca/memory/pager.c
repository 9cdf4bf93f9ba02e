// SPDX-License-Identifier: GPL-2.0
/*
 * Page faults. A copy cannot sleep, so one that misses a page leaves it to its QP's pager and is
 * made again later. The pager serves one fault at a time. If the page cannot be had, it keeps a
 * note, and the copy fails when it comes back.
 */
#include <softhca/charge.h>

#include "../internal.h"
#include "odp.h"

/* How much of the rest of an SGE comes in with the page that was missed. */
#define FETCH_MAX	SZ_2M
/* Longer than any RNR timer. A copy that comes later is another, and the page may be there. */
#define NOTE_LIFETIME	(2 * HZ)

const char softhca_page_absent[] =
	"a page is absent, and is being brought in";
EXPORT_SYMBOL_GPL(softhca_page_absent);
const char softhca_page_awaited[] =
	"a page is being brought in";
EXPORT_SYMBOL_GPL(softhca_page_awaited);

static u32 paging_caps(const struct softhca_qp *qp)
{
	const struct softhca_profile *profile = &softhca_dev_of(qp)->profile;
	const struct ib_odp_caps *caps = &profile->attrs.odp_caps;

	if (softhca_is_dc(qp->type))
		return profile->dc_odp_caps;
	switch (softhca_initiator_of(qp->type)) {
	case IB_QPT_RC:
		return caps->per_transport_caps.rc_odp_caps;
	case IB_QPT_XRC_INI:
		return caps->per_transport_caps.xrc_odp_caps;
	case IB_QPT_UC:
		return caps->per_transport_caps.uc_odp_caps;
	default:
		return caps->per_transport_caps.ud_odp_caps;
	}
}

static bool take_note(struct softhca_pager *pager, const struct softhca_odp *odp, u64 offset)
{
	lockdep_assert_held(&pager->lock);
	if (pager->failed_region != odp->id ||
	    PFN_DOWN(odp->start + pager->failed_offset) != PFN_DOWN(odp->start + offset))
		return false;
	pager->failed_region = 0;
	return time_before(jiffies, pager->failed_at + NOTE_LIFETIME);
}

/* Returns the fault of a copy that has missed the page at @offset, with @length bytes to go. */
const char *softhca_page_fault(const struct softhca_cursor *cursor, struct softhca_odp *odp,
			       u64 offset, u32 length, bool write)
{
	struct softhca_pager *pager;

	if (!cursor->qp || !(paging_caps(cursor->qp) & cursor->paging))
		return "a page is absent, and the card has no on-demand paging for this operation";

	pager = &cursor->qp->pager;
	guard(spinlock)(&pager->lock);
	if (take_note(pager, odp, offset))
		return write ? "the on-demand region has no writable memory at this address" :
			       "the on-demand region has no memory at this address";
	if (pager->odp)
		return softhca_page_awaited;
	kref_get(&odp->ref);
	WRITE_ONCE(pager->odp, odp);
	pager->offset = offset;
	pager->length = min_t(u32, length, FETCH_MAX);
	pager->write = write;
	pager->abandoned = false;
	/* Not the engine's own workers, which memory reclaim may be waiting for. */
	queue_work(system_dfl_wq, &pager->work);
	return softhca_page_absent;
}

/* The fault does not change while pager->odp is set. */
static void serve_fault(struct work_struct *work)
{
	struct softhca_qp *qp = container_of(work, struct softhca_qp, pager.work);
	struct softhca_pager *pager = &qp->pager;
	unsigned int gup_flags = pager->write ? FOLL_WRITE : 0;
	struct softhca_odp *odp = pager->odp;
	int err;

	CLASS(charge, previous)(qp->memcg);
	/* Only the first page is sure to be needed. */
	err = softhca_odp_fetch(odp, pager->offset, 1, gup_flags, &odp->faults);
	if (!err)
		softhca_odp_fetch(odp, pager->offset, pager->length, gup_flags, &odp->faults);

	scoped_guard(spinlock_bh, &pager->lock) {
		if (err && err != -EAGAIN && !pager->abandoned) {
			pager->failed_region = odp->id;
			pager->failed_offset = pager->offset;
			pager->failed_at = jiffies;
		}
		WRITE_ONCE(pager->odp, NULL);
	}
	softhca_qp_wake(qp);
	softhca_odp_put(odp);
}

void softhca_pager_init(struct softhca_pager *pager)
{
	spin_lock_init(&pager->lock);
	INIT_WORK(&pager->work, serve_fault);
}

/* With bottom halves off. No copy will come back. */
void softhca_pager_reset(struct softhca_pager *pager)
{
	guard(spinlock)(&pager->lock);
	pager->abandoned = true;
	pager->failed_region = 0;
}
