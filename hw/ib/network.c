// SPDX-License-Identifier: GPL-2.0
/* InfiniBand as the engine sees it: a card takes the place of its slot's node in the subnet. */
#include <linux/debugfs.h>
#include <rdma/ib_hdrs.h>
#include <softhca/card.h>

#include "subnet.h"

/* What the port's agent does, whichever card it is in. */
#define AGENT_CAPS	(IB_PORT_TRAP_SUP | IB_PORT_AUTO_MIGR_SUP | IB_PORT_CAP_MASK_NOTICE_SUP | \
			 IB_PORT_CLIENT_REG_SUP)

static struct dentry *cables_file;

void subnet_raise(struct subnet_port *port, enum ib_event_type type)
{
	struct softhca_port *card = subnet_card(port);
	struct ib_event event = { .element.port_num = port->number, .event = type };

	if (!card || !ib_device_try_get(&card->dev->ib))
		return;
	event.device = &card->dev->ib;
	ib_dispatch_event(&event);
	ib_device_put(event.device);
}

static void init_node(struct softhca_dev *dev, unsigned int slot)
{
	const struct softhca_topology_node *record = subnet.slots[slot].record;

	ib_set_smp_sender(&dev->ib, subnet_card_sends_smp);
	if (!record->guid)
		return;
	dev->ib.node_guid = record->guid;
	dev->profile.attrs.sys_image_guid = record->system_guid;
	dev->ib.phys_port_cnt = max_t(u32, dev->ib.phys_port_cnt, record->ports);
	memcpy(dev->ib.node_desc, record->description, sizeof(dev->ib.node_desc));
}

/* Unless the topology says otherwise, one port has the node's GUID, and two count up from it. */
static __be64 port_guid(const struct subnet_port *port, const struct ib_device *device)
{
	__be64 given = port->node->record->port_guids[port->number - 1];

	if (given)
		return given;
	return cpu_to_be64(be64_to_cpu(device->node_guid) +
			   (device->phys_port_cnt > 1 ? port->number : 0));
}

static int init_port(struct softhca_port *card)
{
	struct subnet_node *node = &subnet.slots[softhca_port_index(card) / SOFTHCA_MAX_PORTS];
	struct subnet_port *port = &node->ports[card->number];

	card->network_state = port;
	atomic_or(AGENT_CAPS, &card->cap_flags);
	rcu_assign_pointer(card->gids[0], &port->gid);

	rtnl_lock();
	port->gid.gid.global.interface_id = port_guid(port, &card->dev->ib);
	rcu_assign_pointer(port->card, card);
	subnet_port_reset(port);
	port->settings.cap_mask = subnet_cap_mask(port);
	manager_adopt(port);
	subnet_link_update(port);
	rtnl_unlock();
	return 0;
}

static void exit_port(struct softhca_port *card)
{
	struct subnet_port *port = card->network_state;

	rtnl_lock();
	RCU_INIT_POINTER(port->card, NULL);
	subnet_changed();
	subnet_link_update(port);
	manager_route(subnet_lid(port));
	rtnl_unlock();
}

static void query_port(const struct softhca_port *card, struct ib_port_attr *attr)
{
	const struct subnet_port *port = card->network_state;
	const struct ib_port_info *settings = &port->settings;

	guard(rcu)();
	attr->state = READ_ONCE(port->state);
	attr->phys_state = subnet_phys_state(port);
	attr->lid = subnet_lid(port);
	attr->lmc = subnet_lmc(port);
	attr->sm_lid = subnet_sm_lid(port);
	attr->sm_sl = FIELD_GET(PORT_INFO_LOW, READ_ONCE(settings->neighbormtu_mastersmsl));
	attr->subnet_prefix = be64_to_cpu(READ_ONCE(settings->gid_prefix));
	attr->subnet_timeout = READ_ONCE(settings->clientrereg_resv_subnetto);
}

static void port_changed(struct softhca_port *card)
{
	struct subnet_port *port = card->network_state;
	__be32 cap_mask = subnet_cap_mask(port);

	subnet_link_update(port);
	if (port->settings.cap_mask == cap_mask)
		return;
	port->settings.cap_mask = cap_mask;
	subnet_trap(port);
}

static u32 write_header(const struct softhca_fragment *fragment, union rdma_network_hdr *to)
{
	to->ibgrh = softhca_grh(fragment->av, &fragment->sgid.gid, IB_GRH_NEXT_HDR,
				softhca_datagram_size(fragment));
	return 0;
}

const struct softhca_network softhca_infiniband = {
	.name = "InfiniBand",
	.node_type = RDMA_NODE_IB_CA,
	.link_layer = IB_LINK_LAYER_INFINIBAND,
	/* QP0 is no queue pair here, which is what that flag would promise. */
	.core_cap_flags = RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI,
	.max_mad_size = IB_MGMT_MAD_SIZE,
	.qp_types = SOFTHCA_ALL_QP_TYPES,
	.link = &softhca_direct_link,

	.init_node = init_node,
	.init_port = init_port,
	.exit_port = exit_port,
	.query_port = query_port,
	.port_changed = port_changed,
	.set_lid = manager_set_lid,
	.send = switch_send,
	.serve = switch_serve,
	.write_header = write_header,
};
EXPORT_SYMBOL_GPL(softhca_infiniband);

int subnet_init(void)
{
	int err = subnet_graph_init();

	if (err) {
		subnet_graph_exit();
		return err;
	}
	softhca_slots_extend(subnet.slot_count);
	rtnl_lock();
	subnet_links_init();
	manager_start();
	rtnl_unlock();
	cables_file = softhca_control_add(&subnet_cables);
	return 0;
}

/* The cards have gone, so only the file could start anything new. */
void subnet_exit(void)
{
	debugfs_remove(cables_file);
	subnet_traps_exit();
	sa_tables_exit();
	subnet_graph_exit();
}
