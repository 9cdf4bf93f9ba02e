// SPDX-License-Identifier: GPL-2.0
/* /sys/class/infiniband/DEV/. The formats are the ones that libibverbs and others parse. */
#include <rdma/ib_sysfs.h>

#include "core.h"

static ssize_t emit_guid(char *buf, __be64 guid)
{
	const u8 *bytes = (const u8 *)&guid;

	return sysfs_emit(buf, "%2phN:%2phN:%2phN:%2phN\n", bytes, bytes + 2, bytes + 4, bytes + 6);
}

static ssize_t node_type_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	u8 type = rdma_device_to_ibdev(dev)->node_type;

	return sysfs_emit(buf, "%u: %s\n", type, type == RDMA_NODE_RNIC ? "RNIC" : "CA");
}

static ssize_t node_guid_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return emit_guid(buf, rdma_device_to_ibdev(dev)->node_guid);
}

static ssize_t sys_image_guid_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return emit_guid(buf, rdma_device_to_ibdev(dev)->attrs.sys_image_guid);
}

void ib_get_device_fw_str(struct ib_device *device, char *version)
{
	version[0] = '\0';
	if (device->ops.get_dev_fw_str)
		device->ops.get_dev_fw_str(device, version);
}
EXPORT_SYMBOL_GPL(ib_get_device_fw_str);

static ssize_t fw_ver_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	char version[IB_FW_VERSION_NAME_MAX];

	ib_get_device_fw_str(rdma_device_to_ibdev(dev), version);
	return sysfs_emit(buf, "%s\n", version);
}

static ssize_t node_desc_show(struct device *dev, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%.*s\n", IB_DEVICE_NODE_DESC_MAX,
			  rdma_device_to_ibdev(dev)->node_desc);
}

static ssize_t node_desc_store(struct device *dev, struct device_attribute *attr, const char *buf,
			       size_t count)
{
	struct ib_device *device = rdma_device_to_ibdev(dev);
	struct ib_device_modify modify = {};
	int err;

	if (!device->ops.modify_device)
		return -EOPNOTSUPP;
	/* As on Linux, a line break is kept, and what does not fit is cut off. */
	memcpy(modify.node_desc, buf, min(count, sizeof(modify.node_desc)));
	err = device->ops.modify_device(device, IB_DEVICE_MODIFY_NODE_DESC, &modify);
	if (err)
		return err;
	return count;
}

static DEVICE_ATTR_RO(node_type);
static DEVICE_ATTR_RO(node_guid);
static DEVICE_ATTR_RO(sys_image_guid);
static DEVICE_ATTR_RO(fw_ver);
static DEVICE_ATTR_RW(node_desc);

static struct attribute *device_attrs[] = {
	&dev_attr_node_type.attr,
	&dev_attr_node_guid.attr,
	&dev_attr_sys_image_guid.attr,
	&dev_attr_fw_ver.attr,
	&dev_attr_node_desc.attr,
	NULL
};

const struct attribute_group ib_device_group = { .attrs = device_attrs };

/* Below the device, the files of a directory share one function and differ by their index. */
struct dir;
typedef ssize_t show_entry(const struct dir *dir, u32 index, char *buf);

struct entry {
	struct ib_port_attribute attr;
	const struct dir *dir;
	char number[12];
};

struct dir {
	struct kobject kobj;
	struct list_head node;
	struct ib_device *device;
	struct ib_port *port;
	struct ib_pool *pool;
	show_entry *show;
	struct entry entries[];
};

static u32 port_number(const struct dir *dir)
{
	return dir->port ? dir->port->number : 0;
}

static ssize_t dir_show(struct kobject *kobj, struct attribute *attr, char *buf)
{
	struct ib_port_attribute *file = container_of(attr, struct ib_port_attribute, attr);
	const struct dir *dir = container_of(kobj, struct dir, kobj);

	if (!file->show)
		return -EIO;
	return file->show(dir->device, port_number(dir), file, buf);
}

static ssize_t dir_store(struct kobject *kobj, struct attribute *attr, const char *buf,
			 size_t count)
{
	struct ib_port_attribute *file = container_of(attr, struct ib_port_attribute, attr);
	const struct dir *dir = container_of(kobj, struct dir, kobj);

	return file->store ? file->store(dir->device, port_number(dir), file, buf, count) : -EIO;
}

static void dir_release(struct kobject *kobj)
{
	kvfree(container_of(kobj, struct dir, kobj));
}

