// SPDX-License-Identifier: GPL-2.0
/*
 * Between a stream's LLP and its QP. iWARP has no acknowledgments and no retries: a send
 * or a write succeeds once it has left, and whatever the peer cannot take ends the connection.
 */
#include "iwarp.h"

static void count_bytes(struct iwarp_stream *stream, bool sent, u32 length)
{
	softhca_count_traffic(stream->port, sent,
			      softhca_packets(length, softhca_qp_mtu(stream->qp)), length);
}

static const char *check_operation(struct softhca_wr *wr)
{
	switch (wr->request.opcode) {
	case IB_WR_SEND:
	case IB_WR_SEND_WITH_INV:
	case IB_WR_RDMA_WRITE:
		return NULL;
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		return wr->num_sge > 1 ? "the read has more SGEs than max_sge_rd" : NULL;
	default:
		return "the card has neither immediate data nor atomics";
	}
}

static const char *check_read_sink(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct softhca_cursor sink = softhca_cursor_local(qp, wr, 0, IWARP_READ_SINK_ACCESS);
	const char *why;

	if (!softhca_cursor_check(&sink))
		return NULL;
	sink.access = IB_ACCESS_LOCAL_WRITE;
	why = softhca_cursor_check(&sink);
	if (why)
		return why;
	return "on iWARP, the buffer that a read fills needs REMOTE_WRITE access";
}

static int stream_issue(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct iwarp_stream *stream = qp->link_state;
	u32 offset = qp->sq.issue_offset;
	int result;

	qp->sq.why = check_operation(wr);
	if (qp->sq.why)
		return IB_WC_LOC_QP_OP_ERR;
	if (softhca_is_rd_atomic(wr->request.opcode))
		qp->sq.why = check_read_sink(qp, wr);
	if (qp->sq.why)
		return IB_WC_LOC_PROT_ERR;
	if (READ_ONCE(stream->ending))
		return SOFTHCA_WAIT;

	result = stream->llp->link.issue(qp, wr);
	if (result == IB_WC_SUCCESS || result == SOFTHCA_MORE)
		count_bytes(stream, true, qp->sq.issue_offset - offset);
	return result;
}

static int stream_finish(struct softhca_qp *qp, struct softhca_wr *wr)
{
	struct iwarp_stream *stream = qp->link_state;
	const char *why;
	int result;

	if (!softhca_is_rd_atomic(wr->request.opcode))
		return IB_WC_SUCCESS;
	result = stream->llp->link.finish(qp, wr);
	if (result || wr->request.opcode != IB_WR_RDMA_READ_WITH_INV || !wr->num_sge)
		return result;

	why = softhca_key_invalidate(qp, qp->ib.pd, softhca_wr_sges(wr)->lkey);
	if (!why)
		return IB_WC_SUCCESS;
	qp->sq.why = why;
	return IB_WC_MW_BIND_ERR;
}

static void stream_failed(struct softhca_qp *qp)
{
	lockdep_assert_held(&qp->lock);
	if (qp->link_state)
		iwarp_stream_end(qp->link_state, IWARP_END_TERMINATE);
}

/* The steps run only in RTS and SQD, where a QP always has its stream. */
const struct softhca_link iwarp_stream_link = {
	.issue = stream_issue,
	.finish = stream_finish,
	.failed = stream_failed,
};

static bool is_live(const struct iwarp_stream *stream)
{
	lockdep_assert_held(&stream->lock);
	return stream->qp && !READ_ONCE(stream->ending);
}

/* Only its QP keeps a stream's card from going away. TCP finds this out for itself. */
static bool is_cut_off(const struct iwarp_stream *stream, const struct softhca_fragment *fragment)
{
	lockdep_assert_held(&stream->lock);
	return stream->qp && unlikely(!READ_ONCE(stream->port->active)) && fragment->sender;
}

static enum iwarp_cause cause_of(enum softhca_verdict verdict, enum ib_wr_opcode opcode)
{
	bool send = opcode == IB_WR_SEND || opcode == IB_WR_SEND_WITH_INV;

	switch (verdict) {
	case SOFTHCA_NAK_RNR:
		return IWARP_CAUSE_NO_BUFFER;
	case SOFTHCA_NAK_INVALID:
		return send ? IWARP_CAUSE_TOO_LONG : IWARP_CAUSE_OPERATION;
	case SOFTHCA_NAK_ACCESS:
		if (send)
			return IWARP_CAUSE_NO_INVALIDATE;
		return opcode == IB_WR_RDMA_WRITE ? IWARP_CAUSE_STAG : IWARP_CAUSE_PROTECTION;
	default:
		return IWARP_CAUSE_LOCAL;
	}
}

