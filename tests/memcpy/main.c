// SPDX-License-Identifier: GPL-2.0
/* Print the speed of a 64 KiB memcpy() in MiB/s: the limit for a card made of software. */
#include <stdio.h>
#include <string.h>
#include <time.h>

enum { SIZE = 64 << 10, ROUNDS = 5000 };

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec + time.tv_nsec / 1e9;
}

int main(void)
{
	static _Alignas(4096) char from[SIZE], to[SIZE];
	double start;

	memset(from, 1, SIZE);
	memset(to, 2, SIZE);
	start = now();
	for (int i = 0; i < ROUNDS; i++) {
		memcpy(to, from, SIZE);
		/* Keep the compiler from dropping the copy. */
		asm volatile("" : : "r"(to), "r"(from) : "memory");
	}
	printf("%.0f\n", (double)SIZE * ROUNDS / (1 << 20) / (now() - start));
	return 0;
}
