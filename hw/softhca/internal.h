/* SPDX-License-Identifier: GPL-2.0 */
/* What the engine's files share, in the order of the Kbuild file. */
#ifndef SOFTHCA_INTERNAL_H
#define SOFTHCA_INTERNAL_H

#include <softhca/card.h>
#include <softhca/memory.h>
#include <softhca/network.h>

#include "debug/hooks.h"
#include "device/table.h"
#include "memory/key.h"

/* pci.c */
int softhca_pci_init(void);
void softhca_pci_exit(void);
int softhca_pci_slot_of(const struct pci_dev *pdev);
int softhca_pci_insert(unsigned int slot, const struct softhca_card *card, u16 class);
void softhca_pci_eject(unsigned int slot);

/* slot.c */
struct softhca_slot {
	struct softhca_card *card;	/* NULL while empty */
	const struct softhca_network *network;
	unsigned int index;
	char name[IB_DEVICE_NAME_MAX];
	unsigned int netdev_ports;
	struct net_device *netdevs[SOFTHCA_MAX_PORTS];
	struct softhca_dev *dev;	/* while the driver is bound */
	int probe_error;
	bool unplug_pending;
};

int softhca_slots_init(void);
void softhca_slots_exit(void);
void softhca_slot_device_gone(struct softhca_slot *slot);

/* device.c */
struct softhca_dev *softhca_dev_add(struct softhca_slot *slot, struct pci_dev *pdev);

/* port.c */
extern const struct ib_device_ops softhca_port_ops;
int softhca_ports_init(struct softhca_dev *dev);
void softhca_ports_exit(struct softhca_dev *dev);
void softhca_port_disable(struct softhca_port *port, bool disabled);
u64 softhca_port_transfer_ns(const struct softhca_port *port, u64 bytes);

/* netdev.c */
void softhca_ports_follow(struct net_device *netdev);
void softhca_port_detach_netdev(struct softhca_port *port);

/* counters.c */
extern const struct ib_device_ops softhca_counter_ops;
extern const struct ib_device_ops softhca_port_stats_ops, softhca_device_stats_ops;

/* context.c */
struct softhca_ah {
	struct ib_ah ib;
	struct softhca_av av;
	u8 port;
};

extern const struct ib_device_ops softhca_context_ops;
struct softhca_context *softhca_context_of(struct ib_udata *udata);
void softhca_av_from_attr(struct softhca_av *av, const struct rdma_ah_attr *attr);
void softhca_av_to_attr(struct rdma_ah_attr *attr, const struct softhca_av *av,
			struct ib_device *device, u8 port);

/* uar.c */
int softhca_uar_create(struct softhca_context *context);
void softhca_uar_detach(struct softhca_context *context);

/* record.c */
void softhca_record_unmap(struct softhca_record *record);

/* mem.c */
int softhca_mtt_init(struct softhca_dev *dev);
void softhca_mtt_exit(struct softhca_dev *dev);
int softhca_mtt_take(struct softhca_dev *dev, const char *call, u64 pages, struct softhca_mtt *mtt);
void softhca_mtt_return(struct softhca_dev *dev, struct softhca_mtt *mtt);
struct softhca_mem *softhca_mem_pin(struct softhca_dev *dev, const char *call, u64 addr,
				    u64 length, int access);
struct softhca_mem *softhca_mem_alloc(struct softhca_dev *dev, const char *call, u32 pages);
struct softhca_mem *softhca_mem_contiguous(struct softhca_dev *dev, void *bytes, u64 length);
void softhca_umem_pages(struct ib_umem *umem, u8 **pages);

/* shared.c */
struct softhca_shared *softhca_shared_alloc_unlocked(size_t size);

/* dmabuf.c */
struct softhca_mem *softhca_dmabuf_map(struct softhca_dev *dev, const char *call, int fd,
				       u64 offset, u64 length);

/* pager.c */
static inline bool softhca_dev_pages(const struct softhca_dev *dev)
{
	return unlikely(atomic_read(&dev->odp_regions));
}

