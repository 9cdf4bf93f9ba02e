/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What Mellanox kept from one generation to the next: opcodes, syndromes and most
 * segments of a WQE. The kernel's mlx4 headers name them for all.
 */
#ifndef SOFTHCA_MELLANOX_H
#define SOFTHCA_MELLANOX_H

#include <linux/bitfield.h>
#include <linux/mlx4/cq.h>
#include <linux/mlx4/qp.h>
#include <softhca/card.h>
#include <softhca/link.h>

#define MELLANOX_OUI		0x0002c9
#define MELLANOX_GUID_BASE	0x0002c90300f70000ULL
/* WQE sizes count these, and every segment is a whole number of them. */
#define MELLANOX_WQE_UNIT	16

/* Whatever shorter timeout a ConnectX is given, its eight tries take 3.6 to 4 s. */
#define CONNECTX_MIN_ACK_TIMEOUT_US	(480 * USEC_PER_MSEC)

#define MELLANOX_TWO_PORT_CAPS	(IB_DEVICE_BAD_PKEY_CNTR | IB_DEVICE_BAD_QKEY_CNTR |		\
				 IB_DEVICE_CHANGE_PHY_PORT | IB_DEVICE_UD_AV_PORT_ENFORCE |	\
				 IB_DEVICE_PORT_ACTIVE_EVENT | IB_DEVICE_SYS_IMAGE_GUID |	\
				 IB_DEVICE_RC_RNR_NAK_GEN)

#define MELLANOX_AV_PORT	GENMASK(28, 24)
#define MELLANOX_AV_PD		GENMASK(23, 0)
#define MELLANOX_AV_GLOBAL	BIT(7)
#define MELLANOX_AV_PATH_BITS	GENMASK(6, 0)
#define MELLANOX_AV_SL		GENMASK(31, 28)
#define MELLANOX_AV_TCLASS	GENMASK(27, 20)
#define MELLANOX_AV_FLOW_LABEL	GENMASK(19, 0)

static inline bool mellanox_on_ethernet(struct ib_device *device)
{
	return to_softhca_dev(device)->link_layer == IB_LINK_LAYER_ETHERNET;
}

/* The part of a send WQE that is still to be decoded. It is in one page of user memory. */
struct mellanox_wqe {
	const u8 *at;
	u32 left;
};

static inline bool mellanox_wqe_has(struct mellanox_wqe *wqe, struct softhca_wr *wr, u32 size)
{
	if (size > wqe->left)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "a segment runs past the WQE's size");
	return wr->status == IB_WC_SUCCESS;
}

static inline void mellanox_wqe_skip(struct mellanox_wqe *wqe, u32 size)
{
	wqe->at += size;
	wqe->left -= size;
}

/* Copies the next segment out of the ring. Returns false once @wr is rejected. */
static inline bool mellanox_wqe_take(struct mellanox_wqe *wqe, struct softhca_wr *wr,
				     void *segment, u32 size)
{
	if (!mellanox_wqe_has(wqe, wr, size))
		return false;
	memcpy(segment, wqe->at, size);
	/* Or the compiler could read the ring again in place of the copy. */
	barrier();
	mellanox_wqe_skip(wqe, size);
	return true;
}

/* The operations that every generation has. */
static inline void mellanox_decode_opcode(struct softhca_wr *wr, u8 opcode)
{
	static const struct {
		u8 card;
		u8 verbs;
	} opcodes[] = {
		{ MLX4_OPCODE_SEND,		IB_WR_SEND },
		{ MLX4_OPCODE_RDMA_WRITE,	IB_WR_RDMA_WRITE },
		{ MLX4_OPCODE_RDMA_READ,	IB_WR_RDMA_READ },
		{ MLX4_OPCODE_SEND_IMM,		IB_WR_SEND_WITH_IMM },
		{ MLX4_OPCODE_RDMA_WRITE_IMM,	IB_WR_RDMA_WRITE_WITH_IMM },
		{ MLX4_OPCODE_ATOMIC_CS,	IB_WR_ATOMIC_CMP_AND_SWP },
		{ MLX4_OPCODE_ATOMIC_FA,	IB_WR_ATOMIC_FETCH_AND_ADD },
		{ MLX4_OPCODE_NOP,		SOFTHCA_WR_NOP },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(opcodes); i++) {
		if (opcodes[i].card == opcode) {
			wr->request.opcode = opcodes[i].verbs;
			return;
		}
	}
	softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the card has no such opcode");
}

