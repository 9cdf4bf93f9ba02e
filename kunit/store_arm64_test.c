// SPDX-License-Identifier: GPL-2.0
/*
 * The doorbell's A64 decoder. The assembler supplies the encodings.
 * tests/verbs/doorbell_arm64.c compares the effects with the CPU's own, SIMD registers included.
 */
#include <kunit/test.h>
#include <linux/mm.h>

#include "hw/softhca/doorbell/store.h"
#include "seeded.h"

#define BASE	0x10100
#define VALUE	0xa0a1a2a3a4a5a6a7
#define SECOND	0xb0b1b2b3b4b5b6b7

#define ENCODE(text)								\
({										\
	const u8 *at;								\
										\
	asm (".pushsection .rodata; .balign 4\n"				\
	     "1: " text "\n"							\
	     ".popsection; adrp %0, 1b; add %0, %0, :lo12:1b" : "=r" (at));	\
	(struct encoding){ text, at };						\
})

struct encoding {
	const char *text;
	const u8 *code;
};

static const struct pt_regs regs = {
	.regs = { BASE, VALUE, SECOND, 3, 0xfffffffe },
	.sp = BASE,
	.pstate = PSR_BTYPE_MASK,
};

/* As if the fault were @offset bytes from the base. */
static bool emulate(struct pt_regs *after, const u8 *code, int offset, struct softhca_store *store)
{
	*after = regs;
	return softhca_emulate_store(after, code, 4, PAGE_SIZE - offset_in_page(BASE + offset),
				     store);
}

static void every_addressing_mode(struct kunit *test)
{
	const struct {
		struct encoding form;
		int offset, moved, size;
		u64 bytes[2];
	} rows[] = {
		{ ENCODE("str x1, [x0]"), 0, 0, 8, { VALUE } },
		{ ENCODE("str w1, [x0, 20]"), 20, 0, 4, { VALUE } },
		{ ENCODE("strh w1, [x0, 6]"), 6, 0, 2, { VALUE } },
		{ ENCODE("strb w1, [x0, 7]"), 7, 0, 1, { VALUE } },
		{ ENCODE("str xzr, [sp, 8]"), 8, 0, 8, { 0 } },
		{ ENCODE("stur x1, [x0, -8]"), -8, 0, 8, { VALUE } },
		{ ENCODE("str x1, [x0, -16]!"), -16, -16, 8, { VALUE } },
		{ ENCODE("str x1, [x0], 24"), 0, 24, 8, { VALUE } },
		{ ENCODE("str x1, [x0, x3, lsl 3]"), 24, 0, 8, { VALUE } },
		{ ENCODE("str w1, [x0, w4, sxtw 2]"), -8, 0, 4, { VALUE } },
		{ ENCODE("stlr x1, [x0]"), 0, 0, 8, { VALUE } },
		{ ENCODE("stp x1, x2, [x0, 16]"), 16, 0, 16, { VALUE, SECOND } },
		{ ENCODE("stp x1, x2, [x0], -32"), 0, -32, 16, { VALUE, SECOND } },
		{ ENCODE("stp w1, w2, [x0, 8]!"), 8, 8, 8, { 0xb4b5b6b7a4a5a6a7 } },
		{ ENCODE("stnp x2, xzr, [x0]"), 0, 0, 16, { SECOND, 0 } },
	};
	struct softhca_store store;
	struct pt_regs after;

	for (typeof(*rows) *row = rows; row < rows + ARRAY_SIZE(rows); row++) {
		const char *text = row->form.text;

		KUNIT_ASSERT_TRUE_MSG(test, emulate(&after, row->form.code, row->offset, &store),
				      "%s", text);
		KUNIT_ASSERT_EQ_MSG(test, store.size, row->size, "%s", text);
		KUNIT_EXPECT_MEMEQ_MSG(test, store.bytes, row->bytes, row->size, "%s", text);
		KUNIT_EXPECT_EQ_MSG(test, after.regs[0], BASE + row->moved, "%s", text);
		KUNIT_EXPECT_EQ_MSG(test, after.pc, 4, "%s", text);
		KUNIT_EXPECT_EQ_MSG(test, after.pstate, 0, "%s", text);
		KUNIT_EXPECT_FALSE_MSG(test,
				       emulate(&after, row->form.code, row->offset + 1, &store),
				       "%s, faulting at its second byte", text);
	}
}

static void other_instructions_are_refused(struct kunit *test)
{
	const struct encoding forms[] = {
		ENCODE("ldr x1, [x0]"), ENCODE("ldrsw x1, [x0]"), ENCODE("ldp x1, x2, [x0]"),
		ENCODE("ldar x1, [x0]"), ENCODE("stxr w2, x1, [x0]"), ENCODE("dc zva, x0"),
		ENCODE("prfm pstl1keep, [x0]"), ENCODE(".arch_extension lse; swp x1, x2, [x0]"),
	};
	struct softhca_store store;
	struct pt_regs after;

	for (unsigned int i = 0; i < ARRAY_SIZE(forms); i++)
		KUNIT_EXPECT_FALSE_MSG(test, emulate(&after, forms[i].code, 0, &store), "%s",
				       forms[i].text);
}

static void any_word_is_safe(struct kunit *test)
{
	struct rnd_state random = seeded_state();

	for (unsigned int i = 0; i < 100000; i++) {
		__le32 word = cpu_to_le32(prandom_u32_state(&random));
		struct softhca_store store;
		struct pt_regs after;

		if (emulate(&after, (u8 *)&word, 0, &store))
			KUNIT_ASSERT_LE(test, store.size, 32);
		else
			KUNIT_ASSERT_EQ(test, memcmp(&after, &regs, sizeof(regs)), 0);
	}
}

static struct kunit_case store_cases[] = {
	KUNIT_CASE(every_addressing_mode),
	KUNIT_CASE(other_instructions_are_refused),
	KUNIT_CASE(any_word_is_safe),
	{}
};

static struct kunit_suite store_suite = { .name = "store", .test_cases = store_cases };
kunit_test_suite(store_suite);

MODULE_DESCRIPTION("Tests of the doorbell's instruction decoder");
MODULE_IMPORT_NS(EXPORTED_FOR_KUNIT_TESTING);
MODULE_LICENSE("GPL");
