// SPDX-License-Identifier: GPL-2.0
/*
 * Dynamic connections. An initiator is a reliable QP that takes its peer from each WR, and changes
 * it once nothing is in flight. So the requester and the links treat it as connected.
 *
 * A target takes requests from any initiator that has its key. Their fragments may alternate, so
 * it keeps a softhca_message for each that is amid one. The others are idle, and serve whoever
 * comes next, together with any receive that they have claimed.
 */
#include <softhca/charge.h>

#include "../internal.h"

#define MAX_MESSAGES	256
/* An initiator that has been silent for so long amid a message has given it up. */
#define ABANDONED	(60 * HZ)

struct dc_message {
	struct list_head node;
	unsigned long used;
	/* The initiator. */
	union ib_gid gid;
	u32 qpn;
	u16 lid;
	struct softhca_message message;
};

/* Returns false if @wr has to wait. */
bool softhca_dci_connect(struct softhca_qp *qp, const struct softhca_wr *wr)
{
	const struct softhca_network *network = softhca_dev_of(qp)->network;
	struct softhca_qp_attrs *attrs = &qp->attrs;
	int err;

	lockdep_assert_held(&qp->sq.owner);
	if (qp->sq.dc_connected && attrs->dest_qpn == wr->ud.qpn &&
	    !memcmp(&attrs->av, &wr->ud.av, sizeof(attrs->av)))
		return true;
	if (qp->sq.in_flight)
		return false;

	scoped_guard(spinlock_bh, &qp->lock) {
		memcpy(&attrs->av, &wr->ud.av, sizeof(attrs->av));
		attrs->dest_qpn = wr->ud.qpn;
	}
	CLASS(charge, previous)(qp->memcg);

	err = network->reconnect ? network->reconnect(qp) : 0;
	qp->sq.dc_connected = !err;
	if (err)
		softhca_sq_verdict(qp, SOFTHCA_BUSY, 0, "there is no memory for a DC connection");
	return !err;
}

static bool is_from(const struct dc_message *entry, const struct softhca_fragment *fragment)
{
	return entry->qpn == fragment->src_qpn && entry->lid == fragment->slid &&
	       !memcmp(&entry->gid, &fragment->sgid.gid, sizeof(entry->gid));
}

static void add_idle(struct softhca_qp *qp)
{
	const struct softhca_recv *model = qp->rq.message.recv;
	struct dc_message *entry;

	entry = softhca_kmalloc_for(qp->memcg,
				    sizeof(*entry) + struct_size(model, sge, model->max_sge),
				    GFP_ATOMIC | __GFP_ZERO);
	if (!entry)
		return;
	entry->message.recv = (struct softhca_recv *)(entry + 1);
	entry->message.recv->max_sge = model->max_sge;
	list_add(&entry->node, &qp->rq.dc.idle);
	qp->rq.dc.count++;
}

static struct dc_message *find_spare(struct softhca_qp *qp)
{
	struct softhca_dc_messages *dc = &qp->rq.dc;
	struct dc_message *oldest;

	if (list_empty(&dc->idle) && !list_empty(&dc->open)) {
		oldest = list_last_entry(&dc->open, struct dc_message, node);
		if (time_after(jiffies, oldest->used + ABANDONED))
			return oldest;
	}
	if (list_empty(&dc->idle) && dc->count < MAX_MESSAGES)
		add_idle(qp);
	return list_first_entry_or_null(&dc->idle, struct dc_message, node);
}

/* NULL if the target has no room. */
struct softhca_message *softhca_dct_get_message(struct softhca_qp *qp,
						const struct softhca_fragment *fragment)
{
	struct dc_message *entry;

	lockdep_assert_held(&qp->lock);
	list_for_each_entry(entry, &qp->rq.dc.open, node) {
		if (!is_from(entry, fragment))
			continue;
		if (!fragment->first)
			return &entry->message;
		/* The initiator has been reset, or another has its number. */
		goto begin;
	}

	entry = find_spare(qp);
	if (!entry)
		return NULL;
	if (!is_from(entry, fragment))
		softhca_count(softhca_qp_port(qp), SOFTHCA_RX_DC_CONNECTS);
	entry->gid = fragment->sgid.gid;
	entry->qpn = fragment->src_qpn;
	entry->lid = fragment->slid;
begin:
	entry->message.in_send = false;
	entry->message.in_write = false;
	return &entry->message;
}

void softhca_dct_put_message(struct softhca_qp *qp, struct softhca_message *message)
{
	struct dc_message *entry = container_of(message, struct dc_message, message);
	struct softhca_dc_messages *dc = &qp->rq.dc;

	lockdep_assert_held(&qp->lock);
	entry->used = jiffies;
	if (message->in_send || message->in_write)
		list_move(&entry->node, &dc->open);
	else if (message->claimed)
		list_move(&entry->node, &dc->idle);
	else
		list_move_tail(&entry->node, &dc->idle);
}

void softhca_dct_init(struct softhca_qp *qp)
{
	INIT_LIST_HEAD(&qp->rq.dc.open);
	INIT_LIST_HEAD(&qp->rq.dc.idle);
}

void softhca_dct_free(struct softhca_qp *qp)
{
	struct dc_message *entry, *next;

	list_splice(&qp->rq.dc.open, &qp->rq.dc.idle);
	list_for_each_entry_safe(entry, next, &qp->rq.dc.idle, node)
		kfree(entry);
}
