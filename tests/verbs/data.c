// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded traffic. Each batch lays its messages out over both buffers, with gaps between the
 * pieces, posts them in random chains, and then compares every byte and gap with the model.
 */
#include "fixture.h"

#define MAX_DEPTH	256
#define MAX_GAP		48
#define OVERHEAD	(2 * (MAX_SGE + 1) * (MAX_GAP + 8) + GRH_SIZE)	/* per message */

#define SENDS		(BIT(SEND) | BIT(IBV_WR_SEND_WITH_IMM))
#define WRITES		(BIT(WRITE) | BIT(WRITE_IMM))
#define READS		BIT(READ)
#define ATOMICS		(BIT(SWAP) | BIT(ADD))
#define EVERYTHING	(SENDS | WRITES | READS | ATOMICS)

struct traffic {
	const char *name;
	unsigned long opcodes;
	uint32_t messages;
	uint32_t least, most;		/* bytes in a message */
	struct shape shape;
	enum ibv_mtu mtu;
	bool long_chains;
};

/* What the responder contributes to a request. */
struct target {
	uint32_t length;
	uint8_t *address;		/* of a write, read or atomic */
	struct ibv_recv_wr wr;
	struct ibv_sge sge[MAX_SGE];
};

struct batch {
	const struct traffic *traffic;
	struct end *a, *b;
	uint32_t a_used, b_used;	/* bytes of each buffer */
	uint32_t count;
	uint64_t next_id;
	uint8_t *flat;			/* room for one message in one piece */
	struct request requests[MAX_DEPTH];
	struct target targets[MAX_DEPTH];
};

static uint32_t carve(uint32_t *used, uint32_t length, uint32_t alignment)
{
	uint32_t offset = *used + random_below(MAX_GAP);

	offset = roundup(offset, alignment);
	*used = offset + length;
	return offset;
}

/* Cuts @length bytes into SGEs that are in no order of address. Returns how many. */
static int scatter_list(struct end *end, uint32_t *used, struct ibv_sge *sge, uint32_t length)
{
	int most = 1 + random_below(end->shape.sges), count;

	for (count = 0; length; count++) {
		uint32_t piece = count + 1 == most ? length : 1 + random_size(length - 1);
		int place = random_below(count + 1);

		sge[count] = sge[place];
		sge[place] = sge_at(end, carve(used, piece, 1), piece);
		length -= piece;
	}
	return count;
}

static uint8_t *in_model(const struct end *end, uint64_t address)
{
	return end->model + (address - (uintptr_t)end->buffer);
}

static void gather(const struct end *end, const struct ibv_sge *sge, uint8_t *flat, uint32_t length)
{
	for (uint32_t done = 0; done < length; done += sge++->length)
		memcpy(flat + done, in_model(end, sge->addr), MIN(sge->length, length - done));
}

static void scatter(struct end *end, const struct ibv_sge *sge, const uint8_t *flat,
		    uint32_t length)
{
	for (uint32_t done = 0; done < length; done += sge++->length)
		memcpy(in_model(end, sge->addr), flat + done, MIN(sge->length, length - done));
}

static enum ibv_wr_opcode random_opcode(unsigned long opcodes)
{
	enum ibv_wr_opcode opcode;

	do
		opcode = random_below(ADD + 1);
	while (!(opcodes & BIT(opcode)));
	return opcode;
}

static uint32_t random_length(const struct batch *batch, enum ibv_wr_opcode opcode)
{
	const struct traffic *traffic = batch->traffic;
	uint32_t most = header_size(batch->a) ? MIN(traffic->most, mtu_bytes(batch->a)) :
						traffic->most;

	if (is_atomic(opcode))
		return sizeof(uint64_t);
	if (traffic->least)
		return traffic->least + random_below(most - traffic->least + 1);
	return random_size(most);
}

