// SPDX-License-Identifier: GPL-2.0
/*
 * One faulty request in the middle of a chain. What came before it completes, it gets its own
 * status, and what follows is flushed in order, signalled or not. Each row also says what becomes
 * of the responder.
 */
#include "fixture.h"

#define SMALL		100
#define LONG		(2 * PAGE + 100)	/* several packets at any MTU */
#define NARROW		64			/* bytes cut from a region or a receive */

/* Offsets, and so IDs */
#define BEFORE		0
#define AFTER		512
#define LAST		1024
#define FAULTY		PAGE

#define NO_EVENT	IBV_EVENT_CQ_ERR	/* zero, and no event of a QP */

struct scene {
	struct end *a, *b;
	struct request *request;
	uint32_t length;
	struct ibv_sge receive;
};

/* What the responder makes of the fault. With neither field set, it carries on. */
struct reaction {
	enum ibv_wc_status receive;
	enum ibv_event_type event;
};

struct fault {
	const char *name;
	enum ibv_qp_type type;
	enum ibv_wr_opcode opcode;
	uint32_t length;
	void (*spoil)(struct scene *scene);	/* runs before the QPs leave RESET */
	enum ibv_wc_status status;
	struct reaction responder;
};

static uint32_t stale_key(struct end *end)
{
	struct ibv_mr *mr = new_mr(end, end->pd, 0, end->shape.buffer_size, FULL_ACCESS);
	uint32_t key = mr->rkey;

	release(mr);
	return key;
}

static struct ibv_mr *foreign_mr(struct end *end)
{
	return new_mr(end, OWN(PD, ibv_alloc_pd(end->context)), FAULTY, LONG, FULL_ACCESS);
}

static void stale_lkey(struct scene *s)
{
	s->request->sge[0].lkey = stale_key(s->a);
}

static void stale_second_lkey(struct scene *s)
{
	s->request->sge[1] = s->request->sge[0];
	s->request->sge[1].lkey = stale_key(s->a);
	s->request->sge[0].length = 1;
	s->request->sge[1].length--;
	s->request->wr.num_sge = 2;
}

static void foreign_lkey(struct scene *s)
{
	s->request->sge[0].lkey = foreign_mr(s->a)->lkey;
}

static void local_overrun(struct scene *s)
{
	s->request->sge[0].lkey = new_mr(s->a, s->a->pd, FAULTY, s->length - 1, FULL_ACCESS)->lkey;
}

static void local_underrun(struct scene *s)
{
	s->request->sge[0].lkey = new_mr(s->a, s->a->pd, FAULTY + 1, s->length, FULL_ACCESS)->lkey;
}

static void local_read_only(struct scene *s)
{
	s->request->sge[0].lkey = new_mr(s->a, s->a->pd, FAULTY, s->length, 0)->lkey;
}

static void use_rkey(struct scene *s, uint32_t rkey)
{
	aim(s->request, (uintptr_t)s->b->buffer + FAULTY, rkey);
}

static void stale_rkey(struct scene *s)
{
	use_rkey(s, stale_key(s->b));
}

static void wild_rkey(struct scene *s)
{
	use_rkey(s, ~s->b->mr->rkey);
}

static void foreign_rkey(struct scene *s)
{
	use_rkey(s, foreign_mr(s->b)->rkey);
}

static void remote_overrun(struct scene *s)
{
	use_rkey(s, new_mr(s->b, s->b->pd, FAULTY, s->length - 1, FULL_ACCESS)->rkey);
}

static void remote_underrun(struct scene *s)
{
	use_rkey(s, new_mr(s->b, s->b->pd, FAULTY + 1, s->length, FULL_ACCESS)->rkey);
}

static void remote_wraparound(struct scene *s)
{
	aim(s->request, -8ULL, s->b->mr->rkey);
}

static int right_needed(const struct scene *s)
{
	if (is_atomic(s->request->wr.opcode))
		return IBV_ACCESS_REMOTE_ATOMIC;
	return s->request->wr.opcode == READ ? IBV_ACCESS_REMOTE_READ :
							   IBV_ACCESS_REMOTE_WRITE;
}

static void region_lacks_right(struct scene *s)
{
	use_rkey(s, new_mr(s->b, s->b->pd, FAULTY, LONG, FULL_ACCESS & ~right_needed(s))->rkey);
}

static void qp_lacks_right(struct scene *s)
{
	s->b->attr.qp_access_flags &= ~right_needed(s);
}

static void misaligned(struct scene *s)
{
	s->request->wr.wr.atomic.remote_addr += 4;
}

