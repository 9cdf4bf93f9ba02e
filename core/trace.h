/* SPDX-License-Identifier: GPL-2.0 */
/* In the engine's system, so that one switch traces the whole stack. */
#undef TRACE_SYSTEM
#define TRACE_SYSTEM softhca

#if !defined(IB_CORE_TRACE_H) || defined(TRACE_HEADER_MULTI_READ)
#define IB_CORE_TRACE_H

#include <linux/tracepoint.h>
#include <rdma/ib_cm.h>
#include <rdma/rdma_cm.h>
#include <softhca/report.h>

#define IB_TRACE_CM_STATES(x) \
	x(IB_CM_, IDLE) x(IB_CM_, LISTEN) x(IB_CM_, REQ_SENT) x(IB_CM_, REQ_RCVD) \
	x(IB_CM_, MRA_REQ_SENT) x(IB_CM_, MRA_REQ_RCVD) x(IB_CM_, REP_SENT) x(IB_CM_, REP_RCVD) \
	x(IB_CM_, MRA_REP_SENT) x(IB_CM_, MRA_REP_RCVD) x(IB_CM_, ESTABLISHED) \
	x(IB_CM_, DREQ_SENT) x(IB_CM_, DREQ_RCVD) x(IB_CM_, TIMEWAIT) x(IB_CM_, SIDR_REQ_SENT) \
	x(IB_CM_, SIDR_REQ_RCVD)

#define IB_TRACE_ENUM(prefix, name)	TRACE_DEFINE_ENUM(prefix##name);
#define IB_TRACE_NAME(prefix, name)	{ prefix##name, #name },
#define ib_trace_cm_state(state) \
	__print_symbolic(state, IB_TRACE_CM_STATES(IB_TRACE_NAME) { -1, "?" })

IB_TRACE_CM_STATES(IB_TRACE_ENUM)

TRACE_EVENT(softhca_refusal,
	TP_PROTO(const struct ib_device *device, const char *verb, int error, const char *reason),
	TP_ARGS(device, verb, error, reason),
	TP_STRUCT__entry(
		__string(dev, device ? device->name : "rdma_cm")
		__string(verb, verb)
		__string(reason, reason)
		__field(int, error)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(verb);
		__assign_str(reason);
		__entry->error = error;
	),
	TP_printk("%s %s errno=%d: %s", __get_str(dev), __get_str(verb), __entry->error,
		  __get_str(reason))
);

TRACE_EVENT(softhca_report,
	TP_PROTO(const struct softhca_report *report, pid_t owner),
	TP_ARGS(report, owner),
	TP_STRUCT__entry(
		__string(dev, *report->device ? report->device : "rdma_cm")
		__string(rule, report->rule)
		__string(text, report->text)
		__field(pid_t, owner)
		__field(u32, qpn)
	),
	TP_fast_assign(
		__assign_str(dev);
		__assign_str(rule);
		__assign_str(text);
		__entry->owner = owner;
		__entry->qpn = report->qp_num;
	),
	TP_printk("%s %s owner=%d qpn=0x%x: %s", __get_str(dev), __get_str(rule), __entry->owner,
		  __entry->qpn, __get_str(text))
);

TRACE_EVENT(softhca_cm_state,
	TP_PROTO(const struct ib_cm_id *id, enum ib_cm_state to),
	TP_ARGS(id, to),
	TP_STRUCT__entry(
		__field(u32, local_id)
		__field(u32, remote_id)
		__field(u8, from)
		__field(u8, to)
	),
	TP_fast_assign(
		__entry->local_id = be32_to_cpu(id->local_id);
		__entry->remote_id = be32_to_cpu(id->remote_id);
		__entry->from = id->state;
		__entry->to = to;
	),
	TP_printk("local_id=0x%x remote_id=0x%x %s -> %s", __entry->local_id, __entry->remote_id,
		  ib_trace_cm_state(__entry->from), ib_trace_cm_state(__entry->to))
);

TRACE_EVENT(softhca_cm_event,
	TP_PROTO(const struct rdma_cm_id *id, const struct rdma_cm_event *event),
	TP_ARGS(id, event),
	TP_STRUCT__entry(
		__sockaddr(source, sizeof(struct sockaddr_in6))
		__sockaddr(destination, sizeof(struct sockaddr_in6))
		__string(what, rdma_event_msg(event->event))
		__field(int, status)
	),
	TP_fast_assign(
		__assign_sockaddr(source, &id->route.addr.src_addr, sizeof(struct sockaddr_in6));
		__assign_sockaddr(destination, &id->route.addr.dst_addr,
				  sizeof(struct sockaddr_in6));
		__assign_str(what);
		__entry->status = event->status;
	),
	TP_printk("%pISpc to %pISpc status=%d: %s", __get_sockaddr(source),
		  __get_sockaddr(destination), __entry->status, __get_str(what))
);

#endif /* IB_CORE_TRACE_H */

#undef TRACE_INCLUDE_PATH
#define TRACE_INCLUDE_PATH .
#define TRACE_INCLUDE_FILE trace
#include <trace/define_trace.h>
