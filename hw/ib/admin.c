// SPDX-License-Identifier: GPL-2.0
/* The built-in subnet administrator: node, port, path and multicast records. */
#include "subnet.h"

#define NODE_LID	IB_SA_COMP_MASK(0)
#define NODE_TYPE	IB_SA_COMP_MASK(4)
#define NODE_GUID	IB_SA_COMP_MASK(7)
#define NODE_PORT_GUID	IB_SA_COMP_MASK(8)

struct node_record {
	__be16 lid;
	__be16 reserved;
	struct ib_node_info info;
	u8 description[IB_DEVICE_NODE_DESC_MAX];
	u8 padding[4];
} __packed;

#define PORT_LID	IB_SA_COMP_MASK(0)
#define PORT_NUMBER	IB_SA_COMP_MASK(1)
#define PORT_CAP_MASK	IB_SA_COMP_MASK(7)
/* In the attribute modifier: a port may have more capabilities than those asked for. */
#define PORT_HAS_CAPS	cpu_to_be32(BIT(31))

struct port_record {
	__be16 lid;
	u8 number;
	u8 options;
	struct ib_port_info info;
	u8 padding[4];
} __packed;

/* Of the administrator's ClassPortInfo. */
#define CAN_MULTICAST		BIT(9)
#define CAN_MATCH_CAP_MASK	BIT(13)
#define CAN2_JOIN_TO_SEND	BIT(12)

static void list_nodes(struct sa_table *table, const void *data, ib_sa_comp_mask mask)
{
	const struct node_record *wanted = data;
	struct subnet_port *port;

	for_each_end_port(port) {
		struct node_record node = { .lid = cpu_to_be16(subnet_lid(port)) };

		subnet_get_node_info(port, 0, &node.info);
		subnet_get_description(port, 0, node.description);
		if ((!(mask & NODE_LID) || wanted->lid == node.lid) &&
		    (!(mask & NODE_TYPE) || wanted->info.node_type == node.info.node_type) &&
		    (!(mask & NODE_GUID) || wanted->info.node_guid == node.info.node_guid) &&
		    (!(mask & NODE_PORT_GUID) || wanted->info.port_guid == node.info.port_guid))
			sa_table_add(table, &node);
	}
}

static bool is_active(const struct subnet_port *port)
{
	return READ_ONCE(port->state) == IB_PORT_ACTIVE;
}

/* Those that have a LID: each card's, and each switch's port 0. */
static void list_ports(struct sa_table *table, const void *data, ib_sa_comp_mask mask)
{
	const struct port_record *wanted = data;
	__be32 compared = cpu_to_be32(U32_MAX);
	struct subnet_port *port;

	if (table->request->mad.mad_hdr.attr_mod & PORT_HAS_CAPS)
		compared = wanted->info.cap_mask;
	for_each_end_port(port) {
		struct port_record record = { cpu_to_be16(subnet_lid(port)), port->number };
		struct ib_port_info info = {};

		subnet_get_port_info(port, port->number, &info);
		memcpy(&record.info, &info, sizeof(info));
		if (is_active(port) && (!(mask & PORT_LID) || wanted->lid == record.lid) &&
		    (!(mask & PORT_NUMBER) || wanted->number == record.number) &&
		    (!(mask & PORT_CAP_MASK) ||
		     wanted->info.cap_mask == (info.cap_mask & compared)))
			sa_table_add(table, &record);
	}
}

static bool is_path_end(const struct subnet_port *port, const __be16 *wanted_lid,
			const union ib_gid *wanted_gid)
{
	return is_active(port) && (!wanted_lid || be16_to_cpu(*wanted_lid) == subnet_lid(port)) &&
	       (!wanted_gid || !memcmp(wanted_gid, &port->gid.gid, sizeof(*wanted_gid)));
}

static u16 end_speed(const struct subnet_port *port)
{
	const struct softhca_port *card = subnet_card(port);

	return card ? card->dev->profile.port.active_speed : IB_SPEED_SDR;
}

/* Every link is four lanes wide, and none between switches is slower than a card's. */
static enum ib_rate path_rate(const struct subnet_port *a, const struct subnet_port *b)
{
	u16 speed = min(end_speed(a), end_speed(b));

	if (speed >= IB_SPEED_FDR)
		return speed == IB_SPEED_FDR ? IB_RATE_56_GBPS : IB_RATE_100_GBPS;
	if (speed >= IB_SPEED_DDR)
		return speed == IB_SPEED_DDR ? IB_RATE_20_GBPS : IB_RATE_40_GBPS;
	return IB_RATE_10_GBPS;
}

