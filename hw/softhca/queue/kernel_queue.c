// SPDX-License-Identifier: GPL-2.0
/*
 * The queues of kernel consumers: one more codec, the same for every card, whose rings
 * hold the neutral forms. A post only enqueues, so it is safe in any context.
 */
#include "../internal.h"

struct softhca_kernel_queue {
	spinlock_t lock;	/* serialises posts */
	u32 head;
	u32 tail;
	u32 taken;		/* receives, by messages */
	u32 depth;
	u32 mask;
	u32 stride;
	u32 max_sge;
	u8 slots[] __aligned(8);
};

struct kernel_cqe {
	struct ib_wc wc;
	u32 send_tail;
	bool send;
};

static struct softhca_kernel_queue *queue_alloc(u32 depth, size_t stride, u32 max_sge)
{
	u32 slots = roundup_pow_of_two(max(depth, 1U));
	struct softhca_kernel_queue *queue;

	queue = kvzalloc(struct_size(queue, slots, array_size(slots, stride)), GFP_KERNEL);
	if (!queue)
		return NULL;
	spin_lock_init(&queue->lock);
	queue->depth = depth;
	queue->mask = slots - 1;
	queue->stride = stride;
	queue->max_sge = max_sge;
	return queue;
}

static struct softhca_kernel_queue *recv_queue_alloc(u32 depth, u32 max_sge)
{
	return queue_alloc(depth, struct_size_t(struct softhca_recv, sge, max_sge), max_sge);
}

static void *queue_slot(struct softhca_kernel_queue *queue, u32 number)
{
	return queue->slots + (size_t)(number & queue->mask) * queue->stride;
}

static u32 queue_head(const struct softhca_kernel_queue *queue)
{
	/* Pairs with queue_push(). */
	return smp_load_acquire(&queue->head);
}

static void queue_push(struct softhca_kernel_queue *queue)
{
	lockdep_assert_held(&queue->lock);
	/* Publishes the slot to queue_head(). */
	smp_store_release(&queue->head, queue->head + 1);
}

static void queue_free_to(struct softhca_kernel_queue *queue, u32 tail)
{
	/* Hands the slots back to queue_check_room(). */
	smp_store_release(&queue->tail, tail);
}

static int queue_check_room(const struct softhca_kernel_queue *queue, int num_sge)
{
	lockdep_assert_held(&queue->lock);
	if (num_sge < 0 || num_sge > queue->max_sge)
		return -EINVAL;
	/* Pairs with queue_free_to(). */
	return queue->head - smp_load_acquire(&queue->tail) < queue->depth ? 0 : -ENOMEM;
}

static void queue_clear(struct softhca_kernel_queue *queue)
{
	guard(spinlock_irqsave)(&queue->lock);
	queue->head = 0;
	queue->tail = 0;
	queue->taken = 0;
}

static void encode_operands(struct softhca_wr *wr, const struct ib_send_wr *from)
{
	struct softhca_request *request = &wr->request;

	switch (from->opcode) {
	case IB_WR_RDMA_WRITE:
	case IB_WR_RDMA_WRITE_WITH_IMM:
	case IB_WR_RDMA_READ:
	case IB_WR_RDMA_READ_WITH_INV:
		request->remote_addr = rdma_wr(from)->remote_addr;
		request->rkey = rdma_wr(from)->rkey;
		break;
	case IB_WR_ATOMIC_CMP_AND_SWP:
	case IB_WR_ATOMIC_FETCH_AND_ADD:
		request->remote_addr = atomic_wr(from)->remote_addr;
		request->rkey = atomic_wr(from)->rkey;
		request->compare_add = atomic_wr(from)->compare_add;
		request->swap = atomic_wr(from)->swap;
		break;
	case IB_WR_REG_MR:
		wr->bind.mr = reg_wr(from)->mr;
		wr->bind.key = reg_wr(from)->key;
		wr->bind.access = reg_wr(from)->access;
		wr->bind.iova = wr->bind.mr->iova;
		wr->bind.length = wr->bind.mr->length;
		break;
	default:
		break;
	}
}

