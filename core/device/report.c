// SPDX-License-Identifier: GPL-2.0
/*
 * What a program did or met goes three ways: to the tracepoint, to the process itself if it
 * reads its reports, and within a budget to the kernel's log.
 */
#include <linux/anon_inodes.h>
#include <linux/hashtable.h>
#include <linux/pagemap.h>
#include <linux/poll.h>
#include <softhca/charge.h>

#include "core.h"
#include "trace.h"

struct reader {
	struct hlist_node node;
	struct task_struct *task;
	struct mem_cgroup *memcg;
	wait_queue_head_t wait;
	struct list_head unread;
	u32 count;
	u32 lost;
};

struct record {
	struct list_head node;
	struct softhca_report report;
};

/* By task->signal, which a process's threads share and which, unlike a PID, is never reused. */
static DEFINE_HASHTABLE(readers, 8);
/* An irq-safe leaf. Guards the table, and each reader's records and counts. */
static DEFINE_SPINLOCK(readers_lock);

static struct reader *reader_of(struct task_struct *task)
{
	struct reader *reader;

	lockdep_assert_held(&readers_lock);
	hash_for_each_possible(readers, reader, node, (unsigned long)task->signal)
		if (same_thread_group(reader->task, task))
			return reader;
	return NULL;
}

static struct record *alloc_record(struct reader *reader)
{
	if (reader->count == SOFTHCA_REPORTS_MAX)
		return NULL;
	return softhca_kmalloc_for(reader->memcg, sizeof(struct record), GFP_NOWAIT);
}

static void deliver(struct task_struct *owner, const struct softhca_report *report)
{
	struct reader *reader;
	struct record *record;

	guard(spinlock_irqsave)(&readers_lock);
	reader = reader_of(owner);
	if (!reader)
		return;
	record = alloc_record(reader);
	if (!record) {
		reader->lost += reader->lost < U32_MAX;
		return;
	}
	record->report = *report;
	swap(record->report.lost, reader->lost);
	list_add_tail(&record->node, &reader->unread);
	reader->count++;
	wake_up_interruptible(&reader->wait);
}

void ib_report(const struct ib_incident *incident, const char *fmt, ...)
{
	struct task_struct *owner = incident->owner;
	struct softhca_report report = {
		.qp_num = incident->qp_num,
		.wr = incident->wr,
		.code = incident->code,
	};
	va_list args;

	strscpy(report.rule, incident->rule);
	if (incident->device)
		strscpy(report.device, incident->device->name);
	if (owner && in_task() && same_thread_group(owner, current))
		report.thread = task_pid_vnr(current);
	va_start(args, fmt);
	vsnprintf(report.text, sizeof(report.text), fmt, args);
	va_end(args);

	trace_softhca_report(&report, owner ? task_tgid_nr(owner) : 0);
	if (owner)
		deliver(owner, &report);
	ib_log_line(incident->device, owner, report.text);
}
EXPORT_SYMBOL_GPL(ib_report);

static struct record *take_record(struct reader *reader)
{
	struct record *record;

	guard(spinlock_irqsave)(&readers_lock);
	record = list_first_entry_or_null(&reader->unread, struct record, node);
	if (record) {
		list_del(&record->node);
		reader->count--;
	}
	return record;
}

static ssize_t reader_read(struct file *filp, char __user *to, size_t size, loff_t *pos)
{
	struct record *record __free(kfree) = NULL;
	struct reader *reader = filp->private_data;

	/* The descriptor may have been passed on, and its process have become a set-user-ID one. */
	if (!same_thread_group(reader->task, current))
		return -EPERM;
	if (size < sizeof(record->report))
		return -EINVAL;
	if (fault_in_writeable(to, sizeof(record->report)))
		return -EFAULT;
	record = take_record(reader);
	if (!record)
		return -EAGAIN;
	if (copy_to_user(to, &record->report, sizeof(record->report)))
		return -EFAULT;
	return sizeof(record->report);
}

static __poll_t reader_poll(struct file *filp, poll_table *table)
{
	struct reader *reader = filp->private_data;

	if (!same_thread_group(reader->task, current))
		return EPOLLERR;
	poll_wait(filp, &reader->wait, table);
	guard(spinlock_irqsave)(&readers_lock);
	return reader->count ? EPOLLIN | EPOLLRDNORM : 0;
}

static void reader_free(struct reader *reader)
{
	struct record *record, *next;

	scoped_guard(spinlock_irqsave, &readers_lock)
		hash_del(&reader->node);
	list_for_each_entry_safe(record, next, &reader->unread, node) {
		kfree(record);
		cond_resched();
	}
	mem_cgroup_put(reader->memcg);
	put_task_struct(reader->task);
	kfree(reader);
}

static int reader_release(struct inode *inode, struct file *filp)
{
	reader_free(filp->private_data);
	return 0;
}

static const struct file_operations reader_ops = {
	.owner = THIS_MODULE,
	.read = reader_read,
	.poll = reader_poll,
	.release = reader_release,
};

static void reader_publish(struct reader *reader)
{
	struct reader *older;

	guard(spinlock_irqsave)(&readers_lock);
	older = reader_of(reader->task);
	if (older)
		hash_del(&older->node);
	hash_add(readers, &reader->node, (unsigned long)reader->task->signal);
}

/* Returns a descriptor. */
int ib_reports_open(void)
{
	struct reader *reader = kzalloc(sizeof(*reader), GFP_KERNEL_ACCOUNT);
	int fd;

	if (!reader)
		return -ENOMEM;
	reader->task = get_task_struct(current);
	reader->memcg = get_mem_cgroup_from_mm(current->mm);
	init_waitqueue_head(&reader->wait);
	INIT_LIST_HEAD(&reader->unread);
	reader_publish(reader);

	fd = anon_inode_getfd("[rdma-reports]", &reader_ops, reader,
			      O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		reader_free(reader);
	return fd;
}
