// SPDX-License-Identifier: GPL-2.0
/* The commands that arrive by write(), or wrapped in the INVOKE_WRITE method. */
#include <linux/nospec.h>

#include "uverbs.h"

struct command {
	struct ib_verb verb;
	u16 in_size, out_size;
	/* A plain command may be its extended twin's prefix, behind the reply's address. */
	u16 skip;
	bool has_udata;		/* what follows a plain command is the driver's */
	/* Its handler reads only the request proper, and leaves the reply clear. */
	bool on_data_path;
};

#define SIZE(name)		sizeof(struct ib_uverbs_##name)
#define SILENT(name)		.in_size = SIZE(name)
#define ANSWERED(name)		.in_size = SIZE(name), .out_size = SIZE(name##_resp)
#define SHIFTED(name)		.skip = sizeof(u64), ANSWERED(name)
#define UDATA			.has_udata = true
#define EX_VERB(verb)		{ #verb, ib_uverbs_ex_##verb }
#define CMD(name)		IB_USER_VERBS_CMD_##name
#define EX_CMD(name)		IB_USER_VERBS_EX_CMD_##name

static const struct command plain_commands[] = {
	[CMD(GET_CONTEXT)] = { { "get_context", ib_uverbs_get_context_and_channel,
				 .makes_context = true }, ANSWERED(get_context), UDATA },
	[CMD(QUERY_DEVICE)] = { IB_VERB(query_device), SHIFTED(query_device) },
	[CMD(QUERY_PORT)] = { IB_VERB(query_port), ANSWERED(query_port) },
	[CMD(CREATE_COMP_CHANNEL)] = { IB_VERB(create_comp_channel),
				       ANSWERED(create_comp_channel) },

	[CMD(ALLOC_PD)] = { IB_VERB(alloc_pd), ANSWERED(alloc_pd), UDATA },
	[CMD(DEALLOC_PD)] = { IB_DESTROY(dealloc_pd, pd), SILENT(dealloc_pd) },
	[CMD(CREATE_AH)] = { IB_VERB_IF(create_ah, create_user_ah), ANSWERED(create_ah), UDATA },
	[CMD(DESTROY_AH)] = { IB_DESTROY(destroy_ah, ah), SILENT(destroy_ah) },
	[CMD(REG_MR)] = { IB_VERB_IF(reg_mr, reg_user_mr), ANSWERED(reg_mr), UDATA },
	[CMD(REREG_MR)] = { IB_VERB_IF(rereg_mr, rereg_user_mr), ANSWERED(rereg_mr), UDATA },
	[CMD(DEREG_MR)] = { IB_DESTROY(dereg_mr, mr), SILENT(dereg_mr) },
	[CMD(ALLOC_MW)] = { IB_VERB_IF(alloc_mw, alloc_mw), ANSWERED(alloc_mw), UDATA },
	[CMD(DEALLOC_MW)] = { IB_DESTROY(dealloc_mw, mw), SILENT(dealloc_mw) },
	[CMD(OPEN_XRCD)] = { IB_VERB_IF(open_xrcd, alloc_xrcd), ANSWERED(open_xrcd), UDATA },
	[CMD(CLOSE_XRCD)] = { IB_DESTROY(close_xrcd, xrcd), SILENT(close_xrcd) },

	[CMD(CREATE_CQ)] = { IB_VERB(create_cq), SHIFTED(create_cq), UDATA },
	[CMD(RESIZE_CQ)] = { IB_VERB_IF(resize_cq, resize_user_cq), ANSWERED(resize_cq), UDATA },
	[CMD(REQ_NOTIFY_CQ)] = { IB_VERB(req_notify_cq), SILENT(req_notify_cq),
				 .on_data_path = true },
	[CMD(DESTROY_CQ)] = { IB_DESTROY(destroy_cq, cq), SHIFTED(destroy_cq) },

	[CMD(CREATE_SRQ)] = { { "create_srq", ib_uverbs_create_basic_srq,
				IB_OP(create_srq) }, ANSWERED(create_srq), UDATA },
	[CMD(CREATE_XSRQ)] = { IB_VERB_IF(create_srq, create_srq), SIZE(create_xsrq),
			       SIZE(create_srq_resp), UDATA },
	[CMD(MODIFY_SRQ)] = { IB_VERB_IF(modify_srq, modify_srq), SILENT(modify_srq), UDATA },
	[CMD(QUERY_SRQ)] = { IB_VERB_IF(query_srq, query_srq), ANSWERED(query_srq) },
	[CMD(DESTROY_SRQ)] = { IB_DESTROY(destroy_srq, srq), SHIFTED(destroy_srq) },

	[CMD(CREATE_QP)] = { IB_VERB(create_qp), SHIFTED(create_qp), UDATA },
	[CMD(OPEN_QP)] = { IB_VERB(open_qp), SIZE(open_qp), SIZE(create_qp_resp), UDATA },
	[CMD(MODIFY_QP)] = { IB_VERB(modify_qp), SILENT(modify_qp) },
	[CMD(QUERY_QP)] = { IB_VERB(query_qp), ANSWERED(query_qp) },
	[CMD(POST_SEND)] = { IB_VERB(post_send), ANSWERED(post_send), .on_data_path = true },
	[CMD(ATTACH_MCAST)] = { IB_VERB_IF(attach_mcast, attach_mcast), SILENT(attach_mcast) },
	[CMD(DETACH_MCAST)] = { IB_VERB_IF(detach_mcast, detach_mcast), SILENT(detach_mcast) },
	[CMD(DESTROY_QP)] = { IB_DESTROY(destroy_qp, qp), SHIFTED(destroy_qp) },
};

