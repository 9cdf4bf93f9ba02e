// SPDX-License-Identifier: GPL-2.0
/* Completion queues. Entry number n is valid when its owner bit is the parity of n's lap. */
#include "mlx5.h"

#define CQE_OPCODE	GENMASK(7, 4)
#define CQE_WQE_OPCODE	GENMASK(31, 24)
#define CQE_SL		GENMASK(27, 24)
#define CQE_GRH		BIT(28)

static u32 consumer_record(const struct softhca_cq *cq)
{
	return softhca_record_read(&cq->record, 0) & SOFTHCA_NUMBER_MASK;
}

u32 cx5_cq_fill(struct softhca_cq *base)
{
	struct cx5_cq *cq = to_cx5_cq(base);
	u32 consumed = consumer_record(base);

	if (unlikely(cq->markers) && consumed != cq->stale_record)
		cq->markers = 0;
	return (base->produced - consumed - cq->markers) & SOFTHCA_NUMBER_MASK;
}

/* In an entry of 128 bytes, the fields are in the second half, and padding fills the first. */
static void publish(struct softhca_cq *cq, struct mlx5_cqe64 *cqe, u8 opcode)
{
	u64 end = ((cq->produced & cq->ib.cqe) + 1ULL) * to_cx5_cq(cq)->cqe_size;

	if (unlikely(to_cx5_cq(cq)->padded))
		memset(softhca_mem_at(cq->ring, end - 2 * sizeof(*cqe)), 0, sizeof(*cqe));
	cqe->op_own = FIELD_PREP(CQE_OPCODE, opcode) |
		      (cq->produced & (cq->ib.cqe + 1) ? MLX5_CQE_OWNER_MASK : 0);
	mellanox_publish_cqe(softhca_mem_at(cq->ring, end - sizeof(*cqe)), cqe, sizeof(*cqe));
}

/* On Ethernet, the SL's field tells which header the buffer starts with. */
static u8 sl_field(const struct ib_wc *wc)
{
	switch (wc->network_hdr_type) {
	case RDMA_NETWORK_ROCE_V1:
		return MLX5_CQE_ROCE_L3_HEADER_TYPE_GRH;
	case RDMA_NETWORK_IPV4:
		return MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV4;
	case RDMA_NETWORK_IPV6:
		return MLX5_CQE_ROCE_L3_HEADER_TYPE_IPV6;
	default:
		return wc->sl;
	}
}

/* Returns the opcode. */
static u8 encode_receive(struct mlx5_cqe64 *cqe, const struct ib_wc *wc)
{
	cqe->flags_rqpn = cpu_to_be32((wc->wc_flags & IB_WC_GRH ? CQE_GRH : 0) |
				      FIELD_PREP(CQE_SL, sl_field(wc)) | wc->src_qp);
	cqe->slid = cpu_to_be16(wc->slid);

	if (wc->wc_flags & IB_WC_WITH_IMM) {
		cqe->immediate = wc->ex.imm_data;
		return wc->opcode == IB_WC_RECV ? MLX5_CQE_RESP_SEND_IMM : MLX5_CQE_RESP_WR_IMM;
	}
	if (wc->wc_flags & IB_WC_WITH_INVALIDATE) {
		cqe->inval_rkey = cpu_to_be32(wc->ex.invalidate_rkey);
		return MLX5_CQE_RESP_SEND_INV;
	}
	cqe->pkey = cpu_to_be32(wc->pkey_index);
	return MLX5_CQE_RESP_SEND;
}

bool cx5_write_cqe(struct softhca_cq *cq, const struct softhca_wc *wc)
{
	bool by_index = to_cx5_context(cq->context)->cqe_version;
	union {
		struct mlx5_cqe64 cqe;
		struct mlx5_err_cqe error;
	} entry = {
		.cqe.srqn = cpu_to_be32(by_index ? wc->user_index : wc->srqn),
		.cqe.sop_drop_qpn = cpu_to_be32(FIELD_PREP(CQE_WQE_OPCODE, wc->tag) | wc->qpn),
		.cqe.wqe_counter = cpu_to_be16(wc->ib.wr_id),
	};
	u64 cycles;

	if (wc->ib.status != IB_WC_SUCCESS) {
		entry.error.syndrome = mellanox_syndrome(wc->ib.status);
		entry.error.vendor_err_synd = wc->ib.vendor_err;
		publish(cq, &entry.cqe, wc->send ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR);
		return true;
	}

	entry.cqe.byte_cnt = cpu_to_be32(wc->ib.byte_len);
	if (wc->timestamp_ns) {
		cycles = cx5_cycles(wc->timestamp_ns);
		entry.cqe.timestamp_h = cpu_to_be32(upper_32_bits(cycles));
		entry.cqe.timestamp_l = cpu_to_be32(lower_32_bits(cycles));
	}
	publish(cq, &entry.cqe, wc->send ? MLX5_CQE_REQ : encode_receive(&entry.cqe, &wc->ib));
	return true;
}

/*
 * A marker ends the old ring and takes a number. The provider drops it by moving what is
 * pending up by one as it copies, but tells its record only at the next poll.
 */
bool cx5_switch_cq(struct softhca_cq *base, struct softhca_mem *ring, u32 cqe)
{
	struct cx5_cq *cq = to_cx5_cq(base);
	struct mlx5_cqe64 marker = {};

	publish(base, &marker, MLX5_CQE_RESIZE_CQ);
	cq->stale_record = consumer_record(base);
	cq->markers++;
	return true;
}
