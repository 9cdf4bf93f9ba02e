/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A stream is one end of an iWARP connection, tied to a QP and to the connection manager. Its
 * lower-layer protocol (LLP) moves its messages: the one-copy link within a network namespace,
 * and otherwise TCP, which is in softhca_iwarp.ko. This is what the two see of each other.
 *
 * Lock order: iwarp_control_lock, qp->sq.owner, stream->lock, qp->sq.softirq_lock, qp->lock.
 */
#ifndef IWARP_STREAM_H
#define IWARP_STREAM_H

#include <rdma/iw_cm.h>
#include <softhca/card.h>
#include <softhca/network.h>

/* What a Terminate message reports: layer, error type and code, as in RFC 5040. */
enum iwarp_cause {
	IWARP_CAUSE_LOCAL		= 0x0000,
	IWARP_CAUSE_NO_INVALIDATE	= 0x0109,
	IWARP_CAUSE_PROTECTION	= 0x01ff,
	IWARP_CAUSE_RDMAP_VERSION	= 0x0205,
	IWARP_CAUSE_OPCODE		= 0x0206,
	IWARP_CAUSE_OPERATION		= 0x02ff,
	IWARP_CAUSE_STAG		= 0x1100,
	IWARP_CAUSE_BOUNDS		= 0x1101,
	IWARP_CAUSE_TAGGED_VERSION	= 0x1104,
	IWARP_CAUSE_QUEUE		= 0x1201,
	IWARP_CAUSE_NO_BUFFER		= 0x1202,
	IWARP_CAUSE_MSN		= 0x1203,
	IWARP_CAUSE_OFFSET		= 0x1204,
	IWARP_CAUSE_TOO_LONG		= 0x1205,
	IWARP_CAUSE_UNTAGGED_VERSION	= 0x1206,
	IWARP_CAUSE_TRUNCATED		= 0x2001,
	IWARP_CAUSE_CRC		= 0x2002,
	IWARP_CAUSE_FRAME		= 0x2004,
};

enum iwarp_ending {
	IWARP_END_NONE,
	IWARP_END_CLOSED,		/* by this end, with no error */
	IWARP_END_PEER_CLOSED,
	IWARP_END_TERMINATE,		/* this end found an error, and tells the peer its cause */
	IWARP_END_PEER_TERMINATED,
	IWARP_END_RESET,
	IWARP_END_REFUSED,
	IWARP_END_UNREACHABLE,
	IWARP_END_TIMEOUT,
};

/* What one end tells the other when they connect. */
struct iwarp_conn_params {
	const void *data;
	u8 length;
	u16 ird;	/* reads that it serves at a time */
	u16 ord;	/* and that it asks for */
	bool rtr_read;	/* in a request: its ready-to-receive message will be an empty read */
};

struct iwarp_stream {
	struct kref ref;
	const struct iwarp_llp *llp;
	void *llp_state;
	struct sockaddr_storage local;
	struct sockaddr_storage remote;
	u8 tos;
	/* Set once; from then on nothing is delivered or issued. */
	enum iwarp_ending ending;

	/* The rest is not the LLP's. */
	struct softhca_port *port;
	struct iw_cm_id *id;
	enum {
		IWARP_STREAM_CONNECTING,
		IWARP_STREAM_REQUESTED,
		IWARP_STREAM_OPEN,
		IWARP_STREAM_CLOSED,
	} state;
	u8 ird;
	u8 ord;
	bool rtr_read;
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
 * the control lock, so it must not wait for anything that calls into this file and may sleep.
 */
struct iwarp_llp {
	struct softhca_link link;
	/* Replies to a request. A rejection is followed by close(). */
	void (*reply)(struct iwarp_stream *stream, const struct iwarp_conn_params *params,
		      bool accept);
	/* Sends what it holds and then no more. The stream ends once the peer has done so too. */
	void (*shutdown)(struct iwarp_stream *stream);
	/* The last call. Tells the peer of stream->ending. */
	void (*close)(struct iwarp_stream *stream);

	/* The rest is for TCP alone. */
	/* Sets stream->llp_state. The outcome is iwarp_stream_answered() or _end(). */
	int (*connect)(struct iwarp_stream *stream, struct net_device *netdev,
		       const struct iwarp_conn_params *params);
	/* Returns what unlisten() takes, or an ERR_PTR(). */
	void *(*listen)(const struct iw_cm_id *id, struct net_device *netdev);
	void (*unlisten)(void *listener);
};

void iwarp_tcp_register(const struct iwarp_llp *tcp);
/* Resets its streams and closes its listeners. */
void iwarp_tcp_unregister(const struct iwarp_llp *tcp);

/* Seconds that a silent peer is waited for. */
unsigned int iwarp_stream_timeout(void);

struct iwarp_stream *iwarp_stream_alloc(const struct iwarp_llp *llp, void *state);
void iwarp_stream_put(struct iwarp_stream *stream);

static inline struct iwarp_stream *iwarp_stream_get(struct iwarp_stream *stream)
{
	kref_get(&stream->ref);
	return stream;
}

/*
 * A peer asks to connect to stream->local. Returns false if no listener takes the request,
 * and the LLP is then not called. These three may sleep.
 */
bool iwarp_stream_requested(struct iwarp_stream *stream, struct net *net,
			    const struct iwarp_conn_params *params);
void iwarp_stream_answered(struct iwarp_stream *stream, const struct iwarp_conn_params *params,
			   bool accepted);
/* Counts a connection to @local that never became a request. */
void iwarp_stream_count_bad_request(struct net *net, const struct sockaddr_storage *local);

/* What follows does not sleep, and does nothing once the stream is ending. */
void iwarp_stream_end(struct iwarp_stream *stream, enum iwarp_ending ending);
/* Counts a bad segment, and ends the stream with a Terminate message. */
void iwarp_stream_terminate(struct iwarp_stream *stream, u16 cause);
void iwarp_stream_terminated(struct iwarp_stream *stream, u16 cause);

/*
 * As softhca_respond() and softhca_serve(), for a fragment with no addresses and no PSN.
 * After a NAK the stream is terminating.
 */
enum softhca_verdict iwarp_stream_deliver(struct iwarp_stream *stream,
					  struct softhca_fragment *fragment);
enum softhca_verdict iwarp_stream_serve(struct iwarp_stream *stream,
					struct softhca_fragment *fragment, u32 offset);
/* Stores part of a read's response, @offset bytes into @sink. */
bool iwarp_stream_place(struct iwarp_stream *stream, const struct ib_sge *sink, u32 offset,
			struct softhca_fragment *fragment);
/* A step that returned SOFTHCA_WAIT can go on. It may call the LLP's finish() at once. */
void iwarp_stream_wake(struct iwarp_stream *stream);

#endif /* IWARP_STREAM_H */
