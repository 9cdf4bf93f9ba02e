// SPDX-License-Identifier: GPL-2.0
/*
 * The CMA on the InfiniBand CM, for InfiniBand and RoCE, which differ only in
 * where a path comes from. Connected QPs use REQ and REP, and datagram QPs SIDR.
 */
#include <linux/if_infiniband.h>
#include <net/route.h>
#include <rdma/ib_cache.h>

#include "cma.h"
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

/* An IPoIB netdev's link-layer address has its port's GID, after a QPN. */
static const struct ib_gid_attr *ipoib_gid_for_ip(struct cma_device *device, u32 port,
						  struct net_device *netdev, const union ib_gid *ip)
{
	union ib_gid gid;

	if (netdev->type != ARPHRD_INFINIBAND)
		return NULL;
	memcpy(&gid, netdev->dev_addr + INFINIBAND_ALEN - sizeof(gid), sizeof(gid));
	return rdma_find_gid_by_port(device->ib, &gid, IB_GID_TYPE_IB, port, NULL);
}

static const struct ib_gid_attr *roce_gid_for_ip(struct cma_device *device, u32 port,
						 struct net_device *netdev, const union ib_gid *ip)
{
	return rdma_find_gid_by_port(device->ib, ip, READ_ONCE(device->ports[port].gid_type), port,
				     netdev);
}

/* Nobody else looks at the path while the ID is in CMA_ROUTE_QUERY. */
static void path_answered(int err, struct sa_path_rec *path, unsigned int count, void *context)
{
	struct cma_id *id __free(cma_put) = context;

	if (!err)
		id->path = *path;
	cma_resolved(id, err);
}

static u32 flowinfo_of(const union cma_addr *addr)
{
	if (addr->sa.sa_family == AF_INET)
		return 0;
	return be32_to_cpu(addr->sa.sa_family == AF_IB ? addr->ib.sib_flowinfo :
							 addr->in6.sin6_flowinfo);
}

static int ask_for_path(struct cma_id *id, unsigned long timeout_ms)
{
	ib_sa_comp_mask mask = IB_SA_PATH_REC_SERVICE_ID | IB_SA_PATH_REC_SGID |
			       IB_SA_PATH_REC_DGID | IB_SA_PATH_REC_PKEY |
			       IB_SA_PATH_REC_REVERSIBLE | IB_SA_PATH_REC_NUMB_PATH;

	lockdep_assert_held(&id->lock);
	id->path = (struct sa_path_rec) {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.service_id = rdma_get_service_id(&id->pub, &cma_dst(id)->sa),
		.pkey = cpu_to_be16(ib_addr_get_pkey(cma_link(id))),
		.reversible = true,
		.numb_path = 1,
	};
	rdma_read_gids(&id->pub, &id->path.sgid, &id->path.dgid);
	/* IPv4's type of service is only a hint for the subnet manager's QoS policy. */
	if (cma_src(id)->sa.sa_family == AF_INET) {
		id->path.qos_class = cpu_to_be16(max_t(int, id->tos, 0));
		mask |= IB_SA_PATH_REC_QOS_CLASS;
	} else {
		id->path.traffic_class = flowinfo_of(cma_src(id)) >> IPV6_TCLASS_SHIFT;
		mask |= IB_SA_PATH_REC_TRAFFIC_CLASS;
	}

	kref_get(&id->ref);
	id->path_query_id = ib_sa_path_rec_get(&cma_sa_client, id->pub.device, id->pub.port_num,
					       &id->path, mask, timeout_ms, GFP_KERNEL_ACCOUNT,
					       path_answered, id, &id->path_query);
	if (id->path_query_id >= 0)
		return 0;
	cma_put(id);
	return id->path_query_id;
}

