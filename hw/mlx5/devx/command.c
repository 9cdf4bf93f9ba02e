// SPDX-License-Identifier: GPL-2.0
/* The firmware's commands as a table, their mailboxes, and the objects that they name. */
#include "devx.h"

enum method { OTHER, CREATE, MODIFY, QUERY };
enum subject { NONE, QP, DCT, CQ, RMP };

struct row {
	u16 opcode;
	const char *name;
	cx5_command_handler *run;
	u16 in_size, out_size;
	enum method method;
	enum subject subject;
};

#define ROW(op, layout, ...) \
	{ MLX5_CMD_OP_##op, "devx " #op, .in_size = MLX5_ST_SZ_BYTES(layout##_in), \
	  .out_size = MLX5_ST_SZ_BYTES(layout##_out), __VA_ARGS__ }
#define GENERAL(op, layout, handler)	ROW(op, layout, .run = handler, .method = OTHER)
#define MAKES(op, layout, handler)	ROW(op, layout, .run = handler, .method = CREATE)
#define CHANGES(op, layout, handler, what) \
	ROW(op, layout, .run = handler, .method = MODIFY, .subject = what)
#define READS(op, layout, handler, what) \
	ROW(op, layout, .run = handler, .method = QUERY, .subject = what)

static const struct row rows[] = {
	GENERAL(QUERY_HCA_CAP, query_hca_cap, cx5_query_hca_cap),
	GENERAL(QUERY_HCA_VPORT_CONTEXT, query_hca_vport_context, cx5_query_vport),
	GENERAL(QUERY_ROCE_ADDRESS, query_roce_address, cx5_query_roce_address),
	/* A context of zeros says that there is no bond. */
	GENERAL(QUERY_LAG, query_lag, cx5_nop),
	GENERAL(NOP, nop, cx5_nop),

	MAKES(CREATE_MKEY, create_mkey, cx5_create_mkey),
	MAKES(CREATE_CQ, create_cq, cx5_create_cq),
	CHANGES(MODIFY_CQ, modify_cq, cx5_modify_cq, CQ),
	READS(QUERY_CQ, query_cq, cx5_query_cq, CQ),
	MAKES(CREATE_RMP, create_rmp, cx5_create_rmp),
	CHANGES(MODIFY_RMP, modify_rmp, cx5_modify_rmp, RMP),
	READS(QUERY_RMP, query_rmp, cx5_query_rmp, RMP),
	MAKES(CREATE_DCT, create_dct, cx5_create_dct),
	READS(QUERY_DCT, query_dct, cx5_query_dct, DCT),

	MAKES(CREATE_QP, create_qp, cx5_create_qp),
	CHANGES(RST2INIT_QP, rst2init_qp, cx5_move_qp, QP),
	CHANGES(INIT2INIT_QP, init2init_qp, cx5_move_qp, QP),
	CHANGES(INIT2RTR_QP, init2rtr_qp, cx5_move_qp, QP),
	CHANGES(RTR2RTS_QP, rtr2rts_qp, cx5_move_qp, QP),
	CHANGES(RTS2RTS_QP, rts2rts_qp, cx5_move_qp, QP),
	CHANGES(SQERR2RTS_QP, sqerr2rts_qp, cx5_move_qp, QP),
	CHANGES(2ERR_QP, qp_2err, cx5_move_qp, QP),
	CHANGES(2RST_QP, qp_2rst, cx5_move_qp, QP),
	READS(QUERY_QP, query_qp, cx5_query_qp_context, QP),
};

/* Objects by number */

static void *no_such(struct cx5_command *command, const char *what, u32 number)
{
	return ERR_PTR(cx5_fail(command, -ENOENT, "the context has no %s %#x", what, number));
}

/* A handle may have passed to another object since it was noted, so each checks the number. */
struct ib_pd *cx5_find_pd(struct cx5_command *command, u32 pdn)
{
	void *entry = xa_load(&cx5_context_of(command->call)->pd_handles, pdn);
	struct ib_pd *pd = NULL;

	if (entry)
		pd = ib_call_get(command->call, &ib_pd_kind, xa_to_value(entry));
	if (IS_ERR_OR_NULL(pd) || to_softhca_pd(pd)->number != pdn)
		return no_such(command, "PD", pdn);
	return pd;
}

struct ib_cq *cx5_find_cq(struct cx5_command *command, u32 cqn)
{
	struct softhca_context *context = &cx5_context_of(command->call)->base;
	struct softhca_cq *found = softhca_context_get_cq(context, cqn);
	struct ib_cq *cq = NULL;

	if (found) {
		cq = ib_call_get(command->call, &ib_cq_kind, ib_cq_handle(&found->ib));
		softhca_put(found);
	}
	if (IS_ERR_OR_NULL(cq) || to_softhca_cq(cq)->number != cqn)
		return no_such(command, "CQ", cqn);
	return cq;
}

struct ib_srq *cx5_find_rmp(struct cx5_command *command, u32 rmpn)
{
	struct softhca_context *context = &cx5_context_of(command->call)->base;
	struct softhca_srq *found = softhca_context_get_srq(context, rmpn);
	struct ib_srq *srq = NULL;

	if (found) {
		srq = ib_call_get(command->call, &ib_srq_kind, ib_srq_handle(&found->ib));
		softhca_put(found);
	}
	if (IS_ERR_OR_NULL(srq) || to_softhca_srq(srq)->number != rmpn ||
	    srq->srq_type != IB_SRQT_BASIC)
		return no_such(command, "RMP or plain SRQ", rmpn);
	return srq;
}

struct softhca_mem *cx5_find_umem(struct cx5_command *command, u32 id)
{
	struct softhca_mem *mem = ib_call_get(command->call, &cx5_umem_kind, CX5_HANDLE_OF_ID(id));

	return IS_ERR(mem) ? no_such(command, "UMEM", id) : mem;
}

int cx5_check_uar(struct cx5_command *command, u32 page_id)
{
	if (cx5_context_of(command->call)->dynamic_uar &&
	    IS_ERR(ib_call_get(command->call, &cx5_uar_kind, CX5_HANDLE_OF_ID(page_id))))
		return PTR_ERR(no_such(command, "UAR", page_id));
	return 0;
}

int cx5_check_port(struct cx5_command *command, u32 port)
{
	if (rdma_is_port_valid(&command->dev->ib, port))
		return 0;
	return cx5_fail(command, -EINVAL, "the card has no port %u", port);
}

/* Mailboxes */

int cx5_check_devx(struct ib_call *call, const char *verb)
{
	if (cx5_context_of(call)->devx)
		return 0;
	return cx5_refuse(call, -EINVAL, verb, "the context was opened without DEVX");
}

/* The number by which commands of this @subject name the handle's object, or -1. */
static int number_of(const struct ib_handle *handle, enum subject subject)
{
	struct ib_srq *srq = handle->uobject.object;
	struct ib_cq *cq = handle->uobject.object;
	struct ib_qp *qp = handle->uobject.object;

	if (handle->kind == &ib_cq_kind && subject == CQ)
		return to_softhca_cq(cq)->number;
	if (handle->kind == &ib_srq_kind && subject == RMP && srq->srq_type == IB_SRQT_BASIC)
		return to_softhca_srq(srq)->number;
	/* An XRC target is no context's own. */
	if (handle->kind == &ib_qp_kind && qp->qp_type != IB_QPT_XRC_TGT &&
	    subject == (to_softhca_qp(qp)->type == SOFTHCA_QPT_DCT ? DCT : QP))
		return qp->qp_num;
	return -1;
}

/* 0 for an error that is the kernel's own, and no answer of the firmware's. */
static u8 status_of(int err)
{
	switch (err) {
	case -EINVAL:
	case -ENETUNREACH:
		return MLX5_CMD_STAT_BAD_PARAM_ERR;
	case -EOPNOTSUPP:
		return MLX5_CMD_STAT_BAD_OP_ERR;
	case -ENOENT:
		return MLX5_CMD_STAT_BAD_RES_ERR;
	case -ENOMEM:
		return MLX5_CMD_STAT_LIM_ERR;
	case -EBUSY:
		return MLX5_CMD_STAT_RES_BUSY;
	case -EBADFD:
		return MLX5_CMD_STAT_BAD_QP_STATE_ERR;
	case -EMSGSIZE:
		return MLX5_CMD_STAT_BAD_INP_LEN_ERR;
	case -EIO:
		return MLX5_CMD_STAT_INT_ERR;
	default:
		return 0;
	}
}

/* The real syndromes are not public. Ours is the opcode over the status, and the log says more. */
static int reply_with_failure(struct ib_call *call, u16 attr, u16 opcode, int err)
{
	u32 out[MLX5_ST_SZ_DW(nop_out)] = {};
	u8 status = status_of(err);

	if (!status)
		return err;
	MLX5_SET(nop_out, out, status, status);
	MLX5_SET(nop_out, out, syndrome, opcode << 8 | status);
	err = ib_call_write_buffer(call, attr, out, sizeof(out));
	return err ? err : -EREMOTEIO;
}

static int run(struct cx5_command *command, const struct row *row, u16 out_attr)
{
	void *out __free(kfree) = kzalloc(row->out_size, GFP_KERNEL_ACCOUNT);
	int err;

	if (!out)
		return -ENOMEM;
	command->out = out;
	if (command->in_size < row->in_size)
		err = cx5_fail(command, -EMSGSIZE, "the command has %zu bytes of the %u needed",
			       command->in_size, row->in_size);
	else
		err = row->run(command);
	if (err)
		return reply_with_failure(command->call, out_attr, row->opcode, err);
	return ib_call_write_buffer(command->call, out_attr, out, row->out_size);
}

/* Every such command has the number in the same place. */
static int run_on_subject(struct cx5_command *command, const struct row *row, u16 out_attr)
{
	u32 number = MLX5_GET(qp_2err_in, command->in, qpn);
	struct ib_handle *handle;

	handle = ib_call_get_handle(command->call, &ib_any_kind,
				    *(const u32 *)ib_call_request(command->call));
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	if (number_of(handle, row->subject) != number)
		return cx5_fail(command, -EINVAL,
				"the command is for number %#x, which is not this %s", number,
				handle->kind->name);
	command->subject = handle->uobject.object;
	guard(mutex)(&handle->lock);
	return run(command, row, out_attr);
}

static const struct row *find_row(u16 opcode)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(rows); i++)
		if (rows[i].opcode == opcode)
			return &rows[i];
	return NULL;
}

