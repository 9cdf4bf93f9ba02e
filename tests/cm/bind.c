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
	OK(rdma_listen(second, 0) && (link_kind != IWARP || row->second_space == RDMA_PS_TCP));
}

CASES(bind, clashes, clash);

CASE(bind, foreign_address)
{
	EQUAL(bind_to(new_id(RDMA_PS_TCP), "198.51.100.77", 0, 0), EADDRNOTAVAIL);
}

CASE(bind, privileged_port)
{
	OK(bind_to(new_id(RDMA_PS_TCP), NULL, 80, 0));
	OK(setuid(65534));
	EQUAL(bind_to(new_id(RDMA_PS_TCP), NULL, 81, 0), EACCES);
	OK(bind_to(new_id(RDMA_PS_TCP), NULL, 1024, 0));
}

CASE(bind, ports_run_out)
{
	static const char range[] = "40000 40003";
	unsigned int taken = 0;

	OK(unshare(CLONE_NEWNET));
	EQUAL(write(open("/proc/sys/net/ipv4/ip_local_port_range", O_WRONLY), range, strlen(range)),
	      strlen(range));
	for (int i = 0; i < 4; i++) {
		struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

		OK(bind_to(id, "0.0.0.0", 0, 0));
		taken |= BIT(port_of(id) - 40000);
	}
	EQUAL(taken, 0xf);
	EQUAL(bind_to(new_id(RDMA_PS_TCP), "0.0.0.0", 0, 0), EADDRNOTAVAIL);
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
	struct connection outer = prepare(RDMA_PS_TCP), inner;
	struct sockaddr_storage addr = address("127.0.0.1", port_of(outer.listener));
	struct rdma_cm_id *early;

	need(link_kind == INFINIBAND, "InfiniBand");
	OK(unshare(CLONE_NEWNET));
	OK(system("ip link set lo up"));
	early = resolve(new_id(RDMA_PS_TCP), addr);
	add_qp(early);
	OK(rdma_connect(early, NULL));
	EQUAL(expect(early, REJECTED).status, REJ_NO_LISTENER);

	inner.listener = listen_at(new_id(RDMA_PS_TCP), addr, 0);
	inner.client = resolve(new_id(RDMA_PS_TCP), addr);
	add_qp(inner.client);
	establish(&inner);
	establish(&outer);
	pass_message(inner.client, inner.server);
	pass_message(outer.client, outer.server);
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

/* The suite gives the card a link on which nobody answers ARP for this address. */
CASE(alone, silent_neighbour)
{
	struct sockaddr_storage addr = host;
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);

	((struct sockaddr_in *)&addr)->sin_addr.s_addr += htonl(1);
	OK(rdma_resolve_addr(id, NULL, ADDR(&addr), 300));
	EQUAL(expect(id, ADDR_ERROR).status, -ETIMEDOUT);
	resolve(id, host);
}
