// SPDX-License-Identifier: GPL-2.0
/*
 * Polled mode. While a context keeps ringing and a CPU is spare, a worker watches its send
 * queues and does their work beside the program. Such a polling period ends as soon as they go
 * quiet or the CPU is wanted. Meanwhile their doorbells do nothing.
 *
 * A period covers those on the roster. While that has all of the context's QPs and CQs, a pollable
 * page is mapped to a dummy page, which saves the trap as well. No doorbell is lost, because all
 * on the roster are looked at once more after the period has ended.
 */
#include <linux/mm.h>
#include <linux/sched/clock.h>
#include <linux/sched/stat.h>

#include "uar.h"

#define QUIET_NS	(200 * NSEC_PER_USEC)
/* A period that is over sooner has not paid for its TLB flush. */
#define WORTHWHILE_NS	(2 * NSEC_PER_MSEC)
#define MIN_BACKOFF	256U
#define MAX_BACKOFF	65536U
/* Beyond any offset that a provider maps, so that ending a period unmaps nothing else. */
#define FIRST_PGOFF	BIT_ULL(32)
/* Places that a round looks at, beside the one that last had work. */
#define WINDOW		32
/* A count of 16 bits can come back to where it was seen, so now and then a place is made due. */
#define ROUNDS_PER_DUE	64
#define PROMOTE_AFTER	64

/* Where one period has got to. */
struct sweep {
	u32 next, hottest, rounds;
};

struct news {
	u32 index, queue;
};

static void poll_cq(struct softhca_context *context, u32 queue)
{
	struct softhca_cq *cq = softhca_context_get_cq(context, queue - SOFTHCA_ROSTER_CQ);

	if (!cq)
		return;
	cq->codec->poll_arm(cq);
	softhca_put(cq);
}

/* Looks at a CQ's arming, or returns a QP, held. */
static struct softhca_qp *visit(struct softhca_context *context, u32 queue)
{
	if (!(queue & SOFTHCA_ROSTER_CQ))
		return softhca_context_get_qp(context, queue);
	poll_cq(context, queue);
	return NULL;
}

/* For a queue whose doorbell the poller may have been left with, and that it watches no more. */
static void catch_up(struct softhca_context *context, u32 queue)
{
	struct softhca_qp *qp = visit(context, queue);

	if (!qp)
		return;
	softhca_qp_ring(qp);
	softhca_put(qp);
}

static unsigned int gather(struct softhca_poller *poller, struct sweep *sweep, struct news *news)
{
	struct softhca_roster *roster = &poller->roster;
	unsigned int count = 0;
	u32 end;

	guard(mutex)(&poller->lock);
	if (!(++sweep->rounds % ROUNDS_PER_DUE) && roster->end)
		softhca_roster_make_due(roster, sweep->rounds / ROUNDS_PER_DUE % roster->end);
	if (softhca_roster_has_news(roster, sweep->hottest, &news->queue))
		news[count++].index = sweep->hottest;
	if (sweep->next >= roster->end)
		sweep->next = 0;
	for (end = min(sweep->next + WINDOW, roster->end); sweep->next < end; sweep->next++)
		if (softhca_roster_has_news(roster, sweep->next, &news[count].queue))
			news[count++].index = sweep->next;
	return count;
}

/* Returns whether any send queue had work. */
static bool run_round(struct softhca_context *context, struct sweep *sweep)
{
	struct softhca_poller *poller = &context->uar->poller;
	struct news news[1 + WINDOW] __uninitialized;
	unsigned int count = gather(poller, sweep, news);
	bool busy = false, finished;

	for (unsigned int i = 0; i < count; i++) {
		struct softhca_qp *qp = visit(context, news[i].queue);

		if (!qp)
			continue;
		if (softhca_sq_poll(qp, &finished)) {
			sweep->hottest = news[i].index;
			busy = true;
		}
		softhca_put(qp);
		if (!finished) {
			guard(mutex)(&poller->lock);
			softhca_roster_make_due(&poller->roster, news[i].index);
		}
		cond_resched();
	}
	return busy;
}

