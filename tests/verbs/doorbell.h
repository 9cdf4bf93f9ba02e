/* SPDX-License-Identifier: GPL-2.0 */
/* Between doorbell.c and each architecture's forms of a store. */
#ifndef VERBS_DOORBELL_H
#define VERBS_DOORBELL_H

#include "fixture.h"

#include <signal.h>

#define WIDEST		64

/* Code that copies @size bytes to a doorbell. */
struct form {
	const char *text;
	uint32_t size;
	bool aligned;
	uintptr_t entry;
	uint16_t segment;	/* on x86 */
};

/* What a form leaves in the registers that it may use, with its target's address taken out */
struct registers {
	uint64_t values[8];
};

#define WITH_FORMS(check, ...) do {			\
	const struct form forms[] = { __VA_ARGS__ };	\
							\
	check(forms, ARRAY_SIZE(forms));		\
} while (0)

#define RING_BY(...)		WITH_FORMS(ring_by_each, __VA_ARGS__)
#define IN_ONE_TRAP(...)	WITH_FORMS(ring_in_one_trap_by_each, __VA_ARGS__)
/* These forms begin with a breakpoint and end with an illegal instruction. */
#define STEP_THROUGH(...)	WITH_FORMS(step_through_each, __VA_ARGS__)
/* These are given the last 8 bytes of the page. */
#define REFUSED(...)		WITH_FORMS(expect_refusal_of_each, __VA_ARGS__)

void ring_by_each(const struct form *forms, size_t count);
void ring_in_one_trap_by_each(const struct form *forms, size_t count);
void step_through_each(const struct form *forms, size_t count);
void expect_refusal_of_each(const struct form *forms, size_t count);

/* The architecture's */
extern const int reachable_mapping;	/* mmap()'s flag for a page that every form can reach */
struct registers run_form(const struct form *form, void *to, const void *from);
/* Where a traced child has stopped. It can go on from there, also after a breakpoint. */
uint64_t stopped_at(pid_t child, const siginfo_t *info);
/* Whether only an emulator would have stopped it there. */
bool is_emulators_stop(pid_t child);

#endif /* VERBS_DOORBELL_H */
