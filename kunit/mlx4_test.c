// SPDX-License-Identifier: GPL-2.0
/* The ConnectX-3's profile and codec. The tests play the provider's part on the rings. */
#include "hw/mlx4/mlx4.h"
#include "hw/softhca/queue/cq.h"
#include "rings.h"

#define SLOTS		8
#define CQE_WORDS	8
#define SIGNALED	0x0c
#define SOLICITED	0x02
#define FENCE		0x40

static const struct cx3_params defaults = { 17, 16, 16, 19, 20, 3 };

static int plug_card(struct kunit *test)
{
	struct softhca_dev *dev = new_dev(test);

	cx3_fill_profile(&dev->profile, &defaults);
	test->priv = dev;
	return 0;
}

static void limits_follow_the_parameters(struct kunit *test)
{
	struct softhca_profile *profile = new_zeroed(test, sizeof(*profile));

	cx3_fill_profile(profile, &(struct cx3_params){ 18, 10, 9, 20, 24, 5 });
	KUNIT_EXPECT_EQ(test, profile->attrs.max_qp, 262072);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_res_rd_atom, 16 * 262072);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_cq, 896);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_srq, 448);
	KUNIT_EXPECT_EQ(test, profile->attrs.max_mr, 1048320);
	KUNIT_EXPECT_EQ(test, (u64)profile->mtt_segments << profile->log_mtts_per_segment, SZ_512M);

	cx3_fill_profile(profile, &defaults);
	KUNIT_EXPECT_EQ(test, (u64)profile->mtt_segments << profile->log_mtts_per_segment,
			SZ_32G / SZ_4K);
}

static void each_end_of_the_ranges_leaves_a_usable_card(struct kunit *test)
{
	struct cx3_params ends[] = { { 8, 8, 7, 9, 5, 0 }, { 23, 24, 23, 24, 30, 7 } };
	struct softhca_profile *profile = new_zeroed(test, sizeof(*profile));
	const struct ib_device_attr *attrs = &profile->attrs;

	for (unsigned int end = 0; end < ARRAY_SIZE(ends); end++) {
		KUNIT_ASSERT_EQ(test, cx3_check_params(&ends[end]), 0);
		cx3_fill_profile(profile, &ends[end]);
		KUNIT_EXPECT_GT(test, min3(attrs->max_qp, attrs->max_cq, attrs->max_srq), 0);
		KUNIT_EXPECT_GT(test, min(attrs->max_mr, attrs->max_res_rd_atom), 0);
		KUNIT_EXPECT_GT(test, profile->mtt_segments, profile->mtt.reserved);
		KUNIT_EXPECT_LE(test, attrs->max_qp + profile->qp.reserved, CX3_XRC_TARGET_QPN);

		for (unsigned int i = 0; i < sizeof(*ends) / sizeof(int); i++) {
			struct cx3_params beyond = ends[end];

			((int *)&beyond)[i] += end ? 1 : -1;
			KUNIT_EXPECT_EQ_MSG(test, cx3_check_params(&beyond), -EINVAL, "number %u",
					    i);
		}
	}
}

static void zero_means_the_default_size(struct kunit *test)
{
	struct cx3_params params = { .log_mtts_per_seg = 3 };

	KUNIT_EXPECT_EQ(test, cx3_check_params(&params), 0);
	KUNIT_EXPECT_MEMEQ(test, &params, &defaults, sizeof(params));
}

static const struct sizing {
	const char *name;
	enum ib_qp_type type;
	struct ib_qp_cap asked, granted;	/* sends, receives, their SGEs, inline */
	long bytes;
} sizings[] = {
	{ "smallest", IB_QPT_UC, { 1, 1, 1, 1 }, { 31, 1, 2, 1 }, 64 * 64 + 16 },
	{ "spares double the queue", IB_QPT_RC, { 128, 100, 1, 3 }, { 239, 128, 4, 4 },
	  256 * 128 + 128 * 64 },
	{ "most inline", IB_QPT_UD, { 1, 1, 1, 1, 940 }, { 1, 1, 32, 1 }, 4 * 1024 + 16 },
	{ "too much inline", IB_QPT_UD, { 1, 1, 1, 1, 941 }, .bytes = -EINVAL },
	{ "too deep", IB_QPT_RC, { 16352, 1, 1, 1 }, .bytes = -EINVAL },
	{ "SGEs that would wrap", IB_QPT_RC, { 1, 1, U32_MAX, 1 }, .bytes = -EINVAL },
};

