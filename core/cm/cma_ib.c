// SPDX-License-Identifier: GPL-2.0
/*
 * The CMA on the InfiniBand CM, for InfiniBand and RoCE, which differ only in
 * where a path comes from. Connected QPs use REQ and REP, and datagram QPs SIDR.
 */
#include <rdma/ib_cache.h>

#include "cma_ib.h"

#define MAX_CM_RETRIES		15

/* As on Linux, these are what an ID with no connection gives for any state. */
static int init_attributes(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	u16 pkey = cma_is_infiniband(id) ? ib_addr_get_pkey(cma_link(id)) : IB_DEFAULT_PKEY_FULL;
	int err;

	err = ib_find_cached_pkey(id->pub.device, id->pub.port_num, pkey, &attr->pkey_index);
	if (err)
		return cma_refuse(id, err, "init_qp_attr", "port %u lacks the ID's P_Key %#x",
				  id->pub.port_num, pkey);

	*mask = cm_qp_attr_mask(id->pub.qp_type, IB_QPS_INIT);
	attr->port_num = id->pub.port_num;
	attr->qp_access_flags = 0;
	if (id->pub.qp_type == IB_QPT_UD) {
		err = cma_set_default_qkey(id, "init_qp_attr");
		attr->qkey = id->qkey;
	}
	return err;
}

static int ib_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	struct ib_cm_id *cm_id = id->attachment->ib;
	int err;

	lockdep_assert_held(&id->lock);
	if (cm_id && id->pub.qp_type != IB_QPT_UD)
		err = ib_cm_init_qp_attr(cm_id, attr, mask);
	else
		err = init_attributes(id, attr, mask);
	/* The passive side needs this before the CM has been told. */
	if (attr->qp_state == IB_QPS_RTR)
		attr->rq_psn = id->psn;
	return err;
}

/* An accept that fails ends the connection, even if it was the wrong call to make. */
static int reject_if_failed(struct cma_id *id, int err)
{
	if (!err)
		return 0;
	cma_qp_to_error(id);
	cm_try_send(to_cm_conn(id->attachment->ib),
		    id->pub.qp_type == IB_QPT_UD ? CM_SIDR_REP : CM_REJ,
		    IB_CM_REJ_CONSUMER_DEFINED);
	return err;
}

static int qp_to_rts(struct cma_id *id, const struct rdma_conn_param *param)
{
	int err = cma_qp_to_rtr(id, param);

	if (err)
		return err;
	return cma_qp_to_rts(id, param);
}

static int send_rtu(struct cma_id *id)
{
	int err = qp_to_rts(id, NULL);

	if (err)
		return err;
	return ib_send_cm_rtu(id->attachment->ib, NULL, 0);
}

static void got_response(struct cma_id *id, const struct ib_cm_event *in, struct rdma_cm_event *out)
{
	const struct ib_cm_rep_event_param *rep = &in->param.rep_rcvd;

	lockdep_assert_held(&id->lock);
	out->ece = rep->ece;
	out->param.conn = (struct rdma_conn_param) {
		.private_data = in->private_data,
		.private_data_len = IB_CM_REP_PRIVATE_DATA_SIZE,
		.responder_resources = rep->responder_resources,
		.initiator_depth = rep->initiator_depth,
		.flow_control = rep->flow_control,
		.rnr_retry_count = rep->rnr_retry_count,
		.srq = rep->srq,
		.qp_num = rep->remote_qpn,
	};

	if (!id->pub.qp) {
		out->event = RDMA_CM_EVENT_CONNECT_RESPONSE;
		return;
	}
	out->status = reject_if_failed(id, send_rtu(id));
	out->event = out->status ? RDMA_CM_EVENT_CONNECT_ERROR : RDMA_CM_EVENT_ESTABLISHED;
}

