// SPDX-License-Identifier: GPL-2.0
/* The subnet management agent of each card and switch: its attributes, but for PortInfo. */
#include <linux/unaligned.h>

#include "subnet.h"

#define LIDS_PER_BLOCK		IB_SMP_DATA_SIZE
/* Of P_Keys, and of multicast groups. */
#define WORDS_PER_BLOCK		(IB_SMP_DATA_SIZE / sizeof(__be16))
#define PKEY_BLOCK		GENMASK(15, 0)
#define PKEY_PORT		GENMASK(31, 16)
#define MULTICAST_BLOCK		GENMASK(8, 0)
#define MULTICAST_POSITION	GENMASK(31, 28)
#define PORTS_PER_POSITION	16

#define SWITCH_LIFE_TIME	GENMASK(7, 3)
#define SWITCH_STATE_CHANGED	BIT(2)
#define SWITCH_CHECKS_PKEYS	GENMASK(7, 6)

#define SM_MASTER		3
#define ATTR_MLNX_PORT_INFO	cpu_to_be16(0xff90)

#define M_KEY_HIDDEN		1
#define M_KEY_GUARDS_GET	2

#define INVALID			MAD_STATUS(INVALID_ATTRIB_VALUE)

struct switch_info {
	__be16 linear_table_size;
	__be16 random_table_size;
	__be16 multicast_table_size;
	__be16 linear_table_top;
	u8 default_ports[3];
	u8 life_and_state;
	__be16 lids_per_port;
	__be16 pkey_table_size;
	u8 flags;
} __packed;

struct sm_info {
	__be64 guid;
	__be64 key;
	__be32 activity;
	u8 priority_state;
} __packed;

__be16 subnet_get_node_info(struct subnet_port *at, u32 modifier, void *data)
{
	const struct softhca_topology_node *record = at->node->record;
	const struct softhca_port *card = subnet_card(at);
	const struct ib_device_attr *attrs;
	struct ib_node_info *info = data;

	info->base_version = IB_MGMT_BASE_VERSION;
	info->class_version = 1;
	info->port_guid = subnet_end_port(at)->gid.gid.global.interface_id;
	info->local_port_num = at->number;
	if (!card) {
		info->node_type = RDMA_NODE_IB_SWITCH;
		info->num_ports = record->ports;
		info->sys_guid = record->system_guid;
		info->node_guid = record->guid;
		info->partition_cap = cpu_to_be16(SWITCH_PKEYS);
		info->device_id = record->device_id;
		put_unaligned_be24(be32_to_cpu(record->vendor_id), info->vendor_id);
		return 0;
	}
	attrs = &card->dev->profile.attrs;
	info->node_type = RDMA_NODE_IB_CA;
	info->num_ports = card->dev->ib.phys_port_cnt;
	info->sys_guid = attrs->sys_image_guid;
	info->node_guid = card->dev->ib.node_guid;
	info->partition_cap = cpu_to_be16(attrs->max_pkeys);
	info->device_id = cpu_to_be16(attrs->vendor_part_id);
	info->revision = cpu_to_be32(attrs->hw_ver);
	put_unaligned_be24(attrs->vendor_id, info->vendor_id);
	return 0;
}

__be16 subnet_get_description(struct subnet_port *at, u32 modifier, void *data)
{
	const struct softhca_port *card = subnet_card(at);

	memcpy(data, card ? card->dev->ib.node_desc : at->node->record->description,
	       IB_DEVICE_NODE_DESC_MAX);
	return 0;
}

static __be16 get_guids(struct subnet_port *at, u32 block, void *data)
{
	if (!block)
		put_unaligned(subnet_end_port(at)->gid.gid.global.interface_id, (__be64 *)data);
	return 0;
}

/* The block that @modifier names, or NULL. A card has only that of the port it is asked by. */
static u16 *pkey_block(struct subnet_port *at, u32 modifier)
{
	u32 first = FIELD_GET(PKEY_BLOCK, modifier) * WORDS_PER_BLOCK;
	u32 number = FIELD_GET(PKEY_PORT, modifier);
	struct softhca_port *card = subnet_card(at);

	if (card)
		return first < card->dev->profile.port.pkey_tbl_len ? card->pkeys + first : NULL;
	if (first >= SWITCH_PKEYS || number > at->node->port_count)
		return NULL;
	return at->node->ports[number].pkeys + first;
}

