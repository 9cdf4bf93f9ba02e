// SPDX-License-Identifier: GPL-2.0
/* Two connected ends in one process, on InfiniBand by verbs and on iWARP by the RDMA CM. */
#include <arpa/inet.h>
#include <pthread.h>

#include "rig.h"

#define QKEY 0x1234

struct ibv_context *open_device(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL), **device = devices;
	struct ibv_context *context;

	NEED(devices);
	while (*device && strcmp((*device)->name, device_name))
		device++;
	NEED(*device);
	context = ibv_open_device(*device);
	NEED(context);
	ibv_free_device_list(devices);
	return context;
}

void *map_memory(void *place, size_t length)
{
	void *memory = mmap(place, length, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | (place ? MAP_FIXED : 0), -1, 0);

	NEED(memory != MAP_FAILED);
	return memory;
}

struct ibv_mr *register_memory(const struct end *end, void *start, size_t length)
{
	struct ibv_mr *mr = ibv_reg_mr(end->pd, start, length, ACCESS);

	NEED(mr);
	return mr;
}

static void make_queues(struct end *end, const struct shape *shape)
{
	struct ibv_cq_init_attr_ex cq = { .cqe = shape->send_cqe ?: 256 };
	struct ibv_srq_init_attr srq = { .attr = { DEPTH, 1 } };

	end->channel = ibv_create_comp_channel(end->context);
	cq.channel = end->channel;
	if (wr_api) {
		end->send_cq_ex = ibv_create_cq_ex(end->context, &cq);
		end->send_cq = ibv_cq_ex_to_cq(end->send_cq_ex);
	} else {
		end->send_cq = ibv_create_cq(end->context, cq.cqe, NULL, end->channel, 0);
	}
	end->recv_cq = shape->one_cq ? end->send_cq :
				       ibv_create_cq(end->context, 256, NULL, NULL, 0);
	NEED(end->send_cq && end->recv_cq);
	if (shape->srq) {
		end->srq = ibv_create_srq(end->pd, &srq);
		NEED(end->srq);
	}
}

static struct end *open_end(struct rdma_cm_id *id, const struct shape *shape)
{
	struct ibv_qp_init_attr_ex init = {
		.cap = { DEPTH, DEPTH, 1, 1, INLINE },
		.qp_type = shape->type ?: IBV_QPT_RC,
		.comp_mask = IBV_QP_INIT_ATTR_PD | (wr_api ? IBV_QP_INIT_ATTR_SEND_OPS_FLAGS : 0),
		.send_ops_flags = IBV_QP_EX_WITH_SEND,
	};
	struct end *end = calloc(1, sizeof(*end));

	end->id = id;
	end->context = id ? id->verbs : open_device();
	end->pd = ibv_alloc_pd(end->context);
	NEED(end->pd);
	end->buffer = map_memory(NULL, SIZE);
	end->mr = register_memory(end, end->buffer, SIZE);
	make_queues(end, shape);

	if (init.qp_type == IBV_QPT_RC)
		init.send_ops_flags |= IBV_QP_EX_WITH_RDMA_WRITE | IBV_QP_EX_WITH_RDMA_READ;
	init.pd = end->pd;
	init.send_cq = end->send_cq;
	init.recv_cq = end->recv_cq;
	init.srq = end->srq;
	if (id)
		end->qp = rdma_create_qp_ex(id, &init) ? NULL : id->qp;
	else
		end->qp = ibv_create_qp_ex(end->context, &init);
	NEED(end->qp);
	end->cap = init.cap;
	return end;
}

static void aim_at_peer(struct end *end)
{
	bool datagram = end->qp->qp_type == IBV_QPT_UD;
	struct ibv_port_attr port;

	NEED(!ibv_query_port(end->context, 1, &port));
	end->attr = (struct ibv_qp_attr){
		.qp_state = IBV_QPS_INIT, .port_num = 1, .qp_access_flags = REMOTE, .qkey = QKEY,
		.path_mtu = IBV_MTU_1024, .dest_qp_num = end->peer->qp->qp_num,
		.max_rd_atomic = 2, .max_dest_rd_atomic = 2, .min_rnr_timer = 12, .timeout = 14,
		.retry_cnt = 7, .rnr_retry = 7, .ah_attr = { .dlid = port.lid, .port_num = 1 },
	};
	if (port.link_layer == IBV_LINK_LAYER_ETHERNET) {
		end->attr.ah_attr.is_global = 1;
		end->attr.ah_attr.grh.sgid_index = 1;
		end->attr.ah_attr.grh.hop_limit = 1;
		NEED(!ibv_query_gid(end->context, 1, 1, &end->attr.ah_attr.grh.dgid));
	}
	NEED(!ibv_modify_qp(end->qp, &end->attr, IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX |
			    (datagram ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS)));
	if (datagram) {
		end->ah = ibv_create_ah(end->pd, &end->attr.ah_attr);
		NEED(end->ah);
	}
}