/* Takes the remote address and the atomic operands, if the opcode has them. */
static inline void mellanox_decode_remote(struct mellanox_wqe *wqe, struct softhca_wr *wr)
{
	struct softhca_request *request = &wr->request;
	bool swap = request->opcode == IB_WR_ATOMIC_CMP_AND_SWP;
	bool atomic = swap || request->opcode == IB_WR_ATOMIC_FETCH_AND_ADD;
	struct mlx4_wqe_atomic_seg operands;
	struct mlx4_wqe_raddr_seg remote;

	if (!atomic && request->opcode != IB_WR_RDMA_WRITE && request->opcode != IB_WR_RDMA_READ &&
	    request->opcode != IB_WR_RDMA_WRITE_WITH_IMM)
		return;
	if (!mellanox_wqe_take(wqe, wr, &remote, sizeof(remote)))
		return;
	request->remote_addr = be64_to_cpu(remote.raddr);
	request->rkey = be32_to_cpu(remote.rkey);

	if (!atomic || !mellanox_wqe_take(wqe, wr, &operands, sizeof(operands)))
		return;
	request->compare_add = be64_to_cpu(swap ? operands.compare : operands.swap_add);
	request->swap = swap ? be64_to_cpu(operands.swap_add) : 0;
}

/* Takes the rest of the WQE: inline segments and pointers. */
static __always_inline void mellanox_decode_data(struct mellanox_wqe *wqe, struct softhca_wr *wr)
{
	while (wqe->left && mellanox_wqe_has(wqe, wr, MELLANOX_WQE_UNIT)) {
		const struct mlx4_wqe_data_seg *pointer = (const void *)wqe->at;
		u32 length = be32_to_cpu(READ_ONCE(pointer->byte_count));
		u32 size = sizeof(*pointer);

		if (length & MLX4_INLINE_SEG) {
			const struct mlx4_wqe_inline_seg *bytes = (const void *)wqe->at;
			void *to;

			/* Even an empty one, which is how the mlx4 provider writes an empty SGE. */
			if (softhca_is_rd_atomic(wr->request.opcode))
				softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR,
						  "a read or an atomic has an inline segment, or an SGE of 0 bytes");
			length &= ~MLX4_INLINE_SEG;
			size = ALIGN(sizeof(*bytes) + length, MELLANOX_WQE_UNIT);
			if (!mellanox_wqe_has(wqe, wr, size))
				return;
			to = softhca_wr_add_inline(wr, length);
			if (to)
				memcpy(to, bytes->data, length);
		} else {
			softhca_wr_add_sge(wr, be64_to_cpu(READ_ONCE(pointer->addr)), length,
					   be32_to_cpu(READ_ONCE(pointer->lkey)));
		}
		mellanox_wqe_skip(wqe, size);
	}
}

/* Reads one pointer of a receive WQE. Returns false at an invalid key, which ends the list. */
static inline bool mellanox_decode_pointer(struct softhca_recv *recv,
					   const struct mlx4_wqe_data_seg *pointer)
{
	u32 lkey = be32_to_cpu(READ_ONCE(pointer->lkey));

	if (lkey == MLX4_INVALID_LKEY)
		return false;
	softhca_recv_add_sge(recv, be64_to_cpu(READ_ONCE(pointer->addr)),
			     be32_to_cpu(READ_ONCE(pointer->byte_count)), lkey);
	return true;
}

static inline void mellanox_decode_scatter(struct softhca_recv *recv,
					   const struct mlx4_wqe_data_seg *list, u32 count)
{
	while (count-- && mellanox_decode_pointer(recv, list))
		list++;
}

/*
 * The address vector of mthca and mlx4, all but its rate. The provider makes it without
 * the kernel, so the card is the first to check it.
 */
static inline void mellanox_decode_av(struct softhca_qp *qp, struct softhca_wr *wr,
				      const struct mlx4_av *vector)
{
	u32 route = be32_to_cpu(vector->sl_tclass_flowlabel);
	u32 owner = be32_to_cpu(vector->port_pd);
	struct softhca_av *av = &wr->ud.av;

	if (FIELD_GET(MELLANOX_AV_PD, owner) != to_softhca_pd(qp->ib.pd)->number)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the address handle is another PD's");
	if (FIELD_GET(MELLANOX_AV_PORT, owner) != qp->attrs.port)
		softhca_wr_reject(wr, IB_WC_LOC_QP_OP_ERR, "the address handle is another port's");

	av->dlid = be16_to_cpu(vector->dlid);
	av->path_bits = FIELD_GET(MELLANOX_AV_PATH_BITS, vector->g_slid);
	av->sl = FIELD_GET(MELLANOX_AV_SL, route);
	av->global = vector->g_slid & MELLANOX_AV_GLOBAL;
	if (!av->global)
		return;
	av->sgid_index = vector->gid_index;
	av->hop_limit = vector->hop_limit;
	av->traffic_class = FIELD_GET(MELLANOX_AV_TCLASS, route);
	av->flow_label = FIELD_GET(MELLANOX_AV_FLOW_LABEL, route);
	memcpy(av->dgid.raw, vector->dgid, sizeof(av->dgid));
}

