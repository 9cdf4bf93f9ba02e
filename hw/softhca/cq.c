// SPDX-License-Identifier: GPL-2.0
/*
 * Completion queues. Work completes sooner here than on a real card, often before the
 * program has had its turn to poll. So a completion that finds the ring full is parked,
 * and the CQ overruns only if no room comes within a short grace.
 */
#include "internal.h"

#define GRACE_MS	10
#define MAX_PARKED	4096

struct parked {
	struct list_head node;
	struct softhca_wc wc;
};

static void cq_notify(struct softhca_cq *cq)
{
	cq->armed = 0;
	cq->last_notified = cq->produced;
	cq->completion_due = true;
	mod_delayed_work(softhca_wq, &cq->work, 0);
}

static bool cq_try_write(struct softhca_cq *cq, const struct softhca_wc *wc)
{
	bool solicited = wc->solicited || wc->ib.status != IB_WC_SUCCESS;

	if (!(cq->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN) &&
	    cq->codec->cq_fill(cq) >= cq->ib.cqe)
		return false;
	if (!cq->codec->write_cqe(cq, wc))
		return true;
	cq->produced++;
	if (solicited)
		cq->last_solicited = cq->produced;
	if (cq->armed == IB_CQ_NEXT_COMP || (cq->armed && solicited))
		cq_notify(cq);
	return true;
}

static void parked_free(struct softhca_cq *cq, struct parked *parked)
{
	list_del(&parked->node);
	cq->parked_count--;
	kfree(parked);
}

/* A QP that has lost a completion cannot go on. */
static void doom_qp(struct softhca_cq *cq, const struct softhca_wc *wc)
{
	struct softhca_port *port = &softhca_dev_of(cq)->ports[wc->ib.port_num - 1];
	struct softhca_qp *qp = softhca_port_get_qp(port, wc->qpn);

	if (!qp)
		return;
	if (READ_ONCE(qp->state) != IB_QPS_ERR) {
		set_bit(SOFTHCA_QP_DOOMED, &qp->flags);
		softhca_qp_wake(qp);
	}
	softhca_put(qp);
}

static void cq_overrun(struct softhca_cq *cq)
{
	struct parked *parked, *next;

	dev_notice_ratelimited(&cq->ib.device->dev,
			       "CQ %#x: overrun: all %d entries are waiting to be polled\n",
			       cq->number, cq->ib.cqe);
	cq->overrun = true;
	cq->error_due = true;
	mod_delayed_work(softhca_wq, &cq->work, 0);
	list_for_each_entry_safe(parked, next, &cq->parked, node) {
		doom_qp(cq, &parked->wc);
		parked_free(cq, parked);
	}
}

/* Returns whether nothing is left parked. */
static bool cq_unpark(struct softhca_cq *cq)
{
	struct parked *parked, *next;

	list_for_each_entry_safe(parked, next, &cq->parked, node) {
		if (!cq_try_write(cq, &parked->wc))
			return false;
		parked_free(cq, parked);
		cq->grace_end = jiffies + msecs_to_jiffies(GRACE_MS);
	}
	return true;
}

static bool cq_park(struct softhca_cq *cq, const struct softhca_wc *wc)
{
	struct parked *parked;

	if (cq->parked_count == MAX_PARKED)
		return false;
	parked = kmalloc(sizeof(*parked), GFP_ATOMIC | __GFP_NOWARN);
	if (!parked)
		return false;
	parked->wc = *wc;
	list_add_tail(&parked->node, &cq->parked);
	if (!cq->parked_count++) {
		cq->grace_end = jiffies + msecs_to_jiffies(GRACE_MS);
		queue_delayed_work(softhca_wq, &cq->work, 1);
	}
	return true;
}

void softhca_cq_complete(struct ib_cq *ibcq, struct softhca_wc *wc)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);

	trace_softhca_completion(cq, wc);
	guard(spinlock_irqsave)(&cq->lock);
	if (cq->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION)
		wc->timestamp_ns = ktime_get_ns();
	if (likely(!cq->overrun)) {
		if ((cq_unpark(cq) && cq_try_write(cq, wc)) || cq_park(cq, wc))
			return;
		cq_overrun(cq);
	}
	doom_qp(cq, wc);
}

/* Drops what is not yet in a provider's hands, for @qp or, if that is NULL, for an XRC SRQ. */
void softhca_cq_forget(struct ib_cq *ibcq, const struct ib_qp *qp, u32 srqn)
{
	struct parked *parked, *next;
	struct softhca_cq *cq;

	if (!ibcq)
		return;
	cq = to_softhca_cq(ibcq);
	guard(spinlock_irqsave)(&cq->lock);
	list_for_each_entry_safe(parked, next, &cq->parked, node)
		if (qp ? parked->wc.ib.qp == qp : parked->wc.srqn == srqn)
			parked_free(cq, parked);
	if (cq->kernel)
		softhca_kernel_cq_forget(cq, qp);
}

static void cq_work(struct work_struct *work)
{
	struct softhca_cq *cq = container_of(work, struct softhca_cq, work.work);
	struct ib_event event = {
		.device = cq->ib.device,
		.element.cq = &cq->ib,
		.event = IB_EVENT_CQ_ERR,
	};
	bool completion = false, error = false;

	scoped_guard(spinlock_irqsave, &cq->lock) {
		if (!cq_unpark(cq)) {
			if (time_after(jiffies, cq->grace_end))
				cq_overrun(cq);
			else
				queue_delayed_work(softhca_wq, &cq->work, 1);
		}
		swap(completion, cq->completion_due);
		swap(error, cq->error_due);
	}
	if (completion && cq->ib.comp_handler)
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
	if (error && cq->ib.event_handler)
		cq->ib.event_handler(&event, cq->ib.cq_context);
}

