// SPDX-License-Identifier: GPL-2.0
/* What paces the packets that nothing acknowledges: a count of those that have not yet left. */
#include <linux/wait_bit.h>

#include "link.h"

#define DATAGRAM_BACKLOGS	256

/* A train keeps its length in the low bits of its pointer to this. */
struct roce_backlog {
	refcount_t users;	/* the sender, and each of its packets */
} __aligned(ROCE_BURST);

/* A UD QP has no state in this module, so it counts in one of these, by its number and card. */
static struct roce_backlog datagram_backlogs[DATAGRAM_BACKLOGS] = {
	[0 ... DATAGRAM_BACKLOGS - 1] = { REFCOUNT_INIT(1) },
};

static atomic_t trains;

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

void roce_backlog_put(struct roce_backlog *backlog, u32 count)
{
	if (refcount_sub_and_test(count, &backlog->users))
		kfree(backlog);
}

u32 roce_backlog_size(const struct roce_backlog *backlog)
{
	return refcount_read(&backlog->users) - 1;
}

static void train_gone(struct sk_buff *skb)
{
	void *tagged = skb_shinfo(skb)->destructor_arg;
	struct roce_backlog *backlog = PTR_ALIGN_DOWN(tagged, ROCE_BURST);

	roce_backlog_put(backlog, tagged - (void *)backlog + 1);
	guard(rcu)();
	if (atomic_dec_and_test(&trains))
		wake_up_var(&trains);
}

/* @skb is a train of @count packets, at most ROCE_BURST. They have left when its first has. */
void roce_backlog_add(struct roce_backlog *backlog, struct sk_buff *skb, u32 count)
{
	atomic_inc(&trains);
	refcount_add(count, &backlog->users);
	skb_shinfo(skb)->destructor_arg = (void *)backlog + count - 1;
	skb->destructor = train_gone;
}

/* A packet's destructor is in this module, which therefore has to outlast it. */
void roce_backlogs_drain(void)
{
	wait_var_event(&trains, !atomic_read(&trains));
	synchronize_rcu();
}
