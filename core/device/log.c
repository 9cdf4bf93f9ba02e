// SPDX-License-Identifier: GPL-2.0
/*
 * A device's lines in the kernel's log. Programs can cause them at will, so they are limited,
 * but each budget belongs to whoever spends it: a line that a process repeats, a process, a
 * user. A retry loop therefore hides no other reason, and one program hides none of another's.
 */
#include <linux/cred.h>
#include <linux/jhash.h>

#include "core.h"

#define WINDOW_SECONDS 5

static const struct {
	u32 lines;		/* in one window */
	const char *spender;
} budgets[IB_LOG_BUDGETS] = {
	[IB_LOG_REPEATS] = { 10, "repeats of that line" },
	[IB_LOG_PROCESS] = { 100, "lines about that process" },
	[IB_LOG_USER] = { 1000, "lines about that user's processes" },
};

/* For an RDMA CM ID that is bound to no device yet. */
static struct ib_log unbound_log = { .lock = __SPIN_LOCK_UNLOCKED(unbound_log.lock) };

void ib_log_init(struct ib_log *log)
{
	spin_lock_init(&log->lock);
}

/* A newcomer takes the account that has spent least, so that a flood stays on record. */
static struct ib_log_account *find_account(struct ib_log *log, enum ib_log_budget budget, u32 key)
{
	struct ib_log_account *accounts = log->accounts[budget];
	struct ib_log_account *least = accounts;

	lockdep_assert_held(&log->lock);
	for (unsigned int i = 0; i < IB_LOG_ACCOUNTS; i++) {
		struct ib_log_account *account = &accounts[i];

		if (jiffies - account->opened >= WINDOW_SECONDS * HZ)
			account->lines = 0;
		if (account->lines && account->key == key)
			return account;
		if (account->lines < least->lines)
			least = account;
	}
	*least = (struct ib_log_account){ .key = key, .opened = jiffies };
	return least;
}

/* Returns whether there was room for a line. Sets *@emptied if it was the last of a budget. */
static bool spend_line(struct ib_log *log, const u32 *keys, const char **emptied)
{
	struct ib_log_account *accounts[IB_LOG_BUDGETS];

	guard(spinlock_irqsave)(&log->lock);
	for (unsigned int i = 0; i < IB_LOG_BUDGETS; i++) {
		accounts[i] = find_account(log, i, keys[i]);
		if (accounts[i]->lines == budgets[i].lines)
			return false;
	}
	for (unsigned int i = 0; i < IB_LOG_BUDGETS; i++)
		if (++accounts[i]->lines == budgets[i].lines)
			*emptied = budgets[i].spender;
	return true;
}

void ib_log_line(struct ib_device *device, struct task_struct *owner, const char *text)
{
	const char *name = device ? device->name : "rdma_cm";
	const char *prefix = device ? "infiniband " : "";
	pid_t pid = owner ? task_tgid_nr(owner) : 0;
	const char *emptied = NULL;
	u32 keys[IB_LOG_BUDGETS];
	char comm[TASK_COMM_LEN];

	keys[IB_LOG_REPEATS] = jhash(text, strlen(text), pid);
	keys[IB_LOG_PROCESS] = pid;
	keys[IB_LOG_USER] = __kuid_val(owner ? task_uid(owner) : INVALID_UID);
	if (!spend_line(device ? &ib_core_of(device)->log : &unbound_log, keys, &emptied))
		return;
	if (owner) {
		/* A process picks its own name, and could put a line break in it. */
		strscpy(comm, owner->comm);
		pr_notice("%s%s: %*pE[%d]: %s\n", prefix, name, (int)strlen(comm), comm, pid, text);
	} else {
		pr_notice("%s%s: %s\n", prefix, name, text);
	}
	if (emptied)
		pr_notice("%s%s: further %s are left out for up to %d seconds\n", prefix, name,
			  emptied, WINDOW_SECONDS);
}

/* Prints device->name, because a rename frees dev_name(). */
#define DEFINE_LOGGER(function, level)						\
void function(const struct ib_device *device, const char *format, ...)		\
{										\
	va_list args;								\
	struct va_format text = { format, &args };				\
										\
	va_start(args, format);							\
	level("infiniband %s: %pV", device->name, &text);			\
	va_end(args);								\
}

DEFINE_LOGGER(ibdev_err, pr_err)
EXPORT_SYMBOL_GPL(ibdev_err);
DEFINE_LOGGER(ibdev_notice, pr_notice)
EXPORT_SYMBOL_GPL(ibdev_notice);