/* These have grown, and Linux takes any part of their request and reply. */
static const struct command extended_commands[] = {
	[EX_CMD(QUERY_DEVICE)] = { IB_VERB(query_device), ANSWERED(ex_query_device) },
	[EX_CMD(CREATE_CQ)] = { EX_VERB(create_cq), ANSWERED(ex_create_cq) },
	[EX_CMD(CREATE_QP)] = { EX_VERB(create_qp), ANSWERED(ex_create_qp) },
	[EX_CMD(MODIFY_QP)] = { EX_VERB(modify_qp), ANSWERED(ex_modify_qp) },
	[EX_CMD(MODIFY_CQ)] = { IB_VERB_IF(modify_cq, modify_cq), SILENT(ex_modify_cq) },
};

static_assert(SIZE(ex_modify_qp) <= sizeof_field(struct ib_call, request));
static_assert(SIZE(ex_query_device_resp) <= sizeof_field(struct ib_call, reply));

static __always_inline const struct command *look_up(const struct ib_device *device, u32 number)
{
	u32 index = number & IB_USER_VERBS_CMD_COMMAND_MASK;

	if (number & IB_USER_VERBS_CMD_FLAG_EXTENDED) {
		if (index >= ARRAY_SIZE(extended_commands))
			return NULL;
		return &extended_commands[array_index_nospec(index, ARRAY_SIZE(extended_commands))];
	}
	if (index >= ARRAY_SIZE(plain_commands) || !(device->uverbs_cmd_mask & BIT_ULL(index)))
		return NULL;
	return &plain_commands[array_index_nospec(index, ARRAY_SIZE(plain_commands))];
}

static __always_inline const struct command *choose(struct ib_call *call, u32 number)
{
	const struct command *command = look_up(call->device, number);
	int err;

	if (number & ~(IB_USER_VERBS_CMD_FLAG_EXTENDED | IB_USER_VERBS_CMD_COMMAND_MASK))
		err = ib_call_refuse(call, -EINVAL, "command %#x has an unknown flag", number);
	else if (!command || !command->verb.run)
		err = ib_call_refuse(call, -EOPNOTSUPP, "the device has no command %#x", number);
	else
		err = ib_call_choose(call, &command->verb);
	return err ? ERR_PTR(err) : command;
}

static __always_inline int check_sizes(struct ib_call *call, const struct command *command,
				       size_t in, size_t out)
{
	if (in >= command->in_size && out >= command->out_size)
		return 0;
	return ib_call_refuse(call, -ENOSPC,
			      "request and reply have %zu and %zu bytes of the %u and %u needed",
			      in, out, command->in_size, command->out_size);
}

static int run_and_reply(struct ib_call *call, const struct command *command)
{
	const struct ib_udata *core = &call->bundle.ucore;
	int err;

	call->out_room = min_t(size_t, core->outlen, command->out_size);
	memset(call->reply, 0, call->out_room);
	err = ib_call_run(call);
	if (err)
		return err;
	if (copy_to_user(core->outbuf, call->reply, call->out_room))
		return -EFAULT;
	return command->verb.makes_context ? ib_context_create(call) : 0;
}

