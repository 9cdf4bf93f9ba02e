// SPDX-License-Identifier: GPL-2.0
/* DEVX: its objects carry traffic and raise events, and reach nothing of another context's. */
#include "mlx5.h"

#include <sys/eventfd.h>

#define LENGTH	300

CASE(devx, a_qp_carries_traffic_both_ways)
{
	struct raw *raw = raw_pair();
	struct end *a = raw->end, *b = a->peer;

	/* Enough for every ring to go round. */
	for (uint32_t i = 0; i < RAW_DEPTH + 3; i++) {
		uint32_t at = i * 3 * LENGTH;
		struct mlx5_cqe64 *cqe;

		raw_rdma(raw, MLX5_OPCODE_RDMA_WRITE, at, LENGTH, address_of(b, at), b->mr->rkey);
		EQUAL(be16toh(expect_cqe(raw, MLX5_CQE_REQ)->wqe_counter), raw->posted - 1);
		expect_copy(b, at, a, at, LENGTH);

		at += LENGTH;
		raw_rdma(raw, MLX5_OPCODE_RDMA_READ, at, LENGTH, address_of(b, at), b->mr->rkey);
		expect_cqe(raw, MLX5_CQE_REQ);
		expect_copy(a, at, b, at, LENGTH);

		at += LENGTH;
		raw_receive(raw, at, LENGTH);
		post(b, SEND, at, LENGTH);
		expect_send(b, at, IBV_WC_SUCCESS);
		cqe = expect_cqe(raw, MLX5_CQE_RESP_SEND);
		EQUAL(be16toh(cqe->wqe_counter), i);
		EQUAL(be32toh(cqe->byte_cnt), LENGTH);
		expect_copy(a, at, b, at, LENGTH);
	}
}

CASE(devx, a_dc_target_takes_a_verbs_initiator)
{
	struct end *a = pair_open(SHAPE(.type = DC)), *b = a->peer;
	struct raw *raw = raw_open(b);
	struct mlx5_cqe64 *cqe;
	struct ibv_qp target;

	raw_create(raw, dct_command(raw->pdn, raw->cqn, raw->rmpn, DC_KEY, &b->attr), &raw->qpn);
	target.qp_num = raw->qpn;
	a->peer = end_sibling(b);
	a->peer->qp = &target;
	raw_receive(raw, 0, LENGTH);
	post(a, SEND, 0, LENGTH);
	expect_send(a, 0, IBV_WC_SUCCESS);
	cqe = expect_cqe(raw, MLX5_CQE_RESP_SEND);
	EQUAL(be32toh(cqe->flags_rqpn) & PSN_MASK, a->qp->qp_num);
	expect_copy(b, 0, a, 0, LENGTH);
}

static unsigned int state_of(struct raw *raw)
{
	struct command command = command_for(QUERY_QP, raw->qpn);

	OK(try_query(raw->qp, &command));
	return get_bits(command.out, QPC, 4);
}

CASE(devx, states_are_kept_and_checked)
{
	struct raw *raw = raw_pair();
	struct command command = move_command(INIT2RTR, raw->qpn, &raw->end->attr);

	EQUAL(state_of(raw), 3);
	EQUAL(try_modify(raw->qp, &command), EREMOTEIO);
	EQUAL(command.out[0], BAD_QP_STATE);
	command = command_for(TO_ERR, raw->qpn);
	OK(try_modify(raw->qp, &command));
	EQUAL(state_of(raw), 6);
	command = command_for(TO_RESET, raw->qpn);
	OK(try_modify(raw->qp, &command));
	EQUAL(state_of(raw), 0);
}

CASE(devx, a_verbs_qp_can_be_queried)
{
	struct end *a = pair_open(SHAPE());
	struct command c = command_for(QUERY_QP, a->qp->qp_num);

	need(has_softhca_core(), "softhca-core");
	OK(mlx5dv_devx_qp_query(a->qp, c.in, c.size, c.out, sizeof(c.out)));
	EQUAL(get_bits(c.out, QPC + 0xa8, 24), a->peer->qp->qp_num);
	EQUAL(get_bits(c.out, QPC + 0x28, 24), pd_number(a->pd));
	EQUAL(get_bits(c.out, QPC + 0x40, 3), a->attr.path_mtu);
}

static void await_readable(int fd)
{
	struct wait wait = { .what = "an event" };

	while (!is_readable(fd))
		keep_waiting(&wait);
}

