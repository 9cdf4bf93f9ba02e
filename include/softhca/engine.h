/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The adapter engine's objects, which cards extend and links carry traffic between.
 * The engine knows no card (card.h) and no network (network.h).
 *
 * Lock order:
 *   qp->sq.owner	a mutex. No responder takes it, so a QP may send to itself
 *   qp->sq.softirq_lock
 *   qp->lock		the responder; never two at once
 *   srq->lock, key->lock
 *   odp->lock, then qp->pager.lock
 *   cq->lock		an irq-safe leaf
 *
 * Destroy, RESET and deregistration unpublish an object, wait for its users and then
 * free it in the caller: no byte or completion is written after they return.
 */
#ifndef SOFTHCA_ENGINE_H
#define SOFTHCA_ENGINE_H

#include <linux/hrtimer.h>
#include <linux/rbtree_latch.h>
#include <softhca/core.h>
#include <softhca/work.h>

#define SOFTHCA_SLOTS		128
#define SOFTHCA_MAX_PORTS	2
#define SOFTHCA_MAX_GIDS	256
#define SOFTHCA_PKEYS		128
/* Object numbers, key indexes and PSNs all have 24 bits. */
#define SOFTHCA_NUMBER_MASK	0xffffffU

/* The initiator and the target of dynamic connections (DC). To the core, both are IB_QPT_DRIVER. */
#define SOFTHCA_QPT_DCI		((enum ib_qp_type)IB_QPT_MAX)
#define SOFTHCA_QPT_DCT		((enum ib_qp_type)(IB_QPT_MAX + 1))

struct softhca_card;
struct softhca_codec;
struct softhca_counters;
struct softhca_entry;
struct softhca_faults;
struct softhca_kernel_queue;
struct softhca_key;
struct softhca_link;
struct softhca_mtt_table;
struct softhca_network;
struct softhca_odp;
struct softhca_record_page;
struct softhca_shaker;
struct softhca_slot;
struct softhca_uar;

/* A table's first @reserved numbers are the firmware's; the device's attributes count the rest. */
struct softhca_table_profile {
	u32 reserved;
	const char *parameter;	/* the "module.parameter" that sizes it, if any */
};

/* Counters under a card's own names; counters.h has the means to list them. */
struct softhca_stats {
	const struct rdma_stat_desc *descs;
	unsigned int count;
};

struct softhca_profile {
	struct ib_device_attr attrs;
	/* The engine fills in the addresses, the states and the active MTU. */
	struct ib_port_attr port;
	u8 ports;		/* unless the card is plugged in on netdevs */
	const char *hca_type;
	const char *board_id;
	char fw_version[IB_FW_VERSION_NAME_MAX];
	/* In hw_counters/ of each port, and of the device. */
	struct softhca_stats port_stats, device_stats;

	struct softhca_table_profile qp, cq, srq, pd, mpt, mcg;
	/* In segments. A card that leaves @mtt_segments 0 never runs out. */
	struct softhca_table_profile mtt;
	u32 mtt_segments;	/* a power of two */
	u8 log_mtts_per_segment;

	/* If not 0, a local key of every PD that reads as zeros and swallows writes. */
	u32 null_key;		/* its index is among the reserved */
	u32 device_memory_unit;
	u32 dc_odp_caps;
	bool has_dc;
	bool has_dma_buf;
	bool has_masked_atomics;

	u32 xrc_target_qpn_flag;
	u32 qp_create_flags;	/* those it accepts */
	u32 cq_create_flags;
	unsigned long kernel_lacks;	/* a bit for each opcode that its driver cannot post */

	/* The shortest wait for an acknowledgment, whatever the QP's timeout says. */
	u32 min_ack_timeout_us;
	/* A send with invalidate of a bad key fails the responder, and draws no NAK. */
	bool silent_bad_invalidate;
	/* Read depths are rounded up to a power of two. */
	bool rounds_read_depths;
	/* What is posted before RTS waits for the first doorbell after it. */
	bool ignores_early_doorbells;
};

/* Objects by number, for lookups that race with their destruction. It points at their numbers. */
struct softhca_table {
	struct xarray entries;
	struct xa_limit numbers;
	u32 next;
	/* By a number's low byte. A message looks up five objects, and mostly finds them here. */
	u32 __rcu *newest[U8_MAX + 1];
};

