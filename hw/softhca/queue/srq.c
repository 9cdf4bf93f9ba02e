// SPDX-License-Identifier: GPL-2.0
/* Shared receive queues, plain and XRC. */
#include "../internal.h"

static void limit_reached(struct work_struct *work)
{
	struct softhca_srq *srq = container_of(work, struct softhca_srq, limit_work);
	struct ib_event event = {
		.device = srq->ib.device,
		.element.srq = &srq->ib,
		.event = IB_EVENT_SRQ_LIMIT_REACHED,
	};

	if (srq->ib.event_handler)
		srq->ib.event_handler(&event, srq->ib.srq_context);
}

bool softhca_srq_take(struct softhca_srq *srq, struct softhca_recv *recv)
{
	u32 waiting;

	guard(spinlock_irqsave)(&srq->lock);
	waiting = srq->codec->take_srq_recv(srq, recv);
	if (waiting && waiting - 1 < srq->attr.srq_limit) {
		srq->attr.srq_limit = 0;
		queue_work(softhca_wq, &srq->limit_work);
	}
	return waiting;
}

struct softhca_srq *softhca_context_get_srq(struct softhca_context *context, u32 srqn)
{
	struct softhca_srq *srq = softhca_table_get(&softhca_dev_of(context)->srqs, srqn);

	if (!srq || srq->context == context)
		return srq;
	softhca_put(srq);
	return NULL;
}
EXPORT_SYMBOL_GPL(softhca_context_get_srq);

static int destroy_srq(struct ib_srq *ibsrq, struct ib_udata *udata)
{
	struct softhca_srq *srq = to_softhca_srq(ibsrq);

	softhca_table_remove(&softhca_dev_of(srq)->srqs, srq->entry);
	disable_work_sync(&srq->limit_work);
	if (srq->context && softhca_dev_of(srq)->card->ops->release_srq)
		softhca_dev_of(srq)->card->ops->release_srq(srq);
	softhca_mem_put(srq->ring);
	softhca_record_unmap(&srq->record);
	kvfree(srq->kernel);
	return 0;
}

static int create_srq(struct ib_srq *ibsrq, struct ib_srq_init_attr *init, struct ib_udata *udata)
{
	struct softhca_srq *srq = to_softhca_srq(ibsrq);
	struct softhca_dev *dev = softhca_dev_of(srq);
	bool xrc = init->srq_type == IB_SRQT_XRC;
	int err;

	err = softhca_verb_fault(&dev->ib, SOFTHCA_VERB_CREATE_SRQ);
	if (err)
		return err;
	if (init->srq_type != IB_SRQT_BASIC && !(xrc && udata))
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_srq",
				 "the card has no SRQ of type %u", init->srq_type);
	err = dev->card->ops->size_srq(dev, &init->attr);
	if (err)
		return err;
	srq->context = softhca_context_of(udata);
	srq->codec = udata ? dev->card->codec : &softhca_kernel_codec;
	spin_lock_init(&srq->lock);
	INIT_WORK(&srq->limit_work, limit_reached);

	srq->entry = softhca_table_reserve(&dev->srqs, &srq->number);
	if (IS_ERR(srq->entry))
		return PTR_ERR(srq->entry);
	err = udata ? dev->card->ops->setup_srq(srq, &init->attr, udata) :
		      softhca_kernel_srq_setup(srq, &init->attr);
	if (err) {
		destroy_srq(ibsrq, udata);
		return err;
	}
	/* Only modify_srq arms the limit. */
	srq->attr.max_wr = init->attr.max_wr;
	srq->attr.max_sge = init->attr.max_sge;
	if (xrc)
		ibsrq->ext.xrc.srq_num = srq->number;
	softhca_entry_publish(srq->entry, srq);
	return 0;
}

static int modify_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr, enum ib_srq_attr_mask mask,
		      struct ib_udata *udata)
{
	struct softhca_srq *srq = to_softhca_srq(ibsrq);
	int err;

	err = softhca_verb_fault(ibsrq->device, SOFTHCA_VERB_MODIFY_SRQ);
	if (err)
		return err;
	if (mask & IB_SRQ_MAX_WR)
		return ib_refuse(ibsrq->device, -EINVAL, "modify_srq",
				 "the card cannot resize an SRQ; only srq_limit can change");
	if (!(mask & IB_SRQ_LIMIT))
		return 0;
	if (attr->srq_limit > srq->attr.max_wr)
		return ib_refuse(ibsrq->device, -EINVAL, "modify_srq",
				 "srq_limit %u exceeds the SRQ's max_wr %u", attr->srq_limit,
				 srq->attr.max_wr);
	guard(spinlock_irqsave)(&srq->lock);
	srq->attr.srq_limit = attr->srq_limit;
	return 0;
}

static int query_srq(struct ib_srq *ibsrq, struct ib_srq_attr *attr)
{
	struct softhca_srq *srq = to_softhca_srq(ibsrq);

	guard(spinlock_irqsave)(&srq->lock);
	*attr = srq->attr;
	return 0;
}

const struct ib_device_ops softhca_srq_ops = {
	.create_srq = create_srq,
	.modify_srq = modify_srq,
	.query_srq = query_srq,
	.destroy_srq = destroy_srq,
	INIT_RDMA_OBJ_SIZE(ib_srq, softhca_srq, ib),
};
