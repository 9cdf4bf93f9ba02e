// SPDX-License-Identifier: GPL-2.0
/* Taking an RC QP that is connected to itself from RESET to RTS, well or badly. */
#include <err.h>
#include <stdio.h>

#include "limits.h"

static const int masks[] = {
	[IBV_QPS_INIT] = IBV_QP_STATE | IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS,
	[IBV_QPS_RTR] = IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN |
			IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER,
	[IBV_QPS_RTS] = IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT |
			IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC,
};

static struct ibv_qp_attr loopback(struct card *card, const struct ibv_qp *qp)
{
	struct ibv_qp_attr attr = {
		.port_num = 1, .qp_access_flags = IBV_ACCESS_REMOTE_READ, .path_mtu = IBV_MTU_1024,
		.dest_qp_num = qp->qp_num, .max_dest_rd_atomic = 1, .max_rd_atomic = 1,
		.min_rnr_timer = 12, .timeout = 18, .retry_cnt = 7, .rnr_retry = 7, .sq_psn = 0,
		.ah_attr = { .port_num = 1, .grh.hop_limit = 1 },
	};
	struct ibv_port_attr port;

	if (ibv_query_port(card->context, 1, &port) ||
	    ibv_query_gid(card->context, 1, 0, &attr.ah_attr.grh.dgid))
		errx(2, "cannot query port 1");
	attr.ah_attr.dlid = port.lid;
	attr.ah_attr.is_global = port.link_layer == IBV_LINK_LAYER_ETHERNET;
	return attr;
}

static void advance(struct ibv_qp *qp, struct ibv_qp_attr attr, enum ibv_qp_state last)
{
	for (attr.qp_state = qp->state + 1; attr.qp_state <= last; attr.qp_state++)
		if (ibv_modify_qp(qp, &attr, masks[attr.qp_state]))
			errx(2, "cannot reach state %d", attr.qp_state);
}

static struct ibv_qp_attr attributes_of(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init;
	struct ibv_qp_attr attr;

	memset(&attr, 0, sizeof(attr));
	if (ibv_query_qp(qp, &attr, masks[IBV_QPS_INIT] | masks[IBV_QPS_RTR] | masks[IBV_QPS_RTS],
			 &init))
		errx(2, "cannot query the QP");
	return attr;
}

/* Makes the move to=STATE with the mask bits add= and drop=, and with the values given. */
int ask_transition(struct card *card)
{
	enum ibv_qp_state to = setting("to", IBV_QPS_RTS);
	struct ibv_qp *qp = small_qp(card);
	struct ibv_qp_attr good = loopback(card, qp), attr = good, before, after;
	int error;

	advance(qp, good, setting("from", to - 1));
	attr.qp_state = to;
	attr.retry_cnt = setting("retry_cnt", attr.retry_cnt);
	attr.max_rd_atomic = setting("max_rd_atomic", attr.max_rd_atomic);
	attr.ah_attr.is_global = setting("is_global", attr.ah_attr.is_global);

	before = attributes_of(qp);
	error = ibv_modify_qp(qp, &attr, (masks[to] | setting("add", 0)) & ~setting("drop", 0));
	if (!error)
		return 0;
	after = attributes_of(qp);
	if (!memcmp(&before, &after, sizeof(before)))
		puts("the QP is unchanged");
	advance(qp, good, IBV_QPS_RTS);
	puts("the right call then passes");
	return say_refusal(error);
}

/* Sizes a connection by the device's attributes alone, as DAPL does, and reads through it. */
int use_read_depths(struct card *card)
{
	int depth = card->attr.max_qp_rd_atom, done = 0;
	struct ibv_qp_init_attr init = { .cap = { depth, 1, 1, 1, 0 }, .qp_type = IBV_QPT_RC };
	char *bytes = map_pages(2 * depth);
	struct ibv_qp_attr attr;
	struct ibv_mr *mr;
	struct ibv_qp *qp;

	if (depth < 1 || card->attr.max_qp_init_rd_atom < depth || card->attr.max_cqe < depth ||
	    card->attr.max_res_rd_atom < depth)
		errx(1, "a limit is unset");
	mr = must(ibv_reg_mr(card->pd, bytes, 2 * depth,
			     IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ), "a region");
	init.send_cq = must(ibv_create_cq(card->context, card->attr.max_cqe, NULL, NULL, 0),
			    "a CQ of max_cqe");
	init.recv_cq = init.send_cq;
	qp = must(ibv_create_qp(card->pd, &init), "a QP");
	attr = loopback(card, qp);
	attr.max_dest_rd_atomic = depth;
	attr.max_rd_atomic = card->attr.max_qp_init_rd_atom;
	advance(qp, attr, IBV_QPS_RTS);

	for (int i = 0; i < depth; i++) {
		struct ibv_sge sge = { (uintptr_t)&bytes[depth + i], 1, mr->lkey };
		struct ibv_send_wr *bad, wr = {
			.sg_list = &sge, .num_sge = 1, .opcode = IBV_WR_RDMA_READ,
			.send_flags = IBV_SEND_SIGNALED,
			.wr.rdma = { (uintptr_t)&bytes[i], mr->rkey },
		};

		bytes[i] = i + 1;
		if (ibv_post_send(qp, &wr, &bad))
			errx(1, "cannot post read %d", i);
	}
	while (done < depth) {
		struct ibv_wc wc;
		int count = ibv_poll_cq(init.send_cq, 1, &wc);

		if (count < 0 || (count && wc.status))
			errx(1, "read %d failed", done);
		done += count;
	}
	if (memcmp(bytes, bytes + depth, depth))
		errx(1, "the reads brought the wrong bytes");
	printf("%d reads\n", done);
	return 0;
}