void softhca_entry_put(struct softhca_entry *entry);

struct softhca_gid {
	union ib_gid gid;
	enum rdma_network_type type;	/* of the packets that carry it */
};

struct softhca_port {
	struct softhca_dev *dev;
	u8 number;
	/* It is @active while its link is up and it is not @disabled. All change under RTNL. */
	bool active;
	bool link_up;
	bool disabled;			/* through debugfs */
	enum ib_mtu active_mtu;
	atomic_t cap_flags;
	struct net_device *netdev;	/* if it sits on one; held by the slot */
	struct list_head netdev_node;	/* under RTNL */
	char netdev_name[IFNAMSIZ];	/* as linked in sysfs; under RTNL */
	bool netdev_adopted;		/* it has a link back to the card; likewise */
	struct softhca_counters __percpu *counters;

	/* What its network keeps of it, and the addresses that it gives it. */
	void *network_state;
	u16 pkeys[SOFTHCA_PKEYS];
	struct softhca_gid __rcu *gids[SOFTHCA_MAX_GIDS];
};

struct softhca_dev {
	struct ib_device ib;
	struct softhca_card *card;
	const struct softhca_network *network;
	struct softhca_slot *slot;
	struct softhca_profile profile;
	enum rdma_link_layer link_layer;	/* for the codec, whose formats depend on it */
	/* How long each work request waits after its doorbell; 0 runs it at once. */
	u32 defer_us;
	bool polled_mode;
	atomic_long_t polling_periods;
	struct softhca_faults *faults;

	struct softhca_table qps, cqs, srqs, keys;
	struct ida pd_numbers;
	struct ib_pool *mpt_pool;
	struct softhca_mtt_table *mtt;
	struct softhca_key *null_key;
	struct ib_pool *dm_pool;
	atomic_t odp_regions;

	struct mutex groups_lock;	/* serialises changes to @groups, which RCU guards */
	struct latch_tree_root groups;
	struct ib_pool *group_pool;

	struct kobject *net_dir;
	struct softhca_port ports[SOFTHCA_MAX_PORTS];
};

struct softhca_context {
	struct ib_ucontext ib;
	struct softhca_uar *uar;
	struct mutex records_lock;	/* guards @record_pages and their use counts */
	struct xarray record_pages;
	atomic_t shaken_qps;
};

struct softhca_pd {
	struct ib_pd ib;
	struct softhca_context *context;	/* NULL for the kernel's */
	u32 number;
};

/* A block of translation entries. Only the accounting is modelled. */
struct softhca_mtt {
	u32 segment;
	u8 order;
	bool taken;
};

/* Memory that stays where it is. What is contiguous in the kernel counts as one large page. */
struct softhca_mem {
	struct kref ref;
	struct softhca_dev *dev;
	/* Optional: lets go of the pages. May sleep. */
	void (*release)(struct softhca_mem *mem);
	void *source;		/* of the pages, for @release */
	struct softhca_mtt mtt;
	u64 length;
	u64 offset;		/* of the first byte in its page */
	u8 page_shift;
	bool writable;
	u8 *pages[];
};

/* The byte at @offset, which the caller has checked. Contiguous only to the end of its page. */
static inline void *softhca_mem_at(const struct softhca_mem *mem, u64 offset)
{
	offset += mem->offset;
	return mem->pages[offset >> mem->page_shift] + (offset & (BIT_ULL(mem->page_shift) - 1));
}

/* A doorbell record in user memory. */
struct softhca_record {
	__be32 *words;
	/* One of these keeps them there. */
	struct softhca_record_page *page;
	struct softhca_mem *mem;
};

/* Whatever the provider wrote before this word is visible after it. */
static inline u32 softhca_record_read(const struct softhca_record *record, unsigned int word)
{
	/* Pairs with the provider's barrier between a queue entry and its record. */
	return be32_to_cpu(smp_load_acquire(&record->words[word]));
}

struct softhca_cq {
	struct ib_cq ib;
	const struct softhca_codec *codec;
	struct softhca_context *context;
	struct softhca_entry *entry;
	struct softhca_record record;
	struct softhca_kernel_queue *kernel;
	u32 number;
	u32 flags;
	u32 place;		/* on the poller's roster, or 0 */

