// SPDX-License-Identifier: GPL-2.0
/*
 * QPs that wait, perhaps for ever, for something that rings no doorbell: a receive at the peer,
 * room on a link, or in ERR a receive of their own to flush. They have no timer each. They stand
 * in tiers, and a worker of ordinary priority sweeps a whole tier at a time.
 *
 * A QP starts in the tier with the shortest period, and moves on after some rounds, so a short
 * wait ends promptly beside any number of long ones. After a sweep, the tier rests for a multiple
 * of the time that it spent in vain. That bounds its share of a CPU, however many QPs it holds.
 *
 * Looking at a QP misses the cache several times, while doorbell records lie side by side. So the
 * QPs in ERR whose records share a page stand in the tiers as one watch, which reads only that
 * page. When it has changed, they are looked at one by one, and those with no receive join again.
 */
#include <linux/hash.h>
#include <linux/sched/clock.h>

#include "../doorbell/record.h"

#define TIERS		3
/* Members that a sweep passes between two chances to reschedule. */
#define BATCH		64

struct tier {
	u64 period_ns;
	u32 rounds;		/* a member that has waited so many in all moves on */
	u32 rest;		/* times the cost of a sweep */

	struct wait_class *class;
	struct list_head members;	/* QPs or watches */
	struct hrtimer timer;
	struct work_struct work;
	ktime_t not_before;
	bool scheduled;		/* the timer or the work is pending, or the work is running */
};

struct wait_class {
	/* Takes a member off the sweep's list. Returns the time that went into progress. */
	u64 (*look)(struct tier *tier, struct softhca_backoff *backoff, ktime_t now);
	/* A look that took longer than this was preempted, which does not count as its cost. */
	u32 max_look_ns;
	struct tier tiers[TIERS];
};

/* Guards every tier, every watch, and every QP's place in one. A leaf. */
static DEFINE_SPINLOCK(tiers_lock);
static struct workqueue_struct *backoff_wq;

static u64 look_at_send(struct tier *tier, struct softhca_backoff *backoff, ktime_t now);
static u64 look_at_receives(struct tier *tier, struct softhca_backoff *backoff, ktime_t now);
static u64 look_at_page(struct tier *tier, struct softhca_backoff *backoff, ktime_t now);

static struct wait_class retrying = {
	.look = look_at_send,
	.max_look_ns = 250 * NSEC_PER_USEC,
	.tiers = {
		{ 100 * NSEC_PER_USEC, 8, 32 },
		{ NSEC_PER_MSEC, 40, 32 },
		{ 8 * NSEC_PER_MSEC, U32_MAX, 16 },
	},
};

#define FLUSH_TIERS {				\
	{ NSEC_PER_MSEC, 8, 400 },		\
	{ 8 * NSEC_PER_MSEC, 24, 400 },		\
	{ 64 * NSEC_PER_MSEC, U32_MAX, 400 },	\
}

static struct wait_class flushing = {
	.look = look_at_receives,
	.max_look_ns = 4 * NSEC_PER_USEC,
	.tiers = FLUSH_TIERS,
};

static struct wait_class watching = {
	.look = look_at_page,
	.max_look_ns = 50 * NSEC_PER_USEC,
	.tiers = FLUSH_TIERS,
};

static struct wait_class *const classes[] = { &retrying, &flushing, &watching };

static void tier_schedule(struct tier *tier)
{
	ktime_t expires = ktime_add_ns(ktime_get(), tier->period_ns);

	lockdep_assert_held(&tiers_lock);
	expires = max(expires, tier->not_before);
	tier->scheduled = true;
	hrtimer_start_range_ns(&tier->timer, expires, tier->period_ns / 8, HRTIMER_MODE_ABS);
}

/* Into @tier or a later one, as the member's rounds say. */
static void enter(struct tier *tier, struct softhca_backoff *backoff)
{
	lockdep_assert_held(&tiers_lock);
	while (READ_ONCE(backoff->rounds) >= tier->rounds)
		tier++;
	list_move_tail(&backoff->node, &tier->members);
	if (!tier->scheduled)
		tier_schedule(tier);
}

