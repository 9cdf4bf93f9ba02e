/* SPDX-License-Identifier: GPL-2.0 */
/* A finding's backtraces as functions, files and lines. */
#ifndef SYMBOLS_H
#define SYMBOLS_H

#include "protocol.h"

/* Each inlined function is a place of its own. */
#define MAX_PLACES (3 * MAX_FRAMES)

struct place {
	const char *module;
	uint64_t address;
	/* These two are NULL if they are not known. */
	char *function;
	const char *file;
	int line;
};

struct stack {
	const char *label;
	unsigned int count;
	struct place places[MAX_PLACES];
};

/* It refers to @finding. */
struct symbols {
	unsigned int count;
	struct stack stacks[MAX_TRACES];
};

void symbols_find(struct symbols *symbols, const struct finding *finding);
void symbols_free(struct symbols *symbols);
/* The innermost place that is not in rdma-core or the C and C++ libraries, or NULL. */
const struct place *stack_own_place(const struct stack *stack);

#endif
