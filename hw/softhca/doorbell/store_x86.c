// SPDX-License-Identifier: GPL-2.0
/*
 * Carries out a decoded store on the thread's saved registers.
 *
 * The CPU could do that for any instruction, stepped over a page that is mapped for the moment.
 * But other threads' stores would land there unseen, and the page would not tell which bytes were
 * written.
 */
#include <asm/debugreg.h>
#include <asm/fpu/api.h>
#include <asm/trapnr.h>
#include <kunit/visibility.h>
#include <linux/bitfield.h>
#include <linux/export.h>
#include <linux/sched/signal.h>
#include <linux/uaccess.h>
#include <linux/unaligned.h>
#include <softhca/compat.h>

#include "decode_x86.h"
#include "store.h"

#define STATUS_FLAGS	(X86_EFLAGS_CF | X86_EFLAGS_PF | X86_EFLAGS_AF | X86_EFLAGS_ZF | \
			 X86_EFLAGS_SF | X86_EFLAGS_OF)

#define X87_TOP		GENMASK(13, 11)		/* of the status word */
#define X87_SIGN	BIT(15)
#define X87_BIAS	16383

/* An x87 or MMX register as FXSAVE lays it out */
struct x87_register {
	u64 significand;
	u16 sign_exponent;
} __aligned(16);

/* General registers */

static unsigned long *general_register(struct pt_regs *regs, unsigned int number)
{
#define AT(name) offsetof(struct pt_regs, name)
	static const u8 offsets[] = {
		AT(ax), AT(cx), AT(dx), AT(bx), AT(sp), AT(bp), AT(si), AT(di),
		AT(r8), AT(r9), AT(r10), AT(r11), AT(r12), AT(r13), AT(r14), AT(r15),
	};
#undef AT

	return (void *)regs + offsets[number];
}

static u64 low_bytes(u64 value, unsigned int size)
{
	return value & (U64_MAX >> (64 - 8 * size));
}

/* A write of 32 bits clears the upper half too, and a smaller one leaves the rest. */
static void clear_register(unsigned long *reg, unsigned int offset, unsigned int size)
{
	memset((u8 *)reg + offset, 0, size == 4 ? 8 : size);
}

/* With one operand 0, neither an addition nor a comparison carries or overflows. */
static void set_status_flags(struct pt_regs *regs, u64 result, unsigned int size)
{
	result = low_bytes(result, size);
	regs->flags &= ~STATUS_FLAGS;
	if (!result)
		regs->flags |= X86_EFLAGS_ZF;
	if (result >> (8 * size - 1))
		regs->flags |= X86_EFLAGS_SF;
	if (hweight8(result) % 2 == 0)
		regs->flags |= X86_EFLAGS_PF;
}

static void store_general(struct pt_regs *regs, const struct softhca_x86_store *insn,
			  struct softhca_store *store)
{
	unsigned long *reg = general_register(regs, insn->reg);
	u64 value = insn->has_immediate ? (s64)insn->immediate : *reg >> 8 * insn->reg_offset;

	switch (insn->operation) {
	case X86_MOVBE:
		value = swab64(value) >> (64 - 8 * insn->size);
		break;
	case X86_AND:
		value = 0;
		fallthrough;
	case X86_OR:
		set_status_flags(regs, value, insn->size);
		break;
	case X86_XADD:
		set_status_flags(regs, value, insn->size);
		fallthrough;
	case X86_XCHG:
		clear_register(reg, insn->reg_offset, insn->size);
		break;
	case X86_CMPXCHG:
		set_status_flags(regs, regs->ax, insn->size);
		if (!(regs->flags & X86_EFLAGS_ZF)) {
			clear_register(&regs->ax, 0, insn->size);
			store->size = 0;
		}
		break;
	default:
		break;
	}
	put_unaligned_le64(value, store->bytes);
}

static void store_pair(struct pt_regs *regs, struct softhca_store *store)
{
	unsigned int half = store->size / 2;

	if (low_bytes(regs->ax | regs->dx, half)) {
		regs->ax = 0;
		regs->dx = 0;
		regs->flags &= ~X86_EFLAGS_ZF;
		store->size = 0;
		return;
	}
	regs->flags |= X86_EFLAGS_ZF;
	put_unaligned_le64(regs->bx, store->bytes);
	put_unaligned_le64(regs->cx, store->bytes + half);
}

/* Does as many elements as @store and @room hold. For the rest the instruction faults again. */
static bool store_string(struct pt_regs *regs, const struct softhca_x86_store *insn, size_t room,
			 struct softhca_store *store)
{
	u64 left = insn->repeats ? low_bytes(regs->cx, insn->address_size) : 1;
	unsigned int count = min_t(u64, left, min(room, sizeof(store->bytes)) / insn->size);
	long step;

