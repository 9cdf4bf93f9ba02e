// SPDX-License-Identifier: GPL-2.0
/* The CMA on the iWARP CM. TCP needs no path, and carries only RC. */
#include <rdma/ib_cache.h>

#include "cma.h"

/* A port has one GID, whatever its addresses. */
static const struct ib_gid_attr *iw_gid_for_ip(struct cma_device *device, u32 port,
					       struct net_device *netdev, const union ib_gid *ip)
{
	struct net_device *own = ib_device_get_netdev(device->ib, port);

	dev_put(own);
	return own && own == netdev ? rdma_get_gid_attr(device->ib, port, 0) : NULL;
}

static int iw_resolve_route(struct cma_id *id, unsigned long timeout_ms)
{
	cma_resolved(id, 0);
	return 0;
}

static int iw_qp_attr(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	int err;

	lockdep_assert_held(&id->lock);
	if (id->attachment->iw) {
		err = iw_cm_init_qp_attr(id->attachment->iw, attr, mask);
		if (err)
			return err;
	} else {
		attr->qp_access_flags = 0;
		*mask = IB_QP_STATE | IB_QP_ACCESS_FLAGS;
	}
	attr->port_num = id->pub.port_num;
	*mask |= IB_QP_PORT;
	return 0;
}

static void describe(const struct iw_cm_event *in, struct rdma_cm_event *out)
{
	out->status = in->status;
	out->param.conn = (struct rdma_conn_param) {
		.private_data = in->private_data,
		.private_data_len = in->private_data_len,
	};
	if (out->event == RDMA_CM_EVENT_CONNECT_REQUEST ||
	    out->event == RDMA_CM_EVENT_ESTABLISHED) {
		out->param.conn.initiator_depth = in->ird;
		out->param.conn.responder_resources = in->ord;
	}
}

static enum rdma_cm_event_type event_for(const struct iw_cm_event *in)
{
	if (in->event == IW_CM_EVENT_CLOSE)
		return RDMA_CM_EVENT_DISCONNECTED;

	switch (in->status) {
	case 0:
		return RDMA_CM_EVENT_ESTABLISHED;
	case -ECONNREFUSED:
	case -ECONNRESET:
		return RDMA_CM_EVENT_REJECTED;
	case -ETIMEDOUT:
		return RDMA_CM_EVENT_UNREACHABLE;
	default:
		return RDMA_CM_EVENT_CONNECT_ERROR;
	}
}

/* Returns whether the owner gets an event. As on Linux, a closed ID stays in CMA_CONNECT. */
static bool translate(struct cma_id *id, const struct iw_cm_event *in, struct rdma_cm_event *out)
{
	guard(mutex)(&id->lock);
	if (id->state != CMA_CONNECT)
		return false;

	out->event = event_for(in);
	describe(in, out);
	if (out->event == RDMA_CM_EVENT_UNREACHABLE || out->event == RDMA_CM_EVENT_CONNECT_ERROR)
		cma_fail(id, in->status, "connect", "TCP or MPA to %pISpc ended in %pe",
			 cma_dst(id), ERR_PTR(in->status));
	return true;
}

static int connection_event(struct iw_cm_id *cm_id, struct iw_cm_event *in)
{
	struct cma_id *id = cm_id->context;
	struct rdma_cm_event out = {};

	rdma_lock_handler(&id->pub);
	cma_deliver_and_unlock(id, translate(id, in, &out) ? &out : NULL);
	return 0;
}

static void take_over(struct cma_attachment *attachment, struct iw_cm_id *cm_id)
{
	struct cma_id *id = attachment->id;

	cm_id->tos = max_t(int, id->tos, 0);
	cm_id->tos_set = id->tos >= 0;
	if (id->task)
		iw_cm_serve_user(cm_id, id->memcg);
	attachment->iw = cm_id;
}

/* TCP takes a local address on any interface, so there may be no port that has it. */
static int attach_where_it_arrived(struct cma_id *child, struct ib_device *device)
{
	struct net_device *netdev = cma_netdev_with(cma_link(child)->net, cma_src(child));
	u32 port, found = rdma_start_port(device);
	const struct ib_gid_attr *gid;
	int err;

	rdma_for_each_port(device, port) {
		struct net_device *own = ib_device_get_netdev(device, port);

		if (own && own == netdev)
			found = port;
		dev_put(own);
	}
	gid = rdma_get_gid_attr(device, found, 0);
	err = cma_attach(child, device, found, IS_ERR(gid) ? NULL : gid, netdev);
	if (!IS_ERR(gid))
		rdma_put_gid_attr(gid);
	dev_put(netdev);
	return err;
}

static int adopt(struct cma_id *child, struct iw_cm_id *cm_id)
{
	int err;

	guard(mutex)(&child->lock);
	cma_src(child)->storage = cm_id->local_addr;
	cma_dst(child)->storage = cm_id->remote_addr;
	err = attach_where_it_arrived(child, cm_id->device);
	if (err)
		return err;

	cm_id->cm_handler = connection_event;
	cm_id->context = child;
	take_over(child->attachment, cm_id);
	return 0;
}

