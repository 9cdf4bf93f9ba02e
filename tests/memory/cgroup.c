// SPDX-License-Identifier: GPL-2.0
/* The hog's memory cgroup, and the kernel's memory as the cgroup and as the machine count it. */
#include "memory.h"

#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#define ROOT	"/sys/fs/cgroup/"
#define HOGS	ROOT "hogs/"	/* keeps what a removed cgroup is still charged for */
#define HOG	HOGS "hog/"
#define BLOBS	"/sys/kernel/slab/lsm_file_cache/"
#define NOBODY	65534

static void put(const char *path, const char *text)
{
	int fd = open(path, O_WRONLY);

	if (write(fd, text, strlen(text)) < 0)
		fail("%s does not take '%s': %m", path, text);
	close(fd);
}

/* The sum of the numbers that follow any of @words at the start of a line, in one reading. */
static long sum_of_all(const char *path, const char *const *words)
{
	FILE *file = MADE(fopen(path, "r"));
	char line[256];
	long sum = 0;

	while (fgets(line, sizeof(line), file)) {
		const char *text = line + strspn(line, " ");

		for (const char *const *word = words; *word; word++)
			if (!strncmp(text, *word, strlen(*word)))
				sum += strtol(text + strlen(*word), NULL, 10);
	}
	fclose(file);
	return sum;
}

#define sum_of(path, ...) sum_of_all(path, (const char *const[]){ __VA_ARGS__, NULL })

static long kernel_memory_in(const char *stat)
{
	return sum_of(stat, "kernel ", "sock ") / KIB;
}

void cgroup_create(const char *limit)
{
	struct wait wait = { .what = "the last hog's memory to be freed" };

	if (!file_exists(ROOT "cgroup.procs"))
		OK(mount("none", ROOT, "cgroup2", 0, NULL));
	put(ROOT "cgroup.subtree_control", "+memory");
	CHECK(!mkdir(HOGS, 0755) || errno == EEXIST);
	put(HOGS "cgroup.subtree_control", "+memory");
	if (file_exists(HOG))
		cgroup_remove();
	while (kernel_memory_in(HOGS "memory.stat") > KIB)
		keep_waiting(&wait);

	OK(mkdir(HOG, 0755));
	put(HOG "memory.max", limit);
	put(HOG "memory.oom.group", "1");
}

/* No other limit may be what stops the hog. */
void cgroup_enter(void)
{
	put(HOG "cgroup.procs", "0");
	OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY }));
	OK(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ MIB, MIB }));
	OK(setgroups(0, NULL));
	OK(setgid(NOBODY));
	OK(setuid(NOBODY));
	/* A change of user has cleared it. */
	OK(prctl(PR_SET_PDEATHSIG, SIGKILL));
}

long cgroup_kernel_memory(void)
{
	return kernel_memory_in(HOG "memory.stat");
}

bool cgroup_saw_oom_kill(void)
{
	return sum_of(HOG "memory.events", "oom_kill ");
}

void cgroup_remove(void)
{
	struct wait wait = { .what = "the hog to die" };

	put(HOG "cgroup.kill", "1");
	while (rmdir(HOG))
		keep_waiting(&wait);
}

/* Linux charges nobody for what its security modules keep for each open file. */
static long security_blobs(void)
{
	if (!file_exists(BLOBS "slabs"))
		return 0;
	return sum_of(BLOBS "slabs", "") * (getpagesize() / KIB) << sum_of(BLOBS "order", "");
}

/* All that is in use and is neither a process's page nor a file's, whatever allocated it. */
long machine_kernel_memory(void)
{
	long used;

	put("/proc/sys/vm/stat_refresh", "1");
	used = sum_of("/proc/meminfo", "MemTotal:") - security_blobs();
	used -= sum_of("/proc/meminfo", "AnonPages:", "Cached:", "Buffers:");
	/* Megabytes of free pages move between a zone and its CPUs, so both are read together. */
	return used - sum_of("/proc/zoneinfo", "pages free", "count:") * (getpagesize() / KIB);
}
