// SPDX-License-Identifier: GPL-2.0
/* Received messages: which connection each is for, and what it settles. */
#include <kunit/visibility.h>
#include <rdma/ib_cache.h>

#include "core.h"
#include "ib_conn.h"

/* Requests that a listener's handler has yet to see. Further ones are left to be sent again. */
#define MAX_QUEUED_REQUESTS 16384

struct arrival {
	struct ib_mad_agent *agent;
	const struct ib_mad_recv_wc *wc;
	const union cm_mad *mad;
	enum cm_message message;
};

/* Answers for a connection that does not exist: with a REJ, a DREP or a SIDR_REP. */
static void answer_statelessly(const struct arrival *in, enum ib_cm_rej_reason reason)
{
	struct cm_address sender;
	union cm_mad answer;

	if (in->message == CM_SIDR_REQ) {
		cm_start_message(&answer, CM_SIDR_REP, in->mad->hdr.tid);
		answer.ids.sender = in->mad->ids.sender;
		IBA_SET(CM_SIDR_REP_STATUS, &answer.sidr_rep, IB_SIDR_UNSUPPORTED);
		IBA_SET(CM_SIDR_REP_SERVICEID, &answer.sidr_rep,
			IBA_GET(CM_SIDR_REQ_SERVICEID, &in->mad->sidr_req));
	} else {
		cm_start_message(&answer, in->message == CM_DREQ ? CM_DREP : CM_REJ,
				 in->mad->hdr.tid);
		answer.ids.sender = in->message == CM_REQ ? 0 : in->mad->ids.receiver;
		answer.ids.receiver = in->mad->ids.sender;
	}
	if (cm_message_of(&answer) == CM_REJ) {
		IBA_SET(CM_REJ_REASON, &answer.rej, reason);
		IBA_SET(CM_REJ_MESSAGE_REJECTED, &answer.rej,
			in->message == CM_REQ ? CM_ABOUT_REQ : CM_ABOUT_REP);
	}

	if (cm_address_of_sender(&sender, in->agent, in->wc))
		return;
	cm_transmit(&sender, &answer, NULL);
	cm_address_release(&sender);
}

/* A peer that offers a QP again has lost the connection in which we still have it. */
static bool ends_stale_connection(const struct arrival *in, __be64 guid, u32 qpn,
				  struct cm_conn *own)
{
	struct cm_conn *old __free(cm_put) = cm_find_peer_qp(guid, qpn);

	if (!old || old == own)
		return false;
	scoped_guard(mutex, &old->lock)
		cm_step(old, CM_PEER_QP_REUSED, NULL);
	answer_statelessly(in, IB_CM_REJ_STALE_CONN);
	return true;
}

static bool is_duplicate(const struct arrival *in, __be64 guid)
{
	struct cm_conn *conn __free(cm_put) = cm_find_request(guid, in->mad->ids.sender);

	if (!conn)
		return false;
	cm_count(in->agent, CM_RX_DUPLICATES, in->message);
	guard(mutex)(&conn->lock);
	/* An idle one has just left the table, and must not start over. */
	if (conn->id.state != IB_CM_IDLE)
		cm_step(conn, CM_RECV(in->message), in->mad);
	return true;
}

/* The passive side's QP type, or IB_QPT_MAX. */
static enum ib_qp_type qp_type_for(const struct cm_req_msg *req)
{
	switch (IBA_GET(CM_REQ_TRANSPORT_SERVICE_TYPE, req)) {
	case CM_SERVICE_RC:
		return IB_QPT_RC;
	case CM_SERVICE_UC:
		return IB_QPT_UC;
	case CM_SERVICE_EXTENDED:
		if (IBA_GET(CM_REQ_EXTENDED_TRANSPORT_TYPE, req) == CM_EXTENDED_XRC)
			return IB_QPT_XRC_TGT;
	}
	return IB_QPT_MAX;
}

/* Replaces the way back with the path that @req names. Returns a reason to reject it, or 0. */
static enum ib_cm_rej_reason take_path(struct cm_address *peer, struct cm_req_msg *req)
{
	u16 dlid = IBA_GET(CM_REQ_PRIMARY_LOCAL_PORT_LID, req);
	u16 slid = IBA_GET(CM_REQ_PRIMARY_REMOTE_PORT_LID, req);
	struct ib_device *device = peer->agent->device;
	struct sa_path_rec *path = &peer->path;
	u32 port_num = peer->agent->port_num;
	struct ib_port_attr port;

