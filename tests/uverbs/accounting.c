// SPDX-License-Identifier: GPL-2.0
/* What objects cost a process, its cgroup and the card, and how a refusal is explained. */
#include "verbs/fixture.h"

#include <fcntl.h>
#include <pthread.h>
#include <softhca/refusal.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/resource.h>

#define CGROUP "/sys/fs/cgroup/uverbs/"

static void check_refusal(struct ibv_context *context, int error, const char *call,
			  const char *words)
{
	struct softhca_refusal refusal;

	EQUAL(errno, error);
	OK(ioctl(context->cmd_fd, SOFTHCA_IOCTL_TAKE_REFUSAL, &refusal));
	if (refusal.error != (unsigned int)error || strcmp(refusal.call, call) ||
	    !strstr(refusal.reason, words))
		fail("%s refused with %u: %s", refusal.call, refusal.error, refusal.reason);
}

static bool has_refusal(struct ibv_context *context)
{
	struct softhca_refusal refusal;

	return !ioctl(context->cmd_fd, SOFTHCA_IOCTL_TAKE_REFUSAL, &refusal);
}

static long pinned_kib(void)
{
	FILE *status = MADE(fopen("/proc/self/status", "r"));
	char line[256];
	long kib = -1;

	while (fgets(line, sizeof(line), status))
		if (sscanf(line, "VmPin: %ld", &kib) == 1)
			break;
	fclose(status);
	return kib;
}

static uint8_t *map(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(memory != MAP_FAILED);
	return memory;
}

static struct ibv_pd *new_pd(void)
{
	return OWN(PD, ibv_alloc_pd(site_open(&options.near)));
}

CASE_APART(memlock, binds_to_the_page)
{
	struct ibv_pd *pd = new_pd();
	uint8_t *memory = map(MIB);

	OK(setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 64 * KIB, 64 * KIB }));
	OK(seteuid(1000));
	CHECK(!ibv_create_cq(pd->context, 4096, NULL, NULL, 0));
	check_refusal(pd->context, ENOMEM, "create_cq", "RLIMIT_MEMLOCK (ulimit -l) 64 KiB");
	CHECK(!ibv_reg_mr(pd, memory + 1, 64 * KIB, 0));
	check_refusal(pd->context, ENOMEM, "reg_mr", "68 KiB on top of the 0 KiB");
	OWN(MR, ibv_reg_mr(pd, memory, 64 * KIB, 0));
	EQUAL(pinned_kib(), 64);
}

CASE(memlock, a_hole_leaves_nothing_pinned)
{
	struct ibv_pd *pd = new_pd();
	uint8_t *memory = map(3 * MIB);
	long before = pinned_kib();

	OK(mprotect(memory + 3 * MIB - PAGE, PAGE, PROT_NONE));
	CHECK(!ibv_reg_mr(pd, memory, 3 * MIB, IBV_ACCESS_LOCAL_WRITE));
	check_refusal(pd->context, EFAULT, "reg_mr", "is not writable");
	EQUAL(pinned_kib(), before);
	OK(munmap(memory, 3 * MIB));
}

static void deregister(void *mr)
{
	OK(ibv_dereg_mr(mr));
	EQUAL(pinned_kib(), 0);
}

CASE_APART(memlock, charge_stays_with_the_parent)
{
	struct ibv_context *context = site_open(&options.near);
	struct ibv_mr *mr = MADE(ibv_reg_mr(new_pd(), map(MIB), MIB, IBV_ACCESS_LOCAL_WRITE));

	EQUAL(ibv_is_fork_initialized(), IBV_FORK_UNNEEDED);
	EQUAL(pinned_kib(), KIB);
	join(spawn(deregister, mr));
	EQUAL(pinned_kib(), 0);
	CHECK(!has_refusal(context));
}

static void *look_for_refusal(void *context)
{
	return has_refusal(context) ? context : NULL;
}

