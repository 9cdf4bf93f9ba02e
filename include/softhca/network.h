/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The one contract between the engine and a network. A device gets its network when it is
 * made. The network gives ports their addresses, chooses a QP's link (link.h) and finds the
 * port that a fragment goes to; the second half of this file is what it may ask in return.
 */
#ifndef SOFTHCA_NETWORK_H
#define SOFTHCA_NETWORK_H

#include <softhca/counters.h>
#include <softhca/link.h>

#define SOFTHCA_GSI_QPN		1
#define SOFTHCA_MULTICAST_QPN	SOFTHCA_NUMBER_MASK
#define SOFTHCA_ALL_QP_TYPES	(BIT(IB_QPT_GSI) | BIT(IB_QPT_RC) | BIT(IB_QPT_UC) | \
				 BIT(IB_QPT_UD) | BIT(IB_QPT_XRC_INI) | BIT(IB_QPT_XRC_TGT) | \
				 BIT(SOFTHCA_QPT_DCI))

struct softhca_network {
	const char *name;
	u8 node_type;
	enum rdma_link_layer link_layer;
	u32 core_cap_flags;
	u32 max_mad_size;
	u16 pci_class;			/* if set, in place of the card's */
	unsigned long qp_types;		/* a bit for each ib_qp_type */
	unsigned long kernel_opcodes;	/* that a kernel's connected QP has besides the usual */
	int kernel_wc_flags;		/* of each datagram that a kernel's QP receives */
	/* Optional: verbs that take the place of the engine's. */
	const struct ib_device_ops *verbs;
	/* A QP's link, until @connect gives it another. */
	const struct softhca_link *link;

	/* Optional: may give the card in @slot other GUIDs, a description and more ports. */
	void (*init_node)(struct softhca_dev *dev, unsigned int slot);

	/*
	 * Ports. The exit follows a failed init too, and an RCU grace period follows the exit.
	 * All but the first are optional.
	 */
	int (*init_port)(struct softhca_port *port);
	void (*exit_port)(struct softhca_port *port);
	void (*query_port)(const struct softhca_port *port, struct ib_port_attr *attr);
	/* Under RTNL, when @port->disabled or its capability flags have changed. */
	void (*port_changed)(struct softhca_port *port);
	int (*set_lid)(struct softhca_port *port, u16 lid);
	enum ib_mtu (*netdev_mtu)(int mtu);	/* for softhca_port_attach_netdev() */

	/* Optional: a connected QP is about to get @path. With the owner held; may sleep. */
	int (*connect)(struct softhca_qp *qp, const struct rdma_ah_attr *path);
	/* Optional, likewise: an idle DC initiator has a new path. Only memory can fail it. */
	int (*reconnect)(struct softhca_qp *qp);
	/* Optional: the QP is being destroyed, and can no longer be found. May sleep. */
	void (*disconnect)(struct softhca_qp *qp);

	/*
	 * For the one-copy link, under RCU: take a request to its responder, and fill a fragment
	 * with a granted request's response from @offset on. Datagrams always come this way.
	 */
	enum softhca_verdict (*send)(struct softhca_qp *qp, struct softhca_fragment *fragment);
	enum softhca_verdict (*serve)(struct softhca_qp *qp, struct softhca_fragment *fragment,
				      u32 offset);

	/* Rebuilds the header that a global datagram came with. Returns where in @to it starts. */
	u32 (*write_header)(const struct softhca_fragment *fragment, union rdma_network_hdr *to);
	/* Optional: a group has got its first QP on @dev, or lost its last. May sleep. */
	int (*set_membership)(struct softhca_dev *dev, const union ib_gid *gid, bool join);
};

/* Of high priority, and safe for memory reclaim. */
extern struct workqueue_struct *softhca_wq;

/* NULL for a device that is not the engine's, which the kernel's core may have too. */
struct softhca_dev *softhca_dev_from_ib(struct ib_device *device);

/* For a network's init: there are to be at least @count slots, of SOFTHCA_SLOTS at most. */
void softhca_slots_extend(unsigned int count);

/* A file in the engine's folder of debugfs. @store gets a line without the space around it. */
struct softhca_control {
	const char *name;
	void (*show)(struct seq_file *out);
	int (*store)(char *text);
};

struct dentry *softhca_control_add(const struct softhca_control *control);

/* Ports */

static inline struct softhca_port *softhca_port_of(struct ib_device *device, u32 number)
{
	return &to_softhca_dev(device)->ports[number - 1];
}

/* Unique among all ports, and below SOFTHCA_SLOTS * SOFTHCA_MAX_PORTS. */
unsigned int softhca_port_index(const struct softhca_port *port);
void softhca_port_query(const struct softhca_port *port, struct ib_port_attr *attr);
/* Under RTNL. */
void softhca_port_set_link(struct softhca_port *port, bool up);
/* For @init_port: the link state and the MTU follow the netdev that the port was plugged in on. */
int softhca_port_attach_netdev(struct softhca_port *port);

/* NULL if the entry is empty. Under RCU, or with bottom halves off. */
static inline const struct softhca_gid *softhca_port_gid(const struct softhca_port *port, u32 index)
{
	if (index >= SOFTHCA_MAX_GIDS)
		return NULL;
	return rcu_dereference_check(port->gids[index], rcu_read_lock_bh_held());
}

static inline u16 softhca_port_pkey(const struct softhca_port *port, u16 index)
{
	return index < SOFTHCA_PKEYS ? READ_ONCE(port->pkeys[index]) : 0;
}

#define SOFTHCA_PKEY_FULL_MEMBER	BIT(15)

