// SPDX-License-Identifier: GPL-2.0
/* A work request's record, from its post until its completion is polled. */
#include "model.h"

/* Orders posts and completions across all queues. */
uint64_t request_clock;
static struct request_list spare = TAILQ_HEAD_INITIALIZER(spare);

const char *an_opcode(int opcode)
{
	static const char *const names[] = {
		[IBV_WR_RDMA_WRITE] = "an RDMA_WRITE",
		[IBV_WR_RDMA_WRITE_WITH_IMM] = "an RDMA_WRITE_WITH_IMM",
		[IBV_WR_SEND] = "a SEND",
		[IBV_WR_SEND_WITH_IMM] = "a SEND_WITH_IMM",
		[IBV_WR_RDMA_READ] = "an RDMA_READ",
		[IBV_WR_ATOMIC_CMP_AND_SWP] = "an ATOMIC_CMP_AND_SWP",
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = "an ATOMIC_FETCH_AND_ADD",
		[IBV_WR_LOCAL_INV] = "a LOCAL_INV",
		[IBV_WR_BIND_MW] = "a BIND_MW",
		[IBV_WR_SEND_WITH_INV] = "a SEND_WITH_INV",
	};

	if (opcode == WR_RECEIVE)
		return "a receive";
	return (unsigned int)opcode < ARRAY_SIZE(names) ? names[opcode] : "a request";
}

void queue_init(struct queue *queue, struct object *owner, uint32_t depth, uint32_t max_sge)
{
	pthread_mutex_init(&queue->posting, NULL);
	TAILQ_INIT(&queue->requests);
	queue->owner = owner;
	queue->depth = depth;
	queue->max_sge = max_sge;
}

/* Inline data is copied by the post, and an SGE list that is too long is refused unread. */
static unsigned int count_buffers(const struct queue *queue, const struct ibv_send_wr *wr)
{
	if (wr->opcode == IBV_WR_LOCAL_INV || wr->opcode == IBV_WR_BIND_MW ||
	    wr->send_flags & IBV_SEND_INLINE || (uint32_t)wr->num_sge > queue->max_sge)
		return 0;
	return wr->num_sge;
}

static void describe_target(struct work *request, const struct ibv_send_wr *wr)
{
	uint64_t length = 0;

	if (is_atomic(wr->opcode)) {
		request->rkey = wr->wr.atomic.rkey;
		request->remote = range_of(wr->wr.atomic.remote_addr, sizeof(uint64_t));
	} else if (wr->opcode == IBV_WR_RDMA_READ || wr->opcode == IBV_WR_RDMA_WRITE ||
		   wr->opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
		for (uint32_t i = 0; i < MIN((uint32_t)wr->num_sge, request->queue->max_sge); i++)
			length += wr->sg_list[i].length;
		request->rkey = wr->wr.rdma.rkey;
		request->remote = range_of(wr->wr.rdma.remote_addr, length);
	}
}

static void describe_send(struct work *request, struct qp *qp, const struct ibv_send_wr *wr)
{
	request->signaled = qp->signal_all || wr->send_flags & IBV_SEND_SIGNALED;
	request->fenced = wr->send_flags & IBV_SEND_FENCE;
	request->receives_before = qp->rq.completions;
	describe_target(request, wr);
	qp->recent[request->number % RECENT_POSTS] =
		(struct recent_post){ request->number, request->wr_id, request->posted };
}

/* A buffer that is filled anew for each post shows here, even if nothing is ever signalled. */
static void compare_with_previous(struct work *request)
{
	struct work *previous = TAILQ_PREV(request, request_list, node);
	struct buffer *before, *now = request->buffers;

	if (!previous || !previous->buffer_count || !request->buffer_count)
		return;
	before = previous->buffers;
	if (before->memory.start == now->memory.start && before->summed && now->summed &&
	    before->summed_whole == now->summed_whole && before->memory.end == now->memory.end &&
	    before->sum != now->sum)
		buffer_verify(before, "posted again", request->posted);
}

static void count(struct queue *queue, const struct work *request, int change)
{
	queue->outstanding += change;
	if (request->opcode == IBV_WR_RDMA_READ)
		queue->reads += change;
	else if (is_atomic(request->opcode))
		queue->atomics += change;
}

