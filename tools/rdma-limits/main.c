// SPDX-License-Identifier: GPL-2.0
/* rdma-limits: what an RDMA device can do, whether a workload fits, and why a call failed. */
#include <err.h>
#include <getopt.h>
#include <stdlib.h>

#include "commands.h"
#include "workload.h"

static const char usage[] =
	"usage: rdma-limits show [--json] [--no-probe] [DEVICE]\n"
	"       rdma-limits plan [--json] [--no-probe] [--unaligned] [-d DEVICE] WORKLOAD\n"
	"       rdma-limits run [--json] [--no-probe] [-o FILE] [--] PROGRAM [ARGUMENT...]\n"
	"\n"
	"  show  each limit as advertised and as it is now, and the parameter behind it\n"
	"  plan  whether WORKLOAD fits, what binds, and the modprobe.d line that makes it fit\n"
	"  run   run PROGRAM, and explain each create, register or modify call that fails\n"
	"\n"
	"A WORKLOAD is one or more of these, joined by \"and\":\n"
	"  131056 regions of 100K      register 64G      register ram\n"
	"  5000 qps [of DEPTH]         100 cqs [of DEPTH]      10 srqs [of DEPTH]\n"
	"\n"
	"  -d, --device DEVICE  only this device (default: all)\n"
	"  -j, --json           print JSON\n"
	"  -n, --no-probe       create no trial objects to find out what passes\n"
	"  -o, --output FILE    append the reports to FILE, not to standard error\n"
	"  -u, --unaligned      regions may start anywhere in a page, as malloc()'s do\n";

static const struct option long_options[] = {
	{ "device", required_argument, NULL, 'd' },
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{ "no-probe", no_argument, NULL, 'n' },
	{ "output", required_argument, NULL, 'o' },
	{ "unaligned", no_argument, NULL, 'u' },
	{}
};

/* With a leading "+" in @letters, stops at the first word that is no option. */
static void parse_options(int argc, char **argv, const char *letters, struct options *options)
{
	int letter;

	/* 0 makes getopt start afresh. */
	optind = 0;
	while ((letter = getopt_long(argc, argv, letters, long_options, NULL)) != -1) {
		if (letter == 'd') {
			options->device = optarg;
		} else if (letter == 'j') {
			options->json = true;
		} else if (letter == 'n') {
			options->no_probe = true;
		} else if (letter == 'o') {
			options->output = optarg;
		} else if (letter == 'u') {
			options->unaligned = true;
		} else if (letter == 'h') {
			fputs(usage, stdout);
			exit(EXIT_SUCCESS);
		} else {
			errx(EXIT_TROUBLE, "see rdma-limits --help");
		}
	}
}

static void reject(bool given, const char *option, const char *command)
{
	if (given)
		errx(EXIT_TROUBLE, "%s does not apply to %s", option, command);
}

static int by_name(const void *a, const void *b)
{
	return strverscmp((*(struct ibv_device *const *)a)->name,
			  (*(struct ibv_device *const *)b)->name);
}

/* The devices that were asked for, sorted and ending in NULL. */
static struct ibv_device **choose_devices(const char *name)
{
	static struct ibv_device *chosen[2];
	int count = 0;
	struct ibv_device **list = ibv_get_device_list(&count);

	if (!count)
		errx(EXIT_TROUBLE, "there are no RDMA devices; is a driver loaded?");
	qsort(list, count, sizeof(*list), by_name);
	if (!name)
		return list;
	for (int i = 0; i < count; i++) {
		chosen[0] = list[i];
		if (!strcmp(list[i]->name, name))
			return chosen;
	}
	fprintf(stderr, "rdma-limits: there is no device '%s'; choose from:", name);
	for (int i = 0; i < count; i++)
		fprintf(stderr, " %s", list[i]->name);
	fputc('\n', stderr);
	exit(EXIT_TROUBLE);
}

/* Plans @workload, or shows the device if that is NULL. Returns an exit status. */
static int examine(struct ibv_device *handle, const struct workload *workload,
		   const struct options *options, struct json *json)
{
	struct ibv_context *context = ibv_open_device(handle);
	int status = EXIT_SUCCESS;
	struct device device;

	if (context)
		errno = device_read(&device, context);
	if (!context || errno) {
		warn("cannot open %s", handle->name);
		status = EXIT_TROUBLE;
	} else {
		set_probing(context, true);
		if (!workload)
			show(&device, options, json);
		else if (!plan(&device, workload, options, json))
			status = EXIT_DOES_NOT_FIT;
	}
	if (context)
		ibv_close_device(context);
	return status;
}

static int examine_all(const struct workload *workload, const struct options *options)
{
	struct ibv_device **devices = choose_devices(options->device);
	struct json json = { .file = stdout };
	int worst = EXIT_SUCCESS;

	if (options->json)
		json_open(&json, NULL, '[');
	for (struct ibv_device **device = devices; *device; device++) {
		int status;

		if (device != devices && !options->json)
			putchar('\n');
		status = examine(*device, workload, options, options->json ? &json : NULL);
		worst = MAX(worst, status);
	}
	if (options->json)
		puts("]");
	if (fflush(stdout) || ferror(stdout))
		err(EXIT_TROUBLE, "cannot write the output");
	return worst;
}

int main(int argc, char **argv)
{
	struct options options = {};
	struct workload workload;
	const char *command;

	argv[0] = program_invocation_short_name;
	parse_options(argc, argv, "+d:hjno:u", &options);
	command = argv[optind];
	if (!command) {
		fputs(usage, stderr);
		return EXIT_TROUBLE;
	}
	/* Options may follow the command too. */
	argv[optind] = argv[0];
	argc -= optind;
	argv += optind;

	if (!strcmp(command, "run")) {
		parse_options(argc, argv, "+d:hjno:u", &options);
		reject(options.device, "--device", command);
		reject(options.unaligned, "--unaligned", command);
		if (!argv[optind])
			errx(EXIT_TROUBLE, "run needs a program to run");
		run_program(argv + optind, &options);
	}
	if (strcmp(command, "show") && strcmp(command, "plan"))
		errx(EXIT_TROUBLE, "unknown command '%s'; choose from: show plan run", command);

	parse_options(argc, argv, "d:hjno:u", &options);
	reject(options.output, "--output", command);
	if (!strcmp(command, "plan")) {
		workload_parse(&workload, argv + optind);
		return examine_all(&workload, &options);
	}
	reject(options.unaligned, "--unaligned", command);
	if (argc - optind + !!options.device > 1)
		errx(EXIT_TROUBLE, "show takes one device, or none for all");
	options.device = options.device ?: argv[optind];
	return examine_all(NULL, &options);
}
