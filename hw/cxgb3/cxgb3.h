/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A Chelsio T3. rdma-core no longer has its provider, so the card keeps the T3's limits and
 * behaviour behind the rings of the rxe provider, which enforces whatever caps it is given.
 */
#ifndef SOFTHCA_CXGB3_H
#define SOFTHCA_CXGB3_H

#include <kunit/visibility.h>
#include <softhca/card.h>
#include <rdma/rdma_user_rxe.h>

#define T3_MAX_SGE		4
#define T3_MAX_INLINE		64
#define T3_MIN_RQ_SLOTS		16
#define T3_WQ_SLOT_BYTES	128
/* A CQ is one contiguous block, of 32-byte entries. */
#define T3_MAX_CQ_ENTRIES	(SZ_4M / 32)

struct t3_send_wqe {
	u8 header[sizeof(struct rxe_send_wqe)];
	struct rxe_sge sge[T3_MAX_SGE];		/* or the inline bytes */
};

struct t3_recv_wqe {
	u8 header[sizeof(struct rxe_recv_wqe)];
	struct rxe_sge sge[T3_MAX_SGE];
};

/* The process can write all of @shared, so the ring's shape is kept here. */
struct t3_ring {
	struct rxe_queue_buf *shared;
	u32 mask;
	u8 log_stride;
	u32 pgoff;		/* for mmap(); 0 until it has one */
	struct softhca_shared *memory;
};

struct t3_context {
	struct softhca_context base;
	struct mutex rings_lock;	/* keeps a ring from going while it is being mapped */
	struct xarray rings;
};

struct t3_cq {
	struct softhca_cq base;
	struct t3_ring ring;
	struct list_head full_qps;	/* whose slots wait for the next poll; under base.lock */
};

struct t3_qp {
	struct softhca_qp base;
	struct t3_ring sq;
	struct t3_ring rq;
	u32 sq_origin;		/* the index of cursor 0, which a reset moves */
	u32 sq_retired;		/* a cursor */
	u32 rq_taken;		/* an index */

	/* Under the send CQ's lock. */
	u32 sq_completed;	/* the cursor after the latest WR that has a CQE */
	u32 *cqe_numbers;	/* for each slot, of the CQE that frees it */
	u32 times_full;
	struct list_head full_node;
};

#define to_t3_context(context)	container_of(context, struct t3_context, base)
#define to_t3_cq(cq)		container_of(cq, struct t3_cq, base)
#define to_t3_qp(qp)		container_of(qp, struct t3_qp, base)

static inline void *t3_ring_slot(const struct t3_ring *ring, u32 index)
{
	return ring->shared->data + ((size_t)(index & ring->mask) << ring->log_stride);
}

/* A send queue holds a power of two of requests, so its ring has twice that many slots. */
static inline u32 t3_sq_depth(const struct t3_qp *qp)
{
	return (qp->sq.mask + 1) / 2;
}

static inline u32 t3_ring_producer(const struct t3_ring *ring)
{
	/* Pairs with the provider's release, after it has written the entry. */
	return smp_load_acquire(&ring->shared->producer_index);
}

static inline void t3_ring_set_consumer(struct t3_ring *ring, u32 index)
{
	/* Pairs with the provider's acquire, before it reuses the slot. */
	smp_store_release(&ring->shared->consumer_index, index & ring->mask);
}

/* main.c */
extern unsigned int t3_wq_slots;
void t3_describe(struct softhca_profile *profile, enum rdma_link_layer link_layer);

/* setup.c */
extern const struct softhca_card_ops t3_ops;

/* ring.c */
int t3_ring_create(struct t3_ring *ring, struct softhca_context *context, const char *call,
		   u32 slots, size_t entry_size, struct mminfo *where);
void t3_ring_destroy(struct t3_ring *ring, struct softhca_context *context);
int t3_mmap(struct ib_ucontext *ibcontext, struct vm_area_struct *vma);

/* slots.c */
void t3_sq_reset(struct t3_qp *qp);
void t3_sq_complete(struct t3_qp *qp, struct softhca_cq *cq, u32 cursor);
void t3_sq_posted(struct softhca_qp *qp);
void t3_cq_polled(void *cq);

/* codec.c */
u32 t3_cq_fill(struct softhca_cq *cq);
extern const struct softhca_codec t3_codec;

#endif /* SOFTHCA_CXGB3_H */
