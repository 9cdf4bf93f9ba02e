// SPDX-License-Identifier: GPL-2.0
/* Netlink messages, for the RDMA core and for the network. */
#include "oracle.h"

#include <sys/socket.h>

void message_start(struct message *message, int type, int flags, const void *fixed, size_t size)
{
	*message = (struct message){
		.header = {
			.nlmsg_len = NLMSG_SPACE(size),
			.nlmsg_type = type,
			.nlmsg_flags = NLM_F_REQUEST | NLM_F_ACK | flags,
		},
	};
	if (size)
		memcpy(message->room, fixed, size);
}

static uint8_t *end_of(struct message *message)
{
	return message->room + message->header.nlmsg_len - NLMSG_HDRLEN;
}

struct nlattr *put(struct message *message, int type, const void *value, size_t size)
{
	struct nlattr *attr = (void *)end_of(message);

	message->header.nlmsg_len += NLA_HDRLEN + NLA_ALIGN(size);
	CHECK(message->header.nlmsg_len <= sizeof(*message));
	attr->nla_type = type;
	attr->nla_len = NLA_HDRLEN + size;
	if (size)
		memcpy((uint8_t *)attr + NLA_HDRLEN, value, size);
	return attr;
}

void put_u8(struct message *message, int type, uint8_t value)
{
	put(message, type, &value, sizeof(value));
}

void put_u32(struct message *message, int type, uint32_t value)
{
	put(message, type, &value, sizeof(value));
}

void put_text(struct message *message, int type, const char *text)
{
	put(message, type, text, strlen(text) + 1);
}

void end_nest(struct message *message, struct nlattr *nest)
{
	nest->nla_len = end_of(message) - (uint8_t *)nest;
}

int exchange(int protocol, struct message *message, void (*hear)(const struct nlmsghdr *reply))
{
	static int sockets[MAX_LINKS];
	static uint64_t replies[4096];

	if (!sockets[protocol])
		sockets[protocol] = socket(AF_NETLINK, SOCK_RAW, protocol);
	CHECK(send(sockets[protocol], message, message->header.nlmsg_len, 0) > 0);
	for (;;) {
		ssize_t left = recv(sockets[protocol], replies, sizeof(replies), 0);
		const struct nlmsghdr *reply = (void *)replies;

		CHECK(left > 0);
		for (; NLMSG_OK(reply, left); reply = NLMSG_NEXT(reply, left)) {
			/* Both start with the errno. */
			if (reply->nlmsg_type == NLMSG_ERROR || reply->nlmsg_type == NLMSG_DONE)
				return -*(const int *)NLMSG_DATA(reply);
			if (hear)
				hear(reply);
		}
	}
}
