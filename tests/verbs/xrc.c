// SPDX-License-Identifier: GPL-2.0
/* XRC: one connection to many receive queues, and domains and targets that processes share. */
#include "fixture.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>

#define LENGTH	100

/* A second SRQ behind b's target QP, with a PD, buffer and CQ of its own. Returns its sender. */
static struct end *second_destination(struct end *a, struct ibv_xrcd *xrcd)
{
	struct end *sender = end_sibling(a), *b = end_sibling(a->peer);

	b->pd = OWN(PD, ibv_alloc_pd(b->context));
	b->recv_cq = new_cq(b, 8);
	b->xrcd = xrcd;
	b->srq = new_srq(b);
	b = end_view(b);
	b->qp = a->peer->qp;
	b->peer = sender;
	sender->qp = a->qp;
	sender->peer = b;
	return sender;
}

CASE(xrc, one_connection_many_queues)
{
	static const enum ibv_wr_opcode opcodes[] = { SEND, WRITE, WRITE_IMM, READ };
	struct end *a = pair_open(SHAPE(.type = XRC));
	struct end *senders[] = { a, second_destination(a, a->peer->xrcd) };

	for (size_t i = 0; i < 4 * ARRAY_SIZE(opcodes); i++)
		transfer(senders[random_below(2)], opcodes[i % ARRAY_SIZE(opcodes)], 0, LENGTH);
}

static void expect_failure(struct end *a, enum ibv_wc_status status, enum ibv_event_type event)
{
	expect_send(a, 0, status);
	expect_event(a->peer, event, a->peer->qp);
	expect_state(a, IBV_QPS_ERR);
	expect_state(a->peer, IBV_QPS_ERR);
}

CASE(xrc, key_must_match_the_queues_pd)
{
	struct end *a = pair_open(SHAPE(.type = XRC)), *b = a->peer;
	struct request request;

	prepare(&request, second_destination(a, b->xrcd), WRITE, 0, LENGTH);
	aim(&request, address_of(b, 0), b->mr->rkey);
	submit(a, &request, 1);
	expect_failure(a, IBV_WC_REM_ACCESS_ERR, IBV_EVENT_QP_ACCESS_ERR);
}

CASE(xrc, queue_of_another_domain)
{
	struct end *a = pair_open(SHAPE(.type = XRC));
	struct end *stranger = second_destination(a, MADE(new_xrcd(a->peer, -1, O_CREAT)));

	receive(stranger->peer, 0, LENGTH);
	post(stranger, SEND, 0, LENGTH);
	expect_failure(a, IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
}

CASE(xrc, destroyed_queue)
{
	struct end *a = pair_open(SHAPE(.type = XRC));
	struct request request;

	prepare(&request, a, SEND, 0, LENGTH);
	release(a->peer->srq);
	submit(a, &request, 1);
	expect_failure(a, IBV_WC_REM_INV_REQ_ERR, IBV_EVENT_QP_REQ_ERR);
}

CASE(xrc, receive_too_short)
{
	struct end *a = pair_open(SHAPE(.type = XRC)), *b = a->peer;

	receive(b, 0, LENGTH - 1);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_REM_INV_REQ_ERR);
	expect_receive(b, 0, IBV_WC_LOC_LEN_ERR);
	expect_state(a, IBV_QPS_ERR);
	expect_state(b, IBV_QPS_ERR);
	accept_memory(b, 0, LENGTH - 1);
}

static struct ibv_qp *try_open_target(struct end *end, uint32_t number)
{
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
		.qp_num = number,
		.xrcd = end->xrcd,
		.qp_type = IBV_QPT_XRC_RECV,
	};

	return ibv_open_qp(end->context, &attr);
}

static struct end *far_context(void)
{
	return end_open("c", &options.far, SHAPE(.type = IBV_QPT_XRC_RECV));
}

/* A context on the responder's card with an SRQ in the domain of @file's inode. */
static struct end *join_domain(int file)
{
	struct end *c = far_context();

	c->xrcd = MADE(new_xrcd(c, file, 0));
	c->srq = new_srq(c);
	return c;
}

static struct end *pair_on_inode(int file)
{
	struct end *a = pair_without_qps(SHAPE(.type = XRC));

	a->peer->xrcd = MADE(new_xrcd(a->peer, file, O_CREAT | O_EXCL));
	introduce(a, a->peer);
	connect_pair(a);
	return a;
}

static int reopen(int file)
{
	char path[32];

	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	return open(path, O_RDONLY);
}

