// SPDX-License-Identifier: GPL-2.0
/* What the firmware says of the card. The figures are the profile's, and unmodelled bits are 0. */
#include <linux/if_vlan.h>
#include <rdma/ib_cache.h>
#include <softhca/network.h>

#include "devx.h"

#define ALL_ATOMICS	(MLX5_ATOMIC_OPS_CMP_SWAP | MLX5_ATOMIC_OPS_FETCH_ADD | \
			 MLX5_ATOMIC_OPS_EXTENDED_CMP_SWAP | MLX5_ATOMIC_OPS_EXTENDED_FETCH_ADD)
#define ATOMIC_SIZES	(sizeof(u32) | sizeof(u64))
#define HOST_ENDIAN	1

int cx5_nop(struct cx5_command *command)
{
	return 0;
}

static void describe_limits(void *page, const struct softhca_profile *profile)
{
	const struct ib_device_attr *attrs = &profile->attrs;
	u32 log_reads = ilog2(attrs->max_qp_rd_atom);

	MLX5_SET(cmd_hca_cap, page, log_max_qp, ilog2(attrs->max_qp));
	MLX5_SET(cmd_hca_cap, page, log_max_qp_sz, ilog2(CX5_MAX_QUEUE));
	MLX5_SET(cmd_hca_cap, page, log_max_srq, ilog2(attrs->max_srq));
	MLX5_SET(cmd_hca_cap, page, log_max_rmp, ilog2(attrs->max_srq));
	MLX5_SET(cmd_hca_cap, page, log_max_srq_sz, ilog2(CX5_MAX_QUEUE));
	MLX5_SET(cmd_hca_cap, page, log_max_wq_sz, ilog2(CX5_MAX_QUEUE));
	MLX5_SET(cmd_hca_cap, page, log_max_cq, ilog2(attrs->max_cq));
	MLX5_SET(cmd_hca_cap, page, log_max_cq_sz, ilog2(attrs->max_cqe + 1));
	MLX5_SET(cmd_hca_cap, page, log_max_pd, ilog2(attrs->max_pd));
	MLX5_SET(cmd_hca_cap, page, log_max_mkey, ilog2(attrs->max_mr));
	MLX5_SET(cmd_hca_cap, page, log_max_klm_list_size, ilog2(SOFTHCA_MAX_EXTENTS));
	MLX5_SET(cmd_hca_cap, page, max_indirection, SOFTHCA_MAX_INDIRECTION);
	MLX5_SET(cmd_hca_cap, page, log_max_msg, ilog2(profile->port.max_msg_sz));
	MLX5_SET(cmd_hca_cap, page, log_max_ra_req_qp, log_reads);
	MLX5_SET(cmd_hca_cap, page, log_max_ra_res_qp, log_reads);
	MLX5_SET(cmd_hca_cap, page, log_max_ra_req_dc, log_reads);
	MLX5_SET(cmd_hca_cap, page, log_max_ra_res_dc, log_reads);
	MLX5_SET(cmd_hca_cap, page, max_wqe_sz_sq, MLX5_SEND_WQE_MAX_SIZE);
	MLX5_SET(cmd_hca_cap, page, max_wqe_sz_sq_dc, MLX5_SEND_WQE_MAX_SIZE);
	MLX5_SET(cmd_hca_cap, page, max_wqe_sz_rq, CX5_MAX_RECV_WQE);
	MLX5_SET(cmd_hca_cap, page, log_pg_sz, MLX5_ADAPTER_PAGE_SHIFT);
	MLX5_SET(cmd_hca_cap, page, device_frequency_khz, CX5_CLOCK_KHZ);
}

