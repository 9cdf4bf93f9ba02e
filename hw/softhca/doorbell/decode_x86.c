// SPDX-License-Identifier: GPL-2.0
/*
 * Decodes the x86 instructions that compilers, intrinsics and memcpy() store with. The fault
 * gives the address, so the memory operand matters only to tell whether two vectors are adjacent.
 * The CPU has accepted the instruction, so encodings that are undefined need not be told from their
 * neighbours.
 */
#include <asm/insn.h>
#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/string.h>
#include <linux/unaligned.h>

#include "decode_x86.h"
#include "store.h"

#define MODE_REGISTER	3
#define BASE_SIB	4
#define BASE_NONE	5
#define INDEX_NONE	4
#define REX_WIDE	0x48
#define REX_RXB		0x07
#define PLAIN_MOVE	0x89
#define PLAIN_MOVE_MAX	8	/* bytes, with REX, SIB and a displacement */

/* Both are numbered as VEX does. */
enum map { MAP_PLAIN, MAP_0F, MAP_0F38, MAP_0F3A };
enum selector { SELECT_NONE, SELECT_66, SELECT_F3, SELECT_F2 };

/* Sets of selectors */
#define NP	BIT(SELECT_NONE)
#define P66	BIT(SELECT_66)
#define PF3	BIT(SELECT_F3)
#define PF2	BIT(SELECT_F2)
#define ANY	(NP | P66 | PF3 | PF2)

/* Sizes that the encoding chooses, beside plain numbers of bytes */
enum {
	OPERAND = 100,	/* 2, 4 or 8 */
	OPERAND_OR_1,	/* the same; the opcode one below is the form for a byte */
	BY_W,		/* 4 or 8 */
	TWO_BY_W,	/* 8 or 16 */
	BY_LENGTH,	/* 16, 32 or 64 */
};

enum immediate { NO_IMMEDIATE, IMMEDIATE, IMMEDIATE_8, ELEMENT_INDEX };

struct form {
	u8 map, opcode, selectors, operation, size;
	u8 immediate;
	u8 digits;	/* if ModRM's register field extends the opcode: its values */
	u8 reg_offset;
};

#define ADD_OR_XOR	(BIT(0) | BIT(1) | BIT(6))

