/* SPDX-License-Identifier: GPL-2.0 */
/* What a port counts. Each card has its own names for the transport's counters. */
#ifndef SOFTHCA_COUNTERS_H
#define SOFTHCA_COUNTERS_H

#include <softhca/engine.h>

enum softhca_counter {
	SOFTHCA_NEVER,		/* for what cannot happen here */

	/* Transport events, in hw_counters/ and "rdma statistic" */
	SOFTHCA_RX_WRITES,
	SOFTHCA_RX_READS,
	SOFTHCA_RX_ATOMICS,
	SOFTHCA_RX_DC_CONNECTS,
	SOFTHCA_OUT_OF_BUFFER,
	SOFTHCA_OUT_OF_SEQUENCE,
	SOFTHCA_DUPLICATES,
	SOFTHCA_RNR_NAKS,
	SOFTHCA_RNR_NAKS_SENT,
	SOFTHCA_DATAGRAMS_WITHOUT_RECV,
	SOFTHCA_CQ_OVERRUNS,
	SOFTHCA_SEQUENCE_NAKS,
	SOFTHCA_ACK_TIMEOUTS,
	SOFTHCA_REQ_ERRORS,
	SOFTHCA_REQ_FLUSHES,
	SOFTHCA_REQ_LENGTH_ERRORS,
	SOFTHCA_REQ_QP_OP_ERRORS,
	SOFTHCA_REQ_PROTECTION_ERRORS,
	SOFTHCA_REQ_BIND_ERRORS,
	SOFTHCA_REQ_BAD_RESPONSES,
	SOFTHCA_REQ_OPERATION_ERRORS,
	SOFTHCA_REQ_ACCESS_ERRORS,
	SOFTHCA_REQ_INVALID_REQUESTS,
	SOFTHCA_REQ_RNR_EXCEEDED,
	SOFTHCA_REQ_RETRIES_EXCEEDED,
	SOFTHCA_RESP_ERRORS,
	SOFTHCA_RESP_FLUSHES,
	SOFTHCA_RESP_LENGTH_ERRORS,
	SOFTHCA_RESP_QP_OP_ERRORS,
	SOFTHCA_RESP_PROTECTION_ERRORS,
	SOFTHCA_RESP_INVALID_REQUESTS,
	SOFTHCA_RESP_ACCESS_ERRORS,
	SOFTHCA_QKEY_VIOLATIONS,
	SOFTHCA_IMPLIED_NAKS,
	SOFTHCA_RETRANSMISSIONS,
	SOFTHCA_RX_BAD_CRC,
	SOFTHCA_RX_MALFORMED,
	SOFTHCA_RX_UNMATCHED,
	SOFTHCA_RX_STALE_RESPONSES,
	SOFTHCA_RX_CNPS,

	/* The link's, in counters/ */
	SOFTHCA_TX_WORDS,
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

/* For a profile's lists of counters. */
#define SOFTHCA_STAT(file, counter)	{ .name = #file, .priv = (void *)(counter) }

struct softhca_counters {
	u64 value[SOFTHCA_COUNTERS];
};

static inline void softhca_count(struct softhca_port *port, enum softhca_counter counter)
{
	this_cpu_inc(port->counters->value[counter]);
}

static inline void softhca_count_many(struct softhca_port *port, enum softhca_counter counter,
				      u32 count)
{
	this_cpu_add(port->counters->value[counter], count);
}

/* Data is counted in 4-byte words, as InfiniBand does, but without the headers. */
static inline void softhca_count_traffic(struct softhca_port *port, bool sent, u32 packets,
					 u32 bytes)
{
	softhca_count_many(port, sent ? SOFTHCA_TX_PACKETS : SOFTHCA_RX_PACKETS, packets);
	softhca_count_many(port, sent ? SOFTHCA_TX_WORDS : SOFTHCA_RX_WORDS,
			   DIV_ROUND_UP(bytes, 4));
}

u64 softhca_counter_read(const struct softhca_port *port, enum softhca_counter counter);

#endif /* SOFTHCA_COUNTERS_H */
