// SPDX-License-Identifier: GPL-2.0
/*
 * The rings' entries. Each ring has a producer index and a consumer index, both stored masked,
 * and is full with one slot still free. A send cursor is the running number of a WQE.
 */
#include "cxgb3.h"

/* libibverbs has this flag in another place than the kernel. */
#define USER_WC_WITH_INV BIT(3)

/* The provider's numbers for these are the kernel's too. */
#define USER_OPCODES	(BIT(IB_WR_SEND) | BIT(IB_WR_SEND_WITH_INV) | BIT(IB_WR_RDMA_WRITE) | \
			 BIT(IB_WR_RDMA_READ) | BIT(IB_WR_LOCAL_INV))

static void decode_data(struct softhca_wr *wr, const struct rxe_send_wqe *wqe, bool is_inline)
{
	u32 num_sge = READ_ONCE(wqe->dma.num_sge), length = READ_ONCE(wqe->dma.length);

	/* ibv_wr_set_inline_data() sets no flag, and leaves only a length. */
	if (is_inline || (!num_sge && length)) {
		if (length > T3_MAX_INLINE)
			softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR,
					  "more inline data than the card takes");
		else
			memcpy(softhca_wr_add_inline(wr, length), wqe->dma.inline_data, length);
		return;
	}
	if (num_sge > T3_MAX_SGE) {
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "more SGEs than max_sge");
		return;
	}
	/* The provider's own sum is wrong after ibv_wr_set_sge_list(). */
	for (const struct rxe_sge *sge = wqe->dma.sge; num_sge--; sge++)
		softhca_wr_add_sge(wr, READ_ONCE(sge->addr), READ_ONCE(sge->length),
				   READ_ONCE(sge->lkey));
}

static void decode_send(struct softhca_wr *wr, const struct rxe_send_wqe *wqe)
{
	u32 opcode = READ_ONCE(wqe->wr.opcode), flags = READ_ONCE(wqe->wr.send_flags);

	wr->id = READ_ONCE(wqe->wr.wr_id);
	wr->signaled = flags & IB_SEND_SIGNALED;
	wr->fenced = flags & IB_SEND_FENCE;
	if (opcode >= BITS_PER_LONG || !(USER_OPCODES & BIT(opcode))) {
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR,
				  "the card only sends, writes and reads, without immediate data");
		return;
	}
	wr->request.opcode = opcode;
	wr->request.solicited = flags & IB_SEND_SOLICITED;
	wr->request.invalidate_rkey = READ_ONCE(wqe->wr.ex.invalidate_rkey);
	wr->request.remote_addr = READ_ONCE(wqe->wr.wr.rdma.remote_addr);
	wr->request.rkey = READ_ONCE(wqe->wr.wr.rdma.rkey);
	if (opcode != IB_WR_LOCAL_INV)
		decode_data(wr, wqe, flags & IB_SEND_INLINE);
}

static bool t3_fetch_send(struct softhca_qp *base, u32 *cursor, struct softhca_wr *wr)
{
	struct t3_qp *qp = to_t3_qp(base);
	u32 posted = (t3_ring_producer(&qp->sq) - qp->sq_origin - qp->sq_retired) & qp->sq.mask;

	/* An index that claims more than the queue holds announces nothing. */
	if (posted > t3_sq_depth(qp) || *cursor - qp->sq_retired >= posted)
		return false;
	decode_send(wr, t3_ring_slot(&qp->sq, qp->sq_origin + (*cursor)++));
	wr->tag = *cursor;
	wr->newest = *cursor - qp->sq_retired == posted;
	return true;
}

static void t3_retire_send(struct softhca_qp *qp, u32 cursor)
{
	to_t3_qp(qp)->sq_retired = cursor;
}

static u32 t3_rq_fill(struct softhca_qp *base)
{
	struct t3_qp *qp = to_t3_qp(base);

	return (t3_ring_producer(&qp->rq) - qp->rq_taken) & qp->rq.mask;
}

static bool t3_take_recv(struct softhca_qp *base, struct softhca_recv *recv)
{
	struct t3_qp *qp = to_t3_qp(base);
	const struct rxe_recv_wqe *wqe;
	u32 num_sge;

	if (!t3_rq_fill(base))
		return false;
	wqe = t3_ring_slot(&qp->rq, qp->rq_taken++);
	recv->id = READ_ONCE(wqe->wr_id);
	num_sge = READ_ONCE(wqe->dma.num_sge);
	recv->malformed = num_sge > T3_MAX_SGE;
	for (const struct rxe_sge *sge = wqe->dma.sge; !recv->malformed && num_sge--; sge++)
		softhca_recv_add_sge(recv, READ_ONCE(sge->addr), READ_ONCE(sge->length),
				     READ_ONCE(sge->lkey));
	t3_ring_set_consumer(&qp->rq, qp->rq_taken);
	return true;
}

/* The provider keeps its indexes, so the queues are emptied by catching up with it. */
static void t3_reset_qp(struct softhca_qp *base)
{
	struct t3_qp *qp = to_t3_qp(base);

	t3_sq_reset(qp);
	qp->rq_taken = t3_ring_producer(&qp->rq);
	t3_ring_set_consumer(&qp->rq, qp->rq_taken);
}

u32 t3_cq_fill(struct softhca_cq *cq)
{
	const struct t3_ring *ring = &to_t3_cq(cq)->ring;

	/* Pairs with the provider's release, after it has read the entry. */
	return (cq->produced - smp_load_acquire(&ring->shared->consumer_index)) & ring->mask;
}

static bool t3_write_cqe(struct softhca_cq *cq, const struct softhca_wc *wc)
{
	const struct t3_ring *ring = &to_t3_cq(cq)->ring;
	struct ib_uverbs_wc *cqe = t3_ring_slot(ring, cq->produced);

	*cqe = (struct ib_uverbs_wc){
		.wr_id = wc->ib.wr_id,
		.status = wc->ib.status,
		.opcode = wc->ib.opcode,
		.byte_len = wc->ib.byte_len,
		.ex.invalidate_rkey = wc->ib.ex.invalidate_rkey,
		.qp_num = wc->qpn,
		.wc_flags = wc->ib.wc_flags & IB_WC_WITH_INVALIDATE ? USER_WC_WITH_INV : 0,
		.port_num = wc->ib.port_num,
	};
	if (wc->send)
		t3_sq_complete(to_t3_qp(to_softhca_qp(wc->ib.qp)), cq, wc->tag);
	/* Pairs with the provider's acquire, before it reads the entry. */
	smp_store_release(&ring->shared->producer_index, (cq->produced + 1) & ring->mask);
	return true;
}

const struct softhca_codec t3_codec = {
	.fetch_send = t3_fetch_send,
	.retire_send = t3_retire_send,
	.take_recv = t3_take_recv,
	.rq_fill = t3_rq_fill,
	.reset_qp = t3_reset_qp,
	.cq_fill = t3_cq_fill,
	.write_cqe = t3_write_cqe,
};
EXPORT_SYMBOL_IF_KUNIT(t3_codec);