static void no_read_resources(struct scene *s)
{
	s->b->attr.max_dest_rd_atomic = 0;
}

static void larger_mtu(struct scene *s)
{
	s->a->attr.path_mtu = IBV_MTU_1024;
	s->b->attr.path_mtu = IBV_MTU_512;
}

static void smaller_mtu(struct scene *s)
{
	s->a->attr.path_mtu = IBV_MTU_512;
	s->b->attr.path_mtu = IBV_MTU_1024;
}

static void short_receive(struct scene *s)
{
	s->receive.length--;
}

static void stale_receive_key(struct scene *s)
{
	s->receive.lkey = stale_key(s->b);
}

static void foreign_receive_key(struct scene *s)
{
	s->receive.lkey = foreign_mr(s->b)->lkey;
}

static void read_only_receive(struct scene *s)
{
	s->receive.lkey = new_mr(s->b, s->b->pd, FAULTY, LONG, 0)->lkey;
}

static void receive_overruns_region(struct scene *s)
{
	s->receive.lkey = new_mr(s->b, s->b->pd, FAULTY, s->length - NARROW, FULL_ACCESS)->lkey;
}

static void invalidate_stale_key(struct scene *s)
{
	s->request->wr.invalidate_rkey = stale_key(s->b);
}

static void invalidate_plain_region(struct scene *s)
{
	s->request->wr.invalidate_rkey = s->b->mr->rkey;
}

static void exceed_mtu(struct scene *s)
{
	s->request->sge[0].length = (128 << s->a->port.max_mtu) + 1;
}

static void as_it_is(struct scene *s)
{
}

static bool responder_fails(const struct fault *fault)
{
	return fault->responder.receive || fault->responder.event;
}

/* Packets that precede the one at fault may have landed, but only inside the buffer offered. */
static void accept_partial_message(const struct fault *fault, struct scene *s)
{
	if (fault->responder.receive && is_send(fault->opcode))
		accept_memory(s->b, FAULTY, s->receive.length);
	if (fault->status == IBV_WC_BAD_RESP_ERR)
		accept_memory(s->a, FAULTY, s->length);
}

static void check_requester(const struct fault *fault, struct end *a)
{
	bool reliable = fault->type == RC || fault->type == XRC;

	expect_send(a, BEFORE, IBV_WC_SUCCESS);
	expect_send(a, FAULTY, fault->status);
	if (fault->status == IBV_WC_SUCCESS) {
		expect_send(a, LAST, IBV_WC_SUCCESS);
		expect_state(a, IBV_QPS_RTS);
		return;
	}
	expect_send(a, AFTER, IBV_WC_WR_FLUSH_ERR);
	expect_send(a, LAST, IBV_WC_WR_FLUSH_ERR);
	expect_state(a, reliable ? IBV_QPS_ERR : IBV_QPS_SQE);
	if (fault->type == RC) {
		expect_receive(a, AFTER, IBV_WC_WR_FLUSH_ERR);
		expect_receive(a, LAST, IBV_WC_WR_FLUSH_ERR);
	}
}

static void check_responder(const struct fault *fault, struct end *b, uint32_t header)
{
	expect_receive(b, BEFORE, IBV_WC_SUCCESS);
	accept_memory(b, BEFORE, header);
	expect_copy(b, BEFORE + header, b->peer, BEFORE, SMALL);
	if (!responder_fails(fault)) {
		settle();
		expect_state(b, IBV_QPS_RTS);
		return;
	}
	if (fault->responder.event != NO_EVENT)
		expect_event(b, fault->responder.event, b->qp);
	/* A UC send completes before it arrives, so the state is known only after this. */
	if (fault->responder.receive)
		expect_receive(b, FAULTY, fault->responder.receive);
	expect_state(b, IBV_QPS_ERR);
	/* Receives in an SRQ outlive the QP. */
	if (b->srq) {
		expect_event(b, IBV_EVENT_QP_LAST_WQE_REACHED, b->qp);
		return;
	}
	if (!fault->responder.receive)
		expect_receive(b, FAULTY, IBV_WC_WR_FLUSH_ERR);
	expect_receive(b, LAST, IBV_WC_WR_FLUSH_ERR);
}

