/* SPDX-License-Identifier: GPL-2.0 */
/*
 * iWARP. A stream is one end of a connection: the engine ties it to a QP and to the
 * connection manager, and a carrier moves its messages, either within the host or over TCP.
 *
 * Lock order: the engine's one control lock, qp->sq.owner, stream->lock, qp->sq.loan, qp->lock.
 */
#ifndef SOFTHCA_IWARP_H
#define SOFTHCA_IWARP_H

#include <rdma/iw_cm.h>
#include <softhca/link.h>

/* No iWARP card has more reads in flight. A power of two. */
#define SOFTHCA_STREAM_READS	8

/* What a Terminate message reports: layer, error type and code, as in RFC 5040. */
enum softhca_cause {
	SOFTHCA_CAUSE_LOCAL		= 0x0000,
	SOFTHCA_CAUSE_NO_INVALIDATE	= 0x0109,
	SOFTHCA_CAUSE_PROTECTION	= 0x01ff,
	SOFTHCA_CAUSE_RDMAP_VERSION	= 0x0205,
	SOFTHCA_CAUSE_OPCODE		= 0x0206,
	SOFTHCA_CAUSE_OPERATION		= 0x02ff,
	SOFTHCA_CAUSE_STAG		= 0x1100,
	SOFTHCA_CAUSE_BOUNDS		= 0x1101,
	SOFTHCA_CAUSE_TAGGED_VERSION	= 0x1104,
	SOFTHCA_CAUSE_QUEUE		= 0x1201,
	SOFTHCA_CAUSE_NO_BUFFER		= 0x1202,
	SOFTHCA_CAUSE_MSN		= 0x1203,
	SOFTHCA_CAUSE_OFFSET		= 0x1204,
	SOFTHCA_CAUSE_TOO_LONG		= 0x1205,
	SOFTHCA_CAUSE_UNTAGGED_VERSION	= 0x1206,
	SOFTHCA_CAUSE_TRUNCATED		= 0x2001,
	SOFTHCA_CAUSE_CRC		= 0x2002,
	SOFTHCA_CAUSE_FRAME		= 0x2004,
};

enum softhca_ending {
	SOFTHCA_END_NONE,
	SOFTHCA_END_CLOSED,		/* by this end, with no error */
	SOFTHCA_END_PEER_CLOSED,
	SOFTHCA_END_TERMINATE,		/* this end found an error, and tells the peer its cause */
	SOFTHCA_END_PEER_TERMINATED,
	SOFTHCA_END_RESET,
	SOFTHCA_END_REFUSED,
	SOFTHCA_END_UNREACHABLE,
	SOFTHCA_END_TIMEOUT,
};

/* What one end tells the other when they connect. */
struct softhca_hello {
	const void *data;
	u8 length;
	u16 ird;	/* reads that it answers at a time */
	u16 ord;	/* and that it asks for */
};

struct softhca_stream {
	struct kref ref;
	const struct softhca_carrier *carrier;
	void *carrier_state;
	struct sockaddr_storage local;
	struct sockaddr_storage remote;
	u8 tos;
	/* Set once; from then on nothing is delivered or issued. */
	enum softhca_ending ending;

	/* The rest is the engine's. */
	struct softhca_port *port;
	struct iw_cm_id *id;
	enum {
		SOFTHCA_STREAM_CONNECTING,
		SOFTHCA_STREAM_REQUESTED,
		SOFTHCA_STREAM_OPEN,
		SOFTHCA_STREAM_CLOSED,
	} state;
	u8 ird;
	u8 ord;
	bool shut;			/* this end has said that it will send no more */
	struct list_head node;
	struct list_head ending_node;
	struct timer_list timer;

	spinlock_t lock;		/* held across each delivery; guards what follows */
	struct softhca_qp *qp;
	u16 cause;
};

/*
 * The steps are those of a link, with the QP's stream in qp->link_state. The rest runs under
 * the control lock, so it must not wait for anything that calls the engine and may sleep.
 */
struct softhca_carrier {
	struct softhca_link link;
	/* Answers a request. A rejection is followed by close(). */
	void (*reply)(struct softhca_stream *stream, const struct softhca_hello *hello,
		      bool accept);
	/* Sends what it holds and then no more. The stream ends once the peer has done so too. */
	void (*shutdown)(struct softhca_stream *stream);
	/* The last call. Tells the peer of stream->ending. */
	void (*close)(struct softhca_stream *stream);
};

/* The carrier that reaches other machines. */
struct softhca_tcp {
	struct softhca_carrier carrier;
	/* Sets stream->carrier_state. The outcome is softhca_stream_answered() or _end(). */
	int (*connect)(struct softhca_stream *stream, struct net_device *netdev,
		       const struct softhca_hello *hello);
	/* Returns what unlisten() takes, or an ERR_PTR(). */
	void *(*listen)(const struct iw_cm_id *id, struct net_device *netdev);
	void (*unlisten)(void *listener);
};

void softhca_tcp_register(const struct softhca_tcp *wire);
/* Resets the wire's streams and closes its listeners. */
void softhca_tcp_unregister(const struct softhca_tcp *wire);

/* Seconds that a silent peer is waited for. */
unsigned int softhca_stream_timeout(void);

struct softhca_stream *softhca_stream_alloc(const struct softhca_carrier *carrier, void *state);
void softhca_stream_put(struct softhca_stream *stream);

static inline struct softhca_stream *softhca_stream_get(struct softhca_stream *stream)
{
	kref_get(&stream->ref);
	return stream;
}

/*
 * A peer asks to connect to stream->local. Returns false if no listener takes the request,
 * and the carrier is then not called. These three may sleep.
 */
bool softhca_stream_requested(struct softhca_stream *stream, struct net *net,
			      const struct softhca_hello *hello);
void softhca_stream_answered(struct softhca_stream *stream, const struct softhca_hello *hello,
			     bool accepted);
/* Counts a connection to @local that never became a request. */
void softhca_stream_count_bad_request(struct net *net, const struct sockaddr_storage *local);

/* What follows does not sleep, and does nothing once the stream is ending. */
void softhca_stream_end(struct softhca_stream *stream, enum softhca_ending ending);
/* Counts a bad segment, and ends the stream with a Terminate message. */
void softhca_stream_terminate(struct softhca_stream *stream, u16 cause);
void softhca_stream_terminated(struct softhca_stream *stream, u16 cause);

/*
 * As softhca_respond() and softhca_serve(), for a fragment with no addresses and no PSN.
 * After a NAK the stream is terminating.
 */
enum softhca_verdict softhca_stream_deliver(struct softhca_stream *stream,
					    struct softhca_fragment *fragment);
enum softhca_verdict softhca_stream_serve(struct softhca_stream *stream,
					  struct softhca_fragment *fragment, u32 offset);
/* Stores part of a read's answer, @offset bytes into @sink. */
bool softhca_stream_place(struct softhca_stream *stream, const struct ib_sge *sink, u32 offset,
			  struct softhca_fragment *fragment);
/* A step that returned SOFTHCA_WAIT can go on. It may call the carrier's finish() at once. */
void softhca_stream_wake(struct softhca_stream *stream);

#endif /* SOFTHCA_IWARP_H */
