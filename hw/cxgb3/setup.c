// SPDX-License-Identifier: GPL-2.0
/* The provider's commands, and how large the card's queues are. */
#include "cxgb3.h"

static int t3_setup_context(struct softhca_context *base, struct ib_udata *udata)
{
	struct t3_context *context = to_t3_context(base);

	mutex_init(&context->rings_lock);
	xa_init_flags(&context->rings, XA_FLAGS_ALLOC1);
	return 0;
}

static int t3_size_cq(struct softhca_dev *dev, const char *call, u32 *cqe)
{
	int err = softhca_check_cqe(dev, call, *cqe);

	if (err)
		return err;
	if (*cqe > T3_MAX_CQ_ENTRIES)
		return ib_refuse(&dev->ib, -ENOMEM, call,
				 "cqe %u exceeds the %u entries of the largest contiguous CQ", *cqe,
				 T3_MAX_CQ_ENTRIES);
	*cqe = roundup_pow_of_two(*cqe);
	return 0;
}

static int t3_setup_cq(struct softhca_cq *cq, u32 cqe, struct ib_udata *udata)
{
	struct rxe_create_cq_resp reply = {};
	int err;

	INIT_LIST_HEAD(&to_t3_cq(cq)->full_qps);
	err = t3_size_cq(softhca_dev_of(cq), "create_cq", &cqe);
	if (err)
		return err;
	cq->ib.cqe = cqe;
	err = t3_ring_create(&to_t3_cq(cq)->ring, cq->context, "create_cq", 2 * cqe,
			     sizeof(struct ib_uverbs_wc), &reply.mi);
	if (err)
		return err;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static void t3_release_cq(struct softhca_cq *cq)
{
	t3_ring_destroy(&to_t3_cq(cq)->ring, cq->context);
}

static int check_cap(struct softhca_dev *dev, const struct ib_qp_cap *cap)
{
	const struct ib_device_attr *attrs = &dev->profile.attrs;
	const struct softhca_limit limits[] = {
		{ "max_send_wr", cap->max_send_wr, "max_qp_wr", attrs->max_qp_wr },
		{ "max_recv_wr", cap->max_recv_wr, "max_qp_wr", attrs->max_qp_wr },
		{ "max_send_sge", cap->max_send_sge, "max_sge", T3_MAX_SGE },
		{ "max_recv_sge", cap->max_recv_sge, "max_sge", T3_MAX_SGE },
		{ "max_inline_data", cap->max_inline_data, "the card's limit of", T3_MAX_INLINE },
	};

	return softhca_check_limits(dev, "create_qp", limits, ARRAY_SIZE(limits));
}

/* One contiguous work queue serves both directions, and this is its size in bytes. */
static long t3_size_qp(struct softhca_dev *dev, struct ib_qp_init_attr *init)
{
	struct ib_qp_cap *cap = &init->cap;
	int err = check_cap(dev, cap);
	u32 sq_slots, rq_slots;

	if (err)
		return err;
	sq_slots = roundup_pow_of_two(max(cap->max_send_wr, 1U));
	rq_slots = roundup_pow_of_two(max(cap->max_recv_wr + 1, T3_MIN_RQ_SLOTS));
	if (sq_slots + rq_slots > t3_wq_slots)
		return ib_refuse(&dev->ib, -ENOMEM, "create_qp",
				 "max_send_wr %u and max_recv_wr %u take %u + %u slots of the QP's one work queue, which has %u; raise %s.wq_slots",
				 cap->max_send_wr, cap->max_recv_wr, sq_slots, rq_slots,
				 t3_wq_slots, KBUILD_MODNAME);

	cap->max_send_wr = sq_slots;
	cap->max_recv_wr = rq_slots - 1;
	cap->max_send_sge = T3_MAX_SGE;
	cap->max_recv_sge = T3_MAX_SGE;
	cap->max_inline_data = T3_MAX_INLINE;
	return (long)(sq_slots + rq_slots) * T3_WQ_SLOT_BYTES;
}

static int t3_setup_qp(struct softhca_qp *base, struct ib_qp_init_attr *init,
		       struct ib_udata *udata)
{
	struct rxe_create_qp_resp reply = {};
	struct t3_qp *qp = to_t3_qp(base);
	long bytes;
	int err;

	bytes = t3_size_qp(softhca_dev_of(base), init);
	if (bytes < 0)
		return bytes;
	err = t3_ring_create(&qp->sq, base->context, "create_qp", 2 * init->cap.max_send_wr,
			     sizeof(struct t3_send_wqe), &reply.sq_mi);
	if (err)
		return err;
	err = t3_ring_create(&qp->rq, base->context, "create_qp", init->cap.max_recv_wr + 1,
			     sizeof(struct t3_recv_wqe), &reply.rq_mi);
	if (err)
		return err;
	qp->cqe_numbers = kvcalloc(t3_sq_depth(qp), sizeof(*qp->cqe_numbers), GFP_KERNEL_ACCOUNT);
	if (!qp->cqe_numbers)
		return -ENOMEM;
	INIT_LIST_HEAD(&qp->full_node);
	t3_sq_reset(qp);
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

/* The QP has been reset, which took it off its CQ's list. */
static void t3_release_qp(struct softhca_qp *qp)
{
	kvfree(to_t3_qp(qp)->cqe_numbers);
	t3_ring_destroy(&to_t3_qp(qp)->rq, qp->context);
	t3_ring_destroy(&to_t3_qp(qp)->sq, qp->context);
}

const struct softhca_card_ops t3_ops = {
	.describe = t3_describe,
	.setup_context = t3_setup_context,
	.setup_cq = t3_setup_cq,
	.release_cq = t3_release_cq,
	.setup_qp = t3_setup_qp,
	.release_qp = t3_release_qp,
	.size_kernel_qp = t3_size_qp,
	.size_cq = t3_size_cq,
	.posted = t3_sq_posted,
};
EXPORT_SYMBOL_IF_KUNIT(t3_ops);
