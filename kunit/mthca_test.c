// SPDX-License-Identifier: GPL-2.0
/* The MT25208's profile and codec. The tests play the provider's part on the rings. */
#include "hw/mthca/mthca.h"
#include "hw/softhca/memory/key.h"
#include "rings.h"

/* Not a power of two, which this card does not ask for. */
#define SLOTS		5
#define STRIDE		128
#define SQ_OFFSET	(SLOTS * STRIDE)
#define SEND_AT(slot)	(SQ_OFFSET + (slot) * STRIDE)
#define CQE_WORDS	8
#define OP_SEND		0x0a
#define OWN_DOORBELL	0x80
#define VECTOR_KEY	0x5500
#define VECTOR_ADDR	0x9000

static const struct tavor_params defaults = { 65536, 65536, 131072, 131072, 8192, 4, 3 };

static int plug_card(struct kunit *test)
{
	struct softhca_dev *dev = new_dev(test);

	tavor_fill_profile(&dev->profile, &defaults);
	xa_init(&dev->keys.entries);
	test->priv = dev;
	return 0;
}

static void limits_follow_the_parameters(struct kunit *test)
{
	struct softhca_profile *profile = new_zeroed(test, sizeof(*profile));

	tavor_fill_profile(profile, &(struct tavor_params){ 4096, 512, SZ_1M, SZ_2M, 16, 8, 5 });
	KUNIT_EXPECT_EQ(test, profile->attrs.max_qp, 3072);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_qp_rd_atom, 8);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_res_rd_atom, 8 * 3072);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_cq, 384);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_mr, 1048560);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_total_mcast_qp_attach, 16 * 56);
	KUNIT_EXPECT_EQ(test, profile->mtt_segments << profile->log_mtts_per_segment, SZ_64M);
}

static void each_end_of_the_ranges_leaves_a_usable_card(struct kunit *test)
{
	struct tavor_params ends[] = {
		{ 2048, 256, 32, 32, 1, 1, 1 }, { SZ_16M, SZ_16M, SZ_16M, SZ_1G, SZ_16M, 128, 5 },
	};
	struct softhca_profile *profile = new_zeroed(test, sizeof(*profile));
	const struct ib_device_attr *attrs = &profile->attrs;

	for (unsigned int end = 0; end < ARRAY_SIZE(ends); end++) {
		struct tavor_params params = ends[end];

		KUNIT_ASSERT_EQ(test, tavor_check_params(&params), 0);
		KUNIT_EXPECT_MEMEQ(test, &params, &ends[end], sizeof(params));
		tavor_fill_profile(profile, &params);
		KUNIT_EXPECT_GT(test, min3(attrs->max_qp, attrs->max_cq, attrs->max_mr), 0);
		KUNIT_EXPECT_GT(test, min(attrs->max_res_rd_atom, attrs->max_total_mcast_qp_attach),
				0);
		KUNIT_EXPECT_GT(test, profile->mtt_segments, profile->mtt.reserved);
	}
}

static void corrects_what_the_real_driver_corrects(struct kunit *test)
{
	struct tavor_params params = { 32769, 0, 100000, -1, 4097, 3, 6 };

	KUNIT_EXPECT_EQ(test, tavor_check_params(&params), 0);
	KUNIT_EXPECT_MEMEQ(test, &params, &defaults, sizeof(params));

	KUNIT_EXPECT_EQ(test, tavor_check_params(&(struct tavor_params){ .num_qp = 1024 }),
			-EINVAL);
	KUNIT_EXPECT_EQ(test, tavor_check_params(&(struct tavor_params){ .num_mtt = INT_MAX }),
			-EINVAL);
	KUNIT_EXPECT_EQ(test, tavor_check_params(&(struct tavor_params){ .rdb_per_qp = 129 }),
			-EINVAL);
}

