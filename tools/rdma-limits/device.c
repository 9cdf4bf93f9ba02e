// SPDX-License-Identifier: GPL-2.0
#include <dirent.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>

#include "device.h"
#include "memory.h"

/* The kernel's own ib_mthca and the vendor's mlx4_core have the same parameters as ours. */
static const struct sizing sizings[] = {
	{ "ib_mthca", "num_qp", POOL_QP, false, 24 },
	{ "ib_mthca", "num_cq", POOL_CQ, false, 24 },
	{ "ib_mthca", "num_mcg", POOL_MCG, false, 24 },
	{ "ib_mthca", "num_mpt", POOL_MPT, false, 24 },
	{ "ib_mthca", "num_mtt", POOL_MTT, false, 30 },
	{ "mlx4_core", "log_num_qp", POOL_QP, true, 23 },
	{ "mlx4_core", "log_num_cq", POOL_CQ, true, 24 },
	{ "mlx4_core", "log_num_srq", POOL_SRQ, true, 23 },
	{ "mlx4_core", "log_num_mpt", POOL_MPT, true, 24 },
	{ "mlx4_core", "log_num_mtt", POOL_MTT, true, 30 },
};

/* Reads the first line of a file, which is empty if that fails. */
static bool __attribute__((format(printf, 3, 4)))
read_line(char *line, size_t size, const char *path_format, ...)
{
	char path[PATH_MAX];
	va_list arguments;
	FILE *file;
	bool found;

	va_start(arguments, path_format);
	vsnprintf(path, sizeof(path), path_format, arguments);
	va_end(arguments);

	file = fopen(path, "re");
	found = file && fgets(line, size, file);
	line[found ? strcspn(line, "\n") : 0] = '\0';
	if (file)
		fclose(file);
	return found;
}

static uint64_t parse_number(const char *text)
{
	char *end;
	uint64_t number = strtoull(text, &end, 10);

	return end == text || *end || *text == '-' ? UNKNOWN : number;
}

static const char *sysfs_path(const struct device *device)
{
	return device->context->device->ibdev_path;
}

static void read_link_name(const struct device *device, const char *link, char *name)
{
	char path[PATH_MAX], target[PATH_MAX] = "";

	snprintf(path, sizeof(path), "%s/%s", sysfs_path(device), link);
	if (readlink(path, target, sizeof(target) - 1) > 0)
		snprintf(name, NAME_LENGTH, "%s", basename(target));
}

bool module_parameter(const char *module, const char *name, char *value, size_t size)
{
	return read_line(value, size, "/sys/module/%s/parameters/%s", module, name);
}

static uint64_t numeric_parameter(const struct device *device, const char *name)
{
	char value[NAME_LENGTH];

	module_parameter(device->module, name, value, sizeof(value));
	return parse_number(value);
}

static uint64_t pool_figure(const struct device *device, const struct pool *pool, const char *file)
{
	char line[NAME_LENGTH];

	read_line(line, sizeof(line), "%s/resources/%s/%s", sysfs_path(device), pool->name, file);
	return parse_number(line);
}

static struct pool *find_pool(struct device *device, const char *name)
{
	struct pool *pool;

	for (pool = device->pools; pool < device->pools + device->pool_count; pool++)
		if (!strcmp(pool->name, name))
			return pool;
	if (device->pool_count == MAX_POOLS || strlen(name) >= sizeof(pool->name))
		return NULL;
	device->pool_count++;
	strcpy(pool->name, name);
	pool->advertised = UNKNOWN;
	pool->limit = UNKNOWN;
	pool->setting = UNKNOWN;
	return pool;
}

static void add_known_pools(struct device *device)
{
	const struct ibv_device_attr *attr = &device->attr;
	const struct {
		const char *name, *attribute;
		int advertised;
	} known[KNOWN_POOLS] = {
		[POOL_QP] = { "qp", "max_qp", attr->max_qp },
		[POOL_CQ] = { "cq", "max_cq", attr->max_cq },
		[POOL_SRQ] = { "srq", "max_srq", attr->max_srq },
		[POOL_PD] = { "pd", "max_pd", attr->max_pd },
		[POOL_AH] = { "ah", "max_ah", attr->max_ah },
		[POOL_MCG] = { "mcg", "max_mcast_grp", attr->max_mcast_grp },
		[POOL_MPT] = { "mpt", "max_mr", attr->max_mr },
		[POOL_MTT] = { "mtt", NULL, 0 },
	};

	for (unsigned int i = 0; i < KNOWN_POOLS; i++) {
		struct pool *pool = find_pool(device, known[i].name);

		pool->attribute = known[i].attribute;
		if (pool->attribute) {
			pool->advertised = known[i].advertised;
			pool->limit = known[i].advertised;
		}
	}
}

