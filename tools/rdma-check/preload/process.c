// SPDX-License-Identifier: GPL-2.0
/* The library's life in a process: its start, fork() and the end. */
#include <unistd.h>

#include "../protocol.h"
#include "hooks.h"

struct settings settings;
pthread_mutex_t state_mutex = PTHREAD_MUTEX_INITIALIZER;
__thread bool holds_state;
const struct trace *forked_at;

static const struct trace *forking_at;
/* A child of vfork() shares our memory, and none of our duties. */
static pid_t own_pid;

/* The program's own allocator may be what has called us. */
void *__libc_calloc(size_t count, size_t size);
void __libc_free(void *memory);

void *allocate(size_t size)
{
	void *memory = __libc_calloc(1, size);

	if (!memory) {
		fputs("rdma-check: out of memory\n", stderr);
		abort();
	}
	return memory;
}

void release(void *memory)
{
	__libc_free(memory);
}

static void before_fork(void)
{
	const struct trace *here = objects_exist() ? trace_here() : NULL;

	state_lock();
	forking_at = here;
}

static void after_fork_in_child(void)
{
	int error = errno;

	own_pid = getpid();
	forked_at = forking_at;
	calls_after_fork();
	kernel_after_fork();
	providers_after_fork();
	objects_after_fork();
	state_unlock();
	errno = error;
}

static void read_settings(void)
{
	const char *socket = getenv(SETTING_SOCKET), *shake = getenv(SETTING_SHAKE);

	own_pid = getpid();
	pthread_atfork(before_fork, state_unlock, after_fork_in_child);
	if (!socket)
		return;
	snprintf(settings.socket, sizeof(settings.socket), "%s", socket);
	if (readlink("/proc/self/exe", settings.program, sizeof(settings.program) - 1) < 0)
		*settings.program = '\0';
	settings.secret = strtoull(getenv(SETTING_SECRET) ?: "", NULL, 16);
	settings.leaks = getenv(SETTING_LEAKS);
	settings.portability = getenv(SETTING_PORTABILITY);
	settings.every_byte = getenv(SETTING_EVERY_BYTE);
	settings.mark_sends = getenv(SETTING_MARK_SENDS);
	if (shake)
		sscanf(shake, "%u,%u", &settings.shake_seed, &settings.shake_flags);
	provider_query_qp = next_verb(ibv_query_qp);
	sanitizers_find();
	settings.checking = true;
}

void __attribute__((constructor)) start_up(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;

	pthread_once(&once, read_settings);
}

/* A signal handler may end the program while its thread is within the library. */
static bool may_finish(void)
{
	return settings.checking && !holds_state && getpid() == own_pid;
}

static void __attribute__((destructor)) finish(void)
{
	if (may_finish()) {
		guard_state();
		kernel_flush(NULL);
		objects_at_exit();
	}
}

EXPORT void _exit(int status)
{
	if (may_finish()) {
		guard_state();
		kernel_flush(NULL);
	}
	_Exit(status);
}