static void describe_general(void *page, struct softhca_dev *dev)
{
	bool ethernet = mellanox_on_ethernet(&dev->ib);

	describe_limits(page, &dev->profile);
	MLX5_SET(cmd_hca_cap, page, vhca_id, softhca_port_index(&dev->ports[0]));
	MLX5_SET(cmd_hca_cap, page, num_ports, dev->ib.phys_port_cnt);
	MLX5_SET(cmd_hca_cap, page, port_type,
		 ethernet ? MLX5_CAP_PORT_TYPE_ETH : MLX5_CAP_PORT_TYPE_IB);
	MLX5_SET(cmd_hca_cap, page, roce, ethernet);
	MLX5_SET(cmd_hca_cap, page, rc, 1);
	MLX5_SET(cmd_hca_cap, page, uc, 1);
	MLX5_SET(cmd_hca_cap, page, ud, 1);
	MLX5_SET(cmd_hca_cap, page, xrc, 1);
	MLX5_SET(cmd_hca_cap, page, dct, 1);
	MLX5_SET(cmd_hca_cap, page, atomic, 1);
	MLX5_SET(cmd_hca_cap, page, pg, 1);
	MLX5_SET(cmd_hca_cap, page, ece_support, 1);
	MLX5_SET(cmd_hca_cap, page, cq_oi, 1);
	MLX5_SET(cmd_hca_cap, page, cq_moderation, 1);
	MLX5_SET(cmd_hca_cap, page, cqe_version, 1);
	MLX5_SET(cmd_hca_cap, page, sctr_data_cqe, 1);
	MLX5_SET(cmd_hca_cap, page, block_lb_mc, 1);
	MLX5_SET(cmd_hca_cap, page, compact_address_vector, 1);
	MLX5_SET(cmd_hca_cap, page, fixed_buffer_size, 1);
}

static void describe_atomics(void *page)
{
	MLX5_SET(atomic_caps, page, atomic_req_8B_endianness_mode, HOST_ENDIAN);
	MLX5_SET(atomic_caps, page, supported_atomic_req_8B_endianness_mode_1, 1);
	MLX5_SET(atomic_caps, page, atomic_operations, ALL_ATOMICS);
	MLX5_SET(atomic_caps, page, atomic_size_qp, ATOMIC_SIZES);
	MLX5_SET(atomic_caps, page, atomic_size_dc, ATOMIC_SIZES);
}

static void describe_paging_of(void *transport, u32 caps)
{
	MLX5_SET(odp_per_transport_service_cap, transport, send, !!(caps & IB_ODP_SUPPORT_SEND));
	MLX5_SET(odp_per_transport_service_cap, transport, receive, !!(caps & IB_ODP_SUPPORT_RECV));
	MLX5_SET(odp_per_transport_service_cap, transport, write, !!(caps & IB_ODP_SUPPORT_WRITE));
	MLX5_SET(odp_per_transport_service_cap, transport, read, !!(caps & IB_ODP_SUPPORT_READ));
	MLX5_SET(odp_per_transport_service_cap, transport, srq_receive,
		 !!(caps & IB_ODP_SUPPORT_SRQ_RECV));
}

static void describe_paging(void *page, const struct softhca_profile *profile)
{
	const struct ib_odp_caps *caps = &profile->attrs.odp_caps;

	describe_paging_of(MLX5_ADDR_OF(odp_scheme_cap, page, rc_odp_caps),
			   caps->per_transport_caps.rc_odp_caps);
	describe_paging_of(MLX5_ADDR_OF(odp_scheme_cap, page, ud_odp_caps),
			   caps->per_transport_caps.ud_odp_caps);
	describe_paging_of(MLX5_ADDR_OF(odp_scheme_cap, page, xrc_odp_caps),
			   caps->per_transport_caps.xrc_odp_caps);
	describe_paging_of(MLX5_ADDR_OF(odp_scheme_cap, page, dc_odp_caps), profile->dc_odp_caps);
}

static void describe_roce(void *page, const struct softhca_profile *profile)
{
	MLX5_SET(roce_cap, page, l3_type,
		 BIT(MLX5_ROCE_L3_TYPE_IPV4) | BIT(MLX5_ROCE_L3_TYPE_IPV6));
	MLX5_SET(roce_cap, page, roce_version, BIT(MLX5_ROCE_VERSION_1) | BIT(MLX5_ROCE_VERSION_2));
	MLX5_SET(roce_cap, page, r_roce_dest_udp_port, ROCE_V2_UDP_DPORT);
	MLX5_SET(roce_cap, page, r_roce_min_src_udp_port, IB_ROCE_UDP_ENCAP_VALID_PORT_MIN);
	MLX5_SET(roce_cap, page, r_roce_max_src_udp_port, IB_ROCE_UDP_ENCAP_VALID_PORT_MAX);
	MLX5_SET(roce_cap, page, roce_address_table_size, profile->port.gid_tbl_len);
}

/* The modifier's lowest bit chooses the current values or the largest, which are the same. */
int cx5_query_hca_cap(struct cx5_command *command)
{
	void *page = MLX5_ADDR_OF(query_hca_cap_out, command->out, capability);
	struct softhca_dev *dev = command->dev;

	if (MLX5_GET(query_hca_cap_in, command->in, other_function))
		return cx5_fail(command, -EINVAL, "the card has no other function");
	switch (MLX5_GET(query_hca_cap_in, command->in, op_mod) >> 1) {
	case MLX5_CAP_GENERAL:
		describe_general(page, dev);
		break;
	case MLX5_CAP_ATOMIC:
		describe_atomics(page);
		break;
	case MLX5_CAP_ODP:
		describe_paging(page, &dev->profile);
		break;
	case MLX5_CAP_ROCE:
		if (mellanox_on_ethernet(&dev->ib))
			describe_roce(page, &dev->profile);
		break;
	}
	return 0;
}

