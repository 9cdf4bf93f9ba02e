/* SPDX-License-Identifier: GPL-2.0 */
/* Finds the sizes with which a request passes, by creating and destroying the object. */
#ifndef SEARCH_H
#define SEARCH_H

#include "request.h"

/* One way to make a refused request pass. */
struct remedy {
	struct sizes sizes;
	bool more_untried;	/* larger sizes would have taken too much memory to try */
};

struct sizes sizes_asked(const struct request *request);
bool request_passes(const struct request *request, const struct sizes *sizes);
/* The largest value of a field that is worth trying, and that we can spare the memory for. */
uint64_t search_ceiling(const struct field *field);
/* The largest value of field @index, up to @top, with which @sizes passes. It passes as it is. */
uint64_t search_largest(const struct request *request, struct sizes sizes, unsigned int index,
			uint64_t top);
/* Returns how many it found: none if the sizes are not the cause. */
unsigned int search_remedies(const struct request *request, struct remedy remedies[MAX_FIELDS]);

#endif
