// SPDX-License-Identifier: GPL-2.0
/* Posts that are refused, queues that overflow, and waits that never end. */
#include <pthread.h>

#include "rig.h"

/* Long enough for a finding that takes a second, on a machine that is busy. */
#define HANG_MS 4000

TWINS(never_signalled, KERNEL)
{
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);
	int error = 0;

	for (uint32_t i = 1; i <= 2 * a->cap.max_send_wr && !error; i++) {
		wr.flags = sound && !(i % 4) ? IBV_SEND_SIGNALED : 0;
		AT("sq-unsignalled", "posted", error = post(a, wr));
		NEED(!wr.flags || !await_send(a));
	}
	expect_words("sq-unsignalled", "%u slots", a->cap.max_send_wr);
}

TWINS(never_polled, KERNEL)
{
	struct end *a = PAIR();
	int error = 0;

	for (uint32_t i = 0; i <= a->cap.max_send_wr && !error; i++) {
		AT("sq-full", "posted", error = post(a, wr_of(a, IBV_WR_RDMA_WRITE)));
		NEED(!sound || !await_send(a));
	}
	expect_words("sq-full", "%u signalled requests", a->cap.max_send_wr);
}

/* Each reply is taken as room for a send. Only shaking has it come before the completion. */
TWINS(reply_first, ALONE)
{
	struct end *a = PAIR(), *b = a->peer;
	struct ibv_wc wc;

	for (int round = 0; round < 20; round++) {
		for (uint32_t i = 0; i < a->cap.max_send_wr; i++) {
			NEED(!receive(b, sge_of(b->mr, LENGTH, LENGTH)));
			AT("sq-full", "posted", NEED(!post(a, wr_of(a, IBV_WR_SEND))));
			NEED(!await_receive(b) && !receive(a, sge_of(a->mr, LENGTH, LENGTH)));
			NEED(!deliver_to(a));
			NEED(!sound || !await_send(a));
		}
		while (ibv_poll_cq(a->send_cq, 1, &wc) > 0)
			;
	}
}

static void overfill(struct end *a)
{
	int error = 0;

	for (int i = 0; i < (sound ? DEPTH : 10 * DEPTH) && !error; i++)
		AT("rq-full", "posted", error = receive(a, sge_of(a->mr, 0, LENGTH)));
}

TWINS(too_many_receives, ONE_API)
{
	overfill(PAIR());
}

TWINS(too_many_srq_receives, IB | ONE_API)
{
	overfill(PAIR(.srq = true));
}

TWINS(inline_too_long, ANY)
{
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	wr.flags |= IBV_SEND_INLINE;
	wr.sge.length = a->cap.max_inline_data + !sound;
	AT("inline-size", "posted", post(a, wr));
	expect_words("inline-size", "%u bytes are inline, and max_inline_data is %u", wr.sge.length,
		     a->cap.max_inline_data);
}

TWINS(too_many_sges, ANY)
{
	struct end *a = PAIR();
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	wr.sges = a->cap.max_send_sge + !sound;
	AT("too-many-sges", "posted", post(a, wr));
}

TWINS(send_before_rts, IB)
{
	struct end *a = PAIR(.unconnected = true);

	NEED(!receive(a, sge_of(a->mr, LENGTH, LENGTH)));
	if (sound)
		connect_pair(a);
	AT("post-state", "posted", post(a, wr_of(a, IBV_WR_RDMA_WRITE)));
	expect_words("post-state", "in INIT");
}

/* The second of a list is refused. The first is outstanding all the same, and the third is not. */
TWINS(list_refused_halfway, ONE_API)
{
	struct end *a = PAIR();
	struct ibv_mr *mr = register_memory(a, a->buffer, SIZE);
	struct ibv_sge first = sge_of(a->mr, 0, LENGTH), others[64] = { sge_of(mr, 0, LENGTH) };
	struct ibv_recv_wr *bad, list[] = {
		{ 1, list + 1, &first, 1 }, { 2, list + 2, others, sound ? 1 : 64 },
		{ 3, NULL, others, 1 },
	};

	AT("too-many-sges", "posted", ibv_post_recv(a->qp, list, &bad));
	if (sound)
		return;
	NEED(bad == list + 1 && !ibv_dereg_mr(mr));
	AT("region-in-use", "deregistered", NEED(!ibv_dereg_mr(a->mr)));
	expect_words("region-in-use", "lkey %#x", first.lkey);
}

TWINS(unknown_opcode, IB | KERNEL | ONE_API)
{
	struct end *a = PAIR();

	AT("post-refused", "posted", post(a, wr_of(a, sound ? IBV_WR_RDMA_WRITE : 99)));
}

TWINS(cq_too_small, KERNEL)
{
	struct end *a;

	AT("cq-overrun", "CQ created", a = PAIR(.send_cqe = sound ? DEPTH : 1));
	for (int i = 0; i < DEPTH; i++)
		AT("cq-overrun", "posted", post(a, wr_of(a, IBV_WR_RDMA_WRITE)));
	/* On iWARP, the peer loses its connection over it. */
	tolerate("qp-error");
	close_pair(a);
}

/* The twin's receive is late too, by as much as a busy program's may be. */
TWINS(send_waits_for_ever, IB | KERNEL)
{
	struct end *a = PAIR();

	AT("no-receive", "posted", NEED(!post(a, wr_of(a, IBV_WR_SEND))));
	if (sound) {
		usleep(20000);
		NEED(!receive(a->peer, sge_of(a->peer->mr, 0, LENGTH)));
	} else {
		end_after(HANG_MS);
	}
	NEED(!await_send(a));
}

static void *acknowledge_soon(void *cq)
{
	usleep(20000);
	ibv_ack_cq_events(cq, 1);
	return NULL;
}

/* In the twin, another thread acknowledges it while the destroy waits. */
TWINS(cq_event_unacknowledged, ANY)
{
	struct end *a = PAIR();
	struct ibv_cq *cq;
	pthread_t thread;
	void *context;

	NEED(!ibv_req_notify_cq(a->send_cq, 0) && !post(a, wr_of(a, IBV_WR_RDMA_WRITE)));
	AT("unacked-events", "latest event read", ibv_get_cq_event(a->channel, &cq, &context));
	NEED(!await_send(a));
	if (sound)
		NEED(!pthread_create(&thread, NULL, acknowledge_soon, cq));
	else
		end_after(HANG_MS);
	AT("unacked-events", "called", close_pair(a));
}

TWINS(async_event_unacknowledged, IB | ONE_API)
{
	struct end *a = PAIR(.srq = true);
	struct ibv_async_event event;

	move_to_error(a);
	AT("unacked-events", "latest event read", await_event(a, &event));
	if (sound)
		ibv_ack_async_event(&event);
	else
		end_after(HANG_MS);
	AT("unacked-events", "called", ibv_destroy_qp(a->qp));
}

TWINS(cm_event_unacknowledged, CM | ONE_API)
{
	struct rdma_cm_id *id = new_id();
	struct rdma_cm_event *event;

	NEED(!rdma_resolve_addr(id, NULL, address_with_port(1), 10000));
	AT("unacked-events", "latest event read", NEED(!rdma_get_cm_event(id->channel, &event)));
	if (sound)
		rdma_ack_cm_event(event);
	else
		end_after(HANG_MS);
	AT("unacked-events", "called", rdma_destroy_id(id));
}
