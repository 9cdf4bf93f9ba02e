// SPDX-License-Identifier: GPL-2.0
/*
 * A packet as it would be on the cable:
 *
 *   InfiniBand   ERF | LRH | GRH, if global | transport | ICRC | VCRC
 *   RoCEv1       Ethernet | GRH | transport | ICRC
 *   RoCEv2       Ethernet | IP | UDP | transport | ICRC
 *
 * The transport's part is written first, and the headers are then put in front of it.
 */
#include <linux/crc32.h>
#include <net/ip.h>

#include "capture.h"

/* The Extensible Record Format's header, which is no part of the packet. */
struct erf_header {
	__le32 fraction, seconds;
	u8 type;
	u8 flags;
	__be16 record_length;
	__be16 losses;
	__be16 wire_length;
};

#define ERF_INFINIBAND		21
#define ERF_VARYING_LENGTH	BIT(2)

/* InfiniBand has the longest headers. */
#define HEADROOM	(sizeof(struct erf_header) + IB_LRH_BYTES + sizeof(struct ib_grh))
#define VCRC_BYTES	2
/* The byte of the base transport header that holds the congestion marks. */
#define BTH_MARKS	4

struct frame {
	u8 *start;
	u32 length;		/* up to the end of the ICRC */
};

static void push(struct frame *frame, const void *header, u32 size)
{
	frame->start -= size;
	frame->length += size;
	memcpy(frame->start, header, size);
}

static void push_grh(struct frame *frame, const struct capture_route *route, u8 next_header)
{
	struct ib_grh grh = softhca_grh(&route->av, &route->sgid.gid, next_header, frame->length);

	push(frame, &grh, sizeof(grh));
}

static void set_icrc(struct frame *frame, u32 icrc)
{
	put_unaligned_le32(icrc, frame->start + frame->length - IB_ICRC_BYTES);
}

/* The frame starts at its GRH or its IP header. */
static void seal(struct frame *frame)
{
	set_icrc(frame, roce_icrc(frame->start, frame->length - IB_ICRC_BYTES));
}

/* Without a GRH the ICRC covers the LRH too, but for its virtual lane. */
static void seal_local(struct frame *frame)
{
	u8 masked[IB_LRH_BYTES + IB_BTH_BYTES];

	memcpy(masked, frame->start, sizeof(masked));
	masked[0] |= 0xf0;
	masked[IB_LRH_BYTES + BTH_MARKS] = 0xff;
	set_icrc(frame, ~crc32_le(crc32_le(~0, masked, sizeof(masked)),
				  frame->start + sizeof(masked),
				  frame->length - sizeof(masked) - IB_ICRC_BYTES));
}

static void push_erf(struct frame *frame)
{
	struct erf_header erf = {
		.type = ERF_INFINIBAND,
		.flags = ERF_VARYING_LENGTH,
		.record_length = cpu_to_be16(sizeof(erf) + frame->length),
		.wire_length = cpu_to_be16(frame->length),
	};
	struct timespec64 now;

	ktime_get_real_ts64(&now);
	erf.seconds = cpu_to_le32(now.tv_sec);
	erf.fraction = cpu_to_le32(div_u64((u64)now.tv_nsec << 32, NSEC_PER_SEC));
	push(frame, &erf, sizeof(erf));
}

static void wrap_infiniband(struct frame *frame, const struct capture_route *route)
{
	const struct softhca_av *av = &route->av;
	__be16 lrh[4];

	if (av->global) {
		push_grh(frame, route, IB_GRH_NEXT_HDR);
		seal(frame);
	}
	lrh[0] = cpu_to_be16(route->virtual_lane << IB_SC_SHIFT | av->sl << IB_SL_SHIFT |
			     (av->global ? IB_LNH_IBA_GLOBAL : IB_LNH_IBA_LOCAL));
	lrh[1] = cpu_to_be16(av->dlid);
	lrh[2] = cpu_to_be16((sizeof(lrh) + frame->length) / 4);
	lrh[3] = cpu_to_be16(route->slid);
	push(frame, lrh, sizeof(lrh));
	if (!av->global)
		seal_local(frame);
	/* Each link makes its own VCRC, and this is no one link's view. */
	memset(frame->start + frame->length, 0, VCRC_BYTES);
	frame->length += VCRC_BYTES;
	push_erf(frame);
}

static void push_ipv4(struct frame *frame, const struct capture_route *route)
{
	struct iphdr ip = softhca_ipv4_header(&route->av, &route->sgid.gid, frame->length);

	push(frame, &ip, sizeof(ip));
}

static void wrap_roce(struct frame *frame, const struct capture_route *route)
{
	struct udphdr udp = {
		.source = htons(route->source_port),
		.dest = htons(ROCE_V2_UDP_DPORT),
		.len = htons(sizeof(udp) + frame->length),
	};
	struct ethhdr ethernet;

	if (route->sgid.type == RDMA_NETWORK_ROCE_V1) {
		ethernet.h_proto = htons(ETH_P_IBOE);
		push_grh(frame, route, IB_GRH_NEXT_HDR);
	} else if (route->sgid.type == RDMA_NETWORK_IPV6) {
		ethernet.h_proto = htons(ETH_P_IPV6);
		push(frame, &udp, sizeof(udp));
		push_grh(frame, route, IPPROTO_UDP);
	} else {
		ethernet.h_proto = htons(ETH_P_IP);
		push(frame, &udp, sizeof(udp));
		push_ipv4(frame, route);
	}
	seal(frame);
	memcpy(ethernet.h_dest, route->av.dmac, ETH_ALEN);
	memcpy(ethernet.h_source, route->smac, ETH_ALEN);
	push(frame, &ethernet, sizeof(ethernet));
}

/* Takes the packet's length from @payload. Records nothing, and returns false, if that faults. */
bool capture_packet(const struct capture_route *route, const struct roce_packet *packet,
		    struct softhca_cursor *payload)
{
	u32 padded = ALIGN(packet->length, 4), headers;
	struct softhca_cursor sink;
	struct frame frame;

	guard(spinlock_bh)(&capture_lock);
	frame.start = capture_frame + HEADROOM;
	headers = roce_write_headers(packet, frame.start);
	frame.length = headers + padded + IB_ICRC_BYTES;
	sink = softhca_cursor_flat(frame.start + headers, packet->length);
	if (packet->length && !softhca_copy(&sink, payload, packet->length, false))
		return false;
	memset(frame.start + headers + packet->length, 0, padded - packet->length);

	if (route->link == CAPTURE_INFINIBAND)
		wrap_infiniband(&frame, route);
	else
		wrap_roce(&frame, route);
	capture_add(route->link, frame.start, frame.length, frame.length);
	return true;
}
