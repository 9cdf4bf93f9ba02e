// SPDX-License-Identifier: GPL-2.0
/* A64's forms are functions that copy from [x1] to [x0], and start with x2 to x4 at 0. */
#include "doorbell.h"

#include <elf.h>
#include <sys/ptrace.h>
#include <sys/uio.h>
#include <sys/user.h>

#define FORM(size, text) ({						\
	uintptr_t entry;						\
									\
	asm(".pushsection .text.forms, \"ax\"; .balign 4\n"		\
	    "8: " text "; ret\n"					\
	    ".popsection; adrp %0, 8b; add %0, %0, :lo12:8b" : "=r" (entry));	\
	(struct form){ text, size, false, entry, 0 };			\
})

const int reachable_mapping;

struct registers run_form(const struct form *form, void *to, const void *from)
{
	register uintptr_t x0 asm("x0") = (uintptr_t)to;
	register uintptr_t x1 asm("x1") = (uintptr_t)from;
	register uint64_t x2 asm("x2") = 0;
	register uint64_t x3 asm("x3") = 0;
	register uint64_t x4 asm("x4") = 0;

	asm volatile("blr %5"
		     : "+r" (x0), "+r" (x1), "+r" (x2), "+r" (x3), "+r" (x4)
		     : "r" (form->entry)
		     : "x30", "v0", "v17", "v31", "cc", "memory");
	return (struct registers){ { x0 - (uintptr_t)to, x1, x2, x3, x4 } };
}

uint64_t stopped_at(pid_t child, const siginfo_t *info)
{
	struct user_regs_struct regs;
	struct iovec set = { &regs, sizeof(regs) };

	OK(ptrace(PTRACE_GETREGSET, child, NT_PRSTATUS, &set));
	if (info->si_code == TRAP_BRKPT) {
		regs.pc += 4;
		OK(ptrace(PTRACE_SETREGSET, child, NT_PRSTATUS, &set));
	}
	return regs.pc;
}

bool is_emulators_stop(pid_t child)
{
	return false;
}

CASE_APART(doorbell, in_parts)
{
	RING_BY(FORM(4, "ldr w2, [x1]; str w2, [x0]"),
		FORM(2, "ldrh w2, [x1]; strh w2, [x0], 2"),
		FORM(1, "ldrb w2, [x1]; stlrb w2, [x0]"),
		FORM(4, "ldr s17, [x1]; str s17, [x0]"),
		FORM(1, "ldr b0, [x1]; str b0, [x0, xzr]"));
}

CASE_APART(doorbell, from_general_registers)
{
	RING_BY(FORM(8, "ldr x2, [x1]; str x2, [x0]"),
		FORM(8, "ldr x2, [x1]; sub x3, x0, 2048; str x2, [x3, 2048]; mov x3, 0"),
		FORM(8, "ldr x2, [x1]; add x0, x0, 24; str x2, [x0, -24]!"),
		FORM(8, "ldr x2, [x1]; add x0, x0, 24; mov w3, -3; str x2, [x0, w3, sxtw 3]"),
		FORM(8, "ldr x2, [x1]; stlr x2, [x0]"),
		FORM(8, "ldp w2, w3, [x1]; stp w2, w3, [x0], -8"),
		FORM(16, "ldp x2, x3, [x1]; stnp x2, x3, [x0]"));
}

CASE_APART(doorbell, from_simd_registers)
{
	RING_BY(FORM(8, "ldr d31, [x1]; str d31, [x0]"),
		FORM(8, "ldp s0, s17, [x1]; stp s0, s17, [x0]"),
		FORM(16, "ldr q17, [x1]; str q17, [x0], 16"),
		FORM(16, "ldp d31, d0, [x1]; stp d31, d0, [x0]"),
		FORM(32, "ldp q0, q31, [x1]; stp q0, q31, [x0]"));
}

CASE_APART(doorbell, a_debugger_steps_over_it)
{
	STEP_THROUGH(FORM(8, "brk 0; ldp w2, w3, [x1]; str w2, [x0]; str w3, [x0, 4]; nop; udf 0"));
}

CASE_APART(doorbell, what_is_refused_is_logged)
{
	REFUSED(FORM(4, "ldr w2, [x0]"),
		FORM(16, "stp x2, x3, [x0]"),
		FORM(8, "st1 {v0.8b}, [x0]"));
}