static const struct kobj_type dir_type = {
	.release = dir_release,
	.sysfs_ops = &(const struct sysfs_ops){ .show = dir_show, .store = dir_store },
};

static ssize_t entry_show(struct ib_device *device, u32 port, struct ib_port_attribute *attr,
			  char *buf)
{
	const struct entry *entry = container_of(attr, struct entry, attr);

	return entry->dir->show(entry->dir, entry - entry->dir->entries, buf);
}

struct dir_spec {
	const char *name;
	struct ib_port *port;
	struct ib_pool *pool;
	show_entry *show;
	u32 count;
	/* Without either, the files are numbered. */
	const char *const *names;
	const struct rdma_stat_desc *counters;
};

static int dir_add_entry(struct dir *dir, const struct dir_spec *spec, u32 index)
{
	struct entry *entry = &dir->entries[index];
	struct attribute *attr = &entry->attr.attr;

	snprintf(entry->number, sizeof(entry->number), "%u", index);
	sysfs_attr_init(attr);
	attr->name = spec->names ? spec->names[index] :
		     spec->counters ? spec->counters[index].name : entry->number;
	attr->mode = 0444;
	entry->attr.show = entry_show;
	entry->dir = dir;
	return sysfs_create_file(&dir->kobj, attr);
}

/* The directories below a device, or below one of its aliases. */
struct tree {
	struct ib_device *device;
	struct list_head *dirs;
	bool is_alias;
};

/* Passes on an error pointer in @parent. What it makes is ib_sysfs_remove()'s to undo. */
static struct kobject *dir_add(const struct tree *tree, struct kobject *parent,
			       const struct dir_spec *spec)
{
	struct dir *dir;
	int err;

	if (IS_ERR(parent))
		return parent;
	dir = kvzalloc(struct_size(dir, entries, spec->count), GFP_KERNEL_ACCOUNT);
	if (!dir)
		return ERR_PTR(-ENOMEM);
	dir->device = tree->device;
	dir->port = spec->port;
	dir->pool = spec->pool;
	dir->show = spec->show;
	list_add(&dir->node, tree->dirs);
	err = kobject_init_and_add(&dir->kobj, &dir_type, parent, "%s", spec->name);
	for (u32 i = 0; i < spec->count && !err; i++)
		err = dir_add_entry(dir, spec, i);
	return err ? ERR_PTR(err) : &dir->kobj;
}

#define add_dir(tree, parent, ...) \
	dir_add(tree, parent, &(const struct dir_spec){ __VA_ARGS__ })

static ssize_t emit_rate(char *buf, const struct ib_port_attr *attr)
{
	/* By bit of enum ib_port_speed: a lane's rate in units of 100 Mb/s. */
	static const struct {
		unsigned int rate;
		const char *name;
	} speeds[] = {
		{ 25, "SDR" }, { 50, "DDR" }, { 100, "QDR" }, { 100, "FDR10" }, { 140, "FDR" },
		{ 250, "EDR" }, { 500, "HDR" }, { 1000, "NDR" }, { 2000, "XDR" },
	};
	int lanes = ib_width_enum_to_int(attr->active_width);
	unsigned int speed = ffs(attr->active_speed) - 1, rate;

	if (lanes < 0 || speed >= ARRAY_SIZE(speeds))
		return -EINVAL;
	rate = lanes * speeds[speed].rate;
	return sysfs_emit(buf, "%u%s Gb/sec (%dX %s)\n", rate / 10, rate % 10 ? ".5" : "", lanes,
			  speeds[speed].name);
}

static ssize_t emit_state(char *buf, u32 state, const char *const *names, u32 count)
{
	return sysfs_emit(buf, "%u: %s\n", state, state < count ? names[state] : "<unknown>");
}

enum { STATE, PHYS_STATE, LID, LMC, SM_LID, SM_SL, CAP_MASK, RATE, LINK_LAYER, PORT_FILES };

static const char *const port_files[PORT_FILES] = {
	"state", "phys_state", "lid", "lid_mask_count", "sm_lid", "sm_sl", "cap_mask", "rate",
	"link_layer",
};

