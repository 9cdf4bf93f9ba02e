/* SPDX-License-Identifier: GPL-2.0 */
/* The segments of an RMPP transfer. The core sends them, and so does the subnet administrator. */
#ifndef SOFTHCA_RMPP_H
#define SOFTHCA_RMPP_H

#include <rdma/ib_mad.h>

/* Each segment repeats the @header bytes in front of the data. Empty data takes one too. */
static inline u32 rmpp_segment_count(u32 header, u32 length)
{
	return max(DIV_ROUND_UP(length, IB_MGMT_MAD_SIZE - header), 1U);
}

/* Fills in segment @number, from 1, of the @length bytes at @data. @mad has the class's header. */
static inline void rmpp_fill_segment(struct ib_rmpp_mad *mad, u32 header, const void *data,
				     u32 length, u32 number)
{
	u32 count = rmpp_segment_count(header, length), room = IB_MGMT_MAD_SIZE - header;
	u32 offset = (number - 1) * room, padding = count * room - length, payload = 0;
	u8 flags = IB_MGMT_RMPP_FLAG_ACTIVE;

	if (number == 1) {
		flags |= IB_MGMT_RMPP_FLAG_FIRST;
		payload = count * IB_MGMT_RMPP_DATA - padding;
	}
	if (number == count) {
		flags |= IB_MGMT_RMPP_FLAG_LAST;
		payload = IB_MGMT_RMPP_DATA - padding;
	}
	mad->rmpp_hdr = (struct ib_rmpp_hdr){
		.rmpp_version = IB_MGMT_RMPP_VERSION,
		.rmpp_type = IB_MGMT_RMPP_TYPE_DATA,
		.rmpp_rtime_flags = IB_MGMT_RMPP_NO_RESPTIME << 3 | flags,
		.seg_num = cpu_to_be32(number),
		.paylen_newwin = cpu_to_be32(payload),
	};
	memcpy_and_pad((u8 *)mad + header, room, data + offset, length - offset, 0);
}

/* Returns the RMPP status that @ack deserves from a sender whose window ends at @window, or 0. */
static inline u8 rmpp_check_ack(const struct ib_rmpp_hdr *ack, u32 window, u32 count)
{
	u32 number = be32_to_cpu(ack->seg_num);

	if (ack->rmpp_status)
		return IB_MGMT_RMPP_STATUS_BAD_STATUS;
	if (be32_to_cpu(ack->paylen_newwin) < number)
		return IB_MGMT_RMPP_STATUS_W2S;
	return number > min(window, count) ? IB_MGMT_RMPP_STATUS_S2B : 0;
}

#endif /* SOFTHCA_RMPP_H */
