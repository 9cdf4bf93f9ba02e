/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An InfiniHost III in Tavor mode. It has no doorbell records and no owner bits in its work
 * queues: a doorbell describes one WQE, and each WQE the next. Those links do not last, since
 * the provider clears one when it reuses the slot and leaves one out after a refused post. So
 * the card follows a chain while its doorbell is being stored, and notes what it finds.
 */
#ifndef SOFTHCA_MTHCA_H
#define SOFTHCA_MTHCA_H

#include <kunit/visibility.h>
#include <softhca/mellanox.h>

#define TAVOR_MAX_WQE		1008
#define TAVOR_LOG_MIN_STRIDE	6
#define TAVOR_GIDS_PER_PORT	32

/* Every WQE starts with this. */
struct tavor_header {
	__be32 next;		/* TAVOR_WQE_OFFSET and TAVOR_WQE_OPCODE of the next WQE */
	__be32 next_size;	/* its TAVOR_WQE_SIZE, and the TAVOR_NEXT flags */
	__be32 flags;
	__be32 immediate;
};

#define TAVOR_WQE_OFFSET	GENMASK(31, 6)
#define TAVOR_WQE_OPCODE	GENMASK(4, 0)
#define TAVOR_WQE_SIZE		GENMASK(5, 0)
#define TAVOR_NEXT_HAS_DOORBELL	BIT(7)
#define TAVOR_NEXT_FENCED	BIT(6)
#define TAVOR_SIGNALED		BIT(3)
#define TAVOR_SOLICITED		BIT(1)

/* In the first word of a send doorbell, and in the second of a receive doorbell. */
#define TAVOR_DOORBELL_FENCED	BIT(5)
#define TAVOR_DOORBELL_COUNT	GENMASK(7, 0)

struct tavor_datagram {
	__be32 reserved0;
	__be32 av_lkey;
	__be64 av_addr;
	__be32 reserved1[4];
	__be32 qpn;
	__be32 qkey;
	__be32 reserved2[2];
};

struct tavor_cqe {
	__be32 qpn;
	__be32 reserved0;
	__be32 remote_qpn;
	__be16 sl_grh_path;
	__be16 remote_lid;
	union {
		__be32 immediate;
		__be16 pkey_index;
		struct {
			u8 syndrome;
			u8 vendor_error;
			__be16 doorbells;	/* how many more chains the provider is to flush */
		};
	};
	__be32 byte_count;
	__be32 wqe_offset;
	u8 opcode;
	u8 direction;
	u8 reserved1;
	u8 owner;		/* 0 hands it to software */
};

#define TAVOR_CQE_SL		GENMASK(15, 12)
#define TAVOR_CQE_GRH		BIT(7)
#define TAVOR_CQE_PATH_BITS	GENMASK(6, 0)
#define TAVOR_CQE_SEND		0x80
#define TAVOR_CQE_RECV_ERROR	0xfe
#define TAVOR_CQE_SEND_ERROR	0xff

/* A send's id is its running number above its offset; its tag is its opcode and this flag. */
#define TAVOR_TAG_CHAINED	BIT(8)

struct tavor_params {
	int num_qp;
	int num_cq;
	int num_mpt;
	int num_mtt;
	int num_mcg;
	int rdb_per_qp;
	int log_mtts_per_seg;
};

/* Any number of slots, one WQE in each, @offset bytes into a ring. */
struct tavor_layout {
	u32 offset;
	u32 slots;
	u8 log_stride;
};

/* What a doorbell or a link said of one WQE. */
struct tavor_note {
	u16 slot;
	u8 units;
	u8 opcode : 5;
	u8 fenced : 1;
	u8 chained : 1;		/* it has no doorbell of its own */
};

/* The notes on WQEs number @done to @posted. Doorbells add them and the engine drops them. */
struct tavor_queue {
	struct tavor_layout layout;
	struct tavor_note *notes;
	u32 note_mask;
	u32 posted;
	u32 done;
};

struct tavor_qp {
	struct softhca_qp base;
	spinlock_t doorbell_lock;	/* serialises doorbells and RESET; inside base.lock */
	struct tavor_queue sq;
	struct tavor_queue rq;
	bool chain_failed;		/* the oldest send is the rest of a chain that failed */
	u32 after_failure;		/* the number after the latest failed send's */
};

struct tavor_srq {
	struct softhca_srq base;
	struct tavor_layout layout;
	/* Under base.lock. */
	u32 head;		/* the offset of the oldest receive */
	u32 waiting;
};

struct tavor_cq {
	struct softhca_cq base;
	/* Under base.lock. */
	u32 slot;		/* of the next entry */
	u32 consumed;
};

#define to_tavor_qp(qp)		container_of(qp, struct tavor_qp, base)
#define to_tavor_srq(srq)	container_of(srq, struct tavor_srq, base)
#define to_tavor_cq(cq)		container_of(cq, struct tavor_cq, base)

static inline u32 tavor_offset_of(const struct tavor_layout *layout, u32 slot)
{
	return layout->offset + (slot << layout->log_stride);
}

static inline bool tavor_is_slot(const struct tavor_layout *layout, u32 offset)
{
	return offset >= layout->offset && offset < tavor_offset_of(layout, layout->slots) &&
	       IS_ALIGNED(offset, BIT(layout->log_stride));
}

extern const struct softhca_card_ops tavor_ops;
extern const struct softhca_codec tavor_codec;

/* main.c */
void tavor_describe(struct softhca_profile *profile, enum rdma_link_layer link_layer);

/* doorbell.c */
int tavor_alloc_notes(struct tavor_qp *qp);
void tavor_free_notes(struct softhca_qp *qp);
void tavor_doorbell(struct softhca_context *context, u32 offset, const void *bytes, u32 size);

/* cqe.c */
u32 tavor_cq_fill(struct softhca_cq *cq);
bool tavor_write_cqe(struct softhca_cq *cq, const struct softhca_wc *wc);
bool tavor_switch_cq(struct softhca_cq *cq, struct softhca_mem *ring, u32 cqe);

#if IS_ENABLED(CONFIG_KUNIT)
int tavor_check_params(struct tavor_params *params);
void tavor_fill_profile(struct softhca_profile *profile, const struct tavor_params *params);
bool tavor_note_sends(struct tavor_qp *qp, u32 first, u32 second);
bool tavor_note_receives(struct tavor_qp *qp, u32 first, u32 second);
bool tavor_note_srq_receives(struct tavor_srq *srq, u32 first, u32 second);
#endif

#endif /* SOFTHCA_MTHCA_H */
