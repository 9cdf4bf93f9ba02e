// SPDX-License-Identifier: GPL-2.0
/*
 * The subnet administrator: node, port, path and multicast records. It keeps nothing of a query,
 * so a table goes out in one burst of RMPP segments, without waiting for a window.
 */
#include "subnet.h"

/* Half of what a QP1 has posted. */
#define MAX_SEGMENTS	256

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

struct sa_table {
	const struct subnet_request *request;
	struct ib_sa_mad segment;
	u32 record_size;	/* a multiple of 8 */
	u32 records;
	u32 filled;		/* of the segment */
	bool sending;		/* otherwise only counting, and keeping the first record */
};

typedef void list_records(struct sa_table *table, const void *wanted, ib_sa_comp_mask mask);

static void send_segment(struct sa_table *table, bool last)
{
	struct ib_rmpp_hdr *rmpp = &table->segment.rmpp_hdr;

	be32_add_cpu(&rmpp->seg_num, 1);
	rmpp->rmpp_version = IB_MGMT_RMPP_VERSION;
	rmpp->rmpp_type = IB_MGMT_RMPP_TYPE_DATA;
	rmpp->rmpp_rtime_flags = IB_MGMT_RMPP_NO_RESPTIME << 3 | IB_MGMT_RMPP_FLAG_ACTIVE |
				 (rmpp->seg_num == cpu_to_be32(1) ? IB_MGMT_RMPP_FLAG_FIRST : 0) |
				 (last ? IB_MGMT_RMPP_FLAG_LAST : 0);
	rmpp->paylen_newwin = cpu_to_be32(last ? sizeof(struct ib_sa_hdr) + table->filled : 0);
	subnet_respond(table->request, &table->segment, 0);
	memset(table->segment.data, 0, sizeof(table->segment.data));
	table->filled = 0;
}

void sa_table_add(struct sa_table *table, const void *record)
{
	u32 left = table->record_size;

	if (table->records++ && !table->sending)
		return;
	while (left) {
		u32 run;

		if (table->filled == IB_MGMT_SA_DATA)
			send_segment(table, false);
		run = min_t(u32, left, IB_MGMT_SA_DATA - table->filled);
		memcpy(table->segment.data + table->filled, record + table->record_size - left,
		       run);
		table->filled += run;
		left -= run;
	}
}

static void list_nodes(struct sa_table *table, const void *data, ib_sa_comp_mask mask)
{
	const struct node_record *wanted = data;
	struct softhca_port *port;

	for (u16 lid = 0; subnet_next(&lid, &port);) {
		struct node_record node = { .lid = cpu_to_be16(lid) };

		subnet_node_info(port, 0, &node.info);
		subnet_node_description(port, node.description);
		if ((!(mask & NODE_LID) || wanted->lid == node.lid) &&
		    (!(mask & NODE_TYPE) || wanted->info.node_type == node.info.node_type) &&
		    (!(mask & NODE_GUID) || wanted->info.node_guid == node.info.node_guid) &&
		    (!(mask & NODE_PORT_GUID) || wanted->info.port_guid == node.info.port_guid))
			sa_table_add(table, &node);
	}
}

/* Those that have a LID: each card's, and the switch's port 0. */
static void list_ports(struct sa_table *table, const void *data, ib_sa_comp_mask mask)
{
	const struct port_record *wanted = data;
	__be32 compared = cpu_to_be32(U32_MAX);
	struct softhca_port *port;

	if (table->request->mad.mad_hdr.attr_mod & PORT_HAS_CAPS)
		compared = wanted->info.cap_mask;
	for (u16 lid = 0; subnet_next(&lid, &port);) {
		struct port_record record = { cpu_to_be16(lid), port ? port->number : 0 };
		struct ib_port_info info = {};

		subnet_port_info(port, &info);
		memcpy(&record.info, &info, sizeof(info));
		if ((!port || READ_ONCE(port->active)) &&
		    (!(mask & PORT_LID) || wanted->lid == record.lid) &&
		    (!(mask & PORT_NUMBER) || wanted->number == record.number) &&
		    (!(mask & PORT_CAP_MASK) ||
		     wanted->info.cap_mask == (info.cap_mask & compared)))
			sa_table_add(table, &record);
	}
}

