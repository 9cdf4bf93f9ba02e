// SPDX-License-Identifier: GPL-2.0
/* A queue pair's creation, number, events and destruction. */
#include <linux/memcontrol.h>

#include "../internal.h"

static struct softhca_qp *qp_get(struct softhca_dev *dev, u32 index, u32 qpn)
{
	struct softhca_qp *qp = softhca_table_get(&dev->qps,
						  index & ~dev->profile.xrc_target_qpn_flag);

	if (!qp || qp->ib.qp_num == qpn)
		return qp;
	softhca_put(qp);
	return NULL;
}

/* Each port has a QP1 of its own, which the table keeps under the port's number. */
struct softhca_qp *softhca_port_get_qp(struct softhca_port *port, u32 qpn)
{
	return qp_get(port->dev, qpn == SOFTHCA_GSI_QPN ? port->number : qpn, qpn);
}
EXPORT_SYMBOL_GPL(softhca_port_get_qp);

struct softhca_qp *softhca_dev_get_qp(struct softhca_dev *dev, u32 qpn)
{
	return qp_get(dev, qpn, qpn);
}

struct softhca_qp *softhca_context_get_qp(struct softhca_context *context, u32 qpn)
{
	struct softhca_qp *qp = softhca_dev_get_qp(softhca_dev_of(context), qpn);

	if (!qp || qp->context == context)
		return qp;
	softhca_put(qp);
	return NULL;
}
EXPORT_SYMBOL_GPL(softhca_context_get_qp);

void softhca_qp_raise(struct softhca_qp *qp, enum ib_event_type event)
{
	set_bit(event, &qp->events);
	softhca_qp_wake(qp);
}

static void qp_work(struct work_struct *work)
{
	struct softhca_qp *qp = container_of(work, struct softhca_qp, work);
	struct ib_event event = { .device = qp->ib.device, .element.qp = &qp->ib };
	unsigned long due;

	softhca_qp_ring(qp);

	due = xchg(&qp->events, 0);
	for_each_set_bit(event.event, &due, BITS_PER_LONG)
		if (qp->ib.event_handler)
			qp->ib.event_handler(&event, qp->ib.qp_context);
}

static bool card_has_type(const struct softhca_dev *dev, enum ib_qp_type type, bool user)
{
	switch (type) {
	case IB_QPT_RC:
	case IB_QPT_UC:
	case IB_QPT_UD:
		return true;
	case IB_QPT_GSI:
		return !user;
	case IB_QPT_XRC_INI:
		return user && dev->profile.attrs.device_cap_flags & IB_DEVICE_XRC;
	case IB_QPT_XRC_TGT:
		return dev->profile.attrs.device_cap_flags & IB_DEVICE_XRC;
	case IB_QPT_DRIVER:
		return user && dev->profile.has_dc;
	default:
		return false;
	}
}

static int qp_number(struct softhca_qp *qp, const struct ib_qp_init_attr *init)
{
	struct softhca_dev *dev = softhca_dev_of(qp);

	if (init->qp_type == IB_QPT_GSI) {
		if (!rdma_is_port_valid(&dev->ib, init->port_num))
			return -EINVAL;
		qp->attrs.port = init->port_num;
		qp->ib.qp_num = SOFTHCA_GSI_QPN;
		qp->entry = softhca_table_reserve_at(&dev->qps, init->port_num);
	} else {
		qp->attrs.port = 1;
		qp->entry = softhca_table_reserve(&dev->qps, &qp->ib.qp_num);
		if (init->qp_type == IB_QPT_XRC_TGT)
			qp->ib.qp_num |= dev->profile.xrc_target_qpn_flag;
	}
	return PTR_ERR_OR_ZERO(qp->entry);
}

/* Room for the copy of the receive that a message has claimed. */
static int qp_alloc_recv(struct softhca_qp *qp, const struct ib_qp_init_attr *init)
{
	u32 max_sge = init->cap.max_recv_sge;
	struct softhca_recv *recv;

	if (init->qp_type == IB_QPT_XRC_TGT)
		max_sge = softhca_dev_of(qp)->profile.attrs.max_srq_sge;
	else if (init->srq)
		max_sge = to_softhca_srq(init->srq)->attr.max_sge;
	recv = kzalloc(struct_size(recv, sge, max_sge), GFP_KERNEL_ACCOUNT);
	if (!recv)
		return -ENOMEM;
	recv->max_sge = max_sge;
	qp->rq.message.recv = recv;
	return 0;
}

static int qp_setup_queues(struct softhca_qp *qp, struct ib_qp_init_attr *init,
			   struct ib_udata *udata)
{
	static const struct softhca_codec no_queues;
	const struct softhca_card *card = softhca_dev_of(qp)->card;
	int err;

