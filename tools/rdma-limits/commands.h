/* SPDX-License-Identifier: GPL-2.0 */
#ifndef COMMANDS_H
#define COMMANDS_H

#include "device.h"
#include "json.h"

#define EXIT_DOES_NOT_FIT	1
#define EXIT_TROUBLE		2

struct options {
	const char *device;
	const char *output;
	bool json;
	bool no_probe;
	bool unaligned;
};

struct workload;

/* These print text if @json is NULL. */
void show(struct device *device, const struct options *options, struct json *json);
/* Returns whether the workload fits. */
bool plan(struct device *device, const struct workload *workload, const struct options *options,
	  struct json *json);
void run_program(char **command, const struct options *options) __attribute__((noreturn));

#endif
