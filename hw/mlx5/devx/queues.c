// SPDX-License-Identifier: GPL-2.0
/*
 * The commands that make CQs, RMPs (which are SRQs), QPs and DC targets. Each becomes the command
 * that the provider would have sent for the verb, and takes that verb's way.
 */
#include <linux/unaligned.h>

#include "devx.h"

#define LOG_WQE_UNIT	ilog2(MELLANOX_WQE_UNIT)

/* How much of a message, or of a response, is scattered to its CQE. */
enum { RECV_DATA_32 = 0x1, RECV_DATA_64 = 0x2, SEND_DATA_32 = 0x11, SEND_DATA_64 = 0x22 };

static int find_memory(struct cx5_command *command, struct cx5_given *given, u32 ring_id,
		       u32 records_id)
{
	given->ring = cx5_find_umem(command, ring_id);
	if (IS_ERR(given->ring))
		return PTR_ERR(given->ring);
	given->records = cx5_find_umem(command, records_id);
	return PTR_ERR_OR_ZERO(given->records);
}

static u32 *new_handle(struct cx5_command *command)
{
	return ib_call_reply(command->call);
}

/* CQs */

static int moderate(struct ib_cq *cq, u16 count, u16 period)
{
	return cq->device->ops.modify_cq(cq, count, period);
}

int cx5_create_cq(struct cx5_command *command)
{
	static const struct ib_cq consumer = {
		.comp_handler = cx5_completion_event,
		.event_handler = cx5_async_event,
	};
	void *in = command->in, *cqc = MLX5_ADDR_OF(create_cq_in, in, cq_context);
	u32 eqn = MLX5_GET(cqc, cqc, c_eqn_or_apu_element);
	const struct ib_cq_init_attr attr = {
		.cqe = BIT(MLX5_GET(cqc, cqc, log_cq_size)) - 1,
		.comp_vector = eqn - CX5_FIRST_EQN,
		.flags = IB_UVERBS_CQ_FLAGS_TIMESTAMP_COMPLETION |
			 (MLX5_GET(cqc, cqc, oi) ? IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN : 0),
	};
	struct cx5_given given = {
		.command.cq = {
			.buf_addr = get_unaligned_be64(CX5_AFTER(create_cq_in, in, cq_context, 0)),
			.db_addr = MLX5_GET64(cqc, cqc, dbr_addr),
			.cqe_size = sizeof(struct mlx5_cqe64) << MLX5_GET(cqc, cqc, cqe_sz),
			.cqe_comp_en = MLX5_GET(cqc, cqc, cqe_comp_en),
		},
	};
	struct ib_cq *cq;
	int err;

	if (MLX5_GET(cqc, cqc, cc) || MLX5_GET(cqc, cqc, apu_cq))
		return cx5_fail(command, -EOPNOTSUPP, "collapsed and APU CQs are not modelled");
	if (attr.comp_vector >= command->dev->ib.num_comp_vectors)
		return cx5_fail(command, -ENOENT, "the card has no EQ %#x", eqn);
	err = cx5_check_uar(command, MLX5_GET(cqc, cqc, uar_page));
	if (err)
		return err;
	/* The record's UMEM is in the context's second word. */
	err = find_memory(command, &given,
			  get_unaligned_be32(CX5_AFTER(create_cq_in, in, cq_context, 2)),
			  get_unaligned_be32(cqc + 4));
	if (err)
		return err;

	cq = ib_call_create_cq(command->call, &consumer, &attr, &given, new_handle(command));
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	MLX5_SET(create_cq_out, command->out, cqn, to_softhca_cq(cq)->number);
	if (!MLX5_GET(cqc, cqc, cq_period))
		return 0;
	return moderate(cq, MLX5_GET(cqc, cqc, cq_max_count), MLX5_GET(cqc, cqc, cq_period));
}

