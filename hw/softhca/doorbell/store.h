/* SPDX-License-Identifier: GPL-2.0 */
/* What an architecture provides to carry out a user's store in place of the CPU. */
#ifndef SOFTHCA_STORE_H
#define SOFTHCA_STORE_H

#include <linux/ptrace.h>

#define SOFTHCA_INSTRUCTION_MAX	15
#define SOFTHCA_STORE_MAX	64

struct softhca_store {
	u8 bytes[SOFTHCA_STORE_MAX] __aligned(8);	/* in memory order */
	u8 size;					/* 0 if nothing is stored this time */
};

/*
 * Fills @store from the instruction in the first @available bytes of @code, and gives the
 * current thread's registers the values that they have after it. Memory reads as 0. Returns
 * false, with nothing changed, if it is no known store or writes more than @room bytes. It may
 * take along the instructions that follow, if they store the bytes that follow.
 */
bool softhca_emulate_store(struct pt_regs *regs, const u8 *code, size_t available, size_t room,
			   struct softhca_store *store);
/* Likewise for a plain load into a general register, from the @room bytes at @bytes. */
bool softhca_emulate_load(struct pt_regs *regs, const u8 *code, size_t available, const u8 *bytes,
			  size_t room);
/* Raises the trap that the CPU would, if the thread is being single-stepped. */
void softhca_report_step(struct pt_regs *regs);

#endif /* SOFTHCA_STORE_H */