KUNIT_ARRAY_PARAM_DESC(sizing, sizings, name);

static void sizes_a_kernel_qp(struct kunit *test)
{
	const struct sizing *row = test->param_value;
	struct ib_qp_init_attr init = { .qp_type = row->type, .cap = row->asked };

	KUNIT_EXPECT_EQ(test, cx3_ops.size_kernel_qp(test->priv, &init), row->bytes);
	if (row->bytes > 0)
		KUNIT_EXPECT_MEMEQ(test, &init.cap, &row->granted, sizeof(init.cap));
}

static struct cx3_qp *new_qp(struct kunit *test, enum ib_qp_type type, u8 log_stride)
{
	struct cx3_qp *qp = new_zeroed(test, sizeof(*qp));

	init_qp(test, &qp->base, type);
	qp->sq = (struct cx3_queue){ 0, SLOTS, log_stride };
	qp->rq = (struct cx3_queue){ SLOTS << log_stride, SLOTS, 5 };
	qp->base.ring = new_ring(test, qp->rq.offset + (SLOTS << 5));
	qp->base.record.words = new_zeroed(test, sizeof(__be32));
	return qp;
}

static struct softhca_wr *fetch_first(struct kunit *test, struct cx3_qp *qp)
{
	struct softhca_wr *wr = new_zeroed(test, sizeof(*wr));
	u32 cursor = 0;

	KUNIT_ASSERT_TRUE(test, cx3_codec.fetch_send(&qp->base, &cursor, wr));
	KUNIT_EXPECT_EQ(test, cursor, 1);
	return wr;
}

#define DATAGRAM(port_pd, global)	VECTOR(port_pd, global), 0xff000048, 0x1111, 0, 0

