/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SOFTHCA_DECODE_X86_H
#define SOFTHCA_DECODE_X86_H

#include <linux/types.h>

enum softhca_x86_operation {
	X86_MOV,
	X86_MOVBE,
	X86_XCHG,
	X86_OR,		/* also add and xor, which do the same to a zero */
	X86_AND,
	X86_XADD,
	X86_CMPXCHG,
	X86_CMPXCHG8B,	/* and cmpxchg16b */
	X86_STOS,
	X86_MOVS,
	X86_VECTOR,
	X86_MMX,
	X86_FISTP,
	/* No stores: @reg is the destination. */
	X86_LOAD,
	X86_LOADBE,
};

#define X86_NO_REGISTER	16

/* A memory operand: @base + (@index << @scale) + @displacement */
struct softhca_x86_address {
	s32 displacement;
	u8 base, index, scale;
	bool known;		/* only for a whole vector, at a plain 64-bit address */
};

struct softhca_x86_store {
	struct softhca_x86_address address;
	s32 immediate;
	enum softhca_x86_operation operation;
	u8 length;		/* of the instruction */
	u8 size;		/* of the memory operand, or of one element of a string */
	u8 address_size;
	u8 reg;			/* the source, unless @has_immediate */
	u8 reg_offset;		/* in bytes: 1 for %ah, or where a vector's element starts */
	bool has_immediate;
	bool repeats;
};

/* @long_mode is false for 32-bit code. Returns false if @code starts with no known store. */
bool softhca_x86_decode(const u8 *code, size_t available, bool long_mode,
			struct softhca_x86_store *insn);

#endif /* SOFTHCA_DECODE_X86_H */
