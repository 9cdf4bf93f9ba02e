// SPDX-License-Identifier: GPL-2.0
/*
 * Buffers while the card owns them. A source is summed when it is posted, and again when the
 * program learns of its completion. A sink is marked for the sanitizers.
 *
 * Summing a buffer twice costs more than the card's one copy. So long buffers are summed whole on
 * credit, which starts high and is earned back at a fraction of the traffic. Without credit, only
 * their two ends are: a program that reuses a buffer nearly always changes one of those.
 */
#include "model.h"

#define END_BYTES	256
#define FIRST_CREDIT	(32 << 20)
#define CREDIT_SHARE	8

static int64_t credit = FIRST_CREDIT;

static uint64_t step(uint64_t sum, uint64_t word)
{
	sum = (sum ^ word) * 0x9e3779b97f4a7c15;
	return sum << 31 | sum >> 33;
}

static uint64_t word_at(const char *bytes)
{
	uint64_t word;

	__builtin_memcpy(&word, bytes, sizeof(word));
	return word;
}

/* Each step is one-to-one, so a change within one word always shows. */
static uint64_t sum_bytes(const char *bytes, size_t length)
{
	uint64_t a = 1, b = 2, c = 3, d = 4;

	for (; length >= 32; bytes += 32, length -= 32) {
		a = step(a, word_at(bytes));
		b = step(b, word_at(bytes + 8));
		c = step(c, word_at(bytes + 16));
		d = step(d, word_at(bytes + 24));
	}
	for (; length >= 8; bytes += 8, length -= 8)
		a = step(a, word_at(bytes));
	for (; length; bytes++, length--)
		b = step(b, *bytes);
	return step(step(step(a, b), c), d);
}

static uint64_t sum_of(const struct buffer *buffer)
{
	const char *start = (char *)buffer->memory.start, *end = (char *)buffer->memory.end;
	uint64_t sum;

	if (unlikely(sanitizer_marks))
		sanitizer_look_away(true);
	if (buffer->summed_whole)
		sum = sum_bytes(start, end - start);
	else
		sum = step(sum_bytes(start, END_BYTES), sum_bytes(end - END_BYTES, END_BYTES));
	if (likely(!sanitizer_marks))
		return sum;
	sanitizer_look_away(false);
	return sanitizer_vouch(sum);
}

static bool may_sum_whole(uint32_t length)
{
	if (length <= 2 * END_BYTES || settings.every_byte)
		return true;
	if (credit <= 0) {
		credit += length / CREDIT_SHARE;
		return false;
	}
	credit -= length;
	return true;
}

struct search {
	struct range range;
	bool sink;
	struct buffer *found;
};

static bool search_region(struct interval *node, void *arg)
{
	struct search *search = arg;

	LIST_FOREACH(search->found, &region_of(node)->buffers, node)
		if (ranges_overlap(search->found->memory, search->range) &&
		    (!search->sink || fills_buffers(search->found->request->opcode)))
			return true;
	return false;
}

struct buffer *buffer_within(struct range range, bool sink)
{
	struct search search = { range, sink, NULL };

	return regions_visit(range, search_region, &search) ? search.found : NULL;
}

static bool is_marked(const struct buffer *buffer)
{
	return unlikely(sanitizer_marks) &&
	       (settings.mark_sends || fills_buffers(buffer->request->opcode));
}

/* One with a bad key or range is left alone. The card will fail it, and that is explained. */
void buffer_acquire(struct buffer *buffer)
{
	struct work *request = buffer->request;
	struct region *region = region_by_key(request->queue->owner->device,
					      buffer->sge.lkey);
	struct range memory;

	if (!region)
		return;
	if (unlikely(region->object.inherited)) {
		object_check_owner(&region->object, "a post", request->posted);
		return;
	}
	memory = region_translate(region, buffer->sge.addr, buffer->sge.length);
	if (memory.start == memory.end)
		return;
	if (unlikely(region->hole_count) && !region_check_fresh(region, memory, request))
		return;

	buffer->region = region;
	buffer->memory = memory;
	LIST_INSERT_HEAD(&region->buffers, buffer, node);
	if (is_marked(buffer))
		sanitizer_forbid(buffer);
	if (fills_buffers(request->opcode))
		return;
	if (!region->sources++)
		region->written = (struct range){ UINT64_MAX, 0 };
	if (region->readable) {
		buffer->summed = true;
		buffer->summed_whole = may_sum_whole(buffer->sge.length);
		buffer->sum = sum_of(buffer);
	}
}

void buffer_release(struct buffer *buffer, bool written)
{
	struct region *region = buffer->region;

	if (!region)
		return;
	if (!fills_buffers(buffer->request->opcode)) {
		region->sources--;
	} else if (written) {
		region->written.start = MIN(region->written.start ?: UINT64_MAX,
					    buffer->memory.start);
		region->written.end = MAX(region->written.end, buffer->memory.end);
		region->written_at = ++request_clock;
	}
	if (is_marked(buffer))
		sanitizer_allow(buffer);
	LIST_REMOVE(buffer, node);
	buffer->region = NULL;
	buffer->summed = false;
}

static bool was_written(struct interval *node, void *arg)
{
	const struct region *region = region_of(node);
	const struct buffer *source = arg;

	return region->written_at > source->request->posted_at &&
	       ranges_overlap(region->written, source->memory);
}

/* Programs receive a reply where the request was, or read into what a fenced write sends on. */
static bool card_may_have_written(struct buffer *source)
{
	return buffer_within(source->memory, true) ||
	       regions_visit(source->memory, was_written, source);
}

void buffer_verify(struct buffer *buffer, const char *label, const struct trace *here)
{
	const struct work *request = buffer->request;

	if (!buffer->summed || !buffer->region->readable || likely(sum_of(buffer) == buffer->sum))
		return;
	buffer->summed = false;
	if (card_may_have_written(buffer))
		return;

	finding_begin("buffer-changed",
		      "the " RANGE_FORMAT " of %s have changed between its post and its completion",
		      RANGE_ARGUMENTS(buffer->memory), an_opcode(request->opcode));
	if (!request->signaled)
		finding_detail("note",
			       "it is unsignalled, so it keeps its buffer until a later request's completion is polled");
	if (queue_qp(request->queue)->rq.completions != request->receives_before)
		finding_detail("note",
			       "a receive has completed since the post; a reply does not give the buffer back, and can come before the send's own completion");
	if (sanitizer_marks && !settings.mark_sends)
		finding_detail("note", "--mark-sends stops the program where it changes them");
	finding_request(request);
	finding_trace(label, here);
	finding_trace("region registered", buffer->region->object.created);
	finding_send();
}

void queue_verify(struct queue *queue, const char *label, const struct trace *here)
{
	struct work *request;

	TAILQ_FOREACH(request, &queue->requests, node)
		for (unsigned int i = 0; i < request->buffer_count; i++)
			buffer_verify(&request->buffers[i], label, here);
}
