// SPDX-License-Identifier: GPL-2.0
/*
 * The ioctl methods. A method's row says which member of the request each attribute fills, and
 * which member of the reply it returns, so a method shares its handler with the write() command.
 */
#include "uverbs.h"

#define MAX_ATTRS 32

enum field_kind {
	NUMBER = 1,	/* a handle, a constant, or an integer of up to 8 bytes */
	DESCRIPTOR,	/* -1 if absent */
	ASYNC_FD,	/* goes to call->async_fd */
	BYTES,
	OWN,		/* the handler sees to it */
	OUTPUT,
	NEW,		/* a handle or descriptor, returned in the attribute itself */
};

struct field {
	u16 id;
	u8 kind;
	bool optional;
	u16 offset, size;
};

struct method {
	u16 object_id, method_id;
	struct ib_verb verb;
	const struct field *fields;
};

/* The last two arguments are a structure and its member. */
#define FIELD(id, kind, optional, ...) \
	{ UVERBS_ATTR_##id, kind, optional, .offset = offsetof(struct __VA_ARGS__), \
	  .size = sizeof_field(struct __VA_ARGS__), }
#define NEEDS(id, kind, ...)	FIELD(id, kind, false, __VA_ARGS__)
#define TAKES(id, kind, ...)	FIELD(id, kind, true, __VA_ARGS__)
/* An attribute that is the whole request or reply. */
#define WHOLE(id, kind, type)	{ UVERBS_ATTR_##id, kind, false, 0, sizeof(type) }
#define BARE(id, kind)		{ UVERBS_ATTR_##id, kind, true }

static const struct field invoke_write[] = {
	WHOLE(WRITE_CMD, NUMBER, u32), BARE(CORE_IN, OWN), BARE(CORE_OUT, OWN), {}
};

/* GET_CONTEXT and QUERY_CONTEXT number theirs alike. */
static const struct field context[] = {
	TAKES(GET_CONTEXT_NUM_COMP_VECTORS, OUTPUT, ib_context_reply, num_comp_vectors),
	TAKES(GET_CONTEXT_CORE_SUPPORT, OUTPUT, ib_context_reply, core_support),
	{}
};

static const struct field async_channel[] = { WHOLE(ASYNC_EVENT_ALLOC_FD_HANDLE, NEW, u32), {} };

static const struct field query_port[] = {
	NEEDS(QUERY_PORT_PORT_NUM, NUMBER, ib_uverbs_query_port, port_num),
	WHOLE(QUERY_PORT_RESP, OUTPUT, struct ib_uverbs_query_port_resp_ex),
	{}
};

static const struct field query_gid[] = {
	NEEDS(QUERY_GID_ENTRY_PORT, NUMBER, ib_gid_request, port),
	NEEDS(QUERY_GID_ENTRY_GID_INDEX, NUMBER, ib_gid_request, index),
	TAKES(QUERY_GID_ENTRY_FLAGS, NUMBER, ib_gid_request, flags),
	WHOLE(QUERY_GID_ENTRY_RESP_ENTRY, OUTPUT, struct ib_uverbs_gid_entry),
	{}
};

static const struct field query_gid_table[] = {
	NEEDS(QUERY_GID_TABLE_ENTRY_SIZE, NUMBER, ib_gid_request, entry_size),
	TAKES(QUERY_GID_TABLE_FLAGS, NUMBER, ib_gid_request, flags),
	WHOLE(QUERY_GID_TABLE_RESP_ENTRIES, OWN, u8),
	WHOLE(QUERY_GID_TABLE_RESP_NUM_ENTRIES, OUTPUT, u64),
	{}
};

