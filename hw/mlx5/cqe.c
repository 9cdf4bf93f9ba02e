// SPDX-License-Identifier: GPL-2.0
/* Completion queues. Entry number n is valid when its owner bit is the parity of n's lap. */
#include "mlx5.h"

#define CQE_OPCODE	GENMASK(7, 4)
#define CQE_WQE_OPCODE	GENMASK(31, 24)
#define CQE_SL		GENMASK(27, 24)
#define CQE_GRH		BIT(28)
/* The message is in the first half of the entry's 64 bytes, or in the 64 bytes before them. */
#define CQE_SCATTER_32	BIT(2)
#define CQE_SCATTER_64	BIT(3)
/* In an error entry's last reserved bytes: which of the card's checks failed. */
#define HW_SYNDROME_AT		16
#define HW_SYNDROME_KEY		0x92
#define HW_SYNDROME_BOUNDS	0x9d

#define ARM_POLLED	BIT_ULL(32)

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

static void arm(struct softhca_cq *cq, u32 command)
{
	softhca_cq_arm(cq, command & MLX5_CQ_DB_REQ_NOT_SOL, command & SOFTHCA_NUMBER_MASK);
}

/* The provider writes @command to the record before it rings, so the poller may have seen it. */
void cx5_arm_cq(struct softhca_cq *cq, u32 command)
{
	if (xchg(&to_cx5_cq(cq)->last_arm, command) != (command | ARM_POLLED))
		arm(cq, command);
}

/* A command has a sequence number that each event advances, so an equal one is no news. */
void cx5_poll_arm(struct softhca_cq *cq)
{
	u64 last = READ_ONCE(to_cx5_cq(cq)->last_arm);
	u32 command = softhca_record_read(&cq->record, CX5_ARM_RECORD);

	if (command == lower_32_bits(last) || command == CX5_NEVER_ARMED)
		return;
	if (try_cmpxchg(&to_cx5_cq(cq)->last_arm, &last, command | ARM_POLLED))
		arm(cq, command);
}

/* In an entry of 128 bytes, the fields are in the second half. @half 1 is that, and 2 the first. */
static u8 *next_slot(struct softhca_cq *cq, unsigned int half)
{
	u64 end = ((cq->produced & cq->ib.cqe) + 1ULL) * to_cx5_cq(cq)->cqe_size;

	return softhca_mem_at(cq->ring, end - half * sizeof(struct mlx5_cqe64));
}

static void publish(struct softhca_cq *cq, struct mlx5_cqe64 *cqe, u8 opcode)
{
	if (unlikely(to_cx5_cq(cq)->padded) && !(cqe->op_own & CQE_SCATTER_64))
		memset(next_slot(cq, 2), 0, sizeof(*cqe));
	cqe->op_own |= FIELD_PREP(CQE_OPCODE, opcode) |
		       (cq->produced & (cq->ib.cqe + 1) ? MLX5_CQE_OWNER_MASK : 0);
	mellanox_publish_cqe(next_slot(cq, 1), cqe, sizeof(*cqe));
}

/* Up to 32 bytes take the place of the fields that describe the sender. */
static void scatter_to_cqe(struct softhca_cq *cq, struct mlx5_cqe64 *cqe,
			   const struct softhca_wc *wc)
{
	u32 length = wc->ib.byte_len;

	if (length > sizeof(*cqe) / 2 || wc->names_sender) {
		memcpy(next_slot(cq, 2), wc->data, length);
		cqe->op_own = CQE_SCATTER_64;
	} else {
		memcpy(cqe, wc->data, length);
		cqe->op_own = CQE_SCATTER_32;
	}
}

static void encode_error(struct mlx5_err_cqe *cqe, const struct softhca_wc *wc)
{
	cqe->syndrome = mellanox_syndrome(wc->ib.status);
	cqe->vendor_err_synd = wc->ib.vendor_err;
	if (wc->ib.status == IB_WC_LOC_PROT_ERR)
		cqe->rsvd1[HW_SYNDROME_AT] = wc->bad_key ? HW_SYNDROME_KEY : HW_SYNDROME_BOUNDS;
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
	cqe->ml_path = wc->dlid_path_bits;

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
	u8 opcode;

	if (wc->ib.status != IB_WC_SUCCESS) {
		encode_error(&entry.error, wc);
		publish(cq, &entry.cqe, wc->send ? MLX5_CQE_REQ_ERR : MLX5_CQE_RESP_ERR);
		return true;
	}

	entry.cqe.byte_cnt = cpu_to_be32(wc->ib.byte_len);
	if (wc->timestamp_ns) {
		cycles = softhca_cycles(wc->timestamp_ns, CX5_CLOCK_KHZ);
		entry.cqe.timestamp_h = cpu_to_be32(upper_32_bits(cycles));
		entry.cqe.timestamp_l = cpu_to_be32(lower_32_bits(cycles));
	}
	opcode = wc->send ? MLX5_CQE_REQ : encode_receive(&entry.cqe, &wc->ib);
	if (wc->data)
		scatter_to_cqe(cq, &entry.cqe, wc);
	publish(cq, &entry.cqe, opcode);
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
