/* SPDX-License-Identifier: GPL-2.0 */
/* The CMA: what the files behind <rdma/rdma_cm.h> share. */
#ifndef CORE_CM_CMA_H
#define CORE_CM_CMA_H

#include <rdma/ib.h>
#include <rdma/rdma_cm_ib.h>

#include "cm.h"
#include "mad/sa.h"

/* `rdma resource` knows these by number. */
enum cma_state {
	CMA_IDLE,
	CMA_ADDR_QUERY,
	CMA_ADDR_RESOLVED,
	CMA_ROUTE_QUERY,
	CMA_ROUTE_RESOLVED,
	CMA_CONNECT,
	CMA_DISCONNECT,
	CMA_ADDR_BOUND,
	CMA_LISTEN,
	CMA_DEVICE_REMOVAL,
	CMA_DESTROYING,
};

union cma_addr {
	struct sockaddr sa;
	struct sockaddr_in in;
	struct sockaddr_in6 in6;
	struct sockaddr_ib ib;
	struct sockaddr_storage storage;
};

struct cma_device {
	struct ib_device *ib;
	const struct cma_transport *transport;
	struct list_head link;		/* these two are under cma_devices_lock */
	struct list_head attachments;
	atomic_t users;
};

/* An ID's presence on a device. A wildcard listener has one on each; others have at most one. */
struct cma_attachment {
	struct cma_id *id;		/* counted */
	struct cma_device *device;
	struct list_head device_link;
	struct list_head wildcard_link;
	struct rdma_restrack_entry res;
	union {
		struct ib_cm_id *ib;
		struct iw_cm_id *iw;
		void *connection;
	};
};

/*
 * Lock order: a listener's handler_lock, handler_lock, lock, cma_devices_lock,
 * then those of the CM below. Ending a connection of that CM waits for its
 * handler, so it is done with none of these held.
 */
struct cma_id {
	struct rdma_cm_id pub;
	struct kref ref;
	const char *module;		/* that owns it, or else NULL and */
	struct task_struct *task;	/* the process that does */

	struct mutex handler_lock;	/* held over the owner's handler */
	struct task_struct *handling;	/* its holder */

	struct mutex lock;		/* guards the rest, and all of pub but its context */
	enum cma_state state;
	struct cma_attachment *attachment;
	struct list_head groups;
	unsigned int group_count;

	/* A resolution under way, whose end the work item reports. */
	struct delayed_work resolver;
	struct neighbour *neighbour;
	unsigned long started, deadline;
	struct sa_query path_query;
	struct sa_path_rec path;
	int status;

	struct rdma_ucm_ece ece;
	u32 qp_num;
	u32 qkey;
	u32 psn;
	int backlog;
	s16 tos, ack_timeout, min_rnr_timer;	/* negative until they are set */
	s8 afonly;				/* likewise */
	bool srq;
	bool reuseaddr;

	/* Under the lock of the table of ports, as are changes to a bound address. */
	struct hlist_node port_link;
	u64 service_id;
	bool listening;

	/* Under cma_devices_lock. */
	struct list_head wildcard_link;
	struct list_head wildcard_attachments;
};

#define to_cma_id(id) container_of(id, struct cma_id, pub)

/* An ID's membership of a multicast group. */
struct cma_group {
	struct sa_member member;
	struct cma_id *id;		/* counted */
	struct kref ref;		/* the ID's list, and a report to come */
	struct list_head link;
	struct work_struct report;
	union cma_addr addr;
	void *context;
	bool attached;			/* the ID's own QP is */
	int status;
};

/* What differs between InfiniBand, RoCE and iWARP. All but release() run under the ID's lock. */
struct cma_transport {
	bool ethernet;
	enum ib_gid_type gid_type;
	/* Optional: the counted GID for the address @ip of @netdev, if that is the port's. */
	const struct ib_gid_attr *(*gid_for_ip)(struct ib_device *device, u32 port,
						struct net_device *netdev, const union ib_gid *ip);
	/* Leads to cma_resolved(). */
	int (*resolve_route)(struct cma_id *id, unsigned long timeout_ms);
	int (*qp_attr)(struct cma_id *id, struct ib_qp_attr *attr, int *mask);
	/* For a device that comes later, a wildcard listener's lock is not held. */
	int (*listen)(struct cma_attachment *attachment);
	int (*connect)(struct cma_id *id, const struct rdma_conn_param *param);
	int (*accept)(struct cma_id *id, const struct rdma_conn_param *param);
	int (*reject)(struct cma_id *id, const void *data, u8 length, u8 reason);
	int (*disconnect)(struct cma_id *id);
	int (*notify)(struct cma_id *id, enum ib_event_type event);
	/* Leads to group->member.joined(). Optional. */
	int (*join)(struct cma_id *id, struct cma_group *group);
	void (*release)(struct cma_attachment *attachment);
};