/* Searched in order, so the usual forms come first. */
static const struct form forms[] = {
	{ MAP_PLAIN, PLAIN_MOVE, ANY, X86_MOV, OPERAND_OR_1 },
	{ MAP_PLAIN, 0xc7, ANY, X86_MOV, OPERAND_OR_1, IMMEDIATE, BIT(0) },
	{ MAP_0F38, 0xf1, NP | P66, X86_MOVBE, OPERAND },
	{ MAP_0F38, 0xf9, NP, X86_MOV, BY_W },				/* movdiri */
	{ MAP_0F, 0xc3, NP, X86_MOV, BY_W },				/* movnti */

	{ MAP_0F, 0x11, NP | P66, X86_VECTOR, BY_LENGTH },		/* movups, movupd */
	{ MAP_0F, 0x11, PF3, X86_VECTOR, 4 },				/* movss */
	{ MAP_0F, 0x11, PF2, X86_VECTOR, 8 },				/* movsd */
	{ MAP_0F, 0x13, NP | P66, X86_VECTOR, 8 },			/* movlps, movlpd */
	{ MAP_0F, 0x17, NP | P66, X86_VECTOR, 8, .reg_offset = 8 },	/* movhps, movhpd */
	{ MAP_0F, 0x29, NP | P66, X86_VECTOR, BY_LENGTH },		/* movaps, movapd */
	{ MAP_0F, 0x2b, NP | P66, X86_VECTOR, BY_LENGTH },		/* movntps, movntpd */
	{ MAP_0F, 0x7e, P66, X86_VECTOR, BY_W },			/* movd, movq */
	{ MAP_0F, 0x7f, P66 | PF3 | PF2, X86_VECTOR, BY_LENGTH },	/* movdqa, movdqu */
	{ MAP_0F, 0xd6, P66, X86_VECTOR, 8 },				/* movq */
	{ MAP_0F, 0xe7, P66, X86_VECTOR, BY_LENGTH },			/* movntdq */
	{ MAP_0F3A, 0x14, P66, X86_VECTOR, 1, ELEMENT_INDEX },		/* pextrb */
	{ MAP_0F3A, 0x15, P66, X86_VECTOR, 2, ELEMENT_INDEX },		/* pextrw */
	{ MAP_0F3A, 0x16, P66, X86_VECTOR, BY_W, ELEMENT_INDEX },	/* pextrd, pextrq */
	{ MAP_0F3A, 0x17, P66, X86_VECTOR, 4, ELEMENT_INDEX },		/* extractps */
	{ MAP_0F3A, 0x19, P66, X86_VECTOR, 16, ELEMENT_INDEX },		/* vextractf128 */
	{ MAP_0F3A, 0x39, P66, X86_VECTOR, 16, ELEMENT_INDEX },		/* vextracti128 */
	{ MAP_0F3A, 0x1b, P66, X86_VECTOR, 32, ELEMENT_INDEX },		/* vextractf64x4 */
	{ MAP_0F3A, 0x3b, P66, X86_VECTOR, 32, ELEMENT_INDEX },		/* vextracti64x4 */
	{ MAP_0F, 0x7e, NP, X86_MMX, BY_W },				/* movd, movq */
	{ MAP_0F, 0x7f, NP, X86_MMX, 8 },				/* movq */
	{ MAP_0F, 0xe7, NP, X86_MMX, 8 },				/* movntq */
	{ MAP_PLAIN, 0xdf, ANY, X86_FISTP, 8, .digits = BIT(7) },

	{ MAP_PLAIN, 0xa5, ANY, X86_MOVS, OPERAND_OR_1 },
	{ MAP_PLAIN, 0xab, ANY, X86_STOS, OPERAND_OR_1 },

	{ MAP_PLAIN, 0x87, ANY, X86_XCHG, OPERAND_OR_1 },
	{ MAP_PLAIN, 0x01, ANY, X86_OR, OPERAND_OR_1 },			/* add */
	{ MAP_PLAIN, 0x09, ANY, X86_OR, OPERAND_OR_1 },
	{ MAP_PLAIN, 0x31, ANY, X86_OR, OPERAND_OR_1 },			/* xor */
	{ MAP_PLAIN, 0x81, ANY, X86_OR, OPERAND_OR_1, IMMEDIATE, ADD_OR_XOR },
	{ MAP_PLAIN, 0x83, ANY, X86_OR, OPERAND, IMMEDIATE_8, ADD_OR_XOR },
	{ MAP_PLAIN, 0x21, ANY, X86_AND, OPERAND_OR_1 },
	{ MAP_PLAIN, 0x81, ANY, X86_AND, OPERAND_OR_1, IMMEDIATE, BIT(4) },
	{ MAP_PLAIN, 0x83, ANY, X86_AND, OPERAND, IMMEDIATE_8, BIT(4) },
	{ MAP_0F, 0xc1, ANY, X86_XADD, OPERAND_OR_1 },
	{ MAP_0F, 0xb1, ANY, X86_CMPXCHG, OPERAND_OR_1 },
	{ MAP_0F, 0xc7, ANY, X86_CMPXCHG8B, TWO_BY_W, .digits = BIT(1) },

	/* What the clock is read with. */
	{ MAP_PLAIN, 0x8b, ANY, X86_LOAD, OPERAND },
	{ MAP_0F38, 0xf0, NP | P66, X86_LOADBE, OPERAND },
};

/* What precedes the opcode */
struct prefixes {
	u8 map, selector;
	u8 reg_high;		/* bits 3 and 4 of the register's number */
	u8 base_high, index_high;
	u8 vector_size;
	bool rex, evex, wide;
	bool operand_override, address_override, segment_base;
	bool masked;
};

static const u8 *take_legacy_prefixes(const u8 *at, bool long_mode, struct prefixes *prefixes)
{
	const u8 *end = at + SOFTHCA_INSTRUCTION_MAX;
	u8 rex = 0;

	for (; at < end; at++) {
		switch (*at) {
		case 0x40 ... 0x4f:
			if (!long_mode)
				goto done;
			rex = *at;
			continue;
		case 0x66:
			prefixes->operand_override = true;
			if (prefixes->selector == SELECT_NONE)
				prefixes->selector = SELECT_66;
			break;
		case 0x67:
			prefixes->address_override = true;
			break;
		case 0xf2:
			prefixes->selector = SELECT_F2;
			break;
		case 0xf3:
			prefixes->selector = SELECT_F3;
			break;
		case 0x64:	/* fs */
		case 0x65:	/* gs */
			prefixes->segment_base = true;
			break;
		case 0x26:	/* es, cs, ss and ds, with which assemblers pad */
		case 0x2e:
		case 0x36:
		case 0x3e:
		case 0xf0:	/* lock */
			break;
		default:
			goto done;
		}
		/* A REX prefix counts only as the last. */
		rex = 0;
	}
done:
	prefixes->rex = rex;
	prefixes->wide = X86_REX_W(rex);
	prefixes->reg_high = X86_REX_R(rex) ? 8 : 0;
	prefixes->index_high = X86_REX_X(rex) ? 8 : 0;
	prefixes->base_high = X86_REX_B(rex) ? 8 : 0;
	return at;
}

