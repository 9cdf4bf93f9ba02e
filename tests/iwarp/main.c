// SPDX-License-Identifier: GPL-2.0
/* The command line, and a process for each case. */
#include "iwarp.h"

#include <err.h>
#include <fnmatch.h>
#include <sys/wait.h>

#define EXIT_USAGE	2

struct options options = { .seed = 1, .scale = 1, .patience = 60 };
struct sockaddr_storage server_address;
const char *server_netns;

static struct test_case cases[128];
static size_t case_count;

static const char usage[] =
	"usage: iwarp [-N NETNS] [-s SEED] [-n SCALE] ADDRESS PATTERN...\n"
	"Runs the cases whose names match a shell PATTERN, and prints TAP. Their servers listen\n"
	"on ADDRESS, in the named network namespace or in this one.\n";

void add_case(const char *group, const char *name, void (*plain)(void),
	      void (*body)(const void *row), const void *row)
{
	char *full;

	if (case_count == ARRAY_SIZE(cases) || asprintf(&full, "%s/%s", group, name) < 0)
		errx(EXIT_FAILURE, "no room for the case %s", name);
	for (char *c = full; (c = strchr(c, '_'));)
		*c = '-';
	cases[case_count++] = (struct test_case){ full, plain, body, row };
}

void need(bool present, const char *feature)
{
	if (!present)
		fail("needs %s", feature);
}

static bool passes(const struct test_case *test)
{
	pid_t child = fork();
	int status;

	if (!child) {
		random_seed(options.seed);
		if (test->plain)
			test->plain();
		else
			test->body(test->row);
		_exit(EXIT_SUCCESS);
	}
	return waitpid(child, &status, 0) == child && !status;
}

static uint64_t number_argument(int option)
{
	uint64_t value;
	char *end;

	value = strtoull(optarg, &end, 0);
	if (end == optarg || *end)
		errx(EXIT_USAGE, "-%c takes a number, not '%s'", option, optarg);
	return value;
}

static void parse_arguments(int argc, char **argv)
{
	struct addrinfo *found, hints = { .ai_flags = AI_NUMERICHOST };
	int option;

	while ((option = getopt(argc, argv, "N:s:n:")) != -1) {
		if (option == 'N')
			server_netns = optarg;
		else if (option == 's')
			options.seed = number_argument(option);
		else if (option == 'n')
			options.scale = number_argument(option);
		else
			errx(EXIT_USAGE, "%s", usage);
	}
	if (argc - optind < 2 || getaddrinfo(argv[optind++], NULL, &hints, &found))
		errx(EXIT_USAGE, "%s", usage);
	memcpy(&server_address, found->ai_addr, found->ai_addrlen);
	freeaddrinfo(found);
}

int main(int argc, char **argv)
{
	unsigned int ran = 0, failed = 0;

	setlinebuf(stdout);
	parse_arguments(argc, argv);
	/* This loads the providers, once for all cases. */
	ibv_free_device_list(MADE(ibv_get_device_list(NULL)));
	for (int i = optind; i < argc; i++) {
		unsigned int before = ran;

		for (const struct test_case *test = cases; test < cases + case_count; test++) {
			bool passed;

			if (fnmatch(argv[i], test->name, 0))
				continue;
			passed = passes(test);
			failed += !passed;
			printf("%sok %u - %s\n", passed ? "" : "not ", ++ran, test->name);
		}
		if (ran == before)
			errx(EXIT_USAGE, "no case matches '%s'", argv[i]);
	}
	printf("1..%u\n", ran);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