	spinlock_t lock;	/* guards what follows, and ib.cqe */
	struct softhca_mem *ring;
	u32 produced;
	u32 last_solicited;	/* @produced just after the latest solicited entry */
	u32 last_notified;	/* and at the latest event */
	enum ib_cq_notify_flags armed;
	bool overrun;
	/* An event is held back for so many completions, or so long. Off if either is 0. */
	u16 moderation_count;
	u16 moderation_us;
	u16 held_back;
	struct hrtimer moderation_timer;
	/* What @work has yet to report. */
	u32 completion_events;
	bool error_due;

	struct work_struct work;
};

struct softhca_srq {
	struct ib_srq ib;
	const struct softhca_codec *codec;
	struct softhca_context *context;
	struct softhca_entry *entry;
	struct softhca_mem *ring;
	struct softhca_record record;
	struct softhca_kernel_queue *kernel;
	u32 number;
	u32 user_index;
	struct work_struct limit_work;

	spinlock_t lock;	/* guards the codec's position, and attr.srq_limit */
	struct ib_srq_attr attr;
};

/* What replaces the same attributes when a QP migrates. There is none while @port is 0. */
struct softhca_alt_path {
	struct softhca_av av;
	u16 pkey_index;
	u8 port;
	u8 timeout;
};

/* What modify_qp has set. Written with both the owner and the lock held. */
struct softhca_qp_attrs {
	struct softhca_av av;
	u32 dest_qpn;
	u32 qkey;
	u32 access;
	enum ib_mtu path_mtu;
	u16 pkey_index;
	u8 port;
	u8 timeout;
	u8 retry_cnt;
	u8 rnr_retry;
	u8 min_rnr_timer;
	u8 max_rd_atomic;
	u8 max_dest_rd_atomic;
	struct softhca_alt_path alt;
};

/* A QP's place among those that wait for something that rings no doorbell. */
struct softhca_backoff {
	struct list_head node;
	ktime_t not_before;
	u32 rounds;		/* waited since the QP last made progress */
};

/* The values behind a reason, kept for the report that may follow. debug/report.c has the model. */
struct softhca_values {
	const char *why;
	u32 wr;			/* at a requester: the number of the WR that they are about */
	u32 key;		/* at a responder: the one at fault, or 0 */
	char *text;		/* NULL until there is some; freed by RESET */
};

/* The requester. transport/requester.c has its model. */
struct softhca_sq {
	struct mutex owner;		/* held by whoever is doing the queue's work */
	spinlock_t softirq_lock;	/* stands in for @owner while @softirq_owned */
	struct softhca_backoff backoff;
	bool softirq_owned;
	/* RESET zeroes the rest. */
	u32 issue;
	u32 issue_offset;
	u32 retire;
	u32 retire_offset;
	u32 in_flight;
	u32 completed;		/* WRs, signalled or not */
	u32 last_signaled;	/* @completed at the latest completion that was written */
	u32 rd_atomic;		/* reads and atomics among those in flight */
	u32 psn;
	u32 delayed;		/* WRs that have waited out the deferred mode's delay */
	/* What the WR at @issue fails with, once all before it have completed. */
	enum ib_wc_status failure;
	const char *why;
	/* Injected delays: until then nothing is sent, or nothing completes. */
	ktime_t hold_issue;
	ktime_t hold_finish;
	ktime_t cq_deadline;	/* of the WR at @issue, once it has found a CQ full */
	ktime_t rnr_since;	/* the first of the RNR NAKs in a row; KTIME_MAX once reported */
	u8 retries;
	u8 rnr_retries;
	bool started;		/* the WR at @issue has been offered to the link */
	bool dc_connected;	/* a DC initiator is on the link for the peer in its attributes */
	bool notify_drained;
	bool has_failed;	/* a WR has completed with an error */
	bool reported_depth;	/* that it exceeds the responder's */
	u64 route[8];		/* the network's, to remember the last fragment's way */
	struct softhca_values values;
};

