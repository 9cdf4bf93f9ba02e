// SPDX-License-Identifier: GPL-2.0
/* PortInfo: what a port says of itself, and what a manager sets. */
#include "subnet.h"

#define LINK_DOWN_POLLING	2
/* The top bit of the modifier only says that the asker knows of extended speeds. */
#define PORT_NUMBER		GENMASK(30, 0)

#define SWITCH_CAPS	(IB_PORT_TRAP_SUP | IB_PORT_SYS_IMAGE_GUID_SUP | \
			 IB_PORT_EXTENDED_SPEEDS_SUP)

/* The extended speeds lie where the kernel's structure has its padding. */
union port_info {
	struct ib_port_info base;
	struct {
		u8 before[IB_SMP_DATA_SIZE - 2];
		u8 ext_speed_active_supported;
		u8 ext_speed_enabled;
	};
};

static bool is_end_port(struct subnet_port *port)
{
	return subnet_end_port(port) == port;
}

/* Of an end port. */
__be32 subnet_cap_mask(const struct subnet_port *port)
{
	const struct softhca_port *card = subnet_card(port);

	if (card)
		return cpu_to_be32(atomic_read(&card->cap_flags));
	return cpu_to_be32(SWITCH_CAPS |
			   (subnet_has_manager && port->node == subnet.switches ? IB_PORT_SM : 0));
}

/* To a card, port 0 is the one that it is asked by. */
static struct subnet_port *port_of(struct subnet_port *at, u32 modifier)
{
	u32 number = FIELD_GET(PORT_NUMBER, modifier);
	struct subnet_port *port;

	if (number > at->node->port_count)
		return NULL;
	port = number || subnet_is_switch(at) ? &at->node->ports[number] : at;
	return subnet_is_present(port) ? port : NULL;
}

/* A link runs as the slower of its cards does. A switch can do EDR. */
static u16 link_speed(const struct subnet_port *port)
{
	const struct subnet_port *ends[] = { port, port->peer };
	u16 speed = port->number ? IB_SPEED_EDR : IB_SPEED_SDR;

	for (unsigned int i = 0; i < ARRAY_SIZE(ends); i++) {
		const struct softhca_port *card = ends[i] ? subnet_card(ends[i]) : NULL;

		if (card)
			speed = min(speed, card->dev->profile.port.active_speed);
	}
	return speed;
}

static void describe_link(const struct subnet_port *port, union port_info *info)
{
	u16 active = link_speed(port);
	u8 speed = min_t(u16, active, IB_SPEED_QDR), speeds = 2 * speed - 1;
	u8 extended = active / IB_SPEED_FDR;
	struct ib_port_info *base = &info->base;

	base->link_width_active = IB_WIDTH_4X;
	base->link_width_supported = IB_WIDTH_4X | IB_WIDTH_1X;
	base->link_width_enabled = base->link_width_supported;
	base->linkspeed_portstate = FIELD_PREP(PORT_INFO_HIGH, speeds) | READ_ONCE(port->state);
	base->portphysstate_linkdown =
		FIELD_PREP(PORT_INFO_HIGH, subnet_phys_state(port)) | LINK_DOWN_POLLING;
	base->linkspeedactive_enabled = FIELD_PREP(PORT_INFO_HIGH, speed) | speeds;
	base->inittypereply_mtucap = subnet_port_max_mtu(port);
	info->ext_speed_enabled = extended ? 2 * extended - 1 : 0;
	info->ext_speed_active_supported =
		FIELD_PREP(PORT_INFO_HIGH, extended) | info->ext_speed_enabled;
}

static void describe(struct subnet_port *port, union port_info *info)
{
	struct ib_port_attr attr = { .max_vl_num = ONE_DATA_VL, .gid_tbl_len = 1 };
	const struct softhca_port *card = subnet_card(port);
	struct ib_port_info *base = &info->base;

	if (card)
		softhca_port_query(card, &attr);
	/* As on a real port, a Get during a Set may show a part of it. */
	*base = data_race(port->settings);
	describe_link(port, info);
	base->vlcap_inittype = FIELD_PREP(PORT_INFO_HIGH, attr.max_vl_num);
	if (!is_end_port(port)) {
		base->gid_prefix = 0;
		base->clientrereg_resv_subnetto = 0;
		return;
	}
	base->cap_mask = subnet_cap_mask(port);
	base->pkey_violations = cpu_to_be16(min_t(u32, attr.bad_pkey_cntr, U16_MAX));
	base->qkey_violations = cpu_to_be16(min_t(u32, attr.qkey_viol_cntr, U16_MAX));
	base->guid_cap = attr.gid_tbl_len;
	base->resv_resptimevalue = SUBNET_DELAY;
}

__be16 subnet_get_port_info(struct subnet_port *at, u32 modifier, void *data)
{
	struct subnet_port *port = port_of(at, modifier);
	union port_info info = {};

	if (!port)
		return MAD_STATUS(INVALID_ATTRIB_VALUE);
	describe(port, &info);
	info.base.local_port_num = at->number;
	memcpy(data, &info, sizeof(info));
	return 0;
}

static u8 asked_state(const struct ib_port_info *asked)
{
	return FIELD_GET(PORT_INFO_LOW, asked->linkspeed_portstate);
}

static u8 asked_phys_state(const struct ib_port_info *asked)
{
	return FIELD_GET(PORT_INFO_HIGH, asked->portphysstate_linkdown);
}

static u8 asked_mtu(const struct ib_port_info *asked)
{
	return FIELD_GET(PORT_INFO_HIGH, asked->neighbormtu_mastersmsl);
}

