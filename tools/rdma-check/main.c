// SPDX-License-Identifier: GPL-2.0
/* rdma-check: runs an RDMA program, and reports its bugs with the lines that they are on. */
#include <ctype.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <getopt.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../rdma-limits/run.h"
#include "check.h"
#include "rules.h"
#include "suppress.h"

static const char usage[] =
	"usage: rdma-check [OPTION...] [--] PROGRAM [ARGUMENT...]\n"
	"\n"
	"Runs PROGRAM, with its threads and children, and reports its misuse of verbs and the RDMA\n"
	"CM. Build it with -g for files and lines. The status is 66 after a finding, else PROGRAM's.\n"
	"\n"
	"      --shake SEED         disturb its requests in legal ways: late completions, overtaking,\n"
	"                           and with every fourth seed lost datagrams\n"
	"      --shake FIRST-LAST   run it with each of these seeds, until one fails\n"
	"      --no-loss            lose no datagrams, whatever the seed\n"
	"      --leaks              also report the objects that it does not destroy\n"
	"      --portability        also report what works here, but not everywhere\n"
	"      --every-byte         compare all of each long buffer, however many there are\n"
	"      --mark-sends         have AddressSanitizer or valgrind guard send buffers too\n"
	"  -s, --suppressions FILE  leave out the findings that FILE's lines of RULE:PATTERN match\n"
	"  -j, --json               print each finding as a line of JSON\n"
	"  -o, --output FILE        append the findings to FILE, not to standard error\n"
	"      --rules              list the rules\n";

enum { SHAKE = 256, NO_LOSS, LEAKS, PORTABILITY, EVERY_BYTE, MARK_SENDS, RULES };

static const struct option long_options[] = {
	{ "every-byte", no_argument, NULL, EVERY_BYTE },
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{ "leaks", no_argument, NULL, LEAKS },
	{ "mark-sends", no_argument, NULL, MARK_SENDS },
	{ "no-loss", no_argument, NULL, NO_LOSS },
	{ "output", required_argument, NULL, 'o' },
	{ "portability", no_argument, NULL, PORTABILITY },
	{ "rules", no_argument, NULL, RULES },
	{ "shake", required_argument, NULL, SHAKE },
	{ "suppressions", required_argument, NULL, 's' },
	{}
};

struct options options = { .output = STDERR_FILENO };

/* Decimal, even after a zero, or hexadecimal. Moves *@text past it. */
static bool take_seed(char **text, uint32_t *seed)
{
	unsigned long long value;

	if (!isdigit((unsigned char)**text))
		return false;
	value = strtoull(*text, text, strncasecmp(*text, "0x", 2) ? 10 : 16);
	*seed = value;
	return value <= UINT32_MAX;
}

static void parse_seeds(char *text)
{
	char *rest = text;
	bool valid = take_seed(&rest, &options.first_seed);

	options.last_seed = options.first_seed;
	if (valid && *rest == '-') {
		rest++;
		valid = take_seed(&rest, &options.last_seed);
	}
	if (!valid || *rest || options.last_seed < options.first_seed)
		errx(EXIT_CANNOT_START,
		     "--shake takes a seed from 0 to %u, or a range such as 1-10, and not '%s'",
		     UINT32_MAX, text);
	options.shake = true;
}

static void list_rules(void)
{
	static const char *const conditions[] = {
		[RULE_BUG] = "",
		[RULE_LEAK] = "(--leaks) ",
		[RULE_PORTABILITY] = "(--portability) ",
		[RULE_NOTE] = "(a note) ",
	};

	for (const struct rule *rule = rules; rule->name; rule++)
		printf("%-19s %s%s\n", rule->name, conditions[rule->class], rule->advice);
}

static void take_option(int option)
{
	switch (option) {
	case SHAKE:
		parse_seeds(optarg);
		break;
	case NO_LOSS:
		options.no_loss = true;
		break;
	case LEAKS:
		options.leaks = true;
		break;
	case PORTABILITY:
		options.portability = true;
		break;
	case EVERY_BYTE:
		options.every_byte = true;
		break;
	case MARK_SENDS:
		options.mark_sends = true;
		break;
	case 's':
		suppressions_read(optarg);
		break;
	case 'j':
		options.json = true;
		break;
	case 'o':
		options.output = open(optarg, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
		if (options.output < 0)
			err(EXIT_CANNOT_START, "%s", optarg);
		break;
	case RULES:
		list_rules();
		exit(EXIT_SUCCESS);
	case 'h':
		fputs(usage, stdout);
		exit(EXIT_SUCCESS);
	default:
		errx(EXIT_CANNOT_START, "see rdma-check --help");
	}
}

/* Where the findings are JSON, nothing else of ours is. */
static void summarise(const struct run *run)
{
	if (options.json && options.output == STDERR_FILENO && run->findings)
		return;
	if (run->findings && run->suppressed)
		warnx("%u finding%s, and %u suppressed", run->findings,
		      run->findings == 1 ? "" : "s", run->suppressed);
	else if (run->findings)
		warnx("%u finding%s", run->findings, run->findings == 1 ? "" : "s");
	if (options.shake && (run->findings || run->status))
		warnx("seed %u failed; --shake %u runs it again", run->seed, run->seed);
}

/* Dies of the program's signal if it did, though without a core of our own. */
static int status_like(int status)
{
	if (!WIFSIGNALED(status))
		return WEXITSTATUS(status);
	setrlimit(RLIMIT_CORE, &(struct rlimit){});
	signal(WTERMSIG(status), SIG_DFL);
	raise(WTERMSIG(status));
	return 128 + WTERMSIG(status);
}

int main(int argc, char **argv)
{
	static struct run run;
	uint32_t seed;
	int option;

	while ((option = getopt_long(argc, argv, "+hjo:s:", long_options, NULL)) != -1)
		take_option(option);
	if (optind == argc)
		errx(EXIT_CANNOT_START, "needs a program to run; see rdma-check --help");

	seed = options.first_seed;
	do {
		run = (struct run){ .seed = seed };
		supervise(argv + optind, &run);
	} while (!run.findings && !run.status && !run.interrupted && seed++ < options.last_seed);

	if (run.status && !run.findings)
		show_probes(&run);
	summarise(&run);
	return run.findings ? EXIT_FINDINGS : status_like(run.status);
}