	/* Downwards the elements come in another order than bytes do, and each is a step. */
	if (regs->flags & (X86_EFLAGS_DF | X86_EFLAGS_TF))
		count = min(count, 1U);
	if (insn->operation == X86_MOVS) {
		const void __user *from = u64_to_user_ptr(low_bytes(regs->si, insn->address_size));
		size_t size = count * insn->size;

		count = (size - copy_from_user(store->bytes, from, size)) / insn->size;
	} else {
		for (unsigned int i = 0; i < count; i++)
			memcpy(store->bytes + i * insn->size, &regs->ax, insn->size);
	}
	if (!count)
		return false;

	store->size = count * insn->size;
	step = regs->flags & X86_EFLAGS_DF ? -(long)store->size : store->size;
	regs->di = low_bytes(regs->di + step, insn->address_size);
	if (insn->operation == X86_MOVS)
		regs->si = low_bytes(regs->si + step, insn->address_size);
	if (insn->repeats)
		regs->cx = left - count;
	return true;
}

/* Vector registers */

#define LOW_16		"0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH_16		",16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"

/* A register's number is part of the instruction, so there is one for each. */
#define read_register(move, numbers, number, to)				\
({										\
	asm volatile(".irp n," numbers "\n"					\
		     "cmp $\\n, %1; jne 1f; " move "\\n, %0; jmp 2f; 1:\n"	\
		     ".endr; 2:" : "=m" (to) : "r" (number) : "cc");		\
})

/* The bytes of a vector register that must be read, or 0 if this CPU has no such register. */
static unsigned int vector_width(const struct softhca_x86_store *insn)
{
	unsigned int end = insn->reg_offset + insn->size;

	/* The program may have rewritten the instruction since the CPU accepted it. */
	if (insn->reg >= 16 || end > 32)
		return boot_cpu_has(X86_FEATURE_AVX512F) ? 64 : 0;
	if (end > 16)
		return boot_cpu_has(X86_FEATURE_AVX) ? 32 : 0;
	return 16;
}

/*
 * Reads the CPU's own register, which spares saving them all and asking CPUID where. Returns
 * false if the thread has been switched out since its fault, so that the CPU no longer holds them.
 */
static noinline bool read_vector(const struct softhca_x86_store *insn, u8 *bytes)
{
	unsigned int number = insn->reg, width = vector_width(insn);
	u8 zmm[SOFTHCA_STORE_MAX];
	bool live;

	fpregs_lock();
	live = !test_thread_flag(TIF_NEED_FPU_LOAD);
	if (live && width == 16)
		read_register("movups %%xmm", LOW_16, number, zmm);
	else if (live && width == 32)
		read_register("vmovups %%ymm", LOW_16, number, zmm);
	else if (live)
		read_register("vmovups %%zmm", LOW_16 HIGH_16, number, zmm);
	fpregs_unlock();
	if (live)
		memcpy(bytes, zmm + insn->reg_offset, insn->size);
	return live;
}

static unsigned long address_of(struct pt_regs *regs, const struct softhca_x86_address *address)
{
	unsigned long sum = *general_register(regs, address->base) + address->displacement;

	if (address->index != X86_NO_REGISTER)
		sum += *general_register(regs, address->index) << address->scale;
	return sum;
}

/*
 * memcpy() writes a WQE's 64 bytes with several vector stores in a row. Adds those that go on where
 * @insn ends to @store and to its length, which spares their traps.
 */
static noinline void join_vectors(struct pt_regs *regs, const u8 *code, size_t available,
				  size_t room, struct softhca_x86_store *insn,
				  struct softhca_store *store)
{
	struct softhca_x86_store next;
	unsigned long start;

	/* A debugger may want to stop between them. */
	if (!insn->address.known || (regs->flags & X86_EFLAGS_TF) || current->thread.ptrace_dr7)
		return;
	start = address_of(regs, &insn->address);
	room = min(room, sizeof(store->bytes));
	while (store->size < room &&
	       softhca_x86_decode(code + insn->length, available - insn->length, true, &next)) {
		if (!next.address.known || next.size > room - store->size || !vector_width(&next) ||
		    address_of(regs, &next.address) != start + store->size ||
		    !read_vector(&next, store->bytes + store->size))
			return;
		store->size += next.size;
		insn->length += next.length;
	}
}

/* x87 and MMX registers */

/*
 * Moves the thread's registers to memory, where they stay until it returns to user mode. NULL if
 * they are in their initial state, which is all zeros.
 */
static struct fxregs_state *save_x87(void)
{
	union fpregs_state *state;

	kernel_fpu_begin_mask(0);
	kernel_fpu_end();
	/* No CPU may take its own copy for current, in case this one changes. */
	current_fpu()->last_cpu = -1;
	state = &current_fpu()->fpstate->regs;
	if (boot_cpu_has(X86_FEATURE_XSAVE) && !(state->xsave.header.xfeatures & XFEATURE_MASK_FP))
		return NULL;
	return &state->fxsave;
}

static void store_mmx(const struct softhca_x86_store *insn, struct softhca_store *store)
{
	const struct fxregs_state *fpu = save_x87();
	u64 value = 0;

	if (fpu) {
		const struct x87_register *stack = (const void *)fpu->st_space;

		value = stack[(insn->reg - FIELD_GET(X87_TOP, fpu->swd)) % 8].significand;
	}
	put_unaligned_le64(value, store->bytes);
}

