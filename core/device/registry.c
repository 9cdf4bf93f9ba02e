// SPDX-License-Identifier: GPL-2.0
/*
 * The life of a device. Its memory is counted by its struct device. Its registration is
 * counted apart, by ib_device_try_get(): unregistering waits for those holders.
 */
#include <linux/ctype.h>

#include "core.h"

#define COMMAND(name)		BIT_ULL(IB_USER_VERBS_CMD_##name)
#define DATA_PATH_COMMANDS	(COMMAND(POST_SEND) | COMMAND(POST_RECV) | COMMAND(POLL_CQ) | \
				 COMMAND(POST_SRQ_RECV) | COMMAND(REQ_NOTIFY_CQ))

/* A device holds its index and name from first to last, and can be found while it is marked. */
static DEFINE_XARRAY_ALLOC(devices);
#define VISIBLE XA_MARK_1
static DEFINE_MUTEX(names_lock);

static void device_release(struct device *dev)
{
	struct ib_device *device = rdma_device_to_ibdev(dev);

	ib_ports_free(device);
	ib_pools_free(device);
	xa_destroy(&device->client_data);
	kvfree(ib_core_of(device));
}

static int device_uevent(const struct device *dev, struct kobj_uevent_env *env)
{
	return add_uevent_var(env, "NAME=%s", dev_name(dev));
}

static const sysfs_ns_tag *device_net_tag(const struct device *dev)
{
	return sysfs_tag_of(read_pnet(&container_of(dev, struct ib_core_device, dev)->rdma_net));
}

const struct class ib_class = {
	.name = "infiniband",
	.dev_release = device_release,
	.dev_uevent = device_uevent,
	.ns_type = &net_ns_type_operations,
	.namespace = device_net_tag,
};

/* What sysfs shows of @owner in @net. */
void ib_coredev_init(struct ib_core_device *coredev, struct ib_device *owner, struct net *net)
{
	coredev->owner = owner;
	write_pnet(&coredev->rdma_net, net);
	coredev->dev.class = &ib_class;
	coredev->dev.groups = owner->groups;
	device_initialize(&coredev->dev);
}

struct ib_device *_ib_alloc_device(size_t size AND_IB_DEVICE_NET(struct net *net))
{
	struct ib_core *core = kvzalloc(offsetof(struct ib_core, ib) + size, GFP_KERNEL);
	struct ib_device *device;

