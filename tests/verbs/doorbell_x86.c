// SPDX-License-Identifier: GPL-2.0
/*
 * x86's forms copy from (%rsi) to (%rdi), and start with %rax to %rdx at 0.
 * 32-bit code reaches only the first 4 GiB. The program is linked there, and moves the pages there.
 */
#include "doorbell.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#define STATUS_FLAGS	0x8d5
#define REP_PREFIX	0xf3
#define CODE_32		0x23	/* Linux's code segments */
#define CODE_64		0x33

struct __attribute__((__packed__)) far_pointer {
	uint32_t ip;
	uint16_t cs;
};

/* Where a form jumps when it is done. QEMU 7.2 takes a far call's stack for the kernel's. */
struct far_pointer form_exit = { .cs = CODE_64 };

#define FORM(bits, size, aligned, text) ({					\
	uint32_t ip;								\
										\
	asm(".pushsection .text.forms, \"ax\"; .code" #bits "\n"		\
	    "8: " text "; ljmpl *form_exit\n"				\
	    ".code64; .popsection; mov $8b, %%eax" : "=a" (ip));		\
	(struct form){ text, size, aligned, ip, CODE_##bits };		\
})

#define FORM_32(size, text)	FORM(32, size, false, text)
#define FORM_64(size, text)	FORM(64, size, false, text)
#define ALIGNED(size, text)	FORM(64, size, true, text)

const int reachable_mapping = MAP_32BIT;

struct registers run_form(const struct form *form, void *to, const void *from)
{
	static uint64_t stack[16];
	uint16_t x87_status;
	struct {
		uint64_t ax, bx, cx, dx, si, di;
	} r = { .si = (uintptr_t)from, .di = (uintptr_t)to };
	struct far_pointer far = { form->entry, form->segment };

	/* Out of the reach of 32-bit code */
	register uint64_t *other_stack asm("r12") = stack + ARRAY_SIZE(stack);
	register const void *entry asm("r13") = &far;
	register uint64_t flags asm("r14");

	asm volatile("mov %%ss, %%eax; mov %%eax, %%ds; mov %%eax, %%es\n"
		     "fninit; xchg %%rsp, %[stack]; xor %%eax, %%eax; cmp $1, %%eax\n"
		     "movl $1f, form_exit; ljmpl *(%[entry])\n"
		     "1: pushf; pop %[flags]; cld; xchg %%rsp, %[stack]\n"
		     "fnstsw %[x87]; fninit"
		     : "+a" (r.ax), "+b" (r.bx), "+c" (r.cx), "+d" (r.dx), "+S" (r.si), "+D" (r.di),
		       [stack] "+r" (other_stack), [flags] "=&r" (flags), [x87] "=m" (x87_status)
		     : [entry] "r" (entry)
		     : "r9", "xmm0", "xmm1", "xmm9", "memory");
	return (struct registers){ { r.ax, r.bx, r.cx, r.dx, r.si, r.di - (uintptr_t)to,
				     flags & STATUS_FLAGS, x87_status } };
}

uint64_t stopped_at(pid_t child, const siginfo_t *info)
{
	struct user_regs_struct regs;

	OK(ptrace(PTRACE_GETREGS, child, NULL, &regs));
	return regs.rip;
}

/* QEMU 10 returns to a string instruction once more after its last element. */
bool is_emulators_stop(pid_t child)
{
	struct user_regs_struct regs;

	OK(ptrace(PTRACE_GETREGS, child, NULL, &regs));
	return *(const uint8_t *)regs.rip == REP_PREFIX && !regs.rcx;
}

CASE_APART(doorbell, in_parts)
{
	RING_BY(FORM_64(4, "mov (%%rsi), %%eax; mov %%eax, (%%rdi)"),
		FORM_64(2, "mov (%%rsi), %%ax; mov %%ax, (%%rdi)"),
		FORM_64(1, "mov (%%rsi), %%bh; mov %%bh, (%%rdi)"),
		FORM_64(1, "mov (%%rsi), %%ch; xchg %%ch, (%%rdi)"),
		FORM_64(4, "mov $-1, %%rdx; mov (%%rsi), %%edx; xchg %%edx, (%%rdi)"),
		FORM_64(2, "movbe (%%rsi), %%dx; movbe %%dx, (%%rdi)"),
		FORM_64(4, "movd (%%rsi), %%xmm1; movd %%xmm1, (%%rdi)"),
		FORM_64(4, "movss (%%rsi), %%xmm9; movss %%xmm9, (%%rdi)"),
		FORM_64(4, "pinsrd $3, (%%rsi), %%xmm1; pextrd $3, %%xmm1, (%%rdi)"),
		FORM_64(4, "movd (%%rsi), %%mm3; movd %%mm3, (%%rdi); emms"),
		FORM_64(4, "lodsl; stosl"),
		FORM_32(4, "mov (%%esi), %%eax; mov %%eax, (%%edi)"),
		FORM_32(4, "movsl"));
}

