// SPDX-License-Identifier: GPL-2.0
/* "rdma-limits show": each limit as advertised, beside what can be had now. */
#include <glob.h>

#include "commands.h"
#include "memory.h"
#include "search.h"

#define SHARED_SHALLOW 16

static const struct {
	const char *name;
	enum ibv_qp_type type;
} qp_types[] = {
	{ "RC", IBV_QPT_RC },
	{ "UC", IBV_QPT_UC },
	{ "UD", IBV_QPT_UD },
	{ "XRC", IBV_QPT_XRC_SEND },
};

static const uint64_t region_sizes[] = { 4 << 10, 100 << 10, 1 << 20, 1 << 30 };

/* The largest value of each field that passes while the others are at their least. */
struct queue_limits {
	struct request request;
	bool supported;
	uint64_t largest[MAX_FIELDS];
	bool more_untried[MAX_FIELDS];
};

struct survey {
	const struct device *device;
	struct queue_limits qps[ARRAY_SIZE(qp_types)], cq, srq;
	/* If an RC QP cannot have both its deepest queues: the receives beside so many sends. */
	bool shared_work_queue;
	uint64_t sends[2], receives[2];
	struct softhca_refusal sharing;

	uint64_t longest_region;
	const char *longest_region_limit;
	uint64_t regions[ARRAY_SIZE(region_sizes)];
	const char *regions_limit[ARRAY_SIZE(region_sizes)];
};

static void survey_queue(struct queue_limits *limits, struct request request, bool probe)
{
	struct sizes least = sizes_asked(&request);

	limits->request = request;
	limits->supported = probe && request_passes(&request, &least);
	for (unsigned int i = 0; i < request.count; i++) {
		const struct field *field = &request.fields[i];
		uint64_t top = search_ceiling(field);

		limits->largest[i] = UNKNOWN;
		/* An XRC initiator has no receive queue. */
		if (!limits->supported || (!field->asked && i != INLINE_DATA))
			continue;
		limits->largest[i] = search_largest(&request, least, i, top);
		limits->more_untried[i] = limits->largest[i] == top && top < field->most;
	}
}

static void survey_sharing(struct survey *survey)
{
	const struct queue_limits *rc = &survey->qps[0];
	struct sizes sizes = sizes_asked(&rc->request);

	if (!rc->supported || rc->more_untried[SEND_WR] || rc->more_untried[RECV_WR])
		return;
	sizes.of[SEND_WR] = rc->largest[SEND_WR];
	sizes.of[RECV_WR] = rc->largest[RECV_WR];
	take_refusal(survey->device->context, &survey->sharing);
	if (request_passes(&rc->request, &sizes))
		return;
	take_refusal(survey->device->context, &survey->sharing);

	survey->shared_work_queue = true;
	survey->sends[0] = rc->largest[SEND_WR];
	survey->sends[1] = MIN(rc->largest[SEND_WR], SHARED_SHALLOW);
	sizes.of[RECV_WR] = 1;
	for (unsigned int i = 0; i < ARRAY_SIZE(survey->sends); i++) {
		sizes.of[SEND_WR] = survey->sends[i];
		survey->receives[i] = search_largest(&rc->request, sizes, RECV_WR,
						     rc->largest[RECV_WR]);
	}
}

static uint64_t count_regions(const struct device *device, uint64_t size, const char **limit)
{
	const struct pool *mtt = &device->pools[POOL_MTT];
	uint64_t count = pool_free(&device->pools[POOL_MPT]), pages = pages_touched(0, size);
	uint64_t room = memlock_room();

	*limit = "mpt";
	if (size > device->attr.max_mr_size) {
		*limit = "max_mr_size";
		return 0;
	}
	if (pool_exists(mtt) && pool_free(mtt) / mtt_block(device, pages) < count) {
		count = pool_free(mtt) / mtt_block(device, pages);
		*limit = "mtt";
	}
	if (room != UNKNOWN && room / PAGE_BYTES / pages < count) {
		count = room / PAGE_BYTES / pages;
		*limit = "memlock";
	}
	return count;
}

