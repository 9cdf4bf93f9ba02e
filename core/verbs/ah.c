// SPDX-License-Identifier: GPL-2.0
/* Address vectors, and the handles that hold them. */
#include <linux/etherdevice.h>

#include "core.h"

/*
 * Checks an address vector. On success, its grh.sgid_attr is NULL or holds a reference of
 * its own, whether the caller gave an entry or an index.
 */
int ib_ah_attr_resolve(struct ib_device *device, const char *call, struct rdma_ah_attr *attr)
{
	struct ib_global_route *grh = &attr->grh;
	const struct ib_gid_attr *sgid = grh->sgid_attr;
	u32 port = attr->port_num;
	int err = ib_check_range(device, call, "ah_attr.port_num", port, 1,
				 device->phys_port_cnt) ?:
		  ib_check_range(device, call, "ah_attr.sl", attr->sl, 0, 15);

	if (err)
		return err;
	attr->type = rdma_ah_find_type(device, port);
	/* The link finds the next hop when it sends. */
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE)
		eth_zero_addr(attr->roce.dmac);
	grh->sgid_attr = NULL;
	if (!(attr->ah_flags & IB_AH_GRH) && rdma_is_grh_required(device, port))
		return ib_refuse(device, -EINVAL, call,
				 "port %u needs a GRH: set is_global, the dgid and the sgid_index",
				 port);
	if (!(attr->ah_flags & IB_AH_GRH))
		return 0;

	if (sgid && (sgid->device != device || sgid->port_num != port))
		return ib_refuse(device, -EINVAL, call, "the source GID is another port's");
	if (sgid)
		grh->sgid_index = sgid->index;
	/* Cards take the low bits, and UCX sets all 32. */
	grh->flow_label &= IB_GRH_FLOWLABEL_MASK;
	err = ib_check_range(device, call, "sgid_index", grh->sgid_index, 0,
			     device->port_data[port].immutable.gid_tbl_len - 1);
	if (err)
		return err;
	if (sgid)
		rdma_hold_gid_attr(sgid);
	else
		sgid = rdma_get_gid_attr(device, port, grh->sgid_index);
	if (IS_ERR(sgid))
		return ib_refuse(device, PTR_ERR(sgid), call, "port %u has no GID at sgid_index %u",
				 port, grh->sgid_index);
	grh->sgid_attr = sgid;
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

static struct ib_ah *ah_create(struct ib_pd *pd, struct rdma_ah_attr attr, u32 flags,
			       struct ib_udata *udata)
{
	struct rdma_ah_init_attr init = { .ah_attr = &attr, .flags = flags };
	struct ib_device *device = pd->device;
	typeof(device->ops.create_ah) create = udata ? device->ops.create_user_ah :
						       device->ops.create_ah;
	int err = create ? ib_ah_attr_resolve(device, "create_ah", &attr) : -EOPNOTSUPP;
	struct ib_ah *ah;

	if (err)
		return ERR_PTR(err);
	ah = ib_object_alloc(device, IB_POOL_AH, device->ops.size_ib_ah,
			     flags & RDMA_CREATE_AH_SLEEPABLE ? GFP_KERNEL : GFP_ATOMIC,
			     "create_ah");
	if (IS_ERR(ah)) {
		rdma_destroy_ah_attr(&attr);
		return ah;
	}
	ah->device = device;
	ah->pd = pd;
	ah->type = attr.type;
	ah->sgid_attr = attr.grh.sgid_attr;
	err = create(ah, &init, udata);
	if (err) {
		ah_free(ah);
		return ERR_PTR(err);
	}
	atomic_inc(&pd->usecnt);
	return ah;
}

struct ib_ah *rdma_create_ah(struct ib_pd *pd, struct rdma_ah_attr *attr, u32 flags)
{
	return ah_create(pd, *attr, flags, NULL);
}
EXPORT_SYMBOL_GPL(rdma_create_ah);

struct ib_ah *rdma_create_user_ah(struct ib_pd *pd, struct rdma_ah_attr *attr,
				  struct ib_udata *udata)
{
	return ah_create(pd, *attr, RDMA_CREATE_AH_SLEEPABLE, udata);
}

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