	if (!core)
		return NULL;
	INIT_LIST_HEAD(&core->sysfs_dirs);
	INIT_LIST_HEAD(&core->netns_node);
	INIT_LIST_HEAD(&core->aliases);
	INIT_LIST_HEAD(&core->pools);
	init_rwsem(&core->ipoib_lock);
	init_rwsem(&core->resources_lock);
	for (unsigned int i = 0; i < RDMA_RESTRACK_MAX; i++)
		xa_init_flags(&core->resources[i].entries, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	ib_log_init(&core->log);
	mutex_init(&core->shared_cqs_lock);

	device = &core->ib;
	INIT_LIST_HEAD(&device->event_handler_list);
	init_rwsem(&device->event_handler_rwsem);
	spin_lock_init(&device->qp_open_list_lock);
	init_rwsem(&device->client_data_rwsem);
	xa_init(&device->client_data);
	mutex_init(&device->unregistration_lock);
	init_completion(&device->unreg_completion);
	for (unsigned int i = 0; i < ARRAY_SIZE(device->cq_pools); i++)
		INIT_LIST_HEAD(&device->cq_pools[i]);

	/* A driver whose provider has no doorbell of its own adds the data path's commands. */
	device->uverbs_cmd_mask = ~DATA_PATH_COMMANDS;
	ib_coredev_init(&device->coredev, device, &init_net);
	return device;
}
EXPORT_SYMBOL_GPL(_ib_alloc_device);

void ib_dealloc_device(struct ib_device *device)
{
	ib_netdevs_release(device);
	if (device->ops.dealloc_driver)
		device->ops.dealloc_driver(device);
	put_device(&device->dev);
}
EXPORT_SYMBOL_GPL(ib_dealloc_device);

/* Fills whatever is still unset. From device_group on, every member is a pointer or a size. */
void ib_set_device_ops(struct ib_device *device, const struct ib_device_ops *ops)
{
	const unsigned long *from = (const unsigned long *)ops;
	unsigned long *to = (unsigned long *)&device->ops;

	device->ops.owner = device->ops.owner ?: ops->owner;
	device->ops.driver_id = device->ops.driver_id ?: ops->driver_id;
	device->ops.uverbs_abi_ver = device->ops.uverbs_abi_ver ?: ops->uverbs_abi_ver;
	device->ops.uverbs_no_driver_id_binding |= ops->uverbs_no_driver_id_binding;
	for (size_t i = offsetof(typeof(*ops), device_group) / sizeof(*to);
	     i < sizeof(*ops) / sizeof(*to); i++)
		to[i] = to[i] ?: from[i];
}
EXPORT_SYMBOL_GPL(ib_set_device_ops);

void ib_set_provider_id(struct ib_device *device, enum rdma_driver_id id)
{
	ib_core_of(device)->provider_id = id;
}
EXPORT_SYMBOL_GPL(ib_set_provider_id);

void ib_set_driver_methods(struct ib_device *device, const struct ib_method *methods)
{
	ib_core_of(device)->methods = methods;
}
EXPORT_SYMBOL_GPL(ib_set_driver_methods);

void ib_set_smp_sender(struct ib_device *device, ib_smp_sender *sender)
{
	ib_core_of(device)->send_smp = sender;
}
EXPORT_SYMBOL_GPL(ib_set_smp_sender);

/* Returns the first device at or after *@index, held, and leaves its index there. */
struct ib_device *ib_device_get_next(unsigned long *index)
{
	struct ib_device *device;

	guard(spinlock)(&devices.xa_lock);
	device = xa_find(&devices, index, ULONG_MAX, VISIBLE);
	if (device)
		refcount_inc(&device->refcount);
	return device;
}

struct ib_device *ib_device_get_by_index(u32 index)
{
	unsigned long found = index;
	struct ib_device *device = ib_device_get_next(&found);

