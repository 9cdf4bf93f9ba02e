// SPDX-License-Identifier: GPL-2.0
/* The ConnectX-5's codec, on rings written word by word as the provider writes them. */
#include <kunit/test.h>
#include <linux/unaligned.h>

#include "hw/mlx5/mlx5.h"
#include "seeded.h"

#define RING_PAGES	2
#define RQ_SLOTS	4
#define RQ_LOG_STRIDE	5
#define RQ_BYTES	(RQ_SLOTS << RQ_LOG_STRIDE)
#define SQ_BLOCKS	64
#define SIGNALED	0x08

struct bench {
	struct softhca_dev dev;
	struct cx5_context context;
	struct cx5_qp qp;
	struct cx5_srq srq;
	struct cx5_cq cq;
	struct softhca_mem *ring;
	struct softhca_recv *recv;
	struct softhca_wr wr;
	__be32 record[2];
	u32 cursor;
};

/* Pages that lie apart, so that KASAN sees a read that runs off the end of one. */
static int bench_init(struct kunit *test)
{
	struct bench *b = kunit_kzalloc(test, sizeof(*b), GFP_KERNEL);

	test->priv = b;
	b->ring = kunit_kzalloc(test, struct_size(b->ring, pages, RING_PAGES), GFP_KERNEL);
	b->ring->page_shift = PAGE_SHIFT;
	for (int i = 0; i < RING_PAGES; i++)
		b->ring->pages[i] = kunit_kzalloc(test, PAGE_SIZE, GFP_KERNEL);
	b->recv = kunit_kzalloc(test, struct_size(b->recv, sge, 3), GFP_KERNEL);
	b->recv->max_sge = 3;

	b->qp.base.ib.device = &b->dev.ib;
	b->qp.base.type = IB_QPT_RC;
	b->qp.base.ring = b->ring;
	b->qp.base.record.words = b->record;
	b->qp.sq_blocks = SQ_BLOCKS;
	b->qp.rq_slots = RQ_SLOTS;
	b->qp.rq_log_stride = RQ_LOG_STRIDE;

	b->srq.base.ring = b->ring;
	b->srq.base.record.words = b->record;
	b->srq.base.attr = (struct ib_srq_attr){ .max_wr = 7, .max_sge = 1 };
	b->srq.log_stride = 5;

	b->context.cqe_version = 1;
	b->cq.base.context = &b->context.base;
	b->cq.base.ring = b->ring;
	b->cq.base.record.words = b->record;
	b->cq.base.ib.cqe = 3;
	b->cq.cqe_size = 64;
	return 0;
}

static void put_words(struct bench *b, u32 offset, const u32 *words, u32 count)
{
	for (u32 i = 0; i < count; i++)
		put_unaligned_be32(words[i], softhca_mem_at(b->ring, offset + 4 * i));
}

#define PUT(b, offset, ...)                                \
	put_words(b, offset, (const u32[]){ __VA_ARGS__ }, \
		  ARRAY_SIZE(((const u32[]){ __VA_ARGS__ })))

static u32 word_at(struct bench *b, u32 offset)
{
	return get_unaligned_be32(softhca_mem_at(b->ring, offset));
}

static bool fetch(struct bench *b)
{
	memset(&b->wr, 0, sizeof(b->wr));
	return cx5_codec.fetch_send(&b->qp.base, &b->cursor, &b->wr);
}

/* Posts @words at the cursor, with the size that they have, and fetches them. */
static struct softhca_wr *post_words(struct kunit *test, u32 *words, u32 count)
{
	struct bench *b = test->priv;
	u32 end = b->cursor + DIV_ROUND_UP(count, 16);

	words[1] = DIV_ROUND_UP(count, 4);
	for (u32 i = 0; i < count; i++)
		put_words(b, RQ_BYTES + (b->cursor * 64 + 4 * i) % (SQ_BLOCKS * 64), &words[i], 1);
	b->record[1] = cpu_to_be32(end & 0xffff);
	KUNIT_ASSERT_TRUE(test, fetch(b));
	KUNIT_EXPECT_EQ(test, b->cursor, end);
	return &b->wr;
}

