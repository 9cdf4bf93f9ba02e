// SPDX-License-Identifier: GPL-2.0
/*
 * The CMA on the InfiniBand CM, for InfiniBand and RoCE, which differ only in
 * where a path comes from. Connected QPs use REQ and REP, and datagram QPs SIDR.
 */
#include <rdma/ib_cache.h>

#include "cma.h"
#include "core.h"
#include "ib_conn.h"

#define MAX_CM_RETRIES		15
#define ROCE_PACKET_LIFE	16	/* 268 ms */

/* Leads the private data of a request between IP addresses (IBTA volume 1, annex A11). */
struct ip_header {
	u8 version;
	u8 ip_version;			/* in the upper half */
	__be16 src_port;
	struct in6_addr src, dst;	/* an IPv4 address is in the last word */
};

static const struct ib_gid_attr *roce_gid_for_ip(struct ib_device *device, u32 port,
						 struct net_device *netdev, const union ib_gid *ip)
{
	return rdma_find_gid_by_port(device, ip, IB_GID_TYPE_ROCE_UDP_ENCAP, port, netdev);
}

static void start_path(struct cma_id *id)
{
	struct rdma_dev_addr *link = cma_link(id);

	id->path = (struct sa_path_rec) {
		.rec_type = sa_conv_gid_to_pathrec_type(cma_transport(id)->gid_type),
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.pkey = cpu_to_be16(ib_addr_get_pkey(link)),
		.traffic_class = max_t(int, id->tos, 0),
		.reversible = true,
		.numb_path = 1,
	};
	rdma_read_gids(&id->pub, &id->path.sgid, &id->path.dgid);
}

/* Nobody else looks at the path while the ID is in CMA_ROUTE_QUERY. */
static void path_answered(struct sa_query *query, int err, void *record)
{
	struct cma_id *id __free(cma_put) = container_of(query, struct cma_id, path_query);

	if (!err)
		ib_sa_unpack_path(record, &id->path);
	cma_resolved(id, err);
}

static int ask_for_path(struct cma_id *id, unsigned long timeout_ms)
{
	ib_sa_comp_mask mask = IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_SGID |
			       IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
			       IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_NUMB_PATH;
	int err;

	start_path(id);
	if (id->tos >= 0)
		mask |= IB_SA_PATH_REC_TRAFFIC_CLASS;

	id->path_query.done = path_answered;
	kref_get(&id->ref);
	err = sa_get_path(id->pub.device, id->pub.port_num, &id->path, mask, timeout_ms,
			  &id->path_query);
	if (err)
		cma_put(id);
	return err;
}

static int make_roce_path(struct cma_id *id, unsigned long timeout_ms)
{
	struct sa_path_rec *path = &id->path;
	struct ib_port_attr port;
	int err;

	err = ib_query_port(id->pub.device, id->pub.port_num, &port);
	if (err)
		return err;

	start_path(id);
	path->hop_limit = cma_link(id)->hoplimit;
	path->flow_label = cpu_to_be32(rdma_calc_flow_label(cma_port_of(cma_src(id)),
							    cma_port_of(cma_dst(id))));
	path->mtu = port.active_mtu;
	/* The passive side derives its own timeout from this. */
	path->packet_life_time = id->ack_timeout > 0 ? id->ack_timeout - 1 : ROCE_PACKET_LIFE;
	path->mtu_selector = IB_SA_EQ;
	path->rate_selector = IB_SA_EQ;
	path->packet_life_time_selector = IB_SA_EQ;
	cma_resolved(id, port.state == IB_PORT_ACTIVE ? 0 : -ENETDOWN);
	return 0;
}

