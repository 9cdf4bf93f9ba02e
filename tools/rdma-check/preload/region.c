// SPDX-License-Identifier: GPL-2.0
/*
 * Memory regions, and what becomes of their memory. A region keeps the pages that it pinned. If
 * the process unmaps them the card goes on using those, and whatever is mapped there next is
 * other memory. That is no bug until a request uses the region: registration caches count on it.
 */
#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../../rdma-limits/memory.h"
#include "model.h"

#define REMEMBERED 64

static struct map by_key;
static struct interval *by_address;
/* Spans every region that there has been since there was none. */
static struct range extent;
static unsigned int regions_with_holes;

static struct region deregistered[REMEMBERED];
static unsigned int deregistered_count;

/* A GPU's memory can be registered by an address that the CPU cannot read. */
static bool is_readable(void *address)
{
	char byte;

	return process_vm_readv(getpid(), &(struct iovec){ &byte, 1 }, 1,
				&(struct iovec){ address, 1 }, 1, 0) == 1 || errno != EFAULT;
}

static void set_extent(uint64_t start, uint64_t end)
{
	__atomic_store_n(&extent.start, start, __ATOMIC_RELAXED);
	__atomic_store_n(&extent.end, end, __ATOMIC_RELAXED);
}

void region_add(struct ibv_mr *mr, uint64_t iova, unsigned int access, bool host_memory,
		const struct trace *created)
{
	struct region *region = object_add(KIND_MR, mr, mr->context, created);
	struct range memory = range_of((uintptr_t)mr->addr, mr->length);

	region->iova = iova;
	region->length = mr->length;
	region->lkey = mr->lkey;
	region->rkey = mr->rkey;
	region->access = access;
	region->pd = mr->pd;
	map_add(&by_key, &region->by_key, mr->context->device, mr->lkey);
	if (!host_memory || !mr->length)
		return;

	region->readable = !(access & IBV_ACCESS_ON_DEMAND) && is_readable(mr->addr);
	region->pinned = region->readable;
	region->memory.range = memory;
	if (by_address)
		set_extent(MIN(extent.start, memory.start), MAX(extent.end, memory.end));
	else
		set_extent(memory.start, memory.end);
	by_address = interval_add(by_address, &region->memory);
}

void region_forget(struct region *region)
{
	while (!LIST_EMPTY(&region->buffers))
		buffer_release(LIST_FIRST(&region->buffers), true);
	map_remove(&by_key, &region->by_key);
	if (region->memory.range.end)
		by_address = interval_remove(by_address, &region->memory);
	if (!by_address)
		set_extent(0, 0);
	regions_with_holes -= !!region->hole_count;
	deregistered[deregistered_count++ % REMEMBERED] = *region;
}

struct region *region_by_key(const struct ibv_device *device, uint32_t key)
{
	struct map_node *node = map_find(&by_key, device, key);

	return node ? container_of(node, struct region, by_key) : NULL;
}

const struct region *region_ever_keyed(const struct ibv_device *device, uint32_t key)
{
	const struct region *region = region_by_key(device, key);

	for (unsigned int age = 1; !region && age <= MIN(deregistered_count, REMEMBERED); age++) {
		const struct region *old = &deregistered[(deregistered_count - age) % REMEMBERED];

		if (old->by_key.scope == device && old->lkey == key)
			region = old;
	}
	return region;
}

bool regions_visit(struct range range, bool (*visit)(struct interval *node, void *arg), void *arg)
{
	return intervals_visit(by_address, range, visit, arg);
}

bool regions_may_overlap(struct range range)
{
	return range.start < __atomic_load_n(&extent.end, __ATOMIC_RELAXED) &&
	       range.end > __atomic_load_n(&extent.start, __ATOMIC_RELAXED);
}

/* Requests that use a region */

static void note_unsignalled(const struct work *request)
{
	if (request->opcode != WR_RECEIVE && !request->signaled)
		finding_detail("note",
			       "it is unsignalled, so it is outstanding until a later request's completion is polled");
}

/* Takes a buffer from the card. Returns true if its request could still have been carried out. */
static bool take_from_card(struct buffer *buffer, const struct queue **idle)
{
	struct queue *queue = buffer->request->queue;
	bool live = queue != *idle && queue_is_live(queue);

	if (!live)
		*idle = queue;
	buffer_release(buffer, true);
	return live;
}

void region_check_unused(struct region *region, const char *call, const struct trace *here)
{
	const struct queue *idle = NULL;
	struct buffer *buffer;

	do {
		buffer = LIST_FIRST(&region->buffers);
		if (!buffer)
			return;
	} while (!take_from_card(buffer, &idle));

	finding_begin("region-in-use",
		      "%s of a region whose " RANGE_FORMAT " an outstanding %s uses", call,
		      RANGE_ARGUMENTS(buffer->memory), opcode_name(buffer->request->opcode));
	finding_detail("region", "lkey %#x, " RANGE_FORMAT, region->lkey,
		       RANGE_ARGUMENTS(region->memory.range));
	note_unsignalled(buffer->request);
	finding_trace("deregistered", here);
	finding_request(buffer->request);
	finding_trace("region registered", region->object.created);
	finding_send();
}

