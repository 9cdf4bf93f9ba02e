// SPDX-License-Identifier: GPL-2.0
/* The GIDs that the core gives to RoCE ports, and which port has a GID. */
#include <linux/hashtable.h>
#include <linux/jhash.h>

#include "roce.h"

struct roce_gid {
	struct softhca_gid base;
	struct hlist_node node;
	struct softhca_port *port;
	struct rcu_head rcu;
};

static DEFINE_HASHTABLE(all_gids, 8);
/* Serialises changes to the table, and to every RoCE port's entries. RCU guards both. */
static DEFINE_SPINLOCK(gids_lock);

static u32 gid_hash(const union ib_gid *gid)
{
	return jhash(gid->raw, sizeof(gid->raw), 0);
}

/* NULL if the GID is remote. */
struct softhca_port *roce_port_by_gid(struct softhca_port *from, const union ib_gid *gid)
{
	struct softhca_port *found = NULL;
	const struct roce_gid *entry;

	lockdep_assert_in_rcu_reader();
	hash_for_each_possible_rcu(all_gids, entry, node, gid_hash(gid)) {
		if (memcmp(&entry->base.gid, gid, sizeof(*gid)) ||
		    !roce_ports_adjacent(from, entry->port))
			continue;
		/* Several links may share a link-local address; the sender's own wins. */
		if (entry->port == from)
			return from;
		found = entry->port;
	}
	return found;
}

/* A NULL @entry empties the place. */
static void port_set_gid(struct softhca_port *port, u32 index, struct roce_gid *entry)
{
	struct softhca_gid *old;

	guard(spinlock)(&gids_lock);
	if (entry)
		hash_add_rcu(all_gids, &entry->node, gid_hash(&entry->base.gid));
	old = rcu_replace_pointer(port->gids[index], entry ? &entry->base : NULL,
				  lockdep_is_held(&gids_lock));
	if (!old)
		return;
	entry = container_of(old, struct roce_gid, base);
	hash_del_rcu(&entry->node);
	kfree_rcu(entry, rcu);
}

void roce_port_clear_gids(struct softhca_port *port)
{
	for (u32 index = 0; index < SOFTHCA_MAX_GIDS; index++)
		port_set_gid(port, index, NULL);
}

static int add_gid(const struct ib_gid_attr *attr, void **context)
{
	struct roce_gid *entry = kmalloc(sizeof(*entry), GFP_KERNEL);

	if (!entry)
		return -ENOMEM;
	entry->base = (struct softhca_gid){ attr->gid, rdma_gid_attr_network_type(attr) };
	entry->port = softhca_port_of(attr->device, attr->port_num);
	port_set_gid(entry->port, attr->index, entry);
	return 0;
}

static int del_gid(const struct ib_gid_attr *attr, void **context)
{
	port_set_gid(softhca_port_of(attr->device, attr->port_num), attr->index, NULL);
	return 0;
}

const struct ib_device_ops roce_gid_ops = {
	.add_gid = add_gid,
	.del_gid = del_gid,
};
