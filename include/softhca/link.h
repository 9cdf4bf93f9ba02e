/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A link carries a requester's messages to a responder. There is one responder: it
 * takes a message as bounded fragments, each standing for one or more packets, and
 * makes every check that the receiving card would.
 */
#ifndef SOFTHCA_LINK_H
#define SOFTHCA_LINK_H

#include <linux/sizes.h>
#include <softhca/engine.h>

/* The most that is copied with bottom halves off. A multiple of every MTU. */
#define SOFTHCA_FRAGMENT_MAX	SZ_64K

/*
 * A position in a message's memory: first @flat_length bytes of the kernel's own,
 * then SGEs. Their keys are looked up and checked anew by every copy.
 */
struct softhca_cursor {
	u8 *flat;
	const struct ib_sge *sge;
	u32 flat_length;
	u32 num_sge;
	u32 offset;		/* may lie past the current piece */

	u32 qpn;
	u32 access;		/* that the keys must grant; 0 for a local read */
	bool sparing;		/* an SGE is checked only as far as it is used */
	/* An absent page is brought in for @qp, if its transport has this IB_ODP_SUPPORT_ bit. */
	u8 paging;
	struct softhca_qp *qp;
	const struct ib_pd *pd;
	/* Set when a copy fails on this side. */
	const char *fault;
};

/*
 * The two faults that pass: the copy has started the QP's pager, or has found it at work. The
 * same copy is to be made again, and the QP is woken when the pager is done.
 */
extern const char softhca_page_absent[], softhca_page_awaited[];

static inline bool softhca_is_page_fault(const char *fault)
{
	return fault == softhca_page_absent || fault == softhca_page_awaited;
}

static inline bool softhca_qp_is_paging(const struct softhca_qp *qp)
{
	return READ_ONCE(qp->pager.odp);
}

#define SOFTHCA_ATOMICS		(BIT(IB_WR_ATOMIC_CMP_AND_SWP) | BIT(IB_WR_ATOMIC_FETCH_AND_ADD))
#define SOFTHCA_MASKED_ATOMICS	(BIT(IB_WR_MASKED_ATOMIC_CMP_AND_SWP) | \
				 BIT(IB_WR_MASKED_ATOMIC_FETCH_AND_ADD))

static inline bool softhca_opcode_in(enum ib_wr_opcode opcode, unsigned long set)
{
	return opcode < BITS_PER_LONG && set >> opcode & 1;
}

static inline bool softhca_is_masked_atomic(enum ib_wr_opcode opcode)
{
	return softhca_opcode_in(opcode, SOFTHCA_MASKED_ATOMICS);
}

static inline bool softhca_is_atomic(enum ib_wr_opcode opcode)
{
	return softhca_opcode_in(opcode, SOFTHCA_ATOMICS | SOFTHCA_MASKED_ATOMICS);
}

static inline struct softhca_cursor softhca_cursor_flat(void *bytes, u32 length)
{
	return (struct softhca_cursor){ .flat = bytes, .flat_length = length };
}

/* The requester's own memory for @wr, from @offset on. */
static inline struct softhca_cursor softhca_cursor_local(struct softhca_qp *qp,
							 struct softhca_wr *wr, u32 offset,
							 u32 access)
{
	return (struct softhca_cursor){
		.flat = wr->payload,
		.flat_length = wr->inline_length,
		.sge = softhca_wr_sges(wr),
		.num_sge = wr->num_sge,
		.offset = offset,
		.pd = qp->ib.pd,
		.qpn = 0,
		.access = access,
		.sparing = false,
		.paging = softhca_is_atomic(wr->request.opcode) ? IB_ODP_SUPPORT_ATOMIC :
								  IB_ODP_SUPPORT_SEND,
		.qp = qp,
		.fault = NULL,
	};
}

/*
 * Copies and advances both cursors. If this @ends the message, its last bytes land
 * last. Bottom halves must be off. On failure, one cursor's @fault says why.
 */
bool softhca_copy(struct softhca_cursor *to, struct softhca_cursor *from, u32 length, bool ends);

static inline bool softhca_is_atomic_size(const struct softhca_request *request)
{
	return request->length == sizeof(u64) ||
	       (request->length == sizeof(u32) && softhca_is_masked_atomic(request->opcode));
}

