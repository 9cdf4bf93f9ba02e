// SPDX-License-Identifier: GPL-2.0
/* The small changes that get past a first check and meet the second. */
#include "fuzz.h"

#include <byteswap.h>

static uint64_t dictionary[64];
static unsigned int remembered;

bool one_in(uint32_t n)
{
	return n && !random_below(n);
}

void remember(uint64_t value)
{
	dictionary[remembered++ % ARRAY_SIZE(dictionary)] = value;
}

static uint64_t vary(uint64_t value, unsigned int bits)
{
	uint64_t power = 1ULL << random_below(bits);

	switch (random_below(9)) {
	case 0:
		return value ^ power;
	case 1:
		return value + random_below(9) - 4;
	case 2:
		return one_in(2) ? value + power : value - power;
	case 3:
		return power + random_below(3) - 1;
	case 4:
		return -power;
	case 5:
		return random_below(40);
	case 6:
		return one_in(2) ? 0 : UINT64_MAX;
	case 7:
		return PICK(dictionary);
	default:
		return random_u64();
	}
}

/* Commands are little-endian and rings big-endian, so take the field for either. */
void mutate_at(void *bytes, size_t size, size_t at)
{
	size_t width = 1 << random_below(4);
	unsigned int spare = 64 - 8 * width;
	uint64_t value = 0;

	at -= at % width;
	if (at + width > size)
		return;
	memcpy(&value, bytes + at, width);
	if (one_in(2))
		value = vary(value, 8 * width);
	else
		value = bswap_64(vary(bswap_64(value) >> spare, 8 * width) << spare);
	memcpy(bytes + at, &value, width);
}

void mutate(void *bytes, size_t size)
{
	if (!size)
		return;
	do
		mutate_at(bytes, size, random_below(size));
	while (one_in(3));
}
