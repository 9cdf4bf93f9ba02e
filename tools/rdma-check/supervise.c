// SPDX-License-Identifier: GPL-2.0
/* Starts the program with the library preloaded, and takes findings until it has ended. */
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <softhca/report.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../rdma-limits/run.h"
#include "check.h"

/* Most programs that use UD hang at a loss, which would hide what else a seed can find. */
#define SEEDS_FOR_EACH_LOSSY	4

/* A process that is stopped between its connect() and its send() holds up no other. */
#define MAX_SENDERS		64

enum { SIGNALS, LISTENER, SENDERS };

struct supervisor {
	char folder[sizeof("/tmp/rdma-check.XXXXXX")];
	struct sockaddr_un address;
	uint64_t secret;
	struct pollfd fds[SENDERS + MAX_SENDERS];
	unsigned int fd_count;
	pid_t program;
};

/* By a path, which unlike an abstract name is the same in every network namespace. */
static int open_listener(struct supervisor *supervisor)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	struct sockaddr_un *address = &supervisor->address;

	strcpy(supervisor->folder, "/tmp/rdma-check.XXXXXX");
	if (!mkdtemp(supervisor->folder))
		err(EXIT_CANNOT_START, "cannot make a folder in /tmp");
	address->sun_family = AF_UNIX;
	sprintf(address->sun_path, "%s/socket", supervisor->folder);
	if (fd < 0 || bind(fd, address, sizeof(*address)) || listen(fd, SOMAXCONN) ||
	    chmod(address->sun_path, 0666) || chmod(supervisor->folder, 0711) ||
	    getrandom(&supervisor->secret, sizeof(supervisor->secret), 0) < 0)
		err(EXIT_CANNOT_START, "%s", address->sun_path);
	return fd;
}

static void instruct_library(const struct supervisor *supervisor, const struct run *run)
{
	bool lossy = !options.no_loss && !(run->seed % SEEDS_FOR_EACH_LOSSY);
	char secret[24], shake[32];

	sprintf(secret, "%" PRIx64, supervisor->secret);
	sprintf(shake, "%u,%u", run->seed, SOFTHCA_SHAKE_DELAY | (lossy ? SOFTHCA_SHAKE_LOSE : 0));
	set_variable(SETTING_SOCKET, supervisor->address.sun_path);
	set_variable(SETTING_SECRET, secret);
	set_variable(SETTING_SHAKE, options.shake ? shake : NULL);
	set_variable(SETTING_LEAKS, options.leaks ? "1" : NULL);
	set_variable(SETTING_PORTABILITY, options.portability ? "1" : NULL);
	set_variable(SETTING_EVERY_BYTE, options.every_byte ? "1" : NULL);
	set_variable(SETTING_MARK_SENDS, options.mark_sends ? "1" : NULL);
	/* Valgrind would put its own free() in the place of ours, and not only of the real one. */
	prepend_to_variable("VALGRIND_OPTS", "--soname-synonyms=somalloc=nouserintercepts", ' ');
}

static pid_t start(char **command, const struct supervisor *supervisor, const struct run *run,
		   const sigset_t *mask)
{
	pid_t child = fork();

	if (child < 0)
		err(EXIT_CANNOT_START, "cannot fork");
	if (child)
		return child;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	sigprocmask(SIG_SETMASK, mask, NULL);
	instruct_library(supervisor, run);
	exec_preloaded(command);
}

#define TERMINATE(string) ((string)[sizeof(string) - 1] = '\0')

/* The program may have overwritten the library's memory. */
static bool make_safe(struct finding *finding)
{
	TERMINATE(finding->rule);
	TERMINATE(finding->program);
	TERMINATE(finding->device);
	TERMINATE(finding->message);
	TERMINATE(finding->details);
	TERMINATE(finding->modules);
	if (finding->trace_count > MAX_TRACES)
		return false;
	for (struct backtrace *trace = finding->traces;
	     trace < finding->traces + finding->trace_count; trace++) {
		TERMINATE(trace->label);
		if (trace->count > MAX_FRAMES)
			return false;
		for (unsigned int i = 0; i < trace->count; i++)
			if (trace->frames[i].module >= sizeof(finding->modules))
				return false;
	}
	return true;
}

static void take_finding(const struct supervisor *supervisor, struct run *run, int fd)
{
	struct finding finding;

	if (recv(fd, &finding, sizeof(finding), MSG_DONTWAIT) == sizeof(finding) &&
	    finding.secret == supervisor->secret && make_safe(&finding))
		judge(run, &finding);
	close(fd);
}

/* The terminal sends its signals to the program too. Those of a process are passed on. */
static void take_signal(struct supervisor *supervisor, struct run *run)
{
	struct signalfd_siginfo signal;

	if (read(supervisor->fds[SIGNALS].fd, &signal, sizeof(signal)) != sizeof(signal) ||
	    !supervisor->program)
		return;
	if (signal.ssi_signo == SIGCHLD) {
		if (waitpid(supervisor->program, &run->status, WNOHANG) > 0)
			supervisor->program = 0;
		return;
	}
	if (signal.ssi_signo == SIGPIPE)
		return;
	run->interrupted |= signal.ssi_signo != SIGUSR1 && signal.ssi_signo != SIGUSR2;
	if (signal.ssi_code != SI_KERNEL)
		kill(supervisor->program, signal.ssi_signo);
}

static void serve(struct supervisor *supervisor, struct run *run)
{
	struct pollfd *fds = supervisor->fds;
	int sender;

	for (unsigned int i = supervisor->fd_count; i-- > SENDERS;) {
		if (!fds[i].revents)
			continue;
		take_finding(supervisor, run, fds[i].fd);
		fds[i] = fds[--supervisor->fd_count];
	}
	sender = fds[LISTENER].revents ? accept4(fds[LISTENER].fd, NULL, NULL, SOCK_CLOEXEC) : -1;
	if (sender >= 0)
		fds[supervisor->fd_count++] = (struct pollfd){ sender, POLLIN, 0 };
	fds[LISTENER].events = supervisor->fd_count < SENDERS + MAX_SENDERS ? POLLIN : 0;
	if (fds[SIGNALS].revents)
		take_signal(supervisor, run);
}

void supervise(char **command, struct run *run)
{
	static const int taken[] = {
		SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM, SIGPIPE,
	};
	struct supervisor supervisor = { .fd_count = SENDERS };
	sigset_t signals, old_mask;

	sigemptyset(&signals);
	for (size_t i = 0; i < sizeof(taken) / sizeof(*taken); i++)
		sigaddset(&signals, taken[i]);
	/* Ignored, it would take the program's status with it. */
	signal(SIGCHLD, SIG_DFL);
	sigprocmask(SIG_BLOCK, &signals, &old_mask);
	supervisor.fds[SIGNALS] = (struct pollfd){ signalfd(-1, &signals, SFD_CLOEXEC), POLLIN, 0 };
	if (supervisor.fds[SIGNALS].fd < 0)
		err(EXIT_CANNOT_START, "signalfd");
	supervisor.fds[LISTENER] = (struct pollfd){ open_listener(&supervisor), POLLIN, 0 };
	supervisor.program = start(command, &supervisor, run, &old_mask);

	/* After the program's end, what its children have already sent still counts. */
	while (poll(supervisor.fds, supervisor.fd_count, supervisor.program ? -1 : 0))
		serve(&supervisor, run);

	while (supervisor.fd_count)
		close(supervisor.fds[--supervisor.fd_count].fd);
	unlink(supervisor.address.sun_path);
	rmdir(supervisor.folder);
	sigprocmask(SIG_SETMASK, &old_mask, NULL);
}
