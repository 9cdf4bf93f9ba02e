/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CHECK_H
#define CHECK_H

#include "protocol.h"

#define EXIT_FINDINGS 66

struct options {
	bool json, leaks, portability, every_byte, mark_sends, no_loss;
	bool shake;
	uint32_t first_seed, last_seed;
	int output;		/* a descriptor */
};

extern struct options options;

/* How many of a failed program's last probes are shown. */
#define MAX_PROBES 3

/* One run of the program. */
struct run {
	uint32_t seed;
	int status;		/* as wait() gives it */
	bool interrupted;
	unsigned int findings, suppressed;
	unsigned int probe_count;
	struct finding probes[MAX_PROBES];
};

/* supervise.c: runs the program to its end, and has its findings judged. */
void supervise(char **command, struct run *run);

/* judge.c */
void judge(struct run *run, const struct finding *finding);
void show_probes(const struct run *run);

#endif
