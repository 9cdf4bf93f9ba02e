// SPDX-License-Identifier: GPL-2.0
/* Composing the CM's messages: those that an owner asks for, and those it sends by itself. */
#include "ib_conn.h"

#define FAILOVER_UNSUPPORTED 1

void cm_start_message(union cm_mad *mad, enum cm_message message, __be64 tid)
{
	memset(mad, 0, sizeof(*mad));
	mad->hdr.base_version = IB_MGMT_BASE_VERSION;
	mad->hdr.mgmt_class = IB_MGMT_CLASS_CM;
	mad->hdr.class_version = CM_CLASS_VERSION;
	mad->hdr.method = IB_MGMT_METHOD_SEND;
	mad->hdr.tid = tid;
	mad->hdr.attr_id = cpu_to_be16(be16_to_cpu(CM_REQ_ATTR_ID) + message);
}

static void start_transaction(struct cm_conn *conn)
{
	static atomic_t last_tid;

	conn->tid = cpu_to_be64((u64)conn->peer.agent->hi_tid << 32 |
				(u32)atomic_inc_return(&last_tid));
}

static enum cm_subject subject_of(const struct cm_conn *conn)
{
	if (cm_is_in(conn, CM_REQ_IN))
		return CM_ABOUT_REQ;
	return cm_is_in(conn, CM_REP_IN) ? CM_ABOUT_REP : CM_ABOUT_OTHER;
}

static void set_rej_info(struct cm_rej_msg *rej, const void *info, u8 length)
{
	IBA_SET(CM_REJ_REJECTED_INFO_LENGTH, rej, length);
	IBA_SET_MEM(CM_REJ_ARI, rej, info, length);
}

/* Makes conn->last the plainest @message: one that holds nothing from the owner. */
void cm_compose(struct cm_conn *conn, enum cm_message message, enum ib_cm_rej_reason reason)
{
	union cm_mad *mad = &conn->last;

	if (message == CM_REQ || message == CM_DREQ || message == CM_SIDR_REQ)
		start_transaction(conn);
	cm_start_message(mad, message, conn->tid);
	mad->ids.sender = conn->id.local_id;
	mad->ids.receiver = conn->id.remote_id;

	switch (message) {
	case CM_MRA:
		IBA_SET(CM_MRA_MESSAGE_MRAED, &mad->mra, subject_of(conn));
		IBA_SET(CM_MRA_SERVICE_TIMEOUT, &mad->mra, CM_LONGEST_WAIT);
		break;
	case CM_REJ:
		IBA_SET(CM_REJ_MESSAGE_REJECTED, &mad->rej, subject_of(conn));
		IBA_SET(CM_REJ_REASON, &mad->rej, reason);
		/* We may not know the peer's ID, so it finds its connection by ours. */
		if (reason == IB_CM_REJ_TIMEOUT)
			set_rej_info(&mad->rej, &conn->id.device->node_guid, sizeof(__be64));
		break;
	case CM_DREQ:
		IBA_SET(CM_DREQ_REMOTE_QPN_EECN, &mad->dreq, conn->terms.remote_qpn);
		break;
	case CM_SIDR_REP:
		mad->ids.sender = conn->id.remote_id;
		mad->ids.receiver = 0;
		IBA_SET(CM_SIDR_REP_STATUS, &mad->sidr_rep, IB_SIDR_REJECT);
		IBA_SET(CM_SIDR_REP_SERVICEID, &mad->sidr_rep, be64_to_cpu(conn->id.service_id));
		break;
	case CM_APR:
		IBA_SET(CM_APR_AR_STATUS, &mad->apr, IB_CM_APR_UNSUPPORTED);
		break;
	default:
		break;
	}
}

/* Private data fills whatever a message leaves of its MAD. */
static const u8 private_room[CM_MESSAGES] = {
	[CM_REQ] = IB_CM_REQ_PRIVATE_DATA_SIZE,
	[CM_REJ] = IB_CM_REJ_PRIVATE_DATA_SIZE,
	[CM_REP] = IB_CM_REP_PRIVATE_DATA_SIZE,
	[CM_RTU] = IB_CM_RTU_PRIVATE_DATA_SIZE,
	[CM_DREQ] = IB_CM_DREQ_PRIVATE_DATA_SIZE,
	[CM_DREP] = IB_CM_DREP_PRIVATE_DATA_SIZE,
	[CM_SIDR_REQ] = IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE,
	[CM_SIDR_REP] = IB_CM_SIDR_REP_PRIVATE_DATA_SIZE,
};

