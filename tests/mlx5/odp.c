// SPDX-License-Identifier: GPL-2.0
/* On-demand paging. The ends' buffers are registered anew, and their pages then taken away. */
#include "mlx5.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

#define PAGED_ACCESS	(FULL_ACCESS | IBV_ACCESS_ON_DEMAND)
#define SIZE		(256 * KIB)
/* The whole pages of a buffer of that size, which does not start on one. */
#define PAGES		(SIZE / PAGE - 1)
#define ANONYMOUS	(MAP_PRIVATE | MAP_ANONYMOUS)

static uint8_t *page_of(const struct end *end, uint32_t number)
{
	return (uint8_t *)roundup((uintptr_t)end->buffer, PAGE) + number * PAGE;
}

static uint32_t offset_of(const struct end *end, uint32_t page)
{
	return page_of(end, page) - end->buffer;
}

static void register_paged(struct end *end, bool implicit)
{
	release(end->mr);
	end->mr = OWN(MR, implicit ? ibv_reg_mr(end->pd, NULL, SIZE_MAX, PAGED_ACCESS) :
				     ibv_reg_mr(end->pd, end->buffer, SIZE, PAGED_ACCESS));
}

static struct end *paged_pair(enum ibv_qp_type type, bool implicit)
{
	struct end *a = pair_in_reset(SHAPE(.type = type, .buffer_size = SIZE));

	register_paged(a, implicit);
	register_paged(a->peer, implicit);
	return a;
}

static void map_at(uint8_t *at, size_t length, int flags, int fd, off_t offset)
{
	CHECK(mmap(at, length, PROT_READ | PROT_WRITE, flags | MAP_FIXED, fd, offset) == at);
}

/* Other pages, with the bytes of the model. A card that kept the old ones would show. */
static void replace(struct end *end, uint32_t first, uint32_t count)
{
	OK(munmap(page_of(end, first), count * PAGE));
	map_at(page_of(end, first), count * PAGE, ANONYMOUS, -1, 0);
	memcpy(page_of(end, first), end->model + offset_of(end, first), count * PAGE);
}

/* The sum over all on-demand regions. */
static uint64_t counter_of(const char *name)
{
	char command[200];
	uint64_t sum = 0, value;
	FILE *output;

	snprintf(command, sizeof(command), "rdma statistic show mr | grep -o '%s [0-9]*'", name);
	output = MADE(popen(command, "r"));
	while (fscanf(output, "%*s %" SCNu64, &value) == 1)
		sum += value;
	OK(pclose(output));
	return sum;
}

/* The seeded case */

/* The first half of each buffer is a file's, which can be mapped anew under a copy. */
struct shaken {
	struct end *end;
	int file;
};

static struct shaken shaken[2];
static pthread_mutex_t mappings = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool done;

static void map_file(struct shaken *side, uint32_t first, uint32_t count)
{
	map_at(page_of(side->end, first), count * PAGE, MAP_SHARED, side->file, first * PAGE);
}

static void *disturb(void *seed)
{
	random_seed((uintptr_t)seed);
	while (!done) {
		struct shaken *side = &shaken[random_below(2)];
		uint32_t first = random_below(PAGES / 2);
		uint32_t count = 1 + random_below(PAGES / 2 - first);

		pthread_mutex_lock(&mappings);
		switch (random_below(4)) {
		case 0:
			map_file(side, first, count);
			break;
		case 1:
			OK(madvise(page_of(side->end, first), count * PAGE, MADV_DONTNEED));
			break;
		default:
			first += random_below(2) * PAGES / 2;
			OK(madvise(page_of(side->end, first), count * PAGE, MADV_PAGEOUT));
		}
		pthread_mutex_unlock(&mappings);
		usleep(500 + random_below(4000));
	}
	return NULL;
}

static const struct mix {
	const char *name;
	enum ibv_qp_type type;
	bool implicit;
	uint32_t rounds;
} mixes[] = {
	{ "rc", RC, false, 60 },
	{ "rc-implicit", RC, true, 30 },
	{ "xrc", XRC, false, 15 },
	{ "dc", DC, false, 15 },
};

static void run_mix(const struct mix *mix)
{
	static const enum ibv_wr_opcode opcodes[] = { SEND, WRITE, WRITE_IMM, READ };
	struct end *a = paged_pair(mix->type, mix->implicit);
	pthread_t thread;

	connect_pair(a);
	for (int i = 0; i < 2; i++) {
		struct end *end = i ? a->peer : a;

		shaken[i] = (struct shaken){ end, memfd_create("paged", 0) };
		EQUAL(write(shaken[i].file, page_of(end, 0), PAGES / 2 * PAGE), PAGES / 2 * PAGE);
		map_file(&shaken[i], 0, PAGES / 2);
	}
	done = false;
	OK(pthread_create(&thread, NULL, disturb, (void *)random_u64()));

	for (uint32_t round = 0; round < mix->rounds * options.scale; round++) {
		uint32_t length = round % 2 ? random_size(SIZE) : random_below(SIZE);
		uint32_t first = PAGES / 2 + random_below(PAGES / 2);

		transfer(a, opcodes[random_below(ARRAY_SIZE(opcodes))],
			 random_below(SIZE - length + 1), length);
		pthread_mutex_lock(&mappings);
		replace(shaken[random_below(2)].end, first, 1 + random_below(PAGES - first));
		pthread_mutex_unlock(&mappings);
	}
	done = true;
	OK(pthread_join(thread, NULL));
	close(shaken[0].file);
	close(shaken[1].file);
}

CASES(odp_shaken, mixes, run_mix)

