// SPDX-License-Identifier: GPL-2.0
/* The RDMA device that a card presents: its attributes, its tables and its verbs. */
#include <linux/etherdevice.h>
#include <net/addrconf.h>

#include "../internal.h"

#define DEFER_US_MAX	(10 * USEC_PER_SEC)

static int query_device(struct ib_device *device, struct ib_device_attr *attrs,
			struct ib_udata *udata)
{
	const struct softhca_dev *dev = to_softhca_dev(device);

	*attrs = dev->profile.attrs;
	if (!udata || !udata->outlen || !dev->card->ops->query_features)
		return 0;
	return dev->card->ops->query_features(udata);
}

static void get_fw_version(struct ib_device *device, char *text)
{
	strscpy(text, to_softhca_dev(device)->profile.fw_version, IB_FW_VERSION_NAME_MAX);
}

static int modify_device(struct ib_device *device, int mask, struct ib_device_modify *modify)
{
	if (mask & ~IB_DEVICE_MODIFY_NODE_DESC)
		return -EOPNOTSUPP;
	if (mask)
		memcpy(device->node_desc, modify->node_desc, sizeof(device->node_desc));
	return 0;
}

static struct softhca_dev *dev_of(struct device *device)
{
	return rdma_device_to_drv_device(device, struct softhca_dev, ib);
}

static ssize_t hca_type_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", dev_of(device)->profile.hca_type);
}

static ssize_t board_id_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%s\n", dev_of(device)->profile.board_id);
}

static ssize_t hw_rev_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%x\n", dev_of(device)->profile.attrs.hw_ver);
}

static ssize_t defer_us_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(dev_of(device)->defer_us));
}

static ssize_t defer_us_store(struct device *device, struct device_attribute *attr,
			      const char *buf, size_t count)
{
	struct softhca_dev *dev = dev_of(device);
	u32 delay;

	if (kstrtou32(buf, 0, &delay) || delay > DEFER_US_MAX)
		return ib_refuse(&dev->ib, -EINVAL, "defer_us",
				 "expected a plain number of microseconds, 0 to %ld", DEFER_US_MAX);
	WRITE_ONCE(dev->defer_us, delay);
	return count;
}

static ssize_t polled_mode_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%u\n", READ_ONCE(dev_of(device)->polled_mode));
}

static ssize_t polled_mode_store(struct device *device, struct device_attribute *attr,
				 const char *buf, size_t count)
{
	struct softhca_dev *dev = dev_of(device);
	bool allowed;

	if (kstrtobool(buf, &allowed))
		return ib_refuse(&dev->ib, -EINVAL, "polled_mode", "expected 0 or 1");
	WRITE_ONCE(dev->polled_mode, allowed);
	return count;
}

static ssize_t polled_spells_show(struct device *device, struct device_attribute *attr, char *buf)
{
	return sysfs_emit(buf, "%lu\n", atomic_long_read(&dev_of(device)->polling_periods));
}

static DEVICE_ATTR_RO(hca_type);
static DEVICE_ATTR_RO(board_id);
static DEVICE_ATTR_RO(hw_rev);
static DEVICE_ATTR_RW(defer_us);
static DEVICE_ATTR_RW(polled_mode);
static DEVICE_ATTR_RO(polled_spells);

static struct attribute *device_attrs[] = {
	&dev_attr_hca_type.attr,
	&dev_attr_board_id.attr,
	&dev_attr_hw_rev.attr,
	&dev_attr_defer_us.attr,
	&dev_attr_polled_mode.attr,
	&dev_attr_polled_spells.attr,
	NULL
};

static const struct attribute_group device_group = {
	.attrs = device_attrs,
};

/* The core calls this once, when every object is gone; also if registration failed. */
static void dealloc_driver(struct ib_device *device)
{
	struct softhca_dev *dev = to_softhca_dev(device);

	softhca_ports_exit(dev);
	softhca_null_key_exit(dev);
	softhca_mtt_exit(dev);
	softhca_faults_exit(dev);
	ida_destroy(&dev->pd_numbers);
	softhca_slot_device_gone(dev->slot);
}

