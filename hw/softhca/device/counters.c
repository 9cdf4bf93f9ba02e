// SPDX-License-Identifier: GPL-2.0
/* Port counters, under the names that monitoring tools know from real cards. */
#include <rdma/ib_sysfs.h>

#include "../internal.h"

static const struct rdma_stat_desc transport_names[SOFTHCA_TRANSPORT_COUNTERS] = {
	[SOFTHCA_RX_WRITES].name		= "rx_write_requests",
	[SOFTHCA_RX_READS].name			= "rx_read_requests",
	[SOFTHCA_RX_ATOMICS].name		= "rx_atomic_requests",
	[SOFTHCA_OUT_OF_BUFFER].name		= "out_of_buffer",
	[SOFTHCA_OUT_OF_SEQUENCE].name		= "out_of_sequence",
	[SOFTHCA_DUPLICATES].name		= "duplicate_request",
	[SOFTHCA_RNR_NAKS].name			= "rnr_nak_retry_err",
	[SOFTHCA_SEQUENCE_NAKS].name		= "packet_seq_err",
	[SOFTHCA_ACK_TIMEOUTS].name		= "local_ack_timeout_err",
	[SOFTHCA_REQ_ERRORS].name		= "req_cqe_error",
	[SOFTHCA_REQ_FLUSHES].name		= "req_cqe_flush_error",
	[SOFTHCA_REQ_ACCESS_ERRORS].name	= "req_remote_access_errors",
	[SOFTHCA_REQ_INVALID_REQUESTS].name	= "req_remote_invalid_request",
	[SOFTHCA_REQ_RNR_EXCEEDED].name		= "req_rnr_retries_exceeded",
	[SOFTHCA_REQ_RETRIES_EXCEEDED].name	= "req_transport_retries_exceeded",
	[SOFTHCA_RESP_ERRORS].name		= "resp_cqe_error",
	[SOFTHCA_RESP_FLUSHES].name		= "resp_cqe_flush_error",
	[SOFTHCA_RESP_LENGTH_ERRORS].name	= "resp_local_length_error",
	[SOFTHCA_RESP_ACCESS_ERRORS].name	= "resp_remote_access_errors",
	[SOFTHCA_QKEY_VIOLATIONS].name		= "qkey_violations",
	[SOFTHCA_IMPLIED_NAKS].name		= "implied_nak_seq_err",
	[SOFTHCA_RETRANSMISSIONS].name		= "retransmitted_packets",
	[SOFTHCA_RX_BAD_CRC].name		= "rx_crc_errors",
	[SOFTHCA_RX_MALFORMED].name		= "rx_malformed_packets",
	[SOFTHCA_RX_UNMATCHED].name		= "rx_unmatched_packets",
	[SOFTHCA_RX_STALE_RESPONSES].name	= "rx_stale_responses",
	[SOFTHCA_RX_CNPS].name			= "rp_cnp_ignored",
};

u64 softhca_counter_read(const struct softhca_port *port, enum softhca_counter counter)
{
	u64 sum = 0;
	int cpu;

	for_each_possible_cpu(cpu)
		sum += READ_ONCE(per_cpu_ptr(port->counters, cpu)->value[counter]);
	return sum;
}

static struct rdma_hw_stats *alloc_port_stats(struct ib_device *device, u32 number)
{
	return rdma_alloc_hw_stats_struct(transport_names, ARRAY_SIZE(transport_names), 0);
}

static int get_stats(struct ib_device *device, struct rdma_hw_stats *stats, u32 number, int index)
{
	const struct softhca_port *port = &to_softhca_dev(device)->ports[number - 1];

	for (int i = 0; i < SOFTHCA_TRANSPORT_COUNTERS; i++)
		stats->value[i] = softhca_counter_read(port, i);
	return SOFTHCA_TRANSPORT_COUNTERS;
}

struct link_counter {
	struct ib_port_attribute attr;
	enum softhca_counter counter;
};

static ssize_t link_counter_show(struct ib_device *device, u32 number,
				 struct ib_port_attribute *attr, char *buf)
{
	const struct link_counter *link = container_of(attr, struct link_counter, attr);
	const struct softhca_port *port = &to_softhca_dev(device)->ports[number - 1];

	return sysfs_emit(buf, "%llu\n", softhca_counter_read(port, link->counter));
}

#define LINK_COUNTER(file, which) \
	(&(&(struct link_counter){ __ATTR(file, 0444, link_counter_show, NULL), which })->attr.attr)

static struct attribute *link_attrs[] = {
	LINK_COUNTER(port_xmit_data, SOFTHCA_TX_WORDS),
	LINK_COUNTER(port_rcv_data, SOFTHCA_RX_WORDS),
	LINK_COUNTER(port_xmit_packets, SOFTHCA_TX_PACKETS),
	LINK_COUNTER(port_rcv_packets, SOFTHCA_RX_PACKETS),
	LINK_COUNTER(multicast_xmit_packets, SOFTHCA_TX_MULTICAST),
	LINK_COUNTER(multicast_rcv_packets, SOFTHCA_RX_MULTICAST),
	LINK_COUNTER(port_xmit_discards, SOFTHCA_TX_DISCARDS),
	LINK_COUNTER(port_rcv_errors, SOFTHCA_RX_ERRORS),
	LINK_COUNTER(port_rcv_constraint_errors, SOFTHCA_PKEY_VIOLATIONS),
	LINK_COUNTER(link_downed, SOFTHCA_LINK_DOWNED),
	NULL
};

static const struct attribute_group link_group = { .name = "counters", .attrs = link_attrs };
static const struct attribute_group *port_groups[] = { &link_group, NULL };

const struct ib_device_ops softhca_counter_ops = {
	.port_groups = port_groups,
	.alloc_hw_port_stats = alloc_port_stats,
	.get_hw_stats = get_stats,
};
