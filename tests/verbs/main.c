// SPDX-License-Identifier: GPL-2.0
/* The command line, and the choice of cases. */
#include "fixture.h"

#include <err.h>
#include <fnmatch.h>
#include <getopt.h>

#define MAX_PATTERNS	64

struct patterns {
	const char *globs[MAX_PATTERNS];
	unsigned int count;
};

struct options options = {
	.near = { .port = 1, .gid_index = -1 },
	.far = { .gid_index = -1 },
	.seed = 1,
	.scale = 1,
	.patience = 30,
	.ack_timeout = 18,
};

static struct patterns wanted, unwanted;
static bool list_only;

static const char usage[] =
	"usage: verbs -d DEVICE [OPTION]... [PATTERN]...\n"
	"Runs the cases whose names match a shell PATTERN (default: all), and prints TAP.\n"
	"  -d, --device NAME         the requester's card\n"
	"  -p, --port N              its port (1)\n"
	"  -g, --gid-index N         its GID (0; on Ethernet, the last RoCE v2 entry)\n"
	"  -D, --peer-device NAME    the responder's card (the requester's)\n"
	"  -P, --peer-port N         its port (the requester's)\n"
	"  -G, --peer-gid-index N    its GID (the requester's)\n"
	"  -f, --defer MICROSECONDS  run the cards in deferred mode (0)\n"
	"  -s, --seed N              for sizes, offsets, data and PSNs (1)\n"
	"  -n, --scale N             run the seeded cases N times as long (1)\n"
	"  -t, --patience SECONDS    how long to wait for what must happen (30)\n"
	"  -a, --ack-timeout CODE    the QPs' timeout attribute (18, which is 1 s)\n"
	"  -x, --exclude PATTERN     leave these cases out\n"
	"  -L, --lacking 'WORD...'   leave out what needs these, and fail any other skip\n"
	"  -T, --times               say how long each case took\n"
	"  -l, --list                print the names and run nothing\n";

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

static void drop_unselected_cases(void)
{
	size_t kept = 0;

	for (size_t i = 0; i < case_count; i++)
		if ((!wanted.count || matches(&wanted, cases[i].name)) &&
		    !matches(&unwanted, cases[i].name))
			cases[kept++] = cases[i];
	case_count = kept;
}

static void take_option(int option)
{
	struct site *site = strchr("DPG", option) ? &options.far : &options.near;

	switch (option) {
	case 'd':
	case 'D':
		site->device = optarg;
		break;
	case 'p':
	case 'P':
		site->port = number_argument(option, 1, UINT8_MAX);
		break;
	case 'g':
	case 'G':
		site->gid_index = number_argument(option, 0, UINT8_MAX);
		break;
	case 'f':
		options.defer_us = number_argument(option, 0, SEC);
		break;
	case 's':
		options.seed = number_argument(option, 0, UINT64_MAX);
		break;
	case 'n':
		options.scale = number_argument(option, 1, 10000);
		break;
	case 'a':
		options.ack_timeout = number_argument(option, 1, 31);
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
	default:
		fputs(usage, option == 'h' ? stdout : stderr);
		exit(option == 'h' ? EXIT_SUCCESS : EXIT_USAGE);
	}
}

static void parse_arguments(int argc, char **argv)
{
	static const char letters[] = "d:p:g:D:P:G:f:s:n:t:a:x:L:Tlh";
	static const struct option names[] = {
		{ "device", required_argument, NULL, 'd' },
		{ "port", required_argument, NULL, 'p' },
		{ "gid-index", required_argument, NULL, 'g' },
		{ "peer-device", required_argument, NULL, 'D' },
		{ "peer-port", required_argument, NULL, 'P' },
		{ "peer-gid-index", required_argument, NULL, 'G' },
		{ "defer", required_argument, NULL, 'f' },
		{ "seed", required_argument, NULL, 's' },
		{ "scale", required_argument, NULL, 'n' },
		{ "patience", required_argument, NULL, 't' },
		{ "ack-timeout", required_argument, NULL, 'a' },
		{ "exclude", required_argument, NULL, 'x' },
		{ "lacking", required_argument, NULL, 'L' },
		{ "times", no_argument, NULL, 'T' },
		{ "list", no_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{}
	};
	int option;

	while ((option = getopt_long(argc, argv, letters, names, NULL)) != -1)
		take_option(option);
	while (optind < argc)
		add_pattern(&wanted, argv[optind++]);

	options.far.device = options.far.device ?: options.near.device;
	options.far.port = options.far.port ?: options.near.port;
	if (options.far.gid_index < 0)
		options.far.gid_index = options.near.gid_index;
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	parse_arguments(argc, argv);
	drop_unselected_cases();
	if (list_only) {
		for (size_t i = 0; i < case_count; i++)
			puts(cases[i].name);
		return EXIT_SUCCESS;
	}
	if (!options.near.device)
		errx(EXIT_USAGE, "name a card with -d; ibv_devices lists them");
	site_resolve(&options.near);
	site_resolve(&options.far);
	if (options.defer_us && !is_softhca(&options.near))
		errx(EXIT_USAGE, "%s has no deferred mode", options.near.device);

	printf("# seed %" PRIu64 "\n", options.seed);
	return run_cases() ? EXIT_SUCCESS : EXIT_FAILURE;
}
