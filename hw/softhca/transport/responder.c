// SPDX-License-Identifier: GPL-2.0
/*
 * The responder: every check that a receiving card makes, for every link. It runs under the QP's
 * lock, and takes one fragment through these steps, any of which may end it with a verdict:
 *
 *   check_ready      the QP's state
 *   check_migration  whether the sender has changed to the alternate path
 *   check_address    transport, port, P_Key, and the peer's addresses or the Q_Key
 *   check_sequence   the PSN; not for datagrams
 *   execute          the operation, its keys and its receive
 *
 * Between fragments, a softhca_message holds which kind of message is open and how much has come.
 * A read or an atomic is only granted here; the link has it served later, fragment by fragment.
 *
 * A reliable QP meets a bad request with a NAK and moves to ERR. The others drop it, and fail
 * only if their own receive WR is at fault. A DC target serves many, so it only sends the NAK.
 *
 * A fragment that misses a page of its sink leaves no trace but bytes that will come again.
 */
#include "../internal.h"

#define PSN_HALF	BIT(23)

/* One fragment's way through the responder, under the QP's lock. */
struct arrival {
	struct softhca_qp *qp;
	struct softhca_port *port;
	struct softhca_fragment *fragment;
	const struct softhca_request *request;
	struct softhca_target target;
	u32 offset;	/* into the response, when a read is served */
};

#define explain(arrival_, why, ...) ({					\
	const struct arrival *in_ = (arrival_);				\
									\
	softhca_explain(in_->qp, in_->fragment, why, __VA_ARGS__);	\
})

static void end_message(struct softhca_message *message)
{
	message->in_send = false;
	message->in_write = false;
}

static bool is_dc_target(const struct arrival *in)
{
	return in->qp->type == SOFTHCA_QPT_DCT;
}

static enum softhca_verdict reject(struct arrival *in, enum softhca_verdict verdict,
				   const char *why)
{
	in->fragment->why = why;
	if (softhca_is_reliable(in->qp->type))
		return verdict;
	end_message(&in->qp->rq.message);
	return verdict == SOFTHCA_SENDER_FAULT ? verdict : SOFTHCA_DROP;
}

static void fail(struct arrival *in, const char *what, const char *why)
{
	if (is_dc_target(in)) {
		softhca_report_qp_error(in->qp, what, why);
		if (in->target.message)
			end_message(in->target.message);
		return;
	}
	softhca_qp_fail(in->qp, IB_QPS_ERR, what, why);
	in->qp->rq.sent_nak = true;
}

/* An error that concerns no receive request, and so is reported by @event. */
static enum softhca_verdict nak(struct arrival *in, enum softhca_verdict verdict,
				enum ib_event_type event, const char *why)
{
	/* A stray copy of a read may arrive long after its memory has gone. */
	if (in->fragment->duplicate)
		return reject(in, SOFTHCA_DROP, why);
	if (verdict == SOFTHCA_NAK_ACCESS)
		softhca_count(in->port, SOFTHCA_RESP_ACCESS_ERRORS);
	else
		softhca_count(in->port, SOFTHCA_RESP_INVALID_REQUESTS);
	if (softhca_is_reliable(in->qp->type)) {
		fail(in, ib_event_msg(event), why);
		if (!is_dc_target(in))
			softhca_qp_raise(in->qp, event);
	}
	return reject(in, verdict, why);
}

static enum softhca_verdict nak_invalid(struct arrival *in, const char *why)
{
	return nak(in, SOFTHCA_NAK_INVALID, IB_EVENT_QP_REQ_ERR, why);
}

/* @why is the fault of @cursor's key. */
static enum softhca_verdict nak_access(struct arrival *in, const struct softhca_cursor *cursor,
				       const char *why)
{
	softhca_explain_key(in->qp, in->fragment, why, cursor);
	return nak(in, SOFTHCA_NAK_ACCESS, IB_EVENT_QP_ACCESS_ERR, why);
}