	if (ib_query_port(device, port_num, &port))
		return IB_CM_REJ_NO_RESOURCES;
	if (memcmp(&path->sgid, IBA_GET_MEM_PTR(CM_REQ_PRIMARY_REMOTE_PORT_GID, req),
		   sizeof(path->sgid)))
		return IB_CM_REJ_INVALID_GID;
	path->mtu = IBA_GET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req);
	if (path->mtu < IB_MTU_256 || path->mtu > IB_MTU_4096)
		return IB_CM_REJ_INVALID_MTU;
	/* Linux lets such a connection be made, and only its long packets are lost. */
	if (path->mtu > port.active_mtu)
		ib_report(IB_INCIDENT(device, "cm-path-mtu"),
			  "a connection request has path MTU %d, and port %u only %d",
			  ib_mtu_enum_to_int(path->mtu), port_num,
			  ib_mtu_enum_to_int(port.active_mtu));
	path->pkey = cpu_to_be16(IBA_GET(CM_REQ_PARTITION_KEY, req));
	if (ib_find_cached_pkey(device, port_num, be16_to_cpu(path->pkey), &peer->pkey_index))
		return IB_CM_REJ_INVALID_GID;

	if (dlid != be16_to_cpu(IB_LID_PERMISSIVE))
		sa_path_set_dlid(path, dlid);
	sa_path_set_slid(path, slid != be16_to_cpu(IB_LID_PERMISSIVE) ? slid : port.lid);
	memcpy(&path->dgid, IBA_GET_MEM_PTR(CM_REQ_PRIMARY_LOCAL_PORT_GID, req),
	       sizeof(path->dgid));
	path->service_id = cpu_to_be64(IBA_GET(CM_REQ_SERVICE_ID, req));
	path->flow_label = cpu_to_be32(IBA_GET(CM_REQ_PRIMARY_FLOW_LABEL, req));
	path->hop_limit = IBA_GET(CM_REQ_PRIMARY_HOP_LIMIT, req);
	path->traffic_class = IBA_GET(CM_REQ_PRIMARY_TRAFFIC_CLASS, req);
	path->sl = IBA_GET(CM_REQ_PRIMARY_SL, req);
	path->rate = IBA_GET(CM_REQ_PRIMARY_PACKET_RATE, req);
	path->packet_life_time = max_t(int, IBA_GET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, req) - 1, 0);
	path->mtu_selector = IB_SA_EQ;
	path->rate_selector = IB_SA_EQ;
	path->packet_life_time_selector = IB_SA_EQ;
	path->reversible = true;
	return 0;
}

static enum ib_cm_rej_reason take_req(struct cm_conn *conn, const struct cm_req_msg *req)
{
	lockdep_assert_held(&conn->lock);
	conn->qp = (struct cm_qp_params) {
		.qp_type = qp_type_for(req),
		.remote_qpn = IBA_GET(CM_REQ_LOCAL_QPN, req),
		.sq_psn = IBA_GET(CM_REQ_STARTING_PSN, req),
		.initiator_depth = IBA_GET(CM_REQ_RESPONDER_RESOURCES, req),
		.responder_resources = IBA_GET(CM_REQ_INITIATOR_DEPTH, req),
		.retry_count = IBA_GET(CM_REQ_RETRY_COUNT, req),
		.rnr_retry_count = IBA_GET(CM_REQ_RNR_RETRY_COUNT, req),
		.ack_timeout = IBA_GET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, req),
	};
	conn->response_ms = cm_time_to_ms(IBA_GET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, req));
	conn->max_retries = IBA_GET(CM_REQ_MAX_CM_RETRIES, req);

	if (conn->qp.qp_type == IB_QPT_MAX)
		return IB_CM_REJ_INVALID_TRANSPORT_TYPE;
	return take_path(&conn->peer, (struct cm_req_msg *)req);
}

