// SPDX-License-Identifier: GPL-2.0
/* Names the limit that refused a queue, a region or another new object. */
#include <stdio.h>

#include "memory.h"
#include "report.h"

#define MLX5_SEND_BLOCKS	32768

#define advise(report, ...) snprintf((report)->advice, sizeof((report)->advice), __VA_ARGS__)

static bool kernel_says(const struct report *report, const char *words)
{
	return strstr(report->kernel.reason, words);
}

/* Drivers differ in how they say that something has run out. */
static bool is_shortage(int error)
{
	return error == ENOMEM || error == EAGAIN || error == ENOSPC || error == EPERM;
}

static void advise_raising(struct report *report, const struct pool *pool)
{
	if (*pool->parameter)
		advise(report, "raise %s's %s, now %s; \"rdma-limits plan\" gives the value",
		       report->device.module, pool->parameter, number_text(pool->setting));
}

static bool find_full_pool(struct report *report, enum pool_id id)
{
	const struct pool *pool = &report->device.pools[id];

	if (!pool_exists(pool) || pool_free(pool))
		return false;
	report_finding(report, pool->attribute, "all of the card's %s %" PRIu64 " are in use",
		       pool->attribute, pool->limit);
	advise_raising(report, pool);
	return true;
}

void explain_object(struct report *report, enum pool_id pool)
{
	if (pool != NO_POOL)
		find_full_pool(report, pool);
}

static void blame_memlock(struct report *report, const char *cost)
{
	report_finding(report, "memlock", "ulimit -l is %s, of which %s are pinned; %s",
		       size_text(memlock_limit()), size_text(memory_pinned()), cost);
	advise(report, "raise ulimit -l: memlock in limits.conf, or LimitMEMLOCK for a service");
}

static void blame_mtt(struct report *report, const char *cost)
{
	const struct pool *pools = report->device.pools;

	report_finding(report, "mtt",
		       "the MTT table binds, not max_mr (%s MPT entries are free); %s",
		       number_text(pool_free(&pools[POOL_MPT])), cost);
	advise_raising(report, &pools[POOL_MTT]);
}

/* The value of field @index in the first remedy that lowers it. */
static uint64_t lowered_to(const struct report *report, unsigned int index)
{
	const struct field *field = &report->request.fields[index];

	for (const struct remedy *remedy = report->remedies;
	     remedy < report->remedies + report->remedy_count; remedy++)
		if (!remedy->more_untried && remedy->sizes.of[index] < field->asked)
			return remedy->sizes.of[index];
	return UNKNOWN;
}

/* A size above what is advertised may pass all the same, and is then not the cause. */
static bool is_harmless(const struct report *report, unsigned int index)
{
	for (unsigned int i = 0; i < report->remedy_count; i++)
		if (report->remedies[i].sizes.of[index] < report->request.fields[index].asked)
			return false;
	return report->remedy_count;
}

static void find_advertised_limits(struct report *report)
{
	const struct request *request = &report->request;

	for (unsigned int i = 0; i < request->count; i++) {
		const struct field *field = &request->fields[i];
		uint64_t most = lowered_to(report, i);

		if (field->asked <= field->limit || is_harmless(report, i))
			continue;
		if (most != UNKNOWN && most > field->limit)
			report_finding(report, field->limit_name,
				       "%s %s exceeds the %s that the card takes; %s lists %s",
				       field->name, number_text(field->asked), number_text(most),
				       field->limit_name, number_text(field->limit));
		else
			report_finding(report, field->limit_name,
				       "%s %" PRIu64 " exceeds %s %" PRIu64, field->name,
				       field->asked, field->limit_name, field->limit);
	}
}

static void search(struct report *report)
{
	if (report->may_probe)
		report->remedy_count = search_remedies(&report->request, report->remedies);
}

static bool is_mlx5(const struct report *report)
{
	return !strncmp(report->device.module, "mlx5_", strlen("mlx5_"));
}

/* @depth sends fit. Older drivers list the blocks as max_qp_wr, newer ones a quarter of them. */
static void blame_send_blocks(struct report *report, uint64_t depth)
{
	report_finding(report, "send_queue_blocks",
		       "a send queue has %u blocks of 64 bytes, and each WQE of this QP takes %s",
		       MLX5_SEND_BLOCKS, number_text(MLX5_SEND_BLOCKS / depth));
}

/* The rules of a send queue that no attribute advertises, told from what the search found. */
static void find_send_queue_rule(struct report *report)
{
	const struct request *request = &report->request;
	uint64_t inline_data = lowered_to(report, INLINE_DATA), depth = lowered_to(report, SEND_WR);

	if (depth != UNKNOWN && is_mlx5(report))
		blame_send_blocks(report, depth);
	else if (depth < request->fields[SEND_WR].limit &&
		 lowered_to(report, RECV_WR) < request->fields[RECV_WR].limit)
		report_finding(report, "work_queue",
			       "the send and receive queues share one budget, which max_qp_wr does not show");

	if (inline_data != UNKNOWN)
		report_finding(report, "max_inline_data",
			       "no attribute advertises the inline size; this %s QP has room for %s bytes%s",
			       request->type, number_text(inline_data),
			       depth != UNKNOWN && report->remedy_count > 1 ? " at its depth" : "");
}

