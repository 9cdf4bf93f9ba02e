/* SPDX-License-Identifier: GPL-2.0 */
/* The machine's memory, and how much of it this process may pin. All in bytes. */
#ifndef MEMORY_H
#define MEMORY_H

#include <unistd.h>

#include "units.h"

#define PAGE_BYTES ((uint64_t)sysconf(_SC_PAGESIZE))

uint64_t memory_total(void);
uint64_t memory_available(void);
uint64_t memory_pinned(void);
/* These two are UNKNOWN if there is no limit, or the process is exempt. */
uint64_t memlock_limit(void);
uint64_t memlock_room(void);

/* How many pages a range touches that begins at @start. */
uint64_t pages_touched(uint64_t start, uint64_t length);

#endif
