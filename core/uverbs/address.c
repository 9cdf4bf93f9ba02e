// SPDX-License-Identifier: GPL-2.0
/* A user's address handles, and the two forms that an address vector has in the ABI. */
#include "uverbs.h"

/* Leaves the type to ib_ah_attr_hold(), which checks the port first. */
void ib_ah_attr_from_dest(struct rdma_ah_attr *to, const struct ib_uverbs_qp_dest *from)
{
	*to = (struct rdma_ah_attr){
		.sl = from->sl,
		.static_rate = from->static_rate,
		.port_num = from->port_num,
		.ib = { .dlid = from->dlid, .src_path_bits = from->src_path_bits },
	};
	if (!from->is_global)
		return;
	rdma_ah_set_grh(to, NULL, from->flow_label, from->sgid_index, from->hop_limit,
			from->traffic_class);
	memcpy(&to->grh.dgid, from->dgid, sizeof(from->dgid));
}

void ib_ah_attr_to_dest(struct ib_uverbs_qp_dest *to, const struct rdma_ah_attr *from)
{
	*to = (struct ib_uverbs_qp_dest){
		.dlid = rdma_ah_get_dlid(from),
		.src_path_bits = rdma_ah_get_path_bits(from),
		.sl = from->sl,
		.static_rate = from->static_rate,
		.port_num = from->port_num,
		.is_global = from->ah_flags & IB_AH_GRH,
	};
	if (!to->is_global)
		return;
	memcpy(to->dgid, &from->grh.dgid, sizeof(to->dgid));
	to->flow_label = from->grh.flow_label;
	to->sgid_index = from->grh.sgid_index;
	to->hop_limit = from->grh.hop_limit;
	to->traffic_class = from->grh.traffic_class;
}

void ib_ah_attr_to_user(struct ib_uverbs_ah_attr *to, const struct rdma_ah_attr *from)
{
	struct ib_uverbs_qp_dest dest;

	ib_ah_attr_to_dest(&dest, from);
	*to = (struct ib_uverbs_ah_attr){
		.grh = { {}, dest.flow_label, dest.sgid_index, dest.hop_limit, dest.traffic_class },
		.dlid = dest.dlid,
		.src_path_bits = dest.src_path_bits,
		.sl = dest.sl,
		.static_rate = dest.static_rate,
		.port_num = dest.port_num,
		.is_global = dest.is_global,
	};
	memcpy(to->grh.dgid, dest.dgid, sizeof(dest.dgid));
}

static void ah_attr_from_user(struct rdma_ah_attr *to, const struct ib_uverbs_ah_attr *from)
{
	struct ib_uverbs_qp_dest dest = {
		.flow_label = from->grh.flow_label,
		.sgid_index = from->grh.sgid_index,
		.hop_limit = from->grh.hop_limit,
		.traffic_class = from->grh.traffic_class,
		.dlid = from->dlid,
		.src_path_bits = from->src_path_bits,
		.sl = from->sl,
		.static_rate = from->static_rate,
		.port_num = from->port_num,
		.is_global = from->is_global,
	};

	memcpy(dest.dgid, from->grh.dgid, sizeof(dest.dgid));
	ib_ah_attr_from_dest(to, &dest);
}

int ib_uverbs_create_ah(struct ib_call *call)
{
	const struct ib_uverbs_create_ah *request = call->in;
	struct ib_uverbs_create_ah_resp *reply = call->out;
	struct rdma_ah_attr attr;
	struct ib_handle *handle;
	struct ib_pd *pd;
	int err;

	handle = ib_call_new_handle(call, &ib_ah_kind, request->user_handle);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	err = ib_check_range(call->device, "create_ah", "ah_attr.port_num", request->attr.port_num,
			     1, call->device->phys_port_cnt);
	if (err)
		return err;
	pd = ib_call_get(call, &ib_pd_kind, request->pd_handle);
	if (IS_ERR(pd))
		return PTR_ERR(pd);
	ah_attr_from_user(&attr, &request->attr);
	return ib_handle_bind(handle, rdma_create_user_ah(pd, &attr, ib_call_udata(call)),
			      &reply->ah_handle);
}

static int destroy_ah(struct ib_call *call, struct ib_handle *handle)
{
	return rdma_destroy_ah_user(handle->uobject.object, RDMA_DESTROY_AH_SLEEPABLE,
				    ib_call_udata(call));
}

const struct ib_handle_kind ib_ah_kind = { "AH", sizeof(struct ib_handle), destroy_ah };
