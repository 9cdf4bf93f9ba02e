// SPDX-License-Identifier: GPL-2.0
/* The mlx5 provider's commands, which DEVX's are turned into too. */
#include "mlx5.h"

#define QP_FLAGS	(MLX5_QP_FLAG_SIGNATURE | MLX5_QP_FLAG_SCATTER_CQE |		\
			 MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_BFREG_INDEX |	\
			 MLX5_QP_FLAG_UAR_PAGE_INDEX)
#define DC_FLAGS	(MLX5_QP_FLAG_TYPE_DCT | MLX5_QP_FLAG_TYPE_DCI)
#define CQ_FLAGS	(MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD | \
			 MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX)
#define RECORD_SIZE	(2 * sizeof(__be32))
/* The card takes a ring's offset in its first page in these units. */
#define RING_ALIGN	64

/* A queue's command and memory come from the provider, or from DEVX. */
static int read_command(struct softhca_dev *dev, const char *call, struct ib_udata *udata,
			void *command, size_t size, size_t min_size)
{
	const struct cx5_given *given = ib_udata_given(udata);

	if (!given)
		return softhca_read_command(dev, call, udata, command, size, min_size);
	memcpy(command, &given->command, size);
	return 0;
}

static struct softhca_mem *map_ring(struct softhca_dev *dev, const char *call,
				    struct ib_udata *udata, u64 addr, u64 length, bool writable)
{
	const struct cx5_given *given = ib_udata_given(udata);

	if (given)
		return softhca_mem_slice(given->ring, call, "ring", addr, length, RING_ALIGN,
					 writable);
	return softhca_ring_pin(dev, call, addr, length, RING_ALIGN);
}

static int map_record(struct softhca_record *record, struct softhca_context *context,
		      const char *call, struct ib_udata *udata, u64 addr, u32 size)
{
	const struct cx5_given *given = ib_udata_given(udata);

	if (given)
		return softhca_record_in_mem(record, given->records, call, addr, size);
	return softhca_record_map(record, context, call, addr, size);
}

static void init_subscribers(struct cx5_subscribers *subscribers)
{
	spin_lock_init(&subscribers->lock);
	INIT_LIST_HEAD(&subscribers->list);
}

static void release_subscribers(struct cx5_subscribers *subscribers)
{
	if (IS_ENABLED(CONFIG_SOFTHCA_CORE))
		cx5_unsubscribe_all(subscribers);
}

