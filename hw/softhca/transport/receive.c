// SPDX-License-Identifier: GPL-2.0
/* Receive WRs: where a message finds one, and how it completes. */
#include "../internal.h"

/* An XRC target's receive queue, PD and CQ are those of the SRQ that the message names. */
bool softhca_xrc_target_get(struct softhca_qp *qp, u32 srqn, struct softhca_target *target)
{
	struct softhca_srq *srq = softhca_table_get(&softhca_dev_of(qp)->srqs, srqn);

	lockdep_assert_held(&qp->lock);
	if (!srq)
		return false;
	if (srq->ib.srq_type != IB_SRQT_XRC || srq->ib.ext.xrc.xrcd != qp->ib.xrcd) {
		softhca_put(srq);
		return false;
	}
	target->srq = srq;
	target->pd = srq->ib.pd;
	target->cq = srq->ib.ext.cq;
	return true;
}

/* A receive that a dropped message had claimed serves the next one. */
bool softhca_recv_claim(struct softhca_qp *qp, const struct softhca_target *target)
{
	u32 srqn = target->srq ? target->srq->number : 0;
	struct softhca_message *message = target->message;
	struct softhca_recv *recv = message->recv;

	lockdep_assert_held(&qp->lock);
	if (message->claimed && message->srqn == srqn)
		return true;
	recv->length = 0;
	recv->num_sge = 0;
	recv->malformed = false;
	message->srqn = srqn;
	message->claimed = target->srq ? softhca_srq_take(target->srq, recv) :
					 qp->codec->take_recv(qp, recv);
	return message->claimed;
}

int softhca_port_pkey_index(const struct softhca_port *port, u16 pkey)
{
	for (int index = 0; index < SOFTHCA_PKEYS; index++)
		if (softhca_pkeys_match(softhca_port_pkey(port, index), pkey))
			return index;
	return -ENOENT;
}

static void describe_message(struct softhca_qp *qp, const struct softhca_fragment *fragment,
			     struct softhca_wc *wc)
{
	const struct softhca_request *request = fragment->request;

	wc->solicited = request->solicited;
	wc->data = fragment->cqe_data;
	wc->ib.slid = fragment->slid;
	wc->ib.dlid_path_bits = fragment->dlid_path_bits;
	wc->ib.sl = fragment->av->sl;
	wc->ib.pkey_index = softhca_recv_pkey_index(qp, fragment->pkey);
	wc->names_sender = qp->type == SOFTHCA_QPT_DCT;
	wc->ib.src_qp = wc->names_sender ? fragment->src_qpn : qp->attrs.dest_qpn;

	if (request->opcode == IB_WR_RDMA_WRITE_WITH_IMM)
		wc->ib.opcode = IB_WC_RECV_RDMA_WITH_IMM;
	if (request->opcode == IB_WR_SEND_WITH_INV) {
		wc->ib.wc_flags = IB_WC_WITH_INVALIDATE;
		wc->ib.ex.invalidate_rkey = request->invalidate_rkey;
	} else if (request->opcode != IB_WR_SEND) {
		wc->ib.wc_flags = IB_WC_WITH_IMM;
		wc->ib.ex.imm_data = request->imm_data;
	}

	if (!softhca_is_datagram(qp->type))
		return;
	wc->ib.src_qp = fragment->src_qpn;
	if (fragment->av->global)
		wc->ib.wc_flags |= IB_WC_GRH;
	wc->ib.network_hdr_type = fragment->sgid.type;
	if (!qp->kernel_sq)
		return;
	wc->ib.wc_flags |= softhca_dev_of(qp)->network->kernel_wc_flags;
	if (fragment->smac) {
		memcpy(wc->ib.smac, fragment->smac, ETH_ALEN);
		wc->ib.wc_flags |= IB_WC_WITH_SMAC;
	}
}

static void describe_error(struct softhca_qp *qp, const struct softhca_fragment *fragment,
			   struct softhca_wc *wc)
{
	struct softhca_port *port = softhca_qp_port(qp);

	softhca_count(port, SOFTHCA_RESP_ERRORS);
	if (wc->ib.status == IB_WC_WR_FLUSH_ERR)
		softhca_count(port, SOFTHCA_RESP_FLUSHES);
	else if (wc->ib.status == IB_WC_LOC_QP_OP_ERR)
		softhca_count(port, SOFTHCA_RESP_QP_OP_ERRORS);
	else if (wc->ib.status == IB_WC_LOC_PROT_ERR)
		softhca_count(port, SOFTHCA_RESP_PROTECTION_ERRORS);
	wc->bad_key = fragment && fragment->why == softhca_no_such_key;
	wc->first_error = !qp->rq.has_failed;
	qp->rq.has_failed = true;
}

/* Completes the claimed receive. @fragment is the one that ends it, or NULL for a flush. */
void softhca_recv_complete(struct softhca_qp *qp, const struct softhca_target *target,
			   const struct softhca_fragment *fragment, enum ib_wc_status status)
{
	struct softhca_message *message = target->message;
	struct softhca_port *port = softhca_qp_port(qp);
	struct softhca_wc wc = {
		.ib = {
			.wr_id = message->recv->id,
			.status = status,
			.opcode = IB_WC_RECV,
			.byte_len = status == IB_WC_SUCCESS ? message->received : 0,
			.qp = &qp->ib,
			.port_num = port->number,
		},
		.qpn = qp->ib.qp_num,
		.srqn = message->srqn,
		.user_index = qp->type == IB_QPT_XRC_TGT ? target->srq->user_index : qp->user_index,
	};

	lockdep_assert_held(&qp->lock);
	if (status == IB_WC_SUCCESS)
		describe_message(qp, fragment, &wc);
	else
		describe_error(qp, fragment, &wc);
	message->claimed = false;
	softhca_cq_complete(target->cq, &wc);
}

/* Returns false when none is left. Of an SRQ's receives, only a claimed one is the QP's. */
bool softhca_recv_flush_one(struct softhca_qp *qp)
{
	struct softhca_target target;
	bool found;

	lockdep_assert_held(&qp->lock);
	if (qp->type == IB_QPT_XRC_INI || !softhca_target_get(qp, qp->rq.message.srqn, &target))
		return false;
	found = target.srq ? target.message->claimed : softhca_recv_claim(qp, &target);
	if (found)
		softhca_recv_complete(qp, &target, NULL, IB_WC_WR_FLUSH_ERR);
	softhca_target_put(qp, &target);
	return found;
}
