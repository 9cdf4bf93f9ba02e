// SPDX-License-Identifier: GPL-2.0
/*
 * The in-host switch. It makes no packets: the requester calls the responder, which copies
 * straight from the sender's pages, and the return value is the acknowledgment.
 */
#include <rdma/ib_addr.h>

#include "internal.h"

#define QKEY_OF_QP	BIT(31)

static bool is_multicast(const struct softhca_port *from, const struct softhca_av *av)
{
	if (from->lid)
		return av->dlid >= be16_to_cpu(IB_MULTICAST_LID_BASE) &&
		       av->dlid != be16_to_cpu(IB_LID_PERMISSIVE);
	return rdma_is_multicast_addr((struct in6_addr *)av->dgid.raw);
}

static bool carries(const struct softhca_port *port, const struct softhca_fragment *fragment)
{
	return min(fragment->length, fragment->mtu) <= 128U << READ_ONCE(port->active_mtu);
}

static void count_fragment(struct softhca_port *port, bool sent,
			   const struct softhca_fragment *fragment)
{
	softhca_count_traffic(port, sent, softhca_packets(fragment->length, fragment->mtu),
			      fragment->length);
}

/* Addresses a fragment from @qp. Returns false if it cannot leave the port. */
static bool depart(struct softhca_qp *qp, struct softhca_wr *wr, struct softhca_fragment *fragment)
{
	struct softhca_port *port = softhca_qp_port(qp);
	bool gsi = qp->ib.qp_type == IB_QPT_GSI;

	fragment->request = &wr->request;
	fragment->type = qp->ib.qp_type;
	fragment->src_qpn = qp->ib.qp_num;
	fragment->pkey = softhca_pkey(gsi ? wr->ud.pkey_index : qp->attrs.pkey_index);
	fragment->av = softhca_is_datagram(qp->ib.qp_type) ? &wr->ud.av : &qp->attrs.av;
	fragment->slid = port->lid;

	if (!READ_ONCE(port->active))
		fragment->why = "the port is down";
	else if (!carries(port, fragment))
		fragment->why = "the path MTU exceeds the port's";
	else if ((fragment->av->global || !port->lid) &&
		 !softhca_port_gid(port, fragment->av->sgid_index, &fragment->sgid))
		fragment->why = "the source GID is gone";
	if (fragment->why)
		softhca_count(port, SOFTHCA_TX_DISCARDS);
	return !fragment->why;
}

/* Under RCU. NULL if the fragment is lost on the way. */
static struct softhca_port *route(struct softhca_port *from, struct softhca_fragment *fragment)
{
	const struct softhca_av *av = fragment->av;
	struct softhca_port *to;

	to = from->lid ? softhca_port_by_lid(av->dlid) : softhca_port_by_gid(from, &av->dgid);
	if (!to)
		fragment->why = from->lid ? "no port has the destination LID" :
					    "no port has the destination GID";
	else if (from->lid && av->global && softhca_port_by_gid(from, &av->dgid) != to)
		fragment->why = "the port with that LID has another GID";
	else if (!READ_ONCE(to->active))
		fragment->why = "the peer's port is down";
	else if (!carries(to, fragment))
		fragment->why = "the path MTU exceeds that of the peer's port";
	return fragment->why ? NULL : to;
}

static struct softhca_qp *find_peer(struct softhca_port *port, u32 qpn,
				    struct softhca_fragment *fragment)
{
	struct softhca_qp *peer = softhca_port_get_qp(port, qpn);

	if (!peer)
		fragment->why = "the peer has no QP with the destination number";
	return peer;
}

/* Under RCU. Hands a fragment that has arrived on @port to its QP. */
enum softhca_verdict softhca_switch_deliver(struct softhca_port *port, u32 qpn,
					    struct softhca_fragment *fragment)
{
	struct softhca_qp *peer = find_peer(port, qpn, fragment);
	enum softhca_verdict verdict;

	count_fragment(port, false, fragment);
	if (!peer)
		return SOFTHCA_DROP;
	verdict = softhca_respond(peer, port, fragment);
	softhca_put(peer);
	return verdict;
}

/* Every port gets the packet, joined or not, and keeps it if a QP is attached. */
static enum softhca_verdict flood(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	struct softhca_port *from = softhca_qp_port(qp);

	if (!from->lid && softhca_wire_send(from, SOFTHCA_MULTICAST_QPN, fragment) == SOFTHCA_BUSY)
		return SOFTHCA_BUSY;
	softhca_count(from, SOFTHCA_TX_MULTICAST);
	for (unsigned int i = 0; i < ARRAY_SIZE(softhca_all_ports); i++) {
		struct softhca_port *to = rcu_dereference(softhca_all_ports[i]);

		if (to && softhca_ports_adjacent(from, to) && READ_ONCE(to->active) &&
		    carries(to, fragment))
			softhca_multicast_deliver(to, fragment, qp);
	}
	return SOFTHCA_ACK;
}

/* Under RCU. Unlike a connection, each datagram may be for another machine. */
static enum softhca_verdict forward_datagram(struct softhca_qp *qp, struct softhca_wr *wr,
					     struct softhca_fragment *fragment)
{
	struct softhca_port *from = softhca_qp_port(qp), *to;
	const struct softhca_av *av = fragment->av;
	u32 qpn = wr->ud.qpn;

	if (wr->request.qkey & QKEY_OF_QP)
		wr->request.qkey = qp->attrs.qkey;
	if (is_multicast(from, av))
		return qpn == SOFTHCA_MULTICAST_QPN && av->global ? flood(qp, fragment) :
								    SOFTHCA_DROP;
	if (softhca_subnet_takes(from, qpn, fragment))
		return SOFTHCA_ACK;

