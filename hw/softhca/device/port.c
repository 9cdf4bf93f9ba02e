// SPDX-License-Identifier: GPL-2.0
/* Ports: their state and their verbs. Each gets its addresses from the device's network. */
#include <linux/rtnetlink.h>
#include <rdma/ib_mad.h>

#include "../internal.h"

unsigned int softhca_port_index(const struct softhca_port *port)
{
	return port->dev->slot->index * SOFTHCA_MAX_PORTS + port->number - 1;
}
EXPORT_SYMBOL_GPL(softhca_port_index);

static int query_gid(struct ib_device *device, u32 number, int index, union ib_gid *gid)
{
	const struct softhca_gid *entry;

	guard(rcu)();
	entry = softhca_port_gid(softhca_port_of(device, number), index);
	*gid = entry ? entry->gid : (union ib_gid){};
	return 0;
}

static int query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (index >= to_softhca_dev(device)->profile.port.pkey_tbl_len)
		return -EINVAL;
	*pkey = softhca_port_pkey(softhca_port_of(device, number), index);
	return 0;
}

void softhca_port_query(const struct softhca_port *port, struct ib_port_attr *attr)
{
	bool active = READ_ONCE(port->active);

	*attr = port->dev->profile.port;
	attr->state = active ? IB_PORT_ACTIVE : IB_PORT_DOWN;
	attr->phys_state = active ? IB_PORT_PHYS_STATE_LINK_UP : IB_PORT_PHYS_STATE_DISABLED;
	attr->active_mtu = READ_ONCE(port->active_mtu);
	attr->bad_pkey_cntr = softhca_counter_read(port, SOFTHCA_PKEY_VIOLATIONS);
	attr->qkey_viol_cntr = softhca_counter_read(port, SOFTHCA_QKEY_VIOLATIONS);
	attr->port_cap_flags = atomic_read(&port->cap_flags);
	if (port->dev->network->query_port)
		port->dev->network->query_port(port, attr);
}

static int query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	softhca_port_query(softhca_port_of(device, number), attr);
	return 0;
}

static void tell_network(struct softhca_port *port)
{
	ASSERT_RTNL();
	if (port->dev->network->port_changed)
		port->dev->network->port_changed(port);
}

static int modify_port(struct ib_device *device, u32 number, int mask,
		       struct ib_port_modify *modify)
{
	struct softhca_port *port = softhca_port_of(device, number);

	if (mask)
		return -EOPNOTSUPP;
	rtnl_lock();
	atomic_or(modify->set_port_cap_mask, &port->cap_flags);
	atomic_andnot(modify->clr_port_cap_mask, &port->cap_flags);
	tell_network(port);
	rtnl_unlock();
	return 0;
}

static int get_port_immutable(struct ib_device *device, u32 number,
			      struct ib_port_immutable *immutable)
{
	const struct softhca_dev *dev = to_softhca_dev(device);

	immutable->pkey_tbl_len = dev->profile.port.pkey_tbl_len;
	immutable->gid_tbl_len = min(dev->profile.port.gid_tbl_len, SOFTHCA_MAX_GIDS);
	immutable->core_cap_flags = dev->network->core_cap_flags;
	immutable->max_mad_size = dev->network->max_mad_size;
	return 0;
}

static enum rdma_link_layer get_link_layer(struct ib_device *device, u32 number)
{
	return to_softhca_dev(device)->link_layer;
}

const struct ib_device_ops softhca_port_ops = {
	.query_port = query_port,
	.modify_port = modify_port,
	.query_gid = query_gid,
	.query_pkey = query_pkey,
	.get_port_immutable = get_port_immutable,
	.get_link_layer = get_link_layer,
};

/* How long so many bytes take at the rate that the port lists. */
u64 softhca_port_transfer_ns(const struct softhca_port *port, u64 bytes)
{
	/* By the bit of enum ib_port_speed, from SDR on. */
	static const u32 lane_mbps[] = { 2500, 5000, 10000, 10000, 14000, 25000, 50000, 100000 };
	const struct ib_port_attr *attr = &port->dev->profile.port;
	u32 mbps = ib_width_enum_to_int(attr->active_width) * lane_mbps[__ffs(attr->active_speed)];

	return mul_u64_u32_div(bytes, BITS_PER_BYTE * NSEC_PER_USEC, mbps);
}

static void port_update_state(struct softhca_port *port)
{
	bool active = port->link_up && !port->disabled;
	struct ib_event event = {
		.device = &port->dev->ib,
		.element.port_num = port->number,
		.event = active ? IB_EVENT_PORT_ACTIVE : IB_EVENT_PORT_ERR,
	};

	ASSERT_RTNL();
	if (port->active == active)
		return;
	WRITE_ONCE(port->active, active);
	if (!active)
		softhca_count(port, SOFTHCA_LINK_DOWNED);
	if (ib_device_try_get(event.device)) {
		ib_dispatch_event(&event);
		ib_device_put(event.device);
	}
}

void softhca_port_set_link(struct softhca_port *port, bool up)
{
	port->link_up = up;
	port_update_state(port);
}

/* As if its cable were pulled out, or put back. A netdev is left as it is. */
void softhca_port_disable(struct softhca_port *port, bool disabled)
{
	rtnl_lock();
	WRITE_ONCE(port->disabled, disabled);
	tell_network(port);
	port_update_state(port);
	rtnl_unlock();
}

/* On failure, softhca_ports_exit() still follows. */
int softhca_ports_init(struct softhca_dev *dev)
{
	for (unsigned int i = 0; i < dev->ib.phys_port_cnt; i++) {
		struct softhca_port *port = &dev->ports[i];
		int err;

		port->counters = alloc_percpu(struct softhca_counters);
		if (!port->counters)
			return -ENOMEM;
		port->dev = dev;
		port->number = i + 1;
		atomic_set(&port->cap_flags, dev->profile.port.port_cap_flags);
		port->active_mtu = dev->profile.port.max_mtu;
		port->pkeys[0] = IB_DEFAULT_PKEY_FULL;
		err = dev->network->init_port(port);
		if (err)
			return err;
	}
	return 0;
}

void softhca_ports_exit(struct softhca_dev *dev)
{
	struct softhca_port *port, *end = dev->ports + SOFTHCA_MAX_PORTS;

	for (port = dev->ports; port < end && port->dev; port++) {
		if (dev->network->exit_port)
			dev->network->exit_port(port);
		softhca_port_detach_netdev(port);
	}
	/* Packets that found a port before it was unpublished have now arrived. */
	synchronize_rcu_expedited();
	for (port = dev->ports; port < end; port++)
		free_percpu(port->counters);
	kobject_put(dev->net_dir);
}
