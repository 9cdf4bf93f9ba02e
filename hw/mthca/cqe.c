// SPDX-License-Identifier: GPL-2.0
/* Completion queues. The provider hands each entry back, and reports how many by a doorbell. */
#include <rdma/ib_pack.h>

#include "mthca.h"

u32 tavor_cq_fill(struct softhca_cq *cq)
{
	return cq->produced - to_tavor_cq(cq)->consumed;
}

/*
 * From the first error CQE of a chain of sends, the provider follows the links and makes up
 * the flushes of the rest. Records this failure, and says whether it is one of those.
 */
static bool provider_flushes(const struct softhca_wc *wc)
{
	struct tavor_qp *qp = to_tavor_qp(to_softhca_qp(wc->ib.qp));
	u32 number = upper_32_bits(wc->ib.wr_id);
	bool follows_failure = number == qp->after_failure;

	qp->after_failure = number + 1;
	return follows_failure && wc->tag & TAVOR_TAG_CHAINED;
}

static void encode_receive(struct tavor_cqe *cqe, const struct ib_wc *wc)
{
	cqe->remote_qpn = cpu_to_be32(wc->src_qp);
	cqe->remote_lid = cpu_to_be16(wc->slid);
	cqe->sl_grh_path = cpu_to_be16(FIELD_PREP(TAVOR_CQE_SL, wc->sl) |
				       (wc->wc_flags & IB_WC_GRH ? TAVOR_CQE_GRH : 0) |
				       FIELD_PREP(TAVOR_CQE_PATH_BITS, wc->dlid_path_bits));

	if (wc->wc_flags & IB_WC_WITH_IMM) {
		cqe->immediate = wc->ex.imm_data;
		cqe->opcode = wc->opcode == IB_WC_RECV ? IB_OPCODE_SEND_ONLY_WITH_IMMEDIATE :
							 IB_OPCODE_RDMA_WRITE_ONLY_WITH_IMMEDIATE;
	} else {
		cqe->pkey_index = cpu_to_be16(wc->pkey_index);
		cqe->opcode = IB_OPCODE_SEND_ONLY;
	}
}

bool tavor_write_cqe(struct softhca_cq *base, const struct softhca_wc *wc)
{
	struct tavor_cq *cq = to_tavor_cq(base);
	struct tavor_cqe cqe = {
		.qpn = cpu_to_be32(wc->qpn),
		.byte_count = cpu_to_be32(wc->ib.byte_len),
		.wqe_offset = cpu_to_be32(lower_32_bits(wc->ib.wr_id)),
	};

	if (wc->ib.status != IB_WC_SUCCESS) {
		if (wc->send && provider_flushes(wc))
			return false;
		cqe.opcode = wc->send ? TAVOR_CQE_SEND_ERROR : TAVOR_CQE_RECV_ERROR;
		cqe.syndrome = mellanox_syndrome(wc->ib.status);
		cqe.vendor_error = wc->ib.vendor_err;
	} else if (wc->send) {
		cqe.opcode = FIELD_GET(TAVOR_WQE_OPCODE, wc->tag);
		cqe.direction = TAVOR_CQE_SEND;
	} else {
		encode_receive(&cqe, &wc->ib);
	}

	mellanox_publish_cqe(softhca_mem_at(base->ring, cq->slot * sizeof(cqe)), &cqe, sizeof(cqe));
	cq->slot = (cq->slot + 1) & base->ib.cqe;
	return true;
}

/* The provider copies what is pending to just before this slot of the new ring. */
bool tavor_switch_cq(struct softhca_cq *cq, struct softhca_mem *ring, u32 cqe)
{
	to_tavor_cq(cq)->slot &= cqe;
	return false;
}
