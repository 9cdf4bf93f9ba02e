// SPDX-License-Identifier: GPL-2.0
/* The T3's sizing and codec. The tests play the provider's part on the rings. */
#include "hw/cxgb3/cxgb3.h"
#include "rings.h"
#include "seeded.h"

#define DEPTH	4

static int plug_card(struct kunit *test)
{
	struct softhca_dev *dev = new_dev(test);

	t3_ops.describe(&dev->profile, IB_LINK_LAYER_ETHERNET);
	test->priv = dev;
	return 0;
}

static const struct sizing {
	const char *name;
	struct ib_qp_cap asked;
	int error;
	u32 sends, receives;
} sizings[] = {
	{ "nothing", {}, 0, 1, 15 },
	{ "rounded up", { 100, 16, 1, 1 }, 0, 128, 31 },
	{ "the whole work queue", { 16384, 1023, 4, 4, 64 }, 0, 16384, 1023 },
	{ "one more send", { 16385, 1023 }, -ENOMEM },
	{ "one more receive", { 16384, 1024 }, -ENOMEM },
	{ "few sends leave room", { 16, 16383 }, 0, 16, 16383 },
	{ "the listed depth", { 16777215, 16777215 }, -ENOMEM },
	{ "past the listed depth", { 1, U32_MAX }, -EINVAL },
	{ "five send SGEs", { 1, 1, 5, 1 }, -EINVAL },
	{ "any number of receive SGEs", { 1, 1, 1, U32_MAX }, -EINVAL },
	{ "65 inline bytes", { 1, 1, 1, 1, 65 }, -EINVAL },
};

KUNIT_ARRAY_PARAM_DESC(sizing, sizings, name);

static void sizes_a_qp(struct kunit *test)
{
	const struct sizing *sizing = test->param_value;
	struct ib_qp_init_attr init = { .cap = sizing->asked };
	struct ib_qp_cap granted = { sizing->sends, sizing->receives, 4, 4, 64 };

	KUNIT_ASSERT_EQ(test, t3_ops.size_kernel_qp(test->priv, &init),
			sizing->error ?: 128L * (sizing->sends + sizing->receives + 1));
	if (!sizing->error)
		KUNIT_EXPECT_MEMEQ(test, &init.cap, &granted, sizeof(granted));
}

static size_t ring_bytes(const struct t3_ring *ring)
{
	return 384 + ((ring->mask + 1) << ring->log_stride);
}

static void init_ring(struct kunit *test, struct t3_ring *ring, u32 slots, u8 log_stride)
{
	*ring = (struct t3_ring){ .mask = slots - 1, .log_stride = log_stride };
	ring->shared = new_zeroed(test, ring_bytes(ring));
}

static struct t3_qp *new_qp(struct kunit *test)
{
	struct t3_qp *qp = new_zeroed(test, sizeof(*qp));
	struct t3_cq *cq = new_zeroed(test, sizeof(*cq));

	spin_lock_init(&cq->base.lock);
	init_ring(test, &cq->ring, DEPTH, 6);
	qp->base.ib.send_cq = &cq->base.ib;
	qp->cqe_numbers = new_zeroed(test, DEPTH * sizeof(*qp->cqe_numbers));
	INIT_LIST_HEAD(&qp->full_node);
	init_ring(test, &qp->sq, 2 * DEPTH, 9);
	init_ring(test, &qp->rq, DEPTH, 7);
	t3_codec.reset_qp(&qp->base);
	return qp;
}

/* As the provider posts: returns the entry, which starts with its id, or NULL if it is full. */
static void *produce(struct t3_ring *ring, u64 id)
{
	u32 next = (ring->shared->producer_index + 1) & ring->mask;
	u64 *entry = t3_ring_slot(ring, ring->shared->producer_index);

	if (next == ring->shared->consumer_index)
		return NULL;
	ring->shared->producer_index = next;
	*entry = id;
	return entry;
}

