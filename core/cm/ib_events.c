// SPDX-License-Identifier: GPL-2.0
/*
 * Telling a connection's owner, one event at a time and in order. Handlers may
 * sleep, so they run from a work item and hold up neither the port nor the timers.
 *
 * A request waits in its listener's queue. Whatever else happens to the new
 * connection waits in that connection's own, until the request has been told.
 */
#include <linux/wait_bit.h>
#include <rdma/ib_cache.h>

#include "core.h"
#include "ib_conn.h"

static u16 arrival_pkey(const struct cm_conn *conn)
{
	u16 pkey = 0;

	ib_get_cached_pkey(conn->id.device, conn->peer.agent->port_num, conn->peer.pkey_index,
			   &pkey);
	return pkey;
}

/* Read depths change sides: what the peer initiates, we respond to. */
static void describe_req(struct cm_conn *conn, struct cm_req_msg *req, struct ib_cm_event *event)
{
	event->private_data = IBA_GET_MEM_PTR(CM_REQ_PRIVATE_DATA, req);
	event->param.req_rcvd = (struct ib_cm_req_event_param) {
		.listen_id = &conn->listener->id,
		.bth_pkey = arrival_pkey(conn),
		.port = conn->peer.agent->port_num,
		.primary_path = &conn->peer.path,
		.ppath_sgid_attr = conn->peer.sgid,
		.remote_ca_guid = cpu_to_be64(IBA_GET(CM_REQ_LOCAL_CA_GUID, req)),
		.remote_qkey = IBA_GET(CM_REQ_LOCAL_Q_KEY, req),
		.remote_qpn = conn->qp.remote_qpn,
		.qp_type = conn->qp.qp_type,
		.starting_psn = IBA_GET(CM_REQ_STARTING_PSN, req),
		.responder_resources = IBA_GET(CM_REQ_INITIATOR_DEPTH, req),
		.initiator_depth = IBA_GET(CM_REQ_RESPONDER_RESOURCES, req),
		.local_cm_response_timeout = IBA_GET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, req),
		.remote_cm_response_timeout = IBA_GET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, req),
		.flow_control = IBA_GET(CM_REQ_END_TO_END_FLOW_CONTROL, req),
		.retry_count = IBA_GET(CM_REQ_RETRY_COUNT, req),
		.rnr_retry_count = IBA_GET(CM_REQ_RNR_RETRY_COUNT, req),
		.srq = IBA_GET(CM_REQ_SRQ, req),
		.ece = { IBA_GET(CM_REQ_VENDOR_ID, req), be32_to_cpu(req->hdr.attr_mod) },
	};
}

static void describe_rep(struct cm_conn *conn, struct cm_rep_msg *rep, struct ib_cm_event *event)
{
	event->private_data = IBA_GET_MEM_PTR(CM_REP_PRIVATE_DATA, rep);
	event->param.rep_rcvd = (struct ib_cm_rep_event_param) {
		.remote_ca_guid = cpu_to_be64(IBA_GET(CM_REP_LOCAL_CA_GUID, rep)),
		.remote_qkey = IBA_GET(CM_REP_LOCAL_Q_KEY, rep),
		.remote_qpn = conn->qp.remote_qpn,
		.starting_psn = IBA_GET(CM_REP_STARTING_PSN, rep),
		.responder_resources = IBA_GET(CM_REP_INITIATOR_DEPTH, rep),
		.initiator_depth = IBA_GET(CM_REP_RESPONDER_RESOURCES, rep),
		.target_ack_delay = IBA_GET(CM_REP_TARGET_ACK_DELAY, rep),
		.failover_accepted = IBA_GET(CM_REP_FAILOVER_ACCEPTED, rep),
		.flow_control = IBA_GET(CM_REP_END_TO_END_FLOW_CONTROL, rep),
		.rnr_retry_count = IBA_GET(CM_REP_RNR_RETRY_COUNT, rep),
		.srq = IBA_GET(CM_REP_SRQ, rep),
		.ece.vendor_id = IBA_GET(CM_REP_VENDOR_ID_H, rep) << 16 |
				 IBA_GET(CM_REP_VENDOR_ID_M, rep) << 8 |
				 IBA_GET(CM_REP_VENDOR_ID_L, rep),
		.ece.attr_mod = be32_to_cpu(rep->hdr.attr_mod),
	};
}

