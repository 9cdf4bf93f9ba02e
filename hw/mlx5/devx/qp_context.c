// SPDX-License-Identifier: GPL-2.0
/*
 * Between the firmware's contexts of QPs and DC targets, and the engine's attributes. The firmware
 * has a command for each transition, which takes some fields always and others by a mask.
 */
#include <rdma/ib_cache.h>

#include "devx.h"

#define STATIC_RATE_OFFSET	5
#define ANY_STATE		GENMASK(IB_QPS_ERR, IB_QPS_RESET)

#define OPT(name)	MLX5_QP_OPTPAR_##name
#define OPT_RIGHTS	(OPT(RRE) | OPT(RWE) | OPT(RAE))
#define OPT_OF_INIT	(OPT_RIGHTS | OPT(PKEY_INDEX) | OPT(Q_KEY) | OPT(PRI_PORT))
#define OPT_IN_RTS	(OPT_RIGHTS | OPT(RNR_TIMEOUT) | OPT(Q_KEY))

#define TO_RECEIVE	(IB_QP_PATH_MTU | IB_QP_AV | IB_QP_DEST_QPN | IB_QP_RQ_PSN | \
			 IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER)
#define TO_SEND		(IB_QP_SQ_PSN | IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | \
			 IB_QP_MAX_QP_RD_ATOMIC)

static const struct transition {
	u16 opcode;
	unsigned long from;
	enum ib_qp_state to;
	int attrs;
	u32 implied, optional;	/* bits of opt_param_mask */
} transitions[] = {
	{ MLX5_CMD_OP_RST2INIT_QP, BIT(IB_QPS_RESET), IB_QPS_INIT, 0, OPT_OF_INIT },
	{ MLX5_CMD_OP_INIT2INIT_QP, BIT(IB_QPS_INIT), IB_QPS_INIT, 0, 0, OPT_OF_INIT },
	{ MLX5_CMD_OP_INIT2RTR_QP, BIT(IB_QPS_INIT), IB_QPS_RTR, TO_RECEIVE, 0,
	  OPT_OF_INIT & ~OPT(PRI_PORT) },
	{ MLX5_CMD_OP_RTR2RTS_QP, BIT(IB_QPS_RTR), IB_QPS_RTS, TO_SEND, 0, OPT_IN_RTS },
	{ MLX5_CMD_OP_RTS2RTS_QP, BIT(IB_QPS_RTS), IB_QPS_RTS, 0, 0, OPT_IN_RTS },
	{ MLX5_CMD_OP_SQERR2RTS_QP, BIT(IB_QPS_SQE), IB_QPS_RTS, 0, 0, OPT_IN_RTS },
	{ MLX5_CMD_OP_2ERR_QP, ANY_STATE, IB_QPS_ERR },
	{ MLX5_CMD_OP_2RST_QP, ANY_STATE, IB_QPS_RESET },
};

static const struct {
	u32 option;
	int attr;
	u32 right;
} options[] = {
	{ OPT(RRE), IB_QP_ACCESS_FLAGS, IB_ACCESS_REMOTE_READ },
	{ OPT(RWE), IB_QP_ACCESS_FLAGS, IB_ACCESS_REMOTE_WRITE },
	{ OPT(RAE), IB_QP_ACCESS_FLAGS, IB_ACCESS_REMOTE_ATOMIC },
	{ OPT(PKEY_INDEX), IB_QP_PKEY_INDEX },
	{ OPT(Q_KEY), IB_QP_QKEY },
	{ OPT(PRI_PORT), IB_QP_PORT },
	{ OPT(RNR_TIMEOUT), IB_QP_MIN_RNR_TIMER },
};

static u32 rights(bool read, bool write, bool atomic)
{
	return (read ? IB_ACCESS_REMOTE_READ : 0) | (write ? IB_ACCESS_REMOTE_WRITE : 0) |
	       (atomic ? IB_ACCESS_REMOTE_ATOMIC : 0);
}

