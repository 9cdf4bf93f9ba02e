/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Between rdma-check and the library that it preloads. The library is instructed through the
 * environment. It sends each finding as one message on a connection of its own, and waits until
 * that is closed: so the finding is printed before the program goes on, or crashes.
 *
 * Symbols, suppressions and printing are rdma-check's, and put nothing into the program.
 */
#ifndef PROTOCOL_H
#define PROTOCOL_H

#include <stdbool.h>
#include <stdint.h>

#define SETTING_SOCKET		"RDMA_CHECK_SOCKET"	/* its path; set under rdma-check alone */
#define SETTING_SECRET		"RDMA_CHECK_SECRET"
#define SETTING_SHAKE		"RDMA_CHECK_SHAKE"	/* SEED,FLAGS of struct softhca_shake */
#define SETTING_LEAKS		"RDMA_CHECK_LEAKS"
#define SETTING_PORTABILITY	"RDMA_CHECK_PORTABILITY"
#define SETTING_EVERY_BYTE	"RDMA_CHECK_EVERY_BYTE"
#define SETTING_MARK_SENDS	"RDMA_CHECK_MARK_SENDS"

#define MAX_FRAMES	16
#define MAX_TRACES	6

struct frame {
	uint64_t address;	/* a return address, as in its module's ELF file */
	uint32_t module;	/* where the path starts in finding.modules */
};

struct backtrace {
	char label[64];		/* "posted" */
	uint32_t count;
	struct frame frames[MAX_FRAMES];
};

struct finding {
	/* The program may change its user, so anyone can connect. Only it knows this. */
	uint64_t secret;
	char rule[32];
	char program[64];
	uint32_t pid;

	char device[64];
	bool has_qp, has_wr_id;
	uint32_t qp_num;
	uint64_t wr_id;

	char message[512];
	char details[3072];	/* lines of "label: text" */
	uint32_t trace_count;
	struct backtrace traces[MAX_TRACES];
	char modules[4096];	/* strings, of which the first is empty */
};

#endif
