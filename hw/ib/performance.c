// SPDX-License-Identifier: GPL-2.0
/* Performance management: a port's counters. A card's are the engine's, which sysfs shows too. */
#include <rdma/ib_pma.h>

#include "subnet.h"

/* The kernel's header lacks these bits of CounterSelect. */
#define SEL_RELAY_ERRORS		cpu_to_be16(BIT(5))
#define SEL_XMIT_CONSTRAINT_ERRORS	cpu_to_be16(BIT(7))
#define SEL_RCV_CONSTRAINT_ERRORS	cpu_to_be16(BIT(8))

static const struct {
	enum softhca_counter of_card;
	__be16 basic_select, extended_select;
} counters[SUBNET_COUNTERS] = {
	[SUBNET_XMIT_DATA] = { SOFTHCA_TX_WORDS, IB_PMA_SEL_PORT_XMIT_DATA,
			       IB_PMA_SELX_PORT_XMIT_DATA },
	[SUBNET_RCV_DATA] = { SOFTHCA_RX_WORDS, IB_PMA_SEL_PORT_RCV_DATA,
			      IB_PMA_SELX_PORT_RCV_DATA },
	[SUBNET_XMIT_PACKETS] = { SOFTHCA_TX_PACKETS, IB_PMA_SEL_PORT_XMIT_PACKETS,
				  IB_PMA_SELX_PORT_XMIT_PACKETS },
	[SUBNET_RCV_PACKETS] = { SOFTHCA_RX_PACKETS, IB_PMA_SEL_PORT_RCV_PACKETS,
				 IB_PMA_SELX_PORT_RCV_PACKETS },
	[SUBNET_XMIT_MULTICAST] = { SOFTHCA_TX_MULTICAST, 0, IB_PMA_SELX_PORT_MULTI_XMIT_PACKETS },
	[SUBNET_RCV_MULTICAST] = { SOFTHCA_RX_MULTICAST, 0, IB_PMA_SELX_PORT_MULTI_RCV_PACKETS },
	[SUBNET_XMIT_DISCARDS] = { SOFTHCA_TX_DISCARDS, IB_PMA_SEL_PORT_XMIT_DISCARDS },
	[SUBNET_XMIT_CONSTRAINT_ERRORS] = { SOFTHCA_NEVER, SEL_XMIT_CONSTRAINT_ERRORS },
	[SUBNET_RCV_CONSTRAINT_ERRORS] = { SOFTHCA_PKEY_VIOLATIONS, SEL_RCV_CONSTRAINT_ERRORS },
	[SUBNET_RELAY_ERRORS] = { SOFTHCA_NEVER, SEL_RELAY_ERRORS },
	[SUBNET_LINK_DOWNED] = { SOFTHCA_LINK_DOWNED, IB_PMA_SEL_LINK_DOWNED },
	[SUBNET_RCV_ERRORS] = { SOFTHCA_RX_ERRORS, IB_PMA_SEL_PORT_RCV_ERRORS },
};

/* Two resets at once would subtract the same count twice. */
static DEFINE_SPINLOCK(counters_lock);

/* Of a switch's port, since the module was loaded. */
static u64 total(const struct subnet_port *port, enum subnet_counter counter)
{
	u64 sum = 0;
	int cpu;

	if (counter >= SUBNET_RCV_DATA) {
		counter += SUBNET_XMIT_DATA - SUBNET_RCV_DATA;
		port = port->peer;
	}
	if (!port)
		return 0;
	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(port->counters, cpu)->value[counter]);
	return sum;
}

static u64 read_counter(struct subnet_port *port, enum subnet_counter counter, bool reset)
{
	enum softhca_counter of_card = counters[counter].of_card;
	struct softhca_port *card = subnet_card(port);
	u64 value;

	lockdep_assert_held(&counters_lock);
	value = card ? softhca_counter_read(card, of_card) :
		       total(port, counter) - port->cleared[counter];
	if (!reset)
		return value;
	if (card)
		this_cpu_sub(card->counters->value[of_card], value);
	else
		port->cleared[counter] += value;
	return 0;
}

