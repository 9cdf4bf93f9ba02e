// SPDX-License-Identifier: GPL-2.0
/* Connections: what the two sides agree on, and how they refuse and part. */
#include "cm.h"

#include <infiniband/ib.h>

/* The private data that a program has room for on InfiniBand and RoCE. */
#define REQUEST_ROOM	56
#define RESPONSE_ROOM	196
#define REJECT_ROOM	148

static int refused(int reason)
{
	return link_kind == IWARP ? -ECONNREFUSED : reason;
}

CASE(connect, private_data_and_addresses)
{
	uint8_t hello[REQUEST_ROOM], welcome[RESPONSE_ROOM];
	struct connection c = prepare(RDMA_PS_TCP);
	struct rdma_conn_param param = { .private_data = hello, .private_data_len = sizeof(hello) };
	struct event event;

	random_fill(hello, sizeof(hello));
	random_fill(welcome, sizeof(welcome));
	OK(rdma_connect(c.client, &param));
	event = take_request(&c);
	EQUAL(event.conn.private_data_len, sizeof(hello));
	OK(memcmp(event.data, hello, sizeof(hello)));
	OK(memcmp(rdma_get_local_addr(c.server), rdma_get_peer_addr(c.client),
		  sizeof(struct sockaddr_in6)));
	if (link_kind != IWARP)
		OK(memcmp(rdma_get_peer_addr(c.server), rdma_get_local_addr(c.client),
			  sizeof(struct sockaddr_in6)));

	param = (struct rdma_conn_param){ .private_data = welcome,
					  .private_data_len = sizeof(welcome) };
	OK(rdma_accept(c.server, &param));
	event = expect(c.client, ESTABLISHED);
	EQUAL(event.conn.private_data_len, sizeof(welcome));
	OK(memcmp(event.data, welcome, sizeof(welcome)));
	expect(c.server, ESTABLISHED);

	pass_message(c.client, c.server);
	pass_message(c.server, c.client);
	hang_up(c.server, c.client);
}

static uint64_t count_of(struct rdma_cm_id *id, const char *counter)
{
	return read_number(DEVICE_DIR "ports/%u/%s", id->verbs->device->name, id->port_num,
			   counter);
}

CASE(connect, messages_are_counted)
{
	struct connection c = prepare(RDMA_PS_TCP);
	uint64_t requests, responses;

	need(link_kind != IWARP, "IB-CM");
	requests = count_of(c.client, "cm_tx_msgs/req") - count_of(c.client, "cm_tx_retries/req");
	responses = count_of(c.client, "cm_rx_msgs/rtu");
	establish(&c);
	EQUAL(count_of(c.client, "cm_tx_msgs/req") - count_of(c.client, "cm_tx_retries/req"),
	      requests + 1);
	CHECK(count_of(c.client, "cm_rx_msgs/rtu") > responses);
}

CASE(connect, too_much_private_data)
{
	struct connection c = prepare(RDMA_PS_TCP);
	uint8_t data[REQUEST_ROOM + 1] = {};
	struct rdma_conn_param param = { .private_data = data, .private_data_len = sizeof(data) };

	need(link_kind != IWARP, "IB-CM");
	FAILS(rdma_connect(c.client, &param), EINVAL);
	establish(&c);
}

CASE(connect, terms_reach_the_qps)
{
	struct rdma_conn_param ask = {
		.initiator_depth = 4, .responder_resources = 2,
		.retry_count = 5, .rnr_retry_count = 3,
	};
	struct rdma_conn_param grant = {
		.initiator_depth = 1, .responder_resources = 2, .rnr_retry_count = 6,
	};
	struct connection c = prepare(RDMA_PS_TCP);
	struct ibv_qp_attr client, server;
	uint8_t ack_timeout = 12;
	struct event event;

	OK(rdma_set_option(c.client, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, &ack_timeout, 1));
	OK(rdma_connect(c.client, &ask));
	event = take_request(&c);
	EQUAL(event.conn.responder_resources, 4);
	EQUAL(event.conn.initiator_depth, 2);
	OK(rdma_accept(c.server, &grant));
	event = expect(c.client, ESTABLISHED);
	EQUAL(event.conn.initiator_depth, 2);
	EQUAL(event.conn.responder_resources, 1);
	expect(c.server, ESTABLISHED);

	client = qp_attr(c.client);
	server = qp_attr(c.server);
	EQUAL(client.qp_state, IBV_QPS_RTS);
	EQUAL(server.qp_state, IBV_QPS_RTS);
	EQUAL(client.max_rd_atomic, 2);
	EQUAL(server.max_dest_rd_atomic, 2);
	EQUAL(server.max_rd_atomic, 1);
	if (link_kind == IWARP)
		return;
	EQUAL(client.max_dest_rd_atomic, 1);
	EQUAL(client.dest_qp_num, c.server->qp->qp_num);
	EQUAL(server.dest_qp_num, c.client->qp->qp_num);
	EQUAL(client.sq_psn, server.rq_psn);
	EQUAL(server.sq_psn, client.rq_psn);
	EQUAL(client.path_mtu, server.path_mtu);
	EQUAL(client.retry_cnt, 5);
	EQUAL(server.retry_cnt, 5);
	EQUAL(client.rnr_retry, 6);
	EQUAL(server.rnr_retry, 3);
	EQUAL(client.timeout, ack_timeout);
}

