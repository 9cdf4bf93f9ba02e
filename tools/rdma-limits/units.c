// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "units.h"

struct word number_word(uint64_t number)
{
	struct word word = { "-" };

	if (number != UNKNOWN)
		snprintf(word.text, sizeof(word.text), "%" PRIu64, number);
	return word;
}

/* Rounds down, so that just under 32 GiB never reads as 32 GiB. */
struct word size_word(uint64_t bytes)
{
	static const char *const units[] = { "bytes", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB" };
	struct word word = { "unlimited" };
	unsigned int unit = 0, hundredths;
	uint64_t rest;

	if (bytes == UNKNOWN)
		return word;
	while (bytes >> 10 * unit >= 1024)
		unit++;
	rest = bytes & ((1ULL << 10 * unit) - 1);
	hundredths = rest ? (rest >> 10 * (unit - 1)) * 100 / 1024 : 0;
	if (rest)
		snprintf(word.text, sizeof(word.text), "%u.%02u %s",
			 (unsigned int)(bytes >> 10 * unit), hundredths, units[unit]);
	else
		snprintf(word.text, sizeof(word.text), "%u %s", (unsigned int)(bytes >> 10 * unit),
			 units[unit]);
	return word;
}
