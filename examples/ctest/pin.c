// SPDX-License-Identifier: GPL-2.0
/* pin DEVICE MIB: register so much memory with that device. */
#include <err.h>
#include <infiniband/verbs.h>
#include <stdlib.h>
#include <string.h>

static struct ibv_context *open_device(const char *name)
{
	struct ibv_device **devices = ibv_get_device_list(NULL);
	struct ibv_context *context = NULL;

	if (!devices)
		err(1, "ibv_get_device_list");
	for (struct ibv_device **device = devices; *device; device++)
		if (!strcmp(ibv_get_device_name(*device), name))
			context = ibv_open_device(*device);
	if (!context)
		errx(1, "cannot open %s", name);
	ibv_free_device_list(devices);
	return context;
}

int main(int argc, char **argv)
{
	struct ibv_pd *pd;
	size_t length;
	void *buffer;

	if (argc != 3)
		errx(2, "usage: pin DEVICE MIB");
	pd = ibv_alloc_pd(open_device(argv[1]));
	if (!pd)
		err(1, "ibv_alloc_pd");
	length = strtoul(argv[2], NULL, 0) << 20;
	buffer = malloc(length);
	if (!buffer)
		err(1, "malloc");
	if (!ibv_reg_mr(pd, buffer, length, IBV_ACCESS_LOCAL_WRITE))
		err(1, "ibv_reg_mr");
	return 0;
}
