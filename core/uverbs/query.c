// SPDX-License-Identifier: GPL-2.0
/* What a user can ask about the device, its ports and their GIDs. */
#include "uverbs.h"

static void fill_limits(struct ib_uverbs_query_device_resp *reply, const struct ib_device *device,
			const struct ib_device_attr *attr)
{
	*reply = (struct ib_uverbs_query_device_resp){
		.node_guid = device->node_guid,
		.phys_port_cnt = device->phys_port_cnt,
		.device_cap_flags = lower_32_bits(attr->device_cap_flags),
		.max_sge = min(attr->max_send_sge, attr->max_recv_sge),
		.fw_ver = attr->fw_ver,
		.sys_image_guid = attr->sys_image_guid,
		.vendor_id = attr->vendor_id,
		.vendor_part_id = attr->vendor_part_id,
		.hw_ver = attr->hw_ver,
		.atomic_cap = attr->atomic_cap,
		.max_pkeys = attr->max_pkeys,
		.local_ca_ack_delay = attr->local_ca_ack_delay,
		.max_qp = attr->max_qp,
		.max_qp_wr = attr->max_qp_wr,
		.max_sge_rd = attr->max_sge_rd,
		.max_cq = attr->max_cq,
		.max_cqe = attr->max_cqe,
		.max_pd = attr->max_pd,
		.max_ah = attr->max_ah,
		.max_mr = attr->max_mr,
		.max_mr_size = attr->max_mr_size,
		.page_size_cap = attr->page_size_cap,
		.max_mw = attr->max_mw,
		.max_srq = attr->max_srq,
		.max_srq_wr = attr->max_srq_wr,
		.max_srq_sge = attr->max_srq_sge,
		.max_qp_rd_atom = attr->max_qp_rd_atom,
		.max_qp_init_rd_atom = attr->max_qp_init_rd_atom,
		.max_res_rd_atom = attr->max_res_rd_atom,
		.max_mcast_grp = attr->max_mcast_grp,
		.max_mcast_qp_attach = attr->max_mcast_qp_attach,
		.max_total_mcast_qp_attach = attr->max_total_mcast_qp_attach,
		.max_ee = attr->max_ee,
		.max_rdd = attr->max_rdd,
		.max_ee_rd_atom = attr->max_ee_rd_atom,
		.max_ee_init_rd_atom = attr->max_ee_init_rd_atom,
		.max_raw_ipv6_qp = attr->max_raw_ipv6_qp,
		.max_raw_ethy_qp = attr->max_raw_ethy_qp,
	};
}

static void fill_odp_caps(struct ib_uverbs_ex_query_device_resp *reply,
			  const struct ib_odp_caps *caps)
{
	reply->odp_caps.general_caps = caps->general_caps;
	reply->odp_caps.per_transport_caps.rc_odp_caps = caps->per_transport_caps.rc_odp_caps;
	reply->odp_caps.per_transport_caps.uc_odp_caps = caps->per_transport_caps.uc_odp_caps;
	reply->odp_caps.per_transport_caps.ud_odp_caps = caps->per_transport_caps.ud_odp_caps;
	reply->xrc_odp_caps = caps->per_transport_caps.xrc_odp_caps;
}

/* The capabilities that are left zero belong to verbs which this core does not have. */
int ib_uverbs_query_device(struct ib_call *call)
{
	const struct ib_uverbs_ex_query_device *request = call->in;
	struct ib_uverbs_ex_query_device_resp *reply = call->out;
	struct ib_device_attr attr = {};
	int err;

	if (request->comp_mask || request->reserved)
		return ib_call_refuse(call, -EINVAL, "comp_mask and the reserved field must be 0");
	err = call->device->ops.query_device(call->device, &attr, ib_call_udata(call));
	if (err)
		return err;
	fill_limits(&reply->base, call->device, &attr);
	reply->response_length = call->out_room;
	reply->device_cap_flags_ex = attr.device_cap_flags;
	reply->timestamp_mask = attr.timestamp_mask;
	reply->hca_core_clock = attr.hca_core_clock;
	reply->max_dm_size = attr.max_dm_size;
	reply->cq_moderation_caps.max_cq_moderation_count = attr.cq_caps.max_cq_moderation_count;
	reply->cq_moderation_caps.max_cq_moderation_period = attr.cq_caps.max_cq_moderation_period;
	fill_odp_caps(reply, &attr.odp_caps);
	return 0;
}

