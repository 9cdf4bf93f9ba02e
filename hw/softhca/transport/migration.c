// SPDX-License-Identifier: GPL-2.0
/*
 * Automatic path migration.
 *
 *   Migrated --modify_qp--> Rearm --a packet from a peer in Rearm or Armed--> Armed
 *     --retries run out, modify_qp, or the peer has migrated--> Migrated
 *
 * The last step changes the QP's attributes, which takes the send queue's owner. So a responder
 * that sees its peer migrate wakes the owner, and has the packet sent again.
 */
#include "../internal.h"

#define TIMEOUT_MASK	0x1f

static bool can_migrate(const struct softhca_qp *qp)
{
	lockdep_assert_held(&qp->lock);
	return qp->mig_state == IB_MIG_ARMED && qp->attrs.alt.port;
}

static void take_alternate_path(struct softhca_qp *qp)
{
	struct softhca_qp_attrs *attrs = &qp->attrs;

	softhca_assert_sq_owned(qp);
	lockdep_assert_held(&qp->lock);
	attrs->av = attrs->alt.av;
	attrs->pkey_index = attrs->alt.pkey_index;
	attrs->timeout = attrs->alt.timeout;
	WRITE_ONCE(attrs->port, attrs->alt.port);
	attrs->alt = (struct softhca_alt_path){};
	WRITE_ONCE(qp->mig_state, IB_MIG_MIGRATED);
	softhca_sq_rearm_retries(qp);
	softhca_qp_raise(qp, IB_EVENT_PATH_MIG);
}

void softhca_migration_modify(struct softhca_qp *qp, const struct ib_qp_attr *attr, int mask)
{
	struct softhca_alt_path *alt = &qp->attrs.alt;

	lockdep_assert_held(&qp->sq.owner);
	lockdep_assert_held(&qp->lock);
	if (mask & IB_QP_ALT_PATH) {
		softhca_av_from_attr(&alt->av, &attr->alt_ah_attr);
		alt->pkey_index = attr->alt_pkey_index;
		alt->port = attr->alt_port_num;
		alt->timeout = attr->alt_timeout & TIMEOUT_MASK;
	}
	if (!(mask & IB_QP_PATH_MIG_STATE))
		return;
	if (attr->path_mig_state == IB_MIG_MIGRATED && can_migrate(qp))
		take_alternate_path(qp);
	else
		WRITE_ONCE(qp->mig_state, attr->path_mig_state);
}

/* For the owner. Returns false if the QP is not armed. */
bool softhca_migrate(struct softhca_qp *qp, const char *why)
{
	const struct softhca_alt_path *alt = &qp->attrs.alt;

	if (READ_ONCE(qp->mig_state) == IB_MIG_MIGRATED)
		return false;
	guard(spinlock_bh)(&qp->lock);
	if (!can_migrate(qp))
		return false;
	softhca_qp_report(qp, "migrated", "migrates to LID %u through port %u: %s", alt->av.dlid,
			  alt->port, why);
	take_alternate_path(qp);
	return true;
}

static void arm(struct softhca_qp *qp)
{
	lockdep_assert_held(&qp->lock);
	if (qp->mig_state == IB_MIG_REARM)
		WRITE_ONCE(qp->mig_state, IB_MIG_ARMED);
}

void softhca_migration_peer_armed(struct softhca_qp *qp)
{
	guard(spinlock_bh)(&qp->lock);
	arm(qp);
}

/* The responder's step while it is in Rearm or Armed. */
enum softhca_verdict softhca_migration_check(struct softhca_qp *qp, const struct softhca_port *port,
					     struct softhca_fragment *fragment)
{
	const struct softhca_alt_path *alt = &qp->attrs.alt;

	fragment->reply_armed = true;
	if (fragment->armed)
		arm(qp);
	if (fragment->armed || !can_migrate(qp))
		return SOFTHCA_ACK;

	if (port->number != alt->port || fragment->slid != alt->av.dlid) {
		softhca_qp_raise(qp, IB_EVENT_PATH_MIG_ERR);
		fragment->why = softhca_explain(qp, fragment,
						"the peer QP is armed for another path",
						"from LID %u to its port %u, and not from LID %u to port %u",
						alt->av.dlid, alt->port, fragment->slid,
						port->number);
		return SOFTHCA_DROP;
	}
	set_bit(SOFTHCA_QP_MIGRATION_DUE, &qp->flags);
	softhca_qp_wake(qp);
	fragment->why = "the peer QP is migrating";
	return SOFTHCA_BUSY;
}
