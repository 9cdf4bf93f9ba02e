/* SPDX-License-Identifier: GPL-2.0 */
#ifndef CARDS_H
#define CARDS_H

#include "verbs/fixture.h"

#define LENGTH	64

static inline bool is_mthca(const struct end *end)
{
	return end->device.vendor_part_id == 25208;
}

#endif /* CARDS_H */
