// SPDX-License-Identifier: GPL-2.0
/*
 * Doorbells: each is one store of two words. The provider makes it with the queue's lock
 * held, so the chain that it announces is whole and stays so until the store returns.
 */
#include <linux/unaligned.h>

#include "mthca.h"

#define SEND_DOORBELL	0x10
#define RECV_DOORBELL	0x18
#define CQ_DOORBELL	0x20

#define QUEUE_NUMBER	GENMASK(31, 8)
#define CQ_COMMAND	GENMASK(31, 24)

enum { CQ_CONSUMED = 1, CQ_ARM, CQ_ARM_SOLICITED };

static int alloc_notes(struct tavor_queue *queue, u32 count)
{
	count = roundup_pow_of_two(max(count, 1U));
	queue->note_mask = count - 1;
	queue->notes = kvcalloc(count, sizeof(*queue->notes), GFP_KERNEL_ACCOUNT);
	return queue->notes ? 0 : -ENOMEM;
}

int tavor_alloc_notes(struct tavor_qp *qp)
{
	spin_lock_init(&qp->doorbell_lock);
	/*
	 * One error CQE frees the rest of its chain for the provider, which may fill those
	 * slots again while the engine is still flushing them.
	 */
	return alloc_notes(&qp->sq, 2 * qp->sq.layout.slots) ?:
	       alloc_notes(&qp->rq, qp->rq.layout.slots);
}
EXPORT_SYMBOL_IF_KUNIT(tavor_alloc_notes);

void tavor_free_notes(struct softhca_qp *qp)
{
	kvfree(to_tavor_qp(qp)->sq.notes);
	kvfree(to_tavor_qp(qp)->rq.notes);
}

/*
 * Notes a chain whose first WQE is described by @next and @next_size, as by a link. It has
 * @count WQEs or, if that is 0, ends by its links. Takes all of it or none.
 */
static bool note_chain(struct tavor_qp *qp, struct tavor_queue *queue, u32 next, u32 next_size,
		       u32 count)
{
	const struct tavor_layout *layout = &queue->layout;
	u32 room, noted = 0;

	guard(spinlock_bh)(&qp->doorbell_lock);
	/* Pairs with the release in wqe.c: the engine has finished with the notes before. */
	room = queue->note_mask + 1 - (queue->posted - smp_load_acquire(&queue->done));
	room = min(room, layout->slots);

	do {
		u32 offset = next & TAVOR_WQE_OFFSET;
		const struct tavor_header *header;

		if (noted == room || !tavor_is_slot(layout, offset))
			return false;
		queue->notes[(queue->posted + noted) & queue->note_mask] = (struct tavor_note) {
			.slot = (offset - layout->offset) >> layout->log_stride,
			.units = FIELD_GET(TAVOR_WQE_SIZE, next_size),
			.opcode = FIELD_GET(TAVOR_WQE_OPCODE, next),
			.fenced = !!(next_size & TAVOR_NEXT_FENCED),
			.chained = noted > 0,
		};
		noted++;

		header = softhca_mem_at(qp->base.ring, offset);
		next = be32_to_cpu(READ_ONCE(header->next));
		next_size = be32_to_cpu(READ_ONCE(header->next_size));
	} while (count ? noted < count :
			 next_size & TAVOR_WQE_SIZE && !(next_size & TAVOR_NEXT_HAS_DOORBELL));

	/* Pairs with the acquire in wqe.c. */
	smp_store_release(&queue->posted, queue->posted + noted);
	return true;
}

VISIBLE_IF_KUNIT bool tavor_note_sends(struct tavor_qp *qp, u32 first, u32 second)
{
	u32 fenced = first & TAVOR_DOORBELL_FENCED ? TAVOR_NEXT_FENCED : 0;

	return note_chain(qp, &qp->sq, first, (second & TAVOR_WQE_SIZE) | fenced, 0);
}
EXPORT_SYMBOL_IF_KUNIT(tavor_note_sends);

