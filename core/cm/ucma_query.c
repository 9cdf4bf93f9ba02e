// SPDX-License-Identifier: GPL-2.0
/* What a process can ask about an ID: its addresses, its path and its QP's attributes. */
#include "ucma.h"

static void describe_device(struct cma_id *id, struct rdma_ucm_query_addr_resp *out)
{
	lockdep_assert_held(&id->lock);
	if (!id->attachment)
		return;
	out->node_guid = (__force u64)id->pub.device->node_guid;
	out->ibdev_index = id->pub.device->index;
	out->port_num = id->pub.port_num;
	out->pkey = (__force u16)cpu_to_be16(ib_addr_get_pkey(cma_link(id)));
}

static u16 put_address(struct __kernel_sockaddr_storage *out, const union cma_addr *addr)
{
	memcpy(out, addr, rdma_addr_size(&addr->sa));
	return rdma_addr_size(&addr->sa);
}

static u16 put_gid(struct __kernel_sockaddr_storage *out, struct cma_id *id, union cma_addr *addr,
		   const union ib_gid *gid)
{
	struct sockaddr_ib *sib = (struct sockaddr_ib *)out;

	if (addr->sa.sa_family == AF_IB)
		return put_address(out, addr);
	sib->sib_family = AF_IB;
	sib->sib_pkey = cpu_to_be16(ib_addr_get_pkey(cma_link(id)));
	sib->sib_sid = rdma_get_service_id(&id->pub, &addr->sa);
	memcpy(&sib->sib_addr, gid, sizeof(*gid));
	return sizeof(*sib);
}

static int query_path(struct ucma_call *call, struct cma_id *id)
{
	call->out.paths.count = id->pub.route.num_pri_alt_paths;
	if (call->out.paths.count) {
		call->out.paths.first.flags = IB_PATH_GMP | IB_PATH_PRIMARY | IB_PATH_BIDIRECTIONAL;
		ib_sa_pack_path(&id->path, call->out.paths.first.path_rec);
	}
	call->out_size = min(call->out_size, sizeof(call->out.paths));
	return 0;
}

int ucma_query(struct ucma_call *call)
{
	struct rdma_ucm_query_addr_resp *out = &call->out.addr;
	struct cma_id *id = to_cma_id(call->id->cm);
	u32 option = call->in.query.option;
	union ib_gid sgid, dgid;

	guard(mutex)(&id->lock);
	if (option == RDMA_USER_CM_QUERY_PATH)
		return query_path(call, id);
	if (option != RDMA_USER_CM_QUERY_ADDR && option != RDMA_USER_CM_QUERY_GID)
		return ucma_refuse(call, -ENOSYS, "there is no query %u", option);
	if (call->out_size < offsetof(struct rdma_ucm_query_addr_resp, ibdev_index))
		return ucma_refuse(call, -ENOSPC, "%zu bytes are too few for two addresses",
				   call->out_size);

	describe_device(id, out);
	if (option == RDMA_USER_CM_QUERY_ADDR) {
		out->src_size = put_address(&out->src_addr, cma_src(id));
		out->dst_size = put_address(&out->dst_addr, cma_dst(id));
	} else {
		rdma_read_gids(&id->pub, &sgid, &dgid);
		out->src_size = put_gid(&out->src_addr, id, cma_src(id), &sgid);
		out->dst_size = put_gid(&out->dst_addr, id, cma_dst(id), &dgid);
	}
	call->out_size = min(call->out_size, sizeof(*out));
	return 0;
}

static void describe_path(struct ib_user_path_rec *out, struct sa_path_rec *path)
{
	*out = (struct ib_user_path_rec) {
		.dlid = cpu_to_be16(be32_to_cpu(sa_path_get_dlid(path))),
		.slid = cpu_to_be16(be32_to_cpu(sa_path_get_slid(path))),
		.flow_label = path->flow_label,
		.pkey = path->pkey,
		.reversible = path->reversible,
		.hop_limit = path->hop_limit,
		.traffic_class = path->traffic_class,
		.numb_path = path->numb_path,
		.sl = path->sl,
		.mtu_selector = path->mtu_selector,
		.mtu = path->mtu,
		.rate_selector = path->rate_selector,
		.rate = path->rate,
		.packet_life_time_selector = path->packet_life_time_selector,
		.packet_life_time = path->packet_life_time,
		.preference = path->preference,
	};
	memcpy(out->sgid, &path->sgid, sizeof(out->sgid));
	memcpy(out->dgid, &path->dgid, sizeof(out->dgid));
}

/* The older form of all three queries in one, which has no room for AF_IB. */
int ucma_query_route(struct ucma_call *call)
{
	struct rdma_ucm_query_route_resp *out = &call->out.route;
	struct cma_id *id = to_cma_id(call->id->cm);
	union ib_gid sgid, dgid;

	guard(mutex)(&id->lock);
	out->src_addr = cma_src(id)->in6;
	out->dst_addr = cma_dst(id)->in6;
	call->out_size = min(call->out_size, sizeof(*out));
	if (!id->attachment)
		return 0;

	out->node_guid = (__force u64)id->pub.device->node_guid;
	out->ibdev_index = id->pub.device->index;
	out->port_num = id->pub.port_num;
	out->num_paths = id->pub.route.num_pri_alt_paths;
	if (out->num_paths) {
		describe_path(out->ib_route, &id->path);
		return 0;
	}

	rdma_read_gids(&id->pub, &sgid, &dgid);
	memcpy(out->ib_route->sgid, &sgid, sizeof(sgid));
	memcpy(out->ib_route->dgid, &dgid, sizeof(dgid));
	if (cma_is_infiniband(id))
		out->ib_route->pkey = cpu_to_be16(ib_addr_get_pkey(cma_link(id)));
	else if (rdma_protocol_roce(id->pub.device, id->pub.port_num))
		out->ib_route->pkey = cpu_to_be16(IB_DEFAULT_PKEY_FULL);
	return 0;
}

int ucma_init_qp_attr(struct ucma_call *call)
{
	struct ib_qp_attr attr = { .qp_state = call->in.init_qp_attr.qp_state };
	int mask, err;

	if (call->in.init_qp_attr.qp_state > IB_QPS_ERR)
		return ucma_refuse(call, -EINVAL, "there is no QP state %u", attr.qp_state);
	err = rdma_init_qp_attr(call->id->cm, &attr, &mask);
	if (err)
		return err;
	ib_qp_attr_to_user(&call->out.qp_attr, &attr);
	call->out.qp_attr.qp_attr_mask = mask;
	call->out_size = sizeof(call->out.qp_attr);
	return 0;
}
