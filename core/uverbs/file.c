// SPDX-License-Identifier: GPL-2.0
/* /dev/infiniband/uverbsN and /sys/class/infiniband_verbs/. */
#include <linux/module.h>
#include <rdma/ib.h>

#include "uverbs.h"

/* From Documentation/admin-guide/devices.txt, since container rules go by number. */
#define FIRST_DEVT	MKDEV(231, 192)
#define MAX_NODES	1024

static DEFINE_IDA(node_numbers);
static struct ib_client client;

static __always_inline int call_begin(struct ib_call *call, struct ib_uverbs_file *file)
{
	struct ib_device *device = srcu_dereference(file->node->device, &file->node->srcu);

	if (!device)
		return -EIO;
	ib_call_init(call, file, device);
	ib_call_context_enter(&call->context);
	return 0;
}

static __always_inline int call_end(struct ib_call *call, int err)
{
	ib_call_finish(call, err);
	ib_call_context_leave(&call->context);
	if (err && call->context.refusal.error)
		ib_refusal_keep(call->file, &call->context.refusal);
	return err;
}

static ssize_t file_write(struct file *filp, const char __user *buffer, size_t size, loff_t *pos)
{
	struct ib_uverbs_file *file = filp->private_data;
	/* Clearing all of it would be a quarter of the cost of a post on cxgb3. */
	struct ib_call call __uninitialized;
	int err;

	/* A command holds pointers, so a setuid program must not be tricked into writing one. */
	if (!ib_safe_file_access(filp))
		return -EACCES;
	guard(srcu)(&file->node->srcu);
	err = call_begin(&call, file);
	if (err)
		return err;
	err = call_end(&call, ib_command_write(&call, buffer, size));
	if (err)
		return err;
	return size;
}

static int run_method(struct ib_uverbs_file *file, struct ib_uverbs_ioctl_hdr __user *header)
{
	struct ib_call call;
	int err;

	guard(srcu)(&file->node->srcu);
	err = call_begin(&call, file);
	if (err)
		return err;
	return call_end(&call, ib_method_ioctl(&call, header));
}

static long file_ioctl(struct file *filp, unsigned int command, unsigned long argument)
{
	struct ib_uverbs_file *file = filp->private_data;

	switch (command) {
	case RDMA_VERBS_IOCTL:
		return run_method(file, (void __user *)argument);
	case SOFTHCA_IOCTL_TAKE_REFUSAL:
		return ib_refusal_take(file, (void __user *)argument);
	case SOFTHCA_IOCTL_SET_PROBING:
		WRITE_ONCE(file->probing, argument);
		return 0;
	case SOFTHCA_IOCTL_OPEN_REPORTS:
		return ib_reports_open();
	case SOFTHCA_IOCTL_SHAKE:
		return ib_context_set_shake(file, (void __user *)argument);
	default:
		return -ENOTTY;
	}
}

static int map(struct ib_call *call, struct vm_area_struct *vma)
{
	if (!call->bundle.context)
		return -EINVAL;
	if (!call->device->ops.mmap)
		return -ENODEV;
	return call->device->ops.mmap(call->bundle.context, vma);
}

/* A driver's mappings must look after themselves: they outlive the context and the device. */
static int file_mmap(struct file *filp, struct vm_area_struct *vma)
{
	struct ib_uverbs_file *file = filp->private_data;
	struct ib_call call;
	int err;

	guard(srcu)(&file->node->srcu);
	err = call_begin(&call, file);
	if (err)
		return err;
	return call_end(&call, map(&call, vma));
}

static int check_namespace(struct ib_uverbs_node *node)
{
	struct ib_device *device;

	guard(srcu)(&node->srcu);
	device = srcu_dereference(node->device, &node->srcu);
	if (!device || rdma_dev_access_netns(device, current->nsproxy->net_ns))
		return 0;
	return ib_refuse(device, -EPERM, "open_device",
			 "the device belongs to another network namespace");
}

static int file_open(struct inode *inode, struct file *filp)
{
	struct ib_uverbs_node *node = container_of(inode->i_cdev, struct ib_uverbs_node, cdev);
	struct ib_uverbs_file *file;
	int err;

	err = check_namespace(node);
	if (err)
		return err;
	file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	if (!file)
		return -ENOMEM;
	file->node = node;
	mutex_init(&file->context_lock);
	xa_init_flags(&file->handles, XA_FLAGS_ALLOC | XA_FLAGS_ACCOUNT);
	INIT_LIST_HEAD(&file->channels);
	spin_lock_init(&file->refusals_lock);
	INIT_LIST_HEAD(&file->refusals);
	filp->private_data = file;

	/* The open cdev holds the node. */
	guard(mutex)(&node->files_lock);
	list_add(&file->link, &node->files);
	return stream_open(inode, filp);
}

static int file_release(struct inode *inode, struct file *filp)
{
	struct ib_uverbs_file *file = filp->private_data;
	struct ib_uverbs_node *node = file->node;

	/* Normally outside the lock, so that one large exit delays nobody else. */
	scoped_guard(srcu, &node->srcu)
		if (srcu_dereference(node->device, &node->srcu))
			ib_context_destroy(file);
	scoped_guard(mutex, &node->files_lock) {
		ib_context_destroy(file);
		list_del(&file->link);
	}
	ib_refusals_free(file);
	kfree(file);
	return 0;
}

