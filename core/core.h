/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the parts of ib_core.ko share. Its interface to drivers and consumers is the kernel's
 * <rdma/ib_verbs.h> and our <softhca/core.h>.
 *
 * Lock order:
 *   device->unregistration_lock
 *   ib_clients_lock		write-held only while a client comes or goes
 *   device->client_data_rwsem	held across a client's add() and remove()
 *   core->ipoib_lock
 *   RTNL			netdevs, and changes to an Ethernet port's GIDs
 *   core->resources_lock
 *   the driver's locks
 */
#ifndef IB_CORE_H
#define IB_CORE_H

#include <rdma/ib_cache.h>
#include <softhca/core.h>
#include <softhca/refusal.h>

struct ib_gid_entry;

struct ib_port {
	struct ib_device *device;
	u32 number;

	/* Copies of the driver's answers, for callers that cannot sleep. */
	struct mutex refresh_lock;
	enum ib_port_state state;
	u16 sm_lid;
	u8 sm_sl;
	u8 lmc;
	u16 *pkeys;

	spinlock_t gids_lock;		/* guards @gids and each entry's state */
	struct ib_gid_entry **gids;

	struct net_device __rcu *netdev;
	netdevice_tracker netdev_tracker;
	struct list_head netdev_node;
	bool follows_netdev;		/* @gids is ready to be filled */

	struct rdma_hw_stats *stats;
	struct kobject *sysfs_dir;	/* while clients are attached; they may add groups */
};

struct ib_pool {
	struct list_head node;
	struct ib_device *device;
	const char *name;
	const char *parameter;
	u64 size;			/* the limit, unless that has been lowered */
	spinlock_t lock;		/* guards the four counts */
	u64 limit, used, peak, refused;
};

enum ib_log_budget { IB_LOG_REPEATS, IB_LOG_PROCESS, IB_LOG_USER, IB_LOG_BUDGETS };

#define IB_LOG_ACCOUNTS 32

struct ib_log_account {
	u32 key;
	u32 lines;			/* 0 while the account is free */
	unsigned long opened;
};

struct ib_log {
	spinlock_t lock;		/* guards @accounts */
	struct ib_log_account accounts[IB_LOG_BUDGETS][IB_LOG_ACCOUNTS];
};

/* The pools that the core charges. */
enum ib_core_pool { IB_POOL_QP, IB_POOL_CQ, IB_POOL_SRQ, IB_POOL_PD, IB_POOL_AH, IB_CORE_POOLS };

/* The kernel's headers fix struct ib_device, so our own fields sit in front of it. */
struct ib_core {
	bool registered;		/* under ib.unregistration_lock */
	unsigned long clients;		/* a bit for each one attached, by client_id */
	struct ib_port *ports;
	struct list_head sysfs_dirs;
	struct list_head netns_node;	/* these two are device/netns.c's */
	struct list_head aliases;

	/*
	 * The attached client that gives the ports netdevs. The CM asks it while other clients
	 * come and go, and they wait for the CM, so client_data_rwsem cannot guard this.
	 */
	struct rw_semaphore ipoib_lock;
	struct ib_client *ipoib;

	struct rdma_hw_stats *stats;	/* of the whole device */

	enum rdma_driver_id provider_id;
	const struct ib_method *methods;
	ib_smp_sender *send_smp;

	struct list_head pools;
	struct ib_pool *core_pools[IB_CORE_POOLS];	/* NULL: unlimited */

	struct rw_semaphore resources_lock;	/* read-held, it keeps listed objects alive */
	struct {
		struct xarray entries;
		u32 next_id;
		u32 count;
	} resources[RDMA_RESTRACK_MAX];

	struct ib_log log;

	struct mutex shared_cqs_lock;	/* guards ib.cq_pools */

	struct ib_device ib;		/* last: the driver's structure extends it */
};

static inline struct ib_core *ib_core_of(const struct ib_device *device)
{
	return container_of(device, struct ib_core, ib);
}

static inline struct ib_port *ib_port_of(const struct ib_device *device, u32 number)
{
	return &ib_core_of(device)->ports[number - 1];
}

static inline const struct ib_port_immutable *ib_port_fixed(const struct ib_port *port)
{
	return &port->device->port_data[port->number].immutable;
}

