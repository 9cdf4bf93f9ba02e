// SPDX-License-Identifier: GPL-2.0
/* A card's multicast groups: which of its QPs get the datagrams for a GID. */
#include <linux/igmp.h>
#include <linux/inetdevice.h>
#include <linux/jhash.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "internal.h"

struct group {
	struct hlist_node node;
	union ib_gid gid;
	struct list_head members;
	unsigned int size;
	bool joined;		/* on the netdev */
	struct rcu_head rcu;
};

struct member {
	struct list_head node;
	u32 qpn;
	unsigned int attachments;	/* one for each LID that it was attached with */
	struct rcu_head rcu;
};

static u32 group_hash(const union ib_gid *gid)
{
	return jhash(gid->raw, sizeof(gid->raw), 0);
}

static struct group *group_find(struct softhca_dev *dev, const union ib_gid *gid)
{
	struct group *group;

	hash_for_each_possible_rcu(dev->groups, group, node, group_hash(gid),
				   lockdep_is_held(&dev->groups_lock))
		if (!memcmp(&group->gid, gid, sizeof(*gid)))
			return group;
	return NULL;
}

static struct member *member_find(struct group *group, u32 qpn)
{
	struct member *member;

	list_for_each_entry(member, &group->members, node)
		if (member->qpn == qpn)
			return member;
	return NULL;
}

/* A RoCE card's netdev has to let the group's packets in, and to tell the routers. */
static bool set_membership(struct softhca_dev *dev, const union ib_gid *gid, bool join)
{
	const struct in6_addr *address = (const struct in6_addr *)gid->raw;
	struct net_device *netdev = dev->ports[0].netdev;
	struct in_device *inet;
	int err = 0;

	if (!netdev)
		return false;
	rtnl_lock();
	inet = __in_dev_get_rtnl(netdev);
	if (!ipv6_addr_v4mapped(address))
		err = join ? ipv6_dev_mc_inc(netdev, address) : ipv6_dev_mc_dec(netdev, address);
	else if (!inet)
		err = -ENODEV;
	else if (join)
		ip_mc_inc_group(inet, address->s6_addr32[3]);
	else
		ip_mc_dec_group(inet, address->s6_addr32[3]);
	rtnl_unlock();
	return !err;
}

static struct group *group_create(struct softhca_dev *dev, const union ib_gid *gid)
{
	struct group *group __free(kfree) = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	int err = group ? ib_pool_charge(dev->group_pool, 1, "attach_mcast") : -ENOMEM;

	if (err)
		return ERR_PTR(err);
	group->gid = *gid;
	group->joined = set_membership(dev, gid, true);
	INIT_LIST_HEAD(&group->members);
	hash_add_rcu(dev->groups, &group->node, group_hash(gid));
	return_ptr(group);
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct member *fresh __free(kfree) = kzalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	struct softhca_dev *dev = to_softhca_dev(qp->device);
	int limit = dev->profile.attrs.max_mcast_qp_attach;
	struct member *member;
	struct group *group;

	if (!fresh)
		return -ENOMEM;
	guard(mutex)(&dev->groups_lock);
	group = group_find(dev, gid) ?: group_create(dev, gid);
	if (IS_ERR(group))
		return PTR_ERR(group);

	member = member_find(group, qp->qp_num);
	if (!member) {
		if (group->size == limit)
			return ib_refuse(&dev->ib, -ENOMEM, "attach_mcast",
					 "group %pI6c already has max_mcast_qp_attach %d QPs", gid,
					 limit);
		member = no_free_ptr(fresh);
		member->qpn = qp->qp_num;
		list_add_tail_rcu(&member->node, &group->members);
		group->size++;
	}
	member->attachments++;
	return 0;
}

static int detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct softhca_dev *dev = to_softhca_dev(qp->device);
	struct member *member;
	struct group *group;

	guard(mutex)(&dev->groups_lock);
	group = group_find(dev, gid);
	member = group ? member_find(group, qp->qp_num) : NULL;
	if (!member)
		return ib_refuse(&dev->ib, -EINVAL, "detach_mcast",
				 "QP %#x is not attached to group %pI6c", qp->qp_num, gid);
	if (--member->attachments)
		return 0;

	list_del_rcu(&member->node);
	kfree_rcu(member, rcu);
	if (!--group->size) {
		if (group->joined)
			set_membership(dev, gid, false);
		hash_del_rcu(&group->node);
		kfree_rcu(group, rcu);
		ib_pool_uncharge(dev->group_pool, 1);
	}
	return 0;
}

const struct ib_device_ops softhca_multicast_ops = {
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
};

/* Under RCU. @sender is NULL if the datagram came from another host. False without a group. */
bool softhca_multicast_deliver(struct softhca_port *port, const struct softhca_fragment *fragment,
			       const struct softhca_qp *sender)
{
	struct group *group = group_find(port->dev, &fragment->av->dgid);
	const struct member *member;

	if (!group)
		return false;
	softhca_count(port, SOFTHCA_RX_MULTICAST);
	softhca_count_traffic(port, false, 1, fragment->length);

	list_for_each_entry_rcu(member, &group->members, node) {
		struct softhca_qp *qp = softhca_port_get_qp(port, member->qpn);
		struct softhca_cursor payload = *fragment->payload;
		struct softhca_fragment copy = *fragment;

		if (!qp)
			continue;
		copy.payload = &payload;
		if (qp != sender || !(qp->create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK))
			softhca_respond(qp, port, &copy);
		softhca_put(qp);
	}
	return true;
}
