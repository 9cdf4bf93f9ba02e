// SPDX-License-Identifier: GPL-2.0
/* Decodes the WQEs that doorbells have noted. A send cursor is the running number of a note. */
#include "mthca.h"

/* NULL if WQE @number is not posted yet. */
static const struct tavor_note *find_note(const struct tavor_queue *queue, u32 number)
{
	/* Pairs with the release in note_chain(). */
	if (number == smp_load_acquire(&queue->posted))
		return NULL;
	return &queue->notes[number & queue->note_mask];
}

static void drop_notes(struct tavor_queue *queue, u32 up_to)
{
	/* Pairs with the acquire in note_chain(). */
	smp_store_release(&queue->done, up_to);
}

static bool fits_slot(const struct tavor_note *note, const struct tavor_layout *layout)
{
	return note->units && note->units * MELLANOX_WQE_UNIT <= BIT(layout->log_stride);
}

/* The WQE only points to its address vector, which is in a region of the QP's PD. */
static void decode_datagram(struct softhca_qp *qp, struct mellanox_wqe *wqe, struct softhca_wr *wr)
{
	struct tavor_datagram datagram;
	struct mlx4_av vector;

	if (!mellanox_wqe_take(wqe, wr, &datagram, sizeof(datagram)))
		return;
	if (!softhca_read_local(qp, be32_to_cpu(datagram.av_lkey), be64_to_cpu(datagram.av_addr),
				&vector, sizeof(vector))) {
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR,
				  "the address handle is destroyed, or another PD's");
		return;
	}
	mellanox_decode_av(qp, wr, &vector);
	/* The two ports' GIDs are numbered as one table. */
	wr->ud.av.sgid_index %= TAVOR_GIDS_PER_PORT;
	wr->ud.qpn = be32_to_cpu(datagram.qpn) & SOFTHCA_NUMBER_MASK;
	wr->request.qkey = be32_to_cpu(datagram.qkey);
}

static bool tavor_fetch_send(struct softhca_qp *qp, u32 *cursor, struct softhca_wr *wr)
{
	const struct tavor_queue *sq = &to_tavor_qp(qp)->sq;
	const struct tavor_note *note = find_note(sq, *cursor);
	const struct tavor_header *header;
	struct mellanox_wqe wqe;
	u32 offset, flags;

	if (!note)
		return false;
	offset = tavor_offset_of(&sq->layout, note->slot);
	wr->id = (u64)(*cursor)++ << 32 | offset;
	wr->tag = note->opcode | (note->chained ? TAVOR_TAG_CHAINED : 0);
	if (to_tavor_qp(qp)->chain_failed && note->chained)
		softhca_wr_reject(wr, IB_WC_WR_FLUSH_ERR, "an earlier WQE of its chain has failed");
	if (!fits_slot(note, &sq->layout))
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the WQE's size does not fit its slot");
	if (wr->status)
		return true;

	header = softhca_mem_at(qp->ring, offset);
	flags = be32_to_cpu(READ_ONCE(header->flags));
	wr->signaled = flags & TAVOR_SIGNALED;
	wr->fenced = note->fenced;
	wr->request.solicited = flags & TAVOR_SOLICITED;
	wr->request.imm_data = READ_ONCE(header->immediate);
	mellanox_decode_opcode(wr, note->opcode);
	if (wr->request.opcode == SOFTHCA_WR_NOP)
		return true;
	/* The driver turns reads and atomics on only together with a depth. */
	if (softhca_is_rd_atomic(wr->request.opcode) && !qp->attrs.max_rd_atomic)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR,
				  "max_rd_atomic is 0, so the QP sends no read and no atomic");

	wqe = (struct mellanox_wqe) { (const u8 *)header, note->units * MELLANOX_WQE_UNIT };
	mellanox_wqe_skip(&wqe, sizeof(*header));
	if (qp->ib.qp_type == IB_QPT_UD)
		decode_datagram(qp, &wqe, wr);
	else
		mellanox_decode_remote(&wqe, wr);
	mellanox_decode_data(&wqe, wr);
	return true;
}

/*
 * The provider reports the rest of a failed chain as flushed by itself. So none of it may be
 * sent, even if the QP is back in RTS before the engine has got to its end.
 */
static void tavor_retire_send(struct softhca_qp *base, u32 cursor)
{
	struct tavor_qp *qp = to_tavor_qp(base);

	if (unlikely(qp->chain_failed || READ_ONCE(base->state) == IB_QPS_SQE)) {
		const struct tavor_note *next = find_note(&qp->sq, cursor);

		qp->chain_failed = next && next->chained;
	}
	drop_notes(&qp->sq, cursor);
}

static bool tavor_take_recv(struct softhca_qp *qp, struct softhca_recv *recv)
{
	struct tavor_queue *rq = &to_tavor_qp(qp)->rq;
	const struct tavor_note *note = find_note(rq, rq->done);
	const struct tavor_header *header;

	if (!note)
		return false;
	recv->id = tavor_offset_of(&rq->layout, note->slot);
	header = softhca_mem_at(qp->ring, recv->id);
	if (fits_slot(note, &rq->layout))
		mellanox_decode_scatter(recv, (const void *)(header + 1), note->units - 1);
	else
		recv->malformed = true;
	drop_notes(rq, rq->done + 1);
	return true;
}

static u32 tavor_take_srq_recv(struct softhca_srq *base, struct softhca_recv *recv)
{
	struct tavor_srq *srq = to_tavor_srq(base);
	const struct tavor_header *header;
	u32 waiting = srq->waiting;

	if (!waiting)
		return 0;
	header = softhca_mem_at(base->ring, srq->head);
	recv->id = srq->head;
	mellanox_decode_scatter(recv, (const void *)(header + 1), base->attr.max_sge);

	/* Now, because the provider reuses the link once it has seen the completion. */
	srq->head = be32_to_cpu(READ_ONCE(header->next)) & TAVOR_WQE_OFFSET;
	/* A link that leaves the ring ends the list; the next doorbell starts another. */
	srq->waiting = tavor_is_slot(&srq->layout, srq->head) ? waiting - 1 : 0;
	return waiting;
}

static u32 tavor_rq_fill(struct softhca_qp *qp)
{
	const struct tavor_queue *rq = &to_tavor_qp(qp)->rq;

	return READ_ONCE(rq->posted) - rq->done;
}

static u32 tavor_srq_fill(struct softhca_srq *srq)
{
	return to_tavor_srq(srq)->waiting;
}

static void tavor_reset_qp(struct softhca_qp *base)
{
	struct tavor_qp *qp = to_tavor_qp(base);

	guard(spinlock_bh)(&qp->doorbell_lock);
	qp->sq.posted = 0;
	qp->sq.done = 0;
	qp->rq.posted = 0;
	qp->rq.done = 0;
	qp->chain_failed = false;
	qp->after_failure = 0;
}

const struct softhca_codec tavor_codec = {
	.fetch_send = tavor_fetch_send,
	.retire_send = tavor_retire_send,
	.take_recv = tavor_take_recv,
	.take_srq_recv = tavor_take_srq_recv,
	.rq_fill = tavor_rq_fill,
	.srq_fill = tavor_srq_fill,
	.reset_qp = tavor_reset_qp,
	.cq_fill = tavor_cq_fill,
	.write_cqe = tavor_write_cqe,
	.switch_cq = tavor_switch_cq,
	.receives_ring = true,
};
EXPORT_SYMBOL_IF_KUNIT(tavor_codec);
