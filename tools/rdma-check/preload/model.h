/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What the library knows of a program: a record for each of its objects, and one for each work
 * request from its post until the program has polled a completion that vouches for it.
 *
 *   qp ── queue ── request ── buffer ── region
 *   srq ──┘        in order   an SGE    lists the buffers that the card owns
 *
 * All of it is under the state lock, and so are the functions here unless they say otherwise.
 */
#ifndef MODEL_H
#define MODEL_H

#include <infiniband/verbs.h>
#include <softhca/report.h>

#include "index.h"

enum kind {
	KIND_CONTEXT,
	KIND_PD,
	KIND_MR,
	KIND_MW,
	KIND_AH,
	KIND_XRCD,
	KIND_CHANNEL,
	KIND_CQ,
	KIND_SRQ,
	KIND_QP,
	KIND_CM_ID,
	KINDS
};

/* Events that the program has got for an object, and has to acknowledge. */
struct events {
	uint32_t count;
	const struct trace *last;
};

struct object {
	struct map_node by_handle;	/* first, so that a map gives the object */

	LIST_ENTRY(object) node;
	enum kind kind;
	void *handle;			/* the program's struct ibv_qp or the like */
	/* NULL for a CM ID. The device can be read while another thread closes the context. */
	struct ibv_context *context;
	struct ibv_device *device;
	const struct trace *created;
	struct events async_events;
	bool inherited;			/* through fork() */
	bool implicit;			/* a library has made it for itself, so it is no leak */
};

#define MAX_HOLES 4

struct region {
	struct object object;
	struct map_node by_key;
	struct interval memory;		/* empty unless it is the process's own */
	uint64_t iova, length;
	uint32_t lkey, rkey;
	unsigned int access;
	const struct ibv_pd *pd;
	bool pinned;
	bool readable;			/* by us, without a fault */

	LIST_HEAD(, buffer) buffers;
	unsigned int sources;		/* how many of those the card only reads */
	/* Spans what the card has written since there were none, and when it last did. */
	struct range written;
	uint64_t written_at;

	/* Where its pages are no longer the ones that the process sees. */
	struct hole {
		struct range range;
		const char *call;
		const struct trace *made;
	} holes[MAX_HOLES];
	unsigned int hole_count;
	const struct trace *deregistered;
};

struct buffer {
	LIST_ENTRY(buffer) node;
	struct work *request;
	struct ibv_sge sge;
	struct region *region;		/* NULL unless the card owns @memory now */
	struct range memory;
	unsigned long valgrind_block;
	uint64_t sum;			/* of a source */
	bool summed, summed_whole;
};

struct work {
	TAILQ_ENTRY(work) node;
	struct queue *queue;
	const struct trace *posted;
	uint64_t posted_at;
	uint64_t wr_id;
	uint32_t number;		/* as the kernel's reports count */
	uint32_t receives_before;	/* that its QP had completed by then */
	int opcode;			/* an ibv_wr_opcode, or WR_RECEIVE */
	bool signaled, fenced;
	uint32_t rkey;
	struct range remote;		/* empty for a send */
	unsigned int buffer_count;
	struct buffer buffers[];
};

#define WR_RECEIVE	(-1)
#define RECENT_POSTS	32

struct queue {
	pthread_mutex_t posting;
	struct object *owner;		/* a QP or an SRQ */
	uint32_t depth, max_sge;

	TAILQ_HEAD(request_list, work) requests;
	uint32_t outstanding;
	uint32_t reads, atomics;	/* among those */
	uint32_t posts, completions;
	/* Its completions do not reach us, so no request is recorded. */
	bool blind;
};

struct srq {
	struct object object;
	struct queue queue;
	const struct ibv_cq *xrc_cq;
};

struct cq {
	struct object object;
	struct events completion_events;
	bool failed;			/* and that has been reported */
	/* The provider's, if it is an extended CQ. */
	int (*start_poll)(struct ibv_cq_ex *cq, struct ibv_poll_cq_attr *attr);
	int (*next_poll)(struct ibv_cq_ex *cq);
};

struct qp {
	struct object object;
	struct map_node by_number;
	struct ibv_qp *verbs;
	struct ibv_qp_cap cap;
	bool signal_all;
	struct queue sq, rq;
	struct srq *srq;
	struct batch *batch;		/* if it has the ibv_wr_*() calls */

	/* A failed QP flushes its requests, and touches their buffers no more. */
	enum ibv_qp_state state;	/* as last seen */
	bool flush_expected;
	bool error_reported;
	struct ibv_qp_attr attr;	/* what the program has set */
	const struct trace *connected;		/* by the verb that gave it a peer */
	const struct trace *cm_connected;	/* by rdma_connect() or rdma_accept() */

	/* The kernel may report a send after its completion has been polled. */
	struct recent_post {
		uint32_t number;
		uint64_t wr_id;
		const struct trace *posted;
	} recent[RECENT_POSTS];

	/* Its latest report. While it is held, a completion may yet come that it explains. */
	struct softhca_report *report;
	uint64_t held_until_ms;

