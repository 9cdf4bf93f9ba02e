/* SPDX-License-Identifier: GPL-2.0 */
/* The CMA: what the files behind <rdma/rdma_cm.h> share. */
#ifndef CORE_CM_CMA_H
#define CORE_CM_CMA_H

#include <linux/llist.h>
#include <rdma/ib.h>
#include <rdma/rdma_cm_ib.h>

#include "cm.h"
#include "core.h"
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

/* What an ID on a RoCE port starts with. */
struct cma_port_defaults {
	enum ib_gid_type gid_type;
	u8 tos;
};

struct cma_device {
	struct ib_device *ib;
	const struct cma_transport *transport;
	struct list_head link;		/* these two are under cma_devices_lock */
	struct list_head attachments;
	atomic_t users;
	struct cma_port_defaults ports[];	/* by port number */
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
 * Lock order: a listener's handler_lock, handler_lock, lock, RTNL, cma_devices_lock,
 * then those of the CM below. Ending a connection of that CM waits for its
 * handler, so it is done with none of these held.
 */
struct cma_id {
	struct rdma_cm_id pub;
	struct kref ref;
	const char *module;		/* that owns it, or else NULL and */
	struct task_struct *task;	/* the process that does */
	struct mem_cgroup *memcg;	/* and its cgroup */

	struct mutex handler_lock;	/* held over the owner's handler */
	struct task_struct *handling;	/* its holder */

	struct mutex lock;		/* guards the rest, and all of pub but its context */
	enum cma_state state;
	struct cma_attachment *attachment;
	struct list_head groups;
	struct llist_head answered;	/* groups whose event is due; needs no lock */
	struct work_struct reporter;	/* of those; set up with the first group */
	bool has_joined;

	/* A resolution under way. The work item calls conclude(), and reports any event. */
	struct delayed_work resolver;
	bool (*conclude)(struct cma_id *id, struct rdma_cm_event *event);
	int status;			/* -EINPROGRESS until the outcome is known */
	unsigned long deadline;
	struct ib_sa_query *path_query;
	int path_query_id;
	struct sa_path_rec path;

	/* The next hop that it waits for or uses; under the lock of the table of those. */
	struct hlist_node neighbour_link;
	struct in6_addr next_hop;
	int next_hop_ifindex;
	bool has_dmac;

