// SPDX-License-Identifier: GPL-2.0
/* The devices that IDs can use: which of them serves an address, and their coming and going. */
#include <linux/wait_bit.h>
#include <net/netlink.h>
#include <rdma/ib_cache.h>

#include "cma.h"
#include "core.h"

static DEFINE_MUTEX(cma_devices_lock);
static LIST_HEAD(devices);		/* oldest first */
static LIST_HEAD(wildcards);		/* the IDs that listen on every device */

static struct cma_attachment *add_attachment(struct cma_id *id, struct cma_device *device)
{
	struct cma_attachment *attachment = kzalloc(sizeof(*attachment), GFP_KERNEL_ACCOUNT);

	lockdep_assert_held(&cma_devices_lock);
	if (!attachment)
		return NULL;
	kref_get(&id->ref);
	atomic_inc(&device->users);
	attachment->id = id;
	attachment->device = device;
	INIT_LIST_HEAD(&attachment->wildcard_link);
	list_add_tail(&attachment->device_link, &device->attachments);
	ib_resource_add(device->ib, &attachment->res, RDMA_RESTRACK_CM_ID, id->module, id->task);
	return attachment;
}

static void unlink_attachment(struct cma_attachment *attachment)
{
	lockdep_assert_held(&cma_devices_lock);
	list_del_init(&attachment->device_link);
	list_del_init(&attachment->wildcard_link);
}

/* Ends an unlinked attachment. If it has a connection, this waits for that one's handler. */
void cma_release(struct cma_attachment *attachment)
{
	struct cma_device *device = attachment->device;

	if (attachment->connection)
		device->transport->release(attachment);
	ib_resource_del(device->ib, &attachment->res);
	cma_put(attachment->id);
	kfree(attachment);
	if (atomic_dec_and_test(&device->users))
		wake_up_var(&device->users);
}

static struct cma_device *find_device(struct ib_device *ib)
{
	struct cma_device *device;

	list_for_each_entry(device, &devices, link)
		if (device->ib == ib)
			return device;
	return NULL;
}

static int attach(struct cma_id *id, struct ib_device *ib, u32 port, const struct ib_gid_attr *sgid)
{
	struct cma_device *device = find_device(ib);
	struct rdma_dev_addr *link = cma_link(id);

	lockdep_assert_held(&id->lock);
	if (!device)
		return -ENODEV;
	id->attachment = add_attachment(id, device);
	if (!id->attachment)
		return -ENOMEM;

	id->pub.device = ib;
	id->pub.port_num = port;
	link->transport = rdma_protocol_iwarp(ib, port) ? RDMA_TRANSPORT_IWARP : RDMA_TRANSPORT_IB;
	link->dev_type = device->transport->ethernet ? ARPHRD_ETHER : ARPHRD_INFINIBAND;
	ib_addr_set_pkey(link, IB_DEFAULT_PKEY_FULL);
	if (sgid) {
		union ib_gid gid = sgid->gid;
		u16 pkey;

		rdma_hold_gid_attr(sgid);
		link->sgid_attr = sgid;
		rdma_addr_set_sgid(link, &gid);
		if (!device->transport->ethernet && !ib_get_cached_pkey(ib, port, 0, &pkey))
			ib_addr_set_pkey(link, pkey);
	}
	return 0;
}

int cma_attach(struct cma_id *id, struct ib_device *device, u32 port,
	       const struct ib_gid_attr *sgid)
{
	guard(mutex)(&cma_devices_lock);
	return attach(id, device, port, sgid);
}

/* Returns what the caller is to pass to cma_release(), if anything. */
struct cma_attachment *cma_detach(struct cma_id *id)
{
	struct cma_attachment *attachment = id->attachment;
	struct rdma_dev_addr *link = cma_link(id);

