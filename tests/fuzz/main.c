// SPDX-License-Identifier: GPL-2.0
/* The supervisor. It runs as root, starts the episodes, and kills or unplugs under them. */
#include "fuzz.h"
#include "runner/fail_nth.h"

#include <fcntl.h>
#include <glob.h>
#include <grp.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>

#define NOBODY		65534
#define EPISODE		1200		/* operations */
#define PRELUDE		50		/* the most of them before a kill or an unplug */
#define MEMLOCK		(32 << 20)
#define STALL_MS	500
#define PATIENCE_MS	60000
#define DEVICE_DIR	"/sys/class/infiniband/%s/"

struct tally *tally;

static const char usage[] =
	"usage: fuzz DEVICE MODE COUNT [SEED]\n"
	"  operations N   damaged commands, queue entries, records and doorbells\n"
	"  devx N         damaged firmware commands and WQEs, on mlx5\n"
	"  kills N        operations, ended by SIGKILL at a random moment\n"
	"  unplugs N      the same, with the card removed at a random moment\n"
	"  faults N       life cycles in which each allocation fails in turn\n"
	"  netlink N      damaged requests of the rdma tool\n"
	"  mads N         damaged management datagrams, through /dev/infiniband/umad0\n"
	"  smps N         damaged settings of the subnet's ports and switches, which then stay\n"
	"  transfers N    damaged RMPP segments and acknowledgments\n"
	"It can crash the kernel that it runs on: use a guest.\n";

static const char *device;
static void (*episode)(const char *device, unsigned int operations) = run_episode;

struct child {
	pid_t pid;
	int pidfd;
};

__attribute__((format(printf, 2, 3)))
static void put(unsigned int value, const char *path_fmt, ...)
{
	char path[PATH_MAX];
	va_list args;
	FILE *file;

	va_start(args, path_fmt);
	vsnprintf(path, sizeof(path), path_fmt, args);
	va_end(args);
	file = fopen(path, "w");
	if (!file || fprintf(file, "%u\n", value) < 0 || fclose(file))
		err(EXIT_FAILURE, "%s", path);
}

static uint64_t resources_in_use(void)
{
	char pattern[PATH_MAX];
	uint64_t sum = 0, used;
	glob_t files;

	snprintf(pattern, sizeof(pattern), DEVICE_DIR "resources/*/used", device);
	if (glob(pattern, 0, NULL, &files))
		return 0;
	for (size_t i = 0; i < files.gl_pathc; i++) {
		FILE *file = fopen(files.gl_pathv[i], "r");

		if (!file || fscanf(file, "%" SCNu64, &used) != 1)
			err(EXIT_FAILURE, "%s", files.gl_pathv[i]);
		sum += used;
		fclose(file);
	}
	globfree(&files);
	return sum;
}

/*
 * A worker that fetches pages on demand holds the address space, as on Linux. The mappings in it
 * hold the context, which may so outlive its process for a moment.
 */
static void await_idle_pools(uint64_t idle)
{
	uint64_t used;

	for (int waited_ms = 0; (used = resources_in_use()) != idle; waited_ms += 100) {
		if (waited_ms >= PATIENCE_MS)
			errx(EXIT_FAILURE, "the pools hold %" PRIu64 " entries, not %" PRIu64,
			     used, idle);
		usleep(100 * 1000);
	}
}

static void become_nobody(void)
{
	if (setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ MEMLOCK, MEMLOCK }) ||
	    setrlimit(RLIMIT_CORE, &(struct rlimit){}) || setgroups(0, NULL) || setgid(NOBODY) ||
	    setuid(NOBODY) || prctl(PR_SET_DUMPABLE, 1) || prctl(PR_SET_PDEATHSIG, SIGKILL))
		err(EXIT_FAILURE, "cannot drop privileges");
}

static void leave(int signal)
{
	_exit(EXIT_FAILURE);
}

