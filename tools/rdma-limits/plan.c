// SPDX-License-Identifier: GPL-2.0
/*
 * "rdma-limits plan": adds up what a workload takes of each resource. A region's cost follows
 * from its size; a queue's is measured on one that we create, since each provider lays out its
 * rings in its own way.
 *
 * MTT blocks are powers of two from a buddy allocator, so they fit whenever their sum does,
 * unless blocks that were freed have left holes.
 */
#include <stdarg.h>

#include "commands.h"
#include "memory.h"
#include "search.h"
#include "workload.h"

/* The resources are the device's pools, and the bytes that a process may pin. */
#define MEMLOCK		MAX_POOLS
#define RESOURCES	(MAX_POOLS + 1)
/* A need that has saturated. It has the value of an unlimited supply, but exceeds any. */
#define OVERFLOWED	UINT64_MAX
#define MAX_NOTES	(MAX_ITEMS + RESOURCES + 4)

struct cost {
	uint64_t of[RESOURCES];
};

struct plan {
	struct device *device;
	const struct workload *workload;
	const struct options *options;

	struct cost each[MAX_ITEMS], needed, free;
	bool fits;
	bool hopeless;		/* no setting makes it fit */
	const char *binds;
	uint64_t count_that_fits;	/* of a workload with one item */

	char modprobe_options[256];
	uint64_t memlock_kib;
	char notes[MAX_NOTES][320];
	unsigned int note_count;
};

static void __attribute__((format(printf, 2, 3))) note(struct plan *plan, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(plan->notes[plan->note_count++], sizeof(*plan->notes), format, arguments);
	va_end(arguments);
}

static const char *resource_name(const struct plan *plan, unsigned int resource)
{
	return resource == MEMLOCK ? "memlock" : plan->device->pools[resource].name;
}

/* One such object is too large already, whatever the tables hold. */
static void rule_out(struct plan *plan, const char *limit)
{
	plan->hopeless = true;
	plan->binds = plan->binds ?: limit;
	plan->count_that_fits = 0;
}

static uint64_t region_block(const struct plan *plan, const struct item *item, bool unaligned)
{
	return mtt_block(plan->device, pages_touched(unaligned ? PAGE_BYTES - 1 : 0, item->size));
}

static void cost_region(struct plan *plan, const struct item *item, struct cost *cost)
{
	const struct device *device = plan->device;
	bool unaligned = plan->options->unaligned;
	uint64_t pages = pages_touched(unaligned ? PAGE_BYTES - 1 : 0, item->size);

	cost->of[MEMLOCK] = saturating_mul(pages, PAGE_BYTES);
	if (pool_exists(&device->pools[POOL_MTT]))
		cost->of[POOL_MTT] = region_block(plan, item, unaligned);

	if (item->size > device->attr.max_mr_size) {
		rule_out(plan, "max_mr_size");
		note(plan, "A region of %s exceeds max_mr_size, %s.", size_text(item->size),
		     size_text(device->attr.max_mr_size));
	} else if (cost->of[POOL_MTT] && cost->of[POOL_MTT] < region_block(plan, item, true)) {
		note(plan,
		     "A region of %s that is not page-aligned takes twice the MTT entries; --unaligned plans for that.",
		     size_text(item->size));
	}
}

static struct cost usage_now(struct device *device)
{
	struct cost usage = { .of[MEMLOCK] = memory_pinned() };

	device_refresh(device);
	for (unsigned int i = 0; i < device->pool_count; i++)
		usage.of[i] = device->pools[i].used;
	return usage;
}

/*
 * Takes the least of a few trials: the first may also pin a page that many queues share, and
 * other programs change the counts too.
 */
