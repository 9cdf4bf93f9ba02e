// SPDX-License-Identifier: GPL-2.0
/* The command line, and a process for each case. */
#include "iwarp.h"

#include <err.h>
#include <fnmatch.h>

struct options options = { .seed = 1, .scale = 1, .patience = 60 };
struct sockaddr_storage server_address;
const char *server_netns;

static const char usage[] =
	"usage: iwarp [-N NETNS] [-s SEED] [-n SCALE] ADDRESS PATTERN...\n"
	"Runs the cases whose names match a shell PATTERN, and prints TAP. Their servers listen\n"
	"on ADDRESS, in the named network namespace or in this one.\n";

void need(bool present, const char *feature)
{
	if (!present)
		fail("needs %s", feature);
}

static void parse_arguments(int argc, char **argv)
{
	struct addrinfo *found, hints = { .ai_flags = AI_NUMERICHOST };
	int option;

	while ((option = getopt(argc, argv, "N:s:n:")) != -1) {
		if (option == 'N')
			server_netns = optarg;
		else if (option == 's')
			options.seed = number_argument(option, 0, UINT64_MAX);
		else if (option == 'n')
			options.scale = number_argument(option, 1, 10000);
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
			passed = !run_in_child(test, NULL);
			failed += !passed;
			printf("%sok %u - %s\n", passed ? "" : "not ", ++ran, test->name);
		}
		if (ran == before)
			errx(EXIT_USAGE, "no case matches '%s'", argv[i]);
	}
	printf("1..%u\n", ran);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
