// SPDX-License-Identifier: GPL-2.0
/* "rdma dev", "rdma link", "rdma system" and "rdma statistic". */
#include "netlink.h"

static LIST_HEAD(link_types);
static DECLARE_RWSEM(link_types_lock);

static const char *protocol_of(const struct ib_device *device)
{
	if (rdma_protocol_ib(device, 1))
		return "ib";
	return rdma_protocol_iwarp(device, 1) ? "iw" : "roce";
}

int ib_nl_get_device(struct ib_nl_request *request)
{
	struct ib_device *device = request->device;
	char firmware[IB_FW_VERSION_NAME_MAX];
	struct sk_buff *msg = request->reply;

	ib_get_device_fw_str(device, firmware);
	/* Here, the port attribute is their number. */
	return nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, device->phys_port_cnt) ?:
	       ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_CAP_FLAGS, device->attrs.device_cap_flags) ?:
	       ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_NODE_GUID, be64_to_cpu(device->node_guid)) ?:
	       ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID,
			     be64_to_cpu(device->attrs.sys_image_guid)) ?:
	       nla_put_u8(msg, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, device->node_type) ?:
	       nla_put_string(msg, RDMA_NLDEV_ATTR_DEV_PROTOCOL, protocol_of(device)) ?:
	       (firmware[0] ? nla_put_string(msg, RDMA_NLDEV_ATTR_FW_VERSION, firmware) : 0);
}

static int check_name(struct ib_nl_request *request, const char *name)
{
	if (strlen(name) >= IB_DEVICE_NAME_MAX)
		return ib_nl_refuse(request, -EINVAL, "A device name has at most %d characters",
				    IB_DEVICE_NAME_MAX - 1);
	if (!ib_device_name_is_valid(name))
		return ib_nl_refuse(request, -EINVAL,
				    "A device name is a file name in printable ASCII, without space, / or %%");
	if (request->device && !strcmp(name, request->device->name))
		return 0;
	if (ib_device_name_is_taken(name))
		return ib_nl_refuse(request, -EEXIST, "Another device has this name");
	return 0;
}

int ib_nl_set_device(struct ib_nl_request *request)
{
	const struct nlattr *name = request->attrs[RDMA_NLDEV_ATTR_DEV_NAME];

	if (request->attrs[RDMA_NLDEV_NET_NS_FD])
		return ib_nl_refuse(request, -EOPNOTSUPP,
				    "Every network namespace shares all devices");
	if (!name)
		return ib_nl_refuse(request, -EOPNOTSUPP, "Only a device's name can be set");
	return check_name(request, nla_data(name)) ?:
	       ib_device_rename(request->device, nla_data(name));
}

static int put_netdev(struct ib_nl_request *request)
{
	const struct net_device *netdev;

	guard(rcu)();
	netdev = rcu_dereference(ib_port_of(request->device, request->port)->netdev);
	if (!netdev || !net_eq(dev_net(netdev), request->net))
		return 0;
	return nla_put_u32(request->reply, RDMA_NLDEV_ATTR_NDEV_INDEX, netdev->ifindex) ?:
	       nla_put_string(request->reply, RDMA_NLDEV_ATTR_NDEV_NAME, netdev->name);
}

int ib_nl_get_port(struct ib_nl_request *request)
{
	struct sk_buff *msg = request->reply;
	struct ib_port_attr attr;
	int err = ib_query_port(request->device, request->port, &attr) ?:
		  nla_put_u8(msg, RDMA_NLDEV_ATTR_PORT_STATE, attr.state) ?:
		  nla_put_u8(msg, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, attr.phys_state);

	if (err || !rdma_protocol_ib(request->device, request->port))
		return err ?: put_netdev(request);
	return ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_CAP_FLAGS,
			     (u64)attr.port_cap_flags2 << 32 | attr.port_cap_flags) ?:
	       ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_SUBNET_PREFIX, attr.subnet_prefix) ?:
	       nla_put_u32(msg, RDMA_NLDEV_ATTR_LID, attr.lid) ?:
	       nla_put_u32(msg, RDMA_NLDEV_ATTR_SM_LID, attr.sm_lid) ?:
	       nla_put_u8(msg, RDMA_NLDEV_ATTR_LMC, attr.lmc);
}

void rdma_link_register(struct rdma_link_ops *ops)
{
	guard(rwsem_write)(&link_types_lock);
	list_add_tail(&ops->list, &link_types);
}
EXPORT_SYMBOL_GPL(rdma_link_register);

/* Waits for a newlink() in progress. */
void rdma_link_unregister(struct rdma_link_ops *ops)
{
	guard(rwsem_write)(&link_types_lock);
	list_del(&ops->list);
}
EXPORT_SYMBOL_GPL(rdma_link_unregister);

static int add_link(struct ib_nl_request *request, const char *type, const char *name,
		    struct net_device *netdev)
{
	const struct rdma_link_ops *ops;
	size_t length = 0;
	char known[32];

	guard(rwsem_read)(&link_types_lock);
	list_for_each_entry(ops, &link_types, list) {
		if (!strcmp(ops->type, type))
			return ops->newlink(name, netdev);
		length += scnprintf(known + length, sizeof(known) - length, " %s", ops->type);
	}
	return ib_nl_refuse(request, -EINVAL, "Unknown link type; the loaded drivers offer:%s",
			    length ? known : " none");
}

