/* SPDX-License-Identifier: GPL-2.0 */
/* What a user means to create, as in "131056 regions of 100K and 500 qps of 128". */
#ifndef WORKLOAD_H
#define WORKLOAD_H

#include "device.h"

#define MAX_ITEMS 16

struct item {
	enum pool_id kind;	/* POOL_MPT for regions */
	uint64_t count;
	uint64_t size;		/* a region's bytes, or a queue's depth */
	char text[96];		/* in the form that we print */
};

struct workload {
	struct item items[MAX_ITEMS];
	unsigned int count;
};

/* @arguments may hold several words each. Exits with a message if they make no sense. */
void workload_parse(struct workload *workload, char **arguments);

#endif
