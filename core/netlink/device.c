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
	if (nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, device->phys_port_cnt) ||
	    ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_CAP_FLAGS, device->attrs.device_cap_flags) ||
	    (firmware[0] && nla_put_string(msg, RDMA_NLDEV_ATTR_FW_VERSION, firmware)) ||
	    ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_NODE_GUID, be64_to_cpu(device->node_guid)) ||
	    ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_SYS_IMAGE_GUID,
			  be64_to_cpu(device->attrs.sys_image_guid)) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_DEV_NODE_TYPE, device->node_type) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_DEV_DIM, device->use_cq_dim) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_NAME_ASSIGN_TYPE, device->name_assign_type) ||
	    nla_put_string(msg, RDMA_NLDEV_ATTR_DEV_PROTOCOL, protocol_of(device)))
		return -EMSGSIZE;
	return 0;
}

/* Linux takes a name that has no room for its NUL, and drops the last character. */
static int read_name(struct ib_nl_request *request, char name[IB_DEVICE_NAME_MAX])
{
	const char *given = nla_data(request->attrs[RDMA_NLDEV_ATTR_DEV_NAME]);

	if (strlen(given) > IB_DEVICE_NAME_MAX)
		return ib_nl_refuse(request, -EINVAL, "A device name has at most %d characters",
				    IB_DEVICE_NAME_MAX - 1);
	strscpy(name, given, IB_DEVICE_NAME_MAX);
	if (!ib_device_name_is_valid(name))
		return ib_nl_refuse(request, -EINVAL,
				    "A device name is a file name without control characters");
	return 0;
}

static int rename_device(struct ib_nl_request *request)
{
	char name[IB_DEVICE_NAME_MAX];
	int err;

	err = read_name(request, name);
	if (err)
		return err;
	err = ib_device_rename(request->device, name);
	if (err == -EEXIST)
		return ib_nl_refuse(request, err, "Another device has this name");
	return err;
}

static int move_to(struct ib_nl_request *request, struct net *net)
{
	struct ib_device *device = request->device;
	int err;

	if (!netlink_ns_capable(request->skb, net->user_ns, CAP_NET_ADMIN))
		return ib_nl_refuse(request, -EPERM, "This needs CAP_NET_ADMIN in that namespace");
	if (ib_netns_is_shared())
		return ib_nl_refuse(request, -EOPNOTSUPP,
				    "This needs \"rdma system set netns exclusive\"");
	/* Whoever unregisters it meanwhile waits for this request's hold, and the move for them. */
	get_device(&device->dev);
	ib_device_put(device);
	request->device = NULL;
	err = ib_device_move(device, request->net, net);
	put_device(&device->dev);
	return err;
}

static int move_device(struct ib_nl_request *request)
{
	struct net *net = get_net_ns_by_fd(nla_get_u32(request->attrs[RDMA_NLDEV_NET_NS_FD]));
	int err;

	if (IS_ERR(net))
		return ib_nl_refuse(request, PTR_ERR(net), "That is no network namespace");
	err = move_to(request, net);
	put_net(net);
	return err;
}

static int read_switch(struct ib_nl_request *request, int type, bool *on)
{
	u8 value = nla_get_u8(request->attrs[type]);

	if (value > 1)
		return ib_nl_refuse(request, -EINVAL, "%u is neither on nor off", value);
	*on = value;
	return 0;
}

int ib_nl_set_device(struct ib_nl_request *request)
{
	bool adaptive;
	int err;

	if (request->attrs[RDMA_NLDEV_ATTR_DEV_NAME])
		return rename_device(request);
	if (request->attrs[RDMA_NLDEV_NET_NS_FD])
		return move_device(request);
	if (!request->attrs[RDMA_NLDEV_ATTR_DEV_DIM])
		return 0;
	/* As on Linux, this has no effect on a device without CQ moderation. */
	err = read_switch(request, RDMA_NLDEV_ATTR_DEV_DIM, &adaptive);
	if (!err)
		request->device->use_cq_dim = adaptive;
	return err;
}