static void got_datagram_address(struct cma_id *id, const struct ib_cm_event *in,
				 struct rdma_cm_event *out)
{
	const struct ib_cm_sidr_rep_event_param *rep = &in->param.sidr_rep_rcvd;
	struct rdma_ud_param *ud = &out->param.ud;

	ud->private_data = in->private_data;
	ud->private_data_len = IB_CM_SIDR_REP_PRIVATE_DATA_SIZE;
	out->status = rep->status;
	out->event = rep->status ? RDMA_CM_EVENT_UNREACHABLE : RDMA_CM_EVENT_ESTABLISHED;
	if (rep->status)
		return;
	if (!rep->qkey || (id->qkey && id->qkey != rep->qkey)) {
		out->event = RDMA_CM_EVENT_ADDR_ERROR;
		out->status = cma_fail(id, -EINVAL, "connect",
				       "the service has Q_Key %#x, and the ID %#x", rep->qkey,
				       id->qkey);
		return;
	}
	id->qkey = rep->qkey;
	ud->qp_num = rep->qpn;
	ud->qkey = rep->qkey;
	sa_path_to_ah(&id->path, rep->sgid_attr, &ud->ah_attr);
}

/* Returns whether the owner gets an event. */
static bool translate(struct cma_id *id, const struct ib_cm_event *in, struct rdma_cm_event *out)
{
	guard(mutex)(&id->lock);
	if (id->state != (in->event == IB_CM_TIMEWAIT_EXIT ? CMA_DISCONNECT : CMA_CONNECT))
		return false;

	switch (in->event) {
	case IB_CM_REP_RECEIVED:
		got_response(id, in, out);
		return true;
	case IB_CM_SIDR_REP_RECEIVED:
		got_datagram_address(id, in, out);
		return true;
	case IB_CM_RTU_RECEIVED:
	case IB_CM_USER_ESTABLISHED:
		out->event = RDMA_CM_EVENT_ESTABLISHED;
		return true;
	case IB_CM_REJ_RECEIVED:
		cma_qp_to_error(id);
		out->event = RDMA_CM_EVENT_REJECTED;
		out->status = in->param.rej_rcvd.reason;
		out->param.conn.private_data = in->private_data;
		out->param.conn.private_data_len = IB_CM_REJ_PRIVATE_DATA_SIZE;
		return true;
	case IB_CM_REQ_ERROR:
	case IB_CM_REP_ERROR:
	case IB_CM_SIDR_REQ_ERROR:
		out->event = RDMA_CM_EVENT_UNREACHABLE;
		out->status = cma_fail(id, -ETIMEDOUT,
				       in->event == IB_CM_REP_ERROR ? "accept" : "connect",
				       "the CM at %pI6c did not answer", &id->path.dgid);
		return true;
	case IB_CM_DREQ_RECEIVED:
	case IB_CM_DREP_RECEIVED:
	case IB_CM_DREQ_ERROR:
		WRITE_ONCE(id->state, CMA_DISCONNECT);
		out->event = RDMA_CM_EVENT_DISCONNECTED;
		out->status = in->event == IB_CM_DREQ_ERROR ? -ETIMEDOUT : 0;
		return true;
	case IB_CM_TIMEWAIT_EXIT:
		out->event = RDMA_CM_EVENT_TIMEWAIT_EXIT;
		return true;
	default:
		return false;
	}
}

static int connection_event(struct ib_cm_id *cm_id, const struct ib_cm_event *in)
{
	struct cma_id *id = cm_id->context;
	struct rdma_cm_event out = {};

	rdma_lock_handler(&id->pub);
	cma_deliver_and_unlock(id, translate(id, in, &out) ? &out : NULL);
	return 0;
}

static int request_event(struct ib_cm_id *cm_id, const struct ib_cm_event *in)
{
	return cma_take_request(cm_id, in, connection_event);
}

