// SPDX-License-Identifier: GPL-2.0
/*
 * /sys/kernel/debug/softhca/capture. Opening it for reading starts a capture, and closing it ends
 * that. So does any write, after which the reader gets what is left and then the end of the file.
 */
#include <linux/debugfs.h>
#include <linux/module.h>

#include "capture.h"

static struct dentry *entry;

static DEFINE_MUTEX(state_lock);
static bool has_reader, running;

static int start(void)
{
	int err;

	lockdep_assert_held(&state_lock);
	err = capture_begin();
	if (err)
		return err;
	err = capture_tap_start();
	if (err) {
		capture_free();
		return err;
	}
	rcu_assign_pointer(softhca_capture, &capture_hooks);
	running = true;
	return 0;
}

/* Returns -ENOBUFS if the capture is incomplete. */
static int stop(void)
{
	unsigned long lost;

	lockdep_assert_held(&state_lock);
	if (!running)
		return 0;
	running = false;
	RCU_INIT_POINTER(softhca_capture, NULL);
	capture_tap_stop();
	synchronize_rcu();
	capture_forget_reads();
	lost = capture_end();
	if (!lost)
		return 0;
	pr_notice("softhca_capture: the reader fell behind, and %lu frames are missing\n", lost);
	return -ENOBUFS;
}

static int file_open(struct inode *inode, struct file *file)
{
	int err;

	guard(mutex)(&state_lock);
	if (file->f_mode & FMODE_READ) {
		err = has_reader ? -EBUSY : start();
		if (err)
			return err;
		has_reader = true;
	}
	return stream_open(inode, file);
}

static int file_release(struct inode *inode, struct file *file)
{
	guard(mutex)(&state_lock);
	if (file->f_mode & FMODE_READ) {
		stop();
		capture_free();
		has_reader = false;
	}
	return 0;
}

static ssize_t file_read(struct file *file, char __user *to, size_t size, loff_t *position)
{
	return capture_read(to, size, !(file->f_flags & O_NONBLOCK));
}

static ssize_t file_write(struct file *file, const char __user *from, size_t size, loff_t *position)
{
	int err;

	guard(mutex)(&state_lock);
	err = stop();
	if (err)
		return err;
	return size;
}

static const struct file_operations capture_fops = {
	.owner = THIS_MODULE,
	.open = file_open,
	.release = file_release,
	.read = file_read,
	.write = file_write,
};

static int __init capture_init(void)
{
	struct dentry *folder = debugfs_lookup("softhca", NULL);

	if (!folder)
		return -ENODEV;
	entry = debugfs_create_file("capture", 0600, folder, NULL, &capture_fops);
	dput(folder);
	return PTR_ERR_OR_ZERO(entry);
}

static void __exit capture_exit(void)
{
	debugfs_remove(entry);
}

module_init(capture_init);
module_exit(capture_exit);
MODULE_DESCRIPTION("Packet capture of the emulated RDMA adapters");
MODULE_LICENSE("GPL");
