// SPDX-License-Identifier: GPL-2.0
/* The device of each port, its open files and their agents. */
#include <linux/memcontrol.h>
#include <linux/nospec.h>
#include <linux/poll.h>
#include <linux/unaligned.h>

#include "core.h"
#include "mad/mad.h"
#include "umad.h"

/* As many as libibumad looks for. */
#define UMAD_MINORS	64
/* From Documentation/admin-guide/devices.txt, since container rules go by number. */
#define FIRST_DEVT	MKDEV(231, 0)

static DEFINE_IDA(minors);
static struct ib_client umad_client;

static int add_agent(struct umad_file *file, u32 qpn, struct ib_mad_reg_req *requests,
		     u8 rmpp_version, u32 flags, u32 __user *id)
{
	struct umad_port *port = file->port;
	struct ib_mad_agent *mad = NULL;
	u32 slot;

	lockdep_assert_held(&port->lock);
	if (qpn > 1)
		return ib_refuse(port->device, -EINVAL, "umad_register", "QP %u is neither 0 nor 1",
				 qpn);
	for (slot = 0; slot < UMAD_AGENTS && file->agents[slot].file; slot++)
		;
	if (slot == UMAD_AGENTS)
		return ib_refuse(port->device, -ENOMEM, "umad_register",
				 "a file has at most %d agents", UMAD_AGENTS);
	if (!qpn && requests->mgmt_class &&
	    !bitmap_empty(requests->method_mask, IB_MGMT_MAX_METHODS))
		return ib_refuse(port->device, -EOPNOTSUPP, "umad_register",
				 "the subnet has its own manager, and no other can listen");
	if (put_user(slot, id))
		return -EFAULT;

	/* A request may come in before registration has returned. */
	file->agents[slot].file = file;
	if (qpn)
		mad = ib_register_mad_agent(port->device, port->number, IB_QPT_GSI,
					    requests->mgmt_class ? requests : NULL, rmpp_version,
					    umad_sent, umad_received, &file->agents[slot], flags);
	if (IS_ERR(mad))
		file->agents[slot].file = NULL;
	else
		file->agents[slot].mad = mad;
	return PTR_ERR_OR_ZERO(mad);
}

static int register_agent(struct umad_file *file, struct ib_user_mad_reg_req __user *user)
{
	struct ib_user_mad_reg_req asked;
	struct ib_mad_reg_req requests;
	int err;

	if (copy_from_user(&asked, user, sizeof(asked)))
		return -EFAULT;
	requests.mgmt_class = asked.mgmt_class;
	requests.mgmt_class_version = asked.mgmt_class_version;
	memcpy(requests.oui, asked.oui, sizeof(requests.oui));
	memcpy(requests.method_mask, asked.method_mask, sizeof(requests.method_mask));
	err = add_agent(file, asked.qpn, &requests, asked.rmpp_version, 0, &user->id);
	if (!err)
		file->has_registered = true;
	return err;
}

static int register_agent2(struct umad_file *file, struct ib_user_mad_reg_req2 __user *user)
{
	struct ib_user_mad_reg_req2 asked;
	struct ib_mad_reg_req requests;
	int err;

	if (copy_from_user(&asked, user, sizeof(asked)))
		return -EFAULT;
	/* The library learns from this which flags there are. */
	if (asked.qpn <= 1 && (asked.flags & ~IB_USER_MAD_REG_FLAGS_CAP)) {
		if (put_user(IB_USER_MAD_REG_FLAGS_CAP, &user->flags))
			return -EFAULT;
		return ib_refuse(file->port->device, -EINVAL, "umad_register",
				 "flags %#x has unknown bits", asked.flags);
	}
	if (asked.mgmt_class && asked.oui > GENMASK(23, 0))
		return ib_refuse(file->port->device, -EINVAL, "umad_register",
				 "OUI %#x has more than 24 bits", asked.oui);
	requests.mgmt_class = asked.mgmt_class;
	requests.mgmt_class_version = asked.mgmt_class_version;
	put_unaligned_be24(asked.oui, requests.oui);
	memcpy(requests.method_mask, asked.method_mask, sizeof(requests.method_mask));
	err = add_agent(file, asked.qpn, &requests, asked.rmpp_version, asked.flags, &user->id);
	if (err || file->has_registered)
		return err;
	file->has_registered = true;
	WRITE_ONCE(file->header_size, sizeof(struct ib_user_mad_hdr));
	return 0;
}

static void drop_agent(struct umad_agent *agent)
{
	if (agent->mad)
		ib_unregister_mad_agent(agent->mad);
	*agent = (struct umad_agent){};
}

static void drop_agents(struct umad_file *file)
{
	lockdep_assert_held(&file->port->lock);
	for (u32 id = 0; id < UMAD_AGENTS; id++)
		drop_agent(&file->agents[id]);
}

static int unregister_agent(struct umad_file *file, const u32 __user *user)
{
	u32 id;

	lockdep_assert_held(&file->port->lock);
	if (get_user(id, user))
		return -EFAULT;
	if (id >= UMAD_AGENTS)
		return -EINVAL;
	id = array_index_nospec(id, UMAD_AGENTS);
	if (!file->agents[id].file)
		return -EINVAL;
	drop_agent(&file->agents[id]);
	return 0;
}

static long umad_ioctl(struct file *filp, unsigned int command, unsigned long argument)
{
	struct umad_file *file = filp->private_data;
	void __user *user = (void __user *)argument;

	guard(mutex)(&file->port->lock);
	if (!file->port->device)
		return -EPIPE;

	switch (command) {
	case IB_USER_MAD_REGISTER_AGENT:
		return register_agent(file, user);
	case IB_USER_MAD_REGISTER_AGENT2:
		return register_agent2(file, user);
	case IB_USER_MAD_UNREGISTER_AGENT:
		return unregister_agent(file, user);
	case IB_USER_MAD_ENABLE_PKEY:
		if (file->has_registered)
			return -EINVAL;
		WRITE_ONCE(file->header_size, sizeof(struct ib_user_mad_hdr));
		return 0;
	default:
		return -ENOIOCTLCMD;
	}
}

