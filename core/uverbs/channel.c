// SPDX-License-Identifier: GPL-2.0
/*
 * Completion, async and drivers' channels: the descriptors from which a user reads events.
 *
 * A channel is a queue of records, each a run of equal events from one source. A user who never
 * reads must not use up kernel memory, so records are charged to the channel's creator, and a
 * source keeps a bounded number. Past that, an event that repeats its source's last one is
 * counted there, out of turn. Each source has one record built in, so no completion is lost.
 */
#include <linux/anon_inodes.h>
#include <linux/file.h>
#include <linux/poll.h>
#include <softhca/charge.h>

#include "uverbs.h"

#define MAX_UNREAD 256	/* records for each source */

struct ib_channel {
	struct kref ref;		/* its descriptor, and each source */
	enum ib_channel_kind kind;
	u32 data_size;			/* of a driver's events */
	struct mem_cgroup *memcg;
	struct ib_uverbs_file *file;	/* NULL once no more events will come */
	struct list_head link;
	spinlock_t lock;		/* guards @records, and the sources */
	struct list_head records;
	wait_queue_head_t wait;
	struct fasync_struct *fasync;
	struct ib_event_source device_events;
};

/* Guards each file's channels and first_async, and each channel's file. Outside channel->lock. */
static DEFINE_MUTEX(channels_lock);

static void record_drop(struct ib_event_record *record)
{
	lockdep_assert_held(&record->source->channel->lock);
	list_del(&record->in_channel);
	list_del(&record->in_source);
	record->source->records--;
	record->repeats = 0;
	if (record != &record->source->spare)
		kfree(record);
}

static struct ib_event_record *record_alloc(struct ib_event_source *source)
{
	lockdep_assert_held(&source->channel->lock);
	if (!source->spare.repeats)
		return &source->spare;
	if (source->records == MAX_UNREAD)
		return NULL;
	return softhca_kmalloc_for(source->channel->memcg, sizeof(source->spare), GFP_ATOMIC);
}

/* Returns the source's last unread record, if that is of the same event. */
static struct ib_event_record *source_last_run(struct ib_event_source *source, u64 element,
					       u32 type)
{
	struct ib_event_record *last;

	lockdep_assert_held(&source->channel->lock);
	if (!source->records)
		return NULL;
	last = list_last_entry(&source->unread, typeof(*last), in_source);
	return last->element == element && last->type == type ? last : NULL;
}

static void source_queue(struct ib_event_source *source, u64 element, u32 type)
{
	struct ib_event_record *run = source_last_run(source, element, type);
	struct ib_channel *channel = source->channel;
	struct ib_event_record *record = NULL;

	lockdep_assert_held(&channel->lock);
	if (run && channel->kind == IB_CHANNEL_DRIVER && !channel->data_size)
		return;
	if (!run || !list_is_last(&run->in_channel, &channel->records))
		record = record_alloc(source);
	if (!record && run) {
		run->repeats++;
		return;
	}
	if (!record) {
		/* The newest event says more about the object's state than the oldest. */
		record = list_first_entry(&source->unread, typeof(*record), in_source);
		list_del(&record->in_source);
		list_del(&record->in_channel);
		source->records--;
	}
	record->source = source;
	record->element = element;
	record->type = type;
	record->repeats = 1;
	source->records++;
	list_add_tail(&record->in_source, &source->unread);
	list_add_tail(&record->in_channel, &channel->records);
}

static void channel_wake(struct ib_channel *channel)
{
	wake_up_interruptible(&channel->wait);
	kill_fasync(&channel->fasync, SIGIO, POLL_IN);
}

void ib_source_post(struct ib_event_source *source, u64 element, enum ib_event_type type)
{
	struct ib_channel *channel = source->channel;

	if (!channel)
		return;
	scoped_guard(spinlock_irqsave, &channel->lock)
		source_queue(source, element, type);
	channel_wake(channel);
}
EXPORT_SYMBOL_GPL(ib_source_post);

static void source_flush(struct ib_event_source *source)
{
	struct ib_event_record *record, *next;

	guard(spinlock_irq)(&source->channel->lock);
	list_for_each_entry_safe(record, next, &source->unread, in_source)
		record_drop(record);
}

static void channel_free(struct kref *ref)
{
	struct ib_channel *channel = container_of(ref, struct ib_channel, ref);

	source_flush(&channel->device_events);
	mem_cgroup_put(channel->memcg);
	kfree(channel);
}

/* Drops the unread events, which point into freed user memory. Returns how many were read. */
u32 ib_source_disconnect(struct ib_event_source *source)
{
	if (source->channel) {
		source_flush(source);
		kref_put(&source->channel->ref, channel_free);
		source->channel = NULL;
	}
	return source->reported;
}