/* 0 asks for no change. A link has one width and one speed, which cannot be turned off. */
static bool keeps_link(struct subnet_port *port, const struct ib_port_info *asked)
{
	u8 speeds = FIELD_GET(PORT_INFO_LOW, asked->linkspeedactive_enabled);

	return (!asked->link_width_enabled || asked->link_width_enabled & IB_WIDTH_4X) &&
	       (!speeds || speeds & min_t(u16, link_speed(port), IB_SPEED_QDR));
}

static bool is_valid(struct subnet_port *port, const struct ib_port_info *asked)
{
	u8 state = asked_state(asked), phys_state = asked_phys_state(asked);

	if (asked_mtu(asked) > subnet_port_max_mtu(port))
		return false;
	if (is_end_port(port) && (be16_to_cpu(asked->lid) >= FIRST_MULTICAST_LID ||
				  be16_to_cpu(asked->sm_lid) >= FIRST_MULTICAST_LID))
		return false;
	/* Port 0 of a switch has no link, and is always active. */
	if (!port->number)
		return true;
	if (phys_state && phys_state != IB_PORT_PHYS_STATE_POLLING &&
	    phys_state != IB_PORT_PHYS_STATE_DISABLED)
		return false;
	if (state == IB_PORT_ARMED || state == IB_PORT_ACTIVE)
		return state == port->state + 1 && keeps_link(port, asked);
	return state <= IB_PORT_DOWN && keeps_link(port, asked);
}

static void set_addresses(struct subnet_port *port, const struct ib_port_info *asked)
{
	struct ib_port_info *settings = &port->settings, old = *settings;
	bool new_lid, reregister = asked->clientrereg_resv_subnetto & PORT_INFO_REREGISTER;

	settings->mkey = asked->mkey;
	settings->mkey_lease_period = asked->mkey_lease_period;
	if (!asked->mkey_violations)
		settings->mkey_violations = 0;
	WRITE_ONCE(settings->gid_prefix, asked->gid_prefix);
	WRITE_ONCE(port->gid.gid.global.subnet_prefix, asked->gid_prefix);
	WRITE_ONCE(settings->lid, asked->lid);
	WRITE_ONCE(settings->sm_lid, asked->sm_lid);
	WRITE_ONCE(settings->mkeyprot_resv_lmc,
		   asked->mkeyprot_resv_lmc & (PORT_INFO_PROTECTION | PORT_INFO_LMC));
	WRITE_ONCE(settings->clientrereg_resv_subnetto,
		   asked->clientrereg_resv_subnetto & PORT_INFO_TIMEOUT);
	subnet_changed();

	new_lid = old.lid != asked->lid ||
		  FIELD_GET(PORT_INFO_LMC, old.mkeyprot_resv_lmc) != subnet_lmc(port);
	if (new_lid) {
		manager_route(be16_to_cpu(old.lid));
		manager_route(subnet_lid(port));
		subnet_raise(port, IB_EVENT_LID_CHANGE);
	}
	if (old.gid_prefix != asked->gid_prefix)
		subnet_raise(port, IB_EVENT_GID_CHANGE);
	if (reregister)
		subnet_raise(port, IB_EVENT_CLIENT_REREGISTER);
	else if (old.sm_lid != asked->sm_lid && !new_lid)
		subnet_raise(port, IB_EVENT_SM_CHANGE);
}

/* Of these, only the MTU and the checks of P_Keys have an effect. */
static void set_link_settings(struct subnet_port *port, const struct ib_port_info *asked)
{
	struct ib_port_info *settings = &port->settings;
	u8 lanes = asked->operationalvl_pei_peo_fpi_fpo;
	u8 mtu = asked_mtu(asked) ? asked_mtu(asked) : subnet_mtu(port);

	if (!(lanes & PORT_INFO_HIGH))
		lanes |= settings->operationalvl_pei_peo_fpi_fpo & PORT_INFO_HIGH;
	WRITE_ONCE(settings->operationalvl_pei_peo_fpi_fpo, lanes);
	WRITE_ONCE(settings->neighbormtu_mastersmsl,
		   FIELD_PREP(PORT_INFO_HIGH, mtu) |
		   (asked->neighbormtu_mastersmsl & PORT_INFO_LOW));
	subnet_port_set_mtu(port, mtu);
	settings->vl_high_limit = asked->vl_high_limit;
	settings->vlstallcnt_hoqlife = asked->vlstallcnt_hoqlife;
	settings->localphyerrors_overrunerrors = asked->localphyerrors_overrunerrors;
}

static void set_states(struct subnet_port *port, const struct ib_port_info *asked)
{
	u8 state = asked_state(asked), phys_state = asked_phys_state(asked);

	if (phys_state)
		WRITE_ONCE(port->disabled, phys_state == IB_PORT_PHYS_STATE_DISABLED);
	if (phys_state || state == IB_PORT_DOWN)
		subnet_link_retrain(port);
	else if (state)
		subnet_port_set_state(port, state);
}

__be16 subnet_set_port_info(struct subnet_port *at, u32 modifier, void *data)
{
	struct subnet_port *port = port_of(at, modifier);
	struct ib_port_info asked;

	ASSERT_RTNL();
	memcpy(&asked, data, sizeof(asked));
	if (!port || !is_valid(port, &asked))
		return MAD_STATUS(INVALID_ATTRIB_VALUE);
	set_link_settings(port, &asked);
	if (is_end_port(port))
		set_addresses(port, &asked);
	if (port->number)
		set_states(port, &asked);
	return 0;
}
