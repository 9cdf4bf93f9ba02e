// SPDX-License-Identifier: GPL-2.0
/*
 * Seeded disturbances of one context's QPs. A WR that starts late lets other QPs overtake it.
 * One that ends late has its reply come before its completion; if it is a read or an atomic,
 * unfenced WRs overtake it too.
 *
 * Most programs make their first WRs only once, and their later ones many times over. So delays
 * begin frequent and long, and thin out until they cost little.
 */
#include <linux/hash.h>

#include "debug.h"

#define LONGEST_DELAY_US	32768
#define RAREST_DELAY		256	/* one WR in so many */
#define LOSS			8	/* likewise */

struct softhca_shaker {
	struct rnd_state random;
	u32 flags;
	u32 begun;		/* WRs so far; stops counting once nothing depends on it */
	bool losing;		/* the WR that has begun */
	bool has_lost;
};

int softhca_shaker_create(struct softhca_qp *qp)
{
	struct softhca_shake shake = ib_context_shake(&qp->context->ib);
	u64 number;

	if (!shake.flags)
		return 0;
	qp->shaker = kzalloc(sizeof(*qp->shaker), GFP_KERNEL_ACCOUNT);
	if (!qp->shaker)
		return -ENOMEM;
	qp->shaker->flags = shake.flags;
	/* The generator's first numbers are alike for seeds that are alike. */
	number = atomic_inc_return(&qp->context->shaken_qps);
	prandom_seed_state(&qp->shaker->random, hash_64(number << 32 | shake.seed, 32));
	for (unsigned int i = 0; i < 8; i++)
		prandom_u32_state(&qp->shaker->random);
	return 0;
}

static u32 draw_below(struct softhca_shaker *shaker, u32 limit)
{
	return reciprocal_scale(prandom_u32_state(&shaker->random), limit);
}

static u32 draw_delay_us(struct softhca_shaker *shaker)
{
	if (draw_below(shaker, min(2 + shaker->begun / 16, RAREST_DELAY)))
		return 0;
	return LONGEST_DELAY_US >> draw_below(shaker, min(3 + shaker->begun / 4, 12));
}

void softhca_shake(struct softhca_qp *qp)
{
	struct softhca_shaker *shaker = qp->shaker;

	softhca_assert_sq_owned(qp);
	if (shaker->flags & SOFTHCA_SHAKE_DELAY) {
		softhca_hold(&qp->sq.hold_issue, draw_delay_us(shaker));
		softhca_hold(&qp->sq.hold_finish, draw_delay_us(shaker));
		shaker->begun += shaker->begun < U16_MAX;
	}
	shaker->losing = shaker->flags & SOFTHCA_SHAKE_LOSE && qp->type == IB_QPT_UD &&
			 !draw_below(shaker, LOSS);
}

bool __softhca_shaker_loses(struct softhca_qp *qp)
{
	struct softhca_shaker *shaker = qp->shaker;

	softhca_assert_sq_owned(qp);
	if (shaker->losing && !shaker->has_lost) {
		softhca_wr_report(qp, "shaken-loss", softhca_sq_issuing(qp),
				  "a datagram is lost on purpose, as one in %d will be", LOSS);
		shaker->has_lost = true;
	}
	return shaker->losing;
}
