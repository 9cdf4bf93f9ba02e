// SPDX-License-Identifier: GPL-2.0
/* The mlx4 provider's commands, and how large the card's queues are. */
#include <rdma/mlx4-abi.h>

#include "mlx4.h"

static int cx3_setup_context(struct softhca_context *context, struct ib_udata *udata)
{
	const struct softhca_profile *profile = &softhca_dev_of(context)->profile;
	/* The provider finds QPs and XRC SRQs by their numbers modulo this size. No BlueFlame. */
	struct mlx4_ib_alloc_ucontext_resp_v3 reply = {
		.qp_tab_size = max(profile->attrs.max_qp + profile->qp.reserved,
				   profile->attrs.max_srq + profile->srq.reserved),
	};

	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static int cx3_setup_pd(struct softhca_pd *pd, struct ib_udata *udata)
{
	struct mlx4_ib_alloc_pd_resp reply = { .pdn = pd->number };

	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static struct softhca_mem *pin_cq_ring(struct softhca_cq *cq, const char *call, u64 addr, u32 *cqe)
{
	struct softhca_dev *dev = softhca_dev_of(cq);
	int err = mellanox_size_cq(dev, call, cqe);
	struct softhca_mem *ring;

	if (err)
		return ERR_PTR(err);
	ring = softhca_ring_pin(dev, call, addr, (*cqe + 1) * sizeof(struct mlx4_cqe), PAGE_SIZE);
	if (!IS_ERR(ring))
		cx3_prepare_cq_ring(cq, ring, *cqe);
	return ring;
}

static int cx3_setup_cq(struct softhca_cq *cq, u32 cqe, struct ib_udata *udata)
{
	struct mlx4_ib_create_cq_resp reply = { .cqn = cq->number };
	struct mlx4_ib_create_cq command;
	int err;

	err = softhca_read_command(softhca_dev_of(cq), "create_cq", udata, &command,
				   sizeof(command), sizeof(command));
	if (err)
		return err;
	cq->ring = pin_cq_ring(cq, "create_cq", command.buf_addr, &cqe);
	if (IS_ERR(cq->ring))
		return PTR_ERR(cq->ring);
	cq->ib.cqe = cqe;
	err = softhca_record_map(&cq->record, cq->context, "create_cq", command.db_addr,
				 2 * sizeof(__be32));
	if (err)
		return err;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static struct softhca_mem *cx3_map_resized_cq(struct softhca_cq *cq, u32 *cqe,
					      struct ib_udata *udata)
{
	struct mlx4_ib_resize_cq command;
	int err;

	err = softhca_read_command(softhca_dev_of(cq), "resize_cq", udata, &command,
				   sizeof(command), sizeof(command));
	return err ? ERR_PTR(err) : pin_cq_ring(cq, "resize_cq", command.buf_addr, cqe);
}

static u32 queue_bytes(const struct cx3_queue *queue)
{
	return queue->slots << queue->log_stride;
}

/* A receive WQE is a bare list of pointers, and a QP that has the queue has at least one. */
static struct cx3_queue size_rq(struct ib_qp_init_attr *init)
{
	struct ib_qp_cap *cap = &init->cap;

	if (init->srq || init->qp_type == IB_QPT_XRC_INI) {
		cap->max_recv_wr = 0;
		cap->max_recv_sge = 0;
		return (struct cx3_queue) {};
	}
	cap->max_recv_wr = roundup_pow_of_two(max(cap->max_recv_wr, 1U));
	cap->max_recv_sge = roundup_pow_of_two(max(cap->max_recv_sge, 1U));
	return (struct cx3_queue) {
		.slots = cap->max_recv_wr,
		.log_stride = ilog2(cap->max_recv_sge * sizeof(struct mlx4_wqe_data_seg)),
	};
}

static int check_qp_cap(struct softhca_dev *dev, const struct ib_qp_init_attr *init)
{
	if ((init->srq || init->qp_type == IB_QPT_XRC_INI) && init->cap.max_recv_wr)
		return ib_refuse(&dev->ib, -EINVAL, "create_qp",
				 "max_recv_wr is %u, and must be 0 for a QP without a receive queue",
				 init->cap.max_recv_wr);
	return mellanox_check_qp_cap(dev, &init->cap);
}

/* The provider has chosen the send queue's shape, and works out its own caps from it. */
static int adopt_sq(struct softhca_dev *dev, struct cx3_queue *sq, struct ib_qp_cap *cap,
		    const struct mlx4_ib_create_qp *command)
{
	u8 log_stride = command->log_sq_stride, log_slots = command->log_sq_bb_count;

	if (log_stride < CX3_LOG_MIN_SEND_STRIDE || log_stride > CX3_LOG_MAX_SEND_STRIDE)
		return ib_refuse(&dev->ib, -EINVAL, "create_qp",
				 "max_inline_data %u and max_send_sge %u take send WQEs of 2^%u bytes, and the card's have %lu to %lu",
				 cap->max_inline_data, cap->max_send_sge, log_stride,
				 BIT(CX3_LOG_MIN_SEND_STRIDE), BIT(CX3_LOG_MAX_SEND_STRIDE));
	if (log_slots > CX3_LOG_MAX_WQES ||
	    BIT(log_slots) < cap->max_send_wr + CX3_SPARE_WQES(log_stride))
		return ib_refuse(&dev->ib, -EINVAL, "create_qp",
				 "a send queue of 2^%u WQEs must hold max_send_wr %u and %u spares, and be at most 2^%u",
				 log_slots, cap->max_send_wr, CX3_SPARE_WQES(log_stride),
				 CX3_LOG_MAX_WQES);

	*sq = (struct cx3_queue) { .slots = BIT(log_slots), .log_stride = log_stride };
	cap->max_send_wr = sq->slots - CX3_SPARE_WQES(log_stride);
	return 0;
}

static int cx3_setup_qp(struct softhca_qp *base, struct ib_qp_init_attr *init,
			struct ib_udata *udata)
{
	struct softhca_dev *dev = softhca_dev_of(base);
	struct cx3_qp *qp = to_cx3_qp(base);
	struct mlx4_ib_create_qp command;
	int err;

	err = softhca_read_command(dev, "create_qp", udata, &command, sizeof(command),
				   offsetof(typeof(command), inl_recv_sz));
	if (err)
		return err;
	if (command.inl_recv_sz)
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_qp",
				 "inl_recv_sz %u exceeds max_inl_recv_sz 0", command.inl_recv_sz);
	err = check_qp_cap(dev, init);
	if (err)
		return err;
	err = adopt_sq(dev, &qp->sq, &init->cap, &command);
	if (err)
		return err;
	qp->rq = size_rq(init);
	base->signal_all = false;

	/* The wider stride goes first, which keeps every WQE aligned to its own size. */
	if (qp->rq.log_stride > qp->sq.log_stride)
		qp->sq.offset = queue_bytes(&qp->rq);
	else
		qp->rq.offset = queue_bytes(&qp->sq);

	base->ring = softhca_ring_pin(dev, "create_qp", command.buf_addr,
				      queue_bytes(&qp->sq) + queue_bytes(&qp->rq), PAGE_SIZE);
	if (IS_ERR(base->ring) || !qp->rq.slots)
		return PTR_ERR_OR_ZERO(base->ring);
	return softhca_record_map(&base->record, base->context, "create_qp", command.db_addr,
				  sizeof(__be32));
}

/* The segments ahead of the data in the largest WQE that the kernel's driver would build. */
static u32 kernel_send_headers(enum ib_qp_type type)
{
	u32 size = sizeof(struct mlx4_wqe_ctrl_seg);

	if (type == IB_QPT_UD || type == IB_QPT_GSI)
		return size + sizeof(struct mlx4_wqe_datagram_seg);
	size += sizeof(struct mlx4_wqe_raddr_seg);
	return type == IB_QPT_UC ? size : size + sizeof(struct mlx4_wqe_masked_atomic_seg);
}

static long cx3_size_kernel_qp(struct softhca_dev *dev, struct ib_qp_init_attr *init)
{
	u32 headers = kernel_send_headers(init->qp_type);
	u32 inline_header = sizeof(struct mlx4_wqe_inline_seg);
	struct ib_qp_cap *cap = &init->cap;
	struct cx3_queue sq, rq;
	u32 data;
	int err;

	err = check_qp_cap(dev, init);
	if (err)
		return err;
	err = mellanox_check_inline(dev, cap, CX3_MAX_SEND_WQE - headers - inline_header);
	if (err)
		return err;

	data = max(cap->max_send_sge * MELLANOX_WQE_UNIT, cap->max_inline_data + inline_header);
	sq.log_stride = max(order_base_2(headers + data), CX3_LOG_MIN_SEND_STRIDE);
	sq.slots = roundup_pow_of_two(cap->max_send_wr + CX3_SPARE_WQES(sq.log_stride));
	cap->max_send_wr = sq.slots - CX3_SPARE_WQES(sq.log_stride);
	cap->max_send_sge = min_t(u32, (BIT(sq.log_stride) - headers) / MELLANOX_WQE_UNIT,
				  dev->profile.attrs.max_send_sge);
	/* The driver makes room for inline data, but sends none. */
	cap->max_inline_data = 0;
	rq = size_rq(init);
	cap->max_recv_wr = min_t(u32, cap->max_recv_wr, dev->profile.attrs.max_qp_wr);
	return queue_bytes(&sq) + queue_bytes(&rq);
}

static int cx3_setup_srq(struct softhca_srq *base, struct ib_srq_attr *attr, struct ib_udata *udata)
{
	struct mlx4_ib_create_srq_resp reply = { .srqn = base->number };
	struct cx3_queue *queue = &to_cx3_srq(base)->queue;
	struct softhca_dev *dev = softhca_dev_of(base);
	struct mlx4_ib_create_srq command;
	int err;

	err = softhca_read_command(dev, "create_srq", udata, &command, sizeof(command),
				   sizeof(command));
	if (err)
		return err;

	queue->slots = attr->max_wr + 1;
	queue->log_stride = order_base_2(sizeof(struct mlx4_wqe_srq_next_seg) +
					 max(attr->max_sge, 1U) * sizeof(struct mlx4_wqe_data_seg));

	base->ring = softhca_ring_pin(dev, "create_srq", command.buf_addr, queue_bytes(queue),
				      PAGE_SIZE);
	if (IS_ERR(base->ring))
		return PTR_ERR(base->ring);
	err = softhca_record_map(&base->record, base->context, "create_srq", command.db_addr,
				 sizeof(__be32));
	if (err)
		return err;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

const struct softhca_card_ops cx3_ops = {
	.describe = cx3_describe,
	.setup_context = cx3_setup_context,
	.setup_pd = cx3_setup_pd,
	.setup_cq = cx3_setup_cq,
	.map_resized_cq = cx3_map_resized_cq,
	.setup_qp = cx3_setup_qp,
	.setup_srq = cx3_setup_srq,
	.size_kernel_qp = cx3_size_kernel_qp,
	.size_cq = mellanox_size_cq,
	.size_srq = mellanox_size_srq,
	.query_qp = mellanox_query_qp,
	.vendor_err = mellanox_vendor_err,
	.doorbell = cx3_doorbell,
};
EXPORT_SYMBOL_IF_KUNIT(cx3_ops);
