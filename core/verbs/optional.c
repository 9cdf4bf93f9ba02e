// SPDX-License-Identifier: GPL-2.0
/*
 * Kernel verbs for what a card may lack. Clients link against all of them, and either look at
 * the card's capabilities first or fall back on -EOPNOTSUPP.
 */
#include "core.h"

#define call_driver(device, op, ...) ({			\
	__auto_type function = (device)->ops.op;	\
							\
	function ? function(__VA_ARGS__) : -EOPNOTSUPP;	\
})

int rdma_set_cq_moderation(struct ib_cq *cq, u16 count, u16 period)
{
	return cq->shared ? -EOPNOTSUPP : call_driver(cq->device, modify_cq, cq, count, period);
}
EXPORT_SYMBOL_GPL(rdma_set_cq_moderation);

int ib_advise_mr(struct ib_pd *pd, enum ib_uverbs_advise_mr_advice advice, u32 flags,
		 struct ib_sge *sg_list, u32 num_sge)
{
	return call_driver(pd->device, advise_mr, pd, advice, flags, sg_list, num_sge, NULL);
}
EXPORT_SYMBOL_GPL(ib_advise_mr);

int ib_get_vf_config(struct ib_device *device, int vf, u32 port, struct ifla_vf_info *info)
{
	return call_driver(device, get_vf_config, device, vf, port, info);
}
EXPORT_SYMBOL_GPL(ib_get_vf_config);

int ib_get_vf_stats(struct ib_device *device, int vf, u32 port, struct ifla_vf_stats *stats)
{
	return call_driver(device, get_vf_stats, device, vf, port, stats);
}
EXPORT_SYMBOL_GPL(ib_get_vf_stats);

int ib_get_vf_guid(struct ib_device *device, int vf, u32 port, struct ifla_vf_guid *node_guid,
		   struct ifla_vf_guid *port_guid)
{
	return call_driver(device, get_vf_guid, device, vf, port, node_guid, port_guid);
}
EXPORT_SYMBOL_GPL(ib_get_vf_guid);

int ib_set_vf_guid(struct ib_device *device, int vf, u32 port, u64 guid, int type)
{
	return call_driver(device, set_vf_guid, device, vf, port, guid, type);
}
EXPORT_SYMBOL_GPL(ib_set_vf_guid);

int ib_set_vf_link_state(struct ib_device *device, int vf, u32 port, int state)
{
	return call_driver(device, set_vf_link_state, device, vf, port, state);
}
EXPORT_SYMBOL_GPL(ib_set_vf_link_state);

/* No card has IPoIB offloads, and with them a netdev of its own. IPoIB then makes one itself. */
struct net_device *rdma_alloc_netdev(struct ib_device *device, u32 port, enum rdma_netdev_t type,
				     const char *name, unsigned char name_assign_type,
				     void (*setup)(struct net_device *))
{
	return ERR_PTR(-EOPNOTSUPP);
}
EXPORT_SYMBOL_GPL(rdma_alloc_netdev);

int rdma_init_netdev(struct ib_device *device, u32 port, enum rdma_netdev_t type, const char *name,
		     unsigned char name_assign_type, void (*setup)(struct net_device *),
		     struct net_device *netdev)
{
	return -EOPNOTSUPP;
}
EXPORT_SYMBOL_GPL(rdma_init_netdev);

/* No card has T10-PI, and storage clients call these three only on one that lists it. */
struct ib_mr *ib_alloc_mr_integrity(struct ib_pd *pd, u32 max_data_pages, u32 max_meta_pages)
{
	return ERR_PTR(ib_refuse(pd->device, -EOPNOTSUPP, "alloc_mr", "the device has no T10-PI"));
}
EXPORT_SYMBOL_GPL(ib_alloc_mr_integrity);

int ib_map_mr_sg_pi(struct ib_mr *mr, struct scatterlist *data, int data_nents,
		    unsigned int *data_offset, struct scatterlist *meta, int meta_nents,
		    unsigned int *meta_offset, unsigned int page_size)
{
	return -EOPNOTSUPP;
}
EXPORT_SYMBOL_GPL(ib_map_mr_sg_pi);

int ib_check_mr_status(struct ib_mr *mr, u32 mask, struct ib_mr_status *status)
{
	return -EOPNOTSUPP;
}
EXPORT_SYMBOL_GPL(ib_check_mr_status);
