// SPDX-License-Identifier: GPL-2.0
/* What every program made of CASE() needs: the list, a way to run one, and numeric options. */
#include "runner.h"

#include <err.h>
#include <sys/wait.h>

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

void call_case(const struct test_case *test)
{
	if (test->plain)
		test->plain();
	else
		test->body(test->row);
}

int run_in_child(const struct test_case *test, void (*set_up)(void))
{
	pid_t child = fork();
	int status;

	if (!child) {
		random_seed(options.seed);
		if (set_up)
			set_up();
		call_case(test);
		_exit(EXIT_SUCCESS);
	}
	EQUAL(waitpid(child, &status, 0), child);
	if (WIFSIGNALED(status))
		printf("%s\n", strsignal(WTERMSIG(status)));
	return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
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