static __be16 get_pkeys(struct subnet_port *at, u32 modifier, void *data)
{
	const u16 *pkeys = pkey_block(at, modifier);

	for (unsigned int i = 0; pkeys && i < WORDS_PER_BLOCK; i++)
		put_unaligned_be16(pkeys[i], data + i * sizeof(__be16));
	return pkeys ? 0 : INVALID;
}

static __be16 set_pkeys(struct subnet_port *at, u32 modifier, void *data)
{
	u16 *pkeys = pkey_block(at, modifier);
	bool changed = false;

	for (unsigned int i = 0; pkeys && i < WORDS_PER_BLOCK; i++) {
		u16 pkey = get_unaligned_be16(data + i * sizeof(__be16));

		changed |= pkeys[i] != pkey;
		WRITE_ONCE(pkeys[i], pkey);
	}
	if (changed)
		subnet_raise(at, IB_EVENT_PKEY_CHANGE);
	return pkeys ? 0 : INVALID;
}

static __be16 get_switch_info(struct subnet_port *at, u32 modifier, void *data)
{
	const struct switch_tables *tables = at->node->tables;

	*(struct switch_info *)data = (struct switch_info){
		.linear_table_size = cpu_to_be16(ARRAY_SIZE(tables->unicast)),
		.multicast_table_size = cpu_to_be16(ARRAY_SIZE(tables->multicast)),
		.linear_table_top = cpu_to_be16(tables->top),
		.life_and_state = FIELD_PREP(SWITCH_LIFE_TIME, tables->life_time) |
				  FIELD_PREP(SWITCH_STATE_CHANGED, tables->port_state_changed),
		.pkey_table_size = cpu_to_be16(SWITCH_PKEYS),
		.flags = SWITCH_CHECKS_PKEYS,
	};
	return 0;
}

static __be16 set_switch_info(struct subnet_port *at, u32 modifier, void *data)
{
	struct switch_tables *tables = at->node->tables;
	const struct switch_info *info = data;

	if (be16_to_cpu(info->linear_table_top) >= ARRAY_SIZE(tables->unicast))
		return INVALID;
	WRITE_ONCE(tables->top, be16_to_cpu(info->linear_table_top));
	tables->life_time = FIELD_GET(SWITCH_LIFE_TIME, info->life_and_state);
	if (info->life_and_state & SWITCH_STATE_CHANGED)
		tables->port_state_changed = false;
	return 0;
}

static __be16 get_unicast(struct subnet_port *at, u32 block, void *data)
{
	if (block >= FIRST_MULTICAST_LID / LIDS_PER_BLOCK)
		return INVALID;
	memcpy(data, &at->node->tables->unicast[block * LIDS_PER_BLOCK], LIDS_PER_BLOCK);
	return 0;
}

static __be16 set_unicast(struct subnet_port *at, u32 block, void *data)
{
	if (block >= FIRST_MULTICAST_LID / LIDS_PER_BLOCK)
		return INVALID;
	memcpy(&at->node->tables->unicast[block * LIDS_PER_BLOCK], data, LIDS_PER_BLOCK);
	return 0;
}

static __be16 copy_multicast(struct subnet_port *at, u32 modifier, __be16 *masks, bool set)
{
	u32 group = FIELD_GET(MULTICAST_BLOCK, modifier) * WORDS_PER_BLOCK;
	u32 port = FIELD_GET(MULTICAST_POSITION, modifier) * PORTS_PER_POSITION;

	if (group >= SUBNET_GROUPS || port > at->node->port_count)
		return INVALID;
	for (unsigned int i = 0; i < WORDS_PER_BLOCK; i++) {
		unsigned long *ports = at->node->tables->multicast[group + i];

		if (set)
			bitmap_write(ports, get_unaligned_be16(&masks[i]), port,
				     PORTS_PER_POSITION);
		else
			put_unaligned_be16(bitmap_read(ports, port, PORTS_PER_POSITION), &masks[i]);
	}
	return 0;
}

static __be16 get_multicast(struct subnet_port *at, u32 modifier, void *data)
{
	return copy_multicast(at, modifier, data, false);
}

static __be16 set_multicast(struct subnet_port *at, u32 modifier, void *data)
{
	return copy_multicast(at, modifier, data, true);
}

/* The built-in manager shows itself in the first switch, and never hands over. */
static __be16 get_sm_info(struct subnet_port *at, u32 modifier, void *data)
{
	if (!(subnet_cap_mask(subnet_end_port(at)) & cpu_to_be32(IB_PORT_SM)))
		return MAD_STATUS(UNSUPPORTED_METHOD_ATTRIB);
	*(struct sm_info *)data = (struct sm_info){
		.guid = at->node->record->guid,
		.activity = cpu_to_be32(subnet.epoch),
		.priority_state = SM_MASTER,
	};
	return 0;
}

