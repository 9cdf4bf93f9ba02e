// SPDX-License-Identifier: GPL-2.0
/*
 * Data's way across the subnet. A fragment is not passed from switch to switch: its route is
 * traced once, kept with the QP until the subnet changes, and the responder is called directly.
 *
 * The one-copy link cannot lose an acknowledgment alone, so a reliable request is lost as a whole
 * if there is no way back.
 */
#include <softhca/capture.h>

#include "subnet.h"

/* A longer route is traced anew for each fragment. */
#define CACHED_EXITS	9

enum direction { OUT, BACK };

struct route {
	unsigned long epoch;
	struct softhca_port *to;
	u16 slid, dlid, pkey;
	u8 port;
	u8 dlid_path_bits;
	u8 lengths[2];
	u16 exits[2][CACHED_EXITS];
};

static_assert(sizeof(struct route) <= sizeof_field(struct softhca_sq, route));

static __always_inline void count(const u16 *exits, u8 length,
				  const struct softhca_fragment *fragment)
{
	u32 packets = softhca_packets(fragment->length, fragment->mtu);

	for (u8 i = 0; i < length; i++) {
		subnet_count(&subnet.ports[exits[i]], SUBNET_XMIT_PACKETS, packets);
		subnet_count(&subnet.ports[exits[i]], SUBNET_XMIT_DATA,
			     DIV_ROUND_UP(fragment->length, 4));
	}
}

static bool trace_leg(struct subnet_trace *trace, struct subnet_port *from,
		      struct softhca_fragment *fragment, enum direction leg)
{
	u16 lid = leg == BACK ? fragment->slid : fragment->dlid;

	if (subnet_trace(trace, from, lid, fragment->pkey))
		return true;
	subnet_count_loss(trace->at, trace->loss,
			  leg == BACK ? 1 : softhca_packets(fragment->length, fragment->mtu));
	fragment->why = subnet_explain(trace, fragment, leg == BACK);
	return false;
}

/* Fills @route too, if the way is short enough. The data goes in @direction. */
static noinline struct softhca_port *find_route(struct route *route, unsigned long epoch,
						struct subnet_port *from,
						struct softhca_fragment *fragment,
						enum direction direction)
{
	struct subnet_trace traces[2];
	struct softhca_port *to;

	traces[BACK].length = 0;
	if (!trace_leg(&traces[OUT], from, fragment, OUT)) {
		if (direction == OUT)
			count(traces[OUT].exits, traces[OUT].length, fragment);
		return NULL;
	}
	to = subnet_card(traces[OUT].at);
	if (!to) {
		fragment->why = "the destination LID is not a card's";
		return NULL;
	}
	if (softhca_is_reliable(fragment->type) &&
	    !trace_leg(&traces[BACK], traces[OUT].at, fragment, BACK))
		return NULL;
	count(traces[direction].exits, traces[direction].length, fragment);
	fragment->dlid_path_bits = fragment->dlid & subnet_path_mask(traces[OUT].at);
	if (max(traces[OUT].length, traces[BACK].length) > CACHED_EXITS)
		return to;

	*route = (struct route){ epoch, to, fragment->slid, fragment->dlid, fragment->pkey,
				 from->number, fragment->dlid_path_bits };
	for (enum direction leg = OUT; leg <= BACK; leg++) {
		route->lengths[leg] = traces[leg].length;
		memcpy(route->exits[leg], traces[leg].exits, traces[leg].length * sizeof(u16));
	}
	return to;
}

/* NULL if the fragment is lost on the way. */
static __always_inline struct softhca_port *route(struct softhca_qp *qp, struct subnet_port *from,
						  struct softhca_fragment *fragment,
						  enum direction direction)
{
	/* Pairs with subnet_changed(). A card that goes ends the epoch before its grace period. */
	unsigned long epoch = smp_load_acquire(&subnet.epoch);
	struct route *last = (struct route *)qp->sq.route;
	const struct softhca_av *av = fragment->av;
	struct softhca_port *to = last->to;

	softhca_assert_sq_owned(qp);
	if (likely(last->epoch == epoch && last->dlid == fragment->dlid &&
		   last->slid == fragment->slid && last->pkey == fragment->pkey &&
		   last->port == from->number)) {
		count(last->exits[direction], last->lengths[direction], fragment);
		fragment->dlid_path_bits = last->dlid_path_bits;
	} else {
		to = find_route(last, epoch, from, fragment, direction);
	}
	if (to && av->global &&
	    memcmp(&softhca_port_gid(to, 0)->gid, &av->dgid, sizeof(av->dgid))) {
		fragment->why = "the port with that LID has another GID";
		return NULL;
	}
	return to;
}

static __always_inline bool leave(struct softhca_port *card, struct softhca_fragment *fragment)
{
	const struct subnet_port *from = card->network_state;
	u8 state;

	fragment->slid = subnet_lid(from) | (fragment->av->path_bits & subnet_path_mask(from));
	fragment->dlid = fragment->av->dlid;
	if (likely(softhca_path_leave(card, fragment)))
		return true;
	state = READ_ONCE(from->state);
	if (state == IB_PORT_INIT || state == IB_PORT_ARMED)
		fragment->why = "no subnet manager has made the port active";
	return false;
}

