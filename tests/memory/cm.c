// SPDX-License-Identifier: GPL-2.0
/* The kinds of the RDMA CM. */
#include "memory.h"

#include <arpa/inet.h>
#include <sched.h>

#define FULL_BACKLOG	1000
#define IDS_AT_A_TIME	64

static bool channels(void)
{
	return rdma_create_event_channel();
}

static bool ids(void)
{
	return new_id(own_channel(), RDMA_PS_TCP);
}

static bool listeners(void)
{
	return listener_at(own_channel(), 0);
}

/* The suite leaves this address unanswered, so each try ends in an event, which is never read. */
static bool events(void)
{
	struct sockaddr_in silent = { AF_INET, 0, { inet_addr("203.0.113.2") }, {} };
	static struct rdma_cm_id *ids[IDS_AT_A_TIME];

	for (int i = 0; i < IDS_AT_A_TIME; i++) {
		if (!ids[i])
			ids[i] = new_id(own_channel(), RDMA_PS_TCP);
		if (!ids[i])
			return false;
		/* EINVAL: the last try has yet to end. */
		if (rdma_resolve_addr(ids[i], NULL, (struct sockaddr *)&silent, 0) &&
		    errno != EINVAL)
			return false;
	}
	sched_yield();
	return true;
}

static bool joins(void)
{
	static struct rdma_cm_id *id;
	static uint32_t count;
	struct sockaddr_in group = { AF_INET, 0, { htonl(0xef000000 + ++count) }, {} };

	if (!id) {
		id = MADE(new_id(own_channel(), RDMA_PS_UDP));
		OK(rdma_bind_addr(id, (struct sockaddr *)&server_address));
	}
	return !rdma_join_multicast(id, (struct sockaddr *)&group, NULL);
}

static bool connections(void)
{
	return connection_to(HOG_PORT, NULL);
}

/* Nobody reads the listener, and the client gives up. */
static bool requests(void)
{
	static struct rdma_cm_id *listener;
	static unsigned int count;
	struct rdma_conn_param param = {};
	struct rdma_cm_id *id;

	if (count++ % FULL_BACKLOG == 0)
		listener = listener_at(rdma_create_event_channel(), 0);
	id = listener ? id_routed_to(ntohs(rdma_get_src_port(listener))) : NULL;
	if (!id)
		return false;
	/* iWARP needs a real QP. The InfiniBand CM takes any number that is not in use. */
	param.qp_num = 0x800000 + count;
	if (id->verbs->device->transport_type == IBV_TRANSPORT_IWARP && !add_qp(id))
		return false;
	if (rdma_connect(id, &param))
		return false;
	sched_yield();
	if (id->qp)
		rdma_destroy_qp(id);
	return !rdma_destroy_id(id);
}

static const struct kind cm_kinds[] = {
	{ .name = "channels", channels },
	{ .name = "ids", ids },
	{ .name = "listeners", listeners },
	{ .name = "events", events },
	{ .name = "joins", joins },
	{ .name = "connections", connections, .has_server = true },
	{ .name = "requests", requests },
};

CASES(cm, cm_kinds, check_kind);
