// SPDX-License-Identifier: GPL-2.0
/* The address that the cases run on, and the kind of link that serves it. */
#include "cm.h"

struct sockaddr_storage host;
enum link link_kind;

/* Only a case's own process opens a device, since contexts do not survive a fork. */
static void find_link(void)
{
	struct rdma_cm_id *id = new_id(RDMA_PS_TCP);
	struct ibv_port_attr port;

	OK(rdma_bind_addr(id, ADDR(&host)));
	CHECK(id->verbs);
	OK(ibv_query_port(id->verbs, id->port_num, &port));
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP)
		link_kind = IWARP;
	else
		link_kind = port.link_layer == IBV_LINK_LAYER_ETHERNET ? ROCE : INFINIBAND;
	OK(rdma_destroy_id(id));
}

static void start(const char *text)
{
	host = address(text, 0);
	/* This loads the providers, once for all cases. */
	ibv_free_device_list(MADE(ibv_get_device_list(NULL)));
}

const struct program program = {
	.usage = "[OPTION]... ADDRESS [PATTERN]...\n"
		 "  ADDRESS                   a local one, which the card under test serves\n",
	.takes_operand = true,
	.process_for_each_case = true,
	.start = start,
	.set_up = find_link,
};
