// SPDX-License-Identifier: GPL-2.0
/* The interfaces that take whole messages: netlink requests and management datagrams. */
#include "fuzz.h"

#include <endian.h>
#include <fcntl.h>
#include <linux/netlink.h>
#include <rdma/ib_user_mad.h>
#include <rdma/rdma_netlink.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#define MAD_SIZE	256
#define GSI_QKEY	0x80010000

struct netlink_request {
	struct nlmsghdr header;
	uint8_t attributes[512];
};

static void add_attribute(struct netlink_request *request, uint16_t type, const void *data,
			  size_t size)
{
	struct nlattr *attribute = (void *)request + request->header.nlmsg_len;

	*attribute = (struct nlattr){ NLA_HDRLEN + size, type };
	memcpy(attribute + 1, data, size);
	request->header.nlmsg_len += NLA_ALIGN(attribute->nla_len);
}

static void add_random_attribute(struct netlink_request *request)
{
	static const uint16_t numbers[] = {
		RDMA_NLDEV_ATTR_PORT_INDEX, RDMA_NLDEV_ATTR_STAT_RES, RDMA_NLDEV_ATTR_RES_PDN,
		RDMA_NLDEV_ATTR_RES_CQN, RDMA_NLDEV_ATTR_RES_LQPN, RDMA_NLDEV_ATTR_RES_CM_IDN,
		RDMA_NLDEV_ATTR_RES_MRN, RDMA_NLDEV_ATTR_RES_CTXN, RDMA_NLDEV_ATTR_RES_SRQN,
	};
	static const char *const names[] = { "uverbs", "umad", "rdma_cm", "issm", "%n", "" };
	uint32_t number = random_below(one_in(2) ? 3 : 300);
	const char *name = PICK(names);

	if (one_in(5))
		add_attribute(request, RDMA_NLDEV_ATTR_CHARDEV_TYPE, name, strlen(name) + 1);
	else
		add_attribute(request, one_in(8) ? random_below(128) : PICK(numbers), &number,
			      sizeof(number));
}

/* The kernel has answered by the time that the request is sent. */
static void drain_netlink(int fd)
{
	static union {
		struct nlmsghdr header;
		uint8_t room[32768];
	} reply;

	while (recv(fd, &reply, sizeof(reply), MSG_DONTWAIT) > 0) {
		const struct nlmsgerr *error = NLMSG_DATA(&reply.header);

		if (reply.header.nlmsg_type == NLMSG_ERROR && error->error)
			tally->refused++;
		else
			tally->accepted++;
	}
}

void run_netlink(const char *device, uint64_t count)
{
	struct ibv_context *context = open_device(device);
	int fd = socket(AF_NETLINK, SOCK_RAW, NETLINK_RDMA);
	uint32_t index;

	if (!context || fd < 0 || !ibv_alloc_pd(context) ||
	    !ibv_create_cq(context, 1, NULL, NULL, 0))
		err(EXIT_FAILURE, "cannot set up");
	index = ibv_get_device_index(context->device);
	for (; count; count--, tally->operations++) {
		struct netlink_request request = { .header = {
			.nlmsg_len = NLMSG_HDRLEN,
			.nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, random_below(32)),
			.nlmsg_flags = NLM_F_REQUEST | (one_in(2) ? NLM_F_DUMP : NLM_F_ACK),
		} };
		size_t size;

		if (!one_in(4))
			add_attribute(&request, RDMA_NLDEV_ATTR_DEV_INDEX, &index, sizeof(index));
		for (int left = random_below(4); left; left--)
			add_random_attribute(&request);
		size = request.header.nlmsg_len;
		if (one_in(2))
			mutate(&request, size);
		send(fd, &request, one_in(20) ? random_below(sizeof(request)) : size, 0);
		drain_netlink(fd);
	}
}

struct datagram {
	struct ib_user_mad_hdr route;
	union {
		struct {
			uint8_t base_version, class, class_version, method;
			uint16_t status;
			uint8_t hop_pointer, hops;
			uint64_t id;
			uint16_t attribute, unused;
			uint32_t modifier;
		};
		uint8_t bytes[MAD_SIZE];
	};
};