CASE(refusal, is_the_threads_own_and_read_once)
{
	struct ibv_context *context = site_open(&options.near);
	struct ibv_port_attr port;
	pthread_t other;
	void *seen;

	EQUAL(ibv_query_port(context, 9, &port), EINVAL);
	OK(pthread_create(&other, NULL, look_for_refusal, context));
	OK(pthread_join(other, &seen));
	CHECK(!seen);
	errno = EINVAL;
	check_refusal(context, EINVAL, "query_port", "port 9 is out of range");
	CHECK(!has_refusal(context));
}

static void flood_the_log(void *unused)
{
	struct ibv_context *context = site_open(&options.near);
	struct ibv_port_attr port;

	for (int number = 10; number < 200; number++)
		EQUAL(ibv_query_port(context, number, &port), EINVAL);
}

static int count_lines(int log, const char *start)
{
	int count = 0;

	while (log_find(log, start, (const char *const []){ NULL }))
		count++;
	OK(close(log));
	return count;
}

CASE_APART(refusal, is_logged_whatever_others_spend)
{
	struct ibv_context *context = site_open(&options.near);
	int own = log_open(), repeats = log_open(), flood = log_open();
	struct ibv_port_attr port;

	join(spawn(flood_the_log, NULL));
	for (int i = 0; i < 200; i++)
		EQUAL(ibv_query_port(context, 200, &port), EINVAL);
	EQUAL(ibv_query_port(context, 201, &port), EINVAL);

	EQUAL(count_lines(own, "port 201 is out of range"), 1);
	CHECK(count_lines(repeats, "port 200 is out of range") < 200);
	CHECK(count_lines(flood, "lines about that process are left out") > 0);
}

#define ASKERS 128

struct asker {
	pthread_t thread;
	struct ibv_pd *pd;
	unsigned int host;
};

static struct ibv_ah_attr path_to_host(unsigned int host)
{
	return (struct ibv_ah_attr){
		.port_num = 1,
		.is_global = 1,
		.grh.sgid_index = options.near.gid_index,
		.grh.dgid.raw = { [10] = 0xff, 0xff, 192, 0, 2, host },
		.grh.hop_limit = 1,
	};
}

static void *ask_silent_host(void *argument)
{
	const struct asker *asker = argument;
	struct ibv_ah_attr path = path_to_host(asker->host);
	char words[64];

	snprintf(words, sizeof(words), "192.0.2.%u on d0 answers no ARP", asker->host);
	CHECK(!ibv_create_ah(asker->pd, &path));
	check_refusal(asker->pd->context, ETIMEDOUT, "create_ah", words);
	return NULL;
}

/*
 * The suite gives the card 192.0.2.1/24 on d0, where only 192.0.2.2 has a neighbour entry. So many
 * threads wait at once that some share the slot of their call context.
 */
CASE(neighbour, each_silent_one_is_named_to_its_thread)
{
	struct ibv_pd *pd = new_pd();
	struct asker askers[ASKERS];

	for (unsigned int i = 0; i < ASKERS; i++) {
		askers[i] = (struct asker){ .pd = pd, .host = 100 + i };
		OK(pthread_create(&askers[i].thread, NULL, ask_silent_host, &askers[i]));
	}
	for (unsigned int i = 0; i < ASKERS; i++)
		OK(pthread_join(askers[i].thread, NULL));
}

CASE(neighbour, is_needed_for_rtr)
{
	struct end *a = pair_in_reset(SHAPE());
	int mask = required_mask(RC, IBV_QPS_RTR);

	bring_up(a, IBV_QPS_INIT);
	a->attr.ah_attr = path_to_host(77);
	EQUAL(try_move(a, IBV_QPS_RTR, mask), ETIMEDOUT);
	EQUAL(query(a).qp_state, IBV_QPS_INIT);

	a->attr.ah_attr = path_to_host(2);
	a->attr.ah_attr.grh.sgid_index = 1;
	errno = try_move(a, IBV_QPS_RTR, mask);
	check_refusal(a->context, EINVAL, "modify_qp", "one is IPv4, the other IPv6");

	a->attr.ah_attr = path_to_host(2);
	OWN(AH, ibv_create_ah(a->pd, &a->attr.ah_attr));
	a->attr.ah_attr = path_to_host(1);
	OK(try_move(a, IBV_QPS_RTR, mask));
	EQUAL(query(a).ah_attr.grh.hop_limit, read_number("/proc/sys/net/ipv4/ip_default_ttl"));
}

