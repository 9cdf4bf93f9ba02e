/* SPDX-License-Identifier: GPL-2.0 */
/*
 * User verbs. A verb has up to three entrances: a plain write(), an extended one, and an ioctl
 * method. Tables decode each into one request in struct ib_call, and one handler serves all.
 *
 * <softhca/method.h> has what drivers share of this, and the duties of a handler.
 *
 * Every call runs inside its node's SRCU. An unplug clears node->device, waits for the calls
 * in flight, and then destroys each file's objects; from then on the file only gives EIO.
 */
#ifndef IB_UVERBS_H
#define IB_UVERBS_H

#include <linux/cdev.h>
#include <linux/srcu.h>
#include <softhca/method.h>

#include "core.h"

/* /dev/infiniband/uverbsN. Its files keep it after the device has gone. */
struct ib_uverbs_node {
	struct device dev;
	struct cdev cdev;
	struct srcu_struct srcu;
	struct ib_device __rcu *device;
	struct mutex files_lock;	/* guards @files, and their teardown by an unplug */
	struct list_head files;
	struct mutex xrc_lock;		/* guards @xrcds, their counts and their targets */
	struct xarray xrcds;		/* by inode */
};

struct ib_uverbs_file {
	struct ib_uverbs_node *node;
	struct list_head link;
	struct mutex context_lock;	/* keeps two threads from creating @context */
	struct ib_ucontext *context;
	struct xarray handles;		/* its lock also guards the taking of a handle */
	struct ib_event_handler port_events;
	struct list_head channels;
	struct ib_channel *first_async;	/* for objects that name none */
	bool probing;
	struct softhca_shake shake;	/* under @context_lock */
	spinlock_t refusals_lock;	/* guards @refusals */
	struct list_head refusals;
};

/* An object's end of a channel. */
struct ib_event_record {
	struct list_head in_channel;
	struct list_head in_source;
	struct ib_event_source *source;
	u64 element;
	u32 type;
	u64 repeats;			/* 0 while the record is unused */
};

struct ib_event_source {
	struct ib_channel *channel;	/* NULL if nobody listens; its lock guards the rest */
	struct list_head unread;
	u32 records;
	u32 reported;			/* events read, which the user must acknowledge */
	struct ib_event_record spare;
	const void *data;		/* on a driver's channel */
};

enum ib_channel_kind { IB_CHANNEL_COMPLETION, IB_CHANNEL_ASYNC, IB_CHANNEL_DRIVER };

extern const struct ib_handle_kind ib_ah_kind, ib_mw_kind, ib_mr_kind, ib_xrcd_kind;

struct ib_ucq_object {
	struct ib_handle handle;
	struct ib_event_source events, completions;
};

#define IB_OP(op)		offsetof(struct ib_device, ops.op)
#define IB_VERB(verb)		{ #verb, ib_uverbs_##verb }
#define IB_VERB_IF(verb, op)	{ #verb, ib_uverbs_##verb, IB_OP(op) }
#define IB_DESTROY(verb, kind)	{ #verb, ib_uverbs_destroy, 0, &ib_##kind##_kind }

struct ib_call {
	struct ib_uverbs_file *file;
	struct ib_device *device;
	const struct ib_verb *verb;

	/* The request, zero past what the user gave, and the reply, all zero at first. */
	const void *in;
	void *out;
	size_t out_room;		/* how much of a reply the user takes */
	int async_fd;			/* for a new object's events, or -1 */
	bool closing;			/* no user asked: the file's objects are being torn down */

	unsigned int held_count;
	struct ib_handle *held[8];
	struct ib_handle *created;
	const void *given;		/* by a driver's method to its create op */
	struct file *new_file;
	int new_fd;

	/* Of an ioctl. */
	unsigned int attr_count;
	const struct ib_uverbs_attr *attrs;
	struct ib_uverbs_attr __user *user_attrs;

	/* An entrance clears only what it uses of these. */
	struct_group(message, struct ib_uverbs_cmd_hdr header; u64 request[16];);
	u64 reply[40];
	struct ib_call_context context;
	struct uverbs_attr_bundle bundle;
};

#define ib_call_refuse(refused, err, ...)					\
({										\
	const struct ib_call *call_ = (refused);				\
										\
	ib_refuse(call_->device, err, call_->context.verb, __VA_ARGS__);	\
})

static inline struct ib_udata *ib_call_udata(struct ib_call *call)
{
	return &call->bundle.driver_udata;
}

/* call.c */
void ib_call_settle(struct ib_call *call, int err);
void *ib_call_new_driver_handle(struct ib_call *call, const struct ib_handle_kind *kind,
				const void *given);
int ib_call_check_handle(struct ib_call *call, const struct ib_handle_kind *kind, u32 id);
struct ib_xrcd *ib_call_keep_xrcd(struct ib_call *call, u32 id);
void ib_handles_destroy(struct ib_call *call);

/* Some providers make a call for each message, so the steps that every call takes are inline. */
static inline void ib_call_init(struct ib_call *call, struct ib_uverbs_file *file,
				struct ib_device *device)
{
	call->file = file;
	call->device = device;
	call->in = call->request;
	call->out = call->reply;
	call->async_fd = -1;
	call->closing = false;
	call->held_count = 0;
	call->created = NULL;
	call->given = NULL;
	call->new_file = NULL;
	call->attr_count = 0;

	call->context.device = device;
	call->context.verb = "command";
	call->context.probing = READ_ONCE(file->probing);
	call->context.refusal.error = 0;

