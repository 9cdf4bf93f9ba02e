// SPDX-License-Identifier: GPL-2.0
/* Which card and GID an address gets, and what neighbours do to an ID. */
#include "cm.h"

#include <fcntl.h>
#include <infiniband/ib.h>
#include <sys/mount.h>
#include <sys/stat.h>

#define AN_HOUR_MS (3600 * 1000)

static struct rdma_cm_id *resolving(struct sockaddr_storage addr, int timeout_ms)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	OK(rdma_resolve_addr(id, NULL, ADDR(&addr), timeout_ms));
	return id;
}

static void expect_address(const struct sockaddr *got, const char *text)
{
	uint16_t port = ntohs(((const struct sockaddr_in *)got)->sin_port);
	struct sockaddr_storage wanted = address(text, port);

	OK(memcmp(got, &wanted, wanted.ss_family == AF_INET ? sizeof(struct sockaddr_in) :
							       sizeof(struct sockaddr_in6)));
}

static const struct loopback {
	const char *name, *destination, *source;
} loopbacks[] = {
	{ "ipv4", "127.0.0.1", "127.0.0.1" },
	{ "another-ipv4", "127.0.0.9", "127.0.0.1" },
	{ "ipv6", "::1", "::1" },
	{ "zeros", "0.0.0.0", "127.0.0.1" },
};

/* The suites load cards whose first ports are all active. */
static void takes_the_first_card(const struct loopback *row)
{
	struct connection c = { .listener = listen_at(new_id(RDMA_PS_TCP), address("::", 0), 0) };
	int log = log_open(), index;

	c.client = resolving(address(row->destination, port_of(c.listener)), TIMEOUT_MS);
	expect(c.client, ADDR_RESOLVED);
	index = ibv_get_device_index(c.client->verbs->device);
	for (struct ibv_device **device = MADE(ibv_get_device_list(NULL)); *device; device++)
		CHECK(ibv_get_device_index(*device) >= index);
	expect_address(rdma_get_local_addr(c.client), row->source);
	expect_address(rdma_get_peer_addr(c.client), row->destination);

	if (link_kind == ROCE) {
		FAILS(rdma_resolve_route(c.client, TIMEOUT_MS), ENODEV);
		expect_logged(log, "resolve_route refused", "no loopback");
	} else if (link_kind == INFINIBAND) {
		OK(rdma_resolve_route(c.client, TIMEOUT_MS));
		expect(c.client, ROUTE_RESOLVED);
		add_qp(c.client);
		OK(rdma_connect(c.client, NULL));
		EQUAL(expect(c.client, REJECTED).status, REJ_BY_PROGRAM);
		expect_logged(log, "is rejected", "no loopback address");
	}
}

CASES(loopback, loopbacks, takes_the_first_card);

CASE(loopback, is_a_wildcard_to_listen_on)
{
	struct connection c;
	struct sockaddr_storage same_port;

	need(link_kind != IWARP, "IB-CM");
	c.listener = listen_at(new_id(RDMA_PS_TCP), address("127.0.0.1", 0), 0);
	CHECK(!c.listener->verbs);
	same_port = with_port(&host, port_of(c.listener));
	FAILS(rdma_bind_addr(new_id(RDMA_PS_TCP), ADDR(&same_port)), EADDRNOTAVAIL);

	c.client = resolve(new_id(RDMA_PS_TCP), same_port);
	add_qp(c.client);
	establish(&c);
	pass_message(c.client, c.server);
}

CASE(resolve, gid_that_nobody_has)
{
	struct sockaddr_storage addr = {};
	struct sockaddr_ib *sib = (struct sockaddr_ib *)&addr;
	struct rdma_cm_id *id;
	int log = log_open();

	need(link_kind == INFINIBAND, "InfiniBand");
	*sib = (struct sockaddr_ib){ .sib_family = AF_IB, .sib_pkey = 0xffff };
	sib->sib_addr.sib_subnet_prefix = htobe64(0xfe80000000000000);
	sib->sib_addr.sib_interface_id = htobe64(0x77);
	id = resolving(addr, TIMEOUT_MS);
	expect(id, ADDR_RESOLVED);
	OK(rdma_resolve_route(id, TIMEOUT_MS));
	EQUAL(expect(id, ROUTE_ERROR).status, -EINVAL);
	expect_logged(log, "resolve_route failed", "no path to fe80::77");
}

