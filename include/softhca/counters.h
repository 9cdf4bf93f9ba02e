/* SPDX-License-Identifier: GPL-2.0 */
/* What a port counts. docs/wire.md lists the names that users see. */
#ifndef SOFTHCA_COUNTERS_H
#define SOFTHCA_COUNTERS_H

#include <softhca/engine.h>

enum softhca_counter {
	/* Transport events, in hw_counters/ and "rdma statistic" */
	SOFTHCA_RX_WRITES,
	SOFTHCA_RX_READS,
	SOFTHCA_RX_ATOMICS,
	SOFTHCA_OUT_OF_BUFFER,
	SOFTHCA_OUT_OF_SEQUENCE,
	SOFTHCA_DUPLICATES,
	SOFTHCA_RNR_NAKS,
	SOFTHCA_SEQUENCE_NAKS,
	SOFTHCA_ACK_TIMEOUTS,
	SOFTHCA_REQ_ERRORS,
	SOFTHCA_REQ_FLUSHES,
	SOFTHCA_REQ_ACCESS_ERRORS,
	SOFTHCA_REQ_INVALID_REQUESTS,
	SOFTHCA_REQ_RNR_EXCEEDED,
	SOFTHCA_REQ_RETRIES_EXCEEDED,
	SOFTHCA_RESP_ERRORS,
	SOFTHCA_RESP_FLUSHES,
	SOFTHCA_RESP_LENGTH_ERRORS,
	SOFTHCA_RESP_ACCESS_ERRORS,
	SOFTHCA_QKEY_VIOLATIONS,
	SOFTHCA_IMPLIED_NAKS,
	SOFTHCA_RETRANSMISSIONS,
	SOFTHCA_RX_BAD_CRC,
	SOFTHCA_RX_MALFORMED,
	SOFTHCA_RX_UNMATCHED,
	SOFTHCA_RX_STALE_RESPONSES,
	SOFTHCA_RX_CNPS,
	SOFTHCA_TRANSPORT_COUNTERS,

	/* The link's, in counters/ */
	SOFTHCA_TX_WORDS = SOFTHCA_TRANSPORT_COUNTERS,
	SOFTHCA_RX_WORDS,
	SOFTHCA_TX_PACKETS,
	SOFTHCA_RX_PACKETS,
	SOFTHCA_TX_MULTICAST,
	SOFTHCA_RX_MULTICAST,
	SOFTHCA_TX_DISCARDS,
	SOFTHCA_RX_ERRORS,
	SOFTHCA_PKEY_VIOLATIONS,
	SOFTHCA_LINK_DOWNED,
	SOFTHCA_COUNTERS
};

struct softhca_counters {
	u64 value[SOFTHCA_COUNTERS];
};

static inline void softhca_count(struct softhca_port *port, enum softhca_counter counter)
{
	this_cpu_inc(port->counters->value[counter]);
}

/* Data is counted in 4-byte words, as InfiniBand does, but without the headers. */
static inline void softhca_count_traffic(struct softhca_port *port, bool sent, u32 packets,
					 u32 bytes)
{
	this_cpu_add(port->counters->value[sent ? SOFTHCA_TX_PACKETS : SOFTHCA_RX_PACKETS],
		     packets);
	this_cpu_add(port->counters->value[sent ? SOFTHCA_TX_WORDS : SOFTHCA_RX_WORDS],
		     DIV_ROUND_UP(bytes, 4));
}

u64 softhca_counter_read(const struct softhca_port *port, enum softhca_counter counter);

#endif /* SOFTHCA_COUNTERS_H */
