// SPDX-License-Identifier: GPL-2.0
/*
 * The doorbell's instruction decoder. The assembler supplies the encodings and their lengths.
 * tests/verbs/doorbell_x86.c compares the effects on registers with the CPU's own.
 */
#include <kunit/test.h>

#include "hw/softhca/doorbell/decode_x86.h"
#include "hw/softhca/doorbell/store.h"
#include "seeded.h"

#define ENCODE(...)								\
({										\
	const u8 *at;								\
										\
	asm (".pushsection .rodata\n"						\
	     "1: .byte 3f - 2f\n"						\
	     "2: " __VA_ARGS__ "\n"						\
	     "3: .code64; .popsection\n"					\
	     "lea 1b(%%rip), %0" : "=r" (at));					\
	(struct encoding){ __VA_ARGS__, at + 1, *at };				\
})

struct encoding {
	const char *text;
	const u8 *code;
	u8 length;
};

static const struct pt_regs regs = {
	.ax = 0xa0a1a2a3a4a5a6a7, .cx = 0xc0c1c2c3c4c5c6c7, .dx = 0xd0d1d2d3d4d5d6d7,
	.bx = 0xb0b1b2b3b4b5b6b7, .sp = 4, .bp = 5, .si = 6, .di = 7, .r8 = 8, .r9 = 9, .r10 = 10,
	.r11 = 11, .r12 = 12, .r13 = 13, .r14 = 14, .r15 = 15, .cs = __USER_CS,
};

/* Returns the instruction's length, or 0 if it is refused. */
static unsigned long emulate(const u8 *code, size_t available, struct softhca_store *store)
{
	struct pt_regs copy = regs;

	return softhca_emulate_store(&copy, code, available, PAGE_SIZE, store) ? copy.ip : 0;
}

static void expect_store(struct kunit *test, struct encoding form, u8 size, u64 value)
{
	struct softhca_store store;
	u64 stored = 0;

	KUNIT_ASSERT_EQ_MSG(test, emulate(form.code, form.length, &store), form.length, "%s",
			    form.text);
	KUNIT_ASSERT_EQ_MSG(test, store.size, size, "%s", form.text);
	memcpy(&stored, store.bytes, size);
	KUNIT_EXPECT_EQ_MSG(test, stored, value, "%s", form.text);
	for (u8 cut = 0; cut < form.length; cut++)
		KUNIT_EXPECT_EQ_MSG(test, emulate(form.code, cut, &store), 0, "%u bytes of %s", cut,
				    form.text);
}

static void every_addressing_mode(struct kunit *test)
{
	const struct encoding forms[] = {
		ENCODE("mov %%rax, (%%rdx)"),
		ENCODE("mov %%rax, (%%rsp)"),
		ENCODE("mov %%rax, (%%rbp)"),
		ENCODE("mov %%rax, (%%r12)"),
		ENCODE("mov %%rax, (%%r13)"),
		ENCODE("mov %%rax, -8(%%rdx)"),
		ENCODE("mov %%rax, 0x800(%%rdx)"),
		ENCODE("mov %%rax, (%%rdx, %%rcx)"),
		ENCODE("mov %%rax, 0x20(%%r9, %%r10, 8)"),
		ENCODE("mov %%rax, 0x800(%%rbp, %%rcx, 2)"),
		ENCODE("mov %%rax, 0x800(, %%rcx, 4)"),
		ENCODE("mov %%rax, 0x800(%%rip)"),
		ENCODE("mov %%rax, 0x800(%%edx)"),
		ENCODE("mov %%rax, %%fs:(%%rdx)"),
		ENCODE(".fill 12, 1, 0x2e; mov %%rax, (%%rdx)"),
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(forms); i++)
		expect_store(test, forms[i], 8, regs.ax);
}