/* A program may send from where a receive waits for the reply. Inline, the provider reads that. */
static void unmark_inline_data(const struct queue *queue, const struct ibv_send_wr *wr)
{
	for (uint32_t i = 0; i < MIN((uint32_t)wr->num_sge, queue->max_sge); i++) {
		struct range data = range_of(wr->sg_list[i].addr, wr->sg_list[i].length);
		const struct buffer *sink = buffer_within(data, true);

		if (sink && sink->request->opcode == WR_RECEIVE)
			sanitizer_allow_range(range_common(data, sink->memory));
	}
}

/* Nearly all have one buffer. Their records are used again, as the allocator is slow. */
static struct work *request_alloc(unsigned int buffer_count)
{
	struct work *request = TAILQ_FIRST(&spare);

	if (buffer_count > 1 || !request)
		return allocate(sizeof(*request) + MAX(buffer_count, 1) * sizeof(struct buffer));
	TAILQ_REMOVE(&spare, request, node);
	request->signaled = false;
	request->rkey = 0;
	request->remote = (struct range){};
	request->buffers->memory = (struct range){};
	return request;
}

static void request_free(struct work *request)
{
	if (request->buffer_count > 1)
		release(request);
	else
		TAILQ_INSERT_HEAD(&spare, request, node);
}

void request_add(struct queue *queue, const struct ibv_send_wr *wr, const struct trace *posted)
{
	unsigned int buffer_count = count_buffers(queue, wr);
	struct work *request = request_alloc(buffer_count);
	struct qp *qp = queue_qp(queue);
	bool send = qp && queue == &qp->sq;
	bool flushed = qp && (qp->state == IBV_QPS_ERR || (send && qp->state == IBV_QPS_SQE));

	request->queue = queue;
	request->posted = posted;
	request->posted_at = ++request_clock;
	request->wr_id = wr->wr_id;
	request->number = ++queue->posts;
	request->opcode = wr->opcode;
	request->buffer_count = buffer_count;
	if (send)
		describe_send(request, qp, wr);
	for (unsigned int i = 0; i < buffer_count; i++) {
		request->buffers[i].request = request;
		request->buffers[i].sge = wr->sg_list[i];
		if (!flushed)
			buffer_acquire(&request->buffers[i]);
	}
	TAILQ_INSERT_TAIL(&queue->requests, request, node);

	if (send && !flushed) {
		if (unlikely(sanitizer_marks) && wr->send_flags & IBV_SEND_INLINE)
			unmark_inline_data(queue, wr);
		compare_with_previous(request);
		if (queue->reads || queue->atomics)
			check_fence(request, wr);
		if (request->remote.end)
			region_check_remote(request);
	}
	count(queue, request, 1);
}

static void release_buffers(struct work *request, bool written)
{
	for (unsigned int i = 0; i < request->buffer_count; i++)
		buffer_release(&request->buffers[i], written);
}

static inline void request_remove(struct work *request, bool written)
{
	release_buffers(request, written);
	TAILQ_REMOVE(&request->queue->requests, request, node);
	count(request->queue, request, -1);
	request_free(request);
}

void queue_withdraw(struct queue *queue, uint32_t count)
{
	for (; count && queue->outstanding; count--) {
		request_remove(TAILQ_LAST(&queue->requests, request_list), false);
		queue->posts--;
	}
}

static void retire(struct work *request, bool success, const struct trace *polled)
{
	for (unsigned int i = 0; success && i < request->buffer_count; i++)
		if (request->buffers[i].summed)
			buffer_verify(&request->buffers[i], "completion polled", polled);
	request_remove(request, true);
}

void request_complete(struct work *request, bool success, const struct trace *polled)
{
	struct queue *queue = request->queue;

	/* Only an SRQ's receives complete out of order. */
	while (queue_qp(queue) && TAILQ_FIRST(&queue->requests) != request)
		retire(TAILQ_FIRST(&queue->requests), success, polled);
	retire(request, success, polled);
}

void queue_disown(struct queue *queue)
{
	struct work *request;

	TAILQ_FOREACH(request, &queue->requests, node)
		release_buffers(request, true);
}

void queue_clear(struct queue *queue)
{
	while (queue->outstanding)
		request_remove(TAILQ_FIRST(&queue->requests), true);
}