	lockdep_assert_held(&id->lock);
	if (!attachment)
		return NULL;
	scoped_guard(mutex, &cma_devices_lock)
		unlink_attachment(attachment);
	if (link->sgid_attr)
		rdma_put_gid_attr(link->sgid_attr);
	link->sgid_attr = NULL;
	id->attachment = NULL;
	id->pub.device = NULL;
	id->pub.port_num = 0;
	return attachment;
}

/* Whether a port will do. If so, gives the counted GID to use on it. */
typedef const struct ib_gid_attr *(*port_test)(struct cma_device *device, u32 port,
						const void *wanted);

static const struct ib_gid_attr *first_port(struct net *net, port_test test, const void *wanted)
{
	const struct ib_gid_attr *gid;
	struct cma_device *device;
	u32 port;

	lockdep_assert_held(&cma_devices_lock);
	list_for_each_entry(device, &devices, link) {
		if (!rdma_dev_access_netns(device->ib, net))
			continue;
		rdma_for_each_port(device->ib, port) {
			gid = test(device, port, wanted);
			if (!IS_ERR_OR_NULL(gid))
				return gid;
		}
	}
	return NULL;
}

static bool is_active(struct cma_device *device, u32 port)
{
	enum ib_port_state state;

	return !ib_get_cached_port_state(device->ib, port, &state) && state == IB_PORT_ACTIVE;
}

struct local_ip {
	union ib_gid gid;
	struct net_device *netdev;
};

static const struct ib_gid_attr *has_ip(struct cma_device *device, u32 port, const void *wanted)
{
	const struct local_ip *ip = wanted;

	if (!device->transport->gid_for_ip)
		return NULL;
	return device->transport->gid_for_ip(device->ib, port, ip->netdev, &ip->gid);
}

static const struct ib_gid_attr *is_infiniband(struct cma_device *device, u32 port,
					       const void *unused)
{
	if (device->transport != &cma_infiniband || !is_active(device, port))
		return NULL;
	return rdma_get_gid_attr(device->ib, port, 0);
}

static const struct ib_gid_attr *is_roce_in(struct cma_device *device, u32 port, const void *net)
{
	struct net_device *netdev;
	bool inside;

	if (device->transport != &cma_roce || !is_active(device, port))
		return NULL;
	netdev = ib_device_get_netdev(device->ib, port);
	inside = netdev && net_eq(dev_net(netdev), net);
	dev_put(netdev);
	return inside ? rdma_get_gid_attr(device->ib, port, 0) : NULL;
}

/*
 * A local IP address belongs to the Ethernet card on its netdev.
 * One that no card has goes to the first InfiniBand port, in place of IPoIB.
 */
static const struct ib_gid_attr *gid_serving(struct net *net, const union cma_addr *addr)
{
	struct local_ip ip = { .netdev = cma_netdev_with(net, addr) };
	const struct ib_gid_attr *gid;

	if (!ip.netdev)
		return ERR_PTR(-EADDRNOTAVAIL);
	rdma_ip2gid((struct sockaddr *)&addr->sa, &ip.gid);
	gid = first_port(net, has_ip, &ip) ?: first_port(net, is_infiniband, NULL);
	dev_put(ip.netdev);
	if (!gid && cma_is_loopback(addr))
		gid = first_port(net, is_roce_in, net);
	return gid ?: ERR_PTR(-ENODEV);
}

/* Copies out what it finds, since the device may be gone by the time this returns. */
int cma_gid_serving(struct net *net, const union cma_addr *addr, union ib_gid *gid,
		    const struct cma_transport **transport)
{
	const struct ib_gid_attr *found;

	guard(mutex)(&cma_devices_lock);
	found = gid_serving(net, addr);
	if (IS_ERR(found))
		return PTR_ERR(found);
	*gid = found->gid;
	*transport = find_device(found->device)->transport;
	rdma_put_gid_attr(found);
	return 0;
}

static int attach_and_put(struct cma_id *id, const struct ib_gid_attr *gid)
{
	int err;

	if (IS_ERR(gid))
		return PTR_ERR(gid);
	err = attach(id, gid->device, gid->port_num, gid);
	rdma_put_gid_attr(gid);
	return err;
}