/* Providers complain about what they find in a damaged ring, and may crash on it. */
static void play_episode(void)
{
	int null = open("/dev/null", O_WRONLY);

	dup2(null, STDOUT_FILENO);
	dup2(null, STDERR_FILENO);
	signal(SIGSEGV, leave);
	episode(device, EPISODE);
}

static void play_lifecycle(void)
{
	command_policy.fail_nth = fail_nth_open();
	run_lifecycle(device);
}

static struct child start(void (*play)(void))
{
	uint64_t seed = random_u64();
	pid_t pid = fork();

	if (pid < 0)
		err(EXIT_FAILURE, "fork");
	if (pid)
		return (struct child){ pid, pidfd_open(pid, 0) };
	random_seed(seed);
	become_nobody();
	play();
	_exit(EXIT_SUCCESS);
}

static struct child start_episode(void)
{
	put(one_in(3) ? 1 + random_below(300) : 0, DEVICE_DIR "defer_us", device);
	return start(play_episode);
}

static bool readable_within(int fd, int ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, ms) > 0;
}

/* Returns its wait status. */
static int reap(struct child child)
{
	int status;

	if (!readable_within(child.pidfd, PATIENCE_MS))
		errx(EXIT_FAILURE, "process %d does not end", child.pid);
	waitpid(child.pid, &status, 0);
	close(child.pidfd);
	return status;
}

static int kill_and_reap(struct child child)
{
	kill(child.pid, SIGKILL);
	return reap(child);
}

/* Returns once the episode has made @count operations, has ended, or is stuck in its library. */
static void let_run(struct child child, uint64_t count)
{
	uint64_t first = tally->operations, seen = first;
	int step = count < EPISODE ? 1 : STALL_MS, idle = 0;

	while (!readable_within(child.pidfd, step) && tally->operations - first < count) {
		idle = tally->operations == seen ? idle + step : 0;
		seen = tally->operations;
		if (idle >= (seen == first ? 10 : 1) * STALL_MS)
			return;
	}
}

static bool saw_every_outcome(void)
{
	return tally->accepted && tally->refused && tally->successes && tally->errors;
}

static void fuzz_operations(uint64_t count)
{
	for (uint64_t episodes = 0; tally->operations < count || !saw_every_outcome(); episodes++) {
		struct child child = start_episode();

		let_run(child, EPISODE);
		kill_and_reap(child);
		if (episodes > 20 + count / 10)
			errx(EXIT_FAILURE, "the episodes do not get past the first checks");
	}
}

static void fuzz_devx(uint64_t count)
{
	episode = run_devx_episode;
	fuzz_operations(count);
	if (tally->breaches)
		errx(EXIT_FAILURE, "another context's memory was written");
}

/* A share of the moments falls in the opening of the device. */
static void await_random_moment(struct child child)
{
	if (one_in(4))
		usleep(random_below(30000));
	else
		let_run(child, 1 + random_below(PRELUDE));
}

static void fuzz_kills(uint64_t count)
{
	while (count) {
		struct child child = start_episode();

		await_random_moment(child);
		count -= WTERMSIG(kill_and_reap(child)) == SIGKILL;
	}
}

static void expect_fatal_event(struct ibv_context *witness)
{
	struct ibv_async_event event;

	do {
		if (!readable_within(witness->async_fd, PATIENCE_MS) ||
		    ibv_get_async_event(witness, &event))
			errx(EXIT_FAILURE, "an open context got no DEVICE_FATAL");
		ibv_ack_async_event(&event);
	} while (event.event_type != IBV_EVENT_DEVICE_FATAL);
	if (ibv_alloc_pd(witness))
		errx(EXIT_FAILURE, "a card that is gone made a PD");
}

static void fuzz_unplugs(uint64_t count)
{
	while (count--) {
		struct child child = start_episode();
		struct ibv_context *witness = open_device(device);

		if (!witness)
			err(EXIT_FAILURE, "cannot open %s", device);
		await_random_moment(child);
		put(1, DEVICE_DIR "device/remove", device);
		expect_fatal_event(witness);
		let_run(child, 1 + random_below(PRELUDE));
		put(1, "/sys/bus/pci/rescan");
		kill_and_reap(child);
		ibv_close_device(witness);
	}
}