#define POST(test, ...) \
	post_words(test, (u32[]){ __VA_ARGS__ }, ARRAY_SIZE(((u32[]){ __VA_ARGS__ })))

static void expect_sge(struct kunit *test, const struct ib_sge *sge, u64 addr, u32 length, u32 lkey)
{
	KUNIT_EXPECT_EQ(test, sge->addr, addr);
	KUNIT_EXPECT_EQ(test, sge->length, length);
	KUNIT_EXPECT_EQ(test, sge->lkey, lkey);
}

static void a_write_with_immediate(struct kunit *test)
{
	struct softhca_wr *wr = POST(test, 0x09, 0, SIGNALED | 0x02 | 0x80, 0xfeedf00d,
				     0x7f, 0x1000, 0xabcd, 0,
				     100, 0x201, 0x1, 0x2000,
				     28, 0x302, 0, 0x3000);

	KUNIT_EXPECT_EQ(test, wr->status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wr->request.opcode, IB_WR_RDMA_WRITE_WITH_IMM);
	KUNIT_EXPECT_TRUE(test, wr->signaled && wr->request.solicited && wr->fenced);
	KUNIT_EXPECT_EQ(test, be32_to_cpu(wr->request.imm_data), 0xfeedf00d);
	KUNIT_EXPECT_EQ(test, wr->request.remote_addr, 0x7f00001000);
	KUNIT_EXPECT_EQ(test, wr->request.rkey, 0xabcd);
	KUNIT_EXPECT_EQ(test, wr->request.length, 128);
	KUNIT_ASSERT_EQ(test, wr->num_sge, 2);
	expect_sge(test, &softhca_wr_sges(wr)[0], 0x100002000, 100, 0x201);
	expect_sge(test, &softhca_wr_sges(wr)[1], 0x3000, 28, 0x302);
	KUNIT_EXPECT_FALSE(test, fetch(test->priv));
}

static void atomics_on_xrc(struct kunit *test)
{
	struct bench *b = test->priv;
	struct softhca_wr *wr;

	b->qp.base.type = IB_QPT_XRC_INI;
	wr = POST(test, 0x11, 0, 0, 0,  0x4242, 0, 0, 0,  0, 0x1008, 0xabcd, 0,  0, 7, 0, 5,
		  8, 0x201, 0, 0x2000);
	KUNIT_EXPECT_EQ(test, wr->request.opcode, IB_WR_ATOMIC_CMP_AND_SWP);
	KUNIT_EXPECT_EQ(test, wr->request.xrc_srqn, 0x4242);
	KUNIT_EXPECT_EQ(test, wr->request.swap, 7);
	KUNIT_EXPECT_EQ(test, wr->request.compare_add, 5);
	wr = POST(test, 0x12, 0, 0, 0,  0x4242, 0, 0, 0,  0, 0x1008, 0xabcd, 0,  0, 7, 0, 5,
		  8, 0x201, 0, 0x2000);
	KUNIT_EXPECT_EQ(test, wr->request.opcode, IB_WR_ATOMIC_FETCH_AND_ADD);
	KUNIT_EXPECT_EQ(test, wr->request.compare_add, 7);
	KUNIT_EXPECT_FALSE(test, wr->signaled || wr->fenced);
}

static void both_forms_of_address_vector(struct kunit *test)
{
	struct bench *b = test->priv;
	struct softhca_wr *wr;

	b->qp.base.type = IB_QPT_UD;
	wr = POST(test, 0x0a, 0, 0, 0,  0x11111111, 0, 0x80000123, 0x05000007,
		  0, 0, 0x00002040, 0x40312345,  0xfe800000, 0, 0, 9,  64, 0x201, 0, 0x2000);
	KUNIT_EXPECT_EQ(test, wr->request.qkey, 0x11111111);
	KUNIT_EXPECT_EQ(test, wr->ud.qpn, 0x123);
	KUNIT_EXPECT_EQ(test, wr->ud.av.dlid, 7);
	KUNIT_EXPECT_EQ(test, wr->ud.av.sl, 5);
	KUNIT_EXPECT_TRUE(test, wr->ud.av.global);
	KUNIT_EXPECT_EQ(test, wr->ud.av.traffic_class, 0x20);
	KUNIT_EXPECT_EQ(test, wr->ud.av.hop_limit, 0x40);
	KUNIT_EXPECT_EQ(test, wr->ud.av.sgid_index, 3);
	KUNIT_EXPECT_EQ(test, wr->ud.av.flow_label, 0x12345);
	KUNIT_EXPECT_EQ(test, wr->ud.av.dgid.raw[15], 9);
	KUNIT_EXPECT_EQ(test, wr->request.length, 64);

	wr = POST(test, 0x0a, 0, 0, 0,  0x11111111, 0, 0x123, 7,  32, 0x201, 0, 0x2000);
	KUNIT_EXPECT_FALSE(test, wr->ud.av.global);
	KUNIT_EXPECT_EQ(test, wr->ud.av.dlid, 7);
	KUNIT_EXPECT_EQ(test, wr->request.length, 32);
}

