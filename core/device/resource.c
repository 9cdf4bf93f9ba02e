// SPDX-License-Identifier: GPL-2.0
/* The list of a device's objects and their owners, which "rdma resource" shows. */
#include "core.h"

/*
 * The owner is the module @kern_name, or else @task, or else the caller. An object for
 * which there is no memory to list it works all the same.
 */
void ib_resource_add(struct ib_device *device, struct rdma_restrack_entry *res,
		     enum rdma_restrack_type type, const char *kern_name, struct task_struct *task)
{
	struct ib_core *core = ib_core_of(device);

	guard(rwsem_write)(&core->resources_lock);
	res->type = type;
	res->user = !kern_name;
	res->kern_name = kern_name;
	if (xa_alloc_cyclic(&core->resources[type].entries, &res->id, res, xa_limit_31b,
			    &core->resources[type].next_id, GFP_KERNEL) < 0)
		return;
	res->task = kern_name ? NULL : get_task_struct(task ?: current->group_leader);
	res->valid = true;
	core->resources[type].count++;
}

/* Waits for whoever is describing it. Does nothing if it is not listed. */
void ib_resource_del(struct ib_device *device, struct rdma_restrack_entry *res)
{
	struct ib_core *core = ib_core_of(device);

	if (!res->valid)
		return;
	guard(rwsem_write)(&core->resources_lock);
	xa_erase(&core->resources[res->type].entries, res->id);
	core->resources[res->type].count--;
	res->valid = false;
	if (res->task)
		put_task_struct(res->task);
}