static uint64_t lifecycle_seed;

static void live_once(void)
{
	int status;

	random_seed(lifecycle_seed);
	status = reap(start(play_lifecycle));
	if (status)
		errx(EXIT_FAILURE, "life cycle %" PRIu64 " ended with wait status %#x",
		     tally->operations + 1, status);
}

/* The library's two ways to the kernel take turns. */
static void fuzz_faults(uint64_t count)
{
	while (count--) {
		command_policy.write_only = count % 2;
		lifecycle_seed = random_u64();
		sweep_faults(live_once);
	}
}

static void fuzz_netlink(uint64_t count)
{
	if (!fork()) {
		become_nobody();
		run_netlink(device, count);
		_exit(EXIT_SUCCESS);
	}
	wait(NULL);
	if (tally->operations != count || !tally->accepted || !tally->refused)
		errx(EXIT_FAILURE, "the requests do not get past the first checks");
}

static void fuzz_umad(mad_fuzzer *run, uint64_t count)
{
	if (!fork()) {
		int fd = open("/dev/infiniband/umad0", O_RDWR | O_NONBLOCK);
		int other_fd = open("/dev/infiniband/umad0", O_RDWR | O_NONBLOCK);

		become_nobody();
		run(fd, other_fd, count);
		_exit(EXIT_SUCCESS);
	}
	wait(NULL);
	if (tally->operations < count || !saw_every_outcome())
		errx(EXIT_FAILURE, "the datagrams do not get past the first checks");
}

static void fuzz_mads(uint64_t count)
{
	fuzz_umad(run_mads, count);
}

static void fuzz_smps(uint64_t count)
{
	fuzz_umad(run_smps, count);
}

static void fuzz_transfers(uint64_t count)
{
	fuzz_umad(run_transfers, count);
}

static const struct mode {
	const char *name;
	void (*run)(uint64_t count);
} modes[] = {
	{ "operations", fuzz_operations },
	{ "devx", fuzz_devx },
	{ "kills", fuzz_kills },
	{ "unplugs", fuzz_unplugs },
	{ "faults", fuzz_faults },
	{ "netlink", fuzz_netlink },
	{ "mads", fuzz_mads },
	{ "smps", fuzz_smps },
	{ "transfers", fuzz_transfers },
};

static uint64_t parse_count(const char *text)
{
	uint64_t value;
	char *end;

	errno = 0;
	value = strtoull(text, &end, 0);
	if (errno || end == text || *end || *text == '-')
		errx(2, "'%s' is not a whole number", text);
	return value;
}

static void report(void)
{
	printf("%" PRIu64 " operations; damaged commands: %" PRIu64 " accepted, %" PRIu64
	       " refused; completions: %" PRIu64 " good, %" PRIu64 " bad; %" PRIu64 " faults\n",
	       tally->operations, tally->accepted, tally->refused, tally->successes, tally->errors,
	       tally->faults);
}

int main(int argc, char **argv)
{
	const struct mode *mode = NULL;
	struct ibv_context *context;
	uint64_t idle;

	for (size_t i = 0; i < ARRAY_SIZE(modes) && (argc == 4 || argc == 5); i++)
		if (!strcmp(argv[2], modes[i].name))
			mode = &modes[i];
	if (!mode) {
		fputs(usage, stderr);
		return 2;
	}
	device = argv[1];
	random_seed(argc == 5 ? parse_count(argv[4]) : 1);

	/* This also loads the providers, once for all episodes. */
	context = open_device(device);
	tally = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (!context || tally == MAP_FAILED)
		err(EXIT_FAILURE, "cannot open %s", device);
	ibv_close_device(context);

	idle = resources_in_use();
	mode->run(parse_count(argv[3]));
	put(0, DEVICE_DIR "defer_us", device);
	report();
	await_idle_pools(idle);
	return EXIT_SUCCESS;
}