static const struct send {
	const char *name;
	enum ib_qp_type type;
	u32 words[32];
	struct softhca_request request;
	enum ib_wc_status status;
} sends[] = {
	{ "send",
	  IB_QPT_RC,
	  { 0x0a, 3, SOLICITED, 0, POINTER(5), POINTER(6) },
	  { IB_WR_SEND, 11, .solicited = true } },
	{ "empty SGE",
	  IB_QPT_RC,
	  { 0x08, 5, 0, 0, REMOTE, POINTER(5), POINTER(BIT(31)), POINTER(6) },
	  { IB_WR_RDMA_WRITE, 11, AT_REMOTE } },
	{ "write with immediate",
	  IB_QPT_UC,
	  { 0x09, 2, 0, 0xcafe, REMOTE },
	  { IB_WR_RDMA_WRITE_WITH_IMM, .imm_data = cpu_to_be32(0xcafe), AT_REMOTE } },
	{ "compare and swap",
	  IB_QPT_RC,
	  { 0x11, 4, 0, 0, REMOTE, 0, 7, 0, 9, POINTER(8) },
	  { IB_WR_ATOMIC_CMP_AND_SWP, 8, AT_REMOTE, .compare_add = 9, .swap = 7 } },
	{ "fetch and add",
	  IB_QPT_RC,
	  { 0x12, 4, 0, 0, REMOTE, 0, 7, 0, 0, POINTER(8) },
	  { IB_WR_ATOMIC_FETCH_AND_ADD, 8, AT_REMOTE, .compare_add = 7 } },
	{ "send with invalidate",
	  IB_QPT_RC,
	  { 0x01, 1, 0, 0x4201 },
	  { IB_WR_SEND_WITH_INV, .invalidate_rkey = 0x4201 } },
	{ "local invalidate",
	  IB_QPT_RC,
	  { 0x1b, 3, 0, 0, 0, 0, 0x4201 },
	  { IB_WR_LOCAL_INV, .invalidate_rkey = 0x4201 } },
	{ "XRC", IB_QPT_XRC_INI, { 0x0a, 1, 0x12345600 }, { IB_WR_SEND, .xrc_srqn = 0x123456 } },
	{ "datagram",
	  IB_QPT_UD,
	  { 0x0a, 5, 0, 0, DATAGRAM(OWN_PORT_PD, 0), POINTER(5) },
	  { IB_WR_SEND, 5, .qkey = 0x1111 } },
	{ "no operation", IB_QPT_UD, { 0x00, 1 }, { SOFTHCA_WR_NOP } },

	{ "no size", IB_QPT_RC, { 0x0a, 0 }, .status = IB_WC_LOC_QP_OP_ERR },
	{ "larger than its slot", IB_QPT_RC, { 0x0a, 9 }, .status = IB_WC_LOC_QP_OP_ERR },
	{ "fast registration", IB_QPT_RC, { 0x19, 4 }, .status = IB_WC_LOC_QP_OP_ERR },
	{ "atomic without operands", IB_QPT_RC, { 0x11, 2 }, .status = IB_WC_LOC_QP_OP_ERR },
	{ "bind cut short", IB_QPT_RC, { 0x18, 2 }, .status = IB_WC_LOC_QP_OP_ERR },
	{ "inline past the end",
	  IB_QPT_RC,
	  { 0x0a, 2, 0, 0, BIT(31) | 13 },
	  .status = IB_WC_LOC_QP_OP_ERR },
	{ "4 GiB",
	  IB_QPT_RC,
	  { 0x0a, 4, 0, 0, POINTER(S32_MAX), POINTER(S32_MAX), POINTER(2) },
	  .status = IB_WC_LOC_LEN_ERR },
	{ "another PD's address",
	  IB_QPT_UD,
	  { 0x0a, 4, 0, 0, DATAGRAM(OWN_PORT_PD + 1, 0) },
	  .status = IB_WC_LOC_QP_OP_ERR },
	{ "another port's address",
	  IB_QPT_UD,
	  { 0x0a, 4, 0, 0, DATAGRAM(BIT(24) | TEST_PDN, 0) },
	  .status = IB_WC_LOC_QP_OP_ERR },
};

KUNIT_ARRAY_PARAM_DESC(send, sends, name);

static void decodes_a_send(struct kunit *test)
{
	const struct send *row = test->param_value;
	struct cx3_qp *qp = new_qp(test, row->type, 7);
	struct softhca_wr *wr;

	put_words(qp->base.ring->pages[0], row->words, ARRAY_SIZE(row->words));
	wr = fetch_first(test, qp);
	KUNIT_EXPECT_EQ(test, wr->status, row->status);
	if (!row->status)
		expect_request(test, &wr->request, &row->request);
}

static void joins_inline_segments(struct kunit *test)
{
	static const char text[] = "inline data is cut at every 64-byte boundary, and then goes on";
	struct cx3_qp *qp = new_qp(test, IB_QPT_RC, 7);
	u8 *wqe = qp->base.ring->pages[0];
	struct softhca_wr *wr;

	PUT_WORDS(wqe, 0x0a, FENCE | 6, SIGNALED, 0, BIT(31) | 44);
	memcpy(wqe + 20, text, 44);
	PUT_WORDS(wqe + 64, BIT(31) | (sizeof(text) - 44));
	memcpy(wqe + 68, text + 44, sizeof(text) - 44);

	wr = fetch_first(test, qp);
	KUNIT_EXPECT_TRUE(test, wr->signaled && wr->fenced);
	KUNIT_EXPECT_EQ(test, wr->inline_length, sizeof(text));
	KUNIT_EXPECT_MEMEQ(test, wr->payload, text, sizeof(text));
}