CASE(devx, events_reach_their_subscribers)
{
	struct raw *raw = raw_pair();
	struct end *a = raw->end, *b = a->peer;
	struct mlx5dv_devx_event_channel *channel =
		OWN(DEVX_CHANNEL, mlx5dv_devx_create_event_channel(a->context, 0));
	struct command command = command_for(TO_ERR, raw->qpn);
	uint16_t last_wqe = 0x13;
	int fd = eventfd(0, 0);
	uint64_t event[9];

	OK(mlx5dv_devx_subscribe_devx_event_fd(channel, fd, raw->cq, 0));
	OK(mlx5dv_devx_subscribe_devx_event(channel, raw->qp, sizeof(last_wqe), &last_wqe, 77));
	EQUAL(mlx5dv_devx_subscribe_devx_event(channel, raw->cq, sizeof(last_wqe), &last_wqe, 0),
	      EINVAL);

	*(volatile __be64 *)((uint8_t *)raw->uar->base_addr + MLX5_CQ_DOORBELL) = htobe64(raw->cqn);
	raw_rdma(raw, MLX5_OPCODE_RDMA_WRITE, 0, LENGTH, address_of(b, 0), b->mr->rkey);
	await_readable(fd);
	expect_cqe(raw, MLX5_CQE_REQ);
	expect_copy(b, 0, a, 0, LENGTH);
	CHECK(!is_readable(channel->fd));

	OK(try_modify(raw->qp, &command));
	await_readable(channel->fd);
	EQUAL(mlx5dv_devx_get_event(channel, (void *)event, sizeof(event)), sizeof(event));
	EQUAL(event[0], 77);
	EQUAL(get_bits((uint8_t *)&event[1], 8, 8), last_wqe);
	EQUAL(get_bits((uint8_t *)&event[1], 0x1c8, 24), raw->qpn);
	close(fd);
}

CASE_APART(devx, what_is_not_modelled_is_explained)
{
	struct end *a = end_open("a", &options.near, SHAPE());
	struct command command;
	struct raw *raw = raw_open(a);

	expect_refusal(a->context, command_for(0x930, 0), BAD_OP, "command 0x930 is not modelled");
	command = cq_command(RAW_PLACE(raw, cqes, cq_record), raw->eqn);
	command.size = 0x20;
	expect_refusal(a->context, command, BAD_LENGTH, "32 bytes of the 272 needed");
	command = command_for(QUERY_HCA_CAP, 0);
	CHECK(!try_create(a->context, &command));
	EQUAL(errno, EINVAL);
}

CASE(devx, a_ring_must_lie_in_its_umem)
{
	struct end *a = end_open("a", &options.near, SHAPE());
	struct raw *raw = raw_open(a);
	struct place good = RAW_PLACE(raw, cqes, cq_record), place;

	place = good;
	place.ring = PAGE - 64;
	expect_refusal(a->context, cq_command(place, raw->eqn), BAD_PARAM, NULL);
	place = good;
	place.record = PAGE;
	expect_refusal(a->context, cq_command(place, raw->eqn), BAD_PARAM, NULL);
	place = good;
	place.umem_id = OWN(UMEM, mlx5dv_devx_umem_reg(a->context, raw->memory, PAGE, 0))->umem_id;
	expect_refusal(a->context, cq_command(place, raw->eqn), BAD_PARAM, NULL);
}

CASE(devx, what_is_in_use_stays)
{
	struct raw *raw = raw_pair();

	EQUAL(mlx5dv_devx_umem_dereg(raw->umem), EBUSY);
	EQUAL(mlx5dv_devx_obj_destroy(raw->cq), EBUSY);
	EQUAL(mlx5dv_devx_obj_destroy(raw->rmp), EBUSY);
}

CASE(isolation, devx_names_nothing_of_another_context)
{
	struct raw *theirs = raw_pair();
	struct end *own = end_open("c", &options.near, SHAPE());
	struct raw *raw = raw_open(own);
	struct place place = RAW_PLACE(raw, sends, qp_record);
	struct ibv_qp_attr *attr = &theirs->end->attr;
	const struct command commands[] = {
		qp_command(place, SERVICE_RC, theirs->pdn, raw->cqn, raw->rmpn),
		qp_command(place, SERVICE_RC, raw->pdn, theirs->cqn, raw->rmpn),
		qp_command(place, SERVICE_RC, raw->pdn, raw->cqn, theirs->rmpn),
		rmp_command(RAW_PLACE(raw, receives, rmp_record), theirs->pdn),
		dct_command(theirs->pdn, raw->cqn, raw->rmpn, 0, attr),
		dct_command(raw->pdn, theirs->cqn, raw->rmpn, 0, attr),
		dct_command(raw->pdn, raw->cqn, theirs->rmpn, 0, attr),
		key_command(MODE_KLM, theirs->pdn, 0, 0),
	};
	struct command command;

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		expect_refusal(own->context, commands[i], BAD_RESOURCE, NULL);

	raw->qp = raw_create(raw, qp_command(place, SERVICE_RC, raw->pdn, raw->cqn, 0), &raw->qpn);
	command = command_for(TO_ERR, theirs->qpn);
	EQUAL(try_modify(raw->qp, &command), EINVAL);
	command = command_for(QUERY_QP, theirs->qpn);
	EQUAL(try_query(raw->qp, &command), EINVAL);
	command = command_for(QUERY_CQ, theirs->cqn);
	EQUAL(try_query(raw->cq, &command), EINVAL);
	EQUAL(state_of(theirs), 3);
}

/* A UMEM's number means nothing in another context, so no number at all may work there. */
CASE(isolation, a_umem_is_its_contexts_own)
{
	struct raw *theirs = raw_open(end_open("a", &options.near, SHAPE()));
	struct end *own = end_open("c", &options.near, SHAPE());

	for (uint32_t id = 0; id <= theirs->umem->umem_id + 4; id++) {
		struct command command = key_command(MODE_MTT, pd_number(own->pd), 0, PAGE);

		put_umem(&command, id, 0);
		expect_refusal(own->context, command, BAD_RESOURCE, NULL);
	}
}