	to = route(from, fragment);
	if (to)
		return softhca_switch_deliver(to, qpn, fragment);
	return softhca_is_remote(from, &av->dgid) ? softhca_wire_send(from, qpn, fragment) :
						    SOFTHCA_DROP;
}

static enum softhca_verdict transmit(struct softhca_qp *qp, struct softhca_wr *wr,
				     struct softhca_fragment *fragment)
{
	struct softhca_port *from = softhca_qp_port(qp), *to;
	enum softhca_verdict verdict;

	if (!depart(qp, wr, fragment))
		return SOFTHCA_DROP;

	guard(rcu)();
	if (softhca_is_datagram(qp->ib.qp_type)) {
		verdict = forward_datagram(qp, wr, fragment);
		if (verdict != SOFTHCA_BUSY)
			count_fragment(from, true, fragment);
		return verdict;
	}
	count_fragment(from, true, fragment);
	to = route(from, fragment);
	return to ? softhca_switch_deliver(to, qp->attrs.dest_qpn, fragment) : SOFTHCA_DROP;
}

/* What the requester makes of a verdict, if it hears it at all. */
static int hear(struct softhca_qp *qp, enum softhca_verdict verdict,
		const struct softhca_fragment *fragment)
{
	bool from_peer = verdict != SOFTHCA_SENDER_FAULT && verdict != SOFTHCA_BUSY;

	if (from_peer && !softhca_is_reliable(qp->ib.qp_type))
		return IB_WC_SUCCESS;
	if (from_peer && verdict != SOFTHCA_DROP && fragment->reply_qpn != qp->ib.qp_num)
		return softhca_sq_verdict(qp, SOFTHCA_DROP, 0, "the peer QP answers to another QP");
	return softhca_sq_verdict(qp, verdict, fragment->rnr_timer, fragment->why);
}

static int switch_issue(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_cursor payload = softhca_cursor_local(qp, wr, sq->issue_offset, 0);
	bool fetches = softhca_fetches(wr->request.opcode);
	u32 left = fetches ? 0 : wr->request.length - sq->issue_offset;
	struct softhca_fragment fragment = {
		.payload = &payload,
		.length = min_t(u32, left, SOFTHCA_FRAGMENT_MAX),
		.first = !sq->issue_offset,
		.last = left <= SOFTHCA_FRAGMENT_MAX,
		.mtu = softhca_qp_mtu(qp),
		.psn = sq->psn,
		.unanswered = sq->reads,
	};
	int result = hear(qp, transmit(qp, wr, &fragment), &fragment);

	if (result)
		return result;
	sq->psn += softhca_packets(fetches ? wr->request.length : fragment.length, fragment.mtu);
	sq->psn &= SOFTHCA_NUMBER_MASK;
	sq->issue_offset += fragment.length;
	return fragment.last ? IB_WC_SUCCESS : SOFTHCA_MORE;
}

/* Sets *@mtu to the size of the packets that the answer comes in. */
static enum softhca_verdict collect(struct softhca_qp *qp, struct softhca_wr *wr,
				    struct softhca_fragment *fragment, u32 *mtu)
{
	struct softhca_port *from = softhca_qp_port(qp), *to;
	enum softhca_verdict verdict;
	struct softhca_qp *peer;

	guard(rcu)();
	to = depart(qp, wr, fragment) ? route(from, fragment) : NULL;
	peer = to ? find_peer(to, qp->attrs.dest_qpn, fragment) : NULL;
	if (!peer)
		return SOFTHCA_DROP;
	verdict = softhca_serve(peer, to, fragment, qp->sq.retire_offset);
	/* A peer that changes its MTU meanwhile may have either. */
	*mtu = data_race(softhca_qp_mtu(peer));
	softhca_put(peer);
	if (verdict == SOFTHCA_ACK) {
		count_fragment(to, true, fragment);
		count_fragment(from, false, fragment);
	}
	return verdict;
}

static int fetch_answer(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_sq *sq = &qp->sq;
	struct softhca_cursor sink = softhca_cursor_local(qp, wr, sq->retire_offset,
							  IB_ACCESS_LOCAL_WRITE);
	u32 left = wr->request.length - sq->retire_offset, peer_mtu = 0;
	struct softhca_fragment fragment = {
		.payload = &sink,
		.length = min_t(u32, left, SOFTHCA_FRAGMENT_MAX),
		.last = left <= SOFTHCA_FRAGMENT_MAX,
		.mtu = softhca_qp_mtu(qp),
	};
	int result = hear(qp, collect(qp, wr, &fragment, &peer_mtu), &fragment);

	if (result)
		return result;
	if (peer_mtu != fragment.mtu && wr->request.length > min(peer_mtu, fragment.mtu)) {
		sq->why = "the two QPs have different path MTUs";
		return IB_WC_BAD_RESP_ERR;
	}
	sq->retire_offset += fragment.length;
	return fragment.last ? IB_WC_SUCCESS : SOFTHCA_MORE;
}

/* A send or a write was acknowledged as it was issued. */
static int switch_finish(struct softhca_qp *qp, struct softhca_wr *wr)
{
	return softhca_fetches(wr->request.opcode) ? fetch_answer(qp, wr) : IB_WC_SUCCESS;
}

const struct softhca_link softhca_switch_link = {
	.issue = switch_issue,
	.finish = switch_finish,
};
