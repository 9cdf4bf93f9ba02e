// SPDX-License-Identifier: GPL-2.0
/* The card's DMA engine: every byte of a message is moved here, once, page to page. */
#include <linux/unaligned.h>

#include "../internal.h"

/* A cursor during one copy, with the key of its current SGE held. */
struct side {
	struct softhca_cursor *cursor;
	struct softhca_key *key;
};

static void side_release(struct side *side)
{
	if (side->key)
		softhca_key_put(side->key);
	side->key = NULL;
}

/* Trims *@length to what is contiguous in the kernel's address space. */
static __always_inline u8 *key_span(const struct softhca_key *key, u64 addr, u32 *length)
{
	const struct softhca_mem *mem = key->mem;
	u64 offset, page_size, run;
	u8 *const *page;
	u8 *start;

	if (key->kind == SOFTHCA_KEY_DMA)
		return ib_virt_dma_to_ptr(addr);

	offset = addr - key->iova + key->mem_offset + mem->offset;
	page_size = BIT_ULL(mem->page_shift);
	page = &mem->pages[offset >> mem->page_shift];
	start = *page + (offset & (page_size - 1));
	for (run = *page + page_size - start; run < *length; run += page_size)
		if (*++page != start + run)
			break;
	*length = min_t(u64, *length, run);
	return start;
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
	return key_span(side->key, cursor->sge->addr + cursor->offset, length);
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
	struct side sink = { to }, source = { from };

	lockdep_assert_in_softirq();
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

const char *softhca_atomic(struct softhca_cursor *cursor, const struct softhca_request *request,
			   u64 *original)
{
	struct side side = { cursor };
	u32 length = sizeof(u64);
	atomic64_t *word;

	lockdep_assert_in_softirq();
	word = (atomic64_t *)side_span(&side, length, &length);
	if (!word)
		return cursor->fault;
	/* A key with its own iova can put an aligned address on a misaligned word. */
	if (!IS_ALIGNED((unsigned long)word, sizeof(u64)))
		cursor->fault = "the atomic's target is not aligned in memory";
	else if (request->opcode == IB_WR_ATOMIC_CMP_AND_SWP)
		*original = atomic64_cmpxchg(word, request->compare_add, request->swap);
	else
		*original = atomic64_fetch_add(request->compare_add, word);
	side_release(&side);
	return cursor->fault;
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
