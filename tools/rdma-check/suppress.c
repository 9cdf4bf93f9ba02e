// SPDX-License-Identifier: GPL-2.0
/* Suppressions: lines of RULE:PATTERN, as the sanitizers have them. */
#include <ctype.h>
#include <err.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../rdma-limits/run.h"
#include "rules.h"
#include "suppress.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct suppression {
	struct suppression *next;
	char *rule, *pattern;
};

/*
 * UCX frees a UD transport's buffers a moment before it destroys the QP. A late datagram would
 * land in them, but every program on UCX would be told so at its end, and none can mend it.
 * That transport also fills a send's buffer anew once the peer has acknowledged it, which proves
 * that the card has read it: a datagram is never sent twice.
 */
static struct suppression built_in[] = {
	{ &built_in[1], "buffer-freed", "ucs_mpool_cleanup" },
	{ &built_in[2], "region-in-use", "ucs_mpool_cleanup" },
	{ NULL, "buffer-changed", "uct_ud_*" },
};

static struct suppression *suppressions = built_in;

static char *trim(char *text)
{
	char *end = text + strlen(text);

	while (end > text && isspace((unsigned char)end[-1]))
		*--end = '\0';
	return text + strspn(text, " \t");
}

static bool matches_a_rule(const char *pattern)
{
	for (const struct rule *rule = rules; rule->name; rule++)
		if (!fnmatch(pattern, rule->name, 0))
			return true;
	return false;
}

static void add_line(const char *path, unsigned int number, char *line)
{
	struct suppression *suppression;
	char *rule, *pattern;

	line[strcspn(line, "#")] = '\0';
	pattern = trim(line);
	if (!*pattern)
		return;
	rule = trim(strsep(&pattern, ":"));
	pattern = pattern ? trim(pattern) : "";
	if (!*pattern)
		errx(EXIT_CANNOT_START, "%s:%u: expected RULE:PATTERN, as in call-failed:probe_*",
		     path, number);
	if (!matches_a_rule(rule))
		errx(EXIT_CANNOT_START, "%s:%u: there is no rule '%s'; see rdma-check --rules",
		     path, number, rule);

	suppression = malloc(sizeof(*suppression));
	if (!suppression)
		err(EXIT_CANNOT_START, NULL);
	*suppression = (struct suppression){ suppressions, strdup(rule), strdup(pattern) };
	if (!suppression->rule || !suppression->pattern)
		err(EXIT_CANNOT_START, NULL);
	suppressions = suppression;
}

void suppressions_read(const char *path)
{
	FILE *file = fopen(path, "re");
	unsigned int number = 0;
	char *line = NULL;
	ssize_t length;
	size_t room;

	if (!file)
		err(EXIT_CANNOT_START, "%s", path);
	while ((length = getline(&line, &room, file)) >= 0) {
		bool marked = !number++ && !strncmp(line, BYTE_ORDER_MARK, 3);

		if (strlen(line) != (size_t)length)
			errx(EXIT_CANNOT_START, "%s:%u: has a NUL byte; save the file as UTF-8",
			     path, number);
		if (strchr(trim(line), '\r'))
			errx(EXIT_CANNOT_START, "%s:%u: lines must end in LF or CRLF, not in CR",
			     path, number);
		add_line(path, number, marked ? line + 3 : line);
	}
	if (ferror(file))
		err(EXIT_CANNOT_START, "%s", path);
	free(line);
	fclose(file);
}

static bool matches(const char *pattern, const char *text)
{
	return text && !fnmatch(pattern, text, 0);
}

static bool matches_path(const char *pattern, const char *path)
{
	return path && (matches(pattern, path) || matches(pattern, basename(path)));
}

/* A C++ function also matches without its parameters. */
static bool matches_function(const char *pattern, const char *function)
{
	return function && (matches(pattern, function) ||
			    matches(pattern, strndupa(function, strcspn(function, "("))));
}

static bool matches_place(const char *pattern, const struct place *place)
{
	char with_line[PATH_MAX + 16] = "";

	if (place->file)
		snprintf(with_line, sizeof(with_line), "%s:%d", place->file, place->line);
	return matches_function(pattern, place->function) || matches_path(pattern, place->file) ||
	       matches_path(pattern, with_line) || matches_path(pattern, place->module);
}

static bool applies(const struct suppression *suppression, const struct finding *finding,
		    const struct symbols *symbols)
{
	if (!matches(suppression->rule, finding->rule))
		return false;
	if (matches(suppression->pattern, finding->program))
		return true;
	for (unsigned int i = 0; i < symbols->count; i++)
		for (unsigned int j = 0; j < symbols->stacks[i].count; j++)
			if (matches_place(suppression->pattern, &symbols->stacks[i].places[j]))
				return true;
	return false;
}

bool is_suppressed(const struct finding *finding, const struct symbols *symbols)
{
	for (const struct suppression *each = suppressions; each; each = each->next)
		if (applies(each, finding, symbols))
			return true;
	return false;
}
