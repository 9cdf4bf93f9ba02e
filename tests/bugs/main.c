// SPDX-License-Identifier: GPL-2.0
/*
 * usage: bugs [--wr] [--stock] [-a ADDRESS] DEVICE [NAME buggy|sound]
 *
 * Runs each case and its twin in a process of its own, or only the one that is named. It prints
 * a line of JSON for each thing that a case expects; tests/bugs/judge.jq holds them against what
 * rdma-check has found.
 */
#include <err.h>
#include <getopt.h>
#include <stdarg.h>
#include <sys/wait.h>

#include "rig.h"

#define CASE_SECONDS	100
/* Most of a case's time is spent waiting. */
#define AT_A_TIME	6

static struct bug {
	const char *name;
	enum needs needs;
	void (*run)(void);
} bugs[128];
static unsigned int bug_count;

bool sound, wr_api, iwarp;
const char *device_name, *cm_address;
static const char *current;

void add_bug(const char *name, enum needs needs, void (*run)(void))
{
	bugs[bug_count++] = (struct bug){ name, needs, run };
}

static __attribute__((format(printf, 1, 2))) void say(const char *format, ...)
{
	va_list arguments;

	printf("{\"case\":\"%s%s\",\"pid\":%d", current, sound ? " (sound)" : "", getpid());
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	puts("}");
}

void expect(const char *rule, const char *label, const char *file, int line)
{
	if (!sound)
		say(",\"rule\":\"%s\",\"label\":\"%s\",\"file\":\"%s\",\"line\":%d", rule, label,
		    basename(file), line);
}

void tolerate(const char *rule)
{
	if (!sound)
		say(",\"tolerated\":\"%s\"", rule);
}

void expect_words(const char *rule, const char *format, ...)
{
	va_list arguments;
	char words[200];

	va_start(arguments, format);
	vsnprintf(words, sizeof(words), format, arguments);
	va_end(arguments);
	if (!sound)
		say(",\"rule\":\"%s\",\"words\":\"%s\"", rule, words);
}

void need(bool condition, const char *text, const char *file, int line)
{
	if (!condition)
		err(EXIT_FAILURE, "%s: %s:%d: %s", current, file, line, text);
}

static void run(const struct bug *bug)
{
	current = bug->name;
	say("%s", "");
	alarm(CASE_SECONDS);
	bug->run();
	exit(EXIT_SUCCESS);
}

static void reap(void)
{
	int status;
	pid_t child = wait(&status);

	printf("{\"pid\":%d,\"status\":%d}\n", child,
	       WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

static void run_all(enum needs lacking)
{
	unsigned int running = 0;

	for (unsigned int i = 0; i < 2 * bug_count; i++) {
		if (bugs[i / 2].needs & lacking)
			continue;
		sound = i % 2;
		if (running == AT_A_TIME)
			reap();
		else
			running++;
		if (!fork())
			run(&bugs[i / 2]);
	}
	while (running--)
		reap();
}

static bool is_iwarp(void)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	bool found = false;

	for (struct ibv_device **device = devices; device && *device; device++)
		if (!strcmp((*device)->name, device_name))
			found = (*device)->transport_type == IBV_TRANSPORT_IWARP;
	ibv_free_device_list(devices);
	return found;
}

int main(int argc, char **argv)
{
	static const struct option options[] = {
		{ "wr", no_argument, NULL, 'w' }, { "stock", no_argument, NULL, 's' }, {}
	};
	enum needs lacking = ALONE;
	int option;

	setvbuf(stdout, NULL, _IOLBF, 0);
	while ((option = getopt_long(argc, argv, "a:", options, NULL)) != -1) {
		wr_api |= option == 'w';
		if (option == 's')
			lacking |= KERNEL;
		if (option == 'a')
			cm_address = optarg;
	}
	if (argc != optind + 1 && argc != optind + 3)
		errx(2, "usage: bugs [--wr] [--stock] [-a ADDRESS] DEVICE [NAME buggy|sound]");
	device_name = argv[optind];
	iwarp = is_iwarp();
	if (argc == optind + 1) {
		lacking |= (iwarp ? IB : 0) | (wr_api ? ONE_API : 0) | (cm_address ? 0 : CM);
		run_all(lacking);
		return EXIT_SUCCESS;
	}
	sound = !strcmp(argv[optind + 2], "sound");
	for (unsigned int i = 0; i < bug_count; i++)
		if (!strcmp(bugs[i].name, argv[optind + 1]))
			run(&bugs[i]);
	errx(2, "there is no case %s", argv[optind + 1]);
}
