// SPDX-License-Identifier: GPL-2.0
/* Receive requests: where a message finds one, and how it completes. Under the QP's lock. */
#include <linux/udp.h>
#include <net/ip.h>
#include <net/ipv6.h>
#include <rdma/ib_hdrs.h>
#include <rdma/ib_pack.h>

#include "internal.h"

#define PKEY_FULL_MEMBER	BIT(15)

/* An XRC target's receive queue, domain and CQ are those of the SRQ that the message names. */
bool softhca_xrc_target_get(struct softhca_qp *qp, u32 srqn, struct softhca_target *target)
{
	struct softhca_srq *srq = softhca_table_get(&softhca_dev_of(qp)->srqs, srqn);

	if (!srq)
		return false;
	if (srq->ib.srq_type != IB_SRQT_XRC || srq->ib.ext.xrc.xrcd != qp->ib.xrcd) {
		softhca_put(srq);
		return false;
	}
	*target = (struct softhca_target){ .srq = srq, .pd = srq->ib.pd, .cq = srq->ib.ext.cq };
	return true;
}

/* A receive that a dropped message had claimed serves the next one. */
bool softhca_recv_claim(struct softhca_qp *qp, const struct softhca_target *target)
{
	u32 srqn = target->srq ? target->srq->number : 0;
	struct softhca_recv *recv = qp->rq.recv;

	if (qp->rq.claimed && qp->rq.srqn == srqn)
		return true;
	recv->length = 0;
	recv->num_sge = 0;
	recv->malformed = false;
	qp->rq.srqn = srqn;
	qp->rq.claimed = target->srq ? softhca_srq_take(target->srq, recv) :
				       qp->codec->take_recv(qp, recv);
	return qp->rq.claimed;
}

static bool pkeys_match(u16 a, u16 b)
{
	return (a | b) & PKEY_FULL_MEMBER && a & ~PKEY_FULL_MEMBER &&
	       !((a ^ b) & ~PKEY_FULL_MEMBER);
}

/* The entry that admits @pkey, or -ENOENT. QP1 is a member of all the port's partitions. */
int softhca_recv_pkey_index(struct softhca_qp *qp, u16 pkey)
{
	if (qp->ib.qp_type != IB_QPT_GSI)
		return pkeys_match(softhca_pkey(qp->attrs.pkey_index), pkey) ?
		       qp->attrs.pkey_index : -ENOENT;
	for (int index = 0; index < softhca_dev_of(qp)->profile.port.pkey_tbl_len; index++)
		if (pkeys_match(softhca_pkey(index), pkey))
			return index;
	return -ENOENT;
}

static enum rdma_network_type network_type(struct softhca_qp *qp, const struct softhca_av *av)
{
	if (!softhca_dev_of(qp)->ethernet)
		return RDMA_NETWORK_IB;
	return ipv6_addr_v4mapped((const struct in6_addr *)av->dgid.raw) ? RDMA_NETWORK_IPV4 :
									    RDMA_NETWORK_IPV6;
}

/* Rebuilds the header that a datagram came with. Returns where in @header that starts. */
u32 softhca_recv_network_header(struct softhca_qp *qp, const struct softhca_fragment *fragment,
				union rdma_network_hdr *header)
{
	const struct softhca_av *av = fragment->av;
	enum rdma_network_type type = network_type(qp, av);
	u32 length = IB_BTH_BYTES + IB_DETH_BYTES + ALIGN(fragment->length, 4) + IB_ICRC_BYTES;

	if (fragment->request->opcode == IB_WR_SEND_WITH_IMM)
		length += sizeof(fragment->request->imm_data);
	if (type != RDMA_NETWORK_IB)
		length += sizeof(struct udphdr);

	if (type == RDMA_NETWORK_IPV4) {
		struct iphdr *ip = &header->roce4grh;

		*ip = (struct iphdr){
			.version = IPVERSION,
			.ihl = sizeof(*ip) / 4,
			.tos = av->traffic_class,
			.tot_len = htons(sizeof(*ip) + length),
			.frag_off = htons(IP_DF),
			.ttl = av->hop_limit,
			.protocol = IPPROTO_UDP,
		};
		memcpy(&ip->saddr, &fragment->sgid.raw[12], sizeof(ip->saddr));
		memcpy(&ip->daddr, &av->dgid.raw[12], sizeof(ip->daddr));
		ip_send_check(ip);
		return offsetof(union rdma_network_hdr, roce4grh);
	}

