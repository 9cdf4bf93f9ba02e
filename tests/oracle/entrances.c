// SPDX-License-Identifier: GPL-2.0
/*
 * libibverbs reaches the kernel through these two. They damage some of its requests in ways that
 * leave the library's own buffers safe, and leave the driver's part alone.
 */
#include "oracle.h"

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#define MAX_ATTRS	24
#define UNKNOWN_ID	99

bool without_methods, damage_next;

static void damage_attrs(struct ib_uverbs_ioctl_hdr *header)
{
	struct ib_uverbs_attr *attr = &header->attrs[random_below(header->num_attrs)];
	struct ib_uverbs_attr *end = &header->attrs[header->num_attrs];
	unsigned int how = attr->attr_id < UVERBS_ATTR_UHW_IN ? random_below(7) : 0;

	say("[attribute %u, damage %u", attr->attr_id, how);
	switch (how) {
	case 0:
		*end = (struct ib_uverbs_attr){ .attr_id = UNKNOWN_ID, .flags = random_below(2) };
		header->num_attrs++;
		break;
	case 1:
		*end = *attr;
		header->num_attrs++;
		break;
	case 2:
	case 3:
		attr->attr_id = UNKNOWN_ID;
		attr->flags = 0;
		break;
	case 4:
		attr->attr_data.reserved = 1;
		break;
	default:
		/* Up to 8 bytes, an input would move into the attribute. */
		attr->len = attr->len > 12 ? attr->len - 4 : attr->len > 8 ? attr->len : 2;
	}
	header->length = sizeof(*header) + header->num_attrs * sizeof(*attr);
}

static void damage_header(struct ib_uverbs_ioctl_hdr *header)
{
	unsigned int how = random_below(5);

	say("[header, damage %u", how);
	header->length += how == 0;
	header->driver_id += how == 1;
	header->reserved1 = how == 2;
	header->object_id += how == 3 ? UNKNOWN_ID : 0;
	header->method_id += how == 4 ? UNKNOWN_ID : 0;
}

/* After a failure the library hears EINVAL, so that it does not fall back on write() for good. */
static long end_damage(long result)
{
	outcome(result < 0 ? errno : 0);
	putchar(']');
	if (result < 0)
		errno = EINVAL;
	return result;
}

static int damaged_method(int fd, struct ib_uverbs_ioctl_hdr *original)
{
	uint64_t room[3 + 2 * (MAX_ATTRS + 1)];
	struct ib_uverbs_ioctl_hdr *header = (void *)room;
	long result;

	CHECK(original->num_attrs <= MAX_ATTRS);
	memcpy(header, original, original->length);
	if (one_in(5))
		damage_header(header);
	else
		damage_attrs(header);
	result = syscall(SYS_ioctl, fd, RDMA_VERBS_IOCTL, header);
	memcpy(original->attrs, header->attrs, original->num_attrs * sizeof(*header->attrs));
	return end_damage(result);
}

static bool is_a_drivers(const struct ib_uverbs_ioctl_hdr *header)
{
	return (header->object_id | header->method_id) & UVERBS_ID_NS_MASK;
}

int ioctl(int fd, unsigned long request, ...)
{
	void *argument;
	va_list args;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);
	/* The cards have methods of their own only under our core. */
	if (request != RDMA_VERBS_IOCTL || is_a_drivers(argument))
		return syscall(SYS_ioctl, fd, request, argument);
	if (without_methods) {
		errno = ENOTTY;
		return -1;
	}
	if (!damage_next)
		return syscall(SYS_ioctl, fd, request, argument);
	damage_next = false;
	return damaged_method(fd, argument);
}

static size_t damage_extended(struct ib_uverbs_cmd_hdr *header, size_t size)
{
	struct ib_uverbs_ex_cmd_hdr *ex = (void *)(header + 1);

	switch (random_below(3)) {
	case 0:
		ex->cmd_hdr_reserved = 1;
		return size;
	case 1:
		ex->response = 0;
		return size;
	default:
		header->in_words++;
		return size;
	}
}

static size_t damage_plain(struct ib_uverbs_cmd_hdr *header, size_t size)
{
	switch (random_below(3)) {
	case 0:
		header->out_words = 0;
		return size;
	case 1:
		header->in_words = 3;
		return 12;
	default:
		header->in_words += 2;
		memset((uint8_t *)header + size, random_below(2), 8);
		return size + 8;
	}
}

static ssize_t damaged_command(int fd, const void *original, size_t original_size)
{
	uint64_t room[64] = {};
	struct ib_uverbs_cmd_hdr *header = (void *)room;
	unsigned int how = random_below(6);
	size_t size = original_size;

	CHECK(size + 8 <= sizeof(room));
	memcpy(room, original, size);
	if (how == 0)
		header->command |= 0x100;
	else if (how == 1)
		size -= 4;
	else if (header->command & IB_USER_VERBS_CMD_FLAG_EXTENDED)
		size = damage_extended(header, size);
	else
		size = damage_plain(header, size);
	say("[command %#x of %zu bytes, %u and %u words", header->command, size, header->in_words,
	    header->out_words);
	return end_damage(syscall(SYS_write, fd, room, size)) < 0 ? -1 : (ssize_t)original_size;
}

ssize_t write(int fd, const void *buffer, size_t size)
{
	if (!damage_next || fd != card->context->cmd_fd)
		return syscall(SYS_write, fd, buffer, size);
	damage_next = false;
	return damaged_command(fd, buffer, size);
}

int write_command(uint32_t number, const void *request, size_t size, size_t reply_size)
{
	struct {
		struct ib_uverbs_cmd_hdr header;
		uint8_t body[sizeof(struct ib_uverbs_create_ah)];
	} message = { { number, (sizeof(message.header) + size) / 4, reply_size / 4 }, {} };

	memcpy(message.body, request, size);
	size += sizeof(message.header);
	return write(card->context->cmd_fd, &message, size) < 0 ? errno : 0;
}
