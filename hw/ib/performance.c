// SPDX-License-Identifier: GPL-2.0
/* Performance management: a port's counters. A switch port mirrors its card's. */
#include <rdma/ib_pma.h>

#include "subnet.h"

struct link_end {
	struct softhca_port *card;	/* NULL if nothing is plugged in */
	bool at_switch;
};

struct selector {
	__be16 bit;
	enum softhca_counter counter;
};

static const struct selector basic_selectors[] = {
	{ IB_PMA_SEL_LINK_DOWNED, SOFTHCA_LINK_DOWNED },
	{ IB_PMA_SEL_PORT_RCV_ERRORS, SOFTHCA_RX_ERRORS },
	{ IB_PMA_SEL_PORT_XMIT_DISCARDS, SOFTHCA_TX_DISCARDS },
	{ cpu_to_be16(BIT(8)), SOFTHCA_PKEY_VIOLATIONS },
	{ IB_PMA_SEL_PORT_XMIT_DATA, SOFTHCA_TX_WORDS },
	{ IB_PMA_SEL_PORT_RCV_DATA, SOFTHCA_RX_WORDS },
	{ IB_PMA_SEL_PORT_XMIT_PACKETS, SOFTHCA_TX_PACKETS },
	{ IB_PMA_SEL_PORT_RCV_PACKETS, SOFTHCA_RX_PACKETS },
	{}
}, extended_selectors[] = {
	{ IB_PMA_SELX_PORT_XMIT_DATA, SOFTHCA_TX_WORDS },
	{ IB_PMA_SELX_PORT_RCV_DATA, SOFTHCA_RX_WORDS },
	{ IB_PMA_SELX_PORT_XMIT_PACKETS, SOFTHCA_TX_PACKETS },
	{ IB_PMA_SELX_PORT_RCV_PACKETS, SOFTHCA_RX_PACKETS },
	{ IB_PMA_SELX_PORT_MULTI_XMIT_PACKETS, SOFTHCA_TX_MULTICAST },
	{ IB_PMA_SELX_PORT_MULTI_RCV_PACKETS, SOFTHCA_RX_MULTICAST },
	{}
};

/* Counters stick at the most that their field holds. */
static u64 read_pair(const struct link_end *end, enum softhca_counter at_card,
		     enum softhca_counter at_switch, u64 most)
{
	if (!end->card)
		return 0;
	return min(softhca_counter_read(end->card, end->at_switch ? at_switch : at_card), most);
}

static u64 read_errors(const struct link_end *end, enum softhca_counter counter, u64 most)
{
	return end->at_switch ? 0 : read_pair(end, counter, counter, most);
}

#define SENT(end, what, most)	  read_pair(end, SOFTHCA_TX_##what, SOFTHCA_RX_##what, most)
#define RECEIVED(end, what, most) read_pair(end, SOFTHCA_RX_##what, SOFTHCA_TX_##what, most)

static void get_basic(const struct link_end *end, struct ib_pma_portcounters *out)
{
	*out = (struct ib_pma_portcounters){
		.port_select = out->port_select,
		.counter_select = out->counter_select,
		.link_downed_counter =
			read_pair(end, SOFTHCA_LINK_DOWNED, SOFTHCA_LINK_DOWNED, U8_MAX),
		.port_rcv_errors = cpu_to_be16(read_errors(end, SOFTHCA_RX_ERRORS, U16_MAX)),
		.port_xmit_discards = cpu_to_be16(read_errors(end, SOFTHCA_TX_DISCARDS, U16_MAX)),
		.port_rcv_constraint_errors = read_errors(end, SOFTHCA_PKEY_VIOLATIONS, U8_MAX),
		.port_xmit_data = cpu_to_be32(SENT(end, WORDS, U32_MAX)),
		.port_rcv_data = cpu_to_be32(RECEIVED(end, WORDS, U32_MAX)),
		.port_xmit_packets = cpu_to_be32(SENT(end, PACKETS, U32_MAX)),
		.port_rcv_packets = cpu_to_be32(RECEIVED(end, PACKETS, U32_MAX)),
	};
}

