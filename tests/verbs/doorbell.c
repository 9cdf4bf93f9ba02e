// SPDX-License-Identifier: GPL-2.0
/*
 * Whichever instruction stores a doorbell, it rings, and the thread goes on as after a store to
 * memory. The provider's store is caught in a decoy page, and made again in another form.
 *
 * 32-bit code reaches only the first 4 GiB. The program is linked there, and moves the pages there.
 */
#include "fixture.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/user.h>

#define LENGTH		64
#define WIDEST		64
#define STATUS_FLAGS	0x8d5
#define CODE_32		0x23	/* Linux's code segments */
#define CODE_64		0x33

struct __attribute__((__packed__)) far_pointer {
	uint32_t ip;
	uint16_t cs;
};

/* Where a form jumps when it is done. QEMU 7.2 takes a far call's stack for the kernel's. */
struct far_pointer form_exit = { .cs = CODE_64 };

/* Code that copies @size bytes from (%rsi) to (%rdi), and starts with %rax to %rdx at 0. */
struct form {
	const char *text;
	struct far_pointer entry;
	uint32_t size;
	bool aligned;
};

#define FORM(bits, size, aligned, text) ({					\
	uint32_t ip;								\
										\
	asm(".pushsection .text.forms, \"ax\"; .code" #bits "\n"		\
	    "8: " text "; ljmpl *form_exit\n"				\
	    ".code64; .popsection; mov $8b, %%eax" : "=a" (ip));		\
	(struct form){ text, { ip, CODE_##bits }, size, aligned };		\
})

#define FORM_32(size, text)	FORM(32, size, false, text)
#define FORM_64(size, text)	FORM(64, size, false, text)
#define ALIGNED(size, text)	FORM(64, size, true, text)

struct registers {
	uint64_t ax, bx, cx, dx, si, di, flags, x87_status;
};

/* The provider's doorbell for one write, which the card has not seen. */
struct held {
	uint8_t *word;		/* in the real page */
	uint64_t value;
};

static struct doorbells decoys, real;

static struct registers run(const struct form *form, void *to, const void *from)
{
	static uint64_t stack[16];
	uint16_t x87_status;
	struct registers r = { .si = (uintptr_t)from, .di = (uintptr_t)to };

	/* Out of the reach of 32-bit code */
	register uint64_t *other_stack asm("r12") = stack + ARRAY_SIZE(stack);
	register const void *entry asm("r13") = &form->entry;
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
	r.flags = flags & STATUS_FLAGS;
	r.x87_status = x87_status;
	r.di -= (uintptr_t)to;
	return r;
}

static void *low_page(void)
{
	void *page = mmap(NULL, PAGE, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_32BIT, -1, 0);

	CHECK(page != MAP_FAILED);
	return page;
}

static void move_page(void *from, void *to)
{
	CHECK(mremap(from, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, to) == to);
}

static struct end *pair_with_decoys(void)
{
	struct end *a = pair_open(SHAPE());

	need(is_softhca(a->site), "softhca");
	decoys = find_doorbells();
	for (unsigned int i = 0; i < decoys.count; i++) {
		real.pages[i] = low_page();
		move_page(decoys.pages[i], real.pages[i]);
		move_page(low_page(), decoys.pages[i]);
	}
	return a;
}

static bool take_from_decoys(struct held *held)
{
	for (unsigned int i = 0; i < decoys.count; i++) {
		uint64_t *words = decoys.pages[i];

		for (size_t at = 0; at < PAGE / sizeof(*words); at++) {
			if (!words[at])
				continue;
			*held = (struct held){ real.pages[i] + at * sizeof(*words), words[at] };
			words[at] = 0;
			return true;
		}
	}
	return false;
}

/* mlx4's register is the upper half of a word. */
static uint32_t register_size(const struct held *held)
{
	return (uint32_t)held->value ? 8 : 4;
}

static struct held hold_write(struct end *a)
{
	struct held held;

	/* mthca also tells its card what it has polled. */
	while (take_from_decoys(&held))
		*(volatile uint64_t *)held.word = held.value;
	refill(a, 0, LENGTH);
	post(a, WRITE, 0, LENGTH);
	CHECK(take_from_decoys(&held));
	check_idle(a);
	return held;
}

static void expect_write(struct end *a)
{
	expect_send(a, 0, IBV_WC_SUCCESS);
	expect_copy(a->peer, 0, a, 0, LENGTH);
}

/* Runs the form on memory and then on the doorbell page, and wants the same registers of both. */
static void store(const struct form *form, uint8_t *to, const uint8_t *from)
{
	static _Alignas(WIDEST) uint8_t memory[WIDEST];
	struct registers wanted, got;

	memset(memory, 0, sizeof(memory));
	wanted = run(form, memory, from);
	OK(memcmp(memory, from, form->size));
	got = run(form, to, from);
	EQUAL(got.ax, wanted.ax);
	EQUAL(got.bx, wanted.bx);
	EQUAL(got.cx, wanted.cx);
	EQUAL(got.dx, wanted.dx);
	EQUAL(got.si, wanted.si);
	EQUAL(got.di, wanted.di);
	EQUAL(got.flags, wanted.flags);
	EQUAL(got.x87_status, wanted.x87_status);
}