static int encode_send(struct softhca_qp *qp, struct softhca_wr *wr, const struct ib_send_wr *from)
{
	unsigned long lacking = softhca_dev_of(qp)->profile.kernel_lacks | BIT(IB_WR_BIND_MW);
	/* A driver that grants no inline data does not look at the flag. */
	bool is_inline = from->send_flags & IB_SEND_INLINE && qp->cap.max_inline_data;

	memset(wr, 0, offsetof(struct softhca_wr, payload));
	wr->id = from->wr_id;
	wr->tag = qp->kernel_sq->head + 1;
	wr->signaled = from->send_flags & IB_SEND_SIGNALED;
	wr->fenced = from->send_flags & IB_SEND_FENCE;
	wr->request.opcode = from->opcode;
	wr->request.solicited = from->send_flags & IB_SEND_SOLICITED;
	wr->request.imm_data = from->ex.imm_data;
	if (from->opcode < BITS_PER_LONG && lacking & BIT(from->opcode))
		return -EOPNOTSUPP;

	if (!softhca_is_datagram(qp->type)) {
		encode_operands(wr, from);
	} else if (READ_ONCE(qp->state) != IB_QPS_ERR) {
		/* The request that drains a QP in ERR has no address. */
		wr->ud.av = container_of(ud_wr(from)->ah, struct softhca_ah, ib)->av;
		wr->ud.qpn = ud_wr(from)->remote_qpn;
		wr->ud.pkey_index = ud_wr(from)->pkey_index;
		wr->request.qkey = ud_wr(from)->remote_qkey;
	}

	for (int i = 0; i < from->num_sge; i++) {
		const struct ib_sge *sge = &from->sg_list[i];

		if (!is_inline)
			softhca_wr_add_sge(wr, sge->addr, sge->length, sge->lkey);
		else if (sge->length <= qp->cap.max_inline_data - wr->inline_length)
			memcpy(softhca_wr_add_inline(wr, sge->length),
			       ib_virt_dma_to_ptr(sge->addr), sge->length);
		else
			return -ENOMEM;
	}
	return 0;
}

/* In all three posts, *@bad_wr is written only on failure: callers rely on that. */
static int enqueue_sends(struct softhca_qp *qp, const struct ib_send_wr *wr,
			 const struct ib_send_wr **bad_wr)
{
	struct softhca_kernel_queue *sq = qp->kernel_sq;

	guard(spinlock_irqsave)(&sq->lock);
	for (; wr; wr = wr->next) {
		int err = queue_check_room(sq, wr->num_sge);

		if (!err)
			err = encode_send(qp, queue_slot(sq, sq->head), wr);
		if (err) {
			*bad_wr = wr;
			return err;
		}
		queue_push(sq);
	}
	return 0;
}

static int post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		     const struct ib_send_wr **bad_wr)
{
	struct softhca_qp *qp = to_softhca_qp(ibqp);
	int err;

	if (qp->kernel_sq) {
		err = enqueue_sends(qp, wr, bad_wr);
		softhca_qp_note_doorbell(qp);
		softhca_qp_wake(qp);
		return err;
	}
	if (wr || !qp->context) {
		*bad_wr = wr;
		return -EOPNOTSUPP;
	}
	/* For a user QP, a post of nothing is the doorbell of a card that has no page for it. */
	softhca_qp_doorbell(qp);
	if (softhca_dev_of(qp)->card->ops->posted)
		softhca_dev_of(qp)->card->ops->posted(qp);
	return 0;
}

