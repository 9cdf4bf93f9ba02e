// SPDX-License-Identifier: GPL-2.0
/* User contexts, and the objects that are only names: PDs, XRCDs and address handles. */
#include <linux/memcontrol.h>

#include "../internal.h"

#define SL_MASK	0xf
#define PATH_BITS_MASK	0x7f

/* NULL for a kernel consumer. */
struct softhca_context *softhca_context_of(struct ib_udata *udata)
{
	return rdma_udata_to_drv_context(udata, struct softhca_context, ib);
}

struct mem_cgroup *softhca_memcg_get(void)
{
	struct mem_cgroup *memcg = get_mem_cgroup_from_mm(NULL);

	if (memcg && parent_mem_cgroup(memcg))
		return memcg;
	mem_cgroup_put(memcg);
	return NULL;
}
EXPORT_SYMBOL_GPL(softhca_memcg_get);

int softhca_read_command(struct softhca_dev *dev, const char *call, struct ib_udata *udata,
			 void *command, size_t size, size_t min_size)
{
	int err;

	if (udata->inlen < min_size)
		return ib_refuse(&dev->ib, -EINVAL, call,
				 "the provider sent %zu bytes of the %zu needed", udata->inlen,
				 min_size);
	err = copy_struct_from_user(command, size, udata->inbuf, udata->inlen);
	if (err == -E2BIG)
		return ib_refuse(&dev->ib, -EOPNOTSUPP, call,
				 "the provider set fields past the %zu bytes that this card knows",
				 size);
	return err;
}
EXPORT_SYMBOL_GPL(softhca_read_command);

int softhca_write_reply(struct ib_udata *udata, const void *reply, size_t size)
{
	return copy_to_user(udata->outbuf, reply, min(size, udata->outlen)) ? -EFAULT : 0;
}
EXPORT_SYMBOL_GPL(softhca_write_reply);

static void release_context(struct softhca_context *context)
{
	const struct softhca_card_ops *ops = softhca_dev_of(context)->card->ops;

	if (ops->release_context)
		ops->release_context(context);
}

static int alloc_ucontext(struct ib_ucontext *ibcontext, struct ib_udata *udata)
{
	struct softhca_context *context = to_softhca_context(ibcontext);
	int err;

	err = softhca_verb_fault(ibcontext->device, SOFTHCA_VERB_OPEN_DEVICE);
	if (err)
		return err;
	mutex_init(&context->records_lock);
	xa_init_flags(&context->record_pages, XA_FLAGS_ACCOUNT);
	err = softhca_dev_of(context)->card->ops->setup_context(context, udata);
	if (err)
		return err;
	err = softhca_uar_create(context);
	if (err)
		release_context(context);
	return err;
}

static void dealloc_ucontext(struct ib_ucontext *ibcontext)
{
	softhca_uar_detach(to_softhca_context(ibcontext));
	release_context(to_softhca_context(ibcontext));
}

/* Having this at all lets the stock core unplug us; the doorbell pages look after themselves. */
static void disassociate_ucontext(struct ib_ucontext *ibcontext)
{
}

static int alloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	struct softhca_pd *pd = to_softhca_pd(ibpd);
	struct softhca_dev *dev = softhca_dev_of(pd);
	u32 first = dev->profile.pd.reserved;
	u32 last = min(first + dev->profile.attrs.max_pd - 1, SOFTHCA_NUMBER_MASK);
	int number, err;

	err = softhca_verb_fault(&dev->ib, SOFTHCA_VERB_ALLOC_PD);
	if (err)
		return err;
	number = ida_alloc_range(&dev->pd_numbers, first, last, GFP_KERNEL_ACCOUNT);
	if (number < 0)
		return -ENOMEM;
	pd->number = number;
	pd->context = softhca_context_of(udata);
	if (udata && dev->card->ops->setup_pd)
		err = dev->card->ops->setup_pd(pd, udata);
	if (err)
		ida_free(&dev->pd_numbers, number);
	return err;
}

static int dealloc_pd(struct ib_pd *ibpd, struct ib_udata *udata)
{
	ida_free(&to_softhca_dev(ibpd->device)->pd_numbers, to_softhca_pd(ibpd)->number);
	return 0;
}

