// SPDX-License-Identifier: GPL-2.0
/*
 * The mthca provider's commands, and how large the card's queues are. A ring arrives as the
 * key of a memory region and nothing else, so these sums must agree with the provider's.
 */
#include <rdma/mthca-abi.h>

#include "mthca.h"

static int tavor_setup_context(struct softhca_context *context, struct ib_udata *udata)
{
	const struct softhca_profile *profile = &softhca_dev_of(context)->profile;
	struct mthca_alloc_ucontext_resp reply = {
		.qp_tab_size = profile->attrs.max_qp + profile->qp.reserved,
	};

	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static int tavor_setup_pd(struct softhca_pd *pd, struct ib_udata *udata)
{
	struct mthca_alloc_pd_resp reply = { .pdn = pd->number };

	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static struct softhca_mem *cq_ring(struct softhca_cq *cq, const char *call, u32 lkey, u32 *cqe)
{
	int err = mellanox_size_cq(softhca_dev_of(cq), call, cqe);

	if (err)
		return ERR_PTR(err);
	return softhca_ring_of_key(cq->context, call, lkey, (*cqe + 1) * sizeof(struct tavor_cqe),
				   PAGE_SIZE, true);
}

static int tavor_setup_cq(struct softhca_cq *cq, u32 cqe, struct ib_udata *udata)
{
	struct mthca_create_cq_resp reply = { .cqn = cq->number };
	struct mthca_create_cq command;
	int err;

	err = softhca_read_command(softhca_dev_of(cq), "create_cq", udata, &command,
				   sizeof(command), sizeof(command));
	if (err)
		return err;
	cq->ring = cq_ring(cq, "create_cq", command.lkey, &cqe);
	if (IS_ERR(cq->ring))
		return PTR_ERR(cq->ring);
	cq->ib.cqe = cqe;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static struct softhca_mem *tavor_map_resized_cq(struct softhca_cq *cq, u32 *cqe,
						struct ib_udata *udata)
{
	struct mthca_resize_cq command;
	int err;

	err = softhca_read_command(softhca_dev_of(cq), "resize_cq", udata, &command,
				   sizeof(command), sizeof(command));
	return err ? ERR_PTR(err) : cq_ring(cq, "resize_cq", command.lkey, cqe);
}

/* The card only reads work queues, and their regions allow no more. */
static int share_work_ring(struct softhca_mem **ring, struct softhca_context *context,
			   const char *call, u32 lkey, const struct tavor_layout *last)
{
	*ring = softhca_ring_of_key(context, call, lkey, tavor_offset_of(last, last->slots),
				    PAGE_SIZE, false);
	return PTR_ERR_OR_ZERO(*ring);
}

static struct tavor_layout lay_out(u32 start, u32 slots, u32 headers, u32 data)
{
	u8 log_stride = max(order_base_2(headers + data), TAVOR_LOG_MIN_STRIDE);

	return (struct tavor_layout) { ALIGN(start, BIT(log_stride)), slots, log_stride };
}

static u32 data_room(const struct tavor_layout *layout, u32 headers)
{
	return min(1U << layout->log_stride, TAVOR_MAX_WQE) - headers;
}

/* Lays out both queues, and raises the caps to what their strides have room for. */
static int size_qp(struct softhca_dev *dev, struct ib_qp_init_attr *init, struct tavor_layout *sq,
		   struct tavor_layout *rq)
{
	bool datagram = init->qp_type == IB_QPT_UD || init->qp_type == IB_QPT_GSI;
	u32 inline_header = sizeof(struct mlx4_wqe_inline_seg);
	u32 max_sge = dev->profile.attrs.max_send_sge;
	u32 recv_headers = sizeof(struct tavor_header);
	u32 send_headers = recv_headers + (datagram ? sizeof(struct tavor_datagram) :
						      sizeof(struct mlx4_wqe_raddr_seg));
	struct ib_qp_cap *cap = &init->cap;
	int err;

	err = mellanox_check_qp_cap(dev, cap);
	if (err)
		return err;
	err = mellanox_check_inline(dev, cap, TAVOR_MAX_WQE - send_headers - inline_header);
	if (err)
		return err;

	*rq = lay_out(0, cap->max_recv_wr, recv_headers, cap->max_recv_sge * MELLANOX_WQE_UNIT);
	*sq = lay_out(tavor_offset_of(rq, rq->slots), cap->max_send_wr, send_headers,
		      max(cap->max_send_sge * MELLANOX_WQE_UNIT,
			  cap->max_inline_data + inline_header));

	cap->max_inline_data = data_room(sq, send_headers) - inline_header;
	cap->max_send_sge = min(data_room(sq, send_headers) / MELLANOX_WQE_UNIT, max_sge);
	cap->max_recv_sge = min(data_room(rq, recv_headers) / MELLANOX_WQE_UNIT, max_sge);
	/* With an SRQ the receive queue still takes its place in the ring, but is never used. */
	if (init->srq)
		rq->slots = 0;
	return 0;
}

static int tavor_setup_qp(struct softhca_qp *base, struct ib_qp_init_attr *init,
			  struct ib_udata *udata)
{
	struct softhca_dev *dev = softhca_dev_of(base);
	struct tavor_qp *qp = to_tavor_qp(base);
	struct mthca_create_qp command;
	int err;

	err = softhca_read_command(dev, "create_qp", udata, &command, sizeof(command),
				   sizeof(command));
	if (err)
		return err;
	err = size_qp(dev, init, &qp->sq.layout, &qp->rq.layout);
	if (err)
		return err;
	err = share_work_ring(&base->ring, base->context, "create_qp", command.lkey,
			      &qp->sq.layout);
	if (err)
		return err;
	return tavor_alloc_notes(qp);
}

static long tavor_size_kernel_qp(struct softhca_dev *dev, struct ib_qp_init_attr *init)
{
	struct tavor_layout sq, rq;
	int err;

	err = softhca_check_limit(dev, "create_qp", "max_inline_data", init->cap.max_inline_data,
				  "a kernel QP's limit of", 0);
	if (err)
		return err;
	err = size_qp(dev, init, &sq, &rq);
	if (err)
		return err;
	init->cap.max_inline_data = 0;
	return tavor_offset_of(&sq, sq.slots);
}

static int tavor_setup_srq(struct softhca_srq *base, struct ib_srq_attr *attr,
			   struct ib_udata *udata)
{
	struct mthca_create_srq_resp reply = { .srqn = base->number };
	struct tavor_layout *layout = &to_tavor_srq(base)->layout;
	struct softhca_dev *dev = softhca_dev_of(base);
	struct mthca_create_srq command;
	int err;

	err = softhca_read_command(dev, "create_srq", udata, &command, sizeof(command),
				   sizeof(command));
	if (err)
		return err;

	/* One WQE always stays on the free list, for the next to be linked to. */
	*layout = lay_out(0, attr->max_wr + 1, sizeof(struct tavor_header),
			  attr->max_sge * MELLANOX_WQE_UNIT);
	err = share_work_ring(&base->ring, base->context, "create_srq", command.lkey, layout);
	if (err)
		return err;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

const struct softhca_card_ops tavor_ops = {
	.describe = tavor_describe,
	.setup_context = tavor_setup_context,
	.setup_pd = tavor_setup_pd,
	.setup_cq = tavor_setup_cq,
	.map_resized_cq = tavor_map_resized_cq,
	.setup_qp = tavor_setup_qp,
	.setup_srq = tavor_setup_srq,
	.release_qp = tavor_free_notes,
	.size_kernel_qp = tavor_size_kernel_qp,
	.size_cq = mellanox_size_cq,
	.size_srq = mellanox_check_srq_attr,
	.query_qp = mellanox_query_qp,
	.vendor_err = mellanox_vendor_err,
	.doorbell = tavor_doorbell,
};
EXPORT_SYMBOL_IF_KUNIT(tavor_ops);
