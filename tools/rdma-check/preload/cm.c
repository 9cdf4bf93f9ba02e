// SPDX-License-Identifier: GPL-2.0
/*
 * librdmacm. Its functions call each other, and put up with some of those failing, so only the
 * program's own call is reported. The verbs that it calls go through their own hooks.
 */
#include <netdb.h>
#include <rdma/rdma_cma.h>
#include <rdma/rdma_verbs.h>

#include "hooks.h"

#define REJECTED_NO_LISTENER	8
#define REJECTED_BY_PEER	28

struct cm_call {
	const char *name;
	const struct trace *here;
	unsigned int failures_before;
	char cause[200];	/* that librdmacm is going to refuse it for */
};

/* From when the program gets it until it acknowledges it. */
struct cm_event {
	struct map_node node;
	struct rdma_cm_id *owner;
};

static struct map unacknowledged;

#define cm_begin() (start_up(), begin(__func__, trace_if_checking()))
#define suspect(call, ...) snprintf((call)->cause, sizeof((call)->cause), __VA_ARGS__)

/* Takes all of this thread's, and leaves the latest in @report. */
static bool take_refusals(struct softhca_report *report)
{
	bool any = false;

	while (kernel_take("refused", false, report))
		any = true;
	return any;
}

static struct cm_call begin(const char *name, const struct trace *here)
{
	struct softhca_report stale;

	if (here && !cm_depth) {
		int error = errno;

		kernel_listen();
		errno = error;
		guard_state();
		kernel_drain();
		take_refusals(&stale);
	}
	cm_depth++;
	return (struct cm_call){ name, here, failures_reported, "" };
}

static void add_event_details(const struct rdma_cm_event *event)
{
	struct softhca_report report;

	if (kernel_take("cm-failure", true, &report))
		finding_detail("kernel", "%s", report.text);
	if (!event || event->event != RDMA_CM_EVENT_REJECTED)
		return;
	if (event->status == REJECTED_NO_LISTENER)
		finding_detail("cause", "nobody listens on that port");
	else if (event->status == REJECTED_BY_PEER)
		finding_detail("cause", "the peer has rejected the request, or dropped it");
}

static void report_failure(const struct cm_call *call, const struct rdma_cm_id *id, int error)
{
	struct softhca_report report;

	guard_state();
	kernel_drain();
	finding_begin("call-failed", "%s failed with %s", call->name, error_name(error));
	if (id && id->verbs)
		finding_device(id->verbs->device->name);
	if (take_refusals(&report))
		finding_detail("kernel", "%s", report.text);
	else if (*call->cause)
		finding_detail("cause", "%s", call->cause);
	else if (error == ENODEV || error == ENOENT)
		finding_detail("cause",
			       "there is no such RDMA device, or no /dev/infiniband/rdma_cm");
	add_event_details(id ? id->event : NULL);
	finding_trace("called", call->here);
	finding_send();
}

/* EAGAIN is for a channel that does not block. */
static int cm_end(const struct cm_call *call, const struct rdma_cm_id *id, int status)
{
	if (!--cm_depth && call->here && status && errno != EAGAIN && errno != EINTR &&
	    failures_reported == call->failures_before)
		report_failure(call, id, errno);
	return status;
}

#define cm_checked(id, real) ({			\
	struct cm_call call_ = cm_begin();	\
						\
	cm_end(&call_, id, real);		\
})

/* Its outcome comes as an event, which should name this place. */
static void await_event(const struct cm_call *call, struct rdma_cm_id *id)
{
	struct cm_id *record;

	if (!call->here)
		return;
	guard_state();
	record = object_find(KIND_CM_ID, id);
	if (record) {
		record->call = call->name;
		record->called = call->here;
	}
}

/* Events */

static bool is_failure(const struct rdma_cm_event *event)
{
	switch (event->event) {
	case RDMA_CM_EVENT_REJECTED:
		/* That is the programs' own protocol. */
		return event->status != REJECTED_BY_PEER;
	case RDMA_CM_EVENT_ADDR_ERROR:
	case RDMA_CM_EVENT_ROUTE_ERROR:
	case RDMA_CM_EVENT_CONNECT_ERROR:
	case RDMA_CM_EVENT_UNREACHABLE:
	case RDMA_CM_EVENT_MULTICAST_ERROR:
	case RDMA_CM_EVENT_DEVICE_REMOVAL:
		return true;
	default:
		return false;
	}
}