static int cx5_query_features(struct ib_udata *udata)
{
	struct mlx5_ib_query_device_resp reply = {
		.response_length = min(sizeof(reply), udata->outlen),
		.flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_PAD |
			 MLX5_IB_QUERY_DEV_RESP_FLAGS_SCAT2CQE_DCT,
	};

	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static int cx5_setup_pd(struct softhca_pd *pd, struct ib_udata *udata)
{
	struct mlx5_ib_alloc_pd_resp reply = { .pdn = pd->number };
	struct cx5_context *context = to_cx5_context(pd->context);

	if (context->devx && xa_is_err(xa_store(&context->pd_handles, pd->number,
						xa_mk_value(pd->ib.uobject->id), GFP_KERNEL)))
		return -ENOMEM;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static int check_static_rate(struct ib_device *device, const char *call,
			     const struct rdma_ah_attr *attr)
{
	u8 rate = rdma_ah_get_static_rate(attr);

	if (rate == IB_RATE_PORT_CURRENT || (rate >= IB_RATE_2_5_GBPS && rate <= IB_RATE_800_GBPS))
		return 0;
	return ib_refuse(device, -EINVAL, call, "static_rate %u is not 0, or %u to %u", rate,
			 IB_RATE_2_5_GBPS, IB_RATE_800_GBPS);
}

/* Only Ethernet handles come here, to have a MAC address resolved. */
static int cx5_setup_ah(struct softhca_dev *dev, struct rdma_ah_attr *attr, struct ib_udata *udata)
{
	struct mlx5_ib_create_ah_resp reply = { .response_length = sizeof(reply) };
	int err = check_static_rate(&dev->ib, "create_ah", attr);

	if (err)
		return err;
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(reply.dmac, attr->roce.dmac, sizeof(reply.dmac));
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static struct softhca_mem *map_cq_ring(struct softhca_cq *cq, const char *call,
				       struct ib_udata *udata, u64 addr, u32 *cqe)
{
	struct softhca_dev *dev = softhca_dev_of(cq);
	int err = mellanox_size_cq(dev, call, cqe);

	if (err)
		return ERR_PTR(err);
	return map_ring(dev, call, udata, addr, (u64)(*cqe + 1) * to_cx5_cq(cq)->cqe_size, true);
}

static int cx5_setup_cq(struct softhca_cq *cq, u32 cqe, struct ib_udata *udata)
{
	struct mlx5_ib_create_cq_resp reply = { .cqn = cq->number };
	struct softhca_dev *dev = softhca_dev_of(cq);
	struct mlx5_ib_create_cq command;
	int err;

	init_subscribers(&to_cx5_cq(cq)->subscribers);
	err = read_command(dev, "create_cq", udata, &command, sizeof(command),
			   offsetofend(typeof(command), cqe_size));
	if (err)
		return err;
	if (command.cqe_size != 64 && command.cqe_size != 128)
		return ib_refuse(&dev->ib, -EINVAL, "create_cq", "cqe_size %u is not 64 or 128",
				 command.cqe_size);
	if (command.cqe_comp_en || command.flags & ~CQ_FLAGS)
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_cq",
				 "CQE compression and wall-clock time are not modelled");
	to_cx5_cq(cq)->padded = command.flags & MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD;
	if (to_cx5_cq(cq)->padded && command.cqe_size != 128)
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_cq", "padding needs cqe_size 128");

	to_cx5_cq(cq)->cqe_size = command.cqe_size;
	cq->ring = map_cq_ring(cq, "create_cq", udata, command.buf_addr, &cqe);
	if (IS_ERR(cq->ring))
		return PTR_ERR(cq->ring);
	cq->ib.cqe = cqe;
	err = map_record(&cq->record, cq->context, "create_cq", udata, command.db_addr,
			 RECORD_SIZE);
	if (err)
		return err;
	/*
	 * The first arm of a new CQ writes 0. No provider reads the word back. A DEVX record is not
	 * ours to write, so polled mode may take its 0 for an arm, which is better than losing one.
	 */
	if (!ib_udata_given(udata))
		WRITE_ONCE(cq->record.words[CX5_ARM_RECORD], cpu_to_be32(CX5_NEVER_ARMED));
	to_cx5_cq(cq)->last_arm = CX5_NEVER_ARMED;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static void cx5_release_cq(struct softhca_cq *cq)
{
	release_subscribers(&to_cx5_cq(cq)->subscribers);
}

static struct softhca_mem *cx5_map_resized_cq(struct softhca_cq *cq, u32 *cqe,
					      struct ib_udata *udata)
{
	struct mlx5_ib_resize_cq command;
	int err;

	err = softhca_read_command(softhca_dev_of(cq), "resize_cq", udata, &command,
				   sizeof(command), offsetofend(typeof(command), cqe_size));
	if (!err && command.cqe_size != to_cx5_cq(cq)->cqe_size)
		err = ib_refuse(cq->ib.device, -EINVAL, "resize_cq",
				"cqe_size cannot change from %u to %u", to_cx5_cq(cq)->cqe_size,
				command.cqe_size);
	return err ? ERR_PTR(err) : map_cq_ring(cq, "resize_cq", udata, command.buf_addr, cqe);
}

static bool is_queue_size(u32 size)
{
	return !size || (is_power_of_2(size) && size <= CX5_MAX_QUEUE);
}

/* The provider has chosen the shape of both queues, and works out its own caps from it. */
static int adopt_queues(struct cx5_qp *qp, struct ib_qp_init_attr *init,
			const struct mlx5_ib_create_qp *command)
{
	struct ib_device *device = qp->base.ib.device;

	if (!is_queue_size(command->sq_wqe_count) || !is_queue_size(command->rq_wqe_count))
		return ib_refuse(device, -EINVAL, "create_qp",
				 "%u send blocks and %u receive WQEs; each must be a power of two up to %u",
				 command->sq_wqe_count, command->rq_wqe_count, CX5_MAX_QUEUE);
	qp->sq_blocks = command->sq_wqe_count;
	init->cap.max_recv_wr = 0;
	init->cap.max_recv_sge = 0;
	if (!command->rq_wqe_count || init->srq || init->qp_type == IB_QPT_XRC_INI ||
	    init->qp_type == IB_QPT_DRIVER)
		return 0;

	if (command->rq_wqe_shift < ilog2(MELLANOX_WQE_UNIT) ||
	    command->rq_wqe_shift > ilog2(CX5_MAX_RECV_WQE) ||
	    command->rq_wqe_count << command->rq_wqe_shift < MLX5_SEND_WQE_BB)
		return ib_refuse(device, -EINVAL, "create_qp",
				 "%u receive WQEs of 2^%u bytes; a WQE has %u to %u, and the queue at least %u",
				 command->rq_wqe_count, command->rq_wqe_shift, MELLANOX_WQE_UNIT,
				 CX5_MAX_RECV_WQE, MLX5_SEND_WQE_BB);
	qp->rq_slots = command->rq_wqe_count;
	qp->rq_log_stride = command->rq_wqe_shift;
	qp->rq_signed = command->flags & MLX5_QP_FLAG_SIGNATURE;
	init->cap.max_recv_wr = qp->rq_slots;
	init->cap.max_recv_sge = BIT(qp->rq_log_stride) / MELLANOX_WQE_UNIT - qp->rq_signed;
	return 0;
}

static int map_queues(struct cx5_qp *qp, const struct mlx5_ib_create_qp *command,
		      struct ib_udata *udata)
{
	u32 bytes = (qp->rq_slots << qp->rq_log_stride) + qp->sq_blocks * MLX5_SEND_WQE_BB;
	struct softhca_qp *base = &qp->base;

	if (!bytes)
		return 0;
	base->ring = map_ring(softhca_dev_of(base), "create_qp", udata, command->buf_addr, bytes,
			      false);
	if (IS_ERR(base->ring))
		return PTR_ERR(base->ring);
	return map_record(&base->record, base->context, "create_qp", udata, command->db_addr,
			  RECORD_SIZE);
}

/* Half of a CQE can hold data. */
static u8 cqe_data_size(struct ib_cq *cq)
{
	return to_cx5_cq(to_softhca_cq(cq))->cqe_size / 2;
}

/* The requester's data needs a CQE, so by default only a QP that signals every WR gets it there. */
static void set_scatter_to_cqe(struct softhca_qp *qp, const struct ib_qp_init_attr *init, u32 flags)
{
	if (!(flags & MLX5_QP_FLAG_SCATTER_CQE))
		return;
	if (init->qp_type == IB_QPT_RC || init->qp_type == IB_QPT_UC)
		qp->recv_cqe_data = cqe_data_size(init->recv_cq);
	/* A DC target's needs the whole first half of a long CQE. */
	if (qp->type == SOFTHCA_QPT_DCT && cqe_data_size(init->recv_cq) == SOFTHCA_CQE_DATA)
		qp->recv_cqe_data = SOFTHCA_CQE_DATA;
	if ((init->qp_type == IB_QPT_RC || qp->type == SOFTHCA_QPT_DCI) &&
	    (init->sq_sig_type == IB_SIGNAL_ALL_WR || flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE))
		qp->send_cqe_data = cqe_data_size(init->send_cq);
}

/* The real driver makes a target only at RTR, so its number is not told before. */
static int choose_dc_end(struct softhca_qp *qp, struct ib_qp_init_attr *init,
			 struct mlx5_ib_create_qp *command)
{
	struct ib_device *device = qp->ib.device;

	switch (command->flags & DC_FLAGS) {
	case MLX5_QP_FLAG_TYPE_DCI:
		if (init->cap.max_recv_wr || init->cap.max_recv_sge)
			return ib_refuse(device, -EINVAL, "create_qp",
					 "a DC initiator receives nothing, so max_recv_wr and max_recv_sge must be 0");
		break;
	case MLX5_QP_FLAG_TYPE_DCT:
		if (!init->srq)
			return ib_refuse(device, -EINVAL, "create_qp", "a DC target needs an SRQ");
		qp->type = SOFTHCA_QPT_DCT;
		qp->dc_key = command->access_key;
		command->sq_wqe_count = 0;
		init->create_flags |= IB_QP_CREATE_NUMBER_LATER;
		break;
	default:
		return ib_refuse(device, -EINVAL, "create_qp",
				 "a QP of the driver's type is either a DC initiator or a DC target");
	}
	command->flags &= ~DC_FLAGS;
	return 0;
}

static int cx5_setup_qp(struct softhca_qp *base, struct ib_qp_init_attr *init,
			struct ib_udata *udata)
{
	struct softhca_dev *dev = softhca_dev_of(base);
	struct mlx5_ib_create_qp_resp reply = {};
	struct mlx5_ib_create_qp command;
	int err;

	init_subscribers(&to_cx5_qp(base)->subscribers);
	err = read_command(dev, "create_qp", udata, &command, sizeof(command),
			   offsetofend(typeof(command), flags));
	if (!err && init->qp_type == IB_QPT_DRIVER)
		err = choose_dc_end(base, init, &command);
	if (err)
		return err;
	if (command.flags & ~QP_FLAGS)
		return ib_refuse(&dev->ib, -EINVAL, "create_qp",
				 "the card has no mlx5 flags %#x for this type of QP",
				 command.flags & ~QP_FLAGS);
	err = cx5_check_recv_wr(dev, &init->cap);
	if (err)
		return err;
	err = adopt_queues(to_cx5_qp(base), init, &command);
	if (err)
		return err;
	err = map_queues(to_cx5_qp(base), &command, udata);
	if (err)
		return err;

	base->user_index = command.uidx & SOFTHCA_NUMBER_MASK;
	base->signal_all = false;
	set_scatter_to_cqe(base, init, command.flags);
	reply.ece_options = CX5_ECE(command.ece_options);
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static void cx5_release_qp(struct softhca_qp *qp)
{
	release_subscribers(&to_cx5_qp(qp)->subscribers);
}

static int cx5_check_modify_qp(struct softhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	if (mask & IB_QP_STATE && attr->qp_state == IB_QPS_SQD)
		return ib_refuse(qp->ib.device, -EINVAL, "modify_qp",
				 "the mlx5 driver has no transition to SQD");
	if (mask & IB_QP_AV)
		return check_static_rate(qp->ib.device, "modify_qp", &attr->ah_attr);
	return 0;
}

static int cx5_setup_srq(struct softhca_srq *base, struct ib_srq_attr *attr, struct ib_udata *udata)
{
	struct mlx5_ib_create_srq_resp reply = { .srqn = base->number };
	struct softhca_dev *dev = softhca_dev_of(base);
	struct cx5_srq *srq = to_cx5_srq(base);
	struct mlx5_ib_create_srq command;
	int err;

	init_subscribers(&srq->subscribers);
	err = read_command(dev, "create_srq", udata, &command, sizeof(command),
			   offsetofend(typeof(command), flags));
	if (err)
		return err;

	srq->log_stride = order_base_2(sizeof(struct mlx5_wqe_srq_next_seg) +
				       max(attr->max_sge, 1U) * MELLANOX_WQE_UNIT);
	base->user_index = command.uidx & SOFTHCA_NUMBER_MASK;
	base->ring = map_ring(dev, "create_srq", udata, command.buf_addr,
			      (attr->max_wr + 1) << srq->log_stride, false);
	if (IS_ERR(base->ring))
		return PTR_ERR(base->ring);
	err = map_record(&base->record, base->context, "create_srq", udata, command.db_addr,
			 sizeof(__be32));
	if (err)
		return err;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static void cx5_release_srq(struct softhca_srq *srq)
{
	release_subscribers(&to_cx5_srq(srq)->subscribers);
}

const struct softhca_card_ops cx5_ops = {
	.describe = cx5_describe,
	.query_features = cx5_query_features,
	.setup_context = cx5_setup_context,
	.release_context = cx5_release_context,
	.setup_pd = cx5_setup_pd,
	.setup_ah = cx5_setup_ah,
	.setup_cq = cx5_setup_cq,
	.map_resized_cq = cx5_map_resized_cq,
	.setup_qp = cx5_setup_qp,
	.setup_srq = cx5_setup_srq,
	.release_qp = cx5_release_qp,
	.release_cq = cx5_release_cq,
	.release_srq = cx5_release_srq,
	.size_kernel_qp = cx5_size_kernel_qp,
	.size_cq = mellanox_size_cq,
	.size_srq = mellanox_size_srq,
	.check_modify_qp = cx5_check_modify_qp,
	.query_qp = mellanox_query_qp,
	.vendor_err = mellanox_vendor_err,
	.doorbell = cx5_doorbell,
};
EXPORT_SYMBOL_IF_KUNIT(cx5_ops);