static const struct field query_mr[] = {
	WHOLE(QUERY_MR_HANDLE, NUMBER, u32),
	NEEDS(QUERY_MR_RESP_LKEY, OUTPUT, ib_mr_reply, lkey),
	NEEDS(QUERY_MR_RESP_RKEY, OUTPUT, ib_mr_reply, rkey),
	NEEDS(QUERY_MR_RESP_LENGTH, OUTPUT, ib_mr_reply, length),
	TAKES(QUERY_MR_RESP_IOVA, OUTPUT, ib_mr_reply, iova),
	{}
};

static const struct field create_cq[] = {
	NEEDS(CREATE_CQ_USER_HANDLE, NUMBER, ib_uverbs_ex_create_cq, user_handle),
	NEEDS(CREATE_CQ_CQE, NUMBER, ib_uverbs_ex_create_cq, cqe),
	NEEDS(CREATE_CQ_COMP_VECTOR, NUMBER, ib_uverbs_ex_create_cq, comp_vector),
	TAKES(CREATE_CQ_COMP_CHANNEL, DESCRIPTOR, ib_uverbs_ex_create_cq, comp_channel),
	TAKES(CREATE_CQ_FLAGS, NUMBER, ib_uverbs_ex_create_cq, flags),
	BARE(CREATE_CQ_EVENT_FD, ASYNC_FD),
	NEEDS(CREATE_CQ_HANDLE, NEW, ib_uverbs_create_cq_resp, cq_handle),
	NEEDS(CREATE_CQ_RESP_CQE, OUTPUT, ib_uverbs_create_cq_resp, cqe),
	{}
};

static const struct field create_srq[] = {
	NEEDS(CREATE_SRQ_USER_HANDLE, NUMBER, ib_uverbs_create_xsrq, user_handle),
	NEEDS(CREATE_SRQ_TYPE, NUMBER, ib_uverbs_create_xsrq, srq_type),
	NEEDS(CREATE_SRQ_PD_HANDLE, NUMBER, ib_uverbs_create_xsrq, pd_handle),
	NEEDS(CREATE_SRQ_MAX_WR, NUMBER, ib_uverbs_create_xsrq, max_wr),
	NEEDS(CREATE_SRQ_MAX_SGE, NUMBER, ib_uverbs_create_xsrq, max_sge),
	NEEDS(CREATE_SRQ_LIMIT, NUMBER, ib_uverbs_create_xsrq, srq_limit),
	TAKES(CREATE_SRQ_MAX_NUM_TAGS, NUMBER, ib_uverbs_create_xsrq, max_num_tags),
	TAKES(CREATE_SRQ_XRCD_HANDLE, NUMBER, ib_uverbs_create_xsrq, xrcd_handle),
	TAKES(CREATE_SRQ_CQ_HANDLE, NUMBER, ib_uverbs_create_xsrq, cq_handle),
	BARE(CREATE_SRQ_EVENT_FD, ASYNC_FD),
	NEEDS(CREATE_SRQ_HANDLE, NEW, ib_uverbs_create_srq_resp, srq_handle),
	NEEDS(CREATE_SRQ_RESP_MAX_WR, OUTPUT, ib_uverbs_create_srq_resp, max_wr),
	NEEDS(CREATE_SRQ_RESP_MAX_SGE, OUTPUT, ib_uverbs_create_srq_resp, max_sge),
	TAKES(CREATE_SRQ_RESP_SRQ_NUM, OUTPUT, ib_uverbs_create_srq_resp, srqn),
	{}
};

/* The five sizes lie in the commands as they do in struct ib_uverbs_qp_cap. */
#define QP_CAP(id, kind, type) \
	{ UVERBS_ATTR_##id, kind, false, offsetof(struct type, max_send_wr), \
	  sizeof(struct ib_uverbs_qp_cap) }