	/* A target has no rings, and belongs to its domain: it may outlive the context. */
	if (init->qp_type == IB_QPT_XRC_TGT) {
		qp->codec = &no_queues;
		init->cap = (struct ib_qp_cap){};
		return 0;
	}
	qp->context = softhca_context_of(udata);
	qp->codec = udata ? card->codec : &softhca_kernel_codec;
	if (!udata)
		return softhca_kernel_qp_setup(qp, init);
	err = card->ops->setup_qp(qp, init, udata);
	softhca_poller_add_qp(qp);
	return err;
}

static void qp_free_queues(struct softhca_qp *qp)
{
	struct softhca_dev *dev = softhca_dev_of(qp);

	if (qp->codec == dev->card->codec && dev->card->ops->release_qp)
		dev->card->ops->release_qp(qp);
	if (qp->context)
		softhca_poller_remove(qp->context, &qp->place);
	softhca_mem_put(qp->ring);
	softhca_record_unmap(&qp->record);
	softhca_mtt_return(dev, &qp->kernel_mtt);
	kvfree(qp->kernel_sq);
	kvfree(qp->kernel_rq);
	kfree(qp->rq.message.recv);
	softhca_dct_free(qp);
	kfree(qp->shaker);
}

static int create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct softhca_qp *qp = to_softhca_qp(ibqp);
	struct softhca_dev *dev = softhca_dev_of(qp);
	int err;

	err = softhca_verb_fault(&dev->ib, SOFTHCA_VERB_CREATE_QP);
	if (err)
		return err;
	qp->type = init->qp_type == IB_QPT_DRIVER ? SOFTHCA_QPT_DCI : init->qp_type;
	if (qp->type >= BITS_PER_LONG || !(dev->network->qp_types & BIT(qp->type)))
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_qp",
				 "the card has no QP of type %u on %s", init->qp_type,
				 dev->network->name);
	if (!card_has_type(dev, init->qp_type, udata))
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_qp",
				 "the card has no QP of type %u", init->qp_type);
	if (init->create_flags & ~dev->profile.qp_create_flags)
		return ib_refuse(&dev->ib, -EOPNOTSUPP, "create_qp",
				 "flags %#x, and the card has only %#x", init->create_flags,
				 dev->profile.qp_create_flags);

	qp->link = dev->network->link;
	qp->create_flags = init->create_flags;
	qp->max_msg_sz = dev->profile.port.max_msg_sz;
	qp->sig_type = init->sq_sig_type;
	qp->signal_all = init->sq_sig_type == IB_SIGNAL_ALL_WR;
	spin_lock_init(&qp->lock);
	mutex_init(&qp->sq.owner);
	spin_lock_init(&qp->sq.softirq_lock);
	INIT_LIST_HEAD(&qp->sq.backoff.node);
	INIT_WORK(&qp->work, qp_work);
	softhca_sq_timer_init(qp);
	softhca_pager_init(&qp->pager);
	softhca_dct_init(qp);

	err = qp_number(qp, init);
	if (err)
		return err;
	err = qp_setup_queues(qp, init, udata);
	if (!err)
		err = qp_alloc_recv(qp, init);
	if (!err && qp->context)
		err = softhca_shaker_create(qp);
	if (err) {
		softhca_table_remove(&dev->qps, qp->entry);
		qp_free_queues(qp);
		return err;
	}

	qp->cap = init->cap;
	if (!qp->kernel_sq)
		qp->memcg = softhca_memcg_get();
	if (udata)
		qp->creator = get_task_struct(current->group_leader);
	softhca_entry_publish(qp->entry, qp);
	return 0;
}

static int destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct softhca_qp *qp = to_softhca_qp(ibqp);
	struct softhca_dev *dev = softhca_dev_of(qp);

	/* No doorbell, packet, poller or backoff can get the QP from here on. */
	softhca_table_remove(&dev->qps, qp->entry);
	if (dev->network->disconnect)
		dev->network->disconnect(qp);
	/* Timers and links can still wake it, which now does nothing. RESET ends those. */
	disable_work_sync(&qp->work);
	scoped_guard(sq_owner, qp)
		softhca_qp_reset(qp);
	/* No copy is left that could miss a page. */
	flush_work(&qp->pager.work);
	qp_free_queues(qp);
	mem_cgroup_put(qp->memcg);
	if (qp->creator)
		put_task_struct(qp->creator);
	return 0;
}

const struct ib_device_ops softhca_qp_ops = {
	.create_qp = create_qp,
	.modify_qp = softhca_modify_qp,
	.query_qp = softhca_query_qp,
	.destroy_qp = destroy_qp,
	INIT_RDMA_OBJ_SIZE(ib_qp, softhca_qp, ib),
};
