// SPDX-License-Identifier: GPL-2.0
/* Where the real drivers and cards do other than the specification, or than each other. */
#include "cards.h"

static int create_error(struct end *end, struct ibv_qp_init_attr_ex *recipe)
{
	struct ibv_qp *qp = ibv_create_qp_ex(end->context, recipe);

	if (!qp)
		return errno;
	OK(ibv_destroy_qp(qp));
	return 0;
}

CASE(driver, the_listed_depth_can_be_had)
{
	struct end *a = pair_without_qps(SHAPE(.sges = 1));
	struct ibv_qp_init_attr_ex recipe = qp_recipe(a);

	recipe.cap.max_send_wr = a->device.max_qp_wr;
	OK(create_error(a, &recipe));
	CHECK(recipe.cap.max_send_wr >= (uint32_t)a->device.max_qp_wr);
}

CASE(driver, mlx5_takes_more_receives_than_it_lists)
{
	struct end *a = pair_without_qps(SHAPE(.sges = 1));
	struct ibv_qp_init_attr_ex recipe = qp_recipe(a);

	need(is_mlx5(a), "mlx5");
	EQUAL(a->device.max_qp_wr, 8192);
	recipe.cap.max_recv_wr = 32768;
	OK(create_error(a, &recipe));
	recipe.cap.max_recv_wr = 32769;
	EQUAL(create_error(a, &recipe), EINVAL);
}

/* Programs reuse one ibv_qp_init_attr, into which the provider has written what it granted. */
CASE(driver, granted_caps_can_be_asked_for_again)
{
	struct end *a = pair_without_qps(SHAPE(.sges = 1));

	for (uint32_t bytes = 0; bytes <= 800; bytes += 100) {
		struct ibv_qp_init_attr_ex recipe = qp_recipe(a);

		need(is_mlx5(a), "mlx5");
		recipe.cap.max_inline_data = bytes;
		OK(create_error(a, &recipe));
		OK(create_error(a, &recipe));
	}
}

CASE(driver, zero_based_is_ignored_on_host_memory)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_mr *mr = new_mr(b, b->pd, 0, PAGE, FULL_ACCESS | IBV_ACCESS_ZERO_BASED);
	struct request request;

	prepare(&request, a, WRITE, 0, LENGTH);
	aim(&request, address_of(b, 0), mr->rkey);
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, LENGTH);
	expect_denied(a, WRITE, 0, LENGTH, mr->rkey);
}

CASE(driver, an_empty_region_needs_an_address_within_a_page)
{
	struct end *a = pair_without_qps(SHAPE());
	uint8_t *page = (uint8_t *)roundup((uintptr_t)a->buffer, PAGE);

	CHECK(!ibv_reg_mr(a->pd, page, 0, FULL_ACCESS) && errno == EINVAL);
	OWN(MR, ibv_reg_mr(a->pd, page + 1, 0, FULL_ACCESS));
}