/* There is no RNR retry, so a missing receive is fatal. */
static enum softhca_verdict respond(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	enum softhca_verdict verdict;

	guard(spinlock)(&qp->lock);
	verdict = softhca_respond_in_order(qp, fragment);
	if (verdict == SOFTHCA_NAK_RNR) {
		softhca_explain(qp, fragment, fragment->why, "iWARP does not wait for one");
		softhca_qp_fail(qp, IB_QPS_ERR, ib_event_msg(IB_EVENT_QP_FATAL), fragment->why);
		softhca_qp_raise(qp, IB_EVENT_QP_FATAL);
	}
	return verdict;
}

enum softhca_verdict iwarp_stream_deliver(struct iwarp_stream *stream,
					  struct softhca_fragment *fragment)
{
	enum softhca_verdict verdict;

	guard(spinlock_bh)(&stream->lock);
	if (is_cut_off(stream, fragment))
		return SOFTHCA_BUSY;
	if (!is_live(stream))
		return SOFTHCA_DROP;
	verdict = respond(stream->qp, fragment);
	if (verdict == SOFTHCA_CQ_FULL)
		return verdict;
	if (verdict != SOFTHCA_DROP)
		count_bytes(stream, false, fragment->length);
	if (verdict != SOFTHCA_ACK)
		stream->cause = cause_of(verdict, fragment->request->opcode);
	return verdict;
}
EXPORT_SYMBOL_GPL(iwarp_stream_deliver);

enum softhca_verdict iwarp_stream_serve(struct iwarp_stream *stream,
					struct softhca_fragment *fragment, u32 offset)
{
	enum softhca_verdict verdict;

	guard(spinlock_bh)(&stream->lock);
	if (is_cut_off(stream, fragment))
		return SOFTHCA_BUSY;
	if (!is_live(stream))
		return SOFTHCA_DROP;
	spin_lock(&stream->qp->lock);
	verdict = softhca_serve_in_order(stream->qp, fragment, offset);
	spin_unlock(&stream->qp->lock);
	if (verdict == SOFTHCA_ACK)
		count_bytes(stream, true, fragment->length);
	else
		stream->cause = cause_of(verdict, IB_WR_RDMA_READ);
	return verdict;
}
EXPORT_SYMBOL_GPL(iwarp_stream_serve);

static void stream_end_for(struct iwarp_stream *stream, enum iwarp_ending ending, u16 cause)
{
	lockdep_assert_held(&stream->lock);
	stream->cause = cause;
	iwarp_stream_end(stream, ending);
}

bool iwarp_stream_place(struct iwarp_stream *stream, const struct ib_sge *sink, u32 offset,
			struct softhca_fragment *fragment)
{
	struct softhca_cursor to = {
		.sge = sink,
		.num_sge = 1,
		.offset = offset,
		.access = IWARP_READ_SINK_ACCESS,
	};

	guard(spinlock_bh)(&stream->lock);
	if (!is_live(stream))
		return false;
	/* Once the read has been flushed, its buffer is the program's again. */
	guard(spinlock)(&stream->qp->lock);
	if (stream->qp->state == IB_QPS_ERR)
		return false;
	count_bytes(stream, false, fragment->length);
	to.pd = stream->qp->ib.pd;
	if (softhca_copy(&to, fragment->payload, fragment->length, fragment->last))
		return true;
	stream_end_for(stream, IWARP_END_TERMINATE, IWARP_CAUSE_STAG);
	return false;
}
EXPORT_SYMBOL_GPL(iwarp_stream_place);

void iwarp_stream_wake(struct iwarp_stream *stream)
{
	guard(spinlock_bh)(&stream->lock);
	if (stream->qp)
		softhca_sq_acknowledged(stream->qp);
}
EXPORT_SYMBOL_GPL(iwarp_stream_wake);

void iwarp_stream_terminate(struct iwarp_stream *stream, u16 cause)
{
	guard(spinlock_bh)(&stream->lock);
	if (!is_live(stream))
		return;
	softhca_count(stream->port, SOFTHCA_RX_ERRORS);
	softhca_count(stream->port,
		      cause == IWARP_CAUSE_CRC ? SOFTHCA_RX_BAD_CRC : SOFTHCA_RX_MALFORMED);
	stream_end_for(stream, IWARP_END_TERMINATE, cause);
}
EXPORT_SYMBOL_GPL(iwarp_stream_terminate);

void iwarp_stream_terminated(struct iwarp_stream *stream, u16 cause)
{
	guard(spinlock_bh)(&stream->lock);
	if (!READ_ONCE(stream->ending))
		stream_end_for(stream, IWARP_END_PEER_TERMINATED, cause);
}
EXPORT_SYMBOL_GPL(iwarp_stream_terminated);