/* NULL until the ports exist. */
static inline struct ib_port *ib_first_port(const struct ib_device *device)
{
	return ib_core_of(device)->ports;
}

static inline struct ib_port *ib_next_port(struct ib_port *port)
{
	return port->number < port->device->phys_port_cnt ? port + 1 : NULL;
}

static inline struct net *ib_device_net(const struct ib_device *device)
{
	return read_pnet(&device->coredev.rdma_net);
}

/* device/registry.c */
extern const struct class ib_class;
void ib_coredev_init(struct ib_core_device *coredev, struct ib_device *owner, struct net *net);
struct ib_device *ib_device_get_next(unsigned long *index);
struct ib_device *ib_device_get_by_index(u32 index);
bool ib_device_name_is_valid(const char *name);
bool ib_device_name_is_taken(const char *name);
int ib_device_rename(struct ib_device *device, const char *name);
int ib_device_move(struct ib_device *device, struct net *from, struct net *to);

/* device/netns.c */
int ib_netns_init(void);
void ib_netns_exit(void);
bool ib_netns_is_shared(void);
int ib_netns_set_shared(bool wanted);
int ib_netns_add_device(struct ib_device *device);
void ib_netns_remove_device(struct ib_device *device);
int ib_netns_rename_device(struct ib_device *device, const char *name);

/* device/client.c */
struct ib_client_nl_info {
	struct device *cdev;		/* with a reference, which the caller drops */
	u64 abi;
	enum rdma_driver_id driver_id;	/* of the provider that uses it, if any */
	u32 port;			/* as asked for, or U32_MAX */
};

extern struct rw_semaphore ib_clients_lock;
int ib_clients_attach(struct ib_device *device);
void ib_clients_detach(struct ib_device *device);
void ib_clients_rename(struct ib_device *device);
int ib_client_get_chardev(struct ib_device *device, const char *name,
			  struct ib_client_nl_info *info);

/* device/event.c */
int ib_events_init(void);
void ib_events_exit(void);

/* device/port.c */
int ib_ports_alloc(struct ib_device *device);
int ib_ports_setup(struct ib_device *device);
void ib_ports_free(struct ib_device *device);
int ib_port_refresh(struct ib_port *port);
void ib_port_drop_gids(struct ib_port *port);
struct rdma_hw_stats *ib_stats_of(struct ib_device *device, u32 port);
int ib_stats_update(struct ib_device *device, u32 port);

/* device/gid.c */
unsigned long ib_gid_types(const struct ib_port *port);
bool ib_gid_is_default(const struct ib_port *port, u32 index);
int ib_gid_free_index(struct ib_port *port, bool is_default);
const struct ib_gid_attr *ib_gid_at(struct ib_port *port, u32 index);
int ib_gid_add(struct ib_port *port, u32 index, const union ib_gid *gid, enum ib_gid_type type,
	       struct net_device *netdev);
void ib_gid_remove(struct ib_port *port, u32 index);
int ib_gid_ifindex(const struct ib_gid_attr *attr);

/* device/roce_gid.c */
void ib_roce_gids_scan(struct ib_port *port);
void ib_roce_gids_drop(struct ib_port *port, const struct net_device *netdev);
void ib_roce_gids_follow(struct ib_port *port, unsigned long event, void *info);
void ib_roce_gids_change(struct ib_port *port, struct net_device *netdev, const union ib_gid *gid,
			 bool added);

/* device/netdev.c */
int ib_netdevs_init(void);
void ib_netdevs_exit(void);
void ib_netdevs_follow(struct ib_device *device);
void ib_netdevs_release(struct ib_device *device);

/* device/sysfs.c */
extern const struct attribute_group ib_device_group;
int ib_sysfs_add(struct ib_core_device *coredev, struct list_head *dirs);
void ib_sysfs_remove(struct list_head *dirs);

/* device/slab.c */
void ib_slab_add(size_t size);
void *ib_slab_zalloc(size_t size, gfp_t gfp);
void ib_slabs_exit(void);

/* device/pool.c */
int ib_pools_setup(struct ib_device *device);
void ib_pools_free(struct ib_device *device);
void ib_cgroup_register(struct ib_device *device);
void ib_cgroup_unregister(struct ib_device *device);
int ib_cgroup_charge(struct ib_device *device, struct ib_rdmacg_object *owner,
		     enum rdmacg_resource_type type, const char *call);