/* VEX and EVEX hold the register's high bits inverted. */
static const u8 *take_vex(const u8 *at, struct prefixes *prefixes)
{
	u8 size_byte = at[0] == 0xc5 ? at[1] : at[2];

	prefixes->reg_high = X86_VEX_R(at[1]) ? 0 : 8;
	prefixes->selector = X86_VEX_P(size_byte);
	prefixes->vector_size = X86_VEX_L(size_byte) ? 32 : 16;
	if (at[0] == 0xc5) {
		prefixes->map = MAP_0F;
		return at + 2;
	}
	prefixes->index_high = X86_VEX_X(at[1]) ? 0 : 8;
	prefixes->base_high = X86_VEX_B(at[1]) ? 0 : 8;
	prefixes->wide = X86_VEX_W(size_byte);
	if (at[0] == 0xc4) {
		prefixes->map = X86_VEX3_M(at[1]);
		return at + 3;
	}
	prefixes->evex = true;
	prefixes->map = X86_EVEX_M(at[1]);
	prefixes->reg_high |= at[1] & BIT(4) ? 0 : 16;
	prefixes->vector_size = 16 << min(at[3] >> 5 & 3, 2);
	prefixes->masked = at[3] & 7;
	return at + 4;
}

/* Returns where the opcode is. */
static const u8 *take_prefixes(const u8 *at, bool long_mode, struct prefixes *prefixes)
{
	at = take_legacy_prefixes(at, long_mode, prefixes);
	switch (at[0]) {
	case 0x0f:
		if (at[1] != 0x38 && at[1] != 0x3a) {
			prefixes->map = MAP_0F;
			return at + 1;
		}
		prefixes->map = at[1] == 0x38 ? MAP_0F38 : MAP_0F3A;
		return at + 2;
	case 0x62:
	case 0xc4:
	case 0xc5:
		if (long_mode)
			return take_vex(at, prefixes);
		/* With a memory operand these are bound, les and lds. */
		if (X86_MODRM_MOD(at[1]) != MODE_REGISTER)
			return at;
		at = take_vex(at, prefixes);
		prefixes->reg_high = 0;
		prefixes->wide = false;
		return at;
	default:
		return at;
	}
}

static const struct form *find_form(const u8 *opcode, const struct prefixes *prefixes)
{
	for (const struct form *form = forms; form < forms + ARRAY_SIZE(forms); form++) {
		u8 size_bit = form->size == OPERAND_OR_1;

		if ((opcode[0] | size_bit) == form->opcode && form->map == prefixes->map &&
		    (form->selectors & BIT(prefixes->selector)) &&
		    (!form->digits || (form->digits & BIT(X86_MODRM_REG(opcode[1])))))
			return form;
	}
	return NULL;
}

static u8 operand_size(const struct form *form, u8 opcode, const struct prefixes *prefixes)
{
	switch (form->size) {
	case OPERAND_OR_1:
		if (opcode != form->opcode)
			return 1;
		fallthrough;
	case OPERAND:
		if (prefixes->operand_override && !prefixes->wide)
			return 2;
		fallthrough;
	case BY_W:
		return prefixes->wide ? 8 : 4;
	case TWO_BY_W:
		return prefixes->wide ? 16 : 8;
	case BY_LENGTH:
		return prefixes->vector_size;
	default:
		return form->size;
	}
}

/* Of the ModRM byte with the SIB byte and displacement that follow it. */
static unsigned int operand_length(const u8 *operand)
{
	bool sib = X86_MODRM_RM(operand[0]) == BASE_SIB;
	unsigned int length = 1 + sib;

	switch (X86_MODRM_MOD(operand[0])) {
	case 0:
		return length + (X86_MODRM_RM(operand[sib]) == BASE_NONE ? 4 : 0);
	case 1:
		return length + 1;
	default:
		return length + 4;
	}
}

static void take_address(const u8 *operand, const struct prefixes *prefixes,
			 struct softhca_x86_address *address)
{
	bool sib = X86_MODRM_RM(operand[0]) == BASE_SIB;
	u8 mode = X86_MODRM_MOD(operand[0]), base = X86_MODRM_RM(operand[sib]);
	u8 index = X86_SIB_INDEX(operand[1]) | prefixes->index_high;
	const u8 *displacement = operand + 1 + sib;
	/* EVEX counts a short displacement in vectors. */
	int unit = prefixes->evex ? prefixes->vector_size : 1;

