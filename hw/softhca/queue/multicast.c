// SPDX-License-Identifier: GPL-2.0
/* A card's multicast groups: which of its QPs get the datagrams for a GID. */
#include "../internal.h"

/* In a tree, which unlike a hash table takes no memory beyond what a group is charged for. */
struct group {
	struct latch_tree_node node;
	union ib_gid gid;
	/* Those of one QP are next to each other. */
	struct list_head attachments;
	unsigned int qps;
	bool joined;		/* in the network */
	struct rcu_head rcu;
};

struct attachment {
	struct list_head node;
	u32 qpn;
	u16 lid;
	struct rcu_head rcu;
};

#define to_group(each) container_of(each, struct group, node)

static int compare_gid(void *gid, struct latch_tree_node *node)
{
	return memcmp(gid, &to_group(node)->gid, sizeof(union ib_gid));
}

static bool goes_before(struct latch_tree_node *a, struct latch_tree_node *b)
{
	return compare_gid(&to_group(a)->gid, b) < 0;
}

static const struct latch_tree_ops group_order = { .less = goes_before, .comp = compare_gid };

void softhca_groups_init(struct softhca_dev *dev)
{
	/* Two lock classes: RoCE takes RTNL under this lock, and IPoIB takes it under RTNL. */
	static struct lock_class_key outside_rtnl;

	mutex_init(&dev->groups_lock);
	if (dev->network->set_membership)
		lockdep_set_class(&dev->groups_lock, &outside_rtnl);
	seqcount_latch_init(&dev->groups.seq);
}

static struct group *group_find(struct softhca_dev *dev, const union ib_gid *gid)
{
	struct latch_tree_node *node = latch_tree_find((void *)gid, &dev->groups, &group_order);

	return node ? to_group(node) : NULL;
}

/* Any of the QP's, or with @lid that very one. */
static struct attachment *attachment_find(struct group *group, u32 qpn, const u16 *lid)
{
	struct attachment *each;

	list_for_each_entry(each, &group->attachments, node)
		if (each->qpn == qpn && (!lid || each->lid == *lid))
			return each;
	return NULL;
}

static struct group *group_create(struct softhca_dev *dev, const union ib_gid *gid)
{
	struct group *group __free(kfree) = kzalloc(sizeof(*group), GFP_KERNEL_ACCOUNT);
	int err;

	lockdep_assert_held(&dev->groups_lock);
	if (!group)
		return ERR_PTR(-ENOMEM);
	err = ib_pool_charge(dev->group_pool, 1, "attach_mcast");
	if (err)
		return ERR_PTR(err);
	group->gid = *gid;
	INIT_LIST_HEAD(&group->attachments);
	latch_tree_insert(&group->node, &dev->groups, &group_order);
	if (dev->network->set_membership)
		group->joined = !dev->network->set_membership(dev, gid, true);
	return_ptr(group);
}

static void group_destroy(struct softhca_dev *dev, struct group *group)
{
	lockdep_assert_held(&dev->groups_lock);
	if (group->joined)
		dev->network->set_membership(dev, &group->gid, false);
	latch_tree_erase(&group->node, &dev->groups, &group_order);
	kfree_rcu(group, rcu);
	ib_pool_uncharge(dev->group_pool, 1);
}

static int attach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct softhca_dev *dev = to_softhca_dev(qp->device);
	int limit = dev->profile.attrs.max_mcast_qp_attach;
	struct attachment *fresh __free(kfree) = NULL;
	struct attachment *sibling;
	struct group *group;
	int err;

	err = softhca_verb_fault(&dev->ib, SOFTHCA_VERB_ATTACH_MCAST);
	if (err)
		return err;
	fresh = kmalloc(sizeof(*fresh), GFP_KERNEL_ACCOUNT);
	if (!fresh)
		return -ENOMEM;
	fresh->qpn = qp->qp_num;
	fresh->lid = lid;

	guard(mutex)(&dev->groups_lock);
	group = group_find(dev, gid);
	if (!group)
		group = group_create(dev, gid);
	if (IS_ERR(group))
		return PTR_ERR(group);
	sibling = attachment_find(group, qp->qp_num, NULL);
	if (!sibling && group->qps == limit)
		return ib_refuse(&dev->ib, -ENOMEM, "attach_mcast",
				 "group %pI6c already has max_mcast_qp_attach %d QPs", gid, limit);
	group->qps += !sibling;
	list_add_tail_rcu(&no_free_ptr(fresh)->node,
			  sibling ? &sibling->node : &group->attachments);
	return 0;
}

static int detach_mcast(struct ib_qp *qp, union ib_gid *gid, u16 lid)
{
	struct softhca_dev *dev = to_softhca_dev(qp->device);
	struct attachment *attachment = NULL;
	struct group *group;

	guard(mutex)(&dev->groups_lock);
	group = group_find(dev, gid);
	if (group)
		attachment = attachment_find(group, qp->qp_num, &lid);
	/* The cards know a group by its GID alone. */
	if (group && !attachment)
		attachment = attachment_find(group, qp->qp_num, NULL);
	if (!attachment)
		return ib_refuse(&dev->ib, -EINVAL, "detach_mcast",
				 "QP %#x is not attached to group %pI6c", qp->qp_num, gid);

	list_del_rcu(&attachment->node);
	kfree_rcu(attachment, rcu);
	if (!attachment_find(group, qp->qp_num, NULL) && !--group->qps)
		group_destroy(dev, group);
	return 0;
}

const struct ib_device_ops softhca_multicast_ops = {
	.attach_mcast = attach_mcast,
	.detach_mcast = detach_mcast,
};

static void deliver_copy(struct softhca_port *port, u32 qpn,
			 const struct softhca_fragment *fragment, const struct softhca_qp *sender)
{
	struct softhca_qp *qp = softhca_port_get_qp(port, qpn);
	struct softhca_cursor payload = *fragment->payload;
	struct softhca_fragment copy = *fragment;

	if (!qp)
		return;
	copy.payload = &payload;
	if (qp != sender || !(qp->create_flags & IB_QP_CREATE_BLOCK_MULTICAST_LOOPBACK))
		softhca_respond(qp, port, &copy);
	softhca_put(qp);
}

bool softhca_multicast_attached(struct softhca_dev *dev, const union ib_gid *gid)
{
	lockdep_assert_in_rcu_reader();
	return group_find(dev, gid);
}

bool softhca_multicast_deliver(struct softhca_port *port, const struct softhca_fragment *fragment,
			       const struct softhca_qp *sender)
{
	struct group *group = group_find(port->dev, &fragment->av->dgid);
	const struct attachment *each;
	u32 last_qpn = 0;

	lockdep_assert_in_rcu_reader();
	if (!group)
		return false;
	list_for_each_entry_rcu(each, &group->attachments, node) {
		/* Switches forward by the LID, so a datagram with another one never gets here. */
		if (each->qpn == last_qpn || (fragment->dlid && fragment->dlid != each->lid))
			continue;
		last_qpn = each->qpn;
		deliver_copy(port, each->qpn, fragment, sender);
	}
	if (!last_qpn)
		return false;
	softhca_count(port, SOFTHCA_RX_MULTICAST);
	softhca_count_traffic(port, false, 1, fragment->length);
	return true;
}
