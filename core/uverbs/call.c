// SPDX-License-Identifier: GPL-2.0
/* The course of one call, and the handles that it holds, makes and destroys. */
#include <linux/file.h>

#include "uverbs.h"

#define DESTROYING	(-1)

const struct ib_handle_kind ib_any_kind = { "object" };
EXPORT_SYMBOL_GPL(ib_any_kind);
const struct ib_handle_kind ib_by_driver_kind = { "object of the driver's" };
EXPORT_SYMBOL_GPL(ib_by_driver_kind);

const void *ib_call_request(const struct ib_call *call)
{
	return call->in;
}
EXPORT_SYMBOL_GPL(ib_call_request);

void *ib_call_reply(const struct ib_call *call)
{
	return call->out;
}
EXPORT_SYMBOL_GPL(ib_call_reply);

struct ib_ucontext *ib_call_ucontext(const struct ib_call *call)
{
	return call->bundle.context;
}
EXPORT_SYMBOL_GPL(ib_call_ucontext);

bool ib_call_is_closing(const struct ib_call *call)
{
	return call->closing;
}
EXPORT_SYMBOL_GPL(ib_call_is_closing);

const void *ib_udata_given(struct ib_udata *udata)
{
	return container_of(udata, struct ib_call, bundle.driver_udata)->given;
}
EXPORT_SYMBOL_GPL(ib_udata_given);

static bool is_of_kind(const struct ib_handle *handle, const struct ib_handle_kind *kind)
{
	return likely(handle->kind == kind) || kind == &ib_any_kind ||
	       (kind == &ib_by_driver_kind && handle->by_driver);
}

static __always_inline int try_take(struct ib_uverbs_file *file, struct ib_handle *handle,
				    const struct ib_handle_kind *kind, bool claim)
{
	lockdep_assert_held(&file->handles.xa_lock);
	/* The number of an object that is being made is only reserved. */
	if (!handle || xa_is_zero(handle))
		return -ENOENT;
	if (!is_of_kind(handle, kind))
		return -EINVAL;
	if (claim)
		return atomic_cmpxchg(&handle->uobject.usecnt, 0, DESTROYING) ? -EBUSY : 0;
	return atomic_inc_unless_negative(&handle->uobject.usecnt) ? 0 : -EBUSY;
}

static __cold void refuse_handle(struct ib_call *call, int err, const struct ib_handle_kind *kind,
				 u32 id)
{
	if (err == -EBUSY)
		ib_call_refuse(call, err, "%s %u is in use", kind->name, id);
	else
		ib_call_refuse(call, err, "this context has no %s with handle %u", kind->name, id);
}

/* Holds the handle, or with @claim shuts everyone else out of it. May give an ERR_PTR(). */
static __always_inline struct ib_handle *take(struct ib_call *call,
					      const struct ib_handle_kind *kind, u32 id, bool claim)
{
	struct ib_uverbs_file *file = call->file;
	XA_STATE(place, &file->handles, id);
	struct ib_handle *handle;
	int err;

	xa_lock(&file->handles);
	handle = xas_load(&place);
	err = try_take(file, handle, kind, claim);
	xa_unlock(&file->handles);
	if (!err)
		return handle;
	refuse_handle(call, err, kind, id);
	return ERR_PTR(err);
}

/* Whether @id names an object of this kind now. Nothing keeps it so. */
int ib_call_check_handle(struct ib_call *call, const struct ib_handle_kind *kind, u32 id)
{
	struct ib_handle *handle = take(call, kind, id, false);

	if (IS_ERR(handle))
		return PTR_ERR(handle);
	ib_handle_put(handle);
	return 0;
}

struct ib_handle *ib_call_get_handle(struct ib_call *call, const struct ib_handle_kind *kind,
				     u32 id)
{
	struct ib_handle *handle;

	if (WARN_ON_ONCE(call->held_count == ARRAY_SIZE(call->held)))
		return ERR_PTR(-EINVAL);
	handle = take(call, kind, id, false);
	if (!IS_ERR(handle))
		call->held[call->held_count++] = handle;
	return handle;
}
EXPORT_SYMBOL_GPL(ib_call_get_handle);

