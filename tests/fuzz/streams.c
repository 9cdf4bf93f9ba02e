// SPDX-License-Identifier: GPL-2.0
/* iWARP QPs are connected only by the RDMA CM, whose commands so get damaged too. */
#include "fuzz.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

/* A damaged command may have taken the event. */
#define WAIT_MS	100
/* The suite puts this on cxgb3's netdev, since 127.0.0.1 goes to the first card. */
#define ON_LO	"198.18.1.1"

static struct rdma_cm_id *await(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct pollfd readable = { .fd = channel->fd, .events = POLLIN };
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	if (poll(&readable, 1, WAIT_MS) != 1 || rdma_get_cm_event(channel, &event))
		return NULL;
	id = event->event == type ? event->id : NULL;
	rdma_ack_cm_event(event);
	return id;
}

static void handshake(struct rdma_event_channel *channel, struct ibv_qp *active,
		      struct ibv_qp *passive)
{
	struct sockaddr_in address = { AF_INET, 0, { inet_addr(ON_LO) }, {} };
	struct rdma_conn_param param = {
		.responder_resources = 4, .initiator_depth = 4, .qp_num = active->qp_num,
	};
	struct rdma_cm_id *listener, *client, *server;

	if (rdma_create_id(channel, &listener, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(listener, (struct sockaddr *)&address) || rdma_listen(listener, 1) ||
	    rdma_create_id(channel, &client, NULL, RDMA_PS_TCP))
		return;
	address.sin_port = rdma_get_src_port(listener);
	if (rdma_resolve_addr(client, NULL, (struct sockaddr *)&address, WAIT_MS) ||
	    !await(channel, RDMA_CM_EVENT_ADDR_RESOLVED) || rdma_resolve_route(client, WAIT_MS) ||
	    !await(channel, RDMA_CM_EVENT_ROUTE_RESOLVED) || rdma_connect(client, &param))
		return;
	server = await(channel, RDMA_CM_EVENT_CONNECT_REQUEST);
	param.qp_num = passive->qp_num;
	if (server && !rdma_accept(server, &param))
		await(channel, RDMA_CM_EVENT_ESTABLISHED);
}

void connect_stream(int *fd, struct ibv_qp *active, struct ibv_qp *passive)
{
	struct ibv_qp_attr idle = usual_attributes(active->context);
	struct rdma_event_channel *channel;

	/* Destroying the ids one by one would wait for the events that went missing. */
	if (*fd)
		close(*fd);
	channel = rdma_create_event_channel();
	*fd = channel ? channel->fd : 0;
	if (!channel)
		return;
	fcntl(*fd, F_SETFL, O_NONBLOCK);
	for (idle.qp_state = IBV_QPS_RESET; idle.qp_state <= IBV_QPS_INIT; idle.qp_state++) {
		ibv_modify_qp(active, &idle, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS);
		ibv_modify_qp(passive, &idle, IBV_QP_STATE | IBV_QP_ACCESS_FLAGS);
	}
	handshake(channel, active, passive);
}