static inline u8 mellanox_syndrome(enum ib_wc_status status)
{
	static const u8 syndromes[] = {
		[IB_WC_LOC_LEN_ERR]		= MLX4_CQE_SYNDROME_LOCAL_LENGTH_ERR,
		[IB_WC_LOC_QP_OP_ERR]		= MLX4_CQE_SYNDROME_LOCAL_QP_OP_ERR,
		[IB_WC_LOC_PROT_ERR]		= MLX4_CQE_SYNDROME_LOCAL_PROT_ERR,
		[IB_WC_WR_FLUSH_ERR]		= MLX4_CQE_SYNDROME_WR_FLUSH_ERR,
		[IB_WC_MW_BIND_ERR]		= MLX4_CQE_SYNDROME_MW_BIND_ERR,
		[IB_WC_BAD_RESP_ERR]		= MLX4_CQE_SYNDROME_BAD_RESP_ERR,
		[IB_WC_LOC_ACCESS_ERR]		= MLX4_CQE_SYNDROME_LOCAL_ACCESS_ERR,
		[IB_WC_REM_INV_REQ_ERR]		= MLX4_CQE_SYNDROME_REMOTE_INVAL_REQ_ERR,
		[IB_WC_REM_ACCESS_ERR]		= MLX4_CQE_SYNDROME_REMOTE_ACCESS_ERR,
		[IB_WC_REM_OP_ERR]		= MLX4_CQE_SYNDROME_REMOTE_OP_ERR,
		[IB_WC_RETRY_EXC_ERR]		= MLX4_CQE_SYNDROME_TRANSPORT_RETRY_EXC_ERR,
		[IB_WC_RNR_RETRY_EXC_ERR]	= MLX4_CQE_SYNDROME_RNR_RETRY_EXC_ERR,
		[IB_WC_REM_ABORT_ERR]		= MLX4_CQE_SYNDROME_REMOTE_ABORTED_ERR,
	};

	/* Providers report a syndrome that they do not know as a general error. */
	return status < ARRAY_SIZE(syndromes) ? syndromes[status] : 0;
}

/* The vendor's own syndromes, as they appear in public reports. The vendor documents none. */
enum {
	MELLANOX_SCATTER_BAD_KEY	= 0x32,
	MELLANOX_SCATTER_DENIED		= 0x33,
	MELLANOX_GATHER_BAD_KEY		= 0x52,
	MELLANOX_GATHER_DENIED		= 0x53,
	MELLANOX_BIND_FAILED		= 0x78,
	MELLANOX_RETRIES_EXCEEDED	= 0x81,
	MELLANOX_RNR_EXCEEDED		= 0x87,
	MELLANOX_NAK_ACCESS		= 0x88,
	MELLANOX_NAK_OPERATION		= 0x89,
	MELLANOX_NAK_INVALID		= 0x8a,
	MELLANOX_FIRST_FLUSH		= 0xf5,
	MELLANOX_FLUSH			= 0xf9,
};

static inline u8 mellanox_vendor_err(const struct softhca_wc *wc)
{
	bool gather = wc->send && !softhca_wc_is_rd_atomic(wc);

	switch (wc->ib.status) {
	case IB_WC_LOC_PROT_ERR:
		if (wc->bad_key)
			return gather ? MELLANOX_GATHER_BAD_KEY : MELLANOX_SCATTER_BAD_KEY;
		return gather ? MELLANOX_GATHER_DENIED : MELLANOX_SCATTER_DENIED;
	case IB_WC_WR_FLUSH_ERR:
		return wc->first_error ? MELLANOX_FIRST_FLUSH : MELLANOX_FLUSH;
	case IB_WC_MW_BIND_ERR:
		return MELLANOX_BIND_FAILED;
	case IB_WC_REM_INV_REQ_ERR:
		return MELLANOX_NAK_INVALID;
	case IB_WC_REM_ACCESS_ERR:
		return MELLANOX_NAK_ACCESS;
	case IB_WC_REM_OP_ERR:
		return MELLANOX_NAK_OPERATION;
	case IB_WC_RETRY_EXC_ERR:
		return MELLANOX_RETRIES_EXCEEDED;
	case IB_WC_RNR_RETRY_EXC_ERR:
		return MELLANOX_RNR_EXCEEDED;
	default:
		return 0;
	}
}

/* Copies a CQE into its slot. The last byte hands it to software. */
static inline void mellanox_publish_cqe(u8 *slot, const void *cqe, size_t size)
{
	memcpy(slot, cqe, size - 1);
	/* Pairs with the provider's barrier after it has seen the owner bit. */
	smp_store_release(&slot[size - 1], ((const u8 *)cqe)[size - 1]);
}