	/* A bit for each event that a change in the network calls for. */
	unsigned long changes;
	struct work_struct notifier;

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
	struct ib_sa_multicast *membership;	/* on InfiniBand */
	struct ib_sa_mcmember_rec record;
	struct cma_id *id;		/* counted */
	struct kref ref;		/* the ID's list, and a report to come */
	struct list_head link;
	struct llist_node answered_link;
	atomic_t due;			/* its events to come; on the ID's @answered unless 0 */
	union cma_addr addr;
	void *context;
	int igmp_ifindex;		/* of the netdev that has joined it, or 0 */
	int status;			/* of the join */
};

/* What differs between InfiniBand, RoCE and iWARP. All but release() run under the ID's lock. */
struct cma_transport {
	/* The counted GID for the address @ip of @netdev, if that is the port's. */
	const struct ib_gid_attr *(*gid_for_ip)(struct cma_device *device, u32 port,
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
	/* Optional: leads to the group's event. */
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

static inline struct cma_port_defaults *cma_defaults(const struct cma_id *id)
{
	return &id->attachment->device->ports[id->pub.port_num];
}

static inline bool cma_is_infiniband(const struct cma_id *id)
{
	return id->attachment && rdma_protocol_ib(id->pub.device, id->pub.port_num);
}

static inline void cma_free(struct kref *ref)
{
	struct cma_id *id = container_of(ref, struct cma_id, ref);

	if (id->task)
		put_task_struct(id->task);
	mem_cgroup_put(id->memcg);
	put_net(cma_link(id)->net);
	kfree(id);
}

static inline void cma_put(struct cma_id *id)
{
	if (id)
		kref_put(&id->ref, cma_free);
}

DEFINE_FREE(cma_put, struct cma_id *, cma_put(_T));

/* A request that came in at @gid. @addr has no family if it has no IP header. */
struct cma_request_key {
	u64 net_cookie;
	u64 service_id;
	const struct ib_gid_attr *gid;
	int ifindex;			/* of the netdev that it is for, or 0 */
	union cma_addr addr;
};

/* cma_explain.c */
__printf(4, 5) int cma_refuse(struct cma_id *id, int err, const char *call, const char *fmt, ...);
__printf(4, 5) int cma_fail(struct cma_id *id, int status, const char *what, const char *fmt, ...);
int cma_wrong_state(struct cma_id *id, const char *call, const char *needed);

/* cma_addr.c */
bool cma_is_zero(const union cma_addr *addr);
bool cma_is_any(const union cma_addr *addr);
bool cma_is_link_local(const union cma_addr *addr);
bool cma_is_multicast(const union cma_addr *addr);
bool cma_same_host(const union cma_addr *a, const union cma_addr *b);
u16 cma_port_of(const union cma_addr *addr);
void cma_set_port(union cma_addr *addr, u16 port);
struct net_device *cma_netdev_with(struct net *net, const union cma_addr *addr);
struct dst_entry *cma_find_route(struct net *net, int ifindex, union cma_addr *src,
				 const union cma_addr *dst);
int cma_set_igmp(struct net *net, int ifindex, const union cma_addr *group, bool join);
bool cma_is_reached_through(struct net_device *netdev, const union cma_addr *src,
			    const union cma_addr *dst);

/* cma_port.c */
int cma_take_port(struct cma_id *id, const char *call);
void cma_release_port(struct cma_id *id);
void cma_set_source(struct cma_id *id, const union cma_addr *addr);
void cma_set_destination(struct cma_id *id, const union cma_addr *addr);
void cma_set_sharing(struct cma_id *id, bool reuseaddr, s8 afonly);
int cma_set_listening(struct cma_id *id, bool listening);
struct cma_id *cma_find_listener(const struct cma_request_key *key);

/* cma_device.c */
int cma_attach(struct cma_id *id, struct ib_device *device, u32 port,
	       const struct ib_gid_attr *sgid, const struct net_device *netdev);
int cma_attach_by_ip(struct cma_id *id, struct net_device *netdev, const union cma_addr *addr);
int cma_attach_by_gid(struct cma_id *id, const struct sockaddr_ib *addr, bool exactly);
int cma_attach_loopback(struct cma_id *id);
struct cma_attachment *cma_detach(struct cma_id *id);
void cma_release(struct cma_attachment *attachment);
int cma_listen_everywhere(struct cma_id *id);
void cma_stop_wildcard(struct cma_id *id);
void cma_list_device(struct cma_device *device);
typedef void cma_evict_fn(struct cma_id *id, struct cma_device *device);
void cma_unlist_device(struct cma_device *device, cma_evict_fn *evict);
void cma_visit_ids(void (*visit)(struct cma_id *id, void *arg), void *arg);
int cma_with_device(const char *name, int (*visit)(struct cma_device *device, void *arg),
		    void *arg);

/* cma_work.c */
extern struct ib_sa_client cma_sa_client;
void cma_run_resolver(struct cma_id *id, unsigned long delay);
void cma_resolved(struct cma_id *id, int status);
void cma_watch_neighbour(struct cma_id *id, const struct neighbour *neighbour, bool has_dmac);
void cma_forget_neighbour(struct cma_id *id);
void cma_stop_resolving(struct cma_id *id);
int cma_work_init(void);
void cma_work_exit(void);

/* cma_id.c */
struct cma_id *cma_create_child(struct cma_id *listener, enum ib_qp_type qp_type);
void cma_group_put(struct cma_group *group);
void cma_leave(struct cma_group *group);
void cma_deliver_and_unlock(struct cma_id *id, struct rdma_cm_event *event);
int cma_announce(struct cma_id *listener, struct cma_id *child, struct rdma_cm_event *event);
void cma_device_gone(struct cma_id *id, struct cma_device *device);

/* cma_bind.c */
int cma_bind(struct cma_id *id, const union cma_addr *addr, const union cma_addr *dst,
	     const char *call);

/* cma_resolve.c */
struct net_device *cma_roce_netdev(struct cma_id *id, const char *call);
void cma_set_roce_link(struct cma_id *id);

/* cma_qp.c; the first three do nothing to an ID that has no QP of its own */
int cma_qp_to_rtr(struct cma_id *id, const struct rdma_conn_param *param);
int cma_qp_to_rts(struct cma_id *id, const struct rdma_conn_param *param);
int cma_qp_to_error(struct cma_id *id);
int cma_broadcast_group(struct cma_id *id, struct ib_sa_mcmember_rec *record, const char *call);
int cma_set_default_qkey(struct cma_id *id, const char *call);

/* cma_multicast.c */
int cma_join_infiniband(struct cma_id *id, struct cma_group *group);
int cma_join_roce(struct cma_id *id, struct cma_group *group);
void cma_leave_group(struct cma_id *id, const union cma_addr *addr, void *context);

/* Above these: the transports cma_ib.c and cma_iw.c, then cma_connect.c and cma_client.c. */

#endif /* CORE_CM_CMA_H */