void softhca_pager_init(struct softhca_pager *pager);
void softhca_pager_reset(struct softhca_pager *pager);
const char *softhca_page_fault(const struct softhca_cursor *cursor, struct softhca_odp *odp,
			       u64 offset, u32 length, bool write);

/* mr.c */
extern const struct ib_device_ops softhca_mr_ops, softhca_mw_ops, softhca_dmabuf_ops;

/* advise.c */
extern const struct ib_device_ops softhca_odp_ops;

/* fast_reg.c */
extern const struct ib_device_ops softhca_fast_reg_ops;
const char *softhca_fast_register(struct softhca_qp *qp, const struct softhca_binding *bind);

/* cq.c */
extern const struct ib_device_ops softhca_cq_ops, softhca_cq_resize_ops, softhca_cq_moderation_ops;
void softhca_cq_complete(struct ib_cq *ibcq, struct softhca_wc *wc);
void softhca_cq_forget(struct ib_cq *ibcq, const struct ib_qp *qp);
u64 softhca_cq_grace_ns(struct ib_cq *ibcq, struct softhca_qp *qp, u32 length);

/* srq.c */
extern const struct ib_device_ops softhca_srq_ops;
bool softhca_srq_take(struct softhca_srq *srq, struct softhca_recv *recv);

/* qp.c */
enum {
	SOFTHCA_QP_RUN_AGAIN,	/* the owner must look again before it leaves */
	SOFTHCA_QP_ASLEEP,	/* nothing is issued until a timer or the backoff ends it */
	SOFTHCA_QP_CQ_OVERRUN,	/* a completion was lost; the owner must move to ERR */
	SOFTHCA_QP_LAST_WQE_DUE,
	SOFTHCA_QP_MIGRATION_DUE,	/* the peer has migrated; the owner must follow */
	SOFTHCA_QP_UNRUNG,	/* nothing is issued until the next doorbell */
};

extern const struct ib_device_ops softhca_qp_ops;

static inline void softhca_qp_wake(struct softhca_qp *qp)
{
	queue_work(softhca_wq, &qp->work);
}

/* qp_state.c */
void softhca_qp_stop(struct softhca_qp *qp, enum ib_qp_state state);

/* kernel_queue.c */
extern const struct softhca_codec softhca_kernel_codec;
extern const struct ib_device_ops softhca_kernel_ops;
int softhca_kernel_cq_setup(struct softhca_cq *cq, u32 cqe);
int softhca_kernel_qp_setup(struct softhca_qp *qp, struct ib_qp_init_attr *init);
int softhca_kernel_srq_setup(struct softhca_srq *srq, struct ib_srq_attr *attr);
void softhca_kernel_cq_forget(struct softhca_cq *cq, const struct ib_qp *qp);

/* requester.c */
static inline bool softhca_sq_fetch(struct softhca_qp *qp, u32 *cursor, struct softhca_wr *wr)
{
	memset(wr, 0, offsetof(struct softhca_wr, payload));
	return qp->codec->fetch_send && qp->codec->fetch_send(qp, cursor, wr);
}

/* What one run may spend, in bytes or their like. */
#define SOFTHCA_SQ_BUDGET	SZ_1M

u32 softhca_sq_run(struct softhca_qp *qp);
bool softhca_sq_finish_last(struct softhca_qp *qp);

/* poller.c */
void softhca_poller_add_qp(struct softhca_qp *qp);
void softhca_poller_add_cq(struct softhca_cq *cq);
void softhca_poller_remove(struct softhca_context *context, const u32 *place);

/* owner.c */
bool softhca_sq_poll(struct softhca_qp *qp, bool *finished);
/* Work has been posted: does it here and now, up to a budget. May sleep. */
void softhca_qp_ring(struct softhca_qp *qp);
void softhca_qp_rung_early(struct softhca_qp *qp);