static bool measure(struct device *device, const struct request *request, struct cost *cost)
{
	struct sizes sizes = sizes_asked(request);
	struct cost before = usage_now(device);
	void *objects[3];
	unsigned int made;

	for (made = 0; made < ARRAY_SIZE(objects); made++) {
		struct cost after;

		objects[made] = request->create(request, &sizes);
		if (!objects[made])
			break;
		after = usage_now(device);
		for (unsigned int i = 0; i < RESOURCES; i++) {
			uint64_t taken = saturating_sub(after.of[i], before.of[i]);

			if (i != request->pool)
				cost->of[i] = made ? MIN(cost->of[i], taken) : taken;
		}
		before = after;
		if (cost->of[MEMLOCK] > memory_available() / 16) {
			made++;
			break;
		}
	}
	for (unsigned int i = 0; i < made; i++)
		request->destroy(objects[i]);
	return made;
}

static void explain_depth(struct plan *plan, const struct item *item, const struct request *request)
{
	struct remedy remedies[MAX_FIELDS];
	uint64_t depth;

	if (!search_remedies(request, remedies)) {
		rule_out(plan, "unsupported");
		note(plan, "The card refuses the smallest such queue too.");
		return;
	}
	depth = remedies->sizes.of[0];
	rule_out(plan, request->fields[0].name);
	if (item->kind == POOL_QP)
		note(plan,
		     "The card refuses an RC QP of depth %s; max_send_wr %s with max_recv_wr %s passes.",
		     number_text(item->size), number_text(depth),
		     number_text(remedies->sizes.of[RECV_WR]));
	else
		note(plan, "The card refuses a depth of %" PRIu64 "; %" PRIu64 " passes.",
		     item->size, depth);
}

/* For a queue that was refused for want of something that this plan accounts for. */
static bool guess_cost(struct plan *plan, const struct item *item, const struct request *request,
		       struct cost *cost)
{
	bool may_be_memlock = errno == ENOMEM && plan->free.of[MEMLOCK] != UNKNOWN;
	const struct device *device = plan->device;
	struct softhca_refusal refusal;

	take_refusal(device->context, &refusal);
	if (!may_be_memlock && pool_free(&device->pools[item->kind]) &&
	    !strstr(refusal.reason, "exhausted") && !strstr(refusal.reason, "MTT table"))
		return false;

	cost->of[MEMLOCK] = ring_bytes_at_most(request);
	if (pool_exists(&device->pools[POOL_MTT]))
		cost->of[POOL_MTT] = mtt_block(device, cost->of[MEMLOCK] / PAGE_BYTES);
	/* Some providers register each ring as a region. */
	cost->of[POOL_MPT] = !strcmp(refusal.call, "reg_mr");
	note(plan, "There is no room for a trial, so the rings of %s are a generous estimate.",
	     item->text);
	return true;
}

static void cost_queue(struct plan *plan, const struct bench *bench, const struct item *item,
		       struct cost *cost)
{
	struct request request = item->kind == POOL_QP ? bench_qp(bench, IBV_QPT_RC, item->size) :
				 item->kind == POOL_CQ ? bench_cq(bench, item->size) :
							 bench_srq(bench, item->size);
	const struct field *depth = &request.fields[0];

	if (depth->asked > depth->limit) {
		rule_out(plan, depth->limit_name);
		note(plan, "A depth of %" PRIu64 " exceeds %s %" PRIu64 ".", depth->asked,
		     depth->limit_name, depth->limit);
		return;
	}
	if (plan->options->no_probe || depth->asked > search_ceiling(depth)) {
		note(plan, "The rings of %s were not tried, and are not counted.", item->text);
		return;
	}
	if (!measure(plan->device, &request, cost) && !guess_cost(plan, item, &request, cost))
		explain_depth(plan, item, &request);
}

static void add_up(struct plan *plan)
{
	const struct workload *workload = plan->workload;
	struct bench bench = { .device = plan->device };

	for (unsigned int i = 0; i < workload->count; i++) {
		const struct item *item = &workload->items[i];
		struct cost *each = &plan->each[i];

		each->of[item->kind] = 1;
		if (item->kind == POOL_MPT) {
			cost_region(plan, item, each);
		} else {
			if (!bench.pd && !bench.cq && !plan->options->no_probe)
				bench = bench_open(plan->device);
			cost_queue(plan, &bench, item, each);
		}
		for (unsigned int r = 0; r < RESOURCES; r++) {
			uint64_t all = saturating_mul(item->count, each->of[r]);

			plan->needed.of[r] = saturating_add(plan->needed.of[r], all);
		}
	}
	bench_close(&bench);
}