CASE(xrc, domain_open_flags)
{
	struct end *b = far_context(), *c = far_context();
	int file = memfd_create("domain", 0), again = reopen(file);

	CHECK(!new_xrcd(b, file, 0));
	b->xrcd = MADE(new_xrcd(b, file, O_CREAT));
	CHECK(!new_xrcd(c, again, O_CREAT | O_EXCL));
	c->xrcd = MADE(new_xrcd(c, again, 0));

	release(b->xrcd);
	CHECK(!new_xrcd(b, file, O_CREAT | O_EXCL));
	release(c->xrcd);
	CHECK(!new_xrcd(b, file, 0));
	MADE(new_xrcd(b, file, O_CREAT | O_EXCL));
}

CASE(xrc, domain_in_use_stays)
{
	struct end *a = pair_open(SHAPE(.type = XRC));

	EQUAL(ibv_close_xrcd(a->peer->xrcd), EBUSY);
	EQUAL(ibv_destroy_cq(a->peer->recv_cq), EBUSY);
	transfer(a, SEND, 0, LENGTH);
}

CASE(xrc, open_needs_the_targets_domain)
{
	struct end *a = pair_open(SHAPE(.type = XRC)), *c = far_context();

	c->xrcd = MADE(new_xrcd(c, -1, O_CREAT));
	CHECK(!try_open_target(c, a->peer->qp->qp_num));
	CHECK(!try_open_target(a->peer, a->qp->qp_num));
}

/*
 * A handle on @b's target in a context of its own. It is closed with that context, because
 * ibv_destroy_qp() on such a handle crashes libmlx5 44.
 */
static struct end *second_handle(const struct end *b, int file)
{
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = file,
	};
	struct end *c = end_sibling(b);

	c->name = "c";
	c->context = OWN(CONTEXT, site_open(b->site));
	c->xrcd = MADE(ibv_open_xrcd(c->context, &attr));
	c->qp = MADE(try_open_target(c, b->qp->qp_num));
	return c;
}

CASE(xrc, target_lives_until_its_last_handle)
{
	int file = memfd_create("domain", 0);
	struct end *a = pair_on_inode(file), *b = a->peer, *c = second_handle(b, file);
	uint32_t number = b->qp->qp_num;

	expect_state(c, IBV_QPS_RTS);
	release(b->qp);
	transfer(a, SEND, 0, LENGTH);

	move(a, IBV_QPS_RESET);
	a->attr.timeout = 8;
	a->attr.retry_cnt = 0;
	bring_up(a, IBV_QPS_RTS);
	release(c->context);
	CHECK(!try_open_target(b, number));
	post(a, WRITE, PAGE, LENGTH);
	expect_send(a, PAGE, IBV_WC_RETRY_EXC_ERR);
}

CASE(xrc, every_handle_gets_the_event)
{
	int file = memfd_create("domain", 0);
	struct end *a = pair_on_inode(file), *b = a->peer, *c = second_handle(b, file);

	/* The distribution's core gives an opened handle nowhere to send its events. */
	need(has_softhca_core(), "softhca-core");
	expect_denied(a, WRITE, address_of(b, 0), LENGTH, ~b->mr->rkey);
	expect_event(c, IBV_EVENT_QP_ACCESS_ERR, c->qp);
}

struct meeting {
	int file;
	int sockets[2];
	const struct end *a;
};

static void tell(int socket, uint32_t value)
{
	EQUAL(write(socket, &value, sizeof(value)), sizeof(value));
}

static uint32_t hear(int socket)
{
	uint32_t value;

	EQUAL(read(socket, &value, sizeof(value)), sizeof(value));
	return value;
}

/* Exits with everything open, so that the kernel must let go of the target and the domain. */
static void second_process(void *arg)
{
	const struct meeting *meeting = arg;
	struct end *c = join_domain(reopen(meeting->file));
	uint32_t srqn;

	c->qp = MADE(try_open_target(c, meeting->a->attr.dest_qp_num));
	receive(c, 0, LENGTH);
	OK(ibv_get_srq_num(c->srq, &srqn));
	tell(meeting->sockets[1], srqn);
	EQUAL(expect_receive(c, 0, IBV_WC_SUCCESS).byte_len, LENGTH);
	expect_copy(c, 0, meeting->a, 0, LENGTH);
	hear(meeting->sockets[1]);
	_exit(EXIT_SUCCESS);
}

CASE(xrc, shared_between_processes)
{
	struct meeting meeting = { .file = memfd_create("domain", 0) };
	struct end *a = pair_on_inode(meeting.file), *b = a->peer;
	struct request request;
	pid_t child;

	meeting.a = a;
	OK(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, meeting.sockets));
	child = spawn(second_process, &meeting);
	close(meeting.sockets[1]);

	prepare(&request, a, SEND, 0, LENGTH);
	request.wr.qp_type.xrc.remote_srqn = hear(meeting.sockets[0]);
	release(b->qp);
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
	transfer(a, SEND, PAGE, LENGTH);

	tell(meeting.sockets[0], 0);
	join(child);
	CHECK(!try_open_target(b, a->attr.dest_qp_num));
}
