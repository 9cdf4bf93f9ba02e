// SPDX-License-Identifier: GPL-2.0
/* A connected QP's time on the link: from the move to RTR until RESET or destruction. */
#include <linux/module.h>

#include "link.h"

static void detach(struct softhca_qp *qp)
{
	struct roce_connection *conn = qp->link_state;

	lockdep_assert_held(&qp->sq.owner);
	/* A packet that has found the connection already finds each half of it closed. */
	WRITE_ONCE(qp->link_state, NULL);
	roce_requester_close(conn);
	roce_responder_close(conn);
	roce_backlog_put(conn->backlog);
	kfree_rcu(conn, rcu);
}

static const struct softhca_link reliable_link = {
	.owner = THIS_MODULE,
	.issue = roce_issue_reliable,
	.finish = roce_finish_reliable,
	.detach = detach,
};

static const struct softhca_link unreliable_link = {
	.owner = THIS_MODULE,
	.issue = roce_issue_unreliable,
	.finish = roce_finish_unreliable,
	.detach = detach,
};

static struct roce_connection *connection_create(struct softhca_qp *qp)
{
	struct roce_connection *conn __free(kfree) = kzalloc(sizeof(*conn), GFP_KERNEL_ACCOUNT);

	if (!conn)
		return NULL;
	conn->qp = qp;
	conn->port = softhca_qp_port(qp);
	conn->backlog = roce_backlog_create();
	if (!conn->backlog)
		return NULL;
	if (roce_responder_init(conn)) {
		roce_backlog_put(conn->backlog);
		return NULL;
	}
	roce_requester_init(conn);
	return_ptr(conn);
}

int roce_attach(struct softhca_qp *qp, u8 sgid_index)
{
	struct roce_connection *conn;
	const char *why;

	lockdep_assert_held(&qp->sq.owner);
	rcu_read_lock();
	why = roce_check_source(softhca_qp_port(qp), sgid_index);
	rcu_read_unlock();
	if (why)
		return ib_refuse(qp->ib.device, -ENETUNREACH, "modify_qp",
				 "the destination is on another machine, and %s", why);

	conn = connection_create(qp);
	if (!conn)
		return -ENOMEM;
	qp->link = softhca_is_reliable(qp->ib.qp_type) ? &reliable_link : &unreliable_link;
	/* Pairs with to_connection(). */
	smp_store_release(&qp->link_state, conn);
	return 0;
}

void roce_connection_burst(struct roce_connection *conn, struct roce_burst *burst)
{
	struct softhca_qp *qp = conn->qp;

	roce_burst_begin(burst, qp, conn->backlog, &qp->attrs.av, qp->attrs.dest_qpn);
}

/* A packet to the peer, which is a whole message until the caller says otherwise. */
struct roce_packet roce_connection_packet(const struct roce_connection *conn, enum roce_kind kind,
					  u32 psn)
{
	const struct softhca_qp *qp = conn->qp;

	return (struct roce_packet){
		.kind = kind,
		.type = qp->ib.qp_type == IB_QPT_XRC_TGT ? IB_QPT_XRC_INI : qp->ib.qp_type,
		.first = true,
		.last = true,
		.pkey = softhca_port_pkey(conn->port, qp->attrs.pkey_index),
		.dest_qpn = qp->attrs.dest_qpn,
		.psn = psn,
	};
}