static enum softhca_verdict nak_access_flags(struct arrival *in, const char *why)
{
	return nak_invalid(in, explain(in, why, "QP %#x has %#x", in->qp->ib.qp_num,
				       in->qp->attrs.access));
}

/* An error that is reported by the completion of the claimed receive. */
static enum softhca_verdict fail_receive(struct arrival *in, enum softhca_verdict verdict,
					 enum ib_wc_status status, const char *why)
{
	fail(in, ib_wc_status_msg(status), why);
	in->fragment->why = why;
	softhca_recv_complete(in->qp, &in->target, in->fragment, status);
	return reject(in, verdict, why);
}

static enum softhca_verdict nak_rnr(struct arrival *in, const char *why)
{
	if (softhca_is_reliable(in->qp->type))
		softhca_count(in->port, SOFTHCA_RNR_NAKS_SENT);
	in->fragment->rnr_timer = in->qp->attrs.min_rnr_timer;
	return reject(in, SOFTHCA_NAK_RNR, why);
}

/* A fault costs a sender nearby one RNR retry, however slow this machine is to serve it. */
static enum softhca_verdict wait_for_page(struct arrival *in, const char *why)
{
	if (why == softhca_page_awaited && in->fragment->sender)
		return reject(in, SOFTHCA_BUSY, why);
	return nak_rnr(in, "the responder is bringing in a page");
}

static enum softhca_verdict claim_receive(struct arrival *in)
{
	struct softhca_fragment *fragment = in->fragment;

	if (fragment->may_wait) {
		fragment->wait_ns = softhca_cq_grace_ns(in->target.cq, in->qp, in->request->length);
		if (fragment->wait_ns)
			return SOFTHCA_CQ_FULL;
	}
	if (softhca_recv_claim(in->qp, &in->target)) {
		enum ib_wc_status status = softhca_receive_fault(in->qp);

		if (likely(!status))
			return SOFTHCA_ACK;
		return fail_receive(in, status == IB_WC_LOC_LEN_ERR ? SOFTHCA_NAK_INVALID :
								      SOFTHCA_NAK_OPERATION,
				    status, SOFTHCA_INJECTED);
	}
	softhca_count(in->port, SOFTHCA_OUT_OF_BUFFER);
	if (softhca_is_datagram(in->qp->type))
		softhca_count(in->port, SOFTHCA_DATAGRAMS_WITHOUT_RECV);
	return nak_rnr(in, "the responder has no receive posted");
}

static __always_inline bool same_transport(enum ib_qp_type sender, enum ib_qp_type receiver)
{
	if (receiver == IB_QPT_XRC_INI || receiver == SOFTHCA_QPT_DCI)
		return false;
	return sender == softhca_initiator_of(receiver) ||
	       (softhca_is_datagram(sender) && softhca_is_datagram(receiver));
}

/* Returns why the fragment is not from the address that the QP is connected to, or NULL. */
static const char *check_sender(struct softhca_qp *qp, const struct softhca_fragment *fragment)
{
	static const char stranger[] = "the peer QP is connected to another address";
	const struct softhca_av *av = &qp->attrs.av;
	const struct softhca_gid *own;

	lockdep_assert_held(&qp->lock);
	if (fragment->slid != av->dlid)
		return softhca_explain(qp, fragment, stranger,
				       "its dlid is %u, and the sender's LID %u", av->dlid,
				       fragment->slid);
	if (!av->global || !fragment->av->global)
		return NULL;
	own = softhca_port_gid(softhca_qp_port(qp), av->sgid_index);
	if (!own)
		return "the peer QP's source GID is gone";
	if (memcmp(&fragment->sgid.gid, &av->dgid, sizeof(av->dgid)) ||
	    memcmp(&fragment->av->dgid, &own->gid, sizeof(own->gid)))
		return softhca_explain(qp, fragment, stranger,
				       "it expects %pI6c to %pI6c, and the sender has %pI6c as its own",
				       &av->dgid, &own->gid, &fragment->sgid.gid);
	if (fragment->sgid.type != own->type)
		return softhca_explain(qp, fragment,
				       "the two QPs' source GIDs are of different types",
				       "sgid_index %u at the requester, and %u at the responder",
				       fragment->av->sgid_index, av->sgid_index);
	return NULL;
}