static const struct sizing {
	const char *name;
	enum ib_qp_type type;
	struct ib_qp_cap asked, granted;	/* sends, receives, their SGEs, inline */
	long bytes;
} sizings[] = {
	{ "smallest", IB_QPT_RC, { 1, 1, 1, 1 }, { 1, 1, 2, 3 }, 2 * 64 },
	{ "depths stay as asked",
	  IB_QPT_UC,
	  { 100, 3, 3, 1 },
	  { 100, 3, 6, 3 },
	  256 + 100 * 128 },
	{ "datagram", IB_QPT_UD, { 1, 0, 0, 0 }, { 1, 0, 4, 3 }, 128 },
	{ "largest",
	  IB_QPT_RC,
	  { 65535, 65535, 59, 59 },
	  { 65535, 65535, 59, 59 },
	  2 * 65535 * 1024 },
	{ "any inline data", IB_QPT_RC, { 1, 1, 1, 1, 1 }, .bytes = -EINVAL },
	{ "too deep", IB_QPT_RC, { 1, 65536, 1, 1 }, .bytes = -EINVAL },
	{ "too many SGEs", IB_QPT_RC, { 1, 1, 1, 60 }, .bytes = -EINVAL },
};

KUNIT_ARRAY_PARAM_DESC(sizing, sizings, name);

static void sizes_a_qp(struct kunit *test)
{
	const struct sizing *row = test->param_value;
	struct ib_qp_init_attr init = { .qp_type = row->type, .cap = row->asked };

	KUNIT_EXPECT_EQ(test, tavor_ops.size_kernel_qp(test->priv, &init), row->bytes);
	if (row->bytes > 0)
		KUNIT_EXPECT_MEMEQ(test, &init.cap, &row->granted, sizeof(init.cap));
}

KUNIT_DEFINE_ACTION_WRAPPER(release_qp, tavor_ops.release_qp, struct softhca_qp *);
KUNIT_DEFINE_ACTION_WRAPPER(drop_keys, xa_destroy, struct xarray *);

static struct tavor_qp *new_qp(struct kunit *test, enum ib_qp_type type)
{
	struct tavor_qp *qp = new_zeroed(test, sizeof(*qp));

	init_qp(test, &qp->base, type);
	qp->base.attrs.max_rd_atomic = 1;
	qp->rq.layout = (struct tavor_layout){ 0, SLOTS, ilog2(STRIDE) };
	qp->sq.layout = (struct tavor_layout){ SQ_OFFSET, SLOTS, ilog2(STRIDE) };
	qp->base.ring = new_ring(test, SEND_AT(SLOTS));
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, release_qp, &qp->base), 0);
	KUNIT_ASSERT_EQ(test, tavor_alloc_notes(qp), 0);
	return qp;
}

/* A region of the QP's PD that holds a good address vector, and then another PD's. */
static void register_vectors(struct kunit *test, struct tavor_qp *qp)
{
	struct xarray *keys = &softhca_dev_of(&qp->base)->keys.entries;
	struct softhca_key *key = new_zeroed(test, sizeof(*key));

	atomic_set(&key->users, 1);
	key->index = SOFTHCA_KEY_INDEX(VECTOR_KEY);
	key->key = VECTOR_KEY;
	key->pd = qp->base.ib.pd;
	key->iova = VECTOR_ADDR;
	key->length = 64;
	key->mem = new_ring(test, key->length);
	PUT_WORDS(key->mem->pages[0], VECTOR(OWN_PORT_PD, 1), VECTOR(OWN_PORT_PD + 1, 1));
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, drop_keys, keys), 0);
	KUNIT_ASSERT_EQ(test, xa_insert(keys, key->index, &key->index, GFP_KERNEL), 0);
}

static struct softhca_wr *fetch(struct kunit *test, struct tavor_qp *qp, u32 cursor)
{
	struct softhca_wr *wr = new_zeroed(test, sizeof(*wr));

	return tavor_codec.fetch_send(&qp->base, &cursor, wr) ? wr : NULL;
}

#define HEADER(flags, immediate)	0, 0, flags, immediate
#define DATAGRAM(key, addr)		0, key, 0, addr, 0, 0, 0, 0, 0xff000448, 0x1111, 0, 0

