// SPDX-License-Identifier: GPL-2.0
/* Connecting, accepting, rejecting and disconnecting: what is the same on every transport. */
#include "cma.h"

static void note_qp(struct cma_id *id, const struct rdma_conn_param *param)
{
	lockdep_assert_held(&id->lock);
	if (id->pub.qp || !param)
		return;
	WRITE_ONCE(id->qp_num, param->qp_num);
	id->srq = param->srq;
}

/* Events need the ID's lock, so none overtakes this call, with or without the handler lock. */
int rdma_connect_locked(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param)
{
	struct cma_id *id = to_cma_id(pub);
	int err;

	guard(mutex)(&id->lock);
	if (id->state != CMA_ROUTE_RESOLVED)
		return cma_wrong_state(id, "connect", "ROUTE_RESOLVED");

	note_qp(id, conn_param);
	err = cma_transport(id)->connect(id, conn_param);
	if (!err)
		WRITE_ONCE(id->state, CMA_CONNECT);
	return err;
}
EXPORT_SYMBOL(rdma_connect_locked);

int rdma_connect(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param)
{
	int err;

	rdma_lock_handler(pub);
	err = rdma_connect_locked(pub, conn_param);
	rdma_unlock_handler(pub);
	return err;
}
EXPORT_SYMBOL(rdma_connect);

static void set_ece(struct cma_id *id, const struct rdma_ucm_ece *ece)
{
	guard(mutex)(&id->lock);
	id->ece = *ece;
}

int rdma_connect_ece(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param,
		     struct rdma_ucm_ece *ece)
{
	set_ece(to_cma_id(pub), ece);
	return rdma_connect(pub, conn_param);
}
EXPORT_SYMBOL(rdma_connect_ece);

/* With no @conn_param, this is the active side accepting the peer's response. */
int rdma_accept(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param)
{
	struct cma_id *id = to_cma_id(pub);

	lockdep_assert_held(&id->handler_lock);
	guard(mutex)(&id->lock);
	if (id->state != CMA_CONNECT)
		return cma_wrong_state(id, "accept", "a request or a response to accept");

	note_qp(id, conn_param);
	return cma_transport(id)->accept(id, conn_param);
}
EXPORT_SYMBOL(rdma_accept);

int rdma_accept_ece(struct rdma_cm_id *pub, struct rdma_conn_param *conn_param,
		    struct rdma_ucm_ece *ece)
{
	set_ece(to_cma_id(pub), ece);
	return rdma_accept(pub, conn_param);
}
EXPORT_SYMBOL(rdma_accept_ece);

/* A kernel owner still has it after DEVICE_REMOVAL, so that it can disconnect. */
static bool has_connection(const struct cma_id *id)
{
	return id->attachment && id->attachment->connection;
}

int rdma_reject(struct rdma_cm_id *pub, const void *private_data, u8 private_data_len, u8 reason)
{
	struct cma_id *id = to_cma_id(pub);

	guard(mutex)(&id->lock);
	if (!has_connection(id))
		return cma_wrong_state(id, "reject", "a connection");
	return cma_transport(id)->reject(id, private_data, private_data_len, reason);
}
EXPORT_SYMBOL(rdma_reject);

int rdma_disconnect(struct rdma_cm_id *pub)
{
	struct cma_id *id = to_cma_id(pub);

	guard(mutex)(&id->lock);
	if (!has_connection(id))
		return cma_wrong_state(id, "disconnect", "a connection");
	return cma_transport(id)->disconnect(id);
}
EXPORT_SYMBOL(rdma_disconnect);

/* Called from a QP's event handler, so it takes no lock: an ID outlasts its QP. */
int rdma_notify(struct rdma_cm_id *pub, enum ib_event_type event)
{
	struct cma_id *id = to_cma_id(pub);

	if (!has_connection(id))
		return cma_wrong_state(id, "notify", "a connection");
	return cma_transport(id)->notify(id, event);
}
EXPORT_SYMBOL(rdma_notify);

const char *rdma_reject_msg(struct rdma_cm_id *pub, int reason)
{
	/* iWARP's reasons are errnos. */
	return reason < 0 ? iwcm_reject_msg(reason) : ibcm_reject_msg(reason);
}
EXPORT_SYMBOL(rdma_reject_msg);

const void *rdma_consumer_reject_data(struct rdma_cm_id *pub, struct rdma_cm_event *ev,
				      u8 *data_len)
{
	bool from_owner = ev->status == IB_CM_REJ_CONSUMER_DEFINED || ev->status == -ECONNREFUSED;

	*data_len = from_owner ? ev->param.conn.private_data_len : 0;
	return from_owner ? ev->param.conn.private_data : NULL;
}
EXPORT_SYMBOL(rdma_consumer_reject_data);
