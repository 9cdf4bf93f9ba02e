// SPDX-License-Identifier: GPL-2.0
/* The doorbell's instruction decoder. The assembler supplies the encodings and their lengths. */
#include <kunit/test.h>
#include <linux/unaligned.h>

#include "hw/softhca/doorbell/store.h"
#include "seeded.h"

#define ENCODE(...)								\
({										\
	const u8 *at;								\
										\
	asm (".pushsection .rodata\n"						\
	     "1: .byte 3f - 2f\n"						\
	     "2: " __VA_ARGS__ "\n"						\
	     "3: .popsection\n"							\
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
	.r11 = 11, .r12 = 12, .r13 = 13, .r14 = 14, .r15 = 15,
};

static void expect_store(struct kunit *test, struct encoding form, u8 size, u64 value)
{
	struct softhca_store store;
	u64 stored;

	KUNIT_ASSERT_TRUE_MSG(test, softhca_decode_store(form.code, form.length, &regs, &store),
			      "%s", form.text);
	KUNIT_EXPECT_EQ_MSG(test, store.instruction_length, form.length, "%s", form.text);
	KUNIT_EXPECT_EQ_MSG(test, store.size, size, "%s", form.text);
	stored = size == 8 ? get_unaligned_le64(store.bytes) : get_unaligned_le32(store.bytes);
	KUNIT_EXPECT_EQ_MSG(test, stored, value, "%s", form.text);
	for (u8 cut = 0; cut < form.length; cut++)
		KUNIT_EXPECT_FALSE_MSG(test, softhca_decode_store(form.code, cut, &regs, &store),
				       "%u bytes of %s", cut, form.text);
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
}

static void other_instructions_are_refused(struct kunit *test)
{
	const struct encoding forms[] = {
		ENCODE("mov %%al, (%%rdx)"),
		ENCODE("mov %%ax, (%%rdx)"),
		ENCODE("mov %%rax, %%rdx"),
		ENCODE("mov (%%rdx), %%rax"),
		ENCODE("mov %%rax, %%fs:(%%rdx)"),
		ENCODE("add %%rax, (%%rdx)"),
		ENCODE("xchg %%rax, (%%rdx)"),
		ENCODE("lock orq $1, (%%rdx)"),
		ENCODE("rep movsb"),
		ENCODE("movups %%xmm0, (%%rdx)"),
		ENCODE("vmovdqu %%ymm0, (%%rdx)"),
	};
	struct softhca_store store;

	for (unsigned int i = 0; i < ARRAY_SIZE(forms); i++) {
		bool taken = softhca_decode_store(forms[i].code, forms[i].length, &regs, &store);

		KUNIT_EXPECT_FALSE_MSG(test, taken, "%s", forms[i].text);
	}
}

/* Each buffer ends where its allocation does, so KASAN sees any read past it. */
static void random_bytes_stay_in_bounds(struct kunit *test)
{
	u8 *end = kunit_kmalloc(test, 16, GFP_KERNEL) + 16;
	struct rnd_state random = seeded_state();
	unsigned int accepted = 0;

	for (unsigned int i = 0; i < 50000; i++) {
		u32 length = seeded_below(&random, SOFTHCA_INSTRUCTION_MAX + 1);
		struct softhca_store store;

		prandom_bytes_state(&random, end - length, length);
		if (!softhca_decode_store(end - length, length, &regs, &store))
			continue;
		accepted++;
		KUNIT_ASSERT_LE(test, store.instruction_length, length);
		KUNIT_ASSERT_TRUE(test, store.size == 4 || store.size == 8);
	}
	KUNIT_EXPECT_GT(test, accepted, 0);
}

static struct kunit_case store_cases[] = {
	KUNIT_CASE(every_addressing_mode),
	KUNIT_CASE(every_register),
	KUNIT_CASE(every_instruction),
	KUNIT_CASE(other_instructions_are_refused),
	KUNIT_CASE(random_bytes_stay_in_bounds),
	{}
};

static struct kunit_suite store_suite = { .name = "store", .test_cases = store_cases };
kunit_test_suite(store_suite);

MODULE_DESCRIPTION("Tests of the doorbell's instruction decoder");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