static const struct send {
	const char *name;
	enum ib_qp_type type;
	u8 opcode, units;
	u32 words[STRIDE / 4];
	struct softhca_request request;
	enum ib_wc_status status;
} sends[] = {
	{ "send", IB_QPT_RC, OP_SEND, 4, { HEADER(2, 0), POINTER(5), POINTER(0), POINTER(6) },
	  { IB_WR_SEND, 11, .solicited = true } },
	{ "inline across 64 bytes", IB_QPT_UC, 0x09, 8, { HEADER(0, 0xcafe), REMOTE, BIT(31) | 92 },
	  { IB_WR_RDMA_WRITE_WITH_IMM, 92, .imm_data = cpu_to_be32(0xcafe), AT_REMOTE } },
	{ "compare and swap", IB_QPT_RC, 0x11, 4, { HEADER(0, 0), REMOTE, 0, 7, 0, 9, POINTER(8) },
	  { IB_WR_ATOMIC_CMP_AND_SWP, 8, AT_REMOTE, .compare_add = 9, .swap = 7 } },
	{ "datagram", IB_QPT_UD, OP_SEND, 5,
	  { HEADER(0, 0), DATAGRAM(VECTOR_KEY, VECTOR_ADDR), POINTER(5) },
	  { IB_WR_SEND, 5, .qkey = 0x1111 } },
	{ "no operation", IB_QPT_UD, 0, 1, {}, { SOFTHCA_WR_NOP } },

	{ "no size", IB_QPT_RC, OP_SEND, 0, .status = IB_WC_LOC_QP_OP_ERR },
	{ "larger than its slot", IB_QPT_RC, OP_SEND, 9, .status = IB_WC_LOC_QP_OP_ERR },
	{ "a later card's opcode", IB_QPT_RC, 0x01, 1, .status = IB_WC_LOC_QP_OP_ERR },
	{ "inline past the end", IB_QPT_RC, OP_SEND, 8, { HEADER(0, 0), BIT(31) | 109 },
	  .status = IB_WC_LOC_QP_OP_ERR },
	{ "address behind a wrong key", IB_QPT_UD, OP_SEND, 4,
	  { HEADER(0, 0), DATAGRAM(VECTOR_KEY + 1, VECTOR_ADDR) }, .status = IB_WC_LOC_QP_OP_ERR },
	{ "address past its region", IB_QPT_UD, OP_SEND, 4,
	  { HEADER(0, 0), DATAGRAM(VECTOR_KEY, VECTOR_ADDR + 33) }, .status = IB_WC_LOC_QP_OP_ERR },
	{ "another PD's address", IB_QPT_UD, OP_SEND, 4,
	  { HEADER(0, 0), DATAGRAM(VECTOR_KEY, VECTOR_ADDR + 32) }, .status = IB_WC_LOC_QP_OP_ERR },
};

KUNIT_ARRAY_PARAM_DESC(send, sends, name);

static void decodes_a_send(struct kunit *test)
{
	const struct send *row = test->param_value;
	struct tavor_qp *qp = new_qp(test, row->type);
	struct softhca_wr *wr;

	register_vectors(test, qp);
	put_words(softhca_mem_at(qp->base.ring, SEND_AT(4)), row->words, ARRAY_SIZE(row->words));
	KUNIT_ASSERT_TRUE(test, tavor_note_sends(qp, SEND_AT(4) | row->opcode, row->units));
	wr = fetch(test, qp, 0);
	KUNIT_ASSERT_NOT_NULL(test, wr);
	KUNIT_EXPECT_EQ(test, wr->status, row->status);
	if (row->status)
		return;
	expect_request(test, &wr->request, &row->request);
	if (row->request.qkey) {
		KUNIT_EXPECT_EQ(test, wr->ud.qpn, 0x448);
		KUNIT_EXPECT_EQ(test, wr->ud.av.dlid, 7);
		KUNIT_EXPECT_EQ(test, wr->ud.av.sgid_index, 3);
	}
}

/* Links @count empty sends from @slot on, and rings for them. */
static bool post_chain(struct tavor_qp *qp, u32 slot, u32 count)
{
	for (u32 i = 0; i < count; i++)
		PUT_WORDS(softhca_mem_at(qp->base.ring, SEND_AT((slot + i) % SLOTS)),
			  SEND_AT((slot + i + 1) % SLOTS) | OP_SEND, i + 1 < count);
	return tavor_note_sends(qp, SEND_AT(slot) | OP_SEND, 1);
}

