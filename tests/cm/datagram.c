// SPDX-License-Identifier: GPL-2.0
/* Looking up a datagram service, and multicast. */
#include "cm.h"

#include <netinet/in.h>

#define SIDR_UNSUPPORTED	1
#define SIDR_REJECT		2

static struct connection prepare_datagrams(void)
{
	need(link_kind != IWARP, "IB-CM");
	return prepare(RDMA_PS_UDP);
}

CASE(datagram, lookup)
{
	struct rdma_conn_param param = { .private_data = "who", .private_data_len = 4 };
	struct connection c = prepare_datagrams();
	struct ibv_mr *buffer;
	struct event event;

	OK(rdma_connect(c.client, &param));
	event = take_request(&c);
	OK(strcmp((char *)event.data, "who"));
	buffer = post_receive(c.server);
	param.private_data = "you";
	OK(rdma_accept(c.server, &param));
	event = expect(c.client, ESTABLISHED);
	OK(strcmp((char *)event.data, "you"));
	EQUAL(event.ud.qp_num, c.server->qp->qp_num);
	send_to(c.client, &event.ud, &c.server, &buffer, 1);
}

CASE(datagram, nobody_listens)
{
	struct connection c = prepare_datagrams();

	OK(rdma_destroy_id(c.listener));
	OK(rdma_connect(c.client, NULL));
	EQUAL(expect(c.client, UNREACHABLE).status, SIDR_UNSUPPORTED);
}

CASE(datagram, rejected)
{
	struct connection c = prepare_datagrams();
	struct event event;

	OK(rdma_connect(c.client, NULL));
	take_request(&c);
	OK(rdma_reject(c.server, "no", 3));
	event = expect(c.client, UNREACHABLE);
	EQUAL(event.status, SIDR_REJECT);
	OK(strcmp((char *)event.data, "no"));
}

/* Unlike a connection's request, a lookup that finds no room is refused. */
CASE(datagram, full_backlog)
{
	struct rdma_cm_id *listener, *client;

	need(link_kind != IWARP, "IB-CM");
	listener = listen_at(new_id(RDMA_PS_UDP), host, 1);
	for (int i = 0; i < 2; i++) {
		client = resolve(new_id(RDMA_PS_UDP), with_port(&host, port_of(listener)));
		OK(rdma_connect(client, &(struct rdma_conn_param){}));
		CHECK(has_event(listener, TIMEOUT_MS));
	}
	EQUAL(expect(client, UNREACHABLE).status, SIDR_REJECT);
}

static struct sockaddr_storage group(unsigned int number)
{
	char text[INET6_ADDRSTRLEN];

	if (host.ss_family == AF_INET)
		sprintf(text, "239.1.%u.%u", number / 256, number % 256);
	else
		sprintf(text, "ff05::1:%x", number);
	return address(text, 0);
}

static struct rdma_cm_id *bound_id(void)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_UDP);

	need(link_kind != IWARP, "IB-CM");
	OK(rdma_bind_addr(id, ADDR(&host)));
	return id;
}

static struct rdma_cm_id *member_of(struct sockaddr_storage *addr, int flags,
				    struct rdma_ud_param *ud)
{
	struct rdma_cm_join_mc_attr_ex attr = {
		.comp_mask = RDMA_CM_JOIN_MC_ATTR_ADDRESS | RDMA_CM_JOIN_MC_ATTR_JOIN_FLAGS,
		.join_flags = flags,
		.addr = ADDR(addr),
	};
	struct rdma_cm_id *id = bound_id();

	add_qp(id);
	OK(rdma_join_multicast_ex(id, &attr, addr));
	*ud = expect(id, MULTICAST_JOIN).ud;
	CHECK(ud->private_data == addr);
	return id;
}

CASE(multicast, members_come_and_go)
{
	struct sockaddr_storage addr = group(1);
	struct rdma_cm_id *members[2], *sender;
	struct ibv_mr *buffers[2];
	struct rdma_ud_param ud;
	struct ibv_wc wc;

	for (int i = 0; i < 2; i++) {
		members[i] = member_of(&addr, RDMA_MC_JOIN_FLAG_FULLMEMBER, &ud);
		buffers[i] = post_receive(members[i]);
	}
	sender = member_of(&addr, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, &ud);
	post_receive(sender);
	send_to(sender, &ud, members, buffers, 2);

	/* The port stays in the group for the one that is left. */
	OK(rdma_leave_multicast(members[1], ADDR(&addr)));
	buffers[0] = post_receive(members[0]);
	post_receive(members[1]);
	send_to(sender, &ud, members, buffers, 1);
	EQUAL(ibv_poll_cq(members[1]->recv_cq, 1, &wc), 0);
	EQUAL(ibv_poll_cq(sender->recv_cq, 1, &wc), 0);
}

static bool host_is_in(const struct sockaddr_storage *addr)
{
	FILE *groups = MADE(fopen("/proc/net/igmp", "r"));
	char wanted[16], line[128];
	bool found = false;

	sprintf(wanted, "%08X", ((const struct sockaddr_in *)addr)->sin_addr.s_addr);
	while (fgets(line, sizeof(line), groups))
		found |= !!strstr(line, wanted);
	fclose(groups);
	return found;
}

CASE(multicast, full_members_join_by_igmp)
{
	struct sockaddr_storage addr = group(5000);
	struct rdma_cm_id *member;
	struct rdma_ud_param ud;

	need(link_kind == ROCE, "RoCE");
	member_of(&addr, RDMA_MC_JOIN_FLAG_SENDONLY_FULLMEMBER, &ud);
	CHECK(!host_is_in(&addr));
	member = member_of(&addr, RDMA_MC_JOIN_FLAG_FULLMEMBER, &ud);
	CHECK(host_is_in(&addr));
	OK(rdma_leave_multicast(member, ADDR(&addr)));
	CHECK(!host_is_in(&addr));
}

CASE(multicast, leaving_withdraws_the_event)
{
	struct sockaddr_storage addr = group(2);
	struct rdma_cm_id *id = bound_id();

	for (int i = 0; i < 20; i++) {
		OK(rdma_join_multicast(id, ADDR(&addr), NULL));
		if (i % 2)
			CHECK(has_event(id, TIMEOUT_MS));
		OK(rdma_leave_multicast(id, ADDR(&addr)));
		CHECK(!has_event(id, 0));
	}
}

CASE(multicast, many_groups_before_the_first_event_is_read)
{
	struct rdma_cm_id *id = bound_id();

	need(link_kind == ROCE, "RoCE");
	for (unsigned int i = 0; i < 1100; i++) {
		struct sockaddr_storage addr = group(i);

		OK(rdma_join_multicast(id, ADDR(&addr), NULL));
	}
	expect(id, MULTICAST_JOIN);
}
