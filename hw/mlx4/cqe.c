// SPDX-License-Identifier: GPL-2.0
/*
 * Completion queues. Entry number n is valid when its owner bit is the parity of n's lap, so
 * a slot is kept from being read by giving it the other parity.
 */
#include <linux/math64.h>

#include "mlx4.h"

#define SL_SHIFT		12
#define ETHERNET_SL_SHIFT	13

static struct mlx4_cqe *cqe_at(const struct softhca_mem *ring, u32 mask, u32 number)
{
	return softhca_mem_at(ring, (number & mask) * sizeof(struct mlx4_cqe));
}

static u8 owner_bit(u32 mask, u32 number)
{
	return number & (mask + 1) ? MLX4_CQE_OWNER_MASK : 0;
}

static void mark_unwritten(struct softhca_mem *ring, u32 mask, u32 first, u32 count)
{
	for (u32 number = first; number != first + count; number++)
		WRITE_ONCE(cqe_at(ring, mask, number)->owner_sr_opcode,
			   owner_bit(mask, number) ^ MLX4_CQE_OWNER_MASK);
}

/* The provider's new ring is zeroed, which would read as a lap of completions. */
void cx3_prepare_cq_ring(struct softhca_cq *cq, struct softhca_mem *ring, u32 cqe)
{
	u32 next = READ_ONCE(cq->produced);

	to_cx3_cq(cq)->prepared_at = next;
	mark_unwritten(ring, cqe, next, cqe + 1);
}
EXPORT_SYMBOL_IF_KUNIT(cx3_prepare_cq_ring);

u32 cx3_cq_fill(struct softhca_cq *cq)
{
	return (cq->produced - softhca_record_read(&cq->record, 0)) & SOFTHCA_NUMBER_MASK;
}

static void publish(struct softhca_cq *cq, struct mlx4_cqe *cqe, u8 opcode)
{
	cqe->owner_sr_opcode = opcode | owner_bit(cq->ib.cqe, cq->produced);
	mellanox_publish_cqe((u8 *)cqe_at(cq->ring, cq->ib.cqe, cq->produced), cqe, sizeof(*cqe));
}

/* Returns the opcode. */
static u8 encode_receive(struct mlx4_cqe *cqe, const struct ib_wc *wc, bool ethernet)
{
	cqe->g_mlpath_rqpn = cpu_to_be32((wc->wc_flags & IB_WC_GRH ? CX3_CQE_GRH : 0) |
					 FIELD_PREP(CX3_CQE_PATH_BITS, wc->dlid_path_bits) |
					 wc->src_qp);
	cqe->sl_vid = cpu_to_be16(wc->sl << (ethernet ? ETHERNET_SL_SHIFT : SL_SHIFT));
	cqe->rlid = cpu_to_be16(wc->slid);

	if (wc->wc_flags & IB_WC_WITH_IMM) {
		cqe->immed_rss_invalid = wc->ex.imm_data;
		return wc->opcode == IB_WC_RECV ? MLX4_RECV_OPCODE_SEND_IMM :
						  MLX4_RECV_OPCODE_RDMA_WRITE_IMM;
	}
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE) {
		cqe->immed_rss_invalid = cpu_to_be32(wc->ex.invalidate_rkey);
		return MLX4_RECV_OPCODE_SEND_INVAL;
	}
	cqe->immed_rss_invalid = cpu_to_be32(wc->pkey_index);
	return MLX4_RECV_OPCODE_SEND;
}

/* It takes the place of the sender's LID and SL. */
static void encode_timestamp(struct mlx4_ts_cqe *cqe, u64 ns)
{
	u64 cycles = mul_u64_u32_div(ns, CX3_CLOCK_KHZ, NSEC_PER_MSEC);

	cqe->timestamp_hi = cpu_to_be32(cycles >> 16);
	cqe->timestamp_lo = cpu_to_be16(cycles);
}

bool cx3_write_cqe(struct softhca_cq *cq, const struct softhca_wc *wc)
{
	union {
		struct mlx4_cqe cqe;
		struct mlx4_err_cqe error;
		struct mlx4_ts_cqe stamped;
	} entry = {
		.cqe.vlan_my_qpn = cpu_to_be32(wc->qpn),
		.cqe.wqe_index = cpu_to_be16(wc->ib.wr_id),
	};
	u8 opcode;

	if (wc->ib.status != IB_WC_SUCCESS) {
		entry.error.syndrome = mellanox_syndrome(wc->ib.status);
		entry.error.vendor_err_syndrome = wc->ib.vendor_err;
		opcode = MLX4_CQE_OPCODE_ERROR;
	} else {
		entry.cqe.byte_cnt = cpu_to_be32(wc->ib.byte_len);
		opcode = wc->send ? wc->tag :
			 encode_receive(&entry.cqe, &wc->ib, mellanox_on_ethernet(cq->ib.device));
		if (wc->timestamp_ns)
			encode_timestamp(&entry.stamped, wc->timestamp_ns);
	}

	if (wc->send)
		opcode |= MLX4_CQE_IS_SEND_MASK;
	else if (wc->qpn & CX3_XRC_TARGET_QPN)
		entry.cqe.g_mlpath_rqpn = cpu_to_be32(wc->srqn);
	publish(cq, &entry.cqe, opcode);
	return true;
}

/*
 * A marker ends the old ring and takes a number. The provider drops it by moving what is
 * pending up by one as it copies.
 */
bool cx3_switch_cq(struct softhca_cq *cq, struct softhca_mem *ring, u32 cqe)
{
	struct mlx4_cqe marker = {};
	u32 next = cq->produced + 1, stale;

	publish(cq, &marker, MLX4_CQE_OPCODE_RESIZE);

	/* Slots that were passed since the ring was prepared are next read a lap later. */
	stale = min(next - to_cx3_cq(cq)->prepared_at, cqe + 1);
	mark_unwritten(ring, cqe, next + cqe + 1 - stale, stale);
	return true;
}
