// SPDX-License-Identifier: GPL-2.0
/* The devices that IDs can use: which of them serves an address. */
#include <linux/wait_bit.h>
#include <rdma/ib_cache.h>

#include "cma.h"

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

	lockdep_assert_held(&cma_devices_lock);
	list_for_each_entry(device, &devices, link)
		if (device->ib == ib)
			return device;
	return NULL;
}

/* Fills the link-layer addresses as Linux does: the netdev's if there is one, else a GID. */
static void set_link(struct cma_id *id, const struct ib_gid_attr *sgid,
		     const struct net_device *netdev)
{
	struct rdma_dev_addr *link = cma_link(id);
	struct ib_device *ib = id->pub.device;
	u32 port = id->pub.port_num;
	union ib_gid gid;
	u16 pkey;

	link->transport = rdma_protocol_iwarp(ib, port) ? RDMA_TRANSPORT_IWARP : RDMA_TRANSPORT_IB;
	link->dev_type = rdma_protocol_ib(ib, port) ? ARPHRD_INFINIBAND : ARPHRD_ETHER;
	if (netdev) {
		link->bound_dev_if = netdev->ifindex;
		memcpy(link->src_dev_addr, netdev->dev_addr, MAX_ADDR_LEN);
		memcpy(link->broadcast, netdev->broadcast, MAX_ADDR_LEN);
	} else if (sgid) {
		gid = sgid->gid;
		rdma_addr_set_sgid(link, &gid);
		if (!ib_get_cached_pkey(ib, port, 0, &pkey))
			ib_addr_set_pkey(link, pkey);
	}
}

static int attach(struct cma_id *id, struct ib_device *ib, u32 port, const struct ib_gid_attr *sgid,
		  const struct net_device *netdev)
{
	struct cma_device *device = find_device(ib);

	lockdep_assert_held(&id->lock);
	if (!device)
		return -ENODEV;
	id->attachment = add_attachment(id, device);
	if (!id->attachment)
		return -ENOMEM;

	WRITE_ONCE(id->pub.device, ib);
	WRITE_ONCE(id->pub.port_num, port);
	if (sgid)
		rdma_hold_gid_attr(sgid);
	cma_link(id)->sgid_attr = sgid;
	set_link(id, sgid, netdev);
	return 0;
}

int cma_attach(struct cma_id *id, struct ib_device *device, u32 port,
	       const struct ib_gid_attr *sgid, const struct net_device *netdev)
{
	guard(mutex)(&cma_devices_lock);
	return attach(id, device, port, sgid, netdev);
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
	link->bound_dev_if = 0;
	id->attachment = NULL;
	WRITE_ONCE(id->pub.device, NULL);
	WRITE_ONCE(id->pub.port_num, 0);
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

	return device->transport->gid_for_ip(device, port, ip->netdev, &ip->gid);
}

static int attach_and_put(struct cma_id *id, const struct ib_gid_attr *gid,
			  const struct net_device *netdev)
{
	int err;

	if (!gid)
		return -ENODEV;
	err = attach(id, gid->device, gid->port_num, gid, netdev);
	rdma_put_gid_attr(gid);
	return err;
}

/* -ENODEV if no port serves @addr, and -EINVAL if it is on Ethernet and the ID is for IPoIB. */
int cma_attach_by_ip(struct cma_id *id, struct net_device *netdev, const union cma_addr *addr)
{
	struct local_ip ip = { .netdev = netdev };

	if (id->pub.ps == RDMA_PS_IPOIB && netdev->type != ARPHRD_INFINIBAND)
		return -EINVAL;
	rdma_ip2gid((struct sockaddr *)&addr->sa, &ip.gid);
	guard(mutex)(&cma_devices_lock);
	return attach_and_put(id, first_port(dev_net(netdev), has_ip, &ip), netdev);
}

static const struct ib_gid_attr *has_gid(struct cma_device *device, u32 port, const void *wanted)
{
	const struct sockaddr_ib *addr = wanted;

	if (!rdma_protocol_ib(device->ib, port))
		return NULL;
	return rdma_find_gid_by_port(device->ib, (const union ib_gid *)&addr->sib_addr,
				     IB_GID_TYPE_IB, port, NULL);
}

