// SPDX-License-Identifier: GPL-2.0
/* usage: cm ADDRESS [PATTERN...]: run the matching cases, or all, and print TAP. */
#include "cm.h"

#include <fnmatch.h>

struct options options = { .patience = 100 };
struct sockaddr_storage host;
enum link link_kind;

void need(bool present, const char *feature)
{
	if (!present)
		_exit(EXIT_SKIP);
}

static void find_link(void)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct ibv_port_attr port;

	OK(rdma_bind_addr(id, ADDR(&host)));
	CHECK(id->verbs);
	OK(ibv_query_port(id->verbs, id->port_num, &port));
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		link_kind = IWARP;
	else
		link_kind = port.link_layer == IBV_LINK_LAYER_ETHERNET ? ROCE : INFINIBAND;
	OK(rdma_destroy_id(id));
}

/* Only the child opens a device, since contexts do not survive a fork. */
static void set_up(void)
{
	alarm(options.patience);
	find_link();
}

/* The group "alone" upsets the guest, and runs only when it is named. */
static bool is_wanted(const char *name, char **patterns)
{
	if (!*patterns)
		return fnmatch("alone/*", name, 0);
	for (; *patterns; patterns++)
		if (!fnmatch(*patterns, name, 0))
			return true;
	return false;
}

int main(int argc, char **argv)
{
	int count = 0, failures = 0;

	if (argc < 2) {
		fputs("usage: cm ADDRESS [PATTERN...]\n", stderr);
		return EXIT_USAGE;
	}
	setvbuf(stdout, NULL, _IOLBF, 0);
	host = address(argv[1], 0);
	options.seed = strtoull(getenv("SEED") ?: "1", NULL, 0);
	/* This loads the providers, once for all cases. */
	ibv_free_device_list(MADE(ibv_get_device_list(NULL)));

	for (size_t i = 0; i < case_count; i++) {
		int status;

		if (!is_wanted(cases[i].name, argv + 2))
			continue;
		status = run_in_child(&cases[i], set_up);
		/* What does not exist on this kind of link is not a result. */
		if (status == EXIT_SKIP)
			continue;
		printf("%s %d - %s\n", status ? "not ok" : "ok", ++count, cases[i].name);
		failures += !!status;
	}
	printf("1..%d\n", count);
	return !!failures;
}
