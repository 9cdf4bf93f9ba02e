// SPDX-License-Identifier: GPL-2.0
/*
 * This program's write() and ioctl() stand in for the C library's, so every command passes here.
 * A damaged copy goes to the kernel beside the real one, which keeps the library's picture true
 * often enough for an episode to get somewhere.
 */
#include "fuzz.h"

#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define ROOM		1024
#define MAX_ATTRS	32

struct command_policy command_policy;

static void count(long result)
{
	if (result < 0)
		tally->refused++;
	else
		tally->accepted++;
}

static void damage_write(long fd, const void *command, size_t size)
{
	uint8_t copy[ROOM] = {};

	memcpy(copy, command, MIN(size, ROOM));
	mutate(copy, MIN(size, ROOM));
	if (one_in(10))
		size = random_below(ROOM);
	count(syscall(SYS_write, fd, copy, size));
}

static void damage_ioctl(long fd, const struct ib_uverbs_ioctl_hdr *command)
{
	union {
		struct ib_uverbs_ioctl_hdr header;
		uint8_t room[sizeof(*command) + MAX_ATTRS * sizeof(*command->attrs)];
	} copy = {};
	struct ib_uverbs_attr *attrs = copy.header.attrs, *attr;
	unsigned int number = MIN(command->num_attrs, MAX_ATTRS - 1);
	uint8_t payload[ROOM] = {};

	memcpy(&copy, command, sizeof(*command) + number * sizeof(*attr));
	attr = &attrs[random_below(number ?: 1)];
	/* Most of the meaning is in the attributes that point to their data. */
	for (int tries = 0; tries < 3 && attr->len <= sizeof(attr->data); tries++)
		attr = &attrs[random_below(number ?: 1)];

	if (one_in(12)) {
		mutate(&copy.header, sizeof(copy.header));
	} else if (one_in(12)) {
		copy.header.num_attrs = one_in(2) ? number + 1 : number - 1;
		copy.header.length = sizeof(*command) + copy.header.num_attrs * sizeof(*attr);
		attrs[number] = *attr;
		*attr = attrs[number ? number - 1 : 0];
	} else if (one_in(5)) {
		mutate(attrs, number * sizeof(*attr));
	} else if (attr->len <= sizeof(attr->data) || attr->len > ROOM) {
		mutate(&attr->data, sizeof(attr->data));
	} else {
		memcpy(payload, (void *)attr->data, attr->len);
		mutate(payload, attr->len);
		attr->data = (uintptr_t)payload;
	}
	count(syscall(SYS_ioctl, fd, RDMA_VERBS_IOCTL, &copy));
}

static void damage(long call, long fd, long second, long third)
{
	do {
		if (call == SYS_write)
			damage_write(fd, (void *)second, third);
		else
			damage_ioctl(fd, (void *)third);
	} while (one_in(2));
}

static long issue(long call, long fd, long second, long third)
{
	long result;
	int error;

	if (command_policy.fail_nth)
		return fail_each_in_turn(call, fd, second, third);
	if (one_in(command_policy.damage_one_in))
		damage(call, fd, second, third);
	result = syscall(call, fd, second, third);
	error = errno;
	if (one_in(4 * command_policy.damage_one_in))
		damage(call, fd, second, third);
	errno = error;
	return result;
}

ssize_t write(int fd, const void *bytes, size_t size)
{
	if (doorbells_hold(fd, bytes, size))
		return size;
	return issue(SYS_write, fd, (long)bytes, size);
}

int ioctl(int fd, unsigned long request, ...)
{
	va_list args;
	long argument;

	va_start(args, request);
	argument = va_arg(args, long);
	va_end(args);
	if (request != RDMA_VERBS_IOCTL)
		return syscall(SYS_ioctl, fd, request, argument);
	if (!command_policy.write_only)
		return issue(SYS_ioctl, fd, request, argument);
	errno = ENOTTY;
	return -1;
}
