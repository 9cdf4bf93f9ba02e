// SPDX-License-Identifier: GPL-2.0
/* The two entrances to the core, write() and ioctl(), given what libibverbs never sends. */
#include "verbs/fixture.h"

#include <fcntl.h>
#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/ib_user_ioctl_verbs.h>
#include <rdma/ib_user_verbs.h>
#include <rdma/rdma_user_ioctl_cmds.h>
#include <stdarg.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#define CMD(name)	IB_USER_VERBS_CMD_##name
#define EXTENDED	IB_USER_VERBS_CMD_FLAG_EXTENDED
#define NOWHERE		8	/* an address that is never mapped */
#define REPLY		1	/* stands for a good address */

static bool without_methods;

/* libibverbs calls this one. When it hears ENOTTY, it does everything by write(). */
int ioctl(int fd, unsigned long request, ...)
{
	void *argument;
	va_list args;

	va_start(args, request);
	argument = va_arg(args, void *);
	va_end(args);
	if (!without_methods || request != RDMA_VERBS_IOCTL)
		return syscall(SYS_ioctl, fd, request, argument);
	errno = ENOTTY;
	return -1;
}

static const struct transport {
	const char *name;
	struct shape shape;
} transports[] = {
	{ "rc", { .type = RC, .channel = true } },
	{ "ud_with_srq", { .type = UD, .srq = true } },
	{ "xrc", { .type = XRC } },
};

static void transfer_without_methods(void *shape)
{
	without_methods = true;
	transfer(pair_open(shape), SEND, 0, 100);
}

static void by_write_alone(const struct transport *row)
{
	join(spawn(transfer_without_methods, (void *)&row->shape));
}

CASES(write_alone, transports, by_write_alone)

static const struct written {
	const char *name;
	int error;
	size_t size;
	struct ib_uverbs_cmd_hdr header;
	uint64_t body[7];
} writes[] = {
	{ "good", 0, 24, { CMD(QUERY_PORT), 6, 10 }, { REPLY, 1 } },
	{ "good_extended", 0, 32, { EXTENDED | CMD(QUERY_DEVICE), 1, 38 }, { REPLY } },
	{ "half_a_header", EINVAL, 4, { CMD(QUERY_PORT), 1, 10 }, { 0 } },
	{ "wrong_length", EINVAL, 24, { CMD(QUERY_PORT), 7, 10 }, { REPLY, 1 } },
	{ "wrong_extended_length", EINVAL, 32, { EXTENDED | CMD(QUERY_DEVICE), 2, 38 }, { REPLY } },
	{ "short_request", ENOSPC, 16, { CMD(QUERY_PORT), 4, 10 }, { REPLY } },
	{ "short_reply", ENOSPC, 24, { CMD(QUERY_PORT), 6, 9 }, { REPLY, 1 } },
	{ "unknown_command", EOPNOTSUPP, 16, { 200, 4, 0 }, { 0 } },
	{ "unknown_flag", EINVAL, 24, { 0x100 | CMD(QUERY_PORT), 6, 10 }, { REPLY, 1 } },
	{ "unknown_field", EOPNOTSUPP, 40, { EXTENDED | CMD(QUERY_DEVICE), 2, 38 },
	  { REPLY, 0, 0, 1 } },
	{ "trailing_zeros", 0, 32, { CMD(QUERY_PORT), 8, 10 }, { REPLY, 1, 0 } },
	{ "trailing_bits", EOPNOTSUPP, 32, { CMD(QUERY_PORT), 8, 10 }, { REPLY, 1, 1 } },
	{ "no_reply_wanted", 0, 32, { EXTENDED | CMD(QUERY_DEVICE), 1, 0 }, { 0 } },
	{ "short_extended_reply", 0, 32, { EXTENDED | CMD(QUERY_DEVICE), 1, 2 }, { REPLY } },
	{ "port_0", EINVAL, 24, { CMD(QUERY_PORT), 6, 10 }, { REPLY, 0 } },
	{ "port_255", EINVAL, 24, { CMD(QUERY_PORT), 6, 10 }, { REPLY, 255 } },
	{ "unwritable_reply", EFAULT, 16, { CMD(ALLOC_PD), 4, 2 }, { NOWHERE } },
	{ "second_context", EINVAL, 16, { CMD(GET_CONTEXT), 4, 2 }, { REPLY } },
	{ "unused_handle", ENOENT, 12, { CMD(DEALLOC_PD), 3, 0 }, { 1000 } },
	{ "last_handle", ENOENT, 12, { CMD(DEALLOC_PD), 3, 0 }, { UINT32_MAX } },
};

static int write_error(int fd, struct written row)
{
	uint64_t message[8], reply[64];

	if (row.body[0] == REPLY)
		row.body[0] = (uintptr_t)reply;
	memcpy(message, &row.header, sizeof(row.header));
	memcpy(message + 1, row.body, sizeof(row.body));
	return write(fd, message, row.size) == (ssize_t)row.size ? 0 : errno;
}

static void check_write(const struct written *row)
{
	struct ibv_context *context = site_open(&options.near);
	uint64_t before = resources_in_use(&options.near);

	EQUAL(write_error(context->cmd_fd, *row), row->error);
	EQUAL(resources_in_use(&options.near), before);
}

CASES(write, writes, check_write)

CASE(write, needs_a_context)
{
	char path[128];
	int fd;

	snprintf(path, sizeof(path), "/dev/infiniband/%s",
		 site_open(&options.near)->device->dev_name);
	fd = open(path, O_RDWR);
	CHECK(fd >= 0);
	EQUAL(write_error(fd, writes[0]), EINVAL);
	OK(close(fd));
}

