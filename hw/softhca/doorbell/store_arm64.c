// SPDX-License-Identifier: GPL-2.0
/*
 * Carries out an A64 store on the thread's saved registers: of one register or a pair, general or
 * SIMD, in any addressing mode. Exclusive, atomic and structure stores are refused.
 */
#include <asm/debug-monitors.h>
#include <kunit/visibility.h>
#include <linux/bitfield.h>
#include <linux/bottom_half.h>
#include <linux/export.h>
#include <linux/mm.h>
#include <linux/unaligned.h>

#include "store.h"

#define INSN_BYTES	4

#define INSN_SIZE	GENMASK(31, 30)
#define INSN_SIMD	BIT(26)
#define INSN_QUAD	BIT(23)		/* one SIMD register, whole */
#define INSN_RM		GENMASK(20, 16)
#define INSN_EXTEND	GENMASK(15, 13)
#define INSN_SCALED	BIT(12)
#define INSN_RT2	GENMASK(14, 10)
#define INSN_RN		GENMASK(9, 5)
#define INSN_RT		GENMASK(4, 0)
#define INSN_IMM12	GENMASK(21, 10)
#define INSN_IMM9	GENMASK(20, 12)
#define INSN_IMM7	GENMASK(21, 15)
#define INSN_INDEX	GENMASK(11, 10)
#define INSN_PAIR_INDEX	GENMASK(24, 23)

#define INDEX_POST	1
#define INDEX_PRE	3
#define EXTEND_UXTW	2
#define EXTEND_SXTW	6
#define REGISTER_SP	31

struct a64_store {
	s64 offset;
	u8 shift;	/* log2 of the bytes of one register */
	u8 count;	/* of registers */
	u8 index;	/* INDEX_POST and INDEX_PRE write the base back */
};

static bool decode_pair(u32 insn, struct a64_store *op)
{
	u32 size = FIELD_GET(INSN_SIZE, insn);

	/* The others store a memory tag, or are unallocated. */
	if (size == 3 || (size == 1 && !(insn & INSN_SIMD)))
		return false;
	op->count = 2;
	op->shift = 2 + (insn & INSN_SIMD ? size : size / 2);
	op->offset = sign_extend64(FIELD_GET(INSN_IMM7, insn), 6) * (1 << op->shift);
	op->index = FIELD_GET(INSN_PAIR_INDEX, insn);
	return true;
}

static s64 register_offset(const struct pt_regs *regs, u32 insn, unsigned int shift)
{
	u64 offset = pt_regs_read_reg(regs, FIELD_GET(INSN_RM, insn));

	if (FIELD_GET(INSN_EXTEND, insn) == EXTEND_UXTW)
		offset = (u32)offset;
	else if (FIELD_GET(INSN_EXTEND, insn) == EXTEND_SXTW)
		offset = (s32)offset;
	return insn & INSN_SCALED ? offset << shift : offset;
}

static bool decode(const struct pt_regs *regs, u32 insn, struct a64_store *op)
{
	*op = (struct a64_store){ .count = 1, .shift = FIELD_GET(INSN_SIZE, insn) };

	if ((insn & 0x3fe00000) == 0x08800000)		/* STLR */
		return true;
	if ((insn & 0x3a400000) == 0x28000000)		/* STP, STNP */
		return decode_pair(insn, op);
	if ((insn & 0x3a400000) != 0x38000000)
		return false;

	/* Without SIMD, this bit makes a signed load. */
	if (insn & INSN_QUAD) {
		if (!(insn & INSN_SIMD) || op->shift)
			return false;
		op->shift = 4;
	}
	if (insn & BIT(24)) {				/* STR, unsigned offset */
		op->offset = FIELD_GET(INSN_IMM12, insn) << op->shift;
	} else if (!(insn & BIT(21))) {			/* STUR, STTR, STR with writeback */
		op->offset = sign_extend64(FIELD_GET(INSN_IMM9, insn), 8);
		op->index = FIELD_GET(INSN_INDEX, insn);
	} else if (FIELD_GET(INSN_INDEX, insn) == 2) {	/* STR, register offset */
		op->offset = register_offset(regs, insn, op->shift);
	} else {
		return false;
	}
	return true;
}