static enum ibv_gid_type gid_type_of(struct rdma_cm_id *id)
{
	uint32_t index = qp_attr(id).ah_attr.grh.sgid_index;
	struct ibv_gid_entry entry;

	OK(ibv_query_gid_ex(id->verbs, id->port_num, index, &entry, 0));
	return entry.gid_type;
}

CASE(resolve, roce_path)
{
	const struct ibv_sa_path_rec *path;
	struct connection c;

	need(link_kind == ROCE, "RoCE");
	c = prepare(RDMA_PS_TCP);
	path = c.client->route.path_rec;
	EQUAL(ntohl(path->flow_label), (31 * port_of(c.client) + port_of(c.listener)) & 0xfffff);
	EQUAL(path->hop_limit, 64);
	EQUAL(path->pkey, 0xffff);
	EQUAL(path->packet_life_time, 16);
	establish(&c);
	EQUAL(gid_type_of(c.client), IBV_GID_TYPE_ROCE_V2);
	EQUAL(gid_type_of(c.server), IBV_GID_TYPE_ROCE_V2);
}

static int set_default(const char *folder, const char *file, const char *text)
{
	char path[256];

	snprintf(path, sizeof(path), "%s/ports/1/%s", folder, file);
	return write(open(path, O_WRONLY), text, strlen(text)) < 0 ? errno : 0;
}

/* As cma_roce_mode and cma_roce_tos do. The passive side follows the request. */
CASE(alone, defaults_in_configfs)
{
	struct connection c = { .listener = listen_at(new_id(RDMA_PS_TCP), host, 0) };
	char folder[128];

	CHECK(!mount("none", "/sys/kernel/config", "configfs", 0, NULL) || errno == EBUSY);
	FAILS(mkdir("/sys/kernel/config/rdma_cm/no-such-card", 0755), ENODEV);
	sprintf(folder, "/sys/kernel/config/rdma_cm/%s", c.listener->verbs->device->name);
	OK(mkdir(folder, 0755));
	EQUAL(set_default(folder, "default_roce_mode", "RoCE v3"), EINVAL);
	EQUAL(set_default(folder, "default_roce_tos", "256"), ERANGE);
	OK(set_default(folder, "default_roce_mode", "IB/RoCE v1\n"));
	OK(set_default(folder, "default_roce_tos", "106\n"));
	c.client = resolve(new_id(RDMA_PS_TCP), with_port(&host, port_of(c.listener)));
	OK(set_default(folder, "default_roce_mode", "RoCE v2"));
	OK(set_default(folder, "default_roce_tos", "0"));
	OK(rmdir(folder));

	add_qp(c.client);
	establish(&c);
	EQUAL(gid_type_of(c.client), IBV_GID_TYPE_ROCE_V1);
	EQUAL(gid_type_of(c.server), IBV_GID_TYPE_ROCE_V1);
	EQUAL(qp_attr(c.server).ah_attr.grh.traffic_class, 106);
	pass_message(c.client, c.server);
}

/* For these the suite has the card on v0, 203.0.113.1/24, where nobody answers ARP. */

CASE(alone, neighbour_is_silent)
{
	int log = log_open();
	struct rdma_cm_id *id = resolving(address("203.0.113.2", 7), 100);

	EQUAL(expect(id, ADDR_ERROR).status, -ETIMEDOUT);
	expect_logged(log, "resolve_addr failed", "203.0.113.2 does not answer ARP");
	/* It has taken no card, so it can go on to another. */
	resolve(id, address("192.0.2.1", 7));
	CHECK(id->verbs != resolve(new_id(RDMA_PS_TCP), host)->verbs);
}

