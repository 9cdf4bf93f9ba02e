/* SPDX-License-Identifier: GPL-2.0 */
#ifndef SUPPRESS_H
#define SUPPRESS_H

#include "symbols.h"

/* Adds the file's lines, or ends the program with a message that names the bad one. */
void suppressions_read(const char *path);
bool is_suppressed(const struct finding *finding, const struct symbols *symbols);

#endif
