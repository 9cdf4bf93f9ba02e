/* SPDX-License-Identifier: GPL-2.0 */
/* What the functions share that stand in for those of libibverbs, librdmacm and a provider. */
#ifndef HOOKS_H
#define HOOKS_H

#include "../../rdma-limits/report.h"
#include "model.h"

/*
 * call.c: a verb's hook begins a call, makes the real one, and ends it. If that failed, it gets
 * a report to fill in between. Arguments are copied beforehand, because providers change them
 * even when they fail.
 */
struct call {
	const char *name;
	struct ibv_context *context;
	/* Set under rdma-check, unless libibverbs, a provider or we ourselves make the call. */
	const struct trace *here;
	bool reportable;
	int errno_after;
	/* An object that stands in the call's way. */
	const struct trace *obstacle_created;
};

#define trace_if_checking() (settings.checking ? trace_here() : NULL)
/* For the verbs that create or change something, which "rdma-limits run" explains too. */
#define call_begin(name, context) (start_up(), begin_limited(name, context, trace_if_checking()))
/* For those that only rdma-check is interested in. The context may be NULL. */
#define checked_begin(name, context) begin_checked(name, context, trace_if_checking())

struct call begin_limited(const char *name, struct ibv_context *context, const struct trace *here);
struct call begin_checked(const char *name, struct ibv_context *context, const struct trace *here);
/* Returns a report to fill if the call failed and that is to be told, and otherwise NULL. */
struct report *call_report(struct call *call, bool failed, int error);
/* For the verbs that return an errno, or -1. */
struct report *call_report_status(struct call *call, int status);
void call_end(const struct call *call, struct report *report);
/* For calls that we have nothing to add to. They return their second argument. */
int call_end_status(struct call *call, int status);
void *call_end_object(struct call *call, void *object);
/* Records what a call has made, if it has. */
void call_made(const struct call *call, enum kind kind, void *object);
const char *error_name(int error);
/* Whether an object that is made now is one that a library makes for itself. */
bool call_is_implicit(enum kind kind);
void calls_after_fork(void);

/* How deep the thread is in librdmacm, and how many of its failures have been reported. */
extern __thread unsigned int cm_depth, failures_reported;

static inline bool can_explain(const struct report *report)
{
	return report && !report->finding_count;
}

/* provider.c: many verbs are inline functions that call through pointers in the context. */
struct provider {
	struct provider *next;
	const struct ibv_device *device;
	struct verbs_context verbs;	/* the pointers as they were */
};

extern struct provider *providers;

/* Entries are never freed; one whose device is gone serves the next at that address. */
static inline struct provider *provider_of(const struct ibv_context *context)
{
	struct provider *provider = __atomic_load_n(&providers, __ATOMIC_ACQUIRE);

	while (provider && provider->device != context->device)
		provider = provider->next;
	return provider;
}

#define provider_verbs(context)	(&provider_of(context)->verbs)
#define provider_ops(context_)	(&provider_verbs(context_)->context.ops)

/* Puts @hook in @place, unless that is empty or has it already, and keeps what was there. */
#define hook_pointer(place, kept, hook) do {		\
	typeof(place) *place_ = &(place), hook_ = (hook);	\
								\
	if (*place_ && *place_ != hook_) {			\
		(kept) = *place_;				\
		*place_ = hook_;				\
	}							\
} while (0)

/* Likewise for an extended verb of the same name as its hook, if libibverbs is new enough. */
#define hook_verb(verbs_, kept, op) do {				\
	if (verbs_get_ctx_op(&(verbs_)->context, op))			\
		hook_pointer((verbs_)->op, (kept)->op, op);		\
} while (0)

void hook_context(struct ibv_context *context, const struct trace *here);
void providers_after_fork(void);

/* Each puts its hooks in a context, and the provider's functions in @kept. */
void hook_creation(struct verbs_context *verbs, struct verbs_context *kept);
void hook_destruction(struct verbs_context *verbs, struct verbs_context *kept);
void hook_other_verbs(struct verbs_context *verbs, struct verbs_context *kept);
void hook_posting(struct verbs_context *verbs, struct verbs_context *kept);
void hook_polling(struct verbs_context *verbs, struct verbs_context *kept);
void hook_extended_cq(struct cq *cq);
void hook_extended_qp(struct qp *qp, uint64_t send_ops);

/* post.c: one call that posts. It begins with queue->posting held. */
struct posting {
	struct queue *queue;
	const char *call;
	const struct trace *here;
	uint32_t recorded;
	bool explained;		/* whatever the provider makes of it */
};

/* Under the state lock. Returns false if there is no point in adding more. */
bool posting_add(struct posting *posting, const struct ibv_send_wr *wr, const struct trace *posted);
/* The provider took @accepted requests, and refused @wr, which is @ahead after those. */
void posting_refused(struct posting *posting, int error, uint32_t accepted,
		     const struct ibv_send_wr *wr, uint32_t ahead, const struct trace *posted);

/* batch.c */
void batch_free(struct batch *batch);

/* events.c. Reports the events that a destroy would wait for in vain. */
void await_acknowledgments(struct object *object, const char *call, const struct trace *here);

/* cm.c. Under the state lock: how many events the destruction of an ID would wait for. */
uint32_t cm_unacknowledged(const struct cm_id *id);

/* other_verbs.c. May be called under the state lock. */
extern int (*provider_query_qp)(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask,
				struct ibv_qp_init_attr *init);

/* libc.c. Whether a region overlaps @range; takes the state lock only if one may. */
bool is_registered(struct range range);

#endif