static const struct ib_gid_attr *reaches_gid(struct cma_device *device, u32 port,
					     const void *wanted)
{
	const struct sockaddr_ib *addr = wanted;
	const struct ib_gid_attr *gid;
	u16 index;

	if (addr->sib_pkey &&
	    ib_find_cached_pkey(device->ib, port, be16_to_cpu(addr->sib_pkey), &index))
		return NULL;
	gid = has_gid(device, port, addr);
	if (!IS_ERR_OR_NULL(gid))
		return gid;
	if (!rdma_protocol_ib(device->ib, port) || !is_active(device, port))
		return NULL;
	gid = rdma_get_gid_attr(device->ib, port, 0);
	if (IS_ERR_OR_NULL(gid) ||
	    gid->gid.global.subnet_prefix == addr->sib_addr.sib_subnet_prefix)
		return gid;
	rdma_put_gid_attr(gid);
	return NULL;
}

/* Takes the port that has @addr or, unless @exactly, the first in its subnet and partition. */
int cma_attach_by_gid(struct cma_id *id, const struct sockaddr_ib *addr, bool exactly)
{
	const struct ib_gid_attr *gid;
	int err;

	guard(mutex)(&cma_devices_lock);
	gid = first_port(cma_link(id)->net, exactly ? has_gid : reaches_gid, addr);
	err = attach_and_put(id, gid, NULL);
	if (!err && addr->sib_pkey)
		ib_addr_set_pkey(cma_link(id), be16_to_cpu(addr->sib_pkey));
	return err;
}

static const struct ib_gid_attr *has_family(struct cma_device *device, u32 port, const void *addr)
{
	const struct sockaddr *sa = addr;

	if (sa->sa_family == AF_IB && !rdma_cap_ib_cm(device->ib, port))
		return NULL;
	return rdma_get_gid_attr(device->ib, port, 0);
}

static const struct ib_gid_attr *is_active_for(struct cma_device *device, u32 port,
					       const void *addr)
{
	return is_active(device, port) ? has_family(device, port, addr) : NULL;
}

/* Takes the first active port of any kind or, if there is none, the first port. */
int cma_attach_loopback(struct cma_id *id)
{
	struct net *net = cma_link(id)->net;
	const struct ib_gid_attr *gid;

	guard(mutex)(&cma_devices_lock);
	gid = first_port(net, is_active_for, cma_src(id));
	if (!gid)
		gid = first_port(net, has_family, cma_src(id));
	return attach_and_put(id, gid, NULL);
}

/* This may run for a new device, in the context of whoever plugged that in. */
static int listen_on(struct cma_id *id, struct cma_device *device)
{
	CLASS(charge, previous)(id->memcg);
	struct cma_attachment *attachment;
	int err;

	lockdep_assert_held(&cma_devices_lock);
	if (!rdma_dev_access_netns(device->ib, cma_link(id)->net))
		return 0;
	if (cma_src(id)->sa.sa_family == AF_IB &&
	    !rdma_cap_ib_cm(device->ib, rdma_start_port(device->ib)))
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
	return err;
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

void cma_list_device(struct cma_device *device)
{
	struct cma_id *id;

	guard(mutex)(&cma_devices_lock);
	list_add_tail(&device->link, &devices);
	list_for_each_entry(id, &wildcards, wildcard_link) {
		int err = listen_on(id, device);

		if (err)
			ib_refuse(device->ib, err, "listen",
				  "port %u, which has a wildcard listener: %pe",
				  cma_port_of(cma_src(id)), ERR_PTR(err));
	}
}

/* Returns whether there was an attachment left. A wildcard listener is not told. */
static bool evict_one(struct cma_device *device, cma_evict_fn *evict)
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
		evict(id, device);
	else
		cma_release(attachment);
	return true;
}

/* Calls @evict for each ID on @device, and waits until the last has let go of it. */
void cma_unlist_device(struct cma_device *device, cma_evict_fn *evict)
{
	scoped_guard(mutex, &cma_devices_lock)
		list_del(&device->link);
	while (evict_one(device, evict))
		cond_resched();
	wait_var_event(&device->users, !atomic_read(&device->users));
}

/* Visits the IDs that have a device. What cma_attach() has set stays as it is meanwhile. */
void cma_visit_ids(void (*visit)(struct cma_id *id, void *arg), void *arg)
{
	struct cma_attachment *attachment;
	struct cma_device *device;

	guard(mutex)(&cma_devices_lock);
	list_for_each_entry(device, &devices, link)
		list_for_each_entry(attachment, &device->attachments, device_link)
			if (list_empty(&attachment->wildcard_link))
				visit(attachment->id, arg);
}

/* Returns what @visit does, or -ENODEV. The device stays until then. */
int cma_with_device(const char *name, int (*visit)(struct cma_device *device, void *arg), void *arg)
{
	struct cma_device *device;

	guard(mutex)(&cma_devices_lock);
	list_for_each_entry(device, &devices, link)
		if (!strcmp(device->ib->name, name))
			return visit(device, arg);
	return -ENODEV;
}
