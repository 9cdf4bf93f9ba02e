// SPDX-License-Identifier: GPL-2.0
#include "controls.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdarg.h>

#define MAX_TEXT	256

static int open_control(const struct site *site, const char *file, int flags)
{
	char path[PATH_MAX];
	int fd;

	snprintf(path, sizeof(path), "/sys/kernel/debug/softhca/%s/%s", site->device, file);
	fd = open(path, flags);
	if (fd < 0)
		fail("cannot open %s: %s", path, strerror(errno));
	return fd;
}

static void store(const struct site *site, const char *file, const char *text)
{
	int fd = open_control(site, file, O_WRONLY);

	if (write(fd, text, strlen(text)) < 0)
		fail("%s does not take '%s': %s", file, text, strerror(errno));
	close(fd);
}

void control(const struct end *end, const char *file, const char *fmt, ...)
{
	char text[MAX_TEXT];
	va_list args;

	va_start(args, fmt);
	vsnprintf(text, sizeof(text), fmt, args);
	va_end(args);
	store(end->site, file, text);
}

bool shows(const struct end *end, const char *file, const char *pattern_fmt, ...)
{
	FILE *stream = MADE(fdopen(open_control(end->site, file, O_RDONLY), "r"));
	char pattern[MAX_TEXT], line[MAX_TEXT];
	bool found = false;
	va_list args;

	va_start(args, pattern_fmt);
	vsnprintf(pattern, sizeof(pattern), pattern_fmt, args);
	va_end(args);
	while (!found && fgets(line, sizeof(line), stream)) {
		*strchrnul(line, '\n') = '\0';
		found = !fnmatch(pattern, line, 0);
	}
	fclose(stream);
	return found;
}

void disarm(void)
{
	static const char *const rules[] = {
		"fail_verb", "fail_send", "fail_recv", "delay_send", "delay_completion",
	};

	for (size_t i = 0; i < ARRAY_SIZE(rules); i++) {
		store(&options.near, rules[i], "off");
		store(&options.far, rules[i], "off");
	}
}