static void binds_and_invalidations(struct kunit *test)
{
	u32 words[48] = {
		0x25, [3] = 0x5501, MLX5_UMR_INLINE << 24, 4 << 16, [7] = BIT(14),
		[16] = 0x3000, 0x8002, [21] = 0x9000, [23] = 512,
		[32] = 512, 0x201, 0, 0x2000,
	};
	struct softhca_wr *wr = post_words(test, words, 48);

	KUNIT_EXPECT_EQ(test, wr->request.opcode, IB_WR_BIND_MW);
	KUNIT_EXPECT_EQ(test, wr->bind.type, IB_MW_TYPE_2);
	KUNIT_EXPECT_EQ(test, wr->bind.key, 0x5502);
	KUNIT_EXPECT_EQ(test, wr->bind.access, IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE);
	KUNIT_EXPECT_EQ(test, wr->bind.iova, 0x9000);
	KUNIT_EXPECT_EQ(test, wr->bind.length, 512);
	KUNIT_EXPECT_EQ(test, wr->bind.mr_lkey, 0x201);
	KUNIT_EXPECT_EQ(test, wr->bind.mr_addr, 0x2000);

	words[16] = BIT(30);
	wr = post_words(test, words, 32);
	KUNIT_EXPECT_EQ(test, wr->request.opcode, IB_WR_LOCAL_INV);
	KUNIT_EXPECT_EQ(test, wr->request.invalidate_rkey, 0x5501);

	words[7] = 0;
	wr = post_words(test, words, 32);
	KUNIT_EXPECT_EQ(test, wr->request.opcode, IB_WR_BIND_MW);
	KUNIT_EXPECT_EQ(test, wr->bind.type, IB_MW_TYPE_1);
	KUNIT_EXPECT_EQ(test, wr->bind.length, 0);
}

/* Long enough to cross the page boundary, the ring's end and the 16-bit count's, at any block. */
static void inline_data_wraps_anywhere(struct kunit *test)
{
	u32 *words = kunit_kzalloc(test, 1024, GFP_KERNEL);
	struct rnd_state random = seeded_state();
	struct bench *b = test->priv;

	for (b->cursor = 0xf800; b->cursor < 0x10800;) {
		u32 count = 1 + seeded_below(&random, 251);
		struct softhca_wr *wr;

		words[0] = 0x0a;
		words[4] = BIT(31) | 4 * count;
		prandom_bytes_state(&random, &words[5], 4 * count);
		wr = post_words(test, words, 5 + count);
		KUNIT_ASSERT_EQ(test, wr->status, IB_WC_SUCCESS);
		KUNIT_ASSERT_EQ(test, wr->inline_length, 4 * count);
		for (u32 i = 0; i < count; i++)
			KUNIT_ASSERT_EQ(test, get_unaligned_be32(&wr->payload[4 * i]),
					words[5 + i]);
	}
}

