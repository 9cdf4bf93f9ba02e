// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying connections, and listening. */
#include <linux/hashtable.h>

#include "core.h"
#include "ib_conn.h"

/* kmem_cache_charge() passes over kmalloc's caches. */
static struct kmem_cache *conn_cache;

static DEFINE_HASHTABLE(listeners, 10);
static DEFINE_MUTEX(listeners_lock);

struct cm_conn *cm_create(struct ib_device *device, gfp_t gfp)
{
	struct cm_device *cm_device = cm_find_device(device);
	struct cm_conn *conn;
	int err;

	if (!cm_device)
		return ERR_PTR(-ENODEV);
	conn = kmem_cache_zalloc(conn_cache, gfp);
	if (!conn)
		return ERR_PTR(-ENOMEM);

	conn->id.device = device;
	conn->id.remote_cm_qpn = 1;
	conn->device = cm_device;
	kref_init(&conn->ref);
	mutex_init(&conn->lock);
	spin_lock_init(&conn->events_lock);
	INIT_LIST_HEAD(&conn->events);
	INIT_WORK(&conn->deliver, cm_deliver_events);
	INIT_DELAYED_WORK(&conn->timer, cm_timer_expired);
	atomic_inc(&cm_device->conns);

	err = cm_list(conn);
	if (err) {
		cm_put(conn);
		return ERR_PTR(err);
	}
	kref_get(&conn->ref);
	return conn;
}

struct ib_cm_id *ib_create_cm_id(struct ib_device *device, ib_cm_handler cm_handler, void *context)
{
	struct cm_conn *conn = cm_create(device, GFP_KERNEL_ACCOUNT);

	if (IS_ERR(conn))
		return ERR_CAST(conn);
	conn->id.cm_handler = cm_handler;
	conn->id.context = context;
	return &conn->id;
}
EXPORT_SYMBOL(ib_create_cm_id);

/*
 * Charges @conn, and its messages and events from now on, to @memcg. Many owners may share
 * a listener, so a passive connection is charged only once the request's owner is known.
 */
int cm_charge_to(struct cm_conn *conn, struct mem_cgroup *memcg)
{
	CLASS(charge, previous)(memcg);

	if (memcg && !kmem_cache_charge(conn, CM_GFP_REQUEST))
		return -ENOMEM;
	guard(mutex)(&conn->lock);
	conn->memcg = cm_memcg_get(memcg);
	return 0;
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

/* The listener is counted. */
struct cm_conn *cm_find_listener(struct ib_device *device, __be64 service_id)
{
	struct cm_conn *conn;

	guard(mutex)(&listeners_lock);
	conn = listener_of(device, service_id);
	if (conn)
		kref_get(&conn->ref);
	return conn;
}

static int service_id_taken(struct ib_device *device, int err, __be64 service_id)
{
	return ib_refuse(device, err, "listen", "service ID %#llx has a listener",
			 be64_to_cpu(service_id));
}

static int start_listening(struct cm_conn *conn, __be64 service_id)
{
	lockdep_assert_held(&listeners_lock);
	/* An assigned ID is unique because the connection's own is. */
	if (service_id == IB_CM_ASSIGN_SERVICE_ID)
		service_id |= cpu_to_be64(be32_to_cpu(conn->id.local_id));
	else if ((service_id & IB_SERVICE_ID_AGN_MASK) == IB_CM_ASSIGN_SERVICE_ID)
		return ib_refuse(conn->id.device, -EINVAL, "listen",
				 "service ID %#llx is in the range that the CM assigns",
				 be64_to_cpu(service_id));
	if (listener_of(conn->id.device, service_id))
		return service_id_taken(conn->id.device, -EBUSY, service_id);

	guard(mutex)(&conn->lock);
	if (cm_step(conn, CM_LISTEN, NULL))
		return cm_wrong_state(conn, "listen", "listening");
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
			return ERR_PTR(service_id_taken(device, -EINVAL, service_id));
		conn->sharers++;
		return &conn->id;
	}

	cm_id = ib_create_cm_id(device, cm_handler, NULL);
	if (IS_ERR(cm_id))
		return cm_id;
	err = start_listening(to_cm_conn(cm_id), service_id);
	if (err) {
		cm_disown(to_cm_conn(cm_id), 0);
		return ERR_PTR(err);
	}
	return cm_id;
}
EXPORT_SYMBOL(ib_cm_insert_listen);

/* Returns whether this was the last of those who shared the listener. */
static bool stop_listening(struct cm_conn *conn)
{
	guard(mutex)(&listeners_lock);
	if (--conn->sharers)
		return false;
	hash_del(&conn->listen_link);
	return true;
}

void ib_destroy_cm_id(struct ib_cm_id *cm_id)
{
	struct cm_conn *conn = to_cm_conn(cm_id);

	if (cm_id->state != IB_CM_LISTEN || stop_listening(conn))
		cm_disown(conn, 0);
}
EXPORT_SYMBOL(ib_destroy_cm_id);

int cm_caches_init(void)
{
	conn_cache = KMEM_CACHE(cm_conn, 0);
	cm_event_cache = KMEM_CACHE(cm_event, 0);
	if (conn_cache && cm_event_cache)
		return 0;
	cm_caches_exit();
	return -ENOMEM;
}

void cm_caches_exit(void)
{
	kmem_cache_destroy(cm_event_cache);
	kmem_cache_destroy(conn_cache);
}