static int put_netdev(struct ib_nl_request *request)
{
	const struct net_device *netdev;

	guard(rcu)();
	netdev = rcu_dereference(ib_port_of(request->device, request->port)->netdev);
	if (!netdev || !net_eq(dev_net(netdev), request->net))
		return 0;
	if (nla_put_u32(request->reply, RDMA_NLDEV_ATTR_NDEV_INDEX, netdev->ifindex) ||
	    nla_put_string(request->reply, RDMA_NLDEV_ATTR_NDEV_NAME, netdev->name))
		return -EMSGSIZE;
	return 0;
}

int ib_nl_get_port(struct ib_nl_request *request)
{
	struct sk_buff *msg = request->reply;
	struct ib_port_attr attr;
	int err;

	err = ib_query_port(request->device, request->port, &attr);
	if (err)
		return err;
	if (nla_put_u8(msg, RDMA_NLDEV_ATTR_PORT_STATE, attr.state) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_PORT_PHYS_STATE, attr.phys_state))
		return -EMSGSIZE;
	if (!rdma_protocol_ib(request->device, request->port))
		return put_netdev(request);
	if (ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_CAP_FLAGS,
			  (u64)attr.port_cap_flags2 << 32 | attr.port_cap_flags) ||
	    ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_SUBNET_PREFIX, attr.subnet_prefix) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_LID, attr.lid) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_SM_LID, attr.sm_lid) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_LMC, attr.lmc))
		return -EMSGSIZE;
	return 0;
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
	char name[IB_DEVICE_NAME_MAX];
	struct net_device *netdev;
	int err;

	if (!request->attrs[RDMA_NLDEV_ATTR_DEV_NAME] || !type || !netdev_name)
		return ib_nl_refuse(request, -EINVAL, "A link needs a name, a type and a netdev");
	err = read_name(request, name);
	if (err)
		return err;
	if (strchr(name, '%'))
		return ib_nl_refuse(request, -EINVAL, "A new link's name is no format");
	netdev = dev_get_by_name(request->net, nla_data(netdev_name));
	if (!netdev)
		return ib_nl_refuse(request, -ENODEV, "There is no such netdev");
	err = add_link(request, nla_data(type), name, netdev);
	dev_put(netdev);
	if (err && ib_device_name_is_taken(name))
		return ib_nl_refuse(request, err, "Another device has this name");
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
	struct sk_buff *msg = request->reply;

	/* fork() copies pinned pages at once. */
	if (nla_put_u8(msg, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, ib_netns_is_shared()) ||
	    nla_put_u8(msg, RDMA_NLDEV_SYS_ATTR_COPY_ON_FORK, 1) ||
	    nla_put_u8(msg, RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE,
		       READ_ONCE(ib_privileged_qkey)) ||
	    nla_put_u8(msg, RDMA_NLDEV_SYS_ATTR_MONITOR_MODE, 0))
		return -EMSGSIZE;
	return 0;
}

int ib_nl_set_system(struct ib_nl_request *request)
{
	bool on;
	int err;

	if (request->attrs[RDMA_NLDEV_SYS_ATTR_NETNS_MODE]) {
		err = read_switch(request, RDMA_NLDEV_SYS_ATTR_NETNS_MODE, &on);
		if (!err && ib_netns_set_shared(on))
			return ib_nl_refuse(request, -EBUSY,
					    "The mode cannot change while other network namespaces exist");
		return err;
	}
	if (!request->attrs[RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE])
		return ib_nl_refuse(request, -EINVAL, "The request names no setting");
	err = read_switch(request, RDMA_NLDEV_SYS_ATTR_PRIVILEGED_QKEY_MODE, &on);
	if (!err)
		WRITE_ONCE(ib_privileged_qkey, on);
	return err;
}

int ib_nl_get_chardev(struct ib_nl_request *request)
{
	const struct nlattr *type = request->attrs[RDMA_NLDEV_ATTR_CHARDEV_TYPE];
	struct ib_client_nl_info info = { .port = request->port ? request->port : U32_MAX };
	struct ib_device *device = request->device;
	struct sk_buff *msg = request->reply;
	int err;

	if (!type)
		return ib_nl_refuse(request, -EINVAL, "The request names no type of device");
	err = ib_client_get_chardev(device, nla_data(type), &info);
	if (err)
		return ib_nl_refuse(request, err, "There is no such character device");
	if (ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_CHARDEV, huge_encode_dev(info.cdev->devt)) ||
	    ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_CHARDEV_ABI, info.abi) ||
	    nla_put_string(msg, RDMA_NLDEV_ATTR_CHARDEV_NAME, dev_name(info.cdev)) ||
	    (info.driver_id && nla_put_u32(msg, RDMA_NLDEV_ATTR_UVERBS_DRIVER_ID, info.driver_id)))
		err = -EMSGSIZE;
	put_device(info.cdev);
	return err;
}

