// SPDX-License-Identifier: GPL-2.0
/* What the cases learn and set outside libibverbs: sysfs and the kernel log. */
#include "runner.h"

#include <fcntl.h>
#include <glob.h>
#include <stdarg.h>

#define LOG_RECORD_MAX	8192
#define XRC_TGT_STRICT	"/sys/module/ib_core/parameters/xrc_tgt_strict"

/* Expands the calling function's own path_fmt and arguments. */
#define FORMAT_PATH(path) do {				\
	va_list args;					\
							\
	va_start(args, path_fmt);			\
	vsnprintf(path, PATH_MAX, path_fmt, args);	\
	va_end(args);					\
} while (0)

static bool settings_changed = true;

bool file_exists(const char *path_fmt, ...)
{
	char path[PATH_MAX];

	FORMAT_PATH(path);
	return !access(path, F_OK);
}

uint64_t read_number(const char *path_fmt, ...)
{
	char path[PATH_MAX], text[32];
	FILE *file;

	FORMAT_PATH(path);
	file = fopen(path, "r");
	if (!file || !fgets(text, sizeof(text), file))
		fail("cannot read %s: %s", path, strerror(errno));
	fclose(file);
	return strtoull(text, NULL, 0);
}

void write_number(uint64_t value, const char *path_fmt, ...)
{
	char path[PATH_MAX];
	int fd;

	FORMAT_PATH(path);
	fd = open(path, O_WRONLY);
	if (fd < 0 || dprintf(fd, "%" PRIu64 "\n", value) < 0)
		fail("cannot write %s: %s", path, strerror(errno));
	close(fd);
}

bool is_softhca(const struct site *site)
{
	return file_exists(DEVICE_DIR "defer_us", site->device);
}

bool has_softhca_core(void)
{
	return file_exists(XRC_TGT_STRICT);
}

void set_deferral(unsigned int delay_us)
{
	settings_changed = true;
	if (is_softhca(&options.near))
		write_number(delay_us, DEVICE_DIR "defer_us", options.near.device);
	if (strcmp(options.far.device, options.near.device) && is_softhca(&options.far))
		write_number(delay_us, DEVICE_DIR "defer_us", options.far.device);
}

void set_strict_xrc_targets(bool strict)
{
	settings_changed = true;
	write_number(strict, XRC_TGT_STRICT);
}

void restore_settings(void)
{
	if (!settings_changed)
		return;
	set_deferral(options.defer_us);
	if (has_softhca_core())
		set_strict_xrc_targets(false);
	settings_changed = false;
}

uint64_t resources_in_use(const struct site *site)
{
	char pattern[PATH_MAX];
	uint64_t sum = 0;
	glob_t files;

	snprintf(pattern, sizeof(pattern), DEVICE_DIR "resources/*/used", site->device);
	if (glob(pattern, 0, NULL, &files))
		return 0;
	for (size_t i = 0; i < files.gl_pathc; i++)
		sum += read_number("%s", files.gl_pathv[i]);
	globfree(&files);
	return sum;
}

struct doorbells find_doorbells(void)
{
	FILE *maps = MADE(fopen("/proc/self/maps", "r"));
	struct doorbells found = {};
	char line[PATH_MAX];

	while (fgets(line, sizeof(line), maps)) {
		if (!strstr(line, " -w-s ") || !strstr(line, "/uverbs"))
			continue;
		CHECK(found.count < ARRAY_SIZE(found.pages));
		found.pages[found.count++] = (void *)strtoul(line, NULL, 16);
	}
	fclose(maps);
	CHECK(found.count);
	return found;
}

int log_open(void)
{
	int log = open("/dev/kmsg", O_RDONLY | O_NONBLOCK);

	need(log >= 0, "kernel-log");
	lseek(log, 0, SEEK_END);
	return log;
}

static bool log_next(int log, char *record)
{
	ssize_t length;

	do
		length = read(log, record, LOG_RECORD_MAX - 1);
	while (length < 0 && errno == EPIPE);	/* overwritten records */
	record[MAX(length, 0)] = '\0';
	return length > 0;
}

bool log_find(int log, const char *start, const char *const *words)
{
	char record[LOG_RECORD_MAX];

	while (log_next(log, record)) {
		const char *line = strstr(record, start);

		if (!line)
			continue;
		for (; *words; words++)
			if (!strcasestr(line, *words))
				fail("the kernel does not mention '%s' in: %s", *words, line);
		return true;
	}
	return false;
}
