// SPDX-License-Identifier: GPL-2.0
/*
 * DC between machines. No packet sets up a connection. Instead, an initiator that had nothing in
 * flight begins a session, and each of its requests names the session and the PSN that it began
 * with. Sessions count upwards, so a target can tell a new one from a stray packet of an old one.
 *
 * A target has the responder of a connection for each initiator. None is freed before the target
 * is, but one that has long been silent is given to another initiator.
 */
#include <linux/etherdevice.h>
#include <linux/module.h>
#include <softhca/charge.h>

#include "link.h"

#define MAX_INITIATORS	1024
/* No initiator still repeats a request after so long. */
#define FORGOTTEN	(60 * HZ)

struct roce_initiator {
	struct list_head node;
	unsigned long seen;
	u64 session;
	/* These change under the responder's lock too. */
	struct softhca_av av;
	u32 qpn;
	u32 psn;
	struct roce_connection conn;
};

struct roce_dc_target {
	struct softhca_qp *qp;
	spinlock_t lock;		/* guards what follows */
	struct list_head initiators;	/* the latest first */
	u32 count;
	bool closed;
	struct rcu_head rcu;
};

/* They follow the time of day, so that they still count upwards after this machine restarts. */
struct roce_session roce_session_begin(u32 first_psn)
{
	s64 now = ktime_to_us(ktime_get_real()), last, number;
	static atomic64_t latest;

	last = atomic64_read(&latest);
	do {
		number = max(now, last + 1);
	} while (!atomic64_try_cmpxchg(&latest, &last, number));
	return (struct roce_session){ number & GENMASK_ULL(ROCE_SESSION_BITS - 1, 0), first_psn };
}

static bool is_forgotten(const struct roce_initiator *initiator)
{
	return time_after(jiffies, initiator->seen + FORGOTTEN);
}

/* Responses go back the way that @fragment came. False if that is to none of the port's GIDs. */
static bool reverse_path(struct softhca_qp *qp, const struct softhca_fragment *fragment,
			 struct softhca_av *av)
{
	*av = qp->attrs.av;
	av->global = true;
	av->dgid = fragment->sgid.gid;
	if (fragment->smac)
		ether_addr_copy(av->dmac, fragment->smac);
	for (u32 index = 0; index < SOFTHCA_MAX_GIDS; index++) {
		const struct softhca_gid *own = softhca_port_gid(softhca_qp_port(qp), index);

		if (own && own->type == fragment->sgid.type &&
		    !memcmp(&own->gid, &fragment->av->dgid, sizeof(own->gid))) {
			av->sgid_index = index;
			return true;
		}
	}
	return false;
}

static struct roce_initiator *initiator_create(struct softhca_qp *qp)
{
	CLASS(charge, previous)(qp->memcg);
	gfp_t gfp = softhca_gfp_for(qp->memcg, GFP_ATOMIC);
	struct roce_initiator *initiator __free(kfree) = kzalloc(sizeof(*initiator), gfp);

	if (!initiator || roce_connection_init(&initiator->conn, qp, gfp))
		return NULL;
	initiator->conn.av = &initiator->av;
	initiator->conn.dest_qpn = &initiator->qpn;
	initiator->conn.expected_psn = &initiator->psn;
	return_ptr(initiator);
}

static struct roce_initiator *find_spare(struct roce_dc_target *target)
{
	struct roce_initiator *initiator;

	if (target->count) {
		initiator = list_last_entry(&target->initiators, struct roce_initiator, node);
		if (is_forgotten(initiator))
			return initiator;
	}
	if (target->count == MAX_INITIATORS)
		return NULL;
	initiator = initiator_create(target->qp);
	if (!initiator)
		return NULL;
	list_add(&initiator->node, &target->initiators);
	target->count++;
	return initiator;
}

static struct roce_initiator *find_initiator(struct roce_dc_target *target,
					     const struct softhca_fragment *fragment)
{
	struct roce_initiator *initiator;

	list_for_each_entry(initiator, &target->initiators, node)
		if (initiator->qpn == fragment->src_qpn &&
		    !memcmp(&initiator->av.dgid, &fragment->sgid.gid, sizeof(union ib_gid)))
			return initiator;
	return NULL;
}

/* The initiator whose session the packet is of, or begins. NULL if it is to be dropped. */
static struct roce_initiator *join_session(struct roce_dc_target *target,
					   const struct roce_packet *packet,
					   const struct softhca_fragment *fragment)
{
	struct roce_initiator *initiator = find_initiator(target, fragment);
	struct softhca_av av;

	lockdep_assert_held(&target->lock);
	if (initiator) {
		s64 newer = sign_extend64(packet->session.number - initiator->session,
					  ROCE_SESSION_BITS - 1);

		if (!newer)
			return initiator;
		if (newer < 0 && !is_forgotten(initiator))
			return NULL;
	}
	if (!reverse_path(target->qp, fragment, &av))
		return NULL;
	if (!initiator)
		initiator = find_spare(target);
	if (!initiator)
		return NULL;

	guard(spinlock)(&initiator->conn.responder.lock);
	roce_responder_restart(&initiator->conn);
	initiator->session = packet->session.number;
	initiator->av = av;
	initiator->qpn = packet->src_qpn;
	initiator->psn = packet->session.first_psn;
	return initiator;
}

/* Returns false if the packet is not for this target. Without the key, it takes up no memory. */
bool roce_dc_take_request(struct roce_dc_target *target, const struct roce_packet *packet,
			  struct softhca_fragment *fragment)
{
	struct roce_initiator *initiator;

	if (packet->kind != ROCE_REQUEST || packet->type != SOFTHCA_QPT_DCI ||
	    packet->request.dc_key != target->qp->dc_key)
		return false;
	guard(spinlock)(&target->lock);
	initiator = target->closed ? NULL : join_session(target, packet, fragment);
	if (!initiator)
		return false;
	initiator->seen = jiffies;
	list_move(&initiator->node, &target->initiators);
	return roce_take_request(&initiator->conn, packet, fragment);
}

static void detach(struct softhca_qp *qp)
{
	struct roce_dc_target *target = qp->link_state;
	struct roce_initiator *initiator, *next;

	/* A packet that has found the target already finds it closed, and so no initiator. */
	WRITE_ONCE(qp->link_state, NULL);
	scoped_guard(spinlock_bh, &target->lock)
		target->closed = true;
	list_for_each_entry_safe(initiator, next, &target->initiators, node) {
		roce_connection_close(&initiator->conn);
		kfree(initiator);
	}
	kfree_rcu(target, rcu);
}

/* A target has no send queue. */
static const struct softhca_link target_link = {
	.owner = THIS_MODULE,
	.detach = detach,
};

int roce_dc_listen(struct softhca_qp *qp)
{
	struct roce_dc_target *target = kzalloc(sizeof(*target), GFP_KERNEL_ACCOUNT);

	if (!target)
		return -ENOMEM;
	target->qp = qp;
	spin_lock_init(&target->lock);
	INIT_LIST_HEAD(&target->initiators);
	qp->link = &target_link;
	/* Pairs with to_connection(). */
	smp_store_release(&qp->link_state, target);
	return 0;
}