/* The send queue issues nothing for at least @ns, and is then run again. */
void softhca_backoff_retry(struct softhca_qp *qp, u64 ns)
{
	struct tier *tier = retrying.tiers;

	softhca_assert_sq_owned(qp);
	while (tier < &retrying.tiers[TIERS - 1] && tier[1].period_ns <= ns)
		tier++;
	guard(spinlock_bh)(&tiers_lock);
	set_bit(SOFTHCA_QP_ASLEEP, &qp->flags);
	qp->sq.backoff.not_before = ktime_add_ns(ktime_get(), ns);
	enter(tier, &qp->sq.backoff);
}

void softhca_watch_init(struct softhca_watch *watch)
{
	INIT_LIST_HEAD(&watch->backoff.node);
	INIT_LIST_HEAD(&watch->qps);
}

/* Its QPs are gone. No sweep reads the page once this returns. */
void softhca_watch_end(struct softhca_watch *watch)
{
	guard(spinlock_bh)(&tiers_lock);
	list_del(&watch->backoff.node);
}

/* These are added up, so each is mixed well enough that two changes do not cancel. */
static u64 digest_of(const struct softhca_record_page *page, unsigned int word)
{
	u64 value = (__force u32)READ_ONCE(((__be32 *)page->bytes)[word]);

	value = (value | (u64)word << 32) * GOLDEN_RATIO_64;
	return (value ^ value >> 32) * GOLDEN_RATIO_64;
}

/* Leaves each of its QPs to be looked at by itself. */
static void disband(struct softhca_watch *watch)
{
	struct tier *tier = flushing.tiers;

	lockdep_assert_held(&tiers_lock);
	list_del_init(&watch->backoff.node);
	bitmap_zero(watch->words, SOFTHCA_PAGE_WORDS);
	watch->digest = 0;
	if (list_empty(&watch->qps))
		return;
	list_splice_tail_init(&watch->qps, &tier->members);
	if (!tier->scheduled)
		tier_schedule(tier);
}

/* Returns false if the QP has no page of records, or has a receive already. */
static bool join_watch(struct softhca_qp *qp)
{
	struct softhca_record_page *page = qp->record.page;
	struct softhca_watch *watch;
	unsigned int word;
	u64 digest;

	lockdep_assert_held(&tiers_lock);
	if (!page)
		return false;
	/* On every card that has records, a QP's begins with its count of receives. */
	word = qp->record.words - (__be32 *)page->bytes;
	digest = digest_of(page, word);
	/* A receive is either counted below, or changes the word after it was read. */
	smp_rmb();
	if (qp->codec->rq_fill(qp))
		return false;

	watch = &page->watch;
	/* The digest has an earlier value of the word, which cannot be taken out. */
	if (test_bit(word, watch->words))
		disband(watch);
	__set_bit(word, watch->words);
	watch->digest += digest;
	list_move_tail(&qp->sq.backoff.node, &watch->qps);
	watch->backoff.rounds = 0;
	enter(watching.tiers, &watch->backoff);
	return true;
}

/* The send queue is run again once the QP has a receive. */
void softhca_backoff_watch_receives(struct softhca_qp *qp)
{
	softhca_assert_sq_owned(qp);
	guard(spinlock_bh)(&tiers_lock);
	if (!join_watch(qp))
		enter(flushing.tiers, &qp->sq.backoff);
}

void softhca_backoff_cancel(struct softhca_qp *qp)
{
	softhca_assert_sq_owned(qp);
	guard(spinlock_bh)(&tiers_lock);
	list_del_init(&qp->sq.backoff.node);
	qp->sq.backoff.rounds = 0;
}

/* Drops the lock meanwhile. Returns how long the QP spent if it made progress, and else 0. */
static u64 run_qp(struct softhca_qp *qp)
{
	u64 start, useful = 0;

	lockdep_assert_held(&tiers_lock);
	list_del_init(&qp->sq.backoff.node);
	clear_bit(SOFTHCA_QP_ASLEEP, &qp->flags);
	/* One that is being destroyed is no longer found, and its number may be another's. */
	qp = softhca_port_get_qp(softhca_qp_port(qp), qp->ib.qp_num);
	if (!qp)
		return 0;
	spin_unlock_bh(&tiers_lock);

	start = local_clock();
	softhca_qp_ring(qp);
	if (!READ_ONCE(qp->sq.backoff.rounds))
		useful = local_clock() - start;
	softhca_put(qp);
	spin_lock_bh(&tiers_lock);
	return useful;
}

