// SPDX-License-Identifier: GPL-2.0
/*
 * One context cannot reach another's objects, nor the kernel's. A context is what the kernel
 * guards, so one process plays both parts: that way the intruder knows every number and address.
 */
#include "fixture.h"

#include <sys/mman.h>

#define LENGTH		100
#define MLX5_NULL_KEY	0x700
#define KERNEL_TEXT	0xffffffff81000000

/* A QP connected to itself, in a further context on @site. */
static struct end *intruder_on(const struct site *site, enum ibv_qp_type type)
{
	struct end *intruder = end_open("intruder", site, SHAPE(.type = type));

	introduce(intruder, intruder);
	bring_up(intruder, IBV_QPS_RTS);
	return intruder;
}

/* Makes a call with another's handle in @object. */
#define REFUSED_AS(object, theirs, refusal) do {	\
	uint32_t *handle_ = &(object)->handle;		\
	uint32_t ours_ = *handle_;			\
							\
	*handle_ = (theirs)->handle;			\
	CHECK(refusal);					\
	*handle_ = ours_;				\
} while (0)

CASE_APART(isolation, handles_are_private)
{
	struct end *a = pair_without_qps(SHAPE(.srq = true)), *b = a->peer;
	struct end *x = intruder_on(b->site, RC);
	struct ibv_qp_init_attr_ex recipe = qp_recipe(x);
	struct ibv_qp_attr error = { .qp_state = IBV_QPS_ERR };
	struct ibv_qp_init_attr init;

	/* Each context numbers from 0, so lift the victim's handles above the intruder's. */
	for (int i = 0; i < 24; i++)
		b->pd = OWN(PD, ibv_alloc_pd(b->context));
	b->recv_cq = new_cq(b, 4);
	b = end_view(b);
	introduce(a, b);
	connect_pair(a);

	REFUSED_AS(x->qp, b->qp, ibv_modify_qp(x->qp, &error, IBV_QP_STATE));
	REFUSED_AS(x->qp, b->qp, ibv_query_qp(x->qp, &error, IBV_QP_STATE, &init));
	REFUSED_AS(x->qp, b->qp, ibv_destroy_qp(x->qp));
	REFUSED_AS(x->mr, b->mr, ibv_dereg_mr(x->mr));
	REFUSED_AS(x->pd, b->pd, !ibv_reg_mr(x->pd, x->buffer, LENGTH, FULL_ACCESS));
	REFUSED_AS(x->pd, b->pd, !ibv_create_qp_ex(x->context, &recipe));
	REFUSED_AS(x->recv_cq, b->recv_cq, !ibv_create_qp_ex(x->context, &recipe));
	REFUSED_AS(x->recv_cq, b->recv_cq, ibv_resize_cq(x->recv_cq, 200));
	REFUSED_AS(x->recv_cq, b->recv_cq, ibv_destroy_cq(x->recv_cq));
	transfer(a, SEND, 0, LENGTH);
}

static struct end *lone_victim(void)
{
	struct end *victim = end_open("victim", &options.near, SHAPE(.channel = true));

	need(is_softhca(victim->site), "softhca");
	introduce(victim, victim);
	bring_up(victim, IBV_QPS_RTS);
	return victim;
}

/* Makes the provider's own stores, correct in every bit, arrive through @context. */
static void ring_through(const struct doorbells *doorbells, const struct ibv_context *context)
{
	for (unsigned int i = 0; i < doorbells->count; i++)
		CHECK(mmap(doorbells->pages[i], PAGE, PROT_WRITE, MAP_SHARED | MAP_FIXED,
			   context->cmd_fd, 0) != MAP_FAILED);
}

CASE_APART(isolation, send_doorbell_is_private)
{
	struct end *victim = lone_victim();
	struct doorbells doorbells = find_doorbells();
	struct end *intruder = intruder_on(victim->site, RC);

	ring_through(&doorbells, victim->context);
	transfer(victim, WRITE, 0, 0);
	settle();
	ring_through(&doorbells, intruder->context);
	post(victim, WRITE, 0, 0);
	expect_nothing(victim);
	expect_state(victim, IBV_QPS_RTS);
}

CASE_APART(isolation, arming_is_private)
{
	struct end *victim = lone_victim();
	struct doorbells doorbells = find_doorbells();

	ring_through(&doorbells, intruder_on(victim->site, RC)->context);
	OK(ibv_req_notify_cq(victim->send_cq, 0));
	ring_through(&doorbells, victim->context);
	transfer(victim, WRITE, 0, 0);
	expect_nothing(victim);
}

static void expect_local_refusal(struct end *x, enum ibv_wr_opcode opcode, struct ibv_sge sge)
{
	struct request request;

	prepare(&request, x, opcode, 0, LENGTH);
	request.sge[0] = sge;
	submit(x, &request, 1);
	expect_send(x, 0, IBV_WC_LOC_PROT_ERR);
	reconnect(x);
}