static void read_path(struct softhca_qp *qp, void *ads, struct rdma_ah_attr *path)
{
	u32 rate = MLX5_GET(ads, ads, stat_rate), tclass = MLX5_GET(ads, ads, tclass);
	bool ethernet = mellanox_on_ethernet(qp->ib.device);

	path->type = rdma_ah_find_type(qp->ib.device, qp->attrs.port);
	path->port_num = qp->attrs.port;
	path->static_rate = rate ? rate - STATIC_RATE_OFFSET : IB_RATE_PORT_CURRENT;
	path->sl = ethernet ? MLX5_GET(ads, ads, eth_prio) : MLX5_GET(ads, ads, sl);
	if (ethernet) {
		memcpy(path->roce.dmac, MLX5_ADDR_OF(ads, ads, rmac_47_32), ETH_ALEN);
		if (MLX5_GET(ads, ads, dscp))
			tclass = MLX5_GET(ads, ads, dscp) << 2;
	} else {
		rdma_ah_set_dlid(path, MLX5_GET(ads, ads, rlid));
		rdma_ah_set_path_bits(path, MLX5_GET(ads, ads, mlid));
	}
	if (!ethernet && !MLX5_GET(ads, ads, grh))
		return;
	rdma_ah_set_grh(path, NULL, MLX5_GET(ads, ads, flow_label),
			MLX5_GET(ads, ads, src_addr_index), MLX5_GET(ads, ads, hop_limit), tclass);
	rdma_ah_set_dgid_raw(path, MLX5_ADDR_OF(ads, ads, rgid_rip));
}

static void read_context(struct softhca_qp *qp, void *qpc, struct ib_qp_attr *attr)
{
	void *ads = MLX5_ADDR_OF(qpc, qpc, primary_address_path);

	attr->port_num = MLX5_GET(ads, ads, vhca_port_num);
	attr->pkey_index = MLX5_GET(ads, ads, pkey_index);
	attr->qkey = MLX5_GET(qpc, qpc, q_key);
	attr->path_mtu = MLX5_GET(qpc, qpc, mtu);
	attr->dest_qp_num = MLX5_GET(qpc, qpc, remote_qpn);
	attr->rq_psn = MLX5_GET(qpc, qpc, next_rcv_psn);
	attr->max_dest_rd_atomic = BIT(MLX5_GET(qpc, qpc, log_rra_max));
	attr->min_rnr_timer = MLX5_GET(qpc, qpc, min_rnr_nak);
	attr->sq_psn = MLX5_GET(qpc, qpc, next_send_psn);
	attr->timeout = MLX5_GET(ads, ads, ack_timeout);
	attr->retry_cnt = MLX5_GET(qpc, qpc, retry_count);
	attr->rnr_retry = MLX5_GET(qpc, qpc, rnr_retry);
	attr->max_rd_atomic = BIT(MLX5_GET(qpc, qpc, log_sra_max));
	read_path(qp, ads, &attr->ah_attr);
}

/* Returns the attributes that the command sets. The handle's lock keeps the QP's own steady. */
static int read_command(struct softhca_qp *qp, void *in, const struct transition *transition,
			struct ib_qp_attr *attr)
{
	u32 chosen = MLX5_GET(rst2init_qp_in, in, opt_param_mask) & transition->optional;
	void *qpc = MLX5_ADDR_OF(rst2init_qp_in, in, qpc);
	u32 given = rights(MLX5_GET(qpc, qpc, rre), MLX5_GET(qpc, qpc, rwe),
			   MLX5_GET(qpc, qpc, rae));
	int mask = transition->attrs;

	read_context(qp, qpc, attr);
	attr->qp_access_flags = qp->attrs.access;
	for (unsigned int i = 0; i < ARRAY_SIZE(options); i++) {
		if (!((chosen | transition->implied) & options[i].option))
			continue;
		mask |= options[i].attr;
		attr->qp_access_flags &= ~options[i].right;
		attr->qp_access_flags |= given & options[i].right;
	}
	if (qp->type == IB_QPT_UD)
		return mask & (IB_QP_PORT | IB_QP_PKEY_INDEX | IB_QP_QKEY | IB_QP_SQ_PSN);
	if (qp->type == SOFTHCA_QPT_DCI)
		mask &= ~(IB_QP_AV | IB_QP_DEST_QPN);
	return mask & ~IB_QP_QKEY;
}

/* What the core would have checked of a verb. */
static int check_addresses(struct cx5_command *command, const struct ib_qp_attr *attr, int mask)
{
	const struct rdma_ah_attr *path = &attr->ah_attr;
	union ib_gid gid;

	if (mask & IB_QP_PORT && cx5_check_port(command, attr->port_num))
		return -EINVAL;
	if (mask & IB_QP_AV && path->ah_flags & IB_AH_GRH &&
	    rdma_query_gid(&command->dev->ib, path->port_num, path->grh.sgid_index, &gid))
		return cx5_fail(command, -EINVAL, "port %u has no GID %u", path->port_num,
				path->grh.sgid_index);
	return 0;
}

