/* SPDX-License-Identifier: GPL-2.0 */
/* A ConnectX-5. Its objects are called cx5, as the kernel's headers have taken the mlx5 prefix. */
#ifndef SOFTHCA_MLX5_H
#define SOFTHCA_MLX5_H

#include <kunit/visibility.h>
#include <softhca/mellanox.h>
#include <softhca/memory.h>
#include <softhca/method.h>
/* After the above, as they need the verbs' types. */
#include <linux/mlx5/cq.h>
#include <linux/mlx5/qp.h>
#include <rdma/mlx5-abi.h>

/* Blocks of a send queue, or WQEs of a receive queue. */
#define CX5_MAX_QUEUE		32768
#define CX5_MAX_RECV_WQE	512
#define CX5_CLOCK_KHZ		156250
/* The most that an RDMA write or read may take, with its list of SGEs. */
#define CX5_MAX_RDMA_WQE	512
#define CX5_RDMA_SGES(wqe_size)	(((wqe_size) - sizeof(struct mlx5_wqe_ctrl_seg) - \
				  sizeof(struct mlx5_wqe_raddr_seg)) / MELLANOX_WQE_UNIT)
/* No provider writes this into a CQ's arm record, whose bits 25 to 27 are reserved. */
#define CX5_NEVER_ARMED		U32_MAX
#define CX5_ARM_RECORD		1
#define CX5_NULL_KEY		0x700
/* Enhanced connection establishment: its first version, with none of the options. */
#define CX5_ECE_VERSION		GENMASK(31, 28)
#define CX5_ECE(asked)		((asked) & CX5_ECE_VERSION ? FIELD_PREP(CX5_ECE_VERSION, 1) : 0)
/* An offset for mmap(), in pages. */
#define CX5_MMAP_INDEX_LOW	GENMASK(7, 0)
#define CX5_MMAP_COMMAND	GENMASK(15, 8)
#define CX5_MMAP_INDEX_HIGH	GENMASK(23, 16)

struct cx5_context {
	struct softhca_context base;
	/* Version 1 of the CQE names a queue by the provider's index, not by its number. */
	u8 cqe_version;
	/* The provider gets its doorbell pages as UAR objects, not as a fixed set. */
	bool dynamic_uar;
	bool devx;
	/* By a PD's number, the handle that it had when it was made. */
	struct xarray pd_handles;
	struct mutex dm_lock;	/* guards @dms */
	struct xarray dms;	/* device memory, by the index that maps it */
};

/* Who is told of the events of a queue that DEVX has made. */
struct cx5_subscribers {
	spinlock_t lock;	/* guards what follows */
	struct list_head list;
	u32 count;
};

/* How DEVX makes a queue: the provider's own command, but with offsets into two UMEMs. */
struct cx5_given {
	union {
		struct mlx5_ib_create_cq cq;
		struct mlx5_ib_create_srq srq;
		struct mlx5_ib_create_qp qp;
	} command;
	struct softhca_mem *ring;
	struct softhca_mem *records;
};

/* The ring holds the receive queue, and straight after it the send queue. */
struct cx5_qp {
	struct softhca_qp base;
	u32 sq_blocks;
	u32 rq_slots;
	u8 rq_log_stride;
	bool rq_signed;		/* a signature segment opens each receive WQE */
	u16 receives_taken;
	struct cx5_subscribers subscribers;
};

struct cx5_srq {
	struct softhca_srq base;
	u8 log_stride;
	bool cyclic;		/* its WQEs are taken in order, whatever their links say */
	u16 head;
	u16 taken;
	struct cx5_subscribers subscribers;
};

struct cx5_cq {
	struct softhca_cq base;
	u32 cqe_size;
	bool padded;
	/* Resize markers that the provider has passed while its record still read @stale_record. */
	u32 markers;
	u32 stale_record;
	/* The arm record as it was last acted on, and whether the poller did so. */
	u64 last_arm;
	struct cx5_subscribers subscribers;
};

#define to_cx5_context(context)	container_of(context, struct cx5_context, base)
#define to_cx5_qp(qp)		container_of(qp, struct cx5_qp, base)
#define to_cx5_srq(srq)		container_of(srq, struct cx5_srq, base)
#define to_cx5_cq(cq)		container_of(cq, struct cx5_cq, base)

extern const struct softhca_card_ops cx5_ops;
extern const struct softhca_codec cx5_codec;

/* main.c */
void cx5_describe(struct softhca_profile *profile, enum rdma_link_layer link_layer);

/* counters.c */
void cx5_describe_counters(struct softhca_profile *profile, enum rdma_link_layer link_layer);

/* clock.c */
int cx5_map_clock(struct ib_ucontext *context, struct vm_area_struct *vma);
int cx5_clock_init(void);
void cx5_clock_exit(void);

/* context.c */
void cx5_describe_context(struct cx5_context *context, struct mlx5_ib_alloc_ucontext_resp *reply);
int cx5_setup_context(struct softhca_context *context, struct ib_udata *udata);
void cx5_release_context(struct softhca_context *context);
int cx5_mmap(struct ib_ucontext *context, struct vm_area_struct *vma);
void cx5_doorbell(struct softhca_context *context, u32 offset, const void *bytes, u32 size);

/* sizes.c */
int cx5_check_recv_wr(struct softhca_dev *dev, const struct ib_qp_cap *cap);
long cx5_size_kernel_qp(struct softhca_dev *dev, struct ib_qp_init_attr *init);

/* state.c */
int cx5_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata);
int cx5_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init);

/* umr.c */
void cx5_decode_umr(struct mellanox_wqe *wqe, struct softhca_wr *wr, u32 key);

/* methods.c, dm.c and devx/events.c, which only our core can reach */
extern const struct ib_method cx5_methods[];
int cx5_query_context(struct ib_ucontext *context, struct uverbs_attr_bundle *attrs);
int cx5_map_dm(struct cx5_context *context, struct vm_area_struct *vma);
void cx5_unsubscribe_all(struct cx5_subscribers *subscribers);

/* cqe.c */
u32 cx5_cq_fill(struct softhca_cq *cq);
bool cx5_write_cqe(struct softhca_cq *cq, const struct softhca_wc *wc);
void cx5_arm_cq(struct softhca_cq *cq, u32 command);
void cx5_poll_arm(struct softhca_cq *cq);
bool cx5_switch_cq(struct softhca_cq *cq, struct softhca_mem *ring, u32 cqe);

#endif /* SOFTHCA_MLX5_H */
