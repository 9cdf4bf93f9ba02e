// SPDX-License-Identifier: GPL-2.0
/*
 * The built-in subnet manager. It needs no packets: it sees each change as it happens, and writes
 * the ports and tables directly. LIDs follow the slots and the order of the switches, routes are
 * the shortest, and multicast takes one spanning tree.
 */
#include <linux/module.h>

#include "subnet.h"

#define FIRST_CARD_LID		(SM_LID + 1)
/* Of the second switch. The first has SM_LID. */
#define FIRST_SWITCH_LID	(FIRST_CARD_LID + SUBNET_CARD_PORTS)
#define UNREACHED		U8_MAX

bool subnet_has_manager = true;

static int set_manager(const char *text, const struct kernel_param *parameter)
{
	static const char *const names[] = { "none", "builtin" };
	int choice = sysfs_match_string(names, text);

	if (choice < 0)
		return choice;
	if (!choice && !IS_ENABLED(CONFIG_SOFTHCA_CORE)) {
		pr_err("softhca: sm=none needs our core, as the cards have no QP0 on the kernel's\n");
		return -EINVAL;
	}
	subnet_has_manager = choice;
	return 0;
}

static int get_manager(char *text, const struct kernel_param *parameter)
{
	return sysfs_emit(text, "%s\n", subnet_has_manager ? "builtin" : "none");
}

static const struct kernel_param_ops manager_ops = { .set = set_manager, .get = get_manager };
module_param_cb(sm, &manager_ops, NULL, 0444);
MODULE_PARM_DESC(sm, "InfiniBand's subnet manager: builtin (the default), or none to run OpenSM");

u16 subnet_pkeys[] = { IB_DEFAULT_PKEY_FULL, [15] = 0 };
module_param_array_named(pkeys, subnet_pkeys, ushort, NULL, 0444);
MODULE_PARM_DESC(pkeys, "P_Key table of every InfiniBand port, up to 16 entries (default: 0xffff)");

/* The switch behind a link that is up, or NULL. */
static struct subnet_node *next_switch(const struct subnet_port *port)
{
	if (!port->peer || port->state == IB_PORT_DOWN || !subnet_is_switch(port->peer))
		return NULL;
	return port->peer->node;
}

/* Fills in the hops from @root for each switch that it reaches, and that has none yet. */
static void measure_from(const struct subnet_node *root, u8 *hops)
{
	u8 queue[SOFTHCA_TOPOLOGY_SWITCHES] = { root->index };
	unsigned int length = 1;

	hops[root->index] = 0;
	for (unsigned int i = 0; i < length; i++) {
		const struct subnet_node *node = &subnet.switches[queue[i]];

		for (unsigned int number = 1; number <= node->port_count; number++) {
			const struct subnet_node *next = next_switch(&node->ports[number]);

			if (!next || hops[next->index] != UNREACHED)
				continue;
			hops[next->index] = hops[node->index] + 1;
			queue[length++] = next->index;
		}
	}
}

/* Of the ports that lead one hop nearer to the root, the one that @choice comes round to. */
static u8 port_towards_root(const struct subnet_node *node, const u8 *hops, unsigned int choice)
{
	u8 nearer[SOFTHCA_TOPOLOGY_SWITCH_PORTS];
	unsigned int count = 0;

	for (unsigned int number = 1; number <= node->port_count; number++) {
		const struct subnet_node *next = next_switch(&node->ports[number]);

		if (next && hops[next->index] < hops[node->index])
			nearer[count++] = number;
	}
	return count ? nearer[choice % count] : NO_ROUTE;
}

static void route_to(struct subnet_port *owner, u16 lid)
{
	/* A route to a card stays while its own link is down, so that a loss is seen there. */
	struct subnet_port *last = owner && !subnet_is_switch(owner) ? owner->peer : owner;
	u8 hops[SOFTHCA_TOPOLOGY_SWITCHES];
	struct subnet_node *node;

	memset(hops, UNREACHED, sizeof(hops));
	if (last && subnet_is_switch(last))
		measure_from(last->node, hops);
	for_each_switch(node) {
		struct switch_tables *tables = node->tables;
		u8 number = NO_ROUTE;

		if (!hops[node->index])
			number = last->number;
		else if (hops[node->index] != UNREACHED)
			number = port_towards_root(node, hops, lid / SOFTHCA_MAX_PORTS);
		WRITE_ONCE(tables->unicast[lid], number);
		if (owner && lid > tables->top)
			WRITE_ONCE(tables->top, lid);
	}
}

