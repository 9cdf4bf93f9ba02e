// SPDX-License-Identifier: GPL-2.0
/*
 * The verbs as a program under "rdma-limits run" sees them. Each makes the real call, and if
 * that failed, writes a report. The result, errno and the arguments are as the real call left
 * them. Arguments are copied beforehand, because providers change them even when they fail.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "report.h"
#include "settings.h"

#undef ibv_reg_mr
#undef ibv_reg_mr_iova

#define next_version(verb, version) ((typeof(verb) *)dlvsym(RTLD_NEXT, #verb, version))
#define next(verb) next_version(verb, "IBVERBS_1.1")

/* The extended verbs are inline functions that call through these pointers in the context. */
struct provider {
	struct provider *next;
	const struct ibv_device *device;
	struct verbs_context verbs;	/* the pointers as they were */
};

static struct provider *providers;
static pthread_mutex_t providers_lock = PTHREAD_MUTEX_INITIALIZER;
/* One search at a time, or two would compete for what they measure. */
static pthread_mutex_t report_lock = PTHREAD_MUTEX_INITIALIZER;
/* The calls that libibverbs, a provider or our own search makes inside a verb are not news. */
static __thread unsigned int depth;

struct call {
	const char *name;
	struct ibv_context *context;
	int errno_after;
};

static void hook_context(struct ibv_context *context);

/* A child of a threaded program must not inherit a lock that nobody will release. */
static void forget_locks(void)
{
	pthread_mutex_init(&providers_lock, NULL);
	pthread_mutex_init(&report_lock, NULL);
}

static void __attribute__((constructor)) library_init(void)
{
	pthread_atfork(NULL, NULL, forget_locks);
}

static struct call call_begin(const char *name, struct ibv_context *context)
{
	struct call call = { name, context, errno };
	struct softhca_refusal stale;

	if (!depth++) {
		/* Also here, for a context that a provider's own interface opened. */
		hook_context(context);
		take_refusal(context, &stale);
	}
	/* Some providers fail without setting it. */
	errno = 0;
	return call;
}

/* Returns a report to fill if the call failed, and otherwise NULL. */
static struct report *call_report(struct call *call, bool failed, int error)
{
	struct report *report;

	if (errno)
		call->errno_after = errno;
	if (!failed || depth > 1)
		return NULL;
	report = calloc(1, sizeof(*report));
	if (!report)
		return NULL;

	pthread_mutex_lock(&report_lock);
	report->call = call->name;
	report->error = error;
	take_refusal(call->context, &report->kernel);
	if (device_read(&report->device, call->context)) {
		report_finding(report, "device", "the device no longer answers");
		return report;
	}
	report->may_probe = !getenv(SETTING_NO_PROBE);
	set_probing(call->context, true);
	return report;
}

/* For the verbs that return an errno, or -1. */
static struct report *call_report_status(struct call *call, int status)
{
	return call_report(call, status, status > 0 ? status : errno);
}

static bool can_explain(const struct report *report)
{
	return report && !report->finding_count;
}

static void publish(const struct report *report)
{
	const char *path = getenv(SETTING_OUTPUT);
	int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;

	report_write(report, fd < 0 ? STDERR_FILENO : fd, getenv(SETTING_JSON));
	if (fd >= 0)
		close(fd);
}

static void call_end(const struct call *call, struct report *report)
{
	if (report) {
		set_probing(call->context, false);
		publish(report);
		pthread_mutex_unlock(&report_lock);
		free(report);
	}
	depth--;
	errno = call->errno_after;
}

static void end_object(struct call *call, const void *object, enum pool_id pool)
{
	struct report *report = call_report(call, !object, errno);

	if (can_explain(report))
		explain_object(report, pool);
	call_end(call, report);
}

static void end_qp(struct call *call, const void *qp, const struct ibv_qp_init_attr_ex *attr,
		   bool extended)
{
	struct report *report = call_report(call, !qp, errno);

	if (can_explain(report)) {
		report->request = qp_request(&report->device, attr, extended);
		explain_queue(report);
	}
	call_end(call, report);
}

