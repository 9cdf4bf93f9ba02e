// SPDX-License-Identifier: GPL-2.0
/* Address vectors, and the handles that hold them. */
#include "core.h"

static int hold_sgid(struct ib_device *device, const char *call, struct rdma_ah_attr *attr,
		     const struct ib_gid_attr *sgid)
{
	u32 port = attr->port_num, index = attr->grh.sgid_index;
	int err;

	if (sgid) {
		if (sgid->device != device || sgid->port_num != port || sgid->index != index)
			return ib_refuse(device, -EINVAL, call,
					 "the source GID is not port %u's at sgid_index %u", port,
					 index);
		rdma_hold_gid_attr(sgid);
		attr->grh.sgid_attr = sgid;
		return 0;
	}
	err = ib_check_range(device, call, "sgid_index", index, 0,
			     device->port_data[port].immutable.gid_tbl_len - 1);
	if (err)
		return err;
	sgid = rdma_get_gid_attr(device, port, index);
	if (IS_ERR(sgid))
		return ib_refuse(device, PTR_ERR(sgid), call, "port %u has no GID at sgid_index %u",
				 port, index);
	attr->grh.sgid_attr = sgid;
	return 0;
}

/*
 * Checks the address vector @given, and copies it to @attr. There grh.sgid_attr is NULL or holds
 * a reference of its own, whether the caller gave an entry or an index.
 */
int ib_ah_attr_hold(struct ib_device *device, const char *call, struct rdma_ah_attr *attr,
		    const struct rdma_ah_attr *given)
{
	u32 port = given->port_num;
	int err;

	*attr = *given;
	attr->grh.sgid_attr = NULL;
	err = ib_check_range(device, call, "ah_attr.port_num", port, 1, device->phys_port_cnt);
	if (err)
		return err;
	attr->type = rdma_ah_find_type(device, port);
	attr->sl = ib_cut_to_field(device, call, "ah_attr.sl", attr->sl, 4);
	if (attr->ah_flags & IB_AH_GRH) {
		/* UCX sets all 32 bits, so this is not worth a line in the log. */
		attr->grh.flow_label &= IB_GRH_FLOWLABEL_MASK;
		return hold_sgid(device, call, attr, given->grh.sgid_attr);
	}
	if (rdma_is_grh_required(device, port) || attr->type == RDMA_AH_ATTR_TYPE_ROCE)
		return ib_refuse(device, -EINVAL, call,
				 "port %u needs a GRH: set is_global, the dgid and the sgid_index",
				 port);
	return 0;
}

void rdma_destroy_ah_attr(struct rdma_ah_attr *attr)
{
	if (attr->grh.sgid_attr)
		rdma_put_gid_attr(attr->grh.sgid_attr);
	attr->grh.sgid_attr = NULL;
}
EXPORT_SYMBOL_GPL(rdma_destroy_ah_attr);

static void ah_free(struct ib_ah *ah)
{
	if (ah->sgid_attr)
		rdma_put_gid_attr(ah->sgid_attr);
	ib_object_free(ah->device, IB_POOL_AH, ah);
}

/* Takes over @attr's reference to the source GID. */
static struct ib_ah *ah_create(struct ib_pd *pd, struct rdma_ah_attr *attr, u32 flags,
			       struct ib_udata *udata)
{
	gfp_t gfp = flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_KERNEL : GFP_ATOMIC;
	struct rdma_ah_init_attr init = { .ah_attr = attr, .flags = flags };
	struct ib_device *device = pd->device;
	struct ib_ah *ah;
	int err;

	ah = ib_object_alloc(device, IB_POOL_AH, device->ops.size_ib_ah, gfp, "create_ah");
	if (IS_ERR(ah)) {
		rdma_destroy_ah_attr(attr);
		return ah;
	}
	ah->device = device;
	ah->pd = pd;
	ah->type = attr->type;
	ah->sgid_attr = attr->grh.sgid_attr;
	if (udata)
		err = device->ops.create_user_ah(ah, &init, udata);
	else if (device->ops.create_ah)
		err = device->ops.create_ah(ah, &init, NULL);
	else
		err = -EOPNOTSUPP;
	if (err) {
		ah_free(ah);
		return ERR_PTR(err);
	}
	atomic_inc(&pd->usecnt);
	return ah;
}

/* On RoCE, a kernel consumer brings the destination's MAC address. */
struct ib_ah *rdma_create_ah(struct ib_pd *pd, struct rdma_ah_attr *given, u32 flags)
{
	struct rdma_ah_attr attr;
	int err;

	err = ib_ah_attr_hold(pd->device, "create_ah", &attr, given);
	if (err)
		return ERR_PTR(err);
	return ah_create(pd, &attr, flags, NULL);
}
EXPORT_SYMBOL_GPL(rdma_create_ah);

struct ib_ah *rdma_create_user_ah(struct ib_pd *pd, struct rdma_ah_attr *given,
				  struct ib_udata *udata)
{
	struct rdma_ah_attr attr;
	int err;

	err = ib_ah_attr_hold(pd->device, "create_ah", &attr, given);
	if (err)
		return ERR_PTR(err);
	err = ib_resolve_dmac(&attr, "create_ah");
	if (err) {
		rdma_destroy_ah_attr(&attr);
		return ERR_PTR(err);
	}
	return ah_create(pd, &attr, RDMA_CREATE_AH_SLEEPABLE, udata);
}

int rdma_query_ah(struct ib_ah *ah, struct rdma_ah_attr *attr)
{
	return ah->device->ops.query_ah(ah, attr);
}
EXPORT_SYMBOL_GPL(rdma_query_ah);

int rdma_destroy_ah_user(struct ib_ah *ah, u32 flags, struct ib_udata *udata)
{
	int err = ah->device->ops.destroy_ah(ah, flags);

	if (err)
		return err;
	atomic_dec(&ah->pd->usecnt);
	ah_free(ah);
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_destroy_ah_user);
