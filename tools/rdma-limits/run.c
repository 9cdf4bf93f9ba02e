// SPDX-License-Identifier: GPL-2.0
/* "rdma-limits run": becomes the program, with the library of ../rdma-check/preload/. */
#include <err.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "commands.h"
#include "run.h"
#include "settings.h"

#define LIBRARY "../lib/softhca/preload.so"

void set_variable(const char *name, const char *value)
{
	if (value ? setenv(name, value, 1) : unsetenv(name))
		err(EXIT_CANNOT_START, "cannot set %s", name);
}

void prepend_to_variable(const char *name, const char *value, char separator)
{
	const char *old = getenv(name);
	char *whole;

	if (old && asprintf(&whole, "%s%c%s", value, separator, old) < 0)
		err(EXIT_CANNOT_START, NULL);
	set_variable(name, old ? whole : value);
}

static char *absolute(const char *path)
{
	char *resolved = realpath(path, NULL);

	if (!resolved)
		err(EXIT_CANNOT_START, "%s", path);
	return resolved;
}

static void preload_library(void)
{
	const char *others = getenv("LD_PRELOAD") ?: "";
	char *self = absolute("/proc/self/exe"), *library, *list;

	*strrchr(self, '/') = '\0';
	if (asprintf(&library, "%s/" LIBRARY, self) < 0)
		err(EXIT_CANNOT_START, NULL);
	library = absolute(library);
	if (strpbrk(library, " :"))
		errx(EXIT_CANNOT_START, "cannot preload '%s': the loader takes no space or colon",
		     library);
	/* Last, because a sanitizer's runtime insists on being first. */
	if (asprintf(&list, "%s%s%s", others, *others ? ":" : "", library) < 0)
		err(EXIT_CANNOT_START, NULL);
	set_variable("LD_PRELOAD", list);
	/* One that the program is linked with comes after us, and does not mind if it is told. */
	prepend_to_variable("ASAN_OPTIONS", "verify_asan_link_order=0", ':');
}

void exec_preloaded(char **command)
{
	preload_library();
	execvp(*command, command);
	err(errno == ENOENT ? EXIT_NOT_FOUND : EXIT_CANNOT_EXECUTE, "cannot run %s", *command);
}

/* Each report opens the file anew, since the program may close descriptors or change folder. */
static char *prepare_output(const char *path)
{
	int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666);
	char *whole;

	if (fd < 0)
		err(EXIT_CANNOT_START, "%s", path);
	if (asprintf(&whole, "%s/%s", *path == '/' ? "" : absolute("."), path) < 0)
		err(EXIT_CANNOT_START, NULL);
	return whole;
}

void run_program(char **command, const struct options *options)
{
	set_variable(SETTING_JSON, options->json ? "1" : NULL);
	set_variable(SETTING_NO_PROBE, options->no_probe ? "1" : NULL);
	set_variable(SETTING_OUTPUT, options->output ? prepare_output(options->output) : NULL);
	exec_preloaded(command);
}
