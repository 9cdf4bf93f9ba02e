// SPDX-License-Identifier: GPL-2.0
/* Indirect keys at the responder: laid out by a command or by a UMR WQE, nested, and in cycles. */
#include "mlx5.h"

#define IOVA	0x50000

static uint32_t make_key(struct end *end, struct command command)
{
	need(has_softhca_core(), "softhca-core");
	OWN(DEVX_OBJECT, try_create(end->context, &command));
	return number_made(&command) << 8;
}

static uint32_t key_over(struct end *end, uint8_t mode, const struct ibv_sge *list,
			 unsigned int count)
{
	struct command command;
	uint64_t length = 0;

	for (unsigned int i = 0; i < count; i++)
		length += list[i].length;
	command = key_command(mode, pd_number(end->pd), IOVA, length);
	put_entries(&command, list, count);
	return make_key(end, command);
}

CASE(indirect, klm_entries_have_any_length)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	const struct ibv_sge list[] = {
		sge_at(b, 9000, 7), sge_at(b, 100, 5000), sge_at(b, 3, 90)
	};
	uint32_t key = key_over(b, MODE_KLM, list, 3);

	remote(a, WRITE, 5090, IOVA + 2, key, IBV_WC_SUCCESS);
	expect_copy(b, 9002, a, 0, 5);
	expect_copy(b, 100, a, 5, 5000);
	expect_copy(b, 3, a, 5005, 85);
	expect_denied(a, READ, IOVA + 5097, 1, key);
}

CASE(indirect, ksm_entries_have_one_length)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	const struct ibv_sge list[] = { sge_at(b, 3 * PAGE, PAGE), sge_at(b, 0, PAGE) };
	uint32_t key = key_over(b, MODE_KSM, list, 2);

	remote(a, READ, 200, IOVA + PAGE - 50, key, IBV_WC_SUCCESS);
	expect_copy(a, 0, b, 4 * PAGE - 50, 50);
	expect_copy(a, 50, b, 0, 150);

	remote(a, ADD, 8, IOVA + PAGE + 16, key, IBV_WC_SUCCESS);
	expect_copy(a, 0, b, 16, 8);
	++*(uint64_t *)(b->model + 16);
}

CASE(indirect, a_key_over_a_umem)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct command command = key_command(MODE_MTT, pd_number(b->pd), IOVA, 5000);

	need(has_softhca_core(), "softhca-core");
	put_umem(&command, OWN(UMEM, mlx5dv_devx_umem_reg(b->context, b->buffer, 2 * PAGE,
							  IBV_ACCESS_LOCAL_WRITE))->umem_id, 100);
	remote(a, WRITE, 5000, IOVA, make_key(b, command), IBV_WC_SUCCESS);
	expect_copy(b, 100, a, 0, 5000);
}

CASE(indirect, four_keys_may_lie_beneath)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_sge entry = sge_at(b, 0, 100);

	for (int depth = 1; depth <= 4; depth++)
		entry = (struct ibv_sge){ IOVA, 100, key_over(b, MODE_KLM, &entry, 1) };
	remote(a, WRITE, 100, IOVA, entry.lkey, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, 100);
	expect_denied(a, WRITE, IOVA, 100, key_over(b, MODE_KLM, &entry, 1));
}

CASE(isolation, an_indirect_key_gains_no_rights)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct end *other = end_open("c", &options.far, SHAPE());
	struct ibv_sge entry = sge_at(other, 0, 100);
	struct ibv_mr *mr = new_mr(b, b->pd, 0, 100, 0);
	uint32_t key;

	expect_denied(a, READ, IOVA, 100, key_over(b, MODE_KLM, &entry, 1));

	entry = (struct ibv_sge){ address_of(b, 0), 200, mr->lkey };
	key = key_over(b, MODE_KLM, &entry, 1);
	expect_denied(a, WRITE, IOVA, 100, key);
	expect_denied(a, READ, IOVA + 100, 100, key);
	remote(a, READ, 100, IOVA, key, IBV_WC_SUCCESS);
	expect_copy(a, 0, b, 0, 100);
	release(mr);
	expect_denied(a, READ, IOVA, 100, key);
}

/* UMR */

