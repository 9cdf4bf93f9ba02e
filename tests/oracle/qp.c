// SPDX-License-Identifier: GPL-2.0
/* QPs: their creation, the state table and its attributes, and multicast groups. */
#include "oracle.h"

#include <rdma/ib_user_verbs.h>
#include <softhca/qp_rules.h>

#define GROUPS 3

static void say_cap(const struct ibv_qp_cap *cap)
{
	say("cap %u %u %u %u %u", cap->max_send_wr, cap->max_recv_wr, cap->max_send_sge,
	    cap->max_recv_sge, cap->max_inline_data);
}

static bool pick_parts(struct ibv_qp_init_attr_ex *init)
{
	if (init->qp_type == IBV_QPT_XRC_RECV) {
		init->comp_mask = IBV_QP_INIT_ATTR_XRCD;
		init->xrcd = pick(XRCD);
		return init->xrcd;
	}
	init->comp_mask = IBV_QP_INIT_ATTR_PD;
	init->pd = pick(PD);
	init->send_cq = pick(CQ);
	/* The library would go on using a CQ or an SRQ that the kernel has not kept for it. */
	if (init->qp_type != IBV_QPT_XRC_SEND) {
		init->recv_cq = pick(CQ);
		init->srq = one_in(4) ? pick(SRQ) : NULL;
		damage_next &= !init->srq;
	}
	return init->pd && init->send_cq;
}

REQUEST(create_qp, 14)
{
	const struct ibv_device_attr *limits = &card->limits;
	struct ibv_qp **qp = (void *)make_room(QP);
	struct ibv_qp_init_attr_ex init = {};

	if (!qp)
		return;
	init.qp_type = MOSTLY(ANY(IBV_QPT_RC, IBV_QPT_RC, IBV_QPT_UC, IBV_QPT_UD, IBV_QPT_UD,
				  IBV_QPT_XRC_SEND, IBV_QPT_XRC_RECV),
			      0, 1, 5, IBV_QPT_RAW_PACKET, 11);
	if (!pick_parts(&init))
		return;
	init.cap.max_send_wr = size_up_to(32, limits->max_qp_wr);
	init.cap.max_recv_wr = size_up_to(32, limits->max_qp_wr);
	init.cap.max_send_sge = size_up_to(3, limits->max_sge);
	init.cap.max_recv_sge = size_up_to(3, limits->max_sge);
	init.cap.max_inline_data = MOSTLY(0, 64, 400, 4096);
	init.sq_sig_all = one_in(2);
	if (one_in(6)) {
		init.comp_mask |= IBV_QP_INIT_ATTR_CREATE_FLAGS;
		init.create_flags = ANY(IBV_QP_CREATE_BLOCK_SELF_MCAST_LB,
					IBV_QP_CREATE_SCATTER_FCS,
					IBV_QP_CREATE_PCI_WRITE_END_PADDING,
					IBV_QP_CREATE_SOURCE_QPN);
	}
	say("type %d, flags %#x, srq %d", init.qp_type, init.create_flags, !!init.srq);
	say_cap(&init.cap);
	*qp = ibv_create_qp_ex(card->context, &init);
	if (!made(*qp))
		return;
	say("handle %u", (*qp)->handle);
	say_cap(&init.cap);
}

/* libmlx5 crashes when it destroys a QP that it has opened, so a command does that. */
REQUEST(open_qp, 4)
{
	struct ibv_qp *other = pick(QP), *qp;
	struct ibv_qp_open_attr attr = {
		.comp_mask = IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE,
	};
	struct ib_uverbs_destroy_qp_resp reply;
	struct ib_uverbs_destroy_qp request = { .response = (uintptr_t)&reply };

	attr.xrcd = other ? pick(XRCD) : NULL;
	if (!attr.xrcd)
		return;
	attr.qp_num = other->qp_num;
	attr.qp_type = MOSTLY(IBV_QPT_XRC_RECV, IBV_QPT_RC);
	say("type %d as type %d", other->qp_type, attr.qp_type);
	qp = ibv_open_qp(card->context, &attr);
	if (!made(qp))
		return;
	request.qp_handle = qp->handle;
	outcome(write_command(IB_USER_VERBS_CMD_DESTROY_QP, &request, sizeof(request),
			      sizeof(reply)));
}

static void any_attrs(struct ibv_qp_attr *attr)
{
	const struct ibv_device_attr *limits = &card->limits;

	attr->port_num = any_port();
	attr->pkey_index = MOSTLY(0, 1, 63, 64, 127, 128, UINT16_MAX);
	attr->qkey = MOSTLY(0x1234, 0, 0x80010000);
	attr->qp_access_flags = MOSTLY(random_below(16), 1 << 4, 1 << 12, UINT32_MAX);
	attr->path_mtu = MOSTLY(1 + random_below(3), 0, IBV_MTU_2048, IBV_MTU_4096, 6);
	attr->dest_qp_num = MOSTLY(0xabcde, 0, 0xffffff, 0x1abcdef);
	attr->rq_psn = MOSTLY(random_below(1 << 24), UINT32_MAX);
	attr->sq_psn = MOSTLY(random_below(1 << 24), UINT32_MAX);
	attr->max_rd_atomic = MOSTLY(1, 0, 3, limits->max_qp_init_rd_atom,
				     limits->max_qp_init_rd_atom + 1);
	attr->max_dest_rd_atomic = MOSTLY(1, 0, 3, limits->max_qp_rd_atom,
					  limits->max_qp_rd_atom + 1);
	attr->min_rnr_timer = MOSTLY(random_below(32), 32, UINT8_MAX);
	attr->timeout = MOSTLY(random_below(32), 32, UINT8_MAX);
	attr->retry_cnt = MOSTLY(random_below(8), 8, 13);
	attr->rnr_retry = MOSTLY(random_below(8), 8, UINT8_MAX);
	attr->path_mig_state = MOSTLY(0, 1, 2, 3);
	attr->alt_port_num = any_port();
	any_address(&attr->ah_attr);
	any_address(&attr->alt_ah_attr);
}

