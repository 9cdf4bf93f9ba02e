// SPDX-License-Identifier: GPL-2.0
/* Messages arrive whole, in order and where they should. */
#include "iwarp.h"

#include <poll.h>

#define MAX_SGE		4
#define MAX_INLINE	64

/* Splits @length bytes at @offset into one to @most SGEs. */
static int split(const struct end *end, struct ibv_sge *sges, int most, uint32_t offset,
		 uint32_t length)
{
	int count = 1 + random_below(most);

	for (int i = 0; i < count; i++) {
		uint32_t size = i == count - 1 ? length : random_below(length + 1);

		sges[i] = piece(end, offset, size);
		offset += size;
		length -= size;
	}
	return count;
}

static void transfer(struct end *from, struct end *to, uint32_t longest)
{
	static const enum ibv_wr_opcode opcodes[] = {
		IBV_WR_SEND, IBV_WR_RDMA_WRITE, IBV_WR_RDMA_READ
	};
	enum ibv_wr_opcode opcode = opcodes[random_below(ARRAY_SIZE(opcodes))];
	bool reads = opcode == IBV_WR_RDMA_READ;
	uint32_t length = random_size(longest);
	uint32_t here = 1 + random_below(BUFFER_BYTES / 2),
		 there = 1 + random_below(BUFFER_BYTES / 2);
	uint8_t *source = reads ? to->bytes + there : from->bytes + here;
	uint8_t *sink = reads ? from->bytes + here : to->bytes + there;
	struct ibv_sge sges[MAX_SGE], scatter[MAX_SGE];
	struct ibv_send_wr wr = work(opcode, sges, to, there);
	struct ibv_recv_wr receive = { .sg_list = scatter }, *bad;
	struct ibv_sge nothing = {};
	uint8_t before = sink[-1], after = sink[length];

	random_fill(source, length);
	wr.num_sge = split(from, sges, reads ? 1 : MAX_SGE, here, length);
	if (!reads && length <= MAX_INLINE && random_below(2))
		wr.send_flags |= IBV_SEND_INLINE;
	if (opcode == IBV_WR_SEND) {
		receive.num_sge = split(to, scatter, MAX_SGE, there, length);
		OK(ibv_post_recv(to->qp, &receive, &bad));
	}
	post(from, wr);
	AT(expect_completion(from, IBV_WC_SUCCESS));
	if (opcode == IBV_WR_SEND)
		EQUAL(expect_completion(to, IBV_WC_SUCCESS).byte_len, length);
	/* A write's completion says only that it has left. */
	if (opcode == IBV_WR_RDMA_WRITE) {
		post(from, work(IBV_WR_RDMA_READ, &nothing, to, 0));
		AT(expect_completion(from, IBV_WC_SUCCESS));
	}
	CHECK(!memcmp(source, sink, length));
	CHECK(sink[-1] == before && sink[length] == after);
}

static const struct run {
	const char *name;
	uint32_t longest;
	unsigned int rounds;
} runs[] = {
	{ "seeded", BUFFER_BYTES / 4, 50 },
	/* For a lossy link, where each loss at a message's end costs TCP a timeout. */
	{ "short", 16 * KIB, 20 },
};

static void transfer_both_ways(const struct run *run)
{
	struct pair pair;

	connect_pair(&pair);
	for (unsigned int round = 0; round < run->rounds * options.scale; round++) {
		transfer(&pair.server, &pair.client, run->longest);
		transfer(&pair.client, &pair.server, run->longest);
	}
}

CASES(data, runs, transfer_both_ways)