	header->ibgrh = (struct ib_grh){
		.version_tclass_flow = cpu_to_be32(IB_GRH_VERSION << IB_GRH_VERSION_SHIFT |
						   av->traffic_class << IB_GRH_TCLASS_SHIFT |
						   (av->flow_label & IB_GRH_FLOW_MASK)),
		.paylen = cpu_to_be16(length),
		.next_hdr = type == RDMA_NETWORK_IB ? IB_GRH_NEXT_HDR : IPPROTO_UDP,
		.hop_limit = av->hop_limit,
		.sgid = fragment->sgid,
		.dgid = av->dgid,
	};
	return 0;
}

static void describe_message(struct softhca_qp *qp, const struct softhca_fragment *fragment,
			     struct softhca_wc *wc)
{
	const struct softhca_request *request = fragment->request;

	wc->solicited = request->solicited;
	wc->ib.byte_len = qp->rq.received;
	wc->ib.slid = fragment->slid;
	wc->ib.sl = fragment->av->sl;
	wc->ib.pkey_index = softhca_recv_pkey_index(qp, fragment->pkey);
	wc->ib.src_qp = qp->attrs.dest_qpn;

	if (request->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		wc->ib.opcode = IB_WC_RECV_RDMA_WITH_IMM;
	if (request->opcode == IB_WR_SEND_WITH_INV) {
		wc->ib.wc_flags = IB_WC_WITH_INVALIDATE;
		wc->ib.ex.invalidate_rkey = request->invalidate_rkey;
	} else if (request->opcode != IB_WR_SEND) {
		wc->ib.wc_flags = IB_WC_WITH_IMM;
		wc->ib.ex.imm_data = request->imm_data;
	}

	if (!softhca_is_datagram(qp->ib.qp_type))
		return;
	wc->ib.src_qp = fragment->src_qpn;
	if (fragment->av->global)
		wc->ib.wc_flags |= IB_WC_GRH;
	wc->ib.network_hdr_type = network_type(qp, fragment->av);
	if (qp->kernel_sq && softhca_dev_of(qp)->ethernet)
		wc->ib.wc_flags |= IB_WC_WITH_NETWORK_HDR_TYPE;
}

/* Completes the claimed receive. @fragment, the message's last, is needed only on success. */
void softhca_recv_complete(struct softhca_qp *qp, const struct softhca_target *target,
			   const struct softhca_fragment *fragment, enum ib_wc_status status)
{
	struct softhca_port *port = softhca_qp_port(qp);
	struct softhca_wc wc = {
		.ib = {
			.wr_id = qp->rq.recv->id,
			.status = status,
			.opcode = IB_WC_RECV,
			.qp = &qp->ib,
			.port_num = port->number,
		},
		.qpn = qp->ib.qp_num,
		.srqn = qp->rq.srqn,
		.user_index = qp->ib.qp_type == IB_QPT_XRC_TGT ? target->srq->user_index :
								 qp->user_index,
	};

	if (status == IB_WC_SUCCESS)
		describe_message(qp, fragment, &wc);
	else
		softhca_count(port, SOFTHCA_RESP_ERRORS);
	if (status == IB_WC_WR_FLUSH_ERR)
		softhca_count(port, SOFTHCA_RESP_FLUSHES);
	qp->rq.claimed = false;
	softhca_cq_complete(target->cq, &wc);
}

/* Returns false when none is left. Of an SRQ's receives, only a claimed one is the QP's. */
bool softhca_recv_flush_one(struct softhca_qp *qp)
{
	struct softhca_target target;
	bool found;

	if (qp->ib.qp_type == IB_QPT_XRC_INI || !softhca_target_get(qp, qp->rq.srqn, &target))
		return false;
	found = target.srq ? qp->rq.claimed : softhca_recv_claim(qp, &target);
	if (found)
		softhca_recv_complete(qp, &target, NULL, IB_WC_WR_FLUSH_ERR);
	softhca_target_put(qp, &target);
	return found;
}