/* The responder's QP can lay out keys. */
static struct end *pair_with_umr(void)
{
	struct end *a = pair_without_qps(SHAPE(.inline_size = 200)), *b = a->peer;
	struct mlx5dv_qp_init_attr more = {
		.comp_mask = MLX5DV_QP_INIT_ATTR_MASK_SEND_OPS_FLAGS,
		.send_ops_flags = MLX5DV_QP_EX_WITH_MR_LIST | MLX5DV_QP_EX_WITH_MR_INTERLEAVED,
	};
	struct ibv_qp_init_attr_ex attr;

	need(has_softhca_core(), "softhca-core");
	b->shape.wr_api = true;
	attr = qp_recipe(b);
	attr.send_ops_flags |= IBV_QP_EX_WITH_LOCAL_INV;
	b->qp = OWN(QP, mlx5dv_create_qp(b->context, &attr, &more));
	introduce(a, b);
	connect_pair(a);
	return a;
}

static struct mlx5dv_mkey *new_mkey(struct end *end)
{
	struct mlx5dv_mkey_init_attr attr = { end->pd, MLX5DV_MKEY_INIT_ATTR_FLAGS_INDIRECT, 4 };

	return OWN(MKEY, mlx5dv_create_mkey(&attr));
}

static struct mlx5dv_qp_ex *begin_umr(struct end *end)
{
	struct ibv_qp_ex *qp = ibv_qp_to_qp_ex(end->qp);

	ibv_wr_start(qp);
	qp->wr_id = 1;
	qp->wr_flags = IBV_SEND_SIGNALED | IBV_SEND_INLINE;
	return mlx5dv_qp_ex_from_ibv_qp_ex(qp);
}

static void end_umr(struct end *end, enum ibv_wc_status status)
{
	OK(ibv_wr_complete(ibv_qp_to_qp_ex(end->qp)));
	await_send(end, 1, status);
}

static void lay_out(struct end *end, struct mlx5dv_mkey *key, struct ibv_sge entry,
		    enum ibv_wc_status status)
{
	mlx5dv_wr_mr_list(begin_umr(end), key, FULL_ACCESS, 1, &entry);
	end_umr(end, status);
}

CASE(umr, interleaves_and_invalidates)
{
	struct end *a = pair_with_umr(), *b = a->peer;
	struct mlx5dv_mr_interleaved pattern[] = {
		{ address_of(b, 0), 10, 6, b->mr->lkey },
		{ address_of(b, PAGE), 3, 0, b->mr->lkey },
	};
	struct mlx5dv_mkey *key = new_mkey(b);

	expect_denied(a, WRITE, 0, 1, key->rkey);
	mlx5dv_wr_mr_interleaved(begin_umr(b), key, FULL_ACCESS, 100, 2, pattern);
	AT(end_umr(b, IBV_WC_SUCCESS));
	remote(a, WRITE, 1300, 0, key->rkey, IBV_WC_SUCCESS);
	for (uint32_t round = 0; round < 100; round++) {
		expect_copy(b, round * 16, a, round * 13, 10);
		expect_copy(b, PAGE + round * 3, a, round * 13 + 10, 3);
	}

	begin_umr(b);
	ibv_wr_local_inv(ibv_qp_to_qp_ex(b->qp), key->lkey);
	AT(end_umr(b, IBV_WC_SUCCESS));
	expect_denied(a, WRITE, 0, 1, key->rkey);
}

CASE(isolation, a_cycle_of_keys_fails_its_user)
{
	struct end *a = pair_with_umr(), *b = a->peer;
	struct mlx5dv_mkey *one = new_mkey(b), *two = new_mkey(b);

	AT(lay_out(b, one, (struct ibv_sge){ 0, 100, one->lkey }, IBV_WC_SUCCESS));
	expect_denied(a, WRITE, 0, 100, one->rkey);
	AT(lay_out(b, one, (struct ibv_sge){ 0, 100, two->lkey }, IBV_WC_SUCCESS));
	AT(lay_out(b, two, (struct ibv_sge){ 0, 100, one->lkey }, IBV_WC_SUCCESS));
	expect_denied(a, READ, 0, 100, one->rkey);
}

CASE(isolation, umr_changes_no_key_of_another)
{
	struct end *a = pair_with_umr(), *b = a->peer;
	struct mlx5dv_mkey *theirs = new_mkey(end_open("c", &options.far, SHAPE()));

	AT(lay_out(b, theirs, sge_at(b, 0, 100), IBV_WC_MW_BIND_ERR));
}
