// SPDX-License-Identifier: GPL-2.0
/* What the iWARP connection manager asks of a card. */
#include <net/addrconf.h>
#include <net/route.h>
#include <softhca/capture.h>

#include "iwarp.h"

/* Held until iw_rem_ref(). Destroying the QP waits for that, so holds must be short. */
static struct ib_qp *get_qp(struct ib_device *device, int qpn)
{
	struct softhca_qp *qp = softhca_dev_get_qp(to_softhca_dev(device), qpn);

	return qp ? &qp->ib : NULL;
}

static void put_qp(struct ib_qp *qp)
{
	softhca_put(to_softhca_qp(qp));
}

/* The QP stays, and stays idle, for as long as the control lock is held. */
static struct softhca_qp *find_idle_qp(struct ib_device *device, const char *call, u32 qpn)
{
	struct ib_qp *qp = get_qp(device, qpn);
	bool idle = qp && iwarp_qp_is_idle(to_softhca_qp(qp));

	if (qp)
		put_qp(qp);
	if (idle)
		return to_softhca_qp(qp);
	return ERR_PTR(ib_refuse(device, -EINVAL, call, "the card has no idle QP %#x", qpn));
}

/* Checks what this end is about to say, and finds its QP. */
static struct softhca_qp *prepare(struct ib_device *device, const char *call,
				  const struct iw_cm_conn_param *param,
				  struct iwarp_conn_params *params)
{
	if (param->private_data_len > U8_MAX)
		return ERR_PTR(ib_refuse(device, -EINVAL, call,
					 "%u bytes of private data exceed %u",
					 param->private_data_len, U8_MAX));
	if (param->ird > device->attrs.max_qp_rd_atom)
		return ERR_PTR(ib_refuse(device, -EINVAL, call,
					 "responder_resources %u exceeds max_qp_rd_atom %d",
					 param->ird, device->attrs.max_qp_rd_atom));
	if (param->ord > device->attrs.max_qp_init_rd_atom)
		return ERR_PTR(ib_refuse(device, -EINVAL, call,
					 "initiator_depth %u exceeds max_qp_init_rd_atom %d",
					 param->ord, device->attrs.max_qp_init_rd_atom));
	*params = (struct iwarp_conn_params){
		.data = param->private_data,
		.length = param->private_data ? param->private_data_len : 0,
		.ird = param->ird,
		.ord = param->ord,
	};
	return find_idle_qp(device, call, param->qpn);
}

static bool is_own_address(struct net *net, const struct sockaddr_storage *address)
{
	const struct sockaddr_in6 *ipv6 = (const void *)address;
	const struct sockaddr_in *ipv4 = (const void *)address;

	if (address->ss_family == AF_INET)
		return inet_addr_type(net, ipv4->sin_addr.s_addr) == RTN_LOCAL;
	return ipv6_chk_addr(net, &ipv6->sin6_addr, NULL, false);
}

/* A capture needs real packets, which TCP can make between two ends on one port. */
static bool is_captured(const struct iwarp_stream *stream)
{
	struct softhca_port *port = stream->port;

	return softhca_capturing() && iwarp_port_has_tcp(port) &&
	       iwarp_port_by_address(port->dev, &stream->remote) == port;
}

/* Gives the stream its LLP. -ECONNREFUSED is the peer's answer, not the caller's error. */
static int connect_llp(struct iwarp_stream *stream, const struct iwarp_conn_params *params)
{
	struct softhca_port *port = stream->port;
	int err = is_captured(stream) ? -ENOENT : iwarp_local_connect(stream, params);

	if (err != -ENOENT)
		return err;
	if (iwarp_port_has_tcp(port)) {
		stream->llp = iwarp_tcp;
		return iwarp_tcp->connect(stream, port->netdev, params);
	}
	if (is_own_address(dev_net(port->netdev), &stream->remote))
		return -ECONNREFUSED;
	return ib_refuse(&port->dev->ib, -ENETUNREACH, "connect",
			 "%pISc is not on this host, and %s", &stream->remote,
			 iwarp_tcp ? "the port is on a loopback device" :
				       "softhca_iwarp.ko is not loaded");
}