static int move(struct cx5_command *command, struct softhca_qp *qp, unsigned long from,
		const struct ib_qp_attr *attr, int mask)
{
	int err = check_addresses(command, attr, mask);

	if (!err)
		err = softhca_modify_qp_from(qp, from, attr, mask | IB_QP_STATE);
	if (err == -EBADFD)
		return cx5_fail(command, err, "QP %#x is in state %u, not in %d", qp->ib.qp_num,
				READ_ONCE(qp->state), ffs(from) - 1);
	if (!err && mask & IB_QP_PORT)
		qp->ib.port = attr->port_num;
	return err;
}

/* The two fields that the verbs have no attribute for. */
static void set_limits(struct softhca_qp *qp, void *qpc, int mask)
{
	u32 largest = softhca_dev_of(qp)->profile.port.max_msg_sz;

	if (mask & IB_QP_PATH_MTU)
		WRITE_ONCE(qp->max_msg_sz,
			   min_t(u32, BIT(MLX5_GET(qpc, qpc, log_msg_max)), largest));
	if (mask & IB_QP_ACCESS_FLAGS && MLX5_GET(qpc, qpc, rae))
		WRITE_ONCE(qp->refuses_masked_atomics,
			   MLX5_GET(qpc, qpc, atomic_mode) < CX5_ATOMICS_UP_TO_8B);
}

/* All commands with a context have the layout of RST2INIT_QP, and their replies likewise. */
int cx5_move_qp(struct cx5_command *command)
{
	struct softhca_qp *qp = to_softhca_qp((struct ib_qp *)command->subject);
	const struct transition *transition = transitions;
	struct ib_qp_attr attr = {};
	void *in = command->in;
	int mask, err;

	while (transition->opcode != MLX5_GET(qp_2err_in, in, opcode))
		transition++;
	attr.qp_state = transition->to;
	if (transition->from == ANY_STATE)
		return move(command, qp, ANY_STATE, &attr, 0);

	mask = read_command(qp, in, transition, &attr);
	err = move(command, qp, transition->from, &attr, mask);
	if (err)
		return err;
	set_limits(qp, MLX5_ADDR_OF(rst2init_qp_in, in, qpc), mask);
	MLX5_SET(rst2init_qp_out, command->out, ece, CX5_ECE(MLX5_GET(rst2init_qp_in, in, ece)));
	return 0;
}

/* A target that a command makes is ready at once. */
int cx5_start_dct(struct cx5_command *command, struct softhca_qp *qp, void *dctc)
{
	struct ib_device *device = qp->ib.device;
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.qp_access_flags = rights(MLX5_GET(dctc, dctc, rre), MLX5_GET(dctc, dctc, rwe),
					  MLX5_GET(dctc, dctc, rae)),
		/* Programs leave it 0 where the card may choose. */
		.port_num = max(MLX5_GET(dctc, dctc, port), 1U),
		.pkey_index = MLX5_GET(dctc, dctc, pkey_index),
		.path_mtu = MLX5_GET(dctc, dctc, mtu),
		.min_rnr_timer = MLX5_GET(dctc, dctc, min_rnr_nak),
		.max_dest_rd_atomic = device->attrs.max_qp_rd_atom,
	};
	int err;

	qp->refuses_masked_atomics = MLX5_GET(dctc, dctc, atomic_mode) < CX5_ATOMICS_UP_TO_8B;
	err = move(command, qp, BIT(IB_QPS_RESET), &attr,
		   IB_QP_ACCESS_FLAGS | IB_QP_PORT | IB_QP_PKEY_INDEX);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTR;
	attr.ah_attr.type = rdma_ah_find_type(device, attr.port_num);
	attr.ah_attr.port_num = attr.port_num;
	rdma_ah_set_grh(&attr.ah_attr, NULL, MLX5_GET(dctc, dctc, flow_label),
			MLX5_GET(dctc, dctc, my_addr_index), MLX5_GET(dctc, dctc, hop_limit),
			MLX5_GET(dctc, dctc, tclass));
	return move(command, qp, BIT(IB_QPS_INIT), &attr,
		    IB_QP_AV | IB_QP_PATH_MTU | IB_QP_MIN_RNR_TIMER | IB_QP_MAX_DEST_RD_ATOMIC);
}

