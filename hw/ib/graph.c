// SPDX-License-Identifier: GPL-2.0
/* Builds the subnet's graph, from a topology file or else as one switch for all slots. */
#include <linux/kernel_read_file.h>
#include <linux/module.h>
#include <linux/vmalloc.h>

#include "subnet.h"

#define DEFAULT_SLOTS	32

static_assert(SOFTHCA_TOPOLOGY_CARDS == SOFTHCA_SLOTS);
static_assert(SOFTHCA_TOPOLOGY_CARD_PORTS == SOFTHCA_MAX_PORTS);

static char *topology_path;
module_param_named(topology, topology_path, charp, 0444);
MODULE_PARM_DESC(topology, "InfiniBand subnet, as a file from softhca-topology (default: one switch)");

struct subnet subnet = { .epoch = 1 };
static struct softhca_topology *topology;

static int make_default_topology(void)
{
	struct softhca_topology_node *hub;

	topology = vzalloc(struct_size(topology, nodes, 1 + DEFAULT_SLOTS));
	if (!topology)
		return -ENOMEM;
	topology->switches = cpu_to_be32(1);
	topology->cards = cpu_to_be32(DEFAULT_SLOTS);
	hub = topology->nodes;
	hub->guid = cpu_to_be64(SOFTHCA_TOPOLOGY_FIRST_GUID);
	hub->system_guid = hub->guid;
	hub->ports = DEFAULT_SLOTS * SOFTHCA_MAX_PORTS;
	strscpy(hub->name, "switch");
	strscpy(hub->description, "softhca in-host switch");
	for (u8 number = 1; number <= hub->ports; number++) {
		u8 node = 1 + (number - 1) / SOFTHCA_MAX_PORTS;
		u8 port = 1 + (number - 1) % SOFTHCA_MAX_PORTS;

		hub->peers[number] = (struct softhca_topology_peer){ node, port };
		topology->nodes[node].ports = SOFTHCA_MAX_PORTS;
		topology->nodes[node].peers[port] = (struct softhca_topology_peer){ 0, number };
	}
	return 0;
}

static bool is_sound_node(u32 index, u32 switches, u32 count)
{
	const struct softhca_topology_node *node = &topology->nodes[index];

	if (!node->guid || !node->ports ||
	    node->ports > (index < switches ? SOFTHCA_TOPOLOGY_SWITCH_PORTS : SOFTHCA_MAX_PORTS))
		return false;
	for (u32 number = 1; number <= node->ports; number++) {
		struct softhca_topology_peer peer = node->peers[number], back;

		if (!peer.port)
			continue;
		if (peer.node >= count || peer.port > topology->nodes[peer.node].ports ||
		    (peer.node == index && peer.port == number))
			return false;
		back = topology->nodes[peer.node].peers[peer.port];
		if (back.node != index || back.port != number)
			return false;
	}
	return true;
}

static bool is_sound(size_t size)
{
	u32 switches, cards;

	if (size < sizeof(*topology) ||
	    memcmp(topology->magic, SOFTHCA_TOPOLOGY_MAGIC, sizeof(topology->magic)))
		return false;
	switches = be32_to_cpu(topology->switches);
	cards = be32_to_cpu(topology->cards);
	if (switches > SOFTHCA_TOPOLOGY_SWITCHES || cards > SOFTHCA_TOPOLOGY_CARDS ||
	    size != struct_size(topology, nodes, switches + cards))
		return false;
	for (u32 index = 0; index < switches + cards; index++)
		if (!is_sound_node(index, switches, switches + cards))
			return false;
	return true;
}

static int read_topology(void)
{
	size_t most = struct_size(topology, nodes, SOFTHCA_TOPOLOGY_SWITCHES + SOFTHCA_SLOTS);
	ssize_t size = kernel_read_file_from_path(topology_path, 0, (void **)&topology, most, NULL,
						  READING_FIRMWARE);

	if (size < 0) {
		pr_err("softhca: topology=%s cannot be read: %pe\n", topology_path, ERR_PTR(size));
		return size;
	}
	if (is_sound(size))
		return 0;
	pr_err("softhca: topology=%s is not what softhca-topology writes\n", topology_path);
	return -EINVAL;
}

