// SPDX-License-Identifier: GPL-2.0
/* Parses each request, finds its device and port, and frames the reply or the dump. */
#include <linux/module.h>
#include <net/netns/generic.h>
#include <net/sock.h>

#include "netlink.h"

enum {
	ADMIN = BIT(0),
	DEVICE = BIT(1),	/* needs one, and names it in the reply */
	PORT = BIT(2),		/* likewise; a dump walks the device's */
	REPLY = BIT(3),
	DUMP = BIT(4),
	ALL_DEVICES = BIT(5),	/* a dump walks them, and takes no attribute */
	ANY_PORT = BIT(6),	/* it reads no port number, so none is wrong */
	MAYBE_DEVICE = BIT(7),
	PARSER_ERRNO = BIT(8),	/* Linux passes it on, where the others give EINVAL */
};

#define OF_DEVICE (DEVICE | REPLY | DUMP | ALL_DEVICES | ANY_PORT)
#define RESOURCE(type) { ib_nl_get_resources, DEVICE | REPLY | DUMP, RDMA_RESTRACK_##type }

static const struct command {
	int (*run)(struct ib_nl_request *request);
	unsigned int flags;
	enum rdma_restrack_type resource;
} commands[] = {
	[RDMA_NLDEV_CMD_GET]		 = { ib_nl_get_device, OF_DEVICE },
	[RDMA_NLDEV_CMD_SET]		 = { ib_nl_set_device, DEVICE | ADMIN | ANY_PORT },
	[RDMA_NLDEV_CMD_NEWLINK]	 = { ib_nl_add_link, ADMIN },
	[RDMA_NLDEV_CMD_DELLINK]	 = { ib_nl_delete_link, DEVICE | ADMIN | ANY_PORT },
	[RDMA_NLDEV_CMD_PORT_GET]	 = { ib_nl_get_port, DEVICE | PORT | REPLY | DUMP },
	[RDMA_NLDEV_CMD_SYS_GET]	 = { ib_nl_get_system, REPLY | PARSER_ERRNO },
	[RDMA_NLDEV_CMD_SYS_SET]	 = { ib_nl_set_system, ADMIN },
	[RDMA_NLDEV_CMD_GET_CHARDEV]	 = { ib_nl_get_chardev, MAYBE_DEVICE | REPLY },
	[RDMA_NLDEV_CMD_STAT_GET]	 = { ib_nl_get_counters, DEVICE | REPLY | DUMP },
	[RDMA_NLDEV_CMD_STAT_GET_STATUS] = { ib_nl_get_counter_names, DEVICE | PORT | REPLY },
	[RDMA_NLDEV_CMD_STAT_SET]	 = { ib_nl_set_counters, ADMIN },
	[RDMA_NLDEV_CMD_STAT_DEL]	 = { ib_nl_set_counters, ADMIN },
	[RDMA_NLDEV_CMD_RES_GET]	 = { ib_nl_get_summary, OF_DEVICE },
	[RDMA_NLDEV_CMD_RES_PD_GET]	 = RESOURCE(PD),
	[RDMA_NLDEV_CMD_RES_CQ_GET]	 = RESOURCE(CQ),
	[RDMA_NLDEV_CMD_RES_QP_GET]	 = RESOURCE(QP),
	[RDMA_NLDEV_CMD_RES_CM_ID_GET]	 = RESOURCE(CM_ID),
	[RDMA_NLDEV_CMD_RES_MR_GET]	 = RESOURCE(MR),
	[RDMA_NLDEV_CMD_RES_CTX_GET]	 = RESOURCE(CTX),
	[RDMA_NLDEV_CMD_RES_SRQ_GET]	 = RESOURCE(SRQ),
};

/* The handlers check a device name's length, so that they can name the limit. */
static const struct nla_policy policy[RDMA_NLDEV_ATTR_MAX] = {
	[RDMA_NLDEV_ATTR_DEV_INDEX]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_PORT_INDEX]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_DEV_NAME]	 = { NLA_NUL_STRING },
	[RDMA_NLDEV_ATTR_NDEV_NAME]	 = { NLA_NUL_STRING, .len = IFNAMSIZ },
	[RDMA_NLDEV_ATTR_LINK_TYPE]	 = { NLA_NUL_STRING, .len = IFNAMSIZ },
	[RDMA_NLDEV_ATTR_CHARDEV_TYPE]	 = { NLA_NUL_STRING,
					     .len = RDMA_NLDEV_ATTR_CHARDEV_TYPE_SIZE },
	[RDMA_NLDEV_ATTR_DEV_DIM]	 = { NLA_U8 },
	[RDMA_NLDEV_NET_NS_FD]		 = { NLA_U32 },
	[RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE] = { NLA_U8 },
	[RDMA_NLDEV_ATTR_STAT_MODE]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_STAT_COUNTER_ID] = { NLA_U32 },
	[RDMA_NLDEV_SYS_ATTR_NETNS_MODE] = { NLA_U8 },
	[RDMA_NLDEV_ATTR_STAT_RES]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_PDN]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_CQN]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_LQPN]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_CM_IDN]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_MRN]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_CTXN]	 = { NLA_U32 },
	[RDMA_NLDEV_ATTR_RES_SRQN]	 = { NLA_U32 },
};