/* Returns whether a smaller queue could pass. */
static bool find_queue_shortage(struct report *report)
{
	if (find_full_pool(report, report->request.pool))
		return false;
	/* Some providers register each ring as a region. */
	if (!strcmp(report->kernel.call, "reg_mr") && find_full_pool(report, POOL_MPT))
		return false;
	if (kernel_says(report, "MTT table"))
		blame_mtt(report, "rings take entries too");
	else if (*report->kernel.reason ? kernel_says(report, "RLIMIT_MEMLOCK") :
					  ring_bytes_at_most(&report->request) > memlock_room())
		blame_memlock(report, "rings count against it");
	return true;
}

static bool lacks_feature(struct report *report)
{
	const struct pool *pool = &report->device.pools[report->request.pool];

	if (!pool->advertised)
		report_finding(report, pool->attribute, "%s is 0: the card has none",
			       pool->attribute);
	return !pool->advertised;
}

void explain_queue(struct report *report)
{
	const struct request *request = &report->request;
	unsigned int other_findings;

	if (request->type)
		snprintf(report->subject, sizeof(report->subject), "%s QP", request->type);
	if (lacks_feature(report))
		return;

	if (request->pool == POOL_CQ && !request->fields[0].asked)
		report_finding(report, "cqe", "a CQ needs at least one entry");
	if (request->pool == POOL_CQ &&
	    request->cq.comp_vector >= (uint32_t)report->device.context->num_comp_vectors)
		report_finding(report, "num_comp_vectors",
			       "comp_vector %d is out of range (0 to %d)", request->cq.comp_vector,
			       report->device.context->num_comp_vectors - 1);
	/* Some drivers answer EINVAL for a full table. */
	if (is_shortage(report->error) ? !find_queue_shortage(report) :
					 find_full_pool(report, request->pool)) {
		find_advertised_limits(report);
		return;
	}

	other_findings = report->finding_count;
	search(report);
	find_advertised_limits(report);
	if (request->pool == POOL_QP && !other_findings)
		find_send_queue_rule(report);
	if (!report->finding_count && report->remedy_count && !*report->kernel.reason)
		report_finding(report, "unadvertised",
			       "the sizes are within what is advertised, but the driver takes less");
}

/* Finds the first byte of the region that the process could not itself use in that way. */
static void find_bad_page(struct report *report, const struct registration *region)
{
	unsigned int writing = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
			       IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;
	uint64_t start = (uintptr_t)region->start, good = start, from, to;
	FILE *maps = fopen("/proc/self/maps", "re");
	const char *problem = "is not mapped";
	char rights[5];

	if (!maps)
		return;
	while (fscanf(maps, "%" SCNx64 "-%" SCNx64 " %4s%*[^\n]", &from, &to, rights) == 3 &&
	       from <= good) {
		if (to <= good)
			continue;
		if (rights[0] != 'r') {
			problem = "is not readable";
			break;
		}
		if (rights[1] != 'w' && region->access & writing) {
			problem = "is read-only, and the access flags allow writing";
			break;
		}
		good = to;
	}
	fclose(maps);
	if (good - start < region->length)
		report_finding(report, "mapping", "the page at %#" PRIx64 ", %s bytes in, %s", good,
			       number_text(good - start), problem);
}

static void find_region_shortage(struct report *report, const struct registration *region)
{
	const struct pool *mtt = &report->device.pools[POOL_MTT];
	uint64_t pages = pages_touched((uintptr_t)region->start, region->length);
	uint64_t block = mtt_block(&report->device, pages);
	char cost[80];

	if (kernel_says(report, "MTT table") || (pool_exists(mtt) && block > pool_free(mtt))) {
		snprintf(cost, sizeof(cost), "%" PRIu64 " pages take %" PRIu64 " entries", pages,
			 block);
		blame_mtt(report, cost);
	}
	if (pages > memlock_room() / PAGE_BYTES) {
		snprintf(cost, sizeof(cost), "this region takes %s more",
			 size_text(saturating_mul(pages, PAGE_BYTES)));
		blame_memlock(report, cost);
	}
}

void explain_region(struct report *report)
{
	const struct registration *region = &report->request.region;

	find_advertised_limits(report);
	if (!region->length)
		report_finding(report, "length", "a region needs at least one byte");
	if (region->access & (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC) &&
	    !(region->access & IBV_ACCESS_LOCAL_WRITE))
		report_finding(report, "access",
			       "remote write and atomic access need IBV_ACCESS_LOCAL_WRITE too");
	if (report->error == EFAULT) {
		find_bad_page(report, region);
		return;
	}
	if (find_full_pool(report, POOL_MPT))
		return;
	if (is_shortage(report->error))
		find_region_shortage(report, region);
	if (is_shortage(report->error) || region->length > report->device.attr.max_mr_size)
		search(report);
}