static const struct field create_qp[] = {
	NEEDS(CREATE_QP_USER_HANDLE, NUMBER, ib_uverbs_ex_create_qp, user_handle),
	NEEDS(CREATE_QP_TYPE, NUMBER, ib_uverbs_ex_create_qp, qp_type),
	QP_CAP(CREATE_QP_CAP, BYTES, ib_uverbs_ex_create_qp),
	TAKES(CREATE_QP_PD_HANDLE, NUMBER, ib_uverbs_ex_create_qp, pd_handle),
	TAKES(CREATE_QP_XRCD_HANDLE, NUMBER, ib_uverbs_ex_create_qp, pd_handle),
	TAKES(CREATE_QP_SEND_CQ_HANDLE, NUMBER, ib_uverbs_ex_create_qp, send_cq_handle),
	TAKES(CREATE_QP_RECV_CQ_HANDLE, NUMBER, ib_uverbs_ex_create_qp, recv_cq_handle),
	TAKES(CREATE_QP_SRQ_HANDLE, NUMBER, ib_uverbs_ex_create_qp, srq_handle),
	TAKES(CREATE_QP_FLAGS, NUMBER, ib_uverbs_ex_create_qp, create_flags),
	TAKES(CREATE_QP_SOURCE_QPN, NUMBER, ib_uverbs_ex_create_qp, source_qpn),
	BARE(CREATE_QP_EVENT_FD, ASYNC_FD),
	NEEDS(CREATE_QP_HANDLE, NEW, ib_uverbs_create_qp_resp, qp_handle),
	NEEDS(CREATE_QP_RESP_QP_NUM, OUTPUT, ib_uverbs_create_qp_resp, qpn),
	QP_CAP(CREATE_QP_RESP_CAP, OUTPUT, ib_uverbs_create_qp_resp),
	{}
};

/* Each destroy method has the handle first, and then any reply. */
static const struct field destroy[] = { WHOLE(DESTROY_PD_HANDLE, NUMBER, u32), {} };

static const struct field destroy_queue[] = {
	WHOLE(DESTROY_QP_HANDLE, NUMBER, u32),
	WHOLE(DESTROY_QP_RESP, OUTPUT, struct ib_uverbs_destroy_qp_resp),
	{}
};

static const struct field destroy_cq[] = {
	WHOLE(DESTROY_CQ_HANDLE, NUMBER, u32),
	WHOLE(DESTROY_CQ_RESP, OUTPUT, struct ib_uverbs_destroy_cq_resp),
	{}
};

#define METHOD(object, method) \
	.object_id = UVERBS_OBJECT_##object, .method_id = UVERBS_METHOD_##method

