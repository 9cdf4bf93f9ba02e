// SPDX-License-Identifier: GPL-2.0
/*
 * Network namespaces. A device belongs to one, at first the initial one. In shared mode all the
 * others can use it too; in exclusive mode none can, and it can be moved between them.
 *
 * sysfs shows a struct device in one namespace only. So in shared mode each other namespace has
 * an alias of every device: a second struct device, with the same name and files.
 */
#include <linux/module.h>
#include <net/netns/generic.h>

#include "core.h"

struct ib_net {
	struct net *net;
	struct list_head node;
};

struct ib_alias {
	struct ib_core_device coredev;
	struct list_head node;
	struct list_head sysfs_dirs;
};

static bool shared = true;
module_param_named(netns_mode, shared, bool, 0444);
MODULE_PARM_DESC(netns_mode, "Every network namespace can use every device (default: Y)");

/* Guards the mode, both lists and each device's aliases. */
static DEFINE_MUTEX(nets_lock);
static LIST_HEAD(other_nets);		/* all but the initial one */
static LIST_HEAD(devices);
static unsigned int net_id;

bool ib_netns_is_shared(void)
{
	return READ_ONCE(shared);
}

bool rdma_dev_access_netns(const struct ib_device *device, const struct net *net)
{
	return ib_netns_is_shared() || net_eq(ib_device_net(device), net);
}
EXPORT_SYMBOL_GPL(rdma_dev_access_netns);

/* With no other namespace, there is neither an alias nor a device that has been moved. */
int ib_netns_set_shared(bool wanted)
{
	guard(mutex)(&nets_lock);
	if (shared != wanted && !list_empty(&other_nets))
		return -EBUSY;
	WRITE_ONCE(shared, wanted);
	return 0;
}

static void alias_release(struct device *dev)
{
	kfree(container_of(dev, struct ib_alias, coredev.dev));
}

static void alias_remove(struct ib_alias *alias)
{
	lockdep_assert_held(&nets_lock);
	list_del(&alias->node);
	ib_sysfs_remove(&alias->sysfs_dirs);
	device_unregister(&alias->coredev.dev);
}

static int alias_add(struct ib_device *device, struct net *net)
{
	struct ib_alias *alias = kzalloc(sizeof(*alias), GFP_KERNEL_ACCOUNT);
	struct device *dev;
	int err;

	lockdep_assert_held(&nets_lock);
	if (!alias)
		return -ENOMEM;
	INIT_LIST_HEAD(&alias->sysfs_dirs);
	ib_coredev_init(&alias->coredev, device, net);
	dev = &alias->coredev.dev;
	dev->parent = device->dev.parent;
	dev->release = alias_release;
	err = dev_set_name(dev, "%s", dev_name(&device->dev));
	if (!err)
		err = device_add(dev);
	if (err) {
		put_device(dev);
		return err;
	}

	list_add(&alias->node, &ib_core_of(device)->aliases);
	err = ib_sysfs_add(&alias->coredev, &alias->sysfs_dirs);
	if (err)
		alias_remove(alias);
	return err;
}

/* After a failure, ib_netns_remove_device() follows. */
int ib_netns_add_device(struct ib_device *device)
{
	struct ib_net *other;

	guard(mutex)(&nets_lock);
	list_add_tail(&ib_core_of(device)->netns_node, &devices);
	if (!shared)
		return 0;
	list_for_each_entry(other, &other_nets, node) {
		int err = alias_add(device, other->net);

		if (err)
			return err;
	}
	return 0;
}

void ib_netns_remove_device(struct ib_device *device)
{
	struct ib_core *core = ib_core_of(device);
	struct ib_alias *alias, *next;

	guard(mutex)(&nets_lock);
	list_del_init(&core->netns_node);
	list_for_each_entry_safe(alias, next, &core->aliases, node)
		alias_remove(alias);
}

/* Renames the device and its aliases as one step, so that no new alias gets the old name. */
int ib_netns_rename_device(struct ib_device *device, const char *name)
{
	struct ib_alias *alias;
	int err;

	guard(mutex)(&nets_lock);
	err = device_rename(&device->dev, name);
	if (err)
		return err;
	list_for_each_entry(alias, &ib_core_of(device)->aliases, node)
		if (device_rename(&alias->coredev.dev, name))
			ibdev_err(device, "a network namespace keeps the old name in sysfs\n");
	return 0;
}

static void remove_aliases_in(struct net *net)
{
	struct ib_alias *alias, *next;
	struct ib_core *core;

	lockdep_assert_held(&nets_lock);
	list_for_each_entry(core, &devices, netns_node)
		list_for_each_entry_safe(alias, next, &core->aliases, node)
			if (net_eq(read_pnet(&alias->coredev.rdma_net), net))
				alias_remove(alias);
}

static int add_aliases_in(struct net *net)
{
	struct ib_core *core;

	lockdep_assert_held(&nets_lock);
	list_for_each_entry(core, &devices, netns_node) {
		int err = alias_add(&core->ib, net);

		if (err) {
			remove_aliases_in(net);
			return err;
		}
	}
	return 0;
}

static int net_init(struct net *net)
{
	struct ib_net *other = net_generic(net, net_id);
	int err;

	if (net_eq(net, &init_net))
		return 0;
	guard(mutex)(&nets_lock);
	err = shared ? add_aliases_in(net) : 0;
	if (err)
		return err;
	other->net = net;
	list_add(&other->node, &other_nets);
	return 0;
}

/* The result holds its struct device, and may be on its way out. */
static struct ib_device *any_device_in(struct net *net)
{
	struct ib_core *core;

	guard(mutex)(&nets_lock);
	list_for_each_entry(core, &devices, netns_node) {
		if (net_eq(ib_device_net(&core->ib), net)) {
			get_device(&core->ib.dev);
			return &core->ib;
		}
	}
	return NULL;
}

/* Its devices go back to the initial namespace, as its physical netdevs do. */
static void net_exit(struct net *net)
{
	struct ib_net *other = net_generic(net, net_id);
	struct ib_device *device;

	if (net_eq(net, &init_net))
		return;
	while ((device = any_device_in(net))) {
		ib_device_move(device, net, &init_net);
		put_device(&device->dev);
	}
	guard(mutex)(&nets_lock);
	remove_aliases_in(net);
	list_del(&other->node);
}

static struct pernet_operations net_ops = {
	.init = net_init,
	.exit = net_exit,
	.id = &net_id,
	.size = sizeof(struct ib_net),
};

int ib_netns_init(void)
{
	return register_pernet_device(&net_ops);
}

void ib_netns_exit(void)
{
	unregister_pernet_device(&net_ops);
}
