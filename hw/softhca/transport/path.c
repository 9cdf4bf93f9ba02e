// SPDX-License-Identifier: GPL-2.0
/*
 * The checks along a path from one port to another, for every network that routes by address
 * and for every link.
 */
#include <net/ip.h>
#include <rdma/ib_hdrs.h>
#include <rdma/ib_pack.h>
#include <softhca/capture.h>

#include "../internal.h"

const struct softhca_capture __rcu *softhca_capture __read_mostly;
EXPORT_SYMBOL_GPL(softhca_capture);

static u32 largest_packet(const struct softhca_fragment *fragment)
{
	return min(fragment->length, fragment->mtu);
}

const char *softhca_path_check(const struct softhca_port *port, const struct softhca_av *av,
			       u32 payload)
{
	lockdep_assert_in_rcu_reader();
	if (!READ_ONCE(port->active))
		return "the port is down";
	if (!softhca_port_carries(port, payload))
		return "the path MTU exceeds the port's";
	if (av->global && !softhca_port_gid(port, av->sgid_index))
		return "the source GID is gone";
	return NULL;
}
EXPORT_SYMBOL_GPL(softhca_path_check);

bool softhca_path_leave(struct softhca_port *port, struct softhca_fragment *fragment)
{
	const struct softhca_av *av = fragment->av;
	const struct softhca_gid *sgid;

	fragment->why = softhca_path_check(port, av, largest_packet(fragment));
	if (fragment->why) {
		softhca_count(port, SOFTHCA_TX_DISCARDS);
		if (softhca_is_datagram(fragment->type) &&
		    !softhca_port_carries(port, fragment->length))
			fragment->why = "the datagram exceeds the port's MTU";
		return false;
	}
	/* If the GID has just gone, the zero one matches nothing. */
	sgid = av->global ? softhca_port_gid(port, av->sgid_index) : NULL;
	if (sgid)
		fragment->sgid = *sgid;
	return true;
}

bool softhca_path_arrive(const struct softhca_port *port, struct softhca_fragment *fragment)
{
	if (!READ_ONCE(port->active))
		fragment->why = "the peer's port is down";
	else if (!softhca_port_carries(port, largest_packet(fragment)))
		fragment->why = softhca_explain_path(fragment,
						     "the path MTU exceeds that of the peer's port",
						     "that is %u",
						     128 << READ_ONCE(port->active_mtu));
	else
		return true;
	return false;
}

static struct softhca_qp *find_peer(struct softhca_port *port, struct softhca_fragment *fragment)
{
	struct softhca_qp *peer = softhca_port_get_qp(port, fragment->dest_qpn);

	if (!peer)
		fragment->why = "the peer has no QP with the destination number";
	return peer;
}

/* A reliable responder sends its verdict to the QP that it is connected to. */
static enum softhca_verdict route_back(struct softhca_fragment *fragment,
				       enum softhca_verdict verdict)
{
	if (likely(fragment->reply_qpn == fragment->src_qpn) || verdict == SOFTHCA_DROP ||
	    verdict >= SOFTHCA_SENDER_FAULT || !softhca_is_reliable(fragment->type))
		return verdict;
	fragment->why = softhca_explain_path(fragment, "the peer QP answers to another QP",
					     "its dest_qp_num is %#x", fragment->reply_qpn);
	return SOFTHCA_DROP;
}

enum softhca_verdict softhca_path_deliver(struct softhca_port *to,
					  struct softhca_fragment *fragment)
{
	enum softhca_verdict verdict;
	struct softhca_qp *peer;

	lockdep_assert_in_rcu_reader();
	if (!to || !softhca_path_arrive(to, fragment))
		return SOFTHCA_DROP;
	softhca_count_fragment(to, false, fragment);
	peer = find_peer(to, fragment);
	if (!peer)
		return SOFTHCA_DROP;
	verdict = softhca_respond(peer, to, fragment);
	softhca_put(peer);
	return route_back(fragment, verdict);
}
EXPORT_SYMBOL_GPL(softhca_path_deliver);

enum softhca_verdict softhca_path_serve(struct softhca_port *from, struct softhca_port *to,
					struct softhca_fragment *fragment, u32 offset)
{
	enum softhca_verdict verdict;
	struct softhca_qp *peer;
	u32 mtu;

	lockdep_assert_in_rcu_reader();
	if (!to || !softhca_path_arrive(to, fragment))
		return SOFTHCA_DROP;
	peer = find_peer(to, fragment);
	if (!peer)
		return SOFTHCA_DROP;
	verdict = softhca_serve(peer, to, fragment, offset);
	/* A peer that changes its MTU meanwhile may have either. */
	mtu = data_race(softhca_qp_mtu(peer));
	softhca_put(peer);
	if (verdict != SOFTHCA_ACK)
		return route_back(fragment, verdict);

	softhca_count_fragment(to, true, fragment);
	softhca_count_fragment(from, false, fragment);
	if (mtu == fragment->mtu || fragment->request->length <= min(mtu, fragment->mtu))
		return SOFTHCA_ACK;
	fragment->why = softhca_explain_path(fragment, "the two QPs have different path MTUs",
					     "%u at the requester, and %u at the responder",
					     fragment->mtu, mtu);
	return SOFTHCA_BAD_RESPONSE;
}
EXPORT_SYMBOL_GPL(softhca_path_serve);

u32 softhca_datagram_size(const struct softhca_fragment *fragment)
{
	u32 size = IB_BTH_BYTES + IB_DETH_BYTES + ALIGN(fragment->length, 4) + IB_ICRC_BYTES;

	if (fragment->request->opcode == IB_WR_SEND_WITH_IMM)
		size += sizeof(fragment->request->imm_data);
	return size;
}

struct ib_grh softhca_grh(const struct softhca_av *av, const union ib_gid *sgid, u8 next_header,
			  u32 length)
{
	return (struct ib_grh){
		.version_tclass_flow = cpu_to_be32(IB_GRH_VERSION << IB_GRH_VERSION_SHIFT |
						   av->traffic_class << IB_GRH_TCLASS_SHIFT |
						   (av->flow_label & IB_GRH_FLOW_MASK)),
		.paylen = cpu_to_be16(length),
		.next_hdr = next_header,
		.hop_limit = av->hop_limit,
		.sgid = *sgid,
		.dgid = av->dgid,
	};
}
EXPORT_SYMBOL_GPL(softhca_grh);

struct iphdr softhca_ipv4_header(const struct softhca_av *av, const union ib_gid *sgid, u32 length)
{
	struct iphdr ip = {
		.version = IPVERSION,
		.ihl = sizeof(ip) / 4,
		.tos = av->traffic_class,
		.tot_len = htons(sizeof(ip) + length),
		.frag_off = htons(IP_DF),
		.ttl = av->hop_limit,
		.protocol = IPPROTO_UDP,
	};

	memcpy(&ip.saddr, &sgid->raw[12], sizeof(ip.saddr));
	memcpy(&ip.daddr, &av->dgid.raw[12], sizeof(ip.daddr));
	ip_send_check(&ip);
	return ip;
}
EXPORT_SYMBOL_GPL(softhca_ipv4_header);