void connect_end(struct end *end)
{
	int to_rtr = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
		     IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER | IBV_QP_ACCESS_FLAGS;
	int to_rts = IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC;

	end->attr.qp_state = IBV_QPS_RTR;
	NEED(!ibv_modify_qp(end->qp, &end->attr, IBV_QP_STATE | (end->ah ? 0 : to_rtr)));
	end->attr.qp_state = IBV_QPS_RTS;
	NEED(!ibv_modify_qp(end->qp, &end->attr,
			    IBV_QP_STATE | IBV_QP_SQ_PSN | (end->ah ? 0 : to_rts)));
}

struct sockaddr *address_with_port(uint16_t port)
{
	static struct sockaddr_in address = { .sin_family = AF_INET };

	address.sin_port = port;
	NEED(inet_pton(AF_INET, cm_address, &address.sin_addr) == 1);
	return (struct sockaddr *)&address;
}

struct rdma_cm_id *new_id(void)
{
	struct rdma_event_channel *channel = rdma_create_event_channel();
	struct rdma_cm_id *id;

	NEED(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_TCP));
	return id;
}

struct rdma_cm_id *await_cm_event(struct rdma_event_channel *channel, enum rdma_cm_event_type type)
{
	struct rdma_cm_event *event;
	struct rdma_cm_id *id;

	NEED(!rdma_get_cm_event(channel, &event) && event->event == type);
	id = event->id;
	rdma_ack_cm_event(event);
	return id;
}

static struct end *open_cm_pair(const struct shape *shape)
{
	struct rdma_conn_param param = { .responder_resources = 2, .initiator_depth = 2 };
	struct rdma_cm_id *listener = new_id(), *id = new_id();
	struct end *a;

