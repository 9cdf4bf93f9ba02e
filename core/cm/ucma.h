/* SPDX-License-Identifier: GPL-2.0 */
/* /dev/infiniband/rdma_cm: what the files behind it share. */
#ifndef CORE_CM_UCMA_H
#define CORE_CM_UCMA_H

#include "cma.h"

/* An event channel. Its lists are under ucma_lock. */
struct ucma_file {
	struct list_head ids;
	struct list_head events;
	wait_queue_head_t readable;
};

/* Lock order: call_lock, those of the CMA, ucma_lock. */
struct ucma_id {
	struct kref ref;
	u32 handle;

	struct mutex call_lock;		/* held over every call; guards the next two */
	struct rdma_cm_id *cm;		/* NULL once destroyed */
	struct list_head groups;

	/* The rest is under ucma_lock. */
	struct ucma_file *file;		/* NULL until its request has been read */
	struct list_head file_link;
	u64 uid;			/* the process's name for it, or 0 until accept */
	struct ucma_event *reserved;	/* for the resolution under way */
	struct list_head events;
	unsigned int unread;
	unsigned int backlog;
	u32 reported;
	unsigned long reading_until;	/* of a listener: see room_of() */
};

/* One write() to the device. */
struct ucma_call {
	struct file *filp;
	struct ucma_file *file;
	const char *name;
	struct ucma_id *id;
	size_t out_size;		/* the room for the answer, and then its length */
	union {
		struct rdma_ucm_create_id create_id;
		struct rdma_ucm_destroy_id destroy_id;
		struct rdma_ucm_bind_ip bind_ip;
		struct rdma_ucm_bind bind;
		struct rdma_ucm_resolve_ip resolve_ip;
		struct rdma_ucm_resolve_addr resolve_addr;
		struct rdma_ucm_resolve_route resolve_route;
		struct rdma_ucm_query query;
		struct rdma_ucm_connect connect;
		struct rdma_ucm_listen listen;
		struct rdma_ucm_accept accept;
		struct rdma_ucm_reject reject;
		struct rdma_ucm_disconnect disconnect;
		struct rdma_ucm_init_qp_attr init_qp_attr;
		struct rdma_ucm_get_event get_event;
		struct rdma_ucm_set_option set_option;
		struct rdma_ucm_notify notify;
		struct rdma_ucm_join_ip_mcast join_ip_mcast;
		struct rdma_ucm_join_mcast join_mcast;
		struct rdma_ucm_migrate_id migrate_id;
	} in;
	union {
		u32 word;		/* a new handle, or a count of events reported */
		struct rdma_ucm_event_resp event;	/* only its size counts */
		struct rdma_ucm_query_route_resp route;
		struct rdma_ucm_query_addr_resp addr;
		struct ib_uverbs_qp_attr qp_attr;
		struct {
			u32 count;
			u32 reserved;
			struct ib_path_rec_data first;
		} paths;
	} out;
};

/* For a call's arguments, which no card has a part in. */
#define ucma_refuse(call, err, ...) ib_refuse(NULL, err, (call)->name, __VA_ARGS__)

/* ucma_ids.c */
struct ucma_id *ucma_lock_id(struct ucma_call *call, struct ucma_file *file, u32 handle);
void ucma_unlock_id(struct ucma_id *id);
int ucma_reserve_event(struct ucma_call *call);
void ucma_set_uid(struct ucma_id *id, u64 uid);
void ucma_set_backlog(struct ucma_id *id, unsigned int backlog);
int ucma_event(struct rdma_cm_id *cm, struct rdma_cm_event *event);
int ucma_join(struct ucma_id *id, struct sockaddr *addr, u8 join_state, u64 uid, u32 *handle);
void ucma_destroy_ids(struct ucma_file *file);
int ucma_create_id(struct ucma_call *call);
int ucma_destroy_id(struct ucma_call *call);
int ucma_migrate_id(struct ucma_call *call);
int ucma_get_event(struct ucma_call *call);
int ucma_leave_mcast(struct ucma_call *call);

/* ucma_calls.c */
int ucma_sysctl_init(void);
void ucma_sysctl_exit(void);
int ucma_bind_ip(struct ucma_call *call);
int ucma_bind(struct ucma_call *call);
int ucma_resolve_ip(struct ucma_call *call);
int ucma_resolve_addr(struct ucma_call *call);
int ucma_resolve_route(struct ucma_call *call);
int ucma_listen(struct ucma_call *call);
int ucma_connect(struct ucma_call *call);
int ucma_accept(struct ucma_call *call);
int ucma_reject(struct ucma_call *call);
int ucma_disconnect(struct ucma_call *call);
int ucma_notify(struct ucma_call *call);
int ucma_set_option(struct ucma_call *call);
int ucma_join_ip_mcast(struct ucma_call *call);
int ucma_join_mcast(struct ucma_call *call);

/* ucma_query.c */
int ucma_query(struct ucma_call *call);
int ucma_query_route(struct ucma_call *call);
int ucma_init_qp_attr(struct ucma_call *call);

/* Above these: ucma_file.c. */

#endif /* CORE_CM_UCMA_H */
