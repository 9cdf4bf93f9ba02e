// SPDX-License-Identifier: GPL-2.0
/* The counts of each port's CM messages, in sysfs as ports/N/cm_KIND/MESSAGE. */
#include <rdma/ib_sysfs.h>

#include "core.h"
#include "ib_conn.h"

static const char *const kind_names[CM_COUNTER_KINDS] = {
	[CM_TX_MSGS] = "cm_tx_msgs",
	[CM_TX_RETRIES] = "cm_tx_retries",
	[CM_RX_MSGS] = "cm_rx_msgs",
	[CM_RX_DUPLICATES] = "cm_rx_duplicates",
};

static const char *const message_names[CM_MESSAGES] = {
	"req", "mra", "rej", "rep", "rtu", "dreq", "drep", "sidr_req", "sidr_rep", "lap", "apr",
};

struct cm_counter {
	struct ib_port_attribute file;
	atomic_long_t count;
};

struct cm_counters {
	struct kobject *port_dir;
	const struct attribute_group *groups[CM_COUNTER_KINDS + 1];
	struct {
		struct attribute_group group;
		struct attribute *files[CM_MESSAGES + 1];
		struct cm_counter counters[CM_MESSAGES];
	} kinds[CM_COUNTER_KINDS];
};

/* The CM's agent has its port's counters as its context. */
void cm_count(struct ib_mad_agent *agent, enum cm_counter_kind kind, enum cm_message message)
{
	struct cm_counters *counters = agent->context;

	atomic_long_inc(&counters->kinds[kind].counters[message].count);
}

static ssize_t show_count(struct ib_device *device, u32 port, struct ib_port_attribute *file,
			  char *buf)
{
	struct cm_counter *counter = container_of(file, struct cm_counter, file);

	return sysfs_emit(buf, "%ld\n", atomic_long_read(&counter->count));
}

struct cm_counters *cm_counters_create(struct ib_device *device, u32 port)
{
	struct cm_counters *counters = kzalloc(sizeof(*counters), GFP_KERNEL);
	int err;

	if (!counters)
		return ERR_PTR(-ENOMEM);
	for (int i = 0; i < CM_COUNTER_KINDS; i++) {
		typeof(*counters->kinds) *kind = &counters->kinds[i];

		for (int message = 0; message < CM_MESSAGES; message++) {
			struct ib_port_attribute *file = &kind->counters[message].file;

			sysfs_attr_init(&file->attr);
			file->attr.name = message_names[message];
			file->attr.mode = 0444;
			file->show = show_count;
			kind->files[message] = &file->attr;
		}
		kind->group.name = kind_names[i];
		kind->group.attrs = kind->files;
		counters->groups[i] = &kind->group;
	}

	counters->port_dir = ib_port_of(device, port)->sysfs_dir;
	err = sysfs_create_groups(counters->port_dir, counters->groups);
	if (err) {
		kfree(counters);
		return ERR_PTR(err);
	}
	return counters;
}

void cm_counters_destroy(struct cm_counters *counters)
{
	sysfs_remove_groups(counters->port_dir, counters->groups);
	kfree(counters);
}