	if (prefixes->address_override || prefixes->segment_base || (!mode && base == BASE_NONE))
		return;
	address->known = true;
	address->base = base | prefixes->base_high;
	address->index = sib && index != INDEX_NONE ? index : X86_NO_REGISTER;
	address->scale = sib ? X86_SIB_SCALE(operand[1]) : 0;
	if (mode == 1)
		address->displacement = (s8)*displacement * unit;
	else if (mode)
		address->displacement = get_unaligned_le32(displacement);
}

static void take_register(u8 modrm, const struct prefixes *prefixes, struct softhca_x86_store *insn)
{
	insn->reg = X86_MODRM_REG(modrm);
	if (insn->operation == X86_VECTOR) {
		insn->reg |= prefixes->reg_high;
	} else if (insn->size == 1 && !prefixes->rex) {
		/* 4 to 7 are %ah, %ch, %dh and %bh. */
		insn->reg_offset = insn->reg / 4;
		insn->reg %= 4;
	} else if (insn->operation != X86_MMX) {
		insn->reg |= prefixes->reg_high & 8;
	}
}

static const u8 *take_immediate(const u8 *at, const struct form *form,
				const struct prefixes *prefixes, struct softhca_x86_store *insn)
{
	unsigned int length = form->immediate == IMMEDIATE ? min_t(u8, insn->size, 4) : 1;

	if (form->immediate == ELEMENT_INDEX) {
		insn->reg_offset = *at * insn->size % prefixes->vector_size;
	} else {
		insn->has_immediate = true;
		insn->immediate = sign_extend32(get_unaligned_le32(at), 8 * length - 1);
	}
	return at + length;
}

static noinline bool decode_any(const u8 *code, size_t available, bool long_mode,
				struct softhca_x86_store *insn)
{
	/* Room for all prefixes and then the longest rest, so the length is checked only once. */
	u8 padded[2 * SOFTHCA_INSTRUCTION_MAX + 2] = {};
	struct prefixes prefixes = { .vector_size = 16 };
	const struct form *form;
	const u8 *at;

	available = min_t(size_t, available, SOFTHCA_INSTRUCTION_MAX);
	memcpy(padded, code, available);
	at = take_prefixes(padded, long_mode, &prefixes);
	form = find_form(at, &prefixes);
	/* 16-bit addresses have another ModRM byte, and reach no mapping. */
	if (!form || prefixes.masked || (prefixes.address_override && !long_mode))
		return false;

	*insn = (struct softhca_x86_store){
		.operation = form->operation,
		.size = operand_size(form, *at, &prefixes),
		.address_size = long_mode && !prefixes.address_override ? 8 : 4,
		.reg_offset = form->reg_offset,
	};
	at++;
	if (form->operation == X86_MOVS || form->operation == X86_STOS) {
		if (form->operation == X86_MOVS && prefixes.segment_base)
			return false;
		insn->repeats = prefixes.selector >= SELECT_F3;
	} else {
		if (X86_MODRM_MOD(*at) == MODE_REGISTER)
			return false;
		take_register(*at, &prefixes, insn);
		if (form->size == BY_LENGTH && long_mode)
			take_address(at, &prefixes, &insn->address);
		at += operand_length(at);
	}
	if (form->immediate)
		at = take_immediate(at, form, &prefixes, insn);
	insn->length = at - padded;
	return insn->length <= available;
}

/* Every provider rings with a plain move of a 64-bit register, which need not be searched for. */
bool softhca_x86_decode(const u8 *code, size_t available, bool long_mode,
			struct softhca_x86_store *insn)
{
	if (!long_mode || available < PLAIN_MOVE_MAX || (code[0] & ~REX_RXB) != REX_WIDE ||
	    code[1] != PLAIN_MOVE || X86_MODRM_MOD(code[2]) == MODE_REGISTER)
		return decode_any(code, available, long_mode, insn);
	*insn = (struct softhca_x86_store){
		.operation = X86_MOV,
		.length = 2 + operand_length(code + 2),
		.size = 8,
		.address_size = 8,
		.reg = X86_MODRM_REG(code[2]) | (X86_REX_R(code[0]) ? 8 : 0),
	};
	return true;
}
EXPORT_SYMBOL_IF_KUNIT(softhca_x86_decode);
