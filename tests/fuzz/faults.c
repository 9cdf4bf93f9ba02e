// SPDX-License-Identifier: GPL-2.0
/*
 * Fails a command's first allocation or user copy, then its second, and so on until it gets
 * through. A command that gets through in spite of a fault cannot be given again, so the next
 * life cycle takes it up from there.
 */
#include "fuzz.h"
#include "runner/fail_nth.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#define MAX_COMMANDS	1024
/* Making a QP allocates more often than this. */
#define FEWEST_FAULTS	8

/* Shared with the processes of the life cycles. Their commands are known by their order. */
static struct sweep {
	bool unfinished;
	struct place {
		unsigned int injected, refused;
		bool finished;
	} places[MAX_COMMANDS];
} *sweep;

long fail_each_in_turn(long call, long fd, long second, long third)
{
	static unsigned int commands;
	struct place *place;

	MUST(commands < MAX_COMMANDS);
	place = &sweep->places[commands++];
	if (place->finished)
		return syscall(call, fd, second, third);
	for (;;) {
		long result;

		fail_nth_arm(command_policy.fail_nth, place->injected + 1);
		result = syscall(call, fd, second, third);
		place->finished = fail_nth_disarm(command_policy.fail_nth) != 0;
		if (place->finished)
			return result;
		place->injected++;
		tally->faults++;
		if (result >= 0) {
			sweep->unfinished = true;
			return result;
		}
		place->refused++;
	}
}

void sweep_faults(void (*cycle)(void))
{
	unsigned int most = 0;

	sweep = mmap(NULL, sizeof(*sweep), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1,
		     0);
	MUST(sweep != MAP_FAILED);
	do {
		sweep->unfinished = false;
		cycle();
		tally->operations++;
	} while (sweep->unfinished);

	for (size_t i = 0; i < MAX_COMMANDS; i++)
		most = MAX(most, sweep->places[i].refused);
	if (most < FEWEST_FAULTS)
		errx(EXIT_FAILURE, "no command met more than %u faults", most);
	munmap(sweep, sizeof(*sweep));
}