int ib_nl_add_link(struct ib_nl_request *request)
{
	const struct nlattr *netdev_name = request->attrs[RDMA_NLDEV_ATTR_NDEV_NAME];
	const struct nlattr *type = request->attrs[RDMA_NLDEV_ATTR_LINK_TYPE];
	const struct nlattr *name = request->attrs[RDMA_NLDEV_ATTR_DEV_NAME];
	struct net_device *netdev;
	int err;

	if (!name || !type || !netdev_name)
		return ib_nl_refuse(request, -EINVAL, "A link needs a name, a type and a netdev");
	err = check_name(request, nla_data(name));
	if (err)
		return err;
	netdev = dev_get_by_name(request->net, nla_data(netdev_name));
	if (!netdev)
		return ib_nl_refuse(request, -ENODEV, "There is no such netdev");
	err = add_link(request, nla_data(type), nla_data(name), netdev);
	dev_put(netdev);
	if (err == -EEXIST)
		return ib_nl_refuse(request, err, "The netdev already carries an RDMA port");
	if (err)
		NL_SET_ERR_MSG_WEAK(request->extack, "The driver refused; see the kernel log");
	return err;
}

int ib_nl_delete_link(struct ib_nl_request *request)
{
	if (!(request->device->attrs.kernel_cap_flags & IBK_ALLOW_USER_UNREG))
		return ib_nl_refuse(request, -EINVAL,
				    "This device goes only with its driver, or by PCI removal");
	ib_unregister_device_and_put(request->device);
	request->device = NULL;
	return 0;
}

int ib_nl_get_system(struct ib_nl_request *request)
{
	/* Devices are shared by all namespaces, and fork() copies pinned pages at once. */
	return nla_put_u8(request->reply, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, 1) ?:
	       nla_put_u8(request->reply, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1);
}

int ib_nl_set_system(struct ib_nl_request *request)
{
	const struct nlattr *shared = request->attrs[RDMA_NLDEV_SYS_ATTR_NETNS_MODE];

	if (shared && nla_get_u8(shared))
		return 0;
	return ib_nl_refuse(request, -EOPNOTSUPP, "The only setting is \"netns shared\"");
}

int ib_nl_get_chardev(struct ib_nl_request *request)
{
	const struct nlattr *type = request->attrs[RDMA_NLDEV_ATTR_CHARDEV_TYPE];
	struct ib_client_nl_info info = { .port = request->port ?: U32_MAX };
	struct ib_device *device = request->device;
	struct sk_buff *msg = request->reply;
	int err = type ? ib_client_get_chardev(device, nla_data(type), &info) : -EINVAL;

	if (err)
		return ib_nl_refuse(request, err, "There is no such character device");
	err = ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_CHARDEV, huge_encode_dev(info.cdev->devt)) ?:
	      ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_CHARDEV_ABI, info.abi) ?:
	      nla_put_string(msg, RDMA_NLDEV_ATTR_CHARDEV_NAME, dev_name(info.cdev));
	put_device(info.cdev);
	if (err || !device || device->ops.uverbs_no_driver_id_binding)
		return err;
	return nla_put_u32(msg, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, ib_core_of(device)->provider_id);
}

static int put_counter(struct sk_buff *msg, const struct rdma_hw_stats *stats, int index)
{
	struct nlattr *entry = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

	if (!entry ||
	    nla_put_string(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME,
			   stats->descs[index].name) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, index) ||
	    ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, stats->value[index]))
		return -EMSGSIZE;
	nla_nest_end(msg, entry);
	return 0;
}

/* The values come along, which lets both commands share this. */
int ib_nl_get_counter_names(struct ib_nl_request *request)
{
	struct ib_port *port = ib_port_of(request->device, request->port);
	struct nlattr *table = nla_nest_start(request->reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	int err = 0;

	if (!table)
		return -EMSGSIZE;
	if (port->stats) {
		guard(mutex)(&port->stats->lock);
		err = ib_port_update_stats(port);
		for (int i = 0; i < port->stats->num_counters && !err; i++)
			err = put_counter(request->reply, port->stats, i);
	}
	nla_nest_end(request->reply, table);
	return err;
}

/* Counters belong to ports, so the lists of those that are bound to QPs or MRs are empty. */
int ib_nl_get_counters(struct ib_nl_request *request)
{
	const struct nlattr *kind = request->attrs[RDMA_NLDEV_ATTR_STAT_RES];
	struct sk_buff *msg = request->reply;
	int err = request->port ? nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, request->port) : 0;

	if (err)
		return err;
	if (kind && nla_get_u32(kind) == RDMA_NLDEV_ATTR_RES_MR)
		return nla_put_flag(msg, RDMA_NLDEV_ATTR_RES_MR);
	if (kind && request->cursor)
		return nla_put_flag(msg, RDMA_NLDEV_ATTR_STAT_COUNTER);
	if (kind)
		return nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_NONE);
	if (!request->port)
		return ib_nl_refuse(request, -EINVAL, "The request names no port");
	return ib_nl_get_counter_names(request);
}

int ib_nl_set_counters(struct ib_nl_request *request)
{
	return ib_nl_refuse(request, -EOPNOTSUPP, "Counters belong to ports and are always on");
}
