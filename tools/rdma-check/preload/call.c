// SPDX-License-Identifier: GPL-2.0
/* The course of a verb's hook, and where its report goes. */
#include <fcntl.h>

#include "../../rdma-limits/memory.h"
#include "../../rdma-limits/settings.h"
#include "hooks.h"

/* Since Linux 5.16. Root has no limit, and so never finds out. */
#define USUAL_MEMLOCK_LIMIT (8 << 20)

/* One search at a time, or two would compete for what they measure. */
static pthread_mutex_t report_lock = PTHREAD_MUTEX_INITIALIZER;
/* The calls that libibverbs, a provider or our own search makes inside a verb are not news. */
static __thread unsigned int depth;
__thread unsigned int cm_depth, failures_reported;

void calls_after_fork(void)
{
	pthread_mutex_init(&report_lock, NULL);
}

const char *error_name(int error)
{
	return error == -1 ? "-1" : strerrorname_np(abs(error)) ?: "an unknown error";
}

bool call_is_implicit(enum kind kind)
{
	return cm_depth && (kind == KIND_CONTEXT || kind == KIND_PD || kind == KIND_XRCD);
}

static struct call begin(const char *name, struct ibv_context *context, const struct trace *here,
			 bool reportable)
{
	struct call call = { .name = name, .context = context, .errno_after = errno };
	struct softhca_refusal stale;

	if (!depth++ && reportable) {
		call.here = here;
		call.reportable = true;
		if (context)
			take_refusal(context, &stale);
	}
	/* Some providers fail without setting it. */
	errno = 0;
	return call;
}

struct call begin_limited(const char *name, struct ibv_context *context, const struct trace *here)
{
	int error = errno;

	if (here)
		kernel_listen();
	/* Also here, for a context that a provider's own interface opened. */
	if (!depth && context)
		hook_context(context, here);
	errno = error;
	return begin(name, context, here, true);
}

struct call begin_checked(const char *name, struct ibv_context *context, const struct trace *here)
{
	return begin(name, context, here, here);
}

/* A search takes long, and a program that fails in a loop would make one each time. */
static bool is_repeat(const struct call *call)
{
	guard_state();
	return finding_is_repeat("call-failed", call->here);
}

struct report *call_report(struct call *call, bool failed, int error)
{
	struct report *report;

	if (errno)
		call->errno_after = errno;
	if (!failed || !call->reportable)
		return NULL;
	failures_reported++;
	if (call->here && is_repeat(call))
		return NULL;

	report = allocate(sizeof(*report));
	pthread_mutex_lock(&report_lock);
	report->call = call->name;
	report->error = error;
	if (!call->context)
		return report;
	take_refusal(call->context, &report->kernel);
	set_probing(call->context, true);
	report->may_probe = !getenv(SETTING_NO_PROBE);
	if (device_read(&report->device, call->context))
		report_finding(report, "device", "the device no longer answers");
	return report;
}

struct report *call_report_status(struct call *call, int status)
{
	return call_report(call, status, status > 0 ? status : errno);
}

static void write_report(const struct report *report)
{
	const char *path = getenv(SETTING_OUTPUT);
	int fd = path ? open(path, O_WRONLY | O_APPEND | O_CLOEXEC) : -1;

	report_write(report, fd < 0 ? STDERR_FILENO : fd, getenv(SETTING_JSON));
	if (fd >= 0)
		close(fd);
}

static void send_report(const struct call *call, struct report *report)
{
	char *details = NULL;
	size_t length;
	FILE *file = open_memstream(&details, &length);

	if (report->error == EOPNOTSUPP && !report->finding_count && !*report->kernel.reason)
		report_finding(report, "feature",
			       "the provider does not have this verb, or one of the options asked for");
	if (file) {
		report_print_details(file, report);
		fclose(file);
	}

	state_lock();
	if (report->error)
		finding_begin("call-failed", "%s failed with %s", call->name,
			      error_name(report->error));
	else
		finding_begin("call-failed", "%s failed, and set no errno", call->name);
	finding_device(report->device.name ?: "");
	finding_details(details ?: "");
	finding_trace("called", call->here);
	finding_trace("its user created", call->obstacle_created);
	finding_send();
	state_unlock();
	free(details);
}

static void check_portability(const struct call *call)
{
	static const char *const rules[] = { "cut-attribute", "ignored-flag", "xrc-target" };
	static bool told_of_memlock;
	uint64_t pinned = memory_pinned();
	struct softhca_report report;

	guard_state();
	kernel_drain();
	for (unsigned int i = 0; i < ARRAY_SIZE(rules); i++)
		while (kernel_take(rules[i], false, &report))
			explain_report(NULL, &report, "called", call->here);
	if (pinned == UNKNOWN || pinned <= USUAL_MEMLOCK_LIMIT || told_of_memlock)
		return;
	told_of_memlock = true;
	finding_begin("memlock", "after %s the process has pinned %s, and the usual limit is %s",
		      call->name, size_text(pinned), size_text(USUAL_MEMLOCK_LIMIT));
	finding_trace("called", call->here);
	finding_send();
}

void call_end(const struct call *call, struct report *report)
{
	if (report) {
		if (call->context)
			set_probing(call->context, false);
		if (call->here)
			send_report(call, report);
		else
			write_report(report);
		pthread_mutex_unlock(&report_lock);
		release(report);
	} else if (call->here && settings.portability) {
		check_portability(call);
	}
	depth--;
	errno = call->errno_after;
}

int call_end_status(struct call *call, int status)
{
	call_end(call, call_report_status(call, status));
	return status;
}

void *call_end_object(struct call *call, void *object)
{
	call_end(call, call_report(call, !object, errno));
	return object;
}

void call_made(const struct call *call, enum kind kind, void *object)
{
	if (object && call->here) {
		guard_state();
		object_add(kind, object, call->context, call->here);
	}
}