bool softhca_from_peer(struct softhca_qp *qp, const struct softhca_fragment *fragment)
{
	return softhca_recv_pkey_index(qp, fragment->pkey) >= 0 && !check_sender(qp, fragment);
}
EXPORT_SYMBOL_GPL(softhca_from_peer);

/* Returns why the packet is not for this QP, or NULL. */
static __always_inline const char *check_address(const struct arrival *in)
{
	struct softhca_qp *qp = in->qp;

	if (!same_transport(in->fragment->type, qp->type))
		return "the peer QP is of another type";
	if (in->port->number != qp->attrs.port)
		return explain(in, "the peer QP is on another port", "it is on %u, and not on %u",
			       qp->attrs.port, in->port->number);
	if (softhca_recv_pkey_index(qp, in->fragment->pkey) < 0) {
		softhca_count(in->port, SOFTHCA_PKEY_VIOLATIONS);
		return explain(in, "the P_Keys do not match", "%#06x was sent, and %#06x expected",
			       in->fragment->pkey,
			       softhca_port_pkey(in->port, qp->attrs.pkey_index));
	}
	/* The key is the target's secret, so the sender is not told it. */
	if (is_dc_target(in))
		return in->request->dc_key == qp->dc_key ? NULL :
		       explain(in, "the DC access keys do not match", "%#llx was sent",
			       in->request->dc_key);
	if (!softhca_is_datagram(qp->type))
		return check_sender(qp, in->fragment);
	if (in->request->qkey != qp->attrs.qkey) {
		softhca_count(in->port, SOFTHCA_QKEY_VIOLATIONS);
		return explain(in, "the Q_Keys do not match", "%#x was sent, and %#x expected",
			       in->request->qkey, qp->attrs.qkey);
	}
	return NULL;
}

static enum softhca_verdict reject_psn(struct arrival *in, enum softhca_verdict verdict,
				       const char *why)
{
	/* On a wire this is how a loss shows, and nothing will be reported. */
	if (in->fragment->sender)
		explain(in, why, "%#x was sent, and %#x expected", in->fragment->psn,
			in->qp->rq.psn);
	return reject(in, verdict, why);
}

static enum softhca_verdict check_sequence(struct arrival *in, u32 *expected)
{
	const struct softhca_fragment *fragment = in->fragment;
	u32 ahead = (fragment->psn - *expected) & SOFTHCA_NUMBER_MASK;

	/* UC takes up again at the start of any message. */
	if (in->qp->type == IB_QPT_UC && fragment->first) {
		*expected = fragment->psn;
		end_message(&in->qp->rq.message);
		return SOFTHCA_ACK;
	}
	if (!ahead)
		return SOFTHCA_ACK;
	if (ahead < PSN_HALF) {
		softhca_count(in->port, SOFTHCA_OUT_OF_SEQUENCE);
		return reject_psn(in, SOFTHCA_NAK_SEQUENCE,
				  "the PSN is ahead of the peer's rq_psn");
	}
	softhca_count(in->port, SOFTHCA_DUPLICATES);
	return reject_psn(in, SOFTHCA_DUPLICATE, "the PSN is behind the peer's rq_psn");
}

/* No packet may exceed the path MTU, and only a message's last may fall short of it. */
static bool fits_mtu(const struct softhca_fragment *fragment, u32 mtu)
{
	return fragment->mtu == mtu ||
	       (fragment->last && fragment->length <= min(fragment->mtu, mtu));
}

static const char *explain_mtu(struct arrival *in, u32 mtu)
{
	return explain(in, "the two QPs have different path MTUs",
		       "packets of %u bytes from the requester, and %u at the responder",
		       min(in->fragment->length, in->fragment->mtu), mtu);
}