static ssize_t show_port(const struct dir *dir, u32 index, char *buf)
{
	static const char *const states[] = {
		"NOP", "DOWN", "INIT", "ARMED", "ACTIVE", "ACTIVE_DEFER",
	};
	static const char *const phys_states[] = {
		"<unknown>", "Sleep", "Polling", "Disabled", "PortConfigurationTraining", "LinkUp",
		"LinkErrorRecovery", "Phy Test",
	};
	struct ib_port_attr attr;
	int err = ib_query_port(dir->device, dir->port->number, &attr);

	if (err)
		return err;
	switch (index) {
	case STATE:
		return emit_state(buf, attr.state, states, ARRAY_SIZE(states));
	case PHYS_STATE:
		return emit_state(buf, attr.phys_state, phys_states, ARRAY_SIZE(phys_states));
	case LID:
		return sysfs_emit(buf, "0x%x\n", attr.lid);
	case LMC:
		return sysfs_emit(buf, "%u\n", attr.lmc);
	case SM_LID:
		return sysfs_emit(buf, "0x%x\n", attr.sm_lid);
	case SM_SL:
		return sysfs_emit(buf, "%u\n", attr.sm_sl);
	case CAP_MASK:
		return sysfs_emit(buf, "0x%08x\n", attr.port_cap_flags);
	case RATE:
		return emit_rate(buf, &attr);
	default:
		return sysfs_emit(buf, "%s\n", rdma_protocol_ib(dir->device, dir->port->number) ?
					       "InfiniBand" : "Ethernet");
	}
}

static ssize_t show_pkey(const struct dir *dir, u32 index, char *buf)
{
	return sysfs_emit(buf, "0x%04x\n", READ_ONCE(dir->port->pkeys[index]));
}

/* An empty entry reads as zeros here, and as EINVAL under gid_attrs/. */
static ssize_t show_gid(const struct dir *dir, u32 index, char *buf)
{
	union ib_gid gid = {};

	rdma_query_gid(dir->device, dir->port->number, index, &gid);
	return sysfs_emit(buf, "%pI6\n", &gid);
}

static ssize_t show_gid_type(const struct dir *dir, u32 index, char *buf)
{
	const struct ib_gid_attr *attr;
	bool v2;

	attr = rdma_get_gid_attr(dir->device, dir->port->number, index);
	if (IS_ERR(attr))
		return -EINVAL;
	v2 = attr->gid_type == IB_GID_TYPE_ROCE_UDP_ENCAP;
	rdma_put_gid_attr(attr);
	return sysfs_emit(buf, "%s\n", v2 ? "RoCE v2" : "IB/RoCE v1");
}

static ssize_t show_gid_netdev(const struct dir *dir, u32 index, char *buf)
{
	const struct net_device *netdev;
	const struct ib_gid_attr *attr;

	attr = rdma_get_gid_attr(dir->device, dir->port->number, index);
	if (IS_ERR(attr))
		return -EINVAL;
	guard(rcu)();
	netdev = rcu_dereference(attr->ndev);
	rdma_put_gid_attr(attr);
	return netdev ? sysfs_emit(buf, "%s\n", netdev->name) : -EINVAL;
}

static ssize_t show_counter(const struct dir *dir, u32 index, char *buf)
{
	struct rdma_hw_stats *stats = ib_stats_of(dir->device, port_number(dir));

	guard(mutex)(&stats->lock);
	if (jiffies - stats->timestamp >= stats->lifespan) {
		int err = ib_stats_update(dir->device, port_number(dir));

		if (err)
			return err;
	}
	return sysfs_emit(buf, "%llu\n", stats->value[index]);
}

static ssize_t lifespan_show(struct ib_device *device, u32 number, struct ib_port_attribute *attr,
			     char *buf)
{
	struct rdma_hw_stats *stats = ib_stats_of(device, number);

	guard(mutex)(&stats->lock);
	return sysfs_emit(buf, "%u\n", jiffies_to_msecs(stats->lifespan));
}

static ssize_t lifespan_store(struct ib_device *device, u32 number, struct ib_port_attribute *attr,
			      const char *buf, size_t count)
{
	struct rdma_hw_stats *stats = ib_stats_of(device, number);
	int ms, err;

	err = kstrtoint(buf, 10, &ms);
	if (!err && (ms < 0 || ms > 10 * MSEC_PER_SEC))
		err = -EINVAL;
	if (err)
		return ib_refuse_setting(device, err, "lifespan",
					 "expected a plain number of milliseconds, 0 to 10000");
	guard(mutex)(&stats->lock);
	stats->lifespan = msecs_to_jiffies(ms);
	return count;
}

static IB_PORT_ATTR_RW(lifespan);