static const struct send {
	const char *name;
	u32 opcode, flags, num_sge, length;
	enum ib_wc_status status;
	u32 inline_length, message_length;
} sends[] = {
	{ "four SGEs, whatever sum is given", IB_WR_RDMA_WRITE, 0, 4, 1, 0, 0, 100 },
	{ "five SGEs", IB_WR_SEND, 0, 5, 0, IB_WC_LOC_QP_OP_ERR },
	{ "no data", IB_WR_RDMA_READ },
	{ "inline, with the caller's count", IB_WR_SEND, IB_SEND_INLINE, 3, 64, 0, 64, 64 },
	{ "inline without the flag", IB_WR_SEND_WITH_INV, 0, 0, 5, 0, 5, 5 },
	{ "65 inline bytes", IB_WR_SEND, IB_SEND_INLINE, 1, 65, IB_WC_LOC_QP_OP_ERR },
	{ "immediate data", IB_WR_SEND_WITH_IMM, 0, 0, 0, IB_WC_LOC_QP_OP_ERR },
	{ "an atomic", IB_WR_ATOMIC_CMP_AND_SWP, 0, 0, 0, IB_WC_LOC_QP_OP_ERR },
	{ "the kernel's fast registration", IB_WR_REG_MR, 0, 0, 0, IB_WC_LOC_QP_OP_ERR },
	{ "the kernel's read", IB_WR_RDMA_READ_WITH_INV, 0, 0, 0, IB_WC_LOC_QP_OP_ERR },
};

KUNIT_ARRAY_PARAM_DESC(send, sends, name);

static void decodes_a_send(struct kunit *test)
{
	const struct send *send = test->param_value;
	struct softhca_wr *wr = new_zeroed(test, sizeof(*wr));
	struct t3_qp *qp = new_qp(test);
	struct rxe_send_wqe *wqe = produce(&qp->sq, 42);
	u32 cursor = 0;

	wqe->wr.opcode = send->opcode;
	wqe->wr.send_flags = send->flags | IB_SEND_SIGNALED | IB_SEND_SOLICITED;
	wqe->wr.ex.invalidate_rkey = 0x1200;
	wqe->wr.wr.rdma.remote_addr = 0x1122334455667788;
	wqe->wr.wr.rdma.rkey = 0xabcd00;
	wqe->dma.num_sge = send->num_sge;
	wqe->dma.length = send->length;
	for (u32 i = 0; i < 4; i++)
		wqe->dma.sge[i] = (struct rxe_sge){ 0x1000 * i, 10 * (i + 1), 0x700 };

	KUNIT_ASSERT_TRUE(test, t3_codec.fetch_send(&qp->base, &cursor, wr));
	KUNIT_EXPECT_EQ(test, wr->id, 42);
	KUNIT_ASSERT_EQ(test, wr->status, send->status);
	if (send->status)
		return;
	KUNIT_EXPECT_TRUE(test, wr->signaled && !wr->fenced);
	expect_request(test, &wr->request, &(struct softhca_request){
		.opcode = send->opcode,
		.length = send->message_length,
		.invalidate_rkey = 0x1200,
		.solicited = true,
		AT_REMOTE,
	});
	KUNIT_EXPECT_EQ(test, wr->inline_length, send->inline_length);
	KUNIT_EXPECT_MEMEQ(test, wr->payload, wqe->dma.inline_data,
			   wr->inline_length + wr->num_sge * sizeof(struct ib_sge));
}

static void complete_send(struct t3_qp *qp, const struct softhca_wr *wr)
{
	struct softhca_wc wc = { .ib.qp = &qp->base.ib, .tag = wr->tag, .send = true };
	struct softhca_cq *cq = to_softhca_cq(qp->base.ib.send_cq);

	guard(spinlock_irqsave)(&cq->lock);
	t3_codec.write_cqe(cq, &wc);
}

/* Only a completion frees slots. Also across resets, which leave the provider's indexes. */
static void a_send_queue_holds_exactly_its_depth(struct kunit *test)
{
	struct softhca_wr *wr = new_zeroed(test, sizeof(*wr));
	struct rnd_state random = seeded_state();
	struct t3_qp *qp = new_qp(test);
	u32 posted = 0, retired = 0, completed = 0;

	for (unsigned int round = 0; round < 2000; round++) {
		u32 choice = seeded_below(&random, 50), cursor = retired;

		if (!choice) {
			t3_codec.reset_qp(&qp->base);
			posted = 0;
			retired = 0;
			completed = 0;
		} else if (choice < 28) {
			bool fits = produce(&qp->sq, posted);

			KUNIT_ASSERT_EQ(test, fits, posted - completed < DEPTH);
			posted += fits;
		} else if (t3_codec.fetch_send(&qp->base, &cursor, cleared(wr))) {
			KUNIT_ASSERT_LT(test, retired, posted);
			KUNIT_ASSERT_EQ(test, wr->id, retired++);
			t3_codec.retire_send(&qp->base, cursor);
			if (choice % 3) {
				complete_send(qp, wr);
				completed = retired;
			}
		} else {
			KUNIT_ASSERT_EQ(test, retired, posted);
		}
	}
}

