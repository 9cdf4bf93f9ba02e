// SPDX-License-Identifier: GPL-2.0
/* The subnet administrator's records: their wire form, and the addresses they stand for. */
#include <linux/bitfield.h>

#include "core.h"
#include "sa.h"

void ib_sa_pack_path(struct sa_path_rec *rec, void *attribute)
{
	bool has_lids = rec->rec_type == SA_PATH_REC_TYPE_IB;

	*(struct sa_path_record *)attribute = (struct sa_path_record) {
		.service_id = rec->service_id,
		.dgid = rec->dgid,
		.sgid = rec->sgid,
		.dlid = has_lids ? rec->ib.dlid : 0,
		.slid = has_lids ? rec->ib.slid : 0,
		.route = be32_encode_bits(be32_to_cpu(rec->flow_label), SA_ROUTE_FLOW_LABEL) |
			 be32_encode_bits(rec->hop_limit, SA_ROUTE_HOP_LIMIT),
		.traffic_class = rec->traffic_class,
		.paths = FIELD_PREP(SA_PATH_REVERSIBLE, rec->reversible) |
			 FIELD_PREP(SA_PATH_COUNT, rec->numb_path),
		.pkey = rec->pkey,
		.qos = be16_encode_bits(be16_to_cpu(rec->qos_class), SA_PATH_QOS_CLASS) |
		       be16_encode_bits(rec->sl, SA_PATH_SL),
		.mtu = sa_selected(rec->mtu_selector, rec->mtu),
		.rate = sa_selected(rec->rate_selector, rec->rate),
		.packet_life = sa_selected(rec->packet_life_time_selector, rec->packet_life_time),
		.preference = rec->preference,
	};
}

void ib_sa_unpack_path(void *attribute, struct sa_path_rec *rec)
{
	const struct sa_path_record *wire = attribute;

	*rec = (struct sa_path_rec) {
		.rec_type = SA_PATH_REC_TYPE_IB,
		.service_id = wire->service_id,
		.dgid = wire->dgid,
		.sgid = wire->sgid,
		.ib = { .dlid = wire->dlid, .slid = wire->slid },
		.flow_label = cpu_to_be32(be32_get_bits(wire->route, SA_ROUTE_FLOW_LABEL)),
		.hop_limit = be32_get_bits(wire->route, SA_ROUTE_HOP_LIMIT),
		.traffic_class = wire->traffic_class,
		.reversible = FIELD_GET(SA_PATH_REVERSIBLE, wire->paths),
		.numb_path = FIELD_GET(SA_PATH_COUNT, wire->paths),
		.pkey = wire->pkey,
		.qos_class = cpu_to_be16(be16_get_bits(wire->qos, SA_PATH_QOS_CLASS)),
		.sl = be16_get_bits(wire->qos, SA_PATH_SL),
		.mtu_selector = FIELD_GET(SA_SELECTOR, wire->mtu),
		.mtu = FIELD_GET(SA_VALUE, wire->mtu),
		.rate_selector = FIELD_GET(SA_SELECTOR, wire->rate),
		.rate = FIELD_GET(SA_VALUE, wire->rate),
		.packet_life_time_selector = FIELD_GET(SA_SELECTOR, wire->packet_life),
		.packet_life_time = FIELD_GET(SA_VALUE, wire->packet_life),
		.preference = wire->preference,
	};
}

void sa_pack_member(const struct ib_sa_mcmember_rec *rec, struct sa_member_record *wire)
{
	*wire = (struct sa_member_record) {
		.mgid = rec->mgid,
		.port_gid = rec->port_gid,
		.qkey = rec->qkey,
		.mlid = rec->mlid,
		.mtu = sa_selected(rec->mtu_selector, rec->mtu),
		.traffic_class = rec->traffic_class,
		.pkey = rec->pkey,
		.rate = sa_selected(rec->rate_selector, rec->rate),
		.packet_life = sa_selected(rec->packet_life_time_selector, rec->packet_life_time),
		.route = be32_encode_bits(rec->sl, SA_ROUTE_SL) |
			 be32_encode_bits(be32_to_cpu(rec->flow_label), SA_ROUTE_FLOW_LABEL) |
			 be32_encode_bits(rec->hop_limit, SA_ROUTE_HOP_LIMIT),
		.scope_and_state = FIELD_PREP(SA_SCOPE, rec->scope) |
				   FIELD_PREP(SA_JOIN_STATE, rec->join_state),
	};
}

