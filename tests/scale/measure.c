// SPDX-License-Identifier: GPL-2.0
/* What "make bench" cannot take from perftest. Each figure is a line "figure NAME VALUE". */
#include "verbs/fixture.h"

#include <sched.h>
#include <sys/mman.h>
#include <time.h>

#define FEW_QPS		6000
#define MANY_QPS	60000
#define MANY_MRS	100000
#define WAITING_SENDS	5000
#define FAILED_QPS	10000
#define GROUPS		100000
#define LARGE_REGION	(1024 * MIB)
#define BATCH		64
#define RUN_US		SEC

struct race {
	unsigned int runners, ready, started;
	uint64_t messages;
};

static int real_output;

/* The runner shows a case's own output only if it fails. */
__attribute__((constructor)) static void keep_output(void)
{
	real_output = dup(STDOUT_FILENO);
}

static void report(const char *name, double value)
{
	dprintf(real_output, "figure %s %.3f\n", name, value);
}

static void write_for_a_while(void *shared)
{
	struct end *a = pair_open(SHAPE(.depth = BATCH));
	struct race *race = shared;
	struct ibv_wc done[BATCH];
	struct ibv_send_wr *bad;
	struct request request;
	uint64_t messages = 0;
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(__atomic_fetch_add(&race->started, 1, __ATOMIC_RELAXED), &cpus);
	OK(sched_setaffinity(0, sizeof(cpus), &cpus));
	prepare(&request, a, WRITE, 0, 64);
	__atomic_add_fetch(&race->ready, 1, __ATOMIC_RELAXED);
	while (__atomic_load_n(&race->ready, __ATOMIC_RELAXED) < race->runners)
		sched_yield();

	for (uint64_t end = now_us() + RUN_US; now_us() < end; messages += BATCH) {
		for (int i = 0; i < BATCH; i++)
			OK(ibv_post_send(a->qp, &request.wr, &bad));
		for (int got = 0; got < BATCH;)
			got += ibv_poll_cq(a->send_cq, BATCH - got, done + got);
		EQUAL(done[BATCH - 1].status, IBV_WC_SUCCESS);
	}
	expect_copy(a->peer, 0, a, 0, 64);
	__atomic_add_fetch(&race->messages, messages, __ATOMIC_RELAXED);
}

/* Millions of messages a second, of so many processes together. */
static double race_pairs(unsigned int runners)
{
	struct race *race = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS,
				 -1, 0);
	pid_t children[2];

	CHECK(race != MAP_FAILED);
	race->runners = runners;
	for (unsigned int i = 0; i < runners; i++)
		children[i] = spawn(write_for_a_while, race);
	for (unsigned int i = 0; i < runners; i++)
		join(children[i]);
	return (double)race->messages / RUN_US;
}

CASE(measure, pairs)
{
	double one = race_pairs(1);

	report("one_pair", one);
	report("two_pairs", race_pairs(2) / one);
}