/* The priority goes through the traffic classes of the netdev below, or else the VLAN's map. */
static u8 service_level(struct net_device *netdev, u8 tos)
{
	struct list_head *lowers = &netdev->adj_list.lower;
	u8 priority = rt_tos2priority(tos);
	struct net_device *real;

	guard(rcu)();
	if (!is_vlan_dev(netdev))
		netdev = netdev_next_lower_dev_rcu(netdev, &lowers) ?: netdev;
	real = rdma_vlan_dev_real_dev(netdev) ?: netdev;
	if (netdev_get_num_tc(real))
		return netdev_get_prio_tc_map(real, priority);
	if (!is_vlan_dev(netdev))
		return 0;
	return FIELD_GET(VLAN_PRIO_MASK, vlan_dev_get_egress_qos_mask(netdev, priority));
}

/* It picks the UDP source port. IPv6 may name it; else it is Linux's hash of the two ports. */
static u32 flow_label(struct cma_id *id)
{
	u32 label = flowinfo_of(cma_src(id)) & IB_GRH_FLOWLABEL_MASK;

	if (!label)
		label = 31 * cma_port_of(cma_src(id)) + cma_port_of(cma_dst(id));
	return label & IB_GRH_FLOWLABEL_MASK;
}

static int make_roce_path(struct cma_id *id, unsigned long timeout_ms)
{
	u8 tos = id->tos >= 0 ? id->tos : READ_ONCE(cma_defaults(id)->tos);
	struct net_device *netdev;
	unsigned int netdev_mtu;
	u8 sl;

	lockdep_assert_held(&id->lock);
	netdev = cma_roce_netdev(id, "resolve_route");
	if (!netdev)
		return -ENODEV;
	netdev_mtu = READ_ONCE(netdev->mtu);
	sl = service_level(netdev, tos);
	dev_put(netdev);
	if (!iboe_get_mtu(netdev_mtu))
		return cma_refuse(id, -EINVAL, "resolve_route",
				  "the netdev's MTU of %u has no room for a RoCE packet",
				  netdev_mtu);

	id->path = (struct sa_path_rec) {
		.flow_label = cpu_to_be32(flow_label(id)),
		.hop_limit = cma_link(id)->hoplimit,
		.traffic_class = tos,
		.reversible = true,
		.pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL),
		.sl = sl,
		.mtu_selector = IB_SA_EQ,
		.mtu = iboe_get_mtu(netdev_mtu),
		.rate_selector = IB_SA_EQ,
		.rate = IB_RATE_PORT_CURRENT,
		.packet_life_time_selector = IB_SA_EQ,
		/* The passive side derives its own timeout from this. */
		.packet_life_time = id->ack_timeout > 0 ? id->ack_timeout - 1 : ROCE_PACKET_LIFE,
	};
	rdma_read_gids(&id->pub, &id->path.sgid, &id->path.dgid);
	cma_set_roce_link(id);
	cma_resolved(id, 0);
	return 0;
}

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

/* A request, as far as the CMA reads it. The addresses have no family if it has no IP header. */
struct incoming {
	struct cm_conn *conn;
	enum ib_qp_type qp_type;
	struct cma_request_key key;
	union cma_addr remote;
	struct net_device *netdev;	/* counted; if it has an IP header */
	const u8 *data;
	u8 length;
};

/* The peer learns only that the consumer rejected it, as on Linux, so the log has the reason. */
static __printf(2, 3) int refuse_request(const struct incoming *request, const char *fmt, ...)
{
	va_list args;
	struct va_format reason = { fmt, &args };

	va_start(args, fmt);
	ib_report(IB_INCIDENT(request->conn->id.device, "cm-rejected"),
		  "a connection request for port %u is rejected: %pV",
		  (u16)request->key.service_id, &reason);
	va_end(args);
	return -ECONNREFUSED;
}

static void get_ip(union cma_addr *addr, const struct in6_addr *ip, bool v4, u16 port)
{
	addr->sa.sa_family = v4 ? AF_INET : AF_INET6;
	cma_set_port(addr, port);
	if (v4)
		addr->in.sin_addr.s_addr = ip->s6_addr32[3];
	else
		addr->in6.sin6_addr = *ip;
}

