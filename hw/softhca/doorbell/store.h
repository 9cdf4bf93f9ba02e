/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SOFTHCA_STORE_H
#define SOFTHCA_STORE_H

#include <linux/ptrace.h>

#define SOFTHCA_INSTRUCTION_MAX	15

struct softhca_store {
	u8 bytes[8] __aligned(8);	/* in memory order */
	u8 size;
	u8 instruction_length;
};

/* Decodes a store of 4 or 8 bytes from the first @available bytes of @code. */
bool softhca_decode_store(const u8 *code, size_t available, const struct pt_regs *regs,
			  struct softhca_store *store);

#endif /* SOFTHCA_STORE_H */
