// SPDX-License-Identifier: GPL-2.0
/* What the rdma tool asks over netlink, well-formed or not. */
#include "oracle.h"

#include <rdma/rdma_netlink.h>

#define CMD(name)	RDMA_NLDEV_CMD_##name
#define ATTR(name)	RDMA_NLDEV_ATTR_##name

#define MAX_TYPE	128	/* the kernel knows more than rdma-core's headers */

#define for_each_attr(attr, start, size)						\
	for (const struct nlattr *attr = (start);					\
	     (const uint8_t *)attr < (const uint8_t *)(start) + (size);			\
	     attr = (const void *)((const uint8_t *)attr + NLA_ALIGN(attr->nla_len)))

static const struct resource {
	int command, number;
} resources[] = {
	{ CMD(RES_PD_GET), ATTR(RES_PDN) },
	{ CMD(RES_CQ_GET), ATTR(RES_CQN) },
	{ CMD(RES_MR_GET), ATTR(RES_MRN) },
	{ CMD(RES_QP_GET), ATTR(RES_LQPN) },
	{ CMD(RES_SRQ_GET), ATTR(RES_SRQN) },
	{ CMD(RES_CTX_GET), ATTR(RES_CTXN) },
};

/* The number of the first object listed, plus one, for a request that names it. */
static struct {
	int type;
	uint32_t value;
} wanted;

static const void *value_of(const struct nlattr *attr)
{
	return (const uint8_t *)attr + NLA_HDRLEN;
}

static int type_of(const struct nlattr *attr)
{
	return attr->nla_type & NLA_TYPE_MASK;
}

static const struct nlattr *find(const void *start, size_t size, int type)
{
	for_each_attr(attr, start, size)
		if (type_of(attr) == type)
			return attr;
	return NULL;
}

static bool is_nest(int type)
{
	switch (type) {
	case ATTR(RES_PD): case ATTR(RES_PD_ENTRY):
	case ATTR(RES_CQ): case ATTR(RES_CQ_ENTRY):
	case ATTR(RES_MR): case ATTR(RES_MR_ENTRY):
	case ATTR(RES_QP): case ATTR(RES_QP_ENTRY):
	case ATTR(RES_SRQ): case ATTR(RES_SRQ_ENTRY):
	case ATTR(RES_CTX): case ATTR(RES_CTX_ENTRY):
	case ATTR(RES_SUMMARY): case ATTR(RES_SUMMARY_ENTRY):
	case ATTR(STAT_HWCOUNTERS): case ATTR(STAT_HWCOUNTER_ENTRY):
		return true;
	default:
		return false;
	}
}

/* These count the kernel's own objects and traffic too. */
static bool varies(int type)
{
	switch (type) {
	case ATTR(DEV_INDEX): case ATTR(RES_PID):
	case ATTR(RES_PDN): case ATTR(RES_CQN): case ATTR(RES_MRN): case ATTR(RES_LQPN):
	case ATTR(RES_SRQN): case ATTR(RES_CTXN): case ATTR(MIN_RANGE): case ATTR(MAX_RANGE):
	case ATTR(RES_LKEY): case ATTR(RES_RKEY):
	case ATTR(RES_SUMMARY_ENTRY_CURR): case ATTR(STAT_HWCOUNTER_ENTRY_VALUE):
		return true;
	default:
		return false;
	}
}

/* An XRC target is listed as a module's, and is ours all the same. */
static bool is_the_kernels(const void *start, size_t size)
{
	const struct nlattr *name = find(start, size, ATTR(RES_KERN_NAME));

	return name && strcmp(value_of(name), "ib_uverbs");
}

static void say_attrs(const void *start, size_t size, bool nested);

static void say_attr(const struct nlattr *attr)
{
	size_t size = attr->nla_len - NLA_HDRLEN;

	if (is_nest(type_of(attr)) && is_the_kernels(value_of(attr), size))
		return;
	say("%d", type_of(attr));
	if (is_nest(type_of(attr)))
		say_attrs(value_of(attr), size, true);
	else if (!varies(type_of(attr)))
		say_bytes(value_of(attr), size);
}

/* Readers look attributes up by type, so their order is no difference. */
static void say_attrs(const void *start, size_t size, bool nested)
{
	const struct nlattr *number = find(start, size, wanted.type);

	if (nested && number && !wanted.value)
		wanted.value = *(const uint32_t *)value_of(number) + 1;
	say("{");
	for (int type = ATTR(DEV_INDEX); type < MAX_TYPE; type++)
		for_each_attr(attr, start, size)
			if (type_of(attr) == type)
				say_attr(attr);
	say("}");
}

static void hear(const struct nlmsghdr *reply)
{
	say("message %#x/%#x", reply->nlmsg_type, reply->nlmsg_flags);
	say_attrs(NLMSG_DATA(reply), reply->nlmsg_len - NLMSG_HDRLEN, false);
}

static void start(struct message *message, int command, bool dump)
{
	message_start(message, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, command), dump ? NLM_F_DUMP : 0,
		      NULL, 0);
	say("command %d%s", command, dump ? " dump" : "");
}

static void put_device(struct message *message)
{
	if (!one_in(10)) {
		put_u32(message, ATTR(DEV_INDEX), card->index);
	} else if (one_in(3)) {
		say("no device");
	} else if (one_in(2)) {
		say("unknown device");
		put_u32(message, ATTR(DEV_INDEX), 9999);
	} else {
		say("short index");
		put_u8(message, ATTR(DEV_INDEX), card->index);
	}
}