static bool is_path_end(struct softhca_port *port, u16 lid, const __be16 *wanted_lid,
			const union ib_gid *wanted_gid)
{
	union ib_gid gid = subnet_gid(port);

	return (!port || READ_ONCE(port->active)) &&
	       (!wanted_lid || be16_to_cpu(*wanted_lid) == lid) &&
	       (!wanted_gid || !memcmp(wanted_gid, &gid, sizeof(gid)));
}

static enum ib_mtu port_mtu(const struct softhca_port *port)
{
	return port ? READ_ONCE(port->active_mtu) : IB_MTU_4096;
}

/* Every card's link is four lanes wide. */
static enum ib_rate path_rate(const struct softhca_port *a, const struct softhca_port *b)
{
	u16 speed = min(a ? a->dev->profile.port.active_speed : IB_SPEED_SDR,
			b ? b->dev->profile.port.active_speed : IB_SPEED_SDR);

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
	struct softhca_port *source, *destination;
	struct sa_path_record path = {
		.service_id = mask & IB_SA_PATH_REC_SERVICE_ID ? wanted.service_id : 0,
		.traffic_class = mask & IB_SA_PATH_REC_TRAFFIC_CLASS ? wanted.traffic_class : 0,
		.paths = SA_PATH_REVERSIBLE,
		.pkey = mask & IB_SA_PATH_REC_PKEY ? wanted.pkey : cpu_to_be16(subnet_pkeys[0]),
		.qos = mask & IB_SA_PATH_REC_SL ? wanted.qos & cpu_to_be16(SA_PATH_SL) : 0,
		.packet_life = sa_selected(IB_SA_EQ, SUBNET_DELAY),
	};

	for (u16 from = 0; subnet_next(&from, &source);) {
		if (!is_path_end(source, from, mask & IB_SA_PATH_REC_SLID ? &slid : NULL,
				 mask & IB_SA_PATH_REC_SGID ? &sgid : NULL))
			continue;
		for (u16 to = 0; subnet_next(&to, &destination);) {
			if (!is_path_end(destination, to, mask & IB_SA_PATH_REC_DLID ? &dlid : NULL,
					 mask & IB_SA_PATH_REC_DGID ? &dgid : NULL))
				continue;
			path.slid = cpu_to_be16(from);
			path.dlid = cpu_to_be16(to);
			path.sgid = subnet_gid(source);
			path.dgid = subnet_gid(destination);
			path.mtu =
				sa_selected(IB_SA_EQ, min(port_mtu(source), port_mtu(destination)));
			path.rate = sa_selected(IB_SA_EQ, path_rate(source, destination));
			sa_table_add(table, &path);
		}
	}
}

static void query(const struct subnet_request *request, list_records *list, u32 record_size)
{
	const struct ib_sa_mad *mad = (const struct ib_sa_mad *)&request->mad;
	struct sa_table table = {
		.request = request,
		.segment = { .mad_hdr = mad->mad_hdr, .sa_hdr.comp_mask = mad->sa_hdr.comp_mask },
		.record_size = record_size,
	};

	table.segment.sa_hdr.attr_offset = cpu_to_be16(record_size / 8);
	list(&table, mad->data, mad->sa_hdr.comp_mask);
	if (mad->mad_hdr.method == IB_MGMT_METHOD_GET) {
		subnet_respond(request, &table.segment,
			       table.records > 1 ? SA_STATUS_TOO_MANY :
			      table.records ? 0 : SA_STATUS_NO_RECORDS);
	} else if (table.records * record_size > MAX_SEGMENTS * IB_MGMT_SA_DATA) {
		subnet_respond(request, &table.segment, SA_STATUS_NO_RESOURCES);
	} else {
		table.sending = true;
		table.filled = 0;
		list(&table, mad->data, mad->sa_hdr.comp_mask);
		send_segment(&table, true);
	}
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

	/* Acknowledgments of a table's segments. */
	if (mad->rmpp_hdr.rmpp_rtime_flags & IB_MGMT_RMPP_FLAG_ACTIVE)
		return;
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
