// SPDX-License-Identifier: GPL-2.0
/* How many objects a device holds, from the netlink summary that "rdma resource" prints. */
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include "device.h"

struct span {
	const char *start;
	size_t length;
};

/* Takes attributes off the front of @list up to one of @type, and returns its payload. */
static struct span next_attribute(struct span *list, unsigned int type)
{
	while (list->length >= NLA_HDRLEN) {
		const struct nlattr *header = (const void *)list->start;
		size_t step = MIN((size_t)NLA_ALIGN(header->nla_len), list->length);

		if (header->nla_len < NLA_HDRLEN || header->nla_len > list->length)
			break;
		list->start += step;
		list->length -= step;
		if ((header->nla_type & NLA_TYPE_MASK) == type)
			return (struct span){ (const char *)header + NLA_HDRLEN,
					      header->nla_len - NLA_HDRLEN };
	}
	return (struct span){};
}

static struct span find_attribute(struct span list, unsigned int type)
{
	return next_attribute(&list, type);
}

static void take_entry(struct device *device, struct span entry)
{
	static const char *const names[KNOWN_POOLS] = {
		[POOL_QP] = "qp", [POOL_CQ] = "cq", [POOL_SRQ] = "srq",
		[POOL_PD] = "pd", [POOL_MPT] = "mr",
	};
	struct span name = find_attribute(entry, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_NAME);
	struct span count = find_attribute(entry, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY_CURR);

	if (!name.length || count.length != sizeof(uint64_t))
		return;
	for (unsigned int i = 0; i < KNOWN_POOLS; i++)
		if (names[i] && !strncmp(names[i], name.start, name.length))
			memcpy(&device->pools[i].used, count.start, count.length);
}

void device_count_objects(struct device *device)
{
	struct {
		struct nlmsghdr header;
		struct nlattr attribute;
		uint32_t index;
	} question = {
		.header = { .nlmsg_len = sizeof(question), .nlmsg_flags = NLM_F_REQUEST,
			    .nlmsg_type = RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_RES_GET) },
		.attribute = { NLA_HDRLEN + sizeof(uint32_t), RDMA_NLDEV_ATTR_DEV_INDEX },
		.index = ibv_get_device_index(device->context->device),
	};
	struct {
		struct nlmsghdr header;
		char payload[2048];
	} answer;
	int fd = socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_RDMA);
	struct span summary, entry;
	ssize_t length = -1;

	if (fd < 0)
		return;
	if (send(fd, &question, sizeof(question), 0) > 0)
		length = recv(fd, &answer, sizeof(answer), MSG_DONTWAIT);
	close(fd);
	if (length < NLMSG_HDRLEN || answer.header.nlmsg_type != question.header.nlmsg_type)
		return;

	summary = find_attribute((struct span){ answer.payload, length - NLMSG_HDRLEN },
				 RDMA_NLDEV_ATTR_RES_SUMMARY);
	while ((entry = next_attribute(&summary, RDMA_NLDEV_ATTR_RES_SUMMARY_ENTRY)).start)
		take_entry(device, entry);
}