/* The device's own, without @port. */
static int add_counters(const struct tree *tree, struct ib_port *port, struct kobject *parent)
{
	const struct rdma_hw_stats *stats = ib_stats_of(tree->device, port ? port->number : 0);
	struct kobject *dir;

	if (!stats)
		return 0;
	dir = add_dir(tree, parent, .name = "hw_counters", .port = port, .show = show_counter,
		      .count = stats->num_counters, .counters = stats->descs);
	if (IS_ERR(dir))
		return PTR_ERR(dir);
	return sysfs_create_file(dir, &ib_port_attr_lifespan.attr);
}

static int add_tables(const struct tree *tree, struct ib_port *port, struct kobject *dir)
{
	struct kobject *gid_attrs = add_dir(tree, dir, .name = "gid_attrs");
	u32 gids = ib_port_fixed(port)->gid_tbl_len;
	const struct {
		struct kobject *parent;
		const char *name;
		show_entry *show;
		u32 count;
	} tables[] = {
		{ dir, "pkeys", show_pkey, ib_port_fixed(port)->pkey_tbl_len },
		{ dir, "gids", show_gid, gids },
		{ gid_attrs, "types", show_gid_type, gids },
		{ gid_attrs, "ndevs", show_gid_netdev, gids },
	};

	if (IS_ERR(gid_attrs))
		return PTR_ERR(gid_attrs);
	for (unsigned int i = 0; i < ARRAY_SIZE(tables); i++) {
		struct kobject *table;

		if (!tables[i].count)
			continue;
		table = add_dir(tree, tables[i].parent, .name = tables[i].name,
				.port = port, .show = tables[i].show, .count = tables[i].count);
		if (IS_ERR(table))
			return PTR_ERR(table);
	}
	return 0;
}

static int add_port(const struct tree *tree, struct ib_port *port, struct kobject *ports)
{
	struct kobject *dir;
	char name[12];
	int err;

	snprintf(name, sizeof(name), "%u", port->number);
	dir = add_dir(tree, ports, .name = name, .port = port, .show = show_port,
		      .count = PORT_FILES, .names = port_files);
	if (IS_ERR(dir))
		return PTR_ERR(dir);
	if (!tree->is_alias)
		port->sysfs_dir = dir;
	err = add_tables(tree, port, dir);
	if (err)
		return err;
	err = add_counters(tree, port, dir);
	if (err)
		return err;
	return sysfs_create_groups(dir, tree->device->ops.port_groups);
}

static const char *const pool_files[] = { "limit", "used", "peak", "refused", "parameter" };

static ssize_t show_pool(const struct dir *dir, u32 index, char *buf)
{
	struct ib_pool *pool = dir->pool;
	const u64 *counts[] = { &pool->limit, &pool->used, &pool->peak, &pool->refused };

	if (index >= ARRAY_SIZE(counts))
		return sysfs_emit(buf, "%s\n", pool->parameter ?: "");
	guard(spinlock_irqsave)(&pool->lock);
	return sysfs_emit(buf, "%llu\n", *counts[index]);
}

/* Lists what it makes on @dirs. After a failure, ib_sysfs_remove() follows. */
int ib_sysfs_add(struct ib_core_device *coredev, struct list_head *dirs)
{
	struct ib_device *device = coredev->owner;
	const struct tree *tree = &(struct tree){ device, dirs, coredev != &device->coredev };
	struct kobject *resources = add_dir(tree, &coredev->dev.kobj, .name = "resources");
	struct kobject *ports = add_dir(tree, &coredev->dev.kobj, .name = "ports");
	struct ib_pool *pool;

	for (struct ib_port *port = ib_first_port(device); port; port = ib_next_port(port)) {
		int err = add_port(tree, port, ports);

		if (err)
			return err;
	}
	list_for_each_entry(pool, &ib_core_of(device)->pools, node) {
		struct kobject *dir = add_dir(tree, resources, .name = pool->name, .pool = pool,
					      .show = show_pool, .count = ARRAY_SIZE(pool_files),
					      .names = pool_files);

		if (IS_ERR(dir))
			return PTR_ERR(dir);
	}
	return add_counters(tree, NULL, &coredev->dev.kobj);
}

/* The list has children ahead of their parents. */
void ib_sysfs_remove(struct list_head *dirs)
{
	struct dir *dir, *next;

	list_for_each_entry_safe(dir, next, dirs, node) {
		list_del(&dir->node);
		kobject_del(&dir->kobj);
		kobject_put(&dir->kobj);
	}
}
