// SPDX-License-Identifier: GPL-2.0
#include "memory.h"
#include "search.h"

/* A search must not be what runs the machine out of memory. */
#define PROBE_BYTES_MAX (256ULL << 20)

struct sizes sizes_asked(const struct request *request)
{
	struct sizes sizes = {};

	for (unsigned int i = 0; i < request->count; i++)
		sizes.of[i] = request->fields[i].asked;
	return sizes;
}

bool request_passes(const struct request *request, const struct sizes *sizes)
{
	void *object = request->create(request, sizes);

	if (object)
		request->destroy(object);
	return object;
}

uint64_t search_ceiling(const struct field *field)
{
	uint64_t bytes = round_down_to_power(memory_available() / 4);

	return MIN(field->most, MIN(bytes, PROBE_BYTES_MAX) / field->unit_bytes);
}

uint64_t search_largest(const struct request *request, struct sizes sizes, unsigned int index,
			uint64_t top)
{
	uint64_t good = sizes.of[index], bad = top + 1, *value = &sizes.of[index];
	uint64_t limit = request->fields[index].limit;
	/* Most limits are as advertised, so these go first. */
	const uint64_t likely[] = { limit, saturating_add(limit, 1), top };

	for (unsigned int tries = 0; good + 1 < bad; tries++) {
		*value = tries < ARRAY_SIZE(likely) ? likely[tries] : good + (bad - good) / 2;
		if (*value <= good || *value >= bad)
			continue;
		if (request_passes(request, &sizes))
			good = *value;
		else
			bad = *value;
	}
	return good;
}

static struct remedy remedy_with(const struct request *request, const struct sizes *sizes,
				 const struct sizes *top)
{
	struct remedy remedy = { .sizes = *sizes };

	for (unsigned int i = 0; i < request->count; i++)
		if (sizes->of[i] == top->of[i] &&
		    top->of[i] < MIN(request->fields[i].asked, request->fields[i].most))
			remedy.more_untried = true;
	return remedy;
}

/* The remedies that lower one field of @top and leave the others. */
static unsigned int lower_one(const struct request *request, const struct sizes *top,
			      struct remedy *remedies)
{
	unsigned int found = 0;

	for (unsigned int i = 0; i < request->count; i++) {
		struct sizes sizes = *top;

		sizes.of[i] = request->fields[i].least;
		if (sizes.of[i] == top->of[i] || !request_passes(request, &sizes))
			continue;
		sizes.of[i] = search_largest(request, sizes, i, top->of[i] - 1);
		remedies[found++] = remedy_with(request, &sizes, top);
	}
	return found;
}

unsigned int search_remedies(const struct request *request, struct remedy remedies[MAX_FIELDS])
{
	struct sizes asked = sizes_asked(request), top = {}, sizes = {};
	unsigned int found;

	for (unsigned int i = 0; i < request->count; i++) {
		top.of[i] = MIN(asked.of[i], search_ceiling(&request->fields[i]));
		sizes.of[i] = request->fields[i].least;
		if (top.of[i] < sizes.of[i])
			return 0;
	}
	if (!request_passes(request, &sizes))
		return 0;
	if (request_passes(request, &top)) {
		*remedies = remedy_with(request, &top, &top);
		return memcmp(&top, &asked, sizeof(top)) != 0;
	}
	found = lower_one(request, &top, remedies);
	if (found)
		return found;

	/* Several are too large. A request's shape matters more to a program than its depth. */
	for (unsigned int i = request->count; i--;)
		sizes.of[i] = search_largest(request, sizes, i, top.of[i]);
	*remedies = remedy_with(request, &sizes, &top);
	return 1;
}
