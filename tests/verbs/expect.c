// SPDX-License-Identifier: GPL-2.0
/* What a case can observe: completions, events, QP states and memory. */
#include "fixture.h"

#include <poll.h>

struct ibv_wc next_completion(struct ibv_cq *cq)
{
	struct wait wait = { .what = "a completion" };
	struct ibv_wc wc;
	int count;

	while (!(count = ibv_poll_cq(cq, 1, &wc)))
		keep_waiting(&wait);
	if (count < 0)
		fail("ibv_poll_cq returned %d", count);
	return wc;
}

static struct ibv_wc await_completion(struct end *end, struct ibv_cq *cq, const char *queue,
				      uint64_t id, enum ibv_wc_status status)
{
	struct ibv_wc wc = next_completion(cq);

	if (wc.wr_id != id || wc.status != status)
		fail("%s completed %s %" PRIu64 " with '%s', not %" PRIu64 " with '%s'", end->name,
		     queue, wc.wr_id, ibv_wc_status_str(wc.status), id, ibv_wc_status_str(status));
	if (end->qp && wc.qp_num != end->qp->qp_num)
		fail("%s's completion names QP %#x, not %#x", end->name, wc.qp_num,
		     end->qp->qp_num);
	return wc;
}

struct ibv_wc await_send(struct end *end, uint64_t id, enum ibv_wc_status status)
{
	return await_completion(end, end->send_cq, "send", id, status);
}

struct ibv_wc await_receive(struct end *end, uint64_t id, enum ibv_wc_status status)
{
	return await_completion(end, end->recv_cq, "receive", id, status);
}

bool is_readable(int fd)
{
	struct pollfd poller = { .fd = fd, .events = POLLIN };

	return poll(&poller, 1, 0) > 0;
}

static struct ibv_async_event take_event(struct end *end)
{
	struct ibv_async_event event;

	OK(ibv_get_async_event(end->context, &event));
	ibv_ack_async_event(&event);
	return event;
}

static struct ibv_async_event next_event(struct end *end, enum ibv_event_type hoped_for)
{
	struct wait wait = { .what = ibv_event_type_str(hoped_for) };

	while (!is_readable(end->context->async_fd))
		keep_waiting(&wait);
	return take_event(end);
}

static void check_event(struct end *end, struct ibv_async_event event, enum ibv_event_type type,
			const void *object)
{
	if (event.event_type != type)
		fail("%s got the event '%s', not '%s'", end->name,
		     ibv_event_type_str(event.event_type), ibv_event_type_str(type));
	if (object && event.element.qp != object)
		fail("%s got '%s' for another object", end->name, ibv_event_type_str(type));
}

/* @object is the QP, CQ or SRQ concerned, or NULL for an event of the device. */
void await_event(struct end *end, enum ibv_event_type type, const void *object)
{
	check_event(end, next_event(end, type), type, object);
}

void await_events(struct end *end, enum ibv_event_type one, const void *its_object,
		  enum ibv_event_type other, const void *other_object)
{
	struct ibv_async_event first = next_event(end, one);

	if (first.event_type == other) {
		check_event(end, first, other, other_object);
		await_event(end, one, its_object);
	} else {
		check_event(end, first, one, its_object);
		await_event(end, other, other_object);
	}
}

/* No waiting: a QP changes state before the completion or event that reports it. */
void check_state(struct end *end, enum ibv_qp_state state)
{
	static const char *const names[] = {
		"RESET", "INIT", "RTR", "RTS", "SQD", "SQE", "ERR", "?"
	};
	enum ibv_qp_state actual = query(end).qp_state;

	if (actual != state)
		fail("%s is in %s, not %s", end->name, names[actual], names[state]);
}

static void check_empty(struct end *end, struct ibv_cq *cq, const char *queue)
{
	struct ibv_wc wc = {};

	if (cq && ibv_poll_cq(cq, 1, &wc))
		fail("%s has a stray completion of %s %" PRIu64 ": '%s'", end->name, queue,
		     wc.wr_id, ibv_wc_status_str(wc.status));
}

void check_idle(struct end *end)
{
	check_empty(end, end->send_cq, "send");
	check_empty(end, end->recv_cq, "receive");
	if (is_readable(end->context->async_fd))
		fail("%s has a stray event: '%s'", end->name,
		     ibv_event_type_str(take_event(end).event_type));
	if (end->channel && is_readable(end->channel->fd))
		fail("%s has a stray completion event", end->name);
}

void check_memory(const struct end *end, int64_t offset, size_t length)
{
	if (!memcmp(end->buffer + offset, end->model + offset, length))
		return;
	while (end->buffer[offset] == end->model[offset])
		offset++;
	fail("%s's byte %" PRId64 " is %#x, not %#x", end->name, offset, end->buffer[offset],
	     end->model[offset]);
}

void check_nothing(struct end *end)
{
	settle();
	check_idle(end);
	check_memory(end, 0, end->shape.buffer_size);
}

void check_copy(struct end *to, uint32_t to_offset, const struct end *from, uint32_t from_offset,
		uint32_t length)
{
	memmove(to->model + to_offset, from->model + from_offset, length);
	check_memory(to, to_offset, length);
}

void accept_memory(struct end *end, uint32_t offset, uint32_t length)
{
	memcpy(end->model + offset, end->buffer + offset, length);
}

void refill(struct end *end, uint32_t offset, uint32_t length)
{
	random_fill(end->buffer + offset, length);
	accept_memory(end, offset, length);
}

void run_transfer(struct end *a, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	uint32_t header = header_size(a);
	struct end *b = a->peer;
	struct end *from = opcode == IBV_WR_RDMA_READ ? b : a;

	refill(from, offset, length);
	if (takes_receive(opcode))
		receive(b, offset, header + length);
	post(a, opcode, offset, length);
	EQUAL(await_send(a, offset, IBV_WC_SUCCESS).opcode, completion_opcode(opcode));
	if (takes_receive(opcode))
		EQUAL(await_receive(b, offset, IBV_WC_SUCCESS).byte_len, header + length);
	accept_memory(b, offset, header);
	check_copy(from->peer, offset + header, from, offset, length);
}

void run_denied(struct end *a, enum ibv_wr_opcode opcode, uint64_t address, uint32_t length,
		uint32_t rkey)
{
	struct end *b = a->peer;
	struct request request;

	prepare(&request, a, opcode, 0, length);
	aim(&request, address, rkey);
	submit(a, &request, 1);
	await_send(a, 0, IBV_WC_REM_ACCESS_ERR);
	await_event(b, IBV_EVENT_QP_ACCESS_ERR, b->qp);
	check_state(a, IBV_QPS_ERR);
	check_state(b, IBV_QPS_ERR);
	reconnect(a);
}