static void every_register(struct kunit *test)
{
	const struct encoding forms[] = {
		ENCODE("mov %%rsp, (%%rax)"), ENCODE("mov %%rbp, (%%rax)"),
		ENCODE("mov %%rsi, (%%rax)"), ENCODE("mov %%rdi, (%%rax)"),
		ENCODE("mov %%r8, (%%rax)"), ENCODE("mov %%r9, (%%rax)"),
		ENCODE("mov %%r10, (%%rax)"), ENCODE("mov %%r11, (%%rax)"),
		ENCODE("mov %%r12, (%%rax)"), ENCODE("mov %%r13, (%%rax)"),
		ENCODE("mov %%r14, (%%rax)"), ENCODE("mov %%r15, (%%rax)"),
	};

	expect_store(test, ENCODE("mov %%rcx, (%%rax)"), 8, regs.cx);
	expect_store(test, ENCODE("mov %%rdx, (%%rax)"), 8, regs.dx);
	expect_store(test, ENCODE("mov %%rbx, (%%rax)"), 8, regs.bx);
	for (unsigned int i = 0; i < ARRAY_SIZE(forms); i++)
		expect_store(test, forms[i], 8, 4 + i);
}

static void every_instruction(struct kunit *test)
{
	expect_store(test, ENCODE("mov %%ecx, 0x14(%%rax)"), 4, 0xc4c5c6c7);
	expect_store(test, ENCODE("mov %%r9d, 0x14(%%rax)"), 4, 9);
	expect_store(test, ENCODE("movl $0x11223344, (%%rax)"), 4, 0x11223344);
	expect_store(test, ENCODE("movq $-2, 0x800(%%rax, %%rbx)"), 8, -2ULL);
	expect_store(test, ENCODE("movnti %%rdx, (%%rax)"), 8, regs.dx);
	expect_store(test, ENCODE("movbe %%rdx, (%%rax)"), 8, 0xd7d6d5d4d3d2d1d0);
	expect_store(test, ENCODE("movbe %%edx, (%%rax)"), 4, 0xd7d6d5d4);
	expect_store(test, ENCODE("movbe %%dx, (%%rax)"), 2, 0xd7d6);
	expect_store(test, ENCODE("movdiri %%rdx, (%%rax)"), 8, regs.dx);
	expect_store(test, ENCODE("mov %%dx, (%%rax)"), 2, 0xd6d7);
	expect_store(test, ENCODE("mov %%dh, (%%rax)"), 1, 0xd6);
	expect_store(test, ENCODE("mov %%sil, (%%rax)"), 1, 6);
	expect_store(test, ENCODE("movw $0x8122, (%%rax)"), 2, 0x8122);
	expect_store(test, ENCODE("movb $0x81, (%%rax)"), 1, 0x81);
	/* A REX prefix counts only as the last. */
	expect_store(test, ENCODE(".byte 0x48, 0x2e; mov %%ecx, (%%rax)"), 4, 0xc4c5c6c7);
	expect_store(test, ENCODE("xchg %%r10, (%%rax)"), 8, 10);
	expect_store(test, ENCODE("lock orq $-1, (%%rax)"), 8, U64_MAX);
	expect_store(test, ENCODE("xorl $0x11223344, (%%rax)"), 4, 0x11223344);
	expect_store(test, ENCODE("addb $0x81, (%%rax)"), 1, 0x81);
	expect_store(test, ENCODE("andl $0x11223344, (%%rax)"), 4, 0);
	expect_store(test, ENCODE("and %%rcx, (%%rax)"), 8, 0);
	expect_store(test, ENCODE("lock cmpxchg %%rcx, (%%rdx)"), 0, 0);
	expect_store(test, ENCODE("stosw"), 2, 0xa6a7);
}