static const struct command *command_of(const struct nlmsghdr *header)
{
	unsigned int op = RDMA_NL_GET_OP(header->nlmsg_type);

	if (RDMA_NL_GET_CLIENT(header->nlmsg_type) != RDMA_NL_NLDEV || op >= ARRAY_SIZE(commands))
		return NULL;
	return commands[op].run ? &commands[op] : NULL;
}

static int find_device(struct ib_nl_request *request, unsigned int flags)
{
	const struct nlattr *index = request->attrs[RDMA_NLDEV_ATTR_DEV_INDEX];
	const struct nlattr *port = request->attrs[RDMA_NLDEV_ATTR_PORT_INDEX];

	if (!index)
		return ib_nl_refuse(request, -EINVAL, "The request names no device");
	request->device = ib_device_get_by_index(nla_get_u32(index));
	if (!request->device || !rdma_dev_access_netns(request->device, request->net))
		return ib_nl_refuse(request, -EINVAL, "No device has index %u", nla_get_u32(index));
	if (!port || (flags & ANY_PORT))
		return 0;
	request->port = nla_get_u32(port);
	if (!rdma_is_port_valid(request->device, request->port))
		return ib_nl_refuse(request, -EINVAL, "Port %u is out of range (1 to %u)",
				    request->port, request->device->phys_port_cnt);
	return 0;
}

/* May leave a device held, also when it fails. */
static int parse(struct ib_nl_request *request, const struct nlmsghdr *header)
{
	const struct command *command = command_of(header);
	unsigned int flags = command->flags;
	unsigned int rules = NL_VALIDATE_LIBERAL;
	int err;

	/* What changes something must be well-formed to the byte. */
	if (flags & ADMIN)
		rules = NL_VALIDATE_TRAILING | NL_VALIDATE_MAXTYPE | NL_VALIDATE_STRICT_ATTRS;
	err = __nlmsg_parse(header, 0, request->attrs, RDMA_NLDEV_ATTR_MAX - 1, policy, rules,
			    request->extack);
	if (err)
		return flags & PARSER_ERRNO ? err : -EINVAL;
	request->resource = command->resource;
	if (request->cursor && (flags & PORT))
		flags |= ANY_PORT;
	if ((flags & MAYBE_DEVICE) && (request->attrs[RDMA_NLDEV_ATTR_DEV_INDEX] ||
				       request->attrs[RDMA_NLDEV_ATTR_PORT_INDEX]))
		flags |= DEVICE;
	return flags & DEVICE ? find_device(request, flags) : 0;
}

static int put_subject(struct ib_nl_request *request, unsigned int flags)
{
	struct sk_buff *msg = request->reply;

	if (!(flags & DEVICE))
		return 0;
	if (nla_put_u32(msg, RDMA_NLDEV_ATTR_DEV_INDEX, request->device->index) ||
	    nla_put_string(msg, RDMA_NLDEV_ATTR_DEV_NAME, request->device->name))
		return -EMSGSIZE;
	return flags & PORT ? ib_nl_put_port(request) : 0;
}

/* Appends one whole message to the reply, or nothing. */
static int answer(struct ib_nl_request *request, const struct nlmsghdr *asked, u32 portid)
{
	const struct command *command = command_of(asked);
	struct sk_buff *msg = request->reply;
	u16 type = asked->nlmsg_type;
	struct nlmsghdr *header;
	int err;

	/* Linux answers for one port with the type of a device's answer. */
	if (RDMA_NL_GET_OP(type) == RDMA_NLDEV_CMD_PORT_GET && !request->cursor)
		type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET);
	header = nlmsg_put(msg, portid, asked->nlmsg_seq, type, 0,
			   request->cursor ? NLM_F_MULTI : 0);
	if (!header)
		return -EMSGSIZE;
	err = put_subject(request, command->flags);
	if (!err)
		err = command->run(request);
	if (err < 0 || err == IB_NL_NOTHING)
		nlmsg_cancel(msg, header);
	else
		nlmsg_end(msg, header);
	return err == IB_NL_NOTHING ? 0 : err;
}

enum { NEXT_DEVICE, CURSOR };

