// SPDX-License-Identifier: GPL-2.0
/*
 * One RDMA READ or WRITE between a scatterlist and a remote buffer, as a chain of WRs.
 * Usually they name the local memory by the PD's DMA key. But iWARP answers a READ with a
 * remote write, so its buffer must be registered for the occasion, from the QP's pool of MRs.
 */
#include <rdma/rw.h>

#include "core.h"

enum { BY_SGES, BY_MRS };

#define MAX_MR_PAGES 256U

/* A place in the scatterlist, and the matching one in the remote buffer. */
struct cursor {
	struct scatterlist *sg;
	u32 left;		/* elements, this one included */
	unsigned int offset;
	u64 remote_addr;
	u32 rkey;
};

static void cursor_advance(struct cursor *at, u32 elements)
{
	for (; elements; elements--, at->left--)
		at->sg = sg_next(at->sg);
}

static void wr_init(struct ib_rdma_wr *wr, enum ib_wr_opcode opcode, struct ib_sge *sges,
		    int count, struct cursor *at)
{
	*wr = (struct ib_rdma_wr){
		.wr = { .opcode = opcode, .sg_list = sges, .num_sge = count },
		.remote_addr = at->remote_addr,
		.rkey = at->rkey,
	};
	for (int i = 0; i < count; i++)
		at->remote_addr += sges[i].length;
}

static int build_sges(struct rdma_rw_ctx *ctx, struct ib_qp *qp, struct cursor *at, bool write)
{
	u32 per_wr = write ? qp->max_write_sge : qp->max_read_sge, count = at->left;

	if (!per_wr)
		return -EINVAL;
	ctx->type = BY_SGES;
	ctx->nr_ops = DIV_ROUND_UP(count, per_wr);
	ctx->map.wrs = kmalloc(size_add(array_size(ctx->nr_ops, sizeof(struct ib_rdma_wr)),
					array_size(count, sizeof(struct ib_sge))), GFP_KERNEL);
	if (!ctx->map.wrs)
		return -ENOMEM;
	ctx->map.sges = (struct ib_sge *)&ctx->map.wrs[ctx->nr_ops];

	for (struct ib_sge *sge = ctx->map.sges; at->left; sge++, cursor_advance(at, 1)) {
		sge->addr = sg_dma_address(at->sg) + at->offset;
		sge->length = sg_dma_len(at->sg) - at->offset;
		sge->lkey = qp->pd->local_dma_lkey;
		at->offset = 0;
	}
	for (u32 i = 0; i < ctx->nr_ops; i++) {
		wr_init(&ctx->map.wrs[i], write ? IB_WR_RDMA_WRITE : IB_WR_RDMA_READ,
			&ctx->map.sges[i * per_wr], min(per_wr, count - i * per_wr), at);
		if (i)
			ctx->map.wrs[i - 1].wr.next = &ctx->map.wrs[i].wr;
	}
	return ctx->nr_ops;
}

static u32 pages_per_mr(const struct ib_device *device)
{
	return clamp(device->attrs.max_fast_reg_page_list_len, 1U, MAX_MR_PAGES);
}

static void release_mrs(struct rdma_rw_ctx *ctx, struct ib_qp *qp)
{
	for (u32 i = 0; i < ctx->nr_ops; i++)
		ib_mr_pool_put(qp, &qp->rdma_mrs, ctx->reg[i].mr);
	kfree(ctx->reg);
}