static uint64_t pool(const char *name, const char *file)
{
	return read_number(DEVICE_DIR "resources/%s/%s", options.near.device, name, file);
}

/* The suite loads this card with few CQs. */
CASE_APART(pool, runs_out_at_its_limit)
{
	struct ibv_context *context = site_open(&options.near);
	uint64_t limit = pool("cq", "limit"), refused = pool("cq", "refused");

	need(limit < 1000, "small-pool");
	for (uint64_t used = pool("cq", "used"); used < limit; used++)
		OWN(CQ, ibv_create_cq(context, 1, NULL, NULL, 0));
	CHECK(!ibv_create_cq(context, 1, NULL, NULL, 0));
	check_refusal(context, ENOMEM, "create_cq", "raise ib_mthca.num_cq");
	EQUAL(pool("cq", "used"), limit);
	EQUAL(pool("cq", "peak"), limit);
	EQUAL(pool("cq", "refused"), refused + 1);

	OK(ioctl(context->cmd_fd, SOFTHCA_IOCTL_SET_PROBING, 1));
	CHECK(!ibv_create_cq(context, 1, NULL, NULL, 0));
	check_refusal(context, ENOMEM, "create_cq", "pool cq is exhausted");
	EQUAL(pool("cq", "refused"), refused + 1);
}

/* The suite has made the cgroup, with room for one context, its UAR and two more objects. */
CASE_APART(cgroup, limits_contexts_and_objects)
{
	struct ibv_context *context;
	struct ibv_pd *pd;

	write_number(getpid(), CGROUP "cgroup.procs");
	context = site_open(&options.near);
	CHECK(!ibv_open_device(context->device));
	OWN(PD, ibv_alloc_pd(context));
	pd = MADE(ibv_alloc_pd(context));
	CHECK(!ibv_alloc_pd(context));
	check_refusal(context, EAGAIN, "alloc_pd", "hca_object");
	OK(ibv_dealloc_pd(pd));
	OWN(PD, ibv_alloc_pd(context));
}

static void run(const char *command)
{
	char line[256];

	snprintf(line, sizeof(line), command, options.near.device, getpid());
	if (system(line))
		fail("failed: %s", line);
}

/* Enough regions that the list takes several netlink messages. */
CASE_APART(listing, names_every_object_and_its_owner)
{
	struct end *a = pair_open(SHAPE(.type = RC, .srq = true));
	struct ibv_mr *regions[1000 - 2];	/* each end has one already */
	char one[128];

	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		regions[i] = MADE(ibv_reg_mr(a->pd, a->buffer, 1, 0));
	run("test $(rdma resource show mr dev %s | sort -u | grep -c ' pid %d comm') = 1000");
	run("rdma resource show qp link %s/1 | grep -q 'type RC state RTS .* pid %d '");
	run("rdma resource show cq dev %s | grep -q 'users 1 .* pid %d '");
	run("rdma resource show pd dev %s | grep -q 'ctxn .* pid %d '");
	run("rdma resource show srq dev %s | grep -q 'type BASIC lqpn [0-9].* pid %d '");
	run("rdma resource show ctx dev %s | grep -q ' pid %d '");
	snprintf(one, sizeof(one), "rdma resource show qp link %%s/1 lqpn %u | grep -q 'rqpn %u '",
		 a->qp->qp_num, a->peer->qp->qp_num);
	run(one);
	for (size_t i = 0; i < ARRAY_SIZE(regions); i++)
		OK(ibv_dereg_mr(regions[i]));
}