static void receives_are_taken_in_order(struct kunit *test)
{
	struct softhca_recv *recv = new_recv(test, 4);
	struct t3_qp *qp = new_qp(test);

	for (u32 id = 0; id < 3 * DEPTH; id++) {
		struct rxe_recv_wqe *wqe = produce(&qp->rq, id);

		wqe->dma.num_sge = id % 6;
		for (u32 i = 0; i < 4; i++)
			wqe->dma.sge[i].length = 10;
		KUNIT_ASSERT_TRUE(test, t3_codec.take_recv(&qp->base, emptied(recv)));
		KUNIT_EXPECT_EQ(test, recv->id, id);
		KUNIT_EXPECT_EQ(test, recv->malformed, id % 6 == 5);
		KUNIT_EXPECT_EQ(test, recv->length, id % 6 % 5 * 10);
		KUNIT_EXPECT_FALSE(test, t3_codec.take_recv(&qp->base, emptied(recv)));
	}
}

static void encodes_completions(struct kunit *test)
{
	struct t3_cq *cq = new_zeroed(test, sizeof(*cq));
	struct softhca_wc wc = {
		.ib = { .opcode = IB_WC_RECV, .byte_len = 9, .ex.invalidate_rkey = 0x1200,
			.wc_flags = IB_WC_WITH_INVALIDATE, .port_num = 2 },
		.qpn = 33,
	};

	init_ring(test, &cq->ring, DEPTH, 6);
	for (u32 id = 0; id < 3 * DEPTH; id++) {
		struct rxe_queue_buf *shared = cq->ring.shared;
		struct ib_uverbs_wc wanted = {
			.wr_id = id, .opcode = 128, .byte_len = 9, .ex.invalidate_rkey = 0x1200,
			.qp_num = 33, .wc_flags = 8, .port_num = 2,
		};

		wc.ib.wr_id = id;
		t3_codec.write_cqe(&cq->base, &wc);
		cq->base.produced++;
		KUNIT_EXPECT_EQ(test, t3_codec.cq_fill(&cq->base), 1);
		KUNIT_EXPECT_MEMEQ(test, &shared->data[64 * shared->consumer_index], &wanted,
				   sizeof(wanted));
		shared->consumer_index = shared->producer_index;
		KUNIT_EXPECT_EQ(test, shared->consumer_index, (id + 1) % DEPTH);
	}
}

static void scribble_on(struct t3_ring *ring, struct rnd_state *random)
{
	for (size_t i = 0; i < ring_bytes(ring) / sizeof(u32); i++)
		((u32 *)ring->shared)[i] = random_word(random) >> seeded_below(random, 6);
}

static void survives_any_ring(struct kunit *test)
{
	struct softhca_wr *wr = new_zeroed(test, sizeof(*wr));
	struct softhca_recv *recv = new_recv(test, 4);
	struct rnd_state random = seeded_state();
	struct t3_qp *qp = new_qp(test);

	for (unsigned int round = 0; round < 300; round++) {
		u32 cursor = qp->sq_retired, fetched = 0, taken = 0;

		scribble_on(&qp->sq, &random);
		scribble_on(&qp->rq, &random);
		while (t3_codec.fetch_send(&qp->base, &cursor, cleared(wr))) {
			assert_well_formed(test, wr);
			KUNIT_ASSERT_LE(test, ++fetched, DEPTH);
		}
		t3_codec.retire_send(&qp->base, cursor);
		while (t3_codec.take_recv(&qp->base, emptied(recv)))
			KUNIT_ASSERT_LT(test, ++taken, DEPTH);
	}
}

static struct kunit_case cases[] = {
	KUNIT_CASE_PARAM(sizes_a_qp, sizing_gen_params),
	KUNIT_CASE_PARAM(decodes_a_send, send_gen_params),
	KUNIT_CASE(a_send_queue_holds_exactly_its_depth),
	KUNIT_CASE(receives_are_taken_in_order),
	KUNIT_CASE(encodes_completions),
	KUNIT_CASE(survives_any_ring),
	{}
};

static struct kunit_suite suite = { .name = "cxgb3", .init = plug_card, .test_cases = cases };

kunit_test_suite(suite);

MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_DESCRIPTION("Tests of the T3's sizing and codec");
MODULE_LICENSE("GPL");
