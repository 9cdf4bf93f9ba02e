// SPDX-License-Identifier: GPL-2.0
/*
 * The state of each link. One that can train does so at once, and leaves both its ports in
 * Initializing. A manager takes each on to Armed and Active.
 */
#include "subnet.h"

#define DEFAULT_SUBNET_TIMEOUT	18

enum ib_mtu subnet_port_max_mtu(const struct subnet_port *port)
{
	const struct softhca_port *card = subnet_card(port);

	return card ? card->dev->profile.port.max_mtu : IB_MTU_4096;
}

void subnet_port_set_mtu(struct subnet_port *port, enum ib_mtu mtu)
{
	u8 *field = &port->settings.neighbormtu_mastersmsl;
	struct softhca_port *card = subnet_card(port);

	ASSERT_RTNL();
	WRITE_ONCE(*field, FIELD_PREP(PORT_INFO_HIGH, mtu) | (*field & PORT_INFO_LOW));
	if (card)
		WRITE_ONCE(card->active_mtu, mtu);
}

/* As its node is switched on. */
void subnet_port_reset(struct subnet_port *port)
{
	ASSERT_RTNL();
	port->disabled = false;
	port->m_key_expires = 0;
	port->trap_tries = 0;
	port->settings = (struct ib_port_info){
		.gid_prefix = cpu_to_be64(SUBNET_PREFIX),
		.operationalvl_pei_peo_fpi_fpo = FIELD_PREP(PORT_INFO_HIGH, ONE_DATA_VL),
		.clientrereg_resv_subnetto = DEFAULT_SUBNET_TIMEOUT,
	};
	port->gid.gid.global.subnet_prefix = port->settings.gid_prefix;
	port->gid.type = RDMA_NETWORK_IB;
	port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
	subnet_port_set_mtu(port, subnet_port_max_mtu(port));
}

void subnet_port_set_state(struct subnet_port *port, enum ib_port_state state)
{
	struct softhca_port *card = subnet_card(port);

	WRITE_ONCE(port->state, state);
	subnet_changed();
	if (card)
		softhca_port_set_link(card, state == IB_PORT_ACTIVE);
}

static bool is_disabled(const struct subnet_port *port)
{
	const struct softhca_port *card = subnet_card(port);

	return READ_ONCE(port->disabled) || (card && READ_ONCE(card->disabled));
}

enum ib_port_phys_state subnet_phys_state(const struct subnet_port *port)
{
	if (READ_ONCE(port->state) != IB_PORT_DOWN)
		return IB_PORT_PHYS_STATE_LINK_UP;
	return is_disabled(port) ? IB_PORT_PHYS_STATE_DISABLED : IB_PORT_PHYS_STATE_POLLING;
}

static bool can_train(const struct subnet_port *port)
{
	const struct subnet_port *peer = port->peer;

	return peer && !port->pulled && subnet_is_present(port) && subnet_is_present(peer) &&
	       !is_disabled(port) && !is_disabled(peer);
}

static void set_end(struct subnet_port *port, bool up)
{
	if (up)
		subnet_port_set_mtu(port, min(subnet_port_max_mtu(port),
					      subnet_port_max_mtu(port->peer)));
	else
		subnet_count(port, SUBNET_LINK_DOWNED, 1);
	subnet_port_set_state(port, up ? IB_PORT_INIT : IB_PORT_DOWN);
	if (subnet_is_switch(port)) {
		port->node->tables->port_state_changed = true;
		subnet_trap(subnet_end_port(port));
	}
}

static void set_link(struct subnet_port *port, bool up)
{
	ASSERT_RTNL();
	if (port->state == IB_PORT_DOWN ? !up : up)
		return;
	set_end(port, up);
	set_end(port->peer, up);
	manager_link_changed(port);
}

/* Whatever may keep the link of @port down has changed. */
void subnet_link_update(struct subnet_port *port)
{
	set_link(port, can_train(port));
}

void subnet_link_retrain(struct subnet_port *port)
{
	set_link(port, false);
	subnet_link_update(port);
}

/* Switches on the switches. There is no card yet. */
void subnet_links_init(void)
{
	for (unsigned int i = 0; i < subnet.port_count; i++) {
		struct subnet_port *port = &subnet.ports[i];

		subnet_port_reset(port);
		port->state = can_train(port) ? IB_PORT_INIT : IB_PORT_DOWN;
		if (subnet_is_switch(port) && !port->number) {
			port->gid.gid.global.interface_id = port->node->record->guid;
			port->state = IB_PORT_ACTIVE;
		}
	}
}