static int ib_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	struct ib_cm_id *cm_id = id->listening ? NULL : id->attachment->ib;
	enum ib_qp_type type = id->pub.qp_type;
	int err;

	if (cm_id && type != IB_QPT_UD) {
		err = ib_cm_init_qp_attr(cm_id, attr, mask);
		/* The passive side needs this before the CM has been told. */
		attr->rq_psn = id->psn;
		return err;
	}

	*mask = cm_qp_attr_mask(type, attr->qp_state);
	if (!*mask || (type != IB_QPT_UD && attr->qp_state != IB_QPS_INIT))
		return -EINVAL;
	attr->port_num = id->pub.port_num;
	attr->qkey = cma_qkey(id);
	attr->qp_access_flags = 0;
	attr->sq_psn = 0;
	return ib_find_cached_pkey(id->pub.device, id->pub.port_num, ib_addr_get_pkey(cma_link(id)),
				   &attr->pkey_index);
}

/* An accept that fails leaves the peer with a rejection, unless it was the wrong call to make. */
static int reject_if_failed(struct cma_id *id, int err)
{
	if (err &&
	    !ib_send_cm_rej(id->attachment->ib, IB_CM_REJ_CONSUMER_DEFINED, NULL, 0, NULL, 0))
		cma_qp_to_error(id);
	return err;
}

static int accept_response(struct cma_id *id)
{
	return reject_if_failed(id, cma_qp_to_rtr(id, NULL) ?: cma_qp_to_rts(id, NULL) ?:
				    ib_send_cm_rtu(id->attachment->ib, NULL, 0));
}

static void got_response(struct cma_id *id, const struct ib_cm_event *in, struct rdma_cm_event *out)
{
	const struct ib_cm_rep_event_param *rep = &in->param.rep_rcvd;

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
	out->status = accept_response(id);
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
	ud->qp_num = rep->qpn;
	ud->qkey = rep->qkey;
	sa_path_to_ah(&id->path, rep->sgid_attr, &ud->ah_attr);
}

/* Returns whether the owner is to hear of it. */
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
		out->status = -ETIMEDOUT;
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
	cma_tell_and_unlock(id, translate(id, in, &out) ? &out : NULL);
	return 0;
}

/* A request, as far as the CMA reads it. The addresses have no family if it has no IP header. */
struct incoming {
	struct cm_conn *conn;
	enum ib_qp_type qp_type;
	union cma_addr local, remote;
	u64 net_cookie;
	const u8 *data;
	u8 length;
};

static void get_ip(union cma_addr *addr, const struct in6_addr *ip, bool v4, u16 port, int ifindex)
{
	addr->sa.sa_family = v4 ? AF_INET : AF_INET6;
	cma_set_port(addr, port);
	if (v4) {
		addr->in.sin_addr.s_addr = ip->s6_addr32[3];
	} else {
		addr->in6.sin6_addr = *ip;
		addr->in6.sin6_scope_id = ipv6_iface_scope_id(ip, ifindex);
	}
}

/* Returns false for one that names an address other than the one it came in at. */
static bool read_request(struct incoming *request)
{
	const struct ip_header *header = (const struct ip_header *)request->data;
	const struct cm_address *peer = &request->conn->peer;
	struct net_device *netdev;
	union ib_gid named;
	int ifindex = 0;

	request->net_cookie = request->conn->net_cookie;
	scoped_guard(rcu) {
		netdev = rdma_read_gid_attr_ndev_rcu(peer->sgid);
		if (!IS_ERR_OR_NULL(netdev)) {
			request->net_cookie = dev_net(netdev)->net_cookie;
			ifindex = netdev->ifindex;
		}
	}

	if (header->version || (header->ip_version >> 4 != 4 && header->ip_version >> 4 != 6))
		return true;
	get_ip(&request->local, &header->dst, header->ip_version >> 4 == 4,
	       be64_to_cpu(request->conn->id.service_id), ifindex);
	get_ip(&request->remote, &header->src, header->ip_version >> 4 == 4,
	       ntohs(header->src_port), ifindex);

	if (peer->sgid->gid_type == IB_GID_TYPE_IB)
		return true;
	rdma_ip2gid(&request->local.sa, &named);
	return !memcmp(&peer->sgid->gid,
		       cma_is_loopback(&request->local) ? &peer->path.dgid : &named, sizeof(named));
}