static int request_event(struct iw_cm_id *cm_id, struct iw_cm_event *in)
{
	struct rdma_cm_event event = { .event = RDMA_CM_EVENT_CONNECT_REQUEST };
	struct cma_id *listener = cm_id->context, *child = NULL;
	int err;

	CLASS(charge, previous)(listener->memcg);

	rdma_lock_handler(&listener->pub);
	if (READ_ONCE(listener->state) == CMA_LISTEN)
		child = cma_create_child(listener, IB_QPT_RC);
	if (!child) {
		rdma_unlock_handler(&listener->pub);
		return -ECONNREFUSED;
	}

	/* Once adopted, the connection ends with the child. */
	err = adopt(child, cm_id);
	describe(in, &event);
	if (cma_announce(listener, child, err ? NULL : &event))
		rdma_destroy_id(&child->pub);
	return err;
}

static int create(struct cma_attachment *attachment, iw_cm_handler handler)
{
	struct cma_id *id = attachment->id;
	struct iw_cm_id *cm_id;

	cm_id = iw_create_cm_id(attachment->device->ib, handler, id);
	if (IS_ERR(cm_id))
		return PTR_ERR(cm_id);
	cm_id->local_addr = cma_src(id)->storage;
	cm_id->remote_addr = cma_dst(id)->storage;
	cm_id->afonly = id->afonly;
	take_over(attachment, cm_id);
	return 0;
}

static void iw_release(struct cma_attachment *attachment)
{
	iw_destroy_cm_id(attachment->iw);
	attachment->iw = NULL;
}

/* The driver's sockets are in the namespace of its netdevs, and only that one's IDs may listen. */
static bool has_port_in(struct ib_device *device, struct net *net)
{
	bool found = false;
	u32 port;

	rdma_for_each_port(device, port) {
		struct net_device *netdev = ib_device_get_netdev(device, port);

		found |= netdev && net_eq(dev_net(netdev), net);
		dev_put(netdev);
	}
	return found;
}

static int iw_listen(struct cma_attachment *attachment)
{
	struct cma_id *id = attachment->id;
	int err;

	/* No request can come for these, and they would take a TCP port from one that can. */
	if (id->pub.ps != RDMA_PS_TCP || !has_port_in(attachment->device->ib, cma_link(id)->net))
		return 0;
	err = create(attachment, request_event);
	if (err)
		return err;
	err = iw_cm_listen(attachment->iw, id->backlog);
	/* What has failed to start has no handler running, so it may be ended under any lock. */
	if (err)
		iw_release(attachment);
	return err;
}

static int open_with(struct cma_id *id, const struct rdma_conn_param *param,
		     int (*op)(struct iw_cm_id *cm_id, struct iw_cm_conn_param *param))
{
	struct iw_cm_conn_param iw_param = {
		.private_data = param->private_data,
		.private_data_len = param->private_data ? param->private_data_len : 0,
		.ord = param->initiator_depth,
		.ird = param->responder_resources,
		.qpn = id->qp_num,
	};
	int err;

	lockdep_assert_held(&id->lock);
	err = cma_qp_to_rtr(id, param);
	if (err)
		return err;
	return op(id->attachment->iw, &iw_param);
}

static int iw_connect(struct cma_id *id, const struct rdma_conn_param *param)
{
	union cma_addr *remote;
	int err;

	err = create(id->attachment, connection_event);
	if (err)
		return err;
	/* As with sockets, no destination means this host. */
	remote = (union cma_addr *)&id->attachment->iw->remote_addr;
	if (cma_is_zero(remote)) {
		*remote = *cma_src(id);
		cma_set_port(remote, cma_port_of(cma_dst(id)));
	}
	err = open_with(id, param, iw_cm_connect);
	if (err)
		iw_release(id->attachment);
	return err;
}

static int iw_accept(struct cma_id *id, const struct rdma_conn_param *param)
{
	int err;

	if (param)
		err = open_with(id, param, iw_cm_accept);
	else
		err = cma_refuse(id, -EINVAL, "establish", "iWARP has no response to accept");
	if (err) {
		cma_qp_to_error(id);
		iw_cm_reject_if_requested(id->attachment->iw);
	}
	return err;
}

static int iw_reject(struct cma_id *id, const void *data, u8 length, u8 reason)
{
	return iw_cm_reject(id->attachment->iw, data, length);
}

static int iw_disconnect(struct cma_id *id)
{
	return iw_cm_disconnect(id->attachment->iw, false);
}

/* No data comes before the connection is established, so there is nothing to be told. */
static int iw_notify(struct cma_id *id, enum ib_event_type event)
{
	return 0;
}

const struct cma_transport cma_iwarp = {
	.gid_for_ip = iw_gid_for_ip,
	.resolve_route = iw_resolve_route,
	.qp_attr = iw_qp_attr,
	.listen = iw_listen,
	.connect = iw_connect,
	.accept = iw_accept,
	.reject = iw_reject,
	.disconnect = iw_disconnect,
	.notify = iw_notify,
	.release = iw_release,
};

struct iw_cm_id *rdma_iw_cm_id(struct rdma_cm_id *pub)
{
	struct cma_id *id = to_cma_id(pub);

	return id->attachment && cma_transport(id) == &cma_iwarp ? id->attachment->iw : NULL;
}
EXPORT_SYMBOL(rdma_iw_cm_id);