extern const struct cma_transport cma_infiniband, cma_roce, cma_iwarp;

static inline union cma_addr *cma_src(struct cma_id *id)
{
	return (union cma_addr *)&id->pub.route.addr.src_addr;
}

static inline union cma_addr *cma_dst(struct cma_id *id)
{
	return (union cma_addr *)&id->pub.route.addr.dst_addr;
}

static inline struct rdma_dev_addr *cma_link(struct cma_id *id)
{
	return &id->pub.route.addr.dev_addr;
}

static inline const struct cma_transport *cma_transport(const struct cma_id *id)
{
	return id->attachment->device->transport;
}

/* The errno for a call that the ID's state does not allow. */
static inline int cma_wrong_state(const struct cma_id *id)
{
	return id->state == CMA_DEVICE_REMOVAL ? -ENODEV : -EINVAL;
}

/* cma_id.c */
void cma_put(struct cma_id *id);
DEFINE_FREE(cma_put, struct cma_id *, cma_put(_T));
struct cma_id *cma_create_child(struct cma_id *listener, enum ib_qp_type qp_type);
void cma_tell_and_unlock(struct cma_id *id, struct rdma_cm_event *event);
int cma_announce(struct cma_id *listener, struct cma_id *child, struct rdma_cm_event *event);
void cma_device_gone(struct cma_id *id, struct cma_device *device);

/* cma_device.c */
int cma_attach(struct cma_id *id, struct ib_device *device, u32 port,
	       const struct ib_gid_attr *sgid);
int cma_attach_by_ip(struct cma_id *id, const union cma_addr *addr);
int cma_attach_by_gid(struct cma_id *id, const struct sockaddr_ib *addr, bool exactly);
int cma_gid_serving(struct net *net, const union cma_addr *addr, union ib_gid *gid,
		    const struct cma_transport **transport);
struct cma_attachment *cma_detach(struct cma_id *id);
void cma_release(struct cma_attachment *attachment);
int cma_listen_everywhere(struct cma_id *id);
void cma_stop_wildcard(struct cma_id *id);

/* cma_bind.c */
bool cma_is_any(const union cma_addr *addr);
bool cma_is_loopback(const union cma_addr *addr);
bool cma_same_host(const union cma_addr *a, const union cma_addr *b);
u16 cma_port_of(const union cma_addr *addr);
void cma_set_port(union cma_addr *addr, u16 port);
int cma_bind(struct cma_id *id, const struct sockaddr *addr);
void cma_set_source(struct cma_id *id, const union cma_addr *addr);
void cma_unbind(struct cma_id *id);
struct cma_id *cma_find_listener(u64 net_cookie, u64 service_id, const struct ib_gid_attr *gid,
				 const union cma_addr *addr);

/* cma_resolve.c */
struct net_device *cma_netdev_with(struct net *net, const union cma_addr *addr);
void cma_resolver(struct work_struct *work);
void cma_resolved(struct cma_id *id, int status);
void cma_stop_resolving(struct cma_id *id);

/* cma_qp.c; these do nothing to an ID that has no QP of its own */
int cma_qp_to_rtr(struct cma_id *id, const struct rdma_conn_param *param);
int cma_qp_to_rts(struct cma_id *id, const struct rdma_conn_param *param);
int cma_qp_to_error(struct cma_id *id);
u32 cma_qkey(struct cma_id *id);

/* cma_multicast.c */
int cma_join_infiniband(struct cma_id *id, struct cma_group *group);
int cma_join_roce(struct cma_id *id, struct cma_group *group);
void cma_leave_group(struct cma_id *id, const union cma_addr *addr, void *context);
void cma_leave_groups(struct cma_id *id);

#endif /* CORE_CM_CMA_H */
