// SPDX-License-Identifier: GPL-2.0
/* A finding for people, and as one line of JSON. */
#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include "../rdma-limits/json.h"
#include "../rdma-limits/units.h"
#include "print.h"

struct details {
	char lines[sizeof(((struct finding *)NULL)->details)];
	char *rest;
	char *label, *text;
};

static void details_begin(struct details *details, const struct finding *finding)
{
	memcpy(details->lines, finding->details, sizeof(details->lines));
	details->rest = details->lines;
}

static bool details_next(struct details *details)
{
	do {
		details->text = strsep(&details->rest, "\n");
		if (!details->text)
			return false;
		details->label = strsep(&details->text, ":");
	} while (!details->text);
	details->label += strspn(details->label, " ");
	details->text += strspn(details->text, " ");
	return true;
}

/* Names of programs, files and functions are the user's, and may hold anything. */
static void put_text(FILE *file, const char *text)
{
	for (; *text; text++)
		fputc(iscntrl((unsigned char)*text) ? '?' : *text, file);
}

static void put_labelled(FILE *file, const char *label, const char *text)
{
	fprintf(file, "  %s:%*s", label, (int)saturating_sub(9, strlen(label)) + 1, "");
	put_text(file, text);
	fputc('\n', file);
}

static void put_location(FILE *file, const struct place *place)
{
	if (place->file) {
		put_text(file, place->file);
		fprintf(file, ":%d", place->line);
	} else {
		put_text(file, basename(place->module));
		fprintf(file, "+%#" PRIx64, place->address);
	}
}

static void put_stack(FILE *file, const struct stack *stack)
{
	fprintf(file, "  %s at:\n", stack->label);
	for (unsigned int i = 0; i < stack->count; i++) {
		fprintf(file, "    #%u ", i);
		put_text(file, stack->places[i].function ?: "??");
		fputc(' ', file);
		put_location(file, &stack->places[i]);
		fputc('\n', file);
	}
}

static void put_subject(FILE *file, const struct finding *finding)
{
	char text[160];
	int used = snprintf(text, sizeof(text), "%s", finding->device);

	if (finding->has_qp)
		used += sprintf(text + used, "%sQP %#x", used ? ", " : "", finding->qp_num);
	if (finding->has_wr_id)
		used += sprintf(text + used, "%swr_id %" PRIu64, used ? ", " : "", finding->wr_id);
	if (finding->has_wr_id && finding->wr_id > 9)
		used += sprintf(text + used, " (%#" PRIx64 ")", finding->wr_id);
	if (used)
		put_labelled(file, "on", text);
}

static const struct place *place_of(const struct symbols *symbols)
{
	return symbols->count ? stack_own_place(symbols->stacks) : NULL;
}

void print_text(FILE *file, const struct verdict *verdict)
{
	const struct finding *finding = verdict->finding;
	const struct place *place = place_of(verdict->symbols);
	struct details details;
	bool advised = false;

	fputs("rdma-check: ", file);
	put_text(file, finding->program);
	fprintf(file, "[%u]: %s%s", finding->pid, verdict->is_note ? "note: " : "", finding->rule);
	if (place) {
		fputs(" at ", file);
		put_location(file, place);
	}
	fputs("\n  ", file);
	put_text(file, finding->message);
	fputc('\n', file);
	put_subject(file, finding);
	for (details_begin(&details, finding); details_next(&details);) {
		put_labelled(file, details.label, details.text);
		advised |= !strcmp(details.label, "advice");
	}
	if (verdict->advice && !advised)
		put_labelled(file, "advice", verdict->advice);
	for (unsigned int i = 0; i < verdict->symbols->count; i++)
		put_stack(file, &verdict->symbols->stacks[i]);
	if (place && !place->file)
		fputs("  (built with -g, it would have files and lines)\n", file);
}

static void emit_location(struct json *json, const struct place *place)
{
	json_string(json, "file", place ? place->file : NULL);
	json_number(json, "line", place && place->file ? (uint64_t)place->line : UNKNOWN);
}

static void emit_stack(struct json *json, const struct stack *stack)
{
	json_open(json, NULL, '{');
	json_string(json, "label", stack->label);
	json_open(json, "frames", '[');
	for (const struct place *place = stack->places; place < stack->places + stack->count;
	     place++) {
		json_open(json, NULL, '{');
		json_string(json, "function", place->function);
		emit_location(json, place);
		json_string(json, "module", place->module);
		json_number(json, "address", place->address);
		json_close(json, '}');
	}
	json_close(json, ']');
	json_close(json, '}');
}

void print_json(FILE *file, const struct verdict *verdict)
{
	const struct finding *finding = verdict->finding;
	struct json json = { .file = file };
	struct details details;
	char wr_id[24] = "";

	/* A string, because JSON's readers keep only 53 bits of a number. */
	if (finding->has_wr_id)
		snprintf(wr_id, sizeof(wr_id), "%" PRIu64, finding->wr_id);
	json_open(&json, NULL, '{');
	json_string(&json, "rule", finding->rule);
	json_string(&json, "level", verdict->is_note ? "note" : "finding");
	emit_location(&json, place_of(verdict->symbols));
	json_string(&json, "message", finding->message);
	json_string(&json, "program", finding->program);
	json_number(&json, "pid", finding->pid);
	json_string(&json, "device", finding->device);
	json_number(&json, "qp", finding->has_qp ? finding->qp_num : UNKNOWN);
	json_string(&json, "wr_id", wr_id);
	json_number(&json, "seed", verdict->seed ? *verdict->seed : UNKNOWN);
	json_open(&json, "details", '[');
	for (details_begin(&details, finding); details_next(&details);) {
		json_open(&json, NULL, '{');
		json_string(&json, "label", details.label);
		json_string(&json, "text", details.text);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_string(&json, "advice", verdict->advice);
	json_open(&json, "backtraces", '[');
	for (unsigned int i = 0; i < verdict->symbols->count; i++)
		emit_stack(&json, &verdict->symbols->stacks[i]);
	json_close(&json, ']');
	json_close(&json, '}');
	fputc('\n', file);
}