static struct softhca_cursor remote_cursor(const struct arrival *in, const struct ib_sge *sge,
					   u32 offset, u32 access, u8 paging)
{
	return (struct softhca_cursor){
		.flat = NULL,
		.flat_length = 0,
		.sge = sge,
		/* An empty transfer touches no memory, so its key is not checked. */
		.num_sge = !!sge->length,
		.offset = offset,
		.pd = in->target.pd,
		.qpn = in->qp->ib.qp_num,
		.access = access,
		.sparing = false,
		.paging = paging,
		.qp = in->qp,
		.fault = NULL,
	};
}

/* A datagram's buffer starts with room for a GRH, whether one came or not. */
static bool scatter(struct arrival *in, struct softhca_cursor *sink)
{
	struct softhca_fragment *fragment = in->fragment;
	union rdma_network_hdr header;

	if (softhca_is_datagram(in->qp->type) && fragment->av->global) {
		struct softhca_cursor source = softhca_cursor_flat(&header, sizeof(header));

		source.offset = in->port->dev->network->write_header(fragment, &header);
		sink->offset = source.offset;
		if (!softhca_copy(sink, &source, sizeof(header) - source.offset, false))
			return false;
	}
	return softhca_copy(sink, fragment->payload, fragment->length, fragment->last);
}

/* The provider copies such a message to the buffer when it polls, so the buffer must be sound. */
static bool goes_into_cqe(const struct arrival *in, const struct softhca_cursor *sink)
{
	const struct softhca_fragment *fragment = in->fragment;

	return fragment->length && fragment->length <= in->qp->recv_cqe_data && fragment->first &&
	       fragment->last && !softhca_cursor_check(sink);
}

/* From a wire, a send's length is known only as far as it has come. */
static const char *explain_length(struct arrival *in)
{
	const struct softhca_fragment *fragment = in->fragment;
	const struct softhca_message *message = in->target.message;
	u64 length = (u64)message->received + fragment->length;

	if (!fragment->last && fragment->sender)
		length = in->request->length;
	return explain(in, "the message is longer than the receive's buffer",
		       "it takes %llu bytes%s%s, and the buffer has %llu", length,
		       fragment->last || fragment->sender ? "" : " or more",
		       softhca_is_datagram(fragment->type) ? " with the 40 of a GRH" : "",
		       message->recv->length);
}

static enum softhca_verdict take_send(struct arrival *in)
{
	struct softhca_fragment *fragment = in->fragment;
	struct softhca_qp *qp = in->qp;
	struct softhca_message *message = in->target.message;
	u8 data[SOFTHCA_CQE_DATA] __uninitialized;
	struct softhca_cursor sink __uninitialized;
	const char *why;

	if (fragment->first) {
		enum softhca_verdict verdict = claim_receive(in);

		if (verdict != SOFTHCA_ACK)
			return verdict;
		message->received = softhca_is_datagram(qp->type) ? sizeof(struct ib_grh) : 0;
	} else if (!message->in_send ||
		   (in->target.srq && in->target.srq->number != message->srqn)) {
		return nak_invalid(in, "the packet continues no send");
	}

	if (message->recv->malformed)
		return fail_receive(in, SOFTHCA_NAK_OPERATION, IB_WC_LOC_QP_OP_ERR,
				    "the receive has more SGEs than its queue allows");
	if ((u64)message->received + fragment->length >
	    min_t(u64, message->recv->length, U32_MAX)) {
		softhca_count(in->port, SOFTHCA_RESP_LENGTH_ERRORS);
		/* Anyone can send to QP1, and nobody must be able to stop it. */
		if (qp->type == IB_QPT_GSI)
			return reject(in, SOFTHCA_DROP, "the datagram is longer than a MAD");
		return fail_receive(in, SOFTHCA_NAK_INVALID, IB_WC_LOC_LEN_ERR,
				    explain_length(in));
	}

