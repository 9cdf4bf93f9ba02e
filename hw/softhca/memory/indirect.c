// SPDX-License-Identifier: GPL-2.0
/*
 * Indirect keys. A layout is a list of extents under other keys, gone through for some rounds.
 * It holds none of those keys and trusts none: each copy looks them up, to a bounded depth.
 */
#include "../internal.h"

struct layout_entry {
	u64 start;		/* within a round */
	struct softhca_extent extent;
};

/* Like all that a key grants, it changes only while the key is invalid. */
struct softhca_layout {
	u64 round_length;
	u32 rounds;
	u32 count;
	u32 capacity;
	struct layout_entry entries[] __counted_by(capacity);
};

struct softhca_layout *softhca_layout_alloc(u32 capacity)
{
	struct softhca_layout *layout;

	layout = kvzalloc(struct_size(layout, entries, capacity),
			  GFP_KERNEL_ACCOUNT | __GFP_NOWARN);
	if (!layout)
		return NULL;
	layout->capacity = capacity;
	layout->rounds = 1;
	return layout;
}

void softhca_layout_clear(struct softhca_layout *layout, u32 rounds)
{
	layout->round_length = 0;
	layout->rounds = rounds;
	layout->count = 0;
}

/* Returns false if it is full. */
bool softhca_layout_add(struct softhca_layout *layout, const struct softhca_extent *extent)
{
	if (!extent->length)
		return true;
	if (layout->count == layout->capacity)
		return false;
	layout->entries[layout->count++] = (struct layout_entry){ layout->round_length, *extent };
	layout->round_length += extent->length;
	return true;
}

/* The two have one capacity. */
void softhca_layout_copy(struct softhca_layout *to, const struct softhca_layout *from)
{
	softhca_layout_clear(to, from->rounds);
	for (u32 i = 0; i < from->count; i++)
		softhca_layout_add(to, &from->entries[i].extent);
}

u64 softhca_layout_length(const struct softhca_layout *layout)
{
	return size_mul(layout->round_length, layout->rounds);
}

/* Makes @range what lies at @offset, and no longer than it was. False if that is past the end. */
bool softhca_layout_find(const struct softhca_layout *layout, u64 offset, struct ib_sge *range)
{
	const struct layout_entry *entry = layout->entries;
	u64 round;

	if (offset >= softhca_layout_length(layout))
		return false;
	round = div64_u64_rem(offset, layout->round_length, &offset);
	for (u32 left = layout->count; left > 1; left -= left / 2)
		if (entry[left / 2].start <= offset)
			entry += left / 2;

	offset -= entry->start;
	range->addr = entry->extent.addr + round * entry->extent.stride + offset;
	range->length = min_t(u64, range->length, entry->extent.length - offset);
	range->lkey = entry->extent.lkey;
	return true;
}

/* What the WR does not set stays as it was. */
const char *softhca_indirect_bind(struct softhca_key *key, struct softhca_wr *wr)
{
	const struct softhca_binding *bind = &wr->bind;
	bool valid = atomic_read(&key->users);

	lockdep_assert_held(&key->lock);
	if (!key->changeable)
		return "the indirect key was not made to be changed by a WR";
	if (valid && bind->must_be_invalid)
		return "the indirect key must be invalidated first";
	if (bind->extents > key->layout->capacity)
		return "the indirect key has no room for so many entries";

	softhca_key_revoke(key);
	if (bind->extents)
		softhca_layout_clear(key->layout, bind->rounds);
	for (u32 i = 0; i < bind->extents; i++)
		softhca_layout_add(key->layout, &softhca_wr_extents(wr)[i]);
	if (bind->sets & SOFTHCA_SETS_IOVA)
		key->iova = bind->iova;
	if (bind->sets & SOFTHCA_SETS_LENGTH)
		key->length = bind->length;
	if (bind->sets & SOFTHCA_SETS_TAG)
		key->key = bind->key;
	key->access = (key->access & ~bind->access_mask) | (bind->access & bind->access_mask);
	if (bind->sets & SOFTHCA_SETS_VALID || (valid && !(bind->sets & SOFTHCA_SETS_INVALID)))
		softhca_key_validate(key);
	return NULL;
}
