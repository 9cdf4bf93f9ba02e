// SPDX-License-Identifier: GPL-2.0
/*
 * InfiniBand. Every port hangs on the in-host switch, whose subnet manager gives it a LID by its
 * slot, a GID and the P_Key table, and makes it active.
 */
#include <linux/module.h>
#include <linux/rtnetlink.h>
#include <rdma/ib_hdrs.h>
#include <softhca/card.h>

#include "subnet.h"

#define FIRST_LID	(SM_LID + 1)

u16 subnet_pkeys[SOFTHCA_PKEYS] = { IB_DEFAULT_PKEY_FULL };
module_param_array_named(pkeys, subnet_pkeys, ushort, NULL, 0444);
MODULE_PARM_DESC(pkeys, "P_Key table of every InfiniBand port, up to 16 entries (default: 0xffff)");

/* By softhca_port_index(). Read under RCU, and changed under RTNL. */
static struct softhca_port __rcu *switch_ports[SWITCH_PORTS];
static struct softhca_gid port_gids[SWITCH_PORTS];
static DEFINE_XARRAY(ports_by_lid);

struct softhca_port *switch_peer(u32 number)
{
	if (!number || number > SWITCH_PORTS)
		return NULL;
	return rcu_dereference(switch_ports[number - 1]);
}

struct softhca_port *subnet_port_by_lid(u16 lid)
{
	unsigned int index = lid - FIRST_LID;
	struct softhca_port *port;

	if (index >= SWITCH_PORTS)
		return xa_load(&ports_by_lid, lid);
	/* No other port can be given this one's first LID. */
	port = rcu_dereference(switch_ports[index]);
	return port && READ_ONCE(port->lid) == lid ? port : NULL;
}

/* The port with the next higher LID, which is left in *@lid. */
struct softhca_port *subnet_port_after_lid(u16 *lid)
{
	unsigned long index = *lid;
	struct softhca_port *port = xa_find_after(&ports_by_lid, &index, U16_MAX, XA_PRESENT);

	if (port)
		*lid = index;
	return port;
}

static int port_move_lid(struct softhca_port *port, u16 lid)
{
	int err;

	ASSERT_RTNL();
	err = xa_insert(&ports_by_lid, lid, port, GFP_KERNEL);
	if (err)
		return err;
	xa_erase(&ports_by_lid, port->lid);
	WRITE_ONCE(port->lid, lid);
	return 0;
}

/* Like a subnet manager, this tells only the port itself. Peers keep the LID that they had. */
static int set_lid(struct softhca_port *port, u16 lid)
{
	const u16 first_free = FIRST_LID + SWITCH_PORTS;
	const u16 own = FIRST_LID + softhca_port_index(port);
	struct ib_event event = {
		.device = &port->dev->ib,
		.element.port_num = port->number,
		.event = IB_EVENT_LID_CHANGE,
	};
	int err = 0;

	if (lid != own && (lid < first_free || lid > LAST_UNICAST_LID))
		return ib_refuse_setting(event.device, -EINVAL, "lid",
					 "%u is neither the port's first LID, %u, nor in the free range of %u to %u",
					 lid, own, first_free, LAST_UNICAST_LID);
	rtnl_lock();
	if (lid != port->lid) {
		err = port_move_lid(port, lid);
		if (!err)
			ib_dispatch_event(&event);
	}
	rtnl_unlock();
	if (err == -EBUSY)
		return ib_refuse_setting(event.device, err, "lid", "another port has LID %u", lid);
	return err;
}

static int init_port(struct softhca_port *port)
{
	const struct ib_device *device = &port->dev->ib;
	/* A one-port card's port has the node's GUID; others count up from it. */
	u64 guid = be64_to_cpu(device->node_guid) + (device->phys_port_cnt > 1 ? port->number : 0);
	unsigned int index = softhca_port_index(port);
	int err;

	port_gids[index] = (struct softhca_gid){
		.gid.global = { cpu_to_be64(SUBNET_PREFIX), cpu_to_be64(guid) },
		.type = RDMA_NETWORK_IB,
	};
	rcu_assign_pointer(port->gids[0], &port_gids[index]);
	memcpy(port->pkeys, subnet_pkeys, sizeof(port->pkeys));
	ib_set_smp_handler(&port->dev->ib, subnet_smp);

	rtnl_lock();
	err = port_move_lid(port, FIRST_LID + index);
	if (!err) {
		softhca_port_set_link(port, true);
		rcu_assign_pointer(switch_ports[index], port);
	}
	rtnl_unlock();
	return err;
}

static void exit_port(struct softhca_port *port)
{
	rtnl_lock();
	RCU_INIT_POINTER(switch_ports[softhca_port_index(port)], NULL);
	xa_erase(&ports_by_lid, port->lid);
	rtnl_unlock();
	sa_port_gone(port);
}

static void query_port(const struct softhca_port *port, struct ib_port_attr *attr)
{
	attr->lid = READ_ONCE(port->lid);
	attr->sm_lid = SM_LID;
	attr->subnet_prefix = SUBNET_PREFIX;
	attr->subnet_timeout = SUBNET_TIMEOUT;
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
	/* There is no QP0: the built-in subnet manager needs no packets. */
	.core_cap_flags = RDMA_CORE_PORT_IBA_IB & ~RDMA_CORE_CAP_IB_SMI,
	.max_mad_size = IB_MGMT_MAD_SIZE,
	.qp_types = SOFTHCA_ALL_QP_TYPES,
	.link = &softhca_direct_link,

	.init_port = init_port,
	.exit_port = exit_port,
	.query_port = query_port,
	.port_down = sa_port_gone,
	.set_lid = set_lid,
	.send = switch_send,
	.serve = switch_serve,
	.write_header = write_header,
};
EXPORT_SYMBOL_GPL(softhca_infiniband);
