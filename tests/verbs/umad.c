// SPDX-License-Identifier: GPL-2.0
/* Finding a port's umad device. */
#include "fixture.h"

#include <fcntl.h>

static bool umad_has(unsigned int number, const char *file, const char *wanted)
{
	char path[64], text[IBV_SYSFS_NAME_MAX + 1] = "";
	FILE *stream;

	sprintf(path, "/sys/class/infiniband_mad/umad%u/%s", number, file);
	stream = fopen(path, "r");
	if (!stream)
		return false;
	EQUAL(fscanf(stream, "%64s", text), 1);
	fclose(stream);
	return !strcmp(text, wanted);
}

int open_umad(const struct end *end)
{
	char path[64], port[12];

	sprintf(port, "%d", end->site->port);
	for (unsigned int number = 0; number < 64; number++) {
		if (umad_has(number, "ibdev", end->context->device->name) &&
		    umad_has(number, "port", port)) {
			sprintf(path, "/dev/infiniband/umad%u", number);
			return open(path, O_RDWR);
		}
	}
	fail("the port has no umad device");
}
