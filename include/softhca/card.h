/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A card is a profile and a codec. The engine implements the verbs, the
 * transport and memory protection once; a card states its limits, speaks its
 * provider's command ABI and converts its rings.
 */
#ifndef SOFTHCA_CARD_H
#define SOFTHCA_CARD_H

#include <linux/pci.h>
#include <rdma/rdma_netlink.h>
#include <softhca/engine.h>

struct softhca_shared;

/*
 * How one kind of ring is read and written. Everything in user memory is
 * hostile: read each word once, check the copy, and bound every walk. None of
 * these may sleep.
 */
struct softhca_codec {
	/*
	 * Decodes the request at *@cursor and moves the cursor past it, or returns
	 * false if none is posted there. Cursors are the codec's own and start at 0.
	 * As on a real card, a request is fetched again whenever work on it resumes,
	 * so this must consume nothing. Called by the send queue's one owner.
	 */
	bool (*fetch_send)(struct softhca_qp *qp, u32 *cursor, struct softhca_wr *wr);
	/* Optional: all before @cursor is finished. Called ahead of the completion. */
	void (*retire_send)(struct softhca_qp *qp, u32 cursor);
	/* Consumes the oldest receive, or returns false. Under the QP's lock. */
	bool (*take_recv)(struct softhca_qp *qp, struct softhca_recv *recv);
	/* Likewise under the SRQ's lock; returns how many were waiting, 0 if none. */
	u32 (*take_srq_recv)(struct softhca_srq *srq, struct softhca_recv *recv);
	/* How many receives those two would find. Without their locks, that is only a hint. */
	u32 (*rq_fill)(struct softhca_qp *qp);
	u32 (*srq_fill)(struct softhca_srq *srq);
	/* Optional: the QP has moved to RESET. Its owner and its lock are held. */
	void (*reset_qp)(struct softhca_qp *qp);

	/* How many of cq->produced software has not consumed. Under the CQ's lock. */
	u32 (*cq_fill)(struct softhca_cq *cq);
	/*
	 * Writes entry number cq->produced, under the CQ's lock. Returns false if this
	 * completion takes no entry, because the provider makes it up by itself.
	 */
	bool (*write_cqe)(struct softhca_cq *cq, const struct softhca_wc *wc);
	/* Optional: arms the CQ if its record says so. For softhca_map_pollable_doorbell(). */
	void (*poll_arm)(struct softhca_cq *cq);
	/* With that: the word of the record that changes at a QP's send, or a CQ's arming. */
	u8 polled_word;
	/*
	 * Optional, for resize: the CQ is about to go on in @ring, with @cqe as its size.
	 * Under the CQ's lock, with at least one entry of the old ring free. Returns
	 * true if it ended the old ring with a marker, as entry number cq->produced.
	 */
	bool (*switch_cq)(struct softhca_cq *cq, struct softhca_mem *ring, u32 cqe);

	/* Each posted receive is followed by a doorbell, so a QP in error needs no polling. */
	bool receives_ring;
};

/*
 * The setup calls parse the provider's command, map the queue's memory and write
 * the reply. The object already has its number. Whatever they leave in its @ring
 * and @record the engine releases, on failure too. Check every size: the stock
 * core checks none. A card without the call does not have the feature.
 */
struct softhca_card_ops {
	/* Fills a zeroed profile; the card's figures may depend on its link layer. */
	void (*describe)(struct softhca_profile *profile, enum rdma_link_layer link_layer);
	/* Optional: the provider's own part of the reply to query_device. */
	int (*query_features)(struct ib_udata *udata);

	int (*setup_context)(struct softhca_context *context, struct ib_udata *udata);
	/* Optional: undoes that, if it succeeded. The context has no object left. */
	void (*release_context)(struct softhca_context *context);
	/* Optional: only for providers that expect a reply. */
	int (*setup_pd)(struct softhca_pd *pd, struct ib_udata *udata);
	/* Optional: without it, address handles are the provider's or the kernel's alone. */
	int (*setup_ah)(struct softhca_dev *dev, struct rdma_ah_attr *attr, struct ib_udata *udata);
	/* Sets cq->ib.cqe, which is also how many entries the CQ holds. */
	int (*setup_cq)(struct softhca_cq *cq, u32 cqe, struct ib_udata *udata);
	/* Maps the ring that a resize moves to, and may raise *@cqe. */
	struct softhca_mem *(*map_resized_cq)(struct softhca_cq *cq, u32 *cqe,
					      struct ib_udata *udata);
	/*
	 * Leaves in the attributes what was granted. An XRC target has no rings. For IB_QPT_DRIVER,
	 * sets qp->type to the end of DC that is meant.
	 */
	int (*setup_qp)(struct softhca_qp *qp, struct ib_qp_init_attr *init,
			struct ib_udata *udata);
	/* The attributes have been through size_srq. */
	int (*setup_srq)(struct softhca_srq *srq, struct ib_srq_attr *attr,
			 struct ib_udata *udata);
	/* Optional: frees what setup_qp allocated besides. Also called if that failed. */
	void (*release_qp)(struct softhca_qp *qp);
	/* Likewise for setup_cq and setup_srq. */
	void (*release_cq)(struct softhca_cq *cq);
	void (*release_srq)(struct softhca_srq *srq);