	LIST_ENTRY(qp) held_node;
};

struct cm_id {
	struct object object;
	/* The latest call whose outcome comes as an event. */
	const char *call;
	const struct trace *called;
	uint32_t unacknowledged;
};

static inline const char *without_article(const char *words)
{
	return strchr(words, ' ') + 1;
}

/* object.c */
LIST_HEAD(object_list, object);
extern struct object_list objects[KINDS];
/* In a child whose parent had objects. */
extern const struct trace *forked_at;

#define for_each_object(variable, kind)						\
	for (variable = (void *)LIST_FIRST(&objects[kind]); variable;		\
	     variable = (void *)LIST_NEXT((struct object *)variable, node))

/* Returns a zeroed record of the kind's own type. */
void *object_add(enum kind kind, void *handle, struct ibv_context *context,
		 const struct trace *created);
void *object_find(enum kind kind, const void *handle);
void object_remove(struct object *object);
/* "an SRQ" */
const char *an_object(const struct object *object);
/* Reports its use if it is inherited, and returns whether it is. */
bool object_check_owner(struct object *object, const char *call, const struct trace *here);
bool objects_exist(void);
void objects_after_fork(void);
void objects_at_exit(void);

#define CACHED_OBJECTS 8

struct cached {
	const void *handle;
	unsigned long generation;
	struct object *object;
};

/* Counts the queues that have come or gone, each of which voids every thread's cache. */
extern unsigned long object_generation;
extern __thread struct cached object_cache[CACHED_OBJECTS];
/* Without the lock. */
void object_cache_fill(struct cached *entry, enum kind kind, const void *handle);

/* For the data path, without the lock. The program must keep the object alive. */
static inline void *object_lookup(enum kind kind, const void *handle)
{
	struct cached *entry = &object_cache[((uintptr_t)handle * GOLDEN_RATIO >> 32) %
					     CACHED_OBJECTS];

	if (unlikely(entry->handle != handle ||
		     entry->generation != __atomic_load_n(&object_generation, __ATOMIC_RELAXED)))
		object_cache_fill(entry, kind, handle);
	return entry->object;
}

/* qp.c */
struct qp *qp_add(struct ibv_qp *verbs, const struct ibv_qp_cap *cap, bool signal_all,
		  const struct trace *created);
void srq_add(struct ibv_srq *verbs, const struct ibv_srq_attr *attr, const struct ibv_cq *xrc_cq,
	     const struct trace *created);
struct qp *qp_by_number(const struct ibv_device *device, uint32_t qp_num);
/* The other end of its connection, if that is in this process. */
struct qp *qp_peer(const struct qp *qp);
void qp_modified(struct qp *qp, const struct ibv_qp_attr *attr, int mask, const struct trace *here);
void qp_enters(struct qp *qp, enum ibv_qp_state state);
/* Asks the kernel, because a card, the CM or a provider's own calls change it too. */
enum ibv_qp_state qp_query_state(struct qp *qp);
/* Whether the card can still carry out its requests. Asks the kernel. */
bool queue_is_live(struct queue *queue);
void qp_forget(struct qp *qp);

/* Unlike qp->verbs, this can be read while another thread destroys the QP. */
static inline uint32_t qp_number(const struct qp *qp)
{
	return qp->by_number.number;
}

static inline struct qp *queue_qp(const struct queue *queue)
{
	return queue->owner->kind == KIND_QP ? (struct qp *)queue->owner : NULL;
}

/* request.c */
void queue_init(struct queue *queue, struct object *owner, uint32_t depth, uint32_t max_sge);
/* A receive comes as a send with the opcode WR_RECEIVE. */
void request_add(struct queue *queue, const struct ibv_send_wr *wr, const struct trace *posted);
/* Takes back the latest @count, which the provider has refused. */
void queue_withdraw(struct queue *queue, uint32_t count);
/* The program has polled its completion, which vouches for the sends before it too. */
void request_complete(struct work *request, bool success, const struct trace *polled);
/* Gives the requests' buffers back to the program; the second drops the requests too. */
void queue_disown(struct queue *queue);
void queue_clear(struct queue *queue);
/* "an RDMA_READ" */
const char *an_opcode(int opcode);
#define opcode_name(opcode) without_article(an_opcode(opcode))

static inline bool is_atomic(int opcode)
{
	return opcode == IBV_WR_ATOMIC_CMP_AND_SWP || opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
}

/* Whether the card writes the request's buffers, which are then sinks. Else they are sources. */
static inline bool fills_buffers(int opcode)
{
	return opcode == WR_RECEIVE || opcode == IBV_WR_RDMA_READ || is_atomic(opcode);
}

/* buffer.c */
void buffer_acquire(struct buffer *buffer);
/* @written says that the card may have filled it. */
void buffer_release(struct buffer *buffer, bool written);
/* Reports a source that has changed since its post. @label says what @here is. */
void buffer_verify(struct buffer *buffer, const char *label, const struct trace *here);
void queue_verify(struct queue *queue, const char *label, const struct trace *here);
/* The first buffer in @range that the card owns, and with @sink is to fill. */
struct buffer *buffer_within(struct range range, bool sink);
extern uint64_t request_clock;

