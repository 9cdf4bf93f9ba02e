/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Work requests and completions in the engine's neutral form. A card's codec
 * converts its rings to and from these; the engine never sees a ring.
 */
#ifndef SOFTHCA_WORK_H
#define SOFTHCA_WORK_H

#include <rdma/ib_verbs.h>

/* No card's descriptor is larger, so this holds any mix of inline bytes and SGEs. */
#define SOFTHCA_WR_PAYLOAD	1024

/* The most data that a CQE can carry. */
#define SOFTHCA_CQE_DATA	64

/* Completes without doing anything. */
#define SOFTHCA_WR_NOP		IB_WR_RESERVED1

/* Where a packet goes, and from which of the sending port's addresses. */
struct softhca_av {
	union ib_gid dgid;
	u32 flow_label;
	u16 dlid;
	u8 dmac[ETH_ALEN];
	u8 sl;
	u8 path_bits;		/* choose among the sending port's LIDs */
	u8 static_rate;
	u8 sgid_index;
	u8 hop_limit;
	u8 traffic_class;
	bool global;
};

/* The part of a work request that the responder sees: its transport headers. */
struct softhca_request {
	enum ib_wr_opcode opcode;
	/* Of the whole message. A responder trusts it only for RDMA operations. */
	u32 length;
	union {
		__be32 imm_data;
		u32 invalidate_rkey;	/* also of a local invalidate */
	};
	u32 rkey;
	u64 remote_addr;
	u64 compare_add;
	u64 swap;
	/* Masked atomics work on @length bytes, 4 or 8. No bit of an add's mask carries. */
	u64 compare_add_mask;
	u64 swap_mask;
	union {
		u32 xrc_srqn;
		u32 qkey;
		u64 dc_key;
	};
	bool solicited;
};

/* One entry of an indirect key: @length bytes under another key, @stride further on each round. */
struct softhca_extent {
	u64 addr;
	u32 length;
	u32 lkey;
	u16 stride;
} __packed;

/* What a binding sets of an indirect key, besides any extents. */
enum {
	SOFTHCA_SETS_IOVA	= BIT(0),
	SOFTHCA_SETS_LENGTH	= BIT(1),
	SOFTHCA_SETS_TAG	= BIT(2),
	SOFTHCA_SETS_VALID	= BIT(3),
	SOFTHCA_SETS_INVALID	= BIT(4),
};

/* An MW's bind, an MR's fast registration, or a change to an indirect key. */
struct softhca_binding {
	u64 iova;
	u64 length;
	u32 key;		/* with the tag that it is to have */
	u32 access;
	struct ib_mr *mr;	/* fast registration only */
	/* MWs only: the type, and where in which MR it starts. */
	enum ib_mw_type type;
	u32 mr_lkey;
	u64 mr_addr;
	/* Indirect keys only. The extents take the place of the WR's payload. */
	u32 rounds;
	u8 extents;
	u8 sets;
	u8 access_mask;		/* the rights that @access decides */
	bool must_be_invalid;
};

/* The engine zeroes everything but @payload before a codec fills it. */
struct softhca_wr {
	/* The codec's own, handed back in the completion. */
	u64 id;
	u32 tag;

	/* Set by softhca_wr_reject(); the request then completes with this error. */
	enum ib_wc_status status;
	const char *why;

	struct softhca_request request;
	union {
		struct {
			struct softhca_av av;
			u32 qpn;
			u16 pkey_index;	/* GSI only */
		} ud;			/* DC too */
		struct softhca_binding bind;
	};
	bool signaled;
	bool fenced;
	bool must_be_bound;	/* a local invalidate fails if the key is already invalid */
	bool newest;		/* optional: nothing was posted behind it when it was fetched */
	bool in_cqe;		/* the response has taken the SGEs' place in @payload */
	u16 inline_length;
	u16 num_sge;
	/* The inline bytes, then the SGEs. */
	u8 payload[SOFTHCA_WR_PAYLOAD] __aligned(8);
};