static void plan_target(struct batch *batch, struct request *request, struct target *target)
{
	struct ibv_send_wr *wr = &request->wr;
	struct end *b = batch->b;

	target->wr = (struct ibv_recv_wr){ .wr_id = wr->wr_id, .sg_list = target->sge };
	if (is_send(wr->opcode)) {
		uint32_t room = header_size(b) + target->length + random_size(MAX_GAP);

		target->wr.num_sge = scatter_list(b, &batch->b_used, target->sge, room);
		return;
	}
	target->address = b->buffer + carve(&batch->b_used, target->length,
					    is_atomic(wr->opcode) ? sizeof(uint64_t) : 1);
	aim(request, (uintptr_t)target->address, b->mr->rkey);
	if (is_atomic(wr->opcode)) {
		wr->wr.atomic.swap = random_u64();
		wr->wr.atomic.compare_add = random_below(2) ? random_u64() :
							      *(uint64_t *)target->address;
	}
}

/* A ConnectX-3 fails a read that has one. */
static void drop_empty_sges(struct ibv_send_wr *wr)
{
	int kept = 0;

	for (int i = 0; i < wr->num_sge; i++)
		if (wr->sg_list[i].length)
			wr->sg_list[kept++] = wr->sg_list[i];
	wr->num_sge = kept;
}

static void plan_message(struct batch *batch, enum ibv_wr_opcode opcode, uint32_t length)
{
	struct request *request = &batch->requests[batch->count];
	struct target *target = &batch->targets[batch->count++];
	bool outbound = BIT(opcode) & (SENDS | WRITES);
	struct ibv_send_wr *wr = &request->wr;
	struct end *a = batch->a;

	prepare(request, a, opcode, 0, length);
	wr->wr_id = batch->next_id++;
	wr->imm_data = random_u64();
	if (is_atomic(opcode))
		request->sge[0] = sge_at(a, carve(&batch->a_used, length, length), length);
	else
		wr->num_sge = scatter_list(a, &batch->a_used, request->sge, length);
	if (opcode == READ && is_mlx4(a))
		drop_empty_sges(wr);

	wr->send_flags = random_below(3) ? 0 : IBV_SEND_SIGNALED;
	if (outbound && a->shape.inline_size && length <= a->cap.max_inline_data && random_below(4))
		wr->send_flags |= IBV_SEND_INLINE;
	if (batch->traffic->opcodes & READS && !random_below(8))
		wr->send_flags |= IBV_SEND_FENCE;
	if (takes_receive(opcode) && !random_below(4))
		wr->send_flags |= IBV_SEND_SOLICITED;

	target->length = length;
	plan_target(batch, request, target);
}

static void plan_batch(struct batch *batch)
{
	const struct traffic *traffic = batch->traffic;
	const struct shape *shape = &batch->a->shape;
	uint32_t count = traffic->long_chains ? shape->depth : 1 + random_below(shape->depth);
	uint32_t limit = shape->buffer_size - traffic->most - OVERHEAD;
	bool last;

	batch->count = 0;
	batch->a_used = random_below(PAGE);
	batch->b_used = random_below(PAGE);
	do {
		unsigned long opcodes = traffic->opcodes;
		enum ibv_wr_opcode opcode;

		last = batch->count + 1 == count ||
		       MAX(batch->a_used, batch->b_used) + traffic->most + OVERHEAD > limit;
		/* Without acknowledgments, only a receive shows that all before it has landed. */
		if (last && shape->type == UC)
			opcodes &= ~BIT(WRITE);
		opcode = random_opcode(opcodes);
		plan_message(batch, opcode, random_length(batch, opcode));
	} while (!last);
	batch->requests[batch->count - 1].wr.send_flags |= IBV_SEND_SIGNALED;
}

static void post_batch(struct batch *batch)
{
	struct ibv_recv_wr *receives = NULL, **link = &receives;

	for (uint32_t i = 0; i < batch->count; i++) {
		if (!takes_receive(batch->requests[i].wr.opcode))
			continue;
		*link = &batch->targets[i].wr;
		link = &(*link)->next;
	}
	if (receives)
		submit_receive(batch->b, receives);

	for (uint32_t done = 0, chain; done < batch->count; done += chain) {
		chain = batch->count - done;
		if (!batch->traffic->long_chains)
			chain = 1 + random_size(chain - 1);
		submit(batch->a, &batch->requests[done], chain);
	}
}

