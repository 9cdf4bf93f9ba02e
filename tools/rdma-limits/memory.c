// SPDX-License-Identifier: GPL-2.0
#include <linux/capability.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "memory.h"

/* The first number on the line of @path that begins with @key, or 0. */
static uint64_t proc_number(const char *path, const char *key, int base)
{
	FILE *file = fopen(path, "re");
	uint64_t number = 0;
	char line[128];

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file)) {
		if (!strncmp(line, key, strlen(key))) {
			number = strtoull(line + strlen(key), NULL, base);
			break;
		}
	}
	fclose(file);
	return number;
}

uint64_t memory_total(void)
{
	return proc_number("/proc/meminfo", "MemTotal:", 10) << 10;
}

uint64_t memory_available(void)
{
	return proc_number("/proc/meminfo", "MemAvailable:", 10) << 10;
}

uint64_t memory_pinned(void)
{
	return proc_number("/proc/self/status", "VmPin:", 10) << 10;
}

/* The capability counts only in the first user namespace, which maps every user id. */
static bool may_pin_freely(void)
{
	FILE *file = fopen("/proc/self/uid_map", "re");
	unsigned int mapped = UINT32_MAX;

	if (file) {
		if (fscanf(file, "%*u %*u %u", &mapped) != 1)
			mapped = 0;
		fclose(file);
	}
	return mapped == UINT32_MAX &&
	       proc_number("/proc/self/status", "CapEff:", 16) >> CAP_IPC_LOCK & 1;
}

uint64_t memlock_limit(void)
{
	struct rlimit limit;

	if (getrlimit(RLIMIT_MEMLOCK, &limit) || limit.rlim_cur == RLIM_INFINITY ||
	    may_pin_freely())
		return UNKNOWN;
	return limit.rlim_cur - limit.rlim_cur % PAGE_BYTES;
}

uint64_t memlock_room(void)
{
	uint64_t limit = memlock_limit();

	return limit == UNKNOWN ? UNKNOWN : saturating_sub(limit, memory_pinned());
}

uint64_t pages_touched(uint64_t start, uint64_t length)
{
	return length / PAGE_BYTES + howmany(start % PAGE_BYTES + length % PAGE_BYTES, PAGE_BYTES);
}
