// SPDX-License-Identifier: GPL-2.0
#include "iwarp.h"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>

static void await_input(int fd, const char *what)
{
	struct pollfd input = { .fd = fd, .events = POLLIN };

	if (poll(&input, 1, options.patience * 1000) != 1)
		fail("waited %u s for %s", options.patience, what);
}

struct event expect_event(struct rdma_cm_id *id, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *got;
	struct event event;

	await_input(id->channel->fd, rdma_event_str(type));
	OK(rdma_get_cm_event(id->channel, &got));
	if (got->event != type)
		fail("got %s (%d), not %s", rdma_event_str(got->event), got->status,
		     rdma_event_str(type));
	event = (struct event){ .id = got->id, .status = got->status, .param = got->param.conn };
	if (event.param.private_data)
		memcpy(event.data, event.param.private_data, event.param.private_data_len);
	OK(rdma_ack_cm_event(got));
	return event;
}

static struct rdma_cm_id *new_id(void)
{
	struct rdma_cm_id *id;

	OK(rdma_create_id(MADE(rdma_create_event_channel()), &id, NULL, RDMA_PS_TCP));
	return id;
}

/* An id stays in the namespace that it was made in. */
static struct rdma_cm_id *new_server_id(void)
{
	struct rdma_cm_id *id;
	char path[PATH_MAX];
	int home, away;

	if (!server_netns)
		return new_id();
	snprintf(path, sizeof(path), "/run/netns/%s", server_netns);
	home = open("/proc/self/ns/net", O_RDONLY);
	away = open(path, O_RDONLY);
	OK(setns(away, CLONE_NEWNET));
	id = new_id();
	OK(setns(home, CLONE_NEWNET));
	close(home);
	close(away);
	return id;
}

struct rdma_cm_id *listen_somewhere(void)
{
	struct rdma_cm_id *id = new_server_id();

	OK(rdma_bind_addr(id, (struct sockaddr *)&server_address));
	EQUAL(id->verbs->device->transport_type, IBV_TRANSPORT_IWARP);
	OK(rdma_listen(id, 16));
	return id;
}

struct sockaddr_storage server_at(__be16 port)
{
	struct sockaddr_storage address = server_address;

	if (address.ss_family == AF_INET)
		((struct sockaddr_in *)&address)->sin_port = port;
	else
		((struct sockaddr_in6 *)&address)->sin6_port = port;
	return address;
}

void resolve(struct end *end, __be16 port)
{
	struct sockaddr_storage address = server_at(port);

	end->id = new_id();
	OK(rdma_resolve_addr(end->id, NULL, (struct sockaddr *)&address, options.patience * 1000));
	AT(expect_event(end->id, RDMA_CM_EVENT_ADDR_RESOLVED));
	OK(rdma_resolve_route(end->id, options.patience * 1000));
	AT(expect_event(end->id, RDMA_CM_EVENT_ROUTE_RESOLVED));
}

void equip(struct end *end)
{
	struct ibv_context *context = end->id->verbs;
	struct ibv_qp_init_attr_ex init = {
		.cap = { .max_send_wr = DEPTH, .max_recv_wr = DEPTH },
		.qp_type = IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | IBV_QP_INIT_ATTR_SEND_OPS_FLAGS,
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};

	end->pd = MADE(ibv_alloc_pd(context));
	end->channel = MADE(ibv_create_comp_channel(context));
	end->cq = MADE(ibv_create_cq(context, 4 * DEPTH, NULL, end->channel, 0));
	end->bytes = end->bytes ?: MADE(calloc(1, BUFFER_BYTES));
	end->mr = MADE(ibv_reg_mr(end->pd, end->bytes, BUFFER_BYTES, end->access ?: ALL_ACCESS));
	init.pd = end->pd;
	init.send_cq = end->cq;
	init.recv_cq = end->cq;
	OK(rdma_create_qp_ex(end->id, &init));
	end->qp = end->id->qp;
}

