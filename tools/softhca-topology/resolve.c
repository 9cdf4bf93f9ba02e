// SPDX-License-Identifier: GPL-2.0
/* Joins the records by their cables, and gives each port a GUID of its own. */
#include <inttypes.h>

#include "fabric.h"

/* Returns false if the other end's record has laid this cable already. */
static bool plug(struct node *node, unsigned int number, struct node *peer, unsigned int peer_port,
		 unsigned long line)
{
	struct port *port = &node->ports[number];

	if (port->peer == peer && port->peer_port == peer_port)
		return false;
	if (port->peer)
		refuse_at(line, "\"%s\"[%u] already has a cable to \"%s\"[%u], on line %lu",
			  node->name, number, port->peer->name, port->peer_port, port->line);
	port->peer = peer;
	port->peer_port = peer_port;
	port->line = line;
	return true;
}

static void take_guid(struct node *node, unsigned int number, uint64_t guid, unsigned long line)
{
	struct port *port = &node->ports[number];

	if (!guid || node->is_switch)
		return;
	if (port->guid && port->guid != guid)
		refuse_at(line,
			  "\"%s\"[%u] has the GUID %" PRIx64 " here, and %" PRIx64 " on line %lu",
			  node->name, number, guid, port->guid, port->line);
	port->guid = guid;
}

/* A cable may stand in the records of both its ends, or in one. */
static void lay(struct fabric *fabric, struct node *node, unsigned int number)
{
	const struct cable *cable = &node->ports[number].listed;
	struct node *peer = find_node(fabric, cable->name);

	if (!peer)
		refuse_at(cable->line, "\"%s\" has no record", cable->name);
	if (cable->port > peer->port_count)
		refuse_at(cable->line, "\"%s\" has no port %u, as line %lu gives it %u", peer->name,
			  cable->port, peer->line, peer->port_count);
	if (peer == node && cable->port == number)
		refuse_at(cable->line, "both ends of this cable are in one port");
	plug(node, number, peer, cable->port, cable->line);
	fabric->cables += plug(peer, cable->port, node, number, cable->line);
	take_guid(node, number, cable->near_guid, cable->line);
	take_guid(peer, cable->port, cable->far_guid, cable->line);
}

struct owner {
	uint64_t guid;
	const struct node *node;
};

struct owners {
	struct owner all[MOST_NODES * SOFTHCA_TOPOLOGY_CARD_PORTS];
	unsigned int count;
};

static void claim(struct owners *owners, const struct node *node, uint64_t guid, const char *kind)
{
	if (!guid)
		refuse_at(node->line, "the %s GUID of \"%s\" would be 0", kind, node->name);
	for (unsigned int i = 0; i < owners->count; i++)
		if (owners->all[i].guid == guid)
			refuse_at(node->line,
				  "the %s GUID %" PRIx64 " is also that of \"%s\", on line %lu",
				  kind, guid, owners->all[i].node->name, owners->all[i].node->line);
	owners->all[owners->count++] = (struct owner){ guid, node };
}

/* A switch's ports, and a card's only port, share their node's GUID. Two count up from it. */
static void check_guids(struct fabric *fabric)
{
	struct owners nodes = {}, ports = {};
	struct node *node;

	for_each_node(node, fabric) {
		claim(&nodes, node, node->guid, "node");
		if (node->is_switch) {
			claim(&ports, node, node->guid, "port");
			continue;
		}
		for (unsigned int number = 1; number <= node->port_count; number++) {
			struct port *port = &node->ports[number];

			if (!port->guid)
				port->guid = node->guid + (node->port_count > 1 ? number : 0);
			claim(&ports, node, port->guid, "port");
		}
	}
}

void resolve(struct fabric *fabric)
{
	struct node *node;

	for_each_node(node, fabric)
		for (unsigned int number = 1; number <= node->port_count; number++)
			if (node->ports[number].listed.line)
				lay(fabric, node, number);
	check_guids(fabric);
}
