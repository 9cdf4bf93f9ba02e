// SPDX-License-Identifier: GPL-2.0
/* The card's DMA engine: every byte of a message is moved here, once, page to page. */
#include <linux/unaligned.h>

#include "../internal.h"
#include "odp.h"

#define WRITES	(IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_ATOMIC)

/* A cursor during one copy, with the key of its current SGE held. */
struct side {
	struct softhca_cursor *cursor;
	struct softhca_key *key;
	/* What else is held for the current span: keys beneath an indirect one, and ODP's lock. */
	bool resolved;
	u8 depth;
	struct softhca_odp *odp;
	struct softhca_key *inner[SOFTHCA_MAX_INDIRECTION];
};

/* Nothing reads it. */
static u8 null_sink[PAGE_SIZE];

static __always_inline void side_init(struct side *side, struct softhca_cursor *cursor)
{
	side->cursor = cursor;
	side->key = NULL;
	side->resolved = false;
}

static void unresolve(struct side *side)
{
	if (side->odp)
		softhca_odp_unlock(side->odp);
	while (side->depth)
		softhca_key_put(side->inner[--side->depth]);
	side->resolved = false;
}

static __always_inline void side_release(struct side *side)
{
	if (!side->key)
		return;
	if (unlikely(side->resolved))
		unresolve(side);
	softhca_key_put(side->key);
	side->key = NULL;
}

static __always_inline u64 key_offset(const struct softhca_key *key, u64 addr)
{
	return addr - key->iova + key->mem_offset;
}

/* Trims *@length to what is contiguous in the kernel's address space. */
static __always_inline u8 *mem_span(const struct softhca_mem *mem, u64 offset, u32 *length)
{
	u64 page_size = BIT_ULL(mem->page_shift), run;
	u8 *const *page;
	u8 *start;

	offset += mem->offset;
	page = &mem->pages[offset >> mem->page_shift];
	start = *page + (offset & (page_size - 1));
	for (run = *page + page_size - start; run < *length; run += page_size)
		if (*++page != start + run)
			break;
	*length = min_t(u64, *length, run);
	return start;
}

/*
 * Follows indirect keys down to one with memory, and makes @rest a range of that. The outermost
 * key has granted any remote rights, so the others are used as local keys.
 */
static const struct softhca_key *descend(struct side *side, struct ib_sge *rest, u32 *length)
{
	struct softhca_cursor *cursor = side->cursor;
	const struct softhca_cursor local = {
		.pd = cursor->pd,
		.access = cursor->access & WRITES ? IB_ACCESS_LOCAL_WRITE : 0,
	};
	const struct softhca_key *key = side->key;

	while (key->layout) {
		if (side->depth == SOFTHCA_MAX_INDIRECTION)
			cursor->fault = "indirect keys are nested too deeply, or form a cycle";
		else if (!softhca_layout_find(key->layout, key_offset(key, rest->addr), rest))
			cursor->fault = "the indirect key is longer than its entries";
		if (cursor->fault)
			return NULL;
		*length = min(*length, rest->length);
		if (softhca_key_get(&local, &(struct ib_sge){ rest->addr, *length, rest->lkey },
				    &side->inner[side->depth])) {
			cursor->fault = "a key beneath the indirect one does not grant this access";
			return NULL;
		}
		key = side->inner[side->depth++];
	}
	return key;
}

static u8 *null_span(struct softhca_cursor *cursor, u32 *length)
{
	*length = min_t(u32, *length, PAGE_SIZE);
	if (cursor->access & IB_ACCESS_REMOTE_ATOMIC) {
		cursor->fault = "an atomic's target is under the null key";
		return NULL;
	}
	return cursor->access & WRITES ? null_sink : page_address(ZERO_PAGE(0));
}