static void write_path(void *ads, const struct softhca_qp_attrs *attrs, bool ethernet)
{
	const struct softhca_av *av = &attrs->av;

	MLX5_SET(ads, ads, vhca_port_num, attrs->port);
	MLX5_SET(ads, ads, pkey_index, attrs->pkey_index);
	MLX5_SET(ads, ads, ack_timeout, attrs->timeout);
	MLX5_SET(ads, ads, stat_rate, av->static_rate ? av->static_rate + STATIC_RATE_OFFSET : 0);
	MLX5_SET(ads, ads, grh, av->global && !ethernet);
	MLX5_SET(ads, ads, rlid, av->dlid);
	MLX5_SET(ads, ads, mlid, av->path_bits);
	MLX5_SET(ads, ads, sl, ethernet ? 0 : av->sl);
	MLX5_SET(ads, ads, eth_prio, ethernet ? av->sl : 0);
	MLX5_SET(ads, ads, src_addr_index, av->sgid_index);
	MLX5_SET(ads, ads, hop_limit, av->hop_limit);
	MLX5_SET(ads, ads, tclass, av->traffic_class);
	MLX5_SET(ads, ads, flow_label, av->flow_label);
	memcpy(MLX5_ADDR_OF(ads, ads, rgid_rip), &av->dgid, sizeof(av->dgid));
	memcpy(MLX5_ADDR_OF(ads, ads, rmac_47_32), av->dmac, ETH_ALEN);
}

static u32 service_type(enum ib_qp_type type)
{
	static const u8 types[] = {
		[IB_QPT_RC] = MLX5_QP_ST_RC, [IB_QPT_UC] = MLX5_QP_ST_UC,
		[IB_QPT_UD] = MLX5_QP_ST_UD, [IB_QPT_XRC_INI] = MLX5_QP_ST_XRC,
	};

	return type == SOFTHCA_QPT_DCI ? MLX5_QP_ST_DCI : types[type];
}

static void write_queues(void *qpc, struct cx5_qp *qp)
{
	struct ib_qp *ibqp = &qp->base.ib;

	MLX5_SET(qpc, qpc, pd, to_softhca_pd(ibqp->pd)->number);
	MLX5_SET(qpc, qpc, user_index, qp->base.user_index);
	MLX5_SET(qpc, qpc, cqn_snd, to_softhca_cq(ibqp->send_cq)->number);
	MLX5_SET(qpc, qpc, no_sq, !qp->sq_blocks);
	MLX5_SET(qpc, qpc, log_sq_size, order_base_2(qp->sq_blocks));
	if (ibqp->recv_cq)
		MLX5_SET(qpc, qpc, cqn_rcv, to_softhca_cq(ibqp->recv_cq)->number);
	if (ibqp->srq) {
		MLX5_SET(qpc, qpc, rq_type, MLX5_SRQ_RQ);
		MLX5_SET(qpc, qpc, srqn_rmpn_xrqn, to_softhca_srq(ibqp->srq)->number);
	} else if (qp->rq_slots) {
		MLX5_SET(qpc, qpc, log_rq_size, ilog2(qp->rq_slots));
		MLX5_SET(qpc, qpc, log_rq_stride, qp->rq_log_stride - ilog2(MELLANOX_WQE_UNIT));
	} else {
		MLX5_SET(qpc, qpc, rq_type, MLX5_ZERO_LEN_RQ);
	}
}