void *ib_call_new_handle(struct ib_call *call, const struct ib_handle_kind *kind, u64 user_handle)
{
	struct ib_handle *handle __free(kfree) = ib_slab_zalloc(kind->size, GFP_KERNEL);
	struct ib_uverbs_file *file = call->file;
	u32 id;
	int err;

	if (!handle)
		return ERR_PTR(-ENOMEM);
	err = xa_alloc(&file->handles, &id, NULL, xa_limit_31b, GFP_KERNEL_ACCOUNT);
	if (err)
		return ERR_PTR(err);
	err = ib_cgroup_charge(call->device, &handle->uobject.cg_obj, RDMACG_RESOURCE_HCA_OBJECT,
			       call->verb->name);
	if (err) {
		xa_erase(&file->handles, id);
		return ERR_PTR(err);
	}
	handle->kind = kind;
	handle->uobject.id = id;
	handle->uobject.user_handle = user_handle;
	handle->uobject.ufile = file;
	handle->uobject.context = call->bundle.context;
	mutex_init(&handle->lock);
	call->created = no_free_ptr(handle);
	return call->created;
}
EXPORT_SYMBOL_GPL(ib_call_new_handle);

/* The same, for one of the core's kinds that a driver's method makes. */
void *ib_call_new_driver_handle(struct ib_call *call, const struct ib_handle_kind *kind,
				const void *given)
{
	struct ib_handle *handle = ib_call_new_handle(call, kind, 0);

	if (!IS_ERR(handle))
		handle->by_driver = true;
	call->given = given;
	return handle;
}

int ib_handle_bind(struct ib_handle *handle, void *object, u32 *id)
{
	if (IS_ERR(object))
		return PTR_ERR(object);
	handle->uobject.object = object;
	*id = handle->uobject.id;
	return 0;
}
EXPORT_SYMBOL_GPL(ib_handle_bind);

/*
 * Looks up the XRCD of the QP or SRQ that the call makes. An XRCD is shared, so it is the user's
 * own handle that the new object keeps open. Linux has EINVAL here for every bad handle.
 */
struct ib_xrcd *ib_call_keep_xrcd(struct ib_call *call, u32 id)
{
	struct ib_handle *xrcd = take(call, &ib_xrcd_kind, id, false);

	if (IS_ERR(xrcd)) {
		call->context.refusal.error = EINVAL;
		return ERR_PTR(-EINVAL);
	}
	call->created->xrcd = xrcd;
	return xrcd->uobject.object;
}

static void handle_free(struct ib_call *call, struct ib_handle *handle)
{
	xa_erase(&call->file->handles, handle->uobject.id);
	if (handle->kind->disconnect)
		handle->kind->disconnect(call, handle);
	if (handle->xrcd)
		ib_handle_put(handle->xrcd);
	ib_cgroup_uncharge(call->device, &handle->uobject.cg_obj, RDMACG_RESOURCE_HCA_OBJECT);
	kfree(handle);
}

int ib_uverbs_destroy(struct ib_call *call)
{
	struct ib_handle *handle = take(call, call->verb->destroys, *(const u32 *)call->in, true);
	int err;

	if (IS_ERR(handle))
		return PTR_ERR(handle);
	err = handle->kind->destroy(call, handle);
	if (err)
		atomic_set_release(&handle->uobject.usecnt, 0);
	else
		handle_free(call, handle);
	return err;
}
EXPORT_SYMBOL_GPL(ib_uverbs_destroy);

/* For a handle that nobody can hold, and whose object nothing uses. */
static void discard(struct ib_call *call, struct ib_handle *handle)
{
	call->closing = true;
	call->bundle.driver_udata = (struct ib_udata){};
	if (!handle->uobject.object || !WARN_ON(handle->kind->destroy(call, handle)))
		handle_free(call, handle);
}

/* Publishes what the call made, or undoes it if @err says that it failed. */
void ib_call_settle(struct ib_call *call, int err)
{
	struct ib_handle *created = call->created;

	if (created && err)
		discard(call, created);
	else if (created)
		xa_store(&call->file->handles, created->uobject.id, created, 0);

	if (call->new_file && err) {
		put_unused_fd(call->new_fd);
		fput(call->new_file);
	} else if (call->new_file) {
		ib_channel_publish(call);
	}
}

/* No call is in flight on the file. */
void ib_handles_destroy(struct ib_call *call)
{
	/* Users first, then what they use. PDs and the drivers' kinds use nothing. */
	static const struct ib_handle_kind *const order[] = {
		&ib_ah_kind, &ib_mw_kind, &ib_qp_kind, &ib_srq_kind, &ib_cq_kind, &ib_mr_kind,
		&ib_xrcd_kind, &ib_any_kind,
	};
	struct ib_handle *handle;
	unsigned long id;

	for (unsigned int i = 0; i < ARRAY_SIZE(order); i++) {
		xa_for_each(&call->file->handles, id, handle) {
			if (is_of_kind(handle, order[i]))
				discard(call, handle);
			cond_resched();
		}
	}
	xa_destroy(&call->file->handles);
}