static void takes_the_longest_gather_list_but_not_for_a_read(struct kunit *test)
{
	struct cx3_qp *qp = new_qp(test, IB_QPT_RC, 10);
	u8 *wqe = qp->base.ring->pages[0];

	for (unsigned int unit = 2; unit < 64; unit++)
		PUT_WORDS(wqe + 16 * unit, POINTER(1));
	PUT_WORDS(wqe, 0x08, 64);
	KUNIT_EXPECT_EQ(test, fetch_first(test, qp)->num_sge, 62);
	PUT_WORDS(wqe, 0x10, 2 + 30);
	KUNIT_EXPECT_EQ(test, fetch_first(test, qp)->status, IB_WC_SUCCESS);
	PUT_WORDS(wqe, 0x10, 2 + 31);
	KUNIT_EXPECT_EQ(test, fetch_first(test, qp)->status, IB_WC_LOC_QP_OP_ERR);
}

static void decodes_a_bind(struct kunit *test)
{
	struct cx3_qp *qp = new_qp(test, IB_QPT_RC, 6);
	u8 *wqe = qp->base.ring->pages[0];
	struct softhca_binding *bind;

	PUT_WORDS(wqe, 0x18, 3, 0, 0, BIT(29) | BIT(31), 0, 0x4301, 0x4200, 0, 0x5000, 1, 2);
	bind = &fetch_first(test, qp)->bind;
	KUNIT_EXPECT_EQ(test, bind->type, IB_MW_TYPE_1);
	KUNIT_EXPECT_EQ(test, bind->access, IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_ATOMIC);
	KUNIT_EXPECT_EQ(test, bind->key, 0x4301);
	KUNIT_EXPECT_EQ(test, bind->mr_lkey, 0x4200);
	KUNIT_EXPECT_EQ(test, bind->iova, 0x5000);
	KUNIT_EXPECT_EQ(test, bind->length, SZ_4G + 2);

	PUT_WORDS(wqe + 16, BIT(30), BIT(31) | BIT(30));
	bind = &fetch_first(test, qp)->bind;
	KUNIT_EXPECT_EQ(test, bind->type, IB_MW_TYPE_2);
	KUNIT_EXPECT_EQ(test, bind->access, IB_ACCESS_REMOTE_WRITE);
	KUNIT_EXPECT_EQ(test, bind->iova, 0);
	KUNIT_EXPECT_EQ(test, bind->mr_addr, 0x5000);
}

static void decodes_an_address_on_either_link(struct kunit *test)
{
	struct cx3_qp *qp = new_qp(test, IB_QPT_UD, 7);
	struct softhca_dev *dev = test->priv;
	u8 *wqe = qp->base.ring->pages[0];
	struct softhca_wr *wr;

	PUT_WORDS(wqe, 0x0a, 4, 0, 0, DATAGRAM(OWN_PORT_PD, 1));
	wr = fetch_first(test, qp);
	KUNIT_EXPECT_EQ(test, wr->ud.qpn, 0x48);
	KUNIT_EXPECT_EQ(test, wr->ud.av.dlid, 7);
	KUNIT_EXPECT_EQ(test, wr->ud.av.sl, 0xa);
	KUNIT_EXPECT_EQ(test, wr->ud.av.static_rate, IB_RATE_10_GBPS);
	KUNIT_EXPECT_EQ(test, wr->ud.av.sgid_index, 0x23);
	KUNIT_EXPECT_EQ(test, wr->ud.av.hop_limit, 0x40);
	KUNIT_EXPECT_EQ(test, wr->ud.av.traffic_class, 0x5a);
	KUNIT_EXPECT_EQ(test, wr->ud.av.flow_label, 0x12345);
	KUNIT_EXPECT_EQ(test, be64_to_cpu(wr->ud.av.dgid.global.interface_id), 0x0102030405060708);

	/* The flags for a VLAN and for multicast share a byte with the port. */
	dev->link_layer = IB_LINK_LAYER_ETHERNET;
	PUT_WORDS(wqe + 16, DATAGRAM(OWN_PORT_PD | BIT(29) | BIT(31), 1));
	wr = fetch_first(test, qp);
	KUNIT_EXPECT_EQ(test, wr->status, IB_WC_SUCCESS);
	KUNIT_EXPECT_EQ(test, wr->ud.av.sl, 5);
	PUT_WORDS(wqe + 16, DATAGRAM(OWN_PORT_PD, 0));
	KUNIT_EXPECT_EQ(test, fetch_first(test, qp)->status, IB_WC_LOC_QP_OP_ERR);
}

