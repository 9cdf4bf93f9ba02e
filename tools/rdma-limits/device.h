/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What can be read about a device without creating anything on it. softhca's core shows every
 * figure; on another core, those that it does not show are UNKNOWN.
 */
#ifndef DEVICE_H
#define DEVICE_H

#include <infiniband/verbs.h>
#include <softhca/refusal.h>

#include "units.h"

enum pool_id {
	POOL_QP,
	POOL_CQ,
	POOL_SRQ,
	POOL_PD,
	POOL_AH,
	POOL_MCG,
	POOL_MPT,
	POOL_MTT,
	KNOWN_POOLS,
	NO_POOL = KNOWN_POOLS,
};

#define MAX_POOLS	24
#define NAME_LENGTH	64

/* A module parameter that sizes a table, which has a power of two entries or MTT segments. */
struct sizing {
	const char *module;
	const char *parameter;
	enum pool_id pool;
	bool logarithmic;
	unsigned int max_order;
};

struct pool {
	char name[NAME_LENGTH];
	const char *attribute;	/* the one that advertises it, if any does */
	uint64_t advertised;
	uint64_t limit, used, peak, refused;

	char parameter[NAME_LENGTH];
	uint64_t setting;		/* the parameter's value */
	const struct sizing *sizing;	/* if we know what that value means */
};

struct device {
	struct ibv_context *context;
	const char *name;
	struct ibv_device_attr attr;
	char module[NAME_LENGTH];
	char pci_address[NAME_LENGTH];
	char model[NAME_LENGTH];
	unsigned int log_mtts_per_seg;

	/* The known pools come first, also those that the device lacks. */
	struct pool pools[MAX_POOLS];
	unsigned int pool_count;
};

/* Returns 0 or an errno. */
int device_read(struct device *device, struct ibv_context *context);
/* Reads how full the pools are again. */
void device_refresh(struct device *device);
/* Fills in pools[].used as far as the kernel's resource tracking goes. */
void device_count_objects(struct device *device);
bool module_parameter(const char *module, const char *name, char *value, size_t size);

/* The entries of @pool's table, reserved ones included, at 2^@order of its parameter's units. */
uint64_t table_size(const struct device *device, const struct pool *pool, unsigned int order);
unsigned int table_order(const struct pool *pool);
/* The MTT entries that a region of @pages takes. */
uint64_t mtt_block(const struct device *device, uint64_t pages);
/* The longest region that could begin at @start now, and the limit that makes it so. */
uint64_t longest_region(const struct device *device, uint64_t start, const char **limit);

/* Takes the kernel's reason for this thread's last refusal; it is empty if there is none. */
void take_refusal(struct ibv_context *context, struct softhca_refusal *refusal);
/* Keeps the refusals that a search provokes out of the kernel's log and counters. */
void set_probing(struct ibv_context *context, bool probing);

static inline bool pool_exists(const struct pool *pool)
{
	return pool->limit && pool->limit != UNKNOWN;
}

/*
 * Where use is not known, this is the most that can be free. An advertised limit leaves out the
 * firmware's share; one that we worked out from a parameter does not, so it is never all free.
 */
static inline uint64_t pool_free(const struct pool *pool)
{
	if (pool->limit == UNKNOWN)
		return UNKNOWN;
	if (pool->used == UNKNOWN)
		return pool->attribute ? pool->limit : pool->limit - 1;
	return saturating_sub(pool->limit, pool->used);
}

#endif
