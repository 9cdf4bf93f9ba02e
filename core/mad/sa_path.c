// SPDX-License-Identifier: GPL-2.0
/* Path queries. */
#include <rdma/ib_cache.h>

#include "sa.h"

struct ib_sa_query {
	struct sa_waiter waiter;
	struct ib_mad_send_buf *request;
	struct ib_sa_client *client;
	void (*callback)(int status, struct sa_path_rec *path, unsigned int count, void *context);
	void *context;
	u32 id;
};

/* Those without an answer. An owner may cancel one that has just ended, so it names it by ID. */
static DEFINE_XARRAY_FLAGS(queries, XA_FLAGS_ALLOC | XA_FLAGS_LOCK_IRQ);

static int list_query(struct ib_sa_query *query, gfp_t gfp)
{
	static u32 next_id;

	guard(spinlock_irqsave)(&queries.xa_lock);
	return min(__xa_alloc_cyclic(&queries, &query->id, query, xa_limit_31b, &next_id, gfp), 0);
}

static void unlist_query(struct ib_sa_query *query)
{
	guard(spinlock_irqsave)(&queries.xa_lock);
	__xa_erase(&queries, query->id);
}

static void path_answered(struct sa_waiter *waiter, int err, void *record)
{
	struct ib_sa_query *query = container_of(waiter, struct ib_sa_query, waiter);
	struct sa_path_rec path;

	unlist_query(query);
	if (err) {
		query->callback(err, NULL, 0, query->context);
	} else {
		ib_sa_unpack_path(record, &path);
		query->callback(0, &path, 1, query->context);
	}
	sa_client_put(query->client);
	kfree(query);
}

/* Returns the query's ID, which is read first because the answer frees the query. */
static int send_query(struct ib_sa_query *query, unsigned long timeout_ms, gfp_t gfp)
{
	int id, err;

	err = list_query(query, gfp);
	if (err)
		return err;
	id = query->id;
	sa_client_get(query->client);
	err = sa_request_send(query->request, timeout_ms, &query->waiter);
	if (!err)
		return id;
	sa_client_put(query->client);
	unlist_query(query);
	return err;
}

/* Unless this returns an errno, @callback runs exactly once, and may sleep. */
int ib_sa_path_rec_get(struct ib_sa_client *client, struct ib_device *device, u32 port_num,
		       struct sa_path_rec *rec, ib_sa_comp_mask mask, unsigned long timeout_ms,
		       gfp_t gfp,
		       void (*callback)(int status, struct sa_path_rec *path, unsigned int count,
					void *context),
		       void *context, struct ib_sa_query **handle)
{
	struct sa_port *port = sa_find_port(device, port_num);
	struct ib_mad_send_buf *request;
	struct ib_sa_query *query;
	int id = -ENOMEM;

	if (!port)
		return -ENODEV;
	if (rec->rec_type != SA_PATH_REC_TYPE_IB)
		return -EINVAL;
	request = sa_request_alloc(port, IB_MGMT_METHOD_GET, IB_SA_ATTR_PATH_REC, mask, gfp);
	if (IS_ERR(request))
		return PTR_ERR(request);
	ib_sa_pack_path(rec, sa_request_record(request));

	query = kmalloc(sizeof(*query), gfp);
	if (query) {
		*query = (struct ib_sa_query) {
			.waiter.done = path_answered,
			.request = request,
			.client = client,
			.callback = callback,
			.context = context,
		};
		*handle = query;
		id = send_query(query, timeout_ms, gfp);
	}
	if (id < 0) {
		*handle = NULL;
		kfree(query);
		sa_request_free(request);
	}
	return id;
}
EXPORT_SYMBOL(ib_sa_path_rec_get);

/* Any context. The callback gets -EINTR, unless the answer has come first. */
void ib_sa_cancel_query(int id, struct ib_sa_query *query)
{
	guard(spinlock_irqsave)(&queries.xa_lock);
	if (query && xa_load(&queries, id) == query)
		ib_cancel_mad(query->request);
}
EXPORT_SYMBOL(ib_sa_cancel_query);

/*
 * Without @sgid_attr, the path's SGID is looked up. A RoCE path must have its MAC address.
 * The caller ends with rdma_destroy_ah_attr().
 */
int ib_init_ah_attr_from_path(struct ib_device *device, u32 port_num, struct sa_path_rec *rec,
			      struct rdma_ah_attr *ah_attr, const struct ib_gid_attr *sgid_attr)
{
	if (sa_path_is_roce(rec) && !rec->roce.route_resolved)
		return -EINVAL;
	if (sgid_attr)
		rdma_hold_gid_attr(sgid_attr);
	else
		sgid_attr = rdma_find_gid_by_port(device, &rec->sgid,
						  sa_conv_pathrec_to_gid_type(rec), port_num, NULL);
	if (IS_ERR(sgid_attr))
		return PTR_ERR(sgid_attr);

	sa_path_to_ah(rec, sgid_attr, ah_attr);
	if (!ah_attr->grh.sgid_attr)
		rdma_put_gid_attr(sgid_attr);
	return 0;
}
EXPORT_SYMBOL(ib_init_ah_attr_from_path);
