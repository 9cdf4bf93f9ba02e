// SPDX-License-Identifier: GPL-2.0
/* Decides what becomes of each finding that the library sends. */
#include <err.h>
#include <errno.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "check.h"
#include "print.h"
#include "rules.h"
#include "suppress.h"

/* These find out what a device can do by trying it, and go on without what fails. */
#define MIDDLEWARE "@(libuc[tps]|libfabric|libopen-pal|libmpi|libmca_|mca_|libnccl|libdaplofa)*"

static bool is_probe(const struct finding *finding, const struct symbols *symbols)
{
	const struct place *place = symbols->count ? stack_own_place(symbols->stacks) : NULL;

	return !strcmp(finding->rule, "call-failed") && place &&
	       !fnmatch(MIDDLEWARE, basename(place->module), FNM_EXTMATCH);
}

static bool is_wanted(const struct rule *rule)
{
	return (rule->class != RULE_LEAK || options.leaks) &&
	       (rule->class != RULE_PORTABILITY || options.portability);
}

/* In one piece, so that it does not mix with what the program writes. */
static void print(const struct run *run, const struct finding *finding,
		  const struct symbols *symbols, const char *advice, bool is_note)
{
	struct verdict verdict = { finding, symbols, advice, is_note,
				   options.shake ? &run->seed : NULL };
	size_t length;
	char *text;
	FILE *file = open_memstream(&text, &length);

	if (!file)
		return;
	(options.json ? print_json : print_text)(file, &verdict);
	if (!fclose(file) && dprintf(options.output, "%s", text) < 0 &&
	    options.output != STDERR_FILENO)
		warnx("cannot write this finding: %s\n%s", strerror(errno), text);
	free(text);
}

void judge(struct run *run, const struct finding *finding)
{
	const struct rule *rule = rule_named(finding->rule);
	struct symbols symbols;

	if (!is_wanted(rule))
		return;
	symbols_find(&symbols, finding);
	if (is_suppressed(finding, &symbols)) {
		run->suppressed++;
	} else if (is_probe(finding, &symbols)) {
		run->probes[run->probe_count++ % MAX_PROBES] = *finding;
	} else {
		run->findings += rule->class != RULE_NOTE;
		print(run, finding, &symbols, rule->advice, rule->class == RULE_NOTE);
	}
	symbols_free(&symbols);
}

void show_probes(const struct run *run)
{
	for (unsigned int i = run->probe_count - MIN(run->probe_count, MAX_PROBES);
	     i < run->probe_count; i++) {
		const struct finding *finding = &run->probes[i % MAX_PROBES];
		struct symbols symbols;

		symbols_find(&symbols, finding);
		print(run, finding, &symbols,
		      "this library tries what may fail, so this may or may not be why the program did",
		      true);
		symbols_free(&symbols);
	}
}