/* Reads and atomics: the response carries data. */
static inline bool softhca_is_rd_atomic(enum ib_wr_opcode opcode)
{
	return softhca_opcode_in(opcode, BIT(IB_WR_RDMA_READ) | BIT(IB_WR_RDMA_READ_WITH_INV) |
					 SOFTHCA_ATOMICS | SOFTHCA_MASKED_ATOMICS);
}

static inline bool softhca_is_dc(enum ib_qp_type type)
{
	return type == SOFTHCA_QPT_DCI || type == SOFTHCA_QPT_DCT;
}

static inline bool softhca_is_reliable(enum ib_qp_type type)
{
	return type == IB_QPT_RC || type == IB_QPT_XRC_INI || type == IB_QPT_XRC_TGT ||
	       softhca_is_dc(type);
}

/* The type that sends the requests of @type's transport. */
static inline enum ib_qp_type softhca_initiator_of(enum ib_qp_type type)
{
	if (type == IB_QPT_XRC_TGT)
		return IB_QPT_XRC_INI;
	return type == SOFTHCA_QPT_DCT ? SOFTHCA_QPT_DCI : type;
}

static inline bool softhca_is_datagram(enum ib_qp_type type)
{
	return type == IB_QPT_UD || type == IB_QPT_GSI;
}

/* The PSNs that @length bytes use up. */
static inline u32 softhca_packets(u32 length, u32 mtu)
{
	return length <= mtu ? 1 : (length - 1) / mtu + 1;
}

struct softhca_fragment {
	const struct softhca_request *request;
	struct softhca_cursor *payload;
	u32 length;		/* of the payload */
	bool first;
	bool last;

	enum ib_qp_type type;	/* the sender's */
	u32 mtu;		/* that it was cut into packets by */
	u32 psn;		/* of the first of them */
	u32 src_qpn;		/* checked by softhca_serve(), reported for datagrams and DC */
	u32 dest_qpn;
	u32 rd_atomic_pending;	/* reads and atomics granted before it and not yet served */
	u16 pkey;
	bool duplicate;		/* a read that is asked for again; failing it harms nobody */
	bool may_wait;		/* the sender accepts SOFTHCA_CQ_FULL */
	bool armed;		/* the sender is in Rearm or Armed: MigReq is clear */
	struct softhca_qp *sender;	/* on the one-copy link; its send queue is owned */
	/* For a DC target, a link that can lose packets keeps the PSN that each initiator is at. */
	u32 *dc_psn;

	/* The sender's view: av->dgid is the receiver's address. */
	const struct softhca_av *av;
	struct softhca_gid sgid;
	const u8 *smac;		/* if it came in an Ethernet frame */
	/* 0 on a network without LIDs. */
	u16 slid;
	u16 dlid;
	u8 dlid_path_bits;

	/* Set by the responder. */
	const char *why;	/* it did not accept */
	const void *cqe_data;	/* the message, if it goes into its CQE */
	u64 wait_ns;		/* with SOFTHCA_CQ_FULL */
	u32 reply_qpn;		/* where a reliable responder sends its verdict */
	u8 rnr_timer;		/* with SOFTHCA_NAK_RNR */
	bool reply_armed;	/* as @armed */
};

enum softhca_verdict {
	SOFTHCA_ACK,
	SOFTHCA_DROP,
	SOFTHCA_DUPLICATE,
	SOFTHCA_NAK_SEQUENCE,
	SOFTHCA_NAK_RNR,
	/* The responder is now in ERR. */
	SOFTHCA_NAK_INVALID,
	SOFTHCA_NAK_ACCESS,
	SOFTHCA_NAK_OPERATION,
	/* A read's response is not what was asked for. */
	SOFTHCA_BAD_RESPONSE,

	/* From here on they are no packet of the peer's, so every type of QP acts on them. */
	SOFTHCA_SENDER_FAULT,	/* the other cursor failed; the responder is unharmed */
	SOFTHCA_BUSY,		/* no room on the link, or a page is on its way; try again soon */
	SOFTHCA_STALLED,	/* the link will wake the QP */
	SOFTHCA_CQ_FULL,	/* see softhca_cq_grace_ns() */
};

/* How long SOFTHCA_BUSY waits at first. */
#define SOFTHCA_BUSY_NS		(100 * NSEC_PER_USEC)