CASE_APART(write, needs_the_openers_credentials)
{
	struct ibv_context *context = site_open(&options.near);
	struct ibv_port_attr port;

	OK(seteuid(1000));
	EQUAL(write_error(context->cmd_fd, writes[0]), EACCES);
	OK(ibv_query_port(context, 1, &port));
}

#define ATTR(id, size, value, must) \
	{ .attr_id = (id), .len = (size), .flags = (must), .data = (value) }
#define PORT(number)	ATTR(UVERBS_ATTR_QUERY_PORT_PORT_NUM, 8, number, 1)
#define ANSWER(address)	ATTR(UVERBS_ATTR_QUERY_PORT_RESP, 48, address, 1)

static const struct invoked {
	const char *name;
	int error;
	unsigned int count;
	int extra_length, other_method, other_driver;
	struct ib_uverbs_attr attrs[3];
} methods[] = {
	{ "good", 0, 2, .attrs = { PORT(1), ANSWER(REPLY) } },
	{ "unknown_option", 0, 3, .attrs = { PORT(1), ANSWER(REPLY), ATTR(99, 0, 0, 0) } },
	{ "unknown_demand", EPROTONOSUPPORT, 3,
	  .attrs = { PORT(1), ANSWER(REPLY), ATTR(99, 0, 0, 1) } },
	{ "unknown_method", EPROTONOSUPPORT, 2,
	  .attrs = { PORT(1), ANSWER(REPLY) }, .other_method = 99 },
	{ "wrong_length", EINVAL, 2, .attrs = { PORT(1), ANSWER(REPLY) }, .extra_length = 16 },
	{ "wrong_driver", EINVAL, 2, .attrs = { PORT(1), ANSWER(REPLY) },
	  .other_driver = RDMA_DRIVER_MLX4 },
	{ "missing", EINVAL, 1, .attrs = { PORT(1) } },
	{ "twice", EINVAL, 3, .attrs = { PORT(1), ANSWER(REPLY), PORT(1) } },
	{ "too_wide", EINVAL, 2, .attrs = { PORT(0x101), ANSWER(REPLY) } },
	{ "unwritable_reply", EFAULT, 2, .attrs = { PORT(1), ANSWER(NOWHERE) } },
};

static void check_method(const struct invoked *row)
{
	uint64_t message[16] = {}, reply[6];
	struct ib_uverbs_ioctl_hdr *header = (void *)message;

	header->length = sizeof(*header) + row->count * sizeof(*row->attrs) + row->extra_length;
	header->object_id = UVERBS_OBJECT_DEVICE;
	header->method_id = row->other_method ?: UVERBS_METHOD_QUERY_PORT;
	header->driver_id = row->other_driver ?: RDMA_DRIVER_MLX5;
	header->num_attrs = row->count;
	memcpy(header->attrs, row->attrs, sizeof(row->attrs));
	if (row->attrs[1].data == REPLY)
		header->attrs[1].data = (uintptr_t)reply;
	EQUAL(ioctl(site_open(&options.near)->cmd_fd, RDMA_VERBS_IOCTL, header) ? errno : 0,
	      row->error);
}

CASES(method, methods, check_method)

/* If a driver reaches for this hole other than by a page fault, the kernel warns. */
static uint8_t *below_the_stack(void)
{
	uint8_t *page = (uint8_t *)((uintptr_t)__builtin_frame_address(0) & -PAGE);

	while (!msync(page, PAGE, MS_ASYNC))
		page -= PAGE;
	return page;
}

CASE_APART(stack, grows_for_a_reply)
{
	check_method(&(struct invoked){
		.count = 2, .attrs = { PORT(1), ANSWER((uintptr_t)below_the_stack()) } });
}

CASE_APART(stack, is_not_pinned_past_its_end)
{
	struct end *end = end_open("a", &options.near, SHAPE());

	CHECK(!ibv_reg_mr(end->pd, below_the_stack() - PAGE, PAGE, 0));
	EQUAL(errno, EFAULT);
}

static int dealloc_pd_error(struct ibv_context *context, uint32_t handle)
{
	const struct {
		struct ib_uverbs_cmd_hdr header;
		uint32_t handle;
	} command = { { CMD(DEALLOC_PD), 3, 0 }, handle };

	return write(context->cmd_fd, &command, sizeof(command)) < 0 ? errno : 0;
}

CASE(handle, has_a_kind_and_users)
{
	struct end *end = end_open("a", &options.near, SHAPE());

	EQUAL(dealloc_pd_error(end->context, end->mr->handle), EINVAL);
	EQUAL(dealloc_pd_error(end->context, end->pd->handle), EBUSY);
}

/* So a program that destroys an object twice destroys a newer one, as on Linux. */
CASE_APART(handle, is_the_lowest_free_number)
{
	struct ibv_context *context = site_open(&options.near);
	struct ibv_pd *pd = MADE(ibv_alloc_pd(context));
	uint32_t stale = pd->handle;

	OK(ibv_dealloc_pd(pd));
	EQUAL(dealloc_pd_error(context, stale), ENOENT);
	EQUAL(OWN(PD, ibv_alloc_pd(context))->handle, stale);
}

CASE(handle, channel_must_be_a_completion_channel)
{
	struct ibv_context *context = site_open(&options.near);
	struct ibv_comp_channel wrong = { .context = context, .fd = context->async_fd };

	CHECK(!ibv_create_cq(context, 1, NULL, &wrong, 0));
	EQUAL(errno, EBADF);
}