/* The span at the cursor, for a key that is no plain list of pages. */
static noinline u8 *resolve(struct side *side, u32 *length)
{
	struct softhca_cursor *cursor = side->cursor;
	struct ib_sge rest = {
		cursor->sge->addr + cursor->offset, cursor->sge->length - cursor->offset
	};
	bool write = cursor->access & WRITES;
	const struct softhca_key *key;
	u64 offset;
	u8 *bytes;

	if (side->resolved)
		unresolve(side);
	side->resolved = true;
	side->depth = 0;
	side->odp = NULL;
	key = descend(side, &rest, length);
	if (!key)
		return NULL;
	if (key->kind == SOFTHCA_KEY_DMA)
		return ib_virt_dma_to_ptr(rest.addr);
	if (key->kind == SOFTHCA_KEY_NULL)
		return null_span(cursor, length);
	offset = key_offset(key, rest.addr);
	if (key->mem)
		return mem_span(key->mem, offset, length);

	side->odp = key->odp;
	softhca_odp_lock(key->odp);
	bytes = softhca_odp_span(key->odp, offset, write, length);
	if (!bytes)
		cursor->fault = softhca_page_fault(cursor, key->odp, offset, rest.length, write);
	return bytes;
}

/* Takes the key of the current SGE, for a copy that has @left bytes to go. */
static __always_inline const char *side_hold(struct side *side, u32 left)
{
	const struct softhca_cursor *cursor = side->cursor;
	struct ib_sge range = *cursor->sge;

	if (cursor->sparing && left < range.length - cursor->offset)
		range.length = cursor->offset + left;
	return softhca_key_get(cursor, &range, &side->key);
}

/* The bytes at the cursor, of which *@length or fewer are contiguous. NULL on a fault. */
static __always_inline u8 *side_span(struct side *side, u32 left, u32 *length)
{
	struct softhca_cursor *cursor = side->cursor;
	u64 addr;

	if (cursor->offset < cursor->flat_length) {
		*length = min(*length, cursor->flat_length - cursor->offset);
		return cursor->flat + cursor->offset;
	}
	cursor->offset -= cursor->flat_length;
	cursor->flat_length = 0;

	while (cursor->num_sge && cursor->offset >= cursor->sge->length) {
		side_release(side);
		cursor->offset -= cursor->sge->length;
		cursor->sge++;
		cursor->num_sge--;
	}
	if (!cursor->num_sge)
		cursor->fault = "the message is longer than its SGEs";
	else if (!side->key)
		cursor->fault = side_hold(side, left);
	if (cursor->fault)
		return NULL;

	*length = min(*length, cursor->sge->length - cursor->offset);
	addr = cursor->sge->addr + cursor->offset;
	if (likely(side->key->mem))
		return mem_span(side->key->mem, key_offset(side->key, addr), length);
	if (side->key->kind == SOFTHCA_KEY_DMA)
		return ib_virt_dma_to_ptr(addr);
	return resolve(side, length);
}

/*
 * Programs poll the end of a message to learn that all of it has arrived, and memcpy()
 * may run backwards. So the last word goes in a store of its own, after the rest.
 */
static void copy_end(u8 *to, const u8 *from, u32 length)
{
	u32 body = length - min(length, 8U);

	memcpy(to, from, body);
	/* Pairs with the program's own read barrier after it sees the last byte. */
	smp_wmb();
	if (length - body == 8)
		put_unaligned(get_unaligned((const u64 *)(from + body)), (u64 *)(to + body));
	else
		for (u32 i = 0; i < length; i++)
			WRITE_ONCE(to[i], from[i]);
}