static __poll_t umad_poll(struct file *filp, poll_table *table)
{
	struct umad_file *file = filp->private_data;

	poll_wait(filp, &file->wait, table);
	if (!READ_ONCE(file->port->device))
		return EPOLLERR;
	return EPOLLOUT | EPOLLWRNORM | (READ_ONCE(file->waiting) ? EPOLLIN | EPOLLRDNORM : 0);
}

static int umad_open(struct inode *inode, struct file *filp)
{
	struct umad_port *port = container_of(inode->i_cdev, struct umad_port, cdev);
	struct umad_file *file;

	guard(mutex)(&port->lock);
	if (!port->device)
		return -ENXIO;
	if (!rdma_dev_access_netns(port->device, current->nsproxy->net_ns))
		return ib_refuse(port->device, -EPERM, "umad_open",
				 "the device belongs to another network namespace");
	file = kzalloc(sizeof(*file), GFP_KERNEL_ACCOUNT);
	if (!file)
		return -ENOMEM;
	file->port = port;
	file->header_size = sizeof(struct ib_user_mad_hdr_old);
	file->memcg = get_mem_cgroup_from_mm(current->mm);
	spin_lock_init(&file->lock);
	INIT_LIST_HEAD(&file->sends);
	INIT_LIST_HEAD(&file->arrivals);
	init_waitqueue_head(&file->wait);
	list_add(&file->link, &port->files);
	filp->private_data = file;
	return stream_open(inode, filp);
}

static int umad_release(struct inode *inode, struct file *filp)
{
	struct umad_file *file = filp->private_data;

	scoped_guard(mutex, &file->port->lock) {
		drop_agents(file);
		list_del(&file->link);
	}
	umad_drop_arrivals(file);
	mem_cgroup_put(file->memcg);
	kfree(file);
	return 0;
}

static const struct file_operations umad_fops = {
	.owner = THIS_MODULE,
	.open = umad_open,
	.release = umad_release,
	.read = umad_read,
	.write = umad_write,
	.poll = umad_poll,
	.unlocked_ioctl = umad_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
};

#define to_umad_port(device) container_of(device, struct umad_port, dev)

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

static void port_free(struct device *dev)
{
	kfree(to_umad_port(dev));
}

static const struct class umad_class = {
	.name = "infiniband_mad",
	.class_groups = umad_class_groups,
	.dev_groups = umad_port_groups,
	.devnode = umad_devnode,
	.dev_release = port_free,
};

static struct umad_port *port_add(struct ib_device *device, u32 number)
{
	struct umad_port *port = kzalloc(sizeof(*port), GFP_KERNEL);
	int minor, err;

	if (!port)
		return ERR_PTR(-ENOMEM);
	port->device = device;
	port->number = number;
	mutex_init(&port->lock);
	INIT_LIST_HEAD(&port->files);
	device_initialize(&port->dev);
	port->dev.class = &umad_class;
	port->dev.parent = device->dev.parent;
	cdev_init(&port->cdev, &umad_fops);
	port->cdev.owner = THIS_MODULE;

	minor = ida_alloc_max(&minors, UMAD_MINORS - 1, GFP_KERNEL);
	port->dev.devt = FIRST_DEVT + minor;
	err = minor < 0 ? minor : dev_set_name(&port->dev, "umad%d", minor);
	if (!err)
		err = cdev_device_add(&port->cdev, &port->dev);
	if (!err)
		return port;
	if (minor >= 0)
		ida_free(&minors, minor);
	put_device(&port->dev);
	return ERR_PTR(err);
}

static void port_remove(struct umad_port *port)
{
	struct umad_file *file;

	cdev_device_del(&port->cdev, &port->dev);
	ida_free(&minors, port->dev.devt - FIRST_DEVT);
	scoped_guard(mutex, &port->lock) {
		WRITE_ONCE(port->device, NULL);
		list_for_each_entry(file, &port->files, link) {
			drop_agents(file);
			wake_up_interruptible_all(&file->wait);
		}
	}
	put_device(&port->dev);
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

static int umad_describe(struct ib_device *device, void *data, struct ib_client_nl_info *info)
{
	struct umad_port **ports = data;

	if (!rdma_is_port_valid(device, info->port))
		return -EINVAL;
	if (!ports[info->port])
		return -EOPNOTSUPP;
	info->cdev = get_device(&ports[info->port]->dev);
	info->abi = IB_USER_MAD_ABI_VERSION;
	return 0;
}

static struct ib_client umad_client = {
	.name = "umad",
	.get_nl_info = umad_describe,
	.add = umad_add_device,
	.remove = umad_remove_device,
};

int umad_init(void)
{
	int err = register_chrdev_region(FIRST_DEVT, UMAD_MINORS, umad_class.name);

	if (err)
		return err;
	err = class_register(&umad_class);
	if (err)
		goto err_region;
	err = ib_register_client(&umad_client);
	if (err)
		goto err_class;
	return 0;

err_class:
	class_unregister(&umad_class);
err_region:
	unregister_chrdev_region(FIRST_DEVT, UMAD_MINORS);
	return err;
}

void umad_exit(void)
{
	ib_unregister_client(&umad_client);
	class_unregister(&umad_class);
	unregister_chrdev_region(FIRST_DEVT, UMAD_MINORS);
}
