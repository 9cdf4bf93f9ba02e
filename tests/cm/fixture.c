// SPDX-License-Identifier: GPL-2.0
/* Addresses, IDs, events and messages, for the cases to build on. */
#include "cm.h"

#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_verbs.h>

struct sockaddr_storage address(const char *text, uint16_t port)
{
	const struct addrinfo hints = { .ai_flags = AI_NUMERICHOST };
	struct sockaddr_storage addr = {};
	struct addrinfo *found;

	OK(getaddrinfo(text, NULL, &hints, &found));
	memcpy(&addr, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
	return with_port(&addr, port);
}

struct sockaddr_storage with_port(const struct sockaddr_storage *addr, uint16_t port)
{
	struct sockaddr_storage copy = *addr;

	((struct sockaddr_in *)&copy)->sin_port = htons(port);
	return copy;
}

uint16_t port_of(struct rdma_cm_id *id)
{
	return ntohs(rdma_get_src_port(id));
}

struct rdma_cm_id *new_id(enum rdma_port_space ps)
{
	struct rdma_cm_id *id;

	OK(rdma_create_id(MADE(rdma_create_event_channel()), &id, NULL, ps));
	return id;
}

struct rdma_cm_id *listen_at(struct rdma_cm_id *id, struct sockaddr_storage addr, int backlog)
{
	OK(rdma_bind_addr(id, ADDR(&addr)));
	OK(rdma_listen(id, backlog));
	return id;
}

struct rdma_cm_id *resolve(struct rdma_cm_id *id, struct sockaddr_storage addr)
{
	OK(rdma_resolve_addr(id, NULL, ADDR(&addr), TIMEOUT_MS));
	expect(id, ADDR_RESOLVED);
	OK(rdma_resolve_route(id, TIMEOUT_MS));
	expect(id, ROUTE_RESOLVED);
	return id;
}

void add_qp(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init = {
		.qp_type = id->qp_type,
		.cap = { .max_send_wr = 4, .max_recv_wr = 4, .max_send_sge = 1, .max_recv_sge = 1 },
		.sq_sig_all = true,
	};

	OK(rdma_create_qp(id, NULL, &init));
}

struct connection prepare(enum rdma_port_space ps)
{
	struct connection c = { .listener = listen_at(new_id(ps), host, 0) };

	c.client = resolve(new_id(ps), with_port(&host, port_of(c.listener)));
	add_qp(c.client);
	return c;
}

struct event take_request(struct connection *c)
{
	struct event request = expect(c->listener, CONNECT_REQUEST);

	c->server = request.id;
	add_qp(c->server);
	return request;
}

void establish(struct connection *c)
{
	OK(rdma_connect(c->client, NULL));
	take_request(c);
	OK(rdma_accept(c->server, NULL));
	expect(c->client, ESTABLISHED);
	expect(c->server, ESTABLISHED);
}

void hang_up(struct rdma_cm_id *first, struct rdma_cm_id *second)
{
	OK(rdma_disconnect(first));
	EQUAL(expect(second, DISCONNECTED).status, 0);
	OK(rdma_disconnect(second));
	EQUAL(expect(first, DISCONNECTED).status, 0);
}

bool has_event(struct rdma_cm_id *id, int wait_ms)
{
	struct pollfd fd = { .fd = id->channel->fd, .events = POLLIN };

	return poll(&fd, 1, wait_ms) == 1;
}

struct event next_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *in;
	struct event event;

	if (!has_event(id, options.patience * 1000) || rdma_get_cm_event(id->channel, &in))
		fail("no %s came", rdma_event_str(type));
	if (in->event != type)
		fail("%s came, with status %d, and not %s", rdma_event_str(in->event), in->status,
		     rdma_event_str(type));
	if ((in->listen_id ?: in->id) != id)
		fail("%s came for another ID", rdma_event_str(type));

	event = (struct event) { in->id, in->status, in->param.conn, in->param.ud, {} };
	if (event.conn.private_data_len)
		memcpy(event.data, event.conn.private_data, event.conn.private_data_len);
	OK(rdma_ack_cm_event(in));
	return event;
}

void expect_logged(int log, const char *start, const char *word)
{
	if (has_softhca_core() && !log_find(log, start, (const char *const[]){ word, NULL }))
		fail("the kernel did not log '%s'", start);
}

struct ibv_qp_attr qp_attr(struct rdma_cm_id *id)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	OK(ibv_query_qp(id->qp, &attr, IBV_QP_STATE | IBV_QP_AV, &init));
	return attr;
}

static struct ibv_mr *new_buffer(struct rdma_cm_id *id, size_t size)
{
	return MADE(rdma_reg_msgs(id, MADE(calloc(1, size)), size));
}

struct ibv_mr *post_receive(struct rdma_cm_id *id)
{
	struct ibv_mr *mr = new_buffer(id, GRH_SIZE + MESSAGE_SIZE);

	OK(rdma_post_recv(id, NULL, mr->addr, mr->length, mr));
	return mr;
}

void send_to(struct rdma_cm_id *from, const struct rdma_ud_param *ud, struct rdma_cm_id **to,
	     struct ibv_mr **buffers, int count)
{
	struct ibv_mr *mr = new_buffer(from, MESSAGE_SIZE);
	size_t offset = ud ? GRH_SIZE : 0;
	struct ibv_wc wc;

	random_fill(mr->addr, MESSAGE_SIZE);
	if (ud) {
		struct ibv_ah_attr ah = ud->ah_attr;

		EQUAL(ud->qkey, RDMA_UDP_QKEY);
		OK(rdma_post_ud_send(from, NULL, mr->addr, MESSAGE_SIZE, mr, 0,
				     MADE(ibv_create_ah(from->pd, &ah)), ud->qp_num));
	} else {
		OK(rdma_post_send(from, NULL, mr->addr, MESSAGE_SIZE, mr, 0));
	}
	EQUAL(rdma_get_send_comp(from, &wc), 1);
	EQUAL(wc.status, IBV_WC_SUCCESS);

	for (int i = 0; i < count; i++) {
		EQUAL(rdma_get_recv_comp(to[i], &wc), 1);
		EQUAL(wc.status, IBV_WC_SUCCESS);
		EQUAL(wc.byte_len, offset + MESSAGE_SIZE);
		OK(memcmp(buffers[i]->addr + offset, mr->addr, MESSAGE_SIZE));
	}
}

void pass_message(struct rdma_cm_id *from, struct rdma_cm_id *to)
{
	struct ibv_mr *buffer = post_receive(to);

	send_to(from, NULL, &to, &buffer, 1);
}
