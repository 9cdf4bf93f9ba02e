/* SPDX-License-Identifier: GPL-2.0 */
/*
 * DEVX: a process's own commands to the firmware. They make and change the engine's objects, under
 * the core's handles, so there is no second data path and no second set of checks.
 *
 * A command is hostile. It names other objects by number, and each number is looked up among the
 * context's own handles, which then stay held until the call ends.
 */
#ifndef SOFTHCA_MLX5_DEVX_H
#define SOFTHCA_MLX5_DEVX_H

#include "../methods.h"

struct cx5_command {
	struct ib_call *call;
	struct softhca_dev *dev;
	const char *name;
	/* A copy, with at least the size that the command's row gives. */
	void *in;
	size_t in_size;
	void *out;		/* likewise, and zeroed */
	void *subject;		/* of a modify or a query: its struct ib_qp, ib_cq or ib_srq */
};

/* A handler's errno becomes the firmware's status; -EBADFD is for a QP in the wrong state. */
typedef int cx5_command_handler(struct cx5_command *command);

#define cx5_fail(command, err, ...)					\
({									\
	const struct cx5_command *__command = (command);		\
									\
	ib_refuse(&__command->dev->ib, err, __command->name, __VA_ARGS__); \
})

/* For a field that the kernel's header leaves among the reserved: the words after @field. */
#define CX5_AFTER(type, p, field, words) \
	((u8 *)(p) + offsetofend(struct mlx5_ifc_##type##_bits, field) / 8 + 4 * (words))

/* From this atomic_mode on, a responder takes masked atomics. */
#define CX5_ATOMICS_UP_TO_8B	3

/* command.c. These may give an ERR_PTR(). */
struct ib_pd *cx5_find_pd(struct cx5_command *command, u32 pdn);
struct ib_cq *cx5_find_cq(struct cx5_command *command, u32 cqn);
struct ib_srq *cx5_find_rmp(struct cx5_command *command, u32 rmpn);
struct softhca_mem *cx5_find_umem(struct cx5_command *command, u32 id);
int cx5_check_uar(struct cx5_command *command, u32 page_id);
int cx5_check_port(struct cx5_command *command, u32 port);

/* query.c */
cx5_command_handler cx5_nop, cx5_query_hca_cap, cx5_query_vport, cx5_query_roce_address;

/* queues.c */
cx5_command_handler cx5_create_cq, cx5_modify_cq, cx5_query_cq;
cx5_command_handler cx5_create_rmp, cx5_modify_rmp, cx5_query_rmp;
cx5_command_handler cx5_create_qp, cx5_create_dct;

/* qp_context.c */
cx5_command_handler cx5_move_qp, cx5_query_qp_context, cx5_query_dct;
int cx5_start_dct(struct cx5_command *command, struct softhca_qp *qp, void *dctc);

/* mkey.c */
cx5_command_handler cx5_create_mkey;

/* events.c */
#define CX5_FIRST_EQN	0x10
void cx5_completion_event(struct ib_cq *cq, void *unused);
void cx5_async_event(struct ib_event *event, void *unused);

#endif /* SOFTHCA_MLX5_DEVX_H */
