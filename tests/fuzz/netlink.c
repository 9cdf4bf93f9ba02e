// SPDX-License-Identifier: GPL-2.0
/* Damaged requests of the rdma tool. */
#include "fuzz.h"

#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <sys/socket.h>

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
