/* SPDX-License-Identifier: GPL-2.0 */
#ifndef PRINT_H
#define PRINT_H

#include <stdio.h>

#include "symbols.h"

struct verdict {
	const struct finding *finding;
	const struct symbols *symbols;
	const char *advice;
	bool is_note;
	const uint32_t *seed;	/* NULL unless the run is shaken */
};

void print_text(FILE *file, const struct verdict *verdict);
void print_json(FILE *file, const struct verdict *verdict);

#endif