static void describe_rej(struct cm_rej_msg *rej, struct ib_cm_event *event)
{
	event->private_data = IBA_GET_MEM_PTR(CM_REJ_PRIVATE_DATA, rej);
	event->param.rej_rcvd = (struct ib_cm_rej_event_param) {
		.reason = IBA_GET(CM_REJ_REASON, rej),
		.ari = IBA_GET_MEM_PTR(CM_REJ_ARI, rej),
		.ari_length = min_t(u8, IBA_GET(CM_REJ_REJECTED_INFO_LENGTH, rej),
				    IB_CM_REJ_ARI_LENGTH),
	};
}

static void describe_sidr_req(struct cm_conn *conn, struct cm_sidr_req_msg *req,
			      struct ib_cm_event *event)
{
	event->private_data = IBA_GET_MEM_PTR(CM_SIDR_REQ_PRIVATE_DATA, req);
	event->param.sidr_req_rcvd = (struct ib_cm_sidr_req_event_param) {
		.listen_id = &conn->listener->id,
		.service_id = conn->id.service_id,
		.sgid_attr = conn->peer.sgid,
		.bth_pkey = arrival_pkey(conn),
		.port = conn->peer.agent->port_num,
		.pkey = IBA_GET(CM_SIDR_REQ_PARTITION_KEY, req),
	};
}

static void describe_sidr_rep(struct cm_conn *conn, struct cm_sidr_rep_msg *rep,
			      struct ib_cm_event *event)
{
	event->private_data = IBA_GET_MEM_PTR(CM_SIDR_REP_PRIVATE_DATA, rep);
	event->param.sidr_rep_rcvd = (struct ib_cm_sidr_rep_event_param) {
		.status = IBA_GET(CM_SIDR_REP_STATUS, rep),
		.qkey = IBA_GET(CM_SIDR_REP_Q_KEY, rep),
		.qpn = IBA_GET(CM_SIDR_REP_QPN, rep),
		.sgid_attr = conn->peer.sgid,
		.info = IBA_GET_MEM_PTR(CM_SIDR_REP_ADDITIONAL_INFORMATION, rep),
		.info_len = min_t(u8, IBA_GET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, rep),
				  IB_CM_SIDR_REP_INFO_LENGTH),
	};
}

static void describe(struct cm_conn *conn, union cm_mad *mad, struct ib_cm_event *event)
{
	switch (cm_message_of(mad)) {
	case CM_REQ:
		describe_req(conn, &mad->req, event);
		break;
	case CM_MRA:
		event->private_data = IBA_GET_MEM_PTR(CM_MRA_PRIVATE_DATA, &mad->mra);
		event->param.mra_rcvd.service_timeout = IBA_GET(CM_MRA_SERVICE_TIMEOUT, &mad->mra);
		break;
	case CM_REJ:
		describe_rej(&mad->rej, event);
		break;
	case CM_REP:
		describe_rep(conn, &mad->rep, event);
		break;
	case CM_RTU:
		event->private_data = IBA_GET_MEM_PTR(CM_RTU_PRIVATE_DATA, &mad->rtu);
		break;
	case CM_DREQ:
		event->private_data = IBA_GET_MEM_PTR(CM_DREQ_PRIVATE_DATA, &mad->dreq);
		break;
	case CM_DREP:
		event->private_data = IBA_GET_MEM_PTR(CM_DREP_PRIVATE_DATA, &mad->drep);
		break;
	case CM_SIDR_REQ:
		describe_sidr_req(conn, &mad->sidr_req, event);
		break;
	case CM_SIDR_REP:
		describe_sidr_rep(conn, &mad->sidr_rep, event);
		break;
	default:
		if (event->event != IB_CM_USER_ESTABLISHED && event->event != IB_CM_TIMEWAIT_EXIT)
			event->param.send_status = IB_WC_RESP_TIMEOUT_ERR;
	}
}