static void malformed_wqes_are_rejected(struct kunit *test)
{
	struct bench *b = test->priv;

	KUNIT_EXPECT_EQ(test, POST(test, 0x7f, 0, 0, 0)->status, IB_WC_LOC_QP_OP_ERR);
	KUNIT_EXPECT_EQ(test, POST(test, 0x10, 0, 0, 0)->status, IB_WC_LOC_QP_OP_ERR);
	KUNIT_EXPECT_EQ(test, POST(test, 0x0a, 0, 0, 0, BIT(31) | 13, 0, 0, 0)->status,
			IB_WC_LOC_QP_OP_ERR);

	/* A WQE of two blocks where one was posted; then more posted than the ring holds. */
	PUT(b, RQ_BYTES + 64 * b->cursor, 0x0a, 8);
	b->record[1] = cpu_to_be32(b->cursor + 1);
	KUNIT_EXPECT_TRUE(test, fetch(b));
	KUNIT_EXPECT_EQ(test, b->wr.status, IB_WC_LOC_QP_OP_ERR);
	b->record[1] = cpu_to_be32(b->cursor + SQ_BLOCKS + 1);
	KUNIT_EXPECT_FALSE(test, fetch(b));
}

static void random_rings_stay_in_bounds(struct kunit *test)
{
	static const u8 opcodes[] = { 0x00, 0x01, 0x08, 0x0a, 0x10, 0x11, 0x14, 0x15, 0x25 };
	static const u8 types[] = { IB_QPT_RC, IB_QPT_UD, IB_QPT_XRC_INI, SOFTHCA_QPT_DCI };
	struct rnd_state random = seeded_state();
	struct bench *b = test->priv;
	unsigned int accepted = 0;

	for (unsigned int round = 0; round < 40; round++) {
		for (u32 at = 0; at < RING_PAGES * PAGE_SIZE; at += 4)
			PUT(b, at, prandom_u32_state(&random) & (round % 2 ? U32_MAX : 0x800000ff));
		b->qp.base.type = types[round % ARRAY_SIZE(types)];
		for (u32 block = 0; block < SQ_BLOCKS; block++) {
			PUT(b, RQ_BYTES + 64 * block,
			    opcodes[seeded_below(&random, ARRAY_SIZE(opcodes))],
			    seeded_below(&random, 70));
			b->cursor = block;
			b->record[1] = cpu_to_be32(block + SQ_BLOCKS);
			KUNIT_ASSERT_TRUE(test, fetch(b));
			KUNIT_ASSERT_LE(test, b->cursor - block - 1, 15);
			KUNIT_ASSERT_LE(test, softhca_wr_size(&b->wr), sizeof(b->wr));
			accepted += !b->wr.status;
		}
	}
	KUNIT_EXPECT_GT(test, accepted, 0);
}

static void receives_end_at_the_invalid_key(struct kunit *test)
{
	struct bench *b = test->priv;

	b->qp.receives_taken = 0xffff;
	b->record[0] = cpu_to_be32(0xffff);
	KUNIT_EXPECT_FALSE(test, cx5_codec.take_recv(&b->qp.base, b->recv));

	PUT(b, 3 << RQ_LOG_STRIDE, 40, 0x201, 0, 0x2000,  99, 0x100, 0, 0);
	b->record[0] = 0;
	KUNIT_ASSERT_TRUE(test, cx5_codec.take_recv(&b->qp.base, b->recv));
	KUNIT_EXPECT_EQ(test, b->recv->id, 0xffff);
	KUNIT_ASSERT_EQ(test, b->recv->num_sge, 1);
	expect_sge(test, &b->recv->sge[0], 0x2000, 40, 0x201);
	KUNIT_EXPECT_FALSE(test, cx5_codec.take_recv(&b->qp.base, b->recv));
}

static void an_srq_is_a_linked_list(struct kunit *test)
{
	struct bench *b = test->priv;

	PUT(b, 0, 0xfff5, 0, 0, 0,  10, 0x201, 0, 0x2000);
	PUT(b, 5 << 5, 2, 0, 0, 0,  20, 0x201, 0, 0x3000);
	b->record[0] = cpu_to_be32(2);
	KUNIT_EXPECT_EQ(test, cx5_codec.take_srq_recv(&b->srq.base, b->recv), 2);
	KUNIT_EXPECT_EQ(test, b->recv->id, 0);
	KUNIT_EXPECT_EQ(test, cx5_codec.take_srq_recv(&b->srq.base, b->recv), 1);
	KUNIT_EXPECT_EQ(test, b->recv->id, 5);
	KUNIT_EXPECT_EQ(test, b->recv->length, 30);
	KUNIT_EXPECT_EQ(test, cx5_codec.take_srq_recv(&b->srq.base, b->recv), 0);
}

