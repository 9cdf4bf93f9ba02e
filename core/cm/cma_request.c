// SPDX-License-Identifier: GPL-2.0
/* A request from the InfiniBand CM: finds its netdev and its listener, and gives it an ID. */
#include <rdma/ib_cache.h>

#include "cma_ib.h"

/* A request, as far as the CMA reads it. The addresses have no family if it has no IP header. */
struct incoming {
	struct cm_conn *conn;
	ib_cm_handler handler;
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
	cm_id->cm_handler = request->handler;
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
	CLASS(charge, previous)(listener->memcg);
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

/* If a listener takes it, @handler gets the later events of @cm_id. */
int cma_take_request(struct ib_cm_id *cm_id, const struct ib_cm_event *in, ib_cm_handler handler)
{
	bool datagram = in->event == IB_CM_SIDR_REQ_RECEIVED;
	struct cm_conn *conn = to_cm_conn(cm_id);
	struct incoming request = {
		.conn = conn,
		.handler = handler,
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