/* An XRC domain is known by its address alone. */
static int alloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	int err;

	err = softhca_verb_fault(xrcd->device, SOFTHCA_VERB_OPEN_XRCD);
	if (err)
		return err;
	return xrcd->device->attrs.device_cap_flags & IB_DEVICE_XRC ? 0 : -EOPNOTSUPP;
}

static int dealloc_xrcd(struct ib_xrcd *xrcd, struct ib_udata *udata)
{
	return 0;
}

void softhca_av_from_attr(struct softhca_av *av, const struct rdma_ah_attr *attr)
{
	*av = (struct softhca_av){
		.dlid = rdma_ah_get_dlid(attr),
		.sl = attr->sl & SL_MASK,
		.path_bits = rdma_ah_get_path_bits(attr) & PATH_BITS_MASK,
		.static_rate = attr->static_rate,
		.global = attr->ah_flags & IB_AH_GRH,
	};
	if (!av->global)
		return;
	if (attr->type == RDMA_AH_ATTR_TYPE_ROCE)
		memcpy(av->dmac, attr->roce.dmac, ETH_ALEN);
	av->dgid = attr->grh.dgid;
	av->flow_label = attr->grh.flow_label & IB_GRH_FLOWLABEL_MASK;
	av->sgid_index = attr->grh.sgid_index;
	av->hop_limit = attr->grh.hop_limit;
	av->traffic_class = attr->grh.traffic_class;
}

void softhca_av_to_attr(struct rdma_ah_attr *attr, const struct softhca_av *av,
			struct ib_device *device, u8 port)
{
	union ib_gid dgid = av->dgid;

	*attr = (struct rdma_ah_attr){
		.type = rdma_ah_find_type(device, port),
		.port_num = port,
		.sl = av->sl,
		.static_rate = av->static_rate,
	};
	rdma_ah_set_dlid(attr, av->dlid);
	rdma_ah_set_path_bits(attr, av->path_bits);
	if (av->global)
		rdma_ah_set_grh(attr, &dgid, av->flow_label, av->sgid_index, av->hop_limit,
				av->traffic_class);
}

static int create_ah(struct ib_ah *ibah, struct rdma_ah_init_attr *init, struct ib_udata *udata)
{
	const struct softhca_card_ops *ops = to_softhca_dev(ibah->device)->card->ops;
	struct softhca_ah *ah = container_of(ibah, struct softhca_ah, ib);
	int err;

	softhca_av_from_attr(&ah->av, init->ah_attr);
	ah->port = rdma_ah_get_port_num(init->ah_attr);
	/* No faults for the kernel's, which the CM makes whenever a message arrives. */
	if (!udata)
		return 0;
	err = softhca_verb_fault(ibah->device, SOFTHCA_VERB_CREATE_AH);
	if (err)
		return err;
	if (!ops->setup_ah)
		return -EOPNOTSUPP;
	return ops->setup_ah(to_softhca_dev(ibah->device), init->ah_attr, udata);
}

/* Linux's SA client sends no query through a handle whose LID it cannot read back. */
static int query_ah(struct ib_ah *ibah, struct rdma_ah_attr *attr)
{
	struct softhca_ah *ah = container_of(ibah, struct softhca_ah, ib);

	softhca_av_to_attr(attr, &ah->av, ibah->device, ah->port);
	return 0;
}

static int destroy_ah(struct ib_ah *ibah, u32 flags)
{
	return 0;
}

const struct ib_device_ops softhca_context_ops = {
	.alloc_ucontext = alloc_ucontext,
	.dealloc_ucontext = dealloc_ucontext,
	.disassociate_ucontext = disassociate_ucontext,
	.alloc_pd = alloc_pd,
	.dealloc_pd = dealloc_pd,
	.alloc_xrcd = alloc_xrcd,
	.dealloc_xrcd = dealloc_xrcd,
	.create_ah = create_ah,
	.create_user_ah = create_ah,
	.query_ah = query_ah,
	.destroy_ah = destroy_ah,
	.size_ib_xrcd = sizeof(struct ib_xrcd),
	INIT_RDMA_OBJ_SIZE(ib_ucontext, softhca_context, ib),
	INIT_RDMA_OBJ_SIZE(ib_pd, softhca_pd, ib),
	INIT_RDMA_OBJ_SIZE(ib_ah, softhca_ah, ib),
};
