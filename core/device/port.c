// SPDX-License-Identifier: GPL-2.0
/* Ports: their attributes, P_Key tables and counters. */
#include "core.h"

/* The first of ib_device_set_netdev() and registration does this. */
int ib_ports_alloc(struct ib_device *device)
{
	struct ib_core *core = ib_core_of(device);

	if (core->ports)
		return 0;
	core->ports = kcalloc(device->phys_port_cnt, sizeof(*core->ports), GFP_KERNEL);
	if (!core->ports)
		return -ENOMEM;
	for (u32 number = 1; number <= device->phys_port_cnt; number++) {
		struct ib_port *port = ib_port_of(device, number);

		port->device = device;
		port->number = number;
		mutex_init(&port->refresh_lock);
		spin_lock_init(&port->gids_lock);
	}
	return 0;
}

static int port_setup(struct ib_port *port)
{
	struct ib_device *device = port->device;
	struct ib_port_data *data = &device->port_data[port->number];
	int err = device->ops.get_port_immutable(device, port->number, &data->immutable);

	if (err)
		return err;
	data->ib_dev = device;
	if (device->ops.alloc_hw_port_stats) {
		port->stats = device->ops.alloc_hw_port_stats(device, port->number);
		if (!port->stats)
			return -ENOMEM;
	}
	port->pkeys = kcalloc(data->immutable.pkey_tbl_len, sizeof(*port->pkeys), GFP_KERNEL);
	port->gids = kcalloc(data->immutable.gid_tbl_len, sizeof(*port->gids), GFP_KERNEL);
	return port->pkeys && port->gids ? 0 : -ENOMEM;
}

int ib_ports_setup(struct ib_device *device)
{
	int err;

	err = ib_ports_alloc(device);
	if (err)
		return err;
	/* The headers index this by port number. */
	device->port_data = kcalloc(device->phys_port_cnt + 1, sizeof(*device->port_data),
				    GFP_KERNEL);
	if (!device->port_data)
		return -ENOMEM;
	if (device->ops.alloc_hw_device_stats) {
		ib_core_of(device)->stats = device->ops.alloc_hw_device_stats(device);
		if (!ib_core_of(device)->stats)
			return -ENOMEM;
	}
	for (struct ib_port *port = ib_first_port(device); port; port = ib_next_port(port)) {
		err = port_setup(port);
		if (err)
			return err;
	}
	return 0;
}

void ib_ports_free(struct ib_device *device)
{
	for (struct ib_port *port = ib_first_port(device); port; port = ib_next_port(port)) {
		kfree(port->stats);
		kfree(port->pkeys);
		kfree(port->gids);
	}
	kfree(ib_core_of(device)->stats);
	kfree(ib_core_of(device)->ports);
	kfree(device->port_data);
}

/* On InfiniBand the subnet manager assigns the GIDs, and the driver knows them. */
static int refresh_gid(struct ib_port *port, int index)
{
	union ib_gid gid, known = {};
	int err;

	lockdep_assert_held(&port->refresh_lock);
	err = port->device->ops.query_gid(port->device, port->number, index, &gid);
	if (err)
		return err;
	rdma_query_gid(port->device, port->number, index, &known);
	if (!memcmp(&gid, &known, sizeof(gid)))
		return 0;
	ib_gid_remove(port, index);
	if (rdma_is_zero_gid(&gid))
		return 0;
	return ib_gid_add(port, index, &gid, IB_GID_TYPE_IB, NULL);
}

/* An Ethernet port's go with its netdev. */
void ib_port_drop_gids(struct ib_port *port)
{
	if (!rdma_protocol_ib(port->device, port->number))
		return;
	guard(mutex)(&port->refresh_lock);
	for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len; i++)
		ib_gid_remove(port, i);
}

int ib_port_refresh(struct ib_port *port)
{
	struct ib_device *device = port->device;
	struct ib_port_attr attr;
	int err;

	guard(mutex)(&port->refresh_lock);
	err = ib_query_port(device, port->number, &attr);
	if (err)
		return err;
	WRITE_ONCE(port->state, attr.state);
	WRITE_ONCE(port->sm_lid, attr.sm_lid);
	WRITE_ONCE(port->sm_sl, attr.sm_sl);
	WRITE_ONCE(port->lmc, attr.lmc);

	for (int i = 0; i < ib_port_fixed(port)->pkey_tbl_len; i++) {
		u16 pkey;

		err = ib_query_pkey(device, port->number, i, &pkey);
		if (err)
			return err;
		WRITE_ONCE(port->pkeys[i], pkey);
	}
	if (rdma_protocol_ib(device, port->number))
		for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len && !err; i++)
			err = refresh_gid(port, i);
	return err;
}