static struct nlattr *start_counter(struct sk_buff *msg, const char *name)
{
	struct nlattr *entry = nla_nest_start(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY);

	if (!entry || nla_put_string(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_NAME, name))
		return NULL;
	return entry;
}

int rdma_nl_stat_hwcounter_entry(struct sk_buff *msg, const char *name, u64 value)
{
	struct nlattr *entry = start_counter(msg, name);

	if (!entry || ib_nl_put_u64(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_ENTRY_VALUE, value))
		return -EMSGSIZE;
	nla_nest_end(msg, entry);
	return 0;
}
EXPORT_SYMBOL_GPL(rdma_nl_stat_hwcounter_entry);

static int put_counter(struct sk_buff *msg, struct rdma_hw_stats *stats, int index, bool value)
{
	const char *name = stats->descs[index].name;
	struct nlattr *entry;

	lockdep_assert_held(&stats->lock);
	if (value)
		return rdma_nl_stat_hwcounter_entry(msg, name, stats->value[index]);
	entry = start_counter(msg, name);
	if (!entry || nla_put_u32(msg, RDMA_NLDEV_ATTR_STAT_HWCOUNTER_INDEX, index))
		return -EMSGSIZE;
	nla_nest_end(msg, entry);
	return 0;
}

static int put_counters(struct ib_nl_request *request, bool values)
{
	struct ib_port *port = ib_port_of(request->device, request->port);
	struct nlattr *table;
	int err = 0;

	if (!port->stats)
		return ib_nl_refuse(request, -EINVAL, "The port has no hardware counters");
	table = nla_nest_start(request->reply, RDMA_NLDEV_ATTR_STAT_HWCOUNTERS);
	if (!table)
		return -EMSGSIZE;
	guard(mutex)(&port->stats->lock);
	if (values)
		err = ib_stats_update(request->device, request->port);
	for (int i = 0; i < port->stats->num_counters && !err; i++)
		err = put_counter(request->reply, port->stats, i, values);
	nla_nest_end(request->reply, table);
	return err;
}

int ib_nl_get_counter_names(struct ib_nl_request *request)
{
	return put_counters(request, false);
}

/* Counters belong to ports, so none is ever bound to a QP. */
static int get_qp_counters(struct ib_nl_request *request)
{
	if (request->cursor)
		return IB_NL_NOTHING;
	if (request->port && request->attrs[RDMA_NLDEV_ATTR_STAT_COUNTER_ID])
		return ib_nl_refuse(request, -ENOENT, "No counter is bound to a QP");
	if (!request->port || !request->attrs[RDMA_NLDEV_ATTR_STAT_MODE])
		return ib_nl_refuse(request, -EINVAL, "The request names no port or no mode");
	if (ib_nl_put_port(request))
		return -EMSGSIZE;
	return nla_put_u32(request->reply, RDMA_NLDEV_ATTR_STAT_MODE, RDMA_COUNTER_MODE_NONE);
}

int ib_nl_get_counters(struct ib_nl_request *request)
{
	const struct nlattr *kind = request->attrs[RDMA_NLDEV_ATTR_STAT_RES];

	if (kind && nla_get_u32(kind) == RDMA_NLDEV_ATTR_RES_QP)
		return get_qp_counters(request);
	if (kind && nla_get_u32(kind) == RDMA_NLDEV_ATTR_RES_MR)
		return ib_nl_get_mr_counters(request);
	if (kind || request->cursor || !request->port)
		return ib_nl_refuse(request, -EINVAL, "Counters are of QPs, of MRs or of one port");
	if (ib_nl_put_port(request))
		return -EMSGSIZE;
	return put_counters(request, true);
}

int ib_nl_set_counters(struct ib_nl_request *request)
{
	return ib_nl_refuse(request, -EOPNOTSUPP, "Counters belong to ports and are always on");
}
