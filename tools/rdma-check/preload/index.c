// SPDX-License-Identifier: GPL-2.0
/*
 * A chained hash table, and an interval tree that is balanced as a treap. A library for them
 * would be loaded into the program, and would use its allocator.
 */
#include "index.h"

static void link_node(struct map *map, struct map_node *node)
{
	struct map_node **bucket = map_bucket(map, node->scope, node->number);

	node->next = *bucket;
	*bucket = node;
}

static void grow(struct map *map)
{
	struct map old = *map;

	map->bits = MAX(old.bits + 1, 6);
	map->buckets = allocate(sizeof(*map->buckets) << map->bits);
	for (size_t i = 0; old.buckets && i < 1UL << old.bits; i++) {
		for (struct map_node *node = old.buckets[i], *next; node; node = next) {
			next = node->next;
			link_node(map, node);
		}
	}
	release(old.buckets);
}

void map_remove(struct map *map, struct map_node *node)
{
	if (!map->count)
		return;
	for (struct map_node **at = map_bucket(map, node->scope, node->number); *at;
	     at = &(*at)->next) {
		if (*at == node) {
			*at = node->next;
			map->count--;
			return;
		}
	}
}

void map_add(struct map *map, struct map_node *node, const void *scope, uint64_t number)
{
	struct map_node *older = map_find(map, scope, number);

	if (older)
		map_remove(map, older);
	if (!map->buckets || map->count >> map->bits)
		grow(map);
	node->scope = scope;
	node->number = number;
	link_node(map, node);
	map->count++;
}

/* Nodes are allocated at even distances, which one multiplication would leave in a pattern. */
static uint64_t priority(const struct interval *node)
{
	uint64_t mixed = (uintptr_t)node * GOLDEN_RATIO;

	return (mixed ^ mixed >> 32) * GOLDEN_RATIO;
}

static bool precedes(const struct interval *a, const struct interval *b)
{
	return a->range.start != b->range.start ? a->range.start < b->range.start : a < b;
}

static struct interval *update(struct interval *node)
{
	node->last_end = node->range.end;
	if (node->left)
		node->last_end = MAX(node->last_end, node->left->last_end);
	if (node->right)
		node->last_end = MAX(node->last_end, node->right->last_end);
	return node;
}

/* Into what precedes @at, and the rest. */
static void split(struct interval *root, const struct interval *at, struct interval **before,
		  struct interval **after)
{
	if (!root) {
		*before = NULL;
		*after = NULL;
	} else if (precedes(root, at)) {
		split(root->right, at, &root->right, after);
		*before = update(root);
	} else {
		split(root->left, at, before, &root->left);
		*after = update(root);
	}
}

static struct interval *join(struct interval *before, struct interval *after)
{
	if (!before || !after)
		return before ?: after;
	if (priority(before) > priority(after)) {
		before->right = join(before->right, after);
		return update(before);
	}
	after->left = join(before, after->left);
	return update(after);
}

struct interval *interval_add(struct interval *root, struct interval *node)
{
	struct interval *before, *after;

	node->left = NULL;
	node->right = NULL;
	split(root, node, &before, &after);
	return join(join(before, update(node)), after);
}

struct interval *interval_remove(struct interval *root, struct interval *node)
{
	if (root == node)
		return join(node->left, node->right);
	if (precedes(node, root))
		root->left = interval_remove(root->left, node);
	else
		root->right = interval_remove(root->right, node);
	return update(root);
}

bool intervals_visit(struct interval *root, struct range range,
		     bool (*visit)(struct interval *node, void *arg), void *arg)
{
	for (; root && root->last_end > range.start; root = root->right) {
		if (intervals_visit(root->left, range, visit, arg))
			return true;
		if (root->range.start >= range.end)
			break;
		if (ranges_overlap(root->range, range) && visit(root, arg))
			return true;
	}
	return false;
}
