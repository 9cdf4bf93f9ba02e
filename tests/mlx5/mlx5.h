/* SPDX-License-Identifier: GPL-2.0 */
/* What a ConnectX-5 has beyond the verbs that all cards share. Both ends are such cards. */
#ifndef MLX5_H
#define MLX5_H

#include "verbs/fixture.h"

#include "commands.h"

#define RAW_DEPTH	16

/* raw.c: queues that DEVX has made in @end's context, and that the case drives itself. */
struct raw {
	struct end *end;
	struct raw_memory *memory;
	struct mlx5dv_devx_umem *umem;
	struct mlx5dv_devx_uar *uar;
	struct mlx5dv_devx_obj *cq, *rmp, *qp;
	uint32_t pdn, eqn, cqn, rmpn, qpn;
	uint16_t posted, receives;
	uint32_t polled;
};

struct raw_memory {
	struct mlx5_cqe64 cqes[RAW_DEPTH];
	uint8_t sends[RAW_DEPTH][MLX5_SEND_WQE_BB];
	struct {
		struct mlx5_wqe_srq_next_seg link;
		struct mlx5_wqe_data_seg data;
	} receives[RAW_DEPTH];
	__be32 cq_record[2], qp_record[2], rmp_record[2];
};

#define RAW_PLACE(raw, ring, record) \
	((struct place){ (raw)->umem->umem_id, (raw)->uar->page_id, \
			 offsetof(struct raw_memory, ring), offsetof(struct raw_memory, record), \
			 __builtin_ctz(RAW_DEPTH) })

/* With a CQ and an RMP. */
struct raw *raw_open(struct end *end);
/* The same, and an RC QP in a's context that is connected to b's. */
struct raw *raw_pair(void);
struct mlx5dv_devx_obj *raw_create(struct raw *raw, struct command command, uint32_t *number);
/* Posts a signalled WQE of these segments, and copies it to the doorbell as BlueFlame does. */
void raw_post(struct raw *raw, uint8_t opcode, uint8_t modifier, const void *segments, size_t size);
/* A write or a read, between that offset of the end's buffer and anywhere at the peer. */
void raw_rdma(struct raw *raw, uint8_t opcode, uint32_t offset, uint32_t length, uint64_t address,
	      uint32_t rkey);
void raw_receive(struct raw *raw, uint32_t offset, uint32_t length);
struct mlx5_cqe64 *raw_await(struct raw *raw, uint8_t opcode);
/* The firmware refuses the command with @status, and the log has @words. */
void check_refusal(struct ibv_context *context, struct command command, uint8_t status,
		   const char *words);

#define expect_cqe(...)		AT(raw_await(__VA_ARGS__))
#define expect_refusal(...)	AT(check_refusal(__VA_ARGS__))

/* @a's request from or to the start of its buffer, and anywhere at the peer. */
void run_remote(struct end *a, enum ibv_wr_opcode opcode, uint32_t length, uint64_t address,
		uint32_t rkey, enum ibv_wc_status status);
#define remote(...)		AT(run_remote(__VA_ARGS__))

#endif /* MLX5_H */
