// SPDX-License-Identifier: GPL-2.0
/* When a rule fires, and what those for work requests then do. */
#include "debug.h"

DEFINE_STATIC_KEY_FALSE(softhca_rules_armed);

int softhca_faults_init(struct softhca_dev *dev)
{
	dev->faults = kzalloc(sizeof(*dev->faults), GFP_KERNEL);
	if (!dev->faults)
		return -ENOMEM;
	for (unsigned int kind = 0; kind < SOFTHCA_RULE_KINDS; kind++) {
		struct softhca_rule *rule = &dev->faults->rules[kind];

		rule->dev = dev;
		rule->kind = kind;
		spin_lock_init(&rule->lock);
	}
	return 0;
}

void softhca_faults_exit(struct softhca_dev *dev)
{
	kfree(dev->faults);
}

/* @visit may sleep. */
void softhca_each_qp(struct softhca_dev *dev, void (*visit)(struct softhca_qp *qp, void *arg),
		     void *arg)
{
	unsigned long number;
	void *entry;

	xa_for_each(&dev->qps.entries, number, entry) {
		struct softhca_qp *qp = softhca_table_get(&dev->qps, number);

		if (!qp)
			continue;
		visit(qp, arg);
		softhca_put(qp);
		cond_resched();
	}
}

static ktime_t *hold_of(struct softhca_qp *qp, enum softhca_rule_kind kind)
{
	softhca_assert_sq_owned(qp);
	return kind == SOFTHCA_DELAY_SEND ? &qp->sq.hold_issue : &qp->sq.hold_finish;
}

static void release_hold(struct softhca_qp *qp, void *arg)
{
	const struct softhca_rule *rule = arg;

	softhca_sq_own(qp);
	*hold_of(qp, rule->kind) = 0;
	softhca_sq_run_and_release(qp);
}

/* Starts counting anew, and ends the delays that the old rule has caused. */
void softhca_rule_set(struct softhca_rule *rule, const u32 *fields)
{
	bool was_armed;

	if (fields[SOFTHCA_RULE_EFFECT])
		static_branch_inc(&softhca_rules_armed);
	scoped_guard(spinlock_irqsave, &rule->lock) {
		was_armed = rule->fields[SOFTHCA_RULE_EFFECT];
		memcpy(rule->fields, fields, sizeof(rule->fields));
		rule->seen = 0;
		rule->fired = 0;
		prandom_seed_state(&rule->random, fields[SOFTHCA_RULE_SEED]);
	}
	if (!was_armed)
		return;
	if (rule->kind == SOFTHCA_DELAY_SEND || rule->kind == SOFTHCA_DELAY_COMPLETION)
		softhca_each_qp(rule->dev, release_hold, rule);
	static_branch_dec(&softhca_rules_armed);
}

static bool is_target(const struct softhca_rule *rule, u32 subject)
{
	u32 target = rule->fields[SOFTHCA_RULE_TARGET];

	lockdep_assert_held(&rule->lock);
	if (rule->kind == SOFTHCA_FAIL_VERB)
		return target & subject;
	return target == SOFTHCA_RULE_ALL || target == subject;
}

/* Counts an event of @subject, a verb or a QP. Returns the effect, or 0. Any context. */
u32 softhca_rule_fire(struct softhca_rule *rule, u32 subject)
{
	const u32 *fields = rule->fields;

	/* Only spares the lock: the effect is read again under it. */
	if (!data_race(fields[SOFTHCA_RULE_EFFECT]))
		return 0;

	guard(spinlock_irqsave)(&rule->lock);
	if (!is_target(rule, subject) || ++rule->seen < fields[SOFTHCA_RULE_NTH])
		return 0;
	if (rule->fired == fields[SOFTHCA_RULE_TIMES] && rule->fired != SOFTHCA_RULE_ALL)
		return 0;
	if (reciprocal_scale(prandom_u32_state(&rule->random), 100) >= fields[SOFTHCA_RULE_PERCENT])
		return 0;
	rule->fired++;
	return fields[SOFTHCA_RULE_EFFECT];
}

static u32 fire_for(struct softhca_qp *qp, enum softhca_rule_kind kind)
{
	/* QP1 is the connection manager's: its traffic would upset the count, and it must live. */
	if (qp->type == IB_QPT_GSI)
		return 0;
	return softhca_rule_fire(&softhca_dev_of(qp)->faults->rules[kind], qp->ib.qp_num);
}

/* A hold that is on is not prolonged, or a steady stream would never see a completion. */
void softhca_hold(ktime_t *deadline, u32 delay_us)
{
	if (delay_us && !ktime_before(ktime_get(), *deadline))
		*deadline = ktime_add_us(ktime_get(), delay_us);
}

void __softhca_wr_begins(struct softhca_qp *qp, struct softhca_wr *wr)
{
	enum ib_wc_status status = fire_for(qp, SOFTHCA_FAIL_SEND);

	if (status)
		softhca_wr_reject(wr, status, SOFTHCA_INJECTED);
	softhca_hold(&qp->sq.hold_issue, fire_for(qp, SOFTHCA_DELAY_SEND));
	softhca_hold(&qp->sq.hold_finish, fire_for(qp, SOFTHCA_DELAY_COMPLETION));
}

enum ib_wc_status __softhca_receive_fault(struct softhca_qp *qp)
{
	lockdep_assert_held(&qp->lock);
	return fire_for(qp, SOFTHCA_FAIL_RECV);
}

bool __softhca_held_until(struct softhca_qp *qp, ktime_t *deadline)
{
	if (!ktime_before(ktime_get(), *deadline)) {
		*deadline = 0;
		return false;
	}
	/* The QP has one timer. A retry that is waiting on it wakes the QP too, and keeps it. */
	if (!hrtimer_is_queued(&qp->timer) ||
	    (!softhca_sq_asleep(qp) && ktime_before(*deadline, hrtimer_get_expires(&qp->timer))))
		hrtimer_start(&qp->timer, *deadline, HRTIMER_MODE_ABS);
	return true;
}