/* Every doorbell starts with this. */
static inline void softhca_qp_note_doorbell(struct softhca_qp *qp)
{
	if (unlikely(READ_ONCE(qp->state) < IB_QPS_RTS))
		softhca_qp_rung_early(qp);
	else if (unlikely(test_bit(SOFTHCA_QP_UNRUNG, &qp->flags)))
		clear_bit(SOFTHCA_QP_UNRUNG, &qp->flags);
}

/* retry.c */
void softhca_sq_timer_init(struct softhca_qp *qp);

static inline void softhca_sq_rearm_retries(struct softhca_qp *qp)
{
	softhca_assert_sq_owned(qp);
	qp->sq.retries = qp->attrs.retry_cnt;
	qp->sq.rnr_retries = qp->attrs.rnr_retry;
	qp->sq.rnr_since = 0;
}

/* migration.c */
void softhca_migration_modify(struct softhca_qp *qp, const struct ib_qp_attr *attr, int mask);
bool softhca_migrate(struct softhca_qp *qp, const char *why);
void softhca_migration_peer_armed(struct softhca_qp *qp);
enum softhca_verdict softhca_migration_check(struct softhca_qp *qp, const struct softhca_port *port,
					     struct softhca_fragment *fragment);

/* backoff.c */
int softhca_backoff_init(void);
void softhca_backoff_exit(void);
void softhca_backoff_retry(struct softhca_qp *qp, u64 ns);
void softhca_backoff_watch_receives(struct softhca_qp *qp);
void softhca_backoff_cancel(struct softhca_qp *qp);

/* receive.c */
struct softhca_target {
	struct softhca_srq *srq;	/* NULL if the QP has its own receive queue */
	struct ib_pd *pd;
	struct ib_cq *cq;
	struct softhca_message *message;
};

bool softhca_xrc_target_get(struct softhca_qp *qp, u32 srqn, struct softhca_target *target);

static inline bool softhca_target_get(struct softhca_qp *qp, u32 xrc_srqn,
				      struct softhca_target *target)
{
	target->message = &qp->rq.message;
	if (qp->type == IB_QPT_XRC_TGT)
		return softhca_xrc_target_get(qp, xrc_srqn, target);
	target->srq = qp->ib.srq ? to_softhca_srq(qp->ib.srq) : NULL;
	target->pd = qp->ib.pd;
	target->cq = qp->ib.recv_cq;
	return true;
}

static inline void softhca_target_put(struct softhca_qp *qp, struct softhca_target *target)
{
	if (qp->type == IB_QPT_XRC_TGT)
		softhca_put(target->srq);
}

bool softhca_recv_claim(struct softhca_qp *qp, const struct softhca_target *target);
void softhca_recv_complete(struct softhca_qp *qp, const struct softhca_target *target,
			   const struct softhca_fragment *fragment, enum ib_wc_status status);
bool softhca_recv_flush_one(struct softhca_qp *qp);
int softhca_port_pkey_index(const struct softhca_port *port, u16 pkey);

/* The entry that admits @pkey, or -ENOENT. QP1 is a member of all the port's partitions. */
static __always_inline int softhca_recv_pkey_index(struct softhca_qp *qp, u16 pkey)
{
	const struct softhca_port *port = softhca_qp_port(qp);

	if (unlikely(qp->type == IB_QPT_GSI))
		return softhca_port_pkey_index(port, pkey);
	return softhca_pkeys_match(softhca_port_pkey(port, qp->attrs.pkey_index), pkey) ?
	       qp->attrs.pkey_index : -ENOENT;
}

/* dc.c */
bool softhca_dci_connect(struct softhca_qp *qp, const struct softhca_wr *wr);
struct softhca_message *softhca_dct_get_message(struct softhca_qp *qp,
						const struct softhca_fragment *fragment);
void softhca_dct_put_message(struct softhca_qp *qp, struct softhca_message *message);
void softhca_dct_init(struct softhca_qp *qp);
void softhca_dct_free(struct softhca_qp *qp);

/* multicast.c */
extern const struct ib_device_ops softhca_multicast_ops;
void softhca_groups_init(struct softhca_dev *dev);

#endif /* SOFTHCA_INTERNAL_H */