/* Registers as much as one MR takes, and reads into it. The READ invalidates it again. */
static int add_mr(struct rdma_rw_ctx *ctx, struct ib_qp *qp, struct cursor *at)
{
	struct ib_mr *mr = ib_mr_pool_get(qp, &qp->rdma_mrs);
	struct rdma_rw_reg_ctx *reg = &ctx->reg[ctx->nr_ops];
	int finished;

	if (!mr)
		return -EAGAIN;
	reg->mr = mr;
	if (ctx->nr_ops++)
		reg[-1].wr.wr.next = &reg->reg_wr.wr;
	finished = ib_map_mr_sg(mr, at->sg, at->left, &at->offset, PAGE_SIZE);
	if (finished < 0)
		return finished;
	cursor_advance(at, finished);

	ib_update_fast_reg_key(mr, ib_inc_rkey(mr->lkey));
	reg->reg_wr = (struct ib_reg_wr){
		.wr = { .opcode = IB_WR_REG_MR, .next = &reg->wr.wr },
		.mr = mr,
		.key = mr->lkey,
		.access = IB_ACCESS_LOCAL_WRITE | IB_ACCESS_REMOTE_WRITE,
	};
	reg->sge = (struct ib_sge){ mr->iova, mr->length, mr->lkey };
	wr_init(&reg->wr, IB_WR_RDMA_READ_WITH_INV, &reg->sge, 1, at);
	reg->wr.wr.ex.invalidate_rkey = mr->lkey;
	return 0;
}

static int build_mrs(struct rdma_rw_ctx *ctx, struct ib_qp *qp, struct cursor *at)
{
	u32 pages = 0, mrs, i;
	struct scatterlist *sg;
	int err = 0;

	for_each_sg(at->sg, sg, at->left, i)
		pages += PFN_UP(offset_in_page(sg_dma_address(sg)) + sg_dma_len(sg));
	mrs = DIV_ROUND_UP(pages, pages_per_mr(qp->device));
	ctx->type = BY_MRS;
	ctx->nr_ops = 0;
	ctx->reg = kcalloc(mrs, sizeof(*ctx->reg), GFP_KERNEL);
	if (!ctx->reg)
		return -ENOMEM;

	/* A list with holes would need more WRs than the consumer has made room for. */
	while (at->left && !err)
		err = ctx->nr_ops < mrs ? add_mr(ctx, qp, at) : -EINVAL;
	if (!err)
		return 2 * ctx->nr_ops;
	release_mrs(ctx, qp);
	return err;
}

/* Returns how many entries of the send queue the chain takes. */
int rdma_rw_ctx_init(struct rdma_rw_ctx *ctx, struct ib_qp *qp, u32 port, struct scatterlist *sg,
		     u32 count, u32 offset, u64 remote_addr, u32 rkey, enum dma_data_direction dir)
{
	struct cursor at = { sg, ib_dma_map_sg(qp->device, sg, count, dir), offset, remote_addr,
			     rkey };
	int wrs;

	if (!at.left)
		return -EIO;
	for (; at.left && at.offset >= sg_dma_len(at.sg); cursor_advance(&at, 1))
		at.offset -= sg_dma_len(at.sg);
	if (!at.left)
		wrs = -EINVAL;
	else if (dir == DMA_FROM_DEVICE && rdma_protocol_iwarp(qp->device, port))
		wrs = build_mrs(ctx, qp, &at);
	else
		wrs = build_sges(ctx, qp, &at, dir == DMA_TO_DEVICE);
	if (wrs < 0)
		ib_dma_unmap_sg(qp->device, sg, count, dir);
	return wrs;
}
EXPORT_SYMBOL_GPL(rdma_rw_ctx_init);

void rdma_rw_ctx_destroy(struct rdma_rw_ctx *ctx, struct ib_qp *qp, u32 port,
			 struct scatterlist *sg, u32 count, enum dma_data_direction dir)
{
	if (ctx->type == BY_MRS)
		release_mrs(ctx, qp);
	else
		kfree(ctx->map.wrs);
	ib_dma_unmap_sg(qp->device, sg, count, dir);
}
EXPORT_SYMBOL_GPL(rdma_rw_ctx_destroy);