static void vector_registers_and_elements(struct kunit *test)
{
	const struct {
		struct encoding form;
		u8 size, reg, offset;
	} rows[] = {
		{ ENCODE("movupd %%xmm12, (%%rax)"), 16, 12 },
		{ ENCODE("movntps %%xmm2, 16(%%rax)"), 16, 2 },
		{ ENCODE("movlpd %%xmm7, (%%rax)"), 8, 7 },
		{ ENCODE("movhpd %%xmm7, (%%rax)"), 8, 7, 8 },
		{ ENCODE("rex.w movd %%xmm3, (%%rax)"), 8, 3 },
		{ ENCODE("pextrb $19, %%xmm5, (%%rax)"), 1, 5, 3 },
		{ ENCODE("pextrw $7, %%xmm5, (%%rax)"), 2, 5, 14 },
		{ ENCODE("extractps $2, %%xmm15, 4(%%rax)"), 4, 15, 8 },
		{ ENCODE("vmovd %%xmm8, (%%rax)"), 4, 8 },
		{ ENCODE("vmovsd %%xmm8, (%%r9)"), 8, 8 },
		{ ENCODE("vpextrq $1, %%xmm4, (%%rax)"), 8, 4, 8 },
		{ ENCODE("vmovaps %%ymm14, (%%r8, %%r9)"), 32, 14 },
		{ ENCODE("vextracti128 $3, %%ymm6, (%%rax)"), 16, 6, 16 },
		{ ENCODE("vmovq %%xmm17, 8(%%rax)"), 8, 17 },
		{ ENCODE("vmovdqu8 %%ymm16, 32(%%rax)"), 32, 16 },
		{ ENCODE("vmovdqa64 %%zmm31, 0x800(%%rax)"), 64, 31 },
		{ ENCODE("vmovntdq %%zmm9, 0x801(%%rax)"), 64, 9 },
		{ ENCODE("vextracti32x4 $3, %%zmm20, (%%rax)"), 16, 20, 48 },
		{ ENCODE("vextractf64x4 $1, %%zmm1, (%%rax)"), 32, 1, 32 },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(rows); i++) {
		struct encoding form = rows[i].form;
		struct softhca_x86_store insn;

		KUNIT_ASSERT_TRUE_MSG(test, softhca_x86_decode(form.code, form.length, true, &insn),
				      "%s", form.text);
		KUNIT_EXPECT_EQ_MSG(test, insn.operation, X86_VECTOR, "%s", form.text);
		KUNIT_EXPECT_EQ_MSG(test, insn.length, form.length, "%s", form.text);
		KUNIT_EXPECT_EQ_MSG(test, insn.size, rows[i].size, "%s", form.text);
		KUNIT_EXPECT_EQ_MSG(test, insn.reg, rows[i].reg, "%s", form.text);
		KUNIT_EXPECT_EQ_MSG(test, insn.reg_offset, rows[i].offset, "%s", form.text);
	}
}

static void addresses_of_vectors(struct kunit *test)
{
	const struct {
		struct encoding form;
		s32 displacement;
		u8 base, index, scale;
	} rows[] = {
		{ ENCODE("movups %%xmm0, (%%rdi)"), 0, 7, X86_NO_REGISTER },
		{ ENCODE("movups %%xmm0, (%%r13)"), 0, 13, X86_NO_REGISTER },
		{ ENCODE("movups %%xmm0, -16(%%rsp)"), -16, 4, X86_NO_REGISTER },
		{ ENCODE("movdqu %%xmm9, 0x800(%%r12, %%r12, 4)"), 0x800, 12, 12, 2 },
		{ ENCODE("vmovdqu %%ymm1, -32(%%rdi, %%rdx)"), -32, 7, 2 },
		{ ENCODE("vmovdqu %%ymm1, 32(%%r8, %%r9, 8)"), 32, 8, 9, 3 },
		{ ENCODE("vmovdqu64 %%ymm17, -32(%%rdi, %%r10)"), -32, 7, 10 },
		{ ENCODE("vmovdqu64 %%ymm17, 33(%%r11)"), 33, 11, X86_NO_REGISTER },
	};
	const struct encoding unknown[] = {
		ENCODE("movups %%xmm0, 16(%%rip)"), ENCODE("movups %%xmm0, 16(, %%rax, 2)"),
		ENCODE("movups %%xmm0, %%fs:(%%rdi)"), ENCODE("movups %%xmm0, (%%edi)"),
		ENCODE("movq %%xmm0, (%%rdi)"), ENCODE("mov %%rax, (%%rdi)"),
	};
	struct softhca_x86_store insn;

	for (unsigned int i = 0; i < ARRAY_SIZE(rows); i++) {
		const struct softhca_x86_address *got = &insn.address;
		struct encoding form = rows[i].form;

		KUNIT_ASSERT_TRUE(test, softhca_x86_decode(form.code, form.length, true, &insn));
		KUNIT_EXPECT_TRUE_MSG(test, got->known && got->base == rows[i].base &&
				      got->displacement == rows[i].displacement &&
				      got->index == rows[i].index && got->scale == rows[i].scale,
				      "%s", form.text);
	}
	for (unsigned int i = 0; i < ARRAY_SIZE(unknown); i++) {
		struct encoding form = unknown[i];

		KUNIT_ASSERT_TRUE(test, softhca_x86_decode(form.code, form.length, true, &insn));
		KUNIT_EXPECT_FALSE_MSG(test, insn.address.known, "%s", form.text);
	}
}