CASE_APART(doorbell, from_general_registers)
{
	RING_BY(FORM_64(8, "mov (%%rsi), %%r9; .byte 0x2e, 0x2e, 0x3e; mov %%r9, (%%rdi)"),
		FORM_64(8, "mov (%%rsi), %%rax; mov %%rax, (%%edi)"),
		FORM_64(8, "mov (%%rsi), %%rax; mov %%rax, %%gs:(%%rdi)"),
		FORM_64(8, "mov (%%rsi), %%rax; movnti %%rax, (%%rdi)"),
		FORM_64(8, "mov (%%rsi), %%rdx; xchg %%rdx, (%%rdi)"),
		FORM_64(8, "mov (%%rsi), %%rdx; lock or %%rdx, (%%rdi)"),
		FORM_64(8, "mov (%%rsi), %%rdx; add %%rdx, (%%rdi)"),
		FORM_64(8, "mov (%%rsi), %%rdx; lock xadd %%rdx, (%%rdi)"),
		FORM_64(8, "mov (%%rsi), %%rdx; inc %%eax; 1: lock cmpxchg %%rdx, (%%rdi); jnz 1b"),
		FORM_64(8, "andq $0, (%%rdi); pushf; pop %%rbx; and $0xc5, %%ebx; movsq"),
		ALIGNED(16, "mov (%%rsi), %%rbx; mov 8(%%rsi), %%rcx; lock cmpxchg16b (%%rdi)"));
}

CASE_APART(doorbell, from_strings)
{
	RING_BY(FORM_64(8, "mov $8, %%ecx; rep movsb"),
		FORM_64(8, "mov $2, %%ecx; addr32 rep movsl"),
		FORM_64(64, "mov $64, %%ecx; rep movsb"),
		FORM_64(32, "lea 24(%%rsi), %%rsi; lea 24(%%rdi), %%rdi; mov $4, %%ecx\n"
			    "std; rep movsq"),
		FORM_64(8, "mov (%%rsi), %%rax; inc %%ecx; rep stosq"));
}

CASE_APART(doorbell, from_sse_and_mmx)
{
	RING_BY(FORM_64(8, "movq (%%rsi), %%xmm0; movq %%xmm0, (%%rdi)"),
		FORM_64(8, "movsd (%%rsi), %%xmm9; movsd %%xmm9, (%%rdi)"),
		FORM_64(8, "movhps (%%rsi), %%xmm1; movhps %%xmm1, (%%rdi)"),
		FORM_64(8, "pinsrq $1, (%%rsi), %%xmm1; pextrq $1, %%xmm1, (%%rdi)"),
		FORM_64(16, "movups (%%rsi), %%xmm9; movups %%xmm9, (%%rdi)"),
		FORM_64(16, "movdqu (%%rsi), %%xmm1; movdqu %%xmm1, (%%rdi)"),
		ALIGNED(16, "movaps (%%rsi), %%xmm0; movaps %%xmm0, (%%rdi)"),
		ALIGNED(16, "movdqa (%%rsi), %%xmm0; movntdq %%xmm0, (%%rdi)"),
		FORM_64(8, "movq (%%rsi), %%mm5; movq %%mm5, (%%rdi); emms"),
		FORM_64(8, "movq (%%rsi), %%mm0; movntq %%mm0, (%%rdi); emms"));
}

CASE_APART(doorbell, from_avx)
{
	need(__builtin_cpu_supports("avx"), "AVX");
	RING_BY(FORM_64(8, "vmovq (%%rsi), %%xmm9; vmovq %%xmm9, (%%rdi)"),
		FORM_64(32, "vmovdqu (%%rsi), %%ymm9; vmovdqu %%ymm9, (%%rdi); vzeroupper"),
		ALIGNED(32, "vmovdqa (%%rsi), %%ymm1; vmovntdq %%ymm1, (%%rdi); vzeroupper"),
		FORM_64(16, "vinsertf128 $1, (%%rsi), %%ymm0, %%ymm1\n"
			    "vextractf128 $1, %%ymm1, (%%rdi); vzeroupper"),
		FORM_32(32, "vmovups (%%esi), %%ymm1; vmovups %%ymm1, (%%edi); vzeroupper"));
}