CASE(connect, type_of_service)
{
	struct connection c = { listen_at(new_id(RDMA_PS_TCP), host, 0), new_id(RDMA_PS_TCP),
				NULL };
	uint8_t tos = 0x68;

	need(link_kind == ROCE, "RoCE");
	OK(rdma_set_option(c.client, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &tos, 1));
	add_qp(resolve(c.client, with_port(&host, port_of(c.listener))));
	establish(&c);
	EQUAL(qp_attr(c.client).ah_attr.grh.traffic_class, tos);
	EQUAL(qp_attr(c.server).ah_attr.grh.traffic_class, tos);
}

CASE(connect, both_hang_up_then_timewait)
{
	struct connection c = prepare(RDMA_PS_TCP);

	establish(&c);
	OK(rdma_disconnect(c.client));
	OK(rdma_disconnect(c.server));
	EQUAL(expect(c.client, DISCONNECTED).status, 0);
	EQUAL(expect(c.server, DISCONNECTED).status, 0);
	if (link_kind == IWARP)
		return;
	/* If the two DREQs crossed, each still waits to be answered. */
	OK(rdma_disconnect(c.client));
	OK(rdma_disconnect(c.server));
	expect(c.client, TIMEWAIT_EXIT);
	expect(c.server, TIMEWAIT_EXIT);
}

/* A client that minds its own QP, and only names its number. */
static struct rdma_cm_id *connect_as(struct rdma_cm_id *listener, uint32_t qp_num)
{
	struct rdma_cm_id *id = resolve(new_id(RDMA_PS_TCP), with_port(&host, port_of(listener)));

	OK(rdma_connect(id, &(struct rdma_conn_param) { .qp_num = qp_num }));
	return id;
}

static struct connection accept_without_rtu(uint32_t client_qp_num)
{
	struct connection c = { .listener = listen_at(new_id(RDMA_PS_TCP), host, 0) };

	need(link_kind != IWARP, "IB-CM");
	c.client = connect_as(c.listener, client_qp_num);
	EQUAL(take_request(&c).conn.qp_num, client_qp_num);
	OK(rdma_accept(c.server, NULL));
	EQUAL(expect(c.client, CONNECT_RESPONSE).conn.qp_num, c.server->qp->qp_num);
	return c;
}

CASE(connect, traffic_stands_in_for_the_rtu)
{
	struct connection c = accept_without_rtu(0xabcd01);

	CHECK(!has_event(c.server, 0));
	OK(rdma_notify(c.server, IBV_EVENT_COMM_EST));
	expect(c.server, ESTABLISHED);
	FAILS(rdma_notify(c.server, IBV_EVENT_COMM_EST), EISCONN);
}

CASE(connect, stale_qp_ends_its_old_connection)
{
	struct connection c = accept_without_rtu(0xabcd02);

	OK(rdma_establish(c.client));
	expect(c.server, ESTABLISHED);
	EQUAL(expect(connect_as(c.listener, 0xabcd02), REJECTED).status, REJ_STALE);
	expect(c.client, DISCONNECTED);
}

CASE(connect, migrate_with_an_unread_event)
{
	struct connection c = prepare(RDMA_PS_TCP);
	struct rdma_event_channel *old = c.listener->channel;

	OK(rdma_connect(c.client, NULL));
	CHECK(has_event(c.listener, TIMEOUT_MS));
	OK(rdma_migrate_id(c.listener, MADE(rdma_create_event_channel())));
	rdma_destroy_event_channel(old);
	take_request(&c);
	OK(rdma_accept(c.server, NULL));
	expect(c.client, ESTABLISHED);
	expect(c.server, ESTABLISHED);
}