int cx5_modify_cq(struct cx5_command *command)
{
	void *in = command->in, *cqc = MLX5_ADDR_OF(modify_cq_in, in, cq_context);
	u32 fields = MLX5_GET(modify_cq_in, in, modify_field_select_resize_field_select);
	struct ib_cq *ibcq = command->subject;
	struct softhca_cq *cq = to_softhca_cq(ibcq);

	if (MLX5_GET(modify_cq_in, in, op_mod) ||
	    fields & ~(MLX5_CQ_MODIFY_PERIOD | MLX5_CQ_MODIFY_COUNT))
		return cx5_fail(command, -EOPNOTSUPP, "only the moderation can be changed");
	return moderate(ibcq, fields & MLX5_CQ_MODIFY_COUNT ? MLX5_GET(cqc, cqc, cq_max_count) :
							      READ_ONCE(cq->moderation_count),
			fields & MLX5_CQ_MODIFY_PERIOD ? MLX5_GET(cqc, cqc, cq_period) :
							 READ_ONCE(cq->moderation_us));
}

int cx5_query_cq(struct cx5_command *command)
{
	void *cqc = MLX5_ADDR_OF(query_cq_out, command->out, cq_context);
	struct softhca_cq *cq = to_softhca_cq((struct ib_cq *)command->subject);

	guard(spinlock_irqsave)(&cq->lock);
	MLX5_SET(cqc, cqc, status, cq->overrun ? MLX5_CQC_STATUS_CQ_OVERFLOW : MLX5_CQC_STATUS_OK);
	MLX5_SET(cqc, cqc, cqe_sz, to_cx5_cq(cq)->cqe_size > sizeof(struct mlx5_cqe64));
	MLX5_SET(cqc, cqc, oi, !!(cq->flags & IB_UVERBS_CQ_FLAGS_IGNORE_OVERRUN));
	MLX5_SET(cqc, cqc, log_cq_size, ilog2(cq->ib.cqe + 1));
	MLX5_SET(cqc, cqc, cq_period, cq->moderation_us);
	MLX5_SET(cqc, cqc, cq_max_count, cq->moderation_count);
	MLX5_SET(cqc, cqc, c_eqn_or_apu_element, CX5_FIRST_EQN + cq->ib.comp_vector);
	MLX5_SET(cqc, cqc, consumer_counter, cq->produced - cx5_cq_fill(cq));
	MLX5_SET(cqc, cqc, producer_counter, cq->produced);
	return 0;
}

/* RMPs */

static int set_limit(struct ib_srq *srq, void *wq)
{
	struct ib_srq_attr attr = { .srq_limit = MLX5_GET(wq, wq, lwm) };

	return srq->device->ops.modify_srq(srq, &attr, IB_SRQ_LIMIT, NULL);
}

int cx5_create_rmp(struct cx5_command *command)
{
	void *rmpc = MLX5_ADDR_OF(create_rmp_in, command->in, ctx);
	void *wq = MLX5_ADDR_OF(rmpc, rmpc, wq);
	u32 type = MLX5_GET(wq, wq, wq_type), log_stride = MLX5_GET(wq, wq, log_wq_stride);
	struct ib_srq_init_attr init = {
		.event_handler = cx5_async_event,
		.attr.max_wr = BIT(MLX5_GET(wq, wq, log_wq_sz)) - 1,
		.attr.max_sge = BIT(log_stride) / MELLANOX_WQE_UNIT - 1,
		.srq_type = IB_SRQT_BASIC,
	};
	struct cx5_given given = {
		.command.srq.buf_addr = MLX5_GET64(wq, wq, wq_umem_offset),
		.command.srq.db_addr = MLX5_GET64(wq, wq, dbr_addr),
	};
	struct ib_srq *srq;
	struct ib_pd *pd;
	int err;

	if (type > MLX5_WQ_TYPE_CYCLIC || MLX5_GET(rmpc, rmpc, basic_cyclic_rcv_wqe))
		return cx5_fail(command, -EOPNOTSUPP,
				"only linked lists and cyclic queues with a link segment are modelled");
	if (MLX5_GET(rmpc, rmpc, state) != MLX5_RMPC_STATE_RDY || log_stride <= LOG_WQE_UNIT)
		return cx5_fail(command, -EINVAL,
				"the state must be RDY, and a WQE have at least 32 bytes");
	pd = cx5_find_pd(command, MLX5_GET(wq, wq, pd));
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	err = find_memory(command, &given, MLX5_GET(wq, wq, wq_umem_id),
			  MLX5_GET(wq, wq, dbr_umem_id));
	if (err)
		return err;

	srq = ib_call_create_srq(command->call, pd, &init, &given, new_handle(command));
	if (IS_ERR(srq))
		return PTR_ERR(srq);
	to_cx5_srq(to_softhca_srq(srq))->cyclic = type == MLX5_WQ_TYPE_CYCLIC;
	MLX5_SET(create_rmp_out, command->out, rmpn, to_softhca_srq(srq)->number);
	return MLX5_GET(wq, wq, lwm) ? set_limit(srq, wq) : 0;
}

