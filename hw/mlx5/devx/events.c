// SPDX-License-Identifier: GPL-2.0
/*
 * The events of DEVX's queues. A subscription sends one type of one queue's events to a channel,
 * or to an eventfd, and lasts until the queue is destroyed or the channel closed.
 */
#include <linux/eventfd.h>

#include "devx.h"

/* For each queue. Every event looks at all of them. */
#define MAX_SUBSCRIPTIONS	256
#define MAX_TYPES		16

static_assert(sizeof(struct mlx5_eqe) == IB_EVENT_DATA_MAX);

struct subscription {
	struct list_head node;
	struct ib_event_source *source;
	struct eventfd_ctx *eventfd;	/* if set, told in place of the channel */
	u64 cookie;
	u8 type;
};

/* A completion has no ib_event_type. */
static const struct {
	const struct ib_handle_kind *kind;
	u8 type;
	int event;
} events[] = {
	{ &ib_cq_kind, MLX5_EVENT_TYPE_COMP, -1 },
	{ &ib_cq_kind, MLX5_EVENT_TYPE_CQ_ERROR, IB_EVENT_CQ_ERR },
	{ &ib_srq_kind, MLX5_EVENT_TYPE_SRQ_RQ_LIMIT, IB_EVENT_SRQ_LIMIT_REACHED },
	{ &ib_srq_kind, MLX5_EVENT_TYPE_SRQ_CATAS_ERROR, IB_EVENT_SRQ_ERR },
	{ &ib_qp_kind, MLX5_EVENT_TYPE_COMM_EST, IB_EVENT_COMM_EST },
	{ &ib_qp_kind, MLX5_EVENT_TYPE_SQ_DRAINED, IB_EVENT_SQ_DRAINED },
	{ &ib_qp_kind, MLX5_EVENT_TYPE_WQ_CATAS_ERROR, IB_EVENT_QP_FATAL },
	{ &ib_qp_kind, MLX5_EVENT_TYPE_WQ_INVAL_REQ_ERROR, IB_EVENT_QP_REQ_ERR },
	{ &ib_qp_kind, MLX5_EVENT_TYPE_WQ_ACCESS_ERROR, IB_EVENT_QP_ACCESS_ERR },
	{ &ib_qp_kind, MLX5_EVENT_TYPE_SRQ_LAST_WQE, IB_EVENT_QP_LAST_WQE_REACHED },
};

/* Also gives the queue's number. */
static struct cx5_subscribers *subscribers_of(const struct ib_handle_kind *kind, void *queue,
					      u32 *number)
{
	struct softhca_srq *srq = to_softhca_srq((struct ib_srq *)queue);
	struct softhca_cq *cq = to_softhca_cq((struct ib_cq *)queue);
	struct softhca_qp *qp = to_softhca_qp((struct ib_qp *)queue);

	if (kind == &ib_cq_kind) {
		*number = cq->number;
		return &to_cx5_cq(cq)->subscribers;
	}
	if (kind == &ib_srq_kind) {
		*number = srq->number;
		return &to_cx5_srq(srq)->subscribers;
	}
	*number = qp->ib.qp_num;
	return &to_cx5_qp(qp)->subscribers;
}

static void tell(const struct ib_handle_kind *kind, void *queue, u8 type)
{
	struct cx5_subscribers *subscribers;
	struct subscription *each;
	u32 number;

	subscribers = subscribers_of(kind, queue, &number);
	guard(spinlock_bh)(&subscribers->lock);
	list_for_each_entry(each, &subscribers->list, node) {
		if (each->type != type || ib_source_is_orphaned(each->source))
			continue;
		if (each->eventfd)
			eventfd_signal(each->eventfd);
		else
			ib_source_post(each->source, each->cookie, 0);
	}
}

void cx5_completion_event(struct ib_cq *cq, void *unused)
{
	tell(&ib_cq_kind, cq, MLX5_EVENT_TYPE_COMP);
}

/* The element is a pointer, of whichever kind. */
void cx5_async_event(struct ib_event *event, void *unused)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i].event == event->event)
			tell(events[i].kind, event->element.qp, events[i].type);
}

static void free_subscriptions(struct list_head *list)
{
	struct subscription *each, *next;

	list_for_each_entry_safe(each, next, list, node) {
		ib_source_destroy(each->source);
		if (each->eventfd)
			eventfd_ctx_put(each->eventfd);
		kfree(each);
	}
}

/* The queue raises no more events. */
void cx5_unsubscribe_all(struct cx5_subscribers *subscribers)
{
	free_subscriptions(&subscribers->list);
}

static bool has_event(const struct ib_handle_kind *kind, u16 type)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(events); i++)
		if (events[i].kind == kind && events[i].type == type)
			return true;
	return false;
}

/* What the card would put in its event queue, which is the same each time. */
static struct mlx5_eqe entry_for(u8 type, u32 number)
{
	struct mlx5_eqe entry = { .type = type };

