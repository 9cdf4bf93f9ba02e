// SPDX-License-Identifier: GPL-2.0
/* Registering memory. Regions overlap, which costs the card as much and the guest far less. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <time.h>

#include "limits.h"

#define PAGE	4096
#define SAMPLES	1001

void *map_pages(size_t length)
{
	void *start = mmap(NULL, length, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	return must(start == MAP_FAILED ? NULL : start, "memory");
}

static struct ibv_mr *region(struct card *card, void *start, size_t length)
{
	return ibv_reg_mr(card->pd, start, length, IBV_ACCESS_LOCAL_WRITE);
}

int ask_regions(struct card *card)
{
	uint64_t size = setting("size", PAGE), count = setting("count", 1), made = 0;
	char *start = (char *)map_pages(size + PAGE) + setting("offset", 0);
	int error;

	while (made < count && region(card, start, size))
		made++;
	error = errno;
	printf("registered %" PRIu64 "\n", made);
	return made == count ? 0 : say_refusal(error);
}

/* Three pages, of which the last is read-only, or with hole=1 not there. */
int ask_bad_region(struct card *card)
{
	char *start = map_pages(4 * PAGE);

	if (setting("hole", 0))
		munmap(start + 2 * PAGE, PAGE);
	else
		mprotect(start + 2 * PAGE, PAGE, PROT_READ);
	return region(card, start, 3 * PAGE) ? 0 : say_refusal(errno);
}

/* Fills the card with regions of one size, frees every other one, and asks for twice the size. */
int ask_after_fragmenting(struct card *card)
{
	struct ibv_mr **regions = must(calloc(card->attr.max_mr + 1, sizeof(*regions)), "a list");
	uint64_t size = setting("size", PAGE);
	void *start = map_pages(2 * size);
	int made = 0;

	while ((regions[made] = region(card, start, size)))
		made++;
	for (int i = 0; i < made; i += 2)
		ibv_dereg_mr(regions[i]);
	free(regions);
	return region(card, start, 2 * size) ? 0 : say_refusal(errno);
}

static int by_value(const void *a, const void *b)
{
	return (*(const int64_t *)a > *(const int64_t *)b) -
	       (*(const int64_t *)a < *(const int64_t *)b);
}

/* The median nanoseconds that the next region takes to register. */
static int64_t next_region_time(struct card *card, void *start)
{
	int64_t times[SAMPLES];

	for (int i = 0; i < SAMPLES; i++) {
		struct timespec before, after;
		struct ibv_mr *mr;

		clock_gettime(CLOCK_MONOTONIC, &before);
		mr = must(region(card, start, PAGE), "a region");
		clock_gettime(CLOCK_MONOTONIC, &after);
		ibv_dereg_mr(mr);
		times[i] = (after.tv_sec - before.tv_sec) * 1000000000LL + after.tv_nsec -
			   before.tv_nsec;
	}
	qsort(times, SAMPLES, sizeof(*times), by_value);
	return times[SAMPLES / 2];
}

/* The best of a few rounds, since the machine's other work only ever adds time. */
static int64_t best_region_time(struct card *card, void *start)
{
	int64_t best = INT64_MAX;

	for (int round = 0; round < 5; round++) {
		int64_t time = next_region_time(card, start);

		best = time < best ? time : best;
	}
	return best;
}

int time_regions(struct card *card)
{
	uint64_t early = setting("early", 1000), late = setting("late", 131000);
	int64_t early_time = 0, late_time;
	void *start = map_pages(PAGE);

	for (uint64_t number = 1; number < late; number++) {
		if (number == early)
			early_time = best_region_time(card, start);
		must(region(card, start, PAGE), "a region");
	}
	late_time = best_region_time(card, start);
	printf("region %" PRIu64 ": %" PRId64 " ns\n", early, early_time);
	printf("region %" PRIu64 ": %" PRId64 " ns\n", late, late_time);
	printf("percent: %" PRId64 "\n", 100 * late_time / early_time);
	return 0;
}
