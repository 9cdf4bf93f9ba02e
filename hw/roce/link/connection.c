// SPDX-License-Identifier: GPL-2.0
/* A connected QP's time on the link: from the move to RTR until RESET or destruction. */
#include <linux/module.h>

#include "link.h"

void roce_connection_close(struct roce_connection *conn)
{
	roce_requester_close(conn);
	roce_responder_close(conn);
	roce_backlog_put(conn->backlog, 1);
}

static void detach(struct softhca_qp *qp)
{
	struct roce_connection *conn = qp->link_state;

	lockdep_assert_held(&qp->sq.owner);
	/* A packet that has found the connection already finds each half of it closed. */
	WRITE_ONCE(qp->link_state, NULL);
	roce_connection_close(conn);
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

int roce_connection_init(struct roce_connection *conn, struct softhca_qp *qp, gfp_t gfp)
{
	conn->qp = qp;
	conn->port = softhca_qp_port(qp);
	conn->av = &qp->attrs.av;
	conn->dest_qpn = &qp->attrs.dest_qpn;
	conn->expected_psn = &qp->rq.psn;
	conn->backlog = roce_backlog_create(gfp);
	if (!conn->backlog)
		return -ENOMEM;
	if (roce_responder_init(conn, gfp)) {
		roce_backlog_put(conn->backlog, 1);
		return -ENOMEM;
	}
	roce_requester_init(conn);
	return 0;
}

int roce_attach(struct softhca_qp *qp, u8 sgid_index)
{
	struct roce_connection *conn;
	const char *why = NULL;

	lockdep_assert_held(&qp->sq.owner);
	if (qp->type == SOFTHCA_QPT_DCT)
		return roce_dc_listen(qp);
	rcu_read_lock();
	if (qp->type != SOFTHCA_QPT_DCI)
		why = roce_check_source(softhca_qp_port(qp), sgid_index);
	rcu_read_unlock();
	if (why)
		return ib_refuse(qp->ib.device, -ENETUNREACH, "modify_qp",
				 "the destination is on another machine, and %s", why);

	conn = kzalloc(sizeof(*conn), GFP_KERNEL_ACCOUNT);
	if (!conn || roce_connection_init(conn, qp, GFP_KERNEL_ACCOUNT)) {
		kfree(conn);
		return -ENOMEM;
	}
	qp->link = softhca_is_reliable(qp->type) ? &reliable_link : &unreliable_link;
	/* Pairs with to_connection(). */
	smp_store_release(&qp->link_state, conn);
	return 0;
}

void roce_connection_burst(struct roce_connection *conn, struct roce_burst *burst)
{
	roce_burst_begin(burst, conn->qp, conn->backlog, conn->av, *conn->dest_qpn);
}

/* A packet to the peer, which is a whole message until the caller says otherwise. */
struct roce_packet roce_connection_packet(const struct roce_connection *conn, enum roce_kind kind,
					  u32 psn)
{
	const struct softhca_qp *qp = conn->qp;

	return (struct roce_packet){
		.kind = kind,
		.type = softhca_initiator_of(qp->type),
		.first = true,
		.last = true,
		.pkey = softhca_port_pkey(conn->port, qp->attrs.pkey_index),
		.dest_qpn = *conn->dest_qpn,
		.psn = psn,
		.src_qpn = qp->ib.qp_num,
		.session = conn->requester.session,
	};
}