/* Returns 0 once the device is done with. */
static int dump_device(struct ib_nl_request *request, struct netlink_callback *cb)
{
	u32 portid = NETLINK_CB(cb->skb).portid;

	if (!(command_of(cb->nlh)->flags & PORT))
		return answer(request, cb->nlh, portid);
	for (; *request->cursor < request->device->phys_port_cnt; ++*request->cursor) {
		int err;

		request->port = *request->cursor + 1;
		err = answer(request, cb->nlh, portid);
		if (err)
			return err;
	}
	return 0;
}

static int dump_devices(struct ib_nl_request *request, struct netlink_callback *cb)
{
	for (;; cb->args[NEXT_DEVICE]++, cb->args[CURSOR] = 0) {
		unsigned long index = cb->args[NEXT_DEVICE];
		int err = 0;

		request->device = ib_device_get_next(&index);
		if (!request->device)
			return 0;
		if (index != cb->args[NEXT_DEVICE])
			cb->args[CURSOR] = 0;
		cb->args[NEXT_DEVICE] = index;
		if (rdma_dev_access_netns(request->device, request->net))
			err = dump_device(request, cb);
		if (err)
			return err;
		ib_device_put(request->device);
	}
}

static int dump(struct sk_buff *skb, struct netlink_callback *cb)
{
	struct ib_nl_request request = {
		.extack = cb->extack,
		.net = sock_net(skb->sk),
		.reply = skb,
		.cursor = (unsigned long *)&cb->args[CURSOR],
		.admin = netlink_capable(cb->skb, CAP_NET_ADMIN),
	};
	int err;

	if (command_of(cb->nlh)->flags & ALL_DEVICES) {
		err = dump_devices(&request, cb);
	} else {
		err = parse(&request, cb->nlh);
		if (!err)
			err = dump_device(&request, cb);
	}
	if (request.device)
		ib_device_put(request.device);
	return err == IB_NL_MORE || (err == -EMSGSIZE && skb->len) ? skb->len : err;
}

static int run(struct ib_nl_request *request, struct sk_buff *skb, const struct nlmsghdr *header)
{
	const struct command *command = command_of(header);
	int err;

	err = parse(request, header);
	if (err)
		return err;
	if ((command->flags & PORT) && !request->port)
		return ib_nl_refuse(request, -EINVAL, "The request names no port");
	if (!(command->flags & REPLY))
		return command->run(request);

	request->reply = nlmsg_new(NLMSG_DEFAULT_SIZE, GFP_KERNEL_ACCOUNT);
	if (!request->reply)
		return -ENOMEM;
	err = answer(request, header, NETLINK_CB(skb).portid);
	if (!err)
		return nlmsg_unicast(skb->sk, request->reply, NETLINK_CB(skb).portid);
	nlmsg_free(request->reply);
	return err;
}

static int receive_message(struct sk_buff *skb, struct nlmsghdr *header,
			   struct netlink_ext_ack *extack)
{
	struct ib_nl_request request = { .skb = skb, .extack = extack, .net = sock_net(skb->sk) };
	struct netlink_dump_control control = { .dump = dump };
	const struct command *command = command_of(header);
	int err;

	if (!command)
		return ib_nl_refuse(&request, -EINVAL, "This RDMA core has no such command");
	request.admin = netlink_capable(skb, CAP_NET_ADMIN);
	if ((command->flags & ADMIN) && !request.admin)
		return ib_nl_refuse(&request, -EPERM, "This needs CAP_NET_ADMIN");
	if (header->nlmsg_flags & NLM_F_DUMP) {
		if (!(command->flags & DUMP))
			return ib_nl_refuse(&request, -EINVAL, "This command has no dump");
		return netlink_dump_start(skb->sk, skb, header, &control);
	}

	err = run(&request, skb, header);
	if (request.device)
		ib_device_put(request.device);
	return err;
}

static void receive(struct sk_buff *skb)
{
	netlink_rcv_skb(skb, receive_message);
}

static unsigned int net_id;

static int net_init(struct net *net)
{
	struct netlink_kernel_cfg config = { .input = receive };
	struct sock **socket = net_generic(net, net_id);

	*socket = netlink_kernel_create(net, NETLINK_RDMA, &config);
	return *socket ? 0 : -ENOMEM;
}

static void net_exit(struct net *net)
{
	netlink_kernel_release(*(struct sock **)net_generic(net, net_id));
}

static struct pernet_operations net_ops = {
	.init = net_init,
	.exit = net_exit,
	.id = &net_id,
	.size = sizeof(struct sock *),
};

int ib_netlink_init(void)
{
	return register_pernet_subsys(&net_ops);
}

void ib_netlink_exit(void)
{
	unregister_pernet_subsys(&net_ops);
}