static bool may_send(struct cm_conn *conn, enum cm_message message, const void *data, u8 length)
{
	return cm_find_rule(conn->id.state, CM_SEND(message)) &&
	       (!data || length <= private_room[message]);
}

/* Sends conn->last, which may_send() has allowed, with the owner's private data. */
static int send_with(struct cm_conn *conn, const void *data, u8 length)
{
	enum cm_message message = cm_message_of(&conn->last);

	if (data)
		memcpy(conn->last.mad.data + IB_MGMT_MAD_DATA - private_room[message], data,
		       length);
	return cm_step(conn, CM_SEND(message), NULL);
}

static void put_path(struct cm_req_msg *req, struct sa_path_rec *path)
{
	bool routed = sa_path_is_roce(path) || path->hop_limit > 1;
	u16 permissive = be16_to_cpu(IB_LID_PERMISSIVE);

	IBA_SET(CM_REQ_PRIMARY_LOCAL_PORT_LID, req,
		routed ? permissive : be16_to_cpu(path->ib.slid));
	IBA_SET(CM_REQ_PRIMARY_REMOTE_PORT_LID, req,
		routed ? permissive : be16_to_cpu(path->ib.dlid));
	memcpy(IBA_GET_MEM_PTR(CM_REQ_PRIMARY_LOCAL_PORT_GID, req), &path->sgid,
	       sizeof(path->sgid));
	memcpy(IBA_GET_MEM_PTR(CM_REQ_PRIMARY_REMOTE_PORT_GID, req), &path->dgid,
	       sizeof(path->dgid));
	IBA_SET(CM_REQ_PRIMARY_FLOW_LABEL, req, be32_to_cpu(path->flow_label));
	IBA_SET(CM_REQ_PRIMARY_PACKET_RATE, req, path->rate);
	IBA_SET(CM_REQ_PRIMARY_TRAFFIC_CLASS, req, path->traffic_class);
	IBA_SET(CM_REQ_PRIMARY_HOP_LIMIT, req, path->hop_limit);
	IBA_SET(CM_REQ_PRIMARY_SL, req, path->sl);
	IBA_SET(CM_REQ_PRIMARY_SUBNET_LOCAL, req, !routed);
	IBA_SET(CM_REQ_PARTITION_KEY, req, be16_to_cpu(path->pkey));
	IBA_SET(CM_REQ_PATH_PACKET_PAYLOAD_MTU, req, path->mtu);
}

static void put_request(struct cm_req_msg *req, struct ib_device *device,
			const struct ib_cm_req_param *param)
{
	req->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	IBA_SET(CM_REQ_VENDOR_ID, req, param->ece.vendor_id);
	IBA_SET(CM_REQ_SERVICE_ID, req, be64_to_cpu(param->service_id));
	IBA_SET(CM_REQ_LOCAL_CA_GUID, req, be64_to_cpu(device->node_guid));
	IBA_SET(CM_REQ_LOCAL_QPN, req, param->qp_num);
	IBA_SET(CM_REQ_STARTING_PSN, req, param->starting_psn);
	IBA_SET(CM_REQ_INITIATOR_DEPTH, req, param->initiator_depth);
	IBA_SET(CM_REQ_END_TO_END_FLOW_CONTROL, req, !!param->flow_control);
	IBA_SET(CM_REQ_REMOTE_CM_RESPONSE_TIMEOUT, req, param->remote_cm_response_timeout);
	IBA_SET(CM_REQ_LOCAL_CM_RESPONSE_TIMEOUT, req, param->local_cm_response_timeout);
	IBA_SET(CM_REQ_MAX_CM_RETRIES, req, param->max_cm_retries);
	IBA_SET(CM_REQ_PRIMARY_LOCAL_ACK_TIMEOUT, req,
		cm_ack_timeout(param->primary_path->packet_life_time,
			       device->attrs.local_ca_ack_delay));

	/* An XRC initiator has no responder, so its peer is told nothing about sending. */
	if (param->qp_type == IB_QPT_XRC_INI) {
		IBA_SET(CM_REQ_TRANSPORT_SERVICE_TYPE, req, CM_SERVICE_EXTENDED);
		IBA_SET(CM_REQ_EXTENDED_TRANSPORT_TYPE, req, CM_EXTENDED_XRC);
		return;
	}
	IBA_SET(CM_REQ_TRANSPORT_SERVICE_TYPE, req,
		param->qp_type == IB_QPT_UC ? CM_SERVICE_UC : CM_SERVICE_RC);
	IBA_SET(CM_REQ_RESPONDER_RESOURCES, req, param->responder_resources);
	IBA_SET(CM_REQ_RETRY_COUNT, req, param->retry_count);
	IBA_SET(CM_REQ_RNR_RETRY_COUNT, req, param->rnr_retry_count);
	IBA_SET(CM_REQ_SRQ, req, !!param->srq);
}

