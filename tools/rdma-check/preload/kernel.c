// SPDX-License-Identifier: GPL-2.0
/*
 * softhca's reports about this process. A thread of ours waits for them, because the program may
 * be hanging on the very fault. Each takes one of three ways:
 *
 *   about a call	kept for the hook that made the call, which knows where that was
 *   a QP's error	held for a moment, in which the program may poll what it explains
 *   the rest		a finding at once
 */
#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#include "model.h"

#define KEPT		32
#define IDLE_MS		1000
#define ERROR_HOLD_MS	250
/* With the kernel's own wait, a second in which the receive may yet come. */
#define RNR_HOLD_MS	750

static int reports = -1;
static bool listening;
static LIST_HEAD(, qp) held;
static struct softhca_report kept[KEPT];
static unsigned int kept_count;

static uint64_t now_ms(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000ULL + now.tv_nsec / 1000000;
}

static bool is(const struct softhca_report *report, const char *rule)
{
	return !strcmp(report->rule, rule);
}

static struct qp *subject_of(const struct softhca_report *report)
{
	struct object *context;

	for_each_object(context, KIND_CONTEXT)
		if (!strcmp(context->device->name, report->device))
			return qp_by_number(context->device, report->qp_num);
	return NULL;
}

void kernel_settle(struct qp *qp)
{
	if (qp->held_until_ms)
		LIST_REMOVE(qp, held_node);
	qp->held_until_ms = 0;
}

/* A QP's first error is the cause of any other. */
static void hold(struct qp *qp, const struct softhca_report *report, unsigned int ms)
{
	if (qp->report && !is(qp->report, "no-receive"))
		return;
	if (!qp->report)
		qp->report = allocate(sizeof(*report));
	*qp->report = *report;
	kernel_settle(qp);
	if (qp->error_reported)
		return;
	qp->held_until_ms = now_ms() + ms;
	LIST_INSERT_HEAD(&held, qp, held_node);
}

static void route(const struct softhca_report *report)
{
	struct qp *qp = subject_of(report);

	/* The program has asked for that. */
	if (is(report, "migrated"))
		return;
	if (is(report, "refused") || is(report, "cm-failure") || is(report, "cut-attribute") ||
	    is(report, "ignored-flag") || is(report, "xrc-target"))
		kept[kept_count++ % KEPT] = *report;
	else if (qp && (is(report, "send-error") || is(report, "qp-error")))
		hold(qp, report, ERROR_HOLD_MS);
	else if (qp && is(report, "no-receive"))
		hold(qp, report, RNR_HOLD_MS);
	/* We have seen that post ourselves. */
	else if (!is(report, "early-post") || !qp || !qp->sq.posts)
		explain_report(qp, report, NULL, NULL);
}

void kernel_drain(void)
{
	struct softhca_report report;
	int cancel_state;

	if (reports < 0)
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	while (read(reports, &report, sizeof(report)) == sizeof(report))
		route(&report);
	pthread_setcancelstate(cancel_state, NULL);
}

bool kernel_take(const char *rule, bool anyone, struct softhca_report *report)
{
	for (unsigned int i = kept_count - MIN(kept_count, KEPT); i != kept_count; i++) {
		struct softhca_report *each = &kept[i % KEPT];

		if (is(each, rule) && (anyone || each->thread == (uint32_t)gettid())) {
			*report = *each;
			*each->rule = '\0';
			return true;
		}
	}
	return false;
}

/* The send has got its receive after all if it is no longer outstanding. */
static bool is_overtaken(const struct qp *qp)
{
	const struct work *oldest = TAILQ_FIRST(&qp->sq.requests);

	return is(qp->report, "no-receive") && qp->sq.posts && qp->state != IBV_QPS_ERR &&
	       (!oldest || (int32_t)(oldest->number - qp->report->wr) > 0);
}

static void publish(struct qp *qp)
{
	kernel_settle(qp);
	if (!is_overtaken(qp))
		explain_report(qp, qp->report, NULL, NULL);
}

/* Requesters go first, as their findings take in their responders'. Returns the next deadline. */
static uint64_t publish_until(uint64_t time_ms)
{
	for (;;) {
		struct qp *qp, *due = NULL;
		uint64_t next = UINT64_MAX;

		LIST_FOREACH(qp, &held, held_node) {
			next = MIN(next, qp->held_until_ms);
			if (qp->held_until_ms <= time_ms) {
				due = qp;
				break;
			}
		}
		if (!due)
			return next;
		qp = qp_peer(due);
		publish(qp && qp->held_until_ms && is(qp->report, "send-error") ? qp : due);
	}
}

void kernel_flush(struct qp *qp)
{
	kernel_drain();
	if (!qp)
		publish_until(UINT64_MAX);
	else if (qp->held_until_ms)
		publish(qp);
}

/* After its main thread's pthread_exit(), a process lives for as long as any other does. */
static bool is_last_thread(void)
{
	FILE *file = fopen("/proc/self/status", "re");
	bool main_has_ended = false, alone = false;
	char line[128];

	while (file && fgets(line, sizeof(line), file)) {
		main_has_ended |= !strncmp(line, "State:\tZ", 8);
		alone |= !strcmp(line, "Threads:\t2\n");
	}
	if (file)
		fclose(file);
	return main_has_ended && alone;
}

static void *watch(void *unused)
{
	struct pollfd waiting = { reports, POLLIN, 0 };
	int timeout = IDLE_MS;

	while (poll(&waiting, 1, timeout) ? !(waiting.revents & ~POLLIN) : !is_last_thread()) {
		uint64_t now = now_ms();

		guard_state();
		kernel_drain();
		timeout = MIN(publish_until(now) - now, IDLE_MS);
	}
	return NULL;
}

static int open_reports(void)
{
	glob_t nodes;
	int fd = -1;

	if (glob("/dev/infiniband/uverbs*", 0, NULL, &nodes))
		return -1;
	for (size_t i = 0; i < nodes.gl_pathc && fd < 0; i++) {
		int node = open(nodes.gl_pathv[i], O_RDWR | O_CLOEXEC);

		if (node < 0)
			continue;
		fd = ioctl(node, SOFTHCA_IOCTL_OPEN_REPORTS);
		close(node);
	}
	globfree(&nodes);
	return fd;
}

void kernel_listen(void)
{
	pthread_attr_t attributes;
	pthread_t thread;
	sigset_t all, before;

	if (__atomic_exchange_n(&listening, true, __ATOMIC_RELAXED))
		return;
	__atomic_store_n(&reports, open_reports(), __ATOMIC_RELAXED);
	if (reports < 0)
		return;
	/* The program's signals are not ours to take. */
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);
	pthread_attr_init(&attributes);
	pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
	if (!pthread_create(&thread, &attributes, watch, NULL))
		pthread_setname_np(thread, "rdma-check");
	pthread_attr_destroy(&attributes);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void kernel_after_fork(void)
{
	if (reports >= 0)
		close(reports);
	reports = -1;
	listening = false;
	kept_count = 0;
	while (!LIST_EMPTY(&held))
		kernel_settle(LIST_FIRST(&held));
}
