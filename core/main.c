// SPDX-License-Identifier: GPL-2.0
/* Starts the parts of ib_core.ko in order, and stops them in reverse. */
#include <linux/module.h>

#include "core.h"

struct workqueue_struct *ib_wq;
EXPORT_SYMBOL_GPL(ib_wq);
struct workqueue_struct *ib_comp_wq;
struct workqueue_struct *ib_comp_unbound_wq;

#define COMPLETION_WQ	(WQ_HIGHPRI | WQ_MEM_RECLAIM)

static const struct {
	struct workqueue_struct **queue;
	const char *name;
	unsigned int flags;
} workqueues[] = {
	{ &ib_wq, "infiniband", WQ_PERCPU },
	{ &ib_comp_wq, "ib-comp-wq", COMPLETION_WQ | WQ_PERCPU },
	{ &ib_comp_unbound_wq, "ib-comp-unb-wq", COMPLETION_WQ | WQ_UNBOUND },
};

static void workqueues_exit(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(workqueues); i++)
		if (*workqueues[i].queue)
			destroy_workqueue(*workqueues[i].queue);
}

static int workqueues_init(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(workqueues); i++) {
		*workqueues[i].queue = alloc_workqueue("%s", workqueues[i].flags, 0,
						       workqueues[i].name);
		if (!*workqueues[i].queue) {
			workqueues_exit();
			return -ENOMEM;
		}
	}
	return 0;
}

static int class_init(void)
{
	return class_register(&ib_class);
}

static void class_exit(void)
{
	class_unregister(&ib_class);
}

static const struct {
	int (*init)(void);
	void (*exit)(void);
} parts[] = {
	{ workqueues_init, workqueues_exit },
	{ class_init, class_exit },
	{ ib_netns_init, ib_netns_exit },
	{ ib_events_init, ib_events_exit },
	{ ib_netdevs_init, ib_netdevs_exit },
	{ ib_neighbours_init, ib_neighbours_exit },
	{ ib_netlink_init, ib_netlink_exit },
	{ ib_uverbs_init, ib_uverbs_exit },
	{ ib_connections_init, ib_connections_exit },
};

static void stop_parts(unsigned int count)
{
	while (count--)
		parts[count].exit();
}

static int __init ib_core_init(void)
{
	for (unsigned int i = 0; i < ARRAY_SIZE(parts); i++) {
		int err = parts[i].init();

		if (err) {
			stop_parts(i);
			return err;
		}
	}
	return 0;
}

static void __exit ib_core_exit(void)
{
	stop_parts(ARRAY_SIZE(parts));
	ib_slabs_exit();
}

module_init(ib_core_init);
module_exit(ib_core_exit);
MODULE_DESCRIPTION("softhca's RDMA core");
MODULE_LICENSE("GPL");
