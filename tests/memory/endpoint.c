// SPDX-License-Identifier: GPL-2.0
/* The two ends of a connection, for the hog and for the bystander. */
#include "memory.h"

#include <poll.h>
#include <rdma/rdma_verbs.h>

#define ACCESS	(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ)

static uint64_t buffer[2];
static struct ibv_mr *mr;
static struct ibv_cq *cq;

struct rdma_event_channel *own_channel(void)
{
	static struct rdma_event_channel *channel;

	if (!channel)
		channel = MADE(rdma_create_event_channel());
	return channel;
}

struct rdma_cm_id *new_id(struct rdma_event_channel *channel, enum rdma_port_space space)
{
	struct rdma_cm_id *id;

	return channel && !rdma_create_id(channel, &id, NULL, space) ? id : NULL;
}

struct rdma_cm_id *listener_at(struct rdma_event_channel *channel, uint16_t port)
{
	struct rdma_cm_id *id = new_id(channel, RDMA_PS_TCP);
	struct sockaddr_in addr = server_address;

	addr.sin_port = htons(port);
	if (!id || rdma_bind_addr(id, (struct sockaddr *)&addr) || rdma_listen(id, 0))
		return NULL;
	return id;
}

/* A request that finds the listener's cgroup full gets no answer. */
static bool gets(enum rdma_cm_event_type type, struct window *window)
{
	struct pollfd readable = { .fd = own_channel()->fd, .events = POLLIN };
	struct rdma_cm_event *event;
	bool right;

	if (poll(&readable, 1, options.patience * 1000 / 3) != 1 ||
	    rdma_get_cm_event(own_channel(), &event))
		return false;
	right = event->event == type;
	if (right && window)
		memcpy(window, event->param.conn.private_data, sizeof(*window));
	rdma_ack_cm_event(event);
	return right;
}

struct rdma_cm_id *id_routed_to(uint16_t port)
{
	struct rdma_cm_id *id = new_id(own_channel(), RDMA_PS_TCP);
	struct sockaddr_in addr = server_address;
	int timeout_ms = options.patience * 1000;

	addr.sin_port = htons(port);
	if (!id || rdma_resolve_addr(id, NULL, (struct sockaddr *)&addr, timeout_ms) ||
	    !gets(RDMA_CM_EVENT_ADDR_RESOLVED, NULL) || rdma_resolve_route(id, timeout_ms) ||
	    !gets(RDMA_CM_EVENT_ROUTE_RESOLVED, NULL))
		return NULL;
	return id;
}

bool add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = {
		.qp_type = IBV_QPT_RC, .cap = { 2, 1, 1, 1, 0 }, .sq_sig_all = true,
	};

	if (!cq) {
		cq = MADE(ibv_create_cq(id->verbs, 16, NULL, NULL, 0));
		mr = MADE(ibv_reg_mr(id->pd, buffer, sizeof(buffer), ACCESS));
	}
	init.send_cq = cq;
	init.recv_cq = cq;
	return !rdma_create_qp(id, NULL, &init);
}

static const struct rdma_conn_param usual = {
	.initiator_depth = 1, .responder_resources = 1, .retry_count = 7,
};

struct rdma_cm_id *connection_to(uint16_t port, struct window *window)
{
	struct rdma_cm_id *id = id_routed_to(port);
	struct rdma_conn_param param = usual;

	if (!id || !add_qp(id) || rdma_connect(id, &param) ||
	    !gets(RDMA_CM_EVENT_ESTABLISHED, window))
		return NULL;
	return id;
}

static void expect_success(void)
{
	struct wait wait = { .what = "the bystander's completion" };
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		keep_waiting(&wait);
	EQUAL(wc.status, IBV_WC_SUCCESS);
}

void exchange_data(struct rdma_cm_id *id, const struct window *window)
{
	buffer[0] = random_u64();
	OK(rdma_post_write(id, NULL, &buffer[0], sizeof(*buffer), mr, 0, window->address,
			   window->rkey));
	expect_success();
	OK(rdma_post_read(id, NULL, &buffer[1], sizeof(*buffer), mr, 0, window->address,
			  window->rkey));
	expect_success();
	EQUAL(buffer[1], buffer[0]);
}

static void answer(struct rdma_cm_id *id)
{
	struct rdma_conn_param param = usual;
	struct window window = { .address = (uintptr_t)buffer };

	if (!add_qp(id)) {
		rdma_reject(id, NULL, 0);
		return;
	}
	window.rkey = mr->rkey;
	param.private_data = &window;
	param.private_data_len = sizeof(window);
	rdma_accept(id, &param);
}

void serve(struct rdma_cm_id *listener)
{
	struct rdma_cm_event *event;

	for (;;) {
		if (rdma_get_cm_event(listener->channel, &event))
			continue;
		if (event->event == RDMA_CM_EVENT_CONNECT_REQUEST)
			answer(event->id);
		rdma_ack_cm_event(event);
	}
}
