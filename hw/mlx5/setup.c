// SPDX-License-Identifier: GPL-2.0
/* The mlx5 provider's commands, and how large the card's queues are. */
#include "mlx5.h"

/* Scattering into the CQE is only ever allowed, never required, so it is accepted and not done. */
#define QP_FLAGS	(MLX5_QP_FLAG_SCATTER_CQE | MLX5_QP_FLAG_ALLOW_SCATTER_CQE | OWN_REGISTER)
#define OWN_REGISTER	(MLX5_QP_FLAG_BFREG_INDEX | MLX5_QP_FLAG_UAR_PAGE_INDEX)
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

/* Only Ethernet handles come here, to have a MAC address resolved. */
static int cx5_setup_ah(struct rdma_ah_attr *attr, struct ib_udata *udata)
{
	struct mlx5_ib_create_ah_resp reply = { .response_length = sizeof(reply) };

	memcpy(reply.dmac, attr->roce.dmac, ETH_ALEN);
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
	cq->ib.cqe = cqe;
	return PTR_ERR_OR_ZERO(cq->ring) ?:
	       softhca_record_map(&cq->record, cq->context, "create_cq", command.db_addr,
				  RECORD_SIZE) ?:
	       softhca_write_reply(udata, &reply, sizeof(reply));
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

/* The provider has chosen the shape of both queues, and works out its own caps from it. */
static int adopt_queues(struct cx5_qp *qp, struct ib_qp_init_attr *init,
			const struct mlx5_ib_create_qp *command)
{
	struct ib_device *device = qp->base.ib.device;

	if (!is_queue_size(command->sq_wqe_count) || !is_queue_size(command->rq_wqe_count))
		return ib_refuse(device, -EINVAL, "create_qp",
				 "%u send blocks and %u receive WQEs; each must be a power of two up to max_qp_wr %u",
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
	init->cap.max_recv_wr = qp->rq_slots;
	init->cap.max_recv_sge = BIT(qp->rq_log_stride) / MELLANOX_WQE_UNIT;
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
	return PTR_ERR_OR_ZERO(base->ring) ?:
	       softhca_record_map(&base->record, base->context, "create_qp", command->db_addr,
				  RECORD_SIZE);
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
	if (command.flags & ~QP_FLAGS || command.ece_options)
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_qp",
				 "mlx5 flags %#x and ECE options %#x are not modelled",
				 command.flags & ~QP_FLAGS, command.ece_options);
	base->user_index = command.uidx & SOFTHCA_NUMBER_MASK;
	base->signal_all = false;
	if (!(command.flags & OWN_REGISTER) && base->polled_qpn)
		reply.bfreg_index = CX5_POLLABLE_PAGE * MLX5_BFREGS_PER_UAR;
	return adopt_queues(to_cx5_qp(base), init, &command) ?:
	       map_queues(to_cx5_qp(base), &command) ?:
	       softhca_write_reply(udata, &reply, sizeof(reply));
}

/* The segments ahead of the data. A connected QP leaves room for a memory registration. */
static u32 kernel_send_headers(enum ib_qp_type type)
{
	if (type == IB_QPT_UD || type == IB_QPT_GSI)
		return sizeof(struct mlx5_wqe_ctrl_seg) + sizeof(struct mlx5_wqe_datagram_seg);
	return sizeof(struct mlx5_wqe_ctrl_seg) + sizeof(struct mlx5_wqe_umr_ctrl_seg) +
	       sizeof(struct mlx5_mkey_seg) + MLX5_UMR_FLEX_ALIGNMENT;
}

static long cx5_size_kernel_qp(struct softhca_dev *dev, struct ib_qp_init_attr *init)
{
	u32 inline_header = sizeof(struct mlx5_wqe_inline_seg);
	u32 headers = kernel_send_headers(init->qp_type);
	struct ib_qp_cap *cap = &init->cap;
	u32 data, wqe, blocks;
	int err;

	err = mellanox_check_qp_cap(dev, cap) ?:
	      mellanox_check_limit(dev, "create_qp", "max_inline_data", cap->max_inline_data,
				   "this QP type's limit of",
				   MLX5_SEND_WQE_MAX_SIZE - headers - inline_header);
	if (err)
		return err;

	data = max(cap->max_send_sge * MELLANOX_WQE_UNIT, cap->max_inline_data + inline_header);
	wqe = ALIGN(headers + data, MLX5_SEND_WQE_BB);
	blocks = roundup_pow_of_two(max(cap->max_send_wr, 1U) * wqe / MLX5_SEND_WQE_BB);
	if (blocks > CX5_MAX_QUEUE)
		return ib_refuse(&dev->ib, -ENOMEM, "create_qp",
				 "max_send_wr %u WQEs of %u bytes take %u blocks of %u bytes, which is what max_qp_wr %u counts; at most %u fit",
				 cap->max_send_wr, wqe, blocks, MLX5_SEND_WQE_BB, CX5_MAX_QUEUE,
				 CX5_MAX_QUEUE * MLX5_SEND_WQE_BB / wqe);
	cap->max_send_wr = blocks * MLX5_SEND_WQE_BB / wqe;
	cap->max_inline_data = wqe - headers - inline_header;

	cap->max_recv_wr = init->srq ? 0 : roundup_pow_of_two(max(cap->max_recv_wr, 1U));
	cap->max_recv_sge = init->srq ? 0 : roundup_pow_of_two(max(cap->max_recv_sge, 1U));
	return blocks * MLX5_SEND_WQE_BB + cap->max_recv_wr * cap->max_recv_sge * MELLANOX_WQE_UNIT;
}

static int cx5_setup_srq(struct softhca_srq *base, struct ib_srq_attr *attr, struct ib_udata *udata)
{
	struct mlx5_ib_create_srq_resp reply = { .srqn = base->number };
	struct softhca_dev *dev = softhca_dev_of(base);
	struct cx5_srq *srq = to_cx5_srq(base);
	struct mlx5_ib_create_srq command;
	u32 slots;
	int err;

	err = softhca_read_command(dev, "create_srq", udata, &command, sizeof(command),
				   offsetofend(typeof(command), flags)) ?:
	      mellanox_check_srq_attr(dev, attr);
	if (err)
		return err;

	/* One WQE always stays on the free list, for the next to be linked to. */
	slots = roundup_pow_of_two(attr->max_wr + 1);
	srq->log_stride = order_base_2(sizeof(struct mlx5_wqe_srq_next_seg) +
				       max(attr->max_sge, 1U) * MELLANOX_WQE_UNIT);
	attr->max_wr = slots - 1;
	attr->max_sge = BIT(srq->log_stride) / MELLANOX_WQE_UNIT - 1;
	base->user_index = command.uidx & SOFTHCA_NUMBER_MASK;

	base->ring = softhca_ring_pin(dev, "create_srq", command.buf_addr,
				      slots << srq->log_stride, RING_ALIGN);
	return PTR_ERR_OR_ZERO(base->ring) ?:
	       softhca_record_map(&base->record, base->context, "create_srq", command.db_addr,
				  sizeof(__be32)) ?:
	       softhca_write_reply(udata, &reply, sizeof(reply));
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
	.doorbell = cx5_doorbell,
};
EXPORT_SYMBOL_IF_KUNIT(cx5_ops);