/* Tools ask each of that vendor's devices for this. Zeros say that it lacks FDR10. */
static __be16 get_mlnx_port_info(struct subnet_port *at, u32 number, void *data)
{
	return number > at->node->port_count ? INVALID : 0;
}

static const struct sma_attribute {
	__be16 id;
	bool of_switch;
	sma_method *get, *set;
} attributes[] = {
	{ IB_SMP_ATTR_NODE_DESC, false, subnet_get_description },
	{ IB_SMP_ATTR_NODE_INFO, false, subnet_get_node_info },
	{ IB_SMP_ATTR_GUID_INFO, false, get_guids },
	{ IB_SMP_ATTR_PORT_INFO, false, subnet_get_port_info, subnet_set_port_info },
	{ IB_SMP_ATTR_PKEY_TABLE, false, get_pkeys, set_pkeys },
	{ ATTR_MLNX_PORT_INFO, false, get_mlnx_port_info },
	{ IB_SMP_ATTR_SWITCH_INFO, true, get_switch_info, set_switch_info },
	{ IB_SMP_ATTR_LINEAR_FORWARD_TABLE, true, get_unicast, set_unicast },
	{ IB_SMP_ATTR_MCAST_FORWARD_TABLE, true, get_multicast, set_multicast },
	{ IB_SMP_ATTR_SM_INFO, true, get_sm_info },
};

static const struct sma_attribute *find_attribute(const struct subnet_port *at, __be16 id)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(attributes); i++)
		if (attributes[i].id == id && (!attributes[i].of_switch || subnet_is_switch(at)))
			return &attributes[i];
	return NULL;
}

static u8 protection(const struct subnet_port *port)
{
	return FIELD_GET(PORT_INFO_PROTECTION, port->settings.mkeyprot_resv_lmc);
}

/* A wrong M_Key starts the lease. If the right one does not come in time, anyone may read it. */
bool subnet_sma_admits(struct subnet_port *at, const struct ib_smp *smp)
{
	struct subnet_port *port = subnet_end_port(at);
	struct ib_port_info *settings = &port->settings;
	u16 lease = be16_to_cpu(settings->mkey_lease_period);

	ASSERT_RTNL();
	if (port->m_key_expires && time_after(jiffies, port->m_key_expires)) {
		settings->mkeyprot_resv_lmc &= ~PORT_INFO_PROTECTION;
		port->m_key_expires = 0;
	}
	if (!settings->mkey || smp->mkey == settings->mkey) {
		port->m_key_expires = 0;
		return true;
	}
	if (smp->method == IB_MGMT_METHOD_GET && protection(port) < M_KEY_GUARDS_GET)
		return true;
	if (be16_to_cpu(settings->mkey_violations) < U16_MAX)
		be16_add_cpu(&settings->mkey_violations, 1);
	if (lease && !port->m_key_expires)
		port->m_key_expires = (jiffies + lease * HZ) | 1;
	return false;
}

/* Turns a Get or a Set into its response, which has the attribute as it then is. */
void subnet_sma(struct subnet_port *at, struct ib_smp *smp)
{
	const struct sma_attribute *attribute = find_attribute(at, smp->attr_id);
	const struct subnet_port *end = subnet_end_port(at);
	bool set = smp->method == IB_MGMT_METHOD_SET;
	u32 modifier = be32_to_cpu(smp->attr_mod);
	__be16 status = 0, get_status;

	ASSERT_RTNL();
	smp->method = IB_MGMT_METHOD_GET_RESP;
	if (smp->class_version != 1) {
		smp->status |= MAD_STATUS(BAD_VERSION);
		return;
	}
	if (!attribute || (set && !attribute->set)) {
		smp->status |= MAD_STATUS(UNSUPPORTED_METHOD_ATTRIB);
		return;
	}
	if (set) {
		status = attribute->set(at, modifier, smp->data);
		subnet_changed();
	}
	memset(smp->data, 0, sizeof(smp->data));
	get_status = attribute->get(at, modifier, smp->data);
	smp->status |= status ? status : get_status;
	if (smp->attr_id == IB_SMP_ATTR_PORT_INFO && !set && protection(end) >= M_KEY_HIDDEN &&
	    smp->mkey != end->settings.mkey)
		memset(smp->data, 0, sizeof(smp->mkey));
}