static void a_chain_ends_at_the_next_doorbell_and_outlasts_its_links(struct kunit *test)
{
	struct tavor_qp *qp = new_qp(test, IB_QPT_RC);
	struct softhca_wr *wr;

	PUT_WORDS(softhca_mem_at(qp->base.ring, SEND_AT(4)), SEND_AT(0) | 0x08, 0x40 | 2, 8);
	PUT_WORDS(softhca_mem_at(qp->base.ring, SEND_AT(0)), SEND_AT(1) | OP_SEND,
		  OWN_DOORBELL | 1);
	KUNIT_ASSERT_TRUE(test, tavor_note_sends(qp, SEND_AT(4) | 0x20 | OP_SEND, 1));
	PUT_WORDS(softhca_mem_at(qp->base.ring, SEND_AT(4)), 0, 0);

	KUNIT_ASSERT_NOT_NULL(test, wr = fetch(test, qp, 0));
	KUNIT_EXPECT_TRUE(test, wr->fenced && wr->signaled);
	KUNIT_ASSERT_NOT_NULL(test, wr = fetch(test, qp, 1));
	KUNIT_EXPECT_EQ(test, wr->request.opcode, IB_WR_RDMA_WRITE);
	KUNIT_EXPECT_EQ(test, lower_32_bits(wr->id), SEND_AT(0));
	KUNIT_EXPECT_TRUE(test, wr->fenced && !wr->signaled);
	KUNIT_EXPECT_NULL(test, fetch(test, qp, 2));
}

static void a_bad_chain_is_refused_whole(struct kunit *test)
{
	static const u32 links[] = { SEND_AT(0), SEND_AT(SLOTS), SEND_AT(1) + 64, 0, 0xffffffc0 };
	struct tavor_qp *qp = new_qp(test, IB_QPT_RC);

	for (unsigned int i = 0; i < ARRAY_SIZE(links); i++) {
		PUT_WORDS(softhca_mem_at(qp->base.ring, SEND_AT(0)), links[i] | OP_SEND, 1);
		KUNIT_EXPECT_FALSE_MSG(test, tavor_note_sends(qp, SEND_AT(0) | OP_SEND, 1), "%u",
				       i);
		KUNIT_EXPECT_NULL(test, fetch(test, qp, 0));
	}
}

static void notes_run_out_and_come_back(struct kunit *test)
{
	struct tavor_qp *qp = new_qp(test, IB_QPT_RC);
	u32 start = -7, chains = 0;

	qp->sq.posted = start;
	qp->sq.done = start;
	while (post_chain(qp, 3, SLOTS))
		KUNIT_ASSERT_LT(test, ++chains, 10);
	KUNIT_EXPECT_GE(test, chains, 2);
	for (u32 i = 0; i < chains * SLOTS; i++)
		KUNIT_EXPECT_EQ(test, lower_32_bits(fetch(test, qp, start + i)->id),
				SEND_AT((3 + i) % SLOTS));

	tavor_codec.retire_send(&qp->base, start + SLOTS);
	KUNIT_EXPECT_TRUE(test, post_chain(qp, 3, SLOTS));
	tavor_codec.reset_qp(&qp->base);
	KUNIT_EXPECT_NULL(test, fetch(test, qp, 0));
}

static void receives_take_their_sizes_from_doorbell_and_links(struct kunit *test)
{
	struct tavor_qp *qp = new_qp(test, IB_QPT_RC);
	struct softhca_recv *recv = new_recv(test, 7);
	struct softhca_qp *base = &qp->base;

	PUT_WORDS(softhca_mem_at(base->ring, 4 * STRIDE), 1, OWN_DOORBELL | 2, 0, 0, POINTER(3),
		  POINTER(4), POINTER(100));
	PUT_WORDS(softhca_mem_at(base->ring, 0), STRIDE | 1, OWN_DOORBELL | 9, 0, 0, POINTER(5),
		  POINTER(100));
	KUNIT_EXPECT_FALSE_MSG(test, tavor_note_receives(qp, 4 * STRIDE | 3, 0),
			       "0 stands for 256");
	KUNIT_ASSERT_TRUE(test, tavor_note_receives(qp, 4 * STRIDE | 3, 3));

	KUNIT_ASSERT_TRUE(test, tavor_codec.take_recv(base, recv));
	KUNIT_EXPECT_EQ(test, recv->id, 4 * STRIDE);
	KUNIT_EXPECT_EQ(test, recv->length, 7);
	KUNIT_ASSERT_TRUE(test, tavor_codec.take_recv(base, emptied(recv)));
	KUNIT_EXPECT_EQ(test, recv->length, 5);
	KUNIT_ASSERT_TRUE(test, tavor_codec.take_recv(base, emptied(recv)));
	KUNIT_EXPECT_TRUE(test, recv->malformed);
	KUNIT_EXPECT_FALSE(test, tavor_codec.take_recv(base, emptied(recv)));
}

