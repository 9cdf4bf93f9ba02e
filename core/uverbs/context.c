// SPDX-License-Identifier: GPL-2.0
/* A file's context, and its record of what was last refused to each thread. */
#include "uverbs.h"

#define MAX_REFUSALS 64	/* threads remembered; then the oldest is forgotten */

static void port_event(struct ib_event_handler *handler, struct ib_event *event)
{
	ib_channels_broadcast(container_of(handler, struct ib_uverbs_file, port_events),
			      event->element.port_num, event->event);
}

/* Called once the reply is written, since other threads may use a context as soon as it exists. */
int ib_context_create(struct ib_call *call)
{
	struct ib_uverbs_file *file = call->file;
	struct ib_device *device = call->device;
	struct ib_ucontext *context __free(kfree) = kzalloc(device->ops.size_ib_ucontext,
							    GFP_KERNEL_ACCOUNT);
	int err;

	if (!context)
		return -ENOMEM;
	guard(mutex)(&file->context_lock);
	if (file->context)
		return ib_call_refuse(call, -EINVAL, "the descriptor already has a context");
	err = ib_cgroup_charge(device, &context->cg_obj, RDMACG_RESOURCE_HCA_HANDLE, "get_context");
	if (err)
		return err;
	context->device = device;
	context->ufile = file;
	call->bundle.context = context;
	err = device->ops.alloc_ucontext(context, ib_call_udata(call));
	if (err) {
		ib_cgroup_uncharge(device, &context->cg_obj, RDMACG_RESOURCE_HCA_HANDLE);
		return err;
	}
	ib_resource_add(device, &context->res, RDMA_RESTRACK_CTX, NULL, NULL);
	INIT_IB_EVENT_HANDLER(&file->port_events, device, port_event);
	ib_register_event_handler(&file->port_events);
	/* Pairs with ib_call_init(). */
	smp_store_release(&file->context, no_free_ptr(context));
	return 0;
}

/* No call is in flight on the file, and none will come. Does nothing the second time. */
void ib_context_destroy(struct ib_uverbs_file *file)
{
	struct ib_ucontext *context = file->context;
	struct ib_device *device;
	struct ib_call call;

	if (!context)
		return;
	device = context->device;
	ib_unregister_event_handler(&file->port_events);
	ib_call_init(&call, file, device);
	ib_handles_destroy(&call);
	ib_channels_close(file);

	ib_resource_del(device, &context->res);
	device->ops.dealloc_ucontext(context);
	ib_cgroup_uncharge(device, &context->cg_obj, RDMACG_RESOURCE_HCA_HANDLE);
	kfree(context);
	file->context = NULL;
}

static void describe(struct ib_call *call)
{
	struct ib_context_reply *reply = call->out;

	reply->num_comp_vectors = call->device->num_comp_vectors;
	reply->core_support = IB_UVERBS_CORE_SUPPORT_OPTIONAL_MR_ACCESS;
}

int ib_uverbs_get_context(struct ib_call *call)
{
	describe(call);
	return 0;
}

/* The write() command also returns an async channel. */
int ib_uverbs_get_context_and_channel(struct ib_call *call)
{
	struct ib_uverbs_get_context_resp *reply = call->out;

	reply->num_comp_vectors = call->device->num_comp_vectors;
	return ib_channel_create(call, IB_CHANNEL_ASYNC, &reply->async_fd);
}

int ib_uverbs_query_context(struct ib_call *call)
{
	describe(call);
	return call->device->ops.query_ucontext(call->bundle.context, &call->bundle);
}

struct kept_refusal {
	struct list_head link;
	pid_t thread;
	struct softhca_refusal refusal;
};

/* Unlinks this thread's record; or with @make_room, the oldest if there are too many. */
static struct kept_refusal *unlink_refusal(struct ib_uverbs_file *file, bool make_room)
{
	struct kept_refusal *kept;
	unsigned int count = 0;

	lockdep_assert_held(&file->refusals_lock);
	list_for_each_entry(kept, &file->refusals, link) {
		if (kept->thread == current->pid || (make_room && ++count == MAX_REFUSALS)) {
			list_del(&kept->link);
			return kept;
		}
	}
	return NULL;
}

void ib_refusal_keep(struct ib_uverbs_file *file, const struct softhca_refusal *refusal)
{
	struct kept_refusal *kept = kmalloc(sizeof(*kept), GFP_KERNEL_ACCOUNT);

	guard(spinlock)(&file->refusals_lock);
	kfree(unlink_refusal(file, true));
	if (!kept)
		return;
	kept->thread = current->pid;
	kept->refusal = *refusal;
	list_add(&kept->link, &file->refusals);
}

int ib_refusal_take(struct ib_uverbs_file *file, struct softhca_refusal __user *to)
{
	struct kept_refusal *kept __free(kfree) = NULL;

	scoped_guard(spinlock, &file->refusals_lock)
		kept = unlink_refusal(file, false);
	if (!kept)
		return -ENOENT;
	return copy_to_user(to, &kept->refusal, sizeof(*to)) ? -EFAULT : 0;
}

void ib_refusals_free(struct ib_uverbs_file *file)
{
	struct kept_refusal *kept, *next;

	list_for_each_entry_safe(kept, next, &file->refusals, link)
		kfree(kept);
}

int ib_context_set_shake(struct ib_uverbs_file *file, const struct softhca_shake __user *from)
{
	struct softhca_shake shake;

	if (copy_from_user(&shake, from, sizeof(shake)))
		return -EFAULT;
	if (shake.flags & ~(SOFTHCA_SHAKE_DELAY | SOFTHCA_SHAKE_LOSE))
		return -EINVAL;
	guard(mutex)(&file->context_lock);
	file->shake = shake;
	return 0;
}

struct softhca_shake ib_context_shake(const struct ib_ucontext *context)
{
	guard(mutex)(&context->ufile->context_lock);
	return context->ufile->shake;
}
EXPORT_SYMBOL_GPL(ib_context_shake);