/* A port that is not given is the first. */
int cx5_query_vport(struct cx5_command *command)
{
	void *vport = MLX5_ADDR_OF(query_hca_vport_context_out, command->out, hca_vport_context);
	u32 port = max(MLX5_GET(query_hca_vport_context_in, command->in, port_num), 1U);
	struct ib_device *device = &command->dev->ib;
	struct ib_port_attr attr;
	union ib_gid gid;
	int err;

	if (MLX5_GET(query_hca_vport_context_in, command->in, other_vport) ||
	    mellanox_on_ethernet(device))
		return cx5_fail(command, -EINVAL, "only an InfiniBand port's own can be had");
	err = cx5_check_port(command, port);
	if (!err)
		err = ib_query_port(device, port, &attr);
	if (!err)
		err = rdma_query_gid(device, port, 0, &gid);
	if (err)
		return err;

	MLX5_SET(hca_vport_context, vport, port_physical_state, attr.phys_state);
	MLX5_SET(hca_vport_context, vport, port_state, attr.state);
	MLX5_SET(hca_vport_context, vport, vport_state, attr.state);
	MLX5_SET64(hca_vport_context, vport, system_image_guid,
		   be64_to_cpu(device->attrs.sys_image_guid));
	MLX5_SET64(hca_vport_context, vport, port_guid, be64_to_cpu(gid.global.interface_id));
	MLX5_SET64(hca_vport_context, vport, node_guid, be64_to_cpu(device->node_guid));
	MLX5_SET(hca_vport_context, vport, cap_mask1, attr.port_cap_flags);
	MLX5_SET(hca_vport_context, vport, lid, attr.lid);
	MLX5_SET(hca_vport_context, vport, lmc, attr.lmc);
	MLX5_SET(hca_vport_context, vport, subnet_timeout, attr.subnet_timeout);
	MLX5_SET(hca_vport_context, vport, sm_lid, attr.sm_lid);
	MLX5_SET(hca_vport_context, vport, sm_sl, attr.sm_sl);
	MLX5_SET(hca_vport_context, vport, qkey_violation_counter, attr.qkey_viol_cntr);
	MLX5_SET(hca_vport_context, vport, pkey_violation_counter, attr.bad_pkey_cntr);
	return 0;
}

int cx5_query_roce_address(struct cx5_command *command)
{
	void *address = MLX5_ADDR_OF(query_roce_address_out, command->out, roce_address);
	u32 port = max(MLX5_GET(query_roce_address_in, command->in, vhca_port_num), 1U);
	u32 index = MLX5_GET(query_roce_address_in, command->in, roce_address_index);
	const struct ib_gid_attr *gid = rdma_get_gid_attr(&command->dev->ib, port, index);
	bool routed;
	u16 vlan;
	int err;

	if (IS_ERR(gid))
		return cx5_fail(command, -EINVAL, "port %u has no GID %u", port, index);
	err = rdma_read_gid_l2_fields(gid, &vlan,
				      MLX5_ADDR_OF(roce_addr_layout, address, source_mac_47_32));
	routed = gid->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP;
	memcpy(MLX5_ADDR_OF(roce_addr_layout, address, source_l3_address), &gid->gid,
	       sizeof(gid->gid));
	MLX5_SET(roce_addr_layout, address, roce_version,
		 routed ? MLX5_ROCE_VERSION_2 : MLX5_ROCE_VERSION_1);
	MLX5_SET(roce_addr_layout, address, roce_l3_type,
		 routed && !ipv6_addr_v4mapped((const struct in6_addr *)&gid->gid) ?
		 MLX5_ROCE_L3_TYPE_IPV6 : MLX5_ROCE_L3_TYPE_IPV4);
	rdma_put_gid_attr(gid);
	if (err)
		return cx5_fail(command, -EINVAL, "GID %u of port %u has no netdev", index, port);
	if (vlan < VLAN_N_VID) {
		MLX5_SET(roce_addr_layout, address, vlan_valid, 1);
		MLX5_SET(roce_addr_layout, address, vlan_id, vlan);
	}
	return 0;
}