	NEED(!rdma_bind_addr(listener, address_with_port(0)) && !rdma_listen(listener, 1));
	NEED(!rdma_resolve_addr(id, NULL, address_with_port(rdma_get_src_port(listener)), 10000));
	await_cm_event(id->channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	NEED(!rdma_resolve_route(id, 10000));
	await_cm_event(id->channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	a = open_end(id, shape);
	NEED(!rdma_connect(id, &param));
	a->peer = open_end(await_cm_event(listener->channel, RDMA_CM_EVENT_CONNECT_REQUEST), shape);
	a->peer->peer = a;
	NEED(!rdma_accept(a->peer->id, &param));
	await_cm_event(id->channel, RDMA_CM_EVENT_ESTABLISHED);
	await_cm_event(listener->channel, RDMA_CM_EVENT_ESTABLISHED);
	NEED(!rdma_destroy_id(listener));
	return a;
}

void connect_pair(struct end *a)
{
	connect_end(a);
	connect_end(a->peer);
}

struct end *open_pair(struct shape shape)
{
	struct end *a;

	if (iwarp)
		return open_cm_pair(&shape);
	a = open_end(NULL, &shape);
	a->peer = open_end(NULL, &shape);
	a->peer->peer = a;
	aim_at_peer(a);
	aim_at_peer(a->peer);
	if (!shape.unconnected)
		connect_pair(a);
	return a;
}

static void close_end(struct end *end)
{
	if (end->id)
		rdma_destroy_qp(end->id);
	else
		NEED(!ibv_destroy_qp(end->qp));
	NEED(!end->ah || !ibv_destroy_ah(end->ah));
	NEED(!end->srq || !ibv_destroy_srq(end->srq));
	NEED(end->recv_cq == end->send_cq || !ibv_destroy_cq(end->recv_cq));
	NEED(!ibv_destroy_cq(end->send_cq) && !ibv_destroy_comp_channel(end->channel));
	NEED(!ibv_dereg_mr(end->mr) && !munmap(end->buffer, SIZE) && !ibv_dealloc_pd(end->pd));
	NEED(end->id ? !rdma_destroy_id(end->id) : !ibv_close_device(end->context));
	free(end);
}

void close_pair(struct end *a)
{
	if (a->id)
		rdma_disconnect(a->id);
	close_end(a->peer);
	close_end(a);
}

void move_to_error(struct end *end)
{
	NEED(!ibv_modify_qp(end->qp, &(struct ibv_qp_attr){ .qp_state = IBV_QPS_ERR },
			    IBV_QP_STATE));
}

struct ibv_sge sge_of(const struct ibv_mr *mr, size_t offset, uint32_t length)
{
	return (struct ibv_sge){ (uintptr_t)mr->addr + offset, length, mr->lkey };
}

struct wr wr_of(const struct end *end, enum ibv_wr_opcode opcode)
{
	return (struct wr){
		.opcode = opcode, .sge = sge_of(end->mr, 0, LENGTH), .sges = 1,
		.flags = IBV_SEND_SIGNALED, .remote_addr = (uintptr_t)end->peer->buffer,
		.rkey = end->peer->mr->rkey, .qkey = QKEY,
	};
}

static int post_by_wr_api(struct end *end, const struct wr *wr, const struct ibv_sge *sges)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->flags;
	if (wr->opcode == IBV_WR_SEND)
		ibv_wr_send(qp);
	else if (wr->opcode == IBV_WR_RDMA_WRITE)
		ibv_wr_rdma_write(qp, wr->rkey, wr->remote_addr);
	else
		ibv_wr_rdma_read(qp, wr->rkey, wr->remote_addr);
	if (end->ah)
		ibv_wr_set_ud_addr(qp, end->ah, end->peer->qp->qp_num, wr->qkey);
	if (wr->flags & IBV_SEND_INLINE)
		ibv_wr_set_inline_data(qp, (void *)sges->addr, sges->length);
	else if (wr->sges == 1)
		ibv_wr_set_sge(qp, sges->lkey, sges->addr, sges->length);
	else
		ibv_wr_set_sge_list(qp, wr->sges, sges);
	return ibv_wr_complete(qp);
}

int post(struct end *end, struct wr wr)
{
	struct ibv_sge sges[128];
	struct ibv_send_wr *bad, send = {
		.wr_id = wr.wr_id, .sg_list = sges, .num_sge = wr.sges, .opcode = wr.opcode,
		.send_flags = wr.flags, .wr.rdma = { wr.remote_addr, wr.rkey },
	};

	for (int i = 0; i < wr.sges; i++)
		sges[i] = wr.sge;
	if (wr_api)
		return post_by_wr_api(end, &wr, sges);
	if (end->ah) {
		send.wr.ud.ah = end->ah;
		send.wr.ud.remote_qpn = end->peer->qp->qp_num;
		send.wr.ud.remote_qkey = wr.qkey;
	}
	return ibv_post_send(end->qp, &send, &bad);
}

int receive(struct end *end, struct ibv_sge sge)
{
	struct ibv_recv_wr *bad, wr = { .sg_list = &sge, .num_sge = 1 };

	return end->srq ? ibv_post_srq_recv(end->srq, &wr, &bad) :
			  ibv_post_recv(end->qp, &wr, &bad);
}

static enum ibv_wc_status await_completion(struct ibv_cq *cq)
{
	struct ibv_wc wc;

	while (!ibv_poll_cq(cq, 1, &wc))
		usleep(1000);
	return wc.status;
}

enum ibv_wc_status await_send(struct end *end)
{
	enum ibv_wc_status status;

	if (!end->send_cq_ex)
		return await_completion(end->send_cq);
	while (ibv_start_poll(end->send_cq_ex, &(struct ibv_poll_cq_attr){}))
		usleep(1000);
	status = end->send_cq_ex->status;
	ibv_end_poll(end->send_cq_ex);
	return status;
}

enum ibv_wc_status await_receive(struct end *end)
{
	return await_completion(end->recv_cq);
}

enum ibv_wc_status deliver_to(struct end *end)
{
	NEED(!post(end->peer, wr_of(end->peer, IBV_WR_SEND)));
	await_send(end->peer);
	return await_receive(end);
}

void await_event(struct end *end, struct ibv_async_event *event)
{
	NEED(!ibv_get_async_event(end->context, event));
}

static void *end_later(void *ms)
{
	usleep((uintptr_t)ms * 1000);
	/* As a kill would, this gives rdma-check no last word. */
	_Exit(EXIT_SUCCESS);
}

void end_after(unsigned int ms)
{
	pthread_t thread;

	NEED(!pthread_create(&thread, NULL, end_later, (void *)(uintptr_t)ms));
}
