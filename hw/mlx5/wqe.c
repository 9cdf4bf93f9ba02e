// SPDX-License-Identifier: GPL-2.0
/*
 * Work queues. Doorbell records count what is posted: 64-byte blocks of the send queue,
 * of which a WQE takes up to 16, and WQEs of a receive queue. A send cursor is the running
 * number of a block.
 */
#include "mlx5.h"

#define WQE_UNITS	GENMASK(7, 0)
#define WQE_FENCE_MODE	GENMASK(7, 5)
#define AV_GLOBAL	BIT(30)
#define AV_SGID_INDEX	GENMASK(27, 20)
#define AV_SL		GENMASK(3, 0)
#define WQE_MODIFIER	GENMASK(31, 24)
/* The modifier of a masked atomic, by the size of its word. */
#define MASKED_4	8
#define MASKED_8	9

static void decode_address(struct softhca_qp *qp, struct mellanox_wqe *wqe, struct softhca_wr *wr)
{
	bool ethernet = mellanox_on_ethernet(qp->ib.device);
	struct softhca_av *av = &wr->ud.av;
	union {
		struct mlx5_av vector;
		u8 bytes[sizeof(struct mlx5_av)];
	} ud = {};
	u32 qpn, route;

	/* The short form of the vector stops before the GRH's fields. */
	if (!mellanox_wqe_take(wqe, wr, ud.bytes, sizeof(struct mlx5_base_av)))
		return;
	qpn = be32_to_cpu(ud.vector.dqp_dct);
	if (qpn & MLX5_EXTENDED_UD_AV &&
	    !mellanox_wqe_take(wqe, wr, ud.bytes + sizeof(struct mlx5_base_av),
			       sizeof(ud) - sizeof(struct mlx5_base_av)))
		return;

	wr->ud.qpn = qpn & SOFTHCA_NUMBER_MASK;
	if (qp->type == SOFTHCA_QPT_DCI)
		wr->request.dc_key = be64_to_cpu(ud.vector.key.dc_key);
	else
		wr->request.qkey = be32_to_cpu(ud.vector.key.qkey.qkey);
	route = be32_to_cpu(ud.vector.grh_gid_fl);
	/* Ethernet has priorities of three bits, at the top of the field. */
	av->sl = FIELD_GET(AV_SL, ud.vector.stat_rate_sl) >> ethernet;
	av->dlid = ethernet ? 0 : be16_to_cpu(ud.vector.rlid);
	av->path_bits = ethernet ? 0 : FIELD_GET(MELLANOX_AV_PATH_BITS, ud.vector.fl_mlid);
	av->global = ethernet || route & AV_GLOBAL;
	if (!av->global)
		return;
	av->sgid_index = FIELD_GET(AV_SGID_INDEX, route);
	av->flow_label = FIELD_GET(MELLANOX_AV_FLOW_LABEL, route);
	av->traffic_class = ud.vector.tclass;
	memcpy(av->dmac, ud.vector.rmac, ETH_ALEN);
	av->hop_limit = ud.vector.hop_limit;
	memcpy(av->dgid.raw, ud.vector.rgid, sizeof(av->dgid));
}

/* The operands are as wide as the word, and their segment a whole number of units. */
static void decode_masked_atomic(struct mellanox_wqe *wqe, struct softhca_wr *wr, u8 modifier)
{
	u32 size = modifier == MASKED_8 ? sizeof(u64) : sizeof(u32);
	bool swap = wr->tag == MLX5_OPCODE_ATOMIC_MASKED_CS;
	struct softhca_request *request = &wr->request;
	struct mlx5_wqe_raddr_seg remote;
	union {
		__be32 narrow[4];
		__be64 wide[4];
	} segment = {};
	u64 operands[4];

	request->opcode = swap ? IB_WR_MASKED_ATOMIC_CMP_AND_SWP :
				 IB_WR_MASKED_ATOMIC_FETCH_AND_ADD;
	if (modifier != MASKED_4 && modifier != MASKED_8)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "a masked atomic has 4 or 8 bytes");
	if (!mellanox_wqe_take(wqe, wr, &remote, sizeof(remote)) ||
	    !mellanox_wqe_take(wqe, wr, &segment, swap ? 4 * size : MELLANOX_WQE_UNIT))
		return;
	for (unsigned int i = 0; i < ARRAY_SIZE(operands); i++)
		operands[i] = size == sizeof(u64) ? be64_to_cpu(segment.wide[i]) :
						    be32_to_cpu(segment.narrow[i]);

	request->remote_addr = be64_to_cpu(remote.raddr);
	request->rkey = be32_to_cpu(remote.rkey);
	if (swap) {
		request->swap = operands[0];
		request->compare_add = operands[1];
		request->swap_mask = operands[2];
		request->compare_add_mask = operands[3];
	} else {
		request->compare_add = operands[0];
		request->compare_add_mask = operands[1];
	}
	mellanox_decode_data(wqe, wr);
	if (request->length != size)
		softhca_wr_reject(wr, IB_WC_LOC_LEN_ERR,
				  "a masked atomic's result is as long as its word");
}