	sink = (struct softhca_cursor){
		.sge = message->recv->sge,
		.num_sge = message->recv->num_sge,
		.offset = message->received,
		.pd = in->target.srq ? in->target.srq->ib.pd : in->target.pd,
		.access = IB_ACCESS_LOCAL_WRITE,
		.sparing = true,
		.paging = in->target.srq ? IB_ODP_SUPPORT_SRQ_RECV : IB_ODP_SUPPORT_RECV,
		.qp = qp,
	};
	fragment->cqe_data = NULL;
	if (goes_into_cqe(in, &sink)) {
		sink = softhca_cursor_flat(data, sizeof(data));
		fragment->cqe_data = data;
	}
	if (!scatter(in, &sink)) {
		if (!sink.fault)
			return reject(in, SOFTHCA_SENDER_FAULT, fragment->payload->fault);
		if (softhca_is_page_fault(sink.fault))
			return wait_for_page(in, sink.fault);
		softhca_explain_key(qp, fragment, sink.fault, &sink);
		return fail_receive(in, SOFTHCA_NAK_OPERATION, IB_WC_LOC_PROT_ERR, sink.fault);
	}
	message->received += fragment->length;
	message->in_send = !fragment->last;
	if (!fragment->last)
		return SOFTHCA_ACK;

	if (in->request->opcode == IB_WR_SEND_WITH_INV) {
		why = softhca_key_invalidate_remotely(qp, in->target.pd,
						      in->request->invalidate_rkey);
		if (why)
			return fail_receive(in, in->port->dev->profile.silent_bad_invalidate ?
						SOFTHCA_DROP : SOFTHCA_NAK_ACCESS,
					    IB_WC_MW_BIND_ERR,
					    explain(in, why, "rkey %#x was to be invalidated",
						    in->request->invalidate_rkey));
	}
	softhca_recv_complete(qp, &in->target, fragment, IB_WC_SUCCESS);
	return SOFTHCA_ACK;
}

static enum softhca_verdict take_write(struct arrival *in)
{
	struct softhca_fragment *fragment = in->fragment;
	bool notifies = fragment->last && in->request->opcode == IB_WR_RDMA_WRITE_WITH_IMM;
	struct softhca_qp *qp = in->qp;
	struct softhca_message *message = in->target.message;
	struct softhca_cursor sink __uninitialized;
	struct ib_sge range;
	u32 left;

	if (fragment->first) {
		if (!(qp->attrs.access & IB_ACCESS_REMOTE_WRITE))
			return nak_access_flags(in,
						"the responder's qp_access_flags lack REMOTE_WRITE");
		message->write_addr = in->request->remote_addr;
		message->write_rkey = in->request->rkey;
		message->write_length = in->request->length;
		message->received = 0;
	} else if (!message->in_write) {
		return nak_invalid(in, "the packet continues no write");
	}
	left = message->write_length - message->received;
	if (fragment->last ? fragment->length != left : fragment->length >= left)
		return nak_invalid(in, "the write is not as long as its header says");

	range = (struct ib_sge){ message->write_addr, message->write_length, message->write_rkey };
	sink = remote_cursor(in, &range, message->received, IB_ACCESS_REMOTE_WRITE,
			     IB_ODP_SUPPORT_WRITE);
	if (notifies) {
		/* The key is in the first packet, and only the last one takes a receive. */
		bool several = fragment->length > fragment->mtu;
		const char *why = several ? softhca_cursor_check(&sink) : NULL;
		enum softhca_verdict verdict = why ? nak_access(in, &sink, why) : claim_receive(in);

		if (verdict != SOFTHCA_ACK)
			return verdict;
	}