	/*
	 * A kernel consumer's QP uses the engine's rings under the card's limits. Rounds
	 * init->cap as the card would, and returns the bytes its rings would take or an errno.
	 */
	long (*size_kernel_qp)(struct softhca_dev *dev, struct ib_qp_init_attr *init);
	/* These refuse what the card would, and round up the rest as it does. */
	int (*size_cq)(struct softhca_dev *dev, const char *call, u32 *cqe);
	int (*size_srq)(struct softhca_dev *dev, struct ib_srq_attr *attr);

	/* Optional: refuses a change that the specification allows. Under the QP's lock. */
	int (*check_modify_qp)(struct softhca_qp *qp, const struct ib_qp_attr *attr, int mask);
	/* Optional: corrects the engine's answer. Under the QP's lock. */
	void (*query_qp)(struct softhca_qp *qp, struct ib_qp_attr *attr);
	/* Optional: the vendor's syndrome for a failed completion. Any context. */
	u8 (*vendor_err)(const struct softhca_wc *wc);
	/* Optional: follows each doorbell that is a system call, in its thread. May sleep. */
	void (*posted)(struct softhca_qp *qp);

	/*
	 * A store of @size bytes at @offset of a page mapped by softhca_map_doorbell().
	 * @bytes holds them in memory order. Runs in the thread that stored, and may sleep.
	 */
	void (*doorbell)(struct softhca_context *context, u32 offset, const void *bytes, u32 size);
};

/* No card on iWARP has more reads in flight. A power of two. */
#define SOFTHCA_IWARP_MAX_IRD	8

struct softhca_card {
	const char *name_format;	/* "mlx5_%d" */
	u16 pci_vendor;
	u16 pci_device;
	u8 pci_revision;
	u8 pcie_generation;
	u8 pcie_lanes;
	u16 pci_class;			/* unless the network has its own */
	u64 guid_base;			/* under the vendor's OUI, which programs go by */
	/* Set if the card speaks another driver's provider ABI, which rings by system call. */
	enum rdma_driver_id provider_id;

	/*
	 * Owner, driver id, ABI version, mmap, and the sizes of the card's context, CQ, QP
	 * and SRQ where it extends the engine's. The engine supplies whatever is left unset.
	 */
	const struct ib_device_ops *ib_ops;
	const struct ib_method *methods;
	const struct softhca_card_ops *ops;
	const struct softhca_codec *codec;

	/* For "rdma link add", if the card has Ethernet; newlink calls softhca_card_plug(). */
	struct rdma_link_ops link;
	/* The engine's. */
	struct pci_driver driver;
};

/* The networks that a card can be plugged into. */
extern const struct softhca_network softhca_infiniband, softhca_roce, softhca_iwarp;

/* Registers the driver, and plugs @count cards into @network. */
#define softhca_card_register(card, network, count) \
	__softhca_card_register(card, network, count, THIS_MODULE, KBUILD_MODNAME)
int __softhca_card_register(struct softhca_card *card, const struct softhca_network *network,
			    unsigned int count, struct module *owner, const char *module_name);
void softhca_card_unregister(struct softhca_card *card);

/*
 * Plugs in one card, called @name, or by its format if that is NULL. Each of @ports sits on one
 * of @netdevs, or has no cable if that is NULL. With @ports 0, the profile gives the ports.
 */
int softhca_card_plug(struct softhca_card *card, const struct softhca_network *network,
		      const char *name, struct net_device *const *netdevs, unsigned int ports);

/* Copies a command that may be shorter or longer than ours; the part we lack must be zero. */
int softhca_read_command(struct softhca_dev *dev, const char *call, struct ib_udata *udata,
			 void *command, size_t size, size_t min_size);
/* Copies as much of a reply as the provider has room for. */
int softhca_write_reply(struct ib_udata *udata, const void *reply, size_t size);

