// SPDX-License-Identifier: GPL-2.0
/* The two devices of each port: umadN for datagrams, and issmN for a subnet manager. */
#include "core.h"
#include "mad/mad.h"
#include "umad.h"

#define MAX_PORTS	1024
/*
 * So many of each kind have their numbers from Documentation/admin-guide/devices.txt, since
 * container rules go by number. The rest get a major of their own.
 */
#define FIXED_PORTS	64
#define FIXED_DEVT	MKDEV(231, 0)
#define FIXED_MINORS	(UMAD_KINDS * FIXED_PORTS)
#define DYNAMIC_MINORS	(UMAD_KINDS * MAX_PORTS)

static const struct {
	const char *name;
	const struct file_operations *fops;
} kinds[UMAD_KINDS] = {
	[UMAD_DATAGRAMS] = { "umad", &umad_fops },
	[UMAD_ISSM] = { "issm", &issm_fops },
};

static DEFINE_IDA(indexes);
static dev_t dynamic_devt;
static struct ib_client umad_client;

#define to_umad_port(device) (container_of(device, struct umad_node, dev)->port)

/* Removing the files waits for their readers, so the device is still there. */
static ssize_t ibdev_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", dev_name(&to_umad_port(dev)->device->dev));
}

static ssize_t port_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", to_umad_port(dev)->number);
}

static ssize_t abi_version_show(const struct class *class, const struct class_attribute *attr,
				char *buf)
{
	return sysfs_emit(buf, "%d\n", IB_USER_MAD_ABI_VERSION);
}

static DEVICE_ATTR_RO(ibdev);
static DEVICE_ATTR_RO(port);
static CLASS_ATTR_RO(abi_version);

static struct attribute *umad_port_attrs[] = { &dev_attr_ibdev.attr, &dev_attr_port.attr, NULL };
static struct attribute *umad_class_attrs[] = { &class_attr_abi_version.attr, NULL };
ATTRIBUTE_GROUPS(umad_port);
ATTRIBUTE_GROUPS(umad_class);

static char *umad_devnode(const struct device *dev, umode_t *mode)
{
	return kasprintf(GFP_KERNEL, "infiniband/%s", dev_name(dev));
}

static void port_free(struct kref *ref)
{
	kfree(container_of(ref, struct umad_port, ref));
}

static void node_release(struct device *dev)
{
	kref_put(&to_umad_port(dev)->ref, port_free);
}

static const struct class umad_class = {
	.name = "infiniband_mad",
	.class_groups = umad_class_groups,
	.dev_groups = umad_port_groups,
	.devnode = umad_devnode,
	.dev_release = node_release,
};

static int node_add(struct umad_port *port, enum umad_kind kind)
{
	struct umad_node *node = &port->nodes[kind];
	int err;

	node->port = port;
	kref_get(&port->ref);
	device_initialize(&node->dev);
	node->dev.class = &umad_class;
	node->dev.parent = port->device->dev.parent;
	node->dev.devt = port->index < FIXED_PORTS ? FIXED_DEVT + kind * FIXED_PORTS :
						     dynamic_devt + kind * MAX_PORTS;
	node->dev.devt += port->index;
	cdev_init(&node->cdev, kinds[kind].fops);
	node->cdev.owner = THIS_MODULE;

	err = dev_set_name(&node->dev, "%s%d", kinds[kind].name, port->index);
	if (!err)
		err = cdev_device_add(&node->cdev, &node->dev);
	if (err)
		put_device(&node->dev);
	return err;
}

static void port_remove(struct umad_port *port)
{
	while (port->node_count) {
		struct umad_node *node = &port->nodes[--port->node_count];

		cdev_device_del(&node->cdev, &node->dev);
		put_device(&node->dev);
	}
	if (port->index >= 0)
		ida_free(&indexes, port->index);
	scoped_guard(mutex, &port->lock) {
		WRITE_ONCE(port->device, NULL);
		umad_detach_files(port);
	}
	kref_put(&port->ref, port_free);
}