/* region.c */
void region_add(struct ibv_mr *mr, uint64_t iova, unsigned int access, bool host_memory,
		const struct trace *created);
struct region *region_by_key(const struct ibv_device *device, uint32_t key);
/* Also finds one of those that were deregistered last. */
const struct region *region_ever_keyed(const struct ibv_device *device, uint32_t key);
void region_check_unused(struct region *region, const char *call, const struct trace *here);
/* Reports a request for @memory that the process no longer sees, and then returns false. */
bool region_check_fresh(struct region *region, struct range memory, const struct work *request);
void region_check_remote(const struct work *request);
void region_forget(struct region *region);
bool regions_visit(struct range range, bool (*visit)(struct interval *node, void *arg), void *arg);
/* Without the lock: false if no region can overlap @range. */
bool regions_may_overlap(struct range range);
/* The program is about to give up @range, by @call. */
void memory_released(struct range range, const char *call, const struct trace *here);
/* The process has other pages there from now on, or none. */
void memory_replaced(struct range range, const char *call, const struct trace *here);
/* The same for as much of it as turns out to be gone. */
void memory_recheck(struct range range, const char *call, const struct trace *here);
void memory_protected(struct range range);

static inline struct region *region_of(struct interval *node)
{
	return container_of(node, struct region, memory);
}

/* The memory behind @length bytes at @address of the region; empty if they are not all in it. */
static inline struct range region_translate(const struct region *region, uint64_t address,
					    uint64_t length)
{
	uint64_t size = region->memory.range.end - region->memory.range.start;
	uint64_t offset = address - region->iova;

	if (offset > size || length > size - offset)
		return (struct range){};
	return range_of(region->memory.range.start + offset, length);
}

/* order.c */
void check_fence(const struct work *request, const struct ibv_send_wr *wr);

/* refusal.c */
/* Reports a post that the QP's state does not allow, whatever the provider made of it. */
bool check_post_state(struct queue *queue, const struct ibv_send_wr *wr, const struct trace *here);
/* Whether @wr, after @ahead others that are not recorded, is more than the queue can take. */
bool exceeds_queue(const struct queue *queue, const struct ibv_send_wr *wr, uint32_t ahead);
void explain_refusal(struct queue *queue, const char *call, int error, const struct ibv_send_wr *wr,
		     uint32_t ahead, const struct trace *posted, const struct trace *here);

/* error.c */
/* @qp and @request are NULL if they are not known. */
void explain_completion(struct ibv_context *context, struct qp *qp, const struct work *request,
			const struct ibv_wc *wc, const struct trace *polled);
void explain_event(struct ibv_context *context, const struct ibv_async_event *event,
		   const struct trace *here);
/* @label says what @here is, if there is one. */
void explain_report(struct qp *qp, const struct softhca_report *report, const char *label,
		    const struct trace *here);

/* kernel.c */
/* Without the lock. Starts reading this process's reports, if the kernel has any. */
void kernel_listen(void);
/* May make findings, so not while one is being filled. */
void kernel_drain(void);
/* The QP's report is accounted for, and is not to be a finding of its own. */
void kernel_settle(struct qp *qp);
/* Makes findings of the reports that are held for @qp, or for all. */
void kernel_flush(struct qp *qp);
/* Takes the oldest report of @rule that is about a call of this thread, or with @anyone of any. */
bool kernel_take(const char *rule, bool anyone, struct softhca_report *report);
void kernel_after_fork(void);

/* sanitizer.c. These do nothing unless the program runs under AddressSanitizer or valgrind. */
void sanitizers_find(void);
extern bool sanitizer_marks, sanitizer_sees_free;
void sanitizer_forbid(struct buffer *buffer);
void sanitizer_allow(struct buffer *buffer);
void sanitizer_allow_range(struct range range);
/* Between these two, valgrind has no opinion of what we read. */
void sanitizer_look_away(bool away);
/* Returns @value, which valgrind now takes as initialised. */
uint64_t sanitizer_vouch(uint64_t value);

/*
 * finding.c: one finding at a time is begun, filled and sent. Those that have the same rule and
 * backtraces as an earlier one are dropped.
 */
void finding_begin(const char *rule, const char *format, ...) PRINTF(2);
void finding_detail(const char *label, const char *format, ...) PRINTF(2);
/* Lines that have their labels already. */
void finding_details(const char *lines);
/* Does nothing without a trace. The first one gives the finding its place. */
void finding_trace(const char *label, const struct trace *trace);
void finding_device(const char *name);
void finding_qp(const struct ibv_device *device, uint32_t qp_num);
void finding_wr_id(uint64_t wr_id);
/* These say what the finding is about. The last adds where it was posted, too. */
void finding_queue(const struct queue *queue);
void finding_request(const struct work *request);
void finding_send(void);
/* Whether one has been sent that has only @trace. */
bool finding_is_repeat(const char *rule, const struct trace *trace);

#endif