/* How far a responder has got with a message. */
struct softhca_message {
	struct softhca_recv *recv;
	/* RESET zeroes the rest. */
	u64 write_addr;
	u32 write_rkey;
	u32 write_length;
	u32 received;
	u32 srqn;		/* that the claimed receive came from */
	bool claimed;		/* @recv holds a WR */
	bool in_send;
	bool in_write;
};

/* A DC target has a message for each initiator that is amid one. transport/dc.c has the model. */
struct softhca_dc_messages {
	struct list_head open, idle;
	u32 count;
};

/* The responder, under the QP's lock. */
struct softhca_rq {
	struct softhca_dc_messages dc;
	struct softhca_message message;
	/* RESET zeroes the rest. */
	u32 psn;
	u32 messages;
	bool established;
	bool has_failed;	/* a receive has completed with an error */
	bool sent_nak;		/* reads granted before it are still served */
	struct softhca_values values;
};

/* Brings in the pages that a QP's copies have missed. memory/pager.c has the model. */
struct softhca_pager {
	struct work_struct work;
	spinlock_t lock;		/* guards what follows */
	struct softhca_odp *odp;	/* held while there is a fault to serve */
	u64 offset;
	u32 length;
	bool write;
	bool abandoned;
	/* The page that could not be had, until the copy comes back for it. */
	u64 failed_region;
	u64 failed_offset;
	unsigned long failed_at;
};

struct softhca_qp {
	struct ib_qp ib;
	enum ib_qp_type type;	/* ib.qp_type, unless that is IB_QPT_DRIVER */
	const struct softhca_codec *codec;
	const struct softhca_link *link;
	void *link_state;
	struct softhca_context *context;
	struct softhca_entry *entry;
	struct softhca_mem *ring;
	struct softhca_record record;
	struct softhca_kernel_queue *kernel_sq;
	struct softhca_kernel_queue *kernel_rq;
	struct softhca_mtt kernel_mtt;
	u32 place;		/* on the poller's roster, or 0 */
	atomic_t doorbells;
	struct mem_cgroup *memcg;	/* pays for what workers and softirqs allocate */
	struct task_struct *creator;	/* who gets its reports; NULL for the kernel's */
	struct softhca_shaker *shaker;	/* if its context is shaken; the owner's */
	struct ib_qp_cap cap;
	u32 create_flags;
	u32 user_index;
	u64 dc_key;		/* that a DC target demands; the card sets it at creation */
	u32 max_msg_sz;		/* the port's, unless the card lowers it before RTR */
	enum ib_sig_type sig_type;
	bool refuses_masked_atomics;
	bool signal_all;	/* a card whose provider applies this itself clears it */
	/* A message or a response of up to so many bytes arrives in its CQE. */
	u8 recv_cqe_data;
	u8 send_cqe_data;

	unsigned long flags;
	unsigned long events;	/* due, by ib_event_type */
	struct work_struct work;
	struct hrtimer timer;

	spinlock_t lock;	/* guards @rq, and changes of the two states */
	enum ib_qp_state state;
	enum ib_mig_state mig_state;
	bool state_queried;	/* since it last changed */
	struct softhca_qp_attrs attrs;
	struct softhca_sq sq;
	struct softhca_rq rq;
	struct softhca_pager pager;
};

#define to_softhca_dev(ibdev)		container_of(ibdev, struct softhca_dev, ib)
#define to_softhca_context(ibcontext)	container_of(ibcontext, struct softhca_context, ib)
#define to_softhca_pd(ibpd)		container_of(ibpd, struct softhca_pd, ib)
#define to_softhca_cq(ibcq)		container_of(ibcq, struct softhca_cq, ib)
#define to_softhca_srq(ibsrq)		container_of(ibsrq, struct softhca_srq, ib)
#define to_softhca_qp(ibqp)		container_of(ibqp, struct softhca_qp, ib)
/* The device of a context, PD, CQ, SRQ or QP. */
#define softhca_dev_of(object)		to_softhca_dev((object)->ib.device)

#define softhca_put(object)		softhca_entry_put((object)->entry)

static inline void softhca_assert_sq_owned(struct softhca_qp *qp)
{
	lockdep_assert(lockdep_is_held(&qp->sq.owner) || lockdep_is_held(&qp->sq.softirq_lock));
}

#endif /* SOFTHCA_ENGINE_H */
