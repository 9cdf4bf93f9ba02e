/* SPDX-License-Identifier: GPL-2.0 */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM softhca

#if !defined(SOFTHCA_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define SOFTHCA_TRACE_H

#include <linux/tracepoint.h>
#include <softhca/engine.h>

#include "names.h"

#define SOFTHCA_TRACE_ENUM(prefix, name)	TRACE_DEFINE_ENUM(prefix##name);
#define softhca_trace_name(value, list)	__print_symbolic(value, list(SOFTHCA_NAMED) { -1, "?" })

SOFTHCA_QP_STATES(SOFTHCA_TRACE_ENUM)
SOFTHCA_OPCODES(SOFTHCA_TRACE_ENUM)
SOFTHCA_STATUSES(SOFTHCA_TRACE_ENUM)

TRACE_EVENT(softhca_doorbell,
	TP_PROTO(const struct softhca_context *context, u32 offset, const u8 *bytes, u32 size),
	TP_ARGS(context, offset, bytes, size),
	TP_STRUCT__entry(
		__string(dev, context->ib.device->name)
		__field(u32, offset)
		__dynamic_array(u8, bytes, size)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->offset = offset;
		memcpy(__get_dynamic_array(bytes), bytes, size);
	),
	TP_printk("%s offset=0x%x bytes=%s", __get_str(dev), __entry->offset,
		  __print_hex_str(__get_dynamic_array(bytes), __get_dynamic_array_len(bytes)))
);

TRACE_EVENT(softhca_request,
	TP_PROTO(const struct softhca_qp *qp, const struct softhca_wr *wr),
	TP_ARGS(qp, wr),
	TP_STRUCT__entry(
		__string(dev, qp->ib.device->name)
		__field(u64, remote_addr)
		__field(u32, qpn)
		__field(u32, opcode)
		__field(u32, length)
		__field(u32, rkey)
		__field(u16, sges)
		__field(u8, flags)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->remote_addr = wr->request.remote_addr;
		__entry->qpn = qp->ib.qp_num;
		__entry->opcode = wr->request.opcode;
		__entry->length = wr->request.length;
		__entry->rkey = wr->request.rkey;
		__entry->sges = wr->num_sge;
		__entry->flags = (wr->signaled || qp->signal_all) | wr->fenced << 1 |
				 wr->request.solicited << 2 | !!wr->inline_length << 3;
	),
	TP_printk("%s qpn=0x%x %s length=%u sges=%u remote_addr=0x%llx rkey=0x%x flags=%s",
		  __get_str(dev), __entry->qpn,
		  softhca_trace_name(__entry->opcode, SOFTHCA_OPCODES),
		  __entry->length, __entry->sges, __entry->remote_addr, __entry->rkey,
		  __print_flags(__entry->flags, "|", { 1, "SIGNALED" }, { 2, "FENCE" },
				{ 4, "SOLICITED" }, { 8, "INLINE" }))
);

TRACE_EVENT(softhca_not_acked,
	TP_PROTO(const struct softhca_qp *qp, const char *why),
	TP_ARGS(qp, why),
	TP_STRUCT__entry(
		__string(dev, qp->ib.device->name)
		__string(why, why)
		__field(u32, qpn)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(why);
		__entry->qpn = qp->ib.qp_num;
	),
	TP_printk("%s qpn=0x%x: %s", __get_str(dev), __entry->qpn, __get_str(why))
);

TRACE_EVENT(softhca_completion,
	TP_PROTO(const struct softhca_cq *cq, const struct softhca_wc *wc),
	TP_ARGS(cq, wc),
	TP_STRUCT__entry(
		__string(dev, cq->ib.device->name)
		__field(u32, cqn)
		__field(u32, qpn)
		__field(u32, status)
		__field(u32, length)
		__field(bool, send)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->cqn = cq->number;
		__entry->qpn = wc->qpn;
		__entry->status = wc->ib.status;
		__entry->length = wc->ib.byte_len;
		__entry->send = wc->send;
	),
	TP_printk("%s qpn=0x%x cqn=0x%x %s %s length=%u", __get_str(dev), __entry->qpn,
		  __entry->cqn, __entry->send ? "send" : "receive",
		  softhca_trace_name(__entry->status, SOFTHCA_STATUSES), __entry->length)
);

TRACE_EVENT_CONDITION(softhca_qp_state,
	TP_PROTO(const struct softhca_qp *qp, enum ib_qp_state to),
	TP_ARGS(qp, to),
	TP_CONDITION(qp->state != to),
	TP_STRUCT__entry(
		__string(dev, qp->ib.device->name)
		__field(u32, qpn)
		__field(u8, from)
		__field(u8, to)
	),
	TP_fast_assign(
		__assign_str(dev);
		__entry->qpn = qp->ib.qp_num;
		__entry->from = qp->state;
		__entry->to = to;
	),
	TP_printk("%s qpn=0x%x %s -> %s", __get_str(dev), __entry->qpn,
		  softhca_trace_name(__entry->from, SOFTHCA_QP_STATES),
		  softhca_trace_name(__entry->to, SOFTHCA_QP_STATES))
);

#endif /* SOFTHCA_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