/* For a card whose four sizes are bounded by what it lists. */
static inline int mellanox_check_qp_cap(struct softhca_dev *dev, const struct ib_qp_cap *cap)
{
	const struct ib_device_attr *attrs = &dev->profile.attrs;
	const struct softhca_limit limits[] = {
		{ "max_send_wr", cap->max_send_wr, "max_qp_wr", attrs->max_qp_wr },
		{ "max_recv_wr", cap->max_recv_wr, "max_qp_wr", attrs->max_qp_wr },
		{ "max_send_sge", cap->max_send_sge, "max_sge", attrs->max_send_sge },
		{ "max_recv_sge", cap->max_recv_sge, "max_sge", attrs->max_recv_sge },
	};

	return softhca_check_limits(dev, "create_qp", limits, ARRAY_SIZE(limits));
}

static inline int mellanox_check_inline(struct softhca_dev *dev, const struct ib_qp_cap *cap,
					u32 room)
{
	return softhca_check_limit(dev, "create_qp", "max_inline_data", cap->max_inline_data,
				   "this QP type's limit of", room);
}

static inline int mellanox_check_srq_attr(struct softhca_dev *dev, struct ib_srq_attr *attr)
{
	const struct ib_device_attr *attrs = &dev->profile.attrs;
	const struct softhca_limit limits[] = {
		{ "max_wr", attr->max_wr, "max_srq_wr", attrs->max_srq_wr },
		{ "max_sge", attr->max_sge, "max_srq_sge", attrs->max_srq_sge },
	};

	return softhca_check_limits(dev, "create_srq", limits, ARRAY_SIZE(limits));
}

/* A ConnectX's SRQ has a power of two of WQEs. One stays free, for the next to be linked to. */
static inline int mellanox_size_srq(struct softhca_dev *dev, struct ib_srq_attr *attr)
{
	int err = mellanox_check_srq_attr(dev, attr);

	if (err)
		return err;
	attr->max_wr = roundup_pow_of_two(attr->max_wr + 1) - 1;
	return 0;
}

/* Raises *@cqe to what its ring holds: a power of two, less the entry that stays free. */
static inline int mellanox_size_cq(struct softhca_dev *dev, const char *call, u32 *cqe)
{
	int err = softhca_check_cqe(dev, call, *cqe);

	if (err)
		return err;
	*cqe = roundup_pow_of_two(*cqe + 1) - 1;
	return 0;
}

/* The drivers answer query_qp from the card's QP context, which holds less than was set. */
static inline void mellanox_query_qp(struct softhca_qp *qp, struct ib_qp_attr *attr)
{
	attr->qp_access_flags &= IB_ACCESS_REMOTE_WRITE | IB_ACCESS_REMOTE_READ |
				 IB_ACCESS_REMOTE_ATOMIC;
	/* A depth is kept as its logarithm, so a responder with none has the rights turned off. */
	if (!attr->max_dest_rd_atomic)
		attr->qp_access_flags &= IB_ACCESS_REMOTE_WRITE;
	if (attr->qp_state == IB_QPS_RESET) {
		attr->path_mtu = 0;
		attr->port_num = 0;
	} else {
		attr->max_rd_atomic = max_t(u8, attr->max_rd_atomic, 1);
		attr->max_dest_rd_atomic = max_t(u8, attr->max_dest_rd_atomic, 1);
	}
	if (attr->qp_state == IB_QPS_RESET || softhca_is_datagram(qp->type))
		attr->ah_attr = (struct rdma_ah_attr){};
}

/* A doorbell that names one of the context's send queues. */
static inline void mellanox_ring(struct softhca_context *context, u32 qpn)
{
	struct softhca_qp *qp = softhca_context_get_qp(context, qpn);

	if (!qp)
		return;
	softhca_qp_doorbell(qp);
	softhca_put(qp);
}

/* One that arms a CQ. Both numbers are the low bits of words that hold more. */
static inline void mellanox_arm(struct softhca_context *context, u32 cqn, bool solicited_only,
				u32 consumed)
{
	struct softhca_cq *cq = softhca_context_get_cq(context, cqn & SOFTHCA_NUMBER_MASK);

	if (!cq)
		return;
	softhca_cq_arm(cq, solicited_only, consumed & SOFTHCA_NUMBER_MASK);
	softhca_put(cq);
}

/* For ops.mmap of a card whose one mapping is its doorbell page. */
static inline int mellanox_mmap_uar(struct ib_ucontext *context, struct vm_area_struct *vma)
{
	if (vma->vm_pgoff)
		return ib_refuse(context->device, -EINVAL, "mmap",
				 "page %lu asked for, and the card has only page 0", vma->vm_pgoff);
	return softhca_map_doorbell(to_softhca_context(context), vma);
}

#endif /* SOFTHCA_MELLANOX_H */
