// SPDX-License-Identifier: GPL-2.0
/* What a ConnectX-5's port has in hw_counters/. */
#include <softhca/counters.h>

#include "mlx5.h"

/* Nothing is ever congested, so the counters of that stay at 0. */
static const struct rdma_stat_desc port_counters[] = {
	SOFTHCA_STAT(rx_write_requests, SOFTHCA_RX_WRITES),
	SOFTHCA_STAT(rx_read_requests, SOFTHCA_RX_READS),
	SOFTHCA_STAT(rx_atomic_requests, SOFTHCA_RX_ATOMICS),
	SOFTHCA_STAT(rx_dct_connect, SOFTHCA_RX_DC_CONNECTS),
	SOFTHCA_STAT(out_of_buffer, SOFTHCA_OUT_OF_BUFFER),
	SOFTHCA_STAT(out_of_sequence, SOFTHCA_OUT_OF_SEQUENCE),
	SOFTHCA_STAT(duplicate_request, SOFTHCA_DUPLICATES),
	SOFTHCA_STAT(rnr_nak_retry_err, SOFTHCA_RNR_NAKS),
	SOFTHCA_STAT(packet_seq_err, SOFTHCA_SEQUENCE_NAKS),
	SOFTHCA_STAT(implied_nak_seq_err, SOFTHCA_IMPLIED_NAKS),
	SOFTHCA_STAT(local_ack_timeout_err, SOFTHCA_ACK_TIMEOUTS),
	SOFTHCA_STAT(resp_local_length_error, SOFTHCA_RESP_LENGTH_ERRORS),
	SOFTHCA_STAT(resp_cqe_error, SOFTHCA_RESP_ERRORS),
	SOFTHCA_STAT(req_cqe_error, SOFTHCA_REQ_ERRORS),
	SOFTHCA_STAT(req_remote_invalid_request, SOFTHCA_REQ_INVALID_REQUESTS),
	SOFTHCA_STAT(req_remote_access_errors, SOFTHCA_REQ_ACCESS_ERRORS),
	SOFTHCA_STAT(resp_remote_access_errors, SOFTHCA_RESP_ACCESS_ERRORS),
	SOFTHCA_STAT(resp_cqe_flush_error, SOFTHCA_RESP_FLUSHES),
	SOFTHCA_STAT(req_cqe_flush_error, SOFTHCA_REQ_FLUSHES),
	SOFTHCA_STAT(req_transport_retries_exceeded, SOFTHCA_REQ_RETRIES_EXCEEDED),
	SOFTHCA_STAT(req_rnr_retries_exceeded, SOFTHCA_REQ_RNR_EXCEEDED),

	/* The rest exist only on Ethernet. */
	SOFTHCA_STAT(roce_adp_retrans, SOFTHCA_NEVER),
	SOFTHCA_STAT(roce_adp_retrans_to, SOFTHCA_NEVER),
	SOFTHCA_STAT(roce_slow_restart, SOFTHCA_NEVER),
	SOFTHCA_STAT(roce_slow_restart_cnps, SOFTHCA_NEVER),
	SOFTHCA_STAT(roce_slow_restart_trans, SOFTHCA_NEVER),
	SOFTHCA_STAT(rp_cnp_ignored, SOFTHCA_RX_CNPS),
	SOFTHCA_STAT(rp_cnp_handled, SOFTHCA_NEVER),
	SOFTHCA_STAT(np_ecn_marked_roce_packets, SOFTHCA_NEVER),
	SOFTHCA_STAT(np_cnp_sent, SOFTHCA_NEVER),
	SOFTHCA_STAT(rx_icrc_encapsulated, SOFTHCA_RX_BAD_CRC),
	/* No real card has these, which explain what a link between hosts drops or repeats. */
	SOFTHCA_STAT(retransmitted_packets, SOFTHCA_RETRANSMISSIONS),
	SOFTHCA_STAT(rx_crc_errors, SOFTHCA_RX_BAD_CRC),
	SOFTHCA_STAT(rx_malformed_packets, SOFTHCA_RX_MALFORMED),
	SOFTHCA_STAT(rx_unmatched_packets, SOFTHCA_RX_UNMATCHED),
	SOFTHCA_STAT(rx_stale_responses, SOFTHCA_RX_STALE_RESPONSES),
};

#define INFINIBAND_COUNTERS	21

void cx5_describe_counters(struct softhca_profile *profile, enum rdma_link_layer link_layer)
{
	bool ethernet = link_layer == IB_LINK_LAYER_ETHERNET;

	profile->port_stats.descs = port_counters;
	profile->port_stats.count = ethernet ? ARRAY_SIZE(port_counters) : INFINIBAND_COUNTERS;
}