static void end_cq(struct call *call, struct report *report, const struct ibv_cq_init_attr_ex *attr,
		   bool extended)
{
	if (can_explain(report)) {
		report->request = cq_request(&report->device, attr, extended);
		explain_queue(report);
	}
	call_end(call, report);
}

static void end_srq(struct call *call, struct report *report,
		    const struct ibv_srq_init_attr_ex *attr, bool extended)
{
	if (can_explain(report)) {
		report->request = srq_request(&report->device, attr, extended);
		explain_queue(report);
	}
	call_end(call, report);
}

static void end_region(struct call *call, bool failed, const struct region *region)
{
	struct report *report = call_report(call, failed, errno);

	if (can_explain(report)) {
		report->request = region_request(&report->device, region);
		explain_region(report);
	}
	call_end(call, report);
}

/* Entries are never freed; one whose device is gone serves the next at that address. */
static struct provider *provider_of(const struct ibv_context *context)
{
	struct provider *provider = __atomic_load_n(&providers, __ATOMIC_ACQUIRE);

	while (provider && provider->device != context->device)
		provider = provider->next;
	return provider;
}

static struct ibv_qp *create_qp_ex(struct ibv_context *context, struct ibv_qp_init_attr_ex *attr)
{
	struct call call = call_begin("ibv_create_qp_ex", context);
	struct ibv_qp_init_attr_ex asked = *attr;
	struct ibv_qp *qp = provider_of(context)->verbs.create_qp_ex(context, attr);

	end_qp(&call, qp, &asked, true);
	return qp;
}

static struct ibv_cq_ex *create_cq_ex(struct ibv_context *context, struct ibv_cq_init_attr_ex *attr)
{
	struct call call = call_begin("ibv_create_cq_ex", context);
	struct ibv_cq_init_attr_ex asked = *attr;
	struct ibv_cq_ex *cq = provider_of(context)->verbs.create_cq_ex(context, attr);

	end_cq(&call, call_report(&call, !cq, errno), &asked, true);
	return cq;
}

static struct ibv_srq *create_srq_ex(struct ibv_context *context, struct ibv_srq_init_attr_ex *attr)
{
	struct call call = call_begin("ibv_create_srq_ex", context);
	struct ibv_srq_init_attr_ex asked = *attr;
	struct ibv_srq *srq = provider_of(context)->verbs.create_srq_ex(context, attr);

	end_srq(&call, call_report(&call, !srq, errno), &asked, true);
	return srq;
}

static struct ibv_xrcd *open_xrcd(struct ibv_context *context, struct ibv_xrcd_init_attr *attr)
{
	struct call call = call_begin("ibv_open_xrcd", context);
	struct ibv_xrcd *xrcd = provider_of(context)->verbs.open_xrcd(context, attr);

	end_object(&call, xrcd, NO_POOL);
	return xrcd;
}

static struct ibv_mw *alloc_mw(struct ibv_pd *pd, enum ibv_mw_type type)
{
	struct call call = call_begin("ibv_alloc_mw", pd->context);
	struct ibv_mw *mw = provider_of(pd->context)->verbs.context.ops.alloc_mw(pd, type);

	end_object(&call, mw, POOL_MPT);
	return mw;
}

static bool remember_verbs(const struct verbs_context *verbs)
{
	struct provider *provider = provider_of(&verbs->context);

	if (!provider) {
		provider = calloc(1, sizeof(*provider));
		if (!provider)
			return false;
		provider->next = providers;
		provider->device = verbs->context.device;
		__atomic_store_n(&providers, provider, __ATOMIC_RELEASE);
	}
	provider->verbs.create_qp_ex = verbs->create_qp_ex;
	provider->verbs.create_cq_ex = verbs->create_cq_ex;
	provider->verbs.create_srq_ex = verbs->create_srq_ex;
	provider->verbs.open_xrcd = verbs->open_xrcd;
	provider->verbs.context.ops.alloc_mw = verbs->context.ops.alloc_mw;
	return true;
}

