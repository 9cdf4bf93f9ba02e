/* SPDX-License-Identifier: GPL-2.0 */
/* Where the engine meets faults and tracing. While neither is in use, each hook is a no-op. */
#ifndef SOFTHCA_HOOKS_H
#define SOFTHCA_HOOKS_H

#include <linux/jump_label.h>

#include "trace.h"

#define SOFTHCA_INJECTED	"the fault was injected through debugfs"

/* On while any card has a rule armed. */
DECLARE_STATIC_KEY_FALSE(softhca_rules_armed);

int softhca_debugfs_init(void);
void softhca_debugfs_exit(void);
/* Once the device has all its verbs. On failure, the exit still follows. */
int softhca_faults_init(struct softhca_dev *dev);
void softhca_faults_exit(struct softhca_dev *dev);

void __softhca_request_begins(struct softhca_qp *qp, struct softhca_wr *wr);
enum ib_wc_status __softhca_receive_fault(struct softhca_qp *qp);
bool __softhca_held_until(struct softhca_qp *qp, ktime_t deadline);

/* Once for each request, by the send queue's owner. May reject it, or set the queue's holds. */
static inline void softhca_request_begins(struct softhca_qp *qp, struct softhca_wr *wr)
{
	trace_softhca_request(qp, wr);
	if (static_branch_unlikely(&softhca_rules_armed))
		__softhca_request_begins(qp, wr);
}

/* Once for each receive that a message claims, under the QP's lock. */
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