static int stream_connect(struct iwarp_stream *stream, struct iw_cm_id *id,
			  const struct iw_cm_conn_param *param)
{
	struct iwarp_conn_params params;
	struct softhca_qp *qp;
	int err;

	stream->local = id->local_addr;
	stream->remote = id->remote_addr;
	stream->tos = id->tos;
	stream->port = iwarp_port_by_address(to_softhca_dev(id->device), &stream->local);
	if (!stream->port)
		return ib_refuse(id->device, -EADDRNOTAVAIL, "connect",
				 "no port of the card has the address %pISc", &stream->local);
	if (!READ_ONCE(stream->port->active))
		return ib_refuse(id->device, -ENETDOWN, "connect", "port %u is down",
				 stream->port->number);

	guard(mutex)(&iwarp_control_lock);
	qp = prepare(id->device, "connect", param, &params);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	stream->ird = params.ird;
	stream->ord = params.ord;
	err = connect_llp(stream, &params);
	if (err == -ECONNREFUSED) {
		iwarp_stream_notify(stream, id, IW_CM_EVENT_CONNECT_REPLY, err, NULL);
		return 0;
	}
	if (err)
		return err;
	iwarp_stream_bind(stream, id, qp);
	iwarp_stream_start(stream);
	return 0;
}

static int connect(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	sa_family_t family = id->remote_addr.ss_family;
	struct iwarp_stream *stream;
	int err;

	if ((family != AF_INET && family != AF_INET6) || id->local_addr.ss_family != family)
		return -EAFNOSUPPORT;
	stream = iwarp_stream_alloc(NULL, NULL);
	if (!stream)
		return -ENOMEM;
	err = stream_connect(stream, id, param);
	iwarp_stream_put(stream);
	return err;
}

static void stream_reject(struct iwarp_stream *stream, const struct iwarp_conn_params *params)
{
	lockdep_assert_held(&iwarp_control_lock);
	if (!READ_ONCE(stream->ending))
		stream->llp->reply(stream, params, false);
	iwarp_stream_close(stream, IWARP_END_CLOSED);
}

static int stream_accept(struct iwarp_stream *stream, struct iw_cm_id *id,
			 const struct iw_cm_conn_param *param)
{
	struct iwarp_conn_params params, peer = { .ird = stream->ird, .ord = stream->ord };
	struct softhca_qp *qp;

	lockdep_assert_held(&iwarp_control_lock);
	if (READ_ONCE(stream->ending))
		return -ECONNRESET;
	qp = prepare(id->device, "accept", param, &params);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	/* The peer's first message needs a responder resource, whatever the program asks for. */
	if (stream->rtr_read && !params.ird)
		params.ird = 1;
	stream->ird = params.ird;
	stream->ord = params.ord;

	/* This end opens first, since the peer may send as soon as it has the reply. */
	iwarp_stream_bind(stream, id, qp);
	iwarp_stream_open(stream, &peer);
	params.ord = stream->ord;
	stream->llp->reply(stream, &params, true);
	softhca_sq_wake(qp);
	return 0;
}

static int accept(struct iw_cm_id *id, struct iw_cm_conn_param *param)
{
	struct iwarp_stream *stream = id->provider_data;
	int err;

	guard(mutex)(&iwarp_control_lock);
	err = stream_accept(stream, id, param);
	if (err)
		stream_reject(stream, &(struct iwarp_conn_params){});
	iwarp_stream_put(stream);
	return err;
}

static int reject(struct iw_cm_id *id, const void *data, u8 length)
{
	struct iwarp_stream *stream = id->provider_data;

	guard(mutex)(&iwarp_control_lock);
	stream_reject(stream, &(struct iwarp_conn_params){ data, data ? length : 0 });
	iwarp_stream_put(stream);
	return 0;
}

const struct ib_device_ops iwarp_verbs = {
	.modify_qp = iwarp_modify_qp,
	.iw_get_qp = get_qp,
	.iw_rem_ref = put_qp,
	.iw_connect = connect,
	.iw_accept = accept,
	.iw_reject = reject,
	.iw_create_listen = iwarp_create_listen,
	.iw_destroy_listen = iwarp_destroy_listen,
};