/* They name one partition, and at least one of them is a full member's. */
static inline bool softhca_pkeys_match(u16 a, u16 b)
{
	return (a | b) & SOFTHCA_PKEY_FULL_MEMBER && a & ~SOFTHCA_PKEY_FULL_MEMBER &&
	       !((a ^ b) & ~SOFTHCA_PKEY_FULL_MEMBER);
}

/* Whether a packet with so much payload is within the port's MTU. */
static inline bool softhca_port_carries(const struct softhca_port *port, u32 payload)
{
	return payload <= 128U << READ_ONCE(port->active_mtu);
}

/* QPs */

static inline struct softhca_port *softhca_qp_port(struct softhca_qp *qp)
{
	return &softhca_dev_of(qp)->ports[READ_ONCE(qp->attrs.port) - 1];
}

/* A datagram QP has the card's largest. It is the port that drops what exceeds its own. */
static inline u32 softhca_qp_mtu(struct softhca_qp *qp)
{
	if (softhca_is_datagram(qp->type))
		return 128 << softhca_dev_of(qp)->profile.port.max_mtu;
	return 128 << qp->attrs.path_mtu;
}

/* Ends with softhca_put(). */
struct softhca_qp *softhca_dev_get_qp(struct softhca_dev *dev, u32 qpn);
/* The calling process's memory cgroup, with a reference. NULL if nobody is to be charged. */
struct mem_cgroup *softhca_memcg_get(void);

void softhca_sq_own(struct softhca_qp *qp);
void softhca_sq_release(struct softhca_qp *qp);
void softhca_sq_run_and_release(struct softhca_qp *qp);
/* Never a plain unlock: whoever rings meanwhile leaves its work to the owner. */
DEFINE_GUARD(sq_owner, struct softhca_qp *, softhca_sq_own(_T), softhca_sq_release(_T))

/* For a network with a modify_qp of its own. The first is how that begins. */
int softhca_qp_admit_modify(struct softhca_qp *qp, const struct ib_qp_attr *attr, int mask);
void softhca_qp_set_state(struct softhca_qp *qp, enum ib_qp_state state);
void softhca_qp_reset(struct softhca_qp *qp);
/* Puts the QP back on its network's link. With the owner held. */
void softhca_qp_detach(struct softhca_qp *qp);

/* Moves to ERR or SQE, ahead of the completion or event that will report it. */
void softhca_qp_fail(struct softhca_qp *qp, enum ib_qp_state state, const char *what,
		     const char *why);
void softhca_qp_raise(struct softhca_qp *qp, enum ib_event_type event);

/* Reports, of which ib_report() has the rules. Any context. */

/* Tells the QP's creator. @wr is the number of the send WR that it is about, or 0. */
__printf(4, 5) __cold
void softhca_wr_report(struct softhca_qp *qp, const char *rule, u32 wr, const char *fmt, ...);
#define softhca_qp_report(qp, rule, ...) softhca_wr_report(qp, rule, 0, __VA_ARGS__)

/*
 * Keeps the values behind @why, the reason that the responder @qp is about to give @fragment,
 * for the reports at both ends. Under its lock. Returns @why.
 */
__printf(4, 5) __cold
const char *softhca_explain(struct softhca_qp *qp, const struct softhca_fragment *fragment,
			    const char *why, const char *fmt, ...);
/* The same for a reason that lies on the way to the responder. */
__printf(3, 4) __cold
const char *softhca_explain_path(const struct softhca_fragment *fragment, const char *why,
				 const char *fmt, ...);
/* The peer has ended the connection: reports the WR that it refused, if that is known here. */
void softhca_report_refused_wr(struct softhca_qp *qp);

/* Paths, for a network that routes by address. All under RCU. */

/* Why a packet with so much payload cannot leave @port, or NULL. */
const char *softhca_path_check(const struct softhca_port *port, const struct softhca_av *av,
			       u32 payload);
/* Gives a fragment its source GID. Returns false if it cannot leave @port. */
bool softhca_path_leave(struct softhca_port *port, struct softhca_fragment *fragment);
/* These two take the port that routing found, or NULL if it found none. */
enum softhca_verdict softhca_path_deliver(struct softhca_port *to,
					  struct softhca_fragment *fragment);
enum softhca_verdict softhca_path_serve(struct softhca_port *from, struct softhca_port *to,
					struct softhca_fragment *fragment, u32 offset);
/* Whether a fragment that is sent to @port gets in. Otherwise the fragment says why not. */
bool softhca_path_arrive(const struct softhca_port *port, struct softhca_fragment *fragment);

static inline void softhca_count_fragment(struct softhca_port *port, bool sent,
					  const struct softhca_fragment *fragment)
{
	softhca_count_traffic(port, sent, softhca_packets(fragment->length, fragment->mtu),
			      fragment->length);
}

/* Whether any QP of the card is attached to the group. */
bool softhca_multicast_attached(struct softhca_dev *dev, const union ib_gid *gid);
/* @sender is NULL if the datagram came from another host. False if the port has no such group. */
bool softhca_multicast_deliver(struct softhca_port *port, const struct softhca_fragment *fragment,
			       const struct softhca_qp *sender);
/* A datagram's bytes from its BTH to its ICRC, and the GRH that goes before @length of those. */
u32 softhca_datagram_size(const struct softhca_fragment *fragment);
struct ib_grh softhca_grh(const struct softhca_av *av, const union ib_gid *sgid, u8 next_header,
			  u32 length);
/* What RoCEv2 has in the GRH's place, with IPv4 addresses. */
struct iphdr softhca_ipv4_header(const struct softhca_av *av, const union ib_gid *sgid, u32 length);

#endif /* SOFTHCA_NETWORK_H */
