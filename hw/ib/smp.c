// SPDX-License-Identifier: GPL-2.0
/*
 * Subnet management packets. There is no QP0: the core hands each one to subnet_smp(), which
 * follows its route and answers for the node at the end. The fabric can be read, not changed.
 */
#include <linux/unaligned.h>
#include <softhca/capture.h>

#include "subnet.h"

#define SM_MASTER		3
#define LINK_DOWN_POLLING	2
#define LIDS_PER_BLOCK		64
#define NO_ROUTE		0xff

/* The extended speeds lie where the kernel's structure has its padding. */
union port_info {
	struct ib_port_info base;
	struct {
		u8 before[IB_SMP_DATA_SIZE - 2];
		u8 ext_speed_active_supported;
		u8 ext_speed_enabled;
	};
};

struct switch_info {
	__be16 linear_table_size;
	__be16 random_table_size;
	__be16 multicast_table_size;
	__be16 linear_table_top;
} __packed;

struct sm_info {
	__be64 guid;
	__be64 key;
	__be32 activity;
	u8 priority_state;
} __packed;

/* Where a packet is: a card's port, or the switch, which it entered by port @arrival. */
struct position {
	struct softhca_port *port;
	u8 arrival;
};

union ib_gid subnet_gid(struct softhca_port *port)
{
	if (port)
		return softhca_port_gid(port, 0)->gid;
	return (union ib_gid){ .global = { cpu_to_be64(SUBNET_PREFIX), SWITCH_GUID } };
}

void subnet_node_info(struct softhca_port *port, u8 arrival, struct ib_node_info *info)
{
	const struct ib_device_attr *attrs = port ? &port->dev->profile.attrs : NULL;

	*info = (struct ib_node_info){
		.base_version = IB_MGMT_BASE_VERSION,
		.class_version = 1,
		.node_type = port ? RDMA_NODE_IB_CA : RDMA_NODE_IB_SWITCH,
		.num_ports = port ? port->dev->ib.phys_port_cnt : SWITCH_PORTS,
		.sys_guid = port ? attrs->sys_image_guid : SWITCH_GUID,
		.node_guid = port ? port->dev->ib.node_guid : SWITCH_GUID,
		.port_guid = subnet_gid(port).global.interface_id,
		.partition_cap = cpu_to_be16(port ? attrs->max_pkeys : 1),
		.local_port_num = port ? port->number : arrival,
	};
	if (!port)
		return;
	info->device_id = cpu_to_be16(attrs->vendor_part_id);
	info->revision = cpu_to_be32(attrs->hw_ver);
	put_unaligned_be24(attrs->vendor_id, info->vendor_id);
}

/* Into 64 zeroed bytes. */
void subnet_node_description(struct softhca_port *port, u8 *text)
{
	if (port)
		memcpy(text, port->dev->ib.node_desc, IB_DEVICE_NODE_DESC_MAX);
	else
		strscpy(text, "softhca in-host switch", IB_DEVICE_NODE_DESC_MAX);
}

/* Both ends of a link run as the card does. */
static void describe_link(const struct ib_port_attr *link, union port_info *info)
{
	u8 speed = min_t(u16, link->active_speed, IB_SPEED_QDR), speeds = 2 * speed - 1;
	u8 extended = link->active_speed / IB_SPEED_FDR;
	struct ib_port_info *base = &info->base;

	base->link_width_active = link->active_width;
	base->link_width_supported = link->active_width | IB_WIDTH_1X;
	base->link_width_enabled = base->link_width_supported;
	base->linkspeed_portstate = speeds << 4 | link->state;
	base->portphysstate_linkdown = link->phys_state << 4 | LINK_DOWN_POLLING;
	base->linkspeedactive_enabled = speed << 4 | speeds;
	base->neighbormtu_mastersmsl = link->active_mtu << 4;
	base->inittypereply_mtucap = link->max_mtu;
	base->vlcap_inittype = link->max_vl_num << 4;
	base->operationalvl_pei_peo_fpi_fpo = link->max_vl_num << 4;
	if (extended) {
		info->ext_speed_enabled = 2 * extended - 1;
		info->ext_speed_active_supported = extended << 4 | info->ext_speed_enabled;
	}
}