/* Each kind of channel gives the element first. */
union event {
	struct ib_uverbs_async_event_desc async;
	struct {
		u64 cookie;
		u8 data[IB_EVENT_DATA_MAX];
	} driver;
};

static size_t event_size(const struct ib_channel *channel)
{
	if (channel->kind == IB_CHANNEL_ASYNC)
		return sizeof(struct ib_uverbs_async_event_desc);
	return sizeof(struct ib_uverbs_comp_event_desc) + channel->data_size;
}

static bool channel_take(struct ib_channel *channel, union event *event)
{
	struct ib_event_record *record;

	guard(spinlock_irq)(&channel->lock);
	record = list_first_entry_or_null(&channel->records, typeof(*record), in_channel);
	if (!record)
		return false;
	event->async = (struct ib_uverbs_async_event_desc){ record->element, record->type };
	if (channel->data_size)
		memcpy(event->driver.data, record->source->data, IB_EVENT_DATA_MAX);
	record->source->reported++;
	if (!--record->repeats)
		record_drop(record);
	return true;
}

static bool channel_is_closed(const struct ib_channel *channel)
{
	/* Pairs with channel_unlink(): whoever sees it closed also sees its last event. */
	return !smp_load_acquire(&channel->file);
}

static bool channel_is_ready(const struct ib_channel *channel)
{
	return !list_empty(&channel->records) || channel_is_closed(channel);
}

static ssize_t channel_read(struct file *filp, char __user *buffer, size_t room, loff_t *pos)
{
	struct ib_channel *channel = filp->private_data;
	size_t size = event_size(channel);
	union event event;

	for (;;) {
		bool closed = channel_is_closed(channel);

		if (room < size && !list_empty(&channel->records))
			return -EINVAL;
		if (room >= size && channel_take(channel, &event))
			return copy_to_user(buffer, &event, size) ? -EFAULT : size;
		if (closed)
			return -EIO;
		if (filp->f_flags & O_NONBLOCK)
			return -EAGAIN;
		if (wait_event_interruptible(channel->wait, channel_is_ready(channel)))
			return -ERESTARTSYS;
	}
}

static __poll_t channel_poll(struct file *filp, struct poll_table_struct *table)
{
	struct ib_channel *channel = filp->private_data;

	poll_wait(filp, &channel->wait, table);
	guard(spinlock_irq)(&channel->lock);
	if (!list_empty(&channel->records))
		return EPOLLIN | EPOLLRDNORM;
	return channel_is_closed(channel) ? EPOLLERR : 0;
}

static int channel_fasync(int fd, struct file *filp, int on)
{
	return fasync_helper(fd, filp, on, &((struct ib_channel *)filp->private_data)->fasync);
}

static void channel_unlink(struct ib_channel *channel)
{
	lockdep_assert_held(&channels_lock);
	if (!channel->file)
		return;
	if (channel->file->first_async == channel)
		channel->file->first_async = NULL;
	list_del(&channel->link);
	/* Pairs with channel_is_closed(). */
	smp_store_release(&channel->file, NULL);
	channel_wake(channel);
}

static int channel_release(struct inode *inode, struct file *filp)
{
	struct ib_channel *channel = filp->private_data;

	scoped_guard(mutex, &channels_lock)
		channel_unlink(channel);
	kref_put(&channel->ref, channel_free);
	return 0;
}

static const struct file_operations channel_ops = {
	.owner = THIS_MODULE,
	.read = channel_read,
	.poll = channel_poll,
	.fasync = channel_fasync,
	.release = channel_release,
};

/* The descriptor is reserved, and works once the call has succeeded. */
int ib_channel_create(struct ib_call *call, enum ib_channel_kind kind, u32 *fd)
{
	struct ib_channel *channel __free(kfree) = kzalloc(sizeof(*channel), GFP_KERNEL_ACCOUNT);
	struct file *filp;

	if (!channel)
		return -ENOMEM;
	kref_init(&channel->ref);
	channel->kind = kind;
	spin_lock_init(&channel->lock);
	INIT_LIST_HEAD(&channel->records);
	init_waitqueue_head(&channel->wait);
	channel->device_events.channel = channel;
	INIT_LIST_HEAD(&channel->device_events.unread);

	call->new_fd = get_unused_fd_flags(O_CLOEXEC);
	if (call->new_fd < 0)
		return call->new_fd;
	filp = anon_inode_getfile("[infinibandevent]", &channel_ops, channel, O_RDONLY);
	if (IS_ERR(filp)) {
		put_unused_fd(call->new_fd);
		return PTR_ERR(filp);
	}
	channel->memcg = get_mem_cgroup_from_mm(current->mm);
	filp->private_data = no_free_ptr(channel);
	call->new_file = filp;
	*fd = call->new_fd;
	return 0;
}

