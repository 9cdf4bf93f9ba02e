/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What our ib_core.ko adds to the kernel's <rdma/ib_verbs.h>. With CORE=stock,
 * each addition becomes the nearest thing the distribution's core can do.
 */
#ifndef SOFTHCA_CORE_H
#define SOFTHCA_CORE_H

#include <softhca/compat.h>
#include <rdma/uverbs_ioctl.h>
#include <softhca/report.h>

/* A counted resource, shown under /sys/class/infiniband/DEV/resources/. */
struct ib_pool;

struct ib_method;
struct ib_smp;

/*
 * QP0 is no queue: this sends one subnet management packet through @port, and ib_receive_smp()
 * takes one in. The driver follows directed routes itself. May sleep.
 */
typedef void ib_smp_sender(struct ib_device *device, u32 port, u16 dlid, const struct ib_smp *smp);

/**
 * struct ib_incident - what a report is about
 * @device: where it happened, or NULL for an unbound RDMA CM ID
 * @rule: its stable name, as in "cq-overrun"; docs/core.md lists them
 * @owner: a thread of the process that it concerns, held by the caller, or NULL
 * @qp_num: optional, like the rest; &struct softhca_report describes them
 * @wr: which of that QP's send WRs
 * @code: an errno, a status or a key
 */
struct ib_incident {
	struct ib_device *device;
	const char *rule;
	struct task_struct *owner;
	u32 qp_num;
	u32 wr;
	u32 code;
};

#define IB_INCIDENT(...) (&(const struct ib_incident){ __VA_ARGS__ })

/* A driver's create_qp sets this if the QP's user learns its number only from a later verb. */
#define IB_QP_CREATE_NUMBER_LATER	IB_QP_CREATE_RESERVED_START

/* For a file that only root can write. No rate limit, so no program's refusals can hide this. */
#define ib_refuse_setting(device, err, file, fmt, ...)				\
({										\
	ibdev_notice(device, "%s refused: " fmt "\n", file, ##__VA_ARGS__);	\
	(err);									\
})

#ifdef CONFIG_SOFTHCA_CORE

/**
 * ib_refuse() - say why a call is refused
 * @device: the device that refuses, or NULL for an unbound RDMA CM ID
 * @err: the negative errno that the caller will see
 * @call: the verb, as in "create_qp"
 * @fmt: the value asked for and the limit it met, without a newline
 *
 * Reports it about the calling process, under the rule "refused". Any context.
 *
 * Return: @err.
 */
__printf(4, 5) __cold
int ib_refuse(struct ib_device *device, int err, const char *call, const char *fmt, ...);

/**
 * ib_report() - tell what a program did or met
 * @incident: as in IB_INCIDENT(device, "rule", current)
 * @fmt: one line with the values that disagree, without a newline
 *
 * The tracepoint and the owner get every report, and the log those that its
 * limits for each owner and each line leave. Any context.
 */
__printf(2, 3) __cold
void ib_report(const struct ib_incident *incident, const char *fmt, ...);

/* How the user has asked for the context's new QPs to be disturbed; without flags, not at all. */
struct softhca_shake ib_context_shake(const struct ib_ucontext *context);

/**
 * ib_check_qp_transition() - ib_modify_qp_is_ok(), with the reason logged
 * @qp: the queue pair
 * @from: its state, which the driver keeps from changing
 * @to: the state asked for
 * @mask: the attributes given
 *
 * Return: 0, or -EINVAL.
 */
int ib_check_qp_transition(struct ib_qp *qp, enum ib_qp_state from, enum ib_qp_state to, int mask);

/**
 * ib_pool_add() - declare a pool, before the device is registered
 * @device: its owner, with which it is freed
 * @name: "mpt", "mtt" or the like
 * @limit: how many units can be in use
 * @parameter: the "module.parameter" that sizes it, or NULL
 *
 * The core itself charges "qp", "cq", "srq", "pd" and "ah", and declares from
 * the device's attributes any of them that the driver does not.
 *
 * Return: the pool or an ERR_PTR().
 */
struct ib_pool *ib_pool_add(struct ib_device *device, const char *name, u64 limit,
			    const char *parameter);

/* Takes @units, or counts and logs a refusal of @call and returns -ENOMEM. Any context. */
int ib_pool_charge(struct ib_pool *pool, u64 units, const char *call);
void ib_pool_uncharge(struct ib_pool *pool, u64 units);
/* For a refusal that the driver decides and explains itself. */
void ib_pool_count_refusal(struct ib_pool *pool);
/* Lowers the limit of the pool called @name; U64_MAX restores it. What is in use stays. */
int ib_pool_shrink(struct ib_device *device, const char *name, u64 limit);

/* Before the device is registered. */
void ib_set_smp_sender(struct ib_device *device, ib_smp_sender *sender);
/* A packet for the programs on @port. Like any on VL15 it may be dropped. Any context. */
void ib_receive_smp(struct ib_device *device, u32 port, u16 slid, const struct ib_smp *smp);

/* Shows userspace @id in place of ops.driver_id, to pick another driver's provider. */
void ib_set_provider_id(struct ib_device *device, enum rdma_driver_id id);

/* <softhca/method.h> has the means to declare these. */
void ib_set_driver_methods(struct ib_device *device, const struct ib_method *methods);
/* In a create op: what the driver's own method has passed to it, or NULL if a verb calls it. */
const void *ib_udata_given(struct ib_udata *udata);

#else /* the distribution's core */

#define ib_refuse(device, err, call, fmt, ...)						\
({											\
	ibdev_notice_ratelimited(device, "%s[%d]: %s refused: " fmt "\n", current->comm,	\
				 task_tgid_nr(current), call, ##__VA_ARGS__);		\
	(err);										\
})

#define ib_report(incident, fmt, ...) \
	ibdev_notice_ratelimited((incident)->device, fmt "\n", ##__VA_ARGS__)

static inline struct softhca_shake ib_context_shake(const struct ib_ucontext *context)
{
	return (struct softhca_shake){};
}

static inline int ib_check_qp_transition(struct ib_qp *qp, enum ib_qp_state from,
					 enum ib_qp_state to, int mask)
{
	return ib_modify_qp_is_ok(from, to, qp->qp_type, mask) ? 0 : -EINVAL;
}

static inline struct ib_pool *ib_pool_add(struct ib_device *device, const char *name, u64 limit,
					  const char *parameter)
{
	return NULL;
}

static inline int ib_pool_charge(struct ib_pool *pool, u64 units, const char *call)
{
	return 0;
}

static inline int ib_pool_shrink(struct ib_device *device, const char *name, u64 limit)
{
	return ib_refuse_setting(device, -EOPNOTSUPP, "shrink_pool",
				 "the kernel's core has no pools");
}

static inline const void *ib_udata_given(struct ib_udata *udata)
{
	return NULL;
}

static inline void ib_pool_uncharge(struct ib_pool *pool, u64 units) {}
static inline void ib_pool_count_refusal(struct ib_pool *pool) {}
static inline void ib_set_smp_sender(struct ib_device *device, ib_smp_sender *sender) {}
static inline void ib_receive_smp(struct ib_device *device, u32 port, u16 slid,
				  const struct ib_smp *smp) {}
static inline void ib_set_provider_id(struct ib_device *device, enum rdma_driver_id id) {}
static inline void ib_set_driver_methods(struct ib_device *device,
					 const struct ib_method *methods) {}

#endif /* CONFIG_SOFTHCA_CORE */
#endif /* SOFTHCA_CORE_H */