static struct tavor_srq *new_srq(struct kunit *test)
{
	struct tavor_srq *srq = new_zeroed(test, sizeof(*srq));

	spin_lock_init(&srq->base.lock);
	srq->layout = (struct tavor_layout){ 0, SLOTS, 6 };
	srq->base.attr.max_sge = 3;
	srq->base.ring = new_ring(test, SLOTS * 64);
	return srq;
}

static void an_srq_follows_its_links(struct kunit *test)
{
	static const u32 order[] = { 3, 0, 4, 1, SLOTS };
	struct softhca_recv *recv = new_recv(test, 3);
	struct tavor_srq *srq = new_srq(test);

	for (u32 i = 0; i < 4; i++)
		PUT_WORDS(softhca_mem_at(srq->base.ring, order[i] * 64), order[i + 1] * 64 | 1, 0,
			  0, 0, POINTER(10 + i), END_OF_LIST);
	KUNIT_ASSERT_TRUE(test, tavor_note_srq_receives(srq, 3 * 64, 1));
	KUNIT_ASSERT_TRUE(test, tavor_note_srq_receives(srq, 0, 3));
	KUNIT_EXPECT_FALSE_MSG(test, tavor_note_srq_receives(srq, 2 * 64, 1),
			       "one slot stays free");
	for (u32 i = 0; i < 4; i++) {
		KUNIT_ASSERT_EQ(test, tavor_codec.take_srq_recv(&srq->base, emptied(recv)), 4 - i);
		KUNIT_EXPECT_EQ(test, recv->id, order[i] * 64);
		KUNIT_EXPECT_EQ(test, recv->length, 10 + i);
	}

	/* The last link leads out of the ring. */
	KUNIT_ASSERT_TRUE(test, tavor_note_srq_receives(srq, 1 * 64, 2));
	KUNIT_EXPECT_EQ(test, tavor_codec.take_srq_recv(&srq->base, emptied(recv)), 2);
	KUNIT_EXPECT_EQ(test, tavor_codec.take_srq_recv(&srq->base, emptied(recv)), 0);
}

static void survives_any_ring_and_doorbell(struct kunit *test)
{
	struct softhca_wr *wr = new_zeroed(test, sizeof(*wr));
	struct tavor_qp *qp = new_qp(test, IB_QPT_RC);
	struct softhca_recv *recv = new_recv(test, 3);
	struct tavor_srq *srq = new_srq(test);
	u32 cursor = 0, accepted = 0, received = 0;
	struct rnd_state random = seeded_state();

	for (unsigned int round = 0; round < 10000; round++) {
		u32 first = seeded_below(&random, SEND_AT(SLOTS + 1));
		u32 second = random_word(&random) & (round % 4 ? 7 : U32_MAX);

		if (round % 16 == 0) {
			scribble(qp->base.ring, &random);
			scribble(srq->base.ring, &random);
		}
		qp->base.ib.qp_type = round % 3 ? IB_QPT_RC : IB_QPT_UD;
		tavor_note_sends(qp, first, second);
		tavor_note_receives(qp, first, second);
		tavor_note_srq_receives(srq, first & ~0x3f, second);

		while (tavor_codec.fetch_send(&qp->base, &cursor, cleared(wr))) {
			assert_well_formed(test, wr);
			accepted += !wr->status;
			tavor_codec.retire_send(&qp->base, cursor);
		}
		while (tavor_codec.take_recv(&qp->base, emptied(recv)) ||
		       tavor_codec.take_srq_recv(&srq->base, emptied(recv))) {
			KUNIT_ASSERT_LT(test, recv->id, SQ_OFFSET);
			received++;
		}
	}
	KUNIT_EXPECT_GT(test, min3(accepted, cursor - accepted, received), 50);
}