static void expect_refused(struct kunit *test, bool long_mode, struct encoding form)
{
	struct softhca_x86_store insn;

	KUNIT_EXPECT_FALSE_MSG(test, softhca_x86_decode(form.code, form.length, long_mode, &insn),
			       "%s", form.text);
}

static void other_instructions_are_refused(struct kunit *test)
{
	expect_refused(test, true, ENCODE("mov %%rax, %%rdx"));
	expect_refused(test, true, ENCODE("add (%%rdx), %%rax"));
	expect_refused(test, true, ENCODE("movq (%%rdx), %%xmm0"));
	expect_refused(test, true, ENCODE("crc32l (%%rdx), %%eax"));
	expect_refused(test, true, ENCODE("cmpl $1, (%%rdx)"));
	expect_refused(test, true, ENCODE("fildll (%%rdx)"));
	expect_refused(test, true, ENCODE("movsb %%fs:(%%rsi), %%es:(%%rdi)"));
	expect_refused(test, true, ENCODE("vmovdqu8 %%ymm0, (%%rdx)%{%%k1%}"));
	expect_refused(test, true, ENCODE(".fill 13, 1, 0x2e; mov %%rax, (%%rdx)"));
	expect_refused(test, false, ENCODE(".code32; inc %%eax; mov %%eax, (%%edx)"));
	expect_refused(test, false, ENCODE(".code32; mov %%eax, (%%bx)"));
	expect_refused(test, false, ENCODE(".code32; lds (%%eax), %%edx; .byte 0x11, 0"));
}

/* Each buffer ends where its allocation does, so KASAN sees any read past it. */
static void random_bytes_stay_in_bounds(struct kunit *test)
{
	static const u8 leads[] = { 0x0f, 0x62, 0xc4, 0xc5, 0x66, 0x48 };
	u8 *end = kunit_kmalloc(test, 16, GFP_KERNEL) + 16;
	struct rnd_state random = seeded_state();
	unsigned int accepted = 0;

	for (unsigned int i = 0; i < 50000; i++) {
		u32 length = seeded_below(&random, SOFTHCA_INSTRUCTION_MAX + 1);
		struct softhca_x86_store insn;
		u8 *code = end - length;

		prandom_bytes_state(&random, code, length);
		if (length && i % 8 < ARRAY_SIZE(leads))
			code[0] = leads[i % 8];
		if (!softhca_x86_decode(code, length, seeded_below(&random, 2), &insn))
			continue;
		accepted++;
		KUNIT_ASSERT_LE(test, insn.length, length);
		KUNIT_ASSERT_TRUE(test, is_power_of_2(insn.size));
		if (insn.operation == X86_VECTOR) {
			KUNIT_ASSERT_LT(test, insn.reg, 32);
			KUNIT_ASSERT_LE(test, insn.reg_offset + insn.size, SOFTHCA_STORE_MAX);
		} else {
			KUNIT_ASSERT_LT(test, insn.reg, 16);
			KUNIT_ASSERT_LE(test, insn.size, insn.operation == X86_CMPXCHG8B ? 16 : 8);
		}
	}
	KUNIT_EXPECT_GT(test, accepted, 0);
}

static struct kunit_case store_cases[] = {
	KUNIT_CASE(every_addressing_mode),
	KUNIT_CASE(every_register),
	KUNIT_CASE(every_instruction),
	KUNIT_CASE(vector_registers_and_elements),
	KUNIT_CASE(addresses_of_vectors),
	KUNIT_CASE(other_instructions_are_refused),
	KUNIT_CASE(random_bytes_stay_in_bounds),
	{}
};

static struct kunit_suite store_suite = { .name = "store", .test_cases = store_cases };
kunit_test_suite(store_suite);

MODULE_DESCRIPTION("Tests of the doorbell's instruction decoder");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
