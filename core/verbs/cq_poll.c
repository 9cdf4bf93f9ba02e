// SPDX-License-Identifier: GPL-2.0
/* CQs that the core polls for kernel consumers, calling each WR's done(). */
#include "core.h"

#define POLL_BATCH	16
#define POLL_BUDGET	256	/* completions, before others get a turn */
#define SHARED_CQ_SIZE	4096U

static int process(struct ib_cq *cq, int budget, struct ib_wc *batch, int batch_size)
{
	int done = 0;

	while (done < budget) {
		int asked = min(batch_size, budget - done);
		int count = ib_poll_cq(cq, asked, batch);

		for (int i = 0; i < count; i++)
			if (batch[i].wr_cqe)
				batch[i].wr_cqe->done(cq, &batch[i]);
		done += max(count, 0);
		if (count < asked)
			break;
	}
	return done;
}

/* A negative @budget means all there are. Several callers may run at once. */
int ib_process_cq_direct(struct ib_cq *cq, int budget)
{
	struct ib_wc batch[POLL_BATCH / 2];

	return process(cq, budget < 0 ? INT_MAX : budget, batch, ARRAY_SIZE(batch));
}
EXPORT_SYMBOL_GPL(ib_process_cq_direct);

/* Returns false if a completion slipped in first, for which no event will come. */
static bool arm(struct ib_cq *cq)
{
	return ib_req_notify_cq(cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) <= 0;
}

static void schedule_poll(struct ib_cq *cq, void *context)
{
	if (cq->poll_ctx == IB_POLL_SOFTIRQ)
		irq_poll_sched(&cq->iop);
	else if (cq->poll_ctx != IB_POLL_DIRECT)
		queue_work(cq->comp_wq, &cq->work);
}

static int poll_in_softirq(struct irq_poll *iop, int budget)
{
	struct ib_cq *cq = container_of(iop, struct ib_cq, iop);
	int done = process(cq, budget, cq->wc, POLL_BATCH);

	if (done < budget) {
		/* From here ib_free_cq() may go ahead; it waits out this softirq by RCU. */
		irq_poll_complete(iop);
		if (!arm(cq))
			irq_poll_sched(iop);
	}
	return done;
}

static void poll_in_worker(struct work_struct *work)
{
	struct ib_cq *cq = container_of(work, struct ib_cq, work);

	if (process(cq, POLL_BUDGET, cq->wc, POLL_BATCH) == POLL_BUDGET || !arm(cq))
		schedule_poll(cq, NULL);
}

struct ib_cq *__ib_alloc_cq(struct ib_device *device, void *context, int cqe, int vector,
			    enum ib_poll_context poll_ctx, const char *caller)
{
	struct ib_wc *batch __free(kfree) = kcalloc(POLL_BATCH, sizeof(*batch), GFP_KERNEL);
	const struct ib_cq_init_attr attr = { .cqe = cqe, .comp_vector = vector };
	const struct ib_cq consumer = {
		.comp_handler = schedule_poll,
		.cq_context = context,
		.poll_ctx = poll_ctx,
		.comp_wq = poll_ctx == IB_POLL_WORKQUEUE ? ib_comp_wq : ib_comp_unbound_wq,
	};
	struct ib_cq *cq;

	if (!batch)
		return ERR_PTR(-ENOMEM);
	cq = ib_cq_create(device, &consumer, &attr, NULL, caller);
	if (IS_ERR(cq))
		return cq;
	cq->wc = no_free_ptr(batch);
	if (poll_ctx == IB_POLL_SOFTIRQ)
		irq_poll_init(&cq->iop, POLL_BUDGET, poll_in_softirq);
	else
		INIT_WORK(&cq->work, poll_in_worker);
	if (poll_ctx != IB_POLL_DIRECT)
		arm(cq);
	return cq;
}
EXPORT_SYMBOL_GPL(__ib_alloc_cq);

static unsigned int any_vector(const struct ib_device *device)
{
	static atomic_t turn;

	return (unsigned int)atomic_inc_return(&turn) % device->num_comp_vectors;
}

struct ib_cq *__ib_alloc_cq_any(struct ib_device *device, void *context, int cqe,
				enum ib_poll_context poll_ctx, const char *caller)
{
	return __ib_alloc_cq(device, context, cqe, any_vector(device), poll_ctx, caller);
}
EXPORT_SYMBOL_GPL(__ib_alloc_cq_any);

void ib_free_cq(struct ib_cq *cq)
{
	struct ib_wc *batch = cq->wc;

	if (WARN_ON_ONCE(atomic_read(&cq->usecnt) || cq->cqe_used))
		return;
	/* Disabled, not just cancelled: events come until the driver has destroyed the CQ. */
	if (cq->poll_ctx == IB_POLL_SOFTIRQ) {
		irq_poll_disable(&cq->iop);
		synchronize_rcu_expedited();
	} else {
		disable_work_sync(&cq->work);
	}
	ib_destroy_cq(cq);
	kfree(batch);
}
EXPORT_SYMBOL_GPL(ib_free_cq);

/* Reserves @cqe entries of a CQ that other consumers may use too. */
struct ib_cq *ib_cq_pool_get(struct ib_device *device, unsigned int cqe, int vector_hint,
			     enum ib_poll_context poll_ctx)
{
	unsigned int vector = vector_hint < 0 ? any_vector(device) :
						vector_hint % device->num_comp_vectors;
	unsigned int usual = min_t(unsigned int, SHARED_CQ_SIZE, device->attrs.max_cqe);
	struct ib_cq *cq;

	if (poll_ctx > IB_POLL_LAST_POOL_TYPE || !cqe)
		return ERR_PTR(-EINVAL);
	guard(mutex)(&ib_core_of(device)->shared_cqs_lock);
	list_for_each_entry(cq, &device->cq_pools[poll_ctx], pool_entry) {
		if (cq->comp_vector == vector && cqe <= cq->cqe - cq->cqe_used) {
			cq->cqe_used += cqe;
			return cq;
		}
	}
	cq = ib_alloc_cq(device, NULL, max(cqe, usual), vector, poll_ctx);
	if (IS_ERR(cq))
		return cq;
	cq->shared = true;
	cq->cqe_used = cqe;
	list_add(&cq->pool_entry, &device->cq_pools[poll_ctx]);
	return cq;
}
EXPORT_SYMBOL_GPL(ib_cq_pool_get);

void ib_cq_pool_put(struct ib_cq *cq, unsigned int cqe)
{
	scoped_guard(mutex, &ib_core_of(cq->device)->shared_cqs_lock) {
		cq->cqe_used -= cqe;
		if (cq->cqe_used)
			return;
		list_del(&cq->pool_entry);
	}
	ib_free_cq(cq);
}
EXPORT_SYMBOL_GPL(ib_cq_pool_put);