static struct softhca_cq *new_cq(struct kunit *test, u32 entries)
{
	struct tavor_cq *cq = new_zeroed(test, sizeof(*cq));

	cq->base.ib.cqe = entries - 1;
	cq->base.ring = new_ring(test, entries * 32);
	memset(cq->base.ring->pages[0], 0x80, entries * 32);
	return &cq->base;
}

static const struct completion_row {
	const char *name;
	struct softhca_wc wc;
	u32 words[CQE_WORDS];
} completions[] = {
	{ "atomic",
	  { { .wr_id = SZ_4G | 0x280, .byte_len = 8 },
	    .tag = TAVOR_TAG_CHAINED | 0x12,
	    .qpn = 0x448,
	    .send = true },
	  { 0x448, 0, 0, 0, 0, 8, 0x280, 0x12800000 } },
	{ "datagram",
	  { { .wr_id = 0x80,
	      .opcode = IB_WC_RECV,
	      .byte_len = 41,
	      .src_qp = 0x449,
	      .slid = 7,
	      .sl = 5,
	      .wc_flags = IB_WC_GRH,
	      .pkey_index = 2 },
	    .qpn = 0x448 },
	  { 0x448, 0, 0x449, 0x50800007, 0x20000, 41, 0x80, 0x04000000 } },
	{ "send with immediate",
	  { { .opcode = IB_WC_RECV,
	      .wc_flags = IB_WC_WITH_IMM,
	      .ex.imm_data = cpu_to_be32(0xcafe) } },
	  { 0, 0, 0, 0, 0xcafe, 0, 0, 0x05000000 } },
	{ "write with immediate",
	  { { .opcode = IB_WC_RECV_RDMA_WITH_IMM, .wc_flags = IB_WC_WITH_IMM } },
	  { 0, 0, 0, 0, 0, 0, 0, 0x0b000000 } },
	{ "flushed receive",
	  { { .wr_id = 0x80, .status = IB_WC_WR_FLUSH_ERR }, .qpn = 0x448 },
	  { 0x448, 0, 0, 0, 0x05000000, 0, 0x80, 0xfe000000 } },
};

KUNIT_ARRAY_PARAM_DESC(completion, completions, name);

static void encodes_a_completion(struct kunit *test)
{
	const struct completion_row *row = test->param_value;
	struct softhca_cq *cq = new_cq(test, 4);

	KUNIT_EXPECT_TRUE(test, tavor_codec.write_cqe(cq, &row->wc));
	expect_words(test, softhca_mem_at(cq->ring, 0), row->words, CQE_WORDS);
}

/* Ends send @number as the engine would. Returns whether that took an entry. */
static bool complete_send(struct kunit *test, struct tavor_qp *qp, struct softhca_cq *cq,
			  u32 number, enum ib_wc_status status)
{
	struct softhca_wr *wr = fetch(test, qp, number);
	struct softhca_wc wc = { .ib = { .status = status, .qp = &qp->base.ib }, .send = true };

	KUNIT_ASSERT_NOT_NULL(test, wr);
	wc.ib.wr_id = wr->id;
	wc.tag = wr->tag;
	tavor_codec.retire_send(&qp->base, number + 1);
	return tavor_codec.write_cqe(cq, &wc);
}

