// SPDX-License-Identifier: GPL-2.0
/* What the driver adds to modify_qp and query_qp: the states of DC, and ECE. */
#include "mlx5.h"

#define DCT_QUERIED	(IB_QP_STATE | IB_QP_ACCESS_FLAGS | IB_QP_PORT | IB_QP_MIN_RNR_TIMER | \
			 IB_QP_AV | IB_QP_PATH_MTU | IB_QP_PKEY_INDEX)
#define PORT_PKEY	(IB_QP_PORT | IB_QP_PKEY_INDEX)
#define ANY_STATE	GENMASK(IB_QPS_ERR, IB_QPS_RESET)

/* Each also needs IB_QP_STATE. */
static const struct dc_transition {
	enum ib_qp_type type;
	unsigned long from;
	enum ib_qp_state to;
	int required, optional;
} dc_transitions[] = {
	{ SOFTHCA_QPT_DCT, BIT(IB_QPS_RESET), IB_QPS_INIT, PORT_PKEY | IB_QP_ACCESS_FLAGS },
	{ SOFTHCA_QPT_DCT, BIT(IB_QPS_INIT), IB_QPS_RTR,
	  IB_QP_MIN_RNR_TIMER | IB_QP_AV | IB_QP_PATH_MTU },

	{ SOFTHCA_QPT_DCI, BIT(IB_QPS_RESET), IB_QPS_INIT, PORT_PKEY },
	{ SOFTHCA_QPT_DCI, BIT(IB_QPS_INIT), IB_QPS_INIT, 0, PORT_PKEY },
	{ SOFTHCA_QPT_DCI, BIT(IB_QPS_INIT), IB_QPS_RTR, IB_QP_PATH_MTU,
	  IB_QP_PKEY_INDEX | IB_QP_AV },
	{ SOFTHCA_QPT_DCI, BIT(IB_QPS_RTR), IB_QPS_RTS,
	  IB_QP_TIMEOUT | IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_MAX_QP_RD_ATOMIC | IB_QP_SQ_PSN,
	  IB_QP_MIN_RNR_TIMER },
	{ SOFTHCA_QPT_DCI, BIT(IB_QPS_RTS), IB_QPS_RTS, 0, IB_QP_MIN_RNR_TIMER },
	{ SOFTHCA_QPT_DCI, ANY_STATE & ~BIT(IB_QPS_RESET), IB_QPS_ERR },
	{ SOFTHCA_QPT_DCI, ANY_STATE, IB_QPS_RESET },
};

static const struct dc_transition *find_transition(enum ib_qp_type type, enum ib_qp_state from,
						   enum ib_qp_state to)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(dc_transitions); i++) {
		const struct dc_transition *row = &dc_transitions[i];

		if (row->type == type && row->from & BIT(from) && row->to == to)
			return row;
	}
	return NULL;
}

static int modify_dc(struct softhca_qp *qp, const struct ib_qp_attr *given, int mask)
{
	const char *end = qp->type == SOFTHCA_QPT_DCT ? "target" : "initiator";
	enum ib_qp_state from = READ_ONCE(qp->state);
	struct ib_device *device = qp->ib.device;
	const struct dc_transition *row;
	struct ib_qp_attr attr = *given;
	int required, err;

	row = find_transition(qp->type, from, mask & IB_QP_STATE ? attr.qp_state : from);
	if (!row)
		return ib_refuse(device, -EINVAL, "modify_qp",
				 "a DC %s has no transition from state %u to state %u", end, from,
				 mask & IB_QP_STATE ? attr.qp_state : from);
	required = row->required | IB_QP_STATE;
	if (row->to != IB_QPS_RESET && (mask & ~row->optional) != required)
		return ib_refuse(device, -EINVAL, "modify_qp",
				 "for a DC %s's move from state %u to %u, attr_mask lacks %#x and must not have %#x",
				 end, from, row->to, required & ~mask,
				 mask & ~required & ~row->optional);

	if (qp->type == SOFTHCA_QPT_DCT && row->to == IB_QPS_RTR) {
		attr.max_dest_rd_atomic = device->attrs.max_qp_rd_atom;
		mask |= IB_QP_MAX_DEST_RD_ATOMIC;
	}
	err = softhca_modify_qp_from(qp, row->from, &attr,
				     row->to == IB_QPS_RESET ? mask & IB_QP_STATE : mask);
	if (err == -EBADFD)
		return ib_refuse(device, -EINVAL, "modify_qp", "the QP has just failed");
	return err;
}

int cx5_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask, struct ib_udata *udata)
{
	struct softhca_qp *qp = to_softhca_qp(ibqp);
	struct mlx5_ib_modify_qp_resp reply = {};
	struct mlx5_ib_modify_qp command = {};
	int err;

	if (udata && udata->inlen) {
		err = softhca_read_command(softhca_dev_of(qp), "modify_qp", udata, &command,
					   sizeof(command), sizeof(command));
		if (err)
			return err;
		if (command.comp_mask || command.burst_info.reserved)
			return ib_refuse(ibqp->device, -EOPNOTSUPP, "modify_qp",
					 "the provider has set reserved fields");
	}
	err = softhca_is_dc(qp->type) ? modify_dc(qp, attr, mask) :
					softhca_modify_qp(ibqp, attr, mask, udata);
	if (err || !udata || !udata->outlen)
		return err;

	reply.response_length = min(sizeof(reply), udata->outlen);
	reply.ece_options = CX5_ECE(command.ece_options);
	if (qp->type == SOFTHCA_QPT_DCT && attr->qp_state == IB_QPS_RTR)
		reply.dctn = ibqp->qp_num;
	return softhca_write_reply(udata, &reply, sizeof(reply));
}

/* The core's own queries have no mask. */
int cx5_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		 struct ib_qp_init_attr *init)
{
	struct softhca_qp *qp = to_softhca_qp(ibqp);

	if (qp->type == SOFTHCA_QPT_DCT && mask &&
	    (mask & ~DCT_QUERIED || READ_ONCE(qp->state) != IB_QPS_RTR))
		return ib_refuse(ibqp->device, -EINVAL, "query_qp",
				 "a DC target answers only in RTR, and only for attr_mask %#x",
				 DCT_QUERIED);
	return softhca_query_qp(ibqp, attr, mask, init);
}
