// SPDX-License-Identifier: GPL-2.0
/* The verbs that leave no record. Only their failures are of interest. */
#include "hooks.h"

#undef ibv_query_port
#undef ibv_get_device_list

int (*provider_query_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			 struct ibv_qp_init_attr *init);

#define checked(name, context, end, real) ({			\
	struct call call_ = checked_begin(name, context);	\
								\
	end(&call_, real);					\
})

#define checked_status(context, real) checked(__func__, context, call_end_status, real)

static int end_with_cause(struct call *call, int status, int error, const char *cause)
{
	struct report *report = call_report_status(call, status);

	if (can_explain(report) && (!error || report->error == error))
		report_finding(report, "cause", "%s", cause);
	call_end(call, report);
	return status;
}

EXPORT struct ibv_device **ibv_get_device_list(int *count)
{
	struct call call = checked_begin(__func__, NULL);
	struct ibv_device **list = next_verb(ibv_get_device_list)(count);

	end_with_cause(&call, list ? 0 : -1, ENOSYS,
		       "the kernel has no user verbs: load a card's module, or ib_uverbs");
	return list;
}

EXPORT int ibv_fork_init(void)
{
	struct call call = checked_begin(__func__, NULL);

	return end_with_cause(&call, next_verb(ibv_fork_init)(), EINVAL,
			      "memory has been registered already; call it before any other verb");
}

EXPORT int ibv_init_ah_from_wc(struct ibv_context *context, uint8_t port, struct ibv_wc *wc,
			       struct ibv_grh *grh, struct ibv_ah_attr *attr)
{
	struct call call = checked_begin(__func__, context);
	int status = next_verb(ibv_init_ah_from_wc)(context, port, wc, grh, attr);

	return end_with_cause(&call, status, 0,
			      "the 40 bytes at grh are no header of a datagram to one of the port's own GIDs");
}

/* libibverbs reads the tables from sysfs, where a bad index is only a file that is missing. */
static int end_table_query(struct call *call, int status, uint32_t port_number, int index,
			   bool gids)
{
	static __thread int previous_index = -1;
	/* Programs read a table by counting up until that fails. */
	bool is_scan = index > 0 && index - 1 == previous_index;
	struct report *report = call_report_status(call, is_scan ? 0 : status);
	struct ibv_port_attr port;

	if (call->here)
		previous_index = index;
	if (can_explain(report) && check_port(report, "port_num", port_number, &port) && index)
		check_range(report, "index", index, 0,
			    (gids ? port.gid_tbl_len : port.pkey_tbl_len) - 1,
			    gids ? "gid_tbl_len" : "pkey_tbl_len");
	call_end(call, report);
	return status;
}

EXPORT int ibv_query_gid(struct ibv_context *context, uint8_t port, int index, union ibv_gid *gid)
{
	struct call call = checked_begin(__func__, context);

	return end_table_query(&call, next_verb(ibv_query_gid)(context, port, index, gid), port,
			       index, true);
}

EXPORT int _ibv_query_gid_ex(struct ibv_context *context, uint32_t port, uint32_t index,
			     struct ibv_gid_entry *entry, uint32_t flags, size_t size)
{
	struct call call = checked_begin("ibv_query_gid_ex", context);
	int status = next_version(_ibv_query_gid_ex, "IBVERBS_1.11")(context, port, index, entry,
								     flags, size);

	/* That an entry is empty is an answer. */
	end_table_query(&call, status == ENODATA ? 0 : status, port, index, true);
	return status;
}

EXPORT int ibv_query_pkey(struct ibv_context *context, uint8_t port, int index, __be16 *pkey)
{
	struct call call = checked_begin(__func__, context);

	return end_table_query(&call, next_verb(ibv_query_pkey)(context, port, index, pkey), port,
			       index, false);
}

static int query_port(struct ibv_context *context, uint8_t port, struct ibv_port_attr *attr,
		      size_t size)
{
	struct call call = checked_begin("ibv_query_port", context);
	int status = provider_verbs(context)->query_port(context, port, attr, size);

	return end_table_query(&call, status, port, 0, false);
}

EXPORT int ibv_query_port(struct ibv_context *context, uint8_t port,
			  struct _compat_ibv_port_attr *attr)
{
	struct call call = checked_begin(__func__, context);

	return end_table_query(&call, next_verb(ibv_query_port)(context, port, attr), port, 0,
			       false);
}

EXPORT int ibv_query_device(struct ibv_context *context, struct ibv_device_attr *attr)
{
	return checked_status(context, next_verb(ibv_query_device)(context, attr));
}

EXPORT int ibv_query_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
			struct ibv_qp_init_attr *init)
{
	return checked_status(qp->context, next_verb(ibv_query_qp)(qp, attr, mask, init));
}