static __be16 get_port_info(const struct position *at, u32 number, union port_info *info)
{
	struct ib_port_attr link = {
		.state = number ? IB_PORT_DOWN : IB_PORT_ACTIVE,
		.phys_state = number ? IB_PORT_PHYS_STATE_POLLING : IB_PORT_PHYS_STATE_LINK_UP,
		.max_mtu = IB_MTU_4096,
		.active_mtu = IB_MTU_4096,
		.max_vl_num = 1,
		.active_width = IB_WIDTH_4X,
		.active_speed = IB_SPEED_SDR,
	};
	struct ib_port_info *base = &info->base;
	struct softhca_port *card;

	if (number > (at->port ? at->port->dev->ib.phys_port_cnt : SWITCH_PORTS))
		return MAD_STATUS(INVALID_ATTRIB_VALUE);
	card = at->port ? &at->port->dev->ports[(number ?: at->port->number) - 1] :
			  switch_peer(number);
	if (card && card->dev)
		softhca_port_query(card, &link);
	describe_link(&link, info);

	base->local_port_num = at->port ? at->port->number : at->arrival;
	/* Of a switch's ports, only port 0 has addresses. */
	if (!at->port && number)
		return 0;
	base->gid_prefix = cpu_to_be64(SUBNET_PREFIX);
	base->lid = cpu_to_be16(at->port ? link.lid : SM_LID);
	base->sm_lid = cpu_to_be16(SM_LID);
	base->cap_mask = cpu_to_be32(at->port ? link.port_cap_flags : IB_PORT_SM);
	if (!at->port || info->ext_speed_enabled)
		base->cap_mask |= cpu_to_be32(IB_PORT_EXTENDED_SPEEDS_SUP);
	base->pkey_violations = cpu_to_be16(min_t(u32, link.bad_pkey_cntr, U16_MAX));
	base->qkey_violations = cpu_to_be16(min_t(u32, link.qkey_viol_cntr, U16_MAX));
	base->guid_cap = at->port ? link.gid_tbl_len : 1;
	base->clientrereg_resv_subnetto = SUBNET_TIMEOUT;
	base->resv_resptimevalue = SUBNET_DELAY;
	return 0;
}

/* Into a zeroed one, whose padding gets the extended speeds. */
void subnet_port_info(struct softhca_port *port, struct ib_port_info *info)
{
	get_port_info(&(struct position){ port }, 0, container_of(info, union port_info, base));
}

static __be16 get_switch_attribute(__be16 attribute, u32 block, void *data)
{
	struct softhca_port *port;
	u8 *routes = data;
	u16 top = 0;

	switch (attribute) {
	case IB_SMP_ATTR_SWITCH_INFO:
		while (subnet_next(&top, &port))
			;
		*(struct switch_info *)data = (struct switch_info){
			.linear_table_size = cpu_to_be16(LAST_UNICAST_LID + 1),
			.linear_table_top = cpu_to_be16(top),
		};
		return 0;
	case IB_SMP_ATTR_SM_INFO:
		*(struct sm_info *)data = (struct sm_info){
			.guid = SWITCH_GUID,
			.priority_state = SM_MASTER,
		};
		return 0;
	case IB_SMP_ATTR_LINEAR_FORWARD_TABLE:
		memset(routes, NO_ROUTE, LIDS_PER_BLOCK);
		for (u16 lid = 0; subnet_next(&lid, &port);)
			if (lid / LIDS_PER_BLOCK == block)
				routes[lid % LIDS_PER_BLOCK] = switch_port_to(port);
		return 0;
	default:
		return MAD_STATUS(UNSUPPORTED_METHOD_ATTRIB);
	}
}