static void add_sizings(struct device *device)
{
	uint64_t log_mtts_per_seg = numeric_parameter(device, "log_mtts_per_seg");

	device->log_mtts_per_seg = log_mtts_per_seg < 8 ? log_mtts_per_seg : 0;
	for (const struct sizing *sizing = sizings; sizing < sizings + ARRAY_SIZE(sizings);
	     sizing++) {
		struct pool *pool = &device->pools[sizing->pool];
		uint64_t setting;

		if (strcmp(sizing->module, device->module))
			continue;
		/* 0 leaves the size to the driver, which does not tell. */
		setting = numeric_parameter(device, sizing->parameter);
		if (!setting || setting > (sizing->logarithmic ? 32 : UINT32_MAX))
			continue;
		strcpy(pool->parameter, sizing->parameter);
		pool->setting = setting;
		pool->sizing = sizing;
		if (pool->limit == UNKNOWN)
			pool->limit = table_size(device, pool, table_order(pool));
	}
}

static void add_declared_pools(struct device *device)
{
	char path[PATH_MAX], parameter[NAME_LENGTH];
	const struct dirent *entry;
	DIR *folder;

	snprintf(path, sizeof(path), "%s/resources", sysfs_path(device));
	folder = opendir(path);
	if (!folder)
		return;
	while ((entry = readdir(folder))) {
		struct pool *pool = *entry->d_name == '.' ? NULL : find_pool(device, entry->d_name);

		if (!pool)
			continue;
		pool->limit = pool_figure(device, pool, "limit");
		read_line(parameter, sizeof(parameter), "%s/%s/parameter", path, pool->name);
		if (strchr(parameter, '.')) {
			strcpy(pool->parameter, strchr(parameter, '.') + 1);
			pool->setting = numeric_parameter(device, pool->parameter);
		}
	}
	closedir(folder);
}

void device_refresh(struct device *device)
{
	for (struct pool *pool = device->pools; pool < device->pools + device->pool_count; pool++) {
		pool->used = pool_figure(device, pool, "used");
		pool->peak = pool_figure(device, pool, "peak");
		pool->refused = pool_figure(device, pool, "refused");
	}
	if (device->pools[POOL_QP].used == UNKNOWN)
		device_count_objects(device);
}

int device_read(struct device *device, struct ibv_context *context)
{
	char bus[NAME_LENGTH] = "";
	int err;

	*device = (struct device){ .context = context,
				   .name = ibv_get_device_name(context->device) };
	err = ibv_query_device(context, &device->attr);
	if (err)
		return err;

	read_link_name(device, "device/driver/module", device->module);
	read_link_name(device, "device/subsystem", bus);
	if (!strcmp(bus, "pci"))
		read_link_name(device, "device", device->pci_address);
	read_line(device->model, sizeof(device->model), "%s/hca_type", sysfs_path(device));

	add_known_pools(device);
	add_sizings(device);
	add_declared_pools(device);
	device_refresh(device);
	return 0;
}

unsigned int table_order(const struct pool *pool)
{
	return pool->sizing->logarithmic ? pool->setting : order_of(pool->setting);
}

uint64_t table_size(const struct device *device, const struct pool *pool, unsigned int order)
{
	return 1ULL << (order + (pool->sizing->pool == POOL_MTT ? device->log_mtts_per_seg : 0));
}

uint64_t mtt_block(const struct device *device, uint64_t pages)
{
	return 1ULL << MAX(order_of(pages), device->log_mtts_per_seg);
}

uint64_t longest_region(const struct device *device, uint64_t start, const char **limit)
{
	const struct pool *mtt = &device->pools[POOL_MTT];
	uint64_t offset = start % PAGE_BYTES, room = memlock_room();
	uint64_t longest = device->attr.max_mr_size;

	*limit = "max_mr_size";
	if (pool_exists(mtt) && round_down_to_power(pool_free(mtt)) * PAGE_BYTES < longest) {
		longest = saturating_sub(round_down_to_power(pool_free(mtt)) * PAGE_BYTES, offset);
		*limit = "mtt";
	}
	if (room < longest) {
		longest = saturating_sub(room, offset);
		*limit = "memlock";
	}
	return longest;
}

void take_refusal(struct ibv_context *context, struct softhca_refusal *refusal)
{
	if (ioctl(context->cmd_fd, SOFTHCA_IOCTL_TAKE_REFUSAL, refusal))
		*refusal = (struct softhca_refusal){};
}

void set_probing(struct ibv_context *context, bool probing)
{
	ioctl(context->cmd_fd, SOFTHCA_IOCTL_SET_PROBING, (unsigned long)probing);
}