/* More than TCP holds, with answers and requests competing for each direction. */
CASE(data, reads_and_writes_both_ways)
{
	const uint32_t part = BUFFER_BYTES / 4;
	struct pair pair;
	struct end *ends[] = { &pair.client, &pair.server };

	connect_pair(&pair);
	random_fill(pair.client.bytes, part);
	random_fill(pair.server.bytes, part);
	for (int i = 0; i < 2 * DEPTH; i++) {
		struct end *end = ends[i % 2], *peer = ends[!(i % 2)];
		bool writes = i / 2 % 3 == 0;
		struct ibv_sge sge = piece(end, writes ? 0 : part, part);
		struct ibv_send_wr wr = work(writes ? IBV_WR_RDMA_WRITE : IBV_WR_RDMA_READ, &sge,
					     peer, writes ? 2 * part : 0);

		wr.wr_id = i;
		post(end, wr);
	}
	for (int i = 0; i < 2 * DEPTH; i++)
		EQUAL(expect_completion(ends[i % 2], IBV_WC_SUCCESS).wr_id, i);
	for (int i = 0; i < 2; i++) {
		CHECK(!memcmp(ends[i]->bytes + part, ends[!i]->bytes, part));
		CHECK(!memcmp(ends[i]->bytes + 2 * part, ends[!i]->bytes, part));
	}
}

CASE(data, the_new_post_calls)
{
	struct ibv_sge sges[2];
	struct ibv_qp_ex *qp;
	struct pair pair;

	connect_pair(&pair);
	qp = ibv_qp_to_qp_ex(pair.client.qp);
	sges[0] = piece(&pair.client, 0, 10);
	sges[1] = piece(&pair.client, 10, 90);
	random_fill(pair.client.bytes, 100 + MAX_INLINE);
	post_receive(&pair.server, 0, piece(&pair.server, 0, 100));
	post_receive(&pair.server, 1, piece(&pair.server, 100, 100));

	ibv_wr_start(qp);
	qp->wr_flags = 0;
	ibv_wr_send(qp);
	ibv_wr_set_sge_list(qp, 2, sges);
	ibv_wr_send(qp);
	ibv_wr_set_inline_data(qp, pair.client.bytes + 100, MAX_INLINE);
	OK(ibv_wr_complete(qp));
	EQUAL(expect_completion(&pair.server, IBV_WC_SUCCESS).byte_len, 100);
	EQUAL(expect_completion(&pair.server, IBV_WC_SUCCESS).byte_len, MAX_INLINE);
	CHECK(!memcmp(pair.client.bytes, pair.server.bytes, 100 + MAX_INLINE));
}

CASE(data, only_a_solicited_send_wakes)
{
	struct pollfd channel = { .events = POLLIN };
	struct ibv_sge nothing = {};
	struct ibv_send_wr wr;
	struct pair pair;

	connect_pair(&pair);
	channel.fd = pair.server.channel->fd;
	wr = work(IBV_WR_SEND, &nothing, &pair.server, 0);
	post_receive(&pair.server, 0, nothing);
	post_receive(&pair.server, 1, nothing);
	OK(ibv_req_notify_cq(pair.server.cq, true));
	post(&pair.client, wr);
	AT(expect_completion(&pair.server, IBV_WC_SUCCESS));
	EQUAL(poll(&channel, 1, 20), 0);
	wr.send_flags |= IBV_SEND_SOLICITED;
	post(&pair.client, wr);
	EQUAL(poll(&channel, 1, options.patience * 1000), 1);
}

/* More doorbells than it takes to begin a spell of polling. */
CASE(polled, a_close_overtakes_no_send)
{
	struct pair pair;
	struct ibv_sge sge;

	connect_pair(&pair);
	sge = piece(&pair.client, 0, 64);
	for (int left = 400; left--;) {
		random_fill(pair.client.bytes, sge.length);
		post_receive(&pair.server, left, piece(&pair.server, 0, sge.length));
		post(&pair.client, work(IBV_WR_SEND, &sge, &pair.server, 0));
		if (!left)
			OK(rdma_disconnect(pair.client.id));
		expect_completion(&pair.client, IBV_WC_SUCCESS);
		EQUAL(expect_completion(&pair.server, IBV_WC_SUCCESS).wr_id, left);
		CHECK(!memcmp(pair.client.bytes, pair.server.bytes, sge.length));
	}
}
