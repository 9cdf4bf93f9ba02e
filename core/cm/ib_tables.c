// SPDX-License-Identifier: GPL-2.0
/* The tables in which a received message finds its connection or its listener. */
#include <linux/hashtable.h>
#include <linux/random.h>
#include <linux/rhashtable.h>

#include "ib_conn.h"

/* IDs come in turn from a random start, so that none is met again soon, even after a reload. */
static DEFINE_XARRAY_ALLOC1(conns);
static u32 next_id;

static struct rhashtable requests, peer_qps;

static const struct rhashtable_params peer_params = {
	.head_offset = offsetof(struct cm_peer_entry, node),
	.key_offset = offsetof(struct cm_peer_entry, key),
	.key_len = sizeof(struct cm_peer_key),
	.automatic_shrinking = true,
};

static DEFINE_HASHTABLE(listeners, 10);
static DEFINE_MUTEX(listeners_lock);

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
	kref_get(&conn->ref);
	return 0;
}

void cm_unlist(struct cm_conn *conn)
{
	xa_erase(&conns, be32_to_cpu(conn->id.local_id));
	cm_put(conn);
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
	return list_peer(&requests, &conn->request, guid, be32_to_cpu(conn->id.remote_id));
}

void cm_unlist_request(struct cm_conn *conn)
{
	unlist_peer(&requests, &conn->request);
}

struct cm_conn *cm_find_request(__be64 guid, __be32 remote_id)
{
	return find_peer(&requests, offsetof(struct cm_conn, request), guid,
			 be32_to_cpu(remote_id));
}

int cm_list_peer_qp(struct cm_conn *conn, __be64 guid, u32 qpn)
{
	return list_peer(&peer_qps, &conn->peer_qp, guid, qpn);
}

void cm_unlist_peer_qp(struct cm_conn *conn)
{
	unlist_peer(&peer_qps, &conn->peer_qp);
}

struct cm_conn *cm_find_peer_qp(__be64 guid, u32 qpn)
{
	return find_peer(&peer_qps, offsetof(struct cm_conn, peer_qp), guid, qpn);
}

static struct cm_conn *listener_of(struct ib_device *device, __be64 service_id)
{
	struct cm_conn *conn;

	lockdep_assert_held(&listeners_lock);
	hash_for_each_possible(listeners, conn, listen_link, be64_to_cpu(service_id))
		if (conn->id.device == device && conn->id.service_id == service_id)
			return conn;
	return NULL;
}

struct cm_conn *cm_find_listener(struct ib_device *device, __be64 service_id)
{
	guard(mutex)(&listeners_lock);
	return hold(listener_of(device, service_id));
}

static int start_listening(struct cm_conn *conn, __be64 service_id)
{
	/* An assigned ID is unique because the connection's own is. */
	if (service_id == IB_CM_ASSIGN_SERVICE_ID)
		service_id |= cpu_to_be64(be32_to_cpu(conn->id.local_id));
	else if ((service_id & IB_SERVICE_ID_AGN_MASK) == IB_CM_ASSIGN_SERVICE_ID)
		return -EINVAL;
	if (listener_of(conn->id.device, service_id))
		return -EBUSY;

	guard(mutex)(&conn->lock);
	if (cm_step(conn, CM_LISTEN, NULL))
		return -EINVAL;
	conn->id.service_id = service_id;
	conn->sharers = 1;
	hash_add(listeners, &conn->listen_link, be64_to_cpu(service_id));
	return 0;
}

int ib_cm_listen(struct ib_cm_id *cm_id, __be64 service_id)
{
	guard(mutex)(&listeners_lock);
	return start_listening(to_cm_conn(cm_id), service_id);
}
EXPORT_SYMBOL(ib_cm_listen);

struct ib_cm_id *ib_cm_insert_listen(struct ib_device *device, ib_cm_handler cm_handler,
				     __be64 service_id)
{
	struct ib_cm_id *cm_id;
	struct cm_conn *conn;
	int err;

	guard(mutex)(&listeners_lock);
	conn = listener_of(device, service_id);
	if (conn) {
		if (conn->id.cm_handler != cm_handler || conn->id.context)
			return ERR_PTR(-EBUSY);
		conn->sharers++;
		return &conn->id;
	}

	cm_id = ib_create_cm_id(device, cm_handler, NULL);
	if (IS_ERR(cm_id))
		return cm_id;
	err = start_listening(to_cm_conn(cm_id), service_id);
	if (err) {
		cm_disown(to_cm_conn(cm_id), false);
		return ERR_PTR(err);
	}
	return cm_id;
}
EXPORT_SYMBOL(ib_cm_insert_listen);

/* Returns whether this was the last of those who shared the listener. */
bool cm_stop_listening(struct cm_conn *conn)
{
	guard(mutex)(&listeners_lock);
	if (--conn->sharers)
		return false;
	hash_del(&conn->listen_link);
	return true;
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