/* Only for what needs no rounding and raises no exception, as all that fild has loaded. */
static bool to_integer(const struct x87_register *reg, u64 *value)
{
	int shift = 63 - ((int)(reg->sign_exponent & ~X87_SIGN) - X87_BIAS);
	bool negative = reg->sign_exponent & X87_SIGN;
	u64 magnitude = 0;

	if (reg->significand) {
		if (shift < 0 || shift > 63)
			return false;
		magnitude = reg->significand >> shift;
		if (magnitude << shift != reg->significand || magnitude > (u64)S64_MAX + negative)
			return false;
	}
	*value = negative ? -magnitude : magnitude;
	return true;
}

/* This is how 32-bit code without SSE stores 8 bytes at once. */
static bool store_x87(struct softhca_store *store)
{
	struct fxregs_state *fpu = save_x87();
	struct x87_register *stack, popped;
	unsigned int top;
	u64 value;

	if (!fpu)
		return false;
	stack = (void *)fpu->st_space;
	top = FIELD_GET(X87_TOP, fpu->swd);
	if (!(fpu->twd & BIT(top)) || !to_integer(&stack[0], &value))
		return false;
	put_unaligned_le64(value, store->bytes);

	/* The registers are saved from the top of the stack on, and their tags by number. */
	popped = stack[0];
	memmove(stack, stack + 1, 7 * sizeof(*stack));
	stack[7] = popped;
	fpu->twd &= ~BIT(top);
	u16p_replace_bits(&fpu->swd, (top + 1) % 8, X87_TOP);
	return true;
}

static __always_inline bool decode(struct pt_regs *regs, const u8 *code, size_t available,
				   size_t room, struct softhca_x86_store *insn)
{
	bool long_mode = user_64bit_mode(regs);

	/* A code segment of the program's own can have a base, or 16-bit instructions. */
	if (!long_mode && regs->cs != __USER32_CS)
		return false;
	return softhca_x86_decode(code, available, long_mode, insn) && insn->size <= room;
}

static void step_over(struct pt_regs *regs, const struct softhca_x86_store *insn)
{
	regs->ip += insn->length;
	/* The fault set this, and it would hide a hardware breakpoint on the next instruction. */
	regs->flags &= ~X86_EFLAGS_RF;
}

bool softhca_emulate_load(struct pt_regs *regs, const u8 *code, size_t available, const u8 *bytes,
			  size_t room)
{
	struct softhca_x86_store insn;
	unsigned long *reg;

	if (!decode(regs, code, available, room, &insn) || insn.operation < X86_LOAD)
		return false;
	reg = general_register(regs, insn.reg);
	clear_register(reg, 0, insn.size);
	for (unsigned int i = 0; i < insn.size; i++)
		((u8 *)reg)[i] = bytes[insn.operation == X86_LOADBE ? insn.size - 1 - i : i];
	step_over(regs, &insn);
	return true;
}

bool softhca_emulate_store(struct pt_regs *regs, const u8 *code, size_t available, size_t room,
			   struct softhca_store *store)
{
	struct softhca_x86_store insn;

	if (!decode(regs, code, available, room, &insn) || insn.operation >= X86_LOAD)
		return false;

	store->size = insn.size;
	switch (insn.operation) {
	case X86_CMPXCHG8B:
		store_pair(regs, store);
		break;
	case X86_STOS:
	case X86_MOVS:
		if (!store_string(regs, &insn, room, store))
			return false;
		if (insn.repeats && regs->cx)
			return true;
		break;
	case X86_VECTOR:
		if (!vector_width(&insn))
			return false;
		if (!read_vector(&insn, store->bytes)) {
			/* The thread gets its registers back, and faults again. */
			store->size = 0;
			return true;
		}
		join_vectors(regs, code, available, room, &insn, store);
		break;
	case X86_MMX:
		store_mmx(&insn, store);
		break;
	case X86_FISTP:
		if (!store_x87(store))
			return false;
		break;
	default:
		store_general(regs, &insn, store);
	}
	step_over(regs, &insn);
	return true;
}
EXPORT_SYMBOL_IF_KUNIT(softhca_emulate_store);

void softhca_report_step(struct pt_regs *regs)
{
	kernel_siginfo_t info;

	if (likely(!(regs->flags & X86_EFLAGS_TF)))
		return;
	current->thread.trap_nr = X86_TRAP_DB;
	current->thread.error_code = 0;
	current->thread.virtual_dr6 = DR_STEP;
	clear_siginfo(&info);
	info.si_signo = SIGTRAP;
	info.si_code = TRAP_TRACE;
	info.si_addr = (void __user *)regs->ip;
	/*
	 * Modules have no force_sig_fault(). The first call queues the details, by which a debugger
	 * tells a step from a breakpoint. The second merges with it, and unblocks the signal.
	 */
	send_sig_info(SIGTRAP, &info, current);
	force_sig(SIGTRAP);
}
