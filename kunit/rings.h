/* SPDX-License-Identifier: GPL-2.0 */
/* A card that is plugged in nowhere, and rings in kernel memory, for testing codecs. */
#ifndef SOFTHCA_KUNIT_RINGS_H
#define SOFTHCA_KUNIT_RINGS_H

#include <kunit/test.h>
#include <softhca/mellanox.h>

#include "seeded.h"

#define TEST_PDN	0x1234
#define TEST_PORT	2

KUNIT_DEFINE_ACTION_WRAPPER(dealloc_device, ib_dealloc_device, struct ib_device *);

static inline void *new_zeroed(struct kunit *test, size_t size)
{
	void *memory = kunit_kzalloc(test, size, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, memory);
	return memory;
}

static inline struct softhca_dev *new_dev(struct kunit *test)
{
	struct softhca_dev *dev = ib_alloc_device(softhca_dev, ib);

	KUNIT_ASSERT_NOT_NULL(test, dev);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, dealloc_device, &dev->ib), 0);
	return dev;
}

/* Each page is an allocation of just the size in use, so KASAN sees any step outside. */
static inline struct softhca_mem *new_ring(struct kunit *test, u32 length)
{
	struct softhca_mem *ring = new_zeroed(test, struct_size(ring, pages, PFN_UP(length)));

	ring->length = length;
	ring->page_shift = PAGE_SHIFT;
	for (u32 at = 0; at < length; at += PAGE_SIZE)
		ring->pages[PFN_DOWN(at)] = new_zeroed(test, min_t(u32, length - at, PAGE_SIZE));
	return ring;
}

static inline void init_qp(struct kunit *test, struct softhca_qp *qp, enum ib_qp_type type)
{
	struct softhca_pd *pd = new_zeroed(test, sizeof(*pd));
	struct softhca_dev *dev = test->priv;

	pd->number = TEST_PDN;
	pd->ib.device = &dev->ib;
	qp->ib.device = &dev->ib;
	qp->ib.pd = &pd->ib;
	qp->ib.qp_type = type;
	qp->attrs.port = TEST_PORT;
	qp->state = IB_QPS_RTS;
}

static inline struct softhca_recv *new_recv(struct kunit *test, u16 max_sge)
{
	struct softhca_recv *recv = new_zeroed(test, struct_size(recv, sge, max_sge));

	recv->max_sge = max_sge;
	return recv;
}

static inline struct softhca_recv *emptied(struct softhca_recv *recv)
{
	recv->length = 0;
	recv->num_sge = 0;
	recv->malformed = false;
	return recv;
}

static inline struct softhca_wr *cleared(struct softhca_wr *wr)
{
	memset(wr, 0, offsetof(struct softhca_wr, payload));
	return wr;
}

static inline void put_words(void *to, const u32 *words, unsigned int count)
{
	cpu_to_be32_array(to, words, count);
}

#define PUT_WORDS(to, ...) \
	put_words(to, (const u32[]){ __VA_ARGS__ }, ARRAY_SIZE(((const u32[]){ __VA_ARGS__ })))

static inline void expect_words(struct kunit *test, const __be32 *got, const u32 *words,
				unsigned int count)
{
	for (unsigned int i = 0; i < count; i++)
		KUNIT_EXPECT_EQ_MSG(test, be32_to_cpu(got[i]), words[i], "in word %u", i);
}

/* Random words, most of them near to values that mean something in a WQE. */
static inline u32 random_word(struct rnd_state *random)
{
	static const u32 masks[] = { 0, 0x3f, 0xff, 0x8000001f, 0x800003ff, 0x1fff, U32_MAX };

	return prandom_u32_state(random) & masks[seeded_below(random, ARRAY_SIZE(masks))];
}

static inline void scribble(struct softhca_mem *ring, struct rnd_state *random)
{
	for (u32 at = 0; at < ring->length; at += sizeof(__be32))
		*(__be32 *)softhca_mem_at(ring, at) = cpu_to_be32(random_word(random));
}

/* What the engine relies on in any request, whatever the ring held. */
static inline void assert_well_formed(struct kunit *test, struct softhca_wr *wr)
{
	u64 length = wr->inline_length;

	KUNIT_ASSERT_LE(test, softhca_wr_size(wr), sizeof(*wr));
	if (wr->status) {
		KUNIT_ASSERT_NOT_NULL(test, wr->why);
		return;
	}
	for (unsigned int i = 0; i < wr->num_sge; i++)
		length += softhca_wr_sges(wr)[i].length;
	KUNIT_ASSERT_EQ(test, length, wr->request.length);
}

static inline void expect_request(struct kunit *test, const struct softhca_request *got,
				  const struct softhca_request *wanted)
{
	KUNIT_EXPECT_EQ(test, got->opcode, wanted->opcode);
	KUNIT_EXPECT_EQ(test, got->length, wanted->length);
	KUNIT_EXPECT_EQ(test, got->invalidate_rkey, wanted->invalidate_rkey);
	KUNIT_EXPECT_EQ(test, got->rkey, wanted->rkey);
	KUNIT_EXPECT_EQ(test, got->remote_addr, wanted->remote_addr);
	KUNIT_EXPECT_EQ(test, got->compare_add, wanted->compare_add);
	KUNIT_EXPECT_EQ(test, got->swap, wanted->swap);
	KUNIT_EXPECT_EQ(test, got->xrc_srqn, wanted->xrc_srqn);
	KUNIT_EXPECT_EQ(test, got->qkey, wanted->qkey);
	KUNIT_EXPECT_EQ(test, got->solicited, wanted->solicited);
}

/* Segments, as words. The tests spell layouts out, so that they do not share the codecs' names. */
#define POINTER(length)		length, 0x4200, 0x7f00, 0x1000
#define END_OF_LIST		0, 0x100, 0, 0
#define REMOTE			0x11223344, 0x55667788, 0xabcd00, 0
#define AT_REMOTE		.remote_addr = 0x1122334455667788, .rkey = 0xabcd00
#define VECTOR(port_pd, global)	port_pd, (global) << 23 | 0x0007, 0x00230840, 0xa5a12345, \
				0xfe800000, 0, 0x01020304, 0x05060708
#define OWN_PORT_PD		(TEST_PORT << 24 | TEST_PDN)

#endif /* SOFTHCA_KUNIT_RINGS_H */
