// SPDX-License-Identifier: GPL-2.0
/*
 * Doorbells and work queues. A send WQE announces itself by its owner bit, which flips with
 * each lap of the ring; receives are counted in a doorbell record. A send cursor is the
 * running number of a WQE.
 */
#include <linux/unaligned.h>

#include "mlx4.h"

#define ARM_COMMAND	GENMASK(25, 24)

static void *wqe_at(const struct softhca_mem *ring, const struct cx3_queue *queue, u32 number)
{
	return softhca_mem_at(ring,
			      queue->offset + ((number & (queue->slots - 1)) << queue->log_stride));
}

static void decode_datagram(struct softhca_qp *qp, struct mellanox_wqe *wqe, struct softhca_wr *wr)
{
	struct softhca_av *av = &wr->ud.av;
	union {
		struct mlx4_wqe_datagram_seg segment;
		struct mlx4_av vector;
	} ud;

	if (!mellanox_wqe_take(wqe, wr, &ud, sizeof(ud)))
		return;
	mellanox_decode_av(qp, wr, &ud.vector);
	if (mellanox_on_ethernet(qp->ib.device)) {
		/* Its priorities have three bits, at the top of the field. */
		av->sl >>= 1;
		memcpy(av->dmac, ud.segment.mac, ETH_ALEN);
		if (!av->global)
			softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "an Ethernet port needs a GRH");
	}
	if (ud.vector.stat_rate > MLX4_STAT_RATE_OFFSET)
		av->static_rate = ud.vector.stat_rate - MLX4_STAT_RATE_OFFSET;
	wr->ud.qpn = be32_to_cpu(ud.segment.dqpn) & SOFTHCA_NUMBER_MASK;
	wr->request.qkey = be32_to_cpu(ud.segment.qkey);
}

static void decode_bind(struct mellanox_wqe *wqe, struct softhca_wr *wr)
{
	struct softhca_binding *bind = &wr->bind;
	struct mlx4_wqe_bind_seg segment;
	u32 rights, flags;

	if (!mellanox_wqe_take(wqe, wr, &segment, sizeof(segment)))
		return;
	rights = be32_to_cpu(segment.flags1);
	flags = be32_to_cpu(segment.flags2);

	bind->type = flags & MLX4_WQE_BIND_TYPE_2 ? IB_MW_TYPE_2 : IB_MW_TYPE_1;
	bind->key = be32_to_cpu(segment.new_rkey);
	bind->mr_lkey = be32_to_cpu(segment.lkey);
	bind->mr_addr = be64_to_cpu(segment.addr);
	bind->iova = flags & MLX4_WQE_BIND_ZERO_BASED ? 0 : bind->mr_addr;
	bind->length = be64_to_cpu(segment.length);
	bind->access =
		(rights & MLX4_WQE_FMR_AND_BIND_PERM_REMOTE_READ ? IB_ACCESS_REMOTE_READ : 0) |
		(rights & MLX4_WQE_FMR_AND_BIND_PERM_REMOTE_WRITE ? IB_ACCESS_REMOTE_WRITE : 0) |
		(rights & MLX4_WQE_FMR_AND_BIND_PERM_ATOMIC ? IB_ACCESS_REMOTE_ATOMIC : 0);
}

/* Returns whether the operation has a message, which the rest of the WQE then describes. */
static bool decode_operation(struct mellanox_wqe *wqe, struct softhca_wr *wr, __be32 immediate)
{
	struct mlx4_wqe_local_inval_seg invalidate;

	switch (wr->tag) {
	case MLX4_OPCODE_SEND_INVAL:
		wr->request.opcode = IB_WR_SEND_WITH_INV;
		wr->request.invalidate_rkey = be32_to_cpu(immediate);
		return true;
	case MLX4_OPCODE_LOCAL_INVAL:
		wr->request.opcode = IB_WR_LOCAL_INV;
		if (mellanox_wqe_take(wqe, wr, &invalidate, sizeof(invalidate)))
			wr->request.invalidate_rkey = be32_to_cpu(invalidate.mem_key);
		return false;
	case MLX4_OPCODE_BIND_MW:
		wr->request.opcode = IB_WR_BIND_MW;
		decode_bind(wqe, wr);
		return false;
	default:
		mellanox_decode_opcode(wr, wr->tag);
		wr->request.imm_data = immediate;
		return wr->request.opcode != SOFTHCA_WR_NOP;
	}
}

static void decode_send(struct cx3_qp *qp, const struct mlx4_wqe_ctrl_seg *control,
			struct softhca_wr *wr)
{
	u8 fence_size = READ_ONCE(control->qpn_vlan.fence_size);
	u32 flags = be32_to_cpu(READ_ONCE(control->srcrb_flags));
	/* The provider lets a WQE of 64 units carry into the fence bit. */
	u32 units = fence_size & CX3_WQE_SIZE ?: fence_size;
	struct mellanox_wqe wqe = { (const u8 *)control, units * MELLANOX_WQE_UNIT };

	wr->signaled = flags & MLX4_WQE_CTRL_CQ_UPDATE;
	wr->fenced = fence_size & MLX4_WQE_CTRL_FENCE;
	wr->request.solicited = flags & MLX4_WQE_CTRL_SOLICITED;
	if (!units || wqe.left > BIT(qp->sq.log_stride)) {
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the WQE's size does not fit its slot");
		return;
	}
	mellanox_wqe_skip(&wqe, sizeof(*control));

