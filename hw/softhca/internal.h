/* SPDX-License-Identifier: GPL-2.0 */
/* What the engine's files share, in the order of the Kbuild file. */
#ifndef SOFTHCA_INTERNAL_H
#define SOFTHCA_INTERNAL_H

#include <softhca/card.h>
#include <softhca/wire.h>

#include "counters.h"
#include "debug/hooks.h"
#include "key.h"
#include "table.h"

/* main.c */
extern struct workqueue_struct *softhca_wq;

/* pci.c */
#define SOFTHCA_SLOTS	32

int softhca_pci_init(void);
void softhca_pci_exit(void);
int softhca_pci_slot_of(const struct pci_dev *pdev);
int softhca_pci_insert(unsigned int slot, const struct softhca_card *card, u16 class);
void softhca_pci_eject(unsigned int slot);

/* card.c */
struct softhca_slot {
	struct softhca_card *card;	/* NULL while empty */
	unsigned int index;
	char name[IB_DEVICE_NAME_MAX];
	unsigned int ethernet_ports;
	struct net_device *netdevs[SOFTHCA_MAX_PORTS];
	struct softhca_dev *dev;	/* while the driver is bound */
	int probe_error;
	bool doomed;
};

int softhca_slots_init(void);
void softhca_slots_exit(void);
void softhca_slot_device_gone(struct softhca_slot *slot);

/* device.c */
struct softhca_dev *softhca_dev_add(struct softhca_slot *slot, struct pci_dev *pdev);

/* port.c */
#define SOFTHCA_SM_LID		1
#define SOFTHCA_LAST_LID	0xbfff
#define SOFTHCA_SUBNET_PREFIX	0xfe80000000000000ULL
#define SOFTHCA_SUBNET_TIMEOUT	18
#define SOFTHCA_PKEYS		16

extern const struct ib_device_ops softhca_port_ops;
int softhca_ports_init(struct softhca_dev *dev);
void softhca_ports_exit(struct softhca_dev *dev);
void softhca_ports_follow(struct net_device *netdev);
bool softhca_port_gid(struct softhca_port *port, u32 index, union ib_gid *gid);
void softhca_port_disable(struct softhca_port *port, bool disabled);
int softhca_port_set_lid(struct softhca_port *port, u16 lid);
struct softhca_port *softhca_port_by_lid(u16 lid);
struct softhca_port *softhca_port_after_lid(u16 *lid);
struct softhca_port *softhca_port_by_gid(struct softhca_port *from, const union ib_gid *gid);
bool softhca_ports_adjacent(const struct softhca_port *a, const struct softhca_port *b);

extern struct softhca_port __rcu *softhca_all_ports[SOFTHCA_SLOTS * SOFTHCA_MAX_PORTS];
extern u16 softhca_pkeys[SOFTHCA_PKEYS];

static inline u16 softhca_pkey(u16 index)
{
	return index < SOFTHCA_PKEYS ? softhca_pkeys[index] : 0;
}

/* Its place in softhca_all_ports. */
static inline unsigned int softhca_port_index(const struct softhca_port *port)
{
	return port->dev->slot->index * SOFTHCA_MAX_PORTS + port->number - 1;
}

static inline struct softhca_port *softhca_qp_port(struct softhca_qp *qp)
{
	return &softhca_dev_of(qp)->ports[READ_ONCE(qp->attrs.port) - 1];
}

/* context.c */
struct softhca_ah {
	struct ib_ah ib;
	struct softhca_av av;
};

extern const struct ib_device_ops softhca_context_ops;
struct softhca_context *softhca_context_of(struct ib_udata *udata);
void softhca_record_unmap(struct softhca_record *record);
void softhca_av_from_attr(struct softhca_av *av, const struct rdma_ah_attr *attr);
void softhca_av_to_attr(struct rdma_ah_attr *attr, const struct softhca_av *av,
			struct ib_device *device, u8 port);

/* uar.c */
int softhca_uar_create(struct softhca_context *context);
void softhca_uar_detach(struct softhca_context *context);

/* mem.c */
int softhca_mtt_init(struct softhca_dev *dev);
void softhca_mtt_exit(struct softhca_dev *dev);
int softhca_mtt_take(struct softhca_dev *dev, const char *call, u64 pages, struct softhca_mtt *mtt);
void softhca_mtt_return(struct softhca_dev *dev, struct softhca_mtt *mtt);
struct softhca_mem *softhca_mem_pin(struct softhca_dev *dev, const char *call, u64 addr,
				    u64 length, int access);
struct softhca_mem *softhca_mem_alloc(struct softhca_dev *dev, const char *call, u32 pages);
void softhca_umem_pages(struct ib_umem *umem, u8 **pages);

/* mr.c */
extern const struct ib_device_ops softhca_mr_ops, softhca_mw_ops, softhca_fast_reg_ops;
const char *softhca_fast_register(struct softhca_qp *qp, const struct softhca_binding *bind);

/* cq.c */
extern const struct ib_device_ops softhca_cq_ops, softhca_cq_resize_ops;
void softhca_cq_complete(struct ib_cq *ibcq, struct softhca_wc *wc);
void softhca_cq_forget(struct ib_cq *ibcq, const struct ib_qp *qp, u32 srqn);

/* srq.c */
extern const struct ib_device_ops softhca_srq_ops;
bool softhca_srq_take(struct softhca_srq *srq, struct softhca_recv *recv);