static u32 receive_count(u32 second)
{
	return FIELD_GET(TAVOR_DOORBELL_COUNT, second) ?: FIELD_MAX(TAVOR_DOORBELL_COUNT) + 1;
}

VISIBLE_IF_KUNIT bool tavor_note_receives(struct tavor_qp *qp, u32 first, u32 second)
{
	return note_chain(qp, &qp->rq, first, first & TAVOR_WQE_SIZE, receive_count(second));
}
EXPORT_SYMBOL_IF_KUNIT(tavor_note_receives);

/* An SRQ's links are its free list, and last until the receive completes: a count will do. */
VISIBLE_IF_KUNIT bool tavor_note_srq_receives(struct tavor_srq *srq, u32 first, u32 second)
{
	u32 count = receive_count(second);

	guard(spinlock_irqsave)(&srq->base.lock);
	if (!tavor_is_slot(&srq->layout, first) || srq->waiting + count >= srq->layout.slots)
		return false;
	if (!srq->waiting)
		srq->head = first;
	srq->waiting += count;
	return true;
}
EXPORT_SYMBOL_IF_KUNIT(tavor_note_srq_receives);

static void refuse_chain(struct softhca_context *context, u32 first, u32 second)
{
	ib_refuse(context->ib.device, -EINVAL, "doorbell",
		  "the WQEs from offset %#lx leave or overfill queue %#lx",
		  first & TAVOR_WQE_OFFSET, FIELD_GET(QUEUE_NUMBER, second));
}

static void qp_doorbell(struct softhca_context *context, u32 first, u32 second, bool send)
{
	struct softhca_qp *qp = softhca_context_get_qp(context, FIELD_GET(QUEUE_NUMBER, second));

	if (!qp)
		return;
	if (send ? tavor_note_sends(to_tavor_qp(qp), first, second) :
		   tavor_note_receives(to_tavor_qp(qp), first, second))
		softhca_qp_doorbell(qp);
	else
		refuse_chain(context, first, second);
	softhca_put(qp);
}

static void srq_doorbell(struct softhca_context *context, u32 first, u32 second)
{
	struct softhca_srq *srq = softhca_context_get_srq(context, FIELD_GET(QUEUE_NUMBER, second));

	if (!srq)
		return;
	if (!tavor_note_srq_receives(to_tavor_srq(srq), first, second))
		refuse_chain(context, first, second);
	softhca_put(srq);
}

static void cq_doorbell(struct softhca_context *context, u32 first, u32 second)
{
	struct softhca_cq *cq = softhca_context_get_cq(context, first & SOFTHCA_NUMBER_MASK);
	u32 command = FIELD_GET(CQ_COMMAND, first);

	if (!cq)
		return;
	if (command == CQ_CONSUMED) {
		guard(spinlock_irqsave)(&cq->lock);
		to_tavor_cq(cq)->consumed += min(second + 1, tavor_cq_fill(cq));
	} else if (command == CQ_ARM || command == CQ_ARM_SOLICITED) {
		softhca_cq_arm(cq, command == CQ_ARM_SOLICITED,
			       READ_ONCE(to_tavor_cq(cq)->consumed) & SOFTHCA_NUMBER_MASK);
	}
	softhca_put(cq);
}

void tavor_doorbell(struct softhca_context *context, u32 offset, const void *bytes, u32 size)
{
	u32 first, second;

	if (size != sizeof(__be64))
		return;
	first = get_unaligned_be32(bytes);
	second = get_unaligned_be32(bytes + 4);

	switch (offset) {
	case SEND_DOORBELL:
		qp_doorbell(context, first, second, true);
		break;
	case RECV_DOORBELL:
		/* QPs and SRQs are numbered apart, and only a QP's receives have a size. */
		if (first & TAVOR_WQE_SIZE)
			qp_doorbell(context, first, second, false);
		else
			srq_doorbell(context, first, second);
		break;
	case CQ_DOORBELL:
		cq_doorbell(context, first, second);
		break;
	}
}