static int check_port(struct ib_call *call, u32 port)
{
	return ib_check_range(call->device, call->verb->name, "port", port, 1,
			      call->device->phys_port_cnt);
}

int ib_uverbs_query_port(struct ib_call *call)
{
	u32 port = ((const struct ib_uverbs_query_port *)call->in)->port_num;
	struct ib_uverbs_query_port_resp_ex *reply = call->out;
	struct ib_port_attr answer, *attr = &answer;
	int err;

	err = check_port(call, port);
	if (err)
		return err;
	err = ib_query_port(call->device, port, attr);
	if (err)
		return err;
	reply->legacy_resp = (struct ib_uverbs_query_port_resp){
		/* Userspace has another meaning for this bit than the specification. */
		.port_cap_flags = (attr->port_cap_flags & ~IB_UVERBS_PCF_IP_BASED_GIDS) |
				  (attr->ip_gids ? IB_UVERBS_PCF_IP_BASED_GIDS : 0),
		.link_layer = rdma_port_get_link_layer(call->device, port),
		.flags = rdma_is_grh_required(call->device, port) ? IB_UVERBS_QPF_GRH_REQUIRED : 0,
		.active_speed = min_t(u16, attr->active_speed, IB_SPEED_NDR),
		.state = attr->state,
		.phys_state = attr->phys_state,
		.max_mtu = attr->max_mtu,
		.active_mtu = attr->active_mtu,
		.active_width = attr->active_width,
		.max_msg_sz = attr->max_msg_sz,
		.gid_tbl_len = attr->gid_tbl_len,
		.pkey_tbl_len = attr->pkey_tbl_len,
		.bad_pkey_cntr = attr->bad_pkey_cntr,
		.qkey_viol_cntr = attr->qkey_viol_cntr,
		.lid = attr->lid,
		.lmc = attr->lmc,
		.sm_lid = attr->sm_lid,
		.sm_sl = attr->sm_sl,
		.max_vl_num = attr->max_vl_num,
		.subnet_timeout = attr->subnet_timeout,
		.init_type_reply = attr->init_type_reply,
	};
	reply->port_cap_flags2 = attr->port_cap_flags2;
	reply->active_speed_ex = attr->active_speed;
	return 0;
}

/* Programs scan the table, so an empty entry is no refusal. */
static int read_gid(struct ib_device *device, u32 port, u32 index,
		    struct ib_uverbs_gid_entry *entry)
{
	const struct ib_gid_attr *attr = rdma_get_gid_attr(device, port, index);

	if (IS_ERR(attr))
		return PTR_ERR(attr);
	memcpy(entry->gid, &attr->gid, sizeof(entry->gid));
	entry->gid_index = index;
	entry->port_num = port;
	entry->gid_type = attr->gid_type;
	entry->netdev_ifindex = ib_gid_ifindex(attr);
	rdma_put_gid_attr(attr);
	return 0;
}

int ib_uverbs_query_gid(struct ib_call *call)
{
	const struct ib_gid_request *request = call->in;
	int err;

	if (request->flags)
		return ib_call_refuse(call, -EINVAL, "flags must be 0");
	err = check_port(call, request->port);
	if (err)
		return err;
	return read_gid(call->device, request->port, request->index, call->out);
}

int ib_uverbs_query_gid_table(struct ib_call *call)
{
	const struct ib_uverbs_attr *table =
		ib_method_attr(call, UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES);
	const struct ib_gid_request *request = call->in;
	char __user *to = u64_to_user_ptr(table->data);
	u64 *count = call->out;

	if (request->flags)
		return ib_call_refuse(call, -EINVAL, "flags must be 0");
	if (!request->entry_size || !table->len || table->len % request->entry_size)
		return ib_call_refuse(call, -EINVAL, "%u bytes are no table of entries of %u bytes",
				      table->len, request->entry_size);
	if (clear_user(to, table->len))
		return -EFAULT;
	for (struct ib_port *port = ib_first_port(call->device); port; port = ib_next_port(port)) {
		for (int i = 0; i < ib_port_fixed(port)->gid_tbl_len; i++) {
			struct ib_uverbs_gid_entry entry;

			if (read_gid(call->device, port->number, i, &entry))
				continue;
			if (++*count > table->len / request->entry_size)
				return ib_call_refuse(call, -EINVAL, "there are over %llu GIDs",
						      *count - 1);
			if (copy_to_user(to, &entry, umin(sizeof(entry), request->entry_size)))
				return -EFAULT;
			to += request->entry_size;
		}
	}
	return 0;
}