static void put_port(struct message *message, bool usually)
{
	uint32_t port = any_port();

	if (one_in(6) == usually)
		return;
	say("port %u", port);
	put_u32(message, ATTR(PORT_INDEX), port);
}

static int ask(struct message *message)
{
	int error = exchange(NETLINK_RDMA, message, hear);

	outcome(error);
	return error;
}

static void ask_about_card(int command)
{
	struct message message;

	start(&message, command, false);
	put_u32(&message, ATTR(DEV_INDEX), card->index);
	ask(&message);
}

int add_roce_link(const char *name, const char *netdev)
{
	struct message message;

	message_start(&message, RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, CMD(NEWLINK)), 0, NULL, 0);
	put_text(&message, ATTR(DEV_NAME), name);
	put_text(&message, ATTR(LINK_TYPE), "mlx5");
	put_text(&message, ATTR(NDEV_NAME), netdev);
	return exchange(NETLINK_RDMA, &message, NULL);
}

REQUEST(nl_get, 6)
{
	int command = MOSTLY(ANY(CMD(GET), CMD(PORT_GET), CMD(RES_GET), CMD(STAT_GET_STATUS)), 0,
			     CMD(PORT_GET) + 1, RDMA_NLDEV_NUM_OPS + 20);
	struct message message;

	start(&message, command, one_in(3));
	put_device(&message);
	put_port(&message, true);
	ask(&message);
}

REQUEST(nl_resources, 8)
{
	const struct resource *resource = &resources[random_below(ARRAY_SIZE(resources))];
	struct message message;

	wanted.type = resource->number;
	wanted.value = 0;
	start(&message, resource->command, true);
	put_device(&message);
	put_port(&message, false);
	ask(&message);

	start(&message, resource->command, false);
	put_device(&message);
	put_port(&message, resource->command == CMD(RES_QP_GET));
	if (!one_in(10))
		put_u32(&message, resource->number, wanted.value ? wanted.value - 1 : 0xabcdef);
	ask(&message);
}

REQUEST(nl_statistics, 3)
{
	int kind = ANY(0, 0, ATTR(RES_QP), ATTR(RES_QP), ATTR(RES_MR), ATTR(RES_CQ));
	struct message message;

	start(&message, CMD(STAT_GET), one_in(3));
	put_device(&message);
	put_port(&message, kind != ATTR(RES_MR));
	say("of %d", kind);
	if (kind)
		put_u32(&message, ATTR(STAT_RES), kind);
	if (one_in(2))
		put_u32(&message, ANY(ATTR(STAT_MODE), ATTR(STAT_COUNTER_ID), ATTR(RES_MRN)), 9999);
	ask(&message);
}

REQUEST(nl_chardev, 2)
{
	const char *type = ANY_TEXT("uverbs", "uverbs", "umad", "umad", "sa", "",
				    "a-type-whose-name-is-longer-than-any");
	struct message message;

	start(&message, CMD(GET_CHARDEV), one_in(20));
	put_device(&message);
	put_port(&message, !strcmp(type, "umad"));
	say("'%s'", type);
	if (*type)
		put_text(&message, ATTR(CHARDEV_TYPE), type);
	ask(&message);
}

/* The program has a network namespace of its own, so neither core may turn exclusive. */
REQUEST(nl_system, 2)
{
	/* The headers of rdma-core 44 end before this attribute. */
	const int privileged_qkey = ATTR(STAT_HWCOUNTER_DYNAMIC) + 1;
	int type = ANY(RDMA_NLDEV_SYS_ATTR_NETNS_MODE, privileged_qkey, privileged_qkey,
		       RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK);
	uint8_t value = random_below(3);
	struct message message;

	start(&message, CMD(SYS_SET), false);
	say("%d to %u", type, value);
	if (one_in(10))
		put_u32(&message, type, value);
	else
		put_u8(&message, type, value);
	ask(&message);
	start(&message, CMD(SYS_GET), false);
	ask(&message);
}

static void rename_card(const char *name)
{
	struct message message;

	start(&message, CMD(SET), false);
	put_u32(&message, ATTR(DEV_INDEX), card->index);
	put_text(&message, ATTR(DEV_NAME), name);
	say("'%s'", name);
	ask(&message);
}

REQUEST(nl_set, 2)
{
	int type = ANY(0, ATTR(DEV_DIM), RDMA_NLDEV_NET_NS_FD);
	struct message message;

	start(&message, CMD(SET), false);
	put_device(&message);
	say("attribute %d", type);
	if (type == ATTR(DEV_DIM))
		put_u8(&message, type, random_below(3));
	else if (type)
		put_u32(&message, type, ANY(0, 999));
	ask(&message);
	ask_about_card(CMD(GET));
}

REQUEST(nl_rename, 1)
{
	char long_name[70] = {};

	memset(long_name, 'x', 63 + random_below(3));
	rename_card(ANY_TEXT("other", "a b", "a%d", "", "sentinel", long_name));
	ask_about_card(CMD(GET));
	rename_card(card->name);
}

REQUEST(nl_link, 1)
{
	const char *name = ANY_TEXT("sentinel", "a%d", "", "new");
	const char *netdev = ANY_TEXT("sentinel", "absent", "a-name-that-is-too-long");
	struct message message;

	say("'%s' on %s", name, netdev);
	outcome(add_roce_link(name, netdev));
	if (card->roce)
		return;
	start(&message, CMD(DELLINK), false);
	put_device(&message);
	ask(&message);
}
