/* SPDX-License-Identifier: GPL-2.0 */
/* All that "rdma-limits run" has to say about one failed call. */
#ifndef REPORT_H
#define REPORT_H

#include <stdio.h>

#include "search.h"

#define MAX_FINDINGS 8

struct cause {
	const char *limit;	/* its name, for programs to match: "max_cqe", "mtt", "memlock" */
	char text[200];
};

struct report {
	const char *call;
	int error;		/* 0 if the provider set none */
	bool may_probe;
	struct device device;
	struct softhca_refusal kernel;

	char subject[80];	/* "RC QP 0x48, RTR to RTS" */
	struct request request;	/* no fields if the call has no sizes */
	uint32_t missing, forbidden;

	struct cause findings[MAX_FINDINGS];
	unsigned int finding_count;
	struct remedy remedies[MAX_FIELDS];
	unsigned int remedy_count;
	char advice[256];
};

void report_finding(struct report *report, const char *limit, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/* All but its heading, as lines of a label and a text. */
void report_print_details(FILE *file, const struct report *report);
/* Writes it in one piece, so that the reports of several threads and processes do not mix. */
void report_write(const struct report *report, int fd, bool as_json);

/* These two return whether the value is good, and otherwise say why not. @limit may be NULL. */
bool check_range(struct report *report, const char *name, int value, int least, int most,
		 const char *limit);
bool check_port(struct report *report, const char *name, int number, struct ibv_port_attr *port);

/* A call that takes one unit of @pool, and has no sizes. */
void explain_object(struct report *report, enum pool_id pool);
/* These explain report->request. */
void explain_queue(struct report *report);
void explain_region(struct report *report);
void explain_modify_qp(struct report *report, struct ibv_qp *qp, const struct ibv_qp_attr *attr,
		       int mask);
void explain_modify_srq(struct report *report, struct ibv_srq *srq, const struct ibv_srq_attr *attr,
			int mask);
void explain_address(struct report *report, const struct ibv_ah_attr *address);

#endif