static void get_extended(const struct link_end *end, struct ib_pma_portcounters_ext *out)
{
	u64 sent_multicast = SENT(end, MULTICAST, U64_MAX), sent = SENT(end, PACKETS, U64_MAX);
	u64 received_multicast = RECEIVED(end, MULTICAST, U64_MAX);
	u64 received = RECEIVED(end, PACKETS, U64_MAX);

	*out = (struct ib_pma_portcounters_ext){
		.port_select = out->port_select,
		.counter_select = out->counter_select,
		.port_xmit_data = cpu_to_be64(SENT(end, WORDS, U64_MAX)),
		.port_rcv_data = cpu_to_be64(RECEIVED(end, WORDS, U64_MAX)),
		.port_xmit_packets = cpu_to_be64(sent),
		.port_rcv_packets = cpu_to_be64(received),
		.port_unicast_xmit_packets = cpu_to_be64(sent - min(sent, sent_multicast)),
		.port_unicast_rcv_packets =
			cpu_to_be64(received - min(received, received_multicast)),
		.port_multicast_xmit_packets = cpu_to_be64(sent_multicast),
		.port_multicast_rcv_packets = cpu_to_be64(received_multicast),
	};
}

static void reset(struct softhca_port *port, const struct selector *selector, __be16 selected)
{
	/* Two resets at once would subtract the same count twice. */
	static DEFINE_SPINLOCK(lock);

	guard(spinlock)(&lock);
	for (; selector->bit; selector++)
		if (selector->bit & selected)
			this_cpu_sub(port->counters->value[selector->counter],
				     softhca_counter_read(port, selector->counter));
}

static __be16 serve_counters(struct subnet_request *request, struct ib_pma_mad *mad)
{
	bool extended = mad->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT;
	/* The two attributes start alike. */
	struct ib_pma_portcounters *asked = (void *)mad->data;
	struct link_end end = { .at_switch = !request->to };
	u8 number = asked->port_select;

	if (request->to ? !number || number > request->to->dev->ib.phys_port_cnt :
			  number > SWITCH_PORTS)
		return MAD_STATUS(INVALID_ATTRIB_VALUE);
	/* Through the switch, since only a port that has been published may be used. */
	end.card = request->to ?
			   switch_peer(switch_port_to(request->to) - request->to->number + number) :
			   switch_peer(number);

	if (mad->mad_hdr.method == IB_MGMT_METHOD_SET) {
		if (end.at_switch || !end.card)
			return MAD_STATUS(UNSUPPORTED_METHOD_ATTRIB);
		reset(end.card, extended ? extended_selectors : basic_selectors,
		      asked->counter_select);
	}
	if (extended)
		get_extended(&end, (void *)mad->data);
	else
		get_basic(&end, asked);
	return 0;
}

void subnet_performance(struct subnet_request *request)
{
	struct ib_pma_mad *mad = (struct ib_pma_mad *)&request->mad;
	__be16 attribute = mad->mad_hdr.attr_id, status = 0;
	u8 method = mad->mad_hdr.method;

	if (method != IB_MGMT_METHOD_GET && method != IB_MGMT_METHOD_SET)
		return;
	if (attribute == IB_PMA_PORT_COUNTERS || attribute == IB_PMA_PORT_COUNTERS_EXT)
		status = serve_counters(request, mad);
	else if (attribute == IB_PMA_CLASS_PORT_INFO && method == IB_MGMT_METHOD_GET)
		*(struct ib_class_port_info *)mad->data = (struct ib_class_port_info){
			.base_version = IB_MGMT_BASE_VERSION,
			.class_version = 1,
			.capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH,
			.cap_mask2_resp_time = cpu_to_be32(SUBNET_DELAY),
		};
	else
		status = MAD_STATUS(UNSUPPORTED_METHOD_ATTRIB);
	subnet_respond(request, mad, status);
}
