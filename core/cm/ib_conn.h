/* SPDX-License-Identifier: GPL-2.0 */
/* The InfiniBand CM: what the files behind <rdma/ib_cm.h> share. */
#ifndef CORE_CM_IB_CONN_H
#define CORE_CM_IB_CONN_H

#include <linux/rhashtable-types.h>
#include <rdma/ib_mad.h>
#include <rdma/ibta_vol1_c12.h>

#include "cm.h"
#include "ib_states.h"

/* Times on the wire are exponents: 4.096 us times two to that power. */
#define CM_LONGEST_WAIT		24	/* 69 s; no peer can make a single wait longer */
#define CM_DEFAULT_WAIT		20	/* 4.3 s */

#define CM_CLASS_VERSION	2

/* The Message REJected and Message MRAed fields. */
enum cm_subject { CM_ABOUT_REQ, CM_ABOUT_REP, CM_ABOUT_OTHER };

/* A REQ's transport service type, and the extension that makes the last one XRC. */
enum { CM_SERVICE_RC, CM_SERVICE_UC, CM_SERVICE_RD, CM_SERVICE_EXTENDED };
#define CM_EXTENDED_XRC		1

union cm_mad {
	struct ib_mad mad;
	struct ib_mad_hdr hdr;
	struct cm_req_msg req;
	struct cm_mra_msg mra;
	struct cm_rej_msg rej;
	struct cm_rep_msg rep;
	struct cm_rtu_msg rtu;
	struct cm_dreq_msg dreq;
	struct cm_drep_msg drep;
	struct cm_sidr_req_msg sidr_req;
	struct cm_sidr_rep_msg sidr_rep;
	struct cm_apr_msg apr;
	/* How all but the requests and the SIDR_REP begin. */
	struct {
		struct ib_mad_hdr hdr;
		__be32 sender;
		__be32 receiver;
	} ids;
};

struct cm_device {
	atomic_t conns;
	bool closing;
	struct ib_mad_agent *agents[];	/* by port number */
};

/* The way to a peer. */
struct cm_address {
	struct ib_mad_agent *agent;
	const struct ib_gid_attr *sgid;	/* counted */
	struct sa_path_rec path;
	u16 pkey_index;
};

/* A number that is unique on the peer's adapter: a communication ID or a QPN. */
struct cm_peer_entry {
	struct rhash_head node;
	struct cm_peer_key {
		__be64 guid;
		u64 number;
	} key;
	bool listed;
};

/* What the REQ and the REP settle, from this side's point of view. */
struct cm_qp_params {
	enum ib_qp_type qp_type;
	u32 local_qpn;
	u32 remote_qpn;
	u32 sq_psn;
	u32 rq_psn;
	u8 initiator_depth;
	u8 responder_resources;
	u8 retry_count;
	u8 rnr_retry_count;
	u8 ack_timeout;
};

/*
 * One end of a connection, or a listener. When its owner destroys it, it lives
 * on as an orphan only until its DREQ is answered.
 *
 * Lock order: a MAD port's handler_lock, the listeners' lock, lock, events_lock.
 * The owner's handler runs with none of them held.
 */
struct cm_conn {
	struct ib_cm_id id;
	struct cm_device *device;
	struct kref ref;
	struct rcu_head rcu;

	struct mutex lock;		/* guards id.state, and all down to events_lock */
	struct mem_cgroup *memcg;	/* counted; that of the process that owns it, if any */
	struct cm_address peer;
	struct cm_qp_params qp;
	struct cm_peer_entry request;	/* on the passive side, to know a duplicate */
	struct cm_peer_entry peer_qp;	/* while paired, to know a stale connection */
	union cm_mad last;		/* the last message sent */
	__be64 tid;
	struct delayed_work timer;
	unsigned long deadline;
	unsigned int response_ms;
	u8 max_retries;
	u8 retries_left;

	spinlock_t events_lock;		/* guards the rest */
	bool orphan;			/* set under both locks */
	struct list_head events;	/* a listener's are about the connections it has made */
	unsigned int queued;
	struct cm_conn *listener;	/* until the request has been handed over */
	struct task_struct *handling;	/* who is in the owner's handler */
	struct work_struct deliver;
	bool comm_est;			/* ib_cm_notify() has been called */

	struct hlist_node listen_link;	/* these two are under the listeners' lock */
	unsigned int sharers;
};

#define to_cm_conn(cm_id) container_of(cm_id, struct cm_conn, id)

static inline bool cm_is_in(const struct cm_conn *conn, u32 states)
{
	return BIT(conn->id.state) & states;
}

static inline unsigned int cm_time_to_ms(unsigned int exponent)
{
	return DIV_ROUND_UP_ULL(4096ULL << min_t(uint, exponent, CM_LONGEST_WAIT), NSEC_PER_MSEC);
}