static int enqueue_receives(struct softhca_kernel_queue *rq, const struct ib_recv_wr *wr,
			    const struct ib_recv_wr **bad_wr)
{
	if (!rq) {
		*bad_wr = wr;
		return -EINVAL;
	}

	guard(spinlock_irqsave)(&rq->lock);
	for (; wr; wr = wr->next) {
		struct softhca_recv *recv = queue_slot(rq, rq->head);
		const struct ib_sge *sge = wr->sg_list;
		int err = queue_check_room(rq, wr->num_sge);

		if (err) {
			*bad_wr = wr;
			return err;
		}
		*recv = (struct softhca_recv){ .id = wr->wr_id, .max_sge = rq->max_sge };
		for (int i = 0; i < wr->num_sge; i++)
			softhca_recv_add_sge(recv, sge[i].addr, sge[i].length, sge[i].lkey);
		queue_push(rq);
	}
	return 0;
}

static int post_recv(struct ib_qp *ibqp, const struct ib_recv_wr *wr,
		     const struct ib_recv_wr **bad_wr)
{
	struct softhca_qp *qp = to_softhca_qp(ibqp);
	int err;

	err = enqueue_receives(qp->kernel_rq, wr, bad_wr);
	/* Pairs with the barrier in flush_step(): either it sees the receive, or we see ERR. */
	smp_mb();
	if (READ_ONCE(qp->state) == IB_QPS_ERR)
		softhca_qp_wake(qp);
	return err;
}

static int post_srq_recv(struct ib_srq *ibsrq, const struct ib_recv_wr *wr,
			 const struct ib_recv_wr **bad_wr)
{
	return enqueue_receives(to_softhca_srq(ibsrq)->kernel, wr, bad_wr);
}

/* As on a real card, a QP's slots are free only once their completions have been polled. */
static void release_slots(const struct kernel_cqe *cqe)
{
	struct softhca_qp *qp = to_softhca_qp(cqe->wc.qp);

	if (cqe->send)
		queue_free_to(qp->kernel_sq, cqe->send_tail);
	else if (qp->kernel_rq)
		queue_free_to(qp->kernel_rq, qp->kernel_rq->tail + 1);
}

static int poll_cq(struct ib_cq *ibcq, int wanted, struct ib_wc *wc)
{
	struct softhca_cq *cq = to_softhca_cq(ibcq);
	struct softhca_kernel_queue *queue = cq->kernel;
	int polled = 0;

	if (!queue)
		return -EOPNOTSUPP;

	guard(spinlock_irqsave)(&cq->lock);
	while (polled < wanted && queue->tail != queue->head) {
		const struct kernel_cqe *cqe = queue_slot(queue, queue->tail++);

		release_slots(cqe);
		wc[polled++] = cqe->wc;
	}
	return polled;
}

const struct ib_device_ops softhca_kernel_ops = {
	.post_send = post_send,
	.post_recv = post_recv,
	.post_srq_recv = post_srq_recv,
	.poll_cq = poll_cq,
};

static bool fetch_send(struct softhca_qp *qp, u32 *cursor, struct softhca_wr *wr)
{
	struct softhca_wr *slot;

	if (*cursor == queue_head(qp->kernel_sq))
		return false;
	slot = queue_slot(qp->kernel_sq, (*cursor)++);
	memcpy(wr, slot, softhca_wr_size(slot));
	return true;
}

static u32 dequeue_receive(struct softhca_kernel_queue *rq, struct softhca_recv *recv)
{
	u32 waiting = rq ? queue_head(rq) - rq->taken : 0;
	const struct softhca_recv *slot;

	if (!waiting)
		return 0;
	slot = queue_slot(rq, rq->taken++);
	recv->id = slot->id;
	for (u32 i = 0; i < slot->num_sge; i++)
		softhca_recv_add_sge(recv, slot->sge[i].addr, slot->sge[i].length,
				     slot->sge[i].lkey);
	return waiting;
}

static bool take_recv(struct softhca_qp *qp, struct softhca_recv *recv)
{
	return dequeue_receive(qp->kernel_rq, recv);
}

static u32 take_srq_recv(struct softhca_srq *srq, struct softhca_recv *recv)
{
	u32 waiting = dequeue_receive(srq->kernel, recv);

	queue_free_to(srq->kernel, srq->kernel->taken);
	return waiting;
}

