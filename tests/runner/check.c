// SPDX-License-Identifier: GPL-2.0
/* Assertions, waiting and random numbers. */
#include "runner.h"

#include <sched.h>
#include <stdarg.h>
#include <time.h>

#define EAGER_ROUNDS	16

static __thread const char *marked_file = "";
static __thread int marked_line;
static __thread uint64_t random_state;

void mark_line(const char *file, int line)
{
	marked_file = file;
	marked_line = line;
}

void fail(const char *fmt, ...)
{
	va_list args;

	printf("%s:%d: ", basename(marked_file), marked_line);
	va_start(args, fmt);
	vprintf(fmt, args);
	va_end(args);
	putchar('\n');
	_exit(EXIT_FAILURE);
}

void check_true(const char *file, int line, const char *text, bool value)
{
	if (value)
		return;
	mark_line(file, line);
	fail("%s is false", text);
}

void check_equal(const char *file, int line, const char *text, int64_t got, int64_t wanted)
{
	if (got == wanted)
		return;
	mark_line(file, line);
	fail("%s is %" PRId64 " (%#" PRIx64 "), not %" PRId64 " (%#" PRIx64 ")", text, got, got,
	     wanted, wanted);
}

void *check_made(const char *file, int line, const char *text, void *object)
{
	if (object)
		return object;
	mark_line(file, line);
	fail("%s failed: %s", text, strerror(errno));
}

uint64_t now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * (uint64_t)SEC + now.tv_nsec / 1000;
}

void keep_waiting(struct wait *wait)
{
	if (wait->rounds++ < EAGER_ROUNDS) {
		sched_yield();
		return;
	}
	wait->since = wait->since ?: now_us();
	if (now_us() - wait->since > options.patience * (uint64_t)SEC)
		fail("waited %u s for %s", options.patience, wait->what);
	usleep(MIN(wait->rounds * 10, 5 * MSEC));
}

void settle(void)
{
	usleep(3 * MSEC + 2 * options.defer_us);
}

void random_seed(uint64_t seed)
{
	random_state = seed;
}

/* SplitMix64 */
uint64_t random_u64(void)
{
	uint64_t x = random_state += 0x9e3779b97f4a7c15;

	x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
	x = (x ^ x >> 27) * 0x94d049bb133111eb;
	return x ^ x >> 31;
}

uint32_t random_below(uint32_t limit)
{
	return random_u64() % limit;
}

uint32_t random_size(uint32_t most)
{
	uint32_t power = BIT(random_below(33 - __builtin_clz(most | 1)));
	uint32_t size;

	/* Packets and pages end at powers of two, so aim a share at their edges. */
	if (random_below(4))
		size = random_below(MIN(power, most + 1));
	else
		size = power - 1 + random_below(3);
	return MIN(size, most);
}

void random_fill(void *bytes, size_t length)
{
	uint64_t word = random_u64(), step = random_u64() | 1;
	uint8_t *next = bytes;

	for (; length >= sizeof(word); length -= sizeof(word), next += sizeof(word), word += step)
		memcpy(next, &word, sizeof(word));
	memcpy(next, &word, length);
}
