/* SPDX-License-Identifier: GPL-2.0 */
/* Random numbers for property tests: the same on every run, unless the module is given a seed. */
#ifndef KUNIT_SEEDED_H
#define KUNIT_SEEDED_H

#include <linux/module.h>
#include <linux/prandom.h>

static unsigned long seed = 1;
module_param(seed, ulong, 0444);
MODULE_PARM_DESC(seed, "Seed of the random cases");

static inline struct rnd_state seeded_state(void)
{
	struct rnd_state state;

	prandom_seed_state(&state, seed);
	return state;
}

static inline u32 seeded_below(struct rnd_state *state, u32 limit)
{
	return prandom_u32_state(state) % limit;
}

#endif /* KUNIT_SEEDED_H */
