// SPDX-License-Identifier: GPL-2.0
/* The records of a program's objects, and two rules about any of them: fork and leak. */
#include "hooks.h"

static const struct {
	const char *name;
	size_t size;
} kinds[KINDS] = {
	[KIND_CONTEXT]	= { "a context", sizeof(struct object) },
	[KIND_PD]	= { "a PD", sizeof(struct object) },
	[KIND_MR]	= { "a region", sizeof(struct region) },
	[KIND_MW]	= { "a window", sizeof(struct object) },
	[KIND_AH]	= { "an address handle", sizeof(struct object) },
	[KIND_XRCD]	= { "an XRC domain", sizeof(struct object) },
	[KIND_CHANNEL]	= { "a completion channel", sizeof(struct object) },
	[KIND_CQ]	= { "a CQ", sizeof(struct cq) },
	[KIND_SRQ]	= { "an SRQ", sizeof(struct srq) },
	[KIND_QP]	= { "a QP", sizeof(struct qp) },
	[KIND_CM_ID]	= { "a CM ID", sizeof(struct cm_id) },
};

struct object_list objects[KINDS];
static struct map by_handle;

unsigned long object_generation = 1;
__thread struct cached object_cache[CACHED_OBJECTS];

static void void_caches(enum kind kind)
{
	if (kind == KIND_CQ || kind == KIND_SRQ || kind == KIND_QP)
		__atomic_add_fetch(&object_generation, 1, __ATOMIC_RELAXED);
}

void *object_add(enum kind kind, void *handle, struct ibv_context *context,
		 const struct trace *created)
{
	struct object *object = allocate(kinds[kind].size);

	object->kind = kind;
	object->handle = handle;
	object->context = context;
	object->device = context ? context->device : NULL;
	object->created = created;
	object->implicit = call_is_implicit(kind);
	map_add(&by_handle, &object->by_handle, handle, kind);
	LIST_INSERT_HEAD(&objects[kind], object, node);
	void_caches(kind);
	return object;
}

void *object_find(enum kind kind, const void *handle)
{
	return map_find(&by_handle, handle, kind);
}

void object_cache_fill(struct cached *entry, enum kind kind, const void *handle)
{
	guard_state();
	*entry = (struct cached){ handle, object_generation, object_find(kind, handle) };
}

const char *an_object(const struct object *object)
{
	return kinds[object->kind].name;
}

static void check_leak(const struct object *object, const char *when)
{
	if (!settings.leaks || object->implicit || object->inherited)
		return;
	finding_begin("leak", "%s still exists %s", an_object(object), when);
	if (object->kind == KIND_QP)
		finding_qp(object->device, qp_number((const struct qp *)object));
	finding_trace("created", object->created);
	finding_send();
}

/* The kernel destroys what is left in a context that is closed. Users go before what they use. */
static void remove_contents(const struct ibv_context *context)
{
	for (enum kind kind = KIND_QP; kind > KIND_CONTEXT; kind--) {
		for (struct object *object = LIST_FIRST(&objects[kind]), *next; object;
		     object = next) {
			next = LIST_NEXT(object, node);
			if (object->context != context)
				continue;
			check_leak(object, "when its context is closed");
			object_remove(object);
		}
	}
}

void object_remove(struct object *object)
{
	if (object->kind == KIND_CONTEXT)
		remove_contents(object->handle);
	else if (object->kind == KIND_MR)
		region_forget((struct region *)object);
	else if (object->kind == KIND_SRQ)
		queue_clear(&((struct srq *)object)->queue);
	else if (object->kind == KIND_QP)
		qp_forget((struct qp *)object);
	map_remove(&by_handle, &object->by_handle);
	LIST_REMOVE(object, node);
	void_caches(object->kind);
	release(object);
}

bool object_check_owner(struct object *object, const char *call, const struct trace *here)
{
	if (likely(!object->inherited))
		return false;
	finding_begin("fork", "%s in a child process, on %s that its parent made", call,
		      an_object(object));
	if (object->kind == KIND_QP)
		finding_queue(&((struct qp *)object)->sq);
	finding_trace("called", here);
	finding_trace("forked", forked_at);
	finding_trace("created", object->created);
	finding_send();
	return true;
}

/* Without the lock. */
bool objects_exist(void)
{
	return __atomic_load_n(&by_handle.count, __ATOMIC_RELAXED);
}

static void abandon(struct queue *queue)
{
	pthread_mutex_init(&queue->posting, NULL);
	queue_clear(queue);
	queue->blind = true;
}

/* The child's memory is a copy that no card knows, so it may do with it as it likes. */
void objects_after_fork(void)
{
	struct object *object;
	struct srq *srq;
	struct qp *qp;

	for (enum kind kind = 0; kind < KINDS; kind++)
		for_each_object(object, kind)
			object->inherited = true;
	for_each_object(qp, KIND_QP) {
		abandon(&qp->sq);
		abandon(&qp->rq);
	}
	for_each_object(srq, KIND_SRQ)
		abandon(&srq->queue);
}

/* What runs after this, such as a leak checker, must find no buffer marked. */
void objects_at_exit(void)
{
	struct object *object;
	struct srq *srq;
	struct qp *qp;

	for_each_object(qp, KIND_QP) {
		queue_disown(&qp->sq);
		queue_disown(&qp->rq);
	}
	for_each_object(srq, KIND_SRQ)
		queue_disown(&srq->queue);
	for (enum kind kind = KINDS; kind--;)
		for_each_object(object, kind)
			check_leak(object, "at exit");
}