static inline void softhca_wr_reject(struct softhca_wr *wr, enum ib_wc_status status,
				     const char *why)
{
	if (wr->status == IB_WC_SUCCESS) {
		wr->status = status;
		wr->why = why;
	}
}

static inline struct ib_sge *softhca_wr_sges(struct softhca_wr *wr)
{
	return (struct ib_sge *)&wr->payload[ALIGN(wr->inline_length, 8)];
}

static inline struct softhca_extent *softhca_wr_extents(struct softhca_wr *wr)
{
	return (struct softhca_extent *)wr->payload;
}

/* How much of @wr is in use. */
static inline size_t softhca_wr_size(struct softhca_wr *wr)
{
	return (u8 *)(softhca_wr_sges(wr) + wr->num_sge) - (u8 *)wr;
}

/* Returns where the codec must put @length more inline bytes, or NULL if @wr is rejected. */
static inline void *softhca_wr_add_inline(struct softhca_wr *wr, u32 length)
{
	void *at = &wr->payload[wr->inline_length];

	if (length && (wr->num_sge || length > SOFTHCA_WR_PAYLOAD - wr->inline_length)) {
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "inline data is too long or misplaced");
		return NULL;
	}
	wr->inline_length += length;
	wr->request.length += length;
	return at;
}

static inline void softhca_wr_add_sge(struct softhca_wr *wr, u64 addr, u32 length, u32 lkey)
{
	if (!length)
		return;
	if (softhca_wr_size(wr) + sizeof(struct ib_sge) > sizeof(*wr))
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "too many SGEs");
	else if (check_add_overflow(wr->request.length, length, &wr->request.length))
		softhca_wr_reject(wr, IB_WC_LOC_LEN_ERR, "the SGEs add up to 4 GiB or more");
	else
		softhca_wr_sges(wr)[wr->num_sge++] = (struct ib_sge){ addr, length, lkey };
}

/* A receive request, copied out of its ring by the message that claimed it. */
struct softhca_recv {
	u64 id;			/* the codec's own, handed back in the completion */
	u64 length;
	u16 max_sge;
	u16 num_sge;
	bool malformed;
	struct ib_sge sge[] __counted_by(max_sge);
};

static inline void softhca_recv_add_sge(struct softhca_recv *recv, u64 addr, u32 length, u32 lkey)
{
	if (!length)
		return;
	if (recv->num_sge == recv->max_sge) {
		recv->malformed = true;
		return;
	}
	recv->sge[recv->num_sge++] = (struct ib_sge){ addr, length, lkey };
	recv->length += length;
}

struct softhca_wc {
	/*
	 * wr_id is the request's id. A send's opcode is set even when it failed.
	 * Only a kernel CQ may follow the qp pointer: an XRC target can be gone.
	 */
	struct ib_wc ib;
	u64 timestamp_ns;	/* 0 unless the CQ asked for it */
	const void *data;	/* if set, ib.byte_len bytes that the CQE must carry */
	u32 tag;		/* a send's, from its request */
	u32 qpn;
	u32 srqn;		/* 0 unless the receive came from an SRQ */
	u32 user_index;		/* the QP's; for an XRC target, the SRQ's */
	bool send;
	bool solicited;
	bool names_sender;	/* @data must leave the sender's address in the CQE */
	bool first_error;	/* of its queue */
	bool bad_key;		/* a protection error of a key that does not exist */
};

/* Of a send: its data comes from the peer. */
static inline bool softhca_wc_is_rd_atomic(const struct softhca_wc *wc)
{
	return wc->ib.opcode == IB_WC_RDMA_READ || wc->ib.opcode == IB_WC_COMP_SWAP ||
	       wc->ib.opcode == IB_WC_FETCH_ADD || wc->ib.opcode == IB_WC_MASKED_COMP_SWAP ||
	       wc->ib.opcode == IB_WC_MASKED_FETCH_ADD;
}

#endif /* SOFTHCA_WORK_H */