static void get_gid(union cma_addr *addr, const union ib_gid *gid, __be16 pkey)
{
	*addr = (union cma_addr) { .ib = { .sib_family = AF_IB, .sib_pkey = pkey } };
	memcpy(&addr->ib.sib_addr, gid, sizeof(*gid));
}

static int adopt(struct cma_id *child, struct cma_id *listener, struct incoming *request)
{
	struct ib_cm_id *cm_id = &request->conn->id;
	struct cm_address *peer = &request->conn->peer;
	int err;

	guard(mutex)(&child->lock);
	if (cma_src(listener)->sa.sa_family == AF_IB) {
		get_gid(&request->remote, &peer->path.dgid, peer->path.pkey);
		get_gid(&request->local, &peer->path.sgid, peer->path.pkey);
		request->local.ib.sib_sid = cm_id->service_id;
		request->local.ib.sib_sid_mask = cpu_to_be64(U64_MAX);
	} else {
		request->data += sizeof(struct ip_header);
		request->length -= sizeof(struct ip_header);
	}
	*cma_src(child) = request->local;
	*cma_dst(child) = request->remote;

	err = cma_attach(child, cm_id->device, peer->sgid->port_num, peer->sgid);
	if (err)
		return err;
	child->path = peer->path;
	child->pub.route.path_rec = &child->path;
	child->pub.route.num_pri_alt_paths = request->qp_type != IB_QPT_UD;
	rdma_addr_set_dgid(cma_link(child), &child->path.dgid);
	ib_addr_set_pkey(cma_link(child), be16_to_cpu(child->path.pkey));

	child->attachment->ib = cm_id;
	cm_id->cm_handler = connection_event;
	cm_id->context = child;
	return 0;
}

static void describe_request(const struct incoming *request, const struct ib_cm_event *in,
			     struct rdma_cm_event *out)
{
	const struct ib_cm_req_event_param *req = &in->param.req_rcvd;

	*out = (struct rdma_cm_event) { .event = RDMA_CM_EVENT_CONNECT_REQUEST };
	if (request->qp_type == IB_QPT_UD) {
		out->param.ud.private_data = request->data;
		out->param.ud.private_data_len = request->length;
		return;
	}
	out->ece = req->ece;
	out->param.conn = (struct rdma_conn_param) {
		.private_data = request->data,
		.private_data_len = request->length,
		.responder_resources = req->responder_resources,
		.initiator_depth = req->initiator_depth,
		.flow_control = req->flow_control,
		.retry_count = req->retry_count,
		.rnr_retry_count = req->rnr_retry_count,
		.srq = req->srq,
		.qp_num = req->remote_qpn,
	};
}

/* Why a listener, whose handler lock is held, cannot take @request; or 0. */
static enum ib_cm_rej_reason objection(struct cma_id *listener, const struct incoming *request)
{
	guard(mutex)(&listener->lock);
	if (listener->state != CMA_LISTEN ||
	    (listener->attachment && listener->pub.device != request->conn->id.device))
		return IB_CM_REJ_INVALID_SERVICE_ID;
	if (listener->pub.qp_type && listener->pub.qp_type != request->qp_type)
		return IB_CM_REJ_INVALID_TRANSPORT_TYPE;
	return 0;
}

static int refuse_request(const struct incoming *request, enum ib_cm_rej_reason reason)
{
	struct ib_cm_sidr_rep_param unsupported = { .status = IB_SIDR_UNSUPPORTED };

	if (request->qp_type == IB_QPT_UD)
		ib_send_cm_sidr_rep(&request->conn->id, &unsupported);
	else
		ib_send_cm_rej(&request->conn->id, reason, NULL, 0, NULL, 0);
	return -ECONNREFUSED;
}

