// SPDX-License-Identifier: GPL-2.0
/*
 * Providers get their rings and doorbell records from posix_memalign() or mmap(). This program's
 * stand in for the C library's, and serve them from an arena that is never given back. So any
 * thread may write to any ring at any time.
 */
#include "fuzz.h"

#include <malloc.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define ARENA_SIZE	(64 << 20)
#define MAX_RING	(128 << 10)
#define BLOCK		64

static uint8_t *arena, snapshot[MAX_RING];
static struct ring rings[ARENA_SIZE / PAGE], latest;
static atomic_uint ring_count;
static size_t arena_used;

void rings_init(void)
{
	arena = mmap(NULL, ARENA_SIZE, PROT_READ | PROT_WRITE,
		     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
	if (arena == MAP_FAILED)
		err(EXIT_FAILURE, "mmap");
}

static void *arena_take(size_t size)
{
	struct ring ring = { arena + arena_used, size };

	if (!arena || !size || size > MAX_RING || arena_used + MAX_RING > ARENA_SIZE)
		return NULL;
	arena_used += roundup(size, PAGE);
	rings[ring_count] = ring;
	ring_count++;
	if (size > latest.size)
		latest = ring;
	return ring.bytes;
}

static bool in_arena(const void *address)
{
	return arena && (uintptr_t)address - (uintptr_t)arena < ARENA_SIZE;
}

int posix_memalign(void **memory, size_t alignment, size_t size)
{
	*memory = (alignment == PAGE ? arena_take(size) : NULL) ?: memalign(alignment, size);
	return *memory ? 0 : ENOMEM;
}

void free(void *memory)
{
	if (!in_arena(memory))
		__libc_free(memory);
}

/* The kernel's own rings are mapped over the arena. A QP's two count as one. */
static void *map_kernel_ring(size_t size, int protection, int fd, off_t offset)
{
	struct ring first = latest;
	uint8_t *at = arena_take(size);

	if (at && first.bytes + first.size == at && first.size + size <= MAX_RING)
		latest = (struct ring){ first.bytes, first.size + size };
	return (void *)syscall(SYS_mmap, at, size, protection, MAP_SHARED | (at ? MAP_FIXED : 0),
			       fd, offset);
}

void *mmap(void *at, size_t size, int protection, int flags, int fd, off_t offset)
{
	if (!at && flags == MAP_SHARED && protection == (PROT_READ | PROT_WRITE))
		return map_kernel_ring(size, protection, fd, offset);
	return (!at && flags & MAP_ANONYMOUS ? arena_take(size) : NULL) ?:
	       (void *)syscall(SYS_mmap, at, size, protection, flags, fd, offset);
}

int munmap(void *memory, size_t size)
{
	return in_arena(memory) ? 0 : syscall(SYS_munmap, memory, size);
}

struct ring rings_latest(void)
{
	struct ring ring = latest;

	latest = (struct ring){};
	return ring;
}

/* A random byte of a word that differs from @other's, if any does. */
static size_t find_difference(struct ring ring, const uint8_t *other)
{
	size_t words = ring.size / 4, found = random_below(words), seen = 0;

	for (size_t i = 0; i < words; i++)
		if (((uint32_t *)ring.bytes)[i] != ((uint32_t *)other)[i] && one_in(++seen))
			found = i;
	return 4 * found + random_below(4);
}

void rings_scribble(void)
{
	static const uint8_t zeros[MAX_RING];
	unsigned int count = ring_count;
	struct ring ring;

	if (!count)
		return;
	/* The first few hold the doorbell records. */
	ring = rings[one_in(3) ? random_below(MIN(count, 4)) :
				 count - 1 - random_below(MIN(count, 16))];
	mutate_at(ring.bytes, ring.size, find_difference(ring, zeros));
}

void ring_snapshot(struct ring ring)
{
	if (ring.size)
		memcpy(snapshot, ring.bytes, ring.size);
}

void ring_damage(struct ring ring)
{
	size_t at;

	if (!ring.size)
		return;
	at = find_difference(ring, snapshot);
	/* A ring full of one entry makes chains that never end. */
	if (one_in(30)) {
		for (size_t to = 0; to + BLOCK <= ring.size; to += BLOCK)
			memmove(ring.bytes + to, ring.bytes + at - at % BLOCK, BLOCK);
		return;
	}
	do
		mutate_at(ring.bytes, ring.size,
			  one_in(4) ? at - at % BLOCK + random_below(BLOCK) : at);
	while (one_in(3));
}
