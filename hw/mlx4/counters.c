// SPDX-License-Identifier: GPL-2.0
/* What a ConnectX-3 has in hw_counters/: errors by queue and by status, for a port or the card. */
#include <softhca/counters.h>

#include "mlx4.h"

#define ETHERNET_ONLY	6
#define DEVICE_ONLY	2

/* What only an Ethernet port has, then what all have, then what only the device has. */
static const struct rdma_stat_desc counters[] = {
	/* No real card has these, which explain what a link between hosts drops or repeats. */
	SOFTHCA_STAT(retransmitted_packets, SOFTHCA_RETRANSMISSIONS),
	SOFTHCA_STAT(rx_crc_errors, SOFTHCA_RX_BAD_CRC),
	SOFTHCA_STAT(rx_malformed_packets, SOFTHCA_RX_MALFORMED),
	SOFTHCA_STAT(rx_unmatched_packets, SOFTHCA_RX_UNMATCHED),
	SOFTHCA_STAT(rx_stale_responses, SOFTHCA_RX_STALE_RESPONSES),
	SOFTHCA_STAT(rp_cnp_ignored, SOFTHCA_RX_CNPS),

	SOFTHCA_STAT(rq_num_lle, SOFTHCA_RESP_LENGTH_ERRORS),
	SOFTHCA_STAT(sq_num_lle, SOFTHCA_REQ_LENGTH_ERRORS),
	SOFTHCA_STAT(rq_num_lqpoe, SOFTHCA_RESP_QP_OP_ERRORS),
	SOFTHCA_STAT(sq_num_lqpoe, SOFTHCA_REQ_QP_OP_ERRORS),
	SOFTHCA_STAT(rq_num_lpe, SOFTHCA_RESP_PROTECTION_ERRORS),
	SOFTHCA_STAT(sq_num_lpe, SOFTHCA_REQ_PROTECTION_ERRORS),
	SOFTHCA_STAT(rq_num_wrfe, SOFTHCA_RESP_FLUSHES),
	SOFTHCA_STAT(sq_num_wrfe, SOFTHCA_REQ_FLUSHES),
	SOFTHCA_STAT(sq_num_mwbe, SOFTHCA_REQ_BIND_ERRORS),
	SOFTHCA_STAT(sq_num_bre, SOFTHCA_REQ_BAD_RESPONSES),
	SOFTHCA_STAT(sq_num_rire, SOFTHCA_REQ_INVALID_REQUESTS),
	SOFTHCA_STAT(rq_num_rire, SOFTHCA_RESP_INVALID_REQUESTS),
	SOFTHCA_STAT(sq_num_rae, SOFTHCA_REQ_ACCESS_ERRORS),
	SOFTHCA_STAT(rq_num_rae, SOFTHCA_RESP_ACCESS_ERRORS),
	SOFTHCA_STAT(sq_num_roe, SOFTHCA_REQ_OPERATION_ERRORS),
	SOFTHCA_STAT(sq_num_tree, SOFTHCA_REQ_RETRIES_EXCEEDED),
	SOFTHCA_STAT(sq_num_rree, SOFTHCA_REQ_RNR_EXCEEDED),
	SOFTHCA_STAT(rq_num_rnr, SOFTHCA_RNR_NAKS_SENT),
	SOFTHCA_STAT(sq_num_rnr, SOFTHCA_RNR_NAKS),
	SOFTHCA_STAT(rq_num_oos, SOFTHCA_OUT_OF_SEQUENCE),
	SOFTHCA_STAT(sq_num_oos, SOFTHCA_SEQUENCE_NAKS),
	SOFTHCA_STAT(rq_num_dup, SOFTHCA_DUPLICATES),
	SOFTHCA_STAT(sq_num_to, SOFTHCA_ACK_TIMEOUTS),

	SOFTHCA_STAT(num_cqovf, SOFTHCA_CQ_OVERRUNS),
	SOFTHCA_STAT(rq_num_udsdprd, SOFTHCA_DATAGRAMS_WITHOUT_RECV),
};

void cx3_describe_counters(struct softhca_profile *profile, enum rdma_link_layer link_layer)
{
	unsigned int first = link_layer == IB_LINK_LAYER_ETHERNET ? 0 : ETHERNET_ONLY;

	profile->port_stats.descs = &counters[first];
	profile->port_stats.count = ARRAY_SIZE(counters) - first - DEVICE_ONLY;
	profile->device_stats.descs = &counters[ETHERNET_ONLY];
	profile->device_stats.count = ARRAY_SIZE(counters) - ETHERNET_ONLY;
}
