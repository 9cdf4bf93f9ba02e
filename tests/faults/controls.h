/* SPDX-License-Identifier: GPL-2.0 */
/* A card's folder in debugfs. The cases want their two ends on different cards. */
#ifndef CONTROLS_H
#define CONTROLS_H

#include "verbs/fixture.h"

#define LENGTH		100
/* In microseconds: longer than any case, so that only "off" ends it. */
#define FOR_EVER	"3600000000"

__printf(3, 4) void control(const struct end *end, const char *file, const char *fmt, ...);
/* Whether some line of @file matches the shell pattern. */
__printf(3, 4) bool shows(const struct end *end, const char *file, const char *pattern_fmt, ...);
void disarm(void);

#define expect_shown(...) do {					\
	struct wait wait_ = { .what = #__VA_ARGS__ };		\
								\
	while (!AT(shows(__VA_ARGS__)))				\
		keep_waiting(&wait_);				\
} while (0)

/* A connected pair, on cards with no rule left over from an earlier case. */
#define fresh_pair(...)	(disarm(), pair_open(SHAPE(__VA_ARGS__)))

#endif /* CONTROLS_H */
