/* SPDX-License-Identifier: GPL-2.0 */
/*
 * RoCE's link to other machines. It turns WRs into packets and packets into fragments; what a
 * fragment may do is for the engine's responder to say.
 *
 * Packets are taken in the softirq that they arrive in. Each direction of a connection has
 * one sender, so that its packets stay in order: the send queue's owner for requests, and a
 * bottom-half work item for responses. Neither holds a lock while the IP stack runs.
 *
 * Lock order: a DC target's lock, responder.lock, then qp->lock, which also guards the
 * requester's state.
 */
#ifndef ROCE_LINK_H
#define ROCE_LINK_H

#include <linux/skbuff.h>

#include "../remote.h"
#include "packet.h"

/* The most packets that are built, and then sent, with bottom halves off. */
#define ROCE_BURST	16
/* Room for UDP, IP, Ethernet, a VLAN tag and a virtual NIC's header. The stack can make more. */
#define ROCE_HEADROOM	(IB_UDP_BYTES + sizeof(struct ipv6hdr) + 64)

/* icrc.c */
int roce_icrc_init(void);
void roce_icrc_exit(void);

/* endpoint.c. All under RCU. */

/* UDP port 4791 of one network namespace. */
struct roce_endpoint {
	struct net *net;
	unsigned int users;
	struct socket *ipv4;
	struct socket *ipv6;	/* NULL if the machine has IPv6 switched off */
};

int roce_endpoints_init(void);
void roce_endpoints_exit(void);
struct softhca_port *roce_port_behind(const struct net_device *netdev);
struct net_device *roce_source_netdev(const struct softhca_port *port, u8 sgid_index);
const struct roce_endpoint *roce_endpoint_for(const struct net_device *netdev);
const char *roce_check_source(const struct softhca_port *port, u8 sgid_index);

/* backlog.c */

/* Counts one sender's packets that the machine still holds. They may outlive it. */
struct roce_backlog;

struct roce_backlog *roce_backlog_create(gfp_t gfp);
void roce_backlog_put(struct roce_backlog *backlog, u32 count);
u32 roce_backlog_size(const struct roce_backlog *backlog);
void roce_backlog_add(struct roce_backlog *backlog, struct sk_buff *skb, u32 count);
struct roce_backlog *roce_datagram_backlog(const struct softhca_qp *qp);
void roce_backlogs_drain(void);

/* train.c */
u32 roce_train_length(const struct sk_buff_head *packets, const struct net_device *netdev);
struct sk_buff *roce_train_couple(struct sk_buff_head *packets);

/* transmit.c */

/* Packets to one address. It lives inside one section with bottom halves off, under RCU. */
struct roce_burst {
	struct softhca_port *port;
	struct roce_backlog *backlog;	/* may be NULL */
	struct mem_cgroup *memcg;
	struct softhca_av av;
	u16 source_port;
	u32 count;		/* of packets added, lost ones too */
	struct sk_buff_head packets;
};

void roce_burst_begin(struct roce_burst *burst, struct softhca_qp *qp, struct roce_backlog *backlog,
		      const struct softhca_av *av, u32 dest_qpn);
u8 *roce_burst_add(struct roce_burst *burst, const struct roce_packet *packet);
bool roce_burst_add_from(struct roce_burst *burst, const struct roce_packet *packet,
			 struct softhca_cursor *source);
void roce_burst_withdraw(struct roce_burst *burst);
void roce_burst_send(struct roce_burst *burst);

/* receive.c */
int roce_receive_init(void);
void roce_receive_exit(void);
int roce_receive(struct sock *sk, struct sk_buff *skb);
void roce_receive_multicast(struct sk_buff *skb);
extern struct packet_type roce_v1_packets;

/* requester.c */
struct roce_wqe;

/* PSNs in [@acked, @sent) await their response. Sending goes on at @next, within that range. */
struct roce_requester {
	struct list_head wqes;		/* not yet acknowledged in full, oldest first */
	struct roce_wqe *sending;	/* holds @next; NULL if there is nothing to send */
	u32 acked;
	u32 next;
	u32 sent;
	struct roce_session session;	/* of a DC initiator */
	u32 done;		/* WQEs that are acknowledged, but not yet completed */

	u32 window;		/* the most PSNs that @next may run ahead of @acked */
	s32 window_credit;	/* PSNs acknowledged towards its next step */
	u32 read_part;		/* the most PSNs that one read request asks for */
	ktime_t deadline;	/* 0 until the owner waits for a response */
	struct hrtimer timer;