int cx5_modify_rmp(struct cx5_command *command)
{
	void *in = command->in, *rmpc = MLX5_ADDR_OF(modify_rmp_in, in, ctx);

	if (MLX5_GET(rmpc, rmpc, state) != MLX5_RMPC_STATE_RDY)
		return cx5_fail(command, -EOPNOTSUPP, "only the limit can change, in state RDY");
	if (!MLX5_GET(modify_rmp_in, in, bitmask.lwm))
		return 0;
	return set_limit(command->subject, MLX5_ADDR_OF(rmpc, rmpc, wq));
}

int cx5_query_rmp(struct cx5_command *command)
{
	void *rmpc = MLX5_ADDR_OF(query_rmp_out, command->out, rmp_context);
	struct softhca_srq *base = to_softhca_srq((struct ib_srq *)command->subject);
	void *wq = MLX5_ADDR_OF(rmpc, rmpc, wq);
	struct cx5_srq *srq = to_cx5_srq(base);

	guard(spinlock_irqsave)(&base->lock);
	MLX5_SET(rmpc, rmpc, state, MLX5_RMPC_STATE_RDY);
	MLX5_SET(wq, wq, wq_type, srq->cyclic ? MLX5_WQ_TYPE_CYCLIC : MLX5_WQ_TYPE_LINKED_LIST);
	MLX5_SET(wq, wq, pd, to_softhca_pd(base->ib.pd)->number);
	MLX5_SET(wq, wq, lwm, base->attr.srq_limit);
	MLX5_SET(wq, wq, log_wq_sz, ilog2(base->attr.max_wr + 1));
	MLX5_SET(wq, wq, log_wq_stride, srq->log_stride);
	MLX5_SET(wq, wq, hw_counter, srq->taken);
	return 0;
}

/* QPs */

static struct softhca_qp *create_qp(struct cx5_command *command, u32 pdn,
				    struct ib_qp_init_attr *init, const struct cx5_given *given)
{
	struct ib_pd *pd = cx5_find_pd(command, pdn);
	struct ib_qp *qp;

	if (IS_ERR(pd))
		return ERR_CAST(pd);
	init->event_handler = cx5_async_event;
	init->sq_sig_type = IB_SIGNAL_REQ_WR;
	qp = ib_call_create_qp(command->call, pd, init, given, new_handle(command));
	return IS_ERR(qp) ? ERR_CAST(qp) : to_softhca_qp(qp);
}