/* Counters stick at the most that their field holds. */
static void put_basic(const u64 *values, struct ib_pma_portcounters *out)
{
	*out = (struct ib_pma_portcounters){
		.port_select = out->port_select,
		.counter_select = out->counter_select,
		.link_downed_counter = umin(values[SUBNET_LINK_DOWNED], U8_MAX),
		.port_rcv_errors = cpu_to_be16(umin(values[SUBNET_RCV_ERRORS], U16_MAX)),
		.port_rcv_switch_relay_errors =
			cpu_to_be16(umin(values[SUBNET_RELAY_ERRORS], U16_MAX)),
		.port_xmit_discards = cpu_to_be16(umin(values[SUBNET_XMIT_DISCARDS], U16_MAX)),
		.port_xmit_constraint_errors = umin(values[SUBNET_XMIT_CONSTRAINT_ERRORS], U8_MAX),
		.port_rcv_constraint_errors = umin(values[SUBNET_RCV_CONSTRAINT_ERRORS], U8_MAX),
		.port_xmit_data = cpu_to_be32(umin(values[SUBNET_XMIT_DATA], U32_MAX)),
		.port_rcv_data = cpu_to_be32(umin(values[SUBNET_RCV_DATA], U32_MAX)),
		.port_xmit_packets = cpu_to_be32(umin(values[SUBNET_XMIT_PACKETS], U32_MAX)),
		.port_rcv_packets = cpu_to_be32(umin(values[SUBNET_RCV_PACKETS], U32_MAX)),
	};
}

static void put_extended(const u64 *values, struct ib_pma_portcounters_ext *out)
{
	u64 sent = values[SUBNET_XMIT_PACKETS], sent_multicast = values[SUBNET_XMIT_MULTICAST];
	u64 received_multicast = values[SUBNET_RCV_MULTICAST];
	u64 received = values[SUBNET_RCV_PACKETS];

	*out = (struct ib_pma_portcounters_ext){
		.port_select = out->port_select,
		.counter_select = out->counter_select,
		.port_xmit_data = cpu_to_be64(values[SUBNET_XMIT_DATA]),
		.port_rcv_data = cpu_to_be64(values[SUBNET_RCV_DATA]),
		.port_xmit_packets = cpu_to_be64(sent),
		.port_rcv_packets = cpu_to_be64(received),
		.port_unicast_xmit_packets = cpu_to_be64(sent - min(sent, sent_multicast)),
		.port_unicast_rcv_packets =
			cpu_to_be64(received - min(received, received_multicast)),
		.port_multicast_xmit_packets = cpu_to_be64(sent_multicast),
		.port_multicast_rcv_packets = cpu_to_be64(received_multicast),
	};
}

static __be16 serve_counters(struct subnet_node *node, struct ib_pma_mad *mad)
{
	bool extended = mad->mad_hdr.attr_id == IB_PMA_PORT_COUNTERS_EXT;
	/* The two attributes start alike. */
	struct ib_pma_portcounters *asked = (void *)mad->data;
	__be16 reset = mad->mad_hdr.method == IB_MGMT_METHOD_SET ? asked->counter_select : 0;
	u64 values[SUBNET_COUNTERS];
	struct subnet_port *port;

	if (asked->port_select > node->port_count)
		return MAD_STATUS(INVALID_ATTRIB_VALUE);
	port = &node->ports[asked->port_select];
	if (!subnet_is_present(port))
		return MAD_STATUS(INVALID_ATTRIB_VALUE);

	guard(spinlock)(&counters_lock);
	for (enum subnet_counter i = 0; i < SUBNET_COUNTERS; i++)
		values[i] = read_counter(port, i, reset & (extended ? counters[i].extended_select :
								      counters[i].basic_select));
	if (extended)
		put_extended(values, (void *)mad->data);
	else
		put_basic(values, asked);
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
		status = serve_counters(request->to->node, mad);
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