/* All listeners on a port share one of the CM's, whatever their address and namespace. */
static int ib_listen(struct cma_attachment *attachment)
{
	struct cma_id *id = attachment->id;
	struct ib_cm_id *cm_id;

	cm_id = ib_cm_insert_listen(attachment->device->ib, request_event,
				    cpu_to_be64(id->service_id));
	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);
	attachment->ib = cm_id;
	return 0;
}

static void put_ip(struct in6_addr *ip, const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		ip->s6_addr32[3] = addr->in.sin_addr.s_addr;
	else
		*ip = addr->in6.sin6_addr;
}

struct request_data {
	union {
		struct ip_header header;
		u8 bytes[IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE];
	};
	u8 length;
};

static int fill_request_data(struct request_data *data, struct cma_id *id,
			     const struct rdma_conn_param *param)
{
	int room = id->pub.qp_type == IB_QPT_UD ? IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE :
						  IB_CM_REQ_PRIVATE_DATA_SIZE;
	const union cma_addr *src = cma_src(id);

	if (src->sa.sa_family != AF_IB) {
		data->header.ip_version = (src->sa.sa_family == AF_INET ? 4 : 6) << 4;
		data->header.src_port = src->in.sin_port;
		put_ip(&data->header.src, src);
		put_ip(&data->header.dst, cma_dst(id));
		data->length = sizeof(data->header);
	}

	if (param->private_data_len > room - data->length)
		return cma_refuse(id, -EINVAL, "connect",
				  "%u bytes of private data, and a request has room for %d",
				  param->private_data_len, room - data->length);
	if (param->private_data)
		memcpy(data->bytes + data->length, param->private_data, param->private_data_len);
	data->length += param->private_data_len;
	return 0;
}

static int send_sidr_req(struct cma_id *id, struct ib_cm_id *cm_id, const struct request_data *data)
{
	struct ib_cm_sidr_req_param req = {
		.path = &id->path,
		.sgid_attr = cma_link(id)->sgid_attr,
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.timeout_ms = cm_time_to_ms(CM_DEFAULT_WAIT),
		.max_cm_retries = MAX_CM_RETRIES,
		.private_data = data->bytes,
		.private_data_len = data->length,
	};

	return ib_send_cm_sidr_req(cm_id, &req);
}

static int send_req(struct cma_id *id, struct ib_cm_id *cm_id, const struct request_data *data,
		    const struct rdma_conn_param *param)
{
	struct ib_cm_req_param req = {
		.primary_path = &id->path,
		.ppath_sgid_attr = cma_link(id)->sgid_attr,
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.qp_num = id->qp_num,
		.qp_type = id->pub.qp_type,
		.starting_psn = id->psn,
		.private_data = data->bytes,
		.private_data_len = data->length,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.flow_control = param->flow_control,
		.retry_count = min_t(u8, param->retry_count, 7),
		.rnr_retry_count = min_t(u8, param->rnr_retry_count, 7),
		.remote_cm_response_timeout = CM_DEFAULT_WAIT,
		.local_cm_response_timeout = CM_DEFAULT_WAIT,
		.max_cm_retries = MAX_CM_RETRIES,
		.srq = id->srq,
		.ece = id->ece,
	};

	return ib_send_cm_req(cm_id, &req);
}

static int ib_connect(struct cma_id *id, const struct rdma_conn_param *param)
{
	struct request_data data = {};
	struct ib_cm_id *cm_id;
	int err;

	err = fill_request_data(&data, id, param);
	if (err)
		return err;
	cm_id = ib_create_cm_id(id->pub.device, connection_event, id);
	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);

	err = cm_charge_to(to_cm_conn(cm_id), id->memcg);
	if (!err && id->pub.qp_type == IB_QPT_UD)
		err = send_sidr_req(id, cm_id, &data);
	else if (!err)
		err = send_req(id, cm_id, &data, param);
	if (err)
		ib_destroy_cm_id(cm_id);
	else
		id->attachment->ib = cm_id;
	return err;
}