	if (!device || found == index)
		return device;
	ib_device_put(device);
	return NULL;
}

void ib_device_put(struct ib_device *device)
{
	if (refcount_dec_and_test(&device->refcount))
		complete(&device->unreg_completion);
}
EXPORT_SYMBOL_GPL(ib_device_put);

/* A name ends up in paths, uevents, log lines and the rdma cgroup's files. */
bool ib_device_name_is_valid(const char *name)
{
	if (!name[0] || !strcmp(name, ".") || !strcmp(name, ".."))
		return false;
	for (; *name; name++)
		if ((isascii(*name) && iscntrl(*name)) || *name == '/')
			return false;
	return true;
}

static bool name_is_taken(const char *name)
{
	struct ib_device *device;
	unsigned long index;

	lockdep_assert_held(&names_lock);
	xa_for_each(&devices, index, device)
		if (!strcmp(device->name, name))
			return true;
	return false;
}

bool ib_device_name_is_taken(const char *name)
{
	guard(mutex)(&names_lock);
	return name_is_taken(name);
}

int ib_device_rename(struct ib_device *device, const char *name)
{
	scoped_guard(mutex, &names_lock) {
		int err;

		if (!strcmp(device->name, name))
			return 0;
		err = name_is_taken(name) ? -EEXIST : ib_netns_rename_device(device, name);
		if (err)
			return err;
		strscpy(device->name, name);
	}
	ib_clients_rename(device);
	return 0;
}

/* A "%d" in @format becomes the lowest number that gives a free name. */
static int claim_name(struct ib_device *device, const char *format)
{
	const char *hole = strstr(format, "%d");
	/* libibverbs takes a device for an earlier one if the index repeats. */
	static u32 next_index;
	unsigned int number = 0;
	int err;

	guard(mutex)(&names_lock);
	strscpy(device->name, format);
	while (hole && (!number || name_is_taken(device->name)))
		snprintf(device->name, sizeof(device->name), "%.*s%u%s", (int)(hole - format),
			 format, number++, hole + 2);
	if (name_is_taken(device->name))
		return -EEXIST;
	err = dev_set_name(&device->dev, "%s", device->name);
	if (err)
		return err;
	err = xa_alloc_cyclic(&devices, &device->index, device, xa_limit_31b, &next_index,
			      GFP_KERNEL);
	return min(err, 0);
}

static void release_name(struct ib_device *device)
{
	guard(mutex)(&names_lock);
	xa_erase(&devices, device->index);
}

#define OP(name)	{ #name, device->ops.name }
#define LIMIT(name)	{ #name, (device->attrs.name) > 0 }
#define SRQ_LIMIT(name)	{ #name, (device->attrs.name) > 0 || !device->ops.create_srq }

/* Programs size their queues by these limits, and cannot tell "unset" from "none". */
static int check_complete(struct ib_device *device)
{
	const struct {
		const char *name;
		bool present;
	} needs[] = {
		OP(query_device), OP(query_port), OP(get_port_immutable),
		OP(alloc_pd), OP(dealloc_pd), OP(get_dma_mr), OP(dereg_mr),
		OP(create_cq), OP(destroy_cq), OP(poll_cq), OP(req_notify_cq),
		OP(create_qp), OP(modify_qp), OP(query_qp), OP(destroy_qp),
		OP(post_send), OP(post_recv),
		{ "phys_port_cnt", device->phys_port_cnt },
		{ "num_comp_vectors", device->num_comp_vectors > 0 },
		LIMIT(max_qp), LIMIT(max_qp_wr), LIMIT(max_send_sge), LIMIT(max_recv_sge),
		LIMIT(max_cq), LIMIT(max_cqe), LIMIT(max_pd), LIMIT(max_mr), LIMIT(max_mr_size),
		LIMIT(max_qp_rd_atom), LIMIT(max_qp_init_rd_atom),
		SRQ_LIMIT(max_srq), SRQ_LIMIT(max_srq_wr), SRQ_LIMIT(max_srq_sge),
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(needs); i++)
		if (!needs[i].present)
			return ib_refuse(device, -EINVAL, "register_device",
					 "the driver left %s unset", needs[i].name);
	return 0;
}

static int describe(struct ib_device *device)
{
	struct ib_core *core = ib_core_of(device);
	struct uverbs_attr_bundle no_user = {};
	int err = 0;

	device->kverbs_provider = true;
	device->groups[0] = &ib_device_group;
	device->groups[1] = device->ops.device_group;
	core->provider_id = core->provider_id ?: device->ops.driver_id;
	if (device->ops.query_device)
		err = device->ops.query_device(device, &device->attrs, &no_user.driver_udata);
	if (err)
		return err;
	err = check_complete(device);
	if (err)
		return err;
	err = ib_pools_setup(device);
	if (err)
		return err;
	return ib_ports_setup(device);
}

static int attach_clients(struct ib_device *device)
{
	int err;

	guard(rwsem_read)(&ib_clients_lock);
	err = ib_clients_attach(device);
	if (!err)
		xa_set_mark(&devices, device->index, VISIBLE);
	return err;
}

static void detach_clients(struct ib_device *device)
{
	guard(rwsem_read)(&ib_clients_lock);
	xa_clear_mark(&devices, device->index, VISIBLE);
	ib_clients_detach(device);
}

static int publish(struct ib_device *device)
{
	int err;

	lockdep_assert_held(&device->unregistration_lock);
	/* Events count from here on, so none is missed after the caches are filled. */
	refcount_set(&device->refcount, 1);
	ib_cgroup_register(device);
	ib_netdevs_follow(device);
	for (struct ib_port *port = ib_first_port(device); port; port = ib_next_port(port)) {
		err = ib_port_refresh(port);
		if (err)
			return err;
	}
	err = ib_sysfs_add(&device->coredev, &ib_core_of(device)->sysfs_dirs);
	if (err)
		return err;
	err = ib_netns_add_device(device);
	if (!err && device->ops.enable_driver)
		err = device->ops.enable_driver(device);
	if (err)
		return err;
	return attach_clients(device);
}

/* Undoes publish(), however far that came. */
static void withdraw(struct ib_device *device)
{
	lockdep_assert_held(&device->unregistration_lock);
	detach_clients(device);
	/* Nothing can find it now, so only netlink requests and events in flight are left. */
	ib_device_put(device);
	wait_for_completion(&device->unreg_completion);

	ib_netns_remove_device(device);
	ib_sysfs_remove(&ib_core_of(device)->sysfs_dirs);
	ib_netdevs_release(device);
	for (struct ib_port *port = ib_first_port(device); port; port = ib_next_port(port))
		ib_port_drop_gids(port);
	ib_cgroup_unregister(device);
}

/* After a failure the driver calls ib_dealloc_device(). */
int ib_register_device(struct ib_device *device, const char *name, struct device *dma_device)
{
	int err;

	guard(mutex)(&device->unregistration_lock);
	device->dma_device = dma_device;
	ib_slab_add(device->ops.size_ib_qp);
	err = claim_name(device, name);
	if (err)
		return err;

	/* udev hears of the device once it can be used. */
	dev_set_uevent_suppress(&device->dev, true);
	err = describe(device);
	if (err)
		goto release_name;
	err = device_add(&device->dev);
	if (err)
		goto release_name;
	err = publish(device);
	if (err)
		goto withdraw;
	ib_core_of(device)->registered = true;
	dev_set_uevent_suppress(&device->dev, false);
	kobject_uevent(&device->dev.kobj, KOBJ_ADD);
	return 0;

withdraw:
	withdraw(device);
	device_del(&device->dev);
release_name:
	release_name(device);
	return err;
}
EXPORT_SYMBOL_GPL(ib_register_device);

/*
 * To its clients and to programs, a device that moves to another network namespace is unplugged
 * and plugged in again. The caller holds the struct device, and no ib_device_try_get().
 */
int ib_device_move(struct ib_device *device, struct net *from, struct net *to)
{
	int err;

	guard(mutex)(&device->unregistration_lock);
	if (!ib_core_of(device)->registered || !net_eq(ib_device_net(device), from))
		return -ENODEV;
	kobject_uevent(&device->dev.kobj, KOBJ_REMOVE);
	detach_clients(device);

	write_pnet(&device->coredev.rdma_net, to);
	/* A rename is what tells sysfs. No two namespaces share a name, so it is free. */
	scoped_guard(mutex, &names_lock)
		err = device_rename(&device->dev, device->name);
	if (err)
		ibdev_err(device, "sysfs shows it in its old namespace: %pe\n", ERR_PTR(err));

	err = attach_clients(device);
	kobject_uevent(&device->dev.kobj, KOBJ_ADD);
	return err;
}

/*
 * May be called again, or by two at once, by whoever holds the struct device. It returns
 * when the device is gone. A driver with dealloc_driver() has then had that call, once.
 */
void ib_unregister_device(struct ib_device *device)
{
	struct device *dev __free(put_device) = get_device(&device->dev);

	guard(mutex)(&device->unregistration_lock);
	if (!ib_core_of(device)->registered)
		return;
	ib_core_of(device)->registered = false;
	withdraw(device);
	device_del(dev);
	release_name(device);
	if (device->ops.dealloc_driver)
		ib_dealloc_device(device);
}
EXPORT_SYMBOL_GPL(ib_unregister_device);

void ib_unregister_device_and_put(struct ib_device *device)
{
	struct device *dev __free(put_device) = get_device(&device->dev);

	ib_device_put(device);
	ib_unregister_device(device);
}
EXPORT_SYMBOL_GPL(ib_unregister_device_and_put);
