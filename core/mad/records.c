// SPDX-License-Identifier: GPL-2.0
/* The subnet administrator's records: their wire form, and the addresses they stand for. */
#include <linux/bitfield.h>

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
	start_ah(ah, sgid_attr, be32_to_cpu(sa_path_get_dlid(path)), path->sl, path->rate);
	if (sa_path_is_roce(path))
		memcpy(ah->roce.dmac, sa_path_get_dmac(path), ETH_ALEN);
	if (ah->type == RDMA_AH_ATTR_TYPE_IB && path->hop_limit <= 1)
		return;
	rdma_ah_set_grh(ah, &path->dgid, be32_to_cpu(path->flow_label), sgid_attr->index,
			path->hop_limit, path->traffic_class);
	ah->grh.sgid_attr = sgid_attr;
}

void sa_member_to_ah(const struct sa_member_record *record, const struct ib_gid_attr *sgid_attr,
		     struct rdma_ah_attr *ah)
{
	u32 route = be32_to_cpu(record->route);
	union ib_gid mgid = record->mgid;

	start_ah(ah, sgid_attr, be16_to_cpu(record->mlid), FIELD_GET(SA_ROUTE_SL, route),
		 FIELD_GET(SA_VALUE, record->rate));
	rdma_ah_set_grh(ah, &mgid, FIELD_GET(SA_ROUTE_FLOW_LABEL, route), sgid_attr->index,
			FIELD_GET(SA_ROUTE_HOP_LIMIT, route), record->traffic_class);
	ah->grh.sgid_attr = sgid_attr;
}
