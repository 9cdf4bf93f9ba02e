// SPDX-License-Identifier: GPL-2.0
/* The mlx5 provider's commands, and how large the card's queues are. */
#include "mlx5.h"

#define QP_FLAGS	(MLX5_QP_FLAG_SIGNATURE | MLX5_QP_FLAG_SCATTER_CQE |		\
			 MLX5_QP_FLAG_ALLOW_SCATTER_CQE | MLX5_QP_FLAG_BFREG_INDEX |	\
			 MLX5_QP_FLAG_UAR_PAGE_INDEX)
#define CQ_FLAGS	(MLX5_IB_CREATE_CQ_FLAGS_CQE_128B_PAD | \
			 MLX5_IB_CREATE_CQ_FLAGS_UAR_PAGE_INDEX)
#define RECORD_SIZE	(2 * sizeof(__be32))
/* The card takes a ring's offset in its first page in these units. */
#define RING_ALIGN	64

static int cx5_query_features(struct ib_udata *udata)
{
	struct mlx5_ib_query_device_resp reply = {
		.response_length = min(sizeof(reply), udata->outlen),
		.flags = MLX5_IB_QUERY_DEV_RESP_FLAGS_CQE_128B_PAD,
	};

	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static int cx5_setup_pd(struct softhca_pd *pd, struct ib_udata *udata)
{
	struct mlx5_ib_alloc_pd_resp reply = { .pdn = pd->number };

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

static struct softhca_mem *pin_cq_ring(struct softhca_cq *cq, const char *call, u64 addr, u32 *cqe)
{
	struct softhca_dev *dev = softhca_dev_of(cq);
	int err = mellanox_size_cq(dev, call, cqe);

	if (err)
		return ERR_PTR(err);
	return softhca_ring_pin(dev, call, addr, (u64)(*cqe + 1) * to_cx5_cq(cq)->cqe_size,
				RING_ALIGN);
}

static int cx5_setup_cq(struct softhca_cq *cq, u32 cqe, struct ib_udata *udata)
{
	struct mlx5_ib_create_cq_resp reply = { .cqn = cq->number };
	struct softhca_dev *dev = softhca_dev_of(cq);
	struct mlx5_ib_create_cq command;
	int err;

	err = softhca_read_command(dev, "create_cq", udata, &command, sizeof(command),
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
	cq->ring = pin_cq_ring(cq, "create_cq", command.buf_addr, &cqe);
	if (IS_ERR(cq->ring))
		return PTR_ERR(cq->ring);
	cq->ib.cqe = cqe;
	err = softhca_record_map(&cq->record, cq->context, "create_cq", command.db_addr,
				 RECORD_SIZE);
	if (err)
		return err;
	/* The first arm of a new CQ writes 0. No provider reads the word back. */
	WRITE_ONCE(cq->record.words[CX5_ARM_RECORD], cpu_to_be32(CX5_NEVER_ARMED));
	to_cx5_cq(cq)->last_arm = CX5_NEVER_ARMED;
	return softhca_write_reply(udata, &reply, sizeof(reply));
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
	return err ? ERR_PTR(err) : pin_cq_ring(cq, "resize_cq", command.buf_addr, cqe);
}

static bool is_queue_size(u32 size)
{
	return !size || (is_power_of_2(size) && size <= CX5_MAX_QUEUE);
}

/* Also of a QP that has an SRQ. */
static int check_recv_wr(struct softhca_dev *dev, const struct ib_qp_cap *cap)
{
	return softhca_check_limit(dev, "create_qp", "max_recv_wr", cap->max_recv_wr,
				   "the receive queue's limit of", CX5_MAX_QUEUE);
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
	if (!command->rq_wqe_count || init->srq || init->qp_type == IB_QPT_XRC_INI)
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

static int map_queues(struct cx5_qp *qp, const struct mlx5_ib_create_qp *command)
{
	u32 bytes = (qp->rq_slots << qp->rq_log_stride) + qp->sq_blocks * MLX5_SEND_WQE_BB;
	struct softhca_qp *base = &qp->base;

	if (!bytes)
		return 0;
	base->ring = softhca_ring_pin(softhca_dev_of(base), "create_qp", command->buf_addr, bytes,
				      RING_ALIGN);
	if (IS_ERR(base->ring))
		return PTR_ERR(base->ring);
	return softhca_record_map(&base->record, base->context, "create_qp", command->db_addr,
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
	if (init->qp_type == IB_QPT_RC &&
	    (init->sq_sig_type == IB_SIGNAL_ALL_WR || flags & MLX5_QP_FLAG_ALLOW_SCATTER_CQE))
		qp->send_cqe_data = cqe_data_size(init->send_cq);
}

static int cx5_setup_qp(struct softhca_qp *base, struct ib_qp_init_attr *init,
			struct ib_udata *udata)
{
	struct softhca_dev *dev = softhca_dev_of(base);
	struct mlx5_ib_create_qp_resp reply = {};
	struct mlx5_ib_create_qp command;
	int err;

	err = softhca_read_command(dev, "create_qp", udata, &command, sizeof(command),
				   offsetofend(typeof(command), flags));
	if (err)
		return err;
	if (command.flags & ~QP_FLAGS)
		return ib_refuse(&dev->ib, -EINVAL, "create_qp",
				 "the card has no mlx5 flags %#x for this type of QP",
				 command.flags & ~QP_FLAGS);
	err = check_recv_wr(dev, &init->cap);
	if (err)
		return err;
	err = adopt_queues(to_cx5_qp(base), init, &command);
	if (err)
		return err;
	err = map_queues(to_cx5_qp(base), &command);
	if (err)
		return err;

	base->user_index = command.uidx & SOFTHCA_NUMBER_MASK;
	base->signal_all = false;
	set_scatter_to_cqe(base, init, command.flags);
	return softhca_write_reply(udata, &reply, sizeof(reply));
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

/* The segments ahead of the data. A connected QP leaves room for a memory registration. */
static u32 kernel_send_headers(enum ib_qp_type type)
{
	u32 size = sizeof(struct mlx5_wqe_ctrl_seg);

	if (softhca_is_datagram(type))
		return size + sizeof(struct mlx5_wqe_datagram_seg);
	size += sizeof(struct mlx5_wqe_umr_ctrl_seg) + sizeof(struct mlx5_mkey_seg);
	/* For RC the driver adds its 64-byte inline page list, but counts it in 16-byte units. */
	return type == IB_QPT_RC ? size + MLX5_UMR_FLEX_ALIGNMENT / MELLANOX_WQE_UNIT : size;
}

/* Returns the queue's bytes, or an errno. */
static long size_kernel_sq(struct softhca_dev *dev, enum ib_qp_type type, struct ib_qp_cap *cap)
{
	u32 inline_header = sizeof(struct mlx5_wqe_inline_seg);
	u32 headers = kernel_send_headers(type), room = MLX5_SEND_WQE_MAX_SIZE - headers;
	const struct softhca_limit limits[] = {
		{ "max_send_sge", cap->max_send_sge, "this QP type's limit of",
		  room / MELLANOX_WQE_UNIT },
		{ "max_inline_data", cap->max_inline_data, "this QP type's limit of",
		  room - inline_header },
	};
	u32 data, wqe, sges;
	u64 blocks;
	int err;

	if (!cap->max_send_wr) {
		cap->max_send_sge = 0;
		cap->max_inline_data = 0;
		return 0;
	}
	err = softhca_check_limits(dev, "create_qp", limits, ARRAY_SIZE(limits));
	if (err)
		return err;

	data = max(cap->max_send_sge * MELLANOX_WQE_UNIT, cap->max_inline_data + inline_header);
	wqe = ALIGN(headers + data, MLX5_SEND_WQE_BB);
	blocks = roundup_pow_of_two((u64)cap->max_send_wr * wqe / MLX5_SEND_WQE_BB);
	if (blocks > CX5_MAX_QUEUE)
		return ib_refuse(&dev->ib, -ENOMEM, "create_qp",
				 "max_send_wr %u WQEs of %u bytes take %llu blocks of %u bytes, and a send queue has %u; at most %u fit",
				 cap->max_send_wr, wqe, blocks, MLX5_SEND_WQE_BB, CX5_MAX_QUEUE,
				 CX5_MAX_QUEUE * MLX5_SEND_WQE_BB / wqe);
	sges = type == IB_QPT_RC ? CX5_RDMA_SGES(min(wqe, CX5_MAX_RDMA_WQE)) :
				   (wqe - headers) / MELLANOX_WQE_UNIT;
	if (cap->max_send_sge > sges)
		return ib_refuse(&dev->ib, -ENOMEM, "create_qp",
				 "max_send_sge %u exceeds max_sge %u", cap->max_send_sge, sges);

	cap->max_send_wr = blocks * MLX5_SEND_WQE_BB / wqe;
	cap->max_send_sge = sges;
	cap->max_inline_data = wqe - headers - inline_header;
	return blocks * MLX5_SEND_WQE_BB;
}

/* Likewise. */
static long size_kernel_rq(struct softhca_dev *dev, struct ib_qp_init_attr *init)
{
	struct ib_qp_cap *cap = &init->cap;
	int err = check_recv_wr(dev, cap);
	u32 wqe, bytes;

	if (err)
		return err;
	if (init->srq || !cap->max_recv_wr) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
		return 0;
	}
	err = softhca_check_limit(dev, "create_qp", "max_recv_sge", cap->max_recv_sge,
				  "the card's limit of", dev->profile.attrs.max_recv_sge);
	if (err)
		return err;

	cap->max_recv_sge = roundup_pow_of_two(max(cap->max_recv_sge, 1U));
	wqe = cap->max_recv_sge * MELLANOX_WQE_UNIT;
	bytes = max_t(u32, roundup_pow_of_two(cap->max_recv_wr) * wqe, MLX5_SEND_WQE_BB);
	cap->max_recv_wr = bytes / wqe;
	return bytes;
}

static long cx5_size_kernel_qp(struct softhca_dev *dev, struct ib_qp_init_attr *init)
{
	long rq_bytes, sq_bytes;

	rq_bytes = size_kernel_rq(dev, init);
	if (rq_bytes < 0)
		return rq_bytes;
	sq_bytes = size_kernel_sq(dev, init->qp_type, &init->cap);
	if (sq_bytes < 0)
		return sq_bytes;
	return rq_bytes + sq_bytes;
}

static int cx5_setup_srq(struct softhca_srq *base, struct ib_srq_attr *attr, struct ib_udata *udata)
{
	struct mlx5_ib_create_srq_resp reply = { .srqn = base->number };
	struct softhca_dev *dev = softhca_dev_of(base);
	struct cx5_srq *srq = to_cx5_srq(base);
	struct mlx5_ib_create_srq command;
	int err;

	err = softhca_read_command(dev, "create_srq", udata, &command, sizeof(command),
				   offsetofend(typeof(command), flags));
	if (err)
		return err;

	srq->log_stride = order_base_2(sizeof(struct mlx5_wqe_srq_next_seg) +
				       max(attr->max_sge, 1U) * MELLANOX_WQE_UNIT);
	base->user_index = command.uidx & SOFTHCA_NUMBER_MASK;
	base->ring = softhca_ring_pin(dev, "create_srq", command.buf_addr,
				      (attr->max_wr + 1) << srq->log_stride, RING_ALIGN);
	if (IS_ERR(base->ring))
		return PTR_ERR(base->ring);
	err = softhca_record_map(&base->record, base->context, "create_srq", command.db_addr,
				 sizeof(__be32));
	if (err)
		return err;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

const struct softhca_card_ops cx5_ops = {
	.describe = cx5_describe,
	.query_features = cx5_query_features,
	.setup_context = cx5_setup_context,
	.setup_pd = cx5_setup_pd,
	.setup_ah = cx5_setup_ah,
	.setup_cq = cx5_setup_cq,
	.map_resized_cq = cx5_map_resized_cq,
	.setup_qp = cx5_setup_qp,
	.setup_srq = cx5_setup_srq,
	.size_kernel_qp = cx5_size_kernel_qp,
	.size_cq = mellanox_size_cq,
	.size_srq = mellanox_size_srq,
	.check_modify_qp = cx5_check_modify_qp,
	.query_qp = mellanox_query_qp,
	.vendor_err = mellanox_vendor_err,
	.doorbell = cx5_doorbell,
};
EXPORT_SYMBOL_IF_KUNIT(cx5_ops);
