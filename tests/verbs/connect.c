// SPDX-License-Identifier: GPL-2.0
/* Taking two ends from RESET to RTS. */
#include "fixture.h"

#define RNR_TIMER_640US		12

static void default_attributes(struct end *end)
{
	const struct end *peer = end->peer;

	end->attr = (struct ibv_qp_attr) {
		.port_num = end->site->port,
		.qkey = QKEY,
		.qp_access_flags = REMOTE_ACCESS,
		.path_mtu = MIN(end->port.active_mtu, peer->port.active_mtu),
		.dest_qp_num = peer->qp->qp_num,
		.max_rd_atomic = MIN(end->device.max_qp_init_rd_atom, peer->device.max_qp_rd_atom),
		.max_dest_rd_atomic = end->device.max_qp_rd_atom,
		.min_rnr_timer = RNR_TIMER_640US,
		.timeout = options.ack_timeout,
		.retry_cnt = 7,
		.rnr_retry = RETRY_FOREVER,
		.ah_attr = { .dlid = peer->port.lid, .port_num = end->site->port },
	};
	if (is_ethernet(end) || end->shape.global) {
		end->attr.ah_attr.is_global = 1;
		end->attr.ah_attr.grh.dgid = peer->gid;
		end->attr.ah_attr.grh.sgid_index = end->site->gid_index;
		end->attr.ah_attr.grh.hop_limit = 64;
	}
}

void introduce(struct end *a, struct end *b)
{
	a->peer = b;
	b->peer = a;
	if (!a->qp)
		add_qp(a);
	if (!b->qp)
		add_qp(b);
	default_attributes(a);
	default_attributes(b);

	/* Close enough to the end of the sequence space that most cases wrap it. */
	a->attr.sq_psn = PSN_MASK - random_size(30);
	b->attr.sq_psn = PSN_MASK - random_size(30);
	a->attr.rq_psn = b->attr.sq_psn;
	b->attr.rq_psn = a->attr.sq_psn;
}

int required_mask(enum ibv_qp_type type, enum ibv_qp_state to)
{
	enum {
		PORT = IBV_QP_PKEY_INDEX | IBV_QP_PORT,
		RIGHTS = PORT | IBV_QP_ACCESS_FLAGS,
		PATH = IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN,
		RESPONDER = PATH | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
		REQUESTER = IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
			    IBV_QP_MAX_QP_RD_ATOMIC,
	};
	static const int masks[][IBV_QPS_RTS + 1] = {
		/*			 RESET	INIT	RTR		RTS */
		[IBV_QPT_RC] =		{ 0,	RIGHTS,	RESPONDER,	REQUESTER },
		[IBV_QPT_UC] =		{ 0,	RIGHTS,	PATH,		IBV_QP_SQ_PSN },
		[IBV_QPT_UD] =		{ 0,	PORT | IBV_QP_QKEY, 0,	IBV_QP_SQ_PSN },
		[IBV_QPT_XRC_SEND] =	{ 0,	RIGHTS,	PATH,		REQUESTER },
		[IBV_QPT_XRC_RECV] =	{ 0,	RIGHTS,	RESPONDER, IBV_QP_SQ_PSN | IBV_QP_TIMEOUT },
	};

	return masks[type][to];
}

int try_move(struct end *end, enum ibv_qp_state to, int mask)
{
	end->attr.qp_state = to;
	return ibv_modify_qp(end->qp, &end->attr, IBV_QP_STATE | mask);
}

static void move_with(struct end *end, enum ibv_qp_state to, int mask)
{
	int error = try_move(end, to, mask);

	if (error)
		fail("%s cannot go to state %d: %s", end->name, to, strerror(error));
}

void move(struct end *end, enum ibv_qp_state to)
{
	move_with(end, to, 0);
}

static int mask_for(const struct end *end, enum ibv_qp_state to)
{
	if (end->shape.type != DC)
		return required_mask(end->shape.type, to);
	if (to == IBV_QPS_INIT)
		return IBV_QP_PKEY_INDEX | IBV_QP_PORT |
		       (end->shape.dc_target ? IBV_QP_ACCESS_FLAGS : 0);
	if (to == IBV_QPS_RTR)
		return IBV_QP_PATH_MTU |
		       (end->shape.dc_target ? IBV_QP_AV | IBV_QP_MIN_RNR_TIMER : 0);
	return end->shape.dc_target ? 0 : required_mask(RC, to);
}

void bring_up(struct end *end, enum ibv_qp_state to)
{
	if (end->shape.dc_target)
		to = MIN(to, IBV_QPS_RTR);
	for (enum ibv_qp_state next = end->qp->state + 1; next <= to; next++)
		move_with(end, next, mask_for(end, next));
	if ((end->shape.type == UD || end->shape.type == DC) && to == IBV_QPS_RTS && !end->ah)
		end->ah = OWN(AH, ibv_create_ah(end->pd, &end->attr.ah_attr));
}

struct ibv_qp_attr query(const struct end *end)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;
	int mask = IBV_QP_STATE;

	memset(&attr, 0, sizeof(attr));
	for (enum ibv_qp_state state = IBV_QPS_INIT; state <= IBV_QPS_RTS; state++)
		mask |= mask_for(end, state);
	OK(ibv_query_qp(end->qp, &attr, mask, &init));
	return attr;
}

uint32_t mtu_bytes(const struct end *end)
{
	return 128 << end->attr.path_mtu;
}

struct end *pair_without_qps(const struct shape *shape)
{
	struct shape far = *shape;
	struct end *a;

	far.wr_api = false;
	if (shape->type == IBV_QPT_XRC_SEND)
		far.type = IBV_QPT_XRC_RECV;
	far.dc_target = shape->type == DC;
	far.srq |= far.dc_target;
	a = end_open("a", &options.near, shape);
	a->shape.wr_api |= shape->type == DC;
	a->shape.srq = false;
	a->peer = end_open("b", &options.far, &far);
	a->peer->peer = a;
	return a;
}

struct end *pair_in_reset(const struct shape *shape)
{
	struct end *a = pair_without_qps(shape);

	introduce(a, a->peer);
	return a;
}

void connect_pair(struct end *a)
{
	bring_up(a->peer, IBV_QPS_RTS);
	bring_up(a, IBV_QPS_RTS);
}

struct end *pair_open(const struct shape *shape)
{
	struct end *a = pair_in_reset(shape);

	connect_pair(a);
	return a;
}

struct end *pair_beside(struct end *a)
{
	struct end *second = end_sibling(a);

	introduce(second, end_sibling(a->peer));
	connect_pair(second);
	return second;
}

struct ibv_qp *loop_new_qp(struct end *end)
{
	struct ibv_qp_init_attr_ex recipe = qp_recipe(end);

	end->qp = MADE(ibv_create_qp_ex(end->context, &recipe));
	introduce(end, end);
	bring_up(end, IBV_QPS_RTS);
	return end->qp;
}

void reconnect(struct end *a)
{
	move(a, IBV_QPS_RESET);
	if (!a->peer->shape.dc_target)
		move(a->peer, IBV_QPS_RESET);
	introduce(a, a->peer);
	connect_pair(a);
}