static const struct file_operations file_ops = {
	.owner = THIS_MODULE,
	.open = file_open,
	.release = file_release,
	.write = file_write,
	.mmap = file_mmap,
	.unlocked_ioctl = file_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

/* The node's sysfs files go before its device does. */
static struct ib_device *device_of(struct device *dev)
{
	return rcu_dereference_protected(container_of(dev, struct ib_uverbs_node, dev)->device,
					 true);
}

static ssize_t ibdev_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", device_of(dev)->name);
}

static ssize_t abi_version_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", device_of(dev)->ops.uverbs_abi_ver);
}

static DEVICE_ATTR_RO(ibdev);
static DEVICE_ATTR_RO(abi_version);
static struct attribute *node_attrs[] = { &dev_attr_ibdev.attr, &dev_attr_abi_version.attr, NULL };
ATTRIBUTE_GROUPS(node);

static CLASS_ATTR_STRING(abi_version, 0444, __stringify(IB_USER_VERBS_ABI_VERSION));

static char *node_path(const struct device *dev, umode_t *mode)
{
	if (mode)
		*mode = 0666;
	return kasprintf(GFP_KERNEL, "infiniband/%s", dev_name(dev));
}

static void node_release(struct device *dev)
{
	struct ib_uverbs_node *node = container_of(dev, struct ib_uverbs_node, dev);

	cleanup_srcu_struct(&node->srcu);
	kfree(node);
}

static const struct class node_class = {
	.name = "infiniband_verbs",
	.dev_groups = node_groups,
	.devnode = node_path,
	.dev_release = node_release,
};

static int node_register(struct ib_uverbs_node *node)
{
	int number = ida_alloc_max(&node_numbers, MAX_NODES - 1, GFP_KERNEL);
	int err;

	if (number < 0)
		return number;
	node->dev.devt = FIRST_DEVT + number;
	cdev_init(&node->cdev, &file_ops);
	node->cdev.owner = THIS_MODULE;
	err = dev_set_name(&node->dev, "uverbs%d", number);
	if (!err)
		err = cdev_device_add(&node->cdev, &node->dev);
	if (err)
		ida_free(&node_numbers, number);
	return err;
}

static int node_add(struct ib_device *device)
{
	struct ib_uverbs_node *node;
	int err;

	if (!device->ops.alloc_ucontext)
		return -EOPNOTSUPP;
	ib_slab_add(ib_qp_kind.size);
	node = kzalloc(sizeof(*node), GFP_KERNEL);
	if (!node || init_srcu_struct(&node->srcu)) {
		kfree(node);
		return -ENOMEM;
	}
	RCU_INIT_POINTER(node->device, device);
	mutex_init(&node->files_lock);
	INIT_LIST_HEAD(&node->files);
	mutex_init(&node->xrc_lock);
	xa_init_flags(&node->xrcds, XA_FLAGS_ACCOUNT);
	node->dev.class = &node_class;
	node->dev.parent = device->dev.parent;
	device_initialize(&node->dev);

	err = node_register(node);
	if (err)
		put_device(&node->dev);
	else
		ib_set_client_data(device, &client, node);
	return err;
}

/* Waits for calls in flight, but never for a process to close its file. */
static void node_remove(struct ib_device *device, void *data)
{
	struct ib_uverbs_node *node = data;
	struct ib_uverbs_file *file;

	cdev_device_del(&node->cdev, &node->dev);
	ida_free(&node_numbers, node->dev.devt - FIRST_DEVT);
	RCU_INIT_POINTER(node->device, NULL);
	synchronize_srcu_expedited(&node->srcu);

	scoped_guard(mutex, &node->files_lock) {
		list_for_each_entry(file, &node->files, link) {
			ib_channels_broadcast(file, 0, IB_EVENT_DEVICE_FATAL);
			ib_context_destroy(file);
		}
	}
	put_device(&node->dev);
}

static int node_describe(struct ib_device *device, void *data, struct ib_client_nl_info *info)
{
	if (info->port != U32_MAX)
		return -EINVAL;
	info->cdev = get_device(&((struct ib_uverbs_node *)data)->dev);
	info->abi = device->ops.uverbs_abi_ver;
	if (!device->ops.uverbs_no_driver_id_binding)
		info->driver_id = ib_core_of(device)->provider_id;
	return 0;
}

static struct ib_client client = {
	.name = "uverbs",
	.add = node_add,
	.remove = node_remove,
	.get_nl_info = node_describe,
};

int ib_uverbs_init(void)
{
	int err = register_chrdev_region(FIRST_DEVT, MAX_NODES, node_class.name);

	if (err)
		return err;
	err = class_register(&node_class);
	if (err)
		goto unregister_region;
	err = class_create_file(&node_class, &class_attr_abi_version.attr);
	if (!err)
		err = ib_register_client(&client);
	if (!err)
		return 0;

	class_unregister(&node_class);
unregister_region:
	unregister_chrdev_region(FIRST_DEVT, MAX_NODES);
	return err;
}

void ib_uverbs_exit(void)
{
	ib_unregister_client(&client);
	class_unregister(&node_class);
	unregister_chrdev_region(FIRST_DEVT, MAX_NODES);
}
