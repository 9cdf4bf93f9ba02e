// SPDX-License-Identifier: GPL-2.0
/* Reads modules' symbols and DWARF with libdw, which also finds separate debug files. */
#include <dlfcn.h>
#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <err.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

#include "../rdma-limits/run.h"
#include "symbols.h"

struct module {
	struct module *next;
	char *path;
	Dwfl_Module *dwfl;	/* NULL if it cannot be read */
};

/* At address 0, so that its addresses are those of its file. */
static Dwfl_Module *read_module(const char *path)
{
	static const Dwfl_Callbacks callbacks = {
		.find_debuginfo = dwfl_standard_find_debuginfo,
		.section_address = dwfl_offline_section_address,
	};
	Dwfl *session = dwfl_begin(&callbacks);
	Dwfl_Module *module = session ? dwfl_report_elf(session, path, path, -1, 0, true) : NULL;

	if (module)
		dwfl_report_end(session, NULL, NULL);
	else
		dwfl_end(session);
	return module;
}

static Dwfl_Module *module_at(const char *path)
{
	static struct module *modules;
	struct module *module = modules;

	while (module && strcmp(module->path, path))
		module = module->next;
	if (module)
		return module->dwfl;
	module = malloc(sizeof(*module));
	if (!module)
		err(EXIT_CANNOT_START, NULL);
	*module = (struct module){ modules, strdup(path) ?: "", read_module(path) };
	modules = module;
	return module->dwfl;
}

/* Wherever a C++ program runs, its runtime is installed. */
static char *demangle(const char *name)
{
	static char *(*function)(const char *name, char *buffer, size_t *size, int *status);
	void *runtime;

	if (!name)
		return NULL;
	if (strncmp(name, "_Z", 2))
		return strndup(name, strcspn(name, "@"));
	runtime = function ? NULL : dlopen("libstdc++.so.6", RTLD_LAZY);
	if (runtime)
		function = dlsym(runtime, "__cxa_demangle");
	return (function ? function(name, NULL, NULL, NULL) : NULL) ?: strdup(name);
}

static const char *function_name(Dwarf_Die *function)
{
	Dwarf_Attribute attribute;

	return dwarf_formstring(dwarf_attr_integrate(function, DW_AT_linkage_name, &attribute)) ?:
	       dwarf_diename(function);
}

static Dwarf_Word number_of(Dwarf_Die *die, unsigned int name)
{
	Dwarf_Attribute attribute;
	Dwarf_Word number;

	return dwarf_formudata(dwarf_attr(die, name, &attribute), &number) ? 0 : number;
}

static void move_to_call_site(struct place *place, Dwarf_Die *unit, Dwarf_Die *inlined)
{
	Dwarf_Files *files;

	place->file = dwarf_getsrcfiles(unit, &files, NULL) ? NULL :
		      dwarf_filesrc(files, number_of(inlined, DW_AT_call_file), NULL, NULL);
	place->line = number_of(inlined, DW_AT_call_line);
}

/* ibv_post_send() and its like are inline functions, and the caller's line is the news. */
static bool is_in_verbs_header(const struct place *place)
{
	return place->file && (!fnmatch("*/infiniband/*.h", place->file, 0) ||
			       !fnmatch("*/rdma/rdma_verbs.h", place->file, 0));
}

static void add_place(struct stack *stack, struct place place, const char *function)
{
	if (stack->count == MAX_PLACES || is_in_verbs_header(&place))
		return;
	place.function = demangle(function);
	stack->places[stack->count++] = place;
}

/* clang writes no table of its units' addresses, without which libdw finds none. */
static Dwarf_Die *unit_at(Dwfl_Module *module, Dwarf_Addr address, Dwarf_Addr *bias)
{
	Dwarf_Die *unit = dwfl_module_addrdie(module, address, bias);

	if (unit && dwarf_haspc(unit, address - *bias) > 0)
		return unit;
	for (unit = NULL; (unit = dwfl_module_nextcu(module, unit, bias));)
		if (dwarf_haspc(unit, address - *bias) > 0)
			break;
	return unit;
}

/* Adds the functions that are inlined at @pc, and leaves @place in the one that has them. */
static void add_inlined(struct stack *stack, struct place *place, Dwarf_Die *unit, Dwarf_Addr pc)
{
	Dwarf_Die *scopes, innermost;
	int count = dwarf_getscopes(unit, pc, &scopes);

	if (count <= 0)
		return;
	/* Those go on where an inline function was written. These go on where it was called. */
	innermost = *scopes;
	free(scopes);
	count = dwarf_getscopes_die(&innermost, &scopes);
	for (int i = 0; i < count && dwarf_tag(&scopes[i]) != DW_TAG_subprogram; i++) {
		if (dwarf_tag(&scopes[i]) != DW_TAG_inlined_subroutine)
			continue;
		add_place(stack, *place, function_name(&scopes[i]));
		move_to_call_site(place, unit, &scopes[i]);
	}
	if (count > 0)
		free(scopes);
}

static void add_frame(struct stack *stack, const char *path, uint64_t return_address)
{
	struct place place = { .module = path, .address = return_address - 1 };
	Dwfl_Module *module = *path ? module_at(path) : NULL;
	Dwarf_Addr bias;
	Dwarf_Die *unit = module ? unit_at(module, place.address, &bias) : NULL;
	Dwarf_Line *line = unit ? dwarf_getsrc_die(unit, place.address - bias) : NULL;

	if (line) {
		place.file = dwarf_linesrc(line, NULL, NULL);
		dwarf_lineno(line, &place.line);
		add_inlined(stack, &place, unit, place.address - bias);
	}
	add_place(stack, place, module ? dwfl_module_addrname(module, place.address) : NULL);
}

static bool is_in(const char *module, const char *pattern)
{
	return !fnmatch(pattern, basename(module), FNM_EXTMATCH);
}

/* Leaves out the C library's frames below main() or a thread, and _start() below those. */
static unsigned int count_own_frames(const struct finding *finding, const struct backtrace *trace)
{
	unsigned int count = trace->count;

	if (count > 2 && count < MAX_FRAMES &&
	    is_in(finding->modules + trace->frames[count - 2].module, "libc.so*"))
		count--;
	while (count > 1 && is_in(finding->modules + trace->frames[count - 1].module, "libc.so*"))
		count--;
	return count;
}

void symbols_find(struct symbols *symbols, const struct finding *finding)
{
	symbols->count = finding->trace_count;
	for (unsigned int i = 0; i < symbols->count; i++) {
		const struct backtrace *trace = &finding->traces[i];
		const struct frame *end = trace->frames + count_own_frames(finding, trace);
		struct stack *stack = &symbols->stacks[i];

		stack->label = trace->label;
		stack->count = 0;
		for (const struct frame *frame = trace->frames; frame < end; frame++)
			add_frame(stack, finding->modules + frame->module, frame->address);
	}
}

void symbols_free(struct symbols *symbols)
{
	for (unsigned int i = 0; i < symbols->count; i++)
		for (unsigned int j = 0; j < symbols->stacks[i].count; j++)
			free(symbols->stacks[i].places[j].function);
}

const struct place *stack_own_place(const struct stack *stack)
{
	for (const struct place *place = stack->places; place < stack->places + stack->count;
	     place++)
		if (!is_in(place->module, "lib@(c|stdc++|asan|ibverbs|rdmacm|mlx[45]).so*") &&
		    fnmatch("*/include/c++/*", place->file ?: "", 0))
			return place;
	return NULL;
}
