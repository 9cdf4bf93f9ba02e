// SPDX-License-Identifier: GPL-2.0
/* Puts a finding together, and hands it to rdma-check. */
#include <stdarg.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "../protocol.h"
#include "model.h"

/* Too large for the stack of every thread. */
static struct finding finding;
static const struct trace *traces[MAX_TRACES];
static struct map sent;

void finding_begin(const char *rule, const char *format, ...)
{
	va_list arguments;

	memset(&finding, 0, sizeof(finding));
	snprintf(finding.rule, sizeof(finding.rule), "%s", rule);
	va_start(arguments, format);
	vsnprintf(finding.message, sizeof(finding.message), format, arguments);
	va_end(arguments);
}

void finding_details(const char *lines)
{
	size_t used = strlen(finding.details);

	snprintf(finding.details + used, sizeof(finding.details) - used, "%s", lines);
}

void finding_detail(const char *label, const char *format, ...)
{
	char text[512];
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(text), format, arguments);
	va_end(arguments);
	finding_details(label);
	finding_details(": ");
	finding_details(text);
	finding_details("\n");
}

void finding_trace(const char *label, const struct trace *trace)
{
	struct backtrace *to = &finding.traces[finding.trace_count];

	if (!trace || finding.trace_count == MAX_TRACES)
		return;
	snprintf(to->label, sizeof(to->label), "%s", label);
	traces[finding.trace_count++] = trace;
}

void finding_device(const char *name)
{
	snprintf(finding.device, sizeof(finding.device), "%s", name);
}

void finding_qp(const struct ibv_device *device, uint32_t qp_num)
{
	if (device)
		finding_device(device->name);
	finding.has_qp = true;
	finding.qp_num = qp_num;
}

void finding_wr_id(uint64_t wr_id)
{
	finding.has_wr_id = true;
	finding.wr_id = wr_id;
}

void finding_queue(const struct queue *queue)
{
	const struct qp *qp = queue_qp(queue);

	if (qp)
		finding_qp(qp->object.device, qp_number(qp));
	else
		finding_device(queue->owner->device->name);
}

void finding_request(const struct work *request)
{
	finding_queue(request->queue);
	finding_wr_id(request->wr_id);
	finding_trace("posted", request->posted);
}

static uint64_t mix(uint64_t hash, uint64_t value)
{
	return (hash ^ value) * 0x100000001b3;
}

static uint64_t mix_text(uint64_t hash, const char *text)
{
	while (*text)
		hash = mix(hash, *text++);
	return hash;
}

bool finding_is_repeat(const char *rule, const struct trace *trace)
{
	return map_find(&sent, NULL, mix(mix_text(getpid(), rule), (uintptr_t)trace));
}

/* One without a backtrace is told from others by its text. */
static bool is_new(void)
{
	uint64_t hash = mix_text(getpid(), finding.rule);

	for (unsigned int i = 0; i < finding.trace_count; i++)
		hash = mix(hash, (uintptr_t)traces[i]);
	if (!finding.trace_count)
		hash = mix_text(hash, finding.message);
	if (map_find(&sent, NULL, hash))
		return false;
	map_add(&sent, allocate(sizeof(struct map_node)), NULL, hash);
	return true;
}

static bool deliver(void)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	bool delivered;
	char none;

	if (fd < 0)
		return false;
	memcpy(address.sun_path, settings.socket, sizeof(address.sun_path));
	delivered = !TEMP_FAILURE_RETRY(connect(fd, &address, sizeof(address))) &&
		    TEMP_FAILURE_RETRY(send(fd, &finding, sizeof(finding), MSG_NOSIGNAL)) > 0 &&
		    !TEMP_FAILURE_RETRY(recv(fd, &none, 1, 0));
	close(fd);
	return delivered;
}

/* For a process that has outlived rdma-check, or cannot reach it. addr2line takes the places. */
static void print_bare(void)
{
	dprintf(STDERR_FILENO, "rdma-check: %s[%u]: %s: %s\n%s", finding.program, finding.pid,
		finding.rule, finding.message, finding.details);
	for (const struct backtrace *trace = finding.traces;
	     trace < finding.traces + finding.trace_count; trace++)
		dprintf(STDERR_FILENO, "%s: %s+%#" PRIx64 "\n", trace->label,
			finding.modules + trace->frames->module, trace->frames->address - 1);
}

void finding_send(void)
{
	int cancel_state;

	if (!is_new())
		return;
	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &cancel_state);
	finding.secret = settings.secret;
	finding.pid = getpid();
	snprintf(finding.program, sizeof(finding.program), "%s", program_invocation_short_name);
	for (unsigned int i = 0; i < finding.trace_count; i++)
		trace_export(traces[i], &finding.traces[i], &finding);
	if (!deliver())
		print_bare();
	pthread_setcancelstate(cancel_state, NULL);
}