/* call->request holds the start of the core's part, which the call's udata describe. */
static __always_inline int execute(struct ib_call *call, const struct command *command)
{
	const struct ib_udata *core = &call->bundle.ucore;
	size_t known = min_t(size_t, core->inlen, command->in_size);

	if (!command->on_data_path)
		memset((char *)call->request + known, 0, sizeof(call->request) - known);
	if (core->inlen > known && check_zeroed_user(core->inbuf + known, core->inlen - known) != 1)
		return ib_call_refuse(call, -EOPNOTSUPP, "fields are set past the %zu bytes known",
				      known);
	/* A reply that cannot be written must fail before anything changes. */
	if (clear_user(core->outbuf, core->outlen))
		return -EFAULT;

	call->in = (char *)call->request + command->skip;
	if (command->on_data_path)
		return ib_call_run(call);
	return run_and_reply(call, command);
}

static int fetch_and_execute(struct ib_call *call, const struct command *command)
{
	const struct ib_udata *core = &call->bundle.ucore;

	if (copy_from_user(call->request, core->inbuf, min(core->inlen, sizeof(call->request))))
		return -EFAULT;
	return execute(call, command);
}

int ib_command_invoke(struct ib_call *call, u32 number)
{
	const struct ib_udata *core = &call->bundle.ucore;
	const struct command *command = choose(call, number);
	int err;

	if (IS_ERR(command))
		return PTR_ERR(command);
	if (number & IB_USER_VERBS_CMD_FLAG_EXTENDED)
		return fetch_and_execute(call, command);
	/* libibverbs opens every device with an empty request, to see whether ENOSPC comes back. */
	if (!core->inlen)
		return -ENOSPC;
	err = check_sizes(call, command, core->inlen, core->outlen);
	if (err)
		return err;
	return fetch_and_execute(call, command);
}

/* The driver's part follows the core's, in the request and in the reply. */
static void split(struct ib_call *call, const char __user *in, size_t core_in, size_t all_in,
		  u64 reply, size_t core_out, size_t all_out)
{
	char __user *out = u64_to_user_ptr(reply);

	call->bundle.ucore = (struct ib_udata){ in, out, core_in, core_out };
	call->bundle.driver_udata = (struct ib_udata){ in + core_in, out + core_out,
						       all_in - core_in, all_out - core_out };
}

static int refuse_length(struct ib_call *call)
{
	return ib_call_refuse(call, -EINVAL, "the header does not match the bytes written");
}

/* A plain command counts 4-byte words, and starts with the address of any reply. */
static int write_plain(struct ib_call *call, const struct command *command,
		       const struct ib_uverbs_cmd_hdr *header, const char __user *body, size_t in)
{
	size_t out = command->out_size ? header->out_words * 4 : 0;
	int err;

	if (header->in_words * 4 != sizeof(*header) + in)
		return refuse_length(call);
	err = check_sizes(call, command, in, out);
	if (err)
		return err;
	split(call, body, command->has_udata ? command->in_size : in, in,
	      out ? call->request[0] : 0, command->has_udata ? command->out_size : out, out);
	return execute(call, command);
}

/* An extended command counts 8-byte words, and has a second header. */
static int write_extended(struct ib_call *call, const struct command *command,
			  const struct ib_uverbs_cmd_hdr *header, const char __user *body,
			  size_t in)
{
	struct ib_uverbs_ex_cmd_hdr ex;
	size_t out;

	if (in < sizeof(ex))
		return refuse_length(call);
	memcpy(&ex, call->request, sizeof(ex));
	in -= sizeof(ex);
	out = (header->out_words + ex.provider_out_words) * 8;
	if (in != (header->in_words + ex.provider_in_words) * 8)
		return refuse_length(call);
	if (ex.cmd_hdr_reserved || !ex.response != !out)
		return ib_call_refuse(call, -EINVAL,
				      "a reserved field is set, or the reply lacks its address or size");
	split(call, body + sizeof(ex), header->in_words * 8, in, ex.response,
	      header->out_words * 8, out);
	return fetch_and_execute(call, command);
}

int ib_command_write(struct ib_call *call, const char __user *buffer, size_t size)
{
	const struct ib_uverbs_cmd_hdr *header = &call->header;
	const struct command *command;

	if (size < sizeof(*header))
		return refuse_length(call);
	/* One copy serves a plain command. Its bound is evident, so it does without hardening. */
	if (_copy_from_user(&call->message, buffer, min(size, sizeof(call->message))))
		return -EFAULT;
	command = choose(call, header->command);
	if (IS_ERR(command))
		return PTR_ERR(command);

	buffer += sizeof(*header);
	size -= sizeof(*header);
	if (header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED)
		return write_extended(call, command, header, buffer, size);
	return write_plain(call, command, header, buffer, size);
}