/* One multicast datagram's spread. A switch passes it on once, which ends any loop. */
struct flood {
	struct softhca_qp *qp;
	struct softhca_fragment *fragment;
	DECLARE_BITMAP(cards, SUBNET_CARD_PORTS);
	DECLARE_BITMAP(switches, SOFTHCA_TOPOLOGY_SWITCHES);
	u16 arrivals[SOFTHCA_TOPOLOGY_SWITCHES];
	unsigned int arrival_count;
};

static void flood_card(struct flood *flood, struct subnet_port *port)
{
	struct softhca_port *to = subnet_card(port);

	if (to && !__test_and_set_bit(subnet_card_index(port), flood->cards) &&
	    softhca_path_arrive(to, flood->fragment))
		softhca_multicast_deliver(to, flood->fragment, flood->qp);
}

static void flood_cable(struct flood *flood, struct subnet_port *out)
{
	struct subnet_port *at = out;
	enum subnet_loss loss = subnet_cross(&at, flood->fragment->pkey);

	if (at != out) {
		count(&out->index, 1, flood->fragment);
		subnet_count(out, SUBNET_XMIT_MULTICAST, 1);
	}
	if (loss)
		subnet_count_loss(at, loss, 1);
	else if (!subnet_is_switch(at))
		flood_card(flood, at);
	else if (__test_and_set_bit(at->node->index, flood->switches))
		subnet_count_loss(at, SUBNET_LOOP, 1);
	else
		flood->arrivals[flood->arrival_count++] = at->index;
}

static void flood_switch(struct flood *flood, struct subnet_port *in)
{
	unsigned int group = flood->fragment->dlid - FIRST_MULTICAST_LID, number = 1;
	struct subnet_node *node = in->node;

	if (group >= SUBNET_GROUPS)
		return;
	for_each_set_bit_from(number, node->tables->multicast[group], node->port_count + 1)
		if (number != in->number)
			flood_cable(flood, &node->ports[number]);
}

/* A card knows its groups by their GIDs alone, so any of its ports will do. */
static void report_strangers(const struct flood *flood)
{
	const struct softhca_fragment *fragment = flood->fragment;

	for (unsigned int slot = 0; slot < subnet.slot_count; slot++) {
		const struct softhca_port *card = subnet_card(&subnet.slots[slot].ports[1]);
		unsigned int first = slot * SOFTHCA_MAX_PORTS;

		if (card && READ_ONCE(card->active) &&
		    !bitmap_read(flood->cards, first, SOFTHCA_MAX_PORTS) &&
		    softhca_multicast_attached(card->dev, &fragment->av->dgid))
			softhca_qp_report(flood->qp, "dropped",
					  "a datagram for group %pI6c misses the QPs that are attached on %s: that card has not joined LID %#x at the subnet administrator, or no route leads there",
					  &fragment->av->dgid, card->dev->ib.name, fragment->dlid);
	}
}

/* A card loops a packet back to its own QPs, whether its port has joined or not. */
static noinline enum softhca_verdict replicate(struct softhca_qp *qp, struct softhca_port *card,
					       struct softhca_fragment *fragment)
{
	struct flood flood = { qp, fragment };

	if (fragment->dest_qpn != SOFTHCA_MULTICAST_QPN || !fragment->av->global)
		return SOFTHCA_DROP;
	softhca_count(card, SOFTHCA_TX_MULTICAST);
	flood_card(&flood, card->network_state);
	flood_cable(&flood, card->network_state);
	for (unsigned int i = 0; i < flood.arrival_count; i++)
		flood_switch(&flood, &subnet.ports[flood.arrivals[i]]);
	report_strangers(&flood);
	return SOFTHCA_ACK;
}

static bool is_multicast(u16 lid)
{
	return lid >= FIRST_MULTICAST_LID && lid != be16_to_cpu(IB_LID_PERMISSIVE);
}

enum softhca_verdict switch_send(struct softhca_qp *qp, struct softhca_fragment *fragment)
{
	struct softhca_port *card = softhca_qp_port(qp);
	struct subnet_port *from = card->network_state;

	if (softhca_capture_is_full())
		return SOFTHCA_BUSY;
	if (!leave(card, fragment))
		return SOFTHCA_DROP;
	softhca_count_fragment(card, true, fragment);
	if (!softhca_is_datagram(fragment->type))
		return softhca_capture_deliver(card, route(qp, from, fragment, OUT), fragment);

	softhca_capture_datagram(card, fragment);
	if (is_multicast(fragment->dlid))
		return replicate(qp, card, fragment);
	if (subnet_takes(from, fragment))
		return SOFTHCA_ACK;
	return softhca_path_deliver(route(qp, from, fragment, OUT), fragment);
}

enum softhca_verdict switch_serve(struct softhca_qp *qp, struct softhca_fragment *fragment,
				  u32 offset)
{
	struct softhca_port *card = softhca_qp_port(qp);

	if (softhca_capture_is_full())
		return SOFTHCA_BUSY;
	if (!leave(card, fragment))
		return SOFTHCA_DROP;
	return softhca_capture_serve(card, route(qp, card->network_state, fragment, BACK), fragment,
				     offset);
}