/* @lid has a new owner, or none. */
void manager_route(u16 lid)
{
	ASSERT_RTNL();
	if (!subnet_has_manager || !lid)
		return;
	route_to(subnet_port_by_lid(lid), lid);
	subnet_changed();
}

static void span_tree(void)
{
	u8 hops[SOFTHCA_TOPOLOGY_SWITCHES];
	struct subnet_node *node;

	memset(hops, UNREACHED, sizeof(hops));
	for (unsigned int i = 0; i < subnet.port_count; i++)
		WRITE_ONCE(subnet.ports[i].in_tree, false);
	for_each_switch(node) {
		struct subnet_port *up;

		if (hops[node->index] == UNREACHED) {
			measure_from(node, hops);
			continue;
		}
		up = &node->ports[port_towards_root(node, hops, 0)];
		WRITE_ONCE(up->in_tree, true);
		WRITE_ONCE(up->peer->in_tree, true);
	}
	sa_route_groups();
}

static void route_all(void)
{
	struct subnet_port *port;

	for_each_end_port(port) {
		if (subnet_lid(port))
			route_to(port, subnet_lid(port));
		cond_resched();
	}
	span_tree();
	subnet_changed();
}

void manager_link_changed(struct subnet_port *port)
{
	struct subnet_port *ends[] = { port, port->peer };

	ASSERT_RTNL();
	if (!subnet_has_manager)
		return;
	if (subnet_is_switch(port) && subnet_is_switch(port->peer))
		route_all();
	for (unsigned int i = 0; i < ARRAY_SIZE(ends); i++) {
		if (ends[i]->state != IB_PORT_DOWN)
			subnet_port_set_state(ends[i], IB_PORT_ACTIVE);
		else if (!subnet_is_switch(ends[i]))
			sa_port_gone(ends[i]);
	}
}

static u16 first_lid(const struct subnet_port *port)
{
	if (!subnet_is_switch(port))
		return FIRST_CARD_LID + subnet_card_index(port);
	return port->node->index ? FIRST_SWITCH_LID + port->node->index - 1 : SM_LID;
}

static void give_addresses(struct subnet_port *port)
{
	WRITE_ONCE(port->settings.lid, cpu_to_be16(first_lid(port)));
	WRITE_ONCE(port->settings.sm_lid, cpu_to_be16(SM_LID));
}

/* A card has been plugged in, and its link is yet to come up. */
void manager_adopt(struct subnet_port *port)
{
	if (!subnet_has_manager)
		return;
	memcpy(subnet_card(port)->pkeys, subnet_pkeys, sizeof(subnet_pkeys));
	give_addresses(port);
	manager_route(subnet_lid(port));
}

void manager_start(void)
{
	if (!subnet_has_manager)
		return;
	for (unsigned int i = 0; i < subnet.port_count; i++) {
		struct subnet_port *port = &subnet.ports[i];

		memcpy(port->pkeys, subnet_pkeys, sizeof(subnet_pkeys));
		if (subnet_is_switch(port) && !port->number)
			give_addresses(port);
		if (port->state == IB_PORT_INIT)
			port->state = IB_PORT_ACTIVE;
	}
	route_all();
}

static int move_lid(struct subnet_port *port, u16 lid)
{
	u16 old = subnet_lid(port);

	ASSERT_RTNL();
	if (lid == old)
		return 0;
	if (subnet_port_by_lid(lid))
		return -EBUSY;
	WRITE_ONCE(port->settings.lid, cpu_to_be16(lid));
	manager_route(old);
	manager_route(lid);
	subnet_raise(port, IB_EVENT_LID_CHANGE);
	return 0;
}

/* Like any manager, this tells only the port itself. Peers keep the LID that they had. */
int manager_set_lid(struct softhca_port *card, u16 lid)
{
	const u16 first_free = FIRST_CARD_LID + subnet.slot_count * SOFTHCA_MAX_PORTS;
	struct subnet_port *port = card->network_state;
	struct ib_device *device = &card->dev->ib;
	int err;

	if (!subnet_has_manager)
		return ib_refuse_setting(device, -EOPNOTSUPP, "lid",
					 "with sm=none, LIDs are for a subnet manager to give");
	if (lid != first_lid(port) && (lid < first_free || lid >= FIRST_MULTICAST_LID))
		return ib_refuse_setting(device, -EINVAL, "lid",
					 "%u is neither the port's first LID, %u, nor in the free range of %u to %u",
					 lid, first_lid(port), first_free, FIRST_MULTICAST_LID - 1);
	rtnl_lock();
	err = move_lid(port, lid);
	rtnl_unlock();
	return err ? ib_refuse_setting(device, err, "lid", "another port has LID %u", lid) : 0;
}
