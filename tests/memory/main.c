// SPDX-License-Identifier: GPL-2.0
/*
 * Each kind is run twice. With no limit, the hog stops at a size that the machine's counters
 * can measure. In 16 MiB it goes on until it is refused or killed, beside a bystander.
 */
#include "memory.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

/* In KiB */
#define ENOUGH_TO_MEASURE	(6 * KIB)
#define TOO_LITTLE		(2 * KIB)
#define LIMIT			(16 * KIB)

#define POLL_US			(20 * MSEC)

struct sockaddr_in server_address = { .sin_family = AF_INET };
static const char *server_namespace;

static struct shared {
	_Atomic bool listening, stop, stopped, reconnect;
	_Atomic unsigned long steps, exchanges;
} *shared;

static void enter_server_namespace(void)
{
	char path[128];

	if (!server_namespace)
		return;
	snprintf(path, sizeof(path), "/run/netns/%s", server_namespace);
	OK(setns(open(path, O_RDONLY), CLONE_NEWNET));
}

static void be_server(void *port)
{
	struct rdma_cm_id *listener;

	enter_server_namespace();
	if ((uintptr_t)port == HOG_PORT)
		cgroup_enter();
	listener = MADE(listener_at(own_channel(), (uintptr_t)port));
	shared->listening = true;
	serve(listener);
}

static pid_t start_server(uintptr_t port)
{
	struct wait wait = { .what = "a server to listen" };
	pid_t server;

	shared->listening = false;
	server = spawn(be_server, (void *)port);
	while (!shared->listening)
		keep_waiting(&wait);
	return server;
}

/* It keeps all that it has made, also after a refusal. */
static void be_hog(void *arg)
{
	const struct kind *kind = arg;

	cgroup_enter();
	while (!shared->stop && kind->step())
		shared->steps++;
	shared->stopped = true;
	pause();
}

static pid_t start_hog(const struct kind *kind)
{
	shared->stop = false;
	shared->stopped = false;
	shared->steps = 0;
	if (kind->has_server)
		start_server(HOG_PORT);
	return spawn(be_hog, (void *)kind);
}

static bool has_ended(pid_t pid)
{
	siginfo_t info = {};

	OK(waitid(P_PID, pid, &info, WEXITED | WNOHANG | WNOWAIT));
	return info.si_pid;
}

static void check_charge(const struct kind *kind)
{
	long before, caused, charged;
	uint64_t deadline;
	pid_t hog;

	cgroup_create("max");
	before = machine_kernel_memory();
	hog = start_hog(kind);
	while (!shared->stopped) {
		CHECK(!has_ended(hog));
		if (machine_kernel_memory() - before >= ENOUGH_TO_MEASURE)
			shared->stop = true;
		usleep(POLL_US);
	}

	/* The cgroup's statistics lag by up to two seconds, and RCU frees late. */
	deadline = now_us() + options.patience * SEC / 3;
	for (;; usleep(POLL_US)) {
		caused = machine_kernel_memory() - before;
		charged = cgroup_kernel_memory();
		if (charged >= caused * 9 / 10 || now_us() > deadline)
			break;
	}
	dprintf(STDERR_FILENO, "%lu steps took %ld KiB, and %ld KiB are charged\n", shared->steps,
		caused, charged);
	CHECK(charged >= caused * 9 / 10);
	CHECK(charged >= TOO_LITTLE);
	cgroup_remove();
}

static void be_bystander(void *unused)
{
	struct rdma_cm_id *id = NULL;
	struct window window;

	for (;; usleep(POLL_US)) {
		if (!id || shared->reconnect) {
			id = MADE(connection_to(BYSTANDER_PORT, &window));
			shared->reconnect = false;
		}
		exchange_data(id, &window);
		shared->exchanges++;
	}
}

static void await_exchange(pid_t bystander)
{
	struct wait wait = { .what = "the bystander's traffic" };
	unsigned long before = shared->exchanges;

	while (shared->reconnect || shared->exchanges < before + 2) {
		CHECK(!has_ended(bystander));
		keep_waiting(&wait);
	}
}

static void end(pid_t pid)
{
	OK(kill(pid, SIGKILL));
	wait_status(pid);
}

static void check_limit(const struct kind *kind)
{
	pid_t server, bystander, hog;
	long before;

	cgroup_create("16M");
	server = start_server(BYSTANDER_PORT);
	bystander = spawn(be_bystander, NULL);
	await_exchange(bystander);

	before = machine_kernel_memory();
	hog = start_hog(kind);
	while (!shared->stopped && !has_ended(hog)) {
		CHECK(machine_kernel_memory() - before < LIMIT * 5 / 4);
		usleep(POLL_US);
	}
	CHECK(shared->steps);
	CHECK(shared->stopped || cgroup_saw_oom_kill());

	shared->reconnect = true;
	await_exchange(bystander);
	end(bystander);
	end(server);
	cgroup_remove();
}

void check_kind(const struct kind *kind)
{
	shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		      0);
	CHECK(shared != MAP_FAILED);
	/* In this order, what the kernel sets up once on first use is not taken for the hog's. */
	check_limit(kind);
	check_charge(kind);
}

static void take_option(int option)
{
	server_namespace = optarg;
}

static void start(const char *address)
{
	EQUAL(inet_pton(AF_INET, address, &server_address.sin_addr), 1);
	/* This loads the providers, once for all cases. */
	ibv_free_device_list(MADE(ibv_get_device_list(NULL)));
}

const struct program program = {
	.usage = "[OPTION]... ADDRESS [PATTERN]...\n"
		 "  ADDRESS                   an IPv4 one, which picks the card\n"
		 "  -N, --namespace NAME      where that address is, for cm/connections\n",
	.options = (const struct option[]){ { "namespace", required_argument, NULL, 'N' }, {} },
	.take_option = take_option,
	.takes_operand = true,
	.process_for_each_case = true,
	.start = start,
};