static void survey_device(struct survey *survey, bool probe)
{
	const struct device *device = survey->device;
	struct bench bench = { .device = device };

	survey->longest_region = longest_region(device, 0, &survey->longest_region_limit);
	for (unsigned int i = 0; i < ARRAY_SIZE(region_sizes); i++)
		survey->regions[i] = count_regions(device, region_sizes[i],
						   &survey->regions_limit[i]);

	if (probe)
		bench = bench_open(device);
	for (unsigned int i = 0; i < ARRAY_SIZE(qp_types); i++) {
		/* Some providers take any type, and fail later. */
		bool offered = qp_types[i].type != IBV_QPT_XRC_SEND ||
			       device->attr.device_cap_flags & IBV_DEVICE_XRC;

		survey_queue(&survey->qps[i], bench_qp(&bench, qp_types[i].type, 1),
			     probe && offered);
	}
	survey_sharing(survey);
	survey_queue(&survey->cq, bench_cq(&bench, 1), probe);
	survey_queue(&survey->srq, bench_srq(&bench, 1), probe && device->attr.max_srq);
	bench_close(&bench);
}

static void print_pools(const struct device *device)
{
	printf("\n%-9s %-24s %10s %9s %9s %7s  %s\n", "Per card", "advertised", "limit", "used",
	       "peak", "refused", "set by");
	for (const struct pool *pool = device->pools; pool < device->pools + device->pool_count;
	     pool++) {
		char advertised[NAME_LENGTH] = "-";

		if (!pool_exists(pool))
			continue;
		if (pool->attribute)
			snprintf(advertised, sizeof(advertised), "%s %" PRIu64, pool->attribute,
				 pool->advertised);
		printf("  %-7s %-24s %10s %9s %9s %7s", pool->name, advertised,
		       number_text(pool->limit), number_text(pool->used), number_text(pool->peak),
		       number_text(pool->refused));
		if (*pool->parameter)
			printf("  %s=%s", pool->parameter, number_text(pool->setting));
		putchar('\n');
	}
}

/* One row for each field, and one column for each of @count kinds of queue. */
static void print_queues(const struct queue_limits *kinds, unsigned int count)
{
	for (unsigned int i = 0; i < kinds->request.count; i++) {
		const struct field *field = &kinds->request.fields[i];
		char advertised[NAME_LENGTH] = "-";

		if (field->limit_name)
			snprintf(advertised, sizeof(advertised), "%s %" PRIu64, field->limit_name,
				 field->limit);
		printf("  %-18s %-24s", field->name, advertised);
		for (const struct queue_limits *kind = kinds; kind < kinds + count; kind++)
			printf(" %*s%s", 8 - kind->more_untried[i], number_text(kind->largest[i]),
			       kind->more_untried[i] ? "+" : "");
		putchar('\n');
	}
}

static void print_heading(const char *title, const char *column)
{
	printf("\n%-20s %-24s %8s\n", title, "advertised", column);
}

static void print_qps(const struct survey *survey)
{
	const struct ibv_device_attr *attr = &survey->device->attr;

	printf("\n%-20s %-24s", "Per QP", "advertised");
	for (unsigned int i = 0; i < ARRAY_SIZE(qp_types); i++)
		printf(" %8s", qp_types[i].name);
	putchar('\n');
	print_queues(survey->qps, ARRAY_SIZE(qp_types));
	printf("  %-18s max_qp_init_rd_atom %d\n", "max_rd_atomic", attr->max_qp_init_rd_atom);
	printf("  %-18s max_qp_rd_atom %d\n", "max_dest_rd_atomic", attr->max_qp_rd_atom);
	if (!survey->shared_work_queue)
		return;
	printf("  Sends and receives share one budget: %s with %s fit, or %s with %s.\n",
	       number_text(survey->sends[0]), number_text(survey->receives[0]),
	       number_text(survey->sends[1]), number_text(survey->receives[1]));
	if (*survey->sharing.reason)
		printf("  Of both at their deepest, the kernel says: %s\n", survey->sharing.reason);
}

static void print_regions(const struct survey *survey)
{
	printf("\n%-20s %10s  %s\n", "Regions", "fit now", "bound by");
	for (unsigned int i = 0; i < ARRAY_SIZE(region_sizes); i++)
		printf("  of %-15s %10s  %s\n", size_text(region_sizes[i]),
		       number_text(survey->regions[i]), survey->regions_limit[i]);
	printf("  %-18s %10s  %s\n", "the longest", size_text(survey->longest_region),
	       survey->longest_region_limit);
	printf("  %-18s %10s\n", "ulimit -l", size_text(memlock_limit()));
}