CASE(alone, neighbour_answers_and_moves)
{
	struct rdma_cm_id *silent[20], *id;

	for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
		silent[i] = resolving(address("203.0.113.2", 7), AN_HOUR_MS);
	id = resolving(address("203.0.113.3", 7), AN_HOUR_MS);
	CHECK(!has_event(id, 0));
	OK(system("ip neighbour replace 203.0.113.3 dev v0 lladdr 02:00:00:00:00:01"));
	expect(id, ADDR_RESOLVED);
	OK(rdma_resolve_route(id, TIMEOUT_MS));
	expect(id, ROUTE_RESOLVED);

	OK(system("ip neighbour replace 203.0.113.3 dev v0 lladdr 02:00:00:00:00:02"));
	EQUAL(expect(id, UNREACHABLE).status, -ETIMEDOUT);
	for (size_t i = 0; i < ARRAY_SIZE(silent); i++)
		CHECK(!has_event(silent[i], 0));
}

/* The suite has 198.18.0.1/24 on a netdev with no card. */
CASE(alone, route_without_a_card)
{
	int log = log_open();

	EQUAL(expect(resolving(address("198.18.0.2", 7), TIMEOUT_MS), ADDR_ERROR).status, -ENODEV);
	expect_logged(log, "resolve_addr failed", "which no card serves");
}

/* The suite has the card on b1, which takes the MAC address of d1 or d2, whichever is active. */
CASE(alone, bond_fails_over)
{
	struct rdma_cm_id *id = listen_at(new_id(RDMA_PS_TCP), host, 0);

	OK(system("ip link set b1 type bond active_slave d2"));
	expect(id, ADDR_CHANGE);
}

/* For these the suite has the card's ib0 at 10.0.0.1/24, and 192.0.2.1 on a netdev with no card. */

CASE(alone, ipoib_alone_gives_infiniband_an_address)
{
	struct sockaddr_storage other = address("192.0.2.1", 7);

	FAILS(rdma_bind_addr(new_id(RDMA_PS_TCP), ADDR(&other)), ENODEV);
	EQUAL(expect(resolving(other, TIMEOUT_MS), ADDR_ERROR).status, -ENODEV);
	EQUAL(expect(resolving(address("10.0.0.77", 7), 100), ADDR_ERROR).status, -ETIMEDOUT);
}

CASE(alone, ipoib_has_no_gateways)
{
	struct sockaddr_storage far = address("198.51.100.77", 7);

	OK(system("ip route add 198.51.100.77 via 10.0.0.2"));
	FAILS(rdma_resolve_addr(new_id(RDMA_PS_TCP), NULL, ADDR(&far), TIMEOUT_MS), EADDRNOTAVAIL);
	OK(system("ip route delete 198.51.100.77"));
}

CASE(alone, ipoib_port_space_has_the_broadcast_qkey)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_IPOIB);

	OK(rdma_bind_addr(id, ADDR(&host)));
	add_qp(id);
	EQUAL(qp_attr(id).qkey, 0x0b1b);
}

CASE(alone, ipoib_members_hear_that_the_port_went_down)
{
	struct sockaddr_storage group = address("239.1.2.3", 0);
	struct rdma_cm_id *id = new_id(RDMA_PS_UDP);

	OK(rdma_bind_addr(id, ADDR(&host)));
	OK(rdma_join_multicast(id, ADDR(&group), NULL));
	expect(id, MULTICAST_JOIN);
	OK(system("echo down >/sys/kernel/debug/softhca/mlx5_0/port1/link"));
	EQUAL(expect(id, MULTICAST_ERROR).status, -ENETRESET);
	OK(system("echo up >/sys/kernel/debug/softhca/mlx5_0/port1/link"));
	OK(rdma_leave_multicast(id, ADDR(&group)));
}