static struct umad_port *port_add(struct ib_device *device, u32 number)
{
	struct umad_port *port = kzalloc(sizeof(*port), GFP_KERNEL);
	int count = ib_core_of(device)->send_smp ? UMAD_KINDS : UMAD_ISSM;
	int err;

	if (!port)
		return ERR_PTR(-ENOMEM);
	kref_init(&port->ref);
	port->device = device;
	port->number = number;
	mutex_init(&port->lock);
	sema_init(&port->manager, 1);
	INIT_LIST_HEAD(&port->files);

	port->index = ida_alloc_max(&indexes, MAX_PORTS - 1, GFP_KERNEL);
	err = min(port->index, 0);
	while (!err && port->node_count < count) {
		err = node_add(port, port->node_count);
		port->node_count += !err;
	}
	if (!err)
		return port;
	port_remove(port);
	return ERR_PTR(err);
}

static void umad_remove_device(struct ib_device *device, void *data)
{
	struct umad_port **ports = data;
	u32 number;

	rdma_for_each_port(device, number)
		if (!IS_ERR_OR_NULL(ports[number]))
			port_remove(ports[number]);
	kfree(ports);
}

static int umad_add_device(struct ib_device *device)
{
	struct umad_port **ports = kcalloc(rdma_end_port(device) + 1, sizeof(*ports), GFP_KERNEL);
	u32 number;

	if (!ports)
		return -ENOMEM;
	rdma_for_each_port(device, number) {
		int err;

		if (rdma_cap_ib_mad(device, number))
			ports[number] = port_add(device, number);
		err = PTR_ERR_OR_ZERO(ports[number]);
		if (err) {
			umad_remove_device(device, ports);
			return err;
		}
	}
	ib_set_client_data(device, &umad_client, ports);
	return 0;
}

static int describe(struct ib_device *device, enum umad_kind kind, struct ib_client_nl_info *info)
{
	struct umad_port **ports = ib_get_client_data(device, &umad_client);

	if (!rdma_is_port_valid(device, info->port))
		return -EINVAL;
	if (!ports || !ports[info->port] || kind >= ports[info->port]->node_count)
		return -EOPNOTSUPP;
	info->cdev = get_device(&ports[info->port]->nodes[kind].dev);
	info->abi = IB_USER_MAD_ABI_VERSION;
	return 0;
}

static int umad_describe(struct ib_device *device, void *data, struct ib_client_nl_info *info)
{
	return describe(device, UMAD_DATAGRAMS, info);
}

static int issm_describe(struct ib_device *device, void *data, struct ib_client_nl_info *info)
{
	return describe(device, UMAD_ISSM, info);
}

static struct ib_client umad_client = {
	.name = "umad",
	.get_nl_info = umad_describe,
	.add = umad_add_device,
	.remove = umad_remove_device,
};

static struct ib_client issm_client = {
	.name = "issm",
	.get_nl_info = issm_describe,
};

int umad_init(void)
{
	int err = register_chrdev_region(FIXED_DEVT, FIXED_MINORS, umad_class.name);

	if (err)
		return err;
	err = alloc_chrdev_region(&dynamic_devt, 0, DYNAMIC_MINORS, umad_class.name);
	if (err)
		goto err_fixed;
	err = class_register(&umad_class);
	if (err)
		goto err_dynamic;
	err = ib_register_client(&umad_client);
	if (err)
		goto err_class;
	err = ib_register_client(&issm_client);
	if (err)
		goto err_client;
	return 0;

err_client:
	ib_unregister_client(&umad_client);
err_class:
	class_unregister(&umad_class);
err_dynamic:
	unregister_chrdev_region(dynamic_devt, DYNAMIC_MINORS);
err_fixed:
	unregister_chrdev_region(FIXED_DEVT, FIXED_MINORS);
	return err;
}

void umad_exit(void)
{
	ib_unregister_client(&issm_client);
	ib_unregister_client(&umad_client);
	class_unregister(&umad_class);
	unregister_chrdev_region(dynamic_devt, DYNAMIC_MINORS);
	unregister_chrdev_region(FIXED_DEVT, FIXED_MINORS);
}
