// SPDX-License-Identifier: GPL-2.0
/*
 * The life of an iWARP stream:
 *
 *   CONNECTING --the peer accepts--+
 *                                  +--> OPEN --> CLOSED, which any state can reach
 *   REQUESTED  --this end accepts--+
 *
 * What ends a stream often cannot sleep. It only records why; closing follows in a worker.
 */
#include <linux/module.h>

#include "iwarp.h"

#define CAUSE_TYPE(cause)	((cause) >> 8)

static unsigned int iwarp_timeout = 60;

static int set_timeout(const char *value, const struct kernel_param *param)
{
	return param_set_uint_minmax(value, param, 1, 3600);
}

module_param_call(iwarp_timeout, set_timeout, param_get_uint, &iwarp_timeout, 0644);
MODULE_PARM_DESC(iwarp_timeout, "seconds to wait for a silent iWARP peer (1 to 3600, default 60)");

/* Taken before any lock of a QP. */
DEFINE_MUTEX(iwarp_control_lock);
/* All that are started and not closed. The list holds a reference to each. */
static LIST_HEAD(streams);

/* Guards the list, and changes of stream->ending. */
static DEFINE_SPINLOCK(ending_lock);
static LIST_HEAD(ending_streams);

static const struct {
	int connect_status;
	const char *failure;	/* of an open stream */
} endings[] = {
	[IWARP_END_CLOSED]		= { -ECONNRESET },
	[IWARP_END_PEER_CLOSED]	= { -ECONNRESET },
	[IWARP_END_TERMINATE]		= { -EPROTO, "terminated" },
	[IWARP_END_PEER_TERMINATED]	= { -ECONNRESET, "terminated by the peer" },
	[IWARP_END_RESET]		= { -ECONNRESET, "reset" },
	[IWARP_END_REFUSED]		= { -ECONNREFUSED, "reset" },
	[IWARP_END_UNREACHABLE]	= { -EHOSTUNREACH, "the peer is unreachable" },
	[IWARP_END_TIMEOUT]		= { -ETIMEDOUT, "timed out" },
};

static const struct {
	u16 cause;
	const char *text;
} causes[] = {
	{ IWARP_CAUSE_LOCAL,			"a local error" },
	{ IWARP_CAUSE_NO_INVALIDATE,		"the key cannot be invalidated" },
	{ IWARP_CAUSE_PROTECTION,		"the key does not grant this read" },
	{ IWARP_CAUSE_RDMAP_VERSION,		"a wrong RDMAP version" },
	{ IWARP_CAUSE_OPCODE,			"an unexpected opcode" },
	{ IWARP_CAUSE_OPERATION,		"an invalid request" },
	{ IWARP_CAUSE_STAG,			"the key does not grant this write" },
	{ IWARP_CAUSE_BOUNDS,			"data outside its buffer" },
	{ IWARP_CAUSE_TAGGED_VERSION,		"a wrong DDP version" },
	{ IWARP_CAUSE_QUEUE,			"a wrong queue number" },
	{ IWARP_CAUSE_NO_BUFFER,		"no receive was posted" },
	{ IWARP_CAUSE_MSN,			"a message out of sequence" },
	{ IWARP_CAUSE_OFFSET,			"a segment out of sequence" },
	{ IWARP_CAUSE_TOO_LONG,		"the message is longer than the receive" },
	{ IWARP_CAUSE_UNTAGGED_VERSION,	"a wrong DDP version" },
	{ IWARP_CAUSE_TRUNCATED,		"a stream that ends within a segment" },
	{ IWARP_CAUSE_CRC,			"a wrong CRC" },
};

unsigned int iwarp_stream_timeout(void)
{
	return READ_ONCE(iwarp_timeout);
}
EXPORT_SYMBOL_GPL(iwarp_stream_timeout);

static void await_peer(struct iwarp_stream *stream)
{
	mod_timer(&stream->timer, jiffies + iwarp_stream_timeout() * HZ);
}

static void peer_is_late(struct timer_list *timer)
{
	iwarp_stream_end(container_of(timer, struct iwarp_stream, timer), IWARP_END_TIMEOUT);
}

struct iwarp_stream *iwarp_stream_alloc(const struct iwarp_llp *llp, void *state)
{
	struct iwarp_stream *stream = kzalloc(sizeof(*stream), GFP_KERNEL_ACCOUNT);

	if (!stream)
		return NULL;
	kref_init(&stream->ref);
	stream->llp = llp;
	stream->llp_state = state;
	spin_lock_init(&stream->lock);
	INIT_LIST_HEAD(&stream->ending_node);
	timer_setup(&stream->timer, peer_is_late, 0);
	return stream;
}
EXPORT_SYMBOL_GPL(iwarp_stream_alloc);

