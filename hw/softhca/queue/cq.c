// SPDX-License-Identifier: GPL-2.0
/*
 * Completion queues. A completion that finds the ring full overruns the CQ for good, and fails
 * every QP that loses one to it.
 */
#include <kunit/visibility.h>

#include "../internal.h"
#include "cq.h"

/* Each arming that is met is one event. */
static void cq_notify(struct softhca_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	cq->armed = 0;
	cq->held_back = 0;
	cq->last_notified = cq->produced;
	cq->completion_events++;
	queue_work(softhca_wq, &cq->work);
}

/* A timer that is left over from an earlier event finds nothing held back, or is moved. */
static void cq_moderate(struct softhca_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	if (likely(!cq->moderation_us) || ++cq->held_back >= cq->moderation_count)
		cq_notify(cq);
	else if (cq->held_back == 1)
		hrtimer_start(&cq->moderation_timer, (u64)cq->moderation_us * NSEC_PER_USEC,
			      HRTIMER_MODE_REL);
}

static enum hrtimer_restart moderation_ended(struct hrtimer *timer)
{
	struct softhca_cq *cq = container_of(timer, struct softhca_cq, moderation_timer);

	guard(spinlock_irqsave)(&cq->lock);
	if (cq->held_back)
		cq_notify(cq);
	return HRTIMER_NORESTART;
}

static bool cq_is_full(struct softhca_cq *cq)
{
	lockdep_assert_held(&cq->lock);
	return !(cq->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN) &&
	       cq->codec->cq_fill(cq) >= cq->ib.cqe;
}

static void cq_write(struct softhca_cq *cq, struct softhca_wc *wc)
{
	bool solicited = wc->solicited || wc->ib.status != IB_WC_SUCCESS;

	lockdep_assert_held(&cq->lock);
	if (cq->flags & IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION)
		wc->timestamp_ns = ktime_get_ns();
	if (!cq->codec->write_cqe(cq, wc))
		return;
	cq->produced++;
	if (solicited)
		cq->last_solicited = cq->produced;
	if (cq->armed == IB_CQ_NEXT_COMP || (cq->armed && solicited))
		cq_moderate(cq);
}

/* A QP that has lost a completion cannot go on. */
static void cq_overrun(struct softhca_cq *cq, const struct softhca_wc *wc)
{
	struct softhca_qp *qp = to_softhca_qp(wc->ib.qp);

	lockdep_assert_held(&cq->lock);
	if (!cq->overrun) {
		ib_report(IB_INCIDENT(cq->ib.device, "cq-overrun", qp->creator, qp->ib.qp_num,
				      wc->send ? qp->sq.completed : 0),
			  "CQ %#x: overrun: all %d entries are waiting to be polled",
			  cq->number, cq->ib.cqe);
		softhca_count(softhca_qp_port(qp), SOFTHCA_CQ_OVERRUNS);
		cq->overrun = true;
		cq->error_due = true;
		queue_work(softhca_wq, &cq->work);
	}
	if (READ_ONCE(qp->state) != IB_QPS_ERR) {
		set_bit(SOFTHCA_QP_CQ_OVERRUN, &qp->flags);
		softhca_qp_wake(qp);
	}
}

void softhca_cq_complete(struct ib_cq *ibcq, struct softhca_wc *wc)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);

	if (unlikely(wc->ib.status) && softhca_dev_of(cq)->card->ops->vendor_err)
		wc->ib.vendor_err = softhca_dev_of(cq)->card->ops->vendor_err(wc);
	trace_softhca_completion(cq, wc);
	guard(spinlock_irqsave)(&cq->lock);
	if (unlikely(cq->overrun || cq_is_full(cq)))
		cq_overrun(cq, wc);
	else
		cq_write(cq, wc);
}

/*
 * The one-copy link does a message's work before the post returns, whereas a real card is still
 * busy with long messages when the program starts to poll. So a long message whose CQ is full
 * waits, once, for as long as the real card would have taken to fill that CQ with its like.
 * Returns that time, or 0 if there is room.
 */
u64 softhca_cq_grace_ns(struct ib_cq *ibcq, struct softhca_qp *qp, u32 length)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);

	guard(spinlock_irqsave)(&cq->lock);
	if (cq->overrun || !cq_is_full(cq))
		return 0;
	return softhca_port_transfer_ns(softhca_qp_port(qp), (cq->ib.cqe + 1ULL) * length);
}