CASE_APART(doorbell, from_avx512)
{
	need(__builtin_cpu_supports("avx512vl"), "AVX-512");
	RING_BY(FORM_64(64, "vmovdqu64 (%%rsi), %%zmm9; vmovdqu64 %%zmm9, (%%rdi); vzeroupper"),
		FORM_64(64, "vmovups (%%rsi), %%zmm25; vmovups %%zmm25, (%%rdi)"),
		FORM_64(32, "vmovdqu64 (%%rsi), %%ymm16; vmovdqu64 %%ymm16, (%%rdi)"));
}

#define TWO_VECTORS	"vmovdqu (%%rsi), %%ymm0; vmovdqu 32(%%rsi), %%ymm1\n"

CASE_APART(doorbell, adjacent_vectors_take_one_trap)
{
	need(__builtin_cpu_supports("avx"), "AVX");
	IN_ONE_TRAP(FORM_64(64, TWO_VECTORS "mov $64, %%edx; vmovdqu %%ymm0, (%%rdi)\n"
				"vmovdqu %%ymm1, -32(%%rdi, %%rdx); vzeroupper"),
		    FORM_64(64, TWO_VECTORS "lea -4096(%%rdi), %%r9; vmovups %%ymm0, (%%rdi)\n"
				"vmovups %%ymm1, 4128(%%r9); vzeroupper"),
		    FORM_64(32, "movups (%%rsi), %%xmm9; movups 16(%%rsi), %%xmm1; mov $2, %%r9d\n"
				"movups %%xmm9, (%%rdi); movups %%xmm1, (%%rdi, %%r9, 8)"));
}

/* The last form's second store goes to memory, from where it is read back. */
CASE_APART(doorbell, adjacent_stores_to_other_places)
{
	need(__builtin_cpu_supports("avx"), "AVX");
	RING_BY(FORM_64(64, TWO_VECTORS "vmovdqu %%ymm1, 32(%%rdi); vmovdqu %%ymm0, (%%rdi)\n"
			    "vzeroupper"),
		FORM_64(16, "movups (%%rsi), %%xmm0; pcmpeqd %%xmm1, %%xmm1; sub $32, %%rsp\n"
			    "movq $0, 16(%%rsp); movups %%xmm0, (%%rdi); movups %%xmm1, 16(%%rsp)\n"
			    "mov 16(%%rsp), %%rax; add $32, %%rsp"));
}

CASE_APART(doorbell, from_32_bit_code)
{
	RING_BY(FORM_32(8, "movlps (%%esi), %%xmm0; movlps %%xmm0, (%%edi)"),
		FORM_32(8, "fld1; fildll (%%esi); fistpll (%%edi); push %%eax\n"
			   "fistpl (%%esp); pop %%eax"),
		/* Without the popf, QEMU 7.2's own cmpxchg8b loses the carry. */
		FORM_32(8, "mov (%%esi), %%ebx; mov 4(%%esi), %%ecx; inc %%edx; pushf; popf\n"
			   "1: lock cmpxchg8b (%%edi); jnz 1b"),
		FORM_32(8, "mov $2, %%ecx; rep movsl"));
}

CASE_APART(doorbell, a_debugger_steps_over_it)
{
	STEP_THROUGH(FORM_64(8, "int3; mov (%%rsi), %%eax; mov %%eax, (%%rdi)\n"
				"mov 4(%%rsi), %%eax; mov %%eax, 4(%%rdi); ud2"),
		     FORM_64(8, "int3; mov $2, %%ecx; rep movsl; nop; ud2"));
}

CASE_APART(doorbell, a_debugger_stops_between_vectors)
{
	STEP_THROUGH(FORM_64(32, "int3; movups (%%rsi), %%xmm0; movups 16(%%rsi), %%xmm1\n"
				 "movups %%xmm0, (%%rdi); movups %%xmm1, 16(%%rdi); ud2"));
}

CASE_APART(doorbell, what_is_refused_is_logged)
{
	REFUSED(FORM_64(4, "mov (%%rdi), %%eax"),
		FORM_64(8, "mov %%rax, 4(%%rdi)"),
		FORM_64(8, "fldpi; fistpll (%%rdi)"),
		FORM_64(8, "incq (%%rdi)"));
}
