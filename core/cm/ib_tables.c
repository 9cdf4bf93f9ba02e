// SPDX-License-Identifier: GPL-2.0
/* The tables in which a received message finds its connection. */
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "ib_conn.h"

/* IDs come in turn from a random start, so that none is met again soon, even after a reload. */
static DEFINE_XARRAY_FLAGS(conns, XA_FLAGS_ALLOC1 | XA_FLAGS_ACCOUNT);
static u32 next_id;

static struct rhashtable requests, peer_qps;

static const struct rhashtable_params peer_params = {
	.head_offset = offsetof(struct cm_peer_entry, node),
	.key_offset = offsetof(struct cm_peer_entry, key),
	.key_len = sizeof(struct cm_peer_key),
	.automatic_shrinking = true,
};

static DEFINE_XARRAY(devices);

int cm_list_device(struct ib_device *device, struct cm_device *cm_device)
{
	return xa_insert(&devices, device->index, cm_device, GFP_KERNEL);
}

void cm_unlist_device(struct ib_device *device)
{
	xa_erase(&devices, device->index);
}

struct cm_device *cm_find_device(struct ib_device *device)
{
	return xa_load(&devices, device->index);
}

static struct cm_conn *hold(struct cm_conn *conn)
{
	return conn && kref_get_unless_zero(&conn->ref) ? conn : NULL;
}

int cm_list(struct cm_conn *conn)
{
	u32 id;
	int err;

	err = xa_alloc_cyclic(&conns, &id, conn, xa_limit_32b, &next_id, GFP_KERNEL);
	if (err < 0)
		return err;
	conn->id.local_id = cpu_to_be32(id);
	return 0;
}

void cm_unlist(struct cm_conn *conn)
{
	xa_erase(&conns, be32_to_cpu(conn->id.local_id));
}

struct cm_conn *cm_find(__be32 local_id)
{
	guard(rcu)();
	return hold(xa_load(&conns, be32_to_cpu(local_id)));
}

/* The first connection whose ID is at least @index, which is moved there. */
struct cm_conn *cm_next(unsigned long *index)
{
	struct cm_conn *conn;

	xa_lock(&conns);
	conn = hold(xa_find(&conns, index, U32_MAX, XA_PRESENT));
	xa_unlock(&conns);
	return conn;
}

static int list_peer(struct rhashtable *table, struct cm_peer_entry *entry, __be64 guid, u32 number)
{
	int err;

	entry->key = (struct cm_peer_key) { guid, number };
	err = rhashtable_lookup_insert_fast(table, &entry->node, peer_params);
	entry->listed = !err;
	return err;
}

static void unlist_peer(struct rhashtable *table, struct cm_peer_entry *entry)
{
	if (entry->listed)
		rhashtable_remove_fast(table, &entry->node, peer_params);
	entry->listed = false;
}

static struct cm_conn *find_peer(struct rhashtable *table, size_t offset, __be64 guid, u32 number)
{
	struct cm_peer_key key = { guid, number };
	void *entry;

	guard(rcu)();
	entry = rhashtable_lookup(table, &key, peer_params);
	return entry ? hold(entry - offset) : NULL;
}

int cm_list_request(struct cm_conn *conn, __be64 guid)
{
	lockdep_assert_held(&conn->lock);
	return list_peer(&requests, &conn->request, guid, be32_to_cpu(conn->id.remote_id));
}

void cm_unlist_request(struct cm_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	unlist_peer(&requests, &conn->request);
}

struct cm_conn *cm_find_request(__be64 guid, __be32 remote_id)
{
	return find_peer(&requests, offsetof(struct cm_conn, request), guid,
			 be32_to_cpu(remote_id));
}

int cm_list_peer_qp(struct cm_conn *conn, __be64 guid, u32 qpn)
{
	lockdep_assert_held(&conn->lock);
	return list_peer(&peer_qps, &conn->peer_qp, guid, qpn);
}

void cm_unlist_peer_qp(struct cm_conn *conn)
{
	lockdep_assert_held(&conn->lock);
	unlist_peer(&peer_qps, &conn->peer_qp);
}

struct cm_conn *cm_find_peer_qp(__be64 guid, u32 qpn)
{
	return find_peer(&peer_qps, offsetof(struct cm_conn, peer_qp), guid, qpn);
}

int cm_tables_init(void)
{
	int err;

	next_id = get_random_u32();
	err = rhashtable_init(&requests, &peer_params);
	if (err)
		return err;
	err = rhashtable_init(&peer_qps, &peer_params);
	if (err)
		rhashtable_destroy(&requests);
	return err;
}

void cm_tables_exit(void)
{
	WARN_ON(!xa_empty(&conns));
	rhashtable_destroy(&peer_qps);
	rhashtable_destroy(&requests);
}