static void run_fault_on(const struct fault *fault, const struct shape *shape)
{
	uint32_t header = fault->type == UD ? GRH_SIZE : 0;
	struct end *a = pair_in_reset(shape), *b = a->peer;
	struct request chain[4];
	struct scene scene = {
		a, b, &chain[1], fault->length, sge_at(b, FAULTY, header + fault->length)
	};

	need_opcode(a, fault->opcode);
	if (fault->type == UD)
		bring_up(a, IBV_QPS_RTS);	/* for its address handle */
	prepare(&chain[0], a, SEND, BEFORE, SMALL);
	prepare(&chain[1], a, fault->opcode, FAULTY, fault->length);
	prepare(&chain[2], a, SEND, AFTER, SMALL);
	prepare(&chain[3], a, SEND, LAST, SMALL);
	/* An error completes a request that asked for no completion. */
	if (fault->status)
		chain[1].wr.send_flags = 0;
	/* A read fails locally only once it is answered, by when an unfenced send has left. */
	chain[2].wr.send_flags = fault->opcode == READ && !responder_fails(fault) ?
				 IBV_SEND_FENCE : 0;
	if (fault->status == IBV_WC_RETRY_EXC_ERR)
		a->attr.retry_cnt = 0;
	fault->spoil(&scene);
	connect_pair(a);

	receive(b, BEFORE, header + SMALL);
	submit_receive(b, &(struct ibv_recv_wr){ FAULTY, NULL, &scene.receive, 1 });
	receive(b, LAST, header + SMALL);
	if (fault->type != XRC) {
		receive(a, AFTER, SMALL);
		receive(a, LAST, SMALL);
	}
	submit(a, chain, ARRAY_SIZE(chain));

	check_requester(fault, a);
	check_responder(fault, b, header);
	accept_partial_message(fault, &scene);
}

static void run_fault(const struct fault *fault)
{
	run_fault_on(fault, SHAPE(.type = fault->type));
}

static void run_fault_with_srq(const struct fault *fault)
{
	run_fault_on(fault, SHAPE(.type = fault->type, .srq = true));
}

/* The last two columns: the requester's status, and the responder's reaction. */
#define LOCAL(error)		.status = IBV_WC_##error
#define EVENT(error, type)	LOCAL(error), .responder.event = IBV_EVENT_##type
#define RECEIVE(error, theirs)	LOCAL(error), .responder.receive = IBV_WC_##theirs
#define NO_ACCESS		EVENT(REM_ACCESS_ERR, QP_ACCESS_ERR)
#define INVALID			EVENT(REM_INV_REQ_ERR, QP_REQ_ERR)
#define INVALID_ACCESS		EVENT(REM_INV_REQ_ERR, QP_ACCESS_ERR)
#define TOO_SHORT		RECEIVE(REM_INV_REQ_ERR, LOC_LEN_ERR)
#define BAD_RECEIVE		RECEIVE(REM_OP_ERR, LOC_PROT_ERR)
#define BAD_INVALIDATE		RECEIVE(RETRY_EXC_ERR, MW_BIND_ERR)

