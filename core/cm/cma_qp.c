// SPDX-License-Identifier: GPL-2.0
/* An ID's QP: the attributes for each state, and the moves made for a kernel owner. */
#include "cma.h"

/* That of the ID's IPoIB netdev. Other groups take after it. */
int cma_broadcast_group(struct cma_id *id, struct ib_sa_mcmember_rec *record, const char *call)
{
	union ib_gid mgid;
	int err;

	ib_addr_get_mgid(cma_link(id), &mgid);
	err = ib_sa_get_mcmember_rec(id->pub.device, id->pub.port_num, &mgid, record);
	if (err)
		cma_refuse(id, err, call, "the ID needs the address of an IPoIB netdev that is up");
	return err;
}

int cma_set_default_qkey(struct cma_id *id, const char *call)
{
	struct ib_sa_mcmember_rec broadcast;
	int err;

	lockdep_assert_held(&id->lock);
	if (id->pub.ps != RDMA_PS_IPOIB) {
		id->qkey = id->pub.ps == RDMA_PS_TCP ? 0 : RDMA_UDP_QKEY;
		return 0;
	}
	err = cma_broadcast_group(id, &broadcast, call);
	if (!err)
		id->qkey = be32_to_cpu(broadcast.qkey);
	return err;
}

static int attributes_for(struct cma_id *id, struct ib_qp_attr *attr, int *mask)
{
	int err;

	lockdep_assert_held(&id->lock);
	if (!id->attachment)
		return cma_wrong_state(id, "init_qp_attr", "a card, which a wildcard has not");
	err = cma_transport(id)->qp_attr(id, attr, mask);
	if (err)
		return err;

	if ((*mask & IB_QP_TIMEOUT) && id->ack_timeout >= 0)
		attr->timeout = id->ack_timeout;
	if ((*mask & IB_QP_MIN_RNR_TIMER) && id->min_rnr_timer >= 0)
		attr->min_rnr_timer = id->min_rnr_timer;
	return 0;
}

int rdma_init_qp_attr(struct rdma_cm_id *pub, struct ib_qp_attr *qp_attr, int *qp_attr_mask)
{
	guard(mutex)(&to_cma_id(pub)->lock);
	return attributes_for(to_cma_id(pub), qp_attr, qp_attr_mask);
}
EXPORT_SYMBOL(rdma_init_qp_attr);

/* The passive side's read depths are those in the @param that it accepts with. */
static int move(struct cma_id *id, enum ib_qp_state state, const struct rdma_conn_param *param)
{
	struct ib_qp_attr attr = { .qp_state = state };
	int mask, err;

	lockdep_assert_held(&id->lock);
	if (!id->pub.qp)
		return 0;
	err = attributes_for(id, &attr, &mask);
	if (err)
		return err;

	if (param) {
		attr.max_dest_rd_atomic = param->responder_resources;
		attr.max_rd_atomic = param->initiator_depth;
	}
	return ib_modify_qp(id->pub.qp, &attr, mask);
}

/* Passes through INIT again, as the access rights are known only now. */
int cma_qp_to_rtr(struct cma_id *id, const struct rdma_conn_param *param)
{
	int err = move(id, IB_QPS_INIT, NULL);

	if (err)
		return err;
	return move(id, IB_QPS_RTR, param);
}

int cma_qp_to_rts(struct cma_id *id, const struct rdma_conn_param *param)
{
	return move(id, IB_QPS_RTS, param);
}

int cma_qp_to_error(struct cma_id *id)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_ERR };

	lockdep_assert_held(&id->lock);
	return id->pub.qp ? ib_modify_qp(id->pub.qp, &attr, IB_QP_STATE) : 0;
}

/* A datagram QP needs no peer, so it is ready to send at once. */
static int start_qp(struct cma_id *id)
{
	struct ib_qp_attr attr = { .qp_state = IB_QPS_RTR };
	int err;

	err = move(id, IB_QPS_INIT, NULL);
	if (err || id->pub.qp_type != IB_QPT_UD)
		return err;
	err = ib_modify_qp(id->pub.qp, &attr, IB_QP_STATE);
	if (err)
		return err;
	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(id->pub.qp, &attr, IB_QP_STATE | IB_QP_SQ_PSN);
}

int rdma_create_qp(struct rdma_cm_id *pub, struct ib_pd *pd, struct ib_qp_init_attr *qp_init_attr)
{
	struct cma_id *id = to_cma_id(pub);
	struct ib_qp *qp;
	int err;

	guard(mutex)(&id->lock);
	if (pub->device != pd->device)
		return cma_refuse(id, -EINVAL, "create_qp", "the PD is on %s, and the ID is not",
				  pd->device->name);
	if (pub->qp)
		return cma_refuse(id, -EINVAL, "create_qp", "the ID has a QP already");

	qp_init_attr->port_num = pub->port_num;
	qp = ib_create_qp_kernel(pd, qp_init_attr, id->module);
	if (IS_ERR(qp))
		return PTR_ERR(qp);

	pub->qp = qp;
	err = start_qp(id);
	if (err) {
		pub->qp = NULL;
		ib_destroy_qp(qp);
		return err;
	}
	WRITE_ONCE(id->qp_num, qp->qp_num);
	id->srq = qp->srq;
	return 0;
}
EXPORT_SYMBOL(rdma_create_qp);

/* Not under the ID's lock, since this waits for the QP's handlers, which may call the CMA. */
void rdma_destroy_qp(struct rdma_cm_id *pub)
{
	struct ib_qp *qp = NULL;

	scoped_guard(mutex, &to_cma_id(pub)->lock)
		swap(qp, pub->qp);
	ib_destroy_qp(qp);
}
EXPORT_SYMBOL(rdma_destroy_qp);