int ib_query_port(struct ib_device *device, u32 number, struct ib_port_attr *attr)
{
	if (!rdma_is_port_valid(device, number))
		return -EINVAL;
	memset(attr, 0, sizeof(*attr));
	return device->ops.query_port(device, number, attr);
}
EXPORT_SYMBOL_GPL(ib_query_port);

int ib_modify_port(struct ib_device *device, u32 number, int mask, struct ib_port_modify *change)
{
	if (!rdma_is_port_valid(device, number))
		return -EINVAL;
	if (!device->ops.modify_port)
		return -EOPNOTSUPP;
	return device->ops.modify_port(device, number, mask, change);
}
EXPORT_SYMBOL_GPL(ib_modify_port);

enum rdma_link_layer rdma_port_get_link_layer(struct ib_device *device, u32 number)
{
	return rdma_protocol_ib(device, number) ? IB_LINK_LAYER_INFINIBAND : IB_LINK_LAYER_ETHERNET;
}
EXPORT_SYMBOL_GPL(rdma_port_get_link_layer);

int ib_get_cached_port_state(struct ib_device *device, u32 number, enum ib_port_state *state)
{
	if (!rdma_is_port_valid(device, number))
		return -EINVAL;
	*state = READ_ONCE(ib_port_of(device, number)->state);
	return 0;
}
EXPORT_SYMBOL_GPL(ib_get_cached_port_state);

int ib_query_pkey(struct ib_device *device, u32 number, u16 index, u16 *pkey)
{
	if (!rdma_is_port_valid(device, number))
		return -EINVAL;
	if (!device->ops.query_pkey)
		return -EOPNOTSUPP;
	return device->ops.query_pkey(device, number, index, pkey);
}
EXPORT_SYMBOL_GPL(ib_query_pkey);

int ib_get_cached_pkey(struct ib_device *device, u32 number, int index, u16 *pkey)
{
	if (!rdma_is_port_valid(device, number) || index < 0 ||
	    index >= device->port_data[number].immutable.pkey_tbl_len)
		return -EINVAL;
	*pkey = READ_ONCE(ib_port_of(device, number)->pkeys[index]);
	return 0;
}
EXPORT_SYMBOL_GPL(ib_get_cached_pkey);

/* Finds @pkey's partition, and prefers full membership to limited. */
int ib_find_cached_pkey(struct ib_device *device, u32 number, u16 pkey, u16 *index)
{
	const u16 full_member = BIT(15);
	int err = -ENOENT;
	u16 entry;

	for (int i = 0; !ib_get_cached_pkey(device, number, i, &entry); i++) {
		if ((entry | full_member) != (pkey | full_member))
			continue;
		*index = i;
		err = 0;
		if (entry & full_member)
			break;
	}
	return err;
}
EXPORT_SYMBOL_GPL(ib_find_cached_pkey);

/* Clients hear of a change only once the cache has it, so the driver need not be asked. */
int ib_find_pkey(struct ib_device *device, u32 number, u16 pkey, u16 *index)
{
	return ib_find_cached_pkey(device, number, pkey, index);
}
EXPORT_SYMBOL_GPL(ib_find_pkey);

struct rdma_hw_stats *rdma_alloc_hw_stats_struct(const struct rdma_stat_desc *descs, int count,
						 unsigned long lifespan_ms)
{
	struct rdma_hw_stats *stats = kzalloc(struct_size(stats, value, count), GFP_KERNEL);

	if (!stats)
		return NULL;
	mutex_init(&stats->lock);
	stats->descs = descs;
	stats->num_counters = count;
	stats->lifespan = msecs_to_jiffies(lifespan_ms);
	stats->timestamp = jiffies - stats->lifespan;
	return stats;
}
EXPORT_SYMBOL_GPL(rdma_alloc_hw_stats_struct);

/* Port 0 stands for the whole device. NULL if the driver has no such counters. */
struct rdma_hw_stats *ib_stats_of(struct ib_device *device, u32 port)
{
	return port ? ib_port_of(device, port)->stats : ib_core_of(device)->stats;
}

int ib_stats_update(struct ib_device *device, u32 port)
{
	struct rdma_hw_stats *stats = ib_stats_of(device, port);
	int count;

	lockdep_assert_held(&stats->lock);
	count = device->ops.get_hw_stats(device, stats, port, 0);
	if (count < 0)
		return count;
	stats->timestamp = jiffies;
	return 0;
}
