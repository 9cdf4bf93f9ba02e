// SPDX-License-Identifier: GPL-2.0
/* UC and UD. Nothing acknowledges their packets, so only the netdev's own pace holds them back. */
#include "link.h"

/* Well under a netdev's usual queue of 1,000. */
#define QP_BACKLOG	128

int roce_issue_unreliable(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_cursor source = softhca_cursor_local(qp, wr, qp->sq.issue_offset, 0);
	struct roce_connection *conn = qp->link_state;
	struct softhca_sq *sq = &qp->sq;
	struct roce_packet packet;
	struct roce_burst burst;

	if (roce_backlog_size(conn->backlog) >= QP_BACKLOG)
		return softhca_sq_verdict(qp, SOFTHCA_BUSY, 0, NULL);

	packet = roce_connection_packet(conn, ROCE_REQUEST, 0);
	packet.request = wr->request;
	guard(rcu)();
	local_bh_disable();
	roce_connection_burst(conn, &burst);
	do {
		packet.psn = sq->psn;
		roce_packet_cut(&packet, wr->request.length, sq->issue_offset, roce_mtu(conn));
		if (!roce_burst_add_from(&burst, &packet, &source))
			break;
		softhca_count_traffic(conn->port, true, 1, packet.length);
		sq->psn = psn_add(sq->psn, 1);
		sq->issue_offset += packet.length;
	} while (!packet.last && burst.count < ROCE_BURST);
	roce_burst_send(&burst);
	local_bh_enable();

	if (source.fault)
		return softhca_sq_verdict(qp, SOFTHCA_SENDER_FAULT, 0, source.fault);
	return packet.last ? IB_WC_SUCCESS : SOFTHCA_MORE;
}

int roce_finish_unreliable(struct softhca_qp *qp, struct softhca_wr *wr)
{
	return IB_WC_SUCCESS;
}

enum softhca_verdict roce_send_datagram(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	/* No program's traffic may hold up connection management. */
	struct roce_backlog *backlog = PTR_IF(fragment->type != IB_QPT_GSI,
					      roce_datagram_backlog(qp));
	struct roce_packet packet = {
		.kind = ROCE_REQUEST,
		.type = IB_QPT_UD,
		.first = true,
		.last = true,
		.pkey = fragment->pkey,
		.dest_qpn = fragment->dest_qpn,
		.psn = fragment->psn,
		.length = fragment->length,
		.request = *fragment->request,
		.src_qpn = fragment->src_qpn,
	};
	/* A multicast's payload is read again for the machine's own QPs. */
	struct softhca_cursor source = *fragment->payload;
	struct roce_burst burst;

	fragment->why = roce_check_source(softhca_qp_port(qp), fragment->av->sgid_index);
	if (fragment->why)
		return SOFTHCA_DROP;
	if (backlog && roce_backlog_size(backlog) >= QP_BACKLOG)
		return SOFTHCA_BUSY;

	local_bh_disable();
	roce_burst_begin(&burst, qp, backlog, fragment->av, fragment->dest_qpn);
	roce_burst_add_from(&burst, &packet, &source);
	roce_burst_send(&burst);
	local_bh_enable();
	fragment->why = source.fault;
	return source.fault ? SOFTHCA_SENDER_FAULT : SOFTHCA_ACK;
}