	call->bundle.ufile = file;
	/* Pairs with the store that publishes a new context. */
	call->bundle.context = smp_load_acquire(&file->context);
}

static inline int ib_call_choose(struct ib_call *call, const struct ib_verb *verb)
{
	call->verb = verb;
	call->context.verb = verb->name;
	if (verb->op && !*(void **)((char *)call->device + verb->op))
		return ib_call_refuse(call, -EOPNOTSUPP, "the device does not have this verb");
	return 0;
}

static inline int ib_call_run(struct ib_call *call)
{
	lockdep_assert(srcu_read_lock_held(&call->file->node->srcu));
	if (!call->bundle.context && !call->verb->makes_context)
		return ib_call_refuse(call, -EINVAL, "the descriptor has no context yet");
	return call->verb->run(call);
}

static inline void ib_handle_put(struct ib_handle *handle)
{
	/* Orders this holder's accesses before a destroyer's claim. */
	atomic_dec_return_release(&handle->uobject.usecnt);
}

static inline void ib_call_finish(struct ib_call *call, int err)
{
	if (call->created || call->new_file)
		ib_call_settle(call, err);
	for (unsigned int i = 0; i < call->held_count; i++)
		ib_handle_put(call->held[i]);
}

/* command.c and method.c */
int ib_command_write(struct ib_call *call, const char __user *buffer, size_t size);
int ib_command_invoke(struct ib_call *call, u32 number);
int ib_method_ioctl(struct ib_call *call, struct ib_uverbs_ioctl_hdr __user *user_header);
const struct ib_uverbs_attr *ib_method_attr(const struct ib_call *call, u16 id);

/* channel.c */
int ib_channel_create(struct ib_call *call, enum ib_channel_kind kind, u32 *fd);
void ib_channel_publish(struct ib_call *call);
void ib_channels_broadcast(struct ib_uverbs_file *file, u64 element, enum ib_event_type type);
void ib_channels_close(struct ib_uverbs_file *file);
int ib_channel_check(struct ib_call *call, enum ib_channel_kind kind, int fd);
int ib_source_connect(struct ib_event_source *source, struct ib_call *call,
		      enum ib_channel_kind kind, int fd);
u32 ib_source_disconnect(struct ib_event_source *source);

/* context.c */
int ib_context_create(struct ib_call *call);
void ib_context_destroy(struct ib_uverbs_file *file);
void ib_refusal_keep(struct ib_uverbs_file *file, const struct softhca_refusal *refusal);
int ib_refusal_take(struct ib_uverbs_file *file, struct softhca_refusal __user *to);
void ib_refusals_free(struct ib_uverbs_file *file);
int ib_context_set_shake(struct ib_uverbs_file *file, const struct softhca_shake __user *from);

/* address.c */
void ib_ah_attr_from_dest(struct rdma_ah_attr *to, const struct ib_uverbs_qp_dest *from);
void ib_ah_attr_to_dest(struct ib_uverbs_qp_dest *to, const struct rdma_ah_attr *from);

/* The requests and replies of verbs that have no write() command. */
struct ib_context_reply {
	u32 num_comp_vectors;
	u64 core_support;
};

struct ib_gid_request {
	u32 port;
	u32 index;
	u32 entry_size;
	u32 flags;
};

struct ib_dmabuf_request {
	u32 pd_handle;
	u32 fd;
	u32 access;
	u64 offset;
	u64 length;
	u64 iova;
};

struct ib_advice_request {
	u32 pd_handle;
	u32 advice;
	u32 flags;
};

struct ib_mr_reply {
	u32 lkey;
	u32 rkey;
	u64 length;
	u64 iova;
};

typedef int ib_verb_handler(struct ib_call *call);
ib_verb_handler ib_uverbs_get_context, ib_uverbs_get_context_and_channel, ib_uverbs_query_context;
ib_verb_handler ib_uverbs_create_async_channel, ib_uverbs_create_comp_channel;
ib_verb_handler ib_uverbs_query_device, ib_uverbs_query_port;
ib_verb_handler ib_uverbs_query_gid, ib_uverbs_query_gid_table;
ib_verb_handler ib_uverbs_alloc_pd, ib_uverbs_alloc_mw, ib_uverbs_create_ah;
ib_verb_handler ib_uverbs_reg_mr, ib_uverbs_rereg_mr, ib_uverbs_query_mr;
ib_verb_handler ib_uverbs_reg_dmabuf_mr, ib_uverbs_advise_mr;
ib_verb_handler ib_uverbs_create_cq, ib_uverbs_resize_cq, ib_uverbs_req_notify_cq;
ib_verb_handler ib_uverbs_modify_cq;
ib_verb_handler ib_uverbs_create_srq, ib_uverbs_create_basic_srq;
ib_verb_handler ib_uverbs_modify_srq, ib_uverbs_query_srq;
ib_verb_handler ib_uverbs_create_qp, ib_uverbs_open_qp, ib_uverbs_modify_qp, ib_uverbs_query_qp;
ib_verb_handler ib_uverbs_post_send, ib_uverbs_attach_mcast, ib_uverbs_detach_mcast;
ib_verb_handler ib_uverbs_open_xrcd;

/* Linux checks these entrances differently. Each then joins the plain command's handler. */
ib_verb_handler ib_uverbs_ex_create_cq, ib_uverbs_ex_create_qp, ib_uverbs_ex_modify_qp;
ib_verb_handler ib_uverbs_create_cq_method, ib_uverbs_create_srq_method;
ib_verb_handler ib_uverbs_create_qp_method;

#endif /* IB_UVERBS_H */