/* qp.c */
enum {
	SOFTHCA_QP_RUN_AGAIN,	/* the owner must look again before it leaves */
	SOFTHCA_QP_ASLEEP,	/* nothing is issued until the timer fires */
	SOFTHCA_QP_DOOMED,	/* a completion was lost; the owner must move to ERR */
	SOFTHCA_QP_LAST_WQE_DUE,
};

extern const struct ib_device_ops softhca_qp_ops;
void softhca_qp_raise(struct softhca_qp *qp, enum ib_event_type event);

static inline void softhca_qp_wake(struct softhca_qp *qp)
{
	queue_work(softhca_wq, &qp->work);
}

static inline void softhca_qp_set_state(struct softhca_qp *qp, enum ib_qp_state state)
{
	trace_softhca_qp_state(qp, state);
	WRITE_ONCE(qp->state, state);
}

static inline u32 softhca_qp_mtu(struct softhca_qp *qp)
{
	return 128 << (softhca_is_datagram(qp->ib.qp_type) ?
		       READ_ONCE(softhca_qp_port(qp)->active_mtu) : qp->attrs.path_mtu);
}

/* qp_state.c */
int softhca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		      struct ib_udata *udata);
int softhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		     struct ib_qp_init_attr *init);
void softhca_qp_reset(struct softhca_qp *qp);
void softhca_qp_fail(struct softhca_qp *qp, enum ib_qp_state state, const char *what,
		     const char *why);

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
void softhca_poller_add(struct softhca_qp *qp);

/* owner.c */
void softhca_sq_own(struct softhca_qp *qp);
void softhca_sq_release(struct softhca_qp *qp);
void softhca_sq_run_and_release(struct softhca_qp *qp);
bool softhca_sq_poll(struct softhca_qp *qp);
/* Work has been posted: does it here and now, up to a budget. May sleep. */
void softhca_qp_ring(struct softhca_qp *qp);

/* Never a plain unlock: whoever rings meanwhile leaves its work to the owner. */
DEFINE_GUARD(sq_owner, struct softhca_qp *, softhca_sq_own(_T), softhca_sq_release(_T))

/* retry.c */
void softhca_sq_timer_init(struct softhca_qp *qp);
void softhca_sq_sleep(struct softhca_qp *qp, u64 ns);
void softhca_sq_rearm_retries(struct softhca_qp *qp);

/* responder.c */
enum softhca_verdict softhca_respond_in_stream(struct softhca_qp *qp,
					       struct softhca_fragment *fragment);
enum softhca_verdict softhca_serve_in_stream(struct softhca_qp *qp,
					     struct softhca_fragment *fragment, u32 offset);

/* receive.c: all under the QP's lock */
struct softhca_target {
	struct softhca_srq *srq;	/* NULL if the QP has its own receive queue */
	struct ib_pd *pd;
	struct ib_cq *cq;
};

bool softhca_xrc_target_get(struct softhca_qp *qp, u32 srqn, struct softhca_target *target);

static inline bool softhca_target_get(struct softhca_qp *qp, u32 xrc_srqn,
				      struct softhca_target *target)
{
	if (qp->ib.qp_type == IB_QPT_XRC_TGT)
		return softhca_xrc_target_get(qp, xrc_srqn, target);
	target->srq = qp->ib.srq ? to_softhca_srq(qp->ib.srq) : NULL;
	target->pd = qp->ib.pd;
	target->cq = qp->ib.recv_cq;
	return true;
}

static inline void softhca_target_put(struct softhca_qp *qp, struct softhca_target *target)
{
	if (qp->ib.qp_type == IB_QPT_XRC_TGT)
		softhca_put(target->srq);
}

bool softhca_recv_claim(struct softhca_qp *qp, const struct softhca_target *target);
void softhca_recv_complete(struct softhca_qp *qp, const struct softhca_target *target,
			   const struct softhca_fragment *fragment, enum ib_wc_status status);
bool softhca_recv_flush_one(struct softhca_qp *qp);
u32 softhca_recv_network_header(struct softhca_qp *qp, const struct softhca_fragment *fragment,
				union rdma_network_hdr *header);
int softhca_recv_pkey_index(struct softhca_qp *qp, u16 pkey);

/* switch.c */
extern const struct softhca_link softhca_switch_link;
enum softhca_verdict softhca_switch_deliver(struct softhca_port *port, u32 qpn,
					    struct softhca_fragment *fragment);

/* wire.c */
bool softhca_is_remote(struct softhca_port *port, const union ib_gid *gid);
int softhca_wire_connect(struct softhca_qp *qp, const struct rdma_ah_attr *path);
enum softhca_verdict softhca_wire_send(struct softhca_port *port, u32 qpn,
				       struct softhca_fragment *fragment);

/* multicast.c */
#define SOFTHCA_MULTICAST_QPN	SOFTHCA_NUMBER_MASK

extern const struct ib_device_ops softhca_multicast_ops;
bool softhca_multicast_deliver(struct softhca_port *port, const struct softhca_fragment *fragment,
			       const struct softhca_qp *sender);

/* subnet/ */
extern const struct ib_device_ops softhca_subnet_ops;
bool softhca_subnet_takes(struct softhca_port *from, u32 qpn,
			  const struct softhca_fragment *fragment);
void softhca_subnet_port_gone(const struct softhca_port *port);

#endif /* SOFTHCA_INTERNAL_H */