/* @wqe is what follows the control segment. */
static void decode_segments(struct softhca_qp *qp, struct mellanox_wqe *wqe, struct softhca_wr *wr,
			    const struct mlx5_wqe_ctrl_seg *control)
{
	__be32 immediate = control->imm;
	bool masked = false;
	struct mlx5_wqe_xrc_seg xrc;

	switch (wr->tag) {
	case MLX5_OPCODE_NOP:
		wr->request.opcode = SOFTHCA_WR_NOP;
		return;
	case MLX5_OPCODE_UMR:
		cx5_decode_umr(wqe, wr, be32_to_cpu(immediate));
		return;
	case MLX5_OPCODE_SEND_INVAL:
		wr->request.opcode = IB_WR_SEND_WITH_INV;
		wr->request.invalidate_rkey = be32_to_cpu(immediate);
		break;
	case MLX5_OPCODE_ATOMIC_MASKED_CS:
	case MLX5_OPCODE_ATOMIC_MASKED_FA:
		masked = true;
		break;
	default:
		mellanox_decode_opcode(wr, wr->tag);
		wr->request.imm_data = immediate;
	}

	if (qp->type == IB_QPT_XRC_INI && mellanox_wqe_take(wqe, wr, &xrc, sizeof(xrc)))
		wr->request.xrc_srqn = be32_to_cpu(xrc.xrc_srqn) & SOFTHCA_NUMBER_MASK;
	if (qp->type == IB_QPT_UD || qp->type == SOFTHCA_QPT_DCI)
		decode_address(qp, wqe, wr);
	if (unlikely(masked)) {
		decode_masked_atomic(wqe, wr,
				     be32_get_bits(control->opmod_idx_opcode, WQE_MODIFIER));
		return;
	}
	if (qp->type != IB_QPT_UD)
		mellanox_decode_remote(wqe, wr);
	mellanox_decode_data(wqe, wr);
}

static const u8 *block_at(const struct cx5_qp *qp, u32 number)
{
	return softhca_mem_at(qp->base.ring, (qp->rq_slots << qp->rq_log_stride) +
					     (number & (qp->sq_blocks - 1)) * MLX5_SEND_WQE_BB);
}

static void decode_wqe(struct cx5_qp *qp, const u8 *bytes, u32 size,
		       const struct mlx5_wqe_ctrl_seg *control, struct softhca_wr *wr)
{
	struct mellanox_wqe wqe = { bytes + sizeof(*control), size - sizeof(*control) };

	decode_segments(&qp->base, &wqe, wr, control);
}

/* For a WQE that wraps around the ring or crosses into another page. */
static noinline_for_stack void decode_split_wqe(struct cx5_qp *qp, u32 size,
						const struct mlx5_wqe_ctrl_seg *control,
						struct softhca_wr *wr)
{
	u8 blocks[MLX5_SEND_WQE_MAX_WQEBBS][MLX5_SEND_WQE_BB] __aligned(8);

	for (u32 i = 0; i * MLX5_SEND_WQE_BB < size; i++)
		memcpy(blocks[i], block_at(qp, wr->id + i), MLX5_SEND_WQE_BB);
	decode_wqe(qp, (const u8 *)blocks, size, control, wr);
}

/* A count that claims more than the queue holds announces nothing. */
static u32 waiting(const struct softhca_record *record, unsigned int word, u16 taken, u32 size)
{
	u16 count = size ? softhca_record_read(record, word) - taken : 0;

	return count <= size ? count : 0;
}

