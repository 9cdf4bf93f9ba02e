// SPDX-License-Identifier: GPL-2.0
/* A connection's life cycle, with each allocation and user copy of its thread failing in turn. */
#include "cm.h"
#include "runner/fail_nth.h"

#include <fcntl.h>
#include <rdma/rdma_verbs.h>

struct cycle {
	struct rdma_event_channel *channel;
	struct rdma_cm_id *listener, *client, *server;
	struct ibv_mr *mr;
};

#define GLANCE_MS	50

static int fail_nth;

/* Only the fault may keep an event away. */
static bool event_comes(struct cycle *cycle)
{
	int left;

	if (has_event(cycle->listener, GLANCE_MS))
		return true;
	left = fail_nth_disarm(fail_nth);
	if (!left)
		return false;
	CHECK(has_event(cycle->listener, TIMEOUT_MS));
	fail_nth_arm(fail_nth, MAX(left, 1));
	return true;
}

static bool gets(struct cycle *cycle, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	bool right;

	if (!event_comes(cycle) || rdma_get_cm_event(cycle->channel, &event))
		return false;
	right = event->event == type;
	if (event->event == EVENT(CONNECT_REQUEST))
		cycle->server = event->id;
	rdma_ack_cm_event(event);
	return right;
}

static bool makes_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = { .qp_type = IBV_QPT_RC, .cap = { 1, 1, 1, 1, 0 } };

	return !rdma_create_qp(id, NULL, &init);
}

static bool lives(struct cycle *c)
{
	static uint8_t buffer[MESSAGE_SIZE];
	struct sockaddr_storage server;

	c->channel = rdma_create_event_channel();
	/* If the library cannot take a request, it reads the next event. */
	if (!c->channel || fcntl(c->channel->fd, F_SETFL, O_NONBLOCK) ||
	    rdma_create_id(c->channel, &c->listener, NULL, RDMA_PS_TCP) ||
	    rdma_bind_addr(c->listener, ADDR(&host)) || rdma_listen(c->listener, 1))
		return false;
	server = with_port(&host, port_of(c->listener));
	c->mr = rdma_reg_msgs(c->listener, buffer, sizeof(buffer));
	return c->mr && !rdma_create_id(c->channel, &c->client, NULL, RDMA_PS_TCP) &&
	       !rdma_resolve_addr(c->client, NULL, ADDR(&server), TIMEOUT_MS) &&
	       gets(c, EVENT(ADDR_RESOLVED)) && !rdma_resolve_route(c->client, TIMEOUT_MS) &&
	       gets(c, EVENT(ROUTE_RESOLVED)) && makes_qp(c->client) &&
	       !rdma_connect(c->client, NULL) && gets(c, EVENT(CONNECT_REQUEST)) &&
	       makes_qp(c->server) && !rdma_accept(c->server, NULL) &&
	       gets(c, EVENT(ESTABLISHED)) && gets(c, EVENT(ESTABLISHED)) &&
	       !rdma_disconnect(c->client) && gets(c, EVENT(DISCONNECTED));
}

static void destroy(struct rdma_cm_id *id)
{
	if (id && id->qp)
		rdma_destroy_qp(id);
	if (id)
		rdma_destroy_id(id);
}

static void clean_up(struct cycle *cycle)
{
	if (cycle->mr)
		rdma_dereg_mr(cycle->mr);
	destroy(cycle->server);
	destroy(cycle->client);
	destroy(cycle->listener);
	if (cycle->channel)
		rdma_destroy_event_channel(cycle->channel);
}

/* The suite checks that nothing is left. */
CASE(alone, each_allocation_fails)
{
	unsigned int n = 0, failed = 0;
	bool lived, drawn;

	fail_nth = fail_nth_open();
	/* This keeps the device open from one cycle to the next. */
	listen_at(new_id(RDMA_PS_TCP), host, 0);
	do {
		struct cycle cycle = {};

		alarm(options.patience);
		fail_nth_arm(fail_nth, ++n);
		lived = lives(&cycle);
		drawn = !fail_nth_disarm(fail_nth);
		CHECK(lived || drawn);
		clean_up(&cycle);
		failed += !lived;
	} while (drawn);
	printf("%u faults, of which %u ended the cycle\n", n, failed);
	CHECK(failed > 20);
}