	if (!softhca_copy(&sink, fragment->payload, fragment->length, fragment->last)) {
		if (!sink.fault)
			return reject(in, SOFTHCA_SENDER_FAULT, fragment->payload->fault);
		if (softhca_is_page_fault(sink.fault))
			return wait_for_page(in, sink.fault);
		if (!notifies || !softhca_is_reliable(qp->type))
			return nak_access(in, &sink, sink.fault);
		softhca_explain_key(qp, fragment, sink.fault, &sink);
		softhca_count(in->port, SOFTHCA_RESP_ACCESS_ERRORS);
		return fail_receive(in, SOFTHCA_NAK_ACCESS, IB_WC_LOC_ACCESS_ERR, sink.fault);
	}
	message->received += fragment->length;
	message->in_write = !fragment->last;
	if (fragment->last)
		softhca_count(in->port, SOFTHCA_RX_WRITES);
	if (notifies)
		softhca_recv_complete(qp, &in->target, fragment, IB_WC_SUCCESS);
	return SOFTHCA_ACK;
}

/* What a read or an atomic must pass, both when it is granted and when it is served. */
static enum softhca_verdict check_rd_atomic(struct arrival *in, struct ib_sge *range,
					    struct softhca_cursor *source)
{
	const struct softhca_request *request = in->request;
	bool atomic = softhca_is_atomic(request->opcode);
	u32 access = atomic ? IB_ACCESS_REMOTE_ATOMIC : IB_ACCESS_REMOTE_READ;

	if (!softhca_is_reliable(in->qp->type) || !(in->qp->attrs.access & access))
		return nak_access_flags(in, atomic ?
					"the responder's qp_access_flags lack REMOTE_ATOMIC" :
					"the responder's qp_access_flags lack REMOTE_READ");
	if (atomic && !softhca_is_atomic_size(request))
		return nak_invalid(in, "the responder has no atomic of this size");
	if (atomic && !IS_ALIGNED(request->remote_addr, request->length))
		return nak(in, SOFTHCA_NAK_INVALID, IB_EVENT_QP_ACCESS_ERR,
			   explain(in, request->length == sizeof(u64) ?
				       "the atomic's address is not a multiple of 8" :
				       "the atomic's address is not a multiple of 4",
				   "it is %#llx", request->remote_addr));
	*range = (struct ib_sge){ request->remote_addr, request->length, request->rkey };
	*source = remote_cursor(in, range, 0, access,
				atomic ? IB_ODP_SUPPORT_ATOMIC : IB_ODP_SUPPORT_READ);
	return SOFTHCA_ACK;
}

static enum softhca_verdict grant_rd_atomic(struct arrival *in)
{
	struct softhca_qp *sender = in->fragment->sender;
	struct softhca_cursor source __uninitialized;
	enum softhca_verdict verdict;
	struct ib_sge range;
	const char *why;

	verdict = check_rd_atomic(in, &range, &source);
	if (verdict != SOFTHCA_ACK)
		return verdict;
	if (in->fragment->rd_atomic_pending >= in->qp->attrs.max_dest_rd_atomic)
		return nak(in, SOFTHCA_NAK_INVALID, IB_EVENT_QP_ACCESS_ERR,
			   explain(in,
				   "more reads and atomics are in flight than the responder's max_dest_rd_atomic",
				   "this makes %u, and QP %#x takes %u",
				   in->fragment->rd_atomic_pending + 1, in->qp->ib.qp_num,
				   in->qp->attrs.max_dest_rd_atomic));
	if (sender && unlikely(sender->attrs.max_rd_atomic > in->qp->attrs.max_dest_rd_atomic))
		softhca_report_read_depth(sender, in->qp);
	why = softhca_cursor_check(&source);
	if (!why && softhca_dev_pages(in->port->dev))
		why = softhca_cursor_probe(&source, min_t(u32, range.length, SOFTHCA_FRAGMENT_MAX));
	if (why)
		return softhca_is_page_fault(why) ? wait_for_page(in, why) :
						    nak_access(in, &source, why);
	softhca_count(in->port, softhca_is_atomic(in->request->opcode) ? SOFTHCA_RX_ATOMICS :
									 SOFTHCA_RX_READS);
	return SOFTHCA_ACK;
}