/* A @value that was asked for as @name, and the @limit that it must not exceed. */
struct softhca_limit {
	const char *name;
	u32 value;
	const char *limit_name;
	u32 limit;
};

/* These return 0, or -EINVAL after logging the first value that is out of range. */
int softhca_check_limits(struct softhca_dev *dev, const char *call,
			 const struct softhca_limit *limits, unsigned int count);
int softhca_check_limit(struct softhca_dev *dev, const char *call, const char *name, u32 value,
			const char *limit_name, u32 limit);
int softhca_check_cqe(struct softhca_dev *dev, const char *call, u32 cqe);

/*
 * Zeroed pages for a ring that the provider maps. They count as the caller's locked memory
 * until they are released and their last mapping is gone.
 */
struct softhca_shared *softhca_shared_alloc(struct softhca_dev *dev, const char *call, size_t size);
void *softhca_shared_bytes(const struct softhca_shared *shared);
int softhca_shared_map(struct softhca_shared *shared, struct ib_device *device,
		       struct vm_area_struct *vma);
void softhca_shared_release(struct softhca_shared *shared);
/* Has @touched called once, just before a process next reaches the first page. Both may sleep. */
void softhca_shared_watch(struct softhca_shared *shared, void (*touched)(void *data), void *data);
bool softhca_shared_is_watched(const struct softhca_shared *shared);

/* Pins a ring at a multiple of @align, and takes its translation entries. */
struct softhca_mem *softhca_ring_pin(struct softhca_dev *dev, const char *call, u64 addr,
				     u64 length, u32 align);
/* Shares the memory of one of the context's regions, if it is that long and so aligned. */
struct softhca_mem *softhca_ring_of_key(struct softhca_context *context, const char *call,
					u32 lkey, u64 length, u32 align, bool writable);
void softhca_mem_put(struct softhca_mem *mem);
/* Maps a naturally aligned doorbell record. A context pins each page once. */
int softhca_record_map(struct softhca_record *record, struct softhca_context *context,
		       const char *call, u64 addr, u32 size);
/* The same for one at @offset of @mem, which it holds. */
int softhca_record_in_mem(struct softhca_record *record, struct softhca_mem *mem, const char *call,
			  u64 offset, u32 size);
/* Reads through a local key of the QP's protection domain. Does not sleep. */
bool softhca_read_local(struct softhca_qp *qp, u32 lkey, u64 addr, void *to, u32 length);

/* For ops.mmap: makes @vma a page whose stores reach ops.doorbell. */
int softhca_map_doorbell(struct softhca_context *context, struct vm_area_struct *vma);
/*
 * Likewise, but under load the stores go unseen, and the send queues and the codec's poll_arm
 * are polled. So whatever is stored here must be in the rings and their records as well.
 */
int softhca_map_pollable_doorbell(struct softhca_context *context, struct vm_area_struct *vma);

/* For ops.mmap: makes @vma a read-only page that starts with the card's cycles, big-endian. */
int softhca_map_clock(struct ib_device *device, struct vm_area_struct *vma);

static inline u64 softhca_cycles(u64 ns, u32 khz)
{
	return mul_u64_u32_div(ns, khz, NSEC_PER_MSEC);
}

/*
 * For doorbells: find one of the context's own objects by its number, and keep it from
 * being destroyed until the put. NULL if there is none.
 */
struct softhca_qp *softhca_context_get_qp(struct softhca_context *context, u32 qpn);
struct softhca_cq *softhca_context_get_cq(struct softhca_context *context, u32 cqn);
struct softhca_srq *softhca_context_get_srq(struct softhca_context *context, u32 srqn);

/* The engine's verbs, for a card whose own do more. They leave the states of DC to the card. */
int softhca_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		      struct ib_udata *udata);
int softhca_query_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		     struct ib_qp_init_attr *init);
/*
 * Modifies a QP by the card's own table of states, in place of the specification's. The caller
 * has checked the port. Gives -EBADFD unless @from has the bit of the QP's state.
 */
int softhca_modify_qp_from(struct softhca_qp *qp, unsigned long from, const struct ib_qp_attr *attr,
			   int mask);

/* A process has posted work: does it here, up to a budget, unless the poller will. May sleep. */
void softhca_qp_doorbell(struct softhca_qp *qp);

/*
 * Asks for one event at the next completion, or the next solicited one. If there already is
 * one past the 24-bit index @consumed, the event comes at once. Any context.
 */
void softhca_cq_arm(struct softhca_cq *cq, bool solicited_only, u32 consumed);
#define SOFTHCA_CQ_ALL_CONSUMED U32_MAX

#endif /* SOFTHCA_CARD_H */