int cma_attach_by_ip(struct cma_id *id, const union cma_addr *addr)
{
	guard(mutex)(&cma_devices_lock);
	return attach_and_put(id, gid_serving(cma_link(id)->net, addr));
}

static bool has_pkey(struct cma_device *device, u32 port, const struct sockaddr_ib *addr)
{
	u16 index;

	return !addr->sib_pkey ||
	       !ib_find_cached_pkey(device->ib, port, be16_to_cpu(addr->sib_pkey), &index);
}

static const struct ib_gid_attr *has_gid(struct cma_device *device, u32 port, const void *wanted)
{
	const struct sockaddr_ib *addr = wanted;

	if (device->transport != &cma_infiniband || !has_pkey(device, port, addr))
		return NULL;
	return rdma_find_gid_by_port(device->ib, (const union ib_gid *)&addr->sib_addr,
				     IB_GID_TYPE_IB, port, NULL);
}

static const struct ib_gid_attr *in_partition(struct cma_device *device, u32 port, const void *addr)
{
	return has_pkey(device, port, addr) ? is_infiniband(device, port, NULL) : NULL;
}

/* Takes the port that has @addr or, unless @exactly, the first that could reach it. */
int cma_attach_by_gid(struct cma_id *id, const struct sockaddr_ib *addr, bool exactly)
{
	struct net *net = cma_link(id)->net;
	const struct ib_gid_attr *gid;
	int err;

	guard(mutex)(&cma_devices_lock);
	gid = first_port(net, has_gid, addr);
	if (!gid && !exactly)
		gid = first_port(net, in_partition, addr);

	err = attach_and_put(id, gid ?: ERR_PTR(-ENODEV));
	if (!err && addr->sib_pkey)
		ib_addr_set_pkey(cma_link(id), be16_to_cpu(addr->sib_pkey));
	return err;
}

/* A device that could never take this kind of listener is passed over. */
static int listen_on(struct cma_id *id, struct cma_device *device)
{
	struct cma_attachment *attachment;
	int err;

	if (!rdma_dev_access_netns(device->ib, cma_link(id)->net))
		return 0;
	attachment = add_attachment(id, device);
	if (!attachment)
		return -ENOMEM;

	list_add(&attachment->wildcard_link, &id->wildcard_attachments);
	err = device->transport->listen(attachment);
	if (err) {
		unlink_attachment(attachment);
		cma_release(attachment);
	}
	return err == -EOPNOTSUPP || err == -EAFNOSUPPORT ? 0 : err;
}

/* If this fails, cma_stop_wildcard() must follow. */
int cma_listen_everywhere(struct cma_id *id)
{
	struct cma_device *device;

	guard(mutex)(&cma_devices_lock);
	list_add_tail(&id->wildcard_link, &wildcards);
	list_for_each_entry(device, &devices, link) {
		int err = listen_on(id, device);

		if (err)
			return err;
	}
	return 0;
}

void cma_stop_wildcard(struct cma_id *id)
{
	struct cma_attachment *attachment;

	for (;;) {
		scoped_guard(mutex, &cma_devices_lock) {
			list_del_init(&id->wildcard_link);
			attachment = list_first_entry_or_null(&id->wildcard_attachments,
							      struct cma_attachment, wildcard_link);
			if (!attachment)
				return;
			unlink_attachment(attachment);
		}
		cma_release(attachment);
	}
}

static struct ib_client cma_client;