static int execute(struct ib_call *call, enum method method, u16 in_attr, u16 out_attr)
{
	static const char *const calls[] = {
		"general_cmd", "obj_create", "obj_modify", "obj_query"
	};
	void *in __free(kvfree) = ib_call_read_buffer(call, in_attr);
	struct cx5_command command = {
		call, cx5_dev_of(call), "devx", in, ib_call_attr_size(call, in_attr)
	};
	const struct row *row;
	u16 opcode;

	if (IS_ERR(in))
		return PTR_ERR(in);
	opcode = MLX5_GET(nop_in, in, opcode);
	/* Linux lets any context ask what the card can do. */
	if (opcode != MLX5_CMD_OP_QUERY_HCA_CAP && cx5_check_devx(call, "devx"))
		return -EINVAL;
	row = find_row(opcode);
	if (!row)
		return reply_with_failure(call, out_attr, opcode,
					  cx5_fail(&command, -EOPNOTSUPP,
						   "firmware command %#x is not modelled", opcode));
	command.name = row->name;
	if (row->method != method)
		return cx5_fail(&command, -EINVAL, "it goes through mlx5dv_devx_%s(), and not %s()",
				calls[row->method], calls[method]);
	if (row->subject)
		return run_on_subject(&command, row, out_attr);
	return run(&command, row, out_attr);
}

#define EXECUTE(call, method, id) \
	execute(call, method, MLX5_IB_ATTR_DEVX_##id##_CMD_IN, MLX5_IB_ATTR_DEVX_##id##_CMD_OUT)

int cx5_devx_other(struct ib_call *call)
{
	return EXECUTE(call, OTHER, OTHER);
}

int cx5_devx_create(struct ib_call *call)
{
	return EXECUTE(call, CREATE, OBJ_CREATE);
}

int cx5_devx_modify(struct ib_call *call)
{
	return EXECUTE(call, MODIFY, OBJ_MODIFY);
}

int cx5_devx_query(struct ib_call *call)
{
	return EXECUTE(call, QUERY, OBJ_QUERY);
}