CASE(isolation, keys_are_private)
{
	struct end *victim = end_open("victim", &options.near, SHAPE());
	struct end *x = intruder_on(victim->site, RC);
	struct ibv_sge theirs = sge_at(victim, 0, LENGTH);

	expect_local_refusal(x, WRITE, theirs);
	expect_local_refusal(x, READ, theirs);
	expect_denied(x, WRITE, theirs.addr, LENGTH, victim->mr->rkey);
	expect_denied(x, READ, theirs.addr, LENGTH, victim->mr->rkey);
	expect_denied(x, ADD, theirs.addr, 8, victim->mr->rkey);

	submit_receive(x, &(struct ibv_recv_wr){ .sg_list = &theirs, .num_sge = 1 });
	post(x, SEND, 0, LENGTH);
	expect_receive(x, 0, IBV_WC_LOC_PROT_ERR);
	CHECK(next_completion(x->send_cq).status);
}

CASE(isolation, windows_are_private)
{
	struct end *victim = end_open("victim", &options.near, SHAPE());
	struct end *x = intruder_on(victim->site, RC), *owners[] = { victim, x };
	struct request request;

	need_cap(x, IBV_DEVICE_MEM_WINDOW_TYPE_2B, "windows");
	/* Their window over our region, then our window over their region. */
	for (int i = 0; i < 2; i++) {
		struct ibv_mw *mw = OWN(MW, ibv_alloc_mw(owners[i]->pd, IBV_MW_TYPE_2));
		struct end *holder = owners[!i];

		prepare(&request, x, IBV_WR_BIND_MW, 0, 0);
		request.wr.bind_mw.mw = mw;
		request.wr.bind_mw.rkey = ibv_inc_rkey(mw->rkey);
		request.wr.bind_mw.bind_info = (struct ibv_mw_bind_info) {
			new_mr(holder, holder->pd, 0, LENGTH, FULL_ACCESS | IBV_ACCESS_MW_BIND),
			address_of(holder, 0), LENGTH, REMOTE_ACCESS
		};
		submit(x, &request, 1);
		expect_send(x, 0, IBV_WC_MW_BIND_ERR);
		reconnect(x);
	}
}

CASE(isolation, address_vectors_are_private)
{
	struct end *victim = intruder_on(&options.near, UD), *x = intruder_on(&options.near, UD);

	need(!is_mlx5(x), "AV-domains");
	receive(x, 0, GRH_SIZE + LENGTH);
	x->ah = victim->ah;
	post(x, SEND, 0, LENGTH);
	CHECK(next_completion(x->send_cq).status);
	expect_state(x, IBV_QPS_SQE);
}

static void try_kernel_memory(struct end *x, uint32_t lkey)
{
	struct request request;

	prepare(&request, x, WRITE, 0, LENGTH);
	request.sge[0] = (struct ibv_sge){ KERNEL_TEXT, LENGTH, lkey };
	submit(x, &request, 1);
	expect_send(x, 0, IBV_WC_LOC_PROT_ERR);
	expect_state(x, IBV_QPS_SQE);
	move(x, IBV_QPS_RTS);
}

/* It is good for any address, and gives zeros for each. */
static void check_null_key(struct end *x)
{
	struct request request;

	prepare(&request, x, WRITE, 0, LENGTH);
	request.sge[0] = (struct ibv_sge){ KERNEL_TEXT, LENGTH, MLX5_NULL_KEY };
	submit(x, &request, 1);
	expect_send(x, 0, IBV_WC_SUCCESS);
	memset(x->peer->model, 0, LENGTH);
}

CASE(isolation, no_key_reaches_the_kernel)
{
	struct end *x = intruder_on(&options.near, UC), *y = intruder_on(&options.near, RC);
	const uint32_t keys[] = { 0, 0x100, 0x200, MLX5_NULL_KEY, UINT32_MAX, x->mr->lkey,
				  y->mr->lkey };

	for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
		if (is_mlx5(x) && keys[i] == MLX5_NULL_KEY)
			check_null_key(x);
		else
			try_kernel_memory(x, keys[i]);
		expect_denied(y, READ, KERNEL_TEXT, LENGTH, keys[i]);
	}
	CHECK(!ibv_reg_mr(x->pd, (void *)KERNEL_TEXT, PAGE, 0));
	CHECK(!ibv_reg_mr(x->pd, NULL, SIZE_MAX, 0));
}

/*
 * The kernel's own services, which start with the card, hold its first keys. Those are DMA keys,
 * good for any address, so try every tag on them.
 */
CASE(isolation, dma_keys_are_the_kernels)
{
	struct end *x = intruder_on(&options.near, UC);
	uint32_t table = BIT(32 - __builtin_clz(x->device.max_mr - 1));
	uint32_t first = MAX(table - x->device.max_mr, is_mlx5(x) ? (MLX5_NULL_KEY >> 8) + 1 : 2);

	set_deferral(0);
	for (uint32_t key = first << 8; key < (first + 2) << 8; key++)
		try_kernel_memory(x, key);
}

/* Whatever the card has no value for is zero or untouched, never left over from something else. */
CASE(isolation, route_header_leaks_nothing)
{
	struct end *a = pair_open(SHAPE(.type = UD, .global = true)), *b = a->peer;
	uint8_t first[GRH_SIZE];

	memset(b->buffer, 0, GRH_SIZE);
	transfer(a, SEND, 0, LENGTH);
	memcpy(first, b->buffer, GRH_SIZE);
	for (int i = 0; i < 5; i++) {
		transfer(pair_beside(a), SEND, PAGE, random_size(LENGTH));
		memset(b->buffer, 0, GRH_SIZE);
		transfer(a, SEND, 0, LENGTH);
		OK(memcmp(first, b->buffer, GRH_SIZE));
	}
}