static const struct class {
	uint8_t number, version, qpn;
	uint16_t attributes[8];
} classes[] = {
	/* Subnet management by LID and by directed route */
	{ 0x01, 1, 0, { 0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x19, 0x20 } },
	{ 0x81, 1, 0, { 0x10, 0x11, 0x12, 0x14, 0x15, 0x16, 0x19, 0x20 } },
	/* Administration, performance, connections, and a vendor's */
	{ 0x03, 2, 1, { 0x01, 0x11, 0x12, 0x35, 0x35, 0x38, 0x38, 0x38 } },
	{ 0x04, 1, 1, { 0x01, 0x12, 0x12, 0x12, 0x1d, 0x1d, 0x1d, 0x1e } },
	{ 0x07, 2, 1, { 0x10, 0x11, 0x12, 0x13, 0x14, 0x15, 0x17, 0x18 } },
	{ 0x32, 1, 1, {} },
};

static void fill_datagram(struct datagram *mad, const struct class *class)
{
	static const uint8_t methods[] = { 0x01, 0x01, 0x01, 0x02, 0x03, 0x12, 0x15, 0x81 };

	*mad = (struct datagram){
		.route = {
			.id = class - classes,
			.timeout_ms = random_below(3),
			.qpn = htobe32(class->qpn),
			.qkey = htobe32(GSI_QKEY),
			.lid = htobe16(1 + random_below(3)),
		},
		.base_version = 1,
		.class = class->number,
		.class_version = class->version,
		.method = PICK(methods),
		.id = random_u64(),
		.attribute = htobe16(PICK(class->attributes)),
		.modifier = htobe32(random_below(3)),
	};
	if (class->number == 0x81) {
		mad->hops = random_below(4);
		memset(&mad->bytes[32], 0xff, 4);
		for (int hop = 1; hop <= mad->hops; hop++)
			mad->bytes[128 + hop] = 1 + random_below(2);
	} else if (class->number == 0x03 && one_in(2)) {
		/* A mask of components, and the start of a multicast group's GID. */
		for (int i = 52; i < 56; i++)
			mad->bytes[i] = one_in(2) ? random_u64() : 0x03;
		mad->bytes[56] = 0xff;
		mad->bytes[56 + 48] = 1;
	}
}

static void register_agent(int fd, const struct class *class, bool damage)
{
	struct ib_user_mad_reg_req2 agent = {
		.qpn = class->qpn,
		.mgmt_class = class->number,
		.mgmt_class_version = class->version,
		.rmpp_version = class->number == 0x03,
		.method_mask = { class->number == 0x32 ? 0xe : 0 },
	};

	if (damage)
		mutate(&agent, sizeof(agent));
	if (ioctl(fd, IB_USER_MAD_REGISTER_AGENT2, &agent) && !damage)
		err(EXIT_FAILURE, "cannot register for class %#x", class->number);
	if (damage)
		ioctl(fd, IB_USER_MAD_UNREGISTER_AGENT,
		      &(uint32_t){ MAX(agent.id, ARRAY_SIZE(classes)) });
}

/* @fd is a port's umad device, which only root can open. */
void run_mads(int fd, uint64_t count)
{
	static uint8_t reply[65536];
	struct datagram mad;

	for (size_t i = 0; i < ARRAY_SIZE(classes); i++)
		register_agent(fd, &classes[i], false);
	for (; count; count--, tally->operations++) {
		if (one_in(50))
			register_agent(fd, &PICK(classes), true);
		fill_datagram(&mad, &PICK(classes));
		if (one_in(2))
			mutate(&mad, one_in(2) ? sizeof(mad) : sizeof(mad.route) + 64);
		/* Or the backlog would fill up with sends that wait for hours. */
		mad.route.timeout_ms %= 4;
		mad.route.retries %= 2;
		if (write(fd, &mad, one_in(20) ? random_below(sizeof(mad)) : sizeof(mad)) < 0)
			tally->refused++;
		else
			tally->accepted++;
		while (read(fd, reply, one_in(10) ? random_below(MAD_SIZE) : sizeof(reply)) > 0) {
			if (((struct ib_user_mad_hdr *)reply)->status)
				tally->errors++;
			else
				tally->successes++;
		}
	}
}
