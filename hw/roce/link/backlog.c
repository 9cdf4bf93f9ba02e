// SPDX-License-Identifier: GPL-2.0
/* What paces the packets that nothing acknowledges: a count of those that have not yet left. */
#include <linux/wait_bit.h>

#include "link.h"

#define DATAGRAM_BACKLOGS	256

struct roce_backlog {
	refcount_t users;	/* the sender, and each of its packets */
};

/* A UD QP has no state in this module, so it counts in one of these, by its number and card. */
static struct roce_backlog datagram_backlogs[DATAGRAM_BACKLOGS] = {
	[0 ... DATAGRAM_BACKLOGS - 1] = { REFCOUNT_INIT(1) },
};

static atomic_t packets;

struct roce_backlog *roce_backlog_create(gfp_t gfp)
{
	struct roce_backlog *backlog = kmalloc(sizeof(*backlog), gfp);

	if (backlog)
		refcount_set(&backlog->users, 1);
	return backlog;
}

struct roce_backlog *roce_datagram_backlog(const struct softhca_qp *qp)
{
	u32 card = hash_ptr(qp->ib.device, ilog2(DATAGRAM_BACKLOGS));

	return &datagram_backlogs[(card + qp->ib.qp_num) % DATAGRAM_BACKLOGS];
}

void roce_backlog_put(struct roce_backlog *backlog)
{
	if (refcount_dec_and_test(&backlog->users))
		kfree(backlog);
}

u32 roce_backlog_size(const struct roce_backlog *backlog)
{
	return refcount_read(&backlog->users) - 1;
}

static void packet_gone(struct sk_buff *skb)
{
	roce_backlog_put(skb_shinfo(skb)->destructor_arg);
	guard(rcu)();
	if (atomic_dec_and_test(&packets))
		wake_up_var(&packets);
}

void roce_backlog_add(struct roce_backlog *backlog, struct sk_buff *skb)
{
	atomic_inc(&packets);
	refcount_inc(&backlog->users);
	skb_shinfo(skb)->destructor_arg = backlog;
	skb->destructor = packet_gone;
}

/* A packet's destructor is in this module, which therefore has to outlast it. */
void roce_backlogs_drain(void)
{
	wait_var_event(&packets, !atomic_read(&packets));
	synchronize_rcu();
}
