// SPDX-License-Identifier: GPL-2.0
/* A card keeps a great many multicast groups apart. */
#include "verbs/fixture.h"

#define GROUPS		100000
#define GROUP_LID	0xc001
#define GROUP_QPN	0xffffff

static union ibv_gid group(uint32_t number)
{
	return (union ibv_gid){ .global = { htobe64(0xff12401bULL << 32), htobe64(number) } };
}

static void send_to(struct end *a, uint32_t number)
{
	a->attr.ah_attr.grh.dgid = group(number);
	a->attr.ah_attr.dlid = GROUP_LID;
	a->attr.dest_qp_num = GROUP_QPN;
	a->ah = OWN(AH, ibv_create_ah(a->pd, &a->attr.ah_attr));
	post(a, SEND, 0, 0);
	expect_send(a, 0, IBV_WC_SUCCESS);
}

CASE_APART(groups, a_hundred_thousand)
{
	struct end *a = pair_open(SHAPE(.type = UD, .global = true)), *b = a->peer;
	const uint32_t samples[] = { 0, random_below(GROUPS), GROUPS - 1 };

	for (uint32_t i = 0; i < GROUPS; i++) {
		union ibv_gid gid = group(i);

		OK(ibv_attach_mcast(b->qp, &gid, GROUP_LID));
	}
	EQUAL(read_number(DEVICE_DIR "resources/mcg/used", b->site->device), GROUPS);
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++) {
		receive(b, 0, GRH_SIZE);
		send_to(a, GROUPS + i);
		accept_memory(b, 0, GRH_SIZE);
		expect_nothing(b);
		send_to(a, samples[i]);
		expect_receive(b, 0, IBV_WC_SUCCESS);
	}
	/* The attachments go with the process. */
	_exit(EXIT_SUCCESS);
}
