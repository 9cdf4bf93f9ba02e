// SPDX-License-Identifier: GPL-2.0
/* What a process can read of the kernel's reports, and what shaking does to its QPs. */
#include "verbs/fixture.h"

#include <fnmatch.h>
#include <softhca/report.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define LENGTH	64
#define NOBODY	65534

static int open_reports(struct ibv_context *context)
{
	int fd = ioctl(context->cmd_fd, SOFTHCA_IOCTL_OPEN_REPORTS);

	CHECK(fd >= 0);
	return fd;
}

/* Passes over other rules' reports. The pattern is a shell's, for the whole text. */
static __printf(3, 4) struct softhca_report await_report(int fd, const char *rule,
							 const char *fmt, ...)
{
	struct softhca_report report;
	struct wait wait = { .what = rule };
	char pattern[256];
	va_list args;

	va_start(args, fmt);
	vsnprintf(pattern, sizeof(pattern), fmt, args);
	va_end(args);
	while (read(fd, &report, sizeof(report)) < 0 || strcmp(report.rule, rule))
		keep_waiting(&wait);
	if (fnmatch(pattern, report.text, 0))
		fail("the report is \"%s\", not \"%s\"", report.text, pattern);
	return report;
}

#define expect_report(...) AT(await_report(__VA_ARGS__))

static void be_refused(struct ibv_context *context)
{
	struct ibv_port_attr port;

	CHECK(ibv_query_port(context, 9, &port));
}

CASE_APART(report, has_no_rate_limit)
{
	struct ibv_context *context = site_open(&options.near);
	int fd = open_reports(context);

	for (int i = 0; i < 300; i++)
		be_refused(context);
	for (int i = 0; i < 300; i++) {
		struct softhca_report report = expect_report(fd, "refused", "query_port *port 9 *");

		EQUAL(report.thread, gettid());
		EQUAL(report.code, EINVAL);
		EQUAL(report.lost, 0);
	}
}

static void meddle(void *fd)
{
	struct softhca_report report;

	CHECK(read(*(int *)fd, &report, sizeof(report)) < 0 && errno == EPERM);
	be_refused(site_open(&options.near));
}

CASE_APART(report, goes_to_no_other_process)
{
	int fd = open_reports(site_open(&options.near));

	join(spawn(meddle, &fd));
	CHECK(!is_readable(fd));
}

static void write_past_region(struct end *a)
{
	struct ibv_mr *mr = new_mr(a->peer, a->peer->pd, 0, LENGTH, FULL_ACCESS);

	transfer(a, WRITE, 0, LENGTH);
	expect_denied(a, WRITE, address_of(a->peer, 0), 2 * LENGTH, mr->rkey);
}

CASE_APART(report, gives_a_key_its_bounds_and_rights)
{
	struct end *a = pair_open(SHAPE());
	int fd = open_reports(a->context);
	struct softhca_report report;

	write_past_region(a);
	EQUAL(expect_report(fd, "qp-error", "*for 128 bytes*grants 64 bytes*").qp_num,
	      a->peer->qp->qp_num);
	report = expect_report(fd, "send-error",
			       "*rkey 0x* for 128 bytes at %p with REMOTE_WRITE; it grants 64 bytes at *|REMOTE_READ*",
			       a->peer->buffer);
	EQUAL(report.qp_num, a->qp->qp_num);
	EQUAL(report.wr, 2);
	EQUAL(report.code, IBV_WC_REM_ACCESS_ERR);
}

static void mismatch_psns(struct end *a)
{
	a->attr.sq_psn = 0x200;
	a->peer->attr.rq_psn = 0x100;
	a->attr.timeout = 0;
	bring_up(a, IBV_QPS_RTS);
	bring_up(a->peer, IBV_QPS_RTS);
	post(a, WRITE, 0, LENGTH);
}

