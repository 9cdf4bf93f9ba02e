/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A TCP connection that carries one stream. Requests are sent by whoever owns the send queue,
 * and segments are received where TCP delivers them, mostly in a softirq. A worker does the
 * rest: the handshake, read responses, what the socket had no room for, and the close.
 *
 * Lock order: iwarp_control_lock, qp->sq.owner, conn->lock, the socket, stream->lock.
 */
#ifndef SOFTHCA_IWARP_CONNECTION_H
#define SOFTHCA_IWARP_CONNECTION_H

#include <net/sock.h>

#include "format.h"

/* A fragment of a message, with its framing at the usual MTU. */
#define TRANSMIT_BYTES	(SOFTHCA_FRAGMENT_MAX + SZ_4K)

enum conn_state {
	CONN_AWAIT_REQUEST,
	CONN_AWAIT_DECISION,	/* of the listening program */
	CONN_AWAIT_REPLY,
	CONN_STREAMING,
	CONN_LINGERING,		/* without a stream, until the peer has closed as well */
};

enum {
	CONN_RECEIVING,		/* segments are taken as they arrive */
	CONN_HELD,		/* the initiator has yet to send the first one */
	CONN_EXPIRED,		/* the timer has fired */
	CONN_BROKEN,		/* nothing more can be sent, or is to be */
};

/* A read of the peer's, granted and not yet answered. */
struct granted_read {
	struct softhca_request request;
	u64 sink_offset;
	u32 sink_stag;
};

struct conn {
	struct socket *socket;
	struct iwarp_stream *stream;
	struct work_struct work;
	struct timer_list timer;
	unsigned long flags;
	struct list_head orphan_node;
	struct rcu_head rcu;
	struct {
		void (*state_change)(struct sock *sk);
		void (*data_ready)(struct sock *sk);
		void (*write_space)(struct sock *sk);
	} saved;

	/* The handshake, which is the worker's. */
	struct mpa_frame peer;
	u8 frame[MPA_FRAME_MAX];
	u32 frame_length;
	bool crc;

	struct mutex lock;	/* guards @state and @tx */
	enum conn_state state;
	struct {
		u8 *buffer;
		u32 sent;
		u32 filled;
		u32 messages[DDP_QUEUES];
		u32 reads_finished;
		u32 answered;		/* of @reads; the receiver looks at it */
		u32 response_offset;
		bool in_request;	/* messages never interleave */
		bool qp_waits;
		bool closing;
		bool closed;
	} tx;

	/* Under the socket's lock. */
	struct mpa_deframer deframer;
	struct ddp_sequence sequence;
	struct granted_read reads[SOFTHCA_IWARP_MAX_IRD];
	u32 granted;		/* of @reads; the sender looks at it */
	bool discarding;		/* a segment has failed, and the rest is dropped */
};

/* main.c */
extern struct workqueue_struct *iwarp_wq;
extern const struct iwarp_llp tcp_llp;
extern unsigned int iwarp_mpa_revision, iwarp_max_orphans;
extern bool iwarp_crc;

/* socket.c */
struct socket *iwarp_socket_create(struct net_device *netdev, sa_family_t family, u8 tos);
void iwarp_socket_charge_caller(struct socket *socket);
int iwarp_socket_bind(struct socket *socket, const struct sockaddr_storage *address);
int iwarp_socket_connect(struct socket *socket, const struct sockaddr_storage *local,
			 const struct sockaddr_storage *remote);
int iwarp_socket_addresses(struct socket *socket, struct sockaddr_storage *local,
			   struct sockaddr_storage *remote);

/* listen.c */
void *iwarp_listen(const struct iw_cm_id *id, struct net_device *netdev);
void iwarp_unlisten(void *listener);

/* connection.c */
void conn_accept(struct socket *socket);
int conn_connect(struct iwarp_stream *stream, struct net_device *netdev,
		 const struct iwarp_conn_params *params);
int conn_alloc_buffers(struct conn *conn);
void conn_break(struct conn *conn, int err);
void conn_adopt(struct conn *conn);
void conn_linger(struct conn *conn);
void conn_shutdown(struct iwarp_stream *stream);
void conn_close(struct iwarp_stream *stream);
void conn_drop_all(void);

static inline void conn_kick(struct conn *conn)
{
	queue_work(iwarp_wq, &conn->work);
}

/* handshake.c */
void conn_put_request(struct conn *conn, const struct iwarp_conn_params *params);
void conn_take_request(struct conn *conn);
void conn_take_reply(struct conn *conn);
void conn_reply(struct iwarp_stream *stream, const struct iwarp_conn_params *params, bool accept);

/* transmit.c */
void conn_put_message(struct conn *conn, struct ddp_segment *segment);
void conn_transmit(struct conn *conn);
int conn_issue(struct softhca_qp *qp, struct softhca_wr *wr);
int conn_finish(struct softhca_qp *qp, struct softhca_wr *wr);

/* receive.c */
void conn_receive(struct conn *conn);

#endif /* SOFTHCA_IWARP_CONNECTION_H */
