// SPDX-License-Identifier: GPL-2.0
/* Calls that Linux refuses: each must fail with Linux's errno, and log why. */
#include "cm.h"

#include <infiniband/ib.h>

static struct rdma_cm_id *tcp_id(void)
{
	return new_id(RDMA_PS_TCP);
}

static int bind_text(struct rdma_cm_id *id, const char *text)
{
	struct sockaddr_storage addr = address(text, 0);

	return rdma_bind_addr(id, ADDR(&addr));
}

static struct rdma_cm_id *bound(enum rdma_port_space ps)
{
	struct rdma_cm_id *id = new_id(ps);

	OK(rdma_bind_addr(id, ADDR(&host)));
	return id;
}

static int bind_twice(void)
{
	return rdma_bind_addr(bound(RDMA_PS_TCP), ADDR(&host));
}

static int bind_foreign(void)
{
	return bind_text(tcp_id(), "198.51.100.77");
}

static int bind_without_scope(void)
{
	return bind_text(tcp_id(), "fe80::1");
}

static int bind_taken_port(void)
{
	return rdma_bind_addr(tcp_id(), rdma_get_local_addr(bound(RDMA_PS_TCP)));
}

static int bind_ipoib(void)
{
	need(link_kind != INFINIBAND, "Ethernet");
	return rdma_bind_addr(new_id(RDMA_PS_IPOIB), ADDR(&host));
}

static int resolve_other_family(void)
{
	struct sockaddr_storage other = address(host.ss_family == AF_INET ? "::2" : "10.0.0.2", 7);

	return rdma_resolve_addr(bound(RDMA_PS_TCP), NULL, ADDR(&other), TIMEOUT_MS);
}

static int resolve_other_subnet(void)
{
	struct sockaddr_ib addr = { .sib_family = AF_IB, .sib_pkey = 0xffff };

	addr.sib_addr.sib_subnet_prefix = htobe64(0xfec0000000000077);
	return rdma_resolve_addr(tcp_id(), NULL, ADDR(&addr), TIMEOUT_MS);
}

static int route_too_soon(void)
{
	return rdma_resolve_route(bound(RDMA_PS_TCP), TIMEOUT_MS);
}

static int connect_too_soon(void)
{
	return rdma_connect(bound(RDMA_PS_TCP), &(struct rdma_conn_param){});
}

static int disconnect_unconnected(void)
{
	return rdma_disconnect(bound(RDMA_PS_TCP));
}

static int listen_twice(void)
{
	return rdma_listen(listen_at(tcp_id(), host, 0), 0);
}

static int set_number(struct rdma_cm_id *id, int option, int value)
{
	return rdma_set_option(id, RDMA_OPTION_ID, option, &value, sizeof(value));
}

static int unknown_option(void)
{
	return set_number(tcp_id(), 77, 1);
}

static int long_option(void)
{
	return set_number(tcp_id(), RDMA_OPTION_ID_TOS, 1);
}

static int late_option(void)
{
	return set_number(bound(RDMA_PS_TCP), RDMA_OPTION_ID_REUSEADDR, 0);
}

static int timer_for_datagrams(void)
{
	return rdma_set_option(new_id(RDMA_PS_UDP), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
			       &(uint8_t){ 14 }, 1);
}

static int join_text(struct rdma_cm_id *id, const char *text)
{
	struct sockaddr_storage group = address(text, 0);

	return rdma_join_multicast(id, ADDR(&group), NULL);
}

static int join_connected_type(void)
{
	return join_text(bound(RDMA_PS_TCP), "239.1.1.1");
}

static int join_on_iwarp(void)
{
	need(link_kind == IWARP, "iWARP");
	return join_text(bound(RDMA_PS_UDP), "239.1.1.1");
}

static int join_ipv6_on_roce(void)
{
	need(link_kind == ROCE, "RoCE");
	return join_text(bound(RDMA_PS_UDP), "ff05::1:1");
}

