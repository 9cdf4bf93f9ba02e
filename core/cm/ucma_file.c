// SPDX-License-Identifier: GPL-2.0
/* The device file, and the one dispatcher that checks and copies for all its commands. */
#include <linux/miscdevice.h>
#include <linux/nospec.h>
#include <linux/pagemap.h>
#include <linux/poll.h>

#include "ucma.h"

struct command {
	const char *name;	/* in librdmacm */
	int (*run)(struct ucma_call *call);
	u16 in_size;		/* at least; what later versions added reads as zero */
	u16 out_size;		/* at least; if there is an answer, its address leads the request */
	s16 id_offset;		/* of the ID to lock for the call, or -1 */
	u8 response_offset;
	bool resolves;
};

#define REQUEST(type, last)	.in_size = offsetofend(struct rdma_ucm_##type, last)
#define ON_ID(type, last) \
	REQUEST(type, last), .id_offset = offsetof(struct rdma_ucm_##type, id)
#define ON_FILE(type, last)	REQUEST(type, last), .id_offset = -1
#define ANSWER(size)		.out_size = (size)
#define WORD			sizeof(u32)
#define CMD(name) \
	[RDMA_USER_CM_CMD_##name]

static const struct command commands[] = {
	CMD(CREATE_ID)	   = { "create_id", ucma_create_id, ON_FILE(create_id, qp_type),
			       ANSWER(WORD),
			       .response_offset = offsetof(struct rdma_ucm_create_id, response) },
	CMD(DESTROY_ID)	   = { "destroy_id", ucma_destroy_id, ON_FILE(destroy_id, id),
			       ANSWER(WORD) },
	CMD(MIGRATE_ID)	   = { "migrate_id", ucma_migrate_id, ON_FILE(migrate_id, fd),
			       ANSWER(WORD) },
	CMD(GET_EVENT)	   = { "get_cm_event", ucma_get_event, ON_FILE(get_event, response),
			       ANSWER(offsetof(struct rdma_ucm_event_resp, reserved)) },
	CMD(SET_OPTION)	   = { "set_option", ucma_set_option, ON_ID(set_option, optlen) },
	CMD(GET_OPTION)	   = { "get_option" },
	CMD(BIND_IP)	   = { "bind_addr", ucma_bind_ip, ON_ID(bind_ip, id) },
	CMD(BIND)	   = { "bind_addr", ucma_bind, ON_ID(bind, addr) },
	CMD(RESOLVE_IP)	   = { "resolve_addr", ucma_resolve_ip, ON_ID(resolve_ip, timeout_ms),
			       .resolves = true },
	CMD(RESOLVE_ADDR)  = { "resolve_addr", ucma_resolve_addr, ON_ID(resolve_addr, dst_addr),
			       .resolves = true },
	CMD(RESOLVE_ROUTE) = { "resolve_route", ucma_resolve_route,
			       ON_ID(resolve_route, timeout_ms), .resolves = true },
	CMD(QUERY)	   = { "query", ucma_query, ON_ID(query, option), ANSWER(2 * WORD) },
	CMD(QUERY_ROUTE)   = { "query_route", ucma_query_route, ON_ID(query, id),
			       ANSWER(offsetof(struct rdma_ucm_query_route_resp, ibdev_index)) },
	CMD(INIT_QP_ATTR)  = { "init_qp_attr", ucma_init_qp_attr, ON_ID(init_qp_attr, qp_state),
			       ANSWER(sizeof(struct ib_uverbs_qp_attr)) },
	CMD(LISTEN)	   = { "listen", ucma_listen, ON_ID(listen, backlog) },
	CMD(CONNECT)	   = { "connect", ucma_connect, ON_ID(connect, id) },
	CMD(ACCEPT)	   = { "accept", ucma_accept, ON_ID(accept, id) },
	CMD(REJECT)	   = { "reject", ucma_reject, ON_ID(reject, private_data) },
	CMD(DISCONNECT)	   = { "disconnect", ucma_disconnect, ON_ID(disconnect, id) },
	CMD(NOTIFY)	   = { "notify", ucma_notify, ON_ID(notify, event) },
	CMD(JOIN_IP_MCAST) = { "join_multicast", ucma_join_ip_mcast, ON_ID(join_ip_mcast, id),
			       ANSWER(WORD) },
	CMD(JOIN_MCAST)	   = { "join_multicast", ucma_join_mcast, ON_ID(join_mcast, addr),
			       ANSWER(WORD) },
	CMD(LEAVE_MCAST)   = { "leave_multicast", ucma_leave_mcast, ON_FILE(destroy_id, id),
			       ANSWER(WORD) },
};

static int run_on_id(const struct command *command, struct ucma_call *call)
{
	u32 handle = *(u32 *)((void *)&call->in + command->id_offset);
	int err = 0;

	call->id = ucma_lock_id(call, call->file, handle);
	if (IS_ERR(call->id))
		return PTR_ERR(call->id);
	if (command->resolves)
		err = ucma_reserve_event(call);
	if (!err)
		err = command->run(call);
	ucma_unlock_id(call->id);
	return err;
}

static int run(const struct command *command, struct ucma_call *call)
{
	char __user *response =
		u64_to_user_ptr(*(u64 *)((void *)&call->in + command->response_offset));
	int err;

	/* A bad address is refused before the call has made, taken or destroyed anything. */
	if (!command->out_size)
		call->out_size = 0;
	else if (fault_in_writeable(response, command->out_size))
		return -EFAULT;

	err = command->id_offset < 0 ? command->run(call) : run_on_id(command, call);
	if (err || !call->out_size)
		return err;
	if (command->out_size == WORD)
		call->out_size = WORD;
	return copy_to_user(response, &call->out, call->out_size) ? -EFAULT : 0;
}

static ssize_t ucma_write(struct file *filp, const char __user *buffer, size_t size, loff_t *pos)
{
	struct ucma_call call = { .filp = filp, .file = filp->private_data, .name = "a command" };
	const struct command *command;
	struct rdma_ucm_cmd_hdr hdr;
	int err;

	/* Commands hold pointers, so nobody may be tricked into writing one for another. */
	if (!ib_safe_file_access(filp))
		return ucma_refuse(&call, -EACCES,
				   "the channel was opened before a fork() or a change of credentials");
	if (size < sizeof(hdr))
		return ucma_refuse(&call, -EINVAL, "%zu bytes are too few for a header", size);
	if (copy_from_user(&hdr, buffer, sizeof(hdr)))
		return -EFAULT;
	if (hdr.cmd >= ARRAY_SIZE(commands))
		return ucma_refuse(&call, -EINVAL, "there is no command %u", hdr.cmd);

	command = &commands[array_index_nospec(hdr.cmd, ARRAY_SIZE(commands))];
	call.name = command->name;
	if (hdr.in > size - sizeof(hdr))
		return ucma_refuse(&call, -EINVAL, "the header promises %u bytes, and %zu follow",
				   hdr.in, size - sizeof(hdr));
	if (!command->run)
		return ucma_refuse(&call, -ENOSYS, "Linux has no such command either");
	if (hdr.out < command->out_size)
		return ucma_refuse(&call, -ENOSPC, "the answer needs %u bytes, and has %u",
				   command->out_size, hdr.out);
	if (hdr.in < command->in_size)
		return ucma_refuse(&call, -EINVAL, "the request needs %u bytes, and has %u",
				   command->in_size, hdr.in);
	if (copy_from_user(&call.in, buffer + sizeof(hdr), min_t(size_t, hdr.in, sizeof(call.in))))
		return -EFAULT;

	memset(&call.out, 0, sizeof(call.out));
	call.out_size = min_t(size_t, hdr.out, sizeof(call.out));
	err = run(command, &call);
	if (err == -EFAULT)
		return ucma_refuse(&call, err, "a pointer in it is bad");
	if (err == -ENOMEM)
		return ucma_refuse(&call, err, "the machine or the memory cgroup is out of memory");
	return err ?: size;
}

static __poll_t ucma_poll(struct file *filp, poll_table *wait)
{
	struct ucma_file *file = filp->private_data;

	poll_wait(filp, &file->readable, wait);
	return list_empty(&file->events) ? 0 : EPOLLIN | EPOLLRDNORM;
}

static int ucma_open(struct inode *inode, struct file *filp)
{
	struct ucma_file *file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);

	if (!file)
		return -ENOMEM;
	INIT_LIST_HEAD(&file->ids);
	INIT_LIST_HEAD(&file->events);
	init_waitqueue_head(&file->readable);
	filp->private_data = file;
	return stream_open(inode, filp);
}

static int ucma_release(struct inode *inode, struct file *filp)
{
	ucma_destroy_ids(filp->private_data);
	kfree(filp->private_data);
	return 0;
}

static const struct file_operations ucma_fops = {
	.owner = THIS_MODULE,
	.open = ucma_open,
	.release = ucma_release,
	.write = ucma_write,
	.poll = ucma_poll,
};

static DEVICE_STRING_ATTR_RO(abi_version, 0444, __stringify(RDMA_USER_CM_ABI_VERSION));

static struct attribute *ucma_attrs[] = { &dev_attr_abi_version.attr.attr, NULL };
ATTRIBUTE_GROUPS(ucma);

static struct miscdevice ucma_device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = "rdma_cm",
	.nodename = "infiniband/rdma_cm",
	.mode = 0666,
	.fops = &ucma_fops,
	.groups = ucma_groups,
};

static int ucma_describe(struct ib_client_nl_info *info)
{
	info->abi = RDMA_USER_CM_ABI_VERSION;
	info->cdev = get_device(ucma_device.this_device);
	return 0;
}

static struct ib_client ucma_client = {
	.name = "rdma_cm",
	.get_global_nl_info = ucma_describe,
};

int ucma_init(void)
{
	int err;

	err = ucma_sysctl_init();
	if (err)
		return err;
	err = misc_register(&ucma_device);
	if (err)
		goto exit_sysctl;
	err = ib_register_client(&ucma_client);
	if (err)
		goto deregister;
	return 0;

deregister:
	misc_deregister(&ucma_device);
exit_sysctl:
	ucma_sysctl_exit();
	return err;
}

void ucma_exit(void)
{
	ib_unregister_client(&ucma_client);
	misc_deregister(&ucma_device);
	ucma_sysctl_exit();
}