static const struct fault faults[] = {
	{ "send-stale-lkey", RC, SEND, SMALL, stale_lkey, LOCAL(LOC_PROT_ERR) },
	{ "send-stale-second-lkey", RC, SEND, SMALL, stale_second_lkey, LOCAL(LOC_PROT_ERR) },
	{ "send-lkey-of-other-pd", RC, SEND, SMALL, foreign_lkey, LOCAL(LOC_PROT_ERR) },
	{ "send-before-region", RC, SEND, SMALL, local_underrun, LOCAL(LOC_PROT_ERR) },
	{ "write-from-past-region", RC, WRITE, LONG, local_overrun, LOCAL(LOC_PROT_ERR) },
	{ "read-stale-lkey", RC, READ, SMALL, stale_lkey, LOCAL(LOC_PROT_ERR) },
	{ "read-into-read-only", RC, READ, SMALL, local_read_only, LOCAL(LOC_PROT_ERR) },

	{ "write-stale-rkey", RC, WRITE, SMALL, stale_rkey, NO_ACCESS },
	{ "write-wild-rkey", RC, WRITE, SMALL, wild_rkey, NO_ACCESS },
	{ "write-rkey-of-other-pd", RC, WRITE, SMALL, foreign_rkey, NO_ACCESS },
	{ "write-past-region", RC, WRITE, LONG, remote_overrun, NO_ACCESS },
	{ "write-before-region", RC, WRITE, SMALL, remote_underrun, NO_ACCESS },
	{ "write-address-wraps", RC, WRITE, SMALL, remote_wraparound, NO_ACCESS },
	{ "write-without-right", RC, WRITE, SMALL, region_lacks_right, NO_ACCESS },
	{ "write-imm-stale-rkey", RC, WRITE_IMM, SMALL, stale_rkey,
	  RECEIVE(REM_ACCESS_ERR, LOC_ACCESS_ERR) },
	{ "long-write-imm-stale-rkey", RC, WRITE_IMM, LONG, stale_rkey, NO_ACCESS },
	{ "read-stale-rkey", RC, READ, SMALL, stale_rkey, NO_ACCESS },
	{ "read-rkey-of-other-pd", RC, READ, SMALL, foreign_rkey, NO_ACCESS },
	{ "read-past-region", RC, READ, LONG, remote_overrun, NO_ACCESS },
	{ "read-without-right", RC, READ, SMALL, region_lacks_right, NO_ACCESS },
	{ "atomic-stale-rkey", RC, ADD, 8, stale_rkey, NO_ACCESS },
	{ "atomic-past-region", RC, SWAP, 8, remote_overrun, NO_ACCESS },
	{ "atomic-without-right", RC, ADD, 8, region_lacks_right, NO_ACCESS },

	{ "write-not-enabled", RC, WRITE, SMALL, qp_lacks_right, INVALID },
	{ "read-not-enabled", RC, READ, SMALL, qp_lacks_right, INVALID },
	{ "atomic-not-enabled", RC, ADD, 8, qp_lacks_right, INVALID },
	{ "write-in-larger-mtu", RC, WRITE, LONG, larger_mtu, INVALID },
	{ "write-in-smaller-mtu", RC, WRITE, LONG, smaller_mtu, INVALID },
	{ "send-in-larger-mtu", RC, SEND, 1000, larger_mtu, INVALID },
	{ "read-in-other-mtu", RC, READ, LONG, larger_mtu, LOCAL(BAD_RESP_ERR) },
	{ "atomic-misaligned", RC, ADD, 8, misaligned, INVALID_ACCESS },
	{ "read-without-resources", RC, READ, SMALL, no_read_resources, INVALID_ACCESS },
	{ "atomic-without-resources", RC, SWAP, 8, no_read_resources, INVALID_ACCESS },

	{ "receive-too-short", RC, SEND, SMALL, short_receive, TOO_SHORT },
	{ "long-receive-too-short", RC, SEND, LONG, short_receive, TOO_SHORT },
	{ "receive-stale-lkey", RC, SEND, SMALL, stale_receive_key, BAD_RECEIVE },
	{ "receive-lkey-of-other-pd", RC, SEND, SMALL, foreign_receive_key, BAD_RECEIVE },
	{ "receive-read-only", RC, SEND, SMALL, read_only_receive, BAD_RECEIVE },
	{ "receive-past-region", RC, SEND, LONG, receive_overruns_region, BAD_RECEIVE },
	{ "invalidate-stale-key", RC, SEND_INV, SMALL, invalidate_stale_key, BAD_INVALIDATE },
	{ "invalidate-plain-region", RC, SEND_INV, SMALL, invalidate_plain_region, BAD_INVALIDATE },

	{ "uc-stale-lkey", UC, SEND, SMALL, stale_lkey, LOCAL(LOC_PROT_ERR) },
	{ "uc-read", UC, READ, SMALL, as_it_is, LOCAL(LOC_QP_OP_ERR) },
	{ "uc-atomic", UC, ADD, 8, as_it_is, LOCAL(LOC_QP_OP_ERR) },
	{ "uc-receive-too-short", UC, SEND, SMALL, short_receive, RECEIVE(SUCCESS, LOC_LEN_ERR) },
	{ "uc-receive-stale-lkey", UC, SEND, SMALL, stale_receive_key,
	  RECEIVE(SUCCESS, LOC_PROT_ERR) },
	{ "ud-stale-lkey", UD, SEND, SMALL, stale_lkey, LOCAL(LOC_PROT_ERR) },
	{ "ud-write", UD, WRITE, SMALL, as_it_is, LOCAL(LOC_QP_OP_ERR) },
	{ "ud-longer-than-mtu", UD, SEND, SMALL, exceed_mtu, LOCAL(LOC_LEN_ERR) },
	{ "ud-receive-too-short", UD, SEND, SMALL, short_receive, RECEIVE(SUCCESS, LOC_LEN_ERR) },

	{ "xrc-stale-lkey", XRC, SEND, SMALL, stale_lkey, LOCAL(LOC_PROT_ERR) },
};

CASES(error, faults, run_fault)

static const struct fault srq_faults[] = {
	{ "srq-write-stale-rkey", RC, WRITE, SMALL, stale_rkey, NO_ACCESS },
	{ "srq-receive-too-short", RC, SEND, SMALL, short_receive, TOO_SHORT },
	{ "srq-receive-stale-lkey", RC, SEND, SMALL, stale_receive_key, BAD_RECEIVE },
};

CASES(error, srq_faults, run_fault_with_srq)