/* Twice the packet lifetime plus the responder's delay, to the nearest power of two. */
static inline u8 cm_ack_timeout(int packet_life, int ack_delay)
{
	int round_trip = packet_life + 1;

	return min(max(round_trip, ack_delay) + (abs(round_trip - ack_delay) <= 1), 31);
}

/* CM_MESSAGES or more if it is none of the CM's. */
static inline unsigned int cm_message_of(const union cm_mad *mad)
{
	return be16_to_cpu(mad->hdr.attr_id) - be16_to_cpu(CM_REQ_ATTR_ID);
}

/* ib_tables.c; a connection that is found is counted */
int cm_tables_init(void);
void cm_tables_exit(void);
int cm_list_device(struct ib_device *device, struct cm_device *cm_device);
void cm_unlist_device(struct ib_device *device);
struct cm_device *cm_find_device(struct ib_device *device);
int cm_list(struct cm_conn *conn);
void cm_unlist(struct cm_conn *conn);
struct cm_conn *cm_find(__be32 local_id);
struct cm_conn *cm_next(unsigned long *index);
int cm_list_request(struct cm_conn *conn, __be64 guid);
void cm_unlist_request(struct cm_conn *conn);
struct cm_conn *cm_find_request(__be64 guid, __be32 remote_id);
int cm_list_peer_qp(struct cm_conn *conn, __be64 guid, u32 qpn);
void cm_unlist_peer_qp(struct cm_conn *conn);
struct cm_conn *cm_find_peer_qp(__be64 guid, u32 qpn);

/* ib_counters.c */
enum cm_counter_kind { CM_TX_MSGS, CM_TX_RETRIES, CM_RX_MSGS, CM_RX_DUPLICATES, CM_COUNTER_KINDS };

struct cm_counters *cm_counters_create(struct ib_device *device, u32 port);
void cm_counters_destroy(struct cm_counters *counters);
void cm_count(struct ib_mad_agent *agent, enum cm_counter_kind kind, enum cm_message message);

/* ib_address.c */
int cm_address_from_path(struct cm_conn *conn, const struct sa_path_rec *path,
			 const struct ib_gid_attr *sgid);
int cm_address_of_sender(struct cm_address *address, struct ib_mad_agent *agent,
			 const struct ib_mad_recv_wc *received);
void cm_address_release(struct cm_address *address);
void cm_transmit(struct cm_address *to, const union cm_mad *mad, struct mem_cgroup *memcg);
void cm_transmitted(struct ib_mad_agent *agent, struct ib_mad_send_wc *wc);

/* ib_compose.c */
void cm_start_message(union cm_mad *mad, enum cm_message message, __be64 tid);
void cm_set_ari(struct cm_rej_msg *rej, const void *ari, u8 length);
void cm_compose(struct cm_conn *conn, enum cm_message message, enum ib_cm_rej_reason reason);

/* ib_machine.c */
struct cm_event {
	struct list_head link;
	struct cm_conn *conn;		/* counted */
	enum ib_cm_event_type type;
	union cm_mad mad;
};

extern struct kmem_cache *cm_event_cache;
void cm_put(struct cm_conn *conn);
DEFINE_FREE(cm_put, struct cm_conn *, cm_put(_T));
void cm_start_delivery(struct cm_conn *conn);
void cm_start_timer(struct cm_conn *conn, unsigned int ms);
void cm_timer_expired(struct work_struct *work);
int cm_step(struct cm_conn *conn, unsigned int input, const union cm_mad *received);
bool cm_try_send(struct cm_conn *conn, enum cm_message message, enum ib_cm_rej_reason reason);
int cm_wrong_state(const struct cm_conn *conn, const char *call, const char *what);
void cm_disown(struct cm_conn *conn, int err);
void cm_end_orphans(struct cm_device *device);

/* ib_events.c */
void cm_deliver_events(struct work_struct *work);

/* ib_conn.c */
int cm_caches_init(void);
void cm_caches_exit(void);
struct cm_conn *cm_create(struct ib_device *device, gfp_t gfp);
int cm_charge_to(struct cm_conn *conn, struct mem_cgroup *memcg);
struct cm_conn *cm_find_listener(struct ib_device *device, __be64 service_id);

/* ib_qp_attr.c */
int cm_qp_attr_mask(enum ib_qp_type type, enum ib_qp_state state);

/* ib_receive.c */
void cm_receive(struct ib_mad_agent *agent, const struct ib_mad_recv_wc *received);

/* ib_port.c. Lets a test play a bad network: it owns what it gets, and calls cm_receive(). */
extern void (*cm_intercept)(struct ib_mad_agent *agent, struct ib_mad_recv_wc *received);

#endif /* CORE_CM_IB_CONN_H */