static void sends_are_owned_by_lap(struct kunit *test)
{
	struct softhca_wr *wr = new_zeroed(test, sizeof(*wr));
	struct cx3_qp *qp = new_qp(test, IB_QPT_RC, 6);
	u32 cursor = -2 * SLOTS;

	for (u32 slot = 0; slot < SLOTS; slot++)
		PUT_WORDS(softhca_mem_at(qp->base.ring, slot * 64), BIT(31));
	for (u32 number = cursor; number != 2 * SLOTS; number++) {
		KUNIT_ASSERT_FALSE(test, cx3_codec.fetch_send(&qp->base, &cursor, cleared(wr)));
		PUT_WORDS(softhca_mem_at(qp->base.ring, number % SLOTS * 64),
			  (number & SLOTS ? BIT(31) : 0) | 0x0a, 1);
		KUNIT_ASSERT_TRUE(test, cx3_codec.fetch_send(&qp->base, &cursor, cleared(wr)));
		KUNIT_ASSERT_EQ(test, wr->id, number);
	}
}

static void receives_are_counted_in_16_bits(struct kunit *test)
{
	struct cx3_qp *qp = new_qp(test, IB_QPT_RC, 6);
	struct softhca_recv *recv = new_recv(test, 2);
	struct softhca_qp *base = &qp->base;

	qp->receives_taken = U16_MAX;
	PUT_WORDS(softhca_mem_at(base->ring, qp->rq.offset + 7 * 32), POINTER(3), POINTER(4));
	PUT_WORDS(softhca_mem_at(base->ring, qp->rq.offset), END_OF_LIST, POINTER(9));
	PUT_WORDS(base->record.words, 1);

	KUNIT_ASSERT_TRUE(test, cx3_codec.take_recv(base, recv));
	KUNIT_EXPECT_EQ(test, recv->length, 7);
	KUNIT_EXPECT_EQ(test, recv->sge[1].addr, 0x7f0000001000);
	KUNIT_ASSERT_TRUE(test, cx3_codec.take_recv(base, emptied(recv)));
	KUNIT_EXPECT_EQ(test, recv->num_sge, 0);
	KUNIT_EXPECT_FALSE(test, cx3_codec.take_recv(base, emptied(recv)));

	PUT_WORDS(base->record.words, 1 + SLOTS + 1);
	KUNIT_EXPECT_FALSE(test, cx3_codec.take_recv(base, emptied(recv)));
	cx3_codec.reset_qp(base);
	PUT_WORDS(base->record.words, 1);
	KUNIT_EXPECT_TRUE(test, cx3_codec.take_recv(base, emptied(recv)));
}

static struct cx3_srq *new_srq(struct kunit *test)
{
	struct cx3_srq *srq = new_zeroed(test, sizeof(*srq));

	srq->queue = (struct cx3_queue){ 0, SLOTS, 6 };
	srq->base.attr.max_sge = 3;
	srq->base.ring = new_ring(test, SLOTS * 64);
	srq->base.record.words = new_zeroed(test, sizeof(__be32));
	return srq;
}

