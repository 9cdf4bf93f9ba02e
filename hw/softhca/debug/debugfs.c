// SPDX-License-Identifier: GPL-2.0
/*
 * Each card's folder in debugfs. The engine is a client of the RDMA core for this, and so hears
 * of a device's new name, and of its removal before anything is torn down.
 */
#include <linux/ctype.h>
#include <linux/debugfs.h>

#include "debug.h"

#define MAX_TEXT	256

static struct dentry *root;
static struct ib_client client;

/* Hands @store what was written, without the space around it. */
static ssize_t write_text(struct file *file, const char __user *from, size_t count,
			  int (*store)(void *object, char *text))
{
	const struct seq_file *seq = file->private_data;
	char text[MAX_TEXT] = {};

	if (count >= sizeof(text))
		return -E2BIG;
	if (copy_from_user(text, from, count))
		return -EFAULT;
	return store(seq->private, strim(text)) ?: count;
}

#define DEFINE_CONTROL(name)									\
static ssize_t name##_write(struct file *file, const char __user *from, size_t count,		\
			    loff_t *position)							\
{												\
	return write_text(file, from, count, name##_store);					\
}												\
DEFINE_SHOW_STORE_ATTRIBUTE(name)

static int control_show(struct seq_file *out, void *unused)
{
	const struct softhca_control *control = out->private;

	control->show(out);
	return 0;
}

static int control_store(void *object, char *text)
{
	const struct softhca_control *control = object;

	return control->store(text);
}

DEFINE_CONTROL(control);

struct dentry *softhca_control_add(const struct softhca_control *control)
{
	return debugfs_create_file(control->name, 0600, root, (void *)control, &control_fops);
}

static int rule_show(struct seq_file *out, void *unused)
{
	softhca_rule_show(out, out->private);
	return 0;
}

static int rule_store(void *rule, char *text)
{
	u32 fields[SOFTHCA_RULE_FIELDS];
	int err = softhca_rule_parse(rule, text, fields);

	if (!err)
		softhca_rule_set(rule, fields);
	return err;
}

DEFINE_CONTROL(rule);

static int link_show(struct seq_file *out, void *unused)
{
	const struct softhca_port *port = out->private;

	seq_puts(out, READ_ONCE(port->disabled) ? "down\n" : "up\n");
	return 0;
}

static int link_store(void *object, char *text)
{
	struct softhca_port *port = object;
	bool up = !strcasecmp(text, "up");

	if (!up && strcasecmp(text, "down"))
		return ib_refuse_setting(&port->dev->ib, -EINVAL, "link",
					 "expected 'up' or 'down'");
	if (READ_ONCE(port->dev->faults->dead))
		return ib_refuse_setting(&port->dev->ib, -EIO, "link",
					 "the card has had a fatal error");
	softhca_port_disable(port, !up);
	return 0;
}

DEFINE_CONTROL(link);

static int lid_show(struct seq_file *out, void *unused)
{
	struct ib_port_attr attr;

	softhca_port_query(out->private, &attr);
	seq_printf(out, "%u\n", attr.lid);
	return 0;
}

static int lid_store(void *object, char *text)
{
	struct softhca_port *port = object;
	u16 lid;

	if (kstrtou16(text, 0, &lid))
		return ib_refuse_setting(&port->dev->ib, -EINVAL, "lid",
					 "expected a plain number of 16 bits");
	return port->dev->network->set_lid(port, lid);
}

DEFINE_CONTROL(lid);

static int fatal_show(struct seq_file *out, void *unused)
{
	const struct softhca_dev *dev = out->private;

	seq_printf(out, "%d\n", READ_ONCE(dev->faults->dead));
	return 0;
}

static void stop_qp(struct softhca_qp *qp, void *unused)
{
	guard(spinlock_bh)(&qp->lock);
	/* QP1 falls silent with its port. */
	if (qp->type != IB_QPT_GSI && qp->state != IB_QPS_RESET && qp->state != IB_QPS_ERR)
		softhca_qp_fail(qp, IB_QPS_ERR, "the card has had a fatal error", SOFTHCA_INJECTED);
}

static int fatal_store(void *object, char *text)
{
	struct softhca_dev *dev = object;
	bool fatal;

	if (kstrtobool(text, &fatal) || !fatal)
		return ib_refuse_setting(&dev->ib, -EINVAL, "fatal",
					 "expected 1; only unplugging the card undoes it");
	if (xchg(&dev->faults->dead, true))
		return 0;
	ib_dispatch_event(&(struct ib_event){ .device = &dev->ib, .event = IB_EVENT_DEVICE_FATAL });
	softhca_each_qp(dev, stop_qp, NULL);
	for (unsigned int i = 0; i < dev->ib.phys_port_cnt; i++)
		softhca_port_disable(&dev->ports[i], true);
	return 0;
}

DEFINE_CONTROL(fatal);

static int shrink_pool_show(struct seq_file *out, void *unused)
{
	seq_puts(out, "Write POOL=LIMIT or POOL=max; sysfs lists the pools in resources/\n");
	return 0;
}

/* As memparse(), which wraps around. */
static int parse_limit(char *text, u64 *limit)
{
	static const char suffixes[] = "KMGTPE";
	size_t digits = strspn(text, "0123456789");
	const char *suffix = NULL;
	int err;

	if (digits && text[digits] && !text[digits + 1])
		suffix = strchr(suffixes, toupper(text[digits]));
	if (suffix)
		text[digits] = '\0';
	err = kstrtou64(text, 0, limit);
	if (err || !suffix)
		return err;
	return check_shl_overflow(*limit, 10 * (suffix - suffixes + 1), limit) ? -ERANGE : 0;
}

static int shrink_pool_store(void *object, char *text)
{
	const char *name = strsep(&text, "=");
	struct softhca_dev *dev = object;
	u64 limit = U64_MAX;
	int err = -EINVAL;

	if (text)
		err = strcmp(text, "max") ? parse_limit(text, &limit) : 0;
	if (err == -ERANGE || (!err && limit == U64_MAX && strcmp(text, "max")))
		return ib_refuse_setting(&dev->ib, -EINVAL, "shrink_pool",
					 "the limit exceeds the size of every pool");
	if (err)
		return ib_refuse_setting(&dev->ib, -EINVAL, "shrink_pool",
					 "expected POOL=LIMIT, as in qp=10 or mtt=64K, or POOL=max");
	return ib_pool_shrink(&dev->ib, name, limit);
}

DEFINE_CONTROL(shrink_pool);

#define qps_show	softhca_show_qps
#define cqs_show	softhca_show_cqs
#define srqs_show	softhca_show_srqs
DEFINE_SHOW_ATTRIBUTE(qps);
DEFINE_SHOW_ATTRIBUTE(cqs);
DEFINE_SHOW_ATTRIBUTE(srqs);

static void add_port(struct dentry *dir, struct softhca_port *port)
{
	char name[sizeof("port255")];

	snprintf(name, sizeof(name), "port%u", port->number);
	dir = debugfs_create_dir(name, dir);
	debugfs_create_file("link", 0600, dir, port, &link_fops);
	if (port->dev->network->set_lid)
		debugfs_create_file("lid", 0600, dir, port, &lid_fops);
}

static int add_device(struct ib_device *device)
{
	struct softhca_dev *dev = softhca_dev_from_ib(device);
	struct dentry *dir;

	if (!dev)
		return -EOPNOTSUPP;
	dir = debugfs_create_dir(dev_name(&device->dev), root);
	ib_set_client_data(device, &client, dir);

	for (unsigned int kind = 0; kind < SOFTHCA_RULE_KINDS; kind++) {
		struct softhca_rule *rule = &dev->faults->rules[kind];

		debugfs_create_file(softhca_rule_name(rule), 0600, dir, rule, &rule_fops);
	}
	for (unsigned int i = 0; i < device->phys_port_cnt; i++)
		add_port(dir, &dev->ports[i]);
	debugfs_create_file("fatal", 0600, dir, dev, &fatal_fops);
	debugfs_create_file("shrink_pool", 0600, dir, dev, &shrink_pool_fops);
	debugfs_create_file("qps", 0400, dir, dev, &qps_fops);
	debugfs_create_file("cqs", 0400, dir, dev, &cqs_fops);
	debugfs_create_file("srqs", 0400, dir, dev, &srqs_fops);
	return 0;
}

static void remove_device(struct ib_device *device, void *dir)
{
	static const u32 off[SOFTHCA_RULE_FIELDS];

	debugfs_remove(dir);
	for (unsigned int kind = 0; kind < SOFTHCA_RULE_KINDS; kind++)
		softhca_rule_set(&to_softhca_dev(device)->faults->rules[kind], off);
}

static void rename_device(struct ib_device *device, void *data)
{
	struct dentry *dir = data;

	debugfs_change_name(dir, "%s", dev_name(&device->dev));
}

static struct ib_client client = {
	.name = KBUILD_MODNAME,
	.add = add_device,
	.remove = remove_device,
	.rename = rename_device,
	.no_kverbs_req = true,
};

int softhca_debugfs_init(void)
{
	int err;

	root = debugfs_create_dir(KBUILD_MODNAME, NULL);
	err = ib_register_client(&client);
	if (err)
		debugfs_remove(root);
	return err;
}

void softhca_debugfs_exit(void)
{
	ib_unregister_client(&client);
	debugfs_remove(root);
}