static void check_completions(struct batch *batch, const struct ibv_send_wr *wr, uint32_t length)
{
	struct ibv_wc wc;

	if (wr->send_flags & IBV_SEND_SIGNALED || batch->a->shape.signal_all) {
		wc = expect_send(batch->a, wr->wr_id, IBV_WC_SUCCESS);
		EQUAL(wc.opcode, completion_opcode(wr->opcode));
		if (BIT(wr->opcode) & (READS | ATOMICS))
			EQUAL(wc.byte_len, length);
	}
	if (!takes_receive(wr->opcode))
		return;
	wc = expect_receive(batch->b, wr->wr_id, IBV_WC_SUCCESS);
	EQUAL(wc.opcode, is_send(wr->opcode) ? IBV_WC_RECV : IBV_WC_RECV_RDMA_WITH_IMM);
	EQUAL(wc.byte_len, header_size(batch->b) + length);
	EQUAL(!!(wc.wc_flags & IBV_WC_WITH_IMM), has_immediate(wr->opcode));
	if (has_immediate(wr->opcode))
		EQUAL(wc.imm_data, wr->imm_data);
}

static void model_send(struct batch *batch, const struct ibv_send_wr *wr, struct target *target)
{
	uint32_t header = header_size(batch->b);
	const struct ibv_sge *sge = target->sge;

	/* The GRH has cases of its own: here its bytes may be anything. */
	for (uint32_t done = 0; done < header; done += sge++->length)
		memcpy(batch->flat + done, (void *)sge->addr, MIN(sge->length, header - done));
	gather(batch->a, wr->sg_list, batch->flat + header, target->length);
	scatter(batch->b, target->sge, batch->flat, header + target->length);
}

static void model_message(struct batch *batch, const struct ibv_send_wr *wr, struct target *target)
{
	uint8_t *remote;
	uint64_t *word;

	if (is_send(wr->opcode)) {
		model_send(batch, wr, target);
		return;
	}
	remote = in_model(batch->b, (uintptr_t)target->address);
	if (BIT(wr->opcode) & WRITES) {
		gather(batch->a, wr->sg_list, remote, target->length);
		return;
	}
	scatter(batch->a, wr->sg_list, remote, target->length);
	word = (uint64_t *)remote;
	if (wr->opcode == ADD)
		*word += wr->wr.atomic.compare_add;
	else if (wr->opcode == SWAP && *word == wr->wr.atomic.compare_add)
		*word = wr->wr.atomic.swap;
}

static void check_batch(struct batch *batch)
{
	for (uint32_t i = 0; i < batch->count; i++)
		check_completions(batch, &batch->requests[i].wr, batch->targets[i].length);
	for (uint32_t i = 0; i < batch->count; i++)
		model_message(batch, &batch->requests[i].wr, &batch->targets[i]);
	AT(check_memory(batch->a, 0, batch->a_used + MAX_GAP));
	AT(check_memory(batch->b, 0, batch->b_used + MAX_GAP));

	/* Left alone, the buffers would grow alike, and a lost byte could go unseen. */
	refill(batch->a, 0, batch->a_used);
}

static void run_batches(struct end *a, const struct traffic *traffic)
{
	struct batch *batch = MADE(calloc(1, sizeof(*batch)));

	batch->traffic = traffic;
	batch->a = a;
	batch->b = a->peer;
	batch->next_id = random_u64();
	batch->flat = MADE(malloc(GRH_SIZE + traffic->most));
	for (uint32_t sent = 0; sent < traffic->messages * options.scale; sent += batch->count) {
		plan_batch(batch);
		post_batch(batch);
		check_batch(batch);
	}
	free(batch->flat);
	free(batch);
}

void stream(struct end *a, uint32_t messages)
{
	struct traffic mix = { .opcodes = EVERYTHING, .messages = messages, .most = 20 * KIB };

	run_batches(a, &mix);
}