static u64 look_at_send(struct tier *tier, struct softhca_backoff *backoff, ktime_t now)
{
	if (!ktime_before(now, backoff->not_before))
		return run_qp(container_of(backoff, struct softhca_qp, sq.backoff));
	enter(tier, backoff);
	return 0;
}

static u64 look_at_receives(struct tier *tier, struct softhca_backoff *backoff, ktime_t now)
{
	struct softhca_qp *qp = container_of(backoff, struct softhca_qp, sq.backoff);

	if (qp->codec->rq_fill(qp))
		return run_qp(qp);
	if (!join_watch(qp))
		enter(tier, backoff);
	return 0;
}

static u64 look_at_page(struct tier *tier, struct softhca_backoff *backoff, ktime_t now)
{
	struct softhca_record_page *page = container_of(backoff, typeof(*page), watch.backoff);
	struct softhca_watch *watch = &page->watch;
	unsigned int word;
	u64 digest = 0;

	for_each_set_bit(word, watch->words, SOFTHCA_PAGE_WORDS)
		digest += digest_of(page, word);
	if (digest == watch->digest && !list_empty(&watch->qps))
		enter(tier, backoff);
	else
		disband(watch);
	return 0;
}

static void sweep(struct work_struct *work)
{
	struct tier *tier = container_of(work, struct tier, work);
	ktime_t start = ktime_get();
	u64 looks = 0, useful = 0;
	LIST_HEAD(round);
	s64 cost;

	spin_lock_bh(&tiers_lock);
	list_splice_init(&tier->members, &round);
	while (!list_empty(&round)) {
		struct softhca_backoff *backoff = list_first_entry(&round, typeof(*backoff), node);

		WRITE_ONCE(backoff->rounds, min(READ_ONCE(backoff->rounds) + 1, U32_MAX - 1));
		useful += tier->class->look(tier, backoff, start);
		if (++looks % BATCH)
			continue;
		spin_unlock_bh(&tiers_lock);
		cond_resched();
		spin_lock_bh(&tiers_lock);
	}

	cost = ktime_sub_ns(ktime_sub(ktime_get(), start), useful);
	cost = clamp_t(s64, cost, 0, looks * tier->class->max_look_ns);
	tier->not_before = ktime_add_ns(ktime_get(), cost * tier->rest);
	tier->scheduled = false;
	if (!list_empty(&tier->members))
		tier_schedule(tier);
	spin_unlock_bh(&tiers_lock);
}

static enum hrtimer_restart tier_is_due(struct hrtimer *timer)
{
	queue_work(backoff_wq, &container_of(timer, struct tier, timer)->work);
	return HRTIMER_NORESTART;
}

int softhca_backoff_init(void)
{
	/* Not of high priority: the program that would end a wait must get its turn. */
	backoff_wq = alloc_workqueue("softhca_backoff", WQ_UNBOUND | WQ_MEM_RECLAIM, 0);
	if (!backoff_wq)
		return -ENOMEM;
	for (unsigned int i = 0; i < ARRAY_SIZE(classes) * TIERS; i++) {
		struct tier *tier = &classes[i / TIERS]->tiers[i % TIERS];

		tier->class = classes[i / TIERS];
		INIT_LIST_HEAD(&tier->members);
		INIT_WORK(&tier->work, sweep);
		hrtimer_setup(&tier->timer, tier_is_due, CLOCK_MONOTONIC, HRTIMER_MODE_ABS);
	}
	return 0;
}

/* Every QP is gone, so no sweep starts a timer again. */
void softhca_backoff_exit(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(classes) * TIERS; i++)
		hrtimer_cancel(&classes[i / TIERS]->tiers[i % TIERS].timer);
	destroy_workqueue(backoff_wq);
}
