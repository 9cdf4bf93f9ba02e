/* SPDX-License-Identifier: GPL-2.0 */
/* Where the engine meets faults, shaking, reports and tracing. Unused, a hook costs one test. */
#ifndef SOFTHCA_HOOKS_H
#define SOFTHCA_HOOKS_H

#include <linux/jump_label.h>
#include <softhca/link.h>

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
	SOFTHCA_VERB_ALLOC_DM		= BIT(15),
	SOFTHCA_VERB_MODIFY_CQ		= BIT(16),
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
bool __softhca_held_until(struct softhca_qp *qp, ktime_t *deadline);

/* shake.c. The shaker is freed with kfree(). */
int softhca_shaker_create(struct softhca_qp *qp);
void softhca_shake(struct softhca_qp *qp);
bool __softhca_shaker_loses(struct softhca_qp *qp);

/* report.c */
/* softhca_explain() for a fault of one of @cursor's keys. */
const char *softhca_explain_key(struct softhca_qp *qp, const struct softhca_fragment *fragment,
				const char *why, const struct softhca_cursor *cursor);
void softhca_report_qp_error(struct softhca_qp *qp, const char *what, const char *why);
void softhca_report_wr_error(struct softhca_qp *qp, struct softhca_wr *wr);
void softhca_report_drop(struct softhca_qp *qp, const struct softhca_fragment *fragment);
void softhca_report_read_depth(struct softhca_qp *qp, const struct softhca_qp *responder);
void softhca_report_rnr(struct softhca_qp *qp);
void softhca_report_silence(struct softhca_qp *qp);

/* The numbers by which reports name the oldest WR, and the one that is being sent. */
static inline u32 softhca_sq_oldest(const struct softhca_qp *qp)
{
	return qp->sq.completed + 1;
}

static inline u32 softhca_sq_issuing(const struct softhca_qp *qp)
{
	return softhca_sq_oldest(qp) + qp->sq.in_flight;
}

/* Once for each WR. May reject it, or set the queue's holds. */
static inline void softhca_wr_begins(struct softhca_qp *qp, struct softhca_wr *wr)
{
	trace_softhca_request(qp, wr);
	if (static_branch_unlikely(&softhca_rules_armed))
		__softhca_wr_begins(qp, wr);
	if (unlikely(qp->shaker))
		softhca_shake(qp);
}

/* Whether the datagram that has begun is to be lost on its way. */
static inline bool softhca_shaker_loses(struct softhca_qp *qp)
{
	return unlikely(qp->shaker) && __softhca_shaker_loses(qp);
}

/* Once for each receive that a message claims. */
static inline enum ib_wc_status softhca_receive_fault(struct softhca_qp *qp)
{
	return static_branch_unlikely(&softhca_rules_armed) ? __softhca_receive_fault(qp) :
							      IB_WC_SUCCESS;
}

/* Whether one of the send queue's holds is still on. If so, its end will wake the QP. */
static inline bool softhca_held_until(struct softhca_qp *qp, ktime_t *deadline)
{
	return unlikely(*deadline) && __softhca_held_until(qp, deadline);
}

#endif /* SOFTHCA_HOOKS_H */