/* Of pages that are there already. */
CASE(measure, registration)
{
	struct ibv_context *context = OWN(CONTEXT, site_open(&options.near));
	struct ibv_pd *pd = OWN(PD, ibv_alloc_pd(context));
	void *bytes = mmap(NULL, LARGE_REGION, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	uint64_t start = now_us();

	OWN(MR, ibv_reg_mr(pd, bytes, LARGE_REGION, IBV_ACCESS_LOCAL_WRITE));
	report("registration", (double)(now_us() - start) / MSEC);
}

/* Rings are the process's own pages, so they are not in this. */
static uint64_t kernel_bytes(void)
{
	FILE *file = MADE(fopen("/proc/meminfo", "r"));
	uint64_t sum = 0, kib;
	char line[128];

	while (fgets(line, sizeof(line), file))
		if (sscanf(line, "SUnreclaim: %" SCNu64, &kib) == 1 ||
		    sscanf(line, "SReclaimable: %" SCNu64, &kib) == 1 ||
		    sscanf(line, "VmallocUsed: %" SCNu64, &kib) == 1 ||
		    sscanf(line, "Percpu: %" SCNu64, &kib) == 1)
			sum += kib * KIB;
	fclose(file);
	return sum;
}

/* Returns the microseconds that it took. They go with the process. */
static double create_qps(struct end *end, unsigned int count)
{
	uint64_t start = now_us();

	while (count--) {
		struct ibv_qp_init_attr_ex recipe = qp_recipe(end);

		MADE(ibv_create_qp_ex(end->context, &recipe));
	}
	return now_us() - start;
}

static struct end *small_end(void)
{
	return end_open("crowd", &options.near, SHAPE(.depth = 1, .sges = 1));
}

CASE_APART(measure, creation)
{
	struct end *end = small_end();
	uint64_t before = kernel_bytes();
	double few = create_qps(end, FEW_QPS);

	report("create_ratio", 1 + create_qps(end, MANY_QPS - FEW_QPS) / few);
	report("create_qp", few / FEW_QPS);
	report("qp_bytes", (double)(kernel_bytes() - before) / MANY_QPS);
	_exit(EXIT_SUCCESS);
}

static uint64_t clock_ns(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return time.tv_sec * 1000000000ULL + time.tv_nsec;
}

/* The percentage of its CPU that a spinning program gets. */
static double share_of_cpu(void)
{
	uint64_t start = now_us(), used = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	while (now_us() - start < 3 * RUN_US)
		;
	return (clock_ns(CLOCK_THREAD_CPUTIME_ID) - used) / 10.0 / (now_us() - start);
}

/* These two want a guest with one CPU. */
CASE_APART(measure, waiting_sends)
{
	struct end *first = small_end();

	for (unsigned int i = 0; i < WAITING_SENDS; i++) {
		loop_new_qp(first);
		post(first, SEND, 0, 8);
	}
	report("waiting_share", share_of_cpu());
	_exit(EXIT_SUCCESS);
}

CASE_APART(measure, qps_in_error)
{
	struct end *first = small_end();
	double before = share_of_cpu();
	uint64_t start;

	for (unsigned int i = 0; i < FAILED_QPS; i++) {
		loop_new_qp(first);
		move(first, IBV_QPS_ERR);
	}
	sleep(1);
	report("error_cost", before - share_of_cpu());

	start = now_us();
	receive(first, 0, 8);
	expect_receive(first, 0, IBV_WC_WR_FLUSH_ERR);
	report("late_flush", (double)(now_us() - start) / MSEC);
	_exit(EXIT_SUCCESS);
}

static double attach_groups(struct end *end, uint32_t first, uint32_t count)
{
	uint64_t start = now_us();

	for (uint32_t i = first; i < first + count; i++) {
		union ibv_gid gid = { .global = { htobe64(0xff12ULL << 48), htobe64(i) } };

		OK(ibv_attach_mcast(end->qp, &gid, 0xc001));
	}
	return now_us() - start;
}

CASE_APART(measure, groups)
{
	struct end *a = pair_open(SHAPE(.type = UD));
	double first = attach_groups(a, 0, GROUPS / 10);

	attach_groups(a, GROUPS / 10, GROUPS / 10 * 8);
	report("group_ratio", attach_groups(a, GROUPS / 10 * 9, GROUPS / 10) / first);
	_exit(EXIT_SUCCESS);
}

/* Holds a crowd of idle objects until its standard input ends. */
CASE_APART(hold, crowd)
{
	struct end *end = small_end();

	create_qps(end, MANY_QPS);
	for (unsigned int i = 0; i < MANY_MRS; i++)
		MADE(ibv_reg_mr(end->pd, end->buffer, 64, IBV_ACCESS_LOCAL_WRITE));
	dprintf(real_output, "holding\n");
	while (getchar() != EOF)
		;
	_exit(EXIT_SUCCESS);
}