static enum softhca_verdict execute(struct arrival *in)
{
	const struct softhca_message *message = in->target.message;

	lockdep_assert_held(&in->qp->lock);
	if (in->fragment->first && (message->in_send || message->in_write))
		return nak_invalid(in, "a message began inside another");

	switch (in->request->opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_IMM:
	case IB_WR_SEND_WITH_INV:
		return take_send(in);
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
		return take_write(in);
	case IB_WR_MASKED_ATOMIC_CMP_AND_SWP:
	case IB_WR_MASKED_ATOMIC_FETCH_AND_ADD:
		if (!in->port->dev->profile.has_masked_atomics ||
		    READ_ONCE(in->qp->refuses_masked_atomics))
			return nak_invalid(in, "the responder takes no masked atomics");
		fallthrough;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		return in->fragment->first ? grant_rd_atomic(in) :
					     nak_invalid(in, "a read began inside a message");
	default:
		return nak_invalid(in, "the responder has no such operation");
	}
}

static __always_inline enum softhca_verdict
with_target(struct arrival *in, enum softhca_verdict (*action)(struct arrival *in))
{
	enum softhca_verdict verdict;

	if (!softhca_target_get(in->qp, in->request->xrc_srqn, &in->target))
		return nak_invalid(in, explain(in, "the target's XRC domain has no such SRQ",
					       "remote_srqn is %#x", in->request->xrc_srqn));
	verdict = action(in);
	softhca_target_put(in->qp, &in->target);
	return verdict;
}

static enum softhca_verdict execute_for_initiator(struct arrival *in)
{
	enum softhca_verdict verdict;

	in->target.message = softhca_dct_get_message(in->qp, in->fragment);
	if (!in->target.message)
		return nak_rnr(in, "the DC target has no room for another initiator's message");
	verdict = execute(in);
	softhca_dct_put_message(in->qp, in->target.message);
	return verdict;
}

/* *@psn is the one that is expected. */
static __always_inline enum softhca_verdict respond_connected(struct arrival *in, u32 *psn)
{
	const struct softhca_fragment *fragment = in->fragment;
	enum softhca_verdict verdict = check_sequence(in, psn);
	struct softhca_qp *qp = in->qp;
	u32 mtu = softhca_qp_mtu(qp);
	u32 length = fragment->length;

	if (verdict != SOFTHCA_ACK)
		return verdict;
	if (unlikely(qp->state == IB_QPS_RTR && !qp->rq.established && !is_dc_target(in))) {
		qp->rq.established = true;
		softhca_qp_raise(qp, IB_EVENT_COMM_EST);
	}
	if (!fits_mtu(fragment, mtu))
		return nak_invalid(in, explain_mtu(in, mtu));

	verdict = is_dc_target(in) ? with_target(in, execute_for_initiator) :
				     with_target(in, execute);
	if (verdict != SOFTHCA_ACK)
		return verdict;
	/* A read uses up the PSNs of its response. */
	if (in->request->opcode == IB_WR_RDMA_READ)
		length = in->request->length;
	*psn = (*psn + softhca_packets(length, mtu)) & SOFTHCA_NUMBER_MASK;
	qp->rq.messages += fragment->last;
	return SOFTHCA_ACK;
}

static const char *check_ready(const struct softhca_qp *qp)
{
	lockdep_assert_held(&qp->lock);
	if (qp->state < IB_QPS_RTR)
		return "the peer QP has not reached RTR";
	return qp->state == IB_QPS_ERR ? "the peer QP is in ERR" : NULL;
}

static enum softhca_verdict check_migration(const struct arrival *in)
{
	if (likely(in->qp->mig_state == IB_MIG_MIGRATED))
		return SOFTHCA_ACK;
	return softhca_migration_check(in->qp, in->port, in->fragment);
}

static u32 reply_qpn(const struct arrival *in)
{
	return is_dc_target(in) ? in->fragment->src_qpn : in->qp->attrs.dest_qpn;
}