static void an_srq_follows_its_links(struct kunit *test)
{
	static const u32 order[] = { 0, 5, 2, 7, 1 };
	struct softhca_recv *recv = new_recv(test, 3);
	struct cx3_srq *srq = new_srq(test);
	u32 count = ARRAY_SIZE(order) - 1;

	for (u32 i = 0; i < count; i++)
		PUT_WORDS(softhca_mem_at(srq->base.ring, order[i] * 64), order[i + 1], 0, 0, 0,
			  POINTER(10 + i), END_OF_LIST);
	PUT_WORDS(srq->base.record.words, count);
	for (u32 i = 0; i < count; i++) {
		KUNIT_ASSERT_EQ(test, cx3_codec.take_srq_recv(&srq->base, emptied(recv)),
				count - i);
		KUNIT_EXPECT_EQ(test, recv->id, order[i]);
		KUNIT_EXPECT_EQ(test, recv->length, 10 + i);
	}
	KUNIT_EXPECT_EQ(test, cx3_codec.take_srq_recv(&srq->base, emptied(recv)), 0);
}

static void take_any_receives(struct kunit *test, struct cx3_qp *qp, struct cx3_srq *srq,
			      struct softhca_recv *recv)
{
	PUT_WORDS(qp->base.record.words, qp->receives_taken + 1);
	KUNIT_ASSERT_TRUE(test, cx3_codec.take_recv(&qp->base, emptied(recv)));
	PUT_WORDS(srq->base.record.words, srq->taken + 1);
	KUNIT_ASSERT_TRUE(test, cx3_codec.take_srq_recv(&srq->base, emptied(recv)));
	KUNIT_ASSERT_LT(test, recv->id, SLOTS);
}

static void survives_any_ring(struct kunit *test)
{
	static const enum ib_qp_type types[] = { IB_QPT_RC, IB_QPT_UD, IB_QPT_XRC_INI };
	struct softhca_wr *wr = new_zeroed(test, sizeof(*wr));
	struct softhca_recv *recv = new_recv(test, 3);
	struct cx3_srq *srq = new_srq(test);
	unsigned int accepted = 0, rejected = 0;
	struct rnd_state random = seeded_state();

	for (u8 log_stride = 6; log_stride <= 10; log_stride++) {
		struct cx3_qp *qp = new_qp(test, IB_QPT_RC, log_stride);

		for (unsigned int round = 0; round < 150; round++) {
			qp->base.ib.qp_type = types[round % ARRAY_SIZE(types)];
			scribble(qp->base.ring, &random);
			scribble(srq->base.ring, &random);
			for (u32 number = 0; number < 2 * SLOTS; number++) {
				u32 cursor = number;

				if (!cx3_codec.fetch_send(&qp->base, &cursor, cleared(wr)))
					continue;
				assert_well_formed(test, wr);
				accepted += !wr->status;
				rejected += !!wr->status;
				take_any_receives(test, qp, srq, recv);
			}
		}
	}
	KUNIT_EXPECT_GT(test, min(accepted, rejected), 50);
}

static struct softhca_cq *new_cq(struct kunit *test, u32 entries, u32 start)
{
	struct cx3_cq *cq = new_zeroed(test, sizeof(*cq));
	struct softhca_dev *dev = test->priv;

	cq->base.ib.device = &dev->ib;
	cq->base.codec = &cx3_codec;
	cq->base.ib.cqe = entries - 1;
	cq->base.produced = start;
	cq->base.ring = new_ring(test, entries * 32);
	cq->base.record.words = new_zeroed(test, 2 * sizeof(__be32));
	cx3_prepare_cq_ring(&cq->base, cq->base.ring, entries - 1);
	return &cq->base;
}

