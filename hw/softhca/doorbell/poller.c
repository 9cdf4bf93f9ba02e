// SPDX-License-Identifier: GPL-2.0
/*
 * Polled mode. While a context keeps ringing and a CPU is spare, a worker watches its send
 * queues and does their work beside the program. Such a polling period ends as soon as they go
 * quiet or the CPU is wanted. Meanwhile their doorbells do nothing.
 *
 * A period covers only short lists of QPs and CQs. While those hold all that the context has, a
 * pollable page is mapped to a dummy page, which saves the trap as well. No doorbell is lost,
 * because all on the lists are looked at once more after the period has ended.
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
/* Marks a place as taken, since 0 is a number too. */
#define LISTED		BIT(31)
#define ROUNDS_PER_ARM	16

/* Returns whether any of the queues had work. */
static bool visit_queues(struct softhca_context *context, bool (*visit)(struct softhca_qp *qp))
{
	struct softhca_poller *poller = &context->uar->poller;
	bool busy = false;

	for (unsigned int i = 0; i < SOFTHCA_POLLED; i++) {
		u32 qpn = READ_ONCE(poller->qpns[i]);
		struct softhca_qp *qp = qpn ? softhca_context_get_qp(context, qpn - LISTED) : NULL;

		if (!qp)
			continue;
		/* The doorbell that it waits for may have gone to the dummy page. */
		if (unlikely(test_bit(SOFTHCA_QP_UNRUNG, &qp->flags)))
			clear_bit(SOFTHCA_QP_UNRUNG, &qp->flags);
		busy |= visit(qp);
		softhca_put(qp);
	}
	return busy;
}

static void poll_arms(struct softhca_context *context)
{
	for (unsigned int i = 0; i < SOFTHCA_POLLED; i++) {
		u32 cqn = READ_ONCE(context->uar->poller.cqns[i]);
		struct softhca_cq *cq = cqn ? softhca_context_get_cq(context, cqn - LISTED) : NULL;

		if (!cq)
			continue;
		cq->codec->poll_arm(cq);
		softhca_put(cq);
	}
}

/* Its TLB flush orders every store that met the dummy page before what the caller does next. */
static void unmap_dummy(struct softhca_poller *poller)
{
	if (READ_ONCE(poller->mapping))
		unmap_mapping_pages(poller->mapping, poller->pgoff, 1, false);
}

static bool ring(struct softhca_qp *qp)
{
	softhca_qp_ring(qp);
	return true;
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
	unsigned int rounds = 0;

	scoped_guard(mutex, &poller->lock)
		WRITE_ONCE(poller->on, true);
	atomic_long_inc(&softhca_dev_of(context)->polling_periods);

	start = local_clock();
	last_work = start;
	do {
		bool busy = visit_queues(context, softhca_sq_poll);

		if (!(++rounds % ROUNDS_PER_ARM))
			poll_arms(context);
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
	visit_queues(context, ring);
	poll_arms(context);
	return last_work - start;
}

/* The scheduler wakes a worker on an idle CPU if there is one. */
static void poller_work(struct work_struct *work)
{
	struct softhca_uar *uar = container_of(work, struct softhca_uar, poller.work);
	struct softhca_context *context = READ_ONCE(uar->context);
	struct softhca_poller *poller = &uar->poller;
	u32 backoff = min(2 * poller->backoff, MAX_BACKOFF);

	if (!context)
		return;
	if (may_go_on(context) && run_period(context) >= WORTHWHILE_NS)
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
static bool has_dummy_page(struct softhca_poller *poller)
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
			queue_work(softhca_wq, &poller->work);
	}
	WRITE_ONCE(poller->doorbells, count);
}

/* The caller holds the QP, which keeps the context from stopping its poller. */
void softhca_qp_doorbell(struct softhca_qp *qp)
{
	struct softhca_poller *poller = &qp->context->uar->poller;

	softhca_qp_note_doorbell(qp);
	if (qp->polled_qpn) {
		/* Pairs with run_period(). */
		smp_mb();
		if (READ_ONCE(poller->on))
			return;
	}
	softhca_qp_ring(qp);
	if (qp->polled_qpn)
		count_doorbell(qp->context);
}
EXPORT_SYMBOL_GPL(softhca_qp_doorbell);

/* Returns 0 unless a period is on. */
vm_fault_t softhca_poller_map_dummy(struct softhca_poller *poller, struct vm_fault *vmf)
{
	/* Missing the start of a period costs one more trap. */
	if (!READ_ONCE(poller->on))
		return 0;
	guard(mutex)(&poller->lock);
	if (!poller->on || poller->unlisted)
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

/* Returns the place that @number got in @list, or NULL if that is full. */
static u32 *enlist(struct softhca_poller *poller, u32 *list, u32 number)
{
	guard(mutex)(&poller->lock);
	for (u32 *place = list; place < list + SOFTHCA_POLLED; place++) {
		if (!*place) {
			WRITE_ONCE(*place, LISTED + number);
			return place;
		}
	}
	if (!poller->unlisted++)
		unmap_dummy(poller);
	return NULL;
}

void softhca_poller_add_qp(struct softhca_qp *qp)
{
	struct softhca_poller *poller = &qp->context->uar->poller;

	qp->polled_qpn = enlist(poller, poller->qpns, qp->ib.qp_num);
}

void softhca_poller_add_cq(struct softhca_cq *cq)
{
	struct softhca_poller *poller = &cq->context->uar->poller;

	cq->polled_cqn = enlist(poller, poller->cqns, cq->number);
}

/* Undoes either. */
void softhca_poller_remove(struct softhca_context *context, u32 *place)
{
	struct softhca_poller *poller = &context->uar->poller;

	guard(mutex)(&poller->lock);
	if (place)
		WRITE_ONCE(*place, 0);
	else
		poller->unlisted--;
}
