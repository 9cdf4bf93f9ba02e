// SPDX-License-Identifier: GPL-2.0
/* Queues made by DEVX, with the rings and doorbells in our own hands. */
#include "mlx5.h"

#define BLUEFLAME_BUFFER	256

struct mlx5dv_devx_obj *raw_create(struct raw *raw, struct command command, uint32_t *number)
{
	const struct command sent = command;
	struct mlx5dv_devx_obj *object = OWN(DEVX_OBJECT, try_create(raw->end->context, &command));

	OK(memcmp(command.in, sent.in, sizeof(sent.in)));
	*number = number_made(&command);
	return object;
}

struct raw *raw_open(struct end *end)
{
	struct raw *raw = MADE(calloc(1, sizeof(*raw)));

	need(has_softhca_core(), "softhca-core");
	raw->end = end;
	raw->memory = memset(MADE(aligned_alloc(PAGE, PAGE)), 0, PAGE);
	for (int i = 0; i < RAW_DEPTH; i++)
		raw->memory->cqes[i].op_own = MLX5_CQE_INVALID << 4;
	raw->umem = OWN(UMEM, mlx5dv_devx_umem_reg(end->context, raw->memory, PAGE,
						   IBV_ACCESS_LOCAL_WRITE));
	raw->uar = OWN(UAR, mlx5dv_devx_alloc_uar(end->context, MLX5DV_UAR_ALLOC_TYPE_BF));
	raw->pdn = pd_number(end->pd);
	OK(mlx5dv_devx_query_eqn(end->context, 0, &raw->eqn));
	raw->cq = raw_create(raw, cq_command(RAW_PLACE(raw, cqes, cq_record), raw->eqn), &raw->cqn);
	raw->rmp = raw_create(raw, rmp_command(RAW_PLACE(raw, receives, rmp_record), raw->pdn),
			      &raw->rmpn);
	return raw;
}

struct raw *raw_pair(void)
{
	struct end *a = pair_in_reset(SHAPE()), *b = a->peer;
	struct raw *raw = raw_open(a);

	raw->qp = raw_create(raw, qp_command(RAW_PLACE(raw, sends, qp_record), SERVICE_RC, raw->pdn,
					     raw->cqn, raw->rmpn), &raw->qpn);
	for (uint16_t opcode = RST2INIT; opcode <= RTR2RTS; opcode++) {
		struct command command = move_command(opcode, raw->qpn, &a->attr);

		OK(try_modify(raw->qp, &command));
	}
	b->attr.dest_qp_num = raw->qpn;
	bring_up(b, IBV_QPS_RTS);
	return raw;
}

void raw_post(struct raw *raw, uint8_t opcode, uint8_t modifier, const void *segments, size_t size)
{
	uint8_t wqe[2 * MLX5_SEND_WQE_BB] __attribute__((__aligned__(16))) = {};
	uint8_t *doorbell = (uint8_t *)raw->uar->reg_addr + raw->posted % 2 * BLUEFLAME_BUFFER;
	size_t length = sizeof(struct mlx5_wqe_ctrl_seg) + size;

	mlx5dv_set_ctrl_seg((void *)wqe, raw->posted, opcode, modifier, raw->qpn,
			    MLX5_WQE_CTRL_CQ_UPDATE, length / 16, 0, 0);
	memcpy(wqe + sizeof(struct mlx5_wqe_ctrl_seg), segments, size);
	for (size_t done = 0; done < length; done += MLX5_SEND_WQE_BB)
		memcpy(raw->memory->sends[raw->posted++ % RAW_DEPTH], wqe + done, MLX5_SEND_WQE_BB);
	__atomic_store_n(&raw->memory->qp_record[MLX5_SND_DBR], htobe32(raw->posted),
			 __ATOMIC_SEQ_CST);
	memcpy(doorbell, wqe, roundup(length, MLX5_SEND_WQE_BB));
}

void raw_rdma(struct raw *raw, uint8_t opcode, uint32_t offset, uint32_t length, uint64_t address,
	      uint32_t rkey)
{
	struct {
		struct mlx5_wqe_raddr_seg remote;
		struct mlx5_wqe_data_seg data;
	} wqe = { .remote = { htobe64(address), htobe32(rkey) } };

	mlx5dv_set_data_seg(&wqe.data, length, raw->end->mr->lkey, address_of(raw->end, offset));
	raw_post(raw, opcode, 0, &wqe, sizeof(wqe));
}

void raw_receive(struct raw *raw, uint32_t offset, uint32_t length)
{
	mlx5dv_set_data_seg(&raw->memory->receives[raw->receives++ % RAW_DEPTH].data, length,
			    raw->end->mr->lkey, address_of(raw->end, offset));
	__atomic_store_n(raw->memory->rmp_record, htobe32(raw->receives), __ATOMIC_RELEASE);
}

struct mlx5_cqe64 *raw_await(struct raw *raw, uint8_t opcode)
{
	struct mlx5_cqe64 *cqe = &raw->memory->cqes[raw->polled % RAW_DEPTH];
	struct wait wait = { .what = "a CQE" };
	uint8_t last;

	for (;; keep_waiting(&wait)) {
		last = __atomic_load_n(&cqe->op_own, __ATOMIC_ACQUIRE);
		if (last >> 4 != MLX5_CQE_INVALID && (last & 1) == raw->polled / RAW_DEPTH % 2)
			break;
	}
	if (last >> 4 != opcode)
		fail("a CQE has opcode %#x and syndrome %#x, not opcode %#x", last >> 4,
		     ((struct mlx5_err_cqe *)cqe)->syndrome, opcode);
	raw->memory->cq_record[0] = htobe32(++raw->polled);
	return cqe;
}

void check_refusal(struct ibv_context *context, struct command command, uint8_t status,
		   const char *words)
{
	int log = words ? log_open() : -1;

	if (try_create(context, &command))
		fail("the command was accepted");
	if (errno != EREMOTEIO || command.out[0] != status || !get_bits(command.out, 0x20, 32))
		fail("'%s' with status %#x, and not status %#x with a syndrome", strerror(errno),
		     command.out[0], status);
	if (!words)
		return;
	if (!log_find(log, "refused", (const char *[]){ words, NULL }))
		fail("the log lacks '%s'", words);
	close(log);
}

void run_remote(struct end *a, enum ibv_wr_opcode opcode, uint32_t length, uint64_t address,
		uint32_t rkey, enum ibv_wc_status status)
{
	struct request request;

	prepare(&request, a, opcode, 0, length);
	aim(&request, address, rkey);
	submit(a, &request, 1);
	await_send(a, 0, status);
}
