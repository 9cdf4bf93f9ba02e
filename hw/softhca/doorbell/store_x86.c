// SPDX-License-Identifier: GPL-2.0
/*
 * The x86-64 instructions that compilers emit for a 32- or 64-bit device store. The
 * fault gives the address, so of the memory operand only its length matters.
 */
#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/string.h>
#include <linux/swab.h>
#include <linux/unaligned.h>

#include "store.h"

#define REX_MASK	0xf0
#define REX		0x40
#define REX_WIDE	0x08
#define REX_REGISTER	0x04

#define MODRM_MODE(modrm)	((modrm) >> 6)
#define MODRM_REGISTER(modrm)	(((modrm) >> 3) & 7)
#define MODRM_BASE(modrm)	((modrm) & 7)
#define MODE_REGISTER		3
#define BASE_SIB		4
#define BASE_NONE		5

static const struct form {
	u8 opcode[3];
	u8 length;
	bool immediate;
	bool swapped;
} forms[] = {
	{ { 0x89 }, 1 },					/* mov */
	{ { 0xc7 }, 1, .immediate = true },			/* mov */
	{ { 0x0f, 0xc3 }, 2 },					/* movnti */
	{ { 0x0f, 0x38, 0xf1 }, 3, .swapped = true },		/* movbe */
};

static u64 register_value(const struct pt_regs *regs, unsigned int number)
{
	const unsigned long *const by_number[] = {
		&regs->ax, &regs->cx, &regs->dx, &regs->bx, &regs->sp, &regs->bp, &regs->si,
		&regs->di, &regs->r8, &regs->r9, &regs->r10, &regs->r11, &regs->r12, &regs->r13,
		&regs->r14, &regs->r15,
	};

	return *by_number[number];
}

/* Of the ModRM byte with the SIB byte and displacement that follow it. */
static unsigned int operand_length(const u8 *operand)
{
	bool sib = MODRM_BASE(operand[0]) == BASE_SIB;
	unsigned int length = 1 + sib;

	switch (MODRM_MODE(operand[0])) {
	case 0:
		return length + (MODRM_BASE(operand[sib]) == BASE_NONE ? 4 : 0);
	case 1:
		return length + 1;
	default:
		return length + 4;
	}
}

bool softhca_decode_store(const u8 *code, size_t available, const struct pt_regs *regs,
			  struct softhca_store *store)
{
	/* Padded, so that the length can be checked once, at the end. */
	u8 padded[SOFTHCA_INSTRUCTION_MAX + 1] = {};
	const struct form *form;
	const u8 *at = padded;
	u8 rex = 0, modrm;
	u64 value;

	memcpy(padded, code, min_t(size_t, available, SOFTHCA_INSTRUCTION_MAX));
	if ((*at & REX_MASK) == REX)
		rex = *at++;
	for (form = forms; form < forms + ARRAY_SIZE(forms); form++)
		if (!memcmp(at, form->opcode, form->length))
			break;
	if (form == forms + ARRAY_SIZE(forms))
		return false;
	at += form->length;

	modrm = *at;
	if (MODRM_MODE(modrm) == MODE_REGISTER || (form->immediate && MODRM_REGISTER(modrm)))
		return false;
	at += operand_length(at);
	if (form->immediate) {
		value = (s32)get_unaligned_le32(at);
		at += 4;
	} else {
		value = register_value(regs, MODRM_REGISTER(modrm) + (rex & REX_REGISTER ? 8 : 0));
	}

	store->size = rex & REX_WIDE ? 8 : 4;
	if (form->swapped)
		value = store->size == 8 ? swab64(value) : swab32(value);
	put_unaligned_le64(value, store->bytes);
	store->instruction_length = at - padded;
	return store->instruction_length <= available;
}
EXPORT_SYMBOL_IF_KUNIT(softhca_decode_store);