static bool begin_handling(struct cm_conn *conn)
{
	guard(spinlock)(&conn->events_lock);
	if (conn->orphan)
		return false;
	WRITE_ONCE(conn->handling, current);
	return true;
}

static void end_handling(struct cm_conn *conn)
{
	/* The barrier pairs with the one in wait_var_event(). */
	smp_store_mb(conn->handling, NULL);
	wake_up_var(&conn->handling);
}

static void tell_owner(struct cm_event *queued)
{
	struct ib_cm_event event = { .event = queued->type };
	struct cm_conn *conn = queued->conn;
	int err;

	if (!begin_handling(conn))
		return;
	describe(conn, &queued->mad, &event);
	err = conn->id.cm_handler(&conn->id, &event);
	if (err)
		cm_disown(conn, err);
	end_handling(conn);
}

static void tell_listener(struct cm_conn *listener, struct cm_event *request)
{
	struct cm_conn *conn = request->conn;
	bool more;

	if (begin_handling(listener)) {
		conn->id.cm_handler = listener->id.cm_handler;
		conn->id.context = listener->id.context;
		tell_owner(request);
		end_handling(listener);
	} else {
		cm_try_send(conn, CM_REJ, IB_CM_REJ_INVALID_SERVICE_ID);
		cm_disown(conn, -ECONNREFUSED);
	}

	scoped_guard(spinlock, &conn->events_lock) {
		conn->listener = NULL;
		more = conn->queued;
	}
	if (more)
		cm_start_delivery(conn);
}

static struct cm_event *next_event(struct cm_conn *conn)
{
	struct cm_event *event;

	guard(spinlock)(&conn->events_lock);
	if (conn->listener || !conn->queued)
		return NULL;
	event = list_first_entry(&conn->events, struct cm_event, link);
	list_del(&event->link);
	WRITE_ONCE(conn->queued, conn->queued - 1);
	return event;
}

void cm_deliver_events(struct work_struct *work)
{
	struct cm_conn *conn = container_of(work, struct cm_conn, deliver);
	struct cm_event *event;

	if (READ_ONCE(conn->comm_est)) {
		guard(mutex)(&conn->lock);
		cm_step(conn, CM_COMM_EST, NULL);
	}

	while ((event = next_event(conn))) {
		if (event->conn == conn)
			tell_owner(event);
		else
			tell_listener(conn, event);
		cm_put(event->conn);
		kmem_cache_free(cm_event_cache, event);
		cond_resched();
	}
	cm_put(conn);
}

/* Called from a QP's event handler, which may not sleep. */
int ib_cm_notify(struct ib_cm_id *cm_id, enum ib_event_type event)
{
	enum ib_cm_state state = READ_ONCE(cm_id->state);
	struct cm_conn *conn = to_cm_conn(cm_id);

	/* With one path, a migration changes nothing. */
	if (event == IB_EVENT_PATH_MIG && state == IB_CM_ESTABLISHED)
		return 0;
	if (event != IB_EVENT_COMM_EST)
		return ib_refuse(cm_id->device, -EINVAL, "notify",
				 "event %d is neither COMM_EST nor, once established, PATH_MIG",
				 event);
	/* The RTU has won the race, which is no fault of the caller's. */
	if (state == IB_CM_ESTABLISHED)
		return -EISCONN;
	if (!cm_find_rule(state, CM_COMM_EST))
		return cm_wrong_state(conn, "notify", "COMM_EST");
	if (xchg(&conn->comm_est, true))
		return -EISCONN;
	cm_start_delivery(conn);
	return 0;
}
EXPORT_SYMBOL(ib_cm_notify);
