/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ioctl methods and the kinds of handle that our core and its drivers declare. The kernel's
 * own core has none of this.
 *
 * A method's row says which member of the request each attribute fills, and which member of the
 * reply it returns. The core checks and copies them all, so a handler sees two plain structures.
 * It looks up and makes handles through its call, and releases nothing itself: what it made is
 * published once the reply is copied, and on any failure undone.
 */
#ifndef SOFTHCA_METHOD_H
#define SOFTHCA_METHOD_H

#include <rdma/ib_user_ioctl_cmds.h>
#include <softhca/core.h>

struct ib_call;
struct ib_event_source;

/* A user's name for an object. uobject.usecnt counts those who hold it, and is -1 in destroy. */
struct ib_handle {
	struct ib_uobject uobject;
	const struct ib_handle_kind *kind;
	struct ib_handle *xrcd;		/* held for as long as this one lives */
	struct mutex lock;		/* serializes the verbs that change the object */
	bool by_driver;			/* a driver's method made this queue or MR */
};

/* When a context ends, a driver's kinds go after its queues and MRs. */
struct ib_handle_kind {
	const char *name;
	size_t size;
	int (*destroy)(struct ib_call *call, struct ib_handle *handle);
	/* Optional, once there is no object: replies with how many of its events were read. */
	void (*disconnect)(struct ib_call *call, struct ib_handle *handle);
};

extern const struct ib_handle_kind ib_pd_kind, ib_cq_kind, ib_srq_kind, ib_qp_kind;
/* These two only match: any handle, and any that is by_driver. */
extern const struct ib_handle_kind ib_any_kind, ib_by_driver_kind;

struct ib_verb {
	const char *name;
	int (*run)(struct ib_call *call);
	size_t op;				/* IB_OP() of a call that it needs, or 0 */
	const struct ib_handle_kind *destroys;	/* for ib_uverbs_destroy() */
	bool makes_context;
};

enum ib_field_kind {
	IB_FIELD_HANDLE = 1,	/* has no length */
	IB_FIELD_CHANNEL,	/* a completion channel's descriptor; -1 if absent */
	IB_FIELD_DESCRIPTOR,	/* any other, which the handler checks; likewise */
	IB_FIELD_ASYNC_FD,	/* for the events of the object that is made */
	IB_FIELD_NEW,		/* a handle or descriptor, returned in the attribute itself */
	IB_FIELD_INTEGER,	/* exactly as wide as its member */
	IB_FIELD_CONSTANT,	/* 8 bytes, whose value fits its member */
	IB_FIELD_FLAGS,		/* likewise, or 4 bytes */
	IB_FIELD_STRUCT_IN,	/* may have grown, by zeros */
	IB_FIELD_OUTPUT,	/* exactly as wide as its member */
	IB_FIELD_STRUCT_OUT,	/* may have grown */
	IB_FIELD_BUFFER,	/* the handler sees to it */
};

/* A zeroed row ends a list of these, as it ends a driver's list of methods. */
struct ib_field {
	u16 id;
	u8 kind;
	bool optional;
	u16 offset, size;
	u16 min_size;				/* of a STRUCT_OUT or a BUFFER */
	const struct ib_handle_kind *object;	/* of a HANDLE */
};

struct ib_method {
	u16 object_id, method_id;
	struct ib_verb verb;
	const struct ib_field *fields;
};

/* The last two arguments are a structure and its member. */
#define IB_PLACE(...)	.offset = offsetof(struct __VA_ARGS__), \
			.size = sizeof_field(struct __VA_ARGS__)
#define IB_NEEDS(id, kind, ...)	{ id, IB_FIELD_##kind, false, IB_PLACE(__VA_ARGS__) }
#define IB_TAKES(id, kind, ...)	{ id, IB_FIELD_##kind, true, IB_PLACE(__VA_ARGS__) }
#define IB_NAMES(id, what, ...) \
	{ id, IB_FIELD_HANDLE, false, IB_PLACE(__VA_ARGS__), .object = &(what) }
