/* SPDX-License-Identifier: GPL-2.0 */
/* Two ways to find a record that embeds a node: by a key, and by the addresses that it covers. */
#ifndef INDEX_H
#define INDEX_H

#include "base.h"

#define GOLDEN_RATIO 0x9e3779b97f4a7c15

/* The key is a number within a scope, such as a QP number on a device. */
struct map_node {
	struct map_node *next;
	const void *scope;
	uint64_t number;
};

struct map {
	struct map_node **buckets;
	unsigned int bits;
	size_t count;
};

/* A node that already has the key leaves the map. */
void map_add(struct map *map, struct map_node *node, const void *scope, uint64_t number);
/* Does nothing if the node is not in the map. */
void map_remove(struct map *map, struct map_node *node);

static inline struct map_node **map_bucket(const struct map *map, const void *scope,
					   uint64_t number)
{
	return &map->buckets[((uintptr_t)scope + number) * GOLDEN_RATIO >> (64 - map->bits)];
}

static inline struct map_node *map_find(const struct map *map, const void *scope, uint64_t number)
{
	struct map_node *node = map->count ? *map_bucket(map, scope, number) : NULL;

	while (node && (node->scope != scope || node->number != number))
		node = node->next;
	return node;
}

struct interval {
	struct range range;
	struct interval *left, *right;
	uint64_t last_end;	/* of its subtree */
};

/* These two return the new root. */
struct interval *interval_add(struct interval *root, struct interval *node);
struct interval *interval_remove(struct interval *root, struct interval *node);
/* Visits those that overlap @range until a visit returns true, and then does so too. */
bool intervals_visit(struct interval *root, struct range range,
		     bool (*visit)(struct interval *node, void *arg), void *arg);

#endif
