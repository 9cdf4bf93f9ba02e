// SPDX-License-Identifier: GPL-2.0
/* Ports, wildcards and network namespaces. */
#include "cm.h"

#include <fcntl.h>
#include <sched.h>

static const struct clash {
	const char *name;
	const char *first, *second;	/* NULL is the host's address */
	enum rdma_port_space second_space;
	int option;			/* set to 1 on both, unless it is 0 */
	int error;
} clashes[] = {
	{ "same-address", NULL, NULL, RDMA_PS_TCP, 0, EADDRINUSE },
	{ "under-a-wildcard", "::", NULL, RDMA_PS_TCP, 0, EADDRNOTAVAIL },
	{ "over-an-address", NULL, "::", RDMA_PS_TCP, 0, EADDRNOTAVAIL },
	{ "both-families", "::", "0.0.0.0", RDMA_PS_TCP, 0, EADDRNOTAVAIL },
	{ "one-family-each", "::", "0.0.0.0", RDMA_PS_TCP, RDMA_OPTION_ID_AFONLY, 0 },
	{ "another-port-space", NULL, NULL, RDMA_PS_UDP, 0, 0 },
	{ "reused", NULL, NULL, RDMA_PS_TCP, RDMA_OPTION_ID_REUSEADDR, 0 },
};

static int bind_to(struct rdma_cm_id *id, const char *text, uint16_t port, int option)
{
	struct sockaddr_storage addr = text ? address(text, port) : with_port(&host, port);
	int on = 1;

	if (option)
		OK(rdma_set_option(id, RDMA_OPTION_ID, option, &on, sizeof(on)));
	return rdma_bind_addr(id, ADDR(&addr)) ? errno : 0;
}

static void clash(const struct clash *row)
{
	struct rdma_cm_id *first = new_id(RDMA_PS_TCP), *second = new_id(row->second_space);
	uint16_t port;

	OK(bind_to(first, row->first, 0, row->option));
	port = port_of(first);
	EQUAL(bind_to(second, row->second, port, row->option), row->error);
	if (row->option == RDMA_OPTION_ID_REUSEADDR)
		FAILS(rdma_listen(second, 0), EADDRINUSE);

	OK(rdma_destroy_id(first));
	if (row->error)
		OK(bind_to(second, row->second, port, 0));
	OK(rdma_listen(second, 0));
}

CASES(bind, clashes, clash);

CASE(bind, gives_the_peer_a_family)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	OK(bind_to(id, NULL, 0, 0));
	EQUAL(rdma_get_peer_addr(id)->sa_family, host.ss_family);
}

static void set_sysctl(const char *path, const char *text)
{
	EQUAL(write(open(path, O_WRONLY), text, strlen(text)), strlen(text));
}

/* Container runtimes open these ports to sockets, and that does not open them here. */
CASE(bind, privileged_port)
{
	OK(unshare(CLONE_NEWNET));
	set_sysctl("/proc/sys/net/ipv4/ip_unprivileged_port_start", "0");
	OK(bind_to(new_id(RDMA_PS_TCP), "0.0.0.0", 80, 0));
	OK(setuid(65534));
	EQUAL(bind_to(new_id(RDMA_PS_TCP), "0.0.0.0", 81, 0), EACCES);
	OK(bind_to(new_id(RDMA_PS_TCP), "0.0.0.0", 1024, 0));
}

CASE(bind, ports_run_out)
{
	unsigned int taken = 0;

	OK(unshare(CLONE_NEWNET));
	set_sysctl("/proc/sys/net/ipv4/ip_local_port_range", "40000 40003");
	for (int i = 0; i < 4; i++) {
		struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

		OK(bind_to(id, "0.0.0.0", 0, 0));
		taken |= BIT(port_of(id) - 40000);
	}
	EQUAL(taken, 0xf);
	EQUAL(bind_to(new_id(RDMA_PS_TCP), "0.0.0.0", 0, 0), EADDRNOTAVAIL);
}

CASE(bind, other_destinations_share_a_port)
{
	struct sockaddr_storage addr = address("127.0.0.1", 1);

	OK(unshare(CLONE_NEWNET));
	set_sysctl("/proc/sys/net/ipv4/ip_local_port_range", "40000 40001");
	for (int port = 1; port <= 3; port++) {
		addr = with_port(&addr, port);
		for (int i = 0; i < (port == 3 ? 2 : 1); i++)
			OK(rdma_resolve_addr(new_id(RDMA_PS_TCP), NULL, ADDR(&addr), TIMEOUT_MS));
	}
	FAILS(rdma_resolve_addr(new_id(RDMA_PS_TCP), NULL, ADDR(&addr), TIMEOUT_MS), EADDRNOTAVAIL);
}

CASE(listen, wildcard_takes_both_families)
{
	struct connection c = { .listener = listen_at(new_id(RDMA_PS_TCP), address("::", 0), 0) };

	CHECK(!c.listener->verbs);
	c.client = resolve(new_id(RDMA_PS_TCP), with_port(&host, port_of(c.listener)));
	add_qp(c.client);
	establish(&c);
	CHECK(c.server->verbs == c.client->verbs);
	pass_message(c.client, c.server);
}

CASE(listen, namespaces_have_their_own_ports)
{
	struct connection outer = prepare(RDMA_PS_TCP);
	struct rdma_cm_id *inner, *late;

	need(link_kind != IWARP, "IB-CM");
	late = resolve(new_id(RDMA_PS_TCP), with_port(&host, port_of(outer.listener)));
	add_qp(late);
	OK(unshare(CLONE_NEWNET));
	inner = listen_at(new_id(RDMA_PS_TCP), address("::", port_of(outer.listener)), 0);
	establish(&outer);
	pass_message(outer.client, outer.server);

	/* A request is for the namespace of the netdev that it comes in at. */
	OK(rdma_destroy_id(outer.listener));
	OK(rdma_connect(late, NULL));
	EQUAL(expect(late, REJECTED).status, REJ_BY_PROGRAM);
	CHECK(!has_event(inner, 0));
}

CASE(resolve, no_route)
{
	struct sockaddr_storage addr = address("198.51.100.77", 7);
	struct rdma_cm_id *id;

	OK(unshare(CLONE_NEWNET));
	id = new_id(RDMA_PS_TCP);
	FAILS(rdma_resolve_addr(id, NULL, ADDR(&addr), TIMEOUT_MS), ENETUNREACH);
	CHECK(!has_event(id, 0));
}