static const struct completion_row {
	const char *name;
	struct softhca_wc wc;
	u32 words[CQE_WORDS];
	bool ethernet;
} completions[] = {
	{ "read",
	  { { .wr_id = 0x12345, .byte_len = 9 }, .tag = 0x10, .qpn = 0x48, .send = true },
	  { 0x48, 0, 0, 0, 0, 9, 0x23450000, 0x50 } },
	{ "datagram",
	  { { .wr_id = 3,
	      .opcode = IB_WC_RECV,
	      .byte_len = 41,
	      .src_qp = 0x49,
	      .slid = 7,
	      .sl = 5,
	      .wc_flags = IB_WC_GRH,
	      .pkey_index = 2 },
	    .qpn = 0x48 },
	  { 0x48, 2, 0x80000049, 0x50000007, 0, 41, 0x30000, 0x01 } },
	{ "priority on Ethernet",
	  { { .opcode = IB_WC_RECV, .sl = 5 } },
	  { 0, 0, 0, 0xa0000000, 0, 0, 0, 0x01 },
	  true },
	{ "send with immediate",
	  { { .opcode = IB_WC_RECV,
	      .wc_flags = IB_WC_WITH_IMM,
	      .ex.imm_data = cpu_to_be32(0xcafe) } },
	  { 0, 0xcafe, 0, 0, 0, 0, 0, 0x02 } },
	{ "write with immediate",
	  { { .opcode = IB_WC_RECV_RDMA_WITH_IMM, .wc_flags = IB_WC_WITH_IMM } },
	  {} },
	{ "invalidated",
	  { { .opcode = IB_WC_RECV,
	      .wc_flags = IB_WC_WITH_INVALIDATE,
	      .ex.invalidate_rkey = 0x4201 } },
	  { 0, 0x4201, 0, 0, 0, 0, 0, 0x03 } },
	{ "XRC receive",
	  { { .opcode = IB_WC_RECV, .src_qp = 0x49 }, .qpn = 0x800048, .srqn = 0x41 },
	  { 0x800048, 0, 0x41, 0, 0, 0, 0, 0x01 } },
	{ "XRC flush",
	  { { .wr_id = 3, .status = IB_WC_WR_FLUSH_ERR }, .qpn = 0x800048, .srqn = 0x41 },
	  { 0x800048, 0, 0x41, 0, 0, 0, 0x30005, 0x1e } },
	{ "retries exceeded",
	  { { .wr_id = 3, .status = IB_WC_RETRY_EXC_ERR, .vendor_err = 0x81 }, .send = true },
	  { 0, 0, 0, 0, 0, 0, 0x38115, 0x5e } },
};

KUNIT_ARRAY_PARAM_DESC(completion, completions, name);

static void encodes_a_completion(struct kunit *test)
{
	const struct completion_row *row = test->param_value;
	struct softhca_cq *cq = new_cq(test, 4, 0);

	if (row->ethernet)
		softhca_dev_of(cq)->link_layer = IB_LINK_LAYER_ETHERNET;
	KUNIT_EXPECT_TRUE(test, cx3_codec.write_cqe(cq, &row->wc));
	expect_words(test, softhca_mem_at(cq->ring, 0), row->words, CQE_WORDS);
}

/* The provider's view: entry @number, or NULL while it is the card's. */
static struct mlx4_cqe *peek(struct softhca_mem *ring, u32 number)
{
	u32 entries = ring->length / 32;
	struct mlx4_cqe *cqe = softhca_mem_at(ring, number % entries * 32);

	return cqe->owner_sr_opcode >> 7 == number / entries % 2 ? cqe : NULL;
}

struct cq_model {
	struct softhca_cq *cq;
	struct rnd_state random;
	u32 index;		/* the provider's */
	u32 written, read;	/* serial numbers, which travel as byte counts */
};

static void produce_some(struct cq_model *model, u32 most)
{
	for (u32 n = seeded_below(&model->random, most + 1); n; n--) {
		struct softhca_wc wc = { .ib.byte_len = model->written++, .send = true };

		cx3_codec.write_cqe(model->cq, &wc);
		model->cq->produced++;
	}
}

static void consume(struct kunit *test, struct cq_model *model, u32 count)
{
	for (; count; count--) {
		struct mlx4_cqe *cqe = peek(model->cq->ring, model->index++);

		KUNIT_ASSERT_NOT_NULL(test, cqe);
		KUNIT_ASSERT_EQ(test, be32_to_cpu(cqe->byte_cnt), model->read++);
	}
	PUT_WORDS(model->cq->record.words, model->index & 0xffffff);
}