static void completions_and_their_owner_bit(struct kunit *test)
{
	struct softhca_wc wc = {
		.ib = { .wr_id = 0x10007,
			.byte_len = 96,
			.opcode = IB_WC_RECV,
			.src_qp = 0x55,
			.sl = 3,
			.wc_flags = IB_WC_WITH_IMM | IB_WC_GRH,
			.ex.imm_data = cpu_to_be32(0xfeed) },
		.qpn = 0x81,
		.srqn = 9,
		.user_index = 4,
		.timestamp_ns = 3200,
	};
	struct bench *b = test->priv;

	b->cq.base.produced = 1;
	cx5_codec.write_cqe(&b->cq.base, &wc);
	KUNIT_EXPECT_EQ(test, word_at(b, 64 + 24), 0x13000055);
	KUNIT_EXPECT_EQ(test, word_at(b, 64 + 32), 4);
	KUNIT_EXPECT_EQ(test, word_at(b, 64 + 36), 0xfeed);
	KUNIT_EXPECT_EQ(test, word_at(b, 64 + 44), 96);
	KUNIT_EXPECT_EQ(test, word_at(b, 64 + 52), 500);
	KUNIT_EXPECT_EQ(test, word_at(b, 64 + 56), 0x81);
	KUNIT_EXPECT_EQ(test, word_at(b, 64 + 60), 0x00070030);

	b->cq.base.produced = 5;
	b->cq.cqe_size = 128;
	b->context.cqe_version = 0;
	wc.ib.status = IB_WC_REM_ACCESS_ERR;
	wc.send = true;
	wc.tag = 0x08;
	cx5_codec.write_cqe(&b->cq.base, &wc);
	KUNIT_EXPECT_EQ(test, word_at(b, 192 + 32), 9);
	KUNIT_EXPECT_EQ(test, word_at(b, 192 + 52), 0x13);
	KUNIT_EXPECT_EQ(test, word_at(b, 192 + 56), 0x08000081);
	KUNIT_EXPECT_EQ(test, word_at(b, 192 + 60), 0x000700d1);
}

static void a_resize_marker_takes_no_room(struct kunit *test)
{
	struct bench *b = test->priv;
	struct softhca_cq *cq = &b->cq.base;

	cq->produced = 0x1000001;
	b->record[0] = cpu_to_be32(0xffffff);
	KUNIT_EXPECT_EQ(test, cx5_codec.cq_fill(cq), 2);
	cq->produced += cx5_codec.switch_cq(cq, b->ring, 3);
	KUNIT_EXPECT_EQ(test, word_at(b, 64 + 60), 0x50);
	cq->produced += cx5_codec.switch_cq(cq, b->ring, 3);
	KUNIT_EXPECT_EQ(test, cx5_codec.cq_fill(cq), 2);
	b->record[0] = cpu_to_be32(2);
	KUNIT_EXPECT_EQ(test, cx5_codec.cq_fill(cq), 1);
}

static struct kunit_case mlx5_cases[] = {
	KUNIT_CASE(a_write_with_immediate),
	KUNIT_CASE(atomics_on_xrc),
	KUNIT_CASE(both_forms_of_address_vector),
	KUNIT_CASE(binds_and_invalidations),
	KUNIT_CASE(inline_data_wraps_anywhere),
	KUNIT_CASE(malformed_wqes_are_rejected),
	KUNIT_CASE(random_rings_stay_in_bounds),
	KUNIT_CASE(receives_end_at_the_invalid_key),
	KUNIT_CASE(an_srq_is_a_linked_list),
	KUNIT_CASE(completions_and_their_owner_bit),
	KUNIT_CASE(a_resize_marker_takes_no_room),
	{}
};

static struct kunit_suite mlx5_suite = { .name = "mlx5",
					 .init = bench_init,
					 .test_cases = mlx5_cases };
kunit_test_suite(mlx5_suite);

MODULE_DESCRIPTION("Tests of the ConnectX-5's codec");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