enum softhca_verdict softhca_respond(struct softhca_qp *qp, struct softhca_port *port,
				     struct softhca_fragment *fragment)
{
	struct arrival in = { qp, port, fragment, fragment->request };
	u32 own_psn = fragment->psn, *psn = &qp->rq.psn;
	enum softhca_verdict verdict;

	guard(spinlock_bh)(&qp->lock);
	fragment->reply_qpn = reply_qpn(&in);
	fragment->why = check_ready(qp);
	verdict = fragment->why ? SOFTHCA_DROP : check_migration(&in);
	if (verdict != SOFTHCA_ACK)
		return verdict;
	fragment->why = check_address(&in);
	if (fragment->why)
		return SOFTHCA_DROP;
	if (softhca_is_datagram(qp->type))
		return with_target(&in, take_send);
	if (is_dc_target(&in))
		psn = fragment->dc_psn ?: &own_psn;
	return respond_connected(&in, psn);
}
EXPORT_SYMBOL_GPL(softhca_respond);

static enum softhca_verdict serve(struct arrival *in)
{
	struct softhca_fragment *fragment = in->fragment;
	struct softhca_cursor source __uninitialized;
	enum softhca_verdict verdict;
	struct ib_sge range;
	u64 original;

	verdict = check_rd_atomic(in, &range, &source);
	if (verdict != SOFTHCA_ACK)
		return verdict;
	source.offset = in->offset;
	if (softhca_is_atomic(in->request->opcode)) {
		if (softhca_atomic(&source, in->request, &original))
			return nak_access(in, &source, source.fault);
		source = softhca_cursor_flat(&original, sizeof(original));
	}
	if (softhca_copy(fragment->payload, &source, fragment->length, fragment->last))
		return SOFTHCA_ACK;
	if (softhca_is_page_fault(source.fault))
		return reject(in, SOFTHCA_BUSY, source.fault);
	return source.fault ? nak_access(in, &source, source.fault) :
			      reject(in, SOFTHCA_SENDER_FAULT, fragment->payload->fault);
}

enum softhca_verdict softhca_serve(struct softhca_qp *qp, struct softhca_port *port,
				   struct softhca_fragment *fragment, u32 offset)
{
	struct arrival in = { qp, port, fragment, fragment->request, .offset = offset };
	enum softhca_verdict verdict;

	guard(spinlock_bh)(&qp->lock);
	fragment->reply_qpn = reply_qpn(&in);
	fragment->why = qp->rq.sent_nak ? NULL : check_ready(qp);
	verdict = fragment->why ? SOFTHCA_DROP : check_migration(&in);
	if (verdict != SOFTHCA_ACK)
		return verdict;
	fragment->why = check_address(&in);
	if (!fragment->why && fragment->src_qpn != fragment->reply_qpn)
		fragment->why = explain(&in, "the peer QP is connected to another QP",
					"its dest_qp_num is %#x", qp->attrs.dest_qpn);
	return fragment->why ? SOFTHCA_DROP : with_target(&in, serve);
}
EXPORT_SYMBOL_GPL(softhca_serve);

enum softhca_verdict softhca_respond_in_order(struct softhca_qp *qp,
					      struct softhca_fragment *fragment)
{
	struct arrival in = { qp, softhca_qp_port(qp), fragment, fragment->request };

	if (check_ready(qp))
		return SOFTHCA_DROP;
	fragment->av = &qp->attrs.av;
	fragment->pkey = softhca_port_pkey(in.port, qp->attrs.pkey_index);
	return with_target(&in, execute);
}

enum softhca_verdict softhca_serve_in_order(struct softhca_qp *qp,
					    struct softhca_fragment *fragment, u32 offset)
{
	struct arrival in = { qp, softhca_qp_port(qp), fragment, fragment->request,
			      .offset = offset };

	return check_ready(qp) ? SOFTHCA_DROP : with_target(&in, serve);
}
