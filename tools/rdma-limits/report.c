// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <softhca/qp_rules.h>
#include <stdarg.h>
#include <stdlib.h>
#include <unistd.h>

#include "json.h"
#include "report.h"

void report_finding(struct report *report, const char *limit, const char *format, ...)
{
	struct cause *finding;
	va_list arguments;

	if (report->finding_count == MAX_FINDINGS)
		return;
	finding = &report->findings[report->finding_count++];
	finding->limit = limit;
	va_start(arguments, format);
	vsnprintf(finding->text, sizeof(finding->text), format, arguments);
	va_end(arguments);
}

static struct word attribute_word(unsigned int bit)
{
	struct word word;

	if (softhca_qp_attr_name(bit))
		snprintf(word.text, sizeof(word.text), "IBV_QP_%s", softhca_qp_attr_name(bit));
	else
		snprintf(word.text, sizeof(word.text), "%#x", 1U << bit);
	return word;
}

static void print_label(FILE *file, const char *label)
{
	fprintf(file, "  %-10s ", label);
}

static void print_line(FILE *file, const char *label, const char *text)
{
	if (!*text)
		return;
	print_label(file, label);
	fprintf(file, "%s\n", text);
}

static void print_mask(FILE *file, const char *label, uint32_t mask)
{
	if (mask)
		print_label(file, label);
	for (; mask; mask &= mask - 1)
		fprintf(file, "%s%s", attribute_word(__builtin_ctz(mask)).text,
			mask & (mask - 1) ? " | " : "\n");
}

static void print_asked(FILE *file, const struct report *report)
{
	const struct request *request = &report->request;
	const char *separator = *report->subject ? ", " : "";

	if (!*report->subject && !request->count)
		return;
	print_label(file, "asked:");
	fputs(report->subject, file);
	for (unsigned int i = 0; i < request->count; i++, separator = ", ")
		fprintf(file, "%s%s %" PRIu64, separator, request->fields[i].name,
			request->fields[i].asked);
	fputc('\n', file);
}

static void print_remedy(FILE *file, const struct request *request, const struct remedy *remedy)
{
	const char *separator = "";

	for (unsigned int i = 0; i < request->count; i++) {
		if (remedy->sizes.of[i] == request->fields[i].asked)
			continue;
		fprintf(file, "%s%s %" PRIu64, separator, request->fields[i].name,
			remedy->sizes.of[i]);
		separator = " and ";
	}
	fputs(remedy->more_untried ? " (more was not tried, to spare memory)\n" : "\n", file);
}

void report_print_details(FILE *file, const struct report *report)
{
	bool kernel_adds = *report->kernel.reason;

	print_asked(file, report);
	print_mask(file, "missing:", report->missing);
	print_mask(file, "forbidden:", report->forbidden);
	for (unsigned int i = 0; i < report->finding_count; i++) {
		print_line(file, "limit:", report->findings[i].text);
		kernel_adds &= strcmp(report->findings[i].text, report->kernel.reason) != 0;
	}
	if (kernel_adds)
		print_line(file, "kernel:", report->kernel.reason);
	else if (!report->finding_count && !report->missing && !report->forbidden)
		print_line(file, "limit:", "none found, and the kernel gives no reason");
	for (unsigned int i = 0; i < report->remedy_count; i++) {
		print_label(file, i ? "or with:" : "passes:");
		print_remedy(file, &report->request, &report->remedies[i]);
	}
	print_line(file, "advice:", report->advice);
}

static void print_text(FILE *file, const struct report *report)
{
	fputs("rdma-limits: ", file);
	for (const char *name = program_invocation_short_name; *name; name++)
		fputc(iscntrl((unsigned char)*name) ? '?' : *name, file);
	fprintf(file, "[%d]: %s on %s failed", getpid(), report->call, report->device.name);
	if (report->error)
		fprintf(file, " with %s\n",
			strerrorname_np(report->error) ?: number_text(report->error));
	else
		fputs(", and set no errno\n", file);
	report_print_details(file, report);
}

static void emit_mask(struct json *json, const char *key, uint32_t mask)
{
	json_open(json, key, '[');
	for (; mask; mask &= mask - 1)
		json_string(json, NULL, attribute_word(__builtin_ctz(mask)).text);
	json_close(json, ']');
}

static void emit_sizes(struct json *json, const struct report *report)
{
	const struct request *request = &report->request;

	json_open(json, "asked", '{');
	for (unsigned int i = 0; i < request->count; i++)
		json_number(json, request->fields[i].name, request->fields[i].asked);
	json_close(json, '}');

	json_open(json, "passes", '[');
	for (const struct remedy *remedy = report->remedies;
	     remedy < report->remedies + report->remedy_count; remedy++) {
		json_open(json, NULL, '{');
		for (unsigned int i = 0; i < request->count; i++)
			if (remedy->sizes.of[i] != request->fields[i].asked)
				json_number(json, request->fields[i].name, remedy->sizes.of[i]);
		if (remedy->more_untried)
			json_bool(json, "more_untried", true);
		json_close(json, '}');
	}
	json_close(json, ']');
}

static void print_json(FILE *file, const struct report *report)
{
	struct json json = { .file = file };

	json_open(&json, NULL, '{');
	json_string(&json, "program", program_invocation_short_name);
	json_number(&json, "pid", getpid());
	json_string(&json, "device", report->device.name);
	json_string(&json, "call", report->call);
	json_string(&json, "errno", report->error ? strerrorname_np(report->error) : NULL);
	json_string(&json, "subject", report->subject);
	emit_sizes(&json, report);
	emit_mask(&json, "missing", report->missing);
	emit_mask(&json, "forbidden", report->forbidden);
	json_open(&json, "limits", '[');
	for (unsigned int i = 0; i < report->finding_count; i++) {
		json_open(&json, NULL, '{');
		json_string(&json, "name", report->findings[i].limit);
		json_string(&json, "text", report->findings[i].text);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_string(&json, "kernel", report->kernel.reason);
	json_string(&json, "advice", report->advice);
	json_close(&json, '}');
	fputc('\n', file);
}

void report_write(const struct report *report, int fd, bool as_json)
{
	size_t length;
	char *text;
	FILE *file = open_memstream(&text, &length);

	if (!file)
		return;
	(as_json ? print_json : print_text)(file, report);
	if (!fclose(file) && TEMP_FAILURE_RETRY(write(fd, text, length)) < 0 && fd != STDERR_FILENO)
		dprintf(STDERR_FILENO, "rdma-limits: cannot write this report: %m\n%s", text);
	free(text);
}
