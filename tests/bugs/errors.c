// SPDX-License-Identifier: GPL-2.0
/* Requests that the card fails, and requests that are out of order. */
#include "rig.h"

/* On iWARP a write succeeds whatever the peer does, and the connection ends. */
static void await_outcome(struct end *a)
{
	struct ibv_async_event event;

	if (!await_send(a) && iwarp && !sound)
		await_event(a, &event);
}

TWINS(sge_past_its_region, KERNEL)
{
	struct end *a = PAIR(.one_cq = true);
	struct wr good = wr_of(a, IBV_WR_RDMA_WRITE), bad = good;
	struct ibv_mr *mr;

	AT("local-access", "region registered", mr = register_memory(a, a->buffer, LENGTH));
	bad.sge = sge_of(mr, !sound, LENGTH);
	/* All three have one wr_id. */
	good.flags = 0;
	NEED(!receive(a, sge_of(a->mr, 4096, LENGTH)) && !post(a, good));
	AT("local-access", "posted", NEED(!post(a, bad)));
	AT("local-access", "completion polled", await_send(a));
	expect_words("local-access", "%d bytes at %p", LENGTH, a->buffer);
	tolerate("qp-error");
}

TWINS(key_of_a_deregistered_region, KERNEL)
{
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	if (!sound)
		AT("local-access", "region deregistered", NEED(!ibv_dereg_mr(a->mr)));
	AT("local-access", "posted", NEED(!post(a, wr)));
	await_send(a);
	tolerate("qp-error");
}

TWINS(write_past_the_remote_region, IB)
{
	struct end *a = PAIR(.unconnected = true), *b = a->peer;
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);
	struct ibv_mr *mr;

	AT("remote-access", "QP connected", connect_pair(a));
	AT("remote-access", "region registered", mr = register_memory(b, b->buffer, LENGTH));
	wr.rkey = mr->rkey;
	wr.remote_addr += !sound;
	AT("remote-access", "posted", NEED(!post(a, wr)));
	await_send(a);
	expect_words("remote-access", "%d bytes at %p", LENGTH, a->peer->buffer);
}

TWINS(write_without_the_right, KERNEL)
{
	const char *rule = iwarp ? "completion-error" : "remote-access";
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);
	struct ibv_mr *mr = ibv_reg_mr(a->peer->pd, a->peer->buffer, LENGTH,
				       sound ? ACCESS : IBV_ACCESS_LOCAL_WRITE);

	wr.rkey = mr->rkey;
	AT(rule, "posted", NEED(!post(a, wr)));
	await_outcome(a);
	if (iwarp)
		tolerate("qp-error");
	expect_words(rule, "with REMOTE_WRITE; it grants 64 bytes at %p with LOCAL_WRITE)",
		     a->peer->buffer);
}

/* Only the kernel's report can tell, as the program ends without a poll. */
TWINS(failure_never_polled, IB | KERNEL)
{
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	wr.rkey ^= !sound;
	AT("remote-access", "posted", NEED(!post(a, wr)));
	_exit(EXIT_SUCCESS);
}

TWINS(receive_too_short, IB | KERNEL)
{
	struct end *a = PAIR(), *b = a->peer;

	AT("message-length", "posted", NEED(!receive(b, sge_of(b->mr, 0, LENGTH - !sound))));
	AT("invalid-request", "posted", NEED(!post(a, wr_of(a, IBV_WR_SEND))));
	await_send(a);
	await_receive(b);
}

TWINS(no_room_for_the_grh, IB | KERNEL)
{
	struct end *a = PAIR(.type = IBV_QPT_UD), *b = a->peer;

	AT("message-length", "posted", NEED(!receive(b, sge_of(b->mr, 0, LENGTH + 40 * sound))));
	deliver_to(b);
	expect_words("message-length", "104 bytes with the 40 of a GRH, and the buffer has 64");
	tolerate("undeliverable");
}

TWINS(wrong_qkey, IB | KERNEL)
{
	struct end *a = PAIR(.type = IBV_QPT_UD);
	struct wr wr = wr_of(a, IBV_WR_SEND);

	NEED(!receive(a->peer, sge_of(a->peer->mr, 0, SIZE)));
	wr.qkey += !sound;
	AT("undeliverable", "posted", NEED(!post(a, wr)));
	NEED(!await_send(a));
	expect_words("undeliverable", "0x1235 was sent, and 0x1234 expected");
}

static void write_with_psn(uint8_t timeout, const char *rule)
{
	struct end *a = PAIR(.unconnected = true);

	a->attr.timeout = timeout;
	a->attr.retry_cnt = 0;
	a->attr.sq_psn = 0x200;
	a->peer->attr.rq_psn = sound ? 0x200 : 0x100;
	AT(rule, "QP connected", connect_end(a));
	AT(rule, "peer QP connected", connect_end(a->peer));
	AT(rule, "posted", NEED(!post(a, wr_of(a, IBV_WR_RDMA_WRITE))));
	if (timeout || sound)
		await_send(a);
	expect_words(rule, "rq_psn 0x100");
}

