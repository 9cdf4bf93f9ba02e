/* SPDX-License-Identifier: GPL-2.0 */
/* A ConnectX-3. Its objects are called cx3, as the kernel's headers have taken mlx4_qp. */
#ifndef SOFTHCA_MLX4_H
#define SOFTHCA_MLX4_H

#include <kunit/visibility.h>
#include <softhca/mellanox.h>
/* After the above, as it includes nothing by itself. */
#include <linux/mlx4/srq.h>

#define CX3_LOG_MAX_WQES	14
#define CX3_LOG_MIN_SEND_STRIDE	6
#define CX3_LOG_MAX_SEND_STRIDE	10
#define CX3_MAX_SEND_WQE	1008
/* Of receives and of RDMA reads, whose lists the card must keep until the data comes. */
#define CX3_MAX_SCATTER_WQE	512
#define CX3_MAX_READ_SGE	((CX3_MAX_SCATTER_WQE - sizeof(struct mlx4_wqe_ctrl_seg) - \
				  sizeof(struct mlx4_wqe_raddr_seg)) / MELLANOX_WQE_UNIT)
/* The card prefetches 2 KiB, so a send queue keeps that much unused, and one WQE more. */
#define CX3_SPARE_WQES(log_stride)	((SZ_2K >> (log_stride)) + 1)
#define CX3_XRC_TARGET_QPN	BIT(23)
#define CX3_CLOCK_KHZ		427000
#define CX3_CLOCK_MASK		GENMASK_ULL(47, 0)

#define CX3_WQE_OWNER		BIT(31)
#define CX3_WQE_OPCODE		GENMASK(4, 0)
#define CX3_WQE_SIZE		GENMASK(5, 0)
#define CX3_WQE_REMOTE_SRQN	GENMASK(31, 8)
#define CX3_CQE_GRH		BIT(31)
#define CX3_CQE_PATH_BITS	GENMASK(30, 24)

struct cx3_params {
	int log_num_qp;
	int log_num_cq;
	int log_num_srq;
	int log_num_mpt;
	int log_num_mtt;
	int log_mtts_per_seg;
};

/* A power of two of slots, one WQE in each, @offset bytes into a ring. */
struct cx3_queue {
	u32 offset;
	u32 slots;
	u8 log_stride;
};

struct cx3_qp {
	struct softhca_qp base;
	struct cx3_queue sq;
	struct cx3_queue rq;
	u16 receives_taken;
};

struct cx3_srq {
	struct softhca_srq base;
	struct cx3_queue queue;
	u16 head;
	u16 taken;
};

struct cx3_cq {
	struct softhca_cq base;
	u32 prepared_at;	/* the index for which the latest ring was made ready */
};

#define to_cx3_qp(qp)	container_of(qp, struct cx3_qp, base)
#define to_cx3_srq(srq)	container_of(srq, struct cx3_srq, base)
#define to_cx3_cq(cq)	container_of(cq, struct cx3_cq, base)

extern const struct softhca_card_ops cx3_ops;
extern const struct softhca_codec cx3_codec;

/* main.c */
void cx3_describe(struct softhca_profile *profile, enum rdma_link_layer link_layer);

/* counters.c */
void cx3_describe_counters(struct softhca_profile *profile, enum rdma_link_layer link_layer);

/* wqe.c */
void cx3_doorbell(struct softhca_context *context, u32 offset, const void *bytes, u32 size);

/* cqe.c */
void cx3_prepare_cq_ring(struct softhca_cq *cq, struct softhca_mem *ring, u32 cqe);
u32 cx3_cq_fill(struct softhca_cq *cq);
bool cx3_write_cqe(struct softhca_cq *cq, const struct softhca_wc *wc);
bool cx3_switch_cq(struct softhca_cq *cq, struct softhca_mem *ring, u32 cqe);

#if IS_ENABLED(CONFIG_KUNIT)
int cx3_check_params(struct cx3_params *params);
void cx3_fill_profile(struct softhca_profile *profile, const struct cx3_params *params);
#endif

#endif /* SOFTHCA_MLX4_H */