/* Gives each node its record and its number of ports. A slot past the file's has no cables. */
static int make_nodes(void)
{
	static const struct softhca_topology_node spare;
	u32 cards = be32_to_cpu(topology->cards), count;

	subnet.switch_count = be32_to_cpu(topology->switches);
	subnet.slot_count = max(cards, DEFAULT_SLOTS);
	count = subnet.switch_count + subnet.slot_count;
	subnet.switches = kcalloc(count, sizeof(*subnet.switches), GFP_KERNEL);
	if (!subnet.switches)
		return -ENOMEM;
	subnet.slots = subnet.switches + subnet.switch_count;

	for (u32 i = 0; i < count; i++) {
		struct subnet_node *node = &subnet.switches[i];

		node->record = i < subnet.switch_count + cards ? &topology->nodes[i] : &spare;
		if (node >= subnet.slots) {
			node->index = node - subnet.slots;
			node->port_count = SOFTHCA_MAX_PORTS;
			continue;
		}
		node->index = i;
		node->port_count = node->record->ports;
		node->tables = kvzalloc(sizeof(*node->tables), GFP_KERNEL);
		if (!node->tables)
			return -ENOMEM;
		memset(node->tables->unicast, NO_ROUTE, sizeof(node->tables->unicast));
	}
	return 0;
}

static int make_ports(void)
{
	struct subnet_node *node, *last = subnet.slots + subnet.slot_count;
	unsigned int count = 0, ends = 0;

	for (node = subnet.switches; node < last; node++)
		count += node->port_count + 1;
	subnet.ports = kvcalloc(count, sizeof(*subnet.ports), GFP_KERNEL);
	subnet.ends = kcalloc(subnet.switch_count + SUBNET_CARD_PORTS + 1, sizeof(*subnet.ends),
			      GFP_KERNEL);
	if (!subnet.ports || !subnet.ends)
		return -ENOMEM;

	for (node = subnet.switches; node < last; node++) {
		node->ports = subnet.ports + subnet.port_count;
		for (unsigned int number = 0; number <= node->port_count; number++) {
			struct subnet_port *port = &node->ports[number];

			port->node = node;
			port->number = number;
			port->index = subnet.port_count++;
			port->counters = alloc_percpu(struct subnet_counters);
			if (!port->counters)
				return -ENOMEM;
			if (subnet_is_switch(port) == !number)
				subnet.ends[ends++] = port;
		}
	}
	return 0;
}

static void lay_cables(void)
{
	for (unsigned int i = 0; i < subnet.port_count; i++) {
		struct subnet_port *port = &subnet.ports[i];
		const struct softhca_topology_node *record = port->node->record;
		struct softhca_topology_peer peer = record->peers[port->number];

		if (port->number && port->number <= record->ports && peer.port)
			port->peer = &subnet.switches[peer.node].ports[peer.port];
	}
}

/* On failure, subnet_graph_exit() still follows. */
int subnet_graph_init(void)
{
	int err = topology_path && *topology_path ? read_topology() : make_default_topology();

	if (!err)
		err = make_nodes();
	if (!err)
		err = make_ports();
	if (!err)
		lay_cables();
	return err;
}

void subnet_graph_exit(void)
{
	for (unsigned int i = 0; i < subnet.port_count; i++)
		free_percpu(subnet.ports[i].counters);
	for (unsigned int i = 0; subnet.switches && i < subnet.switch_count; i++)
		kvfree(subnet.switches[i].tables);
	kfree(subnet.ends);
	kvfree(subnet.ports);
	kfree(subnet.switches);
	vfree(topology);
}

/* For management and for reports. A packet finds its port by the switches' tables alone. */
struct subnet_port *subnet_port_by_lid(u16 lid)
{
	struct subnet_port *port;

	for_each_end_port(port)
		if (subnet_has_lid(port, lid))
			return port;
	return NULL;
}

/* A card goes by the name of its RDMA device. */
const char *subnet_node_name(const struct subnet_port *port)
{
	const struct softhca_port *card = subnet_card(port);

	return card ? card->dev->ib.name : port->node->record->name;
}