CASE_APART(report, gives_both_psns)
{
	struct end *a = pair_in_reset(SHAPE());
	int fd = open_reports(a->context);

	mismatch_psns(a);
	expect_report(fd, "no-answer", "*(0x200 was sent, and 0x100 expected)*");
}

struct stranger {
	uint32_t peer_qpn;
	int sockets[2];
};

static void serve_as_nobody(void *arg)
{
	struct end *b = end_open("b", &options.near, SHAPE());
	struct stranger *stranger = arg;
	char none;

	close(stranger->sockets[0]);
	OK(seteuid(NOBODY));
	introduce(b, b);
	b->attr.dest_qp_num = stranger->peer_qpn;
	b->attr.rq_psn = 0x100;
	bring_up(b, IBV_QPS_RTR);
	EQUAL(write(stranger->sockets[1], &b->qp->qp_num, sizeof(uint32_t)), sizeof(uint32_t));
	EQUAL(read(stranger->sockets[1], &none, 1), 0);
}

CASE_APART(report, keeps_another_users_values)
{
	struct end *a = pair_in_reset(SHAPE());
	struct stranger stranger = { .peer_qpn = a->qp->qp_num };
	int fd = open_reports(a->context);
	pid_t child;

	OK(socketpair(AF_UNIX, SOCK_STREAM, 0, stranger.sockets));
	child = spawn(serve_as_nobody, &stranger);
	close(stranger.sockets[1]);
	EQUAL(read(stranger.sockets[0], &a->attr.dest_qp_num, sizeof(uint32_t)), sizeof(uint32_t));
	a->attr.sq_psn = 0x200;
	a->attr.timeout = 0;
	bring_up(a, IBV_QPS_RTS);
	post(a, WRITE, 0, LENGTH);
	expect_report(fd, "no-answer", "*ahead of the peer's rq_psn; it went to *");
	close(stranger.sockets[0]);
	join(child);
}

static struct end *shaken_pair(const struct shape *shape, uint32_t seed, uint32_t flags)
{
	struct softhca_shake shake = { seed, flags };
	struct end *a = pair_without_qps(shape);

	OK(ioctl(a->context->cmd_fd, SOFTHCA_IOCTL_SHAKE, &shake));
	introduce(a, a->peer);
	connect_pair(a);
	return a;
}

CASE_APART(shake, spoils_no_result)
{
	static const enum ibv_wr_opcode opcodes[] = { SEND, WRITE, WRITE_IMM, READ };
	struct end *a = shaken_pair(SHAPE(), options.seed, SOFTHCA_SHAKE_DELAY);

	for (unsigned int i = 0; i < 24; i++)
		transfer(a, opcodes[i % ARRAY_SIZE(opcodes)], i * LENGTH, LENGTH);
}

/* A bit for each of 32 datagrams. Without delays, one that arrives does so before it completes. */
static uint32_t arrivals(uint32_t seed, uint32_t flags)
{
	struct end *a = shaken_pair(SHAPE(.type = UD, .depth = 64), seed, flags);
	uint32_t arrived = 0;
	struct ibv_wc wc;

	for (int i = 0; i < 32; i++) {
		receive(a->peer, 0, GRH_SIZE);
		post(a, SEND, 0, 0);
		expect_send(a, 0, IBV_WC_SUCCESS);
		arrived |= (uint32_t)ibv_poll_cq(a->peer->recv_cq, 1, &wc) << i;
	}
	accept_memory(a->peer, 0, GRH_SIZE);
	return arrived;
}

CASE_APART(shake, repeats_with_its_seed_and_leaves_other_contexts_alone)
{
	uint32_t first = arrivals(1, SOFTHCA_SHAKE_LOSE);

	CHECK(first && first != UINT32_MAX);
	EQUAL(arrivals(1, 0), UINT32_MAX);
	EQUAL(arrivals(1, SOFTHCA_SHAKE_LOSE), first);
	CHECK(arrivals(2, SOFTHCA_SHAKE_LOSE) != first);
}