static void say_attrs(const struct ibv_qp_attr *attr)
{
	const struct ibv_ah_attr *path = &attr->ah_attr;

	say("state %d/%d port %u pkey %u qkey %#x access %#x mtu %d peer %#x psns %#x %#x",
	    attr->qp_state, attr->cur_qp_state, attr->port_num, attr->pkey_index, attr->qkey,
	    attr->qp_access_flags, attr->path_mtu, attr->dest_qp_num, attr->rq_psn, attr->sq_psn);
	say("depths %u %u timers %u %u retries %u %u migration %d %u/%u", attr->max_rd_atomic,
	    attr->max_dest_rd_atomic, attr->min_rnr_timer, attr->timeout, attr->retry_cnt,
	    attr->rnr_retry, attr->path_mig_state, attr->alt_port_num, attr->alt_ah_attr.port_num);
	say("path port %u lid %u sl %u rate %u", path->port_num, path->dlid, path->sl,
	    path->static_rate);
	if (!path->is_global)
		return;
	say("sgid %u hops %u flow %#x to", path->grh.sgid_index, path->grh.hop_limit,
	    path->grh.flow_label);
	say_bytes(&path->grh.dgid, sizeof(path->grh.dgid));
}

static void query(struct ibv_qp *qp)
{
	struct ibv_qp_init_attr init = {};
	struct ibv_qp_attr attr = {};

	if (!outcome(ibv_query_qp(qp, &attr, BIT(21) - 1, &init)))
		return;
	say_attrs(&attr);
	say_cap(&init.cap);
	say("signal %d", init.sq_sig_all);
}

static enum ibv_qp_state any_next_state(enum ibv_qp_state from)
{
	if (one_in(8))
		return random_below(IBV_QPS_ERR + 2);
	if (from < IBV_QPS_RTS)
		return from + 1;
	if (from == IBV_QPS_ERR)
		return IBV_QPS_RESET;
	return ANY(IBV_QPS_RESET, IBV_QPS_RTS, IBV_QPS_SQD, IBV_QPS_SQD);
}

/* Mostly what the table demands, with some of what it allows. Which is right, the cores decide. */
static int any_mask(const struct ibv_qp *qp, enum ibv_qp_state to)
{
	struct softhca_qp_verdict rule = softhca_qp_judge(qp->qp_type, qp->state, to, 0, true);
	uint32_t some = random_u64();
	uint32_t mask = IBV_QP_STATE | rule.required;

	some &= random_u64();
	mask |= rule.optional & some;
	if (one_in(6))
		mask ^= BIT(random_below(27));
	return mask;
}

REQUEST(modify_qp, 50)
{
	struct ibv_qp *qp = pick(QP);
	struct ibv_qp_attr attr = {};
	int mask;

	if (!qp)
		return;
	any_attrs(&attr);
	attr.qp_state = any_next_state(qp->state);
	attr.cur_qp_state = MOSTLY(qp->state, IBV_QPS_RESET, IBV_QPS_RTS, IBV_QPS_ERR + 1);
	mask = any_mask(qp, attr.qp_state);
	say("type %d in state %d, mask %#x", qp->qp_type, qp->state, mask);
	say_attrs(&attr);
	outcome(ibv_modify_qp(qp, &attr, mask));
	query(qp);
}

static int change_group(struct ibv_qp *qp, unsigned int group, uint16_t lid, bool join)
{
	const union ibv_gid gid = { .raw = { group < GROUPS ? 0xff : 0xfe, 0x12, [15] = group } };

	return join ? ibv_attach_mcast(qp, &gid, lid) : ibv_detach_mcast(qp, &gid, lid);
}

REQUEST(multicast, 8)
{
	unsigned int group = MOSTLY(random_below(GROUPS), GROUPS);
	uint16_t lid = MOSTLY(0xc000 + group, 0, 0xbfff, 0xfffe, 0xffff);
	struct ibv_qp *qp = pick(QP);
	bool joined;

	if (!qp)
		return;
	say("type %d, group %u, lid %#x, join", qp->qp_type, group, lid);
	joined = outcome(change_group(qp, group, lid, true));
	if (joined && one_in(3)) {
		say("again");
		outcome(change_group(qp, group, lid, true));
		say("destroy");
		CHECK(!outcome(ibv_destroy_qp(qp)));
	}
	say("leave another");
	outcome(change_group(qp, group, lid + 1, false));
	say("leave");
	outcome(change_group(qp, group, lid, false));
}