static const struct method methods[] = {
	{ METHOD(DEVICE, INVOKE_WRITE), { "command" }, invoke_write },
	{ METHOD(DEVICE, GET_CONTEXT), IB_VERB(get_context), context },
	{ METHOD(DEVICE, QUERY_CONTEXT), IB_VERB_IF(query_context, query_ucontext), context },
	{ METHOD(DEVICE, QUERY_PORT), IB_VERB(query_port), query_port },
	{ METHOD(DEVICE, QUERY_GID_ENTRY), IB_VERB(query_gid), query_gid },
	{ METHOD(DEVICE, QUERY_GID_TABLE), IB_VERB(query_gid_table), query_gid_table },
	{ METHOD(ASYNC_EVENT, ASYNC_EVENT_ALLOC), IB_VERB(create_async_channel), async_channel },
	{ METHOD(MR, QUERY_MR), IB_VERB(query_mr), query_mr },
	{ METHOD(CQ, CQ_CREATE), IB_VERB(create_cq), create_cq },
	{ METHOD(SRQ, SRQ_CREATE), IB_VERB_IF(create_srq, create_srq), create_srq },
	{ METHOD(QP, QP_CREATE), IB_VERB(create_qp), create_qp },
	{ METHOD(PD, PD_DESTROY), IB_DESTROY(dealloc_pd, pd), destroy },
	{ METHOD(AH, AH_DESTROY), IB_DESTROY(destroy_ah, ah), destroy },
	{ METHOD(MR, MR_DESTROY), IB_DESTROY(dereg_mr, mr), destroy },
	{ METHOD(MW, MW_DESTROY), IB_DESTROY(dealloc_mw, mw), destroy },
	{ METHOD(XRCD, XRCD_DESTROY), IB_DESTROY(close_xrcd, xrcd), destroy },
	{ METHOD(CQ, CQ_DESTROY), IB_DESTROY(destroy_cq, cq), destroy_cq },
	{ METHOD(SRQ, SRQ_DESTROY), IB_DESTROY(destroy_srq, srq), destroy_queue },
	{ METHOD(QP, QP_DESTROY), IB_DESTROY(destroy_qp, qp), destroy_queue },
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
	*value = attr->data & largest_of(attr->len ?: sizeof(*value));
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

static int read_field(struct ib_call *call, const struct field *field,
		      const struct ib_uverbs_attr *attr)
{
	void *to = field->kind == ASYNC_FD ? &call->async_fd :
					     (void *)call->request + field->offset;
	u64 value;

	switch (field->kind) {
	case NUMBER:
		if (number_of(attr, &value) || value > largest_of(field->size))
			return -EINVAL;
		/* The low bytes come first on x86-64. */
		memcpy(to, &value, min_t(size_t, field->size, sizeof(value)));
		return 0;
	case DESCRIPTOR:
	case ASYNC_FD:
		*(int *)to = attr->data_s64;
		return attr->len || attr->data > INT_MAX ? -EBADF : 0;
	case BYTES:
		return copy_struct_from_user(to, field->size, input_of(call, attr), attr->len);
	case OUTPUT:
		/* Structures have grown, but a number must fit. */
		return attr->len < min_t(size_t, field->size, sizeof(u64)) ? -EINVAL : 0;
	default:
		return 0;
	}
}

static int read_fields(struct ib_call *call, const struct field *fields)
{
	for (const struct field *field = fields; field->kind; field++) {
		const struct ib_uverbs_attr *attr = ib_method_attr(call, field->id);
		int err = attr ? read_field(call, field, attr) : field->optional ? 0 : -EINVAL;

		if (err)
			return ib_call_refuse(call, err, "attribute %#x is %s", field->id,
					      attr ? "malformed" : "missing");
		if (!attr && field->kind == DESCRIPTOR)
			*(int *)((void *)call->request + field->offset) = -1;
	}
	return 0;
}

static int write_fields(struct ib_call *call, const struct field *fields)
{
	int err = 0;

	for (const struct field *field = fields; field->kind && !err; field++) {
		const struct ib_uverbs_attr *attr = ib_method_attr(call, field->id);
		const void *from = (void *)call->reply + field->offset;

		if (attr && field->kind == OUTPUT)
			err = write_output(call, attr, from, field->size);
		else if (attr && field->kind == NEW)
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
static int probe_outputs(struct ib_call *call, const struct field *fields)
{
	for (const struct field *field = fields; field->kind; field++) {
		const struct ib_uverbs_attr *attr = ib_method_attr(call, field->id);

		if (attr && field->kind == OUTPUT &&
		    (!is_writable(u64_to_user_ptr(attr->data), attr->len) ||
		     put_user(attr->flags, &user_attr(call, attr)->flags)))
			return -EFAULT;
	}
	return 0;
}

static bool is_known(const struct method *method, u16 id)
{
	if (id == UVERBS_ATTR_UHW_IN || id == UVERBS_ATTR_UHW_OUT)
		return true;
	for (const struct field *field = method->fields; field->kind; field++)
		if (field->id == id)
			return true;
	return false;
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

static int run_method(struct ib_call *call, const struct method *method)
{
	int err;

	call->witness.call = method->verb.name;
	/* Libraries try what is newest and fall back on this error, so it is not logged. */
	for (unsigned int i = 0; i < call->attr_count; i++)
		if ((call->attrs[i].flags & UVERBS_ATTR_F_MANDATORY) &&
		    !is_known(method, call->attrs[i].attr_id))
			return -EPROTONOSUPPORT;
	err = read_fields(call, method->fields) ?: probe_outputs(call, method->fields);
	if (err)
		return err;

	call->bundle.driver_udata = udata_of(call, UVERBS_ATTR_UHW_IN, UVERBS_ATTR_UHW_OUT);
	if (method->verb.run) {
		err = ib_call_run(call, &method->verb) ?: write_fields(call, method->fields);
	} else {
		/* INVOKE_WRITE's request is a command's number; the command's own replaces it. */
		call->bundle.ucore = udata_of(call, UVERBS_ATTR_CORE_IN, UVERBS_ATTR_CORE_OUT);
		err = ib_command_invoke(call, call->request[0]) ?:
		      mark_written(call, ib_method_attr(call, UVERBS_ATTR_CORE_OUT));
	}
	return err ?: mark_written(call, ib_method_attr(call, UVERBS_ATTR_UHW_OUT));
}

static int dispatch(struct ib_call *call, const struct ib_uverbs_ioctl_hdr *header)
{
	const struct ib_core *core = ib_core_of(call->device);

	for (unsigned int i = 0; i < ARRAY_SIZE(methods); i++)
		if (methods[i].object_id == header->object_id &&
		    methods[i].method_id == header->method_id)
			return run_method(call, &methods[i]);

	for (const struct ib_driver_method *method = core->methods; method && method->handler;
	     method++) {
		if (method->object_id != header->object_id ||
		    method->method_id != header->method_id)
			continue;
		if (!call->bundle.context || header->driver_id != core->provider_id)
			return -EINVAL;
		return method->handler(&call->bundle);
	}
	return -EPROTONOSUPPORT;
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

	for (unsigned int i = 0; i < header.num_attrs; i++)
		if (ib_method_attr(call, attrs[i].attr_id) != &attrs[i])
			return ib_call_refuse(call, -EINVAL, "attribute %#x is given twice",
					      attrs[i].attr_id);
	err = dispatch(call, &header);
	call->attr_count = 0;
	return err;
}

/* What follows is for the drivers' methods. An absent attribute gives -ENOENT. */
static struct ib_call *call_of(const struct uverbs_attr_bundle *bundle)
{
	return container_of(bundle, struct ib_call, bundle);
}

int uverbs_copy_to(const struct uverbs_attr_bundle *bundle, size_t id, const void *from,
		   size_t size)
{
	const struct ib_uverbs_attr *attr = ib_method_attr(call_of(bundle), id);

	return attr ? write_output(call_of(bundle), attr, from, size) : -ENOENT;
}
EXPORT_SYMBOL_GPL(uverbs_copy_to);

int ib_method_get_u64(struct uverbs_attr_bundle *bundle, u16 id, u64 *value)
{
	const struct ib_uverbs_attr *attr = ib_method_attr(call_of(bundle), id);

	return attr ? number_of(attr, value) : -ENOENT;
}
EXPORT_SYMBOL_GPL(ib_method_get_u64);

struct ib_pd *ib_method_get_pd(struct uverbs_attr_bundle *bundle, u16 id)
{
	u64 handle;
	int err = ib_method_get_u64(bundle, id, &handle);

	if (err || handle > U32_MAX)
		return ERR_PTR(err ?: -EINVAL);
	return ib_call_get(call_of(bundle), &ib_pd_kind, handle);
}
EXPORT_SYMBOL_GPL(ib_method_get_pd);

int ib_method_put_handle(struct uverbs_attr_bundle *bundle, u16 id, u32 handle)
{
	const struct ib_uverbs_attr *attr = ib_method_attr(call_of(bundle), id);

	return attr ? put_user(handle, &user_attr(call_of(bundle), attr)->data) : -ENOENT;
}
EXPORT_SYMBOL_GPL(ib_method_put_handle);