/* A narrow form takes several stores. A wide one has the doorbell at each place that it can. */
static void ring_by(struct end *a, const struct form *form)
{
	static _Alignas(WIDEST) uint8_t source[WIDEST];
	struct held held = hold_write(a);
	uint32_t size = register_size(&held);

	printf("%s\n", form->text);
	if (form->size <= size) {
		memcpy(source, &held.value, sizeof(held.value));
		for (uint32_t at = sizeof(held.value) - size; at < 8; at += form->size)
			store(form, held.word + at, source + at);
		expect_write(a);
		return;
	}

	need(size == 8, "64-bit-doorbells");
	for (uint32_t place = 0; place < form->size; place += 8) {
		uintptr_t offset = (uintptr_t)held.word % PAGE;

		if (place > offset || (form->aligned && (offset - place) % form->size))
			continue;
		if (!held.value)
			held = hold_write(a);
		memset(source, 0, sizeof(source));
		memcpy(source + place, &held.value, sizeof(held.value));
		store(form, held.word - place, source);
		expect_write(a);
		held.value = 0;
	}
	CHECK(!held.value);
}

static void ring_by_each(const struct form *forms, size_t count)
{
	struct end *a = pair_with_decoys();

	for (size_t i = 0; i < count; i++)
		ring_by(a, &forms[i]);
}

#define RING_BY(...) do {				\
	const struct form forms[] = { __VA_ARGS__ };	\
							\
	ring_by_each(forms, ARRAY_SIZE(forms));		\
} while (0)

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

struct step {
	uint64_t ip;
	int64_t si_code;
};

struct journey {
	const struct form *form;
	void *to;
	const void *from;
	struct step steps[10];
};

static void travel(void *arg)
{
	const struct journey *journey = arg;
	sigset_t all;

	/* As in many a library's progress thread */
	sigfillset(&all);
	OK(sigprocmask(SIG_BLOCK, &all, NULL));
	OK(ptrace(PTRACE_TRACEME, 0, NULL, NULL));
	run(journey->form, journey->to, journey->from);
}

static void step_through(struct journey *journey)
{
	pid_t child = spawn(travel, journey);
	struct step *step = journey->steps;
	int signal;

	while ((signal = WSTOPSIG(wait_status(child))) == SIGTRAP) {
		struct user_regs_struct regs;
		siginfo_t info;

		CHECK(step < journey->steps + ARRAY_SIZE(journey->steps));
		OK(ptrace(PTRACE_GETREGS, child, NULL, &regs));
		OK(ptrace(PTRACE_GETSIGINFO, child, NULL, &info));
		*step++ = (struct step){ regs.rip, info.si_code };
		OK(ptrace(PTRACE_SINGLESTEP, child, NULL, NULL));
	}
	EQUAL(signal, SIGILL);
	OK(kill(child, SIGKILL));
	wait_status(child);
}

CASE_APART(doorbell, a_debugger_steps_over_it)
{
	const struct form forms[] = {
		FORM_64(8, "int3; mov (%%rsi), %%eax; mov %%eax, (%%rdi)\n"
			   "mov 4(%%rsi), %%eax; mov %%eax, 4(%%rdi); ud2"),
		FORM_64(8, "int3; mov $2, %%ecx; rep movsl; nop; ud2"),
	};
	struct end *a = pair_with_decoys();

	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		struct held held = hold_write(a);
		uint64_t memory;
		struct journey wanted = { &forms[i], &memory, &held.value, {} };
		struct journey got = { &forms[i], held.word, &held.value, {} };

		step_through(&wanted);
		step_through(&got);
		for (size_t step = 0; step < ARRAY_SIZE(got.steps); step++) {
			EQUAL(got.steps[step].ip, wanted.steps[step].ip);
			EQUAL(got.steps[step].si_code, wanted.steps[step].si_code);
		}
		expect_write(a);
	}
}

static void misuse(void *form)
{
	static _Alignas(WIDEST) uint8_t source[WIDEST];

	run(form, real.pages[0] + PAGE - 8, source);
}

CASE_APART(doorbell, what_is_refused_is_logged)
{
	struct form forms[] = {
		FORM_64(4, "mov (%%rdi), %%eax"),
		FORM_64(8, "mov %%rax, 4(%%rdi)"),
		FORM_64(8, "fldpi; fistpll (%%rdi)"),
		FORM_64(8, "incq (%%rdi)"),
	};
	struct end *a = pair_with_decoys();
	int log = log_open(), zero = open("/dev/zero", O_RDONLY);

	/* The page after it must be there, or the CPU itself refuses what runs over the end. */
	real.pages[1] = mmap(NULL, 2 * PAGE, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	move_page(real.pages[0], real.pages[1]);
	real.pages[0] = real.pages[1];
	for (size_t i = 0; i < ARRAY_SIZE(forms); i++) {
		printf("%s\n", forms[i].text);
		EQUAL(WTERMSIG(wait_status(spawn(misuse, &forms[i]))), SIGBUS);
		CHECK(log_find(log, "softhca: verbs[", (const char *[]){ "offset 0xff", NULL }));
	}
	EQUAL(read(zero, real.pages[0], 8), -1);
	CHECK(log_find(log, "softhca: verbs[", (const char *[]){ "system call", NULL }));
	check_idle(a);
}