static void list_paths(struct sa_table *table, const void *data, ib_sa_comp_mask mask)
{
	struct sa_path_record wanted = *(const struct sa_path_record *)data;
	__be16 slid = wanted.slid, dlid = wanted.dlid;
	union ib_gid sgid = wanted.sgid, dgid = wanted.dgid;
	struct subnet_port *from, *to;
	struct sa_path_record path = {
		.service_id = mask & IB_SA_PATH_REC_SERVICE_ID ? wanted.service_id : 0,
		.traffic_class = mask & IB_SA_PATH_REC_TRAFFIC_CLASS ? wanted.traffic_class : 0,
		.paths = SA_PATH_REVERSIBLE,
		.pkey = mask & IB_SA_PATH_REC_PKEY ? wanted.pkey : cpu_to_be16(subnet_pkeys[0]),
		.qos = mask & IB_SA_PATH_REC_SL ? wanted.qos & cpu_to_be16(SA_PATH_SL) : 0,
		.packet_life = sa_selected(IB_SA_EQ, SUBNET_DELAY),
	};

	for_each_end_port(from) {
		if (table->records > table->limit)
			return;
		if (!is_path_end(from, mask & IB_SA_PATH_REC_SLID ? &slid : NULL,
				 mask & IB_SA_PATH_REC_SGID ? &sgid : NULL))
			continue;
		for_each_end_port(to) {
			if (!is_path_end(to, mask & IB_SA_PATH_REC_DLID ? &dlid : NULL,
					 mask & IB_SA_PATH_REC_DGID ? &dgid : NULL) ||
			    !subnet_reach(from, subnet_lid(to), SUBNET_VL15))
				continue;
			path.slid = cpu_to_be16(subnet_lid(from));
			path.dlid = cpu_to_be16(subnet_lid(to));
			path.sgid = from->gid.gid;
			path.dgid = to->gid.gid;
			path.mtu = sa_selected(IB_SA_EQ, min(subnet_mtu(from), subnet_mtu(to)));
			path.rate = sa_selected(IB_SA_EQ, path_rate(from, to));
			sa_table_add(table, &path);
		}
	}
}

static void query(const struct subnet_request *request, sa_lister *list, u32 record_size)
{
	const struct ib_sa_mad *mad = (const struct ib_sa_mad *)&request->mad;
	struct ib_sa_mad reply = sa_reply_to(request, record_size);
	struct sa_table table = { request, reply.data, record_size, .limit = 1 };

	if (mad->mad_hdr.method != IB_MGMT_METHOD_GET) {
		if (!sa_table_send(request, list, record_size))
			subnet_respond(request, &reply, MAD_STATUS(BUSY));
		return;
	}
	list(&table, mad->data, mad->sa_hdr.comp_mask);
	if (table.records > 1)
		subnet_respond(request, &reply, SA_STATUS_TOO_MANY);
	else
		subnet_respond(request, &reply, table.records ? 0 : SA_STATUS_NO_RECORDS);
}

/* Returns false if the attribute cannot be read. */
static bool get_records(struct subnet_request *request, struct ib_sa_mad *mad)
{
	switch (be16_to_cpu(mad->mad_hdr.attr_id)) {
	case IB_SA_ATTR_NODE_REC:
		query(request, list_nodes, sizeof(struct node_record));
		return true;
	case IB_SA_ATTR_PORT_INFO_REC:
		query(request, list_ports, sizeof(struct port_record));
		return true;
	case IB_SA_ATTR_PATH_REC:
		query(request, list_paths, sizeof(struct sa_path_record));
		return true;
	case IB_SA_ATTR_MC_MEMBER_REC:
		query(request, sa_list_groups, ALIGN(sizeof(struct sa_member_record), 8));
		return true;
	case IB_SA_ATTR_CLASS_PORTINFO:
		*(struct ib_class_port_info *)mad->data = (struct ib_class_port_info){
			.base_version = IB_MGMT_BASE_VERSION,
			.class_version = IB_SA_CLASS_VERSION,
			.capability_mask = cpu_to_be16(CAN_MULTICAST | CAN_MATCH_CAP_MASK),
			.cap_mask2_resp_time = cpu_to_be32(SUBNET_DELAY | CAN2_JOIN_TO_SEND <<
							   IB_CLASS_PORT_INFO_RESP_TIME_FIELD_SIZE),
		};
		subnet_respond(request, mad, 0);
		return true;
	default:
		return false;
	}
}

void subnet_admin(struct subnet_request *request)
{
	struct ib_sa_mad *mad = (struct ib_sa_mad *)&request->mad;
	bool member = mad->mad_hdr.attr_id == cpu_to_be16(IB_SA_ATTR_MC_MEMBER_REC);
	__be16 status = MAD_STATUS(UNSUPPORTED_METHOD_ATTRIB);
	u8 method = mad->mad_hdr.method;

	if (mad->rmpp_hdr.rmpp_rtime_flags & IB_MGMT_RMPP_FLAG_ACTIVE) {
		sa_table_answered(request);
		return;
	}
	if (mad->mad_hdr.class_version != IB_SA_CLASS_VERSION)
		status = MAD_STATUS(BAD_VERSION);
	else if (member && method == IB_MGMT_METHOD_SET)
		status = sa_join(request->from, (void *)mad->data, mad->sa_hdr.comp_mask);
	else if (member && method == IB_SA_METHOD_DELETE)
		status = sa_leave(request->from, (void *)mad->data);
	else if ((method == IB_MGMT_METHOD_GET || method == IB_SA_METHOD_GET_TABLE) &&
		 get_records(request, mad))
		return;
	subnet_respond(request, mad, status);
}