static int send_sidr_rep(struct cma_id *id, enum ib_cm_sidr_status status, const void *data,
			 u8 length)
{
	struct ib_cm_sidr_rep_param rep = {
		.status = status,
		.qp_num = status ? 0 : id->qp_num,
		.qkey = status ? 0 : id->qkey,
		.private_data = data,
		.private_data_len = length,
		.ece = id->ece,
	};

	return ib_send_cm_sidr_rep(id->attachment->ib, &rep);
}

static int send_rep(struct cma_id *id, const struct rdma_conn_param *param)
{
	struct ib_cm_rep_param rep = {
		.qp_num = id->qp_num,
		.starting_psn = id->psn,
		.private_data = param->private_data,
		.private_data_len = param->private_data_len,
		.responder_resources = param->responder_resources,
		.initiator_depth = param->initiator_depth,
		.flow_control = param->flow_control,
		.rnr_retry_count = min_t(u8, param->rnr_retry_count, 7),
		.srq = id->srq,
		.ece = id->ece,
	};
	int err;

	err = qp_to_rts(id, param);
	if (err)
		return err;
	return ib_send_cm_rep(id->attachment->ib, &rep);
}

static int accept_lookup(struct cma_id *id, const struct rdma_conn_param *param)
{
	static const struct rdma_conn_param none;
	int err = 0;

	if (!param)
		param = &none;
	if (param->qkey && id->qkey && param->qkey != id->qkey)
		return cma_refuse(id, -EINVAL, "accept", "Q_Key %#x is not the QP's, %#x",
				  param->qkey, id->qkey);
	if (param->qkey)
		id->qkey = param->qkey;
	else
		err = cma_set_default_qkey(id, "accept");
	if (err)
		return err;
	return send_sidr_rep(id, IB_SIDR_SUCCESS, param->private_data, param->private_data_len);
}

static int ib_accept(struct cma_id *id, const struct rdma_conn_param *param)
{
	int err;

	lockdep_assert_held(&id->lock);
	if (id->pub.qp_type == IB_QPT_UD)
		err = accept_lookup(id, param);
	else if (param)
		err = send_rep(id, param);
	else
		err = send_rtu(id);
	return reject_if_failed(id, err);
}

static int ib_reject(struct cma_id *id, const void *data, u8 length, u8 reason)
{
	if (id->pub.qp_type == IB_QPT_UD)
		return send_sidr_rep(id, IB_SIDR_REJECT, data, length);
	return ib_send_cm_rej(id->attachment->ib, reason, NULL, 0, data, length);
}

/* The same call starts a disconnection and answers the peer's, and is harmless after either. */
static int ib_disconnect(struct cma_id *id)
{
	struct cm_conn *conn = to_cm_conn(id->attachment->ib);
	int err = cma_qp_to_error(id);

	if (!err && !cm_try_send(conn, CM_DREQ, 0))
		cm_try_send(conn, CM_DREP, 0);
	return err;
}

static int ib_notify(struct cma_id *id, enum ib_event_type event)
{
	return ib_cm_notify(id->attachment->ib, event);
}

static void ib_release(struct cma_attachment *attachment)
{
	ib_destroy_cm_id(attachment->ib);
}

#define ON_THE_INFINIBAND_CM		\
	.qp_attr = ib_qp_attr,		\
	.listen = ib_listen,		\
	.connect = ib_connect,		\
	.accept = ib_accept,		\
	.reject = ib_reject,		\
	.disconnect = ib_disconnect,	\
	.notify = ib_notify,		\
	.release = ib_release

const struct cma_transport cma_infiniband = {
	.gid_for_ip = cma_ipoib_gid_for_ip,
	.resolve_route = cma_ask_for_path,
	.join = cma_join_infiniband,
	ON_THE_INFINIBAND_CM,
};

const struct cma_transport cma_roce = {
	.gid_for_ip = cma_roce_gid_for_ip,
	.resolve_route = cma_make_roce_path,
	.join = cma_join_roce,
	ON_THE_INFINIBAND_CM,
};