static void report_event(const struct rdma_cm_event *event, const struct trace *here)
{
	const struct cm_id *id = object_find(KIND_CM_ID, event->id);

	kernel_drain();
	finding_begin("cm-event", "%s ends in %s, with status %d%s%s",
		      id && id->call ? id->call : "a CM ID", rdma_event_str(event->event),
		      event->status, event->status < 0 ? ", " : "",
		      event->status < 0 ? error_name(-event->status) : "");
	if (event->id->verbs)
		finding_device(event->id->verbs->device->name);
	add_event_details(event);
	finding_trace("called", id ? id->called : NULL);
	finding_trace("event read", here);
	finding_send();
}

static void take_event(const struct cm_call *call, struct rdma_cm_event *event)
{
	bool is_request = event->event == RDMA_CM_EVENT_CONNECT_REQUEST;
	struct cm_event *record = allocate(sizeof(*record));
	struct cm_id *owner;

	guard_state();
	record->owner = is_request ? event->listen_id : event->id;
	map_add(&unacknowledged, &record->node, event, 0);
	owner = object_find(KIND_CM_ID, record->owner);
	if (owner) {
		owner->object.async_events.count++;
		owner->object.async_events.last = call->here;
		owner->unacknowledged++;
	}
	if (is_request)
		object_add(KIND_CM_ID, event->id, NULL, call->here);
	if (cm_depth == 1 && is_failure(event))
		report_event(event, call->here);
}

EXPORT int rdma_get_cm_event(struct rdma_event_channel *channel, struct rdma_cm_event **event)
{
	struct cm_call call = cm_begin();
	int status;

	/* The thread may be cancelled while it waits, and its clean-up handlers are not within. */
	cm_depth--;
	status = next(rdma_get_cm_event)(channel, event);
	cm_depth++;
	if (!event)
		suspect(&call, "event is NULL");
	if (!status && call.here)
		take_event(&call, *event);
	return cm_end(&call, NULL, status);
}

static void forget_event(const struct rdma_cm_event *event)
{
	struct cm_event *record;
	struct cm_id *owner;

	guard_state();
	record = (struct cm_event *)map_find(&unacknowledged, event, 0);
	if (!record)
		return;
	owner = object_find(KIND_CM_ID, record->owner);
	if (owner && owner->unacknowledged)
		owner->unacknowledged--;
	map_remove(&unacknowledged, &record->node);
	release(record);
}

EXPORT int rdma_ack_cm_event(struct rdma_cm_event *event)
{
	if (settings.checking)
		forget_event(event);
	return cm_checked(NULL, next(rdma_ack_cm_event)(event));
}

/* An ID without a channel keeps its latest event, and librdmacm acknowledges that itself. */
uint32_t cm_unacknowledged(const struct cm_id *record)
{
	const struct rdma_cm_id *id = record->object.handle;
	const struct cm_event *kept = (struct cm_event *)map_find(&unacknowledged, id->event, 0);

	return record->unacknowledged - (kept && kept->owner == id);
}

/* IDs */

EXPORT struct rdma_event_channel *rdma_create_event_channel(void)
{
	struct cm_call call = cm_begin();
	struct rdma_event_channel *channel = next(rdma_create_event_channel)();

	cm_end(&call, NULL, !channel);
	return channel;
}

EXPORT int rdma_create_id(struct rdma_event_channel *channel, struct rdma_cm_id **id, void *context,
			  enum rdma_port_space space)
{
	struct cm_call call = cm_begin();
	int status = next(rdma_create_id)(channel, id, context, space);

	if (!status && call.here) {
		guard_state();
		object_add(KIND_CM_ID, *id, NULL, call.here);
	}
	return cm_end(&call, NULL, status);
}

static struct object *await_acknowledgments_of(const struct cm_call *call, struct rdma_cm_id *id)
{
	struct object *record;

	if (!call->here)
		return NULL;
	state_lock();
	record = object_find(KIND_CM_ID, id);
	state_unlock();
	if (record && !record->inherited)
		await_acknowledgments(record, call->name, call->here);
	return record;
}

EXPORT int rdma_destroy_id(struct rdma_cm_id *id)
{
	struct cm_call call = cm_begin();
	struct object *record = await_acknowledgments_of(&call, id);
	int status = next(rdma_destroy_id)(id);

	if (!status && record) {
		guard_state();
		object_remove(record);
	}
	return cm_end(&call, NULL, status);
}

EXPORT int rdma_migrate_id(struct rdma_cm_id *id, struct rdma_event_channel *channel)
{
	struct cm_call call = cm_begin();

	await_acknowledgments_of(&call, id);
	if (!channel)
		suspect(&call, "the ID has no channel of the program's as it is");
	return cm_end(&call, id, next(rdma_migrate_id)(id, channel));
}

EXPORT int rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *info, struct ibv_pd *pd,
			  struct ibv_qp_init_attr *attr)
{
	return cm_checked(NULL, next(rdma_create_ep)(id, info, pd, attr));
}