static void each_chain_takes_one_error_entry(struct kunit *test)
{
	static const u32 entry[CQE_WORDS] = { 0, 0, 0, 0, 0x13000000, 0, SEND_AT(1), 0xff000000 };
	struct tavor_qp *qp = new_qp(test, IB_QPT_RC);
	struct softhca_cq *cq = new_cq(test, 8);

	KUNIT_ASSERT_TRUE(test, post_chain(qp, 0, 3) && post_chain(qp, 3, 2));
	KUNIT_EXPECT_TRUE(test, complete_send(test, qp, cq, 0, IB_WC_SUCCESS));
	KUNIT_EXPECT_TRUE(test, complete_send(test, qp, cq, 1, IB_WC_REM_ACCESS_ERR));
	KUNIT_EXPECT_FALSE(test, complete_send(test, qp, cq, 2, IB_WC_WR_FLUSH_ERR));
	KUNIT_EXPECT_TRUE(test, complete_send(test, qp, cq, 3, IB_WC_WR_FLUSH_ERR));
	KUNIT_EXPECT_FALSE(test, complete_send(test, qp, cq, 4, IB_WC_WR_FLUSH_ERR));
	expect_words(test, softhca_mem_at(cq->ring, 32), entry, CQE_WORDS);
}

static void a_failed_chain_stays_flushed_after_recovery(struct kunit *test)
{
	struct tavor_qp *qp = new_qp(test, IB_QPT_UC);
	struct softhca_cq *cq = new_cq(test, 8);

	KUNIT_ASSERT_TRUE(test, post_chain(qp, 0, 3) && post_chain(qp, 3, 2));
	qp->base.state = IB_QPS_SQE;
	complete_send(test, qp, cq, 0, IB_WC_LOC_PROT_ERR);
	qp->base.state = IB_QPS_RTS;
	for (u32 number = 1; number < 5; number++) {
		enum ib_wc_status status = fetch(test, qp, number)->status;

		KUNIT_EXPECT_EQ(test, status, number < 3 ? IB_WC_WR_FLUSH_ERR : IB_WC_SUCCESS);
		KUNIT_EXPECT_EQ(test, complete_send(test, qp, cq, number, status), number >= 3);
	}
}

static void a_resized_cq_goes_on_at_its_slot_modulo_both_sizes(struct kunit *test)
{
	static const struct {
		u32 from, written, to, slot;
	} resizes[] = {
		{ 4, 3, 16, 3 },  { 4, 4, 16, 0 },  { 4, 6, 16, 2 },
		{ 16, 13, 4, 1 }, { 16, 22, 8, 6 },
	};
	const struct softhca_wc wc = { .qpn = 0x448 };

	for (unsigned int i = 0; i < ARRAY_SIZE(resizes); i++) {
		struct softhca_mem *ring = new_ring(test, resizes[i].to * 32);
		struct softhca_cq *cq = new_cq(test, resizes[i].from);

		for (; cq->produced < resizes[i].written; cq->produced++)
			tavor_codec.write_cqe(cq, &wc);
		tavor_codec.switch_cq(cq, ring, resizes[i].to - 1);
		cq->ring = ring;
		cq->ib.cqe = resizes[i].to - 1;
		tavor_codec.write_cqe(cq, &wc);
		expect_words(test, softhca_mem_at(ring, resizes[i].slot * 32), &wc.qpn, 1);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE(limits_follow_the_parameters),
	KUNIT_CASE(each_end_of_the_ranges_leaves_a_usable_card),
	KUNIT_CASE(corrects_what_the_real_driver_corrects),
	KUNIT_CASE_PARAM(sizes_a_qp, sizing_gen_params),
	KUNIT_CASE_PARAM(decodes_a_send, send_gen_params),
	KUNIT_CASE(a_chain_ends_at_the_next_doorbell_and_outlasts_its_links),
	KUNIT_CASE(a_bad_chain_is_refused_whole),
	KUNIT_CASE(notes_run_out_and_come_back),
	KUNIT_CASE(receives_take_their_sizes_from_doorbell_and_links),
	KUNIT_CASE(an_srq_follows_its_links),
	KUNIT_CASE(survives_any_ring_and_doorbell),
	KUNIT_CASE_PARAM(encodes_a_completion, completion_gen_params),
	KUNIT_CASE(each_chain_takes_one_error_entry),
	KUNIT_CASE(a_failed_chain_stays_flushed_after_recovery),
	KUNIT_CASE(a_resized_cq_goes_on_at_its_slot_modulo_both_sizes),
	{}
};

static struct kunit_suite suite = { .name = "mthca", .init = plug_card, .test_cases = cases };

kunit_test_suite(suite);

MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_DESCRIPTION("Tests of the MT25208's profile and codec");
MODULE_LICENSE("GPL");