/* Returns the chain. It goes on to @next, or else its last WR completes to @cqe. */
struct ib_send_wr *rdma_rw_ctx_wrs(struct rdma_rw_ctx *ctx, struct ib_qp *qp, u32 port,
				   struct ib_cqe *cqe, struct ib_send_wr *next)
{
	bool mrs = ctx->type == BY_MRS;
	struct ib_rdma_wr *last = mrs ? &ctx->reg[ctx->nr_ops - 1].wr :
					&ctx->map.wrs[ctx->nr_ops - 1];

	last->wr.next = next;
	last->wr.wr_cqe = next ? NULL : cqe;
	last->wr.send_flags = next ? 0 : IB_SEND_SIGNALED;
	return mrs ? &ctx->reg->reg_wr.wr : &ctx->map.wrs->wr;
}
EXPORT_SYMBOL_GPL(rdma_rw_ctx_wrs);

int rdma_rw_ctx_post(struct rdma_rw_ctx *ctx, struct ib_qp *qp, u32 port, struct ib_cqe *cqe,
		     struct ib_send_wr *next)
{
	return ib_post_send(qp, rdma_rw_ctx_wrs(ctx, qp, port, cqe, next), NULL);
}
EXPORT_SYMBOL_GPL(rdma_rw_ctx_post);

/* The NVMe target links against these two, and calls them only if a device has T10-PI. */
int rdma_rw_ctx_signature_init(struct rdma_rw_ctx *ctx, struct ib_qp *qp, u32 port,
			       struct scatterlist *sg, u32 count, struct scatterlist *prot_sg,
			       u32 prot_count, struct ib_sig_attrs *attrs, u64 remote_addr,
			       u32 rkey, enum dma_data_direction dir)
{
	return -EOPNOTSUPP;
}
EXPORT_SYMBOL_GPL(rdma_rw_ctx_signature_init);

void rdma_rw_ctx_destroy_signature(struct rdma_rw_ctx *ctx, struct ib_qp *qp, u32 port,
				   struct scatterlist *sg, u32 count, struct scatterlist *prot_sg,
				   u32 prot_count, enum dma_data_direction dir)
{
	WARN_ON_ONCE(1);
}
EXPORT_SYMBOL_GPL(rdma_rw_ctx_destroy_signature);

/* How many of cap.max_rdma_ctxs a transfer of @pages takes. */
unsigned int rdma_rw_mr_factor(struct ib_device *device, u32 port, unsigned int pages)
{
	if (rdma_protocol_iwarp(device, port))
		return DIV_ROUND_UP(pages, pages_per_mr(device));
	return DIV_ROUND_UP(pages, device->attrs.max_sge_rd ?: device->attrs.max_send_sge);
}
EXPORT_SYMBOL_GPL(rdma_rw_mr_factor);

unsigned int rdma_rw_max_send_wr(struct ib_device *device, u32 port, unsigned int contexts,
				 u32 create_flags)
{
	return min_t(u64, (u64)contexts * (rdma_protocol_iwarp(device, port) ? 2 : 1), UINT_MAX);
}
EXPORT_SYMBOL_GPL(rdma_rw_max_send_wr);

/* Consumers ask for their worst case, and count on being cut down to the device's limit. */
void rdma_rw_init_qp(struct ib_device *device, struct ib_qp_init_attr *init)
{
	u64 wrs = (u64)init->cap.max_send_wr +
		       rdma_rw_max_send_wr(device, init->port_num, init->cap.max_rdma_ctxs, 0);

	init->cap.max_send_wr = min_t(u64, wrs, device->attrs.max_qp_wr);
}

int rdma_rw_init_mrs(struct ib_qp *qp, struct ib_qp_init_attr *init)
{
	if (!rdma_protocol_iwarp(qp->device, init->port_num))
		return 0;
	return ib_mr_pool_init(qp, &qp->rdma_mrs, init->cap.max_rdma_ctxs, IB_MR_TYPE_MEM_REG,
			       pages_per_mr(qp->device), 0);
}

void rdma_rw_cleanup_mrs(struct ib_qp *qp)
{
	ib_mr_pool_destroy(qp, &qp->rdma_mrs);
}
