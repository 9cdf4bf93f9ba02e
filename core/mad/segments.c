// SPDX-License-Identifier: GPL-2.0
/* RMPP, the sender's side: a transfer's buffer, its segments and its window. */
#include <softhca/rmpp.h>

#include "send.h"

int mad_alloc_segments(struct ib_mad_send_buf *send_buf, gfp_t gfp)
{
	u32 header = send_buf->hdr_len, room = IB_MGMT_MAD_SIZE - header, count;
	void *whole;

	if (header < IB_MGMT_RMPP_HDR || !room)
		return -EINVAL;
	count = rmpp_segment_count(header, send_buf->data_len);
	whole = kvzalloc(header + count * room, gfp);
	if (!whole)
		return -ENOMEM;
	send_buf->mad = whole;
	send_buf->seg_count = count;
	send_buf->seg_size = room;
	send_buf->seg_rmpp_size = IB_MGMT_RMPP_DATA;
	return 0;
}

void *ib_get_rmpp_segment(struct ib_mad_send_buf *send_buf, int seg_num)
{
	return send_buf->mad + send_buf->hdr_len + (seg_num - 1) * send_buf->seg_size;
}
EXPORT_SYMBOL(ib_get_rmpp_segment);

/* Puts the next segment where the QP reads it. */
void mad_load_segment(struct mad_send *send)
{
	struct ib_mad_send_buf *buf = &send->pub;

	memcpy(&send->mad, buf->mad, buf->hdr_len);
	rmpp_fill_segment((struct ib_rmpp_mad *)&send->mad, buf->hdr_len, buf->mad + buf->hdr_len,
			  buf->data_len, ++send->transfer.sent);
}

/* Returns the RMPP status to abort with, or 0. An old acknowledgment changes nothing. */
u8 mad_take_ack(struct mad_send *send, const struct ib_rmpp_hdr *ack)
{
	struct mad_transfer *transfer = &send->transfer;
	u8 status = rmpp_check_ack(ack, transfer->window, send->pub.seg_count);

	if (status)
		return status;
	transfer->acked = max(transfer->acked, be32_to_cpu(ack->seg_num));
	transfer->window = max(transfer->window, be32_to_cpu(ack->paylen_newwin));
	transfer->sent = max(transfer->sent, transfer->acked);
	return 0;
}