void release(struct end *end)
{
	rdma_destroy_qp(end->id);
	OK(rdma_destroy_id(end->id));
	OK(ibv_dereg_mr(end->mr));
	OK(ibv_destroy_cq(end->cq));
	OK(ibv_destroy_comp_channel(end->channel));
	OK(ibv_dealloc_pd(end->pd));
}

static struct rdma_conn_param usual = { .responder_resources = READS, .initiator_depth = READS };

struct event request(struct pair *pair, struct rdma_conn_param *param)
{
	struct event event;

	*pair = (struct pair){ .listener = listen_somewhere() };
	resolve(&pair->client, rdma_get_src_port(pair->listener));
	equip(&pair->client);
	OK(rdma_connect(pair->client.id, param ?: &usual));
	event = AT(expect_event(pair->listener, RDMA_CM_EVENT_CONNECT_REQUEST));
	pair->server.id = event.id;
	equip(&pair->server);
	return event;
}

void accept_request(struct end *server, struct rdma_conn_param *param)
{
	OK(rdma_accept(server->id, param ?: &usual));
	AT(expect_event(server->id, RDMA_CM_EVENT_ESTABLISHED));
}

void connect_pair(struct pair *pair)
{
	request(pair, NULL);
	accept_request(&pair->server, NULL);
	AT(expect_event(pair->client.id, RDMA_CM_EVENT_ESTABLISHED));
}

struct ibv_sge piece(const struct end *end, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)end->bytes + offset, length, end->mr->lkey };
}

void post_receive(struct end *end, uint64_t id, struct ibv_sge sge)
{
	struct ibv_recv_wr wr = { .wr_id = id, .sg_list = &sge, .num_sge = 1 }, *bad;

	OK(ibv_post_recv(end->qp, &wr, &bad));
}

struct ibv_send_wr work(enum ibv_wr_opcode opcode, struct ibv_sge *sge, const struct end *peer,
			uint32_t offset)
{
	return (struct ibv_send_wr){
		.sg_list = sge,
		.num_sge = 1,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.wr.rdma = { (uintptr_t)peer->bytes + offset, peer->mr->rkey },
	};
}

void post(struct end *end, struct ibv_send_wr wr)
{
	struct ibv_send_wr *bad;

	OK(ibv_post_send(end->qp, &wr, &bad));
}

struct ibv_wc next_completion(struct end *end)
{
	struct wait wait = { .what = "a completion" };
	struct ibv_wc wc;

	while (!ibv_poll_cq(end->cq, 1, &wc))
		keep_waiting(&wait);
	return wc;
}

struct ibv_wc expect_completion(struct end *end, enum ibv_wc_status status)
{
	struct ibv_wc wc = next_completion(end);

	if (wc.status != status)
		fail("request %" PRIu64 " ended with \"%s\", not \"%s\"", wc.wr_id,
		     ibv_wc_status_str(wc.status), ibv_wc_status_str(status));
	EQUAL(wc.qp_num, end->qp->qp_num);
	return wc;
}

/* The two ends may share a context, so an event for the other one is kept for its turn. */
void expect_async(struct end *end, enum ibv_event_type type)
{
	static struct ibv_async_event kept;
	struct ibv_async_event event = kept;

	while (event.element.qp != end->qp) {
		kept = event;
		await_input(end->id->verbs->async_fd, ibv_event_type_str(type));
		OK(ibv_get_async_event(end->id->verbs, &event));
		ibv_ack_async_event(&event);
	}
	if (event.event_type != type)
		fail("got \"%s\", not \"%s\"", ibv_event_type_str(event.event_type),
		     ibv_event_type_str(type));
}

struct ibv_qp_attr query(struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	OK(ibv_query_qp(end->qp, &attr, IBV_QP_STATE | IBV_QP_CAP, &init));
	return attr;
}

int move_to(struct end *end, enum ibv_qp_state state)
{
	return ibv_modify_qp(end->qp, &(struct ibv_qp_attr){ .qp_state = state }, IBV_QP_STATE);
}

void expect_disconnect(struct end *end, int status)
{
	EQUAL(expect_event(end->id, RDMA_CM_EVENT_DISCONNECTED).status, status);
	EQUAL(query(end).qp_state, IBV_QPS_ERR);
}
