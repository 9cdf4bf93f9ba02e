// SPDX-License-Identifier: GPL-2.0
/* The commands that arrive by write(), or wrapped in the INVOKE_WRITE method. */
#include <linux/nospec.h>

#include "uverbs.h"

struct command {
	struct ib_verb verb;
	u16 in_size, out_size;
	/* A plain command may be its extended twin's prefix, behind the reply's address. */
	u16 skip;
	/* Extended commands have grown; these are their first sizes. */
	u16 min_in, min_out;
};

#define SIZE(name)		sizeof(struct ib_uverbs_##name)
#define UP_TO(name, member)	offsetofend(struct ib_uverbs_##name, member)
#define SILENT(name)		.in_size = SIZE(name)
#define ANSWERED(name)		.in_size = SIZE(name), .out_size = SIZE(name##_resp)
#define SHIFTED(name)		.skip = sizeof(u64), ANSWERED(name)
#define CMD(name)		IB_USER_VERBS_CMD_##name
#define EX_CMD(name)		IB_USER_VERBS_EX_CMD_##name

static const struct command plain_commands[] = {
	[CMD(GET_CONTEXT)] = { { "get_context", ib_uverbs_get_context_and_channel },
			       ANSWERED(get_context) },
	[CMD(QUERY_DEVICE)] = { IB_VERB(query_device), SHIFTED(query_device) },
	[CMD(QUERY_PORT)] = { IB_VERB(query_port), ANSWERED(query_port) },
	[CMD(CREATE_COMP_CHANNEL)] = { IB_VERB(create_comp_channel),
				       ANSWERED(create_comp_channel) },

	[CMD(ALLOC_PD)] = { IB_VERB(alloc_pd), ANSWERED(alloc_pd) },
	[CMD(DEALLOC_PD)] = { IB_DESTROY(dealloc_pd, pd), SILENT(dealloc_pd) },
	[CMD(CREATE_AH)] = { IB_VERB_IF(create_ah, create_user_ah), ANSWERED(create_ah) },
	[CMD(DESTROY_AH)] = { IB_DESTROY(destroy_ah, ah), SILENT(destroy_ah) },
	[CMD(REG_MR)] = { IB_VERB_IF(reg_mr, reg_user_mr), ANSWERED(reg_mr) },
	[CMD(REREG_MR)] = { IB_VERB_IF(rereg_mr, rereg_user_mr), ANSWERED(rereg_mr) },
	[CMD(DEREG_MR)] = { IB_DESTROY(dereg_mr, mr), SILENT(dereg_mr) },
	[CMD(ALLOC_MW)] = { IB_VERB_IF(alloc_mw, alloc_mw), ANSWERED(alloc_mw) },
	[CMD(DEALLOC_MW)] = { IB_DESTROY(dealloc_mw, mw), SILENT(dealloc_mw) },
	[CMD(OPEN_XRCD)] = { IB_VERB_IF(open_xrcd, alloc_xrcd), ANSWERED(open_xrcd) },
	[CMD(CLOSE_XRCD)] = { IB_DESTROY(close_xrcd, xrcd), SILENT(close_xrcd) },

	[CMD(CREATE_CQ)] = { IB_VERB(create_cq), SHIFTED(create_cq) },
	[CMD(RESIZE_CQ)] = { IB_VERB_IF(resize_cq, resize_cq), ANSWERED(resize_cq) },
	[CMD(REQ_NOTIFY_CQ)] = { IB_VERB(req_notify_cq), SILENT(req_notify_cq) },
	[CMD(DESTROY_CQ)] = { IB_DESTROY(destroy_cq, cq), SHIFTED(destroy_cq) },

	[CMD(CREATE_SRQ)] = { { "create_srq", ib_uverbs_create_basic_srq,
				IB_OP(create_srq) }, ANSWERED(create_srq) },
	[CMD(CREATE_XSRQ)] = { IB_VERB_IF(create_srq, create_srq), SIZE(create_xsrq),
			       SIZE(create_srq_resp) },
	[CMD(MODIFY_SRQ)] = { IB_VERB(modify_srq), SILENT(modify_srq) },
	[CMD(QUERY_SRQ)] = { IB_VERB(query_srq), ANSWERED(query_srq) },
	[CMD(DESTROY_SRQ)] = { IB_DESTROY(destroy_srq, srq), SHIFTED(destroy_srq) },

	[CMD(CREATE_QP)] = { IB_VERB(create_qp), SHIFTED(create_qp) },
	[CMD(OPEN_QP)] = { IB_VERB(open_qp), SIZE(open_qp), SIZE(create_qp_resp) },
	[CMD(MODIFY_QP)] = { IB_VERB(modify_qp), SILENT(modify_qp) },
	[CMD(QUERY_QP)] = { IB_VERB(query_qp), ANSWERED(query_qp) },
	[CMD(POST_SEND)] = { IB_VERB(post_send), ANSWERED(post_send) },
	[CMD(ATTACH_MCAST)] = { IB_VERB(attach_mcast), SILENT(attach_mcast) },
	[CMD(DETACH_MCAST)] = { IB_VERB(detach_mcast), SILENT(detach_mcast) },
	[CMD(DESTROY_QP)] = { IB_DESTROY(destroy_qp, qp), SHIFTED(destroy_qp) },
};