int cx5_query_qp_context(struct cx5_command *command)
{
	static const u8 states[] = {
		[IB_QPS_RESET] = MLX5_QP_STATE_RST, [IB_QPS_INIT] = MLX5_QP_STATE_INIT,
		[IB_QPS_RTR] = MLX5_QP_STATE_RTR, [IB_QPS_RTS] = MLX5_QP_STATE_RTS,
		[IB_QPS_SQD] = MLX5_QP_STATE_SQD, [IB_QPS_SQE] = MLX5_QP_STATE_SQER,
		[IB_QPS_ERR] = MLX5_QP_STATE_ERR,
	};
	struct softhca_qp *qp = to_softhca_qp((struct ib_qp *)command->subject);
	void *qpc = MLX5_ADDR_OF(query_qp_out, command->out, qpc);
	const struct softhca_qp_attrs *attrs = &qp->attrs;

	write_queues(qpc, to_cx5_qp(qp));
	guard(spinlock_bh)(&qp->lock);
	write_path(MLX5_ADDR_OF(qpc, qpc, primary_address_path), attrs,
		   mellanox_on_ethernet(qp->ib.device));
	MLX5_SET(qpc, qpc, state, states[qp->state]);
	MLX5_SET(qpc, qpc, st, service_type(qp->type));
	MLX5_SET(qpc, qpc, pm_state, MLX5_QP_PM_MIGRATED);
	MLX5_SET(qpc, qpc, mtu, attrs->path_mtu);
	MLX5_SET(qpc, qpc, log_msg_max, ilog2(qp->max_msg_sz));
	MLX5_SET(qpc, qpc, remote_qpn, attrs->dest_qpn);
	MLX5_SET(qpc, qpc, q_key, attrs->qkey);
	MLX5_SET(qpc, qpc, rre, !!(attrs->access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(qpc, qpc, rwe, !!(attrs->access & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(qpc, qpc, rae, !!(attrs->access & IB_ACCESS_REMOTE_ATOMIC));
	MLX5_SET(qpc, qpc, log_rra_max, order_base_2(attrs->max_dest_rd_atomic));
	MLX5_SET(qpc, qpc, log_sra_max, order_base_2(attrs->max_rd_atomic));
	MLX5_SET(qpc, qpc, min_rnr_nak, attrs->min_rnr_timer);
	MLX5_SET(qpc, qpc, retry_count, attrs->retry_cnt);
	MLX5_SET(qpc, qpc, rnr_retry, attrs->rnr_retry);
	MLX5_SET(qpc, qpc, next_rcv_psn, qp->rq.psn);
	MLX5_SET(qpc, qpc, hw_rq_counter, to_cx5_qp(qp)->receives_taken);
	/* The requester goes on, so this is a snapshot. */
	MLX5_SET(qpc, qpc, next_send_psn, data_race(qp->sq.psn));
	MLX5_SET(qpc, qpc, hw_sq_wqebb_counter, data_race(qp->sq.retire)); /* likewise */
	return 0;
}

int cx5_query_dct(struct cx5_command *command)
{
	struct softhca_qp *qp = to_softhca_qp((struct ib_qp *)command->subject);
	void *dctc = MLX5_ADDR_OF(query_dct_out, command->out, dct_context_entry);
	const struct softhca_qp_attrs *attrs = &qp->attrs;

	guard(spinlock_bh)(&qp->lock);
	MLX5_SET(dctc, dctc, state, qp->state == IB_QPS_RTR ? MLX5_DCTC_STATE_ACTIVE :
							      MLX5_DCTC_STATE_DRAINED);
	MLX5_SET(dctc, dctc, user_index, qp->user_index);
	MLX5_SET(dctc, dctc, pd, to_softhca_pd(qp->ib.pd)->number);
	MLX5_SET(dctc, dctc, cqn, to_softhca_cq(qp->ib.recv_cq)->number);
	MLX5_SET(dctc, dctc, srqn_xrqn, to_softhca_srq(qp->ib.srq)->number);
	MLX5_SET64(dctc, dctc, dc_access_key, qp->dc_key);
	MLX5_SET(dctc, dctc, rre, !!(attrs->access & IB_ACCESS_REMOTE_READ));
	MLX5_SET(dctc, dctc, rwe, !!(attrs->access & IB_ACCESS_REMOTE_WRITE));
	MLX5_SET(dctc, dctc, rae, !!(attrs->access & IB_ACCESS_REMOTE_ATOMIC));
	MLX5_SET(dctc, dctc, min_rnr_nak, attrs->min_rnr_timer);
	MLX5_SET(dctc, dctc, mtu, attrs->path_mtu);
	MLX5_SET(dctc, dctc, port, attrs->port);
	MLX5_SET(dctc, dctc, pkey_index, attrs->pkey_index);
	MLX5_SET(dctc, dctc, my_addr_index, attrs->av.sgid_index);
	MLX5_SET(dctc, dctc, hop_limit, attrs->av.hop_limit);
	MLX5_SET(dctc, dctc, tclass, attrs->av.traffic_class);
	MLX5_SET(dctc, dctc, flow_label, attrs->av.flow_label);
	return 0;
}