static void resize(struct kunit *test, struct cq_model *model, struct softhca_mem *ring)
{
	u32 entries = ring->length / 32, pending = model->written - model->read;
	struct softhca_cq *cq = model->cq;
	struct mlx4_cqe *old;

	softhca_cq_switch_ring(cq, &ring, entries - 1);

	old = peek(ring, model->index + pending);
	KUNIT_ASSERT_NOT_NULL(test, old);
	KUNIT_ASSERT_EQ(test, old->owner_sr_opcode & 0x1f, 0x16);
	for (u32 number = ++model->index; pending; pending--, number++) {
		struct mlx4_cqe *new = softhca_mem_at(cq->ring, number % entries * 32);

		*new = *peek(ring, number - 1);
		new->owner_sr_opcode = (new->owner_sr_opcode & 0x7f) | number / entries % 2 << 7;
	}
}

/* Completions arrive between the two steps of each resize, and the index wraps on the way. */
static void resizing_loses_and_invents_nothing(struct kunit *test)
{
	struct cq_model model = { new_cq(test, 8, -500), seeded_state(), .index = -500 };
	struct softhca_cq *cq = model.cq;

	for (unsigned int round = 0; round < 300; round++) {
		u32 pending = model.written - model.read;
		u32 entries = roundup_pow_of_two(pending + 2 + seeded_below(&model.random, 20));
		struct softhca_mem *ring = new_ring(test, entries * 32);

		cx3_prepare_cq_ring(cq, ring, entries - 1);
		produce_some(&model, min_t(u32, cq->ib.cqe, entries - 1) - pending);
		resize(test, &model, ring);
		produce_some(&model, cq->ib.cqe - (model.written - model.read));

		pending = model.written - model.read;
		consume(test, &model, max(seeded_below(&model.random, pending + 1), pending / 2));
		pending = model.written - model.read;
		KUNIT_ASSERT_EQ(test, cx3_codec.cq_fill(cq), pending);
		for (u32 ahead = pending; ahead < entries; ahead++)
			KUNIT_ASSERT_NULL(test, peek(cq->ring, model.index + ahead));
	}
	KUNIT_EXPECT_LT(test, model.index, (u32)S32_MAX);
}

static void the_marker_is_nothing_to_announce(struct kunit *test)
{
	struct softhca_cq *cq = new_cq(test, 8, 3);
	struct softhca_mem *ring = new_ring(test, 16 * 32);

	cq->last_notified = 3;
	cq->last_solicited = 2;
	softhca_cq_switch_ring(cq, &ring, 15);
	KUNIT_EXPECT_EQ(test, cq->produced - cq->last_notified, 0);
	KUNIT_EXPECT_EQ(test, cq->produced - cq->last_solicited, 1);
}

static struct kunit_case cases[] = {
	KUNIT_CASE(limits_follow_the_parameters),
	KUNIT_CASE(each_end_of_the_ranges_leaves_a_usable_card),
	KUNIT_CASE(zero_means_the_default_size),
	KUNIT_CASE_PARAM(sizes_a_kernel_qp, sizing_gen_params),
	KUNIT_CASE_PARAM(decodes_a_send, send_gen_params),
	KUNIT_CASE(joins_inline_segments),
	KUNIT_CASE(takes_the_longest_gather_list_but_not_for_a_read),
	KUNIT_CASE(decodes_a_bind),
	KUNIT_CASE(decodes_an_address_on_either_link),
	KUNIT_CASE(sends_are_owned_by_lap),
	KUNIT_CASE(receives_are_counted_in_16_bits),
	KUNIT_CASE(an_srq_follows_its_links),
	KUNIT_CASE(survives_any_ring),
	KUNIT_CASE_PARAM(encodes_a_completion, completion_gen_params),
	KUNIT_CASE(resizing_loses_and_invents_nothing),
	KUNIT_CASE(the_marker_is_nothing_to_announce),
	{}
};

static struct kunit_suite suite = { .name = "mlx4", .init = plug_card, .test_cases = cases };

kunit_test_suite(suite);

MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_DESCRIPTION("Tests of the ConnectX-3's profile and codec");
MODULE_LICENSE("GPL");
