// SPDX-License-Identifier: GPL-2.0
/* The list of a device's objects and their owners, which "rdma resource" shows. */
#include "core.h"

/* A QP is listed by its number. Each port has a QP 1, so that one's port goes above its number. */
static int assign_id(struct ib_core *core, struct rdma_restrack_entry *res)
{
	struct xarray *entries = &core->resources[res->type].entries;
	const struct ib_qp *qp;

	lockdep_assert_held_write(&core->resources_lock);
	if (res->type != RDMA_RESTRACK_QP)
		return xa_alloc_cyclic(entries, &res->id, res, xa_limit_31b,
				       &core->resources[res->type].next_id, GFP_KERNEL_ACCOUNT);
	qp = container_of(res, struct ib_qp, res);
	res->id = qp->qp_num;
	if (qp->qp_type <= IB_QPT_GSI)
		res->id |= qp->port << 24;
	return xa_insert(entries, res->id, res, GFP_KERNEL_ACCOUNT);
}

/*
 * The owner is the module @kern_name, or else @task, or else the calling thread. An object for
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
	if (assign_id(core, res) < 0)
		return;
	res->task = kern_name ? NULL : get_task_struct(task ? task : current);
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
