// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <err.h>
#include <stdlib.h>
#include <strings.h>

#include "commands.h"
#include "memory.h"
#include "workload.h"

#define COUNT_MAX	(1ULL << 40)
#define BYTES_MAX	(1ULL << 57)	/* the widest virtual address space */
#define DEPTH_MAX	INT32_MAX
#define EXAMPLES	"try \"131056 regions of 100K\", \"register 64G\" or \"5000 qps of 128\""

struct reader {
	char **arguments;
	const char *rest;	/* of the current argument */
	char word[64];		/* empty at the end */
};

/* A comma before exactly three digits groups thousands. Any other is a word of its own. */
static bool groups_digits(const char *text)
{
	return *text == ',' && strspn(text + 1, "0123456789") == 3;
}

static void advance(struct reader *reader)
{
	const char *text = reader->rest;
	size_t length = 0;

	while (isspace((unsigned char)*text) || (!*text && *reader->arguments))
		text = *text ? text + 1 : *reader->arguments++;

	if (*text == ',')
		reader->word[length++] = *text++;
	else
		for (; *text && !isspace((unsigned char)*text); text++) {
			if (groups_digits(text) && isdigit((unsigned char)text[-1]))
				continue;
			if (*text == ',')
				break;
			if (length == sizeof(reader->word) - 1)
				errx(EXIT_TROUBLE, "the word '%.20s...' is too long", reader->word);
			reader->word[length++] = *text;
		}
	reader->word[length] = '\0';
	reader->rest = text;
}

static bool accept_word(struct reader *reader, const char *word)
{
	if (strcasecmp(reader->word, word))
		return false;
	advance(reader);
	return true;
}

static void __attribute__((noreturn)) expected(const struct reader *reader, const char *what)
{
	if (*reader->word)
		errx(EXIT_TROUBLE, "expected %s, not '%s'; " EXAMPLES, what, reader->word);
	errx(EXIT_TROUBLE, "expected %s at the end; " EXAMPLES, what);
}

/* The power of two that a unit stands for, or -1. K, KB and KiB all mean 1024. */
static int unit_shift(const char *unit)
{
	static const char prefixes[] = "kmgtp";
	const char *prefix = *unit ? strchr(prefixes, tolower((unsigned char)*unit)) : NULL;

	if (!strcasecmp(unit, "b") || !strcasecmp(unit, "byte") || !strcasecmp(unit, "bytes"))
		return 0;
	if (prefix && (!unit[1] || !strcasecmp(unit + 1, "b") || !strcasecmp(unit + 1, "ib")))
		return 10 * (prefix - prefixes + 1);
	return -1;
}

static uint64_t read_amount(struct reader *reader, const char *what, uint64_t most)
{
	long double value;
	struct reader number = *reader;
	char *unit;
	int shift;

	if (!isdigit((unsigned char)*number.word) && *number.word != '.')
		expected(reader, what);
	value = strtold(number.word, &unit);
	shift = *unit ? unit_shift(unit) : 0;
	if (shift < 0)
		errx(EXIT_TROUBLE, "'%s' has an unknown unit; there are K, M, G, T and P",
		     number.word);
	advance(reader);
	if (!*unit && unit_shift(reader->word) >= 0) {
		shift = unit_shift(reader->word);
		advance(reader);
	}

	value *= 1ULL << shift;
	if (value < 1 || value > most)
		errx(EXIT_TROUBLE, "'%s' is out of range for %s: 1 to %" PRIu64, number.word, what,
		     most);
	if (!shift && value != (uint64_t)value)
		errx(EXIT_TROUBLE, "'%s' is not a whole number", number.word);
	return value;
}

static uint64_t read_size(struct reader *reader)
{
	if (accept_word(reader, "ram"))
		return memory_total();
	return read_amount(reader, "a size", BYTES_MAX);
}

static enum pool_id read_kind(struct reader *reader)
{
	static const struct {
		const char *one, *many;
		enum pool_id kind;
	} kinds[] = {
		{ "region", "regions", POOL_MPT }, { "mr", "mrs", POOL_MPT },
		{ "qp", "qps", POOL_QP }, { "cq", "cqs", POOL_CQ }, { "srq", "srqs", POOL_SRQ },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(kinds); i++)
		if (accept_word(reader, kinds[i].one) || accept_word(reader, kinds[i].many))
			return kinds[i].kind;
	expected(reader, "regions, qps, cqs or srqs");
}

static void describe(struct item *item)
{
	static const char *const nouns[] = {
		[POOL_QP] = "QP", [POOL_CQ] = "CQ", [POOL_SRQ] = "SRQ",
	};
	const char *plural = item->count == 1 ? "" : "s";

	if (item->kind == POOL_MPT)
		snprintf(item->text, sizeof(item->text), "%" PRIu64 " region%s of %s", item->count,
			 plural, size_text(item->size));
	else
		snprintf(item->text, sizeof(item->text), "%" PRIu64 " %s%s of depth %" PRIu64,
			 item->count, nouns[item->kind], plural, item->size);
}

static void read_item(struct reader *reader, struct item *item)
{
	*item = (struct item){ .kind = POOL_MPT, .count = 1, .size = 1 };
	if (accept_word(reader, "register")) {
		item->size = read_size(reader);
		return;
	}
	item->count = read_amount(reader, "a count", COUNT_MAX);
	item->kind = read_kind(reader);
	if (item->kind == POOL_MPT) {
		if (!accept_word(reader, "of"))
			expected(reader, "\"of\" and a size");
		item->size = read_size(reader);
	} else if (accept_word(reader, "of")) {
		accept_word(reader, "depth");
		item->size = read_amount(reader, "a depth", DEPTH_MAX);
	}
}

void workload_parse(struct workload *workload, char **arguments)
{
	struct reader reader = { .arguments = arguments, .rest = "" };

	advance(&reader);
	if (!*reader.word)
		errx(EXIT_TROUBLE, "plan needs a workload; " EXAMPLES);
	for (workload->count = 0; workload->count < MAX_ITEMS;) {
		struct item *item = &workload->items[workload->count++];
		bool comma;

		read_item(&reader, item);
		describe(item);
		if (!*reader.word)
			return;
		comma = accept_word(&reader, ",");
		if (!accept_word(&reader, "and") && !comma)
			expected(&reader, "\"and\"");
	}
	errx(EXIT_TROUBLE, "a workload has at most %d parts", MAX_ITEMS);
}