#define IB_BUFFER(id, least)	{ id, IB_FIELD_BUFFER, .min_size = least }
/* An attribute that is the whole request or reply. */
#define IB_WHOLE(id, kind, type) { id, IB_FIELD_##kind, false, 0, sizeof(type) }
#define IB_SUBJECT(id, what)	{ id, IB_FIELD_HANDLE, false, 0, sizeof(u32), .object = &(what) }

/* The handler of every destroy method, whose request starts with the handle. */
int ib_uverbs_destroy(struct ib_call *call);

/* The request is zero where an attribute is absent, and the reply all zero at first. */
const void *ib_call_request(const struct ib_call *call);
void *ib_call_reply(const struct ib_call *call);
struct ib_ucontext *ib_call_ucontext(const struct ib_call *call);
/* No user asked: the context is ending or the call has failed, so a destroy cannot refuse. */
bool ib_call_is_closing(const struct ib_call *call);

/* Returns the length of attribute @id, or -ENOENT. */
int ib_call_attr_size(const struct ib_call *call, u16 id);
/* Returns a copy of a BUFFER that is there, for kvfree(), or an ERR_PTR(). */
void *ib_call_read_buffer(const struct ib_call *call, u16 id);
/* Cuts @from short or pads it with zeros. */
int ib_call_write_buffer(const struct ib_call *call, u16 id, const void *from, size_t size);

/* Holds the handle until the call ends. May give an ERR_PTR(). */
struct ib_handle *ib_call_get_handle(struct ib_call *call, const struct ib_handle_kind *kind,
				     u32 id);

/* Likewise, but returns its object. */
static inline void *ib_call_get(struct ib_call *call, const struct ib_handle_kind *kind, u32 id)
{
	struct ib_handle *handle = ib_call_get_handle(call, kind, id);

	return IS_ERR(handle) ? ERR_CAST(handle) : handle->uobject.object;
}

/* The handles of a user's objects, for a driver that has found them by their numbers. */
u32 ib_cq_handle(const struct ib_cq *cq);
u32 ib_srq_handle(const struct ib_srq *srq);

/* Reserves a number that nobody can use yet. Returns kind->size bytes, or an ERR_PTR(). */
void *ib_call_new_handle(struct ib_call *call, const struct ib_handle_kind *kind, u64 user_handle);
/* Gives a new handle its object, or passes on that object's error. */
int ib_handle_bind(struct ib_handle *handle, void *object, u32 *id);

/*
 * These make a queue as its verb does, with a handle in *@id, but the caller's handlers get its
 * events. The driver's create op finds @given through ib_udata_given(). May give an ERR_PTR().
 */
struct ib_cq *ib_call_create_cq(struct ib_call *call, const struct ib_cq *consumer,
				const struct ib_cq_init_attr *attr, const void *given, u32 *id);
struct ib_srq *ib_call_create_srq(struct ib_call *call, struct ib_pd *pd,
				  struct ib_srq_init_attr *init, const void *given, u32 *id);
struct ib_qp *ib_call_create_qp(struct ib_call *call, struct ib_pd *pd,
				struct ib_qp_init_attr *init, const void *given, u32 *id);
/* Takes over an MR of @pd that the driver has made, or its error. Frees it if it fails. */
int ib_call_adopt_mr(struct ib_call *call, struct ib_pd *pd, struct ib_mr *mr,
		     enum ib_mr_type type, u32 *id);

/*
 * A driver's own event channel. Each read() gives a cookie of 8 bytes and @data_size bytes of
 * its source's data. Without data, an event that is still unread absorbs its repeats.
 */
#define IB_EVENT_DATA_MAX	64
int ib_call_create_channel(struct ib_call *call, u32 data_size, u32 *fd);
/* @data has IB_EVENT_DATA_MAX bytes. May give an ERR_PTR(). */
struct ib_event_source *ib_source_create(struct ib_call *call, int fd, const void *data);
/* Any context. Only an async channel shows @type. */
void ib_source_post(struct ib_event_source *source, u64 element, enum ib_event_type type);
/* Whether its channel has been closed. */
bool ib_source_is_orphaned(const struct ib_event_source *source);
void ib_source_destroy(struct ib_event_source *source);

#endif /* SOFTHCA_METHOD_H */
