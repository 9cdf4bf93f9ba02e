// SPDX-License-Identifier: GPL-2.0
/* What every program made of CASE() needs: the list of them, and the options. */
#include "runner.h"

#include <err.h>

struct options options = {
	.near = { .port = 1, .gid_index = -1 },
	.far = { .gid_index = -1 },
	.seed = 1,
	.scale = 1,
	.patience = 30,
	.ack_timeout = 18,
};

struct test_case *cases;
size_t case_count;

void add_case(const char *group, const char *name, void (*plain)(void),
	      void (*body)(const void *row), const void *row)
{
	char *full;

	cases = reallocarray(cases, case_count + 1, sizeof(*cases));
	if (!cases || asprintf(&full, "%s/%s", group, name) < 0)
		err(EXIT_FAILURE, "%s", name);
	for (char *c = full; (c = strchr(c, '_'));)
		*c = '-';
	cases[case_count++] = (struct test_case){ full, plain, body, row };
}

uint64_t number_argument(int option, uint64_t least, uint64_t most)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(optarg, &end, 0);
	if (errno || end == optarg || *end || *optarg == '-' || value < least || value > most)
		errx(EXIT_USAGE, "-%c takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
		     option, least, most, optarg);
	return value;
}
