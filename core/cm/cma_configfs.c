// SPDX-License-Identifier: GPL-2.0
/*
 * The RoCE version and the type of service that IDs start with, where Linux has them:
 *
 *   mkdir /sys/kernel/config/rdma_cm/DEVICE
 *   DEVICE/ports/PORT/default_roce_mode, default_roce_tos
 *
 * The values are the device's, and outlast the folder. The folder knows the device by name.
 */
#include <linux/configfs.h>

#include "cma.h"

struct port_folder {
	struct config_group group;
	struct config_item *device;
	u32 number;
};

struct device_folder {
	struct config_group group;
	struct config_group ports_group;
	struct port_folder ports[];
};

/* One read or write of a port's file. */
struct access {
	u32 port;
	const char *text;	/* to set it to, or NULL */
	u8 value;
};

static int access_mode(struct cma_device *device, void *arg)
{
	struct access *access = arg;
	u32 port = access->port;
	enum ib_gid_type type;
	bool v1, v2;

	if (!rdma_is_port_valid(device->ib, port))
		return -ENODEV;
	access->value = device->ports[port].gid_type;
	if (!access->text)
		return 0;

	v1 = sysfs_streq(access->text, "IB/RoCE v1");
	v2 = sysfs_streq(access->text, "RoCE v2");
	if (v1 && !rdma_protocol_roce(device->ib, port))
		type = IB_GID_TYPE_IB;
	else if (v1 && rdma_protocol_roce_eth_encap(device->ib, port))
		type = IB_GID_TYPE_ROCE;
	else if (v2 && rdma_protocol_roce_udp_encap(device->ib, port))
		type = IB_GID_TYPE_ROCE_UDP_ENCAP;
	else
		return ib_refuse(device->ib, -EINVAL, "default_roce_mode",
				 "it takes \"IB/RoCE v1\" or \"RoCE v2\", if port %u has that",
				 port);
	WRITE_ONCE(device->ports[port].gid_type, type);
	return 0;
}

static int access_tos(struct cma_device *device, void *arg)
{
	struct access *access = arg;
	int err;

	if (!rdma_is_port_valid(device->ib, access->port))
		return -ENODEV;
	access->value = device->ports[access->port].tos;
	if (!access->text)
		return 0;

	err = kstrtou8(access->text, 0, &access->value);
	if (err)
		return ib_refuse(device->ib, err, "default_roce_tos", "it takes 0 to 255");
	WRITE_ONCE(device->ports[access->port].tos, access->value);
	return 0;
}

/* Returns the value, or an errno. */
static int access_port(struct config_item *item, int (*how)(struct cma_device *device, void *arg),
		       const char *text)
{
	struct port_folder *port = container_of(item, struct port_folder, group.cg_item);
	struct access access = { .port = port->number, .text = text };
	int err = cma_with_device(config_item_name(port->device), how, &access);

	return err ?: access.value;
}

static ssize_t default_roce_mode_show(struct config_item *item, char *page)
{
	int type = access_port(item, access_mode, NULL);

	if (type < 0)
		return type;
	return sysfs_emit(page, type == IB_GID_TYPE_ROCE_UDP_ENCAP ? "RoCE v2\n" : "IB/RoCE v1\n");
}

static ssize_t default_roce_mode_store(struct config_item *item, const char *page, size_t size)
{
	int type = access_port(item, access_mode, page);

	return type < 0 ? type : size;
}

static ssize_t default_roce_tos_show(struct config_item *item, char *page)
{
	int tos = access_port(item, access_tos, NULL);

	return tos < 0 ? tos : sysfs_emit(page, "%d\n", tos);
}

static ssize_t default_roce_tos_store(struct config_item *item, const char *page, size_t size)
{
	int tos = access_port(item, access_tos, page);

	return tos < 0 ? tos : size;
}

CONFIGFS_ATTR(, default_roce_mode);
CONFIGFS_ATTR(, default_roce_tos);

static struct configfs_attribute *port_files[] = {
	&attr_default_roce_mode,
	&attr_default_roce_tos,
	NULL,
};

static void free_folder(struct config_item *item)
{
	kfree(container_of(item, struct device_folder, group.cg_item));
}

static struct configfs_item_operations device_operations = { .release = free_folder };

static const struct config_item_type port_type = {
	.ct_attrs = port_files,
	.ct_owner = THIS_MODULE,
};

static const struct config_item_type ports_type = { .ct_owner = THIS_MODULE };

static const struct config_item_type device_type = {
	.ct_item_ops = &device_operations,
	.ct_owner = THIS_MODULE,
};

static int count_ports(struct cma_device *device, void *unused)
{
	return device->ib->phys_port_cnt;
}

static struct config_group *make_folder(struct config_group *root, const char *name)
{
	int count = cma_with_device(name, count_ports, NULL);
	struct device_folder *folder;

	if (count < 0)
		return ERR_PTR(count);
	folder = kzalloc(struct_size(folder, ports, count), GFP_KERNEL);
	if (!folder)
		return ERR_PTR(-ENOMEM);

	config_group_init_type_name(&folder->group, name, &device_type);
	config_group_init_type_name(&folder->ports_group, "ports", &ports_type);
	configfs_add_default_group(&folder->ports_group, &folder->group);
	for (int i = 0; i < count; i++) {
		struct port_folder *port = &folder->ports[i];
		char number[sizeof("4294967295")];

		port->device = &folder->group.cg_item;
		port->number = i + 1;
		snprintf(number, sizeof(number), "%u", port->number);
		config_group_init_type_name(&port->group, number, &port_type);
		configfs_add_default_group(&port->group, &folder->ports_group);
	}
	return &folder->group;
}

static void drop_folder(struct config_group *root, struct config_item *item)
{
	struct device_folder *folder = container_of(item, struct device_folder, group.cg_item);

	configfs_remove_default_groups(&folder->ports_group);
	configfs_remove_default_groups(&folder->group);
	config_item_put(item);
}

static struct configfs_group_operations root_operations = {
	.make_group = make_folder,
	.drop_item = drop_folder,
};

static const struct config_item_type root_type = {
	.ct_group_ops = &root_operations,
	.ct_owner = THIS_MODULE,
};

static struct configfs_subsystem subsystem;

int cma_configfs_init(void)
{
	config_group_init_type_name(&subsystem.su_group, "rdma_cm", &root_type);
	mutex_init(&subsystem.su_mutex);
	return configfs_register_subsystem(&subsystem);
}

void cma_configfs_exit(void)
{
	configfs_unregister_subsystem(&subsystem);
}