EXPORT int ibv_query_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr)
{
	return checked_status(srq->context, next_verb(ibv_query_srq)(srq, attr));
}

EXPORT int ibv_detach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	return checked_status(qp->context, next_verb(ibv_detach_mcast)(qp, gid, lid));
}

/* The extended verbs that are left: type, name, context, parameters and arguments. */
#define EXTENDED_VERBS(status, object)								\
	object(struct ibv_qp *, open_qp, context,						\
	       (struct ibv_context *context, struct ibv_qp_open_attr *attr), (context, attr))	\
	object(struct ibv_wq *, create_wq, context,						\
	       (struct ibv_context *context, struct ibv_wq_init_attr *attr), (context, attr))	\
	object(struct ibv_td *, alloc_td, context,						\
	       (struct ibv_context *context, struct ibv_td_init_attr *attr), (context, attr))	\
	object(struct ibv_pd *, alloc_parent_domain, context,					\
	       (struct ibv_context *context, struct ibv_parent_domain_init_attr *attr),		\
	       (context, attr))									\
	object(struct ibv_dm *, alloc_dm, context,						\
	       (struct ibv_context *context, struct ibv_alloc_dm_attr *attr), (context, attr))	\
	object(struct ibv_mr *, reg_dm_mr, pd->context,						\
	       (struct ibv_pd *pd, struct ibv_dm *dm, uint64_t offset, size_t length,		\
		unsigned int access), (pd, dm, offset, length, access))				\
	object(struct ibv_mr *, alloc_null_mr, pd->context, (struct ibv_pd *pd), (pd))		\
	object(struct ibv_counters *, create_counters, context,					\
	       (struct ibv_context *context, struct ibv_counters_init_attr *attr),		\
	       (context, attr))									\
	object(struct ibv_rwq_ind_table *, create_rwq_ind_table, context,			\
	       (struct ibv_context *context, struct ibv_rwq_ind_table_init_attr *attr),		\
	       (context, attr))									\
	object(struct ibv_flow *, ibv_create_flow, qp->context,					\
	       (struct ibv_qp *qp, struct ibv_flow_attr *attr), (qp, attr))			\
	status(int, modify_cq, cq->context,							\
	       (struct ibv_cq *cq, struct ibv_modify_cq_attr *attr), (cq, attr))		\
	status(int, modify_wq, wq->context,							\
	       (struct ibv_wq *wq, struct ibv_wq_attr *attr), (wq, attr))			\
	status(int, modify_qp_rate_limit, qp->context,						\
	       (struct ibv_qp *qp, struct ibv_qp_rate_limit_attr *attr), (qp, attr))		\
	status(int, get_srq_num, srq->context,							\
	       (struct ibv_srq *srq, uint32_t *number), (srq, number))				\
	status(int, advise_mr, pd->context,							\
	       (struct ibv_pd *pd, enum ibv_advise_mr_advice advice, uint32_t flags,		\
		struct ibv_sge *sges, uint32_t count), (pd, advice, flags, sges, count))	\
	status(int, query_rt_values, context,							\
	       (struct ibv_context *context, struct ibv_values_ex *values), (context, values))	\
	status(int, destroy_wq, wq->context, (struct ibv_wq *wq), (wq))				\
	status(int, dealloc_td, td->context, (struct ibv_td *td), (td))				\
	status(int, free_dm, dm->context, (struct ibv_dm *dm), (dm))

/* One of the pointers has its verb's whole name. */
#define VERB_NAME(op) (strncmp(#op, "ibv_", 4) ? "ibv_" #op : #op)

#define DEFINE_HOOK(end, type, op, context, parameters, arguments)				\
	static type hook_of_##op parameters							\
	{											\
		return checked(VERB_NAME(op), context, end,					\
			       provider_verbs(context)->op arguments);				\
	}

#define DEFINE_STATUS_HOOK(...)	DEFINE_HOOK(call_end_status, __VA_ARGS__)
#define DEFINE_OBJECT_HOOK(...)	DEFINE_HOOK(call_end_object, __VA_ARGS__)

EXTENDED_VERBS(DEFINE_STATUS_HOOK, DEFINE_OBJECT_HOOK)

#define INSTALL_HOOK(type, op, ...)					\
	if (verbs_get_ctx_op(&verbs->context, op))			\
		hook_pointer(verbs->op, kept->op, hook_of_##op);

void hook_other_verbs(struct verbs_context *verbs, struct verbs_context *kept)
{
	hook_verb(verbs, kept, query_port);
	EXTENDED_VERBS(INSTALL_HOOK, INSTALL_HOOK)
}