static int find_ipoib_netdev(struct incoming *request)
{
	const struct cm_address *peer = &request->conn->peer;
	const struct ib_gid_attr *gid = request->key.gid;
	u16 pkey = be16_to_cpu(peer->path.pkey);

	request->netdev = ib_get_net_dev_by_params(gid->device, gid->port_num, pkey, &gid->gid,
						   &request->key.addr.sa);
	if (!request->netdev)
		return refuse_request(request,
				      "it is for %pISc, and port %u has no IPoIB netdev with P_Key %#x",
				      &request->key.addr, gid->port_num, pkey);
	return 0;
}

static int find_roce_netdev(struct incoming *request)
{
	struct cma_request_key *key = &request->key;
	struct net_device *netdev;
	union ib_gid named;

	rdma_ip2gid(&key->addr.sa, &named);
	if (memcmp(&key->gid->gid, &named, sizeof(named)))
		return refuse_request(request, "it is for %pISc, and came in at %pI6c", &key->addr,
				      &key->gid->gid);
	guard(rcu)();
	netdev = rdma_read_gid_attr_ndev_rcu(key->gid);
	if (IS_ERR(netdev))
		return refuse_request(request, "its netdev is gone");
	dev_hold(netdev);
	request->netdev = netdev;
	return 0;
}

/* The addresses in the IP header must suit the netdev that it came in at. */
static int check_netdev(struct incoming *request)
{
	struct cma_request_key *key = &request->key;
	struct net_device *netdev = request->netdev;
	union cma_addr *remote = &request->remote;

	/* A netdev that is up stays in its namespace for a grace period. */
	guard(rcu)();
	if (!(netdev->flags & IFF_UP))
		return refuse_request(request, "%s is down", netdev->name);
	key->net_cookie = dev_net(netdev)->net_cookie;
	key->ifindex = netdev->ifindex;

	if (cma_is_any(&key->addr) || cma_is_any(remote))
		return refuse_request(request,
				      "it is from %pISc to %pISc, and RDMA has no loopback address; use that of %s",
				      remote, &key->addr, netdev->name);
	if (cma_is_multicast(remote) || !cma_is_reached_through(netdev, &key->addr, remote))
		return refuse_request(request, "%s has no route back to %pISc", netdev->name,
				      remote);
	return 0;
}

static int read_request(struct incoming *request)
{
	const struct ip_header *header = (const struct ip_header *)request->data;
	const struct ib_gid_attr *gid = request->key.gid;
	u8 ip_version = header->ip_version >> 4;
	int err;

	if (header->version)
		return refuse_request(request,
				      "its private data starts with %#x, and not 0 as even AF_IB needs",
				      header->version);
	if (ip_version != 4 && ip_version != 6)
		return 0;

	get_ip(&request->key.addr, &header->dst, ip_version == 4, request->key.service_id);
	get_ip(&request->remote, &header->src, ip_version == 4, ntohs(header->src_port));
	if (rdma_protocol_ib(gid->device, gid->port_num))
		err = find_ipoib_netdev(request);
	else
		err = find_roce_netdev(request);
	if (err)
		return err;
	return check_netdev(request);
}

static void get_gid(union cma_addr *addr, const union ib_gid *gid, const struct sa_path_rec *path)
{
	*addr = (union cma_addr) {
		.ib.sib_family = AF_IB,
		.ib.sib_pkey = path->pkey,
		.ib.sib_flowinfo = path->flow_label,
	};
	memcpy(&addr->ib.sib_addr, gid, sizeof(*gid));
}