void softhca_cq_arm(struct softhca_cq *cq, bool solicited_only, u32 consumed)
{
	u32 unseen;

	guard(spinlock_irqsave)(&cq->lock);
	if (!solicited_only)
		cq->armed = IB_CQ_NEXT_COMP;
	else if (!cq->armed)
		cq->armed = IB_CQ_SOLICITED;

	if (consumed != SOFTHCA_CQ_ALL_CONSUMED) {
		/* An entry that one event has announced does not raise another. */
		unseen = min((cq->produced - consumed) & SOFTHCA_NUMBER_MASK,
			     cq->produced - cq->last_notified);
		if (solicited_only ? cq->produced - cq->last_solicited < unseen : unseen)
			cq_notify(cq);
	}
	cq_unpark(cq);
}
EXPORT_SYMBOL_GPL(softhca_cq_arm);

static int req_notify_cq(struct ib_cq *ibcq, enum ib_cq_notify_flags flags)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);

	softhca_cq_arm(cq, (flags & IB_CQ_SOLICITED_MASK) == IB_CQ_SOLICITED,
		       SOFTHCA_CQ_ALL_CONSUMED);
	if (!(flags & IB_CQ_REPORT_MISSED_EVENTS))
		return 0;
	guard(spinlock_irqsave)(&cq->lock);
	return cq->codec->cq_fill(cq) > 0;
}

struct softhca_cq *softhca_context_get_cq(struct softhca_context *context, u32 cqn)
{
	struct softhca_cq *cq = softhca_table_get(&softhca_dev_of(context)->cqs, cqn);

	if (!cq || cq->context == context)
		return cq;
	softhca_put(cq);
	return NULL;
}
EXPORT_SYMBOL_GPL(softhca_context_get_cq);

static int destroy_cq(struct ib_cq *ibcq, struct ib_udata *udata)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);

	softhca_table_remove(&softhca_dev_of(cq)->cqs, cq->entry);
	/* Nothing is parked: each QP and SRQ took its own when it went. */
	disable_delayed_work_sync(&cq->work);
	if (cq->context && softhca_dev_of(cq)->card->ops->release_cq)
		softhca_dev_of(cq)->card->ops->release_cq(cq);
	softhca_mem_put(cq->ring);
	softhca_record_unmap(&cq->record);
	kvfree(cq->kernel);
	return 0;
}

static int create_cq(struct ib_cq *ibcq, const struct ib_cq_init_attr *attr,
		     struct uverbs_attr_bundle *attrs)
{
	struct ib_udata *udata = attrs ? &attrs->driver_udata : NULL;
	struct softhca_cq *cq = to_softhca_cq(ibcq);
	struct softhca_dev *dev = softhca_dev_of(cq);
	u32 flags = udata ? dev->profile.cq_create_flags : 0;
	int err;

	if (attr->flags & ~flags)
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_cq",
				 "flags %#x, and the card has only %#x", attr->flags, flags);
	cq->context = softhca_context_of(udata);
	cq->codec = udata ? dev->card->codec : &softhca_kernel_codec;
	cq->flags = attr->flags;
	spin_lock_init(&cq->lock);
	INIT_LIST_HEAD(&cq->parked);
	INIT_DELAYED_WORK(&cq->work, cq_work);

	cq->entry = softhca_table_reserve(&dev->cqs, &cq->number);
	if (IS_ERR(cq->entry))
		return PTR_ERR(cq->entry);
	err = udata ? dev->card->ops->setup_cq(cq, attr->cqe, udata) :
		      softhca_kernel_cq_setup(cq, attr->cqe);
	if (err)
		destroy_cq(ibcq, udata);
	else
		softhca_entry_publish(cq->entry, cq);
	return err;
}

const struct ib_device_ops softhca_cq_ops = {
	.create_cq = create_cq,
	.destroy_cq = destroy_cq,
	.req_notify_cq = req_notify_cq,
	INIT_RDMA_OBJ_SIZE(ib_cq, softhca_cq, ib),
};

/* Leaves in *@ring the one that is no longer needed. */
static int cq_switch(struct softhca_cq *cq, struct softhca_mem **ring, u32 cqe)
{
	u32 fill;

	guard(spinlock_irqsave)(&cq->lock);
	fill = cq->codec->cq_fill(cq);
	if (cq->overrun || fill > cq->ib.cqe)
		return ib_refuse(cq->ib.device, -EINVAL, "resize_cq", "the CQ has overrun");
	if (fill > cqe)
		return ib_refuse(cq->ib.device, -EINVAL, "resize_cq",
				 "cqe %u is less than the %u entries that wait to be polled", cqe,
				 fill);
	cq->codec->switch_cq(cq, *ring, cqe);
	swap(cq->ring, *ring);
	cq->ib.cqe = cqe;
	return 0;
}

static int resize_cq(struct ib_cq *ibcq, int wanted, struct ib_udata *udata)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);
	struct softhca_mem *ring;
	u32 cqe = wanted;
	int err;

	if (!udata)
		return -EOPNOTSUPP;
	ring = softhca_dev_of(cq)->card->ops->map_resized_cq(cq, &cqe, udata);
	if (IS_ERR(ring))
		return PTR_ERR(ring);
	err = cq_switch(cq, &ring, cqe);
	softhca_mem_put(ring);
	return err;
}

const struct ib_device_ops softhca_cq_resize_ops = {
	.resize_cq = resize_cq,
};
