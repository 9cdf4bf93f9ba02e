/* SPDX-License-Identifier: GPL-2.0 */
/* A MAD on its way out. send.c has the model. */
#ifndef CORE_MAD_SEND_H
#define CORE_MAD_SEND_H

#include "mad.h"

/* How far an RMPP transfer has got, in segments, which count from 1. */
struct mad_transfer {
	u32 sent;
	u32 acked;
	u32 window;		/* the last that the receiver has room for */
};

struct mad_send {
	struct ib_mad_send_buf pub;	/* with segments, pub.mad is the header and all data */
	struct ib_cqe cqe;
	struct list_head backlog_link;
	struct list_head waiting_link;
	struct list_head qp0_link;
	bool posted;
	unsigned long deadline;
	int retries_left;
	enum ib_wc_status status;	/* once not a success, there are no more tries */
	struct mad_transfer transfer;
	u32 remote_qpn;
	u16 pkey_index;
	u16 smp_dlid;
	u64 dma;
	struct ib_mad mad;		/* what the QP reads */
};

static inline bool mad_is_transferring(const struct mad_send *send)
{
	return send->transfer.acked < send->pub.seg_count;
}

static inline bool mad_has_segment_due(const struct mad_send *send)
{
	return send->transfer.sent < min_t(u32, send->transfer.window, send->pub.seg_count);
}

/* send.c */
void mad_send_done(struct mad_port *port, struct mad_send *send, enum ib_wc_status status);
u8 mad_transfer_answered(struct mad_agent *agent, const struct ib_rmpp_mad *answer);

/* segments.c */
int mad_alloc_segments(struct ib_mad_send_buf *send_buf, gfp_t gfp);
void mad_load_segment(struct mad_send *send);
u8 mad_take_ack(struct mad_send *send, const struct ib_rmpp_hdr *ack);

/* qp0.c */
void mad_qp0_post(struct mad_port *port, struct mad_send *send);

#endif /* CORE_MAD_SEND_H */