void sa_unpack_member(const struct sa_member_record *wire, struct ib_sa_mcmember_rec *rec)
{
	*rec = (struct ib_sa_mcmember_rec) {
		.mgid = wire->mgid,
		.port_gid = wire->port_gid,
		.qkey = wire->qkey,
		.mlid = wire->mlid,
		.mtu_selector = FIELD_GET(SA_SELECTOR, wire->mtu),
		.mtu = FIELD_GET(SA_VALUE, wire->mtu),
		.traffic_class = wire->traffic_class,
		.pkey = wire->pkey,
		.rate_selector = FIELD_GET(SA_SELECTOR, wire->rate),
		.rate = FIELD_GET(SA_VALUE, wire->rate),
		.packet_life_time_selector = FIELD_GET(SA_SELECTOR, wire->packet_life),
		.packet_life_time = FIELD_GET(SA_VALUE, wire->packet_life),
		.sl = be32_get_bits(wire->route, SA_ROUTE_SL),
		.flow_label = cpu_to_be32(be32_get_bits(wire->route, SA_ROUTE_FLOW_LABEL)),
		.hop_limit = be32_get_bits(wire->route, SA_ROUTE_HOP_LIMIT),
		.scope = FIELD_GET(SA_SCOPE, wire->scope_and_state),
		.join_state = FIELD_GET(SA_JOIN_STATE, wire->scope_and_state),
	};
}

/* The signalling rate, or -1 if there is no such code. */
int ib_rate_to_mbps(enum ib_rate rate)
{
	/* Mb/s of 16 lanes, since those of FDR and later are no whole numbers. */
	enum { SDR = 40000, DDR = 80000, QDR = 160000, FDR = 225000, EDR = 412500, HDR = 850000 };
	static const int sixteenths[] = {
		[IB_RATE_2_5_GBPS] = SDR,	[IB_RATE_10_GBPS] = 4 * SDR,
		[IB_RATE_30_GBPS] = 12 * SDR,	[IB_RATE_5_GBPS] = DDR,
		[IB_RATE_20_GBPS] = 4 * DDR,	[IB_RATE_60_GBPS] = 12 * DDR,
		[IB_RATE_40_GBPS] = 4 * QDR,	[IB_RATE_80_GBPS] = 8 * QDR,
		[IB_RATE_120_GBPS] = 12 * QDR,	[IB_RATE_14_GBPS] = FDR,
		[IB_RATE_28_GBPS] = 2 * FDR,	[IB_RATE_56_GBPS] = 4 * FDR,
		[IB_RATE_112_GBPS] = 8 * FDR,	[IB_RATE_168_GBPS] = 12 * FDR,
		[IB_RATE_25_GBPS] = EDR,	[IB_RATE_100_GBPS] = 4 * EDR,
		[IB_RATE_200_GBPS] = 8 * EDR,	[IB_RATE_300_GBPS] = 12 * EDR,
		[IB_RATE_50_GBPS] = HDR,	[IB_RATE_400_GBPS] = 8 * HDR,
		[IB_RATE_600_GBPS] = 12 * HDR,	[IB_RATE_800_GBPS] = 16 * HDR,
	};

	return rate < ARRAY_SIZE(sixteenths) && sixteenths[rate] ? sixteenths[rate] / 16 : -1;
}
EXPORT_SYMBOL(ib_rate_to_mbps);

static void start_ah(struct rdma_ah_attr *ah, const struct ib_gid_attr *sgid_attr, u16 dlid,
		     u8 sl, u8 rate)
{
	*ah = (struct rdma_ah_attr) {
		.type = rdma_ah_find_type(sgid_attr->device, sgid_attr->port_num),
		.port_num = sgid_attr->port_num,
		.sl = sl,
		.static_rate = rate,
	};
	rdma_ah_set_dlid(ah, dlid);
}

void sa_path_to_ah(struct sa_path_rec *path, const struct ib_gid_attr *sgid_attr,
		   struct rdma_ah_attr *ah)
{
	const struct ib_port *port = ib_port_of(sgid_attr->device, sgid_attr->port_num);

	start_ah(ah, sgid_attr, be32_to_cpu(sa_path_get_dlid(path)), path->sl, path->rate);
	rdma_ah_set_path_bits(ah, be32_to_cpu(sa_path_get_slid(path)) &
				  (BIT(READ_ONCE(port->lmc)) - 1));
	if (sa_path_is_roce(path))
		memcpy(ah->roce.dmac, sa_path_get_dmac(path), ETH_ALEN);
	if (ah->type == RDMA_AH_ATTR_TYPE_IB && path->hop_limit <= 1)
		return;
	rdma_ah_set_grh(ah, &path->dgid, be32_to_cpu(path->flow_label), sgid_attr->index,
			path->hop_limit, path->traffic_class);
	ah->grh.sgid_attr = sgid_attr;
}

void sa_member_to_ah(struct ib_sa_mcmember_rec *rec, const struct ib_gid_attr *sgid_attr,
		     struct rdma_ah_attr *ah)
{
	start_ah(ah, sgid_attr, be16_to_cpu(rec->mlid), rec->sl, rec->rate);
	rdma_ah_set_grh(ah, &rec->mgid, be32_to_cpu(rec->flow_label), sgid_attr->index,
			rec->hop_limit, rec->traffic_class);
	ah->grh.sgid_attr = sgid_attr;
}