static const struct command extended_commands[] = {
	[EX_CMD(QUERY_DEVICE)] = { IB_VERB(query_device), ANSWERED(ex_query_device),
				   .min_in = SIZE(ex_query_device),
				   .min_out = UP_TO(ex_query_device_resp, response_length) },
	[EX_CMD(CREATE_CQ)] = { IB_VERB(create_cq), ANSWERED(ex_create_cq),
				.min_in = UP_TO(ex_create_cq, comp_mask),
				.min_out = SIZE(ex_create_cq_resp) },
	[EX_CMD(CREATE_QP)] = { IB_VERB(create_qp), ANSWERED(ex_create_qp),
				.min_in = UP_TO(ex_create_qp, comp_mask),
				.min_out = SIZE(ex_create_qp_resp) },
	[EX_CMD(MODIFY_QP)] = { IB_VERB(modify_qp), ANSWERED(ex_modify_qp),
				.min_in = SIZE(modify_qp) },
};

static_assert(SIZE(ex_modify_qp) <= sizeof_field(struct ib_call, request));
static_assert(SIZE(ex_query_device_resp) <= sizeof_field(struct ib_call, reply));

static const struct command *find(struct ib_call *call, u32 number)
{
	bool extended = number & IB_USER_VERBS_CMD_FLAG_EXTENDED;
	const struct command *table = extended ? extended_commands : plain_commands;
	size_t count = extended ? ARRAY_SIZE(extended_commands) : ARRAY_SIZE(plain_commands);
	size_t index = number & ~IB_USER_VERBS_CMD_FLAG_EXTENDED;

	if (index < count) {
		const struct command *command = &table[array_index_nospec(index, count)];

		if (command->verb.run) {
			call->witness.call = command->verb.name;
			return command;
		}
	}
	return ERR_PTR(ib_call_refuse(call, -EOPNOTSUPP, "this core has no command %#x", number));
}

/* The call's udata say where the core's and the driver's parts are. */
static int execute(struct ib_call *call, const struct command *command)
{
	const struct ib_udata *core = &call->bundle.ucore;
	size_t min_in = command->min_in ?: command->in_size;
	size_t min_out = command->min_in ? command->min_out : command->out_size;
	int err;

	/* libibverbs opens every device with an empty request, to see whether ENOSPC comes back. */
	if (!core->inlen)
		return -ENOSPC;
	if (core->inlen < min_in || core->outlen < min_out)
		return ib_call_refuse(call, -ENOSPC,
				      "request and reply have %zu and %zu bytes of the %zu and %zu needed",
				      core->inlen, core->outlen, min_in, min_out);
	err = copy_struct_from_user(call->request, command->in_size, core->inbuf, core->inlen);
	if (err == -E2BIG)
		return ib_call_refuse(call, -EOPNOTSUPP, "fields are set past the %u bytes known",
				      command->in_size);
	/* A reply that cannot be written must fail before anything changes. */
	if (err || clear_user(core->outbuf, core->outlen))
		return -EFAULT;

	call->in = (char *)call->request + command->skip;
	call->out_room = min_t(size_t, core->outlen, command->out_size);
	err = ib_call_run(call, &command->verb);
	if (!err && copy_to_user(core->outbuf, call->reply, call->out_room))
		return -EFAULT;
	return err;
}

int ib_command_invoke(struct ib_call *call, u32 number)
{
	const struct command *command = find(call, number);

	return PTR_ERR_OR_ZERO(command) ?: execute(call, command);
}

/* The driver's part follows the core's, in the request and in the reply. */
static void split(struct ib_call *call, const char __user *in, size_t core_in, size_t all_in,
		  u64 reply, size_t core_out, size_t all_out)
{
	char __user *out = u64_to_user_ptr(reply);

	core_in = min(core_in, all_in);
	core_out = min(core_out, all_out);
	call->bundle.ucore = (struct ib_udata){ in, out, core_in, core_out };
	call->bundle.driver_udata = (struct ib_udata){ in + core_in, out + core_out,
						       all_in - core_in, all_out - core_out };
}

static int refuse_length(struct ib_call *call, size_t size)
{
	return ib_call_refuse(call, -EINVAL, "the header does not match the %zu bytes written",
			      size);
}

int ib_command_write(struct ib_call *call, const char __user *buffer, size_t size)
{
	const char __user *body = buffer + sizeof(struct ib_uverbs_cmd_hdr);
	struct ib_uverbs_ex_cmd_hdr ex = {};
	const struct command *command;
	struct ib_uverbs_cmd_hdr header;
	size_t in;

	if (size < sizeof(header))
		return refuse_length(call, size);
	if (copy_from_user(&header, buffer, sizeof(header)))
		return -EFAULT;
	command = find(call, header.command);
	if (IS_ERR(command))
		return PTR_ERR(command);
	in = size - sizeof(header);

	/* A plain command counts 4-byte words, and starts with the address of any reply. */
	if (!(header.command & IB_USER_VERBS_CMD_FLAG_EXTENDED)) {
		if (header.in_words * 4 != size)
			return refuse_length(call, size);
		if (command->out_size && in >= sizeof(ex.response) &&
		    copy_from_user(&ex.response, body, sizeof(ex.response)))
			return -EFAULT;
		split(call, body, command->in_size, in, ex.response, command->out_size,
		      command->out_size ? header.out_words * 4 : 0);
		return execute(call, command);
	}

	if (in >= sizeof(ex) && copy_from_user(&ex, body, sizeof(ex)))
		return -EFAULT;
	if (in != sizeof(ex) + (header.in_words + ex.provider_in_words) * 8 || ex.cmd_hdr_reserved)
		return refuse_length(call, size);
	split(call, body + sizeof(ex), header.in_words * 8, in - sizeof(ex), ex.response,
	      header.out_words * 8, (header.out_words + ex.provider_out_words) * 8);
	return execute(call, command);
}