CASE(connect, by_gid_between_cards)
{
	struct sockaddr_storage ends[2] = {};
	struct ibv_context **devices;
	struct connection c;
	int found = 0;

	need(link_kind == INFINIBAND, "InfiniBand");
	for (devices = MADE(rdma_get_devices(NULL)); *devices && found < 2; devices++) {
		struct sockaddr_ib *sib = (struct sockaddr_ib *)&ends[found];
		struct ibv_port_attr port;

		OK(ibv_query_port(*devices, 1, &port));
		if (port.link_layer != IBV_LINK_LAYER_INFINIBAND)
			continue;
		*sib = (struct sockaddr_ib) { .sib_family = AF_IB, .sib_pkey = 0xffff };
		OK(ibv_query_gid(*devices, 1, 0, (union ibv_gid *)&sib->sib_addr));
		found++;
	}
	need(found == 2, "two-cards");

	c.listener = listen_at(new_id(RDMA_PS_TCP), ends[1], 0);
	c.client = new_id(RDMA_PS_TCP);
	OK(rdma_bind_addr(c.client, ADDR(&ends[0])));
	add_qp(resolve(c.client, c.listener->route.addr.src_storage));
	establish(&c);
	CHECK(c.client->verbs != c.server->verbs);
	CHECK(c.server->verbs == c.listener->verbs);
	pass_message(c.client, c.server);
	hang_up(c.client, c.server);

	/* Linux takes the first byte for the version of an IP header, which AF_IB has not. */
	c.client = resolve(new_id(RDMA_PS_TCP), c.listener->route.addr.src_storage);
	OK(rdma_connect(c.client, &(struct rdma_conn_param){ "x", 1, .qp_num = 0xabcd05 }));
	EQUAL(expect(c.client, REJECTED).status, REJ_BY_PROGRAM);
}

CASE(reject, nobody_listens)
{
	struct connection c = prepare(RDMA_PS_TCP);

	OK(rdma_destroy_id(c.listener));
	OK(rdma_connect(c.client, NULL));
	EQUAL(expect(c.client, REJECTED).status, refused(REJ_NO_LISTENER));
}

CASE(reject, with_private_data)
{
	struct connection c = prepare(RDMA_PS_TCP);
	uint8_t why[REJECT_ROOM];
	struct event event;

	random_fill(why, sizeof(why));
	OK(rdma_connect(c.client, NULL));
	take_request(&c);
	OK(rdma_reject(c.server, why, sizeof(why)));
	event = expect(c.client, REJECTED);
	EQUAL(event.status, refused(REJ_BY_PROGRAM));
	EQUAL(event.conn.private_data_len, sizeof(why));
	OK(memcmp(event.data, why, sizeof(why)));
	EQUAL(rdma_accept(c.server, NULL), -1);
}

/* Linux gives reason 8 only if nobody at all listens on the port. */
CASE(reject, listener_has_another_family)
{
	const char *other = host.ss_family == AF_INET ? "::" : "0.0.0.0";
	struct rdma_cm_id *listener = new_id(RDMA_PS_TCP), *client;
	int log = log_open(), on = 1;

	need(link_kind != IWARP, "IB-CM");
	OK(rdma_set_option(listener, RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY, &on, sizeof(on)));
	client = connect_as(listen_at(listener, address(other, 0), 0), 0xabcd03);
	EQUAL(expect(client, REJECTED).status, REJ_BY_PROGRAM);
	CHECK(!has_event(listener, 0));
	expect_logged(log, "is rejected", "address family");
}

CASE(reject, accept_on_the_active_side)
{
	struct connection c = accept_without_rtu(0xabcd04);

	FAILS(rdma_accept(c.client, &(struct rdma_conn_param){}), EINVAL);
	EQUAL(expect(c.server, REJECTED).status, REJ_BY_PROGRAM);
}

CASE(connect, attributes_before_the_request)
{
	struct rdma_cm_id *id = resolve(new_id(RDMA_PS_TCP), host);
	int wanted = IBV_QP_STATE | IBV_QP_ACCESS_FLAGS | IBV_QP_PORT, mask;

	for (int state = IBV_QPS_RESET; state <= IBV_QPS_ERR; state++) {
		struct ibv_qp_attr attr = { .qp_state = state };

		OK(rdma_init_qp_attr(id, &attr, &mask));
		EQUAL(mask, wanted | (link_kind == IWARP ? 0 : IBV_QP_PKEY_INDEX));
		EQUAL(attr.qp_access_flags, 0);
		EQUAL(attr.qkey, 0);
	}
}

static struct connection inherited;

static void connect_inherited_qp(void *unused)
{
	connect_as(inherited.listener, inherited.client->qp->qp_num);
	pause();
}

CASE(connect, qp_made_before_a_fork)
{
	need(link_kind == IWARP, "iWARP");
	inherited = prepare(RDMA_PS_TCP);
	spawn(connect_inherited_qp, NULL);
	take_request(&inherited);
	OK(rdma_accept(inherited.server, NULL));
	expect(inherited.server, ESTABLISHED);
	pass_message(inherited.client, inherited.server);
}