TWINS(psns_differ, IB)
{
	write_with_psn(14, "retry-exceeded");
}

TWINS(psns_differ_without_a_timeout, IB | KERNEL)
{
	write_with_psn(0, "no-answer");
	expect_words("no-answer", "0x200 was sent, and 0x100 expected");
}

TWINS(mtus_differ, IB | KERNEL)
{
	struct end *a = PAIR(.unconnected = true);
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	a->attr.path_mtu = sound ? IBV_MTU_1024 : IBV_MTU_512;
	connect_pair(a);
	wr.sge.length = SIZE;
	AT("invalid-request", "posted", NEED(!post(a, wr)));
	await_send(a);
	expect_words("invalid-request", "512 bytes from the requester, and 1024 at the responder");
}

TWINS(no_receive_and_no_retry, IB)
{
	struct end *a = PAIR(.unconnected = true);

	a->attr.rnr_retry = 0;
	connect_pair(a);
	if (sound)
		NEED(!receive(a->peer, sge_of(a->peer->mr, 0, LENGTH)));
	AT("no-receive", "posted", NEED(!post(a, wr_of(a, IBV_WR_SEND))));
	await_send(a);
}

/* The twin flushes its receive on purpose. */
TWINS(responder_fails, IB | KERNEL | ONE_API)
{
	struct end *a = PAIR(), *b = a->peer;
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);
	struct ibv_async_event event;

	NEED(!receive(b, sge_of(b->mr, 0, LENGTH)));
	wr.remote_addr += SIZE;
	if (sound) {
		move_to_error(b);
	} else {
		NEED(!post(a, wr));
		await_event(b, &event);
		tolerate("remote-access");
	}
	NEED(await_receive(b) == IBV_WC_WR_FLUSH_ERR);
	expect_words("qp-error", "it grants %d bytes at %p", SIZE, b->buffer);
}

TWINS(write_overtakes_read, ANY)
{
	struct end *a = PAIR();
	struct wr write = wr_of(a, IBV_WR_RDMA_WRITE);

	write.sge.addr += LENGTH;
	write.flags |= sound ? IBV_SEND_FENCE : 0;
	AT("missing-fence", "earlier request posted", NEED(!post(a, wr_of(a, IBV_WR_RDMA_READ))));
	AT("missing-fence", "posted", NEED(!post(a, write)));
	NEED(!await_send(a) && !await_send(a));
	close_pair(a);
}

TWINS(result_forwarded, ANY)
{
	struct end *a = PAIR();
	struct wr write = wr_of(a, IBV_WR_RDMA_WRITE);

	memset(a->peer->buffer, 1, LENGTH);
	write.remote_addr += LENGTH;
	write.flags |= sound ? IBV_SEND_FENCE : 0;
	NEED(!post(a, wr_of(a, IBV_WR_RDMA_READ)));
	AT("missing-fence", "posted", NEED(!post(a, write)));
	NEED(!await_send(a) && !await_send(a));
	close_pair(a);
}

TWINS(atomic_overtakes_read, IB | ONE_API)
{
	struct end *a = PAIR(.unconnected = true), *b = a->peer;
	struct ibv_mr *mr = ibv_reg_mr(b->pd, b->buffer, SIZE, ACCESS | IBV_ACCESS_REMOTE_ATOMIC);
	struct ibv_sge result = sge_of(a->mr, LENGTH, sizeof(uint64_t));
	struct wr read = wr_of(a, IBV_WR_RDMA_READ);
	struct ibv_send_wr *bad, add = {
		.sg_list = &result, .num_sge = 1, .opcode = IBV_WR_ATOMIC_FETCH_AND_ADD,
		.send_flags = IBV_SEND_SIGNALED | (sound ? IBV_SEND_FENCE : 0),
		.wr.atomic = { .remote_addr = read.remote_addr, .rkey = mr->rkey },
	};

	b->attr.qp_access_flags |= IBV_ACCESS_REMOTE_ATOMIC;
	connect_pair(a);
	read.rkey = mr->rkey;
	NEED(!post(a, read));
	AT("missing-fence", "posted", NEED(!ibv_post_send(a->qp, &add, &bad)));
	NEED(!await_send(a) && !await_send(a));
}

TWINS(read_depth_above_the_responders, IB | KERNEL)
{
	struct end *a = PAIR(.unconnected = true);

	a->attr.max_rd_atomic = sound ? 2 : 4;
	AT("read-depth", "QP connected", connect_pair(a));
	AT("read-depth", "posted", NEED(!post(a, wr_of(a, IBV_WR_RDMA_READ))));
	NEED(!await_send(a));
	expect_words("read-depth", "max_rd_atomic 4 exceeds the max_dest_rd_atomic 2");
}