static const uint8_t zeros[UINT8_MAX];

static struct connection requested(void)
{
	struct connection c = prepare(RDMA_PS_TCP);

	need(link_kind != IWARP, "IB-CM");
	OK(rdma_connect(c.client, NULL));
	take_request(&c);
	return c;
}

static int long_response(void)
{
	struct rdma_conn_param param = { .private_data = zeros, .private_data_len = 197 };
	struct connection c = requested();
	int result = rdma_accept(c.server, &param), error = errno;

	EQUAL(expect(c.client, REJECTED).status, REJ_BY_PROGRAM);
	errno = error;
	return result;
}

static int long_rejection(void)
{
	return rdma_reject(requested().server, zeros, 149);
}

static int reject_when_established(void)
{
	struct connection c = prepare(RDMA_PS_TCP);

	establish(&c);
	return rdma_reject(c.server, NULL, 0);
}

static int notify_too_soon(void)
{
	return rdma_notify(requested().server, IBV_EVENT_COMM_EST);
}

#define KERNEL_ENOTSUPP 524

static const struct refusal {
	const char *name;
	int (*call)(void);
	int error;
	const char *start, *word;	/* of the line in the log */
} refusals[] = {
	{ "bind-twice", bind_twice, EINVAL, "bind_addr refused", "ADDR_BOUND" },
	{ "foreign-address", bind_foreign, EADDRNOTAVAIL, "bind_addr refused", "198.51.100.77" },
	{ "no-scope", bind_without_scope, EINVAL, "bind_addr refused", "needs a scope" },
	{ "taken-port", bind_taken_port, EADDRINUSE, "bind_addr refused", "is taken" },
	{ "ipoib-on-ethernet", bind_ipoib, EINVAL, "bind_addr refused", "RDMA_PS_IPOIB" },
	{ "two-families", resolve_other_family, EINVAL, "resolve_addr refused", "family" },
	{ "other-subnet", resolve_other_subnet, ENODEV, "resolve_addr refused", "fec0:0:0:77::" },
	{ "route-too-soon", route_too_soon, EINVAL, "resolve_route refused", "ADDR_RESOLVED" },
	{ "connect-too-soon", connect_too_soon, EINVAL, "connect refused", "ROUTE_RESOLVED" },
	{ "not-connected", disconnect_unconnected, EINVAL, "disconnect refused", "a connection" },
	{ "listen-twice", listen_twice, EINVAL, "listen refused", "state LISTEN" },
	{ "unknown-option", unknown_option, ENOSYS, "set_option refused", "no option 77" },
	{ "long-option", long_option, EINVAL, "set_option refused", "1 bytes, not 4" },
	{ "late-option", late_option, EINVAL, "REUSEADDR refused", "unbound" },
	{ "timer-for-datagrams", timer_for_datagrams, EINVAL, "ACK_TIMEOUT refused", "only RC" },
	{ "join-with-rc", join_connected_type, EINVAL, "join_multicast refused", "datagram" },
	{ "join-on-iwarp", join_on_iwarp, ENOSYS, "join_multicast refused", "iWARP" },
	{ "join-ipv6-on-roce", join_ipv6_on_roce, KERNEL_ENOTSUPP, "join_multicast refused",
	  "IPv4" },
	{ "long-response", long_response, EINVAL, "accept refused", "197 bytes of private data" },
	{ "long-rejection", long_rejection, EINVAL, "reject refused", "room for 148" },
	{ "reject-too-late", reject_when_established, EINVAL, "reject refused", "established" },
	{ "notify-too-soon", notify_too_soon, EINVAL, "notify refused", "REQ_RCVD" },
};

static void refuse(const struct refusal *row)
{
	int log = log_open();

	FAILS(row->call(), row->error);
	expect_logged(log, row->start, row->word);
}

CASES(refused, refusals, refuse);
