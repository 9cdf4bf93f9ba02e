/* SPDX-License-Identifier: GPL-2.0 */
/* InfiniBand's transport headers, as they follow the UDP header of a RoCEv2 packet. */
#ifndef ROCE_PACKET_H
#define ROCE_PACKET_H

#include <rdma/ib_hdrs.h>
#include <rdma/ib_pack.h>
#include <softhca/link.h>

/* The packets of DC and of masked atomics are not public, so these two headers are our own. */
#define ROCE_DC_BYTES		20
#define ROCE_MASKS_BYTES	20
#define ROCE_SESSION_BITS	48
/* A masked atomic on DC has the longest headers. */
#define ROCE_HEADERS_MAX \
	(IB_BTH_BYTES + ROCE_DC_BYTES + IB_EXT_ATOMICETH_BYTES + ROCE_MASKS_BYTES)
#define ROCE_PAYLOAD_MAX	SZ_4K

/* An operation that the protocol reserves, or that the cards lack. The responder refuses it. */
#define ROCE_WR_UNKNOWN		IB_WR_RESERVED2

/* A syndrome's class. The other bits hold credits, the RNR timer or the kind of NAK. */
#define ROCE_SYNDROME_CLASS	0xe0
/* Without end-to-end credits: a missing receive draws an RNR NAK. */
#define ROCE_ACK		IB_AETH_CREDIT_INVAL

enum roce_kind {
	ROCE_REQUEST = 1,
	ROCE_ACKNOWLEDGE,
	ROCE_READ_RESPONSE,
	ROCE_ATOMIC_RESPONSE,
	ROCE_CONGESTION_NOTICE,
};

/* A DC initiator's run of requests to one target. dc.c has the model. */
struct roce_session {
	u64 number;
	u32 first_psn;
};

struct roce_packet {
	enum roce_kind kind;
	enum ib_qp_type type;	/* the requester's: RC, UC, UD, XRC_INI or DCI */
	bool first;
	bool last;
	bool wants_ack;
	u16 pkey;
	u32 dest_qpn;
	u32 psn;
	u32 length;		/* of the payload, without its padding */
	u8 *payload;		/* set by roce_parse() */

	/* Requests */
	struct softhca_request request;
	u32 src_qpn;		/* UD and DC */
	struct roce_session session;	/* DC only */

	/* Responses */
	u8 syndrome;
	u32 messages;
	u64 original;		/* what an atomic found */
};

/* @size leaves out the ICRC. Returns false if the bytes are no packet. */
bool roce_parse(struct roce_packet *packet, u8 *bytes, u32 size);
/* Writes the headers, which take at most ROCE_HEADERS_MAX, and returns their size. */
u32 roce_write_headers(const struct roce_packet *packet, u8 *bytes);
/* icrc.c */
u32 roce_icrc(const u8 *ip_header, u32 size);

static inline bool roce_is_ack(u8 syndrome)
{
	return !(syndrome & ROCE_SYNDROME_CLASS);
}

static inline u32 psn_add(u32 psn, u32 count)
{
	return (psn + count) & SOFTHCA_NUMBER_MASK;
}

/* How far @to lies after @from, going round. */
static inline u32 psn_distance(u32 from, u32 to)
{
	return (to - from) & SOFTHCA_NUMBER_MASK;
}

#endif /* ROCE_PACKET_H */