void ib_channel_publish(struct ib_call *call)
{
	struct ib_channel *channel = call->new_file->private_data;

	scoped_guard(mutex, &channels_lock) {
		channel->file = call->file;
		list_add_tail(&channel->link, &call->file->channels);
		if (channel->kind == IB_CHANNEL_ASYNC && !call->file->first_async)
			call->file->first_async = channel;
	}
	fd_install(call->new_fd, call->new_file);
}

int ib_uverbs_create_async_channel(struct ib_call *call)
{
	return ib_channel_create(call, IB_CHANNEL_ASYNC, call->out);
}

int ib_uverbs_create_comp_channel(struct ib_call *call)
{
	return ib_channel_create(call, IB_CHANNEL_COMPLETION, call->out);
}

int ib_call_create_channel(struct ib_call *call, u32 data_size, u32 *fd)
{
	int err = ib_channel_create(call, IB_CHANNEL_DRIVER, fd);

	if (!err)
		((struct ib_channel *)call->new_file->private_data)->data_size = data_size;
	return err;
}
EXPORT_SYMBOL_GPL(ib_call_create_channel);

static struct ib_channel *channel_find(struct ib_call *call, enum ib_channel_kind kind,
				       struct file *filp, int fd)
{
	static const char *const names[] = { "completion", "async", "driver's event" };
	struct ib_channel *channel = filp && filp->f_op == &channel_ops ? filp->private_data : NULL;

	lockdep_assert_held(&channels_lock);
	if (channel && channel->kind == kind && channel->file == call->file)
		return channel;
	return ERR_PTR(ib_call_refuse(call, -EBADF,
				      "descriptor %d is no %s channel of this context", fd,
				      names[kind]));
}

int ib_channel_check(struct ib_call *call, enum ib_channel_kind kind, int fd)
{
	struct file *filp __free(fput) = fget(fd);

	guard(mutex)(&channels_lock);
	return PTR_ERR_OR_ZERO(channel_find(call, kind, filp, fd));
}

/* With a negative @fd, completions go nowhere, and async events to the file's first channel. */
int ib_source_connect(struct ib_event_source *source, struct ib_call *call,
		      enum ib_channel_kind kind, int fd)
{
	struct file *filp __free(fput) = fd < 0 ? NULL : fget(fd);
	struct ib_channel *channel = NULL;

	guard(mutex)(&channels_lock);
	if (fd >= 0)
		channel = channel_find(call, kind, filp, fd);
	else if (kind == IB_CHANNEL_ASYNC)
		channel = call->file->first_async;
	if (IS_ERR(channel))
		return PTR_ERR(channel);
	if (channel)
		kref_get(&channel->ref);
	source->channel = channel;
	INIT_LIST_HEAD(&source->unread);
	return 0;
}

struct ib_event_source *ib_source_create(struct ib_call *call, int fd, const void *data)
{
	struct ib_event_source *source __free(kfree) = kzalloc(sizeof(*source) + IB_EVENT_DATA_MAX,
							       GFP_KERNEL_ACCOUNT);
	int err;

	if (!source)
		return ERR_PTR(-ENOMEM);
	if (fd < 0)
		return ERR_PTR(ib_call_refuse(call, -EBADF, "%d is no descriptor", fd));
	source->data = memcpy(source + 1, data, IB_EVENT_DATA_MAX);
	err = ib_source_connect(source, call, IB_CHANNEL_DRIVER, fd);
	return err ? ERR_PTR(err) : no_free_ptr(source);
}
EXPORT_SYMBOL_GPL(ib_source_create);

bool ib_source_is_orphaned(const struct ib_event_source *source)
{
	return channel_is_closed(source->channel);
}
EXPORT_SYMBOL_GPL(ib_source_is_orphaned);

void ib_source_destroy(struct ib_event_source *source)
{
	ib_source_disconnect(source);
	kfree(source);
}
EXPORT_SYMBOL_GPL(ib_source_destroy);

/* An event of the device or a port goes to every async channel. */
void ib_channels_broadcast(struct ib_uverbs_file *file, u64 element, enum ib_event_type type)
{
	struct ib_channel *channel;

	guard(mutex)(&channels_lock);
	list_for_each_entry(channel, &file->channels, link)
		if (channel->kind == IB_CHANNEL_ASYNC)
			ib_source_post(&channel->device_events, element, type);
}

/* Readers get what is queued, and then EIO. */
void ib_channels_close(struct ib_uverbs_file *file)
{
	struct ib_channel *channel, *next;

	guard(mutex)(&channels_lock);
	list_for_each_entry_safe(channel, next, &file->channels, link)
		channel_unlink(channel);
}