static void catch_up_all(struct softhca_context *context)
{
	struct softhca_poller *poller = &context->uar->poller;
	bool listed;
	u32 queue;

	for (u32 index = 0;; index++) {
		scoped_guard(mutex, &poller->lock) {
			if (index >= poller->roster.end)
				return;
			softhca_roster_make_due(&poller->roster, index);
			listed = softhca_roster_has_news(&poller->roster, index, &queue);
		}
		if (listed)
			catch_up(context, queue);
		cond_resched();
	}
}

/* Its TLB flush orders every store that met the dummy page before what the caller does next. */
static void unmap_dummy(struct softhca_poller *poller)
{
	if (READ_ONCE(poller->mapping))
		unmap_mapping_pages(poller->mapping, poller->pgoff, 1, false);
}

/* Polled doorbells would be missing from a trace. */
static bool is_allowed(struct softhca_context *context)
{
	return READ_ONCE(softhca_dev_of(context)->polled_mode) && !trace_softhca_doorbell_enabled();
}

static bool may_go_on(struct softhca_context *context)
{
	return single_task_running() && READ_ONCE(context->uar->context) && is_allowed(context);
}

/* Returns for how long there was work. */
static u64 run_period(struct softhca_context *context)
{
	struct softhca_poller *poller = &context->uar->poller;
	u64 start, last_work, now;
	struct sweep sweep = {};

	scoped_guard(mutex, &poller->lock)
		WRITE_ONCE(poller->on, true);
	atomic_long_inc(&softhca_dev_of(context)->polling_periods);

	start = local_clock();
	last_work = start;
	do {
		bool busy = run_round(context, &sweep);

		now = local_clock();
		if (busy)
			last_work = now;
		cond_resched();
	} while (now - last_work < QUIET_NS && may_go_on(context));

	scoped_guard(mutex, &poller->lock)
		WRITE_ONCE(poller->on, false);
	/* Pairs with softhca_qp_doorbell(): either it sees the end, or we see its work. */
	smp_mb();
	unmap_dummy(poller);
	catch_up_all(context);
	return last_work - start;
}

/*
 * The scheduler wakes a worker on an idle CPU, but looks only among those that share a cache. In a
 * guest that may be none. So after a try that found its CPU busy, the next starts from another.
 */
static void start_poller(struct softhca_poller *poller)
{
	unsigned int cpu = raw_smp_processor_id();

	if (READ_ONCE(poller->elsewhere)) {
		cpu = cpumask_next(cpu, cpu_online_mask);
		if (cpu >= nr_cpu_ids)
			cpu = cpumask_first(cpu_online_mask);
	}
	queue_work_on(cpu, softhca_wq, &poller->work);
}

static void poller_work(struct work_struct *work)
{
	struct softhca_uar *uar = container_of(work, struct softhca_uar, poller.work);
	struct softhca_context *context = READ_ONCE(uar->context);
	struct softhca_poller *poller = &uar->poller;
	u32 backoff = min(2 * poller->backoff, MAX_BACKOFF);

	if (!context)
		return;
	if (!may_go_on(context))
		WRITE_ONCE(poller->elsewhere, !poller->elsewhere);
	else if (run_period(context) >= WORTHWHILE_NS)
		backoff = MIN_BACKOFF;
	WRITE_ONCE(poller->backoff, backoff);
}

void softhca_poller_init(struct softhca_poller *poller)
{
	static atomic64_t pollers;

	mutex_init(&poller->lock);
	INIT_WORK(&poller->work, poller_work);
	poller->pgoff = FIRST_PGOFF + atomic64_inc_return(&pollers);
	poller->backoff = MIN_BACKOFF;
}

/* In the thread that rings, so that its cgroup pays. */
static noinline bool has_dummy_page(struct softhca_poller *poller)
{
	guard(mutex)(&poller->lock);
	if (!poller->dummy)
		poller->dummy = alloc_page(GFP_KERNEL_ACCOUNT | __GFP_ZERO);
	return poller->dummy;
}