/* Returns whether @conn, which is new, has taken the request and is now its listener's. */
static bool start_passive(struct cm_conn *conn, struct cm_conn *listener, const struct arrival *in,
			  __be64 guid)
{
	enum ib_cm_rej_reason reason;

	guard(mutex)(&conn->lock);
	conn->id.service_id = listener->id.service_id;
	conn->id.remote_id = in->mad->ids.sender;
	conn->tid = in->mad->hdr.tid;
	conn->response_ms = cm_time_to_ms(CM_DEFAULT_WAIT);
	if (cm_address_of_sender(&conn->peer, in->agent, in->wc))
		return false;

	if (in->message == CM_REQ) {
		reason = take_req(conn, &in->mad->req);
		if (reason)
			answer_statelessly(in, reason);
		if (reason || cm_list_peer_qp(conn, guid, conn->qp.remote_qpn))
			return false;
	} else {
		conn->peer.path.pkey = cpu_to_be16(IBA_GET(CM_SIDR_REQ_PARTITION_KEY,
							   &in->mad->sidr_req));
	}
	if (cm_list_request(conn, guid))
		return false;

	conn->listener = listener;
	return !cm_step(conn, CM_RECV(in->message), in->mad);
}

static void offer_to_listener(const struct arrival *in, __be64 guid, u64 service_id)
{
	struct cm_conn *listener __free(cm_put) =
		cm_find_listener(in->agent->device, cpu_to_be64(service_id));
	struct cm_conn *conn;

	if (!listener) {
		answer_statelessly(in, IB_CM_REJ_INVALID_SERVICE_ID);
		return;
	}
	if (READ_ONCE(listener->queued) >= MAX_QUEUED_REQUESTS)
		return;

	conn = cm_create(in->agent->device, GFP_KERNEL);
	if (IS_ERR(conn))
		return;
	/* The listener's handler may have destroyed it before its lock is dropped here. */
	kref_get(&conn->ref);
	if (!start_passive(conn, listener, in, guid))
		cm_disown(conn, 0);
	cm_put(conn);
}

static void receive_req(const struct arrival *in)
{
	const struct cm_req_msg *req = &in->mad->req;
	__be64 guid = cpu_to_be64(IBA_GET(CM_REQ_LOCAL_CA_GUID, req));

	if (!is_duplicate(in, guid) &&
	    !ends_stale_connection(in, guid, IBA_GET(CM_REQ_LOCAL_QPN, req), NULL))
		offer_to_listener(in, guid, IBA_GET(CM_REQ_SERVICE_ID, req));
}

/* This request does not name its adapter, so the sender's address stands for that. */
static void receive_sidr_req(const struct arrival *in)
{
	struct cm_address sender;
	__be64 name;

	if (cm_address_of_sender(&sender, in->agent, in->wc))
		return;
	name = sender.path.dgid.global.interface_id ?: cpu_to_be64(in->wc->wc->slid);
	cm_address_release(&sender);

	if (!is_duplicate(in, name))
		offer_to_listener(in, name, IBA_GET(CM_SIDR_REQ_SERVICEID, &in->mad->sidr_req));
}

static __be64 rep_guid(const struct cm_rep_msg *rep)
{
	return cpu_to_be64(IBA_GET(CM_REP_LOCAL_CA_GUID, rep));
}

static u32 rep_qpn(const struct cm_conn *conn, const struct cm_rep_msg *rep)
{
	return conn->qp.qp_type == IB_QPT_XRC_INI ?
		       IBA_GET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, rep) :
		       IBA_GET(CM_REP_LOCAL_QPN, rep);
}

static bool take_rep(struct cm_conn *conn, const union cm_mad *mad)
{
	const struct cm_rep_msg *rep = &mad->rep;
	struct cm_qp_params *qp = &conn->qp;

	lockdep_assert_held(&conn->lock);
	if (cm_list_peer_qp(conn, rep_guid(rep), rep_qpn(conn, rep)))
		return false;
	conn->id.remote_id = mad->ids.sender;
	qp->remote_qpn = rep_qpn(conn, rep);
	qp->sq_psn = IBA_GET(CM_REP_STARTING_PSN, rep);
	qp->rnr_retry_count = IBA_GET(CM_REP_RNR_RETRY_COUNT, rep);
	qp->ack_timeout = cm_ack_timeout(conn->peer.path.packet_life_time,
					 IBA_GET(CM_REP_TARGET_ACK_DELAY, rep));
	qp->initiator_depth = IBA_GET(CM_REP_RESPONDER_RESOURCES, rep);
	qp->responder_resources = IBA_GET(CM_REP_INITIATOR_DEPTH, rep);
	return true;
}

