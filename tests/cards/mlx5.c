// SPDX-License-Identifier: GPL-2.0
/* What only a ConnectX-5 does: data in the CQE, and doorbell pages as objects. */
#include "cards.h"

#include <infiniband/mlx5dv.h>

static const struct delivery {
	const char *name;
	enum ibv_qp_type type;
	enum ibv_wr_opcode opcode;
	uint32_t length;
	bool in_cqe;
	bool srq, signal_all, wide;
} deliveries[] = {
	{ "send-of-1", RC, SEND, 1, .in_cqe = true },
	{ "send-of-32", RC, SEND, 32, .in_cqe = true },
	{ "send-of-33", RC, SEND, 33, .in_cqe = false },
	{ "send-of-64-in-a-wide-cqe", RC, SEND, 64, .in_cqe = true, .wide = true },
	{ "send-of-65-past-a-wide-cqe", RC, SEND, 65, .in_cqe = false, .wide = true },
	{ "send-to-an-srq", RC, SEND, 32, .in_cqe = true, .srq = true },
	{ "unreliable-send", UC, SEND, 32, .in_cqe = true },
	{ "read", RC, READ, 32, .in_cqe = false },
	{ "read-if-all-is-signalled", RC, READ, 32, .in_cqe = true, .signal_all = true },
};

static struct ibv_cq *new_wide_cq(struct end *end)
{
	struct mlx5dv_cq_init_attr wide = {
		.comp_mask = MLX5DV_CQ_INIT_ATTR_MASK_CQE_SIZE,
		.cqe_size = 128,
	};
	struct ibv_cq_init_attr_ex attr = { .cqe = 8 };

	return OWN(CQ, ibv_cq_ex_to_cq(MADE(mlx5dv_create_cq(end->context, &attr, &wide))));
}

/* Looks at the ring, and leaves the entry to the provider. */
static void await_first_entry(struct ibv_cq *cq)
{
	struct wait wait = { .what = "an entry" };
	struct mlx5dv_cq ring = {};
	struct mlx5_cqe64 *cqe;

	OK(mlx5dv_init_obj(&(struct mlx5dv_obj){ .cq = { cq, &ring } }, MLX5DV_OBJ_CQ));
	cqe = (struct mlx5_cqe64 *)((uint8_t *)ring.buf + ring.cqe_size) - 1;
	while (__atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE) >> 4 == MLX5_CQE_INVALID)
		keep_waiting(&wait);
}

static void deliver(const struct delivery *row)
{
	struct end *a = pair_without_qps(SHAPE(.type = row->type, .srq = row->srq,
					       .signal_all = row->signal_all)), *b = a->peer;
	struct end *sink = row->opcode == READ ? a : b;

	need(is_mlx5(a), "mlx5");
	if (row->wide)
		b->recv_cq = new_wide_cq(b);
	introduce(a, b);
	connect_pair(a);
	sink->peer->buffer[0] = ~sink->buffer[0];
	accept_memory(sink->peer, 0, 1);

	if (sink == b)
		receive(b, 0, PAGE);
	post(a, row->opcode, 0, row->length);
	await_first_entry(sink == b ? b->recv_cq : a->send_cq);
	EQUAL(!memcmp(sink->buffer, sink->model, row->length), row->in_cqe);

	expect_send(a, 0, IBV_WC_SUCCESS);
	if (sink == b)
		EQUAL(expect_receive(b, 0, IBV_WC_SUCCESS).byte_len, row->length);
	expect_copy(sink, 0, sink->peer, 0, row->length);
}

CASES(scatter_to_cqe, deliveries, deliver)

CASE(uar, pages_are_objects)
{
	struct end *a = pair_open(SHAPE());
	struct mlx5dv_devx_uar *uar;
	struct mlx5dv_qp qp = {};

	need(is_mlx5(a), "mlx5");
	need(has_softhca_core(), "softhca-core");
	/* The provider has this page only in a context with dynamic UARs. */
	uar = MADE(mlx5dv_devx_alloc_uar(a->context, MLX5DV_UAR_ALLOC_TYPE_NC));
	OK(mlx5dv_init_obj(&(struct mlx5dv_obj){ .qp = { a->qp, &qp } }, MLX5DV_OBJ_QP));
	EQUAL((uintptr_t)qp.bf.reg / PAGE, (uintptr_t)uar->base_addr / PAGE);
	mlx5dv_devx_free_uar(uar);
	transfer(a, SEND, 0, LENGTH);
}
