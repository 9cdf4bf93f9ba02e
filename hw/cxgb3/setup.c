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

static int t3_setup_cq(struct softhca_cq *cq, u32 cqe, struct ib_udata *udata)
{
	struct rxe_create_cq_resp reply = {};

	if (cqe > T3_MAX_CQ_ENTRIES)
		return ib_refuse(cq->ib.device, -ENOMEM, "create_cq",
				 "cqe %u exceeds the %u entries of the largest contiguous CQ", cqe,
				 T3_MAX_CQ_ENTRIES);
	cq->ib.cqe = roundup_pow_of_two(max(cqe, 1U));
	return t3_ring_create(&to_t3_cq(cq)->ring, cq->context, "create_cq", 2 * cq->ib.cqe,
			      sizeof(struct ib_uverbs_wc), &reply.mi) ?:
	       softhca_write_reply(udata, &reply, sizeof(reply));
}

static void t3_release_cq(struct softhca_cq *cq)
{
	t3_ring_destroy(&to_t3_cq(cq)->ring, cq->context);
}

static int check_cap(struct softhca_dev *dev, const struct ib_qp_cap *cap)
{
	const struct ib_device_attr *attrs = &dev->profile.attrs;
	const struct {
		const char *name;
		u32 value;
		const char *limit_name;
		u32 limit;
	} caps[] = {
		{ "max_send_wr", cap->max_send_wr, "max_qp_wr", attrs->max_qp_wr },
		{ "max_recv_wr", cap->max_recv_wr, "max_qp_wr", attrs->max_qp_wr },
		{ "max_send_sge", cap->max_send_sge, "max_sge", T3_MAX_SGE },
		{ "max_recv_sge", cap->max_recv_sge, "max_sge", T3_MAX_SGE },
		{ "max_inline_data", cap->max_inline_data, "the card's limit of", T3_MAX_INLINE },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(caps); i++)
		if (caps[i].value > caps[i].limit)
			return ib_refuse(&dev->ib, -EINVAL, "create_qp", "%s %u exceeds %s %u",
					 caps[i].name, caps[i].value, caps[i].limit_name,
					 caps[i].limit);
	return 0;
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
	long bytes = t3_size_qp(softhca_dev_of(base), init);
	struct rxe_create_qp_resp reply = {};
	struct t3_qp *qp = to_t3_qp(base);
	int err;

	if (bytes < 0)
		return bytes;
	err = t3_ring_create(&qp->sq, base->context, "create_qp", 2 * init->cap.max_send_wr,
			     sizeof(struct t3_send_wqe), &reply.sq_mi) ?:
	      t3_ring_create(&qp->rq, base->context, "create_qp", init->cap.max_recv_wr + 1,
			     sizeof(struct t3_recv_wqe), &reply.rq_mi);
	if (err)
		return err;
	t3_codec.retire_send(base, 0);
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

static void t3_release_qp(struct softhca_qp *qp)
{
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
};
EXPORT_SYMBOL_IF_KUNIT(t3_ops);