/* Prints the parameters of the device's module as NAME=VALUE, or as members of @json. */
static void list_parameters(const struct device *device, struct json *json)
{
	char pattern[PATH_MAX], value[128];
	glob_t found;

	snprintf(pattern, sizeof(pattern), "/sys/module/%s/parameters/*", device->module);
	if (glob(pattern, 0, NULL, &found))
		return;
	if (!json)
		printf("\nParameters of %s\n", device->module);
	for (char **path = found.gl_pathv; *path; path++) {
		if (!module_parameter(device->module, basename(*path), value, sizeof(value)))
			continue;
		if (json)
			json_string(json, basename(*path), value);
		else
			printf("  %s=%s\n", basename(*path), value);
	}
	globfree(&found);
}

static void print_text(const struct survey *survey)
{
	const struct device *device = survey->device;

	printf("%s: %s", device->name, *device->model ? device->model : "RDMA device");
	if (*device->pci_address)
		printf(" at PCI %s", device->pci_address);
	if (*device->module)
		printf(", module %s", device->module);
	putchar('\n');

	print_pools(device);
	print_qps(survey);
	print_heading("Per CQ", "passes");
	print_queues(&survey->cq, 1);
	if (device->attr.max_srq) {
		print_heading("Per SRQ", "passes");
		print_queues(&survey->srq, 1);
	}
	print_regions(survey);
	list_parameters(device, NULL);
}

static void emit_pools(struct json *json, const struct device *device)
{
	json_open(json, "pools", '{');
	for (const struct pool *pool = device->pools; pool < device->pools + device->pool_count;
	     pool++) {
		if (!pool_exists(pool))
			continue;
		json_open(json, pool->name, '{');
		json_string(json, "attribute", pool->attribute);
		json_number(json, "advertised", pool->advertised);
		json_number(json, "limit", pool->limit);
		json_number(json, "used", pool->used);
		json_number(json, "peak", pool->peak);
		json_number(json, "refused", pool->refused);
		json_string(json, "parameter", pool->parameter);
		json_close(json, '}');
	}
	json_close(json, '}');
}

static void emit_queue(struct json *json, const char *key, const struct queue_limits *limits)
{
	json_open(json, key, '{');
	for (unsigned int i = 0; i < limits->request.count; i++) {
		const struct field *field = &limits->request.fields[i];

		json_open(json, field->name, '{');
		json_string(json, "attribute", field->limit_name);
		json_number(json, "advertised", field->limit);
		json_number(json, "passes", limits->largest[i]);
		json_bool(json, "more_untried", limits->more_untried[i]);
		json_close(json, '}');
	}
	json_close(json, '}');
}

static void emit_regions(struct json *json, const struct survey *survey)
{
	json_open(json, "regions", '[');
	for (unsigned int i = 0; i < ARRAY_SIZE(region_sizes); i++) {
		json_open(json, NULL, '{');
		json_number(json, "size", region_sizes[i]);
		json_number(json, "count", survey->regions[i]);
		json_string(json, "binds", survey->regions_limit[i]);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_open(json, "longest_region", '{');
	json_number(json, "size", survey->longest_region);
	json_string(json, "binds", survey->longest_region_limit);
	json_close(json, '}');
	json_number(json, "memlock", memlock_limit());
}

static void print_json(const struct survey *survey, struct json *json)
{
	const struct device *device = survey->device;

	json_open(json, NULL, '{');
	json_string(json, "device", device->name);
	json_string(json, "model", device->model);
	json_string(json, "pci", device->pci_address);
	json_string(json, "module", device->module);
	emit_pools(json, device);

	json_open(json, "qp", '{');
	for (unsigned int i = 0; i < ARRAY_SIZE(qp_types); i++)
		emit_queue(json, qp_types[i].name, &survey->qps[i]);
	json_close(json, '}');
	json_number(json, "max_qp_init_rd_atom", device->attr.max_qp_init_rd_atom);
	json_number(json, "max_qp_rd_atom", device->attr.max_qp_rd_atom);
	json_open(json, "shared_work_queue", '[');
	for (unsigned int i = 0; survey->shared_work_queue && i < ARRAY_SIZE(survey->sends); i++) {
		json_open(json, NULL, '{');
		json_number(json, "max_send_wr", survey->sends[i]);
		json_number(json, "max_recv_wr", survey->receives[i]);
		json_close(json, '}');
	}
	json_close(json, ']');
	emit_queue(json, "cq", &survey->cq);
	emit_queue(json, "srq", &survey->srq);

	emit_regions(json, survey);
	json_open(json, "parameters", '{');
	list_parameters(device, json);
	json_close(json, '}');
	json_close(json, '}');
}

void show(struct device *device, const struct options *options, struct json *json)
{
	struct survey survey = { .device = device };

	survey_device(&survey, !options->no_probe);
	if (json)
		print_json(&survey, json);
	else
		print_text(&survey);
}