static int adopt(struct cma_id *child, struct cma_id *listener, struct incoming *request)
{
	struct ib_cm_id *cm_id = &request->conn->id;
	struct cm_address *peer = &request->conn->peer;
	int err;

	guard(mutex)(&child->lock);
	if (cma_src(listener)->sa.sa_family == AF_IB) {
		get_gid(cma_dst(child), &peer->path.dgid, &peer->path);
		get_gid(cma_src(child), &peer->path.sgid, &peer->path);
		cma_src(child)->ib.sib_sid = cm_id->service_id;
		cma_src(child)->ib.sib_sid_mask = cpu_to_be64(U64_MAX);
	} else {
		*cma_src(child) = request->key.addr;
		*cma_dst(child) = request->remote;
		request->data += sizeof(struct ip_header);
		request->length -= sizeof(struct ip_header);
	}

	err = cma_attach(child, cm_id->device, peer->sgid->port_num, peer->sgid, request->netdev);
	if (err)
		return err;
	if (request->qp_type != IB_QPT_UD) {
		child->path = peer->path;
		child->pub.route.path_rec = &child->path;
		child->pub.route.num_pri_alt_paths = 1;
		rdma_addr_set_dgid(cma_link(child), &child->path.dgid);
	}
	if (!request->netdev)
		ib_addr_set_pkey(cma_link(child), be16_to_cpu(peer->path.pkey));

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

static int check_listener(struct cma_id *listener, const struct incoming *request)
{
	enum ib_qp_type type = listener->pub.qp_type;

	lockdep_assert_held(&listener->handler_lock);
	guard(mutex)(&listener->lock);
	if (listener->state != CMA_LISTEN)
		return refuse_request(request, "its listener is being destroyed");
	if (type && type != request->qp_type)
		return refuse_request(request, "it needs QP type %d, and the listener has %d",
				      request->qp_type, type);
	if (listener->pub.ps == RDMA_PS_IPOIB && sa_path_is_roce(&request->conn->peer.path))
		return refuse_request(request, "RDMA_PS_IPOIB needs InfiniBand");
	return cm_charge_to(request->conn, listener->memcg);
}

/* On an error the CM ends the connection: -ENOMEM has the peer try again, and others reject. */
static int offer(struct cma_id *listener, struct incoming *request, const struct ib_cm_event *in)
{
	CLASS(cm_charge, previous)(listener->memcg);
	struct cma_id *child = NULL;
	struct rdma_cm_event event;
	int err;

	rdma_lock_handler(&listener->pub);
	err = check_listener(listener, request);
	if (!err)
		child = cma_create_child(listener, request->qp_type);
	if (!child) {
		rdma_unlock_handler(&listener->pub);
		return err ?: -ENOMEM;
	}

	err = adopt(child, listener, request);
	describe_request(request, in, &event);
	err = cma_announce(listener, child, err ? NULL : &event);
	if (err) {
		if (child->attachment)
			child->attachment->ib = NULL;
		rdma_destroy_id(&child->pub);
	}
	return err;
}

static int offer_to_listener(struct incoming *request, const struct ib_cm_event *in)
{
	struct cma_id *listener __free(cma_put) = cma_find_listener(&request->key);

	if (!listener)
		return refuse_request(request,
				      "its listeners have another address, address family or namespace");
	return offer(listener, request, in);
}

static int request_event(struct ib_cm_id *cm_id, const struct ib_cm_event *in)
{
	bool datagram = in->event == IB_CM_SIDR_REQ_RECEIVED;
	struct cm_conn *conn = to_cm_conn(cm_id);
	struct incoming request = {
		.conn = conn,
		.qp_type = datagram ? IB_QPT_UD : in->param.req_rcvd.qp_type,
		.key.net_cookie = ib_device_net(cm_id->device)->net_cookie,
		.key.service_id = be64_to_cpu(cm_id->service_id),
		.key.gid = conn->peer.sgid,
		.data = in->private_data,
		.length = datagram ? IB_CM_SIDR_REQ_PRIVATE_DATA_SIZE : IB_CM_REQ_PRIVATE_DATA_SIZE,
	};
	int err;

	err = read_request(&request);
	if (!err)
		err = offer_to_listener(&request, in);
	dev_put(request.netdev);
	return err;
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
	.gid_for_ip = ipoib_gid_for_ip,
	.resolve_route = ask_for_path,
	.join = cma_join_infiniband,
	ON_THE_INFINIBAND_CM,
};

const struct cma_transport cma_roce = {
	.gid_for_ip = roce_gid_for_ip,
	.resolve_route = make_roce_path,
	.join = cma_join_roce,
	ON_THE_INFINIBAND_CM,
};