bool region_check_fresh(struct region *region, struct range memory, const struct work *request)
{
	const struct hole *hole = region->holes, *end = hole + MIN(region->hole_count, MAX_HOLES);

	while (hole < end && !ranges_overlap(hole->range, memory))
		hole++;
	if (hole == end)
		return true;

	finding_begin("stale-registration",
		      "%s uses " RANGE_FORMAT " by key %#x, after %s of their pages",
		      an_opcode(request->opcode), RANGE_ARGUMENTS(memory), region->lkey,
		      hole->call);
	finding_detail("region", RANGE_FORMAT ", of which " RANGE_FORMAT " are gone",
		       RANGE_ARGUMENTS(region->memory.range), RANGE_ARGUMENTS(hole->range));
	finding_request(request);
	finding_trace("unmapped", hole->made);
	finding_trace("region registered", region->object.created);
	finding_send();
	return false;
}

void region_check_remote(const struct work *request)
{
	struct region *region;
	struct qp *peer;

	if (likely(!regions_with_holes))
		return;
	peer = qp_peer(queue_qp(request->queue));
	region = peer ? region_by_key(peer->object.device, request->rkey) : NULL;
	if (region && region->rkey == request->rkey)
		region_check_fresh(region,
				   region_translate(region, request->remote.start,
						    request->remote.end - request->remote.start),
				   request);
}

/* Memory that the program gives up */

void memory_released(struct range range, const char *call, const struct trace *here)
{
	const struct queue *idle = NULL, *reported = NULL;
	struct buffer *buffer;

	while ((buffer = buffer_within(range, false))) {
		const struct trace *registered = buffer->region->object.created;
		const struct work *request = buffer->request;

		if (reported) {
			buffer_release(buffer, true);
			continue;
		}
		if (!take_from_card(buffer, &idle))
			continue;
		reported = request->queue;
		finding_begin("buffer-freed",
			      "%s of " RANGE_FORMAT ", while an outstanding %s uses " RANGE_FORMAT,
			      call, RANGE_ARGUMENTS(range), opcode_name(request->opcode),
			      RANGE_ARGUMENTS(buffer->memory));
		note_unsignalled(request);
		finding_trace("freed", here);
		finding_request(request);
		finding_trace("region registered", registered);
		finding_send();
	}
}

/* Beyond MAX_HOLES the oldest is forgotten, so we can no longer tell what is safe to read. */
static void add_hole(struct region *region, const struct hole *hole)
{
	struct hole *slot = &region->holes[region->hole_count % MAX_HOLES];

	if (!region->hole_count++)
		regions_with_holes++;
	if (region->hole_count > MAX_HOLES)
		region->readable = false;
	*slot = *hole;
	slot->range = range_common(hole->range, region->memory.range);
}

static bool replace_pages(struct interval *node, void *hole)
{
	if (region_of(node)->pinned && !region_of(node)->object.inherited)
		add_hole(region_of(node), hole);
	return false;
}

void memory_replaced(struct range range, const char *call, const struct trace *here)
{
	memory_released(range, call, here);
	regions_visit(range, replace_pages, &(struct hole){ range, call, here });
}

static bool is_resident(uint64_t page)
{
	unsigned char resident = 0;

	return !mincore((void *)(page * PAGE_BYTES), 1, &resident) && resident & 1;
}

/*
 * A pinned page is resident for as long as the process sees it. An allocator gives back the end
 * of a block or all of it, so the first page that is gone can be found by halving.
 */
static bool recheck_pages(struct interval *node, void *arg)
{
	struct hole hole = *(struct hole *)arg;
	struct range common = range_common(hole.range, node->range);
	uint64_t low = common.start / PAGE_BYTES, gone = (common.end - 1) / PAGE_BYTES;

	if (!region_of(node)->pinned || is_resident(gone))
		return false;
	while (low < gone) {
		uint64_t middle = low + (gone - low) / 2;

		if (is_resident(middle))
			low = middle + 1;
		else
			gone = middle;
	}
	hole.range = (struct range){ MAX(gone * PAGE_BYTES, common.start), common.end };
	memory_released(hole.range, hole.call, hole.made);
	return replace_pages(node, &hole);
}

void memory_recheck(struct range range, const char *call, const struct trace *here)
{
	regions_visit(range, recheck_pages, &(struct hole){ range, call, here });
}

static bool protect(struct interval *node, void *unused)
{
	region_of(node)->readable = false;
	return false;
}

void memory_protected(struct range range)
{
	regions_visit(range, protect, NULL);
}