static const struct ib_device_ops device_ops = {
	.device_group = &device_group,
	.query_device = query_device,
	.modify_device = modify_device,
	.get_dev_fw_str = get_fw_version,
	.dealloc_driver = dealloc_driver,
};

/* A verb exists only if the profile advertises it, so that the core refuses the rest. */
static void set_ops(struct softhca_dev *dev)
{
	const struct ib_device_attr *attrs = &dev->profile.attrs;
	const struct {
		const struct ib_device_ops *ops;
		bool present;
	} parts[] = {
		{ dev->card->ib_ops, true },
		{ dev->network->verbs, dev->network->verbs },
		{ &device_ops, true },
		{ &softhca_port_ops, true },
		{ &softhca_counter_ops, true },
		{ &softhca_port_stats_ops, dev->profile.port_stats.count },
		{ &softhca_device_stats_ops, dev->profile.device_stats.count },
		{ &softhca_context_ops, true },
		{ &softhca_mr_ops, true },
		{ &softhca_cq_ops, true },
		{ &softhca_qp_ops, true },
		{ &softhca_kernel_ops, true },
		{ &softhca_cq_resize_ops, dev->card->ops->map_resized_cq },
		{ &softhca_cq_moderation_ops, attrs->cq_caps.max_cq_moderation_count },
		{ &softhca_dmabuf_ops, dev->profile.has_dma_buf },
		{ &softhca_odp_ops, attrs->kernel_cap_flags & IBK_ON_DEMAND_PAGING },
		{ &softhca_srq_ops, attrs->max_srq },
		{ &softhca_mw_ops, attrs->device_cap_flags & IB_DEVICE_MEM_WINDOW },
		{ &softhca_fast_reg_ops, attrs->max_fast_reg_page_list_len },
		{ &softhca_multicast_ops, attrs->max_mcast_grp },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(parts); i++)
		if (parts[i].present)
			ib_set_device_ops(&dev->ib, parts[i].ops);
	ib_set_driver_methods(&dev->ib, dev->card->methods);
	if (dev->card->provider_id) {
		ib_set_provider_id(&dev->ib, dev->card->provider_id);
		dev->ib.uverbs_cmd_mask |= BIT_ULL(IB_USER_VERBS_CMD_POST_SEND) |
					   BIT_ULL(IB_USER_VERBS_CMD_REQ_NOTIFY_CQ);
	}
}

static void init_tables(struct softhca_dev *dev)
{
	const struct softhca_profile *profile = &dev->profile;
	const struct ib_device_attr *attrs = &profile->attrs;

	/* The lowest QP numbers hold each port's QP1, and SRQ 0 would mean "none". */
	softhca_table_init(&dev->qps, max(profile->qp.reserved, SOFTHCA_MAX_PORTS + 1U),
			   attrs->max_qp);
	softhca_table_init(&dev->cqs, profile->cq.reserved, attrs->max_cq);
	softhca_table_init(&dev->srqs, max(profile->srq.reserved, 1U), attrs->max_srq);
	softhca_table_init(&dev->keys, profile->mpt.reserved, attrs->max_mr);
	ida_init(&dev->pd_numbers);
}