	if (type == MLX5_EVENT_TYPE_COMP) {
		entry.data.comp.cqn = cpu_to_be32(number);
	} else if (type == MLX5_EVENT_TYPE_CQ_ERROR) {
		entry.data.cq_err.cqn = cpu_to_be32(number);
		entry.data.cq_err.syndrome = MLX5_CQ_ERROR_SYNDROME_CQ_OVERRUN;
	} else {
		entry.data.qp_srq.qp_srq_n = cpu_to_be32(number);
	}
	return entry;
}

static int prepare(struct ib_call *call, u8 type, u32 number, struct list_head *list)
{
	const struct cx5_subscribe_request *request = ib_call_request(call);
	struct subscription *new __free(kfree) = kzalloc(sizeof(*new), GFP_KERNEL_ACCOUNT);
	struct mlx5_eqe entry = entry_for(type, number);

	if (!new)
		return -ENOMEM;
	new->type = type;
	new->cookie = request->cookie;
	new->source = ib_source_create(call, request->channel_fd, &entry);
	if (IS_ERR(new->source))
		return PTR_ERR(new->source);
	if (ib_call_attr_size(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_FD_NUM) >= 0)
		new->eventfd = eventfd_ctx_fdget(request->eventfd);
	if (IS_ERR(new->eventfd)) {
		ib_source_destroy(new->source);
		return cx5_refuse(call, PTR_ERR(new->eventfd), "devx_subscribe",
				  "descriptor %d is no eventfd", request->eventfd);
	}
	list_add_tail(&no_free_ptr(new)->node, list);
	return 0;
}

/* Leaves in @list what is to be freed: those of closed channels, and on failure the new ones. */
static bool enlist(struct cx5_subscribers *subscribers, struct list_head *list, u32 count)
{
	struct subscription *each, *next;
	bool fits;
	LIST_HEAD(orphans);

	guard(spinlock_bh)(&subscribers->lock);
	list_for_each_entry_safe(each, next, &subscribers->list, node) {
		if (ib_source_is_orphaned(each->source)) {
			list_move(&each->node, &orphans);
			subscribers->count--;
		}
	}
	fits = subscribers->count + count <= MAX_SUBSCRIPTIONS;
	if (fits) {
		list_splice_tail_init(list, &subscribers->list);
		subscribers->count += count;
	}
	list_splice(&orphans, list);
	return fits;
}

static int subscribe(struct ib_call *call, const struct ib_handle *handle, const u16 *types,
		     u32 count)
{
	struct cx5_subscribers *subscribers;
	int err = 0;
	u32 number;
	LIST_HEAD(list);

	for (u32 i = 0; i < count; i++)
		if (!has_event(handle->kind, types[i]))
			return cx5_refuse(call, -EINVAL, "devx_subscribe",
					  "this %s has no event of type %#x", handle->kind->name,
					  types[i]);
	subscribers = subscribers_of(handle->kind, handle->uobject.object, &number);
	for (u32 i = 0; i < count && !err; i++)
		err = prepare(call, types[i], number, &list);
	if (!err && !enlist(subscribers, &list, count))
		err = cx5_refuse(call, -ENOMEM, "devx_subscribe",
				 "a queue has at most %d subscriptions", MAX_SUBSCRIPTIONS);
	free_subscriptions(&list);
	return err;
}

int cx5_subscribe(struct ib_call *call)
{
	u16 *types __free(kvfree) = NULL;
	int size = ib_call_attr_size(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST);
	const struct cx5_subscribe_request *request = ib_call_request(call);
	struct ib_handle *handle;

	if (ib_call_attr_size(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_OBJ_HANDLE) < 0)
		return cx5_refuse(call, -EOPNOTSUPP, "devx_subscribe",
				  "events of no object are not modelled; ibv_get_async_event() has the port's");
	if (size % sizeof(*types) || size > MAX_TYPES * sizeof(*types))
		return cx5_refuse(call, -EINVAL, "devx_subscribe",
				  "%d bytes are no list of up to %d types", size, MAX_TYPES);
	handle = ib_call_get_handle(call, &ib_by_driver_kind, request->handle);
	if (IS_ERR(handle))
		return PTR_ERR(handle);
	types = ib_call_read_buffer(call, MLX5_IB_ATTR_DEVX_SUBSCRIBE_EVENT_TYPE_NUM_LIST);
	if (IS_ERR(types))
		return PTR_ERR(types);
	return subscribe(call, handle, types, size / sizeof(*types));
}

int cx5_create_event_channel(struct ib_call *call)
{
	const u32 *flags = ib_call_request(call);

	if (*flags & ~MLX5_IB_UAPI_DEVX_CR_EV_CH_FLAGS_OMIT_DATA)
		return cx5_refuse(call, -EINVAL, "devx_create_event_channel",
				  "flags %#x has unknown bits", *flags);
	return ib_call_create_channel(call, *flags ? 0 : sizeof(struct mlx5_eqe),
				      ib_call_reply(call));
}

int cx5_query_eqn(struct ib_call *call)
{
	struct softhca_dev *dev = cx5_dev_of(call);
	const u32 *vector = ib_call_request(call);

	*(u32 *)ib_call_reply(call) = CX5_FIRST_EQN + *vector;
	return softhca_check_limit(dev, "devx_query_eqn", "vector", *vector, "the last one,",
				   dev->ib.num_comp_vectors - 1);
}