	if (!decode_operation(&wqe, wr, READ_ONCE(control->imm)))
		return;
	if (qp->base.ib.qp_type == IB_QPT_UD)
		decode_datagram(&qp->base, &wqe, wr);
	else
		mellanox_decode_remote(&wqe, wr);
	if (qp->base.ib.qp_type == IB_QPT_XRC_INI)
		wr->request.xrc_srqn = FIELD_GET(CX3_WQE_REMOTE_SRQN, flags);
	mellanox_decode_data(&wqe, wr);

	if (wr->request.opcode == IB_WR_RDMA_READ && wr->num_sge > CX3_MAX_READ_SGE)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR,
				  "the read has more SGEs than max_sge_rd");
}

/* @first is the first word of the WQE at @cursor, whose owner bit flips on each lap. */
static bool is_posted(const struct cx3_qp *qp, u32 cursor, u32 first)
{
	return !(first & CX3_WQE_OWNER) == !(cursor & qp->sq.slots);
}

static bool cx3_fetch_send(struct softhca_qp *base, u32 *cursor, struct softhca_wr *wr)
{
	struct cx3_qp *qp = to_cx3_qp(base);
	const struct mlx4_wqe_ctrl_seg *control;
	u32 first;

	if (!qp->sq.slots)
		return false;
	control = wqe_at(base->ring, &qp->sq, *cursor);
	/* Pairs with the provider's barrier before this word, which it writes last. */
	first = be32_to_cpu(smp_load_acquire(&control->owner_opcode));
	if (!is_posted(qp, *cursor, first))
		return false;

	wr->id = (*cursor)++;
	wr->tag = FIELD_GET(CX3_WQE_OPCODE, first);
	decode_send(qp, control, wr);
	control = wqe_at(base->ring, &qp->sq, *cursor);
	wr->newest = !is_posted(qp, *cursor, be32_to_cpu(READ_ONCE(control->owner_opcode)));
	return true;
}

/* A count that claims more than the queue holds announces nothing. */
static u32 receives_waiting(const struct softhca_record *record, u16 taken, u32 slots)
{
	u16 waiting = softhca_record_read(record, 0) - taken;

	return waiting <= slots ? waiting : 0;
}

static u32 cx3_rq_fill(struct softhca_qp *base)
{
	struct cx3_qp *qp = to_cx3_qp(base);

	return qp->rq.slots ? receives_waiting(&base->record, qp->receives_taken, qp->rq.slots) : 0;
}

static u32 cx3_srq_fill(struct softhca_srq *base)
{
	struct cx3_srq *srq = to_cx3_srq(base);

	return receives_waiting(&base->record, srq->taken, srq->queue.slots);
}

static bool cx3_take_recv(struct softhca_qp *base, struct softhca_recv *recv)
{
	struct cx3_qp *qp = to_cx3_qp(base);

	if (!cx3_rq_fill(base))
		return false;
	recv->id = qp->receives_taken++;
	mellanox_decode_scatter(recv, wqe_at(base->ring, &qp->rq, recv->id),
				BIT(qp->rq.log_stride) / MELLANOX_WQE_UNIT);
	return true;
}

static u32 cx3_take_srq_recv(struct softhca_srq *base, struct softhca_recv *recv)
{
	struct cx3_srq *srq = to_cx3_srq(base);
	u32 waiting = cx3_srq_fill(base);
	const struct mlx4_wqe_srq_next_seg *link;

	if (!waiting)
		return 0;
	link = wqe_at(base->ring, &srq->queue, srq->head);
	recv->id = srq->head;
	mellanox_decode_scatter(recv, (const void *)(link + 1), base->attr.max_sge);
	/* Now, because the provider reuses the link once it has seen the completion. */
	srq->head = be16_to_cpu(READ_ONCE(link->next_wqe_index)) & (srq->queue.slots - 1);
	srq->taken++;
	return waiting;
}

static void cx3_reset_qp(struct softhca_qp *qp)
{
	to_cx3_qp(qp)->receives_taken = 0;
}

const struct softhca_codec cx3_codec = {
	.fetch_send = cx3_fetch_send,
	.take_recv = cx3_take_recv,
	.take_srq_recv = cx3_take_srq_recv,
	.rq_fill = cx3_rq_fill,
	.srq_fill = cx3_srq_fill,
	.reset_qp = cx3_reset_qp,
	.cq_fill = cx3_cq_fill,
	.write_cqe = cx3_write_cqe,
	.switch_cq = cx3_switch_cq,
};
EXPORT_SYMBOL_IF_KUNIT(cx3_codec);

void cx3_doorbell(struct softhca_context *context, u32 offset, const void *bytes, u32 size)
{
	u32 first = get_unaligned_be32(bytes);

	if (offset == MLX4_SEND_DOORBELL && size == sizeof(__be32))
		mellanox_ring(context, first >> 8);
	else if (offset == MLX4_CQ_DOORBELL && size == sizeof(__be64))
		mellanox_arm(context, first, (first & ARM_COMMAND) == MLX4_CQ_DB_REQ_NOT_SOL,
			     get_unaligned_be32(bytes + 4));
}