static u32 rq_fill(struct softhca_qp *qp)
{
	return queue_head(qp->kernel_rq) - qp->kernel_rq->taken;
}

static u32 srq_fill(struct softhca_srq *srq)
{
	return queue_head(srq->kernel) - srq->kernel->taken;
}

static void reset_qp(struct softhca_qp *qp)
{
	queue_clear(qp->kernel_sq);
	if (qp->kernel_rq)
		queue_clear(qp->kernel_rq);
}

static u32 cq_fill(struct softhca_cq *cq)
{
	return cq->kernel->head - cq->kernel->tail;
}

static bool write_cqe(struct softhca_cq *cq, const struct softhca_wc *wc)
{
	struct kernel_cqe *cqe = queue_slot(cq->kernel, cq->kernel->head++);

	lockdep_assert_held(&cq->lock);
	*cqe = (struct kernel_cqe){ .wc = wc->ib, .send_tail = wc->tag, .send = wc->send };
	return true;
}

const struct softhca_codec softhca_kernel_codec = {
	.fetch_send = fetch_send,
	.take_recv = take_recv,
	.take_srq_recv = take_srq_recv,
	.rq_fill = rq_fill,
	.srq_fill = srq_fill,
	.reset_qp = reset_qp,
	.cq_fill = cq_fill,
	.write_cqe = write_cqe,
	.receives_ring = true,
};

/* Afterwards no entry points to @qp. */
void softhca_kernel_cq_forget(struct softhca_cq *cq, const struct ib_qp *qp)
{
	struct softhca_kernel_queue *queue = cq->kernel;
	u32 kept = queue->tail;

	lockdep_assert_held(&cq->lock);
	for (u32 number = queue->tail; number != queue->head; number++) {
		const struct kernel_cqe *cqe = queue_slot(queue, number);

		if (cqe->wc.qp != qp)
			*(struct kernel_cqe *)queue_slot(queue, kept++) = *cqe;
	}
	queue->head = kept;
}

int softhca_kernel_cq_setup(struct softhca_cq *cq, u32 cqe)
{
	struct softhca_dev *dev = softhca_dev_of(cq);
	int err = dev->card->ops->size_cq(dev, "create_cq", &cqe);

	if (err)
		return err;
	cq->ib.cqe = cqe;
	cq->kernel = queue_alloc(cqe, sizeof(struct kernel_cqe), 0);
	return cq->kernel ? 0 : -ENOMEM;
}

int softhca_kernel_qp_setup(struct softhca_qp *qp, struct ib_qp_init_attr *init)
{
	struct softhca_dev *dev = softhca_dev_of(qp);
	long bytes = dev->card->ops->size_kernel_qp(dev, init);
	const struct ib_qp_cap *cap = &init->cap;
	size_t payload;
	int err;

	if (bytes < 0)
		return bytes;
	err = softhca_mtt_take(dev, "create_qp", PFN_UP(bytes), &qp->kernel_mtt);
	if (err)
		return err;

	payload = max_t(size_t, cap->max_send_sge * sizeof(struct ib_sge),
			ALIGN(cap->max_inline_data, 8));
	if (WARN_ON(payload > SOFTHCA_WR_PAYLOAD))
		return -EINVAL;
	qp->kernel_sq =
		queue_alloc(cap->max_send_wr, offsetof(struct softhca_wr, payload) + payload,
			    cap->max_send_sge);
	if (!init->srq)
		qp->kernel_rq = recv_queue_alloc(cap->max_recv_wr, cap->max_recv_sge);
	return qp->kernel_sq && (qp->kernel_rq || init->srq) ? 0 : -ENOMEM;
}

int softhca_kernel_srq_setup(struct softhca_srq *srq, struct ib_srq_attr *attr)
{
	srq->kernel = recv_queue_alloc(attr->max_wr, attr->max_sge);
	return srq->kernel ? 0 : -ENOMEM;
}