static bool is_short(const struct plan *plan, unsigned int resource)
{
	return plan->needed.of[resource] == OVERFLOWED ||
	       plan->needed.of[resource] > plan->free.of[resource];
}

/* What binds is the resource that runs out first. */
static void judge(struct plan *plan)
{
	double tightest = 1;

	plan->fits = !plan->hopeless;
	for (unsigned int r = 0; r < RESOURCES && !plan->hopeless; r++) {
		double share;

		if (!is_short(plan, r))
			continue;
		plan->fits = false;
		share = (double)plan->free.of[r] / plan->needed.of[r];
		if (share >= tightest && plan->binds)
			continue;
		tightest = share;
		plan->binds = resource_name(plan, r);
		if (plan->workload->count == 1)
			plan->count_that_fits = plan->free.of[r] / plan->each->of[r];
	}
}

static void add_option(struct plan *plan, const char *name, uint64_t value)
{
	size_t length = strlen(plan->modprobe_options);

	snprintf(plan->modprobe_options + length, sizeof(plan->modprobe_options) - length,
		 "%s%s=%" PRIu64, length ? " " : "", name, value);
}

/* Sizes a table for the workload on top of what is reserved and in use, and never shrinks it. */
static void size_table(struct plan *plan, unsigned int resource)
{
	const struct device *device = plan->device;
	const struct pool *pool = &device->pools[resource];
	unsigned int order = table_order(pool);
	uint64_t taken = saturating_sub(table_size(device, pool, order), plan->free.of[resource]);

	/* A margin for the firmware and the kernel's own queues. */
	if (pool->used == UNKNOWN)
		taken += plan->needed.of[resource] / 16;
	while (table_size(device, pool, order) < saturating_add(taken, plan->needed.of[resource])) {
		if (order++ < pool->sizing->max_order)
			continue;
		plan->hopeless = true;
		note(plan, "%s is too small even at its largest, which gives %" PRIu64 " entries.",
		     pool->parameter, table_size(device, pool, pool->sizing->max_order));
		return;
	}
	add_option(plan, pool->parameter, pool->sizing->logarithmic ? order : 1ULL << order);
	if (resource == POOL_MTT)
		add_option(plan, "log_mtts_per_seg", device->log_mtts_per_seg);
}

/* The line names every table that the workload uses, so that it holds whatever else is set. */
static void find_settings(struct plan *plan)
{
	const struct device *device = plan->device;
	bool reload = false;

	if (plan->needed.of[MEMLOCK] == OVERFLOWED)
		plan->hopeless = true;
	for (unsigned int r = 0; r < device->pool_count; r++) {
		const struct pool *pool = &device->pools[r];

		reload |= is_short(plan, r);
		if (plan->needed.of[r] && pool->sizing) {
			size_table(plan, r);
		} else if (is_short(plan, r)) {
			plan->hopeless = true;
			note(plan, "No module parameter raises the %s pool.", pool->name);
		}
	}
	if (!reload || plan->hopeless)
		*plan->modprobe_options = '\0';
	if (is_short(plan, MEMLOCK) && !plan->hopeless)
		plan->memlock_kib = plan->needed.of[MEMLOCK] >> 10;
}

static struct word need_word(unsigned int resource, uint64_t need)
{
	if (resource == MEMLOCK)
		return need == OVERFLOWED ? (struct word){ "over 16 EiB" } : size_word(need);
	return need == OVERFLOWED ? (struct word){ "over 2^64" } : number_word(need);
}

static void add_caveats(struct plan *plan)
{
	if (plan->needed.of[POOL_MTT] && plan->device->pools[POOL_MTT].used == UNKNOWN)
		note(plan,
		     "The kernel does not tell how many MTT entries are taken, so fewer are free.");
	if (plan->needed.of[MEMLOCK] > memory_total())
		note(plan,
		     "This pins %s and the machine has %s, which is enough only if regions overlap.",
		     need_word(MEMLOCK, plan->needed.of[MEMLOCK]).text, size_text(memory_total()));
}

