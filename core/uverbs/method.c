// SPDX-License-Identifier: GPL-2.0
/* The ioctl methods. Where a verb has a write() command too, the two share their handler. */
#include "uverbs.h"

#define MAX_ATTRS 32

#define NEEDS(id, kind, ...)	IB_NEEDS(UVERBS_ATTR_##id, kind, __VA_ARGS__)
#define TAKES(id, kind, ...)	IB_TAKES(UVERBS_ATTR_##id, kind, __VA_ARGS__)
#define WHOLE(id, kind, type)	IB_WHOLE(UVERBS_ATTR_##id, kind, type)
#define SUBJECT(id, what)	IB_SUBJECT(UVERBS_ATTR_##id, ib_##what##_kind)
#define BARE(id, kind)		{ UVERBS_ATTR_##id, IB_FIELD_##kind, true }
/* Which of these an object needs depends on its type. */
#define NAMES(id, what, ...) \
	{ UVERBS_ATTR_##id, IB_FIELD_HANDLE, true, IB_PLACE(__VA_ARGS__), \
	  .object = &ib_##what##_kind }
#define GROWN(id, type, last) \
	{ UVERBS_ATTR_##id, IB_FIELD_STRUCT_OUT, false, 0, sizeof(struct type), \
	  offsetofend(struct type, last) }

static const struct ib_field invoke_write[] = {
	WHOLE(WRITE_CMD, CONSTANT, u32),
	{ UVERBS_ATTR_CORE_IN, IB_FIELD_BUFFER, true, .min_size = sizeof(u32) },
	BARE(CORE_OUT, BUFFER),
	BARE(UHW_IN, BUFFER), BARE(UHW_OUT, BUFFER),
	{}
};

/* GET_CONTEXT and QUERY_CONTEXT number theirs alike, and so do the drivers. */
static const struct ib_field context[] = {
	TAKES(GET_CONTEXT_NUM_COMP_VECTORS, OUTPUT, ib_context_reply, num_comp_vectors),
	TAKES(GET_CONTEXT_CORE_SUPPORT, OUTPUT, ib_context_reply, core_support),
	BARE(UHW_IN, BUFFER), BARE(UHW_OUT, BUFFER),
	{}
};

static const struct ib_field async_channel[] = { WHOLE(ASYNC_EVENT_ALLOC_FD_HANDLE, NEW, u32), {} };

static const struct ib_field query_port[] = {
	NEEDS(QUERY_PORT_PORT_NUM, CONSTANT, ib_uverbs_query_port, port_num),
	GROWN(QUERY_PORT_RESP, ib_uverbs_query_port_resp_ex, active_speed_ex),
	{}
};

static const struct ib_field query_gid[] = {
	NEEDS(QUERY_GID_ENTRY_PORT, CONSTANT, ib_gid_request, port),
	NEEDS(QUERY_GID_ENTRY_GID_INDEX, CONSTANT, ib_gid_request, index),
	NEEDS(QUERY_GID_ENTRY_FLAGS, FLAGS, ib_gid_request, flags),
	GROWN(QUERY_GID_ENTRY_RESP_ENTRY, ib_uverbs_gid_entry, netdev_ifindex),
	{}
};

static const struct ib_field query_gid_table[] = {
	NEEDS(QUERY_GID_TABLE_ENTRY_SIZE, CONSTANT, ib_gid_request, entry_size),
	TAKES(QUERY_GID_TABLE_FLAGS, FLAGS, ib_gid_request, flags),
	IB_BUFFER(UVERBS_ATTR_QUERY_GID_TABLE_RESP_ENTRIES, 0),
	WHOLE(QUERY_GID_TABLE_RESP_NUM_ENTRIES, OUTPUT, u64),
	{}
};

static const struct ib_field query_mr[] = {
	SUBJECT(QUERY_MR_HANDLE, mr),
	NEEDS(QUERY_MR_RESP_LKEY, OUTPUT, ib_mr_reply, lkey),
	NEEDS(QUERY_MR_RESP_RKEY, OUTPUT, ib_mr_reply, rkey),
	NEEDS(QUERY_MR_RESP_LENGTH, OUTPUT, ib_mr_reply, length),
	TAKES(QUERY_MR_RESP_IOVA, OUTPUT, ib_mr_reply, iova),
	{}
};

static const struct ib_field reg_dmabuf_mr[] = {
	SUBJECT(REG_DMABUF_MR_PD_HANDLE, pd),
	NEEDS(REG_DMABUF_MR_OFFSET, INTEGER, ib_dmabuf_request, offset),
	NEEDS(REG_DMABUF_MR_LENGTH, INTEGER, ib_dmabuf_request, length),
	NEEDS(REG_DMABUF_MR_IOVA, INTEGER, ib_dmabuf_request, iova),
	NEEDS(REG_DMABUF_MR_FD, INTEGER, ib_dmabuf_request, fd),
	TAKES(REG_DMABUF_MR_ACCESS_FLAGS, FLAGS, ib_dmabuf_request, access),
	NEEDS(REG_DMABUF_MR_HANDLE, NEW, ib_uverbs_reg_mr_resp, mr_handle),
	NEEDS(REG_DMABUF_MR_RESP_LKEY, OUTPUT, ib_uverbs_reg_mr_resp, lkey),
	NEEDS(REG_DMABUF_MR_RESP_RKEY, OUTPUT, ib_uverbs_reg_mr_resp, rkey),
	{}
};

static const struct ib_field advise_mr[] = {
	SUBJECT(ADVISE_MR_PD_HANDLE, pd),
	NEEDS(ADVISE_MR_ADVICE, CONSTANT, ib_advice_request, advice),
	NEEDS(ADVISE_MR_FLAGS, FLAGS, ib_advice_request, flags),
	IB_BUFFER(UVERBS_ATTR_ADVISE_MR_SGE_LIST, sizeof(struct ib_uverbs_sge)),
	{}
};

static const struct ib_field create_cq[] = {
	NEEDS(CREATE_CQ_USER_HANDLE, INTEGER, ib_uverbs_ex_create_cq, user_handle),
	NEEDS(CREATE_CQ_CQE, INTEGER, ib_uverbs_ex_create_cq, cqe),
	NEEDS(CREATE_CQ_COMP_VECTOR, INTEGER, ib_uverbs_ex_create_cq, comp_vector),
	TAKES(CREATE_CQ_COMP_CHANNEL, CHANNEL, ib_uverbs_ex_create_cq, comp_channel),
	TAKES(CREATE_CQ_FLAGS, FLAGS, ib_uverbs_ex_create_cq, flags),
	BARE(CREATE_CQ_EVENT_FD, ASYNC_FD),
	NEEDS(CREATE_CQ_HANDLE, NEW, ib_uverbs_create_cq_resp, cq_handle),
	NEEDS(CREATE_CQ_RESP_CQE, OUTPUT, ib_uverbs_create_cq_resp, cqe),
	BARE(UHW_IN, BUFFER), BARE(UHW_OUT, BUFFER),
	{}
};

static const struct ib_field create_srq[] = {
	NEEDS(CREATE_SRQ_USER_HANDLE, INTEGER, ib_uverbs_create_xsrq, user_handle),
	NEEDS(CREATE_SRQ_TYPE, CONSTANT, ib_uverbs_create_xsrq, srq_type),
	NAMES(CREATE_SRQ_PD_HANDLE, pd, ib_uverbs_create_xsrq, pd_handle),
	NEEDS(CREATE_SRQ_MAX_WR, INTEGER, ib_uverbs_create_xsrq, max_wr),
	NEEDS(CREATE_SRQ_MAX_SGE, INTEGER, ib_uverbs_create_xsrq, max_sge),
	NEEDS(CREATE_SRQ_LIMIT, INTEGER, ib_uverbs_create_xsrq, srq_limit),
	TAKES(CREATE_SRQ_MAX_NUM_TAGS, INTEGER, ib_uverbs_create_xsrq, max_num_tags),
	NAMES(CREATE_SRQ_XRCD_HANDLE, xrcd, ib_uverbs_create_xsrq, xrcd_handle),
	NAMES(CREATE_SRQ_CQ_HANDLE, cq, ib_uverbs_create_xsrq, cq_handle),
	BARE(CREATE_SRQ_EVENT_FD, ASYNC_FD),
	NEEDS(CREATE_SRQ_HANDLE, NEW, ib_uverbs_create_srq_resp, srq_handle),
	NEEDS(CREATE_SRQ_RESP_MAX_WR, OUTPUT, ib_uverbs_create_srq_resp, max_wr),
	NEEDS(CREATE_SRQ_RESP_MAX_SGE, OUTPUT, ib_uverbs_create_srq_resp, max_sge),
	TAKES(CREATE_SRQ_RESP_SRQ_NUM, OUTPUT, ib_uverbs_create_srq_resp, srqn),
	BARE(UHW_IN, BUFFER), BARE(UHW_OUT, BUFFER),
	{}
};

/* The five sizes lie in the commands as they do in struct ib_uverbs_qp_cap. */
#define QP_CAP(id, kind, type) \
	{ UVERBS_ATTR_##id, IB_FIELD_##kind, false, offsetof(struct type, max_send_wr), \
	  sizeof(struct ib_uverbs_qp_cap), sizeof(struct ib_uverbs_qp_cap) }

static const struct ib_field create_qp[] = {
	NEEDS(CREATE_QP_USER_HANDLE, INTEGER, ib_uverbs_ex_create_qp, user_handle),
	NEEDS(CREATE_QP_TYPE, CONSTANT, ib_uverbs_ex_create_qp, qp_type),
	QP_CAP(CREATE_QP_CAP, STRUCT_IN, ib_uverbs_ex_create_qp),
	NAMES(CREATE_QP_PD_HANDLE, pd, ib_uverbs_ex_create_qp, pd_handle),
	NAMES(CREATE_QP_XRCD_HANDLE, xrcd, ib_uverbs_ex_create_qp, pd_handle),
	NAMES(CREATE_QP_SEND_CQ_HANDLE, cq, ib_uverbs_ex_create_qp, send_cq_handle),
	NAMES(CREATE_QP_RECV_CQ_HANDLE, cq, ib_uverbs_ex_create_qp, recv_cq_handle),
	NAMES(CREATE_QP_SRQ_HANDLE, srq, ib_uverbs_ex_create_qp, srq_handle),
	TAKES(CREATE_QP_FLAGS, FLAGS, ib_uverbs_ex_create_qp, create_flags),
	TAKES(CREATE_QP_SOURCE_QPN, INTEGER, ib_uverbs_ex_create_qp, source_qpn),
	BARE(CREATE_QP_EVENT_FD, ASYNC_FD),
	NEEDS(CREATE_QP_HANDLE, NEW, ib_uverbs_create_qp_resp, qp_handle),
	NEEDS(CREATE_QP_RESP_QP_NUM, OUTPUT, ib_uverbs_create_qp_resp, qpn),
	QP_CAP(CREATE_QP_RESP_CAP, STRUCT_OUT, ib_uverbs_create_qp_resp),
	BARE(UHW_IN, BUFFER), BARE(UHW_OUT, BUFFER),
	{}
};

/* Each destroy method has the handle first, and then any reply. */
#define DESTROY(what)	((const struct ib_field []){ SUBJECT(DESTROY_PD_HANDLE, what), {} })
#define DESTROY_QUEUE(what) ((const struct ib_field []){ \
	SUBJECT(DESTROY_QP_HANDLE, what), \
	WHOLE(DESTROY_QP_RESP, OUTPUT, struct ib_uverbs_destroy_##what##_resp), {} })

#define METHOD(object, method) \
	.object_id = UVERBS_OBJECT_##object, .method_id = UVERBS_METHOD_##method

static const struct ib_method methods[] = {
	{ METHOD(DEVICE, INVOKE_WRITE), { "command" }, invoke_write },
	{ METHOD(DEVICE, GET_CONTEXT),
	  { "get_context", ib_uverbs_get_context, .makes_context = true }, context },
	{ METHOD(DEVICE, QUERY_CONTEXT), IB_VERB_IF(query_context, query_ucontext), context },
	{ METHOD(DEVICE, QUERY_PORT), IB_VERB(query_port), query_port },
	{ METHOD(DEVICE, QUERY_GID_ENTRY), IB_VERB(query_gid), query_gid },
	{ METHOD(DEVICE, QUERY_GID_TABLE), IB_VERB(query_gid_table), query_gid_table },
	{ METHOD(ASYNC_EVENT, ASYNC_EVENT_ALLOC), IB_VERB(create_async_channel), async_channel },
	{ METHOD(MR, QUERY_MR), IB_VERB(query_mr), query_mr },
	{ METHOD(MR, REG_DMABUF_MR), IB_VERB_IF(reg_dmabuf_mr, reg_user_mr_dmabuf), reg_dmabuf_mr },
	{ METHOD(MR, ADVISE_MR), IB_VERB_IF(advise_mr, advise_mr), advise_mr },
	{ METHOD(CQ, CQ_CREATE), { "create_cq", ib_uverbs_create_cq_method }, create_cq },
	{ METHOD(SRQ, SRQ_CREATE),
	  { "create_srq", ib_uverbs_create_srq_method, IB_OP(create_srq) }, create_srq },
	{ METHOD(QP, QP_CREATE), { "create_qp", ib_uverbs_create_qp_method }, create_qp },
	{ METHOD(PD, PD_DESTROY), IB_DESTROY(dealloc_pd, pd), DESTROY(pd) },
	{ METHOD(AH, AH_DESTROY), IB_DESTROY(destroy_ah, ah), DESTROY(ah) },
	{ METHOD(MR, MR_DESTROY), IB_DESTROY(dereg_mr, mr), DESTROY(mr) },
	{ METHOD(MW, MW_DESTROY), IB_DESTROY(dealloc_mw, mw), DESTROY(mw) },
	{ METHOD(XRCD, XRCD_DESTROY), IB_DESTROY(close_xrcd, xrcd), DESTROY(xrcd) },
	{ METHOD(CQ, CQ_DESTROY), IB_DESTROY(destroy_cq, cq), DESTROY_QUEUE(cq) },
	{ METHOD(SRQ, SRQ_DESTROY), IB_DESTROY(destroy_srq, srq), DESTROY_QUEUE(srq) },
	{ METHOD(QP, QP_DESTROY), IB_DESTROY(destroy_qp, qp), DESTROY_QUEUE(qp) },
	{}
};

const struct ib_uverbs_attr *ib_method_attr(const struct ib_call *call, u16 id)
{
	for (unsigned int i = 0; i < call->attr_count; i++)
		if (call->attrs[i].attr_id == id)
			return &call->attrs[i];
	return NULL;
}

static struct ib_uverbs_attr __user *user_attr(const struct ib_call *call,
					       const struct ib_uverbs_attr *attr)
{
	return call->user_attrs + (attr - call->attrs);
}

/* An input of up to 8 bytes lies in the attribute itself. */
static const void __user *input_of(const struct ib_call *call, const struct ib_uverbs_attr *attr)
{
	if (attr->len <= sizeof(attr->data))
		return &user_attr(call, attr)->data;
	return u64_to_user_ptr(attr->data);
}

static u64 largest_of(size_t bytes)
{
	return U64_MAX >> (sizeof(u64) - bytes) * BITS_PER_BYTE;
}

static int number_of(const struct ib_uverbs_attr *attr, u64 *value)
{
	if (attr->len > sizeof(*value))
		return -EINVAL;
	/* A handle has no length. */
	*value = attr->data & largest_of(attr->len ? attr->len : sizeof(*value));
	return 0;
}

static int mark_written(const struct ib_call *call, const struct ib_uverbs_attr *attr)
{
	if (!attr)
		return 0;
	return put_user(attr->flags | UVERBS_ATTR_F_VALID_OUTPUT, &user_attr(call, attr)->flags);
}

/* Cuts @from short or pads it with zeros, to the attribute's length. */
static int write_output(const struct ib_call *call, const struct ib_uverbs_attr *attr,
			const void *from, size_t size)
{
	void __user *to = u64_to_user_ptr(attr->data);

	size = min_t(size_t, size, attr->len);
	if (copy_to_user(to, from, size) || clear_user(to + size, attr->len - size))
		return -EFAULT;
	return mark_written(call, attr);
}

static bool has_right_length(const struct ib_field *field, u16 length)
{
	switch (field->kind) {
	case IB_FIELD_INTEGER:
	case IB_FIELD_OUTPUT:
		return length == field->size;
	case IB_FIELD_CONSTANT:
		return length == sizeof(u64);
	case IB_FIELD_FLAGS:
		return length == sizeof(u32) || length == sizeof(u64);
	case IB_FIELD_STRUCT_IN:
	case IB_FIELD_STRUCT_OUT:
	case IB_FIELD_BUFFER:
		return length >= field->min_size;
	default:
		return !length;
	}
}

static int refuse_attr(struct ib_call *call, int err, u16 id, const char *fault)
{
	return ib_call_refuse(call, err, "attribute %#x %s", id, fault);
}

static int read_descriptor(struct ib_call *call, const struct ib_uverbs_attr *attr, int *fd)
{
	*fd = attr->data_s64;
	if (*fd != attr->data_s64)
		return refuse_attr(call, -EINVAL, attr->attr_id, "is no descriptor");
	return 0;
}

static int read_channel(struct ib_call *call, const struct ib_uverbs_attr *attr,
			enum ib_channel_kind kind, int *fd)
{
	int err = read_descriptor(call, attr, fd);

	return err ? err : ib_channel_check(call, kind, *fd);
}

static int read_field(struct ib_call *call, const struct ib_field *field,
		      const struct ib_uverbs_attr *attr)
{
	void *to = (void *)call->request + field->offset;
	u64 value;
	int err;

	if (!has_right_length(field, attr->len) || attr->attr_data.reserved)
		return refuse_attr(call, -EINVAL, field->id, "has a wrong length or reserved bits");
	switch (field->kind) {
	case IB_FIELD_HANDLE:
		if (attr->data > U32_MAX)
			return refuse_attr(call, attr->data_s64 < 0 ? -EINVAL : -ENOENT, field->id,
					   "is no handle");
		*(u32 *)to = attr->data;
		return ib_call_check_handle(call, field->object, attr->data);
	case IB_FIELD_CHANNEL:
		return read_channel(call, attr, IB_CHANNEL_COMPLETION, to);
	case IB_FIELD_DESCRIPTOR:
		return read_descriptor(call, attr, to);
	case IB_FIELD_ASYNC_FD:
		return read_channel(call, attr, IB_CHANNEL_ASYNC, &call->async_fd);
	case IB_FIELD_INTEGER:
	case IB_FIELD_CONSTANT:
	case IB_FIELD_FLAGS:
		if (number_of(attr, &value) || value > largest_of(field->size))
			return refuse_attr(call, -EINVAL, field->id, "is too large");
		/* The low bytes come first on x86-64. */
		memcpy(to, &value, min_t(size_t, field->size, sizeof(value)));
		return 0;
	case IB_FIELD_STRUCT_IN:
		err = copy_struct_from_user(to, field->size, input_of(call, attr), attr->len);
		if (err == -E2BIG)
			return refuse_attr(call, -EOPNOTSUPP, field->id, "has unknown fields set");
		return err;
	default:
		return 0;
	}
}

static const struct ib_field *find_field(const struct ib_field *field, u16 id)
{
	for (; field->kind; field++)
		if (field->id == id)
			return field;
	return NULL;
}

/* Of several faults, the one in the user's first attribute decides the errno, as on Linux. */
static int read_fields(struct ib_call *call, const struct ib_field *fields)
{
	for (unsigned int i = 0; i < call->attr_count; i++) {
		const struct ib_uverbs_attr *attr = &call->attrs[i];
		const struct ib_field *field = find_field(fields, attr->attr_id);
		int err;

		/* Libraries try what is newest and fall back on this error, so it is not logged. */
		if (!field && (attr->flags & UVERBS_ATTR_F_MANDATORY))
			return -EPROTONOSUPPORT;
		if (!field)
			continue;
		if (ib_method_attr(call, field->id) != attr)
			return refuse_attr(call, -EINVAL, field->id, "is given twice");
		err = read_field(call, field, attr);
		if (err)
			return err;
	}

	for (const struct ib_field *field = fields; field->kind; field++) {
		if (ib_method_attr(call, field->id))
			continue;
		if (!field->optional)
			return refuse_attr(call, -EINVAL, field->id, "is missing");
		if (field->kind == IB_FIELD_CHANNEL || field->kind == IB_FIELD_DESCRIPTOR)
			*(int *)((void *)call->request + field->offset) = -1;
	}
	return 0;
}

static bool is_output(const struct ib_field *field)
{
	return field->kind == IB_FIELD_OUTPUT || field->kind == IB_FIELD_STRUCT_OUT;
}

static int write_fields(struct ib_call *call, const struct ib_field *fields)
{
	int err = 0;

	for (const struct ib_field *field = fields; field->kind && !err; field++) {
		const struct ib_uverbs_attr *attr = ib_method_attr(call, field->id);
		const void *from = (void *)call->reply + field->offset;

		if (attr && is_output(field))
			err = write_output(call, attr, from, field->size);
		else if (attr && field->kind == IB_FIELD_NEW)
			err = put_user(*(const u32 *)from, &user_attr(call, attr)->data);
	}
	return err;
}

/*
 * Changes no byte, since an output may also be an input. fault_in_safe_writeable() would not
 * grow a stack, and dumps the kernel's when it is asked to.
 */
static bool is_writable(u8 __user *bytes, size_t size)
{
	u8 byte;

	for (size_t at = 0; at < size; at += PAGE_SIZE - offset_in_page(bytes + at))
		if (get_user(byte, bytes + at) || put_user(byte, bytes + at))
			return false;
	return true;
}

/* A reply that cannot be written must fail before anything changes. */
static int probe_outputs(struct ib_call *call, const struct ib_field *fields)
{
	for (const struct ib_field *field = fields; field->kind; field++) {
		const struct ib_uverbs_attr *attr = ib_method_attr(call, field->id);

		if (attr && is_output(field) &&
		    (!is_writable(u64_to_user_ptr(attr->data), attr->len) ||
		     put_user(attr->flags, &user_attr(call, attr)->flags)))
			return -EFAULT;
	}
	return 0;
}

static struct ib_udata udata_of(const struct ib_call *call, u16 in_id, u16 out_id)
{
	const struct ib_uverbs_attr *in = ib_method_attr(call, in_id);
	const struct ib_uverbs_attr *out = ib_method_attr(call, out_id);

	return (struct ib_udata){
		.inbuf = in ? input_of(call, in) : NULL,
		.inlen = in ? in->len : 0,
		.outbuf = out ? u64_to_user_ptr(out->data) : NULL,
		.outlen = out ? out->len : 0,
	};
}

/* INVOKE_WRITE's request is a command's number; the command's own replaces it. */
static int invoke_command(struct ib_call *call)
{
	int err;

	call->bundle.ucore = udata_of(call, UVERBS_ATTR_CORE_IN, UVERBS_ATTR_CORE_OUT);
	err = ib_command_invoke(call, call->request[0]);
	if (err)
		return err;
	return mark_written(call, ib_method_attr(call, UVERBS_ATTR_CORE_OUT));
}

static int run_verb(struct ib_call *call, const struct ib_method *method)
{
	int err;

	err = ib_call_choose(call, &method->verb);
	if (err)
		return err;
	memset(call->reply, 0, sizeof(call->reply));
	call->out_room = sizeof(call->reply);
	err = ib_call_run(call);
	if (err)
		return err;
	err = write_fields(call, method->fields);
	if (err)
		return err;
	return method->verb.makes_context ? ib_context_create(call) : 0;
}

/* A driver's methods have no udata, and give its two numbers to attributes of their own. */
static int run_method(struct ib_call *call, const struct ib_method *method, bool of_driver)
{
	int err;

	call->context.verb = method->verb.name;
	memset(call->request, 0, sizeof(call->request));
	err = read_fields(call, method->fields);
	if (err)
		return err;
	err = probe_outputs(call, method->fields);
	if (err)
		return err;

	if (of_driver) {
		call->bundle.driver_udata = (struct ib_udata){};
		return run_verb(call, method);
	}
	call->bundle.driver_udata = udata_of(call, UVERBS_ATTR_UHW_IN, UVERBS_ATTR_UHW_OUT);
	err = method->verb.run ? run_verb(call, method) : invoke_command(call);
	if (err || !find_field(method->fields, UVERBS_ATTR_UHW_OUT))
		return err;
	return mark_written(call, ib_method_attr(call, UVERBS_ATTR_UHW_OUT));
}

static const struct ib_method *find_method(const struct ib_method *method,
					   const struct ib_uverbs_ioctl_hdr *header)
{
	for (; method && method->fields; method++)
		if (method->object_id == header->object_id &&
		    method->method_id == header->method_id)
			return method;
	return NULL;
}

static int dispatch(struct ib_call *call, const struct ib_uverbs_ioctl_hdr *header)
{
	const struct ib_core *core = ib_core_of(call->device);
	const struct ib_method *method;

	if (header->driver_id != core->provider_id)
		return ib_call_refuse(call, -EINVAL, "driver_id is %u, and the device's is %u",
				      header->driver_id, core->provider_id);
	method = find_method(methods, header);
	if (method)
		return run_method(call, method, false);
	method = find_method(core->methods, header);
	return method ? run_method(call, method, true) : -EPROTONOSUPPORT;
}

int ib_method_ioctl(struct ib_call *call, struct ib_uverbs_ioctl_hdr __user *user_header)
{
	struct ib_uverbs_attr attrs[MAX_ATTRS];
	struct ib_uverbs_ioctl_hdr header;
	int err;

	if (copy_from_user(&header, user_header, sizeof(header)))
		return -EFAULT;
	if (header.num_attrs > MAX_ATTRS ||
	    header.length != struct_size(&header, attrs, header.num_attrs))
		return ib_call_refuse(call, -EINVAL,
				      "%u bytes do not hold %u attributes, or there are over %d",
				      header.length, header.num_attrs, MAX_ATTRS);
	if (header.reserved1 || header.reserved2)
		return -EPROTONOSUPPORT;
	if (copy_from_user(attrs, user_header->attrs, header.num_attrs * sizeof(*attrs)))
		return -EFAULT;
	call->attrs = attrs;
	call->attr_count = header.num_attrs;
	call->user_attrs = user_header->attrs;
	err = dispatch(call, &header);
	call->attr_count = 0;
	return err;
}

int ib_call_attr_size(const struct ib_call *call, u16 id)
{
	const struct ib_uverbs_attr *attr = ib_method_attr(call, id);

	return attr ? attr->len : -ENOENT;
}
EXPORT_SYMBOL_GPL(ib_call_attr_size);

void *ib_call_read_buffer(const struct ib_call *call, u16 id)
{
	const struct ib_uverbs_attr *attr = ib_method_attr(call, id);

	return vmemdup_user(input_of(call, attr), attr->len);
}
EXPORT_SYMBOL_GPL(ib_call_read_buffer);

int ib_call_write_buffer(const struct ib_call *call, u16 id, const void *from, size_t size)
{
	const struct ib_uverbs_attr *attr = ib_method_attr(call, id);

	return attr ? write_output(call, attr, from, size) : -ENOENT;
}
EXPORT_SYMBOL_GPL(ib_call_write_buffer);

/* For ops.query_ucontext. */
int uverbs_copy_to(const struct uverbs_attr_bundle *bundle, size_t id, const void *from,
		   size_t size)
{
	return ib_call_write_buffer(container_of(bundle, struct ib_call, bundle), id, from, size);
}
EXPORT_SYMBOL_GPL(uverbs_copy_to);
