// SPDX-License-Identifier: GPL-2.0
/*
 * How subnet management packets travel. Each is taken to its end in one go. There a request is
 * for the node's agent (sma.c), and what is a manager's business goes to the card's QP0.
 *
 * A directed route has up to three parts: by LID to its first switch, from port to port, and by
 * LID from its last switch. A permissive DrSLID or DrDLID leaves the first or the third out.
 */
#include <softhca/capture.h>

#include "subnet.h"

#define PERMISSIVE	be16_to_cpu(IB_LID_PERMISSIVE)

static bool is_directed(const struct ib_smp *smp)
{
	return smp->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
}

/* A card forwards nothing, and sends only through the port that it was given the packet on. */
static struct subnet_port *hop(struct subnet_port *at, u8 number, const struct subnet_port *sender)
{
	if (subnet_is_switch(at) ? number > at->node->port_count :
				   at != sender || number != at->number)
		return NULL;
	at = &at->node->ports[number];
	return subnet_cross(&at, SUBNET_VL15) ? NULL : at;
}

static struct subnet_port *follow_path(struct subnet_port *from, u16 dlid, struct ib_smp *smp,
				       u16 *slid)
{
	bool back = ib_get_smp_direction(smp);
	u16 start = be16_to_cpu(back ? smp->dr_dlid : smp->dr_slid);
	u16 end = be16_to_cpu(back ? smp->dr_slid : smp->dr_dlid);
	struct subnet_port *at = from;
	u8 count = smp->hop_cnt;

	if (count >= IB_SMP_MAX_PATH_HOPS || smp->hop_ptr != (back ? count + 1 : 0))
		return NULL;
	if (start != PERMISSIVE)
		at = subnet_reach(from, dlid, SUBNET_VL15);
	if (start == PERMISSIVE || count)
		*slid = PERMISSIVE;
	for (u8 i = 1; at && i <= count; i++) {
		at = hop(at, back ? smp->return_path[count + 1 - i] : smp->initial_path[i],
			 i == 1 ? from : NULL);
		if (at && !back)
			smp->return_path[i] = at->number;
	}
	smp->hop_ptr = back ? 0 : count + 1;
	if (!at || end == PERMISSIVE)
		return at;
	*slid = subnet_lid(subnet_end_port(at));
	return subnet_reach(at, end, SUBNET_VL15);
}

/* Returns the port that it arrives by, or NULL. Leaves the SLID that is seen there in *@slid. */
static struct subnet_port *travel(struct subnet_port *from, u16 dlid, struct ib_smp *smp, u16 *slid)
{
	*slid = subnet_lid(subnet_end_port(from));
	if (is_directed(smp))
		return follow_path(from, dlid, smp, slid);
	return subnet_reach(from, dlid, SUBNET_VL15);
}

/* @port is the card at either end. */
static void capture(const struct subnet_port *port, u16 slid, u16 dlid, struct ib_smp *smp)
{
	struct softhca_cursor payload = softhca_cursor_flat(smp, sizeof(*smp));

	guard(rcu)();
	softhca_capture_datagram(subnet_card(port), &(struct softhca_fragment){
		.request = &(struct softhca_request){ .opcode = IB_WR_SEND },
		.payload = &payload,
		.length = sizeof(*smp),
		.first = true,
		.last = true,
		.type = IB_QPT_SMI,
		.mtu = sizeof(*smp),
		.pkey = IB_DEFAULT_PKEY_FULL,
		.av = &(struct softhca_av){ .dlid = dlid },
		.slid = slid,
	});
}

static void hand_to_qp0(const struct subnet_port *port, u16 slid, const struct ib_smp *smp)
{
	const struct softhca_port *card = port ? subnet_card(port) : NULL;

	if (card)
		ib_receive_smp(&card->dev->ib, card->number, slid, smp);
}

/* The way back is found first, since the request may be one that cuts it. */
static void answer(struct subnet_port *at, u16 requester, struct ib_smp *smp)
{
	struct subnet_port *back;
	u16 slid;

	smp->status = is_directed(smp) ? IB_SMP_DIRECTION : 0;
	back = travel(at, requester, smp, &slid);
	subnet_sma(at, smp);
	if (back && subnet_card(back))
		capture(back, slid, requester, smp);
	hand_to_qp0(back, slid, smp);
}

void subnet_send_smp(struct subnet_port *from, u16 dlid, struct ib_smp *smp)
{
	bool for_agent = smp->method == IB_MGMT_METHOD_GET || smp->method == IB_MGMT_METHOD_SET;
	struct subnet_port *at;
	u16 slid;

	ASSERT_RTNL();
	at = travel(from, dlid, smp, &slid);
	if (!at)
		return;
	if (subnet_is_switch(from) && subnet_card(at))
		capture(at, slid, dlid, smp);

	if (smp->method == IB_MGMT_METHOD_TRAP_REPRESS)
		subnet_trap_repressed(subnet_end_port(at), smp->tid);
	else if (!for_agent || (smp->attr_id == IB_SMP_ATTR_SM_INFO && !subnet_is_switch(at)))
		hand_to_qp0(at, slid, smp);
	else if (!(is_directed(smp) && ib_get_smp_direction(smp)) && subnet_sma_admits(at, smp))
		answer(at, slid, smp);
}

void subnet_card_sends_smp(struct ib_device *device, u32 number, u16 dlid, const struct ib_smp *in)
{
	struct subnet_port *from = softhca_port_of(device, number)->network_state;
	bool by_lid = !is_directed(in) || in->dr_slid != IB_LID_PERMISSIVE;
	struct ib_smp smp = *in;

	if (smp.base_version != IB_MGMT_BASE_VERSION ||
	    (!is_directed(in) && smp.mgmt_class != IB_MGMT_CLASS_SUBN_LID_ROUTED))
		return;
	rtnl_lock();
	capture(from, by_lid ? subnet_lid(from) : PERMISSIVE, dlid, &smp);
	subnet_send_smp(from, dlid, &smp);
	rtnl_unlock();
}