static __be16 get_attribute(const struct position *at, __be16 attribute, u32 modifier, void *data)
{
	__be16 *pkeys = data;

	switch (attribute) {
	case IB_SMP_ATTR_NODE_DESC:
		subnet_node_description(at->port, data);
		return 0;
	case IB_SMP_ATTR_NODE_INFO:
		subnet_node_info(at->port, at->arrival, data);
		return 0;
	case IB_SMP_ATTR_PORT_INFO:
		/* The top bit only says that the asker knows of extended speeds. */
		return get_port_info(at, modifier & S32_MAX, data);
	case IB_SMP_ATTR_GUID_INFO:
		if (!modifier)
			put_unaligned(subnet_gid(at->port).global.interface_id, (__be64 *)data);
		return 0;
	case IB_SMP_ATTR_PKEY_TABLE:
		for (u16 i = 0; !(u16)modifier && i < SOFTHCA_PKEYS; i++)
			pkeys[i] = cpu_to_be16(subnet_pkeys[i]);
		return 0;
	default:
		return at->port ? MAD_STATUS(UNSUPPORTED_METHOD_ATTRIB) :
				  get_switch_attribute(attribute, modifier, data);
	}
}

/* Only the sender's own card lets a packet out; any other is the end of the road. */
static bool follow_path(struct position *at, const struct ib_smp *smp)
{
	if (smp->hop_cnt >= IB_SMP_MAX_PATH_HOPS)
		return false;
	for (u8 hop = 1; hop <= smp->hop_cnt; hop++) {
		if (at->port && (hop > 1 || smp->initial_path[hop] != at->port->number ||
				 !READ_ONCE(at->port->active)))
			return false;
		if (at->port) {
			*at = (struct position){ .arrival = switch_port_to(at->port) };
		} else {
			at->port = switch_peer(smp->initial_path[hop]);
			if (!at->port || !READ_ONCE(at->port->active))
				return false;
		}
	}
	return true;
}

static void capture_smp(const struct softhca_port *port, u16 slid, u16 dlid, struct ib_smp *smp)
{
	struct softhca_cursor payload = softhca_cursor_flat(smp, sizeof(*smp));

	softhca_capture_datagram(port, &(struct softhca_fragment){
		.request = &(struct softhca_request){ .opcode = IB_WR_SEND },
		.payload = &payload,
		.length = sizeof(*smp),
		.first = true,
		.last = true,
		.type = IB_QPT_SMI,
		.mtu = sizeof(*smp),
		.pkey = IB_DEFAULT_PKEY_FULL,
		.av = &(struct softhca_av){ .dlid = dlid },
		.slid = slid,
	});
}

bool subnet_smp(struct ib_device *device, u32 number, u16 dlid, const struct ib_smp *in,
		struct ib_smp *smp)
{
	struct softhca_port *from = &to_softhca_dev(device)->ports[number - 1];
	bool directed = in->mgmt_class == IB_MGMT_CLASS_SUBN_DIRECTED_ROUTE;
	struct position at = { from, switch_port_to(from) };
	bool by_lid = !directed || in->dr_slid != IB_LID_PERMISSIVE;
	u16 slid = by_lid ? READ_ONCE(from->lid) : be16_to_cpu(IB_LID_PERMISSIVE);

	*smp = *in;
	if (smp->method & IB_MGMT_METHOD_RESP)
		return false;

	guard(rcu)();
	capture_smp(from, slid, dlid, smp);
	/* A directed route may start with a part that goes by LID. */
	if (by_lid && !subnet_find(dlid, &at.port))
		return false;
	if (directed && !follow_path(&at, smp))
		return false;

	memset(smp->data, 0, sizeof(smp->data));
	smp->status = smp->method == IB_MGMT_METHOD_GET ?
		      get_attribute(&at, smp->attr_id, be32_to_cpu(smp->attr_mod), smp->data) :
		      MAD_STATUS(UNSUPPORTED_METHOD_ATTRIB);
	if (directed)
		smp->status |= IB_SMP_DIRECTION;
	smp->method = IB_MGMT_METHOD_GET_RESP;
	capture_smp(from, dlid, slid, smp);
	return true;
}
