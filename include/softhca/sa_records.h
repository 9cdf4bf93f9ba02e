/* SPDX-License-Identifier: GPL-2.0 */
/* The subnet administrator's records as they travel. The core asks, and the engine answers. */
#ifndef SOFTHCA_SA_RECORDS_H
#define SOFTHCA_SA_RECORDS_H

#include <linux/bitfield.h>
#include <rdma/ib_sa.h>

/* The top two bits of an MTU, a rate or a packet lifetime are a selector. */
#define SA_SELECTOR		GENMASK(7, 6)
#define SA_VALUE		GENMASK(5, 0)
/* Both records' route words; only a member's has the SL. */
#define SA_ROUTE_SL		GENMASK(31, 28)
#define SA_ROUTE_FLOW_LABEL	GENMASK(27, 8)
#define SA_ROUTE_HOP_LIMIT	GENMASK(7, 0)
#define SA_SCOPE		GENMASK(7, 4)
#define SA_JOIN_STATE		GENMASK(3, 0)
#define SA_PATH_REVERSIBLE	BIT(7)
#define SA_PATH_COUNT		GENMASK(6, 0)
#define SA_PATH_QOS_CLASS	GENMASK(15, 4)
#define SA_PATH_SL		GENMASK(3, 0)

#define SA_STATUS_NO_RESOURCES	cpu_to_be16(0x0100)
#define SA_STATUS_INVALID	cpu_to_be16(0x0200)
#define SA_STATUS_NO_RECORDS	cpu_to_be16(0x0300)
#define SA_STATUS_TOO_MANY	cpu_to_be16(0x0400)
#define SA_STATUS_INVALID_GID	cpu_to_be16(0x0500)
#define SA_STATUS_INCOMPLETE	cpu_to_be16(0x0600)

struct sa_path_record {
	__be64 service_id;
	union ib_gid dgid;
	union ib_gid sgid;
	__be16 dlid;
	__be16 slid;
	__be32 route;
	u8 traffic_class;
	u8 paths;
	__be16 pkey;
	__be16 qos;
	u8 mtu;
	u8 rate;
	u8 packet_life;
	u8 preference;
	u8 reserved[6];
} __packed;

struct sa_member_record {
	union ib_gid mgid;
	union ib_gid port_gid;
	__be32 qkey;
	__be16 mlid;
	u8 mtu;
	u8 traffic_class;
	__be16 pkey;
	u8 rate;
	u8 packet_life;
	__be32 route;
	u8 scope_and_state;
	u8 reserved[3];
} __packed;

static inline u8 sa_selected(u8 selector, u8 value)
{
	return FIELD_PREP(SA_SELECTOR, selector) | FIELD_PREP(SA_VALUE, value);
}

#endif /* SOFTHCA_SA_RECORDS_H */
