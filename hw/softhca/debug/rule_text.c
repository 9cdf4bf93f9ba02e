// SPDX-License-Identifier: GPL-2.0
/* A rule as it is written and shown: "off", or words of the form key=value. */
#include "debug.h"

#define MAX_DELAY_US	(3600U * USEC_PER_SEC)
#define STATUS_PREFIX	"IBV_WC_"

/* A value is one of @names or, if @max is not 0, a number from @min to @max. */
struct rule_key {
	const char *name;
	const struct softhca_name *names;
	u32 min, max;
	bool hexadecimal;
};

static const struct softhca_name errnos[] = {
#define ERRNO(name) { name, #name }
	ERRNO(ENOMEM), ERRNO(EINVAL), ERRNO(EAGAIN), ERRNO(EBUSY), ERRNO(EFAULT), ERRNO(EIO),
	ERRNO(EPERM), ERRNO(EACCES), ERRNO(ENOSPC), ERRNO(ENODEV), ERRNO(EOPNOTSUPP),
	ERRNO(ETIMEDOUT), ERRNO(ENETUNREACH), {}
};

static const struct softhca_name errors[] = { SOFTHCA_ERRORS(SOFTHCA_NAMED) {} };
static const struct softhca_name all[] = { { SOFTHCA_RULE_ALL, "all" }, {} };
static const struct softhca_name no_names[] = { {} };

static const struct rule_key verb_key = { "verb", softhca_verb_names };
static const struct rule_key errno_key = { "errno", errnos, 1, EHWPOISON };
static const struct rule_key qpn_key = { "qpn", all, 2, SOFTHCA_NUMBER_MASK, true };
static const struct rule_key status_key = { "status", errors };
static const struct rule_key delay_key = { "us", no_names, 1, MAX_DELAY_US };

static const struct {
	const char *name;
	const struct rule_key *target, *effect;
} kinds[SOFTHCA_RULE_KINDS] = {
	[SOFTHCA_FAIL_VERB]		= { "fail_verb", &verb_key, &errno_key },
	[SOFTHCA_FAIL_SEND]		= { "fail_send", &qpn_key, &status_key },
	[SOFTHCA_FAIL_RECV]		= { "fail_recv", &qpn_key, &status_key },
	[SOFTHCA_DELAY_SEND]		= { "delay_send", &qpn_key, &delay_key },
	[SOFTHCA_DELAY_COMPLETION]	= { "delay_completion", &qpn_key, &delay_key },
};

static const struct rule_key common_keys[SOFTHCA_RULE_FIELDS] = {
	[SOFTHCA_RULE_NTH]	= { "nth", no_names, 1, U32_MAX },
	[SOFTHCA_RULE_TIMES]	= { "times", all, 1, U32_MAX },
	[SOFTHCA_RULE_PERCENT]	= { "percent", no_names, 0, 100 },
	[SOFTHCA_RULE_SEED]	= { "seed", no_names, 0, U32_MAX },
};

static const u32 defaults[SOFTHCA_RULE_FIELDS] = {
	[SOFTHCA_RULE_TARGET]	= SOFTHCA_RULE_ALL,
	[SOFTHCA_RULE_NTH]	= 1,
	[SOFTHCA_RULE_TIMES]	= 1,
	[SOFTHCA_RULE_PERCENT]	= 100,
};

const char *softhca_rule_name(const struct softhca_rule *rule)
{
	return kinds[rule->kind].name;
}

static const struct rule_key *key_of(const struct softhca_rule *rule, enum softhca_rule_field field)
{
	if (field == SOFTHCA_RULE_TARGET)
		return kinds[rule->kind].target;
	return field == SOFTHCA_RULE_EFFECT ? kinds[rule->kind].effect : &common_keys[field];
}

static int parse_value(struct softhca_rule *rule, const struct rule_key *key, const char *text,
		       u32 *value)
{
	const char *bare = strncasecmp(text, STATUS_PREFIX, strlen(STATUS_PREFIX)) ?
			   text : text + strlen(STATUS_PREFIX);
	const char *example = key->names->text;

	for (const struct softhca_name *name = key->names; name->text; name++) {
		if (!strcasecmp(name->text, bare)) {
			*value = name->value;
			return 0;
		}
	}
	if (!key->max)
		return ib_refuse_setting(&rule->dev->ib, -EINVAL, softhca_rule_name(rule),
					 "%s=%*pE is unknown; expected a name such as %s",
					 key->name, (int)strlen(text), text, example);
	if (kstrtou32(text, 0, value) || *value < key->min || *value > key->max)
		return ib_refuse_setting(&rule->dev->ib, -EINVAL, softhca_rule_name(rule),
					 "%s=%*pE is not a plain number from %u to %u%s%s",
					 key->name, (int)strlen(text), text, key->min, key->max,
					 example ? ", or a name such as " : "", example ?: "");
	return 0;
}

static int parse_word(struct softhca_rule *rule, const char *word, u32 *fields)
{
	for (unsigned int field = 0; field < SOFTHCA_RULE_FIELDS; field++) {
		const struct rule_key *key = key_of(rule, field);
		size_t length = str_has_prefix(word, key->name);

		if (length && word[length] == '=')
			return parse_value(rule, key, word + length + 1, &fields[field]);
	}
	return ib_refuse_setting(&rule->dev->ib, -EINVAL, softhca_rule_name(rule),
				 "'%*pE' is none of %s=, %s=, nth=, times=, percent= and seed=",
				 (int)strlen(word), word, kinds[rule->kind].target->name,
				 kinds[rule->kind].effect->name);
}

int softhca_rule_parse(struct softhca_rule *rule, char *text, u32 *fields)
{
	const char *word;

	memcpy(fields, defaults, sizeof(defaults));
	if (!strcmp(text, "off"))
		return 0;
	while ((word = strsep(&text, " \t\n"))) {
		int err = *word ? parse_word(rule, word, fields) : 0;

		if (err)
			return err;
	}
	if (!fields[SOFTHCA_RULE_EFFECT])
		return ib_refuse_setting(&rule->dev->ib, -EINVAL, softhca_rule_name(rule),
					 "expected 'off', or a rule with %s=",
					 kinds[rule->kind].effect->name);
	return 0;
}

void softhca_rule_show(struct seq_file *out, struct softhca_rule *rule)
{
	guard(spinlock_irqsave)(&rule->lock);
	if (!rule->fields[SOFTHCA_RULE_EFFECT]) {
		seq_puts(out, "off\n");
		return;
	}
	for (unsigned int field = 0; field < SOFTHCA_RULE_FIELDS; field++) {
		const struct rule_key *key = key_of(rule, field);
		const char *name = softhca_name_of(key->names, rule->fields[field]);

		if (name)
			seq_printf(out, "%s=%s ", key->name, name);
		else
			seq_printf(out, key->hexadecimal ? "%s=%#x " : "%s=%u ", key->name,
				   rule->fields[field]);
	}
	seq_printf(out, "seen=%llu fired=%llu\n", rule->seen, rule->fired);
}
