// SPDX-License-Identifier: GPL-2.0
/* Follows a unicast packet through the switches' tables, and says where one was lost. */
#include "subnet.h"

/* On the way in, a switch asks only for the partition. */
static bool admits(const struct subnet_port *port, u8 check, u16 pkey)
{
	if (!subnet_is_switch(port) ||
	    !(READ_ONCE(port->settings.operationalvl_pei_peo_fpi_fpo) & check))
		return true;
	if (check == PORT_INFO_CHECKS_IN)
		pkey |= SOFTHCA_PKEY_FULL_MEMBER;
	for (unsigned int i = 0; i < SWITCH_PKEYS; i++)
		if (softhca_pkeys_match(READ_ONCE(port->pkeys[i]), pkey))
			return true;
	return false;
}

/* Takes a packet from *@at over its cable, and leaves there the last port that had it. */
enum subnet_loss subnet_cross(struct subnet_port **at, int pkey)
{
	struct subnet_port *out = *at, *in = out->peer;
	u8 state = READ_ONCE(out->state);

	if (!in || state == IB_PORT_DOWN)
		return SUBNET_LINK_DOWN;
	if (pkey != SUBNET_VL15) {
		if (state != IB_PORT_ACTIVE || READ_ONCE(in->state) < IB_PORT_ARMED)
			return SUBNET_LINK_DOWN;
		if (!admits(out, PORT_INFO_CHECKS_OUT, pkey))
			return SUBNET_PKEY_OUT;
	}
	*at = in;
	if (pkey != SUBNET_VL15 && !admits(in, PORT_INFO_CHECKS_IN, pkey))
		return SUBNET_PKEY_IN;
	return SUBNET_ARRIVED;
}

/* The port by which @node forwards @dlid, or NULL. Port 0 is the switch itself. */
static struct subnet_port *look_up(struct subnet_node *node, u16 dlid)
{
	u8 number = NO_ROUTE;

	if (dlid <= READ_ONCE(node->tables->top))
		number = READ_ONCE(node->tables->unicast[dlid]);
	return number <= node->port_count ? &node->ports[number] : NULL;
}

static enum subnet_loss follow(struct subnet_trace *trace, u16 dlid, int pkey)
{
	DECLARE_BITMAP(seen, SOFTHCA_TOPOLOGY_SWITCHES) = {};

	for (;;) {
		struct subnet_port *out = trace->at;
		enum subnet_loss loss;

		if (subnet_is_switch(out)) {
			if (__test_and_set_bit(out->node->index, seen))
				return SUBNET_LOOP;
			out = look_up(out->node, dlid);
			if (!out)
				return SUBNET_NO_ROUTE;
			if (!out->number)
				return subnet_has_lid(out, dlid) ? SUBNET_ARRIVED : SUBNET_NO_ROUTE;
		} else if (subnet_has_lid(out, dlid)) {
			return SUBNET_ARRIVED;
		} else if (trace->length) {
			return SUBNET_WRONG_PORT;
		}
		trace->at = out;
		loss = subnet_cross(&trace->at, pkey);
		if (trace->at != out)
			trace->exits[trace->length++] = out->index;
		if (loss)
			return loss;
	}
}

/* A card loops a packet for its own port back, and needs no cable for that. */
bool subnet_trace(struct subnet_trace *trace, struct subnet_port *from, u16 dlid, int pkey)
{
	trace->at = from;
	trace->length = 0;
	trace->loss = follow(trace, dlid, pkey);
	return !trace->loss;
}

/* The port by which the packet enters the node with @dlid, or NULL. */
noinline_for_stack struct subnet_port *subnet_reach(struct subnet_port *from, u16 dlid, int pkey)
{
	struct subnet_trace trace;

	return subnet_trace(&trace, from, dlid, pkey) ? trace.at : NULL;
}

void subnet_count_loss(struct subnet_port *at, enum subnet_loss loss, u32 packets)
{
	static const enum subnet_counter counters[] = {
		[SUBNET_NO_ROUTE] = SUBNET_RELAY_ERRORS,
		[SUBNET_LINK_DOWN] = SUBNET_XMIT_DISCARDS,
		[SUBNET_PKEY_OUT] = SUBNET_XMIT_CONSTRAINT_ERRORS,
		[SUBNET_PKEY_IN] = SUBNET_RCV_CONSTRAINT_ERRORS,
		[SUBNET_WRONG_PORT] = SUBNET_RCV_ERRORS,
		[SUBNET_LOOP] = SUBNET_XMIT_DISCARDS,
	};

	subnet_count(at, counters[loss], packets);
}

static const char *reason_for(const struct subnet_trace *trace, u16 dlid)
{
	const struct subnet_port *owner = subnet_port_by_lid(dlid);

	if (!owner)
		return "no port has the destination LID";
	switch (trace->loss) {
	case SUBNET_LINK_DOWN:
		return trace->at->peer == owner ? "the peer's port is down" :
						  "a link on the way is down";
	case SUBNET_PKEY_OUT:
	case SUBNET_PKEY_IN:
		return "a switch port on the way is not in the partition";
	case SUBNET_LOOP:
		return "the switches' tables form a loop";
	default:
		return "the switches' tables do not lead to the destination";
	}
}

/* Names the hop at which @fragment, or what comes @back for it, was lost. */
const char *subnet_explain(const struct subnet_trace *trace, struct softhca_fragment *fragment,
			   bool back)
{
	u16 lid = back ? fragment->slid : fragment->dlid;
	const char *why = back ? "the peer's answer has no way back" : reason_for(trace, lid);
	const struct subnet_port *at = trace->at;

	switch (trace->loss) {
	case SUBNET_LINK_DOWN:
		return softhca_explain_path(fragment, why,
					    "LID %u is routed through " SUBNET_PORT_FORMAT
					    ", whose link is %s",
					    lid, SUBNET_PORT_ARGS(at),
					    READ_ONCE(at->state) == IB_PORT_DOWN ? "down" :
										   "not active");
	case SUBNET_PKEY_OUT:
	case SUBNET_PKEY_IN:
		return softhca_explain_path(fragment, why,
					    SUBNET_PORT_FORMAT " does not pass P_Key %#06x",
					    SUBNET_PORT_ARGS(at), fragment->pkey);
	case SUBNET_WRONG_PORT:
		return softhca_explain_path(fragment, why,
					    "LID %u is routed to " SUBNET_PORT_FORMAT
					    ", which has LID %u",
					    lid, SUBNET_PORT_ARGS(at), subnet_lid(at));
	case SUBNET_LOOP:
		return softhca_explain_path(fragment, why,
					    "LID %u comes back in at " SUBNET_PORT_FORMAT, lid,
					    SUBNET_PORT_ARGS(at));
	default:
		return softhca_explain_path(fragment, why, "%.64s has no route to LID %u",
					    subnet_node_name(at), lid);
	}
}
