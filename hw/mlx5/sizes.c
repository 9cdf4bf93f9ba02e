// SPDX-License-Identifier: GPL-2.0
/* How large the driver makes the queues of a kernel's QP. A provider sizes its own. */
#include "mlx5.h"

/* Also of a QP that has an SRQ. */
int cx5_check_recv_wr(struct softhca_dev *dev, const struct ib_qp_cap *cap)
{
	return softhca_check_limit(dev, "create_qp", "max_recv_wr", cap->max_recv_wr,
				   "the receive queue's limit of", CX5_MAX_QUEUE);
}

/* The segments ahead of the data. A connected QP leaves room for a memory registration. */
static u32 kernel_send_headers(enum ib_qp_type type)
{
	u32 size = sizeof(struct mlx5_wqe_ctrl_seg);

	if (softhca_is_datagram(type))
		return size + sizeof(struct mlx5_wqe_datagram_seg);
	size += sizeof(struct mlx5_wqe_umr_ctrl_seg) + sizeof(struct mlx5_mkey_seg);
	/* For RC the driver adds its 64-byte inline page list, but counts it in 16-byte units. */
	return type == IB_QPT_RC ? size + MLX5_UMR_FLEX_ALIGNMENT / MELLANOX_WQE_UNIT : size;
}

/* Returns the queue's bytes, or an errno. */
static long size_kernel_sq(struct softhca_dev *dev, enum ib_qp_type type, struct ib_qp_cap *cap)
{
	u32 inline_header = sizeof(struct mlx5_wqe_inline_seg);
	u32 headers = kernel_send_headers(type), room = MLX5_SEND_WQE_MAX_SIZE - headers;
	const struct softhca_limit limits[] = {
		{ "max_send_sge", cap->max_send_sge, "this QP type's limit of",
		  room / MELLANOX_WQE_UNIT },
		{ "max_inline_data", cap->max_inline_data, "this QP type's limit of",
		  room - inline_header },
	};
	u32 data, wqe, sges;
	u64 blocks;
	int err;

	if (!cap->max_send_wr) {
		cap->max_send_sge = 0;
		cap->max_inline_data = 0;
		return 0;
	}
	err = softhca_check_limits(dev, "create_qp", limits, ARRAY_SIZE(limits));
	if (err)
		return err;

	data = max(cap->max_send_sge * MELLANOX_WQE_UNIT, cap->max_inline_data + inline_header);
	wqe = ALIGN(headers + data, MLX5_SEND_WQE_BB);
	blocks = roundup_pow_of_two((u64)cap->max_send_wr * wqe / MLX5_SEND_WQE_BB);
	if (blocks > CX5_MAX_QUEUE)
		return ib_refuse(&dev->ib, -ENOMEM, "create_qp",
				 "max_send_wr %u WQEs of %u bytes take %llu blocks of %u bytes, and a send queue has %u; at most %u fit",
				 cap->max_send_wr, wqe, blocks, MLX5_SEND_WQE_BB, CX5_MAX_QUEUE,
				 CX5_MAX_QUEUE * MLX5_SEND_WQE_BB / wqe);
	sges = type == IB_QPT_RC ? CX5_RDMA_SGES(min(wqe, CX5_MAX_RDMA_WQE)) :
				   (wqe - headers) / MELLANOX_WQE_UNIT;
	if (cap->max_send_sge > sges)
		return ib_refuse(&dev->ib, -ENOMEM, "create_qp",
				 "max_send_sge %u exceeds max_sge %u", cap->max_send_sge, sges);

	cap->max_send_wr = blocks * MLX5_SEND_WQE_BB / wqe;
	cap->max_send_sge = sges;
	cap->max_inline_data = wqe - headers - inline_header;
	return blocks * MLX5_SEND_WQE_BB;
}

/* Likewise. */
static long size_kernel_rq(struct softhca_dev *dev, struct ib_qp_init_attr *init)
{
	struct ib_qp_cap *cap = &init->cap;
	int err = cx5_check_recv_wr(dev, cap);
	u32 wqe, bytes;

	if (err)
		return err;
	if (init->srq || !cap->max_recv_wr) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
		return 0;
	}
	err = softhca_check_limit(dev, "create_qp", "max_recv_sge", cap->max_recv_sge,
				  "the card's limit of", dev->profile.attrs.max_recv_sge);
	if (err)
		return err;

	cap->max_recv_sge = roundup_pow_of_two(max(cap->max_recv_sge, 1U));
	wqe = cap->max_recv_sge * MELLANOX_WQE_UNIT;
	bytes = max_t(u32, roundup_pow_of_two(cap->max_recv_wr) * wqe, MLX5_SEND_WQE_BB);
	cap->max_recv_wr = bytes / wqe;
	return bytes;
}

long cx5_size_kernel_qp(struct softhca_dev *dev, struct ib_qp_init_attr *init)
{
	long rq_bytes, sq_bytes;

	rq_bytes = size_kernel_rq(dev, init);
	if (rq_bytes < 0)
		return rq_bytes;
	sq_bytes = size_kernel_sq(dev, init->qp_type, &init->cap);
	if (sq_bytes < 0)
		return sq_bytes;
	return rq_bytes + sq_bytes;
}
