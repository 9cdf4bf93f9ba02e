/* SPDX-License-Identifier: GPL-2.0 */
/* Amounts: arithmetic that cannot wrap, and the forms in which people read and type them. */
#ifndef UNITS_H
#define UNITS_H

#include <inttypes.h>
#include <stdbool.h>
#include <sys/param.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof(*(array)))
/* A figure that is not known, and so also a limit that never binds. */
#define UNKNOWN UINT64_MAX

/* Returned by value, so that several can be the arguments of one printf(). */
struct word {
	char text[32];
};

struct word number_word(uint64_t number);
struct word size_word(uint64_t bytes);
#define number_text(number)	(number_word(number).text)	/* "-" for UNKNOWN */
#define size_text(bytes)	(size_word(bytes).text)		/* "100 KiB" */

static inline uint64_t saturating_add(uint64_t a, uint64_t b)
{
	return __builtin_add_overflow(a, b, &a) ? UINT64_MAX : a;
}

static inline uint64_t saturating_sub(uint64_t a, uint64_t b)
{
	return a > b ? a - b : 0;
}

static inline uint64_t saturating_mul(uint64_t a, uint64_t b)
{
	return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

/* The smallest n for which 2^n is at least @value. */
static inline unsigned int order_of(uint64_t value)
{
	return value > 1 ? 64 - __builtin_clzll(value - 1) : 0;
}

static inline uint64_t round_down_to_power(uint64_t value)
{
	return value ? 1ULL << (63 - __builtin_clzll(value)) : 0;
}

#endif