static void stream_free(struct kref *ref)
{
	kfree(container_of(ref, struct iwarp_stream, ref));
}

void iwarp_stream_put(struct iwarp_stream *stream)
{
	kref_put(&stream->ref, stream_free);
}
EXPORT_SYMBOL_GPL(iwarp_stream_put);

/* From here on, the LLP must get a close(). */
void iwarp_stream_start(struct iwarp_stream *stream)
{
	lockdep_assert_held(&iwarp_control_lock);
	list_add(&iwarp_stream_get(stream)->node, &streams);
	if (stream->state == IWARP_STREAM_CONNECTING)
		await_peer(stream);
}

int iwarp_stream_notify(struct iwarp_stream *stream, struct iw_cm_id *id,
			enum iw_cm_event_type type, int status,
			const struct iwarp_conn_params *peer)
{
	struct iw_cm_event event = {
		.event = type,
		.status = status,
		.local_addr = stream->local,
		.remote_addr = stream->remote,
		.provider_data = stream,
	};

	if (peer) {
		event.private_data = peer->length ? (void *)peer->data : NULL;
		event.private_data_len = peer->length;
		event.ird = min(peer->ird, SOFTHCA_IWARP_MAX_IRD);
		event.ord = min(peer->ord, SOFTHCA_IWARP_MAX_IRD);
	}
	return id->event_handler(id, &event);
}

void iwarp_stream_bind(struct iwarp_stream *stream, struct iw_cm_id *id, struct softhca_qp *qp)
{
	lockdep_assert_held(&iwarp_control_lock);
	id->add_ref(id);
	stream->id = id;

	guard(sq_owner)(qp);
	guard(spinlock_bh)(&stream->lock);
	guard(spinlock)(&qp->lock);
	stream->qp = qp;
	qp->link_state = stream;
}

/* The caller wakes the QP once the LLP is ready. */
void iwarp_stream_open(struct iwarp_stream *stream, const struct iwarp_conn_params *peer)
{
	bool active = stream->state == IWARP_STREAM_CONNECTING;
	struct softhca_qp *qp = stream->qp;

	lockdep_assert_held(&iwarp_control_lock);
	timer_delete_sync(&stream->timer);
	stream->state = IWARP_STREAM_OPEN;
	stream->ord = min_t(u16, stream->ord, peer->ird);

	scoped_guard(sq_owner, qp) {
		guard(spinlock_bh)(&qp->lock);
		/* The CM hands out no rights before it connects, and the card grants both. */
		qp->attrs.access = IB_ACCESS_REMOTE_READ | IB_ACCESS_REMOTE_WRITE;
		WRITE_ONCE(qp->attrs.port, stream->port->number);
		qp->attrs.path_mtu = READ_ONCE(stream->port->active_mtu);
		qp->attrs.max_rd_atomic = stream->ord;
		qp->attrs.max_dest_rd_atomic = stream->ird;
		if (qp->state != IB_QPS_ERR)
			softhca_qp_set_state(qp, IB_QPS_RTS);
	}
	iwarp_stream_notify(stream, stream->id,
			    active ? IW_CM_EVENT_CONNECT_REPLY : IW_CM_EVENT_ESTABLISHED, 0,
			    peer);
}

void iwarp_stream_shutdown(struct iwarp_stream *stream)
{
	lockdep_assert_held(&iwarp_control_lock);
	stream->shut = true;
	await_peer(stream);
	stream->llp->shutdown(stream);
}

static void report_failure(struct iwarp_stream *stream, struct softhca_qp *qp)
{
	enum ib_event_type event = IB_EVENT_QP_FATAL;
	const char *text = "an error";
	char why[96];

	lockdep_assert_held(&stream->lock);
	for (unsigned int i = 0; i < ARRAY_SIZE(causes); i++)
		if (causes[i].cause == stream->cause)
			text = causes[i].text;
	if (stream->ending == IWARP_END_TERMINATE ||
	    stream->ending == IWARP_END_PEER_TERMINATED)
		snprintf(why, sizeof(why), "%s for %s (%#06x)", endings[stream->ending].failure,
			 text, stream->cause);
	else
		strscpy(why, endings[stream->ending].failure);

	if (stream->ending == IWARP_END_PEER_TERMINATED) {
		softhca_report_refused_wr(qp);
		event = CAUSE_TYPE(stream->cause) == CAUSE_TYPE(IWARP_CAUSE_PROTECTION) ||
			CAUSE_TYPE(stream->cause) == CAUSE_TYPE(IWARP_CAUSE_STAG) ?
			IB_EVENT_QP_ACCESS_ERR : IB_EVENT_QP_REQ_ERR;
	}
	softhca_qp_fail(qp, IB_QPS_ERR, "connection lost", why);
	softhca_qp_raise(qp, event);
}