static int add_pools(struct softhca_dev *dev)
{
	const struct softhca_profile *profile = &dev->profile;
	const struct ib_device_attr *attrs = &profile->attrs;
	const struct {
		const char *name;
		int limit;
		const struct softhca_table_profile *table;
		struct ib_pool **keep;
	} pools[] = {
		{ "qp", attrs->max_qp, &profile->qp },
		{ "cq", attrs->max_cq, &profile->cq },
		{ "srq", attrs->max_srq, &profile->srq },
		{ "pd", attrs->max_pd, &profile->pd },
		{ "mpt", attrs->max_mr, &profile->mpt, &dev->mpt_pool },
		{ "mcg", attrs->max_mcast_grp, &profile->mcg, &dev->group_pool },
		{ "dm", attrs->max_dm_size, NULL, &dev->dm_pool },
	};

	for (unsigned int i = 0; i < ARRAY_SIZE(pools); i++) {
		struct ib_pool *pool;

		if (!pools[i].limit)
			continue;
		pool = ib_pool_add(&dev->ib, pools[i].name, pools[i].limit,
				   pools[i].table ? pools[i].table->parameter : NULL);
		if (IS_ERR(pool))
			return PTR_ERR(pool);
		if (pools[i].keep)
			*pools[i].keep = pool;
	}
	return softhca_mtt_init(dev);
}

/* On a netdev it comes from the MAC address, so that it differs between machines. */
static __be64 node_guid(const struct softhca_slot *slot)
{
	__be64 guid = cpu_to_be64(slot->card->guid_base + 0x10 * (slot->index + 1));
	const struct net_device *netdev = slot->netdev_ports ? slot->netdevs[0] : NULL;

	if (netdev && netdev->addr_len == ETH_ALEN && !is_zero_ether_addr(netdev->dev_addr))
		addrconf_addr_eui48((u8 *)&guid, netdev->dev_addr);
	return guid;
}

struct softhca_dev *softhca_dev_from_ib(struct ib_device *device)
{
	struct device *parent = device->dev.parent;

	if (!parent || !dev_is_pci(parent) || softhca_pci_slot_of(to_pci_dev(parent)) < 0)
		return NULL;
	return to_softhca_dev(device);
}
EXPORT_SYMBOL_GPL(softhca_dev_from_ib);

/* On failure, dealloc_driver() undoes whatever was done. */
static int dev_register(struct softhca_dev *dev)
{
	int err;

	err = softhca_faults_init(dev);
	if (err)
		return err;
	err = add_pools(dev);
	if (err)
		return err;
	err = softhca_null_key_init(dev);
	if (err)
		return err;
	softhca_groups_init(dev);
	err = softhca_ports_init(dev);
	if (err)
		return err;
	/* No DMA device: the engine reaches memory by its kernel address. */
	return ib_register_device(&dev->ib, dev->slot->name, NULL);
}

/* Returns the registered device, with a reference for the slot. */
struct softhca_dev *softhca_dev_add(struct softhca_slot *slot, struct pci_dev *pdev)
{
	struct softhca_dev *dev = ib_alloc_device(softhca_dev, ib);
	struct softhca_profile *profile;
	int err;

	if (!dev)
		return ERR_PTR(-ENOMEM);
	dev->card = slot->card;
	dev->network = slot->network;
	dev->slot = slot;
	dev->polled_mode = true;
	dev->link_layer = dev->network->link_layer;
	profile = &dev->profile;
	dev->card->ops->describe(profile, dev->link_layer);

	dev->ib.dev.parent = &pdev->dev;
	dev->ib.node_type = dev->network->node_type;
	dev->ib.node_guid = node_guid(slot);
	dev->ib.phys_port_cnt = slot->netdev_ports ?: profile->ports;
	dev->ib.num_comp_vectors = num_possible_cpus();
	snprintf(dev->ib.node_desc, sizeof(dev->ib.node_desc), "%s (emulated by softhca)",
		 profile->hca_type);
	profile->attrs.sys_image_guid = dev->ib.node_guid;
	if (dev->network->init_node)
		dev->network->init_node(dev, slot->index);
	if (slot->netdev_ports)
		profile->attrs.kernel_cap_flags |= IBK_ALLOW_USER_UNREG;
	init_tables(dev);
	set_ops(dev);

	get_device(&dev->ib.dev);
	err = dev_register(dev);
	if (!err)
		return dev;
	put_device(&dev->ib.dev);
	ib_dealloc_device(&dev->ib);
	return ERR_PTR(err);
}