EXPORT int rdma_set_option(struct rdma_cm_id *id, int level, int name, void *value, size_t length)
{
	return cm_checked(id, next(rdma_set_option)(id, level, name, value, length));
}

/* Addresses */

static void check_family(struct cm_call *call, const char *name, const struct sockaddr *address)
{
	if (!address)
		suspect(call, "%s is NULL", name);
	else if (address->sa_family != AF_INET && address->sa_family != AF_INET6 &&
		 address->sa_family != AF_IB)
		suspect(call, "%s has sa_family %d, and needs AF_INET, AF_INET6 or AF_IB", name,
			address->sa_family);
}

EXPORT int rdma_getaddrinfo(const char *node, const char *service,
			    const struct rdma_addrinfo *hints, struct rdma_addrinfo **result)
{
	struct cm_call call = cm_begin();
	int status = next(rdma_getaddrinfo)(node, service, hints, result), error = errno;

	/* Other than -1, it is getaddrinfo()'s. */
	if (status && status != -1) {
		suspect(&call, "%s, port %s: %s", node ?: "no node", service ?: "none",
			gai_strerror(status));
		errno = EINVAL;
	} else if (!node && !service && !hints) {
		suspect(&call, "node, service and hints are all NULL");
	}
	cm_end(&call, NULL, status);
	errno = error;
	return status;
}

EXPORT int rdma_bind_addr(struct rdma_cm_id *id, struct sockaddr *address)
{
	struct cm_call call = cm_begin();

	check_family(&call, "addr", address);
	return cm_end(&call, id, next(rdma_bind_addr)(id, address));
}

EXPORT int rdma_resolve_addr(struct rdma_cm_id *id, struct sockaddr *source,
			     struct sockaddr *destination, int timeout_ms)
{
	struct cm_call call = cm_begin();

	if (source)
		check_family(&call, "src_addr", source);
	check_family(&call, "dst_addr", destination);
	await_event(&call, id);
	return cm_end(&call, id, next(rdma_resolve_addr)(id, source, destination, timeout_ms));
}

static void check_bound(struct cm_call *call, const struct rdma_cm_id *id)
{
	if (!id->verbs)
		suspect(call, "the ID has no device yet: bind it, or wait for ADDR_RESOLVED");
}

EXPORT int rdma_resolve_route(struct rdma_cm_id *id, int timeout_ms)
{
	struct cm_call call = cm_begin();

	await_event(&call, id);
	return cm_end(&call, id, next(rdma_resolve_route)(id, timeout_ms));
}

EXPORT int rdma_join_multicast(struct rdma_cm_id *id, struct sockaddr *address, void *context)
{
	struct cm_call call = cm_begin();

	check_family(&call, "addr", address);
	await_event(&call, id);
	return cm_end(&call, id, next(rdma_join_multicast)(id, address, context));
}

EXPORT int rdma_join_multicast_ex(struct rdma_cm_id *id, struct rdma_cm_join_mc_attr_ex *attr,
				  void *context)
{
	uint32_t needed = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS;
	struct cm_call call = cm_begin();

	if (attr->comp_mask != needed)
		suspect(&call, "comp_mask is %#x, and must be %#x", attr->comp_mask, needed);
	else if (attr->join_flags >= RDMA_MC_JOIN_FLAG_RESERVED)
		suspect(&call, "join_flags %u is unknown", attr->join_flags);
	else
		check_family(&call, "addr", attr->addr);
	await_event(&call, id);
	return cm_end(&call, id, next(rdma_join_multicast_ex)(id, attr, context));
}

EXPORT int rdma_leave_multicast(struct rdma_cm_id *id, struct sockaddr *address)
{
	struct cm_call call = cm_begin();

	suspect(&call, "the ID has not joined that group");
	check_family(&call, "addr", address);
	return cm_end(&call, id, next(rdma_leave_multicast)(id, address));
}

/* Queues */

static void check_qp(struct cm_call *call, const struct rdma_cm_id *id, const struct ibv_pd *pd,
		     const struct ibv_cq *send_cq, const struct ibv_cq *recv_cq)
{
	if (id->qp)
		suspect(call, "the ID already has QP %#x", id->qp->qp_num);
	else if (pd && pd->context != id->verbs)
		suspect(call, "the PD is of another context than id->verbs; allocate it from that");
	else if ((id->send_cq && send_cq && id->send_cq != send_cq) ||
		 (id->recv_cq && recv_cq && id->recv_cq != recv_cq))
		suspect(call, "the ID already has CQs, and those given are others");
	check_bound(call, id);
}

EXPORT int rdma_create_qp(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct cm_call call = cm_begin();

	check_qp(&call, id, pd, attr->send_cq, attr->recv_cq);
	return cm_end(&call, id, next(rdma_create_qp)(id, pd, attr));
}

