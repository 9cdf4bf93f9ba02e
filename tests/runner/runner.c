// SPDX-License-Identifier: GPL-2.0
/*
 * Runs the cases and reports them as TAP. A worker process takes one after another until one
 * fails and so ends it; the next worker goes on from there. A skipped case is a result too.
 */
#include "runner.h"

#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#define WATCHDOG	6	/* times the patience, for a whole case */

/* In memory that the workers share */
struct progress {
	size_t next, skipped;
	bool within_case;
	int output;		/* what the present case has printed */
	char needed[100];	/* by a case that is skipped */
};

static struct progress *progress;
static jmp_buf skip;
static pid_t worker;

static void call(void (*step)(void))
{
	if (step)
		step();
}

static bool is_known_lack(const char *feature)
{
	char *words = strdupa(options.lacking), *word;

	while ((word = strsep(&words, " ")))
		if (!strcmp(word, feature))
			return true;
	return false;
}

void need(bool present, const char *feature)
{
	if (present)
		return;
	if (feature && options.lacking && !is_known_lack(feature))
		fail("needs %s, which should be there", feature);
	if (feature)
		snprintf(progress->needed, sizeof(progress->needed), "%s", feature);
	if (getpid() != worker)
		_exit(EXIT_SKIP);
	longjmp(skip, 1);
}

pid_t spawn(void (*body)(void *arg), void *arg)
{
	uint64_t seed = random_u64();
	pid_t child = fork();

	CHECK(child >= 0);
	if (child)
		return child;
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
	random_seed(seed);
	call(program.disown);
	body(arg);
	call(program.check);
	call(program.release);
	_exit(EXIT_SUCCESS);
}

int wait_status(pid_t child)
{
	int status;

	EQUAL(waitpid(child, &status, 0), child);
	return status;
}

void join(pid_t child)
{
	int status = wait_status(child);

	need(WEXITSTATUS(status) != EXIT_SKIP, NULL);
	if (status)
		fail("a child process ended with wait status %#x", status);
}

/* A case makes the same choices whichever others run with it. */
static void seed_for(const char *name)
{
	uint64_t seed = options.seed;

	while (*name)
		seed = seed * 131 + *name++;
	random_seed(seed);
}

/* Returns false if the case was skipped. */
static bool run_case(const struct test_case *test)
{
	OK(ftruncate(progress->output, 0));
	lseek(progress->output, 0, SEEK_SET);
	alarm(WATCHDOG * options.patience * options.scale);
	call(program.set_up);
	seed_for(test->name);
	if (setjmp(skip))
		return false;
	if (test->plain)
		test->plain();
	else
		test->body(test->row);
	call(program.check);
	return true;
}

static void work(void *unused)
{
	int tap = dup(STDOUT_FILENO);

	worker = getpid();
	dup2(progress->output, STDOUT_FILENO);
	dup2(progress->output, STDERR_FILENO);
	do {
		const struct test_case *test = &cases[progress->next];
		uint64_t start = now_us();
		bool ran;

		progress->within_case = true;
		ran = run_case(test);
		call(program.release);
		progress->within_case = false;
		progress->skipped += !ran;
		dprintf(tap, "ok %zu - %s%s%s\n", ++progress->next, test->name,
			ran ? "" : " # SKIP needs ", ran ? "" : progress->needed);
		if (options.show_times)
			dprintf(tap, "# %s took %" PRIu64 " ms\n", test->name,
				(now_us() - start) / MSEC);
	} while (progress->next < case_count && !program.process_for_each_case);
}

static void report_failure(int status)
{
	FILE *output = MADE(fdopen(dup(progress->output), "r"));
	const char *name = cases[progress->next++].name;
	char line[1024];

	printf("not ok %zu - %s\n", progress->next, name);
	rewind(output);
	while (fgets(line, sizeof(line), output))
		printf("# %s", line);
	fclose(output);
	if (WIFSIGNALED(status))
		printf("# %s\n", WTERMSIG(status) == SIGALRM ? "stopped by the watchdog" :
							       strsignal(WTERMSIG(status)));
}

bool run_cases(void)
{
	bool passed = true;

	progress = mmap(NULL, sizeof(*progress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
			-1, 0);
	CHECK(progress != MAP_FAILED);
	progress->output = memfd_create("output", 0);

	while (progress->next < case_count) {
		int status;

		/* A worker that dies before its first case fails that case. */
		progress->within_case = true;
		status = wait_status(spawn(work, NULL));
		if (progress->within_case)
			report_failure(status);
		if (progress->within_case || status)
			passed = false;
	}
	printf("1..%zu\n", case_count);
	call(program.finish);
	if (progress->skipped == case_count) {
		puts("# every case was skipped");
		return false;
	}
	return passed;
}
