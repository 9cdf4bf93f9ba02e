// SPDX-License-Identifier: GPL-2.0
/* The command line that all programs of cases share, and the choice of cases. */
#include "runner.h"

#include <err.h>
#include <fnmatch.h>

#define MAX_PATTERNS	64
#define MAX_OPTIONS	32

struct patterns {
	const char *globs[MAX_PATTERNS];
	unsigned int count;
};

static struct patterns wanted, unwanted;
static bool list_only;

static const char shared_usage[] =
	"  -s, --seed N              for sizes, offsets, data and PSNs (1)\n"
	"  -n, --scale N             run the seeded cases N times as long (1)\n"
	"  -t, --patience SECONDS    how long to wait for what must happen (30)\n"
	"  -x, --exclude PATTERN     leave these cases out\n"
	"  -L, --lacking 'WORD...'   skip what needs these, and fail any other skip\n"
	"  -T, --times               say how long each case took\n"
	"  -l, --list                print the names and run nothing\n"
	"Runs the cases whose names match a shell PATTERN, and prints TAP. The default is all\n"
	"but alone/*, which upset the guest or need a set-up of their own.\n";

static const struct option shared_options[] = {
	{ "seed", required_argument, NULL, 's' },
	{ "scale", required_argument, NULL, 'n' },
	{ "patience", required_argument, NULL, 't' },
	{ "exclude", required_argument, NULL, 'x' },
	{ "lacking", required_argument, NULL, 'L' },
	{ "times", no_argument, NULL, 'T' },
	{ "list", no_argument, NULL, 'l' },
	{ "help", no_argument, NULL, 'h' },
	{}
};

static __noreturn void show_help(int status)
{
	fprintf(status ? stderr : stdout, "usage: %s %s%s", program_invocation_short_name,
		program.usage, shared_usage);
	exit(status);
}

static void add_pattern(struct patterns *patterns, const char *glob)
{
	size_t i = 0;

	while (i < case_count && fnmatch(glob, cases[i].name, 0))
		i++;
	if (i == case_count)
		errx(EXIT_USAGE, "no case matches '%s'; --list shows their names", glob);
	if (patterns->count == MAX_PATTERNS)
		errx(EXIT_USAGE, "more than %d patterns", MAX_PATTERNS);
	patterns->globs[patterns->count++] = glob;
}

static bool matches(const struct patterns *patterns, const char *name)
{
	for (unsigned int i = 0; i < patterns->count; i++)
		if (!fnmatch(patterns->globs[i], name, 0))
			return true;
	return false;
}

static bool is_selected(const char *name)
{
	if (matches(&unwanted, name))
		return false;
	if (wanted.count)
		return matches(&wanted, name);
	return list_only || fnmatch("alone/*", name, 0);
}

static void drop_unselected_cases(void)
{
	size_t kept = 0;

	for (size_t i = 0; i < case_count; i++)
		if (is_selected(cases[i].name))
			cases[kept++] = cases[i];
	case_count = kept;
	if (!case_count)
		errx(EXIT_USAGE, "every case is excluded");
}

static void take_option(int option)
{
	switch (option) {
	case 's':
		options.seed = number_argument(option, 0, UINT64_MAX);
		break;
	case 'n':
		options.scale = number_argument(option, 1, 10000);
		break;
	case 't':
		options.patience = number_argument(option, 1, 3600);
		break;
	case 'x':
		add_pattern(&unwanted, optarg);
		break;
	case 'L':
		options.lacking = optarg;
		break;
	case 'T':
		options.show_times = true;
		break;
	case 'l':
		list_only = true;
		break;
	case 'h':
		show_help(EXIT_SUCCESS);
	case '?':
		show_help(EXIT_USAGE);
	default:
		program.take_option(option);
	}
}

static void parse_options(int argc, char **argv)
{
	const struct option *const tables[] = { shared_options, program.options };
	struct option names[MAX_OPTIONS + 1] = {}, *name = names;
	char letters[2 * MAX_OPTIONS + 1] = "", *letter = letters;
	int option;

	for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
		for (const struct option *entry = tables[i]; entry && entry->name; entry++) {
			CHECK(name < names + MAX_OPTIONS);
			*name++ = *entry;
			*letter++ = entry->val;
			if (entry->has_arg)
				*letter++ = ':';
		}
	}
	while ((option = getopt_long(argc, argv, letters, names, NULL)) != -1)
		take_option(option);
}

int main(int argc, char **argv)
{
	const char *operand = NULL;

	setlinebuf(stdout);
	parse_options(argc, argv);
	if (program.takes_operand && optind < argc)
		operand = argv[optind++];
	while (optind < argc)
		add_pattern(&wanted, argv[optind++]);
	drop_unselected_cases();
	if (list_only) {
		for (size_t i = 0; i < case_count; i++)
			puts(cases[i].name);
		return EXIT_SUCCESS;
	}
	if (program.takes_operand && !operand)
		show_help(EXIT_USAGE);
	program.start(operand);

	printf("# seed %" PRIu64 "\n", options.seed);
	return run_cases() ? EXIT_SUCCESS : EXIT_FAILURE;
}