/*
 * Reads the CPU's own register, whatever form the kernel would save it in. Returns false if the
 * thread has been switched out since its fault, so that the CPU no longer holds its registers.
 */
static bool read_simd(u8 *to, unsigned int number, size_t size)
{
	u8 all[32][16] __aligned(16);
	bool live;

	/* A softirq may use them too. */
	preempt_disable();
	local_bh_disable();
	live = !test_thread_flag(TIF_FOREIGN_FPSTATE);
	if (live)
		asm volatile(".arch_extension fp\n"
			     ".irp n,0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
			     "str q\\n, [%1, #16 * \\n]; .endr\n"
			     ".irp n,16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31\n"
			     "str q\\n, [%1, #16 * \\n]; .endr\n"
			     : "=m" (all) : "r" (all));
	local_bh_enable();
	preempt_enable();
	if (live)
		memcpy(to, all[number], size);
	return live;
}

static bool read_sources(const struct pt_regs *regs, u32 insn, const struct a64_store *op, u8 *to)
{
	const u8 numbers[] = { FIELD_GET(INSN_RT, insn), FIELD_GET(INSN_RT2, insn) };

	for (unsigned int i = 0; i < op->count; i++, to += BIT(op->shift)) {
		if (!(insn & INSN_SIMD))
			put_unaligned_le64(pt_regs_read_reg(regs, numbers[i]), to);
		else if (!read_simd(to, numbers[i], BIT(op->shift)))
			return false;
	}
	return true;
}

bool softhca_emulate_store(struct pt_regs *regs, const u8 *code, size_t available, size_t room,
			   struct softhca_store *store)
{
	struct a64_store op;
	u64 *base, address;
	u32 insn, rn;

	if (compat_user_mode(regs) || available < INSN_BYTES)
		return false;
	insn = get_unaligned_le32(code);
	if (!decode(regs, insn, &op))
		return false;

	rn = FIELD_GET(INSN_RN, insn);
	base = rn == REGISTER_SP ? &regs->sp : &regs->regs[rn];
	address = op.index == INDEX_POST ? *base : *base + op.offset;
	store->size = op.count << op.shift;
	/* The fault is elsewhere than at its first byte if the store began in the page before. */
	if (store->size > room || PAGE_SIZE - offset_in_page(address) != room)
		return false;

	if (!read_sources(regs, insn, &op, store->bytes)) {
		/* The thread gets its registers back, and faults again. */
		store->size = 0;
		return true;
	}
	if (op.index == INDEX_POST || op.index == INDEX_PRE)
		*base += op.offset;
	regs->pc += INSN_BYTES;
	regs->pstate &= ~PSR_BTYPE_MASK;
	return true;
}
EXPORT_SYMBOL_IF_KUNIT(softhca_emulate_store);

/* LDR with an unsigned offset, of a W or an X register, which is what the provider reads with. */
bool softhca_emulate_load(struct pt_regs *regs, const u8 *code, size_t available, const u8 *bytes,
			  size_t room)
{
	u64 value = 0;
	u32 insn;

	if (compat_user_mode(regs) || available < INSN_BYTES)
		return false;
	insn = get_unaligned_le32(code);
	if ((insn & 0xbfc00000) != 0xb9400000 || BIT(FIELD_GET(INSN_SIZE, insn)) > room)
		return false;
	memcpy(&value, bytes, BIT(FIELD_GET(INSN_SIZE, insn)));
	pt_regs_write_reg(regs, FIELD_GET(INSN_RT, insn), value);
	regs->pc += INSN_BYTES;
	regs->pstate &= ~PSR_BTYPE_MASK;
	return true;
}

/* With this bit clear, the CPU takes the step's exception before the next instruction. */
void softhca_report_step(struct pt_regs *regs)
{
	if (unlikely(test_thread_flag(TIF_SINGLESTEP)))
		regs->pstate &= ~DBG_SPSR_SS;
}
