// SPDX-License-Identifier: GPL-2.0
/* Port counters, under the names that monitoring tools know from real cards. */
#include <rdma/ib_sysfs.h>

#include "../internal.h"

u64 softhca_counter_read(const struct softhca_port *port, enum softhca_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(port->counters, cpu)->value[counter]);
	return sum;
}

static struct rdma_hw_stats *alloc_stats(const struct softhca_stats *stats)
{
	return rdma_alloc_hw_stats_struct(stats->descs, stats->count, 0);
}

static struct rdma_hw_stats *alloc_port_stats(struct ib_device *device, u32 number)
{
	return alloc_stats(&to_softhca_dev(device)->profile.port_stats);
}

static struct rdma_hw_stats *alloc_device_stats(struct ib_device *device)
{
	return alloc_stats(&to_softhca_dev(device)->profile.device_stats);
}

/* Port 0 stands for all. */
static int get_stats(struct ib_device *device, struct rdma_hw_stats *stats, u32 number, int index)
{
	const struct softhca_port *ports = to_softhca_dev(device)->ports;

	for (int i = 0; i < stats->num_counters; i++) {
		enum softhca_counter counter = (uintptr_t)stats->descs[i].priv;

		stats->value[i] = 0;
		for (u32 port = 1; port <= device->phys_port_cnt; port++)
			if (!number || number == port)
				stats->value[i] += softhca_counter_read(&ports[port - 1], counter);
	}
	return stats->num_counters;
}

const struct ib_device_ops softhca_port_stats_ops = {
	.alloc_hw_port_stats = alloc_port_stats,
	.get_hw_stats = get_stats,
};

const struct ib_device_ops softhca_device_stats_ops = {
	.alloc_hw_device_stats = alloc_device_stats,
	.get_hw_stats = get_stats,
};

struct link_counter {
	struct ib_port_attribute attr;
	enum softhca_counter counter;
	enum softhca_counter except;	/* a part of @counter that the file leaves out */
};

static ssize_t link_counter_show(struct ib_device *device, u32 number,
				 struct ib_port_attribute *attr, char *buf)
{
	const struct link_counter *link = container_of(attr, struct link_counter, attr);
	const struct softhca_port *port = softhca_port_of(device, number);
	u64 except = softhca_counter_read(port, link->except);
	u64 value = softhca_counter_read(port, link->counter);

	return sysfs_emit(buf, "%llu\n", value - min(value, except));
}

#define LINK_COUNTER(file, ...)								\
	(&(&(struct link_counter){ __ATTR(file, 0444, link_counter_show, NULL),		\
				   __VA_ARGS__ })->attr.attr)

static struct attribute *link_attrs[] = {
	LINK_COUNTER(port_xmit_data, SOFTHCA_TX_WORDS),
	LINK_COUNTER(port_rcv_data, SOFTHCA_RX_WORDS),
	LINK_COUNTER(port_xmit_packets, SOFTHCA_TX_PACKETS),
	LINK_COUNTER(port_rcv_packets, SOFTHCA_RX_PACKETS),
	LINK_COUNTER(unicast_xmit_packets, SOFTHCA_TX_PACKETS, SOFTHCA_TX_MULTICAST),
	LINK_COUNTER(unicast_rcv_packets, SOFTHCA_RX_PACKETS, SOFTHCA_RX_MULTICAST),
	LINK_COUNTER(multicast_xmit_packets, SOFTHCA_TX_MULTICAST),
	LINK_COUNTER(multicast_rcv_packets, SOFTHCA_RX_MULTICAST),
	LINK_COUNTER(port_xmit_discards, SOFTHCA_TX_DISCARDS),
	LINK_COUNTER(port_rcv_errors, SOFTHCA_RX_ERRORS),
	LINK_COUNTER(port_rcv_constraint_errors, SOFTHCA_PKEY_VIOLATIONS),
	LINK_COUNTER(link_downed, SOFTHCA_LINK_DOWNED),
	/* There is no cable to fail, and no credit to wait for. */
	LINK_COUNTER(symbol_error, SOFTHCA_NEVER),
	LINK_COUNTER(link_error_recovery, SOFTHCA_NEVER),
	LINK_COUNTER(port_rcv_remote_physical_errors, SOFTHCA_NEVER),
	LINK_COUNTER(port_rcv_switch_relay_errors, SOFTHCA_NEVER),
	LINK_COUNTER(port_xmit_constraint_errors, SOFTHCA_NEVER),
	LINK_COUNTER(local_link_integrity_errors, SOFTHCA_NEVER),
	LINK_COUNTER(excessive_buffer_overrun_errors, SOFTHCA_NEVER),
	LINK_COUNTER(VL15_dropped, SOFTHCA_NEVER),
	LINK_COUNTER(port_xmit_wait, SOFTHCA_NEVER),
	NULL
};

static const struct attribute_group link_group = { .name = "counters", .attrs = link_attrs };
static const struct attribute_group *port_groups[] = { &link_group, NULL };

const struct ib_device_ops softhca_counter_ops = {
	.port_groups = port_groups,
};
