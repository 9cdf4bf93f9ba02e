/* SPDX-License-Identifier: GPL-2.0 */
/* The rules. Their names are stable: people put them in suppressions files and in scripts. */
#ifndef RULES_H
#define RULES_H

enum rule_class {
	RULE_BUG,
	RULE_LEAK,		/* a finding only with --leaks */
	RULE_PORTABILITY,	/* likewise with --portability */
	RULE_NOTE,		/* printed, and never a finding */
};

struct rule {
	const char *name;
	enum rule_class class;
	const char *advice;
};

/* Ends with one that has no name. */
extern const struct rule rules[];

/* One that only a newer kernel knows is a bug without advice. */
const struct rule *rule_named(const char *name);

#endif