	/* What the owner has yet to act on. */
	bool progressed;
	enum softhca_verdict verdict;
	u8 rnr_timer;
	/* What the oldest of @wqes fails with. */
	enum ib_wc_status failure;
	const char *why;

	bool admitted;		/* the WR being issued is in @wqes already */
	bool recovering;	/* gone back, and no progress since */
	bool paging;		/* a page was missed, so nothing is sent until the pager is done */
	bool waiting;		/* the owner has left, and must be woken */
	bool closed;
};

/* responder.c */

/* A read or an atomic, which is remembered in case it is asked for again. */
struct roce_rd_atomic {
	struct softhca_request request;
	u32 first_psn;		/* the PSNs that it was granted */
	u32 packets;
	u32 psn;		/* where the response to @request begins */
	u32 offset;		/* how much of that has gone */
	u64 original;
	bool due;
	bool completed;		/* to its end, at least once */
};

/* What is yet to be sent: responses in the order of their PSNs, and then one ACK or NAK. */
struct roce_responder {
	spinlock_t lock;	/* guards all of this, and orders calls of the responder */
	struct work_struct work;
	struct hrtimer pause;

	struct roce_rd_atomic *resources;	/* a ring */
	u32 capacity;
	u32 oldest;
	u32 due;
	u32 rd_atomic_pending;
	/* The addresses that the latest of them came with. */
	struct softhca_av av;
	struct softhca_gid sgid;
	u16 pkey;

	bool ack_due;
	u8 syndrome;
	u32 ack_psn;
	bool nak_sent;		/* for the PSN that is still expected */
	bool after_rd_atomic;	/* the latest request was one */
	bool closed;
};

/* connection.c. Packets find it in qp->link_state, under RCU. */
struct roce_connection {
	struct softhca_qp *qp;
	struct softhca_port *port;
	struct roce_backlog *backlog;
	/* The peer, and the PSN that it is at. The QP's own, unless that is a DC target. */
	const struct softhca_av *av;
	const u32 *dest_qpn;
	u32 *expected_psn;
	struct roce_requester requester;
	struct roce_responder responder;
	struct rcu_head rcu;
};

int roce_connection_init(struct roce_connection *conn, struct softhca_qp *qp, gfp_t gfp);
void roce_connection_close(struct roce_connection *conn);
int roce_attach(struct softhca_qp *qp, u8 sgid_index);
void roce_connection_burst(struct roce_connection *conn, struct roce_burst *burst);
struct roce_packet roce_connection_packet(const struct roce_connection *conn, enum roce_kind kind,
					  u32 psn);

static inline u32 roce_mtu(const struct roce_connection *conn)
{
	return 128 << conn->qp->attrs.path_mtu;
}

/* Makes @packet the part of a message of @length bytes that starts at @offset. */
static inline void roce_packet_cut(struct roce_packet *packet, u32 length, u32 offset, u32 mtu)
{
	packet->length = min(length - offset, mtu);
	packet->first = !offset;
	packet->last = length - offset <= mtu;
}

/* dc.c. A target's packets find a struct roce_dc_target in qp->link_state. */
struct roce_dc_target;

struct roce_session roce_session_begin(u32 first_psn);
int roce_dc_listen(struct softhca_qp *qp);
bool roce_dc_take_request(struct roce_dc_target *target, const struct roce_packet *packet,
			  struct softhca_fragment *fragment);

/* unreliable.c */
int roce_issue_unreliable(struct softhca_qp *qp, struct softhca_wr *wr);
int roce_finish_unreliable(struct softhca_qp *qp, struct softhca_wr *wr);
enum softhca_verdict roce_send_datagram(struct softhca_qp *qp, struct softhca_fragment *fragment);

/* requester.c */
void roce_requester_init(struct roce_connection *conn);
void roce_requester_close(struct roce_connection *conn);
int roce_issue_reliable(struct softhca_qp *qp, struct softhca_wr *wr);
int roce_finish_reliable(struct softhca_qp *qp, struct softhca_wr *wr);
bool roce_take_response(struct roce_connection *conn, const struct roce_packet *packet,
			struct softhca_fragment *fragment);

/* responder.c */
int roce_responder_init(struct roce_connection *conn, gfp_t gfp);
void roce_responder_restart(struct roce_connection *conn);
void roce_responder_close(struct roce_connection *conn);
bool roce_take_request(struct roce_connection *conn, const struct roce_packet *packet,
		       struct softhca_fragment *fragment);

#endif /* ROCE_LINK_H */
