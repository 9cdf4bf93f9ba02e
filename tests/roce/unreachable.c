// SPDX-License-Identifier: GPL-2.0
#include "peer.h"

/* The suite gives the two ends GIDs between which no packet gets through. */
CASE(alone, the_peer_is_out_of_reach)
{
	struct end *a = pair_in_reset(SHAPE());

	a->attr.timeout = 1;
	a->attr.retry_cnt = 0;
	connect_pair(a);
	post(a, WRITE, 0, 8);
	expect_send(a, 0, IBV_WC_RETRY_EXC_ERR);
	expect_state(a->peer, IBV_QPS_RTS);
}
