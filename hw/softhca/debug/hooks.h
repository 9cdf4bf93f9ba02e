/* SPDX-License-Identifier: GPL-2.0 */
/* Where the engine meets faults and tracing. While neither is in use, each hook is a no-op. */
#ifndef SOFTHCA_HOOKS_H
#define SOFTHCA_HOOKS_H

#include <linux/jump_label.h>

#include "trace.h"

#define SOFTHCA_INJECTED	"the fault was injected through debugfs"

enum softhca_verb {
	SOFTHCA_VERB_OPEN_DEVICE	= BIT(0),
	SOFTHCA_VERB_ALLOC_PD		= BIT(1),
	SOFTHCA_VERB_OPEN_XRCD		= BIT(2),
	SOFTHCA_VERB_CREATE_AH		= BIT(3),
	SOFTHCA_VERB_CREATE_CQ		= BIT(4),
	SOFTHCA_VERB_CREATE_SRQ		= BIT(5),
	SOFTHCA_VERB_CREATE_QP		= BIT(6),
	SOFTHCA_VERB_REG_MR		= BIT(7),
	SOFTHCA_VERB_REREG_MR		= BIT(8),
	SOFTHCA_VERB_ALLOC_MR		= BIT(9),
	SOFTHCA_VERB_ALLOC_MW		= BIT(10),
	SOFTHCA_VERB_RESIZE_CQ		= BIT(11),
	SOFTHCA_VERB_MODIFY_SRQ		= BIT(12),
	SOFTHCA_VERB_MODIFY_QP		= BIT(13),
	SOFTHCA_VERB_ATTACH_MCAST	= BIT(14),
};

/* On while any card has a rule armed. */
DECLARE_STATIC_KEY_FALSE(softhca_rules_armed);

int softhca_debugfs_init(void);
void softhca_debugfs_exit(void);
/* On failure, the exit still follows. */
int softhca_faults_init(struct softhca_dev *dev);
void softhca_faults_exit(struct softhca_dev *dev);

/* Returns the errno that the verb is to fail with, or 0. */
int softhca_verb_fault(struct ib_device *device, enum softhca_verb verb);

void __softhca_wr_begins(struct softhca_qp *qp, struct softhca_wr *wr);
enum ib_wc_status __softhca_receive_fault(struct softhca_qp *qp);
bool __softhca_held_until(struct softhca_qp *qp, ktime_t deadline);

/* Once for each WR. May reject it, or set the queue's holds. */
static inline void softhca_wr_begins(struct softhca_qp *qp, struct softhca_wr *wr)
{
	trace_softhca_request(qp, wr);
	if (static_branch_unlikely(&softhca_rules_armed))
		__softhca_wr_begins(qp, wr);
}

/* Once for each receive that a message claims. */
static inline enum ib_wc_status softhca_receive_fault(struct softhca_qp *qp)
{
	return static_branch_unlikely(&softhca_rules_armed) ? __softhca_receive_fault(qp) :
							      IB_WC_SUCCESS;
}

/* Whether one of the send queue's holds is still on. If so, its end will wake the QP. */
static inline bool softhca_held_until(struct softhca_qp *qp, const ktime_t *deadline)
{
	return static_branch_unlikely(&softhca_rules_armed) && __softhca_held_until(qp, *deadline);
}

#endif /* SOFTHCA_HOOKS_H */