/* Finds the QP that packets for @qpn on @port reach. Ends with softhca_entry_put(). */
struct softhca_qp *softhca_port_get_qp(struct softhca_port *port, u32 qpn);

/*
 * Takes one fragment that arrived on @port. For a read or an atomic, an ACK grants the
 * request, which then holds one of the responder's resources until it has been served.
 */
enum softhca_verdict softhca_respond(struct softhca_qp *qp, struct softhca_port *port,
				     struct softhca_fragment *fragment);

/* Fills the fragment's payload with a granted request's response, from @offset on. */
enum softhca_verdict softhca_serve(struct softhca_qp *qp, struct softhca_port *port,
				   struct softhca_fragment *fragment, u32 offset);

/* The same two, for a link that itself checks the sender and the order. Under the QP's lock. */
enum softhca_verdict softhca_respond_in_order(struct softhca_qp *qp,
					      struct softhca_fragment *fragment);
enum softhca_verdict softhca_serve_in_order(struct softhca_qp *qp,
					    struct softhca_fragment *fragment, u32 offset);

/* Whether a response has the addresses and the P_Key of the QP's connection. */
bool softhca_from_peer(struct softhca_qp *qp, const struct softhca_fragment *fragment);

/* These return NULL, or why not. The first finds a bad key before any byte moves. */
const char *softhca_cursor_check(const struct softhca_cursor *cursor);
const char *softhca_key_invalidate(struct softhca_qp *qp, const struct ib_pd *pd, u32 value);

/* Besides an ib_wc_status, a link's step can say: */
#define SOFTHCA_MORE	(-EAGAIN)	/* call again for the rest */
#define SOFTHCA_WAIT	(-EBUSY)	/* nothing to do until the QP is woken */

/* Both steps are called by the send queue's owner, and move at most one fragment. */
struct softhca_link {
	/* Optional: a module that the QP holds; the engine lets go of it after @detach. */
	struct module *owner;
	/* Sends on from sq.issue_offset. Success means sent, and puts @wr in flight. */
	int (*issue)(struct softhca_qp *qp, struct softhca_wr *wr);
	/* For the oldest WR in flight; never sleeps. A response goes on at sq.retire_offset. */
	int (*finish)(struct softhca_qp *qp, struct softhca_wr *wr);
	/* Optional: an error has just stopped the QP. Under its lock. */
	void (*failed)(struct softhca_qp *qp);
	/*
	 * Optional: the QP is about to move to RESET, or to be destroyed. Called with the owner
	 * held and the attributes still in place; may sleep. The link frees qp->link_state and
	 * touches the QP no more. The engine then puts the QP back on its network's link.
	 */
	void (*detach)(struct softhca_qp *qp);
};

/*
 * The one-copy link. It makes no packets: the network calls the responder, which copies
 * straight from the sender's pages, and the return value is the acknowledgment.
 */
int softhca_direct_issue(struct softhca_qp *qp, struct softhca_wr *wr);
int softhca_direct_finish(struct softhca_qp *qp, struct softhca_wr *wr);
extern const struct softhca_link softhca_direct_link;

/*
 * What a reliable requester does about a verdict: returns success, the status to fail
 * with, or SOFTHCA_WAIT after starting the timer that will retry.
 */
int softhca_sq_verdict(struct softhca_qp *qp, enum softhca_verdict verdict, u8 rnr_timer,
		       const char *why);
/* For a link that times its own packets: uses up one of retry_cnt, or returns false. */
bool softhca_sq_spend_retry(struct softhca_qp *qp);
/* How long an acknowledgment may take; 0 is for ever. */
u64 softhca_sq_timeout_ns(const struct softhca_qp *qp);
/* The owner issues nothing for at least @ns, and is then woken. */
void softhca_sq_sleep(struct softhca_qp *qp, u64 ns);
bool softhca_sq_asleep(const struct softhca_qp *qp);
/* Has a worker run the send queue. Any context. */
void softhca_sq_wake(struct softhca_qp *qp);
/* The same after a response, but it may call the link's finish() at once. Not under qp->lock. */
void softhca_sq_acknowledged(struct softhca_qp *qp);

#endif /* SOFTHCA_LINK_H */