bool softhca_copy(struct softhca_cursor *to, struct softhca_cursor *from, u32 length, bool ends)
{
	struct side sink __uninitialized, source __uninitialized;

	lockdep_assert_in_softirq();
	side_init(&sink, to);
	side_init(&source, from);
	while (length) {
		u32 run = length;
		const u8 *source_bytes = side_span(&source, length, &run);
		u8 *sink_bytes = source_bytes ? side_span(&sink, length, &run) : NULL;

		if (!sink_bytes)
			break;
		if (ends && run == length)
			copy_end(sink_bytes, source_bytes, run);
		else
			memcpy(sink_bytes, source_bytes, run);
		from->offset += run;
		to->offset += run;
		length -= run;
	}
	side_release(&sink);
	side_release(&source);
	return !length;
}
EXPORT_SYMBOL_GPL(softhca_copy);

/* Whether @length bytes could be copied now. Like a copy, it has absent pages brought in. */
const char *softhca_cursor_probe(const struct softhca_cursor *cursor, u32 length)
{
	struct softhca_cursor walker = *cursor;
	struct side side = { &walker };

	local_bh_disable();
	while (length) {
		u32 run = length;

		if (!side_span(&side, length, &run))
			break;
		walker.offset += run;
		length -= run;
	}
	side_release(&side);
	local_bh_enable();
	return walker.fault;
}

static u64 masked_result(const struct softhca_request *request, u64 old)
{
	u64 mask = request->compare_add_mask, operand = request->compare_add;

	/* The top bit of each field is added apart, so that it carries nowhere. */
	if (request->opcode == IB_WR_MASKED_ATOMIC_FETCH_AND_ADD)
		return ((old & ~mask) + (operand & ~mask)) ^ ((old ^ operand) & mask);
	if ((old ^ operand) & mask)
		return old;
	return (old & ~request->swap_mask) | (request->swap & request->swap_mask);
}

static u64 masked_atomic64(u64 *word, const struct softhca_request *request)
{
	u64 old = READ_ONCE(*word);

	while (!try_cmpxchg(word, &old, masked_result(request, old)))
		cpu_relax();
	return old;
}

static u32 masked_atomic32(u32 *word, const struct softhca_request *request)
{
	u32 old = READ_ONCE(*word);

	while (!try_cmpxchg(word, &old, lower_32_bits(masked_result(request, old))))
		cpu_relax();
	return old;
}

/*
 * Works on the word at @cursor, and leaves in *@original the bytes that the requester gets. Words
 * are in the host's order, but an original of 4 bytes stays as it travels, big-endian.
 */
const char *softhca_atomic(struct softhca_cursor *cursor, const struct softhca_request *request,
			   u64 *original)
{
	u32 size = cursor->sge->length, length = size;
	struct side side = { cursor };
	void *word;

	lockdep_assert_in_softirq();
	word = side_span(&side, size, &length);
	/* A key with its own iova can put an aligned address on a misaligned word. */
	if (word && (length < size || !IS_ALIGNED((unsigned long)word, size)))
		cursor->fault = "the atomic's target is not aligned in memory";
	if (cursor->fault) {
		side_release(&side);
		return cursor->fault;
	}

	*original = 0;
	if (request->opcode == IB_WR_ATOMIC_CMP_AND_SWP)
		*original = atomic64_cmpxchg(word, request->compare_add, request->swap);
	else if (request->opcode == IB_WR_ATOMIC_FETCH_AND_ADD)
		*original = atomic64_fetch_add(request->compare_add, word);
	else if (size == sizeof(u64))
		*original = masked_atomic64(word, request);
	else
		put_unaligned_be32(masked_atomic32(word, request), original);
	side_release(&side);
	return NULL;
}

bool softhca_read_local(struct softhca_qp *qp, u32 lkey, u64 addr, void *to, u32 length)
{
	struct ib_sge sge = { addr, length, lkey };
	struct softhca_cursor source = { .sge = &sge, .num_sge = 1, .pd = qp->ib.pd };
	struct softhca_cursor sink = softhca_cursor_flat(to, length);
	bool done;

	local_bh_disable();
	done = softhca_copy(&sink, &source, length, false);
	local_bh_enable();
	return done;
}
EXPORT_SYMBOL_GPL(softhca_read_local);
