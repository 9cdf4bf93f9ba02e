// SPDX-License-Identifier: GPL-2.0
/* XRC, whose target has no send queue, and UC. */
#include "cm.h"

#include <fcntl.h>

#define REQUESTER_ATTRS	(IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | \
			 IBV_QP_MAX_QP_RD_ATOMIC)
#define RESPONDER_ATTRS	(IBV_QP_MIN_RNR_TIMER | IBV_QP_MAX_DEST_RD_ATOMIC)

/* Only rdma_create_ep() lets a program choose the QP type. */
static struct rdma_cm_id *endpoint(enum ibv_qp_type type, int flags, uint16_t port)
{
	struct sockaddr_storage addr = with_port(&host, port);
	struct rdma_addrinfo info = {
		.ai_flags = flags, .ai_family = addr.ss_family, .ai_port_space = RDMA_PS_IB,
		.ai_qp_type = type,
	};
	struct rdma_cm_id *id;

	need(link_kind != IWARP, "IB-CM");
	*(flags & RAI_PASSIVE ? &info.ai_src_addr : &info.ai_dst_addr) = ADDR(&addr);
	*(flags & RAI_PASSIVE ? &info.ai_src_len : &info.ai_dst_len) =
		addr.ss_family == AF_INET ? sizeof(struct sockaddr_in) :
					    sizeof(struct sockaddr_in6);
	OK(rdma_create_ep(&id, &info, NULL, NULL));
	OK(rdma_migrate_id(id, MADE(rdma_create_event_channel())));
	if (flags & RAI_PASSIVE)
		OK(rdma_listen(id, 0));
	return id;
}

static struct connection prepare_types(enum ibv_qp_type server, enum ibv_qp_type client)
{
	struct connection c = { .listener = endpoint(server, RAI_PASSIVE, 0) };

	c.client = endpoint(client, 0, port_of(c.listener));
	return c;
}

static int mask_for(struct rdma_cm_id *id, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state };
	int mask;

	OK(rdma_init_qp_attr(id, &attr, &mask));
	return mask;
}

static bool is_strict(void)
{
	int fd = open("/sys/module/ib_core/parameters/xrc_tgt_strict", O_RDONLY);
	char value;

	return read(fd, &value, 1) != 1 || value == 'Y';
}

CASE(xrc, each_half_gets_its_own_attributes)
{
	struct connection c = prepare_types(IBV_QPT_XRC_RECV, IBV_QPT_XRC_SEND);
	struct ibv_qp_init_attr target = { .qp_type = IBV_QPT_XRC_RECV };
	struct ibv_qp_init_attr initiator = {
		.qp_type = IBV_QPT_XRC_SEND, .cap = { .max_send_wr = 1, .max_send_sge = 1 },
	};
	struct ibv_device_attr device;
	uint8_t timeout = 14;

	OK(ibv_query_device(c.client->verbs, &device));
	need(device.device_cap_flags & IBV_DEVICE_XRC, "XRC");
	OK(rdma_create_qp(c.client, NULL, &initiator));
	OK(rdma_set_option(c.client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1));
	OK(rdma_connect(c.client, NULL));
	c.server = expect(c.listener, CONNECT_REQUEST).id;
	FAILS(rdma_set_option(c.server, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &timeout, 1),
	      EINVAL);
	OK(rdma_create_qp(c.server, NULL, &target));
	OK(rdma_accept(c.server, NULL));
	EQUAL(expect(c.client, ESTABLISHED).conn.qp_num, c.server->qp->qp_num);
	expect(c.server, ESTABLISHED);

	EQUAL(mask_for(c.client, IBV_QPS_RTR) & RESPONDER_ATTRS, 0);
	EQUAL(mask_for(c.client, IBV_QPS_RTS), IBV_QP_STATE | REQUESTER_ATTRS);
	EQUAL(mask_for(c.server, IBV_QPS_RTR) & RESPONDER_ATTRS, RESPONDER_ATTRS);
	EQUAL(mask_for(c.server, IBV_QPS_RTS),
	      IBV_QP_STATE | (is_strict() ? IBV_QP_SQ_PSN | IBV_QP_TIMEOUT : 0));

	/* The target may be shared, so the end of its ID is not the end of the connection. */
	OK(rdma_destroy_id(c.server));
	CHECK(!has_event(c.client, 100));
	OK(rdma_disconnect(c.client));
	EQUAL(expect(c.client, DISCONNECTED).status, 0);
}

CASE(connect, unreliable)
{
	struct connection c = prepare_types(IBV_QPT_UC, IBV_QPT_UC);

	add_qp(c.client);
	establish(&c);
	pass_message(c.client, c.server);
}

CASE(reject, listener_has_another_qp_type)
{
	struct connection c = prepare_types(IBV_QPT_UC, IBV_QPT_RC);
	int log = log_open();

	add_qp(c.client);
	OK(rdma_connect(c.client, NULL));
	EQUAL(expect(c.client, REJECTED).status, REJ_BY_PROGRAM);
	expect_logged(log, "is rejected", "QP type");
}