/* The rest */

CASE(odp, swapped_pages_come_back)
{
	struct end *a = paged_pair(RC, false), *b = a->peer;
	uint32_t offset = offset_of(b, 0);
	uint8_t resident[PAGES];

	connect_pair(a);
	transfer(a, WRITE, offset, PAGES * PAGE);
	OK(madvise(page_of(b, 0), PAGES * PAGE, MADV_PAGEOUT));
	OK(mincore(page_of(b, 0), PAGES * PAGE, resident));
	need(memchr(resident, 0, PAGES), "swap");
	random_fill(a->buffer + offset, PAGES * PAGE);
	post(a, READ, offset, PAGES * PAGE);
	expect_send(a, offset, IBV_WC_SUCCESS);
}

CASE(odp, a_fault_at_the_responder_is_an_rnr_nak)
{
	struct end *a = paged_pair(RC, false), *b = a->peer;
	struct ibv_sge all = sge_at(b, 0, SIZE);

	a->attr.rnr_retry = 0;
	connect_pair(a);
	OK(ibv_advise_mr(b->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, IBV_ADVISE_MR_FLAG_FLUSH, &all,
			 1));
	transfer(a, WRITE, 0, SIZE);
	replace(b, 0, 1);
	post(a, WRITE, offset_of(b, 0), 100);
	expect_send(a, offset_of(b, 0), IBV_WC_RNR_RETRY_EXC_ERR);
}

CASE(odp, an_address_without_memory_fails_the_request)
{
	struct end *a = paged_pair(RC, false), *b = a->peer;

	connect_pair(a);
	transfer(a, WRITE, 0, SIZE);
	OK(munmap(page_of(b, 3), PAGE));
	expect_denied(a, READ, (uintptr_t)page_of(b, 3), 100, b->mr->rkey);
	replace(b, 3, 1);

	OK(mprotect(page_of(b, 3), PAGE, PROT_READ));
	expect_denied(a, WRITE, (uintptr_t)page_of(b, 3), 100, b->mr->rkey);
	replace(b, 3, 1);

	OK(munmap(page_of(a, 3), PAGE));
	post(a, WRITE, offset_of(a, 3), 100);
	expect_send(a, offset_of(a, 3), IBV_WC_LOC_PROT_ERR);
	replace(a, 3, 1);
}

/* After fork() the parent's page is shared, and a write must go to a copy of its own. */
CASE(odp, a_child_keeps_its_copy)
{
	struct end *a = paged_pair(RC, false), *b = a->peer;
	uint32_t offset = offset_of(b, 0);
	int wake[2];
	pid_t child;
	char byte;

	connect_pair(a);
	transfer(a, WRITE, offset, PAGE);
	OK(pipe(wake));
	child = fork();
	if (!child)
		_exit(read(wake[0], &byte, 1) != 1 ||
		      memcmp(page_of(b, 0), b->model + offset, PAGE));
	transfer(a, WRITE, offset, PAGE);
	EQUAL(write(wake[1], "", 1), 1);
	EQUAL(wait_status(child), 0);
	close(wake[0]);
	close(wake[1]);
}

CASE(odp, only_the_listed_operations_fault)
{
	struct end *a = paged_pair(RC, false), *b = a->peer;

	connect_pair(a);
	expect_denied(a, ADD, address_of(b, 0), 8, b->mr->rkey);

	a = pair_open(SHAPE(.type = UD, .buffer_size = SIZE));
	register_paged(a, false);
	transfer(a, SEND, PAGE - 50, 500);
}

CASE(odp, prefetch_and_the_counters)
{
	const int flush = IBV_ADVISE_MR_FLAG_FLUSH;
	struct end *a = pair_open(SHAPE(.buffer_size = SIZE)), *b = a->peer;
	struct ibv_sge sge = sge_at(b, offset_of(b, 0), 4 * PAGE);

	EQUAL(ibv_advise_mr(b->pd, IBV_ADVISE_MR_ADVICE_PREFETCH, flush, &sge, 1), ENOENT);
	sge.lkey = new_mr(b, b->pd, 0, SIZE, IBV_ACCESS_ON_DEMAND)->lkey;
	EQUAL(ibv_advise_mr(b->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, flush, &sge, 1), EPERM);
	register_paged(b, false);
	sge.lkey = b->mr->lkey;
	EQUAL(ibv_advise_mr(OWN(PD, ibv_alloc_pd(b->context)), IBV_ADVISE_MR_ADVICE_PREFETCH, flush,
			    &sge, 1), EPERM);

	OK(ibv_advise_mr(b->pd, IBV_ADVISE_MR_ADVICE_PREFETCH_WRITE, flush, &sge, 1));
	transfer(a, WRITE, offset_of(b, 0), 4 * PAGE);
	transfer(a, WRITE, offset_of(b, 4), 2 * PAGE);
	replace(b, 1, 3);
	EQUAL(counter_of("page_prefetch"), 4);
	EQUAL(counter_of("page_faults"), 2);
	EQUAL(counter_of("page_invalidations"), 3);
}

CASE(odp, a_region_changes_its_kind)
{
	struct end *a = pair_open(SHAPE(.buffer_size = SIZE)), *b = a->peer;

	OK(ibv_rereg_mr(b->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, PAGED_ACCESS));
	replace(b, 0, PAGES);
	transfer(a, WRITE, 0, SIZE);
	OK(ibv_rereg_mr(b->mr, IBV_REREG_MR_CHANGE_ACCESS, NULL, NULL, 0, FULL_ACCESS));
	transfer(a, WRITE, 0, SIZE);
}