static void connect_foreign_qp(void *unused)
{
	struct rdma_conn_param param = { .qp_num = inherited.client->qp->qp_num };
	struct rdma_cm_id *id = resolve(new_id(RDMA_PS_TCP), host);
	int log = log_open();

	OK(close(id->verbs->cmd_fd));
	FAILS(rdma_connect(id, &param), EPERM);
	expect_logged(log, "connect refused", "does not have open");
}

CASE(connect, qp_of_another_process)
{
	need(link_kind == IWARP, "iWARP");
	inherited = prepare(RDMA_PS_TCP);
	join(spawn(connect_foreign_qp, NULL));
}

/* The requests that find no room are not refused: they are sent again, some seconds later. */
CASE(listen, backlog)
{
	struct rdma_cm_id *listener = listen_at(new_id(RDMA_PS_TCP), host, 2), *clients[4], *last;
	struct sockaddr_storage deaf = with_port(&host, 1);
	bool seen[ARRAY_SIZE(clients)] = {};

	need(link_kind != IWARP, "IB-CM");
	for (size_t i = 0; i < ARRAY_SIZE(clients); i++)
		clients[i] = connect_as(listener, 0xabcd10 + i);
	last = resolve(new_id(RDMA_PS_TCP), deaf);
	OK(rdma_connect(last, &(struct rdma_conn_param) { .qp_num = 0xabcd20 }));
	expect(last, REJECTED);

	for (size_t i = 0; i < ARRAY_SIZE(clients); i++) {
		uint32_t client = expect(listener, CONNECT_REQUEST).conn.qp_num - 0xabcd10;

		CHECK(client < ARRAY_SIZE(clients) && !seen[client]);
		CHECK(!has_event(clients[client], 0));
		seen[client] = true;
	}
}

/* The CM has one queue of requests for a port number, which listeners at two addresses share. */
CASE(alone, slow_listener)
{
	struct sockaddr_storage other = address("2001:db8:1::1", 0);
	struct rdma_cm_id *slow = listen_at(new_id(RDMA_PS_TCP), host, 1);
	struct rdma_cm_id *burst[100], *bystander, *client;
	unsigned int taken = 0;

	other = with_port(&other, port_of(slow));
	bystander = listen_at(new_id(RDMA_PS_TCP), other, 1);
	client = resolve(new_id(RDMA_PS_TCP), other);
	for (size_t i = 0; i < ARRAY_SIZE(burst); i++)
		burst[i] = resolve(new_id(RDMA_PS_TCP), with_port(&host, port_of(slow)));

	for (size_t i = 0; i < ARRAY_SIZE(burst); i++) {
		OK(rdma_connect(burst[i], &(struct rdma_conn_param) { .qp_num = 0xabce00 + i }));
		if (i % 20 == 0)
			expect(slow, CONNECT_REQUEST);
	}
	OK(rdma_connect(client, &(struct rdma_conn_param) { .qp_num = 0xabcd30 }));
	/* Just often enough to count as reading. */
	for (; !has_event(bystander, 100); taken++)
		expect(slow, CONNECT_REQUEST);
	if (taken > ARRAY_SIZE(burst) / 2)
		fail("the bystander's request came only after %u of the slow listener's", taken);
	expect(bystander, CONNECT_REQUEST);
}

/* As a program does that has asked the subnet's administrator itself. */
CASE(connect, over_a_given_path)
{
	struct connection c;
	struct ibv_path_data path = {
		.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
		.path = { .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE, .mtu = IBV_MTU_512 },
	};
	const struct ibv_sa_path_rec *known;

	need(link_kind == INFINIBAND, "InfiniBand");
	c = prepare(RDMA_PS_TCP);
	known = c.client->route.path_rec;
	path.path.sgid = known->sgid;
	path.path.dgid = known->dgid;
	path.path.slid = known->slid;
	path.path.dlid = known->dlid;
	path.path.pkey = known->pkey;
	path.path.rate = known->rate;
	path.path.packetlifetime = known->packet_life_time;
	FAILS(rdma_set_option(c.client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &path, sizeof(path)),
	      EINVAL);

	c.client = new_id(RDMA_PS_TCP);
	OK(rdma_resolve_addr(c.client, NULL, rdma_get_local_addr(c.listener), TIMEOUT_MS));
	expect(c.client, ADDR_RESOLVED);
	OK(rdma_set_option(c.client, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, &path, sizeof(path)));
	expect(c.client, ROUTE_RESOLVED);
	add_qp(c.client);
	establish(&c);
	EQUAL(qp_attr(c.client).path_mtu, IBV_MTU_512);
	pass_message(c.client, c.server);
}