/* @mode is 0, or names data of up to 32 or up to 64 bytes by one of the next two. */
static int set_cqe_data(struct cx5_command *command, u8 *size, struct ib_cq *cq, u32 mode,
			u32 up_to_32, u32 up_to_64)
{
	if (mode && mode != up_to_32 && mode != up_to_64)
		return cx5_fail(command, -EINVAL, "%#x is no mode of scatter to the CQE", mode);
	if (mode == up_to_64 && to_cx5_cq(to_softhca_cq(cq))->cqe_size < 2 * SOFTHCA_CQE_DATA)
		return cx5_fail(command, -EINVAL, "64 bytes of data need a CQE of 128");
	if (mode)
		*size = mode == up_to_64 ? SOFTHCA_CQE_DATA : SOFTHCA_CQE_DATA / 2;
	return 0;
}

static int choose_service(struct cx5_command *command, void *qpc, struct ib_qp_init_attr *init,
			  struct mlx5_ib_create_qp *shape)
{
	switch (MLX5_GET(qpc, qpc, st)) {
	case MLX5_QP_ST_RC:
		init->qp_type = IB_QPT_RC;
		break;
	case MLX5_QP_ST_UC:
		init->qp_type = IB_QPT_UC;
		break;
	case MLX5_QP_ST_UD:
		init->qp_type = IB_QPT_UD;
		break;
	case MLX5_QP_ST_DCI:
		init->qp_type = IB_QPT_DRIVER;
		shape->flags |= MLX5_QP_FLAG_TYPE_DCI;
		break;
	default:
		return cx5_fail(command, -EOPNOTSUPP, "service type %u is not RC, UC, UD or DCI",
				MLX5_GET(qpc, qpc, st));
	}
	if (MLX5_GET(qpc, qpc, offload_type) || MLX5_GET(qpc, qpc, log_num_dci_stream_channels) ||
	    MLX5_GET(qpc, qpc, cd_master))
		return cx5_fail(command, -EOPNOTSUPP,
				"tag matching, DCI streams and cross-channel are not modelled");
	if (MLX5_GET(qpc, qpc, block_lb_mc))
		init->create_flags = IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK;
	return 0;
}

/* A DC initiator receives nothing, whatever the command says. */
static int choose_receives(struct cx5_command *command, void *qpc, struct ib_qp_init_attr *init,
			   struct mlx5_ib_create_qp *shape)
{
	u32 type = MLX5_GET(qpc, qpc, rq_type);

	if (init->qp_type == IB_QPT_DRIVER || type == MLX5_ZERO_LEN_RQ) {
		init->recv_cq = init->send_cq;
		return 0;
	}
	init->recv_cq = cx5_find_cq(command, MLX5_GET(qpc, qpc, cqn_rcv));
	if (IS_ERR(init->recv_cq))
		return PTR_ERR(init->recv_cq);
	if (type == MLX5_SRQ_RQ) {
		init->srq = cx5_find_rmp(command, MLX5_GET(qpc, qpc, srqn_rmpn_xrqn));
		return PTR_ERR_OR_ZERO(init->srq);
	}
	if (type != MLX5_NON_ZERO_RQ)
		return cx5_fail(command, -EINVAL, "rq_type %u is not modelled", type);
	shape->rq_wqe_count = BIT(MLX5_GET(qpc, qpc, log_rq_size));
	shape->rq_wqe_shift = MLX5_GET(qpc, qpc, log_rq_stride) + LOG_WQE_UNIT;
	if (MLX5_GET(qpc, qpc, wq_signature))
		shape->flags |= MLX5_QP_FLAG_SIGNATURE;
	return 0;
}

static int choose_queues(struct cx5_command *command, void *qpc, struct ib_qp_init_attr *init,
			 struct cx5_given *given)
{
	struct mlx5_ib_create_qp *shape = &given->command.qp;
	int err;