static int offer(struct cma_id *listener, struct incoming *request, const struct ib_cm_event *in)
{
	enum ib_cm_rej_reason reason;
	struct rdma_cm_event event;
	struct cma_id *child;
	int err;

	rdma_lock_handler(&listener->pub);
	reason = objection(listener, request);
	child = reason ? NULL : cma_create_child(listener, request->qp_type);
	if (!child) {
		rdma_unlock_handler(&listener->pub);
		return reason ? refuse_request(request, reason) : -ENOMEM;
	}

	err = adopt(child, listener, request);
	describe_request(request, in, &event);
	err = cma_announce(listener, child, err ? NULL : &event);
	if (err) {
		/* The CM ends the connection itself, in the way that the error calls for. */
		if (child->attachment)
			child->attachment->ib = NULL;
		rdma_destroy_id(&child->pub);
	}
	return err;
}

static int request_event(struct ib_cm_id *cm_id, const struct ib_cm_event *in)
{
	bool datagram = in->event == IB_CM_SIDR_REQ_RECEIVED;
	struct cma_id *listener __free(cma_put) = NULL;
	struct incoming request = {
		.conn = to_cm_conn(cm_id),
		.qp_type = datagram ? IB_QPT_UD : in->param.req_rcvd.qp_type,
		.data = in->private_data,
		.length = datagram ? IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE : IB_CM_REQ_PRIVATE_DATA_SIZE,
	};

	if (read_request(&request))
		listener = cma_find_listener(request.net_cookie, be64_to_cpu(cm_id->service_id),
					     request.conn->peer.sgid, &request.local);
	if (!listener)
		return refuse_request(&request, IB_CM_REJ_INVALID_SERVICE_ID);
	return offer(listener, &request, in);
}

/* All listeners on a port share one of the CM's, whatever their address and namespace. */
static int ib_listen(struct cma_attachment *attachment)
{
	struct cma_id *id = attachment->id;
	struct ib_cm_id *cm_id;

	if (cma_src(id)->sa.sa_family == AF_IB && attachment->device->transport->ethernet)
		return -EAFNOSUPPORT;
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
		return ib_refuse(id->pub.device, -EINVAL, "connect",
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
	to_cm_conn(cm_id)->net_cookie = cma_link(id)->net->net_cookie;

	if (id->pub.qp_type == IB_QPT_UD)
		err = send_sidr_req(id, cm_id, &data);
	else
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
		.qkey = status ? 0 : cma_qkey(id),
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

	return ib_send_cm_rep(id->attachment->ib, &rep);
}

static int ib_accept(struct cma_id *id, const struct rdma_conn_param *param)
{
	if (id->pub.qp_type == IB_QPT_UD) {
		if (!param)
			return send_sidr_rep(id, IB_SIDR_SUCCESS, NULL, 0);
		id->qkey = param->qkey;
		return send_sidr_rep(id, IB_SIDR_SUCCESS, param->private_data,
				     param->private_data_len);
	}

	if (!cm_find_rule(READ_ONCE(id->attachment->ib->state), CM_SEND(param ? CM_REP : CM_RTU)))
		return -EINVAL;
	if (!param)
		return accept_response(id);
	return reject_if_failed(id, cma_qp_to_rtr(id, param) ?: cma_qp_to_rts(id, param) ?:
				    send_rep(id, param));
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
	int err = cma_qp_to_error(id);

	if (!err && ib_send_cm_dreq(id->attachment->ib, NULL, 0))
		ib_send_cm_drep(id->attachment->ib, NULL, 0);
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
	.gid_type = IB_GID_TYPE_IB,
	.resolve_route = ask_for_path,
	.join = cma_join_infiniband,
	ON_THE_INFINIBAND_CM,
};

const struct cma_transport cma_roce = {
	.ethernet = true,
	.gid_type = IB_GID_TYPE_ROCE_UDP_ENCAP,
	.gid_for_ip = roce_gid_for_ip,
	.resolve_route = make_roce_path,
	.join = cma_join_roce,
	ON_THE_INFINIBAND_CM,
};