void ib_cgroup_uncharge(struct ib_device *device, struct ib_rdmacg_object *owner,
			enum rdmacg_resource_type type);
void *ib_object_alloc(struct ib_device *device, enum ib_core_pool pool, size_t size, gfp_t gfp,
		      const char *call);
void ib_object_free(struct ib_device *device, enum ib_core_pool pool, void *object);

/* device/log.c */
void ib_log_init(struct ib_log *log);
void ib_log_line(struct ib_device *device, struct task_struct *owner, const char *text);

/* device/report.c */
int ib_reports_open(void);

/* device/call_context.c: the user verb that a thread is in. */
struct ib_call_context {
	const struct ib_device *device;
	const char *verb;
	bool probing;			/* neither log nor count its refusals */
	struct task_struct *task;
	struct hlist_node overflow_node;
	struct softhca_refusal refusal;	/* the last one, if its error is set */
};

void ib_call_context_enter(struct ib_call_context *context);
void ib_call_context_leave(struct ib_call_context *context);
struct ib_call_context *ib_call_context_of(const struct ib_device *device);
bool ib_caller_is_probing(const struct ib_device *device);
const char *ib_current_call(const struct ib_device *device);

/* device/refuse.c */
u32 ib_cut_to_field(struct ib_device *device, const char *call, const char *name, u32 value,
		    unsigned int bits);
int ib_check_limit(struct ib_device *device, const char *call, const char *name, u64 value,
		   const char *limit_name, u64 limit);
int ib_check_range(struct ib_device *device, const char *call, const char *name, u64 value,
		   u64 min, u64 max);
int ib_check_unused(struct ib_device *device, const char *call, const atomic_t *users,
		    const char *kinds);

/* device/resource.c */
void ib_resource_add(struct ib_device *device, struct rdma_restrack_entry *res,
		     enum rdma_restrack_type type, const char *kern_name, struct task_struct *task);
void ib_resource_del(struct ib_device *device, struct rdma_restrack_entry *res);

/* netlink/ */
int ib_netlink_init(void);
void ib_netlink_exit(void);

/* Describes @res, or returns -EAGAIN if @port is set and is not its port. */
typedef int ib_resource_filler(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 port);
void ib_resource_set_filler(enum rdma_restrack_type type, ib_resource_filler *fill);

/* verbs/: the user's variants. A kernel consumer passes no uobject or udata, but its name. */
extern bool ib_xrc_tgt_strict, ib_privileged_qkey;
struct ib_pd *ib_pd_create(struct ib_device *device, struct ib_uobject *uobject,
			   struct ib_udata *udata, const char *caller);
struct ib_cq *ib_cq_create(struct ib_device *device, const struct ib_cq *consumer,
			   const struct ib_cq_init_attr *attr, struct uverbs_attr_bundle *attrs,
			   const char *caller);
struct ib_qp *ib_qp_create(struct ib_device *device, struct ib_pd *pd, struct ib_qp_init_attr *init,
			   struct ib_uqp_object *uobject, struct ib_udata *udata,
			   const char *caller);
void ib_mr_adopt(struct ib_mr *mr, struct ib_pd *pd, enum ib_mr_type type);
int ib_qp_check_ports_and_states(struct ib_qp *qp, const struct ib_qp_attr *attr, int mask);
int ib_ah_attr_hold(struct ib_device *device, const char *call, struct rdma_ah_attr *attr,
		    const struct rdma_ah_attr *given);

/* verbs/neighbour.c */
int ib_neighbours_init(void);
void ib_neighbours_exit(void);
int ib_resolve_dmac(struct rdma_ah_attr *attr, const char *call);

/* cm/, which starts mad/ too */
int ib_connections_init(void);
void ib_connections_exit(void);

/* uverbs/ */
int ib_uverbs_init(void);
void ib_uverbs_exit(void);
void ib_ah_attr_to_user(struct ib_uverbs_ah_attr *to, const struct rdma_ah_attr *from);
void ib_qp_attr_to_user(struct ib_uverbs_qp_attr *to, const struct ib_qp_attr *from);

#endif /* IB_CORE_H */