static bool cx5_fetch_send(struct softhca_qp *base, u32 *cursor, struct softhca_wr *wr)
{
	struct cx5_qp *qp = to_cx5_qp(base);
	u32 posted = waiting(&base->record, MLX5_SND_DBR, *cursor, qp->sq_blocks);
	struct mlx5_wqe_ctrl_seg control;
	u32 size, blocks;
	const u8 *first;

	if (!posted)
		return false;
	first = block_at(qp, *cursor);
	memcpy(&control, first, sizeof(control));
	/* Or the compiler could read the ring again in place of the copy. */
	barrier();

	wr->id = *cursor;
	wr->tag = be32_to_cpu(control.opmod_idx_opcode) & MLX5_WQE_CTRL_OPCODE_MASK;
	wr->signaled = control.fm_ce_se & MLX5_WQE_CTRL_CQ_UPDATE;
	wr->fenced = (control.fm_ce_se & WQE_FENCE_MODE) > MLX5_FENCE_MODE_INITIATOR_SMALL;
	wr->request.solicited = control.fm_ce_se & MLX5_WQE_CTRL_SOLICITED;

	size = FIELD_GET(WQE_UNITS, be32_to_cpu(control.qpn_ds)) * MELLANOX_WQE_UNIT;
	blocks = DIV_ROUND_UP(size, MLX5_SEND_WQE_BB);
	if (!blocks || blocks > min_t(u32, posted, MLX5_SEND_WQE_MAX_WQEBBS)) {
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the WQE's size is not what was posted");
		blocks = 1;
	} else if (blocks == 1 || (offset_in_page(first) + size <= PAGE_SIZE &&
				   (*cursor & (qp->sq_blocks - 1)) + blocks <= qp->sq_blocks)) {
		decode_wqe(qp, first, size, &control, wr);
	} else {
		decode_split_wqe(qp, size, &control, wr);
	}
	wr->newest = blocks == posted;
	*cursor += blocks;
	return true;
}

static u32 cx5_rq_fill(struct softhca_qp *base)
{
	struct cx5_qp *qp = to_cx5_qp(base);

	return waiting(&base->record, MLX5_RCV_DBR, qp->receives_taken, qp->rq_slots);
}

static u32 cx5_srq_fill(struct softhca_srq *base)
{
	return waiting(&base->record, 0, to_cx5_srq(base)->taken, base->attr.max_wr + 1);
}

/* A ring need not start on a page, so a list of pointers can go on in the next one. */
static void decode_scatter(struct softhca_recv *recv, const struct softhca_mem *ring, u32 offset,
			   u32 count)
{
	while (count-- && mellanox_decode_pointer(recv, softhca_mem_at(ring, offset)))
		offset += MELLANOX_WQE_UNIT;
}

static bool cx5_take_recv(struct softhca_qp *base, struct softhca_recv *recv)
{
	struct cx5_qp *qp = to_cx5_qp(base);
	u32 offset, count;

	if (!cx5_rq_fill(base))
		return false;
	recv->id = qp->receives_taken++;
	offset = (recv->id & (qp->rq_slots - 1)) << qp->rq_log_stride;
	count = BIT(qp->rq_log_stride) / MELLANOX_WQE_UNIT;
	decode_scatter(recv, base->ring, offset + qp->rq_signed * MELLANOX_WQE_UNIT,
		       count - qp->rq_signed);
	return true;
}

static u32 cx5_take_srq_recv(struct softhca_srq *base, struct softhca_recv *recv)
{
	struct cx5_srq *srq = to_cx5_srq(base);
	u32 offset = srq->head << srq->log_stride;
	const struct mlx5_wqe_srq_next_seg *link;
	u32 count = cx5_srq_fill(base);

	if (!count)
		return 0;
	link = softhca_mem_at(base->ring, offset);
	recv->id = srq->cyclic ? srq->taken : srq->head;
	decode_scatter(recv, base->ring, offset + sizeof(*link), base->attr.max_sge);
	/* Now, because the provider reuses the link once it has seen the completion. */
	srq->head = srq->cyclic ? srq->head + 1 : be16_to_cpu(READ_ONCE(link->next_wqe_index));
	srq->head &= base->attr.max_wr;
	srq->taken++;
	return count;
}

static void cx5_reset_qp(struct softhca_qp *qp)
{
	to_cx5_qp(qp)->receives_taken = 0;
}

static_assert(CX5_ARM_RECORD == MLX5_SND_DBR);

const struct softhca_codec cx5_codec = {
	.fetch_send = cx5_fetch_send,
	.take_recv = cx5_take_recv,
	.take_srq_recv = cx5_take_srq_recv,
	.rq_fill = cx5_rq_fill,
	.srq_fill = cx5_srq_fill,
	.reset_qp = cx5_reset_qp,
	.cq_fill = cx5_cq_fill,
	.write_cqe = cx5_write_cqe,
	.poll_arm = cx5_poll_arm,
	.polled_word = MLX5_SND_DBR,
	.switch_cq = cx5_switch_cq,
};
EXPORT_SYMBOL_IF_KUNIT(cx5_codec);