static void run_traffic(const struct traffic *traffic)
{
	struct shape shape = traffic->shape;
	struct end *a, *b;

	shape.sges = shape.sges ?: 5;
	shape.depth = shape.depth ?: 13;
	shape.buffer_size = traffic->most + MIN(2 * traffic->most, 64 * KIB) + 2 * PAGE +
			    (shape.depth + 2) * OVERHEAD;
	a = pair_in_reset(&shape);
	b = a->peer;
	if (traffic->opcodes & ATOMICS)
		need_opcode(a, ADD);
	if (traffic->mtu) {
		a->attr.path_mtu = traffic->mtu;
		b->attr.path_mtu = traffic->mtu;
	}
	connect_pair(a);
	run_batches(a, traffic);
}

#define TRAFFIC(name_, opcodes_, messages_, most_, ...) \
	{ .name = name_, .opcodes = opcodes_, .messages = messages_, .most = most_, __VA_ARGS__ }

static const struct traffic mixes[] = {
	TRAFFIC("rc-send", SENDS, 150, 40 * KIB),
	TRAFFIC("rc-write", WRITES, 150, 40 * KIB),
	TRAFFIC("rc-read", READS, 150, 40 * KIB),
	TRAFFIC("rc-atomic", ATOMICS, 100, 8),
	TRAFFIC("rc-mixed", EVERYTHING, 300, 20 * KIB, .shape = { .sges = MAX_SGE }),
	TRAFFIC("rc-inline", SENDS | WRITES, 300, 300, .shape = { .inline_size = 220 }),
	TRAFFIC("rc-one-sge", EVERYTHING, 150, 5000, .shape = { .sges = 1 }),
	TRAFFIC("rc-depth-one", EVERYTHING, 40, 5000, .shape = { .depth = 1 }),
	TRAFFIC("rc-signal-all", EVERYTHING, 100, 5000, .shape = { .signal_all = true }),
	TRAFFIC("rc-small-mtu", EVERYTHING, 100, 5000, .mtu = IBV_MTU_256),
	TRAFFIC("rc-grh", EVERYTHING, 60, 10000, .shape = { .global = true }),
	TRAFFIC("rc-srq", SENDS | WRITES, 200, 10000, .shape = { .srq = true }),
	TRAFFIC("rc-wr-api", EVERYTHING, 200, 5000,
		.shape = { .wr_api = true, .inline_size = 100 }),
	TRAFFIC("uc", SENDS | WRITES, 200, 20 * KIB, .shape = { .type = UC, .inline_size = 64 }),
	TRAFFIC("uc-wr-api", SENDS | WRITES, 80, 5000, .shape = { .type = UC, .wr_api = true }),
	TRAFFIC("ud", SENDS, 200, PAGE, .shape = { .type = UD, .inline_size = 100 }),
	TRAFFIC("ud-grh-srq", SENDS, 100, PAGE,
		.shape = { .type = UD, .global = true, .srq = true }),
	TRAFFIC("ud-wr-api", SENDS, 80, PAGE,
		.shape = { .type = UD, .wr_api = true, .inline_size = 64 }),
	TRAFFIC("xrc", EVERYTHING, 200, 20 * KIB, .shape = { .type = XRC, .inline_size = 64 }),
	TRAFFIC("xrc-wr-api", EVERYTHING, 80, 5000, .shape = { .type = XRC, .wr_api = true }),
	TRAFFIC("dc", EVERYTHING, 150, 20 * KIB, .shape = { .type = DC, .inline_size = 64 }),
};

CASES(data, mixes, run_traffic)

/* Messages too long for one turn of the engine, and more WQEs than a 16-bit counter holds. */
static const struct traffic bulk[] = {
	TRAFFIC("rc-send", SENDS, 2, 3 * MIB, .least = 2 * MIB),
	TRAFFIC("rc-write", WRITES, 2, 3 * MIB, .least = 2 * MIB),
	TRAFFIC("rc-read", READS, 2, 3 * MIB, .least = 2 * MIB),
	TRAFFIC("uc", SENDS | WRITES, 3, 2 * MIB, .least = MIB, .shape = { .type = UC }),
	TRAFFIC("counter-wrap", SENDS, 66000, 16, .shape = { .depth = 250, .sges = 1 },
		.long_chains = true),
	TRAFFIC("counter-wrap-srq", SENDS, 66000, 16,
		.shape = { .depth = 250, .sges = 1, .srq = true }, .long_chains = true),
};

CASES(bulk, bulk, run_traffic)
