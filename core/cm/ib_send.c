// SPDX-License-Identifier: GPL-2.0
/* The messages that a connection's owner asks to send. */
#include "core.h"
#include "ib_conn.h"

#define FAILOVER_UNSUPPORTED 1

#define MESSAGE(name, call) \
	[CM_##name] = { #name, call, IB_CM_##name##_PRIVATE_DATA_SIZE }

static const struct {
	const char *name;
	const char *call;	/* of the RDMA CM, which is how users know it */
	u8 private_size;	/* private data fills whatever a message leaves of its MAD */
} messages[CM_MESSAGES] = {
	MESSAGE(REQ, "connect"),
	MESSAGE(REJ, "reject"),
	MESSAGE(REP, "accept"),
	MESSAGE(RTU, "establish"),
	MESSAGE(DREQ, "disconnect"),
	MESSAGE(DREP, "disconnect"),
	MESSAGE(SIDR_REQ, "connect"),
	MESSAGE(SIDR_REP, "accept or reject"),
};

static int check_send(struct cm_conn *conn, enum cm_message message, const void *data, u8 length)
{
	const typeof(*messages) *row = &messages[message];

	lockdep_assert_held(&conn->lock);
	if (data && length > row->private_size)
		return ib_refuse(conn->id.device, -EINVAL, row->call,
				 "%u bytes of private data, and a %s has room for %u", length,
				 row->name, row->private_size);
	if (!cm_find_rule(conn->id.state, CM_SEND(message)))
		return cm_wrong_state(conn, row->call, row->name);
	return 0;
}

/* Sends conn->last, which check_send() has allowed, with the owner's private data. */
static int send_with(struct cm_conn *conn, const void *data, u8 length)
{
	enum cm_message message = cm_message_of(&conn->last);

	lockdep_assert_held(&conn->lock);
	if (data)
		memcpy(conn->last.mad.data + IB_MGMT_MAD_DATA - messages[message].private_size,
		       data, length);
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
	IBA_SET(CM_REQ_END_TO_END_FLOW_CONTROL, req, param->flow_control);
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

	if (!path)
		return ib_refuse(cm_id->device, -EINVAL, "connect", "there is no primary path");
	if (param->qp_type != IB_QPT_RC && param->qp_type != IB_QPT_UC &&
	    param->qp_type != IB_QPT_XRC_INI)
		return ib_refuse(cm_id->device, -EINVAL, "connect",
				 "QP type %d cannot send a REQ; RC, UC and XRC initiators can",
				 param->qp_type);
	if (param->alternate_path)
		return ib_refuse(cm_id->device, -EOPNOTSUPP, "connect",
				 "no card has alternate paths");

	guard(mutex)(&conn->lock);
	err = check_send(conn, CM_REQ, param->private_data, param->private_data_len);
	if (err)
		return err;
	err = cm_address_from_path(conn, path, param->ppath_sgid_attr);
	if (err)
		return err;

	cm_id->service_id = param->service_id;
	conn->max_retries = param->max_cm_retries;
	conn->response_ms = cm_time_to_ms(param->remote_cm_response_timeout) +
			    2 * cm_time_to_ms(path->packet_life_time);
	conn->qp = (struct cm_qp_params) {
		.qp_type = param->qp_type,
		.local_qpn = param->qp_num,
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
	int err;

	guard(mutex)(&conn->lock);
	err = check_send(conn, CM_REP, param->private_data, param->private_data_len);
	if (err)
		return err;

	conn->qp.local_qpn = param->qp_num;
	conn->qp.rq_psn = param->starting_psn;
	conn->qp.initiator_depth = param->initiator_depth;
	conn->qp.responder_resources = param->responder_resources;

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
	if (conn->qp.qp_type == IB_QPT_XRC_TGT) {
		IBA_SET(CM_REP_LOCAL_EE_CONTEXT_NUMBER, rep, param->qp_num);
		IBA_SET(CM_REP_SRQ, rep, 1);
	} else {
		IBA_SET(CM_REP_LOCAL_QPN, rep, param->qp_num);
		IBA_SET(CM_REP_SRQ, rep, !!param->srq);
		IBA_SET(CM_REP_INITIATOR_DEPTH, rep, param->initiator_depth);
		IBA_SET(CM_REP_END_TO_END_FLOW_CONTROL, rep, param->flow_control);
	}
	return send_with(conn, param->private_data, param->private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_rep);

static int send_plain(struct ib_cm_id *cm_id, enum cm_message message, const void *data, u8 length)
{
	struct cm_conn *conn = to_cm_conn(cm_id);
	int err;

	guard(mutex)(&conn->lock);
	err = check_send(conn, message, data, length);
	if (err)
		return err;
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
	int err;

	if (ari && ari_length > IB_CM_REJ_ARI_LENGTH)
		return ib_refuse(cm_id->device, -EINVAL, "reject",
				 "%u bytes of ARI, and a REJ has room for %d", ari_length,
				 IB_CM_REJ_ARI_LENGTH);

	guard(mutex)(&conn->lock);
	err = check_send(conn, CM_REJ, private_data, private_data_len);
	if (err)
		return err;

	cm_compose(conn, CM_REJ, reason);
	if (ari)
		cm_set_ari(&conn->last.rej, ari, ari_length);
	return send_with(conn, private_data, private_data_len);
}
EXPORT_SYMBOL(ib_send_cm_rej);

int ib_send_cm_sidr_req(struct ib_cm_id *cm_id, struct ib_cm_sidr_req_param *param)
{
	struct cm_conn *conn = to_cm_conn(cm_id);
	struct cm_sidr_req_msg *req = &conn->last.sidr_req;
	int err;

	if (!param->path)
		return ib_refuse(cm_id->device, -EINVAL, "connect", "there is no path");

	guard(mutex)(&conn->lock);
	err = check_send(conn, CM_SIDR_REQ, param->private_data, param->private_data_len);
	if (err)
		return err;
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
	int err;

	if (param->info && param->info_length > IB_CM_SIDR_REP_INFO_LENGTH)
		return ib_refuse(cm_id->device, -EINVAL, "accept",
				 "%u bytes of information, and a SIDR_REP has room for %d",
				 param->info_length, IB_CM_SIDR_REP_INFO_LENGTH);

	guard(mutex)(&conn->lock);
	err = check_send(conn, CM_SIDR_REP, param->private_data, param->private_data_len);
	if (err)
		return err;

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
