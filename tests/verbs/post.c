// SPDX-License-Identifier: GPL-2.0
/* Building and posting work requests, through either of the library's two interfaces. */
#include "fixture.h"

#include <infiniband/mlx5dv.h>

bool is_atomic(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

bool is_send(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND || opcode == IBV_WR_SEND_WITH_IMM ||
	       opcode == IBV_WR_SEND_WITH_INV;
}

bool has_immediate(enum ibv_wr_opcode opcode)
{
	return opcode == IBV_WR_SEND_WITH_IMM || opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
}

bool takes_receive(enum ibv_wr_opcode opcode)
{
	return is_send(opcode) || has_immediate(opcode);
}

enum ibv_wc_opcode completion_opcode(enum ibv_wr_opcode opcode)
{
	static const enum ibv_wc_opcode opcodes[] = {
		[IBV_WR_RDMA_WRITE] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_WRITE_WITH_IMM] = IBV_WC_RDMA_WRITE,
		[IBV_WR_RDMA_READ] = IBV_WC_RDMA_READ,
		[IBV_WR_ATOMIC_CMP_AND_SWP] = IBV_WC_COMP_SWAP,
		[IBV_WR_ATOMIC_FETCH_AND_ADD] = IBV_WC_FETCH_ADD,
		[IBV_WR_LOCAL_INV] = IBV_WC_LOCAL_INV,
		[IBV_WR_BIND_MW] = IBV_WC_BIND_MW,
	};

	return is_send(opcode) ? IBV_WC_SEND : opcodes[opcode];
}

uint64_t address_of(const struct end *end, uint32_t offset)
{
	return (uintptr_t)end->buffer + offset;
}

struct ibv_sge sge_at(const struct end *end, uint32_t offset, uint32_t length)
{
	return (struct ibv_sge){ address_of(end, offset), length, end->mr->lkey };
}

void aim(struct request *request, uint64_t address, uint32_t rkey)
{
	struct ibv_send_wr *wr = &request->wr;

	if (is_atomic(wr->opcode)) {
		wr->wr.atomic.remote_addr = address;
		wr->wr.atomic.rkey = rkey;
	} else {
		wr->wr.rdma.remote_addr = address;
		wr->wr.rdma.rkey = rkey;
	}
}

void prepare(struct request *request, const struct end *end, enum ibv_wr_opcode opcode,
	     uint32_t offset, uint32_t length)
{
	const struct end *peer = end->peer;
	struct ibv_send_wr *wr = &request->wr;

	request->sge[0] = sge_at(end, offset, length);
	*wr = (struct ibv_send_wr) {
		.wr_id = offset,
		.sg_list = request->sge,
		.num_sge = !!length,
		.opcode = opcode,
		.send_flags = IBV_SEND_SIGNALED,
		.imm_data = htobe32(IMMEDIATE),
	};
	if (end->shape.type == IBV_QPT_UD) {
		wr->wr.ud.ah = end->ah;
		wr->wr.ud.remote_qpn = end->attr.dest_qp_num;
		wr->wr.ud.remote_qkey = QKEY;
		return;
	}
	aim(request, address_of(peer, offset), peer->mr->rkey);
	if (is_atomic(opcode))
		wr->wr.atomic.compare_add = 1;
	if (end->shape.type == IBV_QPT_XRC_SEND && peer->srq)
		OK(ibv_get_srq_num(peer->srq, &wr->qp_type.xrc.remote_srqn));
}

static void build_operation(struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	switch (wr->opcode) {
	case IBV_WR_SEND:
		ibv_wr_send(qp);
		break;
	case IBV_WR_SEND_WITH_IMM:
		ibv_wr_send_imm(qp, wr->imm_data);
		break;
	case IBV_WR_RDMA_WRITE:
		ibv_wr_rdma_write(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_RDMA_WRITE_WITH_IMM:
		ibv_wr_rdma_write_imm(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr, wr->imm_data);
		break;
	case IBV_WR_RDMA_READ:
		ibv_wr_rdma_read(qp, wr->wr.rdma.rkey, wr->wr.rdma.remote_addr);
		break;
	case IBV_WR_ATOMIC_CMP_AND_SWP:
		ibv_wr_atomic_cmp_swp(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
				      wr->wr.atomic.compare_add, wr->wr.atomic.swap);
		break;
	case IBV_WR_ATOMIC_FETCH_AND_ADD:
		ibv_wr_atomic_fetch_add(qp, wr->wr.atomic.rkey, wr->wr.atomic.remote_addr,
					wr->wr.atomic.compare_add);
		break;
	default:
		fail("no builder for opcode %d", wr->opcode);
	}
}

static void build_request(struct end *end, struct ibv_qp_ex *qp, const struct ibv_send_wr *wr)
{
	struct ibv_data_buf pieces[MAX_SGE];

	qp->wr_id = wr->wr_id;
	qp->wr_flags = wr->send_flags & ~IBV_SEND_INLINE;
	build_operation(qp, wr);
	if (qp->qp_base.qp_type == IBV_QPT_UD)
		ibv_wr_set_ud_addr(qp, wr->wr.ud.ah, wr->wr.ud.remote_qpn, wr->wr.ud.remote_qkey);
	if (qp->qp_base.qp_type == IBV_QPT_XRC_SEND)
		ibv_wr_set_xrc_srqn(qp, wr->qp_type.xrc.remote_srqn);
	if (end->shape.type == DC)
		mlx5dv_wr_set_dc_addr(mlx5dv_qp_ex_from_ibv_qp_ex(qp), end->ah,
				      end->peer->qp->qp_num, end->dc_key);

	if (!(wr->send_flags & IBV_SEND_INLINE)) {
		ibv_wr_set_sge_list(qp, wr->num_sge, wr->sg_list);
		return;
	}
	for (int i = 0; i < wr->num_sge; i++)
		pieces[i] = (struct ibv_data_buf){ (void *)wr->sg_list[i].addr,
						   wr->sg_list[i].length };
	ibv_wr_set_inline_data_list(qp, wr->num_sge, pieces);
}

void submit(struct end *end, struct request *requests, unsigned int count)
{
	struct ibv_send_wr *refused;
	struct ibv_qp_ex *qp;

	if (!end->shape.wr_api) {
		for (unsigned int i = 0; i < count; i++)
			requests[i].wr.next = i + 1 < count ? &requests[i + 1].wr : NULL;
		OK(ibv_post_send(end->qp, &requests->wr, &refused));
		return;
	}
	qp = ibv_qp_to_qp_ex(end->qp);
	ibv_wr_start(qp);
	for (unsigned int i = 0; i < count; i++)
		build_request(end, qp, &requests[i].wr);
	OK(ibv_wr_complete(qp));
}

void post(struct end *end, enum ibv_wr_opcode opcode, uint32_t offset, uint32_t length)
{
	struct request request;

	prepare(&request, end, opcode, offset, length);
	submit(end, &request, 1);
}

void submit_receive(struct end *end, struct ibv_recv_wr *wr)
{
	struct ibv_recv_wr *refused;

	if (end->srq)
		OK(ibv_post_srq_recv(end->srq, wr, &refused));
	else
		OK(ibv_post_recv(end->qp, wr, &refused));
}

void receive(struct end *end, uint32_t offset, uint32_t length)
{
	struct ibv_sge sge = sge_at(end, offset, length);
	struct ibv_recv_wr wr = { .wr_id = offset, .sg_list = &sge, .num_sge = !!length };

	submit_receive(end, &wr);
}
