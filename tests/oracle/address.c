// SPDX-License-Identifier: GPL-2.0
/* Address vectors. Most providers make their handles alone, so these are the kernel's commands. */
#include "oracle.h"

#include <linux/neighbour.h>
#include <rdma/ib_user_verbs.h>

static union ibv_gid any_destination(const struct ibv_ah_attr *attr)
{
	static const union ibv_gid odd[] = {
		{ .raw = { 0xff, 0x0e, [15] = 1 } },
		{ .raw = { [10] = 0xff, 0xff, 239, 1, 2, 3 } },
		{ .raw = { [10] = 0xff, 0xff, 203, 0, 113, 9 } },
		{ .raw = { [10] = 0xff, 0xff } },
		{ .raw = { 0x20, 0x01, 0x0d, 0xb8, 0xff, [15] = 9 } },
		{ .raw = { 0xfe, 0x80, [8] = 0x02, 0x11, 0x22, 0xff, 0xfe, 0x33, 0x44, 0x55 } },
		{},
	};
	union ibv_gid gid = {};
	bool damage = damage_next;

	if (one_in(5))
		return odd[random_below(ARRAY_SIZE(odd))];
	if (!card->roce || one_in(2))
		return any_ip_address();
	/* The source itself, or a neighbour of its family. */
	damage_next = false;
	ibv_query_gid(card->context, 1, attr->grh.sgid_index, &gid);
	damage_next = damage;
	gid.raw[15] += one_in(2) ? 100 : 0;
	return gid;
}

void any_address(struct ibv_ah_attr *attr)
{
	*attr = (struct ibv_ah_attr){ .dlid = 100, .grh.hop_limit = 1 };
	attr->port_num = any_port();
	attr->sl = MOSTLY(random_below(16), 16, UINT8_MAX);
	attr->static_rate = MOSTLY(0, IBV_RATE_10_GBPS, 1, 99);
	attr->is_global = card->roce ? !one_in(20) : one_in(3);
	attr->grh.sgid_index = MOSTLY(card->roce ? random_below(8) : 0, 1, 31, 32, UINT8_MAX);
	attr->grh.flow_label = MOSTLY(0x12345, UINT32_MAX);
	attr->grh.dgid = any_destination(attr);
}

/* The driver's part of the reply has the MAC address, on a card whose provider needs it. */
static void create_and_destroy(const struct ibv_pd *pd, const struct ibv_ah_attr *attr)
{
	uint32_t reply[4] = {};
	struct ib_uverbs_create_ah request = {
		.response = (uintptr_t)reply,
		.pd_handle = pd->handle,
		.attr = {
			.grh = { {}, attr->grh.flow_label, attr->grh.sgid_index,
				 attr->grh.hop_limit, 0, 0 },
			.dlid = attr->dlid,
			.sl = attr->sl,
			.static_rate = attr->static_rate,
			.is_global = attr->is_global,
			.port_num = attr->port_num,
		},
	};

	memcpy(request.attr.grh.dgid, &attr->grh.dgid, sizeof(attr->grh.dgid));
	say("port %u sl %u global %u sgid %u to", attr->port_num, attr->sl, attr->is_global,
	    attr->grh.sgid_index);
	say_bytes(&attr->grh.dgid, sizeof(attr->grh.dgid));
	if (!outcome(write_command(IB_USER_VERBS_CMD_CREATE_AH, &request, sizeof(request),
				   sizeof(reply))))
		return;
	say_bytes(reply, sizeof(reply));
	outcome(write_command(IB_USER_VERBS_CMD_DESTROY_AH, reply, sizeof(*reply), 0));
}

REQUEST(create_ah, 16)
{
	struct ibv_pd *pd = pick(PD);
	struct ibv_ah_attr attr;

	any_address(&attr);
	if (pd)
		create_and_destroy(pd, &attr);
}

/* A neighbour that is silent costs a second, so most have an entry. */
REQUEST(neighbour, 3)
{
	int state = ANY(NUD_PERMANENT, NUD_PERMANENT, NUD_REACHABLE, NUD_REACHABLE, NUD_STALE,
			NUD_STALE, NUD_NOARP, NUD_NONE);
	struct ibv_ah_attr attr = { .port_num = 1, .is_global = 1 };
	struct ibv_pd *pd = card->roce ? pick(PD) : NULL;

	damage_next = false;
	attr.grh.sgid_index = 1 + random_below(5);
	if (!pd || !outcome(abs(ibv_query_gid(card->context, 1, attr.grh.sgid_index,
					      &attr.grh.dgid))))
		return;
	attr.grh.dgid.raw[15] += 100;
	say("state %#x", state);
	set_arp(true);
	if (state != NUD_NONE)
		outcome(set_neighbour(&attr.grh.dgid, state));
	create_and_destroy(pd, &attr);
	set_arp(false);
}