/* libibverbs fills all five pointers, with a stub where the provider has nothing. */
static void hook_context(struct ibv_context *context)
{
	struct verbs_context *verbs = verbs_get_ctx_op(context, create_cq_ex);

	pthread_mutex_lock(&providers_lock);
	if (verbs && verbs->create_cq_ex != create_cq_ex && remember_verbs(verbs)) {
		verbs->create_qp_ex = create_qp_ex;
		verbs->create_cq_ex = create_cq_ex;
		verbs->create_srq_ex = create_srq_ex;
		verbs->open_xrcd = open_xrcd;
		context->ops.alloc_mw = alloc_mw;
	}
	pthread_mutex_unlock(&providers_lock);
}

struct ibv_context *ibv_open_device(struct ibv_device *device)
{
	struct ibv_context *context = next(ibv_open_device)(device);
	struct report *report;
	int error = errno;

	if (context) {
		hook_context(context);
	} else {
		report = calloc(1, sizeof(*report));
		if (report) {
			report->call = __func__;
			report->error = error;
			report->device.name = ibv_get_device_name(device);
			publish(report);
			free(report);
		}
	}
	errno = error;
	return context;
}

struct ibv_pd *ibv_alloc_pd(struct ibv_context *context)
{
	struct call call = call_begin(__func__, context);
	struct ibv_pd *pd = next(ibv_alloc_pd)(context);

	end_object(&call, pd, POOL_PD);
	return pd;
}

struct ibv_mr *ibv_reg_mr(struct ibv_pd *pd, void *addr, size_t length, int access)
{
	struct call call = call_begin(__func__, pd->context);
	struct ibv_mr *mr = next(ibv_reg_mr)(pd, addr, length, access);

	end_region(&call, !mr, &(struct region){ pd, addr, length, (uintptr_t)addr, access });
	return mr;
}

struct ibv_mr *ibv_reg_mr_iova(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
			       int access)
{
	struct call call = call_begin(__func__, pd->context);
	struct ibv_mr *mr;

	mr = next_version(ibv_reg_mr_iova, "IBVERBS_1.7")(pd, addr, length, iova, access);
	end_region(&call, !mr, &(struct region){ pd, addr, length, iova, access });
	return mr;
}

/* <infiniband/verbs.h> turns most calls of ibv_reg_mr() into this one. */
struct ibv_mr *ibv_reg_mr_iova2(struct ibv_pd *pd, void *addr, size_t length, uint64_t iova,
				unsigned int access)
{
	struct call call = call_begin(iova == (uintptr_t)addr ? "ibv_reg_mr" : "ibv_reg_mr_iova",
				      pd->context);
	struct ibv_mr *mr;

	mr = next_version(ibv_reg_mr_iova2, "IBVERBS_1.8")(pd, addr, length, iova, access);
	end_region(&call, !mr, &(struct region){ pd, addr, length, iova, access });
	return mr;
}

struct ibv_mr *ibv_reg_dmabuf_mr(struct ibv_pd *pd, uint64_t offset, size_t length, uint64_t iova,
				 int fd, int access)
{
	struct call call = call_begin(__func__, pd->context);
	struct ibv_mr *mr;

	mr = next_version(ibv_reg_dmabuf_mr, "IBVERBS_1.12")(pd, offset, length, iova, fd, access);
	end_object(&call, mr, POOL_MPT);
	return mr;
}

int ibv_rereg_mr(struct ibv_mr *mr, int flags, struct ibv_pd *pd, void *addr, size_t length,
		 int access)
{
	struct call call = call_begin(__func__, mr->context);
	struct region region = { mr->pd, mr->addr, mr->length, (uintptr_t)mr->addr, access };
	int status = next(ibv_rereg_mr)(mr, flags, pd, addr, length, access);

	if (flags & IBV_REREG_MR_CHANGE_TRANSLATION)
		region = (struct region){ region.pd, addr, length, (uintptr_t)addr, access };
	end_region(&call, status, &region);
	return status;
}

