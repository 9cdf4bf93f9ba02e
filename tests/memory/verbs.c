// SPDX-License-Identifier: GPL-2.0
/* The kinds of the verbs, for mlx5 on Ethernet, which has them all in the kernel. */
#include "memory.h"

#include <fcntl.h>

/* More than any object keeps. */
#define EVENTS_FOR_EACH_OBJECT 260

static struct rdma_cm_id *card(void)
{
	static struct rdma_cm_id *id;

	if (!id)
		id = MADE(id_routed_to(HOG_PORT));
	return id;
}

static struct ibv_cq *new_cq(struct ibv_comp_channel *channel)
{
	return ibv_create_cq(card()->verbs, 4, NULL, channel, 0);
}

static struct ibv_qp *new_qp(enum ibv_qp_type type, struct ibv_cq *cq, struct ibv_srq *srq)
{
	static struct ibv_cq *common;
	struct ibv_qp_init_attr init = {
		.qp_type = type, .srq = srq, .cap = { 4, 1, 1, 1, 0 }, .sq_sig_all = true,
	};

	if (!common)
		common = MADE(new_cq(NULL));
	init.send_cq = cq ?: common;
	init.recv_cq = init.send_cq;
	return ibv_create_qp(card()->pd, &init);
}

static struct ibv_srq *new_srq(void)
{
	return ibv_create_srq(card()->pd, &(struct ibv_srq_init_attr){ .attr = { 1, 1, 0 } });
}

static bool move(struct ibv_qp *qp, enum ibv_qp_state state)
{
	struct ibv_qp_attr attr = { .qp_state = state, .port_num = 1 };
	int to_init = IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;

	return !ibv_modify_qp(qp, &attr, IBV_QP_STATE | (state == IBV_QPS_INIT ? to_init : 0));
}

static bool break_anew(struct ibv_qp *qp)
{
	return move(qp, IBV_QPS_RESET) && move(qp, IBV_QPS_INIT) && move(qp, IBV_QPS_ERR);
}

static bool contexts(void)
{
	return ibv_open_device(card()->verbs->device);
}

static bool pds(void)
{
	return ibv_alloc_pd(card()->verbs);
}

static bool cqs(void)
{
	return new_cq(NULL);
}

static bool qps(void)
{
	return new_qp(IBV_QPT_RC, NULL, NULL);
}

static bool srqs(void)
{
	return new_srq();
}

/* The same pages over and over, so that only the kernel's memory grows. */
static bool mrs(void)
{
	static char pages[256 * KIB];

	return ibv_reg_mr(card()->pd, pages, sizeof(pages), 0);
}

static bool mws(void)
{
	return ibv_alloc_mw(card()->pd, IBV_MW_TYPE_1);
}

static struct ibv_ah_attr own_address(void)
{
	struct ibv_ah_attr attr = { .port_num = 1, .is_global = true };
	static union ibv_gid own;

	if (!own.global.interface_id)
		OK(ibv_query_gid(card()->verbs, 1, 0, &own));
	attr.grh.dgid = own;
	return attr;
}

static bool ahs(void)
{
	struct ibv_ah_attr attr = own_address();

	return ibv_create_ah(card()->pd, &attr);
}

static bool xrcds(void)
{
	struct ibv_xrcd_init_attr attr = {
		.comp_mask = IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS,
		.fd = -1,
		.oflags = O_CREAT,
	};

	return ibv_open_xrcd(card()->verbs, &attr);
}

static bool channels(void)
{
	return ibv_create_comp_channel(card()->verbs);
}

static bool attachments(void)
{
	static struct ibv_qp *qp;
	static uint64_t count;
	union ibv_gid group = { .raw = { 0xff, 0x0e } };

	if (!qp)
		qp = MADE(new_qp(IBV_QPT_UD, NULL, NULL));
	group.global.interface_id = htobe64(++count);
	return !ibv_attach_mcast(qp, &group, 0xc001);
}

/* Two objects take turns, so that no event is a mere repeat of the one before. */
static bool async_events(void)
{
	static struct ibv_srq *srq;
	struct ibv_qp *pair[2];

	if (!srq)
		srq = MADE(new_srq());
	for (int i = 0; i < 2; i++) {
		pair[i] = new_qp(IBV_QPT_RC, NULL, srq);
		if (!pair[i])
			return false;
	}
	/* Each time, the QP reports that its last WQE is reached. */
	for (int i = 0; i < 2 * EVENTS_FOR_EACH_OBJECT; i++)
		if (!break_anew(pair[i % 2]))
			return false;
	return true;
}

/* libmlx5 takes no send on a QP that has not been in RTS. */
static bool break_when_ready(struct ibv_qp *qp)
{
	int to_rtr = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN;
	struct ibv_qp_attr attr = {
		.qp_state = IBV_QPS_RTR,
		.path_mtu = IBV_MTU_256,
		.dest_qp_num = qp->qp_num,
		.ah_attr = own_address(),
	};

	if (!move(qp, IBV_QPS_INIT) || ibv_modify_qp(qp, &attr, to_rtr))
		return false;
	attr.qp_state = IBV_QPS_RTS;
	return !ibv_modify_qp(qp, &attr, IBV_QP_STATE | IBV_QP_SQ_PSN) && move(qp, IBV_QPS_ERR);
}

static void complete_once(struct ibv_qp *qp)
{
	struct ibv_send_wr wr = { .opcode = IBV_WR_SEND }, *bad;
	struct wait wait = { .what = "a flushed send" };
	struct ibv_wc wc;
	int count;

	OK(ibv_req_notify_cq(qp->send_cq, false));
	OK(ibv_post_send(qp, &wr, &bad));
	while (!(count = ibv_poll_cq(qp->send_cq, 1, &wc)))
		keep_waiting(&wait);
	EQUAL(count, 1);
	EQUAL(wc.status, IBV_WC_WR_FLUSH_ERR);
}

static bool completion_events(void)
{
	static struct ibv_comp_channel *channel;
	struct ibv_qp *pair[2];

	if (!channel)
		channel = MADE(ibv_create_comp_channel(card()->verbs));
	for (int i = 0; i < 2; i++) {
		struct ibv_cq *cq = new_cq(channel);

		pair[i] = cq ? new_qp(IBV_QPT_UC, cq, NULL) : NULL;
		if (!pair[i] || !break_when_ready(pair[i]))
			return false;
	}
	for (int i = 0; i < 2 * EVENTS_FOR_EACH_OBJECT; i++)
		complete_once(pair[i % 2]);
	return true;
}

static const struct kind verbs_kinds[] = {
	{ .name = "contexts", contexts },
	{ .name = "pds", pds },
	{ .name = "cqs", cqs },
	{ .name = "qps", qps },
	{ .name = "srqs", srqs },
	{ .name = "mrs", mrs },
	{ .name = "mws", mws },
	{ .name = "ahs", ahs },
	{ .name = "xrcds", xrcds },
	{ .name = "channels", channels },
	{ .name = "multicast-attachments", attachments },
	{ .name = "async-events", async_events },
	{ .name = "completion-events", completion_events },
};

CASES(verbs, verbs_kinds, check_kind);
