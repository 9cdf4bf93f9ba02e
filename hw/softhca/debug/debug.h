/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Faults on demand. A rule counts the events that match its target, and from the nth on fires
 * with a seeded chance, until it has fired often enough. So the same events in the same order
 * always meet the same faults.
 */
#ifndef SOFTHCA_DEBUG_H
#define SOFTHCA_DEBUG_H

#include <linux/prandom.h>
#include <linux/seq_file.h>

#include "../internal.h"

enum softhca_rule_kind {
	SOFTHCA_FAIL_VERB,
	SOFTHCA_FAIL_SEND,
	SOFTHCA_FAIL_RECV,
	SOFTHCA_DELAY_SEND,
	SOFTHCA_DELAY_COMPLETION,
	SOFTHCA_RULE_KINDS
};

enum softhca_rule_field {
	SOFTHCA_RULE_TARGET,	/* a mask of verbs, or a QP's number */
	SOFTHCA_RULE_EFFECT,	/* an errno, a status or microseconds; 0 while the rule is off */
	SOFTHCA_RULE_NTH,
	SOFTHCA_RULE_TIMES,
	SOFTHCA_RULE_PERCENT,
	SOFTHCA_RULE_SEED,
	SOFTHCA_RULE_FIELDS
};

/* As a target, and as a number of times. */
#define SOFTHCA_RULE_ALL	U32_MAX

struct softhca_rule {
	struct softhca_dev *dev;
	enum softhca_rule_kind kind;

	spinlock_t lock;	/* an irq-safe leaf; guards what follows */
	u32 fields[SOFTHCA_RULE_FIELDS];
	u64 seen;
	u64 fired;
	struct rnd_state random;
};

struct softhca_faults {
	struct softhca_rule rules[SOFTHCA_RULE_KINDS];
	bool dead;
};

/* rule.c */
void softhca_rule_set(struct softhca_rule *rule, const u32 *fields);
u32 softhca_rule_fire(struct softhca_rule *rule, u32 subject);
void softhca_hold(ktime_t *deadline, u32 delay_us);
void softhca_each_qp(struct softhca_dev *dev, void (*visit)(struct softhca_qp *qp, void *arg),
		     void *arg);

/* rule_text.c */
const char *softhca_rule_name(const struct softhca_rule *rule);
int softhca_rule_parse(struct softhca_rule *rule, char *text, u32 *fields);
void softhca_rule_show(struct seq_file *out, struct softhca_rule *rule);

/* verbs.c */
extern const struct softhca_name softhca_verb_names[];

/* queues.c */
int softhca_show_qps(struct seq_file *out, void *unused);
int softhca_show_cqs(struct seq_file *out, void *unused);
int softhca_show_srqs(struct seq_file *out, void *unused);

#endif /* SOFTHCA_DEBUG_H */