/* A provider cleans its own CQ when a QP is reset or destroyed; this does it for the kernel. */
void softhca_cq_forget(struct ib_cq *ibcq, const struct ib_qp *qp)
{
	struct softhca_cq *cq;

	if (!ibcq)
		return;
	cq = to_softhca_cq(ibcq);
	guard(spinlock_irqsave)(&cq->lock);
	if (cq->kernel)
		softhca_kernel_cq_forget(cq, qp);
}

/* A real card calls these handlers from an interrupt, so they must not be able to sleep. */
static void cq_work(struct work_struct *work)
{
	struct softhca_cq *cq = container_of(work, struct softhca_cq, work);
	struct ib_event event = {
		.device = cq->ib.device,
		.element.cq = &cq->ib,
		.event = IB_EVENT_CQ_ERR,
	};
	u32 completions = 0;
	bool error = false;

	scoped_guard(spinlock_irqsave, &cq->lock) {
		swap(completions, cq->completion_events);
		swap(error, cq->error_due);
	}
	for (; completions && cq->ib.comp_handler; completions--) {
		local_bh_disable();
		cq->ib.comp_handler(&cq->ib, cq->ib.cq_context);
		local_bh_enable();
		cond_resched();
	}
	if (error && cq->ib.event_handler) {
		local_bh_disable();
		cq->ib.event_handler(&event, cq->ib.cq_context);
		local_bh_enable();
	}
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
	hrtimer_cancel(&cq->moderation_timer);
	disable_work_sync(&cq->work);
	if (cq->codec->poll_arm)
		softhca_poller_remove(cq->context, &cq->place);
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

	err = softhca_verb_fault(&dev->ib, SOFTHCA_VERB_CREATE_CQ);
	if (err)
		return err;
	if (attr->flags & ~flags)
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_cq",
				 "flags %#x, and the card has only %#x", attr->flags, flags);
	cq->context = softhca_context_of(udata);
	cq->codec = udata ? dev->card->codec : &softhca_kernel_codec;
	cq->flags = attr->flags;
	spin_lock_init(&cq->lock);
	INIT_WORK(&cq->work, cq_work);
	hrtimer_setup(&cq->moderation_timer, moderation_ended, CLOCK_MONOTONIC, HRTIMER_MODE_REL);

	cq->entry = softhca_table_reserve(&dev->cqs, &cq->number);
	if (IS_ERR(cq->entry))
		return PTR_ERR(cq->entry);
	err = udata ? dev->card->ops->setup_cq(cq, attr->cqe, udata) :
		      softhca_kernel_cq_setup(cq, attr->cqe);
	if (cq->codec->poll_arm)
		softhca_poller_add_cq(cq);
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

static int modify_cq(struct ib_cq *ibcq, u16 count, u16 period_us)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);
	int err;

	err = softhca_verb_fault(ibcq->device, SOFTHCA_VERB_MODIFY_CQ);
	if (err)
		return err;
	err = softhca_check_limit(softhca_dev_of(cq), "modify_cq", "cq_period", period_us,
				  "max_cq_period",
				  ibcq->device->attrs.cq_caps.max_cq_moderation_period);
	if (err)
		return err;
	guard(spinlock_irqsave)(&cq->lock);
	cq->moderation_count = count;
	cq->moderation_us = period_us;
	return 0;
}

const struct ib_device_ops softhca_cq_moderation_ops = {
	.modify_cq = modify_cq,
};

/* Leaves in *@ring the one that is no longer needed. */
VISIBLE_IF_KUNIT void softhca_cq_switch_ring(struct softhca_cq *cq, struct softhca_mem **ring,
					     u32 cqe)
{
	/* The provider drops the marker by moving each pending entry up by one number. */
	if (cq->codec->switch_cq(cq, *ring, cqe)) {
		cq->produced++;
		cq->last_solicited++;
		cq->last_notified++;
	}
	swap(cq->ring, *ring);
	cq->ib.cqe = cqe;
}
EXPORT_SYMBOL_IF_KUNIT(softhca_cq_switch_ring);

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
	softhca_cq_switch_ring(cq, ring, cqe);
	return 0;
}

static int resize_cq(struct ib_cq *ibcq, ib_resize_count wanted, struct ib_udata *udata)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);
	struct softhca_mem *ring;
	u32 cqe = wanted;
	int err;

	err = softhca_verb_fault(ibcq->device, SOFTHCA_VERB_RESIZE_CQ);
	if (err)
		return err;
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
	.resize_user_cq = resize_cq,
};