int ib_send_cm_req(struct ib_cm_id *cm_id, struct ib_cm_req_param *param)
{
	struct sa_path_rec *path = param->primary_path;
	struct cm_conn *conn = to_cm_conn(cm_id);
	int err;

	if (!path || (param->qp_type != IB_QPT_RC && param->qp_type != IB_QPT_UC &&
		      param->qp_type != IB_QPT_XRC_INI))
		return -EINVAL;
	if (param->alternate_path)
		return -EOPNOTSUPP;

	guard(mutex)(&conn->lock);
	if (!may_send(conn, CM_REQ, param->private_data, param->private_data_len))
		return -EINVAL;
	err = cm_address_from_path(conn, path, param->ppath_sgid_attr);
	if (err)
		return err;

	cm_id->service_id = param->service_id;
	conn->max_retries = param->max_cm_retries;
	conn->response_ms = cm_time_to_ms(param->remote_cm_response_timeout) +
			    2 * cm_time_to_ms(path->packet_life_time);
	conn->terms = (struct cm_terms) {
		.qp_type = param->qp_type,
		.rq_psn = param->starting_psn,
		.initiator_depth = param->initiator_depth,
		.responder_resources = param->responder_resources,
		.retry_count = param->retry_count,
		.ack_timeout = cm_ack_timeout(path->packet_life_time, 0),
	};

	cm_compose(conn, CM_REQ, 0);
	put_request(&conn->last.req, cm_id->device, param);
	put_path(&conn->last.req, path);
	return send_with(conn, param->private_data, param->private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_req);

int ib_send_cm_rep(struct ib_cm_id *cm_id, struct ib_cm_rep_param *param)
{
	struct cm_conn *conn = to_cm_conn(cm_id);
	struct cm_rep_msg *rep = &conn->last.rep;

	guard(mutex)(&conn->lock);
	if (!may_send(conn, CM_REP, param->private_data, param->private_data_len))
		return -EINVAL;

	conn->terms.rq_psn = param->starting_psn;
	conn->terms.initiator_depth = param->initiator_depth;
	conn->terms.responder_resources = param->responder_resources;

	cm_compose(conn, CM_REP, 0);
	rep->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	IBA_SET(CM_REP_VENDOR_ID_H, rep, param->ece.vendor_id >> 16);
	IBA_SET(CM_REP_VENDOR_ID_M, rep, param->ece.vendor_id >> 8);
	IBA_SET(CM_REP_VENDOR_ID_L, rep, param->ece.vendor_id);
	IBA_SET(CM_REP_LOCAL_CA_GUID, rep, be64_to_cpu(cm_id->device->node_guid));
	IBA_SET(CM_REP_STARTING_PSN, rep, param->starting_psn);
	IBA_SET(CM_REP_RESPONDER_RESOURCES, rep, param->responder_resources);
	IBA_SET(CM_REP_RNR_RETRY_COUNT, rep, param->rnr_retry_count);
	IBA_SET(CM_REP_TARGET_ACK_DELAY, rep, cm_id->device->attrs.local_ca_ack_delay);
	IBA_SET(CM_REP_FAILOVER_ACCEPTED, rep, FAILOVER_UNSUPPORTED);
	if (conn->terms.qp_type == IB_QPT_XRC_TGT) {
		IBA_SET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, rep, param->qp_num);
		IBA_SET(CM_REP_SRQ, rep, 1);
	} else {
		IBA_SET(CM_REP_LOCAL_QPN, rep, param->qp_num);
		IBA_SET(CM_REP_SRQ, rep, !!param->srq);
		IBA_SET(CM_REP_INITIATOR_DEPTH, rep, param->initiator_depth);
		IBA_SET(CM_REP_END_TO_END_FLOW_CONTROL, rep, !!param->flow_control);
	}
	return send_with(conn, param->private_data, param->private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_rep);

static int send_plain(struct ib_cm_id *cm_id, enum cm_message message, const void *data, u8 length)
{
	struct cm_conn *conn = to_cm_conn(cm_id);

	guard(mutex)(&conn->lock);
	if (!may_send(conn, message, data, length))
		return -EINVAL;
	cm_compose(conn, message, 0);
	return send_with(conn, data, length);
}

int ib_send_cm_rtu(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	return send_plain(cm_id, CM_RTU, private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_rtu);

int ib_send_cm_dreq(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	return send_plain(cm_id, CM_DREQ, private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_dreq);

int ib_send_cm_drep(struct ib_cm_id *cm_id, const void *private_data, u8 private_data_len)
{
	return send_plain(cm_id, CM_DREP, private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_drep);

int ib_send_cm_rej(struct ib_cm_id *cm_id, enum ib_cm_rej_reason reason, void *ari, u8 ari_length,
		   const void *private_data, u8 private_data_len)
{
	struct cm_conn *conn = to_cm_conn(cm_id);

	guard(mutex)(&conn->lock);
	if (!may_send(conn, CM_REJ, private_data, private_data_len) ||
	    (ari && ari_length > IB_CM_REJ_ARI_LENGTH))
		return -EINVAL;

	cm_compose(conn, CM_REJ, reason);
	if (ari)
		set_rej_info(&conn->last.rej, ari, ari_length);
	return send_with(conn, private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_rej);

int ib_send_cm_sidr_req(struct ib_cm_id *cm_id, struct ib_cm_sidr_req_param *param)
{
	struct cm_conn *conn = to_cm_conn(cm_id);
	struct cm_sidr_req_msg *req = &conn->last.sidr_req;
	int err;

	guard(mutex)(&conn->lock);
	if (!param->path ||
	    !may_send(conn, CM_SIDR_REQ, param->private_data, param->private_data_len))
		return -EINVAL;
	err = cm_address_from_path(conn, param->path, param->sgid_attr);
	if (err)
		return err;

	cm_id->service_id = param->service_id;
	conn->max_retries = param->max_cm_retries;
	conn->response_ms = min_t(ulong, param->timeout_ms, cm_time_to_ms(CM_LONGEST_WAIT));

	cm_compose(conn, CM_SIDR_REQ, 0);
	IBA_SET(CM_SIDR_REQ_PARTITION_KEY, req, be16_to_cpu(param->path->pkey));
	IBA_SET(CM_SIDR_REQ_SERVICEID, req, be64_to_cpu(param->service_id));
	return send_with(conn, param->private_data, param->private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_sidr_req);

int ib_send_cm_sidr_rep(struct ib_cm_id *cm_id, struct ib_cm_sidr_rep_param *param)
{
	struct cm_conn *conn = to_cm_conn(cm_id);
	struct cm_sidr_rep_msg *rep = &conn->last.sidr_rep;

	guard(mutex)(&conn->lock);
	if (!may_send(conn, CM_SIDR_REP, param->private_data, param->private_data_len) ||
	    (param->info && param->info_length > IB_CM_SIDR_REP_INFO_LENGTH))
		return -EINVAL;

	cm_compose(conn, CM_SIDR_REP, 0);
	rep->hdr.attr_mod = cpu_to_be32(param->ece.attr_mod);
	IBA_SET(CM_SIDR_REP_VENDOR_ID_H, rep, param->ece.vendor_id >> 8);
	IBA_SET(CM_SIDR_REP_VENDOR_ID_L, rep, param->ece.vendor_id);
	IBA_SET(CM_SIDR_REP_STATUS, rep, param->status);
	IBA_SET(CM_SIDR_REP_QPN, rep, param->qp_num);
	IBA_SET(CM_SIDR_REP_Q_KEY, rep, param->qkey);
	if (param->info) {
		IBA_SET(CM_SIDR_REP_ADDITIONAL_INFORMATION_LENGTH, rep, param->info_length);
		IBA_SET_MEM(CM_SIDR_REP_ADDITIONAL_INFORMATION, rep, param->info,
			    param->info_length);
	}
	return send_with(conn, param->private_data, param->private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_sidr_rep);