/* Threads may lose each other's counts, which only delays. */
static void count_doorbell(struct softhca_context *context)
{
	struct softhca_poller *poller = &context->uar->poller;
	u32 count = READ_ONCE(poller->doorbells) + 1;

	if (count >= READ_ONCE(poller->backoff)) {
		count = 0;
		if (num_online_cpus() > 1 && is_allowed(context) && has_dummy_page(poller))
			start_poller(poller);
	}
	WRITE_ONCE(poller->doorbells, count);
}

/* A doorbell that meets the dummy page shows only in the QP's record. */
static struct softhca_listing listing_of(struct softhca_qp *qp)
{
	const void *word = &qp->doorbells.counter;

	if (qp->codec->poll_arm && qp->record.words)
		word = &qp->record.words[qp->codec->polled_word];
	return (struct softhca_listing){ word, &qp->place, qp->ib.qp_num };
}

static noinline void promote(struct softhca_qp *qp)
{
	struct softhca_poller *poller = &qp->context->uar->poller;
	struct softhca_listing listing = listing_of(qp);
	u32 evicted;

	scoped_guard(mutex, &poller->lock)
		if (qp->place || !softhca_roster_promote(&poller->roster, &listing, &evicted))
			return;
	/* Pairs with softhca_qp_doorbell(): either it sees its place gone, or we see its work. */
	smp_mb();
	catch_up(qp->context, evicted);
}

/* The caller holds the QP, which keeps the context from stopping its poller. */
void softhca_qp_doorbell(struct softhca_qp *qp)
{
	struct softhca_poller *poller = &qp->context->uar->poller;
	u32 doorbells;

	softhca_qp_note_doorbell(qp);
	/* Fully ordered, which pairs with run_period() and promote(). */
	doorbells = atomic_inc_return(&qp->doorbells);
	if (READ_ONCE(qp->place) && READ_ONCE(poller->on))
		return;
	softhca_qp_ring(qp);
	if (READ_ONCE(qp->place))
		count_doorbell(qp->context);
	else if (!(doorbells % PROMOTE_AFTER))
		promote(qp);
}
EXPORT_SYMBOL_GPL(softhca_qp_doorbell);

/* Returns 0 unless a period is on. */
vm_fault_t softhca_poller_map_dummy(struct softhca_poller *poller, struct vm_fault *vmf)
{
	/* Missing the start of a period costs one more trap. */
	if (!READ_ONCE(poller->on))
		return 0;
	guard(mutex)(&poller->lock);
	if (!poller->on || poller->roster.unlisted)
		return 0;
	return vmf_insert_pfn(vmf->vma, vmf->address, page_to_pfn(poller->dummy));
}

int softhca_map_pollable_doorbell(struct softhca_context *context, struct vm_area_struct *vma)
{
	struct softhca_poller *poller = &context->uar->poller;
	int err = softhca_map_doorbell(context, vma);

	if (err)
		return err;
	/* A context has one file, which is not closed before the poller has stopped. */
	WRITE_ONCE(poller->mapping, vma->vm_file->f_mapping);
	vma->vm_pgoff = poller->pgoff;
	return 0;
}
EXPORT_SYMBOL_GPL(softhca_map_pollable_doorbell);

static void enlist(struct softhca_context *context, struct softhca_listing listing)
{
	struct softhca_poller *poller = &context->uar->poller;

	guard(mutex)(&poller->lock);
	if (!softhca_roster_add(&poller->roster, &listing) && poller->roster.unlisted == 1)
		unmap_dummy(poller);
}

/* These two follow the card's set-up of a user's queue, whether that has failed or not. */
void softhca_poller_add_qp(struct softhca_qp *qp)
{
	enlist(qp->context, listing_of(qp));
}

void softhca_poller_add_cq(struct softhca_cq *cq)
{
	const void *word = &cq->number;

	if (cq->record.words)
		word = &cq->record.words[cq->codec->polled_word];
	enlist(cq->context,
	       (struct softhca_listing){ word, &cq->place, SOFTHCA_ROSTER_CQ + cq->number });
}

/* Undoes either. The queue's record is not read once this returns. */
void softhca_poller_remove(struct softhca_context *context, const u32 *place)
{
	struct softhca_poller *poller = &context->uar->poller;

	guard(mutex)(&poller->lock);
	softhca_roster_remove(&poller->roster, *place);
}