EXPORT int rdma_create_qp_ex(struct rdma_cm_id *id, struct ibv_qp_init_attr_ex *attr)
{
	struct cm_call call = cm_begin();

	check_qp(&call, id, attr->comp_mask & IBV_QP_INIT_ATTR_PD ? attr->pd : NULL, attr->send_cq,
		 attr->recv_cq);
	return cm_end(&call, id, next(rdma_create_qp_ex)(id, attr));
}

EXPORT int rdma_create_srq(struct rdma_cm_id *id, struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	return cm_checked(id, next(rdma_create_srq)(id, pd, attr));
}

EXPORT int rdma_create_srq_ex(struct rdma_cm_id *id, struct ibv_srq_init_attr_ex *attr)
{
	struct cm_call call = cm_begin();

	if (!(attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE))
		suspect(&call, "comp_mask lacks IBV_SRQ_INIT_ATTR_TYPE");
	return cm_end(&call, id, next(rdma_create_srq_ex)(id, attr));
}

EXPORT int rdma_init_qp_attr(struct rdma_cm_id *id, struct ibv_qp_attr *attr, int *mask)
{
	return cm_checked(id, next(rdma_init_qp_attr)(id, attr, mask));
}

/* Connections */

/* Only after a failure, as this asks the device. */
static int end_connecting(struct cm_call *call, struct rdma_cm_id *id,
			  const struct rdma_conn_param *param, int status)
{
	struct ibv_device_attr limits;
	int error = errno;

	if (!status || !call->here || error != EINVAL)
		return cm_end(call, id, status);
	if (!param && !id->qp)
		suspect(call, "an ID without a QP needs conn_param");
	if (param && id->verbs && !ibv_query_device(id->verbs, &limits)) {
		if (param->responder_resources != RDMA_MAX_RESP_RES &&
		    param->responder_resources > limits.max_qp_rd_atom)
			suspect(call, "responder_resources %u exceeds max_qp_rd_atom %d",
				param->responder_resources, limits.max_qp_rd_atom);
		if (param->initiator_depth != RDMA_MAX_INIT_DEPTH &&
		    param->initiator_depth > limits.max_qp_init_rd_atom)
			suspect(call, "initiator_depth %u exceeds max_qp_init_rd_atom %d",
				param->initiator_depth, limits.max_qp_init_rd_atom);
	}
	errno = error;
	return cm_end(call, id, status);
}

/* An iWARP QP is connected by the kernel, with no verb to tell where. */
static void begin_connecting(const struct cm_call *call, struct rdma_cm_id *id)
{
	struct qp *qp;

	await_event(call, id);
	if (!call->here)
		return;
	guard_state();
	qp = object_find(KIND_QP, id->qp);
	if (qp)
		qp->cm_connected = call->here;
}

EXPORT int rdma_connect(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	struct cm_call call = cm_begin();

	begin_connecting(&call, id);
	return end_connecting(&call, id, param, next(rdma_connect)(id, param));
}

EXPORT int rdma_accept(struct rdma_cm_id *id, struct rdma_conn_param *param)
{
	struct cm_call call = cm_begin();

	begin_connecting(&call, id);
	return end_connecting(&call, id, param, next(rdma_accept)(id, param));
}

EXPORT int rdma_listen(struct rdma_cm_id *id, int backlog)
{
	return cm_checked(id, next(rdma_listen)(id, backlog));
}

EXPORT int rdma_get_request(struct rdma_cm_id *listener, struct rdma_cm_id **id)
{
	struct cm_call call = cm_begin();

	suspect(&call, "it takes a listener that was created without an event channel");
	return cm_end(&call, listener, next(rdma_get_request)(listener, id));
}

EXPORT int rdma_reject(struct rdma_cm_id *id, const void *data, uint8_t length)
{
	return cm_checked(id, next(rdma_reject)(id, data, length));
}

EXPORT int rdma_establish(struct rdma_cm_id *id)
{
	struct cm_call call = cm_begin();

	if (id->qp)
		suspect(&call, "it is for an ID without a QP; with one, librdmacm does it");
	return cm_end(&call, id, next(rdma_establish)(id));
}

EXPORT int rdma_notify(struct rdma_cm_id *id, enum ibv_event_type event)
{
	struct cm_call call = cm_begin();
	int status = next(rdma_notify)(id, event);

	/* Its manual calls this one safe to ignore. */
	cm_end(&call, id, status && errno != EISCONN);
	return status;
}

EXPORT int rdma_disconnect(struct rdma_cm_id *id)
{
	struct cm_call call = cm_begin();

	check_bound(&call, id);
	return cm_end(&call, id, next(rdma_disconnect)(id));
}