static void print_resources(const struct plan *plan)
{
	bool one = plan->workload->count == 1;

	printf("  %-8s %12s %14s %14s  %s\n", "resource", one ? "each" : "", "needed", "free",
	       "set by");
	for (unsigned int r = 0; r < RESOURCES; r++) {
		struct word (*format)(uint64_t) = r == MEMLOCK ? size_word : number_word;

		if (!plan->needed.of[r])
			continue;
		printf("  %-8s %12s %14s %14s", resource_name(plan, r),
		       one ? need_word(r, plan->each->of[r]).text : "",
		       need_word(r, plan->needed.of[r]).text, format(plan->free.of[r]).text);
		if (r == MEMLOCK)
			fputs("  ulimit -l", stdout);
		else if (*plan->device->pools[r].parameter)
			printf("  %s=%s", plan->device->pools[r].parameter,
			       number_text(plan->device->pools[r].setting));
		puts(is_short(plan, r) ? "  (too small)" : "");
	}
}

static void print_text(const struct plan *plan)
{
	const struct device *device = plan->device;

	printf("%s: ", device->name);
	for (unsigned int i = 0; i < plan->workload->count; i++)
		printf("%s%s", i ? " and " : "", plan->workload->items[i].text);
	if (plan->fits)
		puts(": fits");
	else if (plan->count_that_fits && plan->count_that_fits != UNKNOWN)
		printf(": does not fit; %s binds after %" PRIu64 "\n", plan->binds,
		       plan->count_that_fits);
	else
		printf(": does not fit; %s binds\n", plan->binds);

	print_resources(plan);
	for (unsigned int i = 0; i < plan->note_count; i++)
		printf("  %s\n", plan->notes[i]);
	if (*plan->modprobe_options)
		printf("  Put this in /etc/modprobe.d/%s.conf, and reload the module:\n"
		       "    options %s %s\n",
		       device->module, device->module, plan->modprobe_options);
	if (plan->memlock_kib)
		printf("  Raise the limit on locked memory to at least:\n"
		       "    ulimit -l %" PRIu64 "\n",
		       plan->memlock_kib);
}

static void print_json(const struct plan *plan, struct json *json)
{
	json_open(json, NULL, '{');
	json_string(json, "device", plan->device->name);
	json_bool(json, "fits", plan->fits);
	json_string(json, "binds", plan->binds);
	json_number(json, "count_that_fits", plan->count_that_fits);
	json_open(json, "resources", '{');
	for (unsigned int r = 0; r < RESOURCES; r++) {
		if (!plan->needed.of[r])
			continue;
		json_open(json, resource_name(plan, r), '{');
		json_number(json, "needed", plan->needed.of[r]);
		json_bool(json, "too_small", is_short(plan, r));
		json_number(json, "free", plan->free.of[r]);
		json_close(json, '}');
	}
	json_close(json, '}');
	json_string(json, "module", plan->device->module);
	json_string(json, "options", plan->modprobe_options);
	json_number(json, "memlock_kib", plan->memlock_kib ?: UNKNOWN);
	json_open(json, "notes", '[');
	for (unsigned int i = 0; i < plan->note_count; i++)
		json_string(json, NULL, plan->notes[i]);
	json_close(json, ']');
	json_close(json, '}');
}

bool plan(struct device *device, const struct workload *workload, const struct options *options,
	  struct json *json)
{
	struct plan plan = {
		.device = device, .workload = workload, .options = options,
		.free.of[MEMLOCK] = memlock_room(), .count_that_fits = UNKNOWN,
	};

	for (unsigned int r = 0; r < device->pool_count; r++)
		plan.free.of[r] = pool_free(&device->pools[r]);
	add_up(&plan);
	judge(&plan);
	find_settings(&plan);
	add_caveats(&plan);

	if (json)
		print_json(&plan, json);
	else
		print_text(&plan);
	return plan.fits;
}