static int cma_add_device(struct ib_device *ib)
{
	u32 port = rdma_start_port(ib);
	struct cma_device *device;
	struct cma_id *id;

	if (!rdma_cap_ib_cm(ib, port) && !rdma_cap_iw_cm(ib, port))
		return -EOPNOTSUPP;
	device = kzalloc(sizeof(*device), GFP_KERNEL);
	if (!device)
		return -ENOMEM;

	device->ib = ib;
	if (rdma_cap_iw_cm(ib, port))
		device->transport = &cma_iwarp;
	else
		device->transport = rdma_protocol_roce(ib, port) ? &cma_roce : &cma_infiniband;
	INIT_LIST_HEAD(&device->attachments);
	ib_set_client_data(ib, &cma_client, device);

	guard(mutex)(&cma_devices_lock);
	list_add_tail(&device->link, &devices);
	list_for_each_entry(id, &wildcards, wildcard_link) {
		int err = listen_on(id, device);

		if (err)
			ib_refuse(ib, err, "listen", "port %u, which has a wildcard listener: %pe",
				  cma_port_of(cma_src(id)), ERR_PTR(err));
	}
	return 0;
}

/* Returns whether there was an attachment left. A wildcard listener is not told. */
static bool evict_one(struct cma_device *device)
{
	struct cma_id *id __free(cma_put) = NULL;
	struct cma_attachment *attachment;

	scoped_guard(mutex, &cma_devices_lock) {
		attachment = list_first_entry_or_null(&device->attachments, struct cma_attachment,
						      device_link);
		if (!attachment)
			return false;
		if (list_empty(&attachment->wildcard_link)) {
			id = attachment->id;
			kref_get(&id->ref);
		}
		unlink_attachment(attachment);
	}

	if (id)
		cma_device_gone(id, device);
	else
		cma_release(attachment);
	return true;
}

static void cma_remove_device(struct ib_device *ib, void *data)
{
	struct cma_device *device = data;

	scoped_guard(mutex, &cma_devices_lock)
		list_del(&device->link);
	while (evict_one(device))
		cond_resched();
	wait_var_event(&device->users, !atomic_read(&device->users));
	kfree(device);
}

static struct ib_client cma_client = {
	.name = "cma",
	.add = cma_add_device,
	.remove = cma_remove_device,
};

static int put_address(struct sk_buff *msg, int attribute, const union cma_addr *addr)
{
	return addr->sa.sa_family ? nla_put(msg, attribute, sizeof(addr->storage), addr) : 0;
}

/* Reads without the ID's lock, which is held while a resource is added. */
static int fill_resource(struct sk_buff *msg, struct rdma_restrack_entry *res, u32 wanted_port)
{
	struct cma_id *id = to_cma_id(rdma_res_to_id(res));
	u32 port = READ_ONCE(id->pub.port_num), qp_num = READ_ONCE(id->qp_num);

	if (wanted_port && wanted_port != port)
		return -EAGAIN;
	if ((port && nla_put_u32(msg, RDMA_NLDEV_ATTR_PORT_INDEX, port)) ||
	    nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_STATE, READ_ONCE(id->state)) ||
	    nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_PS, id->pub.ps) ||
	    put_address(msg, RDMA_NLDEV_ATTR_RES_SRC_ADDR, cma_src(id)) ||
	    put_address(msg, RDMA_NLDEV_ATTR_RES_DST_ADDR, cma_dst(id)))
		return -EMSGSIZE;
	if (!qp_num)
		return 0;
	return nla_put_u32(msg, RDMA_NLDEV_ATTR_RES_LQPN, qp_num) ?:
	       nla_put_u8(msg, RDMA_NLDEV_ATTR_RES_TYPE, id->pub.qp_type);
}

struct rdma_cm_id *rdma_res_to_id(struct rdma_restrack_entry *res)
{
	if (res->type != RDMA_RESTRACK_CM_ID)
		return NULL;
	return &container_of(res, struct cma_attachment, res)->id->pub;
}
EXPORT_SYMBOL(rdma_res_to_id);

int cma_init(void)
{
	ib_resource_set_filler(RDMA_RESTRACK_CM_ID, fill_resource);
	return ib_register_client(&cma_client);
}

void cma_exit(void)
{
	ib_unregister_client(&cma_client);
}