	init->send_cq = cx5_find_cq(command, MLX5_GET(qpc, qpc, cqn_snd));
	if (IS_ERR(init->send_cq))
		return PTR_ERR(init->send_cq);
	err = choose_receives(command, qpc, init, shape);
	if (err)
		return err;
	if (!MLX5_GET(qpc, qpc, no_sq)) {
		shape->sq_wqe_count = BIT(MLX5_GET(qpc, qpc, log_sq_size));
		init->cap.max_send_wr = shape->sq_wqe_count;
		err = cx5_check_uar(command, MLX5_GET(qpc, qpc, uar_page));
	}
	if (err || (!shape->sq_wqe_count && !shape->rq_wqe_count))
		return err;

	shape->buf_addr = MLX5_GET64(create_qp_in, command->in, wq_umem_offset);
	shape->db_addr = MLX5_GET64(qpc, qpc, dbr_addr);
	return find_memory(command, given, MLX5_GET(create_qp_in, command->in, wq_umem_id),
			   get_unaligned_be32(CX5_AFTER(qpc, qpc, dc_access_key, 5)));
}

int cx5_create_qp(struct cx5_command *command)
{
	void *qpc = MLX5_ADDR_OF(create_qp_in, command->in, qpc);
	struct cx5_given given = { .command.qp.uidx = MLX5_GET(qpc, qpc, user_index) };
	struct ib_qp_init_attr init = {};
	struct softhca_qp *qp;
	int err;

	err = choose_service(command, qpc, &init, &given.command.qp);
	if (!err)
		err = choose_queues(command, qpc, &init, &given);
	if (err)
		return err;
	qp = create_qp(command, MLX5_GET(qpc, qpc, pd), &init, &given);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	MLX5_SET(create_qp_out, command->out, qpn, qp->ib.qp_num);
	MLX5_SET(create_qp_out, command->out, ece,
		 CX5_ECE(MLX5_GET(create_qp_in, command->in, ece)));

	/* It is in RESET, and nobody has its handle yet. */
	if ((init.srq || given.command.qp.rq_wqe_count) && qp->type != IB_QPT_UD)
		err = set_cqe_data(command, &qp->recv_cqe_data, init.recv_cq,
				   MLX5_GET(qpc, qpc, cs_res), RECV_DATA_32, RECV_DATA_64);
	if (err)
		return err;
	return set_cqe_data(command, &qp->send_cqe_data, init.send_cq, MLX5_GET(qpc, qpc, cs_req),
			    SEND_DATA_32, SEND_DATA_64);
}

int cx5_create_dct(struct cx5_command *command)
{
	void *dctc = MLX5_ADDR_OF(create_dct_in, command->in, dct_context_entry);
	const struct cx5_given given = {
		.command.qp = {
			.flags = MLX5_QP_FLAG_TYPE_DCT,
			.uidx = MLX5_GET(dctc, dctc, user_index),
			.access_key = MLX5_GET64(dctc, dctc, dc_access_key),
		},
	};
	struct ib_qp_init_attr init = { .qp_type = IB_QPT_DRIVER };
	struct softhca_qp *qp;
	int err;

	init.recv_cq = cx5_find_cq(command, MLX5_GET(dctc, dctc, cqn));
	if (IS_ERR(init.recv_cq))
		return PTR_ERR(init.recv_cq);
	init.send_cq = init.recv_cq;
	init.srq = cx5_find_rmp(command, MLX5_GET(dctc, dctc, srqn_xrqn));
	if (IS_ERR(init.srq))
		return PTR_ERR(init.srq);
	qp = create_qp(command, MLX5_GET(dctc, dctc, pd), &init, &given);
	if (IS_ERR(qp))
		return PTR_ERR(qp);
	MLX5_SET(create_dct_out, command->out, dctn, qp->ib.qp_num);
	MLX5_SET(create_dct_out, command->out, ece, CX5_ECE(MLX5_GET(dctc, dctc, ece)));

	/* The shorter form would overwrite the sender's address. */
	err = set_cqe_data(command, &qp->recv_cqe_data, init.recv_cq, MLX5_GET(dctc, dctc, cs_res),
			   0, RECV_DATA_64);
	return err ? err : cx5_start_dct(command, qp, dctc);
}