/* A QP that never got its connection stays idle, and can try again. */
static void stream_unbind(struct iwarp_stream *stream)
{
	struct softhca_qp *qp = stream->qp;

	lockdep_assert_held(&iwarp_control_lock);
	/* A read whose response came before the end still succeeds. */
	softhca_sq_own(qp);
	softhca_sq_run_and_release(qp);

	guard(sq_owner)(qp);
	guard(spinlock_bh)(&stream->lock);
	guard(spinlock)(&qp->lock);
	stream->qp = NULL;
	qp->link_state = NULL;
	if (qp->state != IB_QPS_RTS && qp->state != IB_QPS_SQD)
		return;
	if (endings[stream->ending].failure)
		report_failure(stream, qp);
	softhca_qp_set_state(qp, IB_QPS_ERR);
	softhca_sq_wake(qp);
}

/* @rejection is the peer's, if it sent one. */
static void stream_close(struct iwarp_stream *stream, enum iwarp_ending ending,
			 const struct iwarp_conn_params *rejection)
{
	struct iw_cm_id *id = stream->id;

	lockdep_assert_held(&iwarp_control_lock);
	if (stream->state == IWARP_STREAM_CLOSED)
		return;
	scoped_guard(spinlock_bh, &ending_lock) {
		if (!stream->ending)
			WRITE_ONCE(stream->ending, ending);
		list_del_init(&stream->ending_node);
	}
	timer_shutdown_sync(&stream->timer);
	if (stream->qp)
		stream_unbind(stream);
	stream->llp->close(stream);

	if (stream->state == IWARP_STREAM_CONNECTING) {
		iwarp_stream_notify(stream, id, IW_CM_EVENT_CONNECT_REPLY,
				    endings[stream->ending].connect_status, rejection);
	} else if (stream->state == IWARP_STREAM_OPEN) {
		if (stream->ending == IWARP_END_PEER_CLOSED && !stream->shut)
			iwarp_stream_notify(stream, id, IW_CM_EVENT_DISCONNECT, 0, NULL);
		iwarp_stream_notify(stream, id, IW_CM_EVENT_CLOSE,
				    endings[stream->ending].failure ? -ECONNRESET : 0, NULL);
	}
	if (id)
		id->rem_ref(id);
	stream->state = IWARP_STREAM_CLOSED;
	list_del(&stream->node);
	iwarp_stream_put(stream);
}

/* An ending that is already recorded stands. */
void iwarp_stream_close(struct iwarp_stream *stream, enum iwarp_ending ending)
{
	stream_close(stream, ending, NULL);
}

void iwarp_stream_answer(struct iwarp_stream *stream, const struct iwarp_conn_params *peer,
			 bool accepted)
{
	lockdep_assert_held(&iwarp_control_lock);
	if (stream->state != IWARP_STREAM_CONNECTING)
		return;
	if (!accepted) {
		stream_close(stream, IWARP_END_REFUSED, peer);
		return;
	}
	iwarp_stream_open(stream, peer);
	softhca_sq_wake(stream->qp);
}

void iwarp_stream_answered(struct iwarp_stream *stream, const struct iwarp_conn_params *params,
			   bool accepted)
{
	guard(mutex)(&iwarp_control_lock);
	iwarp_stream_answer(stream, params, accepted);
}
EXPORT_SYMBOL_GPL(iwarp_stream_answered);

void iwarp_streams_reset(const struct iwarp_llp *llp)
{
	struct iwarp_stream *stream, *next;

	lockdep_assert_held(&iwarp_control_lock);
	list_for_each_entry_safe(stream, next, &streams, node)
		if (stream->llp == llp)
			iwarp_stream_close(stream, IWARP_END_RESET);
}

static bool close_one_ending(void)
{
	struct iwarp_stream *stream;

	guard(mutex)(&iwarp_control_lock);
	scoped_guard(spinlock_bh, &ending_lock)
		stream = list_first_entry_or_null(&ending_streams, typeof(*stream), ending_node);
	if (stream)
		iwarp_stream_close(stream, stream->ending);
	return stream;
}

static void close_endings(struct work_struct *work)
{
	while (close_one_ending())
		cond_resched();
}

static DECLARE_WORK(closing_work, close_endings);

/* Only for a stream that is started, or will be before the control lock is let go. */
void iwarp_stream_end(struct iwarp_stream *stream, enum iwarp_ending ending)
{
	guard(spinlock_bh)(&ending_lock);
	if (stream->ending)
		return;
	WRITE_ONCE(stream->ending, ending);
	list_add_tail(&stream->ending_node, &ending_streams);
	queue_work(softhca_wq, &closing_work);
}
EXPORT_SYMBOL_GPL(iwarp_stream_end);
