// SPDX-License-Identifier: GPL-2.0
/* What only the card or the kernel can tell, where it needs an option or a card to itself. */
#include <infiniband/mlx4dv.h>
#include <poll.h>

#include "rig.h"

static void set_link(const char *state)
{
	char *path;
	FILE *file;

	NEED(asprintf(&path, "/sys/kernel/debug/softhca/%s/port1/link", device_name) > 0);
	file = fopen(path, "w");
	NEED(file && fputs(state, file) >= 0 && !fclose(file));
	free(path);
}

/* The twin reads an event that is no failure. */
TWINS(port_goes_down, ALONE)
{
	struct end *a = PAIR(.srq = true);
	struct ibv_async_event event;

	if (sound) {
		move_to_error(a);
	} else {
		set_link("down");
		set_link("up");
	}
	AT("async-event", "event read", await_event(a, &event));
	ibv_ack_async_event(&event);
	expect_words("async-event", "port error");
}

TWINS(zero_based_region, ALONE)
{
	unsigned int access = ACCESS | (sound ? 0 : IBV_ACCESS_ZERO_BASED);
	struct end *a = PAIR();

	AT("ignored-flag", "called", NEED(ibv_reg_mr(a->pd, a->buffer, SIZE, access)));
}

TWINS(long_message_finds_its_cq_full, ALONE)
{
	struct end *a = PAIR(.send_cqe = sound ? DEPTH : 1);
	struct wr wr = wr_of(a, IBV_WR_RDMA_WRITE);

	wr.sge.length = SIZE;
	for (int i = 0; i < DEPTH; i++)
		AT("cq-full", "posted", post(a, wr));
	/* Nobody polls, so the time runs out. */
	tolerate("cq-overrun");
	tolerate("qp-error");
	close_pair(a);
}

/* mlx4 alone. The provider refuses such a post, so this rings the doorbell itself. */
TWINS(own_doorbell_before_rts, ALONE)
{
	struct mlx4dv_qp raw = {};
	struct end *a;

	AT("early-post", "QP created", a = PAIR(.unconnected = true));
	NEED(!mlx4dv_init_obj(&(struct mlx4dv_obj){ .qp = { a->qp, &raw } }, MLX4DV_OBJ_QP));
	if (sound)
		connect_pair(a);
	*(volatile uint32_t *)raw.sdb = raw.doorbell_qpn;
	close_pair(a);
}

static struct rdma_cm_id *datagram_id(struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id;

	NEED(channel && !rdma_create_id(channel, &id, NULL, RDMA_PS_UDP));
	return id;
}

static void ask_for(struct rdma_cm_id *server, struct rdma_event_channel *channel)
{
	struct rdma_cm_id *id = datagram_id(channel);

	NEED(!rdma_resolve_addr(id, NULL, address_with_port(rdma_get_src_port(server)), 10000));
	await_cm_event(channel, RDMA_CM_EVENT_ADDR_RESOLVED);
	NEED(!rdma_resolve_route(id, 10000));
	await_cm_event(channel, RDMA_CM_EVENT_ROUTE_RESOLVED);
	NEED(!rdma_connect(id, NULL));
}

/* A datagram service, because its client learns at once that it was not taken. */
TWINS(backlog_overflows, CM | IB | KERNEL | ONE_API)
{
	struct rdma_cm_id *server = datagram_id(rdma_create_event_channel());
	struct rdma_event_channel *second = rdma_create_event_channel();

	NEED(!rdma_bind_addr(server, address_with_port(0)) && !rdma_listen(server, 1 + sound));
	ask_for(server, rdma_create_event_channel());
	NEED(poll(&(struct pollfd){ server->channel->fd, POLLIN, 0 }, 1, -1) == 1);
	ask_for(server, second);
	if (!sound)
		await_cm_event(second, RDMA_CM_EVENT_UNREACHABLE);
	expect_words("cm-rejected", "backlog is full");
	tolerate("cm-event");
}

/* It has no bug, and is for a shaker to lose some. */
TWINS(many_datagrams, ALONE)
{
	struct end *a = PAIR(.type = IBV_QPT_UD);

	for (int i = 0; i < 100; i++)
		NEED(!post(a, wr_of(a, IBV_WR_SEND)) && !await_send(a));
}