CASE(driver, a_post_before_rts_waits_for_the_next)
{
	struct end *a = pair_in_reset(SHAPE()), *b = a->peer;

	need(is_mlx4(a), "mlx4");
	bring_up(b, IBV_QPS_RTS);
	bring_up(a, IBV_QPS_RTR);
	post(a, WRITE, 0, LENGTH);
	bring_up(a, IBV_QPS_RTS);
	expect_nothing(a);
	expect_nothing(b);
	post(a, WRITE, LENGTH, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_send(a, LENGTH, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, 2 * LENGTH);
}

/* The mlx4 provider writes it as an inline segment, which a read cannot have. */
CASE(driver, a_read_into_an_empty_sge)
{
	struct end *a = pair_open(SHAPE());
	struct request request;

	need(!is_mthca(a), "ConnectX");
	prepare(&request, a, READ, 0, 1);
	request.sge[0].length = 0;
	submit(a, &request, 1);
	expect_send(a, 0, is_mlx4(a) ? IBV_WC_LOC_QP_OP_ERR : IBV_WC_SUCCESS);
}

CASE(driver, a_read_with_a_depth_of_0)
{
	struct end *a = pair_in_reset(SHAPE());

	a->attr.max_rd_atomic = 0;
	connect_pair(a);
	if (!is_mthca(a)) {
		transfer(a, READ, 0, LENGTH);
		return;
	}
	post(a, READ, 0, LENGTH);
	expect_send(a, 0, IBV_WC_LOC_QP_OP_ERR);
}

CASE(driver, query_gives_what_the_card_holds)
{
	struct end *a = pair_in_reset(SHAPE()), *b = a->peer;

	a->attr.max_rd_atomic = 3;
	a->attr.max_dest_rd_atomic = 3;
	a->attr.qp_access_flags |= IBV_ACCESS_LOCAL_WRITE;
	b->attr.max_dest_rd_atomic = 0;
	connect_pair(a);
	EQUAL(query(a).max_rd_atomic, 4);
	EQUAL(query(a).max_dest_rd_atomic, 4);
	EQUAL(query(a).qp_access_flags, REMOTE_ACCESS);
	EQUAL(query(b).max_dest_rd_atomic, 1);
	EQUAL(query(b).qp_access_flags, IBV_ACCESS_REMOTE_WRITE);
}

CASE(driver, only_mlx5_has_no_sqd)
{
	struct end *a = pair_open(SHAPE());

	EQUAL(try_move(a, IBV_QPS_SQD, 0), is_mlx5(a) ? EINVAL : 0);
	expect_state(a, is_mlx5(a) ? IBV_QPS_RTS : IBV_QPS_SQD);
}

CASE(driver, it_must_be_told_of_sqe)
{
	struct end *a = pair_open(SHAPE(.type = UD));
	struct request request;

	prepare(&request, a, SEND, 0, LENGTH);
	request.sge[0].lkey ^= 0xff;
	submit(a, &request, 1);
	expect_send(a, 0, IBV_WC_LOC_PROT_ERR);
	EQUAL(try_move(a, IBV_QPS_RTS, 0), EINVAL);
	a->attr.cur_qp_state = IBV_QPS_SQE;
	OK(try_move(a, IBV_QPS_RTS, IBV_QP_CUR_STATE));
	transfer(a, SEND, 0, LENGTH);
}

CASE(driver, the_path_mtu_is_bounded_by_the_card)
{
	struct end *a = pair_in_reset(SHAPE());

	bring_up(a, IBV_QPS_INIT);
	a->attr.path_mtu = IBV_MTU_4096;
	EQUAL(try_move(a, IBV_QPS_RTR, required_mask(RC, IBV_QPS_RTR)), is_mthca(a) ? EINVAL : 0);
}

CASE(driver, only_mlx5_checks_the_static_rate)
{
	struct end *a = pair_in_reset(SHAPE());

	bring_up(a, IBV_QPS_INIT);
	a->attr.ah_attr.static_rate = 1;
	EQUAL(try_move(a, IBV_QPS_RTR, required_mask(RC, IBV_QPS_RTR)), is_mlx5(a) ? EINVAL : 0);
}

CASE(driver, a_receive_is_checked_as_far_as_it_is_filled)
{
	struct end *a = pair_open(SHAPE()), *b = a->peer;
	struct ibv_mr *mr = new_mr(b, b->pd, 0, LENGTH, FULL_ACCESS);
	struct ibv_sge sge = { address_of(b, 0), PAGE, mr->lkey };
	struct ibv_recv_wr wr = { .sg_list = &sge, .num_sge = 1 };

	submit_receive(b, &wr);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_receive(b, 0, IBV_WC_SUCCESS);
	expect_copy(b, 0, a, 0, LENGTH);

	submit_receive(b, &wr);
	post(a, SEND, 0, LENGTH + 1);
	expect_send(a, 0, IBV_WC_REM_OP_ERR);
	expect_receive(b, 0, IBV_WC_LOC_PROT_ERR);
}

CASE(driver, a_datagram_beyond_the_active_mtu_is_lost)
{
	struct end *a = pair_open(SHAPE(.type = UD)), *b = a->peer;
	uint32_t mtu = 128 << a->port.active_mtu;

	need(a->port.active_mtu < a->port.max_mtu, "small-MTU");
	receive(b, 0, GRH_SIZE + 2 * mtu);
	post(a, SEND, 0, mtu + 1);
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_nothing(b);
}
