// SPDX-License-Identifier: GPL-2.0
/*
 * Missing fences. A QP starts its requests in order, but does not wait for the response to a
 * read or an atomic before it starts the next, unless that one is fenced.
 */
#include "model.h"

/* No card has more reads in flight, so older ones have been answered. */
#define MAX_READ_DEPTH	255
#define MAX_LOOKBACK	1024

static bool uses_result(const struct ibv_send_wr *wr, const struct queue *queue,
			const struct work *fetch)
{
	if (fills_buffers(wr->opcode) || wr->opcode == IBV_WR_LOCAL_INV ||
	    wr->opcode == IBV_WR_BIND_MW || (uint32_t)wr->num_sge > queue->max_sge)
		return false;
	for (int i = 0; i < wr->num_sge; i++)
		for (unsigned int j = 0; j < fetch->buffer_count; j++)
			if (ranges_overlap(range_of(wr->sg_list[i].addr, wr->sg_list[i].length),
					   fetch->buffers[j].memory))
				return true;
	return false;
}

/* Returns how @request can go wrong if @fetch is still in flight, or NULL. */
static const char *hazard(const struct work *request, const struct ibv_send_wr *wr,
			  const struct work *fetch)
{
	if (uses_result(wr, request->queue, fetch))
		return "sends the buffer that is yet to be filled by";
	if (request->opcode == IBV_WR_SEND_WITH_INV && wr->invalidate_rkey == fetch->rkey)
		return "invalidates the key that is still needed by";
	/* A responder carries out atomics one after another. */
	if (request->rkey == fetch->rkey && ranges_overlap(request->remote, fetch->remote) &&
	    !(is_atomic(request->opcode) && is_atomic(fetch->opcode)))
		return "changes the remote memory that is yet to be read by";
	return NULL;
}

static void report(const struct work *request, const char *hazard, const struct work *fetch,
		   bool is_inline)
{
	finding_begin("missing-fence", "a%s %s %s an outstanding %s",
		      request->fenced ? "n inline" : "n unfenced", opcode_name(request->opcode),
		      hazard, opcode_name(fetch->opcode));
	finding_detail("earlier", "wr_id %" PRIu64 ", for " RANGE_FORMAT " with rkey %#x",
		       fetch->wr_id, RANGE_ARGUMENTS(fetch->remote), fetch->rkey);
	if (is_inline)
		finding_detail("note", "inline data is copied by the post, so no fence helps it");
	finding_request(request);
	finding_trace("earlier request posted", fetch->posted);
	finding_send();
}

void check_fence(const struct work *request, const struct ibv_send_wr *wr)
{
	const struct queue *queue = request->queue;
	bool is_inline = wr->send_flags & IBV_SEND_INLINE, fenced = request->fenced;
	uint32_t left = MIN(queue->reads + queue->atomics, MAX_READ_DEPTH);
	const struct work *earlier = request;

	if (request->opcode == IBV_WR_RDMA_READ || (is_atomic(request->opcode) && !queue->reads))
		return;
	for (unsigned int i = 0; left && (!fenced || is_inline) && i < MAX_LOOKBACK; i++) {
		earlier = TAILQ_PREV(earlier, request_list, node);
		if (fills_buffers(earlier->opcode)) {
			bool copied_early = is_inline && uses_result(wr, queue, earlier);
			const char *how = hazard(request, wr, earlier);

			if (how && (!fenced || copied_early)) {
				report(request, how, earlier, copied_early);
				return;
			}
			left--;
		}
		fenced |= earlier->fenced;
	}
}