struct ibv_cq *ibv_create_cq(struct ibv_context *context, int cqe, void *cq_context,
			     struct ibv_comp_channel *channel, int comp_vector)
{
	struct ibv_cq_init_attr_ex asked = { .cqe = cqe, .comp_vector = comp_vector };
	struct call call = call_begin(__func__, context);
	struct ibv_cq *cq = next(ibv_create_cq)(context, cqe, cq_context, channel, comp_vector);

	end_cq(&call, call_report(&call, !cq, errno), &asked, false);
	return cq;
}

/* The search makes a new CQ, which needs what a resize does: a second ring. */
int ibv_resize_cq(struct ibv_cq *cq, int cqe)
{
	struct ibv_cq_init_attr_ex asked = { .cqe = cqe };
	struct call call = call_begin(__func__, cq->context);
	int status = next(ibv_resize_cq)(cq, cqe);

	end_cq(&call, call_report_status(&call, status), &asked, false);
	return status;
}

struct ibv_srq *ibv_create_srq(struct ibv_pd *pd, struct ibv_srq_init_attr *attr)
{
	struct ibv_srq_init_attr_ex asked = { .pd = pd, .attr = attr->attr };
	struct call call = call_begin(__func__, pd->context);
	struct ibv_srq *srq = next(ibv_create_srq)(pd, attr);

	end_srq(&call, call_report(&call, !srq, errno), &asked, false);
	return srq;
}

int ibv_modify_srq(struct ibv_srq *srq, struct ibv_srq_attr *attr, int mask)
{
	struct call call = call_begin(__func__, srq->context);
	struct ibv_srq_attr asked = *attr;
	int status = next(ibv_modify_srq)(srq, attr, mask);
	struct report *report = call_report_status(&call, status);

	if (can_explain(report))
		explain_modify_srq(report, srq, &asked, mask);
	call_end(&call, report);
	return status;
}

struct ibv_qp *ibv_create_qp(struct ibv_pd *pd, struct ibv_qp_init_attr *attr)
{
	struct ibv_qp_init_attr_ex asked = {
		.pd = pd, .send_cq = attr->send_cq, .recv_cq = attr->recv_cq, .srq = attr->srq,
		.cap = attr->cap, .qp_type = attr->qp_type, .sq_sig_all = attr->sq_sig_all,
	};
	struct call call = call_begin(__func__, pd->context);
	struct ibv_qp *qp = next(ibv_create_qp)(pd, attr);

	end_qp(&call, qp, &asked, false);
	return qp;
}

int ibv_modify_qp(struct ibv_qp *qp, struct ibv_qp_attr *attr, int mask)
{
	struct call call = call_begin(__func__, qp->context);
	int status = next(ibv_modify_qp)(qp, attr, mask);
	struct report *report = call_report_status(&call, status);

	if (can_explain(report))
		explain_modify_qp(report, qp, attr, mask);
	call_end(&call, report);
	return status;
}

struct ibv_ah *ibv_create_ah(struct ibv_pd *pd, struct ibv_ah_attr *attr)
{
	struct call call = call_begin(__func__, pd->context);
	struct ibv_ah *ah = next(ibv_create_ah)(pd, attr);
	struct report *report = call_report(&call, !ah, errno);

	if (can_explain(report)) {
		explain_object(report, POOL_AH);
		explain_address(report, attr);
	}
	call_end(&call, report);
	return ah;
}

int ibv_attach_mcast(struct ibv_qp *qp, const union ibv_gid *gid, uint16_t lid)
{
	struct call call = call_begin(__func__, qp->context);
	int status = next(ibv_attach_mcast)(qp, gid, lid);
	struct report *report = call_report_status(&call, status);

	if (can_explain(report))
		explain_object(report, POOL_MCG);
	call_end(&call, report);
	return status;
}