static struct cm_conn *find_addressee(const struct arrival *in)
{
	const union cm_mad *mad = in->mad;
	__be64 guid;

	if (in->message == CM_SIDR_REP)
		return cm_find(mad->ids.sender);
	if (in->message != CM_REJ || IBA_GET(CM_REJ_REASON, &mad->rej) != IB_CM_REJ_TIMEOUT ||
	    mad->ids.receiver)
		return cm_find(mad->ids.receiver);

	memcpy(&guid, IBA_GET_MEM_PTR(CM_REJ_ARI, (struct cm_rej_msg *)&mad->rej), sizeof(guid));
	return cm_find_request(guid, mad->ids.sender);
}

/* Until the REP has come, the active side does not know its peer's ID. */
static bool comes_from_peer(const struct cm_conn *conn, const struct arrival *in)
{
	lockdep_assert_held(&conn->lock);
	if (conn->peer.agent != in->agent || conn->id.state == IB_CM_IDLE)
		return false;
	return !conn->id.remote_id || conn->id.remote_id == in->mad->ids.sender;
}

/* The states in which a connection has had each message already. */
static const u32 has_had[CM_MESSAGES] = {
	[CM_MRA] = CM_IN(MRA_REQ_RCVD) | CM_IN(MRA_REP_RCVD),
	[CM_REP] = CM_REP_IN | CM_IN(ESTABLISHED),
	[CM_RTU] = CM_IN(ESTABLISHED),
	[CM_DREQ] = CM_IN(DREQ_RCVD) | CM_IN(TIMEWAIT),
};

/* Returns false if the message is not for @conn after all. */
static bool apply(struct cm_conn *conn, const struct arrival *in)
{
	const union cm_mad *mad = in->mad;

	guard(mutex)(&conn->lock);
	if (!comes_from_peer(conn, in))
		return false;
	if (cm_is_in(conn, has_had[in->message]))
		cm_count(in->agent, CM_RX_DUPLICATES, in->message);

	if (in->message == CM_REP && cm_is_in(conn, CM_REQ_OUT) && !take_rep(conn, mad))
		return true;
	if (in->message == CM_DREQ && !conn->id.remote_id)
		return false;
	if (in->message == CM_DREQ &&
	    IBA_GET(CM_DREQ_REMOTE_QPN_EECN, &mad->dreq) != conn->qp.local_qpn)
		return true;
	if ((in->message == CM_DREQ || in->message == CM_LAP) &&
	    cm_find_rule(conn->id.state, CM_RECV(in->message)))
		conn->tid = mad->hdr.tid;

	if (!cm_step(conn, CM_RECV(in->message), mad) && in->message == CM_MRA)
		cm_start_timer(conn, conn->response_ms +
				     cm_time_to_ms(IBA_GET(CM_MRA_SERVICE_TIMEOUT, &mad->mra)));
	return true;
}

static void receive_other(const struct arrival *in)
{
	struct cm_conn *conn __free(cm_put) = find_addressee(in);
	const struct cm_rep_msg *rep = &in->mad->rep;

	if (conn && in->message == CM_REP &&
	    ends_stale_connection(in, rep_guid(rep), rep_qpn(conn, rep), conn))
		return;
	if ((!conn || !apply(conn, in)) && (in->message == CM_REP || in->message == CM_DREQ))
		answer_statelessly(in, IB_CM_REJ_INVALID_COMM_ID);
}

void cm_receive(struct ib_mad_agent *agent, const struct ib_mad_recv_wc *received)
{
	const union cm_mad *mad = (const union cm_mad *)received->recv_buf.mad;
	struct arrival in = { agent, received, mad, cm_message_of(mad) };

	if (cm_message_of(mad) >= CM_MESSAGES)
		return;
	cm_count(agent, CM_RX_MSGS, in.message);
	if (in.message == CM_REQ)
		receive_req(&in);
	else if (in.message == CM_SIDR_REQ)
		receive_sidr_req(&in);
	else
		receive_other(&in);
}
EXPORT_SYMBOL_IF_KUNIT(cm_receive);
